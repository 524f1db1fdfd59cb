/* L-BFGS, conjugate gradients and Newton's method, and their derivatives against closed forms. */
#include "trace/harness.h"

#include <math.h>
#include <string.h>

static void assert_near(rg_array x, rg_array y, double tolerance) {
  assert_values(rg_allclose(x, y, RG_RTOL(tolerance), RG_ATOL(tolerance)), 1);
}

static rg_array solution(rg_list found) {
  rg_assert(rg_get(found, 1), "it did not converge");
  return rg_get(found, 0);
}

/* L-BFGS */

static rg_array rosenbrock(rg_array x) {
  rg_array head = rg_at(x, RG_RANGE(0, -1)), tail = rg_at(x, RG_RANGE(1, RG_END));
  return rg_sum(
      rg_add(rg_mul(100, rg_square(rg_sub(tail, rg_square(head)))), rg_square(rg_sub(1, head))));
}

TEST(lbfgs_follows_a_curved_valley) {
  rg_array start = F64(-1.2, 1, -1.2, 1, -1.2, 1);
  rg_list found = rg_lbfgs(rg_func(rosenbrock), start, RG_ATOL(1e-8));
  assert_values(solution(found), 1, 1, 1, 1, 1, 1);
  assert_in_range(rg_item(rg_get(found, 2)), 10, 80);
  assert_true(rg_item(rg_get(found, 3)) < 1e-15);
  assert_values(rg_at(start, 0), -1.2);
  found = rg_lbfgs(rg_func(rosenbrock), F32(-1.2, 1), RG_MAX_STEPS(3), RG_HISTORY(2),
                   RG_ALLOW_UNCONVERGED);
  assert_values(rg_stack(rg_get(found, 1), rg_get(found, 2)), 0, 3);
}

TEST(lbfgs_shows_its_progress) {
  if (harness_on_xla) skip();
  harness_capture_stdout();
  rg_lbfgs(rg_func(rosenbrock), F64(-1.2, 1), RG_MAX_STEPS(10), RG_PROGRESS(5),
           RG_ALLOW_UNCONVERGED);
  assert_int_equal(harness_occurrences(harness_captured_stdout(), "L-BFGS value"), 3);
}

static rg_array misfit(rg_array z, rg_array wanted) {
  return rg_mse_loss(rg_mul(z, F64(1, 10)), wanted);
}

/* Its first long step leaves its domain. */
static rg_array barrier(rg_array x) { return rg_sum(rg_sub(rg_mul(x, 100), rg_log(x))); }

TEST(lbfgs_takes_complex_numbers_and_steps_back_from_nan) {
  rg_array wanted = rg_complex(F64(1, 2), F64(-3, 4));
  assert_near(solution(rg_lbfgs(rg_func(misfit), rg_zeros_like(wanted), wanted)),
              rg_div(wanted, F64(1, 10)), 1e-5);
  assert_values(solution(rg_lbfgs(rg_func(barrier), F64(0.5))), 0.01);
  assert_values(rg_get(rg_lbfgs(rg_func(barrier), F64(-1), RG_ALLOW_UNCONVERGED), 1), 0);
}

static rg_array minimum_for(rg_array wanted) {
  return rg_sum(solution(rg_lbfgs(rg_func(misfit), F64(0, 0), wanted, RG_ATOL(1e-10))));
}

static rg_array refined_minimum_for(rg_array wanted) {
  rg_array near = solution(rg_lbfgs(rg_func(misfit), F64(0, 0), wanted));
  return rg_sum(solution(rg_newton(rg_grad(rg_func(misfit)), near, wanted)));
}

/* From the minimum itself no step is taken, so a derivative through the steps would be 0. */
TEST(lbfgs_leaves_derivatives_to_newton) {
  assert_values(rg_isnan(rg_call1(rg_grad(rg_func(minimum_for)), F64(0, 0))), 1, 1);
  assert_values(rg_isnan(rg_get(rg_call(rg_jvp(rg_func(minimum_for)), F64(3, 4), F64(1, 1)), 1)),
                1);
  assert_values(rg_call1(rg_grad(rg_func(refined_minimum_for)), F64(3, 4)), 1, 0.1);
}

/* Its minimum is at {log t, t log t}, where it is t - t log t. */
static rg_array tilted(rg_array x, rg_array t) {
  rg_array first = rg_at(x, 0), gap = rg_sub(rg_at(x, 1), rg_mul(t, first));
  return rg_add(rg_sub(rg_exp(first), rg_mul(t, first)), rg_square(gap));
}

static rg_array place_and_depth(rg_array t) {
  rg_list found = rg_lbfgs(rg_func(tilted), F64(0, 0), t, RG_ATOL(1e-10), RG_DIFFERENTIABLE);
  return rg_add(rg_at(solution(found), 1), rg_mul(3, rg_get(found, 3)));
}

static rg_array complex_minimum_for(rg_array wanted) {
  rg_list found = rg_lbfgs(rg_func(misfit), rg_zeros_like(wanted), wanted, RG_DIFFERENTIABLE);
  return rg_sum(rg_imag(solution(found)));
}

TEST(lbfgs_gives_the_derivatives_of_the_minimum) {
  rg_fn f = rg_func(place_and_depth); /* 3t - 2t log t */
  assert_values(rg_call1(rg_vmap(rg_grad(f)), F64(1, 2)), 1, 1 - 2 * log(2));
  assert_values(rg_get(rg_call(rg_jvp(f), 2.0, 1.0), 1), 1 - 2 * log(2));
  assert_values(rg_call1(rg_grad(rg_grad(f)), 2.0), -1);
  assert_near(rg_call1(rg_grad(rg_func(complex_minimum_for)), rg_complex(F64(1, 2), 3)),
              rg_complex(0, F64(1, 0.1)), 1e-9);
}

/* Conjugate gradients */

typedef struct {
  rg_array matrix;
} linear_map;

static rg_array multiply(const linear_map *a, rg_array x, rg_array shift) {
  return rg_add(rg_matmul(a->matrix, x), rg_mul(shift, x));
}

/* t reaches the system through a capture, an argument and the right-hand side. */
static rg_array linear_loss(const bool *iterates, rg_array t, rg_array root) {
  rg_array scaled = rg_add(root, rg_square(t)), b = rg_cos(rg_mul(t, rg_at(root, 0)));
  const linear_map a = {rg_matmul(scaled, rg_conj(rg_transpose(scaled)))};
  rg_array x = *iterates ? solution(rg_cg(rg_method(multiply, &a), b, t))
                         : rg_solve(rg_add(a.matrix, rg_mul(t, rg_eye(RG_F64, 3))), b);
  return rg_sum(rg_real(rg_sin(x)));
}

TEST(cg_has_the_derivatives_of_a_direct_solve) {
  static const bool by_cg = true, direct = false;
  rg_array real = rg_sin(rg_square(harness_counting(RG_SHAPE(3, 3))));
  rg_fn f = rg_method(linear_loss, &by_cg), g = rg_method(linear_loss, &direct);
  for (int order = 0; order < 3; order++, f = rg_grad(f), g = rg_grad(g))
    assert_near(rg_call1(f, 0.7, real), rg_call1(g, 0.7, real), 1e-8);
  rg_array roots = rg_stack(rg_complex(real, rg_transpose(real)), real);
  f = rg_vmap(rg_grad(rg_method(linear_loss, &by_cg)));
  g = rg_vmap(rg_grad(rg_method(linear_loss, &direct)));
  assert_near(rg_call1(f, F64(0.7, 2), roots), rg_call1(g, F64(0.7, 2), roots), 1e-8);
}

static rg_array times(rg_array x, rg_array t) { return rg_mul(x, t); }

static rg_array reciprocal_by_cg(rg_array t) { return solution(rg_cg(rg_func(times), 1.0, t)); }

static rg_array forward_slope(const rg_fn *f, rg_array t) {
  return rg_get(rg_call(rg_jvp(*f), t, 1.0), 1);
}

TEST(cg_differentiates_in_every_mode_or_gives_nan) {
  rg_fn f[4] = {rg_func(reciprocal_by_cg)};
  for (int order = 1; order < 4; order++) f[order] = rg_method(forward_slope, &f[order - 1]);
  assert_values(rg_call1(f[1], 2.0), -0.25);
  assert_values(rg_call1(f[2], 2.0), 0.25);
  assert_values(rg_call1(rg_hessian(f[0]), 2.0), 0.25);
  assert_values(rg_call1(rg_grad(f[1]), 2.0), 0.25);
  assert_values(rg_call1(rg_grad(rg_grad(rg_grad(f[0]))), 2.0), -0.375);
  assert_values(rg_isnan(rg_call1(f[3], 2.0)), 1);
  rg_array t = rg_copy(2.0);
  rg_tape tape = rg_watch(t);
  assert_values(rg_get(rg_backward(tape, reciprocal_by_cg(t)), 0), -0.25);
}

static rg_array stretch(rg_array x) { return rg_mul(x, F32(1, 2, 4)); }

static rg_array sum_of_solution(rg_array b) { return rg_sum(solution(rg_cg(rg_func(stretch), b))); }

static rg_array sum_after_one_step(rg_array b) {
  return rg_sum(solution(rg_cg(rg_func(stretch), b, RG_MAX_STEPS(1))));
}

static rg_array sum_in_any_case(rg_array b) {
  return rg_sum(rg_get(rg_cg(rg_func(stretch), b, RG_MAX_STEPS(1), RG_ALLOW_UNCONVERGED), 0));
}

static rg_array sum_in_a_loop(rg_array b, rg_array solves) {
  rg_array sum = rg_sum(b);
  RG_FOR (i, 0, 3) {
    RG_IF (rg_equal(i, solves)) {
      rg_add_at(sum, sum_after_one_step(b));
    }
    RG_ENDIF
  }
  return sum;
}

/* One step solves for this b, and for no other that a derivative brings. */
TEST(a_derivative_that_does_not_converge_is_an_error) {
  rg_array b = F32(1, 0, 0), bs = rg_stack(b, b);
  rg_fn gradient = rg_grad(rg_func(sum_after_one_step)), looped = rg_grad(rg_func(sum_in_a_loop));
  rg_call1(gradient, b);
  assert_error("test_basics.c", "rg_cg: in its derivative", "RG_ALLOW_UNCONVERGED");
  rg_call(rg_jvp(rg_func(sum_after_one_step)), b, F32(1, 1, 1));
  assert_error("in its derivative");
  rg_tape tape = rg_watch(b);
  rg_backward(tape, sum_after_one_step(b));
  assert_error("in its derivative");
  rg_call(rg_vmap(looped), bs, I32(5, 1));
  assert_error("in its derivative");
  assert_values(rg_call1(rg_vmap(looped), bs, I32(5, 4)), 1, 1, 1, 1, 1, 1);
  assert_null(strstr(rg_hlo(looped, b, 1), "custom_call")); /* which would stop a device */
  assert_values(rg_isnan(rg_call1(rg_grad(rg_func(sum_in_any_case)), b)), 1, 1, 1);
}

TEST(cg_works_at_any_scale) {
  assert_values(rg_mul(solution(rg_cg(rg_func(stretch), F32(1e-30, 1e-30, 1e-30))), 1e30), 1, 0.5,
                0.25);
  /* No step is taken here, so a derivative through the steps would be 0. */
  assert_values(rg_call1(rg_grad(rg_func(sum_of_solution)), F32(0, 0, 0)), 1, 0.5, 0.25);
  assert_values(
      rg_get(rg_cg(rg_func(stretch), F32(1, 1, 1), RG_MAX_STEPS(1), RG_ALLOW_UNCONVERGED), 1), 0);
  assert_values(rg_isnan(rg_get(rg_cg(rg_func(stretch), F32(1, NAN, 1), RG_ALLOW_UNCONVERGED), 0)),
                1, 1, 1);
}

static rg_array by_matrix(rg_array x, rg_array a) { return rg_matmul(a, x); }

static rg_array lopsided_loss(const bool *iterates, rg_array t) {
  rg_array a = rg_add(rg_diag(F64(2, 3, 4)), rg_diag(rg_mul(t, F64(1, 2)), RG_OFFSET(1)));
  rg_array b = rg_add(F64(1, 2, 3), t);
  rg_array x =
      *iterates ? solution(rg_cg(rg_func(by_matrix), b, a, RG_MAX_STEPS(200))) : rg_solve(a, b);
  return rg_sum(rg_sin(x));
}

TEST(cg_has_true_derivatives_where_it_converges_without_symmetry) {
  static const bool by_cg = true, direct = false;
  rg_fn f = rg_method(lopsided_loss, &by_cg), g = rg_method(lopsided_loss, &direct);
  for (int order = 0; order < 3; order++, f = rg_grad(f), g = rg_grad(g))
    assert_near(rg_call1(f, 0.02), rg_call1(g, 0.02), 1e-8);
}

static rg_array over(rg_array x, rg_array t) { return rg_div(x, t); }

static rg_array sum_in_one_step(rg_array t) {
  return rg_sum(solution(
      rg_cg(rg_func(times), F64(1, 2, 3), t, RG_MAX_STEPS(1), RG_PRECONDITIONER(rg_func(over)))));
}

static rg_array by_diagonal(rg_array x, rg_array a) { return rg_div(x, rg_diagonal(a)); }

TEST(a_preconditioner_serves_the_solve_and_its_derivatives) {
  rg_fn f = rg_func(sum_in_one_step);
  assert_values(rg_call1(f, F64(1, 2, 4)), 2.75);
  assert_values(rg_call1(rg_vmap(rg_grad(f)), rg_stack(F64(1, 2, 4), F64(2, 1, 1))), -1, -0.5,
                -0.1875, -0.25, -2, -3);
  assert_values(rg_diagonal(rg_call1(rg_hessian(f), F64(1, 2, 4))), 2, 0.5, 0.09375);
  rg_array a = rg_add(rg_diag(F64(1, 1e3, 1e6)), 0.5), b = F64(1, 2, 3);
  assert_near(solution(rg_cg(rg_func(by_matrix), b, a, RG_MAX_STEPS(4),
                             RG_PRECONDITIONER(rg_func(by_diagonal)))),
              rg_solve(a, b), 1e-10);
  rg_cg(rg_func(stretch), F32(1, 2, 3), RG_PRECONDITIONER(rg_func(rosenbrock)));
  assert_error("rg_cg", "the preconditioner takes f32[3] and returns f32[]");
  rg_cg(rg_func(stretch), F32(1, 2, 3), RG_PRECONDITIONER(b));
  assert_error("rg_cg", "a function");
}

/* Newton's method */

/* Its root is {p^(1/3), p^(-1/3)}. */
static rg_array coupled(rg_array x, rg_array p) {
  return rg_stack(rg_sub(rg_pow(rg_at(x, 0), 3), p), rg_sub(rg_prod(x), 1));
}

static rg_array second_of_root(rg_array p) {
  return rg_at(solution(rg_newton(rg_func(coupled), F64(1, 1), p)), 1);
}

static rg_array arctangent(rg_array x) { return rg_atan(x); }

static rg_array never_zero(rg_array x) { return rg_add(rg_square(x), 1); }

static rg_array steep_at_zero(rg_array x) { return rg_sub(rg_sqrt(x), 1); }

TEST(newton_finds_roots_and_their_derivatives) {
  FOR_MODES(f, rg_func(second_of_root)) assert_values(rg_call1(f, 8.0), 0.5);
  assert_values(rg_call1(rg_grad(rg_func(second_of_root)), 8.0), -1.0 / 48);
  assert_values(rg_call1(rg_grad(rg_grad(rg_func(second_of_root))), 8.0), 4.0 / 9 / 128);
  assert_values(rg_get(rg_call(rg_jvp(rg_func(second_of_root)), 8.0, 48.0), 1), -1);
  assert_values(rg_call1(rg_vmap(rg_func(second_of_root)), F64(1, 8, 1000)), 1, 0.5, 0.1);
  /* Full steps diverge from here. */
  assert_near(solution(rg_newton(rg_func(arctangent), 10.0)), rg_copy(0.0), 1e-12);
  assert_values(rg_get(rg_newton(rg_func(never_zero), 3.0, RG_ALLOW_UNCONVERGED), 1), 0);
  assert_values(rg_get(rg_newton(rg_func(steep_at_zero), 0.0, RG_ALLOW_UNCONVERGED), 1), 0);
  assert_values(rg_get(rg_newton(rg_func(steep_at_zero), F64(1, 0), RG_ALLOW_UNCONVERGED), 1), 0);
}

static rg_array writes(rg_array x, rg_array other) {
  rg_assign(other, x);
  return x;
}

static rg_array picks(rg_array x, rg_array index) { return rg_sub(x, rg_take(F64(1, 2), index)); }

TEST(solvers_check_their_functions) {
  rg_cg(rg_func(rosenbrock), F64(1, 2));
  assert_error(harness_line(__LINE__ - 1), "rg_cg", "takes f64[2] and returns f64[]");
  rg_cg(rg_func(never_zero), F64(1, 2));
  assert_error(harness_line(__LINE__ - 1), "rg_cg", "not linear");
  rg_cg(rg_func(picks), F64(1), I32(0));
  assert_error("not linear");
  rg_lbfgs(rg_func(arctangent), F64(1, 2));
  assert_error("rg_lbfgs", "real scalar");
  rg_newton(rg_func(writes), F64(1), F64(2));
  assert_error("writes to an array");
  rg_newton(rg_func(arctangent), I32(1));
  assert_error("rg_newton", "i32[1]");
  rg_newton(rg_func(picks), F64(0), I32(2));
  assert_error("index 2 is out of range");
}

static rg_array root_from(rg_array start) {
  return rg_get(rg_newton(rg_func(steep_at_zero), start), 0);
}

/* It is 0 at 0, and one step makes the residual that the steps carry vanish. */
static rg_array cubed(rg_array x) { return rg_pow(rg_mul(x, 2), 3); }

TEST(not_to_converge_is_an_error) {
  rg_lbfgs(rg_func(rosenbrock), F64(-1.2, 1), RG_MAX_STEPS(3));
  assert_error(harness_line(__LINE__ - 1), "rg_lbfgs", "at step 3", "RG_ALLOW_UNCONVERGED");
  rg_cg(rg_func(stretch), F32(1, 1, 1), RG_MAX_STEPS(1));
  assert_error("rg_cg", "not converged");
  rg_cg(rg_func(cubed), F64(1, 1));
  assert_error("rg_cg", "not converged", "linear");
  rg_call(rg_jit(rg_vmap(rg_func(root_from))), F64(2, 0, 3));
  assert_error("rg_newton", "not converged");
}

static rg_array second_difference(rg_array x) {
  return rg_negative(rg_diff(x, RG_PREPEND(0), RG_APPEND(0), RG_ORDER(2)));
}

/* Here rounding keeps b - f(x) hundreds of times above the tolerance. */
TEST(cg_converges_as_far_as_rounding_allows) {
  enum { N = 300 };
  rg_array x = solution(rg_cg(rg_func(second_difference), rg_full(RG_F32, RG_SHAPE(N), 0.3)));
  rg_array place = rg_arange(RG_F32, 1, N + 1);
  assert_near(x, rg_mul(rg_mul(place, rg_sub(N + 1, place)), 0.15), 1e-3);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      harness_test(lbfgs_follows_a_curved_valley),
      harness_test(lbfgs_shows_its_progress),
      harness_test(lbfgs_leaves_derivatives_to_newton),
      harness_test(lbfgs_gives_the_derivatives_of_the_minimum),
      harness_test(lbfgs_takes_complex_numbers_and_steps_back_from_nan),
      harness_test(cg_has_the_derivatives_of_a_direct_solve),
      harness_test(cg_differentiates_in_every_mode_or_gives_nan),
      harness_test(a_derivative_that_does_not_converge_is_an_error),
      harness_test(cg_works_at_any_scale),
      harness_test(cg_has_true_derivatives_where_it_converges_without_symmetry),
      harness_test(a_preconditioner_serves_the_solve_and_its_derivatives),
      harness_test(newton_finds_roots_and_their_derivatives),
      harness_test(not_to_converge_is_an_error),
      harness_test(cg_converges_as_far_as_rounding_allows),
      harness_test(solvers_check_their_functions)};
  return harness_run(tests);
}
