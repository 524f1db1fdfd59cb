/* Picking, finding, binning and interpolating, into new arrays. For views, see rg_at. */
#ifndef REAGENT_INDEXING_H
#define REAGENT_INDEXING_H

#include "core.h"

/* Picking */

/* The elements of x at `indices` along an axis, or in the flattened array if none is given.
 * Negative indices count from the end, and one out of range is an error. Tags: RG_AXIS,
 * RG_UNCHECKED. */
RG_API rg_array rg_take(rg_arg x, rg_arg indices, int count, const rg_arg *tags);
#define rg_take(...) RG_CALL_TAGS_(rg_take, (RG_A_, RG_A_), __VA_ARGS__)

/* The same, with `fill` where an index is negative or out of range. Tags: RG_AXIS.
 *
 *   rg_array found = rg_take_or(x, indices, NAN);
 */
RG_API rg_array rg_take_or(rg_arg x, rg_arg indices, rg_arg fill, int count, const rg_arg *tags);
#define rg_take_or(...) RG_CALL_TAGS_(rg_take_or, (RG_A_, RG_A_, RG_A_), __VA_ARGS__)

/* Picks along an axis, by default the last, with other indices for each position on the others,
 * which broadcast. Tags: RG_AXIS, RG_UNCHECKED.
 *
 *   rg_array sorted = rg_take_along_axis(x, rg_argsort(scores));
 */
RG_API rg_array rg_take_along_axis(rg_arg x, rg_arg indices, int count, const rg_arg *tags);
#define rg_take_along_axis(...) RG_CALL_TAGS_(rg_take_along_axis, (RG_A_, RG_A_), __VA_ARGS__)

/* Finding */

/* For each axis, the i64 indices of the elements that are not 0. With RG_SIZE, RG_FILL or 0
 * pads the result. Tags: RG_SIZE, RG_TRUNCATE, RG_FILL. */
RG_API rg_list rg_nonzero(rg_arg x, int count, const rg_arg *tags);
#define rg_nonzero(...) RG_CALL_TAGS_(rg_nonzero, (RG_A_), __VA_ARGS__)

/* For each axis of `shape`, the i64 indices of the elements at these positions in row-major
 * order. Tags: RG_UNCHECKED.
 *
 *   rg_list brightest = rg_unravel_index(rg_argmax(image), rg_shape_of(image));
 */
RG_API rg_list rg_unravel_index(rg_arg places, rg_shape shape, int count, const rg_arg *tags);
#define rg_unravel_index(...) RG_CALL_TAGS_(rg_unravel_index, (RG_A_, RG_P_), __VA_ARGS__)

/* Gives the position after equal elements. */
#define RG_RIGHT RG_FLAG_("RG_RIGHT")

/* The vector is not sorted, and these indices would sort it. */
#define RG_SORTER(indices) RG_TAG_("RG_SORTER", indices)

/* For each value, the first i64 position in a sorted vector where it could be put to keep the
 * order. A vector that is not sorted is an error, and that check reads all of it. Tags: RG_RIGHT,
 * RG_SORTER, RG_UNCHECKED. */
RG_API rg_array rg_searchsorted(rg_arg sorted, rg_arg values, int count, const rg_arg *tags);
#define rg_searchsorted(...) RG_CALL_TAGS_(rg_searchsorted, (RG_A_, RG_A_), __VA_ARGS__)

/* Asks whether it is not among them. */
#define RG_INVERT RG_FLAG_("RG_INVERT")

/* Whether each element of x is among those of `set`. Tags: RG_INVERT. */
RG_API rg_array rg_isin(rg_arg x, rg_arg set, int count, const rg_arg *tags);
#define rg_isin(...) RG_CALL_TAGS_(rg_isin, (RG_A_, RG_A_), __VA_ARGS__)

/* Segments. `ids` are integers with the shape of x's first axes, in any order. Row k of the
 * result combines the rows of x whose id is k. An id outside 0 to segments - 1 is an error.
 * Tags: RG_SKIP_OUT_OF_RANGE. */

/* The sum of each segment. */
RG_API rg_array rg_segment_sum(rg_arg x, rg_arg ids, int64_t segments, int count,
                               const rg_arg *tags);
#define rg_segment_sum(...) RG_CALL_TAGS_(rg_segment_sum, (RG_A_, RG_A_, RG_P_), __VA_ARGS__)

/* The product of each segment. */
RG_API rg_array rg_segment_prod(rg_arg x, rg_arg ids, int64_t segments, int count,
                                const rg_arg *tags);
#define rg_segment_prod(...) RG_CALL_TAGS_(rg_segment_prod, (RG_A_, RG_A_, RG_P_), __VA_ARGS__)

/* The mean of each segment, or NaN if it is empty. */
RG_API rg_array rg_segment_mean(rg_arg x, rg_arg ids, int64_t segments, int count,
                                const rg_arg *tags);
#define rg_segment_mean(...) RG_CALL_TAGS_(rg_segment_mean, (RG_A_, RG_A_, RG_P_), __VA_ARGS__)

/* The largest of each segment, or the type's lowest value, -inf for floats, if it is empty. */
RG_API rg_array rg_segment_max(rg_arg x, rg_arg ids, int64_t segments, int count,
                               const rg_arg *tags);
#define rg_segment_max(...) RG_CALL_TAGS_(rg_segment_max, (RG_A_, RG_A_, RG_P_), __VA_ARGS__)

/* The smallest of each segment, or the type's highest value, inf for floats, if it is empty. */
RG_API rg_array rg_segment_min(rg_arg x, rg_arg ids, int64_t segments, int count,
                               const rg_arg *tags);
#define rg_segment_min(...) RG_CALL_TAGS_(rg_segment_min, (RG_A_, RG_A_, RG_P_), __VA_ARGS__)

/* What each element counts for, instead of 1. The result has its type. To rg_parse and rg_export
 * it gives a list: a model's weights. */
#define RG_WEIGHTS(weights) RG_TAG_("RG_WEIGHTS", weights)

/* How often each integer from 0 to bins - 1 occurs, as i64. Any other is an error. Tags:
 * RG_WEIGHTS, RG_SKIP_OUT_OF_RANGE. */
RG_API rg_array rg_bincount(rg_arg ids, int64_t bins, int count, const rg_arg *tags);
#define rg_bincount(...) RG_CALL_TAGS_(rg_bincount, (RG_A_, RG_P_), __VA_ARGS__)

/* The i64 counts of x in equal bins from `low` to `high`. A bin holds its lower edge, and the
 * last holds `high` too. NaN and what lies outside are skipped. Tags: RG_WEIGHTS. */
RG_API rg_array rg_histogram(rg_arg x, int64_t bins, rg_arg low, rg_arg high, int count,
                             const rg_arg *tags);
#define rg_histogram(...) RG_CALL_TAGS_(rg_histogram, (RG_A_, RG_P_, RG_A_, RG_A_), __VA_ARGS__)

/* Interpolating */

/* The line through the points (xs, ys), at each x. It is an error if `xs` falls anywhere. Beyond
 * its ends the result is the nearest of `ys`. Tags: RG_UNCHECKED. */
RG_API rg_array rg_interp(rg_arg x, rg_arg xs, rg_arg ys, int count, const rg_arg *tags);
#define rg_interp(...) RG_CALL_TAGS_(rg_interp, (RG_A_, RG_A_, RG_A_), __VA_ARGS__)

/* The polynomial at each x. The first of the vector of `coefficients` is that of the highest
 * power. */
RG_API rg_array rg_polyval(rg_arg coefficients, rg_arg x, int count, const rg_arg *tags);
#define rg_polyval(...) RG_CALL_TAGS_(rg_polyval, (RG_A_, RG_A_), __VA_ARGS__)

/* x between its elements, interpolated linearly along every axis. `coordinates` is [rank of x,
 * …]: a fractional index for each axis. The result is […]. The constant beyond the edge is 0.
 * Tags: RG_MODE, RG_FILL. */
RG_API rg_array rg_map_coordinates(rg_arg x, rg_arg coordinates, int count, const rg_arg *tags);
#define rg_map_coordinates(...) RG_CALL_TAGS_(rg_map_coordinates, (RG_A_, RG_A_), __VA_ARGS__)

#endif
