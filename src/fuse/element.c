/* StableHLO's elementwise ops in the kernel IR, with the specification's results at the edges:
 * NaN, signed zeros, division by zero and long shifts. */
#include "fuse/element.h"

#include "ir/build.h"
#include "ir/toolkit/sign.h"
#include "kir/math.h"

#include <math.h>

kir_type fuse_element_type(base_dtype dtype) {
  switch (base_real_dtype(dtype)) {
  case BASE_BOOL: return KIR_BOOL;
  case BASE_F32: return KIR_F32;
  case BASE_F64: return KIR_F64;
  default: return (kir_type)(KIR_I8 + __builtin_ctz(base_dtype_bytes(dtype)));
  }
}

kir_value *fuse_element_at(kir *k, base_dtype dtype, const void *data, int64_t index, int part) {
  kir_type type = fuse_element_type(dtype);
  if (!kir_is_float(type)) {
    base_dtype bits = base_integer_dtype(BASE_KIND_SIGNED, 8 * kir_bytes(type));
    return kir_int(k, type, base_load(bits, data, index).i);
  }
  base_scalar element = base_load(dtype, data, index);
  double number = part ? element.im : element.re;
  if (!isnan(number)) return kir_float(k, type, number);
  /* A NaN's payload must survive, since a bitcast may read it. */
  if (base_is(dtype, BASE_KIND_COMPLEX)) index = 2 * index + part;
  return kir_bitcast(k, fuse_element_at(k, type == KIR_F32 ? BASE_I32 : BASE_I64, data, index, 0),
                     type);
}

kir_value *fuse_element_identity(kir *k, ir_opcode combine, base_dtype dtype) {
  kir_type type = fuse_element_type(dtype);
  base_scalar identity = ir_identity(combine, dtype);
  if (!kir_is_float(type)) return kir_int(k, type, identity.i);
  return kir_float(k, type, combine == IR_ADD ? -0.0 : identity.re);
}

static kir_value *number_like(kir *k, const kir_value *like, int number) {
  return kir_is_float(like->type) ? kir_float(k, like->type, number)
                                  : kir_int(k, like->type, number);
}

static kir_value *bits_of(kir *k, kir_value *x) {
  return kir_bitcast(k, x, kir_bits_type(x->type));
}

static int width(const kir_value *x) { return 8 * kir_bytes(x->type); }

static kir_value *lowest_integer(kir *k, const kir_value *like) {
  return kir_int(k, kir_bits_type(like->type), (int64_t)(UINT64_MAX << (width(like) - 1)));
}

/* Floats */

static kir_value *with_sign_of(kir *k, double magnitude, kir_value *x) {
  kir_value *sign = kir_binary(k, KIR_AND, bits_of(k, x), lowest_integer(k, x));
  return kir_bitcast(k, kir_binary(k, KIR_OR, sign, bits_of(k, kir_float(k, x->type, magnitude))),
                     x->type);
}

/* The two orders of the operands give different results only at a NaN or at zeros of both signs.
 * Their sum is then the maximum. A single float takes this way, since its bits would have to visit
 * a general register. */
static kir_value *scalar_extreme(kir *k, kir_opcode op, kir_value *x, kir_value *y) {
  kir_value *one = kir_binary(k, op, x, y), *other = kir_binary(k, op, y, x);
  kir_value *sum = op == KIR_MAX
                       ? kir_add(k, one, other)
                       : kir_unary(k, KIR_NEG, kir_sub(k, kir_unary(k, KIR_NEG, one), other));
  return kir_select(k, kir_binary(k, KIR_LT, number_like(k, x, 0), kir_unary(k, KIR_ABS, sum)), one,
                    sum);
}

/* The instruction gives y at a NaN and at a tie. The union of the bits of both orders is then the
 * minimum. A maximum is negative only if x is, and it is made in few registers. */
static kir_value *float_extreme(kir *k, kir_opcode op, kir_value *x, kir_value *y) {
  if (kir_has_extremes(k, x)) return kir_binary(k, op == KIR_MIN ? KIR_MINIMUM : KIR_MAXIMUM, x, y);
  if (x->op == KIR_CONSTANT && y->op != KIR_CONSTANT) return float_extreme(k, op, y, x);
  if (y->op == KIR_CONSTANT && kir_constant_number(y) != 0) return kir_binary(k, op, y, x);
  if (y->op == KIR_CONSTANT && op == KIR_MAX && y->immediate == 0)
    return kir_select(k, kir_binary(k, KIR_LE, x, y), y, x);
  if (x->lanes == 1 && y->lanes == 1) return scalar_extreme(k, op, x, y);
  kir_value *bits = bits_of(k, kir_binary(k, op, x, y));
  if (op == KIR_MIN)
    return kir_bitcast(k, kir_binary(k, KIR_OR, bits, bits_of(k, kir_binary(k, op, y, x))),
                       x->type);
  kir_value *but_sign = kir_int(k, bits->type, INT64_MAX >> (64 - width(x)));
  bits = kir_binary(k, KIR_AND, bits, kir_binary(k, KIR_OR, bits_of(k, x), but_sign));
  kir_value *is_nan = kir_convert(k, kir_binary(k, KIR_UNORDERED, x, x), bits->type);
  return kir_bitcast(k, kir_binary(k, KIR_OR, bits, is_nan), x->type);
}

static kir_value *float_binary(kir *k, ir_opcode code, kir_value *x, kir_value *y) {
  switch (code) {
  case IR_ADD: return kir_add(k, x, y);
  case IR_SUBTRACT: return kir_sub(k, x, y);
  case IR_MULTIPLY: return kir_mul(k, x, y);
  case IR_DIVIDE: return kir_binary(k, KIR_DIV, x, y);
  case IR_MAXIMUM: return float_extreme(k, KIR_MAX, x, y);
  case IR_MINIMUM: return float_extreme(k, KIR_MIN, x, y);
  default: return NULL;
  }
}

static kir_value *float_unary(kir *k, ir_opcode code, kir_value *x) {
  switch (code) {
  case IR_ABS: return kir_unary(k, KIR_ABS, x);
  case IR_NEGATE: return kir_unary(k, KIR_NEG, x);
  case IR_CEIL: return kir_unary(k, KIR_CEIL, x);
  case IR_FLOOR: return kir_unary(k, KIR_FLOOR, x);
  case IR_ROUND_EVEN: return kir_unary(k, KIR_RINT, x);
  case IR_SQRT: return kir_unary(k, KIR_SQRT, x);
  case IR_RSQRT: return kir_binary(k, KIR_DIV, number_like(k, x, 1), kir_unary(k, KIR_SQRT, x));
  case IR_IS_FINITE:
    return kir_binary(k, KIR_LT, kir_unary(k, KIR_ABS, x), kir_float(k, x->type, INFINITY));
  case IR_ROUND_AFZ: {
    double below_half = x->type == KIR_F32 ? nextafterf(0.5F, 0) : nextafter(0.5, 0);
    return kir_unary(k, KIR_TRUNC, kir_add(k, x, with_sign_of(k, below_half, x)));
  }
  case IR_SIGN: {
    kir_value *nonzero = kir_binary(k, KIR_LT, number_like(k, x, 0), kir_unary(k, KIR_ABS, x));
    return kir_select(k, nonzero, with_sign_of(k, 1, x), x);
  }
  default: return NULL;
  }
}

/* Integers */

/* No processor divides vectors of integers. A float with more bits does so exactly. */
static kir_value *quotient_or_rest(kir *k, bool is_rest, bool is_signed, kir_value *x,
                                   kir_value *y) {
  if (y->op == KIR_CONSTANT || x->lanes + y->lanes == 2 || x->type == KIR_I64)
    return kir_binary(k,
                      is_rest     ? (is_signed ? KIR_REM : KIR_UREM)
                      : is_signed ? KIR_DIV
                                  : KIR_UDIV,
                      x, y);
  kir_value *(*convert)(kir *, kir_value *, kir_type) =
      is_signed ? kir_convert : kir_convert_unsigned;
  const kir_type wide = x->type == KIR_I32 ? KIR_F64 : KIR_F32;
  kir_value *quotient =
      convert(k, kir_binary(k, KIR_DIV, convert(k, x, wide), convert(k, y, wide)), x->type);
  return is_rest ? kir_sub(k, x, kir_mul(k, quotient, y)) : quotient;
}

/* As in XLA, x / 0 is -1, x % 0 is x, and the lowest integer over -1 is itself. */
static kir_value *integer_divide(kir *k, ir_opcode code, bool is_signed, kir_value *x,
                                 kir_value *y) {
  kir_value *zero = number_like(k, x, 0), *minus_one = number_like(k, x, -1);
  kir_value *by_zero = kir_binary(k, KIR_EQ, y, zero), *unsafe = by_zero;
  if (is_signed) {
    kir_value *overflows = kir_binary(k, KIR_AND, kir_binary(k, KIR_EQ, x, lowest_integer(k, x)),
                                      kir_binary(k, KIR_EQ, y, minus_one));
    unsafe = kir_binary(k, KIR_OR, unsafe, overflows);
  }
  if (y->op != KIR_CONSTANT || y->immediate == 0 || y->immediate == -1)
    y = kir_select(k, unsafe, number_like(k, x, 1), y);
  const bool is_rest = code == IR_REMAINDER;
  return kir_select(k, by_zero, is_rest ? x : minus_one,
                    quotient_or_rest(k, is_rest, is_signed, x, y));
}

static kir_value *integer_power(kir *k, bool is_signed, kir_value *x, kir_value *y) {
  int lanes = (int)base_max(x->lanes, y->lanes);
  kir_value *zero = number_like(k, x, 0), *one = number_like(k, x, 1);
  kir_loop_open(k);
  kir_value *product = kir_loop_variable(k, kir_splat(k, one, lanes));
  kir_value *square = kir_loop_variable(k, x), *bits = kir_loop_variable(k, y);
  kir_loop_exit_unless(k, kir_any(k, kir_binary(k, KIR_NE, bits, zero)));
  kir_value *odd = kir_binary(k, KIR_NE, kir_binary(k, KIR_AND, bits, one), zero);
  kir_loop_next(k, product, kir_select(k, odd, kir_mul(k, product, square), product));
  kir_loop_next(k, square, kir_mul(k, square, square));
  kir_loop_next(k, bits, kir_binary(k, KIR_SHR, bits, one));
  kir_loop_close(k);
  product = kir_after_loop(k, product);
  if (!is_signed) return product;
  /* A negative power is a fraction, and so 0, unless the base is 1 or -1. */
  kir_value *unit = kir_binary(k, KIR_EQ, kir_binary(k, KIR_MAX, x, kir_sub(k, zero, x)), one);
  kir_value *whole = kir_binary(k, KIR_OR, kir_binary(k, KIR_LE, zero, y), unit);
  return kir_select(k, whole, product, zero);
}

static kir_value *shift(kir *k, kir_opcode op, kir_value *x, kir_value *count) {
  kir_value *most = number_like(k, x, width(x) - 1);
  kir_value *in_range = kir_binary(k, KIR_ULE, count, most);
  if (op == KIR_SAR) return kir_binary(k, op, x, kir_select(k, in_range, count, most));
  return kir_select(k, in_range, kir_binary(k, op, x, count), number_like(k, x, 0));
}

static kir_value *integer_binary(kir *k, ir_opcode code, bool is_signed, kir_value *x,
                                 kir_value *y) {
  bool is_bool = x->type == KIR_BOOL;
  switch (code) {
  case IR_ADD: return kir_binary(k, is_bool ? KIR_OR : KIR_ADD, x, y);
  case IR_SUBTRACT: return kir_sub(k, x, y);
  case IR_MULTIPLY: return kir_binary(k, is_bool ? KIR_AND : KIR_MUL, x, y);
  case IR_MAXIMUM: return kir_binary(k, is_bool ? KIR_OR : is_signed ? KIR_MAX : KIR_UMAX, x, y);
  case IR_MINIMUM: return kir_binary(k, is_bool ? KIR_AND : is_signed ? KIR_MIN : KIR_UMIN, x, y);
  case IR_AND: return kir_binary(k, KIR_AND, x, y);
  case IR_OR: return kir_binary(k, KIR_OR, x, y);
  case IR_XOR: return kir_binary(k, KIR_XOR, x, y);
  case IR_SHIFT_LEFT: return shift(k, KIR_SHL, x, y);
  case IR_SHIFT_RIGHT_LOGICAL: return shift(k, KIR_SHR, x, y);
  case IR_SHIFT_RIGHT_ARITH: return shift(k, KIR_SAR, x, y);
  case IR_DIVIDE:
  case IR_REMAINDER: return integer_divide(k, code, is_signed, x, y);
  case IR_POWER: return integer_power(k, is_signed, x, y);
  default: return NULL;
  }
}

static kir_value *integer_unary(kir *k, ir_opcode code, kir_value *x) {
  switch (code) {
  case IR_NOT: return kir_not(k, x);
  case IR_POPCNT: return kir_unary(k, KIR_POPCNT, x);
  case IR_CLZ: return kir_unary(k, KIR_CLZ, x);
  case IR_NEGATE: return kir_sub(k, number_like(k, x, 0), x);
  case IR_ABS: return kir_binary(k, KIR_MAX, x, kir_sub(k, number_like(k, x, 0), x));
  case IR_SIGN:
    return kir_binary(k, KIR_MIN, kir_binary(k, KIR_MAX, x, number_like(k, x, -1)),
                      number_like(k, x, 1));
  default: return NULL;
  }
}

/* Any type */

kir_value *fuse_element_binary(kir *k, ir_opcode code, base_dtype dtype, kir_value *x,
                               kir_value *y) {
  if (kir_is_float(x->type)) return float_binary(k, code, x, y);
  return integer_binary(k, code, base_is(dtype, BASE_KIND_SIGNED), x, y);
}

/* An integer that orders as the float does in IEEE 754's total order. */
static kir_value *total_order_key(kir *k, kir_value *x) {
  kir_value *bits = bits_of(k, x);
  kir_value *negative = kir_binary(k, KIR_SAR, bits, number_like(k, bits, width(x) - 1));
  return kir_binary(k, KIR_XOR, bits, kir_binary(k, KIR_SHR, negative, number_like(k, bits, 1)));
}

static kir_value *compare(kir *k, const ir_op *op, kir_value *x, kir_value *y) {
  bool is_unsigned = base_is(ir_dtype(op->in[0]), BASE_KIND_UNSIGNED | BASE_KIND_BOOL);
  if (op->compare->total_order && kir_is_float(x->type))
    x = total_order_key(k, x), y = total_order_key(k, y);
  kir_opcode less = is_unsigned ? KIR_ULT : KIR_LT, at_most = is_unsigned ? KIR_ULE : KIR_LE;
  switch (op->compare->direction) {
  case IR_EQ: return kir_binary(k, KIR_EQ, x, y);
  case IR_NE: return kir_binary(k, KIR_NE, x, y);
  case IR_LT: return kir_binary(k, less, x, y);
  case IR_LE: return kir_binary(k, at_most, x, y);
  case IR_GT: return kir_binary(k, less, y, x);
  default: return kir_binary(k, at_most, y, x);
  }
}

static kir_value *saturate(kir *k, kir_value *x, kir_type type, bool is_signed) {
  kir_value *zero = kir_int(k, type, 0);
  kir_value *lowest = is_signed ? lowest_integer(k, zero) : zero;
  double beyond = ldexp(1, width(zero) - is_signed);
  kir_value *result = is_signed ? kir_convert(k, x, type) : kir_convert_unsigned(k, x, type);
  kir_value *too_high = kir_binary(k, KIR_LE, kir_float(k, x->type, beyond), x);
  kir_value *high_enough = kir_binary(k, KIR_LT, kir_float(k, x->type, is_signed ? -beyond : 0), x);
  result = kir_select(k, high_enough, kir_select(k, too_high, kir_not(k, lowest), result), lowest);
  return is_signed ? kir_select(k, kir_binary(k, KIR_UNORDERED, x, x), zero, result) : result;
}

kir_value *fuse_element_convert(kir *k, kir_value *x, base_dtype from, base_dtype to) {
  kir_type type = fuse_element_type(to);
  if (from == to) return x;
  if (from == BASE_F16 || to == BASE_F16) return kir_convert_half(k, x); /* the other is f32 */
  if (to == BASE_BOOL) return kir_binary(k, KIR_NE, x, number_like(k, x, 0));
  if (from == BASE_BOOL && kir_is_float(type))
    return kir_select(k, x, kir_float(k, type, 1), kir_float(k, type, 0));
  if (kir_is_float(x->type) && !kir_is_float(type))
    return saturate(k, x, type, base_is(to, BASE_KIND_SIGNED));
  if (base_is(from, BASE_KIND_UNSIGNED | BASE_KIND_BOOL)) return kir_convert_unsigned(k, x, type);
  return kir_convert(k, x, type);
}

static kir_value *reinterpret(kir *k, kir_value *x, kir_type type) {
  if (x->type == KIR_BOOL) return kir_convert_unsigned(k, x, type);
  return type == KIR_BOOL ? kir_convert(k, x, type) : kir_bitcast(k, x, type);
}

static kir_value *arithmetic(kir *k, const ir_op *op, kir_value *const *in, bool by_call) {
  kir_value *x = in[0], *y = op->in_count > 1 ? in[1] : NULL;
  by_call &= !k->rare_math;
  if (op->code == IR_EXP && !by_call && ir_is_never_positive(op->in[0]))
    return kir_exp_of_negative(k, x);
  if (kir_is_float(x->type) && kir_math_has(op->code))
    return (by_call ? kir_math_by_call : kir_math)(k, op->code, x, y);
  if (op->in_count == 2) return fuse_element_binary(k, op->code, ir_dtype(op->in[0]), x, y);
  return kir_is_float(x->type) ? float_unary(k, op->code, x) : integer_unary(k, op->code, x);
}

kir_value *fuse_element_op(kir *k, const fuse_machine *machine, const ir_op *op,
                           kir_value *const *in, bool by_call) {
  base_dtype dtype = ir_dtype(op->out[0]);
  switch (op->code) {
  case IR_COMPARE: return compare(k, op, in[0], in[1]);
  case IR_SELECT: return kir_select(k, in[0], in[1], in[2]);
  case IR_FMA: return kir_exact_fma(k, in[0], in[1], in[2]);
  case IR_CONVERT: return fuse_element_convert(k, in[0], ir_dtype(op->in[0]), dtype);
  case IR_BITCAST: return reinterpret(k, in[0], fuse_element_type(dtype));
  default: break;
  }
  kir_value *result = arithmetic(k, op, in, by_call);
  if (result) return result;
  base_throw(BASE_UNSUPPORTED, op->loc, "the %s back end cannot run %s on %s", machine->name,
             ir_ops[op->code].name, base_dtypes[ir_dtype(op->in[0])].name);
}

int fuse_element_cost(const ir_op *op) {
  bool is_float = base_is(ir_dtype(op->in[0]), BASE_KIND_FLOAT);
  switch (op->code) {
  case IR_COMPLEX:
  case IR_BITCAST: return 0;
  case IR_SQRT: return 8;
  case IR_RSQRT: return 14;
  case IR_DIVIDE: return is_float ? 6 : 12;
  case IR_REMAINDER: return is_float ? 20 : 12;
  case IR_POWER: return is_float ? 60 : 12;
  case IR_SIN:
  case IR_COS: return ir_dtype(op->in[0]) == BASE_F64 ? 48 : 36; /* with two polynomials */
  default: return !kir_math_has(op->code) ? 1 : ir_dtype(op->in[0]) == BASE_F64 ? 40 : 24;
  }
}
