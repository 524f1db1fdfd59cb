/* The ways in which threads share a scatter, so that its result is the same at every call. */
#ifndef CUDA_COMPILER_SCATTER_H
#define CUDA_COMPILER_SCATTER_H

#include "cuda/compiler/compiler.h"
#include "ir/build.h"
#include "ir/toolkit/repeats.h"

typedef enum {
  CUDA_AT_ONCE,    /* no two updates meet, so each has its thread */
  CUDA_ATOMICALLY, /* likewise, since their order does not matter */
  CUDA_BY_RUNS,    /* the indices are sorted, so the first of equal ones makes all their updates */
  CUDA_IN_TURN,    /* a thread for each element of the window makes all updates */
} cuda_scattering;

cuda_scattering cuda_scatter_way(const ir_op *op, bool fast_math);
/* Whether two windows can share some elements and not all. */
bool cuda_windows_may_overlap(const ir_op *op);
/* How many windows may meet, as ir_rival_axes has them. */
int64_t cuda_rival_count(const ir_op *op);

/* prepare_scatter.c. The first takes away each promise of sorted or unique indices that would cost
 * as much to test as it saves. The second is a lower_expansion, and tests the others. */
void cuda_drop_idle_promises(const cuda_plan *plan, ir_module *module, ir_block *block);
bool cuda_expand_scatter(ir_builder *b, const ir_op *op, ir_value **out, bool fast_math);

#endif
