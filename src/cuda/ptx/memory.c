/* Prints addresses, loads and stores.
 *
 * An address that leads back to a parameter is in global memory, and one that leads back to a stack
 * block is in shared memory. One that a loop carries may be in either, and is generic.
 *
 * A thread moves up to 16 bytes with one instruction, but only at a multiple of that size. So the
 * low zero bits of each integer and address are counted: `x + 4 * (4 * i)` has four, and takes one
 * load of four floats, where `x + 4 * (4 * i + 1)` has two, and takes four loads. */
#include "cuda/ptx/printer.h"

#include "cuda/program.h"
#include "cuda/ptx/thread.h"

#include <inttypes.h>
#include <stdio.h>

enum { MOST_ZERO_BITS = 4 }; /* of CUDA_ALIGN, which is the widest access too */

static int zero_bits_of_number(int64_t number) { return __builtin_ctzll(number | CUDA_ALIGN); }

static int known_zero_bits(const cuda_printer *p, const kir_value *v) {
  return v->op == KIR_CONSTANT ? zero_bits_of_number(v->immediate) : p->zero_bits[v->id];
}

/* A pointer that is no offset is the start of an array, which is always aligned. */
int cuda_zero_bits(const cuda_printer *p, const kir_value *v) {
  if (v->type == KIR_PTR && v->op != KIR_OFFSET) return MOST_ZERO_BITS;
  if (!v->in_count || kir_is_float(v->in[0]->type)) return 0;
  const int first = known_zero_bits(p, v->in[0]), last = known_zero_bits(p, v->in[v->in_count - 1]);
  switch (v->op) {
  case KIR_OFFSET: return (int)base_min(first, last + zero_bits_of_number(v->immediate));
  case KIR_MUL: return (int)base_min(first + last, MOST_ZERO_BITS);
  case KIR_ADD:
  case KIR_SUB:
  case KIR_CONVERT: return (int)base_min(first, last);
  default: return 0;
  }
}

/* Addresses */

typedef struct {
  cuda_operand base;
  int64_t displacement;
  const char *space;
  bool is_shared;
} address;

bool cuda_is_displaced(const kir_value *v) {
  enum { FARTHEST = 1 << 24 }; /* so that a chain of them still fits an instruction's 32 bits */
  return v->op == KIR_STACK || (v->op == KIR_OFFSET && v->in[1]->op == KIR_CONSTANT &&
                                v->in[1]->immediate > -FARTHEST && v->in[1]->immediate < FARTHEST);
}

static address address_of(const cuda_printer *p, const kir_value *v) {
  address a = {0};
  for (; v->op == KIR_ALIAS || (v->op == KIR_OFFSET && cuda_is_displaced(v)); v = v->in[0])
    if (v->op == KIR_OFFSET) a.displacement += v->in[1]->immediate * v->immediate;
  a.base = cuda_register(CUDA_B64, v->op == KIR_STACK ? 0 : p->numbers[v->id]);
  if (v->op == KIR_STACK) a.displacement += p->numbers[v->id];
  while (v->op == KIR_OFFSET || v->op == KIR_ALIAS) v = v->in[0];
  a.is_shared = v->op == KIR_STACK;
  a.space = a.is_shared ? ".shared" : v->op == KIR_PARAMETER ? ".global" : "";
  return a;
}

static cuda_operand in_register(cuda_printer *p, address a) {
  if (!a.displacement) return a.base;
  const cuda_operand sum = cuda_temporary(p, CUDA_B64);
  cuda_emit(p, "add.s64 %s, %s, %" PRId64, sum.at, a.base.at, a.displacement);
  return sum;
}

cuda_operand cuda_generic_address(cuda_printer *p, const kir_value *pointer) {
  const address a = address_of(p, pointer);
  const cuda_operand own = in_register(p, a);
  if (!a.is_shared) return own;
  const cuda_operand generic = cuda_temporary(p, CUDA_B64);
  cuda_emit(p, "cvta.shared.u64 %s, %s", generic.at, own.at);
  return generic;
}

static cuda_operand in_brackets(address a, int64_t beyond) {
  cuda_operand operand;
  snprintf(operand.at, sizeof operand.at, "[%.16s+%" PRId64 "]", a.base.at,
           a.displacement + beyond);
  return operand;
}

static void add_scaled(cuda_printer *p, cuda_operand sum, cuda_operand base, const kir_value *index,
                       int lane, int64_t scale) {
  cuda_emit(p, "mad.%s %s, %s, %" PRId64 ", %s", index->type == KIR_I64 ? "lo.s64" : "wide.s32",
            sum.at, cuda_lane(p, index, lane).at, scale, base.at);
}

/* Accesses */

static const char *name_in_memory(kir_type type, bool loads) {
  if (type == KIR_I8) return loads ? "s8" : "b8";
  if (type == KIR_I16) return loads ? "s16" : "b16";
  return cuda_class_name(cuda_class_of(type));
}

/* Loads or stores `width` lanes of `data`, from `lane` on. */
static void print_access(cuda_printer *p, bool loads, const kir_value *data, int lane, int width,
                         const char *space, cuda_operand at) {
  char lanes[4 * sizeof(cuda_operand)], *end = lanes;
  for (int i = 0; i < width; i++)
    end += sprintf(end, "%s%.24s",
                   i           ? ", "
                   : width > 1 ? "{"
                               : "",
                   cuda_lane(p, data, lane + i).at);
  sprintf(end, "%s", width > 1 ? "}" : "");
  const char *vector = width == 4 ? ".v4" : width == 2 ? ".v2" : "";
  cuda_emit(p, "%s%s%s.%s %s, %s", loads ? "ld" : "st", space, vector,
            name_in_memory(data->type, loads), loads ? lanes : at.at, loads ? at.at : lanes);
}

static void print_contiguous(cuda_printer *p, const kir_value *v) {
  const kir_value *data = v->op == KIR_LOAD ? v : v->in[1];
  const address a = address_of(p, v->in[0]);
  const int bytes = kir_bytes(data->type), alignment = 1 << known_zero_bits(p, v->in[0]);
  for (int lane = 0, width; lane < data->lanes; lane += width) {
    for (width = 4; width > 1; width /= 2)
      if (lane + width <= data->lanes && width * bytes <= alignment) break;
    print_access(p, v->op == KIR_LOAD, data, lane, width, a.space, in_brackets(a, lane * bytes));
  }
}

void cuda_print_memory(cuda_printer *p, const kir_value *v) {
  if (v->op == KIR_LOAD || v->op == KIR_STORE) {
    print_contiguous(p, v);
  } else if (v->op == KIR_GATHER) {
    const address array = address_of(p, v->in[0]);
    for (int lane = 0; lane < v->lanes; lane++) {
      address element = array;
      element.base = cuda_temporary(p, CUDA_B64);
      add_scaled(p, element.base, array.base, v->in[1], lane, kir_bytes(v->type));
      print_access(p, true, v, lane, 1, array.space, in_brackets(element, 0));
    }
  } else if (!cuda_is_displaced(v)) {
    const cuda_operand base = in_register(p, address_of(p, v->in[0]));
    add_scaled(p, cuda_register(CUDA_B64, p->numbers[v->id]), base, v->in[1], 0, v->immediate);
  }
}

void cuda_print_atomic(cuda_printer *p, const char *operation, const kir_value *call) {
  const address a = address_of(p, call->in[1]);
  cuda_emit(p, CUDA_ATOMIC "%s.%s %s, %s", a.space, operation, in_brackets(a, 0).at,
            cuda_lane(p, call->in[2], 0).at);
}
