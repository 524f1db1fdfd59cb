/* For functions that need the size of an axis as a number, and still take one that varies. They
 * work on a bound of the size (trace/record/premises.h), and cut their result back. */
#ifndef ARRAY_VARYING_H
#define ARRAY_VARYING_H

#include "array/op.h"

/* x, where each of these axes that varies goes on to its bound with the identity of `combine`. */
ir_value *array_at_bounds(ir_builder *b, ir_value *x, const ir_dims *axes, ir_opcode combine);
/* The first (size + change) / step elements along the axis, rounding up, for a symbolic size. */
ir_value *array_first_of(ir_builder *b, ir_value *x, int axis, int64_t size, int64_t change,
                         int64_t step);
/* Throws unless these axes of x have fixed sizes. In a row, all must. */
void array_require_fixed(const ir_value *x, const ir_dims *axes);

#endif
