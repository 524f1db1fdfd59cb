/* Analyses a million collisions, each with its own number of particles.
 *
 * It cuts on momentum and angle, finds each event's leading particle, and makes a histogram of
 * where those went. A plain C loop does the same, and every count must agree. */
#include "../common/common.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { EVENTS = 1000000, MOST_PARTICLES = 12, BINS = 64, HEIGHT = 48, ZOOM = 4 };
static const float least_pt = 20, widest_eta = 2; /* transverse momentum in GeV; pseudorapidity */

/* Sees one event. Where no particle passes, the result is NaN, which a histogram skips. */
static rg_array leading_eta(rg_array pt, rg_array eta) {
  rg_array passes = rg_logical_and(rg_greater(pt, least_pt), rg_less(rg_abs(eta), widest_eta));
  rg_array leading = rg_argmax(rg_where(passes, pt, 0));
  return rg_take_or(rg_where(passes, eta, NAN), leading, NAN);
}

static rg_array analyse(rg_array pt, rg_array eta) {
  return rg_histogram(rg_map_rows1(rg_func(leading_eta), pt, eta), BINS, -widest_eta, widest_eta);
}

static void analyse_in_c(const int32_t *first, const float *pt, const float *eta, int64_t *counts) {
  for (int event = 0; event < EVENTS; event++) {
    int leading = -1;
    for (int i = first[event]; i < first[event + 1]; i++)
      if (pt[i] > least_pt && fabsf(eta[i]) < widest_eta && (leading < 0 || pt[i] > pt[leading]))
        leading = i;
    if (leading >= 0)
      counts[(int)(((double)eta[leading] + widest_eta) * BINS / (2 * widest_eta))]++;
  }
}

static void collide(int32_t *first, float *pt, float *eta) {
  for (int event = 0; event < EVENTS; event++) {
    first[event + 1] = first[event] + (int)(drand48() * (MOST_PARTICLES + 1));
    for (int i = first[event]; i < first[event + 1]; i++) {
      pt[i] = (float)(-15 * log1p(-drand48()));
      eta[i] = (float)(3 * (drand48() - drand48()));
    }
  }
}

static rg_array bars(rg_array counts) {
  rg_array levels = rg_expand_dims(rg_linspace(RG_F64, rg_max(counts), 0, HEIGHT), 1);
  return rg_repeat(rg_repeat(rg_where(rg_greater(counts, levels), -1.0, 0.0), ZOOM, RG_AXIS(0)),
                   ZOOM, RG_AXIS(1));
}

int main(void) {
  RG_SCOPE;
  static int32_t first[EVENTS + 1];
  static float all_pt[EVENTS * MOST_PARTICLES], all_eta[EVENTS * MOST_PARTICLES];
  collide(first, all_pt, all_eta);
  printf("%d events have %d particles\n", EVENTS, first[EVENTS]);

  rg_array offsets = rg_wrap(first, RG_I32, RG_SHAPE(EVENTS + 1));
  rg_array pt = rg_ragged(rg_wrap(all_pt, RG_F32, RG_SHAPE(first[EVENTS])), offsets);
  rg_array eta = rg_ragged(rg_wrap(all_eta, RG_F32, RG_SHAPE(first[EVENTS])), offsets);
  rg_fn compiled = rg_jit(rg_func(analyse));
  rg_array counts = rg_call1(compiled, pt, eta);
  printf("%.0f events have a particle that passes the cuts\n", rg_item(rg_sum(counts)));

  int64_t expected[BINS] = {0};
  double start = seconds();
  rg_call_into(compiled, counts, pt, eta);
  rg_wait(counts);
  double middle = seconds();
  analyse_in_c(first, all_pt, all_eta, expected);
  printf("Reagent takes %.1f ms, and the C loop %.1f ms\n", 1e3 * (middle - start),
         1e3 * (seconds() - middle));

  check("bins that differ",
        rg_item(rg_sum(rg_not_equal(counts, rg_wrap(expected, RG_I64, RG_SHAPE(BINS))))), 0);
  write_picture("particles.png", rg_list_of(bars(counts)));
  return rg_failed();
}
