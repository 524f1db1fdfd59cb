/* The incomplete gamma and beta functions, by the series and the continued fractions of DLMF 8.7.1,
 * 8.9.2 and 8.17.22. Each is summed from its far end. */
#include "ir/toolkit/formula.h"
#include "ir/toolkit/loop.h"
#include "ir/toolkit/special.h"

#include <math.h>

/* With a small parameter, a fraction takes about 100 / x terms, and a series below 3 takes 28. An x
 * near a large parameter a takes 9 sqrt(a) more. */
enum { FRACTION_TERMS = 120, SERIES_TERMS = 30 };
#define LARGEST_PARAMETER 1e12

ir_value *ir_largest_count(ir_builder *b, ir_value *counts) {
  const ir_dims axes = ir_dims_range(0, ir_rank(counts));
  return ir_reduce(b, IR_MAXIMUM, ir_convert(b, counts, BASE_I64), &axes);
}

ir_value *ir_counter_like(ir_builder *b, ir_value *counter, const ir_value *like) {
  return ir_broadcast(b, ir_convert(b, counter, BASE_F64), ir_shape(like));
}

static ir_value *terms_for(ir_builder *b, ir_value *a, ir_value *fewest) {
  return ir_largest_count(b, ADD(MUL(CALL(SQRT, a), 9), fewest));
}

static ir_value *is_parameter(ir_builder *b, ir_value *a) {
  return AND(IS(a, GT, 0), IS(a, LE, LARGEST_PARAMETER));
}

/* What lgamma(x) has beyond Stirling's formula, for x of 100 or more. */
static ir_value *stirling_rest(ir_builder *b, ir_value *x) {
  static const double series[] = {1.0 / 12, -1.0 / 360, 1.0 / 1260};
  return DIV(POLYNOMIAL(DIV(1, MUL(x, x)), series), x);
}

/* x^a exp(-x) / gamma(a). For a large a, the logarithms of those three would cancel. */
static ir_value *gamma_weight(ir_builder *b, ir_value *a, ir_value *x) {
  ir_value *plain = SUB(SUB(MUL(a, CALL(LOG, x)), x), CALL(LGAMMA, a));
  ir_value *excess = DIV(SUB(x, a), a), *large = MUL(a, SUB(CALL(LOG1P, excess), excess));
  large = ADD(large, SUB(MUL(CALL(LOG, DIV(a, 2 * M_PI)), 0.5), stirling_rest(b, a)));
  return CALL(EXP, SELECT(AND(IS(a, GE, 100), IS(excess, GT, -0.9)), large, plain));
}

/* log P for a tiny a, from Σ (-x)^k / (k! (a + k)) for k = 1 on. It takes no trips if none is tiny.
 */
static ir_value *log_lower(ir_builder *b, ir_value *a, ir_value *x, ir_value *is_tiny) {
  /* lgamma(1 + a) / a: minus Euler's constant, and then ±zeta(k) / k. */
  static const double series[] = {-0.5772156649015329, 0.8224670334241132, -0.4006856343865314,
                                  0.2705808084277845, -0.2073855510286740};
  ir_value *zero = ir_full_like(b, x, 0);
  ir_value *terms = ir_largest_count(b, SELECT(is_tiny, SERIES_TERMS, zero));
  a = SELECT(is_tiny, a, 0), x = SELECT(is_tiny, x, 1);
  ir_loop loop = ir_counted_begin(b, ir_values_of(1, &zero));
  b = &loop.body;
  ir_value *k = ir_counter_like(b, SUB(terms, loop.counter), x);
  loop.state[0] = DIV(MUL(x, ADD(loop.state[0], DIV(1, ADD(a, k)))), CALL(NEGATE, k));
  ir_value *sum = ir_counted_end(&loop, terms)->out[0];
  b = loop.outer;
  return ADD(MUL(a, SUB(CALL(LOG, x), POLYNOMIAL(a, series))), CALL(LOG1P, MUL(a, sum)));
}

/* P and Q, each with its own digits where it is the smaller. P takes the series a little further,
 * to where the fraction is quicker, unless it is so near 1 that its slopes would lose digits. */
static ir_value *inner_gamma(ir_builder *outer, ir_value *a, ir_value *x, bool upper) {
  ir_builder *b = outer;
  ir_value *is_low = IS(x, LT, ADD(a, 1));
  if (!upper) is_low = OR(is_low, AND(IS(x, LT, 3), IS(a, GE, 0.1)));
  ir_value *terms = terms_for(b, a, SELECT(is_low, SERIES_TERMS, ADD(DIV(FRACTION_TERMS, x), 4)));
  ir_value *zero = ir_full_like(b, x, 0);
  ir_loop loop = ir_counted_begin(b, ir_values_of(1, &zero));
  b = &loop.body;
  ir_value *k = ir_counter_like(b, SUB(terms, loop.counter), x), *rest = loop.state[0];
  ir_value *above = SELECT(is_low, MUL(x, ADD(rest, 1)), MUL(k, SUB(a, k)));
  ir_value *below = SELECT(is_low, ADD(a, k), ADD(ADD(SUB(x, a), ADD(MUL(k, 2), 1)), rest));
  loop.state[0] = DIV(above, below);
  rest = ir_counted_end(&loop, terms)->out[0];
  b = outer;
  ir_value *tail = DIV(MUL(gamma_weight(b, a, x), SELECT(is_low, ADD(rest, 1), 1)),
                       SELECT(is_low, a, ADD(ADD(SUB(x, a), 1), rest)));
  /* Here P is so near 1 that Q needs a series of its own. */
  ir_value *is_tiny = AND(is_low, IS(a, LT, 1e-3)), *logarithm = log_lower(b, a, x, is_tiny);
  if (!upper) return SELECT(is_tiny, CALL(EXP, logarithm), SELECT(is_low, tail, SUB(1, tail)));
  return SELECT(is_tiny, CALL(NEGATE, CALL(EXPM1, logarithm)), SELECT(is_low, SUB(1, tail), tail));
}

ir_value *ir_incomplete_gamma(ir_builder *b, ir_value *a, ir_value *x, bool upper) {
  const base_dtype dtype = ir_dtype(x);
  a = ir_convert(b, a, BASE_F64), x = ir_convert(b, x, BASE_F64);
  ir_value *is_inner = AND(is_parameter(b, a), AND(IS(x, GT, 0), IS(x, LT, INFINITY)));
  ir_value *inner = inner_gamma(b, SELECT(is_inner, a, 1), SELECT(is_inner, x, 1), upper);
  /* At 0, the power has the function's slope too. */
  ir_value *edge = SELECT(AND(IS(x, EQ, 0), IS(a, GT, 0)), BINARY(IR_POWER, x, a), NAN);
  edge = SELECT(AND(IS(a, EQ, INFINITY), AND(IS(x, GE, 0), IS(x, LT, a))), 0, edge);
  edge =
      SELECT(AND(AND(IS(a, GE, 0), IS(x, GT, a)), OR(IS(a, EQ, 0), IS(x, EQ, INFINITY))), 1, edge);
  return ir_convert(b, SELECT(is_inner, inner, upper ? SUB(1, edge) : edge), dtype);
}

ir_value *ir_is_gamma_pole(ir_builder *b, ir_value *x) {
  return AND(IS(x, LE, 0), IS(x, EQ, CALL(FLOOR, x)));
}

/* Where the pole of gamma(x) meets that of gamma(x + y), |B(x, y)| is B(1 - x - y, y). */
static ir_value *off_shared_pole(ir_builder *b, ir_value *x, ir_value *y) {
  return SELECT(AND(ir_is_gamma_pole(b, x), ir_is_gamma_pole(b, ADD(x, y))), SUB(1, ADD(x, y)), x);
}

/* For a large argument, its lgamma and that of the sum would cancel. */
ir_value *ir_log_beta(ir_builder *b, ir_value *x, ir_value *y) {
  x = off_shared_pole(b, x, y);
  y = off_shared_pole(b, y, x);
  ir_value *x_leads = IS(x, GT, y), *large = SELECT(x_leads, x, y), *small = SELECT(x_leads, y, x);
  ir_value *sum = ADD(x, y), *far = SUB(stirling_rest(b, large), stirling_rest(b, sum));
  far = ADD(far, SUB(small, MUL(SUB(large, 0.5), CALL(LOG1P, DIV(small, large)))));
  far = SUB(far, MUL(small, CALL(LOG, sum)));
  far = SELECT(IS(large, EQ, INFINITY), SELECT(IS(small, GT, 0), CALL(NEGATE, large), large), far);
  ir_value *near = SUB(CALL(LGAMMA, large), CALL(LGAMMA, sum));
  ir_value *is_far = IS(BINARY(IR_MINIMUM, large, sum), GE, 100);
  return ADD(CALL(LGAMMA, small), SELECT(is_far, far, near));
}

/* 1 + d1 / (1 + d2 / (1 + …)), two terms a trip. */
static ir_value *beta_fraction(ir_builder *b, ir_value *p, ir_value *q, ir_value *x) {
  ir_value *terms = terms_for(b, BINARY(IR_MINIMUM, p, q), ir_full_like(b, x, FRACTION_TERMS));
  ir_value *one = ir_full_like(b, x, 1);
  ir_loop loop = ir_counted_begin(b, ir_values_of(1, &one));
  b = &loop.body;
  ir_value *next = ir_counter_like(b, SUB(terms, loop.counter), x), *m = SUB(next, 1);
  ir_value *base = ADD(p, MUL(m, 2)), *middle = ADD(base, 1);
  ir_value *even = DIV(MUL(MUL(next, SUB(q, next)), x), MUL(middle, ADD(base, 2)));
  ir_value *odd = DIV(MUL(MUL(ADD(p, m), ADD(ADD(p, q), m)), x), MUL(base, middle));
  loop.state[0] = SUB(1, DIV(odd, ADD(DIV(even, loop.state[0]), 1)));
  return ir_counted_end(&loop, terms)->out[0];
}

ir_value *ir_incomplete_beta(ir_builder *b, ir_value *p, ir_value *q, ir_value *x) {
  const base_dtype dtype = ir_dtype(x);
  p = ir_convert(b, p, BASE_F64), q = ir_convert(b, q, BASE_F64), x = ir_convert(b, x, BASE_F64);
  ir_value *is_valid =
      AND(AND(is_parameter(b, p), is_parameter(b, q)), AND(IS(x, GE, 0), IS(x, LE, 1)));
  p = SELECT(is_valid, p, 1), q = SELECT(is_valid, q, 1), x = SELECT(is_valid, x, 0.5);
  /* The fraction converges fast below the mean, and I_x(p, q) is 1 - I_{1-x}(q, p). */
  ir_value *turns = IS(MUL(x, ADD(ADD(p, q), 2)), GT, ADD(p, 1));
  ir_value *first = SELECT(turns, q, p), *second = SELECT(turns, p, q);
  ir_value *y = SELECT(turns, SUB(1, x), x);
  ir_value *logs = ADD(MUL(p, CALL(LOG, x)), MUL(q, CALL(LOG1P, CALL(NEGATE, x))));
  ir_value *tail = DIV(CALL(EXP, SUB(logs, ir_log_beta(b, p, q))),
                       MUL(first, beta_fraction(b, first, second, y)));
  tail = SELECT(IS(y, EQ, 0), MUL(BINARY(IR_POWER, y, first), second), tail); /* for its slope */
  return ir_convert(b, SELECT(is_valid, SELECT(turns, SUB(1, tail), tail), NAN), dtype);
}
