/* Reading and writing a part of memory that is shared on a device, without the host. */
#ifndef TRACE_CALL_DEVICE_PARTS_H
#define TRACE_CALL_DEVICE_PARTS_H

#include "trace/storage/resident.h"

/* Whether it is a view of such memory that the two functions below take. */
bool trace_is_device_part(const trace_array *view);
/* A copy of it, on the device. */
trace_array *trace_read_part(trace_array *view);
/* `source` has the view's element type, and broadcasts to its shape. If it has the view's root, it
 * has no table. */
void trace_write_part(trace_array *view, trace_array *source, trace_move move);

#endif
