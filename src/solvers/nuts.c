/* The No-U-Turn sampler (Hoffman and Gelman, 2014), with multinomial draws (Betancourt, 2017).
 *
 * A draw gives the position a random momentum, and follows the motion in leapfrog steps. The path
 * doubles, forwards or backwards, until it turns back on itself, and one of its points is drawn
 * with the weight exp(-energy). A new half is dropped if any of its own halves, quarters and so on
 * turns. To test those without recursion, each size of part keeps the state from where the part
 * began.
 *
 * The warm-up adapts the step size by dual averaging, and a scale for each element from its
 * variance in windows that double in length. */
#include "solvers/solver.h"

#include "trace/object/handle.h"

/* A rise in energy that shows the steps to have lost the motion. */
enum { DIVERGENCE = 1000 };
#define MOST_RHAT 1.1
#define MOST_DIVERGENT 0.01

typedef struct {
  rg_array x, gradient, value; /* of f; the first two are vectors */
} point;

typedef struct {
  rg_rng rng;
  rg_fn f; /* its value and its gradient */
  rg_list args;
  rg_shape shape;
  rg_dtype dtype;
  int64_t max_depth;
  point now;
  rg_array step_size, variances, steps;
} sampler;

static point point_at(const sampler *s, rg_array x) {
  rg_list found = rg_call(s->f, rg_copy(rg_reshape(x, s->shape)), s->args);
  return (point){x, rg_ravel(rg_get(found, 1)), rg_astype(rg_get(found, 0), s->dtype)};
}

static point copy_of(point p) {
  return (point){rg_copy(p.x), rg_copy(p.gradient), rg_copy(p.value)};
}

static void move_if(rg_array condition, point to, point from) {
  rg_assign(to.x, rg_where(condition, from.x, to.x));
  rg_assign(to.gradient, rg_where(condition, from.gradient, to.gradient));
  rg_assign(to.value, rg_where(condition, from.value, to.value));
}

static rg_array energy_of(const sampler *s, rg_array value, rg_array momentum) {
  return rg_sub(rg_mul(rg_sum(rg_mul(rg_square(momentum), s->variances)), 0.5), value);
}

/* True with the probability exp(log_chance). */
static rg_array happens(const sampler *s, rg_array log_chance) {
  return rg_less(rg_uniform(s->rng, s->dtype, RG_SHAPE()), rg_exp(log_chance));
}

/* Whether a path with these momenta at its ends, and this sum of all of them, has not turned. */
static rg_array goes_on(const sampler *s, rg_array first, rg_array last, rg_array sum) {
  rg_array way = rg_mul(rg_sub(sum, rg_mul(rg_add(first, last), 0.5)), s->variances);
  return rg_greater(rg_minimum(rg_sum(rg_mul(first, way)), rg_sum(rg_mul(last, way))), 0);
}

/* One draw */

typedef struct {
  rg_array energy;                       /* at its start */
  rg_array acceptance, length, diverged; /* the sum over its steps, and their number */
  /* For parts of 2, 4, 8, … steps: the first momentum, and the sum of those before it. */
  rg_array firsts, sums;
} path;

/* A new half: its far end, the point drawn from it, its weight's logarithm, and its momenta's sum.
 */
typedef struct {
  rg_array x, gradient, momentum;
  point drawn;
  rg_array weight, sum, is_sound;
} half;

static rg_array at(rg_array stack, rg_array index) { return rg_at(stack, index, RG_UNCHECKED); }

/* Whether a part of 2^(level + 1) steps begins or ends here. */
static rg_array is_border(rg_array steps, rg_array level) {
  return rg_equal(rg_bitwise_and(steps, rg_sub(rg_bitwise_left_shift(2, level), 1)), 0);
}

static void leapfrog(const sampler *s, const path *p, const half *h, rg_array step) {
  rg_array kick = rg_mul(step, 0.5), middle = rg_add(h->momentum, rg_mul(kick, h->gradient));
  const point next = point_at(s, rg_add(h->x, rg_mul(step, rg_mul(s->variances, middle))));
  rg_assign(h->x, next.x);
  rg_assign(h->gradient, next.gradient);
  rg_assign(h->momentum, rg_add(middle, rg_mul(kick, next.gradient)));
  rg_array weight = rg_sub(p->energy, energy_of(s, next.value, h->momentum));
  rg_assign(h->is_sound, rg_logical_and(rg_greater(weight, -DIVERGENCE), rg_isfinite(weight)));
  rg_assign(p->diverged, rg_logical_not(h->is_sound));
  weight = rg_where(h->is_sound, weight, -DIVERGENCE);
  rg_add_at(p->acceptance, rg_minimum(rg_exp(weight), 1));
  rg_add_at(p->length, 1);
  rg_assign(h->weight, rg_logaddexp(h->weight, weight));
  move_if(happens(s, rg_sub(weight, h->weight)), h->drawn, next);
}

static void grow(const sampler *s, const path *p, const half *h, rg_array step, rg_array depth) {
  rg_array taken = solver_number(RG_I64, 0);
  RG_WHILE (rg_logical_and(h->is_sound, rg_less(taken, rg_bitwise_left_shift(1, depth)))) {
    leapfrog(s, p, h, step);
    rg_array level = solver_number(RG_I64, 0);
    RG_WHILE (rg_logical_and(rg_less(level, depth), is_border(taken, level))) {
      rg_assign(at(p->firsts, level), h->momentum);
      rg_assign(at(p->sums, level), h->sum);
      rg_add_at(level, 1);
    }
    rg_add_at(h->sum, h->momentum);
    rg_add_at(taken, 1);
    rg_assign(level, 0);
    RG_WHILE (rg_logical_and(h->is_sound, is_border(taken, level))) {
      rg_assign(h->is_sound,
                goes_on(s, at(p->firsts, level), h->momentum, rg_sub(h->sum, at(p->sums, level))));
      rg_add_at(level, 1);
    }
  }
}

/* Moves `now` to the next draw. */
static path draw(const sampler *s) {
  const int64_t n = rg_size(s->now.x);
  rg_array sum = rg_mul(rg_normal(s->rng, s->dtype, RG_SHAPE(n)), rg_rsqrt(s->variances));
  const path p = {energy_of(s, s->now.value, sum),
                  solver_number(s->dtype, 0),
                  solver_number(RG_I64, 0),
                  solver_number(RG_BOOL, false),
                  rg_zeros(s->dtype, RG_SHAPE(s->max_depth, n)),
                  rg_zeros(s->dtype, RG_SHAPE(s->max_depth, n))};
  /* The path's two ends. */
  rg_array xs = rg_stack(s->now.x, s->now.x),
           gradients = rg_stack(s->now.gradient, s->now.gradient), momenta = rg_stack(sum, sum);
  rg_array weight = solver_number(s->dtype, 0), depth = solver_number(RG_I64, 0),
           is_open = solver_number(RG_BOOL, true);
  RG_WHILE (rg_logical_and(is_open, rg_less(depth, s->max_depth))) {
    rg_array forwards = rg_less(rg_uniform(s->rng, s->dtype, RG_SHAPE()), 0.5),
             end = rg_astype(forwards, RG_I64);
    const half h = {rg_copy(at(xs, end)),
                    rg_copy(at(gradients, end)),
                    rg_copy(at(momenta, end)),
                    copy_of(s->now),
                    solver_number(s->dtype, -INFINITY),
                    rg_zeros_like(sum),
                    solver_number(RG_BOOL, true)};
    grow(s, &p, &h, rg_where(forwards, s->step_size, rg_negative(s->step_size)), depth);
    /* The new half is favoured, which moves the draw further. */
    move_if(rg_logical_and(h.is_sound, happens(s, rg_sub(h.weight, weight))), s->now, h.drawn);
    rg_assign(weight, rg_logaddexp(weight, h.weight));
    rg_assign(at(xs, end), h.x);
    rg_assign(at(gradients, end), h.gradient);
    rg_assign(at(momenta, end), h.momentum);
    rg_add_at(sum, h.sum);
    rg_assign(is_open,
              rg_logical_and(h.is_sound, goes_on(s, rg_at(momenta, 0), rg_at(momenta, 1), sum)));
    rg_add_at(depth, 1);
  }
  rg_add_at(s->steps, p.length);
  return p;
}

/* The warm-up. Its constants are those of Stan's reference manual. */

typedef struct {
  int64_t warmup, first, last; /* the windows lie between the last two */
  double acceptance;
  rg_array centre, shortfall, average, age; /* of dual averaging, in the step size's logarithm */
  rg_array window_end, window_length, count, mean, squares;
} adaptation;

static adaptation adaptation_for(const sampler *s, int64_t warmup, double acceptance) {
  const bool is_long = warmup >= 150;
  adaptation a = {warmup, is_long ? 75 : warmup * 15 / 100, warmup - (is_long ? 50 : warmup / 10),
                  .acceptance = acceptance};
  if (warmup < 20) a.first = a.last = warmup;
  rg_array *const reals[] = {&a.shortfall, &a.average, &a.age, &a.count};
  for (int i = 0; i < BASE_COUNT(reals); i++) *reals[i] = solver_number(s->dtype, 0);
  a.centre = solver_number(s->dtype, log(10));
  a.window_length =
      solver_number(RG_I64, (double)(a.first + 75 > a.last || !is_long ? a.last - a.first : 25));
  a.window_end = rg_add(a.window_length, a.first);
  a.mean = rg_zeros_like(s->now.x), a.squares = rg_zeros_like(s->now.x);
  return a;
}

static void approach(rg_array x, rg_array goal, rg_array share) {
  rg_add_at(x, rg_mul(rg_sub(goal, x), share));
}

static void end_window(const sampler *s, const adaptation *a) {
  rg_array variances = rg_div(a->squares, rg_sub(a->count, 1));
  /* A few draws' worth of a small variance keeps it above 0. That is relative, as a scale may be
   * tiny. */
  rg_array prior = rg_mul(rg_minimum(s->variances, 1), 5e-3);
  rg_assign(s->variances, rg_div(rg_add(rg_mul(variances, a->count), prior), rg_add(a->count, 5)));
  rg_assign(a->centre, rg_log(rg_mul(s->step_size, 10)));
  const rg_array cleared[] = {a->shortfall, a->age, a->count, a->mean, a->squares};
  for (int i = 0; i < BASE_COUNT(cleared); i++) rg_assign(cleared[i], 0);
  rg_add_at(a->window_length, a->window_length);
  rg_array end = rg_add(a->window_end, a->window_length);
  rg_assign(a->window_end,
            rg_where(rg_greater(rg_add(end, rg_mul(a->window_length, 2)), a->last), a->last, end));
}

/* After `done` draws. */
static void adapt(const sampler *s, const adaptation *a, const path *p, rg_array done) {
  rg_add_at(a->age, 1);
  rg_array acceptance = rg_div(p->acceptance, rg_astype(p->length, s->dtype));
  approach(a->shortfall, rg_sub(a->acceptance, acceptance), rg_reciprocal(rg_add(a->age, 10)));
  rg_array logarithm = rg_sub(a->centre, rg_mul(rg_mul(rg_sqrt(a->age), a->shortfall), 20));
  approach(a->average, logarithm, rg_pow(a->age, -0.75));
  rg_assign(s->step_size, rg_exp(rg_where(rg_equal(done, a->warmup), a->average, logarithm)));
  RG_IF (rg_logical_and(rg_greater(done, a->first), rg_less_equal(done, a->last))) {
    rg_array before = rg_sub(s->now.x, a->mean);
    rg_add_at(a->count, 1);
    approach(a->mean, s->now.x, rg_reciprocal(a->count));
    rg_add_at(a->squares, rg_mul(before, rg_sub(s->now.x, a->mean)));
    RG_IF (rg_equal(done, a->window_end)) {
      end_window(s, a);
    }
    RG_ENDIF
  }
  RG_ENDIF
}

/* Chains */

#define TAGS "RG_CHAINS RG_WARMUP RG_ACCEPTANCE RG_MAX_DEPTH RG_PROGRESS RG_ALLOW_UNCONVERGED"

typedef struct {
  rg_rng rng;
  int64_t draws;
  rg_fn f;
  rg_arg start;
  trace_args args;
  rg_array key, number; /* of all the chains, and of one */
} request;

/* Its draws, its number of steps, and how many draws diverged. */
static rg_list record_chain(const solver_call *c, rg_fn f, rg_array start, rg_list args) {
  const request *r = c->data;
  const int64_t warmup = solver_tag_count(c->tags, "RG_WARMUP", 1000),
                progress = solver_tag_count(c->tags, "RG_PROGRESS", 0);
  sampler s = {rg_rng_new(0),
               rg_value_and_grad(f),
               args,
               rg_shape_of(start),
               rg_dtype_of(start),
               solver_tag_count(c->tags, "RG_MAX_DEPTH", 10),
               .steps = solver_number(RG_I64, 0)};
  if (warmup > INT32_MAX) TRACE_THROW("RG_WARMUP must be under 2^31");
  if (s.max_depth < 1 || s.max_depth > 30) TRACE_THROW("RG_MAX_DEPTH must be from 1 to 30");
  rg_assign(rg_at(rg_rng_state(s.rng), 0), rg_add(r->key, rg_astype(r->number, RG_U64)));
  s.now = copy_of(point_at(&s, rg_ravel(start)));
  s.step_size = solver_number(s.dtype, 1), s.variances = rg_ones_like(s.now.x);
  rg_array witness = rg_add(s.now.value, rg_sum(s.now.gradient));
  rg_assert(rg_isfinite(witness), "f or its gradient is not finite at the start");
  rg_array draws = rg_zeros(s.dtype, RG_SHAPE(r->draws, rg_size(start))),
           divergent = solver_number(RG_I64, 0);
  const adaptation a =
      adaptation_for(&s, warmup, array_tag_fraction(c->tags, "RG_ACCEPTANCE", 0.8));
  RG_FOR (done, 1, warmup + r->draws + 1) {
    const path p = draw(&s);
    RG_IF (rg_less_equal(done, warmup)) {
      adapt(&s, &a, &p, done);
    }
    RG_ELSE {
      rg_assign(at(draws, rg_sub(done, warmup + 1)), s.now.x);
      rg_add_at(divergent, p.diverged);
    }
    RG_ENDIF
    solver_show_progress(progress, done, "NUTS chain and draw", rg_stack(r->number, done));
  }
  draws =
      rg_reshape(solver_without_derivative(draws, witness), solver_with_leading(r->draws, s.shape));
  return rg_list_of(draws, s.steps, divergent);
}

static rg_list run_chain(const void *self, rg_list number) {
  static const solver_kind kind = {TAGS, BASE_KIND_FLOAT, .record = record_chain};
  request r = *(const request *)self;
  r.number = rg_get(number, 0);
  return solver_run(&kind, "rg_nuts", r.f, r.start, r.args, &r);
}

static rg_list judge(const solver_call *c, rg_fn f, rg_array draws, rg_list args) {
  (void)f, (void)args;
  const rg_list chains = *(rg_list *)c->data;
  rg_array divergent = rg_sum(rg_get(chains, 2));
  const double most = MOST_DIVERGENT * (double)rg_dim(draws, 0) * (double)rg_dim(draws, 1);
  rg_array converged =
      rg_logical_and(rg_all(rg_less(rg_rhat(draws), MOST_RHAT)), rg_less_equal(divergent, most));
  return rg_list_of(draws, converged, rg_sum(rg_get(chains, 1)), divergent);
}

static void *sample(const trace_call *c) {
  static const solver_kind kind = {
      TAGS, BASE_KIND_FLOAT,
      "after {} steps the chains disagree, or over 1% of the draws diverged\n  hint: take more "
      "draws, raise RG_WARMUP or RG_ACCEPTANCE, or write the model in variables that have no "
      "bounds and no funnel",
      .record = judge};
  request *r = c->data;
  trace_args others = r->args;
  const int64_t count = solver_tag_count(trace_split_tags(&others, TAGS), "RG_CHAINS", 4);
  if (!count || r->draws < 4 || r->draws > INT32_MAX)
    TRACE_THROW("it takes 1 chain or more, of 4 to 2^31 draws");
  rg_array start = (rg_copy)(r->start);
  rg_list chains = rg_list_of(
      rg_zeros(rg_dtype_of(start),
               solver_with_leading(count, solver_with_leading(r->draws, rg_shape_of(start)))),
      rg_zeros(RG_I64, RG_SHAPE(count)), rg_zeros(RG_I64, RG_SHAPE(count)));
  r->key = rg_at(rg_rng_state(rg_rng_split(r->rng)), 0), r->start = RG_A_(start);
  solver_run_lanes(solver_closure(run_chain, r), chains);
  rg_array draws = rg_get(chains, 0);
  return trace_list_new(
      solver_apply(&kind, trace_fn_arg(RG_A_(r->f)), RG_A_(draws), r->args, &chains));
}

rg_list(rg_nuts)(rg_rng rng, int64_t draws, rg_fn f, rg_arg start, int count, const rg_arg *args) {
  TRACE_COMPOSITE;
  request r = {rng, draws, f, start, .args = {count, args}};
  return rg_keep(TRACE_MAKE(rg_list, sample, .data = &r));
}
