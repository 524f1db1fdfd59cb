/* Forward mode: builds each active value's tangent right behind it.
 *
 * Loops and branches are not copied. They carry or return the tangents next to their values. */
#include "transform/rules/rules.h"

static void push_range(ad_sweep *s, ad_range range);

static ir_value *tangent_of(const ad_sweep *s, const ir_value *v) {
  return base_map_get(&s->derivatives, v);
}

static void set_tangent(ad_sweep *s, const ir_value *v, ir_value *tangent) {
  if (tangent && ad_is_active(s, v)) base_map_set(&s->derivatives, v, tangent);
}

static ir_value *tangent_at_end(const ad_sweep *s, ir_block *block, const ir_value *v) {
  ir_builder end = {s->b->module, block, NULL, s->b->loc};
  return ir_or_zeros(&end, tangent_of(s, v), v);
}

static void push_loop(ad_sweep *s, ir_op *op) {
  ir_block *body = op->regions[1];
  ir_builder before = ir_builder_before(s->b->module, op);
  ir_values carried = {0}, initial = {0};
  for (int i = 0; i < op->in_count; i++) {
    if (!ad_is_active(s, body->args.at[i])) continue;
    ir_push(s->b, &carried, body->args.at[i]);
    ir_push(s->b, &initial, ir_or_zeros(&before, tangent_of(s, op->in[i]), op->in[i]));
  }
  int first = ad_carry(s->b, op, initial);
  for (int k = 0; k < carried.len; k++) set_tangent(s, carried.at[k], body->args.at[first + k]);
  push_range(s, ad_range_of(body));
  for (int k = 0; k < carried.len; k++) {
    int i = carried.at[k]->index;
    body->results.at[first + k] = tangent_at_end(s, body, body->results.at[i]);
    set_tangent(s, op->out[i], op->out[first + k]);
  }
}

static void push_branches(ad_sweep *s, ir_op *op) {
  ir_values active = {0};
  for (int i = 0; i < op->out_count; i++)
    if (ad_is_active(s, op->out[i])) ir_push(s->b, &active, op->out[i]);
  for (int r = 0; r < op->region_count; r++) {
    ir_block *branch = op->regions[r];
    push_range(s, ad_range_of(branch));
    for (int k = 0; k < active.len; k++) {
      const ir_value *result = branch->results.at[active.at[k]->index];
      ir_block_add_result(s->b->module, branch, tangent_at_end(s, branch, result));
    }
  }
  ir_value **tangents = ad_add_results(s->b, op, active);
  for (int k = 0; k < active.len; k++) set_tangent(s, active.at[k], tangents[k]);
}

static ir_value **tangents_of(const ad_sweep *s, int count, ir_value *const *values) {
  ir_value **tangents = ir_new_values(s->b, count);
  for (int i = 0; i < count; i++) tangents[i] = tangent_of(s, values[i]);
  return tangents;
}

static ir_value **tangents_through(ir_builder *b, ad_range range, ir_values inputs,
                                   ir_value *const *tangents, ir_values outputs,
                                   unsigned inherited) {
  ir_values varied = {0};
  for (int i = 0; i < inputs.len; i++)
    if (tangents[i]) ir_push(b, &varied, inputs.at[i]);
  ad_sweep s = ad_sweep_begin(b, range, varied, outputs, inherited);
  for (int i = 0; i < inputs.len; i++) set_tangent(&s, inputs.at[i], tangents[i]);
  push_range(&s, range);
  ir_value **results = tangents_of(&s, outputs.len, outputs.at);
  ad_sweep_end(&s);
  return results;
}

static ir_value **push_expansion(ad_sweep *s, const ir_op *op, ad_expansion *expand) {
  ad_expanded e = ad_expand(s, op, expand);
  return tangents_through(s->b, e.range, e.inputs, tangents_of(s, e.inputs.len, e.inputs.at),
                          e.outputs, ad_hazards(s, op));
}

static void push_plain(ad_sweep *s, ir_op *op) {
  const ad_rule *rule = ad_rule_for(op);
  int out_count = op->out_count; /* a rule may add results */
  ir_value **din = tangents_of(s, op->in_count, op->in), **dout = ir_new_values(s->b, out_count);
  bool any = ir_holds_exchange(op);
  for (int i = 0; i < op->in_count; i++) any = any || din[i];
  ad_check_custom(s, op);
  ad_expansion *restated = ad_restatement(s, op);
  if (restated || rule->expand) {
    dout = push_expansion(s, op, restated ? restated : rule->expand);
  } else if (rule->partial) {
    for (int i = 0; i < op->in_count; i++)
      if (din[i]) dout[0] = ir_sum(s->b, dout[0], ad_partial(s, op, i, din[i], false));
  } else if (any && rule->jvp) {
    rule->jvp(s->b, op, din, dout);
  }
  for (int i = 0; i < out_count; i++) set_tangent(s, op->out[i], dout[i]);
}

static bool has_active_result(const ad_sweep *s, const ir_op *op) {
  for (int i = 0; i < op->out_count; i++)
    if (ad_is_active(s, op->out[i])) return true;
  return false;
}

static void push_range(ad_sweep *s, ad_range range) {
  ir_builder *outer = s->b;
  AD_FOR_OPS (op, range) {
    if (!has_active_result(s, op) && !ir_holds_exchange(op)) continue;
    ir_builder behind = {outer->module, range.block, op->next, op->loc};
    s->b = &behind;
    if (op->code == IR_WHILE) {
      push_loop(s, op);
    } else if (ad_is_branching(op)) {
      push_branches(s, op);
    } else {
      push_plain(s, op);
    }
    s->b = outer;
  }
}

ir_value **ad_push_forward(ir_builder *b, ad_range range, ir_values inputs,
                           ir_value *const *tangents, ir_values outputs) {
  ir_value **results = tangents_through(b, range, inputs, tangents, outputs, AD_OUTERMOST);
  ad_find_supports(b, ad_range_close(b, range), inputs,
                   ir_values_of(inputs.len, (ir_value **)tangents), false);
  return results;
}
