/* What the rest of the folder asks of ragged arrays. */
#ifndef TRACE_RAGGED_H
#define TRACE_RAGGED_H

#include "trace/record.h"

/* Under rg_map_rows: a copy of the elements of a row where the mask, on `axis`, is true. */
trace_array *trace_cut_row(trace_array *row, trace_array *mask, int axis);

#endif
