/* Fitting values to shapes, and small rearrangements. */
#include "array/shape.h"

ir_value *array_scalar(ir_builder *b, ir_value *x, const char *what) {
  if (ir_count(x) != 1) TRACE_THROW("%s is %s, and must be one number", what, trace_value_str(x));
  return ir_reshape(b, x, &IR_NO_DIMS);
}

ir_value *array_spread(ir_builder *b, ir_value *scalar, const ir_value *like) {
  return ir_broadcast(b, ir_convert(b, scalar, ir_dtype(like)), ir_shape(like));
}

ir_value *array_along(ir_builder *b, ir_value *vector, const ir_dims *shape, int axis) {
  return ir_broadcast_in_dim(b, vector, shape, &IR_DIMS(axis));
}

ir_value *array_fit(ir_builder *b, ir_value *x, const char *what, const ir_dims *shape) {
  ir_dims both = *shape;
  if (!trace_broadcast_shapes(&both, ir_shape(x)) || !ir_dims_equal(&both, shape))
    TRACE_THROW("%s is %s, which does not broadcast to %s", what, trace_value_str(x),
                trace_type_str(ir_dtype(x), shape->len, shape->at));
  return ir_broadcast(b, x, shape);
}

ir_value *array_new_axis(ir_builder *b, ir_value *x, int axis) {
  ir_dims shape = *ir_shape(x);
  ir_dims_insert(&shape, axis, 1);
  return ir_reshape(b, x, &shape);
}

ir_value *array_pick(ir_builder *b, ir_value *x, int axis, int64_t index) {
  ir_dims shape = *ir_shape(x);
  ir_dims_remove(&shape, axis);
  return ir_reshape(b, ir_slice_axis(b, x, axis, index, index + 1), &shape);
}

static ir_value *with_batch(ir_builder *b, ir_value *x, int own, ir_dims shape) {
  for (int axis = ir_rank(x) - own; axis < ir_rank(x); axis++)
    ir_dims_push(&shape, ir_dim(x, axis));
  return ir_broadcast(b, x, &shape);
}

ir_dims array_share_batch(ir_builder *b, ir_value **x, int x_own, ir_value **y, int y_own) {
  ir_dims batch = *ir_shape(*x), other = *ir_shape(*y);
  batch.len -= x_own;
  other.len -= y_own;
  if (!trace_broadcast_shapes(&batch, &other))
    TRACE_THROW("the leading axes of %s and %s do not broadcast", trace_value_str(*x),
                trace_value_str(*y));
  *x = with_batch(b, *x, x_own, batch);
  *y = with_batch(b, *y, y_own, batch);
  return batch;
}

int array_axis_or_flatten(trace_op_call *c) {
  if (!trace_tag(c->tags, "RG_AXIS")) c->in[0] = ir_flatten(c->b, c->in[0]);
  return trace_tag_axis(c->tags, ir_rank(c->in[0]), 0);
}

ir_value *array_roll_by(ir_builder *b, ir_value *x, int axis, ir_value *shift) {
  const int64_t size = ir_dim(x, axis);
  ir_value *cut = BINARY(IR_REMAINDER, SUB(size, BINARY(IR_REMAINDER, shift, size)), size);
  ir_value *from = ir_counting(b, size);
  from = ADD(from, array_spread(b, cut, from));
  return ir_take_at(b, x, SELECT(IS(from, LT, size), from, SUB(from, size)), axis);
}

ir_value *array_roll(ir_builder *b, ir_value *x, int axis, int64_t shift) {
  if (ir_is_symbolic(ir_dim(x, axis))) return array_roll_by(b, x, axis, ir_index(b, shift));
  const int64_t size = ir_dim(x, axis), cut = size ? (size - shift % size) % size : 0;
  if (!cut) return x;
  ir_value *parts[] = {ir_slice_axis(b, x, axis, cut, size), ir_slice_axis(b, x, axis, 0, cut)};
  return ir_concatenate(b, 2, parts, axis);
}
