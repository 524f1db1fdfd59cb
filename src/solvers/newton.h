/* Newton's method. */
#ifndef SOLVERS_NEWTON_H
#define SOLVERS_NEWTON_H

#include "solvers/jacobian.h"

typedef struct {
  rg_fn f; /* of x alone */
  solver_linear_kind kind;
  solver_krylov krylov; /* for GMRES and CG: all but its f and its tolerance */
  double rtol, atol;
  double floor; /* a step this short against x, which rounding keeps from helping, is the last */
  double grain; /* rtol, or a few roundings if that is more */
  int64_t max_steps, progress;
} solver_newton;

/* Returns the SOLVER_RESULTS of f(x) = 0, with no derivatives. */
rg_list solver_find_root(const solver_newton *n, rg_array start);
/* Solves J y = b, or Jᵀ y = b, where J is f's whole Jacobian at x. y is not finite if J is
 * singular. */
rg_array solver_solve_dense(rg_fn f, rg_array x, rg_array b, bool transposed);

#endif
