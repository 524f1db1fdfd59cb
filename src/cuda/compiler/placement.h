/* What the builder of a program's steps needs of placement.c. */
#ifndef CUDA_COMPILER_PLACEMENT_H
#define CUDA_COMPILER_PLACEMENT_H

#include "cuda/compiler/compiler.h"
#include "cuda/compiler/layout.h"

/* The trips that one trip of a CUDA_WHILE makes, if their number is known. Buffers that take turns
 * by twos, threes or fours are then back where they began. */
enum { CUDA_TRIPS_AT_ONCE = 12 };

cuda_placement cuda_place_copy(const cuda_plan *plan, const fuse_copy *copy);
/* Of the pass that combines a reduction's partial results. */
cuda_placement cuda_place_finish(const cuda_plan *plan, const cuda_layout *first);
/* Whether the loop's test can be left out, and then how often its body runs; else -1. */
int64_t cuda_known_trips(const ir_op *loop);

#endif
