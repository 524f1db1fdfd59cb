/* Builds the driver: the program's entry point, which runs the steps of its plan.
 *
 * A loop of a million short trips cannot afford an interpreter between its steps. So the program's
 * loops and branches are native control flow (fuse/driver.c), and each buffer is a fixed offset or
 * a pointer that a loop carries. A step costs no more than a call, with its arguments in a frame on
 * the stack:
 *
 *   frame = {now, spare};  kernel(frame)        or rt_parallel_for(kernel, frame, chunks)
 *
 * The functions of scalar loops (outline.c) run their steps with this same code. */
#include "cpu/driver.h"

#include "ir/fault.h"
#include "ir/toolkit/sparse.h"
#include "runtime/copy.h"
#include "runtime/wave.h"

#include <stddef.h>
#include <string.h>

/* Loaded at each use, which is as quick as fetching it back from a spill. */
static kir_value *table_entry(cpu_driver *d, kir_value *table, int64_t index) {
  return kir_load(d->base.k, KIR_PTR, 1,
                  kir_beyond(d->base.k, table, index * (int64_t)sizeof(void *)), NULL);
}

static int data_index(cpu_driver *d, base_blob *blob) {
  cpu_program *program = d->program;
  int *index = base_map_get(&d->data_indices, blob);
  if (!index) {
    index = base_arena_copy(d->base.k->arena, &program->data.len, 1, sizeof *index);
    base_map_set(&d->data_indices, blob, index);
    BASE_PUSH(&program->arena, &program->data,
              base_arena_own_blob(&program->arena, base_blob_retain(blob)));
  }
  return *index;
}

static int add_data(cpu_driver *d, const void *data, size_t bytes) {
  base_blob *blob = base_arena_own_blob(d->base.k->arena, base_blob_new(bytes));
  if (bytes) memcpy(blob->data, data, bytes);
  return data_index(d, blob);
}

static kir_value *address_of(fuse_driver *base, const fuse_buffer *buffer) {
  cpu_driver *d = (cpu_driver *)base;
  switch (d->outlined ? FUSE_IN_LOOP : buffer->kind) {
  case FUSE_IN_WORKSPACE: return kir_beyond(d->base.k, d->work, buffer->offset);
  case FUSE_IN_ARGUMENT: return table_entry(d, d->args, buffer->index);
  case FUSE_IN_RESULT: return table_entry(d, d->results, buffer->index);
  case FUSE_IN_CONSTANT: return table_entry(d, d->data, data_index(d, buffer->constant));
  default: return NULL;
  }
}

/* Calls */

kir_value *cpu_frame_slot(cpu_driver *d, int64_t offset, int64_t bytes) {
  d->frame->immediate = base_max(d->frame->immediate, offset + bytes);
  return kir_beyond(d->base.k, d->frame, offset);
}

static kir_value *call(cpu_driver *d, const char *symbol, int count, kir_value *const *args) {
  return kir_call(d->base.k, kir_symbol(d->base.k, symbol), KIR_I32, count, args, true);
}

void cpu_copy(cpu_driver *d, kir_value *to, kir_value *from, int64_t bytes) {
  call(d, "memcpy", 3, (kir_value *[]){to, from, kir_i64(d->base.k, bytes)});
}

/* A scalar loop or a loop of waves is timed as a whole. */
static bool is_timed(const cpu_driver *d) {
  return d->program->profile && !d->outlined && !d->wave;
}

/* Of the groups of a loop's lanes, only those on the caller's thread are timed. */
static void tell_profile(cpu_driver *d, const char *symbol, int row) {
  kir *k = d->base.k;
  kir_value *branch =
      d->worker ? kir_if(k, kir_binary(k, KIR_EQ, d->worker, kir_i64(k, 0)), KIR_EITHER) : NULL;
  call(d, symbol, row < 0 ? 1 : 2, (kir_value *[]){d->run, kir_i64(k, row)});
  if (branch) kir_end_if(k, branch);
}

static void start_timing(cpu_driver *d) { tell_profile(d, "cpu_start_step", -1); }
static void end_timing(cpu_driver *d, int row) { tell_profile(d, "cpu_end_step", row); }

/* `cause` is NULL at the end of the program. */
static void run_copies(cpu_driver *d, const fuse_copies *copies, const ir_op *cause) {
  kir *k = d->base.k;
  for (int i = 0; i < copies->len; i++) {
    const fuse_copy *copy = &copies->at[i];
    kir_value *from = fuse_buffer_address(&d->base, copy->from),
              *to = fuse_buffer_address(&d->base, copy->to);
    kir_value *differ = kir_if(k, kir_binary(k, KIR_NE, from, to), KIR_EITHER);
    if (is_timed(d)) start_timing(d);
    const int64_t bytes = copy->to->bytes, threads = d->cpu->machine.threads;
    if (bytes >= RT_LARGE_COPY_BYTES && threads > 1)
      call(d, "rt_copy", 4, (kir_value *[]){to, from, kir_i64(k, bytes), kir_i64(k, threads)});
    else
      cpu_copy(d, to, from, bytes);
    if (is_timed(d)) end_timing(d, cpu_describe_copy(d->program->profile, cause, bytes));
    kir_end_if(k, differ);
  }
}

void cpu_run_chunks(cpu_driver *d, const cpu_call *how, int64_t count) {
  kir *k = d->base.k;
  kir_value *zero = kir_i64(k, 0), *chunks = kir_i64(k, count);
  int64_t width = base_min(count, how->width ? how->width : d->cpu->machine.threads);
  if (count == 1) {
    call(d, how->body, 1, &d->frame);
  } else if (width > 1) {
    call(d, "rt_parallel_for", 4,
         (kir_value *[]){kir_symbol(k, how->body), d->frame, chunks, kir_i64(k, width)});
  } else {
    kir_loop_open(k);
    kir_value *chunk = kir_loop_variable(k, zero), *next = kir_add(k, chunk, kir_i64(k, 1));
    call(d, how->body, 3, (kir_value *[]){d->frame, chunk, zero});
    kir_loop_next(k, chunk, next);
    kir_loop_exit_unless(k, kir_binary(k, KIR_NE, next, chunks));
    kir_loop_close(k);
  }
  if (how->finish) call(d, how->finish, 1, &d->frame);
}

/* An update's kernel gets the address of its window, so that it need not know where that is. */
static kir_value *kernel_operand(cpu_driver *d, const fuse_kernel *kernel,
                                 const cpu_argument *argument) {
  const ir_value *value = argument->value;
  const fuse_task *task = fuse_maker_in(d->base.plan, kernel, value);
  if (task && task->kind == FUSE_UPDATE) return fuse_window_address(&d->base, task->op);
  return kir_beyond(d->base.k, fuse_value_address(&d->base, value),
                    argument->start * base_dtype_bytes(ir_dtype(value)));
}

static void run_kernel(cpu_driver *d, const fuse_step *step) {
  const fuse_kernel *kernel = step->kernel;
  const cpu_call *how = &d->cpu->calls[step->id];
  kir_value *frame = cpu_frame_slot(d, 0, how->frame_bytes);
  if (step->memory->scratch->bytes)
    kir_store(d->base.k, frame, fuse_buffer_address(&d->base, step->memory->scratch));
  for (int i = 0; i < how->arguments.len; i++) {
    const ir_value *value = how->arguments.at[i].value;
    const fuse_task *maker = fuse_maker_in(d->base.plan, kernel, value);
    kir_value *slot = kir_beyond(d->base.k, frame, how->arguments.at[i].offset);
    if (!cpu_is_tiny(value))
      kir_store(d->base.k, slot, kernel_operand(d, kernel, &how->arguments.at[i]));
    else if (!maker)
      fuse_store_tiny(&d->base, value, slot);
    else if (fuse_task_overwrites(maker))
      fuse_store_tiny(&d->base, maker->op->in[value->index], slot);
  }
  const cpu_loops *loops = &d->cpu->loops[step->id];
  if (d->wave)
    call(d, "rt_wave_add", 4,
         (kir_value *[]){d->wave, kir_symbol(d->base.k, how->body), frame,
                         kir_i64(d->base.k, loops->only_chunk)});
  else
    cpu_run_chunks(d, how, loops->chunks);
  for (int i = 0; i < how->arguments.len; i++) {
    const ir_value *value = how->arguments.at[i].value;
    if (cpu_is_tiny(value) && fuse_maker_in(d->base.plan, kernel, value))
      fuse_load_tiny(&d->base, value, kir_beyond(d->base.k, frame, how->arguments.at[i].offset));
  }
}

static int add_host_call(cpu_program *program, const ir_op *op) {
  BASE_PUSH(&program->arena, &program->host_calls, ir_host_call_of(&program->arena, op));
  return program->host_calls.len - 1;
}

/* What the groups of a `batch` find in their frame, after the addresses. If they have checks, a
 * record for each follows. */
enum { GROUP_WORK, GROUP_DATA, GROUP_RUN, GROUP_SLOTS };

static int64_t group_record(const ir_op *batch, int64_t group) {
  return (batch->in_count + batch->out_count + GROUP_SLOTS) * (int64_t)sizeof(void *) +
         group * (int64_t)sizeof(cpu_failed_check);
}

static int64_t count_records(const ir_op *batch) {
  return ir_has_effect(batch) ? batch->call->batch_shape.at[0] : 0;
}

static void run_groups(cpu_driver *d, const fuse_step *step) {
  const int64_t first = step->op->in_count + step->op->out_count, size = sizeof(void *);
  kir_value *slots[] = {fuse_buffer_address(&d->base, step->memory->scratch), d->data, d->run};
  for (int i = 0; i < GROUP_SLOTS; i++)
    kir_store(d->base.k, cpu_frame_slot(d, (first + i) * size, size), slots[i]);
  cpu_run_chunks(d, &d->cpu->calls[step->id], step->op->call->batch_shape.at[0]);
  for (int64_t group = 0, count = count_records(step->op); group < count; group++)
    cpu_fail_if_noted(d,
                      cpu_frame_slot(d, group_record(step->op, group), sizeof(cpu_failed_check)));
}

/* On a mesh of 250,000 nodes, half of the workspace was idle while SuperLU made its factors. */
static void note_idle_memory(cpu_driver *d, const fuse_step *step) {
  enum { FEWEST_BYTES = 4 << 20 };
  const fuse_plan *plan = d->base.plan;
  for (fuse_gap gap = {0}; gap.end + FEWEST_BYTES <= (int64_t)plan->work_bytes;) {
    gap = fuse_next_gap(plan, step, gap.end);
    if (gap.end - gap.start >= FEWEST_BYTES)
      call(d, "rt_note_idle", 2,
           (kir_value *[]){kir_beyond(d->base.k, d->work, gap.start),
                           kir_i64(d->base.k, gap.end - gap.start)});
  }
}

/* `used` bytes of the frame are taken. */
static void call_routine(cpu_driver *d, const fuse_step *step, int64_t used) {
  kir *k = d->base.k;
  const ir_op *op = step->op;
  const int count = op->in_count + op->out_count;
  kir_value *status;
  if (step->kind == FUSE_ROUTINE) {
    const cpu_library_call *routine = &d->cpu->calls[step->id].routine;
    kir_value *plan = table_entry(d, d->data, add_data(d, routine->plan, routine->plan_bytes));
    status =
        call(d, routine->symbol, 3,
             (kir_value *[]){plan, d->frame, fuse_buffer_address(&d->base, step->memory->scratch)});
  } else {
    kir_value *index = kir_i64(k, add_host_call(d->program, op));
    kir_value *tensors = cpu_frame_slot(d, used, count * (int64_t)sizeof(base_tensor));
    if (!strcmp(op->custom->target, IR_SPARSE_SOLVE)) note_idle_memory(d, step);
    status = call(d, "cpu_call_host", 4, (kir_value *[]){d->run, index, d->frame, tensors});
  }
  kir_value *failed = kir_if(k, kir_binary(k, KIR_NE, status, kir_int(k, KIR_I32, 0)), KIR_RARELY);
  kir_return(k,
             kir_int(k, KIR_I32, step->kind == FUSE_HOST ? CPU_HOST_FAILED : CPU_LIBRARY_FAILED));
  kir_end_if(k, failed);
}

/* A routine of the library's or of the host's, or a `batch`. The frame holds the addresses of the
 * operands and results, then the tiny ones themselves, then room for a routine's tensors. */
static void run_call(cpu_driver *d, const fuse_step *step) {
  enum { TINY_BYTES = CPU_TINY * 8 };
  kir *k = d->base.k;
  const ir_op *op = step->op;
  const fuse_view *views = base_map_get(&d->base.plan->views, op);
  int count = op->in_count + op->out_count;
  kir_value **arrays = BASE_NEW(k->arena, kir_value *, count);
  int64_t used =
      op->code == IR_BATCH ? group_record(op, count_records(op)) : count * (int64_t)sizeof(void *);
  for (int i = 0; i < count; i++) {
    bool is_operand = i < op->in_count;
    const ir_value *value = is_operand ? op->in[i] : op->out[i - op->in_count];
    const ir_value *base = views && is_operand ? views[i].base : value;
    arrays[i] = cpu_is_tiny(base) ? cpu_frame_slot(d, used, TINY_BYTES)
                                  : fuse_value_address(&d->base, base);
    used += cpu_is_tiny(base) ? TINY_BYTES : 0;
    if (is_operand) fuse_store_tiny(&d->base, base, arrays[i]);
    kir_store(k, cpu_frame_slot(d, i * (int64_t)sizeof(void *), sizeof(void *)),
              fuse_view_address(&d->base, value, base, arrays[i]));
  }
  if (op->code == IR_BATCH)
    run_groups(d, step);
  else
    call_routine(d, step, used);
  for (int i = 0; i < op->out_count; i++)
    fuse_load_tiny(&d->base, op->out[i], arrays[op->in_count + i]);
}

/* Checks */

enum { NO_FAULT = -1 };

static kir_value *fault_in(kir *k, kir_value *record) {
  return kir_beyond(k, record, offsetof(cpu_failed_check, fault));
}

static kir_value *detail_in(kir *k, kir_value *record) {
  return kir_beyond(k, record, offsetof(cpu_failed_check, detail));
}

static void fail_if(cpu_driver *d, kir_value *wrong, kir_value *fault, kir_value *detail) {
  kir *k = d->base.k;
  kir_value *failed = kir_if(k, wrong, KIR_RARELY);
  kir_store(k, fault_in(k, d->check), fault);
  kir_store(k, detail_in(k, d->check), detail);
  kir_return(k, kir_int(k, KIR_I32, CPU_CHECK_FAILED));
  kir_end_if(k, failed);
}

void cpu_note_checks_in(cpu_driver *d, kir_value *record) {
  d->check = record;
  kir_store(d->base.k, fault_in(d->base.k, record), kir_i64(d->base.k, NO_FAULT));
}

void cpu_fail_if_noted(cpu_driver *d, kir_value *record) {
  kir *k = d->base.k;
  kir_value *fault = kir_load(k, KIR_I64, 1, fault_in(k, record), NULL);
  kir_value *detail = kir_load(k, KIR_I64, 1, detail_in(k, record), NULL);
  fail_if(d, kir_binary(k, KIR_NE, fault, kir_i64(k, NO_FAULT)), fault, detail);
}

static void run_check(cpu_driver *d, const ir_op *op) {
  const base_text packed = ir_fault_pack(d->base.k->arena, ir_fault_of(d->base.k->arena, op));
  kir_value *wrong = fuse_nth_element(&d->base, op->in[0], 0),
            *detail = fuse_nth_element(&d->base, op->in[1], 0);
  fail_if(d, wrong, kir_i64(d->base.k, add_data(d, packed.at, packed.len)), detail);
}

/* Steps */

static void run_loop(cpu_driver *d, const fuse_step *step) {
  fuse_run_loop(&d->base, step, fuse_all_registers(&d->base, step->op->in_count, step->op->in),
                NULL);
}

static void run_waves(cpu_driver *d, const fuse_step *step) {
  kir *k = d->base.k;
  const cpu_loops *loops = &d->cpu->loops[step->id];
  rt_wave wave = {loops->chunks, loops->wave_depth, .width = d->cpu->machine.threads};
  for (const fuse_sequence *region = step->regions; region < step->regions + 2; region++)
    for (int i = 0; i < region->steps.len; i++)
      wave.frame_bytes =
          base_max(wave.frame_bytes, d->cpu->calls[region->steps.at[i]->id].frame_bytes);
  cpu_frame_slot(d, 0, wave.frame_bytes);
  d->wave =
      kir_stack(k, (int64_t)(sizeof wave + wave.depth * (sizeof(rt_wave_call) + wave.frame_bytes)));
  cpu_copy(d, d->wave, table_entry(d, d->data, add_data(d, &wave, sizeof wave)), sizeof wave);
  run_loop(d, step);
  call(d, "rt_wave_run", 1, &d->wave);
  d->wave = NULL;
}

static void run_step(cpu_driver *d, const fuse_step *step) {
  const ir_op *op = step->op;
  const cpu_scalar_step *scalar = &d->cpu->scalars[step->id];
  const bool has_waves = d->cpu->loops[step->id].wave_depth;
  const bool timed = is_timed(d) && op->code != IR_BATCH &&
                     (fuse_has_function(step) || step->kind == FUSE_ROUTINE ||
                      step->kind == FUSE_HOST || scalar->chunks || has_waves);
  run_copies(d, &step->memory->before, op);
  if (timed) start_timing(d);
  d->base.e.promise = (fuse_promise){op, step->safe_axes, scalar->is_relaxed};
  switch (step->kind) {
  case FUSE_REGISTERS: fuse_run_registers(&d->base, step->writes.at[0]); break;
  case FUSE_KERNEL:
    if (step->kernel->in_driver)
      fuse_run_tiny_update(&d->base, step);
    else
      run_kernel(d, step);
    break;
  case FUSE_ROUTINE:
  case FUSE_HOST: run_call(d, step); break;
  case FUSE_CHECK: run_check(d, op); break;
  case FUSE_WHILE:
    if (scalar->chunks)
      cpu_run_outlined(d, step);
    else
      (has_waves ? run_waves : run_loop)(d, step);
    break;
  case FUSE_BRANCH: fuse_run_branch(&d->base, step); break;
  }
  if (timed) end_timing(d, cpu_describe_step(d->program->profile, d->cpu, step));
  run_copies(d, &step->memory->after, op);
}

static void run_sequence(fuse_driver *base, const fuse_sequence *sequence) {
  cpu_driver *d = (cpu_driver *)base;
  for (int i = 0; i < sequence->steps.len; i++) run_step(d, sequence->steps.at[i]);
  run_copies(d, sequence->last_copies, sequence->block->owner);
}

void cpu_driver_start(cpu_driver *d, base_arena *arena, const cpu_plan *plan,
                      cpu_program *program) {
  *d = (cpu_driver){{address_of, .run_sequence = run_sequence},
                    plan,
                    .program = program,
                    .data_indices = {.arena = arena}};
  fuse_driver_start(&d->base, kir_new(arena, cpu_has_fma(&plan->machine)), &plan->fused);
}

static void touch_pages(cpu_driver *d) {
  for (int i = 0; i < d->base.plan->buffers.len; i++) {
    const fuse_buffer *buffer = d->base.plan->buffers.at[i];
    if (buffer->kind == FUSE_IN_RESULT)
      call(d, "cpu_touch_pages", 3,
           (kir_value *[]){d->run, fuse_buffer_address(&d->base, buffer),
                           kir_i64(d->base.k, buffer->bytes)});
  }
  call(d, "cpu_touch_pages", 3,
       (kir_value *[]){d->run, d->work, kir_i64(d->base.k, d->base.plan->work_bytes)});
}

static kir *run_program(cpu_driver *d) {
  const fuse_plan *fused = d->base.plan;
  const ir_block *body = fused->func->body;
  for (int i = 0; i < body->args.len; i++)
    fuse_load_tiny(&d->base, body->args.at[i], table_entry(d, d->args, i));
  run_sequence(&d->base, fused->main);
  for (int i = 0; i < body->results.len; i++)
    fuse_store_tiny(&d->base, body->results.at[i], table_entry(d, d->results, i));
  return d->base.k;
}

kir *cpu_build_driver(base_arena *arena, const cpu_plan *plan, cpu_source *source,
                      cpu_program *program) {
  cpu_driver d;
  cpu_driver_start(&d, arena, plan, program);
  d.source = source;
  kir *k = d.base.k;
  kir_value **parameters[] = {&d.args, &d.results, &d.work, &d.data, &d.run};
  for (int i = 0; i < BASE_COUNT(parameters); i++) *parameters[i] = kir_parameter(k, KIR_PTR);
  d.check = d.run;
  d.frame = kir_stack(k, sizeof(void *));
  if (is_timed(&d)) touch_pages(&d);
  return run_program(&d);
}

kir *cpu_build_group(base_arena *arena, const cpu_plan *plan, cpu_source *source,
                     cpu_program *program, const cpu_plan *caller, const fuse_step *step) {
  const ir_op *op = step->op;
  const fuse_view *views = base_map_get(&caller->fused.views, op);
  const int64_t count = op->in_count + op->out_count, size = sizeof(void *);
  cpu_driver d;
  cpu_driver_start(&d, arena, plan, program);
  d.source = source;
  kir *k = d.base.k;
  kir_value *frame = kir_parameter(k, KIR_PTR), *group = kir_parameter(k, KIR_I64);
  d.worker = kir_parameter(k, KIR_I64);
  d.args = kir_stack(k, count * size);
  d.results = kir_beyond(k, d.args, op->in_count * size);
  for (int i = 0; i < count; i++) {
    const ir_value *v = i < op->in_count ? op->in[i] : op->out[i - op->in_count];
    const int64_t stride = i < op->in_count ? views[i].strides.at[0] : ir_count(v) / ir_dim(v, 0);
    kir_value *start = kir_mul(k, group, kir_i64(k, stride * base_dtype_bytes(ir_dtype(v))));
    kir_store(k, kir_beyond(k, d.args, i * size),
              kir_offset(k, table_entry(&d, frame, i), start, 1));
  }
  const int64_t apart = step->memory->scratch->bytes / caller->calls[step->id].width;
  d.work = kir_offset(k, table_entry(&d, frame, count + GROUP_WORK),
                      kir_mul(k, d.worker, kir_i64(k, apart)), 1);
  d.data = table_entry(&d, frame, count + GROUP_DATA);
  d.check = d.run = table_entry(&d, frame, count + GROUP_RUN);
  if (count_records(op))
    cpu_note_checks_in(&d, kir_offset(k, kir_beyond(k, frame, group_record(op, 0)), group,
                                      sizeof(cpu_failed_check)));
  d.frame = kir_stack(k, sizeof(void *));
  return run_program(&d);
}
