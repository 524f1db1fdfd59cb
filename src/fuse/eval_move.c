/* Elements of the ops that move data, as arithmetic on the point.
 *
 * A view, such as a slice or a transpose, has one source: x[2::3] at i is x at 2 + 3 i. A pad, a
 * concatenation or an update has several, and the lanes of one vector may need different ones.
 * Where the point's range does not settle which, every source is read at an index clamped into it,
 * and a select keeps the right one. For x of 98, padded with one zero at each end:
 *
 *   0 <= i < 100    select(1 <= i && i < 99, x[clamp(i - 1, 0, 97)], 0)
 *   1 <= i < 99     x[i - 1]
 *
 * So no read needs a branch or a mask. The first form is slow, since its lanes are not contiguous.
 * A dry run reports each test, and the back end cuts its loops there, so that all but the borders
 * get the second form. */
#include "fuse/eval.h"

/* Tests */

static kir_value *below(fuse_eval *e, const kir_index *index, int64_t bound, bool major) {
  if (e->probe && index->low < bound && index->high >= bound) {
    e->probe->test(e, index, bound, major);
    e->probe->tangled |= kir_index_depends(index);
  }
  return kir_index_below(&e->x, index, bound);
}

static bool misses(const kir_index *index, int64_t size) {
  return index->high < 0 || index->low >= size;
}

/* A dry run keeps the sum, since that is what the interior of a cut loop will see. */
static const kir_index *confine(fuse_eval *e, const kir_index *index, int64_t size) {
  return e->probe ? kir_index_assume(&e->x, index, 0, size - 1)
                  : kir_index_clamp(&e->x, index, 0, size - 1);
}

static kir_value *both(fuse_eval *e, kir_value *a, kir_value *b) {
  return kir_binary(e->k, KIR_AND, a, b);
}

/* Confines the index to [0, size), and adds whether it was there to `inside`. The tests are major
 * if over a quarter of the range lies outside, where a cut saves all the work. */
static const kir_index *enter(fuse_eval *e, const kir_index *index, int64_t size,
                              kir_value **inside) {
  bool major = 4 * size < 3 * (index->high - index->low + 1);
  *inside = both(e, *inside, kir_not(e->k, below(e, index, 0, major)));
  *inside = both(e, *inside, below(e, index, size, major));
  return confine(e, index, size);
}

static kir_value *always(fuse_eval *e) { return kir_int(e->k, KIR_BOOL, true); }

/* Indices from data */

static uint64_t depends_on(const fuse_point *point, int rank,
                           uint64_t (*axes_of)(const kir_index *)) {
  uint64_t axes = 0;
  for (int i = 0; i < rank; i++) axes |= axes_of(point->at[i]);
  return axes;
}

/* An element of `indices`, clamped to [0, limit]; or as it is, if it `is_safe` or if `inside` is to
 * learn whether it lies there. */
static const kir_index *read_index(fuse_eval *e, const ir_value *indices, const fuse_point *point,
                                   int64_t limit, bool is_safe, kir_value **inside) {
  kir *k = e->k;
  bool is_signed = base_is(ir_dtype(indices), BASE_KIND_SIGNED);
  kir_value *index = fuse_read(e, indices, point);
  bool narrow =
      (index->lanes > 1 || k->narrow_indices) && index->type <= KIR_I32 && limit < INT32_MAX;
  kir_type type = narrow ? KIR_I32 : KIR_I64;
  index = is_signed ? kir_convert(k, index, type) : kir_convert_unsigned(k, index, type);
  kir_value *last = kir_int(k, type, limit), *in_range = kir_binary(k, KIR_ULE, index, last);
  /* Code that never runs may have any constant, which would index a table of registers. */
  bool clamps = !inside && (!is_safe || index->op == KIR_CONSTANT);
  if (inside) *inside = both(e, *inside, in_range);
  if (clamps && is_signed)
    index = kir_binary(k, KIR_MIN, kir_binary(k, KIR_MAX, index, kir_int(k, type, 0)), last);
  else if (clamps)
    index = kir_select(k, in_range, index, last);
  return kir_index_atom(
      &e->x,
      (kir_atom){index, 0, limit, .depends = depends_on(point, ir_rank(indices), kir_index_depends),
                 .varies = depends_on(point, ir_rank(indices), kir_index_varies)});
}

/* The corner of a window of this shape in the op's first operand, from its last operands. */
static fuse_point window_corner(fuse_eval *e, const ir_op *op, const ir_dims *shape) {
  fuse_point origin = fuse_origin(e), corner = origin;
  ir_value *const *starts = op->in + op->in_count - shape->len;
  uint64_t safe = op == e->promise.op ? e->promise.safe_axes : 0;
  for (int axis = 0; axis < shape->len; axis++) {
    int64_t limit = ir_dim(op->in[0], axis) - shape->at[axis];
    if (limit)
      corner.at[axis] = read_index(e, starts[axis], &origin, limit, safe >> axis & 1, NULL);
  }
  return corner;
}

fuse_point fuse_update_corner(fuse_eval *e, const ir_op *op) {
  return window_corner(e, op, ir_shape(op->in[1]));
}

/* The point in x for a point in `windows`, which is a gather's result or a scatter's updates. */
static fuse_point indexed_point(fuse_eval *e, const ir_gather_attrs *attrs, const ir_value *x,
                                const ir_value *indices, const ir_value *windows,
                                const fuse_point *point, kir_value **inside) {
  fuse_point in_x = fuse_origin(e), in_indices = in_x;
  in_x.part = point->part;
  ir_dims batch = ir_dims_others(ir_rank(windows), &attrs->window_axes);
  for (int i = 0; i < batch.len; i++)
    in_indices.at[i + (i >= attrs->index_vector_axis)] = point->at[batch.at[i]];

  ir_dims sizes = ir_dims_filled(ir_rank(x), 1);
  ir_dims dropped = ir_dims_concat(&attrs->collapsed_axes, &attrs->operand_batch_axes);
  ir_dims kept = ir_dims_others(ir_rank(x), &dropped);
  for (int i = 0; i < kept.len; i++) {
    in_x.at[kept.at[i]] = point->at[attrs->window_axes.at[i]];
    sizes.at[kept.at[i]] = ir_dim(windows, attrs->window_axes.at[i]);
  }
  for (int i = 0; i < attrs->operand_batch_axes.len; i++)
    in_x.at[attrs->operand_batch_axes.at[i]] = in_indices.at[attrs->index_batch_axes.at[i]];

  for (int i = 0; i < attrs->index_map.len; i++) {
    int64_t axis = attrs->index_map.at[i], limit = ir_dim(x, axis) - sizes.at[axis];
    in_indices.at[attrs->index_vector_axis] = kir_index_constant(&e->x, i);
    const kir_index *start = read_index(e, indices, &in_indices, base_max(limit, 0), false, inside);
    in_x.at[axis] = kir_index_add(&e->x, in_x.at[axis], start, 1);
  }
  return in_x;
}

fuse_point fuse_scatter_target(fuse_eval *e, const ir_op *op, const fuse_point *point,
                               kir_value **inside) {
  *inside = always(e);
  return indexed_point(e, op->gather, op->in[0], op->in[op->out_count], op->in[op->out_count + 1],
                       point, inside);
}

/* Views */

bool fuse_is_view(const ir_op *op) {
  return op->code == IR_DYNAMIC_SLICE ||
         (ir_has_trait(op, IR_MOVES) && op->code != IR_PAD && op->code != IR_CONCATENATE);
}

fuse_point fuse_follow_view(fuse_eval *e, const ir_op *op, const fuse_point *point) {
  kir_indexer *x = &e->x;
  const ir_value *in = op->in[0];
  fuse_point from =
      op->code == IR_DYNAMIC_SLICE ? window_corner(e, op, ir_shape(op->out[0])) : fuse_origin(e);
  from.part = point->part;
  if (op->code == IR_RESHAPE) {
    kir_index_unflatten(x, ir_rank(in), ir_shape(in)->at, fuse_position(e, op->out[0], point),
                        from.at);
    return from;
  }
  for (int axis = 0; axis < ir_rank(in); axis++) {
    const kir_index *index = point->at[axis];
    switch (op->code) {
    case IR_BROADCAST_IN_DIM:
      if (ir_dim(in, axis) > 1) from.at[axis] = point->at[op->axes->axes.at[axis]];
      break;
    case IR_TRANSPOSE: from.at[op->axes->axes.at[axis]] = index; break;
    case IR_REVERSE:
      from.at[axis] = ir_dims_find(&op->axes->axes, axis) < 0
                          ? index
                          : kir_index_affine(x, index, -1, ir_dim(in, axis) - 1);
      break;
    case IR_SLICE:
      from.at[axis] =
          kir_index_affine(x, index, op->slice->stride.at[axis], op->slice->start.at[axis]);
      break;
    default: from.at[axis] = kir_index_add(x, from.at[axis], index, 1); break;
    }
  }
  return from;
}

fuse_point fuse_view_corner(fuse_eval *e, const ir_value *view, const ir_value *base) {
  fuse_point point = fuse_origin(e);
  for (; view != base; view = view->op->in[0]) point = fuse_follow_view(e, view->op, &point);
  return point;
}

/* Ops with several sources */

kir_value *fuse_unpad(fuse_eval *e, const ir_value *x, const ir_dims *low, const ir_dims *interior,
                      fuse_point *point) {
  if (!ir_count(x)) return NULL;
  kir_value *inside = always(e);
  for (int axis = 0; axis < ir_rank(x); axis++) {
    int64_t step = ir_dim(x, axis) > 1 ? interior->at[axis] + 1 : 1;
    int64_t span = (ir_dim(x, axis) - 1) * step + 1;
    const kir_index *index = kir_index_affine(&e->x, point->at[axis], 1, -low->at[axis]), *gap;
    if (misses(index, span)) return NULL;
    index = enter(e, index, span, &inside);
    if (step > 1) {
      index = kir_index_divide(&e->x, index, step, &gap);
      if (gap->low > 0) return NULL;
      inside = both(e, inside, below(e, gap, 1, false));
    }
    point->at[axis] = index;
  }
  return inside;
}

static kir_value *padded_element(fuse_eval *e, const ir_op *op, const fuse_point *point) {
  fuse_point from = *point;
  kir_value *fill = fuse_read(e, op->in[1], point);
  kir_value *inside = fuse_unpad(e, op->in[0], &op->pad->low, &op->pad->interior, &from);
  return inside ? kir_select(e->k, inside, fuse_read(e, op->in[0], &from), fill) : fill;
}

static kir_value *updated_element(fuse_eval *e, const ir_op *op, const fuse_point *point) {
  const ir_value *update = op->in[1];
  fuse_point from = fuse_update_corner(e, op);
  from.part = point->part;
  kir_value *inside = always(e);
  for (int axis = 0; axis < ir_rank(update); axis++) {
    const kir_index *index = kir_index_add(&e->x, point->at[axis], from.at[axis], -1);
    if (misses(index, ir_dim(update, axis))) return fuse_read(e, op->in[0], point);
    from.at[axis] = enter(e, index, ir_dim(update, axis), &inside);
  }
  kir_value *updated = fuse_read(e, update, &from);
  if (inside == always(e)) return updated;
  return kir_select(e->k, inside, updated, fuse_read(e, op->in[0], point));
}

/* The slice that makes a part of a concatenation, if it cuts along the joined axis alone. */
static const ir_op *run_along(const ir_value *part, int64_t axis) {
  const ir_op *slice = ir_defined_by(part, IR_SLICE);
  if (!slice || !ir_dims_all(&slice->slice->stride, 1)) return NULL;
  for (int other = 0; other < ir_rank(part); other++)
    if (other != axis && ir_dim(part, other) != ir_dim(slice->in[0], other)) return NULL;
  return slice;
}

ir_value *fuse_rolled_value(const ir_op *op) {
  if (op->code != IR_CONCATENATE) return NULL;
  ir_value *whole = NULL;
  for (int i = 0; i < op->in_count; i++) {
    const ir_op *slice = run_along(op->in[i], op->axis->axis);
    if (!slice || (whole && slice->in[0] != whole)) return NULL;
    whole = slice->in[0];
  }
  return whole;
}

const ir_value *fuse_paired_value(const ir_value *x) {
  const ir_op *joined =
      ir_defined_by(x, IR_RESHAPE) ? ir_defined_by(x->op->in[0], IR_CONCATENATE) : NULL;
  if (!joined || joined->in_count != 2 || joined->axis->axis != ir_rank(joined->out[0]) - 1 ||
      ir_dim(joined->out[0], (int)joined->axis->axis) != 2)
    return NULL;
  const ir_op *parts[2];
  for (int i = 0; i < 2; i++) {
    const ir_op *column = ir_defined_by(joined->in[i], IR_RESHAPE);
    if (!column || !(parts[i] = ir_defined_by(column->in[0], i ? IR_IMAG : IR_REAL))) return NULL;
  }
  return parts[0]->in[0] == parts[1]->in[0] && ir_is_complex(parts[0]->in[0]) ? parts[0]->in[0]
                                                                              : NULL;
}

/* Whether a value on the way from `pairs` to x is loaded. */
static bool loads_on_the_way(fuse_eval *e, const ir_value *x, const ir_value *pairs) {
  fuse_place place;
  for (int i = 0; i < x->op->in_count; i++) {
    const ir_value *in = x->op->in[i];
    if (in != pairs && (e->locate(e, in, &place) || loads_on_the_way(e, in, pairs))) return true;
  }
  return false;
}

/* Loads the pairs as they lie, if the dry run saw them read from memory. */
static kir_value *paired_element(fuse_eval *e, const ir_value *x, const fuse_point *point) {
  const ir_value *pairs = e->probe ? NULL : fuse_paired_value(x);
  fuse_place place = {0};
  if (!pairs || loads_on_the_way(e, x, pairs) || !e->locate(e, pairs, &place) || !place.address)
    return NULL;
  const kir_index *position = fuse_position(e, x, point);
  if (place.origin) position = kir_index_add(&e->x, position, place.origin, -2);
  return kir_index_load(&e->x, fuse_element_type(ir_dtype(x)), place.address, position,
                        place.steady);
}

/* Selects the index and not the element, so that a roll's operand is computed once. */
static kir_value *rolled_element(fuse_eval *e, const ir_op *op, const ir_value *whole,
                                 const fuse_point *point) {
  int64_t axis = op->axis->axis, end = ir_dim(op->out[0], axis);
  const kir_index *index = point->at[axis];
  kir_type type = ir_dim(whole, axis) < INT32_MAX ? kir_index_type(&e->x, index) : KIR_I64;
  kir_value *shift = NULL, *element = NULL;
  fuse_point from = *point;
  for (int i = op->in_count - 1; i >= 0; end -= ir_dim(op->in[i--], axis)) {
    int64_t size = ir_dim(op->in[i], axis), start = op->in[i]->op->slice->start.at[axis];
    if (!size || index->high < end - size || index->low >= end) continue;
    kir_value *own = kir_int(e->k, type, start - (end - size));
    shift = shift ? kir_select(e->k, below(e, index, end, false), own, shift) : own;
    if (!e->probe) continue;
    int cost = e->probe->cost;
    from.at[axis] = kir_index_assume(&e->x, kir_index_affine(&e->x, index, 1, own->immediate),
                                     start, start + size - 1);
    kir_value *piece = fuse_read(e, whole, &from);
    if (element) e->probe->cost = cost;
    element = piece;
  }
  if (e->probe) return element;
  if (shift && shift->op == KIR_CONSTANT)
    from.at[axis] = kir_index_affine(&e->x, index, 1, shift->immediate);
  else
    from.at[axis] =
        kir_index_atom(&e->x, (kir_atom){kir_add(e->k, kir_index_value(&e->x, index, type), shift),
                                         0, .high = ir_dim(whole, axis) - 1});
  return fuse_read(e, whole, &from);
}

static kir_value *joined_element(fuse_eval *e, const ir_op *op, const fuse_point *point) {
  const ir_value *whole = fuse_rolled_value(op);
  if (whole) return rolled_element(e, op, whole, point);
  int64_t axis = op->axis->axis, end = ir_dim(op->out[0], axis);
  kir_value *element = NULL;
  fuse_point from = *point;
  for (int i = op->in_count - 1; i >= 0; end -= ir_dim(op->in[i--], axis)) {
    int64_t size = ir_dim(op->in[i], axis);
    const kir_index *index = kir_index_affine(&e->x, point->at[axis], 1, size - end);
    if (!size || misses(index, size)) continue;
    from.at[axis] = confine(e, index, size);
    kir_value *own = fuse_read(e, op->in[i], &from);
    element = element ? kir_select(e->k, below(e, index, size, true), own, element) : own;
  }
  return element;
}

kir_value *fuse_compute_move(fuse_eval *e, const ir_op *op, const fuse_point *point) {
  kir_value *part = paired_element(e, op->out[0], point);
  if (part) return part;
  switch (op->code) {
  case IR_PAD: return padded_element(e, op, point);
  case IR_CONCATENATE: return joined_element(e, op, point);
  case IR_DYNAMIC_UPDATE_SLICE: return updated_element(e, op, point);
  default: break;
  }
  fuse_point from = op->code == IR_GATHER ? indexed_point(e, op->gather, op->in[0], op->in[1],
                                                          op->out[0], point, NULL)
                                          : fuse_follow_view(e, op, point);
  return fuse_read(e, op->in[0], &from);
}
