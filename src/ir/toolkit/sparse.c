/* A sparse product, as a gather and a sum by row. */
#include "ir/toolkit/sparse.h"

#include <string.h>

ir_value *ir_sparse_product(ir_builder *b, ir_value *const *in, int64_t row_count) {
  ir_value *values = in[2], *x = in[3];
  ir_dims shape = *ir_shape(x);
  shape.at[0] = row_count;
  const base_dtype wide = ir_sum_dtype(ir_dtype(x));
  ir_value *sums = ir_full(b, ir_tensor_type(b->module, wide, &shape), 0);
  if (ir_count(values) && ir_count(x)) {
    ir_value *taken = ir_convert(b, ir_take_at(b, x, in[1], 0), wide);
    values = ir_broadcast_in_dim(b, ir_convert(b, values, wide), ir_shape(taken), &IR_DIMS(0));
    const ir_gather_attrs by_row = {
        ir_dims_range(1, shape.len), IR_DIMS(0),     .index_map = IR_DIMS(0),
        .index_vector_axis = 1,      .sorted = true, .is_proved = true};
    sums = ir_scatter(b, IR_ADD, sums, in[0], ir_multiply(b, values, taken), &by_row);
  }
  return ir_convert(b, sums, ir_dtype(x));
}

bool ir_is_sparse_product(const ir_op *op) {
  return op->code == IR_CUSTOM_CALL && op->custom->routine && op->in_count == 6 &&
         op->out_count == 1 && strcmp(op->custom->target, IR_SPARSE_PRODUCT) == 0;
}

void ir_expand_sparse_product(ir_builder *b, const ir_op *op, ir_value **out) {
  *out = ir_sparse_product(b, op->in, ir_count(op->out[0]));
}
