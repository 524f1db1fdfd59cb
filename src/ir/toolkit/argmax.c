/* Exporters spell the body of an argmax in many ways, so it is known by what it does to samples. */
#include "ir/toolkit/argmax.h"

#include <math.h>

/* A limit, which sizes run_body's tables. A longer body stays an ordinary reduction. */
enum { MOST_BODY_OPS = 16 };

static double compared(ir_direction direction, double x, double y) {
  const bool answers[] = {[IR_EQ] = x == y,
                          [IR_NE] = x != y,
                          [IR_LT] = x<y, [IR_LE] = x <= y, [IR_GT] = x> y,
                          [IR_GE] = x >= y};
  return answers[direction];
}

/* Runs a body that only compares like with like, and selects. Returns false for any other. Elements
 * are at least 10, and positions less. */
static bool run_body(const ir_block *body, const double *args, double *results) {
  const ir_value *names[4 + MOST_BODY_OPS];
  double values[4 + MOST_BODY_OPS];
  int count = 0;
  for (; count < 4; count++) names[count] = body->args.at[count], values[count] = args[count];
  for (const ir_op *op = body->first; op; op = op->next) {
    double in[3] = {0};
    if (count == BASE_COUNT(names) || op->in_count > 3) return false;
    for (int i = 0; i < op->in_count; i++) {
      int at = 0;
      while (at < count && names[at] != op->in[i]) at++;
      if (at == count) return false;
      in[i] = values[at];
    }
    bool is_logic = op->out_count == 1 && ir_dtype(op->out[0]) == BASE_BOOL;
    if (op->code == IR_SELECT)
      values[count] = in[0] != 0 ? in[1] : in[2];
    else if (op->code == IR_COMPARE && !op->compare->total_order && (in[0] < 10) == (in[1] < 10))
      values[count] = compared(op->compare->direction, in[0], in[1]);
    else if (is_logic && (op->code == IR_AND || op->code == IR_OR || op->code == IR_NOT))
      values[count] = op->code == IR_AND  ? in[0] * in[1]
                      : op->code == IR_OR ? fmax(in[0], in[1])
                                          : 1 - in[0];
    else
      return false;
    names[count++] = op->out[0];
  }
  for (int i = 0; i < 2; i++) {
    results[i] = -1;
    for (int at = 0; at < count; at++)
      if (names[at] == body->results.at[i]) results[i] = values[at];
  }
  return true;
}

/* Such a body sees only how its operands are ordered, so a few pairs show all that it does. It must
 * keep the first NaN, or else the first of the extremes. */
static bool keeps_first_extreme(const ir_block *body, ir_opcode extreme, bool has_nan) {
  const double samples[] = {10, 20, NAN};
  int count = has_nan ? 3 : 2;
  for (int i = 0; i < count * count; i++) {
    double x = samples[i / count], y = samples[i % count], results[2];
    bool later_wins = !isnan(x) && (isnan(y) || (extreme == IR_MAXIMUM ? y > x : y < x));
    double kept = later_wins ? y : x;
    if (!run_body(body, (double[]){x, 1, y, 2}, results) || results[1] != 1 + later_wins ||
        (isnan(kept) ? !isnan(results[0]) : results[0] != kept))
      return false;
  }
  return true;
}

/* The first position must be 0, or else the greatest, and lose a tie. */
static bool starts_from_identity(const ir_op *op, ir_opcode extreme) {
  base_scalar start, identity = ir_identity(extreme, ir_dtype(op->in[0]));
  double results[2];
  return ir_splat_value(op->in[2], &start) && start.u == identity.u &&
         (ir_is_splat_of(op->in[3], 0) ||
          (ir_is_identity(op->in[3], IR_MINIMUM) &&
           run_body(op->regions[0], (double[]){10, 2, 10, 1}, results) && results[1] == 1));
}

static bool counts_along(const ir_value *positions, int64_t axis) {
  const ir_op *op = positions->op;
  if (op && op->code == IR_BROADCAST_IN_DIM && ir_rank(op->in[0]) == 1 &&
      ir_dim(op->in[0], 0) == ir_dim(positions, axis))
    return op->axes->axes.at[0] == axis && counts_along(op->in[0], 0);
  return op && op->code == IR_IOTA && op->axis->axis == axis &&
         base_is(ir_dtype(positions), BASE_KIND_INTEGER) &&
         base_dtype_bytes(ir_dtype(positions)) >=
             (ir_dim(positions, axis) < INT32_MAX || ir_is_symbolic(ir_dim(positions, axis)) ? 4
                                                                                             : 8);
}

ir_opcode ir_arg_extreme(const ir_op *op) {
  if (op->code != IR_REDUCE || op->out_count != 2 || op->axes->axes.len != 1 ||
      !counts_along(op->in[1], op->axes->axes.at[0]))
    return IR_OPCODE_COUNT;
  const ir_opcode extreme = starts_from_identity(op, IR_MAXIMUM) ? IR_MAXIMUM : IR_MINIMUM;
  const bool is_float = base_is(ir_dtype(op->in[0]), BASE_KIND_FLOAT);
  return starts_from_identity(op, extreme) && keeps_first_extreme(op->regions[0], extreme, is_float)
             ? extreme
             : IR_OPCODE_COUNT;
}
