/* Picking, binning and searching (indexing.c, segments.c, pad.c, sorting.c). */
#ifndef ARRAY_INDEXING_H
#define ARRAY_INDEXING_H

#include "array/op.h"
#include "ir/toolkit/masks.h"

/* Combines each row of x into the row of `segments` that its id names, if there is one. */
ir_value *array_by_segment(ir_builder *b, ir_opcode combine, ir_value *x, ir_value *ids,
                           int64_t segments);
/* ir_find_true for a mask of any length. A size of IR_DYNAMIC finds all, with a symbolic size. */
ir_value *array_find_marks(ir_builder *b, ir_value *marks, int64_t size);
/* The vector `positions` at the indices, and the size `end` past its last. */
ir_value *array_positions_at(ir_builder *b, ir_value *positions, ir_value *indices, int64_t end);
/* Two vectors of the elements that lie side by side in x. One element may be paired with itself. */
void array_neighbours(ir_builder *b, ir_value *x, ir_value **earlier, ir_value **later);
/* How many of the sorted vector's elements come before each value; if `right`, or equal it. */
ir_value *array_search(ir_builder *b, ir_value *sorted, ir_value *values, bool right);
/* The i64 indices that sort x. */
ir_value *array_argsort(ir_builder *b, ir_value *x, int axis);

typedef enum { ARRAY_CONSTANT, ARRAY_EDGE, ARRAY_REFLECT, ARRAY_SYMMETRIC, ARRAY_WRAP } array_mode;

array_mode array_tag_mode(trace_args tags);
/* The index, on an axis of this size, of the element that each i64 index stands for. */
ir_value *array_fold_index(ir_builder *b, ir_value *index, int64_t size, array_mode mode);

#endif
