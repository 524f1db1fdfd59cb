/* What would drop data or give a meaningless number is an error or NaN, eager and compiled, unless
 * a tag asks for it. */
#include "trace/harness.h"

#include <math.h>

#define ONES rg_ones(RG_F64, RG_SHAPE(4))
#define TABLE rg_reshape(F64(1, 2, 3), RG_SHAPE(3, 1))
#define LOGITS rg_zeros(RG_F64, RG_SHAPE(4, 3))

/* Defines the sum of a call of x, as `name` without the tag and as `name_on_purpose` with it. */
#define BOTH_WAYS(name, tag, function, ...)                                                        \
  static rg_array name(rg_array x) { return rg_sum(function(__VA_ARGS__)); }                       \
  static rg_array name##_on_purpose(rg_array x) { return rg_sum(function(__VA_ARGS__, tag)); }

#define FIRST_OF_NONZERO(...) rg_get(rg_nonzero(__VA_ARGS__), 0)
#define COUNTS_OF_UNIQUE(...) rg_get(rg_unique_counts(__VA_ARGS__), 1)

BOTH_WAYS(counts, RG_SKIP_OUT_OF_RANGE, rg_bincount, x, 3)
BOTH_WAYS(sums, RG_SKIP_OUT_OF_RANGE, rg_segment_sum, ONES, x, 3)
BOTH_WAYS(products, RG_SKIP_OUT_OF_RANGE, rg_segment_prod, ONES, x, 3)
BOTH_WAYS(means, RG_SKIP_OUT_OF_RANGE, rg_segment_mean, ONES, x, 3)
BOTH_WAYS(maxima, RG_SKIP_OUT_OF_RANGE, rg_segment_max, ONES, x, 3)
BOTH_WAYS(minima, RG_SKIP_OUT_OF_RANGE, rg_segment_min, ONES, x, 3)
BOTH_WAYS(hot, RG_SKIP_OUT_OF_RANGE, rg_one_hot, RG_F32, x, 3)
BOTH_WAYS(rows, RG_SKIP_OUT_OF_RANGE, rg_embedding, TABLE, x)
BOTH_WAYS(loss, RG_SKIP_OUT_OF_RANGE, rg_cross_entropy, LOGITS, x, RG_SMOOTHING(0.1))
BOTH_WAYS(places, RG_TRUNCATE, FIRST_OF_NONZERO, x, RG_SIZE(2))
BOTH_WAYS(distinct, RG_TRUNCATE, rg_unique_values, x, RG_SIZE(3))
BOTH_WAYS(frequencies, RG_TRUNCATE, COUNTS_OF_UNIQUE, x, RG_SIZE(3))
BOTH_WAYS(repeated, RG_TRUNCATE, rg_repeat, F64(1, 2, 3, 4), x, RG_SIZE(5))

typedef struct {
  rg_fn plain, on_purpose;
  double sum; /* on purpose */
} pair;

#define PAIR(name, sum)                                                                            \
  { rg_func(name), rg_func(name##_on_purpose), sum }

TEST(an_id_out_of_range_is_an_error) {
  const pair pairs[] = {PAIR(counts, 3), PAIR(sums, 3),   PAIR(products, 3),
                        PAIR(means, 3),  PAIR(maxima, 3), PAIR(minima, 3),
                        PAIR(hot, 3),    PAIR(rows, 6),   PAIR(loss, log(3))};
  for (const pair *p = pairs; p < pairs + sizeof pairs / sizeof *pairs; p++) {
    FOR_MODES(f, p->plain) {
      assert_true(rg_is_valid(rg_call1(f, I32(0, 1, 2, 2))));
      rg_call(f, I32(0, 1, 3, 2));
      assert_error("3 is not from 0 to 2", "RG_SKIP_OUT_OF_RANGE");
      rg_call(f, I32(0, 1, -1, 2));
      assert_error("-1 is not from 0 to 2");
    }
    FOR_MODES(f, p->on_purpose) {
      assert_values(rg_call1(f, I32(0, 1, 3, 2)), p->sum);
      assert_values(rg_call1(f, I32(0, 1, -100, 2)), p->sum);
    }
  }
}

TEST(a_result_that_does_not_fit_is_an_error) {
  const pair pairs[] = {PAIR(places, 3), PAIR(distinct, 3), PAIR(frequencies, 3),
                        PAIR(repeated, 16)};
  for (const pair *p = pairs; p < pairs + sizeof pairs / sizeof *pairs; p++) {
    FOR_MODES(f, p->plain) {
      assert_true(rg_is_valid(rg_call1(f, I32(0, 0, 2, 3)))); /* which just fits */
      rg_call(f, I32(0, 1, 2, 3));
      assert_error("the result has the length", "RG_TRUNCATE");
    }
    FOR_MODES(f, p->on_purpose) assert_values(rg_call1(f, I32(0, 1, 2, 3)), p->sum);
  }
}

static rg_array matrix(rg_array elements, int64_t n) {
  return rg_reshape(elements, RG_SHAPE(n, n));
}

TEST(a_pivot_that_is_only_rounding_gives_nan) {
  rg_array singular = rg_div(matrix(F64(1, 2, 3, 4, 5, 6, 7, 8, 9), 3), 10);
  rg_array scaled = matrix(F64(1e-30, 1e-30, 0, 1, 2, 0, 0, 0, 1e30), 3);
  rg_array found = rg_solve(rg_stack(singular, scaled), F64(2e-30, 3, 1e30), RG_ALLOW_SINGULAR);
  assert_values(rg_isnan(rg_at(found, 0)), 1, 1, 1);
  assert_values(rg_at(found, 1), 1, 1, 1);
  assert_values(rg_all(rg_isnan(rg_inv(singular, RG_ALLOW_SINGULAR))), 1);
  rg_array factor = matrix(F64(1, 0, 1, 2e-8), 2);
  assert_values(rg_isnan(rg_cholesky_solve(factor, F64(1, 2), RG_ALLOW_SINGULAR)), 1, 1);
  assert_values(
      rg_isnan(rg_cholesky_solve(rg_transpose(factor), F64(1, 2), RG_UPPER, RG_ALLOW_SINGULAR)), 1,
      1);
}

TEST(a_singular_matrix_is_an_error) {
  rg_array singular = matrix(F64(1, 2, 2, 4), 2), b = F64(1, 2);
  rg_solve(rg_stack(rg_mul(singular, NAN), singular), b);
  assert_error("rg_solve", "singular", "RG_ALLOW_SINGULAR");
  rg_inv(rg_complex(singular, 0));
  assert_error("rg_inv", "singular");
  rg_cholesky_solve(matrix(F64(1, 0, 1, 2e-8), 2), b);
  assert_error("rg_cholesky_solve", "singular");
  rg_solve_triangular(matrix(F64(1, 0, 1, 0), 2), b);
  assert_error("rg_solve_triangular", "singular");
  assert_values(rg_solve_triangular(matrix(F64(1, 0, 1, 0), 2), b, RG_UNIT_DIAGONAL), 1, 1);
}

int main(void) {
  const struct CMUnitTest tests[] = {harness_test(an_id_out_of_range_is_an_error),
                                     harness_test(a_result_that_does_not_fit_is_an_error),
                                     harness_test(a_pivot_that_is_only_rounding_gives_nan),
                                     harness_test(a_singular_matrix_is_an_error)};
  return harness_run(tests);
}
