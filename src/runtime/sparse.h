/* Sparse matrices on the host: products, and LU factorisations. SuperLU, which is loaded on first
 * need, makes the complete ones. */
#ifndef RUNTIME_SPARSE_H
#define RUNTIME_SPARSE_H

#include "base/digest.h"
#include "base/dtype.h"
#include "base/error.h"

/* In compressed rows, whose columns rise. One to factorise is square, and has its whole diagonal.
 */
typedef struct {
  int32_t size; /* of its rows */
  const int32_t *starts, *columns;
  base_dtype dtype; /* f64; for a product also f32, and for SuperLU also c128 */
  const void *values;
} rt_sparse_matrix;

/* y = a x, on the pool. `offsets` is NULL, or has each entry's column less its row, which is less
 * to read. */
void rt_sparse_times(const rt_sparse_matrix *a, const int16_t *offsets, const void *x, void *y);

/* Factors are kept for the next solve with the same pattern and values. */
typedef struct {
  base_digest pattern;
  uint64_t site; /* names the line that asks */
} rt_sparse_key;

/* Overwrites `count` right-hand sides, which lie one after another, with the solutions for the
 * matrix or its transpose. They are NaN if it is singular, or is not finite. */
bool rt_sparse_solve(const rt_sparse_matrix *a, rt_sparse_key key, bool transposed, int32_t count,
                     void *sides, base_error *error);
/* Frees the factors that are kept for this pattern. */
void rt_sparse_forget(base_digest pattern);

/* ILU(0): L and U in the matrix's own pattern. Returns the first row whose pivot is 0, or -1. */
int32_t rt_incomplete_lu(const rt_sparse_matrix *a, double *factors);
/* Overwrites x with the solution for L U or its transpose. */
void rt_incomplete_solve(const rt_sparse_matrix *factors, bool transposed, double *x);

#endif
