/* Convolutions, by cuDNN. Only its methods that multiply as a matrix product does are used. Those
 * by Fourier's or Winograd's transform lose digits, and spread a NaN beyond its window. */
#include "cuda/runtime/libraries.h"

static struct { CUDA_DNN_FUNCTIONS(CUDA_AS_POINTER) } dnn;

enum { INPUT, FILTER, OUTPUT, CONVOLUTION };

#define DNN(function, ...) cuda_library_check(use, dnn.function(__VA_ARGS__))

static void destroy_descriptors(void *use) {
  void **d = ((cuda_library_use *)use)->descriptors;
  if (d[INPUT]) dnn.cudnnDestroyTensorDescriptor(d[INPUT]);
  if (d[FILTER]) dnn.cudnnDestroyFilterDescriptor(d[FILTER]);
  if (d[OUTPUT]) dnn.cudnnDestroyTensorDescriptor(d[OUTPUT]);
  if (d[CONVOLUTION]) dnn.cudnnDestroyConvolutionDescriptor(d[CONVOLUTION]);
}

static void describe(cuda_library_use *use, int which, int type) {
  const cuda_routine_array *array = &use->call->arrays[which];
  void **d = &use->descriptors[which];
  int shape[CUDA_MOST_RANK], strides[CUDA_MOST_RANK];
  for (int axis = array->rank - 1, stride = 1; axis >= 0; stride *= shape[axis--]) {
    shape[axis] = (int)array->shape[axis];
    strides[axis] = stride;
  }
  if (which == FILTER) {
    DNN(cudnnCreateFilterDescriptor, d);
    DNN(cudnnSetFilterNdDescriptor, *d, type, CUDA_DNN_ROW_MAJOR, array->rank, shape);
  } else {
    DNN(cudnnCreateTensorDescriptor, d);
    DNN(cudnnSetTensorNdDescriptor, *d, type, array->rank, shape, strides);
  }
}

static int ask_for_workspace(cuda_library_use *use, int method) {
  void **d = use->descriptors;
  use->method = method;
  return dnn.cudnnGetConvolutionForwardWorkspaceSize(
      use->handle, d[INPUT], d[FILTER], d[CONVOLUTION], d[OUTPUT], method, &use->scratch_bytes);
}

static void open_dnn(cuda_library_use *use, base_arena *arena) {
  const int *options = use->call->options;
  const int type = use->call->arrays->dtype == BASE_F64 ? CUDA_DNN_F64 : CUDA_DNN_F32;
  void **d = use->descriptors;
  base_arena_own(arena, destroy_descriptors, use);
  for (int which = INPUT; which <= OUTPUT; which++) describe(use, which, type);
  DNN(cudnnCreateConvolutionDescriptor, &d[CONVOLUTION]);
  DNN(cudnnSetConvolutionNdDescriptor, d[CONVOLUTION], use->call->arrays->rank - 2,
      options + CUDA_PADDING, options + CUDA_STRIDE, options + CUDA_DILATION, CUDA_DNN_CORRELATION,
      type);
  DNN(cudnnSetConvolutionGroupCount, d[CONVOLUTION], options[CUDA_GROUPS]);
  DNN(cudnnSetConvolutionMathType, d[CONVOLUTION],
      use->fast_math && options[CUDA_MAY_BE_TF32] ? CUDA_DNN_ALLOW_TF32 : CUDA_DNN_NO_TF32);
  if (ask_for_workspace(use,
                        CUDA_DNN_INDEXED_PRODUCT)) /* the faster one does not take every shape */
    cuda_library_check(use, ask_for_workspace(use, CUDA_DNN_PRODUCT));
}

static void enqueue_dnn(const cuda_library_use *use, const cuda_library_run *run) {
  void *const *d = use->descriptors;
  const cuda_factor one = cuda_one(use->call->arrays->dtype), zero = {0};
  DNN(cudnnSetStream, use->handle, run->stream);
  DNN(cudnnConvolutionForward, use->handle, &one, d[INPUT], run->at[INPUT], d[FILTER],
      run->at[FILTER], d[CONVOLUTION], use->method, use->scratch_bytes ? run->scratch : 0,
      use->scratch_bytes, &zero, d[OUTPUT], run->at[OUTPUT]);
}

const cuda_library cuda_dnn = {
    .number = 2,
    .name = "cuDNN",
    .package = "nvidia-cudnn-cu12",
    .files = {"libcudnn.so.9", "libcudnn.so.9"},
    .symbols = CUDA_DNN_FUNCTIONS(CUDA_AS_NAME),
    .functions = &dnn,
    .no_memory = CUDA_DNN_NO_MEMORY,
    .can_be_captured = true,
    .open = open_dnn,
    .enqueue = enqueue_dnn,
};
