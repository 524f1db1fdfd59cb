/* Formulas of single elements, and the limits of their types. */
#ifndef ARRAY_ELEMENT_H
#define ARRAY_ELEMENT_H

#include "array/op.h"

/* A 16-bit float as f32, so that a formula rounds to it only once; anything else as it is. */
ir_value *array_widen(ir_builder *b, ir_value *x);
/* The result, in the first operand's type, or in the type of its parts if the result is real. */
ir_value *array_narrow(trace_op_call *c, ir_value *result);
ir_value *array_is_nonzero(ir_builder *b, ir_value *x);
/* |x|², which is real, and smooth at 0. */
ir_value *array_abs_squared(ir_builder *b, ir_value *x);
/* 0, with the derivative NaN. */
ir_value *array_undefined_slope(ir_builder *outer, ir_value *x);
ir_value *array_is_close(trace_op_call *c);
ir_value *array_log_add_exp(ir_builder *b, ir_value *x, ir_value *y);
ir_value *array_normal_cdf(ir_builder *b, ir_value *x);
/* The integers modulo a positive size: never negative. */
ir_value *array_wrap_index(ir_builder *b, ir_value *index, int64_t size);
double array_largest(base_dtype dtype);

#endif
