/* Inside the LAPACK files: one call of one routine, on matrices stored by columns. */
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

/* Returns `info`, and does not store it. As an exception, trsm takes row-major matrices. */
int32_t rt_lapack_invoke(rt_lapack_args *args);

/* The routine's address, once rt_lapack_load has succeeded. */
void *rt_lapack_symbol(base_lapack_routine routine, base_dtype dtype);

#endif
