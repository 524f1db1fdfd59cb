/* Products and triangular solves, by cuBLAS. It takes matrices by columns, and so sees the
 * transpose of each of ours: C = A B is computed as Cᵀ = Bᵀ Aᵀ. */
#include "cuda/runtime/libraries.h"

#include "ir/attrs.h"

#include <stdlib.h>

static struct { CUDA_BLAS_FUNCTIONS(CUDA_AS_POINTER) } blas;

/* One workspace serves all the calls on a device. Its size is what cuBLAS's manual recommends. */
static void open_blas(cuda_library_use *use, base_arena *arena) {
  (void)arena;
  cuda_device *d = use->device;
  if (!d->blas_workspace)
    d->blas_workspace = cuda_buffer_new(d, d->target.major >= 9 ? 32 << 20 : 4 << 20);
}

static int type_of(const cuda_routine_array *array) {
  static const uint8_t types[] = {
      [BASE_F16] = CUDA_TYPE_F16, [BASE_BF16] = CUDA_TYPE_BF16, [BASE_F32] = CUDA_TYPE_F32,
      [BASE_F64] = CUDA_TYPE_F64, [BASE_C64] = CUDA_TYPE_C64,   [BASE_C128] = CUDA_TYPE_C128};
  return types[array->dtype];
}

static void multiply(const cuda_library_use *use, const cuda_pointer *at) {
  const cuda_routine_array *a = use->call->arrays, *b = a + 1, *c = a + 2;
  const int lda = (int)cuda_leading_stride(a->shape, a->strides);
  const int ldb = (int)cuda_leading_stride(b->shape, b->strides);
  const bool in_tf32 =
      use->fast_math && use->call->options[CUDA_MAY_BE_TF32] && a->dtype == c->dtype;
  const int arithmetic = base_real_dtype(c->dtype) == BASE_F64 ? CUDA_BLAS_IN_F64
                         : in_tf32                             ? CUDA_BLAS_IN_TF32
                                                               : CUDA_BLAS_IN_F32;
  const cuda_factor one = cuda_one(c->dtype), zero = {0};
  cuda_library_check(use, blas.cublasGemmStridedBatchedEx(
                              use->handle, ldb < 0 ? CUDA_BLAS_TRANSPOSED : CUDA_BLAS_PLAIN,
                              lda < 0 ? CUDA_BLAS_TRANSPOSED : CUDA_BLAS_PLAIN, (int)c->shape[2],
                              (int)c->shape[1], (int)a->shape[2], &one, at[1], type_of(b), abs(ldb),
                              b->strides[0], at[0], type_of(a), abs(lda), a->strides[0], &zero,
                              at[2], type_of(c), (int)c->shape[2], c->strides[0], (int)c->shape[0],
                              arithmetic, CUDA_BLAS_ANY_METHOD));
}

static void solve(const cuda_library_use *use, const cuda_library_run *run) {
  static const int turns[] = {[IR_NO_TRANSPOSE] = CUDA_BLAS_PLAIN,
                              [IR_TRANSPOSED] = CUDA_BLAS_TRANSPOSED,
                              [IR_ADJOINT] = CUDA_BLAS_ADJOINT};
  const cuda_routine_array *a = use->call->arrays, *x = a + 2;
  const int *options = use->call->options, m = (int)x->shape[1], n = (int)x->shape[2];
  const cuda_factor one = cuda_one(a->dtype);
  cuda_copy(run->stream, run->at[2], run->at[1], (size_t)x->shape[0] * cuda_item_bytes(x));
  for (size_t i = 0; i < (size_t)x->shape[0]; i++)
    cuda_library_check(use, CUDA_FOR_TYPE(blas.cublasStrsm_v2, a->dtype)(
                                use->handle, options[CUDA_LEFT] ? CUDA_BLAS_RIGHT : CUDA_BLAS_LEFT,
                                options[CUDA_LOWER] ? CUDA_BLAS_UPPER : CUDA_BLAS_LOWER,
                                turns[options[CUDA_TRANSPOSITION]],
                                options[CUDA_UNIT_DIAGONAL] ? CUDA_BLAS_UNIT : CUDA_BLAS_NON_UNIT,
                                n, m, &one, run->at[0] + i * cuda_item_bytes(a), (int)a->shape[1],
                                run->at[2] + i * cuda_item_bytes(x), n));
}

/* Choosing a stream makes cuBLAS forget its workspace. */
static void enqueue_blas(const cuda_library_use *use, const cuda_library_run *run) {
  const cuda_buffer *work = use->device->blas_workspace;
  cuda_library_check(use, blas.cublasSetStream_v2(use->handle, run->stream));
  cuda_library_check(use, blas.cublasSetWorkspace_v2(use->handle, work->pointer, work->bytes));
  if (use->call->routine == CUDA_GEMM)
    multiply(use, run->at);
  else
    solve(use, run);
}

const cuda_library cuda_blas = {
    .number = 0,
    .name = "cuBLAS",
    .package = "nvidia-cublas-cu12",
    .files = {"libcublas.so.13", "libcublas.so.12"},
    .symbols = CUDA_BLAS_FUNCTIONS(CUDA_AS_NAME),
    .functions = &blas,
    .no_memory = CUDA_BLAS_NO_MEMORY,
    .can_be_captured = true,
    .open = open_blas,
    .enqueue = enqueue_blas,
};
