/* The sizes that a trace knows only as symbols: varying axes, rows under rg_map_rows, and cuts. */
#ifndef TRACE_RECORD_LENGTHS_H
#define TRACE_RECORD_LENGTHS_H

#include "lower/legalize/legalize.h"
#include "trace/record/record.h"

/* What a program has to know of its symbols. It has none of this if they were all for rows. */
typedef struct trace_sizes {
  transform_given_sizes given;
  bool is_costly[TRANSFORM_MOST_NAMED];
  /* 0, or the only bound that it is for, and whether that was asked for as costly (premises.h). */
  int64_t bounds[TRANSFORM_MOST_NAMED];
  bool has_close_bound[TRANSFORM_MOST_NAMED];
  /* Whether it checks that two sizes agree. One of 1 would broadcast instead, so it is then for
   * calls in which just the named sizes with a bit in `ones` are 1, and those are fixed. */
  bool compares;
  unsigned ones;
  bool has_cuts;     /* some lengths are found only as it runs */
  int length_count;  /* its last outputs are the symbolic sizes of the others, axis by axis */
  ir_func *counting; /* if it has rooms: from transform_count_needs, with its flags */
  bool *counting_uses;
} trace_sizes;

/* The symbol of the next size that RG_VARYING names. */
int64_t trace_new_named_length(void);
/* A symbol for a length that no other row has. */
int64_t trace_new_row_length(void);
/* The symbol of a room (transform/sizes/cuts.h): in a row one of its lengths, and else given. */
int64_t trace_new_room(void);
/* Starts a trial with the symbols of the program that it tries, whichever bodies it skips. */
void trace_adopt_sizes(const trace_sizes *known);
/* Ends a trace with these results, as trace_end does, and adds their lengths. */
struct trace_program *trace_end_with_lengths(trace_arrays results);
/* Whether they are one value, or one short formula written twice. */
bool trace_same_value(const ir_value *x, const ir_value *y);
/* Throws that the function needs a size as a number; the second, if the shape has a symbolic one.
 */
_Noreturn void trace_refuse_length(void);
void trace_require_fixed(const ir_dims *shape);

/* Cuts */

/* The i64 positions where a bool vector is true. */
ir_value *trace_true_positions(ir_value *mask);
/* The i64 positions of the values that are in rows with these ends, and not in the padding. */
ir_value *trace_positions_in_rows(ir_value *ends, int64_t capacity);
/* The symbol for the ways to choose k of `size` plus `shift` things; and so many i32 zeros. */
int64_t trace_size_of_choices(int64_t size, int64_t shift, int64_t k);
ir_value *trace_zeros_for_choices(int64_t length);
/* Two places in which to keep the indices that make a length, so that all columns share them. They
 * hold NULL unless what was put there can be used here. They last until the next symbol is made. */
ir_value **trace_built_for(int64_t length);
/* A view of the elements of a row where the mask, on `axis`, is true. */
trace_array *trace_cut_row(trace_array *row, trace_array *mask, int axis);
/* The i64 indices that RG_RANGE(start, stop, step) picks from an axis of this symbolic size. */
ir_value *trace_range_indices(ir_builder *b, int64_t length, int64_t start, int64_t stop,
                              int64_t step);
/* A view of that range along `axis`. */
trace_array *trace_range_view(trace_array *x, int axis, int64_t start, int64_t stop, int64_t step);
/* A flat view whose size is a multiple of `group`. The program checks that x's symbolic one is. */
trace_array *trace_in_groups(trace_array *x, int64_t group);
/* ir_concatenate, where the axis may have symbolic sizes. */
ir_value *trace_concatenate(ir_builder *b, int count, ir_value *const *parts, int axis);
/* For a parsed program that adds sizes. */
extern const lower_new_sizes trace_new_sizes;

/* Whether two sizes that differ might be equal when the program runs. */
bool trace_may_agree(int64_t a, int64_t b);
/* For an axis that a size of 1 would remove. A named size of 1 gets a program of its own. */
void trace_require_not_one(int64_t size);
/* x, with those sizes of `shape` that its own may agree with, counting axes from the last. The
 * program checks that they do. */
ir_value *trace_agreeing(ir_builder *b, ir_value *x, const ir_dims *shape);

#endif
