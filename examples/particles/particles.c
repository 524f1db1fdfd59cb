/* Finds the Z boson in a million collisions, each with its own number of muons.
 *
 * It cuts on momentum and angle, pairs up the muons of opposite charge in each event, and makes a
 * histogram of the pairs' masses. Most pairs are chance, but those from one decay make a peak. A
 * plain C loop does the same, and the counts must agree. */
#include "../common/common.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { EVENTS = 1000000, MOST_MUONS = 8, BINS = 64, HEIGHT = 48, ZOOM = 4 };
static const float least_pt = 20,
                   widest_eta = 2.4F; /* transverse momentum in GeV; pseudorapidity */
static const float lightest = 59.5F, heaviest = 123.5F, z_mass = 91.19F, z_width = 2.5F;

enum { PT, ETA, PHI, CHARGE, FIELDS };

/* Sees one event. A pair of equal charges gives NaN, which a histogram skips. */
static rg_array pair_masses(rg_list muons) {
  rg_array passes = rg_logical_and(rg_greater(rg_get(muons, PT), least_pt),
                                   rg_less(rg_abs(rg_get(muons, ETA)), widest_eta));
  rg_array a[FIELDS], b[FIELDS];
  for (int field = 0; field < FIELDS; field++) {
    rg_list pairs = rg_combinations(rg_at(rg_get(muons, field), passes), 2);
    a[field] = rg_get(pairs, 0), b[field] = rg_get(pairs, 1);
  }
  rg_array opening = rg_sub(rg_cosh(rg_sub(a[ETA], b[ETA])), rg_cos(rg_sub(a[PHI], b[PHI])));
  rg_array mass = rg_sqrt(rg_mul(rg_mul(2, rg_mul(a[PT], b[PT])), opening));
  return rg_where(rg_not_equal(a[CHARGE], b[CHARGE]), mass, NAN);
}

static rg_array analyse(rg_list muons) {
  return rg_histogram(rg_map_rows1(rg_func(pair_masses), muons), BINS, lightest, heaviest);
}

static int32_t first[EVENTS + 1];
static float all[FIELDS][EVENTS * MOST_MUONS];

static bool passes(int i) { return all[PT][i] > least_pt && fabsf(all[ETA][i]) < widest_eta; }

static float opening(int i, int j) {
  return coshf(all[ETA][i] - all[ETA][j]) - cosf(all[PHI][i] - all[PHI][j]);
}

static void analyse_in_c(int64_t *counts) {
  for (int event = 0; event < EVENTS; event++)
    for (int i = first[event]; i < first[event + 1]; i++)
      for (int j = i + 1; passes(i) && j < first[event + 1]; j++) {
        if (!passes(j) || all[CHARGE][i] == all[CHARGE][j]) continue;
        const float mass = sqrtf(2 * all[PT][i] * all[PT][j] * opening(i, j));
        if (mass >= lightest && mass < heaviest)
          counts[(int)(((double)mass - lightest) * BINS / (heaviest - lightest))]++;
      }
}

/* One event in ten that has two muons owes them to a Z, whose mass then fixes their momenta. */
static void collide(void) {
  for (int event = 0; event < EVENTS; event++) {
    const int i = first[event], end = first[event + 1] = i + (int)(drand48() * (MOST_MUONS + 1));
    for (int k = i; k < end; k++) {
      all[PT][k] = (float)(-20 * log1p(-drand48()));
      all[ETA][k] = (float)(3 * (drand48() - drand48()));
      all[PHI][k] = (float)(2 * M_PI * drand48());
      all[CHARGE][k] = drand48() < 0.5 ? -1 : 1;
    }
    if (end - i < 2 || drand48() > 0.1) continue;
    const double mass = z_mass + z_width / 2 * tan(M_PI * (drand48() - 0.5));
    all[PT][i] = all[PT][i + 1] = (float)fabs(mass / sqrt(2 * opening(i, i + 1) + 1e-6));
    all[CHARGE][i + 1] = -all[CHARGE][i];
  }
}

static rg_array bars(rg_array counts) {
  rg_array levels = rg_expand_dims(rg_linspace(RG_F64, rg_max(counts), 0, HEIGHT), 1);
  return rg_repeat(rg_repeat(rg_where(rg_greater(counts, levels), -1.0, 0.0), ZOOM, RG_AXIS(0)),
                   ZOOM, RG_AXIS(1));
}

int main(void) {
  RG_SCOPE;
  collide();
  printf("%d events have %d muons\n", EVENTS, first[EVENTS]);

  rg_array offsets = rg_wrap(first, RG_I32, RG_SHAPE(EVENTS + 1)), columns[FIELDS];
  for (int field = 0; field < FIELDS; field++)
    columns[field] = rg_ragged(rg_wrap(all[field], RG_F32, RG_SHAPE(first[EVENTS])), offsets);
  rg_list muons = rg_list_from(columns, FIELDS);
  rg_fn compiled = rg_jit(rg_func(analyse));
  rg_array counts = rg_call1(compiled, muons);
  const double pairs = rg_item(rg_sum(counts));
  const double peak = lightest + (rg_item(rg_argmax(counts)) + 0.5) * (heaviest - lightest) / BINS;
  printf("the masses of %.0f pairs have a peak at %.1f GeV\n", pairs, peak);

  int64_t expected[BINS] = {0};
  double start = seconds();
  rg_call_into(compiled, counts, muons);
  rg_wait(counts);
  double middle = seconds();
  analyse_in_c(expected);
  printf("Reagent takes %.1f ms, and the C loop %.1f ms\n", 1e3 * (middle - start),
         1e3 * (seconds() - middle));

  check("the peak's distance from the Z's mass", fabs(peak - z_mass), 0.5);
  /* Rounding may move a pair across the edge of a bin. */
  check("the share of pairs in another bin",
        rg_item(rg_sum(rg_abs(rg_sub(counts, rg_wrap(expected, RG_I64, RG_SHAPE(BINS)))))) / pairs,
        1e-4);
  write_picture("particles.png", rg_list_of(bars(counts)));
  return rg_failed();
}
