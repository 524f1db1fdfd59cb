/* rg_parse and rg_parse_file: functions from StableHLO. */
#include "io/file.h"
#include "io/names.h"
#include "lower/legalize/legalize.h"
#include "text/text.h"
#include "trace/api/fn.h"
#include "trace/record/lengths.h"
#include "transform/transform.h"

#include <string.h>

typedef struct {
  trace_fn fn;
  ir_module *module;
  ir_func *entry;
  trace_array *runs; /* a count of them, if the program draws random numbers */
  /* For each argument that the caller would give: NULL, or its array from RG_WEIGHTS. */
  trace_arrays weights;
  int open_count;                 /* of those that are NULL */
  _Atomic uint64_t lists_checked; /* a hash of the last lists whose order was found right */
} parsed;

/* Only a C scalar is converted. */
static ir_value *parsed_argument(trace_array *array, const ir_type *wanted, int index) {
  ir_value *value = trace_read(array);
  if (array->weak && trace_kind_order(array->dtype) <= trace_kind_order(wanted->dtype))
    value = trace_convert_weak(value, wanted->dtype);
  if (array->partition || !ir_types_compatible(value->type, wanted))
    TRACE_THROW("argument %d is %s, and the program takes %s", index, trace_array_str(array),
                trace_type_str(wanted->dtype, wanted->shape.len, wanted->shape.at));
  return value;
}

/* Another for each run, and under rg_vmap for each lane. */
static ir_value *next_random_key(trace_array *runs) {
  ir_builder *b = trace_builder();
  ir_value *count = trace_read(runs), *lane = trace_here.recorder->lane;
  trace_variable_of(runs)->takes_max = true;
  trace_write(runs, ir_add(b, count, ir_full_like(b, count, 1)), TRACE_COPY);
  if (!lane) return count;
  ir_value *apart =
      ir_splat(b, count->type, (base_scalar){.u = 0xD1B54A32D192ED03}); /* any large odd number */
  return ir_add(b, count, ir_multiply(b, lane, apart));
}

static trace_arrays apply_parsed(trace_fn *fn, trace_arrays args) {
  trace_array *runs = ((parsed *)fn)->runs;
  const ir_block *body = ((parsed *)fn)->entry->body;
  const trace_arrays weights = ((parsed *)fn)->weights;
  trace_require_arg_count(fn, ((parsed *)fn)->open_count, args.count);
  ir_value **values = TRACE_SCRATCH(ir_value *, body->args.len);
  for (int i = 0, next = 0; i < weights.count; i++) {
    const int index = weights.at[i] ? i : next++;
    values[i] = parsed_argument(weights.at[i] ? weights.at[i] : args.at[index],
                                body->args.at[i]->type, index);
  }
  for (int i = 0; i < weights.count; i++)
    if (ir_param_of(((parsed *)fn)->entry, i).rule == IR_RULE_LOST)
      values[i] = ir_unary(trace_builder(), IR_PAST_RULES, values[i]);
  if (runs) values[weights.count] = next_random_key(runs);
  /* The ops' locations point into the parsed module. */
  trace_retain_in(&trace_builder()->module->arena, fn);
  values = transform_inline(trace_builder(), body, values, &trace_new_sizes);
  trace_arrays results = trace_arrays_new(body->results.len);
  for (int i = 0; i < results.count; i++) results.at[i] = trace_traced(values[i]);
  return results;
}

static void destroy_parsed(trace_fn *fn) {
  const trace_arrays weights = ((parsed *)fn)->weights;
  for (int i = 0; i < weights.count; i++) trace_release(weights.at[i]);
  if (((parsed *)fn)->module) ir_module_free(((parsed *)fn)->module);
  trace_release(((parsed *)fn)->runs);
}

static const trace_fn_kind parsed_kind = {apply_parsed, true, destroy_parsed};

/* Names */

/* For each of so many arguments, from `first` on, what io_match_names finds in the list. Those that
 * are bound are not counted, and one with no name is called by its number. In a list that is taken
 * `in_order`, the arrays arr_0, arr_1 and so on go by their numbers. */
static const int *match_list(const parsed *f, const trace_list *list, int first, int count,
                             bool in_order) {
  base_arena *temp = base_temp_open();
  io_offers offers = {0};
  bool is_numbered = false;
  for (int i = 0; i < list->items.count; i++) {
    BASE_PUSH(temp, &offers, {list->names[i], .origin = "the list"});
    is_numbered |= in_order && strcmp(list->names[i], "arr_0") == 0;
  }
  const char **names = BASE_NEW(temp, const char *, count);
  for (int i = 0, at = -first; i < f->weights.count && at < count; at += !f->weights.at[i++])
    if (at >= 0 && !f->weights.at[i]) {
      names[at] =
          is_numbered ? base_arena_format(temp, "arr_%d", at) : ir_param_of(f->entry, i).name;
      if (!names[at] && !in_order) names[at] = base_arena_format(temp, "%d", at);
    }
  int *chosen = TRACE_SCRATCH(int, count);
  memcpy(chosen, io_match_names(temp, count, names, offers), count * sizeof *chosen);
  base_temp_close(temp);
  return chosen;
}

static trace_array *zeros_of(const ir_type *type) {
  trace_array *zeros = trace_array_new(type->dtype, &type->shape);
  trace_copy_in(zeros, TRACE_SCRATCH(char, ir_type_bytes(type)));
  return zeros;
}

static void bind_weights(parsed *f, const trace_list *list) {
  const int count = f->open_count;
  const int *chosen = match_list(f, list, 0, count, false);
  for (int i = 0; i < count; i++) {
    const ir_type *wanted = f->entry->body->args.at[i]->type;
    const bool is_spared = chosen[i] == IO_LACKING && ir_param_of(f->entry, i).is_optional;
    if (chosen[i] < 0 && !is_spared) continue;
    trace_array *array = is_spared ? zeros_of(wanted) : list->items.at[chosen[i]];
    const ir_dims shape = trace_shape(array);
    if (!ir_types_compatible(ir_tensor_type(f->module, array->dtype, &shape), wanted))
      TRACE_THROW("the weight \"%s\" is %s, and the program takes %s\n"
                  "  hint: convert it with rg_astype or rg_reshape, or export the program for it",
                  list->names[chosen[i]], trace_array_str(array),
                  trace_type_str(wanted->dtype, wanted->shape.len, wanted->shape.at));
    f->weights.at[i] = trace_retain(array);
    f->open_count--;
  }
  if (f->open_count == count)
    TRACE_THROW("no argument of the program has the name of one of the weights\n"
                "  hint: `reagent opt` shows the arguments' names, and rg_named gives them to "
                "arrays; an argument with no name is called by its number, from \"0\"");
}

void trace_check_list_order(trace_fn *fn, trace_args given) {
  while (fn && fn->kind != &parsed_kind) fn = fn->inner;
  if (!fn) return;
  parsed *f = (parsed *)fn;
  uint64_t hash = 0;
  for (int i = 0; i < given.count; i++) {
    const trace_list *list = trace_as_list(given.at[i]);
    hash = base_hash_word(hash, list && list->names ? given.at[i].value.id : 0);
  }
  if (hash == f->lists_checked) return;
  for (int i = 0, first = 0; i < given.count; i++) {
    const trace_list *list = trace_as_list(given.at[i]);
    const int count = list ? list->items.count : 1;
    const int *chosen = list && list->names ? match_list(f, list, first, count, true) : NULL;
    for (int k = 0; chosen && k < count; k++)
      if (chosen[k] >= 0 && chosen[k] != k)
        TRACE_THROW("argument %d would get \"%s\", but \"%s\" in that list has its name\n"
                    "  hint: a call takes a list in order; RG_WEIGHTS in rg_parse matches by name",
                    first + k, list->names[k], list->names[chosen[k]]);
    first += count;
  }
  f->lists_checked = hash;
}

static void *parse_source(const trace_call *c, const text_source *source) {
  parsed *f = trace_fn_new(&parsed_kind, sizeof *f, NULL);
  if (!(f->module = ir_module_new())) base_throw_no_memory();
  f->entry = text_parse_any(f->module, source, true);
  if (!f->entry) TRACE_THROW("%s has no function @main", source->file);
  f->open_count = f->entry->body->args.len;
  f->weights =
      (trace_arrays){f->open_count, BASE_NEW(&f->module->arena, trace_array *, f->open_count)};
  const trace_list *weights = trace_list_tag(c->tags, "RG_WEIGHTS", true);
  if (weights) bind_weights(f, weights);
  if (lower_take_random_key(f->module, f->entry)) {
    f->runs = trace_retain(trace_array_new(BASE_U64, &IR_NO_DIMS));
    f->runs->counts_runs = true;
    trace_copy_in(f->runs, &(uint64_t){0});
  }
  trace_fn *compiled = trace_jit_new(&f->fn, c->tags);
  for (int i = 0, argument = 0; i < f->weights.count; argument += !f->weights.at[i++]) {
    const ir_dims *shape = ir_shape(f->entry->body->args.at[i]);
    for (int k = 0; !f->weights.at[i] && k < shape->len; k++)
      if (shape->at[k] == IR_DYNAMIC) trace_jit_open_axis(compiled, argument, k);
  }
  return compiled;
}

static void *parse(const trace_call *c) {
  trace_check_tags(c->tags, "RG_FILE_NAME RG_BYTE_COUNT RG_FAST_MATH RG_WEIGHTS RG_VARYING");
  const char *text = trace_string(c->args.at[0], "the text");
  const rg_arg *name = trace_tag(c->tags, "RG_FILE_NAME");
  const char *file = name ? trace_string(*name, "RG_FILE_NAME") : "<text>";
  const int64_t size = trace_tag(c->tags, "RG_BYTE_COUNT")
                           ? trace_tag_integer(c->tags, "RG_BYTE_COUNT", 0)
                           : (int64_t)strlen(text);
  if (size < 0 || size == 1) /* the second byte of a serialised export is a zero */
    TRACE_THROW("no program has the size %lld\n"
                "  hint: if it is binary, give its size with RG_BYTE_COUNT",
                (long long)size);
  return parse_source(c, &(text_source){text, (size_t)size, file, 1});
}

static void *parse_file(const trace_call *c) {
  trace_check_tags(c->tags, "RG_FAST_MATH RG_WEIGHTS RG_VARYING");
  const char *path = trace_string(c->args.at[0], "the path");
  base_arena *temp = base_temp_open();
  const io_file *file = io_file_in(temp, path);
  void *fn = parse_source(c, &(text_source){file->bytes, file->size, path, 1});
  base_temp_close(temp);
  return fn;
}

rg_fn(rg_parse_file)(const char *path, int count, const rg_arg *tags) {
  return TRACE_MAKE(rg_fn, parse_file, .args = TRACE_ARGS(path), .tags = {count, tags});
}

rg_fn(rg_parse)(const char *text, int count, const rg_arg *tags) {
  return TRACE_MAKE(rg_fn, parse, .args = TRACE_ARGS(text), .tags = {count, tags});
}
