/* Sizes as values. */
#include "ir/toolkit/lengths.h"

#include "ir/toolkit/formula.h"
#include "ir/toolkit/range.h"

ir_value *ir_length(ir_builder *b, int64_t size) {
  if (!ir_is_symbolic(size)) return ir_index(b, size);
  ir_value *ones = ir_full(b, ir_tensor_type(b->module, BASE_I64, &IR_DIMS(size)), 1);
  return ir_reduce(b, IR_ADD, ones, &IR_DIMS(0));
}

bool ir_is_length(const ir_op *op) {
  return op->code == IR_REDUCE && op->out_count == 1 && op->axes->axes.len == 1 &&
         ir_rank(op->in[0]) == 1 && ir_dtype(op->in[0]) == BASE_I64 &&
         ir_is_splat_of(op->in[0], 1) && ir_is_splat_of(op->in[1], 0) &&
         ir_region_opcode(op->regions[0]) == IR_ADD;
}

ir_value *ir_counting(ir_builder *b, int64_t size) {
  return ir_iota(b, BASE_I64, &IR_DIMS(size), 0);
}

void ir_make_blank(ir_builder *b, ir_value *zeros) {
  ir_constant_attrs *attrs =
      base_arena_copy(&b->module->arena, zeros->op->constant, 1, sizeof *attrs);
  attrs->is_blank = true;
  zeros->op->constant = attrs;
}

ir_value *ir_resized(ir_builder *b, ir_value *x, const ir_dims *shape, bool is_blank) {
  for (int k = 0; k < shape->len; k++) {
    ir_dims next = *ir_shape(x);
    const int64_t own = next.at[k];
    next.at[k] = shape->at[k];
    if (own == shape->at[k]) continue;
    if (!ir_is_symbolic(own) && shape->at[k] > own && !ir_is_symbolic(shape->at[k])) {
      x = ir_pad_axis(b, x, NULL, k, 0, shape->at[k] - own);
    } else if (!ir_is_symbolic(own)) {
      x = ir_take_at(b, x, ir_counting(b, shape->at[k]), k);
    } else {
      const ir_gather_attrs along = {.window_axes = ir_dims_others(next.len, &IR_DIMS(k)),
                                     .collapsed_axes = IR_DIMS(k),
                                     .index_map = IR_DIMS(k),
                                     .index_vector_axis = 1,
                                     .unique = true,
                                     .is_proved = true};
      ir_value *rest = ir_full(b, ir_tensor_type(b->module, ir_dtype(x), &next), 0);
      if (is_blank) ir_make_blank(b, rest);
      x = ir_scatter(b, IR_OPCODE_COUNT, rest, ir_counting(b, own), x, &along);
    }
  }
  return x;
}

ir_value *ir_join_at(ir_builder *b, ir_value *x, ir_value *y, ir_value *positions, int axis) {
  const int64_t first = ir_dim(x, axis);
  x = ir_take_at(b, x, positions, axis);
  ir_value *is_first =
      ir_broadcast_in_dim(b, IS(positions, LT, first), ir_shape(x), &IR_DIMS(axis));
  return SELECT(is_first, x, ir_take_at(b, y, SUB(positions, first), axis));
}

ir_value *ir_indices_with(ir_builder *b, ir_value *indices, const ir_gather_attrs *attrs, int axis,
                          ir_value *changed) {
  if (attrs->index_map.len == 1) return changed;
  ir_value *column = ir_iota(b, BASE_I32, ir_shape(indices), attrs->index_vector_axis);
  return SELECT(IS(column, EQ, ir_dims_find(&attrs->index_map, axis)), changed, indices);
}

ir_value *ir_starts_within(ir_builder *b, ir_value *starts, int64_t window, ir_value *length) {
  ir_value *last = BINARY(IR_MAXIMUM, SUB(length, window), 0);
  const ir_range range = ir_type_range(ir_dtype(starts));
  if (range.high < INT64_MAX) last = BINARY(IR_MINIMUM, last, (int64_t)range.high);
  return BINARY(IR_MINIMUM, starts,
                ir_broadcast(b, ir_convert(b, last, ir_dtype(starts)), ir_shape(starts)));
}
