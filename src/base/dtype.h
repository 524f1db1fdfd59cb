/* Element types, and single elements of them.
 *
 * Every element fills whole bytes. A bool is 0 or 1; an integer narrower than a byte is stored as
 * its value in 8 bits; a float narrower than a byte sits in the low bits. */
#ifndef BASE_DTYPE_H
#define BASE_DTYPE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { BASE_MAX_RANK = 32 };

typedef enum {
  BASE_KIND_BOOL = 1 << 0,
  BASE_KIND_SIGNED = 1 << 1,
  BASE_KIND_UNSIGNED = 1 << 2,
  BASE_KIND_FLOAT = 1 << 3,
  BASE_KIND_COMPLEX = 1 << 4,
  BASE_KIND_INTEGER = BASE_KIND_SIGNED | BASE_KIND_UNSIGNED,
  BASE_KIND_INEXACT = BASE_KIND_FLOAT | BASE_KIND_COMPLEX,
  BASE_KIND_NUMBER = BASE_KIND_INTEGER | BASE_KIND_INEXACT,
  BASE_KIND_ANY = BASE_KIND_BOOL | BASE_KIND_NUMBER,
} base_kind;

/* Which bit patterns of a float format are not finite numbers. */
typedef enum {
  BASE_FLOAT_IEEE,         /* the top exponent holds the infinities and NaNs */
  BASE_FLOAT_NAN_ALL_ONES, /* no infinity; exponent and mantissa all ones is NaN */
  BASE_FLOAT_NAN_NEG_ZERO, /* no infinity and no -0, whose pattern is NaN */
  BASE_FLOAT_FINITE,       /* none: too large saturates */
} base_float_specials;

/* clang-format off */
/*  id            short name      StableHLO name   kind      bits exponent mantissa bias specials */
#define BASE_DTYPES(X) \
  X(BOOL,         "bool",         "i1",            BOOL,     1,   0,  0,  0,    IEEE) \
  X(I2,           "i2",           "i2",            SIGNED,   2,   0,  0,  0,    IEEE) \
  X(I4,           "i4",           "i4",            SIGNED,   4,   0,  0,  0,    IEEE) \
  X(I8,           "i8",           "i8",            SIGNED,   8,   0,  0,  0,    IEEE) \
  X(I16,          "i16",          "i16",           SIGNED,   16,  0,  0,  0,    IEEE) \
  X(I32,          "i32",          "i32",           SIGNED,   32,  0,  0,  0,    IEEE) \
  X(I64,          "i64",          "i64",           SIGNED,   64,  0,  0,  0,    IEEE) \
  X(U2,           "u2",           "ui2",           UNSIGNED, 2,   0,  0,  0,    IEEE) \
  X(U4,           "u4",           "ui4",           UNSIGNED, 4,   0,  0,  0,    IEEE) \
  X(U8,           "u8",           "ui8",           UNSIGNED, 8,   0,  0,  0,    IEEE) \
  X(U16,          "u16",          "ui16",          UNSIGNED, 16,  0,  0,  0,    IEEE) \
  X(U32,          "u32",          "ui32",          UNSIGNED, 32,  0,  0,  0,    IEEE) \
  X(U64,          "u64",          "ui64",          UNSIGNED, 64,  0,  0,  0,    IEEE) \
  X(F4E2M1FN,     "f4e2m1fn",     "f4E2M1FN",      FLOAT,    4,   2,  1,  1,    FINITE) \
  X(F6E2M3FN,     "f6e2m3fn",     "f6E2M3FN",      FLOAT,    6,   2,  3,  1,    FINITE) \
  X(F6E3M2FN,     "f6e3m2fn",     "f6E3M2FN",      FLOAT,    6,   3,  2,  3,    FINITE) \
  X(F8E3M4,       "f8e3m4",       "f8E3M4",        FLOAT,    8,   3,  4,  3,    IEEE) \
  X(F8E4M3,       "f8e4m3",       "f8E4M3",        FLOAT,    8,   4,  3,  7,    IEEE) \
  X(F8E4M3FN,     "f8e4m3fn",     "f8E4M3FN",      FLOAT,    8,   4,  3,  7,    NAN_ALL_ONES) \
  X(F8E4M3FNUZ,   "f8e4m3fnuz",   "f8E4M3FNUZ",    FLOAT,    8,   4,  3,  8,    NAN_NEG_ZERO) \
  X(F8E4M3B11FNUZ,"f8e4m3b11fnuz","f8E4M3B11FNUZ", FLOAT,    8,   4,  3,  11,   NAN_NEG_ZERO) \
  X(F8E5M2,       "f8e5m2",       "f8E5M2",        FLOAT,    8,   5,  2,  15,   IEEE) \
  X(F8E5M2FNUZ,   "f8e5m2fnuz",   "f8E5M2FNUZ",    FLOAT,    8,   5,  2,  16,   NAN_NEG_ZERO) \
  X(F8E8M0FNU,    "f8e8m0fnu",    "f8E8M0FNU",     FLOAT,    8,   8,  0,  127,  NAN_ALL_ONES) \
  X(BF16,         "bf16",         "bf16",          FLOAT,    16,  8,  7,  127,  IEEE) \
  X(F16,          "f16",          "f16",           FLOAT,    16,  5,  10, 15,   IEEE) \
  X(F32,          "f32",          "f32",           FLOAT,    32,  8,  23, 127,  IEEE) \
  X(F64,          "f64",          "f64",           FLOAT,    64,  11, 52, 1023, IEEE) \
  X(C64,          "c64",          "complex<f32>",  COMPLEX,  64,  8,  23, 127,  IEEE) \
  X(C128,         "c128",         "complex<f64>",  COMPLEX,  128, 11, 52, 1023, IEEE)
/* clang-format on */

#define BASE_AS_DTYPE(id, ...) BASE_##id,
typedef enum { BASE_DTYPES(BASE_AS_DTYPE) BASE_DTYPE_COUNT } base_dtype;

/* A float with no bit left for a sign is unsigned. One with no mantissa has no zero and no
 * subnormals. */
typedef struct {
  const char *name, *stablehlo_name;
  base_kind kind;
  int bits, exponent_bits, mantissa_bits, bias;
  base_float_specials specials;
} base_dtype_info;

extern const base_dtype_info base_dtypes[BASE_DTYPE_COUNT];

static inline bool base_is(base_dtype dtype, base_kind kinds) {
  return (base_dtypes[dtype].kind & kinds) != 0;
}
static inline int base_dtype_bytes(base_dtype dtype) { return (base_dtypes[dtype].bits + 7) / 8; }
/* From 1 to the next float. */
static inline double base_epsilon(base_dtype dtype) {
  return 1.0 / (double)(1ULL << base_dtypes[dtype].mantissa_bits);
}
/* The type of a complex type's parts; any other type itself. */
static inline base_dtype base_real_dtype(base_dtype dtype) {
  return dtype == BASE_C64 ? BASE_F32 : dtype == BASE_C128 ? BASE_F64 : dtype;
}
static inline base_dtype base_complex_dtype(base_dtype dtype) {
  return base_real_dtype(dtype) == BASE_F64 ? BASE_C128 : BASE_C64;
}
/* The signed or unsigned integer type of 2, 4, 8, 16, 32 or 64 bits. */
base_dtype base_integer_dtype(base_kind kind, int bits);

/* Between a float format's bits and its value. Encoding rounds to nearest, ties to even. */
double base_float_decode(base_dtype dtype, uint64_t bits);
uint64_t base_float_encode(base_dtype dtype, double value);

/* One element, widened: `i` for bool and signed, `u` for unsigned, else `re` and `im`. */
typedef union {
  int64_t i;
  uint64_t u;
  struct {
    double re, im;
  };
} base_scalar;

base_scalar base_load(base_dtype dtype, const void *data, int64_t index);
/* Integers wrap, and floats round. */
void base_store(base_dtype dtype, void *data, int64_t index, base_scalar value);
/* stablehlo.convert. A float saturates into an integer, and NaN gives 0. A complex number
 * loses its imaginary part into any other kind, bool included. */
base_scalar base_convert(base_dtype from, base_dtype to, base_scalar value);

/* A dense row-major array in host memory. It owns nothing. */
typedef struct {
  base_dtype dtype;
  int rank;
  const int64_t *shape;
  void *data;
} base_tensor;

/* The bytes of an array of this shape, or -1 if a size is negative or the product overflows. */
int64_t base_shape_bytes(base_dtype dtype, int rank, const int64_t *shape);

#endif
