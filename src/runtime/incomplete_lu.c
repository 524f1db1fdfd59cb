/* ILU(0): Gaussian elimination that drops whatever falls outside the matrix's pattern. L has ones
 * on its diagonal, and the factors hold the inverse of U's there. */
#include "runtime/sparse.h"

#include <string.h>

static int32_t diagonal_of(const rt_sparse_matrix *a, int32_t row) {
  int32_t k = a->starts[row];
  while (a->columns[k] < row) k++;
  return k;
}

int32_t rt_incomplete_lu(const rt_sparse_matrix *a, double *factors) {
  const int32_t *starts = a->starts, *columns = a->columns;
  memcpy(factors, a->values, starts[a->size] * sizeof *factors);
  for (int32_t i = 0; i < a->size; i++) {
    int32_t k = starts[i];
    for (; columns[k] < i; k++) {
      int32_t above = diagonal_of(a, columns[k]);
      factors[k] *= factors[above++];
      for (int32_t own = k + 1; own < starts[i + 1] && above < starts[columns[k] + 1];) {
        const int32_t gap = columns[own] - columns[above];
        if (!gap) factors[own] -= factors[k] * factors[above];
        own += gap <= 0, above += gap >= 0;
      }
    }
    if (factors[k] == 0) return i;
    factors[k] = 1 / factors[k];
  }
  return -1;
}

void rt_incomplete_solve(const rt_sparse_matrix *factors, bool transposed, double *x) {
  const int32_t *starts = factors->starts, *columns = factors->columns;
  const double *f = factors->values;
  for (int32_t i = 0; i < factors->size; i++) {
    double sum = x[i];
    if (transposed) {
      int32_t k = diagonal_of(factors, i);
      sum *= f[k];
      while (++k < starts[i + 1]) x[columns[k]] -= f[k] * sum;
    } else {
      for (int32_t k = starts[i]; columns[k] < i; k++) sum -= f[k] * x[columns[k]];
    }
    x[i] = sum;
  }
  for (int32_t i = factors->size - 1; i >= 0; i--) {
    double sum = x[i];
    if (transposed) {
      for (int32_t k = starts[i]; columns[k] < i; k++) x[columns[k]] -= f[k] * sum;
    } else {
      int32_t k = starts[i + 1] - 1;
      for (; columns[k] > i; k--) sum -= f[k] * x[columns[k]];
      x[i] = sum * f[k];
    }
  }
}
