/* How each op passes on dependences.
 *
 * A set is named by an i32, so an op that only moves elements can move sets too: the interpreter
 * runs its twin on i32. Where an index is unknown, each element along that axis could be the one,
 * so each gets the union of them all, and index 0 stands for the rest. An op that is not listed
 * here makes every element of its results depend on all of its operands. */
#include "sparse/follow.h"

#include "interp/interp.h"
#include "interp/routine.h"
#include "ir/toolkit/compose.h"

base_blob *sparse_blank(sparse_follower *f, int64_t bytes) {
  BASE_PUSH(f->twin_of.arena, &f->made, NULL);
  base_blob *blob = f->made.at[f->made.len - 1] = base_blob_new(bytes);
  if (!blob) base_throw_no_memory();
  memset(blob->data, 0, bytes);
  return blob;
}

static base_blob *no_sets(sparse_follower *f, int64_t count) {
  return sparse_blank(f, count * (int64_t)sizeof(sparse_set));
}

static sparse_set *at(const base_blob *sets) { return sets->data; }

static void add(sparse_follower *f, sparse_set *to, sparse_set more) {
  if (more) *to = sparse_unite(f->sets, *to, more);
}

static void add_each(sparse_follower *f, base_blob *to, const base_blob *more) {
  for (size_t i = 0; more && i < to->bytes / sizeof(sparse_set); i++)
    add(f, at(to) + i, at(more)[i]);
}

sparse_set sparse_unite_all(sparse_follower *f, const base_blob *sets) {
  sparse_set all = 0;
  for (size_t i = 0; sets && i < sets->bytes / sizeof all; i++) add(f, &all, at(sets)[i]);
  return all;
}

/* Walks `shape`, of which one array has all the axes, and the other has `axes`, in that order. */
static void add_along(sparse_follower *f, base_blob *to, const base_blob *from,
                      const ir_dims *shape, const ir_dims *axes, bool to_is_whole) {
  const ir_dims part = ir_dims_pick(shape, axes), own = ir_dims_strides(&part);
  ir_dims strides = ir_dims_filled(shape->len, 0);
  for (int k = 0; k < axes->len; k++) strides.at[axes->at[k]] = own.at[k];
  interp_walk w = {.shape = shape, .strides = &strides};
  for (int64_t i = 0, count = ir_dims_product(shape); from && i < count; i++, interp_advance(&w))
    add(f, at(to) + (to_is_whole ? i : w.offset), at(from)[to_is_whole ? w.offset : i]);
}

/* The unions over all the axes but `kept`. */
static base_blob *projected(sparse_follower *f, const base_blob *sets, const ir_value *of,
                            const ir_dims *kept) {
  const ir_dims shape = ir_dims_pick(ir_shape(of), kept);
  base_blob *unions = no_sets(f, ir_dims_product(&shape));
  add_along(f, unions, sets, ir_shape(of), kept, false);
  return unions;
}

/* Gives each element the union along these axes. */
static base_blob *smeared(sparse_follower *f, base_blob *sets, const ir_value *of,
                          const ir_dims *axes) {
  if (!axes->len || !sets) return sets;
  const ir_dims kept = ir_dims_others(ir_rank(of), axes);
  base_blob *all = no_sets(f, ir_count(of));
  add_along(f, all, projected(f, sets, of, &kept), ir_shape(of), &kept, true);
  return all;
}

/* Moving */

/* The operands from `first_index` on are indices, and keep their types. */
static const ir_op *twin_of(sparse_follower *f, const ir_op *op, int first_index) {
  ir_op *twin = base_map_get(&f->twin_of, op);
  if (twin) return twin;
  ir_builder *b = &f->twins;
  ir_value **in = ir_new_values(b, op->in_count);
  for (int i = 0; i < op->in_count; i++)
    in[i] = ir_block_add_arg(b->module, b->block,
                             i < first_index ? ir_with_dtype(b->module, op->in[i]->type, BASE_I32)
                                             : op->in[i]->type);
  const ir_type *type = ir_with_dtype(b->module, op->out[0]->type, BASE_I32);
  twin = ir_rebuild(b, op, in, (ir_changes){.types = &type});
  base_map_set(&f->twin_of, op, twin);
  return twin;
}

/* With `first` for the first operand's sets. */
static base_blob *moved(sparse_follower *f, const ir_op *op, const sparse_facts *in,
                        int first_index, const base_blob *first, base_blob *out) {
  const ir_op *twin = twin_of(f, op, first_index);
  void **given = sparse_blank(f, op->in_count * (int64_t)sizeof *given)->data;
  for (int i = 0; i < op->in_count; i++) {
    const base_blob *blob = i >= first_index ? in[i].data : i ? in[i].sets : first;
    given[i] = (blob ? blob : sparse_blank(f, ir_type_bytes(twin->in[i]->type)))->data;
  }
  if (!out) out = no_sets(f, ir_count(op->out[0]));
  base_error error = {0};
  if (!interp_evaluate(twin, given, &out->data, &error)) base_rethrow(&error);
  return out;
}

/* The axes of the first operand along which the op's position is unknown. */
static ir_dims unknown_axes(const ir_op *op, const sparse_facts *in, int first_index) {
  if (op->code == IR_GATHER || op->code == IR_SCATTER)
    return in[first_index].data ? IR_NO_DIMS : op->gather->index_map;
  ir_dims axes = {0};
  for (int i = first_index; i < op->in_count; i++)
    if (!in[i].data) ir_dims_push(&axes, i - first_index);
  return axes;
}

/* Updating */

/* Empties the sets of the elements that a scatter reaches, or adds those of the updates to them.
 * Unknown indices are 0. */
static void scatter_sets(sparse_follower *f, const ir_op *op, const sparse_facts *in, base_blob *to,
                         bool clears) {
  const ir_gather_attrs *g = op->gather;
  const ir_value *x = op->in[0], *indices = op->in[1], *updates = op->in[2];
  const ir_dims unwindowed = ir_dims_concat(&g->collapsed_axes, &g->operand_batch_axes);
  const ir_dims windowed = ir_dims_others(ir_rank(x), &unwindowed);
  const ir_dims listed = ir_dims_others(ir_rank(updates), &g->window_axes);
  const ir_dims index_strides = ir_dims_strides(ir_shape(indices));
  const int64_t vector_axis = g->index_vector_axis;
  const int64_t step = vector_axis < ir_rank(indices) ? index_strides.at[vector_axis] : 0;
  ir_dims strides = ir_dims_filled(ir_rank(updates), 0);
  for (int k = 0; k < listed.len; k++)
    strides.at[listed.at[k]] = index_strides.at[k + (k >= vector_axis)];
  interp_walk w = {.shape = ir_shape(updates), .strides = &strides};
  for (int64_t i = 0; i < ir_count(updates); i++, interp_advance(&w)) {
    uint64_t place[BASE_MAX_RANK], target = 0;
    for (int k = 0; k < ir_rank(x); k++) place[k] = 0;
    for (int k = 0; k < g->operand_batch_axes.len; k++) {
      const int64_t axis = g->index_batch_axes.at[k];
      place[g->operand_batch_axes.at[k]] = w.index[listed.at[axis - (axis > vector_axis)]];
    }
    for (int k = 0; in[1].data && k < g->index_map.len; k++)
      place[g->index_map.at[k]] +=
          base_load(ir_dtype(indices), in[1].data->data, w.offset + k * step).u;
    bool fits = true;
    for (int k = 0; k < windowed.len; k++) {
      const int64_t axis = windowed.at[k], own = g->window_axes.at[k];
      fits &= place[axis] <= (uint64_t)(ir_dim(x, axis) - ir_dim(updates, own));
      place[axis] += w.index[own];
    }
    for (int axis = 0; axis < ir_rank(x); axis++) {
      fits &= place[axis] < (uint64_t)ir_dim(x, axis);
      target = target * ir_dim(x, axis) + place[axis];
    }
    if (!fits) continue; /* a window that sticks out is skipped whole */
    if (clears) at(to)[target] = 0;
    if (!clears && in[2].sets) add(f, at(to) + target, at(in[2].sets)[i]);
  }
}

static base_blob *updated(sparse_follower *f, const ir_op *op, const sparse_facts *in,
                          bool may_overwrite) {
  const bool scatters = op->code == IR_SCATTER;
  const ir_dims unknown = unknown_axes(op, in, scatters ? 1 : 2);
  base_blob *out = in[0].sets;
  if (!out || !may_overwrite || unknown.len) {
    out = no_sets(f, ir_count(op->in[0]));
    if (in[0].sets && !unknown.len) memcpy(out->data, in[0].sets->data, out->bytes);
  }
  if (scatters) {
    const ir_block *combine = op->regions[0];
    if (!unknown.len && combine->results.at[0] == combine->args.at[1])
      scatter_sets(f, op, in, out, true);
    scatter_sets(f, op, in, out, false);
  } else {
    moved(f, op, in, 2, out, out);
  }
  if (unknown.len) add_each(f, out = smeared(f, out, op->in[0], &unknown), in[0].sets);
  return out;
}

/* Combining */

static base_blob *by_element(sparse_follower *f, const ir_op *op, const sparse_facts *in) {
  const int64_t count = ir_count(op->out[0]);
  if (op->code == IR_SELECT && in[0].data) {
    base_blob *out = no_sets(f, count);
    for (int64_t i = 0; i < count; i++) {
      const base_blob *chosen = in[((const bool *)in[0].data->data)[i] ? 1 : 2].sets;
      at(out)[i] = chosen ? at(chosen)[i] : 0;
    }
    return out;
  }
  base_blob *out = NULL;
  for (int i = 0; i < op->in_count; i++) {
    if (out && in[i].sets && in[i].sets != out) {
      base_blob *both = no_sets(f, count);
      memcpy(both->data, out->data, both->bytes);
      add_each(f, out = both, in[i].sets);
    }
    if (!out) out = in[i].sets;
  }
  return out;
}

static void add_to_all(sparse_follower *f, base_blob *out, const base_blob *sets) {
  const sparse_set all = sparse_unite_all(f, sets);
  for (size_t i = 0; all && i < out->bytes / sizeof all; i++) add(f, at(out) + i, all);
}

static void add_dot(sparse_follower *f, const ir_op *op, const sparse_facts *in, base_blob *out) {
  for (int i = 0, next = op->dot->lhs_batch.len; i < 2; i++) {
    const ir_dims *batch = i ? &op->dot->rhs_batch : &op->dot->lhs_batch;
    const ir_dims used = ir_dims_concat(batch, i ? &op->dot->rhs_contract : &op->dot->lhs_contract);
    const ir_dims free = ir_dims_others(ir_rank(op->in[i]), &used);
    const ir_dims kept = ir_dims_concat(batch, &free);
    ir_dims in_result = ir_dims_range(0, batch->len);
    for (int k = 0; k < free.len; k++) ir_dims_push(&in_result, next++);
    if (in[i].sets)
      add_along(f, out, projected(f, in[i].sets, op->in[i], &kept), ir_shape(op->out[0]),
                &in_result, true);
  }
}

/* Axis k of x is axis axes[k] of the result, where `repeats[k]` neighbours share each window. */
static void add_windows(sparse_follower *f, const ir_op *op, const base_blob *sets,
                        const ir_window_attrs *w, const ir_dims *axes, const ir_dims *repeats,
                        base_blob *out) {
  const ir_value *x = op->in[0];
  const ir_dims unused = ir_dims_filled(ir_rank(x), 0);
  interp_walk result = {.shape = ir_shape(op->out[0]), .strides = &unused};
  interp_walk tap = {.shape = &w->size, .strides = &unused};
  if (!sets || !ir_dims_product(&w->size)) return;
  for (int64_t i = 0; i < ir_count(op->out[0]); i++, interp_advance(&result)) do {
      int64_t source = 0;
      int k = 0;
      for (; k < ir_rank(x); k++) {
        const int64_t place = result.index[axes->at[k]] / repeats->at[k] * w->stride.at[k] +
                              tap.index[k] * w->window_dilation.at[k] - w->low.at[k];
        const int64_t spacing = w->base_dilation.at[k];
        if (place < 0 || place % spacing || place / spacing >= ir_dim(x, k)) break;
        source = source * ir_dim(x, k) + place / spacing;
      }
      if (k == ir_rank(x)) add(f, at(out) + i, at(sets)[source]);
    } while (interp_advance(&tap));
}

/* Each group's features count as one more window. */
static void add_convolution(sparse_follower *f, const ir_op *op, const sparse_facts *in,
                            base_blob *out) {
  const ir_conv_attrs *c = op->conv;
  const ir_dims ones = ir_dims_filled(ir_rank(op->in[0]), 1);
  ir_window_attrs w = {ones, ones, ir_dims_filled(ones.len, 0), .base_dilation = ones,
                       .window_dilation = ones};
  ir_dims axes = ones, repeats = ones;
  axes.at[c->lhs.batch] = c->out.batch, axes.at[c->lhs.feature] = c->out.feature;
  w.size.at[c->lhs.feature] = w.stride.at[c->lhs.feature] = ir_dim(op->in[1], c->rhs.feature);
  repeats.at[c->lhs.feature] = ir_dim(op->in[1], c->rhs.batch) / c->feature_groups;
  for (int k = 0; k < c->lhs.spatial.len; k++) {
    const int64_t axis = c->lhs.spatial.at[k];
    axes.at[axis] = c->out.spatial.at[k];
    w.size.at[axis] = ir_dim(op->in[1], c->rhs.spatial.at[k]);
    w.stride.at[axis] = c->stride.at[k], w.low.at[axis] = c->low.at[k];
    w.base_dilation.at[axis] = c->lhs_dilation.at[k];
    w.window_dilation.at[axis] = c->rhs_dilation.at[k];
  }
  add_windows(f, op, in[0].sets, &w, &axes, &repeats, out);
  add_to_all(f, out, in[1].sets);
}

/* The result's axes that its operands have too, and along which elements do not mix. */
static ir_dims separate_axes(const ir_op *op) {
  const int rank = op->in_count ? ir_rank(op->in[0]) : 0;
  if (op->code == IR_SORT) return ir_dims_others(rank, &IR_DIMS(op->sort->axis));
  if (op->code == IR_FFT) return ir_dims_range(0, rank - op->fft->length.len);
  if (op->code == IR_TRIANGULAR_SOLVE || op->code == IR_CHOLESKY) return ir_dims_range(0, rank - 2);
  return IR_NO_DIMS;
}

static base_blob *combined(sparse_follower *f, const ir_op *op, int index, const sparse_facts *in) {
  const ir_value *result = op->out[index];
  base_blob *out = no_sets(f, ir_count(result));
  if (op->code == IR_DOT_GENERAL) {
    add_dot(f, op, in, out);
  } else if (op->code == IR_CONVOLUTION && op->conv->batch_groups == 1) {
    add_convolution(f, op, in, out);
  } else {
    const ir_dims all = ir_dims_range(0, ir_rank(result)), ones = ir_dims_filled(all.len, 1);
    for (int i = 0; i < op->in_count; i++) {
      const bool is_reduced = i < op->in_count / 2;
      if (!in[i].sets) continue;
      if (op->code == IR_REDUCE && is_reduced) {
        const ir_dims kept = ir_dims_others(ir_rank(op->in[i]), &op->axes->axes);
        add_along(f, out, in[i].sets, ir_shape(op->in[i]), &kept, false);
      } else if (op->code == IR_REDUCE_WINDOW && is_reduced) {
        add_windows(f, op, in[i].sets, op->window, &all, &ones, out);
      } else {
        const ir_dims kept = separate_axes(op);
        add_along(f, out, projected(f, in[i].sets, op->in[i], &kept), ir_shape(result), &kept,
                  true);
      }
    }
  }
  return out;
}

base_blob *sparse_follow(sparse_follower *f, const ir_op *op, int index, const sparse_facts *in,
                         bool may_overwrite) {
  if (op->code == IR_BARRIER) return in[index].sets;
  if (op->code == IR_RESHAPE || ir_has_trait(op, IR_ELEMENTWISE)) return by_element(f, op, in);
  if (ir_has_trait(op, IR_MOVES)) return moved(f, op, in, op->in_count, in[0].sets, NULL);
  if (op->code == IR_GATHER || op->code == IR_DYNAMIC_SLICE) {
    const ir_dims unknown = unknown_axes(op, in, 1);
    return moved(f, op, in, 1, smeared(f, in[0].sets, op->in[0], &unknown), NULL);
  }
  if (op->code == IR_DYNAMIC_UPDATE_SLICE || (op->code == IR_SCATTER && op->in_count == 3))
    return updated(f, op, in, may_overwrite);
  return combined(f, op, index, in);
}
