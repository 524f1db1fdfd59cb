/* argmax and argmin as two plain reductions: the extreme, and then the first position that holds
 * it. Both run in vectors, which a reduction of pairs cannot, since it must keep its order.
 *
 * A long row is read only once. Each block of it gets its extreme, and the second reduction looks
 * only into the first block that has the extreme of all. */
#include "prepare/prepare.h"

#include "ir/toolkit/argmax.h"
#include "ir/toolkit/formula.h"

/* To combine the lanes at the end of a block takes as long as to read 100 elements. */
enum { SHORTEST_BLOCK = 256, FEWEST_BLOCKS = 8 };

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
  const ir_opcode extreme = ir_arg_extreme(op);
  if (extreme == IR_OPCODE_COUNT || fuse_can_compute(machine, op)) return false;
  ir_value *x = op->in[0], *positions = op->in[1];
  /* The extreme of zeros may have another sign than the first of them. */
  if (base_is(ir_dtype(x), BASE_KIND_FLOAT) && op->out[0]->uses) return false;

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
