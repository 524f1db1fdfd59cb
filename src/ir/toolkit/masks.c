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

/* Each true element writes its position to a place of its own. All other elements write to one more
 * place, which is dropped, since a test for each would be mispredicted. */
ir_value *ir_find_true(ir_builder *b, ir_value *mask, int64_t size) {
  const int64_t length = ir_count(mask), places = base_min(size, length);
  ir_value *ranks = BINARY(IR_MINIMUM, SUB(ir_running_true(b, mask), 1), places);
  ir_value *targets = SELECT(mask, ranks, places);
  ir_value *found = ir_full(b, ir_tensor_type(b->module, BASE_I64, &IR_DIMS(places + 1)), length);
  if (length)
    found = ir_put(b, IR_OPCODE_COUNT, found, &targets, ir_shape(mask), 0,
                   ir_positions(b, ir_shape(mask)));
  return ir_pad_axis(b, ir_slice_axis(b, found, 0, 0, places), ir_index(b, length), 0, 0,
                     size - places);
}
