/* Large roots, the user's own solver, least squares and bounds. */
#include "trace/harness.h"

#include <math.h>
#include <string.h>

static void assert_near(rg_array x, rg_array y, double tolerance) {
  assert_values(rg_allclose(x, y, RG_RTOL(tolerance), RG_ATOL(tolerance)), 1);
}

/* Newton's method */

static rg_array reaction(rg_array u, rg_array source) {
  rg_array padded = rg_pad(u, RG_SHAPE(1), RG_SHAPE(1));
  rg_array around = rg_add(rg_mul(rg_at(padded, RG_RANGE(0, -2)), 1.2),
                           rg_mul(rg_at(padded, RG_RANGE(2, RG_END)), 0.8));
  return rg_sub(rg_add(rg_mul(u, 2.5), rg_sinh(u)), rg_add(around, source));
}

static rg_array total_by(const char *const *name, rg_array source) {
  rg_array start = rg_zeros_like(source);
  rg_list found = *name ? rg_newton(rg_func(reaction), start, source, RG_LINEAR_SOLVER(*name))
                        : rg_newton(rg_func(reaction), start, source);
  return rg_sum(rg_square(rg_get(found, 0)));
}

TEST(newton_agrees_with_each_linear_solver) {
  if (harness_on_xla) skip();
  static const char *const names[] = {"dense", "sparse", "gmres"};
  rg_array source = rg_linspace(RG_F64, -3, 9, 20), found[3];
  for (int i = 0; i < 3; i++) {
    rg_list both = rg_call(rg_jvp(rg_value_and_grad(rg_method(total_by, &names[i])), RG_OF(0, 1)),
                           source, rg_cos(source));
    found[i] = rg_concat(rg_get(both, 1), rg_get(both, 3));
    assert_near(found[i], found[0], 1e-8);
  }
  rg_newton(rg_func(reaction), source, source, RG_LINEAR_SOLVER("magic"));
  assert_error("RG_LINEAR_SOLVER", "magic");
}

TEST(newton_finds_that_a_large_problem_is_sparse) {
  if (harness_on_interp || harness_on_xla) skip();
  static const char *const unnamed = NULL;
  rg_fn f = rg_method(total_by, &unnamed);
  assert_non_null(strstr(rg_hlo(f, rg_zeros(RG_F64, RG_SHAPE(300))), "rg_sparse_solve"));
  rg_array source = rg_linspace(RG_F64, -3, 9, 10000);
  rg_check_gradient(f, source);
  rg_check_gradient(rg_grad(f), source);
  assert_values(rg_max(rg_abs(rg_call1(rg_grad(f), rg_zeros_like(source)))),
                0); /* it takes no step */
}

static rg_array kepler(rg_array anomaly, rg_array eccentricity) {
  return rg_sub(rg_sub(anomaly, rg_mul(eccentricity, rg_sin(anomaly))), 1);
}

static rg_array unchecked_root(rg_array x) {
  return rg_get(rg_newton(rg_func(kepler), x, 0.5, RG_MAX_STEPS(1)), 0);
}

TEST(newton_shows_progress_and_always_reports_failure) {
  rg_call(rg_jit(rg_func(unchecked_root), RG_UNCHECKED), 3.0);
  assert_error("had not converged");
  harness_capture_stdout();
  rg_list found = rg_newton(rg_func(kepler), 3.0, 0.5, RG_PROGRESS(1));
  assert_int_equal(harness_occurrences(harness_captured_stdout(), "Newton residual"),
                   rg_item(rg_get(found, 2)));
}

static rg_array far_apart(rg_array x) {
  return rg_stack(rg_sub(rg_at(x, 0), 1e12), rg_sub(rg_exp(rg_mul(rg_at(x, 1), 1e3)), 2));
}

TEST(a_small_unknown_converges_beside_a_large_one) {
  assert_values(rg_mul(rg_get(rg_newton(rg_func(far_apart), F64(1e12, 0.01)), 0), F64(1e-12, 1e3)),
                1, M_LN2);
  assert_near(
      rg_mul(rg_get(rg_least_squares(rg_func(far_apart), F64(1e12, 0.01)), 0), F64(1e-12, 1e3)),
      F64(1, M_LN2), 1e-5);
}

static rg_array trace_gas(rg_array x) {
  return rg_stack(rg_sub(rg_at(x, 0), 1000), rg_sub(rg_log(rg_at(x, 1)), log(1e-3)));
}

static rg_array overshoots(rg_array x) {
  return rg_stack(rg_sub(rg_at(x, 0), 1e5), rg_atan(rg_sub(rg_mul(rg_at(x, 1), 1e9), 1)));
}

static rg_array tangent(rg_array x) { return rg_sub(rg_tan(x), 1); }

TEST(a_short_step_alone_is_not_convergence) {
  if (harness_on_xla) skip();
  static const char *const names[] = {"dense", "sparse"};
  for (int i = 0; i < 2; i++) {
    rg_list found = rg_newton(rg_func(trace_gas), F64(10, 1e-20), RG_LINEAR_SOLVER(names[i]));
    assert_near(rg_mul(rg_get(found, 0), F64(1e-3, 1e3)), F64(1, 1), 1e-8);
    found = rg_newton(rg_func(overshoots), F64(0, 4e-9), RG_LINEAR_SOLVER(names[i]));
    assert_near(rg_mul(rg_get(found, 0), F64(1e-5, 1e9)), F64(1, 1), 1e-6);
  }
  rg_newton(rg_func(tangent), M_PI / 2);
  assert_error("had not converged");
}

static rg_array squared(rg_array x, rg_array p) { return rg_sub(rg_square(x), p); }

static rg_array root_at_a_fold(const char *const *name, rg_array p) {
  return rg_sum(rg_get(rg_newton(rg_func(squared), F64(1, 0), p, RG_LINEAR_SOLVER(*name)), 0));
}

TEST(a_root_with_a_singular_jacobian_has_no_derivative) {
  static const char *const names[] = {"dense", "sparse", "gmres"};
  for (int i = 0; i < 3; i++) {
    rg_fn f = rg_method(root_at_a_fold, &names[i]);
    rg_call1(rg_grad(f), F64(1, 0));
    assert_error("rg_newton: in its derivative");
    rg_call(rg_jvp(f), F64(1, 0), F64(1, 1));
    assert_error("rg_newton: in its derivative");
  }
}

/* The user's own solver: a bisection in plain C */

static int bisect(void *context, int input_count, const rg_buffer *in, int output_count,
                  const rg_buffer *out) {
  (void)context, (void)input_count, (void)output_count;
  double low = 0, high = 2;
  for (int i = 0; i < 60; i++) {
    const double middle = (low + high) / 2;
    *(middle - *(double *)in->data * sin(middle) < 1 ? &low : &high) = middle;
  }
  *(double *)out->data = low;
  return 0;
}

static rg_list own_solver(rg_array start, rg_array eccentricity) {
  return rg_host_call(bisect, NULL, eccentricity, start, RG_PURE);
}

static rg_array own_root(rg_array e) {
  return rg_get(rg_custom_root(rg_func(kepler), rg_func(own_solver), 1.0, e, RG_ATOL(1e-12)), 0);
}

static rg_array newton_root(rg_array e) { return rg_get(rg_newton(rg_func(kepler), 1.0, e), 0); }

TEST(a_custom_root_has_the_derivatives_of_the_root) {
  rg_array e = F64(0.1, 0.7);
  assert_near(rg_call1(rg_vmap(rg_grad(rg_grad(rg_func(own_root)))), e),
              rg_call1(rg_vmap(rg_grad(rg_grad(rg_func(newton_root)))), e), 1e-10);
  own_root(rg_copy(3.0)); /* beyond the bracket */
  assert_error("rg_custom_root", "finds a root");
  rg_custom_root(rg_func(kepler), rg_func(own_solver), 1.0, 0.5);
  assert_error("nothing says whether the solver has converged");
}

/* Least squares */

/* NIST's problem Misra1a, with its certified answer. */
static rg_array misra(rg_array b, rg_array y) {
  rg_array x = F64(77.6, 114.9, 141.1, 190.8, 239.9, 289.0, 332.8, 378.4, 434.8, 477.3, 536.8,
                   593.1, 689.1, 760.0);
  return rg_add(rg_mul(rg_at(b, 0), rg_expm1(rg_mul(rg_negative(rg_at(b, 1)), x))), y);
}

static rg_array misra_fit(rg_array y) {
  return rg_log(rg_get(
      rg_least_squares(rg_func(misra), F64(500, 1e-4), y, RG_DIFFERENTIABLE, RG_RTOL(1e-11)), 0));
}

TEST(least_squares_reaches_a_certified_fit) {
  if (harness_on_xla) skip();
  rg_array y = F64(10.07, 14.73, 17.94, 23.93, 29.61, 35.18, 40.02, 44.82, 50.76, 55.05, 61.01,
                   66.40, 75.47, 81.78);
  rg_list found = rg_least_squares(rg_func(misra), F64(500, 1e-4), y);
  assert_values(rg_get(found, 0), 2.3894212918e2, 5.5015643181e-4);
  assert_values(rg_get(found, 3), 1.2455138894e-1);
  rg_check_gradient(rg_func(misra_fit), y);
  rg_least_squares(rg_func(misra), F64(500, 1e-4), y, RG_MAX_STEPS(3));
  assert_error("rg_least_squares", "at step 3");
  rg_least_squares(rg_func(misra), F64(NAN, 1e-4), y);
  assert_error("had not converged");
}

static rg_array growth(rg_array x, rg_array unit) {
  rg_array t = rg_linspace(rg_dtype_of(x), 0, 10, 21);
  rg_array model = rg_mul(rg_at(x, 0), rg_exp(rg_mul(rg_at(x, 1), t)));
  return rg_mul(rg_sub(model, rg_mul(rg_exp(rg_mul(t, 0.3)), 2)), unit);
}

TEST(least_squares_recovers_from_a_wild_start_in_any_unit) {
  if (harness_on_xla) skip();
  assert_near(rg_get(rg_least_squares(rg_func(growth), F64(1, 4), 1.0), 0), F64(2, 0.3), 1e-8);
  assert_near(rg_get(rg_least_squares(rg_func(growth), F32(1, 0), 1e-13), 0), F32(2, 0.3), 1e-4);
}

static rg_array smoothed(rg_array u, rg_array data) {
  return rg_concat(rg_diff(u), rg_sub(rg_sinh(u), data));
}

TEST(least_squares_takes_a_sparse_jacobian) {
  if (harness_on_xla) skip();
  rg_array data = rg_sin(rg_arange(RG_F64, 0, 25)), start = rg_zeros_like(data);
  assert_near(
      rg_get(rg_least_squares(rg_func(smoothed), start, data, RG_LINEAR_SOLVER("sparse")), 0),
      rg_get(rg_least_squares(rg_func(smoothed), start, data), 0), 1e-7);
}

/* Bounds */

static rg_array rosenbrock(rg_array x) {
  rg_array head = rg_at(x, RG_RANGE(0, -1)), tail = rg_at(x, RG_RANGE(1, RG_END));
  return rg_sum(
      rg_add(rg_mul(100, rg_square(rg_sub(tail, rg_square(head)))), rg_square(rg_sub(1, head))));
}

/* For a bound below 1, it is {bound, bound²}. */
static rg_array held_minimum(rg_array bound) {
  return rg_get(rg_lbfgs(rg_func(rosenbrock), F64(-1.2, 7), RG_AT_MOST(rg_stack(bound, 3.0)),
                         RG_ATOL(1e-9), RG_DIFFERENTIABLE),
                0);
}

static rg_array misfit(rg_array x, rg_array a, rg_array b) {
  return rg_sum(rg_square(rg_sub(rg_matmul(a, x), b)));
}

TEST(lbfgs_keeps_within_bounds) {
  if (harness_on_xla) skip();
  rg_list found = rg_call(rg_jvp(rg_func(held_minimum)), 0.6, 1.0);
  assert_values(rg_get(found, 0), 0.6, 0.36);
  assert_values(rg_get(found, 1), 1, 1.2);
  rg_rng rng = rg_rng_new(0);
  for (int i = 0; i < 5; i++) {
    rg_array a = rg_normal(rng, RG_F64, RG_SHAPE(50, 40)), b = rg_normal(rng, RG_F64, RG_SHAPE(50));
    rg_array x = rg_get(rg_lbfgs(rg_func(misfit), rg_ones(RG_F64, RG_SHAPE(40)), a, b,
                                 RG_AT_LEAST(0), RG_AT_MOST(0.2)),
                        0);
    assert_near(rg_clip(rg_sub(x, rg_call1(rg_grad(rg_func(misfit)), x, a, b)), 0, 0.2), x, 1e-5);
  }
  rg_lbfgs(rg_func(rosenbrock), F64(0, 0), RG_AT_LEAST(1), RG_AT_MOST(0));
  assert_error("RG_AT_LEAST is above RG_AT_MOST");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      harness_test(newton_agrees_with_each_linear_solver),
      harness_test(newton_finds_that_a_large_problem_is_sparse),
      harness_test(newton_shows_progress_and_always_reports_failure),
      harness_test(a_small_unknown_converges_beside_a_large_one),
      harness_test(a_short_step_alone_is_not_convergence),
      harness_test(a_root_with_a_singular_jacobian_has_no_derivative),
      harness_test(a_custom_root_has_the_derivatives_of_the_root),
      harness_test(least_squares_reaches_a_certified_fit),
      harness_test(least_squares_recovers_from_a_wild_start_in_any_unit),
      harness_test(least_squares_takes_a_sparse_jacobian),
      harness_test(lbfgs_keeps_within_bounds),
  };
  return harness_run(tests);
}
