/* Matrix algebra on the last two axes. */
#include "ir/toolkit/matrix.h"

#include "ir/toolkit/formula.h"
#include "ir/toolkit/loop.h"

ir_value *ir_matmul(ir_builder *b, ir_value *x, ir_value *y) {
  int rank = ir_rank(x);
  ir_dims batch = ir_dims_range(0, rank - 2);
  ir_dot_attrs dot = {batch, batch, IR_DIMS(rank - 1), IR_DIMS(rank - 2), IR_PRECISION_HIGHEST};
  return ir_dot_general(b, x, y, &dot, ir_dtype(x));
}

ir_value *ir_transposed(ir_builder *b, ir_value *x) {
  return ir_move_axis(b, x, ir_rank(x) - 1, ir_rank(x) - 2);
}

ir_value *ir_dagger(ir_builder *b, ir_value *x) { return ir_conj(b, ir_transposed(b, x)); }

ir_value *ir_resize_matrix(ir_builder *b, ir_value *x, int64_t rows, int64_t columns) {
  x = ir_pad_axis(b, x, NULL, ir_rank(x) - 2, 0, rows - ir_rows(x));
  return ir_pad_axis(b, x, NULL, ir_rank(x) - 1, 0, columns - ir_columns(x));
}

ir_value *ir_in_band(ir_builder *b, const ir_value *like, ir_direction direction) {
  ir_value *row = ir_iota(b, BASE_I32, ir_shape(like), ir_rank(like) - 2);
  return ir_compare(b, direction, row, ir_iota(b, BASE_I32, ir_shape(like), ir_rank(like) - 1));
}

ir_value *ir_identity_matrix_like(ir_builder *b, const ir_value *like) {
  return ir_convert(b, ir_in_band(b, like, IR_EQ), ir_dtype(like));
}

ir_value *ir_band(ir_builder *b, ir_value *x, ir_direction direction) {
  return ir_mask(b, ir_in_band(b, x, direction), x);
}

ir_value *ir_unit_lower(ir_builder *b, ir_value *x) {
  return SELECT(ir_in_band(b, x, IR_EQ), 1, ir_band(b, x, IR_GT));
}

ir_value *ir_diagonal(ir_builder *b, ir_value *x) {
  return ir_sum_over(b, ir_band(b, x, IR_EQ), &IR_DIMS(ir_rank(x) - 2));
}

ir_value *ir_hermitian(ir_builder *b, ir_value *x, bool lower) {
  ir_value *real = ir_convert(b, CALL(REAL, x), ir_dtype(x));
  ir_value *mirrored = SELECT(ir_in_band(b, x, lower ? IR_GT : IR_LT), x, ir_dagger(b, x));
  return SELECT(ir_in_band(b, x, IR_EQ), real, mirrored);
}

static ir_value *spread(ir_builder *b, ir_value *v, const ir_value *like, int axis) {
  ir_dims axes = ir_dims_range(0, ir_rank(like) - 2);
  ir_dims_push(&axes, axis);
  return ir_broadcast_in_dim(b, ir_convert(b, v, ir_dtype(like)), ir_shape(like), &axes);
}

ir_value *ir_by_column(ir_builder *b, ir_value *v, const ir_value *like) {
  return spread(b, v, like, ir_rank(like) - 1);
}

ir_value *ir_by_row(ir_builder *b, ir_value *v, const ir_value *like) {
  return spread(b, v, like, ir_rank(like) - 2);
}

ir_value *ir_solve(ir_builder *b, ir_value *a, ir_value *x, ir_triangle_attrs how) {
  ir_spec solve = {IR_TRIANGULAR_SOLVE, 2, 1, .in = (ir_value *[]){a, x}, .attrs = &how};
  return ir_build(b, &solve)->out[0];
}

/* Step i swaps entry i of the order with the entry that its pivot names, from 1. */
static ir_value *swap_once(ir_builder *b, ir_value *order, ir_value *pivots, ir_value *step) {
  int last = ir_rank(order) - 1;
  ir_value *entries = ir_iota(b, BASE_I32, ir_shape(order), last);
  ir_value *i = ir_broadcast(b, ir_convert(b, step, BASE_I32), ir_shape(order));
  ir_value *j = SUB(ir_take_along(b, pivots, i, last), 1);
  ir_value *from = SELECT(IS(entries, EQ, i), j, SELECT(IS(entries, EQ, j), i, entries));
  return ir_take_along(b, order, from, last);
}

ir_value *ir_swap_rows(ir_builder *b, ir_value *x, ir_value *pivots) {
  if (!ir_count(x)) return x;
  int axis = ir_rank(x) - 2;
  ir_dims shape = *ir_shape(x), axes = ir_dims_range(0, axis + 1);
  shape.len--;
  ir_value *order = ir_iota(b, BASE_I32, &shape, axis);
  ir_loop loop = ir_counted_begin(b, ir_values_of(1, &order));
  loop.state[0] = swap_once(&loop.body, loop.state[0], pivots, loop.counter);
  order = ir_counted_end(&loop, ir_index(b, ir_dim(pivots, axis)))->out[0];
  return ir_take_along(b, x, ir_broadcast_in_dim(b, order, ir_shape(x), &axes), axis);
}
