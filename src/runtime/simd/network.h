/* A bitonic sorting network on words (runtime/sort.h).
 *
 * The order runs down the rows of lane 0, then down those of lane 1, and so on. So nearly all
 * comparisons are between whole vectors, with no shuffle, and no branch depends on the data. */
#ifndef RUNTIME_SIMD_NETWORK_H
#define RUNTIME_SIMD_NETWORK_H

#include "runtime/simd/vector.h"

#include <stdbool.h>

#if SIMD_ELEMENT_BYTES == 4
typedef int32_t __attribute__((may_alias)) word;
#else
typedef int64_t __attribute__((may_alias)) word;
#endif
typedef word word_vector __attribute__((vector_size(SIMD_BYTES)));

enum { NEAR_ROWS = 16 * 1024 / SIMD_BYTES }; /* stay in the first-level cache */

SIMD_INLINE void order(vector *low, vector *high) {
  vector a = *low, b = *high;
#ifdef SIMD_MIN
  *low = SIMD_MIN(a, b);
  *high = SIMD_MAX(a, b);
#else
  word_vector exchange = ((word_vector)a > (word_vector)b) & ((word_vector)a ^ (word_vector)b);
  *low = (vector)((word_vector)a ^ exchange);
  *high = (vector)((word_vector)b ^ exchange);
#endif
}

SIMD_INLINE void sort_eight(vector *rows) {
  static const int pairs[19][2] = {{0, 1}, {2, 3}, {4, 5}, {6, 7}, {0, 2}, {1, 3}, {4, 6},
                                   {5, 7}, {1, 2}, {5, 6}, {0, 4}, {1, 5}, {2, 6}, {3, 7},
                                   {2, 4}, {3, 5}, {1, 2}, {3, 4}, {5, 6}};
  vector x[8];
  SIMD_UNROLL
  for (int i = 0; i < 8; i++) x[i] = rows[i];
  SIMD_UNROLL
  for (int i = 0; i < 19; i++) order(&x[pairs[i][0]], &x[pairs[i][1]]);
  SIMD_UNROLL
  for (int i = 0; i < 8; i++) rows[i] = x[i];
}

/* The first log2(ways) stages of merging each block of `size` rows, in one sweep. A block is
 * bitonic or, if `mirrored`, two sorted halves. */
SIMD_INLINE void merge_stages(vector *rows, int64_t count, int64_t size, int ways, bool mirrored) {
  int64_t apart = size / ways;
  for (vector *top = rows; top < rows + count; top += size) {
    for (int64_t i = 0; i < apart; i++) {
      vector *halves[2] = {top + i, top + size / 2 + (mirrored ? apart - 1 - i : i)}, x[8];
      SIMD_UNROLL
      for (int j = 0; j < ways; j++) x[j] = halves[2 * j / ways][j % (ways / 2) * apart];
      SIMD_UNROLL
      for (int gap = ways / 2; gap > 0; gap /= 2) {
        SIMD_UNROLL
        for (int j = 0; j < ways; j++)
          if (!(j & gap)) order(&x[j], &x[mirrored && 2 * gap == ways ? ways - 1 - j : j + gap]);
      }
      SIMD_UNROLL
      for (int j = 0; j < ways; j++) halves[2 * j / ways][j % (ways / 2) * apart] = x[j];
    }
  }
}

/* Sorts each bitonic block of `size` rows. */
SIMD_FUNCTION static void sort_bitonic(vector *rows, int64_t count, int64_t size) {
  while (size > 1 && count <= NEAR_ROWS) {
    int ways = size >= 8 && size != 16 ? 8 : size >= 4 ? 4 : 2;
    if (size == 8)
      merge_stages(rows, count, 8, 8, false);
    else if (ways == 8)
      merge_stages(rows, count, size, 8, false);
    else if (size == 16)
      merge_stages(rows, count, 16, 4, false);
    else if (size == 4)
      merge_stages(rows, count, 4, 4, false);
    else
      merge_stages(rows, count, 2, 2, false);
    size /= ways;
  }
  if (size == 1) return;
  if (size == count) merge_stages(rows, count, size, 8, false), size /= 8;
  sort_bitonic(rows, count / 2, size);
  sort_bitonic(rows + count / 2, count / 2, size);
}

/* Sorts down each lane. The rows from `used` on hold the greatest value, and need not move. */
SIMD_FUNCTION static void sort_columns(vector *rows, int64_t count, int64_t used) {
  int64_t size = 16;
  if (count > NEAR_ROWS) {
    sort_columns(rows, count / 2, used);
    if (used <= count / 2) return;
    sort_columns(rows + count / 2, count / 2, used - count / 2);
    size = count;
  } else {
    for (int64_t i = 0; i < count && i < used; i += 8) sort_eight(rows + i);
  }
  for (; size <= count; size *= 2) {
    int64_t merged = used < count ? (used + size / 2 - 1) & -size : count;
    merge_stages(rows, merged, size, 8, true);
    sort_bitonic(rows, merged, size / 8);
  }
}

#define XOR_1(i) ((i) ^ 1)
#define XOR_2(i) (((i) ^ 2) % LANES)
#define XOR_4(i) (((i) ^ 4) % LANES)
#define XOR_8(i) (((i) ^ 8) % LANES)
#define UPPER_1(i) ((i) + ((i)&1) * LANES)
#define UPPER_2(i) ((i) + ((i)&2) / 2 * LANES)
#define UPPER_4(i) ((i) + ((i)&4) / 4 * LANES)
#define UPPER_8(i) ((i) + ((i)&8) / 8 * LANES)

/* Lane i becomes lane i ^ mask. */
SIMD_INLINE vector exchange_lanes(vector v, int mask) {
  if (mask & 1) v = SHUFFLE(v, v, XOR_1);
  if (mask & 2) v = SHUFFLE(v, v, XOR_2);
  if (mask & 4) v = SHUFFLE(v, v, XOR_4);
  return mask & 8 ? SHUFFLE(v, v, XOR_8) : v;
}

/* `upper` in the lanes that have the bit, and `lower` in the rest. */
SIMD_INLINE vector by_lane(vector lower, vector upper, int bit) {
  return bit == 1   ? SHUFFLE(lower, upper, UPPER_1)
         : bit == 2 ? SHUFFLE(lower, upper, UPPER_2)
         : bit == 4 ? SHUFFLE(lower, upper, UPPER_4)
                    : SHUFFLE(lower, upper, UPPER_8);
}

/* The stages that cross lanes, in merging sorted runs of `span` lanes. */
SIMD_INLINE void merge_lanes(vector *rows, int64_t count, int span) {
  for (vector *top = rows, *bottom = rows + count - 1; top < bottom; top++, bottom--) {
    vector low = *top, high = exchange_lanes(*bottom, 2 * span - 1);
    order(&low, &high);
    vector x[2] = {by_lane(low, high, span),
                   exchange_lanes(by_lane(high, low, span), 2 * span - 1)};
    SIMD_UNROLL
    for (int i = 0; i < 2; i++) {
      SIMD_UNROLL
      for (int gap = span / 2; gap > 0; gap /= 2) {
        vector other = exchange_lanes(x[i], gap);
        order(&x[i], &other);
        x[i] = by_lane(x[i], other, gap);
      }
    }
    *top = x[0];
    *bottom = x[1];
  }
}

/* `count` is a power of two, at least 8. Element i ends in row i % count of lane i / count. */
SIMD_FUNCTION static void sort_network(vector *rows, int64_t count, int64_t used) {
  sort_columns(rows, count, used);
  SIMD_UNROLL
  for (int span = 1; span < LANES; span *= 2) {
    merge_lanes(rows, count, span);
    sort_bitonic(rows, count, count);
  }
}

#endif
