/* Ops that NVIDIA's libraries run: large products, convolutions and factorisations, and Fourier
 * transforms. Each becomes a custom call in the one form that its library takes, with ordinary ops
 * around it. The rest of the compiler sees a call with a plan. Nothing here needs the libraries. */
#ifndef CUDA_LIBRARY_LIBRARY_H
#define CUDA_LIBRARY_LIBRARY_H

#include "cuda/program.h"

/* The multiplications from which a product is worth a kernel of its own, a library's or a tiled
 * one. With fewer, a plain reduction reads its factors in about the time of a launch. */
enum { CUDA_SMALL_PRODUCT = 1 << 22 };

/* Does what lower_expand does, and makes those calls. The factorisations that no library gets
 * become plain loops, but for geev and gees. REAGENT_CUDA_LIBRARIES moves the thresholds. */
bool cuda_expand(ir_module *module, ir_func *func);

/* Whether the op is such a call. Any dot or convolution that is left is generated. */
bool cuda_library_takes(const ir_op *op);

/* Whether it can read an operand in place with these strides, in elements. Row-major strides
 * always do. */
bool cuda_library_reads_strided(const ir_op *op, int operand, const ir_dims *strides);

/* `strides` has an entry for each operand. The call's plan is a cuda_routine_call (routines.h). */
cuda_library_call cuda_library_plan(base_arena *arena, const ir_op *op, const ir_dims *strides);

#endif
