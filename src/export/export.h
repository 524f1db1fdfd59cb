/* Ahead-of-time code: a program as a C function that needs neither LLVM nor this library. */
#ifndef EXPORT_EXPORT_H
#define EXPORT_EXPORT_H

#include "compile/compile.h"
#include "transform/sizes/pad.h"

/* The symbols of an entry whose sizes vary. Each named one becomes a parameter, after the inputs.
 */
typedef struct {
  transform_given_sizes given;
  int64_t bounds[TRANSFORM_MOST_NAMED];
  const char *names[TRANSFORM_MOST_NAMED];
} export_sizes;

typedef struct {
  const char *path;   /* FOLDER/libNAME.so or FOLDER/NAME.o; FOLDER/NAME.h is written too */
  const char *target; /* a triple; NULL for this machine */
  const char *cpu;    /* NULL for this processor, or the target's baseline */
  int threads;        /* 0 for the pool's size */
  /* A name for each argument and each result. Either list, and any name, may be NULL. */
  const char *const *arg_names, *const *result_names;
  /* NULL, or for each argument NULL or its elements, which are built in. It has no parameter. */
  void *const *weights;
  /* The last result is an integer that is nonzero if a check failed. It becomes the function's
   * status. */
  bool ends_in_status;
  const export_sizes *sizes; /* NULL if all shapes are fixed */
} export_options;

/* Uses the module up, and throws. A result may be written over the argument that is donated to it.
 * Returns whether the code needs LAPACK when it runs. */
bool export_program(ir_module *module, ir_func *entry, const compile_options *options,
                    const export_options *where);

#endif
