/* Bessel functions of a real order.
 *
 * K, and the Hankel function J + iY, have one integral that holds for every x (DLMF 10.32.8):
 *
 *   ∫ exp(-t) (t (1 + c t))^(ν - 1/2) dt over t > 0,   with c = 1/2x for K and i/2x for J + iY.
 *
 * The trapezoid rule gives it for the order's fractional part and for one more, and the recurrence
 * climbs from there. That is stable for K and Y, and for J while the order is below x. I, and J
 * above x, come from their Wronskians with K and Y instead, or near 0 from their power series.
 *
 * The integral and the Wronskian also give K and I of a complex w whose real part is not negative.
 * Every function of a complex z is a sum of multiples of those two, at w = z, -z, iz or -iz. */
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

static ir_value *imaginary(ir_builder *b, ir_value *x) {
  return BINARY(IR_COMPLEX, ir_full_like(b, x, 0), x);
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
      ir_counted_begin(b, ir_values_of(3, (ir_value *[]){at, next, ir_full_like(b, order, 0)}));
  ir_value **s = loop.state;
  b = &loop.body;
  ir_value *k = ADD(ir_counter_like(b, loop.counter, order), 1), *moves = IS(k, LE, whole);
  ir_value *is_large = AND(moves, IS(CALL(ABS, s[1]), GT, 0x1p500));
  at = SELECT(is_large, MUL(s[0], 0x1p-500), s[0]);
  next = SELECT(is_large, MUL(s[1], 0x1p-500), s[1]);
  ir_value *after = ADD(MUL(DIV(as(b, MUL(ADD(fraction, k), 2), x), x), next), MUL(at, sign));
  s[0] = SELECT(moves, next, at);
  s[1] = SELECT(AND(moves, CALL(IS_FINITE, CALL(ABS, next))), after, next);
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

/* J[ν + 1] / J[ν], by the recurrence from above both ν and |x|; or the same of I for a real x, by
 * Perron's continued fraction. */
static ir_value *next_ratio(ir_builder *b, ir_value *order, ir_value *x, bool modified) {
  ir_value *size = CALL(ABS, x), *beyond = BINARY(IR_MAXIMUM, SUB(size, order), 0);
  ir_value *terms = modified ? ir_index(b, PERRON_TERMS)
                             : ir_largest_count(b, ADD(ADD(MUL(CALL(CBRT, size), 8), 16), beyond));
  ir_value *zero = ir_full_like(b, x, 0), *twice = as(b, MUL(order, 2), x);
  ir_loop loop = ir_counted_begin(b, ir_values_of(1, &zero));
  b = &loop.body;
  ir_value *k = as(b, ir_counter_like(b, SUB(terms, loop.counter), order), x),
           *rest = loop.state[0];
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
  ir_value *fraction = SUB(order, CALL(FLOOR, order));
  const pair sums = integrals(b, fraction, x, imaginary(b, DIV(0.5, x)));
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

/* -1 to the nearest whole number. */
static ir_value *parity_of(ir_builder *b, ir_value *x) {
  return SUB(1, MUL(BINARY(IR_REMAINDER, CALL(ROUND_EVEN, x), 2), 2));
}

typedef struct {
  ir_value *cosine, *sine;
} angle;

/* Of πx, for x >= 0. They are exactly 0 where they should be. */
static angle half_turns(ir_builder *b, ir_value *x) {
  ir_value *rest = SUB(x, CALL(ROUND_EVEN, x)), *parity = parity_of(b, x);
  ir_value *turned = SELECT(IS(rest, LT, 0), ADD(rest, 0.5), SUB(0.5, rest));
  return (angle){MUL(parity, CALL(SIN, MUL(turned, M_PI))),
                 MUL(parity, CALL(SIN, MUL(rest, M_PI)))};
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

  const angle turn = half_turns(b, order);
  ir_value *sine = turn.sine, *cosine = turn.cosine;
  const solutions s = everywhere(b, kind, order, SELECT(is_valid, x, 1), parity_of(b, order));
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

/* Complex arguments */

/* (p I + q K) exp(scaling), at a w whose real part is not negative. */
static ir_value *blend(ir_builder *b, ir_value *order, ir_value *w, ir_value *p, ir_value *q,
                       ir_value *scaling) {
  ir_value *is_valid = AND(IS(order, LE, LARGEST_ORDER), IS(CALL(ABS, w), LE, LARGEST_ORDER));
  ir_value *is_zero = IS(w, EQ, 0);
  ir_value *near = SELECT(IS(order, EQ, 1), MUL(w, 0.5), as(b, IS(order, EQ, 0), w));
  near = SELECT(IS(q, EQ, 0), MUL(MUL(p, near), CALL(EXP, scaling)), INFINITY);
  order = SELECT(is_valid, order, 0);
  w = SELECT(is_zero, 1, SELECT(is_valid, w, 1));

  ir_value *size = CALL(ABS, w), *unit = imaginary(b, ir_full_like(b, size, 1));
  const pair sums = integrals(b, SUB(order, CALL(FLOOR, order)), size, DIV(0.5, w));
  ir_value *factor = CALL(SQRT, DIV(as(b, MUL(size, M_PI_2), w), w));
  const pair k = climb(b, MUL(sums.at, factor), MUL(sums.next, factor), order, w, 1);
  ir_value *ratio = DIV(next_ratio(b, order, MUL(w, unit), false), unit);
  ir_value *i = DIV(p, MUL(w, ADD(MUL(ratio, k.at), k.next))), *shift = as(b, k.shift, w);
  /* A part that is not wanted must not overflow. */
  i = grown(b, i, SELECT(IS(p, EQ, 0), 0, SUB(ADD(scaling, w), shift)));
  ir_value *y =
      ADD(i, grown(b, MUL(q, k.at), SELECT(IS(q, EQ, 0), 0, ADD(SUB(scaling, w), shift))));
  return SELECT(is_valid, SELECT(is_zero, near, y), NAN);
}

/* What the formulas share. `side` is 1 above the real axis and on it, and -1 below. */
typedef struct {
  ir_value *z, *order, *side; /* the order's magnitude */
  ir_value *cosine, *sine;    /* complex: of π times the order's negative part */
} point;

static point point_at(ir_builder *b, ir_value *order, ir_value *z) {
  order = ir_convert(b, order, BASE_F64), z = ir_convert(b, z, BASE_C128);
  ir_value *is_negative = IS(order, LT, 0);
  order = SELECT(is_negative, CALL(NEGATE, order), order);
  const angle turn = half_turns(b, SELECT(is_negative, order, 0));
  ir_value *side = SELECT(IS(CALL(IMAG, z), LT, 0), -1, ir_full_like(b, order, 1));
  return (point){z, order, side, as(b, turn.cosine, z), as(b, turn.sine, z)};
}

/* exp(side π i x) */
static ir_value *rotation(ir_builder *b, const point *at, ir_value *x) {
  const angle turn = half_turns(b, x);
  return BINARY(IR_COMPLEX, turn.cosine, MUL(turn.sine, at->side));
}

/* (j J + y Y) exp(scaling), by DLMF 10.4.7, 10.27.6 and 10.27.8. */
static ir_value *ordinary_at(ir_builder *b, const point *at, ir_value *j, ir_value *y,
                             ir_value *scaling) {
  ir_value *of_j = ADD(MUL(j, at->cosine), MUL(y, at->sine));
  ir_value *of_y = SUB(MUL(y, at->cosine), MUL(j, at->sine));
  ir_value *unit = imaginary(b, at->side), *turn = rotation(b, at, MUL(at->order, 0.5));
  return blend(b, at->order, CALL(NEGATE, MUL(unit, at->z)), MUL(ADD(of_j, MUL(unit, of_y)), turn),
               MUL(MUL(of_y, ir_conj(b, turn)), -M_2_PI), scaling);
}

/* I or K times exp(scaling), by DLMF 10.27.2 and 10.34. */
static ir_value *modified_at(ir_builder *b, const point *at, bool is_k, ir_value *scaling) {
  ir_value *of_i = ir_full_like(b, at->z, !is_k);
  ir_value *of_k = is_k ? ir_full_like(b, at->z, 1) : MUL(at->sine, M_2_PI);
  ir_value *is_left = IS(CALL(REAL, at->z), LT, 0), *turn = rotation(b, at, at->order);
  ir_value *left = SUB(MUL(of_i, turn), MUL(of_k, imaginary(b, MUL(at->side, M_PI))));
  return blend(b, at->order, SELECT(is_left, CALL(NEGATE, at->z), at->z),
               SELECT(is_left, left, of_i), SELECT(is_left, MUL(of_k, ir_conj(b, turn)), of_k),
               scaling);
}

ir_value *ir_complex_bessel(ir_builder *b, ir_bessel_kind kind, ir_value *order, ir_value *z,
                            bool is_scaled) {
  const point at = point_at(b, order, z);
  const bool is_k = kind == IR_BESSEL_K, is_modified = kind >= IR_BESSEL_I;
  ir_value *growth = CALL(ABS, is_modified ? CALL(REAL, at.z) : CALL(IMAG, at.z));
  ir_value *scaling = !is_scaled ? ir_full_like(b, at.z, 0)
                      : is_k     ? at.z
                                 : as(b, CALL(NEGATE, growth), at.z);
  if (is_modified) return modified_at(b, &at, is_k, scaling);
  return ordinary_at(b, &at, ir_full_like(b, at.z, kind == IR_BESSEL_J),
                     ir_full_like(b, at.z, kind == IR_BESSEL_Y), scaling);
}

ir_value *ir_hankel(ir_builder *b, ir_value *sign, ir_value *order, ir_value *z, bool is_scaled) {
  const point at = point_at(b, order, z);
  ir_value *unit = imaginary(b, ir_convert(b, sign, BASE_F64));
  return ordinary_at(b, &at, ir_full_like(b, at.z, 1), unit,
                     is_scaled ? CALL(NEGATE, MUL(unit, at.z)) : ir_full_like(b, at.z, 0));
}
