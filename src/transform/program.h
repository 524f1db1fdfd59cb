/* What the transforms of blocks share with those of whole programs. */
#ifndef TRANSFORM_PROGRAM_H
#define TRANSFORM_PROGRAM_H

#include "opt/opt.h"

/* Removes the ops of one trait: IR_TRANSFORM, innermost first, or IR_MARK. */
void ad_remove_all(ir_module *module, ir_func *entry, unsigned trait, const opt_options *options);

/* Throws unless there is a derivative by the argument. */
void ad_require_inexact(const ir_builder *b, const ir_value *arg, int64_t position);

/* The error of a derivative through IR_PAST_RULES, or by an argument whose rule is lost. */
_Noreturn void ad_refuse_past_rules(base_loc loc);

/* The cotangent of a loss that the ops from `first` on compute: 1, or this rank's share of it.
 * Throws unless the loss is a real scalar; NULL stands for no result. */
ir_value *ad_seed_of_loss(ir_builder *b, const ir_op *first, ir_value *loss);

#endif
