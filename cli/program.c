/* Loading, compiling and calling a program. */
#include "program.h"

#include "lower/legalize/legalize.h"
#include "text/text.h"

#include <stdio.h>
#include <sys/sysinfo.h>

enum { MEBIBYTE = 1 << 20, SURELY_FITS = 16 * MEBIBYTE };

cli_program cli_load(base_arena *arena, const cli_options *options) {
  const char *path = options->files.at[0];
  cli_program program = {.arena = arena, .module = ir_module_in(arena)};
  program.module->ranks = cli_rank_count(options);
  io_file *file = io_file_in(arena, path);
  program.entry = text_parse_any(program.module, &(text_source){file->bytes, file->size, path, 1},
                                 options->wrt.len);
  io_file_close(file);
  if (!program.entry)
    base_throw(BASE_INVALID, (base_loc){.file = path},
               "the program has no function @main\n  hint: name the function to run @main");
  return program;
}

/* Linux grants more than it has, and kills the process that touches it. */
static uint64_t memory_limit(void) {
  struct sysinfo machine;
  if (sysinfo(&machine) != 0) return UINT64_MAX;
  unsigned long long memory = (uint64_t)machine.totalram * machine.mem_unit, container;
  FILE *file = fopen("/sys/fs/cgroup/memory.max", "re");
  if (file && fscanf(file, "%llu", &container) == 1 && container < memory) memory = container;
  if (file) fclose(file);
  return memory + (uint64_t)machine.totalswap * machine.mem_unit;
}

void *cli_allocate(cli_program *program, size_t bytes) {
  program->bytes += bytes;
  bool fits = program->bytes <= SURELY_FITS || program->bytes <= memory_limit();
  void *block = fits ? base_alloc_aligned(bytes) : NULL;
  if (!block)
    base_throw(BASE_NO_MEMORY, BASE_NOWHERE, "out of memory: a call needs at least %zu MiB",
               program->bytes / MEBIBYTE);
  base_arena_own(program->arena, base_free, block);
  return block;
}

/* The result_aliases of a program that donates arguments, or NULL. A device would use them up. */
static const int *find_aliases(const cli_program *program, const cli_options *options) {
  ir_func *entry = program->entry;
  int *aliases = NULL;
  for (int i = 0; i < entry->params.len && !compile_has_devices(options->compile.backend); i++) {
    if (entry->params.at[i].donated_to < 0) continue;
    if (!aliases) {
      lower_legalize(program->module, entry, program->arg_types);
      aliases = BASE_NEW(program->arena, int, entry->body->results.len);
      for (int k = 0; k < entry->body->results.len; k++) aliases[k] = -1;
    }
    const int result = entry->params.at[i].donated_to;
    if (entry->body->results.at[result]->type == entry->body->args.at[i]->type) aliases[result] = i;
  }
  return aliases;
}

void cli_compile(cli_program *program, const cli_options *options) {
  compile_options compile = options->compile;
  compile.arg_types = program->arg_types;
  const int *aliases = compile.result_aliases = find_aliases(program, options);
  program->executable =
      compile_executable(program->module, program->entry, &compile, &program->report);
  base_arena_own(program->arena, ir_executable_free, program->executable);
  if (program->report.warning) fprintf(stderr, "reagent: warning: %s\n", program->report.warning);

  ir_values results = program->entry->body->results;
  program->result_count = results.len;
  program->result_types = BASE_NEW(program->arena, const ir_type *, results.len);
  program->results = BASE_NEW(program->arena, void *, results.len);
  for (int i = 0; i < results.len; i++) {
    program->result_types[i] = results.at[i]->type;
    program->results[i] = aliases && aliases[i] >= 0
                              ? program->args[aliases[i]]
                              : cli_allocate(program, ir_type_bytes(results.at[i]->type));
  }
  program->work = cli_allocate(program, program->executable->work_bytes);
}

void cli_call(const cli_program *program) {
  base_error error = {0};
  const ir_executable *executable = program->executable;
  if (!executable->run(executable, program->args, program->results, program->work, &error))
    base_rethrow(&error);
}
