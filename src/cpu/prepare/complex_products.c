/* Thin complex products whose large operand lies in memory.
 *
 * Four products of parts would first pull the parts of that operand apart. There is no need if it
 * is read as a real matrix with twice the columns. For a matrix z times a vector x:
 *
 *   [zr zi] [ xr xi] = [yr yi]
 *           [-xi xr]
 *
 * That is one real product of two columns, which is tiled. If the pairs of z lie along an axis that
 * is not summed, both parts of x multiply them, and the four sums are combined afterwards. */
#include "cpu/prepare/prepare.h"

#include "cpu/library/tiled.h"
#include "ir/toolkit/compose.h"
#include "opt/match.h"

static ir_value *stack_last(ir_builder *b, ir_value *first, ir_value *second) {
  ir_dims shape = *ir_shape(first);
  ir_dims_push(&shape, 1);
  ir_value *both[] = {ir_reshape(b, first, &shape), ir_reshape(b, second, &shape)};
  return ir_concatenate(b, 2, both, shape.len - 1);
}

/* The elements of the two in turn along an axis. fuse_paired_value knows this form. */
static ir_value *alternate(ir_builder *b, ir_value *even, ir_value *odd, int axis) {
  ir_dims shape = *ir_shape(even);
  shape.at[axis] *= 2;
  return ir_reshape(b, ir_move_axis(b, stack_last(b, even, odd), shape.len, axis + 1), &shape);
}

/* The even or the odd elements along an axis, in this shape. */
static ir_value *every_other(ir_builder *b, ir_value *x, int axis, int first,
                             const ir_dims *shape) {
  opt_box box = opt_whole_box(ir_shape(x));
  box.start.at[axis] = first, box.stride.at[axis] = 2, box.size.at[axis] /= 2;
  return ir_reshape(b, opt_slice(b, x, &box), shape);
}

static bool is_thin(const ir_op *op) {
  /* A product of twice the rows and twice the depth must be tiled. */
  enum { FEW_ROWS = 8, LONGEST_SUM = 8192, SHORTEST_AXIS = 16, LEAST_ELEMENTS = 2048 };
  if (op->code != IR_DOT_GENERAL || !ir_is_complex(op->out[0]) || !ir_count(op->in[0]) ||
      !ir_count(op->in[1]) || op->in[0]->type->dtype != ir_dtype(op->out[0]) ||
      op->in[1]->type->dtype != ir_dtype(op->out[0]))
    return false;
  const int side = cpu_larger_factor(op);
  const ir_value *z = op->in[side];
  const ir_dims *batch = side ? &op->dot->rhs_batch : &op->dot->lhs_batch;
  ir_dims summed = ir_dims_pick(ir_shape(op->in[0]), &op->dot->lhs_contract);
  ir_dims matrices = ir_dims_pick(ir_shape(z), batch);
  const int64_t depth = ir_dims_product(&summed), shared = depth * ir_dims_product(&matrices);
  const int64_t rows = ir_count(op->in[!side]) / shared;
  return !ir_defined_by(z, IR_COMPLEX) && ir_count(z) >= LEAST_ELEMENTS && rows <= FEW_ROWS &&
         ir_count(z) / shared > 2 * rows && depth >= SHORTEST_AXIS && depth <= LONGEST_SUM &&
         ir_dim(z, ir_rank(z) - 1) >= SHORTEST_AXIS && ir_dims_find(batch, ir_rank(z) - 1) < 0 &&
         ir_rank(op->out[0]) + ir_rank(op->in[1]) + 2 <= BASE_MAX_RANK;
}

ir_value *cpu_thin_complex_product(ir_builder *b, const ir_op *op) {
  if (!is_thin(op)) return NULL;
  const int side = cpu_larger_factor(op), last = ir_rank(op->in[side]) - 1;
  const ir_dims *summed[] = {&op->dot->lhs_contract, &op->dot->rhs_contract};
  const int pairs_summed = ir_dims_find(summed[side], last);
  ir_value *re[2], *im[2], *in[2];
  for (int i = 0; i < 2; i++)
    re[i] = ir_unary(b, IR_REAL, op->in[i]), im[i] = ir_unary(b, IR_IMAG, op->in[i]);
  in[side] = alternate(b, re[side], im[side], last);
  ir_value *first = re[!side], *second = im[!side];
  if (pairs_summed >= 0) {
    const int axis = (int)summed[!side]->at[pairs_summed];
    first = alternate(b, re[!side], ir_unary(b, IR_NEGATE, im[!side]), axis);
    second = alternate(b, im[!side], re[!side], axis);
  }
  in[!side] = ir_barrier(b, ir_move_axis(b, stack_last(b, first, second), ir_rank(first), 0));
  ir_dot_attrs dot = *op->dot;
  ir_dims *moved[] = {side ? &dot.lhs_batch : &dot.rhs_batch,
                      side ? &dot.lhs_contract : &dot.rhs_contract};
  for (int i = 0; i < 2; i++)
    for (int j = 0; j < moved[i]->len; j++) moved[i]->at[j]++;
  ir_value *sums = ir_dot_general(b, in[0], in[1], &dot, ir_dtype(in[0]));

  ir_dims shape = *ir_shape(sums);
  const int stacked = (int)opt_dot_result_axes(sums->op, !side).at[0];
  ir_dims_remove(&shape, stacked);
  first = every_other(b, sums, stacked, 0, &shape);
  second = every_other(b, sums, stacked, 1, &shape);
  if (pairs_summed >= 0) return ir_binary(b, IR_COMPLEX, first, second);
  const int pairs = (int)opt_dot_result_axes(op, side).at[last];
  ir_value *by[2][2];
  for (int i = 0; i < 4; i++)
    by[i / 2][i % 2] = every_other(b, i / 2 ? second : first, pairs, i % 2, ir_shape(op->out[0]));
  first = ir_subtract(b, by[0][0], by[1][1]);
  return ir_binary(b, IR_COMPLEX, first, ir_add(b, by[0][1], by[1][0]));
}
