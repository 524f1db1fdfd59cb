/* What copying knows of custom calls. The copying itself is in build.h. */
#ifndef IR_CLONE_H
#define IR_CLONE_H

#include "ir/ir.h"

/* The first function that a custom call names in `called_computations`, or NULL. It is copied as a
 * callee is. */
ir_func *ir_called_computation(base_arena *arena, const ir_module *module, const ir_op *op);

#endif
