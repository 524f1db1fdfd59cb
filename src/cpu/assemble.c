/* Compiles a program's functions to objects. They are shared among a few units, each of which is
 * one module for LLVM, on a thread of its own. Cold functions of scalars need no LLVM. */
#include "cpu/program.h"

#include "cpu/target/quick.h"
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

static bool is_quick(const cpu_function *function, rt_isa isa) {
  return function->effort == CPU_COLD && cpu_quick_takes(function->code, isa);
}

bool cpu_needs_llvm(const cpu_source *source, rt_isa isa) {
  for (int i = 0; i < source->functions.len; i++)
    if (!is_quick(&source->functions.at[i], isa)) return true;
  return false;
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

void cpu_assemble(const cpu_source *source, rt_isa isa, cpu_program *program) {
  base_arena *arena = base_temp_open();
  cpu_source quick = {0}, others = {0};
  for (const cpu_function *f = source->functions.at;
       f < source->functions.at + source->functions.len; f++) {
    cpu_source *part = is_quick(f, isa) ? &quick : &others;
    BASE_PUSH(arena, &part->functions, *f);
  }
  assemble_by_llvm(arena, &others, isa, program);
  if (quick.functions.len)
    BASE_PUSH(&program->arena, &program->objects,
              cpu_quick_emit(&program->arena, quick.functions.len, quick.functions.at, CPU_PREFIX));
  base_temp_close(arena);
}
