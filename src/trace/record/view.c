/* Making views.
 *
 * A view must work in eager mode, where it is a part of some memory, and in a trace, where there is
 * no memory. It may also be made in the first and used in the second. So every view keeps its step:
 * how it comes from its parent, which access.c turns into ops. A view made in eager mode also gets
 * a layout (storage/layout.c), computed from its parent's.
 *
 * The commonest step is a box, which has one cut for each axis of the parent: a start, a stride,
 * and the axis of the view that it becomes. Ranges, single indices and transpositions are all
 * boxes.
 *
 * A traced write rebuilds each parent on its way to the root. So a box of a box is made one box,
 * and a reshape of a reshape one reshape, and the write costs no more than it covers:
 *
 *   a = x[10::2]    start 10, stride 2
 *   b = a[3::5]     start 10 + 2 × 3 = 16, stride 2 × 5 = 10, and its parent is x */
#include "trace/record/view.h"

#include "trace/record/record.h"

#include <string.h>

static void share_layout(trace_array *view) {
  const trace_layout *parent = &view->parent->layout;
  view->layout.offset = parent->offset;
  view->layout.table = trace_retain(parent->table);
  view->layout.may_repeat = parent->may_repeat;
}

/* The table has the view's shape. */
static void set_table(trace_array *view, trace_array *table) {
  trace_release(view->layout.table);
  view->layout.table = trace_retain(table);
  memcpy(view->layout.strides, table->layout.strides, view->rank * sizeof(int64_t));
  view->layout.offset = 0;
  view->layout.dense = false;
}

/* Gives the view a table, and returns its entries. */
static int64_t *new_table(trace_array *view) {
  const ir_dims shape = trace_shape(view);
  set_table(view, trace_array_new(BASE_I64, &shape));
  return (int64_t *)trace_host_data(view->layout.table);
}

/* Boxes */

/* outer + stride × inner, where either index may be NULL. */
static trace_array *combined_index(trace_array *outer, int64_t stride, trace_array *inner) {
  if (!inner || (!outer && stride == 1)) return inner ? inner : outer;
  ir_builder *b = trace_builder();
  ir_value *sum = trace_read(inner);
  if (stride != 1) sum = ir_multiply(b, sum, ir_splat(b, sum->type, (base_scalar){.i = stride}));
  return trace_traced_constant(outer ? ir_add(b, trace_read(outer), sum) : sum);
}

static void combine_cuts(const trace_array *box, const trace_cut *inner, trace_cut *combined) {
  for (int k = 0; k < box->parent->rank; k++) {
    const trace_cut *outer = &box->cuts[k];
    combined[k] = *outer;
    if (outer->axis < 0) continue;
    const trace_cut *cut = &inner[outer->axis];
    combined[k] = (trace_cut){cut->axis, outer->start + outer->stride * cut->start,
                              outer->stride * cut->stride,
                              combined_index(outer->index, outer->stride, cut->index)};
  }
}

static void lay_out_box(trace_array *view) {
  const int64_t *strides = view->parent->layout.strides;
  share_layout(view);
  memset(view->layout.strides, 0, view->rank * sizeof *strides);
  for (int k = 0; view->count && k < view->parent->rank; k++) {
    const trace_cut *cut = &view->cuts[k];
    view->layout.offset += cut->start * strides[k];
    if (cut->axis >= 0) view->layout.strides[cut->axis] = cut->stride * strides[k];
  }
  trace_settle_layout(view);
}

trace_array *trace_box(trace_array *parent, const ir_dims *shape, const trace_cut *cuts) {
  trace_cut combined[BASE_MAX_RANK];
  const bool combines = parent->step == TRACE_BOX;
  if (combines) combine_cuts(parent, cuts, combined);
  trace_array *view = trace_view_new(combines ? parent->parent : parent, TRACE_BOX, shape);
  view->read_only = parent->read_only;
  for (int k = 0; k < view->parent->rank; k++) {
    view->cuts[k] = combines ? combined[k] : cuts[k];
    trace_retain(view->cuts[k].index);
  }
  if (!view->trace) lay_out_box(view);
  return view;
}

trace_array *trace_transpose(trace_array *parent, const ir_dims *permutation) {
  trace_cut cuts[BASE_MAX_RANK];
  const ir_dims whole = trace_shape(parent), shape = ir_dims_pick(&whole, permutation);
  for (int i = 0; i < permutation->len; i++) cuts[permutation->at[i]] = (trace_cut){i, 0, 1, NULL};
  return trace_box(parent, &shape, cuts);
}

trace_array *trace_rows(trace_array *parent, int64_t start, int64_t stop) {
  trace_cut cuts[BASE_MAX_RANK];
  ir_dims shape = trace_shape(parent);
  for (int k = 0; k < shape.len; k++) cuts[k] = (trace_cut){k, k ? 0 : start, 1, NULL};
  shape.at[0] = stop - start;
  return trace_box(parent, &shape, cuts);
}

/* Reshapes */

/* Sets the view's strides, if strides can say where its elements are. From the last axis on, each
 * of the view's takes its size out of a run of the parent's that is evenly spaced. */
static bool restride(trace_array *view) {
  const trace_array *parent = view->parent;
  int next = parent->rank - 1;
  int64_t left = 1, stride = 1;
  for (int i = view->rank - 1; i >= 0; i--) {
    const int64_t size = view->shape[i];
    for (; left % size; next--) {
      if (parent->shape[next] == 1) continue;
      if (left == 1) stride = parent->layout.strides[next];
      if (parent->layout.strides[next] != stride * left) return false;
      left *= parent->shape[next];
    }
    view->layout.strides[i] = stride;
    stride *= size;
    left /= size;
  }
  return true;
}

trace_array *trace_reshape(trace_array *parent, const ir_dims *shape) {
  trace_array *view =
      trace_view_new(parent->step == TRACE_RESHAPE ? parent->parent : parent, TRACE_RESHAPE, shape);
  view->read_only = parent->read_only;
  if (view->trace) return view;
  share_layout(view);
  if (view->count && !restride(view)) trace_positions(view->parent, new_table(view));
  trace_settle_layout(view);
  return view;
}

/* Gathers */

/* Adds each index, times the stride of its axis, to the positions that it is broadcast over. */
static void add_index(const trace_array *view, trace_side positions, const trace_array *index,
                      int64_t stride) {
  const int64_t *given = trace_dense(index);
  if (index->count == view->count) {
    for (int64_t i = 0, count = index->count; i < count; i++)
      ((int64_t *)positions.data)[i] += given[i] * stride;
    return;
  }
  int64_t *scaled = TRACE_SCRATCH(int64_t, index->count);
  for (int64_t i = 0; i < index->count; i++) scaled[i] = given[i] * stride;
  ir_dims strides = trace_broadcast_strides(index, view->position + view->index_rank);
  while (strides.len < view->rank) ir_dims_push(&strides, 0);
  trace_move_elements(TRACE_ADD, BASE_I64, view->rank, view->shape, positions,
                      (trace_side){.data = (char *)scaled, .strides = strides.at});
}

static void lay_out_gather(trace_array *view) {
  const trace_layout *parent = &view->parent->layout;
  view->layout.may_repeat = true;
  /* The indices of a whole vector are its positions. */
  if (view->parent->rank == 1 && parent->dense && !parent->offset) {
    set_table(view, view->cuts[0].index);
    return;
  }
  int64_t *table = new_table(view), strides[BASE_MAX_RANK] = {0};
  const trace_side positions = {.data = (char *)table, .strides = view->layout.strides};
  for (int k = 0; k < view->parent->rank; k++)
    if (view->cuts[k].axis >= 0) strides[view->cuts[k].axis] = parent->strides[k];
  trace_move_elements(TRACE_POSITIONS, BASE_I64, view->rank, view->shape, positions,
                      (trace_side){.offset = parent->offset, .strides = strides});
  for (int k = 0; k < view->parent->rank; k++)
    if (view->cuts[k].index) add_index(view, positions, view->cuts[k].index, parent->strides[k]);
  const int64_t *outer = parent->table ? trace_dense(parent->table) : NULL;
  for (int64_t i = 0; outer && i < view->count; i++) table[i] = outer[table[i]];
}

trace_array *trace_gather(trace_array *parent, trace_array *const *indices,
                          const ir_dims *index_shape, int position) {
  ir_dims shape = {0};
  for (int k = 0; k < parent->rank; k++)
    if (!indices[k]) ir_dims_push(&shape, parent->shape[k]);
  for (int i = 0; i < index_shape->len; i++)
    ir_dims_insert(&shape, position + i, index_shape->at[i]);
  trace_array *view = trace_view_new(parent, TRACE_GATHER, &shape);
  view->position = position;
  view->index_rank = index_shape->len;
  for (int k = 0, whole = 0; k < parent->rank; k++) {
    view->cuts[k] = (trace_cut){-1, 0, 1, trace_retain(indices[k])};
    if (indices[k]) continue;
    view->cuts[k].axis = whole < position ? whole : whole + index_shape->len;
    whole++;
  }
  if (!view->trace) lay_out_gather(view);
  return view;
}
