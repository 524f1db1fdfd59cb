/* The routines of NVIDIA's libraries that a program may call, and the plan of one call.
 *
 * Every array has a leading batch axis, b, and is row-major. cuSOLVER takes matrices by columns, so
 * there an m × n matrix has the shape [b, n, m]. No array is empty, and each size fits an int. */
#ifndef CUDA_LIBRARY_ROUTINES_H
#define CUDA_LIBRARY_ROUTINES_H

#include "base/dtype.h"

/* clang-format off */
/*  id         name       operands → results                               options */
#define CUDA_ROUTINES(X) \
  X(GEMM,      "gemm")  /* [b,m,k] [b,k,n] → [b,m,n]                       may be TF32 */ \
  X(TRSM,      "trsm")  /* [b,q,q] [b,m,n] → [b,m,n]                       as cuda_trsm_option */ \
  X(FFT,       "fft")   /* [b,…] → [b,…], not scaled                       is inverse */ \
  X(CONVOLVE,  "conv")  /* [b,c,…] [o,c,…] → [b,o,…]                       as cuda_conv_option */ \
  X(POTRF,     "potrf") /* a → a, info                                     is lower */ \
  X(GETRF,     "getrf") /* a → a, pivots, info */ \
  X(GEQRF,     "geqrf") /* a → a, taus, info */ \
  X(ORGQR,     "orgqr") /* a, taus → a, info */ \
  X(SYEVD,     "syevd") /* a → a, values, info; reads the lower triangle   wants vectors */ \
  X(GESVD,     "gesvd") /* a → a, values, u, v*, info; needs m ≥ n         LAPACK's job letter */
/* clang-format on */

#define CUDA_AS_ROUTINE(id, name) CUDA_##id,
typedef enum { CUDA_ROUTINES(CUDA_AS_ROUTINE) CUDA_ROUTINE_COUNT } cuda_routine;

enum { CUDA_MOST_SPATIAL = 3, CUDA_MOST_RANK = CUDA_MOST_SPATIAL + 2, CUDA_MOST_ARRAYS = 6 };

typedef enum { CUDA_LOWER, CUDA_LEFT, CUDA_UNIT_DIAGONAL, CUDA_TRANSPOSITION } cuda_trsm_option;

/* The last three have a number for each spatial axis. */
typedef enum {
  CUDA_MAY_BE_TF32,
  CUDA_GROUPS,
  CUDA_PADDING,
  CUDA_STRIDE = CUDA_PADDING + CUDA_MOST_SPATIAL,
  CUDA_DILATION = CUDA_STRIDE + CUDA_MOST_SPATIAL,
  CUDA_MOST_OPTIONS = CUDA_DILATION + CUDA_MOST_SPATIAL
} cuda_conv_option;

typedef struct {
  base_dtype dtype;
  int rank;
  int64_t shape[CUDA_MOST_RANK], strides[CUDA_MOST_RANK]; /* only gemm reads a view */
} cuda_routine_array;

typedef struct {
  cuda_routine routine;
  int in_count, out_count, options[CUDA_MOST_OPTIONS];
  cuda_routine_array arrays[CUDA_MOST_ARRAYS]; /* the operands, then the results */
} cuda_routine_call;

/* For cuBLAS, one axis of a matrix must be contiguous. This is the stride of the other: positive if
 * the rows are contiguous, negative if the columns are, and 0 if cuBLAS cannot read the matrix. */
static inline int64_t cuda_leading_stride(const int64_t shape[3], const int64_t strides[3]) {
  for (int fast = 2; fast > 0; fast--) {
    const int slow = 3 - fast;
    const int64_t leading = shape[slow] == 1 ? shape[fast] : strides[slow];
    if ((shape[fast] == 1 || strides[fast] == 1) && leading >= shape[fast] && leading <= INT32_MAX)
      return fast == 2 ? leading : -leading;
  }
  return 0;
}

#endif
