/* LAPACK's calls for a device, which has no LAPACK. They become plain loops (lower/linalg), and
 * three ops that every device has a way for: cholesky, triangular_solve, and the custom call that
 * forms Q. */
#include <string.h>

#include "ir/lapack.h"
#include "lower/expand/parts.h"
#include "lower/linalg/stacks.h"

bool lower_is_form_q(const ir_op *op) { return strcmp(op->custom->target, XLA_FORM_Q) == 0; }

/* The op gives NaN for a matrix that is not positive definite. */
static void cholesky(ir_builder *b, ir_value *a, bool lower, ir_value **out) {
  ir_value *whole = ir_hermitian(b, a, lower);
  const ir_triangle_attrs attrs = {.lower = lower};
  ir_value *factor =
      ir_build(b, &(ir_spec){IR_CHOLESKY, 1, 1, .in = &whole, .attrs = &attrs})->out[0];
  ir_value *positive = IS(CALL(REAL, ir_diagonal(b, factor)), GT, 0);
  out[0] = SELECT(ir_in_band(b, a, lower ? IR_GE : IR_LE), factor, a);
  out[1] = ir_convert(b, CALL(NOT, ir_reduce(b, IR_AND, positive, &IR_DIMS(1))), BASE_I32);
}

static bool expand_routine(ir_builder *b, base_lapack_options options, ir_value **in,
                           ir_value **out) {
  ir_transposition turn = !options.transpose  ? IR_NO_TRANSPOSE
                          : options.conjugate ? IR_ADJOINT
                                              : IR_TRANSPOSED;
  switch (options.routine) {
  case BASE_GETRF: lower_lu(b, in[0], out); return true;
  case BASE_GTSV: lower_solve_tridiagonal(b, in, out); return true;
  case BASE_POTRF: cholesky(b, in[0], options.lower, out); return true;
  case BASE_SYEVD: lower_eigh(b, in[0], options.lower, out); return true;
  case BASE_GESDD:
  case BASE_GESVD: lower_svd(b, in[0], options.full, out); return true;
  case BASE_ORGQR: out[0] = form_q(b, in[0], in[1]); return true;
  case BASE_ORMQR: out[0] = lower_apply_q(b, in, options.left, options.transpose); return true;
  case BASE_GEQP3: lower_pivoted_qr(b, in[0], in[1], out); return true;
  case BASE_GEHRD: lower_hessenberg(b, in[0], options.low - 1, options.high, out); return true;
  case BASE_SYTRD: lower_tridiagonalise(b, in[0], options.lower, out); return true;
  case BASE_GEQRF: lower_qr(b, in[0], out); return true;
  case BASE_TRSM:
    out[0] =
        ir_solve(b, in[0], in[1],
                 (ir_triangle_attrs){options.lower, options.left, options.unit_diagonal, turn});
    return true;
  default: return false;
  }
}

bool lower_expand_lapack(ir_builder *b, const ir_op *op, ir_value **out,
                         lower_lapack_expansion *own) {
  base_lapack_call call = ir_lapack_decode(op);
  base_lapack_signature signature = base_lapack_signature_of(&call);
  ir_value *in[BASE_LAPACK_MOST_ARRAYS] = {0};
  for (int i = 0; i < signature.in_count; i++) {
    if (ir_count(op->in[i]) == 0) return false;
    ir_dims shape = IR_DIMS(call.batch, signature.arrays[i].shape[0], signature.arrays[i].shape[1]);
    shape.len = 1 + signature.arrays[i].rank;
    in[i] = ir_reshape(b, op->in[i], &shape);
  }
  if (!(own && own(b, call.options, in, out)) && !expand_routine(b, call.options, in, out))
    return false;
  /* A result that was not asked for may have any shape. */
  for (int i = 0; i < op->out_count; i++)
    out[i] = ir_count(out[i]) == ir_count(op->out[i]) ? ir_reshape(b, out[i], ir_shape(op->out[i]))
                                                      : ir_full_like(b, op->out[i], 0);
  return true;
}
