/* Inside the LAPACK files: one call of one routine. */
#ifndef RUNTIME_LAPACK_ROUTINES_H
#define RUNTIME_LAPACK_ROUTINES_H

#include "runtime/lapack.h"

typedef struct {
  const base_lapack_call *call;
  void *in[BASE_LAPACK_MOST_ARRAYS], *out[BASE_LAPACK_MOST_ARRAYS];
  void *work, *real_work;
  int32_t *integer_work;
  /* Counts of -1 ask for the sizes, which come back in the first elements. */
  int32_t work_count, real_work_count, integer_work_count;
} rt_lapack_args;

/* Takes matrices by columns, except for trsm. Returns `info`, and does not store it. */
int32_t rt_lapack_invoke(rt_lapack_args *x);

/* The tiny calls, which take row-major matrices. Without `info`, potrf gives the result of
 * stablehlo.cholesky. */

void rt_tiny_potrf(const base_lapack_call *call, const void *in, void *out, int32_t *info);
void rt_tiny_getrf(const base_lapack_call *call, const void *in, void *out, int32_t *pivots,
                   int32_t *info);
void rt_tiny_trsm(const base_lapack_call *call, const void *triangle, const void *in, void *out);

enum { RT_LAPACK_MOST_CALLERS = 32 }; /* OpenBLAS has a fixed number of buffers for them */
/* How many of `wanted` threads the library has memory for: 1 at least, once it is loaded. */
int64_t rt_lapack_callers(int64_t wanted);

/* The routine's address, once rt_lapack_load has succeeded. */
void *rt_lapack_symbol(base_lapack_routine routine, base_dtype dtype);

#endif
