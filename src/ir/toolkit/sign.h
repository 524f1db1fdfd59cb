/* What the ops that make an array of floats say about its sign. */
#ifndef IR_TOOLKIT_SIGN_H
#define IR_TOOLKIT_SIGN_H

#include "ir/ir.h"

/* Whether every element is negative, zero or NaN, as those of -x² and of x - max(x) are. */
bool ir_is_never_positive(const ir_value *x);

#endif
