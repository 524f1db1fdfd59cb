/* A traced block as an rg_fn, whose calls only copy the block. */
#include "solvers/function.h"

#include "trace/object/handle.h"

typedef struct {
  trace_fn fn;
  const ir_block *block; /* takes the arguments and the parameters, and makes no checks */
  /* NULL, or the block as it was traced, whose last result is the fault word. */
  const ir_block *checking;
  ir_value *fault;
  ir_values params;
} frozen;

static trace_arrays apply(trace_fn *fn, trace_arrays args) {
  const frozen *f = (frozen *)fn;
  ir_value **values = TRACE_SCRATCH(ir_value *, args.count);
  for (int i = 0; i < args.count; i++) values[i] = trace_read(args.at[i]);
  base_map map = {.arena = base_temp_open()};
  const trace_arrays results = trace_arrays_new(f->block->results.len);
  if (f->checking) {
    base_map_set(&map, f->fault, trace_get(trace_here.recorder->fault));
    for (int i = 0; i < f->params.len; i++)
      base_map_set(&map, f->params.at[i], values[f->checking->args.len + i]);
  }
  values = ir_inline_block(trace_builder(), f->checking ? f->checking : f->block, values, &map);
  if (f->checking) trace_set(trace_here.recorder->fault, values[results.count]);
  for (int i = 0; i < results.count; i++) results.at[i] = trace_traced(values[i]);
  base_temp_close(map.arena);
  return results;
}

static frozen *frozen_new(const ir_block *block) {
  static const trace_fn_kind kind = {apply, .needs_trace = true};
  frozen *f = trace_fn_new(&kind, sizeof *f, NULL);
  f->block = block;
  return f;
}

rg_fn solver_freeze(rg_fn function, rg_list args, rg_list *params) {
  const trace_arrays given = solver_arrays_of(args);
  const solver_traced t =
      solver_trace_by(solver_fn_of(function), "the function", given, given.count);
  frozen *f = frozen_new(t.f.block);
  f->params = t.f.params;
  if (t.nest.change_count) f->checking = t.nest.block, f->fault = solver_fault_at_entry(&t.nest);
  const trace_arrays arrays = trace_arrays_new(t.f.params.len);
  for (int i = 0; i < arrays.count; i++) arrays.at[i] = trace_traced_constant(t.f.params.at[i]);
  *params = (rg_list){trace_handle_new(trace_list_new(arrays))};
  return (rg_fn){trace_handle_new(f)};
}

typedef struct {
  const ir_block *block;
  int first;
  ir_builder b;
} pushing;

static void push(void *context) {
  pushing *p = context;
  ir_builder *b = &p->b;
  const ir_values args = p->block->args;
  ir_value **tangents = ir_new_values(b, args.len);
  for (int i = 0; i < args.len; i++) solver_add_argument(b, args.at[i]);
  for (int i = p->first; i < args.len; i++) tangents[i] = solver_add_argument(b, args.at[i]);
  const transform_result found = transform_jvp(b, p->block, b->block->args.at, tangents, NULL);
  ir_push_all(b, &b->block->results, p->block->results.len, found.results);
  ir_push_all(b, &b->block->results, p->block->results.len, found.derivatives);
}

rg_fn solver_push_forward(rg_fn function, int first) {
  pushing p = {((frozen *)solver_fn_of(function))->block, first,
               ir_region_builder(trace_builder())};
  base_error error = {0};
  if (!ir_block_has_effect(p.block) && base_protect(&error, push, &p))
    return (rg_fn){trace_handle_new(frozen_new(p.b.block))};
  if (error.status == BASE_NO_MEMORY) base_rethrow(&error);
  base_error_clear(&error);
  return (rg_fn){0};
}

static ir_value *with_derivative(trace_op_call *c) {
  ir_builder body = ir_region_builder(c->b), rule = ir_region_builder(c->b);
  solver_add_argument(&body, c->in[1]);
  ir_block_add_result(body.module, body.block, transform_stop_gradient(c->b, c->in[0]));
  for (int i = 0; i < 3; i++) solver_add_argument(&rule, c->in[1]);
  ir_block_add_result(rule.module, rule.block, rule.block->args.at[2]);
  return transform_custom(c->b, IR_CUSTOM_JVP, body.block, rule.block, &c->in[1])->out[0];
}

rg_array solver_with_derivative_of(rg_array x, rg_array twin) {
  static const trace_op op = {with_derivative, .operands = 2};
  return TRACE_APPLY(&op, 0, NULL, x, twin);
}
