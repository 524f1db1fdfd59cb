/* Memory on a device, and copies to and from it.
 *
 * The driver's allocator is slow, and freeing waits for the device. So a buffer that is no longer
 * needed stays idle until one of just its size is wanted. Programs have fixed shapes, so a warm
 * call always finds its buffers, and mostly at the addresses that its graph has already. */
#include "cuda/runtime/device.h"

#include "base/map.h"

#include <string.h>

/* Idle buffers may hold this part of the device's memory before an allocation frees them. */
enum { IDLE_SHARE = 8 };

static cuda_buffer **idle_list(cuda_device *d, size_t bytes) {
  return &d->idle[base_hash_word(0, bytes) % CUDA_IDLE_LISTS];
}

bool cuda_free_idle(cuda_device *d) {
  if (!d->idle_bytes) return false;
  CUDA_CALL("finish the work on the GPU", cuStreamSynchronize, d->stream);
  for (int i = 0; i < CUDA_IDLE_LISTS; i++) {
    for (cuda_buffer *buffer; (buffer = d->idle[i]); base_free(buffer)) {
      d->idle[i] = buffer->next;
      if (buffer->pointer) cuda_driver.cuMemFree_v2(buffer->pointer);
    }
  }
  d->idle_bytes = 0;
  return true;
}

static cuda_pointer allocate(cuda_device *d, size_t bytes) {
  static const char doing[] = "allocate memory on the GPU";
  size_t free_bytes;
  if (!d->total_bytes) CUDA_CALL(doing, cuMemGetInfo_v2, &free_bytes, &d->total_bytes);
  if (d->idle_bytes > d->total_bytes / IDLE_SHARE) cuda_free_idle(d);
  cuda_pointer pointer = 0;
  int status = cuda_driver.cuMemAlloc_v2(&pointer, bytes);
  if (status == CUDA_NO_MEMORY && cuda_free_idle(d))
    status = cuda_driver.cuMemAlloc_v2(&pointer, bytes);
  if (status == CUDA_NO_MEMORY) {
    CUDA_CALL(doing, cuMemGetInfo_v2, &free_bytes, &d->total_bytes);
    base_throw(BASE_NO_MEMORY, BASE_NOWHERE,
               "out of memory on device %d: %zu bytes are needed, and %zu of %zu are free\n"
               "  hint: free the arrays that are no longer needed, or use smaller ones; nvidia-smi "
               "shows what else uses the GPU",
               d->number, bytes, free_bytes, d->total_bytes);
  }
  cuda_check(status, doing);
  return pointer;
}

cuda_buffer *cuda_buffer_new(cuda_device *d, size_t bytes) {
  for (cuda_buffer **link = idle_list(d, bytes), *buffer; (buffer = *link); link = &buffer->next) {
    if (buffer->bytes != bytes) continue;
    *link = buffer->next;
    d->idle_bytes -= bytes;
    return buffer;
  }
  const cuda_pointer pointer = bytes ? allocate(d, bytes) : 0;
  cuda_buffer *buffer = base_alloc(sizeof *buffer);
  if (!buffer) {
    if (pointer) cuda_driver.cuMemFree_v2(pointer);
    base_throw_no_memory();
  }
  *buffer = (cuda_buffer){d, pointer, .bytes = bytes};
  return buffer;
}

void cuda_buffer_recycle(cuda_buffer *buffer) {
  if (!buffer) return;
  cuda_buffer **list = idle_list(buffer->device, buffer->bytes);
  buffer->next = *list;
  *list = buffer;
  buffer->device->idle_bytes += buffer->bytes;
}

/* Copies */

/* A scalar goes by value, as the words of a fill, so that a call with one need not wait. */
void cuda_copy_in(cuda_device *d, cuda_pointer to, const void *from, size_t bytes) {
  static const char doing[] = "copy an array to the GPU";
  unsigned words[4];
  if (bytes <= sizeof words && bytes % sizeof *words == 0 && to % sizeof *words == 0) {
    if (bytes) memcpy(words, from, bytes);
    for (size_t i = 0; i < bytes / sizeof *words; i++)
      CUDA_CALL(doing, cuMemsetD32Async, to + i * sizeof *words, words[i], 1, d->stream);
    return;
  }
  CUDA_CALL(doing, cuMemcpyHtoDAsync_v2, to, from, bytes, d->stream);
  cuda_wait(d);
}

void cuda_copy_out(cuda_device *d, void *to, cuda_pointer from, size_t bytes) {
  if (bytes)
    CUDA_CALL("copy an array from the GPU", cuMemcpyDtoHAsync_v2, to, from, bytes, d->stream);
  cuda_wait(d);
}

void cuda_copy(cuda_stream stream, cuda_pointer to, cuda_pointer from, size_t bytes) {
  if (bytes) CUDA_CALL("copy an array on the GPU", cuMemcpyDtoDAsync_v2, to, from, bytes, stream);
}

/* Arrays */

typedef struct {
  cuda_device *device;
  ir_device_array *array;
  void *data;
} transfer;

static void upload(void *context) {
  const transfer *t = context;
  ir_device_array *a = t->array;
  const size_t bytes = (size_t)base_shape_bytes(a->dtype, a->rank, a->shape);
  if (!a->buffers[0]) a->buffers[0] = cuda_buffer_new(t->device, bytes);
  cuda_copy_in(t->device, cuda_buffer_of(a)->pointer, t->data, bytes);
  t->device->writes++;
}

bool cuda_upload(ir_device_array *array, const void *data, base_error *error) {
  transfer t = {cuda_device_at(array->placement, error), array, (void *)data};
  return t.device && cuda_on(t.device, upload, &t, error);
}

/* A call may have dozens of results, and only the wait for the first need ask the driver. */
static void download(void *context) {
  const transfer *t = context;
  if (!t->data && !t->array->is_shared && t->device->finished == t->device->writes) return;
  const cuda_buffer *buffer = cuda_buffer_of(t->array);
  cuda_copy_out(t->device, t->data, buffer->pointer, t->data ? buffer->bytes : 0);
}

bool cuda_download(const ir_device_array *array, void *data, base_error *error) {
  transfer t = {cuda_device_at(array->placement, error), (ir_device_array *)array, data};
  return cuda_on(t.device, download, &t, error);
}

bool cuda_wait_for(const ir_device_array *array, base_error *error) {
  return cuda_download(array, NULL, error);
}

static void recycle(void *buffer) { cuda_buffer_recycle(buffer); }

void cuda_release(void *buffer) {
  const cuda_buffer *b = buffer;
  if (!b || b->is_borrowed) {
    base_free(buffer);
    return;
  }
  base_error error = {0};
  cuda_on(b->device, recycle, buffer, &error);
  base_error_clear(&error);
}
