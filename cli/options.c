/* The commands and their flags, as two tables that both the parser and the help read. */
#include "cli.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
  RUN = 1 << 0,
  OPT = 1 << 1,
  GRAD = 1 << 2,
  CHECK = 1 << 3,
  BENCH = 1 << 4,
  EXPORT = 1 << 5,
  DEVICES = 1 << 6,
  IMPORT = 1 << 7
};
enum {
  EXECUTES = RUN | CHECK | BENCH,
  PRINTS = OPT | GRAD | IMPORT,
  COMPILES = EXECUTES | PRINTS | EXPORT
};
enum { MOST_THREADS = 4096 };

static const cli_command commands[] = {
    {"run", "PROGRAM.mlir [INPUT...]", "run @main",
     "INPUT is a .npy, .npz or .safetensors file, or an index of shards. Arrays go to\n"
     "the arguments of their names; other .npy files, and arr_0, arr_1 and so on, go\n"
     "to the rest in order. NAME=FILE is for one argument or group. An input is never\n"
     "cast. The results are printed, or saved as arr_0, arr_1 and so on.",
     RUN, true, cli_run},
    {"opt", "PROGRAM.mlir", "print the optimised program",
     "The result is plain StableHLO, which XLA accepts too.", OPT, false, cli_rewrite},
    {"grad", "PROGRAM.mlir --wrt LIST", "print the program's derivative",
     "In reverse mode the first result must be a real scalar, and the new @main also\n"
     "returns its gradient by each --wrt argument. In forward mode the new @main also\n"
     "takes a tangent for each --wrt argument, and returns one for each floating or\n"
     "complex result. In vjp mode it also takes a cotangent for each such result, and\n"
     "returns a gradient for each --wrt argument.",
     GRAD, false, cli_rewrite},
    {"import", "SOURCE... --function NAME", "print a C, C++ or Fortran function",
     "The function becomes @main, which takes its in and inout arguments, and returns\n"
     "its value and then its out and inout arguments. Describe each array, and fix\n"
     "each size: --arg n=100 --arg 'u: inout [n, 3]'. The words behind -- go to the\n"
     "compiler, as -Iinclude does. With -o NAME.o or -o libNAME.so it writes native\n"
     "code and a header, as `reagent export` does.",
     IMPORT, true, cli_import},
    {"check", "FILE.mlir...", "run self-checking test files",
     "Each file runs twice: as written, and with its constants hidden from the\n"
     "optimiser, so that the back end does the arithmetic.",
     CHECK, true, cli_check},
    {"bench", "PROGRAM.mlir [INPUT...]", "time compilation and calls",
     "INPUT is as for `reagent run`. Calls are timed for about a second.", BENCH, true, cli_bench},
    {"export", "PROGRAM.mlir -o FILE", "write native code and a C header",
     "FILE is libNAME.so or NAME.o, and NAME.h beside it declares the function NAME.\n"
     "The code needs neither Reagent nor LLVM. With --threads 1 it allocates nothing,\n"
     "starts no thread and needs only libm. Exporting needs a C compiler.",
     EXPORT, false, cli_export},
    {"devices", "", "list the devices of the cuda and pjrt back ends",
     "Without --plugin or REAGENT_PJRT_PLUGIN, it looks for a plugin that pip installed.", DEVICES,
     false, cli_devices},
};

static _Noreturn void refuse_value(const char *flag, const char *value, const char *wanted) {
  base_throw(BASE_INVALID, BASE_NOWHERE, "%s takes %s, not '%s'", flag, wanted, value);
}

/* Returns where the integer ends, or NULL if there is none. A huge one saturates. */
static const char *read_integer(const char *text, int64_t *value) {
  char *end;
  *value = strtoll(text, &end, 10);
  return end == text ? NULL : end;
}

static void set_backend(base_arena *arena, cli_options *options, const char *name) {
  (void)arena;
  base_error error = {0};
  if (!compile_find_backend(name, &options->compile.backend, &error)) base_rethrow(&error);
  options->has_backend = true;
}

static void set_threads(base_arena *arena, cli_options *options, const char *text) {
  int64_t count;
  const char *end = read_integer(text, &count);
  if (!end || *end || count < 1 || count > MOST_THREADS)
    refuse_value("--threads", text,
                 base_arena_format(arena, "a number from 1 to %d", MOST_THREADS));
  options->threads = (int)count;
}

/* Returns the next of a list of integers with commas between, or NULL after the last. */
static const char *read_item(const char *at, int64_t *value, const char *flag, const char *text,
                             const char *wanted) {
  at = read_integer(at, value);
  if (!at || (*at && *at != ',')) refuse_value(flag, text, wanted);
  return *at ? at + 1 : NULL;
}

static void set_wrt(base_arena *arena, cli_options *options, const char *list) {
  for (const char *at = list; at;) {
    int64_t index;
    at = read_item(at, &index, "--wrt", list, "argument numbers such as 0,2");
    BASE_PUSH(arena, &options->wrt, index);
  }
}

/* Takes "GROUP=" off the front of the text, and returns GROUP or NULL. */
static const char *take_group(base_arena *arena, const char **text) {
  const char *start = *text, *equals = strchr(start, '=');
  if (!equals || equals == start) return NULL;
  *text = equals + 1;
  return base_arena_format(arena, "%.*s", (int)(equals - start), start);
}

static void add_sizes(base_arena *arena, cli_options *options, const char *text) {
  static const char wanted[] = "sizes such as 8,128 or tokens=8,128";
  const char *at = text;
  cli_sizes sizes = {text, .group = take_group(arena, &at)};
  while (at) {
    cli_size size = {.is_bound = strncmp(at, "..", 2) == 0};
    at = read_item(at + (size.is_bound ? 2 : 0), &size.size, "--sizes", text, wanted);
    if (size.size < 0) refuse_value("--sizes", text, wanted);
    BASE_PUSH(arena, &sizes.list, size);
  }
  BASE_PUSH(arena, &options->sizes, sizes);
}

static const char *path_of(const char *word) {
  return strcmp(word, "-") == 0 ? "/dev/stdin" : word;
}

/* A file may have "=" in its own name. */
static void add_source(base_arena *arena, cli_options *options, const char *word) {
  const char *group = access(word, F_OK) == 0 ? NULL : take_group(arena, &word);
  BASE_PUSH(arena, &options->sources, {group, path_of(word)});
}

static void set_mode(base_arena *arena, cli_options *options, const char *mode) {
  (void)arena;
  static const char *const names[] = {
      [TRANSFORM_REVERSE] = "reverse", [TRANSFORM_FORWARD] = "forward", [TRANSFORM_VJP] = "vjp"};
  for (options->mode = 0; (int)options->mode < BASE_COUNT(names); options->mode++)
    if (strcmp(mode, names[options->mode]) == 0) return;
  refuse_value("--mode", mode, "reverse, forward or vjp");
}

static void add_spec(base_arena *arena, cli_options *options, const char *spec) {
  BASE_PUSH(arena, &options->specs, spec);
}

static void add_gradient(base_arena *arena, cli_options *options, const char *name) {
  BASE_PUSH(arena, &options->gradients, name);
}

static void add_ignored(base_arena *arena, cli_options *options, const char *name) {
  add_spec(arena, options, base_arena_format(arena, "%s=ignore", name));
}

/* With no `set`, a flag fills its field: a string if it takes a value, else a bool. */
typedef struct {
  const char *name, *short_name, *value;
  unsigned commands;
  const char *help;
  size_t field;
  void (*set)(base_arena *arena, cli_options *options, const char *value);
} flag;

#define FIELD(name) .field = offsetof(cli_options, name)

static const flag flags[] = {
    {"--output", "-o", "FILE", RUN, "save the results as .npz, .safetensors or .npy",
     FIELD(output)},
    {"--output", "-o", "FILE", PRINTS, "write to FILE, not to standard output", FIELD(output)},
    {"--output", "-o", "FILE", EXPORT, "libNAME.so or NAME.o", FIELD(output)},
    {"--weights", NULL, "FILE", EXPORT, "build in the arguments that FILE has; may be repeated",
     .set = add_source},
    {"--names", NULL, "FILE", RUN | BENCH | OPT | GRAD | EXPORT,
     "name the arguments, by a JSON list or object", FIELD(names)},
    {"--sizes", NULL, "LIST", OPT | GRAD | EXPORT,
     "a size for each ?, as 8,128 or NAME=8,128; export takes ..128 as a bound", .set = add_sizes},
    {"--target", NULL, "TRIPLE", EXPORT | IMPORT, "x86_64-linux-gnu or aarch64-linux-gnu",
     FIELD(target)},
    {"--cpu", NULL, "NAME", EXPORT | IMPORT,
     "sse2, avx2, avx512, neon, native or a processor's name", FIELD(cpu)},
    {"--wrt", NULL, "LIST", GRAD, "the arguments to differentiate by, such as 0,2", .set = set_wrt},
    {"--mode", NULL, "MODE", GRAD, "reverse (the default), forward or vjp", .set = set_mode},
    {"--function", NULL, "NAME", IMPORT, "the function to import", FIELD(function)},
    {"--arg", NULL, "SPEC", IMPORT, "NAME=INTEGER, or 'NAME: in|out|inout TYPE[SIZES]'",
     .set = add_spec},
    {"--ignore", NULL, "NAME", IMPORT, "pass over the calls of a routine; print means all output",
     .set = add_ignored},
    {"--gradient", NULL, "NAME", IMPORT, "give the vjp by this argument, as `grad --mode vjp` does",
     .set = add_gradient},
    {"--depfile", NULL, "FILE", IMPORT, "write the files that were read, as a rule for make",
     FIELD(depfile)},
    {"--strict-sums", NULL, NULL, IMPORT, "add floats in the source's order", FIELD(strict_sums)},
    {"--explain", NULL, NULL, IMPORT, "say what each loop became, on standard error",
     FIELD(explain)},
    {"--json", NULL, NULL, BENCH, "print one JSON object", FIELD(json)},
    {"--profile", NULL, NULL, BENCH, "list each kernel's time, bytes, arithmetic and source lines",
     FIELD(profile)},
    {"--timeline", NULL, "FILE", BENCH, "write the kernels' runs as JSON for Perfetto",
     FIELD(timeline)},
    {"--backend", NULL, "NAME", EXECUTES, "cpu (the default), cuda, interp or pjrt",
     .set = set_backend},
    {"--plugin", NULL, "FILE", EXECUTES | DEVICES, "the PJRT plugin to load",
     FIELD(compile.plugin)},
    {"--threads", NULL, "N", EXECUTES | EXPORT | IMPORT, "use at most N threads",
     .set = set_threads},
    {"--no-cache", NULL, NULL, EXECUTES, "neither read nor write the cache of compiled code",
     FIELD(compile.no_cache)},
    {"--no-opt", NULL, NULL, COMPILES, "skip the optimiser", FIELD(compile.no_opt)},
    {"--fast-math", NULL, NULL, COMPILES, "allow rewrites that change NaN, infinities or -0",
     FIELD(compile.fast_math)},
    {"--only", NULL, "RULES", COMPILES, "use only these rules and groups of rules",
     FIELD(rules.only)},
    {"--disable", NULL, "RULES", COMPILES, "use all rules and groups but these",
     FIELD(rules.disabled)},
    {"--print-after-all", NULL, NULL, COMPILES,
     "print the program, plan or code to standard error after each pass", FIELD(print_after_all)},
    {"--verify-each", NULL, NULL, COMPILES, "verify the program, plan or code after each pass",
     FIELD(compile.verify_each)},
    {"--stats", NULL, NULL, PRINTS, "count ops and each rule's firings, on standard error",
     FIELD(stats)},
    {"--list-rules", NULL, NULL, OPT, "list the rules and their groups", FIELD(list_rules)},
    {"--help", "-h", NULL, COMPILES | DEVICES, "print this help", FIELD(help)},
};

static const cli_command *find_command(const char *name) {
  for (int i = 0; i < BASE_COUNT(commands); i++)
    if (strcmp(name, commands[i].name) == 0) return &commands[i];
  base_throw(BASE_INVALID, BASE_NOWHERE, "unknown %s '%s'", name[0] == '-' ? "option" : "command",
             name);
}

static const flag *find_flag(const cli_command *command, const char *name) {
  for (const flag *f = flags; f < flags + BASE_COUNT(flags); f++) {
    bool named = strcmp(name, f->name) == 0 || (f->short_name && strcmp(name, f->short_name) == 0);
    if (named && (f->commands & command->bit)) return f;
  }
  base_throw(BASE_INVALID, BASE_NOWHERE, "unknown option '%s' for `reagent %s`", name,
             command->name);
}

/* `words` ends in NULL. Returns how many of them the flag took. */
static int parse_flag(base_arena *arena, char **words, cli_options *options) {
  const char *equals = strchr(words[0], '=');
  const char *name = base_arena_format(arena, "%.*s", (int)strcspn(words[0], "="), words[0]);
  const flag *f = find_flag(options->command, name);
  void *field = (char *)options + f->field;
  if (!f->value) {
    if (equals) base_throw(BASE_INVALID, BASE_NOWHERE, "%s takes no value", name);
    *(bool *)field = true;
    return 1;
  }
  const char *value = equals ? equals + 1 : words[1];
  if (!value || !value[0]) base_throw(BASE_INVALID, BASE_NOWHERE, "%s needs a value", name);
  if (f->set)
    f->set(arena, options, value);
  else
    *(const char **)field = value;
  return equals ? 1 : 2;
}

static void check_complete(base_arena *arena, cli_options *options) {
  const cli_command *command = options->command;
  if (command->bit == DEVICES && options->files.len)
    base_throw(BASE_INVALID, BASE_NOWHERE, "devices takes no file");
  if (command->bit == DEVICES) return;
  if (options->files.len == 0 || (command->bit == GRAD && options->wrt.len == 0) ||
      (command->bit == EXPORT && !options->output) ||
      (command->bit == IMPORT && !options->function))
    base_throw(BASE_INVALID, BASE_NOWHERE, "`reagent %s` needs %s", command->name,
               command->operands);
  if (options->files.len > 1 && !command->takes_many_files)
    base_throw(BASE_INVALID, BASE_NOWHERE, "`reagent %s` takes one program, but '%s' follows it",
               command->name, options->files.at[1]);
  if ((command->bit & EXECUTES) && !options->has_backend) set_backend(arena, options, NULL);
}

void cli_parse(base_arena *arena, int argc, char **argv, cli_options *options) {
  if (argc < 2) base_throw(BASE_INVALID, BASE_NOWHERE, "a command is missing");
  options->version = strcmp(argv[1], "--version") == 0;
  options->help = !strcmp(argv[1], "help") || !strcmp(argv[1], "--help") || !strcmp(argv[1], "-h");
  if (options->help && argc > 2) options->command = find_command(argv[2]);
  if (options->help || options->version) return;
  options->command = find_command(argv[1]);
  bool flags_ended = false;
  for (int i = 2; i < argc;) {
    const char *word = argv[i];
    if (flags_ended && options->command->bit == IMPORT) {
      BASE_PUSH(arena, &options->compiler_flags, argv[i++]);
    } else if (flags_ended || word[0] != '-' || !word[1]) {
      if (options->files.len && (options->command->bit & (RUN | BENCH)))
        add_source(arena, options, word);
      else
        BASE_PUSH(arena, &options->files, path_of(word));
      i++;
    } else if (strcmp(word, "--") == 0) {
      flags_ended = true;
      i++;
    } else {
      i += parse_flag(arena, argv + i, options);
    }
  }
  if (!options->help && !options->list_rules) check_complete(arena, options);
}

static void print_overview(void) {
  puts("Usage: reagent COMMAND [OPTION...] FILE...\n\n"
       "Runs, optimises and differentiates StableHLO programs.\n\nCommands:");
  for (const cli_command *c = commands; c < commands + BASE_COUNT(commands); c++)
    printf("  %-8s%-27s%s\n", c->name, c->operands, c->summary);
  puts("\n`reagent COMMAND --help` lists a command's options, and `reagent --version`\n"
       "prints the version. The exit status is 0 on success, 1 on bad input or a failed\n"
       "check, and 2 on bad usage.");
}

void cli_print_help(const cli_command *command) {
  if (!command) {
    print_overview();
    return;
  }
  printf("Usage: reagent %s %s [OPTION...]\n\n%c%s.\n%s\n\nOptions:\n", command->name,
         command->operands, command->summary[0] - 'a' + 'A', command->summary + 1,
         command->details);
  for (const flag *f = flags; f < flags + BASE_COUNT(flags); f++) {
    if (!(f->commands & command->bit)) continue;
    int width = printf("  %2s%s %s %s", f->short_name ? f->short_name : "",
                       f->short_name ? "," : " ", f->name, f->value ? f->value : "");
    printf("%*s%s\n", 25 - width, "", f->help);
  }
}
