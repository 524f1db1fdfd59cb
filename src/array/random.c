/* Random numbers.
 *
 * A generator is the u64 array {key, counter}. The i-th word of a draw is Threefry of counter + i,
 * in elementwise integer ops, so it fuses and has the same bits everywhere. Under rg_vmap each lane
 * derives a key of its own, and all advance the one counter. */
#include "array/random.h"
#include "array/check.h"
#include "array/element.h"
#include "array/indexing.h"
#include "array/reduction.h"
#include "array/shape.h"
#include "trace/object/handle.h"

typedef struct {
  trace_object object;
  trace_array *state;
} generator;

static void destroy(void *object) { trace_release(((generator *)object)->state); }

static void *state_of(void *object) { return ((generator *)object)->state; }

static const trace_class generator_class = {"a generator", destroy, state_of};

static generator *generator_of(trace_array *state) {
  generator *g = TRACE_NEW(generator);
  g->state = trace_retain(state);
  return g;
}

static void *make_generator(const trace_call *c) {
  trace_check_tags(c->tags, NULL);
  const uint64_t words[2] = {c->args.at[0].value.id, 0};
  trace_array *state;
  if (trace_here.recorder) {
    state = trace_traced(ir_constant(trace_builder(), BASE_U64, &IR_DIMS(2), words));
  } else {
    trace_copy_in(state = trace_array_new(BASE_U64, &IR_DIMS(2)), words);
  }
  return generator_of(state);
}

rg_rng(rg_rng_new)(uint64_t seed, int count, const rg_arg *tags) {
  return TRACE_MAKE(rg_rng, make_generator, .args = TRACE_ARGS(seed), .tags = {count, tags});
}

static void *state_arg(const trace_call *c) {
  trace_array *state = state_of(trace_lookup(c->args.at[0].value.id, &generator_class));
  trace_require_in_reach(state);
  return state;
}

rg_array(rg_rng_state)(rg_rng rng) {
  return TRACE_MAKE(rg_array, state_arg, .args = TRACE_ARGS(rng.id));
}

/* Threefry-2x32-20 (Salmon, Moraes, Dror and Shaw, 2011) */

static void split_word(ir_builder *b, ir_value *word, ir_value *halves[2]) {
  halves[0] = ir_convert(b, word, BASE_U32);
  halves[1] = ir_convert(b, SHR(word, 32), BASE_U32);
}

/* The low half of each word comes first in the cipher's order. */
ir_value *array_threefry(ir_builder *b, ir_value *key, ir_value *counters) {
  static const int rotations[8] = {13, 15, 26, 6, 17, 29, 16, 24};
  ir_value *keys[3], *x[2];
  split_word(b, key, keys);
  split_word(b, counters, x);
  keys[2] = XOR(XOR(keys[0], keys[1]), 0x1BD11BDA);
  for (int round = 0;; round++) {
    if (round % 4 == 0) {
      const int turn = round / 4;
      x[0] = ADD(x[0], array_spread(b, keys[turn % 3], x[0]));
      x[1] = ADD(x[1], array_spread(b, ADD(keys[(turn + 1) % 3], turn), x[1]));
    }
    if (round == 20) break;
    x[0] = ADD(x[0], x[1]);
    x[1] = XOR(OR(SHL(x[1], rotations[round % 8]), SHR(x[1], 32 - rotations[round % 8])), x[0]);
  }
  return OR(SHL(ir_convert(b, x[1], BASE_U64), 32), ir_convert(b, x[0], BASE_U64));
}

/* Drawing */

ir_value *array_next_words(trace_op_call *c, const ir_dims *shape) {
  ir_builder *b = c->b;
  const int64_t count = ir_tensor_type(b->module, BASE_U64, shape)->count;
  ir_value *key = array_pick(b, c->in[0], 0, 0), *first = array_pick(b, c->in[0], 0, 1);
  ir_value *lane = trace_here.recorder->lane;
  /* Counters from the top down are never reached by a draw. */
  if (lane) key = array_threefry(b, key, CALL(NOT, lane));
  ir_value *counters = ir_reshape(b, ir_iota(b, BASE_U64, &IR_DIMS(count), 0), shape);
  c->in[0] = ADD(c->in[0], MUL(ir_iota(b, BASE_U64, &IR_DIMS(2), 0), count));
  return array_threefry(b, key, ADD(counters, ir_broadcast(b, first, shape)));
}

ir_value *array_drawn(trace_op_call *c, ir_value *result) {
  trace_yield(c, result);
  return c->in[0];
}

void *array_draw(const trace_call *c) {
  const trace_op *op = c->data;
  trace_check_tags(c->tags, op->tags);
  const trace_arrays operands = trace_arrays_new(1 + op->operands);
  trace_array *state = operands.at[0] = state_arg(c);
  for (int i = 1; i < operands.count; i++) operands.at[i] = trace_operand_arg(c->args.at[i]);
  if (trace_here.recorder) trace_variable_of(state)->takes_max = true;
  const trace_args params = {c->args.count - operands.count, c->args.at + operands.count};
  const trace_arrays results = trace_apply_to(op, operands, params, c->tags);
  trace_assign(state, results.at[1], TRACE_COPY);
  return results.at[0];
}

static ir_value *random_bits(trace_op_call *c) {
  const ir_dims shape = trace_shape_arg(c->params[0]);
  return array_drawn(c, array_next_words(c, &shape));
}

rg_array(rg_random_bits)(rg_rng rng, rg_shape shape, int count, const rg_arg *tags) {
  static const trace_op op = {random_bits, .flags = TRACE_ANY_LENGTH};
  return ARRAY_DRAW(&op, shape);
}

static ir_value *new_state(trace_op_call *c) {
  return array_drawn(c, ir_pad_axis(c->b, array_next_words(c, &IR_DIMS(1)), NULL, 0, 0, 1));
}

static void *split(const trace_call *c) { return generator_of(array_draw(c)); }

rg_rng(rg_rng_split)(rg_rng rng, int count, const rg_arg *tags) {
  static const trace_op op = {.build = new_state};
  return TRACE_MAKE(rg_rng, split, .args = TRACE_ARGS(rng.id), .tags = {count, tags},
                    .data = (void *)&op);
}

/* Floats */

/* So many of each word's top bits, as a fraction in f32 or f64. */
static ir_value *fractions(trace_op_call *c, base_dtype dtype, const ir_dims *shape, int bits) {
  ir_builder *b = c->b;
  ir_value *top = ir_convert(b, SHR(array_next_words(c, shape), 64 - bits),
                             dtype == BASE_F64 ? BASE_I64 : BASE_I32);
  return MUL(ir_convert(b, top, ir_sum_dtype(dtype)), ldexp(1, -bits));
}

/* Fractions that are symmetric about 1/2, and are never 0 or 1. */
static ir_value *open_fractions(trace_op_call *c, base_dtype dtype, const ir_dims *shape) {
  ir_builder *b = c->b;
  const int bits = base_dtypes[ir_sum_dtype(dtype)].mantissa_bits;
  return ADD(fractions(c, dtype, shape, bits), ldexp(1, -bits - 1));
}

typedef enum { UNIFORM, NORMAL, EXPONENTIAL } distribution;

/* Real numbers, or one part of complex ones. */
static ir_value *sample_part(trace_op_call *c, base_dtype dtype, const ir_dims *shape) {
  ir_builder *b = c->b;
  const base_dtype real = base_real_dtype(dtype);
  if (c->op->variant == UNIFORM)
    return fractions(c, real, shape, base_dtypes[real].mantissa_bits + 1);
  ir_value *u = open_fractions(c, real, shape);
  if (c->op->variant == EXPONENTIAL) return CALL(NEGATE, CALL(LOG, u));
  return MUL(CALL(ERF_INV, SUB(MUL(u, 2), 1)), dtype == real ? M_SQRT2 : 1);
}

static ir_value *sample(trace_op_call *c) {
  ir_builder *b = c->b;
  const base_dtype dtype = array_dtype_arg(
      c->params[0], c->op->variant == EXPONENTIAL ? BASE_KIND_FLOAT : BASE_KIND_INEXACT);
  const ir_dims shape = trace_shape_arg(c->params[1]);
  ir_value *x = sample_part(c, dtype, &shape);
  if (base_is(dtype, BASE_KIND_COMPLEX)) x = BINARY(IR_COMPLEX, x, sample_part(c, dtype, &shape));
  ir_value *scale = trace_tag_value(c, "RG_SCALE", ir_dtype(x));
  return array_drawn(
      c, ir_convert(b, scale ? MUL(x, array_fit(b, scale, "RG_SCALE", &shape)) : x, dtype));
}

#define DISTRIBUTION(name, ...)                                                                    \
  rg_array(name)(rg_rng rng, rg_dtype dtype, rg_shape shape, int count, const rg_arg *tags) {      \
    static const trace_op op = {sample, .flags = TRACE_ANY_LENGTH, __VA_ARGS__};                   \
    return ARRAY_DRAW(&op, dtype, shape);                                                          \
  }

DISTRIBUTION(rg_uniform, .variant = UNIFORM)
DISTRIBUTION(rg_normal, .tags = "RG_SCALE", .variant = NORMAL)
DISTRIBUTION(rg_exponential, .tags = "RG_SCALE", .variant = EXPONENTIAL)

/* Integers */

/* The high half of the 128-bit product. */
static ir_value *high_product(ir_builder *b, ir_value *x, ir_value *y) {
  ir_value *x0 = AND(x, UINT32_MAX), *x1 = SHR(x, 32), *y0 = AND(y, UINT32_MAX), *y1 = SHR(y, 32);
  ir_value *first = ADD(MUL(x1, y0), SHR(MUL(x0, y0), 32));
  ir_value *second = ADD(MUL(x0, y1), AND(first, UINT32_MAX));
  return ADD(ADD(MUL(x1, y1), SHR(first, 32)), SHR(second, 32));
}

/* The bound in 64 bits, of the signedness that the result's type needs. */
static ir_value *wide_bound(ir_builder *b, ir_value *bound, base_dtype dtype) {
  array_require_kind(bound, "a bound", BASE_KIND_INTEGER);
  ir_value *wide = ir_convert(b, bound, dtype == BASE_U64 ? BASE_U64 : BASE_I64);
  trace_check(XOR(IS(bound, LT, 0), IS(wide, LT, 0)), NULL, "a bound does not fit in %s",
              base_dtypes[dtype].name);
  return wide;
}

/* The span times a random fraction. That has 32 bits or more to spare, so no bias can show. */
static ir_value *integers(trace_op_call *c) {
  ir_builder *b = c->b;
  const base_dtype dtype = array_dtype_arg(c->params[0], BASE_KIND_INTEGER);
  const ir_dims shape = trace_shape_arg(c->params[1]);
  ir_value *low = array_fit(b, wide_bound(b, c->in[1], dtype), "`low`", &shape);
  ir_value *high = array_fit(b, wide_bound(b, c->in[2], dtype), "`high`", &shape);
  trace_check(IS(low, GE, high), NULL, "`low` must be below `high`");
  ir_value *span = ir_convert(b, SUB(high, low), BASE_U64), *word = array_next_words(c, &shape);
  ir_value *offset = high_product(b, word, span);
  if (base_dtypes[dtype].bits == 64) {
    ir_value *rest = MUL(word, span),
             *more = ADD(rest, high_product(b, array_next_words(c, &shape), span));
    offset = ADD(offset, ir_convert(b, IS(more, LT, rest), BASE_U64));
  } else {
    int64_t least, greatest;
    trace_integer_limits(dtype, &least, &greatest);
    trace_check(OR(IS(low, LT, least), IS(high, GT, greatest + 1)), NULL,
                "a bound does not fit in %s", base_dtypes[dtype].name);
  }
  return array_drawn(c, ir_convert(b, ADD(low, ir_convert(b, offset, ir_dtype(low))), dtype));
}

rg_array(rg_integers)(rg_rng rng, rg_dtype dtype, rg_shape shape, rg_arg low, rg_arg high,
                      int count, const rg_arg *tags) {
  static const trace_op op = {integers, .operands = 2, .flags = TRACE_ANY_LENGTH};
  return ARRAY_DRAW(&op, low, high, dtype, shape);
}

/* Choices */

static ir_value *probability(ir_builder *b, ir_value *p, const char *what) {
  array_require_kind(p, what, ARRAY_REAL);
  p = ir_convert(b, p, BASE_F64);
  trace_check(CALL(NOT, AND(IS(p, GE, 0), IS(p, LE, 1))), NULL, "%s must be from 0 to 1", what);
  return p;
}

/* Integers are compared, so the choices are the same on every back end. */
static ir_value *true_with(trace_op_call *c, ir_value *p, const char *what, const ir_dims *shape) {
  ir_builder *b = c->b;
  ir_value *threshold = array_fit(b, ir_convert(b, MUL(p, 0x1p53), BASE_U64), what, shape);
  return IS(SHR(array_next_words(c, shape), 64 - 53), LT, threshold);
}

static ir_value *bernoulli(trace_op_call *c) {
  const ir_dims shape = trace_shape_arg(c->params[0]);
  return array_drawn(c, true_with(c, probability(c->b, c->in[1], "p"), "p", &shape));
}

rg_array(rg_bernoulli)(rg_rng rng, rg_shape shape, rg_arg p, int count, const rg_arg *tags) {
  static const trace_op op = {bernoulli, .operands = 1, .flags = TRACE_ANY_LENGTH};
  return ARRAY_DRAW(&op, p, shape);
}

static ir_value *dropout(trace_op_call *c) {
  ir_builder *b = c->b;
  array_require_kind(c->in[1], "x", BASE_KIND_INEXACT);
  ir_value *x = array_widen(b, c->in[1]),
           *rate = probability(b, array_scalar(b, c->in[2], "the rate"), "the rate");
  ir_value *scaled = MUL(x, array_spread(b, DIV(1, SUB(1, rate)), x));
  return array_drawn(c,
                     ir_convert(b, SELECT(true_with(c, rate, "the rate", ir_shape(x)), 0, scaled),
                                ir_dtype(c->in[1])));
}

rg_array(rg_dropout)(rg_rng rng, rg_arg x, rg_arg rate, int count, const rg_arg *tags) {
  static const trace_op op = {dropout, .operands = 2, .flags = TRACE_ANY_LENGTH};
  return ARRAY_DRAW(&op, x, rate);
}

/* The largest of the logits plus Gumbel noise has the wanted distribution. */
static ir_value *categorical(trace_op_call *c) {
  ir_builder *b = c->b;
  array_require_kind(c->in[1], "`logits`", BASE_KIND_FLOAT);
  ir_value *logits = array_widen(b, c->in[1]);
  const int axis = trace_tag_axis(c->tags, ir_rank(logits), -1);
  array_require_elements(logits, &IR_DIMS(axis));
  if (array_checks_values(c))
    trace_check(CALL(NOT, IS(ir_reduce(b, IR_MAXIMUM, logits, &IR_DIMS(axis)), GT, -INFINITY)),
                NULL, "the logits of a draw have a NaN, or are all -inf");
  ir_value *u = open_fractions(c, ir_dtype(logits), ir_shape(logits));
  return array_drawn(c, array_index_of_extreme(b, IR_MAXIMUM,
                                               SUB(logits, CALL(LOG, CALL(NEGATE, CALL(LOG, u)))),
                                               axis));
}

rg_array(rg_categorical)(rg_rng rng, rg_arg logits, int count, const rg_arg *tags) {
  static const trace_op op = {categorical, .operands = 1, .flags = TRACE_ANY_LENGTH,
                              .tags = "RG_AXIS RG_UNCHECKED"};
  return ARRAY_DRAW(&op, logits);
}

static ir_value *random_order(trace_op_call *c, int64_t size) {
  return array_argsort(c->b, array_next_words(c, &IR_DIMS(size)), 0);
}

static ir_value *shuffled_range(trace_op_call *c) {
  return array_drawn(c, random_order(c, array_count_arg(c->params[0], "the count")));
}

static ir_value *shuffled(trace_op_call *c) {
  const int axis = trace_tag_axis(c->tags, ir_rank(c->in[1]), 0);
  return array_drawn(c, ir_take_at(c->b, c->in[1], random_order(c, ir_dim(c->in[1], axis)), axis));
}

rg_array(rg_permutation)(rg_rng rng, rg_arg x, int count, const rg_arg *tags) {
  static const trace_op of_range = {shuffled_range, .flags = TRACE_ANY_LENGTH};
  static const trace_op of_array = {shuffled, .operands = 1, .flags = TRACE_ANY_LENGTH,
                                    .tags = "RG_AXIS"};
  return ARRAY_DRAW(trace_is_scalar(x) ? &of_range : &of_array, x);
}
