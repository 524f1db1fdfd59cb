/* Compiles a program's functions to objects. Those that cpu/x86 declines are shared among a few
 * units, each of which is one module for LLVM, on a thread of its own. */
#include "cpu/program.h"

#include "base/clock.h"
#include "cpu/x86/x86.h"
#include "runtime/pool.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MODULE_OVERHEAD = 60 }; /* LLVM's time to start on a module, in instructions compiled */

typedef struct {
  BASE_LIST(cpu_function) functions;
  int64_t size;
  cpu_effort effort;
  rt_isa isa;
  base_text text;
  base_blob *object;
  base_error error;
} unit;

static void compile_unit(void *units, int64_t index, int64_t worker) {
  (void)worker;
  unit *u = (unit *)units + index;
  u->object = cpu_llvm_emit(&u->text, u->isa, u->effort, &u->error);
}

static void release_unit(void *finished) {
  unit *u = finished;
  base_blob_release(u->object);
  base_error_clear(&u->error);
}

static int largest_first(const void *left, const void *right) {
  const cpu_function *a = left, *b = right;
  return a->code->size != b->code->size ? b->code->size - a->code->size : strcmp(a->name, b->name);
}

static void add_to_unit(base_arena *arena, unit *u, cpu_function function) {
  BASE_PUSH(arena, &u->functions, function);
  u->size += function.code->size + MODULE_OVERHEAD / 4;
}

/* Shares the functions of one effort evenly among as many units as pay for themselves. */
static int share_out(base_arena *arena, const cpu_source *source, cpu_effort effort, int threads,
                     unit *units) {
  cpu_function *sorted = BASE_NEW(arena, cpu_function, source->functions.len);
  int found = 0;
  int64_t size = 0;
  for (int i = 0; i < source->functions.len; i++) {
    if (source->functions.at[i].effort != effort) continue;
    sorted[found++] = source->functions.at[i];
    size += source->functions.at[i].code->size;
  }
  qsort(sorted, found, sizeof *sorted, largest_first);
  int count = (int)base_min(base_min(found, threads), 1 + size / (4 * MODULE_OVERHEAD));
  for (int i = 0; i < found; i++) {
    unit *smallest = units;
    for (unit *u = units; u < units + count; u++)
      if (u->size < smallest->size) smallest = u;
    smallest->effort = effort;
    add_to_unit(arena, smallest, sorted[i]);
  }
  return count;
}

static void assemble_by_llvm(base_arena *arena, const cpu_source *source, rt_isa isa,
                             cpu_program *program) {
  int threads = rt_threads();
  unit *units = BASE_NEW(arena, unit, (size_t)threads * CPU_EFFORT_COUNT);
  int count = 0;
  for (cpu_effort effort = 0; effort < CPU_EFFORT_COUNT; effort++)
    count += share_out(arena, source, effort, threads, units + count);
  for (unit *u = units; u < units + count; u++) {
    u->isa = isa;
    u->text = cpu_llvm_module(arena, u->functions.len, u->functions.at, CPU_PREFIX, isa);
    base_arena_own(arena, release_unit, u);
    if (getenv("REAGENT_PRINT_LLVM")) fputs(u->text.at, stderr);
  }
  rt_parallel_for(compile_unit, units, count, threads);
  for (unit *u = units; u < units + count; u++) {
    if (!u->object) base_rethrow(&u->error);
    BASE_PUSH(&program->arena, &program->objects,
              base_arena_own_blob(&program->arena, base_blob_retain(u->object)));
  }
}

/* Returns the functions that are left for LLVM. */
static cpu_source assemble_directly(base_arena *arena, const cpu_source *source, rt_isa isa,
                                    cpu_program *program) {
  const char *setting = getenv("REAGENT_DIRECT_CODE");
  if ((isa != RT_ISA_AVX2 && isa != RT_ISA_AVX512) || (setting && !strcmp(setting, "0")))
    return *source;
  cpu_elf_object object = {{.arena = arena}, {.arena = arena}, .own_prefix = CPU_PREFIX};
  cpu_source left = {0};
  for (const cpu_function *f = source->functions.at;
       f < source->functions.at + source->functions.len; f++)
    if (f->effort == CPU_OPTIMISED || !cpu_x86_emit(&object, f->name, f->code))
      BASE_PUSH(arena, &left.functions, *f);
  if (left.functions.len < source->functions.len)
    BASE_PUSH(&program->arena, &program->objects, cpu_elf_write(&program->arena, &object));
  return left;
}

double cpu_assemble(const cpu_source *source, rt_isa isa, cpu_program *program) {
  base_arena *arena = base_temp_open();
  const cpu_source left = assemble_directly(arena, source, isa, program);
  const double start = base_now();
  base_error error = {0};
  if (left.functions.len && !cpu_load(&error)) base_rethrow(&error);
  const double load_seconds = base_now() - start;
  assemble_by_llvm(arena, &left, isa, program);
  base_temp_close(arena);
  return load_seconds;
}
