/* Factorisations by Householder's reflections, I - tau v v*, which are stored as LAPACK stores
 * them: v has a 1 at its lead, and the rest of it lies where the reflection has made zeros. */
#include "opt/stacks.h"

typedef struct {
  ir_value *v, *tau;
} reflection;

/* The lengths of the columns, or of a vector. The scale keeps the squares in range. */
static ir_value *lengths(ir_builder *b, ir_value *x) {
  x = CALL(ABS, x);
  ir_value *scale = ir_reduce(b, IR_MAXIMUM, x, &IR_DIMS(ROW));
  x = DIV(x, spread(b, SELECT(IS(scale, EQ, 0), 1, scale), x, COLUMN));
  return MUL(scale, CALL(SQRT, ir_reduce(b, IR_ADD, MUL(x, x), &IR_DIMS(ROW))));
}

static ir_value *unpack(ir_builder *b, ir_value *column, ir_value *lead) {
  return SELECT(is_at(b, column, 1, IR_EQ, lead), 1,
                SELECT(is_at(b, column, 1, IR_GT, lead), column, 0));
}

/* Finds the reflection whose adjoint leaves a real number at the column's lead and zeros below it,
 * and packs it into the column. */
static reflection find_reflection(ir_builder *b, ir_value **column, ir_value *lead) {
  ir_value *x = *column, *alpha = pick(b, x, 1, lead), *below = is_at(b, x, 1, IR_GT, lead);
  ir_value *needed =
      OR(ir_reduce(b, IR_OR, AND(below, IS(x, NE, 0)), &IR_DIMS(1)), IS(CALL(IMAG, alpha), NE, 0));
  ir_value *length = lengths(b, SELECT(is_at(b, x, 1, IR_GE, lead), x, 0));
  ir_value *beta =
      ir_convert(b, CALL(NEGATE, opt_copy_sign(b, length, CALL(REAL, alpha))), ir_dtype(x));
  x = SELECT(below, DIV(x, spread(b, SELECT(needed, SUB(alpha, beta), 1), x, 0)), x);
  *column = put(b, x, lead, SELECT(needed, beta, alpha));
  return (reflection){unpack(b, x, lead), SELECT(needed, DIV(SUB(beta, alpha), beta), 0)};
}

static ir_value *reflect(ir_builder *b, ir_value *a, reflection h, bool adjoined) {
  ir_value *v = spread(b, h.v, a, ROW), *tau = adjoined ? ir_conj(b, h.tau) : h.tau;
  ir_value *along = ir_reduce(b, IR_ADD, MUL(ir_conj(b, v), a), &IR_DIMS(ROW));
  return SUB(a, MUL(v, spread(b, MUL(spread(b, tau, along, 0), along), a, COLUMN)));
}

/* Gives the matrix its packed column k, and reflects the columns after it. */
static ir_value *finish_column(ir_builder *b, ir_value *a, ir_value *k, ir_value *packed,
                               reflection h) {
  return SELECT(is_at(b, a, COLUMN, IR_GT, k), reflect(b, a, h, true),
                SELECT(is_at(b, a, COLUMN, IR_EQ, k), spread(b, packed, a, ROW), a));
}

/* For each column, the power of two that brings it near the largest size whose squares can still be
 * summed, over 2^31 rows. */
static ir_value *column_scales(ir_builder *b, ir_value *a) {
  ir_value *largest = ir_reduce(b, IR_MAXIMUM, CALL(ABS, a), &IR_DIMS(ROW));
  const base_dtype real = ir_dtype(largest);
  const int top = base_dtypes[real].bias - 1, goal = top / 2 - 16;
  const int digits = base_dtypes[real].mantissa_bits;
  largest = BINARY(IR_MAXIMUM, largest, ldexp(1, goal - top));
  ir_value *power = opt_reinterpret(b, SHL(SHR(opt_bits_of(b, largest), digits), digits), real);
  return DIV(ldexp(1, goal), power);
}

/* XLA's own, which sums squares whatever their range. Scaling the columns leaves the reflections as
 * they are, and scales R's columns. */
void opt_qr(ir_builder *b, ir_value *a, ir_value **out) {
  const ir_dims taus = IR_DIMS(ir_dim(a, BATCH), base_min(ir_dim(a, ROW), ir_dim(a, COLUMN)));
  ir_value *scales = column_scales(b, a), *scaled = MUL(a, spread_as(b, scales, a, COLUMN));
  const ir_op *qr = call_xla(b, &(ir_custom_attrs){.target = XLA_QR}, 1, &scaled,
                             ir_tensor_type(b->module, ir_dtype(a), &taus));
  ir_value *r = MUL(qr->out[0], spread_as(b, DIV(1, scales), a, COLUMN));
  out[0] = SELECT(in_triangle(b, a, false), r, qr->out[0]);
  out[1] = qr->out[1];
}

/* `in` is the packed reflections, their taus, and the matrix. c Q is the adjoint of Q* c*. */
ir_value *opt_apply_q(ir_builder *b, ir_value *const *in, bool left, bool adjoined) {
  if (!left)
    return adjoint(
        b, opt_apply_q(b, (ir_value *[]){in[0], in[1], adjoint(b, in[2])}, true, !adjoined));
  const int64_t count = ir_dim(in[1], 1);
  loop l = loop_open(b, count, false, 1, &in[2]);
  ir_builder *inside = &l.inside;
  ir_value *k = adjoined ? l.step : step_back(&l, count);
  const reflection h = {unpack(inside, pick(inside, in[0], COLUMN, k), k),
                        pick(inside, in[1], 1, k)};
  l.values[0] = reflect(inside, l.values[0], h, adjoined);
  return loop_close(b, &l)[0];
}

/* `state` is the matrix, its columns' numbers as one row, and the taus. The number of a column that
 * must come first is negative. */
static void pivoted_step(ir_builder *b, ir_value *k, ir_value **state) {
  ir_value *sizes = lengths(b, SELECT(is_at(b, state[0], ROW, IR_GE, k), state[0], 0));
  ir_value *fixed = IS(ir_reshape(b, state[1], ir_shape(sizes)), LT, 0);
  ir_value *chosen = find_pivot(b, SELECT(fixed, INFINITY, sizes), k);
  ir_value *a = exchange(b, state[0], COLUMN, k, chosen), *column = pick(b, a, COLUMN, k);
  const reflection h = find_reflection(b, &column, k);
  state[0] = finish_column(b, a, k, column, h);
  state[1] = exchange(b, state[1], COLUMN, k, chosen);
  state[2] = put(b, state[2], k, h.tau);
}

void opt_pivoted_qr(ir_builder *b, ir_value *a, ir_value *fixed, ir_value **out) {
  const int64_t batch = ir_dim(a, BATCH), steps = base_min(ir_dim(a, ROW), ir_dim(a, COLUMN));
  fixed = ir_reshape(b, fixed, &IR_DIMS(batch, 1, ir_dim(a, COLUMN)));
  ir_value *numbers = ADD(indices(b, fixed, COLUMN), 1);
  ir_value *initial[] = {a, SELECT(IS(fixed, EQ, 0), numbers, CALL(NEGATE, numbers)),
                         zeros(b, ir_dtype(a), IR_DIMS(batch, steps))};
  loop l = loop_open(b, steps, false, 3, initial);
  pivoted_step(&l.inside, l.step, l.values);
  ir_value **last = loop_close(b, &l);
  out[0] = last[0];
  out[1] = CALL(ABS, last[1]);
  out[2] = last[2];
}

/* `state` is the matrix and the taus. The rows from `end` on stay as they are. */
static void hessenberg_step(ir_builder *b, ir_value *step, int64_t begin, int64_t end,
                            ir_value **state) {
  ir_value *a = state[0], *k = ADD(step, begin), *inside = IS(indices(b, a, ROW), LT, end);
  ir_value *column = pick(b, SELECT(inside, a, 0), COLUMN, k);
  const reflection h = find_reflection(b, &column, ADD(k, 1));
  a = SELECT(is_at(b, a, COLUMN, IR_GT, k), adjoint(b, reflect(b, adjoint(b, a), h, true)), a);
  state[0] = SELECT(inside, finish_column(b, a, k, column, h), state[0]);
  state[1] = put(b, state[1], k, h.tau);
}

void opt_hessenberg(ir_builder *b, ir_value *a, int64_t begin, int64_t end, ir_value **out) {
  out[0] = a;
  out[1] = zeros(b, ir_dtype(a), IR_DIMS(ir_dim(a, BATCH), ir_dim(a, ROW) - 1));
  out[2] = zeros(b, BASE_I32, IR_DIMS(ir_dim(a, BATCH)));
  if (end - begin < 2) return;
  loop l = loop_open(b, end - begin - 1, false, 2, out);
  hessenberg_step(&l.inside, l.step, begin, end, l.values);
  ir_value **last = loop_close(b, &l);
  for (int i = 0; i < 2; i++) out[i] = last[i];
}

/* A Hermitian matrix's Hessenberg form is tridiagonal. From the upper triangle, LAPACK does the
 * same with every axis reversed. */
void opt_tridiagonalise(ir_builder *b, ir_value *a, bool lower, ir_value **out) {
  const int64_t n = ir_dim(a, ROW);
  if (!lower) a = ir_reverse(b, a, &IR_DIMS(ROW, COLUMN));
  ir_value *reduced[3];
  opt_hessenberg(b, hermitian(b, a, true), 0, n, reduced);
  ir_value *next = ir_slice_axis(b, ir_slice_axis(b, reduced[0], ROW, 1, n), COLUMN, 0, n - 1);
  out[0] = SELECT(in_triangle(b, a, true), hermitian(b, reduced[0], true), a);
  out[1] = CALL(REAL, diagonal(b, reduced[0]));
  out[2] = CALL(REAL, diagonal(b, next));
  out[3] = reduced[1];
  out[4] = reduced[2];
  for (int i = 0; !lower && i < 4; i++)
    out[i] = ir_reverse(b, out[i], i ? &IR_DIMS(1) : &IR_DIMS(ROW, COLUMN));
}
