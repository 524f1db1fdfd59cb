/* Factorisations as plain loops, and what they share. They work on stacks of matrices, [batch,
 * rows, columns], and fill `out` as LAPACK would. For source files only: the names are short. */
#ifndef LOWER_LINALG_STACKS_H
#define LOWER_LINALG_STACKS_H

#include <math.h>

#include "ir/toolkit/formula.h"
#include "ir/toolkit/loop.h"
#include "ir/toolkit/matrix.h"

enum { BATCH, ROW, COLUMN };

#define XLA_FORM_Q "ProductOfElementaryHouseholderReflectors"

/* lu.c */
void lower_lu(ir_builder *b, ir_value *a, ir_value **out);
void lower_solve_tridiagonal(ir_builder *b, ir_value *const *in, ir_value **out);

/* triangle.c. The factor's other triangle is left undefined, and where the matrix is not positive
 * definite, the factor's diagonal is not positive. */
ir_value *lower_cholesky(ir_builder *b, ir_value *a, bool lower);
ir_value *lower_solve_triangle(ir_builder *b, ir_value *a, ir_value *x, ir_triangle_attrs how);

/* qr.c */
void lower_qr(ir_builder *b, ir_value *a, ir_value **out);
ir_value *lower_apply_q(ir_builder *b, ir_value *const *in, bool left, bool adjoined);
void lower_pivoted_qr(ir_builder *b, ir_value *a, ir_value *fixed, ir_value **out);
/* Reduces the rows from `begin` up to `end`. */
void lower_hessenberg(ir_builder *b, ir_value *a, int64_t begin, int64_t end, ir_value **out);
void lower_tridiagonalise(ir_builder *b, ir_value *a, bool lower, ir_value **out);

/* jacobi.c */
void lower_eigh(ir_builder *b, ir_value *a, bool lower, ir_value **out);
void lower_svd(ir_builder *b, ir_value *a, bool full, ir_value **out);

/* Loops */

static inline ir_loop steps_begin(ir_builder *b, int count, ir_value **initial) {
  return ir_counted_begin(b, ir_values_of(count, initial));
}

/* The number of the step, in the type of LAPACK's indices. */
static inline ir_value *step_of(ir_loop *loop) {
  return ir_convert(&loop->body, loop->counter, BASE_I32);
}

/* Counts down, in a loop of so many steps. */
static inline ir_value *step_back(ir_loop *loop, int64_t steps) {
  ir_builder *b = &loop->body;
  return SUB(steps - 1, step_of(loop));
}

/* Returns the last values. */
static inline ir_value **steps_end(ir_loop *loop, int64_t steps) {
  return ir_counted_end(loop, ir_index(loop->outer, steps))->out;
}

/* Stacks of matrices */

static inline ir_value *indices(ir_builder *b, const ir_value *like, int axis) {
  return ir_iota(b, BASE_I32, ir_shape(like), axis);
}

/* Repeats a scalar, a number for each matrix, or a [batch, size] vector that lies along `axis`. */
static inline ir_value *spread(ir_builder *b, ir_value *x, const ir_value *like, int axis) {
  ir_dims axes = IR_DIMS(BATCH, axis);
  axes.len = ir_rank(x);
  return ir_broadcast_in_dim(b, x, ir_shape(like), &axes);
}

static inline ir_value *spread_as(ir_builder *b, ir_value *x, const ir_value *like, int axis) {
  return spread(b, ir_convert(b, x, ir_dtype(like)), like, axis);
}

/* Compares each element's index along an axis with the scalar k. */
static inline ir_value *is_at(ir_builder *b, const ir_value *like, int axis, ir_direction direction,
                              ir_value *k) {
  return ir_compare(b, direction, indices(b, like, axis), spread(b, k, like, 0));
}

/* A [batch, size] vector with each matrix's `item` at index k. */
static inline ir_value *put(ir_builder *b, ir_value *x, ir_value *k, ir_value *item) {
  return SELECT(is_at(b, x, 1, IR_EQ, k), spread(b, item, x, 0), x);
}

static inline ir_value *zeros(ir_builder *b, base_dtype dtype, ir_dims shape) {
  return ir_full(b, ir_tensor_type(b->module, dtype, &shape), 0);
}

/* Adds columns up to `width`. */
static inline ir_value *widen(ir_builder *b, ir_value *x, int64_t width, double fill) {
  return ir_pad_axis(b, x, ir_scalar(b, ir_dtype(x), fill), ir_rank(x) - 1, 0,
                     width - ir_columns(x));
}

/* LAPACK's measure. */
static inline ir_value *pivot_size(ir_builder *b, ir_value *x) {
  return ADD(CALL(ABS, CALL(REAL, x)), CALL(ABS, CALL(IMAG, x)));
}

/* The first index from k on whose element is largest. */
static inline ir_value *find_pivot(ir_builder *b, ir_value *column, ir_value *k) {
  ir_value *rows = indices(b, column, 1), *first = spread(b, k, column, 0);
  ir_value *size = pivot_size(b, column);
  size = SELECT(IS(rows, LT, first), -1, SELECT(ir_is_nan(b, size), INFINITY, size));
  ir_value *largest = spread(b, ir_reduce(b, IR_MAXIMUM, size, &IR_DIMS(1)), size, 0);
  return ir_reduce(b, IR_MINIMUM, SELECT(IS(size, EQ, largest), rows, INT32_MAX), &IR_DIMS(1));
}

/* Exchanges item k of an axis with the one that each matrix has chosen. */
static inline ir_value *exchange(ir_builder *b, ir_value *x, int axis, ir_value *k,
                                 ir_value *chosen) {
  const int across = ROW + COLUMN - axis;
  ir_value *items = indices(b, x, axis), *is_chosen = IS(items, EQ, spread(b, chosen, x, 0));
  ir_value *taken = ir_reduce(b, IR_ADD, SELECT(is_chosen, x, 0), &IR_DIMS(axis));
  return SELECT(is_at(b, x, axis, IR_EQ, k), spread(b, taken, x, across),
                SELECT(is_chosen, spread(b, ir_item(b, x, axis, k), x, across), x));
}

/* XLA's own */

static inline ir_value *form_q(ir_builder *b, ir_value *reflectors, ir_value *taus) {
  ir_value *in[] = {reflectors, taus};
  return ir_build(b, &(ir_spec){IR_CUSTOM_CALL, 2, 1, .in = in, .types = &reflectors->type,
                                .attrs = &(ir_custom_attrs){.target = XLA_FORM_Q}})
      ->out[0];
}

#endif
