/* What is known of a sort's launches before they are built. It sorts along its last axis. */
#ifndef CUDA_COMPILER_SORT_H
#define CUDA_COMPILER_SORT_H

#include "ir/ir.h"

enum {
  CUDA_SORT_TILE = 1024, /* the longest line that one launch sorts */
  CUDA_MOST_SORTED = 10, /* operands; a tile of so many f64 fits in shared memory */
};

int64_t cuda_sort_scratch_bytes(const ir_op *op);
int64_t cuda_sort_launches(const ir_op *op);

#endif
