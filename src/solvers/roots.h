/* The derivatives of a root that has been found. */
#ifndef SOLVERS_ROOTS_H
#define SOLVERS_ROOTS_H

#include "solvers/solver.h"

/* x, where gradient(x, args...) is 0, with the derivatives of that minimum. They solve with the
 * Hessian as rg_newton would, or else by conjugate gradients. It throws. */
rg_array solver_implicit_minimum(const solver_call *outer, rg_fn gradient, rg_array x, rg_list args,
                                 bool by_cg);

#endif
