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

/* Wichura's algorithm AS 241: a ratio of polynomials in the middle, and two more in the tails. */
static ir_value *ndtri(trace_op_call *c) {
  static const double middle[2][8] = {
      {3.3871328727963665, 133.14166789178438, 1971.5909503065513, 13731.69376550946,
       45921.95393154987, 67265.7709270087, 33430.57558358813, 2509.0809287301227},
      {1.0, 42.31333070160091, 687.1870074920579, 5394.196021424751, 21213.794301586597,
       39307.89580009271, 28729.085735721943, 5226.495278852854}};
  static const double tail[2][8] = {
      {1.4234371107496835, 4.630337846156546, 5.769497221460691, 3.6478483247632045,
       1.2704582524523684, 0.2417807251774506, 0.022723844989269184, 0.0007745450142783414},
      {1.0, 2.053191626637759, 1.6763848301838038, 0.6897673349851, 0.14810397642748008,
       0.015198666563616457, 0.0005475938084995345, 1.0507500716444169e-09}};
  static const double far_tail[2][8] = {
      {6.657904643501103, 5.463784911164114, 1.7848265399172913, 0.29656057182850487,
       0.026532189526576124, 0.0012426609473880784, 2.7115555687434876e-05, 2.0103343992922881e-07},
      {1.0, 0.599832206555888, 0.1369298809227358, 0.014875361290850615, 0.0007868691311456133,
       1.8463183175100548e-05, 1.421511758316446e-07, 2.0442631033899397e-15}};
  ir_builder *b = c->b;
  ir_value *p = array_widen(b, c->in[0]), *offset = SUB(p, 0.5), *is_low = IS(offset, LT, 0);
  ir_value *is_middle = IS(CALL(ABS, offset), LE, 0.425), *t = SUB(0.180625, MUL(offset, offset));
  ir_value *depth = CALL(SQRT, CALL(NEGATE, CALL(LOG, SELECT(is_low, p, SUB(1, p))))), *parts[2];
  for (int i = 0; i < 2; i++)
    parts[i] = SELECT(is_middle, POLYNOMIAL(t, middle[i]),
                      SELECT(IS(depth, LE, 5), POLYNOMIAL(SUB(depth, 1.6), tail[i]),
                             POLYNOMIAL(SUB(depth, 5), far_tail[i])));
  ir_value *ratio = SELECT(IS(depth, EQ, INFINITY), depth, DIV(parts[0], parts[1]));
  return array_narrow(c, MUL(ratio, SELECT(is_middle, offset, CALL(SIGN, offset))));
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

/* In f64, because the exponential magnifies the logarithm's rounding. The logarithm of a negative x
 * would be left to libm, so it comes from Γ(x) Γ(1 - x) = π / sin πx. */
static ir_value *gamma_function(trace_op_call *c) {
  ir_builder *b = c->b;
  ir_value *x = ir_convert(b, c->in[0], BASE_F64), *whole = CALL(FLOOR, x);
  ir_value *reflects = IS(x, LT, 0), *logarithm = CALL(LGAMMA, SELECT(reflects, SUB(1, x), x));
  ir_value *sine = CALL(SIN, MUL(SELECT(reflects, SUB(x, CALL(ROUND_EVEN, x)), 0.5), M_PI));
  ir_value *reflected = SUB(CALL(LOG, DIV(M_PI, CALL(ABS, sine))), logarithm);
  ir_value *size = CALL(EXP, SELECT(reflects, reflected, logarithm));
  ir_value *y = SELECT(IS(BINARY(IR_REMAINDER, whole, 2), EQ, -1), CALL(NEGATE, size), size);
  y = SELECT(AND(reflects, IS(x, EQ, whole)), NAN, y);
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
