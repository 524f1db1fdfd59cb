/* The arguments of an imported function, whose sizes may vary. */
#ifndef TRACE_API_IMPORT_SIZES_H
#define TRACE_API_IMPORT_SIZES_H

#include "import/arguments.h"
#include "trace/record/record.h"

typedef struct {
  import_arguments described;
  ir_value *sizes[IMPORT_MOST_SIZES]; /* one for each bound */
  bool is_costly;                     /* the bounds lie close to the sizes */
} trace_import_call;

/* The shape, where a view by a mask has a symbolic size too. */
ir_dims trace_sizes_of(trace_array *array);

/* Says what the importer is to know of the arguments, which becomes a premise of the program. */
trace_import_call trace_describe_call(import_slots slots, trace_arrays args, bool is_costly);
/* Whether the function does so much for each element that it should have closer bounds. */
bool trace_wants_closer_bounds(const trace_import_call *call, const import_result *result);

/* Takes x from an argument's shape to its port's, or back. */
ir_value *trace_repacked(const import_port *port, ir_value *x, const ir_dims *shape);
/* Checks, when the program runs, the sizes that the trace cannot compare with the port's. Returns
 * what follows the port's in `sizes`. */
ir_value **trace_check_port(const import_port *port, const ir_dims *shape, ir_value **sizes);

#endif
