/* Activations, dense layers, attention and normalisation. */
#include "array/network.h"

#include "array/check.h"
#include "array/element.h"
#include "array/indexing.h"
#include "array/matrix.h"
#include "array/reduction.h"
#include "array/shape.h"

#define ACTIVATION .flags = TRACE_ELEMENTWISE | TRACE_INEXACT, .kinds = BASE_KIND_FLOAT
#define LAYER .flags = ARRAY_FLOATING | TRACE_ANY_LENGTH, .kinds = BASE_KIND_FLOAT

/* Activations */

static ir_value *relu(trace_op_call *c) {
  ir_builder *b = c->b;
  return SELECT(IS(c->in[0], LE, 0), 0, c->in[0]);
}

static ir_value *leaky_relu(trace_op_call *c) {
  ir_builder *b = c->b;
  return SELECT(IS(c->in[0], GT, 0), c->in[0], MUL(c->in[0], c->in[1]));
}

static ir_value *elu(trace_op_call *c) {
  ir_builder *b = c->b;
  ir_value *x = c->in[0], *below = CALL(EXPM1, x);
  ir_value *scale = trace_tag_value(c, "RG_SCALE", ir_dtype(x));
  if (scale) below = MUL(below, array_fit(b, scale, "RG_SCALE", ir_shape(x)));
  return SELECT(IS(x, GT, 0), x, below);
}

static ir_value *gelu(trace_op_call *c) {
  ir_builder *b = c->b;
  ir_value *x = array_widen(b, c->in[0]);
  if (!trace_tag(c->tags, "RG_APPROXIMATE")) return array_narrow(c, MUL(x, array_normal_cdf(b, x)));
  ir_value *cubic = MUL(x, ADD(MUL(MUL(x, x), 0.044715), 1));
  return array_narrow(c, MUL(MUL(x, 0.5), ADD(CALL(TANH, MUL(cubic, sqrt(M_2_PI))), 1)));
}

static ir_value *silu(trace_op_call *c) {
  ir_builder *b = c->b;
  ir_value *x = array_widen(b, c->in[0]);
  return array_narrow(c, MUL(x, CALL(LOGISTIC, x)));
}

/* The variant is a sign s, and the result is s softplus(s x). */
static ir_value *softplus(trace_op_call *c) {
  ir_builder *b = c->b;
  ir_value *x = MUL(array_widen(b, c->in[0]), c->op->variant);
  return array_narrow(c, MUL(array_log_add_exp(b, x, ir_full_like(b, x, 0)), c->op->variant));
}

TRACE_UNARY(rg_relu, relu, .flags = TRACE_ELEMENTWISE, .kinds = ARRAY_REAL)
TRACE_BINARY(rg_leaky_relu, leaky_relu, ACTIVATION)
TRACE_UNARY_TAGS(rg_elu, elu, ACTIVATION, .tags = "RG_SCALE")
TRACE_UNARY_TAGS(rg_gelu, gelu, ACTIVATION, .tags = "RG_APPROXIMATE")
TRACE_UNARY(rg_silu, silu, ACTIVATION)
TRACE_UNARY(rg_softplus, softplus, ACTIVATION, .variant = 1)
TRACE_UNARY(rg_log_sigmoid, softplus, ACTIVATION, .variant = -1)

/* Softmax */

static ir_value *below_peak(ir_builder *b, ir_value *x, const ir_dims *axes) {
  return SUB(x, array_unreduce(b, array_peak(b, x, axes), x, axes));
}

ir_value *array_log_softmax(ir_builder *b, ir_value *x, const ir_dims *axes) {
  x = below_peak(b, x, axes);
  return SUB(x, array_unreduce(b, CALL(LOG, ir_reduce(b, IR_ADD, CALL(EXP, x), axes)), x, axes));
}

static ir_value *softmax(trace_op_call *c) {
  ir_builder *b = c->b;
  const ir_dims axes = array_tag_axes_or_last(c->tags, ir_rank(c->in[0]));
  ir_value *x = CALL(EXP, below_peak(b, array_widen(b, c->in[0]), &axes));
  return array_narrow(c, DIV(x, array_unreduce(b, ir_reduce(b, IR_ADD, x, &axes), x, &axes)));
}

static ir_value *log_softmax(trace_op_call *c) {
  const ir_dims axes = array_tag_axes_or_last(c->tags, ir_rank(c->in[0]));
  return array_narrow(c, array_log_softmax(c->b, array_widen(c->b, c->in[0]), &axes));
}

TRACE_UNARY_TAGS(rg_softmax, softmax, ACTIVATION, .tags = "RG_AXIS RG_AXES")
TRACE_UNARY_TAGS(rg_log_softmax, log_softmax, ACTIVATION, .tags = "RG_AXIS RG_AXES")

/* Layers */

/* `features`, which has the sizes of these axes of x, in x's type and shape. */
static ir_value *over_features(ir_builder *b, ir_value *features, const char *what,
                               const ir_value *x, const ir_dims *axes) {
  const ir_dims sizes = ir_dims_pick(ir_shape(x), axes);
  features = ir_convert(b, array_fit(b, features, what, &sizes), ir_dtype(x));
  return ir_broadcast_in_dim(b, features, ir_shape(x), axes);
}

ir_value *array_scale_and_bias(trace_op_call *c, ir_value *x, const ir_dims *axes) {
  ir_builder *b = c->b;
  ir_value *scale = trace_tag_value(c, "RG_SCALE", ir_dtype(x)),
           *bias = trace_tag_value(c, "RG_BIAS", ir_dtype(x));
  if (scale) x = MUL(x, over_features(b, scale, "RG_SCALE", x, axes));
  return bias ? ADD(x, over_features(b, bias, "RG_BIAS", x, axes)) : x;
}

static ir_value *linear(trace_op_call *c) {
  ir_value *x = c->in[0], *weight = c->in[1];
  const int last = ir_rank(x) - 1;
  if (last < 0 || ir_rank(weight) != 2 || ir_dim(x, last) != ir_dim(weight, 1))
    TRACE_THROW("x is %s and the weight is %s, and they must be [...,in] and [out,in]\n"
                "  hint: for a weight that is [in,out], use rg_matmul",
                trace_value_str(x), trace_value_str(weight));
  const ir_dot_attrs dot = {.lhs_contract = IR_DIMS(last), .rhs_contract = IR_DIMS(1)};
  return array_scale_and_bias(c, ir_dot_general(c->b, x, weight, &dot, ir_dtype(x)),
                              &IR_DIMS(last));
}

TRACE_BINARY_TAGS(rg_linear, linear, .flags = TRACE_PROMOTE | TRACE_ANY_LENGTH, .tags = "RG_BIAS")

static ir_value *embedding(trace_op_call *c) {
  ir_builder *b = c->b;
  array_require_rank(c->in[0], "the table", 1, BASE_MAX_RANK);
  const int64_t count = ir_dim(c->in[0], 0);
  ir_value *ids = array_checked_ids(c, c->in[1], "id", count);
  ir_value *rows = ir_take_at(b, c->in[0], array_clamp_ids(b, ids, count), 0);
  if (!trace_tag(c->tags, "RG_SKIP_OUT_OF_RANGE")) return rows;
  const ir_dims axes = ir_dims_range(0, ir_rank(ids));
  return SELECT(ir_broadcast_in_dim(b, array_in_range(b, ids, count), ir_shape(rows), &axes), rows,
                0);
}

TRACE_BINARY_TAGS(rg_embedding, embedding, .flags = TRACE_ANY_LENGTH,
                  .tags = "RG_UNCHECKED RG_SKIP_OUT_OF_RANGE")

/* Attention */

/* The last query sees the last key. */
static ir_value *is_causal(ir_builder *b, const ir_dims *shape, int64_t keys, int64_t queries) {
  if (keys == queries || !ir_is_symbolic(base_max(keys, queries)))
    return array_band(b, shape, IR_LE, keys - queries);
  return IS(SUB(ir_iota(b, BASE_I64, shape, shape->len - 1), keys), LE,
            SUB(ir_iota(b, BASE_I64, shape, shape->len - 2), queries));
}

static ir_value *masked(trace_op_call *c, ir_value *scores) {
  ir_builder *b = c->b;
  const ir_dims *shape = ir_shape(scores);
  const int64_t keys = ir_columns(scores), queries = ir_rows(scores);
  if (trace_tag(c->tags, "RG_CAUSAL"))
    scores = SELECT(is_causal(b, shape, keys, queries), scores, -INFINITY);
  ir_value *mask = array_tag_array(c, "RG_MASK");
  if (!mask) return scores;
  mask = array_fit(b, mask, "RG_MASK", shape);
  if (ir_dtype(mask) == BASE_BOOL) return SELECT(mask, scores, -INFINITY);
  array_require_kind(mask, "an RG_MASK that is not bool", BASE_KIND_FLOAT);
  return ADD(scores, ir_convert(b, mask, ir_dtype(scores)));
}

static ir_value *attention(trace_op_call *c) {
  ir_builder *b = c->b;
  ir_value *q = c->in[0], *k = c->in[1], *v = c->in[2];
  if (ir_rank(q) < 2 || ir_rank(k) < 2 || ir_rank(v) < 2 || ir_columns(q) != ir_columns(k) ||
      ir_rows(k) != ir_rows(v))
    TRACE_THROW("q, k and v are %s, %s and %s, and must be [...,n,d], [...,m,d] and [...,m,e]",
                trace_value_str(q), trace_value_str(k), trace_value_str(v));
  trace_require_fixed(&IR_DIMS(ir_columns(q)));
  ir_value *scores = array_matmul(b, array_widen(b, q), ir_transposed(b, array_widen(b, k)));
  ir_value *scale = trace_tag_value(c, "RG_SCALE", ir_dtype(scores));
  if (!scale) scale = ir_scalar(b, ir_dtype(scores), 1 / sqrt((double)base_max(ir_columns(q), 1)));
  scores = masked(c, MUL(scores, array_fit(b, scale, "RG_SCALE", ir_shape(scores))));
  const ir_dims keys = IR_DIMS(ir_rank(scores) - 1);
  ir_value *weights = CALL(EXP, below_peak(b, scores, &keys)),
           *sum = ir_reduce(b, IR_ADD, weights, &keys);
  weights = DIV(weights, array_unreduce(b, SELECT(IS(sum, EQ, 0), 1, sum), weights, &keys));
  return array_narrow(c, array_matmul(b, weights, array_widen(b, v)));
}

rg_array(rg_attention)(rg_arg q, rg_arg k, rg_arg v, int count, const rg_arg *tags) {
  static const trace_op op = {attention, .operands = 3, LAYER,
                              .tags = "RG_CAUSAL RG_MASK RG_SCALE"};
  return TRACE_APPLY(&op, count, tags, q, k, v);
}

/* Normalising */

#define NORM_TAGS "RG_AXIS RG_SCALE RG_BIAS RG_EPSILON"

/* `variance` is a reduction of `centred` over these axes. */
static ir_value *standardised(trace_op_call *c, ir_value *centred, ir_value *variance,
                              const ir_dims *axes) {
  ir_builder *b = c->b;
  ir_value *scale = CALL(RSQRT, ADD(variance, array_tag_tolerance(c->tags, "RG_EPSILON", 1e-5)));
  return MUL(centred, array_unreduce(b, scale, centred, axes));
}

/* The variant says whether to subtract the mean. */
static ir_value *layer_norm(trace_op_call *c) {
  ir_builder *b = c->b;
  ir_value *x = array_widen(b, c->in[0]);
  const ir_dims axes = array_tag_axes_or_last(c->tags, ir_rank(x));
  if (c->op->variant) x = SUB(x, array_unreduce(b, array_mean(b, x, &axes), x, &axes));
  x = standardised(c, x, array_mean(b, MUL(x, x), &axes), &axes);
  return array_narrow(c, array_scale_and_bias(c, x, &axes));
}

TRACE_UNARY_TAGS(rg_layer_norm, layer_norm, LAYER, .tags = NORM_TAGS " RG_AXES", .variant = true)
TRACE_UNARY_TAGS(rg_rms_norm, layer_norm, LAYER, .tags = NORM_TAGS " RG_AXES")

static ir_value *moved_toward(trace_op_call *c, ir_value *running, ir_value *seen) {
  ir_builder *b = c->b;
  const double share = array_tag_fraction(c->tags, "RG_MOMENTUM", 0.1);
  ir_value *kept = MUL(ir_convert(b, running, ir_dtype(seen)), 1 - share);
  return ir_convert(b, ADD(kept, MUL(transform_stop_gradient(b, seen), share)), ir_dtype(running));
}

#define TOO_FEW_TO_TRAIN "training needs two values for each channel, and x is %s"

/* In training it yields the new running mean and variance first. */
static ir_value *batch_norm(trace_op_call *c) {
  ir_builder *b = c->b;
  ir_value *x = array_widen(b, c->in[0]);
  const ir_dims channel = IR_DIMS(trace_tag_axis(c->tags, ir_rank(x), 1));
  const ir_dims others = ir_dims_others(ir_rank(x), &channel),
                sizes = ir_dims_pick(ir_shape(x), &others);
  for (int i = 1; i <= 2; i++)
    if (ir_rank(c->in[i]) != 1 || ir_count(c->in[i]) != ir_dim(x, channel.at[0]) ||
        !base_is(ir_dtype(c->in[i]), BASE_KIND_FLOAT))
      TRACE_THROW("the %s is %s, and must have a float for each channel of %s",
                  i == 1 ? "mean" : "variance", trace_value_str(c->in[i]),
                  trace_value_str(c->in[0]));
  const bool trains = trace_tag(c->tags, "RG_TRAINING");
  ir_value *mean = trains ? array_mean(b, x, &others) : ir_convert(b, c->in[1], ir_dtype(x));
  x = SUB(x, array_unreduce(b, mean, x, &others));
  ir_value *variance =
      trains ? array_mean(b, MUL(x, x), &others) : ir_convert(b, c->in[2], ir_dtype(x));
  if (trains) {
    const int64_t size = ir_dims_product(&sizes);
    if (size < 2) TRACE_THROW(TOO_FEW_TO_TRAIN, trace_value_str(c->in[0]));
    ir_value *samples = ir_convert(b, ir_length(b, size), BASE_F64);
    if (ir_is_symbolic(size))
      trace_check(IS(samples, LT, 2), NULL, TOO_FEW_TO_TRAIN, trace_value_str(c->in[0]));
    ir_value *correction = array_spread(b, DIV(samples, SUB(samples, 1)), variance);
    trace_yield(c, moved_toward(c, c->in[1], mean));
    trace_yield(c, moved_toward(c, c->in[2], MUL(variance, correction)));
  }
  return array_narrow(c, array_scale_and_bias(c, standardised(c, x, variance, &others), &channel));
}

static void *apply_batch_norm(const trace_call *c) {
  static const trace_op op = {batch_norm, LAYER, .tags = NORM_TAGS " RG_TRAINING RG_MOMENTUM",
                              .apart = 1 << 1 | 1 << 2};
  trace_check_tags(c->tags, op.tags);
  trace_array *in[] = {trace_operand_arg(c->args.at[0]), trace_array_arg(c->args.at[1]),
                       trace_array_arg(c->args.at[2])};
  const trace_arrays out =
      trace_apply_to(&op, (trace_arrays){BASE_COUNT(in), in}, (trace_args){0}, c->tags);
  for (int i = 1; i < out.count; i++) trace_require_writable(in[i]);
  for (int i = 1; i < out.count; i++) trace_assign(in[i], out.at[i - 1], TRACE_COPY);
  return out.at[out.count - 1];
}

rg_array(rg_batch_norm)(rg_arg x, rg_array mean, rg_array variance, int count, const rg_arg *tags) {
  return TRACE_MAKE(rg_array, apply_batch_norm, .args = TRACE_ARGS(x, mean, variance),
                    .tags = {count, tags});
}
