/* From source files to a unit: runs the compilers, and adds the support routines that are called.
 */
#include "import/llvm.h"

#include "compile/embedded.h"
#include "import/modules.h"
#include "import/mpi.h"
#include "io/file.h"
#include "runtime/fork.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct {
  const char *suffixes;    /* each followed by a space */
  const char *variable;    /* of the environment, which may name the compiler */
  const char *commands[2]; /* each to be followed by LLVM's version */
  const char *flags;
} language;

/* At -O0 clang leaves out inline functions, and does not say when a local array is dead. */
#define CLANG_FLAGS                                                                                \
  "-O1 -Xclang -disable-llvm-passes -fno-math-errno -ffp-contract=off -U_FORTIFY_SOURCE "          \
  "-fno-stack-protector -fstandalone-debug"

static const language languages[] = {
    {".c ", "REAGENT_CLANG", {"clang"}, CLANG_FLAGS},
    {".cc .cpp .cxx .c++ ", "REAGENT_CLANG", {"clang"}, CLANG_FLAGS},
    {".f .for .ftn .f90 .f95 .f03 .f08 ", "REAGENT_FLANG", {"flang-new", "flang"}, "-O0"},
};

#define PLAIN_C (&languages[0])
#define FORTRAN (&languages[2])

static const language *language_of(base_arena *arena, const char *file) {
  const char *dot = strrchr(file, '.');
  for (int i = 0; dot && i < BASE_COUNT(languages); i++)
    if (strcasestr(languages[i].suffixes, base_arena_format(arena, "%s ", dot)))
      return &languages[i];
  base_throw(BASE_INVALID, (base_loc){.file = file},
             "cannot tell this file's language\n"
             "  hint: a source file ends in .c, .cpp, .f or .f90, and LLVM IR in .ll or .bc");
}

typedef struct {
  import_unit *unit;
  const char *folder;
  bool adds_supports;
} job;

static void add_part(const job *j, const char *path, const char *source) {
  import_unit *unit = j->unit;
  const io_file *code = io_file_in(unit->arena, path);
  BASE_PUSH(unit->arena, &unit->sources.parts,
            (import_code){source, {code->bytes, code->size}, j->adds_supports});
  import_unit_add(unit, path, source);
}

/* flang takes a module from its working folder first, where the user's own build may have left an
 * old one, or gfortran's. So it runs in ours, and this mends the paths of its command. */
static void move_command(base_arena *arena, io_words *words) {
  if (strchr(words->at[0], '/')) words->at[0] = io_absolute_path(arena, words->at[0]);
  for (int i = 1; i < words->len; i++) {
    const char *word = words->at[i];
    const int prefix = word[0] == '@' ? 1 : import_starts_with(word, "-I") && word[2] ? 2 : 0;
    if (prefix || i == words->len - 1 || strcmp(words->at[i - 1], "-I") == 0)
      words->at[i] =
          base_arena_format(arena, "%.*s%s", prefix, word, io_absolute_path(arena, word + prefix));
  }
  BASE_PUSH(arena, words, base_arena_format(arena, "-I%s", io_absolute_path(arena, ".")));
}

static void add_source(const job *j, const char *file, const language *l, io_words flags) {
  base_arena *arena = j->unit->arena;
  const unsigned version = j->unit->version;
  const char *chosen = secure_getenv(l->variable), *complaint;
  const char *output = base_arena_format(arena, "%s/source.bc", j->folder);
  const char *rule = base_arena_format(arena, "%s/source.d", j->folder);
  import_inputs *inputs = &j->unit->sources.inputs;
  if (!j->adds_supports) import_add_source_inputs(inputs, file, flags, l == FORTRAN);
  for (int i = 0; i < BASE_COUNT(l->commands) && l->commands[i]; i++) {
    io_words words = {0};
    io_push_words(arena, &words,
                  chosen && *chosen ? chosen
                                    : base_arena_format(arena, "%s-%u", l->commands[i], version));
    import_add_input(inputs, IMPORT_PROGRAM, words.len ? words.at[0] : "");
    io_push_words(arena, &words, l->flags);
    if (l == FORTRAN) BASE_PUSH(arena, &words, "-module-dir");
    if (l == FORTRAN) BASE_PUSH(arena, &words, j->folder);
    BASE_PUSH(arena, &words, "-I");
    BASE_PUSH(arena, &words, base_arena_format(arena, "%s/include", j->folder));
    for (int k = 0; k < flags.len; k++) BASE_PUSH(arena, &words, flags.at[k]);
    if (l != FORTRAN) {
      io_push_words(arena, &words, "-MD -MT code -MF");
      BASE_PUSH(arena, &words, rule);
    }
    io_push_words(arena, &words, "-c -emit-llvm -o");
    BASE_PUSH(arena, &words, output);
    BASE_PUSH(arena, &words, strchr("-@", file[0]) ? base_arena_format(arena, "./%s", file) : file);
    if (l == FORTRAN) move_command(arena, &words);
    const int status = io_run(arena, words, j->folder, l == FORTRAN, &complaint);
    if (status == IO_NOT_STARTED) continue;
    if (status)
      base_throw(BASE_INVALID, (base_loc){.file = file}, "%s cannot compile this file:\n%s",
                 words.at[0], complaint);
    if (l != FORTRAN) import_add_rule_inputs(inputs, rule, j->folder);
    add_part(j, output, file);
    return;
  }
  base_throw(BASE_DEVICE, (base_loc){.file = file},
             "importing this file needs %.5s of LLVM %u, which cannot be started\n"
             "  hint: install %.5s-%u, or name it in %s",
             l->commands[0], version, l->commands[0], version, l->variable);
}

static const char *write_in(const job *j, const char *name, const char *bytes, size_t count) {
  const char *path = base_arena_format(j->unit->arena, "%s/%s", j->folder, name);
  base_error error = {0};
  if (!io_write_file(path, bytes, count, &error)) base_rethrow(&error);
  return path;
}

/* Fortran comes last, because a file must follow those whose modules it uses. */
static void add_files(const job *j, io_words files, io_words user_flags) {
  base_arena *arena = j->unit->arena;
  io_words fortran = {0}, flags = {0};
  /* Without OpenMP a pragma is passed over, and its loop runs in order. */
  for (int i = 0; i < user_flags.len; i++)
    if (!import_starts_with(user_flags.at[i], "-fopenmp"))
      BASE_PUSH(arena, &flags, user_flags.at[i]);
  BASE_PUSH(arena, &flags, "-g");
  for (int i = 0; i < files.len; i++) {
    const char *file = files.at[i];
    if (access(file, R_OK) != 0)
      base_throw(BASE_IO, (base_loc){.file = file}, "cannot open it: %s", strerror(errno));
    import_add_input(&j->unit->sources.inputs, IMPORT_FILE, file);
    if (io_has_suffix(file, ".ll") || io_has_suffix(file, ".bc"))
      add_part(j, file, file);
    else if (language_of(arena, file) == FORTRAN)
      BASE_PUSH(arena, &fortran, file);
    else
      add_source(j, file, language_of(arena, file), flags);
  }
  bool lacks_mpi = false;
  fortran = import_in_module_order(arena, fortran, "mpi", &lacks_mpi);
  if (lacks_mpi) {
    const job ours = {j->unit, j->folder, .adds_supports = true};
    add_source(&ours, write_in(j, "mpi.f90", import_mpi_module, strlen(import_mpi_module)), FORTRAN,
               (io_words){0});
  }
  for (int i = 0; i < fortran.len; i++) add_source(j, fortran.at[i], FORTRAN, flags);
}

/* Support routines */

/* A file is needed if a routine without a body has one of its words in its name. One may call those
 * that follow it. */
static const struct {
  const char *file, *words;
} supports[] = {
    {"fortran.h", "_FortranA"},
    {"mpi_calls.h", "MPI_ mpi_"},
    {"blas.h", "gemm gemv sdot ddot axpy"},
    {"libm.h", "ldexp frexp scalb logb modf sincos fdim remainder tgamma finite isnan isinf "
               "signbit fpclassify omp_"},
};

static bool is_needed(const import_unit *unit, const char *line) {
  io_words words = {0};
  io_push_words(unit->arena, &words, line);
  for (llvm_ref f = import_llvm.GetFirstFunction(unit->module); f;
       f = import_llvm.GetNextFunction(f))
    for (int i = 0; import_llvm.IsDeclaration(f) && i < words.len; i++)
      if (strstr(import_symbol_of(f), words.at[i])) return true;
  return false;
}

/* The user's files see only OpenMP's and MPI's headers, so that no other of ours can hide a header
 * of theirs. */
static void write_supports(const job *j) {
  static const char prefix[] = "import/support/";
  base_arena *arena = j->unit->arena;
  mkdir(base_arena_format(arena, "%s/include", j->folder), S_IRWXU);
  for (const compile_source *s = compile_runtime_sources(arena); s->path; s++) {
    if (!import_starts_with(s->path, prefix)) continue;
    const char *name = s->path + strlen(prefix);
    write_in(j, strcmp(name, "omp.h") ? name : "include/omp.h", s->text, s->length);
  }
  for (int fortran = 0; fortran < 2; fortran++) {
    const base_text header = import_mpi_header(arena, j->unit->sources.proc_null, fortran);
    write_in(j, fortran ? "include/mpif.h" : "include/mpi.h", header.at, header.len);
  }
}

static void add_supports(const job *j) {
  base_arena *arena = j->unit->arena;
  io_words flags = {0};
  io_push_words(arena, &flags, "-x c -w -fno-strict-aliasing -fcomplex-arithmetic=improved");
  for (int i = 0; i < BASE_COUNT(supports); i++)
    if (is_needed(j->unit, supports[i].words))
      add_source(j, base_arena_format(arena, "%s/%s", j->folder, supports[i].file), PLAIN_C, flags);
}

static void allow_forks(void *unused) {
  (void)unused;
  rt_allow_forks();
}

/* The job's folder, and its hold on forks, end with `temp`. */
static job begin(base_arena *arena, base_arena *temp) {
  const job j = {.unit = import_unit_begin(arena), io_temp_folder(temp)};
  rt_delay_forks();
  base_arena_own(temp, allow_forks, NULL);
  return j;
}

import_unit *import_compile(base_arena *arena, io_words files, io_words flags) {
  if (!files.len)
    base_throw(BASE_INVALID, BASE_NOWHERE, "there is no file to import\n  hint: name the source");
  base_arena *temp = base_temp_open();
  job j = begin(arena, temp);
  j.unit->sources.inputs.seen.arena = arena;
  for (int i = 0; i < flags.len; i++)
    j.unit->sources.keeps_loops |= !strcmp(flags.at[i], "-fno-unroll-loops");
  j.unit->sources.proc_null = import_proc_null(flags);
  write_supports(&j);
  add_files(&j, files, flags);
  import_unit_index(j.unit);
  j.adds_supports = true;
  add_supports(&j);
  import_unit_tidy(j.unit);
  base_temp_close(temp);
  return j.unit;
}

static void add_stored(const job *j, const import_sources *sources, bool are_supports) {
  const char *path = base_arena_format(j->unit->arena, "%s/part", j->folder);
  for (const import_code *p = sources->parts.at; p < sources->parts.at + sources->parts.len; p++) {
    base_error error = {0};
    if (p->is_support != are_supports) continue;
    if (!io_write_file(path, p->code.bytes, p->code.count, &error)) base_rethrow(&error);
    import_unit_add(j->unit, path, p->source);
  }
}

import_unit *import_reload(base_arena *arena, const import_sources *sources) {
  base_arena *temp = base_temp_open();
  const job j = begin(arena, temp);
  j.unit->sources = *sources;
  add_stored(&j, sources, false);
  import_unit_index(j.unit);
  add_stored(&j, sources, true);
  import_unit_tidy(j.unit);
  base_temp_close(temp);
  return j.unit;
}
