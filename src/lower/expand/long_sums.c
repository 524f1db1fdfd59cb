/* Long reductions whose bodies add floats among other things: a cumulative logaddexp, two sums at
 * once, a running mean. The back ends know how to keep a plain sum accurate, but take such a body
 * term by term, and would lose a rounding at each. So it is computed in f64. A scatter that adds is
 * widened for the same reason. */
#include "lower/expand/parts.h"

#include "ir/toolkit/repeats.h"

enum { MOST_TERMS = 256 }; /* so many equal f32 terms lose 2.4e-6 of their sum */

static base_dtype wide_dtype(base_dtype dtype) {
  return base_is(dtype, BASE_KIND_FLOAT) ? BASE_F64 : dtype;
}

static bool is_short_float(const ir_value *x) { return wide_dtype(ir_dtype(x)) != ir_dtype(x); }

/* (x + y) - x is how a compensated sum finds its own error, which it must then be left to do. */
static bool finds_rounding_error(const ir_op *op) {
  const ir_op *sum = op->code == IR_SUBTRACT ? ir_defined_by(op->in[0], IR_ADD) : NULL;
  return sum && (sum->in[0] == op->in[1] || sum->in[1] == op->in[1]);
}

static bool depends_on_its_type(const ir_op *op) {
  if (op->code == IR_CONSTANT) return false;
  return !ir_has_trait(op, IR_ELEMENTWISE) || op->code == IR_REDUCE_PRECISION ||
         op->code == IR_NEXT_AFTER || op->code == IR_COMPLEX || finds_rounding_error(op) ||
         base_is(ir_dtype(op->in[0]), BASE_KIND_COMPLEX) ||
         (op->code == IR_CONVERT && base_is(ir_dtype(op->in[0]), BASE_KIND_FLOAT) &&
          is_short_float(op->out[0]));
}

/* A segmented scan adds only where two integer keys are equal. Its window does not tell how many
 * terms a total has, so whoever builds one chooses its type. */
static bool starts_anew(const ir_block *body) {
  const ir_op *choice = ir_defined_by(body->results.at[0], IR_SELECT);
  const ir_op *join = choice ? ir_defined_by(choice->in[0], IR_COMPARE) : NULL;
  return join && join->compare->direction == IR_EQ && ir_is_discrete(join->in[0]);
}

static bool drifts(const ir_op *op) {
  if ((op->code != IR_REDUCE && op->code != IR_REDUCE_WINDOW) ||
      ir_region_opcode(op->regions[0]) == IR_ADD ||
      (op->code == IR_REDUCE_WINDOW && starts_anew(op->regions[0])))
    return false;
  ir_dims terms =
      op->code == IR_REDUCE ? ir_dims_pick(ir_shape(op->in[0]), &op->axes->axes) : op->window->size;
  bool adds = false;
  IR_FOR_OPS (inner, op->regions[0]) {
    if (depends_on_its_type(inner)) return false;
    adds |= (inner->code == IR_ADD || inner->code == IR_SUBTRACT) && is_short_float(inner->out[0]);
  }
  return adds && ir_dims_product(&terms) > MOST_TERMS;
}

/* A scatter adds in order. Only the run shows how many terms an element gets, so this goes by the
 * average, or for a narrow float, which stops growing at 256 ones, by the most that it may get. */
static base_dtype dtype_to_scatter_in(const ir_op *op) {
  enum { MOST_NARROW_TERMS = 4, MOST_COPIES = 8, MOST_UPDATES = 1 << 22 };
  const ir_value *target = op->in[0], *updates = op->in[2];
  const ir_opcode combine = ir_region_opcode(op->regions[0]);
  const base_dtype own = ir_dtype(op->out[0]);
  if ((combine != IR_ADD && combine != IR_SUBTRACT) || !base_is(own, BASE_KIND_FLOAT) ||
      !ir_count(target) || !ir_count(updates) || ir_has_no_repeats(op))
    return own;
  const ir_dims window = ir_dims_pick(ir_shape(updates), &op->gather->window_axes);
  const int64_t most = ir_count(updates) / ir_dims_product(&window);
  /* Converting the target must not outweigh a few updates of it in place. */
  if (ir_count(target) > MOST_COPIES * ir_count(updates) && !ir_as_splat(target)) return own;
  if (ir_count(updates) / ir_count(target) > MOST_TERMS || most > MOST_UPDATES) return BASE_F64;
  return most > MOST_NARROW_TERMS ? ir_sum_dtype(own) : own;
}

static bool widen_scatter(ir_builder *b, const ir_op *op, ir_value **out) {
  const base_dtype own = ir_dtype(op->out[0]), wide = dtype_to_scatter_in(op);
  if (wide == own) return false;
  ir_value *in[] = {ir_convert(b, op->in[0], wide), op->in[1], ir_convert(b, op->in[2], wide)};
  ir_block *body = ir_binary_region(b, ir_region_opcode(op->regions[0]), wide);
  out[0] = ir_convert(b, lower_retyped(b, op, in, &body, BASE_DTYPE_COUNT)->out[0], own);
  return true;
}

bool lower_widen_long_sum(ir_builder *b, const ir_op *op, ir_value **out) {
  if (op->code == IR_SCATTER) return op->out_count == 1 && widen_scatter(b, op, out);
  if (!drifts(op)) return false;
  ir_value **in = ir_new_values(b, op->in_count);
  for (int i = 0; i < op->in_count; i++)
    in[i] = ir_convert(b, op->in[i], wide_dtype(ir_dtype(op->in[i])));
  ir_block *body = lower_widened_region(b, op->regions[0], wide_dtype);
  const ir_op *wide = lower_retyped(b, op, in, &body, BASE_DTYPE_COUNT);
  for (int i = 0; i < op->out_count; i++)
    out[i] = ir_convert(b, wide->out[i], ir_dtype(op->out[i]));
  return true;
}
