/* The commonest public macros again, with the same meaning and a fraction of the machine code.
 *
 * A public macro copies an rg_arg of 40 bytes for each operand, and the solvers make a thousand
 * such calls. These pass each operand in two registers. It must be an array or a real number. */
#ifndef SOLVERS_COMPACT_H
#define SOLVERS_COMPACT_H

#include <reagent/reagent.h>

typedef struct {
  rg_kind kind;
  union {
    uint64_t id;
    int64_t integer;
    double real;
  };
} solver_operand;

rg_array solver_unary(rg_array (*f)(rg_arg), solver_operand x);
rg_array solver_binary(rg_array (*f)(rg_arg, rg_arg), solver_operand x, solver_operand y);
rg_array solver_select(solver_operand condition, solver_operand x, solver_operand y);
rg_status solver_write(rg_status (*f)(rg_array, rg_arg), rg_array target, solver_operand x);

static inline solver_operand solver_of_array(rg_array x) {
  return (solver_operand){RG_KIND_HANDLE, .id = x.id};
}
static inline solver_operand solver_of_bool(bool x) {
  return (solver_operand){RG_KIND_BOOL, .integer = x};
}
static inline solver_operand solver_of_integer(int64_t x) {
  return (solver_operand){RG_KIND_INT, .integer = x};
}
static inline solver_operand solver_of_real(double x) {
  return (solver_operand){RG_KIND_FLOAT, .real = x};
}

/* clang-format off */
#define SOLVER_OPERAND(x) \
  _Generic(x, rg_array: solver_of_array, bool: solver_of_bool, int: solver_of_integer, \
           int64_t: solver_of_integer, float: solver_of_real, double: solver_of_real)(x)
/* clang-format on */
#define SOLVER_UNARY(...) RG_CALL_(solver_unary, (RG_P_, SOLVER_OPERAND), __VA_ARGS__)
#define SOLVER_BINARY(...)                                                                         \
  RG_CALL_(solver_binary, (RG_P_, SOLVER_OPERAND, SOLVER_OPERAND), __VA_ARGS__)
#define SOLVER_WRITE(...) RG_CALL_(solver_write, (RG_P_, RG_P_, SOLVER_OPERAND), __VA_ARGS__)

#undef rg_abs
#define rg_abs(...) SOLVER_UNARY(rg_abs, __VA_ARGS__)
#undef rg_conj
#define rg_conj(...) SOLVER_UNARY(rg_conj, __VA_ARGS__)
#undef rg_copy
#define rg_copy(...) SOLVER_UNARY(rg_copy, __VA_ARGS__)
#undef rg_exp
#define rg_exp(...) SOLVER_UNARY(rg_exp, __VA_ARGS__)
#undef rg_isfinite
#define rg_isfinite(...) SOLVER_UNARY(rg_isfinite, __VA_ARGS__)
#undef rg_logical_not
#define rg_logical_not(...) SOLVER_UNARY(rg_logical_not, __VA_ARGS__)
#undef rg_negative
#define rg_negative(...) SOLVER_UNARY(rg_negative, __VA_ARGS__)
#undef rg_real
#define rg_real(...) SOLVER_UNARY(rg_real, __VA_ARGS__)
#undef rg_reciprocal
#define rg_reciprocal(...) SOLVER_UNARY(rg_reciprocal, __VA_ARGS__)
#undef rg_sqrt
#define rg_sqrt(...) SOLVER_UNARY(rg_sqrt, __VA_ARGS__)
#undef rg_square
#define rg_square(...) SOLVER_UNARY(rg_square, __VA_ARGS__)
#undef rg_stop_gradient
#define rg_stop_gradient(...) SOLVER_UNARY(rg_stop_gradient, __VA_ARGS__)

#undef rg_add
#define rg_add(...) SOLVER_BINARY(rg_add, __VA_ARGS__)
#undef rg_div
#define rg_div(...) SOLVER_BINARY(rg_div, __VA_ARGS__)
#undef rg_equal
#define rg_equal(...) SOLVER_BINARY(rg_equal, __VA_ARGS__)
#undef rg_greater
#define rg_greater(...) SOLVER_BINARY(rg_greater, __VA_ARGS__)
#undef rg_less
#define rg_less(...) SOLVER_BINARY(rg_less, __VA_ARGS__)
#undef rg_less_equal
#define rg_less_equal(...) SOLVER_BINARY(rg_less_equal, __VA_ARGS__)
#undef rg_logical_and
#define rg_logical_and(...) SOLVER_BINARY(rg_logical_and, __VA_ARGS__)
#undef rg_logical_or
#define rg_logical_or(...) SOLVER_BINARY(rg_logical_or, __VA_ARGS__)
#undef rg_maximum
#define rg_maximum(...) SOLVER_BINARY(rg_maximum, __VA_ARGS__)
#undef rg_minimum
#define rg_minimum(...) SOLVER_BINARY(rg_minimum, __VA_ARGS__)
#undef rg_mul
#define rg_mul(...) SOLVER_BINARY(rg_mul, __VA_ARGS__)
#undef rg_sub
#define rg_sub(...) SOLVER_BINARY(rg_sub, __VA_ARGS__)

#undef rg_add_at
#define rg_add_at(...) SOLVER_WRITE(rg_add_at, __VA_ARGS__)
#undef rg_assign
#define rg_assign(...) SOLVER_WRITE(rg_assign, __VA_ARGS__)

#undef rg_where
#define rg_where(...)                                                                              \
  RG_CALL_(solver_select, (SOLVER_OPERAND, SOLVER_OPERAND, SOLVER_OPERAND), __VA_ARGS__)

#endif
