/* Runs: the indices start, start + 1, … of symbolic number, along one axis.
 *
 * A slice needs its sizes as numbers, so x[1:] of a varying axis is a gather, and a write to it or
 * its gradient is a scatter. Once there are capacities, they can be moves again. */
#ifndef TRANSFORM_SIZES_RUNS_H
#define TRANSFORM_SIZES_RUNS_H

#include "ir/build.h"

typedef struct {
  int axis;
  int64_t start;
  bool clamps;       /* an index out of range would be clamped, and that would matter */
  ir_opcode combine; /* of a scatter, as for ir_scatter */
} transform_run;

/* Whether the op gathers or scatters a run, with all of the other axes in their places. */
bool transform_find_run(const ir_op *op, transform_run *run);

#endif
