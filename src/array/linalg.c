/* Solving, factorising and norms, on LAPACK's routines. */
#include "array/check.h"
#include "array/element.h"
#include "array/matrix.h"
#include "array/reduction.h"
#include "array/shape.h"
#include "array/varying.h"
#include "ir/lapack.h"

#define FLOATING .flags = (ARRAY_FLOATING | TRACE_ANY_LENGTH)

static ir_value *checked_matrix(ir_value *a) {
  array_require_rank(a, "the matrix", 2, BASE_MAX_RANK);
  array_require_fixed(a, &IR_DIMS(ir_rank(a) - 2, ir_rank(a) - 1));
  if (base_dtypes[ir_dtype(a)].bits < 32)
    TRACE_THROW("%s is too narrow to factorise\n  hint: convert it to f32 with rg_astype",
                trace_value_str(a));
  return a;
}

static ir_value *matrix(const trace_op_call *c) { return checked_matrix(c->in[0]); }

static ir_value *square(ir_value *a) {
  array_require_rank(a, "the matrix", 2, BASE_MAX_RANK);
  if (ir_rows(a) != ir_columns(a))
    TRACE_THROW("the matrix is %s, and must be square", trace_value_str(a));
  return a;
}

/* NumPy and LAPACK let one triangle stand for the matrix, and the mean would halve it. A diagonal
 * matrix that a finite difference has nudged is no such case. */
static void refuse_one_triangle(ir_builder *b, ir_value *a) {
  const ir_dims both = IR_DIMS(ir_rank(a) - 2, ir_rank(a) - 1);
  ir_value *sizes = CALL(ABS, a);
  ir_value *below = ir_reduce(b, IR_MAXIMUM, ir_band(b, sizes, IR_GT), &both);
  ir_value *above = ir_reduce(b, IR_MAXIMUM, ir_band(b, sizes, IR_LT), &both);
  ir_value *nudge = MUL(ir_reduce(b, IR_MAXIMUM, sizes, &both), 0.01);
  trace_check(AND(OR(IS(below, EQ, 0), IS(above, EQ, 0)), IS(ADD(below, above), GT, nudge)), NULL,
              "the matrix is triangular, and both triangles count\n"
              "  hint: mirror it, by adding its transpose without the diagonal");
}

static ir_value *hermitian_part(trace_op_call *c) {
  ir_builder *b = c->b;
  ir_value *a = square(matrix(c));
  if (array_checks_values(c)) refuse_one_triangle(b, a);
  return ADD(MUL(a, 0.5), MUL(ir_dagger(b, a), 0.5));
}

/* x, with NaN for each matrix of the batch where `is_sound` is false. As a factor, that reaches
 * derivatives too. */
static ir_value *only_where(ir_builder *b, ir_value *is_sound, ir_value *x) {
  const ir_dims batch = ir_dims_range(0, ir_rank(is_sound));
  ir_value *factor = SELECT(is_sound, ir_any_zeros(b, ir_dtype(x), ir_shape(is_sound)), NAN);
  return MUL(x, ir_broadcast_in_dim(b, ADD(factor, 1), ir_shape(x), &batch));
}

static ir_value *unless_failed(ir_builder *b, const ir_op *routine, ir_value *x) {
  return only_where(b, IS(routine->out[routine->out_count - 1], EQ, 0), x);
}

/* Factorisations */

static ir_value *cholesky(trace_op_call *c) {
  ir_builder *b = c->b;
  ir_value *a = hermitian_part(c);
  const ir_op *op = ir_lapack(b, (base_lapack_options){BASE_POTRF, .lower = true}, &a);
  ir_value *lower = unless_failed(b, op, ir_band(b, op->out[0], IR_GE));
  return trace_tag(c->tags, "RG_UPPER") ? ir_dagger(b, lower) : lower;
}

static ir_value *qr(trace_op_call *c) {
  ir_builder *b = c->b;
  ir_value *a = matrix(c);
  const int64_t m = ir_rows(a), n = ir_columns(a),
                k = trace_tag(c->tags, "RG_COMPLETE") ? m : base_min(m, n);
  const ir_op *op = ir_lapack(b, (base_lapack_options){.routine = BASE_GEQRF}, &a);
  ir_value *reflectors[] = {ir_resize_matrix(b, op->out[0], m, k), op->out[1]};
  trace_yield(c, ir_lapack(b, (base_lapack_options){.routine = BASE_ORGQR}, reflectors)->out[0]);
  return ir_band(b, ir_resize_matrix(b, op->out[0], k, n), IR_LE);
}

typedef struct {
  ir_value *u, *values, *v_dagger;
} singular;

static singular decompose(ir_builder *b, ir_value *a, bool vectors, bool full) {
  const ir_op *op =
      ir_lapack(b, (base_lapack_options){BASE_GESDD, .vectors = vectors, .full = full}, &a);
  ir_value *values = unless_failed(b, op, op->out[1]);
  if (!vectors) return (singular){.values = values};
  if (!ir_count(a)) /* LAPACK then writes no vectors */
    return (singular){ir_identity_matrix_like(b, op->out[2]), values,
                      ir_identity_matrix_like(b, op->out[3])};
  return (singular){unless_failed(b, op, op->out[2]), values, unless_failed(b, op, op->out[3])};
}

static ir_value *svd(trace_op_call *c) {
  const singular s = decompose(c->b, matrix(c), true, !trace_tag(c->tags, "RG_REDUCED"));
  trace_yield(c, s.u);
  trace_yield(c, s.values);
  return s.v_dagger;
}

static ir_value *singular_values(trace_op_call *c) {
  return decompose(c->b, matrix(c), false, false).values;
}

/* In these two, the variant says whether to return the vectors. */

static ir_value *hermitian_spectrum(trace_op_call *c) {
  ir_value *a = hermitian_part(c);
  const bool vectors = c->op->variant;
  const ir_op *op =
      ir_lapack(c->b, (base_lapack_options){BASE_SYEVD, .lower = true, .vectors = vectors}, &a);
  trace_yield(c, unless_failed(c->b, op, op->out[1]));
  return vectors ? unless_failed(c->b, op, op->out[0]) : NULL;
}

static ir_value *spectrum(trace_op_call *c) {
  ir_builder *b = c->b;
  ir_value *a = square(matrix(c));
  const bool vectors = c->op->variant;
  const ir_op *op = ir_lapack(b, (base_lapack_options){BASE_GEEV, .vectors = vectors}, &a);
  trace_yield(
      c, unless_failed(b, op,
                       ir_is_complex(a) ? op->out[0] : BINARY(IR_COMPLEX, op->out[0], op->out[1])));
  return vectors ? unless_failed(b, op, op->out[op->out_count - 2]) : NULL;
}

TRACE_UNARY_TAGS(rg_cholesky, cholesky, FLOATING, .tags = "RG_UPPER RG_UNCHECKED")
ARRAY_UNARY_LIST(rg_qr, qr, FLOATING, .tags = "RG_COMPLETE")
ARRAY_UNARY_LIST(rg_svd, svd, FLOATING, .tags = "RG_REDUCED")
TRACE_UNARY_TAGS(rg_svdvals, singular_values, FLOATING)
ARRAY_UNARY_LIST(rg_eigh, hermitian_spectrum, FLOATING, .tags = "RG_UNCHECKED", .variant = true)
TRACE_UNARY_TAGS(rg_eigvalsh, hermitian_spectrum, FLOATING, .tags = "RG_UNCHECKED")
ARRAY_UNARY_LIST(rg_eig, spectrum, FLOATING, .variant = true)
TRACE_UNARY_TAGS(rg_eigvals, spectrum, FLOATING)

/* Solving */

static const ir_op *lu(ir_builder *b, ir_value *a) {
  return ir_lapack(b, (base_lapack_options){.routine = BASE_GETRF}, &a);
}

ir_value *array_solve_by_lu(ir_builder *b, ir_value *factors, ir_value *x) {
  x = ir_solve(b, factors, x,
               (ir_triangle_attrs){.lower = true, .left_side = true, .unit_diagonal = true});
  return ir_solve(b, factors, x, (ir_triangle_attrs){.left_side = true});
}

/* Rounding seldom leaves a singular matrix a pivot of exactly 0, and dividing by what it does leave
 * gives large numbers that mean nothing. Pivot k is a[k][k] less the products L[k][j] U[j][k], so
 * it is noise if it is no larger than their rounding. That does not depend on the scale of any row
 * or column: diag(1, 1e-30) has sound pivots.
 *
 * Among random singular matrices of 3 to 100 rows, a limit of 1 epsilon found 8% to 89%, and one of
 * 16 found 93% to 100%. Hilbert's matrix of 12 rows, whose condition is 2e16, stands at 430. */
enum { NOISE_IN_EPSILONS = 16 };

/* Which matrices have no such pivot. `products` has |L[k][j] U[j][k]| at (k, j) for
 * j < k, and the pivots' magnitudes on its diagonal. */
static ir_value *has_sound_pivots(ir_builder *b, ir_value *products) {
  const int last = ir_rank(products) - 1;
  products = transform_stop_gradient(b, products);
  ir_value *noise =
      MUL(ir_band(b, products, IR_GT), NOISE_IN_EPSILONS * base_epsilon(ir_dtype(products)));
  ir_value *is_sound =
      IS(array_diagonal(b, products, 0), GT, ir_reduce(b, IR_ADD, noise, &IR_DIMS(last)));
  return ir_reduce(b, IR_AND, is_sound, &IR_DIMS(last - 1));
}

/* A NaN or an infinity only passes on, so that a search can step back from it. Looking for one
 * takes longer than a triangular solve, and so waits until a pivot is unsound. */
static ir_value *checked_pivots(const trace_op_call *c, ir_value *a, ir_value *is_sound) {
  ir_builder some = ir_region_builder(c->b), none = ir_region_builder(c->b), *b = &some;
  ir_value *is_unsound = ir_unary(c->b, IR_NOT, is_sound);
  ir_value *is_finite = CALL(IS_FINITE, ir_is_complex(a) ? CALL(ABS, a) : a);
  is_finite = ir_reduce(b, IR_AND, is_finite, &IR_DIMS(ir_rank(a) - 2, ir_rank(a) - 1));
  ir_block_add_result(b->module, some.block, AND(is_finite, is_unsound));
  ir_block_add_result(b->module, none.block, is_unsound);
  b = c->b;
  array_check_singular(
      c->tags, ir_if(b, array_reduce_all(b, IR_OR, is_unsound), some.block, none.block)->out[0],
      "");
  return is_sound;
}

static ir_value *lu_products(ir_builder *b, ir_value *factors) {
  ir_value *sizes = CALL(ABS, factors);
  return SELECT(ir_in_band(b, sizes, IR_EQ), sizes, MUL(sizes, ir_transposed(b, sizes)));
}

ir_value *array_lu(ir_builder *b, ir_value *a, ir_value **swaps) {
  const ir_op *op = lu(b, a);
  *swaps = op->out[1];
  return only_where(b, has_sound_pivots(b, lu_products(b, op->out[0])), op->out[0]);
}

/* For square matrices and right-hand sides with one batch. `c` is NULL, or the call that fails for
 * a singular one. */
static ir_value *solve_square(ir_builder *b, ir_value *a, ir_value *x, const trace_op_call *c) {
  if (!ir_count(x)) return x;
  const ir_op *op = lu(b, a);
  x = array_solve_by_lu(b, op->out[0], ir_swap_rows(b, x, op->out[1]));
  ir_value *is_sound = has_sound_pivots(b, lu_products(b, op->out[0]));
  return only_where(b, c ? checked_pivots(c, a, is_sound) : is_sound, x);
}

/* The fraction of each matrix's largest singular value that counts as 0. */
static ir_value *tag_cutoff(trace_op_call *c) {
  const ir_value *a = c->in[0];
  const base_dtype dtype = base_real_dtype(ir_dtype(a));
  ir_value *given = trace_tag_value(c, "RG_RTOL", dtype);
  ir_builder *b = c->b;
  ir_value *longer = BINARY(IR_MAXIMUM, ir_length(b, ir_rows(a)), ir_columns(a));
  ir_dims batch = *ir_shape(a);
  batch.len -= 2;
  return array_fit(b, given ? given : MUL(ir_convert(b, longer, dtype), base_epsilon(dtype)),
                   "RG_RTOL", &batch);
}

/* Where singular values are large enough to count. */
static ir_value *significant(ir_builder *b, ir_value *values, ir_value *cutoff) {
  const ir_dims last = IR_DIMS(ir_rank(values) - 1);
  ir_value *largest = ir_reduce(b, IR_MAXIMUM, values, &last);
  ir_value *bound = MUL(largest, ir_broadcast(b, cutoff, ir_shape(largest)));
  return CALL(NOT, IS(values, LE, array_unreduce(b, bound, values, &last)));
}

/* x y z, by way of the smaller of x y and y z: for a tall matrix the other would be huge. */
static ir_value *product_of_three(ir_builder *b, ir_value *x, ir_value *y, ir_value *z) {
  return (double)ir_rows(x) * (double)ir_columns(y) <= (double)ir_rows(y) * (double)ir_columns(z)
             ? ir_matmul(b, ir_matmul(b, x, y), z)
             : ir_matmul(b, x, ir_matmul(b, y, z));
}

/* The derivative of the pseudo-inverse p of a matrix of constant rank (Golub and Pereyra, 1973).
 * That of the decomposition would be infinite wherever two singular values are equal. */
static ir_block *pseudo_inverse_rule(const ir_builder *outer, const ir_type *of_a,
                                     const ir_type *of_p) {
  ir_builder rule = ir_region_builder(outer), *b = &rule;
  ir_value *a = ir_block_add_arg(b->module, b->block, of_a);
  ir_value *p = ir_block_add_arg(b->module, b->block, of_p), *p_dagger = ir_dagger(b, p);
  ir_value *da = ir_block_add_arg(b->module, b->block, of_a), *da_dagger = ir_dagger(b, da);
  ir_value *left = product_of_three(b, p, p_dagger, da_dagger);
  ir_value *right = product_of_three(b, da_dagger, p_dagger, p);
  left = SUB(left, product_of_three(b, left, a, p));
  right = SUB(right, product_of_three(b, p, a, right));
  ir_block_add_result(b->module, b->block, SUB(ADD(left, right), product_of_three(b, p, da, p)));
  return b->block;
}

static ir_value *pseudo_inverse_of(trace_op_call *c, ir_value *a) {
  ir_value *cutoff = transform_stop_gradient(c->b, tag_cutoff(c));
  ir_builder body = ir_region_builder(c->b), *b = &body;
  const singular s = decompose(b, ir_block_add_arg(b->module, b->block, a->type), true, false);
  ir_value *v = ir_dagger(b, s.v_dagger),
           *scales = SELECT(significant(b, s.values, cutoff), DIV(1, s.values), 0);
  ir_value *p = ir_matmul(b, MUL(v, ir_by_column(b, scales, v)), ir_dagger(b, s.u));
  ir_block_add_result(b->module, b->block, p);
  return transform_custom(c->b, IR_CUSTOM_JVP, b->block,
                          pseudo_inverse_rule(c->b, a->type, p->type), &a)
      ->out[0];
}

typedef enum { GENERAL, TRIANGULAR, FACTORED, LEAST_SQUARES } system_kind;

static ir_value *solve_matrices(trace_op_call *c, ir_value *a, ir_value *x) {
  ir_builder *b = c->b;
  if (c->op->variant == GENERAL) return solve_square(b, a, x, c);
  if (c->op->variant == LEAST_SQUARES) return ir_matmul(b, pseudo_inverse_of(c, a), x);
  const bool lower = !trace_tag(c->tags, "RG_UPPER");
  ir_triangle_attrs how = {lower, .left_side = true,
                           .unit_diagonal = trace_tag(c->tags, "RG_UNIT_DIAGONAL")};
  if (c->op->variant == TRIANGULAR) {
    ir_value *is_pivot = IS(array_diagonal(b, a, 0), NE, 0);
    if (!how.unit_diagonal)
      checked_pivots(c, a, ir_reduce(b, IR_AND, is_pivot, &IR_DIMS(ir_rank(a) - 2)));
    return ir_solve(b, a, x, how);
  }
  how.transpose_a = lower ? IR_NO_TRANSPOSE : IR_ADJOINT;
  x = ir_solve(b, a, x, how);
  how.transpose_a = lower ? IR_ADJOINT : IR_NO_TRANSPOSE;
  ir_value *products = array_abs_squared(b, lower ? a : ir_transposed(b, a));
  return only_where(b, checked_pivots(c, a, has_sound_pivots(b, products)), ir_solve(b, a, x, how));
}

/* One matrix is factorised once: the right-hand sides of the whole batch become its columns. */
static ir_value *solve_batch(trace_op_call *c, ir_value *a, ir_value *x) {
  ir_builder *b = c->b;
  if (ir_rank(a) > 2) {
    array_share_batch(b, &a, 2, &x, 2);
    return solve_matrices(c, a, x);
  }
  const int rows = ir_rank(x) - 2;
  x = ir_move_axis(b, x, rows, 0);
  ir_dims shape = *ir_shape(x);
  while (ir_rank(x) > 2) x = ir_join_axes(b, x, 1);
  shape.at[0] = ir_columns(a);
  return ir_move_axis(b, ir_reshape(b, solve_matrices(c, a, x), &shape), 0, rows);
}

static ir_value *solve(trace_op_call *c) {
  ir_value *a = c->op->variant == LEAST_SQUARES ? c->in[0] : square(matrix(c)), *x = c->in[1];
  array_require_rank(a, "the matrix", 2, BASE_MAX_RANK);
  const bool is_vector = ir_rank(x) == 1;
  array_require_fixed(x, &IR_NO_DIMS);
  if (is_vector) x = array_new_axis(c->b, x, 1);
  if (!ir_rank(x) || ir_rows(x) != ir_rows(a))
    TRACE_THROW("the matrix is %s and b is %s, which must have as many rows", trace_value_str(a),
                trace_value_str(c->in[1]));
  /* Rows of zeros change no fit, so the number of rows may vary. */
  a = checked_matrix(array_at_bounds(c->b, a, &IR_DIMS(ir_rank(a) - 2), IR_ADD));
  ir_dims shape = *ir_shape(x);
  shape.at[shape.len - 2] = ir_rows(a);
  x = solve_batch(c, a, ir_resized(c->b, x, &shape, false));
  return is_vector ? array_pick(c->b, x, ir_rank(x) - 1, 0) : x;
}

static ir_value *inverse(trace_op_call *c) {
  ir_value *a = square(matrix(c));
  return solve_square(c->b, a, ir_identity_matrix_like(c->b, a), c);
}

static ir_value *pseudo_inverse(trace_op_call *c) { return pseudo_inverse_of(c, matrix(c)); }

static ir_value *matrix_rank(trace_op_call *c) {
  ir_builder *b = c->b;
  ir_value *values = singular_values(c), *kept = significant(b, values, tag_cutoff(c));
  const ir_dims last = IR_DIMS(ir_rank(kept) - 1);
  ir_value *failed = ir_reduce(b, IR_OR, ir_is_nan(b, values), &last);
  if (array_checks_values(c))
    trace_check(failed, NULL, "a matrix with a NaN or an infinity has no rank");
  return SELECT(failed, -1, array_total(b, IR_ADD, kept, &last));
}

TRACE_BINARY_TAGS(rg_solve, solve, FLOATING, .tags = "RG_ALLOW_SINGULAR", .variant = GENERAL)
TRACE_BINARY_TAGS(rg_solve_triangular, solve, FLOATING,
                  .tags = "RG_UPPER RG_UNIT_DIAGONAL RG_ALLOW_SINGULAR", .variant = TRIANGULAR)
TRACE_BINARY_TAGS(rg_cholesky_solve, solve, FLOATING, .tags = "RG_UPPER RG_ALLOW_SINGULAR",
                  .variant = FACTORED)
TRACE_BINARY_TAGS(rg_lstsq, solve, FLOATING, .tags = "RG_RTOL", .variant = LEAST_SQUARES)
TRACE_UNARY_TAGS(rg_inv, inverse, FLOATING, .tags = "RG_ALLOW_SINGULAR")
TRACE_UNARY_TAGS(rg_pinv, pseudo_inverse, FLOATING, .tags = "RG_RTOL")
TRACE_UNARY_TAGS(rg_matrix_rank, matrix_rank, FLOATING, .tags = "RG_RTOL RG_UNCHECKED")

static ir_value *matrix_power(trace_op_call *c) {
  ir_builder *b = c->b;
  const int64_t power = trace_integer(c->params[0], "the power");
  ir_value *a = square(c->in[0]), *result = NULL;
  if (power < 0) {
    if (!ir_is_inexact(a)) c->in[0] = ir_convert(b, a, BASE_F64);
    a = inverse(c);
  }
  for (uint64_t bits = power < 0 ? -(uint64_t)power : (uint64_t)power; bits; bits /= 2) {
    if (bits & 1) result = result ? array_matmul(b, result, a) : a;
    if (bits > 1) a = array_matmul(b, a, a);
  }
  return result ? result : ir_identity_matrix_like(b, a);
}

rg_array(rg_matrix_power)(rg_arg x, int64_t power) {
  static const trace_op op = {matrix_power, .operands = 1, .flags = TRACE_ANY_LENGTH};
  return TRACE_APPLY(&op, 0, NULL, x, power);
}

/* Determinants */

/* Numbers whose product is the determinant: U's diagonal, with a sign for each swap of rows. */
static ir_value *signed_pivots(ir_builder *b, ir_value *factors, ir_value *swaps) {
  ir_value *pivots = array_diagonal(b, factors, 0);
  ir_value *unmoved = ADD(ir_iota(b, BASE_I32, ir_shape(pivots), ir_rank(pivots) - 1), 1);
  return SELECT(IS(swaps, EQ, unmoved), pivots, CALL(NEGATE, pivots));
}

static ir_value *product_of_pivots(ir_builder *b, ir_value *factors, ir_value *swaps) {
  return ir_reduce(b, IR_MULTIPLY, signed_pivots(b, factors, swaps), &IR_DIMS(ir_rank(swaps) - 1));
}

/* Replaces each pivot of 0 by a rounding error of U's smallest element, which changes the cofactors
 * by no more than rounding does. It would change their derivatives, so those are NaN. */
static ir_value *without_zero_pivots(ir_builder *b, ir_value *factors, const ir_dims *both) {
  const base_dtype real = base_real_dtype(ir_dtype(factors));
  ir_value *sizes = CALL(ABS, ir_band(b, transform_stop_gradient(b, factors), IR_LE));
  ir_value *is_zero = IS(sizes, EQ, 0);
  ir_value *least = ir_reduce(b, IR_MINIMUM, SELECT(is_zero, INFINITY, sizes), both);
  ir_value *tiny =
      BINARY(IR_MAXIMUM, MUL(SELECT(ir_is_infinite(b, least), 0, least), base_epsilon(real)),
             ldexp(1, 1 - base_dtypes[real].bias));
  tiny = array_unreduce(b, ir_convert(b, tiny, ir_dtype(factors)), factors, both);
  return SELECT(AND(is_zero, ir_in_band(b, factors, IR_EQ)),
                ADD(tiny, array_undefined_slope(b, factors)), factors);
}

/* det a times the transpose of a⁻¹. From one factorisation, the errors of the two cancel. The
 * least pivot moves from the first to the second, since det a may be out of range. */
static ir_value *cofactors(ir_builder *b, ir_value *a, const ir_dims *both) {
  const ir_op *op = lu(b, a);
  ir_value *factors = without_zero_pivots(b, op->out[0], both), *swaps = op->out[1];
  ir_value *pivots = signed_pivots(b, factors, swaps);
  const int last = ir_rank(pivots) - 1;
  const ir_dims along = IR_DIMS(last);
  ir_value *position = array_index_of_extreme(b, IR_MINIMUM, CALL(ABS, pivots), last);
  ir_value *is_least = IS(array_unreduce(b, position, pivots, &along), EQ,
                          ir_iota(b, ir_dtype(position), ir_shape(pivots), last));
  ir_value *least = ir_reduce(b, IR_ADD, SELECT(is_least, pivots, 0), &along);
  ir_value *others = ir_reduce(b, IR_MULTIPLY, SELECT(is_least, 1, pivots), &along);
  ir_value *scaled = MUL(ir_identity_matrix_like(b, a), array_unreduce(b, least, a, both));
  return MUL(array_unreduce(b, others, a, both),
             ir_transposed(b, array_solve_by_lu(b, factors, ir_swap_rows(b, scaled, swaps))));
}

/* Its derivative is by the cofactors. Through the factors, a singular matrix would give a wrong 0.
 */
static ir_value *large_determinant(ir_builder *outer, ir_value *given) {
  ir_builder body = ir_region_builder(outer), rule = ir_region_builder(outer), *b = &rule;
  const ir_op *op = lu(&body, ir_block_add_arg(b->module, body.block, given->type));
  ir_value *det = product_of_pivots(&body, op->out[0], op->out[1]);
  ir_block_add_result(b->module, body.block, det);

  const ir_dims both = ir_dims_range(ir_rank(given) - 2, ir_rank(given));
  ir_value *a = ir_block_add_arg(b->module, rule.block, given->type);
  ir_block_add_arg(b->module, rule.block, det->type);
  ir_value *da = ir_block_add_arg(b->module, rule.block, given->type);
  ir_block_add_result(b->module, rule.block,
                      ir_reduce(b, IR_ADD, MUL(cofactors(b, a, &both), da), &both));
  return transform_custom(outer, IR_CUSTOM_JVP, body.block, rule.block, &given)->out[0];
}

/* A small one is written out: that fuses, and has every derivative where it is singular. */
static ir_value *determinant(trace_op_call *c) {
  ir_builder *b = c->b;
  ir_value *a = square(matrix(c)), *rows[3];
  const int axis = ir_rank(a) - 2;
  const int64_t n = ir_rows(a);
  if (n > 3) return large_determinant(b, a);
  if (n < 2) return ir_reduce(b, IR_MULTIPLY, a, &IR_DIMS(axis, axis + 1));
  for (int i = 0; i < n; i++) rows[i] = array_pick(b, a, axis, i);
  if (n == 3)
    return ir_reduce(b, IR_ADD, MUL(rows[0], array_cross(b, rows[1], rows[2])), &IR_DIMS(axis));
  ir_value *products = MUL(rows[0], ir_reverse(b, rows[1], &IR_DIMS(axis)));
  return SUB(array_pick(b, products, axis, 0), array_pick(b, products, axis, 1));
}

static ir_value *log_determinant(trace_op_call *c) {
  ir_builder *b = c->b;
  const ir_op *op = lu(b, square(matrix(c)));
  ir_value *pivots = signed_pivots(b, op->out[0], op->out[1]);
  const ir_dims last = IR_DIMS(ir_rank(pivots) - 1);
  trace_yield(c, ir_reduce(b, IR_MULTIPLY, CALL(SIGN, pivots), &last));
  return ir_reduce(b, IR_ADD, CALL(LOG, CALL(ABS, pivots)), &last);
}

TRACE_UNARY_TAGS(rg_det, determinant, FLOATING)
ARRAY_UNARY_LIST(rg_slogdet, log_determinant, FLOATING)

/* Norms */

static ir_value *norm_of(ir_builder *b, ir_value *x, const ir_dims *axes, double order) {
  if (order == 2) return CALL(SQRT, ir_reduce(b, IR_ADD, array_abs_squared(b, x), axes));
  x = CALL(ABS, x);
  if (isinf(order)) {
    ir_value *extreme = ir_reduce(b, order > 0 ? IR_MAXIMUM : IR_MINIMUM, x, axes);
    return SELECT(IS(extreme, LT, 0), 0, extreme); /* the largest of no elements is 0 */
  }
  if (order == 0) return ir_reduce(b, IR_ADD, ir_convert(b, IS(x, NE, 0), ir_dtype(x)), axes);
  if (order == 1) return ir_reduce(b, IR_ADD, x, axes);
  ir_value *sum = ir_reduce(b, IR_ADD, BINARY(IR_POWER, x, order), axes);
  ir_value *root = BINARY(IR_POWER, sum, 1 / order);
  return order > 0 ? SELECT(IS(sum, EQ, 0), 0, root) : root; /* with the gradient 0 at 0 */
}

static ir_value *vector_norm(trace_op_call *c) {
  const ir_dims axes = trace_tag_axes(c->tags, ir_rank(c->in[0]));
  ir_value *norm =
      norm_of(c->b, array_widen(c->b, c->in[0]), &axes, trace_tag_number(c->tags, "RG_ORDER", 2));
  return array_keep_axes(c, array_narrow(c, norm), &axes);
}

static ir_value *norm_of_matrices(trace_op_call *c, ir_value *x, const ir_dims *both) {
  static const char *const words[] = {"fro", "nuc", NULL};
  ir_builder *b = c->b;
  const ir_dims first = IR_DIMS(both->at[0]), second = IR_DIMS(both->at[1]);
  const rg_arg *tag = trace_tag(c->tags, "RG_ORDER");
  if (!tag || tag->kind == RG_KIND_STRING)
    return array_tag_choice(c->tags, "RG_ORDER", words) ? norm_of(b, singular_values(c), &first, 1)
                                                        : norm_of(b, x, both, 2);
  const double order = trace_number(*tag, "RG_ORDER"), size = fabs(order);
  if (size != 1 && size != 2 && size != INFINITY)
    TRACE_THROW("RG_ORDER is %g\n  hint: a matrix has the orders \"fro\", \"nuc\", 1, 2, INFINITY "
                "and their negatives",
                order);
  ir_value *candidates =
      size == 2 ? singular_values(c) : norm_of(b, x, size == 1 ? &first : &second, 1);
  return norm_of(b, candidates, &first, copysign(INFINITY, order));
}

static ir_value *matrix_norm(trace_op_call *c) {
  array_require_rank(c->in[0], "the matrix", 2, BASE_MAX_RANK);
  const ir_dims axes = ir_dims_range(ir_rank(c->in[0]) - 2, ir_rank(c->in[0]));
  return array_keep_axes(
      c, array_narrow(c, norm_of_matrices(c, array_widen(c->b, c->in[0]), &axes)), &axes);
}

TRACE_UNARY_TAGS(rg_vector_norm, vector_norm, FLOATING, .tags = ARRAY_AXES_TAGS " RG_ORDER")
TRACE_UNARY_TAGS(rg_matrix_norm, matrix_norm, FLOATING, .tags = "RG_KEEPDIMS RG_ORDER")

/* The exponential, by scaling and squaring (Higham, 2005) */

/* Padé's approximant of this degree is exact to f64's rounding up to this 1-norm. */
enum { PADE_DEGREE = 7 };
#define PADE_REACH 0.95

static ir_value *pade_exponential(ir_builder *b, ir_value *a) {
  ir_value *squared = ir_matmul(b, a, a), *power = ir_identity_matrix_like(b, a), *sums[2] = {0};
  double coefficient = 1;
  for (int k = 0; k <= PADE_DEGREE; k++) {
    if (k && k % 2 == 0) power = k == 2 ? squared : ir_matmul(b, power, squared);
    sums[k % 2] = ir_sum(b, sums[k % 2], MUL(power, coefficient));
    coefficient *= (double)(PADE_DEGREE - k) / ((k + 1) * (2 * PADE_DEGREE - k));
  }
  ir_value *even = sums[0], *odd = ir_matmul(b, a, sums[1]);
  return solve_square(b, SUB(even, odd), ADD(even, odd), NULL);
}

static ir_value *exponential(trace_op_call *c) {
  ir_builder *b = c->b;
  ir_value *a = square(matrix(c));
  if (!ir_count(a)) return a;
  const ir_dims rows = IR_DIMS(ir_rank(a) - 2), both = IR_DIMS(ir_rank(a) - 2, ir_rank(a) - 1);
  ir_value *size = norm_of(b, norm_of(b, a, &rows, 1), &rows, INFINITY);
  ir_value *halvings =
      CALL(CEIL, MUL(CALL(LOG, DIV(transform_stop_gradient(b, size), PADE_REACH)), M_LOG2E));
  halvings = SELECT(AND(IS(halvings, GT, 0), CALL(IS_FINITE, halvings)), halvings, 0);
  ir_value *scale = SELECT(CALL(IS_FINITE, size), BINARY(IR_POWER, 0.5, halvings), NAN);
  a = pade_exponential(b, MUL(a, array_unreduce(b, ir_convert(b, scale, ir_dtype(a)), a, &both)));

  halvings = ir_convert(b, halvings, BASE_I64);
  ir_value *most = array_reduce_all(b, IR_MAXIMUM, halvings);
  ir_loop loop = ir_counted_begin(b, ir_values_of(1, &a));
  b = &loop.body;
  ir_value *x = loop.state[0], *is_due = IS(array_spread(b, loop.counter, halvings), LT, halvings);
  loop.state[0] = SELECT(array_unreduce(b, is_due, x, &both), ir_matmul(b, x, x), x);
  return ir_counted_end(&loop, most)->out[0];
}

TRACE_UNARY_TAGS(rg_expm, exponential, FLOATING)
