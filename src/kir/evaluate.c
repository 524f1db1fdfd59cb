/* An interpreter of the kernel IR.
 *
 * Machine code takes milliseconds to make, which a program that runs a few times on small arrays
 * never repays. But a program must give the same bits at every call, so it cannot start in the
 * reference interpreter and move to machine code later: that one has other functions, rounds its
 * products, and adds in another order. In the kernel IR all those choices have been made.
 *
 * Each lane of a value has a word of memory. An operation that is undefined, such as a shift by the
 * width, gives some value and never traps, since its lane may be selected away later. */
#include "kir/evaluate.h"

#include <math.h>
#include <string.h>

enum { MOST_CALL_OPERANDS = 8 };

kir_evaluator kir_evaluator_new(base_arena *arena, const kir_function *code) {
  kir_evaluator f = {code, BASE_NEW(arena, kir_places, code->value_count),
                     BASE_NEW(arena, uint64_t, code->value_count), 0};
  for (int id = 0; id < code->value_count; id++) {
    const kir_value *v = code->values[id];
    /* A variable also has room for its next value, and a stack block lies behind its address. */
    const int64_t words = v->op == KIR_STACK ? 2 + base_ceil_div(v->immediate, sizeof(uint64_t))
                                             : v->lanes * (1 + (v->op == KIR_VARIABLE));
    f.places[id].own = (uint32_t)f.words;
    f.words += base_round_up(words, 2);
  }
  for (int id = 0; id < code->value_count; id++) {
    const kir_value *v = code->values[id];
    const int last = v->in_count - 1;
    if (last < 0) continue;
    f.places[id].x = f.places[v->in[0]->id].own;
    f.places[id].y = f.places[v->in[last > 0]->id].own;
    f.places[id].z = f.places[v->in[last]->id].own;
  }
  return f;
}

/* Words */

static int spare_bits(kir_type type) { return type == KIR_BOOL ? 63 : 64 - 8 * kir_bytes(type); }
static uint64_t extended(uint64_t bits, int spare) { return (int64_t)(bits << spare) >> spare; }
static uint64_t low_bits(uint64_t word, int spare) { return word << spare >> spare; }
static uint64_t truth(bool holds) { return -(uint64_t)holds; }
/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
static char *address(uint64_t word) { return (char *)(uintptr_t)word; }

static double number(kir_type type, uint64_t word) {
  const union {
    uint64_t word;
    float f32;
    double f64;
  } as = {word};
  return type == KIR_F32 ? as.f32 : as.f64;
}

/* A sum, product, quotient or root of f32 is rounded correctly by way of f64. */
static uint64_t word_of(kir_type type, double x) {
  const union {
    float number;
    int32_t bits;
  } narrow = {(float)x};
  const union {
    double number;
    int64_t bits;
  } wide = {x};
  return type == KIR_F32 ? narrow.bits : wide.bits;
}

static uint64_t read_lane(const char *from, int bytes) {
  uint64_t bits = 0;
  if (bytes == 8)
    memcpy(&bits, from, 8);
  else if (bytes == 4)
    memcpy(&bits, from, 4);
  else
    memcpy(&bits, from, bytes);
  return extended(bits, 64 - 8 * bytes);
}

static void write_lane(char *to, int bytes, uint64_t word) {
  if (bytes == 8)
    memcpy(to, &word, 8);
  else if (bytes == 4)
    memcpy(to, &word, 4);
  else
    memcpy(to, &word, bytes);
}

static uint64_t converted(const kir_value *v, uint64_t word) {
  const kir_type from = v->in[0]->type, to = v->type;
  const bool is_signed = v->op == KIR_CONVERT;
  if (kir_is_float(from)) {
    const double x = number(from, word);
    if (kir_is_float(to)) return word_of(to, x);
    word = x >= 0 && x < 0x1p64 ? (uint64_t)x : x < 0 && x >= -0x1p63 ? -(uint64_t)-x : 0;
  } else if (!is_signed) {
    word = low_bits(word, spare_bits(from));
  }
  if (to == KIR_F32) return word_of(to, is_signed ? (float)(int64_t)word : (float)word);
  if (to == KIR_F64) return word_of(to, is_signed ? (double)(int64_t)word : (double)word);
  return extended(word, spare_bits(to));
}

/* A NaN becomes quiet, and keeps its sign and the top of its payload, as in the processors. */
static uint64_t converted_half(const kir_value *v, uint64_t word) {
  enum { QUIET_F32 = 0x7FC00000, QUIET_F16 = 0x7E00, PAYLOAD = 0x3FF, SHIFT = 13, SIGN = 0x8000 };
  if (v->type == KIR_F32) {
    const double x = base_float_decode(BASE_F16, word & 0xFFFF);
    return isnan(x) ? (word & SIGN) << 16 | QUIET_F32 | (word & PAYLOAD) << SHIFT
                    : word_of(KIR_F32, x);
  }
  const double x = number(KIR_F32, word);
  return extended(isnan(x) ? (word >> 16 & SIGN) | QUIET_F16 | (word >> SHIFT & PAYLOAD)
                           : base_float_encode(BASE_F16, x),
                  spare_bits(KIR_I16));
}

/* Operations on lanes */

#define EACH_LANE(expression)                                                                      \
  for (int i = 0; i < lanes; i++) out[i] = (expression);                                           \
  break

static void on_floats(const kir_value *v, uint64_t *out, const uint64_t *x, const uint64_t *y,
                      const uint64_t *z) {
  const int lanes = v->lanes;
  const kir_type type = v->in[0]->type;
  const uint64_t sign = UINT64_MAX << (8 * kir_bytes(type) - 1);
#define X number(type, x[i])
#define Y number(type, y[i])
#define Z number(type, z[i])
  switch (v->op) {
  case KIR_ADD: EACH_LANE(word_of(type, X + Y));
  case KIR_SUB: EACH_LANE(word_of(type, X - Y));
  case KIR_MUL: EACH_LANE(word_of(type, X * Y));
  case KIR_DIV: EACH_LANE(word_of(type, X / Y));
  case KIR_MIN: EACH_LANE(X < Y ? x[i] : y[i]);
  case KIR_MAX: EACH_LANE(X > Y ? x[i] : y[i]);
  case KIR_EQ: EACH_LANE(truth(X == Y));
  case KIR_NE: EACH_LANE(truth(X != Y));
  case KIR_LT: EACH_LANE(truth(X < Y));
  case KIR_LE: EACH_LANE(truth(X <= Y));
  case KIR_UNORDERED: EACH_LANE(truth(isunordered(X, Y)));
  case KIR_NEG: EACH_LANE(x[i] ^ sign);
  case KIR_ABS: EACH_LANE(x[i] & ~sign);
  case KIR_SQRT: EACH_LANE(word_of(type, sqrt(X)));
  case KIR_FLOOR: EACH_LANE(word_of(type, floor(X)));
  case KIR_CEIL: EACH_LANE(word_of(type, ceil(X)));
  case KIR_TRUNC: EACH_LANE(word_of(type, trunc(X)));
  case KIR_RINT: EACH_LANE(word_of(type, nearbyint(X)));
  default: EACH_LANE(word_of(type, type == KIR_F32 ? fmaf(X, Y, Z) : fma(X, Y, Z)));
  }
#undef X
#undef Y
#undef Z
}

/* Extending by the highest bit keeps the unsigned order too. */
static void on_integers(const kir_value *v, uint64_t *out, const uint64_t *x, const uint64_t *y) {
  const int lanes = v->lanes, spare = spare_bits(v->in[0]->type);
#define X ((int64_t)x[i])
#define Y ((int64_t)y[i])
  switch (v->op) {
  case KIR_ADD: EACH_LANE(x[i] + y[i]);
  case KIR_SUB: EACH_LANE(x[i] - y[i]);
  case KIR_MUL: EACH_LANE(x[i] * y[i]);
  case KIR_DIV: EACH_LANE(Y == 0 || Y == -1 ? -x[i] : (uint64_t)(X / Y));
  case KIR_REM: EACH_LANE(Y == 0 || Y == -1 ? 0 : X % Y);
  case KIR_UDIV: EACH_LANE(Y ? low_bits(x[i], spare) / low_bits(y[i], spare) : 0);
  case KIR_UREM: EACH_LANE(Y ? low_bits(x[i], spare) % low_bits(y[i], spare) : 0);
  case KIR_MIN: EACH_LANE(X < Y ? X : Y);
  case KIR_MAX: EACH_LANE(X > Y ? X : Y);
  case KIR_UMIN: EACH_LANE(x[i] < y[i] ? X : Y);
  case KIR_UMAX: EACH_LANE(x[i] > y[i] ? X : Y);
  case KIR_AND: EACH_LANE(x[i] & y[i]);
  case KIR_OR: EACH_LANE(x[i] | y[i]);
  case KIR_XOR: EACH_LANE(x[i] ^ y[i]);
  case KIR_SHL: EACH_LANE(x[i] << y[i] % 64);
  case KIR_SHR: EACH_LANE(low_bits(x[i], spare) >> y[i] % 64);
  case KIR_SAR: EACH_LANE(X >> y[i] % 64);
  case KIR_EQ: EACH_LANE(truth(X == Y));
  case KIR_NE: EACH_LANE(truth(X != Y));
  case KIR_LT: EACH_LANE(truth(X < Y));
  case KIR_LE: EACH_LANE(truth(X <= Y));
  case KIR_ULT: EACH_LANE(truth(x[i] < y[i]));
  case KIR_ULE: EACH_LANE(truth(x[i] <= y[i]));
  case KIR_POPCNT: EACH_LANE(__builtin_popcountll(low_bits(x[i], spare)));
  default: EACH_LANE(X ? __builtin_clzll(x[i] << spare) : 64 - spare);
  }
#undef X
#undef Y
  for (int i = 0; spare && i < lanes; i++) out[i] = extended(out[i], spare);
}

/* Of the machines that can run this, only x86 takes the first bytes as unsigned. */
static uint64_t with_products(const kir_value *v, uint64_t total, const uint64_t *x,
                              const uint64_t *y, int lane) {
#if defined(__x86_64__)
  const int spare = v->in[1]->type == KIR_I8 ? spare_bits(KIR_I8) : 0;
#else
  const int spare = 0;
#endif
  const int group = v->in[1]->lanes / v->lanes;
  for (int i = lane * group; i < (lane + 1) * group; i++) total += low_bits(x[i], spare) * y[i];
  return extended(total, spare_bits(v->type));
}

/* Running */

typedef struct {
  const kir_places *places;
  uint64_t *memory;
  kir_caller *caller;
  void *context;
  int arm; /* that the last branch took */
  int status;
} run;

typedef enum { GOES_ON, LEAVES_LOOP, RETURNS } outcome;

static uint64_t *words(const run *r, const kir_value *v) {
  return r->memory + r->places[v->id].own;
}

static outcome run_scope(run *r, const kir_scope *scope);

/* All variables change at once, since one's next value may be another. None stands from `end` on.
 */
static void set_variables(const run *r, const kir_scope *body, const kir_value *end, int operand) {
  for (int pass = 0; pass < 2; pass++) {
    for (const kir_value *v = body->first; v != end; v = v->next) {
      if (v->op != KIR_VARIABLE) continue;
      uint64_t *to = words(r, v) + (pass ? 0 : v->lanes);
      const uint64_t *from = pass ? to + v->lanes : words(r, v->in[operand]);
      if (v->lanes == 1)
        *to = *from;
      else
        memcpy(to, from, v->lanes * sizeof *to);
    }
  }
}

static outcome run_loop(run *r, const kir_scope *body) {
  const kir_value *after_variables = body->first;
  for (const kir_value *v = body->first; v; v = v->next)
    if (v->op == KIR_VARIABLE) after_variables = v->next;
  outcome end = GOES_ON;
  for (int operand = 0; end == GOES_ON; operand = 1) {
    set_variables(r, body, after_variables, operand);
    end = run_scope(r, body);
  }
  return end == RETURNS ? RETURNS : GOES_ON;
}

static uint64_t run_call(const run *r, const kir_value *call) {
  uint64_t in[MOST_CALL_OPERANDS] = {0};
  for (int i = 0; i < call->in_count; i++) in[i] = *words(r, call->in[i]);
  return r->caller(r->context, call, in);
}

__attribute__((always_inline)) static inline outcome run_instruction(run *r, const kir_value *v) {
  if (v->op == KIR_LOOP) return run_loop(r, v->arms);
  if (!v->in_count) return GOES_ON; /* a fence */
  const int lanes = v->lanes;
  const kir_places at = r->places[v->id];
  uint64_t *out = r->memory + at.own;
  const uint64_t *x = r->memory + at.x, *y = r->memory + at.y, *z = r->memory + at.z;
  switch (v->op) {
  case KIR_SELECT: EACH_LANE(x[i] ? y[i] : z[i]);
  case KIR_PRODUCTS: EACH_LANE(with_products(v, x[i], y, z, i));
  case KIR_CONVERT:
  case KIR_UCONVERT: EACH_LANE(converted(v, x[i]));
  case KIR_HALF: EACH_LANE(converted_half(v, x[i]));
  case KIR_BITCAST:
  case KIR_ALIAS: EACH_LANE(x[i]);
  case KIR_MERGE: EACH_LANE((r->arm ? y : x)[i]);
  case KIR_SPLAT: EACH_LANE(*x);
  case KIR_SHUFFLE:
    EACH_LANE(v->shuffle[i] < v->in[0]->lanes ? x[v->shuffle[i]]
                                              : y[v->shuffle[i] - v->in[0]->lanes]);
  case KIR_INSERT: EACH_LANE(i == v->immediate ? *y : x[i]);
  case KIR_EXTRACT: *out = x[v->immediate]; break;
  case KIR_ANY:
    *out = 0;
    for (int i = 0; i < v->in[0]->lanes; i++) *out |= x[i];
    break;
  case KIR_OFFSET: *out = *x + *y * v->immediate; break;
  case KIR_LOAD:
  case KIR_GATHER: {
    const int bytes = kir_bytes(v->type);
    if (v->op == KIR_LOAD && bytes == sizeof *out) {
      memcpy(out, address(*x), lanes * sizeof *out);
      break;
    }
    EACH_LANE(read_lane(address(*x + (v->op == KIR_LOAD ? (uint64_t)i : y[i]) * bytes), bytes));
  }
  case KIR_STORE:
    for (int i = 0, bytes = kir_bytes(v->type); i < v->in[1]->lanes; i++)
      write_lane(address(*x) + i * bytes, bytes, y[i]);
    break;
  case KIR_CALL: *out = run_call(r, v); break;
  case KIR_VARIABLE:
  case KIR_PREFETCH: break;
  case KIR_EXIT_UNLESS: return *x ? GOES_ON : LEAVES_LOOP;
  case KIR_RETURN: r->status = (int)*x; return RETURNS;
  case KIR_BRANCH: {
    const int arm = !*x;
    const outcome end = run_scope(r, &v->arms[arm]);
    r->arm = arm;
    return end;
  }
  default:
    if (kir_is_float(v->in[0]->type))
      on_floats(v, out, x, y, z);
    else
      on_integers(v, out, x, y);
  }
  return GOES_ON;
}

static outcome run_scope(run *r, const kir_scope *scope) {
  outcome end = GOES_ON;
  for (const kir_value *v = scope->first; v && end == GOES_ON; v = v->next)
    end = run_instruction(r, v);
  return end;
}

int kir_evaluate(const kir_evaluator *f, const uint64_t *parameters, uint64_t *memory,
                 kir_caller *caller, void *context) {
  run r = {f->places, memory, caller, .context = context};
  for (int id = 0; id < f->code->value_count; id++) {
    const kir_value *v = f->code->values[id];
    const int lanes = v->lanes;
    uint64_t *out = words(&r, v);
    switch (v->op) {
    case KIR_PARAMETER: *out = parameters[id]; break;
    case KIR_STACK: *out = (uintptr_t)(out + 2); break;
    case KIR_SYMBOL: *out = f->symbols[id]; break;
    case KIR_CONSTANT:
      EACH_LANE(v->type == KIR_F32 ? word_of(KIR_F32, kir_constant_number(v))
                                   : (uint64_t)v->immediate);
    default: break;
    }
  }
  run_scope(&r, f->code->body);
  return r.status;
}

/* The calling conventions ignore arguments that a function does not have. */
uint64_t kir_call_native(const kir_value *call, void *function, const uint64_t *args) {
  typedef uint64_t word;
  const kir_type type = call->type;
  const double x = number(type, args[0]), y = number(type, args[1]);
  if (type == KIR_F32) return word_of(type, ((float (*)(float, float))function)(x, y));
  if (type == KIR_F64) return word_of(type, ((double (*)(double, double))function)(x, y));
  return extended(((word(*)(word, word, word, word, word, word, word))function)(
                      args[0], args[1], args[2], args[3], args[4], args[5], args[6]),
                  spare_bits(type));
}
