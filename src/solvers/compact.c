#include "solvers/compact.h"

static rg_arg arg_of(solver_operand x) { return rg_arg_bits_(x.kind, x.id); }

rg_array solver_unary(rg_array (*f)(rg_arg), solver_operand x) { return f(arg_of(x)); }

rg_array solver_binary(rg_array (*f)(rg_arg, rg_arg), solver_operand x, solver_operand y) {
  return f(arg_of(x), arg_of(y));
}

rg_array solver_select(solver_operand condition, solver_operand x, solver_operand y) {
  return (rg_where)(arg_of(condition), arg_of(x), arg_of(y));
}

rg_status solver_write(rg_status (*f)(rg_array, rg_arg), rg_array target, solver_operand x) {
  return f(target, arg_of(x));
}
