/* Linear systems, with the derivatives of their solutions. */
#ifndef SOLVERS_LINEAR_H
#define SOLVERS_LINEAR_H

#include "array/sparse.h"
#include "solvers/function.h"

typedef struct solver_system solver_system;

/* Fills in the SOLVER_RESULTS. */
typedef void solver_method(ir_builder *b, const solver_system *s, ir_value *rhs, ir_value **found);

struct solver_system {
  solver_function f;
  solver_method *method;
  /* For f and for its adjoint: the preconditioner, whose block may be NULL, or the given solver.
   * Their parameters are constants. */
  solver_function helpers[2];
  double rtol, atol;
  int64_t max_steps, restart;
  /* An f that is not quite Hermitian may still converge, so derivatives solve with its adjoint, and
   * never with f itself. */
  bool is_adjoint;
};

/* krylov.c */
solver_method solver_cg, solver_gmres, solver_bicgstab;
/* Calls the helper, and checks its answer. */
solver_method solver_given;

/* With the usual tolerances for such an x. */
solver_system solver_system_for(solver_function f, solver_method *method, const ir_value *x);
/* Sets the helpers from RG_PRECONDITIONER, if that is given. */
void solver_tag_preconditioner(solver_system *s, const solver_call *c);
/* The system's own operator, which is f or its adjoint. */
ir_value *solver_image(ir_builder *b, const solver_system *s, ir_value *x);
/* The helper's results, or x itself if there is none. */
ir_value **solver_help(ir_builder *b, const solver_system *s, ir_value *x);
/* Completes the results of a user's solver, which has `count` of them. */
void solver_complete(ir_builder *b, ir_value *const *given, int count, ir_value **found);
/* x times a scalar. */
ir_value *solver_scaled(ir_builder *b, ir_value *factor, ir_value *x);

/* The SOLVER_RESULTS, with derivatives by the right-hand side and f's parameters. */
ir_value **solver_solve(ir_builder *b, const solver_system *s, ir_value *rhs);
/* For a rule: the solution alone, or NaN if it was not reached. */
ir_value *solver_solve_in_rule(ir_builder *b, const solver_system *s, ir_value *rhs);
trace_arrays solver_traced_results(ir_value *const *found);

/* sparse_solve.c */

/* A square matrix that has its diagonal, in the trace. */
typedef struct {
  ir_value *starts, *columns;
  base_digest digest;
} solver_layout;

solver_layout solver_layout_of(const array_pattern *p);
/* Solves with the matrix of these constant values, or with its adjoint. The elements of `like` are
 * those of a matrix with a column for each right-hand side. */
solver_function solver_direct(ir_builder *outer, const solver_layout *layout, ir_value *values,
                              const ir_value *like, bool adjoint);

#endif
