/* Random programs, rich in shape ops, and a check of any compilation of them against the reference.
 *
 * Results are compared exactly, so a program never depends on what a compiler may change: either it
 * has no float sums, or all its floats are small whole numbers, whose sums are exact in any order.
 */
#ifndef TESTS_SUPPORT_GENERATE_H
#define TESTS_SUPPORT_GENERATE_H

#include "compile/compile.h"

typedef enum {
  /* Any floats, subnormal and huge ones too, and float functions; no float sums or dots. */
  TEST_ANY_FLOATS,
  /* The same without what a back end may round otherwise: products and transcendental functions. */
  TEST_PORTABLE_FLOATS,
  /* Small whole numbers, NaN, infinities and -0, with sums and dots. */
  TEST_WHOLE_FLOATS,
  /* Small whole numbers alone, and the sign of a zero is not compared: for fast-math. */
  TEST_FINITE_FLOATS,
} test_floats;

typedef struct {
  uint64_t seed;
  test_floats floats;
} test_recipe;

/* Adds the program to the module. It throws. */
ir_func *test_generate(ir_module *module, test_recipe recipe);
/* Fills an argument or a constant with elements of the kind, extreme integers among them. */
void test_fill(uint64_t *state, test_floats floats, const ir_type *type, void *data);

/* Whether the program, compiled with the options, gives what it gives unoptimised on the
 * interpreter. If not, it is shrunk and printed to stderr with its inputs and the difference. */
bool test_agrees(test_recipe recipe, const compile_options *options);

#endif
