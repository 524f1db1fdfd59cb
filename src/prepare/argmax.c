/* argmax and argmin as two plain reductions: the extreme, and then the first position that holds
 * it. Both run in vectors, which a reduction of pairs cannot, since it must keep its order.
 *
 * A long row is read only once. Each block of it gets its extreme, and the second reduction looks
 * only into the first block that has the extreme of all. */
#include "prepare/prepare.h"

#include "ir/toolkit/compose.h"
#include "ir/toolkit/formula.h"

#include <math.h>

/* A limit, which sizes run_body's tables. A longer body stays an ordinary reduction. */
enum { MOST_BODY_OPS = 16 };
/* To combine the lanes at the end of a block takes as long as to read 100 elements. */
enum { SHORTEST_BLOCK = 256, FEWEST_BLOCKS = 8 };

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
         base_dtype_bytes(ir_dtype(positions)) >= (ir_dim(positions, axis) < INT32_MAX ? 4 : 8);
}

static ir_value *first_position(ir_builder *b, ir_value *x, ir_value *extremes, int axis) {
  const ir_dims kept = ir_dims_others(ir_rank(x), &IR_DIMS(axis));
  ir_value *holds = IS(x, EQ, ir_broadcast_in_dim(b, extremes, ir_shape(x), &kept));
  if (ir_is_inexact(x)) holds = OR(holds, IS(x, NE, x));
  const base_dtype dtype = ir_dim(x, axis) < INT32_MAX ? BASE_I32 : BASE_I64;
  ir_value *positions = ir_iota(b, dtype, ir_shape(x), axis);
  ir_value *never = ir_splat(b, positions->type, ir_identity(IR_MINIMUM, dtype));
  return ir_reduce(b, IR_MINIMUM, SELECT(holds, positions, never), &IR_DIMS(axis));
}

/* A minimum of floats takes two instructions less than a maximum. */
static ir_value *extreme_of(ir_builder *b, ir_opcode extreme, ir_value *x, int axis) {
  if (extreme == IR_MINIMUM || !ir_is_inexact(x)) return ir_reduce(b, extreme, x, &IR_DIMS(axis));
  return CALL(NEGATE, ir_reduce(b, IR_MINIMUM, CALL(NEGATE, x), &IR_DIMS(axis)));
}

/* Along the last axis. A last block that is not whole starts earlier. */
static void search_by_blocks(ir_builder *b, ir_opcode extreme, ir_value *x, ir_value **out) {
  const int axis = ir_rank(x) - 1;
  const int64_t length = ir_dim(x, axis);
  int64_t block = SHORTEST_BLOCK;
  while (4 * block * block < length) block *= 2;
  ir_value *whole = ir_slice_axis(b, x, axis, 0, length / block * block);
  ir_value *parts[2] = {
      extreme_of(b, extreme, ir_split_axis(b, whole, axis, length / block), axis + 1)};
  if (length % block) {
    ir_value *last = ir_split_axis(b, ir_slice_axis(b, x, axis, length - block, length), axis, 1);
    parts[1] = extreme_of(b, extreme, last, axis + 1);
  }
  ir_value *extremes = ir_concatenate(b, parts[1] ? 2 : 1, parts, axis);
  out[0] = extreme_of(b, extreme, extremes, axis);
  ir_value *start = ir_convert(b, first_position(b, extremes, out[0], axis), BASE_I64);
  start = BINARY(IR_MINIMUM, MUL(start, block), length - block);
  ir_gather_attrs rows = {.window_axes = IR_DIMS(axis),
                          .operand_batch_axes = ir_dims_range(0, axis),
                          .index_batch_axes = ir_dims_range(0, axis),
                          .index_map = IR_DIMS(axis),
                          .index_vector_axis = axis,
                          .slice_sizes = ir_dims_filled(axis + 1, 1)};
  rows.slice_sizes.at[axis] = block;
  ir_value *within = first_position(b, ir_gather(b, x, start, &rows), out[0], axis);
  out[1] = ADD(start, ir_convert(b, within, BASE_I64));
}

bool prepare_expand_argmax(const fuse_machine *machine, ir_builder *b, const ir_op *op,
                           ir_value **out) {
  if (op->code != IR_REDUCE || op->out_count != 2 || op->axes->axes.len != 1 ||
      fuse_can_compute(machine, op))
    return false;
  ir_value *x = op->in[0], *positions = op->in[1];
  bool is_float = base_is(ir_dtype(x), BASE_KIND_FLOAT);
  /* The extreme of zeros may have another sign than the first of them. */
  if ((is_float && op->out[0]->uses) || !counts_along(positions, op->axes->axes.at[0]))
    return false;
  ir_opcode extreme = starts_from_identity(op, IR_MAXIMUM) ? IR_MAXIMUM : IR_MINIMUM;
  if (!starts_from_identity(op, extreme) || !keeps_first_extreme(op->regions[0], extreme, is_float))
    return false;

  const int axis = (int)op->axes->axes.at[0];
  if (axis == ir_rank(x) - 1 && axis + 1 < BASE_MAX_RANK && ir_count(x) &&
      ir_dim(x, axis) >= FEWEST_BLOCKS * SHORTEST_BLOCK) {
    search_by_blocks(b, extreme, x, out);
  } else {
    out[0] = extreme_of(b, extreme, x, axis);
    out[1] = first_position(b, x, out[0], axis);
  }
  out[1] = ir_convert(b, out[1], ir_dtype(positions));
  return true;
}
