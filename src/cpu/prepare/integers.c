/* Rewrites of ops on integers whose plain tasks would make poor use of vectors. */
#include "cpu/prepare/prepare.h"

#include "ir/toolkit/formula.h"
#include "ir/toolkit/range.h"

/* No processor divides vectors of u64, even by a constant, and random integers are made that way.
 * With x = high 2^32 + low, x mod d is (high (2^32 mod d) + low) mod d. For a small d that number
 * is below 2^52, so it goes exactly into the mantissa of an f64. */
static bool remainder_by_floats(ir_builder *b, const ir_op *op, ir_value **out) {
  enum { LARGEST_DIVISOR = 1 << 20 };
  const int64_t bits_of_2_52 = 0x4330000000000000, half = INT64_C(1) << 32;
  ir_wide number;
  if (op->code != IR_REMAINDER || ir_dtype(op->out[0]) != BASE_U64 || cpu_is_tiny(op->out[0]) ||
      !ir_constant_integer(op->in[1], &number) || number > LARGEST_DIVISOR ||
      !(number & (number - 1)))
    return false;
  const int64_t divisor = (int64_t)number;
  ir_value *x = op->in[0], *folded = ADD(MUL(SHR(x, 32), half % divisor), AND(x, half - 1));
  x = SUB(ir_bitcast(b, OR(folded, bits_of_2_52), BASE_F64), 0x1p52);
  ir_value *rest = SUB(x, MUL(CALL(ROUND_EVEN, MUL(x, 1 / (double)divisor)), divisor));
  rest = SELECT(IS(rest, LT, 0), ADD(rest, divisor), rest);
  return (out[0] = XOR(ir_bitcast(b, ADD(rest, 0x1p52), BASE_U64), bits_of_2_52));
}

/* Bools that lie in memory are first counted as bytes, which fill a vector without widening. */
static bool count_in_bytes(ir_builder *b, const ir_op *op, ir_value **out) {
  enum { ROWS = 32, WIDTH = 64, TILE = ROWS * WIDTH, FEWEST_TILES = 4 };
  const ir_op *convert = op->code == IR_REDUCE ? ir_defined_by(op->in[0], IR_CONVERT) : NULL;
  if (!convert || convert->in[0]->op || ir_dtype(convert->in[0]) != BASE_BOOL ||
      ir_rank(op->out[0]) || fuse_reduction_opcode(op) != IR_ADD ||
      !base_is(ir_dtype(op->out[0]), BASE_KIND_INTEGER) ||
      ir_count(op->in[0]) < FEWEST_TILES * TILE)
    return false;
  ir_value *marks = ir_flatten(b, convert->in[0]);
  const int64_t tiles = ir_count(marks) / TILE;
  ir_value *whole =
      ir_reshape(b, ir_slice_axis(b, marks, 0, 0, tiles * TILE), &IR_DIMS(tiles, ROWS, WIDTH));
  ir_value *parts[] = {
      ir_flatten(b, ir_reduce(b, IR_ADD, ir_convert(b, whole, BASE_U8), &IR_DIMS(1))),
      ir_slice_axis(b, marks, 0, tiles * TILE, ir_count(marks))};
  out[0] = op->in[1];
  for (int i = 0; i < 2; i++)
    out[0] =
        ADD(out[0], ir_reduce(b, IR_ADD, ir_convert(b, parts[i], ir_dtype(out[0])), &IR_DIMS(0)));
  return true;
}

/* A traced check takes the largest of a u64 for each element that is wrong. Nearly always none is,
 * and finding that out is much cheaper. */
static bool test_before_maximum(ir_builder *b, const ir_op *op, ir_value **out) {
  const ir_op *select = op->code == IR_REDUCE ? ir_defined_by(op->in[0], IR_SELECT) : NULL;
  if (!select || select->block != op->block || ir_dtype(op->out[0]) != BASE_U64 ||
      ir_rank(op->out[0]) || fuse_reduction_opcode(op) != IR_MAXIMUM ||
      !ir_is_identity(select->in[2], IR_MAXIMUM) ||
      ir_count(select->in[0]) < cpu_fuse_machine.small_domain)
    return false;
  ir_builder some = ir_region_builder(b), none = ir_region_builder(b);
  ir_block_add_result(b->module, some.block, ir_clone_with(&some, op, op->in)->out[0]);
  ir_block_add_result(b->module, none.block, op->in[1]);
  return (out[0] =
              ir_if(b, ir_reduce(b, IR_OR, select->in[0], &op->axes->axes), some.block, none.block)
                  ->out[0]);
}

bool cpu_expand_integer_op(ir_builder *b, const ir_op *op, ir_value **out) {
  return remainder_by_floats(b, op, out) || count_in_bytes(b, op, out) ||
         test_before_maximum(b, op, out);
}
