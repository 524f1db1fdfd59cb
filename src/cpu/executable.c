/* Links a program, or prepares to evaluate its kernel IR, and runs it. */
#include "cpu/guard.h"
#include "cpu/program.h"
#include "cpu/target/loader.h"
#include "ir/fault.h"
#include "kir/evaluate.h"
#include "runtime/copy.h"
#include "runtime/idle.h"
#include "runtime/lapack.h"
#include "runtime/wave.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct {
  ir_executable base;
  cpu_program program;
  void **data;
  cpu_entry_point *entry;
  const kir_evaluator *driver; /* instead of that, if the program has no machine code */
} executable;

typedef struct {
  cpu_failed_check check;
  const cpu_program *program;
  base_error *error;
} run_state;

/* What generated code calls for a custom call. `tensors` is room for it to fill. */
static int call_host(run_state *run, int64_t index, void *const *arrays, base_tensor *tensors) {
  const ir_host_call *call = &run->program->host_calls.at[index];
  for (int i = 0; i < call->in_count + call->out_count; i++) {
    tensors[i] = call->tensors[i];
    tensors[i].data = arrays[i];
  }
  const bool succeeded = call->routine.call(call->routine.context, call->in_count, tensors,
                                            call->out_count, tensors + call->in_count, run->error);
  rt_forget_idle();
  return !succeeded;
}

static void start_step(run_state *run) { profile_start(run->program->profile); }
static void end_step(run_state *run, int64_t row) { profile_end(run->program->profile, row); }
static void touch_pages(run_state *run, void *memory, int64_t bytes) {
  profile_touch(run->program->profile, memory, bytes);
}

static void *resolve(const char *name) {
  if (!strcmp(name, "cpu_touch_pages")) return (void *)touch_pages;
  if (!strcmp(name, "cpu_start_step")) return (void *)start_step;
  if (!strcmp(name, "cpu_end_step")) return (void *)end_step;
  if (!strcmp(name, "cpu_call_host")) return (void *)call_host;
  if (!strcmp(name, "rt_copy")) return (void *)rt_copy;
  if (!strcmp(name, "rt_parallel_for")) return (void *)rt_parallel_for;
  if (!strcmp(name, "rt_note_idle")) return (void *)rt_note_idle;
  if (!strcmp(name, "rt_wave_add")) return (void *)rt_wave_add;
  if (!strcmp(name, "rt_wave_run")) return (void *)rt_wave_run;
  rt_routine *routine = rt_find_routine(name);
  return routine ? (void *)routine : dlsym(RTLD_DEFAULT, name);
}

static bool is_own(const kir_value *symbol) {
  return !strncmp(symbol->symbol, CPU_PREFIX, strlen(CPU_PREFIX));
}

/* `memory` is what the calling function does not use. Chunks run in turn, on this thread. */
static uint64_t evaluate_call(void *memory, const kir_value *call, const uint64_t *in) {
  void *callee = (void *)(uintptr_t)in[0]; /* NOLINT(performance-no-int-to-ptr) */
  if (is_own(call->in[0])) {
    const kir_evaluator *f = callee;
    return kir_evaluate(f, in + 1, memory, evaluate_call, (uint64_t *)memory + f->words);
  }
  if (callee != (void *)rt_parallel_for) return kir_call_native(call, callee, in + 1);
  const kir_evaluator *task = (void *)(uintptr_t)in[1]; /* NOLINT(performance-no-int-to-ptr) */
  for (uint64_t chunk = 0; chunk < in[3]; chunk++)
    kir_evaluate(task, (uint64_t[]){in[2], chunk, 0}, memory, evaluate_call,
                 (uint64_t *)memory + task->words);
  return 0;
}

static int evaluate(const executable *x, void *const *args, void *const *results, char *work,
                    run_state *state) {
  uint64_t *memory = (uint64_t *)(work + base_round_up((int64_t)x->program.work_bytes, BASE_ALIGN));
  const uint64_t parameters[] = {(uintptr_t)args, (uintptr_t)results, (uintptr_t)work,
                                 (uintptr_t)x->data, (uintptr_t)state};
  return kir_evaluate(x->driver, parameters, memory, evaluate_call, memory + x->driver->words);
}

static bool run(const ir_executable *self, void *const *args, void *const *results, void *work,
                base_error *error) {
  const executable *x = (const executable *)self;
  run_state state = {.program = &x->program, error};
  if (x->program.profile) profile_start_call(x->program.profile);
  int status = x->driver ? evaluate(x, args, results, work, &state)
               : x->program.guard.side
                   ? cpu_call_guarded(&x->program, x->entry, args, results, &state)
                   : x->entry(args, results, work, x->data, &state);
  if (x->program.profile) profile_end_call(x->program.profile);
  if (status == CPU_CHECK_FAILED)
    return ir_fault_report(x->data[state.check.fault], state.check.detail, error);
  if (status == CPU_GUARD_FAILED)
    return base_fail(error, BASE_NO_MEMORY, BASE_NOWHERE, "out of memory");
  /* A library routine fails only for want of LAPACK, whose loader says why. */
  if (status == CPU_LIBRARY_FAILED && !rt_lapack_load(error)) return false;
  return !status || base_fail(error, BASE_DEVICE, BASE_NOWHERE, "a custom call failed");
}

static void free_executable(ir_executable *self) {
  base_arena_free(&((executable *)self)->program.arena);
  base_free(self);
}

/* Linux's perf looks for the names of generated functions in this file. */
static void tell_perf(const cpu_symbols *functions) {
  const char *wanted = getenv("REAGENT_PERF_MAP");
  if (!wanted || strcmp(wanted, "1") != 0) return;
  char path[40];
  snprintf(path, sizeof path, "/tmp/perf-%d.map", (int)getpid());
  int map = open(path, O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC, 0600);
  if (map < 0) return;
  for (const cpu_symbol *f = functions->at; f < functions->at + functions->len; f++)
    dprintf(map, "%zx %zx %s\n", (size_t)f->address, f->bytes, f->name);
  close(map);
}

static executable *take_over(cpu_program *program) {
  void **data = BASE_NEW(&program->arena, void *, program->data.len);
  for (int i = 0; i < program->data.len; i++) data[i] = program->data.at[i]->data;
  executable *x = base_alloc(sizeof *x);
  if (!x) base_throw_no_memory();
  *x = (executable){{run, free_executable, program->work_bytes}, *program, .data = data};
  *program = (cpu_program){0};
  return x;
}

ir_executable *cpu_executable(cpu_program *program) {
  cpu_symbols functions =
      cpu_link(&program->arena, program->objects.len, program->objects.at, resolve);
  tell_perf(&functions);
  cpu_entry_point *entry = NULL;
  for (int i = 0; i < functions.len; i++)
    if (!strcmp(functions.at[i].name, CPU_ENTRY))
      entry = (cpu_entry_point *)functions.at[i].address;
  if (!entry) base_throw(BASE_DEVICE, BASE_NOWHERE, "compiled code has no entry point");
  executable *x = take_over(program);
  x->entry = entry;
  return &x->base;
}

static void *find_callee(const cpu_source *source, kir_evaluator *own, const kir_value *symbol) {
  for (int i = 0; i < source->functions.len; i++)
    if (!strcmp(source->functions.at[i].name, symbol->symbol)) return &own[i];
  void *native = resolve(symbol->symbol);
  if (!native)
    base_throw(BASE_DEVICE, BASE_NOWHERE, "the function %s cannot be found", symbol->symbol);
  return native;
}

ir_executable *cpu_evaluated_executable(cpu_program *program, const cpu_source *source) {
  const int count = source->functions.len;
  kir_evaluator *own = BASE_NEW(&program->arena, kir_evaluator, count);
  size_t most_words = 0; /* of a function that the driver calls, which may call one more */
  for (int i = 0; i < count; i++) {
    const kir_function *code = source->functions.at[i].code;
    own[i] = kir_evaluator_new(&program->arena, code);
    for (int id = 0; id < code->value_count; id++)
      if (code->values[id]->op == KIR_SYMBOL)
        own[i].symbols[id] = (uintptr_t)find_callee(source, own, code->values[id]);
    if (i < count - 1 && own[i].words > most_words) most_words = own[i].words;
  }
  executable *x = take_over(program);
  x->driver = &own[count - 1];
  x->base.work_bytes += BASE_ALIGN + (x->driver->words + 2 * most_words) * sizeof(uint64_t);
  return &x->base;
}

static void free_program(void *program) { base_arena_free(&((cpu_program *)program)->arena); }

cpu_program *cpu_program_in(base_arena *owner) {
  cpu_program *program = BASE_NEW(owner, cpu_program, 1);
  base_arena_own(owner, free_program, program);
  return program;
}
