/* What forward and reverse mode share: finding rules, activity, and the guard of a zero derivative.
 *
 * A 0 times a factor that is not finite is NaN. The product must be 0 if that 0 is outside its
 * support (support.c). The guard replaces just that NaN, so the product keeps its own derivative
 * wherever it is finite. Guards cost time, so they go only where the flow graph shows a hazard. */
#include <math.h>

#include "transform/rules/rules.h"

#include "ir/toolkit/formula.h"

static void jvp_missing(ir_builder *b, ir_op *op, ir_value *const *din, ir_value **dout) {
  (void)b, (void)din, (void)dout;
  if (op->code == IR_CUSTOM_CALL)
    base_throw(BASE_UNSUPPORTED, op->loc,
               "the custom call \"%s\" has no derivative\n"
               "  hint: give it one with rg_custom_vjp or rg_custom_jvp, or keep its operands "
               "constant: rg_stop_gradient, or fewer arguments to differentiate by",
               op->custom->target);
  base_throw(BASE_UNSUPPORTED, op->loc,
             "this %s has no derivative\n"
             "  hint: give it one with rg_custom_jvp, or keep its operands constant",
             ir_ops[op->code].name);
}

const ad_rule ad_missing_rule = {.jvp = jvp_missing};

const ad_rule *ad_rule_for(const ir_op *op) {
  static const ad_rule *const *const tables[] = {
      ad_elementwise_rules, ad_function_rules, ad_norm_rules,   ad_shape_rules, ad_index_rules,
      ad_reduce_rules,      ad_product_rules,  ad_linalg_rules, ad_mark_rules};
  const ad_rule *norm = ad_norm_rule(op);
  if (norm) return norm;
  if (ir_is_exchange(op)) return ad_exchange_rule(op);
  for (size_t i = 0; i < sizeof tables / sizeof *tables; i++) {
    const ad_rule *rule = tables[i][op->code];
    if (rule) return rule->choose ? rule->choose(op) : rule;
  }
  return &ad_missing_rule;
}

void ad_jvp_linear(ir_builder *b, ir_op *op, ir_value *const *din, ir_value **dout) {
  ir_value **in = ir_new_values(b, op->in_count);
  for (int i = 0; i < op->in_count; i++)
    in[i] = ir_is_inexact(op->in[i]) ? ir_or_zeros(b, din[i], op->in[i]) : op->in[i];
  const ir_op *linear = ir_clone_with(b, op, in);
  for (int i = 0; i < op->out_count; i++) dout[i] = linear->out[i];
}

static void find_facts(ad_flow *flow, ad_range range, ir_values inputs, ir_values outputs) {
  ad_activate_exchanges(flow, range);
  for (int i = 0; i < inputs.len; i++)
    if (inputs.at[i]) ad_flow_mark(flow, inputs.at[i], AD_VARIED);
  for (int i = 0; i < outputs.len; i++)
    if (outputs.at[i]) ad_flow_mark(flow, outputs.at[i], AD_USEFUL);
  for (ad_fact fact = AD_VARIED; fact <= AD_BEFORE_ROOT; fact <<= 1) ad_flow_spread(flow, fact);
}

ad_sweep ad_sweep_begin(ir_builder *b, ad_range range, ir_values inputs, ir_values outputs,
                        unsigned inherited) {
  base_arena *temp = base_temp_open();
  ad_sweep s = {b, ad_flow_of(temp, b, range), inherited, .derivatives = {.arena = temp}};
  find_facts(&s.flow, range, inputs, outputs);
  if (inherited != AD_OUTERMOST) return s;
  if (ad_prepare_idioms(&s, range)) {
    s.flow = ad_flow_of(temp, b, range);
    find_facts(&s.flow, range, inputs, outputs);
  }
  ad_find_idioms(&s, range);
  return s;
}

void ad_sweep_end(ad_sweep *s) { base_temp_close(s->derivatives.arena); }

unsigned ad_facts(const ad_sweep *s, const ir_value *v) {
  return ad_flow_facts(&s->flow, v) | s->inherited;
}

bool ad_is_active(const ad_sweep *s, const ir_value *v) {
  return ir_is_inexact(v) && (~ad_facts(s, v) & (AD_VARIED | AD_USEFUL)) == 0;
}

unsigned ad_hazards(const ad_sweep *s, const ir_op *op) {
  unsigned facts = 0;
  for (int i = 0; i < op->out_count; i++) facts |= ad_facts(s, op->out[i]);
  return facts & (AD_SINGULAR | AD_MASKED | AD_BEFORE_POLE);
}

ir_values ad_active_captures(const ad_sweep *s, const ir_op *op) {
  ir_values all = ir_captures(&s->b->module->arena, op), active = {0};
  for (int i = 0; i < all.len; i++)
    if (ad_is_active(s, all.at[i])) ir_push(s->b, &active, all.at[i]);
  return active;
}

ad_expanded ad_expand(const ad_sweep *s, const ir_op *op, ad_expansion *expand) {
  ir_builder *b = s->b;
  ad_expanded e = {ad_range_open(b),
                   .outputs = ir_values_of(op->out_count, ir_new_values(b, op->out_count))};
  expand(b, op, e.outputs.at);
  e.range = ad_range_close(b, e.range);
  ir_values used = {0};
  AD_FOR_OPS (part, e.range) {
    ir_values captures = ad_active_captures(s, part);
    ir_push_all(b, &used, part->in_count, part->in);
    ir_push_all(b, &used, captures.len, captures.at);
  }
  ir_push_all(b, &used, e.outputs.len, e.outputs.at);
  base_map listed = {.arena = s->derivatives.arena};
  for (int i = 0; i < used.len; i++) {
    if (!ad_is_active(s, used.at[i]) || base_map_get(&listed, used.at[i])) continue;
    base_map_set(&listed, used.at[i], used.at[i]);
    ir_push(b, &e.inputs, used.at[i]);
  }
  return e;
}

static bool is_ordinary_constant(const ir_value *v) {
  base_scalar number;
  return ir_splat_value(v, &number) && isnormal(number.re);
}

/* Whether v is data, or has had data added or filled in, as logits are masked with -∞. */
static bool may_be_masked(const ad_sweep *s, const ir_value *v) {
  const ir_op *op = v->op;
  base_scalar number;
  if (!base_is(ir_dtype(v), BASE_KIND_FLOAT)) return false;
  if (!(ad_facts(s, v) & AD_VARIED)) return !ir_splat_value(v, &number) || isinf(number.re);
  for (int i = 0; op && (op->code == IR_ADD || op->code == IR_SELECT) && i < op->in_count; i++)
    if (!(ad_facts(s, op->in[i]) & AD_VARIED) && may_be_masked(s, op->in[i])) return true;
  return false;
}

/* Whether operand i is a temperature: one number that scales many, which may be infinite. They stay
 * so as it moves. That is plain here, and no longer once a loop has stored them. */
static bool is_temperature(const ad_sweep *s, const ir_op *op, int i) {
  const ir_op *spread = ir_defined_by(op->in[i], IR_BROADCAST_IN_DIM);
  return (op->code == IR_MULTIPLY || (op->code == IR_DIVIDE && i == 1)) && spread &&
         ir_count(spread->in[0]) == 1 && may_be_masked(s, op->in[1 - i]);
}

/* Where t counts, if the slope may not be finite; else NULL. Without a pole, any t of 0 will do: it
 * meets missing data, or an overflow that the function recovers from, as exp(-exp(x)) does. */
static ir_value *where_derivative_counts(const ad_sweep *s, const ir_op *op, int i, ir_value *t,
                                         bool is_reverse) {
  ir_builder *b = s->b;
  unsigned facts = ad_facts(s, op->out[0]);
  if (op->code == IR_MULTIPLY || (op->code == IR_DIVIDE && i == 0)) {
    const ir_value *factor = op->in[1 - i];
    if (is_ordinary_constant(factor)) return NULL;
    if (op->code == IR_MULTIPLY && !ir_splat_value(factor, &(base_scalar){0}))
      facts = (facts & AD_MASKED) | (ad_facts(s, factor) & AD_SINGULAR);
  }
  if (is_ordinary_constant(t)) return NULL;
  if ((facts & AD_AFTER_POLE) && !(ad_rule_for(op)->traits & AD_OVERFLOWS)) {
    ir_value *support = ad_support(b, t);
    if (!is_reverse || !is_temperature(s, op, i)) return support;
    return AND(support, OR(IS(t, NE, 0), CALL(NOT, ir_is_infinite(b, op->in[1 - i]))));
  }
  return facts & (AD_SINGULAR | (is_reverse ? AD_MASKED : 0)) ? IS(t, NE, 0) : NULL;
}

/* Where the slope counts, if it may be a constant 0 and t may not be finite; else NULL. */
static ir_value *where_slope_counts(const ad_sweep *s, const ir_op *op, int i, bool is_reverse) {
  ir_value *factor = op->code == IR_MULTIPLY                                   ? op->in[1 - i]
                     : op->code == IR_EXP || (op->code == IR_DIVIDE && i == 1) ? op->out[0]
                                                                               : NULL;
  if (!factor || is_ordinary_constant(factor)) return NULL;
  bool hazard =
      is_reverse ? ad_facts(s, op->out[0]) & AD_BEFORE_POLE : ad_facts(s, op->in[i]) & AD_SINGULAR;
  return hazard ? ad_support(s->b, factor) : NULL;
}

/* log(exp(x)) does not recover from an overflow, so its cotangent must not be the 0 of 1 / ∞.
 * If t is 0, what follows has recovered, as tanh does. */
static ir_value *unless_overflowed(ir_builder *b, const ir_op *op, ir_value *t, ir_value *product) {
  ir_value *overflowed = AND(IS(op->in[0], EQ, INFINITY), IS(op->out[0], EQ, INFINITY));
  return SELECT(AND(overflowed, IS(t, NE, 0)), MUL(product, NAN), product);
}

ir_value *ad_partial(const ad_sweep *s, const ir_op *op, int i, ir_value *t, bool is_reverse) {
  ir_builder *b = s->b;
  const ad_rule *rule = ad_rule_for(op);
  bool is_alone = rule->partial_alone && !ad_is_active(s, op->in[1 - i]);
  ir_value *product = (is_alone ? rule->partial_alone : rule->partial)(b, op, i, t);
  if (!product || (rule->traits & AD_BOUNDED)) return product;
  if (is_reverse && i == 0 && (rule->traits & AD_FLATTENS) &&
      (ad_facts(s, op->in[0]) & AD_AFTER_OVERFLOW))
    product = unless_overflowed(b, op, t, product);
  ir_value *counts = where_derivative_counts(s, op, i, t, is_reverse);
  ir_value *slope_counts = where_slope_counts(s, op, i, is_reverse);
  if (slope_counts) counts = counts ? AND(counts, slope_counts) : slope_counts;
  return counts ? ir_mask(b, OR(counts, IS(product, EQ, product)), product) : product;
}

void ad_check_custom(const ad_sweep *s, const ir_op *op) {
  if (op->code != IR_CUSTOM_JVP && op->code != IR_CUSTOM_VJP) return;
  ir_values captures = ir_block_captures(s->b, op->regions[0]);
  for (int i = 0; i < captures.len; i++)
    if (ad_is_active(s, captures.at[i]))
      base_throw(BASE_INVALID, op->loc,
                 "a function with a custom rule uses a %s that is being differentiated and is not "
                 "its argument, so the rule cannot account for it\n"
                 "  hint: pass that array as an argument, or use rg_stop_gradient on it",
                 ir_type_str(&s->b->module->arena, captures.at[i]->type));
}
