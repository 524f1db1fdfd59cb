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

int main(void) {
  const struct CMUnitTest tests[] = {
      harness_test(a_profile_names_the_users_line_and_makes_real_calls),
  };
  return harness_run(tests);
}
