/* Building an export with the system's C compiler, in a temporary folder.
 *
 * The runtime's routines are compiled from the sources that the library carries. So one build of
 * Reagent exports for every target that the user has a compiler for. */
#include "export/parts.h"

#include "io/file.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

/* The folder */

static char *path_of(const export_job *job, const char *name) {
  return base_arena_format(job->arena, "%s/%s", job->folder, name);
}

const char *export_add_file(export_job *job, const char *name, const void *bytes, size_t count) {
  char *path = path_of(job, name);
  for (char *slash = path + strlen(job->folder); (slash = strchr(slash + 1, '/'));) {
    *slash = '\0';
    mkdir(path, S_IRWXU);
    *slash = '/';
  }
  base_error error = {0};
  if (!io_write_file(path, bytes, count, &error)) base_rethrow(&error);
  return path;
}

/* The compiler */

static void run_compiler(const export_job *job, io_words args) {
  base_arena *arena = job->arena;
  const char *architecture = export_architecture(job->isa), *chosen = secure_getenv("REAGENT_CC");
  const char *compilers[] = {
      chosen, strcmp(architecture, export_architecture(rt_host_isa())) == 0 ? "cc" : NULL,
      base_arena_format(arena, "%s-linux-gnu-gcc", architecture),
      base_arena_format(arena, "clang --target=%s-linux-gnu", architecture)};
  const base_loc loc = {.file = job->options->path};
  bool is_chosen = chosen && *chosen;
  for (int i = 0; i < (is_chosen ? 1 : BASE_COUNT(compilers)); i++) {
    io_words words = {0};
    if (compilers[i]) io_push_words(arena, &words, compilers[i]);
    if (!words.len) continue;
    for (int j = 0; j < args.len; j++) BASE_PUSH(arena, &words, args.at[j]);
    const char *complaint;
    const int status = io_run(arena, words, job->folder, false, &complaint);
    if (status == 0) return;
    if (status != IO_NOT_STARTED)
      base_throw(BASE_DEVICE, loc, "the C compiler, %s, failed:\n%s", compilers[i], complaint);
  }
  if (is_chosen)
    base_throw(BASE_DEVICE, loc, "REAGENT_CC names the C compiler '%s', which cannot be started",
               chosen);
  base_throw(BASE_DEVICE, loc,
             "exporting needs a C compiler for %s, and none could be started\n"
             "  hint: install %s, or name a compiler in REAGENT_CC",
             architecture, compilers[2]);
}

/* The flags that decide rounding are the library's own, so the routines give the same bits. */
static const io_file *link_object(export_job *job) {
  io_words args = {0};
  io_push_words(job->arena, &args,
                "-std=c11 -D_GNU_SOURCE -O2 -fno-strict-aliasing -fno-math-errno -w -fPIC "
                "-fvisibility=hidden -fno-stack-protector -ffunction-sections -fdata-sections "
                "-r -nostdlib -Wl,--gc-sections,--strip-debug -u");
  const char *path = path_of(job, "linked.o");
  const char *const rest[] = {job->name,
                              "-I",
                              job->folder,
                              "-Xassembler",
                              base_arena_format(job->arena, "-I%s", job->folder),
                              "-o",
                              path};
  for (int i = 0; i < BASE_COUNT(rest); i++) BASE_PUSH(job->arena, &args, rest[i]);
  for (int i = 0; i < job->inputs.len; i++) BASE_PUSH(job->arena, &args, job->inputs.at[i]);
  BASE_PUSH(job->arena, &args, "-lgcc");
  run_compiler(job, args);
  io_file *object = io_file_in(job->arena, path);
  export_localize(object->bytes, object->size, job->name);
  return object;
}

const io_file *export_link(export_job *job) {
  const io_file *object = link_object(job);
  if (!job->is_shared) return object;
  const char *path = path_of(job, "linked.so");
  io_words args = {0};
  BASE_PUSH(job->arena, &args, export_add_file(job, "local.o", object->bytes, object->size));
  BASE_PUSH(job->arena, &args, base_arena_format(job->arena, "-Wl,-soname,%s", job->file_name));
  /* The pool's threads run the library's code, so dlclose must leave it loaded. */
  if (job->threads > 1) BASE_PUSH(job->arena, &args, "-Wl,-z,nodelete");
  if (!job->takes_comm) BASE_PUSH(job->arena, &args, "-Wl,-z,defs");
  io_push_words(job->arena, &args, "-shared -Wl,--as-needed -lm -ldl -lpthread -o");
  BASE_PUSH(job->arena, &args, path);
  run_compiler(job, args);
  return io_file_in(job->arena, path);
}
