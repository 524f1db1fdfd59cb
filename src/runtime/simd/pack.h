/* Copies a block of a matrix whose rows and columns lie at any offsets into aligned vectors. */
#ifndef RUNTIME_SIMD_PACK_H
#define RUNTIME_SIMD_PACK_H

#include "base/alloc.h"
#include "runtime/contract.h"
#include "runtime/simd/vector.h"

enum { LINE = BASE_ALIGN / SIMD_ELEMENT_BYTES }; /* the elements in a cache line */

/* The offsets of a block's rows or columns in one operand. */
typedef struct {
  int64_t count;
  int64_t at[RT_MAX_BLOCK];
  bool dense[RT_MAX_BLOCK / LANES]; /* for each LANES of them: those there are lie side by side */
  bool contiguous;                  /* they all do */
} offsets;

SIMD_FUNCTION static void find_offsets(offsets *found, const rt_axes *axes, int operand,
                                       int64_t first, int64_t count) {
  found->count = count;
  rt_axes_offsets(axes, operand, first, count, found->at);
  const rt_axis *inner = &axes->at[axes->len - 1];
  bool unit = inner->stride[operand] == 1;
  found->contiguous = unit && first % inner->size + count <= inner->size;
  for (int64_t i = 0; i < count; i += LANES) {
    bool dense = unit;
    if (unit && !found->contiguous)
      for (int64_t j = i + 1; j < base_min(i + LANES, count); j++)
        dense &= found->at[j] == found->at[j - 1] + 1;
    found->dense[i / LANES] = dense;
  }
}

/* Element (r, c) of a copy is at r * row_stride + c % panel + c / panel * panel_stride. */
typedef struct {
  int64_t row_stride, panel_stride;
} packing;

enum { PANEL_VECTORS = RT_TILE_VECTORS(SIMD_REGISTERS), PANEL = PANEL_VECTORS * LANES };

enum { COPY_BAND = 8, LINES_AHEAD = 16, ROWS_AHEAD = 32 };

/* A copy in the making. */
typedef struct {
  element *to;
  packing layout;
  const element *from;
  const offsets *rows, *columns;
} copy;

SIMD_INLINE element *address_of(copy c, int64_t row, int64_t column) {
  return c.to + row * c.layout.row_stride + (uint64_t)column / PANEL * c.layout.panel_stride +
         (uint64_t)column % PANEL;
}

/* LANES rows that lie side by side, of up to LANES columns. */
SIMD_INLINE void transpose_square(element *to, int64_t row_stride, const element *from,
                                  const int64_t *across, int64_t width) {
  vector square[LANES];
  SIMD_UNROLL
  for (int i = 0; i < LANES; i++) square[i] = i < width ? load(from + across[i]) : splat(0);
  transpose(square);
  SIMD_UNROLL
  for (int i = 0; i < LANES; i++, to += row_stride) store(to, square[i]);
}

typedef __typeof__((vector){0} < (vector){0}) lane_mask;

/* All rows of LANES columns that lie anywhere. If they are the end of one row of an image and
 * the start of the next, two loads hold them all. */
SIMD_FUNCTION static void gather_rows(copy c, int64_t column) {
  const int64_t *across = c.columns->at + column;
  element *to = address_of(c, 0, column);
  const element *front = c.from + across[0], *back = c.from + across[LANES - 1] - (LANES - 1);
  bool has_two_runs = front <= back;
  lane_mask in_front;
  for (int i = 0; i < LANES; i++) {
    in_front[i] = c.from + across[i] == front + i ? -1 : 0;
    has_two_runs &= in_front[i] || c.from + across[i] == back + i;
  }
  const int64_t *down = c.rows->at;
  const int64_t count = c.rows->count, last_fetched = count - ROWS_AHEAD;
  for (int64_t r = 0; has_two_runs && r < count; r++, to += c.layout.row_stride) {
    if (r < last_fetched) __builtin_prefetch(back + LANES + down[r + ROWS_AHEAD]);
    store(to, (vector)(((lane_mask)load(front + down[r]) & in_front) |
                       ((lane_mask)load(back + down[r]) & ~in_front)));
  }
#define AS_OFFSET(i) across[i]
#define AS_ELEMENT(i) from[columns[i]]
  const int64_t columns[] = {EACH_LANE(AS_OFFSET)};
  for (int64_t r = 0; !has_two_runs && r < count; r++, to += c.layout.row_stride) {
    if (r < last_fetched) __builtin_prefetch(back + LANES + down[r + ROWS_AHEAD]);
    const element *from = c.from + down[r];
    store(to, (vector){EACH_LANE(AS_ELEMENT)});
  }
}

/* Up to LANES rows of up to LANES columns, of which the missing ones become zero. */
SIMD_INLINE void pack_square(copy c, int64_t row, int64_t column) {
  int64_t height = base_min(c.rows->count - row, LANES);
  int64_t width = base_min(c.columns->count - column, LANES);
  const int64_t *down = c.rows->at + row, *across = c.columns->at + column;
  element *to = address_of(c, row, column);
  bool dense = c.columns->dense[column / LANES];
  if (dense && width == LANES) {
    for (int r = 0; r < height; r++, to += c.layout.row_stride)
      store(to, load(c.from + down[r] + across[0]));
  } else if (c.rows->dense[row / LANES] && height == LANES) {
    transpose_square(to, c.layout.row_stride, c.from + down[0], across, width);
  } else {
    for (int r = 0; r < height; r++, to += c.layout.row_stride) {
      store(to, splat(0));
      if (dense)
        copy_few(to, c.from + down[r] + across[0], width);
      else
        for (int i = 0; i < width; i++) to[i] = c.from[down[r] + across[i]];
    }
  }
}

/* Whole panels, of a source whose rows are contiguous. Hardware does not foresee a walk across
 * far-apart rows, so these two prefetch. */
SIMD_INLINE void copy_panels(copy c, int64_t first, int64_t end) {
  for (int64_t top = 0, count = c.rows->count; top < count; top += COPY_BAND) {
    const int64_t *down = c.rows->at + top;
    int64_t height = base_min(count - top, COPY_BAND);
    int64_t ahead = top + height + LINES_AHEAD <= count ? LINES_AHEAD : 0;
    for (int64_t column = first; column < end; column += PANEL) {
      const element *from = c.from + c.columns->at[0] + column;
      element *to = address_of(c, top, column);
      for (int64_t r = 0; r < height; r++, to += c.layout.row_stride) {
        SIMD_UNROLL
        for (int j = 0; j < PANEL; j += LINE) __builtin_prefetch(from + down[r + ahead] + j, 0, 2);
        const element *row = from + down[r];
        SIMD_UNROLL
        for (int j = 0; j < PANEL; j += LANES) store(to + j, load(row + j));
      }
    }
  }
}

/* The same, of a source whose columns are contiguous. */
SIMD_INLINE void transpose_panels(copy c, int64_t first, int64_t end) {
  int64_t whole = c.rows->count & -LANES;
  bool is_short =
      whole > LINE && whole <= 12 * LINE; /* else it is a stream that hardware follows */
  for (int64_t column = first; column < end; column += LANES) {
    const int64_t *across = c.columns->at + column;
    const int64_t *ahead =
        across + (is_short && column + LINES_AHEAD + LANES <= end ? LINES_AHEAD : 0);
    const element *from = c.from + c.rows->at[0];
    element *to = address_of(c, 0, column);
    for (int64_t row = 0; row < whole; row += LANES, to += LANES * c.layout.row_stride) {
      if (row % LINE == 0 && ahead != across) {
        SIMD_UNROLL
        for (int i = 0; i < LANES; i++) __builtin_prefetch(from + row + ahead[i], 0, 2);
      }
      transpose_square(to, c.layout.row_stride, from + row, across, LANES);
    }
    if (whole < c.rows->count) pack_square(c, whole, column);
  }
}

/* Copies the columns [first, end), in the order in which they lie in memory. */
SIMD_FUNCTION static void pack(const copy *job, int64_t first, int64_t end) {
  copy c = *job;
  if (c.columns->contiguous || c.rows->contiguous) {
    int64_t whole = end & -PANEL;
    if (c.columns->contiguous)
      copy_panels(c, first, whole);
    else
      transpose_panels(c, first, whole);
    first = whole;
  }
  if (first == end) return;
  int64_t band = c.columns->contiguous || (c.columns->dense[first / LANES] && c.rows->dense[0])
                     ? LANES
                     : c.rows->count;
  for (int64_t top = 0; top < c.rows->count; top += band)
    for (int64_t column = first; column < end; column += LANES) {
      bool is_whole = column + LANES <= c.columns->count;
      if (band == c.rows->count && is_whole && !c.rows->dense[0])
        gather_rows(c, column);
      else
        for (int64_t row = top; row < top + band; row += LANES) pack_square(c, row, column);
    }
}

#endif
