/* Concrete arrays in host memory.
 *
 * A view copies nothing, so it must say where each of its elements is in its root's memory. Its
 * layout does that with an offset and a stride for each axis, counted in elements. Where no strides
 * can, they lead into a table of positions instead. With x of 4 × 6:
 *
 *   x                    offset 0, strides (6, 1), and so dense
 *   v = x[1:3, ::2]      offset 6, strides (6, 2)
 *   t = transpose(v)     offset 6, strides (2, 6)
 *   reshape(t, 6)        the table 6, 12, 8, 14, 10, 16
 *
 * This file answers what follows from layouts: which addresses an array may touch, and whether two
 * are the same elements. It copies between them through move.c. All access to elements starts at
 * host_memory, which first fetches them if they are on a device (resident.c).
 *
 * A write that fails may leave some elements new and some old. The root is then spoiled, and cannot
 * be read until what was in doubt has been written again. */
#include "trace/storage/resident.h"

void trace_refuse_placeholder(const trace_array *array) {
  if (array->root->storage.residence == TRACE_PLACEHOLDER)
    TRACE_THROW("the placeholder made at %s has no elements\n"
                "  hint: only rg_compile, rg_hlo and rg_host_call's outputs take one",
                trace_loc_str(array->root->made));
}

static char *host_memory(const trace_array *array, bool may_write) {
  trace_refuse_placeholder(array);
  if (atomic_load_explicit(&array->root->storage.holder, memory_order_acquire) != TRACE_HOST)
    trace_fetch(array->root, may_write);
  return array->root->storage.data;
}

char *trace_host_data(const trace_array *array) { return host_memory(array, true); }
const char *trace_host_source(const trace_array *array) { return host_memory(array, false); }

void trace_require_contents(const trace_array *array) {
  if (array->root->storage.spoiled)
    TRACE_THROW("the array made at %s is invalid, because a write to it failed\n"
                "  hint: assign all of it with rg_assign",
                trace_loc_str(array->root->made));
}

void trace_require_writable(const trace_array *array) {
  if (array->read_only)
    TRACE_THROW("the array made at %s is read-only\n  hint: write to a copy, from rg_copy",
                trace_loc_str(array->root->made));
}

void trace_settle_layout(trace_array *array) {
  trace_layout *layout = &array->layout;
  layout->dense = !layout->table;
  if (!array->count) {
    layout->offset = 0;
    return;
  }
  int64_t expected = 1;
  for (int i = array->rank - 1; i >= 0; expected *= array->shape[i--])
    if (array->shape[i] != 1 && layout->strides[i] != expected) layout->dense = false;
}

/* The least and greatest position in the storage that the array may touch. It must not be empty. */
static void extent(const trace_array *array, int64_t *first, int64_t *last) {
  if (array->layout.table) array = array->root;
  *first = *last = array->layout.offset;
  for (int i = 0; i < array->rank; i++) {
    int64_t reach = (array->shape[i] - 1) * array->layout.strides[i];
    *(reach < 0 ? first : last) += reach;
  }
}

void trace_address_range(const trace_array *array, uintptr_t *begin, uintptr_t *end) {
  *begin = *end = 0;
  if (!array->count || array->root->storage.residence == TRACE_PLACEHOLDER) return;
  if (!array->root->storage
           .data) { /* it was born on a device and has no views: any own byte will do */
    *begin = (uintptr_t)array;
    *end = *begin + 1;
    return;
  }
  int64_t first, last, size = base_dtype_bytes(array->dtype);
  extent(array, &first, &last);
  *begin = (uintptr_t)array->root->storage.data + (uintptr_t)(first * size);
  *end = *begin + (uintptr_t)((last - first + 1) * size);
}

bool trace_same_elements(const trace_array *a, const trace_array *b) {
  if (a == b) return true;
  if (!trace_has_type(a, b->dtype, b->rank, b->shape) || a->layout.table || b->layout.table)
    return false;
  for (int i = 0; i < a->rank; i++)
    if (a->shape[i] > 1 && a->layout.strides[i] != b->layout.strides[i]) return false;
  uintptr_t a_begin, b_begin, end;
  trace_address_range(a, &a_begin, &end);
  trace_address_range(b, &b_begin, &end);
  return a_begin == b_begin;
}

void trace_spoil(const trace_array *array) {
  trace_storage *storage = &array->root->storage;
  if (!array->count) return;
  /* After a second failure no one view covers what is in doubt. */
  int64_t first, last;
  extent(array, &first, &last);
  const bool differs = storage->spoiled &&
                       (storage->spoiled_count != array->count || storage->spoiled_first != first);
  storage->spoiled_count = differs || array->layout.table ? -1 : array->count;
  storage->spoiled_first = first;
  storage->spoiled_last = last;
  storage->spoiled = true;
}

void trace_mend(const trace_array *array) {
  trace_storage *storage = &array->root->storage;
  if (array->root->count == 1) storage->computed_at = 0;
  if (!storage->spoiled || !array->count) return;
  if (array->layout.may_repeat && array != array->root) return;
  int64_t first, last;
  extent(array, &first, &last);
  if (array->count == array->root->count ||
      (!array->layout.table && array->count == storage->spoiled_count &&
       first == storage->spoiled_first && last == storage->spoiled_last))
    storage->spoiled = false;
}

/* Moving elements */

static trace_side side_of(const trace_array *array, bool may_write) {
  const trace_layout *layout = &array->layout;
  return (trace_side){host_memory(array, may_write), layout->offset, layout->strides,
                      layout->table ? trace_dense(layout->table) : NULL};
}

trace_side trace_side_of(const trace_array *array) { return side_of(array, true); }

static void move_dense(const trace_array *array, void *dense, trace_move move, bool into_array) {
  if (!array->count) return;
  const ir_dims shape = trace_shape(array), strides = ir_dims_strides(&shape);
  const trace_side own = side_of(array, into_array), other = {.data = dense, .strides = strides.at};
  trace_move_elements(move, array->dtype, array->rank, array->shape, into_array ? own : other,
                      into_array ? other : own);
}

void trace_copy_out(const trace_array *from, void *dense) {
  move_dense(from, dense, TRACE_COPY, false);
}

void trace_copy_in(const trace_array *to, const void *dense) {
  move_dense(to, (void *)dense, TRACE_COPY, true);
}

void trace_positions(const trace_array *array, int64_t *positions) {
  move_dense(array, positions, TRACE_POSITIONS, false);
}

const void *trace_dense(const trace_array *array) {
  if (array->layout.dense)
    return trace_host_source(array) + array->layout.offset * base_dtype_bytes(array->dtype);
  void *copy = trace_scratch(trace_bytes(array), 1);
  trace_copy_out(array, copy);
  return copy;
}

ir_dims trace_broadcast_strides(const trace_array *array, int rank) {
  ir_dims strides = ir_dims_filled(rank, 0);
  for (int back = 1; back <= array->rank && back <= rank; back++)
    if (array->shape[array->rank - back] != 1)
      strides.at[rank - back] = array->layout.strides[array->rank - back];
  return strides;
}

void trace_move_array(const trace_array *to, const trace_array *from, trace_move move) {
  uintptr_t to_begin, to_end, from_begin, from_end;
  trace_address_range(to, &to_begin, &to_end);
  trace_address_range(from, &from_begin, &from_end);
  if (to_begin < from_end && from_begin < to_end) {
    const ir_dims shape = trace_shape(from);
    void *copy = trace_scratch(trace_bytes(from), 1);
    trace_copy_out(from, copy);
    from = trace_wrap(copy, from->dtype, &shape, NULL, NULL);
  }
  const ir_dims strides = trace_broadcast_strides(from, to->rank);
  trace_side source = side_of(from, false);
  source.strides = strides.at;
  trace_move_elements(move, to->dtype, to->rank, to->shape, trace_side_of(to), source);
}
