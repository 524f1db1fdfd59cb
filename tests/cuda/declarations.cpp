// Compiles only if Reagent's declarations of NVIDIA's interfaces agree with the toolkit's headers.
#define __CUDA_API_VERSION_INTERNAL // which declares every version of a function by its own name
#include <cuda.h>
#undef __CUDA_API_VERSION_INTERNAL

#include <cublas_v2.h>
#include <cudnn.h>
#include <cufftXt.h>
#include <cusolverDn.h>

#include <type_traits>

#include "cuda/runtime/library_abi.h"

namespace {

// Two parameters agree if they are passed alike, and point at things that agree. An enum is an int,
// a device's address is any pointer, and a pointer to void is any pointer.
template <class Ours, class Theirs> constexpr bool agrees() {
  using A = std::remove_cv_t<Ours>;
  using B = std::remove_cv_t<Theirs>;
  if constexpr (std::is_same_v<A, B> || std::is_void_v<A>)
    return true;
  else if constexpr (std::is_pointer_v<A> && std::is_pointer_v<B>)
    return agrees<std::remove_pointer_t<A>, std::remove_pointer_t<B>>();
  else if constexpr (std::is_pointer_v<B>)
    return std::is_same_v<A, cuda_pointer>;
  else
    return sizeof(A) == sizeof(B) && !std::is_pointer_v<A> &&
           std::is_class_v<A> == std::is_class_v<B> &&
           std::is_floating_point_v<A> == std::is_floating_point_v<B>;
}

template <class Ours> struct function;
template <class... Ours> struct function<int(Ours...)> {
  template <class Status, class... Theirs,
            class = std::enable_if_t<sizeof...(Ours) == sizeof...(Theirs)>>
  static constexpr bool is(Status (*)(Theirs...)) {
    return agrees<int, Status>() && (agrees<Ours, Theirs>() && ...);
  }
};

// For C++, cuBLAS has a second function of this name.
cublasStatus_t (*const gemm)(cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int, int,
                             const void *, const void *, cudaDataType, int, long long, const void *,
                             cudaDataType, int, long long, const void *, void *, cudaDataType, int,
                             long long, int, cublasComputeType_t,
                             cublasGemmAlgo_t) = cublasGemmStridedBatchedEx;
#define cublasGemmStridedBatchedEx gemm

} // namespace

#define CHECK_FUNCTION(name, parameters)                                                           \
  static_assert(function<int parameters>::is(decltype(+name){}), #name);
CUDA_DRIVER_FUNCTIONS(CHECK_FUNCTION)
CUDA_BLAS_FUNCTIONS(CHECK_FUNCTION)
CUDA_FFT_FUNCTIONS(CHECK_FUNCTION)
CUDA_SOLVER_FUNCTIONS(CHECK_FUNCTION)
CUDA_DNN_FUNCTIONS(CHECK_FUNCTION)

#define CHECK_CONSTANT(name, value, theirs) static_assert(int(name) == int(theirs), #name);
CUDA_CONSTANTS(CHECK_CONSTANT)
CUDA_LIBRARY_CONSTANTS(CHECK_CONSTANT)

#define CHECK_FIELD(Ours, ours, Theirs, theirs)                                                    \
  static_assert(offsetof(Ours, ours) == offsetof(Theirs, theirs), #ours);
#define CHECK_KERNEL(ours, theirs)                                                                 \
  CHECK_FIELD(cuda_kernel_node, ours, CUDA_KERNEL_NODE_PARAMS_v2, theirs)
#define CHECK_NODE(ours, theirs) CHECK_FIELD(cuda_conditional_node, ours, CUgraphNodeParams, theirs)
CHECK_KERNEL(function, func)
CHECK_KERNEL(grid, gridDimX)
CHECK_KERNEL(block, blockDimX)
CHECK_KERNEL(shared_bytes, sharedMemBytes)
CHECK_KERNEL(parameters, kernelParams)
CHECK_KERNEL(extra, extra)
CHECK_KERNEL(kernel, kern)
CHECK_KERNEL(context, ctx)
CHECK_NODE(type, type)
CHECK_NODE(handle, conditional.handle)
CHECK_NODE(kind, conditional.type)
CHECK_NODE(body_count, conditional.size)
CHECK_NODE(bodies, conditional.phGraph_out)
CHECK_NODE(context, conditional.ctx)
