/* Hands each op to the family of routines that runs it. */
#include "cpu/library/parts.h"

#include <assert.h>

static const cpu_library_part *const parts[] = {
    &cpu_library_dot,  &cpu_library_conv, &cpu_library_fft,
    &cpu_library_sort, &cpu_library_find, &cpu_library_lapack,
};

typedef struct {
  ir_module *module;
  const cpu_machine *machine;
  base_map replaced;
} preparation;

static void prepare_op(preparation *p, ir_op *op) {
  ir_builder b = ir_builder_before(p->module, op);
  ir_value *only = NULL;
  ir_value **results =
      op->out_count > 1 ? BASE_NEW(p->replaced.arena, ir_value *, op->out_count) : &only;
  for (int i = 0; i < BASE_COUNT(parts); i++) {
    if (!parts[i]->prepare || !parts[i]->prepare(&b, op, p->machine, results)) continue;
    for (int j = 0; j < op->out_count; j++)
      if (results[j]) base_map_set(&p->replaced, op->out[j], results[j]);
    ir_op_unlink(op);
    return;
  }
}

static void prepare_block(preparation *p, ir_block *block) {
  IR_FOR_OPS (op, block) {
    for (int i = 0; i < op->in_count; i++) op->in[i] = ir_mapped(&p->replaced, op->in[i]);
    for (int i = 0; i < op->region_count; i++) prepare_block(p, op->regions[i]);
    prepare_op(p, op);
  }
  for (int i = 0; i < block->results.len; i++)
    block->results.at[i] = ir_mapped(&p->replaced, block->results.at[i]);
}

void cpu_library_prepare(ir_module *module, ir_func *func, const cpu_machine *machine) {
  preparation p = {module, machine, {.arena = base_temp_open()}};
  ir_count_uses(func->body);
  prepare_block(&p, func->body);
  base_temp_close(p.replaced.arena);
}

static const cpu_library_part *part_for(const ir_op *op) {
  for (int i = 0; i < BASE_COUNT(parts); i++)
    if (parts[i]->takes(op)) return parts[i];
  return NULL;
}

bool cpu_library_takes(const ir_op *op) { return part_for(op) != NULL; }

bool cpu_library_reads_strided(const ir_op *op, int operand, const ir_dims *strides) {
  if (part_for(op)->reads_any_strides) return true;
  const ir_dims *shape = ir_shape(op->in[operand]);
  ir_dims dense = ir_dims_strides(shape);
  for (int i = 0; i < shape->len; i++)
    if (shape->at[i] > 1 && strides->at[i] != dense.at[i]) return false;
  return true;
}

cpu_library_call cpu_library_plan(base_arena *arena, const ir_op *op, const ir_dims *strides,
                                  const cpu_machine *machine) {
  const cpu_library_part *part = part_for(op);
  assert(part && "no routine takes this op");
  return part->plan(arena, op, strides, machine);
}

const char *cpu_library_vector_symbol(base_arena *arena, const char *routine,
                                      const rt_target *target) {
  return base_arena_format(arena, "%s_%s_%s", routine, base_dtypes[target->dtype].name,
                           rt_isa_name(target->isa));
}

cpu_library_call cpu_library_contract(base_arena *arena, const rt_contraction *problem,
                                      rt_target target) {
  const char *symbol = cpu_library_vector_symbol(arena, "rt_contract", &target);
  rt_contract_plan *plan = BASE_NEW(arena, rt_contract_plan, 1);
  rt_plan_contraction(plan, problem, &target);
  double flops = 2.0 * (double)(plan->batch.count * plan->rows.count * plan->columns.count) *
                 (double)plan->depth.count;
  return (cpu_library_call){symbol, plan, sizeof *plan, plan->scratch_bytes,
                            flops < 0x1p62 ? (int64_t)flops : INT64_C(1) << 62};
}
