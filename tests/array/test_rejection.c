/* Gamma, beta, Poisson and binomial draws, against their distribution functions. */
#include "trace/harness.h"

#include <math.h>

enum { DRAWS = 4000 };
#define SHAPE RG_SHAPE(DRAWS, 3)

/* In each column, the share of the draws up to each level is what `expected` says, within a
 * Kolmogorov distance that chance exceeds once in 10,000 tries. */
static void assert_distribution(rg_array draws, rg_array levels, rg_array expected) {
  rg_array shares = rg_mean(rg_less_equal(rg_expand_dims(draws, 1), levels), RG_AXIS(0));
  assert_true(rg_item(rg_max(rg_abs(rg_sub(shares, expected)))) < 2.23 / sqrt(DRAWS));
}

static rg_array levels_around(rg_array mean, rg_array variance) {
  rg_array steps = rg_reshape(rg_linspace(RG_F64, -2, 3, 11), RG_SHAPE(-1, 1));
  return rg_maximum(rg_add(mean, rg_mul(steps, rg_sqrt(variance))), 0);
}

TEST(gamma_and_beta_draws_have_their_distributions) {
  if (harness_on_interp) skip();
  rg_rng rng = rg_rng_new(1);
  rg_array a = F64(0.05, 1, 300), b = F64(0.5, 7, 200), levels = levels_around(a, a);
  assert_distribution(rg_mul(rg_random_gamma(rng, RG_F64, SHAPE, a, RG_SCALE(2)), 0.5), levels,
                      rg_gammainc(a, levels));
  levels = rg_minimum(levels_around(F64(0.1, 0.125, 0.6), F64(0.05, 0.01, 5e-4)), 1);
  assert_distribution(rg_random_beta(rng, RG_F64, SHAPE, a, b), levels, rg_betainc(a, b, levels));
}

TEST(counts_have_their_distributions) {
  if (harness_on_interp) skip();
  rg_rng rng = rg_rng_new(2);
  rg_array mean = F64(9.5, 10, 1e4), k = rg_floor(levels_around(mean, mean));
  assert_distribution(rg_poisson(rng, SHAPE, mean), k, rg_gammaincc(rg_add(k, 1), mean));
  rg_array n = I32(30, 25, 10000), p = F64(0.3, 0.45, 0.9);
  k = rg_floor(levels_around(rg_mul(n, p), rg_mul(rg_mul(n, p), rg_sub(1, p))));
  assert_distribution(rg_binomial(rng, SHAPE, n, p), k,
                      rg_betainc(rg_sub(n, k), rg_add(k, 1), rg_sub(1, p)));
  assert_values(rg_binomial(rng, RG_SHAPE(3), I32(0, 50, 50), F64(0.5, 0, 1)), 0, 0, 50);
  assert_values(rg_poisson(rng, RG_SHAPE(), 0), 0);
}

static rg_array mean_draw(rg_array a) {
  return rg_sum(rg_mean(rg_random_gamma(rg_rng_new(3), RG_F64, RG_SHAPE(DRAWS, 2), a), RG_AXIS(0)));
}

/* The mean is a. */
TEST(a_gamma_draw_moves_with_its_parameter) {
  if (harness_on_interp) skip();
  rg_array slopes = rg_call1(rg_grad(rg_func(mean_draw)), F64(0.6, 5));
  assert_true(rg_item(rg_max(rg_abs(rg_sub(slopes, 1)))) < 0.05);
}

TEST(a_wrong_parameter_is_an_error) {
  rg_random_gamma(rg_rng_new(0), RG_F32, RG_SHAPE(2), F64(1, NAN));
  assert_error("rg_random_gamma", "a must be above 0");
  rg_poisson(rg_rng_new(0), RG_SHAPE(2), -1);
  assert_error("the mean must be 0 or more");
  rg_binomial(rg_rng_new(0), RG_SHAPE(2), 5, 1.5);
  assert_error("p must be 0 or more, and at most 1");
}

/* The expected values are mpmath's. */
TEST(the_upper_tail_of_a_tiny_shape_keeps_its_digits) {
  rg_array q = rg_gammaincc(F64(1e-300, 1e-12, 9e-4), F64(1e-300, 0.5, 1));
  assert_values(
      rg_allclose(q, F64(6.901983122333122e-298, 5.597735947764542e-13, 0.00019762732794284974),
                  RG_RTOL(1e-13), RG_ATOL(0)),
      1);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      harness_test(the_upper_tail_of_a_tiny_shape_keeps_its_digits),
      harness_test(gamma_and_beta_draws_have_their_distributions),
      harness_test(counts_have_their_distributions),
      harness_test(a_gamma_draw_moves_with_its_parameter),
      harness_test(a_wrong_parameter_is_an_error),
  };
  return harness_run(tests);
}
