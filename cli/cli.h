/* The `reagent` command. Its parts keep their memory in arenas, and throw (base/error.h). */
#ifndef CLI_CLI_H
#define CLI_CLI_H

#include "compile/compile.h"
#include "io/process.h"
#include "transform/transform.h"

enum { CLI_SUCCESS, CLI_FAILURE, CLI_BAD_USAGE };

typedef struct cli_command cli_command;

/* A file of arrays, given as FILE or GROUP=FILE. A group is as in io_offer. */
typedef struct {
  const char *group, *path;
} cli_source;

typedef BASE_LIST(cli_source) cli_sources;

typedef struct {
  int64_t size;
  bool is_bound; /* it was given as ..N, and varies */
} cli_size;

/* --sizes [GROUP=]N,... */
typedef struct {
  const char *text, *group;
  BASE_LIST(cli_size) list;
} cli_sizes;

/* What the command line asks for. A flag that was not given is false, NULL or 0. */
typedef struct {
  const cli_command *command;
  io_words files, specs, gradients, compiler_flags;
  const char *output, *target, *cpu, *timeline, *function, *depfile, *names;
  cli_sources sources; /* the inputs, or the weights */
  BASE_LIST(cli_sizes) sizes;
  compile_options compile;
  opt_options rules;
  int threads;
  BASE_LIST(int64_t) wrt;
  transform_mode mode;
  bool has_backend, strict_sums, explain, json, profile, stats, list_rules, print_after_all, help,
      version;
} cli_options;

struct cli_command {
  const char *name, *operands, *summary, *details;
  unsigned bit; /* marks the flags that it takes */
  bool takes_many_files;
  int (*run)(base_arena *arena, const cli_options *options); /* returns the exit status */
};

/* options.c: what it throws is bad usage. */
void cli_parse(base_arena *arena, int argc, char **argv, cli_options *options);
void cli_print_help(const cli_command *command); /* NULL for all commands */

/* The commands */
int cli_run(base_arena *arena, const cli_options *options);
int cli_rewrite(base_arena *arena, const cli_options *options);
int cli_import(base_arena *arena, const cli_options *given);
int cli_check(base_arena *arena, const cli_options *options);
int cli_devices(base_arena *arena, const cli_options *options);
int cli_bench(base_arena *arena, const cli_options *given);
int cli_export(base_arena *arena, const cli_options *options);

/* Prints to stderr. An error that names no file is put down to `file`. */
void cli_report(const base_error *error, const char *file);
/* A text_sink for a FILE. Whoever flushes the stream finds a failure. */
void cli_write_stream(void *stream, const char *bytes, size_t count);

#endif
