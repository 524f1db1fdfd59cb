/* Cuts: the ops that say what a new symbol (ir/ir.h) stands for.
 *
 * Each gives an i64 vector whose size is the symbol `length`. The passes that give symbols their
 * meaning remove them: transform_pad_sizes for one array, and transform_map_rows for many rows. */
#ifndef TRANSFORM_SIZES_CUTS_H
#define TRANSFORM_SIZES_CUTS_H

#include "ir/build.h"

/* The positions where a bool vector, the op's one operand, is true. */
ir_value *transform_true_positions(ir_builder *b, ir_value *mask, int64_t length);
/* The positions below the i64 scalar `count`, which is at most the sum of `most` and `more`. The
 * operands are a vector of `most`, the count, and a vector of `more` unless that is 0. */
ir_value *transform_first_positions(ir_builder *b, ir_value *count, int64_t most, int64_t more,
                                    int64_t length);
bool transform_is_cut(const ir_op *op);

/* A room: i32 zeros, at least as many as the f64 scalar `count`, which no other size bounds. In a
 * row there are just so many. Elsewhere `length` is a given symbol, whose capacity each call finds
 * (needs.c). */
ir_value *transform_room(ir_builder *b, ir_value *count, int64_t length);
bool transform_is_room(const ir_op *op);

/* Places among rows are i32, which fill twice the lanes. */
#define TRANSFORM_TOO_MANY                                                                         \
  "there would be more than 2^31 - 1 values, pairs or rows\n  hint: take the rows in batches"

#endif
