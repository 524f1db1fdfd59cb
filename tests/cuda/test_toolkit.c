/* Checks against NVIDIA's toolkit, which needs no GPU. Each skips where there is none. */
#include "support/shell.h"
#include "support/stand_in.h"
#include "support/test.h"

static void our_declarations_agree_with_the_headers(void **state) {
  (void)state;
  test_need_command("c++");
  const test_outcome outcome = test_shell("headers=${CUDA_HOME:-/usr/local/cuda}/include && for "
                                          "name in cuda cublas_v2 cufftXt cusolverDn cudnn; do "
                                          "[ -e \"$headers/$name.h\" ] || exit 77; done && "
                                          "c++ -std=c++17 -fsyntax-only -w -I\"$SOURCE/src\" "
                                          "-I\"$headers\" \"$SOURCE/tests/cuda/declarations.cpp\"");
  if (outcome.status == 77) skip();
  test_succeeded(outcome);
}

/* .ci/run does the same for the modules of all the tests. */
static void ptxas_accepts_a_sample_of_modules_and_no_bad_one(void **state) {
  (void)state;
  test_need_command("ptxas");
  test_use_stand_in();
  test_succeeded(test_shell(
      "mkdir kept && export STAND_IN_CUDA_KEEP=$PWD/kept && \"$BUILD/tests/cuda/cuda_own_code\" && "
      "\"$BUILD/tests/cuda/cuda_generated\" 20 && \"$SOURCE/scripts/assemble-ptx\" kept && "
      "sed -i s/ld.global/ld.nowhere/ $(grep -l ^.extern..shared kept/*) && "
      "! \"$SOURCE/scripts/assemble-ptx\" kept"));
}

static void the_manuals_example_compiles(void **state) {
  (void)state;
  test_need_command("nvcc");
  test_succeeded(
      test_shell("sed -n '/^```cuda/,/^```$/{/^```/!p}' \"$SOURCE/docs/cuda.md\" >example.cu && "
                 "nvcc -std=c++17 -I\"$SOURCE/include\" example.cu -c"));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(our_declarations_agree_with_the_headers),
      cmocka_unit_test(ptxas_accepts_a_sample_of_modules_and_no_bad_one),
      cmocka_unit_test(the_manuals_example_compiles),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
