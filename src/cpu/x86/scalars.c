/* Instructions on general registers: integers, addresses and calls. */
#include "cpu/x86/emitter.h"

enum {
  MOV = 0x8B | X86_W,
  LEA = 0x8D | X86_W,
  IMUL = 0xAF | X86_0F | X86_W,
  IMUL_BY = 0x69 | X86_W,
  CMOV = 0x40 | X86_0F | X86_W,
  SET = 0x90 | X86_0F,
  TEST = 0x85 | X86_W,
  /* These take a digit that says what they do. */
  WITH_IMMEDIATE = 0x81 | X86_W,
  SHIFT_BY = 0xC1 | X86_W,
  SHIFT_BY_CL = 0xD3 | X86_W,
  UNARY = 0xF7 | X86_W,
};
enum { ADD = 0, OR = 1, AND = 4, SUB = 5, XOR = 6, CMP = 7, NEG = 3, DIV = 6, IDIV = 7 };
enum { SHL = 4, SHR = 5, SAR = 7 };

static void with_immediate(x86_emitter *e, int digit, int reg, int64_t number) {
  const bool is_short = number == (int8_t)number;
  x86_plain(&e->code, WITH_IMMEDIATE + 2 * is_short, digit, x86_register(reg));
  x86_put(&e->code, number, is_short ? 1 : 4);
}

static void with_operand(x86_emitter *e, int digit, int reg, x86_operand operand) {
  x86_plain(&e->code, digit << 3 | 3 | X86_W, reg, operand);
}

void x86_extend(x86_emitter *e, int reg, x86_operand from, kir_type type) {
  static const int opcodes[] = {0xB6 | X86_0F, 0xBE | X86_0F, 0xBF | X86_0F, 0x63}; /* movsx */
  if (type < KIR_I64 || from.kind != X86_REGISTER || from.base != reg)
    x86_plain(&e->code, type < KIR_I64 ? opcodes[type] | X86_W : MOV, reg, from);
  if (type != KIR_BOOL) return;
  with_immediate(e, AND, reg, 1);
  x86_plain(&e->code, UNARY, NEG, x86_register(reg));
}

void x86_extend_unsigned(x86_emitter *e, int reg, x86_operand from, kir_type type) {
  static const int opcodes[] = {0xB6 | X86_0F, 0xB6 | X86_0F, 0xB7 | X86_0F, 0x8B}; /* movzx */
  x86_plain(&e->code, type < KIR_I64 ? opcodes[type] : MOV, reg, from);
  if (type == KIR_BOOL) with_immediate(e, AND, reg, 1);
}

static void wrap(x86_emitter *e, int reg, kir_type type) {
  x86_extend(e, reg, x86_register(reg), type);
}

static int compare(x86_emitter *e, const kir_value *v) {
  static const int conditions[] = {X86_EQUAL,         X86_EQUAL ^ 1, X86_LESS,
                                   X86_LESS_OR_EQUAL, X86_BELOW,     X86_BELOW_OR_EQUAL};
  if (x86_is_vector(v->in[0])) return x86_test_vector(e, v);
  const int left = x86_use_register(e, v->in[0]);
  if (x86_is_immediate(v->in[1]))
    with_immediate(e, CMP, left, v->in[1]->immediate);
  else
    with_operand(e, CMP, left, x86_use(e, v->in[1]));
  return conditions[v->op - KIR_EQ];
}

int x86_test(x86_emitter *e, const kir_value *test) {
  if (x86_life_of(e, x86_root(test))->is_folded) return compare(e, x86_root(test));
  const int reg = x86_use_register(e, test);
  x86_plain(&e->code, TEST, reg, x86_register(reg));
  return X86_EQUAL ^ 1;
}

static void emit_comparison(x86_emitter *e, const kir_value *v) {
  x86_plain(&e->code, SET + compare(e, v), 0, x86_register(X86_RAX));
  const int reg = x86_result(e, v);
  x86_extend_unsigned(e, reg, x86_register(X86_RAX), KIR_I8);
  x86_plain(&e->code, UNARY, NEG, x86_register(reg));
}

/* Returns the result's register. */
static int multiply_by(x86_emitter *e, const kir_value *v, const kir_value *x, int64_t factor) {
  const int from = x86_use_register(e, x), reg = x86_result(e, v);
  if (factor == 2 || factor == 3 || factor == 5 || factor == 9) {
    x86_plain(&e->code, LEA, reg, (x86_operand){X86_MEMORY, from, from, .scale = (int)factor - 1});
  } else if (factor > 0 && !(factor & (factor - 1))) {
    x86_move(e, v, x86_register(reg), x86_register(from));
    x86_plain(&e->code, SHIFT_BY, SHL, x86_register(reg));
    x86_put(&e->code, __builtin_ctzll(factor), 1);
  } else {
    x86_plain(&e->code, IMUL_BY, reg, x86_register(from));
    x86_put(&e->code, factor, 4);
  }
  return reg;
}

static void emit_arithmetic(x86_emitter *e, const kir_value *v, int digit) {
  const kir_value *x = v->in[0], *y = v->in[1];
  if (v->op != KIR_SUB && !x86_is_immediate(y) &&
      (x86_is_immediate(x) || x86_dies_in_register(e, y)))
    x = v->in[1], y = v->in[0];
  int reg;
  if (v->op == KIR_MUL && x86_is_immediate(y)) {
    reg = multiply_by(e, v, x, y->immediate);
  } else if (v->op == KIR_ADD && x86_is_in_register(e, x) && !x86_dies_in_register(e, x) &&
             (x86_is_immediate(y) || x86_is_in_register(e, y))) {
    x86_operand sum =
        x86_memory(x86_use_register(e, x), x86_is_immediate(y) ? (int32_t)y->immediate : 0);
    if (!x86_is_immediate(y)) sum.index = x86_use_register(e, y), sum.scale = 1;
    x86_plain(&e->code, LEA, reg = x86_result(e, v), sum);
  } else if (x86_is_immediate(y)) {
    with_immediate(e, digit, reg = x86_result_from(e, v, x), y->immediate);
  } else {
    const x86_operand other = x86_use(e, y);
    reg = x86_result_from(e, v, x);
    if (v->op == KIR_MUL)
      x86_plain(&e->code, IMUL, reg, other);
    else
      with_operand(e, digit, reg, other);
  }
  if (v->op <= KIR_MUL) wrap(e, reg, v->type);
}

/* `loses` is the condition on the first operand under which the second is taken. */
static void emit_extreme(x86_emitter *e, const kir_value *v, int loses) {
  const int swaps = x86_is_immediate(v->in[1]) && x86_is_in_register(e, v->in[0]);
  const x86_operand other = x86_use(e, v->in[!swaps]);
  const int reg = x86_result_from(e, v, v->in[swaps]);
  with_operand(e, CMP, reg, other);
  x86_plain(&e->code, CMOV + loses, reg, other);
}

static void emit_shift(x86_emitter *e, const kir_value *v, int digit) {
  const bool is_fixed = x86_is_immediate(v->in[1]);
  if (!is_fixed) x86_plain(&e->code, MOV, X86_RCX, x86_use(e, v->in[1]));
  const int reg = x86_result_from(e, v, v->in[0]);
  if (v->op == KIR_SHR && v->type < KIR_I64)
    x86_extend_unsigned(e, reg, x86_register(reg), v->type);
  x86_plain(&e->code, is_fixed ? SHIFT_BY : SHIFT_BY_CL, digit, x86_register(reg));
  if (is_fixed) x86_put(&e->code, v->in[1]->immediate, 1);
  wrap(e, reg, v->type);
}

/* LLVM divides by a constant with a multiplication, which matters in an innermost loop. */
static void emit_division(x86_emitter *e, const kir_value *v) {
  const bool is_signed = v->op == KIR_DIV || v->op == KIR_REM;
  const kir_value *loop = x86_life_of(e, v)->loop;
  e->is_declined |= v->in[1]->op == KIR_CONSTANT && loop && !x86_life_of(e, loop)->has_loop &&
                    !x86_life_of(e, loop)->has_call;
  for (int i = 0; i < 2; i++)
    (is_signed ? x86_extend : x86_extend_unsigned)(e, i ? X86_RCX : X86_RAX, x86_use(e, v->in[i]),
                                                   v->type);
  x86_vacate(e, x86_bit(X86_RDX));
  x86_put(&e->code, is_signed ? 0x9948 : 0xD231, 2); /* cqo, or xor edx, edx */
  x86_plain(&e->code, UNARY, is_signed ? IDIV : DIV, x86_register(X86_RCX));
  const int from = v->op == KIR_DIV || v->op == KIR_UDIV ? X86_RAX : X86_RDX;
  x86_extend(e, x86_result(e, v), x86_register(from), v->type);
}

static void emit_offset(x86_emitter *e, const kir_value *v) {
  x86_operand address = x86_address(e, v->in[0]);
  if (x86_is_displacement(v)) {
    address = x86_beyond(address, (int)(v->in[1]->immediate * v->immediate));
  } else {
    if (address.index != X86_NONE) {
      x86_plain(&e->code, LEA, X86_RCX, address);
      address = x86_memory(X86_RCX, 0);
    }
    address.index = x86_use_register(e, v->in[1]);
    address.scale = x86_can_scale(v) ? (int)v->immediate : 1;
    if (!x86_can_scale(v)) {
      x86_plain(&e->code, IMUL_BY, X86_RAX, x86_register(address.index));
      x86_put(&e->code, v->immediate, 4);
      address.index = X86_RAX;
    }
  }
  x86_plain(&e->code, LEA, x86_result(e, v), address);
}

static void emit_store(x86_emitter *e, const kir_value *v) {
  static const int by_size[] = {0x88, 0x89 | X86_66, 0x89, 0x89 | X86_W};
  const int reg = x86_use_register(e, v->in[1]);
  x86_plain(&e->code, by_size[__builtin_ctz(kir_bytes(v->in[1]->type))], reg,
            x86_address(e, v->in[0]));
}

static void emit_conversion(x86_emitter *e, const kir_value *v) {
  const x86_operand from = x86_use(e, v->in[0]);
  const int reg = x86_result(e, v);
  const bool narrows = v->type < v->in[0]->type;
  if (v->op == KIR_UCONVERT && !narrows)
    x86_extend_unsigned(e, reg, from, v->in[0]->type);
  else
    x86_extend(e, reg, from, narrows ? v->type : KIR_I64);
}

static void emit_select(x86_emitter *e, const kir_value *v) {
  const x86_operand on_true = x86_use(e, v->in[1]);
  const int condition = x86_test(e, v->in[0]);
  x86_plain(&e->code, CMOV + condition, x86_result_from(e, v, v->in[2]), on_true);
}

static void emit_load(x86_emitter *e, const kir_value *v) {
  const x86_operand address = x86_address(e, v->in[0]);
  x86_extend(e, x86_result(e, v), address, v->type);
}

void x86_emit_scalar(x86_emitter *e, const kir_value *v) {
  switch (v->op) {
  case KIR_ADD: emit_arithmetic(e, v, ADD); break;
  case KIR_SUB: emit_arithmetic(e, v, SUB); break;
  case KIR_AND: emit_arithmetic(e, v, AND); break;
  case KIR_OR: emit_arithmetic(e, v, OR); break;
  case KIR_XOR: emit_arithmetic(e, v, XOR); break;
  case KIR_MUL: emit_arithmetic(e, v, X86_NONE); break;
  case KIR_MIN: emit_extreme(e, v, X86_LESS ^ 1); break;
  case KIR_MAX: emit_extreme(e, v, X86_LESS); break;
  case KIR_UMIN: emit_extreme(e, v, X86_BELOW ^ 1); break;
  case KIR_UMAX: emit_extreme(e, v, X86_BELOW); break;
  case KIR_SHL: emit_shift(e, v, SHL); break;
  case KIR_SHR: emit_shift(e, v, SHR); break;
  case KIR_SAR: emit_shift(e, v, SAR); break;
  case KIR_DIV:
  case KIR_REM:
  case KIR_UDIV:
  case KIR_UREM: emit_division(e, v); break;
  case KIR_CONVERT:
  case KIR_UCONVERT:
  case KIR_BITCAST: emit_conversion(e, v); break;
  case KIR_SELECT: emit_select(e, v); break;
  case KIR_OFFSET: emit_offset(e, v); break;
  case KIR_LOAD: emit_load(e, v); break;
  case KIR_STORE: emit_store(e, v); break;
  case KIR_PREFETCH: x86_plain(&e->code, 0x18 | X86_0F, 2, x86_address(e, v->in[0])); break;
  default:
    if (kir_compares(v->op) || v->op == KIR_ANY)
      emit_comparison(e, v);
    else
      e->is_declined = true;
  }
}

/* Whatever an argument is made from is in a slot or in a register that calls keep, so the arguments
 * can go to their registers in any order. */
void x86_emit_call(x86_emitter *e, const kir_value *v) {
  e->is_declined |=
      v->in[0]->op != KIR_SYMBOL || v->in_count > 1 + BASE_COUNT(x86_argument_registers);
  if (e->is_declined) return;
  e->calls = true;
  x86_vacate(e, ~(uint32_t)X86_CALLEE_SAVED);
  uint32_t filled = 0;
  for (int i = 1, integers = 0, floats = 0; i < v->in_count; i++) {
    const int reg =
        x86_is_vector(v->in[i]) ? X86_YMM0 + floats++ : x86_argument_registers[integers++];
    x86_move(e, v->in[i], x86_register(reg), x86_use(e, v->in[i]));
    for (int other = 0; other < X86_REGISTERS; other++) /* it may have fetched a base */
      if (!(X86_CALLEE_SAVED & x86_bit(other))) e->state.holder[other] = NULL;
    e->locked = filled |= x86_bit(reg);
  }
  if (e->clears_ymm) x86_put(&e->code, X86_VZEROUPPER, 3);
  x86_put(&e->code, 0xE8, 5);
  cpu_elf_refer(e->code.object, v->in[0]->symbol, R_X86_64_PLT32);
  e->locked = 0;
  if (x86_is_vector(v))
    x86_place(e, v, X86_YMM0);
  else if (x86_life_of(e, v)->last)
    x86_extend(e, x86_result(e, v), x86_register(X86_RAX), v->type);
}
