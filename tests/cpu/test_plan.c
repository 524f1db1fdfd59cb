/* Runs the cases in tests/cpu/plans (support/plan_cases.h). One with a line `// ISA: avx2` is
 * planned for that and two threads, and not for the host. */
#include "compile/internal.h"
#include "runtime/pool.h"
#include "support/plan_cases.h"

#include <string.h>

static cpu_machine machine_of(const char *text) {
  const char *name = test_case_setting(text, "ISA", NULL);
  for (rt_isa isa = RT_ISA_SSE2; name && isa <= RT_ISA_NEON; isa++)
    if (strcmp(name, rt_isa_name(isa)) == 0) return (cpu_machine){isa, .threads = 2};
  assert_null(name);
  return (cpu_machine){rt_host_isa(), .threads = rt_threads()};
}

static void plan(const char *text, test_program program, const compile_options *options) {
  cpu_machine machine = machine_of(text);
  compile_generate(test_arena(), program.module, program.entry, options, &machine,
                   cpu_program_in(test_arena()));
}

static void each_case_gets_its_plan_and_its_values(void **state) {
  (void)state;
  test_plan_cases("tests/cpu/plans/*.mlir", TEST_CPU, plan);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(each_case_gets_its_plan_and_its_values),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
