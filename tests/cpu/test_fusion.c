/* The back end against the interpreter, on programs made to stress fusion and buffer planning.
 * `cpu_fusion FIRST COUNT` runs other seeds. */
#include "compile/internal.h"
#include "cpu/any_machine.h"
#include "cpu/grid_program.h"
#include "support/program.h"

#include <stdlib.h>

static uint64_t first_seed = 1, seed_count = 60;

static ir_executable *compile(base_arena *arena, ir_module *module, ir_func *func,
                              const int *aliases, uint64_t seed) {
  static const rt_isa isas[] = {RT_ISA_AVX2, RT_ISA_AVX512, RT_ISA_SSE2, RT_ISA_NEON};
  /* Only an unguarded program shares memory among its temporaries. */
  static const cpu_guard_side sides[] = {CPU_UNGUARDED, CPU_GUARD_END, CPU_UNGUARDED,
                                         CPU_GUARD_START};
  cpu_machine machine = {isas[seed / 2 % 4], .threads = seed % 5 ? 3 : 1};
  return test_compile_for(arena, module, func, machine, aliases, sides[seed / 8 % 4]);
}

static void check_seed(void *seed) { test_check_grid_program(*(uint64_t *)seed, compile); }

static void random_programs_agree_with_the_interpreter(void **state) {
  (void)state;
  base_error error = {0};
  assert_true(cpu_load(&error));
  for (uint64_t seed = first_seed; seed < first_seed + seed_count; seed++)
    test_protect(check_seed, &seed);
}

int main(int argc, char **argv) {
  if (argc == 3) first_seed = strtoull(argv[1], NULL, 10), seed_count = strtoull(argv[2], NULL, 10);
  const struct CMUnitTest tests[] = {cmocka_unit_test(random_programs_agree_with_the_interpreter)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
