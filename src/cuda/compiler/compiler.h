/* The cuda back end's own passes; compile/pipeline.c has their order. None needs a driver. */
#ifndef CUDA_COMPILER_COMPILER_H
#define CUDA_COMPILER_COMPILER_H

#include "cuda/compiler/machine.h"
#include "cuda/program.h"
#include "cuda/ptx/print.h"
#include "fuse/buffers.h"
#include "profile/profile.h"

/* Where a step runs, and what that takes. Times are guesses, in nanoseconds. */
typedef struct {
  bool is_resident; /* it runs inside one block, with the steps around it */
  bool has_loop;
  int threads;         /* that it can use there */
  double resident;     /* its time there, if a loop keeps its arrays in the cache */
  double best;         /* its time where it runs */
  int64_t graph_steps; /* that it takes, if it is not resident */
  bool is_written_out; /* of a loop; otherwise it is a conditional node */
  int64_t trips;       /* that are written out: all, or those of one run of the node */
} cuda_placement;

/* Start with the fields down to `profile`. */
typedef struct {
  const fuse_plan *fused;
  cuda_program *program;
  const cuda_card *card;
  bool fast_math;
  const int *result_aliases;
  profile_log *profile; /* may be NULL */

  cuda_placement *placements;       /* by step id */
  BASE_LIST(cuda_function) kernels; /* no two are equal */
} cuda_plan;

/* prepare.c: rewrites what neither fusion nor a library takes, or would take slowly. Returns
 * whether it has. */
bool cuda_expand_ops(const cuda_plan *plan, ir_module *module, ir_func *func);
/* placement.c: chooses what is resident and which loops are written out, and sizes the scratch. */
void cuda_place_steps(cuda_plan *plan);
/* steps.c: builds the kernels, and the program's steps. */
void cuda_generate_steps(cuda_plan *plan);
/* Gives the program its PTX. */
void cuda_print_ptx(const cuda_plan *plan);

/* listing.c. The first adds each step's placement and layout; its context is the cuda_plan. */
fuse_remark cuda_remark;
void cuda_print_steps(base_text *out, const cuda_program *program);

#endif
