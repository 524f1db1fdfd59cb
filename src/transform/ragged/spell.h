/* Writing an op on one row as simpler ops on that row, which map.c can build for all. */
#ifndef TRANSFORM_RAGGED_SPELL_H
#define TRANSFORM_RAGGED_SPELL_H

#include "transform/ragged/grid.h"

/* Builds those ops at b, and returns their results; or NULL, if it knows none. */
ir_value **ad_spell_for_rows(ir_builder *b, const ad_row_scope *scope, const ir_op *op);

#endif
