/* Memory and streams that belong to the caller's own CUDA code. */
#include "cuda/runtime/device.h"

/* Memory */

typedef struct {
  cuda_pointer pointer;
  size_t bytes;
  int device;
} region;

static void find_device(void *context) {
  region *r = context;
  if (cuda_driver.cuPointerGetAttribute(&r->device, CUDA_POINTER_DEVICE, r->pointer) != CUDA_OK)
    base_throw(
        BASE_INVALID, BASE_NOWHERE,
        "the address %#llx is not of memory on a GPU\n  hint: rg_wrap takes the host's memory",
        (unsigned long long)r->pointer);
}

/* The driver does not know the range of every kind of memory. */
static void check_range(void *context) {
  const region *r = context;
  cuda_pointer start;
  size_t size;
  if (cuda_driver.cuMemGetAddressRange_v2(&start, &size, r->pointer) != CUDA_OK) return;
  const size_t room = size - (size_t)(r->pointer - start);
  int next_device; /* memory that is mapped piece by piece goes on after a piece */
  if (r->bytes > room && cuda_driver.cuPointerGetAttribute(&next_device, CUDA_POINTER_DEVICE,
                                                           r->pointer + r->bytes - 1) != CUDA_OK)
    base_throw(BASE_INVALID, BASE_NOWHERE,
               "the array has %zu bytes, and its allocation ends after %zu\n"
               "  hint: check the shape and the element type",
               r->bytes, room);
}

ir_device_array *cuda_wrap(const base_tensor *memory, const ir_placement *otherwise,
                           base_error *error) {
  region r = {(cuda_pointer)memory->data, cuda_bytes_of(memory), otherwise->first_device};
  if (r.bytes && !cuda_on(cuda_device_at(otherwise, error), find_device, &r, error)) return NULL;
  if (r.bytes && r.pointer % CUDA_ALIGN) {
    base_fail(
        error, BASE_INVALID, BASE_NOWHERE,
        "the address %p is not aligned to %d bytes\n"
        "  hint: wrap the memory from its start, and take a view inside the compiled function",
        memory->data, CUDA_ALIGN);
    return NULL;
  }
  const ir_placement *placement = ir_on_device(otherwise->platform, r.device, error);
  cuda_device *device = placement ? cuda_device_at(placement, error) : NULL;
  if (!device || (r.bytes && !cuda_on(device, check_range, &r, error))) return NULL;
  ir_device_array *array = ir_device_array_new(memory, placement, error);
  cuda_buffer *buffer = array ? array->buffers[0] = base_alloc(sizeof *buffer) : NULL;
  if (!buffer) {
    ir_device_release(array);
    base_fail(error, BASE_NO_MEMORY, BASE_NOWHERE, "out of memory");
    return NULL;
  }
  *buffer = (cuda_buffer){device, r.pointer, r.bytes, .is_borrowed = true};
  array->is_shared = true;
  return array;
}

void *cuda_address_of(const ir_device_array *array) {
  return cuda_as_host_pointer(cuda_buffer_of(array)->pointer);
}

typedef struct {
  ir_device_array *to;
  const cuda_buffer *from;
} assignment;

/* The two may be overlapping parts of the caller's memory. */
static void assign(void *context) {
  const assignment *a = context;
  const cuda_buffer *from = a->from;
  cuda_device *d = from->device;
  if (!a->to->buffers[0]) a->to->buffers[0] = cuda_buffer_new(d, from->bytes);
  const cuda_buffer *to = cuda_buffer_of(a->to);
  if (cuda_overlap(to, from)) {
    cuda_buffer *between = cuda_buffer_new(d, from->bytes);
    cuda_buffer_recycle(between); /* nothing else can take it before both copies are queued */
    cuda_copy(d->stream, between->pointer, from->pointer, from->bytes);
    from = between;
  }
  cuda_copy(d->stream, to->pointer, from->pointer, to->bytes);
  d->writes++;
}

bool cuda_assign(ir_device_array *to, const ir_device_array *from, base_error *error) {
  return cuda_on(cuda_buffer_of(from)->device, assign, &(assignment){to, cuda_buffer_of(from)},
                 error);
}

/* Streams */

typedef struct {
  cuda_device *device;
  cuda_stream stream;
} change;

static void change_stream(void *context) {
  static const char doing[] = "change the stream";
  const change *c = context;
  cuda_device *d = c->device;
  if (c->stream == d->stream) return;
  if ((uintptr_t)c->stream == CUDA_STREAM_PER_THREAD)
    base_throw(BASE_INVALID, BASE_NOWHERE,
               "cudaStreamPerThread is another stream in each thread\n"
               "  hint: make one with cudaStreamCreate");
  cuda_context owner;
  CUDA_CALL(doing, cuStreamGetCtx, c->stream, &owner);
  if (owner != d->context)
    base_throw(BASE_INVALID, BASE_NOWHERE,
               "the stream is not of device %d's primary context\n"
               "  hint: choose the stream's device with rg_set_device first",
               d->number);
  if (!d->handover) CUDA_CALL(doing, cuEventCreate, &d->handover, CUDA_EVENT_UNTIMED);
  CUDA_CALL(doing, cuEventRecord, d->handover, d->stream);
  CUDA_CALL(doing, cuStreamWaitEvent, c->stream, d->handover, 0);
  d->stream = c->stream;
}

bool cuda_set_stream(const ir_placement *device, void *stream, base_error *error) {
  change c = {cuda_device_at(device, error), stream};
  return cuda_on(c.device, change_stream, &c, error);
}
