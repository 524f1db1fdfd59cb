/* A matrix in compressed rows, times a vector. */
#include "runtime/sparse.h"

#include "runtime/pool.h"

/* About 20 microseconds of work, on average. */
enum { CHUNK_ENTRIES = 1 << 15 };

typedef struct {
  const rt_sparse_matrix *a;
  const void *x;
  void *y;
  int64_t chunks;
} product;

/* With two sums in each row, a mesh's matrix of 7 entries a row took a fifth less time than with
 * one. Prefetching did not help. */
#define ROWS(name, real)                                                                           \
  static void name(void *context, int64_t chunk, int64_t worker) {                                 \
    (void)worker;                                                                                  \
    const product *p = context;                                                                    \
    const int32_t *starts = p->a->starts, *columns = p->a->columns;                                \
    const real *values = p->a->values, *x = p->x;                                                  \
    void *y = p->y;                                                                                \
    const int64_t first = p->a->size * chunk / p->chunks;                                          \
    const int64_t end = p->a->size * (chunk + 1) / p->chunks;                                      \
    for (int64_t i = first, k = starts[first]; i < end; i++) {                                     \
      const int64_t stop = starts[i + 1];                                                          \
      real even = 0, odd = 0;                                                                      \
      for (; k + 1 < stop; k += 2) {                                                               \
        even += values[k] * x[columns[k]];                                                         \
        odd += values[k + 1] * x[columns[k + 1]];                                                  \
      }                                                                                            \
      if (k < stop) even += values[k] * x[columns[k]], k++;                                        \
      ((real *)y)[i] = even + odd;                                                                 \
    }                                                                                              \
  }

ROWS(rows_of_f32, float)
ROWS(rows_of_f64, double)

void rt_sparse_times(const rt_sparse_matrix *a, const void *x, void *y) {
  product p = {a, x, y, a->starts[a->size] / CHUNK_ENTRIES + 1};
  rt_parallel_for(a->dtype == BASE_F32 ? rows_of_f32 : rows_of_f64, &p, p.chunks, rt_threads());
}
