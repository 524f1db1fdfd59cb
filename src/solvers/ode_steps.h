/* One step of each method for differential equations. */
#ifndef SOLVERS_ODE_STEPS_H
#define SOLVERS_ODE_STEPS_H

#include "solvers/solver.h"

typedef struct {
  rg_fn slope; /* of the vector y, and of t */
  bool is_sparse;
} solver_equation;

/* Closures, whose self is a solver_equation. Each takes t, the step h and the vector y. It returns
 * y at t + h, and an estimate of its error, which is of the order that the enum gives. */
enum { SOLVER_EXPLICIT_ORDER = 5, SOLVER_STIFF_ORDER = 4 };
rg_list solver_explicit_step(const void *equation, rg_list args);
rg_list solver_stiff_step(const void *equation, rg_list args);

/* x, with 0 where it is not finite. */
rg_array solver_finite_part(rg_array x);

#endif
