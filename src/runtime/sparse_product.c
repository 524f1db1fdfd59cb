/* A matrix in compressed rows, times a vector. */
#include "runtime/sparse.h"

#include "runtime/pool.h"

/* About 20 microseconds of work, on average. */
enum { CHUNK_ENTRIES = 1 << 15 };

typedef struct {
  const rt_sparse_matrix *a;
  const void *indices, *x; /* the columns or the offsets */
  void *y;
  int64_t chunks;
} product;

/* With two sums in each row, a mesh's matrix of 7 entries a row took a fifth less time than with
 * one. Prefetching did not help. */
#define ROWS(name, real, index)                                                                    \
  static void name(void *context, int64_t chunk, int64_t worker) {                                 \
    (void)worker;                                                                                  \
    const product *p = context;                                                                    \
    const int32_t *starts = p->a->starts;                                                          \
    const index *columns = p->indices;                                                             \
    const real *values = p->a->values, *all = p->x;                                                \
    void *y = p->y;                                                                                \
    const int64_t first = p->a->size * chunk / p->chunks;                                          \
    const int64_t end = p->a->size * (chunk + 1) / p->chunks;                                      \
    for (int64_t i = first, k = starts[first]; i < end; i++) {                                     \
      const int64_t stop = starts[i + 1];                                                          \
      const real *x = all + (sizeof(index) == sizeof(int16_t) ? i : 0);                            \
      real even = 0, odd = 0;                                                                      \
      for (; k + 1 < stop; k += 2) {                                                               \
        even += values[k] * x[columns[k]];                                                         \
        odd += values[k + 1] * x[columns[k + 1]];                                                  \
      }                                                                                            \
      if (k < stop) even += values[k] * x[columns[k]], k++;                                        \
      ((real *)y)[i] = even + odd;                                                                 \
    }                                                                                              \
  }

ROWS(f32_by_column, float, int32_t)
ROWS(f32_by_offset, float, int16_t)
ROWS(f64_by_column, double, int32_t)
ROWS(f64_by_offset, double, int16_t)

void rt_sparse_times(const rt_sparse_matrix *a, const int16_t *offsets, const void *x, void *y) {
  static rt_task *const tasks[2][2] = {{f32_by_column, f32_by_offset},
                                       {f64_by_column, f64_by_offset}};
  product p = {a, offsets ? (const void *)offsets : a->columns, x, y,
               a->starts[a->size] / CHUNK_ENTRIES + 1};
  rt_parallel_for(tasks[a->dtype == BASE_F64][offsets != NULL], &p, p.chunks, rt_threads());
}
