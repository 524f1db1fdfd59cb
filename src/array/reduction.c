/* Reductions and scans. They take sizes through ir_length, and so work on symbolic ones. */
#include "array/reduction.h"

#include "array/check.h"
#include "array/element.h"
#include "array/indexing.h"
#include "array/shape.h"
#include "array/varying.h"

#define OVER_AXES .flags = TRACE_ANY_LENGTH, .tags = ARRAY_AXES_TAGS
#define FLOATING .flags = (TRACE_ANY_LENGTH | ARRAY_FLOATING)

static ir_dims tag_axes(const trace_op_call *c) {
  return trace_tag_axes(c->tags, ir_rank(c->in[0]));
}

ir_value *array_keep_axes(trace_op_call *c, ir_value *reduced, const ir_dims *axes) {
  if (!trace_tag(c->tags, "RG_KEEPDIMS")) return reduced;
  ir_dims shape = *ir_shape(c->in[0]);
  for (int i = 0; i < axes->len; i++) shape.at[axes->at[i]] = 1;
  return ir_reshape(c->b, reduced, &shape);
}

ir_value *array_unreduce(ir_builder *b, ir_value *reduced, const ir_value *like,
                         const ir_dims *axes) {
  const ir_dims others = ir_dims_others(ir_rank(like), axes);
  return ir_broadcast_in_dim(b, reduced, ir_shape(like), &others);
}

ir_value *array_reduce_all(ir_builder *b, ir_opcode combine, ir_value *x) {
  const ir_dims axes = ir_dims_range(0, ir_rank(x));
  return ir_reduce(b, combine, x, &axes);
}

#define NO_ELEMENTS "axis %" PRId64 " of %s has no elements"

/* An empty row reduces to the identity instead. */
void array_require_elements(const ir_value *x, const ir_dims *axes) {
  ir_builder *b = trace_builder();
  for (int i = 0; i < axes->len; i++) {
    const int64_t size = ir_dim(x, axes->at[i]);
    if (!size) TRACE_THROW(NO_ELEMENTS, axes->at[i], trace_value_str(x));
    if (ir_is_symbolic(size) && !trace_here.recorder->maps_rows)
      trace_check(IS(ir_length(b, size), EQ, 0), NULL, NO_ELEMENTS, axes->at[i],
                  trace_value_str(x));
  }
}

/* Sums and products */

/* The derivative of any product or scan but a sum is a tree, which needs sizes as numbers. A trace
 * that is not inside a transform takes no derivative, and need not be tied to bounds. */
static ir_value *ready_for_tree(ir_builder *b, ir_opcode combine, ir_value *x,
                                const ir_dims *axes) {
  const trace_recorder *r = trace_here.recorder;
  if (combine == IR_ADD || !ir_is_inexact(x) || r->region == r->top || r->maps_rows) return x;
  return array_at_bounds(b, x, axes, combine);
}

static ir_value *scan(ir_builder *b, ir_opcode combine, ir_value *x, int axis) {
  ir_value *y = ir_scan(b, combine, ready_for_tree(b, combine, x, &IR_DIMS(axis)), axis);
  return ir_resized(b, y, ir_shape(x), false);
}

base_dtype array_dtype_of_sum(base_dtype dtype) {
  if (base_is(dtype, BASE_KIND_INEXACT)) return dtype;
  return base_is(dtype, BASE_KIND_UNSIGNED) ? BASE_U64 : BASE_I64;
}

ir_value *array_total(ir_builder *b, ir_opcode combine, ir_value *x, const ir_dims *axes) {
  const base_dtype dtype = array_dtype_of_sum(ir_dtype(x));
  x = ready_for_tree(b, combine, array_widen(b, ir_convert(b, x, dtype)), axes);
  return ir_convert(b, ir_reduce(b, combine, x, axes), dtype);
}

static base_dtype asked_dtype(const trace_op_call *c) {
  const rg_arg *tag = trace_tag(c->tags, "RG_DTYPE");
  return tag ? array_dtype_arg(*tag, BASE_KIND_NUMBER) : array_dtype_of_sum(ir_dtype(c->in[0]));
}

ir_value *array_asked_total(trace_op_call *c, ir_opcode combine, ir_value *x, const ir_dims *axes) {
  const base_dtype dtype = asked_dtype(c);
  return ir_convert(c->b, array_total(c->b, combine, ir_convert(c->b, x, dtype), axes), dtype);
}

static ir_value *total(trace_op_call *c) {
  const ir_dims axes = tag_axes(c);
  return array_keep_axes(c, array_asked_total(c, c->op->variant, c->in[0], &axes), &axes);
}

#define TOTAL(combine)                                                                             \
  total, .flags = TRACE_ANY_LENGTH, .tags = ARRAY_AXES_TAGS " RG_DTYPE", .variant = (combine)

TRACE_UNARY_TAGS(rg_sum, TOTAL(IR_ADD))
TRACE_UNARY_TAGS(rg_prod, TOTAL(IR_MULTIPLY))

/* Statistics */

static ir_value *count_over(ir_builder *b, const ir_value *x, const ir_dims *axes) {
  ir_value *count = ir_length(b, 1);
  for (int i = 0; i < axes->len; i++) count = MUL(count, ir_length(b, ir_dim(x, axes->at[i])));
  return count;
}

ir_value *array_mean(ir_builder *b, ir_value *x, const ir_dims *axes) {
  ir_value *sum = ir_reduce(b, IR_ADD, x, axes);
  return DIV(sum, array_spread(b, count_over(b, x, axes), sum));
}

static ir_value *mean(trace_op_call *c) {
  const ir_dims axes = tag_axes(c);
  return array_keep_axes(c, array_narrow(c, array_mean(c->b, array_widen(c->b, c->in[0]), &axes)),
                         &axes);
}

/* The variant says whether to take the root. */
static ir_value *spread_about_mean(trace_op_call *c) {
  ir_builder *b = c->b;
  const ir_dims axes = tag_axes(c);
  ir_value *x = array_widen(b, c->in[0]);
  ir_value *centred = SUB(x, array_unreduce(b, array_mean(b, x, &axes), x, &axes));
  ir_value *squares = ir_reduce(b, IR_ADD, array_abs_squared(b, centred), &axes);
  ir_value *freedom = SUB(ir_convert(b, count_over(b, x, &axes), BASE_F64),
                          trace_tag_number(c->tags, "RG_CORRECTION", 0));
  ir_value *variance =
      DIV(squares, array_spread(b, SELECT(IS(freedom, GT, 0), freedom, NAN), squares));
  return array_keep_axes(c, array_narrow(c, c->op->variant ? CALL(SQRT, variance) : variance),
                         &axes);
}

ir_value *array_peak(ir_builder *b, ir_value *x, const ir_dims *axes) {
  ir_value *peak = ir_reduce(b, IR_MAXIMUM, transform_stop_gradient(b, x), axes);
  return SELECT(CALL(IS_FINITE, peak), peak, 0);
}

static ir_value *log_sum_exp(trace_op_call *c) {
  ir_builder *b = c->b;
  const ir_dims axes = tag_axes(c);
  ir_value *x = array_widen(b, c->in[0]), *peak = array_peak(b, x, &axes);
  ir_value *sum = ir_reduce(b, IR_ADD, CALL(EXP, SUB(x, array_unreduce(b, peak, x, &axes))), &axes);
  return array_keep_axes(c, array_narrow(c, ADD(CALL(LOG, sum), peak)), &axes);
}

TRACE_UNARY_TAGS(rg_mean, mean, FLOATING, .tags = ARRAY_AXES_TAGS)
TRACE_UNARY_TAGS(rg_var, spread_about_mean, FLOATING, .tags = ARRAY_AXES_TAGS " RG_CORRECTION")
TRACE_UNARY_TAGS(rg_std, spread_about_mean, FLOATING, .tags = ARRAY_AXES_TAGS " RG_CORRECTION",
                 .variant = true)
TRACE_UNARY_TAGS(rg_logsumexp, log_sum_exp, FLOATING, .tags = ARRAY_AXES_TAGS,
                 .kinds = BASE_KIND_FLOAT)

/* Truth */

static ir_value *truth(trace_op_call *c) {
  const ir_dims axes = tag_axes(c);
  ir_value *marks = array_is_nonzero(c->b, c->in[0]);
  if (c->op->variant == IR_ADD) marks = ir_convert(c->b, marks, BASE_I64);
  return array_keep_axes(c, ir_reduce(c->b, c->op->variant, marks, &axes), &axes);
}

static ir_value *all_close(trace_op_call *c) {
  return array_reduce_all(c->b, IR_AND, array_is_close(c));
}

TRACE_UNARY_TAGS(rg_all, truth, OVER_AXES, .variant = IR_AND)
TRACE_UNARY_TAGS(rg_any, truth, OVER_AXES, .variant = IR_OR)
TRACE_UNARY_TAGS(rg_count_nonzero, truth, OVER_AXES, .variant = IR_ADD)
TRACE_BINARY_TAGS(rg_allclose, all_close,
                  .flags = TRACE_ELEMENTWISE | TRACE_INEXACT | TRACE_TALLIES,
                  .tags = "RG_ATOL RG_RTOL")

/* Extremes */

static ir_value *extreme(trace_op_call *c) {
  const ir_dims axes = tag_axes(c);
  array_require_elements(c->in[0], &axes);
  return array_keep_axes(c, ir_reduce(c->b, c->op->variant, c->in[0], &axes), &axes);
}

/* Chooses between two values and their indices. A NaN wins, and on a tie the lower index. Indices
 * are compared unsigned, so the initial -1 loses every tie. */
static ir_block *better_of_two(const ir_builder *outer, base_dtype dtype, ir_direction better) {
  ir_builder region = ir_region_builder(outer), *b = &region;
  ir_value *in[4];
  for (int i = 0; i < 4; i++)
    in[i] =
        ir_block_add_arg(b->module, b->block, ir_scalar_type(b->module, i % 2 ? BASE_U64 : dtype));
  ir_value *wins = ir_compare(b, better, in[0], in[2]), *ties = IS(in[0], EQ, in[2]);
  if (base_is(dtype, BASE_KIND_FLOAT)) {
    ir_value *is_nan = ir_is_nan(b, in[0]);
    wins = OR(wins, AND(is_nan, IS(in[2], EQ, in[2])));
    ties = OR(ties, is_nan);
  }
  wins = OR(wins, AND(ties, IS(in[1], LT, in[3])));
  for (int i = 0; i < 2; i++)
    ir_block_add_result(b->module, b->block, SELECT(wins, in[i], in[2 + i]));
  return b->block;
}

/* The least of integers that have a value's rank in their upper half, and its index in the lower.
 * All rows are then searched by one plain scatter, which is several times as fast as one of pairs.
 */
static ir_value *index_by_packing(ir_builder *b, ir_opcode combine, ir_value *x, int axis) {
  const bool is_float = ir_is_inexact(x);
  ir_value *rank =
      ir_convert(b, ir_dtype(x) == BASE_U32 ? XOR(x, 1U << 31) : x, is_float ? BASE_F32 : BASE_I32);
  if (is_float) {
    rank = ir_reinterpret(b, rank, BASE_I32);
    rank = SELECT(IS(rank, LT, 0), SUB(INT32_MIN, rank), rank);
  }
  if (combine == IR_MAXIMUM) rank = CALL(NOT, rank);
  if (is_float) rank = SELECT(ir_is_nan(b, x), INT32_MIN, rank);
  ir_value *index = ir_convert(b, ir_iota(b, BASE_I32, ir_shape(x), axis), BASE_I64);
  ir_value *packed = OR(SHL(ir_convert(b, rank, BASE_I64), 32), index);
  return SAR(SHL(ir_reduce(b, IR_MINIMUM, packed, &IR_DIMS(axis)), 32), 32);
}

ir_value *array_index_of_extreme(ir_builder *b, ir_opcode combine, ir_value *x, int axis) {
  if (ir_is_symbolic(ir_dim(x, axis)) && trace_here.recorder->maps_rows &&
      base_dtypes[ir_dtype(x)].bits <= 32)
    return index_by_packing(b, combine, x, axis);
  const ir_axes_attrs attrs = {IR_DIMS(axis)};
  ir_value *in[] = {
      x, ir_iota(b, BASE_U64, ir_shape(x), axis),
      ir_splat(b, ir_scalar_type(b->module, ir_dtype(x)), ir_identity(combine, ir_dtype(x))),
      ir_splat(b, ir_scalar_type(b->module, BASE_U64), (base_scalar){.i = -1})};
  ir_block *region = better_of_two(b, ir_dtype(x), combine == IR_MAXIMUM ? IR_GT : IR_LT);
  const ir_op *op = ir_build(b, &(ir_spec){IR_REDUCE, 4, 2, 1, in, &region, .attrs = &attrs});
  return ir_bitcast(b, op->out[1], BASE_I64);
}

static ir_value *index_of_extreme(trace_op_call *c) {
  const ir_dims axes = tag_axes(c);
  array_require_elements(c->in[0], &axes);
  ir_value *x = axes.len == 1 ? c->in[0] : ir_flatten(c->b, c->in[0]);
  return array_keep_axes(
      c, array_index_of_extreme(c->b, c->op->variant, x, axes.len == 1 ? (int)axes.at[0] : 0),
      &axes);
}

#define EXTREME(combine) .flags = TRACE_ANY_LENGTH, .kinds = ARRAY_ORDERED, .variant = (combine)

TRACE_UNARY_TAGS(rg_max, extreme, EXTREME(IR_MAXIMUM), .tags = ARRAY_AXES_TAGS)
TRACE_UNARY_TAGS(rg_min, extreme, EXTREME(IR_MINIMUM), .tags = ARRAY_AXES_TAGS)
TRACE_UNARY_TAGS(rg_argmax, index_of_extreme, EXTREME(IR_MAXIMUM), .tags = "RG_AXIS RG_KEEPDIMS")
TRACE_UNARY_TAGS(rg_argmin, index_of_extreme, EXTREME(IR_MINIMUM), .tags = "RG_AXIS RG_KEEPDIMS")

/* Scans */

static ir_value *running_total(trace_op_call *c) {
  ir_builder *b = c->b;
  const int axis = array_axis_or_flatten(c);
  const base_dtype dtype = asked_dtype(c);
  ir_value *x = scan(b, c->op->variant, array_widen(b, ir_convert(b, c->in[0], dtype)), axis);
  x = ir_convert(b, x, dtype);
  if (!trace_tag(c->tags, "RG_INCLUDE_INITIAL")) return x;
  ir_dims shape = *ir_shape(x);
  shape.at[axis] = 1;
  ir_value *initial =
      ir_full(b, ir_tensor_type(b->module, dtype, &shape), c->op->variant == IR_MULTIPLY);
  return trace_concatenate(b, 2, (ir_value *[]){initial, x}, axis);
}

static ir_value *running_extreme(trace_op_call *c) {
  const int axis = array_axis_or_flatten(c);
  return scan(c->b, c->op->variant, c->in[0], axis);
}

/* The values of RG_PREPEND or RG_APPEND, ready to join the operand along the axis. */
static ir_value *tag_margin(trace_op_call *c, const char *name, int axis) {
  ir_value *x = c->in[0], *values = trace_tag_value(c, name, ir_dtype(x));
  ir_dims shape = *ir_shape(x);
  shape.at[axis] = 0;
  if (!values) return ir_any_zeros(c->b, ir_dtype(x), &shape);
  const int own_axis = axis - (ir_rank(x) - ir_rank(values));
  shape.at[axis] = own_axis < 0 ? 1 : ir_dim(values, own_axis);
  return array_fit(c->b, values, name, &shape);
}

ir_value *array_all_but_one(ir_builder *b, ir_value *x, int axis, bool later) {
  const int64_t size = ir_dim(x, axis);
  if (!ir_is_symbolic(size))
    return ir_slice_axis(b, x, axis, size && later, size - (size && !later));
  return ir_take_at(b, x, trace_range_indices(b, size, later, later ? RG_END : -1, 1), axis);
}

static ir_value *diff(trace_op_call *c) {
  ir_builder *b = c->b;
  ir_value *x = c->in[0];
  const int axis = trace_tag_axis(c->tags, ir_rank(x), -1);
  if (trace_tag(c->tags, "RG_PREPEND") || trace_tag(c->tags, "RG_APPEND")) {
    ir_value *before = tag_margin(c, "RG_PREPEND", axis), *after = tag_margin(c, "RG_APPEND", axis);
    x = trace_concatenate(b, 3, (ir_value *[]){before, x, after}, axis);
  }
  const rg_arg *tag = trace_tag(c->tags, "RG_ORDER");
  for (int64_t left = tag ? array_count_arg(*tag, "RG_ORDER") : 1; left && ir_dim(x, axis);
       left--) {
    ir_value *later = array_all_but_one(b, x, axis, true),
             *earlier = array_all_but_one(b, x, axis, false);
    x = ir_dtype(x) == BASE_BOOL ? XOR(later, earlier) : SUB(later, earlier);
  }
  return x;
}

#define RUNNING(combine)                                                                           \
  running_total, .flags = TRACE_ANY_LENGTH, .tags = "RG_AXIS RG_DTYPE RG_INCLUDE_INITIAL",         \
                 .variant = (combine)

TRACE_UNARY_TAGS(rg_cumsum, RUNNING(IR_ADD))
TRACE_UNARY_TAGS(rg_cumulative_sum, RUNNING(IR_ADD))
TRACE_UNARY_TAGS(rg_cumprod, RUNNING(IR_MULTIPLY))
TRACE_UNARY_TAGS(rg_cumulative_prod, RUNNING(IR_MULTIPLY))
TRACE_UNARY_TAGS(rg_cummax, running_extreme, EXTREME(IR_MAXIMUM), .tags = "RG_AXIS")
TRACE_UNARY_TAGS(rg_cummin, running_extreme, EXTREME(IR_MINIMUM), .tags = "RG_AXIS")
TRACE_UNARY_TAGS(rg_diff, diff, .flags = TRACE_ANY_LENGTH,
                 .tags = "RG_AXIS RG_ORDER RG_PREPEND RG_APPEND")
