/* Ops that older exporters and CHLO write, as ops of the table.
 *
 * Like all of lower/import, these are plain builders. The parser decodes the attributes, checks
 * what each builder asks for, and calls it. */
#ifndef LOWER_IMPORT_SHORTHANDS_H
#define LOWER_IMPORT_SHORTHANDS_H

#include "ir/build.h"

/* torch_index_select: x at the indices along `axis`. The first `batch` axes of both go together. */
ir_value *lower_index_select(ir_builder *b, ir_value *x, ir_value *indices, int axis, int batch);
/* Whether x is the infinity of this sign, or with 0 either. */
ir_value *lower_is_infinity(ir_builder *b, ir_value *x, int sign);
/* The high half of the product of two integers of one type. */
ir_value *lower_multiply_high(ir_builder *b, ir_value *x, ir_value *y);

/* stablehlo.rng, with keys from IR_RANDOM_KEY. A uniform number is in
 * [low, high), and is a float or an integer; a normal one is a float. */
ir_value *lower_uniform(ir_builder *b, const ir_type *type, ir_value *low, ir_value *high);
ir_value *lower_normal(ir_builder *b, const ir_type *type, ir_value *mean, ir_value *deviation);

/* chlo.ragged_dot. The rows along the `ragged` axis of lhs fall into groups of these sizes.
 *
 * - If that axis is free, each group has its own matrix along the `group` axis of rhs.
 * - If it is contracted, each group has its own result.
 * - If it is a batch axis, the groups change nothing. */
typedef struct {
  ir_dot_attrs dot;
  int64_t ragged, group;
  ir_value *sizes;
} lower_ragged;

ir_value *lower_ragged_dot(ir_builder *b, ir_value *lhs, ir_value *rhs, lower_ragged how,
                           base_dtype dtype);

/* Where the index along one axis is at least `start`, and below `limit`. */
ir_value *lower_in_range(ir_builder *b, const ir_dims *shape, int64_t axis, int64_t start,
                         int64_t limit);

#endif
