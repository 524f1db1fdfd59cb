/* A program that has CUDA code of its own, and shares its memory, its stream and a kernel with
 * Reagent. It reaches the driver as Reagent does, so that it needs no toolkit. */
#include "array/dlpack_abi.h"
#include "cuda/runtime/device.h"

#include <reagent/reagent.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { N = 64, BYTES = N * sizeof(float) };

static void check(bool holds, const char *what, int line) {
  if (holds && !rg_failed()) return;
  fprintf(stderr, "%s:%d: failed: %s\n", __FILE__, line, what);
  exit(1);
}

#define CHECK(test) check(test, #test, __LINE__)
#define CUDA(function, ...) CHECK(cuda_driver.function(__VA_ARGS__) == CUDA_OK)
#define FAILS(call, text) ((void)(call), check(took_error(text), #call, __LINE__))

static bool took_error(const char *text) {
  const bool is_right = rg_failed() && strstr(rg_error_message(), text);
  if (is_right) rg_clear_error();
  return is_right;
}

static void print_unexpected(void) {
  if (rg_failed()) fprintf(stderr, "%s\n", rg_error_message());
}

static void stay_quiet(void *context, rg_status status, const char *message) {
  (void)context, (void)status, (void)message;
}

/* The program's own CUDA code */

static const char ptx[] =
    ".version 8.0\n.target sm_80\n.address_size 64\n"
    ".visible .entry product(.param .u64 x, .param .u64 y, .param .u64 z) {\n"
    ".reg .b32 i;\n.reg .b64 at, p;\n.reg .f32 a, b;\n"
    "mov.u32 i, %tid.x;\nmul.wide.u32 at, i, 4;\n"
    "ld.param.u64 p, [x];\nadd.u64 p, p, at;\nld.global.f32 a, [p];\n"
    "ld.param.u64 p, [y];\nadd.u64 p, p, at;\nld.global.f32 b, [p];\nmul.rn.f32 a, a, b;\n"
    "ld.param.u64 p, [z];\nadd.u64 p, p, at;\nst.global.f32 [p], a;\nret;\n}\n";

static cuda_function product;
static cuda_stream own_stream;

static int launch_product(void *stream, void *x, void *y, void *z) {
  return cuda_driver.cuLaunchKernel(product, 1, 1, 1, N, 1, 1, 0, stream, (void *[]){&x, &y, &z},
                                    NULL);
}

/* Element i is `first + i`. */
static void *new_memory(float first) {
  float numbers[N];
  for (int i = 0; i < N; i++) numbers[i] = first + (float)i;
  cuda_pointer memory;
  CUDA(cuMemAlloc_v2, &memory, BYTES);
  CUDA(cuMemcpyHtoDAsync_v2, memory, numbers, BYTES, own_stream);
  CUDA(cuStreamSynchronize, own_stream);
  return cuda_as_host_pointer(memory);
}

static float element(const void *memory, int i) {
  float x;
  CUDA(cuMemcpyDtoHAsync_v2, &x, (cuda_pointer)memory + i * sizeof x, sizeof x, own_stream);
  CUDA(cuStreamSynchronize, own_stream);
  return x;
}

static void start_own_code(void) {
  int device;
  cuda_context context;
  cuda_module module;
  CUDA(cuDeviceGet, &device, 0);
  CUDA(cuDevicePrimaryCtxRetain, &context, device);
  CUDA(cuCtxPushCurrent_v2, context);
  CUDA(cuStreamCreate, &own_stream, CUDA_STREAM_NON_BLOCKING);
  CUDA(cuModuleLoadData, &module, ptx);
  CUDA(cuModuleGetFunction, &product, module, "product");
}

/* Memory and streams */

static rg_array wrapped(void *memory) { return rg_cuda_wrap(memory, RG_F32, RG_SHAPE(N)); }
static void add_to(rg_array x, rg_array y) { rg_add_at(x, y); }
static rg_array reversed(rg_array x) { return rg_flip(x); }

/* Nothing here waits between the two kinds of code. */
static void calls_take_turns_with_own_kernels(void) {
  RG_SCOPE;
  void *a = new_memory(0), *b = new_memory(1);
  const rg_array x = wrapped(a), y = wrapped(b), before = rg_copy(x);
  const rg_fn add = rg_jit(rg_func(add_to));
  rg_call(add, x, y);
  CHECK(launch_product(own_stream, a, a, a) == CUDA_OK);
  rg_call(add, x, y);
  CHECK(element(a, 3) == 7 * 7 + 4);
  CHECK(rg_item(rg_at(x, 1)) == 3 * 3 + 2);
  CHECK(launch_product(own_stream, b, b, a) == CUDA_OK);
  CHECK(rg_item(rg_at(x, 1)) == 2 * 2);
  CHECK(rg_item(rg_sum(before)) == N * (N - 1) / 2.0);
}

static void every_kind_of_write_lands(void) {
  RG_SCOPE;
  void *a = new_memory(0), *b = new_memory(100);
  const rg_array x = wrapped(a), y = wrapped(b);
  const rg_fn flip = rg_jit(rg_func(reversed));
  rg_call_into(flip, x, y);
  CHECK(element(a, 0) == 100 + N - 1);
  rg_call_into(flip, x, wrapped(a));
  CHECK(element(a, 0) == 100);
  rg_assign(rg_at(x, 2), -1);
  CHECK(element(a, 2) == -1 && element(a, 3) == 103);
  rg_add_at(x, 1);
  rg_assign(y, x);
  rg_assign(x, 5);
  CHECK(element(b, 2) == 0 && element(a, 2) == 5);
  rg_call(rg_jit(rg_func(add_to)), rg_at(x, RG_RANGE(1, 3)), rg_at(x, RG_RANGE(0, 2)));
  CHECK(element(a, 0) == 5 && element(a, 2) == 10);
  rg_assign(rg_cuda_wrap((char *)b + 16, RG_F32, RG_SHAPE(8)),
            rg_cuda_wrap(b, RG_F32, RG_SHAPE(8)));
  CHECK(element(b, 4) == 101 && element(b, 11) == 108);
  rg_set_backend("interp");
  rg_call(rg_jit(rg_func(add_to)), x, x);
  rg_set_backend("cuda");
  CHECK(element(a, 2) == 20);
}

static void bad_memory_is_refused(void) {
  RG_SCOPE;
  static _Alignas(16) float on_host[N];
  char *a = new_memory(0);
  FAILS(wrapped(on_host), "not of memory on a GPU");
  FAILS(rg_cuda_wrap(a + 4, RG_F32, RG_SHAPE(4)), "not aligned to 16 bytes");
  FAILS(rg_cuda_wrap(a, RG_F32, RG_SHAPE((int64_t)1 << 36)), "its allocation ends after");
  FAILS(rg_add_at(rg_cuda_wrap(a, RG_F32, RG_SHAPE(N), RG_READ_ONLY), 1), "read-only");
  FAILS(rg_call(rg_jit(rg_func(add_to)), wrapped(a), wrapped(a)), "overlap");
  CHECK(element(a, 1) == 1);
  CHECK(rg_item(rg_sum(rg_cuda_wrap(NULL, RG_F32, RG_SHAPE(0)))) == 0);
}

/* DLPack */

static int deletions;
static void count_deletion(DLManagedTensor *tensor) { deletions += tensor != NULL; }

static void tensors_are_borrowed_and_lent(void) {
  RG_SCOPE;
  void *a = new_memory(0);
  DLManagedTensor tensor = {
      {a, {kDLCUDA, 0}, 2, {kDLFloat, 32, 1}, (int64_t[]){8, 8}, (int64_t[]){1, 8}, 0},
      .deleter = count_deletion};
  FAILS(rg_from_dlpack(&tensor), "must be dense");
  tensor.dl_tensor.strides = NULL;
  const rg_array x = rg_from_dlpack(&tensor), y = rg_mul(x, 2), same = rg_copy(y);
  rg_add_at(x, 1);
  rg_free(x);
  CHECK(deletions == 1 && element(a, 9) == 10);

  DLManagedTensor *lent = rg_to_dlpack(y, RG_ON_GPU);
  CHECK(lent && lent->dl_tensor.device.device_type == kDLCUDA);
  void *b = lent->dl_tensor.data;
  CHECK(launch_product(own_stream, b, b, b) == CUDA_OK);
  rg_add_at(y, 1);
  CHECK(rg_item(rg_at(y, 0, 3)) == 37 && rg_item(rg_at(same, 0, 3)) == 6);
  rg_free(y);
  CHECK(element(b, 3) == 37);
  lent->deleter(lent);
}

/* A kernel in a trace */

static int launches;

static int launcher(void *status, void *stream, int input_count, const rg_buffer *inputs,
                    int output_count, const rg_buffer *outputs) {
  launches++;
  if (status || input_count != 2 || output_count != 1 || inputs[0].size != N) return 7;
  return launch_product(stream, inputs[0].data, inputs[1].data, outputs[0].data);
}

static rg_array times(rg_array x, rg_array y) {
  return rg_get(rg_cuda_call(launcher, NULL, rg_list_of(x, y), x), 0);
}

static rg_array square(rg_array x) { return times(x, x); }
static rg_array square_rule(rg_array x, rg_array y, rg_array dy) {
  return (void)y, times(rg_mul(x, 2), dy);
}

static rg_array sum_of_squares(rg_array x) {
  return rg_sum(rg_call1(rg_custom_vjp(rg_func(square), rg_func(square_rule)), rg_add(x, 1)));
}

static rg_array square_until_large(rg_array start) {
  rg_array x = rg_copy(start);
  RG_WHILE (rg_less(rg_max(x), 1000)) rg_assign(x, square(x));
  return x;
}

static void a_kernel_runs_in_a_trace(void) {
  RG_SCOPE;
  const rg_array x = rg_arange(RG_F32, 0, N), twos = rg_full(RG_F32, RG_SHAPE(N), 2);
  CHECK(rg_item(rg_at(square(x), 5)) == 25);
  CHECK(rg_item(rg_at(rg_call1(rg_jit(rg_grad(rg_func(sum_of_squares))), x), 5)) == 12);
  CHECK(rg_item(rg_at(rg_call1(rg_jit(rg_vmap(rg_func(square))), rg_stack(rg_list_of(x, twos))), 1,
                      5)) == 4);
  const rg_fn looping = rg_jit(rg_func(square_until_large));
  launches = 0;
  CHECK(rg_item(rg_at(rg_call1(looping, twos), 0)) == 65536);
  CHECK(launches <= 2); /* for four trips, so the graph has it */
  FAILS(rg_cuda_call(launcher, &launches, rg_list_of(x, x), x), "the launcher returned 7");
  rg_set_backend("interp");
  FAILS(square(x), "needs the cuda back end");
  FAILS(wrapped(NULL), "needs the cuda back end");
  rg_set_backend("cuda");
}

int main(void) {
  atexit(print_unexpected);
  rg_on_error(stay_quiet, NULL);
  CHECK(rg_set_backend("cuda") == RG_OK);
  start_own_code();
  const rg_array earlier = rg_exp(rg_to_device(rg_zeros(RG_F32, RG_SHAPE(N)), 0));
  CHECK(rg_cuda_set_stream(own_stream) == RG_OK);
  CHECK(rg_item(rg_sum(earlier)) == N);
  calls_take_turns_with_own_kernels();
  every_kind_of_write_lands();
  bad_memory_is_refused();
  tensors_are_borrowed_and_lent();
  a_kernel_runs_in_a_trace();
  CHECK(rg_cuda_set_stream(NULL) == RG_OK);
  CUDA(cuStreamDestroy_v2, own_stream);
  CHECK(rg_item(rg_max(earlier)) == 1);
  puts("all checks hold");
  return 0;
}
