/* Convolution, its transpose, and pooling. */
#include "array/check.h"
#include "array/element.h"
#include "array/network.h"
#include "array/reduction.h"
#include "array/varying.h"
#include "ir/toolkit/lengths.h"

#define WINDOW_TAGS "RG_STRIDE RG_PADDING RG_DILATION RG_CHANNELS_LAST"

/* Each list has an entry for each spatial axis. */
typedef struct {
  ir_conv_layout layout;
  ir_dims size, stride, low, high, dilation;
} sliding;

/* The tag's numbers, each at least `least`. A single one stands for all `count`. */
static ir_dims tag_numbers(trace_args tags, const char *name, int count, int64_t least) {
  const rg_arg *tag = trace_tag(tags, name);
  const ir_dims given = tag ? trace_dims(*tag, name) : IR_DIMS(least);
  if (given.len != 1 && given.len != count)
    TRACE_THROW("%s has %d numbers for %d spatial axes", name, given.len, count);
  for (int i = 0; i < given.len; i++)
    if (given.at[i] < least || given.at[i] > INT32_MAX)
      TRACE_THROW("%s cannot be %" PRId64, name, given.at[i]);
  return given.len == count ? given : ir_dims_filled(count, given.at[0]);
}

static sliding window_of(const trace_op_call *c, const ir_dims *size) {
  const int n = size->len;
  const bool channels_last = trace_tag(c->tags, "RG_CHANNELS_LAST");
  sliding w = {
      {0, channels_last ? n + 1 : 1, ir_dims_range(2 - channels_last, n + 2 - channels_last)},
      *size,
      tag_numbers(c->tags, "RG_STRIDE", n, 1),
      .dilation = tag_numbers(c->tags, "RG_DILATION", n, 1)};
  trace_require_fixed(&IR_DIMS(ir_dim(c->in[0], w.layout.feature)));
  trace_require_fixed(size);
  const rg_arg *tag = trace_tag(c->tags, "RG_PADDING");
  const int per_axis = tag && trace_dims(*tag, "RG_PADDING").len == 2 * n ? 2 : 1;
  const ir_dims padding = tag_numbers(c->tags, "RG_PADDING", per_axis * n, 0);
  for (int64_t i = 0; i < n; i++) {
    if (size->at[i] < 1 || size->at[i] > INT32_MAX)
      TRACE_THROW("a window cannot have size %" PRId64, size->at[i]);
    ir_dims_push(&w.low, padding.at[per_axis * i]);
    ir_dims_push(&w.high, padding.at[per_axis * (i + 1) - 1]);
  }
  return w;
}

/* From a window's first element to its last. */
static int64_t reach(const sliding *w, int i) { return (w->size.at[i] - 1) * w->dilation.at[i]; }

#define NO_FIT                                                                                     \
  "a window that spans %" PRId64 " does not fit axis %" PRId64 " of %s\n  hint: add RG_PADDING"

static void require_fit(const sliding *w, const ir_value *x) {
  ir_builder *b = trace_builder();
  for (int i = 0; i < w->size.len; i++) {
    const int64_t axis = w->layout.spatial.at[i], size = ir_dim(x, axis);
    const int64_t least = reach(w, i) + 1 - w->low.at[i] - w->high.at[i];
    if (size < least) TRACE_THROW(NO_FIT, reach(w, i) + 1, axis, trace_value_str(x));
    if (ir_is_symbolic(size) && least > 0)
      trace_check(IS(ir_length(b, size), LT, least), NULL, NO_FIT, reach(w, i) + 1, axis,
                  trace_value_str(x));
  }
}

/* An axis that varies is taken to its bound, and what lies beyond its end is like the padding. This
 * keeps those results along one such axis that are real. `spread` is the dilation of x. */
static ir_value *real_windows(ir_builder *b, ir_value *y, const ir_value *x, int64_t axis,
                              int64_t spread, int64_t change, int64_t stride) {
  if (!ir_is_symbolic(ir_dim(x, axis))) return y;
  return array_first_of(b, y, (int)axis, ir_size_product(ir_dim(x, axis), spread),
                        change + 1 - spread, stride);
}

/* Convolution */

static ir_value *convolution(ir_builder *b, ir_value *x, ir_value *weight,
                             const ir_conv_attrs *conv) {
  ir_value *y = ir_convolution(b, array_at_bounds(b, x, &conv->lhs.spatial, IR_ADD), weight, conv,
                               ir_dtype(x));
  for (int i = 0; i < conv->stride.len; i++) {
    const int64_t span = (ir_dim(weight, conv->rhs.spatial.at[i]) - 1) * conv->rhs_dilation.at[i];
    y = real_windows(b, y, x, conv->lhs.spatial.at[i], conv->lhs_dilation.at[i],
                     conv->low.at[i] + conv->high.at[i] - span, conv->stride.at[i]);
  }
  return y;
}

/* Turns a convolution into its transpose, and returns the weight for that. */
static ir_value *transpose_conv(trace_op_call *c, const sliding *w, ir_conv_attrs *conv) {
  ir_builder *b = c->b;
  const ir_dims extra = tag_numbers(c->tags, "RG_OUTPUT_PADDING", w->size.len, 0);
  conv->lhs_dilation = w->stride;
  conv->stride = ir_dims_filled(w->size.len, 1);
  for (int i = 0; i < w->size.len; i++) {
    conv->low.at[i] = reach(w, i) - w->low.at[i];
    conv->high.at[i] = reach(w, i) - w->high.at[i] + extra.at[i];
    const int64_t axis = w->layout.spatial.at[i];
    const double spread = (double)(ir_dim(c->in[0], axis) - 1) * (double)w->stride.at[i];
    if (spread < (double)(w->low.at[i] - conv->high.at[i]))
      TRACE_THROW("RG_PADDING leaves nothing of axis %" PRId64 " of %s", axis,
                  trace_value_str(c->in[0]));
  }
  ir_value *grouped =
      ir_split_axis(b, ir_reverse(b, c->in[1], &conv->rhs.spatial), 0, conv->feature_groups);
  return ir_join_axes(b, ir_move_axis(b, grouped, 2, 1), 0);
}

/* The variant says whether it is transposed. */
static ir_value *convolve(trace_op_call *c) {
  ir_value *x = c->in[0], *weight = c->in[1];
  const bool transposed = c->op->variant;
  const char *layout = transposed ? "[in,out/groups,...]" : "[out,in/groups,...]";
  if (ir_rank(x) < 3 || ir_rank(weight) != ir_rank(x))
    TRACE_THROW("x is %s and the weight is %s, and they must be [batch,in,...] and %s",
                trace_value_str(x), trace_value_str(weight), layout);
  const ir_dims spatial = ir_dims_range(2, ir_rank(x)),
                size = ir_dims_pick(ir_shape(weight), &spatial);
  const sliding w = window_of(c, &size);
  const int64_t groups = trace_tag_integer(c->tags, "RG_GROUPS", 1),
                channels = ir_dim(x, w.layout.feature);
  if (groups < 1 || ir_dim(weight, 0) % groups || channels % groups ||
      ir_dim(weight, !transposed) != (transposed ? channels : channels / groups))
    TRACE_THROW("the %" PRId64 " channels of %s in %" PRId64
                " group%s do not fit the weight %s, which is %s",
                channels, trace_value_str(x), groups, groups == 1 ? "" : "s",
                trace_value_str(weight), layout);
  ir_conv_attrs conv = {w.layout,
                        {0, 1, spatial},
                        w.layout,
                        w.stride,
                        w.low,
                        w.high,
                        ir_dims_filled(size.len, 1),
                        w.dilation,
                        ir_dims_filled(size.len, 0),
                        groups,
                        .batch_groups = 1};
  if (transposed) {
    weight = transpose_conv(c, &w, &conv);
  } else {
    require_fit(&w, x);
  }
  return array_scale_and_bias(c, convolution(c->b, x, weight, &conv), &IR_DIMS(w.layout.feature));
}

static ir_value *convolve_vectors(trace_op_call *c) {
  static const char *const modes[] = {"full", "same", "valid", NULL};
  ir_builder *b = c->b;
  for (int i = 0; i < 2; i++) {
    array_require_rank(c->in[i], i ? "y" : "x", 1, 1);
    array_require_elements(c->in[i], &IR_DIMS(0));
  }
  const bool swaps = ir_count(c->in[1]) > ir_count(c->in[0]);
  trace_require_fixed(ir_shape(c->in[!swaps]));
  ir_value *x = c->in[swaps], *weight = ir_reverse(b, c->in[!swaps], &IR_DIMS(0));
  const int64_t n = ir_count(weight), margins[][2] = {{n - 1, n - 1}, {n / 2, (n - 1) / 2}, {0, 0}};
  const int64_t *margin = margins[array_tag_choice(c->tags, "RG_MODE", modes)];
  if (ir_is_symbolic(ir_count(x)) && margin != margins[0])
    trace_check(IS(ir_length(b, ir_count(x)), LT, n), NULL,
                "the vector whose size varies is the shorter one\n  hint: use the mode \"full\"");
  const ir_conv_layout layout = {0, 1, IR_DIMS(2)};
  const ir_dims one = IR_DIMS(1), low = IR_DIMS(margin[0]), high = IR_DIMS(margin[1]);
  const ir_conv_attrs conv = {layout,     layout, layout,           one, low, high, one, one,
                              IR_DIMS(0), 1,      .batch_groups = 1};
  x = ir_reshape(b, x, &IR_DIMS(1, 1, ir_count(x)));
  weight = ir_reshape(b, weight, &IR_DIMS(1, 1, n));
  return ir_flatten(b, convolution(b, x, weight, &conv));
}

#define CONV .flags = TRACE_PROMOTE | TRACE_ANY_LENGTH, .kinds = BASE_KIND_NUMBER

TRACE_BINARY_TAGS(rg_convolve, convolve_vectors, CONV, .tags = "RG_MODE")
TRACE_BINARY_TAGS(rg_conv, convolve, CONV, .tags = WINDOW_TAGS " RG_GROUPS RG_BIAS")
TRACE_BINARY_TAGS(rg_conv_transpose, convolve, CONV,
                  .tags = WINDOW_TAGS " RG_GROUPS RG_BIAS RG_OUTPUT_PADDING", .variant = true)

/* Pooling */

static ir_value *pool(trace_op_call *c) {
  ir_builder *b = c->b;
  const ir_opcode combine = c->op->variant;
  ir_value *x = array_widen(b, c->in[0]);
  const ir_dims size = trace_shape_arg(c->params[0]);
  if (ir_rank(x) != size.len + 2)
    TRACE_THROW("x is %s, and must have a batch, channels, and the window's %d axes",
                trace_value_str(c->in[0]), size.len);
  const sliding w = window_of(c, &size);
  require_fit(&w, c->in[0]);
  const ir_dims ones = ir_dims_filled(ir_rank(x), 1), zeros = ir_dims_filled(ir_rank(x), 0);
  ir_window_attrs attrs = {ones, ones, zeros, zeros, ones, ones};
  for (int i = 0; i < size.len; i++) {
    const int64_t axis = w.layout.spatial.at[i];
    attrs.size.at[axis] = size.at[i];
    attrs.stride.at[axis] = trace_tag(c->tags, "RG_STRIDE") ? w.stride.at[i] : size.at[i];
    attrs.low.at[axis] = w.low.at[i];
    attrs.high.at[axis] = w.high.at[i];
    attrs.window_dilation.at[axis] = w.dilation.at[i];
  }
  ir_value *in[] = {
      array_at_bounds(b, x, &w.layout.spatial, combine),
      ir_splat(b, ir_scalar_type(b->module, ir_dtype(x)), ir_identity(combine, ir_dtype(x)))};
  ir_block *region = ir_binary_region(b, combine, ir_dtype(x));
  x = ir_build(b, &(ir_spec){IR_REDUCE_WINDOW, 2, 1, 1, in, &region, .attrs = &attrs})->out[0];
  for (int i = 0; i < size.len; i++)
    x = real_windows(b, x, c->in[0], w.layout.spatial.at[i], 1,
                     w.low.at[i] + w.high.at[i] - reach(&w, i),
                     attrs.stride.at[w.layout.spatial.at[i]]);
  return array_narrow(c, combine == IR_ADD ? DIV(x, ir_dims_product(&size)) : x);
}

rg_array(rg_max_pool)(rg_arg x, rg_shape window, int count, const rg_arg *tags) {
  static const trace_op op = {pool,
                              .operands = 1,
                              .flags = TRACE_ANY_LENGTH,
                              .tags = WINDOW_TAGS,
                              .kinds = ARRAY_ORDERED,
                              .variant = IR_MAXIMUM};
  return TRACE_APPLY(&op, count, tags, x, window);
}

rg_array(rg_avg_pool)(rg_arg x, rg_shape window, int count, const rg_arg *tags) {
  static const trace_op op = {pool, .operands = 1, .flags = ARRAY_FLOATING | TRACE_ANY_LENGTH,
                              .tags = WINDOW_TAGS, .variant = IR_ADD};
  return TRACE_APPLY(&op, count, tags, x, window);
}
