/* Picking elements into a new array. */
#include "trace/op.h"

/* Flattens the first operand if no axis is given. */
static int axis_to_take(trace_op_call *c) {
  if (!trace_tag(c->tags, "RG_AXIS"))
    c->in[0] = ir_reshape(c->b, c->in[0], &IR_DIMS(ir_count(c->in[0])));
  return trace_tag_axis(c->tags, ir_rank(c->in[0]), 0);
}

static ir_value *gather_along(ir_builder *b, ir_value *x, ir_value *index, int axis) {
  ir_value *indices[BASE_MAX_RANK] = {0};
  indices[axis] = index;
  return trace_gather_values(b, x, indices, ir_shape(index), axis);
}

static ir_value *take(trace_op_call *c) {
  const int axis = axis_to_take(c);
  const bool checked = !trace_tag(c->tags, "RG_UNCHECKED");
  ir_value *index = trace_checked_index(c->in[1], ir_dim(c->in[0], axis), 1, checked);
  return gather_along(c->b, c->in[0], index, axis);
}

TRACE_BINARY_TAGS(rg_take, take, .flags = TRACE_ANY_LENGTH, .tags = "RG_AXIS RG_UNCHECKED")

static ir_value *take_or(trace_op_call *c) {
  ir_builder *b = c->b;
  const int axis = axis_to_take(c);
  if (!base_is(ir_dtype(c->in[1]), BASE_KIND_INTEGER))
    TRACE_THROW("the indices are %s, and must be integers", trace_value_str(c->in[1]));
  ir_value *index = ir_convert(b, c->in[1], BASE_I64);
  ir_value *size = ir_broadcast(b, trace_length(b, ir_dim(c->in[0], axis)), ir_shape(index));
  ir_value *found = ir_binary(b, IR_AND, ir_compare(b, IR_GE, index, ir_full_like(b, index, 0)),
                              ir_compare(b, IR_LT, index, size));
  ir_value *taken = gather_along(b, c->in[0], index, axis);
  const ir_dims axes = ir_dims_range(axis, axis + ir_rank(index));
  found = ir_broadcast_in_dim(b, found, ir_shape(taken), &axes);
  return ir_select(b, found, taken, trace_broadcast_to(b, c->in[2], ir_shape(taken)));
}

rg_array(rg_take_or)(rg_arg x, rg_arg indices, rg_arg fill, int count, const rg_arg *tags) {
  static const trace_op op = {take_or, .operands = 3, .flags = TRACE_PROMOTE | TRACE_ANY_LENGTH,
                              .tags = "RG_AXIS", .apart = 1 << 1};
  return TRACE_APPLY(&op, count, tags, x, indices, fill);
}
