/* Factorisations, by the LAPACK in OpenBLAS, which is loaded on first need.
 *
 * OpenBLAS works on the calling thread alone; our pool takes the matrices of a batch, or the blocks
 * of a large one. */
#ifndef RUNTIME_LAPACK_H
#define RUNTIME_LAPACK_H

#include "base/error.h"
#include "base/lapack.h"
#include "runtime/routine.h"

/* Holds no pointers. */
typedef struct {
  base_lapack_call call;
  base_lapack_signature signature;
  int first_result; /* among the buffers */
  /* A potrf that gives stablehlo.cholesky's one result: the other triangle is zero, and a matrix
   * that is not positive definite is NaN throughout. */
  bool is_cholesky;
  int32_t work_count, real_work_count, integer_work_count;
  /* In one thread's scratch: each array, by columns, then the three workspaces, then the end. */
  size_t offsets[BASE_LAPACK_MOST_ARRAYS + 4];
  int64_t chunk, width; /* matrices in a task; threads */
  int64_t block_width;  /* threads for one matrix */
  size_t scratch_bytes;
  int64_t flops; /* a rough figure */
} rt_lapack_plan;

/* Whether the matrices are so small that our own loops run the call, with no library. */
bool rt_lapack_is_tiny(const base_lapack_call *call);
/* Whether threads share a call that works by Householder reflectors. */
bool rt_lapack_reflects(const base_lapack_call *call);

/* REAGENT_LAPACK names another library. Any thread may call it, any number of times. */
bool rt_lapack_load(base_error *error);

/* Loads the library if need be, and asks it for the workspace. `operand_count` may exceed the
 * routine's. */
bool rt_plan_lapack(rt_lapack_plan *plan, const base_lapack_call *call, int operand_count,
                    int threads, base_error *error);

/* The routine rt_lapack (routine.h) runs a plan. `buffers` holds the row-major operands, then the
 * results. Returns 0, or 1 if the library cannot be loaded. Where LAPACK would iterate on a matrix
 * that is not finite, the results are NaN and `info` is negative. Results that were not asked for
 * are zero. */

#endif
