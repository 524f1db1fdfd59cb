/* Functions for the arguments that kir/math.c leaves to libm, which a GPU does not have: huge
 * angles, huge quotients, extreme bases, and the logarithm of gamma for negative numbers.
 *
 * Each takes two f64 and gives one, and a module has it once. It is also called for the usual lanes
 * of a vector, so it must end for any argument, though its result is then not used. */
#include "cuda/ptx/thread.h"

#include "kir/math.h"

#include <math.h>
#include <string.h>

typedef kir_value *value;

#define NUMBER(number) kir_float(k, KIR_F64, number)
#define INTEGER(number) kir_i64(k, number)
#define OP(op, a, b) kir_binary(k, KIR_##op, a, b)
#define SELECT(test, a, b) kir_select(k, test, a, b)
#define ABS(v) kir_unary(k, KIR_ABS, v)
#define NEG(v) kir_unary(k, KIR_NEG, v)

/* Angles */

enum { SINE, COSINE, TANGENT, WORDS = 3 };

/* 192 bits of 2/pi, from the one after the first `skipped`, counting 64 zeros before the point. */
static void bits_of_two_over_pi(kir *k, value skipped, value *words) {
  static const uint64_t table[] = {
      0xA2F9836E4E441529, 0xFC2757D1F534DDC0, 0xDB6295993C439041, 0xFE5163ABDEBBC561,
      0xB7246E3A424DD2E0, 0x06492EEA09D1921C, 0xFE1DEB1CB129A73E, 0xE88235F52EBB4484,
      0xE99C7026B45F7E41, 0x3991D639835339F4, 0x9C845F8BBDF9283B, 0x1FF897FFDE05980F,
      0xEF2F118B5A0A6D1F, 0x6D367ECF27CB09B7, 0x4F463F669E5FEA2D, 0x7527BAC7EBE5F17B,
      0x3D0739F78A5292EA, 0x6BFB5FB11F8D5D08, 0x56033046FC7B6BAB};
  value last = OP(ADD, OP(SHR, skipped, INTEGER(6)), INTEGER(WORDS - 1)), held[WORDS + 1];
  kir_loop_open(k);
  value at = kir_loop_variable(k, INTEGER(0));
  for (int i = 0; i < WORDS; i++) held[i] = kir_loop_variable(k, INTEGER(0));
  held[WORDS] = INTEGER(0);
  for (int i = 0; i < BASE_COUNT(table); i++)
    held[WORDS] = SELECT(OP(EQ, at, INTEGER(i)), INTEGER((int64_t)table[i]), held[WORDS]);
  kir_loop_exit_unless(k, OP(LT, at, last));
  kir_loop_next(k, at, OP(ADD, at, INTEGER(1)));
  for (int i = 0; i < WORDS; i++) kir_loop_next(k, held[i], held[i + 1]);
  kir_loop_close(k);
  value shift = OP(AND, skipped, INTEGER(63));
  for (int i = 0; i < WORDS; i++) {
    value next = OP(SHR, kir_after_loop(k, held[i + 1]), INTEGER(1));
    words[i] = OP(OR, OP(SHL, kir_after_loop(k, held[i]), shift),
                  OP(SHR, next, OP(SUB, INTEGER(63), shift)));
  }
}

static value high_product(kir *k, value x, value y) {
  return kir_call(k, kir_symbol(k, "mul.hi.u64"), KIR_I64, 2, (value[]){x, y}, false);
}

/* Payne and Hanek's reduction. |x| is an integer m times a power of two, so only a window of the
 * bits of 2/pi matters: earlier ones add whole turns. m times that window is the number of quarter
 * turns in fixed point, with two bits before the point. Returns the angle that is left. */
static value reduce_angle(kir *k, value x, value *quarters) {
  value bits = kir_bitcast(k, ABS(x), KIR_I64), words[WORDS];
  value m = OP(OR, OP(AND, bits, INTEGER((INT64_C(1) << 52) - 1)), INTEGER(INT64_C(1) << 52));
  value skipped = OP(ADD, OP(SHR, bits, INTEGER(52)), INTEGER(64 - 1075 - 2));
  bits_of_two_over_pi(k, OP(MAX, skipped, INTEGER(0)), words);
  value middle = OP(MUL, m, words[1]), low = OP(ADD, middle, high_product(k, m, words[2]));
  value high = OP(ADD, OP(ADD, OP(MUL, m, words[0]), high_product(k, m, words[1])),
                  kir_convert_unsigned(k, OP(ULT, low, middle), KIR_I64));
  *quarters = OP(SHR, OP(ADD, high, INTEGER(INT64_C(1) << 61)), INTEGER(62));

  value fraction = OP(OR, OP(SHL, high, INTEGER(2)), OP(SHR, low, INTEGER(62)));
  value head = kir_convert(k, OP(AND, fraction, INTEGER(-2048)), KIR_F64);
  value tail = OP(MUL, kir_convert_unsigned(k, OP(SHL, low, INTEGER(2)), KIR_F64), NUMBER(0x1p-64));
  value rest = kir_convert(k, OP(AND, fraction, INTEGER(2047)), KIR_F64), sum = OP(ADD, head, rest);
  tail = OP(ADD, OP(ADD, OP(SUB, head, sum), rest), tail);
  value slight =
      kir_fma(k, sum, NUMBER(0x1.1a62633145c07p-118), OP(MUL, tail, NUMBER(M_PI_2 * 0x1p-64)));
  return kir_fma(k, sum, NUMBER(M_PI_2 * 0x1p-64), slight);
}

/* The sine of so many quarter turns more than the angle that has this sine and cosine. */
static value turned(kir *k, value quarters, value sine, value cosine) {
  value near = SELECT(OP(EQ, OP(AND, quarters, INTEGER(1)), INTEGER(0)), sine, cosine);
  return SELECT(OP(EQ, OP(AND, quarters, INTEGER(2)), INTEGER(0)), near, NEG(near));
}

static value circular(kir *k, value x, value which) {
  value quarters, rest = reduce_angle(k, x, &quarters);
  value s = kir_math(k, IR_SIN, rest, NULL), c = kir_math(k, IR_COS, rest, NULL);
  value sine = turned(k, quarters, s, c), cosine = turned(k, OP(ADD, quarters, INTEGER(1)), s, c);
  sine = SELECT(OP(LT, x, NUMBER(0)), NEG(sine), sine);
  value result = SELECT(OP(EQ, which, NUMBER(SINE)), sine,
                        SELECT(OP(EQ, which, NUMBER(COSINE)), cosine, OP(DIV, sine, cosine)));
  return SELECT(OP(LT, ABS(x), NUMBER(INFINITY)), result, NUMBER(NAN));
}

/* The others */

/* An exponent that is no constant takes the general way, which has no rare case. */
static value power(kir *k, value x, value y) { return kir_math(k, IR_POWER, x, y); }

/* Long division: doubles |y| up to |x|, and subtracts on the way down. Each step is exact. */
static value long_remainder(kir *k, value x, value y) {
  value is_defined = OP(AND, OP(LT, ABS(x), NUMBER(INFINITY)), OP(LT, NUMBER(0), ABS(y)));
  value divides = OP(AND, is_defined, OP(LE, ABS(y), ABS(x)));
  value size = SELECT(divides, ABS(x), NUMBER(0)), unit = SELECT(divides, ABS(y), NUMBER(1));
  kir_loop_open(k);
  value rising = kir_loop_variable(k, unit), twice = OP(ADD, rising, rising);
  kir_loop_exit_unless(k, OP(LE, twice, size));
  kir_loop_next(k, rising, twice);
  kir_loop_close(k);
  rising = kir_after_loop(k, rising);
  kir_loop_open(k);
  value falling = kir_loop_variable(k, rising), rest = kir_loop_variable(k, size);
  kir_loop_exit_unless(k, OP(LE, unit, falling));
  kir_loop_next(k, rest, SELECT(OP(LE, falling, rest), OP(SUB, rest, falling), rest));
  kir_loop_next(k, falling, OP(MUL, falling, NUMBER(0.5)));
  kir_loop_close(k);
  rest = kir_after_loop(k, rest);
  rest = SELECT(OP(LT, x, NUMBER(0)), NEG(rest), rest);
  return SELECT(divides, rest, SELECT(is_defined, x, NUMBER(NAN)));
}

/* x (log x - 1) for a huge x; for a negative one, log(pi / |sin(pi x)|) - lgamma(1 - x). */
static value log_gamma(kir *k, value x, value unused) {
  (void)unused;
  value part = OP(SUB, x, kir_unary(k, KIR_RINT, x));
  value is_huge = OP(LT, NUMBER(0), x), is_slight = OP(LT, ABS(x), NUMBER(0x1p-60));
  value sine = ABS(kir_math(k, IR_SIN, OP(MUL, part, NUMBER(M_PI)), NULL));
  value operand = SELECT(OP(OR, is_huge, is_slight), ABS(x), OP(DIV, NUMBER(M_PI), sine));
  value log = kir_math(k, IR_LOG, operand, NULL);
  value reflected = OP(SUB, log, kir_math(k, IR_LGAMMA, OP(SUB, NUMBER(1), x), NULL));
  reflected = SELECT(OP(LT, NUMBER(0), ABS(part)), reflected, NUMBER(INFINITY));
  return SELECT(is_huge, OP(MUL, x, OP(SUB, log, NUMBER(1))),
                SELECT(is_slight, NEG(log), reflected));
}

/* Calls and definitions */

static const struct {
  const char *name;
  value (*build)(kir *k, value x, value y);
} functions[] = {
    {"rare_circular", circular},
    {"rare_power", power},
    {"rare_remainder", long_remainder},
    {"rare_lgamma", log_gamma},
};

kir_value *cuda_call_rare_math(kir *k, ir_opcode code, kir_value *x, kir_value *y) {
  const int index = code == IR_POWER ? 1 : code == IR_REMAINDER ? 2 : code == IR_LGAMMA ? 3 : 0;
  if (!y) y = NUMBER(code == IR_SIN ? SINE : code == IR_COS ? COSINE : TANGENT);
  value results = kir_splat(k, x, (int)base_max(x->lanes, y->lanes));
  for (int lane = 0; lane < results->lanes; lane++) {
    value args[] = {kir_convert(k, kir_extract(k, x, lane), KIR_F64),
                    kir_convert(k, kir_extract(k, y, lane), KIR_F64)};
    value result = kir_call(k, kir_symbol(k, functions[index].name), KIR_F64, 2, args, false);
    results = kir_insert(k, results, kir_convert(k, result, x->type), lane);
  }
  return results;
}

/* These functions use no result that would need another of them. */
static value never_used(kir *k, ir_opcode code, value x, value y) {
  (void)k, (void)code, (void)y;
  return x;
}

kir *cuda_build_rare_math(base_arena *arena, const char *symbol) {
  for (int i = 0; i < BASE_COUNT(functions); i++) {
    if (strcmp(symbol, functions[i].name) != 0) continue;
    kir *k = kir_new(arena, true);
    k->rare_math = never_used;
    value x = kir_parameter(k, KIR_F64), y = kir_parameter(k, KIR_F64);
    value result = functions[i].build(k, x, y);
    kir_call(k, kir_symbol(k, CUDA_RESULT), KIR_I32, 1, &result, true);
    return k;
  }
  return NULL;
}
