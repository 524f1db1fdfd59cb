/* The cuda back end against the interpreter, on random programs and on each made-up card.
 * `cuda_fusion FIRST COUNT` runs other seeds. */
#include "cpu/grid_program.h"
#include "cuda/cards.h"
#include "support/generate.h"
#include "support/program.h"

#include <stdlib.h>

static uint64_t first_seed = 1, seed_count = 30;

static ir_executable *compile(base_arena *arena, ir_module *module, ir_func *func,
                              const int *aliases, uint64_t seed) {
  (void)arena;
  compile_options options = test_on_card(seed);
  options.no_opt = true;
  options.result_aliases = aliases;
  return compile_executable(module, func, &options, NULL);
}

static void check_seed(void *seed) { test_check_grid_program(*(uint64_t *)seed, compile); }

static void programs_on_grids_agree_with_the_interpreter(void **state) {
  (void)state;
  for (uint64_t seed = first_seed; seed < first_seed + seed_count; seed++)
    test_protect(check_seed, &seed);
}

static void programs_of_any_ops_agree_with_the_interpreter(void **state) {
  (void)state;
  for (uint64_t seed = first_seed; seed < first_seed + 5 * seed_count; seed++) {
    compile_options options = test_on_card(seed);
    options.no_opt = seed % 3 == 0;
    assert_true(test_agrees(
        (test_recipe){seed, seed % 2 ? TEST_PORTABLE_FLOATS : TEST_WHOLE_FLOATS}, &options));
  }
}

int main(int argc, char **argv) {
  if (argc == 3) first_seed = strtoull(argv[1], NULL, 10), seed_count = strtoull(argv[2], NULL, 10);
  test_use_stand_in();
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(programs_on_grids_agree_with_the_interpreter),
      cmocka_unit_test(programs_of_any_ops_agree_with_the_interpreter),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
