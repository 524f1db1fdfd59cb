/* Machine code for cold functions of scalars on x86-64, made without LLVM.
 *
 * Most drivers do little but pass addresses to kernels and routines. LLVM takes milliseconds for
 * such code even at its lowest level, which is most of the compile time of a small program. Here
 * each instruction is a fixed string of bytes, and no register is allocated:
 *
 *   c = add a, b      mov rax, [a];  mov rcx, [b];  add rax, rcx;  mov [c], rax
 *
 * Each value has a slot of 8 bytes on the stack. An integer lies there sign-extended, so a true
 * bool is -1, and a float as its bits. Operands go to rax, rcx and rdx, and floats from there to
 * xmm0, xmm1 and xmm2. */
#include "cpu/target/quick.h"

#include "cpu/target/elf.h"

#include <string.h>

enum { RAX, RCX, RDX, RSI = 6, RDI, R8, R9 };
static const int argument_registers[] = {RDI, RSI, RDX, RCX, R8, R9};
enum { MOST_ARGUMENTS = BASE_COUNT(argument_registers) };

/* Code is written in hexadecimal. In that of floats, SS is the prefix of the operands' type. */
#define COMPARE "4839C8" /* cmp rax, rcx */

static const struct {
  const char *integers, *floats;
  bool is_unsigned;
} codes[KIR_OPCODE_COUNT] = {
    [KIR_ADD] = {"4801C8", .floats = "SS0F58C1"},
    [KIR_SUB] = {"4829C8", .floats = "SS0F5CC1"},
    [KIR_MUL] = {"480FAFC1", .floats = "SS0F59C1"},
    [KIR_DIV] = {"4899 48F7F9", .floats = "SS0F5EC1"},        /* cqo; idiv rcx */
    [KIR_REM] = {.integers = "4899 48F7F9 4889D0"},           /* and mov rax, rdx */
    [KIR_UDIV] = {"31D2 48F7F1", .is_unsigned = true},        /* xor edx, edx; div rcx */
    [KIR_UREM] = {"31D2 48F7F1 4889D0", .is_unsigned = true}, /* and mov rax, rdx */
    [KIR_MIN] = {COMPARE "480F4FC1", .floats = "SS0F5DC1"},   /* cmovg */
    [KIR_MAX] = {COMPARE "480F4CC1", .floats = "SS0F5FC1"},   /* cmovl */
    [KIR_UMIN] = {.integers = COMPARE "480F47C1"},            /* cmova */
    [KIR_UMAX] = {.integers = COMPARE "480F42C1"},            /* cmovb */
    [KIR_AND] = {.integers = "4821C8"},
    [KIR_OR] = {.integers = "4809C8"},
    [KIR_XOR] = {.integers = "4831C8"},
    [KIR_SHL] = {.integers = "48D3E0"},
    [KIR_SHR] = {"48D3E8", .is_unsigned = true},
    [KIR_SAR] = {.integers = "48D3F8"},
    [KIR_EQ] = {COMPARE "0F94C0", .floats = "SS0FC2C100"}, /* sete al, or cmpeqss */
    [KIR_NE] = {COMPARE "0F95C0", .floats = "SS0FC2C104"},
    [KIR_LT] = {COMPARE "0F9CC0", .floats = "SS0FC2C101"},
    [KIR_LE] = {COMPARE "0F9EC0", .floats = "SS0FC2C102"},
    [KIR_ULT] = {.integers = COMPARE "0F92C0"},
    [KIR_ULE] = {.integers = COMPARE "0F96C0"},
    [KIR_UNORDERED] = {.floats = "SS0FC2C103"},
    [KIR_SQRT] = {.floats = "SS0F51C0"},
    [KIR_SELECT] = {.integers = "4885C0 4889C8 480F44C2"}, /* test rax; mov rcx; cmovz rdx */
};

/* For f32 and for f64. All but the first two need AVX2. */
static const char *const float_codes[KIR_OPCODE_COUNT][2] = {
    [KIR_NEG] = {"660F76C9 660F72F11F 660FEFC1", "660F76C9 660F73F13F 660FEFC1"}, /* xor the sign */
    [KIR_ABS] = {"660F72F001 660F72D001", "660F73F001 660F73D001"},               /* shift it out */
    [KIR_FLOOR] = {"660F3A0AC009", "660F3A0BC009"}, /* roundss, roundsd */
    [KIR_CEIL] = {"660F3A0AC00A", "660F3A0BC00A"},
    [KIR_TRUNC] = {"660F3A0AC00B", "660F3A0BC00B"},
    [KIR_RINT] = {"660F3A0AC00C", "660F3A0BC00C"},
    [KIR_FMA] = {"C4E271A9C2", "C4E2F1A9C2"}, /* vfmadd213 */
};

/* What is taken */

static bool takes_value(const kir_value *v, rt_isa isa) {
  if (v->lanes > 1) return false;
  if (float_codes[v->op][0]) return isa != RT_ISA_SSE2 || v->op == KIR_NEG || v->op == KIR_ABS;
  switch (v->op) {
  case KIR_UCONVERT:
    return kir_is_float(v->type) == kir_is_float(v->in[0]->type) ||
           (v->type != KIR_I64 && v->in[0]->type != KIR_I64);
  case KIR_CALL: return v->in[0]->op == KIR_SYMBOL && v->in_count - 1 <= MOST_ARGUMENTS;
  case KIR_CONVERT:
  case KIR_BITCAST:
  case KIR_OFFSET:
  case KIR_LOAD:
  case KIR_STACK:
  case KIR_CONSTANT:
  case KIR_PARAMETER:
  case KIR_SYMBOL:
  case KIR_VARIABLE:
  case KIR_MERGE:
  case KIR_ALIAS:
  case KIR_STORE:
  case KIR_LOOP:
  case KIR_EXIT_UNLESS:
  case KIR_BRANCH:
  case KIR_RETURN: return true;
  default: return codes[v->op].integers || codes[v->op].floats;
  }
}

bool cpu_quick_takes(const kir_function *code, rt_isa isa) {
  if (isa == RT_ISA_NEON || code->parameter_count > MOST_ARGUMENTS) return false;
  for (int id = 0; id < code->value_count; id++)
    if (!takes_value(code->values[id], isa)) return false;
  return true;
}

/* Bytes */

typedef struct {
  int32_t offset; /* from rbp */
  int uses_left;  /* or -1, if another scope or a later trip uses it */
} slot;

typedef struct {
  base_arena *arena;
  cpu_elf_object object;
  slot *slots; /* by value id */
  BASE_LIST(int32_t) free_slots;
  int32_t frame_bytes;
  size_t exit; /* the jump out of the innermost loop */
} emitter;

static void put_number(emitter *e, int64_t number, int bytes) {
  for (int i = 0; i < bytes; i++)
    base_text_append(&e->object.code, &(char){(char)((uint64_t)number >> 8 * i)}, 1);
}

static void put_byte(emitter *e, int byte) { put_number(e, byte, 1); }
static int digit(char c) { return c <= '9' ? c - '0' : c - 'A' + 10; }

static void put_typed(emitter *e, const char *hex, kir_type type) {
  for (; *hex; hex += 2) {
    hex += *hex == ' ';
    put_byte(e, *hex != 'S' ? 16 * digit(hex[0]) + digit(hex[1]) : type == KIR_F32 ? 0xF3 : 0xF2);
  }
}

static void put(emitter *e, const char *hex) { put_typed(e, hex, KIR_I64); }

/* Returns where its last 4 bytes end, which `patch` fills in. */
static size_t put_unfinished(emitter *e, const char *hex) {
  put(e, hex);
  put_number(e, 0, 4);
  return e->object.code.len;
}

static void patch(emitter *e, size_t end, int64_t number) {
  for (int i = 0; i < 4; i++) e->object.code.at[end - 4 + i] = (char)((uint64_t)number >> 8 * i);
}

static void land_here(emitter *e, size_t jump) {
  patch(e, jump, (int64_t)(e->object.code.len - jump));
}

enum { TO_REGISTER = 0x8B, TO_MEMORY = 0x89, ADDRESS_OF = 0x8D };
enum { FROM_RIP = 0x05, FROM_RBP = 0x85 };

/* An instruction on 64 bits, between a register and memory at an offset from a base. */
static void put_move(emitter *e, int opcode, int reg, int base, int64_t offset) {
  put_byte(e, reg < R8 ? 0x48 : 0x4C);
  put_byte(e, opcode);
  put_byte(e, base | reg % 8 << 3);
  put_number(e, offset, 4);
}

/* Slots */

static int32_t new_room(emitter *e, int64_t bytes, int64_t alignment) {
  return -(e->frame_bytes = (int32_t)base_round_up(e->frame_bytes + bytes, alignment));
}

static void give_slot(emitter *e, const kir_value *v) {
  e->slots[v->id].offset =
      e->free_slots.len ? e->free_slots.at[--e->free_slots.len] : new_room(e, 8, 8);
}

static const kir_value *without_alias(const kir_value *v) {
  while (v->op == KIR_ALIAS) v = v->in[0];
  return v;
}

static void count_uses(emitter *e, const kir_function *f) {
  for (int id = 0; id < f->value_count; id++) {
    const kir_value *user = f->values[id];
    const bool is_plain = user->op != KIR_VARIABLE && user->op != KIR_MERGE;
    for (int i = 0; i < user->in_count; i++) {
      const kir_value *v = without_alias(user->in[i]);
      int *uses = &e->slots[v->id].uses_left;
      const bool is_local = is_plain && v->scope == user->scope && v->op != KIR_VARIABLE &&
                            v->in_count > 0 && user->op != KIR_ALIAS;
      *uses = *uses < 0 || !is_local ? -1 : *uses + 1;
    }
  }
}

static void free_operands(emitter *e, const kir_value *v) {
  for (int i = 0; i < v->in_count; i++) {
    slot *s = &e->slots[without_alias(v->in[i])->id];
    if (s->uses_left > 0 && --s->uses_left == 0) BASE_PUSH(e->arena, &e->free_slots, s->offset);
  }
}

static int64_t bits_of(const kir_value *constant) {
  if (constant->type != KIR_F32) return constant->immediate;
  const float narrow = (float)kir_constant_number(constant);
  uint32_t bits;
  memcpy(&bits, &narrow, sizeof bits);
  /* A conversion would make a signalling NaN quiet. */
  const uint64_t wide = (uint64_t)constant->immediate;
  return narrow == narrow ? bits : (bits & 0xFF800000) | (wide >> 29 & 0x7FFFFF);
}

static void fetch(emitter *e, int reg, const kir_value *v) {
  v = without_alias(v);
  if (v->op == KIR_CONSTANT) {
    put_byte(e, reg < R8 ? 0x48 : 0x49);
    put_byte(e, 0xB8 + reg % 8);
    put_number(e, bits_of(v), 8);
  } else if (v->op == KIR_SYMBOL) {
    put_move(e, TO_REGISTER, reg, FROM_RIP, 0);
    cpu_elf_refer(&e->object, v->symbol, R_X86_64_GOTPCREL);
  } else {
    put_move(e, v->op == KIR_STACK ? ADDRESS_OF : TO_REGISTER, reg, FROM_RBP,
             e->slots[v->id].offset);
  }
}

static void keep(emitter *e, int reg, const kir_value *v) {
  put_move(e, TO_MEMORY, reg, FROM_RBP, e->slots[v->id].offset);
}

/* Instructions */

static void extend_sign(emitter *e, kir_type type) {
  static const char *const by_type[] = {"83E001 48F7D8", "480FBEC0", "480FBFC0", "4863C0"};
  if (type < KIR_I64) put(e, by_type[type]);
}

static void extend_zero(emitter *e, int reg, kir_type type) {
  static const char *const by_type[][2] = {
      {"83E001", "83E101"}, {"0FB6C0", "0FB6C9"}, {"0FB7C0", "0FB7C9"}, {"89C0", "89C9"}};
  if (type < KIR_I64) put(e, by_type[type][reg]);
}

static void to_xmm(emitter *e, int xmm, int reg) {
  put(e, "66480F6E");
  put_byte(e, 0xC0 | xmm << 3 | reg);
}

static void from_xmm(emitter *e) { put(e, "66480F7EC0"); }

static void emit_arithmetic(emitter *e, const kir_value *v) {
  const kir_type type = v->in[0]->type;
  for (int reg = 0; reg < v->in_count; reg++) {
    if (kir_is_float(type)) to_xmm(e, reg, reg);
    if (codes[v->op].is_unsigned) extend_zero(e, reg, type);
  }
  if (!kir_is_float(type)) {
    put(e, codes[v->op].integers);
    return;
  }
  put_typed(e, codes[v->op].floats ? codes[v->op].floats : float_codes[v->op][type == KIR_F64],
            type);
  from_xmm(e);
}

static void emit_conversion(emitter *e, const kir_value *v) {
  const kir_type from = v->in[0]->type;
  if (v->op == KIR_UCONVERT) extend_zero(e, RAX, from);
  if (kir_is_float(from)) {
    to_xmm(e, 0, RAX);
    put_typed(e, kir_is_float(v->type) ? "SS0F5AC0" : "SS480F2CC0", from); /* cvt, or cvtt */
  } else if (kir_is_float(v->type)) {
    put_typed(e, "SS480F2AC0", v->type); /* cvtsi2ss */
  }
  if (kir_is_float(v->type)) from_xmm(e);
}

static void emit_call(emitter *e, const kir_value *v) {
  for (int i = 1, integers = 0, floats = 0; i < v->in_count; i++) {
    const bool is_float = kir_is_float(v->in[i]->type);
    fetch(e, is_float ? RAX : argument_registers[integers++], v->in[i]);
    if (is_float) to_xmm(e, floats++, RAX);
  }
  put_unfinished(e, "E8");
  cpu_elf_refer(&e->object, v->in[0]->symbol, R_X86_64_PLT32);
  if (kir_is_float(v->type)) from_xmm(e);
}

static void emit_plain(emitter *e, const kir_value *v) {
  /* By the logarithm of the size: rax from [rax], and [rax] from rcx. */
  static const char *const loads[] = {"0FB600", "0FB700", "8B00", "488B00"};
  static const char *const stores[] = {"8808", "668908", "8908", "488908"};
  for (int reg = 0; v->op != KIR_CALL && reg < v->in_count; reg++) fetch(e, reg, v->in[reg]);
  switch (v->op) {
  case KIR_CALL: emit_call(e, v); break;
  case KIR_CONVERT:
  case KIR_UCONVERT: emit_conversion(e, v); break;
  case KIR_BITCAST: break;
  case KIR_OFFSET:
    if (v->immediate != 1) patch(e, put_unfinished(e, "4869C9"), v->immediate); /* imul rcx */
    put(e, codes[KIR_ADD].integers);
    break;
  case KIR_LOAD: put(e, loads[__builtin_ctz(kir_bytes(v->type))]); break;
  case KIR_STORE: put(e, stores[__builtin_ctz(kir_bytes(v->in[1]->type))]); break;
  case KIR_RETURN: put(e, "C9 C3"); break;                                 /* leave; ret */
  case KIR_EXIT_UNLESS: e->exit = put_unfinished(e, "4885C0 0F84"); break; /* test; jz */
  default: emit_arithmetic(e, v);
  }
  free_operands(e, v);
  if (!e->slots[v->id].uses_left) return;
  extend_sign(e, v->type);
  give_slot(e, v);
  keep(e, RAX, v);
}

/* Control flow */

static void emit_scope(emitter *e, const kir_scope *scope);

/* One variable's next value may be another's present one, so all go through the stack. */
static void advance_variables(emitter *e, const kir_scope *body) {
  int count = 0;
  for (const kir_value *v = body->first; v; v = v->next) {
    if (v->op != KIR_VARIABLE) continue;
    fetch(e, RAX, v->in[1]);
    put(e, "50"); /* push rax */
    count++;
  }
  int left = count;
  for (const kir_value *v = body->first; left; v = v->next) {
    if (v->op != KIR_VARIABLE) continue;
    patch(e, put_unfinished(e, "488B8424"), 8 * (int64_t)--left); /* mov rax, [rsp + …] */
    keep(e, RAX, v);
  }
  patch(e, put_unfinished(e, "4881C4"), 8 * (int64_t)count); /* add rsp */
}

static void emit_loop(emitter *e, const kir_scope *body) {
  for (const kir_value *v = body->first; v; v = v->next) {
    if (v->op != KIR_VARIABLE) continue;
    give_slot(e, v);
    fetch(e, RAX, v->in[0]);
    keep(e, RAX, v);
  }
  const size_t outer_exit = e->exit, head = e->object.code.len;
  emit_scope(e, body);
  advance_variables(e, body);
  const size_t back = put_unfinished(e, "E9");
  patch(e, back, (int64_t)head - (int64_t)back);
  land_here(e, e->exit);
  e->exit = outer_exit;
}

static void emit_branch(emitter *e, const kir_value *branch) {
  for (const kir_value *v = branch->next; v && v->op == KIR_MERGE; v = v->next) give_slot(e, v);
  fetch(e, RAX, branch->in[0]);
  free_operands(e, branch);
  size_t jump = put_unfinished(e, "4885C0 0F84"); /* test; jz */
  for (int arm = 0; arm < 2; arm++) {
    emit_scope(e, &branch->arms[arm]);
    for (const kir_value *v = branch->next; v && v->op == KIR_MERGE; v = v->next) {
      fetch(e, RAX, v->in[arm]);
      keep(e, RAX, v);
    }
    const size_t to_end = arm ? 0 : put_unfinished(e, "E9");
    land_here(e, jump);
    jump = to_end;
  }
}

static void emit_scope(emitter *e, const kir_scope *scope) {
  for (const kir_value *v = scope->first; v; v = v->next) {
    if (v->op == KIR_LOOP)
      emit_loop(e, v->arms);
    else if (v->op == KIR_BRANCH)
      emit_branch(e, v);
    else if (v->op != KIR_VARIABLE && v->op != KIR_MERGE && v->op != KIR_ALIAS)
      emit_plain(e, v);
  }
}

static void emit_function(emitter *e, const cpu_function *function) {
  const kir_function *f = function->code;
  const size_t start = e->object.code.len;
  e->slots = BASE_NEW(e->arena, slot, f->value_count);
  e->free_slots.len = e->frame_bytes = 0;
  count_uses(e, f);
  const size_t room = put_unfinished(e, "55 4889E5 4881EC"); /* push rbp; mov rbp, rsp; sub rsp */
  for (int i = 0; i < f->parameter_count; i++) {
    give_slot(e, f->values[i]);
    keep(e, argument_registers[i], f->values[i]);
  }
  for (int i = f->parameter_count; i < f->parameter_count + f->stack_block_count; i++)
    e->slots[i].offset = new_room(e, f->values[i]->immediate, 16);
  emit_scope(e, f->body);
  put(e, "31C0 C9 C3"); /* xor eax, eax; leave; ret */
  patch(e, room, base_round_up(e->frame_bytes, 16));
  cpu_elf_define(&e->object, function->name, start);
}

base_blob *cpu_quick_emit(base_arena *arena, int count, const cpu_function *functions,
                          const char *own_prefix) {
  emitter e = {base_temp_open(), .object.own_prefix = own_prefix};
  e.object.code.arena = e.object.numbers.arena = e.arena;
  for (int i = 0; i < count; i++) emit_function(&e, &functions[i]);
  base_blob *object = cpu_elf_write(arena, &e.object);
  base_temp_close(e.arena);
  return object;
}
