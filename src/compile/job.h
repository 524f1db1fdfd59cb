/* A program on its way through the pipeline. */
#ifndef COMPILE_JOB_H
#define COMPILE_JOB_H

#include "compile/internal.h"
#include "cpu/plan.h"
#include "cuda/compiler/compiler.h"

typedef struct {
  ir_module *module;
  ir_func *entry;
  const compile_options *options;
  compile_report *report;
  opt_options rules;
  bool expanded; /* whether the pass `expand` changed anything */

  ir_device_request devices; /* for pjrt */

  cpu_plan plan; /* cuda uses its `fused` too */
  cpu_source source;
  cpu_program *program;
  bool has_groups; /* whether the pass `groups` changed anything */
  const cpu_plan
      *caller; /* for a group of lanes: the plan that calls it, and the step; else NULL */
  const fuse_step *call;

  cuda_plan cuda;
} compile_job;

/* What a pass leaves. */
typedef enum {
  COMPILE_IR,
  COMPILE_PLAN,
  COMPILE_KERNEL_IR,
  COMPILE_OBJECTS,
  COMPILE_PTX
} compile_form;

static inline bool compile_is_watched(const compile_options *options) {
  return options->verify_each || options->print;
}

/* inspect.c: prints and verifies what the pass has left, if the options ask for that. */
void compile_inspect(const compile_job *job, const char *pass, compile_form form);
/* The same as an `after_pass`, for the optimiser. Its context is the options. */
void compile_inspect_ir(void *context, const char *pass, ir_module *module, ir_func *func);

#endif
