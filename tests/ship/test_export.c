/* reagent export: the code is linked as a user would link it, and run. */
#include "base/alloc.h"
#include "export/parts.h"
#include "reagent/reagent.h"
#include "runtime/routine.h"
#include "support/shell.h"
#include "support/test.h"

#include <stdlib.h>
#include <string.h>

#define STRICT "-std=c11 -Wall -Wextra -Wpedantic -Werror "

static int set_up(void **state) {
  (void)state;
  test_succeeded(test_shell("cp \"$SOURCE\"/tests/ship/programs/* . && "
                            "reagent run input.mlir -o x.npy && "
                            "reagent grad loss.mlir --wrt 0 -o gradient.mlir"));
  /* It picks the gradient out of the two results. */
  test_scratch_write("second.mlir", "func.func @main(%a: tensor<f32>, %b: tensor<64x64xf32>)\n"
                                    "    -> tensor<64x64xf32> { return %b : tensor<64x64xf32> }");
  return 0;
}

static void expect_results_of(const char *program) {
  test_succeeded(strcmp(program, "gradient") == 0
                     ? test_shell("reagent run gradient.mlir x.npy --threads 1 -o both.npz && "
                                  "reagent run second.mlir both.npz -o expected.npy")
                     : test_shell("reagent run %s.mlir x.npy -o expected.npy", program));
}

static void a_gradient_needs_libm_alone_and_gives_the_same_bits(void **state) {
  (void)state;
  expect_results_of("gradient");
  test_succeeded(test_shell("reagent export gradient.mlir --threads 1 -o f.o && "
                            "cc " STRICT "-DWITH_VALUE -DTOLERANCE=0 caller.c f.o -lm && ./a.out"));
  assert_string_equal(test_succeeded(test_shell("nm -g --defined-only -j f.o")), "f\n");
  assert_string_equal(test_shell("nm -u -j f.o | grep -E 'alloc|mmap|thread|dl|env|rt_'").out, "");
}

static void a_library_holds_its_kernels_and_its_pool(void **state) {
  (void)state;
  expect_results_of("kernels");
  test_succeeded(test_shell("reagent export kernels.mlir --threads 2 -o libf.so && cc " STRICT
                            "-DTOLERANCE=0 caller.c -L. -lf -lm && LD_LIBRARY_PATH=. ./a.out"));
  assert_string_equal(test_succeeded(test_shell("nm -D --defined-only -j libf.so")), "f\n");
  assert_string_equal(test_shell("readelf -d libf.so | grep -iE 'llvm|reagent'").out, "");
  test_assert_holds(test_succeeded(test_shell("readelf -d libf.so")), "NODELETE");
}

static void small_exports_are_small_and_link_together(void **state) {
  (void)state;
  expect_results_of("small");
  const char *size = test_succeeded(
      test_shell("reagent export small.mlir -o f.o && reagent export input.mlir -o g.o && "
                 "cc -DTOLERANCE=0 caller.c f.o g.o -lm && ./a.out && wc -c <f.o"));
  assert_in_range(strtol(size, NULL, 10), 1, 50000);
}

static void a_program_that_needs_lapack_says_so(void **state) {
  (void)state;
  expect_results_of("factor");
  test_outcome exported = test_shell("reagent export factor.mlir --threads 1 -o f.o && cat f.h");
  test_assert_holds(test_succeeded(exported), "needs LAPACK");
  test_assert_holds(exported.err, "needs LAPACK");
  test_succeeded(test_shell("cc -DTOLERANCE=0 caller.c f.o -lm && ./a.out"));
  assert_int_equal(test_shell("REAGENT_LAPACK=./absent.so ./a.out").status, 2);
}

static void a_tiny_factorisation_needs_no_lapack(void **state) {
  (void)state;
  test_outcome exported =
      test_shell("sed s/64x64/5x5/g factor.mlir >tiny.mlir && reagent export tiny.mlir "
                 "--threads 1 -o tiny.o && ! nm -u -j tiny.o | grep -E 'alloc|thread|dl'");
  test_succeeded(exported);
  assert_string_equal(exported.err, "");
}

static void every_routine_has_its_sources_listed(void **state) {
  (void)state;
#define AS_STRING(name) #name,
  static const char *const routines[] = {RT_ROUTINES(AS_STRING)};
  for (int i = 0; i < BASE_COUNT(routines); i++) {
    const char *sources = export_sources_of(routines[i]);
    if (!sources) fail_msg("src/export/sources.c has no row for %s", routines[i]);
    test_succeeded(test_shell("cd \"$SOURCE\"/src && ls %s", sources));
  }
}

static void code_for_aarch64_runs_there(void **state) {
  (void)state;
  test_need_command("qemu-aarch64");
  test_need_command("aarch64-linux-gnu-gcc");
  expect_results_of("gradient");
  test_succeeded(test_shell("reagent export gradient.mlir --target aarch64-linux-gnu "
                            "--cpu cortex-a72 -o f.o && aarch64-linux-gnu-gcc -static -DWITH_VALUE "
                            "-DTOLERANCE=1e-4 caller.c f.o -lm && qemu-aarch64 ./a.out"));
}

static void a_processor_without_the_instructions_gets_an_error(void **state) {
  (void)state;
  test_need_command("qemu-x86_64");
  test_need_command("x86_64-linux-gnu-gcc");
  expect_results_of("small");
  static const char *const cases[][3] = {{"avx512", "Haswell", "1\n"},
                                         {"haswell", "Nehalem", "1\n"},
                                         {"x86-64-v3", "Haswell", "0\n"},
                                         {"sse2", "qemu64", "0\n"}};
  for (int i = 0; i < BASE_COUNT(cases); i++)
    assert_string_equal(
        test_succeeded(test_shell("reagent export small.mlir --target x86_64 --cpu %s -o f.o && "
                                  "x86_64-linux-gnu-gcc -static -DTOLERANCE=1e-6 caller.c f.o -lm "
                                  "&& { qemu-x86_64 -cpu %s ./a.out; echo $?; }",
                                  cases[i][0], cases[i][1])),
        cases[i][2]);
}

static void what_cannot_be_exported_leaves_no_file(void **state) {
  (void)state;
  test_scratch_write("checks.mlir", "func.func @main(%x: tensor<f32>) {\n"
                                    "  check.expect_eq %x, %x : tensor<f32>\n  return\n}");
  static const char *const cases[][3] = {
      {"reagent export small.mlir -o out/f.a", "out/f.a: error: ", "libNAME.so or NAME.o"},
      {"reagent export small.mlir -o out/my-f.o", "out/my-f.o: error: ", "'my-f'"},
      {"reagent export small.mlir -o out/main.o", "out/main.o: error: ", "'main'"},
      {"reagent export small.mlir -o out/while.o", "out/while.o: error: ", "'while'"},
      {"reagent export small.mlir -o out/tanh.o", "out/tanh.o: error: ", "'tanh'"},
      {"reagent export small.mlir -o out/libfree.so", "out/libfree.so: error: ", "'free'"},
      {"reagent export small.mlir -o out/no/f.o", "out/no/f.o: error: ", "No such file"},
      {"reagent export small.mlir -o out/f.o --target riscv64", "small.mlir: error: ", "riscv64"},
      {"reagent export small.mlir -o out/f.o --cpu z80", "small.mlir: error: ", "z80"},
      {"reagent export checks.mlir -o out/f.o", "checks.mlir:2:", "check.expect_eq"},
      {"REAGENT_CC=absent reagent export small.mlir -o out/f.o", "out/f.o: error: ", "'absent'"},
      {"REAGENT_CC=false reagent export small.mlir -o out/f.o", "out/f.o: error: ", "failed"}};
  test_succeeded(test_shell("mkdir out"));
  for (int i = 0; i < BASE_COUNT(cases); i++)
    test_failed(test_shell("export TMPDIR=$PWD/out; %s", cases[i][0]), 1, cases[i][1], cases[i][2]);
  assert_string_equal(test_succeeded(test_shell("ls -A out")), "");
  test_failed(test_shell("reagent export small.mlir"), 2, "reagent: error: ", "-o FILE");
}

typedef struct {
  rg_array scale, total;
} Meter;
RG_STRUCT(Meter, RG_ARRAY(scale), RG_ARRAY(total));

/* It touches its captures in another order than the struct's. */
static rg_array measure(Meter *meter, rg_array index) {
  rg_assign(meter->total, rg_add(meter->total, 1));
  return rg_mul(rg_at(meter->scale, index), meter->total);
}

static void captures_become_named_parameters(void **state) {
  (void)state;
  RG_SCOPE;
  Meter meter = {rg_zeros(RG_F64, RG_SHAPE(3)), rg_zeros(RG_F64, RG_SHAPE())};
  assert_int_equal(rg_export(rg_method(measure, &meter), test_scratch_path("measure.o"),
                             rg_placeholder(RG_I32, RG_SHAPE()), RG_THREADS(1),
                             RG_NAMES(RG_LEAVES(Meter, &meter))),
                   RG_OK);
  test_assert_holds(test_file_contents(test_scratch_path("measure.h"), NULL),
                    "const int32_t *in0, /* i32[] */\n"
                    "    const double *in1_scale, /* f64[3] */\n"
                    "    const double *in2_total, /* f64[] */\n"
                    "    double *out0, /* f64[] */\n"
                    "    double *out1_new_total, /* f64[]; may be in2_total */\n    void *work)");
  test_scratch_write(
      "meter.c", "#include \"measure.h\"\n#include <stdio.h>\nint main(void) {\n"
                 "  char work[MEASURE_WORK_BYTES];\n"
                 "  double scale[] = {1, 10, 100}, total = 4, y, after;\n"
                 "  int status = measure(&(int32_t){2}, scale, &total, &y, &after, work);\n"
                 "  printf(\"%d %g %g \", status, y, after);\n"
                 "  printf(\"%d\", measure(&(int32_t){3}, scale, &total, &y, &after, work));\n"
                 "  printf(\" %d\", measure(&(int32_t){2}, scale, &total, &total, &y, work));\n"
                 "  printf(\" %d\", measure(&(int32_t){2}, scale, &total, scale + 2, &y, work));\n"
                 "  printf(\" %d\", measure(&(int32_t){2}, scale, scale + 1, &y, &after, work));\n"
                 "  status = measure(&(int32_t){2}, scale, &total, &y, &total, work);\n"
                 "  printf(\" %d %g %g\", status, y, total);\n}");
  assert_string_equal(test_succeeded(test_shell("cc " STRICT "meter.c measure.o -lm && ./a.out")),
                      "0 500 5 3 4 4 0 0 500 5");
}

static rg_array same(rg_array x) { return x; }

static void captures_can_be_built_in(void **state) {
  (void)state;
  RG_SCOPE;
  Meter meter = {rg_arange(RG_F64, 1, 4), rg_zeros(RG_F64, RG_SHAPE())};
  rg_fn f = rg_method(measure, &meter);
  const char *path = test_scratch_path("fixed.o");
  assert_int_equal(rg_export(f, path, 0, RG_WEIGHTS(RG_LEAVES(Meter, &meter))), RG_INVALID);
  test_assert_holds(rg_error_message(), "cannot be built in");
  rg_clear_error();
  assert_int_equal(rg_export(f, path, rg_placeholder(RG_I32, RG_SHAPE()), RG_THREADS(1),
                             RG_WEIGHTS(rg_list_of(meter.scale))),
                   RG_OK);
  test_scratch_write("fixed.c",
                     "#include \"fixed.h\"\nint main(void) {\n"
                     "  char work[FIXED_WORK_BYTES];\n  double total = 4, y;\n"
                     "  return fixed(&(int32_t){2}, &total, &y, &total, work) || y != 15;\n}");
  test_succeeded(test_shell("cc " STRICT "fixed.c fixed.o -lm && ./a.out"));
}

/* The old cache is read after the new one is made, and the other donor is returned as it came. */
static void a_decoder_has_its_weights_inside_and_its_cache_in_place(void **state) {
  (void)state;
  RG_SCOPE;
  rg_save(test_scratch_path("w.safetensors"), rg_named("row", rg_arange(RG_F32, 1, 4)));
  test_scratch_write(
      "step.mlir",
      "!c = tensor<?x3xf32>\n!i = tensor<i32>\n"
      "func.func @main(%c: !c {tf.aliasing_output = 1 : i32} loc(\"cache['k']\"),\n"
      "    %w: tensor<3xf32> loc(\"w['row']\"), %i: !i {jax.buffer_donor = true})\n"
      "    -> (!c, !c, !i) {\n"
      "  %0 = stablehlo.constant dense<0> : !i\n"
      "  %1 = stablehlo.reshape %w : (tensor<3xf32>) -> tensor<1x3xf32>\n"
      "  %2 = stablehlo.dynamic_update_slice %c, %1, %i, %0 : (!c, tensor<1x3xf32>, !i, !i) -> !c\n"
      "  %3 = stablehlo.subtract %2, %c : !c\n  return %3, %2, %i : !c, !c, !i\n}");
  test_scratch_write(
      "decode.c",
      "#include \"step.h\"\n#include <stdio.h>\nint main(void) {\n"
      "  static char work[STEP_WORK_BYTES];\n  static float a[300], b[300], gain[300];\n"
      "  int32_t i = 1, j = 0;\n  printf(\"%d\", step(a, &i, gain, a, &i, work));\n"
      "  printf(\" %g %g %d\", a[5], gain[5], i++);\n"
      "  printf(\" %d\", step(a, &i, gain, b, &j, work));\n"
      "  printf(\" %g %g %g %g %d\", a[8], b[5], b[8], gain[5], j);\n"
      "  printf(\" %d\", step(a, &i, a, b, &j, work));\n"
      "  printf(\" %d\", step(a, &i, gain, a + 1, &j, work));\n}");
  assert_string_equal(test_succeeded(test_shell(
                          "reagent export step.mlir --weights w.safetensors --sizes 100 "
                          "--threads 1 -o step.o && cc " STRICT "decode.c step.o -lm && ./a.out")),
                      "0 3 3 1 0 0 3 3 0 2 4 4");
  test_assert_holds(test_file_contents(test_scratch_path("step.h"), NULL),
                    "*out1, /* f32[100,3]; may be in0_cache_k */");
}

static rg_list centre_and_cut(rg_array x) {
  return rg_list_of(rg_sub(x, rg_mean(x, RG_AXIS(1), RG_KEEPDIMS)), rg_at(x, rg_greater(x, 2)));
}

static void an_export_takes_sizes_up_to_those_of_its_arguments(void **state) {
  (void)state;
  RG_SCOPE;
  const rg_fn f = rg_jit(rg_func(centre_and_cut), RG_VARYING("0[rows,columns]"));
  assert_int_equal(rg_export(f, test_scratch_path("sized.o"),
                             rg_placeholder(RG_F64, RG_SHAPE(2, 5)), RG_THREADS(1)),
                   RG_OK);
  test_assert_holds(test_file_contents(test_scratch_path("sized.h"), NULL),
                    "The size in2_columns may be from 0 to 5.");
  test_scratch_write(
      "sized.c", "#include \"sized.h\"\n#include <math.h>\n#include <stdio.h>\n"
                 "int main(void) {\n  static char work[SIZED_WORK_BYTES];\n"
                 "  double x[10] = {1, 2, 6, 0, 3, 3, NAN, 9, 9, 9}, y[10], cut[10];\n"
                 "  int64_t rows, columns, count, two = 2;\n"
                 "  for (int64_t n = 3; n >= 1; n -= 2) {\n"
                 "    if (sized(x, &two, &n, y, cut, &rows, &columns, &count, work)) return 1;\n"
                 "    for (int i = 0; i < rows * columns; i++) printf(\"%g \", y[i]);\n"
                 "    for (int i = 0; i < count; i++) printf(\"[%g] \", cut[i]);\n  }\n"
                 "  printf(\"%d\", sized(x, &two, &(int64_t){6}, y, cut, &rows, &columns, &count,"
                 " work));\n}");
  assert_string_equal(test_succeeded(test_shell("cc " STRICT "sized.c sized.o -lm && ./a.out")),
                      "-2 -1 3 -2 1 1 [6] [3] [3] 0 0 3");
}

static void an_export_adds_its_sizes(void **state) {
  (void)state;
  test_scratch_write("twice.mlir", "!x = tensor<?xf64>\nfunc.func @main(%x: !x) -> !x {\n"
                                   "  %0 = stablehlo.constant dense<7.0> : tensor<1xf64>\n"
                                   "  %1 = stablehlo.concatenate %x, %0, %x, dim = 0\n"
                                   "      : (!x, tensor<1xf64>, !x) -> !x\n  return %1 : !x\n}");
  test_scratch_write("twice.c", "#include \"twice.h\"\n#include <stdio.h>\nint main(void) {\n"
                                "  static char work[TWICE_WORK_BYTES + 1];\n"
                                "  double x[9] = {1, 2, 3}, y[19];\n"
                                "  if (twice(x, &(int64_t){2}, y, work)) return 1;\n"
                                "  for (int i = 0; i < 5; i++) printf(\"%g \", y[i]);\n}");
  assert_string_equal(
      test_succeeded(test_shell("reagent export twice.mlir --sizes ..9 --threads 1 -o twice.o && "
                                "cc " STRICT "twice.c twice.o -lm && ./a.out")),
      "1 2 7 1 2 ");
}

static void all_sizes_of_an_export_share_its_weights(void **state) {
  (void)state;
  RG_SCOPE;
  const rg_array w = rg_uniform(rg_rng_new(1), RG_F32, RG_SHAPE(512, 512));
  rg_save(test_scratch_path("w.safetensors"), rg_named("w", w));
  test_scratch_write("layer.mlir",
                     "!x = tensor<?x512xf32>\n!w = tensor<512x512xf32>\n"
                     "func.func @main(%x: !x, %w: !w loc(\"w\")) -> !x {\n"
                     "  %0 = stablehlo.transpose %w, dims = [1, 0] : (!w) -> !w\n"
                     "  %1 = stablehlo.multiply %0, %0 : !w\n"
                     "  %2 = stablehlo.dot_general %x, %1, contracting_dims = [1] x [0]\n"
                     "      : (!x, !w) -> !x\n  return %2 : !x\n}");
  const char *size = test_succeeded(
      test_shell("reagent export layer.mlir --weights w.safetensors --sizes ..16 --threads 1 "
                 "-o layer.o && wc -c <layer.o"));
  assert_in_range(strtol(size, NULL, 10), 1 << 20, 3 << 19);
  test_failed(test_shell("reagent opt layer.mlir --sizes ..16"), 1, "layer.mlir: error: ", "bound");
}

static void a_header_that_no_export_wrote_stays(void **state) {
  (void)state;
  test_scratch_write("model.h", "/* By hand. */\n");
  test_failed(test_shell("reagent export small.mlir -o model.o"), 1,
              "model.h: error: ", "no export wrote");
  test_failed(test_shell("ln -s model.h linked.h && reagent export small.mlir -o liblinked.so"), 1,
              "linked.h: error: ", "no export wrote");
  RG_SCOPE;
  assert_int_equal(rg_export(rg_func(same), test_scratch_path("model.o"), 1.0), RG_INVALID);
  test_assert_holds(rg_error_message(), "no export wrote");
  rg_clear_error();
  assert_string_equal(test_succeeded(test_shell("test ! -e model.o && cat model.h")),
                      "/* By hand. */\n");
}

static void show(rg_array x) { rg_print(x); }

static void a_print_is_refused_by_name(void **state) {
  (void)state;
  RG_SCOPE;
  assert_int_equal(rg_export(rg_func(show), test_scratch_path("show.o"), 1.0), RG_UNSUPPORTED);
  test_assert_holds(rg_error_message(), "print");
  rg_clear_error();
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_gradient_needs_libm_alone_and_gives_the_same_bits),
      cmocka_unit_test(a_library_holds_its_kernels_and_its_pool),
      cmocka_unit_test(small_exports_are_small_and_link_together),
      cmocka_unit_test(a_program_that_needs_lapack_says_so),
      cmocka_unit_test(a_tiny_factorisation_needs_no_lapack),
      cmocka_unit_test(every_routine_has_its_sources_listed),
      cmocka_unit_test(code_for_aarch64_runs_there),
      cmocka_unit_test(a_processor_without_the_instructions_gets_an_error),
      cmocka_unit_test(what_cannot_be_exported_leaves_no_file),
      cmocka_unit_test(captures_become_named_parameters),
      cmocka_unit_test(captures_can_be_built_in),
      cmocka_unit_test(a_decoder_has_its_weights_inside_and_its_cache_in_place),
      cmocka_unit_test(an_export_takes_sizes_up_to_those_of_its_arguments),
      cmocka_unit_test(an_export_adds_its_sizes),
      cmocka_unit_test(all_sizes_of_an_export_share_its_weights),
      cmocka_unit_test(a_header_that_no_export_wrote_stays),
      cmocka_unit_test(a_print_is_refused_by_name),
  };
  return cmocka_run_group_tests(tests, set_up, NULL);
}
