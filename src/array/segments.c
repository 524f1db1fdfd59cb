/* Segment reductions and histograms. Each is one scatter, which skips an id that is out of range;
 * a check beside it makes that an error. */
#include "array/check.h"
#include "array/element.h"
#include "array/indexing.h"
#include "array/reduction.h"
#include "array/shape.h"

ir_value *array_by_segment(ir_builder *b, ir_opcode combine, ir_value *x, ir_value *ids,
                           int64_t segments) {
  const ir_gather_attrs rows = {.window_axes = ir_dims_range(ir_rank(ids), ir_rank(x)),
                                .collapsed_axes = IR_DIMS(0),
                                .index_map = IR_DIMS(0),
                                .index_vector_axis = ir_rank(ids)};
  ir_dims shape = ir_dims_pick(ir_shape(x), &rows.window_axes);
  ir_dims_insert(&shape, 0, segments);
  ir_value *start = ir_splat(b, ir_tensor_type(b->module, ir_dtype(x), &shape),
                             ir_identity(combine, ir_dtype(x)));
  return segments && ir_count(x) ? ir_scatter(b, combine, start, ids, x, &rows) : start;
}

static ir_value *sum_by_segment(ir_builder *b, ir_opcode combine, ir_value *x, ir_value *ids,
                                int64_t segments) {
  const base_dtype dtype = array_dtype_of_sum(ir_dtype(x));
  x = array_widen(b, ir_convert(b, x, dtype));
  return ir_convert(b, array_by_segment(b, combine, x, ids, segments), dtype);
}

/* Checks the ids, and returns the number of segments. */
static int64_t segment_count(const trace_op_call *c) {
  const ir_value *x = c->in[0], *ids = c->in[1];
  ir_dims leading = *ir_shape(x);
  leading.len = (int)base_min(leading.len, ir_rank(ids));
  if (!ir_dims_equal(&leading, ir_shape(ids)))
    TRACE_THROW("`ids` is %s, and must have the shape of the first axes of %s",
                trace_value_str(ids), trace_value_str(x));
  const int64_t segments = array_count_arg(c->params[0], "the number of segments");
  array_checked_ids(c, c->in[1], "id", segments);
  return segments;
}

static ir_value *total(trace_op_call *c) {
  return sum_by_segment(c->b, c->op->variant, c->in[0], c->in[1], segment_count(c));
}

static ir_value *extreme(trace_op_call *c) {
  array_require_kind(c->in[0], "x", ARRAY_ORDERED);
  return array_by_segment(c->b, c->op->variant, c->in[0], c->in[1], segment_count(c));
}

static ir_value *mean(trace_op_call *c) {
  ir_builder *b = c->b;
  ir_value *ids = c->in[1];
  const int64_t segments = segment_count(c);
  ir_value *sums = array_by_segment(b, IR_ADD, array_widen(b, c->in[0]), ids, segments);
  ir_value *counts = sum_by_segment(b, IR_ADD, ir_full_like(b, ids, 1), ids, segments);
  return array_narrow(
      c, DIV(sums, array_along(b, ir_convert(b, counts, ir_dtype(sums)), ir_shape(sums), 0)));
}

#define BY_SEGMENT(name, ...)                                                                      \
  rg_array(name)(rg_arg x, rg_arg ids, int64_t segments, int count, const rg_arg *tags) {          \
    static const trace_op op = {__VA_ARGS__, .operands = 2, .tags = "RG_SKIP_OUT_OF_RANGE",        \
                                .apart = 1 << 1};                                                  \
    return TRACE_APPLY(&op, count, tags, x, ids, segments);                                        \
  }

BY_SEGMENT(rg_segment_sum, total, .flags = TRACE_ANY_LENGTH, .variant = IR_ADD)
BY_SEGMENT(rg_segment_prod, total, .flags = TRACE_ANY_LENGTH, .variant = IR_MULTIPLY)
BY_SEGMENT(rg_segment_max, extreme, .flags = TRACE_ANY_LENGTH, .variant = IR_MAXIMUM)
BY_SEGMENT(rg_segment_min, extreme, .flags = TRACE_ANY_LENGTH, .variant = IR_MINIMUM)
BY_SEGMENT(rg_segment_mean, mean, .flags = ARRAY_FLOATING | TRACE_ANY_LENGTH)

/* Histograms */

static ir_value *count_in_bins(trace_op_call *c, ir_value *ids, int64_t bins) {
  ir_value *weights = array_tag_array(c, "RG_WEIGHTS");
  if (!weights) weights = ir_scalar(c->b, BASE_I64, 1);
  return sum_by_segment(c->b, IR_ADD, array_fit(c->b, weights, "RG_WEIGHTS", ir_shape(ids)), ids,
                        bins);
}

static ir_value *bincount(trace_op_call *c) {
  const int64_t bins = array_count_arg(c->params[0], "the number of bins");
  array_checked_ids(c, c->in[0], "id", bins);
  return count_in_bins(c, c->in[0], bins);
}

rg_array(rg_bincount)(rg_arg ids, int64_t bins, int count, const rg_arg *tags) {
  static const trace_op op = {bincount, .operands = 1, .flags = TRACE_ANY_LENGTH | TRACE_TALLIES,
                              .tags = "RG_WEIGHTS RG_SKIP_OUT_OF_RANGE"};
  return TRACE_APPLY(&op, count, tags, ids, bins);
}

/* A quotient's rounding may miss the bin by one, so the edges beside it have the last word. */
static ir_value *histogram(trace_op_call *c) {
  ir_builder *b = c->b;
  const int64_t bins = array_count_arg(c->params[0], "the number of bins");
  trace_require_fixed(&IR_DIMS(bins));
  ir_value *x = array_widen(b, c->in[0]);
  ir_value *low = array_widen(b, array_scalar(b, c->in[1], "`low`"));
  ir_value *high = array_widen(b, array_scalar(b, c->in[2], "`high`")), *span = SUB(high, low);
  trace_check(CALL(NOT, AND(IS(span, GT, 0), CALL(IS_FINITE, span))), NULL,
              "`low` must be below `high`, and both must be finite");
  ir_value *width = array_spread(b, DIV(span, bins), x);
  low = array_spread(b, low, x);
  const base_dtype dtype = bins < INT32_MAX / 2 ? BASE_I32 : BASE_I64;
  ir_value *guess = CALL(FLOOR, DIV(SUB(x, low), width)), *bin = ir_convert(b, guess, dtype);
  bin = SUB(bin, ir_convert(b, IS(x, LT, ADD(MUL(guess, width), low)), dtype));
  bin = ADD(bin, ir_convert(b, IS(x, GE, ADD(MUL(ADD(guess, 1), width), low)), dtype));
  ir_value *inside = AND(IS(x, GE, low), IS(x, LE, array_spread(b, high, x)));
  /* What is outside goes to one more bin, since a test for it would be mispredicted. */
  bin = SELECT(inside, BINARY(IR_MINIMUM, bin, bins - 1), bins);
  return ir_slice_axis(b, count_in_bins(c, bin, bins + (bins < INT64_MAX)), 0, 0, bins);
}

rg_array(rg_histogram)(rg_arg x, int64_t bins, rg_arg low, rg_arg high, int count,
                       const rg_arg *tags) {
  static const trace_op op = {histogram, .operands = 3,
                              .flags = ARRAY_FLOATING | TRACE_ANY_LENGTH | TRACE_TALLIES,
                              .tags = "RG_WEIGHTS", .kinds = BASE_KIND_FLOAT};
  return TRACE_APPLY(&op, count, tags, x, low, high, bins);
}
