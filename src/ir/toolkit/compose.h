/* Small pieces of IR that many passes build: each is a few ops of ir/build.h.
 *
 * The rest of the toolkit:
 *
 *   formula.h   arithmetic, written as it reads     range.h     the values that an integer can have
 *   loop.h      while loops, and stacks             counter.h   loop counters and trip counts
 *   scan.h      running results along an axis       affine.h    indices that move evenly
 *   matrix.h    matrix algebra                      batch.h     one op for many lanes
 *   einsum.h    Einstein sums                       unroll.h    several trips of a loop in one
 *   sign.h      the sign of floats
 *   special.h   Bessel functions, and the incomplete gamma and beta functions */
#ifndef IR_TOOLKIT_COMPOSE_H
#define IR_TOOLKIT_COMPOSE_H

#include "ir/build.h"

/* Lists of values, in the module's arena */

static inline ir_values ir_values_of(int count, ir_value **values) {
  return (ir_values){values, count, count};
}
ir_value **ir_new_values(const ir_builder *b, int count);
void ir_push(const ir_builder *b, ir_values *list, ir_value *value);
void ir_push_all(const ir_builder *b, ir_values *list, int count, ir_value *const *values);
const ir_type **ir_types_of(const ir_builder *b, int count, ir_value *const *values);

/* Questions */

static inline bool ir_is_inexact(const ir_value *v) {
  return base_is(ir_dtype(v), BASE_KIND_INEXACT);
}
/* Whether the elements are integers or bools, whose arithmetic is exact. */
static inline bool ir_is_discrete(const ir_value *v) { return !ir_is_inexact(v); }
/* v's attributes if it is a constant whose elements are all one, else NULL. */
static inline const ir_constant_attrs *ir_as_splat(const ir_value *v) {
  const ir_op *op = ir_defined_by(v, IR_CONSTANT);
  if (!op || ir_count(v) == 0) return NULL;
  return op->constant->splat || ir_count(v) == 1 ? op->constant : NULL;
}
/* Whether all of v is known to be ir_identity(combine), or for a sum a zero of either sign. */
bool ir_is_identity(const ir_value *v, ir_opcode combine);
bool ir_block_has_effect(const ir_block *block);
/* Whether v is defined in one of the op's regions, at any depth. */
bool ir_is_inside(const ir_value *v, const ir_op *op);
/* The values from outside that the block uses. */
ir_values ir_block_captures(const ir_builder *b, ir_block *block);
/* The axis of `to` that a reshape from `from` makes of `axis`, whole and alone; or -1. An axis of
 * size 1 has none. */
int ir_reshaped_axis(const ir_dims *from, const ir_dims *to, int axis);
/* The same for the operand of a reshape, a transpose or a broadcast; -1 for any other op. */
int ir_axis_after(const ir_op *op, int axis);

/* Zeros and sums */

/* Zeros of either sign, as a derivative's are. They run as +0, but the optimiser may drop them from
 * a sum without fast-math. So are the zeros of the masks and pads below, and of matrix.h. */
ir_value *ir_any_zeros(ir_builder *b, base_dtype dtype, const ir_dims *shape);
ir_value *ir_any_zeros_of(ir_builder *b, const ir_type *type);

/* To these three, NULL is a zero that is never built. */
ir_value *ir_or_zeros(ir_builder *b, ir_value *x, const ir_value *like);
ir_value *ir_sum(ir_builder *b, ir_value *x, ir_value *y);
ir_value *ir_mask(ir_builder *b, ir_value *keep, ir_value *x); /* select(keep, x, 0) */

/* Floats narrower than f32 lose too much in a sum or a count. */
base_dtype ir_sum_dtype(base_dtype dtype);
ir_value *ir_sum_over(ir_builder *b, ir_value *x, const ir_dims *axes);

/* Shapes */

ir_dims ir_with_leading(int64_t first, const ir_dims *rest);
const ir_type *ir_type_with_leading(const ir_builder *b, int64_t size, const ir_value *like);
ir_value *ir_flatten(ir_builder *b, ir_value *x);
/* Splits `axis` into `major` by the rest; joins `axis` with the next one. */
ir_value *ir_split_axis(ir_builder *b, ir_value *x, int axis, int64_t major);
ir_value *ir_join_axes(ir_builder *b, ir_value *x, int axis);
/* Cuts an axis into equal pieces, and stacks them along a new first one; and the reverse. */
ir_value *ir_stack_pieces(ir_builder *b, ir_value *x, int axis, int64_t pieces);
ir_value *ir_join_pieces(ir_builder *b, ir_value *stack, int axis);
/* `count` elements along one axis. */
ir_value *ir_slice_strided(ir_builder *b, ir_value *x, int axis, int64_t start, int64_t count,
                           int64_t stride);
ir_pad_attrs ir_no_padding(int rank);
/* A NULL fill is zero. */
ir_value *ir_pad_axis(ir_builder *b, ir_value *x, ir_value *fill, int axis, int64_t low,
                      int64_t high);
/* Where the padded x would hold the fill. */
ir_value *ir_is_padding(ir_builder *b, const ir_value *x, const ir_pad_attrs *pad);

/* Indices. Like a gather, each read clamps an index that is out of range. */

/* A scalar i64. Unlike ir_scalar, it is exact past 2^53. */
ir_value *ir_index(ir_builder *b, int64_t number);
/* Each element's row-major position, as i64. */
ir_value *ir_positions(ir_builder *b, const ir_dims *shape);
/* x at a scalar index of an axis, which it loses; and x with another item there. */
ir_value *ir_item(ir_builder *b, ir_value *x, int axis, ir_value *index);
ir_value *ir_with_item(ir_builder *b, ir_value *x, int axis, ir_value *index, ir_value *item);
/* NumPy's x[i, :, j]. `indices` has an entry for each axis of x, NULL for one that stays whole.
 * They broadcast to `index_shape`, whose axes the result has from `position` on. */
ir_value *ir_take(ir_builder *b, ir_value *x, ir_value *const *indices, const ir_dims *index_shape,
                  int position);
/* x with `updates` combined into the elements that ir_take reads. `combine` is as for ir_scatter,
 * and an index out of range is dropped. */
ir_value *ir_put(ir_builder *b, ir_opcode combine, ir_value *x, ir_value *const *indices,
                 const ir_dims *index_shape, int position, ir_value *updates);
/* NumPy's take: the axes of the indices stand where `axis` did. */
ir_value *ir_take_at(ir_builder *b, ir_value *x, ir_value *indices, int axis);
/* NumPy's take_along_axis: the other axes of x and the indices agree. */
ir_value *ir_take_along(ir_builder *b, ir_value *x, ir_value *indices, int axis);
/* The indices as a gather from x reads them: clamped, so that each window fits. */
ir_value *ir_clamp_indices(ir_builder *b, ir_value *indices, const ir_value *x,
                           const ir_gather_attrs *gather);
/* The gather that reads where a scatter writes, and what that reads of x. It clamps a window that
 * the scatter would drop. */
ir_gather_attrs ir_scatter_reader(const ir_op *scatter);
ir_value *ir_scatter_targets(ir_builder *b, const ir_op *scatter, ir_value *x);

/* Ops */

/* What ir_rebuild changes besides the operands. */
typedef struct {
  const void *attrs;           /* NULL keeps the op's */
  ir_block *const *regions;    /* adopted; NULL copies the op's */
  const ir_type *const *types; /* of the results; NULL infers them */
} ir_changes;

/* An op like `op`, on operands that may have other types. */
ir_op *ir_rebuild(ir_builder *b, const ir_op *op, ir_value *const *in, ir_changes changes);
/* The elementwise op again, on operands of another shape. */
ir_value *ir_elementwise_like(ir_builder *b, const ir_op *op, ir_value *const *in);
/* An op whose results have the types of its first region's. */
ir_op *ir_region_op(ir_builder *b, ir_opcode code, int in_count, ir_value *const *in,
                    int region_count, ir_block *const *regions);
/* x, behind an op that no rewrite sees through. */
ir_value *ir_barrier(ir_builder *b, ir_value *x);

#endif
