/* Two passes that spare an update or a loop the copy of a whole array. */
#include "prepare/prepare.h"

/* A fill is quicker to make again than to copy, so each use that needs memory gets its own. */
static ir_value *own_fill(const fuse_machine *machine, ir_builder b, ir_value *value) {
  const ir_op *op = value->op;
  if (!op || fuse_is_tiny(machine, value) || (value->uses == 1 && op->block == b.block))
    return value;
  bool is_fill = fuse_is_splat(value) || op->code == IR_IOTA ||
                 (op->code == IR_BROADCAST_IN_DIM && ir_count(op->in[0]) == 1);
  return is_fill ? ir_clone_with(&b, op, op->in)->out[0] : value;
}

static void separate_fills(const fuse_machine *machine, ir_module *module, ir_block *block) {
  IR_FOR_OPS (op, block) {
    bool overwrites =
        op->code == IR_WHILE || op->code == IR_SCATTER || op->code == IR_DYNAMIC_UPDATE_SLICE;
    for (int i = 0; overwrites && i < op->out_count; i++)
      op->in[i] = own_fill(machine, ir_builder_before(module, op), op->in[i]);
    for (int i = 0; ir_is_control(op) && i < op->region_count; i++)
      separate_fills(machine, module, op->regions[i]);
  }
  for (int i = 0; i < block->results.len; i++)
    block->results.at[i] =
        own_fill(machine, (ir_builder){module, .block = block}, block->results.at[i]);
}

void prepare_separate_fills(const fuse_machine *machine, ir_module *module, ir_func *func) {
  ir_count_uses(func->body);
  separate_fills(machine, module, func->body);
}

/* A slice or a gather that follows an update of its operand would make that update work on a copy.
 */
void prepare_slice_before_updates(const fuse_machine *machine, ir_block *block) {
  base_arena *arena = base_temp_open();
  base_map first_update = {.arena = arena}, positions = {.arena = arena};
  int position = 0;
  IR_FOR_OPS (op, block) {
    for (int i = 0; ir_is_control(op) && i < op->region_count; i++)
      prepare_slice_before_updates(machine, op->regions[i]);
    base_map_set(&positions, op, base_arena_copy(arena, &(int){position++}, 1, sizeof position));
    if (fuse_is_task(machine, op) && !fuse_is_reduction(op) &&
        !base_map_get(&first_update, op->in[0]))
      base_map_set(&first_update, op->in[0], op);
    if (op->code != IR_SLICE && op->code != IR_DYNAMIC_SLICE && op->code != IR_GATHER) continue;
    ir_op *update = base_map_get(&first_update, op->in[0]);
    bool can_move = update && 2 * ir_count(op->out[0]) <= ir_count(op->in[0]);
    for (int i = 1; can_move && i < op->in_count; i++) {
      const int *made = op->in[i]->op ? base_map_get(&positions, op->in[i]->op) : NULL;
      can_move = !made || *made < *(const int *)base_map_get(&positions, update);
    }
    if (!can_move) continue;
    ir_op_unlink(op);
    ir_op_insert(op, block, update);
  }
  base_temp_close(arena);
}
