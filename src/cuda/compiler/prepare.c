/* Rewrites the ops that a GPU runs in its own way: sorts, convolutions, pooling and updates.
 * Scatters are in prepare_scatter.c. */
#include "cuda/compiler/compiler.h"

#include "cuda/compiler/scatter.h"
#include "cuda/compiler/sort.h"
#include "ir/toolkit/formula.h"
#include "ir/toolkit/range.h"
#include "ir/toolkit/sort.h"
#include "lower/expand/expand.h"
#include "prepare/prepare.h"

/* Reasoned, not timed. */
enum {
  MOST_NEAR_WINDOWS = 9, /* of pooling, that hold one element; each adds to the code */
  MOST_RESIDENT = 256,   /* elements of a sort in a loop, that a network takes without a launch */
};

/* Sorts */

/* Nothing is lower in the total order. */
static ir_value *lowest_of(ir_builder *b, base_dtype dtype) {
  if (!base_is(dtype, BASE_KIND_FLOAT))
    return ir_splat(b, ir_scalar_type(b->module, dtype), ir_identity(IR_MAXIMUM, dtype));
  return ir_bitcast(b, ir_scalar(b, dtype == BASE_F32 ? BASE_I32 : BASE_I64, -1), dtype);
}

static void keep_largest(ir_builder *b, ir_value **pair, int64_t k) {
  const int last = ir_rank(pair[0]) - 1;
  const ir_op *sort = ir_sort_pairs(b, pair[0], pair[1], last, IR_GT);
  for (int i = 0; i < 2; i++) pair[i] = ir_slice_axis(b, sort->out[i], last, 0, k);
}

/* Only the k largest of each tile can be among the k largest of all. The sort is stable, so the
 * padding of the last tile loses every tie. */
static void top_k_by_sorting(ir_builder *b, const ir_op *op, ir_value **out) {
  const int last = ir_rank(op->in[0]) - 1;
  const int64_t k = op->top_k->k;
  out[0] = op->in[0];
  out[1] = ir_iota(b, ir_dtype(op->out[1]), ir_shape(out[0]), last);
  while (ir_dim(out[0], last) > CUDA_SORT_TILE && 4 * k <= CUDA_SORT_TILE &&
         last + 1 < BASE_MAX_RANK) {
    const int64_t length = ir_dim(out[0], last), tiles = base_ceil_div(length, CUDA_SORT_TILE);
    for (int i = 0; i < 2; i++) {
      out[i] = ir_pad_axis(b, out[i], lowest_of(b, ir_dtype(out[i])), last, 0,
                           tiles * CUDA_SORT_TILE - length);
      out[i] = ir_split_axis(b, out[i], last, tiles);
    }
    keep_largest(b, out, k);
    for (int i = 0; i < 2; i++) out[i] = ir_join_axes(b, out[i], last);
  }
  keep_largest(b, out, k);
}

static bool is_in_loop(const ir_op *op) {
  return op && (op->code == IR_WHILE || is_in_loop(op->block->owner));
}

static bool suits_sort_kernels(ir_builder *b, const ir_op *op) {
  const int64_t count = ir_count(op->in[0]), length = ir_dim(op->in[0], op->sort->axis);
  if (!count || length == 1 || length > INT32_MAX || op->in_count > CUDA_MOST_SORTED ||
      (count <= MOST_RESIDENT && is_in_loop(op)) ||
      !prepare_fits_in_kernel(&cuda_fuse_machine, op->regions[0]))
    return false;
  const ir_values captures = ir_captures(&b->module->arena, op);
  for (int i = 0; i < captures.len; i++)
    if (!fuse_is_splat(captures.at[i])) return false;
  return true;
}

static bool sort_along_last_axis(ir_builder *b, const ir_op *op, ir_value **out) {
  const int axis = (int)op->sort->axis, last = ir_rank(op->in[0]) - 1;
  if (axis == last) return false;
  for (int i = 0; i < op->in_count; i++) out[i] = ir_move_axis(b, op->in[i], axis, last);
  const ir_op *sort = ir_rebuild(b, op, out, (ir_changes){.attrs = &(ir_sort_attrs){last, true}});
  for (int i = 0; i < op->in_count; i++) out[i] = ir_move_axis(b, sort->out[i], last, axis);
  return true;
}

/* Convolutions. Fusion takes one as a reduction, once it has no padding. */

static bool pad_convolution(ir_builder *b, const ir_op *op, ir_value **out) {
  if (!ir_count(op->out[0]) || !ir_count(op->in[1]))
    return (out[0] = ir_full_like(b, op->out[0], 0));
  if (!prepare_is_padded(op->conv)) return false;
  ir_conv_attrs attrs = *op->conv;
  ir_value *padded = prepare_pad_input(b, op->in[0], &attrs);
  return (out[0] = ir_convolution(b, padded, op->in[1], &attrs, ir_dtype(op->out[0])));
}

/* The gradient of pooling. Each element looks at the few windows that may have selected it, in
 * their order, so nothing is scattered. */

static bool gather_selections(ir_builder *b, const ir_op *op, ir_value **out) {
  ir_value *x = op->in[0], *source = op->in[1];
  const ir_window_attrs *window = op->window;
  const ir_opcode combine = ir_region_opcode(op->regions[1]);
  ir_dims near = *ir_shape(source);
  for (int axis = 0; axis < near.len; axis++)
    near.at[axis] =
        base_min(near.at[axis], base_ceil_div(window->size.at[axis], window->stride.at[axis]));
  if (combine == IR_OPCODE_COUNT || !ir_count(x) || !ir_count(source) ||
      ir_dtype(source) != ir_dtype(op->out[0]) || ir_dims_product(&near) > MOST_NEAR_WINDOWS)
    return false;
  ir_value *chosen = ir_flatten(b, lower_selected_positions(b, op));
  ir_value *own = ir_positions(b, ir_shape(x)), *first = ir_full_like(b, own, 0);
  for (int axis = 0; axis < near.len; axis++) {
    ir_value *padded = ADD(ir_iota(b, BASE_I64, ir_shape(x), axis), window->low.at[axis]);
    ir_value *start = SUB(DIV(padded, window->stride.at[axis]), near.at[axis] - 1);
    start = BINARY(IR_MINIMUM, BINARY(IR_MAXIMUM, start, 0), ir_dim(source, axis) - near.at[axis]);
    first = ADD(MUL(first, ir_dim(source, axis)), start);
  }
  const ir_dims strides = ir_dims_strides(ir_shape(source));
  out[0] = ir_broadcast(b, op->in[2], ir_shape(x));
  for (int64_t i = 0; i < ir_dims_product(&near); i++) {
    int64_t offset = 0, rest = i;
    for (int axis = near.len - 1; axis >= 0; rest /= near.at[axis--])
      offset += rest % near.at[axis] * strides.at[axis];
    ir_value *at = ADD(first, offset);
    out[0] = SELECT(IS(ir_convert(b, ir_take_at(b, chosen, at, 0), BASE_I64), EQ, own),
                    BINARY(combine, out[0], ir_take_at(b, ir_flatten(b, source), at, 0)), out[0]);
  }
  return true;
}

/* Updates */

/* A border that is set in a new array is a select in the kernel that makes it, and no launch. */
static bool update_by_select(ir_builder *b, const ir_op *op, ir_value **out) {
  ir_value *target = op->in[0], *update = op->in[1];
  const ir_op *spread = ir_defined_by(update, IR_BROADCAST_IN_DIM);
  if (!target->op || !ir_has_trait(target->op, IR_ELEMENTWISE) || target->uses > 1 ||
      ir_is_complex(target) || target->op->block != op->block || cuda_is_tiny(target) ||
      !(fuse_is_splat(update) || cuda_is_tiny(spread ? spread->in[0] : update)))
    return false;
  ir_pad_attrs pad = ir_no_padding(ir_rank(target));
  for (int axis = 0; axis < ir_rank(target); axis++) {
    const int64_t room = ir_dim(target, axis) - ir_dim(update, axis);
    ir_wide start;
    if (!ir_constant_integer(op->in[2 + axis], &start) || start < 0 || start > room) return false;
    pad.low.at[axis] = (int64_t)start;
    pad.high.at[axis] = room - (int64_t)start;
  }
  ir_value *padded = ir_pad(b, update, ir_scalar(b, ir_dtype(update), 0), &pad);
  return (out[0] = ir_select(b, ir_is_padding(b, update, &pad), target, padded));
}

/* The pass */

static bool expand(ir_builder *b, const ir_op *op, ir_value **out, bool fast_math) {
  if (op->code == IR_SORT && suits_sort_kernels(b, op)) return sort_along_last_axis(b, op, out);
  if (op->code == IR_SELECT_AND_SCATTER && gather_selections(b, op, out)) return true;
  if (prepare_expand_op(&cuda_fuse_machine, b, op, out)) return true;
  switch (op->code) {
  case IR_TOP_K: top_k_by_sorting(b, op, out); return true;
  case IR_CONVOLUTION: return pad_convolution(b, op, out);
  case IR_SCATTER: return cuda_expand_scatter(b, op, out, fast_math);
  case IR_DYNAMIC_UPDATE_SLICE: return update_by_select(b, op, out);
  default: return false;
  }
}

static bool expand_exactly(ir_builder *b, const ir_op *op, ir_value **out) {
  return expand(b, op, out, false);
}

static bool expand_for_fast_math(ir_builder *b, const ir_op *op, ir_value **out) {
  return expand(b, op, out, true);
}

bool cuda_expand_ops(const cuda_plan *plan, ir_module *module, ir_func *func) {
  cuda_drop_idle_promises(plan, module, func->body);
  ir_count_uses(func->body);
  return lower_expand_all(module, func, plan->fast_math ? expand_for_fast_math : expand_exactly);
}
