/* Ragged arrays. One is the array of its padded values, with a partition that puts them in rows. */
#ifndef TRACE_STORAGE_RAGGED_H
#define TRACE_STORAGE_RAGGED_H

#include "trace/storage/array.h"

/* It never changes, and arrays share it. */
typedef struct trace_partition {
  trace_object object;
  int depth;
  bool has_no_padding; /* a trace made it for values that fill their array, at every level */
  /* For each level from the outermost, the ends and then the owners of transform_row_layout. */
  trace_array *leaves[2 * BASE_MAX_RANK];
} trace_partition;

static inline int trace_depth(const trace_array *array) {
  return array->partition ? array->partition->depth : 0;
}
/* The values are the first leaf, and those of the partition follow. */
static inline int trace_leaf_count(int depth) { return 1 + 2 * depth; }
static inline trace_array *trace_ends(const trace_array *ragged, int level) {
  return ragged->partition->leaves[2 * (size_t)level];
}
static inline trace_array *trace_owners(const trace_array *ragged, int level) {
  return ragged->partition->leaves[2 * (size_t)level + 1];
}
/* The size of the first axis, which for a ragged array is the number of rows. */
static inline int64_t trace_row_count(const trace_array *array) {
  return (array->partition ? trace_ends(array, 0) : array)->shape[0];
}

/* It is held. */
trace_partition *trace_partition_new(int depth, trace_array *const *leaves);
/* Both give the partition to the values, which nobody else may have yet, and return them. */
trace_array *trace_make_ragged(trace_array *values, trace_partition *partition);
trace_array *trace_from_leaves(trace_array *const *leaves, int depth);

/* The leaves of all the arrays. */
trace_arrays trace_flatten(trace_arrays arrays);
/* The reverse: a leaf becomes ragged where the flattened `like` has a ragged one. */
trace_arrays trace_unflatten(trace_arrays leaves, trace_arrays like);

/* Whether the ends of two concrete levels are equal. */
bool trace_same_ends(trace_array *a, trace_array *b);
/* For each concrete leaf, an earlier one with the same ends, or 0. NULL if none is ragged. */
const int *trace_find_same_ends(trace_arrays leaves);

#endif
