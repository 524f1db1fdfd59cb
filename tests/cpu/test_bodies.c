/* Ops with bodies that no kernel takes, against the interpreter. */
#include "support/program.h"

/* Bodies that make %v of the integers %a and %b. */
static const char *const bodies[] = {
    /* The greatest common divisor, which leaves a loop in the body. */
    "%p = stablehlo.abs %a : !s\n"
    "%q = stablehlo.abs %b : !s\n"
    "%g:2 = stablehlo.while(%m = %p, %n = %q) : !s, !s cond {\n"
    "  %more = stablehlo.compare NE, %n, %zero : (!s, !s) -> tensor<i1>\n"
    "  stablehlo.return %more : tensor<i1>\n"
    "} do {\n"
    "  %rest = stablehlo.remainder %m, %n : !s\n"
    "  stablehlo.return %n, %rest : !s, !s\n"
    "}\n"
    "%v = stablehlo.abs %g#0 : !s\n",
    /* The sum, with a branch for zero. */
    "%v = \"stablehlo.case\"(%a) ({ stablehlo.return %b : !s }, {\n"
    "  %sum = stablehlo.add %a, %b : !s\n"
    "  stablehlo.return %sum : !s }) : (!s) -> !s\n",
    /* The maximum, as a long reduction. */
    "%many = stablehlo.broadcast_in_dim %b, dims = [] : (!s) -> tensor<40xi32>\n"
    "%v = stablehlo.reduce(%many init: %a) applies stablehlo.maximum across dimensions = [0]\n"
    "  : (tensor<40xi32>, !s) -> !s\n",
};

static void assert_as_interpreted(const char *text) {
  test_arrays args = test_random_args(text, 1), expected = test_run(text, TEST_REFERENCE, args);
  compile_options options = TEST_CPU;
  test_assert_close(test_run(text, options, args), expected, 1e-6);
  options.no_opt = true;
  test_assert_close(test_run(text, options, args), expected, 1e-6);
}

static const char *program(const char *op, const char *result) {
  return test_format("!s = tensor<i32>\n!x = tensor<3x5x4xi32>\n!r = tensor<%sxi32>\n"
                     "func.func @main(%%x: !x, %%i: tensor<2x3x6xi32>, %%u: tensor<3x2x6xi32>) "
                     "-> !r {\n%%zero = stablehlo.constant dense<0> : !s\n"
                     "%%r = %s -> !r\nreturn %%r : !r\n}\n",
                     result, op);
}

static void any_body_combines(void **state) {
  (void)state;
  static const char *const ops[][3] = {
      {"\"stablehlo.reduce\"(%x, %zero)", "{dimensions = array<i64: 2, 0>} : (!x, !s)", "5"},
      {"\"stablehlo.reduce_window\"(%x, %zero)",
       "{window_dimensions = array<i64: 1, 2, 3>, window_strides = array<i64: 1, 2, 1>, "
       "base_dilations = array<i64: 1, 1, 2>, window_dilations = array<i64: 1, 2, 1>, "
       "padding = dense<[[0, 0], [1, 1], [-1, 1]]> : tensor<3x2xi64>} : (!x, !s)",
       "3x3x5"},
      {"\"stablehlo.scatter\"(%x, %i, %u)",
       "{scatter_dimension_numbers = #stablehlo.scatter<update_window_dims = [1], "
       "inserted_window_dims = [2], input_batching_dims = [0], scatter_indices_batching_dims = "
       "[1], scatter_dims_to_operand_dims = [2, 1], index_vector_dim = 0>} "
       ": (!x, tensor<2x3x6xi32>, tensor<3x2x6xi32>)",
       "3x5x4"},
  };
  for (int i = 0; i < BASE_COUNT(bodies); i++)
    for (int j = 0; j < BASE_COUNT(ops); j++)
      assert_as_interpreted(
          program(test_format("%s ({ ^bb0(%%a: !s, %%b: !s):\n%sstablehlo.return %%v : !s }) %s",
                              ops[j][0], bodies[i], ops[j][1]),
                  ops[j][2]));
}

static void a_comparator_can_hold_a_reduction(void **state) {
  (void)state;
  assert_as_interpreted(
      program(test_format("\"stablehlo.sort\"(%%x) ({ ^bb0(%%a: !s, %%b: !s):\n%s"
                          "%%less = stablehlo.compare NE, %%v, %%a : (!s, !s) -> tensor<i1>\n"
                          "stablehlo.return %%less : tensor<i1> }) {dimension = 1} : (!x)",
                          bodies[2]),
              "3x5x4"));
}

static void select_and_scatter_takes_complex_numbers(void **state) {
  (void)state;
  assert_as_interpreted(
      "!s = tensor<complex<f32>>\n!x = tensor<9xcomplex<f32>>\n!u = tensor<7xcomplex<f32>>\n"
      "func.func @main(%x: !x, %u: !u, %start: !s) -> !x {\n"
      "  %r = \"stablehlo.select_and_scatter\"(%x, %u, %start) ({ ^bb0(%a: !s, %b: !s):\n"
      "    %keep = stablehlo.compare GE, %a, %b : (!s, !s) -> tensor<i1>\n"
      "    stablehlo.return %keep : tensor<i1>\n"
      "  }, { ^bb0(%a: !s, %b: !s):\n"
      "    %sum = stablehlo.add %a, %b : !s\n"
      "    stablehlo.return %sum : !s\n"
      "  }) {window_dimensions = array<i64: 3>} : (!x, !u, !s) -> !x\n"
      "  return %r : !x\n}\n");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(any_body_combines),
      cmocka_unit_test(a_comparator_can_hold_a_reduction),
      cmocka_unit_test(select_and_scatter_takes_complex_numbers),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
