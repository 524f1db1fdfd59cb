/* Sorting by one key. */
#ifndef IR_TOOLKIT_SORT_H
#define IR_TOOLKIT_SORT_H

#include "ir/build.h"

/* A stable sort of the keys along an axis, and of `values` with them. IR_LT makes the keys rise,
 * and IR_GT fall. Floats are in their total order. */
ir_op *ir_sort_pairs(ir_builder *b, ir_value *keys, ir_value *values, int axis,
                     ir_direction direction);

#endif
