#include "cuda/runtime/libraries.h"

void cuda_library_open(cuda_library_use *use, cuda_device *device, const void *plan) {
  *use = (cuda_library_use){device, .plan = plan};
  base_throw(BASE_UNSUPPORTED, BASE_NOWHERE, "the cuda back end calls no library yet");
}

void cuda_library_enqueue(const cuda_library_use *use, const cuda_pointer *at, cuda_pointer scratch,
                          cuda_stream stream) {
  (void)use, (void)at, (void)scratch, (void)stream;
}

void cuda_library_release(cuda_library_use *use) { (void)use; }
