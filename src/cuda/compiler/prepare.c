/* Rewrites the ops that a GPU runs in its own way: sorts, top_k, convolutions and scatters.
 *
 * Atomic additions of floats would give other bits at each call. So the updates of a scatter are
 * sorted by their targets, which keeps their order for each target, and one thread makes each run:
 *
 *   x[2] += a;  x[0] += b;  x[2] += c      becomes      x[0] += b;  x[2] += a, c
 *
 * Where the runs are long, as in a histogram, a scan first totals each, and only the totals are
 * scattered. */
#include "cuda/compiler/compiler.h"

#include "cuda/compiler/scatter.h"
#include "cuda/compiler/sort.h"
#include "ir/toolkit/formula.h"
#include "ir/toolkit/scan.h"
#include "lower/expand/expand.h"
#include "opt/opt.h"
#include "prepare/prepare.h"

/* Reasoned, not timed. */
enum {
  MOST_IN_TURN = 32,   /* windows, at a wait for memory each, that take less time than a sort */
  LONG_RUN = 64,       /* updates of one element, on average, that take longer than a scan */
  MOST_RESIDENT = 256, /* elements of a sort in a loop, that a network takes without a launch */
};

/* Sorts */

static ir_op *sort_along(ir_builder *b, int count, ir_value *const *in, ir_block *comparator,
                         int axis) {
  const ir_sort_attrs attrs = {axis, true};
  return ir_build(b, &(ir_spec){IR_SORT, count, count, 1, in, &comparator, .attrs = &attrs});
}

/* Gives the keys, sorted along their last axis, and their first positions. */
static ir_op *sort_with_positions(ir_builder *b, ir_value *keys, ir_direction direction,
                                  base_dtype position_dtype) {
  const int last = ir_rank(keys) - 1;
  ir_value *in[] = {keys, ir_iota(b, position_dtype, ir_shape(keys), last)}, *args[4];
  ir_builder body = ir_region_builder(b);
  for (int i = 0; i < 4; i++)
    args[i] =
        ir_block_add_arg(b->module, body.block, ir_scalar_type(b->module, ir_dtype(in[i / 2])));
  const ir_compare_attrs attrs = {direction, base_is(ir_dtype(keys), BASE_KIND_FLOAT)};
  ir_block_add_result(
      b->module, body.block,
      ir_build(&body, &(ir_spec){IR_COMPARE, 2, 1, .in = args, .attrs = &attrs})->out[0]);
  return sort_along(b, 2, in, body.block, last);
}

static void top_k_by_sorting(ir_builder *b, const ir_op *op, ir_value **out) {
  const ir_op *sort = sort_with_positions(b, op->in[0], IR_GT, ir_dtype(op->out[1]));
  for (int i = 0; i < 2; i++)
    out[i] = ir_slice_axis(b, sort->out[i], ir_rank(op->in[0]) - 1, 0, op->top_k->k);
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

/* Scatters */

/* A scatter whose windows lie along the first axis of its indices and of its updates. */
typedef struct {
  ir_value **in;
  ir_gather_attrs attrs;
  ir_value *keys; /* for each window: where it starts, or -1 if it does not fit */
} listing;

/* Brings these axes to the front, as one. */
static ir_value *listed(ir_builder *b, ir_value *x, const ir_dims *axes, int64_t count) {
  const ir_dims others = ir_dims_others(ir_rank(x), axes), order = ir_dims_concat(axes, &others);
  const ir_dims rest = ir_dims_pick(ir_shape(x), &others), shape = ir_with_leading(count, &rest);
  return ir_reshape(b, ir_transpose(b, x, &order), &shape);
}

static listing list_windows(ir_builder *b, const ir_op *op) {
  const int results = op->out_count;
  const int64_t count = cuda_window_count(op);
  listing l = {base_arena_copy(&b->module->arena, op->in, op->in_count, sizeof *op->in),
               *op->gather, prepare_scatter_targets(b, op)};
  const ir_dims *window = &op->gather->window_axes, batch = ir_dims_others(ir_rank(l.keys), window);
  for (int i = 0; i < window->len; i++) l.keys = ir_slice_axis(b, l.keys, (int)window->at[i], 0, 1);
  l.keys = ir_flatten(b, l.keys);
  for (int i = results + 1; i < op->in_count; i++) l.in[i] = listed(b, op->in[i], &batch, count);
  const ir_dims of_indices =
      ir_dims_others(ir_rank(op->in[results]), &IR_DIMS(l.attrs.index_vector_axis));
  l.in[results] = listed(b, op->in[results], &of_indices, count);
  l.attrs.window_axes = ir_dims_range(1, 1 + window->len);
  l.attrs.index_vector_axis = 1;
  return l;
}

/* Each element of the updates is a window, in a target that is flat. */
static listing list_elements(ir_builder *b, const ir_op *op) {
  listing l = {ir_new_values(b, op->in_count),
               {.collapsed_axes = IR_DIMS(0), .index_map = IR_DIMS(0), .index_vector_axis = 1},
               ir_flatten(b, prepare_scatter_targets(b, op))};
  for (int i = 0; i < op->in_count; i++)
    l.in[i] = i == op->out_count ? l.keys : ir_flatten(b, op->in[i]);
  return l;
}

static void sort_windows(ir_builder *b, const ir_op *op, listing *l) {
  if (ir_count(op->in[0]) < INT32_MAX) l->keys = ir_convert(b, l->keys, BASE_I32);
  const ir_op *sort =
      sort_with_positions(b, l->keys, IR_LT, ir_count(l->keys) < INT32_MAX ? BASE_I32 : BASE_I64);
  l->keys = sort->out[0];
  for (int i = op->out_count; i < op->in_count; i++)
    l->in[i] = ir_take_at(b, l->in[i], sort->out[1], 0);
  l->attrs.sorted = true;
}

static bool has_long_runs(const ir_op *op) {
  const ir_block *body = op->regions[0];
  const bool overwrites = op->out_count == 1 && body->results.at[0] == body->args.at[1];
  return (overwrites || fuse_reduction_opcode(op) != IR_OPCODE_COUNT) &&
         op->gather->index_map.len &&
         ir_count(op->in[op->in_count - 1]) / LONG_RUN > ir_count(op->in[0]);
}

/* The last update of each run becomes its total, and the others get an index that is out of range.
 */
static void total_runs(ir_builder *b, const ir_op *op, listing *l) {
  const ir_opcode combine = fuse_reduction_opcode(op);
  const int64_t count = ir_count(l->keys);
  ir_value *next = ir_pad_axis(b, ir_slice_axis(b, l->keys, 0, 1, count),
                               ir_scalar(b, ir_dtype(l->keys), -1), 0, 0, 1);
  ir_value *is_last =
      ir_broadcast_in_dim(b, IS(l->keys, NE, next), ir_shape(l->in[1]), &IR_DIMS(0));
  l->in[1] = SELECT(is_last, ir_convert(b, l->in[1], BASE_I64), -1);
  if (combine != IR_OPCODE_COUNT)
    l->in[2] = ir_scan_segments(b, combine, l->in[2], ADD(l->keys, 1));
  l->attrs.unique = true;
}

static bool share_out_scatter(ir_builder *b, const ir_op *op, ir_value **out, bool fast_math) {
  const cuda_scattering way = cuda_scatter_way(op, fast_math);
  const bool by_elements = cuda_windows_may_overlap(op) || op->gather->operand_batch_axes.len;
  const int64_t in_turn =
      cuda_windows_may_overlap(op) ? ir_count(op->in[op->in_count - 1]) : cuda_window_count(op);
  if (!ir_count(op->in[0]) ||
      (way == CUDA_IN_TURN ? in_turn <= MOST_IN_TURN : way != CUDA_BY_RUNS || !has_long_runs(op)))
    return false;
  listing l = (by_elements ? list_elements : list_windows)(b, op);
  sort_windows(b, op, &l);
  if (has_long_runs(op)) total_runs(b, op, &l);
  const ir_op *scatter = ir_rebuild(b, op, l.in, (ir_changes){.attrs = &l.attrs});
  for (int i = 0; i < op->out_count; i++)
    out[i] = ir_reshape(b, scatter->out[i], ir_shape(op->out[i]));
  return true;
}

/* The pass */

static bool expand(ir_builder *b, const ir_op *op, ir_value **out, bool fast_math) {
  if (op->code == IR_SORT && suits_sort_kernels(b, op)) return sort_along_last_axis(b, op, out);
  if (prepare_expand_op(&cuda_fuse_machine, b, op, out)) return true;
  if (op->code == IR_TOP_K) top_k_by_sorting(b, op, out);
  return op->code == IR_TOP_K || (op->code == IR_CONVOLUTION && pad_convolution(b, op, out)) ||
         (op->code == IR_SCATTER && share_out_scatter(b, op, out, fast_math));
}

static bool expand_exactly(ir_builder *b, const ir_op *op, ir_value **out) {
  return expand(b, op, out, false);
}

static bool expand_for_fast_math(ir_builder *b, const ir_op *op, ir_value **out) {
  return expand(b, op, out, true);
}

void cuda_expand_ops(ir_module *module, ir_func *func, bool fast_math) {
  ir_count_uses(func->body);
  if (lower_expand_all(module, func, fast_math ? expand_for_fast_math : expand_exactly))
    opt_clean(module, func);
}
