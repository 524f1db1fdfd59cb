/* The reductions that other functions are built from. */
#ifndef ARRAY_REDUCTION_H
#define ARRAY_REDUCTION_H

#include "array/op.h"

base_dtype array_dtype_of_sum(base_dtype dtype);
/* The sum or the product, in array_dtype_of_sum. */
ir_value *array_total(ir_builder *b, ir_opcode combine, ir_value *x, const ir_dims *axes);
/* The same, in RG_DTYPE if that is given. */
ir_value *array_asked_total(trace_op_call *c, ir_opcode combine, ir_value *x, const ir_dims *axes);
/* Of all axes. */
ir_value *array_reduce_all(ir_builder *b, ir_opcode combine, ir_value *x);
ir_value *array_mean(ir_builder *b, ir_value *x, const ir_dims *axes);
/* The maximum, as a constant, or 0 where that is not finite: what to subtract before an exp. */
ir_value *array_peak(ir_builder *b, ir_value *x, const ir_dims *axes);
/* The i64 index of the first IR_MAXIMUM or IR_MINIMUM. */
ir_value *array_index_of_extreme(ir_builder *b, ir_opcode combine, ir_value *x, int axis);
/* A reduction of `like` over these axes, repeated along them again. */
ir_value *array_unreduce(ir_builder *b, ir_value *reduced, const ir_value *like,
                         const ir_dims *axes);
/* Applies RG_KEEPDIMS to a reduction of the first operand. */
ir_value *array_keep_axes(trace_op_call *c, ir_value *reduced, const ir_dims *axes);
void array_require_elements(const ir_value *x, const ir_dims *axes);
/* All but the first element along the axis if `later`, and else all but the last. */
ir_value *array_all_but_one(ir_builder *b, ir_value *x, int axis, bool later);

#endif
