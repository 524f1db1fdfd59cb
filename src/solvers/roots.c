/* Newton's method, and the derivatives of any root, by the implicit function theorem.
 *
 * The root is found on constants, and then passes through a custom derivative. Where f(x, p) = 0,
 * the gradient by p is -(∂f/∂p)ᴴ λ, and λ solves (∂f/∂x)ᴴ λ = the gradient by x. */
#include "solvers/roots.h"

#include "array/element.h"
#include "array/matrix.h"
#include "array/shape.h"
#include "solvers/jacobian.h"
#include "trace/object/handle.h"

enum { NEWTON_STEPS = 100 };
/* Each step need only gain this much, as the next makes up for the rest. */
#define INNER_TOLERANCE 1e-4
/* A sparse Jacobian is kept while each step leaves at most this share of f. A step then costs one
 * solve with the old factors, which is a small part of a factorisation. */
#define FAST_FALL 0.1
/* From this size on, the adjoint is solved by GMRES with such factors too. It takes some ten
 * solves, so it would not pay for a small matrix. */
enum { FEWEST_TO_REUSE = 10000, REUSE_RESTART = 12, REUSE_STEPS = 100 };

typedef struct {
  solver_function f;
  solver_linear_kind kind;
  const solver_sparsity *sparsity;
  solver_layout layout;
  solver_system system; /* for any but a dense Jacobian; its f is still to be set */
  /* NULL, or a sparse Jacobian's values from Newton's last step, and whether they are near enough.
   */
  ir_value *kept, *is_near;
} problem;

/* Solving with the Jacobian */

/* An infinite slope would give a step of 0, which would pass for convergence. */
static ir_value *finite_or_nan(ir_builder *b, ir_value *x) {
  return SELECT(CALL(IS_FINITE, x), x, NAN);
}

/* Solves J y = rhs, or Jᵀ y = rhs, where J is f's Jacobian at x. */
static ir_value *solve_dense(ir_builder *b, const solver_function *f, ir_value *x, ir_value *rhs,
                             bool transposed) {
  const int64_t n = ir_count(x);
  if (!ir_rank(x))
    return DIV(rhs, finite_or_nan(b, solver_product(b, f, x, ir_full_like(b, x, 1), true)));
  if (!n) return rhs;
  ir_builder row = ir_region_builder(b);
  ir_value *seed = ir_reshape(&row, solver_add_argument(&row, ir_flatten(b, x)), ir_shape(x));
  ir_block_add_result(b->module, row.block,
                      ir_flatten(&row, solver_product(&row, f, x, seed, true)));
  ir_value *identity = ir_convert(b, array_band(b, &IR_DIMS(n, n), IR_EQ, 0), ir_dtype(x));
  bool varies;
  ir_value *jacobian = ir_broadcast(
      b, transform_vmap(b, row.block, &identity, &(int){0}, n, &varies)[0], &IR_DIMS(n, n));
  jacobian = finite_or_nan(b, jacobian);
  ir_value *y = array_solve(b, transposed ? ir_transposed(b, jacobian) : jacobian,
                            ir_reshape(b, rhs, &IR_DIMS(n, 1)));
  return ir_reshape(b, y, ir_shape(x));
}

/* The Jacobian's values at x if the bool `is_fresh` is true, and else the old ones. */
static ir_value *fresh_or(ir_builder *b, const problem *p, const solver_function *f, ir_value *x,
                          ir_value *is_fresh, ir_value *old) {
  ir_builder fresh = ir_region_builder(b), stale = ir_region_builder(b);
  ir_block_add_result(b->module, fresh.block, solver_sparse_values(&fresh, p->sparsity, f, x));
  ir_block_add_result(b->module, stale.block, old);
  return ir_if(b, is_fresh, fresh.block, stale.block)->out[0];
}

/* A solver for the system, whose helpers solve only a matrix near it. */
static solver_function by_gmres(ir_builder *outer, solver_system s, const ir_value *like,
                                bool is_adjoint) {
  ir_builder b = ir_region_builder(outer);
  s.f = solver_constant(outer, s.f), s.is_adjoint = is_adjoint;
  s.rtol = solver_system_for(s.f, solver_gmres, like).rtol;
  s.restart = REUSE_RESTART, s.max_steps = REUSE_STEPS;
  ir_value *found[SOLVER_RESULTS];
  solver_gmres(&b, &s, solver_add_argument(&b, like), found);
  ir_push_all(&b, &b.block->results, SOLVER_RESULTS, found);
  return (solver_function){.block = b.block};
}

static ir_value *solve_adjoint(ir_builder *b, const problem *p, const solver_function *f,
                               ir_value *x, ir_value *rhs) {
  if (p->kind == SOLVER_DENSE) return solve_dense(b, f, x, rhs, true);
  solver_system s = p->system;
  s.f = solver_linearised(b, f, x, true);
  s.helpers[0] = p->system.helpers[1], s.helpers[1] = p->system.helpers[0];
  if (p->kind == SOLVER_SPARSE) {
    ir_value *values = p->kept ? fresh_or(b, p, f, x, CALL(NOT, p->is_near), p->kept)
                               : solver_sparse_values(b, p->sparsity, f, x);
    values = transform_stop_gradient(b, values);
    for (int i = 0; i < 2; i++) s.helpers[i] = solver_direct(b, &p->layout, values, x, !i);
    const solver_system near = s;
    for (int i = 0; p->kept && i < 2; i++) s.helpers[i] = by_gmres(b, near, x, i);
  }
  return solver_solve_in_rule(b, &s, rhs);
}

/* `by_cg` leaves no choice. */
static problem problem_of(const solver_call *c, const solver_traced *t, bool by_cg) {
  problem p = {.f = t->f, SOLVER_CG};
  if (!by_cg) p.kind = solver_choose(&t->f, c->tags, &p.sparsity);
  if (p.kind == SOLVER_SPARSE) p.layout = solver_layout_of(p.sparsity->pattern);
  if (p.kind <= SOLVER_SPARSE && trace_tag(c->tags, "RG_PRECONDITIONER"))
    TRACE_THROW("RG_PRECONDITIONER needs RG_LINEAR_SOLVER(\"gmres\") or RG_LINEAR_SOLVER(\"cg\")");
  solver_method *method = p.kind == SOLVER_CG      ? solver_cg
                          : p.kind == SOLVER_GMRES ? solver_gmres
                                                   : solver_given;
  p.system = solver_system_for(t->f, method, t->f.block->args.at[0]);
  solver_tag_preconditioner(&p.system, c);
  return p;
}

static ir_value *with_derivatives(ir_builder *b, const problem *p, ir_value *root) {
  ir_builder body = ir_region_builder(b), rule = ir_region_builder(b);
  solver_inside(&body, p->f);
  ir_block_add_result(b->module, body.block, transform_stop_gradient(b, root));
  const solver_function f = solver_inside(&rule, p->f);
  ir_value *x = solver_add_argument(&rule, root), *cotangent = solver_add_argument(&rule, root);
  if (f.params.len)
    solver_return_gradients(&rule, &f, x, solve_adjoint(&rule, p, &f, x, cotangent));
  return transform_custom(b, IR_CUSTOM_VJP, body.block, rule.block, p->f.params.at)->out[0];
}

rg_array solver_implicit_minimum(rg_fn gradient, rg_array x, rg_list args, bool by_cg) {
  const solver_call c = {solver_fn_of(gradient), .args = solver_arrays_of(rg_list_of(x, args))};
  const solver_traced t = solver_trace_square(c.f, "the function", c.args, 1);
  const problem p = problem_of(&c, &t, by_cg);
  ir_value *found = trace_read(c.args.at[0]);
  return (rg_array){trace_handle_new(trace_traced(with_derivatives(trace_builder(), &p, found)))};
}

/* Newton's method */

typedef struct {
  problem p; /* on constants */
  double rtol, atol;
  double floor; /* a step this short against x, which rounding keeps from helping, is the last */
  int64_t max_steps, progress;
  ir_value *start;
} search;

enum { FRACTION, TRIAL_VALUE, IMPROVES, SEARCH_STATE };

/* Halves the step until it makes f smaller, or is down to the scalar `least`. */
static ir_value **line_search(ir_builder *b, const solver_function *f, ir_value *x, ir_value *value,
                              ir_value *step, ir_value *is_last, ir_value *least) {
  ir_value *start[SEARCH_STATE] = {ir_scalar(b, ir_dtype(x), 2), value, ir_scalar(b, BASE_BOOL, 0)};
  ir_value *size = array_size_of(b, value);
  ir_loop loop = ir_loop_begin(b, ir_values_of(SEARCH_STATE, start));
  ir_value **s = loop.state;
  b = &loop.body;
  s[FRACTION] = MUL(s[FRACTION], 0.5);
  s[TRIAL_VALUE] = solver_evaluate(b, f, SUB(x, solver_scaled(b, s[FRACTION], step)));
  s[IMPROVES] = OR(
      is_last, IS(array_size_of(b, s[TRIAL_VALUE]), LT, MUL(size, SUB(1, MUL(s[FRACTION], 1e-4)))));
  b = &loop.test;
  return ir_loop_end(&loop, AND(CALL(NOT, loop.seen[IMPROVES]), IS(loop.seen[FRACTION], GT, least)))
      ->out;
}

/* JACOBIAN holds a sparse one's values. IS_FRESH says whether the next step takes them anew, and
 * WAS_FRESH whether the last did. */
enum { ROOT, VALUE, IS_DONE, IS_MOVING, COUNT, IS_FRESH, WAS_FRESH, JACOBIAN, NEWTON_STATE };

static ir_value *full_step(ir_builder *b, const problem *p, ir_value **s) {
  if (p->kind == SOLVER_DENSE) return solve_dense(b, &p->f, s[ROOT], s[VALUE], false);
  if (p->kind == SOLVER_SPARSE) {
    s[JACOBIAN] = fresh_or(b, p, &p->f, s[ROOT], s[IS_FRESH], s[JACOBIAN]);
    s[WAS_FRESH] = s[IS_FRESH];
    const solver_function direct = solver_direct(b, &p->layout, s[JACOBIAN], s[ROOT], false);
    return solver_evaluate(b, &direct, s[VALUE]);
  }
  solver_system system = p->system;
  system.f = solver_linearised(b, &p->f, s[ROOT], false);
  system.rtol = INNER_TOLERANCE;
  ir_value *found[SOLVER_RESULTS];
  system.method(b, &system, s[VALUE], found);
  return SELECT(found[SOLVER_CONVERGED], found[SOLVER_SOLUTION], NAN);
}

static void newton_step(ir_builder *b, const search *n, ir_value **s) {
  ir_value *step = full_step(b, &n->p, s), *length = array_size_of(b, step);
  ir_value *reach = array_size_of(b, s[ROOT]), *size = array_size_of(b, s[VALUE]);
  ir_value *is_last = IS(length, LE, MUL(reach, n->rtol));
  ir_value *least = SELECT(s[IS_FRESH], 0x1p-40, ir_full_like(b, length, 1));
  ir_value **found = line_search(b, &n->p.f, s[ROOT], s[VALUE], step, is_last, least);
  s[ROOT] = SELECT(found[IMPROVES], SUB(s[ROOT], solver_scaled(b, found[FRACTION], step)), s[ROOT]);
  s[VALUE] = SELECT(found[IMPROVES], found[TRIAL_VALUE], s[VALUE]);
  /* Beside a root at 0, or with a large condition number, rounding stops the descent before any
   * step is short against x. */
  ir_value *noise =
      BINARY(IR_MAXIMUM, MUL(array_size_of(b, n->start), n->rtol), MUL(reach, n->floor));
  ir_value *is_noise = AND(CALL(NOT, found[IMPROVES]), IS(length, LE, noise));
  ir_value *left = array_size_of(b, s[VALUE]);
  s[IS_DONE] = OR(OR(is_last, is_noise), IS(left, LE, n->atol));
  s[IS_MOVING] = OR(found[IMPROVES], CALL(NOT, s[IS_FRESH]));
  /* Near the end, it is rounding that slows the fall, and new factors would not help. */
  ir_value *enough = SELECT(IS(length, LE, noise), MUL(size, 0.5), MUL(size, FAST_FALL));
  if (n->p.kind == SOLVER_SPARSE) s[IS_FRESH] = IS(left, GT, enough);
  s[COUNT] = ADD(s[COUNT], 1);
}

/* The print is recorded into a block of its own, and copied into the loop. */
static void show_progress(ir_builder *b, const search *n, ir_value **s) {
  ir_value *left = array_size_of(b, s[VALUE]);
  trace_region *region = trace_region_open(false);
  const int scope = rg_scope_open();
  const rg_array shown = {trace_handle_new(trace_traced(left))};
  rg_print(shown, RG_LABEL("Newton residual"));
  rg_scope_close(scope);
  trace_region_close(region);
  ir_if(b, IS(BINARY(IR_REMAINDER, s[COUNT], n->progress), EQ, 0), region->builder.block,
        ir_region_builder(b).block);
}

static ir_value **newton(ir_builder *b, const search *n) {
  ir_value *value = solver_evaluate(b, &n->p.f, n->start), *yes = ir_scalar(b, BASE_BOOL, 1);
  const ir_dims entries = IR_DIMS(n->p.kind == SOLVER_SPARSE ? n->p.sparsity->pattern->count : 0);
  ir_value *start[NEWTON_STATE] = {
      n->start,
      value,
      IS(array_size_of(b, value), LE, n->atol),
      yes,
      ir_index(b, 0),
      yes,
      yes,
      ir_full(b, ir_tensor_type(b->module, ir_dtype(value), &entries), 0)};
  ir_loop loop = ir_loop_begin(b, ir_values_of(NEWTON_STATE, start));
  newton_step(&loop.body, n, loop.state);
  if (n->progress) show_progress(&loop.body, n, loop.state);
  b = &loop.test;
  ir_value *goes_on = AND(loop.seen[IS_MOVING], CALL(NOT, loop.seen[IS_DONE]));
  return ir_loop_end(&loop, AND(goes_on, IS(loop.seen[COUNT], LT, n->max_steps)))->out;
}

static trace_arrays build_newton(const solver_call *c) {
  ir_value *start = trace_read(c->args.at[0]);
  const solver_traced t = solver_trace_square(c->f, "the function", c->args, 1);
  problem p = problem_of(c, &t, false);
  const double epsilon = array_epsilon(ir_dtype(start));
  ir_builder *b = trace_builder();
  search n = {p,
              array_tag_tolerance(c->tags, "RG_RTOL", pow(epsilon, 0.75)),
              array_tag_tolerance(c->tags, "RG_ATOL", 0),
              trace_tag(c->tags, "RG_RTOL") ? 0 : sqrt(epsilon),
              solver_tag_count(c->tags, "RG_MAX_STEPS", NEWTON_STEPS),
              solver_tag_count(c->tags, "RG_PROGRESS", 0),
              transform_stop_gradient(b, start)};
  n.p.f = solver_constant(b, p.f);
  ir_value **end = newton(b, &n);
  if (p.kind == SOLVER_SPARSE && ir_count(start) >= FEWEST_TO_REUSE)
    p.kept = transform_stop_gradient(b, end[JACOBIAN]),
    p.is_near = AND(end[IS_DONE], CALL(NOT, end[WAS_FRESH]));
  ir_value *found[] = {with_derivatives(b, &p, end[ROOT]), end[IS_DONE], end[COUNT]};
  solver_check_at(&t, found[SOLVER_SOLUTION]);
  return solver_traced_results(found);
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
  return solver_traced_results(found);
}

rg_list(rg_custom_root)(rg_fn f, rg_fn solve, rg_arg start, int count, const rg_arg *args) {
  static const solver_kind kind = {
      "RG_ATOL RG_LINEAR_SOLVER RG_PRECONDITIONER RG_ALLOW_UNCONVERGED", BASE_KIND_FLOAT,
      SOLVER_UNCONVERGED("see that the solver finds a root of f, or raise RG_ATOL"),
      .build = build_custom};
  return solver_run(&kind, __func__, f, start, (trace_args){count, args}, &solve);
}
