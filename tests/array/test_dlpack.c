/* Sharing memory through DLPack. */
#include "trace/harness.h"

#include <dlpack/dlpack.h>

static void count_deletion(DLManagedTensor *tensor) { ++*(int *)tensor->manager_ctx; }

TEST(a_borrowed_tensor_is_shared_and_deleted_once) {
  float data[] = {0, 1, 2, 3, 4};
  int64_t shape[] = {2, 2}, strides[] = {1, 2};
  int deletions = 0;
  DLManagedTensor tensor = {
      {data, {kDLCPU, 0}, 2, {kDLFloat, 32, 1}, shape, strides, sizeof(float)},
      &deletions,
      count_deletion};
  rg_array x = rg_from_dlpack(&tensor), row = rg_at(x, 1);
  assert_values(x, 1, 3, 2, 4);
  rg_free(x);
  rg_assign(row, 7);
  assert_true(data[2] == 7 && data[4] == 7 && !deletions);
  rg_free(row);
  assert_int_equal(deletions, 1);

  tensor.dl_tensor.dtype.lanes = 4;
  rg_from_dlpack(&tensor);
  assert_error("rg_from_dlpack", "4 lanes");
  tensor.dl_tensor.device.device_type = kDLOpenCL;
  rg_from_dlpack(&tensor);
  assert_error("must be in host memory");
  assert_int_equal(deletions, 1);
}

TEST(a_lent_array_outlives_its_handle) {
  rg_array x = harness_counting(RG_SHAPE(2, 3)), column = rg_at(x, RG_ALL, 1);
  DLManagedTensor *tensor = rg_to_dlpack(column);
  rg_assign(rg_at(x, 1, 1), 9);
  rg_free(x);
  rg_free(column);
  const DLTensor *t = &tensor->dl_tensor;
  assert_true(t->ndim == 1 && t->shape[0] == 2 && t->dtype.code == kDLFloat && t->dtype.bits == 64);
  assert_true(((double *)t->data)[0] == 1 && ((double *)t->data)[t->strides[0]] == 9);
  tensor->deleter(tensor);
}

TEST(every_type_and_view_comes_back) {
  for (rg_dtype dtype = RG_BOOL; dtype <= RG_C128; dtype++) {
    rg_array back = rg_from_dlpack(rg_to_dlpack(rg_flip(rg_astype(I32(0, 1, 1), dtype))));
    assert_int_equal(rg_dtype_of(back), dtype);
    assert_values(rg_real(back), 1, 1, 0);
  }
  assert_values(rg_from_dlpack(rg_to_dlpack(rg_at(F32(5, 6, 7), I32(2, 0)))), 7, 5);
}

/* Some versions of the header give it no typedef. */
typedef struct DLManagedTensorVersioned DLManagedTensorVersioned;

#ifndef DLPACK_MAJOR_VERSION /* the header is older than DLPack 1 */
struct DLManagedTensorVersioned {
  struct {
    uint32_t major, minor;
  } version;
  void *manager_ctx;
  void (*deleter)(struct DLManagedTensorVersioned *self);
  uint64_t flags;
  DLTensor dl_tensor;
};
#endif

TEST(a_versioned_tensor_says_whether_it_is_read_only_or_a_copy) {
  double data[] = {1, 2};
  rg_array x = rg_wrap(data, RG_F64, RG_SHAPE(2), RG_READ_ONLY);
  DLManagedTensorVersioned *shared = rg_to_dlpack_versioned(x),
                           *copied = rg_to_dlpack_versioned(rg_flip(x));
  assert_true(shared->version.major == 1 && shared->flags == 1 && shared->dl_tensor.data == data);
  assert_int_equal(copied->flags, 2);
  rg_array back = rg_from_dlpack_versioned(copied);
  rg_add_at(back, 1);
  assert_values(back, 3, 2);
  shared->version.major = 2;
  rg_from_dlpack_versioned(shared);
  assert_error("rg_from_dlpack_versioned", "version 2");
  shared->version.major = 1;
  rg_assign(rg_from_dlpack_versioned(shared), 0);
  assert_error("read-only");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      harness_test(a_borrowed_tensor_is_shared_and_deleted_once),
      harness_test(a_lent_array_outlives_its_handle), harness_test(every_type_and_view_comes_back),
      harness_test(a_versioned_tensor_says_whether_it_is_read_only_or_a_copy)};
  return harness_run(tests);
}
