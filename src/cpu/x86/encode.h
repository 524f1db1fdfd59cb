/* Instructions of x86-64 as bytes. */
#ifndef CPU_X86_ENCODE_H
#define CPU_X86_ENCODE_H

#include "cpu/target/elf.h"

/* The general registers have their own numbers, and the vector registers follow them. */
enum { X86_RAX, X86_RCX, X86_RDX, X86_RBX, X86_RSP, X86_RBP, X86_RSI, X86_RDI, X86_R8, X86_R9 };
enum { X86_YMM0 = 16, X86_REGISTERS = 32, X86_NONE = -1 };

typedef enum { X86_REGISTER, X86_MEMORY, X86_POOL, X86_SYMBOL } x86_operand_kind;

/* A register, memory at base + index * scale + offset, a constant in the function's pool, or the
 * word that holds a symbol's address. */
typedef struct {
  x86_operand_kind kind;
  int base, index, scale;
  int32_t offset;
  const char *symbol;
} x86_operand;

static inline x86_operand x86_register(int number) {
  return (x86_operand){X86_REGISTER, number, .index = X86_NONE};
}
static inline x86_operand x86_memory(int base, int32_t offset) {
  return (x86_operand){X86_MEMORY, base, X86_NONE, .offset = offset};
}
static inline x86_operand x86_beyond(x86_operand memory, int bytes) {
  memory.offset += bytes;
  return memory;
}

/* The code of one function, at the end of an object. */
typedef struct {
  cpu_elf_object *object;
  base_text pool; /* of constants, a vector each */
  base_map pooled;
  BASE_LIST(size_t) pool_uses; /* where the distances end that still lack the pool's start */
} x86_code;

/* An opcode has its last byte lowest. These say what goes before it. */
enum {
  X86_0F = 1 << 8,
  X86_0F38 = 2 << 8,
  X86_0F3A = 3 << 8,
  X86_66 = 1 << 10,
  X86_F3 = 2 << 10,
  X86_F2 = 3 << 10,
  X86_W = 1 << 12,   /* 64 bits */
  X86_YMM = 1 << 13, /* 256 bits */
};

void x86_put(x86_code *c, int64_t number, int bytes);
/* `reg` is a register, or the digit that extends some opcodes. An immediate of so many bytes may be
 * put after it, unless the operand is in the pool. */
void x86_plain(x86_code *c, int opcode, int reg, x86_operand rm);
/* With a VEX prefix. `other` is a second source, and `immediate` a byte; either may be X86_NONE. */
void x86_vex(x86_code *c, int opcode, int reg, int other, x86_operand rm, int immediate);

/* A vector of 32 bytes; or the low `bytes` of a number in each of its lanes. */
x86_operand x86_pooled(x86_code *c, const void *vector);
x86_operand x86_pooled_splat(x86_code *c, int64_t bits, int bytes);
/* Ends the function with its pool. */
void x86_put_pool(x86_code *c);

/* Conditions of jumps and moves. The opposite of each has the other lowest bit. */
enum {
  X86_BELOW = 2,
  X86_EQUAL = 4,
  X86_BELOW_OR_EQUAL = 6,
  X86_LESS = 12,
  X86_LESS_OR_EQUAL = 14
};

static inline size_t x86_here(const x86_code *c) { return c->object->code.len; }
/* A jump on a condition, or X86_NONE. Returns its end, by which x86_aim knows it. */
size_t x86_jump(x86_code *c, int condition);
void x86_aim(x86_code *c, size_t jump, size_t target);
void x86_align(x86_code *c, int bytes);

#endif
