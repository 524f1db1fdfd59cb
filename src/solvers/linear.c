/* Linear solves, and their derivatives.
 *
 * The method's loop is the body of a custom derivative. Where f(x, p) = b and λ solves the adjoint
 * system for the gradient by x, the gradient by b is λ, and that by p is -(∂f/∂p)ᴴ λ.
 *
 * This builds IR, since p includes what f captures, which a rule of rg_custom_vjp cannot reach. The
 * methods themselves are in krylov.c. */
#include "solvers/linear.h"

#include "array/element.h"
#include "array/matrix.h"
#include "array/reduction.h"
#include "array/shape.h"
#include "ir/fault.h"

/* The rule is such a solve again, so it nests only so deep. A derivative takes one level in reverse
 * mode and two in forward mode, and any beyond them is NaN. */
enum { LEVELS = 4 };
/* Room for the rounding inside f, where the steps are few. */
enum { SPARE_ROUNDINGS = 64 };
enum { USUAL_RESTART = 30 };
/* A matrix counts as singular if its condition number is over epsilon to minus this power: 10^6 in
 * single precision, where a second difference of 1,200 points still passes, and 10^14 in double. */
#define NULL_POWER 0.875

/* Solving */

static ir_value *scaled(ir_builder *b, ir_value *factor, ir_value *x) {
  return MUL(array_spread(b, factor, x), x);
}

void solver_complete(ir_builder *b, ir_value *const *given, int count, ir_value **found) {
  found[SOLVER_SOLUTION] = given[SOLVER_SOLUTION];
  found[SOLVER_CONVERGED] =
      count > SOLVER_CONVERGED ? given[SOLVER_CONVERGED] : ir_scalar(b, BASE_BOOL, 1);
  found[SOLVER_STEPS] =
      count > SOLVER_STEPS ? ir_convert(b, given[SOLVER_STEPS], BASE_I64) : ir_index(b, 1);
}

static rg_list iterate(const void *self, rg_list args) {
  const solver_system *s = self;
  solver_krylov k = s->settings;
  k.f = solver_handle_of(&s->f), k.preconditioner = solver_handle_of(&s->helpers[s->is_adjoint]);
  return s->method(&k, rg_get(args, 0));
}

/* Fills in the SOLVER_RESULTS. */
static void run_method(ir_builder *b, solver_system s, ir_value *rhs, ir_value **found) {
  if (s.is_adjoint) s.f = solver_linearised(b, &s.f, ir_full_like(b, rhs, 0), true);
  if (s.method) {
    solver_complete(b, ir_inline_block(b, solver_record(iterate, &s, 1, &rhs), NULL, NULL),
                    SOLVER_RESULTS, found);
    return;
  }
  const solver_function *own = &s.helpers[s.is_adjoint];
  solver_complete(b, solver_results(b, own, rhs), own->block->results.len, found);
  if (!ir_count(rhs)) return;
  ir_value *x = found[SOLVER_SOLUTION];
  ir_value *is_solved = array_is_solved(b, rhs, solver_evaluate(b, &s.f, x), s.settings.rtol);
  found[SOLVER_CONVERGED] =
      AND(found[SOLVER_CONVERGED], AND(is_solved, CALL(IS_FINITE, array_size_of(b, x))));
}

solver_system solver_system_for(const solver_call *c, solver_function f, solver_method *method,
                                const ir_value *x) {
  const double rtol =
      method ? pow(base_epsilon(ir_dtype(x)), 0.75) : array_direct_tolerance(ir_dtype(x));
  /* Restarts slow GMRES down, even on a small system. */
  const int64_t steps = 10 * base_min(ir_count(x), INT32_MAX) + (method == solver_gmres ? 1000 : 0);
  solver_system s = {f, method, .settings = {.rtol = rtol, .max_steps = steps, USUAL_RESTART}};
  s.failure = solver_derivative_failure(
      c, method ? "a linear solve did not converge"
                : "a matrix is singular or not finite, or a solver gave no solution");
  return s;
}

/* Derivatives */

static ir_value **solve_to_level(ir_builder *b, const solver_system *s, ir_value *rhs, int levels);

/* The solution. It fails if that was not reached and the bool `must_converge` is true; but a NaN
 * in the right-hand side only passes on, and a 0 may be one that a mask has left. */
static ir_value *solution_or_nan(ir_builder *b, const solver_system *s, ir_value *rhs, int levels,
                                 ir_value *must_converge) {
  if (levels < 0) return MUL(rhs, NAN);
  ir_value **found = solve_to_level(b, s, rhs, levels);
  ir_value *matters = AND(must_converge, array_reduce_all(b, IR_OR, IS(rhs, NE, 0)));
  ir_value *failed = AND(matters, CALL(NOT, found[SOLVER_CONVERGED]));
  if (s->failure)
    ir_fail_later_if(b, AND(failed, CALL(IS_FINITE, array_size_of(b, rhs))), s->failure);
  return scaled(b, SELECT(failed, NAN, ir_scalar(b, BASE_F32, 1)), found[SOLVER_SOLUTION]);
}

static ir_value **solve_to_level(ir_builder *b, const solver_system *s, ir_value *rhs, int levels) {
  ir_builder body = ir_region_builder(b), rule = ir_region_builder(b);
  solver_system forward = *s, adjoint = *s;
  ir_value *own_rhs = solver_add_argument(&body, rhs), *found[SOLVER_RESULTS];
  forward.f = solver_inside(&body, s->f);
  run_method(&body, forward, own_rhs, found);
  ir_push_all(b, &body.block->results, SOLVER_RESULTS, found);

  solver_add_argument(&rule, rhs);
  adjoint.f = solver_inside(&rule, s->f);
  if (s->method) solver_refuse_exchanges(&rule, &s->f);
  adjoint.settings.atol = 0; /* which was chosen for the size of another right-hand side */
  adjoint.is_adjoint = !s->is_adjoint;
  for (int i = 0; i < SOLVER_RESULTS; i++) found[i] = solver_add_argument(&rule, found[i]);
  ir_value *x = found[SOLVER_SOLUTION];
  /* Forward mode runs the inner levels on zeros, whose flags mean nothing. */
  ir_value *must_converge =
      s->failure && levels < LEVELS ? ir_scalar(&rule, BASE_BOOL, 1) : found[SOLVER_CONVERGED];
  ir_value *lambda =
      solution_or_nan(&rule, &adjoint, solver_add_argument(&rule, x), levels - 1, must_converge);
  ir_block_add_result(b->module, rule.block, lambda);
  /* ⟨λ, Aᴴ x⟩ is ⟨A λ, x⟩ */
  solver_return_gradients(&rule, &adjoint.f, s->is_adjoint ? lambda : x,
                          s->is_adjoint ? x : lambda);
  return transform_custom(b, IR_CUSTOM_VJP, body.block, rule.block, solver_arguments(b, &s->f, rhs))
      ->out;
}

ir_value **solver_solve(ir_builder *b, const solver_system *s, ir_value *rhs) {
  return base_arena_copy(&b->module->arena, solve_to_level(b, s, rhs, LEVELS), SOLVER_RESULTS,
                         sizeof(ir_value *));
}

ir_value *solver_solve_in_rule(ir_builder *b, const solver_system *s, ir_value *rhs) {
  return solution_or_nan(b, s, rhs, LEVELS - 1, ir_scalar(b, BASE_BOOL, 1));
}

/* The public solvers */

/* It changes the steps and not the solution, so it has no part in a derivative. */
static solver_function helper_of(trace_fn *fn, const char *what, const solver_call *c,
                                 int most_results) {
  const solver_traced t = solver_trace_square(fn, what, c->args, most_results);
  solver_check_at(&t, trace_read(c->args.at[0]));
  return solver_constant(trace_builder(), t.f);
}

void solver_tag_preconditioner(solver_system *s, const solver_call *c) {
  trace_fn *given = solver_tag_fn(c->tags, "RG_PRECONDITIONER");
  if (!given) return;
  s->helpers[0] = s->helpers[1] = helper_of(given, "the preconditioner", c, 1);
  ir_value *zero = ir_full(trace_builder(), trace_type_of(c->args.at[0]), 0);
  if (s->method != solver_cg)
    s->helpers[1] = solver_linearised(trace_builder(), &s->helpers[0], zero, true);
}

/* A constant in f is the usual way not to be linear, so it gets a message of its own. */
static void check_linear(ir_builder *b, const solver_function *f, const ir_value *rhs) {
  if (!trace_here.recorder->unchecked)
    trace_check(IS(CALL(ABS, solver_evaluate(b, f, ir_full_like(b, rhs, 0))), GT, 0), NULL,
                "the function is not linear, since it is not 0 at 0\n"
                "  hint: return A x alone, and pass the constant as b");
}

static ir_value *overlap(ir_builder *b, ir_value *x, ir_value *y) {
  return CALL(ABS, array_reduce_all(b, IR_ADD, MUL(ir_conj(b, x), y)));
}

static ir_value *of_size_one(ir_builder *b, ir_value *x) {
  return DIV(x, array_spread(b, array_size_of(b, x), x));
}

/* Whether f(x) is the right-hand side. The residual that the steps carry can vanish though it is
 * not, as when f is not linear. Rounding alone parts the two by up to epsilon |A| |x| in each step
 * (Greenbaum, 1997). The residual is then noise, which has a share in all of A's spectrum, so f of
 * it, at the size of x, measures |A| |x|.
 *
 * If there is no solution, x grows until that excuses any residual. A then takes x to 0 but for a
 * few roundings, and such an x must pass the test of a direct solve. */
static ir_value *solves(ir_builder *b, const solver_system *s, ir_value *rhs, ir_value **found) {
  ir_value *x = found[SOLVER_SOLUTION], *residual = SUB(rhs, solver_evaluate(b, &s->f, x));
  ir_value *miss = array_size_of(b, residual), *unit = of_size_one(b, x);
  const double epsilon = base_epsilon(ir_dtype(x));
  ir_value *noise = scaled(b, array_size_of(b, x), of_size_one(b, residual));
  ir_value *scale = array_size_of(b, solver_evaluate(b, &s->f, noise));
  ir_value *roundings = ADD(ir_convert(b, found[SOLVER_STEPS], ir_dtype(miss)), SPARE_ROUNDINGS);
  ir_value *drift = MUL(scale, MUL(roundings, epsilon));
  ir_value *is_null = IS(overlap(b, unit, rhs), LE,
                         MUL(overlap(b, unit, unit), MUL(scale, pow(epsilon, NULL_POWER))));
  ir_value *most = MUL(array_size_of(b, rhs), array_direct_tolerance(ir_dtype(x)));
  drift = SELECT(AND(is_null, IS(drift, GT, most)), most, drift);
  /* The tolerance is for the Euclidean length, which is at most sqrt(n) times the size. */
  ir_value *asked = ADD(MUL(array_size_of(b, rhs), s->settings.rtol * sqrt((double)ir_count(x))),
                        s->settings.atol);
  return OR(IS(miss, LE, asked), IS(miss, LE, ADD(asked, drift)));
}

/* It has a `method`, or the user's own `solve`. */
static trace_arrays build(const solver_call *c, solver_method *method, trace_fn *solve) {
  ir_value *rhs = trace_read(c->args.at[0]);
  const solver_traced t = solver_trace_square(c->f, "the function", c->args, 1);
  solver_system s = solver_system_for(c, t.f, method, rhs);
  solver_krylov *k = &s.settings;
  k->rtol = array_tag_tolerance(c->tags, "RG_RTOL", k->rtol);
  k->atol = array_tag_tolerance(c->tags, "RG_ATOL", 0);
  k->max_steps = solver_tag_count(c->tags, "RG_MAX_STEPS", k->max_steps);
  if (!(k->restart = solver_tag_count(c->tags, "RG_RESTART", k->restart)))
    TRACE_THROW("RG_RESTART must be 1 or more");
  solver_tag_preconditioner(&s, c);
  if (solve) s.helpers[0] = s.helpers[1] = helper_of(solve, "the solver", c, SOLVER_RESULTS);
  trace_fn *adjoint = solver_tag_fn(c->tags, "RG_ADJOINT_SOLVER");
  if (adjoint) s.helpers[1] = helper_of(adjoint, "the adjoint solver", c, SOLVER_RESULTS);
  ir_builder *b = trace_builder();
  ir_value **found = solver_solve(b, &s, rhs);
  if (ir_count(rhs) && !solve)
    found[SOLVER_CONVERGED] = AND(found[SOLVER_CONVERGED], solves(b, &s, rhs, found));
  solver_check_at(&t, found[SOLVER_SOLUTION]);
  check_linear(b, &t.f, rhs);
  return solver_traced_values(SOLVER_RESULTS, found);
}

static trace_arrays build_iterative(const solver_call *c) {
  return build(c, *(solver_method **)c->data, NULL);
}

#define ITERATIVE(name, method, more_tags, remedy)                                                 \
  rg_list(name)(rg_fn f, rg_arg b, int count, const rg_arg *args) {                                \
    static const solver_kind kind = {SOLVER_TAGS " RG_ATOL RG_RTOL RG_PRECONDITIONER" more_tags,   \
                                     BASE_KIND_INEXACT, SOLVER_UNCONVERGED(remedy),                \
                                     .build = build_iterative};                                    \
    return solver_run(&kind, __func__, f, b, (trace_args){count, args},                            \
                      &(solver_method *){method});                                                 \
  }

ITERATIVE(
    rg_cg, solver_cg, "",
    "see that f is linear, Hermitian and positive definite, and raise RG_MAX_STEPS or RG_RTOL")
ITERATIVE(rg_gmres, solver_gmres, " RG_RESTART",
          "give it an RG_PRECONDITIONER, or raise RG_RESTART, RG_MAX_STEPS or RG_RTOL")
ITERATIVE(rg_bicgstab, solver_bicgstab, "",
          "give it an RG_PRECONDITIONER, try rg_gmres, or raise RG_MAX_STEPS or RG_RTOL")

static trace_arrays build_custom(const solver_call *c) {
  return build(c, NULL, solver_fn_of(*(rg_fn *)c->data));
}

rg_list(rg_custom_linear_solve)(rg_fn f, rg_fn solve, rg_arg b, int count, const rg_arg *args) {
  static const solver_kind kind = {
      "RG_RTOL RG_ADJOINT_SOLVER RG_ALLOW_UNCONVERGED", BASE_KIND_INEXACT,
      SOLVER_UNCONVERGED("see that the solver inverts f, or raise RG_RTOL"), .build = build_custom,
      .takes_blocks = true};
  return solver_run(&kind, __func__, f, b, (trace_args){count, args}, &solve);
}
