/* Sparse matrices, and sparse derivatives. */
#ifndef REAGENT_SPARSE_H
#define REAGENT_SPARSE_H

#include "core.h"

/* A matrix in compressed rows: a pattern, which says where its entries are and never changes, and a
 * vector with their values, which is an ordinary array. A compiled function captures the matrix
 * like an array. It has under 2^31 rows, columns and entries. */
typedef struct {
  uint64_t id;
} rg_sparse;

/* Making matrices. A trace must know the integers, so they cannot depend on floats or on a loop's
 * counter. It is an error if a later call of the compiled function has others. */

/* The matrix with these values at these rows and columns. The three broadcast to one shape, and the
 * values of one position add up. */
RG_API rg_sparse rg_sparse_from_triplets(rg_arg rows, rg_arg columns, rg_arg values,
                                         rg_shape shape);
#define rg_sparse_from_triplets(...)                                                               \
  RG_CALL_(rg_sparse_from_triplets, (RG_A_, RG_A_, RG_A_, RG_P_), __VA_ARGS__)

/* The matrix whose row i has the entries from starts[i] up to starts[i + 1]. The columns of each
 * row must rise. It shares `values`, which may be from rg_wrap, and copies the integers. */
RG_API rg_sparse rg_sparse_from_csr(rg_array starts, rg_array columns, rg_array values,
                                    rg_shape shape);
#define rg_sparse_from_csr(...)                                                                    \
  RG_CALL_(rg_sparse_from_csr, (RG_P_, RG_P_, RG_P_, RG_P_), __VA_ARGS__)

/* The matrix with a's pattern and these values, which it shares. This is how a function takes a
 * matrix as an argument, and is differentiated by it. */
RG_API rg_sparse rg_sparse_with_values(rg_sparse a, rg_array values);
#define rg_sparse_with_values(...) RG_CALL_(rg_sparse_with_values, (RG_P_, RG_P_), __VA_ARGS__)

/* Reads a file whose name ends in .mtx, in Matrix Market's format, or in .npz, from SciPy's
 * save_npz. */
RG_API rg_sparse rg_sparse_load(const char *path);
#define rg_sparse_load(...) RG_CALL_(rg_sparse_load, (RG_P_), __VA_ARGS__)

/* Writes such a file. A failure leaves an old one whole. */
RG_API rg_status rg_sparse_save(const char *path, rg_sparse a);
#define rg_sparse_save(...) RG_CALL_(rg_sparse_save, (RG_P_, RG_P_), __VA_ARGS__)

/* Their parts */

/* The numbers of rows and of columns. On failure its rank is -1. */
RG_API rg_shape rg_sparse_shape(rg_sparse a);
#define rg_sparse_shape(...) RG_CALL_(rg_sparse_shape, (RG_P_), __VA_ARGS__)

/* The matrix's own vector of values, row by row. Writing to it changes the matrix. */
RG_API rg_array rg_sparse_values(rg_sparse a);
#define rg_sparse_values(...) RG_CALL_(rg_sparse_values, (RG_P_), __VA_ARGS__)

/* The row of each entry, as read-only i32. */
RG_API rg_array rg_sparse_rows(rg_sparse a);
#define rg_sparse_rows(...) RG_CALL_(rg_sparse_rows, (RG_P_), __VA_ARGS__)

/* The column of each entry, as read-only i32. */
RG_API rg_array rg_sparse_columns(rg_sparse a);
#define rg_sparse_columns(...) RG_CALL_(rg_sparse_columns, (RG_P_), __VA_ARGS__)

/* The first entry of each row, and then the number of entries, as read-only i32. */
RG_API rg_array rg_sparse_starts(rg_sparse a);
#define rg_sparse_starts(...) RG_CALL_(rg_sparse_starts, (RG_P_), __VA_ARGS__)

/* The diagonal, as a new vector. */
RG_API rg_array rg_sparse_diagonal(rg_sparse a);
#define rg_sparse_diagonal(...) RG_CALL_(rg_sparse_diagonal, (RG_P_), __VA_ARGS__)

/* The whole matrix, as a new array. */
RG_API rg_array rg_sparse_to_dense(rg_sparse a);
#define rg_sparse_to_dense(...) RG_CALL_(rg_sparse_to_dense, (RG_P_), __VA_ARGS__)

/* Arithmetic. Types promote as those of arrays do. */

/* Multiplies a [m, n] by the array x [n, …], and returns [m, …]. */
RG_API rg_array rg_sparse_matmul(rg_sparse a, rg_arg x);
#define rg_sparse_matmul(...) RG_CALL_(rg_sparse_matmul, (RG_P_, RG_A_), __VA_ARGS__)

/* The product of two sparse matrices. */
RG_API rg_sparse rg_sparse_product(rg_sparse a, rg_sparse b);
#define rg_sparse_product(...) RG_CALL_(rg_sparse_product, (RG_P_, RG_P_), __VA_ARGS__)

/* The sum of two matrices of one shape, with the entries of both. */
RG_API rg_sparse rg_sparse_add(rg_sparse a, rg_sparse b);
#define rg_sparse_add(...) RG_CALL_(rg_sparse_add, (RG_P_, RG_P_), __VA_ARGS__)

/* The matrix times a number. */
RG_API rg_sparse rg_sparse_scale(rg_sparse a, rg_arg factor);
#define rg_sparse_scale(...) RG_CALL_(rg_sparse_scale, (RG_P_, RG_A_), __VA_ARGS__)

/* The transpose, with values of its own. */
RG_API rg_sparse rg_sparse_transpose(rg_sparse a);
#define rg_sparse_transpose(...) RG_CALL_(rg_sparse_transpose, (RG_P_), __VA_ARGS__)

/* Derivatives */

/* The Jacobian of f(x, args...) by the real array x. Its rows are the elements of f's one result,
 * and its columns those of x, both in row-major order. The pattern is found from f's program, and
 * holds for every x and all floating arguments. Arrays of integers that f indexes with are taken
 * as they are now, and it is an error if a later call of a compiled function has others. */
RG_API rg_sparse rg_sparse_jacobian(rg_fn f, rg_arg x, int count, const rg_arg *args);
#define rg_sparse_jacobian(...) RG_CALL_TAGS_(rg_sparse_jacobian, (RG_P_, RG_A_), __VA_ARGS__)

/* The same for the Hessian of the real scalar f. */
RG_API rg_sparse rg_sparse_hessian(rg_fn f, rg_arg x, int count, const rg_arg *args);
#define rg_sparse_hessian(...) RG_CALL_TAGS_(rg_sparse_hessian, (RG_P_, RG_A_), __VA_ARGS__)

/* How many products with a vector it takes to compute a Jacobian that has a's pattern, or -1 on
 * failure. */
RG_API int64_t rg_sparse_color_count(rg_sparse a);
#define rg_sparse_color_count(...) RG_CALL_(rg_sparse_color_count, (RG_P_), __VA_ARGS__)

#endif
