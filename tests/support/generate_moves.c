/* The program generator's steps that move elements. */
#include "support/generator.h"

ir_value *gen_reshape(gen *g, ir_value *x) {
  ir_dims shape = *ir_shape(x);
  int axis = gen_below(g, shape.len + 1), factor = 2 + gen_below(g, 2);
  if (gen_one_in(g, 3) || axis == shape.len) {
    ir_dims_insert(&shape, axis, 1);
  } else if (shape.at[axis] % factor == 0 && gen_one_in(g, 2)) {
    shape.at[axis] /= factor;
    ir_dims_insert(&shape, axis, factor);
  } else if (axis + 1 < shape.len || shape.at[axis] == 1) {
    if (axis + 1 < shape.len) shape.at[axis + 1] *= shape.at[axis];
    ir_dims_remove(&shape, axis);
  }
  return ir_reshape(g->b, x, &shape);
}

ir_value *gen_transpose(gen *g, ir_value *x) {
  ir_dims axes = gen_some_axes(g, ir_rank(x)), order = gen_permutation(g, ir_rank(x));
  return gen_one_in(g, 3) ? ir_reverse(g->b, x, &axes) : ir_transpose(g->b, x, &order);
}

ir_value *gen_broadcast(gen *g, ir_value *x) {
  int rank = ir_rank(x) + gen_below(g, 2);
  ir_dims axes = gen_one_in(g, 3) ? gen_permutation(g, rank) : ir_dims_range(0, rank),
          shape = {.len = rank};
  if (rank > ir_rank(x)) ir_dims_remove(&axes, gen_below(g, rank));
  for (int axis = 0; axis < rank; axis++) {
    int from = ir_dims_find(&axes, axis);
    shape.at[axis] = from < 0 || ir_dim(x, from) == 1 ? 1 + gen_below(g, 3) : ir_dim(x, from);
  }
  return ir_broadcast_in_dim(g->b, x, &shape, &axes);
}

ir_value *gen_slice(gen *g, ir_value *x) {
  ir_slice_attrs slice = {ir_dims_filled(ir_rank(x), 0), *ir_shape(x),
                          ir_dims_filled(ir_rank(x), 1)};
  for (int axis = 0; axis < ir_rank(x); axis++) {
    int64_t size = ir_dim(x, axis);
    if (size == 0 || gen_one_in(g, 3)) continue;
    slice.start.at[axis] = gen_below(g, (size + 1) / 2 + (size > 1));
    slice.limit.at[axis] -= gen_below(g, size - slice.start.at[axis] + gen_one_in(g, 20));
    slice.stride.at[axis] = GEN_CHOICE(g, int, 1, 1, 1, 2, 3);
  }
  return ir_slice(g->b, x, &slice);
}

ir_value *gen_pad(gen *g, ir_value *x) {
  ir_dims zeros = ir_dims_filled(ir_rank(x), 0);
  ir_pad_attrs pad = {zeros, zeros, zeros};
  for (int axis = 0; axis < ir_rank(x); axis++) {
    if (gen_one_in(g, 3)) continue;
    pad.low.at[axis] =
        ir_dim(x, axis) > 1 && gen_one_in(g, 8) ? -1 - gen_below(g, 2) : gen_below(g, 3);
    pad.high.at[axis] = ir_dim(x, axis) > 2 && gen_one_in(g, 8) ? -1 : gen_below(g, 3);
    pad.interior.at[axis] = GEN_CHOICE(g, int, 0, 0, 0, 1, 2);
  }
  if (ir_defined_by(x, IR_PAD) && gen_one_in(g, 2)) return ir_pad(g->b, x, x->op->in[1], &pad);
  return ir_pad(g->b, x, (gen_one_in(g, 4) ? gen_value : gen_splat)(g, ir_dtype(x), &IR_NO_DIMS),
                &pad);
}

/* A sum of pads along one axis, as the derivative of several slices is. */
ir_value *gen_pad_sum(gen *g, ir_value *x) {
  if (ir_rank(x) == 0) return NULL;
  int axis = gen_below(g, ir_rank(x)), room = 2 * (int)ir_dim(x, axis) + gen_below(g, 3);
  ir_dims zeros = ir_dims_filled(ir_rank(x), 0), shape = *ir_shape(x);
  ir_opcode code = gen_one_in(g, 2) ? IR_ADD : gen_binary_opcode(g, x);
  ir_value *fill = gen_splat(g, ir_dtype(x), &IR_NO_DIMS), *total = NULL;
  shape.at[axis] += room;
  if (gen_one_in(g, 3)) total = gen_argument(g, ir_dtype(x), &shape);
  for (int i = 2 + gen_below(g, 2); i > 0; i--, x = gen_like(g, x)) {
    ir_pad_attrs pad = {zeros, zeros, zeros};
    pad.low.at[axis] = gen_one_in(g, 3) ? gen_below(g, room + 1) : (i - 1) * ir_dim(x, axis);
    pad.high.at[axis] = room - pad.low.at[axis];
    ir_value *padded = ir_pad(g->b, x, fill, &pad);
    total = total ? gen_tamed(g, ir_binary(g->b, code, total, padded)) : padded;
    if (i == 1) break;
  }
  return total;
}

ir_value *gen_concatenate(gen *g, ir_value *x) {
  if (ir_rank(x) == 0) return NULL;
  int axis = gen_below(g, ir_rank(x)), count = 2 + gen_below(g, 4), style = gen_below(g, 4);
  ir_opcode code = gen_binary_opcode(g, x);
  bool computes = gen_one_in(g, 3), stacks = style > 0 && gen_one_in(g, 4);
  int64_t at = 0, size = ir_dim(x, axis);
  ir_value *parts[5], *factor = gen_splat(g, ir_dtype(x), &IR_NO_DIMS);
  ir_dims stacked = *ir_shape(x);
  if (style == 1) stacked.at[axis] = size > 0;
  int new_axis = gen_below(g, stacked.len + 1);
  ir_dims_insert(&stacked, new_axis, 1);
  for (int i = 0; i < count; i++) {
    ir_dims shape = *ir_shape(x);
    shape.at[axis] = gen_below(g, 3);
    if (style == 0) {
      parts[i] = gen_one_in(g, count) ? x : gen_value(g, ir_dtype(x), &shape);
    } else if (style == 1 && size > 0) {
      if (at == size || gen_one_in(g, 6)) at = gen_below(g, size);
      int64_t end = stacks ? at + 1 : base_min(at + 1 + gen_below(g, 2), size);
      parts[i] = ir_slice_axis(g->b, x, axis, at, end);
      at = end;
    } else {
      parts[i] = i == 0 || gen_one_in(g, 3) ? x : gen_like(g, x);
    }
    if (computes)
      parts[i] = ir_binary(g->b, code, parts[i], ir_broadcast(g->b, factor, ir_shape(parts[i])));
    if (stacks) parts[i] = ir_reshape(g->b, parts[i], &stacked);
  }
  return ir_concatenate(g->b, count, parts, stacks ? new_axis : axis);
}

static ir_value *start_index(gen *g, bool fixed) {
  if (fixed) return ir_scalar(g->b, BASE_I32, gen_below(g, 6) - 1);
  ir_value *index = gen_value(g, BASE_I32, &IR_NO_DIMS),
           *low = ir_full_like(g->b, index, gen_below(g, 2));
  return gen_one_in(g, 3)
             ? ir_clamp(g->b, low, index, ir_full_like(g->b, index, 1 + gen_below(g, 4)))
             : index;
}

/* Dynamic slices and updates, often of one window or of neighbouring ones. */
ir_value *gen_dynamic(gen *g, ir_value *x) {
  if (ir_rank(x) == 0 || ir_count(x) == 0) return NULL;
  ir_value *starts[GEN_MAX_RANK];
  ir_dims sizes = *ir_shape(x);
  bool fixed = gen_one_in(g, 2);
  for (int axis = 0; axis < sizes.len; axis++) {
    starts[axis] = start_index(g, fixed);
    if (gen_one_in(g, 2)) sizes.at[axis] = 1 + gen_below(g, (sizes.at[axis] + 1) / 2);
  }
  if (gen_one_in(g, 8)) {
    ir_value *zeros = gen_splat(g, ir_dtype(x), ir_shape(x));
    return ir_add(g->b, x,
                  ir_dynamic_update_slice(g->b, zeros, gen_value(g, ir_dtype(x), &sizes), starts));
  }
  while (!gen_one_in(g, 4)) {
    ir_value *update = gen_one_in(g, 6) ? ir_dynamic_slice(g->b, x, starts, &sizes)
                                        : gen_value(g, ir_dtype(x), &sizes);
    x = ir_dynamic_update_slice(g->b, x, update, starts);
    int axis = gen_below(g, sizes.len);
    if (gen_one_in(g, 3)) return x;
    if (!gen_one_in(g, 3))
      starts[axis] = ir_add(g->b, starts[axis], ir_scalar(g->b, BASE_I32, (double)sizes.at[axis]));
  }
  return ir_dynamic_slice(g->b, x, starts, &sizes);
}

/* One component of the index vectors: mostly a run along one axis. */
static ir_value *index_component(gen *g, const ir_dims *shape, int64_t size) {
  if (gen_one_in(g, 5)) return gen_value(g, BASE_I32, shape);
  ir_value *iota = ir_iota(g->b, BASE_I32, shape, gen_below(g, shape->len));
  ir_value *base = ir_full_like(g->b, iota, gen_below(g, size));
  if (gen_one_in(g, 6))
    return ir_clamp(g->b, ir_full_like(g->b, iota, 0), gen_argument(g, BASE_I32, shape), base);
  return ir_add(
      g->b,
      ir_multiply(g->b, iota, ir_full_like(g->b, iota, GEN_CHOICE(g, int, 1, 1, 1, 2, -1, 0))),
      base);
}

static ir_value *random_indexing(gen *g, const ir_value *x, ir_gather_attrs *attrs) {
  ir_dims batch = {.len = gen_below(g, 3)}, order = gen_permutation(g, ir_rank(x));
  for (int i = 0; i < batch.len; i++) batch.at[i] = 1 + gen_below(g, 3);
  *attrs = (ir_gather_attrs){.slice_sizes = ir_dims_filled(order.len, 1),
                             .index_vector_axis = gen_below(g, batch.len + 1)};
  if (batch.len > 0 && order.len > 1 && gen_one_in(g, 5)) {
    order.len--;
    attrs->operand_batch_axes = IR_DIMS(order.at[order.len]);
    attrs->index_batch_axes = IR_DIMS(attrs->index_vector_axis == 0);
    batch.at[0] = ir_dim(x, order.at[order.len]);
  }
  attrs->index_map = order;
  attrs->index_map.len = 1 + gen_below(g, order.len);
  int windows = 0;
  for (int axis = 0; axis < ir_rank(x); axis++) {
    if (ir_dims_find(&attrs->operand_batch_axes, axis) >= 0) continue;
    bool indexed = ir_dims_find(&attrs->index_map, axis) >= 0;
    if (indexed != gen_one_in(g, 5))
      ir_dims_push(&attrs->collapsed_axes, axis);
    else
      attrs->slice_sizes.at[axis] = 1 + gen_below(g, ir_dim(x, axis)), windows++;
  }
  attrs->window_axes = ir_dims_range(0, windows + batch.len);
  for (int i = 0; i < batch.len; i++)
    ir_dims_remove(&attrs->window_axes, gen_below(g, attrs->window_axes.len));
  ir_dims_insert(&batch, (int)attrs->index_vector_axis, 1);
  ir_value *components[GEN_MAX_RANK];
  for (int i = 0; i < attrs->index_map.len; i++)
    components[i] = index_component(g, &batch, ir_dim(x, attrs->index_map.at[i]));
  return ir_concatenate(g->b, attrs->index_map.len, components, attrs->index_vector_axis);
}

ir_value *gen_gather_scatter(gen *g, ir_value *x) {
  if (ir_rank(x) == 0 || ir_count(x) == 0) return NULL;
  ir_gather_attrs attrs;
  ir_value *indices = random_indexing(g, x, &attrs),
           *gathered = ir_gather(g->b, x, indices, &attrs);
  if (gen_one_in(g, 2)) return gathered;
  ir_op_unlink(gathered->op);
  attrs.slice_sizes = IR_NO_DIMS;
  ir_opcode combine = gen_may_sum(g, x) && gen_one_in(g, 2) ? IR_ADD : IR_OPCODE_COUNT;
  return ir_scatter(g->b, combine, x, indices, gen_value(g, ir_dtype(x), ir_shape(gathered)),
                    &attrs);
}
