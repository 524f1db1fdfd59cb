/* Reading and writing arrays in a trace.
 *
 * A view shares its root's memory, so a write to it must show in the root and in every other view.
 * StableHLO has only values, which never change. So a traced view has no value of its own. Only its
 * root has one, and the view is the list of steps that lead from the root to it (view.c).
 *
 * A read applies the steps to the root's current value. A write goes back up: each step puts the
 * new value into its parent's, and the root gets the last one. With x of 4 × 6, rows = x[1:3],
 * flat = reshape(rows, 12) and v = flat[2:5]:
 *
 *   read v:    slice(reshape(slice(x)))
 *   v = y:     flat' = dynamic_update_slice(flat, y, 2)
 *              rows' = reshape(flat')
 *              x     = dynamic_update_slice(x, rows', 1, 0)
 *
 * That would lose writes under a gather whose indices repeat. If g = z[[0, 0]], then g[0] = y makes
 * [y, z[0]], and putting both back may leave the old z[0]. So a view of a gather is written by one
 * scatter to the root, at the positions that its steps pick from an iota.
 *
 * A transform hands its function copies of some arguments, its shadows (record.h). The last part of
 * this file refuses a use that could tell a shadow from its origin. */
#include "trace/record/lengths.h"

#include <stdlib.h>

/* A concrete root gives way to its stand-in, which may be a view. */
static trace_array *resolved(trace_array *array) {
  return array->parent || array->trace ? array : trace_stand_in(array);
}

static trace_array *root_of(trace_array *array) { return resolved(array->root)->root; }

trace_variable *trace_variable_of(trace_array *array) { return root_of(array)->storage.variable; }

static ir_value *value_of(ir_builder *b, trace_array *array, ir_value *root_value);

/* Boxes */

typedef struct {
  ir_slice_attrs window; /* all that the box spans, in rising order */
  ir_dims sizes, spans;  /* for each axis of the parent */
  ir_dims reversed;
  ir_dims kept,
      order; /* the sizes of the axes that the view has, and the order that it has them in */
  bool is_dynamic;
  bool overflows; /* it is larger than its parent, so a check fails wherever it is reached */
} box;

static box measure(const trace_array *view) {
  box m = {0};
  ir_dims view_axes = {0};
  for (int k = 0; k < view->parent->rank; k++) {
    const trace_cut *cut = &view->cuts[k];
    const int64_t size = cut->axis < 0 ? 1 : view->shape[cut->axis];
    const int64_t stride = size == 1 ? 1 : cut->stride, span = (size - 1) * llabs(stride) + 1;
    const int64_t low = stride < 0 ? cut->start - span + 1 : cut->start;
    ir_dims_push(&m.window.start, low);
    ir_dims_push(&m.window.limit, low + span);
    ir_dims_push(&m.window.stride, llabs(stride));
    ir_dims_push(&m.sizes, size);
    ir_dims_push(&m.spans, span);
    if (stride < 0) ir_dims_push(&m.reversed, k);
    m.is_dynamic |= cut->index != NULL;
    m.overflows |= span > view->parent->shape[k];
    if (size == 1) continue;
    ir_dims_push(&m.kept, size);
    ir_dims_push(&view_axes, cut->axis);
  }
  for (int axis = 0; axis < view->rank; axis++)
    if (view->shape[axis] != 1) ir_dims_push(&m.order, ir_dims_find(&view_axes, axis));
  return m;
}

static ir_value **box_starts(ir_builder *b, const trace_array *view, const box *m) {
  ir_value **starts = TRACE_SCRATCH(ir_value *, m->sizes.len);
  for (int k = 0; k < m->sizes.len; k++) {
    trace_array *index = view->cuts[k].index;
    const base_scalar low = {.i = m->window.start.at[k]};
    ir_value *fixed =
        low.i || !index ? ir_splat(b, ir_scalar_type(b->module, BASE_I64), low) : NULL;
    ir_value *moving = index ? value_of(b, index, NULL) : NULL;
    starts[k] = fixed && moving ? ir_add(b, moving, fixed) : fixed ? fixed : moving;
  }
  return starts;
}

static ir_value *read_box(ir_builder *b, const trace_array *view, ir_value *x) {
  box m = measure(view);
  if (m.overflows) return ir_full(b, trace_type_of(view), 0);
  if (m.is_dynamic) {
    x = ir_dynamic_slice(b, x, box_starts(b, view, &m), &m.spans);
    m.window.start = ir_dims_filled(m.spans.len, 0);
    m.window.limit = m.spans;
  }
  x = ir_reverse(b, ir_slice(b, x, &m.window), &m.reversed);
  if (!ir_dims_is_identity(&m.order)) x = ir_transpose(b, ir_reshape(b, x, &m.kept), &m.order);
  const ir_dims shape = trace_shape(view);
  return ir_reshape(b, x, &shape);
}

/* Spreads the value over the window, between the elements that the strides skip. */
static ir_value *interleave(ir_builder *b, const box *m, ir_value *value, ir_value *window) {
  ir_pad_attrs gaps = {.low = ir_dims_filled(m->sizes.len, 0), .interior = m->window.stride};
  gaps.high = gaps.low;
  for (int k = 0; k < m->sizes.len; k++) gaps.interior.at[k]--;
  ir_value *written = ir_full(b, ir_with_dtype(b->module, value->type, BASE_BOOL), 1);
  written = ir_pad(b, written, ir_scalar(b, BASE_BOOL, 0), &gaps);
  return ir_select(b, written, ir_pad(b, value, ir_scalar(b, ir_dtype(value), 0), &gaps), window);
}

static ir_value *write_box(ir_builder *b, const trace_array *view, ir_value *value) {
  const box m = measure(view);
  if (m.overflows) return value_of(b, view->parent, NULL);
  if (!ir_dims_is_identity(&m.order)) {
    const ir_dims ordered = ir_dims_pick(&m.kept, &m.order), back = ir_dims_invert(&m.order);
    value = ir_transpose(b, ir_reshape(b, value, &ordered), &back);
  }
  value = ir_reverse(b, ir_reshape(b, value, &m.sizes), &m.reversed);
  if (view->count == view->parent->count) return value;
  ir_value *x = value_of(b, view->parent, NULL), **starts = box_starts(b, view, &m);
  if (!ir_dims_equal(&m.sizes, &m.spans))
    value = interleave(b, &m, value, ir_dynamic_slice(b, x, starts, &m.spans));
  return ir_dynamic_update_slice(b, x, value, starts);
}

/* Gathers */

static ir_value **gather_indices(ir_builder *b, const trace_array *view, ir_dims *index_shape) {
  ir_value **indices = TRACE_SCRATCH(ir_value *, view->parent->rank);
  for (int k = 0; k < view->parent->rank; k++)
    indices[k] = view->cuts[k].index ? value_of(b, view->cuts[k].index, NULL) : NULL;
  *index_shape = (ir_dims){0};
  for (int i = 0; i < view->index_rank; i++)
    ir_dims_push(index_shape, view->shape[view->position + i]);
  return indices;
}

/* Reading */

/* Only a read needs a symbol for the number of elements. A write is a select. */
static ir_value *read_masked(ir_builder *b, const trace_array *view, ir_value *x) {
  ir_value *mask = value_of(b, view->mask, NULL);
  for (int k = 1; k < ir_rank(mask); k++) x = ir_join_axes(b, x, view->position);
  return ir_take_at(b, x, trace_true_positions(ir_flatten(b, mask)), view->position);
}

/* The array's value, if its root had `root_value`; or has its own, if that is NULL. */
static ir_value *value_of(ir_builder *b, trace_array *array, ir_value *root_value) {
  array = resolved(array);
  if (!array->parent) return root_value ? root_value : trace_get(array->storage.variable);
  if (array->step == TRACE_MASK)
    return read_masked(b, array, value_of(b, array->parent, root_value));
  if (!array->count) return ir_full(b, trace_type_of(array), 0);
  ir_value *x = value_of(b, array->parent, root_value);
  if (array->step == TRACE_BOX) return read_box(b, array, x);
  ir_dims shape = trace_shape(array);
  if (array->step == TRACE_RESHAPE) return ir_reshape(b, x, &shape);
  ir_value **indices = gather_indices(b, array, &shape);
  return ir_take(b, x, indices, &shape, array->position);
}

/* Masks */

/* The k-th entry of the value along `axis` goes to the k-th true element of the mask. */
static ir_value *deal_to_mask(ir_builder *b, ir_value *value, int axis, ir_value *mask) {
  const int64_t given = ir_dim(value, axis);
  ir_value *ones = ir_convert(b, ir_flatten(b, mask), BASE_I64);
  ir_value *total = ir_reduce(b, IR_ADD, ones, &IR_DIMS(0));
  trace_check(ir_compare(b, IR_NE, total, ir_length(b, given)), total,
              "the mask picks {} elements, and the source has %s",
              ir_is_symbolic(given) ? "another number" : ir_size_str(given).at);
  ir_value *indices[BASE_MAX_RANK] = {0};
  indices[axis] = ir_subtract(b, ir_scan(b, IR_ADD, ones, 0), ones);
  return ir_take(b, value, indices, ir_shape(ones), axis);
}

/* Brings the value and the mask to the shape of the view's parent. */
static void spread_over_mask(ir_builder *b, const trace_array *view, ir_value **value,
                             ir_value **mask) {
  *mask = value_of(b, view->mask, NULL);
  ir_dims shape = *ir_shape(*value);
  while (shape.len < view->rank) ir_dims_insert(&shape, 0, 1);
  const bool repeats = shape.at[view->position] == 1;
  *value = ir_reshape(b, *value, &shape);
  if (!repeats) *value = deal_to_mask(b, *value, view->position, *mask);
  ir_dims_remove(&shape, view->position);
  for (int i = 0; i < ir_rank(*mask); i++)
    ir_dims_insert(&shape, view->position + i, repeats ? 1 : ir_dim(*mask, i));
  const ir_dims whole = trace_shape(view->parent);
  const ir_dims axes = ir_dims_range(view->position, view->position + ir_rank(*mask));
  *value = ir_broadcast(b, ir_reshape(b, *value, &shape), &whole);
  *mask = ir_broadcast_in_dim(b, *mask, &whole, &axes);
}

/* Writing */

static bool lies_under_gather(trace_array *array) {
  for (; (array = resolved(array))->parent; array = array->parent)
    if (array->step == TRACE_GATHER && !array->is_range) return true;
  return false;
}

/* The root's new value, after a write to the elements of `array` where `mask` is NULL or true. */
static ir_value *scatter_to_root(ir_builder *b, trace_array *array, ir_value *value, ir_value *mask,
                                 trace_move move) {
  ir_value *root = value_of(b, root_of(array), NULL);
  const ir_dims flat = IR_DIMS(ir_count(root));
  ir_value *positions = ir_reshape(b, ir_iota(b, BASE_I64, &flat, 0), ir_shape(root));
  positions = value_of(b, array, positions);
  /* A scatter drops what is out of range. */
  if (mask) positions = ir_select(b, mask, positions, ir_full_like(b, positions, -1));
  ir_value *written = ir_put(b, move == TRACE_ADD ? IR_ADD : IR_OPCODE_COUNT,
                             ir_reshape(b, root, &flat), &positions, ir_shape(positions), 0, value);
  return ir_reshape(b, written, ir_shape(root));
}

/* The root's new value. */
static ir_value *write_up(ir_builder *b, trace_array *array, ir_value *value, trace_move move) {
  array = resolved(array);
  trace_array *parent = array->parent;
  if (array->step == TRACE_MASK) {
    ir_value *mask;
    spread_over_mask(b, array, &value, &mask);
    if (lies_under_gather(parent)) return scatter_to_root(b, parent, value, mask, move);
    ir_value *old = value_of(b, parent, NULL);
    if (move == TRACE_ADD) value = ir_add(b, old, value);
    return write_up(b, parent, ir_select(b, mask, value, old), TRACE_COPY);
  }
  if (parent && !array->count) return value_of(b, root_of(array), NULL);
  if (parent && lies_under_gather(parent)) return scatter_to_root(b, array, value, NULL, move);
  ir_dims shape;
  if (array->step == TRACE_GATHER) {
    ir_value **indices = gather_indices(b, array, &shape), *x = value_of(b, parent, NULL);
    value = ir_put(b, move == TRACE_ADD ? IR_ADD : IR_OPCODE_COUNT, x, indices, &shape,
                   array->position, value);
    return write_up(b, parent, value, TRACE_COPY);
  }
  if (move == TRACE_ADD) value = ir_add(b, value_of(b, array, NULL), value);
  if (!parent) return value;
  shape = trace_shape(parent);
  value = array->step == TRACE_BOX ? write_box(b, array, value) : ir_reshape(b, value, &shape);
  return write_up(b, parent, value, TRACE_COPY);
}

/* Broadcasting a source */

/* As in NumPy, the source may have more axes than the target if those are of size 1. */
void trace_require_broadcast(base_dtype dtype, const ir_dims *to, const ir_dims *from) {
  for (int back = 1; back <= from->len; back++) {
    const int64_t size = from->at[from->len - back];
    const int64_t wanted = back <= to->len ? to->at[to->len - back] : 1;
    if (size != 1 && size != wanted && wanted != IR_DYNAMIC && !trace_may_agree(size, wanted))
      TRACE_THROW("cannot write %s to %s; the shapes do not broadcast",
                  trace_type_str(dtype, from->len, from->at),
                  trace_type_str(dtype, to->len, to->at));
  }
}

static ir_value *without_extra_axes(ir_builder *b, ir_value *x, int rank) {
  if (ir_rank(x) <= rank) return x;
  ir_dims shape = *ir_shape(x);
  while (shape.len > rank) ir_dims_remove(&shape, 0);
  return ir_reshape(b, x, &shape);
}

ir_value *trace_broadcast_to(ir_builder *b, ir_value *x, const ir_dims *shape) {
  trace_require_broadcast(ir_dtype(x), shape, ir_shape(x));
  return ir_broadcast(b, trace_agreeing(b, without_extra_axes(b, x, shape->len), shape), shape);
}

/* Shadows */

static bool are_apart(const trace_array *a, const trace_array *b) {
  if (a->step != TRACE_BOX || b->step != TRACE_BOX || a->parent != b->parent ||
      lies_under_gather(a->parent))
    return false;
  if (!a->count || !b->count) return true;
  const box first = measure(a), second = measure(b);
  const ir_slice_attrs *x = &first.window, *y = &second.window;
  for (int k = 0; k < first.sizes.len; k++) {
    if (a->cuts[k].index || b->cuts[k].index) continue;
    if (x->limit.at[k] <= y->start.at[k] || y->limit.at[k] <= x->start.at[k]) return true;
    if (x->stride.at[k] == y->stride.at[k] && (x->start.at[k] - y->start.at[k]) % x->stride.at[k])
      return true;
  }
  return false;
}

static bool may_overlap(trace_array *a, trace_array *b) {
  if (root_of(a) != root_of(b)) return false;
  for (a = resolved(a); a->parent; a = resolved(a->parent))
    for (trace_array *c = resolved(b); c->parent; c = resolved(c->parent))
      if (are_apart(a, c)) return false;
  return true;
}

/* The least or the greatest of the array's positions in its root. */
static ir_value *outermost(ir_builder *b, trace_array *array, ir_opcode code) {
  const ir_dims shape = trace_shape(root_of(array));
  return ir_reduce(b, code, ir_flatten(b, value_of(b, array, ir_positions(b, &shape))),
                   &IR_DIMS(0));
}

static ir_value *starts_within(ir_builder *b, trace_array *x, trace_array *y) {
  return ir_compare(b, IR_LE, outermost(b, x, IR_MINIMUM), outermost(b, y, IR_MAXIMUM));
}

void trace_check_apart(trace_array *a, trace_array *b, const char *message) {
  if (!a->count || !b->count || !may_overlap(a, b)) return;
  if (a == b || !resolved(a)->parent || !resolved(b)->parent) TRACE_THROW("%s", message);
  ir_builder *here = trace_builder();
  ir_value *first = starts_within(here, a, b), *second = starts_within(here, b, a);
  trace_check(ir_binary(here, IR_AND, first, second), NULL, "%s", message);
}

static _Noreturn void refuse_overlap(const trace_shadow *shadow) {
  base_throw(BASE_UNSUPPORTED, trace_here.loc,
             "an argument of the transformed function called at %s overlaps another of its arrays, "
             "and one is used after the other is written\n  hint: pass a copy, from rg_copy",
             trace_loc_str(shadow->region->loc));
}

static void mark_stale(trace_array *written, const trace_shadow *but) {
  for (trace_shadow *s = trace_here.recorder->shadows; s; s = s->next) {
    if (s == but || !may_overlap(written, s->origin)) continue;
    s->stale = true;
    mark_stale(s->argument, NULL);
  }
}

/* `but` is the shadow through which `array` is used as an origin, or NULL. */
static void note_use(trace_array *array, bool writes, const trace_shadow *but) {
  for (trace_shadow *s = trace_here.recorder->shadows; s; s = s->next) {
    if (s == but) continue;
    if (root_of(array) != s->argument) {
      if (s->written && may_overlap(array, s->origin)) refuse_overlap(s);
      continue;
    }
    if (s->stale) refuse_overlap(s);
    s->written |= writes;
    if (writes) note_use(s->origin, true, s);
  }
  if (writes) mark_stale(array, but);
}

ir_value *trace_read(trace_array *array) {
  note_use(array, false, NULL);
  return value_of(trace_builder(), array, NULL);
}

int64_t trace_size_of(trace_array *array, int axis) {
  return array->shape[axis] == IR_DYNAMIC ? ir_dim(trace_read(array), axis) : array->shape[axis];
}

void trace_write(trace_array *array, ir_value *value, trace_move move) {
  note_use(array, true, NULL);
  ir_builder *b = trace_builder();
  const ir_dims shape = trace_shape(array);
  value = array->step == TRACE_MASK ? without_extra_axes(b, value, array->rank)
                                    : trace_broadcast_to(b, value, &shape);
  trace_variable *variable = trace_variable_of(array);
  trace_set(variable, write_up(b, array, value, move));
  variable->written_at = trace_here.loc;
}

void trace_relabel(trace_array *array, ir_value *value) {
  trace_variable *variable = trace_variable_of(array);
  trace_version_of(variable)->value = write_up(trace_builder(), array, value, TRACE_COPY);
  variable->watched = true;
}
