/* Making, finding and describing arrays. */
#include "trace/storage/array.h"

#include "base/no_room.h"
#include "trace/object/handle.h"
#include "trace/storage/allocator.h"
#include "trace/storage/resident.h"
#include "transform/sizes/pad.h"

#include <stdlib.h>
#include <string.h>

/* Elements that take about as much room as the array's struct share its allocation. Views are read,
 * written and released by recursion over their parents, so their depth is bounded. */
enum { MOST_INLINE_BYTES = 512, INLINE_ALIGN = 16, DEEPEST_VIEW = 256 };

static void destroy(void *object) {
  trace_array *array = object;
  for (int i = 0; array->cuts && i < array->parent->rank; i++) trace_release(array->cuts[i].index);
  trace_release(array->parent);
  trace_release(array->mask);
  trace_release(array->partition);
  if (array->storage.owner && array->storage.on_devices) { /* queued work may use what it owns */
    base_error error = {0};
    ir_device_wait(array->storage.on_devices, &error);
    base_error_clear(&error);
  }
  trace_release(array->storage.owner);
  trace_release(array->layout.table);
  if (array->storage.block) trace_block_free(array->storage.block, trace_block_bytes(array));
  ir_device_release(array->storage.on_devices);
}

const trace_class trace_array_class = {.noun = "an array", .destroy = destroy};

/* The shape, the strides and `extra` bytes follow the array in one block. */
static trace_array *allocate(base_dtype dtype, const ir_dims *shape, size_t extra, void **tail) {
  const size_t head = base_round_up(sizeof(trace_array), INLINE_ALIGN);
  const size_t lists = 2 * sizeof(int64_t) * shape->len;
  trace_array *array = trace_new(&trace_array_class, head, lists + extra);
  array->dtype = dtype;
  array->rank = shape->len;
  array->shape = (int64_t *)((char *)array + head);
  array->layout.strides = array->shape + shape->len;
  array->made = trace_here.loc;
  array->count = 1;
  for (int i = shape->len - 1; i >= 0; i--) {
    array->shape[i] = shape->at[i];
    array->layout.strides[i] = array->count;
    array->count = ir_size_product(array->count, shape->at[i]);
  }
  *tail = (char *)array + head + lists;
  return array;
}

static int64_t checked_bytes(base_dtype dtype, const ir_dims *shape) {
  /* Only a trace has symbolic sizes. */
  int64_t bytes = trace_here.recorder ? ir_shape_bytes(dtype, shape)
                                      : base_shape_bytes(dtype, shape->len, shape->at);
  if (bytes < 0) TRACE_THROW("%s is too large", trace_type_str(dtype, shape->len, shape->at));
  return bytes;
}

trace_array *trace_root_new(base_dtype dtype, const ir_dims *shape, size_t extra) {
  checked_bytes(dtype, shape);
  void *tail;
  trace_array *array = allocate(dtype, shape, extra, &tail);
  array->root = array;
  array->layout.dense = true;
  array->storage.data = tail;
  return array;
}

/* A block has room for the rows that a varying first axis would be padded to, so that a call need
 * not copy the array (call/padding.c). Until then the room is only addresses, and takes no pages. A
 * smaller array is copied within a microsecond, and with a larger one the addresses might run out.
 */
size_t trace_block_bytes(const trace_array *root) {
  enum { FEWEST_BYTES = 16 << 10, MOST_BYTES = 256 << 20 };
  const size_t bytes = trace_bytes(root);
  if (bytes < FEWEST_BYTES || bytes > MOST_BYTES) return bytes;
  const int64_t rows = root->shape[0], cheap = transform_capacity(rows, false);
  const bool is_costly = cheap > 2 * rows || root->count / rows >= TRANSFORM_COSTLY_STEP;
  return bytes / rows * (is_costly ? transform_capacity(rows, true) : cheap);
}

trace_array *trace_array_new(base_dtype dtype, const ir_dims *shape) {
  int64_t bytes = checked_bytes(dtype, shape);
  if (bytes <= MOST_INLINE_BYTES) return trace_root_new(dtype, shape, bytes);
  trace_array *array = trace_root_new(dtype, shape, 0);
  array->storage.data = array->storage.block = trace_block_new(trace_block_bytes(array));
  if (!array->storage.block) base_throw_no_room(trace_here.loc, trace_array_str(array), bytes);
  return array;
}

trace_array *trace_view_new(trace_array *parent, trace_step step, const ir_dims *shape) {
  if (parent->step == TRACE_MASK)
    TRACE_THROW("in a trace, a view by a mask has no shape\n  hint: index first, and mask last; or "
                "take rg_copy of it");
  if (parent->depth == DEEPEST_VIEW)
    TRACE_THROW("this is a view of views, %d deep\n  hint: start anew with rg_copy", DEEPEST_VIEW);
  trace_allocate_host(parent->root); /* overlap is judged by address */
  if (step != TRACE_MASK) checked_bytes(parent->dtype, shape);
  const size_t cuts = step == TRACE_BOX || step == TRACE_GATHER ? parent->rank : 0;
  void *tail;
  trace_array *view = allocate(parent->dtype, shape, cuts * sizeof(trace_cut), &tail);
  view->cuts = memset(tail, 0, cuts * sizeof(trace_cut));
  if (!cuts) view->cuts = NULL;
  view->step = step;
  view->parent = trace_retain(parent);
  view->root = parent->root;
  view->depth = parent->depth + 1;
  view->weak = parent->weak && shape->len == 0;
  view->read_only = parent->read_only;
  view->trace = trace_serial();
  return view;
}

trace_array *trace_passing_scalar(rg_arg scalar, base_dtype dtype) {
  const base_scalar value = trace_scalar_as(scalar, dtype);
  trace_array *array = trace_scratch(1, sizeof *array + sizeof value);
  *array = (trace_array){.dtype = dtype, .count = 1, .weak = true, .root = array};
  array->layout.dense = true;
  array->storage = (trace_storage){.residence = TRACE_PASSING, .data = (char *)(array + 1)};
  base_store(dtype, array + 1, 0, value);
  return array;
}

/* Checks that the strides stay within what an address can reach. Returns whether two elements may
 * be one: they cannot if each axis steps over all that the axes of smaller strides reach. */
static bool check_strides(const trace_array *array) {
  const int64_t *strides = array->layout.strides;
  int64_t total = 0, reach;
  for (int i = 0; i < array->rank; i++)
    if (strides[i] == INT64_MIN ||
        __builtin_mul_overflow(llabs(strides[i]), array->shape[i], &reach) ||
        __builtin_add_overflow(total, reach, &total) || total > INT64_MAX / 16)
      TRACE_THROW("the strides reach beyond any memory");
  for (int i = 0; i < array->rank; i++) {
    reach = 0;
    for (int k = 0; k < array->rank; k++)
      if (k != i && llabs(strides[k]) <= llabs(strides[i]))
        reach += llabs(strides[k]) * (array->shape[k] - 1);
    if (array->shape[i] > 1 && llabs(strides[i]) <= reach) return true;
  }
  return false;
}

trace_array *trace_wrap(void *data, base_dtype dtype, const ir_dims *shape, const ir_dims *strides,
                        void *owner) {
  trace_array *array = trace_root_new(dtype, shape, 0);
  array->storage.residence = TRACE_WRAPPED;
  array->storage.owner = trace_retain(owner);
  if (data) array->storage.data = data;
  if (!strides || !array->count) return array;
  for (int i = 0; i < array->rank; i++) array->layout.strides[i] = strides->at[i];
  array->layout.may_repeat = check_strides(array);
  trace_settle_layout(array);
  return array;
}

/* Finding arrays */

bool trace_is_in_reach(const trace_array *array) {
  return !array->trace || array->trace == trace_serial();
}

void trace_require_in_reach(const trace_array *array) {
  if (trace_is_in_reach(array)) return;
  TRACE_THROW("an array made at %s belongs to a trace that has ended, or to another one\n"
              "  hint: return it, or write it to an array from outside with rg_assign",
              trace_loc_str(array->made));
}

trace_array *trace_any_array_arg(rg_arg arg) {
  if (arg.tag) TRACE_THROW("expected an array, and got %s", arg.tag);
  if (arg.kind != RG_KIND_HANDLE) TRACE_THROW("expected an array, and got a plain C value");
  trace_array *array = trace_lookup(arg.value.id, &trace_array_class);
  trace_require_in_reach(array);
  return array;
}

void trace_refuse_ragged(const trace_array *array) {
  if (array->partition)
    TRACE_THROW("the array is ragged\n  hint: apply a function to its rows with rg_map_rows, or to "
                "all its values from rg_ragged_values");
}

trace_array *trace_array_arg(rg_arg arg) {
  trace_array *array = trace_any_array_arg(arg);
  trace_refuse_ragged(array);
  return array;
}

const char *trace_array_str(const trace_array *array) {
  return trace_type_str(array->dtype, array->rank, array->shape);
}
