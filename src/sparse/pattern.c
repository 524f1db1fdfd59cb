/* Building patterns. Each is made from pairs, so one sort serves triplets, transposes, sums and
 * products. */
#include "sparse/pattern.h"

#include <inttypes.h>
#include <stdlib.h>

int32_t sparse_checked_count(int64_t count) {
  if (count >= INT32_MAX)
    base_throw(BASE_UNSUPPORTED, BASE_NOWHERE,
               "a sparse matrix has under 2^31 rows, columns and entries, and this needs %" PRId64,
               count);
  return (int32_t)count;
}

const int32_t *sparse_rows_of(base_arena *arena, int32_t row_count, const int32_t *starts) {
  int32_t *rows = BASE_NEW(arena, int32_t, starts[row_count]);
  for (int32_t i = 0; i < row_count; i++)
    for (int32_t k = starts[i]; k < starts[i + 1]; k++) rows[k] = i;
  return rows;
}

static int by_size(const void *a, const void *b) {
  const uint64_t x = *(const uint64_t *)a, y = *(const uint64_t *)b;
  return (x > y) - (x < y);
}

sparse_pattern sparse_pattern_of(base_arena *arena, sparse_pairs pairs, int32_t *entries) {
  base_arena *temp = base_temp_open();
  /* Each row's pairs go together, as a column above the pair's number. */
  int32_t *ends = BASE_NEW(temp, int32_t, pairs.row_count + 1);
  uint64_t *keys = BASE_NEW(temp, uint64_t, pairs.count);
  for (int32_t k = 0; k < pairs.count; k++) ends[pairs.rows[k] + 1]++;
  for (int32_t i = 0; i < pairs.row_count; i++) ends[i + 1] += ends[i];
  for (int32_t k = 0; k < pairs.count; k++)
    keys[ends[pairs.rows[k]]++] = (uint64_t)pairs.columns[k] << 32 | k;

  int32_t *starts = BASE_NEW(arena, int32_t, pairs.row_count + 1), count = 0;
  int32_t *columns = BASE_NEW(temp, int32_t, pairs.count);
  for (int32_t i = 0, k = 0; i < pairs.row_count; starts[++i] = count) {
    qsort(keys + k, ends[i] - k, sizeof *keys, by_size);
    for (; k < ends[i]; k++) {
      const int32_t column = (int32_t)(keys[k] >> 32);
      if (count == starts[i] || columns[count - 1] != column) columns[count++] = column;
      if (entries) entries[(uint32_t)keys[k]] = count - 1;
    }
  }
  columns = base_arena_copy(arena, columns, count, sizeof *columns);
  base_temp_close(temp);
  return (sparse_pattern){pairs.row_count,
                          pairs.column_count,
                          count,
                          starts,
                          sparse_rows_of(arena, pairs.row_count, starts),
                          columns};
}

sparse_pattern sparse_transposed(base_arena *arena, const sparse_pattern *p, int32_t *entries) {
  return sparse_pattern_of(
      arena, (sparse_pairs){p->column_count, p->row_count, p->count, p->columns, p->rows}, entries);
}

sparse_terms sparse_product_terms(base_arena *arena, const sparse_pattern *a,
                                  const sparse_pattern *b) {
  int64_t total = 0;
  for (int32_t k = 0; k < a->count; k++)
    total += b->starts[a->columns[k] + 1] - b->starts[a->columns[k]];
  const int32_t count = sparse_checked_count(total);
  int32_t *rows = BASE_NEW(arena, int32_t, count), *columns = BASE_NEW(arena, int32_t, count);
  int32_t *left = BASE_NEW(arena, int32_t, count), *right = BASE_NEW(arena, int32_t, count);
  for (int32_t k = 0, term = 0; k < a->count; k++)
    for (int32_t j = b->starts[a->columns[k]]; j < b->starts[a->columns[k] + 1]; j++, term++) {
      rows[term] = a->rows[k], columns[term] = b->columns[j];
      left[term] = k, right[term] = j;
    }
  return (sparse_terms){{a->row_count, b->column_count, count, rows, columns}, left, right};
}
