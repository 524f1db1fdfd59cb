/* The true elements of a mask, which is a bool vector, and the rows that some ends mark out. */
#ifndef IR_TOOLKIT_MASKS_H
#define IR_TOOLKIT_MASKS_H

#include "ir/toolkit/compose.h"

/* How many there are, as an i64 scalar. */
ir_value *ir_count_true(ir_builder *b, ir_value *mask);
/* How many there are up to and with each element, as i32 or i64. */
ir_value *ir_running_true(ir_builder *b, ir_value *mask);
/* The i64 positions of the first `size`, and the mask's length, which is a number, for any that
 * are missing. */
ir_value *ir_find_true(ir_builder *b, ir_value *mask, int64_t size);
/* The mask, if the op ends such a search, as ir_find_true and JAX write it; else NULL. The mask may
 * have any shape, and has fewer than 2^31 elements. */
ir_value *ir_searched_mask(const ir_op *op);

/* For each place of the i32 vector `zeros`, how many of the i32 `ends` are at most that place. They
 * must not fall or be negative, so this is the place's row. */
ir_value *ir_find_owners(ir_builder *b, ir_value *ends, ir_value *zeros);
/* The ends, in any shape, if the op is the last of ir_find_owners; else NULL. */
ir_value *ir_searched_ends(const ir_op *op);

#endif
