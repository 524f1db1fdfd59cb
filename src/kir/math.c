/* Transcendental functions as inlined polynomials, the same code for f32 and f64.
 *
 * Each reduces its argument to a short interval, evaluates a polynomial of math_tables.h there, and
 * selects the special cases. The reductions rely on fused multiply-adds; a processor without them
 * calls libm for nearly all. docs/numerics.md has the errors. */
#include "kir/math.h"

#include "kir/math_tables.h"

#include <math.h>

typedef kir_value *value;

typedef struct {
  int mantissa_bits, bias;
  double ln2[2], half_pi[3]; /* sums of parts, each of which the type holds exactly */
  double largest_angle;      /* that half_pi reduces well */
  double erf_is_one, erfc_is_zero;
} float_format;

static const float_format *format_of(const kir_value *x) {
  static const float_format f32 = {23,
                                   127,
                                   {0x1.62e43p-1, -0x1.05c61p-29},
                                   {0x1.921fb4p0, 0x1.4442dp-24, 0x1.846988p-48},
                                   0x1p17,
                                   4,
                                   10.25};
  static const float_format f64 = {
      52,
      1023,
      {0x1.62e42fefa39efp-1, 0x1.abc9e3b39803fp-56},
      {0x1.921fb54442d18p0, 0x1.1a62633145c06p-54, 0x1.c1cd129024e08p-107},
      0x1p40,
      6,
      27.5};
  return x->type == KIR_F32 ? &f32 : &f64;
}

/* Shorthand, for functions with a builder `k` and an argument `x` of the float type in use. */
#define NUMBER(number) kir_float(k, x->type, number)
#define INTEGER(number) kir_int(k, kir_bits_type(x->type), number)
#define BITS(v) kir_bitcast(k, v, kir_bits_type(x->type))
#define FLOAT(v) kir_bitcast(k, v, x->type)
#define OP(op, a, b) kir_binary(k, KIR_##op, a, b)
#define FMA(a, b, c) kir_fma(k, a, b, c)
#define SELECT(test, a, b) kir_select(k, test, a, b)
#define ABS(v) kir_unary(k, KIR_ABS, v)
#define NEG(v) kir_unary(k, KIR_NEG, v)
#define SCALED(t, table, scale) horner(k, t, table, sizeof(table) / sizeof *(table), scale)
#define HORNER(t, table) SCALED(t, table, 1)
#define POLYNOMIAL(t, name) (x->type == KIR_F32 ? HORNER(t, name##_F32) : HORNER(t, name##_F64))

static value horner(kir *k, value x, const double *c, int count, double scale) {
  value sum = NUMBER(scale * c[count - 1]);
  for (int i = count - 2; i >= 0; i--) sum = FMA(sum, x, NUMBER(scale * c[i]));
  return sum;
}

/* x + x t p, for t = x². Adding zero to t p keeps the sign of a zero x. */
static value odd_series(kir *k, value x, value t, value p) {
  return FMA(x, FMA(t, p, NUMBER(0)), x);
}

static value sign_bit(kir *k, value x) { return OP(AND, BITS(x), BITS(NUMBER(-0.0))); }

static value with_sign_of(kir *k, value positive, value x) {
  return FLOAT(OP(OR, BITS(positive), sign_bit(k, x)));
}

/* Both let a NaN through. */
static value at_most(kir *k, value x, double bound) {
  return kir_binary(k, kir_has_extremes(k, x) ? KIR_MINIMUM : KIR_MIN, NUMBER(bound), x);
}
static value at_least(kir *k, value x, double bound) {
  return kir_binary(k, kir_has_extremes(k, x) ? KIR_MAXIMUM : KIR_MAX, NUMBER(bound), x);
}

/* Leaves the lanes that are `unusual` to libm.
 */
static value unless(kir *k, value unusual, value usual, ir_opcode code, value x, value y) {
  value branch = kir_if(k, kir_any(k, unusual), KIR_RARELY);
  value mended =
      SELECT(unusual, (k->rare_math ? k->rare_math : kir_math_by_call)(k, code, x, y), usual);
  kir_end_if(k, branch);
  return kir_merge(k, mended, usual);
}

/* x = n step + rest. The low bits of `count` hold the integer n + offset. */
typedef struct {
  value n, count, rest;
} reduction;

static reduction reduce(kir *k, value x, const double *step, int parts, int offset) {
  value shifter = NUMBER(ldexp(1.5, format_of(x)->mantissa_bits) + offset);
  value shifted = FMA(x, NUMBER(1 / (step[0] + step[1])), shifter), n = OP(SUB, shifted, shifter);
  for (int i = 0; i < parts; i++) x = FMA(n, NUMBER(-step[i]), x);
  return (reduction){n, BITS(shifted), x};
}

/* Exponentials */

/* The float whose exponent field is the low bits of `field`. */
static value power_of_two(kir *k, value x, value field) {
  return FLOAT(OP(SHL, field, INTEGER(format_of(x)->mantissa_bits)));
}

/* Reduces x for exp(x) 2^shift by `parts` parts of log 2, for a shift of 0 or -1. At the lower
 * bound the power of two is zero, which spares -inf the slow path that some processors have for
 * underflow. */
static reduction reduce_for_exp(kir *k, value x, int parts, int shift) {
  int offset = 2 * format_of(x)->bias + shift;
  x = at_least(k, at_most(k, x, offset * M_LN2), -offset * M_LN2);
  return reduce(k, x, format_of(x)->ln2, parts, offset);
}

/* The power of two is applied in two halves, so overflow and subnormals come out by themselves. */
static value scale_by(kir *k, value x, reduction r) {
  value half = OP(SHR, r.count, INTEGER(1));
  value partly = OP(MUL, x, power_of_two(k, x, half));
  return OP(MUL, partly, power_of_two(k, x, OP(SUB, r.count, half)));
}

static value scaled_exp(kir *k, value x, int shift) {
  reduction r = reduce_for_exp(k, x, 2, shift);
  return scale_by(k, FMA(FMA(POLYNOMIAL(r.rest, EXP), r.rest, NUMBER(1)), r.rest, NUMBER(1)), r);
}

static value math_exp(kir *k, value x) { return scaled_exp(k, x, 0); }

/* The same bits for an x that is not positive. The power of two is raised so far that it is normal,
 * and the polynomial lowered as far, so one multiplication does. */
static value exp_of_negative(kir *k, value x) {
  const int raised = format_of(x)->mantissa_bits + 4, offset = format_of(x)->bias + raised;
  const double lowered = ldexp(1, -raised);
  reduction r = reduce(k, at_least(k, x, -offset * M_LN2), format_of(x)->ln2, 2, offset);
  value sum =
      x->type == KIR_F32 ? SCALED(r.rest, EXP_F32, lowered) : SCALED(r.rest, EXP_F64, lowered);
  sum = FMA(FMA(sum, r.rest, NUMBER(lowered)), r.rest, NUMBER(lowered));
  return OP(MUL, sum, power_of_two(k, x, r.count));
}

kir_value *kir_exp_of_negative(kir *k, kir_value *x) {
  return k->has_fma ? exp_of_negative(k, x) : kir_math(k, IR_EXP, x, NULL);
}

/* expm1(x) 2^shift, where that power of two keeps the result's exponent in range. */
static value scaled_expm1(kir *k, value x, int shift) {
  reduction r = reduce(k, x, format_of(x)->ln2, 2, format_of(x)->bias + shift);
  value small = FMA(OP(MUL, r.rest, r.rest), POLYNOMIAL(r.rest, EXP), r.rest);
  value scale = power_of_two(k, x, r.count);
  return FMA(scale, small, OP(SUB, scale, NUMBER(ldexp(1, shift))));
}

static value math_expm1(kir *k, value x) {
  double overflows = (format_of(x)->bias + 1.25) * M_LN2;
  value half = scaled_expm1(k, at_least(k, at_most(k, x, overflows), -40), -1);
  return SELECT(OP(LT, ABS(x), NUMBER(0x1p-60)), x, OP(ADD, half, half));
}

/* exp(min(x, 0)) / (1 + exp(-|x|)) */
static value math_logistic(kir *k, value x) {
  value small = exp_of_negative(k, NEG(ABS(x)));
  return OP(DIV, SELECT(OP(LT, x, NUMBER(0)), small, NUMBER(1)), OP(ADD, small, NUMBER(1)));
}

static value math_tanh(kir *k, value x) {
  value size = at_most(k, ABS(x), 20), grown = scaled_expm1(k, OP(ADD, size, size), 0);
  return with_sign_of(k, OP(DIV, grown, OP(ADD, grown, NUMBER(2))), x);
}

static value math_cosh(kir *k, value x) {
  value half = scaled_exp(k, ABS(x), -1);
  return OP(ADD, half, OP(DIV, NUMBER(0.25), half));
}

static value math_sinh(kir *k, value x) {
  value half = scaled_exp(k, ABS(x), -1), t = OP(MUL, x, x);
  value large = with_sign_of(k, OP(SUB, half, OP(DIV, NUMBER(0.25), half)), x);
  return SELECT(OP(LT, t, NUMBER(1)), odd_series(k, x, t, POLYNOMIAL(t, SINH)), large);
}

/* Logarithms */

/* 2^n (1 + f), with 1 + f within a factor √2 of 1. */
typedef struct {
  value n, f;
} factors;

/* Of a positive x, which must be normal unless it `may_be_subnormal`. */
static factors factorize(kir *k, value x, bool may_be_subnormal) {
  int m = format_of(x)->mantissa_bits, bias = format_of(x)->bias;
  value origin = NUMBER(ldexp(1, m) + bias), least = BITS(NUMBER(M_SQRT1_2));
  if (may_be_subnormal) {
    value subnormal = OP(LT, x, NUMBER(ldexp(1, 1 - bias)));
    origin = SELECT(subnormal, NUMBER(ldexp(1, m) + bias + m), origin);
    x = SELECT(subnormal, OP(MUL, x, NUMBER(ldexp(1, m))), x);
  }
  value moved = OP(ADD, BITS(x), OP(SUB, BITS(NUMBER(1)), least));
  value n = OP(SUB, FLOAT(OP(OR, OP(SHR, moved, INTEGER(m)), BITS(NUMBER(ldexp(1, m))))), origin);
  value fraction = OP(AND, moved, INTEGER(((int64_t)1 << m) - 1));
  return (factors){n, OP(SUB, FLOAT(OP(ADD, fraction, least)), NUMBER(1))};
}

/* The logarithm, plus a small `extra` that may be NULL. */
static value log_of_factors(kir *k, factors parts, value extra) {
  value x = parts.f, factor, series;
  if (x->type == KIR_F32) {
    factor = OP(MUL, x, x);
    series = HORNER(x, LOG_F32);
  } else { /* log1p(x) = 2 atanh(s), for s = x / (2 + x), and 2s = x - s x */
    factor = OP(DIV, x, OP(ADD, x, NUMBER(2)));
    value t = OP(MUL, factor, factor);
    series = FMA(t, HORNER(t, LOG_F64), NEG(x));
  }
  value near = extra ? OP(ADD, FMA(factor, series, extra), x) : FMA(factor, series, x);
  return FMA(parts.n, NUMBER(M_LN2), near);
}

static value log_specials(kir *k, value x, value ordinary) {
  value outside = SELECT(OP(EQ, x, NUMBER(0)), NUMBER(-INFINITY), NUMBER(NAN));
  return SELECT(OP(LT, NUMBER(0), x), SELECT(OP(LT, x, NUMBER(INFINITY)), ordinary, x), outside);
}

static value math_log(kir *k, value x) {
  return log_specials(k, x, log_of_factors(k, factorize(k, x, true), NULL));
}

/* log(u) + (what rounding u = 1 + x lost) / u */
static value math_log1p(kir *k, value x) {
  value u = OP(ADD, x, NUMBER(1)), lost = OP(SUB, x, OP(SUB, u, NUMBER(1)));
  value ordinary = log_of_factors(k, factorize(k, u, false), OP(DIV, lost, u));
  return SELECT(OP(EQ, u, NUMBER(1)), x, log_specials(k, u, ordinary));
}

/* log1p(sum), or log(2x) where x is so large that the sum's squares might overflow. */
static value log_of_sum(kir *k, value x, value sum) {
  value huge = OP(LT, NUMBER(0x1p60), x);
  return OP(ADD, math_log1p(k, SELECT(huge, x, sum)), SELECT(huge, NUMBER(M_LN2), NUMBER(0)));
}

static value math_asinh(kir *k, value x) {
  value size = ABS(x), root = kir_unary(k, KIR_SQRT, FMA(x, x, NUMBER(1)));
  value sum = FMA(size, OP(DIV, size, OP(ADD, root, NUMBER(1))), size);
  return with_sign_of(k, log_of_sum(k, size, sum), x);
}

static value math_acosh(kir *k, value x) {
  value t = OP(SUB, x, NUMBER(1)), root = kir_unary(k, KIR_SQRT, FMA(t, t, OP(ADD, t, t)));
  return SELECT(OP(LT, x, NUMBER(1)), NUMBER(NAN), log_of_sum(k, x, OP(ADD, t, root)));
}

/* log1p(2x + 2x² / (1 - x)) / 2 */
static value math_atanh(kir *k, value x) {
  value size = ABS(x), twice = OP(ADD, size, size);
  value excess = FMA(twice, OP(DIV, size, OP(SUB, NUMBER(1), size)), twice);
  value angle = with_sign_of(k, OP(MUL, math_log1p(k, excess), NUMBER(0.5)), x);
  return SELECT(OP(LT, NUMBER(1), size), NUMBER(NAN), angle);
}

/* Powers */

/* One step of Newton's method mends exp(log |x| / 3), with or without fused multiply-adds. */
static value math_cbrt(kir *k, value x) {
  value third = NUMBER(1. / 3), size = ABS(x),
        guess = math_exp(k, OP(MUL, math_log(k, size), third));
  value root = FMA(OP(SUB, OP(DIV, size, OP(MUL, guess, guess)), guess), third, guess);
  return SELECT(OP(UNORDERED, root, root), x, with_sign_of(k, root, x));
}

/* A number with twice the digits: a sum whose second part is far below the first. */
typedef struct {
  value high, low;
} twofold;

/* |x| ≥ |y|, or x is zero. */
static twofold exact_sum(kir *k, value x, value y) {
  value sum = OP(ADD, x, y);
  return (twofold){sum, OP(ADD, OP(SUB, x, sum), y)};
}

static twofold twofold_sum(kir *k, twofold x, twofold y) {
  twofold sum = exact_sum(k, x.high, y.high);
  return (twofold){sum.high, OP(ADD, sum.low, OP(ADD, x.low, y.low))};
}

/* x.low may be NULL. */
static twofold twofold_product(kir *k, twofold x, twofold y) {
  value high = OP(MUL, x.high, y.high), low = FMA(x.high, y.low, FMA(x.high, y.high, NEG(high)));
  return (twofold){high, x.low ? FMA(x.low, y.high, low) : low};
}

/* n log 2 + 2s + 2s³/3 + s⁵ p(s²), to about 64 bits. */
static twofold twofold_log(kir *k, value x) {
  factors parts = factorize(k, x, true);
  twofold divisor = exact_sum(k, NUMBER(2), parts.f);
  value inverse = OP(DIV, NUMBER(1), divisor.high), quotient = OP(MUL, parts.f, inverse);
  value left = FMA(NEG(quotient), divisor.low, FMA(NEG(quotient), divisor.high, parts.f));
  twofold s = {quotient, OP(MUL, left, inverse)}, t = twofold_product(k, s, s);
  twofold series = exact_sum(k, NUMBER(2. / 3), OP(MUL, t.high, HORNER(t.high, LOG_REST_F64)));
  series.low = OP(ADD, series.low, NUMBER(0x1p-53 / 3)); /* what f64 lacks of 2/3 */
  series = twofold_product(k, t, series);
  twofold factor = exact_sum(k, NUMBER(2), series.high);
  factor.low = OP(ADD, factor.low, series.low);
  twofold ln2 = {NUMBER(format_of(x)->ln2[0]), NUMBER(format_of(x)->ln2[1])};
  return twofold_sum(k, twofold_product(k, (twofold){parts.n, NULL}, ln2),
                     twofold_product(k, s, factor));
}

/* x^y for x ≥ 0, in f32 and in f64. All errors before the last rounding add up to less than half a
 * unit, so a power that the type can hold is exact. */
static value narrow_power(kir *k, value narrow_x, value y) {
  factors parts = factorize(k, narrow_x, true);
  value x = kir_convert(k, parts.f, KIR_F64), s = OP(DIV, x, OP(ADD, x, NUMBER(2)));
  value whole = kir_convert(k, log_specials(k, narrow_x, parts.n), KIR_F64);
  value exponent =
      OP(MUL, FMA(s, HORNER(OP(MUL, s, s), LOG2_ROUGH), whole), kir_convert(k, y, KIR_F64));
  reduction r = reduce(k, at_least(k, at_most(k, exponent, 200), -200), (double[]){1, 0}, 1,
                       format_of(x)->bias);
  value near = FMA(HORNER(r.rest, EXP2_ROUGH), r.rest, NUMBER(1));
  return kir_convert(k, OP(MUL, near, power_of_two(k, x, r.count)), KIR_F32);
}

static value wide_power(kir *k, value x, value y) {
  twofold log = twofold_log(k, x);
  log.high = log_specials(k, x, log.high);
  twofold exponent = twofold_product(k, (twofold){y, NULL}, log);
  reduction r = reduce_for_exp(k, exponent.high, 1, 0);
  value slight = SELECT(OP(LT, ABS(exponent.high), NUMBER(1000)), exponent.low, NUMBER(0));
  slight = FMA(r.n, NUMBER(-format_of(x)->ln2[1]), slight);
  twofold linear = exact_sum(k, NUMBER(1), r.rest);
  value curve = FMA(OP(MUL, r.rest, r.rest), HORNER(r.rest, EXP_F64), linear.low);
  return scale_by(k, OP(ADD, linear.high, FMA(slight, OP(ADD, linear.high, curve), curve)), r);
}

/* For an exponent of ±1/2, ±3/2 or ±5/2, from the square root and its rounding error. */
static value half_power(kir *k, value x, value y) {
  double exponent = kir_constant_number(y), range = ldexp(1, format_of(x)->bias / 4);
  value root = kir_unary(k, KIR_SQRT, x), lost = OP(MUL, FMA(NEG(root), root, x), NUMBER(0.5));
  twofold power;
  if (fabs(exponent) < 1) {
    power = (twofold){root, OP(DIV, lost, root)};
  } else {
    power.high = OP(MUL, x, root);
    power.low = FMA(lost, root, FMA(x, root, NEG(power.high)));
  }
  if (fabs(exponent) > 2) power = twofold_product(k, (twofold){x, NULL}, power);
  value result = exponent == 0.5 ? root : OP(ADD, power.high, power.low);
  if (exponent < 0) {
    value inverse = OP(DIV, NUMBER(1), power.high);
    value excess = FMA(NEG(inverse), power.low, FMA(NEG(inverse), power.high, NUMBER(1)));
    result = FMA(inverse, excess, inverse);
  }
  value zero = OP(EQ, x, NUMBER(0)), size = SELECT(zero, NUMBER(1), ABS(x));
  result = SELECT(zero, NUMBER(exponent < 0 ? INFINITY : 0), result);
  value extreme = OP(OR, OP(LT, size, NUMBER(1 / range)), OP(LT, NUMBER(range), size));
  return unless(k, extreme, result, IR_POWER, x, y);
}

static value math_power(kir *k, value x, value y) {
  double twice = y->op == KIR_CONSTANT ? 2 * fabs(kir_constant_number(y)) : 0;
  if (twice == 1 || twice == 3 || twice == 5) return half_power(k, x, y);
  value size = ABS(x), power = (x->type == KIR_F32 ? narrow_power : wide_power)(k, size, y);
  value unit = OP(AND, OP(EQ, size, NUMBER(1)), OP(OR, OP(EQ, y, y), OP(EQ, x, size)));
  power = SELECT(OP(OR, unit, OP(EQ, y, NUMBER(0))), NUMBER(1), power);
  value half = OP(MUL, y, NUMBER(0.5)), whole = OP(EQ, kir_unary(k, KIR_RINT, y), y);
  value odd = OP(AND, whole, OP(NE, kir_unary(k, KIR_RINT, half), half));
  value negative = OP(AND, OP(LT, x, NUMBER(0)), OP(LT, NUMBER(-INFINITY), x));
  power = SELECT(odd, with_sign_of(k, power, x), power);
  return SELECT(OP(AND, negative, kir_not(k, whole)), NUMBER(NAN), power);
}

/* The quotient may be rounded up to a whole number, but what it leaves is exact. */
static value math_remainder(kir *k, value x, value y) {
  value size = ABS(y), quotient = kir_unary(k, KIR_TRUNC, OP(DIV, ABS(x), size));
  value rest = FMA(NEG(quotient), size, ABS(x));
  rest = SELECT(OP(LT, rest, NUMBER(0)), OP(ADD, rest, size), rest);
  value exact = OP(AND, OP(LT, quotient, NUMBER(ldexp(1, format_of(x)->mantissa_bits))),
                   OP(LT, size, NUMBER(INFINITY)));
  return unless(k, kir_not(k, exact), with_sign_of(k, rest, x), IR_REMAINDER, x, y);
}

/* Circular functions */

static reduction quarter_turns(kir *k, value x) {
  return reduce(k, x, format_of(x)->half_pi, 3, 0);
}

static value is_even(kir *k, value x, value count) {
  return OP(EQ, OP(AND, count, INTEGER(1)), INTEGER(0));
}

/* The sine and the cosine of one angle share all but the last few steps. */
static value sine_or_cosine(kir *k, value x, bool cosine) {
  reduction r = quarter_turns(k, x);
  value t = OP(MUL, r.rest, r.rest), even = is_even(k, x, r.count);
  value parts[2] = {odd_series(k, r.rest, t, POLYNOMIAL(t, SIN)),
                    FMA(t, POLYNOMIAL(t, COS), NUMBER(1))};
  value turns = cosine ? OP(ADD, r.count, INTEGER(1)) : r.count;
  value half_turns = FLOAT(OP(SHL, turns, INTEGER(8 * kir_bytes(x->type) - 2)));
  return FLOAT(OP(XOR, BITS(SELECT(even, parts[cosine], parts[!cosine])), sign_bit(k, half_turns)));
}

static value tangent(kir *k, value x) {
  reduction r = quarter_turns(k, x);
  value t = OP(MUL, r.rest, r.rest), near = odd_series(k, r.rest, t, POLYNOMIAL(t, TAN));
  return SELECT(is_even(k, x, r.count), near, OP(DIV, NUMBER(-1), near));
}

static value circular(kir *k, ir_opcode code, value x) {
  value usual = code == IR_TAN ? tangent(k, x) : sine_or_cosine(k, x, code == IR_COS);
  return unless(k, OP(LT, NUMBER(format_of(x)->largest_angle), ABS(x)), usual, code, x, NULL);
}

/* An arc sine that is at most π/6: that of |x| or, if `steep`, half the arc cosine of |x|. */
static value small_arc(kir *k, value x, value steep) {
  value t = SELECT(steep, FMA(ABS(x), NUMBER(-0.5), NUMBER(0.5)), OP(MUL, x, x));
  return odd_series(k, SELECT(steep, kir_unary(k, KIR_SQRT, t), ABS(x)), t, POLYNOMIAL(t, ASIN));
}

/* quarters π/2 + x */
static value turned(kir *k, value x, value quarters) {
  const double *half_pi = format_of(x)->half_pi;
  return FMA(quarters, NUMBER(half_pi[0]), FMA(quarters, NUMBER(half_pi[1]), x));
}

static value math_asin(kir *k, value x) {
  value steep = OP(LT, NUMBER(0.5), ABS(x)), arc = small_arc(k, x, steep);
  value rest = OP(ADD, FMA(arc, NUMBER(-2), NUMBER(format_of(x)->half_pi[0])),
                  NUMBER(format_of(x)->half_pi[1]));
  return with_sign_of(k, SELECT(steep, rest, arc), x);
}

static value math_acos(kir *k, value x) {
  value steep = OP(LT, NUMBER(0.5), ABS(x)), arc = with_sign_of(k, small_arc(k, x, steep), x);
  value quarters = SELECT(steep, SELECT(OP(LT, x, NUMBER(0)), NUMBER(2), NUMBER(0)), NUMBER(1));
  return turned(k, SELECT(steep, OP(ADD, arc, arc), NEG(arc)), quarters);
}

/* quarters π/2 + atan(x), for |x| ≤ 1. */
static value turned_atan(kir *k, value x, value quarters) {
  const double *half_pi = format_of(x)->half_pi;
  value t = OP(MUL, x, x);
  value rest = FMA(OP(MUL, x, t), POLYNOMIAL(t, ATAN), OP(MUL, quarters, NUMBER(half_pi[1])));
  return FMA(quarters, NUMBER(half_pi[0]), OP(ADD, x, rest));
}

static value math_atan(kir *k, value x) {
  value size = ABS(x), steep = OP(LT, NUMBER(1), size);
  value slope = SELECT(steep, OP(DIV, NUMBER(-1), size), size);
  return with_sign_of(k, turned_atan(k, slope, SELECT(steep, NUMBER(1), NUMBER(0))), x);
}

static value math_atan2(kir *k, value y, value x) {
  value across = ABS(x), up = ABS(y), steep = OP(LT, across, up);
  value slope = OP(DIV, SELECT(steep, NEG(across), up), SELECT(steep, up, across));
  value diagonal = SELECT(OP(EQ, up, NUMBER(0)), NUMBER(0), NUMBER(1)); /* for 0/0 and inf/inf */
  slope = SELECT(OP(EQ, across, up), diagonal, slope);
  value quarters =
      SELECT(steep, NUMBER(1), SELECT(OP(LT, BITS(x), INTEGER(0)), NUMBER(2), NUMBER(0)));
  return with_sign_of(k, turned_atan(k, FLOAT(OP(XOR, BITS(slope), sign_bit(k, x))), quarters), y);
}

/* Special functions */

/* From 1 on, a polynomial follows the fourth root of erfc more easily than erf itself. */
static value math_erf(kir *k, value x) {
  value t = OP(MUL, x, x), small = FMA(x, POLYNOMIAL(t, ERF), x);
  value past_one = OP(SUB, at_most(k, ABS(x), format_of(x)->erf_is_one), NUMBER(1));
  value root = POLYNOMIAL(past_one, ERF_TAIL), square = OP(MUL, root, root);
  return SELECT(OP(LT, t, NUMBER(1)), small,
                with_sign_of(k, FMA(NEG(square), square, NUMBER(1)), x));
}

/* exp(-x²) (1 + q) / (1 + 2|x|), where q is small and takes in the rounding error of x². */
static value math_erfc(kir *k, value x) {
  value size = at_most(k, ABS(x), format_of(x)->erfc_is_zero);
  value u = OP(DIV, size, OP(ADD, size, NUMBER(3))), t = OP(SUB, u, NUMBER(0.5));
  value q = OP(MUL, u, POLYNOMIAL(t, ERFC));
  value square = OP(MUL, size, size), excess = FMA(NEG(size), size, square);
  value bell = exp_of_negative(k, NEG(OP(MUL, x, x))); /* which a derivative shares */
  q = OP(ADD, q, FMA(excess, q, excess));
  value tail = OP(DIV, FMA(bell, q, bell), FMA(size, NUMBER(2), NUMBER(1)));
  return SELECT(OP(LT, x, NUMBER(0)), OP(SUB, NUMBER(2), tail), tail);
}

/* Stirling's series from 6.25 on. Below, Γ(x + 1) = x Γ(x) leads to 2 + t. */
static value math_lgamma(kir *k, value x) {
  value n = kir_unary(k, KIR_RINT, OP(ADD, x, NUMBER(0.2))), t = OP(SUB, x, n);
  value large = OP(LT, NUMBER(6.25), x);
  value product = SELECT(OP(EQ, n, NUMBER(0)), FMA(x, x, x), NUMBER(1));
  for (int i = 2; i < 6; i++)
    product = OP(MUL, product, SELECT(OP(LT, NUMBER(i), n), OP(ADD, t, NUMBER(i)), NUMBER(1)));
  value log = math_log(k, SELECT(OP(OR, large, OP(EQ, n, NUMBER(1))), x, product));
  value small =
      FMA(t, POLYNOMIAL(t, LGAMMA), SELECT(OP(LT, n, NUMBER(2)), OP(SUB, NUMBER(0), log), log));
  value inverse = OP(DIV, NUMBER(1), x), square = OP(MUL, inverse, inverse);
  value rest = FMA(inverse, POLYNOMIAL(square, STIRLING), NUMBER(0.41893853320467274));
  value usual = SELECT(large, FMA(OP(SUB, x, NUMBER(0.5)), OP(SUB, log, NUMBER(1)), rest), small);
  value unusual = OP(OR, OP(LT, x, NUMBER(0)), OP(LT, NUMBER(0x1p100), x));
  /* The other lanes go to libm too, which answers for 1 at once. */
  return unless(k, unusual, usual, IR_LGAMMA, SELECT(unusual, x, NUMBER(1)), NULL);
}

kir_value *kir_math(kir *k, ir_opcode code, kir_value *x, kir_value *y) {
  static value (*const unary[IR_OPCODE_COUNT])(kir *, value) = {
      [IR_EXP] = math_exp,     [IR_EXPM1] = math_expm1, [IR_LOGISTIC] = math_logistic,
      [IR_TANH] = math_tanh,   [IR_SINH] = math_sinh,   [IR_COSH] = math_cosh,
      [IR_LOG] = math_log,     [IR_LOG1P] = math_log1p, [IR_CBRT] = math_cbrt,
      [IR_ATAN] = math_atan,   [IR_ERF] = math_erf,     [IR_ERFC] = math_erfc,
      [IR_ASIN] = math_asin,   [IR_ACOS] = math_acos,   [IR_ASINH] = math_asinh,
      [IR_ACOSH] = math_acosh, [IR_ATANH] = math_atanh, [IR_LGAMMA] = math_lgamma,
  };
  if (!k->has_fma && code != IR_CBRT) return kir_math_by_call(k, code, x, y);
  if (unary[code]) return unary[code](k, x);
  if (code == IR_SIN || code == IR_COS || code == IR_TAN) return circular(k, code, x);
  if (code == IR_ATAN2) return math_atan2(k, x, y);
  return code == IR_POWER ? math_power(k, x, y) : math_remainder(k, x, y);
}
