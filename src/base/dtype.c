/* The table of element types, and loading, storing and converting one element. */
#include "base/dtype.h"

#include <math.h>

#define AS_INFO(id, name, stablehlo_name, kind, bits, exponent, mantissa, bias, specials)          \
  {name, stablehlo_name, BASE_KIND_##kind, bits, exponent, mantissa, bias, BASE_FLOAT_##specials},
const base_dtype_info base_dtypes[BASE_DTYPE_COUNT] = {BASE_DTYPES(AS_INFO)};

base_dtype base_integer_dtype(base_kind kind, int bits) {
  base_dtype dtype = kind == BASE_KIND_SIGNED ? BASE_I2 : BASE_U2;
  while (base_dtypes[dtype].bits < bits) dtype++;
  return dtype;
}

static uint64_t low_bits(int count) { return count >= 64 ? UINT64_MAX : (1ull << count) - 1; }

static uint64_t sign_bit(const base_dtype_info *format) {
  return (1ull << (format->exponent_bits + format->mantissa_bits)) & low_bits(format->bits);
}

/* The pattern of the largest finite number. */
static uint64_t largest_finite(const base_dtype_info *format) {
  uint64_t all_ones = low_bits(format->exponent_bits + format->mantissa_bits);
  if (format->specials == BASE_FLOAT_IEEE) return all_ones - (1ull << format->mantissa_bits);
  return all_ones - (format->specials == BASE_FLOAT_NAN_ALL_ONES);
}

double base_float_decode(base_dtype dtype, uint64_t bits) {
  const base_dtype_info *format = &base_dtypes[dtype];
  int m = format->mantissa_bits;
  uint64_t magnitude = bits & low_bits(format->exponent_bits + m);
  double sign = bits & sign_bit(format) ? -1 : 1;
  if (format->specials == BASE_FLOAT_NAN_NEG_ZERO && sign < 0 && !magnitude) return NAN;
  if (format->specials == BASE_FLOAT_IEEE && magnitude == largest_finite(format) + 1)
    return sign * INFINITY;
  if (magnitude > largest_finite(format)) return copysign(NAN, sign);
  int exponent = (int)(magnitude >> m);
  uint64_t mantissa = magnitude & low_bits(m);
  if (!exponent && m) return sign * ldexp((double)mantissa, 1 - format->bias - m);
  return sign * ldexp((double)(mantissa | 1ull << m), exponent - format->bias - m);
}

static uint64_t encode_nan(const base_dtype_info *format, uint64_t sign) {
  uint64_t beyond = largest_finite(format) + 1;
  switch (format->specials) {
  case BASE_FLOAT_IEEE: return sign | beyond | 1ull << (format->mantissa_bits - 1);
  case BASE_FLOAT_NAN_ALL_ONES: return sign | beyond;
  default: return sign_bit(format);
  }
}

static uint64_t encode_overflow(const base_dtype_info *format, uint64_t sign) {
  if (format->specials == BASE_FLOAT_IEEE) return sign | (largest_finite(format) + 1);
  if (format->specials == BASE_FLOAT_FINITE) return sign | largest_finite(format);
  return encode_nan(format, sign);
}

uint64_t base_float_encode(base_dtype dtype, double value) {
  const base_dtype_info *format = &base_dtypes[dtype];
  int m = format->mantissa_bits;
  uint64_t sign = signbit(value) ? sign_bit(format) : 0;
  if (isnan(value) || (!sign_bit(format) && value <= 0)) return encode_nan(format, sign);
  if (isinf(value)) return encode_overflow(format, sign);
  int lowest = (m ? 1 : 0) - format->bias;
  int exponent = value != 0 && ilogb(value) > lowest ? ilogb(value) : lowest;
  if (exponent + format->bias > (int)low_bits(format->exponent_bits))
    return encode_overflow(format, sign);
  /* The significand's leading one carries into the exponent field. */
  int64_t significand = (int64_t)nearbyint(ldexp(fabs(value), m - exponent));
  int64_t magnitude = (int64_t)(exponent + format->bias - 1) * ((int64_t)1 << m) + significand;
  if (magnitude < 0) magnitude = 0;
  if ((uint64_t)magnitude > largest_finite(format)) return encode_overflow(format, sign);
  if (!magnitude && format->specials == BASE_FLOAT_NAN_NEG_ZERO) return 0;
  return sign | (uint64_t)magnitude;
}

static uint64_t wrap_integer(base_dtype dtype, uint64_t value) {
  int spare = 64 - base_dtypes[dtype].bits;
  if (base_is(dtype, BASE_KIND_SIGNED)) return (uint64_t)((int64_t)(value << spare) >> spare);
  return value << spare >> spare;
}

static uint64_t load_bits(const void *data, int64_t index, int bytes) {
  switch (bytes) {
  case 1: return ((const uint8_t *)data)[index];
  case 2: return ((const uint16_t *)data)[index];
  case 4: return ((const uint32_t *)data)[index];
  default: return ((const uint64_t *)data)[index];
  }
}

static void store_bits(void *data, int64_t index, int bytes, uint64_t bits) {
  switch (bytes) {
  case 1: ((uint8_t *)data)[index] = (uint8_t)bits; break;
  case 2: ((uint16_t *)data)[index] = (uint16_t)bits; break;
  case 4: ((uint32_t *)data)[index] = (uint32_t)bits; break;
  default: ((uint64_t *)data)[index] = bits; break;
  }
}

base_scalar base_load(base_dtype dtype, const void *data, int64_t index) {
  const float *f32 = data;
  const double *f64 = data;
  base_scalar value = {.re = 0, .im = 0};
  switch (dtype) {
  case BASE_F32: value.re = f32[index]; return value;
  case BASE_F64: value.re = f64[index]; return value;
  case BASE_C64: return (base_scalar){.re = f32[2 * index], .im = f32[2 * index + 1]};
  case BASE_C128: return (base_scalar){.re = f64[2 * index], .im = f64[2 * index + 1]};
  default: break;
  }
  uint64_t bits = load_bits(data, index, base_dtype_bytes(dtype));
  if (base_is(dtype, BASE_KIND_FLOAT))
    value.re = base_float_decode(dtype, bits);
  else
    value.u = dtype == BASE_BOOL ? bits != 0 : wrap_integer(dtype, bits);
  return value;
}

void base_store(base_dtype dtype, void *data, int64_t index, base_scalar value) {
  float *f32 = data;
  double *f64 = data;
  switch (dtype) {
  case BASE_F32: f32[index] = (float)value.re; return;
  case BASE_F64: f64[index] = value.re; return;
  case BASE_C64: f32[2 * index] = (float)value.re, f32[2 * index + 1] = (float)value.im; return;
  case BASE_C128: f64[2 * index] = value.re, f64[2 * index + 1] = value.im; return;
  default: break;
  }
  uint64_t bits = base_is(dtype, BASE_KIND_FLOAT) ? base_float_encode(dtype, value.re)
                  : dtype == BASE_BOOL            ? value.u != 0
                                                  : wrap_integer(dtype, value.u);
  store_bits(data, index, base_dtype_bytes(dtype), bits);
}

static uint64_t saturate(base_dtype to, double value) {
  bool is_signed = base_is(to, BASE_KIND_SIGNED);
  int magnitude_bits = base_dtypes[to].bits - is_signed;
  double beyond = ldexp(1, magnitude_bits);
  if (isnan(value)) return 0;
  if (value >= beyond) return low_bits(magnitude_bits);
  if (!is_signed) return value > 0 ? (uint64_t)value : 0;
  return value <= -beyond ? ~low_bits(magnitude_bits) : (uint64_t)(int64_t)value;
}

/* Bits beyond a double's 53 are folded into the lowest, so that narrowing rounds only once. */
static double integer_to_double(base_dtype from, base_scalar value, bool will_narrow) {
  bool negative = base_is(from, BASE_KIND_SIGNED) && value.i < 0;
  uint64_t magnitude = negative ? -value.u : value.u;
  if (will_narrow && magnitude >> 53 && magnitude & 0x7FF)
    magnitude = (magnitude & ~0x7FFull) | 0x800;
  return negative ? -(double)magnitude : (double)magnitude;
}

base_scalar base_convert(base_dtype from, base_dtype to, base_scalar value) {
  bool from_inexact = base_is(from, BASE_KIND_INEXACT);
  double im = base_is(from, BASE_KIND_COMPLEX) ? value.im : 0;
  base_scalar result = {.re = 0, .im = 0};
  if (to == BASE_BOOL) {
    result.u = from_inexact ? value.re != 0 : value.u != 0;
  } else if (base_is(to, BASE_KIND_INTEGER)) {
    result.u = from_inexact ? saturate(to, value.re) : wrap_integer(to, value.u);
  } else {
    bool narrow = base_real_dtype(to) != BASE_F64;
    result.re = from_inexact ? value.re : integer_to_double(from, value, narrow);
    result.im = im;
    _Alignas(double) char rounded[2 * sizeof(double)];
    base_store(to, rounded, 0, result);
    result = base_load(to, rounded, 0);
  }
  return result;
}

int64_t base_shape_bytes(base_dtype dtype, int rank, const int64_t *shape) {
  /* Empty axes count as 1 in the overflow test, so that strides cannot overflow either. */
  int64_t bytes = base_dtype_bytes(dtype);
  bool empty = false;
  for (int i = 0; i < rank; i++) {
    empty |= shape[i] == 0;
    if (shape[i] < 0 || (shape[i] && __builtin_mul_overflow(bytes, shape[i], &bytes))) return -1;
  }
  return empty ? 0 : bytes;
}
