/* Sparse matrices in files: Matrix Market's, and SciPy's .npz. An error names the file. */
#ifndef SPARSE_FILES_H
#define SPARSE_FILES_H

#include "base/dtype.h"
#include "sparse/pattern.h"

/* The pairs are in range, and each has a value. */
typedef struct {
  sparse_pairs pairs;
  base_dtype dtype;
  const void *values;
} sparse_triplets;

sparse_triplets sparse_read_market(base_arena *arena, const char *path);
void sparse_write_market(const char *path, const sparse_pattern *p, base_dtype dtype,
                         const void *values);

sparse_triplets sparse_read_npz(base_arena *arena, const char *path);
void sparse_write_npz(const char *path, const sparse_pattern *p, base_dtype dtype,
                      const void *values);

#endif
