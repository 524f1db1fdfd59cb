/* Sets of a matrix's columns, each named by a number. A set never changes. */
#ifndef SPARSE_SETS_H
#define SPARSE_SETS_H

#include "base/arena.h"

/* 0 is the empty set, and j + 1 has column j alone. */
typedef int32_t sparse_set;

typedef struct sparse_sets sparse_sets;

sparse_sets *sparse_sets_new(base_arena *arena, int32_t column_count);
/* It takes a bounded time. If `a` is small and holds all of `b`, it is `a`. */
sparse_set sparse_unite(sparse_sets *s, sparse_set a, sparse_set b);
/* Returns the number of the set's columns. `members` gets them in any order, until the next call.
 */
int32_t sparse_members(sparse_sets *s, sparse_set set, const int32_t **members);

#endif
