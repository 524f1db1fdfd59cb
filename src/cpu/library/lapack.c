/* Factorisations: LAPACK's custom calls, cholesky and triangular_solve. */
#include "cpu/library/parts.h"

#include "ir/lapack.h"
#include "ir/toolkit/matrix.h"
#include "runtime/lapack.h"

/* LAPACK starts the SVD of a tall matrix with A = Q R, and ends it with a product with Q. Both can
 * use threads if they are calls of their own, which leaves only the SVD of R to one core. */
static bool svd_through_qr(ir_builder *b, const ir_op *op, const cpu_machine *machine,
                           ir_value **results) {
  enum { WORKED_ON, VALUES, U, VT, INFO };
  (void)machine;
  if (!ir_is_lapack(op)) return false;
  const base_lapack_call call = ir_lapack_decode(op);
  const base_lapack_options svd = call.options;
  const int64_t rows = base_max(call.m, call.n), columns = base_min(call.m, call.n);
  const base_lapack_call qr = {{.routine = BASE_GEQRF}, call.dtype, .m = rows, .n = columns};
  if ((svd.routine != BASE_GESDD && svd.routine != BASE_GESVD) || call.batch != 1 ||
      ir_is_complex(op->in[0]) || rows < 2 * columns || !rt_lapack_reflects(&qr) ||
      op->out[WORKED_ON]->uses || (svd.vectors ? svd.full : op->out[U]->uses || op->out[VT]->uses))
    return false;
  const bool is_wide = call.m < call.n;
  ir_value *tall = is_wide ? ir_transposed(b, op->in[0]) : op->in[0];
  ir_value **q = ir_lapack(b, qr.options, &tall)->out;
  ir_value *r = ir_band(b, ir_resize_matrix(b, q[0], columns, columns), IR_LE);
  ir_value **of_r = ir_lapack(b, svd, &r)->out;
  results[VALUES] = of_r[VALUES];
  results[INFO] = of_r[INFO];
  if (!svd.vectors) return true;
  ir_value *in[] = {q[0], q[1], ir_resize_matrix(b, of_r[U], rows, columns)};
  ir_value *u = ir_lapack(b, (base_lapack_options){BASE_ORMQR, .left = true}, in)->out[0];
  results[U] = is_wide ? ir_transposed(b, of_r[VT]) : u;
  results[VT] = is_wide ? ir_transposed(b, u) : of_r[VT];
  return true;
}

static bool takes(const ir_op *op) {
  return op->code == IR_CHOLESKY || op->code == IR_TRIANGULAR_SOLVE || ir_is_lapack(op);
}

static base_lapack_call call_for_triangle(const ir_op *op) {
  const ir_triangle_attrs *attrs = op->triangle;
  ir_dims batch = *ir_shape(op->out[0]);
  batch.len -= 2;
  int64_t m = batch.at[batch.len], n = batch.at[batch.len + 1];
  if (base_max(m, n) > INT32_MAX)
    base_throw(BASE_UNSUPPORTED, op->loc, "%s: the matrix is too large for LAPACK",
               ir_ops[op->code].name);
  base_lapack_options options = {op->code == IR_CHOLESKY ? BASE_POTRF : BASE_TRSM,
                                 .lower = attrs->lower,
                                 .left = attrs->left_side,
                                 .transpose = attrs->transpose_a != IR_NO_TRANSPOSE,
                                 .conjugate = attrs->transpose_a == IR_ADJOINT,
                                 .unit_diagonal = attrs->unit_diagonal};
  return (base_lapack_call){options, ir_dtype(op->out[0]), ir_dims_product(&batch), .m = m, .n = n};
}

static cpu_library_call plan(base_arena *arena, const ir_op *op, const ir_dims *strides,
                             const cpu_machine *machine) {
  (void)strides;
  base_lapack_call call = op->code == IR_CUSTOM_CALL ? ir_lapack_decode(op) : call_for_triangle(op);
  rt_lapack_plan *made = BASE_NEW(arena, rt_lapack_plan, 1);
  base_error error = {0};
  if (!rt_plan_lapack(made, &call, op->in_count, machine->threads, &error)) base_rethrow(&error);
  made->is_cholesky = op->code == IR_CHOLESKY;
  const char *symbol = rt_lapack_is_tiny(&call) ? "rt_lapack_tiny" : "rt_lapack";
  return (cpu_library_call){symbol, made, sizeof *made, made->scratch_bytes, made->flops};
}

const cpu_library_part cpu_library_lapack = {
    .prepare = svd_through_qr, .takes = takes, .plan = plan};
