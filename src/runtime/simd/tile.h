/* The inner loops of a matrix product: tiles of c that are summed in registers.
 *
 * Elements of a are broadcast and rows of b are loaded as vectors. Both are found through tables of
 * offsets, so that one loop serves packed copies, strided operands and convolution windows. */
#ifndef RUNTIME_SIMD_TILE_H
#define RUNTIME_SIMD_TILE_H

#include "runtime/simd/pack.h"

/* Up to PANEL columns of b. Row k starts at `at + steps[k]`, and has whole vectors. */
typedef struct {
  const element *at;
  const int64_t *steps;
  bool adjacent; /* each step is PANEL more than the last */
} panel;

/* c[c_rows[i] + j] is set to, or grows by, the sum over k of a[a_rows[i] + a_steps[k]] * b[k, j].
 */
typedef struct {
  const element *a;
  const int64_t *a_rows, *a_steps;
  const panel *panels;
  element *c;
  const int64_t *c_rows;
  int64_t rows, columns, depth;
  int64_t diagonal; /* row i needs no column before i + diagonal */
  bool accumulate, a_in_runs;
  /* The first `next_count` tiles of each strip prefetch a column each, from `next_b` on, at the
   * offsets of a's steps. */
  const element *next_b;
  int64_t next_stride, next_count;
  /* So many more columns follow, each a row of `odd_b`, whose rows are `odd_stride` apart. */
  int64_t odd_columns, odd_stride;
  element *odd_b;
} block;

/* Writes the part of a tile that is inside the block. */
SIMD_FUNCTION static void write_edge(const block *job, const vector *sums, int vectors, int64_t row,
                                     int64_t height, int64_t column) {
  int64_t width = base_min(job->columns - column, PANEL), few = width % LANES;
  for (int64_t i = 0; i < height; i++) {
    element *c = job->c + job->c_rows[row + i] + column;
    const vector *sum = sums + i * vectors;
    for (int64_t j = 0; j < width / LANES; j++, sum++, c += LANES)
      store(c, job->accumulate ? *sum + load(c) : *sum);
    if (few && job->accumulate)
      for (int64_t j = 0; j < few; j++) c[j] += (*sum)[j];
    else
      copy_few(c, (const element *)sum, few);
  }
}

/* GCC would move the sums from register to register in an unrolled loop, and spill some. */
SIMD_INLINE vector grow(vector sum, vector a, vector b) {
#if defined(SIMD_FMA) && defined(__x86_64__) && !defined(__clang__)
  if (SIMD_ELEMENT_BYTES == 4) __asm__("vfmadd231ps %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
  if (SIMD_ELEMENT_BYTES == 8) __asm__("vfmadd231pd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
  return sum;
#else
  return multiply_add(a, b, sum);
#endif
}

SIMD_INLINE void add_step(int rows, int vectors, vector sums[][PANEL_VECTORS],
                          const element *const *a, int64_t a_step, const element *b) {
  vector b_row[PANEL_VECTORS];
  SIMD_UNROLL
  for (int j = 0; j < vectors; j++) b_row[j] = load(b + j * LANES);
  SIMD_UNROLL
  for (int i = 0; i < rows; i++) {
    vector factor = splat(a[i][a_step]);
    SIMD_UNROLL
    for (int j = 0; j < vectors; j++) sums[i][j] = grow(sums[i][j], factor, b_row[j]);
#ifdef __aarch64__
    __asm__ volatile(""); /* else GCC loads all the factors first, and runs out of registers */
#endif
  }
}

/* Whole runs of steps through a panel whose rows are adjacent. Returns the depth that they cover.
 */
SIMD_INLINE int64_t add_runs(int rows, int vectors, vector sums[][PANEL_VECTORS], const block *job,
                             const element *const *a, const element *b, bool a_in_runs,
                             const element *next_row) {
  int64_t depth = job->depth & -RT_RUN;
  const int64_t *steps = job->a_steps, *end = steps + depth;
  for (; steps < end; steps += RT_RUN, b += RT_RUN * PANEL) {
    if (a_in_runs) __builtin_prefetch(next_row + steps[0], 0, 2);
    SIMD_UNROLL
    for (int k = 0; k < RT_RUN; k++)
      add_step(rows, vectors, sums, a, a_in_runs ? steps[0] + k : steps[k], b + k * PANEL);
  }
  return depth;
}

/* Loads are as scarce as multipliers, so the usual layouts do without most of the offsets. */
SIMD_INLINE void sum_tile(int rows, int vectors, vector sums[][PANEL_VECTORS], const block *job,
                          const element *const *a, panel b, const element *next_row) {
  SIMD_UNROLL
  for (int i = 0; i < rows; i++) {
    SIMD_UNROLL
    for (int j = 0; j < vectors; j++) sums[i][j] = splat(0);
  }
  int64_t k = 0;
  if (rows * vectors >= 8 && b.adjacent)
    k = job->a_in_runs ? add_runs(rows, vectors, sums, job, a, b.at + b.steps[0], true, next_row)
                       : add_runs(rows, vectors, sums, job, a, b.at + b.steps[0], false, next_row);
  const int64_t *a_steps = job->a_steps + job->depth, *b_steps = b.steps + job->depth;
  for (k -= job->depth; k; k++) add_step(rows, vectors, sums, a, a_steps[k], b.at + b_steps[k]);
}

SIMD_INLINE void write_tile(int rows, int vectors, vector sums[][PANEL_VECTORS], const block *job,
                            int64_t row, int64_t height, int64_t column) {
  if (height < rows || column + vectors * LANES > job->columns) {
    vector edge[RT_TILE_ROWS * PANEL_VECTORS];
    SIMD_UNROLL
    for (int i = 0; i < rows; i++) {
      SIMD_UNROLL
      for (int j = 0; j < vectors; j++) edge[i * vectors + j] = sums[i][j];
    }
    write_edge(job, edge, vectors, row, height, column);
    return;
  }
  element *c = job->c + column;
  const int64_t *c_rows = job->c_rows + row;
  if (job->accumulate) {
    SIMD_UNROLL
    for (int i = 0; i < rows; i++) {
      SIMD_UNROLL
      for (int j = 0; j < vectors; j++) sums[i][j] += load(c + c_rows[i] + j * LANES);
    }
  }
  SIMD_UNROLL
  for (int i = 0; i < rows; i++) {
    element *c_row = c + c_rows[i];
    SIMD_UNROLL
    for (int j = 0; j < vectors; j++) store(c_row + j * LANES, sums[i][j]);
  }
}

/* A shorter sum is over before its own lines of c arrive, so it fetches those of the next strip. */
enum { PREFETCH_DEPTH = 64 };

SIMD_INLINE void prefetch_tile(int vectors, const block *job, int64_t row, int64_t height,
                               int64_t column) {
  for (int64_t i = 0; i < height; i++) {
    const element *c = job->c + job->c_rows[row + i] + column;
    SIMD_UNROLL
    for (int j = 0; j < vectors * LANES; j += LINE) __builtin_prefetch(c + j, 1);
    __builtin_prefetch(c + vectors * LANES - 1, 1);
  }
}

/* The tiles of `height` rows, at most `rows`, from `column` up to `end`. */
SIMD_INLINE void multiply_strip(int rows, int vectors, const block *job, int64_t row,
                                int64_t height, int64_t column, int64_t end) {
  const element *a[RT_NARROW_ROWS];
  SIMD_UNROLL
  for (int i = 0; i < rows; i++) {
    const element *start = job->a + job->a_rows[row + (i < height ? i : 0)];
    __asm__("" : "+r"(start)); /* keeps the compiler from adding it up again in the inner loop */
    a[i] = start;
  }
  /* Meanwhile each other tile prefetches one row of a, for the next strip. */
  int64_t last = base_min(row + height + rows, job->rows) - 1, ahead = base_min(row + height, last);
  int64_t next = row / RT_TILE_ROWS * job->next_count,
          next_end = base_min(next + job->next_count, job->columns);
  int64_t fetched_row = job->depth >= PREFETCH_DEPTH ? row : row + height;
  int64_t fetched_rows = base_min(height, job->rows - fetched_row);
  for (; column < end; column += PANEL) {
    vector sums[RT_NARROW_ROWS][PANEL_VECTORS];
    const element *fetched = job->a + job->a_rows[ahead];
    if (next < next_end)
      fetched = job->next_b + next++ * job->next_stride;
    else
      ahead += ahead < last;
    prefetch_tile(vectors, job, fetched_row, fetched_rows, column);
    sum_tile(rows, vectors, sums, job, a, job->panels[(uint64_t)column / PANEL], fetched);
    write_tile(rows, vectors, sums, job, row, height, column);
  }
}

typedef void strip_function(const block *job, int64_t row, int64_t height, int64_t column,
                            int64_t end);

/* clang-format off */
#define NARROW_TILES(X, vectors) X(4, vectors) X(8, vectors)
#define WIDE_TILES(X, vectors) X(2, vectors) X(4, vectors) X(6, vectors)
#if SIMD_REGISTERS == 32
#define TILES(X) NARROW_TILES(X, 1) NARROW_TILES(X, 2) WIDE_TILES(X, 3) WIDE_TILES(X, 4)
#else
#define TILES(X) NARROW_TILES(X, 1) WIDE_TILES(X, 2)
#endif
/* clang-format on */

#define DEFINE_STRIP(rows, vectors)                                                                \
  SIMD_FUNCTION static void strip_##rows##_by_##vectors(                                           \
      const block *job, int64_t row, int64_t height, int64_t column, int64_t end) {                \
    multiply_strip(rows, vectors, job, row, height, column, end);                                  \
  }
TILES(DEFINE_STRIP)

#define AS_STRIP(rows, vectors) [vectors][rows] = strip_##rows##_by_##vectors,
static strip_function *const strips[PANEL_VECTORS + 1][RT_NARROW_ROWS + 1] = {TILES(AS_STRIP)};

/* The rows [top, bottom) of the columns [first, end), whose panels have `vectors` each. */
SIMD_INLINE void multiply_panels(const block *job, int64_t vectors, int64_t top, int64_t bottom,
                                 int64_t first, int64_t end) {
  bool narrow = 2 * vectors <= PANEL_VECTORS;
  for (int64_t row = top, height; row < bottom; row += height) {
    int64_t left = bottom - row;
    height = base_min(left, narrow ? RT_NARROW_ROWS : RT_TILE_ROWS);
    /* A tile of two rows has too few sums to hide their latency: 4 + 4 beats 6 + 2. */
    if (!narrow && left > RT_TILE_ROWS && left <= RT_TILE_ROWS + 2) height = 4;
    int64_t rows = narrow ? (height + 3) & ~3 : (height + 1) & ~1;
    int64_t column = base_max(first, (row + job->diagonal) & -PANEL);
    strips[vectors][rows](job, row, height, column, end);
  }
}

enum { ODD_ROWS = 4 };

SIMD_INLINE element sum_of_lanes(vector v) {
#define PARTNER_2(i) (((i) ^ 2) % LANES)
#define PARTNER_4(i) (((i) ^ 4) % LANES)
#define PARTNER_8(i) (((i) ^ 8) % LANES)
  if (LANES > 8) v += SHUFFLE(v, v, PARTNER_8);
  if (LANES > 4) v += SHUFFLE(v, v, PARTNER_4);
  if (LANES > 2) v += SHUFFLE(v, v, PARTNER_2);
  return v[0] + v[1];
}

/* Up to ODD_ROWS rows of two odd columns, or of the last one. The terms lie side by side in a. */
SIMD_FUNCTION static void multiply_odd_columns(const block *job, int64_t row, int64_t bottom,
                                               int64_t column) {
  const element *a[ODD_ROWS], *b = job->odd_b + column * job->odd_stride;
  const element *b_next = column + 1 < job->odd_columns ? b + job->odd_stride : b;
  vector sums[ODD_ROWS][2];
  SIMD_UNROLL
  for (int i = 0; i < ODD_ROWS; i++) {
    a[i] = job->a + job->a_rows[base_min(row + i, bottom - 1)] + job->a_steps[0];
    sums[i][0] = sums[i][1] = splat(0);
  }
  const int64_t whole = job->depth & -LANES;
  const int64_t ahead = job->a_rows[base_min(row + ODD_ROWS, job->rows - 1)] - job->a_rows[row];
  for (int64_t k = 0; k < whole; k += LANES) {
    SIMD_UNROLL
    for (int i = 0; i < ODD_ROWS; i++) {
      vector terms = load(a[i] + k);
      __builtin_prefetch(a[i] + k + ahead, 0, 2);
      sums[i][0] = grow(sums[i][0], terms, load(b + k));
      sums[i][1] = grow(sums[i][1], terms, load(b_next + k));
    }
  }
  element totals[ODD_ROWS][2];
  SIMD_UNROLL
  for (int i = 0; i < 2 * ODD_ROWS; i++) totals[i / 2][i % 2] = sum_of_lanes(sums[i / 2][i % 2]);
  for (int64_t i = 0; i < base_min(ODD_ROWS, bottom - row); i++) {
    element *c = job->c + job->c_rows[row + i] + job->columns + column;
    for (int64_t j = 0; j < base_min(2, job->odd_columns - column); j++) {
      element total = totals[i][j];
      for (int64_t k = whole; k < job->depth; k++) total += a[i][k] * b[j * job->odd_stride + k];
      c[j] = job->accumulate ? c[j] + total : total;
    }
  }
}

SIMD_INLINE void multiply_block(const block *job) {
  int64_t vectors = base_ceil_div(job->columns, LANES), odd = vectors % PANEL_VECTORS;
  int64_t full = (vectors - odd) * LANES;
  /* The last panel takes its turn while the rows of a are still in the cache. */
  enum { BAND = RT_TILE_ROWS * RT_NARROW_ROWS };
  for (int64_t top = 0, bottom; top < job->rows; top = bottom) {
    bottom = job->rows - top < BAND + RT_TILE_ROWS ? job->rows : top + BAND;
    if (full) multiply_panels(job, PANEL_VECTORS, top, bottom, 0, full);
    if (odd) multiply_panels(job, odd, top, bottom, full, job->columns);
    if (!RT_HAS_ODD_COLUMNS(SIMD_BYTES) || !job->odd_columns) continue;
    for (int64_t row = top; row < bottom; row += ODD_ROWS)
      for (int64_t column = 0; column < job->odd_columns; column += 2)
        multiply_odd_columns(job, row, bottom, column);
  }
}

#endif
