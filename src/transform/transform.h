/* Differentiation and batching. Everything here throws.
 *
 * A derivative is ordinary IR, so transforms nest in any order. Marks (IR_MARK) steer derivatives,
 * pass through every transform, and stay until transform_lower removes them. */
#ifndef TRANSFORM_TRANSFORM_H
#define TRANSFORM_TRANSFORM_H

#include "ir/build.h"
#include "lower/legalize/legalize.h"
#include "opt/opt.h"

/* Whole programs, after lower_legalize */

/* Removes every IR_TRANSFORM op, innermost first, and then every mark. */
void transform_lower(ir_module *module, ir_func *entry, const opt_options *options);

typedef enum { TRANSFORM_REVERSE, TRANSFORM_FORWARD, TRANSFORM_VJP } transform_mode;

/* Turns `entry` into its derivative by the arguments `wrt`, which are checked. In reverse mode it
 * also returns the gradients of its first result. In forward mode it also takes a tangent for each
 * of `wrt`, and returns one for each floating or complex result. For a VJP it also takes a
 * cotangent for each such result, and returns the gradients. It lowers and optimises `entry` first;
 * what it leaves is legal, and wants optimising again. */
void transform_differentiate(ir_module *module, ir_func *entry, transform_mode mode, int count,
                             const int64_t *wrt, const opt_options *options);

/* Blocks, for the tracer
 *
 * Each of these copies `block`, legalises and optimises the copy, and builds its transform at `b`,
 * on `args`. The block is left as it was and need not be attached to anything. It may belong to
 * another module, or else use values that are in scope at `b`, which count as constants. Its
 * effects happen once. The lists that come back are in the arena of b's module. */

typedef struct {
  ir_value **results; /* the block's own */
  ir_value **derivatives;
} transform_result;

/* No transform: the block's results. Calls and Enzyme's ops are gone from what is built. */
ir_value **transform_inline(ir_builder *b, const ir_block *block, ir_value *const *args,
                            const lower_new_sizes *new_sizes);

/* `tangents` has an entry for each argument, NULL if it is constant. `derivatives` has one for each
 * result, NULL if that is not floating or complex, or is not in `of`. A NULL `of` holds them all.
 */
transform_result transform_jvp(ir_builder *b, const ir_block *block, ir_value *const *args,
                               ir_value *const *tangents, const ir_dims *of);

/* `cotangents` has an entry for each result, NULL if it only passes through. `derivatives` has one
 * for each argument, NULL if it is not in `wrt`. */
transform_result transform_vjp(ir_builder *b, const ir_block *block, ir_value *const *args,
                               const bool *wrt, ir_value *const *cotangents);

/* transform_vjp of the first result, which must be a real scalar. */
transform_result transform_grad(ir_builder *b, const ir_block *block, ir_value *const *args,
                                const bool *wrt);

enum { TRANSFORM_SHARED = -1 };

/* Runs the block for each of `lanes` lanes. `axes[i]` is where args[i] has its lanes, or
 * TRANSFORM_SHARED. `varies` receives, for each result, whether it may differ between lanes: one
 * that does has its lanes on axis 0, and one that does not has the block's own type. A custom call
 * runs once for each lane, or once in all if no operand varies. */
ir_value **transform_vmap(ir_builder *b, const ir_block *block, ir_value *const *args,
                          const int *axes, int64_t lanes, bool *varies);

/* Tapes: the gradient of ops that are already built */

/* A new value equal to x. The gradient is by the uses of this value. */
ir_value *transform_watch(ir_builder *b, ir_value *x);

/* The gradients of the real scalar `loss` by `watched`, which transform_watch made in b's block, in
 * this order. Of the IR_SURFACE and IR_TRANSFORM ops, only chlo.square and chlo.conj may lie
 * between them. Loops and branches there are rebuilt in place, and every value stays valid. */
ir_value **transform_backward(ir_builder *b, ir_value *loss, int count, ir_value *const *watched);

/* If the ops from `first` on exchange with other ranks, the call fails unless those have this
 * floating x too. */
void transform_require_shared(ir_builder *b, const ir_op *first, ir_value *x,
                              const char *otherwise);

/* Marks. Each adopts its blocks, which may use the values around them. */

ir_value *transform_stop_gradient(ir_builder *b, ir_value *x);

/* Runs `body`, which takes no arguments. Reverse mode runs it again and keeps nothing of it. */
ir_op *transform_checkpoint(ir_builder *b, ir_block *body);

/* Runs `body` on `args`, and gives it the derivative `rule`, whose types are checked. A rule takes
 * the arguments, then the results, and then
 *   IR_CUSTOM_JVP: a tangent for each argument, and returns one for each result;
 *   IR_CUSTOM_VJP: a cotangent for each result, and returns one for each argument,
 * where "each" skips what is not floating or complex. Either rule serves both modes. */
ir_op *transform_custom(ir_builder *b, ir_opcode code, ir_block *body, ir_block *rule,
                        ir_value *const *args);

#endif
