/* A program on its way from a file to a call. All that it holds is freed with its arena. */
#ifndef CLI_PROGRAM_H
#define CLI_PROGRAM_H

#include "cli.h"
#include "export/export.h"
#include "io/file.h"
#include "ranks/localize.h"

typedef struct {
  base_arena *arena;
  ir_module *module;
  ir_func *entry;
  /* Once it has inputs */
  const ir_type **arg_types; /* NULL if the entry's own will do */
  void **args;
  export_sizes varying; /* the symbols among those types */
  ranks_layout layout;  /* if module->uses_ranks: the types above are those of this rank's blocks */
  int rank;
  /* Once it is compiled */
  ir_executable *executable;
  compile_report report;
  int result_count;
  const ir_type **result_types;
  void **results;
  void *work;
  ir_device_array **on_device; /* NULL, or the arguments there and room for the results */
  size_t bytes;                /* of the arguments, the results and the workspace */
} cli_program;

/* program.c */
/* Reads the first file. With --wrt, it takes the VJP that a serialised export carries too. */
cli_program cli_load(base_arena *arena, const cli_options *options);
/* Memory for an array, aligned for the back ends. */
void *cli_allocate(cli_program *program, size_t bytes);
/* Compiles the program, and sets memory aside for a call. */
void cli_compile(cli_program *program, const cli_options *options);
void cli_call(const cli_program *program);

/* arguments.c */
const char **cli_argument_names(const cli_program *program); /* any may be NULL */
void cli_name_arguments(cli_program *program, const cli_options *options);
/* Makes `arg_types` static, but for a symbol where a size is a bound. */
void cli_choose_sizes(cli_program *program, const cli_options *options);

/* inputs.c: the sources become the arguments. Tokens take no input. */
void cli_read_inputs(cli_program *program, const cli_options *options);
/* The same for some of the arguments. The others are left NULL, with the entry's own types. */
void cli_read_weights(cli_program *program, const cli_options *options);

/* ranks.c */
/* 0, or the ranks among which a launcher has started the command, and which may share a program. */
int cli_rank_count(const cli_options *options);
/* It stops when the program's arena is freed. */
base_ranks cli_start_mpi(const cli_program *program);
/* Starts MPI, and makes the program that of this rank. It has `arg_types`. */
void cli_join_ranks(cli_program *program);

/* outputs.c: each throws if writing to the path would destroy one of the command's inputs, or if
 * its suffix promises other contents. They come before the work, so that none is wasted. */
void cli_check_output(const cli_options *options, const char *path);
void cli_check_outputs_against(const cli_options *options, const io_archive *input);
void cli_check_text_output(const cli_options *options, const char *path);
/* Returns the format to save in. */
io_format cli_check_array_output(const cli_options *options, const char *path);

/* rewrite.c */
/* With --wrt, it differentiates the program first. */
void cli_simplify(cli_program *program, const cli_options *options);
/* The checked path of -o, or NULL for standard output. */
const char *cli_program_output(const cli_options *options);
void cli_write_program(const cli_program *program, const char *path);

/* export.c: the names are as in export_options. */
void cli_export_program(const cli_program *program, const cli_options *options,
                        const char *const *arg_names, const char *const *result_names);

/* expect.c: gives the check.* custom calls their routines. Returns a count of those that pass. */
atomic_long *cli_bind_checks(ir_module *module);

#endif
