/* Products for cuBLAS, and convolutions for cuDNN.
 *
 * No threshold here has been timed. A library's kernel cannot be fused, nor run inside a loop of
 * one block, and the library must be installed and loaded. So it gets only an op that would take a
 * generated kernel several times as long as a launch. */
#include "cuda/library/parts.h"

enum {
  SHALLOW = 8,            /* terms for which writing the result is most of the work */
  SMALL_MATRIX = 1 << 12, /* multiplications in one matrix: less than one of cuBLAS's tiles */
  SMALL_SIDE = 32,        /* if both are, most of such a tile would be idle */
  FEW_FEATURES = 8,       /* in one group of the result: too few to use an input again */
  FEW_POSITIONS = 4096,   /* of a result; cuDNN shares no sum among blocks, so they fill no card */
};

/* Multiplications. cuDNN is a separate and a large download, and needs its own order of the axes.
 * Generated tiles need neither, but do not take groups. */
static const double SMALL_CONVOLUTION = 0x1p31, SMALL_GROUPED_CONVOLUTION = 0x1p26;

static bool has_float_operands(const ir_op *op) {
  return ir_is_inexact(op->in[0]) && ir_is_inexact(op->in[1]) && ir_is_inexact(op->out[0]) &&
         ir_count(op->in[0]) && ir_count(op->in[1]) && ir_count(op->out[0]);
}

static int64_t size_along(const ir_value *x, const ir_dims *axes) {
  const ir_dims sizes = ir_dims_pick(ir_shape(x), axes);
  return ir_dims_product(&sizes);
}

/* Products */

/* Three groups of axes, each as one. */
static ir_value *as_stack(ir_builder *b, ir_value *x, const ir_dims *batch, const ir_dims *rows,
                          const ir_dims *columns) {
  ir_dims order = ir_dims_concat(batch, rows);
  order = ir_dims_concat(&order, columns);
  return ir_reshape(b, ir_transpose(b, x, &order),
                    &IR_DIMS(size_along(x, batch), size_along(x, rows), size_along(x, columns)));
}

static ir_dims free_axes(const ir_value *x, const ir_dims *batch, const ir_dims *contracted) {
  const ir_dims bound = ir_dims_concat(batch, contracted);
  return ir_dims_others(ir_rank(x), &bound);
}

/* Products of f16 or bf16 are exact in f32, so cuBLAS may read those as they are. */
static base_dtype factor_dtype(const ir_op *op, base_dtype sum) {
  const base_dtype dtype = ir_dtype(op->in[0]);
  const bool is_half = dtype == BASE_F16 || dtype == BASE_BF16;
  return is_half && dtype == ir_dtype(op->in[1]) && sum == BASE_F32 ? dtype : sum;
}

/* Whether converting the operands to this type loses nothing. */
static bool holds_operands(const ir_op *op, base_dtype sum) {
  for (int i = 0; i < 2; i++)
    if (base_dtypes[ir_dtype(op->in[i])].mantissa_bits > base_dtypes[sum].mantissa_bits ||
        ir_is_complex(op->in[i]) != base_is(sum, BASE_KIND_COMPLEX))
      return false;
  return true;
}

bool cuda_expand_product(ir_builder *b, const ir_op *op, ir_value **out) {
  const base_dtype result = ir_dtype(op->out[0]), sum = ir_sum_dtype(result);
  if (!has_float_operands(op) || !holds_operands(op, sum)) return false;
  const ir_dot_attrs *dot = op->dot;
  ir_value *x = op->in[0], *y = op->in[1];
  const ir_dims rows = free_axes(x, &dot->lhs_batch, &dot->lhs_contract);
  const ir_dims columns = free_axes(y, &dot->rhs_batch, &dot->rhs_contract);
  const int64_t batch = size_along(x, &dot->lhs_batch), m = size_along(x, &rows);
  const int64_t n = size_along(y, &columns), k = size_along(x, &dot->lhs_contract);
  const double work = (double)m * (double)n * (double)k;
  if (base_max(base_max(batch, k), base_max(m, n)) > INT32_MAX ||
      !cuda_wants_library(m > 1 && n > 1 && k >= SHALLOW && work >= SMALL_MATRIX &&
                          base_max(m, n) > SMALL_SIDE &&
                          work * (double)batch >= CUDA_SMALL_PRODUCT))
    return false;
  const base_dtype factor = factor_dtype(op, sum);
  ir_value *in[] = {
      as_stack(b, ir_convert(b, x, factor), &dot->lhs_batch, &rows, &dot->lhs_contract),
      as_stack(b, ir_convert(b, y, factor), &dot->rhs_batch, &dot->rhs_contract, &columns)};
  const ir_type *types[] = {ir_tensor_type(b->module, sum, &IR_DIMS(batch, m, n)), NULL};
  ir_value *product = cuda_build_call(b, CUDA_GEMM, ir_values_of(2, in), types,
                                      IR_DIMS(dot->precision == IR_PRECISION_DEFAULT))[0];
  out[0] = ir_convert(b, ir_reshape(b, product, ir_shape(op->out[0])), result);
  return true;
}

/* Convolutions */

static ir_dims order_of(const ir_conv_layout *layout) {
  return ir_dims_concat(&IR_DIMS(layout->batch, layout->feature), &layout->spatial);
}

/* cuDNN takes two or three spatial axes, so one gets a second. */
static ir_dims with_two_axes(ir_dims shape) {
  if (shape.len == 3) ir_dims_push(&shape, 1);
  return shape;
}

static ir_value *in_library_order(ir_builder *b, ir_value *x, const ir_conv_layout *layout) {
  const ir_dims order = order_of(layout);
  x = ir_transpose(b, x, &order);
  const ir_dims shape = with_two_axes(*ir_shape(x));
  return ir_reshape(b, x, &shape);
}

static bool suits_library(const ir_op *op) {
  const ir_conv_attrs *conv = op->conv;
  if (!has_float_operands(op) || ir_is_complex(op->out[0]) || conv->batch_groups != 1 ||
      conv->stride.len < 1 || conv->stride.len > CUDA_MOST_SPATIAL)
    return false;
  /* cuDNN counts elements in an int, with the padding. */
  double padded =
      (double)(ir_dim(op->in[0], conv->lhs.batch) * ir_dim(op->in[0], conv->lhs.feature));
  for (int i = 0; i < conv->stride.len; i++) {
    if (conv->low.at[i] < 0 || conv->high.at[i] < 0 ||
        base_max(conv->stride.at[i], conv->rhs_dilation.at[i]) > INT32_MAX)
      return false;
    padded *=
        (double)ir_dim(op->in[0], conv->lhs.spatial.at[i]) * (double)conv->lhs_dilation.at[i] +
        (double)conv->low.at[i] + (double)conv->high.at[i];
  }
  if (padded > INT32_MAX || base_max(ir_count(op->in[1]), ir_count(op->out[0])) > INT32_MAX)
    return false;
  const int64_t features = ir_dim(op->in[1], conv->rhs.batch);
  const int64_t positions = ir_count(op->out[0]) / features;
  const double work = (double)positions * (double)ir_count(op->in[1]);
  return cuda_wants_library(
      features / conv->feature_groups >= FEW_FEATURES && positions >= FEW_POSITIONS &&
      work >= (conv->feature_groups > 1 ? SMALL_GROUPED_CONVOLUTION : SMALL_CONVOLUTION));
}

/* cuDNN pads both ends alike, and does not dilate the input. A pad does the rest. */
bool cuda_expand_convolution(ir_builder *b, const ir_op *op, ir_value **out) {
  const base_dtype result = ir_dtype(op->out[0]), sum = ir_sum_dtype(result);
  if (!holds_operands(op, sum) || !suits_library(op)) return false;
  const ir_conv_attrs *conv = op->conv;
  ir_value *x = in_library_order(b, ir_convert(b, op->in[0], sum), &conv->lhs);
  ir_value *weights = in_library_order(b, ir_convert(b, op->in[1], sum), &conv->rhs);
  ir_dims options = ir_dims_filled(CUDA_MOST_OPTIONS, 1), reversed = IR_NO_DIMS;
  options.at[CUDA_MAY_BE_TF32] = conv->precision == IR_PRECISION_DEFAULT;
  options.at[CUDA_GROUPS] = conv->feature_groups;
  for (int i = 0; i < CUDA_MOST_SPATIAL; i++) options.at[CUDA_PADDING + i] = 0;
  ir_pad_attrs pad = ir_no_padding(ir_rank(x));
  for (int i = 0; i < conv->stride.len; i++) {
    const int64_t both = options.at[CUDA_PADDING + i] = base_min(conv->low.at[i], conv->high.at[i]);
    options.at[CUDA_STRIDE + i] = conv->stride.at[i];
    options.at[CUDA_DILATION + i] = conv->rhs_dilation.at[i];
    pad.low.at[2 + i] = conv->low.at[i] - both;
    pad.high.at[2 + i] = conv->high.at[i] - both;
    pad.interior.at[2 + i] = conv->lhs_dilation.at[i] - 1;
    if (conv->reversal.at[i]) ir_dims_push(&reversed, 2 + i);
  }
  ir_value *in[] = {ir_pad(b, x, ir_scalar(b, sum, 0), &pad), ir_reverse(b, weights, &reversed)};
  const ir_dims order = order_of(&conv->out), back = ir_dims_invert(&order);
  const ir_dims shape = ir_dims_pick(ir_shape(op->out[0]), &order), given = with_two_axes(shape);
  const ir_type *types[] = {ir_tensor_type(b->module, sum, &given), NULL};
  ir_value *y = cuda_build_call(b, CUDA_CONVOLVE, ir_values_of(2, in), types, options)[0];
  out[0] = ir_convert(b, ir_transpose(b, ir_reshape(b, y, &shape), &back), result);
  return true;
}
