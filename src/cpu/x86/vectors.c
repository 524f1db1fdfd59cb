/* Instructions on vector registers: vectors, and single floats. */
#include "cpu/x86/emitter.h"

enum { PLAIN = X86_66 | X86_0F, NEWER = X86_66 | X86_0F38, WITH_BYTE = X86_66 | X86_0F3A };
enum {
  VPAND = PLAIN | 0xDB,
  VPANDN = PLAIN | 0xDF,
  VPXOR = PLAIN | 0xEF,
  VPSUBQ = PLAIN | 0xFB,
  VMOVQ_IN = PLAIN | X86_W | 0x6E, /* from a general register */
  VMOVQ_OUT = PLAIN | X86_W | 0x7E,
  VPERMPS = NEWER | X86_YMM | 0x16,
  VPERMPD = WITH_BYTE | X86_YMM | X86_W | 0x01,
  VPERMILPS = WITH_BYTE | 0x04,
  VBLENDPS = WITH_BYTE | 0x0C,
  VBLENDVPS = WITH_BYTE | 0x4A,
  VINSERTF128 = WITH_BYTE | X86_YMM | 0x18,
  VEXTRACTF128 = WITH_BYTE | X86_YMM | 0x19,
};

/* For lanes of 32 and of 64 bits. */
static const short integer_opcodes[KIR_OPCODE_COUNT][2] = {
    [KIR_ADD] = {PLAIN | 0xFE, PLAIN | 0xD4},
    [KIR_SUB] = {PLAIN | 0xFA, VPSUBQ},
    [KIR_MUL] = {NEWER | 0x40},
    [KIR_MIN] = {NEWER | 0x39},
    [KIR_MAX] = {NEWER | 0x3D},
    [KIR_UMIN] = {NEWER | 0x3B},
    [KIR_UMAX] = {NEWER | 0x3F},
    [KIR_AND] = {VPAND, VPAND},
    [KIR_OR] = {PLAIN | 0xEB, PLAIN | 0xEB},
    [KIR_XOR] = {VPXOR, VPXOR},
    [KIR_SHL] = {NEWER | 0x47, NEWER | X86_W | 0x47},
    [KIR_SHR] = {NEWER | 0x45, NEWER | X86_W | 0x45},
    [KIR_SAR] = {NEWER | 0x46},
    [KIR_EQ] = {PLAIN | 0x76, NEWER | 0x29},
    [KIR_LT] = {PLAIN | 0x66, NEWER | 0x37}, /* whether the first is greater */
    [KIR_SPLAT] = {NEWER | 0x58, NEWER | 0x59},
};

static const unsigned char float_opcodes[KIR_OPCODE_COUNT] = {
    [KIR_ADD] = 0x58, [KIR_SUB] = 0x5C, [KIR_MUL] = 0x59, [KIR_DIV] = 0x5E,
    [KIR_MIN] = 0x5D, [KIR_MAX] = 0x5F, [KIR_SQRT] = 0x51};

static const x86_operand scratch = {X86_REGISTER, X86_SCRATCH, .index = X86_NONE};

static void op2(x86_emitter *e, int opcode, int to, x86_operand from) {
  x86_vex(&e->code, opcode, to, X86_NONE, from, X86_NONE);
}

static void op3(x86_emitter *e, int opcode, int to, int first, x86_operand second) {
  x86_vex(&e->code, opcode, to, first, second, X86_NONE);
}

static bool is_long(const x86_emitter *e, const kir_value *v) { return x86_lane_bytes(e, v) == 8; }

/* The op for lanes like v's. */
static int integer_opcode(x86_emitter *e, kir_opcode op, const kir_value *v) {
  e->is_declined |= !integer_opcodes[op][is_long(e, v)];
  return integer_opcodes[op][is_long(e, v)] | x86_width(e, v);
}

static int float_form(x86_emitter *e, const kir_value *v) {
  if (v->lanes == 1) return X86_0F | (v->type == KIR_F32 ? X86_F3 : X86_F2);
  return X86_0F | (v->type == KIR_F32 ? 0 : X86_66) | x86_width(e, v);
}

static x86_operand splat_like(x86_emitter *e, const kir_value *v, uint64_t bits) {
  return x86_pooled_splat(&e->code, (int64_t)bits, x86_lane_bytes(e, v));
}

static uint64_t sign_bit(const x86_emitter *e, const kir_value *v) {
  return (uint64_t)1 << (8 * x86_lane_bytes(e, v) - 1);
}

/* Lanes */

/* Puts 32-bit word words[i] of `from` into word i of `to`, by the cheapest way. Only so many words
 * matter. `spare` may be overwritten, and may be `to` but not `from`. */
static void permute(x86_emitter *e, int to, int from, const int32_t *words, int count, int spare) {
  bool stays = true, is_upper_half = true, is_low = count <= 4, in_pairs = count % 2 == 0;
  int byte = 0, pairs = 0;
  for (int i = 0; i < count; i++) {
    stays &= words[i] == i;
    is_upper_half &= words[i] == i + 4;
    is_low &= words[i] < 4;
    in_pairs &= words[i] == words[i & ~1] / 2 * 2 + i % 2;
    byte |= (words[i] & 3) << 2 * (i % 4);
    pairs |= words[i] / 2 << (i & ~1);
  }
  if (stays) {
    if (to != from) op2(e, X86_0F | 0x10 | (count > 4 ? X86_YMM : 0), to, x86_register(from));
    return;
  }
  e->has_ymm |= !is_low;
  if (is_upper_half) {
    x86_vex(&e->code, VEXTRACTF128, from, X86_NONE, x86_register(to), 1);
  } else if (is_low || in_pairs) {
    x86_vex(&e->code, is_low ? VPERMILPS : VPERMPD, to, X86_NONE, x86_register(from),
            is_low ? byte : pairs);
  } else {
    op2(e, X86_0F | 0x10 | X86_YMM, spare, x86_pooled(&e->code, words));
    op3(e, VPERMPS, to, spare, x86_register(from));
  }
}

/* Changes the lanes of up to 4 integers between 32 and 64 bits, and returns where they are then. */
static int resize(x86_emitter *e, int to, int from, int from_bytes, int to_bytes, bool is_signed) {
  static const int32_t low_words[8] = {0, 2, 4, 6};
  if (from_bytes == to_bytes) return from;
  e->has_ymm = true;
  if (to_bytes == 8)
    op2(e, NEWER | X86_YMM | (is_signed ? 0x25 : 0x35), to, x86_register(from)); /* vpmovsxdq */
  else
    permute(e, to, from, low_words, 4, X86_SCRATCH);
  return to;
}

/* Puts the scalar into every lane of a vector like v. */
static void spread(x86_emitter *e, int to, x86_operand scalar, const kir_value *v) {
  if (scalar.kind == X86_REGISTER && scalar.base < X86_YMM0) {
    op2(e, VMOVQ_IN, X86_SCRATCH, scalar);
    scalar = scratch;
  }
  op2(e, integer_opcode(e, KIR_SPLAT, v), to, scalar);
}

/* The bits of vblendps for one lane. */
static int words_of_lane(const x86_emitter *e, const kir_value *v, int lane) {
  return is_long(e, v) ? 3 << 2 * lane : 1 << lane;
}

static void emit_insert(x86_emitter *e, const kir_value *v) {
  spread(e, X86_SCRATCH, x86_use(e, v->in[1]), v);
  const int vector = x86_use_register(e, v->in[0]);
  x86_vex(&e->code, VBLENDPS | x86_width(e, v), x86_result(e, v), vector, scratch,
          words_of_lane(e, v, (int)v->immediate));
}

static void emit_extract(x86_emitter *e, const kir_value *v) {
  const int from = x86_use_register(e, v->in[0]), words = is_long(e, v->in[0]) ? 2 : 1;
  const int first = (int)v->immediate * words, reg = x86_result(e, v);
  const int to = x86_is_vector(v) ? reg : X86_SCRATCH;
  if (first >= 4) x86_vex(&e->code, VEXTRACTF128, from, X86_NONE, x86_register(to), 1);
  permute(e, to, first >= 4 ? to : from, (int32_t[8]){first % 4, first % 4 + 1}, words, X86_NONE);
  if (x86_is_vector(v)) return;
  op2(e, VMOVQ_OUT, to, x86_register(reg));
  if (words == 1) x86_extend(e, reg, x86_register(reg), KIR_I32);
}

/* The second vector may be the first, or have one number in all its lanes. */
static void emit_shuffle(x86_emitter *e, const kir_value *v) {
  const kir_value *x = v->in[0], *y = v->in[1];
  const int per_lane = is_long(e, v) ? 2 : 1;
  int32_t words[8] = {0};
  int from_second = 0;
  for (int i = 0; i < v->lanes * per_lane; i++) {
    const int pick = (uint8_t)v->shuffle[i / per_lane];
    const bool is_second = pick >= x->lanes && x != y;
    words[i] = is_second ? i : pick % x->lanes * per_lane + i % per_lane;
    from_second |= is_second << i;
  }
  e->is_declined |= is_long(e, x) != is_long(e, v) || x->lanes == 1 ||
                    (from_second && y->op != KIR_CONSTANT && y->op != KIR_SPLAT);
  if (from_second) {
    const int from = x86_use_register(e, x);
    const x86_operand second = x86_use(e, y);
    const int reg = x86_result_apart(e, v);
    permute(e, reg, from, words, v->lanes * per_lane, X86_SCRATCH);
    spread(e, X86_SCRATCH, second, v);
    x86_vex(&e->code, VBLENDPS | x86_width(e, v), reg, reg, scratch, from_second);
  } else {
    const int from = x86_use_register(e, x);
    permute(e, x86_result(e, v), from, words, v->lanes * per_lane, X86_SCRATCH);
  }
}

/* Memory. No byte beyond the value's own is touched. */

static void move_part(x86_emitter *e, bool stores, int reg, x86_operand at, int bytes) {
  const int form = bytes == 4 ? X86_F3 : bytes < 16 ? X86_F2 : bytes == 32 ? X86_YMM : 0;
  op2(e, X86_0F | form | (0x10 + stores), reg, at); /* vmovss, vmovsd or vmovups */
  if (bytes == 12)                                  /* vpextrd or vpinsrd */
    x86_vex(&e->code, WITH_BYTE | (stores ? 0x16 : 0x22), reg, stores ? X86_NONE : reg,
            x86_beyond(at, 8), 2);
}

static void move_memory(x86_emitter *e, bool stores, int reg, x86_operand at, int bytes) {
  const bool has_two_parts = bytes > 16 && bytes < 32;
  move_part(e, stores, reg, at, has_two_parts ? 16 : bytes);
  if (!has_two_parts) return;
  if (stores) x86_vex(&e->code, VEXTRACTF128, reg, X86_NONE, scratch, 1);
  move_part(e, stores, X86_SCRATCH, x86_beyond(at, 16), bytes - 16);
  if (!stores) x86_vex(&e->code, VINSERTF128, reg, reg, scratch, 1);
}

static bool is_narrow(x86_emitter *e, const kir_value *v) {
  x86_width(e, v);
  if (kir_bytes(v->type) >= 4) return false;
  e->is_declined |= v->lanes % 4 || v->type == KIR_BOOL;
  return true;
}

static void emit_load(x86_emitter *e, const kir_value *v) {
  const x86_operand at = x86_address(e, v->in[0]);
  if (is_narrow(e, v)) /* vpmovsxbd or vpmovsxwd */
    op2(e, NEWER | x86_width(e, v) | (v->type == KIR_I8 ? 0x21 : 0x23), x86_result(e, v), at);
  else
    move_memory(e, false, x86_result(e, v), at, v->lanes * kir_bytes(v->type));
}

static void emit_store(x86_emitter *e, const kir_value *v) {
  const kir_value *x = v->in[1];
  const x86_operand at = x86_address(e, v->in[0]);
  int reg = x86_use_register(e, x);
  if (is_narrow(e, x)) {
    if (x->lanes > 4) x86_vex(&e->code, VEXTRACTF128, reg, X86_NONE, scratch, 1);
    op3(e, PLAIN | 0x6B, X86_SCRATCH, reg, scratch);                                /* vpackssdw */
    if (x->type == KIR_I8) op3(e, PLAIN | 0x63, X86_SCRATCH, X86_SCRATCH, scratch); /* vpacksswb */
    reg = X86_SCRATCH;
  }
  move_memory(e, true, reg, at, x->lanes * kir_bytes(x->type));
}

/* A lane at a time, which is no slower than the instruction on most processors. */
static void emit_gather(x86_emitter *e, const kir_value *v) {
  const kir_value *indices = v->in[1];
  const x86_operand list = x86_new_slot(e, 32);
  e->is_declined |= kir_bytes(v->type) < 4;
  x86_move(e, indices, list, x86_use(e, indices));
  const x86_operand element = {X86_MEMORY, x86_use_register(e, v->in[0]), X86_RAX,
                               .scale = kir_bytes(v->type)};
  const int reg = x86_result(e, v);
  for (int lane = 0; lane < v->lanes; lane++) {
    x86_extend(e, X86_RAX, x86_beyond(list, lane * x86_lane_bytes(e, indices)), indices->type);
    spread(e, lane ? X86_SCRATCH : reg, element, v);
    if (lane)
      x86_vex(&e->code, VBLENDPS | x86_width(e, v), reg, reg, scratch, words_of_lane(e, v, lane));
  }
}

/* Arithmetic */

static void emit_binary(x86_emitter *e, const kir_value *v, int opcode) {
  const bool commutes =
      v->op == KIR_ADD || v->op == KIR_MUL || (v->op >= KIR_AND && v->op <= KIR_XOR);
  int swaps = commutes && !x86_is_in_register(e, v->in[0]);
  const kir_value *last = v->in[!swaps];
  for (int i = 0; i < 2; i++) {
    if (v->in[i]->op != KIR_NEG || !x86_life_of(e, v->in[i])->is_folded) continue;
    opcode += float_opcodes[KIR_SUB] - float_opcodes[KIR_ADD];
    swaps = !i, last = v->in[i]->in[0];
  }
  const x86_operand second = x86_use(e, last);
  const int first = x86_use_register(e, v->in[swaps]);
  op3(e, opcode, x86_result(e, v), first, second);
}

static void shift_by(x86_emitter *e, kir_opcode op, const kir_value *v, int to, int from, int by) {
  const bool lacks_it = op == KIR_SAR && is_long(e, v);
  x86_vex(&e->code, PLAIN | x86_width(e, v) | (0x72 + is_long(e, v)),
          op == KIR_SHL               ? 6
          : op == KIR_SHR || lacks_it ? 2
                                      : 4,
          to, x86_register(from), by);
  if (!lacks_it) return;
  const x86_operand sign = splat_like(e, v, sign_bit(e, v) >> by);
  op3(e, VPXOR | x86_width(e, v), to, to, sign);
  op3(e, VPSUBQ | x86_width(e, v), to, to, sign);
}

static void emit_integer_arithmetic(x86_emitter *e, const kir_value *v) {
  const bool may_overflow = v->op <= KIR_MUL || v->op >= KIR_SHL;
  e->is_declined |= kir_bytes(v->type) < 4 && may_overflow;
  if (v->op >= KIR_SHL && x86_is_immediate(v->in[1])) {
    const int from = x86_use_register(e, v->in[0]);
    shift_by(e, v->op, v, x86_result(e, v), from, (int)v->in[1]->immediate & 63);
  } else if (is_long(e, v) && (v->op == KIR_MIN || v->op == KIR_MAX)) {
    const int x = x86_use_register(e, v->in[0]), y = x86_use_register(e, v->in[1]);
    op3(e, integer_opcode(e, KIR_LT, v), X86_SCRATCH, v->op == KIR_MIN ? x : y,
        x86_register(v->op == KIR_MIN ? y : x));
    x86_vex(&e->code, VBLENDVPS | x86_width(e, v), x86_result(e, v), x, x86_register(y),
            (X86_SCRATCH & 15) << 4);
  } else {
    emit_binary(e, v, integer_opcode(e, v->op, v));
  }
}

static void emit_unary(x86_emitter *e, const kir_value *v) {
  const int from = x86_use_register(e, v->in[0]), to = x86_result(e, v);
  const int rest = v->lanes == 1 ? from : X86_NONE, width = x86_width(e, v);
  if (v->op == KIR_NEG)
    op3(e, VPXOR | width, to, from, splat_like(e, v, sign_bit(e, v)));
  else if (v->op == KIR_ABS)
    op3(e, VPAND | width, to, from, splat_like(e, v, ~sign_bit(e, v)));
  else if (v->op == KIR_SQRT)
    op3(e, float_form(e, v) | float_opcodes[v->op], to, rest, x86_register(from));
  else /* vroundps and its kin, whose modes are in the order of our ops */
    x86_vex(&e->code, WITH_BYTE | width | (8 + is_long(e, v) + 2 * (v->lanes == 1)), to, rest,
            x86_register(from), 9 + (int)v->op - KIR_FLOOR);
}

/* The result overwrites one operand, and only one other may be in memory. */
static void emit_fma(x86_emitter *e, const kir_value *v) {
  enum { OVER_ADDEND = 0xB8, OVER_FACTOR = 0xA8, OVER_FACTOR_BY_MEMORY = 0x98 };
  const kir_value *in[3];
  int signs = 0;
  for (int i = 0; i < 3; i++) {
    in[i] = x86_root(v->in[i]);
    if (in[i]->op != KIR_NEG || !x86_life_of(e, in[i])->is_folded) continue;
    in[i] = in[i]->in[0];
    signs ^= i == 2 ? 2 : 4;
  }
  int over = 2;
  for (int i = 0; i < 2 && !x86_dies_in_register(e, in[2]); i++)
    if (x86_dies_in_register(e, in[i])) over = i;
  int first = over == 2 ? 0 : !over, second = over == 2 ? 1 : 2;
  const bool swaps = !x86_is_in_register(e, in[first]);
  if (x86_is_in_register(e, in[over])) x86_use(e, in[over]);
  const x86_operand last = x86_use(e, in[swaps ? first : second]);
  const int middle = x86_use_register(e, in[swaps ? second : first]);
  const int form = over == 2 ? OVER_ADDEND : swaps ? OVER_FACTOR_BY_MEMORY : OVER_FACTOR;
  op3(e, NEWER | x86_width(e, v) | (is_long(e, v) ? X86_W : 0) | (form + signs + (v->lanes == 1)),
      x86_result_from(e, v, in[over]), middle, last);
}

/* Tests */

static void compare_floats(x86_emitter *e, const kir_value *v, int to, int first,
                           x86_operand second) {
  const int predicate = v->op == KIR_EQ   ? 0
                        : v->op == KIR_LT ? 1
                        : v->op == KIR_LE ? 2
                        : v->op == KIR_NE ? 4
                                          : 3;
  x86_vex(&e->code, float_form(e, v->in[0]) | 0xC2, to, first, second, predicate);
}

/* AVX2 has only "equal" and a signed "greater". */
static void compare_integers(x86_emitter *e, const kir_value *v, int to, int first,
                             x86_operand second) {
  const kir_value *like = v->in[0];
  const int flip = VPXOR | x86_width(e, like);
  if (v->op == KIR_ULT || v->op == KIR_ULE) {
    x86_move(e, like, scratch, second);
    op3(e, flip, X86_SCRATCH, X86_SCRATCH, splat_like(e, like, sign_bit(e, like)));
    op3(e, flip, to, first, splat_like(e, like, sign_bit(e, like)));
    first = to, second = scratch;
  }
  op3(e, integer_opcode(e, v->op <= KIR_NE ? KIR_EQ : KIR_LT, like), to, first, second);
  if (v->op == KIR_NE || v->op == KIR_LE || v->op == KIR_ULE)
    op3(e, flip, to, to, splat_like(e, like, UINT64_MAX));
}

static void emit_comparison(x86_emitter *e, const kir_value *v) {
  const bool is_float = kir_is_float(v->in[0]->type);
  const int swaps = !is_float && (v->op == KIR_LT || v->op == KIR_ULT);
  const x86_operand second = x86_use(e, v->in[!swaps]);
  const int first = x86_use_register(e, v->in[swaps]), reg = x86_result(e, v);
  (is_float ? compare_floats : compare_integers)(e, v, v->lanes > 1 ? reg : X86_SCRATCH, first,
                                                 second);
  if (v->lanes > 1) {
    resize(e, reg, reg, x86_lane_bytes(e, v->in[0]), x86_lane_bytes(e, v), true);
    return;
  }
  op2(e, VMOVQ_OUT, X86_SCRATCH, x86_register(reg));
  x86_extend(e, reg, x86_register(reg), KIR_I32);
}

int x86_test_vector(x86_emitter *e, const kir_value *test) {
  const kir_value *x = test->in[0];
  if (test->op == KIR_ANY) { /* vmovmskps, and test eax */
    op2(e, X86_0F | 0x50 | x86_width(e, x), X86_RAX, x86_register(x86_use_register(e, x)));
    x86_put(&e->code, 0xA9, 1);
    x86_put(&e->code, (1 << x->lanes * x86_lane_bytes(e, x) / 4) - 1, 4);
    return X86_EQUAL ^ 1;
  }
  /* vucomiss, which takes a NaN to be below anything */
  const x86_operand lesser = x86_use(e, x);
  op2(e, X86_0F | 0x2E | (is_long(e, x) ? X86_66 : 0), x86_use_register(e, test->in[1]), lesser);
  return (test->op == KIR_LT ? X86_BELOW_OR_EQUAL : X86_BELOW) ^ 1;
}

static void emit_select(x86_emitter *e, const kir_value *v) {
  const kir_value *test = x86_root(v->in[0]);
  int mask = X86_SCRATCH;
  if (x86_life_of(e, test)->is_folded) {
    const x86_operand second = x86_use(e, test->in[1]);
    compare_floats(e, test, mask, x86_use_register(e, test->in[0]), second);
  } else if (test->lanes == 1) {
    spread(e, mask, x86_use(e, test), v);
  } else {
    mask = resize(e, mask, x86_use_register(e, test), x86_lane_bytes(e, test), x86_lane_bytes(e, v),
                  true);
  }
  for (int arm = 1; arm <= 2; arm++) {
    if (v->in[3 - arm]->op != KIR_CONSTANT || v->in[3 - arm]->immediate) continue;
    const x86_operand kept = x86_use(e, v->in[arm]);
    op3(e, (arm == 1 ? VPAND : VPANDN) | x86_width(e, v), x86_result(e, v), mask, kept);
    return;
  }
  const x86_operand on_true = x86_use(e, v->in[1]);
  const int on_false = x86_use_register(e, v->in[2]);
  x86_vex(&e->code, VBLENDVPS | x86_width(e, v), x86_result(e, v), on_false, on_true,
          (mask & 15) << 4);
}

/* Conversions */

static void convert_scalar(x86_emitter *e, const kir_value *v) {
  const kir_value *x = v->in[0];
  const int from = x86_use_register(e, x), to = x86_result(e, v);
  e->is_declined |= v->op == KIR_UCONVERT && (x->type == KIR_I64 || v->type == KIR_I64);
  if (x86_is_vector(x) && x86_is_vector(v)) {
    op3(e, float_form(e, x) | 0x5A, to, from, x86_register(from));
  } else if (x86_is_vector(x)) {
    if (v->op == KIR_BITCAST)
      op2(e, VMOVQ_OUT, from, x86_register(to));
    else
      op2(e, float_form(e, x) | X86_W | 0x2C, to, x86_register(from)); /* vcvttss2si */
    x86_extend(e, to, x86_register(to), v->type);
  } else if (v->op == KIR_BITCAST) {
    op2(e, VMOVQ_IN, to, x86_register(from));
  } else { /* vcvtsi2ss, which would wait for what the register held */
    if (v->op == KIR_UCONVERT) x86_extend_unsigned(e, X86_RAX, x86_register(from), x->type);
    op3(e, VPXOR, to, to, x86_register(to));
    op3(e, float_form(e, v) | X86_W | 0x2A, to, to,
        x86_register(v->op == KIR_UCONVERT ? X86_RAX : from));
  }
}

static void convert_vector(x86_emitter *e, const kir_value *v) {
  const kir_value *x = v->in[0];
  const bool is_signed = v->op == KIR_CONVERT, to_float = kir_is_float(v->type);
  const int width = x86_width(e, x) | x86_width(e, v);
  int from = x86_use_register(e, x);
  const int to = x86_result(e, v);
  if (kir_is_float(x->type)) {
    e->is_declined |= !to_float && (v->type != KIR_I32 || !is_signed);
    const int to_integer = is_long(e, x) ? PLAIN | 0xE6 : X86_F3 | X86_0F | 0x5B;
    op2(e, width | (to_float ? float_form(e, x) | 0x5A : to_integer), to, x86_register(from));
    return;
  }
  if (!is_signed && kir_bytes(x->type) < 4) {
    const int bits = x->type == KIR_BOOL ? 1 : 8 * kir_bytes(x->type);
    op3(e, VPAND | x86_width(e, x), to, from, splat_like(e, x, ((uint64_t)1 << bits) - 1));
    from = to;
  }
  from = resize(e, to, from, x86_lane_bytes(e, x), to_float ? 4 : x86_lane_bytes(e, v), is_signed);
  if (to_float) {
    e->is_declined |= x->type == KIR_I64 || (x->type == KIR_I32 && !is_signed);
    op2(e, x86_width(e, v) | (is_long(e, v) ? X86_F3 | X86_0F | 0xE6 : X86_0F | 0x5B), to,
        x86_register(from));
  } else if (v->type < x->type && kir_bytes(v->type) < 4) {
    const int spare = 8 * x86_lane_bytes(e, v) - (v->type == KIR_BOOL ? 1 : 8 * kir_bytes(v->type));
    shift_by(e, KIR_SHL, v, to, from, spare);
    shift_by(e, KIR_SAR, v, to, to, spare);
  } else {
    x86_move(e, v, x86_register(to), x86_register(from));
  }
}

/* The instructions have their halves side by side, and a register here has one in each 32 bits. */
static void convert_half(x86_emitter *e, const kir_value *v) {
  enum { VCVTPH2PS = NEWER | 0x13, VCVTPS2PH = WITH_BYTE | 0x1D, VPACKSSDW = PLAIN | 0x6B };
  enum { VPMOVSXWD = NEWER | 0x23, TO_NEAREST = 0 };
  const int width = x86_width(e, v);
  if (v->type == KIR_F32 && x86_life_of(e, x86_root(v->in[0]))->is_folded) {
    const x86_operand in_memory = x86_use(e, v->in[0]);
    op2(e, VCVTPH2PS | width, x86_result(e, v), in_memory);
    return;
  }
  const int from = x86_use_register(e, v->in[0]), to = x86_result(e, v);
  if (v->type == KIR_I16) {
    x86_vex(&e->code, VCVTPS2PH | width, from, X86_NONE, scratch, TO_NEAREST);
    if (v->lanes > 1) {
      op2(e, VPMOVSXWD | width, to, scratch);
    } else {
      op2(e, VMOVQ_OUT, X86_SCRATCH, x86_register(to));
      x86_extend(e, to, x86_register(to), KIR_I16);
    }
    return;
  }
  if (width) x86_vex(&e->code, VEXTRACTF128, from, X86_NONE, scratch, 1);
  if (v->lanes > 1)
    op3(e, VPACKSSDW, X86_SCRATCH, from, width ? scratch : x86_register(from));
  else
    op2(e, VMOVQ_IN, X86_SCRATCH, x86_register(from));
  op2(e, VCVTPH2PS | width, to, scratch);
}

void x86_emit_vector(x86_emitter *e, const kir_value *v) {
  switch (v->op) {
  case KIR_LOAD: emit_load(e, v); break;
  case KIR_STORE: emit_store(e, v); break;
  case KIR_GATHER: emit_gather(e, v); break;
  case KIR_INSERT: emit_insert(e, v); break;
  case KIR_EXTRACT: emit_extract(e, v); break;
  case KIR_SHUFFLE: emit_shuffle(e, v); break;
  case KIR_SELECT: emit_select(e, v); break;
  case KIR_FMA: emit_fma(e, v); break;
  case KIR_ANY: x86_emit_scalar(e, v); break;
  case KIR_BITCAST:
  case KIR_CONVERT:
  case KIR_UCONVERT: (v->lanes == 1 ? convert_scalar : convert_vector)(e, v); break;
  case KIR_HALF: convert_half(e, v); break;
  case KIR_SPLAT: {
    const x86_operand scalar = x86_use(e, v->in[0]);
    spread(e, x86_result(e, v), scalar, v);
    break;
  }
  default:
    if (kir_compares(v->op))
      emit_comparison(e, v);
    else if (v->op >= KIR_NEG && v->op <= KIR_RINT)
      emit_unary(e, v);
    else if (v->op > KIR_SAR)
      e->is_declined = true;
    else if (kir_is_float(v->type))
      emit_binary(e, v, float_form(e, v) | float_opcodes[v->op]);
    else
      emit_integer_arithmetic(e, v);
  }
}
