/* Random numbers.
 *
 * A generator is the u64 array {key, counter}. The i-th word of a draw is Threefry of counter + i,
 * in elementwise integer ops, so it fuses and has the same bits everywhere. Under rg_vmap each lane
 * derives a key of its own, and all advance the one counter. */
#include "trace/handle.h"
#include "trace/op.h"

typedef struct {
  trace_object object;
  trace_array *state;
} generator;

static void destroy(void *object) { trace_release(((generator *)object)->state); }

static void *state_of(void *object) { return ((generator *)object)->state; }

static const trace_class generator_class = {"a generator", destroy, state_of};

static void *make_generator(const trace_call *c) {
  trace_check_tags(c->tags, NULL);
  const uint64_t words[2] = {c->args.at[0].value.id, 0};
  trace_array *state;
  if (trace_here.recorder) {
    state = trace_traced(ir_constant(trace_builder(), BASE_U64, &IR_DIMS(2), words));
  } else {
    trace_copy_in(state = trace_array_new(BASE_U64, &IR_DIMS(2)), words);
  }
  generator *g = TRACE_NEW(generator);
  g->state = trace_retain(state);
  return g;
}

rg_rng(rg_rng_new)(uint64_t seed, int count, const rg_arg *tags) {
  return TRACE_MAKE(rg_rng, make_generator, .args = TRACE_ARGS(seed), .tags = {count, tags});
}

/* Threefry-2x32-20 (Salmon, Moraes, Dror and Shaw, 2011) */

static ir_value *with_number(ir_builder *b, ir_opcode code, ir_value *x, uint64_t number) {
  return ir_binary(b, code, x, ir_splat(b, x->type, (base_scalar){.u = number}));
}

static void split_word(ir_builder *b, ir_value *word, ir_value *halves[2]) {
  halves[0] = ir_convert(b, word, BASE_U32);
  halves[1] = ir_convert(b, with_number(b, IR_SHIFT_RIGHT_LOGICAL, word, 32), BASE_U32);
}

/* A u64 for each of `counters`. The low half of each word comes first in the cipher's order. */
static ir_value *threefry(ir_builder *b, ir_value *key, ir_value *counters) {
  static const int rotations[8] = {13, 15, 26, 6, 17, 29, 16, 24};
  ir_value *keys[3], *x[2];
  split_word(b, key, keys);
  split_word(b, counters, x);
  keys[2] = with_number(b, IR_XOR, ir_binary(b, IR_XOR, keys[0], keys[1]), 0x1BD11BDA);
  for (int round = 0;; round++) {
    if (round % 4 == 0) {
      const int turn = round / 4;
      ir_value *second = with_number(b, IR_ADD, keys[(turn + 1) % 3], turn);
      x[0] = ir_add(b, x[0], ir_broadcast(b, keys[turn % 3], ir_shape(counters)));
      x[1] = ir_add(b, x[1], ir_broadcast(b, second, ir_shape(counters)));
    }
    if (round == 20) break;
    x[0] = ir_add(b, x[0], x[1]);
    ir_value *left = with_number(b, IR_SHIFT_LEFT, x[1], rotations[round % 8]);
    ir_value *right = with_number(b, IR_SHIFT_RIGHT_LOGICAL, x[1], 32 - rotations[round % 8]);
    x[1] = ir_binary(b, IR_XOR, ir_binary(b, IR_OR, left, right), x[0]);
  }
  ir_value *high = with_number(b, IR_SHIFT_LEFT, ir_convert(b, x[1], BASE_U64), 32);
  return ir_binary(b, IR_OR, high, ir_convert(b, x[0], BASE_U64));
}

/* Drawing. The first operand of a draw's op is the generator's state, and its last result the new.
 */

static ir_value *state_word(ir_builder *b, ir_value *state, int index) {
  return ir_reshape(b, ir_slice_axis(b, state, 0, index, index + 1), &IR_NO_DIMS);
}

/* The generator's next words. */
static ir_value *random_words(trace_op_call *c, const ir_dims *shape) {
  ir_builder *b = c->b;
  const uint64_t advance[2] = {0, ir_tensor_type(b->module, BASE_U64, shape)->count};
  ir_value *key = state_word(b, c->in[0], 0), *first = state_word(b, c->in[0], 1);
  ir_value *lane = trace_here.recorder->lane;
  /* Counters from the top down are never reached by a draw. */
  if (lane) key = threefry(b, key, ir_unary(b, IR_NOT, lane));
  ir_value *counters = ir_reshape(b, ir_iota(b, BASE_U64, &IR_DIMS(advance[1]), 0), shape);
  c->in[0] = ir_add(b, c->in[0], ir_constant(b, BASE_U64, &IR_DIMS(2), advance));
  return threefry(b, key, ir_add(b, counters, ir_broadcast(b, first, shape)));
}

/* The call's first argument is the generator's id, and the rest are the op's parameters. */
static void *draw(const trace_call *c) {
  const trace_op *op = c->data;
  trace_check_tags(c->tags, op->tags);
  trace_array *state = state_of(trace_lookup(c->args.at[0].value.id, &generator_class));
  trace_require_in_reach(state);
  if (trace_here.recorder) trace_variable_of(state)->takes_max = true;
  const trace_args params = {c->args.count - 1, c->args.at + 1};
  const trace_arrays results = trace_apply_to(op, (trace_arrays){1, &state}, params, c->tags);
  trace_assign(state, results.at[1], TRACE_COPY);
  return results.at[0];
}

/* As many of each word's top bits as the type holds exactly, as a fraction. */
static ir_value *random_fractions(trace_op_call *c, base_dtype dtype, const ir_dims *shape) {
  const int bits = base_dtypes[dtype].mantissa_bits + 1;
  const base_dtype wide = dtype == BASE_F64 ? BASE_F64 : BASE_F32;
  ir_value *top = with_number(c->b, IR_SHIFT_RIGHT_LOGICAL, random_words(c, shape), 64 - bits);
  ir_value *x =
      ir_convert(c->b, ir_convert(c->b, top, wide == BASE_F64 ? BASE_I64 : BASE_I32), wide);
  x = ir_multiply(c->b, x, ir_full_like(c->b, x, 1 / (double)(INT64_C(1) << bits)));
  return ir_convert(c->b, x, dtype);
}

static ir_value *uniform(trace_op_call *c) {
  const base_dtype dtype = trace_dtype_arg(c->params[0]), real = base_real_dtype(dtype);
  const ir_dims shape = trace_shape_arg(c->params[1]);
  if (!base_is(dtype, BASE_KIND_INEXACT))
    TRACE_THROW("%s is not a floating or complex type", base_dtypes[dtype].name);
  ir_value *x = random_fractions(c, real, &shape);
  trace_yield(c, dtype == real ? x
                               : ir_binary(c->b, IR_COMPLEX, x, random_fractions(c, real, &shape)));
  return c->in[0];
}

rg_array(rg_uniform)(rg_rng rng, rg_dtype dtype, rg_shape shape, int count, const rg_arg *tags) {
  static const trace_op op = {uniform, .operands = 1};
  return TRACE_MAKE(rg_array, draw, .args = TRACE_ARGS(rng.id, dtype, shape), .tags = {count, tags},
                    .data = (void *)&op);
}
