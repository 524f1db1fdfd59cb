/* A user's function, traced once into a block.
 *
 * The floating values that it uses from outside, be they arguments or captures, become its
 * parameters. So a rule can differentiate by them, and a loop can run it on constant copies. */
#ifndef SOLVERS_FUNCTION_H
#define SOLVERS_FUNCTION_H

#include "solvers/solver.h"
#include "trace/api/nest.h"

typedef struct {
  const ir_block *block; /* takes x and the parameters */
  ir_values params;
} solver_function;

typedef struct {
  solver_function f;
  trace_nest nest;
} solver_traced;

/* Traces f, whose block takes the first `count` arguments. It may not write to arrays from outside.
 */
solver_traced solver_trace_by(trace_fn *f, const char *what, trace_arrays args, int count);
/* The same by args[0] alone, where it has up to `most_results`. */
solver_traced solver_trace(trace_fn *f, const char *what, trace_arrays args, int most_results);
/* The same, where its first result must be like args[0]. */
solver_traced solver_trace_square(trace_fn *f, const char *what, trace_arrays args,
                                  int most_results);
/* Makes the function's own run-time checks at x. Its block makes none. */
void solver_check_at(const solver_traced *t, ir_value *x);
/* The same, and its results, on constant parameters. */
ir_value **solver_run_once(const solver_traced *t, ir_value *x);
/* The fault word that those checks start from, or NULL if there are none. */
ir_value *solver_fault_at_entry(const trace_nest *nest);
/* The same function, with parameters that no derivative reaches. */
solver_function solver_constant(ir_builder *b, solver_function f);

ir_value *solver_add_argument(ir_builder *b, const ir_value *like);
/* x and then the parameters. */
ir_value **solver_arguments(ir_builder *b, const solver_function *f, ir_value *x);
/* The same function inside a new block, whose next arguments are its parameters. */
solver_function solver_inside(ir_builder *b, solver_function f);

ir_value **solver_results(ir_builder *b, const solver_function *f, ir_value *x);
static inline ir_value *solver_evaluate(ir_builder *b, const solver_function *f, ir_value *x) {
  return solver_results(b, f, x)[0];
}
/* J v at x, or with `reverse` Jᴴ v. */
ir_value *solver_product(ir_builder *b, const solver_function *f, ir_value *x, ir_value *v,
                         bool reverse);
/* That product as a function of v, whose parameters are x and those of f. f is square. */
solver_function solver_linearised(ir_builder *outer, const solver_function *f, ir_value *x,
                                  bool reverse);
/* Makes a rule fail if it would have the library solve a system that spans ranks. */
void solver_refuse_exchanges(ir_builder *rule, const solver_function *f);
/* Ends a rule's block with the gradients of -⟨lambda, f(x)⟩ by the parameters. */
void solver_return_gradients(ir_builder *b, const solver_function *f, ir_value *x,
                             ir_value *lambda);

/* For solvers on the public functions (frozen.c) */

trace_arrays solver_traced_values(int count, ir_value *const *values);
/* The function, of x alone. It is invalid if there is no block. It lasts as long as `f`. */
rg_fn solver_handle_of(const solver_function *f);
/* Records the library's own `code` on these values, with no checks, as a block with no arguments.
 */
ir_block *solver_record(rg_list (*code)(const void *self, rg_list args), const void *self,
                        int count, ir_value *const *args);
/* Drops the block's prints and checks. Returns false if it has another effect. */
bool solver_silence(ir_block *block);

/* Traces the function once, on arrays like `args`. The one that comes back takes such arrays, and
 * then one for each of `params`, which gets the floating arrays that it uses from outside. */
rg_fn solver_freeze(rg_fn function, rg_list args, rg_list *params);
/* Forward mode of such a function. It also takes a tangent for each array from `first` on, and also
 * returns one for each result. It is invalid if the function has no derivative. */
rg_fn solver_push_forward(rg_fn function, int first);
/* x, with the derivatives of `twin`, which is only computed if they are needed. Unless
 * the bool `is_sound` is true, they fail with this message, or are NaN if it is NULL. */
rg_array solver_with_derivative_of(rg_array x, rg_array twin, rg_array is_sound,
                                   const char *failure);

#endif
