/* The steps of an export. All throw. */
#ifndef EXPORT_PARTS_H
#define EXPORT_PARTS_H

#include "cpu/program.h"
#include "export/export.h"
#include "io/file.h"
#include "io/process.h"

#include <string.h>

static inline bool export_holds(io_words strings, const char *wanted) {
  for (int i = 0; i < strings.len; i++)
    if (strcmp(strings.at[i], wanted) == 0) return true;
  return false;
}

/* What the exported function returns, if not 0. */
enum {
  EXPORT_LACKS_INSTRUCTIONS = 1,
  EXPORT_LACKS_LAPACK,
  EXPORT_CHECK_FAILED,
  EXPORT_OVERLAPS,
  EXPORT_EXCHANGE_FAILED
};

typedef struct {
  base_arena *arena;
  const export_options *options;
  const char *name, *file_name, *header_path;
  bool is_shared;
  rt_isa isa;
  int threads;
  ir_values args, results;
  const char **arg_names; /* any may be NULL */
  int *aliases;           /* as in ir_backend_options */
  size_t work_bytes;      /* as the caller sees it: with room to align */
  bool needs_lapack, has_checks, takes_comm;
  const char *folder; /* for files on the way, removed with the arena */
  io_words inputs;    /* the files in it to compile and link */
} export_job;

/* target.c */
rt_isa export_isa(const char *target, const char *cpu);
/* "x86_64" or "aarch64". */
const char *export_architecture(rt_isa isa);

/* sizes.c: legalises the entry. Returns `sizes`, which may be NULL, with any sums that it needs. */
const export_sizes *export_legalize(base_arena *arena, ir_module *module, ir_func *entry,
                                    const ir_type *const *arg_types, const export_sizes *sizes);
/* sizes.c: the legal function as one of fixed shapes, in a new module that the arena owns. */
ir_func *export_for_sizes(base_arena *arena, ir_module *module, const ir_func *func,
                          const export_sizes *sizes, ir_module **padded);

/* header.c */
/* The name of the parameter for an argument or a result, or NULL if it has none. */
const char *export_parameter_name(const export_job *job, bool is_result, int index);
void export_put_prototype(base_text *text, const export_job *job);
base_text export_header(const export_job *job);
/* Throws if the header would replace a file that no export wrote. */
void export_check_header_path(const export_job *job);

/* glue.c: it also adds the program's data to the folder. */
base_text export_glue(export_job *job, const cpu_program *program);

/* link.c */
/* Writes a file into the job's folder, and returns its path. */
const char *export_add_file(export_job *job, const char *name, const void *bytes, size_t count);
/* Makes the inputs into the object or library. */
const io_file *export_link(export_job *job);

/* sources.c */
/* The files that a routine needs, between spaces; NULL if the symbol is no routine. */
const char *export_sources_of(const char *symbol);
/* Adds to the inputs the runtime's sources that define these symbols. */
void export_add_runtime(export_job *job, io_words symbols);

/* elf.c */
void export_list_undefined(base_arena *arena, const base_blob *file, io_words *names);
/* Makes every defined symbol local but one, so that many exports link into one program. */
void export_localize(char *file, size_t size, const char *kept);

#endif
