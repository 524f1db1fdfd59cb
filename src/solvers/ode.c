/* Integrating differential equations, with steps that adapt to the error.
 *
 * A step is cut short to end on each output time, so an output is as accurate as any step's end.
 *
 * The derivative is that of the accepted steps, whose lengths count as constants. But steps that
 * suit y need not suit its derivatives: at a rest point y has no error, however long they are. So
 * there is a second integration, the twin, which also carries a probe. That is the change of y for
 * a change of the start and of all f's parameters, and it is held to the same tolerances. The
 * results take their derivatives from the twin, and a program that asks for none drops it. */
#include "array/element.h"
#include "solvers/jacobian.h"
#include "solvers/ode_steps.h"
#include "trace/object/handle.h"

enum { USUAL_MAX_STEPS = 100000, BISECTIONS = 60 };
enum { TIME_REACHED = SOLVER_RESULTS, EVENT };

typedef struct {
  rg_fn f, event; /* the user's */
  rg_list args;
  rg_shape shape;
  rg_fn step, probe_step; /* frozen */
  rg_list params;         /* theirs */
  rg_array start, times, first_size;
  double rtol, atol, longest, epsilon;
  int order;
  int64_t max_steps, progress;
} problem;

typedef struct {
  const problem *p;
  rg_array t, y, size, steps;
  rg_array is_running; /* neither failed nor at an event */
  rg_array levels,
      last_step;  /* the event function at t; and 0, or the step in which an event falls */
  rg_array probe; /* invalid but in the twin */
  rg_list constants, nudges; /* for the probe: the parameters, and their changes */
} run;

static rg_array call_user(const problem *p, rg_fn f, rg_array t, rg_array y) {
  return rg_call1(f, rg_copy(t), rg_copy(rg_reshape(y, p->shape)), p->args);
}

static rg_list slope_of(const void *self, rg_list given) {
  const problem *p = self;
  rg_array y = rg_get(given, 0), slope = call_user(p, p->f, rg_get(given, 1), y);
  const rg_shape shape = rg_shape_of(slope);
  if (rg_is_valid(slope) &&
      (rg_dtype_of(slope) != rg_dtype_of(y) || shape.rank != p->shape.rank ||
       memcmp(shape.dims, p->shape.dims, shape.rank * sizeof *shape.dims) != 0))
    rg_fail("f(t, y, ...) must return an array of y's type and shape");
  return rg_list_of(rg_ravel(slope));
}

/* Steps */

/* The root of the mean square, where 1 is the tolerance. */
static rg_array error_of(const problem *p, rg_array from, rg_array to, rg_array error) {
  rg_array allowed = rg_add(rg_mul(rg_maximum(rg_abs(from), rg_abs(to)), p->rtol), p->atol);
  rg_array shares = rg_div(rg_abs(error), rg_where(rg_equal(error, 0), 1, allowed));
  return rg_sqrt(rg_div(rg_sum(rg_square(shares)), base_max(rg_size(from), 1)));
}

/* Tries a step, and returns its error. */
static rg_array attempt(const run *r, rg_array h, rg_array *y, rg_array *probe) {
  const problem *p = r->p;
  rg_list found = r->probe.id ? rg_call(p->probe_step, rg_stop_gradient(r->t), rg_stop_gradient(h),
                                        rg_stop_gradient(r->y), r->constants, r->probe, r->nudges)
                              : rg_call(p->step, r->t, h, r->y, p->params);
  *y = rg_get(found, 0);
  rg_array error = rg_where(rg_all(rg_isfinite(*y)), error_of(p, r->y, *y, rg_get(found, 1)), NAN);
  if (r->probe.id) {
    /* It may meet a pole of a parameter that no derivative is by. */
    *probe = solver_finite_part(rg_get(found, 2));
    error = rg_maximum(error, error_of(p, r->probe, *probe, solver_finite_part(rg_get(found, 3))));
  }
  return rg_stop_gradient(rg_where(rg_isnan(error), INFINITY, error));
}

static rg_array take_step(const run *r, rg_array h) {
  return rg_get(rg_call(r->p->step, r->t, h, r->y, r->p->params), 0);
}

static rg_array levels_at(const problem *p, rg_array t, rg_array y) {
  return rg_ravel(call_user(p, p->event, t, y));
}

/* Those that are not above 0 now cannot fall to it. */
static rg_array watched(const run *r, rg_array levels) {
  return rg_where(rg_greater(r->levels, 0), levels, INFINITY);
}

/* Returns whether it has arrived. */
static rg_array step_towards(const run *r, rg_array target) {
  const problem *p = r->p;
  rg_array left = rg_sub(target, r->t),
           size = rg_maximum(r->size, rg_stop_gradient(rg_mul(rg_abs(r->t), p->epsilon)));
  rg_array is_last = rg_less_equal(rg_abs(left), rg_mul(size, 1.01));
  rg_array t =
      rg_where(is_last, target, rg_add(r->t, rg_where(rg_less(left, 0), rg_negative(size), size)));
  /* y must go as far as t does, which far from 0 is rounded. */
  rg_array h = rg_where(is_last, left, rg_stop_gradient(rg_sub(t, r->t))), y, probe, levels = {0};
  rg_array error = attempt(r, h, &y, &probe);
  if (p->event.id) {
    /* A step to where the event function is NaN may have passed its 0, and must be shorter. */
    levels = rg_stop_gradient(levels_at(p, t, y));
    error = rg_where(rg_any(rg_isnan(watched(r, levels))), INFINITY, error);
  }
  rg_array moves = rg_less_equal(error, 1);

  rg_array factor = rg_clip(rg_mul(rg_pow(error, -1.0 / p->order), 0.9), 0.2, 6);
  size = rg_mul(rg_abs(rg_stop_gradient(h)), factor);
  size = rg_where(rg_logical_and(is_last, moves), rg_maximum(size, r->size), size);
  rg_assign(r->size, rg_minimum(size, p->longest));
  rg_add_at(r->steps, 1);
  rg_assign(r->is_running,
            rg_logical_or(moves, rg_greater(size, rg_mul(rg_abs(r->t), 4 * p->epsilon))));
  if (p->event.id) {
    rg_array stops = rg_logical_and(moves, rg_any(rg_less_equal(watched(r, levels), 0)));
    rg_assign(r->last_step, rg_where(stops, rg_stop_gradient(h), 0));
    rg_assign(r->is_running, rg_logical_and(r->is_running, rg_logical_not(stops)));
    moves = rg_logical_and(moves, rg_logical_not(stops));
  }
  RG_IF (moves) {
    rg_assign(r->y, r->probe.id ? take_step(r, h) : y);
    rg_assign(r->t, t);
    if (r->probe.id) rg_assign(r->probe, probe);
    if (p->event.id) rg_assign(r->levels, levels);
  }
  RG_ENDIF
  if (!r->probe.id) solver_show_progress(p->progress, r->steps, "time reached", r->t);
  return rg_logical_and(moves, is_last);
}

/* Events. The unknown is the length of the last step. */

static rg_list lowest_level(const void *self, rg_list given) {
  const run *r = self;
  rg_array h = rg_get(given, 0);
  rg_array levels = watched(r, levels_at(r->p, rg_add(r->t, h), take_step(r, h)));
  return rg_list_of(rg_astype(rg_min(levels), rg_dtype_of(h)));
}

static rg_list bisect(const void *self, rg_list given) {
  rg_array past = rg_copy(rg_get(given, 0)), before = rg_zeros_like(past);
  RG_FOR (i, 0, BISECTIONS) {
    rg_array middle = rg_mul(rg_add(before, past), 0.5);
    rg_array is_before = rg_greater(rg_get(lowest_level(self, rg_list_of(middle)), 0), 0);
    rg_assign(before, rg_where(is_before, middle, before));
    rg_assign(past, rg_where(is_before, past, middle));
  }
  return rg_list_of(past, solver_number(RG_BOOL, true));
}

static void go_to_event(const run *r, rg_array which) {
  const rg_fn level = solver_closure(lowest_level, r), search = solver_closure(bisect, r);
  RG_IF (rg_not_equal(r->last_step, 0)) {
    rg_array h = rg_get(rg_custom_root(level, search, r->last_step, RG_ALLOW_UNCONVERGED), 0);
    rg_assign(r->y, take_step(r, h));
    rg_add_at(r->t, h);
    rg_assign(which, rg_argmin(watched(r, levels_at(r->p, r->t, r->y))));
  }
  RG_ENDIF
}

/* The whole integration */

/* A change of about each element's own size, or of 1, and in no special direction. */
static rg_array nudge_for(rg_array x, int salt) {
  return rg_mul(rg_where(rg_equal(x, 0), 1, solver_finite_part(x)), solver_uneven_like(x, salt));
}

static void add_probe(run *r) {
  r->probe = nudge_for(rg_stop_gradient(r->y), 1);
  r->constants = r->nudges = rg_list_from(NULL, 0);
  for (int i = 0; i < rg_count(r->p->params); i++) {
    rg_array constant = rg_stop_gradient(rg_get(r->p->params, i));
    r->constants = rg_list_of(r->constants, constant);
    r->nudges = rg_list_of(r->nudges, nudge_for(constant, 100 + 7 * i));
  }
}

static rg_list integrate(const problem *p, bool is_twin) {
  const int64_t count = rg_size(p->times);
  run r = {p, rg_copy(rg_at(p->times, 0)), rg_copy(p->start), .steps = solver_number(RG_I64, 0),
           solver_number(RG_BOOL, true)};
  r.size = rg_copy(p->first_size), r.last_step = rg_zeros_like(r.t);
  if (p->event.id) r.levels = rg_stop_gradient(levels_at(p, r.t, r.y));
  if (is_twin) add_probe(&r);
  rg_array ys = rg_broadcast_to(r.y, RG_SHAPE(count, rg_size(r.y)));
  rg_array reached = solver_number(RG_I64, 1), which = solver_number(RG_I64, -1);
  RG_FOR (i, 1, count) {
    rg_array arrived = solver_number(RG_BOOL, false);
    RG_WHILE (rg_logical_and(rg_logical_and(r.is_running, rg_logical_not(arrived)),
                             rg_less(r.steps, p->max_steps))) {
      rg_assign(arrived, step_towards(&r, rg_at(p->times, i)));
    }
    rg_assign(rg_at(ys, i), r.y);
    rg_add_at(reached, arrived);
  }
  if (p->event.id) go_to_event(&r, which);
  rg_array has_event = rg_greater_equal(which, 0);
  rg_array is_reached =
      rg_less(rg_reshape(rg_arange(RG_I64, 0, count), RG_SHAPE(count, 1)), reached);
  ys = rg_where(is_reached, ys, rg_where(has_event, r.y, NAN));
  return rg_list_of(ys, rg_logical_or(rg_equal(reached, count), has_event), r.steps, r.t, which);
}

static rg_list integrate_twin(const void *p, rg_list none) {
  (void)none;
  return integrate(p, true);
}

/* Its prints and checks would keep it in the program, and are those of the first run anyway. It is
 * invalid if f has no forward derivative, or has another effect. */
static rg_list twin_of(problem *p) {
  p->probe_step = solver_push_forward(p->step, 2);
  ir_block *twin = p->probe_step.id ? solver_record(integrate_twin, p, 0, NULL) : NULL;
  if (!twin || !solver_silence(twin)) return (rg_list){0};
  return solver_list_of(
      solver_traced_values(twin->results.len, ir_inline_block(trace_builder(), twin, NULL, NULL)));
}

/* It moves y by little more than the tolerance, so that an event that starts at 0 can rise. */
static rg_array first_size_of(const problem *p, rg_array slope) {
  rg_array longest =
      rg_minimum(rg_mul(rg_sub(rg_max(p->times), rg_min(p->times)), 1e-5), p->longest);
  rg_array size = rg_div(100, error_of(p, p->start, p->start, slope));
  return rg_stop_gradient(rg_where(rg_greater(size, 0), rg_minimum(size, longest), longest));
}

static problem problem_of(const solver_call *c, rg_fn f, rg_array start, rg_list args) {
  trace_array *times = trace_operand_arg(*(rg_arg *)c->data);
  trace_require_fixed(&IR_DIMS(times->count));
  if (times->rank != 1 || !times->count || !base_is(times->dtype, ARRAY_REAL))
    TRACE_THROW("`times` is %s, and must be a real vector that starts with the first time",
                trace_array_str(times));
  const base_dtype real = base_real_dtype(c->args.at[0]->dtype);
  trace_fn *event = solver_tag_fn(c->tags, "RG_EVENT");
  problem p = {f,
               {event ? trace_handle_new(event) : 0},
               args,
               rg_shape_of(start),
               .start = rg_ravel(start),
               rg_astype(((rg_array){trace_handle_new(times)}), trace_public_dtype(real)),
               .rtol = array_tag_tolerance(c->tags, "RG_RTOL", real == BASE_F64 ? 1e-6 : 1e-4),
               array_tag_tolerance(c->tags, "RG_ATOL", real == BASE_F64 ? 1e-9 : 1e-6),
               array_tag_tolerance(c->tags, "RG_LONGEST_STEP", array_largest(real)),
               base_epsilon(real),
               trace_tag(c->tags, "RG_STIFF") ? SOLVER_STIFF_ORDER : SOLVER_EXPLICIT_ORDER,
               solver_tag_count(c->tags, "RG_MAX_STEPS", USUAL_MAX_STEPS + times->count),
               solver_tag_count(c->tags, "RG_PROGRESS", 0)};
  if (p.longest == 0) TRACE_THROW("RG_LONGEST_STEP must be above 0");
  if (p.order != SOLVER_STIFF_ORDER && trace_tag(c->tags, "RG_LINEAR_SOLVER"))
    TRACE_THROW("RG_LINEAR_SOLVER needs RG_STIFF");
  rg_assert(rg_isfinite(p.times), "a time is not finite");
  return p;
}

static rg_list record(const solver_call *c, rg_fn f, rg_array start, rg_list args) {
  problem p = problem_of(c, f, start, args);
  const bool is_stiff = p.order == SOLVER_STIFF_ORDER;
  rg_array t = rg_copy(rg_at(p.times, 0));
  solver_equation equation = {.slope = solver_closure(slope_of, &p)};
  if (is_stiff)
    equation.is_sparse = solver_is_sparse(equation.slope, rg_list_of(p.start, t), c->tags);
  p.step =
      solver_freeze(solver_closure(is_stiff ? solver_stiff_step : solver_explicit_step, &equation),
                    rg_list_of(t, rg_copy(t), p.start), &p.params);
  p.first_size = first_size_of(&p, rg_call1(equation.slope, p.start, t));
  rg_list found = integrate(&p, false), twin = twin_of(&p);
  rg_array ys = rg_get(found, SOLVER_SOLUTION), end = rg_get(found, TIME_REACHED);
  if (twin.id) {
    rg_array agrees =
        rg_logical_and(rg_equal(rg_get(twin, EVENT), rg_get(found, EVENT)),
                       rg_logical_or(rg_get(twin, SOLVER_CONVERGED),
                                     rg_logical_not(rg_get(found, SOLVER_CONVERGED))));
    const char *failure =
        solver_derivative_failure(c, "the integration did not reach the same end");
    ys = solver_with_derivative_of(ys, rg_get(twin, SOLVER_SOLUTION), agrees, failure);
    end = solver_with_derivative_of(end, rg_get(twin, TIME_REACHED), agrees, failure);
  }
  const rg_shape shape = solver_with_leading(rg_size(p.times), p.shape);
  return rg_list_of(rg_reshape(ys, shape), rg_get(found, SOLVER_CONVERGED),
                    rg_get(found, SOLVER_STEPS), end, rg_get(found, EVENT));
}

rg_list(rg_odeint)(rg_fn f, rg_arg start, rg_arg times, int count, const rg_arg *args) {
  static const solver_kind kind = {
      SOLVER_TAGS " RG_ATOL RG_RTOL RG_STIFF RG_EVENT RG_LONGEST_STEP RG_PROGRESS RG_LINEAR_SOLVER",
      BASE_KIND_INEXACT,
      "it had not reached the last time when it stopped at step {}\n  hint: after many steps, try "
      "RG_STIFF or raise RG_MAX_STEPS; after few, the solution or an event may not be finite",
      .record = record};
  return solver_run(&kind, __func__, f, start, (trace_args){count, args}, &times);
}
