/* Questions that rules ask of the IR, and pieces that they build. */
#ifndef OPT_MATCH_H
#define OPT_MATCH_H

#include "opt/rule.h"

enum {
  /* Scalar ops that are worth one array op. Eight f32 fill a 256-bit vector, and the cpu back end
   * keeps fewer in registers anyway. */
  OPT_MANY = 8,
  /* Elements that are cheap to compute or copy while compiling: as f32, one page of memory. */
  OPT_SMALL = 1024,
};

/* Whether the laws of real arithmetic may be used on v by the rule at hand. */
static inline bool opt_obeys_algebra(const opt_context *c, const ir_value *v) {
  return c->relaxed || ir_is_discrete(v);
}

/* The order of complex numbers is not total, so there a maximum may depend on the sides. */
static inline bool opt_commutes(const ir_op *op) {
  return ir_has_trait(op, IR_COMMUTES) && (op->code == IR_ADD || op->code == IR_MULTIPLY ||
                                           !base_is(ir_dtype(op->out[0]), BASE_KIND_COMPLEX));
}

static inline bool opt_is_idempotent(ir_opcode code) {
  return code == IR_AND || code == IR_OR || code == IR_MINIMUM || code == IR_MAXIMUM;
}

/* Whether ir_elementwise_like can build the op again. */
static inline bool opt_maps_elements(const ir_op *op) {
  return ir_has_trait(op, IR_ELEMENTWISE) ||
         (op->code == IR_BITCAST && ir_rank(op->in[0]) == ir_rank(op->out[0]));
}

/* Whether the op costs nothing where it is used, and memory if it is stored. */
bool opt_is_free(const ir_op *op);
/* Whether `user` is all that uses v, in v's own block: v's op then dies with it. */
bool opt_dies_with(const ir_value *v, const ir_op *user);
/* v's op, if it has this opcode and dies with `user`. */
ir_op *opt_sole(const ir_value *v, ir_opcode code, const ir_op *user);
/* The terms of a chain such as (a + b) + c that ends at this op. None if it goes on, has fewer than
 * three, or may not be reordered. */
ir_values opt_terms_of_chain(opt_context *c, const ir_op *op);
bool opt_same_attrs(const ir_op *a, const ir_op *b);
/* The op of a reduction of one array, of one element type, by one op that commutes; for any other,
 * IR_OPCODE_COUNT. */
ir_opcode opt_reduce_combine(const ir_op *reduce);
/* Whether a scatter has one array, one element type, and a region of at most one op. That is the
 * `combine` of ir_scatter. */
bool opt_scatter_combine(const ir_op *scatter, ir_opcode *combine);
/* Whether converting from one type to the other loses nothing. */
bool opt_holds_every_value(base_dtype to, base_dtype from);

/* Constants */

/* Whether constants that store so many elements may be folded into ones that store `made`. */
static inline bool opt_may_fold(int64_t stored, int64_t made) {
  return made <= OPT_SMALL && made <= base_max(stored, 16);
}

base_scalar opt_splat_value(const ir_value *splat);
/* Whether v is a splat that equals the number, as == has it. */
bool opt_splat_is(const ir_value *v, double number);
/* Whether both are one value, or splats of one element. */
bool opt_same_elements(const ir_value *a, const ir_value *b);
/* Whether v is a splat and `code(x, v)` is x, for every x. */
bool opt_is_neutral(const opt_context *c, ir_opcode code, const ir_value *v);
/* The splat's element in another shape. */
ir_value *opt_resized(ir_builder *b, const ir_value *splat, const ir_dims *shape);
/* Of a dynamic slice or update: the first operand that is a start, and what is read or written. */
static inline int opt_first_start(const ir_op *op) { return op->code == IR_DYNAMIC_SLICE ? 1 : 2; }
static inline const ir_value *opt_window_of(const ir_op *op) {
  return op->code == IR_DYNAMIC_SLICE ? op->out[0] : op->in[1];
}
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
void opt_copy_box_axis(opt_box *to, int axis, const opt_box *from, int from_axis);
ir_value *opt_slice(ir_builder *b, ir_value *x, const opt_box *box);
/* A dynamic_update_slice at constant starts. */
ir_value *opt_update_at(ir_builder *b, ir_value *x, ir_value *update, const ir_dims *starts);
/* Between an index and its row-major offset. */
int64_t opt_offset_of(const ir_dims *shape, const ir_dims *index);
ir_dims opt_index_at(const ir_dims *shape, int64_t offset);

/* The result's axis for each axis of a dot's operand; -1 for one that is contracted. */
ir_dims opt_dot_result_axes(const ir_op *dot, int side);
/* The axes of the shape whose size is not 1. */
ir_dims opt_long_axes(const ir_dims *shape);
/* broadcast_in_dim that first drops x's axes of size 1, and so ignores their entries of `axes`. */
ir_value *opt_spread(ir_builder *b, ir_value *x, const ir_dims *shape, const ir_dims *axes);

/* The reduction of one operand again, on another and over other axes. */
ir_value *opt_reduce_like(ir_builder *b, const ir_op *op, ir_value *x, ir_value *init,
                          const ir_dims *axes);

/* Pads */

bool opt_pads_axis(const ir_pad_attrs *pad, int axis);
bool opt_crops(const ir_pad_attrs *pad);
/* v's op, if it is a pad that crops nothing, of an array that is not empty, and dies with `user`.
 */
const ir_op *opt_sole_pad(const ir_value *v, const ir_op *user);
/* Where the operand of such a pad lies in its result. */
opt_box opt_unpadded_box(const ir_op *pad);
/* For each padded axis whose entry of `to_axes` is not -1, puts its padding and its unpadded size
 * on that axis. */
void opt_carry_padding(const ir_op *pad, const ir_dims *to_axes, ir_pad_attrs *padding,
                       ir_dims *shape);

#endif
