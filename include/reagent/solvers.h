/* Solvers: linear systems, roots, minima, differential equations and sampling.
 *
 * One that takes a function calls it as f(x, args...), where `args` are the arrays between its
 * fixed arguments and its tags. Each is a loop in a compiled program; at top level it is traced at
 * every call. Its list starts with the solution, a bool that says whether it converged, and the i64
 * number of steps. It is an error not to converge. */
#ifndef REAGENT_SOLVERS_H
#define REAGENT_SOLVERS_H

#include "random.h"
#include "sparse.h"

/* When to give up. */
#define RG_MAX_STEPS(steps) RG_TAG_("RG_MAX_STEPS", steps)

/* A solver that does not converge returns what it has reached, and false as its second result. */
#define RG_ALLOW_UNCONVERGED RG_FLAG_("RG_ALLOW_UNCONVERGED")

/* Prints how far the solver has come, after every so many steps. */
#define RG_PROGRESS(steps) RG_TAG_("RG_PROGRESS", steps)

/* Linear systems */

/* Solves a x = b by SuperLU, in double precision. b is a vector, or has a column for each system.
 * The factors are kept, so the next solve with the same values is fast. A singular matrix is an
 * error. Tags: RG_ALLOW_SINGULAR. */
RG_API rg_array rg_sparse_solve(rg_sparse a, rg_arg b, int count, const rg_arg *tags);
#define rg_sparse_solve(...) RG_CALL_TAGS_(rg_sparse_solve, (RG_P_, RG_A_), __VA_ARGS__)

/* The function that multiplies its first argument by the matrix, for the iterative solvers. */
RG_API rg_fn rg_sparse_operator(rg_sparse a);
#define rg_sparse_operator(...) RG_CALL_(rg_sparse_operator, (RG_P_), __VA_ARGS__)

/* An rg_fn that is called as f is, is linear, and is near f's inverse. For rg_cg it must be
 * Hermitian and positive definite, and for the others it must have a derivative. */
#define RG_PRECONDITIONER(function) RG_TAG_("RG_PRECONDITIONER", function)

/* The preconditioner that divides by the diagonal that the matrix has now. */
RG_API rg_fn rg_jacobi(rg_sparse a);
#define rg_jacobi(...) RG_CALL_(rg_jacobi, (RG_P_), __VA_ARGS__)

/* The preconditioner that solves a vector with ILU(0) of the real values that the matrix has now.
 * For a symmetric matrix that is the incomplete Cholesky factorisation, and suits rg_cg. */
RG_API rg_fn rg_incomplete_lu(rg_sparse a);
#define rg_incomplete_lu(...) RG_CALL_(rg_incomplete_lu, (RG_P_), __VA_ARGS__)

/* Solves f(x) = b by conjugate gradients from x = 0, where f is linear in x, Hermitian and positive
 * definite. It has converged when b - f(x), but for the rounding of the steps, is no longer than
 * max(RG_RTOL |b|, RG_ATOL). By default RG_RTOL is the type's epsilon to the power 3/4, and RG_ATOL
 * is 0. Derivatives by b, `args` and what f captures take another solve, and do not pass through
 * the steps. Tags: RG_RTOL, RG_ATOL, RG_MAX_STEPS, RG_PRECONDITIONER, RG_ALLOW_UNCONVERGED. */
RG_API rg_list rg_cg(rg_fn f, rg_arg b, int count, const rg_arg *args);
#define rg_cg(...) RG_CALL_TAGS_(rg_cg, (RG_P_, RG_A_), __VA_ARGS__)

/* After how many steps GMRES starts afresh: 30 by default. It keeps a vector for each. */
#define RG_RESTART(steps) RG_TAG_("RG_RESTART", steps)

/* The same by GMRES, for any linear f. Tags: those of rg_cg, and RG_RESTART. */
RG_API rg_list rg_gmres(rg_fn f, rg_arg b, int count, const rg_arg *args);
#define rg_gmres(...) RG_CALL_TAGS_(rg_gmres, (RG_P_, RG_A_), __VA_ARGS__)

/* The same by BiCGStab, which needs less memory and is less sure. Tags: those of rg_cg. */
RG_API rg_list rg_bicgstab(rg_fn f, rg_arg b, int count, const rg_arg *args);
#define rg_bicgstab(...) RG_CALL_TAGS_(rg_bicgstab, (RG_P_, RG_A_), __VA_ARGS__)

/* An rg_fn that solves with the conjugate transpose. Without it, f must be Hermitian. */
#define RG_ADJOINT_SOLVER(function) RG_TAG_("RG_ADJOINT_SOLVER", function)

/* Solves the linear f(x) = b by your own solve(b, args...), which is never differentiated, and
 * gives x the derivatives of the solution. `solve` returns x, and may add whether it converged and
 * its number of steps. It has not converged if an element of b - f(x) exceeds RG_RTOL times b's
 * largest; by default that is the type's epsilon to the power 1/4.
 * Tags: RG_ADJOINT_SOLVER, RG_RTOL, RG_ALLOW_UNCONVERGED. */
RG_API rg_list rg_custom_linear_solve(rg_fn f, rg_fn solve, rg_arg b, int count,
                                      const rg_arg *args);
#define rg_custom_linear_solve(...)                                                                \
  RG_CALL_TAGS_(rg_custom_linear_solve, (RG_P_, RG_P_, RG_A_), __VA_ARGS__)

/* Roots */

/* How to solve with f's Jacobian: "dense", "sparse", or without forming it, "gmres" or "cg". By
 * default it is "sparse" for 256 unknowns or more if at most a tenth of the Jacobian can be other
 * than 0, and else "dense". */
#define RG_LINEAR_SOLVER(name) RG_TAG_("RG_LINEAR_SOLVER", name)

/* Solves f(x) = 0 for a real x by Newton's method, with a line search. f returns an array like x.
 * It has converged when |f(x)| <= RG_ATOL, by default 0, or a full step is no longer than RG_RTOL
 * |x|, by default as for rg_cg, and f is as small as that makes it. Derivatives follow from the
 * implicit function theorem. Tags: RG_RTOL, RG_ATOL, RG_MAX_STEPS, RG_LINEAR_SOLVER,
 * RG_PRECONDITIONER, RG_PROGRESS, RG_ALLOW_UNCONVERGED. */
RG_API rg_list rg_newton(rg_fn f, rg_arg start, int count, const rg_arg *args);
#define rg_newton(...) RG_CALL_TAGS_(rg_newton, (RG_P_, RG_A_), __VA_ARGS__)

/* Solves f(x) = 0 for a real x by your own solve(start, args...), which is never differentiated,
 * and gives x the derivatives of the root. `solve` returns x, and may add whether it converged and
 * its number of steps. It has not converged if an element of f(x) exceeds RG_ATOL, or is not
 * finite. A `solve` that returns x alone needs that tag. Tags: RG_ATOL, RG_LINEAR_SOLVER,
 * RG_PRECONDITIONER, RG_ALLOW_UNCONVERGED. */
RG_API rg_list rg_custom_root(rg_fn f, rg_fn solve, rg_arg start, int count, const rg_arg *args);
#define rg_custom_root(...) RG_CALL_TAGS_(rg_custom_root, (RG_P_, RG_P_, RG_A_), __VA_ARGS__)

/* Minima */

/* How many past steps L-BFGS remembers: 10 by default. */
#define RG_HISTORY(steps) RG_TAG_("RG_HISTORY", steps)

/* Bounds on a real x: numbers, or arrays that broadcast to it. An infinite one bounds nothing. */
#define RG_AT_LEAST(bound) RG_TAG_("RG_AT_LEAST", bound)
#define RG_AT_MOST(bound) RG_TAG_("RG_AT_MOST", bound)

/* Gives the results the derivatives of the minimum, by the implicit function theorem. They take
 * f's second derivatives, and a linear solve. Without it, the results' derivatives are NaN. */
#define RG_DIFFERENTIABLE RG_FLAG_("RG_DIFFERENTIABLE")

/* Minimises the real scalar f by L-BFGS, from a real or complex `start` of any shape, and
 * returns f(x) as a fourth result. It has converged when no element of the gradient exceeds
 * RG_ATOL, by default 1e-5, except those that push x against a bound. It gives up after 1000 steps,
 * or when no step lowers f. Tags: RG_AT_LEAST, RG_AT_MOST, RG_ATOL, RG_MAX_STEPS, RG_HISTORY,
 * RG_PROGRESS, RG_DIFFERENTIABLE, RG_ALLOW_UNCONVERGED.
 *
 *   rg_array fitted = rg_get(rg_lbfgs(rg_func(misfit), guess, data, RG_MAX_STEPS(200)), 0);
 */
RG_API rg_list rg_lbfgs(rg_fn f, rg_arg start, int count, const rg_arg *args);
#define rg_lbfgs(...) RG_CALL_TAGS_(rg_lbfgs, (RG_P_, RG_A_), __VA_ARGS__)

/* Minimises the sum of the squares of f's real result by the Levenberg-Marquardt method, and
 * returns that sum as a fourth result. It has converged when a lightly damped step is no longer
 * than RG_RTOL |x|, or the cosine between the residual and each column of the Jacobian is at most
 * RG_RTOL. By default that is the square root of the type's epsilon, and it gives up after 1000
 * steps. Tags: RG_RTOL, RG_MAX_STEPS, RG_PROGRESS, RG_DIFFERENTIABLE, RG_ALLOW_UNCONVERGED, and
 * RG_LINEAR_SOLVER with "dense" or "sparse". */
RG_API rg_list rg_least_squares(rg_fn f, rg_arg start, int count, const rg_arg *args);
#define rg_least_squares(...) RG_CALL_TAGS_(rg_least_squares, (RG_P_, RG_A_), __VA_ARGS__)

/* Differential equations */

/* Integrates a real y by the Rosenbrock method Rodas4, and not by Dormand and Prince's. */
#define RG_STIFF RG_FLAG_("RG_STIFF")

/* An rg_fn that is called as f is, and returns real numbers. The integration stops where one of
 * them falls from above 0 to 0. */
#define RG_EVENT(function) RG_TAG_("RG_EVENT", function)

/* No step is longer than this, so that none passes over a brief pulse or event. */
#define RG_LONGEST_STEP(time) RG_TAG_("RG_LONGEST_STEP", time)

/* Integrates dy/dt = f(t, y, args...) from y = `start` at the first of the vector `times`, and
 * returns y at each of them, along a new first axis. Its fourth result is the time that it reached,
 * and its fifth is the i64 position of the event that stopped it, or -1. After an event, y stays as
 * it was then. Each step's error is kept below RG_ATOL + RG_RTOL |y|, by default 1e-9 and 1e-6, or
 * in single precision 1e-6 and 1e-4. It gives up after 100,000 steps more than there are times.
 * Tags: RG_STIFF, RG_RTOL, RG_ATOL, RG_EVENT, RG_LONGEST_STEP, RG_MAX_STEPS,
 * RG_PROGRESS, RG_ALLOW_UNCONVERGED, and RG_LINEAR_SOLVER with "dense" or "sparse". */
RG_API rg_list rg_odeint(rg_fn f, rg_arg start, rg_arg times, int count, const rg_arg *args);
#define rg_odeint(...) RG_CALL_TAGS_(rg_odeint, (RG_P_, RG_A_, RG_A_), __VA_ARGS__)

/* Sampling */

/* How many chains to run: 4 by default. */
#define RG_CHAINS(count) RG_TAG_("RG_CHAINS", count)

/* How many draws each chain spends on adapting, and drops: 1000 by default. */
#define RG_WARMUP(draws) RG_TAG_("RG_WARMUP", draws)

/* The mean probability of acceptance that the step size is adapted to: 0.8 by default. */
#define RG_ACCEPTANCE(probability) RG_TAG_("RG_ACCEPTANCE", probability)

/* A draw takes under 2 to the power of this many steps: 10 by default. */
#define RG_MAX_DEPTH(depth) RG_TAG_("RG_MAX_DEPTH", depth)

/* Draws from the density whose logarithm is the real scalar f, but for a constant, by the No-U-Turn
 * sampler. Each chain begins at the real `start`, and the draws are [chains, draws, …]. The steps
 * are f's gradients, and the fourth result counts the draws that diverged. It has converged if at
 * most 1% did, and rg_rhat is below 1.1 for every element. Tags: RG_CHAINS, RG_WARMUP,
 * RG_ACCEPTANCE, RG_MAX_DEPTH, RG_PROGRESS, RG_ALLOW_UNCONVERGED. */
RG_API rg_list rg_nuts(rg_rng rng, int64_t draws, rg_fn f, rg_arg start, int count,
                       const rg_arg *args);
#define rg_nuts(...) RG_CALL_TAGS_(rg_nuts, (RG_P_, RG_P_, RG_P_, RG_A_), __VA_ARGS__)

/* For draws [chains, draws, …], the split R-hat of each element. It is near 1 if the halves of all
 * the chains agree. */
RG_API rg_array rg_rhat(rg_array draws);
#define rg_rhat(...) RG_CALL_(rg_rhat, (RG_P_), __VA_ARGS__)

/* For the same, how many independent draws would give each element's mean as precisely. */
RG_API rg_array rg_effective_size(rg_array draws);
#define rg_effective_size(...) RG_CALL_(rg_effective_size, (RG_P_), __VA_ARGS__)

#endif
