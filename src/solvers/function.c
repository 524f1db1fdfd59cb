/* Tracing a function into a block, and using the block. */
#include "solvers/function.h"

#include "ir/exchange.h"
#include "ir/fault.h"

ir_value *solver_add_argument(ir_builder *b, const ir_value *like) {
  return ir_block_add_arg(b->module, b->block, like->type);
}

/* Tracing */

static solver_function with_parameters(ir_builder *b, ir_block *traced, int result_count) {
  const ir_values captures = ir_block_captures(b, traced);
  ir_builder closed = ir_region_builder(b);
  for (int i = 0; i < traced->args.len; i++) solver_add_argument(&closed, traced->args.at[i]);
  base_map map = {.arena = &b->module->arena};
  solver_function f = {.block = closed.block};
  for (int i = 0; i < captures.len; i++) {
    if (!ir_is_inexact(captures.at[i])) continue;
    ir_push(b, &f.params, captures.at[i]);
    base_map_set(&map, captures.at[i], solver_add_argument(&closed, captures.at[i]));
  }
  ir_push_all(b, &closed.block->results, result_count,
              ir_inline_block(&closed, traced, closed.block->args.at, &map));
  return f;
}

solver_traced solver_trace_by(trace_fn *f, const char *what, trace_arrays args, int count) {
  trace_nest nest = trace_nest_open(args);
  for (int i = 0; i < count; i++) {
    trace_nest_argument(&nest, i, trace_type_of(args.at[i]));
    nest.inner_args.at[i]->weak = false;
  }
  trace_nest_call(&nest, f);
  for (int i = 0; i < nest.change_count; i++)
    if (nest.changes[i].arg >= 0 || nest.changes[i].variable != trace_here.recorder->fault)
      TRACE_THROW("%s writes to an array that it did not make, or draws random numbers", what);
  for (int i = 0; i < nest.results.count; i++)
    trace_require_fixed(ir_shape(nest.block->results.at[i]));
  return (solver_traced){with_parameters(trace_builder(), nest.block, nest.results.count), nest};
}

solver_traced solver_trace(trace_fn *f, const char *what, trace_arrays args, int most_results) {
  const solver_traced t = solver_trace_by(f, what, args, 1);
  if (!t.nest.results.count || t.nest.results.count > most_results)
    TRACE_THROW("%s has %d results, and must have one%s", what, t.nest.results.count,
                most_results > 1 ? ", two or three" : "");
  return t;
}

solver_traced solver_trace_square(trace_fn *f, const char *what, trace_arrays args,
                                  int most_results) {
  const solver_traced t = solver_trace(f, what, args, most_results);
  const ir_values results = t.f.block->results;
  if (results.at[0]->type != t.f.block->args.at[0]->type)
    TRACE_THROW("%s takes %s and returns %s, and must keep the type and the shape", what,
                trace_array_str(args.at[0]), trace_value_str(results.at[0]));
  for (int i = 1; i < results.len; i++)
    if (ir_rank(results.at[i]) ||
        !base_is(ir_dtype(results.at[i]),
                 i == SOLVER_CONVERGED ? BASE_KIND_BOOL : BASE_KIND_INTEGER))
      TRACE_THROW("result %d of %s is %s\n  hint: return x, one bool that says whether it "
                  "converged, and the number of steps",
                  i, what, trace_value_str(results.at[i]));
  return t;
}

/* Checks */

ir_value *solver_fault_at_entry(const trace_nest *nest) {
  for (int i = 0; i < nest->region->versions.len; i++)
    if (nest->region->versions.at[i]->variable == trace_here.recorder->fault)
      return nest->region->versions.at[i]->entry;
  return NULL;
}

ir_value **solver_run_once(const solver_traced *t, ir_value *x) {
  ir_builder *b = trace_builder();
  base_map map = {.arena = &b->module->arena};
  if (t->nest.change_count)
    base_map_set(&map, solver_fault_at_entry(&t->nest), trace_get(trace_here.recorder->fault));
  const ir_values constants = solver_constant(b, t->f).params;
  for (int i = 0; i < constants.len; i++) base_map_set(&map, t->f.params.at[i], constants.at[i]);
  ir_value **results = ir_inline_block(b, t->nest.block, &x, &map);
  trace_nest_finish(&t->nest, results);
  return results;
}

void solver_check_at(const solver_traced *t, ir_value *x) {
  if (t->nest.change_count) solver_run_once(t, x);
}

/* Using a function */

solver_function solver_constant(ir_builder *b, solver_function f) {
  const ir_values given = f.params;
  f.params = (ir_values){0};
  for (int i = 0; i < given.len; i++)
    ir_push(b, &f.params, transform_stop_gradient(b, given.at[i]));
  return f;
}

ir_value **solver_arguments(ir_builder *b, const solver_function *f, ir_value *x) {
  ir_values args = {0};
  ir_push(b, &args, x);
  ir_push_all(b, &args, f->params.len, f->params.at);
  return args.at;
}

solver_function solver_inside(ir_builder *b, solver_function f) {
  const ir_values outer = f.params;
  f.params = (ir_values){0};
  for (int i = 0; i < outer.len; i++) ir_push(b, &f.params, solver_add_argument(b, outer.at[i]));
  return f;
}

ir_value **solver_results(ir_builder *b, const solver_function *f, ir_value *x) {
  return ir_inline_block(b, f->block, solver_arguments(b, f, x), NULL);
}

/* The gradients by x alone, or by the parameters alone, in the order of the arguments. */
static ir_value **pull_back(ir_builder *b, const solver_function *f, ir_value *x,
                            ir_value *cotangent, bool by_x) {
  bool *wrt = TRACE_SCRATCH(bool, 1 + f->params.len);
  for (int i = 0; i <= f->params.len; i++) wrt[i] = (i == 0) == by_x;
  return transform_vjp(b, f->block, solver_arguments(b, f, x), wrt, &cotangent).derivatives;
}

ir_value *solver_product(ir_builder *b, const solver_function *f, ir_value *x, ir_value *v,
                         bool reverse) {
  if (reverse) return pull_back(b, f, x, v, true)[0];
  ir_value **tangents = ir_new_values(b, 1 + f->params.len);
  tangents[0] = v;
  return transform_jvp(b, f->block, solver_arguments(b, f, x), tangents, NULL).derivatives[0];
}

solver_function solver_linearised(ir_builder *outer, const solver_function *f, ir_value *x,
                                  bool reverse) {
  ir_builder b = ir_region_builder(outer);
  ir_value *v = solver_add_argument(&b, x), *own_x = solver_add_argument(&b, x);
  const solver_function own = solver_inside(&b, *f);
  ir_block_add_result(b.module, b.block, solver_product(&b, &own, own_x, v, reverse));
  return (solver_function){b.block, ir_values_of(1 + f->params.len, solver_arguments(outer, f, x))};
}

/* Each rank has only a part of a shared value's cotangent, so the adjoint system is not shared. */
void solver_refuse_exchanges(ir_builder *rule, const solver_function *f) {
  if (ir_block_holds_exchange(f->block))
    ir_fail_if(rule, ir_scalar(rule, BASE_BOOL, 1), ir_index(rule, 0),
               "this solver has no derivative if its function exchanges with other ranks\n"
               "  hint: use rg_custom_linear_solve, with a solver of your own for blocks");
}

void solver_return_gradients(ir_builder *b, const solver_function *f, ir_value *x,
                             ir_value *lambda) {
  if (!f->params.len) return;
  ir_push_all(b, &b->block->results, f->params.len,
              pull_back(b, f, x, CALL(NEGATE, lambda), false) + 1);
}
