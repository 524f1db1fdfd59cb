/* Random programs that stress fusion and buffer planning: many arrays of one shape, tied together
 * by reductions, stencils, updates, loops and branches. They compute in integers, which wrap alike
 * in any order, so results must be equal. */
#ifndef TESTS_CPU_GRID_PROGRAM_H
#define TESTS_CPU_GRID_PROGRAM_H

#include "ir/backend.h"
#include "ir/build.h"

/* The function's arguments and results all have one type. It throws. */
ir_func *test_grid_program(ir_module *module, uint64_t seed);

/* `aliases` is as in ir_backend_options. The seed is the program's. */
typedef ir_executable *test_grid_compiler(base_arena *arena, ir_module *module, ir_func *func,
                                          const int *aliases, uint64_t seed);
/* Requires the program, so compiled, to agree with the interpreter. Half of the programs are
 * optimised first, and two in three have results in the place of arguments. It throws. */
void test_check_grid_program(uint64_t seed, test_grid_compiler *compile);

#endif
