/* The builder of the kernel IR: hoisting, merging, and folding of integer constants. */
#include "kir/kir.h"

#include <assert.h>
#include <string.h>

kir *kir_new(base_arena *arena, bool has_fma) {
  kir *k = BASE_NEW(arena, kir, 1);
  kir_scope *body = BASE_NEW(arena, kir_scope, 1);
  *body = (kir_scope){.ceiling = body, .open = true};
  *k = (kir){arena, {.arena = arena}, body, body, .has_fma = has_fma};
  return k;
}

/* Adding values */

static kir_value *copy_of(kir *k, const kir_value *sketch) {
  kir_value *v = kir_copy_value(k->arena, sketch);
  v->scope = k->body;
  v->id = k->value_count++;
  return v;
}

static kir_value *emit_here(kir *k, kir_value sketch) {
  kir_value *v = copy_of(k, &sketch);
  kir_append(k->scope, v);
  return v;
}

static bool same_value(const void *item, const void *key) { return kir_same_value(item, key); }

static kir_scope *deeper(kir_scope *a, kir_scope *b) { return a->depth >= b->depth ? a : b; }

/* Puts a value without effect as far out as its operands allow, but inside `within`. */
static kir_value *emit_within(kir *k, kir_value sketch, kir_scope *within) {
  uint64_t hash = kir_value_hash(&sketch);
  kir_scope *scope = deeper(within, k->scope->ceiling);
  for (int i = 0; i < sketch.in_count; i++) {
    assert(kir_is_visible(sketch.in[i]));
    scope = deeper(scope, sketch.in[i]->scope);
  }
  kir_value *v = base_map_find(&k->merged, hash, same_value, &sketch);
  if (v && kir_is_visible(v)) return v;
  v = copy_of(k, &sketch);
  if (v->op != KIR_CONSTANT && v->op != KIR_SYMBOL) kir_append(scope, v);
  base_map_put(&k->merged, hash, same_value, v, v);
  return v;
}

static kir_value *emit(kir *k, kir_value sketch) { return emit_within(k, sketch, k->body); }

#define SKETCH(opcode, result_type, result_lanes, number, ...)                                     \
  ((kir_value){.op = (opcode),                                                                     \
               .type = (result_type),                                                              \
               .lanes = (result_lanes),                                                            \
               .immediate = (number),                                                              \
               .in_count = BASE_COUNT(((kir_value *[]){__VA_ARGS__})),                             \
               .in = (kir_value *[]){__VA_ARGS__}})

/* Values */

kir_value *kir_parameter(kir *k, kir_type type) {
  kir_value *v = copy_of(k, &(kir_value){.op = KIR_PARAMETER, .type = type, .lanes = 1});
  BASE_PUSH(k->arena, &k->parameters, v);
  return v;
}

static kir_value *constant(kir *k, kir_type type, int lanes, int64_t bits) {
  return emit(k, (kir_value){.op = KIR_CONSTANT, .type = type, .lanes = lanes, .immediate = bits});
}

kir_value *kir_int(kir *k, kir_type type, int64_t number) {
  int spare = type == KIR_BOOL ? 63 : 64 - 8 * kir_bytes(type);
  return constant(k, type, 1, (int64_t)((uint64_t)number << spare) >> spare);
}

kir_value *kir_float(kir *k, kir_type type, double number) {
  if (type == KIR_F32) number = (float)number;
  int64_t bits;
  memcpy(&bits, &number, sizeof bits);
  return constant(k, type, 1, bits);
}

double kir_constant_number(const kir_value *float_constant) {
  double number;
  memcpy(&number, &float_constant->immediate, sizeof number);
  return number;
}

kir_value *kir_symbol(kir *k, const char *name) {
  return emit(k, (kir_value){.op = KIR_SYMBOL,
                             .type = KIR_PTR,
                             .lanes = 1,
                             .immediate = (int64_t)base_hash_bytes(0, name, strlen(name)),
                             .symbol = name});
}

static bool is_integer_constant(const kir_value *x) {
  return x->op == KIR_CONSTANT && !kir_is_float(x->type);
}

static bool is_integer(const kir_value *x, int64_t number) {
  return is_integer_constant(x) && x->immediate == number;
}

kir_value *kir_unary(kir *k, kir_opcode op, kir_value *x) {
  if (op == KIR_NEG && x->op == KIR_NEG) return x->in[0];
  if (op == KIR_NEG && x->op == KIR_CONSTANT)
    return constant(k, x->type, x->lanes, x->immediate ^ INT64_MIN);
  return emit(k, SKETCH(op, x->type, x->lanes, 0, x));
}

static kir_value *fold_constants(kir *k, kir_opcode op, kir_type type, int64_t x, int64_t y) {
  switch (op) {
  case KIR_ADD: return kir_int(k, type, (int64_t)((uint64_t)x + (uint64_t)y));
  case KIR_SUB: return kir_int(k, type, (int64_t)((uint64_t)x - (uint64_t)y));
  case KIR_MUL: return kir_int(k, type, (int64_t)((uint64_t)x * (uint64_t)y));
  case KIR_MIN: return kir_int(k, type, base_min(x, y));
  case KIR_MAX: return kir_int(k, type, base_max(x, y));
  case KIR_AND: return kir_int(k, type, x & y);
  case KIR_OR: return kir_int(k, type, x | y);
  case KIR_XOR: return kir_int(k, type, x ^ y);
  case KIR_EQ: return kir_int(k, KIR_BOOL, x == y);
  case KIR_NE: return kir_int(k, KIR_BOOL, x != y);
  case KIR_LT: return kir_int(k, KIR_BOOL, x < y);
  case KIR_LE: return kir_int(k, KIR_BOOL, x <= y);
  case KIR_ULT: return kir_int(k, KIR_BOOL, (uint64_t)x < (uint64_t)y);
  case KIR_ULE: return kir_int(k, KIR_BOOL, (uint64_t)x <= (uint64_t)y);
  default: return NULL;
  }
}

/* The result, if the constant y decides it. */
static kir_value *fold_identity(kir_opcode op, kir_value *x, kir_value *y) {
  switch (op) {
  case KIR_ADD:
  case KIR_SUB:
  case KIR_XOR:
  case KIR_SHL:
  case KIR_SHR:
  case KIR_SAR: return is_integer(y, 0) ? x : NULL;
  case KIR_MUL: return is_integer(y, 1) ? x : is_integer(y, 0) ? y : NULL;
  case KIR_UDIV: return is_integer(y, 1) ? x : NULL;
  case KIR_AND: return is_integer(y, -1) ? x : is_integer(y, 0) ? y : NULL;
  case KIR_OR: return is_integer(y, 0) ? x : is_integer(y, -1) ? y : NULL;
  default: return NULL;
  }
}

enum { MOST_STEPS = 5 }; /* back through additions */

static bool is_plus_zero(const kir_value *x) {
  return x->op == KIR_CONSTANT && kir_is_float(x->type) && !x->immediate;
}

/* Only -0 + -0 is -0. A fused multiply-add may also underflow to it. */
static bool is_never_minus_zero(const kir_value *x, int steps) {
  if ((x->op != KIR_ADD && x->op != KIR_SUB) || !kir_is_float(x->type)) return is_plus_zero(x);
  return steps && (is_never_minus_zero(x->in[0], steps - 1) ||
                   (x->op == KIR_ADD && is_never_minus_zero(x->in[1], steps - 1)));
}

/* Adding +0 changes only -0, so once in a chain of additions is enough. The derivative of an
 * element adds zeros to all the others, and a loop waits for each such addition. */
static kir_value *without_added_zero(kir_value *x) {
  return x->op == KIR_ADD && is_plus_zero(x->in[1]) ? x->in[0] : x;
}

kir_value *kir_binary(kir *k, kir_opcode op, kir_value *x, kir_value *y) {
  assert(x->type == y->type);
  int lanes = (int)base_max(x->lanes, y->lanes);
  bool commutes = op == KIR_ADD || op == KIR_MUL || op == KIR_AND || op == KIR_OR || op == KIR_XOR;
  if (commutes && x->op == KIR_CONSTANT && y->op != KIR_CONSTANT) return kir_binary(k, op, y, x);
  if (op == KIR_MUL && x == y && x->op == KIR_ABS) x = y = x->in[0];
  if (op == KIR_ADD && is_plus_zero(y) && x->op != KIR_CONSTANT &&
      is_never_minus_zero(x, MOST_STEPS))
    return kir_splat(k, x, lanes);
  if (op == KIR_ADD && is_never_minus_zero(y, MOST_STEPS)) x = without_added_zero(x);
  if (op == KIR_ADD && is_never_minus_zero(x, MOST_STEPS)) y = without_added_zero(y);
  kir_value *folded = NULL;
  if (is_integer_constant(x) && is_integer_constant(y))
    folded = fold_constants(k, op, x->type, x->immediate, y->immediate);
  if (!folded) folded = fold_identity(op, x, y);
  if (folded) return kir_splat(k, folded, lanes);
  kir_type type = kir_compares(op) ? KIR_BOOL : x->type;
  x = kir_splat(k, x, lanes);
  y = kir_splat(k, y, lanes);
  return emit(k, SKETCH(op, type, lanes, 0, x, y));
}

kir_value *kir_not(kir *k, kir_value *x) {
  return kir_binary(k, KIR_XOR, x, kir_int(k, x->type, -1));
}

static kir_value *ternary(kir *k, kir_opcode op, kir_value *x, kir_value *y, kir_value *z) {
  int lanes = (int)base_max(x->lanes, base_max(y->lanes, z->lanes));
  x = kir_splat(k, x, lanes);
  y = kir_splat(k, y, lanes);
  z = kir_splat(k, z, lanes);
  return emit(k, SKETCH(op, z->type, lanes, 0, x, y, z));
}

kir_value *kir_exact_fma(kir *k, kir_value *x, kir_value *y, kir_value *z) {
  return ternary(k, KIR_FMA, x, y, z);
}

kir_value *kir_fma(kir *k, kir_value *x, kir_value *y, kir_value *z) {
  return k->has_fma ? kir_exact_fma(k, x, y, z) : kir_add(k, kir_mul(k, x, y), z);
}

kir_value *kir_add_products(kir *k, kir_value *total, kir_value *x, kir_value *y) {
  if (x->type != total->type)
    return emit(k, SKETCH(KIR_PRODUCTS, total->type, total->lanes, 0, total, x, y));
  return kir_is_float(x->type) ? kir_fma(k, x, y, total) : kir_add(k, total, kir_mul(k, x, y));
}

kir_value *kir_relaxed(kir *k, kir_value *x) {
  if (!kir_can_relax(x->op)) return x;
  return emit(k, (kir_value){x->op, x->type, x->lanes, x->in_count, x->in, .immediate = true});
}

kir_value *kir_select(kir *k, kir_value *test, kir_value *on_true, kir_value *on_false) {
  if (on_false == test && is_integer(on_true, -1))
    return kir_splat(k, test, (int)base_max(test->lanes, on_true->lanes));
  if (test->op != KIR_CONSTANT && on_true != on_false)
    return ternary(k, KIR_SELECT, test, on_true, on_false);
  int lanes = (int)base_max(test->lanes, base_max(on_true->lanes, on_false->lanes));
  return kir_splat(k, is_integer(test, 0) ? on_false : on_true, lanes);
}

kir_value *kir_convert(kir *k, kir_value *x, kir_type type) {
  if (x->type == type) return x;
  if (is_integer_constant(x) && !kir_is_float(type))
    return kir_splat(k, kir_int(k, type, x->immediate), x->lanes);
  return emit(k, SKETCH(KIR_CONVERT, type, x->lanes, 0, x));
}

kir_value *kir_convert_unsigned(kir *k, kir_value *x, kir_type type) {
  if (x->type == type) return x;
  if (is_integer_constant(x) && x->immediate >= 0) return kir_convert(k, x, type);
  return emit(k, SKETCH(KIR_UCONVERT, type, x->lanes, 0, x));
}

kir_value *kir_convert_half(kir *k, kir_value *x) {
  return emit(k, SKETCH(KIR_HALF, x->type == KIR_F32 ? KIR_I16 : KIR_F32, x->lanes, 0, x));
}

kir_value *kir_bitcast(kir *k, kir_value *x, kir_type type) {
  if (x->op == KIR_BITCAST) x = x->in[0];
  if (is_plus_zero(x) && !kir_is_float(type)) return constant(k, type, x->lanes, 0);
  return x->type == type ? x : emit(k, SKETCH(KIR_BITCAST, type, x->lanes, 0, x));
}

/* Lanes */

kir_value *kir_splat(kir *k, kir_value *x, int lanes) {
  if (x->lanes == lanes) return x;
  assert(x->lanes == 1);
  if (x->op == KIR_CONSTANT) return constant(k, x->type, lanes, x->immediate);
  return emit(k, SKETCH(KIR_SPLAT, x->type, lanes, 0, x));
}

kir_value *kir_shuffle(kir *k, kir_value *x, kir_value *y, int lanes, const int8_t *picks) {
  if (lanes == 1) return kir_extract(k, picks[0] < x->lanes ? x : y, picks[0] % x->lanes);
  kir_value sketch = SKETCH(KIR_SHUFFLE, x->type, lanes, 0, x, y);
  sketch.shuffle = picks;
  return emit(k, sketch);
}

kir_value *kir_pick_lanes(kir *k, kir_value *x, int lanes, int first, int step) {
  if (lanes == x->lanes && step == 1) return x;
  int8_t picks[KIR_MAX_LANES];
  for (int lane = 0; lane < lanes; lane++) picks[lane] = (int8_t)(first + lane * step);
  return kir_shuffle(k, x, x, lanes, picks);
}

kir_value *kir_insert(kir *k, kir_value *vector, kir_value *x, int lane) {
  if (vector->lanes == 1) return x;
  return emit(k, SKETCH(KIR_INSERT, x->type, vector->lanes, lane, vector, x));
}

kir_value *kir_extract(kir *k, kir_value *x, int lane) {
  if (x->lanes == 1) return x;
  if (x->op == KIR_CONSTANT) return constant(k, x->type, 1, x->immediate);
  if (x->op == KIR_SPLAT) return x->in[0];
  return emit(k, SKETCH(KIR_EXTRACT, x->type, 1, lane, x));
}

kir_value *kir_any(kir *k, kir_value *test) {
  return test->lanes == 1 ? test : emit(k, SKETCH(KIR_ANY, KIR_BOOL, 1, 0, test));
}

/* Memory */

kir_value *kir_offset(kir *k, kir_value *address, kir_value *index, int scale) {
  if (is_integer(index, 0)) return address;
  return emit(k, SKETCH(KIR_OFFSET, KIR_PTR, 1, scale, address, index));
}

static kir_value *read_memory(kir *k, kir_value sketch, kir_scope *steady) {
  bool is_bool = sketch.type == KIR_BOOL;
  if (is_bool) sketch.type = KIR_I8;
  kir_value *x = steady ? emit_within(k, sketch, steady) : emit_here(k, sketch);
  return is_bool ? kir_binary(k, KIR_NE, x, kir_int(k, KIR_I8, 0)) : x;
}

kir_value *kir_load(kir *k, kir_type type, int lanes, kir_value *address, kir_scope *steady) {
  return read_memory(k, SKETCH(KIR_LOAD, type, lanes, 0, address), steady);
}

kir_value *kir_gather(kir *k, kir_type type, kir_value *address, kir_value *indices,
                      kir_scope *steady) {
  return read_memory(k, SKETCH(KIR_GATHER, type, indices->lanes, 0, address, indices), steady);
}

void kir_store(kir *k, kir_value *address, kir_value *x) {
  if (x->type == KIR_BOOL) x = kir_convert_unsigned(k, x, KIR_I8);
  emit_here(k, SKETCH(KIR_STORE, x->type, 0, 0, address, x));
}

void kir_prefetch(kir *k, kir_value *address) {
  emit_here(k, SKETCH(KIR_PREFETCH, KIR_PTR, 0, 0, address));
}

void kir_fence(kir *k) { emit_here(k, (kir_value){.op = KIR_FENCE}); }

kir_value *kir_stack(kir *k, int64_t bytes) {
  kir_value *v =
      copy_of(k, &(kir_value){.op = KIR_STACK, .type = KIR_PTR, .lanes = 1, .immediate = bytes});
  BASE_PUSH(k->arena, &k->stack_blocks, v);
  return v;
}

kir_value *kir_call(kir *k, kir_value *function, kir_type result, int count, kir_value *const *args,
                    bool with_effect) {
  kir_value *in[8] = {function};
  assert(count < BASE_COUNT(in));
  for (int i = 0; i < count; i++) in[i + 1] = args[i];
  kir_value sketch = {KIR_CALL, result, 1, count + 1, in, .immediate = with_effect};
  return with_effect ? emit_here(k, sketch) : emit(k, sketch);
}

void kir_return(kir *k, kir_value *status) {
  emit_here(k, SKETCH(KIR_RETURN, KIR_I32, 0, 0, status));
}

/* Control flow. A loop or a branch joins its outer scope when it closes, so that what is hoisted
 * out of it comes before it. */

static void enter(kir *k, kir_scope *scope, bool is_arm) {
  *scope = (kir_scope){.outer = k->scope,
                       .ceiling = is_arm ? scope : k->scope->ceiling,
                       .depth = k->scope->depth + 1,
                       .open = true};
  k->scope = scope;
}

static kir_scope *leave(kir *k) {
  kir_scope *scope = k->scope;
  scope->open = false;
  k->scope = scope->outer;
  return scope;
}

void kir_loop_open(kir *k) { enter(k, BASE_NEW(k->arena, kir_scope, 1), false); }

kir_value *kir_loop_variable(kir *k, kir_value *first) {
  return emit_here(k, SKETCH(KIR_VARIABLE, first->type, first->lanes, 0, first, first));
}

void kir_loop_next(kir *k, kir_value *variable, kir_value *next) {
  variable->in[1] = kir_splat(k, next, variable->lanes);
}

void kir_loop_exit_unless(kir *k, kir_value *test) {
  emit_here(k, SKETCH(KIR_EXIT_UNLESS, KIR_BOOL, 0, 0, test));
}

void kir_loop_close(kir *k) {
  kir_scope *body = leave(k);
  emit_here(k, (kir_value){.op = KIR_LOOP, .arms = body});
}

kir_value *kir_after_loop(kir *k, kir_value *x) {
  return kir_is_visible(x) ? x : emit_here(k, SKETCH(KIR_ALIAS, x->type, x->lanes, 0, x));
}

kir_value *kir_if(kir *k, kir_value *test, kir_likelihood likelihood) {
  kir_value *branch = copy_of(k, &SKETCH(KIR_BRANCH, KIR_BOOL, 0, likelihood, test));
  branch->arms = BASE_NEW(k->arena, kir_scope, 2);
  enter(k, &branch->arms[0], true);
  return branch;
}

void kir_else(kir *k, kir_value *branch) {
  leave(k);
  enter(k, &branch->arms[1], true);
}

void kir_end_if(kir *k, kir_value *branch) {
  leave(k);
  kir_append(k->scope, branch);
}

kir_value *kir_merge(kir *k, kir_value *from_first, kir_value *from_second) {
  assert(from_first->lanes == from_second->lanes);
  return emit_here(
      k, SKETCH(KIR_MERGE, from_first->type, from_first->lanes, 0, from_first, from_second));
}
