/* Reverse mode: walks the ops backwards, and transposes the derivative of each.
 *
 * An op's forward rule is applied only when its cotangent arrives, to stand-ins for the tangents,
 * and what it builds is transposed at once. So partials are computed next to their use, and only
 * those that are used. The stand-ins, and the linear ops on them, are left behind dead. */
#include "transform/residuals.h"

#include "ir/toolkit/formula.h"

/* Sweeps back over the range, and returns the inputs' cotangents. */
static ir_value **transpose_range(ir_builder *b, ad_range range, ir_values inputs,
                                  ir_values outputs, ir_value *const *ct, unsigned inherited) {
  ir_values seeded = {0};
  for (int i = 0; i < outputs.len; i++) ir_push(b, &seeded, ct[i] ? outputs.at[i] : NULL);
  ad_sweep s = ad_sweep_begin(b, range, inputs, seeded, inherited);
  for (int i = 0; i < seeded.len; i++)
    if (seeded.at[i]) ad_accumulate(&s, seeded.at[i], ct[i]);
  ad_pull_back(&s, range);
  ir_value **found = ir_new_values(b, inputs.len);
  for (int i = 0; i < inputs.len; i++) found[i] = inputs.at[i] ? ad_take(&s, inputs.at[i]) : NULL;
  ad_sweep_end(&s);
  return found;
}

ir_value **ad_inner_adjoint(ir_builder *b, ad_range range, ir_values inputs, ir_values outputs,
                            ir_value *const *seeds, unsigned inherited) {
  ir_value **ct = ir_new_values(b, outputs.len);
  for (int i = 0; i < outputs.len; i++) {
    base_scalar number;
    bool zero = !seeds[i] || (ir_splat_value(seeds[i], &number) && number.re == 0 &&
                              (!ir_is_complex(seeds[i]) || number.im == 0));
    ct[i] = zero ? NULL : ir_conj(b, seeds[i]);
  }
  ir_value **gradients = transpose_range(b, range, inputs, outputs, ct, inherited);
  for (int i = 0; i < inputs.len; i++)
    if (gradients[i]) gradients[i] = ir_conj(b, gradients[i]);
  return gradients;
}

ir_value **ad_adjoint(ir_builder *b, ad_range range, ir_values inputs, ir_values outputs,
                      ir_value *const *seeds) {
  ad_share_inputs(b, range, inputs);
  ir_value **gradients = ad_inner_adjoint(b, range, inputs, outputs, seeds, AD_OUTERMOST);
  range = ad_range_close(b, range);
  ad_refuse_repeated_effects(b, range, ir_values_of(inputs.len, gradients));
  ad_find_gradient_supports(b, range, inputs, ir_values_of(outputs.len, (ir_value **)seeds),
                            gradients);
  return gradients;
}

ir_value *ad_guard_matrices(ad_sweep *s, const ir_op *op, ir_value *const *ct, ir_value *found) {
  if (!found || !(ad_hazards(s, op) & AD_MASKED)) return found;
  ir_builder *b = s->b;
  int rank = 0;
  for (int i = 0; i < op->in_count; i++) rank = (int)base_max(rank, ir_rank(op->in[i]));
  ir_dims batch = ir_dims_range(0, rank - 2);
  ir_value *keep = ir_compare(b, IR_EQ, found, found);
  for (int i = 0; i < op->out_count; i++) {
    if (!ct[i]) continue;
    ir_dims within = ir_dims_range(batch.len, ir_rank(ct[i]));
    ir_value *used = ir_reduce(b, IR_OR, ad_support(b, ct[i]), &within);
    keep = ir_binary(b, IR_OR, keep, ir_broadcast_in_dim(b, used, ir_shape(found), &batch));
  }
  return ir_mask(b, keep, found);
}

static void transpose_jvp(ad_sweep *s, ir_op *op, const ad_rule *rule, ir_value *const *ct) {
  ir_builder *b = s->b;
  ir_values din = {0}, dout = ir_values_of(op->out_count, ir_new_values(b, op->out_count));
  for (int i = 0; i < op->in_count; i++)
    ir_push(b, &din,
            ad_is_active(s, op->in[i]) ? ad_alias(b, ir_or_zeros(b, NULL, op->in[i])) : NULL);
  if (op->code == IR_CUSTOM_JVP) ad_require_linear_rule(b, op);
  ad_range range = ad_range_open(b);
  rule->jvp(b, op, din.at, dout.at);
  ir_value **found = transpose_range(b, ad_range_close(b, range), din, dout, ct, ad_hazards(s, op));
  for (int i = 0; i < din.len; i++) {
    if (rule->traits & AD_MATRIX) found[i] = ad_guard_matrices(s, op, ct, found[i]);
    ad_accumulate(s, op->in[i], found[i]);
  }
}

static void transpose_expansion(ad_sweep *s, const ir_op *op, ad_expansion *expand,
                                ir_value *const *ct) {
  ad_expanded e = ad_expand(s, op, expand);
  ir_value **found = transpose_range(s->b, e.range, e.inputs, e.outputs, ct, ad_hazards(s, op));
  for (int i = 0; i < e.inputs.len; i++) ad_accumulate(s, e.inputs.at[i], found[i]);
}

/* A solve is linear only if its matrix is constant. */
static bool is_linear(const ad_sweep *s, const ir_op *op, const ad_rule *rule) {
  for (int i = 0; (rule->traits & AD_MATRIX) && i < op->in_count - 1; i++)
    if (ad_is_active(s, op->in[i])) return false;
  return rule->transpose;
}

static void pull_plain(ad_sweep *s, ir_op *op, ir_value *const *ct) {
  const ad_rule *rule = ad_rule_for(op);
  ad_check_custom(s, op);
  ad_expansion *restated = ad_restatement(s, op);
  if (restated) {
    transpose_expansion(s, op, restated, ct);
  } else if (rule->partial) {
    for (int i = 0; i < op->in_count; i++)
      if (ad_is_active(s, op->in[i]))
        ad_accumulate(s, op->in[i], ad_partial(s, op, i, ct[0], true));
  } else if (is_linear(s, op, rule)) {
    rule->transpose(s, op, ct);
  } else if (rule->expand) {
    transpose_expansion(s, op, rule->expand, ct);
  } else {
    transpose_jvp(s, op, rule, ct);
  }
}

/* The cotangents of the op's results, or NULL if all are zero. */
static ir_value **take_results(ad_sweep *s, const ir_op *op) {
  ir_value **ct = NULL;
  for (int i = 0; i < op->out_count; i++) {
    ir_value *one = ad_take(s, op->out[i]);
    if (!one) continue;
    if (!ct) ct = BASE_NEW(s->derivatives.arena, ir_value *, op->out_count);
    ct[i] = one;
  }
  return ct;
}

void ad_pull_back(ad_sweep *s, ad_range range) {
  base_loc loc = s->b->loc;
  bool follows_control = true;
  for (ir_op *op = range.last, *prev; op != range.after; op = prev) {
    s->b->loc = op->loc;
    if (follows_control) ad_undo_updates(s->b, s->nest, op);
    follows_control = ir_is_control(op);
    prev = op->prev; /* a loop may be replaced */
    ir_value **ct = take_results(s, op);
    if (!ct && ((ir_is_control(op) && ad_must_undo(s->nest, op)) || ir_holds_exchange(op)))
      ct = ir_new_values(s->b, op->out_count);
    if (!ct) continue;
    if (op->code == IR_WHILE) {
      ad_reverse_loop(s, op, ct);
    } else if (ad_is_branching(op)) {
      ad_reverse_branches(s, op, ct);
    } else {
      pull_plain(s, op, ct);
    }
  }
  s->b->loc = loc;
}
