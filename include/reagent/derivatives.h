/* Derivatives and batching. Each transform takes a function and returns one, and they nest. */
#ifndef REAGENT_DERIVATIVES_H
#define REAGENT_DERIVATIVES_H

#include "core.h"

/* Gradients */

/* The arguments to differentiate by. Without it, that is the first. The others are constant. */
#define RG_WRT(...) RG_DIMS_TAG_("RG_WRT", __VA_ARGS__)

/* A function that returns f's first result, which must be a real scalar, then its gradient by each
 * argument in RG_WRT, then f's other results. Gradients are taken at the arguments' entry values.
 * If f returns nothing, its result is the first argument that it writes. Tags: RG_WRT.
 *
 *   rg_fn f = rg_jit(rg_value_and_grad(rg_func(distance), RG_WRT(0)));
 */
RG_API rg_fn rg_value_and_grad(rg_fn f, int count, const rg_arg *tags);
#define rg_value_and_grad(...) RG_TRANSFORM_(rg_value_and_grad, __VA_ARGS__)

/* The same without f's first result. Tags: RG_WRT. */
RG_API rg_fn rg_grad(rg_fn f, int count, const rg_arg *tags);
#define rg_grad(...) RG_TRANSFORM_(rg_grad, __VA_ARGS__)

/* A copy of x that derivatives treat as a constant. */
RG_API rg_array rg_stop_gradient(rg_arg x);
#define rg_stop_gradient(...) RG_CALL_(rg_stop_gradient, (RG_A_), __VA_ARGS__)

/* Other derivatives */

/* The results to differentiate. Without it, that is the first. The others pass through. Past f's
 * last result, the count goes on with the new contents of the arguments that f writes. */
#define RG_OF(...) RG_DIMS_TAG_("RG_OF", __VA_ARGS__)

/* Forward mode. The function takes f's arguments and then a tangent for each in RG_WRT. It returns
 * the results in RG_OF, then a tangent for each, then f's other results. Tags: RG_WRT, RG_OF.
 *
 *   rg_list out = rg_call(rg_jvp(rg_func(position)), angles, angular_speeds);
 */
RG_API rg_fn rg_jvp(rg_fn f, int count, const rg_arg *tags);
#define rg_jvp(...) RG_TRANSFORM_(rg_jvp, __VA_ARGS__)

/* Reverse mode. The function takes f's arguments and then a cotangent for each result in RG_OF. It
 * returns those results, then a gradient for each argument in RG_WRT, then f's other results.
 * Tags: RG_WRT, RG_OF. */
RG_API rg_fn rg_vjp(rg_fn f, int count, const rg_arg *tags);
#define rg_vjp(...) RG_TRANSFORM_(rg_vjp, __VA_ARGS__)

/* These choose the mode of a Jacobian. Without them, it is the one that takes fewer passes. */
#define RG_FORWARD_MODE RG_FLAG_("RG_FORWARD_MODE")
#define RG_REVERSE_MODE RG_FLAG_("RG_REVERSE_MODE")

/* Says that the function has a complex derivative, as a Jacobian of complex results by complex
 * arguments requires. */
#define RG_HOLOMORPHIC RG_FLAG_("RG_HOLOMORPHIC")

/* A function that returns, for each result in RG_OF, its Jacobian by each argument in RG_WRT, and
 * then f's other results. A Jacobian has the result's axes and then the argument's.
 * Tags: RG_WRT, RG_OF, RG_FORWARD_MODE, RG_REVERSE_MODE, RG_HOLOMORPHIC. */
RG_API rg_fn rg_jacobian(rg_fn f, int count, const rg_arg *tags);
#define rg_jacobian(...) RG_TRANSFORM_(rg_jacobian, __VA_ARGS__)

/* The Jacobian of the gradient: a block for each pair of the real arguments in RG_WRT, row by row,
 * and then f's other results. Tags: RG_WRT. */
RG_API rg_fn rg_hessian(rg_fn f, int count, const rg_arg *tags);
#define rg_hessian(...) RG_TRANSFORM_(rg_hessian, __VA_ARGS__)

/* Steering derivatives */

/* The same function, but reverse mode keeps none of its inner values and computes them again. */
RG_API rg_fn rg_checkpoint(rg_fn f, int count, const rg_arg *tags);
#define rg_checkpoint(...) RG_TRANSFORM_(rg_checkpoint, __VA_ARGS__)

/* The same function, with a derivative of your own. `rule` takes f's arguments, f's results, and a
 * tangent for each floating or complex argument. It returns a tangent for each such result, linear
 * in those that it takes. It serves reverse mode too, where a rule that is not linear is an error.
 *
 *   static rg_array softplus_rule(rg_array x, rg_array y, rg_array dx) {
 *     return rg_mul(dx, rg_sub(1, rg_exp(rg_negative(y))));
 *   }
 *   rg_fn stable = rg_custom_jvp(rg_func(softplus), rg_func(softplus_rule));
 */
RG_API rg_fn rg_custom_jvp(rg_fn f, rg_fn rule, int count, const rg_arg *tags);
#define rg_custom_jvp(...) RG_WITH_RULE_(rg_custom_jvp, __VA_ARGS__)

/* The same, where `rule` takes f's arguments, f's results, and a cotangent for each floating or
 * complex result, and returns a gradient for each such argument. It serves forward mode too, if it
 * is linear in the cotangents and passes none to a host routine; else that mode is an error. */
RG_API rg_fn rg_custom_vjp(rg_fn f, rg_fn rule, int count, const rg_arg *tags);
#define rg_custom_vjp(...) RG_WITH_RULE_(rg_custom_vjp, __VA_ARGS__)

/* Compares the derivatives of f at these arguments with finite differences, along a few directions
 * for each argument, and fails if they differ. It calls f several times, on copies, and not in a
 * trace. Tags: RG_WRT, RG_OF, RG_RTOL, which otherwise follows from the types.
 *
 *   if (rg_check_gradient(stable, x) != RG_OK) return 1;
 */
RG_API rg_status rg_check_gradient(rg_fn f, int count, const rg_arg *args);
#define rg_check_gradient(...) RG_CALL_TAGS_(rg_check_gradient, (RG_P_), __VA_ARGS__)

/* Tapes */

/* The code that has run on this thread since rg_watch. */
typedef struct {
  uint64_t id;
} rg_tape;

/* Starts a tape for the gradient by `arrays`, an array or a list, at the values they have now.
 *
 *   rg_tape tape = rg_watch(params);
 *   rg_list gradients = rg_backward(tape, loss_of(model, batch));
 */
RG_API rg_tape rg_watch(rg_arg arrays, int count, const rg_arg *tags);
#define rg_watch(...) RG_CALL_TAGS_(rg_watch, (RG_A_), __VA_ARGS__)

/* The gradients of the real scalar `loss` by the watched arrays, in their order. A tape is used
 * once, on the thread that started it, and in a trace in the same body. */
RG_API rg_list rg_backward(rg_tape tape, rg_array loss);
#define rg_backward(...) RG_CALL_(rg_backward, (RG_P_, RG_P_), __VA_ARGS__)

/* Batching */

/* In RG_IN_AXES: every lane gets the whole argument. */
#define RG_SHARED INT64_MAX

/* For each argument, the axis that has its lanes, or RG_SHARED. Without it, each is axis 0. */
#define RG_IN_AXES(...) RG_DIMS_TAG_("RG_IN_AXES", __VA_ARGS__)

/* For each result, the axis that gets its lanes. Without it, each is axis 0. */
#define RG_OUT_AXES(...) RG_DIMS_TAG_("RG_OUT_AXES", __VA_ARGS__)

/* A function that applies f to each lane of its arguments, and stacks the results, without a loop.
 * Each lane draws its own random numbers. Writing what differs between lanes to an array that they
 * share is an error. Tags: RG_IN_AXES, RG_OUT_AXES.
 *
 *   rg_fn predict_all = rg_vmap(rg_func(predict), RG_IN_AXES(RG_SHARED, 0));
 */
RG_API rg_fn rg_vmap(rg_fn f, int count, const rg_arg *tags);
#define rg_vmap(...) RG_TRANSFORM_(rg_vmap, __VA_ARGS__)

#endif
