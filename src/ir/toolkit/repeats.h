/* Whether the updates of a scatter can meet. */
#ifndef IR_TOOLKIT_REPEATS_H
#define IR_TOOLKIT_REPEATS_H

#include "ir/ir.h"

/* The axes of the updates along which lie windows that may meet. Windows of two batches never do.
 */
ir_dims ir_rival_axes(const ir_op *scatter);
/* Whether it is certain that no element gets two updates. A program's `unique_indices` may be
 * false, and so does not count. */
bool ir_has_no_repeats(const ir_op *scatter);

#endif
