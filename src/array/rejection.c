/* Distributions that are drawn by rejection: gamma, beta, Poisson and binomial.
 *
 * A loop proposes a candidate for every element, until each has had one accepted. It takes a single
 * word from the generator, as the key of all its own numbers, so the generator advances by the same
 * amount however long the loop runs. */
#include "array/check.h"
#include "array/random.h"
#include "array/reduction.h"
#include "array/shape.h"
#include "ir/toolkit/special.h"

/* Beyond this, rounding in the test of a candidate would show. */
#define LARGEST_PARAMETER 1e12
/* Hörmann's methods hold from this mean on. Below it, no count above MOST_SMALL_COUNT has a
 * probability that f64 can tell from 0. */
enum { SMALL_MEAN = 10, MOST_SMALL_COUNT = 64 };

/* Strictly between 0 and 1. */
static ir_value *fractions_of(ir_builder *b, ir_value *words) {
  return MUL(ADD(ir_convert(b, ir_convert(b, SHR(words, 12), BASE_I64), BASE_F64), 0.5), 0x1p-52);
}

typedef struct {
  ir_value *value, *is_accepted;
} candidate;

/* From two uniform numbers. */
typedef candidate proposal(ir_builder *b, ir_value *const *parameters, ir_value *u, ir_value *v);

/* The loop has the form of a batched one over a vector, so a back end can let the last few elements
 * finish by themselves. */
static ir_value *by_rejection(trace_op_call *c, proposal *propose, int count,
                              ir_value **parameters) {
  ir_builder *b = c->b;
  const ir_dims *whole = ir_shape(parameters[0]), shape = IR_DIMS(ir_count(parameters[0]));
  for (int i = 0; i < count; i++) parameters[i] = ir_flatten(b, parameters[i]);
  ir_value *key = array_next_words(c, &IR_NO_DIMS);
  ir_value *counters = MUL(ir_convert(b, ir_positions(b, &shape), BASE_U64), 2);
  ir_value *start[] = {ir_full_like(b, parameters[0], 0),
                       ir_full(b, ir_tensor_type(b->module, BASE_BOOL, &shape), 1),
                       ir_scalar(b, BASE_U64, 0)};
  ir_loop loop = ir_loop_begin(b, ir_values_of(3, start));
  ir_value **s = loop.state;
  b = &loop.body;
  counters = ADD(counters, ir_broadcast(b, s[2], &shape));
  ir_value *u = fractions_of(b, array_threefry(b, key, counters));
  const candidate next =
      propose(b, parameters, u, fractions_of(b, array_threefry(b, key, ADD(counters, 1))));
  s[0] = SELECT(s[1], next.value, s[0]);
  s[1] = AND(s[1], CALL(NOT, next.is_accepted));
  s[2] = ADD(s[2], 2 * ir_count(counters));
  b = &loop.test;
  return ir_reshape(c->b, ir_loop_end(&loop, array_reduce_all(b, IR_OR, loop.seen[1]))->out[0],
                    whole);
}

/* Operand i, as f64 of the shape. A wrong one fails the call, and must not hang the loop. */
static ir_value *parameter(trace_op_call *c, int i, const char *what, const ir_dims *shape,
                           ir_direction to_zero, double most) {
  ir_builder *b = c->b;
  array_require_kind(c->in[i], what, ARRAY_REAL);
  ir_value *x = ir_convert(b, c->in[i], BASE_F64);
  ir_value *is_right = AND(ir_compare(b, to_zero, x, ir_full_like(b, x, 0)), IS(x, LE, most));
  trace_check(CALL(NOT, is_right), NULL, "%s must be %s, and at most %g", what,
              to_zero == IR_GT ? "above 0" : "0 or more", most);
  return array_fit(b, SELECT(is_right, x, 1), what, shape);
}

/* Gamma and beta */

/* Marsaglia and Tsang (2000), for a >= 1. */
static candidate propose_gamma(ir_builder *b, ir_value *const *a, ir_value *u, ir_value *v) {
  ir_value *d = SUB(*a, 1.0 / 3), *z = MUL(CALL(ERF_INV, SUB(MUL(u, 2), 1)), M_SQRT2);
  ir_value *root = ADD(MUL(z, CALL(RSQRT, MUL(d, 9))), 1), *cube = MUL(MUL(root, root), root);
  ir_value *bound = ADD(MUL(MUL(z, z), 0.5), MUL(d, ADD(SUB(1, cube), CALL(LOG, cube))));
  return (candidate){MUL(d, cube), IS(CALL(LOG, v), LT, bound)};
}

/* x keeps its quantile as a moves, so its slope is -(∂P/∂a) / (∂P/∂x). */
static ir_block *quantile_rule(const ir_builder *outer, const ir_type *type) {
  ir_builder tail = ir_region_builder(outer), rule = ir_region_builder(outer), *b = &rule;
  ir_value *at[] = {ir_block_add_arg(b->module, b->block, type),
                    ir_block_add_arg(b->module, b->block, type)};
  for (int i = 0; i < 2; i++) ir_block_add_arg(b->module, tail.block, type);
  ir_value **own = tail.block->args.at, *a = at[0], *x = at[1];
  ir_block_add_result(b->module, tail.block, ir_incomplete_gamma(&tail, own[0], own[1], true));
  ir_value *by_a =
      transform_jvp(b, tail.block, at, (ir_value *[]){ir_full_like(b, a, 1), NULL}, NULL)
          .derivatives[0];
  ir_value *density = CALL(EXP, SUB(SUB(MUL(SUB(a, 1), CALL(LOG, x)), x), CALL(LGAMMA, a)));
  ir_block_add_result(b->module, b->block,
                      MUL(ir_block_add_arg(b->module, b->block, type), DIV(by_a, density)));
  return b->block;
}

/* The logarithm of a draw, which for a small a would underflow. */
static ir_value *log_gamma_draw(trace_op_call *c, int operand, const char *what,
                                const ir_dims *shape) {
  ir_builder *b = c->b, body = ir_region_builder(b);
  ir_value *a = parameter(c, operand, what, shape, IR_GT, LARGEST_PARAMETER);
  ir_value *is_small = IS(a, LT, 1), *raised = SELECT(is_small, ADD(a, 1), a);
  ir_value *x =
      by_rejection(c, propose_gamma, 1, &(ir_value *){transform_stop_gradient(b, raised)});
  ir_block_add_arg(b->module, body.block, a->type);
  ir_block_add_result(b->module, body.block, x);
  x = transform_custom(b, IR_CUSTOM_JVP, body.block, quantile_rule(b, a->type), &raised)->out[0];
  ir_value *shrink = DIV(CALL(LOG, fractions_of(b, array_next_words(c, shape))), a);
  return ADD(CALL(LOG, x), SELECT(is_small, shrink, 0));
}

static ir_value *gamma_draw(trace_op_call *c) {
  ir_builder *b = c->b;
  const base_dtype dtype = array_dtype_arg(c->params[0], BASE_KIND_FLOAT);
  const ir_dims shape = trace_shape_arg(c->params[1]);
  ir_value *x = CALL(EXP, log_gamma_draw(c, 1, "a", &shape));
  ir_value *scale = trace_tag_value(c, "RG_SCALE", BASE_F64);
  if (scale) x = MUL(x, array_fit(b, scale, "RG_SCALE", &shape));
  return array_drawn(c, ir_convert(b, x, dtype));
}

static ir_value *beta_draw(trace_op_call *c) {
  ir_builder *b = c->b;
  const base_dtype dtype = array_dtype_arg(c->params[0], BASE_KIND_FLOAT);
  const ir_dims shape = trace_shape_arg(c->params[1]);
  ir_value *first = log_gamma_draw(c, 1, "a", &shape);
  ir_value *share = CALL(LOGISTIC, SUB(first, log_gamma_draw(c, 2, "b", &shape)));
  return array_drawn(c, ir_convert(b, share, dtype));
}

/* Counts */

/* Inverts the distribution in which 0 has the probability `first`, and k + 1 is
 * (top - slope k) / (k + 1) times as likely as k. */
static ir_value *small_count(trace_op_call *c, ir_value *first, ir_value *top, ir_value *slope) {
  ir_builder *b = c->b;
  ir_value *start[] = {ir_full_like(b, first, 0), first,
                       SUB(fractions_of(b, array_next_words(c, ir_shape(first))), first)};
  ir_loop loop = ir_counted_begin(b, ir_values_of(3, start));
  ir_value **s = loop.state;
  b = &loop.body;
  ir_value *k = ir_counter_like(b, loop.counter, first);
  s[1] = DIV(MUL(s[1], SUB(top, MUL(slope, k))), ADD(k, 1));
  s[0] = SELECT(AND(IS(s[2], GT, 0), IS(s[1], GT, 0)), ADD(k, 1), s[0]);
  s[2] = SUB(s[2], s[1]);
  ir_value *has_trips = ir_counted_test(&loop, ir_index(c->b, MOST_SMALL_COUNT));
  b = &loop.test;
  return ir_loop_end(&loop, AND(has_trips, array_reduce_all(b, IR_OR, IS(loop.seen[2], GT, 0))))
      ->out[0];
}

/* Hörmann's transformed rejection (1993): the count that u stands for, and log(v / hat) there. */
static ir_value *under_hat(ir_builder *b, ir_value *tail, ir_value *width, ir_value *centre,
                           ir_value *u, ir_value **v) {
  u = SUB(u, 0.5);
  ir_value *edge = SUB(0.5, CALL(ABS, u)), *spread = DIV(tail, edge);
  *v = CALL(LOG, DIV(*v, ADD(DIV(spread, edge), width)));
  return CALL(FLOOR, ADD(MUL(ADD(MUL(spread, 2), width), u), centre));
}

static ir_value *log_factorial(ir_builder *b, ir_value *k) { return CALL(LGAMMA, ADD(k, 1)); }

static candidate propose_poisson(ir_builder *b, ir_value *const *mean, ir_value *u, ir_value *v) {
  ir_value *width = ADD(MUL(CALL(SQRT, *mean), 2.53), 0.931);
  v = MUL(v, ADD(DIV(1.1328, SUB(width, 3.4)), 1.1239));
  ir_value *k = under_hat(b, SUB(MUL(width, 0.02483), 0.059), width, ADD(*mean, 0.43), u, &v);
  ir_value *likely = SUB(SUB(MUL(k, CALL(LOG, *mean)), *mean), log_factorial(b, k));
  return (candidate){k, AND(IS(k, GE, 0), IS(v, LE, likely))};
}

static ir_value *log_arrangements(ir_builder *b, ir_value *n, ir_value *k) {
  return ADD(log_factorial(b, k), log_factorial(b, SUB(n, k)));
}

static candidate propose_binomial(ir_builder *b, ir_value *const *given, ir_value *u, ir_value *v) {
  ir_value *n = given[0], *p = given[1], *mean = MUL(n, p), *mode = CALL(FLOOR, ADD(mean, p));
  ir_value *deviation = CALL(SQRT, MUL(mean, SUB(1, p))), *width = ADD(MUL(deviation, 2.53), 1.15);
  v = MUL(v, MUL(ADD(DIV(5.1, width), 2.83), deviation));
  ir_value *tail = ADD(SUB(MUL(width, 0.0248), 0.0873), MUL(p, 0.01));
  ir_value *k = under_hat(b, tail, width, ADD(mean, 0.5), u, &v);
  ir_value *likely = ADD(SUB(log_arrangements(b, n, mode), log_arrangements(b, n, k)),
                         MUL(SUB(k, mode), CALL(LOG, DIV(p, SUB(1, p)))));
  return (candidate){k, AND(AND(IS(k, GE, 0), IS(k, LE, n)), IS(v, LE, likely))};
}

static ir_value *poisson_draw(trace_op_call *c) {
  ir_builder *b = c->b;
  const ir_dims shape = trace_shape_arg(c->params[0]);
  ir_value *mean = parameter(c, 1, "the mean", &shape, IR_GE, LARGEST_PARAMETER);
  mean = transform_stop_gradient(b, mean);
  ir_value *is_small = IS(mean, LT, SMALL_MEAN), *low = SELECT(is_small, mean, 0);
  ir_value *small = small_count(c, CALL(EXP, CALL(NEGATE, low)), low, ir_full_like(b, low, 0));
  ir_value *large =
      by_rejection(c, propose_poisson, 1, &(ir_value *){SELECT(is_small, 1000, mean)});
  return array_drawn(c, ir_convert(b, SELECT(is_small, small, large), BASE_I64));
}

static ir_value *binomial_draw(trace_op_call *c) {
  ir_builder *b = c->b;
  const ir_dims shape = trace_shape_arg(c->params[0]);
  array_require_kind(c->in[1], "`trials`", BASE_KIND_INTEGER);
  ir_value *n = parameter(c, 1, "`trials`", &shape, IR_GE, LARGEST_PARAMETER);
  ir_value *p = transform_stop_gradient(b, parameter(c, 2, "p", &shape, IR_GE, 1));
  ir_value *counts_failures = IS(p, GT, 0.5);
  p = SELECT(counts_failures, SUB(1, p), p);
  ir_value *is_small = IS(MUL(n, p), LT, SMALL_MEAN), *few = SELECT(is_small, n, 0);
  ir_value *odds = DIV(p, SUB(1, p)), *none = CALL(EXP, MUL(few, CALL(LOG1P, CALL(NEGATE, p))));
  ir_value *small = BINARY(IR_MINIMUM, small_count(c, none, MUL(few, odds), odds), n);
  ir_value *large = by_rejection(
      c, propose_binomial, 2, (ir_value *[]){SELECT(is_small, 1000, n), SELECT(is_small, 0.5, p)});
  ir_value *k = SELECT(is_small, small, large);
  return array_drawn(c, ir_convert(b, SELECT(counts_failures, SUB(n, k), k), BASE_I64));
}

rg_array(rg_random_gamma)(rg_rng rng, rg_dtype dtype, rg_shape shape, rg_arg a, int count,
                          const rg_arg *tags) {
  static const trace_op op = {gamma_draw, .operands = 1, .tags = "RG_SCALE"};
  return ARRAY_DRAW(&op, a, dtype, shape);
}

rg_array(rg_random_beta)(rg_rng rng, rg_dtype dtype, rg_shape shape, rg_arg a, rg_arg b, int count,
                         const rg_arg *tags) {
  static const trace_op op = {beta_draw, .operands = 2};
  return ARRAY_DRAW(&op, a, b, dtype, shape);
}

rg_array(rg_poisson)(rg_rng rng, rg_shape shape, rg_arg mean, int count, const rg_arg *tags) {
  static const trace_op op = {poisson_draw, .operands = 1};
  return ARRAY_DRAW(&op, mean, shape);
}

rg_array(rg_binomial)(rg_rng rng, rg_shape shape, rg_arg trials, rg_arg p, int count,
                      const rg_arg *tags) {
  static const trace_op op = {binomial_draw, .operands = 2};
  return ARRAY_DRAW(&op, trials, p, shape);
}
