/* The functions behind formula.h. */
#include "ir/toolkit/formula.h"

#include "ir/size.h"
#include "ir/toolkit/lengths.h"

#include <math.h>

static ir_value *value_beside(ir_builder *b, ir_term term, ir_term other) {
  if (term.kind == IR_VALUE_TERM) return term.value;
  const ir_type *type = other.value->type;
  if (term.kind == IR_REAL_TERM) return ir_full(b, type, term.real);
  if (ir_is_size_in(b->module, term.integer))
    return ir_broadcast(b, ir_convert(b, ir_length(b, term.integer), type->dtype), &type->shape);
  return ir_splat(b, type, base_convert(BASE_I64, type->dtype, (base_scalar){.i = term.integer}));
}

ir_value *ir_binary_terms(ir_builder *b, ir_opcode code, ir_term x, ir_term y) {
  return ir_binary(b, code, value_beside(b, x, y), value_beside(b, y, x));
}

ir_value *ir_compare_terms(ir_builder *b, ir_direction direction, ir_term x, ir_term y) {
  return ir_compare(b, direction, value_beside(b, x, y), value_beside(b, y, x));
}

ir_value *ir_select_terms(ir_builder *b, ir_value *predicate, ir_term x, ir_term y) {
  return ir_select(b, predicate, value_beside(b, x, y), value_beside(b, y, x));
}

ir_value *ir_is_nan(ir_builder *b, ir_value *x) { return IS(x, NE, x); }

ir_value *ir_is_infinite(ir_builder *b, ir_value *x) { return IS(CALL(ABS, x), EQ, INFINITY); }

base_dtype ir_storage_dtype(base_dtype dtype) {
  return base_integer_dtype(BASE_KIND_UNSIGNED, 8 * base_dtype_bytes(dtype));
}

ir_value *ir_reinterpret(ir_builder *b, ir_value *x, base_dtype dtype) {
  if (ir_dtype(x) == dtype) return x;
  const ir_type *type = ir_with_dtype(b->module, x->type, dtype);
  ir_spec spec = {.code = IR_BITCAST, .in_count = 1, .in = &x, .out_count = 1, .types = &type};
  return ir_build(b, &spec)->out[0];
}

ir_value *ir_bits_of(ir_builder *b, ir_value *x) {
  return ir_reinterpret(b, x, ir_storage_dtype(ir_dtype(x)));
}

ir_value *ir_copy_sign(ir_builder *b, ir_value *magnitude, ir_value *sign) {
  uint64_t sign_bit = 1ull << (base_dtypes[ir_dtype(sign)].bits - 1);
  ir_value *rest = AND(ir_bits_of(b, magnitude), sign_bit - 1);
  return ir_reinterpret(b, OR(rest, AND(ir_bits_of(b, sign), sign_bit)), ir_dtype(sign));
}

ir_value *ir_polynomial(ir_builder *b, ir_value *x, const double *c, int count) {
  ir_value *sum = ir_full_like(b, x, c[count - 1]);
  for (int i = count - 2; i >= 0; i--) sum = ADD(MUL(sum, x), c[i]);
  return sum;
}
