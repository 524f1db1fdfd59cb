/* PTX, decoded once so that it runs quickly. Everything here throws.
 *
 * A register holds 64 bits, of which those above its type's may be anything; a predicate is 0 or 1.
 * Every operand is a register plus a number. Register 0 is always zero, so a constant is one too.
 */
#ifndef STAND_IN_PTX_H
#define STAND_IN_PTX_H

#include "base/map.h"
#include "cuda/runtime/abi.h"

enum { WARP = 32 };

/* The registers that every function starts with. FRAME is where its local variables start, and
 * DYNAMIC where the launch's own shared memory does. */
enum { ZERO, SINK, TID, NTID = 5, CTAID = 8, NCTAID = 11, LANE = 14, FRAME, DYNAMIC, FIRST_FREE };

typedef struct {
  char kind; /* b, u, s, f; h for bf16; p for a predicate */
  uint8_t bits;
} ptx_type;

typedef enum { GENERIC, GLOBAL, SHARED, LOCAL, PARAMETER } ptx_space;

typedef struct {
  int reg;
  uint64_t number;
} ptx_operand;

/* A parameter or result of a function, or what a call gives for one. */
typedef struct {
  ptx_operand at;
  int bytes; /* of local memory; 0 for a register */
} ptx_slot;
typedef BASE_LIST(ptx_slot) ptx_slots;

typedef enum {
  COMPUTE,
  LOAD,
  STORE,
  ATOMIC,
  FENCE,
  PACK,
  UNPACK,
  BRANCH,
  CALL,
  RETURN,
  TRAP,
  BARRIER,
  SHUFFLE,
  VOTE,
  WARP_BARRIER
} ptx_action;

/* The modifiers that are only present or absent, in the order of parse.c's list. */
enum {
  HI = 1 << 0,
  WIDE = 1 << 1,
  SATURATES = 1 << 2,
  FLUSHES = 1 << 3,
  KEEPS_NAN = 1 << 4,
  ACQUIRES = 1 << 5,
  RELEASES = 1 << 6,
  STRONG = 1 << 7,
  READ_ONLY = 1 << 8,
  WHOLE = 1 << 9, /* rounds to an integer */
  TO_SPACE = 1 << 10,
  NEGATED = 1 << 11 /* its last operand, a predicate */
};

typedef struct ptx_instruction ptx_instruction;
typedef uint64_t ptx_compute(const ptx_instruction *i, uint64_t a, uint64_t b, uint64_t c);

enum { MOST_OPERANDS = 6 };

struct ptx_instruction {
  ptx_compute *compute;
  uint8_t action, space, lanes; /* of a vector */
  uint8_t outcomes;             /* of a comparison: bits for less, equal, greater and unordered */
  char mode;                    /* the first letter of such as .and, .bfly or .ballot */
  bool guard_value;
  ptx_type type, from;
  int guard, flags, rounding, line;
  ptx_operand at[MOST_OPERANDS]; /* results first */
  int second_result, target;
  struct ptx_call *call;
};

typedef struct ptx_call {
  cuda_function callee;
  ptx_slots slots; /* results, then arguments */
} ptx_call;

struct CUfunc_st {
  const char *name;
  cuda_module module;
  bool is_kernel;
  BASE_LIST(ptx_instruction) code;
  ptx_slots slots;
  int result_count, registers, local_bytes, parameter_bytes;
  int shared_bytes, most_dynamic_bytes, most_threads, exact_threads;
};

struct CUmod_st {
  base_arena arena;
  cuda_context context;
  BASE_LIST(cuda_function) functions;
};

/* parse.c: fills an empty module. */
void ptx_parse(cuda_module module, const char *text);

/* arithmetic.c */

/* For an instruction whose types and modifiers are known. NULL if there is none. */
ptx_compute *ptx_find_compute(const char *name, const ptx_instruction *i);

static inline uint64_t ptx_widen(ptx_type type, uint64_t x) {
  const int spare = 64 - type.bits;
  return type.kind == 's' ? (uint64_t)((int64_t)(x << spare) >> spare) : x << spare >> spare;
}

/* run.c */

typedef struct {
  cuda_function function;
  unsigned grid[3], block[3], shared_bytes;
  char *parameters;
} ptx_launch;

void ptx_run(const ptx_launch *launch);
/* graph.c: what cudaGraphSetConditional does. */
void graph_set_condition(uint64_t handle, unsigned value);

#endif
