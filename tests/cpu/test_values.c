/* Programs that need particular inputs or a table of types, and the figures of a profile. */
#include "support/program.h"

#include <math.h>
#include <string.h>

static void narrow_integers_multiply_exactly(void **state) {
  (void)state;
  static const char *const types[][2] = {{"i8", "i32"},  {"ui8", "i32"}, {"i8", "i8"},
                                         {"i8", "ui32"}, {"i16", "i64"}, {"ui16", "ui32"}};
  for (int i = 0; i < BASE_COUNT(types); i++) {
    const char *text = test_format(
        "!a = tensor<6x300x%s>\n!c = tensor<6x6x%s>\n"
        "func.func @main(%%x: !a, %%y: !a) -> !c {\n"
        "  %%high = stablehlo.not %%x : !a\n"
        "  %%z = stablehlo.dot_general %%high, %%y, contracting_dims = [1] x [1] : (!a, !a) -> !c\n"
        "  return %%z : !c\n}",
        types[i][0], types[i][1]);
    test_arrays args = test_random_args(text, 1);
    test_assert_close(test_run(text, TEST_CPU, args), test_run(text, TEST_REFERENCE, args), 0);
  }
}

static const char *arg_extreme(const char *start, const char *better, const char *on_ties) {
  return test_format(
      "func.func @main(%%x: tensor<4x21xf64>) -> tensor<4xi32> {\n"
      "  %%start = stablehlo.constant dense<%s> : tensor<f64>\n"
      "  %%zero = stablehlo.constant dense<0> : tensor<i32>\n"
      "  %%at = stablehlo.iota dim = 1 : tensor<4x21xi32>\n"
      "  %%r:2 = stablehlo.reduce(%%x init: %%start), (%%at init: %%zero) across dimensions = [1]\n"
      "    : (tensor<4x21xf64>, tensor<4x21xi32>, tensor<f64>, tensor<i32>)\n"
      "    -> (tensor<4xf64>, tensor<4xi32>)\n"
      "  reducer(%%a: tensor<f64>, %%b: tensor<f64>) (%%i: tensor<i32>, %%j: tensor<i32>) {\n"
      "    %%0 = stablehlo.compare %s, %%a, %%b : (tensor<f64>, tensor<f64>) -> tensor<i1>\n"
      "    %%1 = stablehlo.compare NE, %%a, %%a : (tensor<f64>, tensor<f64>) -> tensor<i1>\n"
      "    %%2 = stablehlo.or %%0, %%1 : tensor<i1>\n"
      "    %%3 = stablehlo.compare EQ, %%a, %%b : (tensor<f64>, tensor<f64>) -> tensor<i1>\n"
      "    %%4 = stablehlo.compare %s, %%i, %%j : (tensor<i32>, tensor<i32>) -> tensor<i1>\n"
      "    %%5 = stablehlo.and %%3, %%4 : tensor<i1>\n"
      "    %%6 = stablehlo.or %%2, %%5 : tensor<i1>\n"
      "    %%7 = stablehlo.select %%2, %%a, %%b : tensor<i1>, tensor<f64>\n"
      "    %%8 = stablehlo.select %%6, %%i, %%j : tensor<i1>, tensor<i32>\n"
      "    stablehlo.return %%7, %%8 : tensor<f64>, tensor<i32>\n"
      "  }\n  return %%r#1 : tensor<4xi32>\n}",
      start, better, on_ties);
}

static void argmax_keeps_its_rule_for_ties_and_nan(void **state) {
  (void)state;
  double x[4][21] = {
      {[5] = 3, [17] = 3, [6] = -3, [9] = -3}, {[2] = 9, [11] = NAN, [19] = NAN}, {[0] = -0.0}};
  for (int i = 0; i < 21; i++) x[3][i] = -INFINITY;
  test_arrays args = TEST_ARRAYS(test_array(BASE_F64, IR_DIMS(4, 21), (double *)x));
  const char *texts[] = {arg_extreme("0xFFF0000000000000", "GT", "LT"),
                         arg_extreme("0x7FF0000000000000", "LT", "LT"),
                         arg_extreme("0xFFF0000000000000", "GT", "GT")};
  const double expected[][4] = {{5, 11, 0, 0}, {6, 11, 0, 0}, {17, 11, 20, 20}};
  for (int i = 0; i < BASE_COUNT(texts); i++)
    test_assert_close(test_run(texts[i], TEST_CPU, args),
                      TEST_ARRAYS(test_array(BASE_I32, IR_DIMS(4), expected[i])), 0);
}

/* More updates than one list holds, of which some repeat a row and some fall outside. */
static void threads_apply_their_own_updates_in_order(void **state) {
  (void)state;
  const char *text =
      "!x = tensor<500x512xi32>\n!u = tensor<601x512xi32>\n!i = tensor<601x1xi32>\n"
      "func.func @main(%x: !x, %i: !i, %u: !u) -> !x {\n"
      "  %y = \"stablehlo.scatter\"(%x, %i, %u) ({\n"
      "  ^bb0(%old: tensor<i32>, %new: tensor<i32>):\n"
      "    %d = stablehlo.subtract %new, %old : tensor<i32>\n"
      "    stablehlo.return %d : tensor<i32>\n"
      "  }) {scatter_dimension_numbers = #stablehlo.scatter<update_window_dims = [1],\n"
      "      inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = "
      "1>}\n"
      "    : (!x, !i, !u) -> !x\n"
      "  return %y : !x\n}";
  test_arrays args = test_random_args(text, 1);
  for (int i = 0; i < 601; i++) ((int32_t *)args.at[1].data)[i] = i * i % 521 - 5;
  test_assert_close(test_run(text, TEST_CPU, args), test_run(text, TEST_REFERENCE, args), 0);
}

static void write_profile(void *context) {
  const char *text =
      "!t = tensor<100x75xf64>\n!row = tensor<1x75xf64>\n!i = tensor<i32>\n"
      "func.func @main(%x: !t) -> !t {\n"
      "  %c0 = stablehlo.constant dense<0> : !i\n"
      "  %c1 = stablehlo.constant dense<1> : !i\n"
      "  %n = stablehlo.constant dense<100> : !i\n"
      "  %r:3 = stablehlo.while(%i = %c0, %u = %x, %t = %c1) : !i, !t, !i\n"
      "  cond {\n"
      "    %more = stablehlo.compare LT, %i, %n : (!i, !i) -> tensor<i1>\n"
      "    stablehlo.return %more : tensor<i1>\n"
      "  } do {\n"
      "    %row = stablehlo.dynamic_slice %u, %t, %c0, sizes = [1, 75] : (!t, !i, !i) -> !row\n"
      "    %new = stablehlo.sine %row : !row\n"
      "    %next = stablehlo.dynamic_update_slice %u, %new, %i, %c0 : (!t, !row, !i, !i) -> !t\n"
      "    %j = stablehlo.add %i, %c1 : !i\n"
      "    %t2 = stablehlo.xor %t, %i : !i\n"
      "    stablehlo.return %j, %next, %t2 : !i, !t, !i\n"
      "  }\n  return %r#1 : !t\n}";
  compile_options options = TEST_CPU;
  options.profile = profile_new(test_arena());
  test_run(text, options, test_random_args(text, 1));
  *(profile_log **)context = options.profile;
  assert_non_null(strstr(profile_table(options.profile).at, "test.mlir:"));
  assert_non_null(strstr(profile_timeline(options.profile).at, "\"name\": \"reagent_"));
}

static void a_profile_counts_runs_bytes_and_arithmetic(void **state) {
  (void)state;
  profile_log *profile;
  test_protect(write_profile, (void *)&profile);
  assert_int_equal(profile->event_count, 201); /* with one copy */
  int64_t operations = 0;
  for (int i = 0; i < profile->rows.len; i++) {
    if (!strcmp(profile->rows.at[i].kind, "copy")) continue;
    assert_int_equal(profile->rows.at[i].runs, 100);
    assert_in_range(profile->rows.at[i].bytes, 2 * 75 * 8, 2 * 75 * 8 + 16);
    operations += profile->rows.at[i].operations;
  }
  assert_int_equal(operations, 75);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(narrow_integers_multiply_exactly),
      cmocka_unit_test(argmax_keeps_its_rule_for_ties_and_nan),
      cmocka_unit_test(threads_apply_their_own_updates_in_order),
      cmocka_unit_test(a_profile_counts_runs_bytes_and_arithmetic),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
