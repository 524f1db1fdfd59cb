/* Questions that rules ask of the IR, and pieces that they build. */
#ifndef OPT_MATCH_H
#define OPT_MATCH_H

#include "opt/rule.h"

enum {
  OPT_MANY = 8,     /* scalar ops that are worth one array op */
  OPT_SMALL = 1024, /* elements that are cheap to compute or copy while compiling */
};

static inline bool opt_is_control(const ir_op *op) {
  return op->code == IR_WHILE || op->code == IR_IF || op->code == IR_CASE;
}

/* Whether the elements are integers or bools, whose arithmetic is exact. */
static inline bool opt_is_discrete(const ir_value *v) {
  return !base_is(ir_dtype(v), BASE_KIND_INEXACT);
}

/* Whether the laws of real arithmetic may be used on v by the rule at hand. */
static inline bool opt_obeys_algebra(const opt_context *c, const ir_value *v) {
  return c->relaxed || opt_is_discrete(v);
}

/* Whether the op costs nothing where it is used, and memory if it is stored. */
bool opt_is_free(const ir_op *op);
/* Whether v is defined in one of the op's regions, at any depth. */
bool opt_is_inside(const ir_value *v, const ir_op *op);
/* Whether `user` is all that uses v, in v's own block: v's op then dies with it. */
bool opt_dies_with(const ir_value *v, const ir_op *user);
/* v's op, if it has this opcode and dies with `user`. */
ir_op *opt_sole(const ir_value *v, ir_opcode code, const ir_op *user);
bool opt_same_attrs(const ir_op *a, const ir_op *b);

/* Constants */

/* v's attributes if it is a constant whose elements are all one, else NULL. */
const ir_constant_attrs *opt_splat(const ir_value *v);
base_scalar opt_splat_value(const ir_value *splat);
/* Whether v is a splat that equals the number, as == has it. */
bool opt_splat_is(const ir_value *v, double number);
/* Whether both are one value, or splats of one element. */
bool opt_same_elements(const ir_value *a, const ir_value *b);
/* Whether v is a splat and `code(x, v)` is x, for every x. */
bool opt_is_neutral(const opt_context *c, ir_opcode code, const ir_value *v);
/* The splat's element in another shape. */
ir_value *opt_resized(ir_builder *b, const ir_value *splat, const ir_dims *shape);
/* The number, wrapped to the type, in every element. */
ir_value *opt_integer(ir_builder *b, const ir_type *type, opt_wide number);
/* The clamped starts of a dynamic slice or update, if all that matter are constants. */
bool opt_constant_starts(const ir_op *op, ir_dims *starts);

/* Shapes */

/* Along each axis, `size` indices from `start`, `stride` apart. */
typedef struct {
  ir_dims start, size, stride;
} opt_box;

opt_box opt_whole_box(const ir_dims *shape);
opt_box opt_box_of(const ir_op *slice);
static inline int64_t opt_box_last(const opt_box *box, int axis) {
  return box->start.at[axis] + (box->size.at[axis] - 1) * box->stride.at[axis];
}
ir_value *opt_slice(ir_builder *b, ir_value *x, const opt_box *box);
/* A dynamic_update_slice at constant starts. */
ir_value *opt_update_at(ir_builder *b, ir_value *x, ir_value *update, const ir_dims *starts);
ir_pad_attrs opt_no_padding(int rank);
bool opt_pads_axis(const ir_pad_attrs *pad, int axis);

/* The axis of `to` that a reshape from `from` makes of `axis`, whole and alone; or -1. An axis of
 * size 1 has none. */
int opt_reshaped_axis(const ir_dims *from, const ir_dims *to, int axis);
/* The axes of the shape whose size is not 1. */
ir_dims opt_long_axes(const ir_dims *shape);
/* broadcast_in_dim that first drops x's axes of size 1, and so ignores their entries of `axes`. */
ir_value *opt_spread(ir_builder *b, ir_value *x, const ir_dims *shape, const ir_dims *axes);
ir_value *opt_flatten(ir_builder *b, ir_value *x);
/* The elementwise op again, on operands of another shape. */
ir_value *opt_elementwise_like(ir_builder *b, const ir_op *op, ir_value *const *in);

/* The reduction of one operand again, on another and over other axes. */
ir_value *opt_reduce_like(ir_builder *b, const ir_op *op, ir_value *x, ir_value *init,
                          const ir_dims *axes);

#endif
