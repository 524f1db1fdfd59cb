/* Picking elements into a new array, and finding those that are not zero. */
#include "array/indexing.h"

#include "array/check.h"
#include "array/element.h"
#include "array/reduction.h"
#include "array/shape.h"

static ir_value *checked_indices(trace_op_call *c, int axis) {
  return trace_checked_index(c->in[1], ir_dim(c->in[0], axis), 1,
                             !trace_tag(c->tags, "RG_UNCHECKED"));
}

static ir_value *take(trace_op_call *c) {
  const int axis = array_axis_or_flatten(c);
  return ir_take_at(c->b, c->in[0], checked_indices(c, axis), axis);
}

TRACE_BINARY_TAGS(rg_take, take, .flags = TRACE_ANY_LENGTH | TRACE_IN_ROWS,
                  .tags = "RG_AXIS RG_UNCHECKED")

static ir_value *take_or(trace_op_call *c) {
  ir_builder *b = c->b;
  const int axis = array_axis_or_flatten(c);
  array_require_kind(c->in[1], "the array of indices", BASE_KIND_INTEGER);
  ir_value *index = ir_convert(b, c->in[1], BASE_I64);
  ir_value *size = array_spread(b, ir_length(b, ir_dim(c->in[0], axis)), index);
  ir_value *found = AND(IS(index, GE, 0), IS(index, LT, size));
  ir_value *taken = ir_take_at(b, c->in[0], index, axis);
  const ir_dims axes = ir_dims_range(axis, axis + ir_rank(index));
  found = ir_broadcast_in_dim(b, found, ir_shape(taken), &axes);
  return SELECT(found, taken, array_fit(b, c->in[2], "the fill value", ir_shape(taken)));
}

rg_array(rg_take_or)(rg_arg x, rg_arg indices, rg_arg fill, int count, const rg_arg *tags) {
  static const trace_op op = {take_or, .operands = 3,
                              .flags = TRACE_PROMOTE | TRACE_ANY_LENGTH | TRACE_IN_ROWS,
                              .tags = "RG_AXIS", .apart = 1 << 1};
  return TRACE_APPLY(&op, count, tags, x, indices, fill);
}

static ir_value *take_along_axis(trace_op_call *c) {
  ir_builder *b = c->b;
  ir_value *x = c->in[0];
  const int axis = trace_tag_axis(c->tags, ir_rank(x), -1);
  ir_dims shape = *ir_shape(x);
  shape.at[axis] = 1;
  if (ir_rank(c->in[1]) != shape.len || !trace_broadcast_shapes(&shape, ir_shape(c->in[1])))
    TRACE_THROW("the indices %s do not fit %s\n  hint: they need as many axes, which broadcast but "
                "for axis %d",
                trace_value_str(c->in[1]), trace_value_str(x), axis);
  if (shape.len == 1) return ir_take_at(b, x, checked_indices(c, axis), axis);
  ir_value *index = ir_broadcast(b, checked_indices(c, axis), &shape);
  if (!ir_count(index) || !ir_count(x)) return ir_any_zeros(b, ir_dtype(x), &shape);
  shape.at[axis] = ir_dim(x, axis);
  return ir_take_along(b, ir_broadcast(b, x, &shape), index, axis);
}

TRACE_BINARY_TAGS(rg_take_along_axis, take_along_axis, .flags = TRACE_ANY_LENGTH,
                  .tags = "RG_AXIS RG_UNCHECKED")

/* Finding */

ir_value *array_positions_at(ir_builder *b, ir_value *positions, ir_value *indices, int64_t end) {
  return SELECT(IS(indices, LT, ir_count(positions)), ir_take_at(b, positions, indices, 0), end);
}

ir_value *array_find_marks(ir_builder *b, ir_value *marks, int64_t size) {
  if (size == IR_DYNAMIC) return trace_true_positions(marks);
  if (!ir_is_symbolic(ir_count(marks))) return ir_find_true(b, marks, size);
  return array_positions_at(b, trace_true_positions(marks), ir_counting(b, size), ir_count(marks));
}

static ir_value *nonzero_marks(trace_op_call *c) {
  array_require_rank(c->in[0], "x", 1, BASE_MAX_RANK);
  return ir_flatten(c->b, array_is_nonzero(c->b, c->in[0]));
}

static ir_value *count_marks(trace_op_call *c) { return ir_count_true(c->b, nonzero_marks(c)); }

/* The index on an axis of `shape` of each position in row-major order. Only narrow integers divide
 * in vectors. */
static ir_value *index_on(ir_builder *b, ir_value *positions, const ir_dims *shape, int axis) {
  const bool narrows = ir_dims_product(shape) < INT32_MAX && shape->len > 1;
  ir_value *index = ir_convert(b, positions, narrows ? BASE_U32 : BASE_I64);
  int64_t stride = 1;
  for (int k = axis + 1; k < shape->len; k++) stride = ir_size_product(stride, shape->at[k]);
  index = DIV(index, stride);
  return ir_convert(b, axis ? BINARY(IR_REMAINDER, index, shape->at[axis]) : index, BASE_I64);
}

static ir_value *nonzero(trace_op_call *c) {
  ir_builder *b = c->b;
  ir_value *marks = nonzero_marks(c);
  ir_value *positions = array_find_marks(b, marks, array_checked_size(c, ir_count_true(b, marks)));
  ir_value *found = IS(positions, LT, ir_count(marks));
  ir_value *fill = array_spread(b, array_tag_fill(c, BASE_I64), positions);
  for (int axis = 0; axis < ir_rank(c->in[0]); axis++)
    trace_yield(c, SELECT(found, index_on(b, positions, ir_shape(c->in[0]), axis), fill));
  return NULL;
}

static void *list_nonzero(const trace_call *c) { return trace_list_new(array_apply_sized(c)); }

rg_list(rg_nonzero)(rg_arg x, int count, const rg_arg *tags) {
  static const array_sized_op op = {
      .count = {.build = count_marks},
      .fill = {nonzero, .flags = TRACE_ANY_LENGTH, .tags = ARRAY_SIZE_TAGS " RG_FILL"}};
  return TRACE_MAKE(rg_list, list_nonzero, .args = TRACE_ARGS(x), .tags = {count, tags},
                    .data = (void *)&op);
}

static ir_value *unravel_index(trace_op_call *c) {
  const ir_dims shape = trace_shape_arg(c->params[0]);
  trace_require_fixed(&shape);
  const int64_t count = ir_tensor_type(c->b->module, BASE_BOOL, &shape)->count;
  ir_value *positions =
      array_clamp_ids(c->b, array_checked_ids(c, c->in[0], "place", count), count);
  for (int axis = 0; axis < shape.len; axis++)
    trace_yield(c, index_on(c->b, positions, &shape, axis));
  return NULL;
}

rg_list(rg_unravel_index)(rg_arg places, rg_shape shape, int count, const rg_arg *tags) {
  static const trace_op op = {unravel_index, .operands = 1, .flags = TRACE_ANY_LENGTH,
                              .tags = "RG_UNCHECKED"};
  return TRACE_APPLY_LIST(&op, count, tags, places, shape);
}
