/* Colouring.
 *
 * A product J v with ones in v adds some columns of J. If no two of them share a row, their entries
 * can be read off the sum. So columns get colours, such that those of one colour share no row, and
 * there is a forward product for each colour. A tridiagonal matrix takes three, whatever its size.
 *
 * One full row would give every column a colour of its own. So the long rows are left out, and come
 * from reverse products instead, for which those rows are coloured in the same way:
 *
 *   x x x x     row 0 comes from one reverse product,
 *   x x . .     and the rest from two forward ones: column 0, and columns 1 to 3
 *   x . x .
 *   x . . x */
#include "sparse/colour.h"

static int32_t length(const sparse_pattern *p, int32_t row) {
  return p->starts[row + 1] - p->starts[row];
}

/* The length above which a row counts as long. Each side needs at least as many colours as its
 * longest line has entries, and a reverse product is taken to cost two forward ones. */
static int32_t longest_short_row(const sparse_pattern *p) {
  int32_t best = 0;
  int64_t least = INT64_MAX;
  for (int64_t limit = 0, reverse = 1; reverse; limit = 2 * limit + 1) {
    base_arena *temp = base_temp_open();
    int32_t *heights = BASE_NEW(temp, int32_t, p->column_count), forward = 0;
    reverse = 0;
    for (int32_t k = 0; k < p->count; k++)
      if (length(p, p->rows[k]) > limit) {
        reverse = base_max(reverse, ++heights[p->columns[k]]);
      } else {
        forward = (int32_t)base_max(forward, length(p, p->rows[k]));
      }
    /* Products of both kinds take longer to compile, so they must save half. */
    const int64_t cost = (forward + 2 * reverse) * (forward && reverse ? 2 : 1);
    if (cost <= least) least = cost, best = forward;
    base_temp_close(temp);
  }
  return best;
}

/* Gives each column the lowest colour that none before it in any of its rows has, and -1 if it is
 * empty. */
static sparse_colours colour_columns(base_arena *arena, sparse_pairs pairs) {
  base_arena *temp = base_temp_open();
  const sparse_pattern p = sparse_pattern_of(temp, pairs, NULL);
  const sparse_pattern by_column = sparse_transposed(temp, &p, NULL);
  int32_t *of = BASE_NEW(arena, int32_t, p.column_count), count = 0;
  int32_t *barred_for = BASE_NEW(temp, int32_t, p.column_count + 1);
  for (int32_t j = 0; j < p.column_count; j++) {
    for (int32_t k = by_column.starts[j]; k < by_column.starts[j + 1]; k++)
      for (const int32_t *other = p.columns + p.starts[by_column.columns[k]]; *other < j; other++)
        barred_for[of[*other]] = j + 1;
    while (barred_for[of[j]] == j + 1) of[j]++;
    if (!length(&by_column, j)) of[j] = -1;
    count = (int32_t)base_max(count, of[j] + 1);
  }
  base_temp_close(temp);
  return (sparse_colours){count, of};
}

/* The entries of the short rows; or those of the long ones, transposed. */
static sparse_colours colour_side(base_arena *arena, const sparse_pattern *p, int32_t limit,
                                  bool reverse) {
  base_arena *temp = base_temp_open();
  int32_t *rows = BASE_NEW(temp, int32_t, p->count), *columns = BASE_NEW(temp, int32_t, p->count);
  int32_t count = 0;
  for (int32_t k = 0; k < p->count; k++)
    if ((length(p, p->rows[k]) > limit) == reverse)
      rows[count] = p->rows[k], columns[count++] = p->columns[k];
  const sparse_colours colours = colour_columns(
      arena, reverse ? (sparse_pairs){p->column_count, p->row_count, count, columns, rows}
                     : (sparse_pairs){p->row_count, p->column_count, count, rows, columns});
  base_temp_close(temp);
  return colours;
}

sparse_colouring sparse_colour(base_arena *arena, const sparse_pattern *p) {
  const int32_t limit = longest_short_row(p);
  int32_t *sources = BASE_NEW(arena, int32_t, p->count);
  const sparse_colouring c = {colour_side(arena, p, limit, false),
                              colour_side(arena, p, limit, true), sources};
  const int32_t forward_size = sparse_checked_count((int64_t)c.forward.count * p->row_count);
  sparse_checked_count(forward_size + (int64_t)c.reverse.count * p->column_count);
  for (int32_t k = 0; k < p->count; k++) {
    const int32_t i = p->rows[k], j = p->columns[k];
    sources[k] = length(p, i) > limit ? forward_size + c.reverse.of[i] * p->column_count + j
                                      : c.forward.of[j] * p->row_count + i;
  }
  return c;
}
