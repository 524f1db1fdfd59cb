/* Batches blocks and control flow.
 *
 * rg_vmap calls a function once for each lane. A loop of calls would be serial, so the function is
 * built again, op by op, on values that hold all lanes. Only what depends on a batched argument
 * gets the lanes' axis, and the rest is computed once. With 5 lanes, a batched x and a shared w:
 *
 *   e: f32[3] = exp(w)        e: f32[3]   = exp(w)
 *   y: f32[3] = x * e         y: f32[5,3] = x * broadcast(e)
 *
 * A plain op takes its rule from ir/toolkit/batch.c. One without a rule is expanded into simpler
 * ops, or else runs in a loop over the lanes, as a call of a C routine must. A branch on a shared
 * condition stays a branch. Other branches, and loops, are masked (mask.h); an op with an effect
 * then runs only for the active lanes. */
#include "transform/batch.h"

#include "ir/fault.h"
#include "transform/mask.h"
#include "transform/rules/rules.h"

ir_value *ad_batched(const ad_batcher *v, ir_value *built, const ir_value *original) {
  return ir_batched(&(ir_batcher){v->b, v->lanes}, built, original);
}

static ad_batcher batcher_at(const ad_batcher *v, ir_builder *b) {
  return (ad_batcher){b, v->lanes, v->map, v->active};
}

static ir_value **build_masked(const ad_masker *m, const ir_block *block, ir_value *const *args) {
  return ad_batch_block(&(ad_batcher){m->b, m->lanes, m->context, m->active}, block, args);
}

static ad_masker masker_of(const ad_batcher *v) {
  return (ad_masker){v->b, v->lanes, v->active, v->map, build_masked, .map = v->map};
}

/* The op's operands and captures that are batched. */
static ir_values batched_sources(const ad_batcher *v, const ir_op *op, bool with_operands) {
  ir_values all = ir_captures(v->map->arena, op), batched = {0};
  for (int i = with_operands ? -op->in_count : 0; i < all.len; i++) {
    ir_value *source = i < 0 ? op->in[i + op->in_count] : all.at[i];
    if (ir_is_batched(ir_mapped(v->map, source), source))
      BASE_PUSH(v->map->arena, &batched, source);
  }
  return batched;
}

/* Ops that run lane by lane */

/* The op if the predicate holds, and else zeros. A NULL predicate holds. */
static ir_value **run_if(ir_builder *b, ir_value *predicate, const ir_op *op, base_map *map) {
  if (!predicate) return ir_clone_op(b, op, map)->out;
  ir_builder yes = ir_region_builder(b), no = ir_region_builder(b);
  const ir_op *run = ir_clone_op(&yes, op, map);
  for (int i = 0; i < op->out_count; i++) {
    ir_block_add_result(b->module, yes.block, run->out[i]);
    ir_block_add_result(b->module, no.block, ir_full_like(&no, run->out[i], 0));
  }
  return ir_if(b, predicate, yes.block, no.block)->out;
}

static ir_value **batch_by_loop(const ad_batcher *v, const ir_op *op) {
  ir_builder *b = v->b;
  if (ir_is_symbolic(v->lanes)) ir_refuse_symbol(op->loc, "a loop over the lanes");
  ir_values stacks = {0}, sources = ir_captures(&b->module->arena, op);
  ir_push_all(b, &sources, op->in_count, op->in);
  for (int i = 0; i < op->out_count; i++)
    ir_push(b, &stacks, ir_stack_new(b, op->out[i], v->lanes));
  ir_loop loop = ir_counted_begin(b, stacks);
  base_map lane = {.arena = v->map->arena};
  for (int i = 0; i < sources.len; i++) {
    ir_value *built = ir_mapped(v->map, sources.at[i]);
    if (ir_is_batched(built, sources.at[i])) built = ir_stack_get(&loop.body, built, loop.counter);
    base_map_set(&lane, sources.at[i], built);
  }
  ir_value *runs = v->active ? ir_stack_get(&loop.body, v->active, loop.counter) : NULL;
  ir_value **results = run_if(&loop.body, runs, op, &lane);
  for (int i = 0; i < op->out_count; i++)
    loop.state[i] = ir_stack_set(&loop.body, loop.state[i], loop.counter, results[i]);
  return ir_counted_end(&loop, ir_index(b, v->lanes))->out;
}

/* Branches */

/* All lanes take the same branch. A result is batched if it is so in any branch. */
static ir_value **batch_together(const ad_batcher *v, const ir_op *op, ir_value **in) {
  ir_builder *inner = BASE_NEW(v->map->arena, ir_builder, op->region_count);
  ir_value ***results = BASE_NEW(v->map->arena, ir_value **, op->region_count);
  ir_block **regions = BASE_NEW(v->map->arena, ir_block *, op->region_count);
  bool *batched = BASE_NEW(v->map->arena, bool, op->out_count);
  for (int r = 0; r < op->region_count; r++) {
    inner[r] = ir_region_builder(v->b);
    ad_batcher branch = batcher_at(v, &inner[r]);
    results[r] = ad_batch_block(&branch, op->regions[r], NULL);
    for (int i = 0; i < op->out_count; i++) batched[i] |= ir_is_batched(results[r][i], op->out[i]);
  }
  for (int r = 0; r < op->region_count; r++) {
    ad_batcher branch = batcher_at(v, &inner[r]);
    regions[r] = inner[r].block;
    for (int i = 0; i < op->out_count; i++)
      ir_block_add_result(v->b->module, regions[r],
                          batched[i] ? ad_batched(&branch, results[r][i], op->out[i])
                                     : results[r][i]);
  }
  return ir_region_op(v->b, op->code, op->in_count, in, op->region_count, regions)->out;
}

/* Loops */

/* The flow graph tells in one pass which values some trip will batch, so the body is built once. */
static ir_value **batch_loop(const ad_batcher *v, ir_op *op, ir_value **in) {
  base_arena *temp = base_temp_open();
  ad_flow flow = ad_flow_of(temp, v->b, (ad_range){op->block, op->prev, op});
  ir_values sources = batched_sources(v, op, true);
  for (int i = 0; i < sources.len; i++) ad_flow_mark(&flow, sources.at[i], AD_BATCHED);
  ad_mark_received(&flow, (ad_range){op->block, op->prev, op}, AD_BATCHED);
  ad_flow_spread(&flow, AD_BATCHED);
  for (int i = 0; i < op->in_count; i++)
    if (ad_flow_facts(&flow, op->out[i]) & AD_BATCHED) in[i] = ad_batched(v, in[i], op->in[i]);
  base_temp_close(temp);
  const ad_masker masker = masker_of(v);
  return ad_mask_loop(&masker, op, in);
}

/* A new block, all of whose arguments and results are batched. */
static ir_block *batch_fully(const ad_batcher *v, const ir_block *block) {
  ir_builder b = ir_region_builder(v->b);
  ad_batcher inner = batcher_at(v, &b);
  for (int i = 0; i < block->args.len; i++)
    ir_block_add_arg(b.module, b.block, ir_type_with_leading(&b, v->lanes, block->args.at[i]));
  ir_value **results = ad_batch_block(&inner, block, b.block->args.at);
  for (int i = 0; i < block->results.len; i++)
    ir_block_add_result(b.module, b.block, ad_batched(&inner, results[i], block->results.at[i]));
  return b.block;
}

/* A function and its custom rule must stay alike. */
static ir_value **batch_custom(const ad_batcher *v, const ir_op *op, ir_value **in) {
  ir_block *regions[2];
  for (int r = 0; r < 2; r++) regions[r] = batch_fully(v, op->regions[r]);
  for (int i = 0; i < op->in_count; i++) in[i] = ad_batched(v, in[i], op->in[i]);
  return ir_region_op(v->b, op->code, op->in_count, in, 2, regions)->out;
}

/* Other ops */

static ir_value **batch_expansion(const ad_batcher *v, const ir_op *op, ad_expansion *expand) {
  ir_builder apart = ir_region_builder(v->b);
  apart.block->results = ir_values_of(op->out_count, ir_new_values(v->b, op->out_count));
  expand(&apart, op, apart.block->results.at);
  return ad_batch_block(v, apart.block, NULL);
}

static ad_expansion *expansion_of(const ir_op *op) {
  switch (op->code) {
  case IR_REDUCE:
  case IR_REDUCE_WINDOW: return ad_expand_reduction;
  case IR_SELECT_AND_SCATTER: return ad_expand_select_and_scatter;
  case IR_SCATTER: return ad_expand_scatter;
  default: return ir_has_trait(op, IR_COMPOSITE) ? ad_expand_composite : NULL;
  }
}

static ir_value **batch_plain(const ad_batcher *v, const ir_op *op, ir_value **in) {
  bool empty = true;
  for (int i = 0; i < op->out_count; i++) empty = empty && ir_count(op->out[i]) == 0;
  if (v->lanes == 0 || (empty && !ir_has_effect(op))) {
    ir_value **nothing = ir_new_values(v->b, op->out_count);
    for (int i = 0; i < op->out_count; i++) nothing[i] = ir_stack_new(v->b, op->out[i], v->lanes);
    return nothing;
  }
  const bool captures_lanes = batched_sources(v, op, false).len > 0;
  ir_value **results = captures_lanes ? NULL : ir_batch_op(&(ir_batcher){v->b, v->lanes}, op, in);
  if (results) return results;
  ad_expansion *expand = expansion_of(op);
  return expand ? batch_expansion(v, op, expand) : batch_by_loop(v, op);
}

/* One check for all lanes, which only the active ones can fail. */
static ir_value **batch_check(const ad_batcher *v, const ir_op *op, ir_value **in) {
  ir_value *wrong = ad_batched(v, in[0], op->in[0]), *detail = ad_batched(v, in[1], op->in[1]);
  if (v->active)
    wrong = ir_binary(v->b, IR_AND, wrong,
                      ir_broadcast_in_dim(v->b, v->active, ir_shape(wrong), &IR_DIMS(0)));
  return ir_clone_with(v->b, op, (ir_value *[]){wrong, detail})->out;
}

/* A lane that is not active writes back what is there. */
static ir_value **batch_masked_update(const ad_batcher *v, const ir_op *op) {
  ir_builder lane = ir_region_builder(v->b);
  ir_module *module = lane.module;
  ir_value *is_active = ir_block_add_arg(module, lane.block, ir_scalar_type(module, BASE_BOOL));
  ir_value *old = ir_dynamic_slice(&lane, op->in[0], op->in + 2, ir_shape(op->in[1]));
  ir_value *window = ir_select(&lane, is_active, op->in[1], old);
  ir_block_add_result(module, lane.block,
                      ir_dynamic_update_slice(&lane, op->in[0], window, op->in + 2));
  return ad_batch_block(v, lane.block, &v->active);
}

static ir_value **batch_op(const ad_batcher *v, ir_op *op) {
  if (v->active && base_map_get(v->map, op)) return batch_masked_update(v, op);
  ir_value **in = ir_new_values(v->b, op->in_count);
  for (int i = 0; i < op->in_count; i++) in[i] = ir_mapped(v->map, op->in[i]);
  /* What is one for all lanes here may differ between them on another rank. */
  if (batched_sources(v, op, true).len == 0 && !ir_holds_exchange(op)) {
    bool may_not_end = op->region_count &&
                       (ad_is_branching(op) || ir_has_trait(op, IR_MARK) || op->code == IR_WHILE);
    bool masked = v->active && (may_not_end || op->code == IR_CUSTOM_CALL);
    return run_if(v->b, masked ? ad_any_lane(v->b, v->active) : NULL, op, v->map);
  }
  if (ir_is_fault(op)) return batch_check(v, op, in);
  if (op->code == IR_WHILE) return batch_loop(v, op, in);
  if (op->code == IR_CUSTOM_JVP || op->code == IR_CUSTOM_VJP) return batch_custom(v, op, in);
  if (!ad_is_branching(op)) return batch_plain(v, op, in);
  if (!op->in_count || !ir_is_batched(in[0], op->in[0])) return batch_together(v, op, in);
  const ad_masker masker = masker_of(v);
  return ad_mask_branch(&masker, op, in[0]);
}

ir_value **ad_batch_block(const ad_batcher *v, const ir_block *block, ir_value *const *args) {
  base_loc loc = v->b->loc;
  for (int i = 0; i < block->args.len; i++) base_map_set(v->map, block->args.at[i], args[i]);
  IR_FOR_OPS (op, block) {
    v->b->loc = op->loc;
    ir_value **results = batch_op(v, op);
    for (int i = 0; i < op->out_count; i++) base_map_set(v->map, op->out[i], results[i]);
  }
  v->b->loc = loc;
  ir_value **results = ir_new_values(v->b, block->results.len);
  for (int i = 0; i < block->results.len; i++) results[i] = ir_mapped(v->map, block->results.at[i]);
  return results;
}

ir_value **ad_map(ir_builder *b, const ir_block *block, const ir_dims *shape,
                  ir_value *const *args) {
  base_arena *temp = base_temp_open();
  for (int axis = shape->len - 1; axis >= 0; axis--) {
    base_map map = {.arena = temp};
    block = batch_fully(&(ad_batcher){b, shape->at[axis], &map, NULL}, block);
  }
  base_temp_close(temp);
  return ir_inline_block(b, block, args, NULL);
}
