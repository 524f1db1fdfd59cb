/* The library where NumPy cannot be its judge: on ragged rows, in bf16, on matrices that have no
 * answer, and short of memory. */
#include "trace/harness.h"

#include "base/alloc.h"

#include <math.h>

/* Rows */

static rg_list statistics(rg_array row) {
  rg_array order = rg_argsort(row, RG_DESCENDING), weights = rg_softmax(row);
  return rg_list_of(rg_var(row), rg_std(row, RG_CORRECTION(1)), rg_logsumexp(row), rg_prod(row),
                    rg_vector_norm(row), rg_vecdot(weights, rg_sort(row)),
                    rg_sum(rg_mul(order, row)), rg_count_nonzero(row), rg_all(row), rg_any(row),
                    rg_sum(rg_cummax(row)), rg_sum(rg_cumprod(row)), rg_sum(rg_ones_like(row)),
                    rg_allclose(row, 2), rg_nanvar(rg_sqrt(row)), rg_dot(row, row),
                    rg_sum(rg_pow(2, order)), rg_sum(rg_log_softmax(row)));
}

TEST(a_ragged_row_gives_what_a_vector_gives) {
  const int offsets[] = {0, 3, 3, 4, 8};
  rg_array values = F64(1, -2, 0.5, 2, 0, 3, 3, -1);
  rg_list by_row =
      rg_map_rows(rg_func(statistics), rg_ragged(values, rg_from(offsets, RG_I32, RG_SHAPE(5))));
  for (int row = 0; row < 4; row++) {
    rg_list alone = statistics(rg_at(values, RG_RANGE(offsets[row], offsets[row + 1])));
    for (int i = 0; i < rg_count(alone); i++) {
      const double got = rg_item(rg_at(rg_get(by_row, i), row)), wanted = rg_item(rg_get(alone, i));
      if (got != wanted && !(fabs(got - wanted) < 1e-12) && !(isnan(got) && isnan(wanted)))
        fail_msg("result %d of row %d is %g, not %g", i, row, got, wanted);
    }
  }
}

/* Narrow floats */

static rg_list formulas(rg_array x) {
  rg_array image = rg_reshape(x, RG_SHAPE(1, 1, -1)), matrix = rg_reshape(x, RG_SHAPE(-1, 2));
  return rg_list_of(rg_gelu(x), rg_softplus(x), rg_softmax(x), rg_layer_norm(x), rg_var(x),
                    rg_logsumexp(x), rg_cumsum(x), rg_median(x), rg_hypot(x, 3),
                    rg_log10(rg_abs(x)), rg_floor_divide(x, 0.25), rg_avg_pool(image, RG_SHAPE(3)),
                    rg_attention(matrix, matrix, matrix), rg_cross_entropy(x, 1), rg_vector_norm(x),
                    rg_sort(x));
}

TEST(a_formula_rounds_to_a_narrow_float_only_once) {
  for (rg_dtype narrow = RG_F16; narrow <= RG_BF16; narrow++) {
    rg_array x = rg_astype(F32(0.3, -1.7, 2.9, 0.011, -0.6, 1.23), narrow);
    rg_list wide = formulas(rg_astype(x, RG_F32));
    FOR_MODES(f, rg_func(formulas)) {
      rg_list got = rg_call(f, x);
      for (int i = 0; i < rg_count(wide); i++) {
        assert_int_equal(rg_dtype_of(rg_get(got, i)), narrow);
        if (rg_item(rg_all(rg_equal(rg_get(got, i), rg_astype(rg_get(wide, i), narrow)))) != 1)
          fail_msg("result %d differs in %s", i, rg_dtype_name(narrow));
      }
    }
  }
}

/* Matrices with no answer */

static rg_list factorise_all(rg_array a) {
  return rg_list_of(rg_inv(a), rg_cholesky(a), rg_svd(a), rg_eigh(a), rg_eig(a), rg_pinv(a),
                    rg_det(a));
}

TEST(nan_stays_in_its_own_matrix_of_a_batch) {
  for (int size = 3; size <= 40; size += 37) {
    rg_array identity = rg_eye(RG_F64, size), batch = rg_stack(identity, identity);
    rg_assign(rg_at(batch, 1, 1, 1), NAN);
    FOR_MODES(f, rg_func(factorise_all)) {
      rg_list got = rg_call(f, batch);
      for (int i = 0; i < rg_count(got); i++) {
        rg_array is_nan = rg_isnan(rg_get(got, i));
        if (rg_item(rg_any(rg_at(is_nan, 0))) != 0 || rg_item(rg_any(rg_at(is_nan, 1))) != 1)
          fail_msg("result %d of size %d", i, size);
      }
    }
  }
}

static rg_array determinant(rg_array diagonal) { return rg_det(rg_diag(diagonal)); }

TEST(a_singular_determinant_has_its_gradient) {
  rg_fn gradient = rg_grad(rg_func(determinant));
  assert_values(rg_call1(gradient, F64(2, 0, 3)), 0, 6, 0);
  assert_values(rg_call1(gradient, F32(0, 0, 0, 0)), 0, 0, 0, 0);
  for (int zero = 0; zero < 4; zero++) {
    rg_array diagonal = F32(1e-9, 2, 1e9, 2);
    rg_assign(rg_at(diagonal, zero), 0);
    rg_array slopes = rg_call1(gradient, diagonal);
    assert_values(
        rg_div(rg_vector_norm(slopes), rg_prod(rg_where(rg_equal(diagonal, 0), 1, diagonal))), 1);
  }
  rg_array curvature = rg_call1(rg_hessian(rg_func(determinant)), F64(2, 0, 3, 4));
  assert_values(rg_isnan(rg_at(curvature, 0, 1)), 1);
}

static rg_array sum_of_factor(rg_array diagonal) { return rg_sum(rg_cholesky(rg_diag(diagonal))); }

static rg_array sum_of_inverse(rg_array diagonal) {
  return rg_sum(rg_inv(rg_diag(diagonal), RG_ALLOW_SINGULAR));
}

TEST(a_failed_factorisation_has_no_gradient_either) {
  assert_values(rg_isnan(rg_call1(rg_grad(rg_func(sum_of_factor)), F64(1, -1))), 1, 1);
  assert_values(rg_isnan(rg_call1(rg_grad(rg_func(sum_of_inverse)), F64(1, 0))), 1, 1);
}

/* Memory */

static _Atomic int allowed;

static bool fail_one(void) { return allowed-- != 0; }

static rg_array bowl(rg_array x) { return rg_sum(rg_square(rg_sub(x, 3))); }

static rg_array doubled(rg_array x) { return rg_mul(x, 2); }

/* The functions that hold objects of their own. It returns 5. */
static double use_objects(void) {
  RG_SCOPE;
  rg_list params = rg_named("x", rg_ones(RG_F64, RG_SHAPE(2)));
  rg_optimizer_step(rg_sgd(params, 0.5, RG_MOMENTUM(0.5)), params, rg_ones(RG_F64, RG_SHAPE(2)));
  rg_array half = rg_unique_values(rg_find(params, "x"));
  rg_array quarter = rg_get(rg_cg(rg_func(doubled), half), 0);
  rg_array three = rg_get(rg_lbfgs(rg_func(bowl), quarter), 0);
  rg_array one = rg_integers(rg_rng_split(rg_rng_new(0)), RG_I32, RG_SHAPE(), 1, 2);
  rg_array stored = rg_get(rg_load("tests/array/expected.npz"), 0);
  return rg_item(
      rg_round(rg_add(rg_einsum("i,i", three, half), rg_add(rg_mul(one, 2.5), rg_ndim(stored)))));
}

TEST(any_allocation_may_fail) {
  if (harness_on_xla) skip();
  rg_set_backend("interp");
  for (int fails_at = 0;; fails_at += 1 + fails_at / 50) {
    allowed = fails_at;
    base_alloc_permit = fail_one;
    const double result = use_objects();
    base_alloc_permit = NULL;
    if (rg_failed() ? rg_error_status() != RG_NO_MEMORY : result != 5)
      fail_msg("allocation %d: %g, %s", fails_at, result, rg_error_message());
    rg_clear_error();
    if (allowed >= 0) break;
  }
  assert_true(harness_errors > 0);
}

int main(void) {
  const struct CMUnitTest tests[] = {harness_test(a_ragged_row_gives_what_a_vector_gives),
                                     harness_test(a_formula_rounds_to_a_narrow_float_only_once),
                                     harness_test(nan_stays_in_its_own_matrix_of_a_batch),
                                     harness_test(a_singular_determinant_has_its_gradient),
                                     harness_test(a_failed_factorisation_has_no_gradient_either),
                                     harness_test(any_allocation_may_fail)};
  return harness_run(tests);
}
