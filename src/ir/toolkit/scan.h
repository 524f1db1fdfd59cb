/* Scans, as the cumulative `reduce_window` that every back end knows: ours run it in one pass, and
 * XLA as a tree.
 *
 * XLA may combine the initial value more than once, and may swap a region's operands. So a scan's
 * region must commute and have an identity. The functions here give one to those that do not. */
#ifndef IR_TOOLKIT_SCAN_H
#define IR_TOOLKIT_SCAN_H

#include "ir/toolkit/compose.h"

typedef struct {
  int axis;
  bool reverse; /* from the last element to the first */
} ir_scan_direction;

/* The running results of `combine` along an axis. */
ir_value *ir_scan(ir_builder *b, ir_opcode combine, ir_value *x, int axis);
/* Scans `count` arrays of one shape together. It adopts the region, which commutes. */
ir_value **ir_scan_commutative(ir_builder *b, int count, ir_value *const *values,
                               ir_value *const *identities, ir_block *region,
                               ir_scan_direction direction);
/* The same for any associative region, which is copied. It takes a scalar of each array and then
 * the totals so far. */
ir_value **ir_scan_associative(ir_builder *b, int count, ir_value *const *values,
                               const ir_block *region, ir_scan_direction direction);
/* Scans the first axis, and starts anew where `owners` changes. That is a vector of integers which
 * are not negative and never fall. `combine` commutes. */
ir_value *ir_scan_segments(ir_builder *b, ir_opcode combine, ir_value *x, ir_value *owners);
/* The same for several arrays, and a region that is copied. */
ir_value **ir_scan_segments_by(ir_builder *b, int count, ir_value *const *values,
                               const ir_block *region, ir_value *owners);

#endif
