/* Gathers a program's functions, and keeps one of each set of equal kernels. A kernel knows its
 * arrays only by their slots in its frame, so the layers of a network can share code. */
#include "cpu/generate.h"

#include "cpu/driver.h"
#include "cpu/kernel.h"
#include "runtime/pool.h"

#include <string.h>

/* A function is `cold` where better code would not repay the time that it takes to compile. The
 * first three limits are estimates, with no measurement on record. */
enum {
  LONGEST_HOT_ENTRY = 30000,     /* instructions; register allocation is slow beyond this */
  LONGEST_LOOPLESS_ENTRY = 2500, /* as is scheduling, of code that runs once */
  HOT_SCALARS = 32,              /* a driver with less arithmetic is all calls, and gains nothing */
  /* A scalar of cold code takes as long as 6 instructions of a kernel on two threads. So beside so
   * many of those, it is a hundredth of the time. */
  WORK_THAT_HIDES_A_SCALAR = 600,
  SCALARS_PER_CALL = 8,
};

typedef struct {
  base_arena *arena;
  cpu_source *source;
  base_map by_code;
} function_set;

static bool has_code(const void *function, const void *code) {
  return kir_equal(((const cpu_function *)function)->code, code);
}

/* Returns the name of the function, or of an equal one. */
static const char *add_function(function_set *set, const kir *k, const char *name) {
  cpu_function added = {name, kir_finish(set->arena, k), CPU_USUAL};
  uint64_t hash = kir_hash(added.code);
  const cpu_function *known = base_map_find(&set->by_code, hash, has_code, added.code);
  if (known) return known->name;
  base_map_put(&set->by_code, hash, has_code, added.code,
               base_arena_copy(set->arena, &added, 1, sizeof added));
  BASE_PUSH(set->arena, &set->source->functions, added);
  return name;
}

static void generate_kernel(function_set *set, const cpu_plan *plan, const fuse_step *step) {
  base_arena *arena = base_temp_open();
  kir *finish, *body = cpu_build_kernel(arena, plan, step, &finish);
  const char *op_name = strchr(ir_ops[step->op->code].name, '.') + 1;
  const char *name =
      base_arena_format(set->arena, CPU_PREFIX "%s_%d", op_name, set->source->functions.len);
  cpu_call *call = &plan->calls[step->id];
  call->body = add_function(set, body, name);
  if (finish)
    call->finish = add_function(set, finish, base_arena_format(set->arena, "%s_finish", name));
  base_temp_close(arena);
}

/* In a loop whose kernels take no threads, a routine's arrays would move to the other cores and
 * back in each trip. Between two cores of Zen 3 a byte undid the gain on 40 operations, and a GRU
 * ran a quarter slower on two threads than on one. */
static bool should_stay(const cpu_plan *plan, const fuse_sequence *sequence, const fuse_step *step,
                        int64_t operations) {
  enum { OPERATIONS_FOR_A_BYTE = 40 };
  for (int i = 0; i < sequence->steps.len; i++)
    if (plan->loops[sequence->steps.at[i]->id].chunks > 1) return false;
  int64_t bytes = 0;
  for (int i = 0; i < fuse_touched_count(step); i++) {
    const ir_value *v = fuse_touched(step, i);
    if (ir_block_of(v) == sequence->block) bytes += ir_type_bytes(v->type);
  }
  return operations / OPERATIONS_FOR_A_BYTE < bytes;
}

static void plan_routine(const cpu_plan *plan, const fuse_sequence *sequence,
                         const fuse_step *step) {
  const fuse_view *views = base_map_get(&plan->fused.views, step->op);
  ir_dims *strides = BASE_NEW(plan->fused.arena, ir_dims, step->op->in_count);
  for (int i = 0; i < step->op->in_count; i++) strides[i] = views[i].strides;
  cpu_library_call *routine = &plan->calls[step->id].routine;
  *routine = cpu_library_plan(plan->fused.arena, step->op, strides, &plan->machine);
  if (step->repeats > 1 && step->op->code == IR_DOT_GENERAL &&
      should_stay(plan, sequence, step, routine->flops)) {
    cpu_machine one_core = plan->machine;
    one_core.threads = 1;
    *routine = cpu_library_plan(plan->fused.arena, step->op, strides, &one_core);
  }
  step->memory->scratch->bytes = (int64_t)routine->scratch_bytes;
}

static void plan_routines(const cpu_plan *plan, const fuse_sequence *sequence) {
  for (int i = 0; i < sequence->steps.len; i++) {
    const fuse_step *step = sequence->steps.at[i];
    if (step->kind == FUSE_ROUTINE && step->op->code != IR_BATCH)
      plan_routine(plan, sequence, step);
    for (int r = 0; step->regions && r < step->op->region_count; r++)
      plan_routines(plan, &step->regions[r]);
  }
}

void cpu_generate_calls(cpu_plan *plan, cpu_source *source) {
  base_arena *arena = plan->fused.arena;
  function_set set = {arena, source, {.arena = arena}};
  plan->calls = BASE_NEW(arena, cpu_call, plan->fused.all_steps.len);
  for (int i = 0; i < plan->fused.all_steps.len; i++) {
    const fuse_step *step = plan->fused.all_steps.at[i];
    if (fuse_has_function(step)) generate_kernel(&set, plan, step);
  }
  plan_routines(plan, plan->fused.main);
}

/* What the driver computes itself, and the instructions that it is sure to call. */
typedef struct {
  double scalars, work;
} burden;

static void add_burden(const cpu_plan *plan, const fuse_sequence *sequence, bool is_sure,
                       burden *sum) {
  for (int i = 0; i < sequence->steps.len; i++) {
    const fuse_step *step = sequence->steps.at[i];
    const double operations = (double)plan->calls[step->id].routine.flops;
    sum->scalars +=
        step->kind == FUSE_REGISTERS ? (double)ir_count(step->writes.at[0]) : SCALARS_PER_CALL;
    if (is_sure) sum->work += plan->loops[step->id].work + operations / cpu_fuse_machine.most_lanes;
    for (int r = 0; step->kind == FUSE_BRANCH && r < step->op->region_count; r++)
      add_burden(plan, &step->regions[r], false, sum);
  }
}

static bool is_hot_loop(const cpu_plan *plan, const fuse_step *step) {
  if (step->kind != FUSE_WHILE || plan->scalars[step->id].chunks) return false;
  burden trip = {0};
  for (int r = 0; r < step->op->region_count; r++) add_burden(plan, &step->regions[r], true, &trip);
  return trip.scalars * WORK_THAT_HIDES_A_SCALAR > trip.work;
}

static bool is_cold(const cpu_plan *plan, const kir_function *driver) {
  int64_t scalars = 0;
  for (int i = 0; i < plan->fused.all_steps.len; i++) {
    const fuse_step *step = plan->fused.all_steps.at[i];
    if (plan->scalars[i].is_inside) continue;
    if (is_hot_loop(plan, step)) return driver->size > LONGEST_HOT_ENTRY;
    if (step->kind == FUSE_REGISTERS) scalars += ir_count(step->writes.at[0]);
  }
  burden call = {0};
  add_burden(plan, plan->fused.main, true, &call);
  return scalars < HOT_SCALARS || driver->size > LONGEST_LOOPLESS_ENTRY ||
         (double)scalars * WORK_THAT_HIDES_A_SCALAR < call.work;
}

/* With guard pages, each temporary has one place, so the groups must take turns. */
void cpu_generate_group(const cpu_plan *plan, cpu_source *source, cpu_program *program,
                        const cpu_plan *caller, const fuse_step *step) {
  base_arena *arena = plan->fused.arena, *temp = base_temp_open();
  cpu_call *call = &caller->calls[step->id];
  call->width = program->guard.side
                    ? 1
                    : base_min(step->op->call->batch_shape.at[0], caller->machine.threads);
  step->memory->scratch->bytes =
      call->width * rt_scratch_apart(plan->fused.work_bytes, call->width);
  const kir_function *code =
      kir_finish(arena, cpu_build_group(temp, plan, source, program, caller, step));
  base_temp_close(temp);
  call->body = base_arena_format(arena, CPU_PREFIX "group_%d", source->functions.len);
  BASE_PUSH(arena, &source->functions,
            (cpu_function){call->body, code, is_cold(plan, code) ? CPU_COLD : CPU_USUAL});
}

void cpu_generate_driver(const cpu_plan *plan, cpu_source *source, cpu_program *program) {
  base_arena *arena = plan->fused.arena, *temp = base_temp_open();
  const kir_function *driver = kir_finish(arena, cpu_build_driver(temp, plan, source, program));
  base_temp_close(temp);
  BASE_PUSH(arena, &source->functions,
            (cpu_function){CPU_ENTRY, driver, is_cold(plan, driver) ? CPU_COLD : CPU_USUAL});
  program->work_bytes = (size_t)plan->fused.work_bytes;
}
