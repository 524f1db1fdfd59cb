/* Enzyme's ops, and the errors of differentiating a whole program. */
#include <string.h>

#include "support/program.h"
#include "transform/transform.h"

#define NUMBERS(...) ((const double[]){__VA_ARGS__})
#define ACTIVITY(name) "#enzyme<activity enzyme_" #name ">"

static base_tensor scalar(double x) { return test_array(BASE_F64, IR_NO_DIMS, &x); }

/* @main(x, k, pair) around one op of @f(x, k) = (k x², x). */
static const char *around(int count, const char *op, const char *in, const char *out) {
  const char *results = "%r#0";
  for (int i = 1; i < count; i++) results = test_format("%s, %%r#%d", results, i);
  return test_format("!s = tensor<f64>\n!v = tensor<2xf64>\n"
                     "func.func private @f(%%x: !s, %%k: !s) -> (!s, !s) {\n"
                     "  %%p = stablehlo.multiply %%x, %%x : !s\n"
                     "  %%y = stablehlo.multiply %%p, %%k : !s\n"
                     "  return %%y, %%x : !s, !s\n}\n"
                     "func.func @main(%%x: !s, %%k: !s, %%pair: !v) -> (%s) {\n"
                     "  %%r:%d = %s : (%s) -> (%s)\n  return %s : %s\n}",
                     out, count, op, in, out, results, out);
}

static void expect(const char *text, test_arrays expected) {
  base_tensor pair = test_array(BASE_F64, IR_DIMS(2), NUMBERS(1, 10));
  test_assert_close(test_run(text, TEST_REFERENCE, TEST_ARRAYS(scalar(3), scalar(2), pair)),
                    expected, 1e-12);
}

static const char *derivative(const char *op, const char *args, const char *results) {
  return test_format("%s {activity = [%s], ret_activity = [%s], width = %d : i64}", op, args,
                     results, strstr(op, "%pair") ? 2 : 1);
}

static void autodiff_follows_the_activities(void **state) {
  (void)state;
  expect(around(3,
                derivative("enzyme.autodiff @f(%x, %k, %k)", ACTIVITY(active) "," ACTIVITY(active),
                           ACTIVITY(active) "," ACTIVITY(constnoneed)),
                "!s, !s, !s", "!s, !s, !s"),
         TEST_ARRAYS(scalar(18), scalar(24), scalar(18)));
  expect(around(2,
                derivative("enzyme.autodiff @f(%x, %x, %k, %k)", ACTIVITY(dup) "," ACTIVITY(const),
                           ACTIVITY(activenoneed) "," ACTIVITY(const)),
                "!s, !s, !s, !s", "!s, !s"),
         TEST_ARRAYS(scalar(3), scalar(27)));
}

static void fwddiff_takes_one_tangent_or_many(void **state) {
  (void)state;
  const char *args = ACTIVITY(dup) "," ACTIVITY(const),
             *results = ACTIVITY(dup) "," ACTIVITY(dupnoneed);
  expect(around(3, derivative("enzyme.fwddiff @f(%x, %k, %k)", args, results), "!s, !s, !s",
                "!s, !s, !s"),
         TEST_ARRAYS(scalar(18), scalar(24), scalar(2)));
  expect(around(3, derivative("enzyme.fwddiff @f(%x, %pair, %k)", args, results), "!s, !v, !s",
                "!s, !v, !v"),
         TEST_ARRAYS(scalar(18), test_array(BASE_F64, IR_DIMS(2), NUMBERS(12, 120)),
                     test_array(BASE_F64, IR_DIMS(2), NUMBERS(1, 10))));
}

static void batch_maps_the_callee(void **state) {
  (void)state;
  expect(
      around(2, "enzyme.batch @f(%pair, %pair) {batch_shape = array<i64: 2>}", "!v, !v", "!v, !v"),
      TEST_ARRAYS(test_array(BASE_F64, IR_DIMS(2), NUMBERS(1, 1000)),
                  test_array(BASE_F64, IR_DIMS(2), NUMBERS(1, 10))));
}

static void assert_says(const char *message, const char *part) {
  if (!strstr(message, part)) fail_msg("\"%s\" lacks \"%s\"", message, part);
}

static void activities_that_do_not_fit_are_refused(void **state) {
  (void)state;
  const char *both = ACTIVITY(active) "," ACTIVITY(const), *call = "enzyme.autodiff @f(%x, %k)";
  assert_says(test_refusal(around(1, derivative(call, both, both), "!s, !s", "!s"), TEST_REFERENCE),
              "too few operands");
  assert_says(test_refusal(around(1, derivative(call, ACTIVITY(active), both), "!s, !s", "!s"),
                           TEST_REFERENCE),
              "number of activities");
}

typedef struct {
  const char *type;
  int count;
  int64_t wrt[2];
  const char *cause;
} bad_gradient;

static void differentiate(void *context) {
  const bad_gradient *bad = context;
  test_program p = test_parse(
      test_format("!t = %s\nfunc.func @main(%%x: !t, %%n: tensor<i32>) -> !t {\n"
                  "  %%y = stablehlo.custom_call @opaque(%%x) : (!t) -> !t\n  return %%y : !t\n}",
                  bad->type));
  transform_differentiate(p.module, p.entry, TRANSFORM_REVERSE, bad->count, bad->wrt,
                          &(opt_options){0});
}

static void bad_gradients_name_the_place_and_the_remedy(void **state) {
  (void)state;
  bad_gradient cases[] = {
      {"tensor<2xf32>", 1, {0}, "needs a real scalar, and the result is f32[2]"},
      {"tensor<complex<f32>>", 1, {0}, "needs a real scalar"},
      {"tensor<f32>", 1, {1}, "argument 1, which is i32"},
      {"tensor<f32>", 1, {2}, "the function has 2"},
      {"tensor<f32>", 2, {0, 0}, "named twice"},
      {"tensor<f32>", 1, {0}, "\"opaque\" has no derivative"},
  };
  for (int i = 0; i < BASE_COUNT(cases); i++) {
    base_error error = {0};
    assert_false(base_protect(&error, differentiate, &cases[i]));
    assert_says(base_error_text(&error), "test.mlir:");
    assert_says(base_error_text(&error), cases[i].cause);
    assert_says(base_error_text(&error), "hint:");
    base_error_clear(&error);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(autodiff_follows_the_activities),
      cmocka_unit_test(fwddiff_takes_one_tangent_or_many),
      cmocka_unit_test(batch_maps_the_callee),
      cmocka_unit_test(activities_that_do_not_fit_are_refused),
      cmocka_unit_test(bad_gradients_name_the_place_and_the_remedy),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
