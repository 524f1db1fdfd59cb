/* Measures a function with a varying axis on 1,000 random sizes from 100 to 100,000, and fails if
 * it misses a target.
 *
 *   sizes [JAX_SECONDS]
 *
 * sizes.py measures JAX on the same function, and passes its figure. */
#include <reagent/reagent.h>

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { CALLS = 1000, SMALLEST = 100, LARGEST = 100000, WARM_SIZES = 40, ROUNDS = 30 };

static double now(void) {
  struct timespec t;
  clock_gettime(CLOCK_MONOTONIC, &t);
  return (double)t.tv_sec + 1e-9 * (double)t.tv_nsec;
}

/* The mass of each pair of particles, in standard deviations from the mean. */
static rg_array standard_mass(rg_array pt, rg_array eta, rg_array phi) {
  rg_array mass = rg_sqrt(rg_mul(rg_mul(pt, 2), rg_sub(rg_cosh(eta), rg_cos(phi))));
  return rg_div(rg_sub(mass, rg_mean(mass)), rg_std(mass));
}

/* The elements are in arrays of their own, or in wrapped memory, which a call must copy to pad it.
 */
static double call_seconds(rg_fn f, float (*events)[LARGEST], int64_t n, bool are_wrapped,
                           int rounds) {
  RG_SCOPE;
  rg_array columns[3];
  for (int k = 0; k < 3; k++)
    columns[k] = are_wrapped ? rg_wrap(events[k], RG_F32, RG_SHAPE(n))
                             : rg_from(events[k], RG_F32, RG_SHAPE(n));
  double best = INFINITY;
  for (int round = 0; round < rounds; round++) {
    RG_SCOPE;
    const double start = now();
    rg_call1(f, columns[0], columns[1], columns[2]);
    best = fmin(best, now() - start);
  }
  return best;
}

static bool report(const char *what, double figure, const char *bound, double target) {
  const bool is_met = bound[3] == 'm' ? figure <= target : figure >= target;
  printf("%-44s %8.2f   (%s %g)%s\n", what, figure, bound, target, is_met ? "" : "  MISSED");
  return is_met;
}

int main(int argc, char **argv) {
  RG_SCOPE;
  const rg_rng rng = rg_rng_new(1);
  static float events[3][LARGEST];
  rg_read(rg_uniform(rng, RG_F32, RG_SHAPE(3, LARGEST)), events, sizeof events);
  int64_t sizes[CALLS];
  rg_read(rg_integers(rng, RG_I64, RG_SHAPE(CALLS), SMALLEST, LARGEST + 1), sizes, sizeof sizes);
  const rg_fn varying = rg_jit(rg_func(standard_mass), RG_VARYING("0[n] 1[n] 2[n]")),
              fixed = rg_jit(rg_func(standard_mass));
  double total = 0, on_arrays = 0, on_wrapped = 0, if_fixed = 0;
  for (int i = 0; i < CALLS; i++) total += call_seconds(varying, events, sizes[i], false, 1);
  for (int i = 0; i < WARM_SIZES; i++) {
    on_arrays += call_seconds(varying, events, sizes[i], false, ROUNDS);
    on_wrapped += call_seconds(varying, events, sizes[i], true, ROUNDS);
    if_fixed += call_seconds(fixed, events, sizes[i], false, ROUNDS);
  }
  printf("%d calls take %.3f s. A warm call of a fixed size takes %.1f us in the mean.\n", CALLS,
         total, 1e6 * if_fixed / WARM_SIZES);
  bool ok = report("compiles", rg_compile_count(varying), "at most", 12);
  ok &= report("a warm call, against the fixed size's", on_arrays / if_fixed, "at most", 1.25);
  printf("%-44s %8.2f\n", "the same on wrapped memory", on_wrapped / if_fixed);
  if (argc > 1)
    ok &= report("times as fast as JAX in all", strtod(argv[1], NULL) / total, "at least", 20);
  return !ok || rg_failed();
}
