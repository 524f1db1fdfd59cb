/* A GPU, as fusion sees it. */
#ifndef CUDA_COMPILER_MACHINE_H
#define CUDA_COMPILER_MACHINE_H

#include "fuse/machine.h"

/* One description serves every card. */
extern const fuse_machine cuda_fuse_machine;

static inline bool cuda_is_tiny(const ir_value *v) { return fuse_is_tiny(&cuda_fuse_machine, v); }

#endif
