/* Ops on one row, as simpler ones.
 *
 * map.c reads and writes along one length of a row, and sorts and scans along the last. Everything
 * else that involves such lengths comes down to those. Any gather is one from a vector, say:
 *
 *   x: f32[n,m],  x[:, j]     becomes     ravel(x)[iota(n) * m + j] */
#include "transform/ragged/spell.h"

#include "ir/toolkit/formula.h"
#include "ir/toolkit/lengths.h"
#include "ir/toolkit/scan.h"
#include "ir/toolkit/sort.h"

static ir_value **only(ir_builder *b, ir_value *result) {
  ir_value **results = ir_new_values(b, 1);
  *results = result;
  return results;
}

static ir_value *places(ir_builder *b, int64_t size) {
  return ir_iota(b, BASE_I32, &IR_DIMS(size), 0);
}

/* The order of axes in which the row's lengths come first. */
static ir_dims lengths_first(const ad_row_scope *scope, const ir_dims *shape) {
  const ir_dims own = ad_row_axes(scope, shape), others = ir_dims_others(shape->len, &own);
  return ir_dims_concat(&own, &others);
}

static ir_value *as_vector(ir_builder *b, const ad_row_scope *scope, ir_value *x) {
  const ir_dims order = lengths_first(scope, ir_shape(x));
  return ir_flatten(b, ir_transpose(b, x, &order));
}

static ir_value *from_vector(ir_builder *b, const ad_row_scope *scope, ir_value *vector,
                             const ir_dims *shape) {
  const ir_dims order = lengths_first(scope, shape), sizes = ir_dims_pick(shape, &order),
                back = ir_dims_invert(&order);
  return ir_transpose(b, ir_reshape(b, vector, &sizes), &back);
}

/* Indexing */

/* For each element that a gather of this shape reads, its place in as_vector(x); or -1, if its
 * window does not fit. */
static ir_value *places_read(ir_builder *b, const ad_row_scope *scope, const ir_value *x,
                             ir_value *indices, const ir_gather_attrs *attrs,
                             const ir_dims *shape) {
  const ir_dims order = lengths_first(scope, ir_shape(x));
  const ir_dims single = ir_dims_concat(&attrs->collapsed_axes, &attrs->operand_batch_axes);
  const ir_dims windowed = ir_dims_others(ir_rank(x), &single);
  const ir_dims batch = ir_dims_others(shape->len, &attrs->window_axes),
                batch_shape = ir_dims_pick(shape, &batch);
  const int vector_axis = (int)attrs->index_vector_axis;
  ir_value *place = ir_full(b, ir_tensor_type(b->module, BASE_I32, shape), 0);
  ir_value *fits = IS(place, EQ, 0);
  for (int i = 0; i < order.len; i++) {
    const int64_t axis = order.at[i];
    const int in_window = ir_dims_find(&windowed, axis),
              in_batch = ir_dims_find(&attrs->operand_batch_axes, axis),
              column = ir_dims_find(&attrs->index_map, axis);
    if (i) place = MUL(place, ir_dim(x, axis));
    if (in_window >= 0)
      place = ADD(place, ir_iota(b, BASE_I32, shape, attrs->window_axes.at[in_window]));
    if (in_batch >= 0) {
      const int64_t own = attrs->index_batch_axes.at[in_batch];
      place = ADD(place, ir_iota(b, BASE_I32, shape, batch.at[own - (own > vector_axis)]));
    }
    if (column < 0) continue;
    ir_value *start = vector_axis < ir_rank(indices)
                          ? ir_slice_axis(b, indices, vector_axis, column, column + 1)
                          : indices;
    start = ir_convert(b, ir_reshape(b, start, &batch_shape), BASE_I64);
    ir_value *last = SUB(ir_length(b, ir_dim(x, axis)), attrs->slice_sizes.at[axis]);
    ir_value *inside = AND(IS(start, GE, 0), IS(start, LE, ir_broadcast(b, last, &batch_shape)));
    fits = AND(fits, ir_broadcast_in_dim(b, inside, shape, &batch));
    place = ADD(place, ir_broadcast_in_dim(b, ir_convert(b, start, BASE_I32), shape, &batch));
  }
  return SELECT(fits, place, -1);
}

static ir_value **gather(ir_builder *b, const ad_row_scope *scope, const ir_op *op) {
  ir_value *x = op->in[0], *indices = ir_clamp_indices(b, op->in[1], x, op->gather);
  indices = places_read(b, scope, x, indices, op->gather, ir_shape(op->out[0]));
  return only(b, ir_take_at(b, as_vector(b, scope, x), indices, 0));
}

static ir_value **scatter(ir_builder *b, const ad_row_scope *scope, const ir_op *op) {
  const int count = op->out_count;
  const ir_gather_attrs reader = ir_scatter_reader(op);
  const ir_dims *shape = ir_shape(op->in[count + 1]);
  const ir_gather_attrs attrs = {
      .collapsed_axes = IR_DIMS(0), .index_map = IR_DIMS(0), .index_vector_axis = shape->len};
  ir_value **in = ir_new_values(b, op->in_count);
  for (int i = 0; i < op->in_count; i++)
    in[i] = i < count ? as_vector(b, scope, op->in[i]) : op->in[i];
  in[count] = places_read(b, scope, op->in[0], op->in[count], &reader, shape);
  ir_value **out = ir_rebuild(b, op, in, (ir_changes){.attrs = &attrs})->out;
  for (int i = 0; i < count; i++) in[i] = from_vector(b, scope, out[i], ir_shape(op->out[i]));
  return in;
}

/* A dynamic slice or update, whose starts are its last operands. Those of an update are in range.
 */
static ir_value **window_at(ir_builder *b, const ir_op *op) {
  const int rank = ir_rank(op->in[0]);
  ir_value *columns[BASE_MAX_RANK];
  for (int k = 0; k < rank; k++) columns[k] = ir_flatten(b, op->in[op->in_count - rank + k]);
  ir_value *starts = ir_concatenate(b, rank, columns, 0);
  ir_gather_attrs attrs = {.window_axes = ir_dims_range(0, rank),
                           .index_map = ir_dims_range(0, rank)};
  if (op->code == IR_DYNAMIC_UPDATE_SLICE)
    return only(b, ir_scatter(b, IR_OPCODE_COUNT, op->in[0], starts, op->in[1], &attrs));
  attrs.slice_sizes = *ir_shape(op->out[0]);
  return only(b, ir_gather(b, op->in[0], starts, &attrs));
}

/* Moves */

static ir_value **reverse(ir_builder *b, const ir_op *op) {
  ir_value *x = op->in[0];
  for (int i = 0; i < op->axes->axes.len; i++) {
    const int axis = (int)op->axes->axes.at[i];
    x = ir_take_at(b, x, SUB(SUB(ir_dim(x, axis), places(b, ir_dim(x, axis))), 1), axis);
  }
  return only(b, x);
}

/* Along a symbolic size, a pad can only shift. */
static ir_value **pad(ir_builder *b, const ad_row_scope *scope, const ir_op *op) {
  const ir_dims own = ad_row_axes(scope, ir_shape(op->in[0]));
  if (ir_rank(op->in[0]) != 1 || !own.len) return NULL;
  ir_value *sources = SUB(places(b, ir_count(op->in[0])), op->pad->low.at[0]);
  return only(b, SELECT(IS(sources, GE, 0), ir_take_at(b, op->in[0], sources, 0),
                        ir_broadcast(b, op->in[1], ir_shape(sources))));
}

/* An element keeps its place in row-major order. */
static ir_value **reshape(ir_builder *b, const ad_row_scope *scope, const ir_op *op) {
  const ir_dims *from = ir_shape(op->in[0]), *to = ir_shape(op->out[0]);
  const ir_dims order = lengths_first(scope, from);
  ir_value *place = ir_full(b, ir_tensor_type(b->module, BASE_I32, to), 0), *source = place;
  for (int k = 0; k < to->len; k++) place = ADD(MUL(place, to->at[k]), ir_iota(b, BASE_I32, to, k));
  ir_value *coordinates[BASE_MAX_RANK];
  for (int k = from->len - 1; k >= 0; k--) {
    coordinates[k] = BINARY(IR_REMAINDER, place, from->at[k]);
    place = DIV(place, from->at[k]);
  }
  for (int i = 0; i < order.len; i++)
    source = ADD(MUL(source, from->at[order.at[i]]), coordinates[order.at[i]]);
  return only(b, ir_take_at(b, as_vector(b, scope, op->in[0]), source, 0));
}

/* Sorts and scans */

/* Moves the op's axis behind all others, and turns a scan from the end around. */
static ir_value **along_last(ir_builder *b, const ir_op *op) {
  const bool scans = op->code == IR_REDUCE_WINDOW;
  const int axis = scans ? ir_scan_axis(op) : (int)op->sort->axis, last = ir_rank(op->in[0]) - 1;
  if (axis < 0) return NULL;
  const ir_dims flipped = scans && op->window->high.at[axis] ? IR_DIMS(last) : IR_NO_DIMS;
  ir_value **in = ir_new_values(b, op->out_count), **out;
  for (int i = 0; i < op->out_count; i++)
    in[i] = ir_reverse(b, ir_move_axis(b, op->in[i], axis, last), &flipped);
  if (scans) {
    out = ir_scan_commutative(b, op->out_count, in, op->in + op->out_count,
                              ir_clone_block(b->module, op->regions[0], NULL),
                              (ir_scan_direction){.axis = last});
  } else {
    out =
        ir_rebuild(b, op, in, (ir_changes){.attrs = &(ir_sort_attrs){last, op->sort->stable}})->out;
  }
  for (int i = 0; i < op->out_count; i++)
    in[i] = ir_move_axis(b, ir_reverse(b, out[i], &flipped), last, axis);
  return in;
}

/* The start of a stable sort. */
static ir_value **top_k(ir_builder *b, const ir_op *op) {
  const int last = ir_rank(op->in[0]) - 1;
  ir_value *positions = ir_iota(b, ir_dtype(op->out[1]), ir_shape(op->in[0]), last);
  ir_value **sorted = ir_sort_pairs(b, op->in[0], positions, last, IR_GT)->out;
  ir_value **out = ir_new_values(b, 2);
  for (int i = 0; i < 2; i++) out[i] = ir_take_at(b, sorted[i], places(b, op->top_k->k), last);
  return out;
}

/* Products */

/* Every term, and then their sums. */
static ir_value **product(ir_builder *b, const ir_op *op) {
  const ir_dims *batch[] = {&op->dot->lhs_batch, &op->dot->rhs_batch},
                *summed[] = {&op->dot->lhs_contract, &op->dot->rhs_contract};
  const ir_dims inner = ir_dims_pick(ir_shape(op->in[0]), summed[0]);
  const ir_dims shape = ir_dims_concat(ir_shape(op->out[0]), &inner);
  const int rank = ir_rank(op->out[0]);
  const base_dtype dtype = ir_dtype(op->out[0]);
  ir_value *factors[2];
  for (int side = 0, next = batch[0]->len; side < 2; side++) {
    ir_dims axes = {0};
    for (int k = 0; k < ir_rank(op->in[side]); k++) {
      const int in_batch = ir_dims_find(batch[side], k), in_sum = ir_dims_find(summed[side], k);
      ir_dims_push(&axes, in_batch >= 0 ? in_batch : in_sum >= 0 ? rank + in_sum : next++);
    }
    factors[side] =
        ir_broadcast_in_dim(b, ir_convert(b, op->in[side], ir_sum_dtype(dtype)), &shape, &axes);
  }
  const ir_dims last = ir_dims_range(rank, shape.len);
  return only(b, ir_convert(b, ir_reduce(b, IR_ADD, MUL(factors[0], factors[1]), &last), dtype));
}

ir_value **ad_spell_for_rows(ir_builder *b, const ad_row_scope *scope, const ir_op *op) {
  switch (op->code) {
  case IR_GATHER: return gather(b, scope, op);
  case IR_SCATTER: return scatter(b, scope, op);
  case IR_DYNAMIC_SLICE:
  case IR_DYNAMIC_UPDATE_SLICE: return window_at(b, op);
  case IR_REVERSE: return reverse(b, op);
  case IR_PAD: return pad(b, scope, op);
  case IR_RESHAPE: return reshape(b, scope, op);
  case IR_SORT:
  case IR_REDUCE_WINDOW: return along_last(b, op);
  case IR_TOP_K: return top_k(b, op);
  case IR_DOT_GENERAL: return product(b, op);
  default: return NULL;
  }
}
