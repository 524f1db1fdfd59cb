/* Derivatives of the ops that move elements by indices known at compile time. All are linear. */
#include "transform/rules/rules.h"

static void transpose_broadcast(ad_sweep *s, const ir_op *op, ir_value *const *ct) {
  const ir_value *x = op->in[0];
  ir_dims kept = {0};
  for (int i = 0; i < ir_rank(x); i++) {
    if (ir_dim(x, i) != ir_dim(ct[0], op->axes->axes.at[i])) continue;
    ir_dims_push(&kept, op->axes->axes.at[i]);
  }
  ir_dims summed = ir_dims_others(ir_rank(ct[0]), &kept);
  ir_dims remaining = ir_dims_others(ir_rank(ct[0]), &summed), order = kept;
  for (int i = 0; i < kept.len; i++) order.at[i] = ir_dims_find(&remaining, kept.at[i]);
  ir_value *sum = ir_transpose(s->b, ir_sum_over(s->b, ct[0], &summed), &order);
  ad_accumulate(s, x, ir_reshape(s->b, sum, ir_shape(x)));
}

static void transpose_reshape(ad_sweep *s, const ir_op *op, ir_value *const *ct) {
  ad_accumulate(s, op->in[0], ir_reshape(s->b, ct[0], ir_shape(op->in[0])));
}

static void transpose_transpose(ad_sweep *s, const ir_op *op, ir_value *const *ct) {
  ir_dims back = ir_dims_invert(&op->axes->axes);
  ad_accumulate(s, op->in[0], ir_transpose(s->b, ct[0], &back));
}

/* For a reversal and a sharding constraint, the op itself. */
static void transpose_itself(ad_sweep *s, const ir_op *op, ir_value *const *ct) {
  ad_accumulate(s, op->in[0], ir_clone_with(s->b, op, ct)->out[0]);
}

static void transpose_slice(ad_sweep *s, const ir_op *op, ir_value *const *ct) {
  ad_accumulate_slice(s, op->in[0], op->slice, ct[0]);
}

/* Puts back what negative padding cut off, and slices out the operand's elements. */
static ir_value *unpad(ir_builder *b, const ir_pad_attrs *pad, ir_value *ct) {
  int rank = ir_rank(ct);
  ir_pad_attrs restore = ir_no_padding(rank);
  ir_slice_attrs inner = {.start.len = rank, .limit.len = rank, .stride.len = rank};
  for (int i = 0; i < rank; i++) {
    int64_t low = pad->low.at[i], high = pad->high.at[i];
    restore.low.at[i] = low < 0 ? -low : 0;
    restore.high.at[i] = high < 0 ? -high : 0;
    inner.start.at[i] = low + restore.low.at[i];
    inner.limit.at[i] = ir_dim(ct, i) + restore.low.at[i] - high;
    inner.stride.at[i] = pad->interior.at[i] + 1;
  }
  return ir_slice(b, ir_pad(b, ct, ir_any_zeros(b, ir_dtype(ct), &IR_NO_DIMS), &restore), &inner);
}

static void transpose_pad(ad_sweep *s, const ir_op *op, ir_value *const *ct) {
  ir_builder *b = s->b;
  if (ad_is_active(s, op->in[0])) ad_accumulate(s, op->in[0], unpad(b, op->pad, ct[0]));
  if (!ad_is_active(s, op->in[1])) return;
  ir_value *is_fill = ir_is_padding(b, op->in[0], op->pad);
  ir_dims all = ir_dims_range(0, ir_rank(ct[0]));
  ad_accumulate(s, op->in[1], ir_sum_over(b, ir_mask(b, is_fill, ct[0]), &all));
}

/* An array with another window in it, written as concatenations of that window and its borders. */
typedef struct {
  ir_value *array, *window;
  ir_dims start;
  const ir_block
      *block; /* of all its ops: a loop carries no cotangent for what lies behind others */
} frame;

static bool is_border(const frame *f, const ir_type *whole, const ir_value *part,
                      const ir_dims *at) {
  const ir_op *slice = ir_defined_by(part, IR_SLICE);
  return slice && slice->block == f->block &&
         (f->array ? slice->in[0] == f->array : slice->in[0]->type == whole) &&
         ir_dims_equal(&slice->slice->start, at) && ir_dims_all(&slice->slice->stride, 1);
}

/* Narrows the window, if it is a concatenation with one part that is no border. */
static bool peel_borders(frame *f, const ir_type *whole) {
  const ir_op *op = ir_defined_by(f->window, IR_CONCATENATE);
  if (!op || op->block != f->block) return false;
  frame inner = {f->array, NULL, f->start, f->block};
  ir_dims at = f->start;
  for (int i = 0; i < op->in_count; i++) {
    if (is_border(&inner, whole, op->in[i], &at)) {
      inner.array = op->in[i]->op->in[0];
    } else if (inner.window) {
      return false;
    } else {
      inner = (frame){inner.array, op->in[i], at, f->block};
    }
    at.at[op->axis->axis] += ir_dim(op->in[i], op->axis->axis);
  }
  if (inner.array && inner.window) *f = inner;
  return inner.array && inner.window;
}

/* In a loop, a frame is transposed as the update that it is. So the array's cotangent stays where
 * it lies, and is not put together from its borders. */
static bool transpose_frame(ad_sweep *s, const ir_op *op, ir_value *ct) {
  ir_builder *b = s->b;
  frame f = {NULL, op->out[0], ir_dims_filled(ir_rank(ct), 0), op->block};
  while (s->nest && peel_borders(&f, ct->type)) continue;
  if (!f.array) return false;
  ir_value **starts = ir_new_values(b, f.start.len);
  for (int i = 0; i < f.start.len; i++) starts[i] = ir_index(b, f.start.at[i]);
  ad_transpose_update(s, f.array, f.window, starts, ct);
  return true;
}

static void transpose_concatenate(ad_sweep *s, const ir_op *op, ir_value *const *ct) {
  if (transpose_frame(s, op, ct[0])) return;
  int axis = (int)op->axis->axis;
  int64_t start = 0;
  for (int i = 0; i < op->in_count; i++) {
    int64_t limit = start + ir_dim(op->in[i], axis);
    if (ad_is_active(s, op->in[i]))
      ad_accumulate(s, op->in[i], ir_slice_axis(s->b, ct[0], axis, start, limit));
    start = limit;
  }
}

/* A barrier holds back the optimiser on the values. Their derivatives pass beside it. */
static void jvp_barrier(ir_builder *b, ir_op *op, ir_value *const *din, ir_value **dout) {
  (void)b;
  for (int i = 0; i < op->in_count; i++) dout[i] = din[i];
}

const ad_rule_table ad_shape_rules = {
    [IR_BROADCAST_IN_DIM] = AD_RULE(.jvp = ad_jvp_linear, .transpose = transpose_broadcast),
    [IR_RESHAPE] = AD_RULE(.jvp = ad_jvp_linear, .transpose = transpose_reshape),
    [IR_TRANSPOSE] = AD_RULE(.jvp = ad_jvp_linear, .transpose = transpose_transpose),
    [IR_REVERSE] = AD_RULE(.jvp = ad_jvp_linear, .transpose = transpose_itself),
    [IR_SHARDING] = AD_RULE(.jvp = ad_jvp_linear, .transpose = transpose_itself),
    [IR_SLICE] = AD_RULE(.jvp = ad_jvp_linear, .transpose = transpose_slice),
    [IR_PAD] = AD_RULE(.jvp = ad_jvp_linear, .transpose = transpose_pad),
    [IR_CONCATENATE] = AD_RULE(.jvp = ad_jvp_linear, .transpose = transpose_concatenate),
    [IR_BARRIER] = AD_RULE(.jvp = jvp_barrier, .traits = AD_PAIRWISE),
};
