/* Lists of arrays. */
#include "trace/api/list.h"

#include "trace/object/handle.h"
#include "trace/record/record.h"

#include <limits.h>

static void destroy(void *object) {
  trace_list *list = object;
  for (int i = 0; i < list->items.count; i++) trace_release(list->items.at[i]);
  base_arena_free(&list->arena);
}

const trace_class trace_list_class = {.noun = "a list", .destroy = destroy};

const trace_list *trace_list_tag(trace_args tags, const char *name, bool needs_names) {
  const rg_arg *tag = trace_tag(tags, name);
  const trace_list *list = tag ? trace_as_list((rg_arg){NULL, tag->kind, tag->value}) : NULL;
  if (tag && (!list || (needs_names && !list->names)))
    TRACE_THROW("%s takes a list%s\n  hint: make it with RG_LEAVES, rg_named or rg_load", name,
                needs_names ? " that has names" : "");
  return trace_hold(trace_retain((void *)list));
}

trace_list *trace_list_new(trace_arrays items) {
  trace_list *list = trace_new(&trace_list_class, sizeof *list, items.count * sizeof *items.at);
  list->items = (trace_arrays){items.count, (trace_array **)(list + 1)};
  for (int i = 0; i < items.count; i++) list->items.at[i] = trace_retain(items.at[i]);
  return list;
}

void trace_list_name(trace_list *list, const char *const *names) {
  const char **copies = BASE_NEW(&list->arena, const char *, list->items.count);
  for (int i = 0; i < list->items.count; i++)
    copies[i] = base_arena_format(&list->arena, "%s", names[i]);
  list->names = copies;
}

const trace_list *trace_as_list(rg_arg arg) {
  const trace_object *object =
      arg.kind == RG_KIND_HANDLE && !arg.tag ? trace_peek(arg.value.id) : NULL;
  return object && object->type == &trace_list_class ? (const trace_list *)object : NULL;
}

static trace_array *item_of(rg_arg arg, bool allow_passing) {
  if (!trace_is_scalar(arg)) return trace_any_array_arg(arg);
  if (allow_passing && !trace_here.recorder)
    return trace_passing_scalar(arg, trace_scalar_dtype(arg));
  return trace_scalar_array(arg, trace_scalar_dtype(arg));
}

static trace_arrays splice_lists(trace_args args, bool allow_passing) {
  int64_t count = 0;
  for (int i = 0; i < args.count; i++) {
    const trace_list *list = trace_as_list(args.at[i]);
    count += list ? list->items.count : 1;
  }
  if (count > INT_MAX) base_throw_no_memory();
  trace_arrays arrays = trace_arrays_new((int)count);
  trace_array **next = arrays.at;
  for (int i = 0; i < args.count; i++) {
    const trace_list *list = trace_as_list(args.at[i]);
    if (!list) *next++ = item_of(args.at[i], allow_passing);
    for (int k = 0; list && k < list->items.count; k++) {
      trace_require_in_reach(list->items.at[k]);
      *next++ = list->items.at[k];
    }
  }
  return arrays;
}

trace_arrays trace_splice(trace_args args, bool allow_passing) {
  const trace_arrays arrays = trace_arrays_new(args.count);
  /* The usual call has concrete arrays alone, and looks each up once. */
  for (int i = 0; i < args.count; i++) {
    trace_array *array =
        args.at[i].kind == RG_KIND_HANDLE ? (trace_array *)trace_peek(args.at[i].value.id) : NULL;
    if (!array || array->object.type != &trace_array_class || array->trace || args.at[i].tag)
      return splice_lists(args, allow_passing);
    arrays.at[i] = array;
  }
  return arrays;
}

static void *list_of(const trace_call *c) { return trace_list_new(trace_splice(c->tags, false)); }

rg_list(rg_list_of)(int count, const rg_arg *items) {
  return TRACE_MAKE(rg_list, list_of, .tags = {count, items});
}

static void *list_from(const trace_call *c) {
  const rg_array *handles = c->data;
  const int count = (int)trace_integer(c->args.at[0], "the count");
  if (count < 0 || (count && !handles))
    TRACE_THROW("the count is negative, or the address is NULL");
  trace_arrays items = trace_arrays_new(count);
  for (int i = 0; i < count; i++) items.at[i] = trace_any_array_arg(RG_A_(handles[i]));
  return trace_list_new(items);
}

rg_list(rg_list_from)(const rg_array *arrays, int count) {
  return TRACE_MAKE(rg_list, list_from, .args = TRACE_ARGS(count), .data = (void *)arrays);
}

static trace_list *list_of_call(const trace_call *c) {
  return trace_lookup(c->args.at[0].value.id, &trace_list_class);
}

static int index_of_call(const trace_call *c) {
  const int count = list_of_call(c)->items.count, index = (int)c->args.at[1].value.integers[0];
  if (index < -count || index >= count)
    TRACE_THROW("index %d is out of range for a list of %d", index, count);
  return index < 0 ? index + count : index;
}

static void ask_count(const trace_call *c) { *(int *)c->data = list_of_call(c)->items.count; }

int(rg_count)(rg_list list) {
  int count = -1;
  TRACE_DO(ask_count, .args = TRACE_ARGS(list), .data = &count);
  return count;
}

static void *get(const trace_call *c) { return list_of_call(c)->items.at[index_of_call(c)]; }

rg_array(rg_get)(rg_list list, int index) {
  return TRACE_MAKE(rg_array, get, .args = TRACE_ARGS(list, index));
}

static void ask_name(const trace_call *c) {
  const int index = index_of_call(c);
  const char **names = list_of_call(c)->names;
  *(const char **)c->data = names ? names[index] : NULL;
}

const char *(rg_name)(rg_list list, int index) {
  const char *name = NULL;
  TRACE_DO(ask_name, .args = TRACE_ARGS(list, index), .data = &name);
  return name;
}
