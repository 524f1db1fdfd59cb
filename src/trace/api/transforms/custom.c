/* rg_checkpoint, rg_custom_jvp and rg_custom_vjp: functions that are recorded as marks. */
#include <math.h>

#include "ir/toolkit/formula.h"
#include "trace/api/nest.h"
#include "transform/transform.h"

static trace_arrays apply_checkpoint(trace_fn *fn, trace_arrays args) {
  trace_nest nest = trace_nest_open(args);
  trace_nest_call(&nest, fn->inner);
  return trace_nest_finish(&nest, transform_checkpoint(trace_builder(), nest.block)->out);
}

static void *make_checkpoint(const trace_call *c) {
  static const trace_fn_kind kind = {apply_checkpoint, .needs_trace = true};
  trace_check_tags(c->tags, NULL);
  return trace_fn_new(&kind, sizeof(trace_fn), trace_fn_arg(c->args.at[0]));
}

rg_fn(rg_checkpoint)(rg_fn f, int count, const rg_arg *tags) {
  return TRACE_MAKE(rg_fn, make_checkpoint, .args = TRACE_ARGS(f), .tags = {count, tags});
}

/* A rule may call the function that it is for, and then gives the next derivative too. Past this
 * many rules within rules, the derivative is NaN. */
enum { DEEPEST_RULE = 4 };

typedef struct {
  trace_fn fn;
  trace_fn *rule;
  ir_opcode code;
} custom;

_Noreturn static void refuse_write(const char *writer, const trace_change *change) {
  TRACE_THROW("%s writes to an array that it did not make, at %s\n"
              "  hint: return the new value, and assign it in the caller",
              writer, trace_loc_str(change->variable->written_at));
}

/* Adds an argument like each value to the rule's block. The first `shown` are passed to it. */
static void add_arguments(trace_nest *rule, ir_values like, trace_arrays shown, bool inexact_only) {
  for (int i = 0; i < like.len; i++) {
    if (inexact_only && !ir_is_inexact(like.at[i])) continue;
    ir_value *value = ir_block_add_arg(trace_builder()->module, rule->block, like.at[i]->type);
    if (i < shown.count)
      rule->inner_args.at[rule->inner_args.count++] = trace_traced_like(value, shown.at[i]);
  }
}

/* A derivative has no way to report the fault word, which is the rule's last result. */
static void nan_after_fault(ir_block *rule) {
  ir_builder end = {trace_builder()->module, rule, NULL, trace_builder()->loc}, *b = &end;
  ir_value *fault = rule->results.at[--rule->results.len];
  ir_value *scale = SELECT(IS(fault, EQ, 0), ir_scalar(b, BASE_F32, 1), NAN);
  for (ir_value **d = rule->results.at; d < rule->results.at + rule->results.len; d++)
    *d = MUL(*d, ir_broadcast(b, ir_convert(b, scale, ir_dtype(*d)), ir_shape(*d)));
}

static ir_block *trace_rule(const custom *f, const trace_nest *body) {
  const ir_block *block = body->block;
  const bool forward = f->code == IR_CUSTOM_JVP;
  trace_nest rule = trace_nest_open((trace_arrays){0});
  rule.region->is_rule = true;
  rule.inner_args = trace_arrays_new(2 * (block->args.len + block->results.len));
  rule.inner_args.count = 0;
  add_arguments(&rule, block->args, body->args, false);
  add_arguments(&rule, block->results, body->results, false);
  add_arguments(&rule, forward ? block->args : block->results, forward ? body->args : body->results,
                true);
  trace_nest_call(&rule, f->rule);
  for (int i = 0; i < rule.change_count; i++)
    if (rule.changes[i].variable != trace_here.recorder->fault)
      refuse_write("a custom rule", &rule.changes[i]);
  if (rule.change_count) nan_after_fault(rule.block);
  return rule.block;
}

/* A rule by which every result has the derivative NaN by every argument. */
static ir_block *undefined_rule(const custom *f, const ir_block *body) {
  ir_builder rule = ir_region_builder(trace_builder()), *b = &rule;
  const bool forward = f->code == IR_CUSTOM_JVP;
  const ir_values given = forward ? body->args : body->results,
                  wanted = forward ? body->results : body->args;
  for (int i = 0; i < body->args.len; i++)
    ir_block_add_arg(b->module, b->block, body->args.at[i]->type);
  for (int i = 0; i < body->results.len; i++)
    ir_block_add_arg(b->module, b->block, body->results.at[i]->type);
  ir_value *sum = ir_scalar(b, BASE_F32, 0);
  for (int i = 0; i < given.len; i++) {
    if (!ir_is_inexact(given.at[i])) continue;
    ir_value *d = MUL(ir_block_add_arg(b->module, b->block, given.at[i]->type), NAN);
    sum = ADD(sum,
              ir_sum_over(b, ir_flatten(b, ir_convert(b, CALL(REAL, d), BASE_F32)), &IR_DIMS(0)));
  }
  for (int i = 0; i < wanted.len; i++)
    if (ir_is_inexact(wanted.at[i]))
      ir_block_add_result(
          b->module, b->block,
          ir_broadcast(b, ir_convert(b, sum, ir_dtype(wanted.at[i])), ir_shape(wanted.at[i])));
  return b->block;
}

static int rule_depth(void) {
  int depth = 0;
  for (const trace_region *r = trace_here.recorder->region; r; r = r->outer) depth += r->is_rule;
  return depth;
}

static trace_arrays apply_custom(trace_fn *fn, trace_arrays args) {
  const custom *f = (custom *)fn;
  ir_value **values = TRACE_SCRATCH(ir_value *, args.count);
  for (int i = 0; i < args.count; i++) values[i] = trace_read(args.at[i]);
  trace_nest body = trace_nest_open(args);
  for (int i = 0; i < args.count; i++) trace_nest_argument(&body, i, values[i]->type);
  trace_nest_call(&body, fn->inner);
  for (int i = 0; i < body.results.count; i++) trace_refuse_ragged(body.results.at[i]);
  for (int i = 0; i < body.change_count; i++)
    if (ir_is_inexact(body.block->results.at[body.results.count + i]))
      refuse_write("a function with a custom rule", &body.changes[i]);
  ir_block *rule =
      rule_depth() == DEEPEST_RULE ? undefined_rule(f, body.block) : trace_rule(f, &body);
  return trace_nest_finish(
      &body, transform_custom(trace_builder(), f->code, body.block, rule, values)->out);
}

static void destroy_custom(trace_fn *fn) { trace_release(((custom *)fn)->rule); }

static void *make_custom(const trace_call *c) {
  static const trace_fn_kind kind = {apply_custom, true, destroy_custom};
  trace_check_tags(c->tags, NULL);
  custom *f = trace_fn_new(&kind, sizeof *f, trace_fn_arg(c->args.at[0]));
  f->rule = trace_retain(trace_fn_arg(c->args.at[1]));
  f->code = *(ir_opcode *)c->data;
  return f;
}

rg_fn(rg_custom_jvp)(rg_fn f, rg_fn rule, int count, const rg_arg *tags) {
  return TRACE_MAKE(rg_fn, make_custom, .args = TRACE_ARGS(f, rule), .tags = {count, tags},
                    .data = &(ir_opcode){IR_CUSTOM_JVP});
}

rg_fn(rg_custom_vjp)(rg_fn f, rg_fn rule, int count, const rg_arg *tags) {
  return TRACE_MAKE(rg_fn, make_custom, .args = TRACE_ARGS(f, rule), .tags = {count, tags},
                    .data = &(ir_opcode){IR_CUSTOM_VJP});
}
