/* Sizes as values, so that one piece of IR is right for numbers and for symbols (ir/ir.h). */
#ifndef IR_TOOLKIT_LENGTHS_H
#define IR_TOOLKIT_LENGTHS_H

#include "ir/toolkit/compose.h"

/* The size, as an i64 scalar. For a symbolic one it is the sum of so many ones. */
ir_value *ir_length(ir_builder *b, int64_t size);
/* Whether the op is such a sum. */
bool ir_is_length(const ir_op *op);
/* The i64 vector 0, 1, …, size - 1. */
ir_value *ir_counting(ir_builder *b, int64_t size);
/* Says of a new constant that no element of it is used before it is written. */
void ir_make_blank(ir_builder *b, ir_value *zeros);
/* x with this shape, where of two sizes that differ one is a number that the other does not exceed.
 * An axis that grows goes on with zeros, or if it `is_blank` with anything. */
ir_value *ir_resized(ir_builder *b, ir_value *x, const ir_dims *shape, bool is_blank);
/* The elements at these i64 positions, if y followed x along the axis. */
ir_value *ir_join_at(ir_builder *b, ir_value *x, ir_value *y, ir_value *positions, int axis);

/* The indices of a gather or scatter, with `changed` for those that go to `axis` of its operand. */
ir_value *ir_indices_with(ir_builder *b, ir_value *indices, const ir_gather_attrs *attrs, int axis,
                          ir_value *changed);
/* The integers, lowered so that a window that starts at each ends within the i64 scalar `length`.
 * If none can, they are at most 0. */
ir_value *ir_starts_within(ir_builder *b, ir_value *starts, int64_t window, ir_value *length);

#endif
