/* rg_profile: its table and its timeline. */
#include "trace/harness.h"

#include <string.h>

static int sum_line;

static rg_array count_and_sum(rg_array calls, rg_array x) {
  rg_assign(calls, rg_add(calls, 1));
  return sum_line = __LINE__, rg_sum(rg_mul(x, x));
}

TEST(a_profile_names_the_users_line_and_makes_real_calls) {
  rg_array calls = F64(0), x = harness_counting(RG_SHAPE(1000));
  const char *table = rg_profile(rg_func(count_and_sum), calls, x, RG_CALLS(5));
  if (!table) {
    assert_error("has no profile", "choose the cpu back end");
    return;
  }
  assert_non_null(strstr(table, harness_line(sum_line)));
  assert_non_null(strstr(table, " 2000 "));
  assert_values(calls, 5);
  assert_null(rg_profile(rg_func(count_and_sum), calls, x, RG_CALLS(0)));
  assert_error("RG_CALLS must be at least 1");
  assert_null(rg_profile(rg_func(count_and_sum), calls, x, RG_TIMELINE("/no/such/folder/t.json")));
  assert_error("/no/such/folder/t.json");
}

static rg_array many_layers(rg_array x, rg_array w) {
  for (int layer = 0; layer < 40; layer++) x = rg_tanh(rg_matmul(x, w));
  return x;
}

TEST(a_profile_adds_up_by_kind_and_by_line) {
  rg_array x = harness_counting(RG_SHAPE(32, 48)), w = harness_counting(RG_SHAPE(48, 48));
  if (harness_on_xla || harness_on_interp) return;
  const char *table = rg_profile(rg_func(many_layers), x, w);
  assert_non_null(strstr(table, "a call takes"));
  assert_non_null(strstr(strstr(table, "\nproduct "), " 40 "));
  assert_non_null(strstr(table, "f64[32,48] f64[48,48] -> f64[32,48]"));
  assert_in_range(harness_occurrences(table, "\n"), 8, 20);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      harness_test(a_profile_names_the_users_line_and_makes_real_calls),
      harness_test(a_profile_adds_up_by_kind_and_by_line),
  };
  return harness_run(tests);
}
