/* What each family of routines gives to library.c. */
#ifndef CPU_LIBRARY_PARTS_H
#define CPU_LIBRARY_PARTS_H

#include "cpu/library/library.h"
#include "ir/build.h"
#include "ir/toolkit/compose.h"
#include "runtime/contract.h"

typedef struct {
  /* May be NULL. Sees every op, with its regions done, its `uses` counted, and `b` just before it.
   * To replace the op, it sets `results`, those that are used at least, and returns true. */
  bool (*prepare)(ir_builder *b, const ir_op *op, const cpu_machine *machine, ir_value **results);
  bool (*takes)(const ir_op *op);
  cpu_library_call (*plan)(base_arena *arena, const ir_op *op, const ir_dims *strides,
                           const cpu_machine *machine);
  bool reads_any_strides; /* else operands are row-major */
} cpu_library_part;

extern const cpu_library_part cpu_library_dot, cpu_library_conv, cpu_library_fft, cpu_library_sort,
    cpu_library_find, cpu_library_lapack;

static inline rt_target cpu_library_target(const cpu_machine *machine, base_dtype dtype) {
  return (rt_target){base_real_dtype(dtype), machine->isa, machine->threads};
}

/* The symbol of a vector routine, such as rt_fft, for a target. */
const char *cpu_library_vector_symbol(base_arena *arena, const char *routine,
                                      const rt_target *target);

/* The call of a contraction of f32 or f64. */
cpu_library_call cpu_library_contract(base_arena *arena, const rt_contraction *problem,
                                      rt_target target);

#endif
