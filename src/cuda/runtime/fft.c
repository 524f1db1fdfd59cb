/* Fourier transforms, by cuFFT. The scratch is its work area, and then a copy of the input if that
 * is needed: a transform to real numbers overwrites its input, and one from them needs it aligned
 * as a complex number, which a slice may not be. */
#include "cuda/runtime/libraries.h"

#include <string.h>

static struct { CUDA_FFT_FUNCTIONS(CUDA_AS_POINTER) } fft;

static void destroy_plan(void *use) { fft.cufftDestroy(((cuda_library_use *)use)->plan); }

static size_t bytes_of(const cuda_routine_array *array) {
  return (size_t)array->shape[0] * cuda_item_bytes(array);
}

static void open_fft(cuda_library_use *use, base_arena *arena) {
  static const int types[][2] = {
      {CUDA_FFT_C2C, CUDA_FFT_Z2Z}, {CUDA_FFT_R2C, CUDA_FFT_D2Z}, {CUDA_FFT_C2R, CUDA_FFT_Z2D}};
  const cuda_routine_array *in = use->call->arrays, *out = in + 1;
  const int kind = in->dtype == out->dtype ? 0 : base_is(in->dtype, BASE_KIND_FLOAT) ? 1 : 2;
  int64_t lengths[CUDA_MOST_RANK];
  memcpy(lengths, (kind == 2 ? out : in)->shape, sizeof lengths);
  cuda_library_check(use, fft.cufftCreate(&use->plan));
  base_arena_own(arena, destroy_plan, use);
  cuda_library_check(use, fft.cufftSetAutoAllocation(use->plan, false));
  cuda_library_check(
      use, fft.cufftMakePlanMany64(use->plan, in->rank - 1, lengths + 1, NULL, 1, 0, NULL, 1, 0,
                                   types[kind][base_real_dtype(in->dtype) == BASE_F64],
                                   in->shape[0], &use->work_bytes));
  /* The manual does not say that a plan which asks for no work area may be left without one. */
  use->work_bytes =
      (size_t)base_round_up(base_max((int64_t)use->work_bytes, 1), CUDA_SCRATCH_ALIGN);
  use->scratch_bytes = use->work_bytes + (kind ? bytes_of(in) : 0);
}

static void enqueue_fft(const cuda_library_use *use, const cuda_library_run *run) {
  const cuda_routine_array *in = use->call->arrays, *out = in + 1;
  cuda_pointer input = run->at[0];
  if (base_is(out->dtype, BASE_KIND_FLOAT) || input % (size_t)base_dtype_bytes(out->dtype)) {
    input = run->scratch + use->work_bytes;
    cuda_copy(run->stream, input, run->at[0], bytes_of(in));
  }
  cuda_library_check(use, fft.cufftSetStream(use->plan, run->stream));
  cuda_library_check(use, fft.cufftSetWorkArea(use->plan, run->scratch));
  cuda_library_check(use,
                     fft.cufftXtExec(use->plan, input, run->at[1],
                                     use->call->options[0] ? CUDA_FFT_INVERSE : CUDA_FFT_FORWARD));
}

const cuda_library cuda_fft = {
    .number = -1,
    .name = "cuFFT",
    .package = "nvidia-cufft-cu12",
    .files = {"libcufft.so.12", "libcufft.so.11"},
    .symbols = CUDA_FFT_FUNCTIONS(CUDA_AS_NAME),
    .functions = &fft,
    .no_memory = CUDA_FFT_NO_MEMORY,
    .can_be_captured = true,
    .open = open_fft,
    .enqueue = enqueue_fft,
};
