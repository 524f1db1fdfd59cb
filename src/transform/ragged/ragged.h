/* Turning a function of one row of ragged arrays into ops on all rows. map.c has the method. */
#ifndef TRANSFORM_RAGGED_RAGGED_H
#define TRANSFORM_RAGGED_RAGGED_H

#include "ir/build.h"

/* The rows' values lie end to end, and padding follows them. Together they fill the capacity. The
 * number of rows and the capacity may be symbolic. */
typedef struct {
  ir_value *ends;   /* i32[rows]: where each row ends, and the next starts */
  ir_value *owners; /* i32[capacity]: each value's row; for padding, at least the number of rows */
} transform_row_layout;

/* A ragged array. Each level groups the rows of the next, and the last groups the values. */
typedef struct {
  ir_value *values;
  int depth; /* 0 for a plain array */
  transform_row_layout levels[BASE_MAX_RANK];
} transform_ragged;

/* Layouts (segments.c). All the integers are i32, and are trusted. `like` is a vector of them that
 * has the capacity. */

ir_value *transform_row_starts(ir_builder *b, ir_value *ends);
ir_value *transform_row_lengths(ir_builder *b, ir_value *ends);
/* The scalar where the padding starts. */
ir_value *transform_row_total(ir_builder *b, ir_value *ends);
transform_row_layout transform_rows_ending(ir_builder *b, ir_value *ends, ir_value *like);
transform_row_layout transform_rows_of_lengths(ir_builder *b, ir_value *lengths, ir_value *like);
/* bool[capacity]: false for padding. */
ir_value *transform_in_rows(ir_builder *b, transform_row_layout layout);
/* x, whose padding along `axis` passes no derivative back. Whatever copies real values into padding
 * needs this, since a function of the padding may be infinite. The program pays nothing for it. */
ir_value *transform_sealed(ir_builder *b, ir_value *x, transform_row_layout layout, int axis);
/* Numbers each row's values, from that row's entry in `firsts`. */
ir_value *transform_count_from(ir_builder *b, transform_row_layout layout, ir_value *firsts);

/* An op for the function of one row, which transform_map_rows makes faster than the ops that it
 * stands for. It gives the `owners` of transform_rows_of_lengths, and then transform_count_from.
 * The second must be in range for an axis of `size`. */
ir_value **transform_repeat_in_row(ir_builder *b, ir_value *lengths, ir_value *firsts,
                                   ir_value *like, int64_t size);

/* Mapping */

typedef struct {
  int64_t rows;
  /* The symbols that stand for a length of the row have the odd numbers from this one on. Any other
   * is one size for all rows. */
  int first_symbol;
  transform_row_layout *layouts; /* by number; those of the arguments are given */
  /* Gives a symbol for a capacity that transform_room will ask for. */
  int64_t (*new_room)(void);
  /* NULL, or gives a vector with an element for every `step` of a symbolic size. */
  ir_value *(*fraction)(ir_builder *b, int64_t size, int64_t step);
} transform_rows;

/* Builds `block`, a function of one row in b's module, for all rows, and returns its results.
 *
 * An argument that has a length of the row has it first, and is given with the capacity there. Any
 * other is given with a first axis of rows, or as it is if they share it.
 *
 * A result has a level for each length that it starts with. One that has none gets a first axis of
 * rows, unless it is the same for all: it then keeps its type, and `varies` receives false. */
transform_ragged *transform_map_rows(ir_builder *b, const ir_block *block, ir_value *const *args,
                                     const transform_rows *rows, bool *varies);
/* Whether the size has such a symbol. */
bool transform_is_row_length(const transform_rows *rows, int64_t size);

#endif
