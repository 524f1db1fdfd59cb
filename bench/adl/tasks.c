/* The tasks in Reagent. A histogram skips NaN, which stands for what a task leaves out. */
#include "adl.h"

#include <math.h>

/* All events have these, and so does one. */
static rg_array field(rg_list columns, int kind, int which) {
  return rg_get(columns, kind * FIELDS + which);
}
static rg_array met_of(rg_list columns) { return rg_get(columns, KINDS * FIELDS); }
static rg_array met_phi_of(rg_list columns) { return rg_get(columns, KINDS * FIELDS + 1); }

static rg_array histogram(rg_array x) { return rg_histogram(x, BINS, 0, most_momentum); }

/* Four-momenta */

typedef struct {
  rg_array x, y, z, e;
} momentum;

static momentum momentum_of(rg_list columns, int kind) {
  rg_array pt = field(columns, kind, PT), phi = field(columns, kind, PHI);
  rg_array z = rg_mul(pt, rg_sinh(field(columns, kind, ETA)));
  rg_array square =
      rg_add(rg_add(rg_square(pt), rg_square(z)), rg_square(field(columns, kind, MASS)));
  return (momentum){rg_mul(pt, rg_cos(phi)), rg_mul(pt, rg_sin(phi)), z, rg_sqrt(square)};
}

/* For each combination of k, the sum of its members. */
static rg_array sums(rg_array x, int k) {
  const rg_list members = rg_combinations(x, k);
  rg_array total = rg_get(members, 0);
  for (int i = 1; i < k; i++) total = rg_add(total, rg_get(members, i));
  return total;
}

static rg_array masses(momentum p, int k) {
  rg_array square =
      rg_add(rg_add(rg_square(sums(p.x, k)), rg_square(sums(p.y, k))), rg_square(sums(p.z, k)));
  return rg_sqrt(rg_maximum(rg_sub(rg_square(sums(p.e, k)), square), 0));
}

/* The tasks */

static rg_array met(rg_list columns) { return histogram(met_of(columns)); }

static rg_array jet_pt(rg_list columns) { return histogram(field(columns, JETS, PT)); }

static rg_array central_jet_pt(rg_list columns) {
  rg_array is_central = rg_less(rg_abs(field(columns, JETS, ETA)), 1);
  return histogram(rg_where(is_central, field(columns, JETS, PT), NAN));
}

static rg_array met_with_two_jets(rg_list columns) {
  rg_array hard = rg_sum(rg_greater(field(columns, JETS, PT), 40), RG_AXIS(1));
  return histogram(rg_where(rg_greater_equal(hard, 2), met_of(columns), NAN));
}

static rg_array has_muon_pair(rg_list event) {
  rg_array mass = masses(momentum_of(event, MUONS), 2);
  rg_array is_neutral = rg_equal(sums(field(event, MUONS, EXTRA), 2), 0);
  return rg_any(
      rg_logical_and(is_neutral, rg_logical_and(rg_greater(mass, 60), rg_less(mass, 120))));
}

static rg_array met_with_muon_pair(rg_list columns) {
  return histogram(rg_where(rg_map_rows1(rg_func(has_muon_pair), columns), met_of(columns), NAN));
}

/* The indices of the members of combination `which`, or -1. */
static rg_array members_of(rg_array x, int k, rg_array which) {
  const rg_list members = rg_combinations(rg_local_index(x), k);
  rg_array chosen[3];
  for (int i = 0; i < k; i++) chosen[i] = rg_take_or(rg_get(members, i), which, -1);
  return rg_stack(rg_list_from(chosen, k));
}

static rg_list best_trijet(rg_list event) {
  const momentum p = momentum_of(event, JETS);
  rg_array jets = members_of(p.x, 3, rg_argmin(rg_abs(rg_sub(masses(p, 3), top_mass))));
  return rg_list_of(
      rg_hypot(rg_sum(rg_take_or(p.x, jets, NAN)), rg_sum(rg_take_or(p.y, jets, NAN))),
      rg_max(rg_take_or(field(event, JETS, EXTRA), jets, NAN)));
}

static rg_array trijet(rg_list columns) {
  const rg_list best = rg_map_rows(rg_func(best_trijet), columns);
  return rg_concat(histogram(rg_get(best, 0)), rg_histogram(rg_get(best, 1), BINS, 0, most_tag));
}

/* Each jet's value less each lepton's, as a matrix. */
static rg_array differences(rg_list event, int kind, int which) {
  return rg_sub(rg_expand_dims(field(event, JETS, which), 1), field(event, kind, which));
}

static rg_array has_lepton_near(rg_list event, int kind) {
  rg_array around = rg_abs(differences(event, kind, PHI));
  around = rg_minimum(around, rg_sub(2 * M_PI, around));
  rg_array square = rg_add(rg_square(differences(event, kind, ETA)), rg_square(around));
  return rg_any(rg_logical_and(rg_greater(field(event, kind, PT), 10), rg_less(square, 0.4 * 0.4)),
                RG_AXIS(1));
}

static rg_array isolated_pt(rg_list event) {
  rg_array pt = field(event, JETS, PT);
  rg_array is_near =
      rg_logical_or(has_lepton_near(event, MUONS), has_lepton_near(event, ELECTRONS));
  return rg_sum(rg_where(rg_logical_and(rg_greater(pt, 30), rg_logical_not(is_near)), pt, 0));
}

static rg_array isolated_jets(rg_list columns) {
  return histogram(rg_map_rows1(rg_func(isolated_pt), columns));
}

static rg_array transverse_mass(rg_list event) {
  rg_array joined[FIELDS];
  for (int i = 0; i < FIELDS; i++) { /* a lepton's extra now tells its flavour too */
    rg_array electrons = field(event, ELECTRONS, i);
    joined[i] = rg_concat(field(event, MUONS, i), i == EXTRA ? rg_mul(electrons, 2) : electrons);
  }
  rg_array off = rg_abs(rg_sub(masses(momentum_of(rg_list_from(joined, FIELDS), 0), 2), z_mass));
  off = rg_where(rg_equal(sums(joined[EXTRA], 2), 0), off, INFINITY);
  rg_array best = rg_argmin(off), pair = members_of(joined[PT], 2, best),
           index = rg_local_index(joined[PT]);
  rg_array is_other =
      rg_logical_and(rg_not_equal(index, rg_at(pair, 0)), rg_not_equal(index, rg_at(pair, 1)));
  rg_array third = rg_argmax(rg_where(is_other, joined[PT], -INFINITY));
  rg_array opening =
      rg_sub(1, rg_cos(rg_sub(rg_take_or(joined[PHI], third, NAN), met_phi_of(event))));
  rg_array mass = rg_sqrt(
      rg_mul(rg_mul(rg_mul(2, rg_take_or(joined[PT], third, NAN)), met_of(event)), opening));
  rg_array counts = rg_logical_and(rg_greater_equal(rg_length(index), 3),
                                   rg_isfinite(rg_take_or(off, best, NAN)));
  return rg_where(counts, mass, NAN);
}

static rg_array third_lepton(rg_list columns) {
  return histogram(rg_map_rows1(rg_func(transverse_mass), columns));
}

rg_fn function_of_task(int task) {
  const rg_fn all[TASKS] = {rg_func(met),
                            rg_func(jet_pt),
                            rg_func(central_jet_pt),
                            rg_func(met_with_two_jets),
                            rg_func(met_with_muon_pair),
                            rg_func(trijet),
                            rg_func(isolated_jets),
                            rg_func(third_lepton)};
  return all[task];
}
