/* Linear algebra. A matrix is the last two axes of an array, and the axes before them are a
 * batch. */
#ifndef REAGENT_LINALG_H
#define REAGENT_LINALG_H

#include "core.h"

/* Products */

/* Multiplies x [..., m, k] by y [..., k, n] and returns [..., m, n]. Leading axes broadcast. A
 * vector counts as a row on the left and as a column on the right, and that axis is dropped.
 *
 *   rg_array logits = rg_matmul(images, weights);
 */
RG_API rg_array rg_matmul(rg_arg x, rg_arg y, int count, const rg_arg *tags);
#define rg_matmul(...) RG_CALL_TAGS_(rg_matmul, (RG_A_, RG_A_), __VA_ARGS__)

/* Sums products over x's last axis and y's last but one, or its only one. The result has x's other
 * axes, and then y's. A scalar just multiplies. */
RG_API rg_array rg_dot(rg_arg x, rg_arg y, int count, const rg_arg *tags);
#define rg_dot(...) RG_CALL_TAGS_(rg_dot, (RG_A_, RG_A_), __VA_ARGS__)

/* The sum of conj(x) y along an axis, by default the last. The others broadcast. Tags: RG_AXIS. */
RG_API rg_array rg_vecdot(rg_arg x, rg_arg y, int count, const rg_arg *tags);
#define rg_vecdot(...) RG_CALL_TAGS_(rg_vecdot, (RG_A_, RG_A_), __VA_ARGS__)

/* x[i] y[j], for two vectors. */
RG_API rg_array rg_outer(rg_arg x, rg_arg y, int count, const rg_arg *tags);
#define rg_outer(...) RG_CALL_TAGS_(rg_outer, (RG_A_, RG_A_), __VA_ARGS__)

/* The Kronecker product: a block like y for each element of x. */
RG_API rg_array rg_kron(rg_arg x, rg_arg y, int count, const rg_arg *tags);
#define rg_kron(...) RG_CALL_TAGS_(rg_kron, (RG_A_, RG_A_), __VA_ARGS__)

/* The convolution of two vectors. RG_MODE is "full" (the default), "same" for the length of the
 * longer one, or "valid" for where they overlap wholly. Tags: RG_MODE. */
RG_API rg_array rg_convolve(rg_arg x, rg_arg y, int count, const rg_arg *tags);
#define rg_convolve(...) RG_CALL_TAGS_(rg_convolve, (RG_A_, RG_A_), __VA_ARGS__)

/* The cross product along an axis of size 3, by default the last. The others broadcast. Tags:
 * RG_AXIS. */
RG_API rg_array rg_cross(rg_arg x, rg_arg y, int count, const rg_arg *tags);
#define rg_cross(...) RG_CALL_TAGS_(rg_cross, (RG_A_, RG_A_), __VA_ARGS__)

/* Sums products over these pairs of axes. The result has x's other axes, and then y's. */
RG_API rg_array rg_tensordot(rg_arg x, rg_arg y, rg_shape x_axes, rg_shape y_axes, int count,
                             const rg_arg *tags);
#define rg_tensordot(...) RG_CALL_TAGS_(rg_tensordot, (RG_A_, RG_A_, RG_P_, RG_P_), __VA_ARGS__)

/* Sums products as NumPy's subscripts say, "..." included. Of many arrays, it first multiplies
 * the pair with the smallest product.
 *
 *   rg_array scores = rg_einsum("bhqd,bhkd->bhqk", queries, keys);
 */
RG_API rg_array rg_einsum(const char *subscripts, int count, const rg_arg *arrays);
#define rg_einsum(...) RG_CALL_TAGS_(rg_einsum, (RG_P_), __VA_ARGS__)

/* A square matrix to a whole power. A negative one inverts it first. */
RG_API rg_array rg_matrix_power(rg_arg x, int64_t power);
#define rg_matrix_power(...) RG_CALL_(rg_matrix_power, (RG_A_, RG_P_), __VA_ARGS__)

/* Diagonals and norms */

/* A copy of a diagonal of each matrix. Tags: RG_OFFSET. */
RG_API rg_array rg_diagonal(rg_arg x, int count, const rg_arg *tags);
#define rg_diagonal(...) RG_CALL_TAGS_(rg_diagonal, (RG_A_), __VA_ARGS__)

/* The sum of a diagonal of each matrix. Tags: RG_OFFSET, RG_DTYPE. */
RG_API rg_array rg_trace(rg_arg x, int count, const rg_arg *tags);
#define rg_trace(...) RG_CALL_TAGS_(rg_trace, (RG_A_), __VA_ARGS__)

/* The norm of the elements. RG_ORDER is 2 by default, and may be any number: 0 counts what is
 * not 0, and INFINITY takes the largest magnitude. Tags: RG_ORDER, RG_AXIS, RG_AXES,
 * RG_KEEPDIMS. */
RG_API rg_array rg_vector_norm(rg_arg x, int count, const rg_arg *tags);
#define rg_vector_norm(...) RG_CALL_TAGS_(rg_vector_norm, (RG_A_), __VA_ARGS__)

/* The norm of each matrix. RG_ORDER is "fro" (the default), "nuc", ±1, ±2 or ±INFINITY. Tags:
 * RG_ORDER, RG_KEEPDIMS. */
RG_API rg_array rg_matrix_norm(rg_arg x, int count, const rg_arg *tags);
#define rg_matrix_norm(...) RG_CALL_TAGS_(rg_matrix_norm, (RG_A_), __VA_ARGS__)

/* Solving. From here on, integers are computed as f64, and 16-bit floats are refused. A matrix
 * that has no answer gives NaN in its part of the result, unless the function says otherwise. */

/* A singular matrix gives NaN in its part of the result, and is no error. */
#define RG_ALLOW_SINGULAR RG_FLAG_("RG_ALLOW_SINGULAR")

/* The x of a x = b. b is one vector [n], or matrices [..., n, k] whose batch broadcasts with
 * a's. A matrix that is singular, or has a pivot that is only rounding error, is an error. One that
 * is not finite gives NaN. Tags: RG_ALLOW_SINGULAR. */
RG_API rg_array rg_solve(rg_arg a, rg_arg b, int count, const rg_arg *tags);
#define rg_solve(...) RG_CALL_TAGS_(rg_solve, (RG_A_, RG_A_), __VA_ARGS__)

/* The triangle is the upper one. */
#define RG_UPPER RG_FLAG_("RG_UPPER")

/* The triangle's diagonal is taken to be ones. */
#define RG_UNIT_DIAGONAL RG_FLAG_("RG_UNIT_DIAGONAL")

/* rg_solve by the lower triangle of a. A 0 on the diagonal is an error. Tags: RG_UPPER,
 * RG_UNIT_DIAGONAL, and RG_ALLOW_SINGULAR, which gives infinities or NaN. */
RG_API rg_array rg_solve_triangular(rg_arg a, rg_arg b, int count, const rg_arg *tags);
#define rg_solve_triangular(...) RG_CALL_TAGS_(rg_solve_triangular, (RG_A_, RG_A_), __VA_ARGS__)

/* rg_solve, given the result of rg_cholesky. Tags: RG_UPPER, RG_ALLOW_SINGULAR. */
RG_API rg_array rg_cholesky_solve(rg_arg factor, rg_arg b, int count, const rg_arg *tags);
#define rg_cholesky_solve(...) RG_CALL_TAGS_(rg_cholesky_solve, (RG_A_, RG_A_), __VA_ARGS__)

/* The LU factorisation of one square matrix, for many solves: L below the diagonal and U from it
 * on, and then the i32 order in which those have a's rows. A matrix that is singular or not finite
 * is an error. Tags: RG_ALLOW_SINGULAR. */
RG_API rg_list rg_lu_factor(rg_arg a, int count, const rg_arg *tags);
#define rg_lu_factor(...) RG_CALL_TAGS_(rg_lu_factor, (RG_A_), __VA_ARGS__)

/* The x of a x = b, given the result of rg_lu_factor. b is [n] or [n, k]. */
RG_API rg_array rg_lu_solve(rg_list lu, rg_arg b);
#define rg_lu_solve(...) RG_CALL_(rg_lu_solve, (RG_P_, RG_A_), __VA_ARGS__)

/* The x of a x = b for one banded matrix, in time and memory that grow with n. Each row of `bands`
 * holds one of a's diagonals, from the highest to the `lower`-th below the main one, and each
 * element is in its own column. b is [n] or [n, k]. A singular matrix is an error. Tags:
 * RG_ALLOW_SINGULAR. */
RG_API rg_array rg_solve_banded(rg_arg bands, int64_t lower, rg_arg b, int count,
                                const rg_arg *tags);
#define rg_solve_banded(...) RG_CALL_TAGS_(rg_solve_banded, (RG_A_, RG_P_, RG_A_), __VA_ARGS__)

/* The same for three diagonals, which broadcast to [n - 1], [n] and [n - 1]. Tags:
 * RG_ALLOW_SINGULAR. */
RG_API rg_array rg_solve_tridiagonal(rg_arg below, rg_arg diagonal, rg_arg above, rg_arg b,
                                     int count, const rg_arg *tags);
#define rg_solve_tridiagonal(...)                                                                  \
  RG_CALL_TAGS_(rg_solve_tridiagonal, (RG_A_, RG_A_, RG_A_, RG_A_), __VA_ARGS__)

/* The inverse. A singular matrix is an error, as for rg_solve. Tags: RG_ALLOW_SINGULAR. */
RG_API rg_array rg_inv(rg_arg a, int count, const rg_arg *tags);
#define rg_inv(...) RG_CALL_TAGS_(rg_inv, (RG_A_), __VA_ARGS__)

/* The pseudo-inverse. Singular values up to RG_RTOL times the largest count as 0: by default,
 * the type's epsilon times the larger size. An array gives one for each matrix. Tags: RG_RTOL. */
RG_API rg_array rg_pinv(rg_arg a, int count, const rg_arg *tags);
#define rg_pinv(...) RG_CALL_TAGS_(rg_pinv, (RG_A_), __VA_ARGS__)

/* The shortest x that minimises |a x - b|, with b as for rg_solve. Tags: RG_RTOL, as for
 * rg_pinv. */
RG_API rg_array rg_lstsq(rg_arg a, rg_arg b, int count, const rg_arg *tags);
#define rg_lstsq(...) RG_CALL_TAGS_(rg_lstsq, (RG_A_, RG_A_), __VA_ARGS__)

/* The matrix exponential. */
RG_API rg_array rg_expm(rg_arg a, int count, const rg_arg *tags);
#define rg_expm(...) RG_CALL_TAGS_(rg_expm, (RG_A_), __VA_ARGS__)

/* The determinant. */
RG_API rg_array rg_det(rg_arg a, int count, const rg_arg *tags);
#define rg_det(...) RG_CALL_TAGS_(rg_det, (RG_A_), __VA_ARGS__)

/* The determinant's sign, and the logarithm of its magnitude. A singular matrix gives 0 and
 * -inf. */
RG_API rg_list rg_slogdet(rg_arg a, int count, const rg_arg *tags);
#define rg_slogdet(...) RG_CALL_TAGS_(rg_slogdet, (RG_A_), __VA_ARGS__)

/* How many singular values rg_pinv would keep, as i64. A matrix with a NaN or an infinity is an
 * error. Tags: RG_RTOL; RG_UNCHECKED gives such a matrix -1. */
RG_API rg_array rg_matrix_rank(rg_arg a, int count, const rg_arg *tags);
#define rg_matrix_rank(...) RG_CALL_TAGS_(rg_matrix_rank, (RG_A_), __VA_ARGS__)

/* Factorisations */

/* The lower triangular L with L Lᴴ = (a + aᴴ) / 2, or NaN if that is not positive definite.
 * An `a` with only one triangle filled in is an error. Tags: RG_UPPER gives Lᴴ; RG_UNCHECKED. */
RG_API rg_array rg_cholesky(rg_arg a, int count, const rg_arg *tags);
#define rg_cholesky(...) RG_CALL_TAGS_(rg_cholesky, (RG_A_), __VA_ARGS__)

/* Makes Q square. */
#define RG_COMPLETE RG_FLAG_("RG_COMPLETE")

/* Q [..., m, k] with orthonormal columns, and the upper triangular R [..., k, n], where k =
 * min(m, n). Tags: RG_COMPLETE. */
RG_API rg_list rg_qr(rg_arg a, int count, const rg_arg *tags);
#define rg_qr(...) RG_CALL_TAGS_(rg_qr, (RG_A_), __VA_ARGS__)

/* Keeps only the min(m, n) singular vectors that have a value. */
#define RG_REDUCED RG_FLAG_("RG_REDUCED")

/* The square U, the singular values in falling order, and the square Vᴴ. Tags: RG_REDUCED. */
RG_API rg_list rg_svd(rg_arg a, int count, const rg_arg *tags);
#define rg_svd(...) RG_CALL_TAGS_(rg_svd, (RG_A_), __VA_ARGS__)

/* The singular values, in falling order. */
RG_API rg_array rg_svdvals(rg_arg a, int count, const rg_arg *tags);
#define rg_svdvals(...) RG_CALL_TAGS_(rg_svdvals, (RG_A_), __VA_ARGS__)

/* The real eigenvalues of (a + aᴴ) / 2 in rising order, and its eigenvectors as columns. An
 * `a` with only one triangle filled in is an error. Tags: RG_UNCHECKED. */
RG_API rg_list rg_eigh(rg_arg a, int count, const rg_arg *tags);
#define rg_eigh(...) RG_CALL_TAGS_(rg_eigh, (RG_A_), __VA_ARGS__)

/* The eigenvalues of rg_eigh. Tags: RG_UNCHECKED. */
RG_API rg_array rg_eigvalsh(rg_arg a, int count, const rg_arg *tags);
#define rg_eigvalsh(...) RG_CALL_TAGS_(rg_eigvalsh, (RG_A_), __VA_ARGS__)

/* The complex eigenvalues of any square matrix, in no order, and its right eigenvectors as
 * columns. */
RG_API rg_list rg_eig(rg_arg a, int count, const rg_arg *tags);
#define rg_eig(...) RG_CALL_TAGS_(rg_eig, (RG_A_), __VA_ARGS__)

/* The eigenvalues of rg_eig. */
RG_API rg_array rg_eigvals(rg_arg a, int count, const rg_arg *tags);
#define rg_eigvals(...) RG_CALL_TAGS_(rg_eigvals, (RG_A_), __VA_ARGS__)

#endif
