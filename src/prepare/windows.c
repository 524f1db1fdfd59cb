/* Wide windows as windows of windows, so that the work grows with the logarithm of their width.
 *
 * A window on several axes is taken one axis at a time. Along one axis, a window of 20 is 4 windows
 * of 5, which neighbours share:
 *
 *   part[i] = x[i] + x[i + 1] + … + x[i + 4]
 *   sum[i]  = part[i] + part[i + 5] + part[i + 10] + part[i + 15]
 *
 * A part that is still wide is split again. If the width does not divide, a sum adds a window of
 * what is left, and a body that only picks among its operands lets its parts overlap. */
#include "prepare/prepare.h"

#include "ir/toolkit/compose.h"

enum {
  FEWEST_TERMS = 24, /* for each element of the operand; each level of parts costs about 8 */
  PARTS = 4,
};

/* Whether each result is one of its two operands, as in a search for a position. */
static bool only_picks(const ir_op *op) {
  const ir_block *body = op->regions[0];
  const ir_opcode code = fuse_reduction_opcode(op);
  if (code != IR_OPCODE_COUNT)
    return code == IR_MAXIMUM || code == IR_MINIMUM || code == IR_AND || code == IR_OR;
  for (int i = 0; i < op->out_count; i++) {
    const ir_op *pick = ir_defined_by(body->results.at[i], IR_SELECT);
    const ir_value *own[] = {body->args.at[i], body->args.at[op->out_count + i]};
    if (!pick || !((pick->in[1] == own[0] && pick->in[2] == own[1]) ||
                   (pick->in[1] == own[1] && pick->in[2] == own[0])))
      return false;
  }
  return true;
}

/* The op on these arrays. Unless it `is_last`, it starts from the identity, if one is known. */
static ir_value **over_windows(ir_builder *b, const ir_op *op, ir_value *const *arrays,
                               const ir_window_attrs *window, bool is_last) {
  const int count = op->out_count;
  const ir_opcode code = fuse_reduction_opcode(op);
  ir_value **in = ir_new_values(b, op->in_count);
  for (int i = 0; i < count; i++) in[i] = arrays[i], in[count + i] = op->in[count + i];
  if (!is_last && code != IR_OPCODE_COUNT)
    in[1] = code == IR_ADD ? ir_full_like(b, in[1], -0.0)
                           : ir_splat(b, in[1]->type, ir_identity(code, ir_dtype(in[1])));
  return ir_rebuild(b, op, in, (ir_changes){.attrs = window})->out;
}

static void leave_axis_alone(ir_window_attrs *window, int axis) {
  window->size.at[axis] = window->stride.at[axis] = 1;
  window->low.at[axis] = window->high.at[axis] = 0;
}

bool prepare_split_window(ir_builder *b, const ir_op *op, ir_value **out) {
  if (op->code != IR_REDUCE_WINDOW || ir_scan_axis(op) >= 0 ||
      !ir_dims_all(&op->window->base_dilation, 1) || !ir_count(op->in[0]) ||
      (double)ir_count(op->out[0]) * (double)ir_dims_product(&op->window->size) <
          FEWEST_TERMS * (double)ir_count(op->in[0]) ||
      ir_dims_product(&op->window->size) < FEWEST_TERMS ||
      (fuse_reduction_opcode(op) == IR_OPCODE_COUNT && !only_picks(op)))
    return false;
  ir_window_attrs inner = *op->window, outer = inner;
  int axis = inner.size.len - 1;
  while (inner.size.at[axis] == 1) axis--;
  const int64_t width = inner.size.at[axis], apart = width / PARTS;
  int64_t rest = 0;
  if (width < ir_dims_product(&inner.size)) {
    for (int other = 0; other < inner.size.len; other++)
      leave_axis_alone(other == axis ? &outer : &inner, other);
  } else {
    rest = only_picks(op) ? 0 : width % PARTS;
    inner.size.at[axis] = width - rest - (PARTS - 1) * apart;
    inner.stride.at[axis] = 1;
    inner.high.at[axis] -= rest * inner.window_dilation.at[axis];
    for (int other = 0; other < inner.size.len; other++)
      if (other != axis) leave_axis_alone(&outer, other);
    outer.size.at[axis] = PARTS;
    outer.window_dilation.at[axis] *= apart;
    outer.low.at[axis] = outer.high.at[axis] = 0;
  }
  ir_value **results =
      over_windows(b, op, over_windows(b, op, op->in, &inner, false), &outer, true);
  for (int i = 0; i < op->out_count; i++) out[i] = results[i];
  if (!rest) return true;
  ir_window_attrs tail = *op->window;
  tail.size.at[axis] = rest;
  tail.low.at[axis] -= (width - rest) * tail.window_dilation.at[axis];
  out[0] =
      ir_binary(b, fuse_reduction_opcode(op), out[0], *over_windows(b, op, op->in, &tail, false));
  return true;
}
