/* How the command finds a program's arguments among files, by name and by place. */
#include "base/alloc.h"
#include "reagent/reagent.h"
#include "support/shell.h"
#include "support/test.h"

#include <stdio.h>
#include <string.h>

/* Its result, 100 a + 10 b + c, shows which input went where. */
static void write_digits(const char *file, const char *a, const char *b, const char *c) {
  char text[1024];
  snprintf(text, sizeof text,
           "!t = tensor<i64>\n"
           "func.func @main(%%a: !t loc(%s), %%b: !t loc(%s), %%c: !t loc(%s)) -> !t {\n"
           "  %%ten = stablehlo.constant dense<10> : !t\n"
           "  %%0 = stablehlo.multiply %%a, %%ten : !t\n  %%1 = stablehlo.add %%0, %%b : !t\n"
           "  %%2 = stablehlo.multiply %%1, %%ten : !t\n  %%3 = stablehlo.add %%2, %%c : !t\n"
           "  return %%3 : !t\n}\n",
           a, b, c);
  test_scratch_write(file, text);
}

static void save(const char *file, rg_list arrays) {
  assert_int_equal(rg_save(test_scratch_path(file), arrays), RG_OK);
}

static rg_array digit(int value) { return rg_copy(value); }

static int set_up(void **state) {
  (void)state;
  RG_SCOPE;
  write_digits("named.mlir", "\"w['up.a']\"", "\"w['down'][0]\"", "\"x\"");
  write_digits("twins.mlir", "\"student['w']\"", "\"teacher['w']\"", "\"x\"");
  write_digits("layers.mlir", "\"up.a\"", "\"down.a\"", "\"x\"");
  write_digits("flat.mlir", "\"w\"", "\"b\"", "\"x\"");
  write_digits("plain.mlir", "unknown", "\"model.py\":3:4", "unknown");
  save("w.safetensors", rg_named("spare", digit(9), "down.0", digit(2), "up.a", digit(1)));
  save("flax.npz", rg_named("w/down/0", digit(2), "w/up/a", digit(1)));
  save("up.safetensors", rg_named("up.a", digit(1)));
  save("down.safetensors", rg_named("down.0", digit(2)));
  save("one.npz", rg_named("w", digit(1)));
  save("two.npz", rg_named("w", digit(2)));
  save("pair.npz", rg_list_of(digit(1), digit(2)));
  save("x.npy", rg_list_of(digit(3)));
  save("1.npy", rg_list_of(digit(1)));
  save("2.npy", rg_list_of(digit(2)));
  test_scratch_write("index.json", "\xEF\xBB\xBF{\"metadata\": {\"sizes\": [1, {\"}\": null}]},\r\n"
                                   " \"weight_map\": {\"up.a\": \"up.safetensors\",\r\n"
                                   "                \"down.0\": \"down.safetensors\"}}\r\n");
  test_scratch_write("list.json", "[\"up.a\", \"down.0\", \"x\"]");
  test_scratch_write("tied.json", "[\"up.a\", \"up.a\", \"x\"]");
  test_scratch_write("object.json", "{\"student['w']\": \"up.a\", \"1\": \"down.0\"}");
  test_succeeded(test_shell("cp x.npy other.npy && cp 1.npy a=b.npy && mkdir sub && "
                            "cp index.json up.safetensors down.safetensors sub && "
                            "cp \"$SOURCE\"/tests/io/seeds/mixed.npz ."));
  return 0;
}

static void each_input_goes_to_its_argument(void **state) {
  (void)state;
  static const char *const cases[][2] = {
      {"named.mlir w.safetensors x.npy", "123"},
      {"named.mlir x.npy w.safetensors", "123"},
      {"named.mlir other.npy flax.npz", "123"},
      {"named.mlir down.safetensors x.npy up.safetensors", "123"},
      {"named.mlir sub/index.json x.npy", "123"},
      {"named.mlir w.safetensors x.npy w.up.a=2.npy", "223"},
      {"named.mlir x=1.npy 1=2.npy other.npy", "321"},
      {"named.mlir 1.npy 2.npy x.npy", "123"},
      {"named.mlir x.npy x.npy x.npy", "333"},
      {"named.mlir x.npy pair.npz", "123"},
      {"twins.mlir teacher=one.npz student=two.npz x.npy", "213"},
      {"twins.mlir w.safetensors x.npy --names object.json", "123"},
      {"named.mlir up.safetensors 1=2.npy other.npy", "123"},
      {"plain.mlir x.npy pair.npz", "312"},
      {"plain.mlir 1=pair.npz x.npy", "312"},
      {"plain.mlir a=b.npy 2.npy x.npy", "123"},
      {"plain.mlir x.npy w.safetensors --names list.json", "123"},
      {"plain.mlir x.npy w.safetensors --names tied.json", "113"}};
  for (int i = 0; i < BASE_COUNT(cases); i++)
    test_assert_holds(test_succeeded(test_shell("reagent run --backend interp %s", cases[i][0])),
                      cases[i][1]);
  test_assert_holds(test_succeeded(test_shell("reagent opt plain.mlir --names list.json | "
                                              "reagent run - x.npy index.json --backend interp")),
                    "123");
}

static void a_doubt_is_an_error(void **state) {
  (void)state;
  test_succeeded(test_shell("sed s/down.safe/gone.safe/ index.json >lost.json && "
                            "sed s/down.safe/up.safe/ index.json >stale.json && "
                            "sed s/down.safetensors/loop.json/ index.json >loop.json && "
                            "sed 's|down.safe|../down.safe|' index.json >sub/outside.json && "
                            "head -n 2 index.json >cut.json && echo '[\"a\"]' >short.json"));
  static const char *const cases[][3] = {
      {"w.safetensors named.mlir", "w.safetensors: error: ", "program first"},
      {"x.npy named.mlir", "x.npy: error: ", "program first"},
      {"named.mlir x.npy 1.npy 2.npy", "x.npy: error: ", "names say otherwise"},
      {"named.mlir up.safetensors x.npy", "named.mlir: error: ", "argument 1 (w['down'][0])"},
      {"named.mlir up.safetensors other.npy", "named.mlir: error: ", "argument 2 (x)"},
      {"named.mlir up.safetensors 2.npy x.npy", "2.npy: error: ", "would take its place"},
      {"named.mlir w=up.safetensors pair.npz", "pair.npz: error: ", "would take its place"},
      {"layers.mlir up.safetensors 2.npy x.npy", "2.npy: error: ", "would take its place"},
      {"flat.mlir one.npz x.npy 2.npy", "x.npy: error: ", "names say otherwise"},
      {"named.mlir sub x.npy", "sub: error: ", "name a file in it"},
      {"named.mlir w.safetensors up.safetensors x.npy", "named.mlir: error: ", "given twice"},
      {"named.mlir w.safetensors x.npy 1.npy", "named.mlir: error: ", "4 inputs"},
      {"named.mlir w.safetensors y=x.npy", "x.npy: error: ", "as 'y'"},
      {"named.mlir one.npz x.npy", "one.npz: error: ", "--names"},
      {"twins.mlir one.npz x.npy", "twins.mlir: error: ", "fits two arguments"},
      {"plain.mlir w.safetensors x.npy", "w.safetensors: error: ", "debug_info=True"},
      {"plain.mlir w.safetensors --names short.json", "short.json: error: ", "1 names"},
      {"plain.mlir w.safetensors --names object.json", "object.json: error: ", "no argument"},
      {"named.mlir lost.json x.npy", "lost.json: error: ", "'gone.safetensors': cannot open"},
      {"named.mlir stale.json x.npy", "stale.json: error: ", "not in the shard"},
      {"named.mlir loop.json x.npy", "loop.json: error: ", "holds no arrays"},
      {"named.mlir sub/outside.json x.npy", "sub/outside.json: error: ", "outside"},
      {"named.mlir cut.json x.npy", "cut.json:3: error: ", "JSON"},
      {"named.mlir list.json x.npy", "list.json: error: ", "not a .npy"},
      {"named.mlir object.json x.npy", "object.json: error: ", "weight_map"},
      {"named.mlir index.json x.npy -o up.safetensors", "up.safetensors: error: ", "overwrite"},
      {"named.mlir w.safetensors x=1.npy -o 1.npy", "1.npy: error: ", "overwrite"}};
  for (int i = 0; i < BASE_COUNT(cases); i++)
    test_failed(test_shell("reagent run %s", cases[i][0]), 1, cases[i][1], cases[i][2]);
}

static void a_weight_is_never_placed_by_order(void **state) {
  (void)state;
  static const char *const cases[] = {"flat.mlir --weights 2.npy", "plain.mlir --weights pair.npz"};
  for (int i = 0; i < BASE_COUNT(cases); i++)
    test_failed(test_shell("reagent export %s -o f.o", cases[i]), 1, "", "--weights NAME=FILE");
  test_assert_holds(test_succeeded(test_shell("reagent export flat.mlir --weights 0=pair.npz "
                                              "--threads 1 -o digits.o && cat digits.h")),
                    "in0_x");
}

static void an_argument_that_nothing_reads_needs_no_input(void **state) {
  (void)state;
  test_scratch_write("idle.mlir",
                     "!t = tensor<i64>\n"
                     "func.func private @last(%a: !t, %b: !t) -> !t { return %b : !t }\n"
                     "func.func @main(%a: !t loc(\"w.up.a\"), %b: !t loc(\"w.b\"),\n"
                     "                %x: !t loc(\"x\"), %y: !t loc(\"y\")) -> (!t, !t) {\n"
                     "  %0 = call @last(%b, %x) : (!t, !t) -> !t\n  return %a, %0 : !t, !t\n}");
  assert_string_equal(test_succeeded(test_shell("reagent run idle.mlir up.safetensors 2.npy")),
                      "arr_0: i64[] = 1\narr_1: i64[] = 2\n");
  test_failed(test_shell("reagent run idle.mlir up.safetensors"), 1, "", "argument 2 (x)");
  test_failed(test_shell("reagent run idle.mlir pair.npz 2.npy"), 1, "", "takes 4 arguments");
}

static void strings_and_objects_spoil_only_themselves(void **state) {
  (void)state;
  test_succeeded(test_shell("echo 'func.func @main(%%x: tensor<2x3x4xf32>) { return }' | "
                            "reagent run - mixed.npz --backend interp"));
  test_failed(test_shell("echo 'func.func @main(%%x: tensor<f32> loc(\"note\"), "
                         "%%y: tensor<2x3x4xf32>) { return }' | reagent run - mixed.npz"),
              1, "mixed.npz: error: ", "array 'note': it holds strings");
  RG_SCOPE;
  rg_list loaded = rg_load(test_scratch_path("mixed.npz"));
  assert_true(rg_item(rg_sum(rg_get(loaded, -1))) == 276 && !strcmp(rg_name(loaded, 0), "arr_0"));
  assert_true(rg_item(rg_find(rg_load(test_scratch_path("index.json"), RG_MAPPED), "down.0")) == 2);
}

static void other_files_are_named(void **state) {
  (void)state;
  static const char *const cases[][2] = {
      {"version https://git-lfs.github.com/spec/v1\noid sha256:5af5\nsize 269060552\n", "Git LFS"},
      {"\x80\4\x95 and so on", "pickled"},
      {"1.5,2,cat\n", "CSV"},
      {"\xEF\xBB\xBFtime;höhe\r\n0;-1,5e3\r\n", "CSV"},
      {"\n<!DOCTYPE html>", "web page"}};
  for (int i = 0; i < BASE_COUNT(cases); i++) {
    test_scratch_write("model.safetensors", cases[i][0]);
    test_failed(test_shell("reagent run named.mlir model.safetensors"), 1,
                "model.safetensors: error: ", cases[i][1]);
  }
}

static void sizes_fill_the_question_marks(void **state) {
  (void)state;
  test_scratch_write("open.mlir", "func.func @main(%a: tensor<?x?xf32>, %b: tensor<?x3xf32>,\n"
                                  "    %c: tensor<2x?xf32> loc(\"cache[0]\")) { return }");
  test_assert_holds(test_succeeded(test_shell("reagent opt open.mlir --sizes cache=7 --sizes 4,5")),
                    "tensor<4x5xf32>, %arg1: tensor<4x3xf32>, %arg2: tensor<2x7xf32>");
  static const char *const cases[][2] = {{"", "--sizes"},
                                         {"--sizes 4", "argument 0 is f32[?,?]"},
                                         {"--sizes 4,5,6", "more sizes"},
                                         {"--sizes 4,5 --sizes cash=7", "cash=7"},
                                         {"--sizes 4000000000,5000000000", "too large"}};
  for (int i = 0; i < BASE_COUNT(cases); i++)
    test_failed(test_shell("reagent export open.mlir -o f.o %s", cases[i][0]), 1,
                "open.mlir:", cases[i][1]);
}

static void a_donated_argument_lends_its_memory(void **state) {
  (void)state;
  test_succeeded(test_shell("sed 's/%%b: !t/& {jax.buffer_donor = true}/' named.mlir >donor.mlir"));
  test_assert_holds(test_succeeded(test_shell("reagent run donor.mlir w.safetensors x.npy")),
                    "123");
  test_assert_holds(test_succeeded(test_shell("reagent opt donor.mlir")), "tf.aliasing_output = 0");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(each_input_goes_to_its_argument),
      cmocka_unit_test(a_doubt_is_an_error),
      cmocka_unit_test(a_weight_is_never_placed_by_order),
      cmocka_unit_test(an_argument_that_nothing_reads_needs_no_input),
      cmocka_unit_test(strings_and_objects_spoil_only_themselves),
      cmocka_unit_test(other_files_are_named),
      cmocka_unit_test(sizes_fill_the_question_marks),
      cmocka_unit_test(a_donated_argument_lends_its_memory),
  };
  return cmocka_run_group_tests(tests, set_up, NULL);
}
