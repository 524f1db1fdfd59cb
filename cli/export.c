/* reagent export: a program as an object file or a library, and a header. */
#include "program.h"

#include "export/export.h"

#include <stdio.h>

void cli_export_program(const cli_program *program, const cli_options *options,
                        const char *const *arg_names, const char *const *result_names) {
  export_options where = {.path = options->output,
                          .target = options->target,
                          .cpu = options->cpu,
                          .threads = options->threads,
                          .arg_names = arg_names,
                          .result_names = result_names,
                          .weights = program->args,
                          .sizes = program->varying.given.named_count ? &program->varying : NULL};
  compile_options compile = options->compile;
  compile.arg_types = program->arg_types;
  if (export_program(program->module, program->entry, &compile, &where))
    fprintf(stderr, "%s: note: this code needs LAPACK, and loads OpenBLAS when it runs\n",
            options->output);
}

int cli_export(base_arena *arena, const cli_options *options) {
  cli_check_output(options, options->output);
  cli_program program = cli_load(arena, options);
  cli_bind_checks(program.module);
  cli_name_arguments(&program, options);
  cli_read_weights(&program, options);
  cli_choose_sizes(&program, options);
  cli_export_program(&program, options, cli_argument_names(&program), NULL);
  return CLI_SUCCESS;
}
