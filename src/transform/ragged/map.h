/* What map.c and stragglers.c share. */
#ifndef TRANSFORM_RAGGED_MAP_H
#define TRANSFORM_RAGGED_MAP_H

#include "transform/ragged/grid.h"

/* A masker for the scope's rows, of which `active` run; NULL stands for all. */
ad_masker ad_row_masker(ad_row_scope *scope, ir_value *active);

/* The `part_ways` of that masker. */
ir_value **ad_loop_in_shrinking_copies(const ad_masker *rows, const ir_op *op,
                                       ir_value *const *state);

#endif
