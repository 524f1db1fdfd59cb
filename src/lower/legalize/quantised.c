/* Legalisation: quantised arrays, which the parser holds as their integers (text/quantised.c).
 *
 * An element stands for (integer - zero point) * scale. The specification defines a product by
 * those floats. But a scale that is constant along the sum can be taken out of it, and so can the
 * zero points, which leaves a product of the integers themselves:
 *
 *   sum (x - zx) sx (w - zw) sw  =  sx sw (sum x w - zx sum (w - zw) - zw sum x)
 *
 * That is exact until the last multiplication, so it is within the rounding of the floats' sum. */
#include "ir/toolkit/compose.h"
#include "ir/toolkit/formula.h"
#include "lower/legalize/builtin.h"

#include <string.h>

typedef struct {
  ir_value *x;                  /* integers, or floats that are to become them */
  ir_value *scale, *zero_point; /* NULL for an operand of a product that is not quantised */
  int64_t axis;                 /* along which those two vary, or -1 if they are scalars */
} scaled;

static scaled scaled_of(const ir_op *op, ir_value *const *in) {
  const double axis = ir_setting_number(op->custom->settings, "axis", -1);
  return (scaled){in[0], in[1], in[2], axis >= 0 && axis < BASE_MAX_RANK ? (int64_t)axis : -1};
}

static ir_value *spread(ir_builder *b, ir_value *each, int64_t axis, const ir_value *like) {
  return ir_broadcast_in_dim(b, each, ir_shape(like), axis < 0 ? &IR_NO_DIMS : &IR_DIMS(axis));
}

static bool has_zero_point(const scaled *s) { return !ir_is_splat_of(s->zero_point, 0); }

/* The difference may not fit the integers' own type. */
static ir_value *centred(ir_builder *b, const scaled *s) {
  if (!has_zero_point(s)) return s->x;
  const base_dtype wide = base_dtypes[ir_dtype(s->x)].bits < 32 ? BASE_I32 : BASE_I64;
  return SUB(ir_convert(b, s->x, wide),
             spread(b, ir_convert(b, s->zero_point, wide), s->axis, s->x));
}

static void dequantise(const lower_call *c) {
  ir_builder *b = c->site->b;
  const scaled s = scaled_of(c->site->op, c->site->in);
  c->site->out[0] =
      MUL(ir_convert(b, centred(b, &s), ir_dtype(s.scale)), spread(b, s.scale, s.axis, s.x));
}

/* The bounds are the last two operands. In a narrow float they are rounded, so they are applied to
 * the integers too. */
static void quantise(const lower_call *c) {
  ir_builder *b = c->site->b;
  ir_value **in = c->site->in;
  const scaled s = scaled_of(c->site->op, in);
  const base_dtype real = ir_dtype(s.x), stored = c->types[0]->dtype;
  ir_value *x = DIV(s.x, spread(b, s.scale, s.axis, s.x));
  if (has_zero_point(&s)) x = ADD(x, spread(b, ir_convert(b, s.zero_point, real), s.axis, x));
  x = ir_clamp(b, ir_convert(b, in[3], real), x, ir_convert(b, in[4], real));
  x = ir_convert(b, CALL(ROUND_EVEN, x), stored);
  if (base_dtypes[stored].bits > base_dtypes[real].mantissa_bits + 1)
    x = ir_clamp(b, in[3], x, in[4]);
  c->site->out[0] = x;
}

const lower_builtin lower_quantised_builtins[] = {
    {IR_QUANTISE, quantise, 5, 1, 0},
    {IR_DEQUANTISE, dequantise, 3, 1, 0},
    {0},
};

/* Products */

static scaled factor_of(const lower_site *site, int side) {
  const ir_op *op = ir_defined_by(site->op->in[side], IR_CUSTOM_CALL);
  if (!op || strcmp(op->custom->target, IR_DEQUANTISE) != 0 || op->in_count != 3)
    return (scaled){site->in[side], .axis = -1};
  ir_value *in[3];
  for (int i = 0; i < 3; i++) in[i] = site->legalizer->copies[op->in[i]->id];
  return scaled_of(op, in);
}

static ir_dims summed_axes(const ir_op *op, int side) {
  if (op->code == IR_DOT_GENERAL) return side ? op->dot->rhs_contract : op->dot->lhs_contract;
  ir_dims axes = (side ? op->conv->rhs : op->conv->lhs).spatial;
  ir_dims_push(&axes, (side ? op->conv->rhs : op->conv->lhs).feature);
  return axes;
}

/* The result's axis for an operand's, or -1 if it has none. */
static int64_t result_axis(const ir_op *op, int side, int64_t axis) {
  const ir_dims summed = summed_axes(op, side);
  if (axis < 0 || ir_dims_find(&summed, axis) >= 0) return -1;
  if (op->code == IR_CONVOLUTION) return side ? op->conv->out.feature : -1;
  const ir_dims *batch = side ? &op->dot->rhs_batch : &op->dot->lhs_batch;
  if (ir_dims_find(batch, axis) >= 0) return ir_dims_find(batch, axis);
  const ir_dims paired = ir_dims_concat(batch, &summed);
  const ir_dims free = ir_dims_others(ir_rank(op->in[side]), &paired);
  return (side ? ir_rank(op->in[0]) - summed.len : batch->len) + ir_dims_find(&free, axis);
}

/* The sums of an operand over its summed axes, in the shape of the result. */
static ir_value *sums_of(const lower_site *site, int side, ir_value *x, const ir_value *result) {
  ir_builder *b = site->b;
  const ir_dims summed = summed_axes(site->op, side);
  ir_dims axes = ir_dims_others(ir_rank(x), &summed);
  for (int i = 0; i < axes.len; i++) axes.at[i] = result_axis(site->op, side, axes.at[i]);
  x = ir_reduce(b, IR_ADD, ir_convert(b, x, BASE_I32), &summed);
  return ir_broadcast_in_dim(b, x, ir_shape(result), &axes);
}

/* The fast products are of i8. A u8 becomes one if it and its zero point both lose 128. */
static void make_signed(ir_builder *b, scaled *s) {
  s->zero_point = ir_convert(b, s->zero_point, BASE_I32);
  if (ir_dtype(s->x) == BASE_U8) {
    s->x = XOR(s->x, 128);
    s->zero_point = SUB(s->zero_point, 128);
  }
  s->x = ir_convert(b, s->x, BASE_I8);
}

/* What a convolution pads with stands for 0, so it is the zero point. */
static ir_value *pad_with_zero_point(ir_builder *b, const scaled *s, ir_conv_attrs *conv) {
  ir_pad_attrs pad = ir_no_padding(ir_rank(s->x));
  for (int i = 0; i < conv->lhs.spatial.len; i++) {
    const int64_t axis = conv->lhs.spatial.at[i];
    pad.low.at[axis] = conv->low.at[i];
    pad.high.at[axis] = conv->high.at[i];
    pad.interior.at[axis] = conv->lhs_dilation.at[i] - 1;
    conv->low.at[i] = conv->high.at[i] = 0;
    conv->lhs_dilation.at[i] = 1;
  }
  return ir_pad(b, s->x, ir_convert(b, s->zero_point, BASE_I8), &pad);
}

static bool suits_integers(const ir_op *op, const scaled f[2]) {
  enum { MOST_TERMS = INT32_MAX / (255 * 255) };
  const ir_dims summed = summed_axes(op, 1);
  int64_t terms = 1;
  for (int axis = 0; axis < ir_rank(f[1].x); axis++)
    if (ir_dims_find(&summed, axis) >= 0) terms *= base_max(ir_dim(f[1].x, axis), 1);
  for (int side = 0; side < 2; side++)
    if (!f[side].scale || base_dtypes[ir_dtype(f[side].x)].bits > 8) return false;
  if (op->code == IR_CONVOLUTION && (has_zero_point(&f[1]) || ir_dtype(f[1].x) == BASE_U8))
    return false;
  return terms <= MOST_TERMS;
}

static ir_value *integer_product(const lower_site *site, scaled f[2]) {
  ir_builder *b = site->b;
  const ir_op *op = site->op;
  bool is_shifted[2];
  for (int side = 0; side < 2; side++) {
    is_shifted[side] = has_zero_point(&f[side]) || ir_dtype(f[side].x) == BASE_U8;
    make_signed(b, &f[side]);
  }
  ir_value *sum;
  if (op->code == IR_DOT_GENERAL) {
    sum = ir_dot_general(b, f[0].x, f[1].x, op->dot, BASE_I32);
  } else {
    ir_conv_attrs conv = *op->conv;
    ir_value *image = is_shifted[0] ? pad_with_zero_point(b, &f[0], &conv) : f[0].x;
    sum = ir_convolution(b, image, f[1].x, &conv, BASE_I32);
  }
  for (int side = 0; side < 2; side++) {
    if (!is_shifted[side]) continue;
    ir_value *other = side == 0 && is_shifted[1] ? centred(b, &f[1]) : f[!side].x;
    sum = SUB(sum, MUL(spread(b, f[side].zero_point, result_axis(op, side, f[side].axis), sum),
                       sums_of(site, !side, other, sum)));
  }
  return sum;
}

/* In a narrower float, the rounding of each term would show. */
bool lower_quantised_product(const lower_site *site) {
  ir_builder *b = site->b;
  const ir_op *op = site->op;
  const base_dtype real = ir_dtype(op->out[0]);
  if (real != BASE_F32 && real != BASE_F64) return false;
  scaled f[2] = {factor_of(site, 0), factor_of(site, 1)};
  for (int side = 0; side < 2; side++) {
    if (ir_dtype(site->in[side]) != real) return false;
    if (f[side].axis >= 0 && result_axis(op, side, f[side].axis) < 0)
      f[side] = (scaled){site->in[side], .axis = -1};
  }
  if (!f[0].scale && !f[1].scale) return false;
  ir_value *sum;
  if (suits_integers(op, f)) {
    sum = ir_convert(b, integer_product(site, f), real);
  } else {
    ir_value *in[2];
    for (int side = 0; side < 2; side++)
      in[side] = f[side].scale ? ir_convert(b, centred(b, &f[side]), real) : f[side].x;
    sum = op->code == IR_DOT_GENERAL ? ir_dot_general(b, in[0], in[1], op->dot, real)
                                     : ir_convolution(b, in[0], in[1], op->conv, real);
  }
  for (int side = 0; side < 2; side++)
    if (f[side].scale)
      sum = MUL(sum, spread(b, f[side].scale, result_axis(op, side, f[side].axis), sum));
  site->out[0] = sum;
  return true;
}
