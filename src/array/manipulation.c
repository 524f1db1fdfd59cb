/* The rearrangements that make new arrays: joining, repeating and rolling. */
#include "array/check.h"
#include "array/element.h"
#include "array/indexing.h"
#include "array/reduction.h"
#include "array/shape.h"

/* Joining */

/* All operands must have the first one's shape, but for `free_axis`, which may be -1. */
static void require_same_shapes(const trace_op_call *c, int free_axis) {
  for (int i = 1; i < c->count; i++) {
    ir_dims shape = *ir_shape(c->in[i]);
    if (free_axis >= 0) shape.at[free_axis] = ir_dim(c->in[0], free_axis);
    if (ir_dims_equal(&shape, ir_shape(c->in[0]))) continue;
    TRACE_THROW("cannot join %s and %s; their shapes must be equal%s", trace_value_str(c->in[0]),
                trace_value_str(c->in[i]),
                free_axis < 0 ? "" : trace_format(" but for axis %d", free_axis));
  }
}

static ir_value *concat(trace_op_call *c) {
  const int axis = trace_tag_axis(c->tags, ir_rank(c->in[0]), 0);
  require_same_shapes(c, axis);
  return trace_concatenate(c->b, c->count, c->in, axis);
}

rg_array(rg_concat)(int count, const rg_arg *arrays) {
  static const trace_op op = {concat, .flags = TRACE_PROMOTE | TRACE_ANY_LENGTH | TRACE_JOINS,
                              .tags = "RG_AXIS"};
  return TRACE_MAKE(rg_array, array_of_many, .tags = {count, arrays}, .data = (void *)&op);
}

static ir_value *stack(trace_op_call *c) {
  const int axis = trace_tag_axis(c->tags, ir_rank(c->in[0]) + 1, 0);
  for (int i = 1; trace_here.recorder->maps_rows && i < c->count; i++)
    c->in[i] = trace_agreeing(c->b, c->in[i], ir_shape(c->in[0]));
  require_same_shapes(c, -1);
  for (int i = 0; i < c->count; i++) c->in[i] = array_new_axis(c->b, c->in[i], axis);
  return ir_concatenate(c->b, c->count, c->in, axis);
}

rg_array(rg_stack)(int count, const rg_arg *arrays) {
  static const trace_op op = {stack, .flags = TRACE_PROMOTE | TRACE_ANY_LENGTH, .tags = "RG_AXIS"};
  return TRACE_MAKE(rg_array, array_of_many, .tags = {count, arrays}, .data = (void *)&op);
}

/* Repeating */

static ir_value *broadcast_to(trace_op_call *c) {
  const ir_dims shape = trace_shape_arg(c->params[0]);
  return array_fit(c->b, c->in[0], "x", &shape);
}

rg_array(rg_broadcast_to)(rg_arg x, rg_shape shape) {
  static const trace_op op = {broadcast_to, .operands = 1, .flags = TRACE_ANY_LENGTH};
  return TRACE_APPLY(&op, 0, NULL, x, shape);
}

static ir_value *operands(trace_op_call *c) {
  for (int i = 0; i < c->count; i++) trace_yield(c, c->in[i]);
  return NULL;
}

rg_list(rg_broadcast_arrays)(int count, const rg_arg *arrays) {
  static const trace_op op = {operands, .flags = TRACE_BROADCAST | TRACE_ANY_LENGTH};
  return TRACE_MAKE(rg_list, array_list_of_many, .tags = {count, arrays}, .data = (void *)&op);
}

static const char *shape_str(const ir_dims *shape) {
  return strchr(trace_type_str(BASE_BOOL, shape->len, shape->at), '[');
}

static void ask_common_shape(const trace_call *c) {
  ir_dims shape = trace_shape_arg(c->args.at[0]);
  const ir_dims other = trace_shape_arg(c->args.at[1]);
  if (!trace_broadcast_shapes(&shape, &other))
    TRACE_THROW("the shapes %s and %s do not broadcast", shape_str(&shape), shape_str(&other));
  *(rg_shape *)c->data = rg_shape_new_((size_t)shape.len, shape.at);
}

rg_shape(rg_broadcast_shapes)(rg_shape first, rg_shape second) {
  rg_shape common = {.rank = -1};
  TRACE_DO(ask_common_shape, .args = TRACE_ARGS(first, second), .data = &common);
  return common;
}

/* Copies the whole axis so many times, or else each of its elements. */
static ir_value *copies_along(ir_builder *b, ir_value *x, int axis, int64_t copies, bool whole) {
  const int added = whole ? axis : axis + 1;
  ir_dims shape = *ir_shape(x);
  ir_dims_insert(&shape, added, copies);
  const ir_dims kept = ir_dims_others(shape.len, &IR_DIMS(added));
  return ir_join_axes(b, ir_broadcast_in_dim(b, x, &shape, &kept), axis);
}

static ir_value *tile(trace_op_call *c) {
  const ir_dims copies = trace_shape_arg(c->params[0]);
  ir_value *x = c->in[0];
  while (ir_rank(x) < copies.len) x = array_new_axis(c->b, x, 0);
  for (int i = 0; i < copies.len; i++)
    x = copies_along(c->b, x, ir_rank(x) - copies.len + i, copies.at[i], true);
  return x;
}

rg_array(rg_tile)(rg_arg x, rg_shape copies) {
  static const trace_op op = {tile, .operands = 1, .flags = TRACE_ANY_LENGTH};
  return TRACE_APPLY(&op, 0, NULL, x, copies);
}

static ir_value *repeat_evenly(trace_op_call *c) {
  const int axis = array_axis_or_flatten(c);
  return copies_along(c->b, c->in[0], axis, array_count_arg(c->params[0], "`repeats`"), false);
}

static ir_value *checked_repeats(trace_op_call *c, int axis) {
  ir_builder *b = c->b;
  array_require_kind(c->in[1], "`repeats`", BASE_KIND_INTEGER);
  ir_value *repeats = array_fit(b, c->in[1], "`repeats`", &IR_DIMS(ir_dim(c->in[0], axis)));
  repeats = ir_convert(b, repeats, BASE_I64);
  trace_check(IS(repeats, LT, 0), repeats, "an element cannot repeat {} times");
  return repeats;
}

static ir_value *count_repeats(trace_op_call *c) {
  return array_reduce_all(c->b, IR_ADD, checked_repeats(c, array_axis_or_flatten(c)));
}

static ir_value *repeat_each(trace_op_call *c) {
  ir_builder *b = c->b;
  const int axis = array_axis_or_flatten(c);
  ir_value *repeats = checked_repeats(c, axis), *ends = ir_scan(b, IR_ADD, repeats, 0);
  const int64_t size = array_checked_size(c, array_reduce_all(b, IR_ADD, repeats));
  if (size == IR_DYNAMIC)
    TRACE_THROW("the result's length depends on the data, and a trace has no bound for it\n"
                "  hint: fix the length with RG_SIZE");
  ir_value *positions = ir_iota(b, BASE_I64, &IR_DIMS(size), 0);
  return ir_take_at(b, c->in[0], array_search(b, ends, positions, true), axis);
}

static void *repeat_by_array(const trace_call *c) { return array_apply_sized(c).at[0]; }

rg_array(rg_repeat)(rg_arg x, rg_arg repeats, int count, const rg_arg *tags) {
  static const trace_op evenly = {repeat_evenly, .operands = 1, .flags = TRACE_ANY_LENGTH,
                                  .tags = "RG_AXIS"};
  static const array_sized_op each = {.count = {.build = count_repeats},
                                      .fill = {repeat_each, .tags = ARRAY_SIZE_TAGS " RG_AXIS"}};
  if (trace_is_scalar(repeats)) return TRACE_APPLY(&evenly, count, tags, x, repeats);
  return TRACE_MAKE(rg_array, repeat_by_array, .args = TRACE_ARGS(x, repeats),
                    .tags = {count, tags}, .data = (void *)&each);
}

/* Rolling */

static ir_value *roll_by_array(ir_builder *b, ir_value *x, int axis, ir_value *shift) {
  array_require_kind(shift, "the shift", BASE_KIND_INTEGER);
  shift = ir_convert(b, array_scalar(b, shift, "the shift"), BASE_I64);
  const int64_t size = ir_dim(x, axis);
  if (!size) return x;
  if (ir_is_symbolic(size)) return array_roll_by(b, x, axis, shift);
  ir_value *starts[BASE_MAX_RANK];
  for (int k = 0; k < ir_rank(x); k++) starts[k] = ir_scalar(b, BASE_I64, 0);
  starts[axis] = SUB(size, array_wrap_index(b, shift, size));
  return ir_dynamic_slice(b, ir_concatenate(b, 2, (ir_value *[]){x, x}, axis), starts, ir_shape(x));
}

/* RG_AXES in the order given, or else the one axis. */
static ir_dims rolled_axes(trace_op_call *c) {
  const rg_arg *tag = trace_tag(c->tags, "RG_AXES");
  if (!tag) return IR_DIMS(array_axis_or_flatten(c));
  if (trace_tag(c->tags, "RG_AXIS")) TRACE_THROW("it takes RG_AXIS or RG_AXES, and not both");
  const ir_dims axes = trace_dims(*tag, "RG_AXES");
  return trace_axes(&axes, ir_rank(c->in[0]));
}

static ir_dims fixed_shifts(rg_arg shift, int count) {
  if (shift.kind == RG_KIND_DIMS) {
    const ir_dims shifts = trace_dims(shift, "the list of shifts");
    if (shifts.len != count) TRACE_THROW("it has %d shifts for %d axes", shifts.len, count);
    return shifts;
  }
  ir_dims shifts = IR_NO_DIMS;
  while (shifts.len < count) ir_dims_push(&shifts, trace_integer(shift, "the shift"));
  return shifts;
}

static ir_value *roll(trace_op_call *c) {
  const ir_dims shape = *ir_shape(c->in[0]), axes = rolled_axes(c);
  const bool is_traced = c->count == 2;
  const ir_dims shifts = is_traced ? IR_NO_DIMS : fixed_shifts(c->params[0], axes.len);
  ir_value *x = c->in[0];
  for (int i = 0; i < axes.len; i++)
    x = is_traced ? roll_by_array(c->b, x, (int)axes.at[i], c->in[1])
                  : array_roll(c->b, x, (int)axes.at[i], shifts.at[i]);
  return ir_reshape(c->b, x, &shape);
}

rg_array(rg_roll)(rg_arg x, rg_arg shift, int count, const rg_arg *tags) {
  static const trace_op fixed = {roll, .operands = 1, .flags = TRACE_ANY_LENGTH,
                                 .tags = "RG_AXIS RG_AXES"};
  static const trace_op traced = {roll, .operands = 2, .flags = TRACE_ANY_LENGTH,
                                  .tags = "RG_AXIS RG_AXES"};
  return TRACE_APPLY(shift.kind == RG_KIND_HANDLE ? &traced : &fixed, count, tags, x, shift);
}
