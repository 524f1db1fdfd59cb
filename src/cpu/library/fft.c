/* Fourier transforms. One that the routine does not take is rewritten into those that it does, one
 * axis at a time. */
#include "runtime/fft.h"
#include "cpu/library/parts.h"

#include <math.h>
#include <string.h>

static bool takes(const ir_op *op) { return op->code == IR_FFT; }

static rt_fft problem_of(const ir_op *op) {
  ir_fft_kind kind = op->fft->kind;
  rt_fft fft = {.batch = 1,
                .rank = op->fft->length.len,
                .inverse = kind == IR_FFT_INVERSE || kind == IR_FFT_INVERSE_REAL,
                .real = kind == IR_FFT_REAL || kind == IR_FFT_INVERSE_REAL};
  const ir_value *signal = fft.inverse ? op->out[0] : op->in[0];
  int leading = ir_rank(signal) - fft.rank;
  for (int i = 0; i < leading; i++) fft.batch *= ir_dim(signal, i);
  for (int i = 0; i < fft.rank; i++) fft.length[i] = ir_dim(signal, leading + i);
  return fft;
}

static cpu_library_call plan(base_arena *arena, const ir_op *op, const ir_dims *strides,
                             const cpu_machine *machine) {
  (void)strides;
  rt_fft fft = problem_of(op);
  rt_target target = cpu_library_target(machine, ir_dtype(op->out[0]));
  size_t bytes = rt_plan_fft(NULL, &fft, &target);
  rt_fft_plan *made = base_arena_own_blob(arena, base_blob_new(bytes))->data;
  memset(made, 0, bytes);
  rt_plan_fft(made, &fft, &target);
  double points = 1;
  for (int i = 0; i < fft.rank; i++) points *= (double)fft.length[i];
  double flops = (fft.real ? 2.5 : 5) * (double)fft.batch * points * log2(points);
  return (cpu_library_call){cpu_library_vector_symbol(arena, "rt_fft", &target), made, bytes,
                            made->scratch_bytes, (int64_t)flops};
}

/* Rewriting. Complex arithmetic is gone by now, so it works on parts. */

typedef struct {
  ir_value *re, *im;
} parts;

static parts split(ir_builder *b, ir_value *z) {
  return (parts){ir_unary(b, IR_REAL, z), ir_unary(b, IR_IMAG, z)};
}

static ir_value *join(ir_builder *b, parts z) { return ir_binary(b, IR_COMPLEX, z.re, z.im); }

static int last_axis(parts z) { return ir_rank(z.re) - 1; }

static parts moved(ir_builder *b, parts z, int from, int to) {
  return (parts){ir_move_axis(b, z.re, from, to), ir_move_axis(b, z.im, from, to)};
}

static parts cut(ir_builder *b, parts z, int64_t start, int64_t limit) {
  return (parts){ir_slice_axis(b, z.re, last_axis(z), start, limit),
                 ir_slice_axis(b, z.im, last_axis(z), start, limit)};
}

static parts padded(ir_builder *b, parts z, int64_t length) {
  ir_pad_attrs pad = ir_no_padding(ir_rank(z.re));
  pad.high.at[last_axis(z)] = length - ir_dim(z.re, last_axis(z));
  ir_value *zero = ir_scalar(b, ir_dtype(z.re), 0);
  return (parts){ir_pad(b, z.re, zero, &pad), ir_pad(b, z.im, zero, &pad)};
}

/* Each line of z times `line`. */
static parts times(ir_builder *b, parts z, parts line) {
  ir_value *re = ir_broadcast(b, line.re, ir_shape(z.re));
  ir_value *im = ir_broadcast(b, line.im, ir_shape(z.re));
  ir_value *re_re = ir_multiply(b, z.re, re), *im_im = ir_multiply(b, z.im, im);
  ir_value *re_im = ir_multiply(b, z.re, im), *im_re = ir_multiply(b, z.im, re);
  return (parts){ir_subtract(b, re_re, im_im), ir_add(b, re_im, im_re)};
}

static ir_value *routine_fft(ir_builder *b, ir_value *x, ir_fft_kind kind, int64_t length) {
  ir_fft_attrs attrs = {kind, IR_DIMS(length)};
  return ir_build(b, &(ir_spec){IR_FFT, .in_count = 1, .in = &x, .attrs = &attrs})->out[0];
}

static parts smooth_fft(ir_builder *b, parts z, bool inverse) {
  ir_fft_kind kind = inverse ? IR_FFT_INVERSE : IR_FFT_FORWARD;
  return split(b, routine_fft(b, join(b, z), kind, ir_dim(z.re, last_axis(z))));
}

/* `size` points, of which k and size - k are exp(sign * pi i k² / n) / divisor for k < n. The rest
 * are 0. With n points, there is no mirrored half. */
static parts chirp(ir_builder *b, base_dtype dtype, int64_t n, int64_t size, int sign,
                   int64_t divisor) {
  base_arena *temp = base_temp_open();
  void *re = BASE_NEW(temp, double, size), *im = BASE_NEW(temp, double, size);
  for (int64_t k = 0, square = 0; k < n; square = (square + 2 * k + 1) % (2 * n), k++) {
    base_scalar root = rt_unit_root(square, 2 * n);
    for (int side = 0; side < (k && size > n ? 2 : 1); side++) {
      int64_t at = side ? size - k : k;
      base_store(dtype, re, at, (base_scalar){.re = root.re / (double)divisor});
      base_store(dtype, im, at, (base_scalar){.re = -sign * root.im / (double)divisor});
    }
  }
  parts line = {ir_constant(b, dtype, &IR_DIMS(size), re),
                ir_constant(b, dtype, &IR_DIMS(size), im)};
  base_temp_close(temp);
  return line;
}

static bool takes_lines(const ir_value *x, int64_t length, bool real) {
  const int64_t lines = ir_count(x) / ir_dim(x, ir_rank(x) - 1);
  return rt_fft_takes(&(rt_fft){lines, {length}, 1, .real = real});
}

/* Bluestein's method: a transform is a convolution with a chirp, which may be made longer. */
static parts last_axis_fft(ir_builder *b, parts z, bool inverse) {
  int64_t n = ir_dim(z.re, last_axis(z)), size = rt_fft_convolved_length(n);
  if (takes_lines(z.re, n, false)) return smooth_fft(b, z, inverse);
  int sign = inverse ? 1 : -1;
  parts weights = chirp(b, ir_dtype(z.re), n, n, sign, 1);
  parts filter = smooth_fft(b, chirp(b, ir_dtype(z.re), n, size, -sign, inverse ? n : 1), false);
  z = smooth_fft(b, padded(b, times(b, z, weights), size), false);
  z = smooth_fft(b, times(b, z, filter), true);
  return times(b, cut(b, z, 0, n), weights);
}

static parts leading_axes_fft(ir_builder *b, parts z, const rt_fft *fft) {
  int last = last_axis(z);
  for (int axis = last - fft->rank + 1; axis < last; axis++)
    z = moved(b, last_axis_fft(b, moved(b, z, axis, last), fft->inverse), last, axis);
  return z;
}

static parts real_fft(ir_builder *b, ir_value *x, int64_t n) {
  if (takes_lines(x, n, true)) return split(b, routine_fft(b, x, IR_FFT_REAL, n));
  return cut(b, last_axis_fft(b, (parts){x, ir_full_like(b, x, 0)}, false), 0, n / 2 + 1);
}

static ir_value *inverse_real_fft(ir_builder *b, parts z, int64_t n) {
  if (takes_lines(z.re, n, true)) return routine_fft(b, join(b, z), IR_FFT_INVERSE_REAL, n);
  /* The imaginary parts of the points that are their own mirror images count for nothing. */
  int last = last_axis(z);
  parts inner = cut(b, z, 1, (n + 1) / 2);
  ir_value *zero = ir_full_like(b, ir_slice_axis(b, z.im, last, 0, 1), 0);
  ir_value *middle = ir_slice_axis(b, zero, last, 0, n % 2 == 0);
  ir_value *mirrored = ir_unary(b, IR_NEGATE, ir_reverse(b, inner.im, &IR_DIMS(last)));
  z.re = ir_concatenate(b, 2, (ir_value *[]){z.re, ir_reverse(b, inner.re, &IR_DIMS(last))}, last);
  z.im = ir_concatenate(b, 4, (ir_value *[]){zero, inner.im, middle, mirrored}, last);
  return last_axis_fft(b, z, true).re;
}

static ir_value *by_single_axes(ir_builder *b, ir_value *x, const rt_fft *fft) {
  int64_t n = fft->length[fft->rank - 1];
  if (fft->real && fft->inverse)
    return inverse_real_fft(b, leading_axes_fft(b, split(b, x), fft), n);
  parts z = fft->real ? real_fft(b, x, n) : last_axis_fft(b, split(b, x), fft->inverse);
  return join(b, leading_axes_fft(b, z, fft));
}

static ir_value *zeros(ir_builder *b, const ir_type *type) {
  ir_value *zero = ir_full(b, ir_with_dtype(b->module, type, base_real_dtype(type->dtype)), 0);
  return zero->type == type ? zero : join(b, (parts){zero, zero});
}

static bool prepare(ir_builder *b, const ir_op *op, const cpu_machine *machine,
                    ir_value **results) {
  (void)machine;
  if (!takes(op)) return false;
  if (!ir_count(op->in[0]) || !ir_count(op->out[0])) {
    results[0] = zeros(b, op->out[0]->type);
    return true;
  }
  rt_fft fft = problem_of(op);
  const bool fits = rt_fft_takes(&fft);
  if (!fits) results[0] = by_single_axes(b, op->in[0], &fft);
  return !fits;
}

const cpu_library_part cpu_library_fft = {prepare, takes, plan, .reads_any_strides = false};
