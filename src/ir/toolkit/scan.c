/* Building scans.
 *
 * A region is made to commute by a key that travels with each total. Of two totals, the one with
 * the greater key is the later, whichever operand it is. The identity has the key -1. */
#include "ir/toolkit/scan.h"

ir_value **ir_scan_commutative(ir_builder *b, int count, ir_value *const *values,
                               ir_value *const *identities, ir_block *region,
                               ir_scan_direction direction) {
  const int rank = ir_rank(values[0]);
  const int64_t length = ir_dim(values[0], direction.axis);
  const ir_dims ones = ir_dims_filled(rank, 1), zeros = ir_dims_filled(rank, 0);
  ir_window_attrs window = {ones, ones, zeros, zeros, ones, ones};
  window.size.at[direction.axis] = length;
  (direction.reverse ? &window.high : &window.low)->at[direction.axis] = length - 1;
  ir_value **in = ir_new_values(b, 2 * count);
  for (int i = 0; i < count; i++) in[i] = values[i], in[count + i] = identities[i];
  return ir_build(b,
                  &(ir_spec){IR_REDUCE_WINDOW, 2 * count, count, 1, in, &region, .attrs = &window})
      ->out;
}

ir_value *ir_scan(ir_builder *b, ir_opcode combine, ir_value *x, int axis) {
  if (ir_dim(x, axis) <= 1 || !ir_count(x)) return x;
  const base_dtype dtype = ir_dtype(x);
  ir_value *identity = ir_splat(b, ir_scalar_type(b->module, dtype), ir_identity(combine, dtype));
  return ir_scan_commutative(b, 1, &x, &identity, ir_binary_region(b, combine, dtype),
                             (ir_scan_direction){.axis = axis})[0];
}

/* A region of two totals, in the order of their keys. Each is `count` scalars and then its key. */
typedef struct {
  ir_builder b;
  int count;
  ir_value **earlier, **later;
} keyed_region;

static keyed_region open_keyed_region(ir_builder *b, int count, ir_value *const *values,
                                      const ir_value *keys) {
  keyed_region r = {ir_region_builder(b), count, ir_new_values(b, count + 1),
                    ir_new_values(b, count + 1)};
  for (int side = 0; side < 2; side++)
    for (int i = 0; i <= count; i++)
      ir_block_add_arg(b->module, r.b.block,
                       ir_scalar_type(b->module, ir_dtype(i < count ? values[i] : keys)));
  ir_value **left = r.b.block->args.at, **right = left + count + 1;
  ir_value *in_order = ir_compare(&r.b, IR_LE, left[count], right[count]);
  for (int i = 0; i <= count; i++) {
    r.earlier[i] = ir_select(&r.b, in_order, left[i], right[i]);
    r.later[i] = ir_select(&r.b, in_order, right[i], left[i]);
  }
  return r;
}

/* The region gives `combined` where the two totals `join`, and else the later. */
static ir_value **scan_by_key(ir_builder *b, keyed_region *r, ir_value *join,
                              ir_value *const *combined, ir_value *const *values, ir_value *keys,
                              ir_scan_direction direction) {
  ir_value **in = ir_new_values(b, r->count + 1), **identities = ir_new_values(b, r->count + 1);
  for (int i = 0; i < r->count; i++) {
    ir_block_add_result(b->module, r->b.block, ir_select(&r->b, join, combined[i], r->later[i]));
    in[i] = values[i];
    identities[i] = ir_scalar(b, ir_dtype(values[i]), 0);
  }
  ir_block_add_result(b->module, r->b.block, r->later[r->count]);
  in[r->count] = ir_broadcast_in_dim(b, keys, ir_shape(values[0]), &IR_DIMS(direction.axis));
  identities[r->count] = ir_scalar(b, ir_dtype(keys), -1);
  return ir_scan_commutative(b, r->count + 1, in, identities, r->b.block, direction);
}

ir_value **ir_scan_associative(ir_builder *b, int count, ir_value *const *values,
                               const ir_block *region, ir_scan_direction direction) {
  const int64_t length = ir_dim(values[0], direction.axis);
  ir_value *steps = ir_iota(b, length > INT32_MAX ? BASE_I64 : BASE_I32, &IR_DIMS(length), 0);
  if (direction.reverse) steps = ir_reverse(b, steps, &IR_DIMS(0));
  keyed_region r = open_keyed_region(b, count, values, steps);
  ir_value **args = ir_new_values(b, 2 * count), *key = r.earlier[count];
  for (int i = 0; i < count; i++) args[i] = r.later[i], args[count + i] = r.earlier[i];
  ir_value *join = ir_compare(&r.b, IR_GE, key, ir_full_like(&r.b, key, 0));
  ir_value **combined = ir_inline_block(&r.b, region, args, NULL);
  return scan_by_key(b, &r, join, combined, values, steps, direction);
}

ir_value **ir_scan_segments_by(ir_builder *b, int count, ir_value *const *values,
                               const ir_block *region, ir_value *owners) {
  keyed_region r = open_keyed_region(b, count, values, owners);
  ir_value *join = ir_compare(&r.b, IR_EQ, r.earlier[count], r.later[count]);
  ir_value **args = ir_new_values(b, 2 * count);
  for (int i = 0; i < count; i++) args[i] = r.earlier[i], args[count + i] = r.later[i];
  return scan_by_key(b, &r, join, ir_inline_block(&r.b, region, args, NULL), values, owners,
                     (ir_scan_direction){.axis = 0});
}

ir_value *ir_scan_segments(ir_builder *b, ir_opcode combine, ir_value *x, ir_value *owners) {
  return ir_scan_segments_by(b, 1, &x, ir_binary_region(b, combine, ir_dtype(x)), owners)[0];
}
