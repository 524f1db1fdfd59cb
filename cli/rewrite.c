/* reagent opt and grad: the commands that print a program. */
#include "program.h"

#include "text/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static int64_t count_ops(const ir_module *module) {
  int64_t count = 0;
  for (int i = 0; i < module->funcs.len; i++) count += ir_count_ops(module->funcs.at[i]->body);
  return count;
}

static void print_stats(const opt_stats *stats, int64_t before, int64_t after) {
  fprintf(stderr, "ops before: %" PRId64 "\nops after: %" PRId64 "\n", before, after);
  for (int i = 0; i < opt_rule_count(); i++)
    if (stats->fired[i]) fprintf(stderr, "%s: %" PRId64 "\n", opt_rule_at(i).name, stats->fired[i]);
  fprintf(stderr, "seconds: %.6f\n", stats->seconds);
}

static void list_rules(void) {
  for (int i = 0; i < opt_rule_count(); i++) {
    opt_rule_info rule = opt_rule_at(i);
    printf("%-12s %s%s\n", rule.group, rule.name, rule.needs_fast_math ? " (--fast-math)" : "");
  }
}

static void write_output(void *out, const char *bytes, size_t count) {
  io_output_write(out, bytes, count);
}

void cli_write_program(const cli_program *program, const char *path) {
  if (!path) {
    text_print_to(program->module, program->entry, cli_write_stream, stdout);
    return;
  }
  io_pending *file = io_pending_in(program->arena, path);
  text_print_to(program->module, program->entry, write_output, file->out);
  io_pending_commit(file);
}

const char *cli_program_output(const cli_options *options) {
  const char *path = options->output && strcmp(options->output, "-") != 0 ? options->output : NULL;
  if (path) cli_check_text_output(options, path);
  return path;
}

void cli_simplify(cli_program *program, const cli_options *options) {
  int64_t ops_before = count_ops(program->module);
  compile_derivative derivative = {options->mode, options->wrt.len, options->wrt.at};
  compile_options compile = options->compile;
  compile.arg_types = program->arg_types;
  if (options->wrt.len) compile.derivative = &derivative;
  compile_simplify(program->module, program->entry, &compile);
  if (options->stats) print_stats(options->rules.stats, ops_before, count_ops(program->module));
}

int cli_rewrite(base_arena *arena, const cli_options *options) {
  if (options->list_rules) {
    list_rules();
    return CLI_SUCCESS;
  }
  const char *path = cli_program_output(options);
  cli_program program = cli_load(arena, options);
  cli_name_arguments(&program, options);
  cli_choose_sizes(&program, options);
  if (program.varying.given.named_count)
    base_throw(BASE_INVALID, BASE_NOWHERE,
               "only `reagent export` takes a bound in --sizes\n  hint: leave out the two dots");
  cli_simplify(&program, options);
  cli_write_program(&program, path);
  return CLI_SUCCESS;
}
