/* What the files of this folder share. The functions throw. */
#ifndef COMPILE_INTERNAL_H
#define COMPILE_INTERNAL_H

#include "compile/compile.h"
#include "cpu/program.h"
#include "cuda/program.h"

typedef struct {
  const char *name;
  ir_backend *compile; /* NULL for cpu and cuda, whose passes are rows of the pipeline */
  bool (*expand)(ir_module *module, ir_func *func); /* removes the ops that it lacks, if any */
  bool (*knows_call)(const ir_op *custom_call);     /* so that it needs no routine; may be NULL */
  /* NULL unless it has devices. `library` is the file that drives them, or NULL for the usual. */
  const ir_platform *(*open)(const char *library, base_error *error);
} compile_backend_info;

extern const compile_backend_info compile_backends[COMPILE_BACKEND_COUNT];

/* All of the pipeline that comes before the back end. */
void compile_lower(ir_module *module, ir_func *entry, const compile_options *options,
                   compile_report *report);

/* The rest of it, for a CPU. It loads LLVM, and fills in a program that has no code yet. */
void compile_for_cpu(ir_module *module, ir_func *entry, const compile_options *options,
                     const cpu_machine *machine, cpu_program *program, compile_report *report);
/* The same short of LLVM. The source is allocated in the arena. */
cpu_source compile_generate(base_arena *arena, ir_module *module, ir_func *entry,
                            const compile_options *options, const cpu_machine *machine,
                            cpu_program *program);

/* The rest of it, for an NVIDIA GPU. It needs no driver, and fills in an empty program. */
void compile_for_cuda(ir_module *module, ir_func *entry, const compile_options *options,
                      cuda_program *program);
/* cuda.c: the same, or its result from the cache, loaded on a device. */
ir_executable *compile_cuda_executable(ir_module *module, ir_func *entry,
                                       const compile_options *options,
                                       const ir_backend_options *settings, compile_report *report);

void compile_expand_faults(ir_module *module, ir_block *block, compile_backend backend);
/* Gives each Python callback its registered routine, or else makes it a check that fails. */
void compile_replace_callbacks(ir_module *module, ir_func *entry);
/* For an export: throws if every call of the legalised block would fail at such a callback. */
void compile_refuse_sure_callbacks(const ir_block *block);
/* The newest routine that was registered under the name, or NULL. */
const ir_routine *compile_registered(const char *target);
/* Gives each custom call in the function a routine, unless the back end knows it. */
void compile_bind_targets(ir_module *module, ir_func *entry, compile_backend backend,
                          compile_report *report);

/* Calls `load`, and adds its time to the report. */
void compile_timed_load(bool (*load)(base_error *error), compile_report *report);
void compile_timed_open(const compile_options *options, compile_report *report);

#endif
