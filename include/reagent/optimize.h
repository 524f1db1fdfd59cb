/* Optimisers. `params` and `gradients` are each an array or a list. Every setting is a C number. */
#ifndef REAGENT_OPTIMIZE_H
#define REAGENT_OPTIMIZE_H

#include "core.h"

/* An update rule and its state. A compiled function captures it, and RG_STATE_OF saves it. */
typedef struct {
  uint64_t id;
} rg_optimizer;

/* rg_sgd and rg_adam add this multiple of a parameter to its gradient. rg_adamw shrinks the
 * parameter by this times the rate. */
#define RG_WEIGHT_DECAY(decay) RG_TAG_("RG_WEIGHT_DECAY", decay)

/* Takes the step from where the momentum leads. It needs RG_MOMENTUM. */
#define RG_NESTEROV RG_FLAG_("RG_NESTEROV")

/* How slowly the mean of the gradients decays: 0.9 by default. */
#define RG_BETA1(beta) RG_TAG_("RG_BETA1", beta)

/* How slowly the mean of their squares decays: 0.999 by default. */
#define RG_BETA2(beta) RG_TAG_("RG_BETA2", beta)

/* Gradient descent for arrays like `params`. Tags: RG_MOMENTUM, RG_NESTEROV, RG_WEIGHT_DECAY. */
RG_API rg_optimizer rg_sgd(rg_arg params, double rate, int count, const rg_arg *tags);
#define rg_sgd(...) RG_CALL_TAGS_(rg_sgd, (RG_A_, RG_P_), __VA_ARGS__)

/* Adam for arrays like `params`. RG_EPSILON is 1e-8 by default. Tags: RG_BETA1, RG_BETA2,
 * RG_EPSILON, RG_WEIGHT_DECAY.
 *
 *   model.adam = rg_adam(RG_LEAVES(Model, &model), 1e-3);
 */
RG_API rg_optimizer rg_adam(rg_arg params, double rate, int count, const rg_arg *tags);
#define rg_adam(...) RG_CALL_TAGS_(rg_adam, (RG_A_, RG_P_), __VA_ARGS__)

/* Adam with decoupled weight decay, by default 0.01. Tags: those of rg_adam. */
RG_API rg_optimizer rg_adamw(rg_arg params, double rate, int count, const rg_arg *tags);
#define rg_adamw(...) RG_CALL_TAGS_(rg_adamw, (RG_A_, RG_P_), __VA_ARGS__)

/* Updates `params` and the optimiser's state in place. A gradient of the wrong shape or type
 * changes nothing. */
RG_API rg_status rg_optimizer_step(rg_optimizer optimizer, rg_arg params, rg_arg gradients);
#define rg_optimizer_step(...) RG_CALL_(rg_optimizer_step, (RG_P_, RG_A_, RG_A_), __VA_ARGS__)

/* The optimiser's own rate, an f64 array. Write to it to follow a schedule: nothing recompiles. */
RG_API rg_array rg_learning_rate(rg_optimizer optimizer);
#define rg_learning_rate(...) RG_CALL_(rg_learning_rate, (RG_P_), __VA_ARGS__)

/* The gradients, scaled together so that the norm of all their elements is at most `limit`. */
RG_API rg_list rg_clip_by_norm(rg_arg gradients, rg_arg limit);
#define rg_clip_by_norm(...) RG_CALL_(rg_clip_by_norm, (RG_A_, RG_A_), __VA_ARGS__)

#endif
