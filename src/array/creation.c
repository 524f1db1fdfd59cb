/* Making arrays. */
#include "trace/op.h"

static const ir_type *asked_type(trace_op_call *c) {
  const ir_dims shape = trace_shape_arg(c->params[1]);
  return ir_tensor_type(c->b->module, trace_dtype_arg(c->params[0]), &shape);
}

static ir_value *filled(trace_op_call *c) { return ir_full(c->b, asked_type(c), c->op->variant); }

rg_array(rg_zeros)(rg_dtype dtype, rg_shape shape, int count, const rg_arg *tags) {
  static const trace_op op = {filled, .variant = 0};
  return TRACE_APPLY(&op, count, tags, dtype, shape);
}

rg_array(rg_ones)(rg_dtype dtype, rg_shape shape, int count, const rg_arg *tags) {
  static const trace_op op = {filled, .variant = 1};
  return TRACE_APPLY(&op, count, tags, dtype, shape);
}

rg_array(rg_full)(rg_dtype dtype, rg_shape shape, rg_arg value, int count, const rg_arg *tags) {
  TRACE_COMPOSITE;
  rg_array array = (rg_zeros)(dtype, shape, count, tags);
  return rg_assign(array, value) == RG_OK ? rg_keep(array) : (rg_array){0};
}

static ir_value *arange(trace_op_call *c) {
  const base_dtype dtype = trace_dtype_arg(c->params[0]);
  const int64_t start = trace_integer(c->params[1], "the start");
  const int64_t stop = trace_integer(c->params[2], "the stop");
  const int64_t step = trace_tag_integer(c->tags, "RG_STEP", 1);
  int64_t distance;
  if (!step) TRACE_THROW("RG_STEP is 0");
  if (__builtin_sub_overflow(stop, start, &distance)) TRACE_THROW("the range is too long");
  const int64_t count =
      distance && (distance > 0) == (step > 0) ? (distance - (step > 0 ? 1 : -1)) / step + 1 : 0;
  const int64_t last = start + (count - 1) * (count ? step : 0);
  if (count) trace_scalar_as(RG_A_(start), dtype);
  if (count) trace_scalar_as(RG_A_(last), dtype);
  ir_value *x = ir_iota(c->b, BASE_I64, &IR_DIMS(count), 0);
  x = ir_multiply(c->b, x, ir_splat(c->b, x->type, (base_scalar){.i = step}));
  return ir_convert(c->b, ir_add(c->b, x, ir_splat(c->b, x->type, (base_scalar){.i = start})),
                    dtype);
}

rg_array(rg_arange)(rg_dtype dtype, rg_arg start, rg_arg stop, int count, const rg_arg *tags) {
  static const trace_op op = {arange, .tags = "RG_STEP"};
  return TRACE_APPLY(&op, count, tags, dtype, start, stop);
}

static ir_value *astype(trace_op_call *c) {
  return ir_convert(c->b, c->in[0], trace_dtype_arg(c->params[0]));
}

rg_array(rg_astype)(rg_arg x, rg_dtype dtype) {
  static const trace_op op = {astype, .operands = 1, .flags = TRACE_ANY_LENGTH | TRACE_STRONG};
  return TRACE_APPLY(&op, 0, NULL, x, dtype);
}
