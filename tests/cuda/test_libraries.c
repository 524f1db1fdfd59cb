/* The ops that NVIDIA's libraries may run give the interpreter's results, with them and without. */
#include "runtime/lapack.h"
#include "support/factorisations.h"
#include "support/shell.h"
#include "support/stand_in.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static const stand_in_counters *counts;

static void use_libraries(const char *when) { setenv("REAGENT_CUDA_LIBRARIES", when, 1); }

/* Returns how many calls the libraries got. */
static int64_t compare(const char *text, test_arrays args, double tolerance) {
  const int64_t before = counts->library_calls;
  test_assert_close(test_run(text, TEST_CUDA, args), test_run(text, TEST_REFERENCE, args),
                    tolerance);
  return counts->library_calls - before;
}

/* A program of one op on %x and %y, with a part before it. */
static const char *program_of(const char *x, const char *y, const char *result, const char *body) {
  return test_format(
      "func.func @main(%%x: tensor<%s>, %%y: tensor<%s>) -> tensor<%s> {\n%s -> tensor<%s>\n"
      "return %%r : tensor<%s>\n}\n",
      x, y, result, body, result, result);
}

static int64_t compare_random(const char *text, double tolerance) {
  return compare(text, test_random_args(text, 1), tolerance);
}

static const char *square_product(int n, const char *type, const char *more) {
  const char *t = test_format("%dx%dx%s", n, n, type);
  return program_of(
      t, t, t,
      test_format("%%r = stablehlo.dot_general %%x, %%y, contracting_dims = [1] x [0]%s : "
                  "(tensor<%s>, tensor<%s>)",
                  more, t, t));
}

static void only_large_products_go_to_cublas(void **state) {
  (void)state;
  use_libraries("");
  assert_int_equal(compare_random(square_product(16, "f32", ""), 1e-5), 0);
  assert_int_equal(compare_random(square_product(162, "f32", ""), 1e-5), 1);
  use_libraries("sometimes");
  test_assert_holds(test_refusal(square_product(4, "f32", ""), TEST_CUDA),
                    "set it to always or to never");
}

static void products_of_each_type_and_of_views(void **state) {
  (void)state;
  use_libraries("always");
  static const char *const types[] = {"f16", "bf16",         "f8E4M3FN",
                                      "f64", "complex<f32>", "complex<f64>"};
  for (int i = 0; i < BASE_COUNT(types); i++)
    assert_int_equal(compare_random(square_product(5, types[i], ""), 1e-6), 1);
  assert_int_equal(compare_random(square_product(5, "i32", ""), 0), 0);
  const char *views = program_of(
      "3x9x8xf32", "7x6xf32", "3x5x7xf32",
      "%a = stablehlo.slice %x [0:3, 1:7, 3:8] : (tensor<3x9x8xf32>) -> tensor<3x6x5xf32>\n"
      "%b = stablehlo.broadcast_in_dim %y, dims = [1, 2] : (tensor<7x6xf32>) -> tensor<3x7x6xf32>\n"
      "%r = stablehlo.dot_general %a, %b, batching_dims = [0] x [0], contracting_dims = [1] x [2] "
      ": "
      "(tensor<3x6x5xf32>, tensor<3x7x6xf32>)");
  assert_int_equal(compare_random(views, 1e-5), 1);
}

static const char *convolution(const char *window, const char *result, const char *more) {
  return program_of(
      "2x9x4xf32", "3x2x6xf32", result,
      test_format("%%r = stablehlo.convolution(%%x, %%y) dim_numbers = [b, 0, f]x[0, i, o]->"
                  "[b, 0, f], window = {%s} {batch_group_count = 1 : i64, feature_group_count "
                  "= 2 : i64%s} : (tensor<2x9x4xf32>, tensor<3x2x6xf32>)",
                  window, more));
}

static void convolutions_with_every_setting(void **state) {
  (void)state;
  use_libraries("always");
  assert_int_equal(
      compare_random(convolution("pad = [[1, 1]], stride = [2]", "2x5x6xf32", ""), 1e-5), 1);
  assert_int_equal(
      compare_random(
          convolution("pad = [[3, 1]], lhs_dilate = [2], rhs_dilate = [3], reverse = [true]",
                      "2x15x6xf32", ""),
          1e-5),
      1);
}

static bool loses_digits(const char *text, bool fast_math) {
  const test_arrays args = test_random_args(text, 1);
  const base_tensor exact = test_run(text, TEST_REFERENCE, args).at[0];
  const base_tensor found =
      test_run(text, (compile_options){COMPILE_CUDA, .no_cache = true, .fast_math = fast_math},
               args)
          .at[0];
  double worst = 0;
  for (int i = 0; i < 25; i++)
    worst = fmax(
        worst, fabs(base_load(BASE_F32, found.data, i).re - base_load(BASE_F32, exact.data, i).re));
  return worst > 1e-4;
}

static void tf32_needs_fast_math_and_the_default_precision(void **state) {
  (void)state;
  use_libraries("always");
  const char *const texts[][2] = {
      {square_product(5, "f32", ""), square_product(5, "f32", ", precision = [HIGHEST, HIGHEST]")},
      {convolution("", "2x7x6xf32", ""),
       convolution(
           "", "2x7x6xf32",
           ", precision_config = [#stablehlo<precision HIGHEST>, #stablehlo<precision HIGHEST>]")}};
  for (int i = 0; i < BASE_COUNT(texts); i++) {
    assert_false(loses_digits(texts[i][0], false));
    assert_true(loses_digits(texts[i][0], true));
    assert_false(loses_digits(texts[i][1], true));
  }
}

static void transforms_of_each_kind_and_length(void **state) {
  (void)state;
  static const char *const cases[][4] = {
      {"FFT", "3, 1, 5", "2x3x1x5xcomplex<f64>", "2x3x1x5xcomplex<f64>"},
      {"IFFT", "7, 2", "7x2xcomplex<f64>", "7x2xcomplex<f64>"},
      {"RFFT", "3, 5", "2x3x5xf64", "2x3x3xcomplex<f64>"},
      {"RFFT", "4, 1", "4x1xf64", "4x1xcomplex<f64>"},
      {"IRFFT", "2, 3, 6", "2x3x4xcomplex<f64>", "2x3x6xf64"},
      {"IRFFT", "5", "2x3xcomplex<f64>", "2x5xf64"},
      {"IRFFT", "3, 1", "3x1xcomplex<f64>", "3x1xf64"},
      {"FFT", "1", "4x1xcomplex<f64>", "4x1xcomplex<f64>"},
      {"RFFT", "4", "0x4xf64", "0x3xcomplex<f64>"},
  };
  for (int i = 0; i < BASE_COUNT(cases); i++) {
    const char *const *c = cases[i];
    compare_random(
        program_of(c[2], "f32", c[3],
                   test_format("%%r = stablehlo.fft %%x, type = %s, length = [%s] : (tensor<%s>)",
                               c[0], c[1], c[2])),
        1e-13);
  }
  compare_random(program_of("9xf32", "f32", "5xcomplex<f32>",
                            "%odd = stablehlo.slice %x [1:9] : (tensor<9xf32>) -> tensor<8xf32>\n"
                            "%r = stablehlo.fft %odd, type = RFFT, length = [8] : (tensor<8xf32>)"),
                 1e-6);
}

static void need_lapack(void) {
  base_error missing = {0};
  const bool is_there = rt_lapack_load(&missing);
  base_error_clear(&missing);
  if (!is_there) skip();
}

static void every_triangular_solve(void **when) {
  use_libraries(*when);
  static const char *const turns[] = {"NO_TRANSPOSE", "TRANSPOSE", "ADJOINT"},
                           *flags[] = {"false", "true"};
  for (int i = 0; i < 12; i++) {
    const char *a = "2x3x3xcomplex<f64>", *x = i & 1 ? "2x3x4xcomplex<f64>" : "2x4x3xcomplex<f64>";
    const char *text = program_of(
        a, x, x,
        test_format("%%r = \"stablehlo.triangular_solve\"(%%x, %%y) {left_side = %s, lower = %s, "
                    "unit_diagonal = %s, "
                    "transpose_a = #stablehlo<transpose %s>} : (tensor<%s>, tensor<%s>)",
                    flags[i & 1], flags[i >> 1 & 1], flags[i % 5 == 0], turns[i / 4], a, x));
    assert_int_equal(compare_random(text, 1e-12), strcmp(*when, "always") == 0 ? 2 : 0);
  }
}

static void cholesky_reads_one_triangle_and_fails_as_nan(void **when) {
  need_lapack();
  use_libraries(*when);
  /* The first matrix is sound from below, and the second from above. */
  const double numbers[] = {4, 0, NAN, 0, 2, 1, 5, 0, 4, 0, 2, -1, 9, 9, 5, 0};
  for (int lower = 0; lower < 2; lower++) {
    const char *t = "2x2x2xcomplex<f32>";
    compare(program_of(t, "f32", t,
                       test_format("%%r = \"stablehlo.cholesky\"(%%x) {lower = %s} : (tensor<%s>)",
                                   lower ? "true" : "false", t)),
            TEST_ARRAYS(test_array(BASE_C64, IR_DIMS(2, 2, 2), numbers),
                        test_array(BASE_F32, IR_NO_DIMS, NULL)),
            1e-6);
  }
}

static void factorisations_agree_with_lapack(void **when) {
  use_libraries(*when);
  static const test_factor_case cases[] = {
      {BASE_F64, 6, 4, {0}}, {BASE_C128, 3, 4, {0}}, {BASE_F32, 3, 1, {0}}};
  for (int i = 0; i < BASE_COUNT(cases); i++)
    test_compare_with_lapack(test_build_factorisations, cases[i], NULL, TEST_CUDA);
  test_compare_with_lapack(test_build_loop_factorisations, cases[0], NULL, TEST_CUDA);
  test_compare_with_lapack(test_build_scaled_qr, (test_factor_case){BASE_F32, 5, 4, {0}}, NULL,
                           TEST_CUDA);
}

static void a_library_call_cannot_be_written_by_hand(void **state) {
  (void)state;
  const char *text = program_of(
      "f32", "f32", "9xf32", "%r = stablehlo.custom_call @reagent.cuda.gemm(%x) : (tensor<f32>)");
  test_assert_holds(test_refusal(text, TEST_CUDA), "is the back end's own");
}

#define BOTH_WAYS(test)                                                                            \
  {#test "_by_library", test, .initial_state = "always"}, {                                        \
#test "_by_loops", test, .initial_state = "never"                                              \
  }

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(only_large_products_go_to_cublas),
      cmocka_unit_test(products_of_each_type_and_of_views),
      cmocka_unit_test(convolutions_with_every_setting),
      cmocka_unit_test(tf32_needs_fast_math_and_the_default_precision),
      cmocka_unit_test(transforms_of_each_kind_and_length),
      BOTH_WAYS(every_triangular_solve),
      BOTH_WAYS(cholesky_reads_one_triangle_and_fails_as_nan),
      BOTH_WAYS(factorisations_agree_with_lapack),
      cmocka_unit_test(a_library_call_cannot_be_written_by_hand),
  };
  counts = test_use_stand_in();
  return cmocka_run_group_tests(tests, NULL, NULL);
}
