/* Ragged arrays, and how a function of one row becomes ops on all rows. */
#ifndef TRACE_RAGGED_H
#define TRACE_RAGGED_H

#include "trace/record.h"

/* Under rg_map_rows: a copy of the elements of a row where the mask, on `axis`, is true. It is
 * recorded as a custom call, which trace_segment removes. */
trace_array *trace_cut_row(trace_array *row, trace_array *mask, int axis);
#define TRACE_CUT_TARGET "rg_cut_row"

/* Where the rows are among a ragged array's values. */
typedef struct {
  ir_value *offsets; /* i64[rows + 1] */
  ir_value *owners;  /* i32[capacity]: each value's row; for padding, the number of rows */
} trace_rows_layout;

/* A value of one row, for all rows. If its type has a row's length, `all` has the capacity in that
 * place. Otherwise `all` has a first axis of rows if it `varies`, and else is the same for each. */
typedef struct {
  ir_value *all;
  bool varies;
} trace_spread;

typedef struct {
  int64_t rows;
  /* By the number of the length that stands for them. A cut adds one. */
  trace_rows_layout layouts[TRACE_ROW_LENGTHS];
  base_map spreads; /* from the block's values */
} trace_segmenter;

/* The axis that has a row's length, or -1. */
int trace_row_axis(const ir_type *type);
/* Builds the block for all rows, in the current region, and returns its results. */
trace_spread *trace_segment(trace_segmenter *s, const ir_block *block, const trace_spread *args);
/* A value without a row's length, with a first axis of rows. */
ir_value *trace_for_each_row(const trace_segmenter *s, trace_spread value);

/* Operations on all rows (segment_ops.c). The values have the capacity on `axis`. */

/* x's entries along its first axis. */
ir_value *trace_take_first_axis(ir_builder *b, ir_value *x, ir_value *indices);
/* i64[rows] */
ir_value *trace_segment_lengths(ir_builder *b, trace_rows_layout layout);
/* i64[capacity]: where each value is in its row. */
ir_value *trace_segment_positions(ir_builder *b, trace_rows_layout layout);
/* Reduces each row by `combine`, which is copied. The results have the rows first. */
ir_value **trace_segment_reduce(ir_builder *b, trace_rows_layout layout, int axis, int count,
                                ir_value *const *values, ir_value *const *initial,
                                const ir_block *combine);
ir_value *trace_segment_scan(ir_builder *b, trace_rows_layout layout, int axis, ir_value *values,
                             ir_opcode combine);
/* `sort` is the op on one row. */
ir_value **trace_segment_sort(ir_builder *b, trace_rows_layout layout, const ir_op *sort,
                              ir_value *const *values);
/* Moves the values that `keep` picks to the front, and gives the rows that are left. */
ir_value *trace_segment_cut(ir_builder *b, trace_rows_layout layout, int axis, ir_value *values,
                            ir_value *keep, trace_rows_layout *left);
/* The owners for these offsets, which are trusted. */
ir_value *trace_owners(ir_builder *b, ir_value *offsets, int64_t capacity);

#endif
