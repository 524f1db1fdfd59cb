/* reagent run: one call, whose results are saved or printed. */
#include "program.h"

#include "io/print.h"

#include <stdio.h>
#include <string.h>

static void print_result(const io_array *array) {
  base_text text = {.arena = base_temp_open()};
  const base_tensor *t = &array->tensor;
  io_print(&text, t);
  ir_dims shape = {.len = t->rank};
  for (int axis = 0; axis < t->rank; axis++) shape.at[axis] = t->shape[axis];
  printf("%s: %s%s =%c%s\n", array->name, base_dtypes[t->dtype].name,
         ir_dims_str(text.arena, &shape), ir_dims_product(&shape) <= 1 ? ' ' : '\n', text.at);
  base_temp_close(text.arena);
}

/* A program that calls MPI itself has other results on each rank. So with several ranks, each one's
 * number goes before the suffix of its file, or before the name of each array that it prints. */
static const char *take_own_share(const cli_program *program, const cli_options *options,
                                  const char **prefix) {
  const char *path = options->output;
  const base_ranks ranks = cli_start_mpi(program);
  if (ranks.size == 1) return path;
  if (!path) {
    *prefix = base_arena_format(program->arena, "rank %d: ", ranks.rank);
    return NULL;
  }
  const char *suffix = strrchr(path, '.');
  if (!suffix || strchr(suffix, '/')) suffix = "";
  path = base_arena_format(program->arena, "%.*s.%d%s", (int)(strlen(path) - strlen(suffix)), path,
                           ranks.rank, suffix);
  cli_check_output(options, path);
  return path;
}

int cli_run(base_arena *arena, const cli_options *options) {
  const char *path = options->output;
  const io_format format = path ? cli_check_array_output(options, path) : IO_NPZ;
  cli_program program = cli_load(arena, options);
  cli_bind_checks(program.module);
  cli_read_inputs(&program, options);
  cli_compile(&program, options);
  const char *prefix = "";
  if (program.report.channel_count && !program.module->uses_ranks)
    path = take_own_share(&program, options, &prefix);

  BASE_LIST(io_array) arrays = {0};
  BASE_LIST(ranks_array) blocks = {0};
  for (int i = 0; i < program.result_count; i++) {
    const ir_type *type = program.result_types[i];
    if (type->token) continue;
    ranks_array block = {.whole.tensor = {type->dtype, type->shape.len, type->shape.at, NULL}};
    if (program.layout.results) block = program.layout.results[i];
    block.whole.name = base_arena_format(arena, "%sarr_%d", prefix, arrays.len);
    block.whole.tensor.data = program.results[i];
    BASE_PUSH(arena, &blocks, block);
    BASE_PUSH(arena, &arrays, block.whole);
  }

  base_error error = {0};
  if (path && !io_can_save(path, format, arrays.len, arrays.at, &error)) base_rethrow(&error);
  cli_call(&program);
  if (path && program.layout.results)
    ranks_save(0, path, format, blocks.len, blocks.at, false);
  else if (path && !io_save(path, format, arrays.len, arrays.at, false, &error))
    base_rethrow(&error);
  for (int i = 0; !path && i < arrays.len; i++) {
    if (program.layout.results) arrays.at[i].tensor.data = ranks_collect(arena, 0, &blocks.at[i]);
    if (!program.rank) print_result(&arrays.at[i]);
  }
  return CLI_SUCCESS;
}
