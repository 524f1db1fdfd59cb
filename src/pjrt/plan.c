/* Cutting a function that calls the host into steps.
 *
 * Each run of ops between host calls becomes a computation. A loop or a branch with a host call
 * inside is driven by the host, and its regions are cut in the same way. A value that passes from
 * one step to another gets a slot; a constant is copied into each computation that uses it instead.
 */
#include "ir/build.h"
#include "pjrt/internal.h"

typedef struct {
  int slot; /* counted from 1; 0 is none */
  int run;  /* the run of ops that defines it, counted from 1; 0 is none */
  bool escapes;
  const ir_placement *placement; /* as far as it is known: a step moves what is elsewhere */
} value_info;

typedef struct {
  base_arena *arena, *scratch;
  ir_device_program *program;
  value_info *values;
  int slot_count, run_count;
} planner;

static bool calls_host(const ir_op *op) {
  if (op->code == IR_CUSTOM_CALL && op->custom->routine) return true;
  for (int i = 0; i < op->region_count; i++)
    if (pjrt_calls_host(op->regions[i])) return true;
  return false;
}

bool pjrt_calls_host(const ir_block *block) {
  for (const ir_op *op = block->first; op; op = op->next)
    if (calls_host(op)) return true;
  return false;
}

static pjrt_slots slots_of(planner *p, ir_value *const *values, int count) {
  pjrt_slots slots = {0};
  for (int i = 0; i < count; i++) {
    value_info *info = &p->values[values[i]->id];
    if (!info->slot) info->slot = ++p->slot_count;
    BASE_PUSH(p->arena, &slots, info->slot - 1);
  }
  return slots;
}

static ir_values uses_of(planner *p, const ir_op *op) {
  ir_values uses = ir_captures(p->scratch, op);
  for (int i = 0; i < op->in_count; i++) BASE_PUSH(p->scratch, &uses, op->in[i]);
  return uses;
}

static void find_escapes(planner *p, const ir_block *block) {
  p->run_count++;
  for (const ir_op *op = block->first; op; op = op->next) {
    bool on_host = calls_host(op);
    p->run_count += on_host;
    ir_values uses = uses_of(p, op);
    for (int i = 0; i < uses.len; i++) {
      value_info *used = &p->values[uses.at[i]->id];
      if (on_host || (used->run != p->run_count && !ir_defined_by(uses.at[i], IR_CONSTANT)))
        used->escapes = true;
    }
    for (int i = 0; !on_host && i < op->out_count; i++)
      p->values[op->out[i]->id].run = p->run_count;
  }
  for (int i = 0; i < block->results.len; i++) p->values[block->results.at[i]->id].escapes = true;
}

/* Copies the ops from `first` up to `end` into the builder's block. */
static void copy_run(planner *p, const ir_op *first, const ir_op *end, ir_builder *b, ir_values *in,
                     ir_values *out) {
  base_map copies = {.arena = p->scratch};
  for (const ir_op *op = first; op != end; op = op->next) {
    ir_values uses = uses_of(p, op);
    for (ir_value **use = uses.at; uses.len && use < uses.at + uses.len; use++) {
      if (base_map_get(&copies, *use)) continue;
      if (ir_defined_by(*use, IR_CONSTANT)) {
        ir_clone_op(b, (*use)->op, &copies);
        continue;
      }
      base_map_set(&copies, *use,
                   ir_block_add_arg(b->module, b->block, ir_import_type(b->module, (*use)->type)));
      BASE_PUSH(p->scratch, in, *use);
    }
    const ir_op *copy = ir_clone_op(b, op, &copies);
    for (int i = 0; i < op->out_count; i++) {
      if (!p->values[op->out[i]->id].escapes) continue;
      ir_block_add_result(b->module, b->block, copy->out[i]);
      BASE_PUSH(p->scratch, out, op->out[i]);
    }
  }
}

static pjrt_step computation_step(planner *p, const ir_op *first, const ir_op *end) {
  ir_module *module = ir_module_in(p->scratch);
  ir_func *func = ir_func_new(module, "main");
  ir_values in = {0}, out = {0};
  copy_run(p, first, end, &(ir_builder){.module = module, .block = func->body}, &in, &out);
  const ir_placement **args = BASE_NEW(p->scratch, const ir_placement *, in.len);
  for (int i = 0; i < in.len; i++) {
    args[i] = p->values[in.at[i]->id].placement;
    if (!args[i]) args[i] = p->program->home;
  }
  const pjrt_computation *computation =
      pjrt_computation_compile(p->arena, func, p->program->home, args, NULL);
  for (int i = 0; i < out.len; i++) p->values[out.at[i]->id].placement = computation->results[i];
  if (computation->temporary_bytes > p->program->temporary_bytes)
    p->program->temporary_bytes = computation->temporary_bytes;
  return (pjrt_step){slots_of(p, in.at, in.len), slots_of(p, out.at, out.len),
                     .computation = computation};
}

static pjrt_plan plan_block(planner *p, const ir_block *block);

static pjrt_step host_step(planner *p, const ir_op *op) {
  pjrt_step step = {slots_of(p, op->in, op->in_count), slots_of(p, op->out, op->out_count),
                    .code = op->code};
  if (op->code == IR_CUSTOM_CALL) {
    step.routine = *op->custom->routine;
    step.out_types = ir_tensors_of(p->arena, op->out, op->out_count);
    return step;
  }
  if (op->code != IR_WHILE && op->code != IR_IF && op->code != IR_CASE)
    base_throw(BASE_UNSUPPORTED, op->loc, "on pjrt, the host cannot be called from inside %s",
               ir_ops[op->code].name);
  step.region_count = op->region_count;
  step.regions = BASE_NEW(p->arena, pjrt_plan, op->region_count);
  for (int r = 0; r < op->region_count; r++) {
    for (int i = 0; op->code == IR_WHILE && i < op->in_count; i++)
      p->values[op->out[i]->id].placement = p->values[op->regions[r]->args.at[i]->id].placement =
          p->values[op->in[i]->id].placement;
    step.regions[r] = plan_block(p, op->regions[r]);
  }
  return step;
}

static pjrt_plan plan_block(planner *p, const ir_block *block) {
  find_escapes(p, block);
  pjrt_plan plan = {.args = slots_of(p, block->args.at, block->args.len)};
  for (const ir_op *op = block->first, *end; op; op = end) {
    for (end = op; end && !calls_host(end);) end = end->next;
    BASE_PUSH(p->arena, &plan.steps, end == op ? host_step(p, op) : computation_step(p, op, end));
    if (end == op) end = op->next;
  }
  plan.results = slots_of(p, block->results.at, block->results.len);
  return plan;
}

pjrt_plan pjrt_plan_of(base_arena *arena, ir_device_program *program, const ir_module *module,
                       const ir_func *func) {
  planner p = {arena, base_temp_open(), .program = program};
  p.values = BASE_NEW(p.scratch, value_info, module->value_count);
  for (int i = 0; i < program->arg_count; i++)
    p.values[func->body->args.at[i]->id].placement = program->args[i];
  pjrt_plan plan = plan_block(&p, func->body);
  plan.slot_count = p.slot_count;
  base_temp_close(p.scratch);
  return plan;
}
