/* The text of RG_VARYING, such as "0[batch,tokens] 2[_,batch]", and the arguments that it names. */
#include "trace/api/varying.h"

#include "trace/api/ragged/ragged.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

/* The text */

static _Noreturn void refuse_text(const char *text, const char *at) {
  TRACE_THROW("RG_VARYING cannot read \"%s\" at character %d\n  hint: give each argument's number "
              "and a name for each varying axis, with _ for a fixed one: \"0[n,_] 1[n]\"",
              text, (int)(at - text) + 1);
}

static const char *past_spaces(const char *at) { return at + strspn(at, " \t\n"); }

static int name_index(base_arena *arena, trace_varying *varying, const char *word, int length) {
  const char *name = base_arena_format(arena, "%.*s", length, word);
  for (int i = 0; i < varying->names.len; i++)
    if (strcmp(varying->names.at[i], name) == 0) return i;
  if (varying->names.len == TRANSFORM_MOST_NAMED)
    TRACE_THROW("RG_VARYING names more than %d sizes\n  hint: give equal sizes one name",
                TRANSFORM_MOST_NAMED);
  BASE_PUSH(arena, &varying->names, name);
  return varying->names.len - 1;
}

trace_varying trace_parse_varying(base_arena *arena, const char *text) {
  trace_varying varying = {0};
  const char *at = past_spaces(text);
  do {
    char *end;
    const long argument = strtol(at, &end, 10);
    if (end == at || *end != '[' || argument != (int)argument) refuse_text(text, end);
    at = end;
    for (int axis = 0; *at != ']'; axis++) {
      const char *word = at = past_spaces(at + 1);
      while (isalnum((unsigned char)*at) || *at == '_') at++;
      const int length = (int)(at - word);
      if (!length || isdigit((unsigned char)*word)) refuse_text(text, word);
      at = past_spaces(at);
      if (*at != ',' && *at != ']') refuse_text(text, at);
      if (length == 1 && *word == '_') continue;
      const int name = name_index(arena, &varying, word, length);
      BASE_PUSH(arena, &varying.axes, (trace_varying_axis){(int)argument, axis, name});
    }
    at = past_spaces(at + 1 + (at[1] == ','));
  } while (*at);
  return varying;
}

/* The arguments */

static int leaf_count(const trace_array *argument) {
  return trace_leaf_count(trace_depth(argument));
}

/* The rows of a ragged array are counted by their ends. */
static int leaf_of(const trace_varying_axis *axis, trace_arrays leaves) {
  int count = 0, leaf = 0;
  for (int i = 0; i < leaves.count; i += leaf_count(leaves.at[i])) count++;
  if (axis->argument < -count || axis->argument >= count)
    TRACE_THROW("RG_VARYING names argument %d, and the call has %d", axis->argument, count);
  for (int left = axis->argument + (axis->argument < 0 ? count : 0); left; left--)
    leaf += leaf_count(leaves.at[leaf]);
  if (leaves.at[leaf]->partition && axis->axis)
    TRACE_THROW("RG_VARYING names axis %d of argument %d, which is ragged\n"
                "  hint: name only its first axis, the number of rows",
                axis->axis, axis->argument);
  return leaf + (leaves.at[leaf]->partition != NULL);
}

trace_arrays trace_pad_varying(const trace_varying *varying, trace_arrays args) {
  for (int i = 0; i < varying->axes.len; i++) {
    const int given = varying->axes.at[i].argument, at = given + (given < 0 ? args.count : 0);
    if (at >= 0 && at < args.count && args.at[at]->partition)
      args.at[at] = trace_with_capacities(args.at[at]);
  }
  return args;
}

trace_varying trace_name_by_size(base_arena *arena, const trace_varying *open,
                                 trace_arrays leaves) {
  trace_varying varying = {0};
  for (int i = 0; i < open->axes.len; i++) {
    trace_varying_axis own = open->axes.at[i];
    const trace_array *array = leaves.at[leaf_of(&own, leaves)];
    const ir_size_text size = ir_size_str(own.axis < array->rank ? array->shape[own.axis] : 0);
    own.name = name_index(arena, &varying, size.at, (int)strlen(size.at));
    BASE_PUSH(arena, &varying.axes, own);
  }
  return varying;
}

void trace_check_varying(const trace_varying *varying, trace_arrays leaves) {
  const trace_varying_axis *firsts[TRANSFORM_MOST_NAMED] = {0};
  int64_t sizes[TRANSFORM_MOST_NAMED];
  for (int i = 0; i < varying->axes.len; i++) {
    const trace_varying_axis *own = &varying->axes.at[i], *first = firsts[own->name];
    const trace_array *array = leaves.at[leaf_of(own, leaves)];
    if (own->axis >= array->rank)
      TRACE_THROW("RG_VARYING names axis %d of argument %d, which is %s", own->axis, own->argument,
                  trace_array_str(array));
    if (first && sizes[own->name] != array->shape[own->axis])
      TRACE_THROW("%s is %" PRId64 " on axis %d of argument %d, and %" PRId64
                  " on axis %d of argument %d\n  hint: sizes that may differ need their own names "
                  "in RG_VARYING",
                  varying->names.at[own->name], sizes[own->name], first->axis, first->argument,
                  array->shape[own->axis], own->axis, own->argument);
    firsts[own->name] = own;
    sizes[own->name] = array->shape[own->axis];
  }
}

trace_arrays trace_add_varying(const trace_varying *varying, trace_arrays leaves, bool fixes_ones) {
  int64_t symbols[TRANSFORM_MOST_NAMED];
  for (int i = 0; i < varying->names.len; i++) symbols[i] = trace_new_named_length();
  ir_dims *shapes = TRACE_SCRATCH(ir_dims, leaves.count);
  for (int i = 0; i < leaves.count; i++) shapes[i] = trace_shape(leaves.at[i]);
  for (int i = 0; i < varying->axes.len; i++) {
    const trace_varying_axis *own = &varying->axes.at[i];
    int64_t *size = &shapes[leaf_of(own, leaves)].at[own->axis];
    if (ir_is_symbolic(*size))
      TRACE_THROW("RG_VARYING names axis %d of argument %d twice", own->axis, own->argument);
    if (fixes_ones && *size == 1)
      trace_here.recorder->program->sizes->ones |= 1u << own->name;
    else
      *size = symbols[own->name];
  }
  const trace_arrays stand_ins = trace_arrays_new(leaves.count);
  for (int i = 0; i < leaves.count; i++)
    stand_ins.at[i] = trace_add_shaped(leaves.at[i], &shapes[i], false);
  return stand_ins;
}
