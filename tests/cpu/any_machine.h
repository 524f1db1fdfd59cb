/* Compiling a program as for another processor. */
#ifndef TESTS_CPU_ANY_MACHINE_H
#define TESTS_CPU_ANY_MACHINE_H

#include "compile/internal.h"

/* LLVM splits vectors that are too wide, so any processor can run the plan for any other, unless
 * that calls a routine or multiplies narrow integers. Where it can, it runs the other's
 * instructions too. */
ir_executable *test_compile_for(base_arena *arena, ir_module *module, ir_func *func,
                                cpu_machine machine, const int *aliases, cpu_guard_side side);

#endif
