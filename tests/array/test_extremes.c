/* Inputs on which the obvious formula rounds, overflows, gives NaN or needs far too much memory. */
#include "trace/harness.h"

#include <string.h>

TEST(a_quantile_between_equal_elements_is_exact) {
  rg_array ties = F64(0.1, 0.1, 0.1, 0.1);
  for (int percent = 1; percent < 100; percent++)
    assert_true(rg_item(rg_quantile(ties, percent / 100.0)) == 0.1);
  assert_values(rg_median(F32(-3e38, 3e38)), 0);
}

TEST(gradients_are_clipped_when_their_squares_overflow) {
  assert_values(rg_get(rg_clip_by_norm(F32(3e20, 4e20), 1), 0), 0.6, 0.8);
  rg_array large = rg_astype(F32(32768), RG_F16);
  assert_values(rg_get(rg_clip_by_norm(large, 0x1p-12), 0), 0x1p-12);
}

static rg_array sum_of_fit(rg_array a) {
  return rg_sum(rg_lstsq(a, rg_ones(RG_F64, RG_SHAPE(rg_dim(a, 0)))));
}

TEST(the_gradient_of_a_fit_never_squares_the_longer_side) {
  rg_array tall = rg_zeros(RG_F64, RG_SHAPE(1000, 2));
  rg_fn slope = rg_grad(rg_func(sum_of_fit));
  assert_null(strstr(rg_hlo(slope, tall), "1000x1000"));
  assert_null(strstr(rg_hlo(slope, rg_transpose(tall)), "1000x1000"));
}

static rg_array cubic_norm(rg_array x) { return rg_vector_norm(x, RG_ORDER(3)); }

TEST(a_norm_of_any_order_has_the_gradient_zero_at_zero) {
  assert_values(rg_call1(rg_grad(rg_func(cubic_norm)), F64(0, 0)), 0, 0);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      harness_test(a_quantile_between_equal_elements_is_exact),
      harness_test(gradients_are_clipped_when_their_squares_overflow),
      harness_test(a_norm_of_any_order_has_the_gradient_zero_at_zero),
      harness_test(the_gradient_of_a_fit_never_squares_the_longer_side)};
  return harness_run(tests);
}
