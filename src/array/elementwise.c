/* Functions of each element. */
#include "trace/op.h"

enum { EXACT = TRACE_ELEMENTWISE, INEXACT = TRACE_ELEMENTWISE | TRACE_INEXACT };
enum { ORDERED = BASE_KIND_ANY & ~BASE_KIND_COMPLEX };

/* Arithmetic */

static ir_value *unary(trace_op_call *c) { return ir_unary(c->b, c->op->variant, c->in[0]); }

static ir_value *binary(trace_op_call *c) {
  return ir_binary(c->b, c->op->variant, c->in[0], c->in[1]);
}

static ir_value *magnitude(trace_op_call *c) {
  const bool has_sign = !base_is(ir_dtype(c->in[0]), BASE_KIND_BOOL | BASE_KIND_UNSIGNED);
  return has_sign ? ir_unary(c->b, IR_ABS, c->in[0]) : c->in[0];
}

static ir_value *square(trace_op_call *c) { return ir_multiply(c->b, c->in[0], c->in[0]); }

TRACE_BINARY(rg_add, binary, .flags = EXACT, .variant = IR_ADD)
TRACE_BINARY(rg_sub, binary, .flags = EXACT, .kinds = BASE_KIND_NUMBER, .variant = IR_SUBTRACT)
TRACE_BINARY(rg_mul, binary, .flags = EXACT, .variant = IR_MULTIPLY)
TRACE_BINARY(rg_div, binary, .flags = INEXACT, .variant = IR_DIVIDE)
TRACE_BINARY(rg_maximum, binary, .flags = EXACT, .kinds = (base_kind)ORDERED, .variant = IR_MAXIMUM)
TRACE_BINARY(rg_minimum, binary, .flags = EXACT, .kinds = (base_kind)ORDERED, .variant = IR_MINIMUM)
TRACE_UNARY(rg_negative, unary, .flags = EXACT, .kinds = BASE_KIND_NUMBER, .variant = IR_NEGATE)
TRACE_UNARY(rg_abs, magnitude, .flags = EXACT)
TRACE_UNARY(rg_square, square, .flags = EXACT)
TRACE_UNARY(rg_sqrt, unary, .flags = INEXACT, .variant = IR_SQRT)
TRACE_UNARY(rg_exp, unary, .flags = INEXACT, .variant = IR_EXP)
TRACE_UNARY(rg_log, unary, .flags = INEXACT, .variant = IR_LOG)
TRACE_UNARY(rg_sin, unary, .flags = INEXACT, .variant = IR_SIN)
TRACE_UNARY(rg_cos, unary, .flags = INEXACT, .variant = IR_COS)
TRACE_UNARY(rg_tanh, unary, .flags = INEXACT, .variant = IR_TANH)

/* Comparing */

static ir_value *compare(trace_op_call *c) {
  return ir_compare(c->b, c->op->variant, c->in[0], c->in[1]);
}

TRACE_BINARY(rg_equal, compare, .flags = EXACT, .variant = IR_EQ)
TRACE_BINARY(rg_not_equal, compare, .flags = EXACT, .variant = IR_NE)
TRACE_BINARY(rg_less, compare, .flags = EXACT, .kinds = (base_kind)ORDERED, .variant = IR_LT)
TRACE_BINARY(rg_less_equal, compare, .flags = EXACT, .kinds = (base_kind)ORDERED, .variant = IR_LE)
TRACE_BINARY(rg_greater, compare, .flags = EXACT, .kinds = (base_kind)ORDERED, .variant = IR_GT)
TRACE_BINARY(rg_greater_equal, compare, .flags = EXACT, .kinds = (base_kind)ORDERED,
             .variant = IR_GE)

static ir_value *where(trace_op_call *c) {
  if (ir_dtype(c->in[0]) != BASE_BOOL)
    TRACE_THROW("the condition is %s, and must be bool", trace_value_str(c->in[0]));
  return ir_select(c->b, c->in[0], c->in[1], c->in[2]);
}

rg_array(rg_where)(rg_arg condition, rg_arg x, rg_arg y) {
  static const trace_op op = {where, .operands = 3, .flags = EXACT, .apart = 1 << 0};
  return TRACE_APPLY(&op, 0, NULL, condition, x, y);
}
