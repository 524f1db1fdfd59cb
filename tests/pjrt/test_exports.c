/* Sharded programs as JAX exports them: on one device, on four, printed again, and differentiated.
 * Each is compared with the same function written for one device. */
#include "pjrt/plugin.h"

#include "support/shell.h"

static const char *module_of(const char *signature, const char *body) {
  return test_format("!x = tensor<4x4xf32>\n!s = tensor<f32>\n"
                     "module attributes {mhlo.num_partitions = 4 : i32} {\n"
                     "sdy.mesh @mesh = <[\"a\"=2, \"b\"=2]>\n"
                     "func.func @main%s {\n%s\n}}",
                     signature, body);
}

/* The body makes %y from %x, and the program returns the sum of sines of %y, and %y. */
static const char *program_of(const char *x_attrs, const char *body) {
  return module_of(test_format("(%%x: !x %s) -> (!s, !x)", x_attrs),
                   test_format("%s\n%%sines = stablehlo.sine %%y : !x\n"
                               "%%zero = stablehlo.constant dense<0.0> : !s\n"
                               "%%sum = stablehlo.reduce(%%sines init: %%zero) applies "
                               "stablehlo.add across dimensions = [0, 1] : (!x, !s) -> !s\n"
                               "return %%sum, %%y : !s, !x",
                               body));
}

static const char *printed_by(const char *command, const char *text) {
  return test_succeeded(
      test_shell("cat >in.mlir <<'END'\n%s\nEND\nreagent %s in.mlir", text, command));
}

static void check_against(const char *plain, const char *sharded) {
  const test_arrays args = test_random_args(plain, 1);
  const char *gradient = printed_by("grad --wrt 0", sharded);
  const test_arrays expected = test_run(printed_by("grad --wrt 0", plain), TEST_REFERENCE, args);
  test_assert_holds(gradient, "sdy.sharding_constraint");
  test_assert_close(test_run(sharded, TEST_REFERENCE, args), test_run(plain, TEST_REFERENCE, args),
                    1e-5);
  test_assert_close(test_run(gradient, TEST_REFERENCE, args), expected, 1e-5);
  if (!test_find_plugin()) return;
  const int devices = test_need_devices(1);
  if (devices == 1 || devices >= 4)
    test_assert_close(test_run(gradient, TEST_PJRT, args), expected, 1e-5);
}

static void annotations_become_constraints(void **state) {
  (void)state;
  static const char *const cases[][2] = {
      {"sdy.sharding = #sdy.sharding<@mesh, [{\"b\"}, {?}]>",
       "[\"m0\"=2, \"m1\"=2]>, [{\"m1\"}, {?}]"},
      {"sdy.sharding = #sdy.sharding<@mesh, [{\"b\", \"a\"}p1, {}]>",
       "[{\"m1\"}, {\"m0\"}, {}]> : tensor<2x2x4xf32>"},
      {"sdy.sharding = #sdy.sharding<mesh<[\"i\"=4]>, [{\"i\":(1)2}, {}], replicated={\"i\":(2)2}>",
       "[\"m0\"=4]>, [{?}, {}]"},
      {"mhlo.sharding = \"{devices=[1,2,2]<=[2,2]T(1,0) last_tile_dim_replicate}\"",
       "[{}, {\"m1\"}]"},
      {"mhlo.sharding = \"{devices=[2,2]<=[4]}\"", "[{\"m0\"}, {\"m1\"}]"},
      {"mhlo.sharding = \"{devices=[4,1]0,1,2,3}\"", "[\"m0\"=4]>, [{\"m0\"}, {}]"},
      {"mhlo.sharding = \"{replicated}\"", "[\"m0\"=4]>, [{}, {}]"}};
  const char *square = "%y = stablehlo.multiply %x, %x : !x";
  for (int i = 0; i < BASE_COUNT(cases); i++) {
    const char *text = program_of(test_format("{%s}", cases[i][0]), square);
    test_assert_holds(printed_by("opt", text), cases[i][1]);
    if (i < 2) check_against(program_of("", square), text);
  }
  test_assert_holds(
      printed_by("opt", program_of("", "%y = stablehlo.custom_call @Sharding(%x) {backend_config = "
                                       "\"unspecified_dims=[1]\", mhlo.sharding = "
                                       "\"{devices=[4,1]<=[4]}\"} : (!x) -> !x")),
      "[{\"m0\"}, {?}]");
  test_assert_holds(
      printed_by("opt", module_of("(%x: !x) -> (!x {sdy.sharding = #sdy.sharding<@mesh, [{}, "
                                  "{\"a\"}]>})",
                                  "return %x : !x")),
      "[{}, {\"m0\"}]");
}

/* Each device has a 2 by 2 block, %p, of which the body makes %q. */
static const char *by_hand(const char *body) {
  return program_of("", test_format("%%y = sdy.manual_computation(%%x) in_shardings=[<@mesh, "
                                    "[{\"a\"}, {\"b\"}]>] out_shardings=[<@mesh, [{\"a\"}, "
                                    "{\"b\"}]>] manual_axes={\"a\", \"b\"} (%%p: tensor<2x2xf32>) "
                                    "{\n%s\nsdy.return %%q : tensor<2x2xf32>\n} : (!x) -> !x",
                                    body));
}

/* %y is `left` times %x times `right`. */
static const char *by_products(const char *left, const char *right) {
  return program_of("", test_format("%%l = stablehlo.constant dense<%s> : !x\n"
                                    "%%r = stablehlo.constant dense<%s> : !x\n"
                                    "%%t = stablehlo.dot %%l, %%x : (!x, !x) -> !x\n"
                                    "%%y = stablehlo.dot %%t, %%r : (!x, !x) -> !x",
                                    left, right));
}

#define CHANNEL "channel_handle = #stablehlo.channel_handle<handle = 1, type = 1>, "
#define ALONG_A CHANNEL "replica_groups = dense<[[0, 2], [1, 3]]> : tensor<2x2xi64>"
#define SUM "({ ^bb0(%u: !s, %v: !s): %w = stablehlo.add %u, %v : !s stablehlo.return %w : !s })"
#define BLOCK "tensor<2x2xf32>"
#define SAME "[[1., 0., 0., 0.], [0., 1., 0., 0.], [0., 0., 1., 0.], [0., 0., 0., 1.]]"

static void collectives_exchange_the_right_pieces(void **state) {
  (void)state;
  static const char *const cases[][3] = {
      {"%q = \"stablehlo.all_reduce\"(%p) <{" ALONG_A "}> " SUM " : (" BLOCK ") -> " BLOCK,
       "[[1., 0., 1., 0.], [0., 1., 0., 1.], [1., 0., 1., 0.], [0., 1., 0., 1.]]", SAME},
      {"%q = \"stablehlo.collective_permute\"(%p) <{" CHANNEL "source_target_pairs = "
       "dense<[[0, 1], [2, 3]]> : tensor<2x2xi64>}> : (" BLOCK ") -> " BLOCK,
       SAME, "[[0., 0., 1., 0.], [0., 0., 0., 1.], [0., 0., 0., 0.], [0., 0., 0., 0.]]"},
      {"%q = \"stablehlo.all_to_all\"(%p) <{" ALONG_A ", split_dimension = 0, concat_dimension = "
       "0, split_count = 2}> : (" BLOCK ") -> " BLOCK,
       "[[1., 0., 0., 0.], [0., 0., 1., 0.], [0., 1., 0., 0.], [0., 0., 0., 1.]]", SAME},
      {"%h = \"stablehlo.reduce_scatter\"(%p) <{" ALONG_A ", scatter_dimension = 0}> " SUM
       " : (" BLOCK ") -> tensor<1x2xf32>\n"
       "%q = \"stablehlo.all_gather\"(%h) <{" CHANNEL "replica_groups = dense<[[2, 0], [3, 1]]> : "
       "tensor<2x2xi64>, all_gather_dim = 0}> : (tensor<1x2xf32>) -> " BLOCK,
       "[[0., 1., 0., 1.], [1., 0., 1., 0.], [0., 1., 0., 1.], [1., 0., 1., 0.]]", SAME},
      {"%id = stablehlo.partition_id : tensor<ui32>\n"
       "%two = stablehlo.constant dense<2> : tensor<ui32>\n"
       "%a = stablehlo.divide %id, %two : tensor<ui32>\n"
       "%f = stablehlo.convert %a : (tensor<ui32>) -> !s\n"
       "%g = stablehlo.broadcast_in_dim %f, dims = [] : (!s) -> " BLOCK "\n"
       "%q = stablehlo.multiply %p, %g : " BLOCK,
       "[[0., 0., 0., 0.], [0., 0., 0., 0.], [0., 0., 1., 0.], [0., 0., 0., 1.]]", SAME}};
  for (int i = 0; i < BASE_COUNT(cases); i++)
    check_against(by_products(cases[i][1], cases[i][2]), by_hand(cases[i][0]));
}

static void bad_shardings_are_named(void **state) {
  (void)state;
  static const char *const cases[][2] = {
      {"sdy.sharding_constraint %x <@other, [{}, {}]> : !x", "@other is not defined"},
      {"sdy.sharding_constraint %x <@mesh, [{\"c\"}, {}]> : !x", "no axis \"c\""},
      {"sdy.sharding_constraint %x <@mesh, [{\"a\"}, {\"a\"}]> : !x", "only once"},
      {"sdy.sharding_constraint %x <@mesh, [{}]> : !x", "has 1 axes, and its array has 2"},
      {"sdy.sharding_constraint %x <mesh<[\"a\"=0]>, [{}, {}]> : !x", "an axis of 0 devices"},
      {"stablehlo.abs %x {mhlo.sharding = \"{devices=[2,2]<=[2,2]T(1,1)}\"} : !x", "do not fit"},
      {"\"stablehlo.all_reduce\"(%x) <{" ALONG_A "}> " SUM " : (!x) -> !x",
       "is in no sdy.manual_computation"}};
  for (int i = 0; i < BASE_COUNT(cases); i++)
    test_assert_holds(
        test_refusal(program_of("", test_format("%%y = %s", cases[i][0])), TEST_REFERENCE),
        cases[i][1]);
}

static void what_a_manual_computation_cannot_hold_is_named(void **state) {
  (void)state;
  static const char *const cases[][2] = {
      {"%q = \"stablehlo.all_reduce\"(%p) <{" CHANNEL "replica_groups = dense<[[0, -1, -1], "
       "[1, 2, 3]]> : tensor<2x3xi64>}> " SUM " : (" BLOCK ") -> " BLOCK,
       "unequal sizes"},
      {"%q = sdy.manual_computation(%p) in_shardings=[<@mesh, [{}, {}]>] out_shardings=[<@mesh, "
       "[{}, {}]>] manual_axes={} (%r: " BLOCK ") { sdy.return %r : " BLOCK " } : (" BLOCK
       ") -> " BLOCK,
       "axis_index"}};
  for (int i = 0; i < BASE_COUNT(cases); i++)
    test_assert_holds(test_refusal(by_hand(cases[i][0]), TEST_REFERENCE), cases[i][1]);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(annotations_become_constraints),
      cmocka_unit_test(collectives_exchange_the_right_pieces),
      cmocka_unit_test(bad_shardings_are_named),
      cmocka_unit_test(what_a_manual_computation_cannot_hold_is_named),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
