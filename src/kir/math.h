/* Transcendental functions in the kernel IR, on f32 and f64 scalars and vectors. */
#ifndef KIR_MATH_H
#define KIR_MATH_H

#include "ir/ops.h"
#include "kir/kir.h"

/* Whether the op, on floats, is one of these functions. */
bool kir_math_has(ir_opcode code);

/* The op on its operands, inlined where we have a polynomial for it. `y` is NULL for a unary op.
 * A lane's result depends on that lane alone, and not on how many lanes there are. */
kir_value *kir_math(kir *k, ir_opcode code, kir_value *x, kir_value *y);
/* The bits of IR_EXP in fewer instructions, for an x that is never positive. */
kir_value *kir_exp_of_negative(kir *k, kir_value *x);

/* Any of these in few instructions, by calling libm for each lane. */
kir_value *kir_math_by_call(kir *k, ir_opcode code, kir_value *x, kir_value *y);

#endif
