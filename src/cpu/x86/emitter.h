/* What the files that write a function share. x86.h lists them.
 *
 * An integer in a general register is sign-extended to 64 bits, so a true bool is -1. A vector of
 * narrow integers has 32 bits for each lane, likewise. A vector of bools has lanes that are all
 * ones or all zeros. Lanes beyond a value's own hold anything. */
#ifndef CPU_X86_EMITTER_H
#define CPU_X86_EMITTER_H

#include "cpu/x86/encode.h"
#include "kir/function.h"

/* Never given to a value, so that any instruction may use them. So are rax and rcx. */
enum { X86_SCRATCH = X86_REGISTERS - 1 };
enum { X86_VZEROUPPER = 0x77F8C5 };

typedef BASE_LIST(const kir_value *) x86_values;

/* What is known of a value. Time counts the instructions in order, and the ends of their scopes. */
typedef struct {
  int time, end;          /* of its instruction; of a loop or a branch, also of its end */
  int arm_ends[2];        /* of a branch; of a loop, the first is the time of its exit */
  int last;               /* when it is last needed */
  int gap_start, gap_end; /* it is not needed between these: after its loop's exit, in that loop */
  BASE_LIST(int) reads;
  int user_count;
  const kir_value *user, *loop; /* its last user; the innermost loop around it */
  const kir_value *becomes;     /* the variable whose next value it is */
  const kir_value *rests_as;    /* see find_resting in lives.c; or NULL */
  bool escapes;                 /* a loop that it is not in reads it */
  bool is_passed;               /* to a variable or a merge */
  bool is_folded;               /* it has no instruction: each reader computes it */
  bool is_rare;                 /* it is in a rare arm */
  bool has_loop, has_call;      /* of a loop, in its usual path */
  int first_read;               /* of a loop: the first of `reads` that is inside it */
  int effects_before;

  int32_t slot; /* its offset on the stack, or -1 */
  int home;     /* of a variable: its register at the top of its loop, or X86_NONE */
  int weight;   /* while a loop's registers are chosen */
} x86_life;

/* Which value each register holds. A live value in none of them is in its slot. */
typedef struct {
  const kir_value *holder[X86_REGISTERS];
  uint32_t unsaved; /* the registers whose values are not in their slots too */
} x86_state;

typedef struct {
  int time;
  const kir_value *value;
} x86_read;

typedef struct {
  base_arena *arena;
  const kir_function *f;
  x86_code code;
  bool is_declined;

  x86_life *lives;           /* by id */
  x86_values by_time;        /* NULL at the end of a scope */
  BASE_LIST(x86_read) reads; /* in order */
  bool has_calls;            /* in its usual path */
  int short_mask_bytes;      /* of a lane, in a vector of up to 4 bools */

  x86_state state;
  int now;
  uint32_t locked; /* the registers that the instruction at hand uses */
  uint32_t used;   /* by any instruction so far */
  bool has_ymm, calls;
  bool clears_ymm; /* the upper halves, before a call or a return */
  int32_t frame_bytes;
  int vector_saves; /* to slots, so far */
} x86_emitter;

static inline x86_life *x86_life_of(const x86_emitter *e, const kir_value *v) {
  return &e->lives[v->id];
}
static inline uint32_t x86_bit(int reg) { return (uint32_t)1 << reg; }
static inline bool x86_is_vector(const kir_value *v) {
  return v->lanes > 1 || kir_is_float(v->type);
}

/* lives.c */

void x86_find_lives(x86_emitter *e);
/* The value behind aliases, and behind bitcasts that leave it in its register. */
const kir_value *x86_root(const kir_value *v);
bool x86_is_live(const x86_emitter *e, const kir_value *v, int time);
/* Whether the value is a constant integer of 32 bits, or a vector of one such. */
bool x86_is_immediate(const kir_value *v);
/* Whether an offset is a short constant one; whether an address can multiply by its scale. */
bool x86_is_displacement(const kir_value *v);
static inline bool x86_can_scale(const kir_value *offset) {
  return offset->immediate <= 8 && __builtin_popcountll(offset->immediate) == 1;
}
/* The variables of a loop or the merges of a branch, one after another. Start with NULL. */
const kir_value *x86_next_passed(const kir_value *owner, const kir_value *after);

/* registers.c. What these give stays locked until x86_advance. */

int x86_lane_bytes(const x86_emitter *e, const kir_value *v);
/* X86_YMM if the value takes a whole register, or else 0. */
int x86_width(x86_emitter *e, const kir_value *v);
x86_operand x86_new_slot(x86_emitter *e, int64_t bytes);
/* Copies a value like `like`. Both places may be memory. */
void x86_move(x86_emitter *e, const kir_value *like, x86_operand to, x86_operand from);

/* An operand, wherever it is; or in a register. */
x86_operand x86_use(x86_emitter *e, const kir_value *v);
int x86_use_register(x86_emitter *e, const kir_value *v);
/* The memory that a pointer points to. */
x86_operand x86_address(x86_emitter *e, const kir_value *pointer);
bool x86_is_in_register(const x86_emitter *e, const kir_value *v);
/* Whether the operand is in a register, and is not needed after this instruction. */
bool x86_dies_in_register(const x86_emitter *e, const kir_value *v);
/* A register for the result: one of its own; perhaps that of an operand that dies here; or one that
 * starts out with the operand's value. */
int x86_result_apart(x86_emitter *e, const kir_value *v);
int x86_result(x86_emitter *e, const kir_value *v);
int x86_result_from(x86_emitter *e, const kir_value *v, const kir_value *operand);
void x86_place(x86_emitter *e, const kir_value *v, int reg);
/* Moves the values in these registers to their slots. */
void x86_vacate(x86_emitter *e, uint32_t registers);
/* Ends an instruction, and goes to that time. */
void x86_advance(x86_emitter *e, int time);

/* Chooses what the registers hold at the top of the loop, and gives its variables their first
 * values. */
void x86_enter_loop(x86_emitter *e, const kir_value *loop);
/* The same for the merges of a branch, at the end of one arm. */
void x86_choose_merges(x86_emitter *e, const kir_value *branch, int arm);
/* Makes the registers as `wanted`, at the top of a loop or after a branch. Its variables or merges
 * take their operands on that `side`. */
void x86_join(x86_emitter *e, const x86_state *wanted, const kir_value *owner, int side);

enum { X86_CALLEE_SAVED = 1 << X86_RBX | 1 << X86_RBP | 0xF000 };
extern const int x86_argument_registers[6];

/* scalars.c */

void x86_emit_scalar(x86_emitter *e, const kir_value *v);
void x86_emit_call(x86_emitter *e, const kir_value *v);
/* Sets the flags from a scalar bool, and returns the condition that then holds if it is true. */
int x86_test(x86_emitter *e, const kir_value *test);
/* Sign-extends the type from `from` into a register. */
void x86_extend(x86_emitter *e, int reg, x86_operand from, kir_type type);
void x86_extend_unsigned(x86_emitter *e, int reg, x86_operand from, kir_type type);

/* vectors.c */

void x86_emit_vector(x86_emitter *e, const kir_value *v);
/* x86_test for a comparison of floats by LT or LE, or for `any`. */
int x86_test_vector(x86_emitter *e, const kir_value *test);

#endif
