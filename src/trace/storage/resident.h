/* Arrays whose elements are on devices.
 *
 * A root that owns its memory may have its elements on the host, on devices, or on both. They are
 * fetched when the host asks for them, and sent when a program does. Parts of arrays, and wrapped
 * memory, are read and written on the host (but see call/device_parts.h).
 *
 * A root may also share its memory on a device with other code, which can change it at any time.
 * Then that memory is the array. A copy on the host lasts only until the entry that fetched it
 * ends, and is sent back then if the entry may have written it. */
#ifndef TRACE_STORAGE_RESIDENT_H
#define TRACE_STORAGE_RESIDENT_H

#include "trace/storage/array.h"

/* A root that is to get its elements from a device, and has no host memory. */
trace_array *trace_array_on_devices(base_dtype dtype, const ir_dims *shape);
/* Gives a root that was born on a device its host memory, not filled. */
void trace_allocate_host(trace_array *root);
/* Brings the elements to the host. If it `may_write`, the devices' copy is dropped. */
void trace_fetch(trace_array *root, bool may_write);
/* Throws the error of the work that computes the root. */
void trace_wait(const trace_array *root);
/* Whether the array is a root that can have its elements on devices. */
bool trace_can_reside(const trace_array *array);
/* Whether work on the array belongs on devices: it was put there, or the host has no copy. */
bool trace_prefers_devices(const trace_array *array);
/* A reference to the root's copy on devices, or NULL if it has none. */
ir_device_array *trace_device_copy(const trace_array *root);
/* A reference to the elements at this placement. A root keeps them there. */
ir_device_array *trace_send(trace_array *array, const ir_placement *placement);
/* Takes over a reference to the root's new elements, or with NULL leaves it with none. */
void trace_adopt(trace_array *root, ir_device_array *elements, bool pin);
/* From now on the root shares its copy on a device, which it must have. */
void trace_share_on_device(trace_array *root);

#endif
