/* What PTX's instructions compute. Where the manual leaves a result open, it is an unhelpful one.
 */
#include "memory.h"
#include "ptx.h"

#include "base/dtype.h"

#include <fenv.h>
#include <math.h>
#include <string.h>

/* They all have one type. NOLINTBEGIN(misc-unused-parameters) */
#pragma GCC diagnostic ignored "-Wunused-parameter"
#define COMPUTES(name)                                                                             \
  static uint64_t name(const ptx_instruction *i, uint64_t a, uint64_t b, uint64_t c)

__extension__ typedef __int128 wide;

/* Bits and integers */

static wide integer(ptx_type type, uint64_t x) {
  return type.kind == 's' ? (wide)(int64_t)ptx_widen(type, x) : (wide)ptx_widen(type, x);
}

static uint64_t saturated(ptx_type type, wide x) {
  const wide most = ((wide)1 << (type.bits - (type.kind == 's'))) - 1;
  const wide least = type.kind == 's' ? -most - 1 : 0;
  return (uint64_t)(x > most ? most : x < least ? least : x);
}

#define A integer(i->type, a)
#define B integer(i->type, b)

COMPUTES(move) { return i->type.bits == 1 ? a != 0 : a; }
COMPUTES(choose) { return c ? a : b; }
COMPUTES(bit_and) { return a & b; }
COMPUTES(bit_or) { return move(i, a | b, 0, 0); }
COMPUTES(bit_xor) { return ptx_widen(i->type, a ^ b); }
COMPUTES(bit_not) { return ptx_widen(i->type, ~a); }
COMPUTES(add) { return a + b; }
COMPUTES(subtract) { return a - b; }
COMPUTES(negate) { return -a; }
COMPUTES(multiply_low) { return a * b + c; }
COMPUTES(multiply) {
  __extension__ const unsigned __int128 product = (unsigned __int128)A * (unsigned __int128)B;
  return (uint64_t)(i->flags & HI ? product >> i->type.bits : product) + c;
}
COMPUTES(divide) { return B ? (uint64_t)(A / B) : UNDEFINED; }
COMPUTES(modulo) { return B ? (uint64_t)(A % B) : UNDEFINED; }
COMPUTES(absolute) { return A < 0 ? -a : a; }
COMPUTES(minimum) { return A < B ? a : b; }
COMPUTES(maximum) { return A > B ? a : b; }
COMPUTES(shift_left) { return (uint32_t)b < 64 ? a << (uint32_t)b : 0; }
COMPUTES(shift_right) { return (uint64_t)(A >> ((uint32_t)b < 64 ? (uint32_t)b : 64)); }
COMPUTES(funnel) {
  const uint64_t pair = b << 32 | (uint32_t)a;
  return i->mode == 'l' ? pair << (c & 31) >> 32 : pair >> (c & 31);
}
COMPUTES(count_ones) { return (uint64_t)__builtin_popcountll((uint64_t)A); }
COMPUTES(count_zeros) { return i->type.bits - (A ? 64u - __builtin_clzll((uint64_t)A) : 0); }
COMPUTES(reverse_bits) {
  uint64_t reversed = 0;
  for (int k = 0; k < i->type.bits; k++) reversed = reversed << 1 | (a >> k & 1);
  return reversed;
}
COMPUTES(extract_field) {
  const uint8_t start = (uint8_t)b < 64 ? (uint8_t)b : 64, bits = (uint8_t)c < 64 ? (uint8_t)c : 64;
  return bits ? ptx_widen((ptx_type){i->type.kind, bits}, (uint64_t)(A >> start)) : 0;
}
COMPUTES(permute) {
  const uint64_t bytes = b << 32 | (uint32_t)a;
  uint64_t picked = 0;
  for (int k = 0; k < 4; k++, c >>= 4) {
    const uint8_t byte = (uint8_t)(bytes >> 8 * (c & 7));
    picked |= (uint64_t)(c & 8 ? (byte >> 7) * 255 : byte) << 8 * k;
  }
  return picked;
}
COMPUTES(exchange) { return b; }
COMPUTES(compare_and_swap) { return A == B ? c : a; }
COMPUTES(increment) { return A >= B ? 0 : a + 1; }
COMPUTES(convert_address) {
  const uint64_t window = memory_window((ptx_space)i->space);
  return i->flags & TO_SPACE ? a - window : a + window;
}

static uint64_t verdict(const ptx_instruction *i, int outcome, uint64_t c) {
  const bool holds = i->outcomes & outcome, other = (c != 0) != ((i->flags & NEGATED) != 0);
  if (!i->mode) return holds;
  return i->mode == 'a' ? holds && other : i->mode == 'o' ? holds || other : holds != other;
}
COMPUTES(compare) { return verdict(i, A < B ? 1 : A == B ? 2 : 4, c); }

/* Floats. A double holds any narrower float's sum, product, quotient or root closely enough that
 * rounding twice does no harm. */

static inline double decoded(const ptx_instruction *i, ptx_type type, uint64_t bits) {
  if (type.bits == 16)
    return base_float_decode(type.kind == 'h' ? BASE_BF16 : BASE_F16, bits & 0xffff);
  const union {
    uint64_t bits;
    float single;
    double real;
  } x = {bits};
  if (type.bits == 64) return x.real;
  return i->flags & FLUSHES && !(bits & 0x7f800000) ? copysign(0, x.single) : x.single;
}

/* A narrow NaN loses its sign and payload, as on a card. */
static inline uint64_t encoded(const ptx_instruction *i, double value) {
  if (i->flags & SATURATES) value = value > 1 ? 1 : value > 0 ? value : 0;
  union {
    uint64_t bits;
    float single;
    double real;
  } x = {.real = value};
  if (i->type.bits == 64) return x.bits;
  if (isnan(value)) return i->type.bits == 32 ? 0x7fffffff : 0x7fff;
  if (i->type.bits == 16)
    return base_float_encode(i->type.kind == 'h' ? BASE_BF16 : BASE_F16, value);
  x.single = (float)value;
  return i->flags & FLUSHES && !(x.bits & 0x7f800000) ? x.bits & 0x80000000 : (uint32_t)x.bits;
}

#define X decoded(i, i->type, a)
#define Y decoded(i, i->type, b)
#define Z decoded(i, i->type, c)
#define SIGN ((uint64_t)1 << (i->type.bits - 1))

COMPUTES(float_add) { return encoded(i, X + Y); }
COMPUTES(float_subtract) { return encoded(i, X - Y); }
COMPUTES(float_multiply) { return encoded(i, X * Y); }
COMPUTES(float_divide) { return encoded(i, X / Y); }
COMPUTES(float_fma) {
  return encoded(i, i->type.bits == 32 ? fmaf((float)X, (float)Y, (float)Z) : fma(X, Y, Z));
}
COMPUTES(float_negate) { return a ^ SIGN; }
COMPUTES(float_absolute) { return a & ~SIGN; }
COMPUTES(copy_sign) { return (a & SIGN) | (b & ~SIGN); }
COMPUTES(root) { return encoded(i, sqrt(X)); }
COMPUTES(reciprocal) { return encoded(i, 1 / X); }
COMPUTES(reciprocal_root) { return encoded(i, 1 / sqrt(X)); }
COMPUTES(power_of_two) { return encoded(i, exp2(X)); }
COMPUTES(logarithm) { return encoded(i, log2(X)); }
COMPUTES(sine) { return encoded(i, sin(X)); }
COMPUTES(cosine) { return encoded(i, cos(X)); }
COMPUTES(hyperbolic_tangent) { return encoded(i, tanh(X)); }
COMPUTES(float_compare) { return verdict(i, X < Y ? 1 : X == Y ? 2 : X > Y ? 4 : 8, c); }

static uint64_t extreme(const ptx_instruction *i, double x, double y, bool is_maximum) {
  if (isnan(x) || isnan(y)) return encoded(i, i->flags & KEEPS_NAN ? NAN : isnan(x) ? y : x);
  const bool is_less = x < y || (x == y && signbit(x));
  return encoded(i, is_less == is_maximum ? y : x);
}
COMPUTES(float_minimum) { return extreme(i, X, Y, false); }
COMPUTES(float_maximum) { return extreme(i, X, Y, true); }

/* Conversions */

static bool is_float(ptx_type type) { return type.kind == 'f' || type.kind == 'h'; }

COMPUTES(convert_integer) {
  const wide x = integer(i->from, a);
  if (!is_float(i->type))
    return i->flags & SATURATES ? saturated(i->type, x) : ptx_widen(i->type, (uint64_t)x);
  const long double exact = x < 0 ? (long double)(int64_t)x : (long double)(uint64_t)x;
  return encoded(i, i->type.bits == 32 ? (float)exact : (double)exact);
}

COMPUTES(convert_float) {
  double x = decoded(i, i->from, a);
  if (i->flags & WHOLE) x = nearbyint(x);
  if (is_float(i->type)) return encoded(i, x);
  if (isnan(x)) return i->from.bits == 64 || i->type.bits == 64 ? ptx_widen(i->type, SIGN) : 0;
  return saturated(i->type, (wide)fmax(-0x1p65, fmin(x, 0x1p65)));
}

/* NOLINTEND(misc-unused-parameters) */

ptx_compute *ptx_find_compute(const char *name, const ptx_instruction *i) {
  static const struct {
    const char *name;
    ptx_compute *of_integers, *of_floats;
  } table[] = {
      {"mov", move, move},
      {"selp", choose, choose},
      {"setp", compare, float_compare},
      {"add", add, float_add},
      {"sub", subtract, float_subtract},
      {"mul", multiply, float_multiply},
      {"mad", multiply, float_fma},
      {"fma", NULL, float_fma},
      {"div", divide, float_divide},
      {"rem", modulo, NULL},
      {"neg", negate, float_negate},
      {"abs", absolute, float_absolute},
      {"min", minimum, float_minimum},
      {"max", maximum, float_maximum},
      {"and", bit_and, NULL},
      {"or", bit_or, NULL},
      {"xor", bit_xor, NULL},
      {"not", bit_not, NULL},
      {"shl", shift_left, NULL},
      {"shr", shift_right, NULL},
      {"shf", funnel, NULL},
      {"popc", count_ones, NULL},
      {"clz", count_zeros, NULL},
      {"brev", reverse_bits, NULL},
      {"bfe", extract_field, NULL},
      {"prmt", permute, NULL},
      {"exch", exchange, NULL},
      {"cas", compare_and_swap, NULL},
      {"inc", increment, NULL},
      {"cvta", convert_address, NULL},
      {"copysign", NULL, copy_sign},
      {"sqrt", NULL, root},
      {"rcp", NULL, reciprocal},
      {"rsqrt", NULL, reciprocal_root},
      {"ex2", NULL, power_of_two},
      {"lg2", NULL, logarithm},
      {"sin", NULL, sine},
      {"cos", NULL, cosine},
      {"tanh", NULL, hyperbolic_tangent},
  };
  const bool converts = strcmp(name, "cvt") == 0;
  if (!i->type.bits || converts != (i->from.bits != 0)) return NULL;
  if (is_float(i->type) && i->type.bits == 16 && i->rounding != FE_TONEAREST && !(i->flags & WHOLE))
    return NULL;
  if (converts) return is_float(i->from) ? convert_float : convert_integer;
  if (!is_float(i->type) && i->flags & SATURATES) return NULL;
  for (int k = 0; k < BASE_COUNT(table); k++) {
    if (strcmp(name, table[k].name) != 0) continue;
    ptx_compute *found = is_float(i->type) ? table[k].of_floats : table[k].of_integers;
    return found == multiply && !(i->flags & (HI | WIDE)) ? multiply_low : found;
  }
  return NULL;
}
