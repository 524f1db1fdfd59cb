/* Prints arithmetic, comparisons and conversions.
 *
 * Each float instruction names its rounding, which keeps the driver from fusing or approximating
 * it, and none flushes subnormals. An i8 or an i16 is kept in 32 bits, extended by its sign. */
#include "cuda/ptx/printer.h"

#include <string.h>

static bool is_short(kir_type type) { return type == KIR_I8 || type == KIR_I16; }
static int register_bits(kir_type type) { return kir_bytes(type) == 8 ? 64 : 32; }

/* Integers of any width, as PTX has them */

/* A bool is 1 if it is unsigned, and else -1. */
static cuda_operand extended(cuda_printer *p, const kir_value *v, int lane, bool is_unsigned) {
  const cuda_operand own = cuda_lane(p, v, lane);
  if (v->type != KIR_BOOL && !(is_short(v->type) && is_unsigned)) return own;
  const cuda_operand wide = cuda_temporary(p, CUDA_B32);
  if (v->type == KIR_BOOL)
    cuda_emit(p, "selp.b32 %s, %d, 0, %s", wide.at, is_unsigned ? 1 : -1, own.at);
  else
    cuda_emit(p, "and.b32 %s, %s, %d", wide.at, own.at, v->type == KIR_I8 ? 0xFF : 0xFFFF);
  return wide;
}

/* Where to compute a result, which `narrow` then brings to its own register. */
static cuda_operand wide_result(cuda_printer *p, const kir_value *v, int lane) {
  return v->type < KIR_I32 ? cuda_temporary(p, CUDA_B32) : cuda_lane(p, v, lane);
}

static void narrow(cuda_printer *p, const kir_value *v, int lane, cuda_operand wide) {
  const cuda_operand own = cuda_lane(p, v, lane);
  if (is_short(v->type))
    cuda_emit(p, "bfe.s32 %s, %s, 0, %d", own.at, wide.at, 8 * kir_bytes(v->type));
  if (v->type != KIR_BOOL) return;
  cuda_emit(p, "and.b32 %s, %s, 1", wide.at, wide.at);
  cuda_emit(p, "setp.ne.s32 %s, %s, 0", own.at, wide.at);
}

/* Ops that are one instruction. An integer's ends with the letter of its type. */

static const struct {
  const char *integer, *real;
} instructions[KIR_OPCODE_COUNT] = {
    [KIR_ADD] = {"add.s", "add.rn"},
    [KIR_SUB] = {"sub.s", "sub.rn"},
    [KIR_MUL] = {"mul.lo.s", "mul.rn"},
    [KIR_DIV] = {"div.s", "div.rn"},
    [KIR_UDIV] = {"div.u", NULL},
    [KIR_REM] = {"rem.s", NULL},
    [KIR_UREM] = {"rem.u", NULL},
    [KIR_MIN] = {"min.s", NULL},
    [KIR_MAX] = {"max.s", NULL},
    [KIR_MINIMUM] = {NULL, "min.NaN"},
    [KIR_MAXIMUM] = {NULL, "max.NaN"},
    [KIR_UMIN] = {"min.u", NULL},
    [KIR_UMAX] = {"max.u", NULL},
    [KIR_AND] = {"and.b", NULL},
    [KIR_OR] = {"or.b", NULL},
    [KIR_XOR] = {"xor.b", NULL},
    [KIR_SHL] = {"shl.b", NULL},
    [KIR_SHR] = {"shr.u", NULL},
    [KIR_SAR] = {"shr.s", NULL},
    [KIR_EQ] = {"setp.eq.s", "setp.eq"},
    [KIR_NE] = {"setp.ne.s", "setp.neu"},
    [KIR_LT] = {"setp.lt.s", "setp.lt"},
    [KIR_LE] = {"setp.le.s", "setp.le"},
    [KIR_ULT] = {"setp.lt.u", NULL},
    [KIR_ULE] = {"setp.le.u", NULL},
    [KIR_UNORDERED] = {NULL, "setp.nan"},
    [KIR_NEG] = {NULL, "neg"},
    [KIR_ABS] = {NULL, "abs"},
    [KIR_SQRT] = {NULL, "sqrt.rn"},
    [KIR_FLOOR] = {NULL, "cvt.rmi"},
    [KIR_CEIL] = {NULL, "cvt.rpi"},
    [KIR_TRUNC] = {NULL, "cvt.rzi"},
    [KIR_RINT] = {NULL, "cvt.rni"},
    [KIR_FMA] = {NULL, "fma.rn"},
};

static void print_float(cuda_printer *p, const kir_value *v, int lane) {
  const char *name = instructions[v->op].real, *type = v->in[0]->type == KIR_F32 ? ".f32" : ".f64";
  const cuda_operand to = cuda_lane(p, v, lane);
  cuda_operand in[3] = {0};
  for (int i = 0; i < v->in_count; i++) in[i] = cuda_lane(p, v->in[i], lane);
  if (v->op == KIR_MIN || v->op == KIR_MAX) {
    const cuda_operand wins = cuda_temporary(p, CUDA_PRED);
    cuda_emit(p, "setp.%s%s %s, %s, %s", v->op == KIR_MIN ? "lt" : "gt", type, wins.at, in[0].at,
              in[1].at);
    cuda_emit(p, "selp%s %s, %s, %s, %s", type, to.at, in[0].at, in[1].at, wins.at);
  } else if (v->op == KIR_DIV && v->in[0]->op == KIR_CONSTANT &&
             kir_constant_number(v->in[0]) == 1) {
    cuda_emit(p, "rcp.rn%s %s, %s", type, to.at, in[1].at);
  } else {
    cuda_emit(p, "%s%s%s %s, %s%s%s%s%s", name, type, strncmp(name, "cvt", 3) ? "" : type, to.at,
              in[0].at, v->in_count > 1 ? ", " : "", in[1].at, v->in_count > 2 ? ", " : "",
              in[2].at);
  }
}

static void print_integer(cuda_printer *p, const kir_value *v, int lane) {
  const char *name = instructions[v->op].integer;
  const bool is_unsigned = name[strlen(name) - 1] == 'u';
  const int bits = register_bits(v->in[0]->type);
  const cuda_operand x = extended(p, v->in[0], lane, is_unsigned);
  cuda_operand y = extended(p, v->in[1], lane, is_unsigned);
  if (bits == 64 && (v->op == KIR_SHL || v->op == KIR_SHR || v->op == KIR_SAR) &&
      (v->in[1]->op != KIR_CONSTANT || (uint64_t)v->in[1]->immediate >= 64)) {
    const cuda_operand count = cuda_temporary(p, CUDA_B32);
    cuda_emit(p, "cvt.u32.u64 %s, %s", count.at, y.at);
    y = count;
  }
  const cuda_operand to = kir_compares(v->op) ? cuda_lane(p, v, lane) : wide_result(p, v, lane);
  cuda_emit(p, "%s%d %s, %s, %s", name, bits, to.at, x.at, y.at);
  if (!kir_compares(v->op)) narrow(p, v, lane, to);
}

/* The count always has 32 bits. */
static void print_bit_count(cuda_printer *p, const kir_value *v, int lane) {
  const int bits = register_bits(v->type);
  const cuda_operand x = extended(p, v->in[0], lane, true), count = cuda_temporary(p, CUDA_B32);
  cuda_emit(p, "%s.b%d %s, %s", v->op == KIR_CLZ ? "clz" : "popc", bits, count.at, x.at);
  if (bits == 64)
    cuda_emit(p, "cvt.u64.u32 %s, %s", cuda_lane(p, v, lane).at, count.at);
  else
    cuda_emit(p, "sub.s32 %s, %s, %d", cuda_lane(p, v, lane).at, count.at,
              v->op == KIR_CLZ ? 32 - 8 * kir_bytes(v->type) : 0);
}

static void print_conversion(cuda_printer *p, const kir_value *v, int lane) {
  const kir_type from = v->in[0]->type;
  const bool is_unsigned = v->op == KIR_UCONVERT;
  const int to_bits = register_bits(v->type), from_bits = register_bits(from);
  const char sign = is_unsigned || to_bits < from_bits ? 'u' : 's', kind = is_unsigned ? 'u' : 's';
  const cuda_operand x = extended(p, v->in[0], lane, is_unsigned), to = wide_result(p, v, lane);
  if (kir_is_float(v->type) && kir_is_float(from))
    cuda_emit(p, "cvt%s.f%d.f%d %s, %s", to_bits == 32 ? ".rn" : "", to_bits, from_bits, to.at,
              x.at);
  else if (kir_is_float(v->type))
    cuda_emit(p, "cvt.rn.f%d.%c%d %s, %s", to_bits, kind, from_bits, to.at, x.at);
  else if (kir_is_float(from))
    cuda_emit(p, "cvt.rzi.%c%d.f%d %s, %s", kind, to_bits, from_bits, to.at, x.at);
  else if (to_bits != from_bits)
    cuda_emit(p, "cvt.%c%d.%c%d %s, %s", sign, to_bits, sign, from_bits, to.at, x.at);
  else
    cuda_emit(p, "mov.b32 %s, %s", to.at, x.at);
  narrow(p, v, lane, to);
}

static void print_select(cuda_printer *p, const kir_value *v, int lane) {
  const cuda_operand x = extended(p, v->in[1], lane, false), y = extended(p, v->in[2], lane, false);
  const bool is_bool = v->type == KIR_BOOL;
  const cuda_operand to = is_bool ? wide_result(p, v, lane) : cuda_lane(p, v, lane);
  cuda_emit(p, "selp.%s %s, %s, %s, %s", is_bool ? "b32" : cuda_class_name(cuda_class_of(v->type)),
            to.at, x.at, y.at, cuda_lane(p, v->in[0], lane).at);
  if (is_bool) narrow(p, v, lane, to);
}

void cuda_print_arithmetic(cuda_printer *p, const kir_value *v, int lane) {
  const kir_value *x = v->in[0];
  const cuda_operand to = cuda_lane(p, v, lane);
  switch (v->op) {
  case KIR_SELECT: print_select(p, v, lane); return;
  case KIR_CONVERT:
  case KIR_UCONVERT: print_conversion(p, v, lane); return;
  case KIR_POPCNT:
  case KIR_CLZ: print_bit_count(p, v, lane); return;
  case KIR_BITCAST:
    cuda_emit(p, "mov.b%d %s, %s", register_bits(v->type), to.at, cuda_lane(p, x, lane).at);
    return;
  case KIR_ANY:
    for (int i = 1; i < x->lanes; i++)
      cuda_emit(p, "or.pred %s, %s, %s", to.at, i > 1 ? to.at : cuda_lane(p, x, 0).at,
                cuda_lane(p, x, i).at);
    return;
  default: break;
  }
  if (x->type == KIR_BOOL && (v->op == KIR_AND || v->op == KIR_OR || v->op == KIR_XOR))
    cuda_emit(p, "%s.pred %s, %s, %s", kir_ops[v->op].name, to.at, cuda_lane(p, x, lane).at,
              cuda_lane(p, v->in[1], lane).at);
  else if (!cuda_print_division(p, v, lane))
    (kir_is_float(x->type) ? print_float : print_integer)(p, v, lane);
}
