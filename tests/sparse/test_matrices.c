/* Sparse matrices against their dense forms, and their files. */
#include "support/shell.h"
#include "trace/harness.h"

#include <math.h>
#include <string.h>
#include <unistd.h>

static void assert_same(rg_array x, rg_array y) {
  assert_int_equal(rg_size(x), rg_size(y));
  assert_values(rg_allclose(x, y, RG_RTOL(1e-13), RG_ATOL(1e-13)), 1);
}

/* Its positions repeat, and some of its rows are empty. */
static rg_sparse random_matrix(uint64_t seed, int rows, int columns) {
  rg_rng rng = rg_rng_new(seed);
  const rg_shape count = RG_SHAPE(2 * rows);
  return rg_sparse_from_triplets(rg_integers(rng, RG_I64, count, 0, rows),
                                 rg_integers(rng, RG_U8, count, 0, columns),
                                 rg_normal(rng, RG_F64, count), RG_SHAPE(rows, columns));
}

TEST(triplets_add_up_and_broadcast) {
  rg_sparse a =
      rg_sparse_from_triplets(I32(2, 0, 2, 0), I32(1, 3, 1, 0), F32(1, 2, 3, 4), RG_SHAPE(3, 4));
  assert_values(rg_sparse_starts(a), 0, 2, 2, 3);
  assert_values(rg_sparse_rows(a), 0, 0, 2);
  assert_values(rg_sparse_columns(a), 0, 3, 1);
  assert_values(rg_sparse_values(a), 4, 2, 4);
  assert_values(rg_sparse_diagonal(a), 4, 0, 0);
  assert_int_equal(rg_sparse_shape(a).dims[1], 4);
  a = rg_sparse_from_triplets(rg_reshape(I32(0, 1), RG_SHAPE(2, 1)), I32(1, 1), 1.5,
                              RG_SHAPE(2, 2));
  assert_values(rg_sparse_to_dense(a), 0, 3, 0, 3);
  rg_array none = rg_zeros(RG_I32, RG_SHAPE(0));
  a = rg_sparse_from_triplets(none, none, 1.0, RG_SHAPE(2, 2));
  assert_values(rg_sparse_matmul(rg_sparse_add(a, rg_sparse_product(a, a)), F64(1, 2)), 0, 0);
}

TEST(arithmetic_is_that_of_the_dense_matrices) {
  rg_sparse a = random_matrix(1, 9, 6), b = random_matrix(2, 6, 9);
  rg_array dense = rg_sparse_to_dense(a), other = rg_sparse_to_dense(b),
           x = harness_counting(RG_SHAPE(6, 2));
  assert_same(rg_sparse_matmul(a, x), rg_matmul(dense, x));
  assert_same(rg_sparse_matmul(a, rg_complex(x, 1.0)), rg_matmul(dense, rg_complex(x, 1.0)));
  assert_same(rg_sparse_to_dense(rg_sparse_product(a, b)), rg_matmul(dense, other));
  assert_same(rg_sparse_to_dense(rg_sparse_add(rg_sparse_scale(a, 2), rg_sparse_transpose(b))),
              rg_add(rg_mul(dense, 2), rg_transpose(other)));
}

static rg_array bent(const rg_sparse *a, rg_array values, rg_array x) {
  rg_sparse own = rg_sparse_with_values(*a, values);
  return rg_sin(
      rg_sparse_matmul(rg_sparse_add(own, rg_sparse_product(rg_sparse_transpose(own), own)), x));
}

TEST(values_are_differentiated_and_batched) {
  const rg_sparse a = random_matrix(3, 5, 5);
  rg_fn f = rg_method(bent, &a);
  rg_array values = rg_sparse_values(a), x = F64(1, -1, 0.5, 0.2, 0.3);
  rg_check_gradient(f, values, x, RG_WRT(0, 1));
  rg_array both =
      rg_call1(rg_vmap(f, RG_IN_AXES(0, RG_SHARED)), rg_stack(rg_mul(values, 2), values), x);
  assert_same(rg_at(both, 1), bent(&a, values, x));
}

static rg_array times(const rg_sparse *a, rg_array x) { return rg_sparse_matmul(*a, x); }

TEST(wrapped_values_are_read_at_each_call) {
  double values[] = {1, 2, 3};
  const rg_sparse a = rg_sparse_from_csr(I32(0, 2, 3), I32(0, 1, 1),
                                         rg_wrap(values, RG_F64, RG_SHAPE(3)), RG_SHAPE(2, 2));
  rg_fn f = rg_jit(rg_method(times, &a));
  assert_values(rg_call1(f, F64(1, 10)), 21, 30);
  values[2] = 5;
  assert_values(rg_call1(f, F64(1, 10)), 21, 50);
}

/* On the cpu back end, a routine computes it. */
TEST(a_large_product_is_the_same) {
  rg_array i = rg_arange(RG_I64, 0, 70000), x = rg_linspace(RG_F64, 0, 1, 300);
  const rg_sparse a = rg_sparse_from_triplets(rg_remainder(rg_square(i), 2999),
                                              rg_remainder(i, 300), rg_sin(i), RG_SHAPE(2999, 300));
  rg_array dense = rg_sparse_to_dense(a), wanted = rg_matmul(dense, x);
  rg_fn f = rg_jit(rg_method(times, &a));
  assert_same(rg_call1(f, x), wanted);
  assert_same(rg_at(rg_call1(rg_vmap(f), rg_stack(x, x)), 1), wanted);
  assert_same(rg_get(rg_call(rg_jvp(f), x, x), 1), wanted);
  assert_values(rg_allclose(rg_get(rg_call(rg_vjp(f), x, wanted), 1), rg_matmul(wanted, dense)), 1);
  assert_null(strstr(rg_hlo(f, x), "custom_call"));
  rg_sparse wide =
      rg_sparse_from_triplets(0, i, 1.0, RG_SHAPE(1, 70000)); /* too wide for offsets */
  assert_values(rg_sparse_matmul(wide, i), 69999 * 35000.0);
  rg_sparse narrow = rg_sparse_with_values(a, rg_astype(rg_sparse_values(a), RG_F32));
  assert_values(rg_allclose(rg_sparse_matmul(narrow, rg_astype(x, RG_F32)), wanted, RG_ATOL(1e-4)),
                1);
}

static rg_array assemble(rg_array places, rg_array values) {
  rg_array total = rg_zeros_like(values);
  RG_FOR (i, 0, 2) {
    rg_add_at(total, rg_sparse_matmul(
                         rg_sparse_from_triplets(places, rg_flip(places), values, RG_SHAPE(2, 2)),
                         F64(1, 10)));
  }
  return total;
}

static void place_by_value(rg_array x) {
  rg_sparse_from_triplets(rg_astype(x, RG_I32), 0, x, RG_SHAPE(2, 2));
}

TEST(a_trace_keeps_to_the_indices_that_it_saw) {
  rg_fn f = rg_jit(rg_func(assemble));
  assert_values(rg_call1(f, I32(0, 1), F64(1, 2)), 20, 4);
  assert_values(rg_call1(f, I32(0, 1), F64(3, 2)), 60, 4);
  rg_call1(f, I32(1, 0), F64(1, 2));
  assert_error("changed");
  rg_call(rg_jit(rg_func(place_by_value)), F64(0, 1));
  assert_error("`rows` is not known", "rg_sparse_with_values");
}

TEST(a_wrong_matrix_is_refused) {
  rg_sparse_from_triplets(I32(0, 2), 0, 1.0, RG_SHAPE(2, 2));
  assert_error("element 1 of `rows` is 2, and must be from 0 to 1");
  rg_sparse_from_triplets(0, 0, 1.0, RG_SHAPE(1LL << 40, 2));
  assert_error("under 2^31");
  rg_sparse_from_csr(I32(0, 2), I32(1, 0), F64(1, 2), RG_SHAPE(1, 2));
  assert_error("the columns of row 0 do not rise");
  rg_sparse_from_csr(I32(0, 1), I32(0, 1), F64(1, 2), RG_SHAPE(1, 2));
  assert_error("`starts` must go from 0 to 2");
  rg_sparse a = random_matrix(1, 3, 2);
  rg_sparse_matmul(a, F64(1, 2, 3));
  assert_error("2 columns", "f64[3]");
  rg_sparse_product(a, a);
  assert_error("3 by 2 and 3 by 2");
  rg_assign(rg_sparse_columns(a), 0);
  assert_error("read-only");
}

static rg_sparse from_text(const char *text) {
  test_scratch_write("a.mtx", text);
  return rg_sparse_load(test_scratch_path("a.mtx"));
}

#define BANNER "%%MatrixMarket matrix coordinate "

TEST(matrix_market_files_are_read) {
  assert_values(
      rg_sparse_to_dense(from_text(BANNER "real skew-symmetric\r\n% c\n\n2 2 1\n 2 1 -.5e1\n")), 0,
      5, -5, 0);
  assert_values(rg_sparse_to_dense(from_text(BANNER "pattern symmetric\n2 2 2\n1 1\n2 1")), 1, 1, 1,
                0);
  assert_values(
      rg_imag(rg_sparse_to_dense(from_text(BANNER "complex Hermitian\n2 2 1\n2 1 1 3\n"))), 0, -3,
      3, 0);
  assert_values(rg_sparse_to_dense(from_text(BANNER "double general\n1 1 1\n1 1 1.5D+01\n")), 15);
  assert_values(rg_sparse_to_dense(from_text(
                    "%%MatrixMarket matrix array unsigned-integer general\n2 2\n1\n2\n3\n4")),
                1, 3, 2, 4);
  assert_values(
      rg_sparse_to_dense(from_text("%MatrixMarket matrix array real skew-symmetric\n3 3\n1\n2\n3")),
      0, -1, -2, 1, 0, -3, 2, 3, 0);
  from_text(BANNER "real general\n2 2 2\n1 1 1\n3 1 1\n");
  assert_error("a.mtx:4: expected a row from 1 to 2");
  from_text(BANNER "real general\n2 2 1\n1 1 1\n2 1 1\n");
  assert_error("a.mtx:4: expected the end of the file");
  from_text(BANNER "integer general\n2 2 1000000000\n");
  assert_error("a.mtx:2: expected a number of entries");
}

TEST(files_give_back_every_bit) {
  rg_sparse a = random_matrix(4, 7, 5);
  rg_assign(rg_at(rg_sparse_values(a), 0), -INFINITY);
  for (int i = 0; i < 2; i++) {
    const char *path = test_scratch_path(i ? "b.npz" : "b.mtx");
    rg_sparse_save(path, a);
    assert_values(rg_all(rg_equal(rg_sparse_to_dense(rg_sparse_load(path)), rg_sparse_to_dense(a))),
                  1);
  }
  rg_save(test_scratch_path("c.npz"), F64(1));
  rg_sparse_load(test_scratch_path("c.npz"));
  assert_error("c.npz: \"format\" is missing");
}

TEST(scipy_reads_our_files_and_we_read_its) {
  if (harness_on_xla || harness_on_interp || access(".venv/bin/python", X_OK) != 0 ||
      test_shell("$SOURCE/.venv/bin/python -c 'import scipy'").status)
    skip();
  rg_sparse a = random_matrix(5, 7, 5);
  rg_sparse_save(test_scratch_path("d.npz"), a);
  rg_sparse_save(test_scratch_path("d.mtx"), a);
  test_succeeded(
      test_shell("$SOURCE/.venv/bin/python -c 'import scipy.io as io, scipy.sparse as s\n"
                 "a = s.load_npz(\"d.npz\") + io.mmread(\"d.mtx\")\n"
                 "s.save_npz(\"0.npz\", a.tocsc()); s.save_npz(\"1.npz\", a.tocoo()); "
                 "io.mmwrite(\"2.mtx\", a)\n"
                 "s.save_npz(\"3.npz\", a.todia()); s.save_npz(\"4.npz\", a.tobsr((7, 1)))'"));
  const char *const names[] = {"0.npz", "1.npz", "2.mtx", "3.npz", "4.npz"};
  for (int i = 0; i < 5; i++)
    assert_same(rg_sparse_to_dense(rg_sparse_load(test_scratch_path(names[i]))),
                rg_mul(rg_sparse_to_dense(a), 2));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      harness_test(triplets_add_up_and_broadcast),
      harness_test(arithmetic_is_that_of_the_dense_matrices),
      harness_test(values_are_differentiated_and_batched),
      harness_test(wrapped_values_are_read_at_each_call),
      harness_test(a_large_product_is_the_same),
      harness_test(a_trace_keeps_to_the_indices_that_it_saw),
      harness_test(a_wrong_matrix_is_refused),
      harness_test(matrix_market_files_are_read),
      harness_test(files_give_back_every_bit),
      harness_test(scipy_reads_our_files_and_we_read_its),
  };
  return harness_run(tests);
}
