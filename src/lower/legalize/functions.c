/* Legalisation: elementwise functions that have no op of their own: StableHLO's newest, and
 * those that Reactant.jl prints for Julia's and NNlib's. */
#include "ir/toolkit/functions.h"
#include "ir/toolkit/compose.h"
#include "ir/toolkit/formula.h"
#include "ir/toolkit/special.h"
#include "lower/legalize/builtin.h"

#include <math.h>

/* Formulas round at each step, so they compute in f32 at least. */
static ir_value *widened(const lower_call *c, int operand) {
  ir_value *x = c->site->in[operand];
  lower_require(c, ir_is_inexact(x), "floating or complex operands");
  return ir_convert(c->site->b, x, ir_sum_dtype(ir_dtype(x)));
}

static void finish(const lower_call *c, ir_value *y) {
  c->site->out[0] = ir_convert(c->site->b, y, ir_dtype(c->site->in[0]));
}

static void power_of_two(const lower_call *c) {
  ir_builder *b = c->site->b;
  finish(c, BINARY(IR_POWER, 2, widened(c, 0)));
}

static void logarithm(const lower_call *c) {
  finish(c, ir_logarithm(c->site->b, widened(c, 0), c->builtin->variant));
}

/* Reactant's. Where one has a kink, it is written so as to have Enzyme's slope there. */

static ir_value *real_operand(const lower_call *c, int operand) {
  lower_require(c, !ir_is_complex(c->site->in[operand]), "real operands");
  return widened(c, operand);
}

static void relu(const lower_call *c) {
  ir_builder *b = c->site->b;
  ir_value *x = c->site->in[0];
  c->site->out[0] = SELECT(IS(x, LE, 0), 0, x);
}

/* The two approximations are one function, written with tanh or with its equal, a logistic. */
static void gelu(const lower_call *c) {
  static const char *const kinds[] = {"NONE", "TANH", "SIGMOID", NULL};
  ir_builder *b = c->site->b;
  ir_value *x = real_operand(c, 0);
  const bool is_pretty = ir_setting_text(c->site->op->custom->settings, "approximation");
  if (lower_choice_setting(c, is_pretty ? "approximation" : "gelu_approximation", kinds) == 0) {
    finish(c, MUL(x, MUL(CALL(ERFC, MUL(x, -M_SQRT1_2)), 0.5)));
    return;
  }
  ir_value *cubic = MUL(x, ADD(MUL(MUL(x, x), 0.044715), 1));
  finish(c, MUL(x, CALL(LOGISTIC, MUL(cubic, sqrt(8 / M_PI)))));
}

static void softplus(const lower_call *c) {
  ir_builder *b = c->site->b;
  ir_value *x = real_operand(c, 0), *positive = IS(x, GT, 0);
  ir_value *tail = CALL(LOG1P, CALL(EXP, SELECT(positive, CALL(NEGATE, x), x)));
  finish(c, ADD(SELECT(positive, x, 0), tail));
}

/* x where it is positive, and elsewhere height (exp(x / width) - 1). */
static ir_value *exponential_unit(const lower_call *c, double height, double width) {
  ir_builder *b = c->site->b;
  ir_value *x = real_operand(c, 0), *positive = IS(x, GT, 0);
  return SELECT(positive, x, MUL(CALL(EXPM1, DIV(SELECT(positive, 0, x), width)), height));
}

/* The variant is true for celu. */
static void elu(const lower_call *c) {
  const double alpha = ir_setting_number(c->site->op->custom->settings, "alpha", 1);
  finish(c, exponential_unit(c, alpha, c->builtin->variant ? alpha : 1));
}

static void selu(const lower_call *c) {
  ir_builder *b = c->site->b;
  finish(c, MUL(exponential_unit(c, 1.6732632423543772, 1), 1.0507009873554805));
}

static ir_value *is_odd(ir_builder *b, ir_value *whole) {
  return IS(BINARY(IR_REMAINDER, whole, 2), NE, 0);
}

/* The exponential magnifies the logarithm's error, so this works in f64. */
static void gamma_function(const lower_call *c) {
  ir_builder *b = c->site->b;
  ir_value *x = ir_convert(b, real_operand(c, 0), BASE_F64), *whole = CALL(FLOOR, x);
  ir_value *size = CALL(EXP, CALL(LGAMMA, x));
  ir_value *left = SELECT(is_odd(b, whole), CALL(NEGATE, size), size);
  left = SELECT(IS(x, EQ, whole), NAN, left);
  finish(c, SELECT(IS(x, LT, 0), left, SELECT(IS(x, EQ, 0), DIV(1, x), size)));
}

static void log_gamma(const lower_call *c) {
  finish(c, ir_unary(c->site->b, IR_LGAMMA, real_operand(c, 0)));
}

static void hypotenuse(const lower_call *c) {
  ir_builder *b = c->site->b;
  ir_value *x = real_operand(c, 0);
  finish(c, CALL(ABS, BINARY(IR_COMPLEX, x, real_operand(c, 1))));
}

/* sin(t) / t at t = pi x, or its derivative by x, from the series. For |t| < 1. */
static ir_value *sinc_near_zero(ir_builder *b, ir_value *x, bool derivative) {
  enum { TERMS = 11 };
  double terms[TERMS] = {1};
  for (int k = 1; k < TERMS; k++) terms[k] = -terms[k - 1] / (2 * k * (2 * k + 1));
  ir_value *t = MUL(x, M_PI), *square = MUL(t, t);
  if (!derivative) return POLYNOMIAL(square, terms);
  for (int k = 1; k < TERMS; k++) terms[k] *= 2 * k * M_PI;
  return MUL(t, ir_polynomial(b, square, terms + 1, TERMS - 1));
}

/* The same for any other finite x. Taking off the whole part makes the zeros exact. */
static ir_value *sinc_elsewhere(ir_builder *b, ir_value *x, bool derivative) {
  ir_value *whole = CALL(ROUND_EVEN, x), *angle = MUL(SUB(x, whole), M_PI);
  ir_value *y = DIV(CALL(SIN, angle), MUL(x, M_PI));
  if (derivative) y = DIV(SUB(CALL(COS, angle), y), x);
  return SELECT(is_odd(b, whole), CALL(NEGATE, y), y);
}

/* The variant is true for cosc, the derivative. */
static void sinc(const lower_call *c) {
  ir_builder *b = c->site->b;
  ir_value *x = real_operand(c, 0), *near = IS(CALL(ABS, x), LT, M_1_PI);
  ir_value *inner = sinc_near_zero(b, SELECT(near, x, 0), c->builtin->variant);
  ir_value *outer = sinc_elsewhere(b, SELECT(near, 1, x), c->builtin->variant);
  finish(c, SELECT(ir_is_infinite(b, x), 0, SELECT(near, inner, outer)));
}

static ir_value *spread(const lower_call *c, int operand, const ir_value *like) {
  ir_builder *b = c->site->b;
  lower_require(c, !ir_is_complex(c->site->in[operand]), "a real order");
  return ir_broadcast(b, ir_convert(b, c->site->in[operand], BASE_F64), ir_shape(like));
}

enum { SCALED = 8 }; /* in a variant, beside an ir_bessel_kind or the kind of a Hankel function */

/* On the real line, the scaled J and Y are the plain ones. */
static ir_value *bessel_of(const lower_call *c, ir_value *order, ir_value *x) {
  ir_bessel_kind kind = c->builtin->variant & ~SCALED;
  const bool is_scaled = c->builtin->variant & SCALED;
  ir_builder *b = c->site->b;
  if (ir_is_complex(x))
    return ir_convert(b, ir_complex_bessel(b, kind, order, x, is_scaled), ir_dtype(x));
  if (is_scaled && kind == IR_BESSEL_I) kind = IR_BESSEL_I_SCALED;
  if (is_scaled && kind == IR_BESSEL_K) kind = IR_BESSEL_K_SCALED;
  return ir_bessel(b, kind, order, x);
}

static void bessel(const lower_call *c) {
  ir_value *x = widened(c, 1);
  c->site->out[0] = ir_convert(c->site->b, bessel_of(c, spread(c, 0, x), x), c->types[0]->dtype);
}

/* The kind is 1 or 2, and is the middle operand unless the variant has it. */
static void hankel(const lower_call *c) {
  ir_builder *b = c->site->b;
  if (!base_is(c->types[0]->dtype, BASE_KIND_COMPLEX))
    base_throw(BASE_INVALID, c->site->op->loc,
               "%s has a complex value, and its result's type is real\n"
               "  hint: make its argument complex, or write it with besselj and bessely",
               c->builtin->target);
  ir_value *z = widened(c, c->builtin->in_count - 1), *order = spread(c, 0, z);
  const int fixed = c->builtin->variant & ~SCALED;
  ir_value *kind = fixed ? ir_full_like(b, order, fixed) : spread(c, 1, z);
  ir_value *sign = SELECT(OR(IS(kind, EQ, 1), IS(kind, EQ, 2)), SUB(3, MUL(kind, 2)), NAN);
  c->site->out[0] =
      ir_convert(b, ir_hankel(b, sign, order, z, c->builtin->variant & SCALED), c->types[0]->dtype);
}

/* 2 J1(t) / t at t = pi x, as Julia's jinc is. */
static void jinc(const lower_call *c) {
  ir_builder *b = c->site->b;
  ir_value *x = widened(c, 0);
  ir_value *t = MUL(ir_convert(b, x, ir_is_complex(x) ? BASE_C128 : BASE_F64), M_PI);
  ir_value *size = CALL(ABS, t), *near = IS(size, LT, 1e-4), *far = SELECT(near, 1, t);
  ir_value *y = DIV(MUL(bessel_of(c, ir_full_like(b, size, 1), far), 2), far);
  finish(c, SELECT(near, SUB(1, MUL(MUL(t, t), 0.125)), y));
}

/* sqrt(pi / 2x) times the function of half an order more. At 0 that is 0 times an infinity for j,
 * so the first terms of its series stand in. */
static void spherical_bessel(const lower_call *c) {
  ir_builder *b = c->site->b;
  ir_value *x = widened(c, 1), *order = spread(c, 0, x);
  ir_value *is_zero = IS(x, EQ, 0),
           *safe = c->builtin->variant == IR_BESSEL_J ? SELECT(is_zero, 1, x) : x;
  ir_value *y = MUL(CALL(SQRT, DIV(M_PI_2, safe)), bessel_of(c, ADD(order, 0.5), safe));
  if (c->builtin->variant == IR_BESSEL_J)
    y = SELECT(is_zero,
               SELECT(IS(order, EQ, 1), DIV(x, 3), ir_convert(b, IS(order, EQ, 0), ir_dtype(x))),
               y);
  c->site->out[0] = ir_convert(b, y, c->types[0]->dtype);
}

/* clang-format off */
const lower_builtin lower_function_builtins[] = {
  {"stablehlo.exp2",          power_of_two,   1, 1, 0},
  {"stablehlo.log2",          logarithm,      1, 1, 2},
  {"enzymexla.math.relu",     relu,           1, 1, 0},
  {"enzymexla.math.gelu",     gelu,           1, 1, 0},
  {"enzymexla.math.softplus", softplus,       1, 1, 0},
  {"enzymexla.math.elu",      elu,            1, 1, false},
  {"enzymexla.math.celu",     elu,            1, 1, true},
  {"enzymexla.math.selu",     selu,           1, 1, 0},
  {"enzymexla.math.tgamma",   gamma_function, 1, 1, 0},
  {"enzymexla.math.lgamma",   log_gamma,      1, 1, 0},
  {"enzymexla.math.hypot",    hypotenuse,     2, 1, 0},
  {"enzymexla.math.sinc",     sinc,           1, 1, false},
  {"enzymexla.math.cosc",     sinc,           1, 1, true},
  {"enzymexla.special.besselj",  bessel, 2, 1, IR_BESSEL_J},
  {"enzymexla.special.besseljx", bessel, 2, 1, IR_BESSEL_J | SCALED},
  {"enzymexla.special.bessely",  bessel, 2, 1, IR_BESSEL_Y},
  {"enzymexla.special.besselyx", bessel, 2, 1, IR_BESSEL_Y | SCALED},
  {"enzymexla.special.besseli",  bessel, 2, 1, IR_BESSEL_I},
  {"enzymexla.special.besselix", bessel, 2, 1, IR_BESSEL_I | SCALED},
  {"enzymexla.special.besselk",  bessel, 2, 1, IR_BESSEL_K},
  {"enzymexla.special.besselkx", bessel, 2, 1, IR_BESSEL_K | SCALED},
  {"enzymexla.special.sphericalbesselj", spherical_bessel, 2, 1, IR_BESSEL_J},
  {"enzymexla.special.sphericalbessely", spherical_bessel, 2, 1, IR_BESSEL_Y},
  {"enzymexla.special.besselh",   hankel, 3, 1, 0},
  {"enzymexla.special.hankelh1x", hankel, 2, 1, 1 | SCALED},
  {"enzymexla.special.hankelh2x", hankel, 2, 1, 2 | SCALED},
  {"enzymexla.special.jinc",      jinc,   1, 1, IR_BESSEL_J},
  {0},
};
/* clang-format on */
