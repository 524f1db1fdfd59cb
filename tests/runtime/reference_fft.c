/* Fourier transforms against the defining sums. */
#include "base/alloc.h"
#include "runtime/fft.h"
#include "runtime/pool.h"
#include "runtime/reference.h"
#include "support/test.h"

#include <complex.h>
#include <math.h>
#include <stdlib.h>

enum { LARGEST_PRIME = 157 }; /* of the lengths below */

/* By the defining sum, split once by the least prime factor at each level. */
static void transform_line(double complex *to, const double complex *from, int64_t stride,
                           int64_t n, const double complex *roots, int64_t root_step) {
  int64_t radix = 2;
  while (radix < n && n % radix) radix++;
  if (n == 1) {
    *to = *from;
    return;
  }
  int64_t rest = n / radix;
  for (int64_t j = 0; j < radix; j++)
    transform_line(to + j * rest, from + j * stride, stride * radix, rest, roots,
                   root_step * radix);
  for (int64_t k = 0; k < rest; k++) {
    double complex sums[LARGEST_PRIME] = {0};
    for (int64_t i = 0; i < radix; i++)
      for (int64_t j = 0; j < radix; j++)
        sums[i] += to[j * rest + k] * roots[j * (i * rest + k) % n * root_step];
    for (int64_t i = 0; i < radix; i++) to[i * rest + k] = sums[i];
  }
}

static void transform(double complex *x, int64_t count, const rt_fft *fft) {
  for (int64_t axis = fft->rank - 1, stride = 1; axis >= 0; stride *= fft->length[axis--]) {
    int64_t n = fft->length[axis];
    double complex *line = malloc(2 * (size_t)n * sizeof *line), *roots = line + n;
    for (int64_t k = 0; k < n; k++) roots[k] = cexp(-2 * M_PI * I * (double)k / (double)n);
    for (int64_t i = 0; i < count / n; i++) {
      double complex *first = x + i / stride * stride * n + i % stride;
      transform_line(line, first, stride, n, roots, 1);
      for (int64_t k = 0; k < n; k++) first[k * stride] = line[k];
    }
    free(line);
  }
}

typedef struct {
  double *numbers;
  int64_t count;
} reals;

/* The first `kept` points of each line of n, as the routine lays them out. */
static reals flatten(const double complex *x, int64_t count, int64_t n, int64_t kept, bool real) {
  reals flat = {malloc(2 * (size_t)count * sizeof(double)), 0};
  for (int64_t i = 0; i < count; i++) {
    if (i % n >= kept) continue;
    flat.numbers[flat.count++] = creal(x[i]);
    if (!real) flat.numbers[flat.count++] = cimag(x[i]);
  }
  return flat;
}

static void run(rt_routine *routine, const rt_target *target, const rt_fft *fft, reals in,
                reals expected) {
  int bytes = base_dtype_bytes(target->dtype);
  void *buffers[] = {malloc((size_t)(in.count * bytes)), malloc((size_t)(expected.count * bytes))};
  for (int64_t i = 0; i < in.count; i++)
    base_store(target->dtype, buffers[0], i, (base_scalar){.re = in.numbers[i]});
  rt_fft_plan *plan = base_alloc_aligned(rt_plan_fft(NULL, fft, target));
  rt_plan_fft(plan, fft, target);
  void *scratch = base_alloc_aligned(plan->scratch_bytes);
  assert_int_equal(routine(plan, buffers, scratch), 0);
  double error = 0, norm = 0;
  for (int64_t i = 0; i < expected.count; i++) {
    double gap = base_load(target->dtype, buffers[1], i).re - expected.numbers[i];
    error += gap * gap;
    norm += expected.numbers[i] * expected.numbers[i];
  }
  if (!(sqrt(error / norm) < (bytes == 4 ? 4e-7 : 4e-15)))
    fail_msg("%s: %ld of %ld x %ld x %ld, inverse %d, real %d, is off by %g",
             rt_isa_name(target->isa), fft->batch, fft->length[0], fft->length[1], fft->length[2],
             fft->inverse, fft->real, sqrt(error / norm));
  base_free(scratch);
  base_free(plan);
  free(buffers[0]);
  free(buffers[1]);
}

static void check(rt_routine *routine, const rt_target *target, rt_fft fft, uint64_t *seed) {
  int64_t count = fft.batch, n = fft.length[fft.rank - 1];
  for (int i = 0; i < fft.rank; i++) count *= fft.length[i];
  double complex *x = malloc((size_t)count * sizeof *x);
  for (int64_t i = 0; i < count; i++) {
    x[i] = test_random_uniform(seed, -1, 1);
    if (!fft.real) x[i] += I * test_random_uniform(seed, -1, 1);
  }
  reals signal = flatten(x, count, n, n, fft.real);
  transform(x, count, &fft);
  reals spectrum = flatten(x, count, n, fft.real ? n / 2 + 1 : n, false);
  run(routine, target, &fft, signal, spectrum);
  fft.inverse = true;
  run(routine, target, &fft, spectrum, signal);
  free(x);
  free(signal.numbers);
  free(spectrum.numbers);
}

void check_fourier_transforms(rt_routine *routine, base_dtype dtype, rt_isa isa) {
  static const rt_fft large[] = {
      {1, {8192}, .rank = 1},      {9, {1024}, .rank = 1},       {2, {1500}, .rank = 1},
      {150, {64}, .rank = 1},      {1, {96, 100}, .rank = 2},    {1, {3, 2048}, .rank = 2},
      {2, {8, 16, 32}, .rank = 3}, {1, {36, 30, 64}, .rank = 3}, {1101, {64}, .rank = 1},
      {1, {35, 2048}, .rank = 2},  {9, {131}, .rank = 1},        {1, {2 * 157, 10}, .rank = 2},
      {1, {12 * 139}, .rank = 1},  {2, {5, 3, 37}, .rank = 3},   {1, {300, 125}, .rank = 2},
  };
  uint64_t seed = 5;
  rt_set_threads(3);
  for (int i = 0; i < 100 + 2 * BASE_COUNT(large); i++) {
    rt_target target = {dtype, isa, (int)test_random_between(&seed, 1, 4)};
    rt_fft fft = {.batch = test_random_between(&seed, 1, i % 3 ? 2 : 20), .rank = i % 3 + 1};
    for (int axis = 0; axis < fft.rank; axis++)
      fft.length[axis] = test_random_between(&seed, 1, (int[]){70, 22, 8}[fft.rank - 1]);
    if (i >= 100) fft = large[(i - 100) / 2];
    fft.real = i % 2;
    if (fft.real && (i < 100 ? i % 4 == 1 : fft.length[fft.rank - 1] % 2 == 0))
      fft.length[fft.rank - 1] *= 2;
    check(routine, &target, fft, &seed);
  }
}
