/* What lies beyond an array's edge, and padding with it. */
#include "array/check.h"
#include "array/element.h"
#include "array/indexing.h"
#include "array/reduction.h"

array_mode array_tag_mode(trace_args tags) {
  static const char *const words[] = {"constant", "edge", "reflect", "symmetric", "wrap", NULL};
  const array_mode mode = array_tag_choice(tags, "RG_MODE", words);
  if (mode != ARRAY_CONSTANT && trace_tag(tags, "RG_FILL"))
    TRACE_THROW("RG_FILL does not apply to the mode \"%s\"", words[mode]);
  return mode;
}

ir_value *array_fold_index(ir_builder *b, ir_value *index, int64_t size, array_mode mode) {
  ir_value *length = ir_broadcast(b, ir_length(b, size), ir_shape(index));
  if (mode == ARRAY_CONSTANT || mode == ARRAY_EDGE || size == 1)
    return BINARY(IR_MINIMUM, BINARY(IR_MAXIMUM, index, 0), SUB(length, 1));
  const int64_t repeats_edge = mode == ARRAY_SYMMETRIC;
  ir_value *period = mode == ARRAY_WRAP ? length : MUL(ADD(length, repeats_edge - 1), 2);
  period = BINARY(IR_MAXIMUM, period, 1);
  ir_value *rest = BINARY(IR_REMAINDER, index, period);
  index = SELECT(IS(rest, LT, 0), ADD(rest, period), rest);
  if (mode == ARRAY_WRAP) return index;
  return SELECT(IS(index, LT, length), index, SUB(SUB(period, repeats_edge), index));
}

/* The elements that go before or after the axis. Where a slice will do, it fuses best. */
static ir_value *margin(ir_builder *b, ir_value *x, int axis, int64_t width, bool after,
                        array_mode mode) {
  const int64_t size = ir_dim(x, axis), skip = mode == ARRAY_REFLECT;
  if (mode == ARRAY_EDGE && !ir_is_symbolic(size)) {
    ir_dims shape = *ir_shape(x);
    shape.at[axis] = width;
    return ir_broadcast(b, ir_slice_strided(b, x, axis, after ? size - 1 : 0, 1, 1), &shape);
  }
  if (width > size - skip || ir_is_symbolic(size)) {
    ir_value *index = ADD(ir_iota(b, BASE_I64, &IR_DIMS(width), 0), after ? size : -width);
    return ir_take_at(b, x, array_fold_index(b, index, size, mode), axis);
  }
  const int64_t start = after != (mode == ARRAY_WRAP) ? size - skip - width : skip;
  ir_value *part = ir_slice_axis(b, x, axis, start, start + width);
  return mode == ARRAY_WRAP ? part : ir_reverse(b, part, &IR_DIMS(axis));
}

static ir_value *pad(trace_op_call *c) {
  ir_builder *b = c->b;
  ir_value *x = c->in[0];
  const ir_pad_attrs widths = {trace_shape_arg(c->params[0]), trace_shape_arg(c->params[1]),
                               ir_dims_filled(ir_rank(x), 0)};
  if (widths.low.len != ir_rank(x) || widths.high.len != ir_rank(x))
    TRACE_THROW("there are %d widths before and %d after, and %s needs one of each for each axis",
                widths.low.len, widths.high.len, trace_value_str(x));
  const array_mode mode = array_tag_mode(c->tags);
  trace_require_fixed(&widths.low);
  trace_require_fixed(&widths.high);
  ir_value *fill = mode == ARRAY_CONSTANT ? array_tag_fill(c, ir_dtype(x)) : NULL;
  if (fill && ir_symbolic_axis(ir_shape(x)) < 0) return ir_pad(b, x, fill, &widths);
  for (int axis = 0; axis < ir_rank(x); axis++) {
    if (!widths.low.at[axis] && !widths.high.at[axis]) continue;
    if (!fill) array_require_elements(x, &IR_DIMS(axis));
    ir_value *parts[] = {NULL, x, NULL};
    for (int side = 0; side <= 2; side += 2) {
      ir_dims shape = *ir_shape(x);
      shape.at[axis] = (side ? widths.high : widths.low).at[axis];
      parts[side] =
          fill ? ir_broadcast(b, fill, &shape) : margin(b, x, axis, shape.at[axis], side, mode);
    }
    x = trace_concatenate(b, 3, parts, axis);
  }
  return x;
}

rg_array(rg_pad)(rg_arg x, rg_shape before, rg_shape after, int count, const rg_arg *tags) {
  static const trace_op op = {pad, .operands = 1, .flags = TRACE_ANY_LENGTH,
                              .tags = "RG_FILL RG_MODE"};
  return TRACE_APPLY(&op, count, tags, x, before, after);
}
