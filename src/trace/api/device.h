/* Putting arrays on devices, and writing to them there. */
#ifndef TRACE_API_DEVICE_H
#define TRACE_API_DEVICE_H

#include "trace/call/device_run.h"

/* A copy of x that stays at the placement. */
trace_array *trace_pinned_copy(trace_array *x, const ir_placement *placement);
/* Makes the write on devices if that is where it belongs, and otherwise on the host. */
void trace_assign_on_devices(trace_array *target, trace_array *source, trace_move move);

/* mesh.c: x under a sharding constraint, in the current mode. */
trace_array *trace_constrain(trace_array *x, const ir_sharding_attrs *sharding);

/* cuda.c. These need the cuda back end. */

/* An array of the caller's memory on a GPU. `owner` is NULL, or is retained. */
trace_array *trace_wrap_on_gpu(const void *data, base_dtype dtype, const ir_dims *shape,
                               void *owner);
/* Puts a root that can reside on a GPU, for other code to use, and waits for it. */
const ir_device_array *trace_share_on_gpu(trace_array *x, void **address);

#endif
