/* Runs the cases in tests/cuda/plans (support/plan_cases.h). */
#include "compile/internal.h"
#include "cuda/runtime/runtime.h"
#include "support/plan_cases.h"
#include "support/stand_in.h"

static void plan(const char *text, test_program program, const compile_options *options) {
  (void)text;
  compile_for_cuda(program.module, program.entry, options, cuda_program_in(test_arena()));
}

static void each_case_gets_its_plan_and_its_values(void **state) {
  (void)state;
  test_use_stand_in();
  test_plan_cases("tests/cuda/plans/*.mlir", TEST_CUDA, plan);
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(each_case_gets_its_plan_and_its_values)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
