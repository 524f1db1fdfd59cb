/* Cholesky's factorisation and triangular solves, a column or a row at each step. As in lu.c, a
 * step works on the whole matrix, and a mask keeps what is done. */
#include "lower/linalg/stacks.h"

static ir_value *cholesky_step(ir_builder *b, ir_value *a, ir_value *k) {
  ir_value *column = ir_item(b, a, COLUMN, k);
  ir_value *root = ir_convert(b, CALL(SQRT, CALL(REAL, ir_item(b, column, 1, k))), ir_dtype(a));
  column = put(b, DIV(column, spread(b, root, column, 0)), k, root);
  ir_value *down = spread(b, column, a, ROW), *across = spread(b, ir_conj(b, column), a, COLUMN);
  return SELECT(is_at(b, a, COLUMN, IR_EQ, k), down,
                SELECT(is_at(b, a, COLUMN, IR_GT, k), SUB(a, MUL(down, across)), a));
}

ir_value *lower_cholesky(ir_builder *b, ir_value *a, bool lower) {
  if (!lower) return ir_transposed(b, lower_cholesky(b, ir_transposed(b, a), true));
  ir_loop l = steps_begin(b, 1, &a);
  l.state[0] = cholesky_step(&l.body, l.state[0], step_of(&l));
  return steps_end(&l, ir_rows(a))[0];
}

static ir_value *substitute(ir_builder *b, ir_value *a, ir_value *x, ir_value *k,
                            ir_triangle_attrs how) {
  ir_value *column = ir_item(b, a, COLUMN, k), *row = ir_item(b, x, ROW, k);
  if (!how.unit_diagonal) row = DIV(row, spread(b, ir_item(b, column, 1, k), row, 0));
  row = spread(b, row, x, COLUMN);
  ir_value *rest = SUB(x, MUL(spread(b, column, x, ROW), row));
  return SELECT(is_at(b, x, ROW, IR_EQ, k), row,
                SELECT(is_at(b, x, ROW, how.lower ? IR_GT : IR_LT, k), rest, x));
}

/* X A = B is the transpose of Aᵀ Xᵀ = Bᵀ. */
ir_value *lower_solve_triangle(ir_builder *b, ir_value *a, ir_value *x, ir_triangle_attrs how) {
  if (how.transpose_a == IR_ADJOINT) a = ir_conj(b, a);
  if ((how.transpose_a != IR_NO_TRANSPOSE) == how.left_side) {
    a = ir_transposed(b, a);
    how.lower = !how.lower;
  }
  if (!how.left_side) x = ir_transposed(b, x);
  ir_loop l = steps_begin(b, 1, &x);
  ir_value *k = how.lower ? step_of(&l) : step_back(&l, ir_rows(a));
  l.state[0] = substitute(&l.body, a, l.state[0], k, how);
  x = steps_end(&l, ir_rows(a))[0];
  return how.left_side ? x : ir_transposed(b, x);
}
