/* Links a program, and runs it. */
#include "cpu/guard.h"
#include "cpu/program.h"
#include "cpu/target/loader.h"
#include "ir/fault.h"
#include "runtime/lapack.h"
#include "runtime/pool.h"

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
} executable;

typedef struct {
  cpu_failed_check check;
  const cpu_program *program;
  base_error *error;
} run_state;

/* What generated code calls for a custom call. `tensors` is room for it to fill. */
static int call_host(run_state *run, int64_t index, void *const *arrays, base_tensor *tensors) {
  const cpu_host_call *call = &run->program->host_calls.at[index];
  for (int i = 0; i < call->in_count + call->out_count; i++) {
    tensors[i] = call->tensors[i];
    tensors[i].data = arrays[i];
  }
  return !call->routine.call(call->routine.context, call->in_count, tensors, call->out_count,
                             tensors + call->in_count, run->error);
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
  if (!strcmp(name, "rt_parallel_for")) return (void *)rt_parallel_for;
  rt_routine *routine = rt_find_routine(name);
  return routine ? (void *)routine : dlsym(RTLD_DEFAULT, name);
}

static bool run(const ir_executable *self, void *const *args, void *const *results, void *work,
                base_error *error) {
  const executable *x = (const executable *)self;
  run_state state = {.program = &x->program, error};
  if (x->program.profile) profile_start_call(x->program.profile);
  int status = x->program.guard.side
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

ir_executable *cpu_executable(cpu_program *program) {
  cpu_symbols functions =
      cpu_link(&program->arena, program->objects.len, program->objects.at, resolve);
  tell_perf(&functions);
  void **data = BASE_NEW(&program->arena, void *, program->data.len);
  for (int i = 0; i < program->data.len; i++) data[i] = program->data.at[i]->data;
  cpu_entry_point *entry = NULL;
  for (int i = 0; i < functions.len; i++)
    if (!strcmp(functions.at[i].name, CPU_ENTRY))
      entry = (cpu_entry_point *)functions.at[i].address;
  if (!entry) base_throw(BASE_DEVICE, BASE_NOWHERE, "compiled code has no entry point");

  executable *x = base_alloc(sizeof *x);
  if (!x) base_throw_no_memory();
  *x = (executable){{run, free_executable, program->work_bytes}, *program, data, entry};
  *program = (cpu_program){0};
  return &x->base;
}

static void free_program(void *program) { base_arena_free(&((cpu_program *)program)->arena); }

cpu_program *cpu_program_in(base_arena *owner) {
  cpu_program *program = BASE_NEW(owner, cpu_program, 1);
  base_arena_own(owner, free_program, program);
  return program;
}
