/* Nonlinear least squares by the Levenberg-Marquardt method, with Moré's scaling of the unknowns
 * and Nielsen's rule for the damping. Each step solves (JᵀJ + damping × scales) step = -Jᵀr. */
#include "array/element.h"
#include "solvers/jacobian.h"
#include "solvers/roots.h"

typedef struct {
  rg_fn f;
  rg_list args;
  rg_shape shape;
  bool is_sparse;
  double rtol, epsilon;
  rg_array x, residual; /* vectors */
  rg_array scales;      /* the largest that JᵀJ's diagonal has been */
  rg_array damping, growth, steps, converged;
} fit;

static rg_list residual_of(const void *self, rg_list given) {
  const fit *s = self;
  return rg_list_of(
      rg_ravel(rg_call1(s->f, rg_copy(rg_reshape(rg_get(given, 0), s->shape)), s->args)));
}

static rg_array squares(rg_array x) { return rg_sum(rg_square(x)); }

static rg_list cost_of(const void *self, rg_list given) {
  return rg_list_of(squares(rg_get(residual_of(self, given), 0)));
}

static rg_array is_lightly_damped(const fit *s) {
  return rg_less_equal(s->damping, sqrt(s->epsilon));
}

/* Updates the scales, and returns what to add to the diagonal. One from a wild start could hold its
 * unknown still, however light the damping, so they are then forgotten. */
static rg_array damped(const fit *s, rg_array diagonal) {
  rg_assign(s->scales, rg_maximum(rg_where(is_lightly_damped(s), 0, s->scales), diagonal));
  return rg_mul(s->damping, rg_where(rg_greater(s->scales, 0), s->scales, 1));
}

/* The step, Jᵀr and the diagonal of JᵀJ. */
static rg_list linearise(const fit *s, rg_fn residual) {
  if (!s->is_sparse) {
    rg_array j = rg_call1(rg_jacobian(residual), s->x), normal = rg_matmul(rg_transpose(j), j);
    rg_array slope = rg_matmul(s->residual, j), diagonal = rg_diagonal(normal);
    normal = rg_add(normal, rg_mul(rg_eye(rg_dtype_of(j), rg_size(s->x)), damped(s, diagonal)));
    return rg_list_of(rg_solve(normal, rg_negative(slope), RG_ALLOW_SINGULAR), slope, diagonal);
  }
  rg_sparse j = rg_sparse_jacobian(residual, s->x), turned = rg_sparse_transpose(j);
  rg_sparse normal = rg_sparse_product(turned, j);
  rg_array slope = rg_sparse_matmul(turned, s->residual), diagonal = rg_sparse_diagonal(normal);
  rg_array places = rg_arange(RG_I32, 0, rg_size(s->x));
  normal = rg_sparse_add(normal, rg_sparse_from_triplets(places, places, damped(s, diagonal),
                                                         rg_sparse_shape(normal)));
  return rg_list_of(rg_sparse_solve(normal, rg_negative(slope), RG_ALLOW_SINGULAR), slope,
                    diagonal);
}

/* How much of a change in the cost may come from changing x by this share of itself. */
static rg_array noise_of(rg_array cost, rg_array reach, double share) {
  return rg_mul(rg_add(cost, rg_mul(rg_sqrt(cost), rg_sqrt(reach))), 16 * share);
}

static void try_step(const fit *s, rg_fn residual) {
  rg_list found = linearise(s, residual);
  rg_array step = rg_get(found, 0), slope = rg_get(found, 1), cost = squares(s->residual);
  rg_array length = rg_sum(rg_mul(s->scales, rg_square(step)));
  rg_array reach = rg_sum(rg_mul(s->scales, rg_square(s->x)));
  rg_array x = rg_add(s->x, step), trial = rg_call1(residual, x);
  rg_array fall = rg_sub(cost, squares(trial)), slight = rg_mul(cost, sqrt(s->rtol));
  const double bound = s->rtol * s->rtol;
  /* Damping alone can make a step short, and so can one large unknown. */
  rg_array is_short =
      rg_logical_and(rg_less_equal(length, rg_mul(reach, bound)), is_lightly_damped(s));
  rg_array is_idle =
      rg_logical_and(rg_less_equal(fall, slight),
                     rg_less_equal(rg_negative(fall),
                                   rg_add(slight, noise_of(cost, reach, fmax(bound, s->epsilon)))));
  is_short = rg_where(solver_moves_an_element(step, s->x, s->rtol),
                      rg_logical_and(is_short, is_idle), is_short);
  rg_array is_level = rg_all(rg_less_equal(
      rg_abs(slope), rg_mul(rg_sqrt(rg_get(found, 2)), rg_mul(rg_sqrt(cost), s->rtol))));
  rg_assign(s->converged,
            rg_logical_and(rg_isfinite(rg_add(cost, reach)), rg_logical_or(is_short, is_level)));

  rg_array expected = rg_sub(rg_mul(s->damping, length), rg_vecdot(step, slope));
  /* Where rounding hides the fall, the step is trusted. */
  rg_array noise = noise_of(cost, reach, s->epsilon);
  rg_array gain = rg_div(rg_add(fall, noise), rg_add(expected, noise));
  RG_IF (rg_greater(gain, 1e-4)) {
    rg_assign(s->x, x);
    rg_assign(s->residual, trial);
    rg_array factor = rg_maximum(rg_sub(1, rg_pow(rg_sub(rg_mul(gain, 2), 1), 3)), 1.0 / 3);
    rg_assign(s->damping, rg_maximum(rg_mul(s->damping, factor), s->epsilon));
    rg_assign(s->growth, 2);
  }
  RG_ELSE {
    rg_assign(s->damping, rg_mul(s->damping, s->growth));
    rg_assign(s->growth, rg_mul(s->growth, 2));
  }
  RG_ENDIF
  rg_add_at(s->steps, 1);
}

static rg_list record(const solver_call *c, rg_fn f, rg_array start, rg_list args) {
  const rg_dtype dtype = rg_dtype_of(start);
  const double epsilon = base_epsilon(c->args.at[0]->dtype);
  const int64_t max_steps = solver_tag_count(c->tags, "RG_MAX_STEPS", 1000);
  const int64_t progress = solver_tag_count(c->tags, "RG_PROGRESS", 0);
  fit s = {f,
           args,
           rg_shape_of(start),
           .rtol = array_tag_tolerance(c->tags, "RG_RTOL", sqrt(epsilon)),
           epsilon,
           .x = rg_copy(rg_ravel(start))};
  const rg_fn residual = solver_closure(residual_of, &s), cost = solver_closure(cost_of, &s);
  s.is_sparse = solver_is_sparse(residual, rg_list_of(s.x), c->tags);
  s.residual = rg_copy(rg_call1(residual, s.x)), s.scales = rg_zeros_like(s.x);
  s.damping = solver_number(dtype, 1e-3), s.growth = solver_number(dtype, 2);
  s.steps = solver_number(RG_I64, 0), s.converged = solver_number(RG_BOOL, false);
  RG_WHILE (rg_logical_and(rg_logical_and(rg_logical_not(s.converged), rg_isfinite(s.damping)),
                           rg_less(s.steps, max_steps))) {
    try_step(&s, residual);
    solver_show_progress(progress, s.steps, "sum of squares", squares(s.residual));
  }
  rg_array x = trace_tag(c->tags, "RG_DIFFERENTIABLE")
                   ? solver_implicit_minimum(c, rg_grad(cost), s.x, rg_list_from(NULL, 0), false)
                   : solver_without_derivative(s.x, squares(s.residual));
  return rg_list_of(rg_reshape(x, s.shape), s.converged, s.steps, rg_call1(cost, x));
}

rg_list(rg_least_squares)(rg_fn f, rg_arg start, int count, const rg_arg *args) {
  static const solver_kind kind = {
      SOLVER_TAGS " RG_RTOL RG_PROGRESS RG_DIFFERENTIABLE RG_LINEAR_SOLVER", BASE_KIND_FLOAT,
      SOLVER_UNCONVERGED(
          "start nearer to the minimum, or raise RG_MAX_STEPS, or RG_RTOL if f is noisy"),
      .record = record};
  return solver_run(&kind, __func__, f, start, (trace_args){count, args}, NULL);
}
