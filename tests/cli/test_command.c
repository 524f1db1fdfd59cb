/* The command as its users meet it: each test runs the real binary. */
#include "base/alloc.h"
#include "support/shell.h"
#include "support/test.h"

#include <stdio.h>
#include <string.h>

static const char sum_of_squares[] =
    "func.func @main(%x: tensor<2x3x4xf32>) -> tensor<f32> {\n"
    "  %zero = stablehlo.constant dense<0.0> : tensor<f32>\n"
    "  %squares = stablehlo.multiply %x, %x : tensor<2x3x4xf32>\n"
    "  %sum = stablehlo.reduce(%squares init: %zero) applies stablehlo.add across\n"
    "      dimensions = [0, 1, 2] : (tensor<2x3x4xf32>, tensor<f32>) -> tensor<f32>\n"
    "  return %sum : tensor<f32>\n"
    "}\n";

/* Its only argument and result have this type. */
static void write_identity(const char *name, const char *type) {
  char text[512];
  snprintf(text, sizeof text, "func.func @main(%%x: %s) -> %s { return %%x : %s }", type, type,
           type);
  test_scratch_write(name, text);
}

/* It takes nothing, and returns an iota of this type. */
static void write_iota(const char *name, const char *type) {
  char text[512];
  snprintf(text, sizeof text,
           "func.func @main() -> %s { %%0 = stablehlo.iota dim = 0 : %s\n return %%0 : %s }", type,
           type, type);
  test_scratch_write(name, text);
}

static int set_up(void **state) {
  (void)state;
  test_scratch_write("squares.mlir", sum_of_squares);
  test_scratch_write("pair.mlir", "func.func @main(%x: tensor<2x3x4xf32>, %y: tensor<2xi1>)\n"
                                  "    -> (tensor<2xi1>, tensor<2x3x4xf32>) {\n"
                                  "  return %y, %x : tensor<2xi1>, tensor<2x3x4xf32>\n}\n");
  test_succeeded(test_shell("cp \"$SOURCE\"/tests/io/seeds/* ."));
  return 0;
}

static void run_prints_results_on_each_back_end(void **state) {
  (void)state;
  static const char *const ways[] = {"", "--backend interp", "--backend=cpu --threads 1 --no-opt",
                                     "--fast-math --no-cache"};
  for (int i = 0; i < BASE_COUNT(ways); i++)
    assert_string_equal(
        test_succeeded(test_shell("reagent run squares.mlir plain.npy %s", ways[i])),
        "arr_0: f32[] = 4324.0\n");
  test_assert_holds(test_succeeded(test_shell("cat squares.mlir | reagent run - plain.npy")),
                    "4324");
}

static void named_inputs_are_matched_by_name(void **state) {
  (void)state;
  test_succeeded(test_shell("reagent run pair.mlir stored.npz -o a.npz && "
                            "reagent run pair.mlir deflated.npz -o b.npz && cmp a.npz b.npz"));
  test_assert_holds(test_succeeded(test_shell("reagent run pair.mlir deflated.npz")),
                    "arr_0: bool[2] =\n[ True False]\narr_1: f32[2,3,4] =\n[[[ 0.  1.");
}

static void results_are_inputs_again(void **state) {
  (void)state;
  write_identity("same.mlir", "tensor<2x3x4xf32>");
  test_succeeded(test_shell("reagent run same.mlir fortran.npy -o a.npz && "
                            "reagent run same.mlir a.npz -o b.npz && "
                            "reagent run same.mlir b.npz -o a.safetensors && "
                            "reagent run same.mlir a.safetensors -o a.npy && cmp a.npy plain.npy"));
}

static void bf16_travels_in_safetensors(void **state) {
  (void)state;
  write_iota("make.mlir", "tensor<3xbf16>");
  write_identity("take.mlir", "tensor<3xbf16>");
  test_failed(test_shell("reagent run make.mlir -o h.npz"), 1, "h.npz: error: ", ".safetensors");
  test_assert_holds(test_succeeded(test_shell("reagent run make.mlir -o h.safetensors && "
                                              "reagent run take.mlir h.safetensors")),
                    "[0. 1. 2.]");
}

static void a_symbolic_size_takes_the_inputs(void **state) {
  (void)state;
  write_identity("batch.mlir", "tensor<?x3x4xf32>");
  test_assert_holds(test_succeeded(test_shell("reagent run batch.mlir plain.npy")), "f32[2,3,4]");
}

static void a_bad_input_names_its_file(void **state) {
  (void)state;
  write_identity("f64.mlir", "tensor<2x3x4xf64>");
  write_identity("flat.mlir", "tensor<24xf32>");
  test_succeeded(test_shell("cp stored.npz flipped.npz && "
                            "printf x | dd of=flipped.npz bs=1 seek=200 conv=notrunc"));
  static const char *const cases[][3] = {
      {"f64.mlir plain.npy",
       "plain.npy: error: ", "f32[2,3,4], but argument 0 of the program is f64"},
      {"flat.mlir plain.npy", "plain.npy: error: ", "f32[24]"},
      {"squares.mlir", "squares.mlir: error: ", "takes 1 argument, but 0 inputs"},
      {"squares.mlir plain.npy plain.npy", "squares.mlir: error: ", "2 inputs"},
      {"squares.mlir stored.npz", "stored.npz: error: ", "holds 2 arrays"},
      {"pair.mlir streamed.npz", "streamed.npz: error: ", "no array 'arr_1'"},
      {"pair.mlir plain.npy stored.npz", "pair.mlir: error: ", "3 inputs"},
      {"pair.mlir flipped.npz", "flipped.npz: error: ", "checksum"},
      {"squares.mlir objects.npy", "objects.npy: error: ", "pickled"},
      {"squares.mlir absent.npy", "absent.npy: error: ", "No such file"},
      {"squares.mlir .", ".: error: ", "directory"},
      {"squares.mlir /dev/zero", "/dev/zero: error: ", "device"},
      {"absent.mlir", "absent.mlir: error: ", "No such file"}};
  for (int i = 0; i < BASE_COUNT(cases); i++)
    test_failed(test_shell("reagent run %s -o never.npz", cases[i][0]), 1, cases[i][1],
                cases[i][2]);
  test_succeeded(test_shell("test ! -e never.npz"));
}

static void a_bad_program_names_its_line(void **state) {
  (void)state;
  static const char *const cases[][2] = {
      {"%0 = stablehlo.frobnicate : tensor<f32>", "frobnicate"},
      {"%0 = stablehlo.add %0 %0", ""},
      {"%0 = stablehlo.custom_call @mystery() : () -> tensor<f32>", "mystery"},
      {"%0 = call @main() : () -> tensor<f32>", "ecurs"}};
  for (int i = 0; i < BASE_COUNT(cases); i++) {
    char text[256];
    snprintf(text, sizeof text, "func.func @main() -> tensor<f32> {\n%s\nreturn %%0 : tensor<f32>}",
             cases[i][0]);
    test_scratch_write("bad.mlir", text);
    test_failed(test_shell("reagent run bad.mlir"), 1, "bad.mlir:2:", cases[i][1]);
  }
  test_failed(test_shell(": >empty.mlir; reagent opt empty.mlir"), 1, "empty.mlir:", "error: ");
}

static void a_failed_write_is_an_error_and_leaves_nothing(void **state) {
  (void)state;
  write_iota("large.mlir", "tensor<100000xi32>");
  test_failed(test_shell("reagent run large.mlir -o /dev/full"), 1,
              "/dev/full: error: ", "No space");
  test_failed(test_shell("reagent run large.mlir -o no/a.npz"), 1, "no/a.npz: error: ", "No such");
  test_failed(test_shell("reagent opt large.mlir >/dev/full"), 1, "<stdout>: error: ", "No space");
  test_failed(
      test_shell("mkdir out; echo old >out/a; ulimit -f 8; reagent run large.mlir -o out/a"), 1,
      "out/a: error: ", "too large");
  assert_string_equal(test_succeeded(test_shell("ls -A out; cat out/a")), "a\nold\n");
  test_outcome piped =
      test_shell("(reagent run large.mlir -o /dev/stdout; echo status $? >&2) | head -c 1");
  test_assert_holds(piped.err, "Broken pipe\nstatus 1");
}

static void no_output_replaces_an_input(void **state) {
  (void)state;
  test_succeeded(
      test_shell("mkdir kept && cd kept && cp ../squares.mlir p.mlir && cp ../plain.npy x.npy && "
                 "ln -s p.mlir soft.npz && ln p.mlir hard.o && ln -s . here"));
  static const char *const cases[] = {
      "run p.mlir x.npy -o p.mlir",   "run p.mlir x.npy -o x.npy",
      "run p.mlir x.npy -o soft.npz", "run p.mlir x.npy -o here/../kept/x.npy",
      "run p.mlir - -o x.npy <x.npy", "opt p.mlir -o ./p.mlir",
      "opt - -o p.mlir <p.mlir",      "grad soft.npz --wrt 0 -o $PWD/p.mlir",
      "export p.mlir -o hard.o",      "bench p.mlir x.npy --timeline p.mlir"};
  for (int i = 0; i < BASE_COUNT(cases); i++)
    test_failed(test_shell("cd kept && reagent %s", cases[i]), 1, "", "would overwrite the input");
  test_succeeded(test_shell("cmp kept/p.mlir squares.mlir && cmp kept/x.npy plain.npy"));
}

static void a_suffix_never_belies_the_contents(void **state) {
  (void)state;
  test_failed(test_shell("reagent run squares.mlir plain.npy -o r.csv"), 1,
              "r.csv: error: ", "cannot be saved as .csv");
  test_failed(test_shell("reagent opt squares.mlir -o r.npz"), 1, "r.npz: error: ", "is text");
  test_succeeded(
      test_shell("test ! -e r.csv && test ! -e r.npz && "
                 "reagent run squares.mlir plain.npy -o ./bare && test $(head -c 2 bare) = PK"));
}

static void running_out_of_memory_is_an_error(void **state) {
  (void)state;
  write_iota("huge.mlir", "tensor<1000000x1000000x10xf64>");
  test_failed(test_shell("reagent run huge.mlir"), 1, "huge.mlir:", "out of memory");
  if (test_shell("ldd \"$BUILD/reagent\" | grep -q asan").status == 0) return;
  /* LLVM itself does not fit. */
  test_failed(
      test_shell(
          "ulimit -v 50000; REAGENT_DIRECT_CODE=0 reagent run squares.mlir plain.npy --no-cache"),
      1, "squares.mlir: error: ", "out of memory");
  /* OpenBLAS fits, but not its work area, for which it would wait for ever. */
  test_failed(test_shell("echo '!m = tensor<40x40xf32> func.func @main() -> !m {"
                         "%%a = stablehlo.iota dim = 0 : !m "
                         "%%r:3 = stablehlo.custom_call @lapack_sgetrf_ffi(%%a) {"
                         "operand_layouts = [dense<[0, 1]> : tensor<2xindex>], "
                         "result_layouts = [dense<[0, 1]> : tensor<2xindex>, "
                         "dense<0> : tensor<1xindex>, dense<> : tensor<0xindex>]} : (!m) -> "
                         "(!m, tensor<40xi32>, tensor<i32>) return %%r#0 : !m }' >lu.mlir; "
                         "ulimit -v 130000; timeout 60 reagent run lu.mlir --backend interp"),
              1, "lu.mlir: error: ", "out of memory for the work area");
}

static void bad_usage_exits_with_2(void **state) {
  (void)state;
  static const char *const cases[][2] = {{"", "command is missing"},
                                         {"walk", "unknown command 'walk'"},
                                         {"run", "needs PROGRAM"},
                                         {"run a --json", "unknown option '--json'"},
                                         {"run a -o", "needs a value"},
                                         {"run a --no-opt=1", "takes no value"},
                                         {"run a --threads 0", "--threads"},
                                         {"run a --threads 2x", "--threads"},
                                         {"run a --backend gpu", "'gpu'"},
                                         {"opt a b", "one program"},
                                         {"grad a", "--wrt"},
                                         {"grad a --wrt 0,,1", "--wrt"},
                                         {"grad a --wrt 0 --mode sideways", "sideways"}};
  for (int i = 0; i < BASE_COUNT(cases); i++)
    test_failed(test_shell("reagent %s", cases[i][0]), 2, "reagent: error: ", cases[i][1]);
  test_failed(test_shell("REAGENT_BACKEND=gpu reagent run a"), 2, "reagent: ", "REAGENT_BACKEND");
}

static void help_and_version(void **state) {
  (void)state;
  test_assert_holds(test_succeeded(test_shell("reagent --help")), "  grad ");
  test_assert_holds(test_succeeded(test_shell("reagent grad --help")), "--mode MODE");
  test_assert_holds(test_succeeded(test_shell("reagent --version")), "reagent ");
}

static void opt_and_grad_print_programs_that_run(void **state) {
  (void)state;
  test_outcome optimised = test_shell("reagent opt squares.mlir --stats --verify-each >opt.mlir && "
                                      "reagent run opt.mlir plain.npy");
  test_assert_holds(test_succeeded(optimised), "4324.");
  test_assert_holds(optimised.err, "ops before: ");
  test_assert_holds(test_succeeded(test_shell("reagent grad squares.mlir --wrt 0 -o g.mlir && "
                                              "reagent run g.mlir plain.npy")),
                    "4324.0\narr_1: f32[2,3,4] =\n[[[ 0.  2.  4.  6.]");
  test_assert_holds(test_succeeded(test_shell("reagent grad squares.mlir --wrt=0 --mode forward | "
                                              "reagent run - plain.npy plain.npy")),
                    "arr_1: f32[] = 8648.");
  static const char *const bad[] = {"0,0", "1", "-1", "99999999999999999999"};
  for (int i = 0; i < BASE_COUNT(bad); i++)
    test_failed(test_shell("reagent grad squares.mlir --wrt %s", bad[i]), 1, "squares.mlir:", "");
}

static void write_check(const char *name, const char *check, const char *got, const char *wanted) {
  char text[1024];
  snprintf(text, sizeof text,
           "func.func @nothing() { return }\n"
           "// -----\n"
           "func.func @test() {\n"
           "  %%a = stablehlo.constant dense<%s> : tensor<f32>\n"
           "  %%b = stablehlo.constant dense<%s> : tensor<f32>\n"
           "  %%c = stablehlo.negate %%a : tensor<f32>\n"
           "  %%d = stablehlo.negate %%b : tensor<f32>\n"
           "  stablehlo.custom_call @check.%s(%%c, %%d) {has_side_effect = true}\n"
           "      : (tensor<f32>, tensor<f32>) -> ()\n"
           "  return\n}\n",
           got, wanted, check);
  test_scratch_write(name, text);
}

static void checks_pass_up_to_their_bounds_and_no_further(void **state) {
  (void)state;
  static const char *const cases[][4] = {/* the check, what it gets, what passes, and what fails */
                                         {"expect_eq", "0x3F800000", "1.0", "0x3F800001"},
                                         {"expect_eq", "0x7FC00000", "0xFFC00001", "0x7F800000"},
                                         {"expect_close", "0x3F800000", "0x3F7FFFFD", "0x3F800004"},
                                         {"expect_close", "0x00000001", "0x80000002", "0x80000003"},
                                         {"expect_close", "0x7F800000", "0x7F800000", "0x7F7FFFFF"},
                                         {"expect_almost_eq", "1.0", "1.0009", "1.0011"}};
  for (int i = 0; i < BASE_COUNT(cases); i++) {
    write_check("good.mlir", cases[i][0], cases[i][1], cases[i][2]);
    write_check("bad.mlir", cases[i][0], cases[i][1], cases[i][3]);
    test_outcome outcome = test_shell("reagent check bad.mlir good.mlir");
    test_failed(outcome, 1, "bad.mlir:8:", cases[i][0]);
    assert_string_equal(outcome.out, "FAIL bad.mlir\n1 passed, 1 failed\n");
  }
}

static void a_file_with_no_check_fails(void **state) {
  (void)state;
  write_iota("idle.mlir", "tensor<2xi32>");
  test_failed(test_shell("reagent check idle.mlir"), 1, "idle.mlir: error: ", "no check ran");
}

static void the_second_run_leaves_the_arithmetic_to_the_back_end(void **state) {
  (void)state;
  write_check("good.mlir", "expect_eq", "2.0", "2.0");
  test_outcome outcome =
      test_shell("reagent check good.mlir --backend interp --print-after-all 2>&1 | tail -n 8");
  test_assert_holds(test_succeeded(outcome), "stablehlo.negate %arg1");
}

/* The passes that the command prints, but for the optimiser's own rounds. */
static const char *passes_of(const char *command) {
  return test_succeeded(test_shell("reagent %s --no-opt --verify-each --print-after-all 2>passes "
                                   ">/dev/null && sed -n 's|^// after ||p' passes | xargs",
                                   command));
}

static void every_command_shows_every_pass(void **state) {
  (void)state;
  static const char on_cpu[] =
      "legalize transform callbacks expand faults exchanges bind_targets masked_blocks chains "
      "expand_types groups stragglers routines components unroll early_slices expand_ops "
      "separate_fills stored schedule loops buffers scalar_loops waves lengths kernels workspace "
      "driver "
      "assemble\n";
  test_succeeded(test_shell("reagent run squares.mlir plain.npy --no-opt")); /* fills the cache */
  assert_string_equal(passes_of("run squares.mlir plain.npy"), on_cpu);
  const char *listing = test_succeeded(test_shell("cat passes"));
  test_assert_holds(listing, "stage over");
  test_assert_holds(listing, "function reagent_main(");
  assert_string_equal(passes_of("export squares.mlir -o shown.o"), on_cpu);
  assert_string_equal(passes_of("opt squares.mlir"), "legalize transform\n");
  test_assert_holds(passes_of("grad squares.mlir --wrt 0"), "differentiate legalize transform\n");
  write_check("good.mlir", "expect_eq", "2.0", "2.0");
  test_assert_holds(passes_of("check good.mlir"), on_cpu);
}

static void bench_reports_every_figure(void **state) {
  (void)state;
  const char *json = test_succeeded(test_shell("reagent bench squares.mlir plain.npy --json"));
  double compile_s, run_s, run_min_s, runs, peak_bytes, load_s;
  assert_int_equal(sscanf(json,
                          "{\"compile_s\": %lf, \"run_s\": %lf, \"run_min_s\": %lf, \"runs\": %lf, "
                          "\"peak_bytes\": %lf, \"load_s\": %lf}",
                          &compile_s, &run_s, &run_min_s, &runs, &peak_bytes, &load_s),
                   6);
  assert_true(compile_s > 0 && run_min_s > 0 && run_s >= run_min_s && runs >= 1 && load_s >= 0);
  assert_true(peak_bytes >= 25 * sizeof(float));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(run_prints_results_on_each_back_end),
      cmocka_unit_test(named_inputs_are_matched_by_name),
      cmocka_unit_test(results_are_inputs_again),
      cmocka_unit_test(bf16_travels_in_safetensors),
      cmocka_unit_test(a_symbolic_size_takes_the_inputs),
      cmocka_unit_test(a_bad_input_names_its_file),
      cmocka_unit_test(a_bad_program_names_its_line),
      cmocka_unit_test(a_failed_write_is_an_error_and_leaves_nothing),
      cmocka_unit_test(no_output_replaces_an_input),
      cmocka_unit_test(a_suffix_never_belies_the_contents),
      cmocka_unit_test(running_out_of_memory_is_an_error),
      cmocka_unit_test(bad_usage_exits_with_2),
      cmocka_unit_test(help_and_version),
      cmocka_unit_test(opt_and_grad_print_programs_that_run),
      cmocka_unit_test(checks_pass_up_to_their_bounds_and_no_further),
      cmocka_unit_test(a_file_with_no_check_fails),
      cmocka_unit_test(the_second_run_leaves_the_arithmetic_to_the_back_end),
      cmocka_unit_test(every_command_shows_every_pass),
      cmocka_unit_test(bench_reports_every_figure),
  };
  return cmocka_run_group_tests(tests, set_up, NULL);
}
