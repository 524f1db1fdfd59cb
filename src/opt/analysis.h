/* What can be known at compile time: ranges, loop counters, affine indices and signs of zeros. */
#ifndef OPT_ANALYSIS_H
#define OPT_ANALYSIS_H

#include "opt/rule.h"

/* Ranges (range.c), of integers and bools */

static inline opt_wide opt_widen(base_dtype dtype, base_scalar value) {
  return base_is(dtype, BASE_KIND_UNSIGNED) ? (opt_wide)value.u : (opt_wide)value.i;
}
static inline bool opt_within(opt_range inner, opt_range outer) {
  return inner.low >= outer.low && inner.high <= outer.high;
}
/* Whether v is a splat of an integer or a bool. */
bool opt_constant_integer(const ir_value *v, opt_wide *number);
opt_range opt_type_range(base_dtype dtype);
/* Holds every element of v, which the sweep has reached. */
opt_range opt_range_of(opt_context *c, const ir_value *v);
/* Ignores a range that the type does not hold: the arithmetic may have wrapped. */
void opt_set_range(opt_context *c, const ir_value *v, opt_range range);
void opt_infer_range(opt_context *c, const ir_op *op);
/* The direction that compares the same with the operands swapped. */
ir_direction opt_mirrored(ir_direction direction);

/* Loop counters (counter.c) */

/* A carried scalar that is start + step * iteration, wrapped to its type. */
typedef struct {
  opt_wide start, step;
} opt_counter;

bool opt_find_counter(const ir_op *loop, int index, opt_counter *counter);
/* Sets the ranges that the counters have in the loop's body. */
void opt_infer_counter_ranges(opt_context *c, const ir_op *loop);

/* Affine indices (affine.c) */

/* Element [i, j, …] is base + step[0] * i + step[1] * j + …, with no wrapping. */
typedef struct {
  int64_t base, step[BASE_MAX_RANK];
} opt_affine;

/* For the elements of v at `position` along `axis`, or for all of them if `axis` is past its rank.
 */
bool opt_affine_of(const ir_value *v, int axis, int64_t position, opt_affine *affine);
/* For a scalar in the body of a loop of `trips` iterations, which are axis 0. */
bool opt_affine_in_loop(const ir_value *v, const ir_op *loop, int64_t trips, opt_affine *affine);
opt_range opt_affine_range(const opt_affine *affine, const ir_dims *shape);

/* Signs of zeros (zero_sign.c) */

/* Whether `zeros` is a splat, and adding its element to any of x's changes nothing. */
bool opt_adds_nothing(opt_context *c, const ir_value *zeros, ir_value *x);

#endif
