/* Prints an integer division by a constant as a multiplication, by Granlund and Montgomery's
 * method.
 *
 * A GPU has no divider, and the driver expands even a division by 32 into some twenty instructions.
 * Every thread divides to find its row. With N bits, x / d is x * m >> (N + s) for a suitable m:
 *
 *   x / 96 = x * 0xAAAAAAAB >> 38
 *
 * For some d, such as 7, m needs N + 1 bits, and its top bit is added in apart. */
#include "cuda/ptx/printer.h"

typedef struct {
  cuda_printer *p;
  int bits;
} divider;

static cuda_operand number(const divider *d, uint64_t value) {
  return cuda_number(d->bits == 32 ? (int32_t)value : (int64_t)value);
}

static cuda_operand apply(const divider *d, const char *name, cuda_operand x, cuda_operand y) {
  const cuda_operand result = cuda_temporary(d->p, d->bits == 32 ? CUDA_B32 : CUDA_B64);
  cuda_emit(d->p, "%s%d %s, %s, %s", name, d->bits, result.at, x.at, y.at);
  return result;
}

static cuda_operand unsigned_quotient(const divider *d, cuda_operand x, uint64_t divisor) {
  const int shift = 63 - __builtin_clzll(divisor);
  if (!(divisor & (divisor - 1))) return apply(d, "shr.u", x, cuda_number(shift));
  const unsigned __int128 power = (unsigned __int128)1 << (d->bits + shift);
  const uint64_t low = (uint64_t)(power / divisor), rest = (uint64_t)(power % divisor);
  if (divisor - rest < UINT64_C(1) << shift)
    return apply(d, "shr.u", apply(d, "mul.hi.u", x, number(d, low + 1)), cuda_number(shift));
  const cuda_operand part =
      apply(d, "mul.hi.u", x, number(d, 2 * low + (rest >= divisor - rest) + 1));
  const cuda_operand half = apply(d, "shr.u", apply(d, "sub.s", x, part), cuda_number(1));
  return apply(d, "shr.u", apply(d, "add.s", half, part), cuda_number(shift));
}

/* -x where the sign is all ones, and x where it is 0. */
static cuda_operand with_sign(const divider *d, cuda_operand x, cuda_operand sign) {
  return apply(d, "sub.s", apply(d, "xor.b", x, sign), sign);
}

bool cuda_print_division(cuda_printer *p, const kir_value *v, int lane) {
  const bool is_signed = v->op == KIR_DIV || v->op == KIR_REM;
  if ((!is_signed && v->op != KIR_UDIV && v->op != KIR_UREM) ||
      (v->type != KIR_I32 && v->type != KIR_I64) || v->in[1]->op != KIR_CONSTANT ||
      v->in[1]->immediate <= 0)
    return false;
  const divider d = {p, 8 * kir_bytes(v->type)};
  const uint64_t divisor = (uint64_t)v->in[1]->immediate;
  const cuda_operand x = cuda_lane(p, v->in[0], lane);
  cuda_operand result;
  if (is_signed) {
    const cuda_operand sign = apply(&d, "shr.s", x, cuda_number(d.bits - 1));
    result = with_sign(&d, unsigned_quotient(&d, with_sign(&d, x, sign), divisor), sign);
  } else {
    result = unsigned_quotient(&d, x, divisor);
  }
  if (v->op == KIR_REM || v->op == KIR_UREM)
    result = apply(&d, "sub.s", x, apply(&d, "mul.lo.s", result, number(&d, divisor)));
  cuda_emit(p, "mov.b%d %s, %s", d.bits, cuda_lane(p, v, lane).at, result.at);
  return true;
}
