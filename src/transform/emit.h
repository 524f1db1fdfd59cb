/* Small pieces of IR that the transforms build again and again. */
#ifndef TRANSFORM_EMIT_H
#define TRANSFORM_EMIT_H

#include "ir/build.h"

/* Ops of one block: those behind `after` (NULL: from the first), up to and including `last`. */
typedef struct {
  ir_block *block;
  ir_op *after, *last;
} ad_range;

/* The empty range at the builder. ad_range_close stretches it over all that was built since. */
ad_range ad_range_open(const ir_builder *b);
ad_range ad_range_close(const ir_builder *b, ad_range range);
static inline ad_range ad_range_of(ir_block *block) { return (ad_range){block, NULL, block->last}; }

/* Lists, in the module's arena */

static inline ir_values ad_view(int count, ir_value **values) {
  return (ir_values){values, count, count};
}
ir_value **ad_list(const ir_builder *b, int count);
void ad_push(const ir_builder *b, ir_values *list, ir_value *value);
void ad_push_all(const ir_builder *b, ir_values *list, int count, ir_value *const *values);
const ir_type **ad_types(const ir_builder *b, int count, ir_value *const *values);
/* The values from outside that the block uses. */
ir_values ad_captures(const ir_builder *b, ir_block *block);

/* Values. A NULL derivative is a zero that is never built. */

static inline bool ad_is_inexact(const ir_value *v) {
  return !v->type->token && base_is(ir_dtype(v), BASE_KIND_INEXACT);
}

ir_value *ad_zeros(ir_builder *b, base_dtype dtype, const ir_dims *shape);
ir_value *ad_or_zeros(ir_builder *b, ir_value *derivative, const ir_value *like);
ir_value *ad_sum(ir_builder *b, ir_value *x, ir_value *y);
/* select(keep, t, 0) */
ir_value *ad_mask(ir_builder *b, ir_value *keep, ir_value *t);
/* A new value equal to x, which no rule will take for a constant. */
ir_value *ad_alias(ir_builder *b, ir_value *x);
/* `code(x, number)` and `x direction number`. */
ir_value *ad_with(ir_builder *b, ir_opcode code, ir_value *x, double number);
ir_value *ad_is(ir_builder *b, ir_value *x, ir_direction direction, double number);
/* Floats narrower than f32 lose too much in a sum or a count. */
base_dtype ad_sum_dtype(base_dtype dtype);
ir_value *ad_sum_over(ir_builder *b, ir_value *x, const ir_dims *axes);

/* Shapes and indices */

ir_dims ad_with_leading(int64_t size, const ir_dims *shape);
const ir_type *ad_type_with_leading(const ir_builder *b, int64_t size, const ir_value *like);
ir_value *ad_flatten(ir_builder *b, ir_value *x);
/* Each element's row-major position, as i64. */
ir_value *ad_positions(ir_builder *b, const ir_dims *shape);
/* `count` elements along one axis. */
ir_value *ad_slice_axis(ir_builder *b, ir_value *x, int axis, int64_t start, int64_t count,
                        int64_t stride);
ir_pad_attrs ad_no_padding(int rank);
/* A NULL fill is zero. */
ir_value *ad_pad_axis(ir_builder *b, ir_value *x, ir_value *fill, int axis, int64_t low,
                      int64_t high);
/* Where the padded x would hold the fill. */
ir_value *ad_is_padding(ir_builder *b, const ir_value *x, const ir_pad_attrs *pad);
/* Splits `axis` into `major` by the rest; joins `axis` with the next one. */
ir_value *ad_split_axis(ir_builder *b, ir_value *x, int axis, int64_t major);
ir_value *ad_join_axes(ir_builder *b, ir_value *x, int axis);
/* x[…, indices[…, j, …], …]: the other axes of x and the indices agree. */
ir_value *ad_take_along(ir_builder *b, ir_value *x, ir_value *indices, int axis);

/* The indices as a gather from x reads them: clamped, so that each window fits. */
ir_value *ad_clamp_indices(ir_builder *b, ir_value *indices, const ir_value *x,
                           const ir_gather_attrs *gather);

/* A stack holds values along a new first axis. */
ir_value *ad_stack_new(ir_builder *b, const ir_value *like, int64_t capacity);
ir_value *ad_stack_get(ir_builder *b, ir_value *stack, ir_value *index);
ir_value *ad_stack_set(ir_builder *b, ir_value *stack, ir_value *index, ir_value *item);

/* Ops */

/* An op like `op`, on other operands, with copies of its regions. NULL attributes keep the op's,
 * and NULL types are inferred. */
ir_op *ad_rebuild(ir_builder *b, const ir_op *op, ir_value *const *in, const void *attrs,
                  const ir_type *const *types);
/* An op whose results have the types of its first region's. */
ir_op *ad_region_op(ir_builder *b, ir_opcode code, int in_count, ir_value *const *in,
                    int region_count, ir_block *const *regions);
/* These add to an op in place, and leave its regions to the caller. */
void ad_add_operands(const ir_builder *b, ir_op *op, ir_values operands);
ir_value **ad_add_results(const ir_builder *b, ir_op *op, ir_values like);
/* Makes a while carry more values, at first unchanged. Returns the position of the first. */
int ad_carry(const ir_builder *b, ir_op *loop, ir_values initial);
/* Drops the pure ops that the block's results do not need. */
void ad_prune(ir_block *block);

/* A while in the making. Build the predicate at `test` from `seen`, and the step at `body`, putting
 * the next values in `state`. */
typedef struct {
  ir_builder *outer, test, body;
  ir_values initial;
  ir_value **seen, **state;
  ir_value *counter; /* in the body of a counted loop: 0, 1, … */
} ad_loop;

ad_loop ad_loop_begin(ir_builder *b, ir_values initial);
ir_op *ad_loop_end(ad_loop *loop, ir_value *predicate);
/* A loop of `trips` steps, a scalar i64. */
ad_loop ad_count_begin(ir_builder *b, ir_values initial);
ir_op *ad_count_end(ad_loop *loop, ir_value *trips);

#endif
