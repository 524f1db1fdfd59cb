/* Programs on the pjrt back end, against the interpreter; and the errors of loading a plugin. */
#include "pjrt/plugin.h"

#include <math.h>
#include <string.h>

#include "lower/expand/expand.h"
#include "opt/opt.h"
#include "support/factorisations.h"
#include "support/shell.h"

static void bad_plugins_are_named_and_can_be_replaced(void **state) {
  (void)state;
  static const char *const cases[][2] = {{"/no/such/plugin.so", "cannot load the PJRT plugin"},
                                         {"LICENSE", "cannot load the PJRT plugin"},
                                         {BUILD_DIR "/libreagent.so", "is no PJRT plugin"},
                                         {TEST_STAND_IN, "PJRT version 0.10"}};
  for (int i = 0; i < BASE_COUNT(cases); i++) {
    base_error error = {0};
    assert_null(pjrt_load(cases[i][0], &error));
    test_assert_holds(base_error_text(&error), test_format("%s: error: ", cases[i][0]));
    test_assert_holds(base_error_text(&error), cases[i][1]);
    base_error_clear(&error);
  }
  test_need_devices(1);
}

static void the_command_finds_what_pip_installed(void **state) {
  (void)state;
  const char *folder = "env/lib/python3.12/site-packages/xla_plugins/xla_cpu_pjrt",
             *plugin = test_plugin_path();
  const char *listed = test_succeeded(
      test_shell("mkdir -p %s && ln -s %s %s/xla_cpu_pjrt.so && "
                 "REAGENT_PJRT_PLUGIN= PYTHONPATH= VIRTUAL_ENV=$PWD/env reagent devices",
                 folder, plugin, folder));
  test_assert_holds(listed, "device 0");
  test_failed(test_shell("REAGENT_PJRT_OPTIONS=oops reagent devices --plugin %s", plugin), 1,
              "reagent: error: ", "name=value");
  if (!strstr(listed, "platform  cpu")) return;
  test_assert_holds(
      test_succeeded(test_shell(
          "REAGENT_PJRT_OPTIONS=cpu_device_count=6 reagent devices --plugin %s", plugin)),
      "device 5");
}

static void plugins_are_found_under_pyenv_and_in_the_source_tree(void **state) {
  (void)state;
  static const char *const cases[][2] = {
      {"pyenv/versions/3.12.1", "mkdir pyenv/shims && PATH=$PWD/pyenv/shims " BUILD_DIR "/reagent"},
      {"builds/tree/.venv", "mkdir builds/tree/build && cp " BUILD_DIR "/reagent builds/tree/build "
                            "&& PATH= builds/tree/build/reagent"}};
  for (int i = 0; i < BASE_COUNT(cases); i++) {
    const char *folder = test_format("%s/lib/python3.12/site-packages/libtpu", cases[i][0]);
    test_failed(test_shell("unset REAGENT_PJRT_PLUGIN PYTHONPATH VIRTUAL_ENV CONDA_PREFIX; "
                           "export HOME=$PWD; mkdir -p %s && touch %s/libtpu.so && %s devices",
                           folder, folder, cases[i][1]),
                1, "/", folder);
  }
}

static void maximum_keeps_nan(void **state) {
  (void)state;
  test_need_devices(1);
  const char *text = "func.func @main(%x: tensor<3xf32>, %low: tensor<f32>) -> tensor<f32> {\n"
                     "  %0 = stablehlo.reduce(%x init: %low) applies stablehlo.maximum across "
                     "dimensions = [0] : (tensor<3xf32>, tensor<f32>) -> tensor<f32>\n"
                     "  return %0 : tensor<f32> }";
  test_arrays args = TEST_ARRAYS(test_array(BASE_F32, IR_DIMS(3), (double[]){1, NAN, 2}),
                                 test_array(BASE_F32, IR_NO_DIMS, NULL));
  test_assert_close(test_run(text, TEST_PJRT, args), test_run(text, TEST_REFERENCE, args), 0);
}

static void nested_slices_clamp_each_start(void **state) {
  (void)state;
  test_need_devices(1);
  const char *text = "func.func @main(%x: tensor<300xf32>, %i: tensor<i8>, %j: tensor<i8>) -> "
                     "tensor<4xf32> {\n"
                     "  %0 = stablehlo.dynamic_slice %x, %i, sizes = [40] : "
                     "(tensor<300xf32>, tensor<i8>) -> tensor<40xf32>\n"
                     "  %1 = stablehlo.dynamic_slice %0, %j, sizes = [4] : "
                     "(tensor<40xf32>, tensor<i8>) -> tensor<4xf32>\n"
                     "  return %1 : tensor<4xf32> }";
  static const double starts[][2] = {{20, 50}, {-5, 9}, {120, 30}};
  uint64_t seed = 1;
  for (int i = 0; i < BASE_COUNT(starts); i++) {
    test_arrays args = TEST_ARRAYS(test_random_array(&seed, BASE_F32, IR_DIMS(300)),
                                   test_array(BASE_I8, IR_NO_DIMS, &starts[i][0]),
                                   test_array(BASE_I8, IR_NO_DIMS, &starts[i][1]));
    test_assert_close(test_run(text, TEST_PJRT, args), test_run(text, TEST_REFERENCE, args), 0);
  }
}

static void what_xla_gets_wrong_is_rewritten(void **state) {
  (void)state;
  test_need_devices(1);
  const char *text =
      "!x = tensor<6x2xf32>\n!w = tensor<1x6x2xf32>\n!i = tensor<i32>\n!s = tensor<f32>\n"
      "func.func @main(%x: !x, %i: !i, %s: !s) -> (!w, !s, !s, !w) {\n"
      "  %y = stablehlo.multiply %x, %x : !x\n"
      "  %top = stablehlo.slice %y [0:4, 0:2] : (!x) -> tensor<4x2xf32>\n"
      "  %shifted = stablehlo.dynamic_update_slice %y, %top, %i, %i : "
      "(!x, tensor<4x2xf32>, !i, !i) -> !x\n"
      "  %0 = stablehlo.reshape %shifted : (!x) -> !w\n"
      "  %z = stablehlo.negate %x : !x\n"
      "  %wide = stablehlo.reshape %z : (!x) -> !w\n"
      "  %part = stablehlo.slice %z [0:4, 0:2] : (!x) -> tensor<4x2xf32>\n"
      "  %new = stablehlo.reshape %part : (tensor<4x2xf32>) -> tensor<1x4x2xf32>\n"
      "  %3 = stablehlo.dynamic_update_slice %wide, %new, %i, %i, %i : "
      "(!w, tensor<1x4x2xf32>, !i, !i, !i) -> !w\n"
      "  %none = stablehlo.constant dense<> : tensor<6x2x0xi32>\n"
      "  %1 = \"stablehlo.scatter\"(%s, %none, %x) <{scatter_dimension_numbers = "
      "#stablehlo.scatter<index_vector_dim = 2>}> ({ ^bb0(%p: !s, %q: !s):\n"
      "    %sum = stablehlo.add %p, %q : !s\n"
      "    stablehlo.return %sum : !s }) : (!s, tensor<6x2x0xi32>, !x) -> !s\n"
      "  %zero = stablehlo.constant dense<0.0> : !s\n"
      "  %2 = stablehlo.add %zero, %s : !s\n"
      "  return %0, %1, %2, %3 : !w, !s, !s, !w }";
  test_arrays args = TEST_ARRAYS(
      test_array(BASE_F32, IR_DIMS(6, 2), (double[]){1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12}),
      test_array(BASE_I32, IR_NO_DIMS, (double[]){2}),
      test_array(BASE_F32, IR_NO_DIMS, (double[]){-0.0}));
  test_assert_close(
      test_run(text, (compile_options){.backend = COMPILE_PJRT, .no_opt = true}, args),
      test_run(text, TEST_REFERENCE, args), 0);
}

/* It is the CUDA plugin that gets this wrong. */
static void a_scatter_can_be_transposed(void **state) {
  (void)state;
  test_need_devices(1);
  const char *text =
      "!x = tensor<4x2x4x4xf32>\n!u = tensor<4x1x4x4xf32>\n!s = tensor<f32>\n"
      "func.func @main(%x: !x, %u: !u) -> tensor<4x4x2x4xf32> {\n"
      "  %i = stablehlo.constant dense<[[0], [1], [1], [0]]> : tensor<4x1xi32>\n"
      "  %0 = \"stablehlo.scatter\"(%x, %i, %u) <{scatter_dimension_numbers = #stablehlo.scatter<"
      "update_window_dims = [1, 2, 3], input_batching_dims = [0], scatter_indices_batching_dims = "
      "[0], scatter_dims_to_operand_dims = [1], index_vector_dim = 1>}> ({ ^bb0(%p: !s, %q: !s):\n"
      "    stablehlo.return %q : !s }) : (!x, tensor<4x1xi32>, !u) -> !x\n"
      "  %1 = stablehlo.transpose %0, dims = [0, 2, 1, 3] : (!x) -> tensor<4x4x2x4xf32>\n"
      "  return %1 : tensor<4x4x2x4xf32> }";
  test_arrays args = test_random_args(text, 1);
  test_assert_close(test_run(text, TEST_PJRT, args), test_run(text, TEST_REFERENCE, args), 0);
}

static void ops_that_xla_lacks_are_expanded(void **state) {
  (void)state;
  test_need_devices(1);
  const char *text = "!z = tensor<complex<f64>>\n"
                     "func.func @main(%z: !z, %bits: tensor<8xi1>) -> (!z, !z, tensor<ui8>) {\n"
                     "  %root = stablehlo.cbrt %z : !z\n"
                     "  %conjugate = chlo.conj %z : !z -> !z\n"
                     "  %larger = stablehlo.maximum %z, %conjugate : !z\n"
                     "  %byte = stablehlo.bitcast_convert %bits : (tensor<8xi1>) -> tensor<ui8>\n"
                     "  return %root, %larger, %byte : !z, !z, tensor<ui8> }";
  for (uint64_t seed = 1; seed <= 2; seed++) {
    test_arrays args = test_random_args(text, seed);
    test_assert_close(test_run(text, TEST_PJRT, args), test_run(text, TEST_REFERENCE, args), 1e-14);
  }
}

static void every_type_comes_back_from_any_sharding(void **state) {
  (void)state;
  test_need_devices(4);
  uint64_t seed = 1;
  const ir_sharding_attrs shardings[] = {{IR_DIMS(1), IR_NO_DIMS},
                                         {IR_DIMS(4), IR_DIMS(IR_UNSPLIT, IR_UNSPLIT, 0)},
                                         {IR_DIMS(2, 2), IR_DIMS(1, IR_UNSPLIT, 0)},
                                         {IR_DIMS(2, 2), IR_DIMS(1)}};
  for (base_dtype dtype = 0; dtype < BASE_DTYPE_COUNT; dtype++) {
    base_tensor sent = test_random_array(&seed, dtype, IR_DIMS(2, 3, 8)),
                back = test_array(dtype, IR_DIMS(2, 3, 8), NULL);
    for (int i = 0; i < BASE_COUNT(shardings); i++) {
      base_error error = {0};
      ir_device_array *array = ir_device_upload(
          &sent, ir_on_mesh(pjrt_load(NULL, &error), &shardings[i], &error), &error);
      if (!array || !ir_device_download(array, back.data, &error))
        fail_msg("%s", base_error_text(&error));
      test_assert_close(TEST_ARRAYS(back), TEST_ARRAYS(sent), 0);
      ir_device_release(array);
    }
  }
}

/* Host calls */

static bool log_and_double(void *log, int in_count, const base_tensor *in, int out_count,
                           const base_tensor *out, base_error *error) {
  (void)in_count, (void)out_count;
  int32_t x = *(const int32_t *)in->data;
  base_text_format(log, "%d ", x);
  *(int32_t *)out->data = 2 * x;
  return x >= 0 || base_fail(error, BASE_INVALID, BASE_NOWHERE, "negative");
}

static void the_host_is_called_from_loops_and_branches(void **state) {
  (void)state;
  test_need_devices(1);
  static const char text[] =
      "!i = tensor<i32>\n"
      "func.func @main(%x: !i, %y: !i) -> (!i, !i, !i) {\n"
      "  %limit = stablehlo.constant dense<100> : !i\n"
      "  %step = stablehlo.multiply %y, %y : !i\n"
      "  %token = stablehlo.after_all : !stablehlo.token\n"
      "  %0:3 = stablehlo.while(%a = %x, %b = %y, %t = %token) : !i, !i, !stablehlo.token cond {\n"
      "    %go = stablehlo.compare LT, %a, %limit : (!i, !i) -> tensor<i1>\n"
      "    stablehlo.return %go : tensor<i1>\n"
      "  } do {\n"
      "    %less = stablehlo.compare LT, %a, %b : (!i, !i) -> tensor<i1>\n"
      "    %next = \"stablehlo.if\"(%less) ({\n"
      "      %twice = stablehlo.custom_call @log(%b) {has_side_effect = true} : (!i) -> !i\n"
      "      stablehlo.return %twice : !i\n"
      "    }, {\n"
      "      %sum = stablehlo.add %a, %step : !i\n"
      "      stablehlo.return %sum : !i\n"
      "    }) : (tensor<i1>) -> !i\n"
      "    stablehlo.return %b, %next, %t : !i, !i, !stablehlo.token\n"
      "  }\n"
      "  return %0#0, %0#1, %limit : !i, !i, !i }";
  static base_text log;
  log = (base_text){.arena = test_arena()};
  assert_true(compile_register_target("log", (ir_routine){log_and_double, .context = &log},
                                      &(base_error){0}));
  test_arrays args = TEST_ARRAYS(test_array(BASE_I32, IR_NO_DIMS, (double[]){5}),
                                 test_array(BASE_I32, IR_NO_DIMS, (double[]){2}));
  test_arrays expected = test_run(text, TEST_REFERENCE, args);
  const char *expected_log = test_format("%s", log.at);
  log.len = 0;
  test_assert_close(test_run(text, TEST_PJRT, args), expected, 0);
  assert_int_equal(log.len, strlen(expected_log));
  assert_string_equal(log.at, expected_log);
}

/* Factorisations */

static void expand_for_xla(void *program) {
  if (lower_expand_for_xla(((test_program *)program)->module, ((test_program *)program)->entry))
    opt_clean(((test_program *)program)->module, ((test_program *)program)->entry);
}

static void compare_with_lapack(void (*build)(void *), test_factor_case c,
                                compile_options options) {
  test_compare_with_lapack(build, c, expand_for_xla, options);
}

static const test_factor_case factor_cases[] = {
    {BASE_F64, 9, 7, {0}}, {BASE_C128, 4, 6, {0}}, {BASE_F32, 3, 1, {0}}};

static void factorisations_agree_with_lapack(void **state) {
  (void)state;
  test_need_devices(1);
  for (int i = 0; i < BASE_COUNT(factor_cases); i++)
    compare_with_lapack(test_build_factorisations, factor_cases[i], TEST_PJRT);
}

static void qr_takes_columns_of_any_size(void **state) {
  (void)state;
  test_need_devices(1);
  compare_with_lapack(test_build_scaled_qr, (test_factor_case){BASE_F32, 5, 4, {0}}, TEST_PJRT);
}

static void qr_goes_on_after_its_first_panel(void **state) {
  (void)state;
  test_need_devices(1);
  compare_with_lapack(test_build_qr, (test_factor_case){BASE_C128, 140, 131, {0}}, TEST_PJRT);
}

/* XLA is slow to compile them, so the interpreter runs most. */
static void factorisations_as_loops_agree_with_lapack(void **state) {
  (void)state;
  for (int i = 0; i < BASE_COUNT(factor_cases); i++) {
    test_factor_case c = factor_cases[i];
    compare_with_lapack(test_build_loop_factorisations, c, TEST_REFERENCE);
    compare_with_lapack(test_build_loop_factorisations, (test_factor_case){c.dtype, c.n, c.m, {0}},
                        TEST_REFERENCE);
  }
  test_need_devices(1);
  compare_with_lapack(test_build_loop_factorisations, factor_cases[0], TEST_PJRT);
}

static void xla_messages_arrive_whole(void **state) {
  (void)state;
  test_need_devices(1);
  const char *text =
      "func.func @main(%x: tensor<f32>) -> tensor<f32> {\n"
      "  %0 = stablehlo.custom_call @ProductOfElementaryHouseholderReflectors(%x, %x) "
      ": (tensor<f32>, tensor<f32>) -> tensor<f32>\n"
      "  return %0 : tensor<f32> }";
  test_assert_holds(test_refusal(text, TEST_PJRT),
                    "XLA cannot compile the program: Arguments to QR must have rank >= 2");
  test_assert_holds(test_refusal(text, TEST_REFERENCE), "unknown custom call 'ProductOf");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(bad_plugins_are_named_and_can_be_replaced),
      cmocka_unit_test(the_command_finds_what_pip_installed),
      cmocka_unit_test(plugins_are_found_under_pyenv_and_in_the_source_tree),
      cmocka_unit_test(maximum_keeps_nan),
      cmocka_unit_test(nested_slices_clamp_each_start),
      cmocka_unit_test(what_xla_gets_wrong_is_rewritten),
      cmocka_unit_test(a_scatter_can_be_transposed),
      cmocka_unit_test(ops_that_xla_lacks_are_expanded),
      cmocka_unit_test(every_type_comes_back_from_any_sharding),
      cmocka_unit_test(the_host_is_called_from_loops_and_branches),
      cmocka_unit_test(factorisations_agree_with_lapack),
      cmocka_unit_test(qr_takes_columns_of_any_size),
      cmocka_unit_test(qr_goes_on_after_its_first_panel),
      cmocka_unit_test(factorisations_as_loops_agree_with_lapack),
      cmocka_unit_test(xla_messages_arrive_whole),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
