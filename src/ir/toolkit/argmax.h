/* Knowing argmax and argmin, which are reductions of elements and their positions. */
#ifndef IR_TOOLKIT_ARGMAX_H
#define IR_TOOLKIT_ARGMAX_H

#include "ir/toolkit/compose.h"

/* IR_MAXIMUM or IR_MINIMUM, if the op finds that extreme along one axis, and the first position
 * that holds it or a NaN. Otherwise IR_OPCODE_COUNT. */
ir_opcode ir_arg_extreme(const ir_op *op);

#endif
