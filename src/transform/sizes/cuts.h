/* Cuts: the ops that say what a new symbol (ir/ir.h) stands for.
 *
 * Each gives an i64 vector whose size is the symbol `length`. The passes that give symbols their
 * meaning remove them: transform_pad_sizes for one array, and transform_map_rows for many rows. */
#ifndef TRANSFORM_SIZES_CUTS_H
#define TRANSFORM_SIZES_CUTS_H

#include "ir/build.h"

/* The positions where a bool vector, the op's one operand, is true. */
ir_value *transform_true_positions(ir_builder *b, ir_value *mask, int64_t length);
/* The positions below the i64 scalar `count`, which is at most the sum of `most` and `more`. The
 * operands are a vector of `most`, the count, and a vector of `more` unless that is 0. */
ir_value *transform_first_positions(ir_builder *b, ir_value *count, int64_t most, int64_t more,
                                    int64_t length);
bool transform_is_cut(const ir_op *op);

#endif
