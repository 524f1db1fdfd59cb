/* Reagent's side of solvers.py, which makes the inputs and checks the results.
 *
 *   solvers JOB INPUT.npz OUTPUT.npz
 *
 * The output has the job's results, and its seconds: of a warm call, and of the first. */
#include <reagent/reagent.h>

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static rg_list given;
#define GIVEN(name) rg_find(given, name)

static double now(void) {
  struct timespec t;
  clock_gettime(CLOCK_MONOTONIC, &t);
  return (double)t.tv_sec + 1e-9 * (double)t.tv_nsec;
}

/* The results, and the best of so many warm calls. */
static rg_list timed(rg_fn function, rg_array x, int rounds) {
  rg_fn f = rg_jit(function, RG_TRACE_ONCE);
  double start = now(), best = INFINITY;
  rg_list results = rg_call(f, x);
  const double first = now() - start;
  for (int i = 0; i < rounds; i++) {
    start = now();
    rg_call_into(f, results, x);
    best = fmin(best, now() - start);
  }
  return rg_named("result", results, "seconds", best, "first", first);
}

/* A product, against a loop in C */

static rg_array times(const rg_sparse *a, rg_array x) { return rg_sparse_matmul(*a, x); }

static void *on_host(rg_array x, size_t item) {
  void *copy = malloc(rg_size(x) * item);
  rg_read(x, copy, rg_size(x) * item);
  return copy;
}

static rg_list product(void) {
  const int64_t n = rg_size(GIVEN("x"));
  const rg_sparse a =
      rg_sparse_from_csr(GIVEN("starts"), GIVEN("columns"), GIVEN("values"), RG_SHAPE(n, n));
  int *starts = on_host(GIVEN("starts"), 4), *columns = on_host(GIVEN("columns"), 4);
  double *values = on_host(GIVEN("values"), 8), *x = on_host(GIVEN("x"), 8),
         *y = on_host(GIVEN("x"), 8);
  double best = INFINITY;
  for (int round = 0; round < 50; round++) {
    const double start = now();
    for (int64_t i = 0; i < n; i++) {
      double sum = 0;
      for (int k = starts[i]; k < starts[i + 1]; k++) sum += values[k] * x[columns[k]];
      y[i] = sum;
    }
    best = fmin(best, now() - start);
  }
  rg_array looped = rg_from(y, RG_F64, RG_SHAPE(n));
  free(starts), free(columns), free(values), free(x), free(y);
  return rg_named("ours", timed(rg_method(times, &a), GIVEN("x"), 50), "loop", looped,
                  "loop_seconds", best);
}

/* Finite elements for -div(k (1 + u²) grad u) = load, with u = 0 on the boundary */

static rg_array residual(rg_array u, rg_array k) {
  rg_array corners = rg_take(u, GIVEN("triangles"));
  rg_array conductance = rg_mul(k, rg_add(rg_square(rg_mean(corners, RG_AXIS(1))), 1));
  rg_array flows = rg_vecdot(GIVEN("stiffness"), rg_expand_dims(corners, 1));
  flows =
      rg_segment_sum(rg_mul(flows, rg_expand_dims(conductance, 1)), GIVEN("triangles"), rg_size(u));
  return rg_where(GIVEN("boundary"), u, rg_sub(flows, GIVEN("load")));
}

static rg_array residual_alone(rg_array u) { return residual(u, GIVEN("k")); }

static rg_list jacobian_of(rg_array u) {
  rg_sparse j = rg_sparse_jacobian(rg_func(residual), u, GIVEN("k"));
  return rg_list_of(rg_sparse_values(j));
}

static rg_list jacobian(void) {
  rg_list ours = timed(rg_func(jacobian_of), GIVEN("u"), 5);
  rg_sparse j = rg_sparse_jacobian(rg_func(residual), GIVEN("u"), GIVEN("k"));
  return rg_named("ours", ours, "residual", timed(rg_func(residual_alone), GIVEN("u"), 20),
                  "starts", rg_sparse_starts(j), "columns", rg_sparse_columns(j), "colours",
                  rg_sparse_color_count(j));
}

static rg_array mean_square(rg_array k) {
  return rg_mean(
      rg_square(rg_get(rg_newton(rg_func(residual), rg_zeros_like(GIVEN("load")), k), 0)));
}

static rg_list newton(void) {
  return timed(rg_value_and_grad(rg_func(mean_square)), GIVEN("k"), 1);
}

/* The misfit of a differential equation, and its gradient */

static rg_array predators(rg_array t, rg_array y, rg_array rates) {
  (void)t;
  rg_array meetings = rg_prod(y), prey = rg_at(y, 0), hunters = rg_at(y, 1);
  return rg_stack(rg_sub(rg_mul(rg_at(rates, 0), prey), rg_mul(rg_at(rates, 1), meetings)),
                  rg_sub(rg_mul(rg_at(rates, 2), meetings), rg_mul(rg_at(rates, 3), hunters)));
}

static rg_array robertson(rg_array t, rg_array y, rg_array rates) {
  (void)t;
  rg_array slow = rg_mul(rg_at(rates, 0), rg_at(y, 0)),
           fast = rg_mul(rg_at(rates, 1), rg_square(rg_at(y, 1)));
  rg_array back = rg_mul(rg_at(rates, 2), rg_mul(rg_at(y, 1), rg_at(y, 2)));
  return rg_stack(rg_sub(back, slow), rg_sub(slow, rg_add(fast, back)), fast);
}

static rg_array misfit(rg_list found) {
  return rg_sum(rg_square(rg_sub(rg_get(found, 0), GIVEN("data"))));
}

static rg_array explicit_misfit(rg_array logs) {
  return misfit(rg_odeint(rg_func(predators), GIVEN("start"), GIVEN("times"), rg_exp(logs)));
}

static rg_array stiff_misfit(rg_array logs) {
  return misfit(
      rg_odeint(rg_func(robertson), GIVEN("start"), GIVEN("times"), rg_exp(logs), RG_STIFF));
}

static rg_list explicit_fit(void) {
  return timed(rg_value_and_grad(rg_func(explicit_misfit)), GIVEN("logs"), 50);
}
static rg_list stiff_fit(void) {
  return timed(rg_value_and_grad(rg_func(stiff_misfit)), GIVEN("logs"), 50);
}

/* A regression with an intercept for each group. x has the intercepts' mean, the slope, the
 * logarithms of the intercepts' spread and of the noise, and then each group's share of the spread.
 * Each has a standard normal prior. */

static rg_array log_density(rg_array x) {
  rg_array intercepts =
      rg_add(rg_at(x, 0), rg_mul(rg_exp(rg_at(x, 2)), rg_at(x, RG_RANGE(4, RG_END))));
  rg_array expected = rg_add(rg_take(intercepts, GIVEN("group"), RG_UNCHECKED),
                             rg_mul(rg_at(x, 1), GIVEN("feature")));
  rg_array misses = rg_mul(rg_sub(GIVEN("y"), expected), rg_exp(rg_negative(rg_at(x, 3))));
  return rg_sub(rg_mul(rg_add(rg_sum(rg_square(x)), rg_sum(rg_square(misses))), -0.5),
                rg_mul(rg_at(x, 3), rg_size(misses)));
}

static rg_list sample(rg_array start) {
  return rg_nuts(rg_rng_new(0), 1000, rg_func(log_density), start);
}
static rg_list nuts(void) { return timed(rg_func(sample), GIVEN("start"), 1); }

int main(int argc, char **argv) {
  static const struct {
    const char *name;
    rg_list (*run)(void);
  } jobs[] = {{"product", product},       {"jacobian", jacobian}, {"newton", newton},
              {"explicit", explicit_fit}, {"stiff", stiff_fit},   {"nuts", nuts}};
  RG_SCOPE;
  for (size_t i = 0; argc == 4 && i < sizeof jobs / sizeof *jobs; i++) {
    if (strcmp(argv[1], jobs[i].name) != 0) continue;
    given = rg_load(argv[2]);
    rg_save(argv[3], jobs[i].run());
    return rg_failed();
  }
  fprintf(stderr, "usage: solvers JOB INPUT.npz OUTPUT.npz\n");
  return 2;
}
