/* Machine code for AVX2, straight from the kernel IR.
 *
 * LLVM takes some 25 microseconds for each instruction, and milliseconds to start, yet the kernel
 * IR leaves it little to decide: its vectors are explicit, and its loops are as they should run. So
 * a function whose values each fit a register is written here, in one walk:
 *
 *   lives.c       when each value is read, and which are folded into their readers
 *   registers.c   where each value is, as the walk goes on
 *   scalars.c     integers, addresses and calls
 *   vectors.c     floats and vectors
 *   function.c    loops, branches, and the function around them
 *
 * Whatever has no plain form here is declined, and goes to LLVM: values of several registers,
 * shuffles of two vectors, and the ops that AVX2 lacks. */
#ifndef CPU_X86_X86_H
#define CPU_X86_X86_H

#include "cpu/target/elf.h"
#include "kir/function.h"

/* Appends the function to the object, or leaves that as it was and returns false. It throws. */
bool cpu_x86_emit(cpu_elf_object *object, const char *name, const kir_function *f);

#endif
