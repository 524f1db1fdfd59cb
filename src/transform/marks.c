/* Marks: building them, and their derivatives.
 *
 * A user may tell differentiation to stop at a value, to recompute a function, or to use a rule of
 * their own. That must still hold after the function has been inlined, batched and optimised, and
 * for the derivative of a derivative. So the request is an op, a mark, which computes just what the
 * function does, and stays in the program until the last transform has run.
 *
 * A custom mark has two regions, the function and its rule. Its derivative is a copy of the rule:
 *
 *   y = custom_jvp(x) { log(1 + exp(x)) } { (x, y, dx): dx * sigmoid(x) }
 *   gives   dy = dx * sigmoid(x)
 *
 * Either kind of rule serves both modes, because a rule is linear in the derivatives that it takes,
 * and the other mode is its transpose. A checkpoint is differentiated as a branch is.
 *
 * An exporter's rules end at some order, and its ops alone may have another derivative than it
 * would give. So past_rules marks the values by which a further derivative is an error. */
#include "transform/program.h"
#include "transform/rules/rules.h"
#include "transform/transform.h"

ir_value *transform_stop_gradient(ir_builder *b, ir_value *x) {
  if (!ir_is_inexact(x)) return x;
  return ir_build(b, &(ir_spec){IR_STOP_GRADIENT, 1, 1, .in = &x, .types = &x->type})->out[0];
}

ir_op *transform_checkpoint(ir_builder *b, ir_block *body) {
  return ir_region_op(b, IR_CHECKPOINT, 0, NULL, 1, &body);
}

static ir_values inexact_of(const ir_builder *b, int count, ir_value *const *values) {
  ir_values found = {0};
  for (int i = 0; i < count; i++)
    if (ir_is_inexact(values[i])) ir_push(b, &found, values[i]);
  return found;
}

ir_op *transform_custom(ir_builder *b, ir_opcode code, ir_block *body, ir_block *rule,
                        ir_value *const *args) {
  bool forward = code == IR_CUSTOM_JVP;
  ir_values served = forward ? body->results : body->args;
  ir_values wanted = inexact_of(b, served.len, served.at);
  const char *hint = forward
                         ? "return a tangent for each floating or complex result, of its type"
                         : "return a gradient for each floating or complex argument, of its type";
  if (rule->results.len != wanted.len)
    base_throw(BASE_INVALID, b->loc,
               "the custom rule returns %d arrays, and must return %d\n  hint: %s",
               rule->results.len, wanted.len, hint);
  for (int i = 0; i < wanted.len; i++)
    if (rule->results.at[i]->type != wanted.at[i]->type)
      base_throw(BASE_INVALID, b->loc,
                 "the custom rule returns %s for %s %d, which is %s\n  hint: %s",
                 ir_type_str(&b->module->arena, rule->results.at[i]->type),
                 forward ? "result" : "argument", forward ? i : wanted.at[i]->index,
                 ir_type_str(&b->module->arena, wanted.at[i]->type), hint);
  return ir_region_op(b, code, body->args.len, args, 2, (ir_block *[]){body, rule});
}

/* Builds the op's rule, which turns the `given` derivatives, of its operands or of its results,
 * into the `wanted` ones of the others. The rule sees only what is floating or complex. */
static void apply_rule(ir_builder *b, const ir_op *op, ir_value *const *given, ir_value **wanted) {
  bool forward = op->code == IR_CUSTOM_JVP;
  ir_values in = ir_values_of(op->in_count, op->in), out = ir_values_of(op->out_count, op->out);
  ir_values of = forward ? in : out, to = forward ? out : in, args = {0};
  ir_push_all(b, &args, in.len, in.at);
  ir_push_all(b, &args, out.len, out.at);
  for (int i = 0; i < of.len; i++)
    if (ir_is_inexact(of.at[i])) ir_push(b, &args, ir_or_zeros(b, given[i], of.at[i]));
  ir_value **results = ir_inline_block(b, op->regions[1], args.at, NULL);
  for (int i = 0; i < to.len; i++)
    if (ir_is_inexact(to.at[i])) wanted[i] = *results++;
}

/* Whether the op is linear in those of its operands that are varied. A test for 0 or NaN is a
 * guard. */
static bool is_linear(const ad_flow *flow, const ir_op *op) {
  int varied = 0;
  for (int i = 0; i < op->in_count; i++)
    varied += ir_is_inexact(op->in[i]) && (ad_flow_facts(flow, op->in[i]) & AD_VARIED);
  switch (varied ? op->code : IR_ADD) {
  case IR_ADD:
  case IR_SUBTRACT:
  case IR_NEGATE:
  case IR_CONJ:
  case IR_REDUCE_PRECISION:
  case IR_BARRIER:
  case IR_WHILE:
  case IR_CUSTOM_CALL:
  case IR_CUSTOM_JVP: return true;
  case IR_MULTIPLY:
  case IR_DOT_GENERAL:
  case IR_CONVOLUTION: return varied == 1;
  case IR_DIVIDE: return !(ad_flow_facts(flow, op->in[1]) & AD_VARIED);
  case IR_SELECT_AND_SCATTER:
    return !(ad_flow_facts(flow, op->in[0]) & AD_VARIED) &&
           ir_region_opcode(op->regions[1]) == IR_ADD;
  case IR_SCATTER:
    if (ir_region_opcode(op->regions[0]) == IR_MULTIPLY)
      return !(ad_flow_facts(flow, op->in[2]) & AD_VARIED);
    return ad_rule_for(op)->transpose;
  case IR_COMPARE: return op->compare->direction == IR_EQ || op->compare->direction == IR_NE;
  default: return ad_rule_for(op)->transpose;
  }
}

static void require_linear_ops(const ad_flow *flow, const ir_op *custom, const ir_block *block) {
  IR_FOR_OPS (op, block) {
    for (int r = 0; (op->code == IR_WHILE || ad_is_branching(op)) && r < op->region_count; r++)
      require_linear_ops(flow, custom, op->regions[r]);
    if (!op->out_count || !(ad_flow_facts(flow, op->out[0]) & AD_NEEDED) || is_linear(flow, op))
      continue;
    const bool forward = custom->code == IR_CUSTOM_JVP;
    base_throw(BASE_INVALID, op->loc,
               "this %s makes a custom rule not linear in its derivatives, so the rule cannot "
               "serve %s mode\n"
               "  hint: use %s mode, or give the function a rule with %s",
               ir_ops[op->code].name, forward ? "reverse" : "forward",
               forward ? "forward" : "reverse", forward ? "rg_custom_vjp" : "rg_custom_jvp");
  }
}

/* A rule serves the other mode by its transpose, which only a linear one has. */
void ad_require_linear_rule(const ir_builder *b, const ir_op *op) {
  ir_block *rule = op->regions[1];
  base_arena *temp = base_temp_open();
  ad_flow flow = ad_flow_of(temp, b, ad_range_of(rule));
  for (int i = op->in_count + op->out_count; i < rule->args.len; i++)
    ad_flow_mark(&flow, rule->args.at[i], AD_VARIED);
  for (int i = 0; i < rule->results.len; i++) ad_flow_mark(&flow, rule->results.at[i], AD_NEEDED);
  ad_flow_spread(&flow, AD_VARIED);
  ad_flow_spread(&flow, AD_NEEDED);
  require_linear_ops(&flow, op, rule);
  base_temp_close(temp);
}

static void jvp_custom_jvp(ir_builder *b, ir_op *op, ir_value *const *din, ir_value **dout) {
  apply_rule(b, op, din, dout);
}

static void transpose_custom_vjp(ad_sweep *s, const ir_op *op, ir_value *const *ct) {
  ir_value **seeds = ir_new_values(s->b, op->out_count),
           **gradients = ir_new_values(s->b, op->in_count);
  for (int i = 0; i < op->out_count; i++) seeds[i] = ct[i] ? ir_conj(s->b, ct[i]) : NULL;
  apply_rule(s->b, op, seeds, gradients);
  for (int i = 0; i < op->in_count; i++)
    if (gradients[i]) ad_accumulate(s, op->in[i], ir_conj(s->b, gradients[i]));
}

/* The rule is the adjoint of the derivative, so the derivative is the adjoint of the rule. */
static void jvp_custom_vjp(ir_builder *b, ir_op *op, ir_value *const *din, ir_value **dout) {
  ad_require_linear_rule(b, op);
  ir_value **seeds = ir_new_values(b, op->out_count), **gradients = ir_new_values(b, op->in_count);
  for (int i = 0; i < op->out_count; i++)
    if (ir_is_inexact(op->out[i])) seeds[i] = ad_alias(b, ir_or_zeros(b, NULL, op->out[i]));
  ad_range range = ad_range_open(b);
  apply_rule(b, op, seeds, gradients);
  ir_value **tangents =
      ad_inner_adjoint(b, ad_range_close(b, range), ir_values_of(op->out_count, seeds),
                       ir_values_of(op->in_count, gradients), din, 0);
  for (int i = 0; i < op->out_count; i++) dout[i] = tangents[i];
}

void ad_refuse_past_rules(base_loc loc) {
  base_throw(BASE_UNSUPPORTED, loc,
             "this derivative needs a VJP of JAX's that the program does not carry; its ops alone "
             "would ignore stop_gradient and custom rules\n"
             "  hint: differentiate the export itself, not text that was printed from it. For a "
             "second derivative, export jax.grad(f), or in C serialise with a higher vjp_order. "
             "With vjp_order=0, the ops are differentiated as they stand");
}

static void jvp_past_rules(ir_builder *b, ir_op *op, ir_value *const *din, ir_value **dout) {
  (void)b, (void)din, (void)dout;
  ad_refuse_past_rules(op->loc);
}

const ad_rule_table ad_mark_rules = {
    [IR_STOP_GRADIENT] = AD_RULE(.traits = AD_FLAT),
    [IR_PAST_RULES] = AD_RULE(.jvp = jvp_past_rules),
    [IR_CUSTOM_JVP] = AD_RULE(.jvp = jvp_custom_jvp, .traits = AD_POLE),
    [IR_CUSTOM_VJP] =
        AD_RULE(.jvp = jvp_custom_vjp, .transpose = transpose_custom_vjp, .traits = AD_POLE),
};
