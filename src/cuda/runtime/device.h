/* The driver, its devices, and memory on them.
 *
 * All of Reagent's work on a device goes into one stream, so it runs in the order in which it was
 * queued. That is why memory can be handed out again as soon as its last use is queued, and why
 * threads can share a graph.
 *
 * A function that takes no base_error may throw, and must be called from inside cuda_on. */
#ifndef CUDA_RUNTIME_DEVICE_H
#define CUDA_RUNTIME_DEVICE_H

#include "cuda/runtime/abi.h"
#include "cuda/runtime/runtime.h"

#include <pthread.h>

/* NOLINTNEXTLINE(bugprone-macro-parentheses) */
#define CUDA_AS_POINTER(name, parameters) int(*name) parameters;

extern struct cuda_driver { CUDA_DRIVER_FUNCTIONS(CUDA_AS_POINTER) } cuda_driver;

typedef struct cuda_device cuda_device;

/* Memory on a device. */
typedef struct cuda_buffer {
  cuda_device *device;
  cuda_pointer pointer; /* 0 if it has no bytes */
  size_t bytes;
  bool is_borrowed;         /* from the caller, who frees it */
  struct cuda_buffer *next; /* while it is idle */
} cuda_buffer;

static inline cuda_buffer *cuda_buffer_of(const ir_device_array *array) {
  return array->buffers[0];
}

static inline bool cuda_overlap(const cuda_buffer *a, const cuda_buffer *b) {
  return a->bytes && b->bytes && a->pointer < b->pointer + b->bytes &&
         b->pointer < a->pointer + a->bytes;
}

static inline size_t cuda_bytes_of(const base_tensor *t) {
  return (size_t)base_shape_bytes(t->dtype, t->rank, t->shape);
}

/* As CUDA's runtime has it. The host cannot read through it. */
static inline void *cuda_as_host_pointer(cuda_pointer pointer) {
  return (void *)pointer; /* NOLINT(performance-no-int-to-ptr) */
}

enum { CUDA_IDLE_LISTS = 256 };

struct cuda_device {
  int number, handle;
  cuda_target target;
  char name[128];
  pthread_mutex_t lock; /* for all below */
  cuda_context context; /* the device's primary one, which CUDA's runtime uses too */
  cuda_stream stream, capturing;
  uint64_t writes, finished; /* of arrays: how many have been queued, and have been waited for */
  cuda_buffer *idle[CUDA_IDLE_LISTS]; /* by a hash of their size */
  size_t idle_bytes, total_bytes;
  cuda_event handover; /* from one stream to the next */
  cuda_function set_condition;
  void *library_handles[3];
  cuda_buffer *blas_workspace;
};

/* driver.c */

/* Throws "cannot DOING: the driver's message" unless the status is CUDA_OK. */
void cuda_check(int status, const char *doing);
#define CUDA_CALL(doing, function, ...) cuda_check(cuda_driver.function(__VA_ARGS__), doing)

/* Looks up the names, which each end with a space, into consecutive pointers. Returns NULL, or the
 * rest of the list from the first one that is missing. */
const char *cuda_find_symbols(void *library, const char *names, void *pointers);
#define CUDA_AS_NAME(name, parameters) #name " "

/* NULL unless it is one device. */
cuda_device *cuda_device_at(const ir_placement *placement, base_error *error);
/* Runs the body with the device's lock, and with its context current. The thread's own context is
 * current again afterwards, so a program that uses CUDA itself notices nothing. */
bool cuda_on(cuda_device *device, void (*body)(void *context), void *context, base_error *error);
/* Leave the device for a while from inside cuda_on, and come back. They never throw. */
void cuda_step_off(cuda_device *device);
void cuda_step_on(cuda_device *device);
/* Waits for the stream. Other threads may queue work meanwhile. */
void cuda_wait(cuda_device *device);

/* memory.c */

cuda_buffer *cuda_buffer_new(cuda_device *device, size_t bytes);
/* Work that is queued may still use it. It never throws, and NULL is fine. */
void cuda_buffer_recycle(cuda_buffer *buffer);
/* Gives the idle buffers back to the driver. Returns whether there were any. */
bool cuda_free_idle(cuda_device *device);
/* The host's memory is not used after these return. */
void cuda_copy_in(cuda_device *device, cuda_pointer to, const void *from, size_t bytes);
void cuda_copy_out(cuda_device *device, void *to, cuda_pointer from, size_t bytes);
void cuda_copy(cuda_stream stream, cuda_pointer to, cuda_pointer from, size_t bytes);

/* The platform's functions, in memory.c and sharing.c. They are called from outside cuda_on. */
bool cuda_upload(ir_device_array *array, const void *data, base_error *error);
bool cuda_download(const ir_device_array *array, void *data, base_error *error);
bool cuda_wait_for(const ir_device_array *array, base_error *error);
void cuda_release(void *buffer);
ir_device_array *cuda_wrap(const base_tensor *memory, const ir_placement *otherwise,
                           base_error *error);
void *cuda_address_of(const ir_device_array *array);
bool cuda_assign(ir_device_array *to, const ir_device_array *from, base_error *error);
bool cuda_set_stream(const ir_placement *device, void *stream, base_error *error);

#endif
