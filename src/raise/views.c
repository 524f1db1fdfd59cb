/* Reading and writing an array for all lanes at once.
 *
 * A subscript is a sum of strands: lanes and other values, each times a factor. The factors tell
 * the shape that the program has in mind. In x[64 * i + j + 65], with j below 62, all that j adds
 * stays below 64, so x is rows of 64; i picks the row and j the column:
 *
 *   reshape(x, [rows, 64])[1 : 1 + lanes of i, 1 : 63]
 *
 * Each axis of that shape is a level. A level with one run of lanes, or none, is a slice, which may
 * start where an outer counter says. Any other is a gather or a scatter, as are x[i + k] and
 * x[index[i]].
 */
#include "raise/lanes.h"

#include <stdlib.h>

enum { MOST_STRANDS = IR_MOST_TERMS + 2 * RAISE_MOST_AXES };

typedef struct {
  int64_t factor;
  int axis;          /* of its lanes, or -1 */
  raise_value value; /* if it has no axis */
  ir_range range;
  bool is_bounded;
} strand;

typedef struct {
  int64_t unit, size, start; /* the elements in one step; and the steps in all, and to the first */
  int first, count;          /* its strands */
  ir_range range;            /* of what they add, in steps */
  bool is_bounded, is_gather, moves;
  /* Its lanes, which run as one, the outermost axis first; and the steps from one to the next */
  ir_dims axes;
  int64_t lanes, stride;
} level;

typedef struct {
  raise_lanes *e;
  int64_t base, total;
  strand strands[MOST_STRANDS];   /* by rising size of factor */
  level levels[MOST_STRANDS + 1]; /* the innermost first */
  int strand_count, level_count;
  raise_axes axes;
  int64_t origin; /* the element at which the shape begins */
} view;

static int64_t size_of(int64_t factor) { return base_max(factor, -factor); }

/* Strands */

static ir_range scaled(ir_range range, int64_t factor) {
  return factor > 0 ? (ir_range){range.low * factor, range.high * factor}
                    : (ir_range){range.high * factor, range.low * factor};
}

static raise_axes axes_of(const strand *s) { return s->axis < 0 ? s->value.axes : 1u << s->axis; }

static void add_lanes(view *w, int axis, int64_t factor) {
  strand *s = w->strands;
  while (s < w->strands + w->strand_count && s->axis != axis) s++;
  if (s == w->strands + w->strand_count)
    w->strands[w->strand_count++] =
        (strand){0, axis, .range = {0, w->e->axes[axis].size - 1}, true};
  if (!(s->factor += factor)) *s = w->strands[--w->strand_count];
}

static void add_value(view *w, raise_value value, int64_t factor, ir_range range) {
  const ir_wide reach = 2 * (ir_wide)w->total / size_of(factor) + 2;
  w->strands[w->strand_count++] =
      (strand){factor, -1, value, range, ir_within(range, (ir_range){-reach, reach})};
}

static int smallest_first(const void *a, const void *b) {
  const strand *x = a, *y = b;
  return size_of(x->factor) != size_of(y->factor)
             ? (size_of(x->factor) < size_of(y->factor) ? -1 : 1)
             : x->axis - y->axis;
}

/* Opens an axis for each axis of the window, for the caller to close. */
static void find_strands(view *w, const raise_access *a, raise_axes copies) {
  raise_lanes *e = w->e;
  const ir_linear start = raise_in_lanes(e, &a->start);
  w->base = start.constant;
  w->total = ir_count(a->op->in[0]);
  for (int axis = e->axis_count - 1; axis >= 0; axis--) {
    if (!(copies >> axis & 1)) continue;
    add_lanes(w, axis, w->total);
    w->total *= e->axes[axis].size;
  }
  for (int i = 0; i < start.count; i++) {
    ir_addend term = start.terms[i];
    const int axis = raise_axis_of(e, term.loop);
    if (axis >= 0) add_lanes(w, axis, term.factor);
    if (axis >= 0) continue;
    term.factor = 1;
    add_value(w, raise_addend(e, &term), start.terms[i].factor,
              ir_linear_range(&e->c->known, &(ir_linear){0, 1, {term}}, a->scope));
  }
  for (int axis = 0; axis < a->window.len; axis++) {
    const int64_t room = ir_dim(a->op->in[0], axis) - a->window.at[axis];
    if (a->clamped >> axis & 1) {
      raise_value at = raise_get(e, raise_start_of(a->op, axis));
      if (ir_dtype(at.v) == BASE_U64)
        at = raise_binary(e, IR_MINIMUM, at, raise_convert(e, raise_integer(e, room), BASE_U64));
      at = raise_binary(e, IR_MAXIMUM, raise_convert(e, at, BASE_I64), raise_integer(e, 0));
      add_value(w, raise_binary(e, IR_MINIMUM, at, raise_integer(e, room)), a->strides.at[axis],
                (ir_range){0, room});
    }
    if (a->window.at[axis] == 1) continue;
    e->axes[e->axis_count] = (raise_axis){.size = a->window.at[axis]};
    add_lanes(w, e->axis_count++, a->strides.at[axis]);
  }
  qsort(w->strands, w->strand_count, sizeof *w->strands, smallest_first);
  for (const strand *s = w->strands; s < w->strands + w->strand_count; s++) w->axes |= axes_of(s);
}

/* Lanes at a stride, from a start that may lie rows further on, are a column of some rows. So the
 * start is split into a row and a column. This is how an antidiagonal is reached. */
static void split_start(view *w) {
  raise_lanes *e = w->e;
  const strand *lanes = NULL;
  ir_range range = {w->base, w->base};
  for (const strand *s = w->strands; s < w->strands + w->strand_count; s++) {
    if (s->axis >= 0 ? lanes != NULL : s->value.axes || !s->is_bounded) return;
    if (s->axis >= 0) lanes = s;
    const ir_range own = s->axis < 0 ? scaled(s->range, s->factor) : (ir_range){0, 0};
    range = (ir_range){range.low + own.low, range.high + own.high};
  }
  const strand column = lanes ? *lanes : (strand){.factor = 1};
  const int64_t row = size_of(column.factor);
  ir_wide within_row = 0;
  for (const strand *s = w->strands; s < w->strands + w->strand_count; s++)
    if (s->factor % row) within_row += (s->range.high - s->range.low) * size_of(s->factor);
  if (within_row < row || range.low < 0 || w->total % row) return;
  raise_value start = raise_integer(e, w->base);
  for (const strand *s = w->strands; s < w->strands + w->strand_count; s++)
    if (s->axis < 0)
      start = raise_binary(
          e, IR_ADD, raise_binary(e, IR_MULTIPLY, s->value, raise_integer(e, s->factor)), start);
  w->base = w->strand_count = 0;
  add_value(w, raise_binary(e, IR_REMAINDER, start, raise_integer(e, row)), 1,
            (ir_range){0, row - 1});
  add_value(w, raise_binary(e, IR_DIVIDE, start, raise_integer(e, row)), row,
            (ir_range){range.low / row, range.high / row});
  w->strands[w->strand_count++] = column;
}

/* Levels */

/* A new level starts where one unit divides all the larger factors, and exceeds all that the
 * smaller ones can add. Level 0 has the unit 1, and may have no strand. */
static void find_levels(view *w) {
  level *l = w->levels;
  ir_wide span = 0;
  bool is_bounded = true;
  *l = (level){1, .is_bounded = true, .lanes = 1, .stride = 1};
  for (int i = 0; i < w->strand_count; i++) {
    const strand *s = &w->strands[i];
    int64_t unit = 0;
    for (int k = i; k < w->strand_count; k++) unit = base_gcd(unit, w->strands[k].factor);
    if (is_bounded && unit > span && unit > l->unit && unit <= w->total &&
        w->level_count < BASE_MAX_RANK / 4) {
      l = &w->levels[++w->level_count];
      *l = (level){unit, .first = i, .is_bounded = true, .lanes = 1, .stride = 1};
    }
    l->count++;
    l->is_gather |= s->axis < 0 ? s->value.axes != 0
                                : l->axes.len && s->factor / l->unit != l->stride * l->lanes;
    l->moves |= s->axis < 0;
    if (s->axis >= 0) {
      if (!l->axes.len) l->stride = s->factor / l->unit;
      l->lanes *= l->is_gather ? 1 : w->e->axes[s->axis].size;
      ir_dims_insert(&l->axes, 0, s->axis);
    }
    l->is_bounded = is_bounded &= s->is_bounded;
    const ir_range own = s->is_bounded ? scaled(s->range, s->factor / l->unit) : (ir_range){0, 0};
    l->range = (ir_range){l->range.low + own.low, l->range.high + own.high};
    span += (own.high - own.low) * l->unit;
  }
  w->level_count++;
}

static raise_axes lanes_of(const level *l) {
  raise_axes axes = 0;
  for (int i = 0; i < l->axes.len; i++) axes |= 1u << l->axes.at[i];
  return axes;
}

/* Appends the positions that the level's lanes have in the result. */
static void push_positions(const view *w, const level *l, ir_dims *positions) {
  for (int i = 0; i < l->axes.len; i++)
    ir_dims_push(positions, raise_positions(1u << l->axes.at[i], w->axes).at[0]);
}

/* Writes the first element in the levels' digits. Returns false if some level would carry over. */
static bool set_digits(view *w, int64_t first) {
  level *top = &w->levels[w->level_count - 1];
  first -= w->origin;
  top->start = base_floor_div(first, top->unit);
  first -= top->start * top->unit;
  for (level *l = w->levels; l < top; l++) {
    l->size = l[1].unit / l->unit;
    l->start = first / l->unit % l->size;
    if (l->start + (l->range.high - l->range.low) >= l->size) return false;
  }
  return true;
}

static void lay_out(view *w) {
  split_start(w);
  find_levels(w);
  level *top = &w->levels[w->level_count - 1];
  int64_t first = w->base;
  for (const level *l = w->levels; l <= top; l++) first += (int64_t)l->range.low * l->unit;
  if (!set_digits(w, first)) {
    w->origin = first - base_floor_div(first, top->unit) * top->unit;
    set_digits(w, first);
  }
  /* The array as it is, if it is whole rows and holds them all. Else just those rows, or all. */
  int64_t low = top->start, high = top->start + (int64_t)(top->range.high - top->range.low);
  const bool is_whole =
      !w->origin && w->total % top->unit == 0 && low >= 0 && high < w->total / top->unit;
  if (is_whole || !top->is_bounded) {
    low = base_floor_div(-w->origin, top->unit);
    high = base_floor_div(w->total - 1 - w->origin, top->unit);
  }
  w->origin += low * top->unit;
  top->start -= low;
  top->size = high - low + 1;
  for (level *l = w->levels; l <= top; l++)
    l->is_gather |=
        l->axes.len && l->moves && (size_of(l->stride) != 1 || (!l->is_bounded && w->e->masks.len));
  for (bool changed = true; changed;) { /* a lane cannot be both a slice's axis and a gather's */
    raise_axes gathered = 0;
    changed = false;
    for (const level *l = w->levels; l <= top; l++)
      for (const strand *s = w->strands + l->first;
           l->is_gather && s < w->strands + l->first + l->count; s++)
        gathered |= axes_of(s);
    for (level *l = w->levels; l <= top; l++)
      if (!l->is_gather && (gathered & lanes_of(l))) l->is_gather = changed = true;
  }
}

/* A column that an outer loop moves along is free, since axis_order.c makes it a row. */
static void note_stride(const view *w) {
  const ir_dims sizes = raise_sizes(w->e, w->axes);
  if (w->level_count > 1 && !w->levels[0].count)
    w->e->stride_cost += (double)ir_dims_product(&sizes) * raise_stride_cost(w->levels[1].unit);
}

static int64_t covered(const view *w) {
  return w->levels[w->level_count - 1].size * w->levels[w->level_count - 1].unit;
}

/* `start` plus the strands from `first` on, in units. `with_lanes` false takes the lowest lane. */
static raise_value sum_strands(const view *w, int first, int count, int64_t unit, int64_t start,
                               bool with_lanes) {
  raise_lanes *e = w->e;
  raise_value sum = raise_integer(e, start);
  for (const strand *s = w->strands + first + count - 1; s >= w->strands + first; s--) {
    const raise_value x = s->axis < 0 ? s->value
                          : with_lanes
                              ? raise_iota(e, s->axis)
                              : raise_integer(e, s->factor < 0 ? (int64_t)s->range.high : 0);
    sum = raise_binary(e, IR_ADD,
                       raise_binary(e, IR_MULTIPLY, x, raise_integer(e, s->factor / unit)), sum);
  }
  return sum;
}

static raise_value index_of(const view *w, const level *l, bool with_lanes) {
  return sum_strands(w, l->first, l->count, l->unit, l->start - (int64_t)l->range.low, with_lanes);
}

/* The slices among the levels, with the outermost level first. */
typedef struct {
  ir_dims shape, window, reversed;
  ir_slice_attrs fixed; /* takes all of a level that moves, or is a gather */
  ir_value *starts[BASE_MAX_RANK];
  bool moves;
} box;

static box box_of(const view *w) {
  box x = {0};
  for (const level *l = w->levels + w->level_count - 1; l >= w->levels; l--) {
    const bool is_fixed = !l->is_gather && !l->moves;
    const int64_t count = l->lanes, stride = size_of(l->stride);
    if (!l->is_gather && l->stride < 0) ir_dims_push(&x.reversed, x.shape.len);
    x.starts[x.shape.len] =
        (l->is_gather || is_fixed ? raise_integer(w->e, 0) : index_of(w, l, false)).v;
    x.moves |= !l->is_gather && !is_fixed;
    ir_dims_push(&x.shape, l->size);
    ir_dims_push(&x.window, l->is_gather ? l->size : count);
    ir_dims_push(&x.fixed.start, is_fixed ? l->start : 0);
    ir_dims_push(&x.fixed.limit, is_fixed ? l->start + (count - 1) * stride + 1 : l->size);
    ir_dims_push(&x.fixed.stride, is_fixed ? stride : 1);
  }
  return x;
}

static bool fits(const view *w, const box *x) {
  for (int i = 0; i < x->shape.len; i++)
    if (x->window.at[i] > x->shape.at[i]) w->e->failure = "it runs past the end of an array";
  return !w->e->failure;
}

static ir_value *shaped(const view *w, const box *x, ir_value *array) {
  ir_builder *b = w->e->b;
  const int64_t end = w->origin + covered(w);
  array = ir_flatten(b, array);
  array = w->origin >= 0 && end <= w->total
              ? ir_slice_axis(b, array, 0, w->origin, end)
              : ir_pad_axis(b, array, NULL, 0, -w->origin, end - w->total);
  return ir_reshape(b, array, &x->shape);
}

/* Reading */

/* Whether the level's index varies along one axis, and no other level does. */
static bool has_own_axis(const view *w, const level *l, raise_value index) {
  for (const strand *s = w->strands; s < w->strands + w->strand_count; s++)
    if ((s < w->strands + l->first || s >= w->strands + l->first + l->count) &&
        (axes_of(s) & index.axes))
      return false;
  return __builtin_popcount(index.axes) == 1;
}

static raise_value read_view(const view *w, ir_value *array) {
  raise_lanes *e = w->e;
  const box x = box_of(w);
  if (!fits(w, &x)) return (raise_value){.v = ir_scalar(e->b, ir_dtype(array), 0)};
  ir_value *v = shaped(w, &x, array), *indices[BASE_MAX_RANK] = {0};
  if (x.moves) { /* in one step, so that no loop copies the slice that does not move */
    ir_value *starts[BASE_MAX_RANK];
    ir_dims sizes = x.window;
    ir_slice_attrs rest = {ir_dims_filled(sizes.len, 0), .stride = x.fixed.stride};
    for (int i = 0; i < sizes.len; i++) {
      starts[i] = x.fixed.start.at[i] ? raise_integer(e, x.fixed.start.at[i]).v : x.starts[i];
      sizes.at[i] = (sizes.at[i] - 1) * rest.stride.at[i] + 1;
    }
    rest.limit = sizes;
    v = ir_slice(e->b, ir_dynamic_slice(e->b, v, starts, &sizes), &rest);
  } else {
    v = ir_slice(e->b, v, &x.fixed);
  }
  v = ir_reverse(e->b, v, &x.reversed);

  raise_value at[BASE_MAX_RANK] = {0};
  raise_axes gathered = 0;
  ir_dims kept = {0}, sliced = {0};
  for (int i = 0; i < w->level_count; i++) {
    const level *l = &w->levels[w->level_count - 1 - i];
    if (!l->is_gather) {
      for (int k = 0; k < l->axes.len; k++) ir_dims_push(&kept, e->axes[l->axes.at[k]].size);
      push_positions(w, l, &sliced);
      continue;
    }
    const raise_value index = index_of(w, l, true);
    ir_value *runs = has_own_axis(w, l, index) ? raise_take_runs(e->b, v, i, index.v) : NULL;
    if (runs) {
      v = runs;
      ir_dims_push(&sliced, raise_positions(index.axes, w->axes).at[0]);
    } else {
      gathered |= (at[kept.len] = index).axes;
    }
    ir_dims_push(&kept, ir_dim(v, i));
  }
  v = ir_reshape(e->b, v, &kept);
  if (gathered) {
    const ir_dims index_shape = raise_sizes(e, gathered);
    for (int i = 0; i < kept.len; i++)
      indices[i] = at[i].v ? raise_widen(e, at[i], gathered, NULL) : NULL;
    v = ir_take(e->b, v, indices, &index_shape, 0);
  }
  const ir_dims first = raise_positions(gathered, w->axes),
                positions = ir_dims_concat(&first, &sliced);
  const ir_dims order = ir_dims_invert(&positions);
  return (raise_value){ir_transpose(e->b, v, &order), .axes = w->axes};
}

raise_value raise_read(raise_lanes *e, const raise_access *access) {
  const raise_value array = raise_get(e, access->op->in[0]);
  const int open = e->axis_count;
  view w = {.e = e};
  find_strands(&w, access, array.axes);
  lay_out(&w);
  note_stride(&w);
  raise_value value = read_view(&w, array.v);
  if (e->failure) value = (raise_value){.v = ir_full_like(e->b, access->op->out[0], 0)};
  e->axis_count = open;
  value.axes &= raise_open_axes(e);
  return value;
}

/* Writing */

static bool is_window(const view *w) {
  for (const level *l = w->levels; l < w->levels + w->level_count; l++)
    if (l->is_gather || size_of(l->stride) != 1) return false;
  const ir_dims sizes = raise_sizes(w->e, w->axes);
  const int64_t strides = w->level_count > 1 && !w->levels[0].count ? w->levels[1].unit : 1;
  return covered(w) == w->total ? !w->origin
                                : w->origin >= 0 && w->origin + covered(w) <= w->total &&
                                      covered(w) / strides <= 4 * ir_dims_product(&sizes);
}

/* Outside a loop the array is often an argument, which an update must first copy. Where little of
 * it is left, a select does better: it fuses with what computes the update. */
static ir_value *within_borders(ir_builder *b, ir_value *old, ir_value *update, const box *x) {
  ir_pad_attrs pad = ir_no_padding(x->shape.len);
  for (int axis = 0; axis < x->shape.len; axis++) {
    pad.low.at[axis] = x->fixed.start.at[axis];
    pad.high.at[axis] = x->shape.at[axis] - x->fixed.limit.at[axis];
  }
  if (ir_count(update) == ir_count(old)) return update;
  return ir_select(b, ir_is_padding(b, update, &pad), old,
                   ir_pad(b, update, ir_any_zeros(b, ir_dtype(old), &IR_NO_DIMS), &pad));
}

static ir_value *write_window(const view *w, ir_value *array, raise_value value) {
  raise_lanes *e = w->e;
  box x = box_of(w);
  if (!fits(w, &x)) return array;
  ir_dims order = {0};
  for (int i = 0; i < w->level_count; i++) {
    const level *l = &w->levels[w->level_count - 1 - i];
    push_positions(w, l, &order);
    if (!l->moves) x.starts[i] = raise_integer(e, l->start).v;
  }
  ir_value *update =
      ir_reshape(e->b, ir_transpose(e->b, raise_widen(e, value, w->axes, NULL), &order), &x.window);
  update = ir_reverse(e->b, update, &x.reversed);
  if (!x.moves && !e->root->block->owner && 4 * ir_count(update) >= 3 * covered(w))
    update = within_borders(e->b, shaped(w, &x, array), update, &x);
  else
    update = ir_dynamic_update_slice(e->b, shaped(w, &x, array), update, x.starts);
  update = ir_flatten(e->b, update);
  if (covered(w) == w->total) return update;
  return ir_dynamic_update_slice(e->b, ir_flatten(e->b, array), update,
                                 (ir_value *[]){raise_integer(e, w->origin).v});
}

/* A lane that does not count gets the index -1, which a scatter drops. */
static ir_value *scatter(const view *w, ir_value *array, raise_value value, raise_value mask,
                         bool adds) {
  raise_lanes *e = w->e;
  const ir_dims shape = raise_sizes(e, w->axes);
  const raise_value at = raise_select(e, mask, sum_strands(w, 0, w->strand_count, 1, w->base, true),
                                      raise_integer(e, -1));
  return ir_put(e->b, adds ? IR_ADD : IR_OPCODE_COUNT, ir_flatten(e->b, array),
                (ir_value *[]){raise_widen(e, at, w->axes, NULL)}, &shape, 0,
                raise_widen(e, value, w->axes, NULL));
}

/* Sums what the lanes add to one element. Returns the masks that are left to apply. */
static raise_value sum_lanes(raise_lanes *e, raise_value *value, raise_axes summed) {
  raise_value masks[2] = {0};
  for (int i = 0; i < e->masks.len; i++) {
    raise_value *all = &masks[(e->masks.at[i].axes & summed) != 0];
    *all = all->v ? raise_binary(e, IR_AND, *all, e->masks.at[i]) : e->masks.at[i];
  }
  const raise_value zero = {.v = ir_any_zeros(e->b, ir_dtype(value->v), &IR_NO_DIMS)};
  *value = raise_reduce(e, IR_ADD, raise_select(e, masks[1], *value, zero), summed);
  return masks[0];
}

raise_value raise_write(raise_lanes *e, const raise_access *access, raise_value array,
                        raise_value value, bool adds) {
  raise_value mask = raise_mask(e, 0);
  const int open = e->axis_count;
  const raise_axes lanes = raise_open_axes(e);
  view w = {.e = e};
  find_strands(&w, access, 0);
  const raise_axes copies = (array.axes | value.axes | mask.axes | w.axes) & lanes & ~array.shared;
  array.v = raise_widen(e, array, copies, NULL);
  array.axes = copies;
  e->axis_count = open;
  w = (view){.e = e};
  find_strands(&w, access, copies);
  lay_out(&w);
  note_stride(&w);

  value.axes |= raise_open_axes(e) & ~lanes;
  const ir_dims shape = raise_sizes(e, value.axes);
  value.v = ir_reshape(e->b, value.v, &shape);
  if (adds) mask = sum_lanes(e, &value, array.shared & ~w.axes);
  if ((value.axes | mask.axes) & ~w.axes) e->failure = "several lanes write one element";
  if (!e->failure && is_window(&w)) {
    const raise_value old = adds || mask.v ? read_view(&w, array.v) : value;
    value = raise_select(e, mask, adds ? raise_binary(e, IR_ADD, old, value) : value, old);
    array.v = write_window(&w, array.v, value);
  } else if (!e->failure) {
    array.v = scatter(&w, array.v, value, mask, adds);
  }
  e->axis_count = open;
  return array;
}
