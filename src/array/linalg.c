/* Linear algebra. */
#include "trace/op.h"

static ir_dims leading_sizes(const ir_value *x) {
  const ir_dims axes = ir_dims_range(0, base_max(ir_rank(x) - 2, 0));
  return ir_dims_pick(ir_shape(x), &axes);
}

static ir_value *with_leading_sizes(ir_builder *b, ir_value *x, ir_dims shape) {
  ir_dims_push(&shape, ir_dim(x, ir_rank(x) - 2));
  ir_dims_push(&shape, ir_dim(x, ir_rank(x) - 1));
  return ir_broadcast(b, x, &shape);
}

static ir_value *matmul(trace_op_call *c) {
  ir_value *x = c->in[0], *y = c->in[1];
  const int64_t y_inner = base_max(ir_rank(y) - 2, 0);
  ir_dims batch = leading_sizes(x), y_batch = leading_sizes(y);
  const char *fault =
      !ir_rank(x) || !ir_rank(y) ? "one is a scalar\n  hint: scale with rg_mul"
      : ir_dim(x, ir_rank(x) - 1) != ir_dim(y, y_inner)
          ? "the inner sizes differ\n  hint: if y is stored as [out,in], transpose it"
      : !trace_broadcast_shapes(&batch, &y_batch) ? "the leading axes do not broadcast"
                                                  : NULL;
  if (fault)
    TRACE_THROW("cannot multiply x: %s by y: %s; %s", trace_value_str(x), trace_value_str(y),
                fault);
  ir_dot_attrs dot = {.rhs_contract = IR_DIMS(y_inner)};
  /* Otherwise the leading axes of the one that has them come out first by themselves. */
  if (ir_rank(x) > 1 && ir_rank(y) > 2) {
    x = with_leading_sizes(c->b, x, batch);
    y = with_leading_sizes(c->b, y, batch);
    dot.lhs_batch = dot.rhs_batch = ir_dims_range(0, batch.len);
    dot.rhs_contract = IR_DIMS(batch.len);
  }
  dot.lhs_contract = IR_DIMS(ir_rank(x) - 1);
  return ir_dot_general(c->b, x, y, &dot, ir_dtype(x));
}

TRACE_BINARY_TAGS(rg_matmul, matmul, .flags = TRACE_PROMOTE | TRACE_ANY_LENGTH)
