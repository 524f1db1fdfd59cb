/* Ops that NVIDIA's libraries run: large products, convolutions, transforms and factorisations.
 * The rest of the compiler sees each as a call with a plan. Nothing here needs the libraries. */
#ifndef CUDA_LIBRARY_LIBRARY_H
#define CUDA_LIBRARY_LIBRARY_H

#include "cuda/program.h"

/* Rewrites the ops that a library will run into the forms that it takes, with ordinary ops around
 * them. Runs once, after lower_expand_types, and may leave dead ops. */
void cuda_library_prepare(ir_module *module, ir_func *func);

/* Whether a library runs this op. Any other dot or convolution is generated. */
bool cuda_library_takes(const ir_op *op);

/* Whether it can read an operand in place with these strides, in elements. Row-major strides
 * always do. */
bool cuda_library_reads_strided(const ir_op *op, int operand, const ir_dims *strides);

/* `strides` has an entry for each operand. */
cuda_library_call cuda_library_plan(base_arena *arena, const ir_op *op, const ir_dims *strides);

#endif
