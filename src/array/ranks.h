/* Communicators, as the arguments of array functions. */
#ifndef ARRAY_RANKS_H
#define ARRAY_RANKS_H

#include "array/op.h"
#include "ranks/ranks.h"

/* For each axis of the grid, the axis of an array of this rank that it cuts: RG_AXES, or else the
 * first ones. */
ir_dims array_cut_axes(trace_args tags, int grid_rank, int rank);

#endif
