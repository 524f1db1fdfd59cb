/* The iterative linear solvers. */
#ifndef SOLVERS_KRYLOV_H
#define SOLVERS_KRYLOV_H

#include "solvers/solver.h"

typedef struct {
  rg_fn f, preconditioner; /* each of x alone; the second may be invalid */
  double rtol, atol;
  int64_t max_steps, restart;
} solver_krylov;

/* Returns the SOLVER_RESULTS of f(x) = b, with no derivatives. */
typedef rg_list solver_method(const solver_krylov *k, rg_array b);
solver_method solver_cg, solver_gmres, solver_bicgstab;

#endif
