/* Building cuts, which are custom calls so that every transform passes them on. */
#include "transform/sizes/cuts.h"

#include "ir/toolkit/lengths.h"

#include <string.h>

#define CUT_TARGET "reagent.cut"
#define ROOM_TARGET "reagent.room"

static ir_value *call(ir_builder *b, const char *target, int count, ir_value *const *in,
                      base_dtype dtype, int64_t length) {
  const ir_type *type = ir_tensor_type(b->module, dtype, &IR_DIMS(length));
  return ir_build(b, &(ir_spec){IR_CUSTOM_CALL, count, 1, .in = in,
                                .attrs = &(ir_custom_attrs){.target = target}, .types = &type})
      ->out[0];
}

ir_value *transform_true_positions(ir_builder *b, ir_value *mask, int64_t length) {
  return call(b, CUT_TARGET, 1, &mask, BASE_I64, length);
}

ir_value *transform_first_positions(ir_builder *b, ir_value *count, int64_t most, int64_t more,
                                    int64_t length) {
  ir_value *in[] = {ir_counting(b, most), count, NULL};
  if (more) in[2] = ir_counting(b, more);
  return call(b, CUT_TARGET, more ? 3 : 2, in, BASE_I64, length);
}

bool transform_is_cut(const ir_op *op) {
  return op->code == IR_CUSTOM_CALL && strcmp(op->custom->target, CUT_TARGET) == 0;
}

ir_value *transform_room(ir_builder *b, ir_value *count, int64_t length) {
  return call(b, ROOM_TARGET, 1, &count, BASE_I32, length);
}

bool transform_is_room(const ir_op *op) {
  return op->code == IR_CUSTOM_CALL && strcmp(op->custom->target, ROOM_TARGET) == 0;
}
