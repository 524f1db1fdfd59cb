/* Linear systems, with the derivatives of their solutions. */
#ifndef SOLVERS_LINEAR_H
#define SOLVERS_LINEAR_H

#include "array/sparse.h"
#include "solvers/function.h"
#include "solvers/krylov.h"

typedef struct {
  solver_function f;
  solver_method *method; /* NULL if the helper is the solver, whose answer is then checked */
  /* For f and for its adjoint: the preconditioner, whose block may be NULL, or the given solver.
   * Their parameters are constants. */
  solver_function helpers[2];
  solver_krylov settings; /* all but its functions */
  const char *failure;    /* the error of a derivative whose solve fails; NULL makes that NaN */
  /* An f that is not quite Hermitian may still converge, so derivatives solve with its adjoint, and
   * never with f itself. */
  bool is_adjoint;
} solver_system;

/* With the usual tolerances for such an x. */
solver_system solver_system_for(const solver_call *c, solver_function f, solver_method *method,
                                const ir_value *x);
/* Sets the helpers from RG_PRECONDITIONER, if that is given. */
void solver_tag_preconditioner(solver_system *s, const solver_call *c);
/* Completes the results of a user's solver, which has `count` of them. */
void solver_complete(ir_builder *b, ir_value *const *given, int count, ir_value **found);

/* The SOLVER_RESULTS, with derivatives by the right-hand side and f's parameters. */
ir_value **solver_solve(ir_builder *b, const solver_system *s, ir_value *rhs);
/* For a rule: the solution alone, which fails if it was not reached. */
ir_value *solver_solve_in_rule(ir_builder *b, const solver_system *s, ir_value *rhs);

/* sparse_solve.c */

/* Solves with the matrix of these constant values, or with its adjoint. It is square, and its
 * pattern has the diagonal. The elements of `like` are those of a matrix with a column for each
 * right-hand side. */
solver_function solver_direct(ir_builder *outer, const array_pattern *p, ir_value *values,
                              const ir_value *like, bool adjoint);

#endif
