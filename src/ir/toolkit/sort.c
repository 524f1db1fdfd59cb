/* Sorting by one key. */
#include "ir/toolkit/sort.h"

ir_op *ir_sort_pairs(ir_builder *b, ir_value *keys, ir_value *values, int axis,
                     ir_direction direction) {
  ir_value *in[] = {keys, values}, *args[4];
  ir_builder body = ir_region_builder(b);
  for (int i = 0; i < 4; i++)
    args[i] =
        ir_block_add_arg(b->module, body.block, ir_scalar_type(b->module, ir_dtype(in[i / 2])));
  const ir_compare_attrs order = {direction, base_is(ir_dtype(keys), BASE_KIND_FLOAT)};
  ir_block_add_result(
      b->module, body.block,
      ir_build(&body, &(ir_spec){IR_COMPARE, 2, 1, .in = args, .attrs = &order})->out[0]);
  return ir_build(
      b, &(ir_spec){IR_SORT, 2, 2, 1, in, &body.block, .attrs = &(ir_sort_attrs){axis, true}});
}
