/* Derivatives of dots and convolutions, which are linear in each operand, and of the FFT. */
#include "transform/rules/rules.h"

#include "ir/toolkit/formula.h"

static void jvp_product(ir_builder *b, ir_op *op, ir_value *const *din, ir_value **dout) {
  for (int i = 0; i < 2; i++) {
    if (!din[i]) continue;
    ir_value *in[] = {op->in[0], op->in[1]};
    in[i] = din[i];
    dout[0] = ir_sum(b, dout[0], ir_clone_with(b, op, in)->out[0]);
  }
}

/* x, with zeros for what is not finite in each slice that meets nothing that `counts`. Its `axes`
 * go with the `other_axes` of that. */
static ir_value *finite_unless_met(ir_builder *b, ir_value *x, const ir_dims *axes,
                                   ir_value *counts, const ir_dims *other_axes) {
  ir_dims within = ir_dims_others(ir_rank(counts), other_axes);
  ir_value *met = ir_reduce(b, IR_OR, counts, &within);
  ir_dims left = ir_dims_others(ir_rank(counts), &within), targets = left;
  for (int k = 0; k < left.len; k++) targets.at[k] = axes->at[ir_dims_find(other_axes, left.at[k])];
  met = ir_broadcast_in_dim(b, met, ir_shape(x), &targets);
  return ir_mask(b, OR(met, IS(SUB(x, x), EQ, 0)), x);
}

/* The guard of a product that a select may discard, as one does a row of missing data. */
static ir_value *guard_factor(ad_sweep *s, const ir_op *op, ir_value *factor, const ir_dims *axes,
                              ir_value *ct, const ir_dims *ct_axes) {
  ir_builder *b = s->b;
  bool finite = !ir_is_inexact(factor) || ir_defined_by(factor, IR_CONSTANT);
  bool has_pole = ad_facts(s, factor) & AD_AFTER_POLE;
  factor = ir_convert(b, factor, ir_dtype(ct));
  if (finite || !(ad_facts(s, op->out[0]) & AD_SELECTED)) return factor;
  return finite_unless_met(b, factor, axes, has_pole ? ad_support(b, ct) : IS(ct, NE, 0), ct_axes);
}

/* Dots */

ad_dot_side ad_dot_side_of(const ir_op *op, int i) {
  const ir_dot_attrs *dot = op->dot;
  ad_dot_side side = {.batch = i ? dot->rhs_batch : dot->lhs_batch,
                      .contract = i ? dot->rhs_contract : dot->lhs_contract};
  ir_dims bound = ir_dims_concat(&side.batch, &side.contract);
  side.free = ir_dims_others(ir_rank(op->in[i]), &bound);
  int start = i ? ir_rank(op->out[0]) - side.free.len : side.batch.len;
  side.free_in_result = ir_dims_range(start, start + side.free.len);
  return side;
}

static ir_value *dot_cotangent(ad_sweep *s, const ir_op *op, int i, ir_value *ct) {
  ad_dot_side own = ad_dot_side_of(op, i), other = ad_dot_side_of(op, 1 - i);
  ir_dims ct_batch = ir_dims_range(0, own.batch.len);
  ir_dims met = ir_dims_concat(&other.batch, &other.free);
  ir_dims ct_met = ir_dims_concat(&ct_batch, &other.free_in_result);
  ir_value *factor = guard_factor(s, op, op->in[1 - i], &met, ct, &ct_met);
  if ((ad_facts(s, op->out[0]) & AD_BEFORE_ROOT) && !(ad_facts(s, op->in[1 - i]) & AD_VARIED))
    ct = finite_unless_met(s->b, ct, &ct_met, ad_support(s->b, op->in[1 - i]),
                           &met); /* a constant row of zeros */

  /* The factor's contracted axes come out in its own order. */
  ir_dims left_over = ir_dims_others(ir_rank(factor), &met), contracted = left_over;
  for (int k = 0; k < left_over.len; k++)
    contracted.at[k] = own.contract.at[ir_dims_find(&other.contract, left_over.at[k])];

  /* Whichever axes the operand has first should come out first, which spares a transpose. */
  bool ct_first = !contracted.len || (own.free.len && own.free.at[0] < contracted.at[0]);
  ir_dot_attrs dot = {ct_batch, other.batch, other.free_in_result, other.free, op->dot->precision};
  if (!ct_first)
    dot = (ir_dot_attrs){dot.rhs_batch, dot.lhs_batch, dot.rhs_contract, dot.lhs_contract,
                         dot.precision};
  ir_value *product =
      ir_dot_general(s->b, ct_first ? ct : factor, ct_first ? factor : ct, &dot, ir_dtype(ct));
  ir_dims rest =
      ct_first ? ir_dims_concat(&own.free, &contracted) : ir_dims_concat(&contracted, &own.free);
  ir_dims origins = ir_dims_concat(&own.batch, &rest), order = ir_dims_invert(&origins);
  return ir_transpose(s->b, product, &order);
}

static void transpose_dot(ad_sweep *s, const ir_op *op, ir_value *const *ct) {
  for (int i = 0; i < 2; i++)
    if (ad_is_active(s, op->in[i])) ad_accumulate(s, op->in[i], dot_cotangent(s, op, i, ct[0]));
}

/* Convolutions */

static ir_conv_layout swapped(ir_conv_layout layout) {
  return (ir_conv_layout){layout.feature, layout.batch, layout.spatial};
}

static int64_t dilated(const ir_value *x, const ir_conv_layout *layout, int i,
                       const ir_dims *dilation) {
  return (ir_dim(x, layout->spatial.at[i]) - 1) * dilation->at[i] + 1;
}

/* Moves the groups, the major part of axis `from`, to be the major part of axis `to`. */
static ir_value *regroup(ir_builder *b, ir_value *x, int64_t groups, int64_t from, int64_t to) {
  if (groups == 1) return x;
  x = ir_split_axis(b, x, (int)from, groups);
  return ir_join_axes(b, ir_move_axis(b, x, (int)from, (int)to), (int)to);
}

/* The filter's spatial axes on which the window is, or is not, reversed. */
static ir_dims axes_with_reversal(const ir_conv_attrs *conv, bool reversed) {
  ir_dims axes = {0};
  for (int i = 0; i < conv->reversal.len; i++)
    if (conv->reversal.at[i] == reversed) ir_dims_push(&axes, conv->rhs.spatial.at[i]);
  return axes;
}

static ir_value *conv_input_cotangent(ir_builder *b, const ir_op *op, ir_value *ct) {
  const ir_conv_attrs *conv = op->conv;
  int64_t groups = conv->feature_groups * conv->batch_groups;
  ir_conv_attrs back = *conv;
  back.lhs = conv->out;
  back.rhs = swapped(conv->rhs);
  back.out = conv->lhs;
  back.stride = conv->lhs_dilation;
  back.lhs_dilation = conv->stride;
  back.feature_groups = groups;
  back.batch_groups = 1;
  for (int i = 0; i < conv->stride.len; i++) {
    back.reversal.at[i] = 0;
    back.low.at[i] = dilated(op->in[1], &conv->rhs, i, &conv->rhs_dilation) - 1 - conv->low.at[i];
    back.high.at[i] = dilated(op->in[0], &conv->lhs, i, &conv->lhs_dilation) + conv->low.at[i] -
                      dilated(ct, &conv->out, i, &conv->stride);
  }
  ir_dims flipped = axes_with_reversal(conv, false);
  ir_value *filter = ir_reverse(b, ir_convert(b, op->in[1], ir_dtype(ct)), &flipped);
  filter = regroup(b, filter, groups, conv->rhs.batch, conv->rhs.feature);
  ir_value *product = ir_convolution(b, ct, filter, &back, ir_dtype(ct));
  return regroup(b, product, conv->batch_groups, conv->lhs.feature, conv->lhs.batch);
}

/* The input, convolved with the cotangent as a filter, summing over the batch. */
static ir_value *conv_filter_cotangent(ad_sweep *s, const ir_op *op, ir_value *ct) {
  const ir_conv_attrs *conv = op->conv;
  ir_conv_attrs back = *conv;
  back.lhs = swapped(conv->lhs);
  back.rhs = swapped(conv->out);
  back.out = swapped(conv->rhs);
  back.stride = conv->rhs_dilation;
  back.rhs_dilation = conv->stride;
  back.feature_groups = conv->batch_groups;
  back.batch_groups = conv->feature_groups;
  for (int i = 0; i < conv->stride.len; i++) {
    back.reversal.at[i] = 0;
    back.high.at[i] = dilated(ct, &conv->out, i, &conv->stride) - 1 - conv->low.at[i] +
                      dilated(op->in[1], &conv->rhs, i, &conv->rhs_dilation) -
                      dilated(op->in[0], &conv->lhs, i, &conv->lhs_dilation);
  }
  bool by_item = conv->batch_groups == 1;
  ir_value *input =
      guard_factor(s, op, op->in[0], by_item ? &IR_DIMS(conv->lhs.batch) : &IR_NO_DIMS, ct,
                   by_item ? &IR_DIMS(conv->out.batch) : &IR_NO_DIMS);
  ir_dims flipped = axes_with_reversal(conv, true);
  return ir_reverse(s->b, ir_convolution(s->b, input, ct, &back, ir_dtype(ct)), &flipped);
}

static void transpose_convolution(ad_sweep *s, const ir_op *op, ir_value *const *ct) {
  if (ir_count(op->in[0]) == 0 || ir_count(op->in[1]) == 0) return;
  if (ad_is_active(s, op->in[0]))
    ad_accumulate(s, op->in[0], conv_input_cotangent(s->b, op, ct[0]));
  if (ad_is_active(s, op->in[1])) ad_accumulate(s, op->in[1], conv_filter_cotangent(s, op, ct[0]));
}

/* Fourier transforms, whose matrices are symmetric */

static ir_value *fft_of_kind(ir_builder *b, const ir_op *op, ir_fft_kind kind, ir_value *x) {
  return ir_rebuild(b, op, &x, (ir_changes){.attrs = &(ir_fft_attrs){kind, op->fft->length}})
      ->out[0];
}

/* The inverse counts each frequency twice but zero and Nyquist's, which have no mirror image. */
static ir_value *inverse_real_cotangent(ir_builder *b, const ir_op *op, ir_value *ct) {
  ir_value *spectrum = ir_conj(b, fft_of_kind(b, op, IR_FFT_REAL, ct));
  int last = ir_rank(ct) - 1;
  ir_value *frequency = ir_iota(b, BASE_I64, ir_shape(spectrum), last);
  ir_value *nyquist = IS(MUL(frequency, 2), EQ, (double)ir_dim(ct, last));
  ir_value *alone = ir_binary(b, IR_OR, IS(frequency, EQ, 0), nyquist);
  double scale = 1 / (double)ir_dims_product(&op->fft->length);
  ir_value *once = ir_full_like(b, spectrum, scale), *twice = ir_full_like(b, spectrum, 2 * scale);
  return ir_multiply(b, spectrum, ir_select(b, alone, once, twice));
}

static void transpose_fft(ad_sweep *s, const ir_op *op, ir_value *const *ct) {
  ir_builder *b = s->b;
  ir_value *x = op->in[0];
  int last = ir_rank(x) - 1;
  if (op->fft->kind == IR_FFT_INVERSE_REAL) {
    ad_accumulate(s, x, inverse_real_cotangent(b, op, ct[0]));
  } else if (op->fft->kind == IR_FFT_REAL) {
    ir_value *whole = ir_pad_axis(b, ct[0], NULL, last, 0, ir_dim(x, last) - ir_dim(ct[0], last));
    ad_accumulate(s, x, fft_of_kind(b, op, IR_FFT_FORWARD, whole));
  } else {
    ad_accumulate(s, x, fft_of_kind(b, op, op->fft->kind, ct[0]));
  }
}

const ad_rule_table ad_product_rules = {
    [IR_DOT_GENERAL] = AD_RULE(.jvp = jvp_product, .transpose = transpose_dot),
    [IR_CONVOLUTION] = AD_RULE(.jvp = jvp_product, .transpose = transpose_convolution),
    [IR_FFT] = AD_RULE(.jvp = ad_jvp_linear, .transpose = transpose_fft),
};
