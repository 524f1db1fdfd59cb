/* Hermitian eigenvalues and singular values by Jacobi's method. (XLA's own eigensolver stops at
 * half the digits.)
 *
 * A rotation of two columns makes them orthogonal, or clears their entry of a Hermitian matrix.
 * Rotations of different columns do not meet, so a round turns every column of the left half with
 * its partner in the right, as a few array ops. A sweep is the rounds in which all columns meet:
 *
 *   4 columns:   0-2 and 1-3,   then 0-3 and 2-1,   then 0-1 and 3-2
 *
 * Sweeps go on until one turns nothing. */
#include "lower/linalg/stacks.h"

/* Only a guard: the method converges quadratically, and LAPACK's gesvj gives up after 30. */
enum { MOST_SWEEPS = 40 };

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
  return is_hermitian ? ir_diagonal(b, half(b, columns, ROW, row))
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
  const double unit = base_epsilon(ir_dtype(xx));
  ir_value *size = MUL(CALL(SQRT, CALL(ABS, xx)), CALL(SQRT, CALL(ABS, yy)));
  ir_value *noise =
      is_hermitian ? MUL(ADD(size, unit), unit) : MUL(size, unit * sqrt((double)ir_dim(a, ROW)));
  tangent = SELECT(IS(overlap, GT, noise), tangent, 0);
  ir_value *cosine = DIV(1, CALL(SQRT, ADD(MUL(tangent, tangent), 1)));
  return (rotation){cosine, MUL(ir_convert(b, MUL(cosine, tangent), ir_dtype(a)), phase_of(b, xy))};
}

/* The columns then change partners as in a round-robin tournament: after one round less than there
 * are columns, all have met and are back where they began. */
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
  if (is_hermitian) x = widen(b, ir_dagger(b, x), even, 0);
  ir_value *identity = ir_convert(b, ir_in_band(b, top, IR_EQ), ir_dtype(x));
  ir_loop sweeps = steps_begin(b, 3, (ir_value *[]){x, identity, ir_scalar(b, BASE_BOOL, 1)});
  sweeps.state[2] = ir_scalar(&sweeps.body, BASE_BOOL, 0); /* whether any pair has turned */
  ir_loop rounds = steps_begin(&sweeps.body, 3, sweeps.state);
  ir_builder *inside = &rounds.body;
  ir_value **state = rounds.state;
  rotation r = find_rotation(inside, state[0], is_hermitian);
  for (int i = 0; i < 2; i++) state[i] = turn_columns(inside, state[i], r);
  if (is_hermitian) state[0] = turn_columns(inside, ir_dagger(inside, state[0]), r);
  ir_value *turned = ir_compare(inside, IR_NE, r.sine, ir_full_like(inside, r.sine, 0));
  state[2] = ir_binary(inside, IR_OR, state[2], ir_reduce(inside, IR_OR, turned, &IR_DIMS(0, 1)));
  ir_value **swept = steps_end(&rounds, even - 1);
  for (int i = 0; i < 3; i++) sweeps.state[i] = swept[i];
  ir_value *has_sweeps_left = ir_counted_test(&sweeps, ir_scalar(b, BASE_I64, MOST_SWEEPS));
  ir_value **last =
      ir_loop_end(&sweeps, ir_binary(&sweeps.test, IR_AND, has_sweeps_left, sweeps.seen[2]))->out;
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

void lower_eigh(ir_builder *b, ir_value *a, bool lower, ir_value **out) {
  a = ir_hermitian(b, a, lower);
  ir_value *scale = normalise(b, &a), *vectors = jacobi(b, &a, true);
  ir_value *values = CALL(REAL, ir_diagonal(b, a));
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
  ir_value *qr[2];
  lower_qr(b, ir_slice_axis(b, x, ROW, 0, m), qr);
  ir_value *q = form_q(b, widen(b, qr[0], full ? m : n, 0), qr[1]);
  ir_value *phases = widen(b, phase_of(b, ir_diagonal(b, qr[0])), full ? m : n, 1);
  out[1] = MUL(lengths, spread(b, scale, lengths, 0));
  out[2] = MUL(q, spread(b, phases, q, COLUMN));
  out[3] = ir_dagger(b, ir_slice_axis(b, x, ROW, m, m + n));
  out[4] = info_of_scale(b, scale);
}

void lower_svd(ir_builder *b, ir_value *a, bool full, ir_value **out) {
  bool tall = ir_dim(a, ROW) >= ir_dim(a, COLUMN);
  tall_svd(b, tall ? a : ir_dagger(b, a), full, out);
  out[0] = a;
  if (tall) return;
  ir_value *u = ir_dagger(b, out[3]);
  out[3] = ir_dagger(b, out[2]);
  out[2] = u;
}
