/* Derivatives of the elementary and special functions. y is the op's result.
 *
 * Each slope keeps its digits over the type's whole range, and so does the derivative of its
 * formula, in either mode. That is why some formulas have two branches. */
#include <math.h>

#include "ir/toolkit/formula.h"
#include "lower/expand/expand.h"
#include "opt/opt.h"
#include "transform/rules/rules.h"

static ir_value *square(ir_builder *b, ir_value *x) { return MUL(x, x); }

/* Exact, down to the signs of zeros, which choose the side of a branch cut. */
static ir_value *times_i(ir_builder *b, ir_value *z) {
  return BINARY(IR_COMPLEX, CALL(NEGATE, CALL(IMAG, z)), CALL(REAL, z));
}

static ir_value *is_within(ir_builder *b, ir_value *x, double radius) {
  return IS(CALL(ABS, x), LT, radius);
}

/* 1 / (2 + 2 cosh x), the slope of the logistic function. From y it would lose its tails. With
 * e = exp(-|x|) it is e / (1 + e)², whose derivative cancels near 0, so there it is the series. */
static ir_value *bell(ir_builder *b, ir_value *x) {
  static const double series[] = {4, 1, 1. / 12, 1. / 360, 1. / 20160, 1. / 1814400};
  ir_value *near = is_within(b, x, 0.125), *size = CALL(ABS, x);
  if (ir_is_complex(x)) size = SELECT(IS(CALL(REAL, x), LT, 0), CALL(NEGATE, x), x);
  ir_value *e = CALL(EXP, CALL(NEGATE, size));
  return DIV(SELECT(near, 1, e),
             SELECT(near, POLYNOMIAL(square(b, x), series), square(b, ADD(e, 1))));
}

static ir_value *tanh_slope(ir_builder *b, ir_value *x) { return MUL(bell(b, MUL(x, 2)), 4); }

/* The same for a real x, in half the ops. With y = tanh x it is 1 - y², which loses its tails. So
 * those are from 1 - |y| = exp(-2|x|) (1 + |y|). */
static ir_value *real_tanh_slope(ir_builder *b, ir_value *x, ir_value *y) {
  ir_value *size = CALL(ABS, y);
  ir_value *tail = MUL(CALL(EXP, MUL(CALL(ABS, x), -2)), square(b, ADD(size, 1)));
  return SELECT(IS(size, LT, 0.5), SUB(1, square(b, y)), tail);
}

static ir_value *inverse(ir_builder *b, ir_value *x, bool of_root) {
  return of_root ? CALL(RSQRT, x) : DIV(1, x);
}

/* 1 / (1 - x²), or its root. The factors keep the digits near ±1, and the square those of the next
 * derivative near 0. Complex factors are inverted apart, since their product may overflow. */
static ir_value *over_one_minus_square(ir_builder *b, ir_value *x, bool root) {
  ir_value *near = is_within(b, x, 0.5), *whole = SUB(1, square(b, x));
  ir_value *below = CALL(NEGATE, SUB(x, 1)), *above = SUB(x, -1);
  if (!ir_is_complex(x)) return inverse(b, SELECT(near, whole, MUL(SUB(1, x), above)), root);
  return SELECT(near, inverse(b, whole, root),
                MUL(inverse(b, below, root), inverse(b, above, root)));
}

/* The slope of atan2 by operand i: second or -first, over the sum of their squares. Those may be
 * out of range, so both parts of the fraction are divided by the larger operand. */
static ir_value *angle_slope(ir_builder *b, ir_value *first, ir_value *second, int i) {
  ir_value *leads = IS(CALL(ABS, first), GT, CALL(ABS, second));
  ir_value *large = SELECT(leads, first, second), *small = SELECT(leads, second, first);
  ir_value *ratio = DIV(small, large);
  return DIV(i == 0 ? SELECT(leads, ratio, 1) : CALL(NEGATE, SELECT(leads, 1, ratio)),
             ADD(large, MUL(small, ratio)));
}

/* 1 / sqrt(x² + 1), likewise. */
static ir_value *asinh_slope(ir_builder *b, ir_value *x) {
  if (ir_is_complex(x)) return over_one_minus_square(b, times_i(b, x), true);
  ir_value *near = is_within(b, x, 1), *shrink = DIV(1, SELECT(near, 1, CALL(ABS, x)));
  return MUL(CALL(RSQRT, ADD(square(b, SELECT(near, x, shrink)), 1)), shrink);
}

/* Near 0 it is ∓i times that of asin, by the side of the cut. */
static ir_value *acosh_slope(ir_builder *b, ir_value *x, ir_value *y) {
  ir_value *slope = MUL(CALL(RSQRT, SUB(x, 1)), CALL(RSQRT, SUB(x, -1)));
  if (!ir_is_complex(x)) return slope;
  ir_value *turned = times_i(b, CALL(RSQRT, SUB(1, square(b, x))));
  turned = SELECT(IS(CALL(IMAG, y), LT, 0), turned, CALL(NEGATE, turned));
  return SELECT(is_within(b, x, 0.5), turned, slope);
}

static ir_value *gaussian(ir_builder *b, ir_value *x, double scale) {
  return MUL(CALL(EXP, CALL(NEGATE, square(b, x))), scale);
}

static ir_value *slope_of(ir_builder *b, ir_opcode code, ir_value *x, ir_value *y) {
  const bool real = !ir_is_complex(x);
  switch (code) {
  case IR_RSQRT: return MUL(DIV(y, x), -0.5);
  case IR_EXP: return y;
  case IR_EXPM1: return CALL(EXP, x);
  case IR_LOGISTIC: return bell(b, x);
  case IR_SIN: return CALL(COS, x);
  case IR_COS: return CALL(NEGATE, CALL(SIN, x));
  case IR_TAN: return real ? ADD(square(b, y), 1) : tanh_slope(b, times_i(b, x));
  case IR_SINH: return CALL(COSH, x);
  case IR_COSH: return CALL(SINH, x);
  case IR_TANH: return real ? real_tanh_slope(b, x, y) : tanh_slope(b, x);
  case IR_ASIN: return over_one_minus_square(b, x, true);
  case IR_ACOS: return CALL(NEGATE, over_one_minus_square(b, x, true));
  case IR_ATAN:
    return real ? angle_slope(b, x, ir_full_like(b, x, 1), 0)
                : over_one_minus_square(b, times_i(b, x), false);
  case IR_ASINH: return asinh_slope(b, x);
  case IR_ACOSH: return acosh_slope(b, x, y);
  case IR_ATANH: return over_one_minus_square(b, x, false);
  case IR_ERF: return gaussian(b, x, M_2_SQRTPI);
  case IR_ERFC: return gaussian(b, x, -M_2_SQRTPI);
  case IR_LGAMMA: return CALL(DIGAMMA, x);
  default: return BINARY(IR_POLYGAMMA, 1, x); /* digamma */
  }
}

/* Each of these gives t times the slope by operand i, or NULL. */

static ir_value *partial_unary(ir_builder *b, const ir_op *op, ir_value *t) {
  ir_value *x = op->in[0], *y = op->out[0];
  switch (op->code) {
  case IR_SQRT: return DIV(t, MUL(y, 2));
  case IR_CBRT: return DIV(t, MUL(square(b, y), 3));
  case IR_LOG: return DIV(t, x);
  case IR_LOG1P: return DIV(t, ADD(x, 1));
  case IR_ERF_INV: return DIV(t, gaussian(b, y, M_2_SQRTPI));
  default: return MUL(t, slope_of(b, op->code, x, y));
  }
}

/* y = a - q d, for a whole number q. */
static ir_value *partial_remainder(ir_builder *b, const ir_op *op, int i, ir_value *t) {
  if (i == 0) return t;
  ir_value *q = DIV(SUB(op->in[0], op->out[0]), op->in[1]);
  return CALL(NEGATE, MUL(t, ir_is_complex(q) ? q : CALL(ROUND_EVEN, q)));
}

/* At a base of zero, x^0 is flat in x, and x^p is flat in p. */
static ir_value *partial_power(ir_builder *b, const ir_op *op, int i, ir_value *t) {
  ir_value *x = op->in[0], *p = op->in[1];
  if (i == 1) return MUL(t, MUL(op->out[0], CALL(LOG, SELECT(IS(x, EQ, 0), 1, x))));
  base_scalar known;
  if (!ir_is_complex(p) && ir_splat_value(p, &known)) {
    if (known.re == 0) return NULL;
    if (known.re == 1) return t;
    return MUL(t, MUL(p, known.re == 2 ? x : BINARY(IR_POWER, x, known.re - 1)));
  }
  ir_value *flat = AND(IS(x, EQ, 0), IS(p, EQ, 0));
  return MUL(t, MUL(p, BINARY(IR_POWER, x, SELECT(flat, p, ADD(p, -1)))));
}

static ir_value *partial_as_typed(ir_builder *b, const ir_op *op, int i, ir_value *t) {
  switch (op->code) {
  case IR_REMAINDER: return partial_remainder(b, op, i, t);
  case IR_POWER: return partial_power(b, op, i, t);
  case IR_ATAN2: return MUL(t, angle_slope(b, op->in[0], op->in[1], i));
  case IR_POLYGAMMA: /* the order is a whole number */
    return i == 0 ? NULL : MUL(t, BINARY(IR_POLYGAMMA, ADD(op->in[0], 1), op->in[1]));
  default: return partial_unary(b, op, t);
  }
}

static ir_value *widened(ir_builder *b, ir_value *x, base_dtype dtype) {
  base_scalar number;
  return ir_splat_value(x, &number)
             ? ir_full(b, ir_with_dtype(b->module, x->type, dtype), number.re)
             : ir_convert(b, x, dtype);
}

/* A float narrower than f32 has too few digits and too little range for a formula of several steps,
 * so its slope is computed in f32 and rounded once. */
static ir_value *partial_function(ir_builder *b, const ir_op *op, int i, ir_value *t) {
  const base_dtype own = ir_dtype(t), wide = ir_sum_dtype(own);
  if (wide == own || op->code == IR_EXP) return partial_as_typed(b, op, i, t);
  ir_value *in[2];
  for (int k = 0; k < op->in_count; k++) in[k] = widened(b, op->in[k], wide);
  t = partial_as_typed(b, ir_rebuild(b, op, in, (ir_changes){0}), i, ir_convert(b, t, wide));
  return t ? ir_convert(b, t, own) : NULL;
}

/* No op computes the derivatives of some special functions, so their series are differentiated. */
void ad_expand_composite(ir_builder *b, const ir_op *op, ir_value **out) {
  base_map map = {.arena = base_temp_open()};
  ir_module *module = ir_module_in(map.arena);
  ir_func *func = ir_func_new(module, "composite");
  ir_builder alone = {module, func->body, NULL, b->loc};
  for (int i = 0; i < op->in_count; i++)
    ir_block_add_arg(module, func->body, ir_import_type(module, op->in[i]->type));
  const ir_op *copy = ir_clone_with(&alone, op, func->body->args.at);
  for (int i = 0; i < op->out_count; i++) ir_block_add_result(module, func->body, copy->out[i]);
  if (lower_expand(module, func)) opt_clean(module, func);
  ir_value **results = ir_inline_block(b, func->body, op->in, &map);
  for (int i = 0; i < op->out_count; i++) out[i] = results[i];
  base_temp_close(map.arena);
}

const ad_rule_table ad_function_rules = {
    [IR_SQRT] =
        AD_RULE(.partial = partial_function, .traits = AD_POLE_AT_ZERO | AD_ROOT | AD_FLATTENS),
    [IR_RSQRT] = AD_RULE(.partial = partial_function, .traits = AD_POLE_AT_ZERO),
    [IR_CBRT] =
        AD_RULE(.partial = partial_function, .traits = AD_POLE_AT_ZERO | AD_ROOT | AD_FLATTENS),
    [IR_EXP] = AD_RULE(.partial = partial_function, .traits = AD_OVERFLOWS),
    [IR_EXPM1] = AD_RULE(.partial = partial_function, .traits = AD_OVERFLOWS),
    [IR_LOG] = AD_RULE(.partial = partial_function, .traits = AD_POLE_AT_ZERO | AD_FLATTENS),
    [IR_LOG1P] = AD_RULE(.partial = partial_function, .traits = AD_POLE_AT_ZERO | AD_FLATTENS),
    [IR_LOGISTIC] = AD_RULE(.partial = partial_function, .traits = AD_POLE_IF_COMPLEX),
    [IR_SIN] = AD_RULE(.partial = partial_function, .traits = AD_POLE_IF_COMPLEX),
    [IR_COS] = AD_RULE(.partial = partial_function, .traits = AD_POLE_IF_COMPLEX),
    [IR_TAN] = AD_RULE(.partial = partial_function, .traits = AD_POLE_IF_COMPLEX),
    [IR_SINH] = AD_RULE(.partial = partial_function, .traits = AD_OVERFLOWS),
    [IR_COSH] = AD_RULE(.partial = partial_function, .traits = AD_OVERFLOWS),
    [IR_TANH] = AD_RULE(.partial = partial_function, .traits = AD_POLE_IF_COMPLEX),
    [IR_ASIN] = AD_RULE(.partial = partial_function, .traits = AD_POLE | AD_ROOT),
    [IR_ACOS] = AD_RULE(.partial = partial_function, .traits = AD_POLE | AD_ROOT),
    [IR_ATAN] = AD_RULE(.partial = partial_function, .traits = AD_POLE_IF_COMPLEX),
    [IR_ASINH] = AD_RULE(.partial = partial_function, .traits = AD_POLE_IF_COMPLEX | AD_FLATTENS),
    [IR_ACOSH] = AD_RULE(.partial = partial_function, .traits = AD_POLE | AD_ROOT | AD_FLATTENS),
    [IR_ATANH] = AD_RULE(.partial = partial_function, .traits = AD_POLE),
    [IR_ERF] = AD_RULE(.partial = partial_function),
    [IR_ERFC] = AD_RULE(.partial = partial_function),
    [IR_ERF_INV] = AD_RULE(.partial = partial_function, .traits = AD_POLE),
    [IR_LGAMMA] = AD_RULE(.partial = partial_function, .traits = AD_POLE),
    [IR_DIGAMMA] = AD_RULE(.partial = partial_function, .traits = AD_POLE),
    [IR_POLYGAMMA] = AD_RULE(.partial = partial_function, .traits = AD_POLE | AD_FLAT_IN_FIRST),
    [IR_BESSEL_I1E] = AD_RULE(.expand = ad_expand_composite),
    [IR_ZETA] = AD_RULE(.expand = ad_expand_composite, .traits = AD_POLE),
    [IR_REMAINDER] = AD_RULE(.partial = partial_function, .traits = AD_POLE_AT_ZERO),
    [IR_POWER] = AD_RULE(.partial = partial_function, .traits = AD_POLE | AD_ROOT | AD_FLATTENS),
    [IR_ATAN2] = AD_RULE(.partial = partial_function, .traits = AD_POLE),
};
