/* Bytecode, VHLO and serialised exports, as write_seeds.py had JAX write them. */
#include "trace/harness.h"

#include <string.h>

#include "support/shell.h"
#include "text/reprint.h"

#define FOLDER "tests/bytecode/"

static const char *const ages[] = {"oldest", "newest"};
static base_arena arena;

static int free_arena(void **state) {
  (void)state;
  base_arena_free(&arena);
  return 0;
}

static const char *seed(const char *age, const char *name) {
  return base_arena_format(&arena, FOLDER "seeds/%s_%s", age, name);
}

static const char *printed(const char *bytes, size_t size) {
  base_error error = {0};
  const char *text = reprint(&arena, bytes, size, &error);
  if (!text) fail_msg("%s", base_error_text(&error));
  return text;
}

static const char *printed_file(const char *path) {
  size_t size;
  const char *bytes = test_file_contents(path, &size);
  return printed(bytes, size);
}

static void assert_refused(const char *bytes, size_t size, const char *message) {
  base_error error = {0};
  assert_null(reprint(&arena, bytes, size, &error));
  test_assert_holds(base_error_text(&error), message);
  test_assert_holds(base_error_text(&error), "\n  hint: ");
  base_error_clear(&error);
}

static void each_form_is_the_program_of_its_text(void **state) {
  (void)state;
  const char *core = test_succeeded(test_shell("grep -v 'not in VHLO' $SOURCE/" FOLDER "ops.mlir"));
  for (int i = 0; i < BASE_COUNT(ages); i++) {
    assert_string_equal(printed_file(seed(ages[i], "ops.mlirbc")), printed_file(FOLDER "ops.mlir"));
    assert_string_equal(printed_file(seed(ages[i], "ops.vhlo")), printed(core, strlen(core)));
  }
  assert_string_equal(printed_file(seed("newest", "mesh.mlirbc")),
                      printed_file(FOLDER "mesh.mlir"));
  assert_string_equal(printed_file(seed("newest", "mesh.vhlo")), printed_file(FOLDER "mesh.mlir"));
}

static void quantised_types_are_those_of_the_text(void **state) {
  (void)state;
  static const char text[] = "!x = tensor<2x!quant.uniform<u8<1:250>:f32:0, {0.5:130, 0.25:3}>>\n"
                             "!y = tensor<2x!quant.uniform<i8:f32, 0.1:-3>>\n"
                             "func.func @main(%x: !x) -> !y {\n"
                             "  %y = stablehlo.uniform_quantize %x : (!x) -> !y\n"
                             "  return %y : !y\n}";
  assert_string_equal(printed_file(seed("newest", "quantised.vhlo")), printed(text, strlen(text)));
}

static void other_platforms_are_dropped_without_the_optimiser(void **state) {
  (void)state;
  const char *text = test_succeeded(
      test_shell("reagent opt --no-opt $SOURCE/%s", seed("newest", "lapack.jaxexport")));
  test_assert_holds(text, "@lapack_ssyevd_ffi");
  assert_null(strstr(text, "cusolver"));
}

/* The function is `model` in write_seeds.py. JAX's rules make its gradient by w `w sum(x) + 1`. */
static void an_export_has_the_signature_and_the_rules_of_python(void **state) {
  (void)state;
  for (int i = 0; i < 2 * BASE_COUNT(ages); i++) {
    RG_SCOPE;
    const char *path = seed(ages[i / 2], i % 2 ? "symbolic.jaxexport" : "fixed.jaxexport");
    const rg_fn model = rg_parse_file(path);
    const rg_array spare = rg_zeros(RG_F32, RG_SHAPE(3)), w = F32(2, 3);
    const rg_array x = rg_reshape(F32(1, 9, 5, 0, 2, 1), RG_SHAPE(3, 2));
    const rg_array unused = rg_zeros(RG_F32, RG_SHAPE());
    rg_list out = rg_call(model, spare, w, x, unused);
    assert_values(rg_get(out, 0), 4 * 8 + 9 * 10 + 25);
    assert_values(rg_get(out, 1), 1, 0);
    assert_values(rg_get(out, 2), 1); /* the CPU's branch */
    out = rg_call(rg_jit(rg_grad(model, RG_WRT(1, 0))), spare, w, x, unused);
    assert_values(rg_get(out, 0), 2 * 8 + 1, 3 * 10 + 1);
    assert_values(rg_get(out, 1), 0, 0, 0);
  }
}

static void the_command_takes_names_and_the_vjp(void **state) {
  (void)state;
  RG_SCOPE;
  rg_save(test_scratch_path("spare.npy"), rg_zeros(RG_F32, RG_SHAPE(3)));
  rg_save(test_scratch_path("w.npy"), F32(2, 3));
  rg_save(test_scratch_path("x.npy"), rg_ones(RG_F32, RG_SHAPE(3, 2)));
  rg_save(test_scratch_path("unused.npy"), rg_ones(RG_F32, RG_SHAPE()));
  for (int i = 0; i < BASE_COUNT(ages); i++) {
    const char *path = seed(ages[i], "fixed.jaxexport");
    const char *text = test_succeeded(test_shell("reagent opt $SOURCE/%s", path));
    test_assert_holds(text, "%arg0: tensor<3xf32> {reagent.rule_lost} loc(\"params['spare'][0]\")");
    test_assert_holds(text, "%arg2: tensor<3x2xf32> {reagent.rule_lost} loc(\"x\")");
    test_assert_holds(test_succeeded(test_shell("reagent grad $SOURCE/%s --wrt 1 | reagent run - "
                                                "spare.npy w.npy x.npy unused.npy",
                                                path)),
                      "[ 7. 10.]");
  }
}

static void a_custom_call_keeps_the_function_that_it_names(void **state) {
  (void)state;
  RG_SCOPE;
  const rg_fn best = rg_parse_file(seed("newest", "best.jaxexport"));
  const rg_list out = rg_call(rg_value_and_grad(best), F32(1, 5, 2, 4));
  assert_values(rg_get(out, 0), 41);
  assert_values(rg_get(out, 1), 0, 10, 0, 8);
}

/* Both are Re(z z stop_gradient(z)). */
static void complex_and_second_derivatives_follow_the_rules(void **state) {
  (void)state;
  RG_SCOPE;
  size_t size;
  const char *bytes = test_file_contents(seed("newest", "complex.jaxexport"), &size);
  const rg_array z = rg_complex(rg_full(RG_F32, RG_SHAPE(), 1), rg_full(RG_F32, RG_SHAPE(), 2));
  const rg_list gradient = rg_call(rg_grad(rg_parse(bytes, RG_BYTE_COUNT(size))), z);
  assert_values(rg_real(rg_get(gradient, 0)), -6); /* the conjugate of 2 z z */
  assert_values(rg_imag(rg_get(gradient, 0)), -8);
  const rg_fn twice = rg_parse_file(seed("newest", "twice.jaxexport"));
  assert_values(rg_call1(rg_grad(rg_grad(twice)), rg_full(RG_F32, RG_SHAPE(), 5)), 2 * 5);
}

/* By JAX's rules the derivatives at 5 are 50 and 10. Those of the ops alone are 75 and 30. */
static void no_derivative_goes_past_the_rules(void **state) {
  (void)state;
  RG_SCOPE;
  const char *path = seed("newest", "once.jaxexport");
  const rg_fn once = rg_parse_file(path), twice = rg_parse_file(seed("newest", "twice.jaxexport"));
  const rg_array x = rg_full(RG_F32, RG_SHAPE(), 5);
  assert_values(rg_get(rg_call(rg_jvp(once), x, rg_ones_like(x)), 1), 50);
  assert_values(rg_call1(rg_vmap(rg_grad(once)), F32(5, 1)), 50, 2);
  assert_values(rg_call1(rg_hessian(twice), x), 10);
  const rg_fn printed = rg_parse(test_succeeded(test_shell("reagent opt $SOURCE/%s", path)));
  assert_values(rg_call1(printed, x), 125);
  const rg_fn refused[] = {rg_hessian(once), rg_grad(rg_grad(once)), rg_grad(rg_hessian(twice)),
                           rg_grad(printed)};
  for (int i = 0; i < BASE_COUNT(refused); i++) {
    rg_call1(refused[i], x);
    assert_error("needs a VJP of JAX's");
  }
  static const char *const steps[] = {"opt -", "opt - | reagent opt -", "grad - --wrt 0"};
  for (int i = 0; i < BASE_COUNT(steps); i++)
    test_failed(test_shell("cat $SOURCE/%s | reagent %s | reagent grad - --wrt 0", path, steps[i]),
                1, "", "differentiate the export itself");
  test_succeeded(test_shell("reagent grad $SOURCE/%s --wrt 0 --mode vjp | "
                            "reagent grad - --wrt 1 --mode forward",
                            path));
}

static void the_platform_is_never_a_guess(void **state) {
  (void)state;
  RG_SCOPE;
  rg_parse_file(seed("newest", "no_cpu.jaxexport"));
  assert_error("none of them is the CPU");
  rg_save(test_scratch_path("x.npy"), F32(2, -3));
  rg_save(test_scratch_path("one.npy"), rg_full(RG_I32, RG_SHAPE(), 1));
  test_failed(test_shell("reagent run $SOURCE/%s x.npy", seed("newest", "platforms.vhlo")), 1, "",
              "several platforms");
  test_assert_holds(
      test_succeeded(test_shell("reagent run $SOURCE/%s x.npy _platform_index=one.npy",
                                seed("newest", "platforms.vhlo"))),
      "[2. 3.]");
}

/* The function is `choosy` in write_seeds.py. */
static void unused_arguments_have_names_and_need_no_input(void **state) {
  (void)state;
  RG_SCOPE;
  const char *path = seed("newest", "choosy.jaxexport");
  assert_string_equal(
      test_succeeded(test_shell("reagent opt $SOURCE/%s | grep -o '\"[^\"]*\"' | xargs", path)),
      "layer.w layer.unused1 a[0]['u'] a[0]['w'] a[1]['u'] a[1]['w'] spare\n");
  rg_save(test_scratch_path("w.npz"),
          rg_named("layer.w", rg_full(RG_F32, RG_SHAPE(), 1), "a.0.w",
                   rg_full(RG_F32, RG_SHAPE(), 2), "a.1.w", rg_full(RG_F32, RG_SHAPE(), 3)));
  rg_save(test_scratch_path("y.npy"), rg_ones(RG_F32, RG_SHAPE()));
  static const char *const more[] = {"", "y.npy", "labels=y.npy spare=y.npy"};
  for (int i = 0; i < BASE_COUNT(more); i++)
    test_assert_holds(test_succeeded(test_shell("reagent run $SOURCE/%s w.npz %s", path, more[i])),
                      "123");
  test_failed(test_shell("reagent run $SOURCE/%s w.npz layer.v=y.npy", path), 1, "", "'layer.v'");
  assert_values(
      rg_call1(rg_parse_file(path, RG_WEIGHTS(rg_load(test_scratch_path("w.npz")))), 0, 0), 123);
}

static void an_error_gives_the_place_that_the_op_records(void **state) {
  (void)state;
  size_t size;
  const char *bytes = test_file_contents(seed("newest", "fixed.jaxexport"), &size);
  char *copy = base_arena_copy(&arena, bytes, size, 1);
  for (char *at; (at = memmem(copy, size, "multiply_v1", 11));) *at = 'n';
  assert_refused(copy, size, "write_seeds.py:");
  assert_refused(copy, size, "unsupported op 'stablehlo.nultiply'");
  for (char *at; (at = memmem(copy, size, "nultiply_v1", 11));) at[10] = '7';
  assert_refused(copy, size, "in.mlir (byte ");
  rg_parse(bytes);
  assert_error("give its size with RG_BYTE_COUNT");
  assert_refused("ML\xEFR\x0F", 5, "version 7 of MLIR bytecode");
}

static void damage_is_an_error_or_another_program(void **state) {
  (void)state;
  static const char *const names[] = {"ops.mlirbc", "mesh.vhlo", "fixed.jaxexport"};
  uint64_t random = 1;
  for (int i = 0; i < BASE_COUNT(names); i++) {
    size_t size;
    const char *bytes = test_file_contents(seed("newest", names[i]), &size);
    for (size_t kept = 1; kept + 8 < size; kept += 1 + kept / 16)
      assert_refused(base_arena_copy(&arena, bytes, kept, 1), kept, "in.mlir");
    for (int trial = 0; trial < 300; trial++) {
      char *copy = base_arena_copy(&arena, bytes, size, 1);
      copy[test_random(&random) % size] = (char)test_random(&random);
      base_error error = {0};
      if (!reprint(&arena, copy, size, &error)) test_assert_holds(base_error_text(&error), "error");
      base_error_clear(&error);
    }
  }
}

/* A module of one op, whose one attribute is attribute 3. Attributes 3 to 3 + levels are each a
 * list that holds the next one twice; the last is empty, or else holds itself. */
static void assert_lists_refused(int levels, bool is_cycle, const char *message) {
#define N(number) (char)((number) << 1 | 1) /* below 128 */
#define PUT(text, ...) base_text_append(text, (char[]){__VA_ARGS__}, sizeof((char[]){__VA_ARGS__}))
  base_text file = {.arena = &arena};
  PUT(&file, 'M', 'L', '\xEF', 'R', N(6), 0);
  PUT(&file, 0, N(13), N(2), N(2), N(8), 'b', 'u', 'i', 'l', 't', 'i', 'n', 0, 'a', 0);
  PUT(&file, 1, N(6), N(1), N(0), N(1), N(0), N(1), N(3));
  PUT(&file, 4, N(5), N(2), N(0), 1, N(0), N(2));
  PUT(&file, 3, N(8 + levels), N(4 + levels), N(0), N(0), N(4 + levels), N(3), N(5), N(9));
  for (int i = 0; i <= levels; i++) PUT(&file, N(9));
  PUT(&file, 2, N(11 + 4 * levels), N(15), N(2), N(1), N(1), N(1), N(1), N(3));
  for (int i = 0; i < levels; i++) PUT(&file, N(0), N(2), N(4 + i), N(4 + i));
  PUT(&file, N(0), N(is_cycle), N(3 + levels), N(0));
  assert_refused(file.at, file.len, message);
}

static void input_past_a_limit_is_refused(void **state) {
  (void)state;
  assert_lists_refused(0, true, "nested past the limit of 256");
  assert_lists_refused(29, false, "past the limit for a file of this size");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(each_form_is_the_program_of_its_text),
      cmocka_unit_test(quantised_types_are_those_of_the_text),
      cmocka_unit_test(other_platforms_are_dropped_without_the_optimiser),
      cmocka_unit_test(an_export_has_the_signature_and_the_rules_of_python),
      cmocka_unit_test(the_command_takes_names_and_the_vjp),
      cmocka_unit_test(a_custom_call_keeps_the_function_that_it_names),
      cmocka_unit_test(complex_and_second_derivatives_follow_the_rules),
      cmocka_unit_test(no_derivative_goes_past_the_rules),
      cmocka_unit_test(the_platform_is_never_a_guess),
      cmocka_unit_test(unused_arguments_have_names_and_need_no_input),
      cmocka_unit_test(an_error_gives_the_place_that_the_op_records),
      cmocka_unit_test(damage_is_an_error_or_another_program),
      cmocka_unit_test(input_past_a_limit_is_refused),
  };
  return cmocka_run_group_tests(tests, NULL, free_arena);
}
