/* The parts of cuBLAS, cuFFT, cuSOLVER and cuDNN that Reagent uses. Each function returns 0 or an
 * error. tests/cuda/declarations.cpp checks all of it against the toolkit's headers. */
#ifndef CUDA_RUNTIME_LIBRARY_ABI_H
#define CUDA_RUNTIME_LIBRARY_ABI_H

#include "cuda/runtime/abi.h"

/* clang-format off */
/*  our name                    value  NVIDIA's name */
#define CUDA_LIBRARY_CONSTANTS(X) \
  X(CUDA_TYPE_F32,              0,     CUDA_R_32F) \
  X(CUDA_TYPE_F64,              1,     CUDA_R_64F) \
  X(CUDA_TYPE_F16,              2,     CUDA_R_16F) \
  X(CUDA_TYPE_C64,              4,     CUDA_C_32F) \
  X(CUDA_TYPE_C128,             5,     CUDA_C_64F) \
  X(CUDA_TYPE_BF16,             14,    CUDA_R_16BF) \
  X(CUDA_BLAS_NO_MEMORY,        3,     CUBLAS_STATUS_ALLOC_FAILED) \
  X(CUDA_BLAS_PLAIN,            0,     CUBLAS_OP_N) \
  X(CUDA_BLAS_TRANSPOSED,       1,     CUBLAS_OP_T) \
  X(CUDA_BLAS_ADJOINT,          2,     CUBLAS_OP_C) \
  X(CUDA_BLAS_LOWER,            0,     CUBLAS_FILL_MODE_LOWER) \
  X(CUDA_BLAS_UPPER,            1,     CUBLAS_FILL_MODE_UPPER) \
  X(CUDA_BLAS_LEFT,             0,     CUBLAS_SIDE_LEFT) \
  X(CUDA_BLAS_RIGHT,            1,     CUBLAS_SIDE_RIGHT) \
  X(CUDA_BLAS_NON_UNIT,         0,     CUBLAS_DIAG_NON_UNIT) \
  X(CUDA_BLAS_UNIT,             1,     CUBLAS_DIAG_UNIT) \
  X(CUDA_BLAS_IN_F32,           68,    CUBLAS_COMPUTE_32F) \
  X(CUDA_BLAS_IN_F64,           70,    CUBLAS_COMPUTE_64F) \
  X(CUDA_BLAS_IN_TF32,          77,    CUBLAS_COMPUTE_32F_FAST_TF32) \
  X(CUDA_BLAS_ANY_METHOD,       -1,    CUBLAS_GEMM_DEFAULT) \
  X(CUDA_FFT_NO_MEMORY,         2,     CUFFT_ALLOC_FAILED) \
  X(CUDA_FFT_FORWARD,           -1,    CUFFT_FORWARD) \
  X(CUDA_FFT_INVERSE,           1,     CUFFT_INVERSE) \
  X(CUDA_FFT_C2C,               0x29,  CUFFT_C2C) \
  X(CUDA_FFT_R2C,               0x2a,  CUFFT_R2C) \
  X(CUDA_FFT_C2R,               0x2c,  CUFFT_C2R) \
  X(CUDA_FFT_Z2Z,               0x69,  CUFFT_Z2Z) \
  X(CUDA_FFT_D2Z,               0x6a,  CUFFT_D2Z) \
  X(CUDA_FFT_Z2D,               0x6c,  CUFFT_Z2D) \
  X(CUDA_SOLVER_NO_MEMORY,      2,     CUSOLVER_STATUS_ALLOC_FAILED) \
  X(CUDA_SOLVER_NO_VECTORS,     0,     CUSOLVER_EIG_MODE_NOVECTOR) \
  X(CUDA_SOLVER_VECTORS,        1,     CUSOLVER_EIG_MODE_VECTOR) \
  X(CUDA_DNN_NO_MEMORY,         4004,  CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED) \
  X(CUDA_DNN_F32,               0,     CUDNN_DATA_FLOAT) \
  X(CUDA_DNN_F64,               1,     CUDNN_DATA_DOUBLE) \
  X(CUDA_DNN_ROW_MAJOR,         0,     CUDNN_TENSOR_NCHW) \
  X(CUDA_DNN_CORRELATION,       1,     CUDNN_CROSS_CORRELATION) \
  X(CUDA_DNN_ALLOW_TF32,        0,     CUDNN_DEFAULT_MATH) \
  X(CUDA_DNN_NO_TF32,           3,     CUDNN_FMA_MATH) \
  X(CUDA_DNN_PRODUCT,           0,     CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_GEMM) \
  X(CUDA_DNN_INDEXED_PRODUCT,   1,     CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM)

enum { CUDA_LIBRARY_CONSTANTS(CUDA_AS_CONSTANT) };

/* One routine for f32, f64, c64 and c128, in that order. */
#define CUDA_EACH_TYPE(X, prefix, real, complex, parameters) \
  X(prefix##S##real, parameters) X(prefix##D##real, parameters) \
  X(prefix##C##complex, parameters) X(prefix##Z##complex, parameters)

/* A library's first function makes its handle, if it has one. */
#define CUDA_BLAS_FUNCTIONS(X) \
  X(cublasCreate_v2, (void **handle)) \
  X(cublasSetStream_v2, (void *handle, cuda_stream stream)) \
  X(cublasSetWorkspace_v2, (void *handle, cuda_pointer work, size_t bytes)) \
  X(cublasGemmStridedBatchedEx, (void *handle, int turn_a, int turn_b, int m, int n, int k, \
    const void *alpha, cuda_pointer a, int a_type, int lda, int64_t a_step, \
    cuda_pointer b, int b_type, int ldb, int64_t b_step, const void *beta, \
    cuda_pointer c, int c_type, int ldc, int64_t c_step, int batch, int arithmetic, int method)) \
  CUDA_EACH_TYPE(X, cublas, trsm_v2, trsm_v2, (void *handle, int side, int half, int turn, \
    int diagonal, int m, int n, const void *alpha, cuda_pointer a, int lda, cuda_pointer b, int ldb))

#define CUDA_FFT_FUNCTIONS(X) \
  X(cufftCreate, (int *plan)) \
  X(cufftDestroy, (int plan)) \
  X(cufftSetAutoAllocation, (int plan, int allocates)) \
  X(cufftMakePlanMany64, (int plan, int rank, int64_t *lengths, int64_t *in_shape, int64_t in_stride, \
    int64_t in_step, int64_t *out_shape, int64_t out_stride, int64_t out_step, int type, \
    int64_t batch, size_t *work_bytes)) \
  X(cufftSetWorkArea, (int plan, cuda_pointer work)) \
  X(cufftSetStream, (int plan, cuda_stream stream)) \
  X(cufftXtExec, (int plan, cuda_pointer in, cuda_pointer out, int direction))

#define CUDA_SOLVER_FUNCTIONS(X) \
  X(cusolverDnCreate, (void **handle)) \
  X(cusolverDnSetStream, (void *handle, cuda_stream stream)) \
  CUDA_EACH_TYPE(X, cusolverDn, potrf_bufferSize, potrf_bufferSize, (void *handle, int half, int n, \
    cuda_pointer a, int lda, int *room)) \
  CUDA_EACH_TYPE(X, cusolverDn, potrf, potrf, (void *handle, int half, int n, cuda_pointer a, \
    int lda, cuda_pointer work, int room, cuda_pointer info)) \
  CUDA_EACH_TYPE(X, cusolverDn, getrf_bufferSize, getrf_bufferSize, (void *handle, int m, int n, \
    cuda_pointer a, int lda, int *room)) \
  CUDA_EACH_TYPE(X, cusolverDn, getrf, getrf, (void *handle, int m, int n, cuda_pointer a, int lda, \
    cuda_pointer work, cuda_pointer pivots, cuda_pointer info)) \
  CUDA_EACH_TYPE(X, cusolverDn, geqrf_bufferSize, geqrf_bufferSize, (void *handle, int m, int n, \
    cuda_pointer a, int lda, int *room)) \
  CUDA_EACH_TYPE(X, cusolverDn, geqrf, geqrf, (void *handle, int m, int n, cuda_pointer a, int lda, \
    cuda_pointer taus, cuda_pointer work, int room, cuda_pointer info)) \
  CUDA_EACH_TYPE(X, cusolverDn, orgqr_bufferSize, ungqr_bufferSize, (void *handle, int m, int n, \
    int k, cuda_pointer a, int lda, cuda_pointer taus, int *room)) \
  CUDA_EACH_TYPE(X, cusolverDn, orgqr, ungqr, (void *handle, int m, int n, int k, cuda_pointer a, \
    int lda, cuda_pointer taus, cuda_pointer work, int room, cuda_pointer info)) \
  CUDA_EACH_TYPE(X, cusolverDn, syevd_bufferSize, heevd_bufferSize, (void *handle, int job, int half, \
    int n, cuda_pointer a, int lda, cuda_pointer values, int *room)) \
  CUDA_EACH_TYPE(X, cusolverDn, syevd, heevd, (void *handle, int job, int half, int n, \
    cuda_pointer a, int lda, cuda_pointer values, cuda_pointer work, int room, cuda_pointer info)) \
  CUDA_EACH_TYPE(X, cusolverDn, gesvd_bufferSize, gesvd_bufferSize, (void *handle, int m, int n, \
    int *room)) \
  CUDA_EACH_TYPE(X, cusolverDn, gesvd, gesvd, (void *handle, signed char u_job, signed char v_job, \
    int m, int n, cuda_pointer a, int lda, cuda_pointer values, cuda_pointer u, int ldu, \
    cuda_pointer v, int ldv, cuda_pointer work, int room, cuda_pointer real_work, cuda_pointer info))

#define CUDA_DNN_FUNCTIONS(X) \
  X(cudnnCreate, (void **handle)) \
  X(cudnnSetStream, (void *handle, cuda_stream stream)) \
  X(cudnnCreateTensorDescriptor, (void **tensor)) \
  X(cudnnCreateFilterDescriptor, (void **filter)) \
  X(cudnnCreateConvolutionDescriptor, (void **convolution)) \
  X(cudnnDestroyTensorDescriptor, (void *tensor)) \
  X(cudnnDestroyFilterDescriptor, (void *filter)) \
  X(cudnnDestroyConvolutionDescriptor, (void *convolution)) \
  X(cudnnSetTensorNdDescriptor, (void *tensor, int type, int rank, const int *shape, \
    const int *strides)) \
  X(cudnnSetFilterNdDescriptor, (void *filter, int type, int format, int rank, const int *shape)) \
  X(cudnnSetConvolutionNdDescriptor, (void *convolution, int axes, const int *padding, \
    const int *strides, const int *dilations, int mode, int type)) \
  X(cudnnSetConvolutionGroupCount, (void *convolution, int groups)) \
  X(cudnnSetConvolutionMathType, (void *convolution, int math)) \
  X(cudnnGetConvolutionForwardWorkspaceSize, (void *handle, void *x_type, void *filter, \
    void *convolution, void *y_type, int method, size_t *bytes)) \
  X(cudnnConvolutionForward, (void *handle, const void *alpha, void *x_type, cuda_pointer x, \
    void *filter, cuda_pointer weights, void *convolution, int method, cuda_pointer work, \
    size_t bytes, const void *beta, void *y_type, cuda_pointer y))
/* clang-format on */

#endif
