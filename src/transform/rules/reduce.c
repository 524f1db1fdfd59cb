/* Derivatives of reductions, over axes and over windows.
 *
 * A sum is linear. A maximum or minimum takes the mean of the tangents that tie for it. Any other
 * body is applied to whole arrays in a tree of logarithmic depth, and that is differentiated: so a
 * product needs no division, and is right at zeros to any order. */
#include "ir/toolkit/formula.h"
#include "ir/toolkit/lengths.h"
#include "ir/toolkit/loop.h"
#include "transform/batch.h"
#include "transform/rules/rules.h"

void ad_combine(ir_builder *b, const ir_block *region, ir_value **left, ir_value *const *right) {
  int n = region->results.len;
  ir_values args = {0};
  ir_push_all(b, &args, n, left);
  ir_push_all(b, &args, n, right);
  ir_value **results = ad_map(b, region, ir_shape(left[0]), args.at);
  for (int i = 0; i < n; i++) left[i] = results[i];
}

/* A way to reduce `count` arrays together. `combine` replaces `left`. */
typedef struct folder {
  int count;
  void (*combine)(ir_builder *b, const struct folder *self, ir_value **left,
                  ir_value *const *right);
  const ir_block *region;
} folder;

static void combine_by_region(ir_builder *b, const folder *self, ir_value **left,
                              ir_value *const *right) {
  ad_combine(b, self->region, left, right);
}

static ir_value **slice_each(ir_builder *b, const folder *f, ir_value *const *x, int axis,
                             int64_t start, int64_t count, int64_t stride) {
  ir_value **parts = ir_new_values(b, f->count);
  for (int i = 0; i < f->count; i++)
    parts[i] = ir_slice_strided(b, x[i], axis, start, count, stride);
  return parts;
}

/* Folds the first axis, which is not empty, to size 1. Neighbours pair up, to keep the order,
 * unless the body is known to commute. */
static ir_value **fold_first_axis(ir_builder *b, const folder *f, ir_value **x) {
  ir_opcode code = ir_region_opcode(f->region);
  bool commutes = code != IR_OPCODE_COUNT && (ir_ops[code].traits & IR_COMMUTES);
  ir_value **tail = NULL;
  for (int64_t size = ir_dim(x[0], 0); size > 1; size /= 2) {
    if (size % 2) {
      ir_value **odd = slice_each(b, f, x, 0, size - 1, 1, 1);
      if (tail) f->combine(b, f, odd, tail);
      tail = odd;
    }
    int64_t half = size / 2, stride = commutes ? 1 : 2;
    ir_value **right = slice_each(b, f, x, 0, commutes ? half : 1, half, stride);
    x = slice_each(b, f, x, 0, 0, half, stride);
    f->combine(b, f, x, right);
  }
  if (tail) f->combine(b, f, x, tail);
  return x;
}

/* A longer window is folded by doubling. Up to here, that would save at most one step. */
enum { MAX_UNROLLED_WINDOW = 4 };

/* A window is made of spans whose lengths are powers of two, each made of two of the last. */
static ir_value **fold_window_axis(ir_builder *b, const folder *f, const ir_window_attrs *w,
                                   int axis, int64_t outputs, ir_value **x) {
  int64_t size = w->size.at[axis], gap = w->window_dilation.at[axis], done = 0, span = 1;
  bool doubling = size > MAX_UNROLLED_WINDOW;
  ir_value **folded = NULL;
  while (done < size) {
    if (!doubling || (size & span)) {
      ir_value **part = slice_each(b, f, x, axis, done * gap, outputs, w->stride.at[axis]);
      if (folded) f->combine(b, f, folded, part);
      folded = folded ? folded : part;
      done += span;
    }
    if (doubling && done < size) {
      int64_t length = ir_dim(x[0], axis) - span * gap;
      ir_value **right = slice_each(b, f, x, axis, span * gap, length, 1);
      x = slice_each(b, f, x, axis, 0, length, 1);
      f->combine(b, f, x, right);
      span *= 2;
    }
  }
  return folded;
}

/* even[0], odd[0], even[1], … along the axis. There may be one even element more. */
static ir_value *interleave(ir_builder *b, ir_value *even, ir_value *odd, int axis) {
  int64_t pairs = ir_dim(even, axis), size = pairs + ir_dim(odd, axis);
  ir_value *columns[] = {even, ir_pad_axis(b, odd, NULL, axis, 0, size % 2)};
  for (int i = 0; i < 2; i++) columns[i] = ir_split_axis(b, columns[i], axis, pairs);
  ir_value *joined = ir_join_axes(b, ir_concatenate(b, 2, columns, axis + 1), axis);
  return ir_slice_axis(b, joined, axis, 0, size);
}

/* `earlier` and `later` are in the order of a scan, which may run against that of the array. */
static ir_value **combine_in_order(ir_builder *b, const folder *f, bool backward,
                                   ir_value **earlier, ir_value **later) {
  f->combine(b, f, backward ? later : earlier, backward ? earlier : later);
  return backward ? later : earlier;
}

/* Every prefix, in linear work: those of the pairs are the odd ones, and give the even ones. */
static ir_value **fold_prefixes(ir_builder *b, const folder *f, int axis, bool backward,
                                ir_value **x) {
  int64_t size = ir_dim(x[0], axis), half = size / 2, rest = (size - 1) / 2;
  if (size < 2) return x;
  ir_value **left = slice_each(b, f, x, axis, 0, half, 2);
  ir_value **pairs = combine_in_order(b, f, backward, left, slice_each(b, f, x, axis, 1, half, 2));
  ir_value **odd = fold_prefixes(b, f, axis, backward, pairs);
  ir_value **before = slice_each(b, f, odd, axis, 0, rest, 1);
  ir_value **even = combine_in_order(b, f, backward, before, slice_each(b, f, x, axis, 2, rest, 2));
  for (int i = 0; i < f->count; i++) {
    ir_value *parts[] = {ir_slice_axis(b, x[i], axis, 0, 1), even[i]};
    odd[i] = interleave(b, ir_concatenate(b, 2, parts, axis), odd[i], axis);
  }
  return odd;
}

static ir_value **fold_scan(ir_builder *b, const folder *f, const ir_op *op, ir_value *const *x) {
  int axis = ir_scan_axis(op);
  ir_dims turned = op->window->high.at[axis] ? IR_DIMS(axis) : IR_NO_DIMS;
  ir_value **folded = ir_new_values(b, f->count);
  for (int i = 0; i < f->count; i++) folded[i] = ir_reverse(b, x[i], &turned);
  folded = fold_prefixes(b, f, axis, turned.len, folded);
  for (int i = 0; i < f->count; i++) folded[i] = ir_reverse(b, folded[i], &turned);
  return folded;
}

static ir_value **fold_windows(ir_builder *b, const folder *f, const ir_op *op,
                               const ir_dims *shape, ir_value *const *x, ir_value *const *fill) {
  if (ir_scan_axis(op) >= 0 && shape->len < BASE_MAX_RANK) return fold_scan(b, f, op, x);
  const ir_window_attrs *w = op->window;
  ir_pad_attrs pad = {w->low, w->high, w->base_dilation};
  for (int axis = 0; axis < shape->len; axis++) pad.interior.at[axis]--;
  ir_value **folded = ir_new_values(b, f->count);
  for (int i = 0; i < f->count; i++) folded[i] = ir_pad(b, x[i], fill[i], &pad);
  for (int axis = shape->len - 1; axis >= 0; axis--)
    folded = fold_window_axis(b, f, w, axis, shape->at[axis], folded);
  return folded;
}

/* Any body */

/* No tree fits a symbolic size. Each trip doubles the span that an element has folded. */
static ir_value **fold_in_loop(ir_builder *outer, const folder *f, int axis, ir_value **x) {
  ir_loop loop = ir_loop_begin(outer, ir_values_of(f->count, x));
  const int at = ir_loop_add(&loop, ir_index(outer, 1), NULL);
  ir_builder *b = &loop.body;
  ir_value *places = ir_counting(b, ir_dim(x[0], axis)), **earlier = ir_new_values(b, f->count);
  places = SUB(places, ir_broadcast(b, loop.state[at], ir_shape(places)));
  for (int i = 0; i < f->count; i++) earlier[i] = ir_take_at(b, loop.state[i], places, axis);
  f->combine(b, f, earlier, loop.state);
  ir_value *has_earlier = ir_broadcast_in_dim(b, IS(places, GE, 0), ir_shape(x[0]), &IR_DIMS(axis));
  for (int i = 0; i < f->count; i++) loop.state[i] = SELECT(has_earlier, earlier[i], loop.state[i]);
  loop.state[at] = MUL(loop.state[at], 2);
  b = &loop.test;
  return ir_loop_end(&loop, IS(loop.seen[at], LT, ir_dim(x[0], axis)))->out;
}

void ad_expand_reduction(ir_builder *b, const ir_op *op, ir_value **out) {
  int n = op->out_count;
  const ir_dims *shape = ir_shape(op->out[0]);
  folder f = {n, combine_by_region, op->regions[0]};
  ir_value **x = ir_new_values(b, n), **initial = ir_new_values(b, n);
  for (int i = 0; i < n; i++) {
    x[i] = ir_convert(b, op->in[i], ir_dtype(op->out[i]));
    initial[i] = ir_convert(b, op->in[n + i], ir_dtype(op->out[i]));
    out[i] = ir_broadcast(b, initial[i], shape);
  }
  const int axis = op->code == IR_REDUCE_WINDOW ? ir_scan_axis(op) : -1;
  if (axis >= 0 && ir_is_symbolic(shape->at[axis]) && !op->window->high.at[axis]) {
    x = fold_in_loop(b, &f, axis, x);
  } else if (op->code == IR_REDUCE_WINDOW) {
    x = fold_windows(b, &f, op, shape, x, initial);
  } else if (ir_count(x[0]) == 0) {
    return;
  } else {
    ir_dims kept = ir_dims_others(ir_rank(x[0]), &op->axes->axes);
    ir_dims reduced = ir_dims_others(ir_rank(x[0]), &kept), order = ir_dims_concat(&reduced, &kept);
    ir_dims rows = ir_with_leading(ir_size_quotient(ir_count(x[0]), ir_count(out[0])), shape);
    for (int i = 0; i < n; i++) x[i] = ir_reshape(b, ir_transpose(b, x[i], &order), &rows);
    x = fold_first_axis(b, &f, x);
    for (int i = 0; i < n; i++) x[i] = ir_reshape(b, x[i], shape);
  }
  ad_combine(b, f.region, out, x);
}

/* Sums */

/* A reduction's result, at each of the elements that went into it. */
static ir_value *spread(ir_builder *b, const ir_op *reduce, ir_value *y) {
  ir_dims kept = ir_dims_others(ir_rank(reduce->in[0]), &reduce->axes->axes);
  return ir_broadcast_in_dim(b, y, ir_shape(reduce->in[0]), &kept);
}

static void transpose_sum(ad_sweep *s, const ir_op *op, ir_value *const *ct) {
  ad_accumulate(s, op->in[0], spread(s->b, op, ct[0]));
  ir_dims all = ir_dims_range(0, ir_rank(ct[0]));
  if (ad_is_active(s, op->in[1])) ad_accumulate(s, op->in[1], ir_sum_over(s->b, ct[0], &all));
}

/* Whether the windows cut the operand into tiles, as pooling often does. */
static bool tiles_exactly(const ir_op *op) {
  const ir_window_attrs *w = op->window;
  if (!ir_dims_equal(&w->size, &w->stride)) return false;
  for (int i = 0; i < w->size.len; i++)
    if (w->size.at[i] * ir_dim(op->out[0], i) != ir_dim(op->in[0], i)) return false;
  return ir_dims_all(&w->low, 0) && ir_dims_all(&w->base_dilation, 1) &&
         ir_dims_all(&w->window_dilation, 1);
}

static ir_value *repeat_in_tiles(ir_builder *b, const ir_op *op, ir_value *ct) {
  ir_dims shape = {0}, axes = {0};
  for (int i = 0; i < ir_rank(ct); i++) {
    ir_dims_push(&axes, shape.len);
    ir_dims_push(&shape, ir_dim(ct, i));
    if (op->window->size.at[i] > 1) ir_dims_push(&shape, op->window->size.at[i]);
  }
  return ir_reshape(b, ir_broadcast_in_dim(b, ct, &shape, &axes), ir_shape(op->in[0]));
}

/* Each element sums the windows that cover it: strides and dilations change roles. */
static ir_value *sum_covering_windows(ir_builder *b, const ir_op *op, ir_value *ct) {
  const ir_window_attrs *w = op->window;
  int rank = ir_rank(ct);
  ir_window_attrs back = *w;
  ir_pad_attrs pad = ir_no_padding(rank);
  back.stride = w->base_dilation;
  back.base_dilation = ir_dims_filled(rank, 1);
  for (int i = 0; i < rank; i++) {
    int64_t reach = (w->size.at[i] - 1) * w->window_dilation.at[i];
    int64_t low = reach - w->low.at[i];
    int64_t high = (ir_dim(op->in[0], i) - 1) * w->base_dilation.at[i] + w->low.at[i] -
                   (ir_dim(ct, i) - 1) * w->stride.at[i];
    back.low.at[i] = low > 0 ? low : 0;
    back.high.at[i] = high > 0 ? high : 0;
    pad.low.at[i] = low - back.low.at[i];
    pad.high.at[i] = high - back.high.at[i];
    pad.interior.at[i] = w->stride.at[i] - 1;
    int64_t spread_size = (ir_dim(ct, i) - 1) * w->stride.at[i] + 1;
    if (spread_size + pad.low.at[i] + pad.high.at[i] <= 0) return NULL; /* only padding was read */
  }
  ir_value *zero = ir_scalar(b, ir_dtype(ct), 0), *in[] = {ir_pad(b, ct, zero, &pad), zero};
  return ir_rebuild(b, op, in, (ir_changes){.attrs = &back})->out[0];
}

static void transpose_window_sum(ad_sweep *s, const ir_op *op, ir_value *const *ct) {
  ad_accumulate(s, op->in[0],
                tiles_exactly(op) ? repeat_in_tiles(s->b, op, ct[0])
                                  : sum_covering_windows(s->b, op, ct[0]));
}

/* Maxima and minima */

/* An initial value that is the identity is no candidate. */
static bool initial_competes(const ir_op *op) {
  return !ir_is_identity(op->in[1], ir_region_opcode(op->regions[0]));
}

static void jvp_extreme(ir_builder *b, ir_op *op, ir_value *const *din, ir_value **dout) {
  ir_value *y = op->out[0], *sum = NULL;
  base_dtype dtype = ir_dtype(y), wide = ir_sum_dtype(dtype);
  const ir_dims *axes = &op->axes->axes;
  ir_value *wins = ir_compare(b, IR_EQ, ir_convert(b, op->in[0], dtype), spread(b, op, y));
  ir_value *ties = ir_sum_over(b, ir_convert(b, wins, wide), axes);
  if (din[0]) sum = ir_sum_over(b, ir_convert(b, ir_mask(b, wins, din[0]), wide), axes);
  if (initial_competes(op)) {
    ir_value *initial = ir_broadcast(b, ir_convert(b, op->in[1], dtype), ir_shape(y));
    ir_value *stays = ir_compare(b, IR_EQ, initial, y);
    ties = ir_add(b, ties, ir_convert(b, stays, wide));
    ir_value *own = din[1] ? ir_broadcast(b, ir_convert(b, din[1], wide), ir_shape(y)) : NULL;
    sum = ir_sum(b, sum, ir_mask(b, stays, own));
  }
  dout[0] = ir_convert(b, ir_divide(b, sum, ties), dtype);
}

enum { BEST, TIES, TANGENTS, CONTEST_COUNT };

/* Keeps the extreme, how many tie for it, and the sum of their tangents. */
static void combine_contest(ir_builder *b, const folder *self, ir_value **left,
                            ir_value *const *right) {
  ir_value *best = ir_binary(b, ir_region_opcode(self->region), left[BEST], right[BEST]);
  ir_value *left_wins = ir_compare(b, IR_EQ, left[BEST], best);
  ir_value *right_wins = ir_compare(b, IR_EQ, right[BEST], best);
  left[BEST] = best;
  for (int i = TIES; i <= TANGENTS; i++) {
    ir_value *kept = ir_mask(b, left_wins, left[i]);
    left[i] = ir_add(b, kept, ir_mask(b, right_wins, right[i]));
  }
}

static void jvp_window_extreme(ir_builder *b, ir_op *op, ir_value *const *din, ir_value **dout) {
  const ir_value *y = op->out[0];
  base_dtype wide = ir_sum_dtype(ir_dtype(y));
  folder f = {CONTEST_COUNT, combine_contest, op->regions[0]};
  ir_value *entries[2][CONTEST_COUNT]; /* of the operand, and of the initial value */
  for (int i = 0; i < 2; i++) {
    entries[i][BEST] = ir_convert(b, op->in[i], wide);
    entries[i][TIES] = ir_full_like(b, entries[i][BEST], 1);
    entries[i][TANGENTS] = ir_convert(b, ir_or_zeros(b, din[i], op->in[i]), wide);
  }
  ir_value *zero = ir_any_zeros(b, wide, &IR_NO_DIMS), *fill[] = {entries[1][BEST], zero, zero};
  ir_value **folded = fold_windows(b, &f, op, ir_shape(y), entries[0], fill);
  if (initial_competes(op)) {
    for (int k = 0; k < f.count; k++) entries[1][k] = ir_broadcast(b, entries[1][k], ir_shape(y));
    combine_contest(b, &f, folded, entries[1]);
  }
  ir_value *ties = BINARY(IR_MAXIMUM, folded[TIES], 1); /* a window may be all padding */
  dout[0] = ir_convert(b, ir_divide(b, folded[TANGENTS], ties), ir_dtype(y));
}

static const ad_rule *choose_reduction(const ir_op *op) {
  static const ad_rule sum = {.jvp = ad_jvp_linear, .transpose = transpose_sum};
  static const ad_rule window_sum = {.jvp = ad_jvp_linear, .transpose = transpose_window_sum};
  static const ad_rule extreme = {.jvp = jvp_extreme, .traits = AD_DISCARDS};
  static const ad_rule window_extreme = {.jvp = jvp_window_extreme, .traits = AD_DISCARDS};
  static const ad_rule any = {.expand = ad_expand_reduction, .traits = AD_POLE};
  bool windows = op->code == IR_REDUCE_WINDOW;
  ir_opcode body = op->out_count == 1 ? ir_region_opcode(op->regions[0]) : IR_OPCODE_COUNT;
  base_scalar initial;
  if (body == IR_MAXIMUM || body == IR_MINIMUM) return windows ? &window_extreme : &extreme;
  if (body != IR_ADD) return &any;
  if (!windows) return &sum;
  return ir_splat_value(op->in[1], &initial) && op->in[0]->type->dtype == ir_dtype(op->out[0])
             ? &window_sum
             : &any;
}

/* select_and_scatter */

/* Keeps the chosen value and its position, which is negative for padding. */
static void combine_selection(ir_builder *b, const folder *self, ir_value **left,
                              ir_value *const *right) {
  ir_value *prefers =
      ad_map(b, self->region, ir_shape(left[0]), (ir_value *[]){left[0], right[0]})[0];
  ir_value *keep = ir_binary(b, IR_AND, prefers, IS(left[1], GE, 0));
  keep = ir_binary(b, IR_OR, keep, IS(right[1], LT, 0));
  for (int i = 0; i < 2; i++) left[i] = ir_select(b, keep, left[i], right[i]);
}

void ad_expand_select_and_scatter(ir_builder *b, const ir_op *op, ir_value **out) {
  ir_value *x = op->in[0], *source = op->in[1];
  base_dtype dtype = ir_dtype(op->out[0]);
  out[0] = ir_broadcast(b, ir_convert(b, op->in[2], dtype), ir_shape(x));
  if (ir_count(source) == 0) return;
  folder f = {2, combine_selection, op->regions[0]};
  ir_value *entries[] = {x, ir_positions(b, ir_shape(x))};
  ir_value *fill[] = {ir_scalar(b, ir_dtype(x), 0), ir_scalar(b, BASE_I64, -1)};
  ir_value *chosen = fold_windows(b, &f, op, ir_shape(source), entries, fill)[1];
  ir_value *in[] = {out[0], chosen, ir_convert(b, source, dtype)};
  for (int i = 0; i < 3; i++) in[i] = ir_flatten(b, in[i]);
  base_map map = {.arena = &b->module->arena};
  ir_block *body = ir_clone_block(b->module, op->regions[1], &map);
  ir_spec scatter = {IR_SCATTER, 3, 1, 1, in, &body, .attrs = &ad_flat_scatter};
  out[0] = ir_reshape(b, ir_build(b, &scatter)->out[0], ir_shape(x));
}

const ad_rule_table ad_reduce_rules = {
    [IR_REDUCE] = AD_RULE(.choose = choose_reduction),
    [IR_REDUCE_WINDOW] = AD_RULE(.choose = choose_reduction),
    [IR_SELECT_AND_SCATTER] =
        AD_RULE(.expand = ad_expand_select_and_scatter, .traits = AD_FLAT_IN_FIRST),
};
