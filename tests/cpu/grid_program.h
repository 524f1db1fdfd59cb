/* Random programs that stress fusion and buffer planning: many arrays of one shape, tied together
 * by reductions, stencils, updates, loops and branches. They compute in integers, which wrap alike
 * in any order, so results must be equal. */
#ifndef TESTS_CPU_GRID_PROGRAM_H
#define TESTS_CPU_GRID_PROGRAM_H

#include "ir/build.h"

/* The function's arguments and results all have one type. It throws. */
ir_func *test_grid_program(ir_module *module, uint64_t seed);

#endif
