/* Patterns: where the entries of a sparse matrix are. Everything in this folder works on the host,
 * while a program is traced, and throws. */
#ifndef SPARSE_PATTERN_H
#define SPARSE_PATTERN_H

#include "base/arena.h"

/* Entry k is at (rows[k], columns[k]). Row i has the entries from starts[i] up to starts[i + 1],
 * and their columns rise. */
typedef struct {
  int32_t row_count, column_count, count;
  const int32_t *starts, *rows, *columns;
} sparse_pattern;

/* Positions in any order, which may repeat. */
typedef struct {
  int32_t row_count, column_count, count;
  const int32_t *rows, *columns;
} sparse_pairs;

/* Throws if a size or a number of entries needs more than 31 bits. */
int32_t sparse_checked_count(int64_t count);

/* The pattern of pairs that are in range. `entries`, unless it is NULL, gets each pair's entry. */
sparse_pattern sparse_pattern_of(base_arena *arena, sparse_pairs pairs, int32_t *entries);
/* Its transpose. `entries` is as above. */
sparse_pattern sparse_transposed(base_arena *arena, const sparse_pattern *p, int32_t *entries);
/* The row of each entry, from `starts`, which rise from 0. */
const int32_t *sparse_rows_of(base_arena *arena, int32_t row_count, const int32_t *starts);

/* The terms of a product of two matrices: term k multiplies their entries left[k] and right[k]. */
typedef struct {
  sparse_pairs pairs;
  const int32_t *left, *right;
} sparse_terms;

sparse_terms sparse_product_terms(base_arena *arena, const sparse_pattern *a,
                                  const sparse_pattern *b);

#endif
