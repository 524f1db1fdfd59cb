/* Fourier transforms for cuFFT, which takes any length but does not scale an inverse. */
#include "cuda/library/parts.h"

#include "ir/toolkit/formula.h"

/* Over the last axes of x, whose signal has these lengths. An axis of one point needs none. */
static ir_value *transform(ir_builder *b, ir_value *x, const ir_dims *lengths, bool is_inverse,
                           const ir_type *type) {
  ir_dims from = IR_DIMS(0), to = from;
  for (int i = 0, axis = ir_rank(x) - lengths->len; i < lengths->len; i++, axis++) {
    if (lengths->at[i] == 1) continue;
    ir_dims_push(&from, ir_dim(x, axis));
    ir_dims_push(&to, type->shape.at[axis]);
  }
  if (from.len == 1) return x;
  from.at[0] = 1;
  to.at[0] = from.at[0] = ir_count(x) / ir_dims_product(&from);
  x = ir_reshape(b, x, &from);
  const ir_type *types[] = {ir_tensor_type(b->module, type->dtype, &to), NULL};
  x = cuda_build_call(b, CUDA_FFT, ir_values_of(1, &x), types, IR_DIMS(is_inverse))[0];
  return ir_reshape(b, x, &type->shape);
}

/* cuFFT's result is undefined unless its input is exactly the transform of something real. So the
 * other axes go first, and then the points that are their own mirror images lose their imaginary
 * parts. */
static ir_value *inverse_real(ir_builder *b, ir_value *z, ir_dims lengths, const ir_type *type) {
  const int last = ir_rank(z) - 1, first = last - --lengths.len;
  const int64_t n = lengths.at[lengths.len];
  z = ir_move_axis(b, z, last, first);
  z = ir_move_axis(b, transform(b, z, &lengths, true, z->type), first, last);
  if (n == 1) return CALL(REAL, z);
  ir_value *twice = MUL(ir_iota(b, BASE_I64, ir_shape(z), last), 2);
  ir_value *imaginary = SELECT(OR(IS(twice, EQ, 0), IS(twice, EQ, n)), 0, CALL(IMAG, z));
  return transform(b, BINARY(IR_COMPLEX, CALL(REAL, z), imaginary), &IR_DIMS(n), true, type);
}

bool cuda_expand_fft(ir_builder *b, const ir_op *op, ir_value **out) {
  const ir_dims *lengths = &op->fft->length;
  const ir_type *type = op->out[0]->type;
  ir_value *x = op->in[0];
  if (!ir_count(x) || !ir_count(op->out[0])) return (out[0] = ir_full(b, type, 0));
  const double points = (double)ir_dims_product(lengths);
  switch (op->fft->kind) {
  case IR_FFT_INVERSE_REAL: out[0] = DIV(inverse_real(b, x, *lengths, type), points); break;
  case IR_FFT_INVERSE:
    x = transform(b, x, lengths, true, type);
    out[0] = BINARY(IR_COMPLEX, DIV(CALL(REAL, x), points), DIV(CALL(IMAG, x), points));
    break;
  default:
    if (lengths->at[lengths->len - 1] == 1) x = ir_convert(b, x, type->dtype);
    out[0] = transform(b, x, lengths, false, type);
  }
  return true;
}
