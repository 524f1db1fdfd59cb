/* The reference interpreter: plain code that follows the specification, for every element type.
 *
 * It runs any op of a legalised function that is not IR_COMPOSITE or IR_TRANSFORM. */
#ifndef INTERP_INTERP_H
#define INTERP_INTERP_H

#include "ir/backend.h"

/* An ir_backend. Refuses, by name, an op or a custom call that it cannot run. */
ir_executable *interp_compile(ir_module *module, ir_func *entry, const ir_backend_options *options);

/* Whether interp_evaluate takes the op: the interpreter runs it and all that is in its regions, and
 * these use no outer value but constants. */
bool interp_can_evaluate(const ir_op *op);

/* Runs one op. `in` and `out` hold the dense elements of its operands and results, and no result
 * overlaps anything. A constant op gives its elements, a splat's written out. Elementwise ops, ops
 * that move, dynamic slices and gathers allocate nothing and cannot fail. */
bool interp_evaluate(const ir_op *op, void *const *in, void *const *out, base_error *error);

/* Runs an IR_ELEMENTWISE op that is neither IR_COMPOSITE nor IR_SURFACE, with no IR at hand. The
 * element types must be ones that ir_build accepts. An operand has the result's shape, or rank 0
 * and is then broadcast; one of the result's type may be the result's memory. Allocates nothing. */
void interp_elementwise(ir_opcode code, const void *attrs, const base_tensor *in,
                        const base_tensor *out);

#endif
