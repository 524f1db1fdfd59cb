/* Counting and finding the true elements of a mask. */
#include "ir/toolkit/masks.h"

#include "ir/toolkit/formula.h"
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

/* Position k is the number of elements whose running count is at most k. This is JAX's form too,
 * and the cpu back end has a routine for it. */
ir_value *ir_find_true(ir_builder *b, ir_value *mask, int64_t size) {
  if (!ir_count(mask) || !size)
    return ir_full(b, ir_tensor_type(b->module, BASE_I64, &IR_DIMS(size)), 0);
  ir_value *running = ir_running_true(b, mask);
  ir_value *none = ir_full(b, ir_tensor_type(b->module, ir_dtype(running), &IR_DIMS(size)), 0);
  ir_value *tallies =
      ir_put(b, IR_ADD, none, &running, ir_shape(mask), 0, ir_full_like(b, running, 1));
  return ir_convert(b, ir_scan(b, IR_ADD, tallies, 0), BASE_I64);
}
