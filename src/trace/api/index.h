/* Indexing, for the library's own code. */
#ifndef TRACE_API_INDEX_H
#define TRACE_API_INDEX_H

#include "trace/storage/array.h"

/* As rg_at. `first` is NULL, or an index that comes before the others. */
trace_array *trace_index(trace_array *x, trace_array *first, trace_args indices);

#endif
