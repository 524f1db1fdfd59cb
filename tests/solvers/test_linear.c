/* Direct and iterative linear solvers against dense solves, and their derivatives. */
#include "trace/harness.h"

#include <math.h>

enum { N = 30 };

static void assert_near(rg_array x, rg_array y, double tolerance) {
  assert_values(rg_allclose(x, y, RG_RTOL(tolerance), RG_ATOL(tolerance)), 1);
}

static rg_array noise(uint64_t seed, rg_dtype dtype, rg_shape shape) {
  return rg_normal(rg_rng_new(seed), dtype, shape);
}

/* Flow round a ring, with links across it. It is symmetric if there is no wind. */
static rg_sparse ring(rg_array wind) {
  rg_array rows = rg_reshape(rg_arange(RG_I32, 0, N), RG_SHAPE(N, 1));
  rg_array columns = rg_remainder(rg_add(rows, I32(0, 1, -1, 7, -7)), N);
  return rg_sparse_from_triplets(
      rows, columns, rg_add(F64(4.3, -1, -1, -1, -1), rg_mul(F64(0, 1, -1, 0.5, 0), wind)),
      RG_SHAPE(N, N));
}

typedef enum { DIRECT, GMRES, BICGSTAB, CUSTOM, METHODS } method;

static rg_array by_dense(const rg_sparse *a, rg_array b) {
  return rg_solve(rg_sparse_to_dense(*a), b);
}

static rg_array by_dense_adjoint(const rg_sparse *a, rg_array b) {
  return rg_solve(rg_conj(rg_transpose(rg_sparse_to_dense(*a))), b);
}

static rg_array solve_by(const method *how, rg_array wind, rg_array b) {
  static rg_sparse a;
  a = ring(wind);
  rg_fn f = rg_sparse_operator(a),
        help = rg_dtype_of(wind) == RG_F64 ? rg_incomplete_lu(a) : rg_jacobi(a);
  switch (*how) {
  case DIRECT: return rg_sparse_solve(a, b);
  case GMRES: return rg_get(rg_gmres(f, b, RG_RESTART(7), RG_PRECONDITIONER(help)), 0);
  case BICGSTAB: return rg_get(rg_bicgstab(f, b, RG_PRECONDITIONER(help)), 0);
  case CUSTOM:
    return rg_get(
        rg_custom_linear_solve(f, rg_method(by_dense, &a, RG_UNCHECKED), b,
                               RG_ADJOINT_SOLVER(rg_method(by_dense_adjoint, &a, RG_UNCHECKED))),
        0);
  default: return by_dense(&a, b);
  }
}

static rg_array loss_by(const method *how, rg_array wind, rg_array b) {
  return rg_sum(rg_square(rg_abs(rg_add(solve_by(how, wind, b), 1))));
}

TEST(each_method_has_the_dense_solution_and_its_gradients) {
  if (harness_on_xla) skip();
  static const method methods[] = {DIRECT, GMRES, BICGSTAB, CUSTOM, METHODS};
  for (int is_complex = 0; is_complex < 2; is_complex++) {
    const rg_dtype dtype = is_complex ? RG_C128 : RG_F64;
    rg_array wind = noise(1, dtype, RG_SHAPE()), b = noise(2, dtype, RG_SHAPE(N));
    rg_list wanted =
        rg_call(rg_value_and_grad(rg_method(loss_by, &methods[METHODS]), RG_WRT(0, 1)), wind, b);
    for (method m = 0; m < METHODS; m++) {
      rg_list got =
          rg_call(rg_value_and_grad(rg_method(loss_by, &methods[m]), RG_WRT(0, 1)), wind, b);
      for (int i = 0; i < 3; i++) assert_near(rg_get(got, i), rg_get(wanted, i), 1e-8);
    }
  }
}

TEST(a_direct_solve_has_second_derivatives_and_batches) {
  if (harness_on_xla) skip();
  static const method direct = DIRECT, dense = METHODS;
  rg_array b = noise(3, RG_F64, RG_SHAPE(N, 2)), winds = F64(0.3, 5);
  rg_array found[2];
  for (int i = 0; i < 2; i++)
    found[i] = rg_call1(
        rg_vmap(rg_hessian(rg_method(loss_by, i ? &dense : &direct)), RG_IN_AXES(0, RG_SHARED)),
        winds, b);
  assert_near(found[0], found[1], 1e-9);
}

TEST(kept_factors_follow_the_values) {
  rg_sparse a = rg_sparse_from_triplets(I32(0, 1), I32(1, 0), F32(2, 4), RG_SHAPE(2, 2));
  for (int i = 1; i < 4; i++) {
    rg_assign(rg_at(rg_sparse_values(a), 0), i);
    assert_values(rg_sparse_solve(a, I32(6, 8)), 2, 6.0 / i);
  }
}

TEST(incomplete_factors_save_steps) {
  rg_sparse a = ring(rg_copy(0.0));
  rg_array b = noise(4, RG_F64, RG_SHAPE(N));
  rg_list plain = rg_cg(rg_sparse_operator(a), b),
          helped = rg_cg(rg_sparse_operator(a), b, RG_PRECONDITIONER(rg_incomplete_lu(a)));
  assert_near(rg_get(helped, 0), rg_get(plain, 0), 1e-9);
  rg_array rows = rg_arange(RG_I32, 0, N); /* those of a triangle are exact */
  a = rg_sparse_from_triplets(rows, rg_stack(rows, rg_floor_divide(rows, 2)), 1.5, RG_SHAPE(N, N));
  assert_values(
      rg_get(rg_gmres(rg_sparse_operator(a), b, RG_PRECONDITIONER(rg_incomplete_lu(a))), 2), 1);
}

static rg_array halve(rg_array b) { return rg_mul(b, 0.5); }

TEST(failures_are_errors) {
  rg_sparse singular = ring(rg_copy(0.1));
  rg_array values = rg_sparse_values(singular), b = noise(5, RG_F64, RG_SHAPE(N));
  rg_sparse_solve(rg_sparse_from_triplets(I32(0, 1), 0, 1.0, RG_SHAPE(2, 2)), F64(1, 2));
  assert_error("rg_sparse_solve", "singular");
  rg_sparse_solve(rg_sparse_from_triplets(0, 0, 1.0, RG_SHAPE(2, 2)), F64(0, 0));
  assert_error("singular");
  rg_add_at(values,
            rg_where(rg_greater(values, 4), -0.35, 0)); /* each row sums to 0, but for rounding */
  assert_values(rg_all(rg_isnan(rg_sparse_solve(singular, b, RG_ALLOW_SINGULAR))), 1);
  rg_gmres(rg_sparse_operator(singular), b, RG_MAX_STEPS(5));
  assert_error("rg_gmres", "at step 5", "RG_ALLOW_UNCONVERGED");
  assert_values(
      rg_get(rg_bicgstab(rg_sparse_operator(singular), b, RG_MAX_STEPS(5), RG_ALLOW_UNCONVERGED),
             1),
      0);
  rg_custom_linear_solve(rg_func(halve), rg_func(halve), b);
  assert_error("see that the solver inverts f");
  rg_assign(rg_at(values, 3), NAN);
  rg_sparse_solve(singular, b);
  assert_error("not finite");
  rg_sparse swap = rg_sparse_from_triplets(I32(0, 1), I32(1, 0), 1.0, RG_SHAPE(2, 2));
  rg_incomplete_lu(swap);
  assert_error("the pivot 0 in row 0");
  rg_jacobi(swap);
  assert_error("0 on its diagonal");
}

static rg_array solve_ring(rg_array b) { return rg_sparse_solve(ring(rg_copy(0.0)), b); }

TEST(a_direct_solve_cannot_be_exported) {
  rg_export(rg_func(solve_ring), "ring.o", rg_ones(RG_F64, RG_SHAPE(N)));
  assert_error("cannot export 'rg_sparse_solve'", "rg_gmres");
}

/* Two diagonals above the main one, and one below. */
static rg_array banded(rg_array bands, rg_array b) { return rg_solve_banded(bands, 1, b); }

static rg_array unpacked(rg_array bands) {
  rg_array a = rg_zeros(rg_dtype_of(bands), RG_SHAPE(7, 7));
  for (int k = 0; k < 4; k++)
    rg_add_at(a, rg_mul(rg_eye(RG_F64, 7, RG_OFFSET(2 - k)), rg_at(bands, k)));
  return a;
}

TEST(banded_solves_swap_rows) {
  if (harness_on_xla) skip();
  rg_array bands = noise(6, RG_C128, RG_SHAPE(4, 7)), b = noise(7, RG_F64, RG_SHAPE(7, 2));
  rg_assign(rg_at(bands, 2, 0), 0);
  assert_near(banded(bands, b), rg_solve(unpacked(bands), b), 1e-10);
  rg_check_gradient(rg_func(banded), rg_real(bands), b, RG_WRT(0, 1));
  assert_values(rg_solve_tridiagonal(1, F64(0, 0, 2), F64(3, 1), F64(6, 4, 8)), 1, 2, 3);
  assert_values(rg_solve_banded(rg_reshape(F64(2, 4), RG_SHAPE(1, 2)), 0, F64(1, 1)), 0.5, 0.25);
  rg_solve_tridiagonal(-0.1, F64(0.1, 0.2, 0.1), -0.1, F64(1, 2, 3));
  assert_error("singular", "RG_ALLOW_SINGULAR");
}

TEST(a_fine_mesh_is_not_singular_in_single_precision) {
  enum { SIZE = 3001 };
  rg_array b = rg_full(RG_F32, RG_SHAPE(SIZE), 0.3), i = rg_arange(RG_I32, 0, SIZE - 1),
           next = rg_add(i, 1);
  assert_values(rg_max(rg_solve_tridiagonal(-1, 2, -1, b)), 0.3 * 1501 * 1501 / 2);
  rg_sparse a = rg_sparse_from_triplets(
      rg_concat(i, next, i, I32(SIZE - 1)), rg_concat(next, i, i, I32(SIZE - 1)),
      rg_concat(rg_full(RG_F32, RG_SHAPE(2 * SIZE - 2), -1), rg_full_like(b, 2)),
      RG_SHAPE(SIZE, SIZE));
  assert_int_equal(rg_dtype_of(rg_sparse_solve(a, b)), RG_F32);
  assert_values(rg_max(rg_sparse_solve(a, b)), 0.3 * 1501 * 1501 / 2);
}

static rg_array times(rg_array x, rg_array a) { return rg_matmul(a, x); }

static rg_array any_converges(rg_array factor, rg_array b) {
  rg_array a = rg_matmul(factor, rg_transpose(factor));
  return rg_any(rg_stack(rg_get(rg_cg(rg_func(times), b, a, RG_ALLOW_UNCONVERGED), 1),
                         rg_get(rg_gmres(rg_func(times), b, a, RG_ALLOW_UNCONVERGED), 1),
                         rg_get(rg_bicgstab(rg_func(times), b, a, RG_ALLOW_UNCONVERGED), 1)));
}

TEST(a_system_with_no_solution_does_not_converge) {
  if (harness_on_xla) skip();
  assert_values(
      rg_any(rg_call1(rg_vmap(rg_func(any_converges)), noise(1, RG_F64, RG_SHAPE(40, 3, 2)),
                      noise(2, RG_F64, RG_SHAPE(40, 3)))),
      0);
}

/* At the solve, the sorted rows are dead, and `sums` is still needed. */
static rg_array around_a_solve(const rg_sparse *a, rg_array b) {
  rg_array sums = rg_sum(rg_sort(rg_outer(b, F64(2, -1, 4, 3))), RG_AXIS(1));
  return rg_div(rg_sparse_solve(*a, sums), sums);
}

TEST(large_factors_take_only_idle_memory) {
  enum { SIZE = 1 << 18 };
  rg_array i = rg_arange(RG_I32, 0, SIZE);
  rg_sparse a =
      rg_sparse_from_triplets(i, rg_stack(i, rg_bitwise_xor(i, 1)),
                              rg_reshape(F64(2, 0), RG_SHAPE(2, 1)), RG_SHAPE(SIZE, SIZE));
  rg_array shares =
      rg_call1(rg_jit(rg_method(around_a_solve, &a)), rg_add(rg_astype(i, RG_F64), 1));
  assert_values(rg_stack(rg_min(shares), rg_max(shares)), 0.5, 0.5);
}

static rg_array twice_solved(rg_array a, rg_array b) {
  rg_list lu = rg_lu_factor(a);
  return rg_lu_solve(lu, rg_lu_solve(lu, b));
}

TEST(dense_factors_serve_many_solves) {
  if (harness_on_xla) skip();
  rg_array a = noise(8, RG_F64, RG_SHAPE(5, 5)), b = noise(9, RG_F64, RG_SHAPE(5));
  FOR_MODES(f, rg_func(twice_solved))
  assert_near(rg_call1(f, a, b), rg_solve(a, rg_solve(a, b)), 1e-10);
  rg_check_gradient(rg_func(twice_solved), a, b, RG_WRT(0, 1));
  rg_lu_factor(rg_ones_like(a));
  assert_error("rg_lu_factor", "singular");
  rg_lu_solve(rg_list_of(a), b);
  assert_error("the list that rg_lu_factor returns");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      harness_test(each_method_has_the_dense_solution_and_its_gradients),
      harness_test(a_direct_solve_has_second_derivatives_and_batches),
      harness_test(kept_factors_follow_the_values),
      harness_test(incomplete_factors_save_steps),
      harness_test(failures_are_errors),
      harness_test(a_direct_solve_cannot_be_exported),
      harness_test(banded_solves_swap_rows),
      harness_test(a_fine_mesh_is_not_singular_in_single_precision),
      harness_test(a_system_with_no_solution_does_not_converge),
      harness_test(large_factors_take_only_idle_memory),
      harness_test(dense_factors_serve_many_solves),
  };
  return harness_run(tests);
}
