/* Derivatives of the QR factorisation, which LAPACK gives as Householder reflectors.
 *
 * The reflectors I - τ v vᴴ multiply to I - V T Vᴴ, with T upper triangular and τ on its diagonal.
 *
 * Where a column is zero below the diagonal already, LAPACK gives τ = 0, and the matrices around
 * it get τ near 2: the same Q but for that column's sign. The tangents of V and τ are therefore
 * those at τ = 2, and the sign is put back where Q is formed from them. */
#include "ir/lapack.h"
#include "ir/toolkit/formula.h"
#include "transform/rules/factorisations.h"

static ir_value *always_reflecting(ir_builder *b, ir_value *tau) {
  return ADD(tau, SELECT(IS(tau, EQ, 0), 2, ir_full_like(b, tau, 0)));
}

/* Negates the columns of q that always_reflecting negates. */
static ir_value *flip_columns(ir_builder *b, ir_value *q, ir_value *tau) {
  ir_value *signs = SELECT(IS(tau, EQ, 0), -1, ir_full_like(b, tau, 1));
  int last = ir_rank(tau) - 1;
  signs = ir_pad_axis(b, signs, ir_scalar(b, ir_dtype(tau), 1), last, 0,
                      ir_columns(q) - ir_dim(tau, last));
  return MUL(q, ir_by_column(b, signs, q));
}

static bool comes_from_qr(const ir_value *tau) {
  if (!tau->op || !ir_is_lapack(tau->op)) return false;
  base_lapack_routine routine = ir_lapack_decode(tau->op).options.routine;
  return routine == BASE_GEQRF || routine == BASE_GEQP3;
}

/* The first columns of Q. T = (I + diag(τ) triu(Vᴴ V, 1))⁻¹ diag(τ) needs no division by τ. */
static ir_value *product_of_reflectors(ir_builder *b, ir_value *packed, ir_value *given_tau,
                                       int64_t columns) {
  int64_t m = ir_rows(packed), count = ir_dim(given_tau, ir_rank(given_tau) - 1);
  ir_value *identity = ir_identity_matrix_like(b, ir_resize_matrix(b, packed, m, columns));
  if (count == 0) return identity;
  bool flips = comes_from_qr(given_tau);
  ir_value *tau = flips ? always_reflecting(b, given_tau) : given_tau;
  ir_value *v = ir_unit_lower(b, ir_resize_matrix(b, packed, m, count)), *vh = ir_dagger(b, v);
  ir_value *gram = ir_matmul(b, vh, v), *top = ir_resize_matrix(b, vh, count, columns);
  ir_value *t_vh = ir_solve(b, MUL(ir_by_row(b, tau, gram), gram), MUL(ir_by_row(b, tau, top), top),
                            (ir_triangle_attrs){.left_side = true, .unit_diagonal = true});
  ir_value *q = SUB(identity, ir_matmul(b, v, t_vh));
  return flips ? flip_columns(b, q, given_tau) : q;
}

void ad_expand_reflectors(ir_builder *b, const ir_op *op, ir_value **out) {
  base_lapack_options o = ir_lapack_decode(op).options;
  ir_value *packed = op->in[0];
  if (o.routine == BASE_ORGQR) {
    out[0] = product_of_reflectors(b, packed, op->in[1], ir_columns(packed));
    return;
  }
  ir_value *q = product_of_reflectors(b, packed, op->in[1], ir_rows(packed));
  if (o.transpose) q = ir_dagger(b, q);
  out[0] = o.left ? ir_matmul(b, q, op->in[2]) : ir_matmul(b, op->in[2], q);
}

/* The thin Q is E - V U, for the first columns E of the identity and U = T V₁ᴴ. That is an LU
 * factorisation of E - Q, and its derivative gives dV, and dτ on the diagonal of dU. */
static ir_value *reflector_tangents(ir_builder *b, ir_value *packed, ir_value *tau, ir_value *q,
                                    ir_value *dq, ir_value **dtau) {
  const ir_triangle_attrs by_v = {.lower = true, .left_side = true}, by_u = {0};
  int64_t k = ir_columns(q);
  ir_value *v = ir_unit_lower(b, ir_resize_matrix(b, packed, ir_rows(q), k)),
           *v1 = ir_resize_matrix(b, v, k, k);
  ir_value *q1 = ir_resize_matrix(b, flip_columns(b, q, tau), k, k);
  ir_value *u = ir_solve(b, v1, SUB(ir_identity_matrix_like(b, q1), q1), by_v);
  ir_value *y = ir_solve(b, u, CALL(NEGATE, flip_columns(b, dq, tau)), by_u);
  ir_value *x = ir_solve(b, v1, ir_resize_matrix(b, y, k, k), by_v);
  *dtau = MUL(ir_diagonal(b, x), always_reflecting(b, tau));
  return SUB(y, ir_matmul(b, v, ir_band(b, x, IR_LE)));
}

/* With C = dA R⁻¹ and X = Qᴴ C, Ω = Qᴴ dQ is the skew matrix that leaves X - Ω upper triangular
 * with a real diagonal. Then dQ = C + Q (Ω - X) and dR = Qᴴ dA - Ω R. */
void ad_jvp_qr(ir_builder *b, ir_op *op, ir_value *const *din, ir_value **dout) {
  ir_value *packed = op->out[0], *tau = op->out[op->out_count - 1], *da = din[0];
  int64_t m = ir_rows(packed), n = ir_columns(packed), k = m < n ? m : n;
  int last = ir_rank(packed) - 1;
  if (op->in_count == 2) { /* with pivoting */
    ir_dims axes = ir_dims_others(last + 1, &IR_DIMS(last - 1));
    da =
        ir_take_along(b, da, ir_broadcast_in_dim(b, SUB(op->out[1], 1), ir_shape(da), &axes), last);
  }
  ir_value *thin[] = {ir_resize_matrix(b, packed, m, k), tau};
  ir_value *q = ir_lapack(b, (base_lapack_options){.routine = BASE_ORGQR}, thin)->out[0];
  ir_value *qh = ir_dagger(b, q), *r = ir_band(b, ir_resize_matrix(b, packed, k, n), IR_LE);
  ir_value *c = ir_solve(b, ir_resize_matrix(b, r, k, k), ir_resize_matrix(b, da, m, k),
                         (ir_triangle_attrs){0});
  ir_value *x = ir_matmul(b, qh, c);
  ir_value *half = SELECT(ir_in_band(b, x, IR_EQ), MUL(x, 0.5), ir_band(b, x, IR_GT));
  ir_value *omega = SUB(half, ir_dagger(b, half));
  ir_value *dq = ADD(c, ir_matmul(b, q, SUB(omega, x)));
  ir_value *dr = SUB(ir_matmul(b, qh, da), ir_matmul(b, omega, r));
  ir_value *dv = reflector_tangents(b, packed, tau, q, dq, &dout[op->out_count - 1]);
  dout[0] = SELECT(ir_in_band(b, packed, IR_GT), ir_resize_matrix(b, dv, m, n),
                   ir_resize_matrix(b, dr, m, n));
}
