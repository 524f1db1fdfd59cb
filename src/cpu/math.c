#include "cpu/math.h"

kir_value *cpu_math(kir *k, ir_opcode code, kir_value *x, kir_value *y) {
  return cpu_math_by_call(k, code, x, y);
}
