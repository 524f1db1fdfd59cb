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

static inline double rt_real_at(base_dtype dtype, const void *reals, int64_t i) {
  return dtype == BASE_F32 ? ((const float *)reals)[i] : ((const double *)reals)[i];
}

/* Takes matrices by columns, except for trsm; potrf works on the upper triangle, whatever the call
 * says. Returns `info`, and does not store it. */
int32_t rt_lapack_invoke(rt_lapack_args *x);
/* A trsm, for some of its right-hand sides. */
void rt_lapack_solve(const rt_lapack_args *x, int64_t first, int64_t count);

/* In place of rt_lapack_invoke, if rt_lapack_reflects. It needs so many more elements of `work`. */
int64_t rt_lapack_reflection_work(const base_lapack_call *call);
int32_t rt_lapack_reflect(rt_lapack_args *x, int64_t threads);

/* The same as rt_lapack_invoke, for a call that is large enough to share among threads. */
bool rt_lapack_has_blocks(const base_lapack_call *call);
int32_t rt_lapack_in_blocks(rt_lapack_args *x, int64_t threads);

/* A tiny call's arrays, of row-major matrices. Without `info`, potrf gives the result of
 * stablehlo.cholesky. */
typedef struct {
  const base_lapack_call *call;
  const void *in[2];
  void *out;
  int32_t *pivots, *info;
} rt_tiny_batch;

/* Runs it for the matrices in [first, end). */
void rt_run_tiny(const rt_tiny_batch *batch, int64_t first, int64_t end);

enum { RT_LAPACK_MOST_CALLERS = 32 }; /* OpenBLAS has a fixed number of buffers for them */
/* How many of `wanted` threads the library has memory for: 1 at least, once it is loaded. */
int64_t rt_lapack_callers(int64_t wanted);

/* Routines that no program calls, numbered after base_lapack_routine. */
enum {
  RT_GEMM = BASE_LAPACK_COUNT,
  RT_HERK,
  RT_LASWP,
  RT_LARFT,
  RT_LARFB,
  RT_STEDC,
  RT_LAED1, /* only of reals */
  RT_TRSV,
  RT_ROUTINE_COUNT
};

/* The routine's address, once rt_lapack_load has succeeded. */
void *rt_lapack_symbol(int routine, base_dtype dtype);

/* Calls a routine. Fortran takes every argument by address. */
void rt_call_fortran(void *address, int count, const void *const *arguments);
#define RT_FORTRAN(routine, dtype, ...)                                                            \
  rt_call_fortran(rt_lapack_symbol(routine, dtype), BASE_COUNT(((const void *[]){__VA_ARGS__})),   \
                  (const void *[]){__VA_ARGS__})

#endif
