/* Dead code removal for a backward pass, so that no residual is kept for what nothing reads. */
#include "transform/flow.h"

static void need_all(ad_flow *flow, int count, ir_value *const *values) {
  for (int i = 0; i < count; i++) ad_flow_mark(flow, values[i], AD_NEEDED);
}

void ad_need_effects(const ir_builder *b, ad_flow *flow, const ir_block *block) {
  IR_FOR_OPS (op, block) {
    if (!ir_has_effect(op)) continue;
    if (op->code == IR_WHILE) {
      need_all(flow, 1, op->regions[0]->results.at);
    } else {
      need_all(flow, op->in_count, op->in);
    }
    for (int r = 0; ir_is_control(op) && r < op->region_count; r++)
      ad_need_effects(b, flow, op->regions[r]);
    if (ir_is_control(op)) continue;
    ir_values captures = ir_captures(&b->module->arena, op);
    need_all(flow, captures.len, captures.at);
  }
}

static ir_value *placeholder(ir_builder b, const ir_value *like) {
  return ir_full_like(&b, like, 0);
}

static void cut_idle_results(ir_module *module, const ad_flow *flow, ir_block *block) {
  IR_FOR_OPS (op, block) {
    if (!ir_is_control(op)) continue;
    for (int r = 0; r < op->region_count; r++) cut_idle_results(module, flow, op->regions[r]);
    for (int i = 0; i < op->out_count; i++) {
      ir_block *body = op->code == IR_WHILE ? op->regions[1] : NULL;
      const ir_value *v = body ? body->args.at[i] : op->out[i];
      if (v->type->token || (ad_flow_facts(flow, v) & AD_NEEDED)) continue;
      if (body) {
        op->in[i] = placeholder(ir_builder_before(module, op), v);
        body->results.at[i] = body->args.at[i];
      }
      for (int r = 0; !body && r < op->region_count; r++)
        op->regions[r]->results.at[i] =
            placeholder((ir_builder){module, op->regions[r], NULL, op->loc}, v);
    }
  }
}

static void prune_block(ir_block *block, base_map *needed) {
  for (int i = 0; i < block->results.len; i++) base_map_set(needed, block->results.at[i], block);
  IR_FOR_OPS_BACKWARD (op, block) {
    bool keep = false;
    for (int i = 0; i < op->out_count && !keep; i++) keep = base_map_get(needed, op->out[i]);
    if (!keep && !ir_has_effect(op)) {
      ir_op_unlink(op);
      continue;
    }
    for (int i = 0; i < op->in_count; i++) base_map_set(needed, op->in[i], block);
    for (int i = 0; i < op->region_count; i++) prune_block(op->regions[i], needed);
  }
}

void ad_prune(const ir_builder *b, ir_block *block) {
  base_arena *arena = base_temp_open();
  ad_flow flow = ad_flow_of(arena, b, ad_range_of(block));
  need_all(&flow, block->results.len, block->results.at);
  ad_need_effects(b, &flow, block);
  ad_flow_spread(&flow, AD_NEEDED);
  cut_idle_results(b->module, &flow, block);
  prune_block(block, &(base_map){.arena = arena});
  base_temp_close(arena);
}
