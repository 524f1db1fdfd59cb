/* reagent run: one call, whose results are saved or printed. */
#include "program.h"

#include "io/print.h"

#include <stdio.h>

static void print_result(const char *name, const ir_type *type, const base_tensor *tensor) {
  base_text text = {.arena = base_temp_open()};
  io_print(&text, tensor);
  printf("%s: %s =%c%s\n", name, ir_type_str(text.arena, type), type->count <= 1 ? ' ' : '\n',
         text.at);
  base_temp_close(text.arena);
}

int cli_run(base_arena *arena, const cli_options *options) {
  const char *path = options->output;
  const io_format format = path ? cli_check_array_output(options, path) : IO_NPZ;
  cli_program program = cli_load(arena, options);
  cli_bind_checks(program.module);
  cli_read_inputs(&program, options);
  cli_compile(&program, options);

  BASE_LIST(io_array) arrays = {0};
  BASE_LIST(const ir_type *) types = {0};
  for (int i = 0; i < program.result_count; i++) {
    const ir_type *type = program.result_types[i];
    if (type->token) continue;
    base_tensor tensor = {type->dtype, type->shape.len, type->shape.at, program.results[i]};
    BASE_PUSH(arena, &arrays, {base_arena_format(arena, "arr_%d", arrays.len), .tensor = tensor});
    BASE_PUSH(arena, &types, type);
  }

  base_error error = {0};
  if (path && !io_can_save(path, format, arrays.len, arrays.at, &error)) base_rethrow(&error);
  cli_call(&program);
  if (path && !io_save(path, format, arrays.len, arrays.at, false, &error)) base_rethrow(&error);
  for (int i = 0; !path && i < arrays.len; i++)
    print_result(arrays.at[i].name, types.at[i], &arrays.at[i].tensor);
  return CLI_SUCCESS;
}
