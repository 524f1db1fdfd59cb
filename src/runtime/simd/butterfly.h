/* Stockham's forward Fourier transform of LANES lines at once, one in each lane. */
#ifndef RUNTIME_SIMD_BUTTERFLY_H
#define RUNTIME_SIMD_BUTTERFLY_H

#include "runtime/fft.h"
#include "runtime/simd/vector.h"

#include <math.h>
#include <string.h>

typedef struct {
  vector re, im;
} point;

SIMD_INLINE point plus(point a, point b) { return (point){a.re + b.re, a.im + b.im}; }
SIMD_INLINE point minus(point a, point b) { return (point){a.re - b.re, a.im - b.im}; }
SIMD_INLINE point plus_i_times(point a, point b) { return (point){a.re - b.im, a.im + b.re}; }
SIMD_INLINE point minus_i_times(point a, point b) { return (point){a.re + b.im, a.im - b.re}; }
SIMD_INLINE point scaled(point a, vector factor) { return (point){a.re * factor, a.im * factor}; }
SIMD_INLINE point plus_scaled(point a, point b, vector factor) {
  return (point){multiply_add(b.re, factor, a.re), multiply_add(b.im, factor, a.im)};
}
SIMD_INLINE point times(point a, point b) {
  return (point){multiply_add(a.re, b.re, -(a.im * b.im)), multiply_add(a.re, b.im, a.im * b.re)};
}
SIMD_INLINE point root_at(const element *roots, int64_t k) {
  return (point){splat(roots[2 * k]), splat(roots[2 * k + 1])};
}

SIMD_INLINE void butterfly_4(point *y, int step, point a, point b, point c, point d) {
  point even_sum = plus(a, c), even_gap = minus(a, c), odd_sum = plus(b, d), odd_gap = minus(b, d);
  y[0] = plus(even_sum, odd_sum);
  y[step] = minus_i_times(even_gap, odd_gap);
  y[2 * step] = minus(even_sum, odd_sum);
  y[3 * step] = plus_i_times(even_gap, odd_gap);
}

SIMD_INLINE void butterfly_8(point *y, const point *x) {
  butterfly_4(y, 2, plus(x[0], x[4]), plus(x[1], x[5]), plus(x[2], x[6]), plus(x[3], x[7]));
  point a = minus(x[0], x[4]), b = minus(x[1], x[5]), c = minus(x[2], x[6]), d = minus(x[3], x[7]);
  point early = minus_i_times(a, c), late = plus_i_times(a, c);
  point u = minus_i_times(b, d), v = plus_i_times(b, d);
  u = minus_i_times(u, u); /* the eighth roots, but for their factor */
  v = plus_i_times(v, v);
  vector half_root = splat((element)M_SQRT1_2);
  y[1] = plus_scaled(early, u, half_root);
  y[5] = plus_scaled(early, u, -half_root);
  y[3] = plus_scaled(late, v, -half_root);
  y[7] = plus_scaled(late, v, half_root);
}

/* Outputs k and radix - k share their products. Root j of the radix is roots[j * step]. */
SIMD_INLINE void butterfly_odd(point *y, point *x, int radix, const element *roots, int64_t step) {
  y[0] = x[0];
  SIMD_UNROLL_TWICE
  for (int j = 1; j <= radix / 2; j++) {
    point sum = plus(x[j], x[radix - j]);
    x[radix - j] = minus(x[j], x[radix - j]);
    x[j] = sum;
    y[0] = plus(y[0], sum);
  }
  SIMD_UNROLL_TWICE
  for (int k = 1; k <= radix / 2; k++) {
    point root = root_at(roots, k * step);
    point cosines = plus_scaled(x[0], x[1], root.re), sines = scaled(x[radix - 1], root.im);
    for (int j = 2, power = k; j <= radix / 2; j++) {
      power += power + k < radix ? k : k - radix;
      root = root_at(roots, power * step);
      cosines = plus_scaled(cosines, x[j], root.re);
      sines = plus_scaled(sines, x[radix - j], root.im);
    }
    y[k] = plus_i_times(cosines, sines);
    y[radix - k] = minus_i_times(cosines, sines);
  }
}

/* Turns `done` interleaved transforms of radix * rest points into radix * done ones of `rest`. */
typedef struct {
  point *from, *to;
  const element *roots;
  int64_t done, rest;
} stage;

SIMD_INLINE void butterflies(stage s, int radix, int64_t p, bool twiddled) {
  int64_t apart = s.done * s.rest;
  const point *from = s.from + s.done * p;
  point *to = s.to + s.done * p * radix;
  for (int64_t q = 0; q < s.done; q++, from++, to++) {
    point x[8], y[8];
    SIMD_UNROLL
    for (int j = 0; j < radix; j++) x[j] = from[j * apart];
    if (radix == 2) y[0] = plus(x[0], x[1]), y[1] = minus(x[0], x[1]);
    if (radix == 4) butterfly_4(y, 1, x[0], x[1], x[2], x[3]);
    if (radix == 8) butterfly_8(y, x);
    if (radix % 2) butterfly_odd(y, x, radix, s.roots, apart);
    SIMD_UNROLL
    for (int k = 0; k < radix; k++)
      to[k * s.done] = twiddled && k ? times(y[k], root_at(s.roots, p * s.done * k)) : y[k];
  }
}

SIMD_INLINE void small_stage(stage s, int radix) {
  butterflies(s, radix, 0, false);
  for (int64_t p = 1; p < s.rest; p++) butterflies(s, radix, p, true);
}

SIMD_FUNCTION static void prime_stage(stage s, int radix) {
  int64_t apart = s.done * s.rest;
  for (int64_t p = 0; p < s.rest; p++) {
    for (int64_t q = 0; q < s.done; q++) {
      point x[RT_FFT_MAX_RADIX], y[RT_FFT_MAX_RADIX], *to = s.to + s.done * p * radix + q;
      x[0] = s.from[s.done * p + q];
      for (int j = 1; j < radix; j++) x[j] = s.from[s.done * p + q + j * apart];
      butterfly_odd(y, x, radix, s.roots, apart);
      for (int k = 0; k < radix; k++)
        to[k * s.done] = p && k ? times(y[k], root_at(s.roots, p * s.done * k)) : y[k];
    }
  }
}

/* Returns whichever of the two buffers holds the result. */
SIMD_FUNCTION __attribute__((noinline)) static point *run_stages(stage s, const uint8_t *radix) {
  for (; *radix; s.done *= *radix++) {
    s.rest /= *radix;
    switch (*radix) {
    case 2: small_stage(s, 2); break;
    case 3: small_stage(s, 3); break;
    case 4: small_stage(s, 4); break;
    case 5: small_stage(s, 5); break;
    case 8: small_stage(s, 8); break;
    default: prime_stage(s, *radix);
    }
    s = (stage){s.to, s.from, s.roots, s.done, s.rest};
  }
  return s.from;
}

SIMD_INLINE point exchanged(point a) { return (point){a.im, a.re}; }

/* A first stage by Bluestein's method. `room` holds two convolutions. */
SIMD_FUNCTION static void large_stage(stage s, const rt_fft_pass *pass, const element *tables,
                                      point *room) {
  const int64_t radix = pass->large.radix, length = pass->large.length;
  const element *chirp = tables + pass->large.chirp, *filter = tables + pass->large.filter;
  for (int64_t p = 0; p < s.rest; p++) {
    for (int64_t j = 0; j < radix; j++) room[j] = times(s.from[p + j * s.rest], root_at(chirp, j));
    memset(room + radix, 0, (size_t)(length - radix) * sizeof *room);
    stage whole = {room, room + length, tables + pass->large.roots, 1, length};
    point *x = run_stages(whole, pass->large.radices);
    for (int64_t k = 0; k < length; k++) x[k] = exchanged(times(x[k], root_at(filter, k)));
    if (x != room) whole.to = room, whole.from = x;
    x = run_stages(whole, pass->large.radices);
    for (int64_t k = 0; k < radix; k++)
      s.to[p * radix + k] =
          times(exchanged(x[k]), times(root_at(chirp, k), root_at(s.roots, p * k)));
  }
}

/* `lines` is followed by the rest of the thread's room. Returns where the result is. */
SIMD_INLINE point *transform(const rt_fft_pass *pass, const element *tables, point *lines) {
  const int64_t length = pass->length, large = pass->large.radix;
  stage s = {lines, lines + length, tables + pass->roots, large, length / large};
  if (large == 1) return run_stages(s, pass->radices);
  large_stage(s, pass, tables, lines + 2 * length);
  s.from = s.to, s.to = lines;
  return run_stages(s, pass->radices);
}

#endif
