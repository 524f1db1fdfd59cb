/* Lists of arrays. */
#ifndef TRACE_API_LIST_H
#define TRACE_API_LIST_H

#include "trace/storage/array.h"

typedef struct {
  trace_object object;
  trace_arrays items;
  const char **names; /* NULL, or one for each */
  base_arena arena;   /* of the names */
} trace_list;

extern const trace_class trace_list_class;

/* The list of an untagged handle, or NULL. */
const trace_list *trace_as_list(rg_arg arg);
/* The held list of a tag, or NULL if the tag is not given. */
const trace_list *trace_list_tag(trace_args tags, const char *name, bool needs_names);
trace_list *trace_list_new(trace_arrays items);
/* Names the items, with copies. */
void trace_list_name(trace_list *list, const char *const *names);
/* The arrays among the arguments, with each list replaced by its own. A C scalar becomes a weak
 * array, which in eager mode is only passing if that is allowed. */
trace_arrays trace_splice(trace_args args, bool allow_passing);

#endif
