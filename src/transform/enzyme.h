/* Enzyme's ops, as Reactant.jl prints them. */
#ifndef TRANSFORM_ENZYME_H
#define TRANSFORM_ENZYME_H

#include "ir/build.h"

/* Checks an IR_TRANSFORM op against its callee, which has none left, and builds its results. */
ir_value **ad_lower_enzyme(ir_builder *b, const ir_op *op);

#endif
