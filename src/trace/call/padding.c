/* Giving concrete arrays padding, without a copy where that can be done. */
#include "trace/call/padding.h"

#include "runtime/pool.h"
#include "trace/record/view.h"

#include <string.h>

trace_array *trace_without_padding(trace_array *padded, const ir_dims *shape) {
  trace_cut cuts[BASE_MAX_RANK];
  for (int k = 0; k < shape->len; k++) cuts[k] = (trace_cut){k, 0, 1, NULL};
  return trace_box(padded, shape, cuts);
}

/* The same memory up to `shape`, where that goes on into the room after the root's elements. */
static trace_array *into_room(trace_array *array, const ir_dims *shape, bool is_written) {
  trace_array *root = array->root;
  const size_t item = base_dtype_bytes(array->dtype), used = trace_bytes(root);
  if (!root->storage.block || root->storage.holder != TRACE_HOST ||
      (array->layout.offset + ir_dims_product(shape)) * item > trace_block_bytes(root))
    return NULL;
  char *data = is_written ? trace_host_data(root) : (char *)trace_host_source(root);
  if (!root->storage.has_clean_room) {
    trace_lock();
    if (!root->storage.has_clean_room) memset(data + used, 0, trace_block_bytes(root) - used);
    root->storage.has_clean_room = true;
    trace_unlock();
  }
  trace_array *padded =
      trace_wrap(data + array->layout.offset * item, array->dtype, shape, NULL, root);
  padded->storage.computed_at = root->storage.computed_at;
  return padded;
}

/* Whether the array's memory would be the start of the padded one's. */
static bool is_prefix(const trace_array *array, const ir_dims *shape) {
  for (int k = 1; k < shape->len; k++)
    if (shape->at[k] != array->shape[k]) return false;
  return array->layout.dense;
}

/* Padding may hold anything, so what follows a prefix in its root's block will do, if there is
 * enough. It must not be other elements, if it is written. */
static trace_array *extended(trace_array *array, const ir_dims *shape, bool is_written) {
  trace_array *root = array->root;
  if (!root->layout.dense) return NULL;
  const int64_t start = array->layout.offset, count = ir_dims_product(shape);
  if (is_written && start + array->count < root->count) return NULL;
  if (start + count > root->count) return into_room(array, shape, is_written);
  return trace_reshape(trace_rows(trace_reshape(root, &IR_DIMS(root->count)), start, start + count),
                       shape);
}

typedef struct {
  char *to;
  const char *from;
  int64_t bytes, parts;
} shared_copy;

static void copy_part(void *context, int64_t part, int64_t worker) {
  const shared_copy *c = context;
  const int64_t first = c->bytes * part / c->parts;
  (void)worker;
  memcpy(c->to + first, c->from + first, c->bytes * (part + 1) / c->parts - first);
}

/* The padding is zeroed only because what was left in the memory might be slow to compute with.
 * Threads share the elements as the kernels will, so that each finds its own in its cache. */
static trace_array *padded_copy(trace_array *array, const ir_dims *shape) {
  enum { PART_BYTES = 16 << 10, MOST_PARTS = 64 };
  trace_array *padded = trace_array_new(array->dtype, shape);
  padded->storage.computed_at = array->root->storage.computed_at;
  char *data = trace_host_data(padded);
  const int64_t bytes = is_prefix(array, shape) ? (int64_t)trace_bytes(array) : 0;
  memset(data + bytes, 0, trace_bytes(padded) - bytes);
  if (bytes) {
    const int64_t parts = base_min(base_max(bytes / PART_BYTES, 1), MOST_PARTS);
    rt_parallel_for(copy_part, &(shared_copy){data, trace_dense(array), bytes, parts}, parts,
                    parts);
  } else {
    const ir_dims own = trace_shape(array);
    trace_move_array(trace_without_padding(padded, &own), array, TRACE_COPY);
  }
  return padded;
}

trace_array *trace_with_padding(trace_array *array, const ir_dims *shape, bool is_written) {
  if (array->root->storage.residence == TRACE_PLACEHOLDER) {
    trace_array *placeholder = trace_root_new(array->dtype, shape, 0);
    placeholder->storage.residence = TRACE_PLACEHOLDER;
    return placeholder;
  }
  trace_array *in_place = is_prefix(array, shape) ? extended(array, shape, is_written) : NULL;
  return in_place ? in_place : padded_copy(array, shape);
}

/* A view will do if its elements lie together, and do not keep much more memory than they need. */
trace_array *trace_compact(trace_array *real) {
  if (!real->parent || (real->layout.dense && real->count >= real->root->count / 2)) return real;
  const ir_dims shape = trace_shape(real);
  trace_array *copy = trace_array_new(real->dtype, &shape);
  trace_move_array(copy, real, TRACE_COPY);
  copy->storage.computed_at = real->root->storage.computed_at;
  return copy;
}
