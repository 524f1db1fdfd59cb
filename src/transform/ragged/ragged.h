/* Turning a function of one row of a ragged array into ops on all rows. map.c has the method. */
#ifndef TRANSFORM_RAGGED_RAGGED_H
#define TRANSFORM_RAGGED_RAGGED_H

#include "ir/build.h"

/* The rows' values lie end to end, and padding follows them. Together they fill the capacity. */
typedef struct {
  ir_value *offsets; /* i64[rows + 1]: where each row starts, and last where the padding does */
  ir_value *owners;  /* i32[capacity]: each value's row; for padding, the number of rows */
} transform_row_layout;

/* The owners for these offsets, which are trusted. */
ir_value *transform_owners(ir_builder *b, ir_value *offsets, int64_t capacity);

/* Builds `block`, a function of one row in b's module, for all rows, and returns its results.
 *
 * An argument or result whose type has a symbolic length has the capacity on that axis. Any other
 * has a first axis of rows, except for a result that is the same for all: it keeps its type, and
 * `varies` receives false for it. `layouts` has an entry for each symbol of the module, by number.
 * Those of the arguments' lengths are given, and those of cuts are filled in. */
ir_value **transform_map_rows(ir_builder *b, const ir_block *block, ir_value *const *args,
                              int64_t rows, transform_row_layout *layouts, bool *varies);

#endif
