/* The derivatives of a root, be it from Newton's method or from the user's solver, by the implicit
 * function theorem.
 *
 * The root is found on constants, and then passes through a custom derivative. Where f(x, p) = 0,
 * the gradient by p is -(∂f/∂p)ᴴ λ, and λ solves (∂f/∂x)ᴴ λ = the gradient by x.
 *
 * This builds IR, since p includes what f captures, which a rule of rg_custom_vjp cannot reach. */
#include "solvers/roots.h"

#include "array/element.h"
#include "array/matrix.h"
#include "ir/fault.h"
#include "solvers/newton.h"
#include "trace/object/handle.h"

enum { NEWTON_STEPS = 100 };

typedef struct {
  solver_function f;
  solver_linear_kind kind;
  const solver_sparsity *sparsity;
  solver_system system; /* its f is still to be set */
} problem;

/* Derivatives */

static rg_list solve_dense_adjoint(const void *f, rg_list args) {
  return rg_list_of(
      solver_solve_dense(solver_handle_of(f), rg_get(args, 0), rg_get(args, 1), true));
}

static ir_value *solve_adjoint(ir_builder *b, const problem *p, const solver_function *f,
                               ir_value *x, ir_value *rhs) {
  if (p->kind == SOLVER_DENSE) {
    ir_value *y = *ir_inline_block(
        b, solver_record(solve_dense_adjoint, f, 2, (ir_value *[]){x, rhs}), NULL, NULL);
    if (p->system.failure && ir_count(x))
      ir_fail_later_if(b,
                       AND(CALL(IS_FINITE, array_size_of(b, rhs)),
                           CALL(NOT, CALL(IS_FINITE, array_size_of(b, y)))),
                       p->system.failure);
    return y;
  }
  solver_system s = p->system;
  s.f = solver_linearised(b, f, x, true);
  s.helpers[0] = p->system.helpers[1], s.helpers[1] = p->system.helpers[0];
  if (p->kind == SOLVER_SPARSE) {
    ir_value *values = transform_stop_gradient(b, solver_sparse_values(b, p->sparsity, f, x));
    for (int i = 0; i < 2; i++)
      s.helpers[i] = solver_direct(b, p->sparsity->pattern, values, x, !i);
  }
  return solver_solve_in_rule(b, &s, rhs);
}

/* `by_cg` leaves no choice. */
static problem problem_of(const solver_call *c, const solver_traced *t, bool by_cg) {
  problem p = {.f = t->f, SOLVER_CG};
  if (!by_cg) p.kind = solver_choose(&t->f, c->tags, &p.sparsity);
  if (p.kind <= SOLVER_SPARSE && trace_tag(c->tags, "RG_PRECONDITIONER"))
    TRACE_THROW("RG_PRECONDITIONER needs RG_LINEAR_SOLVER(\"gmres\") or RG_LINEAR_SOLVER(\"cg\")");
  solver_method *method = p.kind == SOLVER_CG      ? solver_cg
                          : p.kind == SOLVER_GMRES ? solver_gmres
                                                   : NULL;
  p.system = solver_system_for(c, t->f, method, t->f.block->args.at[0]);
  solver_tag_preconditioner(&p.system, c);
  return p;
}

static ir_value *with_derivatives(ir_builder *b, const problem *p, ir_value *root) {
  ir_builder body = ir_region_builder(b), rule = ir_region_builder(b);
  solver_inside(&body, p->f);
  ir_block_add_result(b->module, body.block, transform_stop_gradient(b, root));
  const solver_function f = solver_inside(&rule, p->f);
  solver_refuse_exchanges(&rule, &f);
  ir_value *x = solver_add_argument(&rule, root), *cotangent = solver_add_argument(&rule, root);
  if (f.params.len)
    solver_return_gradients(&rule, &f, x, solve_adjoint(&rule, p, &f, x, cotangent));
  return transform_custom(b, IR_CUSTOM_VJP, body.block, rule.block, p->f.params.at)->out[0];
}

rg_array solver_implicit_minimum(const solver_call *outer, rg_fn gradient, rg_array x, rg_list args,
                                 bool by_cg) {
  solver_call c = *outer;
  c.f = solver_fn_of(gradient), c.args = solver_arrays_of(rg_list_of(x, args));
  const solver_traced t = solver_trace_square(c.f, "the function", c.args, 1);
  const problem p = problem_of(&c, &t, by_cg);
  ir_value *found = trace_read(c.args.at[0]);
  return (rg_array){trace_handle_new(trace_traced(with_derivatives(trace_builder(), &p, found)))};
}

/* Newton's method */

typedef struct {
  solver_function f, preconditioner; /* on constants */
  solver_newton settings;
} search;

static rg_list find_root(const void *self, rg_list args) {
  const search *s = self;
  solver_newton n = s->settings;
  n.f = solver_handle_of(&s->f), n.krylov.preconditioner = solver_handle_of(&s->preconditioner);
  return solver_find_root(&n, rg_get(args, 0));
}

static trace_arrays build_newton(const solver_call *c) {
  const solver_traced t = solver_trace_square(c->f, "the function", c->args, 1);
  const problem p = problem_of(c, &t, false);
  ir_builder *b = trace_builder();
  ir_value *start = transform_stop_gradient(b, trace_read(c->args.at[0]));
  const double epsilon = base_epsilon(ir_dtype(start));
  const double rtol = array_tag_tolerance(c->tags, "RG_RTOL", pow(epsilon, 0.75));
  const search s = {solver_constant(b, p.f),
                    p.system.helpers[0],
                    {.kind = p.kind,
                     p.system.settings,
                     rtol,
                     array_tag_tolerance(c->tags, "RG_ATOL", 0),
                     trace_tag(c->tags, "RG_RTOL") ? rtol : sqrt(epsilon),
                     fmax(rtol, 16 * epsilon),
                     solver_tag_count(c->tags, "RG_MAX_STEPS", NEWTON_STEPS),
                     solver_tag_count(c->tags, "RG_PROGRESS", 0)}};
  ir_value **found = ir_inline_block(b, solver_record(find_root, &s, 1, &start), NULL, NULL);
  found[SOLVER_SOLUTION] = with_derivatives(b, &p, found[SOLVER_SOLUTION]);
  solver_check_at(&t, found[SOLVER_SOLUTION]);
  return solver_traced_values(SOLVER_RESULTS, found);
}

rg_list(rg_newton)(rg_fn f, rg_arg start, int count, const rg_arg *args) {
  static const solver_kind kind = {
      SOLVER_TAGS " RG_ATOL RG_RTOL RG_LINEAR_SOLVER RG_PRECONDITIONER RG_PROGRESS",
      BASE_KIND_FLOAT,
      SOLVER_UNCONVERGED("start nearer to a root, or raise RG_MAX_STEPS, RG_RTOL or RG_ATOL"),
      .build = build_newton};
  return solver_run(&kind, __func__, f, start, (trace_args){count, args}, NULL);
}

/* The user's own solver */

static trace_arrays build_custom(const solver_call *c) {
  ir_value *start = trace_read(c->args.at[0]), *found[SOLVER_RESULTS];
  const solver_traced own =
      solver_trace_square(solver_fn_of(*(rg_fn *)c->data), "the solver", c->args, SOLVER_RESULTS);
  const int count = own.f.block->results.len;
  if (count == 1 && !trace_tag(c->tags, "RG_ATOL"))
    TRACE_THROW("nothing says whether the solver has converged\n"
                "  hint: return a bool after x, or bound |f(x)| with RG_ATOL");
  ir_builder *b = trace_builder();
  solver_complete(b, solver_run_once(&own, transform_stop_gradient(b, start)), count, found);
  const solver_traced t = solver_trace_square(c->f, "the function", c->args, 1);
  const problem p = problem_of(c, &t, false);
  ir_value *left = array_size_of(b, solver_evaluate(b, &t.f, found[SOLVER_SOLUTION]));
  const double atol = array_tag_tolerance(c->tags, "RG_ATOL", array_largest(ir_dtype(left)));
  found[SOLVER_CONVERGED] = AND(found[SOLVER_CONVERGED], IS(left, LE, atol));
  found[SOLVER_SOLUTION] = with_derivatives(b, &p, found[SOLVER_SOLUTION]);
  solver_check_at(&t, found[SOLVER_SOLUTION]);
  return solver_traced_values(SOLVER_RESULTS, found);
}

rg_list(rg_custom_root)(rg_fn f, rg_fn solve, rg_arg start, int count, const rg_arg *args) {
  static const solver_kind kind = {
      "RG_ATOL RG_LINEAR_SOLVER RG_PRECONDITIONER RG_ALLOW_UNCONVERGED", BASE_KIND_FLOAT,
      SOLVER_UNCONVERGED("see that the solver finds a root of f, or raise RG_ATOL"),
      .build = build_custom, .takes_blocks = true};
  return solver_run(&kind, __func__, f, start, (trace_args){count, args}, &solve);
}
