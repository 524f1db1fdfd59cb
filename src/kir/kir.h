/* The kernel IR: SSA over scalars and explicit vectors, with structured loops and branches.
 *
 * The builder is also the optimiser. An operation that has no effect is merged with an equal one,
 * and lands outside every loop that its operands do not depend on, though never outside a branch.
 * Where an operation mixes scalars and vectors, the scalars are spread over the lanes. Nothing is
 * reassociated or contracted. Integers wrap; a division by zero, or a shift by the width or more,
 * is the caller's to avoid. */
#ifndef KIR_KIR_H
#define KIR_KIR_H

#include "base/map.h"
#include "ir/ops.h"
#include "kir/value.h"

typedef struct kir kir;

/* Gives what libm would, for the rare arguments that kir/math.c has no polynomial for. */
typedef kir_value *kir_rare_math(kir *k, ir_opcode code, kir_value *x, kir_value *y);

/* A function being built. It returns an i32: 0, unless a kir_return gives another. kir_finish
 * (function.h) ends the building. */
struct kir {
  base_arena *arena;
  base_map merged;
  kir_scope *body, *scope;
  BASE_LIST(kir_value *) parameters, stack_blocks;
  int value_count;
  bool has_fma;
  bool has_extremes;        /* KIR_MINIMUM and KIR_MAXIMUM, of f32 */
  bool narrow_indices;      /* even a scalar index is quicker in 32 bits, if it fits */
  kir_rare_math *rare_math; /* of a machine that has no libm; else NULL */
};

kir *kir_new(base_arena *arena, bool has_fma);
kir_value *kir_parameter(kir *k, kir_type type);

/* Whether code that is built now may use the value. */
static inline bool kir_is_visible(const kir_value *v) { return v->scope->open; }

static inline bool kir_has_extremes(const kir *k, const kir_value *x) {
  return k->has_extremes && x->type == KIR_F32;
}

/* Values */

kir_value *kir_int(kir *k, kir_type type, int64_t number);
kir_value *kir_float(kir *k, kir_type type, double number); /* rounded to the type */
static inline kir_value *kir_zero(kir *k, kir_type type) {
  return kir_is_float(type) ? kir_float(k, type, 0) : kir_int(k, type, 0);
}
static inline kir_value *kir_i64(kir *k, int64_t number) { return kir_int(k, KIR_I64, number); }
double kir_constant_number(const kir_value *float_constant);
/* The address of a function. The name must outlive the builder. */
kir_value *kir_symbol(kir *k, const char *name);

kir_value *kir_unary(kir *k, kir_opcode op, kir_value *x);
kir_value *kir_binary(kir *k, kir_opcode op, kir_value *x, kir_value *y);
kir_value *kir_not(kir *k, kir_value *x);
/* x * y + z, rounded once if the machine `has_fma`. */
kir_value *kir_fma(kir *k, kir_value *x, kir_value *y, kir_value *z);
/* x * y + z with one rounding on any machine, by a call of libm if need be. */
kir_value *kir_exact_fma(kir *k, kir_value *x, kir_value *y, kir_value *z);
/* total + x * y, by kir_fma for floats. For a whole register of i32, x and y may be i16 or i8 with
 * two or four times the lanes, and a group of neighbouring products then goes into each lane. They
 * are signed, but for an x of i8 on a machine that takes it as unsigned. */
kir_value *kir_add_products(kir *k, kir_value *total, kir_value *x, kir_value *y);
/* The same sum, difference, product or fma, with a promise that a target's optimiser may use. Of
 * integers: that as signed numbers they do not wrap. Of floats: that it is one of a chain of
 * additions whose order does not matter. Any other value comes back as it is. */
kir_value *kir_relaxed(kir *k, kir_value *x);
kir_value *kir_select(kir *k, kir_value *test, kir_value *on_true, kir_value *on_false);
/* By value, with integers taken as signed or as unsigned. A float that an integer type cannot hold
 * gives a value that must be selected away. */
kir_value *kir_convert(kir *k, kir_value *x, kir_type type);
kir_value *kir_convert_unsigned(kir *k, kir_value *x, kir_type type);
/* From f32 to the bits of an f16, in an i16, or back. Not for SSE2, nor for a GPU. */
kir_value *kir_convert_half(kir *k, kir_value *x);
kir_value *kir_bitcast(kir *k, kir_value *x, kir_type type);

static inline kir_value *kir_add(kir *k, kir_value *x, kir_value *y) {
  return kir_binary(k, KIR_ADD, x, y);
}
static inline kir_value *kir_sub(kir *k, kir_value *x, kir_value *y) {
  return kir_binary(k, KIR_SUB, x, y);
}
static inline kir_value *kir_mul(kir *k, kir_value *x, kir_value *y) {
  return kir_binary(k, KIR_MUL, x, y);
}

/* Lanes */

kir_value *kir_splat(kir *k, kir_value *x, int lanes); /* x, if it has these lanes */
/* Lane i of the result is lane picks[i] of x followed by y, two vectors of one width. */
kir_value *kir_shuffle(kir *k, kir_value *x, kir_value *y, int lanes, const int8_t *picks);
/* Lanes first, first + step, and so on. */
kir_value *kir_pick_lanes(kir *k, kir_value *x, int lanes, int first, int step);
kir_value *kir_insert(kir *k, kir_value *vector, kir_value *x, int lane);
kir_value *kir_extract(kir *k, kir_value *x, int lane);
kir_value *kir_any(kir *k, kir_value *test); /* a scalar: whether any lane holds */

/* Memory. Addresses are aligned to one element, and a bool takes a byte. */

kir_value *kir_offset(kir *k, kir_value *address, kir_value *index, int scale);
static inline kir_value *kir_beyond(kir *k, kir_value *address, int64_t bytes) {
  return kir_offset(k, address, kir_i64(k, bytes), 1);
}
/* `steady` is an open scope in which the memory will not change any more, so that the load can be
 * hoisted that far; with NULL the load happens here and now. */
kir_value *kir_load(kir *k, kir_type type, int lanes, kir_value *address, kir_scope *steady);
/* Loads address[indices[lane]]. */
kir_value *kir_gather(kir *k, kir_type type, kir_value *address, kir_value *indices,
                      kir_scope *steady);
void kir_store(kir *k, kir_value *address, kir_value *x);
void kir_prefetch(kir *k, kir_value *address); /* any address will do */
/* Keeps the target from making later loads early, which it does to group those of one array even if
 * that takes more registers than there are. It costs no instruction. */
void kir_fence(kir *k);
/* A block of the function's stack. Its size, `immediate`, may be raised later. */
kir_value *kir_stack(kir *k, int64_t bytes);

/* Calls. One `with_effect` stays where it is, even if its result is not used. */
kir_value *kir_call(kir *k, kir_value *function, kir_type result, int count, kir_value *const *args,
                    bool with_effect);
void kir_return(kir *k, kir_value *status);

/* Loops. Open one, make its variables, test for the exit once, and close it. What was computed
 * before the test can be had afterwards through kir_after_loop. */

void kir_loop_open(kir *k);
kir_value *kir_loop_variable(kir *k, kir_value *first);
void kir_loop_next(kir *k, kir_value *variable, kir_value *next);
void kir_loop_exit_unless(kir *k, kir_value *test);
void kir_loop_close(kir *k);
kir_value *kir_after_loop(kir *k, kir_value *x);

/* Branches: kir_if, the first arm, perhaps kir_else and the second, then kir_end_if. Straight
 * after that, kir_merge gives a value from each arm as one. */

typedef enum { KIR_EITHER, KIR_RARELY } kir_likelihood;

kir_value *kir_if(kir *k, kir_value *test, kir_likelihood likelihood);
void kir_else(kir *k, kir_value *branch);
void kir_end_if(kir *k, kir_value *branch);
kir_value *kir_merge(kir *k, kir_value *from_first, kir_value *from_second);

/* A point in the current scope. */
typedef struct {
  kir_value *after;
  int id;
} kir_mark;

static inline kir_mark kir_here(const kir *k) { return (kir_mark){k->scope->last, k->value_count}; }
/* Takes in turn from the stretches of code that start at the marks, the last of which ends here.
 * They must not depend on each other through memory. */
void kir_interleave(kir *k, int count, const kir_mark *starts);

#endif
