/* Segmented operations: each works along every row of a ragged array at once.
 *
 * The values have the capacity on `axis`. Lists that come back are in the module's arena. */
#ifndef TRANSFORM_RAGGED_SEGMENTS_H
#define TRANSFORM_RAGGED_SEGMENTS_H

#include "transform/ragged/ragged.h"

/* Combines each of the values into the one of `groups` that its id names, if any, by `combine`,
 * which is copied. The results have the groups first. */
ir_value **ad_segment_reduce(ir_builder *b, ir_value *ids, bool sorted, int64_t groups, int axis,
                             int count, ir_value *const *values, ir_value *const *initial,
                             const ir_block *combine);
/* The true elements in each row of a vector. Its running count gives them, in less time than a
 * scatter would. */
ir_value *ad_segment_count(ir_builder *b, ir_value *ends, ir_value *x);
/* `op` is the scan or the sort of one row. */
ir_value **ad_segment_scan(ir_builder *b, transform_row_layout layout, int axis, const ir_op *op,
                           ir_value *const *values);
ir_value **ad_segment_sort(ir_builder *b, transform_row_layout layout, int axis, const ir_op *op,
                           ir_value *const *values);
/* Gives the rows that `keep` leaves, and returns where each of their values was among all. */
ir_value *ad_segment_cut(ir_builder *b, transform_row_layout layout, ir_value *keep,
                         transform_row_layout *left);

#endif
