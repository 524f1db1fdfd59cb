/* Lets the last few lanes of a batched loop finish by themselves.
 *
 * A batched `while` runs until its last lane ends, and every lane does the work of every trip. In
 * rejection sampling nearly all end in the first trip, and a few go on for several more. So the
 * loop stops once few lanes are left, and a smaller copy of it takes over:
 *
 *   while (any(m(x))) x = select(m(x), f(x), x)
 *
 *   while (count(m(x)) > few) x = select(m(x), f(x), x)
 *   for each batch i of the lanes where m(x):
 *     y = x[i]
 *     while (any(m(y))) y = select(m(y), f(y), y)
 *     x[i] = y
 *
 * That is the same if no op mixes the lanes, and if a lane that has ended never changes. lanes.c
 * checks both. The test may also bound the number of trips. A costly m is computed only once for
 * each trip, and carried. */
#include "cpu/prepare/lanes.h"
#include "cpu/prepare/prepare.h"

#include "fuse/element.h"
#include "ir/toolkit/formula.h"
#include "ir/toolkit/loop.h"
#include "ir/toolkit/masks.h"
#include "lower/expand/expand.h"
#include "opt/opt.h"

enum { CONDITION, BODY };
enum {
  SHRINKING = 4,       /* a quarter of the lanes may be left */
  MOST_BATCHES = 4,    /* of those; after one trip of rejection, one batch holds them all */
  MOST_ELEMENTS = 256, /* of one lane, which are gathered and scattered once */
  MOST_OPS = 4000,     /* in the loop, which is compiled twice */
};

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

/* Builds the loop's test on this state, and returns the copy of one of the test's values. */
static ir_value *tested(ir_builder *b, const ir_op *loop, ir_value *const *state, ir_value *value) {
  base_map copies = {.arena = &b->module->arena};
  ir_inline_block(b, loop->regions[CONDITION], state, &copies);
  return ir_mapped(&copies, value);
}

/* Carrying the mask */

static bool has_costly_mask(const ir_op *loop) {
  const ir_value *mask = cpu_mask_of(loop);
  if (!mask || !mask->op) return false;
  int cost = 0;
  IR_FOR_OPS (op, loop->regions[CONDITION])
    if (ir_has_trait(op, IR_ELEMENTWISE) && ir_count(op->out[0]) >= ir_count(mask))
      cost += fuse_element_cost(op);
  return cost > cpu_fuse_machine.memory_cost;
}

/* The new loop carries the mask last. What computed it before is left dead. */
static bool carry_mask(ir_builder *b, const ir_op *old, ir_value **out) {
  base_arena *arena = &b->module->arena;
  cpu_lanes lanes;
  if (old->code != IR_WHILE || !has_costly_mask(old) || !is_worth_splitting(arena, old, &lanes))
    return false;
  const int last = old->in_count;
  ir_loop loop = ir_loop_begin(b, ir_values_of(last, old->in));
  ir_loop_add(&loop, tested(b, old, old->in, cpu_mask_of(old)), NULL);
  ir_value *mask = loop.state[last];
  base_map copies = {.arena = arena}, masks = {.arena = arena};
  ir_value **next = ir_inline_block(&loop.body, old->regions[BODY], loop.state, &copies);
  IR_FOR_OPS (op, old->regions[BODY])
    if (op->out_count == 1 && op->out[0]->type == mask->type &&
        cpu_is_the_mask(&lanes, old, op->out[0]))
      base_map_set(&masks, ir_mapped(&copies, op->out[0]), mask);
  IR_FOR_OPS (op, loop.body.block)
    for (int i = 0; i < op->in_count; i++) op->in[i] = ir_mapped(&masks, op->in[i]);
  for (int i = 0; i < last; i++) loop.state[i] = next[i];
  loop.state[last] =
      ir_binary(&loop.body, IR_AND, mask, tested(&loop.body, old, next, cpu_mask_of(old)));
  ir_op *made = ir_loop_end(
      &loop, tested(&loop.test, old, loop.seen, old->regions[CONDITION]->results.at[0]));
  cpu_any_of(made)->in[0] = loop.seen[last];
  made->loop = old->loop;
  for (int i = 0; i < last; i++) out[i] = made->out[i];
  return true;
}

/* The smaller copy */

/* Takes the lanes of `state` that are listed through a copy of the loop. The list may end with
 * indices beyond the last lane. A gather takes those for the last lane, which does no harm, and a
 * scatter drops them. */
static void finish_batch(ir_builder *b, const cpu_lanes *lanes, ir_value *list, ir_value **state) {
  const ir_op *loop = lanes->loop;
  base_map picked = {.arena = &b->module->arena};
  const ir_values captures = ir_captures(&b->module->arena, loop);
  for (int i = 0; i < captures.len; i++) {
    const int axis = cpu_lane_axis(lanes, captures.at[i]);
    if (axis >= 0) base_map_set(&picked, captures.at[i], ir_take_at(b, captures.at[i], list, axis));
  }
  ir_value **first = ir_new_values(b, loop->out_count);
  for (int i = 0; i < loop->out_count; i++) {
    const int axis = cpu_lane_axis(lanes, loop->out[i]);
    first[i] = axis < 0 ? loop->out[i] : ir_take_at(b, state[i], list, axis);
  }
  const ir_op *copy = cpu_loop_with_lanes(lanes, b, ir_count(list), first, &picked);
  for (int i = 0; i < loop->out_count; i++) {
    const int axis = cpu_lane_axis(lanes, loop->out[i]);
    ir_value *indices[BASE_MAX_RANK] = {0};
    if (axis >= 0) indices[axis] = list;
    state[i] = axis < 0 ? copy->out[i]
                        : ir_put(b, IR_OPCODE_COUNT, state[i], indices, ir_shape(list), axis,
                                 copy->out[i]);
  }
}

/* A result with no lanes, such as a count of trips, needs all lanes to finish together. */
static int64_t batches_for(const cpu_lanes *lanes) {
  const ir_op *loop = lanes->loop;
  for (int i = 0; i < loop->out_count; i++)
    if (cpu_lane_axis(lanes, loop->out[i]) < 0 && loop->out[i]->uses) return 1;
  return base_min(MOST_BATCHES, lanes->count / CPU_LANES_FOR_STRAGGLERS);
}

/* Returns the loop over batches, whose first results stand for this loop's. */
static ir_op *split(ir_module *module, ir_op *loop, const cpu_lanes *lanes) {
  ir_op *any = cpu_any_of(loop);
  const int64_t batches = batches_for(lanes);
  const int64_t batch =
      base_round_up(lanes->count / SHRINKING / batches, cpu_fuse_machine.most_lanes);
  ir_builder after = {module, loop->block, loop->next, loop->loc}, *b = &after;
  ir_value *mask = tested(b, loop, loop->out, any->in[0]);
  ir_value *goes_on = tested(b, loop, loop->out, any->block->results.at[0]);
  ir_value *lists = ir_split_axis(b, ir_find_true(b, mask, batches * batch), 0, batches);
  ir_value *trips = SELECT(goes_on, DIV(ADD(ir_count_true(b, mask), batch - 1), batch), 0);
  ir_loop rest = ir_counted_begin(b, ir_values_of(loop->out_count, loop->out));
  finish_batch(&rest.body, lanes, ir_stack_get(&rest.body, lists, rest.counter), rest.state);
  ir_op *finish = ir_counted_end(&rest, trips);

  b = &(ir_builder){module, any->block, any, loop->loc};
  ir_value *are_many = IS(ir_count_true(b, any->in[0]), GT, batches * batch);
  any->in[0] = ir_reshape(b, are_many, &IR_DIMS(1));
  return finish;
}

/* In its regions too, before they are copied. */
static void use_finished(ir_op *op, const base_map *finished) {
  for (int i = 0; i < op->in_count; i++) op->in[i] = ir_mapped(finished, op->in[i]);
  for (int r = 0; r < op->region_count; r++) {
    ir_values *results = &op->regions[r]->results;
    IR_FOR_OPS (inner, op->regions[r]) use_finished(inner, finished);
    for (int i = 0; i < results->len; i++) results->at[i] = ir_mapped(finished, results->at[i]);
  }
}

static void split_loops(ir_module *module, ir_block *block, base_map *finished) {
  for (ir_op *op = block->first; op; op = op->next) {
    if (finished->len) use_finished(op, finished);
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
  if (lower_expand_all(module, func, carry_mask)) {
    opt_clean(module, func);
    ir_count_uses(func->body);
  }
  split_loops(module, func->body, &finished);
  if (finished.len) opt_clean(module, func);
  base_temp_close(finished.arena);
}
