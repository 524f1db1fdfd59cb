/* Counting and finding the true elements of a mask, and finding the row of each place. */
#include "ir/toolkit/masks.h"

#include "ir/toolkit/formula.h"
#include "ir/toolkit/range.h"
#include "ir/toolkit/scan.h"

/* Narrow integers fill twice the lanes. */
static ir_value *as_counts(ir_builder *b, ir_value *mask) {
  return ir_convert(b, mask, ir_count(mask) < INT32_MAX ? BASE_I32 : BASE_I64);
}

ir_value *ir_count_true(ir_builder *b, ir_value *mask) {
  return ir_convert(b, ir_reduce(b, IR_ADD, as_counts(b, mask), &IR_DIMS(0)), BASE_I64);
}

ir_value *ir_running_true(ir_builder *b, ir_value *mask) {
  return ir_scan(b, IR_ADD, as_counts(b, mask), 0);
}

/* StableHLO has no op for it. Position k is the number of elements whose running count is at most
 * k:
 *
 *   mask                       0 1 0 1 1
 *   its running sum            0 1 1 2 3
 *   how often each sum comes   1 2 1 1
 *   the running sum of that    1 3 4 5      the positions, and then the length */
ir_value *ir_find_true(ir_builder *b, ir_value *mask, int64_t size) {
  if (!ir_count(mask) || !size)
    return ir_full(b, ir_tensor_type(b->module, BASE_I64, &IR_DIMS(size)), 0);
  ir_value *running = ir_running_true(b, mask);
  ir_value *none = ir_full(b, ir_tensor_type(b->module, ir_dtype(running), &IR_DIMS(size)), 0);
  ir_value *tallies =
      ir_put(b, IR_ADD, none, &running, ir_shape(mask), 0, ir_full_like(b, running, 1));
  return ir_convert(b, ir_scan(b, IR_ADD, tallies, 0), BASE_I64);
}

ir_value *ir_find_owners(ir_builder *b, ir_value *ends, ir_value *zeros) {
  if (!ir_count(ends) || !ir_count(zeros)) return zeros;
  const ir_gather_attrs attrs = {.collapsed_axes = IR_DIMS(0),
                                 .index_map = IR_DIMS(0),
                                 .index_vector_axis = 1,
                                 .sorted = true,
                                 .is_proved = true};
  return ir_scan(b, IR_ADD, ir_scatter(b, IR_ADD, zeros, ends, ir_full_like(b, ends, 1), &attrs),
                 0);
}

static bool is_splat_of(const ir_value *v, ir_wide wanted) {
  ir_wide number;
  return ir_constant_integer(v, &number) && number == wanted;
}

/* Whether the type holds any count below 2^31. */
static bool holds_counts(const ir_value *v) {
  return base_is(ir_dtype(v), BASE_KIND_INTEGER) && base_dtype_bytes(ir_dtype(v)) >= 4;
}

/* Goes back through the ops that leave a list of counts as it is. */
static ir_value *source_of_counts(ir_value *v) {
  while (v->op && holds_counts(v) &&
         (v->op->code == IR_RESHAPE || v->op->code == IR_CONVERT ||
          (v->op->code == IR_MAXIMUM && is_splat_of(v->op->in[1], 0))))
    v = v->op->in[0];
  return v;
}

/* The source of the terms, if this is a vector's running sum from its first element. */
static ir_value *summed_by(const ir_op *op) {
  const bool sums = op && op->out_count == 1 && ir_scan_axis(op) == 0 && ir_rank(op->in[0]) == 1 &&
                    op->window->low.at[0] > 0 && holds_counts(op->out[0]) &&
                    ir_region_opcode(op->regions[0]) == IR_ADD && is_splat_of(op->in[1], 0);
  return sums ? source_of_counts(op->in[0]) : NULL;
}

/* The source of the indices, if this counts how often each comes. */
static ir_value *counted_by(const ir_value *v) {
  const ir_op *op = v ? ir_defined_by(v, IR_SCATTER) : NULL;
  const bool counts = op && op->out_count == 1 && ir_rank(v) == 1 && holds_counts(v) &&
                      op->gather->index_map.len == 1 && op->gather->collapsed_axes.len == 1 &&
                      ir_region_opcode(op->regions[0]) == IR_ADD && is_splat_of(op->in[0], 0) &&
                      is_splat_of(op->in[2], 1);
  return counts ? source_of_counts(op->in[1]) : NULL;
}

ir_value *ir_searched_mask(const ir_op *op) {
  const ir_value *sums = counted_by(summed_by(op));
  ir_value *mask = sums ? summed_by(sums->op) : NULL;
  return mask && ir_dtype(mask) == BASE_BOOL && ir_count(mask) <= INT32_MAX ? mask : NULL;
}

ir_value *ir_searched_ends(const ir_op *op) {
  const ir_value *tallies = summed_by(op);
  if (!counted_by(tallies)) return NULL;
  ir_value *ends = tallies->op->in[1];
  const bool fits = ir_dtype(ends) == BASE_I32 && ir_dtype(op->out[0]) == BASE_I32 &&
                    base_max(ir_count(ends), ir_count(tallies)) <= INT32_MAX;
  return fits && tallies->op->gather->sorted && tallies->op->gather->is_proved ? ends : NULL;
}
