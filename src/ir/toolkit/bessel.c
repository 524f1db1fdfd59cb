/* Bessel functions of a real order and argument.
 *
 * K, and the Hankel function J + iY, have one integral that holds for every x (DLMF 10.32.8):
 *
 *   ∫ exp(-t) (t (1 + c t))^(ν - 1/2) dt over t > 0,   with c = 1/2x for K and i/2x for J + iY.
 *
 * The trapezoid rule gives it for the order's fractional part and for one more, and the recurrence
 * climbs from there. That is stable for K and Y, and for J while the order is below x. I, and J
 * above x, come from their Wronskians with K and Y instead, or near 0 from their power series. */
#include "ir/toolkit/formula.h"
#include "ir/toolkit/loop.h"
#include "ir/toolkit/special.h"

#include <math.h>

/* With these, the functions agreed with SciPy to about 1e-13, for x from 1e-300 to 1e8. */
#define NODE_SPACING 0.2
enum { SERIES_TERMS = 12, PERRON_TERMS = 56 };
#define LARGEST_ORDER 1e6

/* The functions of one order and the next, both times exp(-shift). */
typedef struct {
  ir_value *at, *next, *shift;
} pair;

static ir_value *as(ir_builder *b, ir_value *x, const ir_value *like) {
  return ir_convert(b, x, ir_dtype(like));
}

/* The integrals over gamma(ν + 1/2). The nodes are evenly spaced in log t down to where the
 * integrand is a plain power, and from there they rush to 0. */
static pair integrals(ir_builder *outer, ir_value *fraction, ir_value *x, ir_value *c) {
  ir_builder *b = outer;
  ir_value *knee = SUB(BINARY(IR_MINIMUM, CALL(FLOOR, CALL(LOG, x)), 0), 1);
  ir_value *nodes = ir_largest_count(b, DIV(SUB(8.7, knee), NODE_SPACING));
  ir_value *power = SUB(fraction, 0.5), *zero = ir_full_like(b, c, 0);
  ir_loop loop = ir_counted_begin(b, ir_values_of(2, (ir_value *[]){zero, zero}));
  b = &loop.body;
  ir_value *w = SUB(MUL(ir_counter_like(b, loop.counter, x), NODE_SPACING), 4.4);
  ir_value *rush = CALL(EXP, CALL(NEGATE, w));
  ir_value *u = BINARY(IR_MINIMUM, SUB(ADD(w, knee), rush), 5), *t = CALL(EXP, u);
  ir_value *factor = ADD(MUL(c, as(b, t, c)), 1);
  ir_value *exponent =
      ADD(as(b, SUB(MUL(ADD(power, 1), u), t), c), MUL(as(b, power, c), CALL(LOG, factor)));
  ir_value *term = MUL(CALL(EXP, exponent), as(b, ADD(rush, 1), c));
  loop.state[0] = ADD(loop.state[0], term);
  loop.state[1] = ADD(loop.state[1], MUL(MUL(term, as(b, t, c)), factor));
  ir_value **sums = ir_counted_end(&loop, nodes)->out;
  b = outer;
  ir_value *half_more = ADD(fraction, 0.5);
  ir_value *scale = DIV(MUL(CALL(RSQRT, x), NODE_SPACING), CALL(EXP, CALL(LGAMMA, half_more)));
  return (pair){MUL(sums[0], as(b, scale, c)), MUL(sums[1], as(b, DIV(scale, half_more), c)), NULL};
}

/* From the order's fractional part to the order, by f[ν + 1] = 2ν/x f[ν] + sign f[ν - 1]. */
static pair climb(ir_builder *b, ir_value *at, ir_value *next, ir_value *order, ir_value *x,
                  int sign) {
  ir_value *whole = CALL(FLOOR, order), *fraction = SUB(order, whole);
  ir_value *trips = ir_largest_count(b, whole);
  ir_loop loop =
      ir_counted_begin(b, ir_values_of(3, (ir_value *[]){at, next, ir_full_like(b, x, 0)}));
  ir_value **s = loop.state;
  b = &loop.body;
  ir_value *k = ADD(ir_counter_like(b, loop.counter, x), 1), *moves = IS(k, LE, whole);
  ir_value *is_large = AND(moves, IS(CALL(ABS, s[1]), GT, 0x1p500));
  at = SELECT(is_large, MUL(s[0], 0x1p-500), s[0]);
  next = SELECT(is_large, MUL(s[1], 0x1p-500), s[1]);
  ir_value *after = ADD(MUL(DIV(MUL(ADD(fraction, k), 2), x), next), MUL(at, sign));
  s[0] = SELECT(moves, next, at);
  s[1] = SELECT(AND(moves, CALL(IS_FINITE, next)), after, next);
  s[2] = SELECT(is_large, ADD(s[2], 500), s[2]);
  s = ir_counted_end(&loop, trips)->out;
  b = loop.outer;
  return (pair){s[0], s[1], MUL(s[2], M_LN2)};
}

/* x exp(exponent), where the exponential alone may be out of range. */
static ir_value *grown(ir_builder *b, ir_value *x, ir_value *exponent) {
  ir_value *root = CALL(EXP, MUL(exponent, 0.5));
  return MUL(MUL(x, root), root);
}

/* J[ν + 1] / J[ν] for x <= ν, by the recurrence from above; or the same of I for any x, by Perron's
 * continued fraction. */
static ir_value *next_ratio(ir_builder *b, ir_value *order, ir_value *x, bool modified) {
  ir_value *terms =
      modified ? ir_index(b, PERRON_TERMS) : ir_largest_count(b, ADD(MUL(CALL(CBRT, x), 8), 16));
  ir_value *zero = ir_full_like(b, x, 0), *twice = MUL(order, 2);
  ir_loop loop = ir_counted_begin(b, ir_values_of(1, &zero));
  b = &loop.body;
  ir_value *k = ir_counter_like(b, SUB(terms, loop.counter), x), *rest = loop.state[0];
  ir_value *base = ADD(twice, MUL(k, 2));
  loop.state[0] = modified
                      ? MUL(ADD(base, 1), DIV(x, SUB(ADD(ADD(twice, k), MUL(ADD(x, 1), 2)), rest)))
                      : DIV(x, SUB(base, MUL(x, rest)));
  rest = ir_counted_end(&loop, terms)->out[0];
  b = loop.outer;
  return modified ? DIV(x, SUB(ADD(ADD(twice, 2), x), rest)) : rest;
}

/* Of J or I, for |x| <= 2. */
static ir_value *power_series(ir_builder *b, ir_value *order, ir_value *x, bool modified) {
  ir_value *half = MUL(x, 0.5), *square = MUL(MUL(half, half), modified ? 1 : -1);
  ir_value *sum = ir_full_like(b, x, 1);
  for (int k = SERIES_TERMS; k > 0; k--) sum = ADD(MUL(sum, DIV(square, MUL(ADD(order, k), k))), 1);
  return DIV(MUL(BINARY(IR_POWER, half, order), sum), CALL(EXP, CALL(LGAMMA, ADD(order, 1))));
}

/* The function that is finite at 0, and the one that is not. */
typedef struct {
  ir_value *regular, *singular;
} solutions;

static solutions ordinary(ir_builder *b, ir_value *order, ir_value *x) {
  ir_value *fraction = SUB(order, CALL(FLOOR, order)), *zero = ir_full_like(b, x, 0);
  const pair sums = integrals(b, fraction, x, BINARY(IR_COMPLEX, zero, DIV(0.5, x)));
  /* In two factors, since x minus the phase would lose the phase's digits. */
  ir_value *phase = MUL(ADD(fraction, 0.5), -M_PI_2);
  ir_value *turn = MUL(BINARY(IR_COMPLEX, CALL(COS, x), CALL(SIN, x)),
                       BINARY(IR_COMPLEX, CALL(COS, phase), CALL(SIN, phase)));
  turn = MUL(turn, sqrt(M_2_PI));
  ir_value *at = MUL(sums.at, turn), *next = MUL(sums.next, turn); /* but for a factor of -i */
  const pair j = climb(b, CALL(REAL, at), CALL(IMAG, next), order, x, -1);
  const pair y = climb(b, CALL(IMAG, at), CALL(NEGATE, CALL(REAL, next)), order, x, -1);
  ir_value *falls = IS(order, GT, x);
  ir_value *ratio = next_ratio(b, order, SELECT(falls, x, 0), false);
  ir_value *small = DIV(M_2_PI, MUL(x, SELECT(falls, SUB(MUL(ratio, y.at), y.next), 1)));
  return (solutions){SELECT(falls, grown(b, small, CALL(NEGATE, y.shift)), j.at),
                     grown(b, y.at, y.shift)};
}

/* I and K, each times exp(x * scaling). */
static solutions modified(ir_builder *b, ir_value *order, ir_value *x, int scaling) {
  const pair sums = integrals(b, SUB(order, CALL(FLOOR, order)), x, DIV(0.5, x));
  const pair k = climb(b, MUL(sums.at, sqrt(M_PI_2)), MUL(sums.next, sqrt(M_PI_2)), order, x, 1);
  ir_value *i = DIV(1, MUL(x, ADD(MUL(next_ratio(b, order, x, true), k.at), k.next)));
  return (solutions){grown(b, i, SUB(MUL(x, scaling + 1), k.shift)),
                     grown(b, k.at, ADD(MUL(x, scaling - 1), k.shift))};
}

/* 0 times an infinity is 0. */
static ir_value *share(ir_builder *b, ir_value *weight, ir_value *x) {
  return SELECT(AND(IS(weight, EQ, 0), ir_is_infinite(b, x)), 0, MUL(weight, x));
}

/* For the order's magnitude. */
static solutions everywhere(ir_builder *b, ir_bessel_kind kind, ir_value *order, ir_value *x,
                            ir_value *parity) {
  const bool is_modified = kind >= IR_BESSEL_I;
  const int scaling = kind == IR_BESSEL_I_SCALED ? -1 : kind == IR_BESSEL_K_SCALED;
  ir_value *is_negative = IS(x, LT, 0), *size = SELECT(is_negative, CALL(NEGATE, x), x);
  ir_value *is_endless = IS(size, EQ, INFINITY), *is_near = IS(size, LE, 2);
  ir_value *inner = SELECT(OR(is_endless, IS(x, EQ, 0)), 1, size);
  solutions s = is_modified ? modified(b, order, inner, scaling) : ordinary(b, order, inner);
  ir_value *near = power_series(b, order, SELECT(is_near, size, 1), is_modified);
  if (scaling) near = MUL(near, CALL(EXP, CALL(NEGATE, size)));
  s.regular =
      SELECT(is_endless, kind == IR_BESSEL_I ? INFINITY : 0, SELECT(is_near, near, s.regular));
  s.regular = SELECT(is_negative, MUL(s.regular, parity), s.regular);
  s.singular =
      SELECT(IS(x, EQ, 0), is_modified ? INFINITY : -INFINITY, SELECT(is_endless, 0, s.singular));
  return s;
}

ir_value *ir_bessel(ir_builder *b, ir_bessel_kind kind, ir_value *order, ir_value *x) {
  const base_dtype dtype = ir_dtype(x);
  const bool is_k = kind == IR_BESSEL_K || kind == IR_BESSEL_K_SCALED;
  order = ir_convert(b, order, BASE_F64), x = ir_convert(b, x, BASE_F64);
  ir_value *is_valid = IS(x, GE, 0);
  if (!is_k && kind != IR_BESSEL_Y)
    is_valid = OR(is_valid, AND(IS(x, LT, 0), IS(order, EQ, CALL(FLOOR, order))));
  is_valid = AND(is_valid, IS(CALL(ABS, order), LE, LARGEST_ORDER));
  ir_value *reflects = IS(order, LT, 0);
  order = SELECT(is_valid, SELECT(reflects, CALL(NEGATE, order), order), 0);

  /* The sine and the cosine of πν, which are exactly 0 where they should be. */
  ir_value *nearest = CALL(ROUND_EVEN, order), *rest = SUB(order, nearest);
  ir_value *parity = SUB(1, MUL(BINARY(IR_REMAINDER, nearest, 2), 2));
  ir_value *sine = MUL(parity, CALL(SIN, MUL(rest, M_PI)));
  ir_value *turned = SELECT(IS(rest, LT, 0), ADD(rest, 0.5), SUB(0.5, rest));
  ir_value *cosine = MUL(parity, CALL(SIN, MUL(turned, M_PI)));

  const solutions s = everywhere(b, kind, order, SELECT(is_valid, x, 1), parity);
  ir_value *y = s.singular;
  if (kind == IR_BESSEL_Y) {
    y = SELECT(reflects, ADD(MUL(sine, s.regular), share(b, cosine, y)), y);
  } else if (kind == IR_BESSEL_J) {
    y = SELECT(reflects, SUB(MUL(cosine, s.regular), share(b, sine, y)), s.regular);
  } else if (!is_k) {
    y = SELECT(reflects, ADD(s.regular, share(b, MUL(sine, M_2_PI), y)), s.regular);
  }
  return ir_convert(b, SELECT(is_valid, y, NAN), dtype);
}
