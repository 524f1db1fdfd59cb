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
 * That is the same if no op mixes the lanes, and if a lane that has ended never changes. Both are
 * read from the ops, so it does not matter what batched the loop. A value has lanes if its first
 * axis is as long as the mask. */
#include "cpu/prepare/prepare.h"

#include "ir/toolkit/formula.h"
#include "ir/toolkit/scan.h"
#include "opt/match.h"

enum { CONDITION, BODY };
enum {
  SHRINKING = 4,         /* the copy has a quarter of the lanes */
  FEWEST_LANES = 256,    /* so that it still has several vectors */
  MOST_ELEMENTS = 256,   /* of one lane, which are gathered and scattered once */
  MOST_OPS = 4000,       /* in the loop, which is compiled twice */
  MOST_COMPARISONS = 256 /* of ops, to find the test's mask again in the body */
};

static bool has_lanes(const ir_value *v, int64_t lanes) {
  return ir_rank(v) > 0 && ir_dim(v, 0) == lanes;
}

/* Lanes that have ended */

/* The mask of a loop whose test is whether any lane goes on, or NULL. */
static ir_value *mask_of(const ir_op *loop) {
  const ir_op *any = ir_defined_by(loop->regions[CONDITION]->results.at[0], IR_REDUCE);
  return any && opt_reduce_combine(any) == IR_OR && ir_rank(any->in[0]) == 1 &&
                 opt_splat_is(any->in[1], 0)
             ? any->in[0]
             : NULL;
}

/* Whether a value of the body is computed from the lanes' state as this one of the test is. */
static bool is_alike(const ir_op *loop, const ir_value *tested, const ir_value *v, int *budget) {
  if (tested == v || opt_same_elements(tested, v)) return true;
  if (--*budget < 0 || tested->type != v->type) return false;
  const ir_op *a = tested->op, *b = v->op;
  if (!a || !b)
    return tested ==
               loop->regions[CONDITION]->args.at[base_min(tested->index, loop->in_count - 1)] &&
           v == loop->regions[BODY]->args.at[tested->index] &&
           has_lanes(v, ir_count(mask_of(loop)));
  if (!opt_same_attrs(a, b) || a->in_count != b->in_count || a->out_count != 1) return false;
  if (a->region_count && (a->code != IR_REDUCE || opt_reduce_combine(a) == IR_OPCODE_COUNT ||
                          opt_reduce_combine(a) != opt_reduce_combine(b)))
    return false;
  for (int i = 0; i < a->in_count; i++)
    if (!is_alike(loop, a->in[i], b->in[i], budget)) return false;
  return true;
}

static bool is_the_mask(const ir_op *loop, const ir_value *v) {
  while (ir_rank(v) > 1 && (ir_defined_by(v, IR_BROADCAST_IN_DIM) || ir_defined_by(v, IR_RESHAPE)))
    v = v->op->in[0];
  return is_alike(loop, mask_of(loop), v, &(int){MOST_COMPARISONS});
}

/* Whether a trip leaves the carried value as it is in the lanes that have ended. */
static bool stays_once_ended(const ir_op *loop, int i) {
  const ir_value *arg = loop->regions[BODY]->args.at[i], *next = loop->regions[BODY]->results.at[i];
  const ir_op *op = next->op;
  if (next == arg) return true;
  if (op && op->code == IR_SELECT) return op->in[2] == arg && is_the_mask(loop, op->in[0]);
  return op && op->code == IR_AND && (op->in[0] == arg || op->in[1] == arg) &&
         is_the_mask(loop, arg);
}

/* Ops that keep the lanes apart */

static bool keeps_apart(const ir_op *op, int64_t lanes);

static bool block_keeps_apart(const ir_block *block, const ir_op *except, int64_t lanes) {
  IR_FOR_OPS (op, block)
    if (op != except && !keeps_apart(op, lanes)) return false;
  return true;
}

static bool is_masked_loop(const ir_op *loop, int64_t lanes) {
  const ir_block *test = loop->regions[CONDITION];
  if (!mask_of(loop) || !has_lanes(mask_of(loop), lanes) || test->results.at[0]->op->block != test)
    return false;
  for (int i = 0; i < loop->out_count; i++)
    if (has_lanes(loop->out[i], lanes) && !stays_once_ended(loop, i)) return false;
  return block_keeps_apart(test, test->results.at[0]->op, lanes) &&
         block_keeps_apart(loop->regions[BODY], NULL, lanes);
}

/* An inner masked loop takes fewer trips for fewer lanes, so nothing may count them. */
static bool loop_keeps_apart(const ir_op *loop, int64_t lanes) {
  if (!mask_of(loop))
    return block_keeps_apart(loop->regions[CONDITION], NULL, lanes) &&
           block_keeps_apart(loop->regions[BODY], NULL, lanes);
  for (int i = 0; i < loop->out_count; i++)
    if (!has_lanes(loop->out[i], lanes) && loop->out[i]->uses) return false;
  return is_masked_loop(loop, lanes);
}

static bool is_first(const ir_dims *axes) { return axes->len > 0 && axes->at[0] == 0; }

static bool broadcast_keeps_apart(const ir_op *op, int64_t lanes) {
  const int from = ir_dims_find(&op->axes->axes, 0);
  return has_lanes(op->in[0], lanes) ? from == 0 : from < 0 || ir_dim(op->in[0], from) == 1;
}

static bool dot_keeps_apart(const ir_op *op, int64_t lanes) {
  if (op->dot->lhs_batch.len) return is_first(&op->dot->lhs_batch) && is_first(&op->dot->rhs_batch);
  return ir_dims_find(&op->dot->lhs_contract, 0) < 0 && !has_lanes(op->in[1], lanes);
}

static bool gather_keeps_apart(const ir_op *op, int64_t lanes) {
  const ir_gather_attrs *g = op->gather;
  if (!has_lanes(op->in[1], lanes) || g->index_vector_axis == 0 || is_first(&g->window_axes))
    return false;
  const bool is_paired = is_first(&g->operand_batch_axes) && is_first(&g->index_batch_axes);
  return has_lanes(op->in[0], lanes) ? is_paired : ir_dims_find(&g->index_batch_axes, 0) < 0;
}

static bool keeps_apart(const ir_op *op, int64_t lanes) {
  if (op->code == IR_WHILE) return loop_keeps_apart(op, lanes);
  bool touches = false;
  for (int i = 0; i < op->in_count; i++) touches |= has_lanes(op->in[i], lanes);
  for (int i = 0; i < op->out_count; i++) touches |= has_lanes(op->out[i], lanes);
  if (op->region_count && (op->code != IR_REDUCE || opt_reduce_combine(op) == IR_OPCODE_COUNT))
    return false;
  if (!touches) return true;
  if (op->out_count != 1 || !has_lanes(op->out[0], lanes)) return false;
  switch (op->code) {
  case IR_CONSTANT: return op->constant->splat;
  case IR_IOTA: return op->axis->axis != 0;
  case IR_BROADCAST_IN_DIM: return broadcast_keeps_apart(op, lanes);
  case IR_GATHER: return gather_keeps_apart(op, lanes);
  default: break;
  }
  if (opt_maps_elements(op)) return true;
  if (!has_lanes(op->in[0], lanes)) return false;
  switch (op->code) {
  case IR_BITCAST:
  case IR_RESHAPE:
  case IR_SLICE:
  case IR_DYNAMIC_SLICE: return true;
  case IR_TRANSPOSE: return is_first(&op->axes->axes);
  case IR_REVERSE:
  case IR_REDUCE: return ir_dims_find(&op->axes->axes, 0) < 0;
  case IR_CONCATENATE: return op->axis->axis != 0;
  case IR_PAD: return !opt_pads_axis(op->pad, 0);
  case IR_DOT_GENERAL: return dot_keeps_apart(op, lanes);
  default: return false;
  }
}

/* The smaller copy */

typedef struct {
  ir_module *module;
  int64_t lanes, few;
  base_map picked; /* the few lanes of each value from outside */
} shrinker;

static void shrink_values(shrinker *s, int count, ir_value **values, bool are_defined_here) {
  for (int i = 0; i < count; i++) {
    values[i] = ir_mapped(&s->picked, values[i]);
    if (!are_defined_here || !has_lanes(values[i], s->lanes)) continue;
    ir_dims shape = *ir_shape(values[i]);
    shape.at[0] = s->few;
    values[i]->type = ir_tensor_type(s->module, ir_dtype(values[i]), &shape);
  }
}

static void shrink(shrinker *s, ir_op *op) {
  if (op->code == IR_SLICE && has_lanes(op->out[0], s->lanes)) {
    ir_slice_attrs *slice = base_arena_copy(&s->module->arena, op->slice, 1, sizeof *slice);
    slice->limit.at[0] = s->few;
    op->slice = slice;
  }
  shrink_values(s, op->in_count, op->in, false);
  shrink_values(s, op->out_count, op->out, true);
  for (int r = 0; op->code == IR_WHILE && r < op->region_count; r++) {
    ir_block *block = op->regions[r];
    shrink_values(s, block->args.len, block->args.at, true);
    IR_FOR_OPS (inner, block) shrink(s, inner);
    shrink_values(s, block->results.len, block->results.at, false);
  }
}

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
static void finish_apart(ir_builder *b, const ir_op *loop, ir_value *mask, int64_t few) {
  shrinker s = {b->module, ir_count(mask), few, {.arena = &b->module->arena}};
  ir_value *indices[BASE_MAX_RANK] = {lanes_where(b, mask, few)};
  ir_values sources = ir_captures(&b->module->arena, loop);
  ir_push_all(b, &sources, loop->out_count, loop->out);
  for (int i = 0; i < sources.len; i++)
    if (has_lanes(sources.at[i], s.lanes))
      base_map_set(&s.picked, sources.at[i], ir_take_at(b, sources.at[i], indices[0], 0));
  ir_op *copy = ir_clone_with(b, loop, loop->out);
  shrink(&s, copy);
  for (int i = 0; i < loop->out_count; i++)
    ir_block_add_result(
        b->module, b->block,
        has_lanes(loop->out[i], s.lanes)
            ? ir_put(b, IR_OPCODE_COUNT, loop->out[i], indices, &IR_DIMS(few), 0, copy->out[i])
            : copy->out[i]);
}

/* Returns the branch that finishes the loop, whose results stand for the loop's. */
static ir_op *split(ir_module *module, ir_op *loop) {
  ir_block *test = loop->regions[CONDITION];
  ir_value *mask = mask_of(loop);
  const int64_t few = base_round_up(ir_count(mask) / SHRINKING, cpu_fuse_machine.most_lanes);
  ir_builder after = {module, loop->block, loop->next, loop->loc}, *b = &after;
  base_map last_test = {.arena = &module->arena};
  ir_value *goes_on = ir_inline_block(b, test, loop->out, &last_test)[0];
  ir_builder yes = ir_region_builder(b), no = ir_region_builder(b);
  finish_apart(&yes, loop, ir_mapped(&last_test, mask), few);
  for (int i = 0; i < loop->out_count; i++) ir_block_add_result(module, no.block, loop->out[i]);
  ir_op *finish = ir_if(b, goes_on, yes.block, no.block);

  b = &(ir_builder){module, test, NULL, loop->loc};
  test->results.at[0] =
      IS(ir_reduce(b, IR_ADD, ir_convert(b, mask, BASE_I32), &IR_DIMS(0)), GT, few);
  return finish;
}

static bool is_worth_splitting(ir_module *module, const ir_op *loop) {
  const int64_t lanes = mask_of(loop) ? ir_count(mask_of(loop)) : 0;
  if (lanes < FEWEST_LANES || lanes > INT32_MAX || ir_has_effect(loop) ||
      ir_count_ops(loop->regions[BODY]) > MOST_OPS)
    return false;
  ir_values sources = ir_captures(&module->arena, loop);
  for (int i = 0; i < loop->in_count; i++) BASE_PUSH(&module->arena, &sources, loop->in[i]);
  int64_t elements = 0;
  for (int i = 0; i < sources.len; i++)
    if (has_lanes(sources.at[i], lanes)) elements += ir_count(sources.at[i]) / lanes;
  return elements <= MOST_ELEMENTS && is_masked_loop(loop, lanes);
}

static void split_loops(ir_module *module, ir_block *block, base_map *finished) {
  for (ir_op *op = block->first; op; op = op->next) {
    for (int i = 0; i < op->in_count; i++) op->in[i] = ir_mapped(finished, op->in[i]);
    ir_op *loop = op;
    if (op->code == IR_WHILE && is_worth_splitting(module, op)) op = split(module, loop);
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
