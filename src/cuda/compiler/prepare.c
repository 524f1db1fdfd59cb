/* Rewrites the ops that a GPU runs in its own way: sorts, convolutions, scatters and updates.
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
#include "ir/toolkit/range.h"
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

/* Sorts the keys along their last axis, and the positions with them. */
static ir_op *sort_pairs(ir_builder *b, ir_value *keys, ir_value *positions,
                         ir_direction direction) {
  const int last = ir_rank(keys) - 1;
  ir_value *in[] = {keys, positions}, *args[4];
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

/* Nothing is lower in the total order. */
static ir_value *lowest_of(ir_builder *b, base_dtype dtype) {
  if (!base_is(dtype, BASE_KIND_FLOAT))
    return ir_splat(b, ir_scalar_type(b->module, dtype), ir_identity(IR_MAXIMUM, dtype));
  return ir_bitcast(b, ir_scalar(b, dtype == BASE_F32 ? BASE_I32 : BASE_I64, -1), dtype);
}

static void keep_largest(ir_builder *b, ir_value **pair, int64_t k) {
  const ir_op *sort = sort_pairs(b, pair[0], pair[1], IR_GT);
  for (int i = 0; i < 2; i++) pair[i] = ir_slice_axis(b, sort->out[i], ir_rank(pair[0]) - 1, 0, k);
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

/* Scatters */

/* A scatter whose windows lie along the first axis of its indices and of its updates. */
typedef struct {
  ir_value **in;
  ir_gather_attrs attrs;
  ir_value *keys;
} listing;

/* Brings these axes to the front, as one. */
static ir_value *listed(ir_builder *b, ir_value *x, const ir_dims *axes, int64_t count) {
  const ir_dims others = ir_dims_others(ir_rank(x), axes), order = ir_dims_concat(axes, &others);
  const ir_dims rest = ir_dims_pick(ir_shape(x), &others), shape = ir_with_leading(count, &rest);
  return ir_reshape(b, ir_transpose(b, x, &order), &shape);
}

/* For each window: where it starts, or -1 if it does not fit. */
static ir_value *window_keys(ir_builder *b, const ir_op *op) {
  const ir_dims *window = &op->gather->window_axes;
  ir_value *keys = prepare_scatter_targets(b, op);
  for (int i = 0; i < window->len; i++) keys = ir_slice_axis(b, keys, (int)window->at[i], 0, 1);
  return ir_flatten(b, keys);
}

static listing list_windows(ir_builder *b, const ir_op *op) {
  const int results = op->out_count;
  const int64_t count = cuda_rival_count(op);
  listing l = {base_arena_copy(&b->module->arena, op->in, op->in_count, sizeof *op->in),
               *op->gather, window_keys(b, op)};
  const ir_dims *window = &op->gather->window_axes,
                batch = ir_dims_others(ir_rank(op->in[op->in_count - 1]), window);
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
  const base_dtype dtype = ir_count(l->keys) < INT32_MAX ? BASE_I32 : BASE_I64;
  const ir_op *sort = sort_pairs(b, l->keys, ir_iota(b, dtype, ir_shape(l->keys), 0), IR_LT);
  l->keys = sort->out[0];
  for (int i = op->out_count; i < op->in_count; i++)
    l->in[i] = ir_take_at(b, l->in[i], sort->out[1], 0);
  l->attrs.sorted = l->attrs.is_proved = true;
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

/* Windows that overlap must be written one after another, so their own axes come last. */
static bool order_by_windows(ir_builder *b, const ir_op *op, ir_value **out) {
  ir_gather_attrs attrs = *op->gather;
  const ir_dims others = ir_dims_others(ir_rank(op->in[op->in_count - 1]), &attrs.window_axes);
  const ir_dims order = ir_dims_concat(&others, &attrs.window_axes);
  if (!cuda_windows_may_overlap(op) || cuda_rival_count(op) == 1 || ir_dims_is_identity(&order))
    return false;
  ir_value **in = base_arena_copy(&b->module->arena, op->in, op->in_count, sizeof *in);
  for (int i = op->out_count + 1; i < op->in_count; i++) in[i] = ir_transpose(b, in[i], &order);
  attrs.window_axes = ir_dims_range(others.len, order.len);
  const ir_op *scatter = ir_rebuild(b, op, in, (ir_changes){.attrs = &attrs});
  for (int i = 0; i < op->out_count; i++) out[i] = scatter->out[i];
  return true;
}

static bool share_out_scatter(ir_builder *b, const ir_op *op, ir_value **out, bool fast_math) {
  const cuda_scattering way = cuda_scatter_way(op, fast_math);
  const bool by_elements = cuda_windows_may_overlap(op) || op->gather->operand_batch_axes.len;
  const int64_t in_turn =
      cuda_windows_may_overlap(op) ? ir_count(op->in[op->in_count - 1]) : cuda_rival_count(op);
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

static ir_block *scatter_with(const ir_builder *outer, const ir_op *op,
                              const ir_gather_attrs *attrs) {
  ir_builder b = ir_region_builder(outer);
  const ir_op *scatter = ir_rebuild(&b, op, op->in, (ir_changes){.attrs = attrs});
  for (int i = 0; i < op->out_count; i++) ir_block_add_result(b.module, b.block, scatter->out[i]);
  return b.block;
}

/* Threads would race if a program were wrong to call its indices sorted or unique. So the promise
 * counts only if the windows are seen to rise, with any that do not fit at the end. */
static bool test_promise(ir_builder *b, const ir_op *op, ir_value **out, bool fast_math) {
  ir_gather_attrs trusted = *op->gather, plain = trusted;
  if (trusted.is_proved || !(trusted.sorted || trusted.unique)) return false;
  trusted.is_proved = true;
  plain.sorted = plain.unique = false;
  ir_op unpromised = *op;
  unpromised.gather = &plain;
  const ir_op *result;
  if (cuda_scatter_way(&unpromised, fast_math) != CUDA_IN_TURN || cuda_windows_may_overlap(op) ||
      cuda_rival_count(op) <= MOST_IN_TURN) {
    result = ir_rebuild(b, op, op->in, (ir_changes){.attrs = &plain});
  } else {
    ir_value *keys = ir_bits_of(b, window_keys(b, op));
    ir_value *earlier = ir_slice_axis(b, keys, 0, 0, ir_count(keys) - 1);
    ir_value *later = ir_slice_axis(b, keys, 0, 1, ir_count(keys));
    ir_value *rises = trusted.unique ? OR(IS(earlier, LT, later), IS(CALL(NOT, later), EQ, 0))
                                     : IS(earlier, LE, later);
    result = ir_if(b, ir_reduce(b, IR_AND, rises, &IR_DIMS(0)), scatter_with(b, op, &trusted),
                   scatter_with(b, op, &plain));
  }
  for (int i = 0; i < op->out_count; i++) out[i] = result->out[i];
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
  if (prepare_expand_op(&cuda_fuse_machine, b, op, out)) return true;
  switch (op->code) {
  case IR_TOP_K: top_k_by_sorting(b, op, out); return true;
  case IR_CONVOLUTION: return pad_convolution(b, op, out);
  case IR_SCATTER:
    return test_promise(b, op, out, fast_math) || order_by_windows(b, op, out) ||
           share_out_scatter(b, op, out, fast_math);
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

void cuda_expand_ops(ir_module *module, ir_func *func, bool fast_math) {
  ir_count_uses(func->body);
  if (lower_expand_all(module, func, fast_math ? expand_for_fast_math : expand_exactly))
    opt_clean(module, func);
}
