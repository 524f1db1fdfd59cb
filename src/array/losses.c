/* The losses of neural networks. */
#include "array/check.h"
#include "array/element.h"
#include "array/network.h"
#include "array/reduction.h"
#include "array/shape.h"

static ir_value *reduced(trace_op_call *c, ir_value *losses) {
  const ir_dims axes = ir_dims_range(0, ir_rank(losses));
  return array_narrow(c, trace_tag(c->tags, "RG_PER_EXAMPLE") ? losses
                                                              : array_mean(c->b, losses, &axes));
}

/* Labels such as -1 or 255 give a loss that means nothing. A blend of probabilities may pass 1 by a
 * rounding error, which in bf16 is 1/128. */
static void check_probabilities(trace_op_call *c, ir_value *p) {
  ir_builder *b = c->b;
  const double slack = 2 * base_epsilon(BASE_BF16);
  if (array_checks_values(c))
    trace_check(OR(IS(p, LT, -slack), IS(p, GT, 1 + slack)), NULL,
                "a target is a probability, and must be from 0 to 1");
}

/* Classes */

/* log_p at each label, with zeros at the other classes. A select fuses where a gather would not. */
static ir_value *at_labels(trace_op_call *c, ir_value *log_p, int axis) {
  ir_builder *b = c->b;
  ir_value *labels = c->in[1];
  const bool are_probabilities = base_is(ir_dtype(labels), BASE_KIND_FLOAT);
  ir_dims shape = *ir_shape(log_p);
  if (!are_probabilities) ir_dims_remove(&shape, axis);
  if (!ir_dims_equal(&shape, ir_shape(labels)))
    TRACE_THROW("the labels %s do not fit the logits %s\n  hint: give integers without the axis of "
                "classes, or floats with it",
                trace_value_str(labels), trace_value_str(c->in[0]));
  if (are_probabilities) {
    labels = ir_convert(b, labels, ir_dtype(log_p));
    check_probabilities(c, labels);
    return MUL(labels, SELECT(AND(IS(labels, EQ, 0), IS(log_p, EQ, -INFINITY)), 0, log_p));
  }
  const int64_t classes = ir_dim(log_p, axis);
  labels = array_clamp_ids(b, array_checked_ids(c, labels, "label", classes), classes);
  labels = array_unreduce(b, labels, log_p, &IR_DIMS(axis));
  return SELECT(IS(labels, EQ, ir_iota(b, BASE_I64, ir_shape(log_p), axis)), log_p, 0);
}

/* An example whose label is out of range has the loss 0, and no part in the mean. */
static ir_value *reduced_in_range(trace_op_call *c, ir_value *losses, int64_t classes) {
  ir_builder *b = c->b;
  array_require_kind(c->in[1], "with RG_SKIP_OUT_OF_RANGE, each label", BASE_KIND_INTEGER);
  ir_value *counts = array_in_range(b, ir_convert(b, c->in[1], BASE_I64), classes);
  losses = SELECT(counts, losses, 0);
  if (trace_tag(c->tags, "RG_PER_EXAMPLE")) return array_narrow(c, losses);
  ir_value *count = array_reduce_all(b, IR_ADD, ir_convert(b, counts, BASE_I64));
  return array_narrow(
      c, DIV(array_reduce_all(b, IR_ADD, losses), ir_convert(b, count, ir_dtype(losses))));
}

static ir_value *cross_entropy(trace_op_call *c) {
  ir_builder *b = c->b;
  const int axis = trace_tag_axis(c->tags, ir_rank(c->in[0]), -1);
  const ir_dims classes = IR_DIMS(axis);
  const double smoothing = array_tag_fraction(c->tags, "RG_SMOOTHING", 0);
  ir_value *log_p = array_log_softmax(b, array_widen(b, c->in[0]), &classes);
  ir_value *likelihood = ir_reduce(b, IR_ADD, at_labels(c, log_p, axis), &classes);
  if (smoothing > 0)
    likelihood =
        ADD(MUL(likelihood, 1 - smoothing), MUL(array_mean(b, log_p, &classes), smoothing));
  ir_value *losses = CALL(NEGATE, likelihood);
  return trace_tag(c->tags, "RG_SKIP_OUT_OF_RANGE")
             ? reduced_in_range(c, losses, ir_dim(log_p, axis))
             : reduced(c, losses);
}

TRACE_BINARY_TAGS(rg_cross_entropy, cross_entropy, .flags = ARRAY_FLOATING | TRACE_ANY_LENGTH,
                  .kinds = BASE_KIND_FLOAT,
                  .tags = "RG_AXIS RG_SMOOTHING RG_PER_EXAMPLE RG_UNCHECKED RG_SKIP_OUT_OF_RANGE",
                  .apart = 1 << 1)

/* Pairs of elements */

/* [n] against [n,1] is a slip that broadcasting would hide, so only a single target repeats. */
static ir_value *spread_targets(trace_op_call *c) {
  if (ir_rank(c->in[1]) && !ir_dims_equal(ir_shape(c->in[0]), ir_shape(c->in[1])))
    TRACE_THROW("%s and its targets %s must have one shape", trace_value_str(c->in[0]),
                trace_value_str(c->in[1]));
  return ir_broadcast(c->b, array_widen(c->b, c->in[1]), ir_shape(c->in[0]));
}

static ir_value *error_of(trace_op_call *c) {
  ir_value *x = array_widen(c->b, c->in[0]);
  return ir_subtract(c->b, x, spread_targets(c));
}

static ir_value *binary_cross_entropy(trace_op_call *c) {
  ir_builder *b = c->b;
  ir_value *x = array_widen(b, c->in[0]), *p = spread_targets(c), *is_positive = IS(x, GT, 0);
  check_probabilities(c, p);
  ir_value *margin = SELECT(is_positive, x, CALL(NEGATE, x)),
           *against = SELECT(is_positive, SUB(1, p), p);
  ir_value *is_sure = AND(IS(against, EQ, 0), IS(margin, EQ, INFINITY));
  return reduced(c, ADD(MUL(SELECT(is_sure, 0, margin), against),
                        CALL(LOG1P, CALL(EXP, CALL(NEGATE, margin)))));
}

static ir_value *squared_error(trace_op_call *c) {
  return reduced(c, array_abs_squared(c->b, error_of(c)));
}

static ir_value *absolute_error(trace_op_call *c) {
  return reduced(c, ir_unary(c->b, IR_ABS, error_of(c)));
}

static ir_value *huber(trace_op_call *c) {
  ir_builder *b = c->b;
  ir_value *error = error_of(c), *size = CALL(ABS, error);
  ir_value *delta = array_scalar(b, c->in[2], "`delta`");
  if (array_checks_values(c)) trace_check(IS(delta, LE, 0), NULL, "`delta` must be positive");
  delta = array_spread(b, delta, size);
  return reduced(c, SELECT(IS(size, LE, delta), MUL(MUL(error, error), 0.5),
                           MUL(delta, SUB(size, MUL(delta, 0.5)))));
}

#define PAIRWISE .flags = ARRAY_FLOATING | TRACE_ANY_LENGTH, .tags = "RG_PER_EXAMPLE"

TRACE_BINARY_TAGS(rg_binary_cross_entropy_with_logits, binary_cross_entropy,
                  .flags = ARRAY_FLOATING | TRACE_ANY_LENGTH, .tags = "RG_PER_EXAMPLE RG_UNCHECKED",
                  .kinds = BASE_KIND_FLOAT)
TRACE_BINARY_TAGS(rg_mse_loss, squared_error, PAIRWISE)
TRACE_BINARY_TAGS(rg_l1_loss, absolute_error, PAIRWISE)

rg_array(rg_huber_loss)(rg_arg x, rg_arg targets, rg_arg delta, int count, const rg_arg *tags) {
  static const trace_op op = {huber, .operands = 3, PAIRWISE, .kinds = BASE_KIND_FLOAT};
  return TRACE_APPLY(&op, count, tags, x, targets, delta);
}
