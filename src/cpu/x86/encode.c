/* Prefixes, operand bytes, jumps and the pool of constants. */
#include "cpu/x86/encode.h"

#include <string.h>

enum { VECTOR_BYTES = 32 };

void x86_put(x86_code *c, int64_t number, int bytes) {
  char little_endian[sizeof number];
  for (int i = 0; i < bytes; i++) little_endian[i] = (char)((uint64_t)number >> 8 * i);
  base_text_append(&c->object->code, little_endian, bytes);
}

static void put_byte(x86_code *c, int byte) { x86_put(c, byte, 1); }

static void add_to_word(x86_code *c, size_t end, int64_t number) {
  unsigned char *word = (unsigned char *)c->object->code.at + end - 4;
  for (int i = 0; i < 4; i++) number += (int64_t)word[i] << 8 * i;
  for (int i = 0; i < 4; i++) word[i] = (unsigned char)((uint64_t)number >> 8 * i);
}

/* The fourth bits of the three registers, in the order of a REX prefix. */
static int high_bits(int reg, x86_operand rm) {
  const bool has_base = rm.kind == X86_REGISTER || rm.kind == X86_MEMORY;
  return (reg & 8) >> 1 | (rm.index != X86_NONE ? (rm.index & 8) >> 2 : 0) |
         (has_base ? (rm.base & 8) >> 3 : 0);
}

/* A distance to the pool counts from the end of the instruction, `trailing` bytes further on. */
static void put_operands(x86_code *c, int reg, x86_operand rm, int trailing) {
  enum { NO_OFFSET = 0, SHORT = 0x40, LONG = 0x80, DIRECT = 0xC0, HAS_INDEX = 4, FROM_RIP = 5 };
  const int middle = (reg & 7) << 3, base = rm.base & 7;
  if (rm.kind == X86_REGISTER) {
    put_byte(c, DIRECT | middle | base);
  } else if (rm.kind == X86_MEMORY) {
    const int mode = !rm.offset && base != X86_RBP    ? NO_OFFSET
                     : rm.offset == (int8_t)rm.offset ? SHORT
                                                      : LONG;
    const bool is_indexed = rm.index != X86_NONE;
    put_byte(c, mode | middle | (is_indexed ? HAS_INDEX : base));
    if (is_indexed) put_byte(c, __builtin_ctz(rm.scale) << 6 | (rm.index & 7) << 3 | base);
    if (!is_indexed && base == X86_RSP) put_byte(c, X86_RSP << 3 | base);
    x86_put(c, rm.offset, mode == NO_OFFSET ? 0 : mode == SHORT ? 1 : 4);
  } else {
    put_byte(c, middle | FROM_RIP);
    x86_put(c, rm.offset - trailing, 4);
    if (rm.kind == X86_SYMBOL)
      cpu_elf_refer(c->object, rm.symbol, R_X86_64_GOTPCREL);
    else
      BASE_PUSH(c->pool.arena, &c->pool_uses, x86_here(c));
  }
}

/* It always has a REX prefix, so that the low byte of any register can be named. */
void x86_plain(x86_code *c, int opcode, int reg, x86_operand rm) {
  if (opcode & X86_66) put_byte(c, 0x66);
  put_byte(c, 0x40 | (opcode & X86_W ? 8 : 0) | high_bits(reg, rm));
  if (opcode & X86_0F) put_byte(c, 0x0F);
  put_byte(c, opcode);
  put_operands(c, reg, rm, 0);
}

void x86_vex(x86_code *c, int opcode, int reg, int other, x86_operand rm, int immediate) {
  const int high = high_bits(reg, rm), map = opcode >> 8 & 3;
  const int rest =
      (other == X86_NONE ? 15 : ~other & 15) << 3 | (opcode & X86_YMM ? 4 : 0) | (opcode >> 10 & 3);
  if (map == 1 && !(high & 3) && !(opcode & X86_W)) {
    put_byte(c, 0xC5);
    put_byte(c, (~high & 4) << 5 | rest);
  } else {
    put_byte(c, 0xC4);
    put_byte(c, (~high & 7) << 5 | map);
    put_byte(c, (opcode & X86_W ? 0x80 : 0) | rest);
  }
  put_byte(c, opcode);
  put_operands(c, reg, rm, immediate != X86_NONE);
  if (immediate != X86_NONE) put_byte(c, immediate);
}

typedef struct {
  char bytes[VECTOR_BYTES];
  int32_t offset;
} constant;

static bool has_bytes(const void *item, const void *bytes) {
  return !memcmp(((const constant *)item)->bytes, bytes, VECTOR_BYTES);
}

x86_operand x86_pooled(x86_code *c, const void *vector) {
  const uint64_t hash = base_hash_bytes(0, vector, VECTOR_BYTES);
  constant *found = base_map_find(&c->pooled, hash, has_bytes, vector);
  if (!found) {
    found = BASE_NEW(c->pool.arena, constant, 1);
    memcpy(found->bytes, vector, VECTOR_BYTES);
    found->offset = (int32_t)c->pool.len;
    base_text_append(&c->pool, vector, VECTOR_BYTES);
    base_map_put(&c->pooled, hash, has_bytes, vector, found);
  }
  return (x86_operand){X86_POOL, .index = X86_NONE, .offset = found->offset};
}

x86_operand x86_pooled_splat(x86_code *c, int64_t bits, int bytes) {
  char vector[VECTOR_BYTES];
  for (int i = 0; i < VECTOR_BYTES; i++) vector[i] = (char)((uint64_t)bits >> 8 * (i % bytes));
  return x86_pooled(c, vector);
}

void x86_put_pool(x86_code *c) {
  x86_align(c, VECTOR_BYTES);
  for (int i = 0; i < c->pool_uses.len; i++) x86_aim(c, c->pool_uses.at[i], x86_here(c));
  if (c->pool.len) base_text_append(&c->object->code, c->pool.at, c->pool.len);
}

size_t x86_jump(x86_code *c, int condition) {
  if (condition != X86_NONE) put_byte(c, 0x0F);
  put_byte(c, condition == X86_NONE ? 0xE9 : 0x80 + condition);
  x86_put(c, 0, 4);
  return x86_here(c);
}

void x86_aim(x86_code *c, size_t jump, size_t target) {
  add_to_word(c, jump, (int64_t)target - (int64_t)jump);
}

void x86_align(x86_code *c, int bytes) {
  /* Instructions that do nothing, by their length. */
  static const int32_t nops[] = {0,        0x90,       0x9066,   0x1F0F,  0x401F0F,
                                 0x441F0F, 0x441F0F66, 0x801F0F, 0x841F0F};
  for (int left; (left = (int)base_min((int)(-x86_here(c) % bytes), 8));)
    x86_put(c, nops[left], left);
}
