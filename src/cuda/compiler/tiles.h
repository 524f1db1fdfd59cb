/* Products and convolutions that a block computes a tile at a time. */
#ifndef CUDA_COMPILER_TILES_H
#define CUDA_COMPILER_TILES_H

#include "cuda/compiler/layout.h"

/* As fuse/machine.h has them. */
bool cuda_is_tiled(const ir_op *op);
bool cuda_computes_factor(const ir_op *op, int operand);

/* The layout comes with teams of 1 and no vectors, and keeps those. */
void cuda_lay_out_tiles(cuda_layout *layout, const fuse_task *task, const cuda_card *card);

#endif
