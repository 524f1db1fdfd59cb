/* Reductions and scans. Without RG_AXIS or RG_AXES, each works on all elements. */
#ifndef REAGENT_REDUCTION_H
#define REAGENT_REDUCTION_H

#include "core.h"

/* Keeps each reduced axis, with size 1. */
#define RG_KEEPDIMS RG_FLAG_("RG_KEEPDIMS")

/* The sum. Bools and integers are summed in 64 bits. Tags: RG_AXIS, RG_AXES, RG_KEEPDIMS. */
RG_API rg_array rg_sum(rg_arg x, int count, const rg_arg *tags);
#define rg_sum(...) RG_CALL_TAGS_(rg_sum, (RG_A_), __VA_ARGS__)

/* The mean. Tags: RG_AXIS, RG_AXES, RG_KEEPDIMS. */
RG_API rg_array rg_mean(rg_arg x, int count, const rg_arg *tags);
#define rg_mean(...) RG_CALL_TAGS_(rg_mean, (RG_A_), __VA_ARGS__)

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

/* The running sums along an axis, or of the flattened array. Tags: RG_AXIS. */
RG_API rg_array rg_cumsum(rg_arg x, int count, const rg_arg *tags);
#define rg_cumsum(...) RG_CALL_TAGS_(rg_cumsum, (RG_A_), __VA_ARGS__)

#endif
