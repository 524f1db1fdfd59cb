/* What the files of this folder share. */
#ifndef CUDA_LIBRARY_PARTS_H
#define CUDA_LIBRARY_PARTS_H

#include "cuda/library/library.h"
#include "cuda/library/routines.h"
#include "ir/toolkit/compose.h"
#include "lower/expand/expand.h"

/* Each takes the ops of its kind that it has a better form for. */
lower_expansion cuda_expand_product, cuda_expand_convolution, cuda_expand_fft,
    cuda_expand_factorisation;

/* Whether a library gets an op that it can run, given whether the op is large. */
bool cuda_wants_library(bool is_large);

/* Builds a call, and returns its results. `types` ends with NULL. */
ir_value **cuda_build_call(ir_builder *b, cuda_routine routine, ir_values in,
                           const ir_type *const *types, ir_dims options);

#endif
