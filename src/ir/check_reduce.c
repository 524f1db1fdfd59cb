/* Constraints of reductions, windows and sorts. */
#include "ir/check.h"

#include <inttypes.h>

static bool is_promotable(base_dtype from, base_dtype to) {
  bool one_kind = base_is(from, BASE_KIND_INTEGER) ? base_is(to, BASE_KIND_INTEGER)
                                                   : base_is(to, base_dtypes[from].kind);
  return one_kind && base_dtypes[from].bits <= base_dtypes[to].bits;
}

void ir_infer_combined(const ir_check *c, const ir_block *region, int count,
                       ir_value *const *inputs, const ir_dims *shape) {
  IR_REQUIRE(c, region->args.len == 2 * count && region->results.len == count,
             "the region must take %d arguments and return %d", 2 * count, count);
  for (int i = 0; i < count; i++) {
    base_dtype dtype = ir_dtype(region->args.at[i]);
    if (!is_promotable(ir_dtype(inputs[i]), dtype)) dtype = ir_dtype(inputs[i]);
    ir_require_scalar(c, "the region's argument", region->args.at[i], dtype);
    ir_require_scalar(c, "the region's argument", region->args.at[count + i], dtype);
    ir_require_scalar(c, "the region's result", region->results.at[i], dtype);
    ir_infer(c, i, dtype, shape);
  }
}

/* Checks a region that takes two elements of each of `inputs`, and answers yes or no. */
static void require_comparator(const ir_check *c, const ir_block *region, int count,
                               ir_value *const *inputs) {
  IR_REQUIRE(c, region->args.len == 2 * count && region->results.len == 1,
             "the comparator must take %d arguments and return one result", 2 * count);
  for (int i = 0; i < 2 * count; i++)
    ir_require_scalar(c, "the comparator's argument", region->args.at[i], ir_dtype(inputs[i / 2]));
  ir_require_scalar(c, "the comparator's result", region->results.at[0], BASE_BOOL);
}

static void check_inputs_and_initials(const ir_check *c) {
  const ir_op *op = c->op;
  int count = op->out_count;
  ir_require_one_shape(c, "the inputs", count, op->in);
  for (int i = 0; i < count; i++)
    ir_require_scalar(c, "the initial value", op->in[count + i], ir_dtype(op->in[i]));
}

void ir_check_reduce(const ir_check *c) {
  const ir_op *op = c->op;
  check_inputs_and_initials(c);
  ir_require_axes(c, "dimensions", &op->axes->axes, ir_rank(op->in[0]));
  ir_dims kept = ir_dims_others(ir_rank(op->in[0]), &op->axes->axes);
  ir_dims shape = ir_dims_pick(ir_shape(op->in[0]), &kept);
  ir_infer_combined(c, op->regions[0], op->out_count, op->in, &shape);
}

int64_t ir_window_count(const ir_check *c, const ir_window_attrs *window, int axis, int64_t size) {
  if (ir_is_symbolic(size)) {
    const bool untouched = window->size.at[axis] == 1 && window->stride.at[axis] == 1;
    if (ir_scan_axis(c->op) == axis) return size;
    if (!untouched) ir_require_known(c, size);
  }
  int64_t padded = ir_padded_size(c, size, window->base_dilation.at[axis], window->low.at[axis],
                                  window->high.at[axis]);
  int64_t span = ir_padded_size(c, window->size.at[axis], window->window_dilation.at[axis], 0, 0);
  return padded <= 0 || span > padded ? 0 : (padded - span) / window->stride.at[axis] + 1;
}

/* The number of windows along each axis of the first operand. */
static ir_dims check_window(const ir_check *c) {
  const ir_window_attrs *window = c->op->window;
  ir_dims shape = *ir_shape(c->op->in[0]);
  ir_require_list(c, "window_dimensions", &window->size, shape.len, 1);
  ir_require_list(c, "window_strides", &window->stride, shape.len, 1);
  ir_require_list(c, "padding", &window->low, shape.len, IR_ANY_NUMBER);
  ir_require_list(c, "padding", &window->high, shape.len, IR_ANY_NUMBER);
  ir_require_list(c, "base_dilations", &window->base_dilation, shape.len, 1);
  ir_require_list(c, "window_dilations", &window->window_dilation, shape.len, 1);
  IR_REQUIRE(c, ir_shape_bytes(BASE_C128, &window->size) >= 0, "the window %s is too large",
             ir_show_dims(c, &window->size));
  for (int i = 0; i < shape.len; i++) shape.at[i] = ir_window_count(c, window, i, shape.at[i]);
  return shape;
}

void ir_check_reduce_window(const ir_check *c) {
  check_inputs_and_initials(c);
  ir_dims shape = check_window(c);
  ir_infer_combined(c, c->op->regions[0], c->op->out_count, c->op->in, &shape);
}

void ir_check_select_and_scatter(const ir_check *c) {
  const ir_op *op = c->op;
  const ir_value *x = op->in[0], *source = op->in[1];
  ir_dims windows = check_window(c);
  for (int k = 0; k < windows.len; k++) ir_require_known(c, op->window->size.at[k]);
  IR_REQUIRE(
      c, ir_dims_all(&op->window->base_dilation, 1) && ir_dims_all(&op->window->window_dilation, 1),
      "takes no dilation");
  IR_REQUIRE(c, ir_dtype(source) == ir_dtype(x) && ir_dims_equal(ir_shape(source), &windows),
             "the source must be %s%s, an element for each window", base_dtypes[ir_dtype(x)].name,
             ir_show_dims(c, &windows));
  ir_require_scalar(c, "the initial value", op->in[2], ir_dtype(x));
  require_comparator(c, op->regions[0], 1, op->in);
  ir_infer_combined(c, op->regions[1], 1, op->in, ir_shape(x));
}

void ir_check_sort(const ir_check *c) {
  const ir_op *op = c->op;
  ir_require_one_shape(c, "the inputs", op->in_count, op->in);
  ir_require_axis(c, "dimension", op->sort->axis, ir_rank(op->in[0]));
  require_comparator(c, op->regions[0], op->in_count, op->in);
  for (int i = 0; i < op->in_count; i++) ir_infer_type(c, i, op->in[i]->type);
}

void ir_check_top_k(const ir_check *c) {
  const ir_value *x = c->op->in[0];
  int64_t k = c->op->top_k->k;
  ir_dims shape = *ir_shape(x);
  IR_REQUIRE(c, !base_is(ir_dtype(x), BASE_KIND_COMPLEX), "complex numbers have no order");
  IR_REQUIRE(c, shape.len && k >= 0 && k <= shape.at[shape.len - 1],
             "cannot take %" PRId64 " elements from the last axis", k);
  IR_REQUIRE(c, shape.at[shape.len - 1] <= INT32_MAX || ir_is_symbolic(shape.at[shape.len - 1]),
             "the last axis is too long for i32 indices");
  shape.at[shape.len - 1] = k;
  ir_infer(c, 0, ir_dtype(x), &shape);
  ir_infer(c, 1, BASE_I32, &shape);
}

/* All operands and results hold a number for each feature, except the first of each and the
 * incoming gradient. */
void ir_check_batch_norm(const ir_check *c) {
  const ir_op *op = c->op;
  const ir_value *x = op->in[0];
  int64_t axis = op->batch_norm->feature_axis;
  ir_require_axis(c, "feature_index", axis, ir_rank(x));
  const ir_type *features = ir_tensor_type(c->module, ir_dtype(x), &IR_DIMS(ir_dim(x, axis)));
  for (int i = 1; i < op->in_count; i++) {
    const ir_type *wanted = op->code == IR_BATCH_NORM_GRAD && i == 4 ? x->type : features;
    IR_REQUIRE(c, op->in[i]->type == wanted, "operand %d must be %s", i, ir_show_type(c, wanted));
  }
  for (int i = 0; i < op->out_count; i++) ir_infer_type(c, i, i ? features : x->type);
}
