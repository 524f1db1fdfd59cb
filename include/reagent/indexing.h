/* Picking elements into a new array. For views, see rg_at. */
#ifndef REAGENT_INDEXING_H
#define REAGENT_INDEXING_H

#include "core.h"

/* The elements of x at `indices` along an axis, or in the flattened array if none is given.
 * Negative indices count from the end, and one out of range is an error. Tags: RG_AXIS,
 * RG_UNCHECKED. */
RG_API rg_array rg_take(rg_arg x, rg_arg indices, int count, const rg_arg *tags);
#define rg_take(...) RG_CALL_TAGS_(rg_take, (RG_A_, RG_A_), __VA_ARGS__)

/* The same, with `fill` where an index is negative or out of range. Tags: RG_AXIS.
 *
 *   return rg_take_or(eta, rg_argmax(pt), NAN);
 */
RG_API rg_array rg_take_or(rg_arg x, rg_arg indices, rg_arg fill, int count, const rg_arg *tags);
#define rg_take_or(...) RG_CALL_TAGS_(rg_take_or, (RG_A_, RG_A_, RG_A_), __VA_ARGS__)

#endif
