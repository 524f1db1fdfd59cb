/* Dormand and Prince's Runge-Kutta pair of orders 5 and 4, and Hairer and Wanner's Rosenbrock pair
 * Rodas4, of orders 4 and 3. A Rosenbrock step needs no iteration, so its derivative is exact. */
#include "solvers/ode_steps.h"

/* Σ weights[j] k[j], for a count of 1 or more. */
static rg_array combined(const double *weights, const rg_array *k, int count) {
  rg_array sum = rg_mul(k[0], weights[0]);
  for (int j = 1; j < count; j++)
    if (weights[j] != 0) sum = rg_add(sum, rg_mul(k[j], weights[j]));
  return sum;
}

rg_list solver_explicit_step(const void *equation, rg_list args) {
  enum { STAGES = 7 };
  static const double when[STAGES] = {0, 1. / 5, 3. / 10, 4. / 5, 8. / 9, 1, 1};
  static const double a[STAGES][STAGES - 1] = {
      {0},
      {1. / 5},
      {3. / 40, 9. / 40},
      {44. / 45, -56. / 15, 32. / 9},
      {19372. / 6561, -25360. / 2187, 64448. / 6561, -212. / 729},
      {9017. / 3168, -355. / 33, 46732. / 5247, 49. / 176, -5103. / 18656},
      {35. / 384, 0, 500. / 1113, 125. / 192, -2187. / 6784, 11. / 84}};
  static const double error[STAGES] = {71. / 57600,      0,         -71. / 16695, 71. / 1920,
                                       -17253. / 339200, 22. / 525, -1. / 40};
  const solver_equation *e = equation;
  rg_array t = rg_get(args, 0), h = rg_get(args, 1), y = rg_get(args, 2), next = y, k[STAGES];
  for (int i = 0; i < STAGES; i++) {
    if (i) next = rg_add(y, rg_mul(h, combined(a[i], k, i)));
    k[i] = rg_call1(e->slope, next, rg_add(t, rg_mul(h, when[i])));
  }
  return rg_list_of(next, rg_mul(h, combined(error, k, STAGES)));
}

rg_array solver_finite_part(rg_array x) { return rg_where(rg_isfinite(x), x, 0); }

/* Stage i solves (I - γ h J) k[i] = γ (h f(y + Σ a[i] k) + Σ c[i] k + h² drift[i] ∂f/∂t).
 *
 * An infinite slope, as a square root has at 0, would hold y still with no error to show for it. A
 * step that takes that slope for 0 is less accurate, which its error does show. */
rg_list solver_stiff_step(const void *equation, rg_list args) {
  enum { STAGES = 6 };
  static const double gamma = 0.25, when[STAGES] = {0, 0.386, 0.21, 0.63, 1, 1};
  static const double drift[STAGES] = {0.25, -0.1043, 0.1035, -0.0362};
  static const double a[STAGES][STAGES - 1] = {
      {0},
      {1.544},
      {0.9466785280815826, 0.2557011698983284},
      {3.314825187068521, 2.896124015972201, 0.9986419139977817},
      {1.221224509226641, 6.019134481288629, 12.53708332932087, -0.6878860361058950},
      {1.221224509226641, 6.019134481288629, 12.53708332932087, -0.6878860361058950, 1}};
  static const double c[STAGES][STAGES - 1] = {
      {0},
      {-5.6688},
      {-2.430093356833875, -0.2063599157091915},
      {-0.1073529058151375, -9.594562251023355, -20.47028614809616},
      {7.496443313967647, -10.24680431464352, -33.99990352819905, 11.70890893206160},
      {8.083246795921522, -7.981132988064893, -31.52159432874371, 16.31930543123136,
       -6.058818238834054}};
  const solver_equation *e = equation;
  rg_array t = rg_get(args, 0), h = rg_get(args, 1), y = rg_get(args, 2), next = y, k[STAGES];
  rg_list first = rg_call(rg_jvp(e->slope, RG_WRT(1)), y, t, rg_ones_like(t));
  rg_array shift = rg_mul(h, -gamma), places = rg_arange(RG_I32, 0, rg_size(y)), inverse = {0};
  rg_sparse matrix = {0};
  if (e->is_sparse) {
    matrix = rg_sparse_jacobian(e->slope, y, t);
    matrix =
        rg_sparse_with_values(matrix, rg_mul(solver_finite_part(rg_sparse_values(matrix)), shift));
    matrix = rg_sparse_add(
        matrix, rg_sparse_from_triplets(places, places, rg_ones_like(y), rg_sparse_shape(matrix)));
  } else {
    rg_array jacobian = rg_call1(rg_jacobian(e->slope, RG_FORWARD_MODE), y, t);
    inverse = rg_inv(
        rg_add(rg_eye(rg_dtype_of(y), rg_size(y)), rg_mul(solver_finite_part(jacobian), shift)),
        RG_ALLOW_SINGULAR);
  }
  for (int i = 0; i < STAGES; i++) {
    if (i) next = rg_add(y, combined(a[i], k, i));
    rg_array side = i ? rg_call1(e->slope, next, rg_add(t, rg_mul(h, when[i]))) : rg_get(first, 0);
    if (drift[i] != 0)
      side = rg_add(side, rg_mul(rg_mul(h, drift[i]), solver_finite_part(rg_get(first, 1))));
    side = rg_mul(side, h);
    side = rg_mul(i ? rg_add(side, combined(c[i], k, i)) : side, gamma);
    k[i] =
        e->is_sparse ? rg_sparse_solve(matrix, side, RG_ALLOW_SINGULAR) : rg_matmul(inverse, side);
  }
  return rg_list_of(rg_add(next, k[STAGES - 1]), k[STAGES - 1]);
}
