/* Follows a value a few ops back. A zero or a NaN goes with either sign. */
#include "ir/toolkit/sign.h"

#include "ir/toolkit/compose.h"

enum { UNKNOWN = 0, MOST_STEPS = 6 }; /* the other signs are 1 and -1 */

static ir_dims long_axes(const ir_value *x, const ir_dims *axes) {
  ir_dims found = {0};
  for (int i = 0; i < axes->len; i++)
    if (ir_dim(x, (int)axes->at[i]) > 1) ir_dims_push(&found, axes->at[i]);
  return found;
}

/* Whether each element of `top` is a maximum that has taken in that element of x. */
static bool is_maximum_over(const ir_value *top, const ir_value *x) {
  const ir_op *op = top->op;
  if (ir_defined_by(top, IR_MAXIMUM)) return op->in[0] == x || op->in[1] == x;
  if (!ir_defined_by(top, IR_BROADCAST_IN_DIM)) return false;
  const ir_value *peaks = op->in[0];
  const ir_op *reduce =
      ir_defined_by(ir_defined_by(peaks, IR_RESHAPE) ? peaks->op->in[0] : peaks, IR_REDUCE);
  if (!reduce || reduce->out_count > 1 || reduce->in[0] != x ||
      ir_region_opcode(reduce->regions[0]) != IR_MAXIMUM ||
      ir_count(peaks) != ir_count(reduce->out[0]))
    return false;
  ir_dims spread = {0}, kept = ir_dims_others(ir_rank(x), &reduce->axes->axes);
  for (int axis = 0; axis < ir_rank(peaks); axis++)
    if (ir_dim(peaks, axis) > 1) ir_dims_push(&spread, op->axes->axes.at[axis]);
  kept = long_axes(x, &kept);
  return ir_dims_equal(&spread, &kept);
}

static int sign_of(const ir_value *x, int steps) {
  const ir_op *op = x->op;
  base_scalar number;
  if (ir_splat_value(x, &number)) return number.re > 0 ? 1 : number.re < 0 ? -1 : UNKNOWN;
  if (!op || !steps--) return UNKNOWN;
  switch (op->code) {
  case IR_ABS:
  case IR_EXP: return 1;
  case IR_NEGATE: return -sign_of(op->in[0], steps);
  case IR_RESHAPE:
  case IR_BROADCAST_IN_DIM: return sign_of(op->in[0], steps);
  case IR_ADD: {
    const int first = sign_of(op->in[0], steps);
    return first && first == sign_of(op->in[1], steps) ? first : UNKNOWN;
  }
  case IR_SUBTRACT: return is_maximum_over(op->in[1], op->in[0]) ? -1 : UNKNOWN;
  case IR_DIVIDE: /* by a constant, since -0 would turn the sign */
    return ir_splat_value(op->in[1], &number)
               ? sign_of(op->in[0], steps) * sign_of(op->in[1], steps)
               : UNKNOWN;
  case IR_MULTIPLY: {
    const ir_op *scaled = ir_defined_by(op->in[0], IR_MULTIPLY);
    if (op->in[0] == op->in[1]) return 1;
    if (scaled && scaled->in[0] == op->in[1]) return sign_of(scaled->in[1], steps);
    return sign_of(op->in[0], steps) * sign_of(op->in[1], steps);
  }
  default: return UNKNOWN;
  }
}

bool ir_is_never_positive(const ir_value *x) { return sign_of(x, MOST_STEPS) < 0; }
