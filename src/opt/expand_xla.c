/* What XLA lacks: a few ops on rare types, and factorisations, as its plugins have no LAPACK.
 *
 * XLA has its own Cholesky, triangular solve and QR. LU is Gaussian elimination with partial
 * pivoting, and eigenvalues and singular values come from Jacobi's method, all as plain loops.
 * (XLA's own eigensolver stops at half the digits.) They work on stacks of matrices: [batch, rows,
 * columns]. */
#include <math.h>
#include <string.h>

#include "ir/lapack.h"
#include "opt/expand.h"
#include "opt/formula.h"
#include "opt/lower.h"

enum { BATCH, ROW, COLUMN, MOST_SWEEPS = 40, MOST_CARRIED = 3 };

static const char QR[] = "Qr", REFLECT[] = "ProductOfElementaryHouseholderReflectors";

bool opt_is_xla_call(const ir_op *op) {
  const char *target = op->custom->target;
  return strcmp(target, QR) == 0 || strcmp(target, REFLECT) == 0;
}

/* Loops */

/* The body starts at `inside`, with the carried `values`, which it replaces. */
typedef struct {
  ir_builder inside;
  ir_block *condition;
  int count;
  ir_value *step, *initial[1 + MOST_CARRIED], *values[MOST_CARRIED];
} loop;

/* It runs `limit` times. With `flagged`, it stops sooner once its last value is false. */
static loop loop_open(ir_builder *outside, int64_t limit, bool flagged, int count,
                      ir_value *const *initial) {
  ir_builder test = ir_region_builder(outside), *b = &test;
  loop l = {ir_region_builder(outside), test.block, count,
            .initial = {ir_scalar(outside, BASE_I32, 0)}};
  for (int i = 0; i <= count; i++) {
    if (i) l.initial[i] = initial[i - 1];
    ir_block_add_arg(b->module, l.condition, l.initial[i]->type);
    *(i ? &l.values[i - 1] : &l.step) =
        ir_block_add_arg(b->module, l.inside.block, l.initial[i]->type);
  }
  ir_value *go_on = IS(l.condition->args.at[0], LT, limit), *last = l.condition->args.at[count];
  ir_block_add_result(b->module, l.condition, flagged ? AND(go_on, last) : go_on);
  return l;
}

/* Returns the last values. */
static ir_value **loop_close(ir_builder *outside, loop *l) {
  ir_builder *b = &l->inside;
  ir_block_add_result(b->module, b->block, ADD(l->step, 1));
  for (int i = 0; i < l->count; i++) ir_block_add_result(b->module, b->block, l->values[i]);
  return ir_while(outside, 1 + l->count, l->initial, l->condition, b->block)->out + 1;
}

/* Stacks of matrices */

static ir_value *indices(ir_builder *b, const ir_value *like, int axis) {
  return ir_iota(b, BASE_I32, ir_shape(like), axis);
}

/* Repeats a scalar, a number for each matrix, or a [batch, size] vector that lies along `axis`. */
static ir_value *spread(ir_builder *b, ir_value *x, const ir_value *like, int axis) {
  ir_dims axes = IR_DIMS(BATCH, axis);
  axes.len = ir_rank(x);
  return ir_broadcast_in_dim(b, x, ir_shape(like), &axes);
}

static ir_value *spread_as(ir_builder *b, ir_value *x, const ir_value *like, int axis) {
  return spread(b, ir_convert(b, x, ir_dtype(like)), like, axis);
}

/* x at a run-time index of an axis, which it loses. */
static ir_value *pick(ir_builder *b, ir_value *x, int axis, ir_value *index) {
  ir_value *zero = ir_full_like(b, index, 0), *starts[] = {zero, zero, zero};
  starts[axis] = index;
  ir_dims shape = *ir_shape(x);
  shape.at[axis] = 1;
  ir_value *slice = ir_dynamic_slice(b, x, starts, &shape);
  ir_dims_remove(&shape, axis);
  return ir_reshape(b, slice, &shape);
}

static ir_value *adjoint(ir_builder *b, ir_value *a) {
  return ir_conj(b, ir_transpose(b, a, &IR_DIMS(BATCH, COLUMN, ROW)));
}

static ir_value *in_triangle(ir_builder *b, const ir_value *a, bool lower) {
  return ir_compare(b, lower ? IR_GE : IR_LE, indices(b, a, ROW), indices(b, a, COLUMN));
}

static ir_value *diagonal(ir_builder *b, ir_value *a) {
  ir_value *on = IS(indices(b, a, ROW), EQ, indices(b, a, COLUMN));
  return ir_reduce(b, IR_ADD, SELECT(on, a, 0), &IR_DIMS(ROW));
}

/* The Hermitian matrix that one triangle stands for. */
static ir_value *hermitian(ir_builder *b, ir_value *a, bool lower) {
  ir_value *on_diagonal = IS(indices(b, a, ROW), EQ, indices(b, a, COLUMN));
  return SELECT(on_diagonal, ir_convert(b, CALL(REAL, a), ir_dtype(a)),
                SELECT(in_triangle(b, a, lower), a, adjoint(b, a)));
}

/* Adds columns up to `width`. */
static ir_value *widen(ir_builder *b, ir_value *x, int64_t width, double fill) {
  ir_dims none = ir_dims_filled(ir_rank(x), 0);
  ir_pad_attrs pad = {none, none, none};
  pad.high.at[none.len - 1] = width - ir_dim(x, none.len - 1);
  return ir_pad(b, x, ir_scalar(b, ir_dtype(x), fill), &pad);
}

/* Divides each matrix by its largest element, so that sums of squares stay in range. */
static ir_value *normalise(ir_builder *b, ir_value **a) {
  ir_value *largest = ir_reduce(b, IR_MAXIMUM, CALL(ABS, *a), &IR_DIMS(ROW, COLUMN));
  ir_value *scale = SELECT(IS(largest, EQ, 0), 1, largest), *divisor = spread(b, scale, *a, 0);
  *a = ir_dtype(*a) == ir_dtype(scale)
           ? DIV(*a, divisor)
           : BINARY(IR_COMPLEX, DIV(CALL(REAL, *a), divisor), DIV(CALL(IMAG, *a), divisor));
  return scale;
}

/* LAPACK's `info`: negative for a matrix that is not finite. */
static ir_value *info_of_scale(ir_builder *b, ir_value *scale) {
  return SUB(ir_convert(b, CALL(IS_FINITE, scale), BASE_I32), 1);
}

static double epsilon(base_dtype dtype) { return ldexp(1, -base_dtypes[dtype].mantissa_bits); }

/* XLA's own. Each gives a matrix like its first operand, and perhaps a vector. */

static ir_op *call_xla(ir_builder *b, const ir_custom_attrs *attrs, int count, ir_value *const *in,
                       const ir_type *vector) {
  const ir_type *types[] = {in[0]->type, vector};
  return ir_build(b, &(ir_spec){IR_CUSTOM_CALL, count, vector ? 2 : 1, .in = in, .attrs = attrs,
                                .types = types});
}

static ir_op *householder_qr(ir_builder *b, ir_value *a) {
  ir_dims taus = IR_DIMS(ir_dim(a, BATCH), base_min(ir_dim(a, ROW), ir_dim(a, COLUMN)));
  return call_xla(b, &(ir_custom_attrs){.target = QR}, 1, &a,
                  ir_tensor_type(b->module, ir_dtype(a), &taus));
}

static ir_value *form_q(ir_builder *b, ir_value *reflectors, ir_value *taus) {
  return call_xla(b, &(ir_custom_attrs){.target = REFLECT}, 2, (ir_value *[]){reflectors, taus},
                  NULL)
      ->out[0];
}

static ir_value *triangular(ir_builder *b, ir_opcode code, ir_value *const *in,
                            ir_triangle_attrs attrs) {
  return ir_build(b, &(ir_spec){code, ir_ops[code].arity, 1, .in = in, .attrs = &attrs})->out[0];
}

/* XLA gives NaN for a matrix that is not positive definite. */
static void cholesky(ir_builder *b, ir_value *a, bool lower, ir_value **out) {
  ir_value *factor = triangular(b, IR_CHOLESKY, (ir_value *[]){hermitian(b, a, lower)},
                                (ir_triangle_attrs){.lower = lower});
  ir_value *positive = IS(CALL(REAL, diagonal(b, factor)), GT, 0);
  out[0] = SELECT(in_triangle(b, a, lower), factor, a);
  out[1] = ir_convert(b, CALL(NOT, ir_reduce(b, IR_AND, positive, &IR_DIMS(1))), BASE_I32);
}

/* LU */

/* The first row from k on whose element is largest, by LAPACK's measure. */
static ir_value *find_pivot(ir_builder *b, ir_value *column, ir_value *k) {
  ir_value *rows = indices(b, column, 1), *first = spread(b, k, column, 0);
  ir_value *size = ADD(CALL(ABS, CALL(REAL, column)), CALL(ABS, CALL(IMAG, column)));
  size = SELECT(IS(rows, LT, first), -1, SELECT(opt_is_nan(b, size), INFINITY, size));
  ir_value *largest = spread(b, ir_reduce(b, IR_MAXIMUM, size, &IR_DIMS(1)), size, 0);
  return ir_reduce(b, IR_MINIMUM, SELECT(IS(size, EQ, largest), rows, INT32_MAX), &IR_DIMS(1));
}

/* `state` is the matrix, the pivots and `info`. */
static void eliminate(ir_builder *b, ir_value *k, ir_value **state) {
  ir_value *a = state[0], *rows = indices(b, a, ROW), *columns = indices(b, a, COLUMN);
  ir_value *chosen = find_pivot(b, pick(b, a, COLUMN, k), k), *at_k = spread(b, k, a, 0);
  ir_value *in_chosen = IS(rows, EQ, spread(b, chosen, a, 0));
  ir_value *top = ir_reduce(b, IR_ADD, SELECT(in_chosen, a, 0), &IR_DIMS(ROW)),
           *top_rows = spread(b, top, a, COLUMN);
  a = SELECT(IS(rows, EQ, at_k), top_rows,
             SELECT(in_chosen, spread(b, pick(b, a, ROW, k), a, COLUMN), a));
  ir_value *pivot = pick(b, top, 1, k), *singular = IS(pivot, EQ, 0),
           *column = pick(b, a, COLUMN, k);
  ir_value *factors =
      spread(b, DIV(column, spread(b, SELECT(singular, 1, pivot), column, 0)), a, ROW);
  ir_value *below = SELECT(IS(columns, EQ, at_k), factors, SUB(a, MUL(factors, top_rows)));
  state[0] = SELECT(AND(IS(rows, GT, at_k), IS(columns, GE, at_k)), below, a);
  state[1] = SELECT(IS(indices(b, state[1], 1), EQ, spread(b, k, state[1], 0)),
                    spread(b, ADD(chosen, 1), state[1], 0), state[1]);
  state[2] =
      SELECT(AND(singular, IS(state[2], EQ, 0)), spread(b, ADD(k, 1), state[2], 0), state[2]);
}

static void lu(ir_builder *b, ir_value *a, ir_value **out) {
  int64_t batch = ir_dim(a, BATCH), steps = base_min(ir_dim(a, ROW), ir_dim(a, COLUMN));
  ir_value *zero = ir_scalar(b, BASE_I32, 0);
  ir_value *initial[] = {a, ir_broadcast(b, zero, &IR_DIMS(batch, steps)),
                         ir_broadcast(b, zero, &IR_DIMS(batch))};
  loop l = loop_open(b, steps, false, 3, initial);
  eliminate(&l.inside, l.step, l.values);
  ir_value **last = loop_close(b, &l);
  for (int i = 0; i < 3; i++) out[i] = last[i];
}

/* Jacobi's method. Each round turns every column of the left half with its partner in the right. */

typedef struct {
  ir_value *cosine, *sine; /* [batch, pairs] */
} rotation;

static ir_value *half(ir_builder *b, ir_value *x, int axis, int which) {
  int64_t size = ir_dim(x, axis) / 2;
  return ir_slice_axis(b, x, axis, which * size, (which + 1) * size);
}

static ir_value *column_products(ir_builder *b, ir_value *x, ir_value *y) {
  return ir_reduce(b, IR_ADD, MUL(ir_conj(b, x), y), &IR_DIMS(ROW));
}

static ir_value *phase_of(ir_builder *b, ir_value *z) {
  return SELECT(IS(z, EQ, 0), 1, CALL(SIGN, z));
}

/* An entry of each pair's 2 by 2 matrix: a's own if it is Hermitian, else that of its Gram matrix.
 */
static ir_value *pair_entry(ir_builder *b, ir_value *a, bool is_hermitian, int row, int column) {
  ir_value *columns = half(b, a, COLUMN, column);
  return is_hermitian ? diagonal(b, half(b, columns, ROW, row))
                      : column_products(b, half(b, a, COLUMN, row), columns);
}

/* The rotation that makes those matrices diagonal. One that is so to rounding is left alone. */
static rotation find_rotation(ir_builder *b, ir_value *a, bool is_hermitian) {
  ir_value *xx = CALL(REAL, pair_entry(b, a, is_hermitian, 0, 0)),
           *yy = CALL(REAL, pair_entry(b, a, is_hermitian, 1, 1));
  ir_value *xy = pair_entry(b, a, is_hermitian, 0, 1), *overlap = CALL(ABS, xy);
  ir_value *zeta = DIV(SUB(yy, xx), MUL(overlap, 2));
  ir_value *tangent =
      DIV(phase_of(b, zeta), ADD(CALL(ABS, zeta), CALL(SQRT, ADD(MUL(zeta, zeta), 1))));
  const double unit = epsilon(ir_dtype(xx));
  ir_value *size = MUL(CALL(SQRT, CALL(ABS, xx)), CALL(SQRT, CALL(ABS, yy)));
  ir_value *noise =
      is_hermitian ? MUL(ADD(size, unit), unit) : MUL(size, unit * sqrt((double)ir_dim(a, ROW)));
  tangent = SELECT(IS(overlap, GT, noise), tangent, 0);
  ir_value *cosine = DIV(1, CALL(SQRT, ADD(MUL(tangent, tangent), 1)));
  return (rotation){cosine, MUL(ir_convert(b, MUL(cosine, tangent), ir_dtype(a)), phase_of(b, xy))};
}

/* The columns then change partners as in a round-robin tournament: after one round less than there
 * are columns, all have met and are back in place. */
static ir_value *turn_columns(ir_builder *b, ir_value *a, rotation r) {
  ir_value *left = half(b, a, COLUMN, 0), *right = half(b, a, COLUMN, 1);
  ir_value *c = spread_as(b, r.cosine, left, COLUMN), *s = spread(b, r.sine, left, COLUMN);
  ir_value *x = SUB(MUL(c, left), MUL(ir_conj(b, s), right)), *y = ADD(MUL(s, left), MUL(c, right));
  int64_t h = ir_dim(x, COLUMN);
  if (h == 1) return ir_concatenate(b, 2, (ir_value *[]){x, y}, COLUMN);
  ir_value *parts[] = {ir_slice_axis(b, x, COLUMN, 0, 1), ir_slice_axis(b, y, COLUMN, 0, 1),
                       ir_slice_axis(b, x, COLUMN, 1, h - 1), ir_slice_axis(b, y, COLUMN, 1, h),
                       ir_slice_axis(b, x, COLUMN, h - 1, h)};
  return ir_concatenate(b, BASE_COUNT(parts), parts, COLUMN);
}

/* Returns a unitary V. A Hermitian a becomes the diagonal V* a V; any other becomes a V, whose
 * columns are orthogonal. A column of zeros makes their number even, and never turns. */
static ir_value *jacobi(ir_builder *b, ir_value **a, bool is_hermitian) {
  int64_t m = ir_dim(*a, ROW), n = ir_dim(*a, COLUMN), even = n + n % 2;
  ir_value *x = widen(b, *a, even, 0), *top = ir_slice_axis(b, x, ROW, 0, n);
  if (is_hermitian) x = widen(b, adjoint(b, x), even, 0);
  ir_value *identity =
      ir_convert(b, IS(indices(b, top, ROW), EQ, indices(b, top, COLUMN)), ir_dtype(x));
  loop sweeps =
      loop_open(b, MOST_SWEEPS, true, 3, (ir_value *[]){x, identity, ir_scalar(b, BASE_BOOL, 1)});
  sweeps.values[2] = ir_scalar(&sweeps.inside, BASE_BOOL, 0); /* whether any pair has turned */
  loop rounds = loop_open(&sweeps.inside, even - 1, false, 3, sweeps.values);
  ir_builder *inside = &rounds.inside;
  ir_value **state = rounds.values;
  rotation r = find_rotation(inside, state[0], is_hermitian);
  for (int i = 0; i < 2; i++) state[i] = turn_columns(inside, state[i], r);
  if (is_hermitian) state[0] = turn_columns(inside, adjoint(inside, state[0]), r);
  ir_value *turned = ir_compare(inside, IR_NE, r.sine, ir_full_like(inside, r.sine, 0));
  state[2] = ir_binary(inside, IR_OR, state[2], ir_reduce(inside, IR_OR, turned, &IR_DIMS(0, 1)));
  ir_value **swept = loop_close(&sweeps.inside, &rounds);
  for (int i = 0; i < 3; i++) sweeps.values[i] = swept[i];
  ir_value **last = loop_close(b, &sweeps);
  *a = ir_slice_axis(b, ir_slice_axis(b, last[0], COLUMN, 0, n), ROW, 0, m);
  return ir_slice_axis(b, last[1], COLUMN, 0, n);
}

/* Puts the columns, and their keys, in the order of the keys. */
static ir_value *sort_columns(ir_builder *b, ir_value *x, ir_value **keys, ir_direction direction) {
  ir_value *in[] = {spread(b, *keys, x, COLUMN), x}, *args[4];
  ir_builder order = ir_region_builder(b);
  for (int i = 0; i < 4; i++)
    args[i] =
        ir_block_add_arg(b->module, order.block, ir_scalar_type(b->module, ir_dtype(in[i / 2])));
  ir_block_add_result(b->module, order.block, ir_compare(&order, direction, args[0], args[1]));
  ir_op *sort = ir_build(
      b, &(ir_spec){IR_SORT, 2, 2, 1, in, &order.block, .attrs = &(ir_sort_attrs){COLUMN, true}});
  *keys = ir_reshape(b, ir_slice_axis(b, sort->out[0], ROW, 0, 1), ir_shape(*keys));
  return sort->out[1];
}

static void eigh(ir_builder *b, ir_value *a, bool lower, ir_value **out) {
  a = hermitian(b, a, lower);
  ir_value *scale = normalise(b, &a), *vectors = jacobi(b, &a, true);
  ir_value *values = CALL(REAL, diagonal(b, a));
  out[0] = sort_columns(b, vectors, &values, IR_LT);
  out[1] = MUL(values, spread(b, scale, values, 0));
  out[2] = info_of_scale(b, scale);
}

/* The lengths of the columns of a V are the singular values. Their QR factorisation gives U, also
 * where a length is zero. */
static void tall_svd(ir_builder *b, ir_value *a, bool full, ir_value **out) {
  int64_t m = ir_dim(a, ROW), n = ir_dim(a, COLUMN);
  ir_value *scale = normalise(b, &a), *v = jacobi(b, &a, false);
  ir_value *lengths = CALL(SQRT, CALL(REAL, column_products(b, a, a)));
  ir_value *x = sort_columns(b, ir_concatenate(b, 2, (ir_value *[]){a, v}, ROW), &lengths, IR_GT);
  ir_op *qr = householder_qr(b, ir_slice_axis(b, x, ROW, 0, m));
  ir_value *q = form_q(b, widen(b, qr->out[0], full ? m : n, 0), qr->out[1]);
  ir_value *phases = widen(b, phase_of(b, diagonal(b, qr->out[0])), full ? m : n, 1);
  out[1] = MUL(lengths, spread(b, scale, lengths, 0));
  out[2] = MUL(q, spread(b, phases, q, COLUMN));
  out[3] = adjoint(b, ir_slice_axis(b, x, ROW, m, m + n));
  out[4] = info_of_scale(b, scale);
}

static void svd(ir_builder *b, ir_value *a, bool full, ir_value **out) {
  bool tall = ir_dim(a, ROW) >= ir_dim(a, COLUMN);
  tall_svd(b, tall ? a : adjoint(b, a), full, out);
  out[0] = a;
  if (tall) return;
  ir_value *u = adjoint(b, out[3]);
  out[3] = adjoint(b, out[2]);
  out[2] = u;
}

static bool expand_routine(ir_builder *b, base_lapack_options options, ir_value **in,
                           ir_value **out) {
  ir_transposition turn = !options.transpose  ? IR_NO_TRANSPOSE
                          : options.conjugate ? IR_ADJOINT
                                              : IR_TRANSPOSED;
  switch (options.routine) {
  case BASE_GETRF: lu(b, in[0], out); return true;
  case BASE_POTRF: cholesky(b, in[0], options.lower, out); return true;
  case BASE_SYEVD: eigh(b, in[0], options.lower, out); return true;
  case BASE_GESDD:
  case BASE_GESVD: svd(b, in[0], options.full, out); return true;
  case BASE_ORGQR: out[0] = form_q(b, in[0], in[1]); return true;
  case BASE_GEQRF: {
    const ir_op *qr = householder_qr(b, in[0]);
    out[0] = qr->out[0];
    out[1] = qr->out[1];
    return true;
  }
  case BASE_TRSM:
    out[0] =
        triangular(b, IR_TRIANGULAR_SOLVE, in,
                   (ir_triangle_attrs){options.lower, options.left, options.unit_diagonal, turn});
    return true;
  default: return false;
  }
}

/* The ops that XLA refuses, gets wrong or crashes on, for these element types. */
static bool expand_gap(ir_builder *b, const ir_op *op, ir_value **out) {
  if (op->code != IR_BITCAST && op->code != IR_CBRT && op->code != IR_MAXIMUM &&
      op->code != IR_MINIMUM)
    return false;
  const base_dtype from = ir_dtype(op->in[0]), to = ir_dtype(op->out[0]);
  if (base_is(from, BASE_KIND_COMPLEX)) return opt_split_complex(b, op, out);
  if ((from == BASE_BOOL) == (to == BASE_BOOL)) return false;
  out[0] = opt_repack(b, op->in[0], op->out[0]->type);
  return true;
}

static bool expand_for_xla(ir_builder *b, const ir_op *op, ir_value **out) {
  if (expand_gap(b, op, out)) return true;
  if (!ir_is_lapack(op)) return op->code != IR_SHARDING && opt_expand_composite(b, op, out);
  base_lapack_call call = ir_lapack_decode(op);
  base_lapack_signature signature = base_lapack_signature_of(&call);
  ir_value *in[BASE_LAPACK_MOST_ARRAYS] = {0};
  for (int i = 0; i < signature.in_count; i++) {
    if (ir_count(op->in[i]) == 0) return false;
    ir_dims shape = IR_DIMS(call.batch, signature.arrays[i].shape[0], signature.arrays[i].shape[1]);
    shape.len = 1 + signature.arrays[i].rank;
    in[i] = ir_reshape(b, op->in[i], &shape);
  }
  if (!expand_routine(b, call.options, in, out)) return false;
  /* A result that was not asked for may have any shape. */
  for (int i = 0; i < op->out_count; i++)
    out[i] = ir_count(out[i]) == ir_count(op->out[i]) ? ir_reshape(b, out[i], ir_shape(op->out[i]))
                                                      : ir_full_like(b, op->out[i], 0);
  return true;
}

void opt_expand_for_xla(ir_module *module, ir_func *func) {
  opt_expand_all(module, func, expand_for_xla);
}
