/* The part of NVIDIA's driver interface that Reagent uses, so that it builds with no toolkit.
 * tests/cuda/declarations.cpp checks all of it against the toolkit's cuda.h. */
#ifndef CUDA_RUNTIME_ABI_H
#define CUDA_RUNTIME_ABI_H

#include <stddef.h>
#include <stdint.h>

typedef uint64_t cuda_pointer;
typedef struct CUctx_st *cuda_context;
typedef struct CUstream_st *cuda_stream;
typedef struct CUevent_st *cuda_event;
typedef struct CUlinkState_st *cuda_linker;
typedef struct CUmod_st *cuda_module;
typedef struct CUfunc_st *cuda_function;
typedef struct CUgraph_st *cuda_graph;
typedef struct CUgraphNode_st *cuda_node;
typedef struct CUgraphExec_st *cuda_graph_exec;

/* clang-format off */
/*  our name                    value  NVIDIA's name */
#define CUDA_CONSTANTS(X) \
  X(CUDA_OK,                    0,     CUDA_SUCCESS) \
  X(CUDA_BAD_VALUE,             1,     CUDA_ERROR_INVALID_VALUE) \
  X(CUDA_NO_MEMORY,             2,     CUDA_ERROR_OUT_OF_MEMORY) \
  X(CUDA_NO_DEVICE,             100,   CUDA_ERROR_NO_DEVICE) \
  X(CUDA_BAD_PTX,               218,   CUDA_ERROR_INVALID_PTX) \
  X(CUDA_NOT_FOUND,             500,   CUDA_ERROR_NOT_FOUND) \
  X(CUDA_LAUNCH_FAILED,         719,   CUDA_ERROR_LAUNCH_FAILED) \
  X(CUDA_BAD_CAPTURE,           900,   CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED) \
  X(CUDA_CAPTURE_SPOILED,       901,   CUDA_ERROR_STREAM_CAPTURE_INVALIDATED) \
  X(CUDA_DEVICE_MAJOR,          75,    CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) \
  X(CUDA_DEVICE_MINOR,          76,    CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR) \
  X(CUDA_POINTER_DEVICE,        9,     CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL) \
  X(CUDA_STREAM_NON_BLOCKING,   1,     CU_STREAM_NON_BLOCKING) \
  X(CUDA_CAPTURE_RELAXED,       2,     CU_STREAM_CAPTURE_MODE_RELAXED) \
  X(CUDA_EVENT_UNTIMED,         2,     CU_EVENT_DISABLE_TIMING) \
  X(CUDA_JIT_LOG,               5,     CU_JIT_ERROR_LOG_BUFFER) \
  X(CUDA_JIT_LOG_BYTES,         6,     CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES) \
  X(CUDA_JIT_PTX,               1,     CU_JIT_INPUT_PTX) \
  X(CUDA_FUNCTION_MOST_SHARED,  8,     CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES) \
  X(CUDA_NODE_CONDITIONAL,      13,    CU_GRAPH_NODE_TYPE_CONDITIONAL) \
  X(CUDA_CONDITION_IF,          0,     CU_GRAPH_COND_TYPE_IF) \
  X(CUDA_CONDITION_WHILE,       1,     CU_GRAPH_COND_TYPE_WHILE)
/* clang-format on */

#define CUDA_AS_CONSTANT(name, value, theirs) name = (value),
enum { CUDA_CONSTANTS(CUDA_AS_CONSTANT) };
enum { CUDA_STREAM_PER_THREAD = 2 }; /* the address that CU_STREAM_PER_THREAD is */

/* CUDA_KERNEL_NODE_PARAMS */
typedef struct {
  cuda_function function;
  unsigned grid[3], block[3], shared_bytes;
  void **parameters, **extra;
  void *kernel;
  cuda_context context;
} cuda_kernel_node;

/* CUgraphNodeParams, for a conditional node. */
typedef struct {
  int type, reserved[3];
  uint64_t handle;
  int kind;
  unsigned body_count;
  cuda_graph *bodies; /* the driver sets it */
  cuda_context context;
  int64_t padding[26];
} cuda_conditional_node;

/* Each returns CUDA_OK or an error. */
#define CUDA_DRIVER_FUNCTIONS(X)                                                                   \
  X(cuDriverGetVersion, (int *version))                                                            \
  X(cuInit, (unsigned flags))                                                                      \
  X(cuGetErrorString, (int status, const char **text))                                             \
  X(cuDeviceGetCount, (int *count))                                                                \
  X(cuDeviceGet, (int *device, int number))                                                        \
  X(cuDeviceGetName, (char *name, int room, int device))                                           \
  X(cuDeviceGetAttribute, (int *value, int attribute, int device))                                 \
  X(cuDevicePrimaryCtxRetain, (cuda_context * context, int device))                                \
  X(cuCtxPushCurrent_v2, (cuda_context context))                                                   \
  X(cuCtxPopCurrent_v2, (cuda_context * context))                                                  \
  X(cuMemAlloc_v2, (cuda_pointer * address, size_t bytes))                                         \
  X(cuMemFree_v2, (cuda_pointer address))                                                          \
  X(cuMemGetInfo_v2, (size_t * free_bytes, size_t * total_bytes))                                  \
  X(cuMemGetAddressRange_v2, (cuda_pointer * start, size_t * bytes, cuda_pointer address))         \
  X(cuPointerGetAttribute, (void *value, int attribute, cuda_pointer address))                     \
  X(cuMemcpyHtoDAsync_v2, (cuda_pointer to, const void *from, size_t bytes, cuda_stream stream))   \
  X(cuMemcpyDtoHAsync_v2, (void *to, cuda_pointer from, size_t bytes, cuda_stream stream))         \
  X(cuMemcpyDtoDAsync_v2, (cuda_pointer to, cuda_pointer from, size_t bytes, cuda_stream stream))  \
  X(cuMemsetD32Async, (cuda_pointer to, unsigned word, size_t count, cuda_stream stream))          \
  X(cuStreamCreate, (cuda_stream * stream, unsigned flags))                                        \
  X(cuStreamDestroy_v2, (cuda_stream stream))                                                      \
  X(cuStreamGetCtx, (cuda_stream stream, cuda_context * context))                                  \
  X(cuStreamSynchronize, (cuda_stream stream))                                                     \
  X(cuStreamWaitEvent, (cuda_stream stream, cuda_event event, unsigned flags))                     \
  X(cuStreamBeginCapture_v2, (cuda_stream stream, int mode))                                       \
  X(cuStreamEndCapture, (cuda_stream stream, cuda_graph * graph))                                  \
  X(cuEventCreate, (cuda_event * event, unsigned flags))                                           \
  X(cuEventDestroy_v2, (cuda_event event))                                                         \
  X(cuEventRecord, (cuda_event event, cuda_stream stream))                                         \
  X(cuEventElapsedTime, (float *milliseconds, cuda_event start, cuda_event end))                   \
  X(cuLinkCreate_v2, (unsigned count, int *options, void **values, cuda_linker *linker))           \
  X(cuLinkAddData_v2, (cuda_linker linker, int type, void *data, size_t bytes, const char *name,   \
                       unsigned count, int *options, void **values))                               \
  X(cuLinkComplete, (cuda_linker linker, void **image, size_t *bytes))                             \
  X(cuLinkDestroy, (cuda_linker linker))                                                           \
  X(cuModuleLoadData, (cuda_module * module, const void *image))                                   \
  X(cuModuleUnload, (cuda_module module))                                                          \
  X(cuModuleGetFunction, (cuda_function * function, cuda_module module, const char *name))         \
  X(cuFuncSetAttribute, (cuda_function function, int attribute, int value))                        \
  X(cuLaunchKernel, (cuda_function function, unsigned grid_x, unsigned grid_y, unsigned grid_z,    \
                     unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,  \
                     cuda_stream stream, void **parameters, void **extra))                         \
  X(cuGraphCreate, (cuda_graph * graph, unsigned flags))                                           \
  X(cuGraphDestroy, (cuda_graph graph))                                                            \
  X(cuGraphAddKernelNode_v2, (cuda_node * node, cuda_graph graph, const cuda_node *after,          \
                              size_t count, const cuda_kernel_node *kernel))                       \
  X(cuGraphAddChildGraphNode,                                                                      \
    (cuda_node * node, cuda_graph graph, const cuda_node *after, size_t count, cuda_graph child))  \
  X(cuGraphConditionalHandleCreate,                                                                \
    (uint64_t * handle, cuda_graph graph, cuda_context context, unsigned first, unsigned flags))   \
  X(cuGraphAddNode_v2, (cuda_node * node, cuda_graph graph, const cuda_node *after,                \
                        const void *edges, size_t count, cuda_conditional_node *conditional))      \
  X(cuGraphInstantiateWithFlags, (cuda_graph_exec * exec, cuda_graph graph, uint64_t flags))       \
  X(cuGraphExecDestroy, (cuda_graph_exec exec))                                                    \
  X(cuGraphExecKernelNodeSetParams_v2,                                                             \
    (cuda_graph_exec exec, cuda_node node, const cuda_kernel_node *kernel))                        \
  X(cuGraphExecChildGraphNodeSetParams, (cuda_graph_exec exec, cuda_node node, cuda_graph child))  \
  X(cuGraphLaunch, (cuda_graph_exec exec, cuda_stream stream))

#endif
