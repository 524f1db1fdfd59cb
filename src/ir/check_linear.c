/* Constraints of products, convolutions, Fourier transforms and triangular matrices. */
#include "ir/check.h"

#include <inttypes.h>

/* The operands may differ in type, as in XLA; the product is formed in the result's. */
static base_dtype product_dtype(const ir_check *c) {
  const ir_op *op = c->op;
  return op->out[0]->type ? ir_dtype(op->out[0]) : ir_dtype(op->in[0]);
}

static ir_dims paired_sizes(const ir_check *c, const char *what, const ir_dims *lhs_axes,
                            const ir_dims *rhs_axes) {
  ir_dims lhs = ir_dims_pick(ir_shape(c->op->in[0]), lhs_axes);
  ir_dims rhs = ir_dims_pick(ir_shape(c->op->in[1]), rhs_axes);
  IR_REQUIRE(c, ir_dims_equal(&lhs, &rhs), "the %s sizes %s and %s differ", what,
             ir_show_dims(c, &lhs), ir_show_dims(c, &rhs));
  return lhs;
}

static ir_dims free_sizes(const ir_check *c, const char *what, const ir_value *x,
                          const ir_dims *batch, const ir_dims *contract) {
  ir_dims taken = ir_require_disjoint(c, what, batch, contract, ir_rank(x));
  ir_dims others = ir_dims_others(ir_rank(x), &taken);
  return ir_dims_pick(ir_shape(x), &others);
}

void ir_check_dot(const ir_check *c) {
  const ir_op *op = c->op;
  const ir_dot_attrs *dot = op->dot;
  ir_dims rows =
      free_sizes(c, "the lhs dimensions", op->in[0], &dot->lhs_batch, &dot->lhs_contract);
  ir_dims columns =
      free_sizes(c, "the rhs dimensions", op->in[1], &dot->rhs_batch, &dot->rhs_contract);
  ir_dims shape = paired_sizes(c, "batching", &dot->lhs_batch, &dot->rhs_batch);
  paired_sizes(c, "contracting", &dot->lhs_contract, &dot->rhs_contract);
  IR_REQUIRE(c, shape.len + rows.len + columns.len <= BASE_MAX_RANK,
             "the result would have too many axes");
  shape = ir_dims_concat(&shape, &rows);
  shape = ir_dims_concat(&shape, &columns);
  ir_infer(c, 0, product_dtype(c), &shape);
}

static void check_layout(const ir_check *c, const char *what, const ir_conv_layout *layout,
                         int rank) {
  IR_REQUIRE(c, layout->spatial.len == rank - 2, "%s must name %d spatial axes", what, rank - 2);
  ir_require_disjoint(c, what, &IR_DIMS(layout->batch, layout->feature), &layout->spatial, rank);
}

static void require_multiple(const ir_check *c, const char *what, int64_t size, int64_t groups) {
  IR_REQUIRE(c, size % groups == 0, "%s, %" PRId64 ", does not divide into %" PRId64 " groups",
             what, size, groups);
}

static void check_groups(const ir_check *c) {
  const ir_conv_attrs *conv = c->op->conv;
  const ir_value *lhs = c->op->in[0], *rhs = c->op->in[1];
  int64_t features = ir_dim(lhs, conv->lhs.feature), outputs = ir_dim(rhs, conv->rhs.batch);
  IR_REQUIRE(c, base_min(conv->feature_groups, conv->batch_groups) == 1,
             "feature_group_count and batch_group_count must be positive, and one of them 1");
  if (conv->batch_groups > 1) ir_require_known(c, base_max(ir_dim(lhs, conv->lhs.batch), outputs));
  if (conv->feature_groups > 1) ir_require_known(c, base_max(features, outputs));
  require_multiple(c, "the batch size", ir_dim(lhs, conv->lhs.batch), conv->batch_groups);
  require_multiple(c, "the input's feature count", features, conv->feature_groups);
  require_multiple(c, "the output's feature count", outputs,
                   conv->feature_groups * conv->batch_groups);
  IR_REQUIRE(c, ir_dim(rhs, conv->rhs.feature) == features / conv->feature_groups,
             "the filter takes %" PRId64 " features, but a group of the input has %" PRId64,
             ir_dim(rhs, conv->rhs.feature), features / conv->feature_groups);
}

void ir_check_convolution(const ir_check *c) {
  const ir_conv_attrs *conv = c->op->conv;
  const ir_value *lhs = c->op->in[0], *rhs = c->op->in[1];
  int rank = ir_rank(lhs), spatial = rank - 2;
  IR_REQUIRE(c, rank >= 2 && ir_rank(rhs) == rank, "the operands need one rank, of 2 or more");
  check_layout(c, "the input's dimension numbers", &conv->lhs, rank);
  check_layout(c, "the filter's dimension numbers", &conv->rhs, rank);
  check_layout(c, "the output's dimension numbers", &conv->out, rank);
  ir_require_list(c, "window_strides", &conv->stride, spatial, 1);
  ir_require_list(c, "padding", &conv->low, spatial, IR_ANY_NUMBER);
  ir_require_list(c, "padding", &conv->high, spatial, IR_ANY_NUMBER);
  ir_require_list(c, "lhs_dilation", &conv->lhs_dilation, spatial, 1);
  ir_require_list(c, "rhs_dilation", &conv->rhs_dilation, spatial, 1);
  ir_require_list(c, "window_reversal", &conv->reversal, spatial, 0);
  check_groups(c);
  for (int i = 0; i < spatial; i++)
    ir_require_known(
        c, base_max(ir_dim(lhs, conv->lhs.spatial.at[i]), ir_dim(rhs, conv->rhs.spatial.at[i])));

  ir_window_attrs window = {ir_dims_pick(ir_shape(rhs), &conv->rhs.spatial),
                            conv->stride,
                            conv->low,
                            conv->high,
                            conv->lhs_dilation,
                            conv->rhs_dilation};
  ir_dims shape = {.len = rank};
  shape.at[conv->out.batch] = ir_dim(lhs, conv->lhs.batch) / conv->batch_groups;
  shape.at[conv->out.feature] = ir_dim(rhs, conv->rhs.batch);
  for (int i = 0; i < spatial; i++)
    shape.at[conv->out.spatial.at[i]] =
        ir_window_count(c, &window, i, ir_dim(lhs, conv->lhs.spatial.at[i]));
  ir_infer(c, 0, product_dtype(c), &shape);
}

void ir_check_fft(const ir_check *c) {
  const ir_fft_attrs *fft = c->op->fft;
  base_dtype dtype = ir_dtype(c->op->in[0]);
  ir_dims shape = *ir_shape(c->op->in[0]);
  int axes = fft->length.len, last = shape.len - 1;
  IR_REQUIRE(c, axes >= 1 && axes <= 3 && axes <= shape.len,
             "fft_length %s must have 1 to 3 entries, and no more than the operand has axes",
             ir_show_dims(c, &fft->length));
  ir_require_list(c, "fft_length", &fft->length, axes, 0);
  if (fft->kind == IR_FFT_REAL)
    IR_REQUIRE(c, dtype == BASE_F32 || dtype == BASE_F64, "RFFT takes f32 or f64");
  else
    IR_REQUIRE(c, base_is(dtype, BASE_KIND_COMPLEX), "only RFFT takes real numbers");

  int64_t length = fft->length.at[axes - 1], half = length ? length / 2 + 1 : 0;
  for (int i = 0; i < axes; i++) {
    ir_require_known(c, fft->length.at[i]);
    bool halved = fft->kind == IR_FFT_INVERSE_REAL && i == axes - 1;
    IR_REQUIRE(c, shape.at[shape.len - axes + i] == (halved ? half : fft->length.at[i]),
               "fft_length %s does not match the last axes", ir_show_dims(c, &fft->length));
  }
  shape.at[last] = fft->kind == IR_FFT_REAL ? half : length;
  ir_infer(c, 0,
           fft->kind == IR_FFT_INVERSE_REAL ? base_real_dtype(dtype) : base_complex_dtype(dtype),
           &shape);
}

static void require_square(const ir_check *c, const ir_value *a) {
  int rank = ir_rank(a);
  IR_REQUIRE(c, rank >= 2 && ir_dim(a, rank - 1) == ir_dim(a, rank - 2),
             "%s is not a square matrix, or a batch of them", ir_show_type(c, a->type));
  ir_require_known(c, ir_dim(a, rank - 1));
}

void ir_check_cholesky(const ir_check *c) {
  require_square(c, c->op->in[0]);
  ir_infer_type(c, 0, c->op->in[0]->type);
}

void ir_check_triangular_solve(const ir_check *c) {
  const ir_value *a = c->op->in[0], *b = c->op->in[1];
  require_square(c, a);
  int rank = ir_rank(a), free_axis = c->op->triangle->left_side ? rank - 1 : rank - 2;
  IR_REQUIRE(c, ir_dtype(a) == ir_dtype(b) && ir_rank(b) == rank,
             "the operands differ in element type or rank");
  for (int i = 0; i < rank; i++)
    IR_REQUIRE(c, i == free_axis || ir_dim(a, i) == ir_dim(b, i),
               "the operands differ in the size of axis %d", i);
  ir_infer_type(c, 0, b->type);
}
