/* From the ops of one row to ops on all rows.
 *
 * The user writes a function of one row, whose length n is a symbol. Running it in a loop over the
 * rows would be serial, on arrays too short for vectors. So each of its ops is built again, once,
 * for all rows. A value with n in its type gets the capacity on that axis: all rows' values lie
 * there end to end. Any other value is batched over the rows, or shared by them. There are three
 * kinds of op:
 *
 *   - One that never meets a length is batched, as by rg_vmap.
 *   - One that carries the length along is the same op on the longer axis.
 *   - One that works along the length becomes a segmented operation (segments.c).
 *
 * For x - 0.5 * sum(x), on 3 rows and a capacity of 8:
 *
 *   s: f32[]  = reduce(x)         s: f32[3] = scatter(zeros, owners, x)    works along
 *   h: f32[]  = 0.5 * s           h: f32[3] = 0.5 * s                      never meets
 *   w: f32[n] = broadcast(h)      w: f32[8] = h[owners]
 *   y: f32[n] = x - w             y: f32[8] = x - w                        carries along
 *
 * An op that is of none of these kinds is first spelled as some that are (spell.c). A value may
 * have several lengths (grid.c). A cut or a room (transform/sizes/cuts.h) makes a new symbol, and
 * so a new layout. Branches and loops are masked (transform/mask.h).
 *
 * The number of rows and the capacities may be symbols themselves. So what this builds for the
 * inner rows of a nested array is again a function of one row, and is mapped over the outer ones.
 */
#include "transform/ragged/map.h"

#include "ir/toolkit/formula.h"
#include "ir/toolkit/lengths.h"
#include "transform/ragged/segments.h"
#include "transform/ragged/spell.h"
#include "transform/sizes/cuts.h"
#include "transform/transform.h"

#include <string.h>

#define REPEAT_TARGET "reagent.repeat_in_row"

ir_value **transform_repeat_in_row(ir_builder *b, ir_value *lengths, ir_value *firsts,
                                   ir_value *like, int64_t size) {
  ir_value *in[] = {lengths, firsts, like, ir_counting(b, size)};
  return ir_build(b, &(ir_spec){IR_CUSTOM_CALL, 4, 2, .in = in,
                                .attrs = &(ir_custom_attrs){.target = REPEAT_TARGET},
                                .types = (const ir_type *[]){like->type, like->type}})
      ->out;
}

static _Noreturn void refuse(const ir_op *op) {
  base_throw(
      BASE_UNSUPPORTED, op->loc,
      "this use of a row of unknown length (%s) has no form for all rows at once\n"
      "  hint: a row takes elementwise functions, reductions, scans, sorts, indexing and cuts, "
      "and branches and loops that have no effects",
      ir_ops[op->code].name);
}

/* One op and its operands. */
typedef struct {
  const ad_masker *rows;
  ad_row_scope *scope;
  ir_builder *b;
  const ir_op *op;
  ir_value **all; /* each operand, for all rows */
  ir_dims axes;   /* those of the first operand that have a length */
} step;

static ir_value **only(const step *st, ir_value *result) {
  ir_value **results = ir_new_values(st->b, 1);
  *results = result;
  return results;
}

static bool has_length(const step *st, const ir_value *value) {
  return ad_has_row_axis(st->scope, value);
}

static const ad_grid *grid_of(const step *st, const ir_value *value) {
  return ad_grid_of_shape(st->scope, ir_shape(value));
}

/* Whether one of the operands from this one on has a first axis of rows. */
static bool any_is_batched(const step *st, int from) {
  for (int i = from; i < st->op->in_count; i++)
    if (ir_is_batched(st->all[i], st->op->in[i])) return true;
  return false;
}

/* `all`, broadcast over the rows if they share it. */
static ir_value *for_each_row(const ad_row_scope *scope, ir_value *all, const ir_value *one) {
  return ad_has_row_axis(scope, one)
             ? all
             : ir_batched(&(ir_batcher){scope->b, scope->rows.rows}, all, one);
}

static ir_value *operand(const step *st, int index) {
  return for_each_row(st->scope, st->all[index], st->op->in[index]);
}

/* The same for a vector, with its rows end to end even if its size is fixed. */
static ir_value *end_to_end(const step *st, int index) {
  return ir_flatten(st->b, operand(st, index));
}

static transform_row_layout rows_of_size(const step *st, int64_t size) {
  return ad_grid_of(st->scope, &IR_DIMS(size))->rows;
}

static bool meets_length(const ad_row_scope *scope, const ir_op *op) {
  for (int i = 0; i < op->in_count; i++)
    if (ad_has_row_axis(scope, op->in[i])) return true;
  for (int i = 0; i < op->out_count; i++)
    if (ad_has_row_axis(scope, op->out[i])) return true;
  for (int i = 0; i < op->region_count; i++)
    for (const ir_op *inner = op->regions[i]->first; inner; inner = inner->next)
      if (meets_length(scope, inner)) return true;
  return false;
}

/* Ops that never meet a length */

static ir_value **batch(const step *st) {
  base_arena *temp = base_temp_open();
  ir_values used = ir_captures(temp, st->op);
  for (int i = 0; i < st->op->in_count; i++) BASE_PUSH(temp, &used, st->op->in[i]);
  ir_builder one = ir_region_builder(st->b);
  base_map map = {.arena = temp};
  ir_values args = {0};
  for (int i = 0; i < used.len; i++) {
    if (base_map_get(&map, used.at[i])) continue;
    ir_value *all = ir_mapped(st->scope->map, used.at[i]);
    const bool varies = ir_is_batched(all, used.at[i]);
    if (varies) BASE_PUSH(temp, &args, all);
    base_map_set(&map, used.at[i],
                 varies ? ir_block_add_arg(one.module, one.block, used.at[i]->type) : all);
  }
  const ir_op *copy = ir_clone_op(args.len ? &one : st->b, st->op, &map);
  ir_value **out = copy->out;
  if (args.len) {
    for (int i = 0; i < copy->out_count; i++) ir_block_add_result(one.module, one.block, out[i]);
    out = transform_vmap(st->b, one.block, args.at, BASE_NEW(temp, int, args.len), st->rows->lanes,
                         BASE_NEW(temp, bool, copy->out_count));
  }
  base_temp_close(temp);
  return out;
}

/* Ops that carry the lengths along. Each function from here on returns NULL, having built nothing,
 * if it cannot build the op. */

static ir_value **carry(const step *st, const void *attrs) {
  if (any_is_batched(st, 0)) return NULL;
  const ir_type **types = BASE_NEW(&st->b->module->arena, const ir_type *, st->op->out_count);
  for (int i = 0; i < st->op->out_count; i++) {
    const ir_dims shape = ad_shape_for_rows(st->scope, ir_shape(st->op->out[i]));
    types[i] = ir_tensor_type(st->b->module, ir_dtype(st->op->out[i]), &shape);
  }
  return ir_rebuild(st->b, st->op, st->all, (ir_changes){.attrs = attrs, .types = types})->out;
}

/* The op's result, which has copies of real values in its padding. */
static ir_value **sealed(const step *st, ir_value *result) {
  const ir_value *one = st->op->out[0];
  const ir_dims own = ad_row_axes(st->scope, ir_shape(one));
  return only(st, own.len ? transform_sealed(st->b, result, grid_of(st, one)->lines, (int)own.at[0])
                          : result);
}

static bool is_along_length(const step *st, const ir_dims *axes) {
  for (int i = 0; i < axes->len; i++)
    if (ir_dims_find(&st->axes, axes->at[i]) >= 0) return true;
  return false;
}

static ir_value **iota(const step *st) {
  const ir_value *out = st->op->out[0];
  const ir_dims own = ad_row_axes(st->scope, ir_shape(out));
  const int axis = ir_dims_find(&own, st->op->axis->axis);
  if (axis < 0) return carry(st, st->op->attrs);
  ir_value *x = ad_grid_coordinates(st->scope, grid_of(st, out), axis);
  const ir_dims shape = ad_shape_for_rows(st->scope, ir_shape(out));
  return only(st, ir_broadcast_in_dim(st->b, ir_convert(st->b, x, ir_dtype(out)), &shape,
                                      &IR_DIMS(own.at[0])));
}

/* A broadcast or a transpose, which takes each axis of its operand to the one in `to`. */
static ir_value **spread(const step *st, const ir_dims *to) {
  const ir_value *out = st->op->out[0];
  const ir_dims own = ad_row_axes(st->scope, ir_shape(out));
  ir_value *x = st->all[0];
  const int batched = ir_is_batched(x, st->op->in[0]);
  const int flat = st->axes.len ? (int)st->axes.at[0] : batched - 1;
  ir_dims kept = {0}, sizes = {0}, axes = {0};
  for (int i = 0; i < st->axes.len; i++)
    ir_dims_push(&kept, ir_dims_find(&own, to->at[st->axes.at[i]]));
  ir_value *points = flat < 0 ? NULL : ad_grid_projection(st->scope, grid_of(st, out), &kept);
  if (points) x = ir_take_at(st->b, x, points, flat);
  for (int k = 0; k < ir_rank(x); k++) {
    if (k != flat && ir_dims_find(&own, to->at[k - batched]) >= 0) continue;
    ir_dims_push(&sizes, ir_dim(x, k));
    ir_dims_push(&axes, k == flat ? own.at[0] : to->at[k - batched]);
  }
  const ir_dims shape = ad_shape_for_rows(st->scope, ir_shape(out));
  x = ir_broadcast_in_dim(st->b, ir_reshape(st->b, x, &sizes), &shape, &axes);
  return points || flat < 0 ? sealed(st, x) : only(st, x);
}

/* The number of elements before the lengths, if only axes of 1 come between those; else -1. */
static int64_t count_before_lengths(const step *st, const ir_value *value) {
  const ir_dims own = ad_row_axes(st->scope, ir_shape(value));
  int64_t count = 1;
  for (int k = 0; k < own.at[own.len - 1]; k++) {
    if (k > own.at[0] && ir_dims_find(&own, k) < 0 && ir_dim(value, k) != 1) return -1;
    if (k < own.at[0]) count = ir_size_product(count, ir_dim(value, k));
  }
  return count;
}

static ir_value **reshape(const step *st) {
  const ir_value *out = st->op->out[0];
  if (!st->axes.len || !has_length(st, out)) return NULL;
  const int64_t before = count_before_lengths(st, out);
  return before >= 0 && before == count_before_lengths(st, st->op->in[0]) ? carry(st, NULL) : NULL;
}

/* Sizes of a window, for all rows. Returns false unless it takes each length whole. */
static bool widen_window(const step *st, ir_dims *sizes) {
  for (int i = 0; i < st->axes.len; i++) {
    if (sizes->at[st->axes.at[i]] != ir_dim(st->op->in[0], st->axes.at[i])) return false;
    sizes->at[st->axes.at[i]] = ir_dim(st->all[0], st->axes.at[i]);
  }
  return true;
}

/* It is one product if the result has the lengths of one factor, or one that both have. */
static ir_value **product(const step *st) {
  const ir_op *op = st->op;
  const ir_dims other = ad_row_axes(st->scope, ir_shape(op->in[1]));
  const ir_dims own = ad_row_axes(st->scope, ir_shape(op->out[0]));
  const ir_dims inner = ir_dims_pick(ir_shape(op->in[0]), &op->dot->lhs_contract);
  const bool has_both = st->axes.len && other.len;
  if ((has_both && own.len > 1) || ad_row_axes(st->scope, &inner).len || any_is_batched(st, 0))
    return NULL;
  if (has_both) return carry(st, op->attrs);
  /* The gradient of the other factor sums over the padding too. */
  ir_builder *b = st->b;
  const int side = !st->axes.len;
  ir_value *is_real = transform_in_rows(b, grid_of(st, op->out[0])->lines), *x = st->all[side];
  is_real =
      ir_broadcast_in_dim(b, is_real, ir_shape(x), &IR_DIMS((side ? &other : &st->axes)->at[0]));
  st->all[side] = SELECT(is_real, x, 0);
  return sealed(st, carry(st, op->attrs)[0]);
}

/* Ops that work along a length */

static ir_value **length(const step *st) {
  ir_value *ends = rows_of_size(st, ir_count(st->op->in[0])).ends;
  return only(st, ir_convert(st->b, transform_row_lengths(st->b, ends), BASE_I64));
}

/* Builds a reduction that only counts true elements, along the last length or along all. */
static ir_value **count_true(const step *st) {
  ir_builder *b = st->b;
  const ir_op *op = st->op;
  const ir_opcode combine = ir_region_opcode(op->regions[0]);
  const ir_value *mask = op->in[0];
  if (combine == IR_ADD && ir_is_discrete(mask) && ir_defined_by(mask, IR_CONVERT) &&
      mask->op->block == op->block)
    mask = mask->op->in[0];
  const int rank = ir_rank(mask), reduced = op->axes->axes.len;
  if (ir_dtype(mask) != BASE_BOOL || st->axes.len != rank ||
      (mask == op->in[0] && combine != IR_OR && combine != IR_AND) ||
      !ir_is_identity(op->in[1], combine) ||
      (reduced < rank && (reduced > 1 || op->axes->axes.at[0] != rank - 1)))
    return NULL;
  const ad_grid *grid = grid_of(st, mask);
  ir_value *x = ir_flatten(b, ir_mapped(st->scope->map, (ir_value *)mask));
  x = ad_segment_count(b, (reduced < rank ? grid->lines : grid->rows).ends,
                       combine == IR_AND ? CALL(NOT, x) : x);
  x = combine == IR_AND  ? IS(x, EQ, 0)
      : combine == IR_OR ? IS(x, NE, 0)
                         : ir_convert(b, x, ir_dtype(op->out[0]));
  const ir_dims shape = ad_shape_for_rows(st->scope, ir_shape(op->out[0]));
  return only(st, shape.len ? ir_reshape(b, x, &shape) : x);
}

/* The axes of fixed sizes are reduced first, in place. */
static ir_value **reduce(const step *st) {
  ir_builder *b = st->b;
  const ir_op *op = st->op;
  const int count = op->out_count;
  if (!is_along_length(st, &op->axes->axes)) return carry(st, op->attrs);
  if (any_is_batched(st, count)) return NULL;
  if (ir_is_length(op)) return length(st);
  ir_value **counted = count_true(st);
  if (counted) return counted;
  ir_axes_attrs fixed = {0};
  ir_dims kept = {0}, sizes = {0};
  int flat = 0;
  for (int k = 0; k < ir_rank(op->in[0]); k++) {
    const int own = ir_dims_find(&st->axes, k);
    const bool is_reduced = ir_dims_find(&op->axes->axes, k) >= 0;
    if (own < 0 && is_reduced) ir_dims_push(&fixed.axes, k);
    if (own >= 0 && !is_reduced) ir_dims_push(&kept, own);
    if (own == 0) flat = sizes.len;
    if (own == 0 || (own < 0 && !is_reduced)) ir_dims_push(&sizes, ir_dim(st->all[0], k));
  }
  ir_value **values =
      fixed.axes.len ? ir_rebuild(b, op, st->all, (ir_changes){.attrs = &fixed})->out : st->all;
  for (int i = 0; i < count; i++) st->all[i] = ir_reshape(b, values[i], &sizes);

  const ad_grid *grid = grid_of(st, op->in[0]), *left = grid_of(st, op->out[0]);
  ir_value *ids = ad_grid_projection(st->scope, grid, &kept);
  const bool is_direct = ids == grid->rows.owners || ids == grid->lines.owners;
  if (!is_direct) ids = SELECT(transform_in_rows(b, grid->lines), ids, -1);
  values = ad_segment_reduce(b, ids, is_direct, ir_count(left->rows.owners), flat, count, st->all,
                             st->all + count, op->regions[0]);
  if (!kept.len) return values;
  const ir_dims own = ad_row_axes(st->scope, ir_shape(op->out[0]));
  const ir_dims shape = ad_shape_for_rows(st->scope, ir_shape(op->out[0]));
  for (int i = 0; i < count; i++)
    st->all[i] = ir_reshape(b, ir_move_axis(b, values[i], 0, (int)own.at[0]), &shape);
  return st->all;
}

static ir_value **sort_or_scan(const step *st) {
  const ir_op *op = st->op;
  const bool sorts = op->code == IR_SORT;
  const int axis = sorts ? (int)op->sort->axis : ir_scan_axis(op);
  if (ir_dims_find(&st->axes, axis) < 0) return carry(st, op->attrs);
  if (axis != st->axes.at[st->axes.len - 1] || (!sorts && op->window->high.at[axis])) return NULL;
  return (sorts ? ad_segment_sort : ad_segment_scan)(st->b, grid_of(st, op->in[0])->lines,
                                                     (int)st->axes.at[0], op, st->all);
}

/* Indexing. An index into a row is one into all values, once the row's start is added. */

/* What is known of an index that is in range. */
typedef struct {
  int64_t size;     /* of the axis that it is for */
  ir_value *places; /* the same index, among the values of all rows */
} source;

static ir_value *starts_of_size(const step *st, int64_t size) {
  return transform_row_starts(st->b, rows_of_size(st, size).ends);
}

/* Builds a result that is an index, from its places, and notes them. */
static ir_value *index_of_places(const step *st, int result, source known, ir_value *owners) {
  ir_builder *b = st->b;
  const ir_value *one = st->op->out[result];
  base_map_set(st->scope->sources, one,
               base_arena_copy(&b->module->arena, &known, 1, sizeof known));
  ir_value *starts = ir_take_at(b, starts_of_size(st, known.size), owners, 0);
  return ir_convert(b, SUB(known.places, starts), ir_dtype(one));
}

/* A gather or a scatter of one row, on its way to one of all. */
typedef struct {
  int axis;      /* of the operand: the one along which the rows lie */
  int64_t width; /* of the window, on that axis */
  transform_row_layout layout;
  ir_gather_attrs attrs;
  ir_value *indices;
  ir_value *owners; /* NULL, or the row of each index; else they have an axis of rows */
  int index_axis;   /* the one that has the owners or the rows */
} row_access;

/* Returns false unless the operand is a vector, or is indexed along its one length. */
static bool plan_access(const step *st, int indices, const ir_dims *window, row_access *a) {
  const ir_value *x = st->op->in[0], *given = st->op->in[indices];
  const ir_dims own = ad_row_axes(st->scope, ir_shape(given));
  *a = (row_access){st->axes.len ? (int)st->axes.at[0] : 0, .attrs = *st->op->gather,
                    .indices = operand(st, indices)};
  if (st->axes.len > 1 || (!st->axes.len && ir_rank(x) != 1) || a->attrs.operand_batch_axes.len ||
      ir_dims_find(&a->attrs.index_map, a->axis) < 0 || ad_row_axes(st->scope, window).len)
    return false;
  a->layout = rows_of_size(st, ir_dim(x, a->axis));
  a->width = window->at[a->axis];
  a->attrs.sorted = a->attrs.unique = false;
  if (own.len) {
    a->owners = grid_of(st, given)->rows.owners;
    a->index_axis = (int)own.at[0];
  } else {
    a->attrs.index_vector_axis++;
    a->attrs.window_axes = ir_dims_shifted(&a->attrs.window_axes);
  }
  return true;
}

/* For each index, its row's entry in a vector. */
static ir_value *of_own_row(const step *st, const row_access *a, ir_value *by_row) {
  if (a->owners) by_row = ir_take_at(st->b, by_row, a->owners, 0);
  return ir_broadcast_in_dim(st->b, by_row, ir_shape(a->indices), &IR_DIMS(a->index_axis));
}

/* For each index, the greatest at which the window fits in its row. */
static ir_value *last_starts(const step *st, const row_access *a, base_dtype dtype) {
  ir_builder *b = st->b;
  ir_value *last = SUB(transform_row_lengths(b, a->layout.ends), a->width);
  return ir_convert(b, of_own_row(st, a, last), dtype);
}

static ir_value *places_of(const step *st, const row_access *a, int indices) {
  ir_builder *b = st->b;
  const ir_value *given = st->op->in[indices];
  if (ir_defined_by(given, IR_RESHAPE)) given = given->op->in[0];
  const source *known = base_map_get(st->scope->sources, given);
  ir_value *starts = base_map_get(st->scope->starts, st->op->in[0]);
  if (!starts && known && known->size == ir_dim(st->op->in[0], a->axis) &&
      a->attrs.index_map.len == 1)
    return ir_reshape(b, known->places, ir_shape(a->indices));
  ir_value *index = a->indices;
  if (st->op->code == IR_GATHER) {
    if (ir_dtype(index) != BASE_I32) index = ir_convert(b, index, BASE_I64);
    index = BINARY(IR_MAXIMUM, BINARY(IR_MINIMUM, index, last_starts(st, a, ir_dtype(index))), 0);
  }
  if (!starts) starts = transform_row_starts(b, a->layout.ends);
  return ADD(ir_convert(b, index, BASE_I32), of_own_row(st, a, starts));
}

static ir_value *values_of(const step *st, int index) {
  return st->axes.len ? st->all[index] : end_to_end(st, index);
}

/* A row that is too short for the window gives values of other rows, which must not be used. */
static ir_value **gather(const step *st) {
  ir_builder *b = st->b;
  const ir_op *op = st->op;
  row_access a = {.attrs = *op->gather};
  if (!a.attrs.operand_batch_axes.len && !(st->axes.len && has_length(st, op->in[1])) &&
      !any_is_batched(st, 0) && widen_window(st, &a.attrs.slice_sizes))
    return sealed(st, carry(st, &a.attrs)[0]);
  if (!plan_access(st, 1, &op->gather->slice_sizes, &a)) return NULL;
  ir_value *x = values_of(st, 0), *indices = ir_convert(b, a.indices, BASE_I32);
  const int64_t missing = a.attrs.slice_sizes.at[a.axis] - ir_dim(x, a.axis);
  if (missing > 0) x = ir_pad_axis(b, x, ir_scalar(b, ir_dtype(x), 0), a.axis, 0, missing);
  return sealed(st,
                ir_gather(b, x, ir_indices_with(b, indices, &a.attrs, a.axis, places_of(st, &a, 1)),
                          &a.attrs));
}

/* A write that does not fit in its row must leave the others alone. */
static ir_value **scatter(const step *st) {
  ir_builder *b = st->b;
  const int count = st->op->out_count;
  const ir_dims window = ir_scatter_reader(st->op).slice_sizes;
  row_access a;
  if (!plan_access(st, count, &window, &a)) return NULL;
  ir_value *given = ir_convert(b, a.indices, BASE_I64);
  ir_value *fits = AND(IS(given, GE, 0), IS(given, LE, last_starts(st, &a, BASE_I64)));
  if (a.owners)
    fits = AND(fits, ir_broadcast_in_dim(b, IS(a.owners, LT, st->rows->lanes), ir_shape(fits),
                                         &IR_DIMS(a.index_axis)));
  ir_value *places = SELECT(fits, ir_convert(b, places_of(st, &a, count), BASE_I64), -1);
  ir_value **in = ir_new_values(b, st->op->in_count);
  for (int i = 0; i < st->op->in_count; i++) in[i] = i < count ? values_of(st, i) : operand(st, i);
  in[count] = ir_indices_with(b, given, &a.attrs, a.axis, places);
  ir_value **out = ir_rebuild(b, st->op, in, (ir_changes){.attrs = &a.attrs})->out;
  for (int i = 0; i < count; i++) in[i] = ir_reshape(b, out[i], ir_shape(operand(st, i)));
  return in;
}

/* Ops that make a new length */

static ir_value **cut(const step *st) {
  ir_builder *b = st->b;
  const ir_op *op = st->op;
  const int64_t size = ir_count(op->in[0]);
  const transform_row_layout whole = rows_of_size(st, size);
  transform_row_layout left;
  ir_value *positions;
  if (op->in_count == 1) {
    ir_value *places = ad_segment_cut(b, whole, end_to_end(st, 0), &left);
    positions = index_of_places(st, 0, (source){size, places}, left.owners);
  } else {
    ir_value *like = whole.owners, *lengths = operand(st, 1);
    ir_value *more = op->in_count == 3 ? rows_of_size(st, ir_count(op->in[2])).owners : NULL;
    if (more && (ir_is_symbolic(ir_count(like)) || ir_is_symbolic(ir_count(more)))) {
      left = ad_grown_layout(st->scope, ir_count(op->out[0]), ir_convert(b, lengths, BASE_F64));
    } else {
      if (more) like = ir_concatenate(b, 2, (ir_value *[]){like, more}, 0);
      if (more && ir_count(like) > INT32_MAX)
        base_throw(BASE_UNSUPPORTED, b->loc, TRANSFORM_TOO_MANY);
      left = transform_rows_of_lengths(b, ir_convert(b, lengths, BASE_I32), like);
    }
    positions =
        ir_convert(b, transform_count_from(b, left, ir_full_like(b, left.ends, 0)), BASE_I64);
  }
  ad_define_length(st->scope, ir_count(op->out[0]), left);
  return only(st, positions);
}

static ir_value **room(const step *st) {
  ir_builder *b = st->b;
  const int64_t size = ir_count(st->op->out[0]);
  const transform_row_layout layout = ad_grown_layout(st->scope, size, operand(st, 0));
  ad_define_length(st->scope, size, layout);
  return only(st, AND(layout.owners, 0));
}

static ir_value **repeat(const step *st) {
  ir_builder *b = st->b;
  const int64_t size = ir_count(st->op->in[0]);
  const transform_row_layout before = rows_of_size(st, size);
  const transform_row_layout after = grid_of(st, st->op->in[2])->rows;
  ir_value *lengths = SELECT(transform_in_rows(b, before), end_to_end(st, 0), 0);
  const transform_row_layout lines = transform_rows_of_lengths(b, lengths, st->all[2]);
  ir_value **results = ir_new_values(b, 2);
  results[0] = index_of_places(st, 0, (source){size, lines.owners}, after.owners);
  const int64_t target = ir_count(st->op->in[3]);
  ir_value *firsts =
      ADD(end_to_end(st, 1), ir_take_at(b, starts_of_size(st, target), before.owners, 0));
  results[1] = index_of_places(st, 1, (source){target, transform_count_from(b, lines, firsts)},
                               after.owners);
  return results;
}

/* Any op */

static ir_value **along_or_across(const step *st) {
  const ir_op *op = st->op;
  switch (op->code) {
  case IR_IOTA: return iota(st);
  case IR_BROADCAST_IN_DIM: return spread(st, &op->axes->axes);
  case IR_TRANSPOSE: {
    const ir_dims to = ir_dims_invert(&op->axes->axes);
    return spread(st, &to);
  }
  case IR_RESHAPE: return reshape(st);
  case IR_REDUCE: return reduce(st);
  case IR_SORT:
  case IR_REDUCE_WINDOW: return sort_or_scan(st);
  case IR_DOT_GENERAL: return product(st);
  case IR_GATHER: return gather(st);
  case IR_SCATTER: return scatter(st);
  case IR_SLICE: {
    ir_slice_attrs slice = *op->slice;
    return widen_window(st, &slice.limit) ? carry(st, &slice) : NULL;
  }
  case IR_DYNAMIC_SLICE:
  case IR_DYNAMIC_UPDATE_SLICE: {
    ir_dims window = *ir_shape(op->code == IR_DYNAMIC_SLICE ? op->out[0] : op->in[1]);
    return widen_window(st, &window) ? carry(st, op->attrs) : NULL;
  }
  case IR_REVERSE: return is_along_length(st, &op->axes->axes) ? NULL : carry(st, op->attrs);
  case IR_PAD: return op->pad->low.at[st->axes.at[0]] ? NULL : carry(st, op->attrs);
  case IR_TOP_K:
    return is_along_length(st, &IR_DIMS(ir_rank(op->in[0]) - 1)) ? NULL : carry(st, op->attrs);
  case IR_CUSTOM_CALL:
    return transform_is_cut(op)                             ? cut(st)
           : transform_is_room(op)                          ? room(st)
           : strcmp(op->custom->target, REPEAT_TARGET) == 0 ? repeat(st)
                                                            : NULL;
  case IR_CONCATENATE: /* this is refused, when built, if it would change a length */
  case IR_CONSTANT:
  case IR_BITCAST:
  case IR_PAST_RULES:
  case IR_STOP_GRADIENT: return carry(st, op->attrs);
  default: return ir_has_trait(op, IR_ELEMENTWISE) ? carry(st, op->attrs) : NULL;
  }
}

static ir_value **map_block(const ad_masker *rows, const ir_block *block, ir_value *const *args);

static ir_value **build_or_spell(const step *st) {
  base_arena *temp = base_temp_open();
  if (ir_captures(temp, st->op).len) refuse(st->op);
  base_temp_close(temp);
  ir_value **results = along_or_across(st);
  if (results) return results;
  ir_builder one = ir_region_builder(st->b);
  if (!(results = ad_spell_for_rows(&one, st->scope, st->op))) refuse(st->op);
  one.block->results = ir_values_of(st->op->out_count, results);
  return map_block(st->rows, one.block, NULL);
}

/* Blocks */

/* The layouts that a region makes are values inside it, and end with it. */
static ir_value **map_apart(const ad_masker *rows, const ir_block *block, ir_value *const *args) {
  ad_row_scope scope = *(ad_row_scope *)rows->context;
  scope.b = rows->b;
  scope.rows.layouts = base_arena_copy(scope.map->arena, scope.rows.layouts, scope.layout_count,
                                       sizeof *scope.rows.layouts);
  const ad_masker inner = ad_row_masker(&scope, rows->active);
  return map_block(&inner, block, args);
}

/* A function and its custom rule must stay alike, so all that they take and give is for each row.
 */
static ir_value **map_mark(const step *st) {
  const ir_op *op = st->op;
  ir_block *regions[2];
  for (int r = 0; r < op->region_count; r++) {
    const ir_block *one = op->regions[r];
    ir_builder b = ir_region_builder(st->b);
    for (int i = 0; i < one->args.len; i++) {
      const ir_value *arg = one->args.at[i];
      const ir_dims shape = has_length(st, arg) ? ad_shape_for_rows(st->scope, ir_shape(arg))
                                                : ir_with_leading(st->rows->lanes, ir_shape(arg));
      ir_block_add_arg(b.module, b.block, ir_tensor_type(b.module, ir_dtype(arg), &shape));
    }
    ad_row_scope scope = *st->scope;
    scope.b = &b;
    const ad_masker inner = ad_row_masker(&scope, st->rows->active);
    ir_value **results = map_apart(&inner, one, b.block->args.at);
    for (int i = 0; i < one->results.len; i++)
      ir_block_add_result(b.module, b.block, for_each_row(&scope, results[i], one->results.at[i]));
    regions[r] = b.block;
  }
  for (int i = 0; i < op->in_count; i++) st->all[i] = operand(st, i);
  return ir_region_op(st->b, op->code, op->in_count, st->all, op->region_count, regions)->out;
}

static ir_value **map_op(const ad_masker *rows, const ir_op *op) {
  ad_row_scope *scope = rows->context;
  step st = {rows, scope, rows->b, op, .all = ir_new_values(rows->b, op->in_count)};
  for (int i = 0; i < op->in_count; i++) st.all[i] = ir_mapped(scope->map, op->in[i]);
  if (op->in_count) st.axes = ad_row_axes(scope, ir_shape(op->in[0]));
  const bool meets = meets_length(scope, op);
  /* A loop must not run on for a row that does not reach it. */
  if (ir_is_control(op) && (meets || (rows->active && !ir_has_effect(op)))) {
    if (ir_has_effect(op)) refuse(op);
    return ir_is_branch(op) ? ad_mask_branch(rows, op, operand(&st, 0))
                            : ad_mask_loop(rows, op, st.all);
  }
  if (!meets) return batch(&st);
  return op->region_count && ir_has_trait(op, IR_MARK) ? map_mark(&st) : build_or_spell(&st);
}

static ir_value **map_block(const ad_masker *rows, const ir_block *block, ir_value *const *args) {
  const ad_row_scope *scope = rows->context;
  ir_builder *b = rows->b;
  const base_loc loc = b->loc;
  for (int i = 0; i < block->args.len; i++) base_map_set(scope->map, block->args.at[i], args[i]);
  IR_FOR_OPS (op, block) {
    b->loc = op->loc;
    ir_value **results = map_op(rows, op);
    for (int i = 0; i < op->out_count; i++) base_map_set(scope->map, op->out[i], results[i]);
  }
  b->loc = loc;
  ir_value **results = ir_new_values(b, block->results.len);
  for (int i = 0; i < block->results.len; i++)
    results[i] = ir_mapped(scope->map, block->results.at[i]);
  return results;
}

/* A branch is built in line, and may return a cut row for its derivative to use. */
static ir_value **map_region(const ad_masker *rows, const ir_block *block, ir_value *const *args) {
  return (block->owner->code == IR_WHILE ? map_apart : map_block)(rows, block, args);
}

/* The masker may be building a loop's body, which must not leave a grid in the scope around it. */
static ir_value *owners_of(const ad_masker *rows, const ir_value *original, int *axis) {
  ad_row_scope scope = *(ad_row_scope *)rows->context;
  scope.b = rows->b;
  const ir_dims own = ad_row_axes(&scope, ir_shape(original));
  *axis = (int)own.at[0];
  return own.len ? ad_grid_of_shape(&scope, ir_shape(original))->rows.owners : NULL;
}

ad_masker ad_row_masker(ad_row_scope *scope, ir_value *active) {
  return (ad_masker){scope->b,
                     scope->rows.rows,
                     active,
                     scope,
                     map_region,
                     owners_of,
                     .part_ways = ad_loop_in_shrinking_copies};
}

static transform_ragged with_levels(ad_row_scope *scope, ir_value *all, const ir_value *one) {
  ir_dims lengths = *ir_shape(one), shape = *ir_shape(all);
  lengths.len = 0;
  while (lengths.len < ir_rank(one) &&
         transform_is_row_length(&scope->rows, lengths.at[lengths.len]))
    if (lengths.len++) ir_dims_remove(&shape, 1);
  transform_ragged result = {ir_reshape(scope->b, all, &shape), .depth = lengths.len};
  for (; lengths.len; lengths.len--)
    result.levels[lengths.len - 1] = ad_grid_of(scope, &lengths)->lines;
  return result;
}

transform_ragged *transform_map_rows(ir_builder *b, const ir_block *block, ir_value *const *args,
                                     const transform_rows *rows, bool *varies) {
  base_map map = {.arena = base_temp_open()}, sources = map, rooms = map, starts = map;
  ad_row_scope scope = {*rows,  b->module->symbol_count, b, &map, .sources = &sources, &rooms,
                        &starts};
  const ad_masker all = ad_row_masker(&scope, NULL);
  ir_value **values = map_block(&all, block, args);
  transform_ragged *results = BASE_NEW(&b->module->arena, transform_ragged, block->results.len);
  for (int i = 0; i < block->results.len; i++) {
    results[i] = with_levels(&scope, values[i], block->results.at[i]);
    varies[i] = results[i].depth || ir_is_batched(values[i], block->results.at[i]);
  }
  base_temp_close(map.arena);
  return results;
}
