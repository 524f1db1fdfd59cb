/* Ops that run as precompiled routines of the runtime: large products, convolutions, FFTs, sorts
 * and factorisations. The rest of the back end sees each as a call with a plan. */
#ifndef CPU_LIBRARY_LIBRARY_H
#define CPU_LIBRARY_LIBRARY_H

#include "cpu/library/machine.h"

typedef struct {
  const char *symbol; /* of an rt_routine */
  const void *plan;   /* holds no pointers, so that it can be saved; is copied to BASE_ALIGN */
  size_t plan_bytes, scratch_bytes;
  int64_t flops;
} cpu_library_call;

/* Rewrites the ops that routines will run into the forms that they take, with ordinary ops around
 * them, and hoists the layout changes of loop invariants. A convolution, fft, top_k, cholesky or
 * triangular_solve that remains has a routine, and a sort with a usual comparator becomes a custom
 * call that has one. Runs once, after cpu_expand_types, and may leave dead ops. It puts an
 * optimization_barrier on a value that must be stored as it is rather than fused or viewed. */
void cpu_library_prepare(ir_module *module, ir_func *func, const cpu_machine *machine);

/* Whether a routine runs this op. It does not for a dot that is tiny, of integers, or a
 * matrix-vector product, nor for a sort that cpu_library_prepare has left: those become generated
 * code. */
bool cpu_library_takes(const ir_op *op);

/* Whether a routine runs this op as a product of complex numbers, so that it must not be split. */
bool cpu_library_takes_complex(const ir_op *op);

/* Whether the routine can read an operand in place with these strides, in elements. Row-major
 * strides always do. */
bool cpu_library_reads_strided(const ir_op *op, int operand, const ir_dims *strides);

/* `strides` has an entry for each operand. Throws if a library that the routine needs is missing.
 */
cpu_library_call cpu_library_plan(base_arena *arena, const ir_op *op, const ir_dims *strides,
                                  const cpu_machine *machine);

#endif
