/* Sparse Jacobians, and solving with a Jacobian. */
#ifndef SOLVERS_JACOBIAN_H
#define SOLVERS_JACOBIAN_H

#include "solvers/linear.h"

typedef struct {
  trace_object object;
  array_pattern *pattern;
  /* The colouring, as tables: by forward and reverse products, and each entry's place among them.
   */
  int32_t colour_counts[2];
  trace_array *colours[2], *sources;
} solver_sparsity;

typedef enum { SOLVER_DENSE, SOLVER_SPARSE, SOLVER_GMRES, SOLVER_CG } solver_linear_kind;

/* The one that RG_LINEAR_SOLVER names, or else the one that suits f. For a sparse one, `sparsity`
 * is set and held; if f is square, its pattern has the diagonal. */
solver_linear_kind solver_choose(const solver_function *f, trace_args tags,
                                 const solver_sparsity **sparsity);
/* For a solver on the public functions: whether it should use rg_sparse_jacobian of f by args[0].
 */
bool solver_is_sparse(rg_fn f, rg_list args, trace_args tags);

/* The Jacobian's values at x. */
ir_value *solver_sparse_values(ir_builder *b, const solver_sparsity *s, const solver_function *f,
                               ir_value *x);

#endif
