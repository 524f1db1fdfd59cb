/* rg_at: NumPy's indexing, as a box and then a gather or a mask. */
#include "trace/api/index.h"

#include "trace/api/ragged/ragged.h"
#include "trace/record/lengths.h"

#include "ir/size.h"
#include "ir/toolkit/lengths.h"

#include <string.h>

/* A formula written out by hand reads a few dozen elements. So many come from a C loop. */
enum { SCALAR_READS_TO_WARN = 256 };

typedef struct {
  trace_array *x;
  bool checked;
  int next; /* the axis of x that the next index is for */
  /* The box. Axes that an array indexes are whole in it. */
  trace_cut cuts[BASE_MAX_RANK];
  ir_dims shape;
  /* The gather from the box. */
  trace_array *indices[BASE_MAX_RANK];
  ir_dims index_shape;
  int index_count;
  /* Where arrays and integers stand among the box's axes. If something else comes between them,
   * NumPy puts the gathered axes first. */
  int position;
  bool began, paused, are_apart;
  trace_array *mask; /* in a trace */
  int mask_position;
} indexing;

static bool is_tag(rg_arg arg, const char *tag) { return arg.tag && strcmp(arg.tag, tag) == 0; }

static int64_t next_size(const indexing *ix) { return ix->x->shape[ix->next]; }

static void add_axis(indexing *ix, int64_t size) {
  if (ix->shape.len == BASE_MAX_RANK) TRACE_THROW("the view has over %d axes", BASE_MAX_RANK);
  ix->shape.at[ix->shape.len++] = size;
}

static void keep_axis(indexing *ix, int64_t start, int64_t stride, int64_t size,
                      trace_array *index) {
  ix->cuts[ix->next++] = (trace_cut){ix->shape.len, size ? start : 0, size > 1 ? stride : 1, index};
  add_axis(ix, size);
}

static void note_picking(indexing *ix) {
  if (!ix->began) ix->position = ix->shape.len;
  ix->are_apart |= ix->paused;
  ix->began = true;
}

/* Ranges */

static int64_t clipped_bound(int64_t bound, int64_t size, int64_t step) {
  if (bound < 0) bound += size;
  return step > 0 ? base_min(base_max(bound, 0), size) : base_min(base_max(bound, -1), size - 1);
}

/* What rg_varying_dim returns is beyond any real size, and so is C's arithmetic on it. */
static bool comes_from_symbol(int64_t bound) {
  const uint64_t size = bound < 0 ? -(uint64_t)bound : (uint64_t)bound;
  return trace_here.recorder && trace_builder()->module->symbol_count && size >> 47 &&
         !(size >> 62);
}

/* The first so many. A shorter axis is an error, since the view must have that size. */
static void take_first(indexing *ix, int64_t count) {
  ir_builder *b = trace_builder();
  if (count != next_size(ix)) {
    trace_check(ir_compare(b, IR_GT, ir_length(b, count), ir_length(b, next_size(ix))),
                ir_length(b, count), "a range up to the varying size {} goes beyond its axis");
    trace_array *by_axis[BASE_MAX_RANK] = {0};
    by_axis[ix->next] = trace_traced_constant(ir_counting(b, count));
    ix->x = trace_gather(ix->x, by_axis, &IR_DIMS(count), ix->next);
  }
  keep_axis(ix, 0, 1, count, NULL);
}

static void take_range(indexing *ix, const int64_t bounds[3]) {
  if (comes_from_symbol(bounds[0]) || comes_from_symbol(bounds[1])) {
    if (bounds[0] || bounds[2] != 1 || !ir_is_size_in(trace_builder()->module, bounds[1]))
      TRACE_THROW("a range with a varying size goes from 0 up to it, with the step 1\n"
                  "  hint: take a part of that one with another rg_at");
    take_first(ix, bounds[1]);
    return;
  }
  const int64_t size = next_size(ix), step = base_max(bounds[2], -INT64_MAX);
  if (!step) TRACE_THROW("RG_RANGE takes a start, a stop and perhaps a step, which is not 0");
  if (ir_is_symbolic(size)) {
    ix->x = trace_range_view(ix->x, ix->next, bounds[0], bounds[1], step);
    keep_axis(ix, 0, 1, next_size(ix), NULL);
    return;
  }
  const int64_t start = clipped_bound(bounds[0], size, step);
  const int64_t stop = bounds[1] == RG_END && step < 0 ? -1 : clipped_bound(bounds[1], size, step);
  const int64_t distance = step > 0 ? stop - start : start - stop;
  const int64_t count = distance > 0 ? (distance - 1) / (step > 0 ? step : -step) + 1 : 0;
  keep_axis(ix, start, step, count, NULL);
}

/* Integers and arrays of them */

/* A copy of the indices, as i64 starts that are in range. */
static trace_array *checked_indices(const indexing *ix, trace_array *given, int64_t length) {
  const int64_t size = next_size(ix);
  if (trace_here.recorder)
    return trace_traced_constant(trace_checked_index(trace_read(given), size, length, ix->checked));
  if (!base_is(given->dtype, BASE_KIND_INTEGER))
    TRACE_THROW(
        "an index must be an integer, and this one is %s\n  hint: convert it with rg_astype",
        trace_array_str(given));
  trace_require_contents(given);
  const ir_dims shape = trace_shape(given);
  trace_array *copy = trace_array_new(BASE_I64, &shape);
  int64_t *starts = (int64_t *)trace_host_data(copy);
  const void *elements = trace_dense(given);
  const base_dtype dtype = given->dtype;
  const int64_t count = given->count, *wide = dtype == BASE_I64 ? elements : starts;
  for (int64_t i = 0; dtype == BASE_I32 && i < count; i++)
    starts[i] = ((const int32_t *)elements)[i];
  for (int64_t i = 0; dtype != BASE_I32 && dtype != BASE_I64 && i < count; i++) {
    starts[i] = base_load(dtype, elements, i).i;
    if (dtype == BASE_U64 && starts[i] < 0) starts[i] = INT64_MAX;
  }
  const uint64_t choices = base_max(size - length + 1, 0);
  for (int64_t i = 0; i < count; i++) {
    const int64_t index = wide[i], start = index + (size & -(int64_t)(index < 0));
    starts[i] =
        (uint64_t)start < choices ? start : trace_checked_integer(index, size, length, ix->checked);
  }
  return copy;
}

/* Where `length` elements start. If that is traced, it is 0 and `index` is set. */
static int64_t start_at(const indexing *ix, trace_array *array, int64_t length,
                        trace_array **index) {
  if (array->rank) TRACE_THROW("RG_SLICE starts at one integer, not %s", trace_array_str(array));
  array = checked_indices(ix, array, length);
  *index = array->trace ? array : NULL;
  return array->trace ? 0 : *(const int64_t *)trace_dense(array);
}

/* The same for a C integer too. */
static int64_t start_of(const indexing *ix, rg_arg given, int64_t length, trace_array **index) {
  *index = NULL;
  given.tag = NULL;
  if (given.kind != RG_KIND_HANDLE) {
    if (given.kind == RG_KIND_BOOL) TRACE_THROW("a C bool is no index");
    const int64_t n = trace_integer(given, "an index that is no array");
    if (!ir_is_symbolic(next_size(ix)))
      return trace_checked_integer(n, next_size(ix), length, ix->checked);
  }
  return start_at(ix, trace_operand_arg(given), length, index);
}

static void take_slice(indexing *ix, rg_arg slice) {
  const int64_t length = slice.value.integers[2];
  if (comes_from_symbol(length)) ir_refuse_symbol(trace_here.loc, "RG_SLICE");
  if (length < 0) TRACE_THROW("RG_SLICE has the negative length %" PRId64, length);
  trace_array *index;
  const int64_t start = start_of(ix, slice, length, &index);
  keep_axis(ix, start, 1, length, index);
}

static void take_integer(indexing *ix, rg_arg given) {
  trace_array *index;
  const int64_t start = start_of(ix, given, 1, &index);
  ix->cuts[ix->next++] = (trace_cut){-1, start, 1, index};
}

static void take_indices(indexing *ix, trace_array *checked) {
  const ir_dims shape = trace_shape(checked);
  if (!trace_broadcast_shapes(&ix->index_shape, &shape))
    TRACE_THROW("the index arrays %s and %s do not broadcast",
                trace_type_str(BASE_I64, ix->index_shape.len, ix->index_shape.at),
                trace_array_str(checked));
  keep_axis(ix, 0, 1, next_size(ix), NULL);
  ix->indices[ix->shape.len - 1] = checked;
  ix->index_count++;
}

/* Masks */

/* In eager mode a mask is the indices of its true elements. */
static void take_true_elements(indexing *ix, const trace_array *mask) {
  trace_require_contents(mask);
  const uint8_t *is_true = trace_dense(mask);
  const int last = mask->rank - 1;
  const int64_t length = mask->shape[last];
  int64_t count = 0, *lists[BASE_MAX_RANK], row[BASE_MAX_RANK] = {0};
  for (int64_t i = 0, all = mask->count; i < all; i++) count += is_true[i] != 0;
  for (int k = 0; k <= last; k++) {
    trace_array *indices = trace_array_new(BASE_I64, &IR_DIMS(count));
    lists[k] = (int64_t *)trace_host_data(indices);
    take_indices(ix, indices);
  }
  for (int64_t found = 0, *columns = lists[last]; found < count; is_true += length) {
    const int64_t first = found;
    /* Each element writes, and only a true one moves on, since a test would be mispredicted. */
    for (int64_t i = 0; i < length && found < count; i++) {
      columns[found] = i;
      found += is_true[i] != 0;
    }
    for (int k = 0; k < last; k++)
      for (int64_t i = first, index = row[k]; i < found; i++) lists[k][i] = index;
    for (int k = last - 1; k >= 0 && ++row[k] == mask->shape[k]; k--) row[k] = 0;
  }
}

static void take_mask(indexing *ix, trace_array *mask) {
  if (trace_here.recorder && mask->rank) {
    const ir_dims whole = trace_shape(ix->x), axes = ir_dims_range(ix->next, ix->next + mask->rank);
    const ir_dims shape = ir_dims_pick(&whole, &axes);
    mask = trace_traced_constant(trace_agreeing(trace_builder(), trace_read(mask), &shape));
  }
  if (!mask->rank || !trace_has_type(mask, BASE_BOOL, mask->rank, ix->x->shape + ix->next))
    TRACE_THROW("the mask %s does not match %s from axis %d on", trace_array_str(mask),
                trace_array_str(ix->x), ix->next);
  if (!trace_here.recorder) {
    take_true_elements(ix, mask);
    return;
  }
  ix->mask = mask;
  ix->mask_position = ix->shape.len;
  ix->index_count++;
  for (int k = 0; k < mask->rank; k++) keep_axis(ix, 0, 1, next_size(ix), NULL);
}

static trace_array *masked(const indexing *ix, trace_array *box) {
  if (ix->index_count > 1 || (ix->are_apart && ix->mask_position))
    base_throw(BASE_UNSUPPORTED, trace_here.loc,
               "in a trace, a mask cannot go with other index arrays, or apart from an integer\n"
               "  hint: index in two steps, and mask last");
  if (trace_here.recorder->maps_rows && ix->mask->rank == 1 && ir_is_symbolic(ix->mask->count))
    return trace_cut_row(box, ix->mask, ix->mask_position);
  ir_dims shape = ix->shape;
  for (int k = 1; k < ix->mask->rank; k++) ir_dims_remove(&shape, ix->mask_position);
  shape.at[ix->mask_position] = IR_DYNAMIC;
  trace_array *view = trace_view_new(box, TRACE_MASK, &shape);
  view->mask = trace_retain(ix->mask);
  view->position = ix->mask_position;
  return view;
}

/* All the indices */

static int axes_of_array(const trace_array *array) {
  trace_refuse_ragged(array);
  return array->dtype == BASE_BOOL ? array->rank : 1;
}

static int axes_taken(rg_arg index) {
  if (is_tag(index, "RG_NEW_AXIS") || is_tag(index, "RG_ELLIPSIS")) return 0;
  return index.tag || index.kind != RG_KIND_HANDLE ? 1 : axes_of_array(trace_array_arg(index));
}

static void take_whole(indexing *ix, int count) {
  while (count-- > 0) keep_axis(ix, 0, 1, next_size(ix), NULL);
}

static void take_array(indexing *ix, trace_array *array) {
  note_picking(ix);
  if (array->dtype == BASE_BOOL) {
    take_mask(ix, array);
  } else if (array->rank) {
    take_indices(ix, checked_indices(ix, array, 1));
  } else {
    trace_array *index;
    const int64_t start = start_at(ix, array, 1, &index);
    ix->cuts[ix->next++] = (trace_cut){-1, start, 1, index};
  }
}

static void take_untagged(indexing *ix, rg_arg index) {
  if (index.kind == RG_KIND_HANDLE) {
    take_array(ix, trace_array_arg(index));
  } else {
    note_picking(ix);
    take_integer(ix, index);
  }
}

/* `spare` is how many axes an ellipsis stands for, or -1 after one. */
static void take_tagged(indexing *ix, rg_arg index, int *spare) {
  ix->paused = ix->began;
  if (is_tag(index, "RG_RANGE")) {
    take_range(ix, index.value.integers);
  } else if (is_tag(index, "RG_SLICE")) {
    take_slice(ix, index);
  } else if (is_tag(index, "RG_NEW_AXIS")) {
    add_axis(ix, 1);
  } else {
    if (*spare < 0) TRACE_THROW("RG_ELLIPSIS is given twice");
    take_whole(ix, *spare);
    *spare = -1;
  }
}

static void take_all(indexing *ix, trace_array *first, trace_args indices) {
  int spare = ix->x->rank - (first ? axes_of_array(first) : 0);
  for (int i = 0; i < indices.count; i++) {
    const char *tag = indices.at[i].tag;
    if (tag && !trace_names_tag("RG_RANGE RG_SLICE RG_NEW_AXIS RG_ELLIPSIS", tag))
      TRACE_THROW("%s does not apply here\n"
                  "  hint: RG_UNCHECKED and RG_ALLOW_SCALAR apply, after the indices",
                  tag);
    spare -= axes_taken(indices.at[i]);
  }
  if (spare < 0) TRACE_THROW("too many indices for %s", trace_array_str(ix->x));
  if (first) take_array(ix, first);
  for (int i = 0; i < indices.count; i++) {
    if (indices.at[i].tag) {
      take_tagged(ix, indices.at[i], &spare);
    } else {
      take_untagged(ix, indices.at[i]);
    }
  }
  take_whole(ix, ix->x->rank - ix->next);
}

static void count_scalar_read(trace_array *x) {
  trace_recorder *r = trace_here.recorder;
  if (r->allow_scalar || r->rechecking || x->root->count < SCALAR_READS_TO_WARN ||
      ++trace_variable_of(x)->scalar_reads < SCALAR_READS_TO_WARN)
    return;
  r->allow_scalar = true;
  trace_warn("rg_at",
             trace_format("%s is indexed one element at a time, and each becomes ops of the "
                          "program\n  hint: loop with RG_FOR, or index with an array; "
                          "RG_ALLOW_SCALAR silences this",
                          trace_array_str(x->root)));
}

trace_array *trace_index(trace_array *x, trace_array *first, trace_args indices) {
  if (x->partition) return trace_index_ragged(x, first, indices);
  const trace_args tags = trace_split_tags(&indices, "RG_UNCHECKED RG_ALLOW_SCALAR");
  indexing ix = {.x = x, .checked = !trace_tag(tags, "RG_UNCHECKED")};
  take_all(&ix, first, indices);
  trace_array *box = trace_box(ix.x, &ix.shape, ix.cuts);
  if (ix.mask) return masked(&ix, box);
  if (ix.index_count)
    return trace_gather(box, ix.indices, &ix.index_shape, ix.are_apart ? 0 : ix.position);
  if (box->trace && box->count == 1 && !trace_tag(tags, "RG_ALLOW_SCALAR")) count_scalar_read(box);
  return box;
}

static void *at(const trace_call *c) {
  return trace_index(trace_any_array_arg(c->args.at[0]), NULL, c->tags);
}

rg_array(rg_at)(rg_array x, int count, const rg_arg *indices) {
  return TRACE_MAKE(rg_array, at, .args = TRACE_ARGS(x), .tags = {count, indices});
}
