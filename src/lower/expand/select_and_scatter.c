/* Expansion of select_and_scatter. */
#include "lower/expand/parts.h"

/* The region that keeps the selected one of two elements, with its position; -1 is none. */
static ir_block *selecting_region(ir_builder *outer, const ir_op *op, base_dtype position) {
  ir_builder b = ir_region_builder(outer);
  ir_value *args[4];
  for (int i = 0; i < 4; i++)
    args[i] = ir_block_add_arg(b.module, b.block,
                               ir_scalar_type(b.module, i % 2 ? position : ir_dtype(op->in[0])));
  ir_value *selected =
      ir_inline_block(&b, op->regions[0], (ir_value *[]){args[0], args[2]}, NULL)[0];
  ir_value *zero = ir_scalar(&b, position, 0);
  ir_value *keep = ir_binary(&b, IR_OR, ir_compare(&b, IR_LT, args[3], zero),
                             ir_binary(&b, IR_AND, ir_compare(&b, IR_GE, args[1], zero), selected));
  for (int i = 0; i < 2; i++)
    ir_block_add_result(b.module, b.block, ir_select(&b, keep, args[i], args[2 + i]));
  return b.block;
}

ir_value *lower_selected_positions(ir_builder *b, const ir_op *op) {
  ir_value *x = op->in[0];
  base_dtype position = ir_count(x) < INT32_MAX ? BASE_I32 : BASE_I64;
  ir_value *in[] = {x, ir_reshape(b, ir_iota(b, position, &IR_DIMS(ir_count(x)), 0), ir_shape(x)),
                    ir_full(b, ir_scalar_type(b->module, ir_dtype(x)), 0),
                    ir_scalar(b, position, -1)};
  ir_block *select = selecting_region(b, op, position);
  return ir_build(b, &(ir_spec){IR_REDUCE_WINDOW, 4, 2, 1, in, &select, .attrs = op->window})
      ->out[1];
}

ir_value *lower_select_then_scatter(ir_builder *b, const ir_op *op) {
  ir_value *x = op->in[0], *source = op->in[1], *chosen = lower_selected_positions(b, op);
  ir_dims flat = IR_DIMS(ir_count(x));
  ir_block *combine = op->regions[1];
  ir_gather_attrs attrs = {
      .collapsed_axes = IR_DIMS(0), .index_map = IR_DIMS(0), .index_vector_axis = ir_rank(source)};
  ir_value *scatter_in[] = {ir_broadcast(b, op->in[2], &flat), chosen, source};
  ir_op *scatter =
      ir_build(b, &(ir_spec){IR_SCATTER, 3, 1, 1, scatter_in, &combine, .attrs = &attrs});
  return ir_reshape(b, scatter->out[0], ir_shape(x));
}
