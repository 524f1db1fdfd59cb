/* Derivatives of triangular and tridiagonal solves, Cholesky and LU, and the choice of a rule for
 * each LAPACK routine. A triangle that an op does not read has no derivative. */
#include "ir/lapack.h"
#include "ir/toolkit/formula.h"
#include "ir/toolkit/sparse.h"
#include "transform/rules/factorisations.h"

/* Solves */

static ir_triangle_attrs triangle_of(const ir_op *op) {
  if (op->code != IR_CUSTOM_CALL) return *op->triangle;
  base_lapack_options o = ir_lapack_decode(op).options;
  ir_transposition how = o.conjugate ? IR_ADJOINT : o.transpose ? IR_TRANSPOSED : IR_NO_TRANSPOSE;
  return (ir_triangle_attrs){o.lower, o.left, o.unit_diagonal, how};
}

/* A X = B: dX = A⁻¹ (dB - dA X) */
static void jvp_solve(ir_builder *b, ir_op *op, ir_value *const *din, ir_value **dout) {
  ir_triangle_attrs how = triangle_of(op);
  ir_value *rest = din[1], *x = op->out[0];
  if (din[0]) {
    ir_direction strict = how.lower ? IR_GT : IR_LT, whole = how.lower ? IR_GE : IR_LE;
    ir_value *da = ir_band(b, din[0], how.unit_diagonal ? strict : whole);
    if (how.transpose_a != IR_NO_TRANSPOSE) da = ir_transposed(b, da);
    if (how.transpose_a == IR_ADJOINT) da = ir_conj(b, da);
    rest = ir_sum(b, rest, CALL(NEGATE, how.left_side ? ir_matmul(b, da, x) : ir_matmul(b, x, da)));
  }
  dout[0] = ir_solve(b, op->in[0], rest, how);
}

static void transpose_solve(ad_sweep *s, const ir_op *op, ir_value *const *ct) {
  ir_triangle_attrs how = *op->triangle;
  ir_value *a = how.transpose_a == IR_ADJOINT ? ir_conj(s->b, op->in[0]) : op->in[0];
  how.transpose_a = how.transpose_a == IR_NO_TRANSPOSE ? IR_TRANSPOSED : IR_NO_TRANSPOSE;
  ad_accumulate(s, op->in[1], ad_guard_matrices(s, op, ct, ir_solve(s->b, a, ct[0], how)));
}

/* The operands are the diagonals below, on and above, each by row, and then B. */
enum { BELOW, ON, ABOVE, RIGHT_SIDE };

static ir_value *solve_tridiagonal(ir_builder *b, ir_value *const *in) {
  return ir_lapack(b, (base_lapack_options){.routine = BASE_GTSV}, in)->out[RIGHT_SIDE];
}

static void jvp_tridiagonal(ir_builder *b, ir_op *op, ir_value *const *din, ir_value **dout) {
  ir_value *x = op->out[RIGHT_SIDE], *rest = din[RIGHT_SIDE];
  for (int i = BELOW; i <= ABOVE; i++) {
    if (!din[i]) continue;
    ir_value *neighbours = ir_pad_axis(b, x, NULL, ir_rank(x) - 2, ON - i, i - ON);
    rest = ir_sum(b, rest, CALL(NEGATE, MUL(ir_by_row(b, din[i], x), neighbours)));
  }
  dout[RIGHT_SIDE] = solve_tridiagonal(b, (ir_value *[]){op->in[0], op->in[1], op->in[2], rest});
}

static void transpose_tridiagonal(ad_sweep *s, const ir_op *op, ir_value *const *ct) {
  if (!ct[RIGHT_SIDE]) return;
  int last = ir_rank(op->in[ON]) - 1;
  ir_value *below = ir_pad_axis(s->b, op->in[ABOVE], NULL, last, 1, -1);
  ir_value *above = ir_pad_axis(s->b, op->in[BELOW], NULL, last, -1, 1);
  ir_value *solved =
      solve_tridiagonal(s->b, (ir_value *[]){below, op->in[ON], above, ct[RIGHT_SIDE]});
  ad_accumulate(s, op->in[RIGHT_SIDE], ad_guard_matrices(s, op, ct, solved));
}

/* Factorisations */

/* A = L Lᴴ: dL = L Φ(L⁻¹ dA L⁻ᴴ), where Φ is the lower triangle with half the diagonal. LAPACK
 * passes the other triangle through. */
static void jvp_cholesky(ir_builder *b, ir_op *op, ir_value *const *din, ir_value **dout) {
  bool lower = triangle_of(op).lower;
  ir_value *l = ir_band(b, lower ? op->out[0] : ir_dagger(b, op->out[0]), IR_GE);
  ir_value *x = ir_solve(b, l, ir_hermitian(b, din[0], lower),
                         (ir_triangle_attrs){.lower = true, .left_side = true});
  x = ir_solve(b, l, x, (ir_triangle_attrs){.lower = true, .transpose_a = IR_ADJOINT});
  x = SELECT(ir_in_band(b, x, IR_EQ), MUL(x, 0.5), ir_band(b, x, IR_GT));
  ir_value *dl = ir_matmul(b, l, x);
  ir_value *other = ir_or_zeros(b, op->code == IR_CUSTOM_CALL ? din[0] : NULL, dl);
  dout[0] = SELECT(ir_in_band(b, dl, lower ? IR_GE : IR_LE), lower ? dl : ir_dagger(b, dl), other);
}

/* P A = L U, with both factors made square by the identity. With X = L⁻¹ P dA U⁻¹,
 * dL = L tril(X, -1) and dU = triu(X) U. */
static void jvp_lu(ir_builder *b, ir_op *op, ir_value *const *din, ir_value **dout) {
  ir_value *packed = op->out[0];
  int64_t m = ir_rows(packed), n = ir_columns(packed);
  ir_value *l = ir_unit_lower(b, ir_resize_matrix(b, packed, m, m));
  ir_value *u = ir_band(b, ir_resize_matrix(b, packed, n, n), IR_LE);
  ir_value *beyond = IS(ir_iota(b, BASE_I32, ir_shape(u), ir_rank(u) - 2), GE, m);
  u = SELECT(AND(beyond, ir_in_band(b, u, IR_EQ)), 1, u);
  ir_value *x = ir_solve(b, l, ir_swap_rows(b, din[0], op->out[1]),
                         (ir_triangle_attrs){.lower = true, .left_side = true});
  x = ir_solve(b, u, x, (ir_triangle_attrs){0});
  ir_value *dl = ir_matmul(b, l, ir_band(b, x, IR_GT));
  dout[0] = SELECT(ir_in_band(b, x, IR_GT), dl, ir_matmul(b, ir_band(b, x, IR_LE), u));
}

enum { TRAITS = AD_MATRIX | AD_POLE };

static const ad_rule *choose_routine(const ir_op *op) {
  static const ad_rule rules[BASE_LAPACK_COUNT] = {
      [BASE_GETRF] = {.jvp = jvp_lu, .traits = TRAITS},
      [BASE_POTRF] = {.jvp = jvp_cholesky, .traits = TRAITS},
      [BASE_TRSM] = {.jvp = jvp_solve, .traits = TRAITS},
      [BASE_GEQRF] = {.jvp = ad_jvp_qr, .traits = TRAITS},
      [BASE_GEQP3] = {.jvp = ad_jvp_qr, .traits = TRAITS},
      [BASE_ORGQR] = {.expand = ad_expand_reflectors, .traits = TRAITS},
      [BASE_ORMQR] = {.expand = ad_expand_reflectors, .traits = TRAITS},
      [BASE_SYEVD] = {.jvp = ad_jvp_syevd, .traits = TRAITS},
      [BASE_GESDD] = {.jvp = ad_jvp_svd, .traits = TRAITS},
      [BASE_GESVD] = {.jvp = ad_jvp_svd, .traits = TRAITS},
      [BASE_GEEV] = {.jvp = ad_jvp_geev, .traits = TRAITS},
      [BASE_GTSV] = {.jvp = jvp_tridiagonal, .transpose = transpose_tridiagonal, .traits = TRAITS},
  };
  static const ad_rule sparse_product = {.expand = ir_expand_sparse_product};
  if (ir_is_sparse_product(op)) return &sparse_product;
  const ad_rule *rule = ir_is_lapack(op) ? &rules[ir_lapack_decode(op).options.routine] : NULL;
  return rule && rule->traits ? rule : &ad_missing_rule;
}

const ad_rule_table ad_linalg_rules = {
    [IR_CHOLESKY] = AD_RULE(.jvp = jvp_cholesky, .traits = TRAITS),
    [IR_TRIANGULAR_SOLVE] =
        AD_RULE(.jvp = jvp_solve, .transpose = transpose_solve, .traits = TRAITS),
    [IR_CUSTOM_CALL] = AD_RULE(.choose = choose_routine),
};
