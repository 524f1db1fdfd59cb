/* Factorisations, by cuSOLVER, one matrix at a time and in place in the first result.
 *
 * These are not captured in graphs. Some of the routines wait for the device as they iterate, and
 * the manual promises of none that it allocates nothing. */
#include "cuda/runtime/libraries.h"

static struct { CUDA_SOLVER_FUNCTIONS(CUDA_AS_POINTER) } solver;

#define SOLVER(routine, ...)                                                                       \
  CUDA_FOR_TYPE(solver.cusolverDnS##routine, a->dtype)(use->handle, __VA_ARGS__)

/* With `asked`, it only says how many elements of workspace the routine needs. */
static int invoke(const cuda_library_use *use, const cuda_pointer *at, cuda_pointer work,
                  int *asked) {
  const cuda_routine_call *call = use->call;
  const cuda_routine_array *a = call->arrays;
  const cuda_pointer *out = at + call->in_count, info = out[call->out_count - 1];
  const int m = (int)a->shape[2], n = (int)a->shape[1], option = call->options[0];
  const int room = (int)(use->scratch_bytes / (size_t)base_dtype_bytes(a->dtype));
  const int half = option ? CUDA_BLAS_LOWER : CUDA_BLAS_UPPER, taus = (int)a[1].shape[1];
  const int job = option ? CUDA_SOLVER_VECTORS : CUDA_SOLVER_NO_VECTORS;
  switch (call->routine) {
  case CUDA_POTRF:
    return asked ? SOLVER(potrf_bufferSize, half, n, out[0], n, asked)
                 : SOLVER(potrf, half, n, out[0], n, work, room, info);
  case CUDA_GETRF:
    return asked ? SOLVER(getrf_bufferSize, m, n, out[0], m, asked)
                 : SOLVER(getrf, m, n, out[0], m, work, out[1], info);
  case CUDA_GEQRF:
    return asked ? SOLVER(geqrf_bufferSize, m, n, out[0], m, asked)
                 : SOLVER(geqrf, m, n, out[0], m, out[1], work, room, info);
  case CUDA_ORGQR:
    return asked ? SOLVER(orgqr_bufferSize, m, n, taus, out[0], m, at[1], asked)
                 : SOLVER(orgqr, m, n, taus, out[0], m, at[1], work, room, info);
  case CUDA_SYEVD:
    return asked ? SOLVER(syevd_bufferSize, job, CUDA_BLAS_LOWER, n, out[0], n, out[1], asked)
                 : SOLVER(syevd, job, CUDA_BLAS_LOWER, n, out[0], n, out[1], work, room, info);
  default:
    return asked ? SOLVER(gesvd_bufferSize, m, n, asked)
                 : SOLVER(gesvd, (signed char)option, (signed char)option, m, n, out[0], m, out[1],
                          out[2], m, out[3], n, work, room, 0, info);
  }
}

static void open_solver(cuda_library_use *use, base_arena *arena) {
  (void)arena;
  int room = 0;
  cuda_library_check(use, invoke(use, (cuda_pointer[CUDA_MOST_ARRAYS]){0}, 0, &room));
  use->scratch_bytes =
      (size_t)base_max(room, 1) * (size_t)base_dtype_bytes(use->call->arrays->dtype);
}

static void enqueue_solver(const cuda_library_use *use, const cuda_library_run *run) {
  const cuda_routine_call *call = use->call;
  const size_t batch = (size_t)call->arrays->shape[0];
  cuda_library_check(use, solver.cusolverDnSetStream(use->handle, run->stream));
  cuda_copy(run->stream, run->at[call->in_count], run->at[0],
            batch * cuda_item_bytes(call->arrays));
  for (size_t item = 0; item < batch; item++) {
    cuda_pointer at[CUDA_MOST_ARRAYS] = {0};
    for (int i = 0; i < call->in_count + call->out_count; i++)
      at[i] = run->at[i] + item * cuda_item_bytes(&call->arrays[i]);
    cuda_library_check(use, invoke(use, at, run->scratch, NULL));
  }
}

const cuda_library cuda_solver = {
    .number = 1,
    .name = "cuSOLVER",
    .package = "nvidia-cusolver-cu12",
    .files = {"libcusolver.so.12", "libcusolver.so.11"},
    .symbols = CUDA_SOLVER_FUNCTIONS(CUDA_AS_NAME),
    .functions = &solver,
    .no_memory = CUDA_SOLVER_NO_MEMORY,
    .open = open_solver,
    .enqueue = enqueue_solver,
};
