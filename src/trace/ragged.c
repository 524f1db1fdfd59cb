/* Ragged arrays. */
#include "trace/ragged.h"

trace_array *trace_cut_row(trace_array *row, trace_array *mask, int axis) {
  base_throw(BASE_UNSUPPORTED, trace_here.loc, "cannot cut axis %d of %s by %s", axis,
             trace_array_str(row), trace_array_str(mask));
}
