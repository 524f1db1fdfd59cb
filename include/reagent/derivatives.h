/* Derivatives and batching. Each transform takes a function and returns one, and they nest. */
#ifndef REAGENT_DERIVATIVES_H
#define REAGENT_DERIVATIVES_H

#include "core.h"

/* Gradients */

/* The arguments to differentiate by. Without it, that is the first. The others are constant. */
#define RG_WRT(...) RG_DIMS_TAG_("RG_WRT", __VA_ARGS__)

/* A function that returns f's first result, which must be a real scalar, then its gradient by each
 * argument in RG_WRT, then f's other results. Gradients are taken at the arguments' entry values.
 * Tags: RG_WRT.
 *
 *   rg_fn f = rg_jit(rg_value_and_grad(rg_func(distance), RG_WRT(0)));
 */
RG_API rg_fn rg_value_and_grad(rg_fn f, int count, const rg_arg *tags);
#define rg_value_and_grad(...) RG_CALL_TAGS_(rg_value_and_grad, (RG_P_), __VA_ARGS__)

/* The same without f's first result. Tags: RG_WRT. */
RG_API rg_fn rg_grad(rg_fn f, int count, const rg_arg *tags);
#define rg_grad(...) RG_CALL_TAGS_(rg_grad, (RG_P_), __VA_ARGS__)

/* A copy of x that derivatives treat as a constant. */
RG_API rg_array rg_stop_gradient(rg_arg x);
#define rg_stop_gradient(...) RG_CALL_(rg_stop_gradient, (RG_A_), __VA_ARGS__)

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
#define rg_vmap(...) RG_CALL_TAGS_(rg_vmap, (RG_P_), __VA_ARGS__)

#endif
