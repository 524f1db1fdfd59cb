/* Calls of cuBLAS, cuFFT, cuSOLVER and cuDNN, each of which is loaded on first need. The functions
 * may throw, and must be called from inside cuda_on. */
#ifndef CUDA_RUNTIME_LIBRARIES_H
#define CUDA_RUNTIME_LIBRARIES_H

#include "cuda/runtime/device.h"

/* One call of a loaded program. */
typedef struct {
  cuda_device *device;
  const void *plan;
  size_t scratch_bytes;
  bool can_be_captured;
} cuda_library_use;

/* Fills in a zeroed use, which must be released even if this throws. */
void cuda_library_open(cuda_library_use *use, cuda_device *device, const void *plan);
/* `at` has the operands and then the results. */
void cuda_library_enqueue(const cuda_library_use *use, const cuda_pointer *at, cuda_pointer scratch,
                          cuda_stream stream);
void cuda_library_release(cuda_library_use *use); /* never throws */

#endif
