/* What XLA lacks: a few ops on some types, and factorisations, as its plugins have no LAPACK. */
#include "ir/lapack.h"
#include "lower/expand/parts.h"

/* cuDNN convolves only real floats, along at most three axes. */
static bool expand_convolution(ir_builder *b, const ir_op *op, ir_value **out) {
  const base_dtype result = ir_dtype(op->out[0]);
  const bool floats = base_is(result, BASE_KIND_FLOAT) &&
                      base_is(ir_dtype(op->in[0]), BASE_KIND_FLOAT) &&
                      base_is(ir_dtype(op->in[1]), BASE_KIND_FLOAT);
  if (floats && op->conv->stride.len <= 3) return false;
  if (result != BASE_BOOL && lower_expand_op_types(b, op, out)) return true;
  /* An integer wraps alike in a wider type, and GPUs have products of these. */
  const bool widens = !base_is(result, BASE_KIND_FLOAT) && base_dtypes[result].bits < 32;
  ir_value *in[2];
  for (int i = 0; i < 2; i++)
    in[i] = ir_convert(b, ir_convert(b, op->in[i], result), widens ? BASE_I32 : result);
  out[0] = ir_convert(b, lower_convolution_as_products(b, op, in[0], in[1]), result);
  return true;
}

/* The ops that XLA refuses, gets wrong or crashes on, for these element types. */
static bool expand_gap(ir_builder *b, const ir_op *op, ir_value **out) {
  switch (op->code) {
  case IR_CBRT:
  case IR_MAXIMUM:
  case IR_MINIMUM: return ir_is_complex(op->in[0]) && lower_split_complex(b, op, out);
  case IR_BITCAST:
    if (ir_is_complex(op->in[0])) return lower_split_complex(b, op, out);
    return (ir_dtype(op->in[0]) == BASE_BOOL) != (ir_dtype(op->out[0]) == BASE_BOOL) &&
           (out[0] = lower_repack(b, op->in[0], op->out[0]->type));
  case IR_POWER: /* XLA reads only six bits of an integer exponent */
    return ir_is_discrete(op->in[0]) && (out[0] = lower_integer_power(b, op->in[0], op->in[1]));
  case IR_REDUCE_PRECISION: /* with no mantissa, NaN must become infinity */
    return op->precision->mantissa_bits == 0 && lower_expand_op_types(b, op, out);
  case IR_FMA: /* only the newest plugins know it */
    return (out[0] = lower_emulated_fma(b, op->in[0], op->in[1], op->in[2]));
  case IR_CONVOLUTION: return expand_convolution(b, op, out);
  default: return false;
  }
}

static bool expand_for_xla(ir_builder *b, const ir_op *op, ir_value **out) {
  if (expand_gap(b, op, out)) return true;
  if (!ir_is_lapack(op)) return op->code != IR_SHARDING && lower_expand_composite(b, op, out);
  return lower_expand_lapack(b, op, out, NULL);
}

bool lower_expand_for_xla(ir_module *module, ir_func *func) {
  return lower_expand_all(module, func, expand_for_xla);
}

/* Rare types */

base_dtype lower_xla_dtype(base_dtype dtype) {
  if (base_dtypes[dtype].bits > 8 || dtype == BASE_BOOL || dtype == BASE_F8E4M3FN ||
      dtype == BASE_F8E5M2)
    return dtype;
  return base_is(dtype, BASE_KIND_SIGNED) ? BASE_I8 : BASE_U8;
}

static bool has_rare_type(int count, ir_value *const *values) {
  for (int i = 0; i < count; i++)
    if (lower_xla_dtype(ir_dtype(values[i])) != ir_dtype(values[i])) return true;
  return false;
}

static bool expand_rare_types(ir_builder *b, const ir_op *op, ir_value **out) {
  if (!has_rare_type(op->in_count, op->in) && !has_rare_type(op->out_count, op->out)) return false;
  if (op->code != IR_CONVERT || ir_dtype(op->in[0]) != BASE_F16)
    return lower_expand_op_types(b, op, out);
  /* Our own widening of f16 goes through subnormal numbers. */
  out[0] = ir_convert(b, ir_convert(b, op->in[0], BASE_F32), ir_dtype(op->out[0]));
  return true;
}

bool lower_expand_rare_types(ir_module *module, ir_func *func) {
  return lower_expand_all(module, func, expand_rare_types);
}
