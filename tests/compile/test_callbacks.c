/* Python callbacks in a parsed program: they fail it only if they are reached. */
#include "support/program.h"
#include "support/shell.h"

#include <stdlib.h>

#define CALLBACK "stablehlo.custom_call @xla_ffi_python_cpu_callback(%x) "

/* As Equinox writes a check: the callback runs if x is negative. */
static const char *guarded(const char *ops) {
  return test_format("!f = tensor<f32>\n"
                     "func.func @main(%%x: !f) -> !f {\n"
                     "  %%zero = stablehlo.constant dense<0.0> : !f\n"
                     "  %%bad = stablehlo.compare LT, %%x, %%zero : (!f, !f) -> tensor<i1>\n"
                     "  %%r = \"stablehlo.if\"(%%bad) ({\n"
                     "    %s\n"
                     "    stablehlo.return %%y : !f\n"
                     "  }, { stablehlo.return %%x : !f }) : (tensor<i1>) -> !f\n"
                     "  return %%r : !f\n"
                     "}",
                     ops);
}

static const char *with_result(int index) {
  return guarded(test_format("%%y = %s {mhlo.backend_config = {index = %d : ui64}} : (!f) -> !f",
                             CALLBACK, index));
}

static const char *without_result(void) {
  return guarded(CALLBACK "{has_side_effect = true, mhlo.backend_config = {index = 0 : ui64}} : "
                          "(!f) -> ()  %y = stablehlo.negate %x : !f");
}

static test_arrays scalar(double x) {
  base_tensor *array = BASE_NEW(test_arena(), base_tensor, 1);
  *array = test_array(BASE_F32, IR_NO_DIMS, &x);
  return (test_arrays){1, array};
}

static void assert_gives(const char *text, double x, double expected) {
  test_assert_close(test_run(text, TEST_CPU, scalar(x)), scalar(expected), 0);
  test_assert_close(test_run(text, TEST_REFERENCE, scalar(x)), scalar(expected), 0);
}

static void fails_only_if_reached(void **state) {
  (void)state;
  assert_gives(with_result(0), 2, 2);
  assert_gives(without_result(), 2, 2);
  for (int i = 0; i < 2; i++) {
    const compile_options options = i ? TEST_CPU : TEST_REFERENCE;
    test_assert_holds(test_failure(with_result(1), options, scalar(-2)), "callback:1\"");
    test_assert_holds(test_failure(without_result(), options, scalar(-2)), "REAGENT_CALLBACKS");
  }
}

static void reactants_errors_and_callbacks_are_alike(void **state) {
  (void)state;
#define THEN_NEGATE "  %y = stablehlo.negate %x : !f"
#define MESSAGE "{has_side_effect = true, backend_config = {message = \"x \\22is\\22 negative\"}}"
  static const char *const cases[][2] = {
      {"%y = stablehlo.custom_call @reactant_julia_callback(%x) : (!f) -> !f", "into Julia"},
      {"stablehlo.custom_call @xla_always_throw_error() " MESSAGE " : () -> ()" THEN_NEGATE,
       "x \"is\" negative"},
      {"stablehlo.custom_call @xla_throw_error(%bad) " MESSAGE " : (tensor<i1>) -> ()" THEN_NEGATE,
       "x \"is\" negative"}};
  for (int i = 0; i < BASE_COUNT(cases); i++) {
    assert_gives(guarded(cases[i][0]), 2, 2);
    test_assert_holds(test_failure(guarded(cases[i][0]), TEST_CPU, scalar(-2)), cases[i][1]);
  }
}

static void skipped_or_printed_on_request(void **state) {
  (void)state;
  setenv("REAGENT_CALLBACKS", "skip", 1);
  assert_gives(without_result(), -3, 3);
  test_assert_holds(test_failure(with_result(0), TEST_CPU, scalar(-3)), "has reached a callback");
  setenv("REAGENT_CALLBACKS", "print", 1);
  assert_gives(without_result(), -3, 3);
  setenv("REAGENT_CALLBACKS", "yes", 1);
  test_assert_holds(test_refusal(without_result(), TEST_CPU), "set it to print or to skip");
  unsetenv("REAGENT_CALLBACKS");
}

static void an_export_refuses_one_that_is_in_no_branch(void **state) {
  (void)state;
  test_scratch_write("guarded.mlir", with_result(0));
  test_scratch_write("prints.mlir", "func.func @main(%x: tensor<f32>) {\n  " CALLBACK
                                    ": (tensor<f32>) -> ()\n  return\n}");
  test_failed(test_shell("reagent export prints.mlir -o f.o"), 1, "prints.mlir:2:", "=skip");
  test_succeeded(
      test_shell("REAGENT_CALLBACKS=skip reagent export prints.mlir --threads 1 -o f.o"));
  test_succeeded(test_shell("reagent export guarded.mlir --threads 1 -o g.o"));
}

static bool halve(void *context, int in_count, const base_tensor *in, int out_count,
                  const base_tensor *out, base_error *error) {
  (void)context, (void)in_count, (void)out_count, (void)error;
  *(float *)out->data = *(const float *)in->data / 2;
  return true;
}

static void routine_stands_in(void **state) {
  (void)state;
  assert_true(compile_register_target("xla_ffi_python_cpu_callback:7", (ir_routine){.call = halve},
                                      &(base_error){0}));
  assert_gives(with_result(7), -3, -1.5);
}

static void unknown_calls_have_their_own_remedies(void **state) {
  (void)state;
  const char *gpu = guarded("%y = stablehlo.custom_call @cu_lgamma_ffi(%x) : (!f) -> !f");
  const char *own = guarded("%y = stablehlo.custom_call @curve(%x) : (!f) -> !f");
  test_assert_holds(test_refusal(gpu, TEST_CPU), "export it for the CPU");
  test_assert_holds(test_refusal(own, TEST_CPU), "Give rg_register_target a C routine");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(fails_only_if_reached),
      cmocka_unit_test(reactants_errors_and_callbacks_are_alike),
      cmocka_unit_test(skipped_or_printed_on_request),
      cmocka_unit_test(an_export_refuses_one_that_is_in_no_branch),
      cmocka_unit_test(routine_stands_in),
      cmocka_unit_test(unknown_calls_have_their_own_remedies),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
