/* Elementwise formulas, written as they read: ADD(MUL(x, x), 1).
 *
 * Each macro builds one op with the builder named `b`. An operand is a value or a C number, which
 * takes the type and shape of the value beside it, or a symbolic size. For source files only. */
#ifndef IR_TOOLKIT_FORMULA_H
#define IR_TOOLKIT_FORMULA_H

#include "ir/build.h"

/* It fits in two registers, which keeps a formula's machine code small. */
typedef struct {
  union {
    ir_value *value;
    double real;
    int64_t integer;
  };
  enum { IR_VALUE_TERM, IR_REAL_TERM, IR_INTEGER_TERM } kind;
} ir_term;

static inline ir_term ir_value_term(ir_value *value) { return (ir_term){.value = value}; }
static inline ir_term ir_real_term(double x) { return (ir_term){.real = x, IR_REAL_TERM}; }
static inline ir_term ir_integer_term(int64_t i) {
  return (ir_term){.integer = i, IR_INTEGER_TERM};
}

/* clang-format off */
#define IR_TERM(x) _Generic((x), \
  ir_value *: ir_value_term, double: ir_real_term, float: ir_real_term, default: ir_integer_term)(x)
/* clang-format on */

ir_value *ir_binary_terms(ir_builder *b, ir_opcode code, ir_term x, ir_term y);
ir_value *ir_compare_terms(ir_builder *b, ir_direction direction, ir_term x, ir_term y);
/* At least one of the choices is a value. */
ir_value *ir_select_terms(ir_builder *b, ir_value *predicate, ir_term x, ir_term y);

#define BINARY(code, x, y) ir_binary_terms(b, code, IR_TERM(x), IR_TERM(y))
#define ADD(x, y) BINARY(IR_ADD, x, y)
#define SUB(x, y) BINARY(IR_SUBTRACT, x, y)
#define MUL(x, y) BINARY(IR_MULTIPLY, x, y)
#define DIV(x, y) BINARY(IR_DIVIDE, x, y)
#define AND(x, y) BINARY(IR_AND, x, y)
#define OR(x, y) BINARY(IR_OR, x, y)
#define XOR(x, y) BINARY(IR_XOR, x, y)
#define SHL(x, y) BINARY(IR_SHIFT_LEFT, x, y)
#define SHR(x, y) BINARY(IR_SHIFT_RIGHT_LOGICAL, x, y)
#define SAR(x, y) BINARY(IR_SHIFT_RIGHT_ARITH, x, y)
#define IS(x, direction, y) ir_compare_terms(b, IR_##direction, IR_TERM(x), IR_TERM(y))
#define SELECT(predicate, x, y) ir_select_terms(b, predicate, IR_TERM(x), IR_TERM(y))
/* CALL(SQRT, x) */
#define CALL(id, x) ir_unary(b, IR_##id, x)

ir_value *ir_is_nan(ir_builder *b, ir_value *x);
ir_value *ir_is_infinite(ir_builder *b, ir_value *x);
/* The unsigned integer type that fills the same bytes. */
base_dtype ir_storage_dtype(base_dtype dtype);
/* The same bytes as another type. Unlike a bitcast of the specification, it never packs. */
ir_value *ir_reinterpret(ir_builder *b, ir_value *x, base_dtype dtype);
ir_value *ir_bits_of(ir_builder *b, ir_value *x);
ir_value *ir_copy_sign(ir_builder *b, ir_value *magnitude, ir_value *sign);
/* c[0] + c[1] x + … */
ir_value *ir_polynomial(ir_builder *b, ir_value *x, const double *c, int count);
#define POLYNOMIAL(x, table) ir_polynomial(b, x, table, sizeof(table) / sizeof *(table))

#endif
