/* The processor that code is made for, and its description for fusion. It is in this folder because
 * the description names the routines, and their plans depend on the processor. */
#ifndef CPU_LIBRARY_MACHINE_H
#define CPU_LIBRARY_MACHINE_H

#include "fuse/machine.h"
#include "runtime/isa.h"

typedef struct {
  rt_isa isa;
  int threads;           /* the most that a call will use */
  bool multiplies_bytes; /* as in rt_host_multiplies_bytes */
} cpu_machine;

/* One description serves every processor, so a program is fused alike on all of them. */
extern const fuse_machine cpu_fuse_machine;

/* Its `tiny_elements`: scalars, short vectors and 2 x 2 matrices. One such value takes at most half
 * of the sixteen registers of AVX2. */
enum { CPU_TINY = 8 };

/* The cost of a body beside which a loop's own few instructions count. Copies of such a body in
 * place of tests made a stencil on rows of 96 run 1.14 times as fast. */
enum { CPU_LIGHT_BODY = 30 };

static inline bool cpu_is_tiny(const ir_value *v) { return fuse_is_tiny(&cpu_fuse_machine, v); }
static inline bool cpu_has_fma(const cpu_machine *machine) { return machine->isa != RT_ISA_SSE2; }

#endif
