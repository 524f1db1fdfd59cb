/* Sparse Jacobians and Hessians against dense ones. */
#include "support/shell.h"
#include "trace/harness.h"

#include <math.h>

enum { N = 12 };

static rg_array point(uint64_t seed) { return rg_normal(rg_rng_new(seed), RG_F64, RG_SHAPE(N)); }

static rg_array sparse_values(const rg_fn *f, rg_array x) {
  return rg_sparse_to_dense(rg_sparse_jacobian(*f, x));
}

/* One compiled pattern must hold at several points. */
static void assert_jacobian(rg_fn f, int entries, int colours) {
  rg_sparse j = rg_sparse_jacobian(f, point(0));
  assert_int_equal(rg_size(rg_sparse_values(j)), entries);
  assert_int_equal(rg_sparse_color_count(j), colours);
  rg_fn sparse = rg_jit(rg_method(sparse_values, &f)), dense = rg_jit(rg_jacobian(f));
  for (int seed = 0; seed < 4; seed++) {
    rg_array wanted = rg_reshape(rg_call1(dense, point(seed)), RG_SHAPE(-1, N));
    assert_values(
        rg_allclose(rg_call1(sparse, point(seed)), wanted, RG_RTOL(1e-10), RG_ATOL(1e-12)), 1);
  }
}

static rg_array stencil(rg_array x) {
  rg_array padded = rg_pad(x, RG_SHAPE(1), RG_SHAPE(1));
  return rg_add(rg_mul(rg_at(padded, RG_RANGE(0, -2)), rg_at(padded, RG_RANGE(2, RG_END))),
                rg_sin(x));
}

static rg_array by_index(rg_array x) {
  rg_array ends = rg_reshape(I32(0, 5, 5, 7, 11, 2), RG_SHAPE(3, 2));
  rg_array flows = rg_prod(rg_take(x, ends), RG_AXIS(1), RG_KEEPDIMS);
  return rg_segment_sum(rg_broadcast_to(flows, RG_SHAPE(3, 2)), rg_sub(ends, 1), N,
                        RG_SKIP_OUT_OF_RANGE);
}

static rg_array overwritten(rg_array x) {
  rg_array y = rg_square(x);
  rg_assign(rg_at(y, I32(3, 4)), rg_at(x, I32(0, 0)));
  rg_assign(rg_at(y, RG_RANGE(8, 10)),
            rg_add(rg_floor(rg_at(x, 1)), rg_stop_gradient(rg_at(x, 2))));
  return y;
}

static rg_array blocks(rg_array x) {
  rg_array m = rg_reshape(x, RG_SHAPE(3, 2, 2));
  return rg_matmul(m, rg_sort(m));
}

static rg_array windows(rg_array x) {
  rg_array image = rg_reshape(x, RG_SHAPE(1, 2, 6));
  rg_array weights = rg_reshape(F64(1, 2, 3, 4), RG_SHAPE(2, 1, 2));
  return rg_concat(rg_ravel(rg_conv(image, weights, RG_GROUPS(2))),
                   rg_ravel(rg_avg_pool(image, RG_SHAPE(2))));
}

static rg_array arrow(rg_array x) {
  return rg_concat(rg_mul(x, rg_at(x, 0)), rg_sum(rg_sin(x), RG_KEEPDIMS));
}

static rg_array constant(rg_array x) { return rg_floor(x); }

TEST(patterns_are_exact_through_moves_and_indices) {
  assert_jacobian(rg_func(stencil), 3 * N - 2, 3);
  assert_jacobian(rg_func(by_index), 9, 3);
  assert_jacobian(rg_func(overwritten), N - 2, 1);
  assert_jacobian(rg_func(blocks), 48, 4);
  assert_jacobian(rg_func(windows), 32, 2);
  assert_jacobian(rg_func(constant), 0, 0);
}

static rg_array branches(rg_array x) {
  rg_array y = rg_copy(x);
  RG_IF (rg_greater(rg_at(x, 0), 0)) {
    rg_assign(y, rg_flip(x));
  }
  RG_ENDIF
  return rg_where(rg_greater(x, 0), y, rg_square(x));
}

static rg_array picked(rg_array x) {
  rg_array m = rg_reshape(x, RG_SHAPE(3, 4)), y = rg_zeros_like(m);
  rg_array row = rg_argmax(rg_at(m, RG_ALL, 0));
  rg_add_at(rg_at(y, rg_remainder(rg_add(row, 1), 3)), rg_at(m, row));
  return y;
}

static rg_array steps(rg_array x) {
  rg_array y = rg_copy(x);
  RG_FOR (i, 1, N) {
    RG_IF (rg_not_equal(rg_remainder(i, 3), 0)) {
      rg_assign(rg_at(y, i), rg_mul(rg_at(y, i), rg_sin(rg_at(y, rg_sub(i, 1)))));
    }
    RG_ENDIF
  }
  return y;
}

static rg_array until_small(rg_array x) {
  rg_array y = rg_mul(x, 10);
  RG_WHILE (rg_greater(rg_max(rg_abs(y)), 1)) rg_assign(y, rg_mul(rg_flip(y), 0.6));
  return y;
}

static rg_array until_spread(rg_array x) {
  rg_array y = rg_mul(x, 10);
  RG_WHILE (rg_greater(rg_max(rg_abs(y)), 1)) rg_assign(y, rg_mul(rg_roll(y, 1), 0.6));
  return y;
}

TEST(what_depends_on_the_data_is_covered) {
  assert_jacobian(rg_func(branches), 2 * N, 2);
  assert_jacobian(rg_func(picked), 3 * N, 3);
  assert_jacobian(rg_func(steps), 2 * N, 3);
  assert_jacobian(rg_func(until_small), 2 * N, 2);
  assert_jacobian(rg_func(until_spread), N * N, N);
}

static rg_array chain_energy(rg_array x, rg_array stiffness) {
  return rg_sum(rg_mul(rg_cosh(rg_sub(rg_diff(x), rg_at(x, 0))), stiffness));
}

static rg_array hessian_size(rg_array stiffness) {
  return rg_sum(
      rg_square(rg_sparse_values(rg_sparse_hessian(rg_func(chain_energy), point(1), stiffness))));
}

TEST(a_full_row_and_column_take_few_products) {
  assert_jacobian(rg_func(arrow), 3 * N - 1, 3);
  rg_array x = rg_linspace(RG_F64, 0, 1, 200);
  rg_sparse h = rg_sparse_hessian(rg_func(chain_energy), x, 2.0);
  assert_int_equal(rg_sparse_color_count(h), 5);
  assert_values(
      rg_allclose(rg_sparse_to_dense(h), rg_call1(rg_hessian(rg_func(chain_energy)), x, 2.0)), 1);
  rg_check_gradient(rg_func(hessian_size), 2.0);
}

static rg_array jacobian_times(rg_array x) {
  return rg_sparse_matmul(rg_sparse_jacobian(rg_func(stencil), x), rg_cos(x));
}

static rg_array coupled(rg_array x) { return rg_mul(x, rg_sum(x)); }

TEST(a_large_jacobian_is_found_and_a_full_one_refused) {
  if (harness_on_interp || harness_on_xla) skip();
  rg_array x = rg_linspace(RG_F64, 0, 9, 16500); /* its square is just over the limit */
  assert_values(
      rg_allclose(jacobian_times(x), rg_get(rg_call(rg_jvp(rg_func(stencil)), x, rg_cos(x)), 1)),
      1);
  rg_sparse_jacobian(rg_func(coupled), x);
  assert_error("may have over 268435456 entries");
}

static const char plain_c[] =
    "void flow(int n, const int *starts, const int *to, const double *u, double *r) {\n"
    "  for (int i = 0; i < n; i++) r[i] = 0;\n"
    "  for (int i = 0; i < n; i++)\n"
    "    for (int k = starts[i]; k < starts[i + 1]; k++) {\n"
    "      double d = u[i] * u[to[k]];\n"
    "      if (d > 0) r[i] += d; else r[to[k]] -= d * d;\n"
    "    }\n"
    "}\n";

static const char plain_fortran[] = "subroutine flow(n, starts, to, u, r)\n"
                                    "  integer :: n, starts(n + 1), to(*), i, k\n"
                                    "  real(8) :: u(n), r(n), d\n"
                                    "  r = 0\n"
                                    "  do i = 1, n\n"
                                    "    do k = starts(i) + 1, starts(i + 1)\n"
                                    "      d = u(i) * u(to(k) + 1)\n"
                                    "      if (d > 0) r(i) = r(i) + d\n"
                                    "      if (d <= 0) r(to(k) + 1) = r(to(k) + 1) - d * d\n"
                                    "    end do\n"
                                    "  end do\n"
                                    "end subroutine\n";

typedef struct {
  rg_fn flow;
  rg_array starts, to;
} network;

static rg_array residual(const network *net, rg_array u) {
  rg_array r = rg_zeros_like(u);
  rg_call(net->flow, N, net->starts, net->to, u, r);
  return r;
}

static void check_imported(const char *command, const char *name, const char *text) {
  if (harness_on_xla) skip();
  test_need_command(command);
  test_scratch_write(name, text);
  const network net = {rg_import(test_scratch_path(name), "flow", ""),
                       I32(0, 2, 2, 3, 3, 3, 3, 3, 3, 3, 3, 3, 4), I32(4, 5, 9, 0)};
  rg_fn f = rg_method(residual, &net), compiled = rg_jit(rg_method(sparse_values, &f));
  assert_jacobian(f, 14, 4);
  rg_call(compiled, point(0));
  rg_assign(rg_at(net.to, 0), 6);
  rg_call(compiled, point(0));
  assert_error("changed");
}

TEST(imported_c_has_its_pattern) { check_imported("clang-19", "flow.c", plain_c); }
TEST(imported_fortran_has_its_pattern) {
  check_imported("flang-new-19", "flow.f90", plain_fortran);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      harness_test(patterns_are_exact_through_moves_and_indices),
      harness_test(what_depends_on_the_data_is_covered),
      harness_test(a_full_row_and_column_take_few_products),
      harness_test(a_large_jacobian_is_found_and_a_full_one_refused),
      harness_test(imported_c_has_its_pattern),
      harness_test(imported_fortran_has_its_pattern),
  };
  return harness_run(tests);
}
