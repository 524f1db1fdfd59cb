/* The batching rule of each op that is not control flow. */
#include "ir/toolkit/batch.h"
#include "ir/exchange.h"
#include "ir/lapack.h"

#include <string.h>

ir_value *ir_batched(const ir_batcher *v, ir_value *built, const ir_value *original) {
  if (ir_is_batched(built, original)) return built;
  ir_dims shape = ir_with_leading(v->lanes, ir_shape(built));
  return ir_broadcast(v->b, built, &shape);
}

static bool is_batched(const ir_op *op, ir_value *const *in, int i) {
  return ir_is_batched(in[i], op->in[i]);
}

static bool any_batched(const ir_op *op, ir_value *const *in, int first, int end) {
  for (int i = first; i < end; i++)
    if (is_batched(op, in, i)) return true;
  return false;
}

static void batch_operands(const ir_batcher *v, const ir_op *op, ir_value **in, int first,
                           int end) {
  for (int i = first; i < end; i++) in[i] = ir_batched(v, in[i], op->in[i]);
}

/* The op with other attributes, and with the lanes first in each result. */
static ir_value **rebuild(const ir_batcher *v, const ir_op *op, ir_value *const *in,
                          const void *attrs) {
  const ir_type **types = ir_types_of(v->b, op->out_count, op->out);
  for (int i = 0; i < op->out_count; i++)
    types[i] = ir_type_with_leading(v->b, v->lanes, op->out[i]);
  return ir_rebuild(v->b, op, in, (ir_changes){.attrs = attrs, .types = types})->out;
}

static ir_value **only(const ir_batcher *v, ir_value *result) {
  ir_value **results = ir_new_values(v->b, 1);
  results[0] = result;
  return results;
}

/* The same axes behind a new first one, and that one. */
static ir_dims with_lanes(const ir_dims *axes) {
  ir_dims moved = ir_dims_shifted(axes);
  return ir_with_leading(0, &moved);
}

/* For ops that treat leading axes as a batch already. */
static ir_value **batch_leading(const ir_batcher *v, const ir_op *op, ir_value **in) {
  batch_operands(v, op, in, 0, op->in_count);
  return rebuild(v, op, in, NULL);
}

static ir_value **batch_barrier(const ir_batcher *v, const ir_op *op, ir_value **in) {
  return ir_rebuild(v->b, op, in, (ir_changes){0})->out;
}

/* Moving */

/* A broadcast or a transpose. */
static ir_value **batch_mapped_axes(const ir_batcher *v, const ir_op *op, ir_value **in) {
  return rebuild(v, op, in, &(ir_axes_attrs){with_lanes(&op->axes->axes)});
}

/* A reversal or a reduce. */
static ir_value **batch_along(const ir_batcher *v, const ir_op *op, ir_value **in) {
  return rebuild(v, op, in, &(ir_axes_attrs){ir_dims_shifted(&op->axes->axes)});
}

static ir_value **batch_slice(const ir_batcher *v, const ir_op *op, ir_value **in) {
  const ir_slice_attrs *s = op->slice;
  ir_slice_attrs slice = {ir_with_leading(0, &s->start), ir_with_leading(v->lanes, &s->limit),
                          ir_with_leading(1, &s->stride)};
  return rebuild(v, op, in, &slice);
}

static ir_value **batch_pad(const ir_batcher *v, const ir_op *op, ir_value **in) {
  ir_builder *b = v->b;
  const ir_pad_attrs *p = op->pad;
  ir_pad_attrs pad = {ir_with_leading(0, &p->low), ir_with_leading(0, &p->high),
                      ir_with_leading(0, &p->interior)};
  if (!is_batched(op, in, 1)) return rebuild(v, op, in, &pad);
  ir_value *x = ir_batched(v, in[0], op->in[0]);
  ir_value *padded = ir_pad(b, x, ir_scalar(b, ir_dtype(x), 0), &pad);
  ir_value *fills = ir_broadcast_in_dim(b, in[1], ir_shape(padded), &IR_DIMS(0));
  return only(v, ir_select(b, ir_is_padding(b, x, &pad), fills, padded));
}

static ir_value **batch_concatenate(const ir_batcher *v, const ir_op *op, ir_value **in) {
  batch_operands(v, op, in, 0, op->in_count);
  return rebuild(v, op, in, &(ir_axis_attrs){op->axis->axis + 1});
}

static ir_value **batch_sharding(const ir_batcher *v, const ir_op *op, ir_value **in) {
  ir_sharding_attrs sharding = *op->sharding;
  ir_dims_insert(&sharding.axes, 0, IR_ANY_SPLIT);
  return rebuild(v, op, in, &sharding);
}

/* Indexing */

static ir_value **starts_from_first_lane(const ir_batcher *v, const ir_op *op, ir_value **in,
                                         int first) {
  ir_values starts = {0};
  ir_push(v->b, &starts, ir_scalar(v->b, first < op->in_count ? ir_dtype(in[first]) : BASE_I64, 0));
  ir_push_all(v->b, &starts, op->in_count - first, in + first);
  return starts.at;
}

/* The start indices as a matrix, with a row for each lane. */
static ir_value *start_vectors(const ir_batcher *v, const ir_op *op, ir_value **in, int first) {
  batch_operands(v, op, in, first, op->in_count);
  for (int i = first; i < op->in_count; i++) in[i] = ir_reshape(v->b, in[i], &IR_DIMS(v->lanes, 1));
  return ir_concatenate(v->b, op->in_count - first, in + first, 1);
}

/* One window of this shape for each lane, from the lane's own operand or from a shared one. */
static ir_gather_attrs window_per_lane(const ir_dims *window, bool own_operand) {
  ir_dims axes = ir_dims_range(0, window->len);
  return (ir_gather_attrs){.window_axes = ir_dims_shifted(&axes),
                           .operand_batch_axes = own_operand ? IR_DIMS(0) : IR_NO_DIMS,
                           .index_batch_axes = own_operand ? IR_DIMS(0) : IR_NO_DIMS,
                           .index_map = own_operand ? ir_dims_shifted(&axes) : axes,
                           .index_vector_axis = 1,
                           .slice_sizes = own_operand ? ir_with_leading(1, window) : *window};
}

static ir_value **batch_dynamic_slice(const ir_batcher *v, const ir_op *op, ir_value **in) {
  const ir_dims *window = ir_shape(op->out[0]);
  if (!any_batched(op, in, 1, op->in_count)) {
    ir_dims sizes = ir_with_leading(v->lanes, window);
    return only(v, ir_dynamic_slice(v->b, in[0], starts_from_first_lane(v, op, in, 1), &sizes));
  }
  ir_gather_attrs gather = window_per_lane(window, is_batched(op, in, 0));
  return only(v, ir_gather(v->b, in[0], start_vectors(v, op, in, 1), &gather));
}

static ir_value **batch_dynamic_update(const ir_batcher *v, const ir_op *op, ir_value **in) {
  ir_builder *b = v->b;
  batch_operands(v, op, in, 0, 2);
  if (ir_count(op->in[1]) == 0) return in;
  if (!any_batched(op, in, 2, op->in_count))
    return only(v, ir_dynamic_update_slice(b, in[0], in[1], starts_from_first_lane(v, op, in, 2)));
  ir_gather_attrs scatter = window_per_lane(ir_shape(op->in[1]), true);
  ir_value *starts = ir_clamp_indices(b, start_vectors(v, op, in, 2), in[0], &scatter);
  scatter.slice_sizes = IR_NO_DIMS;
  scatter.unique = scatter.is_proved = true;
  return only(v, ir_scatter(b, IR_OPCODE_COUNT, in[0], starts, in[1], &scatter));
}

/* The lanes become a window axis, an axis of the indices, or a batching axis of both. */
static ir_gather_attrs gather_with_lanes(const ir_gather_attrs *old, bool operand, bool indices) {
  ir_gather_attrs gather = *old;
  gather.window_axes = indices ? ir_dims_shifted(&old->window_axes) : with_lanes(&old->window_axes);
  if (operand) {
    gather.collapsed_axes = ir_dims_shifted(&old->collapsed_axes);
    gather.operand_batch_axes = ir_dims_shifted(&old->operand_batch_axes);
    gather.index_map = ir_dims_shifted(&old->index_map);
  }
  if (indices) {
    gather.index_batch_axes = ir_dims_shifted(&old->index_batch_axes);
    gather.index_vector_axis++;
    gather.sorted = false;
  }
  if (operand && indices) {
    ir_dims_insert(&gather.operand_batch_axes, 0, 0);
    ir_dims_insert(&gather.index_batch_axes, 0, 0);
  }
  return gather;
}

static ir_value **batch_gather(const ir_batcher *v, const ir_op *op, ir_value **in) {
  bool operand = is_batched(op, in, 0), indices = is_batched(op, in, 1);
  ir_gather_attrs gather = gather_with_lanes(op->gather, operand, indices);
  if (operand) ir_dims_insert(&gather.slice_sizes, 0, indices ? 1 : v->lanes);
  return rebuild(v, op, in, &gather);
}

static ir_value **batch_scatter(const ir_batcher *v, const ir_op *op, ir_value **in) {
  int n = op->out_count;
  ir_gather_attrs scatter = gather_with_lanes(op->gather, true, is_batched(op, in, n));
  batch_operands(v, op, in, 0, n);
  batch_operands(v, op, in, n + 1, op->in_count);
  return rebuild(v, op, in, &scatter);
}

/* Reducing and sorting */

static ir_window_attrs window_with_lanes(const ir_window_attrs *w) {
  return (ir_window_attrs){
      ir_with_leading(1, &w->size),          ir_with_leading(1, &w->stride),
      ir_with_leading(0, &w->low),           ir_with_leading(0, &w->high),
      ir_with_leading(1, &w->base_dilation), ir_with_leading(1, &w->window_dilation)};
}

/* The initial values come last, one for each result, and must be the same in all lanes. */
static ir_value **batch_reduction(const ir_batcher *v, const ir_op *op, ir_value **in) {
  int arrays = op->in_count - op->out_count;
  if (any_batched(op, in, arrays, op->in_count)) return NULL;
  batch_operands(v, op, in, 0, arrays);
  if (op->code == IR_REDUCE) return batch_along(v, op, in);
  ir_window_attrs window = window_with_lanes(op->window);
  return rebuild(v, op, in, &window);
}

static ir_value **batch_sort(const ir_batcher *v, const ir_op *op, ir_value **in) {
  batch_operands(v, op, in, 0, op->in_count);
  return rebuild(v, op, in, &(ir_sort_attrs){op->sort->axis + 1, op->sort->stable});
}

/* Products */

static ir_value **batch_dot(const ir_batcher *v, const ir_op *op, ir_value **in) {
  ir_dot_attrs dot = *op->dot;
  bool lhs = is_batched(op, in, 0), rhs = is_batched(op, in, 1);
  if (lhs) dot.lhs_contract = ir_dims_shifted(&dot.lhs_contract);
  if (rhs) dot.rhs_contract = ir_dims_shifted(&dot.rhs_contract);
  if (lhs) dot.lhs_batch = rhs ? with_lanes(&dot.lhs_batch) : ir_dims_shifted(&dot.lhs_batch);
  if (rhs) dot.rhs_batch = lhs ? with_lanes(&dot.rhs_batch) : ir_dims_shifted(&dot.rhs_batch);
  int lane_axis = !rhs ? dot.lhs_batch.len : !lhs ? ir_rank(in[0]) - dot.lhs_contract.len : 0;
  ir_value *product = ir_dot_general(v->b, in[0], in[1], &dot, ir_dtype(op->out[0]));
  return only(v, ir_move_axis(v->b, product, lane_axis, 0));
}

/* Makes the lanes part of an axis: minor to its groups, and major to the rest. */
static ir_value *fold_lanes(ir_builder *b, ir_value *x, int64_t axis, int64_t groups) {
  x = ir_move_axis(b, ir_split_axis(b, x, (int)axis + 1, groups), 0, (int)axis + 1);
  return ir_join_axes(b, ir_join_axes(b, x, (int)axis), (int)axis);
}

static ir_value *unfold_lanes(const ir_batcher *v, ir_value *x, int64_t axis, int64_t groups) {
  x = ir_split_axis(v->b, ir_split_axis(v->b, x, (int)axis, groups), (int)axis + 1, v->lanes);
  return ir_join_axes(v->b, ir_move_axis(v->b, x, (int)axis + 1, 0), (int)axis + 1);
}

/* The lanes become more items, more output features, or more groups. */
static ir_value **batch_convolution(const ir_batcher *v, const ir_op *op, ir_value **in) {
  ir_builder *b = v->b;
  ir_conv_attrs conv = *op->conv;
  ir_value *lhs = in[0], *rhs = in[1];
  int64_t axis = conv.out.feature, groups = 1;
  if (!is_batched(op, in, 1)) {
    lhs = fold_lanes(b, lhs, conv.lhs.batch, conv.batch_groups);
    axis = conv.out.batch;
  } else if (!is_batched(op, in, 0)) {
    groups = conv.feature_groups * conv.batch_groups;
    rhs = fold_lanes(b, rhs, conv.rhs.batch, groups);
  } else {
    bool by_batch = conv.batch_groups > 1;
    lhs = fold_lanes(b, lhs, by_batch ? conv.lhs.batch : conv.lhs.feature, 1);
    rhs = fold_lanes(b, rhs, conv.rhs.batch, 1);
    *(by_batch ? &conv.batch_groups : &conv.feature_groups) *= v->lanes;
  }
  ir_value *product = ir_convolution(b, lhs, rhs, &conv, ir_dtype(op->out[0]));
  return only(v, unfold_lanes(v, product, axis, groups));
}

/* With one matrix for all lanes, they are more right-hand sides. */
static ir_value **batch_solve(const ir_batcher *v, const ir_op *op, ir_value **in) {
  if (is_batched(op, in, 0)) return batch_leading(v, op, in);
  int axis = ir_rank(in[0]) - (op->triangle->left_side ? 1 : 2);
  in[1] = fold_lanes(v->b, in[1], axis, 1);
  return only(v, unfold_lanes(v, ir_rebuild(v->b, op, in, (ir_changes){0})->out[0], axis, 1));
}

/* The lanes travel together, if they have the same peers. In a stack, the members come first. */
static ir_value **batch_exchange(const ir_batcher *v, const ir_op *op, ir_value **in) {
  if (is_batched(op, in, 0)) return NULL;
  const ir_exchange_attrs how = ir_exchange_of(op);
  batch_operands(v, op, in, 1, op->in_count);
  if (how.kind != BASE_MESSAGES && op->out_count) {
    ir_value *x = ir_move_axis(v->b, in[1], 0, ir_takes_stack(how.kind));
    x = ir_collective(v->b, how, in[0], x);
    return only(v, ir_move_axis(v->b, x, ir_gives_stack(how.kind), 0));
  }
  const ir_type **types = BASE_NEW(&v->b->module->arena, const ir_type *, op->out_count);
  for (int i = 0; i < op->out_count; i++)
    types[i] = ir_type_with_leading(v->b, v->lanes, op->out[i]);
  return ir_rebuild(v->b, op, in, (ir_changes){.types = types})->out;
}

static ir_value **batch_custom_call(const ir_batcher *v, const ir_op *op, ir_value **in) {
  if (strcmp(op->custom->target, IR_ALL_DEVICES) == 0 && op->in_count && op->out_count == 1 &&
      op->out[0]->type == ir_type_with_leading(v->b, v->lanes, op->in[0]))
    return only(v, ir_batched(v, in[0], op->in[0]));
  if (ir_is_exchange(op)) return batch_exchange(v, op, in);
  if (!ir_is_lapack(op)) return NULL;
  batch_operands(v, op, in, 0, op->in_count);
  return ir_lapack(v->b, ir_lapack_decode(op).options, in)->out;
}

typedef ir_value **batch_rule(const ir_batcher *v, const ir_op *op, ir_value **in);

static batch_rule *const rules[IR_OPCODE_COUNT] = {
    [IR_BITCAST] = batch_leading,
    [IR_RESHAPE] = batch_leading,
    [IR_TOP_K] = batch_leading,
    [IR_FFT] = batch_leading,
    [IR_CHOLESKY] = batch_leading,
    [IR_STOP_GRADIENT] = batch_leading,
    [IR_PAST_RULES] = batch_leading,
    [IR_BARRIER] = batch_barrier,
    [IR_BROADCAST_IN_DIM] = batch_mapped_axes,
    [IR_TRANSPOSE] = batch_mapped_axes,
    [IR_REVERSE] = batch_along,
    [IR_SLICE] = batch_slice,
    [IR_PAD] = batch_pad,
    [IR_CONCATENATE] = batch_concatenate,
    [IR_SHARDING] = batch_sharding,
    [IR_DYNAMIC_SLICE] = batch_dynamic_slice,
    [IR_DYNAMIC_UPDATE_SLICE] = batch_dynamic_update,
    [IR_GATHER] = batch_gather,
    [IR_SCATTER] = batch_scatter,
    [IR_REDUCE] = batch_reduction,
    [IR_REDUCE_WINDOW] = batch_reduction,
    [IR_SELECT_AND_SCATTER] = batch_reduction,
    [IR_SORT] = batch_sort,
    [IR_DOT_GENERAL] = batch_dot,
    [IR_CONVOLUTION] = batch_convolution,
    [IR_TRIANGULAR_SOLVE] = batch_solve,
    [IR_CUSTOM_CALL] = batch_custom_call,
};

ir_value **ir_batch_op(const ir_batcher *v, const ir_op *op, ir_value **in) {
  batch_rule *rule = ir_has_trait(op, IR_ELEMENTWISE) ? batch_leading : rules[op->code];
  return rule ? rule(v, op, in) : NULL;
}
