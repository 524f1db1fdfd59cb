/* Reductions and scans. */
#include "trace/op.h"

#define AXES_TAGS "RG_AXIS RG_AXES RG_KEEPDIMS"

enum { ORDERED = BASE_KIND_ANY & ~BASE_KIND_COMPLEX };

static ir_value *with_kept_axes(trace_op_call *c, ir_value *reduced, const ir_dims *axes) {
  if (!trace_tag(c->tags, "RG_KEEPDIMS")) return reduced;
  ir_dims shape = *ir_shape(c->in[0]);
  for (int i = 0; i < axes->len; i++) shape.at[axes->at[i]] = 1;
  return ir_reshape(c->b, reduced, &shape);
}

static void require_elements(const ir_value *x, const ir_dims *axes) {
  for (int i = 0; i < axes->len; i++)
    if (!ir_dim(x, axes->at[i]))
      TRACE_THROW("axis %" PRId64 " of %s has no elements", axes->at[i], trace_value_str(x));
}

/* Sums */

static base_dtype dtype_of_sum(base_dtype dtype) {
  if (base_is(dtype, BASE_KIND_INEXACT)) return dtype;
  return base_is(dtype, BASE_KIND_UNSIGNED) ? BASE_U64 : BASE_I64;
}

/* Narrow floats are summed as f32. */
static ir_value *widened(ir_builder *b, ir_value *x) {
  const base_dtype dtype = dtype_of_sum(ir_dtype(x));
  return ir_convert(b, x, base_dtypes[dtype].bits < 32 ? BASE_F32 : dtype);
}

static ir_value *sum(trace_op_call *c) {
  const ir_dims axes = trace_tag_axes(c->tags, ir_rank(c->in[0]));
  ir_value *total = ir_reduce(c->b, IR_ADD, widened(c->b, c->in[0]), &axes);
  return with_kept_axes(c, ir_convert(c->b, total, dtype_of_sum(ir_dtype(c->in[0]))), &axes);
}

static ir_value *mean(trace_op_call *c) {
  ir_builder *b = c->b;
  ir_value *x = c->in[0], *count = trace_length(b, 1);
  const ir_dims axes = trace_tag_axes(c->tags, ir_rank(x));
  for (int i = 0; i < axes.len; i++)
    count = ir_multiply(b, count, trace_length(b, ir_dim(x, axes.at[i])));
  ir_value *total = ir_reduce(b, IR_ADD, widened(b, x), &axes);
  count = ir_broadcast(b, ir_convert(b, count, ir_dtype(total)), ir_shape(total));
  return with_kept_axes(c, ir_convert(b, ir_divide(b, total, count), ir_dtype(x)), &axes);
}

static ir_value *cumsum(trace_op_call *c) {
  ir_value *x = c->in[0];
  if (!trace_tag(c->tags, "RG_AXIS")) x = ir_reshape(c->b, x, &IR_DIMS(ir_count(x)));
  ir_value *sums =
      trace_scan(c->b, IR_ADD, widened(c->b, x), trace_tag_axis(c->tags, ir_rank(x), 0));
  return ir_convert(c->b, sums, dtype_of_sum(ir_dtype(x)));
}

TRACE_UNARY_TAGS(rg_sum, sum, .flags = TRACE_ANY_LENGTH, .tags = AXES_TAGS)
TRACE_UNARY_TAGS(rg_mean, mean, .flags = TRACE_ANY_LENGTH | TRACE_PROMOTE | TRACE_INEXACT,
                 .tags = AXES_TAGS)
TRACE_UNARY_TAGS(rg_cumsum, cumsum, .flags = TRACE_ANY_LENGTH, .tags = "RG_AXIS")

/* Extremes */

static ir_value *extreme(trace_op_call *c) {
  const ir_dims axes = trace_tag_axes(c->tags, ir_rank(c->in[0]));
  require_elements(c->in[0], &axes);
  return with_kept_axes(c, ir_reduce(c->b, c->op->variant, c->in[0], &axes), &axes);
}

/* Chooses between two values and their indices. A NaN wins, and on a tie the lower index. Indices
 * are compared unsigned, so the initial -1 loses every tie. */
static ir_block *better_of_two(const ir_builder *outer, base_dtype dtype, ir_direction better) {
  ir_builder b = ir_region_builder(outer);
  ir_value *in[4];
  for (int i = 0; i < 4; i++)
    in[i] = ir_block_add_arg(b.module, b.block, ir_scalar_type(b.module, i % 2 ? BASE_U64 : dtype));
  ir_value *wins = ir_compare(&b, better, in[0], in[2]),
           *ties = ir_compare(&b, IR_EQ, in[0], in[2]);
  if (base_is(dtype, BASE_KIND_FLOAT)) {
    ir_value *is_nan = ir_compare(&b, IR_NE, in[0], in[0]);
    ir_value *other_is_number = ir_compare(&b, IR_EQ, in[2], in[2]);
    wins = ir_binary(&b, IR_OR, wins, ir_binary(&b, IR_AND, is_nan, other_is_number));
    ties = ir_binary(&b, IR_OR, ties, is_nan);
  }
  ties = ir_binary(&b, IR_AND, ties, ir_compare(&b, IR_LT, in[1], in[3]));
  wins = ir_binary(&b, IR_OR, wins, ties);
  for (int i = 0; i < 2; i++)
    ir_block_add_result(b.module, b.block, ir_select(&b, wins, in[i], in[2 + i]));
  return b.block;
}

static ir_value *index_of_extreme(trace_op_call *c) {
  ir_builder *b = c->b;
  ir_value *x = c->in[0];
  const ir_dims axes = trace_tag_axes(c->tags, ir_rank(x));
  require_elements(x, &axes);
  if (axes.len != 1) x = ir_reshape(b, x, &IR_DIMS(ir_count(x)));
  const ir_axes_attrs attrs = {axes.len == 1 ? axes : IR_DIMS(0)};
  const ir_opcode combine = c->op->variant;
  ir_value *in[] = {
      x, ir_iota(b, BASE_U64, ir_shape(x), attrs.axes.at[0]),
      ir_splat(b, ir_scalar_type(b->module, ir_dtype(x)), ir_identity(combine, ir_dtype(x))),
      ir_splat(b, ir_scalar_type(b->module, BASE_U64), (base_scalar){.i = -1})};
  ir_block *region = better_of_two(b, ir_dtype(x), combine == IR_MAXIMUM ? IR_GT : IR_LT);
  const ir_op *op = ir_build(b, &(ir_spec){IR_REDUCE, 4, 2, 1, in, &region, .attrs = &attrs});
  return with_kept_axes(c, ir_bitcast(b, op->out[1], BASE_I64), &axes);
}

#define EXTREME(combine)                                                                           \
  .flags = TRACE_ANY_LENGTH, .kinds = (base_kind)ORDERED, .variant = (combine)

TRACE_UNARY_TAGS(rg_max, extreme, EXTREME(IR_MAXIMUM), .tags = AXES_TAGS)
TRACE_UNARY_TAGS(rg_min, extreme, EXTREME(IR_MINIMUM), .tags = AXES_TAGS)
TRACE_UNARY_TAGS(rg_argmax, index_of_extreme, EXTREME(IR_MAXIMUM), .tags = "RG_AXIS RG_KEEPDIMS")
TRACE_UNARY_TAGS(rg_argmin, index_of_extreme, EXTREME(IR_MINIMUM), .tags = "RG_AXIS RG_KEEPDIMS")
