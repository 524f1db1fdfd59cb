/* A check that a program makes as it runs: a custom call that fails the whole call, with a message
 * that names a line of the user's source. */
#ifndef IR_FAULT_H
#define IR_FAULT_H

#include "ir/build.h"

#define IR_FAULT "reagent.fail_if"

/* Fails if any element of `wrong` is true. `detail` is an i64 of the same shape, and "{}" in the
 * message stands for one of its elements where `wrong` is true. If a number in braces follows, as
 * in "{} of {100}", that stands for the element modulo the number, and "{}" for the quotient,
 * rounded down. The location is the builder's. */
void ir_fail_if(ir_builder *b, ir_value *wrong, ir_value *detail, const char *message);
/* The same for one that the program may run on after, and report at its end. */
void ir_fail_later_if(ir_builder *b, ir_value *wrong, const char *message);
bool ir_is_fault(const ir_op *op);
/* The string that a setting spells, such as a message; NULL if it is missing or is no string. */
const char *ir_unquoted(base_arena *arena, const char *setting);
bool ir_is_later_fault(const ir_op *op);

typedef struct {
  base_loc loc;
  const char *message;
} ir_fault;

ir_fault ir_fault_of(base_arena *arena, const ir_op *op);

/* A fault as plain bytes, for compiled code to carry. They are in the arena. */
base_text ir_fault_pack(base_arena *arena, ir_fault fault);
/* Sets the error of a check that failed, from those bytes. Returns false. */
bool ir_fault_report(const char *packed, int64_t detail, base_error *error);

#endif
