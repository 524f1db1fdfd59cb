/* Arrays, their storage and their views.
 *
 * An array is a root, which has the storage, or a view: one step from its parent. A concrete array
 * also has a layout, which says where each element is in host memory. A traced one belongs to one
 * trace, where its root is a variable and its steps become ops (record/record.h). */
#ifndef TRACE_STORAGE_ARRAY_H
#define TRACE_STORAGE_ARRAY_H

#include "ir/backend.h"
#include "trace/object/arg.h"
#include "trace/storage/move.h"

typedef struct trace_array trace_array;

typedef enum {
  TRACE_ROOT,
  TRACE_BOX,     /* ranges, single indices, new axes and a permutation */
  TRACE_RESHAPE, /* the parent's elements in row-major order */
  TRACE_GATHER,  /* index arrays */
  TRACE_MASK,    /* in a trace only; the masked axes become one of size IR_DYNAMIC */
} trace_step;

/* What a box or a gather does to one axis of the parent. */
typedef struct {
  int axis; /* where it is in the view, or -1 if it is indexed */
  int64_t start, stride;
  /* NULL, or i64 indices that are in range and never change. A box adds the one index to `start`.
   * A gather's broadcast to the view's axes from `position` on. */
  trace_array *index;
} trace_cut;

/* Element i is at data[p], or at data[table[p]], where p = offset + Σ i[k] strides[k]. */
typedef struct {
  int64_t offset, *strides;
  struct trace_array *table; /* a dense root of i64, which never changes */
  bool dense;                /* row-major without gaps, and no table */
  bool may_repeat;           /* two elements may be one */
} trace_layout;

typedef enum {
  TRACE_OWNED,
  TRACE_WRAPPED,
  TRACE_PLACEHOLDER,
  TRACE_TRACED,
  TRACE_PASSING, /* a C scalar in scratch memory, which nothing may retain */
} trace_residence;

/* Who has the current elements (resident.h). */
typedef enum { TRACE_HOST, TRACE_BOTH, TRACE_DEVICES } trace_holder;

typedef struct {
  trace_residence residence;
  bool lent;                /* another library may use its memory, so it stays on the host */
  bool is_shared_on_device; /* the same for its memory on a device, which it keeps (resident.h) */
  _Atomic trace_holder holder;
  ir_device_array *on_devices;
  const ir_placement *pin;         /* NULL, or where it was put and stays */
  char *data;                      /* reached through trace_host_data alone */
  void *block;                     /* freed with the array */
  trace_object *owner;             /* NULL, or what keeps wrapped memory alive */
  struct trace_variable *variable; /* of a traced array */
  /* If a program computed it from arrays and nothing has written it since: trace_tape_clock then.
   */
  uint64_t computed_at;
  uint64_t influenced_at; /* the same clock, when it was last computed from what a tape watches */
  bool wrapped_in_trace;
  atomic_bool
      has_clean_room; /* what its block has after the elements is not left over from others */
  /* A write failed. Assigning all of the storage mends it, or all of the view that was written. */
  bool spoiled;
  int64_t spoiled_count, spoiled_first, spoiled_last;
} trace_storage;

struct trace_array {
  trace_object object;
  base_dtype dtype;
  int rank;
  int64_t count, *shape;
  bool weak, read_only;
  bool counts_runs; /* a u64 that threads share: each run gets a count of its own from it */
  uint64_t trace;   /* the serial number of the trace that made it; 0 if it is concrete */
  base_loc made;

  trace_step step;
  int depth;                  /* steps from the root */
  trace_array *root, *parent; /* a root is its own, and has no parent */
  trace_cut *cuts;            /* one for each axis of the parent */
  int position, index_rank;   /* a gather's axes in the view; a mask's in the parent */
  trace_array *mask;
  bool is_range; /* a gather that stands for a range of symbolic size, and so repeats no element */

  trace_layout layout;
  trace_storage storage; /* of a root */

  struct trace_partition *partition; /* NULL unless it is ragged (ragged.h) */
  _Atomic uint64_t equals_mark;      /* 0, or what the ends of rows share with equal ones */
};

typedef struct {
  int count;
  trace_array **at;
} trace_arrays;

extern const trace_class trace_array_class;

/* Making arrays. Each is held. */

/* A root with no storage yet, and `extra` bytes at storage.data. */
trace_array *trace_root_new(base_dtype dtype, const ir_dims *shape, size_t extra);
/* A concrete, dense array whose elements are not set. */
trace_array *trace_array_new(base_dtype dtype, const ir_dims *shape);
/* The size of a root's block, if it has one. That may have room after the elements. */
size_t trace_block_bytes(const trace_array *root);
/* A view whose cuts and layout are still to be set. */
trace_array *trace_view_new(trace_array *parent, trace_step step, const ir_dims *shape);
/* A weak array in scratch memory. It allocates nothing once warm. */
trace_array *trace_passing_scalar(rg_arg scalar, base_dtype dtype);
/* An array of the caller's memory. `strides` may be NULL. `owner` is NULL, or is retained. */
trace_array *trace_wrap(void *data, base_dtype dtype, const ir_dims *shape, const ir_dims *strides,
                        void *owner);
static inline trace_arrays trace_arrays_new(int count) {
  return (trace_arrays){count, TRACE_SCRATCH(trace_array *, count)};
}

/* Finding arrays */

/* Whether it is concrete, or belongs to the current trace. */
bool trace_is_in_reach(const trace_array *array);
void trace_require_in_reach(const trace_array *array);
/* The array of a handle. The first refuses a ragged one, and the second takes it. */
trace_array *trace_array_arg(rg_arg arg);
trace_array *trace_any_array_arg(rg_arg arg);
void trace_refuse_ragged(const trace_array *array);

static inline ir_dims trace_shape(const trace_array *array) {
  ir_dims shape;
  shape.len = array->rank;
  for (int i = 0; i < BASE_MAX_RANK; i++) shape.at[i] = i < shape.len ? array->shape[i] : 0;
  return shape;
}
static inline size_t trace_bytes(const trace_array *array) {
  return (size_t)array->count * base_dtype_bytes(array->dtype);
}
static inline bool trace_has_type(const trace_array *array, base_dtype dtype, int rank,
                                  const int64_t *shape) {
  if (array->dtype != dtype || array->rank != rank) return false;
  for (int i = 0; i < rank; i++)
    if (array->shape[i] != shape[i]) return false;
  return true;
}
const char *trace_array_str(const trace_array *array);

/* Concrete arrays in host memory (layout.c) */

/* Where element 0 of the storage is. Everything that touches elements asks here. */
char *trace_host_data(const trace_array *array);
/* The same for a caller that only reads, so that a copy on devices stays good. */
const char *trace_host_source(const trace_array *array);
void trace_refuse_placeholder(const trace_array *array);
/* Throws if the array is spoiled, or is a placeholder. */
void trace_require_contents(const trace_array *array);
void trace_require_writable(const trace_array *array);
/* Sets `dense` from the strides. */
void trace_settle_layout(trace_array *array);
/* The addresses that the array may touch; `end` is past the last byte. Both are 0 if the array has
 * no memory. */
void trace_address_range(const trace_array *array, uintptr_t *begin, uintptr_t *end);
/* Whether they are the same elements in the same order. */
bool trace_same_elements(const trace_array *a, const trace_array *b);

/* The elements, dense: the array's own memory if it is, else a copy in scratch memory. */
const void *trace_dense(const trace_array *array);
void trace_copy_out(const trace_array *from, void *dense);
void trace_copy_in(const trace_array *to, const void *dense);
/* Each element's position in the storage. */
void trace_positions(const trace_array *array, int64_t *positions);

trace_side trace_side_of(const trace_array *array);
/* Strides under which the array repeats to `rank` axes by NumPy's rule. */
ir_dims trace_broadcast_strides(const trace_array *array, int rank);
/* Copies or adds an array that broadcasts to `to`, and has its type. They may overlap. */
void trace_move_array(const trace_array *to, const trace_array *from, trace_move move);

void trace_spoil(const trace_array *array);
/* Says that all of the array has been written. */
void trace_mend(const trace_array *array);

#endif
