/* The command's entry: it turns every failure into a message and an exit status. */
#include "cli.h"

#include "ranks/ranks.h"
#include "runtime/pool.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct {
  int argc;
  char **argv;
  base_arena arena;
  cli_options options;
  int status;
} invocation;

/* The file that a failure is put down to when it names none. */
static const char *culprit = "reagent";

void cli_report(const base_error *error, const char *file) {
  fflush(stdout);
  if (error->has_location)
    fprintf(stderr, "%s\n", base_error_text(error));
  else
    fprintf(stderr, "%s: error: %s\n", file, base_error_cause(error));
}

static _Noreturn void exit_from_handler(const char *message) {
  bool written = write(STDERR_FILENO, culprit, strlen(culprit)) >= 0 &&
                 write(STDERR_FILENO, message, strlen(message)) >= 0;
  (void)written;
  _exit(CLI_FAILURE);
}

/* LLVM and OpenBLAS abort when they run out of memory. Any other abort is a bug, and stays one. */
static void on_abort(int number) {
  if (errno == ENOMEM) exit_from_handler(": error: out of memory\n");
  signal(number, SIG_DFL);
}

static void handle_signals(void) {
  signal(SIGPIPE, SIG_IGN);
  signal(SIGXFSZ, SIG_IGN);
  sigaction(SIGABRT, &(struct sigaction){.sa_handler = on_abort}, NULL);
}

void cli_write_stream(void *stream, const char *bytes, size_t count) {
  fwrite(bytes, 1, count, stream);
}

static void print_pass(void *context, const char *pass, const char *text) {
  (void)context;
  fprintf(stderr, "// after %s\n%s", pass, text);
}

static void parse(void *context) {
  invocation *call = context;
  cli_options *options = &call->options;
  cli_parse(&call->arena, call->argc, call->argv, options);
  opt_options *rules = &options->rules;
  if (options->print_after_all) options->compile.print = print_pass;
  if (options->stats) rules->stats = BASE_NEW(&call->arena, opt_stats, 1);
  if (rules->only || rules->disabled || rules->stats) options->compile.rules = rules;
}

static void run(void *context) {
  invocation *call = context;
  const cli_options *options = &call->options;
  if (options->files.len) culprit = options->files.at[0];
  if (options->threads) rt_set_threads(options->threads);
  if (options->version)
    puts("reagent " REAGENT_VERSION);
  else if (options->help)
    cli_print_help(options->command);
  else
    call->status = options->command->run(&call->arena, options);
  if (fflush(stdout) != 0 || ferror(stdout))
    base_throw(BASE_IO, (base_loc){.file = "<stdout>"}, "cannot write: %s", strerror(errno));
}

int main(int argc, char **argv) {
  handle_signals();
  setenv("TF_CPP_MIN_LOG_LEVEL", "1", false); /* or XLA writes its notes to stderr */
  invocation call = {.argc = argc, .argv = argv};
  base_error error = {0};
  if (!base_protect(&error, parse, &call)) {
    const cli_command *command = call.options.command;
    cli_report(&error, culprit);
    fprintf(stderr, "  hint: `reagent %s%s--help` gives the usage\n", command ? command->name : "",
            command ? " " : "");
    call.status = error.status == BASE_NO_MEMORY ? CLI_FAILURE : CLI_BAD_USAGE;
  } else if (!base_protect(&error, run, &call)) {
    cli_report(&error, culprit);
    ranks_give_up(base_error_text(&error));
    call.status = CLI_FAILURE;
  }
  base_error_clear(&error);
  base_arena_free(&call.arena);
  return call.status;
}
