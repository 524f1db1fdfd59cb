/* Sorting with any comparator: a bitonic network, one layer a trip of a loop. In each layer element
 * i meets element i ^ mask. Ties go by the first position, so it is stable. */
#include "prepare/prepare.h"

#include "ir/toolkit/formula.h"
#include "ir/toolkit/loop.h"

static ir_value *network_masks(ir_builder *b, int64_t size) {
  BASE_LIST(int64_t) masks = {0};
  for (int64_t run = 1; run < size; run *= 2) {
    BASE_PUSH(&b->module->arena, &masks, 2 * run - 1);
    for (int64_t apart = run / 2; apart; apart /= 2) BASE_PUSH(&b->module->arena, &masks, apart);
  }
  return ir_constant(b, BASE_I64, &IR_DIMS(masks.len), masks.at);
}

static ir_value *sorts_before(ir_builder *b, const ir_op *sort, ir_value *const *x,
                              ir_value *const *y) {
  ir_value **in = ir_new_values(b, 2 * sort->in_count);
  for (int i = 0; i < sort->in_count; i++) in[2 * i] = x[i], in[2 * i + 1] = y[i];
  base_map map = {.arena = &b->module->arena};
  ir_block *comparator = ir_clone_block(b->module, sort->regions[0], &map);
  return ir_build(b, &(ir_spec){IR_MAP, 2 * sort->in_count, 1, 1, in, .regions = &comparator})
      ->out[0];
}

/* `columns` are the operands and then the positions. */
static void run_layer(ir_builder *b, const ir_op *sort, ir_value *mask, ir_value **columns) {
  int count = sort->in_count + 1;
  int64_t axis = sort->sort->axis;
  const ir_dims *shape = ir_shape(columns[0]), line = IR_DIMS(shape->at[axis]);
  ir_value *own = ir_iota(b, BASE_I64, &line, 0);
  ir_value *partner = ir_binary(b, IR_XOR, own, ir_broadcast(b, mask, &line));
  ir_value *is_low =
      ir_broadcast_in_dim(b, ir_compare(b, IR_LT, own, partner), shape, &IR_DIMS(axis));
  ir_value *exists = ir_compare(b, IR_LT, partner, ir_full_like(b, partner, (double)line.at[0]));
  ir_value **other = ir_new_values(b, 3 * count), **low = other + count, **high = low + count;
  for (int i = 0; i < count; i++) {
    other[i] = ir_take_at(b, columns[i], partner, (int)axis);
    low[i] = ir_select(b, is_low, columns[i], other[i]);
    high[i] = ir_select(b, is_low, other[i], columns[i]);
  }
  ir_value *tie_reversed = AND(ir_unary(b, IR_NOT, sorts_before(b, sort, low, high)),
                               ir_compare(b, IR_LT, high[count - 1], low[count - 1]));
  ir_value *swap = AND(OR(sorts_before(b, sort, high, low), tie_reversed),
                       ir_broadcast_in_dim(b, exists, shape, &IR_DIMS(axis)));
  for (int i = 0; i < count; i++) columns[i] = ir_select(b, swap, other[i], columns[i]);
}

void prepare_sort_by_network(ir_builder *b, const ir_op *op, ir_value **out) {
  for (int i = 0; i < op->in_count; i++) out[i] = op->in[i];
  if (!ir_count(op->in[0]) || ir_dim(op->in[0], op->sort->axis) == 1) return;
  ir_value *masks = network_masks(b, ir_dim(op->in[0], op->sort->axis));
  ir_values columns = {0};
  ir_push_all(b, &columns, op->in_count, op->in);
  ir_push(b, &columns, ir_iota(b, BASE_I64, ir_shape(op->in[0]), op->sort->axis));
  ir_loop layers = ir_counted_begin(b, columns);
  run_layer(&layers.body, op, ir_stack_get(&layers.body, masks, layers.counter), layers.state);
  const ir_op *loop = ir_counted_end(&layers, ir_index(b, ir_count(masks)));
  for (int i = 0; i < op->out_count; i++) out[i] = loop->out[i];
}
