/* The rearrangements that are views: each is a reshape, a transposition or a box. */
#include "array/op.h"

#include <limits.h>

static trace_array *viewed(const trace_call *c, const char *allowed_tags) {
  trace_check_tags(c->tags, allowed_tags);
  return trace_array_arg(c->args.at[0]);
}

static int axis_arg(const trace_call *c, int index, int rank) {
  return trace_axis(trace_integer(c->args.at[index], "the axis"), rank);
}

static ir_dims axes_arg(const trace_call *c, int index, int rank) {
  if (c->args.at[index].kind != RG_KIND_DIMS) return IR_DIMS(axis_arg(c, index, rank));
  const ir_dims axes = trace_dims(c->args.at[index], "the list of axes");
  return trace_axes(&axes, rank);
}

/* The cuts of a box that is all of x. */
static void cut_nothing(const trace_array *x, trace_cut *cuts) {
  for (int k = 0; k < x->rank; k++) cuts[k] = (trace_cut){k, 0, 1, NULL};
}

/* Reshapes */

static void *expand_dims(const trace_call *c) {
  trace_array *x = viewed(c, NULL);
  const rg_arg given = c->args.at[1];
  const int added = given.kind == RG_KIND_DIMS ? trace_dims(given, "the list of axes").len : 1;
  const ir_dims axes = axes_arg(c, 1, x->rank + added);
  ir_dims shape = trace_shape(x);
  for (int axis = 0; axis < x->rank + added; axis++)
    if (ir_dims_find(&axes, axis) >= 0) ir_dims_insert(&shape, axis, 1);
  return trace_reshape(x, &shape);
}

rg_array(rg_expand_dims)(rg_array x, rg_arg axis) {
  return TRACE_MAKE(rg_array, expand_dims, .args = TRACE_ARGS(x, axis));
}

static void *squeeze(const trace_call *c) {
  trace_array *x = viewed(c, "RG_AXIS RG_AXES");
  const ir_dims axes = trace_tag_axes(c->tags, x->rank);
  ir_dims shape = trace_shape(x);
  for (int i = axes.len - 1; i >= 0; i--) {
    if (shape.at[axes.at[i]] == 1) {
      ir_dims_remove(&shape, (int)axes.at[i]);
    } else if (c->tags.count) {
      TRACE_THROW("axis %" PRId64 " of %s does not have size 1", axes.at[i], trace_array_str(x));
    } else {
      trace_require_not_one(shape.at[axes.at[i]]);
    }
  }
  return trace_reshape(x, &shape);
}

rg_array(rg_squeeze)(rg_array x, int count, const rg_arg *tags) {
  return TRACE_MAKE(rg_array, squeeze, .args = TRACE_ARGS(x), .tags = {count, tags});
}

static void *ravel(const trace_call *c) {
  trace_array *x = viewed(c, NULL);
  return trace_reshape(x, &IR_DIMS(x->count));
}

rg_array(rg_ravel)(rg_array x) { return TRACE_MAKE(rg_array, ravel, .args = TRACE_ARGS(x)); }

/* Transpositions */

static void *permute_dims(const trace_call *c) {
  trace_array *x = viewed(c, NULL);
  ir_dims order = trace_dims(c->args.at[1], "the list of axes");
  if (order.len != x->rank)
    TRACE_THROW("the list has %d axes, and %s has %d", order.len, trace_array_str(x), x->rank);
  order = trace_axes(&order, x->rank);
  return trace_transpose(x, &order);
}

rg_array(rg_permute_dims)(rg_array x, rg_shape axes) {
  return TRACE_MAKE(rg_array, permute_dims, .args = TRACE_ARGS(x, axes));
}

static void *moveaxis(const trace_call *c) {
  trace_array *x = viewed(c, NULL);
  const ir_dims from = axes_arg(c, 1, x->rank), to = axes_arg(c, 2, x->rank);
  if (from.len != to.len) TRACE_THROW("the lists have %d and %d axes", from.len, to.len);
  const ir_dims rest = ir_dims_others(x->rank, &from), others = ir_dims_others(x->rank, &to);
  ir_dims order = {.len = x->rank};
  for (int i = 0; i < from.len; i++) order.at[to.at[i]] = from.at[i];
  for (int i = 0; i < rest.len; i++) order.at[others.at[i]] = rest.at[i];
  return trace_transpose(x, &order);
}

rg_array(rg_moveaxis)(rg_array x, rg_arg from, rg_arg to) {
  return TRACE_MAKE(rg_array, moveaxis, .args = TRACE_ARGS(x, from, to));
}

static void *swapaxes(const trace_call *c) {
  trace_array *x = viewed(c, NULL);
  const int first = axis_arg(c, 1, x->rank), second = axis_arg(c, 2, x->rank);
  ir_dims order = ir_dims_range(0, x->rank);
  order.at[first] = second;
  order.at[second] = first;
  return trace_transpose(x, &order);
}

rg_array(rg_swapaxes)(rg_array x, int first, int second) {
  return TRACE_MAKE(rg_array, swapaxes, .args = TRACE_ARGS(x, first, second));
}

rg_array(rg_matrix_transpose)(rg_array x) {
  const int rows = -2, columns = -1;
  return TRACE_MAKE(rg_array, swapaxes, .args = TRACE_ARGS(x, rows, columns));
}

/* Boxes */

static void require_known_size(const trace_array *x, int64_t axis) {
  if (ir_is_symbolic(x->shape[axis]) || x->shape[axis] == IR_DYNAMIC) trace_refuse_length();
}

static void *flip(const trace_call *c) {
  trace_array *x = viewed(c, "RG_AXIS RG_AXES");
  const ir_dims axes = trace_tag_axes(c->tags, x->rank), shape = trace_shape(x);
  trace_cut cuts[BASE_MAX_RANK];
  cut_nothing(x, cuts);
  for (int i = 0; i < axes.len; i++) {
    const int axis = (int)axes.at[i];
    if (ir_is_symbolic(shape.at[axis])) {
      x = trace_range_view(x, axis, -1, RG_END, -1);
      continue;
    }
    require_known_size(x, axis);
    if (shape.at[axis] > 1) cuts[axis] = (trace_cut){axis, shape.at[axis] - 1, -1, NULL};
  }
  return trace_box(x, &shape, cuts);
}

rg_array(rg_flip)(rg_array x, int count, const rg_arg *tags) {
  return TRACE_MAKE(rg_array, flip, .args = TRACE_ARGS(x), .tags = {count, tags});
}

static trace_arrays room_for(int64_t count) {
  if (count > INT_MAX) TRACE_THROW("a list cannot hold %" PRId64 " arrays", count);
  return trace_arrays_new((int)count);
}

static void *unstack(const trace_call *c) {
  trace_array *x = viewed(c, "RG_AXIS");
  const int axis = trace_tag_axis(c->tags, x->rank, 0);
  require_known_size(x, axis);
  const trace_arrays slices = room_for(x->shape[axis]);
  ir_dims shape = trace_shape(x);
  ir_dims_remove(&shape, axis);
  trace_cut cuts[BASE_MAX_RANK];
  for (int k = 0; k < x->rank; k++) cuts[k] = (trace_cut){k - (k > axis), 0, 1, NULL};
  for (int i = 0; i < slices.count; i++) {
    cuts[axis] = (trace_cut){-1, i, 1, NULL};
    slices.at[i] = trace_box(x, &shape, cuts);
  }
  return trace_list_new(slices);
}

rg_list(rg_unstack)(rg_array x, int count, const rg_arg *tags) {
  return TRACE_MAKE(rg_list, unstack, .args = TRACE_ARGS(x), .tags = {count, tags});
}

static void *split(const trace_call *c) {
  trace_array *x = viewed(c, "RG_AXIS");
  const int axis = trace_tag_axis(c->tags, x->rank, 0);
  require_known_size(x, axis);
  const bool is_even = c->args.at[1].kind != RG_KIND_DIMS;
  const ir_dims ends = is_even ? IR_NO_DIMS : trace_dims(c->args.at[1], "the list of places");
  const int64_t size = x->shape[axis];
  const int64_t count =
      is_even ? trace_integer(c->args.at[1], "the number of parts") : ends.len + 1;
  if (is_even && (count < 1 || size % count))
    TRACE_THROW("axis %d of %s does not split into %" PRId64 " equal parts", axis,
                trace_array_str(x), count);
  const trace_arrays parts = room_for(count);
  ir_dims shape = trace_shape(x);
  trace_cut cuts[BASE_MAX_RANK];
  cut_nothing(x, cuts);
  for (int i = 0; i < parts.count; i++) {
    const int64_t stop = is_even ? size / count * (i + 1) : i < ends.len ? ends.at[i] : size;
    if (stop < cuts[axis].start || stop > size)
      TRACE_THROW("the places must rise, and lie on axis %d of %s", axis, trace_array_str(x));
    shape.at[axis] = stop - cuts[axis].start;
    parts.at[i] = trace_box(x, &shape, cuts);
    cuts[axis].start = stop;
  }
  return trace_list_new(parts);
}

rg_list(rg_split)(rg_array x, rg_arg parts, int count, const rg_arg *tags) {
  return TRACE_MAKE(rg_list, split, .args = TRACE_ARGS(x, parts), .tags = {count, tags});
}
