/* Special functions. */
#include "ir/toolkit/special.h"
#include "array/element.h"

#define FLOAT .flags = TRACE_ELEMENTWISE | TRACE_INEXACT, .kinds = BASE_KIND_FLOAT

static ir_value *one_op(trace_op_call *c) {
  return c->count == 1 ? ir_unary(c->b, c->op->variant, c->in[0])
                       : ir_binary(c->b, c->op->variant, c->in[0], c->in[1]);
}

/* The normal distribution */

ir_value *array_normal_cdf(ir_builder *b, ir_value *x) {
  return MUL(CALL(ERFC, MUL(x, -M_SQRT1_2)), 0.5);
}

static ir_value *ndtr(trace_op_call *c) {
  return array_narrow(c, array_normal_cdf(c->b, array_widen(c->b, c->in[0])));
}

/* The quantile of a small p: Abramowitz and Stegun's 26.2.23, and then two steps of Halley's. */
static ir_value *lower_tail(ir_builder *b, ir_value *p) {
  static const double above[] = {2.515517, 0.802853, 0.010328};
  static const double below[] = {1, 1.432788, 0.189269, 0.001308};
  ir_value *t = CALL(SQRT, MUL(CALL(LOG, p), -2));
  ir_value *z = SUB(DIV(POLYNOMIAL(t, above), POLYNOMIAL(t, below)), t);
  for (int step = 0; step < 2; step++) {
    ir_value *density = DIV(CALL(EXP, MUL(MUL(z, z), -0.5)), sqrt(2 * M_PI));
    ir_value *excess = DIV(SUB(array_normal_cdf(b, z), p), density);
    z = SUB(z, DIV(excess, ADD(MUL(MUL(z, excess), 0.5), 1)));
  }
  return SELECT(IS(p, EQ, 0), -INFINITY, z);
}

/* 2p - 1 would round away the digits of a small p. */
static ir_value *ndtri(trace_op_call *c) {
  ir_builder *b = c->b;
  ir_value *p = array_widen(b, c->in[0]);
  ir_value *middle = MUL(CALL(ERF_INV, SUB(MUL(p, 2), 1)), M_SQRT2);
  return array_narrow(c, SELECT(IS(p, LT, 0.1), lower_tail(b, p), middle));
}

/* The gamma function's family */

/* At their poles CHLO's ops give NaN where SciPy has an infinity. */

static ir_value *mended_at_zero(ir_builder *b, ir_value *x, ir_value *digamma_of_x) {
  return SELECT(IS(x, EQ, 0), DIV(-1, x), digamma_of_x);
}

static ir_value *digamma(trace_op_call *c) { return mended_at_zero(c->b, c->in[0], one_op(c)); }

static ir_value *polygamma(trace_op_call *c) {
  ir_builder *b = c->b;
  ir_value *n = c->in[0], *x = c->in[1], *y = one_op(c);
  ir_value *falls = AND(ir_is_gamma_pole(b, x), IS(BINARY(IR_REMAINDER, n, 2), EQ, 0));
  return SELECT(IS(n, EQ, 0), mended_at_zero(b, x, y),
                SELECT(AND(falls, IS(n, GT, 0)), -INFINITY, y));
}

static ir_value *zeta(trace_op_call *c) {
  ir_builder *b = c->b;
  return SELECT(AND(IS(c->in[0], GT, 1), ir_is_gamma_pole(b, c->in[1])), INFINITY, one_op(c));
}

/* In f64, because the exponential magnifies the logarithm's rounding. */
static ir_value *gamma_function(trace_op_call *c) {
  ir_builder *b = c->b;
  ir_value *x = ir_convert(b, c->in[0], BASE_F64), *whole = CALL(FLOOR, x);
  ir_value *size = CALL(EXP, CALL(LGAMMA, x));
  ir_value *y = SELECT(IS(BINARY(IR_REMAINDER, whole, 2), EQ, -1), CALL(NEGATE, size), size);
  y = SELECT(AND(IS(x, LT, 0), IS(x, EQ, whole)), NAN, y);
  return array_narrow(c, SELECT(IS(x, EQ, 0), DIV(1, x), y));
}

static ir_value *log_beta(trace_op_call *c) {
  ir_value *x = ir_convert(c->b, c->in[0], BASE_F64), *y = ir_convert(c->b, c->in[1], BASE_F64);
  return array_narrow(c, ir_log_beta(c->b, x, y));
}

static ir_value *incomplete_gamma(trace_op_call *c) {
  return ir_incomplete_gamma(c->b, c->in[0], c->in[1], c->op->variant);
}

static ir_value *incomplete_beta(trace_op_call *c) {
  return ir_incomplete_beta(c->b, c->in[0], c->in[1], c->in[2]);
}

/* Others */

static ir_value *bessel(trace_op_call *c) {
  return ir_bessel(c->b, c->op->variant, c->in[0], c->in[1]);
}

/* Near 1/2 the quotient is near 1, and its logarithm would lose digits. */
static ir_value *logit(trace_op_call *c) {
  ir_builder *b = c->b;
  ir_value *p = array_widen(b, c->in[0]), *middle = MUL(CALL(ATANH, SUB(MUL(p, 2), 1)), 2);
  return array_narrow(c, SELECT(IS(p, LT, 0.25), CALL(LOG, DIV(p, SUB(1, p))), middle));
}

/* Only a logarithm that is not finite is replaced, so the derivative by x stays right at x = 0. */
static ir_value *times_logarithm(trace_op_call *c) {
  ir_builder *b = c->b;
  ir_value *x = array_widen(b, c->in[0]), *y = array_widen(b, c->in[1]);
  ir_value *logarithm = ir_unary(b, c->op->variant, y);
  ir_value *vanishes = AND(AND(IS(x, EQ, 0), IS(y, EQ, y)), CALL(NOT, CALL(IS_FINITE, logarithm)));
  return array_narrow(c, SELECT(vanishes, 0, MUL(x, logarithm)));
}

/* The series keeps the derivatives right near 0. */
static ir_value *sinc(trace_op_call *c) {
  static const double series[] = {1, -1.0 / 6, 1.0 / 120, -1.0 / 5040, 1.0 / 362880};
  ir_builder *b = c->b;
  ir_value *t = MUL(array_widen(b, c->in[0]), M_PI), *near_zero = POLYNOMIAL(MUL(t, t), series);
  return array_narrow(c, SELECT(IS(CALL(ABS, t), LT, 0.1), near_zero, DIV(CALL(SIN, t), t)));
}

TRACE_UNARY(rg_erf, one_op, FLOAT, .variant = IR_ERF)
TRACE_UNARY(rg_erfc, one_op, FLOAT, .variant = IR_ERFC)
TRACE_UNARY(rg_erfinv, one_op, FLOAT, .variant = IR_ERF_INV)
TRACE_UNARY(rg_ndtr, ndtr, FLOAT)
TRACE_UNARY(rg_ndtri, ndtri, FLOAT)
TRACE_UNARY(rg_gamma, gamma_function, FLOAT)
TRACE_UNARY(rg_lgamma, one_op, FLOAT, .variant = IR_LGAMMA)
TRACE_BINARY(rg_betaln, log_beta, FLOAT)
TRACE_UNARY(rg_digamma, digamma, FLOAT, .variant = IR_DIGAMMA)
TRACE_BINARY(rg_polygamma, polygamma, FLOAT, .variant = IR_POLYGAMMA)
TRACE_BINARY(rg_zeta, zeta, FLOAT, .variant = IR_ZETA)
TRACE_UNARY(rg_i1e, one_op, FLOAT, .variant = IR_BESSEL_I1E)
TRACE_BINARY(rg_gammainc, incomplete_gamma, FLOAT)
TRACE_BINARY(rg_gammaincc, incomplete_gamma, FLOAT, .variant = true)
TRACE_BINARY(rg_jv, bessel, FLOAT, .variant = IR_BESSEL_J)
TRACE_BINARY(rg_yv, bessel, FLOAT, .variant = IR_BESSEL_Y)
TRACE_BINARY(rg_iv, bessel, FLOAT, .variant = IR_BESSEL_I)
TRACE_BINARY(rg_kv, bessel, FLOAT, .variant = IR_BESSEL_K)
TRACE_BINARY(rg_ive, bessel, FLOAT, .variant = IR_BESSEL_I_SCALED)
TRACE_BINARY(rg_kve, bessel, FLOAT, .variant = IR_BESSEL_K_SCALED)
TRACE_UNARY(rg_sigmoid, one_op, FLOAT, .variant = IR_LOGISTIC)
TRACE_UNARY(rg_logit, logit, FLOAT)
TRACE_BINARY(rg_xlogy, times_logarithm, FLOAT, .variant = IR_LOG)
TRACE_BINARY(rg_xlog1py, times_logarithm, FLOAT, .variant = IR_LOG1P)
TRACE_UNARY(rg_sinc, sinc, FLOAT)

rg_array(rg_betainc)(rg_arg a, rg_arg b, rg_arg x) {
  static const trace_op op = {incomplete_beta, FLOAT, .operands = 3};
  return TRACE_APPLY(&op, 0, NULL, a, b, x);
}
