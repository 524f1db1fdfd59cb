/* Views and writes. A view shares its array's storage: a write through either is seen by both. */
#ifndef REAGENT_VIEW_H
#define REAGENT_VIEW_H

#include "core.h"

/* As a bound of RG_RANGE: as far as the axis goes in the direction of the step. */
#define RG_END INT64_MAX

/* An index: RG_RANGE(start, stop) or RG_RANGE(start, stop, step), of C integers. `stop` is left
 * out. Negative bounds count from the end, and bounds beyond the axis are cut to it. */
#define RG_RANGE(...) rg_range_new_(RG_DIMS_(__VA_ARGS__))

static inline rg_arg rg_range_new_(rg_shape bounds) {
  int64_t step = bounds.rank == 2 ? 1 : bounds.rank == 3 ? bounds.dims[2] : 0;
  return rg_arg_new_("RG_RANGE", RG_KIND_INT, bounds.dims[0], bounds.dims[1], step);
}

/* An index: the whole axis. */
#define RG_ALL RG_RANGE(0, RG_END)

/* An index: `length` elements from `start`, which may be a traced integer. All must be in range. */
#define RG_SLICE(start, length) RG_TAG_AS_(RG_UNIQUE_(), "RG_SLICE", start, length)

/* An index: a new axis of size 1. */
#define RG_NEW_AXIS RG_FLAG_("RG_NEW_AXIS")

/* An index: all the axes that the other indices leave. */
#define RG_ELLIPSIS RG_FLAG_("RG_ELLIPSIS")

/* Silences the warning about a trace that reads a large array one element at a time. */
#define RG_ALLOW_SCALAR RG_FLAG_("RG_ALLOW_SCALAR")

/* A view of part of x, by NumPy's rules. An index is an integer, an array of integers, a mask,
 * RG_RANGE, RG_ALL, RG_SLICE, RG_NEW_AXIS or RG_ELLIPSIS. Negative indices count from the end, and
 * one out of range is an error, at run time if it is traced. The view keeps the indices as they are
 * now. In a trace, a view by a mask has a length that only the running program knows.
 * Tags: RG_UNCHECKED, RG_ALLOW_SCALAR.
 *
 *   rg_assign(rg_at(grid, RG_ALL, 0), 1.0);
 */
RG_API rg_array rg_at(rg_array x, int count, const rg_arg *indices);
#define rg_at(...) RG_CALL_TAGS_(rg_at, (RG_P_), __VA_ARGS__)

/* A view of x's elements, in row-major order, under another shape. One size may be -1, and is
 * worked out. It is a view whatever x's layout. */
RG_API rg_array rg_reshape(rg_array x, rg_shape shape);
#define rg_reshape(...) RG_CALL_(rg_reshape, (RG_P_, RG_P_), __VA_ARGS__)

/* A view of x with its axes reversed, or in the order that RG_AXES gives. */
RG_API rg_array rg_transpose(rg_array x, int count, const rg_arg *tags);
#define rg_transpose(...) RG_CALL_TAGS_(rg_transpose, (RG_P_), __VA_ARGS__)

/* Writes `source` into `target`, broadcast to its shape and converted to its type, which must not
 * be of a lower kind. The source is read in full first. Where an index repeats, one write wins. If
 * it fails, the target is invalid until it is wholly assigned again. */
RG_API rg_status rg_assign(rg_array target, rg_arg source);
#define rg_assign(...) RG_CALL_(rg_assign, (RG_P_, RG_A_), __VA_ARGS__)

#ifdef __cplusplus
template <class T> rg_array rg_array::operator=(const T &source) const && {
  (rg_assign)(*this, rg_arg_of_(source));
  return *this;
}
#endif

/* Adds `source` to `target` in place. Where the target's indices repeat, every addition counts.
 *
 *   rg_add_at(rg_at(histogram, bins), 1);
 */
RG_API rg_status rg_add_at(rg_array target, rg_arg source);
#define rg_add_at(...) RG_CALL_(rg_add_at, (RG_P_, RG_A_), __VA_ARGS__)

/* A new array with x's elements, which shares nothing. A C scalar gives an i64, f64 or c128. */
RG_API rg_array rg_copy(rg_arg x);
#define rg_copy(...) RG_CALL_(rg_copy, (RG_A_), __VA_ARGS__)

#endif
