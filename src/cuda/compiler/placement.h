/* What the builder of a program's steps needs of placement.c. */
#ifndef CUDA_COMPILER_PLACEMENT_H
#define CUDA_COMPILER_PLACEMENT_H

#include "cuda/compiler/compiler.h"
#include "cuda/compiler/layout.h"

cuda_placement cuda_place_copy(const cuda_plan *plan, const fuse_copy *copy);
/* Of the pass that combines a reduction's partial results. */
cuda_placement cuda_place_finish(const cuda_plan *plan, const cuda_layout *first);

#endif
