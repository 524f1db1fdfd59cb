/* From a module to an executable: the pipeline, the choice of back end, and the routines behind
 * custom calls. A function that takes no base_error throws. */
#ifndef COMPILE_COMPILE_H
#define COMPILE_COMPILE_H

#include "base/clock.h"
#include "ir/backend.h"
#include "opt/opt.h"
#include "profile/profile.h"
#include "transform/transform.h"

typedef enum {
  COMPILE_CPU,
  COMPILE_INTERP,
  COMPILE_PJRT,
  COMPILE_CUDA,
  COMPILE_BACKEND_COUNT
} compile_backend;

const char *compile_backend_name(compile_backend backend);
/* The back end of this name. A NULL name asks for REAGENT_BACKEND's, and without that for cpu. */
bool compile_find_backend(const char *name, compile_backend *backend, base_error *error);
/* Whether it keeps arrays on devices, and its executables are device programs. */
bool compile_has_devices(compile_backend backend);
/* Its devices, for which it loads `library`, or with NULL the usual one. A back end without devices
 * lists the host, and has no functions for arrays. */
const ir_platform *compile_open_platform(compile_backend backend, const char *library,
                                         base_error *error);

/* Asks for the derivative of the whole function, as transform_differentiate gives it. */
typedef struct {
  transform_mode mode;
  int count;
  const int64_t *wrt;
} compile_derivative;

/* Takes what a pass leaves, as text: the program, its plan or its code. It may throw. */
typedef void compile_printer(void *context, const char *pass, const char *text);

/* Zeroed, they are the defaults. */
typedef struct {
  compile_backend backend;
  bool no_opt, no_cache, fast_math;
  bool no_machine_code; /* cpu evaluates its kernel IR, which gives the same bits and needs no LLVM
                         */
  const ir_type *const *arg_types;      /* as for lower_legalize; may be NULL */
  const int *result_aliases;            /* as in ir_backend_options; may be NULL */
  const int *result_lengths;            /* likewise */
  const char *plugin;                   /* for pjrt; NULL leaves it to REAGENT_PJRT_PLUGIN */
  const ir_device_request *devices;     /* for a back end with devices; may be NULL */
  const struct cuda_card *card;         /* for cuda, in tests, without the cache; else NULL */
  const opt_options *rules;             /* to choose and watch rewrites; may be NULL */
  profile_log *profile;                 /* as in ir_backend_options; may be NULL */
  const compile_derivative *derivative; /* may be NULL */

  /* These act after every pass. With either, no code comes from the cache. */
  bool verify_each;
  compile_printer *print; /* may be NULL */
  void *print_context;
} compile_options;

typedef struct {
  double load_s; /* the part of the wall time that went into loading LLVM, LAPACK or a plugin */
  bool cache_hit;
  int channel_count;   /* of the MPI communicators that the program uses */
  const char *warning; /* NULL, or what the user must be told of the executable */
} compile_report;

/* The first half of the pipeline. It leaves `entry` alone in the module, as plain, static and
 * optimised StableHLO, and may be run again on its own result. */
void compile_simplify(ir_module *module, ir_func *entry, const compile_options *options);

/* The whole pipeline. It uses the module up, which the caller may free at once. The executable is
 * the caller's. `report` may be NULL. */
ir_executable *compile_executable(ir_module *module, ir_func *entry, const compile_options *options,
                                  compile_report *report);

/* Custom calls. One that comes with a routine keeps it. The pipeline binds any other by its target:
 * to a registered routine, else to one of ours (LAPACK). A target that neither has is an error. */

/* Registers a copy of the routine for the whole process, in the place of any earlier one for that
 * target. Executables that exist keep theirs. Any thread may call it. */
bool compile_register_target(const char *target, ir_routine routine, base_error *error);

#endif
