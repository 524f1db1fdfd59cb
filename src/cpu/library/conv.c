/* Convolutions as contractions.
 *
 * Once the input is padded, an output position and a window position are just two strides over it,
 * so no buffer of patches is ever made. One of integers, or with few features in a group, is tiled
 * (tiled.h). */
#include "cpu/library/parts.h"
#include "cpu/library/tiled.h"
#include "prepare/prepare.h"

/* Of a transposed convolution; each is a convolution of its own. Halving or doubling it changes the
 * code of no program of the race. */
enum { MAX_PHASES = 16 };

static bool takes(const ir_op *op) {
  return op->code == IR_CONVOLUTION && ir_is_inexact(op->out[0]) && !cpu_is_tiled(op) &&
         !cpu_is_stencil(op);
}

static int64_t groups_of(const ir_conv_attrs *conv) {
  return conv->feature_groups * conv->batch_groups;
}

static void push(rt_axes *axes, int64_t size, int64_t lhs_stride, int64_t rhs_stride) {
  axes->at[axes->len++] = (rt_axis){size, {lhs_stride, rhs_stride}};
}

static cpu_library_call plan(base_arena *arena, const ir_op *op, const ir_dims *strides,
                             const cpu_machine *machine) {
  const ir_conv_attrs *conv = op->conv;
  const int64_t *lhs = strides[0].at, *rhs = strides[1].at, *out = ir_shape(op->out[0])->at;
  int64_t features = ir_dim(op->in[1], conv->rhs.feature), groups = groups_of(conv);
  int64_t group_stride = conv->batch_groups > 1 ? out[conv->out.batch] * lhs[conv->lhs.batch]
                                                : features * lhs[conv->lhs.feature];
  rt_contraction problem = {0};
  for (int axis = 0; axis < ir_rank(op->out[0]); axis++) {
    if (axis == conv->out.batch) {
      push(&problem.kept, out[axis], lhs[conv->lhs.batch], 0);
    } else if (axis == conv->out.feature) {
      push(&problem.kept, groups, group_stride, out[axis] / groups * rhs[conv->rhs.batch]);
      push(&problem.kept, out[axis] / groups, 0, rhs[conv->rhs.batch]);
    } else {
      int i = ir_dims_find(&conv->out.spatial, axis);
      int64_t stride = out[axis] > 1 ? conv->stride.at[i] : 0;
      push(&problem.kept, out[axis], stride * lhs[conv->lhs.spatial.at[i]], 0);
    }
  }
  for (int i = 0; i < conv->rhs.spatial.len; i++) {
    int64_t size = ir_dim(op->in[1], conv->rhs.spatial.at[i]), step = rhs[conv->rhs.spatial.at[i]];
    if (size == 1) continue;
    if (conv->reversal.at[i]) problem.origin[RT_B] += (size - 1) * step;
    push(&problem.summed, size, conv->rhs_dilation.at[i] * lhs[conv->lhs.spatial.at[i]],
         conv->reversal.at[i] ? -step : step);
  }
  push(&problem.summed, features, lhs[conv->lhs.feature], rhs[conv->rhs.feature]);
  return cpu_library_contract(arena, &problem, cpu_library_target(machine, ir_dtype(op->out[0])));
}

/* A convolution that is being rewritten. */
typedef struct {
  ir_value *lhs, *rhs;
  ir_conv_attrs attrs;
  const ir_dims *shape; /* of the result */
  base_dtype dtype;     /* likewise */
  bool is_tiled;
} convolution;

static void reverse_weights(ir_builder *b, convolution *c) {
  ir_dims reversed = IR_NO_DIMS;
  for (int i = 0; i < c->attrs.reversal.len; i++) {
    if (c->attrs.reversal.at[i]) ir_dims_push(&reversed, c->attrs.rhs.spatial.at[i]);
    c->attrs.reversal.at[i] = 0;
  }
  c->rhs = ir_reverse(b, c->rhs, &reversed);
}

/* Layouts */

static ir_dims axes_in_order(const ir_conv_layout *layout) {
  return ir_dims_concat(&IR_DIMS(layout->batch, layout->feature), &layout->spatial);
}

/* For each axis of `from`, the axis that has its role in `to`. */
static ir_dims matching_axes(const ir_conv_layout *from, const ir_conv_layout *to) {
  ir_dims source = axes_in_order(from), roles = ir_dims_invert(&source), result = axes_in_order(to);
  return ir_dims_pick(&result, &roles);
}

/* Where the input's features lie side by side, a tile's vectors lie along them, or along the
 * result's if they are few or grouped. The weights are laid out to match, and so that pairs of
 * narrow integers are neighbours.
 */
static void lay_out_weights(ir_builder *b, convolution *c) {
  const ir_conv_layout *lhs = &c->attrs.lhs, from = c->attrs.rhs;
  int spatial = lhs->spatial.len;
  bool takes_pairs = ir_dtype(c->rhs) != c->dtype;
  if ((c->attrs.batch_groups > 1 ? lhs->batch : lhs->feature) != spatial + 1 && !takes_pairs)
    return;
  bool sums_lanes =
      takes_pairs || ir_dim(c->rhs, (int)from.feature) >= cpu_fuse_machine.usual_lanes;
  c->attrs.rhs = groups_of(&c->attrs) == 1 && sums_lanes
                     ? (ir_conv_layout){0, spatial + 1, ir_dims_range(1, spatial + 1)}
                     : (ir_conv_layout){spatial + 1, spatial, ir_dims_range(0, spatial)};
  ir_dims permutation = matching_axes(&c->attrs.rhs, &from);
  c->rhs = ir_transpose(b, c->rhs, &permutation);
}

/* A convolution of one position of the input, as in a classifier's last layers, is a matrix product
 * with few rows. Returns NULL for any other. */
static ir_value *as_matrix_product(ir_builder *b, const convolution *c) {
  const ir_conv_attrs *conv = &c->attrs;
  ir_dims image = ir_dims_pick(ir_shape(c->lhs), &conv->lhs.spatial);
  ir_dims window = ir_dims_pick(ir_shape(c->rhs), &conv->rhs.spatial);
  if (groups_of(conv) > 1 || !ir_dims_all(&image, 1) || !ir_dims_all(&window, 1)) return NULL;
  bool features_first = conv->out.feature < conv->out.batch;
  ir_dims summed[] = {IR_DIMS(conv->lhs.feature), IR_DIMS(conv->rhs.feature)};
  ir_dot_attrs attrs = {.lhs_contract = summed[features_first],
                        .rhs_contract = summed[!features_first]};
  ir_value *in[] = {c->lhs, c->rhs};
  return ir_reshape(b, ir_dot_general(b, in[features_first], in[!features_first], &attrs, c->dtype),
                    c->shape);
}

/* Dilated inputs, as in the gradient of a strided convolution
 *
 * With a dilation of d, every d-th output meets the input at the same taps of the window, and holes
 * at the others. Each such phase is a convolution of the undilated input with fewer taps. */

static bool has_phases(const convolution *c) {
  const ir_conv_attrs *conv = &c->attrs;
  int64_t phases = 1;
  for (int i = 0; i < conv->stride.len; i++) {
    int64_t dilation = conv->lhs_dilation.at[i];
    if (dilation > 1 && (conv->stride.at[i] > 1 || conv->rhs_dilation.at[i] > 1)) return false;
    if (dilation > MAX_PHASES || (phases *= dilation) > MAX_PHASES) return false;
  }
  return phases > 1 && ir_rank(c->lhs) + conv->stride.len <= BASE_MAX_RANK &&
         ir_dim(c->rhs, conv->rhs.batch) > groups_of(conv);
}

/* Pads the input for all phases at once. Along a dilated axis, `low` is left as the number of holes
 * and elements, below the dilation, that the first window starts before the padded input. */
static void pad_for_phases(ir_builder *b, convolution *c) {
  ir_conv_attrs dilated = c->attrs;
  for (int i = 0; i < dilated.stride.len; i++) {
    int64_t d = dilated.lhs_dilation.at[i], low = dilated.low.at[i];
    dilated.low.at[i] = (low % d + d) % d;
    if (d == 1) continue;
    int64_t needed = base_ceil_div(c->shape->at[dilated.out.spatial.at[i]], d) +
                     base_ceil_div(ir_dim(c->rhs, dilated.rhs.spatial.at[i]), d);
    c->attrs.lhs_dilation.at[i] = 1;
    c->attrs.low.at[i] = (low - dilated.low.at[i]) / d;
    c->attrs.high.at[i] = needed - c->attrs.low.at[i] - ir_dim(c->lhs, dilated.lhs.spatial.at[i]);
  }
  c->lhs = prepare_pad_input(b, c->lhs, &c->attrs);
  c->attrs.low = dilated.low;
  c->attrs.lhs_dilation = dilated.lhs_dilation;
}

/* The outputs of one phase, of this shape. Sets `used` for the taps that meet the input. */
static ir_value *convolve_phase(ir_builder *b, convolution c, int64_t phase, const ir_dims *shape,
                                bool *used) {
  int rank = ir_rank(c.rhs);
  ir_slice_attrs taps = {ir_dims_filled(rank, 0), *ir_shape(c.rhs), ir_dims_filled(rank, 1)};
  bool empty = false;
  for (int i = c.attrs.stride.len - 1; i >= 0; i--) {
    int64_t d = c.attrs.lhs_dilation.at[i], lead = c.attrs.low.at[i] - phase % d;
    int64_t axis = c.attrs.rhs.spatial.at[i], start = lead < 0;
    phase /= d;
    c.attrs.low.at[i] = 0;
    c.attrs.lhs_dilation.at[i] = 1;
    if (d == 1) continue;
    taps.start.at[axis] = lead + start * d;
    taps.stride.at[axis] = d;
    int64_t count = base_ceil_div(taps.limit.at[axis] - taps.start.at[axis], d);
    empty |= count == 0;
    c.lhs = ir_slice_axis(b, c.lhs, (int)c.attrs.lhs.spatial.at[i], start,
                          start + shape->at[c.attrs.out.spatial.at[i]] + count - 1);
  }
  ir_dims window = ir_dims_pick(ir_shape(c.rhs), &c.attrs.rhs.spatial);
  for (int64_t tap = 0, count = ir_dims_product(&window); tap < count; tap++) {
    used[tap] = true;
    for (int64_t i = window.len - 1, rest = tap; i >= 0; rest /= window.at[i--]) {
      int64_t axis = c.attrs.rhs.spatial.at[i];
      used[tap] &= rest % window.at[i] % taps.stride.at[axis] == taps.start.at[axis];
    }
  }
  if (empty) return ir_full(b, ir_tensor_type(b->module, ir_dtype(c.lhs), shape), 0);
  return ir_convolution(b, c.lhs, ir_slice(b, c.rhs, &taps), &c.attrs, ir_dtype(c.lhs));
}

/* A hole times a weight that is not finite is NaN. Returns what the holes add, [phase, feature]. */
static ir_value *sum_over_holes(ir_builder *b, const convolution *c, ir_value *used) {
  ir_dims order = axes_in_order(&c->attrs.rhs);
  ir_dims shape = IR_DIMS(ir_dim(used, 0), ir_dim(c->rhs, order.at[0]), ir_dim(used, 1));
  ir_value *zeros = ir_multiply(b, ir_full_like(b, c->rhs, 0), c->rhs);
  zeros = ir_reduce(b, IR_ADD, zeros, &IR_DIMS(c->attrs.rhs.feature));
  ir_dims_remove(&order, 1);
  for (int i = 0; i < order.len; i++) order.at[i] -= order.at[i] > c->attrs.rhs.feature;
  zeros = ir_reshape(b, ir_transpose(b, zeros, &order), &IR_DIMS(shape.at[1], shape.at[2]));
  zeros = ir_broadcast(b, zeros, &shape);
  used = ir_broadcast_in_dim(b, used, &shape, &IR_DIMS(0, 2));
  ir_value *of_holes = ir_select(b, used, ir_full_like(b, zeros, 0), zeros);
  return ir_barrier(b, ir_reduce(b, IR_ADD, of_holes, &IR_DIMS(2)));
}

/* Interleaves the phases along spatial axis i and those after it. */
static ir_value *interleave(ir_builder *b, const convolution *c, ir_value ***phases, int i) {
  if (i == c->attrs.stride.len) return *(*phases)++;
  int axis = (int)c->attrs.out.spatial.at[i], count = (int)c->attrs.lhs_dilation.at[i];
  ir_value *parts[MAX_PHASES];
  ir_dims shape = IR_NO_DIMS;
  for (int j = 0; j < count; j++) {
    ir_value *part = interleave(b, c, phases, i + 1);
    ir_dims spread = shape = *ir_shape(part);
    ir_dims_insert(&spread, axis + 1, 1);
    parts[j] = ir_reshape(b, part, &spread);
  }
  shape.at[axis] *= count;
  ir_value *whole = ir_reshape(b, ir_concatenate(b, count, parts, axis + 1), &shape);
  return ir_slice_axis(b, whole, axis, 0, c->shape->at[axis]);
}

static ir_value *convolve_by_phases(ir_builder *b, convolution c) {
  reverse_weights(b, &c);
  pad_for_phases(b, &c);
  const ir_conv_attrs *conv = &c.attrs;
  ir_dims shape = *c.shape, window = ir_dims_pick(ir_shape(c.rhs), &conv->rhs.spatial);
  for (int i = 0; i < window.len; i++) {
    int64_t *size = &shape.at[conv->out.spatial.at[i]];
    *size = base_ceil_div(*size, conv->lhs_dilation.at[i]);
  }
  int64_t count = ir_dims_product(&conv->lhs_dilation), taps = ir_dims_product(&window);
  bool *used = BASE_NEW(&b->module->arena, bool, count *taps);
  ir_value *phases[MAX_PHASES], **next = phases;
  for (int64_t i = 0; i < count; i++) phases[i] = convolve_phase(b, c, i, &shape, used + i * taps);
  ir_value *holes = sum_over_holes(b, &c, ir_constant(b, BASE_BOOL, &IR_DIMS(count, taps), used));
  for (int64_t i = 0; i < count; i++) {
    ir_value *own = ir_reshape(b, ir_slice_axis(b, holes, 0, i, i + 1), &IR_DIMS(ir_dim(holes, 1)));
    phases[i] =
        ir_add(b, phases[i], ir_broadcast_in_dim(b, own, &shape, &IR_DIMS(conv->out.feature)));
  }
  return interleave(b, &c, &next, 0);
}

static ir_value *lower(ir_builder *b, convolution c) {
  if (has_phases(&c)) return convolve_by_phases(b, c);
  if (prepare_is_padded(&c.attrs)) c.lhs = prepare_pad_input(b, c.lhs, &c.attrs);
  ir_value *product = ir_rank(c.lhs) <= BASE_MAX_RANK / 2 ? as_matrix_product(b, &c) : NULL;
  if (product) return product;
  if (c.is_tiled) lay_out_weights(b, &c);
  return ir_convolution(b, c.lhs, c.rhs, &c.attrs, c.dtype);
}

static bool prepare(ir_builder *b, const ir_op *op, const cpu_machine *machine,
                    ir_value **results) {
  (void)machine;
  if (op->code != IR_CONVOLUTION) return false;
  if (!ir_count(op->out[0]) || !ir_count(op->in[1])) {
    results[0] = ir_full_like(b, op->out[0], 0);
    return true;
  }
  convolution c = {
      op->in[0],       op->in[1], *op->conv, ir_shape(op->out[0]), ir_dtype(op->out[0]),
      cpu_is_tiled(op)};
  if (ir_is_discrete(op->out[0])) {
    ir_value *in[2];
    c.dtype = cpu_exact_factors(
        b, op, c.is_tiled && groups_of(&c.attrs) == 1 && !has_phases(&c) ? BASE_I16 : BASE_I32, in);
    c.lhs = in[0], c.rhs = in[1];
  }
  results[0] = cpu_exact_result(b, op, lower(b, c));
  return true;
}

const cpu_library_part cpu_library_conv = {prepare, takes, plan, .reads_any_strides = true};
