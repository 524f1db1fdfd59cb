/* Differential equations. The standard problems' values are from SciPy's solve_ivp with rtol=1e-12:
 * by LSODA if they are stiff, and else by DOP853. */
#include "trace/harness.h"

#include <math.h>

static void assert_near(rg_array x, rg_array y, double tolerance) {
  if (rg_item(rg_allclose(x, y, RG_RTOL(tolerance), RG_ATOL(0))) == 1) return;
  rg_print(x), rg_print(y);
  fail_msg("%s", rg_error_message());
}

static rg_array last(rg_list found) { return rg_at(rg_get(found, 0), -1); }

#define Y(i) rg_at(y, i)
#define UNUSED __attribute__((unused))

/* Under ASan, each stiff program takes seconds to compile, so fewer are tried. */
#ifdef __SANITIZE_ADDRESS__
enum { IS_BRIEF = true };
#else
enum { IS_BRIEF = false };
#endif

static rg_array robertson(UNUSED rg_array t, rg_array y, rg_array rates) {
  rg_array flows = rg_mul(rates, rg_stack(Y(0), rg_square(Y(1)), rg_mul(Y(1), Y(2))));
  return rg_matmul(rg_reshape(F64(-1, 0, 1, 1, -1, -1, 0, 1, 0), RG_SHAPE(3, 3)), flows);
}

static rg_array van_der_pol(UNUSED rg_array t, rg_array y) {
  return rg_stack(Y(1), rg_sub(rg_mul(rg_mul(rg_sub(1, rg_square(Y(0))), Y(1)), 1000), Y(0)));
}

static rg_array hires(UNUSED rg_array t, rg_array y) {
  static const double linear[8][8] = {{-1.71, 0.43, 8.32},
                                      {1.71, -8.75},
                                      {0, 0, -10.03, 0.43, 0.035},
                                      {0, 8.32, 1.71, -1.12},
                                      {0, 0, 0, 0, -1.745, 0.43, 0.43},
                                      {0, 0, 0, 0.69, 1.71, -0.43, 0.69},
                                      {[6] = -1.81},
                                      {[6] = 1.81}};
  rg_array binding = rg_mul(rg_mul(Y(5), Y(7)), F64(0, 0, 0, 0, 0, -280, 280, -280));
  return rg_add(rg_matmul(rg_from(linear, RG_F64, RG_SHAPE(8, 8)), y),
                rg_add(binding, F64(0.0007, 0, 0, 0, 0, 0, 0, 0)));
}

/* The position and the velocity are complex. */
static rg_array arenstorf(UNUSED rg_array t, rg_array y) {
  const double moon = 0.012277471;
  rg_array apart = rg_add(Y(0), F64(moon, moon - 1));
  rg_array pull = rg_sum(rg_mul(apart, rg_div(F64(1 - moon, moon), rg_pow(rg_abs(apart), 3))));
  return rg_stack(Y(1), rg_sub(rg_sub(Y(0), rg_mul(Y(1), rg_complex(0.0, 2.0))), pull));
}

TEST(the_standard_problems_agree_with_scipy) {
  if (harness_on_interp || harness_on_xla) skip();
  rg_array ys = rg_get(rg_odeint(rg_func(robertson), F64(1, 0, 0), F64(0, 40, 1e11),
                                 F64(0.04, 3e7, 1e4), RG_STIFF, RG_RTOL(1e-10), RG_ATOL(1e-20)),
                       0);
  assert_near(rg_at(ys, 1), F64(0.715827068722, 9.18553476464e-06, 0.284163745744), 1e-9);
  assert_near(rg_at(ys, 2), F64(2.08334014985e-08, 8.33336077092e-14, 0.999999979167), 1e-7);
  if (IS_BRIEF) return;
  assert_near(last(rg_odeint(rg_func(van_der_pol), F64(2, 0), F64(0, 2000), RG_STIFF,
                             RG_RTOL(1e-10), RG_ATOL(1e-12))),
              F64(1.706167732, -0.000892809701204), 1e-8);
  assert_near(last(rg_odeint(rg_func(hires), F64(1, 0, 0, 0, 0, 0, 0, 0.0057), F64(0, 321.8122),
                             RG_STIFF, RG_RTOL(1e-10), RG_ATOL(1e-14))),
              F64(7.37131257334e-4, 1.44248572632e-4, 5.88872974099e-05, 1.17565134328e-3,
                  2.38635619887e-3, 6.23896825289e-3, 2.84999839521e-3, 2.85000160479e-3),
              1e-8);
  rg_array start = rg_complex(F64(0.994, 0), F64(0, -2.00158510637908252));
  ys = rg_get(rg_odeint(rg_func(arenstorf), start, F64(0, 10, 17.0652165601579626), RG_RTOL(1e-12),
                        RG_ATOL(1e-13)),
              0);
  assert_near(
      rg_at(ys, 1),
      rg_complex(F64(-0.839807166339, 0.373742535616), F64(0.446831417098, -0.149669644666)), 1e-8);
  assert_near(rg_at(ys, 2), start, 1e-7);
}

/* From y0 at t0, it is (y0 - g(t0)) exp(-k (t - t0)) + g(t), with g(t) = a sin(9t). */
static rg_array driven(rg_array t, rg_array y, rg_array k, rg_array a) {
  rg_array angle = rg_mul(t, 9);
  return rg_add(rg_mul(k, rg_sub(rg_mul(a, rg_sin(angle)), y)),
                rg_mul(rg_mul(a, 9), rg_cos(angle)));
}

static rg_array driven_by(const bool *is_stiff, rg_array y, rg_array times, rg_array k,
                          rg_array a) {
  rg_fn f = rg_func(driven);
  rg_list found = *is_stiff ? rg_odeint(f, y, times, k, a, RG_STIFF, RG_RTOL(1e-8))
                            : rg_odeint(f, y, times, k, a, RG_RTOL(1e-8));
  return rg_sum(rg_sin(rg_get(found, 0)));
}

static rg_array driven_exactly(rg_array y, rg_array times, rg_array k, rg_array a) {
  rg_array g = rg_mul(a, rg_sin(rg_mul(times, 9))),
           fall = rg_exp(rg_mul(k, rg_sub(rg_at(times, 0), times)));
  return rg_sum(rg_sin(rg_add(rg_mul(rg_sub(y, rg_at(g, 0)), fall), g)));
}

static rg_array all_slopes(rg_fn f, double y, double a) {
  rg_list found =
      rg_call(rg_value_and_grad(f, RG_WRT(0, 1, 2, 3)), rg_copy(y), F64(0.1, 1, 1, 3), 1.5, a);
  return rg_concat(rg_stack(rg_get(found, 0), rg_get(found, 1), rg_get(found, 3), rg_get(found, 4)),
                   rg_get(found, 2));
}

/* At rest, any step is exact for y, and a long one is far off for its derivatives. */
TEST(gradients_are_right_even_at_rest) {
  static const bool stiffness[] = {false, true};
  if (harness_on_interp || harness_on_xla) skip();
  for (int i = 0; i < 4; i++) {
    rg_array got = all_slopes(rg_method(driven_by, &stiffness[i / 2]), i % 2 * 0.7, i % 2 * 0.4);
    assert_values(rg_allclose(got, all_slopes(rg_func(driven_exactly), i % 2 * 0.7, i % 2 * 0.4),
                              RG_ATOL(2e-6)),
                  1);
  }
}

static rg_array decay(UNUSED rg_array t, rg_array y, rg_array k) {
  return rg_mul(rg_negative(k), y);
}

static rg_array decayed(rg_array k) {
  return last(rg_odeint(rg_func(decay), 1.0, F64(0, 2), k, RG_RTOL(1e-7)));
}

TEST(it_batches_and_has_second_derivatives) {
  if (harness_on_xla) skip();
  rg_array k = F64(-1, 0.1, 3);
  assert_near(rg_call1(rg_vmap(rg_grad(rg_grad(rg_func(decayed)))), k),
              rg_mul(rg_exp(rg_mul(k, -2)), 4), 1e-4);
  assert_near(rg_get(rg_call(rg_jvp(rg_func(decayed)), 0.5, 1.0), 1), rg_copy(-2 * exp(-1)), 1e-5);
  rg_array back =
      rg_get(rg_odeint(rg_func(decay), rg_ones(RG_F32, RG_SHAPE(1, 1)), I32(1, 0, 1), 1), 0);
  assert_near(back, rg_reshape(F32(1, M_E, 1), RG_SHAPE(3, 1, 1)), 1e-3);
}

static rg_array falling(UNUSED rg_array t, rg_array y, rg_array g) {
  return rg_stack(Y(1), rg_negative(g));
}
static rg_array obstacles(rg_array t, rg_array y, UNUSED rg_array g) {
  return rg_stack(rg_sub(9, t), Y(0));
}

static rg_list drop(rg_array height, rg_array g) {
  return rg_odeint(rg_func(falling), rg_stack(height, 0.0), F64(0, 1, 5, 6), g,
                   RG_EVENT(rg_func(obstacles)));
}

static rg_array landing(rg_array height, rg_array g) {
  rg_list found = drop(height, g);
  return rg_stack(rg_get(found, 3), rg_at(last(found), 1));
}

/* It lands after sqrt(2h / g), at the speed sqrt(2gh). */
TEST(an_event_stops_it_and_has_derivatives) {
  if (harness_on_xla) skip();
  rg_list found = drop(rg_copy(20.0), rg_copy(10.0));
  assert_values(rg_round(rg_mul(rg_get(found, 0), 1e6)), 20e6, 0, 15e6, -10e6, 0, -20e6, 0, -20e6);
  assert_values(rg_stack(rg_get(found, 3), rg_get(found, 4)), 2, 1);
  assert_values(
      rg_stack(rg_call(rg_jacobian(rg_func(landing), RG_WRT(0, 1), RG_REVERSE_MODE), 20.0, 10.0)),
      0.05, -0.5, -0.1, -1);
  assert_values(rg_call1(rg_vmap(rg_func(landing)), F64(5, 1000), F64(10, 10)), 1, -10, 6, -60);
}

static rg_array sinking(UNUSED rg_array t, rg_array y) { return rg_full_like(y, -1); }
static rg_array logarithm(UNUSED rg_array t, rg_array y) { return rg_log(y); }

TEST(an_event_is_found_before_its_function_is_nan) {
  if (harness_on_xla) skip();
  assert_values(
      rg_get(rg_odeint(rg_func(sinking), 10.0, F64(0, 30), RG_EVENT(rg_func(logarithm))), 3), 9);
}

static rg_array thrown(UNUSED rg_array t, rg_array y, UNUSED rg_array g) { return Y(0); }
static rg_array filling(UNUSED rg_array t, rg_array y) { return rg_sub(1, rg_sqrt(y)); }

TEST(a_hard_start_gives_no_wrong_answer) {
  if (harness_on_xla) skip();
  /* The event starts at 0, and the flight is a tiny part of the span. */
  assert_values(
      rg_get(rg_odeint(rg_func(falling), F64(0, 10), F64(0, 1e6), 10.0, RG_EVENT(rg_func(thrown))),
             3),
      2);
  /* The Jacobian is infinite. It reaches 1/4 at 2 log 2 - 1. */
  assert_near(last(rg_odeint(rg_func(filling), 0.0, F64(0, 2 * M_LN2 - 1), RG_STIFF)),
              rg_copy(0.25), 1e-5);
  /* The times are rounded to 1/16. */
  assert_near(last(rg_odeint(rg_func(decay), F32(1), F32(1e6, 1e6 + 1), 1)), F32(exp(-1)), 1e-3);
}

static rg_array noisy_decay(rg_array t, rg_array y) {
  RG_IF (rg_less(t, 0)) {
    rg_print(t);
  }
  RG_ENDIF
  return rg_negative(y);
}

static rg_array after_noise(rg_array y) {
  return last(rg_odeint(rg_func(noisy_decay), y, F64(0, 10)));
}

static rg_array in_few_steps(rg_array y) {
  return last(rg_odeint(rg_func(decay), y, F64(0, 10), 9.0, RG_MAX_STEPS(15)));
}

TEST(derivatives_get_steps_of_their_own) {
  if (harness_on_xla) skip();
  assert_near(rg_call1(rg_grad(rg_func(after_noise)), 0.0), rg_copy(exp(-10)), 1e-4);
  assert_values(in_few_steps(rg_copy(0.0)), 0);
  rg_call1(rg_grad(rg_func(in_few_steps)), 0.0);
  assert_error("rg_odeint: in its derivative");
}

static rg_array heat(UNUSED rg_array t, rg_array y, rg_array k) {
  return rg_mul(rg_diff(rg_pad(y, RG_SHAPE(1), RG_SHAPE(1)), RG_ORDER(2)), k);
}

static rg_array cooled(rg_array k) {
  rg_array mode = rg_sin(rg_mul(rg_arange(RG_F64, 1, 300), M_PI / 300));
  return rg_at(last(rg_odeint(rg_func(heat), mode, F64(0, 1), k, RG_STIFF)), 149);
}

TEST(a_large_stiff_system_is_sparse) {
  if (harness_on_interp || harness_on_xla) skip();
  const double rate = 2 * cos(M_PI / 300) - 2;
  assert_near(cooled(rg_copy(1e4)), rg_copy(exp(rate * 1e4)), 1e-5);
  if (IS_BRIEF) return;
  assert_near(rg_stack(rg_call(rg_value_and_grad(rg_func(cooled)), 1e4)),
              F64(exp(rate * 1e4), rate * exp(rate * 1e4)), 1e-5);
}

static rg_array blows_up(UNUSED rg_array t, rg_array y) { return rg_square(y); }
static rg_array too_long(UNUSED rg_array t, rg_array y) { return rg_stack(y, y); }
static rg_array from_table(rg_array t, rg_array y) {
  return rg_mul(y, rg_at(F64(1, 1), rg_astype(t, RG_I64)));
}

TEST(failures_are_errors) {
  if (harness_on_xla) skip();
  rg_odeint(rg_func(decay), 1.0, F64(0, 1), 1e6, RG_MAX_STEPS(50));
  assert_error("rg_odeint", "at step 50", "RG_STIFF");
  rg_list found = rg_odeint(rg_func(blows_up), 1.0, F64(0, 0.5, 2), RG_ALLOW_UNCONVERGED);
  assert_values(rg_isnan(rg_get(found, 0)), 0, 0, 1);
  assert_near(rg_stack(rg_get(found, 1), rg_get(found, 3)), F64(0, 1), 1e-5);
  rg_odeint(rg_func(too_long), 1.0, F64(0, 1));
  assert_error("y's type and shape");
  rg_odeint(rg_func(from_table), 1.0, F64(0, 3));
  assert_error("out of range");
  rg_odeint(rg_func(blows_up), 1.0, F64(0, NAN));
  assert_error("a time is not finite");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      harness_test(the_standard_problems_agree_with_scipy),
      harness_test(gradients_are_right_even_at_rest),
      harness_test(it_batches_and_has_second_derivatives),
      harness_test(an_event_stops_it_and_has_derivatives),
      harness_test(an_event_is_found_before_its_function_is_nan),
      harness_test(a_hard_start_gives_no_wrong_answer),
      harness_test(derivatives_get_steps_of_their_own),
      harness_test(a_large_stiff_system_is_sparse),
      harness_test(failures_are_errors),
  };
  return harness_run(tests);
}
