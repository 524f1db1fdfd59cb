/* Reductions and scans. Without RG_AXIS or RG_AXES, each works on all elements. */
#ifndef REAGENT_REDUCTION_H
#define REAGENT_REDUCTION_H

#include "core.h"

/* Reductions */

/* Keeps each reduced axis, with size 1. */
#define RG_KEEPDIMS RG_FLAG_("RG_KEEPDIMS")

/* The sum. Bools and integers are summed in 64 bits. Tags: RG_AXIS, RG_AXES, RG_KEEPDIMS,
 * RG_DTYPE. */
RG_API rg_array rg_sum(rg_arg x, int count, const rg_arg *tags);
#define rg_sum(...) RG_CALL_TAGS_(rg_sum, (RG_A_), __VA_ARGS__)

/* The product, of the same type as a sum. Tags: RG_AXIS, RG_AXES, RG_KEEPDIMS, RG_DTYPE. */
RG_API rg_array rg_prod(rg_arg x, int count, const rg_arg *tags);
#define rg_prod(...) RG_CALL_TAGS_(rg_prod, (RG_A_), __VA_ARGS__)

/* The mean. Tags: RG_AXIS, RG_AXES, RG_KEEPDIMS. */
RG_API rg_array rg_mean(rg_arg x, int count, const rg_arg *tags);
#define rg_mean(...) RG_CALL_TAGS_(rg_mean, (RG_A_), __VA_ARGS__)

/* Divides by the count less this. 1 gives the unbiased variance. */
#define RG_CORRECTION(correction) RG_TAG_("RG_CORRECTION", correction)

/* The variance, which is real. Tags: RG_AXIS, RG_AXES, RG_KEEPDIMS, RG_CORRECTION. */
RG_API rg_array rg_var(rg_arg x, int count, const rg_arg *tags);
#define rg_var(...) RG_CALL_TAGS_(rg_var, (RG_A_), __VA_ARGS__)

/* The standard deviation. Where it is 0, so is its gradient. Tags: RG_AXIS, RG_AXES, RG_KEEPDIMS,
 * RG_CORRECTION. */
RG_API rg_array rg_std(rg_arg x, int count, const rg_arg *tags);
#define rg_std(...) RG_CALL_TAGS_(rg_std, (RG_A_), __VA_ARGS__)

/* log(sum(exp(x))), without overflow on the way. Tags: RG_AXIS, RG_AXES, RG_KEEPDIMS. */
RG_API rg_array rg_logsumexp(rg_arg x, int count, const rg_arg *tags);
#define rg_logsumexp(...) RG_CALL_TAGS_(rg_logsumexp, (RG_A_), __VA_ARGS__)

/* The largest element. NaN wins. Tags: RG_AXIS, RG_AXES, RG_KEEPDIMS. */
RG_API rg_array rg_max(rg_arg x, int count, const rg_arg *tags);
#define rg_max(...) RG_CALL_TAGS_(rg_max, (RG_A_), __VA_ARGS__)

/* The smallest element. NaN wins. Tags: RG_AXIS, RG_AXES, RG_KEEPDIMS. */
RG_API rg_array rg_min(rg_arg x, int count, const rg_arg *tags);
#define rg_min(...) RG_CALL_TAGS_(rg_min, (RG_A_), __VA_ARGS__)

/* The i64 index of the first largest element, or of the first NaN. Tags: RG_AXIS, RG_KEEPDIMS. */
RG_API rg_array rg_argmax(rg_arg x, int count, const rg_arg *tags);
#define rg_argmax(...) RG_CALL_TAGS_(rg_argmax, (RG_A_), __VA_ARGS__)

/* The i64 index of the first smallest element, or of the first NaN. Tags: RG_AXIS, RG_KEEPDIMS. */
RG_API rg_array rg_argmin(rg_arg x, int count, const rg_arg *tags);
#define rg_argmin(...) RG_CALL_TAGS_(rg_argmin, (RG_A_), __VA_ARGS__)

/* Whether no element is 0. Tags: RG_AXIS, RG_AXES, RG_KEEPDIMS. */
RG_API rg_array rg_all(rg_arg x, int count, const rg_arg *tags);
#define rg_all(...) RG_CALL_TAGS_(rg_all, (RG_A_), __VA_ARGS__)

/* Whether some element is not 0. Tags: RG_AXIS, RG_AXES, RG_KEEPDIMS. */
RG_API rg_array rg_any(rg_arg x, int count, const rg_arg *tags);
#define rg_any(...) RG_CALL_TAGS_(rg_any, (RG_A_), __VA_ARGS__)

/* How many elements are not 0, as i64. Tags: RG_AXIS, RG_AXES, RG_KEEPDIMS. */
RG_API rg_array rg_count_nonzero(rg_arg x, int count, const rg_arg *tags);
#define rg_count_nonzero(...) RG_CALL_TAGS_(rg_count_nonzero, (RG_A_), __VA_ARGS__)

/* Whether rg_isclose holds everywhere. Tags: RG_ATOL, RG_RTOL. */
RG_API rg_array rg_allclose(rg_arg x, rg_arg y, int count, const rg_arg *tags);
#define rg_allclose(...) RG_CALL_TAGS_(rg_allclose, (RG_A_, RG_A_), __VA_ARGS__)

/* The trapezoid rule takes the samples at this vector of points. */
#define RG_POINTS(points) RG_TAG_("RG_POINTS", points)

/* The integral of y along an axis, by default the last, by the trapezoid rule. The samples are
 * RG_STEP, or 1, apart. Tags: RG_AXIS, RG_STEP, RG_POINTS. */
RG_API rg_array rg_trapezoid(rg_arg y, int count, const rg_arg *tags);
#define rg_trapezoid(...) RG_CALL_TAGS_(rg_trapezoid, (RG_A_), __VA_ARGS__)

/* The covariances [..., n, n] of x [..., n, samples], or the variance of a vector. RG_CORRECTION is
 * 1 by default. Tags: RG_CORRECTION. */
RG_API rg_array rg_cov(rg_arg x, int count, const rg_arg *tags);
#define rg_cov(...) RG_CALL_TAGS_(rg_cov, (RG_A_), __VA_ARGS__)

/* Skipping NaN. Tags: RG_AXIS, RG_AXES, RG_KEEPDIMS. */

/* The sum of the other elements. */
RG_API rg_array rg_nansum(rg_arg x, int count, const rg_arg *tags);
#define rg_nansum(...) RG_CALL_TAGS_(rg_nansum, (RG_A_), __VA_ARGS__)

/* Their mean, or NaN if there are none. */
RG_API rg_array rg_nanmean(rg_arg x, int count, const rg_arg *tags);
#define rg_nanmean(...) RG_CALL_TAGS_(rg_nanmean, (RG_A_), __VA_ARGS__)

/* Their variance. It takes RG_CORRECTION too. */
RG_API rg_array rg_nanvar(rg_arg x, int count, const rg_arg *tags);
#define rg_nanvar(...) RG_CALL_TAGS_(rg_nanvar, (RG_A_), __VA_ARGS__)

/* Their standard deviation. It takes RG_CORRECTION too. */
RG_API rg_array rg_nanstd(rg_arg x, int count, const rg_arg *tags);
#define rg_nanstd(...) RG_CALL_TAGS_(rg_nanstd, (RG_A_), __VA_ARGS__)

/* The largest of them, or NaN if there are none. */
RG_API rg_array rg_nanmax(rg_arg x, int count, const rg_arg *tags);
#define rg_nanmax(...) RG_CALL_TAGS_(rg_nanmax, (RG_A_), __VA_ARGS__)

/* The smallest of them, or NaN if there are none. */
RG_API rg_array rg_nanmin(rg_arg x, int count, const rg_arg *tags);
#define rg_nanmin(...) RG_CALL_TAGS_(rg_nanmin, (RG_A_), __VA_ARGS__)

/* Scans, along an axis or over the flattened array */

/* Starts with the sum or the product of no elements, so the axis grows by one. */
#define RG_INCLUDE_INITIAL RG_FLAG_("RG_INCLUDE_INITIAL")

/* The running sums. Tags: RG_AXIS, RG_DTYPE, RG_INCLUDE_INITIAL. */
RG_API rg_array rg_cumsum(rg_arg x, int count, const rg_arg *tags);
#define rg_cumsum(...) RG_CALL_TAGS_(rg_cumsum, (RG_A_), __VA_ARGS__)

/* The running products. Tags: RG_AXIS, RG_DTYPE, RG_INCLUDE_INITIAL. */
RG_API rg_array rg_cumprod(rg_arg x, int count, const rg_arg *tags);
#define rg_cumprod(...) RG_CALL_TAGS_(rg_cumprod, (RG_A_), __VA_ARGS__)

/* rg_cumsum, by the array API standard's name. */
RG_API rg_array rg_cumulative_sum(rg_arg x, int count, const rg_arg *tags);
#define rg_cumulative_sum(...) RG_CALL_TAGS_(rg_cumulative_sum, (RG_A_), __VA_ARGS__)

/* rg_cumprod, by the array API standard's name. */
RG_API rg_array rg_cumulative_prod(rg_arg x, int count, const rg_arg *tags);
#define rg_cumulative_prod(...) RG_CALL_TAGS_(rg_cumulative_prod, (RG_A_), __VA_ARGS__)

/* The running maximum. Tags: RG_AXIS. */
RG_API rg_array rg_cummax(rg_arg x, int count, const rg_arg *tags);
#define rg_cummax(...) RG_CALL_TAGS_(rg_cummax, (RG_A_), __VA_ARGS__)

/* The running minimum. Tags: RG_AXIS. */
RG_API rg_array rg_cummin(rg_arg x, int count, const rg_arg *tags);
#define rg_cummin(...) RG_CALL_TAGS_(rg_cummin, (RG_A_), __VA_ARGS__)

/* What to put before or after x along the axis first: a number, or an array that broadcasts to x's
 * other axes. It takes x's type, which must not be of a lower kind. */
#define RG_PREPEND(values) RG_TAG_("RG_PREPEND", values)
#define RG_APPEND(values) RG_TAG_("RG_APPEND", values)

/* Each element less the one before it, along an axis, by default the last. Tags: RG_AXIS,
 * RG_PREPEND, RG_APPEND, and RG_ORDER for how many times. */
RG_API rg_array rg_diff(rg_arg x, int count, const rg_arg *tags);
#define rg_diff(...) RG_CALL_TAGS_(rg_diff, (RG_A_), __VA_ARGS__)

#endif
