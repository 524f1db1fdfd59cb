/* Making arrays. Each is new, and can be written to. */
#ifndef REAGENT_CREATION_H
#define REAGENT_CREATION_H

#include "core.h"

/* An array of zeros.
 *
 *   rg_array grid = rg_zeros(RG_F32, RG_SHAPE(64, 64));
 */
RG_API rg_array rg_zeros(rg_dtype dtype, rg_shape shape, int count, const rg_arg *tags);
#define rg_zeros(...) RG_CALL_TAGS_(rg_zeros, (RG_P_, RG_P_), __VA_ARGS__)

/* An array of ones. */
RG_API rg_array rg_ones(rg_dtype dtype, rg_shape shape, int count, const rg_arg *tags);
#define rg_ones(...) RG_CALL_TAGS_(rg_ones, (RG_P_, RG_P_), __VA_ARGS__)

/* An array filled with `value`, which is broadcast as by rg_assign. */
RG_API rg_array rg_full(rg_dtype dtype, rg_shape shape, rg_arg value, int count,
                        const rg_arg *tags);
#define rg_full(...) RG_CALL_TAGS_(rg_full, (RG_P_, RG_P_, RG_A_), __VA_ARGS__)

/* The integers from `start` up to but not including `stop`. Tags: RG_STEP. */
RG_API rg_array rg_arange(rg_dtype dtype, rg_arg start, rg_arg stop, int count, const rg_arg *tags);
#define rg_arange(...) RG_CALL_TAGS_(rg_arange, (RG_P_, RG_A_, RG_A_), __VA_ARGS__)

/* x, converted. A float rounds toward zero into an integer and saturates, and NaN gives 0. */
RG_API rg_array rg_astype(rg_arg x, rg_dtype dtype);
#define rg_astype(...) RG_CALL_(rg_astype, (RG_A_, RG_P_), __VA_ARGS__)

#endif
