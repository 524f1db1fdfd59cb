/* Segmented operations, in plain StableHLO.
 *
 * StableHLO has no op that works along rows of different lengths, and a loop over the rows would
 * be serial. But each value knows its row, its owner, and that is enough:
 *
 *   values   3 1 2 5 4 4 . .      a reduction is a scatter to the owners
 *   owners   0 0 0 1 2 2 3 3      a scan starts anew where the owner changes
 *   ends     3 4 6                a sort takes the owner as its first key
 *
 * Padding belongs to the row after the last, so the scatter drops it and the sort keeps it last.
 *
 * Such a scan is still one chain of steps. Real rows are often short, so a sum has a second form,
 * which does a fixed amount of work for each value and so runs in vectors and on all threads. The
 * program chooses when it runs, by its longest row. Products and extremes have none, since its
 * gradient took them two to three times as long. */
#include "transform/ragged/segments.h"

#include "ir/toolkit/formula.h"
#include "ir/toolkit/masks.h"
#include "ir/toolkit/scan.h"

/* These come from reasoning; neither was tuned. */
enum {
  /* The second form takes this many steps whatever a row's length. Vectors of 8 or 16 lanes earn
   * about that many back, so it would lose with a higher limit. */
  SHORT_ROW = 16,
  /* So few values take microseconds in one chain, and a second form takes far longer to compile. */
  FEW_VALUES = 4096,
};

enum { MOST_F32_TERMS = 256 }; /* as in lower/expand/long_sums.c, which has the measurement */

/* Layouts */

static ir_value *places(ir_builder *b, const ir_value *like) {
  return ir_iota(b, BASE_I32, ir_shape(like), 0);
}

ir_value *transform_row_starts(ir_builder *b, ir_value *ends) {
  return ir_count(ends) ? ir_pad_axis(b, ends, ir_scalar(b, BASE_I32, 0), 0, 1, -1) : ends;
}

ir_value *transform_row_lengths(ir_builder *b, ir_value *ends) {
  return SUB(ends, transform_row_starts(b, ends));
}

ir_value *transform_row_total(ir_builder *b, ir_value *ends) {
  ir_value *rows = ADD(ir_scalar(b, BASE_I32, 0), ir_count(ends));
  return SELECT(IS(rows, GT, 0), ir_take_at(b, ends, SUB(rows, 1), 0), 0);
}

/* The zeros are made from `like`, so that a room (transform/sizes/cuts.h) is not dropped as unused.
 */
transform_row_layout transform_rows_ending(ir_builder *b, ir_value *ends, ir_value *like) {
  return (transform_row_layout){ends, ir_find_owners(b, ends, AND(like, 0))};
}

transform_row_layout transform_rows_of_lengths(ir_builder *b, ir_value *lengths, ir_value *like) {
  return transform_rows_ending(b, ir_scan(b, IR_ADD, lengths, 0), like);
}

ir_value *transform_in_rows(ir_builder *b, transform_row_layout layout) {
  return IS(layout.owners, LT, ir_count(layout.ends));
}

ir_value *transform_sealed(ir_builder *b, ir_value *x, transform_row_layout layout, int axis) {
  if (!ir_is_inexact(x) || ir_splat_value(x, &(base_scalar){0})) return x;
  return SELECT(ir_broadcast_in_dim(b, transform_in_rows(b, layout), ir_shape(x), &IR_DIMS(axis)),
                x, CALL(STOP_GRADIENT, x));
}

ir_value *transform_count_from(ir_builder *b, transform_row_layout layout, ir_value *firsts) {
  ir_value *shifts = SUB(firsts, transform_row_starts(b, layout.ends));
  return ADD(places(b, layout.owners), ir_take_at(b, shifts, layout.owners, 0));
}

static ir_value *none_is_longer(ir_builder *b, transform_row_layout layout, int64_t length) {
  ir_value *longest = ir_reduce(b, IR_MAXIMUM, transform_row_lengths(b, layout.ends), &IR_DIMS(0));
  return IS(longest, LE, length);
}

/* Reductions */

ir_value **ad_segment_reduce(ir_builder *b, ir_value *ids, bool sorted, int64_t groups, int axis,
                             int count, ir_value *const *values, ir_value *const *initial,
                             const ir_block *combine) {
  ir_value **in = ir_new_values(b, 2 * count + 1), **updates = in + count + 1;
  in[count] = ids;
  for (int i = 0; i < count; i++) {
    updates[i] = ir_move_axis(b, values[i], axis, 0);
    ir_dims shape = *ir_shape(updates[i]);
    shape.at[0] = groups;
    in[i] = ir_broadcast(b, initial[i], &shape);
  }
  if (!ir_count(in[0])) return in;
  const ir_gather_attrs attrs = {.window_axes = ir_dims_range(1, ir_rank(in[0])),
                                 .collapsed_axes = IR_DIMS(0),
                                 .index_map = IR_DIMS(0),
                                 .index_vector_axis = 1,
                                 .sorted = sorted,
                                 .is_proved = sorted};
  ir_block *region = ir_clone_block(b->module, combine, NULL);
  return ir_build(b, &(ir_spec){IR_SCATTER, 2 * count + 1, count, 1, in, &region, .attrs = &attrs})
      ->out;
}

/* For each row, the last of these running results before its end. */
static ir_value *at_ends(ir_builder *b, ir_value *running, ir_value *ends) {
  return SELECT(IS(ends, GT, 0), ir_take_at(b, running, SUB(ends, 1), 0), 0);
}

ir_value *ad_segment_count(ir_builder *b, ir_value *ends, ir_value *x) {
  ir_value *so_far = at_ends(b, ir_scan(b, IR_ADD, ir_convert(b, x, BASE_I32), 0), ends);
  return transform_row_lengths(b, so_far);
}

/* Scans */

static ir_value *with_lead_in(ir_builder *b, ir_value *x) {
  ir_value *fill = ir_scalar(b, ir_dtype(x), base_is(ir_dtype(x), BASE_KIND_SIGNED) ? -1 : 0);
  return ir_pad_axis(b, x, fill, 0, SHORT_ROW - 1, 0);
}

/* Each value adds up the ones before it by itself, in the same order, so nothing is serial. Those
 * of other rows give way to zero, which keeps the selects out of the chain of additions. */
static ir_value *sum_short_rows(ir_builder *b, transform_row_layout layout, ir_value *x) {
  const int64_t count = ir_dim(x, 0);
  ir_value *values = with_lead_in(b, x), *owners = with_lead_in(b, layout.owners), *total = NULL;
  ir_value *zero = ir_full_like(b, x, -0.0);
  for (int k = 0; k < SHORT_ROW - 1; k++) {
    ir_value *in_row =
        ir_compare(b, IR_EQ, ir_slice_axis(b, owners, 0, k, k + count), layout.owners);
    in_row = ir_broadcast_in_dim(b, in_row, ir_shape(x), &IR_DIMS(0));
    ir_value *entry = ir_select(b, in_row, ir_slice_axis(b, values, 0, k, k + count), zero);
    total = total ? ADD(total, entry) : entry;
  }
  return ADD(total, x);
}

/* A total in f32 loses a rounding at each term, so the sums of long rows are taken in f64. */
static ir_value *scan_in_order(ir_builder *b, transform_row_layout layout, ir_opcode combine,
                               ir_value *x) {
  if (combine != IR_ADD || ir_dtype(x) != BASE_F32 || ir_dim(x, 0) <= MOST_F32_TERMS)
    return ir_scan_segments(b, combine, x, layout.owners);
  ir_builder plain = ir_region_builder(b), exact = ir_region_builder(b);
  ir_block_add_result(b->module, plain.block, ir_scan_segments(&plain, combine, x, layout.owners));
  ir_value *sums =
      ir_scan_segments(&exact, combine, ir_convert(&exact, x, BASE_F64), layout.owners);
  ir_block_add_result(b->module, exact.block, ir_convert(&exact, sums, BASE_F32));
  return ir_if(b, none_is_longer(b, layout, MOST_F32_TERMS), plain.block, exact.block)->out[0];
}

static ir_value *scan_plainly(ir_builder *b, transform_row_layout layout, ir_opcode combine,
                              ir_value *x) {
  if (combine != IR_ADD || ir_dim(x, 0) <= FEW_VALUES || ir_is_symbolic(ir_dim(x, 0)))
    return scan_in_order(b, layout, combine, x);
  ir_builder wide = ir_region_builder(b), any = ir_region_builder(b);
  ir_block_add_result(b->module, wide.block, sum_short_rows(&wide, layout, x));
  ir_block_add_result(b->module, any.block, scan_in_order(&any, layout, combine, x));
  return ir_if(b, none_is_longer(b, layout, SHORT_ROW), wide.block, any.block)->out[0];
}

ir_value **ad_segment_scan(ir_builder *b, transform_row_layout layout, int axis, const ir_op *op,
                           ir_value *const *values) {
  const int count = op->out_count;
  const ir_opcode combine = ir_region_opcode(op->regions[0]);
  ir_value **x = ir_new_values(b, count);
  for (int i = 0; i < count; i++) x[i] = ir_move_axis(b, values[i], axis, 0);
  if (ir_count(x[0]) && combine != IR_OPCODE_COUNT) {
    x[0] = scan_plainly(b, layout, combine, x[0]);
  } else if (ir_count(x[0])) {
    x = ir_scan_segments_by(b, count, x, op->regions[0], layout.owners);
  }
  ir_value **results = ir_new_values(b, count);
  for (int i = 0; i < count; i++) results[i] = ir_move_axis(b, x[i], 0, axis);
  return results;
}

/* Sorts and cuts */

ir_value **ad_segment_sort(ir_builder *b, transform_row_layout layout, int axis, const ir_op *op,
                           ir_value *const *values) {
  const int count = op->in_count + 1;
  ir_value **in = ir_new_values(b, count);
  in[0] = ir_broadcast_in_dim(b, layout.owners, ir_shape(values[0]), &IR_DIMS(axis));
  for (int i = 1; i < count; i++) in[i] = values[i - 1];
  ir_builder less = ir_region_builder(b);
  for (int i = 0; i < 2 * count; i++)
    ir_block_add_arg(b->module, less.block, ir_scalar_type(b->module, ir_dtype(in[i / 2])));
  ir_value **pairs = less.block->args.at;
  ir_value *in_row = ir_inline_block(&less, op->regions[0], pairs + 2, NULL)[0];
  in_row = ir_binary(&less, IR_AND, ir_compare(&less, IR_EQ, pairs[0], pairs[1]), in_row);
  ir_block_add_result(
      b->module, less.block,
      ir_binary(&less, IR_OR, ir_compare(&less, IR_LT, pairs[0], pairs[1]), in_row));
  const ir_sort_attrs attrs = {axis, op->sort->stable};
  return ir_build(b, &(ir_spec){IR_SORT, count, count, 1, in, &less.block, .attrs = &attrs})->out +
         1;
}

ir_value *ad_segment_cut(ir_builder *b, transform_row_layout layout, ir_value *keep,
                         transform_row_layout *left) {
  keep = AND(keep, transform_in_rows(b, layout));
  ir_value *kept = ir_scan(b, IR_ADD, ir_convert(b, keep, BASE_I32), 0),
           *zeros = ir_full_like(b, kept, 0);
  left->ends = at_ends(b, kept, layout.ends);
  left->owners = ir_find_owners(b, left->ends, zeros);
  return ir_find_owners(b, kept, zeros);
}
