/* Elementwise formulas, written as they read: ADD(MUL(x, x), 1).
 *
 * Each macro builds one op with the builder named `b`. An operand is a value or a C number, which
 * takes the type and shape of the value beside it. For source files only: the names are short. */
#ifndef OPT_FORMULA_H
#define OPT_FORMULA_H

#include "ir/build.h"

typedef struct {
  ir_value *value; /* NULL for a number */
  base_dtype dtype;
  base_scalar number;
} opt_term;

static inline opt_term opt_value_term(ir_value *value) { return (opt_term){.value = value}; }
static inline opt_term opt_real_term(double x) { return (opt_term){NULL, BASE_F64, {.re = x}}; }
static inline opt_term opt_integer_term(int64_t i) { return (opt_term){NULL, BASE_I64, {.i = i}}; }

/* clang-format off */
#define OPT_TERM(x) _Generic((x), \
  ir_value *: opt_value_term, double: opt_real_term, float: opt_real_term, default: opt_integer_term)(x)
/* clang-format on */

ir_value *opt_binary_terms(ir_builder *b, ir_opcode code, opt_term x, opt_term y);
ir_value *opt_compare_terms(ir_builder *b, ir_direction direction, opt_term x, opt_term y);
/* At least one of the choices is a value. */
ir_value *opt_select_terms(ir_builder *b, ir_value *predicate, opt_term x, opt_term y);

#define BINARY(code, x, y) opt_binary_terms(b, code, OPT_TERM(x), OPT_TERM(y))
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
#define IS(x, direction, y) opt_compare_terms(b, IR_##direction, OPT_TERM(x), OPT_TERM(y))
#define SELECT(predicate, x, y) opt_select_terms(b, predicate, OPT_TERM(x), OPT_TERM(y))
/* CALL(SQRT, x) */
#define CALL(id, x) ir_unary(b, IR_##id, x)

ir_value *opt_is_nan(ir_builder *b, ir_value *x);
ir_value *opt_is_infinite(ir_builder *b, ir_value *x);
/* The unsigned integer type that fills the same bytes. */
base_dtype opt_storage_dtype(base_dtype dtype);
/* The same bytes as another type. Unlike a bitcast of the specification, it never packs. */
ir_value *opt_reinterpret(ir_builder *b, ir_value *x, base_dtype dtype);
ir_value *opt_bits_of(ir_builder *b, ir_value *x);
ir_value *opt_copy_sign(ir_builder *b, ir_value *magnitude, ir_value *sign);
/* c[0] + c[1] x + … */
ir_value *opt_polynomial(ir_builder *b, ir_value *x, const double *c, int count);
#define POLYNOMIAL(x, table) opt_polynomial(b, x, table, sizeof(table) / sizeof *(table))

#endif
