/* Newton's method, with a line search. roots.c gives the root its derivatives. */
#include "solvers/newton.h"

/* An iterative solve need only gain this much, as the next step makes up for the rest. */
#define INNER_TOLERANCE 1e-4
/* A sparse Jacobian is kept while each step leaves at most this share of f. A step then costs one
 * solve with the old factors, which is a small part of a factorisation. */
#define FAST_FALL 0.1

/* Solving with the Jacobian */

typedef struct {
  rg_fn f;
  rg_array x;
} point;

static rg_list on_vectors(const void *self, rg_list given) {
  const point *p = self;
  return rg_list_of(rg_ravel(rg_call1(p->f, rg_reshape(rg_get(given, 0), rg_shape_of(p->x)))));
}

static rg_list times_jacobian(const void *self, rg_list given) {
  const point *p = self;
  return rg_list_of(rg_get(rg_call(rg_jvp(p->f), p->x, given), 1));
}

rg_array solver_solve_dense(rg_fn f, rg_array x, rg_array b, bool transposed) {
  const point p = {f, x};
  rg_array j = rg_ndim(x) ? rg_call1(rg_jacobian(solver_closure(on_vectors, &p), RG_REVERSE_MODE),
                                     rg_ravel(x))
                          : rg_call1(rg_grad(f), x);
  /* An infinite slope would give a step of 0, which would pass for convergence. */
  j = rg_where(rg_isfinite(j), j, NAN);
  if (!rg_ndim(x)) return rg_div(b, j);
  return rg_reshape(rg_solve(transposed ? rg_transpose(j) : j, rg_ravel(b), RG_ALLOW_SINGULAR),
                    rg_shape_of(x));
}

static rg_array solve_by_iteration(const solver_newton *n, rg_array x, rg_array b) {
  const point p = {n->f, x};
  solver_krylov k = n->krylov;
  k.f = solver_closure(times_jacobian, &p), k.rtol = INNER_TOLERANCE;
  rg_list found = (n->kind == SOLVER_CG ? solver_cg : solver_gmres)(&k, b);
  return rg_where(rg_get(found, SOLVER_CONVERGED), rg_get(found, SOLVER_SOLUTION), NAN);
}

/* Steps */

typedef struct {
  const solver_newton *n;
  rg_array start, x, value, steps, converged, running;
} search;

/* Whether f is smaller than its change when each element of x moves by a `grain` of itself. A short
 * step does not show that: log(x) has short steps at 1e-20, and so has any f beside a pole. */
static rg_array is_resolved(const search *s) {
  rg_array beside = rg_sub(s->x, rg_mul(rg_mul(s->x, s->n->grain), solver_uneven_like(s->x, 1)));
  return rg_less_equal(rg_mul(solver_size_of(s->value), 2),
                       solver_size_of(rg_sub(rg_call1(s->n->f, beside), s->value)));
}

/* Moves by the step, which it halves until f gets smaller or the fraction is down to `least`.
 * Returns whether it has moved, and whether f was finite wherever it looked. */
static rg_list line_search(const search *s, rg_array step, rg_array is_trusted, rg_array least) {
  rg_array fraction = solver_number(rg_dtype_of(step), 2), moves = solver_number(RG_BOOL, false),
           is_finite = solver_number(RG_BOOL, true);
  rg_array size = solver_size_of(s->value), value = rg_copy(s->value);
  RG_WHILE (rg_logical_and(rg_logical_not(moves), rg_greater(fraction, least))) {
    rg_assign(fraction, rg_mul(fraction, 0.5));
    rg_assign(value, rg_call1(s->n->f, rg_sub(s->x, rg_mul(fraction, step))));
    rg_array left = solver_size_of(value), wanted = rg_mul(size, rg_sub(1, rg_mul(fraction, 1e-4)));
    rg_assign(moves, rg_logical_or(is_trusted, rg_less(left, wanted)));
    rg_assign(is_finite, rg_logical_and(is_finite, rg_isfinite(left)));
  }
  rg_assign(s->x, rg_where(moves, rg_sub(s->x, rg_mul(fraction, step)), s->x));
  rg_assign(s->value, rg_where(moves, value, s->value));
  return rg_list_of(moves, is_finite);
}

/* Returns whether the same Jacobian will do for the next step. One that is not fresh gets one try.
 */
static rg_array take_step(const search *s, rg_array step, rg_array is_fresh) {
  const solver_newton *n = s->n;
  rg_array length = solver_size_of(step), reach = solver_size_of(s->x),
           size = solver_size_of(s->value);
  /* Beside a root at 0, or with a large condition number, rounding stops the descent before any
   * step is short against x. */
  rg_array is_tiny = rg_less_equal(
      length, rg_maximum(rg_mul(solver_size_of(s->start), n->rtol), rg_mul(reach, n->floor)));
  rg_array is_near = rg_logical_and(is_tiny, is_resolved(s));
  /* f may also be coarser than x. That shows when a true step, which does change x, fails. */
  rg_array is_last =
      rg_logical_or(is_near, rg_logical_and(rg_logical_and(is_tiny, is_fresh),
                                            rg_any(rg_not_equal(rg_sub(s->x, step), s->x))));
  rg_array is_short = rg_logical_and(is_near, rg_less_equal(length, rg_mul(reach, n->rtol)));
  rg_list found = line_search(s, step, is_short, rg_where(is_fresh, 0x1p-40, rg_ones_like(length)));
  rg_array moves = rg_get(found, 0), left = solver_size_of(s->value),
           is_zero = rg_less_equal(left, n->atol);
  rg_array is_stuck = rg_logical_and(rg_logical_not(moves), is_last);
  rg_assign(s->converged, rg_logical_or(is_zero, rg_logical_and(rg_logical_or(is_short, is_stuck),
                                                                rg_get(found, 1))));
  rg_array still_falls = rg_logical_and(rg_less(left, rg_mul(size, 0.75)), rg_logical_not(is_zero));
  rg_array goes_on = rg_where(
      s->converged, rg_logical_and(still_falls, solver_moves_an_element(step, s->x, n->rtol)),
      rg_logical_or(moves, rg_logical_not(is_fresh)));
  rg_add_at(s->steps, 1);
  rg_assign(s->running, rg_logical_and(goes_on, rg_less(s->steps, n->max_steps)));
  solver_show_progress(n->progress, s->steps, "Newton residual", left);
  /* Near the end, it is rounding that slows the fall, and new factors would not help. */
  return rg_less_equal(left, rg_where(is_tiny, rg_mul(size, 0.5), rg_mul(size, FAST_FALL)));
}

static void take_sparse_steps(const search *s) {
  const rg_sparse j = rg_sparse_jacobian(s->n->f, s->x);
  rg_array is_fresh = solver_number(RG_BOOL, true), will_do = rg_copy(is_fresh);
  RG_WHILE (rg_logical_and(s->running, will_do)) {
    rg_array step = rg_sparse_solve(j, rg_ravel(s->value), RG_ALLOW_SINGULAR);
    rg_assign(will_do, take_step(s, rg_reshape(step, rg_shape_of(s->x)), is_fresh));
    rg_assign(is_fresh, false);
  }
}

rg_list solver_find_root(const solver_newton *n, rg_array start) {
  search s = {n, start, rg_copy(start), rg_call1(n->f, start), .steps = solver_number(RG_I64, 0)};
  s.converged = rg_less_equal(solver_size_of(s.value), n->atol);
  s.running = rg_logical_and(rg_logical_not(s.converged), n->max_steps > 0);
  RG_WHILE (s.running) {
    if (n->kind == SOLVER_SPARSE) {
      take_sparse_steps(&s);
    } else {
      rg_array step = n->kind == SOLVER_DENSE ? solver_solve_dense(n->f, s.x, s.value, false)
                                              : solve_by_iteration(n, s.x, s.value);
      take_step(&s, step, solver_number(RG_BOOL, true));
    }
  }
  return rg_list_of(s.x, s.converged, s.steps);
}
