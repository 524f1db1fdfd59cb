/* What the kernel IR is made of: types, ops, values and scopes. kir.h builds them. */
#ifndef KIR_VALUE_H
#define KIR_VALUE_H

#include "base/arena.h"

enum { KIR_MAX_LANES = 64, KIR_MOST_GROUP = 4 /* see kir_add_products */ };

typedef enum { KIR_BOOL, KIR_I8, KIR_I16, KIR_I32, KIR_I64, KIR_F32, KIR_F64, KIR_PTR } kir_type;

int kir_bytes(kir_type type);
static inline bool kir_is_float(kir_type type) { return type == KIR_F32 || type == KIR_F64; }
/* The integer type of the same size. */
kir_type kir_bits_type(kir_type type);

/* Most ops work lane by lane on operands of one type, which must be of the kind named. For the
 * rest, verify.c has a rule. A bool counts as an integer. */
typedef enum { KIR_INTEGERS, KIR_FLOATS, KIR_NUMBERS, KIR_ANY_TYPE, KIR_OWN_RULE } kir_operands;

/* A new op also needs its meaning in evaluate.c, and its text in each target's printer. */
/* clang-format off */
/*  id           name             arity  operands */
#define KIR_OPS(X) \
  X(ADD,         "add",               2, KIR_NUMBERS) \
  X(SUB,         "sub",               2, KIR_NUMBERS) \
  X(MUL,         "mul",               2, KIR_NUMBERS) \
  X(DIV,         "div",               2, KIR_NUMBERS) \
  X(UDIV,        "udiv",              2, KIR_INTEGERS) \
  X(REM,         "rem",               2, KIR_INTEGERS) \
  X(UREM,        "urem",              2, KIR_INTEGERS) \
  /* MIN and MAX of floats give the second unless the first is less or greater. */ \
  X(MIN,         "min",               2, KIR_NUMBERS) \
  X(MAX,         "max",               2, KIR_NUMBERS) \
  /* These give NaN for a NaN, and take -0 as below 0. Only for a machine that `has_extremes`. */ \
  X(MINIMUM,     "minimum",           2, KIR_FLOATS) \
  X(MAXIMUM,     "maximum",           2, KIR_FLOATS) \
  X(UMIN,        "umin",              2, KIR_INTEGERS) \
  X(UMAX,        "umax",              2, KIR_INTEGERS) \
  X(AND,         "and",               2, KIR_INTEGERS) \
  X(OR,          "or",                2, KIR_INTEGERS) \
  X(XOR,         "xor",               2, KIR_INTEGERS) \
  X(SHL,         "shl",               2, KIR_INTEGERS) \
  X(SHR,         "shr",               2, KIR_INTEGERS) \
  X(SAR,         "sar",               2, KIR_INTEGERS) \
  /* Comparisons give bools. Only NE and UNORDERED hold for a NaN. */ \
  X(EQ,          "eq",                2, KIR_ANY_TYPE) \
  X(NE,          "ne",                2, KIR_ANY_TYPE) \
  X(LT,          "lt",                2, KIR_NUMBERS) \
  X(LE,          "le",                2, KIR_NUMBERS) \
  X(ULT,         "ult",               2, KIR_INTEGERS) \
  X(ULE,         "ule",               2, KIR_INTEGERS) \
  X(UNORDERED,   "unordered",         2, KIR_FLOATS) \
  /* One operand */ \
  X(NEG,         "neg",               1, KIR_FLOATS) \
  X(ABS,         "abs",               1, KIR_FLOATS) \
  X(SQRT,        "sqrt",              1, KIR_FLOATS) \
  X(FLOOR,       "floor",             1, KIR_FLOATS) \
  X(CEIL,        "ceil",              1, KIR_FLOATS) \
  X(TRUNC,       "trunc",             1, KIR_FLOATS) \
  X(RINT,        "rint",              1, KIR_FLOATS) \
  X(POPCNT,      "popcnt",            1, KIR_INTEGERS) \
  X(CLZ,         "clz",               1, KIR_INTEGERS) \
  /* Made by the functions of their names in kir.h */ \
  X(FMA,         "fma",               3, KIR_FLOATS) \
  X(PRODUCTS,    "add_products",      3, KIR_OWN_RULE) \
  X(SELECT,      "select",            3, KIR_OWN_RULE) \
  X(CONVERT,     "convert",           1, KIR_OWN_RULE) \
  X(UCONVERT,    "convert_unsigned",  1, KIR_OWN_RULE) \
  X(HALF,        "half",              1, KIR_OWN_RULE) \
  X(BITCAST,     "bitcast",           1, KIR_OWN_RULE) \
  X(SPLAT,       "splat",             1, KIR_OWN_RULE) \
  X(SHUFFLE,     "shuffle",           2, KIR_OWN_RULE) \
  X(INSERT,      "insert",            2, KIR_OWN_RULE) \
  X(EXTRACT,     "extract",           1, KIR_OWN_RULE) \
  X(ANY,         "any",               1, KIR_OWN_RULE) \
  X(OFFSET,      "offset",            2, KIR_OWN_RULE) \
  X(LOAD,        "load",              1, KIR_OWN_RULE) \
  X(GATHER,      "gather",            2, KIR_OWN_RULE) \
  X(STACK,       "stack",             0, KIR_OWN_RULE) \
  X(CONSTANT,    "constant",          0, KIR_OWN_RULE) \
  X(PARAMETER,   "parameter",         0, KIR_OWN_RULE) \
  X(SYMBOL,      "symbol",            0, KIR_OWN_RULE) \
  X(CALL,        "call",             -1, KIR_OWN_RULE) \
  /* A loop's variable has its first value and its next. A merge has a value from each arm. */ \
  X(VARIABLE,    "variable",          2, KIR_ANY_TYPE) \
  X(MERGE,       "merge",             2, KIR_ANY_TYPE) \
  X(ALIAS,       "after_loop",        1, KIR_ANY_TYPE) \
  /* Effects */ \
  X(STORE,       "store",             2, KIR_OWN_RULE) \
  X(PREFETCH,    "prefetch",          1, KIR_OWN_RULE) \
  X(FENCE,       "fence",             0, KIR_OWN_RULE) \
  X(LOOP,        "loop",              0, KIR_OWN_RULE) \
  X(EXIT_UNLESS, "exit_unless",       1, KIR_OWN_RULE) \
  X(BRANCH,      "if",                1, KIR_OWN_RULE) \
  X(RETURN,      "return",            1, KIR_OWN_RULE)
/* clang-format on */

#define KIR_AS_ENUM(id, name, arity, takes) KIR_##id,
typedef enum { KIR_OPS(KIR_AS_ENUM) KIR_OPCODE_COUNT } kir_opcode;

typedef struct {
  const char *name;
  int arity; /* -1 for any */
  kir_operands takes;
} kir_op_info;

extern const kir_op_info kir_ops[KIR_OPCODE_COUNT];

static inline bool kir_compares(kir_opcode op) { return op >= KIR_EQ && op <= KIR_UNORDERED; }

/* Whether the op's `immediate` says that it is relaxed; see kir_relaxed. */
static inline bool kir_can_relax(kir_opcode op) {
  return op == KIR_ADD || op == KIR_SUB || op == KIR_MUL || op == KIR_FMA;
}

typedef struct kir_value kir_value;

/* A function's body, a loop's body or a branch's arm. */
typedef struct kir_scope {
  struct kir_scope *outer;
  struct kir_scope *ceiling; /* while building: nothing is hoisted out of this one */
  kir_value *first, *last;
  int depth;
  int id;    /* in a finished function */
  bool open; /* while building: code is still being added to it, or to a scope inside it */
} kir_scope;

/* An instruction, and the value that it gives. */
struct kir_value {
  kir_opcode op;
  kir_type type;
  int lanes; /* 1 for a scalar, 0 for no value */
  int in_count;
  kir_value **in;
  int64_t immediate; /* a constant's bits (a float's as a double), a lane, a size or a likelihood */
  union {
    const char *symbol;
    const int8_t *shuffle;
    kir_scope *arms; /* one for a loop, two for a branch */
  };
  kir_scope *scope;
  kir_value *next;
  int id;
};

static inline int kir_arm_count(const kir_value *v) {
  return v->op == KIR_BRANCH ? 2 : v->op == KIR_LOOP;
}

static inline bool kir_has_effect(const kir_value *v) {
  return v->op >= KIR_STORE || (v->op == KIR_CALL && v->immediate);
}

static inline void kir_append(kir_scope *scope, kir_value *v) {
  v->scope = scope;
  *(scope->last ? &scope->last->next : &scope->first) = v;
  scope->last = v;
}

/* A copy with its own list of operands. */
kir_value *kir_copy_value(base_arena *arena, const kir_value *v);
/* Whether two instructions do the same to operands of the same numbers, wherever they stand. */
bool kir_same_value(const kir_value *a, const kir_value *b);
uint64_t kir_value_hash(const kir_value *v);

#endif
