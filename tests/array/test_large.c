/* Eager calls on arrays that are large enough to take other ways than those of cases.inc. */
#include "trace/harness.h"

static void assert_same(rg_array x, rg_array y) {
  assert_int_equal(rg_size(x), rg_size(y));
  assert_true(rg_item(rg_all(rg_equal(x, y))) != 0);
}

/* Numbers from -range / 2 on, in no order. */
static rg_array mixed(rg_dtype dtype, int64_t count, int64_t range) {
  rg_array steps = rg_mul(rg_square(rg_arange(RG_I64, 0, count)), 7919);
  return rg_astype(rg_sub(rg_remainder(steps, range), range / 2), dtype);
}

static void check_isin(rg_array x, rg_array set) {
  assert_same(rg_isin(x, set), rg_any(rg_equal(rg_expand_dims(x, 1), set), RG_AXIS(1)));
}

TEST(isin_looks_up_or_searches) {
  check_isin(mixed(RG_I8, 300, 255), mixed(RG_I8, 40, 251));
  check_isin(mixed(RG_I32, 300, 2001), mixed(RG_I32, 40, 1009));
  check_isin(mixed(RG_F32, 300, 2001), mixed(RG_F32, 40, 1009));
  rg_array ends = rg_stack(rg_dtype_min(RG_I64), rg_dtype_max(RG_I64));
  rg_array x = rg_concat(mixed(RG_I64, 300, 201), ends), set = mixed(RG_I64, 40, 101);
  check_isin(x, set);
  check_isin(x, rg_concat(set, ends));
}

TEST(unique_and_nonzero_rebuild_their_input) {
  rg_array x = mixed(RG_I32, 6000, 997);
  rg_list set = rg_unique_all(x);
  rg_array values = rg_get(set, 0), inverse = rg_get(set, 2);
  assert_true(rg_item(rg_min(rg_diff(values))) > 0);
  assert_same(rg_take(values, inverse), x);
  assert_same(rg_get(set, 1), rg_segment_min(rg_arange(RG_I64, 0, 6000), inverse, rg_size(values)));
  assert_same(rg_get(set, 3), rg_bincount(inverse, rg_size(values)));

  rg_array grid = rg_reshape(x, RG_SHAPE(20, 4, 75)), mask = rg_greater(grid, 100);
  rg_list at = rg_nonzero(mask);
  rg_array picked = rg_at(grid, rg_get(at, 0), rg_get(at, 1), rg_get(at, 2));
  assert_same(picked, rg_at(grid, mask));
  assert_same(rg_sum(picked), rg_sum(rg_where(mask, grid, 0)));
}

TEST(large_moves_reach_every_element) {
  static const rg_dtype dtypes[] = {RG_I16, RG_I32, RG_F32, RG_F64};
  for (size_t i = 0; i < sizeof dtypes / sizeof *dtypes; i++) {
    RG_SCOPE;
    rg_array x = rg_reshape(mixed(dtypes[i], 523 * 511, 1009), RG_SHAPE(523, 511));
    rg_array sum = rg_full_like(x, 3);
    rg_add_at(sum, x);
    rg_add_at(sum, rg_at(x, 0));
    rg_add_at(sum, 1);
    assert_same(sum, rg_add(rg_add(x, rg_at(x, 0)), 4));
    assert_same(rg_copy(rg_transpose(x)), rg_transpose(x));
  }
}

TEST(an_op_reads_a_view_in_any_order) {
  rg_array x = harness_counting(RG_SHAPE(5, 5, 5)), y = rg_sin(x);
  const rg_shape orders[] = {RG_SHAPE(0, 1, 2), RG_SHAPE(2, 1, 0), RG_SHAPE(1, 2, 0)};
  for (int i = 0; i < 3; i++) {
    rg_array view = rg_permute_dims(x, orders[i]), gaps = rg_at(view, RG_RANGE(0, 5, 2));
    assert_same(rg_sub(view, y), rg_sub(rg_copy(view), y));
    assert_same(rg_sub(y, view), rg_sub(y, rg_copy(view)));
    assert_same(rg_cumsum(gaps, RG_AXIS(1)), rg_cumsum(rg_copy(gaps), RG_AXIS(1)));
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      harness_test(isin_looks_up_or_searches),
      harness_test(unique_and_nonzero_rebuild_their_input),
      harness_test(large_moves_reach_every_element),
      harness_test(an_op_reads_a_view_in_any_order),
  };
  return harness_run(tests);
}
