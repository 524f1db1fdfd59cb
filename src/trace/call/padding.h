/* Concrete arrays with padding after the real elements of each axis. */
#ifndef TRACE_CALL_PADDING_H
#define TRACE_CALL_PADDING_H

#include "trace/storage/array.h"

/* The array at a larger shape. One that `is_written` has an owner if it shares the array's memory,
 * and else is a copy. */
trace_array *trace_with_padding(trace_array *array, const ir_dims *shape, bool is_written);
/* The view of the real elements. */
trace_array *trace_without_padding(trace_array *padded, const ir_dims *shape);
/* Such a view as an array to keep. */
trace_array *trace_compact(trace_array *real);

#endif
