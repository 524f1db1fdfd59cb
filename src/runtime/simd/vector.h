/* Vectors for routines that are written once.
 *
 * A file that compiles the routines for one element type and instruction set defines these first:
 *
 *   SIMD_ELEMENT, SIMD_ELEMENT_BYTES     the element type and its size
 *   SIMD_SSE2, _AVX2, _AVX512 or _NEON   whose vector size and register count to use
 *   SIMD_NAME(routine)                    the symbol of a routine
 *   SIMD_FMA(a, b, c)                    a * b + c in one instruction. Without it, only the
 *                                        instructions of the compiler's default target are used.
 *   SIMD_MIN, SIMD_MAX                   for sort.h: those of its words, if there are instructions
 * for them
 */
#ifndef RUNTIME_SIMD_VECTOR_H
#define RUNTIME_SIMD_VECTOR_H

#include <stdint.h>
#include <string.h>

#if defined(SIMD_AVX512)
#define SIMD_BYTES 64
#define SIMD_REGISTERS 32
#elif defined(SIMD_AVX2)
#define SIMD_BYTES 32
#define SIMD_REGISTERS 16
#elif defined(SIMD_NEON)
#define SIMD_BYTES 16
#define SIMD_REGISTERS 32
#else
#define SIMD_BYTES 16
#define SIMD_REGISTERS 16
#endif

#if defined(SIMD_FMA) && defined(SIMD_AVX512)
#define SIMD_FUNCTION __attribute__((target("prfchw,avx2,fma,avx512f,avx512vl,avx512bw,avx512dq")))
#elif defined(SIMD_FMA) && defined(SIMD_AVX2)
#define SIMD_FUNCTION __attribute__((target("prfchw,avx2,fma")))
#else
#define SIMD_FUNCTION
#endif
#define SIMD_INLINE static inline __attribute__((always_inline, unused)) SIMD_FUNCTION
/* For loops of a constant length, whose arrays must become registers. */
#if defined(SIMD_AVX512) && !defined(SIMD_FMA)
#define SIMD_UNROLL /* a test's wide vectors in narrow instructions, which are slow to compile */
#elif defined(__clang__)
#define SIMD_UNROLL _Pragma("clang loop unroll(full)")
#else
#define SIMD_UNROLL _Pragma("GCC unroll 32")
#endif
#define SIMD_UNROLL_TWICE _Pragma("GCC unroll 2")

#define LANES (SIMD_BYTES / SIMD_ELEMENT_BYTES)

typedef SIMD_ELEMENT element;
typedef element vector __attribute__((vector_size(SIMD_BYTES)));
typedef element unaligned_vector __attribute__((vector_size(SIMD_BYTES), aligned(1), may_alias));

/* F(0), F(1), … for each lane. */
#define LIST_2(F, i) F(i), F((i) + 1)
#define LIST_4(F, i) LIST_2(F, i), LIST_2(F, (i) + 2)
#define LIST_8(F, i) LIST_4(F, i), LIST_4(F, (i) + 4)
#if LANES == 2
#define EACH_LANE(F) LIST_2(F, 0)
#elif LANES == 4
#define EACH_LANE(F) LIST_4(F, 0)
#elif LANES == 8
#define EACH_LANE(F) LIST_8(F, 0)
#else
#define EACH_LANE(F) LIST_8(F, 0), LIST_8(F, 8)
#endif
/* Lane i of the result is lane F(i) of a and b laid end to end. */
#define SHUFFLE(a, b, F) __builtin_shufflevector(a, b, EACH_LANE(F))

SIMD_INLINE vector load(const element *from) { return *(const unaligned_vector *)from; }
SIMD_INLINE void store(element *to, vector v) { *(unaligned_vector *)to = v; }

#define THE_SAME(i) x
SIMD_INLINE vector splat(element x) { return (vector){EACH_LANE(THE_SAME)}; }

SIMD_INLINE vector multiply_add(vector a, vector b, vector c) {
#ifdef SIMD_FMA
  return SIMD_FMA(a, b, c);
#else
  return a * b + c;
#endif
}

/* Copies fewer than LANES elements, without a call. */
SIMD_INLINE void copy_few(element *to, const element *from, int64_t count) {
  SIMD_UNROLL
  for (int piece = LANES / 2; piece > 0; piece /= 2) {
    if (!(count & piece)) continue;
    memcpy(to, from, (size_t)piece * sizeof(element));
    to += piece;
    from += piece;
  }
}

SIMD_INLINE void store_few(element *to, vector v, int64_t count) {
  element lanes[LANES];
  store(lanes, v);
  copy_few(to, lanes, count);
}

/* Shuffles within 16 bytes are the cheap ones. So a transposition zips within those, and then
 * exchanges whole groups of 16 and of 32 bytes. */
#define GROUP (16 / SIMD_ELEMENT_BYTES)
#define ZIP_LOW(i) ((i) % 2 * LANES + (i) / GROUP * GROUP + (i) % GROUP / 2)
#define ZIP_HIGH(i) (ZIP_LOW(i) + GROUP / 2)
#define EVEN_SPANS(i, span) (((i) & (span) ? LANES + (i) - (span) : (i)) % (2 * LANES))
#define ODD_SPANS(i, span) ((EVEN_SPANS(i, span) + (span)) % (2 * LANES))
#define EVEN_16(i) EVEN_SPANS(i, GROUP)
#define ODD_16(i) ODD_SPANS(i, GROUP)
#define EVEN_32(i) EVEN_SPANS(i, 2 * GROUP)
#define ODD_32(i) ODD_SPANS(i, 2 * GROUP)

SIMD_INLINE void zip_rows(vector rows[LANES]) {
  vector zipped[LANES];
  SIMD_UNROLL
  for (int i = 0; i < LANES; i += 2) {
    int upper = i / GROUP * GROUP + i % GROUP / 2, lower = upper + GROUP / 2;
    zipped[i] = SHUFFLE(rows[upper], rows[lower], ZIP_LOW);
    zipped[i + 1] = SHUFFLE(rows[upper], rows[lower], ZIP_HIGH);
  }
  SIMD_UNROLL
  for (int i = 0; i < LANES; i++) rows[i] = zipped[i];
}

SIMD_INLINE void exchange_spans(vector rows[LANES], int span) {
  SIMD_UNROLL
  for (int i = 0; i < LANES; i++) {
    if (i & span) continue;
    vector upper = rows[i], lower = rows[i + span];
    rows[i] = span == GROUP ? SHUFFLE(upper, lower, EVEN_16) : SHUFFLE(upper, lower, EVEN_32);
    rows[i + span] = span == GROUP ? SHUFFLE(upper, lower, ODD_16) : SHUFFLE(upper, lower, ODD_32);
  }
}

SIMD_INLINE void transpose(vector rows[LANES]) {
  zip_rows(rows);
  if (GROUP == 4) zip_rows(rows);
  if (SIMD_BYTES >= 32) exchange_spans(rows, GROUP);
  if (SIMD_BYTES >= 64) exchange_spans(rows, 2 * GROUP);
}

#endif
