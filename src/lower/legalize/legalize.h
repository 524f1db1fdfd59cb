/* Legalisation: the first pass, which runs with and without optimisation. It throws. */
#ifndef LOWER_LEGALIZE_LEGALIZE_H
#define LOWER_LEGALIZE_LEGALIZE_H

#include "ir/ir.h"

/* Removes every IR_SURFACE op from `entry` and from the callees of its IR_TRANSFORM ops, and drops
 * the other functions: calls are inlined, and dynamic shapes become static. `arg_types` gives the
 * entry's argument types, and may be NULL if they are static already. Recursion, and a shape that
 * depends on data, are errors. */
void lower_legalize(ir_module *module, ir_func *entry, const ir_type *const *arg_types);

/* Where sums of symbolic sizes get their symbols. */
typedef struct {
  /* Gives one for whole + added - dropped, which holds in the whole program; or 0 if it cannot. */
  int64_t (*symbol_for)(void *context, int64_t whole, int64_t added, int64_t dropped);
  void *context;
} lower_new_sizes;

/* The same, for a program that may add such sizes. Without `new_sizes` that is an error. */
void lower_legalize_varying(ir_module *module, ir_func *entry, const ir_type *const *arg_types,
                            const lower_new_sizes *new_sizes);

/* If the module holds a stablehlo.rng, gives `entry` a last argument, a u64 from which all its
 * draws follow, and returns true. Without it, every run draws the same numbers. */
bool lower_take_random_key(ir_module *module, ir_func *entry);

#endif
