/* The kernel IR as one thread of a GPU runs it.
 *
 * What only a GPU has is a call of a symbol, which the printer turns into an instruction. A block
 * of the function's stack is memory that the threads of a block share. */
#ifndef CUDA_PTX_THREAD_H
#define CUDA_PTX_THREAD_H

#include "kir/kir.h"

enum { CUDA_WARP = 32 };

#define CUDA_BARRIER "bar.sync"
#define CUDA_EXCHANGE "shfl.sync.bfly.b32"
#define CUDA_ATOMIC "red"
#define CUDA_RESULT "result" /* its operand is what a function that is no kernel returns */

/* A builder that keeps indices in 32 bits, and calls no libm. */
kir *cuda_new_kir(base_arena *arena);

/* These give an i32: the thread's number in its block, and the block's in its launch. */
kir_value *cuda_thread_number(kir *k);
kir_value *cuda_block_number(kir *k);
/* Waits for all the block's threads, and makes what they have written visible. */
void cuda_barrier(kir *k);
/* x of the thread whose number is this one's xor the mask. All of the warp must take part. */
kir_value *cuda_exchange(kir *k, kir_value *x, int mask);
/* Combines x into memory, by an operation of PTX's such as "add.u32". */
void cuda_atomic(kir *k, const char *operation, kir_value *address, kir_value *x);

/* rare_math.c: what stands in for libm, for the arguments that no polynomial of kir/math.c takes.
 */
kir_rare_math cuda_call_rare_math;
/* The code of a function that it calls, or NULL if the symbol names none. */
kir *cuda_build_rare_math(base_arena *arena, const char *symbol);

#endif
