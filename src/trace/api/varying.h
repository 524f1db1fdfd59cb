/* RG_VARYING: which axes of a function's arguments have sizes that change from call to call. */
#ifndef TRACE_API_VARYING_H
#define TRACE_API_VARYING_H

#include "trace/record/lengths.h"

typedef struct {
  int argument; /* a negative one counts from the end */
  int axis, name;
} trace_varying_axis;

typedef struct {
  BASE_LIST(trace_varying_axis) axes;
  BASE_LIST(const char *) names;
} trace_varying;

/* Reads the text of the tag. */
trace_varying trace_parse_varying(base_arena *arena, const char *text);
/* The same axes, with a name for each size that the flattened arguments have there. */
trace_varying trace_name_by_size(base_arena *arena, const trace_varying *open, trace_arrays leaves);
/* Replaces each ragged argument that is named by one whose values have a capacity. */
trace_arrays trace_pad_varying(const trace_varying *varying, trace_arrays args);
/* Throws unless the flattened arguments have those axes, with one size for each name. */
void trace_check_varying(const trace_varying *varying, trace_arrays leaves);
/* Adds them to a new trace as its arguments, with a symbol for each name, unless its size
 * is 1 and it `fixes_ones`. */
trace_arrays trace_add_varying(const trace_varying *varying, trace_arrays leaves, bool fixes_ones);

#endif
