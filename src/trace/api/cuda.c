/* The caller's memory and stream on a GPU. rg_cuda_call is with the other routines, in effects.c.
 */
#include "trace/api/device.h"

static const ir_platform *cuda_platform(void) {
  if (trace_backend() != COMPILE_CUDA)
    base_throw(BASE_UNSUPPORTED, trace_here.loc,
               "this needs the cuda back end, and the back end is %s\n"
               "  hint: call rg_set_backend(\"cuda\") first",
               compile_backend_name(trace_backend()));
  return trace_platform();
}

trace_array *trace_wrap_on_gpu(const void *data, base_dtype dtype, const ir_dims *shape,
                               void *owner) {
  if (trace_here.recorder)
    TRACE_THROW("a trace cannot record this\n  hint: wrap the memory before the call");
  const ir_platform *platform = cuda_platform();
  trace_array *root = trace_array_on_devices(dtype, shape);
  base_error error = {0};
  ir_device_array *elements =
      platform->wrap(&(base_tensor){dtype, shape->len, shape->at, (void *)data},
                     trace_default_device(COMPILE_CUDA), &error);
  if (!elements) trace_throw_here(&error);
  root->storage.on_devices = elements;
  root->storage.pin = elements->placement;
  root->storage.is_shared_on_device = true;
  root->storage.owner = trace_retain(owner);
  return root;
}

static void *wrap(const trace_call *c) {
  trace_check_tags(c->tags, "RG_READ_ONLY");
  const ir_dims shape = trace_shape_arg(c->args.at[1]);
  trace_array *array = trace_wrap_on_gpu(c->data, trace_dtype_arg(c->args.at[0]), &shape, NULL);
  array->read_only = trace_tag(c->tags, "RG_READ_ONLY");
  return array;
}

rg_array(rg_cuda_wrap)(const void *data, rg_dtype dtype, rg_shape shape, int count,
                       const rg_arg *tags) {
  return TRACE_MAKE(rg_array, wrap, .args = TRACE_ARGS(dtype, shape), .tags = {count, tags},
                    .data = (void *)data);
}

const ir_device_array *trace_share_on_gpu(trace_array *x, void **address) {
  const ir_platform *platform = cuda_platform();
  const ir_placement *pin = x->storage.pin;
  ir_device_release(
      trace_send(x, pin && pin->platform == platform ? pin : trace_default_device(COMPILE_CUDA)));
  trace_share_on_device(x);
  trace_wait(x);
  *address = platform->address(x->storage.on_devices);
  return x->storage.on_devices;
}

static void set_stream(const trace_call *c) {
  if (trace_here.recorder)
    TRACE_THROW("a trace cannot record this\n  hint: set the stream before the call");
  const ir_platform *platform = cuda_platform();
  base_error error = {0};
  if (!platform->set_stream(trace_default_device(COMPILE_CUDA), c->data, &error))
    trace_throw_here(&error);
}

rg_status(rg_cuda_set_stream)(void *stream) { return TRACE_DO(set_stream, .data = stream); }
