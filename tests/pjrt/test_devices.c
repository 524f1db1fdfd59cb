/* Devices, sharding and collectives through the C interface. */
#include "pjrt/plugin.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/shell.h"
#include "trace/harness.h"

static void use_devices(int count) {
  test_need_devices(count);
  assert_int_equal(rg_set_backend("pjrt"), RG_OK);
}

static void assert_pieces(rg_array x, int64_t rows, int64_t columns) {
  const rg_shape piece = rg_shard_shape(x);
  assert_int_equal(piece.dims[0], rows);
  assert_int_equal(piece.dims[1], columns);
}

static rg_array accumulate(rg_array total, rg_array x) {
  rg_add_at(total, x);
  return rg_sum(total);
}

TEST(warm_calls_copy_nothing_and_results_stay_apart) {
  use_devices(1);
  rg_array total = F32(0, 0), x = F32(1, 2);
  rg_fn f = rg_jit(rg_func(accumulate));
  rg_call(f, total, x);
  const uint64_t transfers = pjrt_transfer_count();
  rg_array earlier = rg_copy(total); /* it shares a buffer, which therefore is not donated */
  for (int i = 0; i < 9; i++) rg_call(f, total, x);
  rg_array eager = rg_mul(rg_transpose(rg_reshape(total, RG_SHAPE(2, 1))), x);
  assert_int_equal(rg_wait(eager), RG_OK);
  assert_int_equal(pjrt_transfer_count(), transfers);
  assert_values(earlier, 1, 2);
  assert_values(eager, 10, 40);
  assert_int_equal(rg_compile_count(f), 1);
}

TEST(a_large_result_comes_back) {
  use_devices(1);
  rg_array large = rg_add(rg_zeros(RG_F32, RG_SHAPE(1 << 20)), 3);
  assert_int_equal(rg_device_of(large), 0);
  assert_values(rg_at(large, -1), 3);
}

static rg_array nuclear_norm(rg_array x) { return rg_sum(rg_svdvals(x)); }

/* This program hides OpenBLAS from itself. */
TEST(small_eager_factorisations_need_no_lapack) {
  use_devices(1);
  rg_array x = rg_reshape(F64(3, 0, 0, -4), RG_SHAPE(2, 2));
  assert_values(rg_call1(rg_grad(rg_func(nuclear_norm)), x), 1, 0, 0, -1);
  assert_values(rg_get(rg_qr(rg_reshape(F64(3, 4), RG_SHAPE(2, 1))), 1), -5);
}

/* What each reflection leaves of it is rounding, which shrinks until its squares underflow. */
TEST(a_matrix_of_ones_has_an_orthogonal_q) {
  use_devices(1);
  rg_array q = rg_get(rg_qr(rg_ones(RG_F32, RG_SHAPE(200, 200))), 0);
  assert_true(rg_item(rg_max(rg_abs(rg_triu(rg_matmul(rg_transpose(q), q), RG_OFFSET(1))))) < 5e-5);
}

TEST(the_host_and_the_device_see_each_others_writes) {
  use_devices(1);
  float borrowed[2] = {1, 2};
  rg_array total = F32(0, 0), x = rg_wrap(borrowed, RG_F32, RG_SHAPE(2)), second = rg_at(total, 1);
  rg_fn f = rg_jit(rg_func(accumulate));
  rg_call(f, total, x);
  assert_values(second, 2);
  rg_assign(second, 10);
  borrowed[0] = 5;
  assert_values(rg_call1(f, total, x), 18);
  rg_call(f, x, total);
  assert_true(borrowed[0] == 11 && borrowed[1] == 14);
}

TEST(loaded_weights_stay_on_the_device_and_lent_memory_on_the_host) {
  use_devices(1);
  const char *path = test_scratch_path("weights.safetensors");
  assert_int_equal(rg_save(path, rg_named("w", F32(1, 2))), RG_OK);
  rg_array weights = rg_get(rg_load(path), 0), total = F32(0, 0);
  rg_fn f = rg_jit(rg_func(accumulate));
  rg_call(f, total, weights);
  const uint64_t transfers = pjrt_transfer_count();
  rg_call(f, total, weights);
  assert_int_equal(pjrt_transfer_count(), transfers);
  rg_array borrower = rg_from_dlpack(rg_to_dlpack(total));
  rg_assign(rg_at(borrower, 0), 10);
  rg_call(f, total, weights);
  assert_values(borrower, 11, 6);
}

TEST(an_array_stays_on_its_device) {
  use_devices(3);
  assert_non_null(rg_device_name(rg_device_count() - 1));
  assert_int_equal(rg_device_process(2), rg_process_index());
  rg_array loose = F32(1, 2), there = rg_to_device(loose, 2);
  assert_int_equal(rg_device_of(loose), -1);
  assert_int_equal(rg_device_of(rg_add(loose, there)), 2);
  assert_false(rg_is_valid(rg_add(there, rg_to_device(there, 1))));
  assert_error("different devices", "device 2", "device 1", "rg_to_device");
  rg_to_device(loose, rg_device_count());
  assert_error("there is no device");

  rg_fn f = rg_jit(rg_func(accumulate));
  rg_set_device(1);
  assert_int_equal(rg_device_of(rg_call1(f, F32(0, 0), loose)), 1);
  rg_set_device(0);
  assert_int_equal(rg_device_of(rg_call1(f, F32(0, 0), loose)), 0);
  assert_int_equal(rg_compile_count(f), 2);
}

TEST(sharding_passes_through_work_and_writes) {
  use_devices(4);
  rg_mesh mesh = rg_mesh_new(RG_SHAPE(2, 2), "x, y");
  rg_array u = rg_shard(harness_counting(RG_SHAPE(2, 4)), mesh, "y, x");
  assert_pieces(rg_add(u, u), 1, 2);
  rg_array columns = rg_shard(rg_add(u, u), mesh, "_, y");
  assert_pieces(columns, 2, 2);
  assert_values(columns, 0, 2, 4, 6, 8, 10, 12, 14);
  const uint64_t transfers = pjrt_transfer_count();
  rg_assign(columns, u);
  assert_int_equal(pjrt_transfer_count(), transfers);
  rg_assign(rg_at(u, 0), 1);
  assert_values(rg_call1(rg_jit(rg_func(accumulate)), u, columns), 54);
  assert_pieces(u, 1, 2);
  assert_pieces(columns, 2, 2);
  assert_pieces(rg_shard(u, rg_mesh_new(RG_SHAPE(4), "all"), "_, all"), 2, 1);
}

static rg_array sum_of_squares(const rg_mesh *mesh, rg_array x) {
  return rg_sum(rg_square(rg_shard(x, *mesh, "_, x")));
}

TEST(a_constraint_holds_the_gradient_too) {
  use_devices(4);
  const rg_mesh mesh = rg_mesh_new(RG_SHAPE(4), "x");
  rg_fn f = rg_method(sum_of_squares, &mesh), gradient = rg_jit(rg_grad(f));
  rg_array x = harness_counting(RG_SHAPE(2, 4)), slope = rg_call1(gradient, x);
  assert_pieces(slope, 2, 1);
  assert_values(slope, 0, 2, 4, 6, 8, 10, 12, 14);
  assert_values(rg_call1(rg_jit(rg_vmap(f)), harness_counting(RG_SHAPE(2, 1, 4))), 14, 126);
  rg_call1(gradient, rg_to_device(x, 1));
  assert_error("different devices");
}

static rg_list exchange(const rg_mesh *mesh, rg_array x) {
  return rg_list_of(rg_collective_sum(x, *mesh, "x"), rg_collective_gather(x, *mesh, "x"),
                    rg_collective_permute(x, *mesh, "x", 1));
}

static rg_array weigh_exchange(const rg_mesh *mesh, rg_array x) {
  return rg_sum(rg_mul(rg_get(exchange(mesh, x), 2), F64(1, 2, 3, 4, 5, 6, 7, 8)));
}

static void check_collectives(void) {
  const rg_mesh mesh = rg_mesh_new(RG_SHAPE(4), "x");
  rg_array x = rg_shard(harness_counting(RG_SHAPE(8)), mesh, "x");
  FOR_MODES(f, rg_method(exchange, &mesh)) {
    rg_list out = rg_call(f, x);
    assert_values(rg_get(out, 0), 12, 16);
    assert_values(rg_get(out, 1), 0, 1, 2, 3, 4, 5, 6, 7);
    assert_values(rg_get(out, 2), 6, 7, 0, 1, 2, 3, 4, 5);
    assert_int_equal(rg_shard_shape(rg_get(out, 1)).dims[0], 8);
    assert_int_equal(rg_shard_shape(rg_get(out, 2)).dims[0], rg_device_count() == 1 ? 8 : 2);
  }
  assert_values(rg_call1(rg_jit(rg_grad(rg_method(weigh_exchange, &mesh))), x), 3, 4, 5, 6, 7, 8, 1,
                2);
}

TEST(collectives_mean_the_same_on_one_device_and_on_four) {
  rg_set_backend("interp");
  check_collectives();
  use_devices(4);
  check_collectives();
}

TEST(bad_meshes_are_errors) {
  rg_set_backend("interp");
  rg_mesh mesh = rg_mesh_new(RG_SHAPE(2, 2), "x, y");
  rg_array x = harness_counting(RG_SHAPE(4, 3));
  static const char *const cases[][2] = {{"x, y", "does not divide f64[4,3]: axis 1 has size 3"},
                                         {"z", "no axis 'z'"},
                                         {"x, _, _", "more axes"}};
  for (int i = 0; i < BASE_COUNT(cases); i++) {
    rg_shard(x, mesh, cases[i][0]);
    assert_error(cases[i][1]);
  }
  rg_shard(harness_counting(RG_SHAPE(2, 2)), mesh, "x, x");
  assert_error("only one axis");
  rg_mesh_new(RG_SHAPE(2, 2), "x, x");
  assert_error("a name of its own");
  rg_mesh_new(RG_SHAPE(2), "x, y");
  assert_error("names 2");
  use_devices(2);
  rg_mesh_new(RG_SHAPE(rg_device_count() + 1), "x");
  assert_error("the mesh needs");
}

/* NOLINTNEXTLINE: under ASan too, an allocation that is too large must fail and not abort. */
__attribute__((visibility("default"))) const char *__asan_default_options(void) {
  return "allocator_may_return_null=1";
}

static rg_array far_too_large(rg_array x) {
  return rg_add(rg_zeros(RG_F32, RG_SHAPE(INT64_C(1) << 46)), x);
}

TEST(a_device_out_of_memory_is_an_error_and_work_goes_on) {
  use_devices(1);
  assert_int_not_equal(rg_wait(rg_call1(rg_jit(rg_func(far_too_large)), F32(1))), RG_OK);
  assert_error("XLA cannot", "memory");
  assert_values(rg_call1(rg_jit(rg_func(accumulate)), F32(1), F32(2)), 3);
}

typedef struct {
  rg_fn f;
  rg_array shared;
  double sum;
} reader;

static void *read_and_call(void *context) {
  reader *r = context;
  RG_SCOPE;
  r->sum = rg_item(rg_at(r->shared, 1));
  for (int i = 0; i < 20; i++)
    r->sum += rg_item(rg_call1(r->f, rg_zeros(RG_F32, RG_SHAPE(2)), r->shared));
  return NULL;
}

TEST(threads_share_an_array_on_a_device) {
  use_devices(1);
  rg_fn f = rg_jit(rg_func(accumulate));
  rg_array shared = F32(0, 0);
  rg_call(f, shared, F32(1, 2));
  pthread_t threads[4];
  reader readers[4];
  for (int i = 0; i < 4; i++) {
    readers[i] = (reader){f, shared, 0};
    assert_int_equal(pthread_create(&threads[i], NULL, read_and_call, &readers[i]), 0);
  }
  for (int i = 0; i < 4; i++) pthread_join(threads[i], NULL);
  for (int i = 0; i < 4; i++) assert_true(readers[i].sum == 62);
}

TEST(a_forked_child_gets_an_error_and_no_hang) {
  use_devices(1);
  rg_array x = rg_to_device(F32(1), 0);
  rg_fn f = rg_jit(rg_func(accumulate));
  rg_call(f, x, x);
  const pid_t child = fork();
  if (child == 0) _exit(rg_wait(x) == RG_OK || !strstr(rg_error_message(), "forked child"));
  int status = -1;
  waitpid(child, &status, 0);
  assert_int_equal(status, 0);
}

TEST(the_examples_match_one_device) {
  use_devices(4);
  const char *run = test_format("REAGENT_BACKEND=pjrt REAGENT_PJRT_PLUGIN=%s $BUILD/examples",
                                test_plugin_path());
  test_assert_holds(test_succeeded(test_shell("%s/data_parallel", run)), " 64 rows a device");
  test_assert_holds(
      test_succeeded(test_shell("XLA_FLAGS=--xla_dump_to=dump %s/sharded_stencil", run)),
      "pieces of 128 by 128");
  /* The devices exchange edges, and never the whole plate. */
  test_succeeded(test_shell("cat dump/*after_optimizations.txt >hlo && grep -q collective-permute "
                            "hlo && ! grep all-gather hlo"));
}

int main(void) {
  setenv("REAGENT_LAPACK", "./absent.so", 1);
  const struct CMUnitTest tests[] = {
      harness_test(warm_calls_copy_nothing_and_results_stay_apart),
      harness_test(a_large_result_comes_back),
      harness_test(small_eager_factorisations_need_no_lapack),
      harness_test(a_matrix_of_ones_has_an_orthogonal_q),
      harness_test(the_host_and_the_device_see_each_others_writes),
      harness_test(loaded_weights_stay_on_the_device_and_lent_memory_on_the_host),
      harness_test(an_array_stays_on_its_device),
      harness_test(sharding_passes_through_work_and_writes),
      harness_test(a_constraint_holds_the_gradient_too),
      harness_test(collectives_mean_the_same_on_one_device_and_on_four),
      harness_test(bad_meshes_are_errors),
      harness_test(a_device_out_of_memory_is_an_error_and_work_goes_on),
      harness_test(threads_share_an_array_on_a_device),
      harness_test(a_forked_child_gets_an_error_and_no_hang),
      harness_test(the_examples_match_one_device),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
