/* What a call asks of the driver, and how each kind of failure is told. All is on the stand-in. */
#include "cuda/runtime/device.h"
#include "support/program.h"
#include "support/shell.h"
#include "support/stand_in.h"
#include "trace/harness.h"

#include <stdlib.h>

static const stand_in_counters *counts;
static stand_in_counters before;

#define SINCE(counter) (counts->counter - before.counter)

static rg_array on_gpu(rg_array x) { return rg_to_device(x, 0); }
static rg_array filled(int64_t count, double value) {
  return on_gpu(rg_full(RG_F32, RG_SHAPE(count), value));
}

/* Calls */

enum { LARGE = 40000 }; /* too much for one block, so a loop over it is a conditional node */

static rg_array halve_until_small(rg_array start, rg_array limit) {
  rg_array x = rg_mul(start, rg_max(start));
  RG_WHILE (rg_greater(rg_max(x), limit)) {
    RG_IF (rg_greater(rg_at(x, 0), 10)) {
      rg_assign(x, rg_div(rg_flip(x), 4));
    }
    RG_ELSE { rg_assign(x, rg_div(rg_flip(x), 2)); }
    RG_ENDIF
  }
  return x;
}

TEST(a_warm_call_is_one_launch_wherever_its_arguments_are) {
  const rg_fn f = rg_jit(rg_func(halve_until_small));
  const rg_array limit = filled(1, 3);
  const rg_array starts[] = {filled(LARGE, 1), filled(LARGE, 2), filled(LARGE, 4),
                             filled(LARGE, 6)};
  rg_array results[2];
  for (int i = 0; i < 2; i++) results[i] = rg_call1(f, starts[i], limit);
  for (int i = 0; i < 2; i++) rg_free(results[i]);
  before = *counts;
  for (int i = 0; i < 2; i++) results[i] = rg_call1(f, starts[2 + i], limit);
  assert_int_equal(SINCE(launches), 2);
  assert_int_equal(SINCE(allocations) + SINCE(copies) + SINCE(waits), 0);
  assert_int_equal(SINCE(compilations) + SINCE(instantiations), 0);
  assert_true(SINCE(updates) > 0);
  assert_values(rg_min(results[0]), 2);
  assert_values(rg_min(results[1]), 2.25);
}

static rg_array centred(rg_array x) { return rg_sub(x, rg_div(rg_mean(x), 2)); }

TEST(buffers_that_take_turns_need_no_changes) {
  const rg_fn f = rg_jit(rg_func(centred));
  const rg_array x = filled(LARGE, 256);
  for (int i = 0; i < 8; i++) {
    if (i == 5) before = *counts;
    rg_call_into(f, x, x);
  }
  assert_int_equal(SINCE(launches), 3);
  assert_int_equal(SINCE(updates) + SINCE(instantiations) + SINCE(allocations), 0);
  assert_true(counts->instantiations >= 2);
  assert_values(rg_min(x), 1);
}

static void step(rg_array x, rg_array rate) { rg_assign(x, rg_sub(x, rg_mul(rate, rg_mean(x)))); }

TEST(a_write_is_in_place_and_a_scalar_needs_no_wait) {
  const rg_fn f = rg_jit(rg_func(step));
  const rg_array x = filled(LARGE, 8), kept = rg_copy(x);
  for (int i = 0; i < 3; i++) {
    before = *counts;
    rg_call(f, x, 0.5f);
  }
  assert_int_equal(SINCE(allocations) + SINCE(copies) + SINCE(waits), 0);
  assert_values(rg_at(x, 7), 1);
  assert_values(rg_at(kept, 7), 8);
}

TEST(waiting_for_several_results_asks_the_driver_once) {
  const rg_array x = filled(LARGE, 1), y = rg_exp(x), z = rg_sin(x);
  before = *counts;
  rg_wait(y);
  rg_wait(z);
  assert_int_equal(SINCE(waits), 1);
  rg_wait(rg_exp(x));
  assert_int_equal(SINCE(waits), 2);
}

static rg_fn inner;

static int add_nested(void *context, int input_count, const rg_buffer *inputs, int output_count,
                      const rg_buffer *outputs) {
  (void)context, (void)input_count, (void)output_count;
  RG_SCOPE;
  const float x = *(const float *)inputs[0].data;
  *(float *)outputs[0].data = x > 1 ? (float)rg_item(rg_call1(inner, F32(x - 1))) : 0;
  return rg_failed();
}

static rg_array sum_down(rg_array x) {
  const rg_array twice = rg_mul(x, 2);
  return rg_add(twice, rg_get(rg_host_call(add_nested, NULL, x, x), 0));
}

TEST(a_host_routine_may_call_the_same_function) {
  inner = rg_jit(rg_func(sum_down));
  assert_values(rg_call1(inner, F32(3)), 12);
}

static int wait_in_launcher(void *context, void *stream, int input_count, const rg_buffer *inputs,
                            int output_count, const rg_buffer *outputs) {
  (void)input_count, (void)inputs, (void)output_count, (void)outputs;
  if (context) return rg_wait(*(rg_array *)context);
  cuda_driver.cuStreamSynchronize(stream);
  return 0;
}

static rg_array launches_badly(void *context, rg_array x) {
  return rg_exp(rg_get(rg_cuda_call(wait_in_launcher, context, rg_sin(x), x), 0));
}

static int launch_text(void *body, void *stream, int input_count, const rg_buffer *inputs,
                       int output_count, const rg_buffer *outputs) {
  (void)input_count, (void)inputs, (void)output_count;
  static cuda_module module;
  cuda_function function;
  const char *text = test_format(
      ".version 8.0\n.target sm_80\n.address_size 64\n.shared .b32 s[64];\n"
      ".entry k(.param .u64 y) {\n.reg .pred p;\n.reg .b32 t, b, a;\n.reg .b64 at;\n"
      "mov.u32 t, %%tid.x;\nmov.u32 b, %%ctaid.x;\nld.param.u64 at, [y];\n%s\nret;\n}\n",
      (char *)body);
  if (module) cuda_driver.cuModuleUnload(module);
  return cuda_driver.cuModuleLoadData(&module, text) ||
         cuda_driver.cuModuleGetFunction(&function, module, "k") ||
         cuda_driver.cuLaunchKernel(function, 2, 1, 1, 64, 1, 1, 0, stream,
                                    (void *[]){(void *)&outputs[0].data}, NULL);
}

TEST(the_stand_in_finds_faults_in_kernels) {
#define SWAP(between)                                                                              \
  "shl.b32 a, t, 2; st.shared.b32 [a], t;" between "xor.b32 a, a, 128; ld.shared.b32 t, [a];"
  static const char *const cases[][2] = {
      {"ld.global.b32 t, [at+16];", "out of bounds"},
      {"ld.global.v2.b32 {t, a}, [at+4];", "misaligned"},
      {"setp.eq.u32 p, t, 0; @p st.global.b32 [at], t;", "a race"},
      {"red.global.add.u32 [at], 1;", NULL},
      {SWAP(""), "a race"},
      {SWAP("bar.warp.sync -1;"), "a race"},
      {SWAP("bar.sync 0;"), NULL},
      {"setp.lt.u32 p, t, 32; @p bar.sync 0; @!p bar.sync 0;", "other threads are at the barrier"},
      {"setp.lt.u32 p, t, 5; @p bar.sync 0; shfl.sync.bfly.b32 t, t, 1, 31, -1;", "never comes"},
  };
  const rg_array x = filled(4, 1);
  for (int i = 0; i < BASE_COUNT(cases); i++) {
    rg_wait(rg_get(rg_cuda_call(launch_text, (void *)cases[i][0], x, x), 0));
    if (cases[i][1]) assert_error("the work on the GPU has failed", "k, PTX line 12", cases[i][1]);
    assert_false(rg_failed());
  }
}

TEST(a_launcher_that_breaks_its_rules_gets_an_error) {
  rg_array x = filled(4, 1);
  rg_call1(rg_jit(rg_method(launches_badly, NULL)), x);
  assert_error("a graph cannot capture", "not wait");
  static rg_array other;
  other = filled(4, 2);
  rg_call1(rg_jit(rg_method(launches_badly, (void *)&other)), x);
  assert_error("has used the cuda back end itself");
  assert_values(rg_sum(x), 4);
}

/* Memory */

static rg_array spread_out(rg_array x) { return rg_broadcast_to(x, RG_SHAPE(1 << 18)); }

static rg_array spread_further(rg_array x) { return rg_broadcast_to(x, RG_SHAPE(300000)); }

TEST(idle_memory_is_given_back_before_it_runs_out) {
  const rg_array x = filled(1, 3);
  const rg_fn f = rg_jit(rg_func(spread_out));
  rg_free(rg_call1(rg_jit(rg_func(spread_further)), x));
  setenv("STAND_IN_CUDA_MEMORY", test_format("%lld", (long long)counts->bytes_in_use + 100000), 1);
  const rg_array first = rg_call1(f, x);
  assert_false(rg_failed());
  for (int i = 0; i < 8 && !rg_failed(); i++) rg_call1(f, x);
  assert_int_equal(rg_error_status(), RG_NO_MEMORY);
  assert_error("out of memory on device 0", "1048576 bytes are needed", "hint: free the arrays");
  rg_free(first);
  assert_values(rg_at(rg_call1(f, x), 5), 3);
  unsetenv("STAND_IN_CUDA_MEMORY");
}

static const char looping_text[] =
    "func.func @main(%x: tensor<40000xf32>, %n: tensor<i32>) -> tensor<40000xcomplex<f32>> {\n"
    "  %one = stablehlo.constant dense<1> : tensor<i32>\n"
    "  %r:2 = stablehlo.while(%y = %x, %i = %one) : tensor<40000xf32>, tensor<i32>\n"
    "  cond {\n"
    "    %go = stablehlo.compare LT, %i, %n : (tensor<i32>, tensor<i32>) -> tensor<i1>\n"
    "    stablehlo.return %go : tensor<i1>\n"
    "  } do {\n"
    "    %z = stablehlo.reverse %y, dims = [0] : tensor<40000xf32>\n"
    "    %j = stablehlo.add %i, %one : tensor<i32>\n"
    "    stablehlo.return %z, %j : tensor<40000xf32>, tensor<i32>\n"
    "  }\n"
    "  %c = stablehlo.complex %r#0, %x : tensor<40000xcomplex<f32>>\n"
    "  %f = stablehlo.fft %c, type = FFT, length = [40000] : (tensor<40000xcomplex<f32>>) -> "
    "tensor<40000xcomplex<f32>>\n"
    "  return %f : tensor<40000xcomplex<f32>>\n"
    "}\n";

static void compile_run_and_free(void *context) {
  const test_program *p = context;
  ir_executable *executable = compile_executable(p->module, p->entry, &TEST_CUDA, NULL);
  test_execute(executable, test_parse(looping_text).entry, test_random_args(looping_text, 1));
  executable->free(executable);
}

TEST(an_executable_leaves_nothing_behind) {
  for (int i = 0; i < 2; i++) {
    before = *counts;
    test_program program = test_parse(looping_text);
    test_protect(compile_run_and_free, &program);
  }
  assert_int_equal(SINCE(instantiations), 1);
  assert_int_equal(SINCE(objects), 0);
  assert_int_equal(SINCE(bytes_in_use), 0);
}

static void scale(rg_array x, rg_array factor) { rg_assign(x, rg_mul(x, factor)); }

TEST(parts_of_shared_memory_stay_on_the_gpu) {
  const rg_array x = on_gpu(rg_reshape(rg_arange(RG_F32, 0, 12), RG_SHAPE(3, 4)));
  const rg_array y = rg_from_dlpack(rg_to_dlpack(x, RG_ON_GPU));
  const rg_fn f = rg_jit(rg_func(scale));
  for (int i = 0; i < 2; i++) {
    before = *counts;
    rg_call(f, rg_at(y, RG_ALL, i), 2.0f);
    rg_add_at(rg_at(y, i + 1), rg_flip(rg_at(y, i)));
    rg_assign(rg_at(y, i, 3), -1);
  }
  assert_int_equal(SINCE(compilations), 0);
  assert_int_equal(SINCE(waits), 0); /* as any copy to the host would */
  assert_values(y, 0, 2, 2, -1, 11, 14, 7, -1, 23, 25, 24, 22);
  assert_values(rg_at(y, RG_ALL, 2), 2, 7, 24);
}

static void keep_warning(void *kept, rg_status status, const char *message) {
  if (status == RG_WARNING) *(const char **)kept = test_format("%s", message);
}

TEST(work_that_goes_to_the_host_gives_a_warning) {
  const char *warning = "";
  rg_on_error(keep_warning, (void *)&warning);
  const rg_array values = rg_eigvals(on_gpu(rg_reshape(F64(2, 1, 0, 3), RG_SHAPE(2, 2))));
  rg_on_error(NULL, NULL);
  if (rg_error_status() == RG_DEVICE_ERROR) rg_clear_error(), skip(); /* no LAPACK */
  assert_values(rg_real(rg_sum(values)), 5);
  test_assert_holds(warning, "rg_eigvals: the eigenvalues");
}

/* Devices */

TEST(each_device_has_its_own_arrays) {
  const rg_array x = rg_to_device(F64(1, 2), 1), y = rg_mul(x, x);
  assert_int_equal(rg_device_of(y), 1);
  assert_values(rg_add(on_gpu(y), 1), 2, 5);
  rg_add(x, on_gpu(x));
  assert_error("different devices");
  rg_shard(x, rg_mesh_new(RG_SHAPE(2), "x"), "x");
  assert_error("does not shard an array over 2 devices", "pjrt");
}

/* The command */

static test_outcome check_with(const char *settings, const char *options) {
  test_scratch_write("fft.mlir",
                     "func.func @main() {\n"
                     "  %x = stablehlo.constant dense<[1.0, 2.0]> : tensor<2xf32>\n"
                     "  %y = stablehlo.fft %x, type = RFFT, length = [2] : (tensor<2xf32>) -> "
                     "tensor<2xcomplex<f32>>\n"
                     "  %z = stablehlo.real %y : (tensor<2xcomplex<f32>>) -> tensor<2xf32>\n"
                     "  check.expect_eq_const %z, dense<[3.0, -1.0]> : tensor<2xf32>\n"
                     "  return\n}\n");
  return test_shell("rm -rf kept && mkdir kept && STAND_IN_CUDA_KEEP=kept %s reagent check "
                    "--backend cuda %s fft.mlir >&2 && ls kept",
                    settings, options);
}

TEST(what_is_missing_is_named_with_its_remedy) {
  static const char *const cases[][4] = {
      {"", "--plugin ./none.so", "cannot load NVIDIA's driver", "install it"},
      {"", "--plugin libm.so.6", "is not NVIDIA's driver", "cuDriverGetVersion"},
      {"STAND_IN_CUDA_VERSION=12020", "", "driver is for CUDA 12.2", "version 550"},
      {"STAND_IN_CUDA_DEVICES=0", "", "no CUDA-capable device", "CUDA_VISIBLE_DEVICES"},
      {"STAND_IN_CUDA_MAJOR=7", "", "compute capability 7.0", "pjrt"},
      {"STAND_IN_CUDA_MEMORY=10", "", "out of memory on device 0", "nvidia-smi"},
      {"REAGENT_CUDA_PATH=.", "", "needs cuFFT, libcufft.so.12", "REAGENT_CUDA_PATH"},
      {"STAND_IN_CUDA_VERSION=12080", "", "needs cuFFT, libcufft.so.11", "nvidia-cufft-cu12"},
  };
  for (int i = 0; i < BASE_COUNT(cases); i++) {
    const test_outcome outcome = check_with(cases[i][0], cases[i][1]);
    assert_int_equal(outcome.status, 1);
    test_assert_holds(outcome.err, cases[i][2]);
    test_assert_holds(outcome.err, cases[i][3]);
  }
}

TEST(a_library_is_found_where_pip_puts_it) {
  const char *lib = "env/lib/python3.12/site-packages/nvidia/cu13/lib";
  test_succeeded(test_shell(
      "mkdir -p %s && ln -s \"$LD_LIBRARY_PATH\"/libcuda.so.1 %s/libcufft.so.11", lib, lib));
  test_succeeded(
      check_with("STAND_IN_CUDA_VERSION=12080 REAGENT_CUDA_PATH= VIRTUAL_ENV=$PWD/env", ""));
}

static bool driver_compiles(const char *settings, const char *options) {
  return *test_succeeded(check_with(settings, options));
}

TEST(the_cache_keeps_machine_code_for_each_driver_and_generation) {
  static const char *const settings[] = {"", "STAND_IN_CUDA_VERSION=13010",
                                         "STAND_IN_CUDA_MAJOR=9"};
  for (int i = 0; i < BASE_COUNT(settings); i++) {
    assert_true(driver_compiles(settings[i], ""));
    assert_false(driver_compiles(settings[i], ""));
  }
  assert_true(driver_compiles("", "--no-cache"));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      harness_test(a_warm_call_is_one_launch_wherever_its_arguments_are),
      harness_test(buffers_that_take_turns_need_no_changes),
      harness_test(a_write_is_in_place_and_a_scalar_needs_no_wait),
      harness_test(waiting_for_several_results_asks_the_driver_once),
      harness_test(a_host_routine_may_call_the_same_function),
      harness_test(the_stand_in_finds_faults_in_kernels),
      harness_test(a_launcher_that_breaks_its_rules_gets_an_error),
      harness_test(idle_memory_is_given_back_before_it_runs_out),
      harness_test(an_executable_leaves_nothing_behind),
      harness_test(parts_of_shared_memory_stay_on_the_gpu),
      harness_test(work_that_goes_to_the_host_gives_a_warning),
      harness_test(each_device_has_its_own_arrays),
      harness_test(the_cache_keeps_machine_code_for_each_driver_and_generation),
      harness_test(what_is_missing_is_named_with_its_remedy),
      harness_test(a_library_is_found_where_pip_puts_it),
  };
  setenv("STAND_IN_CUDA_DEVICES", "2", 1);
  counts = test_use_stand_in();
  if (rg_set_backend("cuda") != RG_OK) return 1;
  return cmocka_run_group_tests(tests, NULL, NULL);
}
