/* Lets the last few lanes of a batched loop finish by themselves.
 *
 * A batched `while` runs until its last lane ends, and every lane does the work of every trip. In
 * rejection sampling nearly all end in the first trip, and a few go on for several more. So the
 * loop stops once few lanes are left, and a smaller copy of it takes over:
 *
 *   while (any(m(x))) x = select(m(x), f(x), x)
 *
 *   while (count(m(x)) > few) x = select(m(x), f(x), x)
 *   i = the lanes where m(x);  y = x[i]
 *   while (any(m(y))) y = select(m(y), f(y), y)
 *   x[i] = y
 *
 * That is the same if no op mixes the lanes, and if a lane that has ended never changes. lanes.c
 * checks both. */
#include "cpu/prepare/lanes.h"
#include "cpu/prepare/prepare.h"

#include "ir/toolkit/formula.h"
#include "ir/toolkit/range.h"
#include "ir/toolkit/scan.h"
#include "opt/opt.h"

enum { CONDITION, BODY };
enum {
  SHRINKING = 4,       /* the copy has a quarter of the lanes */
  MOST_ELEMENTS = 256, /* of one lane, which are gathered and scattered once */
  MOST_OPS = 4000,     /* in the loop, which is compiled twice */
};

/* The lanes where the mask holds, and after them an index beyond the last lane. A gather takes that
 * for the last lane, which does no harm, and a scatter drops it. */
static ir_value *lanes_where(ir_builder *b, ir_value *mask, int64_t few) {
  ir_value *ranks = SUB(ir_scan(b, IR_ADD, ir_convert(b, mask, BASE_I32), 0), 1);
  ir_value *places = SELECT(mask, ranks, -1);
  ir_value *none =
      ir_integer(b, ir_tensor_type(b->module, BASE_I32, &IR_DIMS(few)), ir_count(mask));
  return ir_put(b, IR_OPCODE_COUNT, none, &places, ir_shape(mask), 0,
                ir_iota(b, BASE_I32, ir_shape(mask), 0));
}

/* Builds the copy on the loop's results, and ends b's block with the finished values. */
static void finish_apart(ir_builder *b, const cpu_lanes *lanes, ir_value *mask, int64_t few) {
  const ir_op *loop = lanes->loop;
  ir_value *chosen = lanes_where(b, mask, few);
  base_map picked = {.arena = &b->module->arena};
  ir_values sources = ir_captures(&b->module->arena, loop);
  ir_push_all(b, &sources, loop->out_count, loop->out);
  for (int i = 0; i < sources.len; i++) {
    const int axis = cpu_lane_axis(lanes, sources.at[i]);
    if (axis < 0) continue;
    ir_value *own = ir_take_at(b, sources.at[i], chosen, axis);
    base_map_set(&picked, sources.at[i], own);
    sources.at[i] = own;
  }
  const ir_op *copy =
      cpu_loop_with_lanes(lanes, b, few, sources.at + sources.len - loop->out_count, &picked);
  for (int i = 0; i < loop->out_count; i++) {
    const int axis = cpu_lane_axis(lanes, loop->out[i]);
    ir_value *indices[BASE_MAX_RANK] = {0}, *result = copy->out[i];
    if (axis >= 0) {
      indices[axis] = chosen;
      result = ir_put(b, IR_OPCODE_COUNT, loop->out[i], indices, &IR_DIMS(few), axis, result);
    }
    ir_block_add_result(b->module, b->block, result);
  }
}

/* Returns the branch that finishes the loop, whose results stand for the loop's. */
static ir_op *split(ir_module *module, ir_op *loop, const cpu_lanes *lanes) {
  ir_block *test = loop->regions[CONDITION];
  ir_value *mask = cpu_mask_of(loop);
  const int64_t few = base_round_up(ir_count(mask) / SHRINKING, cpu_fuse_machine.most_lanes);
  ir_builder after = {module, loop->block, loop->next, loop->loc}, *b = &after;
  base_map last_test = {.arena = &module->arena};
  ir_value *goes_on = ir_inline_block(b, test, loop->out, &last_test)[0];
  ir_builder yes = ir_region_builder(b), no = ir_region_builder(b);
  finish_apart(&yes, lanes, ir_mapped(&last_test, mask), few);
  for (int i = 0; i < loop->out_count; i++) ir_block_add_result(module, no.block, loop->out[i]);
  ir_op *finish = ir_if(b, goes_on, yes.block, no.block);

  b = &(ir_builder){module, test, NULL, loop->loc};
  test->results.at[0] =
      IS(ir_reduce(b, IR_ADD, ir_convert(b, mask, BASE_I32), &IR_DIMS(0)), GT, few);
  return finish;
}

static bool is_worth_splitting(base_arena *arena, const ir_op *loop, cpu_lanes *lanes) {
  const ir_value *mask = cpu_mask_of(loop);
  const int64_t count = mask && ir_rank(mask) == 1 ? ir_count(mask) : 0;
  if (count < CPU_LANES_FOR_STRAGGLERS || count > INT32_MAX || ir_has_effect(loop) ||
      ir_count_ops(loop->regions[BODY]) > MOST_OPS)
    return false;
  *lanes = cpu_lanes_along(cpu_relate_axes(arena, loop), mask, 0);
  ir_values sources = ir_captures(arena, loop);
  for (int i = 0; i < loop->out_count; i++) BASE_PUSH(arena, &sources, loop->out[i]);
  int64_t elements = 0;
  for (int i = 0; lanes->count == count && i < sources.len; i++) {
    const int axis = cpu_lane_axis(lanes, sources.at[i]);
    if (axis >= 0 && ir_dim(sources.at[i], axis) != count) return false;
    if (axis >= 0) elements += ir_count(sources.at[i]) / count;
  }
  return lanes->count == count && elements <= MOST_ELEMENTS;
}

static void split_loops(ir_module *module, ir_block *block, base_map *finished) {
  for (ir_op *op = block->first; op; op = op->next) {
    for (int i = 0; i < op->in_count; i++) op->in[i] = ir_mapped(finished, op->in[i]);
    ir_op *loop = op;
    cpu_lanes lanes;
    if (op->code == IR_WHILE && is_worth_splitting(finished->arena, op, &lanes))
      op = split(module, loop, &lanes);
    for (int r = 0; r < loop->region_count; r++) split_loops(module, loop->regions[r], finished);
    for (int i = 0; op != loop && i < loop->out_count; i++)
      base_map_set(finished, loop->out[i], op->out[i]);
  }
  for (int i = 0; i < block->results.len; i++)
    block->results.at[i] = ir_mapped(finished, block->results.at[i]);
}

void cpu_split_stragglers(ir_module *module, ir_func *func) {
  base_map finished = {.arena = base_temp_open()};
  ir_count_uses(func->body);
  split_loops(module, func->body, &finished);
  if (finished.len) opt_clean(module, func);
  base_temp_close(finished.arena);
}
