/* Sorting, and what follows from it. NaN sorts above every number, -0 equals 0, and complex
 * numbers sort by their real parts and then their imaginary ones. Equal elements keep their
 * order. */
#ifndef REAGENT_SORTING_H
#define REAGENT_SORTING_H

#include "core.h"

/* Puts the largest first. */
#define RG_DESCENDING RG_FLAG_("RG_DESCENDING")

/* x, sorted along an axis, by default the last. Tags: RG_AXIS, RG_DESCENDING. */
RG_API rg_array rg_sort(rg_arg x, int count, const rg_arg *tags);
#define rg_sort(...) RG_CALL_TAGS_(rg_sort, (RG_A_), __VA_ARGS__)

/* The i64 indices that sort x along an axis, by default the last. Tags: RG_AXIS, RG_DESCENDING. */
RG_API rg_array rg_argsort(rg_arg x, int count, const rg_arg *tags);
#define rg_argsort(...) RG_CALL_TAGS_(rg_argsort, (RG_A_), __VA_ARGS__)

/* The k largest elements along an axis, by default the last, from the largest down; and then
 * their i64 indices. Tags: RG_AXIS. */
RG_API rg_list rg_top_k(rg_arg x, int64_t k, int count, const rg_arg *tags);
#define rg_top_k(...) RG_CALL_TAGS_(rg_top_k, (RG_A_, RG_P_), __VA_ARGS__)

/* The value below which the fraction q of the elements lies, interpolated linearly. q is one
 * number from 0 to 1. NaN wins. Tags: RG_AXIS, RG_AXES, RG_KEEPDIMS. */
RG_API rg_array rg_quantile(rg_arg x, rg_arg q, int count, const rg_arg *tags);
#define rg_quantile(...) RG_CALL_TAGS_(rg_quantile, (RG_A_, RG_A_), __VA_ARGS__)

/* The middle value, or NaN of none. NaN wins. Tags: RG_AXIS, RG_AXES, RG_KEEPDIMS. */
RG_API rg_array rg_median(rg_arg x, int count, const rg_arg *tags);
#define rg_median(...) RG_CALL_TAGS_(rg_median, (RG_A_), __VA_ARGS__)

/* Sets. Each works on the flattened array, and each NaN is distinct. With RG_SIZE,
 * RG_FILL, or 0, pads the values, and 0 pads the indices and counts. */

/* The distinct values, in rising order. Tags: RG_SIZE, RG_TRUNCATE, RG_FILL. */
RG_API rg_array rg_unique_values(rg_arg x, int count, const rg_arg *tags);
#define rg_unique_values(...) RG_CALL_TAGS_(rg_unique_values, (RG_A_), __VA_ARGS__)

/* The distinct values, and how often each occurs. Tags: RG_SIZE, RG_TRUNCATE, RG_FILL. */
RG_API rg_list rg_unique_counts(rg_arg x, int count, const rg_arg *tags);
#define rg_unique_counts(...) RG_CALL_TAGS_(rg_unique_counts, (RG_A_), __VA_ARGS__)

/* The distinct values, and for each element of x its index among them. Tags: RG_SIZE, RG_TRUNCATE,
 * RG_FILL. */
RG_API rg_list rg_unique_inverse(rg_arg x, int count, const rg_arg *tags);
#define rg_unique_inverse(...) RG_CALL_TAGS_(rg_unique_inverse, (RG_A_), __VA_ARGS__)

/* The distinct values, where each first occurs, the inverse indices, and the counts. Tags:
 * RG_SIZE, RG_TRUNCATE, RG_FILL. */
RG_API rg_list rg_unique_all(rg_arg x, int count, const rg_arg *tags);
#define rg_unique_all(...) RG_CALL_TAGS_(rg_unique_all, (RG_A_), __VA_ARGS__)

#endif
