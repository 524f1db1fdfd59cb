/* Derivatives of arithmetic, choices and conversions. y is the op's result. */
#include "ir/toolkit/formula.h"
#include "transform/rules/rules.h"

/* Arithmetic */

/* Sums and differences; next_after follows its first operand. */
static ir_value *partial_unit(ir_builder *b, const ir_op *op, int i, ir_value *t) {
  if (op->code == IR_NEXT_AFTER && i == 1) return NULL;
  return op->code == IR_NEGATE || (op->code == IR_SUBTRACT && i == 1) ? CALL(NEGATE, t) : t;
}

static ir_value *partial_multiply(ir_builder *b, const ir_op *op, int i, ir_value *t) {
  if (op->in[0] != op->in[op->in_count - 1]) return ir_multiply(b, t, op->in[1 - i]);
  return i == 0 ? ir_multiply(b, MUL(t, 2), op->in[0]) : NULL; /* a square, in one product */
}

static void expand_fma(ir_builder *b, const ir_op *op, ir_value **out) {
  out[0] = ADD(MUL(op->in[0], op->in[1]), op->in[2]);
}

/* By the divisor d, it is -t y / d. One division serves both operands. */
static ir_value *partial_divide(ir_builder *b, const ir_op *op, int i, ir_value *t) {
  ir_value *share = DIV(t, op->in[1]);
  return i == 0 ? share : CALL(NEGATE, MUL(share, op->out[0]));
}

/* The next derivative of t / d may be out of range where that of y / d is not. */
static ir_value *partial_divide_alone(ir_builder *b, const ir_op *op, int i, ir_value *t) {
  return i == 0 ? DIV(t, op->in[1]) : CALL(NEGATE, DIV(MUL(t, op->out[0]), op->in[1]));
}

/* Choices. A tie shares equally. */

static ir_value *share_of(ir_builder *b, ir_value *x, ir_value *rival, ir_value *winner,
                          ir_value *t) {
  ir_value *share = ir_select(b, ir_compare(b, IR_EQ, rival, winner), MUL(t, 0.5), t);
  return ir_mask(b, ir_compare(b, IR_EQ, x, winner), share);
}

static ir_value *partial_extreme(ir_builder *b, const ir_op *op, int i, ir_value *t) {
  return share_of(b, op->in[i], op->in[1 - i], op->out[0], t);
}

/* y = min(max(low, x), high) */
static ir_value *partial_clamp(ir_builder *b, const ir_op *op, int i, ir_value *t) {
  ir_value *raised = ir_binary(b, IR_MAXIMUM, op->in[0], op->in[1]), *high = op->in[2];
  if (i == 2) return share_of(b, high, raised, op->out[0], t);
  t = share_of(b, op->in[i], op->in[1 - i], raised, t);
  return share_of(b, raised, high, op->out[0], t);
}

static void transpose_select(ad_sweep *s, const ir_op *op, ir_value *const *ct) {
  ir_value *zeros = ir_or_zeros(s->b, NULL, ct[0]);
  ad_accumulate(s, op->in[1], ir_select(s->b, op->in[0], ct[0], zeros));
  ad_accumulate(s, op->in[2], ir_select(s->b, op->in[0], zeros, ct[0]));
}

/* Changes of type */

static void transpose_convert(ad_sweep *s, const ir_op *op, ir_value *const *ct) {
  ad_accumulate(s, op->in[0], ct[0]);
}

static void transpose_part(ad_sweep *s, const ir_op *op, ir_value *const *ct) {
  ad_accumulate_part(s, op->in[0], op->code, ct[0]);
}

static void transpose_complex(ad_sweep *s, const ir_op *op, ir_value *const *ct) {
  ad_accumulate(s, op->in[0], ct[0]);
  ad_accumulate(s, op->in[1], ir_unary(s->b, IR_NEGATE, ir_unary(s->b, IR_IMAG, ct[0])));
}

static ir_value *partial_conj(ir_builder *b, const ir_op *op, int i, ir_value *t) {
  (void)op, (void)i;
  return ir_conj(b, t);
}

static ir_value *partial_rounding(ir_builder *b, const ir_op *op, int i, ir_value *t) {
  (void)i;
  return ir_clone_with(b, op, &t)->out[0];
}

/* It is active only if its bits come from a value that is being differentiated. */
static void refuse_bits(ir_builder *b, const ir_op *op, ir_value **out) {
  (void)b, (void)out;
  base_throw(
      BASE_UNSUPPORTED, op->loc,
      "a value that is being differentiated goes through a bitcast and comes back, as in "
      "frexp and ldexp, so its derivative is unknown\n"
      "  hint: compute it with floating arithmetic, as in x * 2^n, or give it a derivative "
      "with rg_custom_jvp or rg_stop_gradient; in JAX, serialise it with a higher vjp_order");
}

static const ad_rule *choose_bitcast(const ir_op *op) {
  static const ad_rule same = {.partial = partial_unit, .traits = AD_BOUNDED};
  static const ad_rule other = {.expand = refuse_bits};
  return op->in[0]->type == op->out[0]->type ? &same : &other;
}

const ad_rule_table ad_elementwise_rules = {
    [IR_CEIL] = AD_RULE(.traits = AD_FLAT),
    [IR_FLOOR] = AD_RULE(.traits = AD_FLAT),
    [IR_ROUND_AFZ] = AD_RULE(.traits = AD_FLAT),
    [IR_ROUND_EVEN] = AD_RULE(.traits = AD_FLAT),
    [IR_SQUARE] = AD_RULE(.partial = partial_multiply),
    [IR_NEGATE] = AD_RULE(.partial = partial_unit, .traits = AD_BOUNDED),
    [IR_ADD] = AD_RULE(.partial = partial_unit, .traits = AD_BOUNDED),
    [IR_SUBTRACT] = AD_RULE(.partial = partial_unit, .traits = AD_BOUNDED),
    [IR_NEXT_AFTER] = AD_RULE(.partial = partial_unit, .traits = AD_BOUNDED),
    [IR_MULTIPLY] = AD_RULE(.partial = partial_multiply),
    [IR_FMA] = AD_RULE(.expand = expand_fma),
    [IR_DIVIDE] = AD_RULE(.partial = partial_divide, .partial_alone = partial_divide_alone,
                          .traits = AD_POLE_AT_ZERO),
    [IR_MAXIMUM] = AD_RULE(.partial = partial_extreme, .traits = AD_BOUNDED | AD_DISCARDS),
    [IR_MINIMUM] = AD_RULE(.partial = partial_extreme, .traits = AD_BOUNDED | AD_DISCARDS),
    [IR_CLAMP] = AD_RULE(.partial = partial_clamp, .traits = AD_BOUNDED | AD_DISCARDS),
    [IR_SELECT] = AD_RULE(.jvp = ad_jvp_linear, .transpose = transpose_select),
    [IR_CONVERT] = AD_RULE(.jvp = ad_jvp_linear, .transpose = transpose_convert),
    [IR_REAL] = AD_RULE(.jvp = ad_jvp_linear, .transpose = transpose_part),
    [IR_IMAG] = AD_RULE(.jvp = ad_jvp_linear, .transpose = transpose_part),
    [IR_COMPLEX] = AD_RULE(.jvp = ad_jvp_linear, .transpose = transpose_complex),
    [IR_CONJ] = AD_RULE(.partial = partial_conj, .traits = AD_BOUNDED),
    [IR_REDUCE_PRECISION] = AD_RULE(.partial = partial_rounding, .traits = AD_BOUNDED),
    [IR_BITCAST] = AD_RULE(.choose = choose_bitcast),
};
