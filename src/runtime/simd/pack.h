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
} offsets;

SIMD_FUNCTION static void find_offsets(offsets *found, const rt_axes *axes, int operand,
                                       int64_t first, int64_t count) {
  found->count = count;
  rt_axes_offsets(axes, operand, first, count, found->at);
  const rt_axis *inner = &axes->at[axes->len - 1];
  bool unit = inner->stride[operand] == 1;
  for (int64_t i = 0; i < count; i += LANES) {
    bool dense = unit;
    if (unit && axes->len > 1)
      for (int64_t j = i + 1; j < base_min(i + LANES, count); j++)
        dense &= found->at[j] == found->at[j - 1] + 1;
    found->dense[i / LANES] = dense;
  }
}

/* Element (r, c) of a copy is at r * row_stride + c % panel + c / panel * panel_stride. */
typedef struct {
  int64_t row_stride, panel_stride;
} packing;

/* Hardware does not foresee a walk across far-apart rows. */
SIMD_INLINE void prefetch_lines(const element *from, const int64_t *at) {
  SIMD_UNROLL
  for (int i = 0; i < LANES; i++) __builtin_prefetch(from + at[i]);
}

/* Up to LANES rows of up to LANES columns, of which the missing ones become zero. */
SIMD_INLINE void pack_square(element *to, int64_t row_stride, const element *from,
                             const offsets *rows, int64_t row, const offsets *columns,
                             int64_t column) {
  int64_t height = base_min(rows->count - row, LANES);
  int64_t width = base_min(columns->count - column, LANES);
  const int64_t *down = rows->at + row, *across = columns->at + column;
  if (columns->dense[column / LANES] && width == LANES) {
    from += across[0];
    if (column % LINE == 0 && row + 2 * LANES <= rows->count) prefetch_lines(from, down + LANES);
    if (height == LANES) {
      SIMD_UNROLL
      for (int r = 0; r < LANES; r++) store(to + r * row_stride, load(from + down[r]));
    } else {
      for (int r = 0; r < height; r++) store(to + r * row_stride, load(from + down[r]));
    }
  } else if (rows->dense[row / LANES] && height == LANES) {
    vector square[LANES];
    from += down[0];
    if (row % LINE == 0 && column + 2 * LANES <= columns->count)
      prefetch_lines(from, across + LANES);
    SIMD_UNROLL
    for (int c = 0; c < LANES; c++) square[c] = c < width ? load(from + across[c]) : splat(0);
    transpose(square);
    SIMD_UNROLL
    for (int r = 0; r < LANES; r++) store(to + r * row_stride, square[r]);
  } else {
    for (int r = 0; r < height; r++, to += row_stride) {
      store(to, splat(0));
      if (columns->dense[column / LANES])
        copy_few(to, from + down[r] + across[0], width);
      else
        for (int c = 0; c < width; c++) to[c] = from[down[r] + across[c]];
    }
  }
}

enum { PANEL_VECTORS = RT_TILE_VECTORS(SIMD_REGISTERS), PANEL = PANEL_VECTORS * LANES };

/* Copies the columns [first, end), in the order in which they lie in memory. */
SIMD_FUNCTION static void pack(element *to, packing layout, const element *from,
                               const offsets *rows, const offsets *columns, int64_t first,
                               int64_t end) {
  int64_t band = columns->dense[first / LANES] ? LANES : rows->count;
  for (int64_t top = 0; top < rows->count; top += band) {
    for (int64_t column = first; column < end; column += LANES) {
      element *strip =
          to + (uint64_t)column / PANEL * layout.panel_stride + (uint64_t)column % PANEL;
      for (int64_t row = top; row < top + band; row += LANES)
        pack_square(strip + row * layout.row_stride, layout.row_stride, from, rows, row, columns,
                    column);
    }
  }
}

#endif
