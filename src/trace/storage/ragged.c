/* Ragged arrays, as the plain arrays that a program or a transform sees. */
#include "trace/storage/ragged.h"

#include <string.h>

static void destroy(void *object) {
  const trace_partition *partition = object;
  for (int i = 0; i < 2 * partition->depth; i++) trace_release(partition->leaves[i]);
}

trace_partition *trace_partition_new(int depth, trace_array *const *leaves) {
  static const trace_class partition_class = {.noun = "the rows of an array", .destroy = destroy};
  if (depth >= BASE_MAX_RANK) TRACE_THROW("rows are nested over %d deep", BASE_MAX_RANK - 1);
  trace_partition *partition = trace_new(&partition_class, sizeof *partition, 0);
  partition->depth = depth;
  for (int i = 0; i < 2 * depth; i++) partition->leaves[i] = trace_retain(leaves[i]);
  return partition;
}

trace_array *trace_make_ragged(trace_array *values, trace_partition *partition) {
  trace_retain(partition);
  trace_release(values->partition);
  values->partition = partition;
  return values;
}

trace_arrays trace_flatten(trace_arrays arrays) {
  int count = 0;
  for (int i = 0; i < arrays.count; i++) count += trace_leaf_count(trace_depth(arrays.at[i]));
  if (count == arrays.count) return arrays;
  trace_arrays leaves = trace_arrays_new(count);
  trace_array **next = leaves.at;
  for (int i = 0; i < arrays.count; i++) {
    *next++ = arrays.at[i];
    for (int k = 0; k < 2 * trace_depth(arrays.at[i]); k++)
      *next++ = arrays.at[i]->partition->leaves[k];
  }
  return leaves;
}

trace_array *trace_from_leaves(trace_array *const *leaves, int depth) {
  return depth ? trace_make_ragged(leaves[0], trace_partition_new(depth, leaves + 1)) : leaves[0];
}

trace_arrays trace_unflatten(trace_arrays leaves, trace_arrays like) {
  trace_arrays arrays = trace_arrays_new(leaves.count);
  arrays.count = 0;
  for (int i = 0; i < leaves.count; i += trace_leaf_count(trace_depth(like.at[i])))
    arrays.at[arrays.count++] = trace_from_leaves(leaves.at + i, trace_depth(like.at[i]));
  return arrays;
}

/* Ends never change. So two that are found equal get one mark, and are not compared again. */
bool trace_same_ends(trace_array *a, trace_array *b) {
  static _Atomic uint64_t marks;
  if (a == b || (a->equals_mark && a->equals_mark == b->equals_mark)) return true;
  if (a->count != b->count || memcmp(trace_dense(a), trace_dense(b), trace_bytes(a)) != 0)
    return false;
  const uint64_t known = base_max(a->equals_mark, b->equals_mark);
  a->equals_mark = b->equals_mark = known ? known : ++marks;
  return true;
}

const int *trace_find_same_ends(trace_arrays leaves) {
  int *same = NULL, *distinct = NULL, distinct_count = 0;
  for (int i = 0; i < leaves.count; i++)
    for (int level = 0; level < trace_depth(leaves.at[i]); level++) {
      if (!same) {
        same = memset(TRACE_SCRATCH(int, 2 * leaves.count), 0, leaves.count * sizeof *same);
        distinct = same + leaves.count;
      }
      const int own = i + 1 + 2 * level;
      for (int k = 0; k < distinct_count && !same[own]; k++)
        if (trace_same_ends(leaves.at[distinct[k]], leaves.at[own])) same[own] = distinct[k];
      if (!same[own]) distinct[distinct_count++] = own;
    }
  return same;
}
