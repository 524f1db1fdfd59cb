/* Fourier transforms. Each is a few flags for one function, which moves the axes to the end. */
#include "array/check.h"
#include "array/element.h"
#include "array/shape.h"
#include "array/varying.h"

enum {
  INVERSE = 1 << 0,
  FROM_REAL = 1 << 1,
  TO_REAL = 1 << 2,
  ONE_AXIS = 1 << 3,
  TWO_AXES = 1 << 4,
  MOST_AXES_AT_ONCE = 3 /* of a stablehlo.fft */
};

/* In the order given, because a real transform halves the last of them. */
static ir_dims transformed_axes(const trace_op_call *c) {
  const int rank = ir_rank(c->in[0]), flags = c->op->variant;
  if (flags & ONE_AXIS) return IR_DIMS(trace_tag_axis(c->tags, rank, -1));
  const rg_arg *given = trace_tag(c->tags, "RG_AXES"), *lengths = trace_tag(c->tags, "RG_LENGTH");
  const int count = flags & TWO_AXES ? 2 : lengths ? trace_dims(*lengths, "RG_LENGTH").len : rank;
  const ir_dims axes = given ? trace_dims(*given, "RG_AXES") : ir_dims_range(-count, 0);
  if (!axes.len) TRACE_THROW("%s has no axis to transform", trace_value_str(c->in[0]));
  return trace_axes(&axes, rank);
}

static ir_dims transform_lengths(const trace_op_call *c, const ir_dims *axes) {
  array_require_fixed(c->in[0], axes);
  const rg_arg *given = trace_tag(c->tags, "RG_LENGTH");
  ir_dims lengths =
      given ? trace_dims(*given, "RG_LENGTH") : ir_dims_pick(ir_shape(c->in[0]), axes);
  trace_require_fixed(&lengths);
  if (lengths.len != axes->len)
    TRACE_THROW("RG_LENGTH has %d entries for %d axes", lengths.len, axes->len);
  if (!given && c->op->variant & TO_REAL)
    lengths.at[axes->len - 1] = 2 * (lengths.at[axes->len - 1] - 1);
  for (int i = 0; i < lengths.len; i++)
    if (lengths.at[i] < 1)
      TRACE_THROW("the transform along axis %" PRId64 " of %s must have a length of 1 or more",
                  axes->at[i], trace_value_str(c->in[0]));
  return lengths;
}

/* Transforms along axes[begin] to axes[end - 1]. */
static ir_value *transform_some(ir_builder *b, ir_value *x, ir_fft_kind kind, const ir_dims *axes,
                                const ir_dims *lengths, int64_t begin, int64_t end) {
  const ir_dims which = ir_dims_range(begin, end), moved = ir_dims_pick(axes, &which);
  const ir_dims others = ir_dims_others(ir_rank(x), &moved),
                order = ir_dims_concat(&others, &moved);
  const ir_dims back = ir_dims_invert(&order);
  const ir_fft_attrs attrs = {kind, ir_dims_pick(lengths, &which)};
  x = ir_transpose(b, x, &order);
  return ir_transpose(b, ir_build(b, &(ir_spec){IR_FFT, 1, 1, .in = &x, .attrs = &attrs})->out[0],
                      &back);
}

/* A real transform comes first, and one to real numbers last. */
static ir_value *transform_all(ir_builder *b, ir_value *x, int flags, const ir_dims *axes,
                               const ir_dims *lengths) {
  const int64_t rest = base_max(axes->len - MOST_AXES_AT_ONCE, 0);
  const ir_fft_kind kind = flags & FROM_REAL             ? IR_FFT_FORWARD
                           : flags & (INVERSE | TO_REAL) ? IR_FFT_INVERSE
                                                         : IR_FFT_FORWARD;
  if (flags & FROM_REAL) x = transform_some(b, x, IR_FFT_REAL, axes, lengths, rest, axes->len);
  for (int i = 0; i < rest; i++) x = transform_some(b, x, kind, axes, lengths, i, i + 1);
  if (flags & FROM_REAL) return x;
  return transform_some(b, x, flags & TO_REAL ? IR_FFT_INVERSE_REAL : kind, axes, lengths, rest,
                        axes->len);
}

static ir_value *normalised(trace_op_call *c, ir_value *x, const ir_dims *lengths) {
  static const char *const norms[] = {"backward", "ortho", "forward", NULL};
  ir_builder *b = c->b;
  const int flags = c->op->variant;
  const double forward_power = array_tag_choice(c->tags, "RG_NORM", norms) / 2.0;
  const bool is_divided = flags & TO_REAL || (flags & INVERSE && !(flags & FROM_REAL));
  const double power = is_divided - (flags & INVERSE ? 1 - forward_power : forward_power);
  return power == 0 ? x : MUL(x, pow((double)ir_dims_product(lengths), power));
}

static ir_value *fourier(trace_op_call *c) {
  ir_builder *b = c->b;
  const int flags = c->op->variant;
  const ir_dims axes = transformed_axes(c), lengths = transform_lengths(c, &axes);
  ir_value *x = array_widen(b, c->in[0]);
  if (flags & FROM_REAL) {
    array_require_kind(x, "x", ARRAY_REAL);
  } else {
    x = ir_convert(b, x, base_complex_dtype(ir_dtype(x)));
  }
  for (int i = 0; i < axes.len; i++) {
    const int64_t size =
        flags & TO_REAL && i == axes.len - 1 ? lengths.at[i] / 2 + 1 : lengths.at[i];
    x = ir_pad_axis(b, x, NULL, (int)axes.at[i], 0, size - ir_dim(x, axes.at[i]));
  }
  /* The Hermitian pair is the real pair, with the other sign in the exponent. */
  if (flags & TO_REAL && !(flags & INVERSE)) x = ir_conj(b, x);
  x = transform_all(b, x, flags, &axes, &lengths);
  if (flags & FROM_REAL && flags & INVERSE) x = ir_conj(b, x);
  return normalised(c, x, &lengths);
}

#define ALONG_ONE(how)                                                                             \
  fourier, .flags = ARRAY_FLOATING | TRACE_ANY_LENGTH, .tags = "RG_AXIS RG_LENGTH RG_NORM",        \
           .variant = ONE_AXIS | (how)
#define ALONG_SEVERAL(how)                                                                         \
  fourier, .flags = ARRAY_FLOATING | TRACE_ANY_LENGTH, .tags = "RG_AXES RG_LENGTH RG_NORM",        \
           .variant = (how)

TRACE_UNARY_TAGS(rg_fft, ALONG_ONE(0))
TRACE_UNARY_TAGS(rg_ifft, ALONG_ONE(INVERSE))
TRACE_UNARY_TAGS(rg_rfft, ALONG_ONE(FROM_REAL))
TRACE_UNARY_TAGS(rg_irfft, ALONG_ONE(INVERSE | TO_REAL))
TRACE_UNARY_TAGS(rg_hfft, ALONG_ONE(TO_REAL))
TRACE_UNARY_TAGS(rg_ihfft, ALONG_ONE(INVERSE | FROM_REAL))
TRACE_UNARY_TAGS(rg_fft2, ALONG_SEVERAL(TWO_AXES))
TRACE_UNARY_TAGS(rg_ifft2, ALONG_SEVERAL(TWO_AXES | INVERSE))
TRACE_UNARY_TAGS(rg_rfft2, ALONG_SEVERAL(TWO_AXES | FROM_REAL))
TRACE_UNARY_TAGS(rg_irfft2, ALONG_SEVERAL(TWO_AXES | INVERSE | TO_REAL))
TRACE_UNARY_TAGS(rg_fftn, ALONG_SEVERAL(0))
TRACE_UNARY_TAGS(rg_ifftn, ALONG_SEVERAL(INVERSE))
TRACE_UNARY_TAGS(rg_rfftn, ALONG_SEVERAL(FROM_REAL))
TRACE_UNARY_TAGS(rg_irfftn, ALONG_SEVERAL(INVERSE | TO_REAL))

/* Frequencies */

static ir_value *frequencies(trace_op_call *c) {
  ir_builder *b = c->b;
  const base_dtype dtype = array_dtype_arg(c->params[0], BASE_KIND_FLOAT);
  const int64_t size = trace_integer(c->params[1], "the size");
  if (size < 1) TRACE_THROW("the size is %" PRId64 ", and must be 1 or more", size);
  const bool is_half = c->op->variant & FROM_REAL;
  ir_value *k = ir_iota(b, BASE_F64, &IR_DIMS(is_half ? size / 2 + 1 : size), 0);
  if (!is_half) k = SELECT(IS(k, LT, size - size / 2), k, SUB(k, size));
  return ir_convert(b, DIV(k, (double)size * trace_tag_number(c->tags, "RG_STEP", 1)), dtype);
}

rg_array(rg_fftfreq)(rg_dtype dtype, int64_t size, int count, const rg_arg *tags) {
  static const trace_op op = {frequencies, .tags = "RG_STEP"};
  return TRACE_APPLY(&op, count, tags, dtype, size);
}

rg_array(rg_rfftfreq)(rg_dtype dtype, int64_t size, int count, const rg_arg *tags) {
  static const trace_op op = {frequencies, .tags = "RG_STEP", .variant = FROM_REAL};
  return TRACE_APPLY(&op, count, tags, dtype, size);
}

static ir_value *shift(trace_op_call *c) {
  ir_value *x = c->in[0];
  const ir_dims axes = trace_tag_axes(c->tags, ir_rank(x));
  array_require_fixed(x, &axes);
  for (int i = 0; i < axes.len; i++)
    x = array_roll(c->b, x, (int)axes.at[i],
                   ir_dim(x, axes.at[i]) / (c->op->variant & INVERSE ? -2 : 2));
  return x;
}

TRACE_UNARY_TAGS(rg_fftshift, shift, .flags = TRACE_ANY_LENGTH, .tags = "RG_AXIS RG_AXES")
TRACE_UNARY_TAGS(rg_ifftshift, shift, .flags = TRACE_ANY_LENGTH, .tags = "RG_AXIS RG_AXES",
                 .variant = INVERSE)
