/* Turning a function of symbolic sizes into one of fixed shapes. pad.c has the method. */
#ifndef TRANSFORM_SIZES_PAD_H
#define TRANSFORM_SIZES_PAD_H

#include "ir/build.h"

/* What a size stands for: the first `length` places of an axis that has `capacity`. */
typedef struct {
  ir_value *length; /* an i64 scalar */
  int64_t capacity;
} transform_extent;

/* A length that follows from others: the sizes `whole` plus `added`, less `dropped`, but from 0 to
 * `most`; and that divided by `step`, rounding up. */
typedef struct {
  int64_t whole, added, dropped, most, step;
} transform_length_rule;

/* Beyond the end of any axis, and small enough that sums of such bounds cannot overflow. */
#define TRANSFORM_FAR (INT64_C(1) << 40)

static inline transform_length_rule transform_sum_rule(int64_t a, int64_t b, int64_t dropped) {
  return (transform_length_rule){base_max(a, b), base_min(a, b), dropped, TRANSFORM_FAR, 1};
}

enum { TRANSFORM_MOST_NAMED = 8 };

/* The symbols whose lengths a call gives. The first are named sizes of the arguments, and have no
 * rule. A later one with no `step` is a room, and `most` is its number from 1. A cut (cuts.h) says
 * what any other symbol stands for. */
typedef struct {
  BASE_LIST(transform_length_rule) rules;
  int named_count, room_count;
} transform_given_sizes;

/* The number of the symbol for one of those. All other symbols have odd numbers. */
static inline int transform_given_symbol(int index) { return 2 * index; }
/* The reverse, for a size that is a given symbol. */
static inline int transform_given_index(int64_t size) { return ir_symbol_number(size) / 2; }

/* Builds `func`, which is of another module, on padded arguments, and returns its padded results.
 * `named` has the extent of each named size, and then of each room. Padding may hold anything,
 * before and after. */
ir_value **transform_pad_sizes(ir_builder *b, const ir_func *func, ir_value *const *args,
                               const transform_given_sizes *given, const transform_extent *named);
/* Adds a function to the module that takes the arguments of `func`, and returns an f64 for each
 * room: how much it must hold. That is right only if the rooms that it uses itself hold as much,
 * and `is_used` receives which those are. */
ir_func *transform_count_needs(ir_module *module, const ir_func *func,
                               const transform_given_sizes *given, bool *is_used);
/* The shape of an argument, with this number for each named size. */
ir_dims transform_shape_for(const ir_dims *shape, const int64_t *named);

/* The capacity for a length, from few enough that their number grows with its logarithm. They lie
 * closer together where each element `is_costly`. */
int64_t transform_capacity(int64_t length, bool is_costly);
/* The capacity of a length that follows from two others, whose capacities have this sum. */
int64_t transform_rule_capacity(const transform_length_rule *rule, int64_t sum);
/* As many elements as the smallest capacity for cheap ones. */
enum { TRANSFORM_COSTLY_STEP = 256 };
/* Whether an array of so many elements has many for each step along a symbolic size. */
bool transform_has_costly_steps(int64_t count);
/* Whether the block does much work for each step along a named size. */
bool transform_is_costly(const ir_block *block, int index);

#endif
