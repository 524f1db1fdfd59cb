/* NUTS on posteriors that are known, and its diagnostics. */
#include "trace/harness.h"

#include <math.h>

/* The mean of the draws is within 4.5 of its standard errors. */
static void assert_mean(rg_array draws, rg_array expected) {
  rg_array error = rg_div(rg_std(draws, RG_AXES(0, 1)), rg_sqrt(rg_effective_size(draws)));
  assert_true(rg_item(rg_max(
                  rg_abs(rg_div(rg_sub(rg_mean(draws, RG_AXES(0, 1)), expected), error)))) < 4.5);
}

/* x / scales - 1 is normal, with the correlation 0.9 between its first two elements. The third is
 * the logarithm of a gamma(3) number. */
static rg_array density(rg_array x, rg_array scales) {
  rg_array z = rg_sub(rg_div(x, scales), 1), first = rg_at(z, 0), third = rg_at(z, 2);
  rg_array rest = rg_div(rg_square(rg_sub(rg_at(z, 1), rg_mul(first, 0.9))), 0.19);
  return rg_sub(rg_sub(rg_mul(third, 3), rg_exp(third)),
                rg_mul(rg_add(rg_square(first), rest), 0.5));
}

TEST(it_recovers_moments_at_very_different_scales) {
  if (harness_on_interp || harness_on_xla) skip();
  rg_array scales = F64(100, 0.01, 1);
  rg_list found = rg_nuts(rg_rng_new(1), 5000, rg_func(density), F64(0, 0, 0), scales);
  rg_array z = rg_sub(rg_div(rg_get(found, 0), scales), 1);
  assert_mean(z, F64(0, 0, 0.9227843351));
  assert_mean(rg_square(z), F64(1, 1, 0.3949340668 + 0.9227843351 * 0.9227843351));
  assert_mean(rg_prod(rg_at(z, RG_ELLIPSIS, RG_RANGE(0, 2)), RG_AXIS(2)), rg_copy(0.9));
  assert_true(rg_item(rg_min(rg_effective_size(z))) > 3000);
  assert_true(rg_item(rg_get(found, 2)) < 24000 * 30); /* so the scales were learnt */
}

/* Eight schools, in non-centred form: the mean, the spread's logarithm, and each school's share. */
static rg_array schools(rg_array x) {
  rg_array mean = rg_at(x, 0), spread = rg_exp(rg_at(x, 1)), shares = rg_at(x, RG_RANGE(2, RG_END));
  rg_array misses =
      rg_div(rg_sub(rg_add(mean, rg_mul(spread, shares)), F64(28, 8, -3, 7, -1, 1, 18, 12)),
             F64(15, 10, 16, 11, 9, 11, 10, 18));
  rg_array squares =
      rg_add(rg_sum(rg_add(rg_square(misses), rg_square(shares))), rg_square(rg_div(mean, 5)));
  return rg_sub(rg_sub(rg_at(x, 1), rg_log1p(rg_square(rg_div(spread, 5)))), rg_mul(squares, 0.5));
}

/* The expected values are by quadrature over the spread, with the rest integrated exactly. */
TEST(it_recovers_a_hierarchical_model) {
  if (harness_on_interp || harness_on_xla) skip();
  rg_array x =
      rg_get(rg_nuts(rg_rng_new(2), 2500, rg_func(schools), rg_zeros(RG_F64, RG_SHAPE(10))), 0);
  assert_mean(rg_at(x, RG_ELLIPSIS, 0), rg_copy(4.3968));
  assert_mean(rg_exp(rg_at(x, RG_ELLIPSIS, 1)), rg_copy(3.5977));
}

static rg_array bell(rg_array x) { return rg_mul(rg_sum(rg_square(x)), -0.5); }
static rg_array half_bell(rg_array x) { return rg_where(rg_greater(x, 0), bell(x), -INFINITY); }

TEST(it_shows_progress_and_reports_failure) {
  if (harness_on_xla) skip();
  harness_capture_stdout();
  rg_list found = rg_nuts(rg_rng_new(3), 10, rg_func(bell), rg_zeros(RG_F32, RG_SHAPE(1, 2)),
                          RG_CHAINS(2), RG_WARMUP(20), RG_PROGRESS(10), RG_ALLOW_UNCONVERGED);
  assert_int_equal(harness_occurrences(harness_captured_stdout(), "NUTS chain and draw"), 6);
  assert_int_equal(rg_ndim(rg_get(found, 0)), 4);
  rg_nuts(rg_rng_new(4), 40, rg_func(half_bell), 1.0, RG_WARMUP(0), RG_CHAINS(1));
  assert_error("rg_nuts", "diverged", "RG_ALLOW_UNCONVERGED");
  rg_nuts(rg_rng_new(4), 40, rg_func(half_bell), -1.0);
  assert_error("not finite at the start");
}

static rg_array shifted_bell(rg_array x, rg_array mean) { return bell(rg_sub(x, mean)); }

static rg_array few_draws(rg_array mean) {
  return rg_get(rg_nuts(rg_rng_new(6), 8, rg_func(shifted_bell), 0.0, mean, RG_CHAINS(3),
                        RG_WARMUP(0), RG_ALLOW_UNCONVERGED),
                0);
}

TEST(chains_draw_the_same_on_threads_and_in_turn) {
  if (harness_on_xla) skip();
  rg_array mean = rg_copy(2.0), draws = few_draws(mean);
  assert_values(rg_allclose(draws, rg_call1(rg_jit(rg_func(few_draws)), mean)), 1);
  assert_values(rg_allclose(rg_at(draws, 0), rg_at(draws, 2)), 0);
}

/* A moving average of 4 independent numbers makes every fourth draw count. */
TEST(the_diagnostics_see_correlation_and_disagreement) {
  rg_array sums = rg_cumsum(rg_normal(rg_rng_new(5), RG_F64, RG_SHAPE(4, 2004)), RG_AXIS(1));
  rg_array draws =
      rg_sub(rg_at(sums, RG_ALL, RG_RANGE(4, RG_END)), rg_at(sums, RG_ALL, RG_RANGE(0, -4)));
  assert_in_range(rg_item(rg_effective_size(draws)), 1650, 2300);
  assert_true(fabs(rg_item(rg_rhat(draws)) - 1) < 0.01);
  rg_add_at(rg_at(draws, 0), 3);
  assert_true(rg_item(rg_rhat(draws)) > 1.15);
  rg_rhat(F64(1, 2));
  assert_error("[chains, draws, ...]");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      harness_test(it_recovers_moments_at_very_different_scales),
      harness_test(it_recovers_a_hierarchical_model),
      harness_test(it_shows_progress_and_reports_failure),
      harness_test(chains_draw_the_same_on_threads_and_in_turn),
      harness_test(the_diagnostics_see_correlation_and_disagreement),
  };
  return harness_run(tests);
}
