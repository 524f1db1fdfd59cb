/* Between blocks and the public functions: a block as an rg_fn, whose calls only copy it, and code
 * on those functions as a block. */
#include "solvers/function.h"

#include "ir/exchange.h"
#include "ir/fault.h"
#include "trace/object/handle.h"

trace_arrays solver_traced_values(int count, ir_value *const *values) {
  const trace_arrays arrays = trace_arrays_new(count);
  for (int i = 0; i < count; i++) arrays.at[i] = trace_traced(values[i]);
  return arrays;
}

static rg_list evaluate(const void *f, rg_list args) {
  ir_value *x = trace_read(solver_arrays_of(args).at[0]);
  return solver_list_of(solver_traced_values(1, solver_results(trace_builder(), f, x)));
}

rg_fn solver_handle_of(const solver_function *f) {
  return f->block ? solver_closure(evaluate, f) : (rg_fn){0};
}

ir_block *solver_record(rg_list (*code)(const void *self, rg_list args), const void *self,
                        int count, ir_value *const *args) {
  trace_recorder *r = trace_here.recorder;
  const bool was_trusted = r->is_trusted;
  trace_region *region = trace_region_open(false);
  const int scope = rg_scope_open(); /* which a throw closes too */
  r->is_trusted = true;
  const trace_arrays results =
      solver_arrays_of(code(self, solver_list_of(solver_traced_values(count, args))));
  r->is_trusted = was_trusted;
  for (int i = 0; i < results.count; i++)
    ir_block_add_result(region->builder.module, region->builder.block, trace_read(results.at[i]));
  rg_scope_close(scope);
  trace_region_close(region);
  return region->builder.block;
}

bool solver_silence(ir_block *block) {
  IR_FOR_OPS (op, block) {
    if (!ir_has_effect(op)) continue;
    const bool has_rule = op->code == IR_CUSTOM_JVP || op->code == IR_CUSTOM_VJP;
    for (int r = 0; r < op->region_count - has_rule; r++)
      if (!solver_silence(op->regions[r])) return false;
    if (op->region_count) continue;
    if (op->out_count || ir_holds_exchange(op)) return false;
    ir_op_unlink(op);
  }
  return true;
}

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
  const int count = f->block->results.len;
  const bool checks = f->checking && !trace_here.recorder->is_trusted;
  if (checks) {
    base_map_set(&map, f->fault, trace_get(trace_here.recorder->fault));
    for (int i = 0; i < f->params.len; i++)
      base_map_set(&map, f->params.at[i], values[f->checking->args.len + i]);
  }
  values = ir_inline_block(trace_builder(), checks ? f->checking : f->block, values, &map);
  if (checks) trace_set(trace_here.recorder->fault, values[count]);
  base_temp_close(map.arena);
  return solver_traced_values(count, values);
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
  if (base_protect(&error, push, &p)) return (rg_fn){trace_handle_new(frozen_new(p.b.block))};
  if (error.status == BASE_NO_MEMORY) base_rethrow(&error);
  base_error_clear(&error);
  return (rg_fn){0};
}

rg_array solver_with_derivative_of(rg_array x, rg_array twin, rg_array is_sound,
                                   const char *failure) {
  const trace_arrays given = solver_arrays_of(rg_list_of(
      x, rg_mul(twin, rg_astype(rg_where(is_sound, 1.0, NAN), rg_dtype_of(x))), is_sound));
  ir_value *own = trace_read(given.at[1]);
  ir_builder *b = trace_builder(), body = ir_region_builder(b), rule = ir_region_builder(b);
  solver_add_argument(&body, own);
  ir_block_add_result(b->module, body.block, transform_stop_gradient(b, trace_read(given.at[0])));
  for (int i = 0; i < 3; i++) solver_add_argument(&rule, own);
  if (failure) ir_fail_later_if(&rule, ir_unary(&rule, IR_NOT, trace_read(given.at[2])), failure);
  ir_block_add_result(b->module, rule.block, rule.block->args.at[2]);
  return (rg_array){trace_handle_new(
      trace_traced(transform_custom(b, IR_CUSTOM_JVP, body.block, rule.block, &own)->out[0]))};
}
