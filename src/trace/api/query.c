/* What an array's type is, and whether a handle can be used. */
#include "trace/object/handle.h"
#include "trace/record/record.h"
#include "trace/storage/ragged.h"

static int64_t known_size(const trace_array *array, int axis) {
  if (array->shape[axis] == IR_DYNAMIC)
    TRACE_THROW("in a trace, the size of a view by a mask is not known\n"
                "  hint: count the elements with rg_sum(mask)");
  if (ir_is_symbolic(array->shape[axis]))
    TRACE_THROW("the %s is not known while it is traced\n"
                "  hint: rg_length gives it as an array, and rg_varying_dim for a shape",
                trace_here.recorder->maps_rows ? "length of a row" : "size of a varying axis");
  return array->shape[axis];
}

static void ask_rank(const trace_call *c) {
  const trace_array *x = trace_any_array_arg(c->args.at[0]);
  *(int *)c->data = x->rank + trace_depth(x);
}

int(rg_ndim)(rg_array x) {
  int rank = -1;
  TRACE_DO(ask_rank, .args = TRACE_ARGS(x), .data = &rank);
  return rank;
}

/* The array that has the axis of the call, and its number there. */
static trace_array *holder_of_axis(const trace_call *c, int *axis) {
  trace_array *x = trace_any_array_arg(c->args.at[0]);
  const int depth = trace_depth(x);
  *axis = trace_axis(c->args.at[1].value.integers[0], x->rank + depth);
  if (!*axis) return depth ? trace_ends(x, 0) : x;
  if (*axis <= depth)
    TRACE_THROW("axis %d is ragged\n  hint: rg_ragged_lengths gives the length of each row", *axis);
  *axis -= depth;
  return x;
}

static void ask_dim(const trace_call *c) {
  int axis;
  const trace_array *x = holder_of_axis(c, &axis);
  *(int64_t *)c->data = known_size(x, axis);
}

int64_t(rg_dim)(rg_array x, int axis) {
  int64_t size = -1;
  TRACE_DO(ask_dim, .args = TRACE_ARGS(x, axis), .data = &size);
  return size;
}

static void ask_varying_dim(const trace_call *c) {
  int axis;
  trace_array *x = holder_of_axis(c, &axis);
  *(int64_t *)c->data = trace_size_of(x, axis);
}

int64_t(rg_varying_dim)(rg_array x, int axis) {
  int64_t size = -1;
  TRACE_DO(ask_varying_dim, .args = TRACE_ARGS(x, axis), .data = &size);
  return size;
}

static void ask_shape(const trace_call *c) {
  const trace_array *x = trace_array_arg(c->args.at[0]);
  rg_shape *shape = c->data;
  for (int i = 0; i < x->rank; i++) shape->dims[i] = known_size(x, i);
  shape->rank = x->rank;
}

rg_shape(rg_shape_of)(rg_array x) {
  rg_shape shape = {.rank = -1};
  TRACE_DO(ask_shape, .args = TRACE_ARGS(x), .data = &shape);
  return shape;
}

static void ask_size(const trace_call *c) {
  const trace_array *x = trace_array_arg(c->args.at[0]);
  for (int i = 0; i < x->rank; i++) known_size(x, i);
  *(int64_t *)c->data = x->count;
}

int64_t(rg_size)(rg_array x) {
  int64_t size = -1;
  TRACE_DO(ask_size, .args = TRACE_ARGS(x), .data = &size);
  return size;
}

static void ask_dtype(const trace_call *c) {
  const trace_array *x = trace_any_array_arg(c->args.at[0]);
  if (!(*(rg_dtype *)c->data = trace_public_dtype(x->dtype)))
    TRACE_THROW("%s has no rg_dtype\n  hint: convert it with rg_astype", trace_array_str(x));
}

rg_dtype(rg_dtype_of)(rg_array x) {
  rg_dtype dtype = RG_NO_DTYPE;
  TRACE_DO(ask_dtype, .args = TRACE_ARGS(x), .data = &dtype);
  return dtype;
}

bool(rg_is_valid)(uint64_t id) {
  trace_object *object = trace_peek(id);
  if (!object || object->type != &trace_array_class) return object != NULL;
  const trace_array *array = (trace_array *)object;
  return trace_is_in_reach(array) && !array->root->storage.spoiled;
}
