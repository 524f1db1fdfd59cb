/* L-BFGS, written with the public functions, so that f may do whatever a loop's body may.
 *
 * The steps and the trials of the line search are one loop, so f is compiled once. Each pass
 * evaluates f at x + length × direction, and either moves there or chooses another length, until
 * the weak Wolfe conditions hold. The first pass has no direction, and always moves.
 *
 * With bounds, each trial is clipped to them. An element that the gradient holds against its bound
 * takes no part in the direction, or in what is remembered of the curvature. */
#include "array/element.h"
#include "solvers/roots.h"
#include "trace/object/handle.h"

/* After so many trials, any decrease will do; and after so many, the search has failed. */
enum { PATIENT_TRIALS = 25, MOST_TRIALS = 50 };

#define ENOUGH_DECREASE 1e-4
#define ENOUGH_FLATTENING 0.9

typedef struct {
  int64_t history, max_steps, progress;
  double atol, epsilon;
  rg_array x, gradient, value, steps, converged, running;
  rg_array direction, slope, length, too_short, too_long, trials; /* of the line search */
  /* Rings of the last moves of x and of the gradient, and of 1 / their inner product, or 0. */
  rg_array moves, changes, weights, stored;
  rg_array curvature; /* the inverse Hessian's starting scale */
  rg_array low, high; /* both invalid if there are no bounds */
} search;

/* Numbers that steer the search are f64, whatever x is. */
static rg_array inner_product(rg_array x, rg_array y) {
  return rg_astype(rg_sum(rg_real(rg_mul(rg_conj(x), y))), RG_F64);
}

static rg_array scaled(rg_array factor, rg_array x) {
  return rg_mul(rg_astype(factor, rg_dtype_of(x)), x);
}

/* v, but 0 where a move along `way` would take x out of its bounds. */
static rg_array where_free(const search *s, rg_array x, rg_array way, rg_array v) {
  if (!s->low.id) return v;
  rg_array is_held =
      rg_where(rg_less(way, 0), rg_less_equal(x, s->low), rg_greater_equal(x, s->high));
  return rg_where(is_held, 0, v);
}

/* The slot in the rings of the pair that has `age` newer ones. */
static rg_array slot_of(const search *s, rg_array age) {
  return rg_remainder(rg_sub(rg_sub(s->stored, 1), age), s->history);
}

static rg_array entry(rg_array ring, rg_array slot) { return rg_at(ring, slot, RG_UNCHECKED); }

static void remember(const search *s, rg_array move, rg_array change) {
  if (s->low.id) change = rg_where(rg_equal(move, 0), 0, change);
  rg_array product = inner_product(move, change);
  RG_IF (rg_logical_and(rg_greater(product, 0), rg_isfinite(rg_reciprocal(product)))) {
    rg_array slot = rg_remainder(s->stored, s->history);
    rg_assign(entry(s->moves, slot), move);
    rg_assign(entry(s->changes, slot), change);
    rg_assign(entry(s->weights, slot), rg_reciprocal(product));
    rg_assign(s->curvature, rg_div(product, inner_product(change, change)));
    rg_add_at(s->stored, 1);
  }
  RG_ENDIF
}

/* Nocedal's two loops. Without a past, the step has length 1. */
static void choose_direction(const search *s) {
  rg_array q = s->direction, shares = rg_zeros_like(s->weights);
  rg_array descent = rg_negative(s->gradient);
  rg_assign(q, where_free(s, s->x, descent, descent));
  RG_FOR (age, 0, s->history) {
    rg_array slot = slot_of(s, age);
    rg_array share = rg_mul(entry(s->weights, slot), inner_product(entry(s->moves, slot), q));
    rg_assign(entry(shares, slot), share);
    rg_assign(q, rg_sub(q, scaled(share, entry(s->changes, slot))));
  }
  rg_assign(
      q,
      scaled(rg_where(rg_greater(s->stored, 0), s->curvature, rg_rsqrt(inner_product(q, q))), q));
  RG_FOR (age, s->history - 1, -1, RG_STEP(-1)) {
    rg_array slot = slot_of(s, age);
    rg_array back = rg_mul(entry(s->weights, slot), inner_product(entry(s->changes, slot), q));
    rg_assign(q, rg_add(q, scaled(rg_sub(entry(shares, slot), back), entry(s->moves, slot))));
  }
  rg_assign(q, where_free(s, s->x, q, where_free(s, s->x, descent, q)));
}

static void move_to(const search *s, rg_array x, rg_array value, rg_array gradient) {
  remember(s, rg_sub(x, s->x), rg_sub(gradient, s->gradient));
  rg_assign(s->x, x);
  rg_assign(s->value, value);
  rg_assign(s->gradient, gradient);
  rg_add_at(s->steps, 1);
  choose_direction(s);
  rg_assign(s->slope, inner_product(gradient, s->direction));
  rg_assign(s->length, 1);
  rg_assign(s->too_short, 0);
  rg_assign(s->too_long, INFINITY);
  rg_assign(s->trials, 0);
  rg_array pull = rg_abs(where_free(s, x, rg_negative(gradient), gradient));
  rg_assign(s->converged, rg_logical_and(rg_isfinite(value), rg_all(rg_less_equal(pull, s->atol))));
  rg_array can_go_on = rg_logical_and(rg_less(s->slope, 0), rg_less(s->steps, s->max_steps));
  rg_assign(s->running, rg_logical_and(can_go_on, rg_logical_not(s->converged)));
  solver_show_progress(s->progress, s->steps, "L-BFGS value", value);
}

/* Grows the length until one is too long. Then it goes to the lowest point of a parabola, or, once
 * one has been too short as well, halfway between them. */
static void choose_length(const search *s, rg_array value, rg_array decreases) {
  rg_assign(s->too_short, rg_where(decreases, s->length, s->too_short));
  rg_assign(s->too_long, rg_where(decreases, s->too_long, s->length));
  rg_array fall = rg_mul(s->slope, s->length);
  rg_array vertex = rg_div(fall, rg_mul(2, rg_sub(fall, rg_sub(value, s->value))));
  rg_array back = rg_mul(s->length, rg_clip(rg_nan_to_num(vertex), 0.1, 0.5));
  rg_array inside =
      rg_where(rg_greater(s->too_short, 0), rg_mul(rg_add(s->too_short, s->too_long), 0.5), back);
  rg_assign(s->length, rg_where(rg_isinf(s->too_long), rg_mul(s->length, 4), inside));
  rg_add_at(s->trials, 1);
  rg_assign(s->running, rg_less(s->trials, MOST_TRIALS));
}

/* Where rounding hides the change in value, the slope judges (Hager and Zhang, 2005). */
static rg_array has_decreased(const search *s, rg_array x, rg_array value, rg_array slope) {
  rg_array rise = rg_sub(value, s->value);
  rg_array fall = s->low.id ? rg_minimum(inner_product(s->gradient, rg_sub(x, s->x)), 0)
                            : rg_mul(s->slope, s->length);
  rg_array by_value = rg_less_equal(rise, rg_mul(fall, ENOUGH_DECREASE));
  rg_array is_level = rg_less_equal(rise, rg_mul(rg_abs(s->value), 4 * s->epsilon));
  rg_array by_slope = rg_less_equal(rg_abs(slope), rg_mul(s->slope, -ENOUGH_FLATTENING));
  return rg_logical_and(rg_isfinite(slope),
                        rg_logical_or(by_value, rg_logical_and(is_level, by_slope)));
}

static void try_length(const search *s, rg_fn f, rg_list args) {
  rg_array x = rg_add(s->x, scaled(s->length, s->direction));
  if (s->low.id) x = rg_clip(x, s->low, s->high);
  rg_list found = rg_call(f, rg_copy(x), args);
  rg_array value = rg_astype(rg_get(found, 0), RG_F64), gradient = rg_get(found, 1);
  rg_array slope = inner_product(gradient, where_free(s, x, s->direction, s->direction));
  rg_array decreases = has_decreased(s, x, value, slope);
  rg_array is_far_enough =
      rg_logical_or(rg_greater_equal(slope, rg_mul(s->slope, ENOUGH_FLATTENING)),
                    rg_greater_equal(s->trials, PATIENT_TRIALS));
  RG_IF (rg_logical_or(rg_less(s->steps, 0), rg_logical_and(decreases, is_far_enough))) {
    move_to(s, x, value, gradient);
  }
  RG_ELSE { choose_length(s, value, decreases); }
  RG_ENDIF
}

static void minimise(search *s, rg_fn f, rg_array start, rg_list args) {
  s->x = rg_copy(start), s->gradient = rg_zeros_like(start), s->direction = rg_zeros_like(start);
  rg_array *const reals[] = {&s->value,     &s->slope,    &s->length,
                             &s->too_short, &s->too_long, &s->curvature};
  for (int i = 0; i < BASE_COUNT(reals); i++) *reals[i] = solver_number(RG_F64, 0);
  s->steps = solver_number(RG_I64, -1), s->trials = solver_number(RG_I64, 0),
  s->stored = solver_number(RG_I64, 0);
  s->converged = solver_number(RG_BOOL, false), s->running = solver_number(RG_BOOL, true);
  s->moves = rg_repeat(rg_expand_dims(s->gradient, 0), s->history, RG_AXIS(0));
  s->changes = rg_copy(s->moves);
  s->weights = rg_zeros(RG_F64, RG_SHAPE(s->history));
  f = rg_value_and_grad(f);
  RG_WHILE (s->running) try_length(s, f, args);
}

/* Bounds */

static rg_array tag_bound(const solver_call *c, const char *name, rg_array start,
                          double otherwise) {
  const rg_arg *tag = trace_tag(c->tags, name);
  rg_array bound = rg_full_like(start, otherwise);
  if (tag) (rg_assign)(bound, rg_arg_tagged_(NULL, *tag, 0));
  return bound;
}

typedef struct {
  rg_fn f;
  rg_array is_held, bound;
} held_problem;

/* It has the same minimum with no bounds, since a spring ties each held element to its own. */
static rg_list with_springs(const void *self, rg_list args) {
  const held_problem *p = self;
  rg_array x = rg_get(args, 0), *given = TRACE_SCRATCH(rg_array, rg_count(args));
  for (int i = 0; i < rg_count(args); i++)
    given[i] = i ? rg_get(args, i) : rg_where(p->is_held, p->bound, x);
  rg_array value = rg_get(rg_call(p->f, rg_list_from(given, rg_count(args))), 0);
  return rg_list_of(rg_add(value, rg_sum(rg_square(rg_sub(x, given[0])))));
}

static rg_array with_derivatives(const solver_call *c, const search *s, rg_fn f, rg_list args) {
  if (!s->low.id) return solver_implicit_minimum(c, rg_grad(f), s->x, args, true);
  rg_array is_low = rg_less_equal(s->x, s->low);
  const held_problem p = {f, rg_logical_or(is_low, rg_greater_equal(s->x, s->high)),
                          rg_where(is_low, s->low, s->high)};
  return solver_implicit_minimum(c, rg_grad(solver_closure(with_springs, &p)), s->x, args, true);
}

static rg_list record(const solver_call *c, rg_fn f, rg_array start, rg_list args) {
  search s = {
      solver_tag_count(c->tags, "RG_HISTORY", 10), solver_tag_count(c->tags, "RG_MAX_STEPS", 1000),
      solver_tag_count(c->tags, "RG_PROGRESS", 0), array_tag_tolerance(c->tags, "RG_ATOL", 1e-5),
      .epsilon = base_epsilon(c->args.at[0]->dtype)};
  if (!s.history) TRACE_THROW("RG_HISTORY must be 1 or more");
  if (trace_tag(c->tags, "RG_AT_LEAST") || trace_tag(c->tags, "RG_AT_MOST")) {
    array_require_kind(trace_read(c->args.at[0]), "a start that has bounds", BASE_KIND_FLOAT);
    s.low = tag_bound(c, "RG_AT_LEAST", start, -INFINITY),
    s.high = tag_bound(c, "RG_AT_MOST", start, INFINITY);
    rg_assert(rg_less_equal(s.low, s.high),
              "RG_AT_LEAST is above RG_AT_MOST, or one of them is NaN");
    start = rg_clip(start, s.low, s.high);
  }
  minimise(&s, f, start, args);
  const rg_dtype real = rg_dtype_of(rg_real(start));
  if (trace_tag(c->tags, "RG_DIFFERENTIABLE")) {
    rg_array x = with_derivatives(c, &s, f, args);
    return rg_list_of(x, s.converged, s.steps,
                      rg_astype(rg_get(rg_call(f, rg_copy(x), args), 0), real));
  }
  /* A derivative through the steps can be far from that of the minimum, and must not pass for it.
   */
  rg_array witness = rg_add(s.value, inner_product(s.gradient, s.gradient));
  return rg_list_of(solver_without_derivative(s.x, witness), s.converged, s.steps,
                    solver_without_derivative(rg_astype(s.value, real), witness));
}

rg_list(rg_lbfgs)(rg_fn f, rg_arg start, int count, const rg_arg *args) {
  static const solver_kind kind = {
      SOLVER_TAGS " RG_ATOL RG_HISTORY RG_PROGRESS RG_DIFFERENTIABLE RG_AT_LEAST RG_AT_MOST",
      BASE_KIND_INEXACT,
      SOLVER_UNCONVERGED("raise RG_MAX_STEPS, or RG_ATOL if rounding hides the slope"),
      .record = record};
  return solver_run(&kind, __func__, f, start, (trace_args){count, args}, NULL);
}
