/* rg_import: a function whose body comes from the front end (import/cache.h).
 *
 * It keeps the compilers' output, so a later change to the files does not reach it. Each trace
 * gets the program for the shapes and C integers of its call, inlines that, and writes the results
 * into the arguments. */
#include "import/cache.h"
#include "import/mpi.h"
#include "trace/api/fn.h"
#include "trace/api/import_sizes.h"
#include "trace/api/ranks.h"
#include "trace/api/routine.h"
#include "trace/call/cache.h"

#include <string.h>

/* Eager mode's cache keeps these two as well, for a process that imports the same again. */

typedef struct {
  trace_object object;
  base_arena arena;
  import_sources sources;
} compiled_files;

typedef struct {
  trace_object object;
  ir_module *module;
  import_result result;
} specialised;

static void destroy_files(void *object) { base_arena_free(&((compiled_files *)object)->arena); }

static void destroy_specialised(void *object) {
  if (((specialised *)object)->module) ir_module_free(((specialised *)object)->module);
}

static const trace_class compiled_files_class = {.noun = "source files", .destroy = destroy_files};
static const trace_class specialised_class = {.noun = "an import", .destroy = destroy_specialised};

/* Another key of that cache may be as long as a digest. */
typedef struct {
  const trace_class *type;
  base_digest digest;
} cache_key;

typedef struct {
  trace_fn fn;
  base_arena arena;
  import_subject subject;
  import_slots slots;
  const trace_routine *routines;
} imported;

/* Calling */

static void require_all_arguments(const imported *f, int count) {
  if (count == f->slots.len) return;
  base_text names = {.arena = base_temp_open()};
  base_text_put(&names, "");
  for (int i = 0; i < f->slots.len; i++)
    base_text_format(&names, "%s%s", i ? ", " : "", f->slots.at[i].name);
  TRACE_THROW("%s takes %d argument%s, and was given %d\n  hint: call it with (%s)",
              f->subject.function, f->slots.len, f->slots.len == 1 ? "" : "s", count, names.at);
}

static specialised *specialise(const imported *f, import_arguments arguments) {
  const cache_key key = {&specialised_class, import_program_key(&f->subject, arguments)};
  specialised *s = trace_cache_find(&key, sizeof key);
  if (s) return s;
  s = TRACE_NEW(specialised);
  if (!(s->module = ir_module_new())) base_throw_no_memory();
  s->result = import_cached_program(s->module, &f->subject, arguments);
  trace_cache_store(&key, sizeof key, s);
  return s;
}

static _Noreturn void refuse_number(const imported *f, const char *name) {
  TRACE_THROW("%s writes %s, which was given a plain number\n"
              "  hint: pass an array of one element, such as a wrap of the variable",
              f->subject.function, name);
}

/* A size that varies is checked when the program runs. */
static bool may_have_shape(const import_port *port, ir_dims shape) {
  for (int k = 0; k < base_min(shape.len, port->type->shape.len); k++)
    if (port->varying >> k & 1 || ir_is_symbolic(shape.at[k]))
      shape.at[k] = port->type->shape.at[k];
  return ir_dims_equal(&shape, &port->type->shape);
}

static void check_argument(const imported *f, const import_port *port, trace_array *array) {
  const ir_type *type = port->type;
  const bool converts =
      array->weak && trace_kind_order(array->dtype) <= trace_kind_order(type->dtype);
  if ((!converts && array->dtype != type->dtype) || !may_have_shape(port, trace_sizes_of(array)))
    TRACE_THROW("%s was given %s for %s, which is %s\n  hint: check the order of the arguments, "
                "their types, and the sizes in the specs",
                f->subject.function, trace_array_str(array), port->name,
                trace_type_str(type->dtype, type->shape.len, type->shape.at));
  if (array->weak && (port->role & IMPORT_OUT)) refuse_number(f, port->name);
  if (port->role & IMPORT_OUT) trace_require_writable(array);
}

/* The first slot of this name from `start` on, going round; or -1. Only parameters without a name
 * share one, and their ports come in order. */
static int find_slot(const imported *f, const char *name, int start) {
  for (int i = 0; i < f->slots.len; i++) {
    const int slot = (start + i) % f->slots.len;
    if (strcmp(f->slots.at[slot].name, name) == 0) return slot;
  }
  return -1;
}

/* The argument of each port. */
static trace_arrays arrays_of_ports(const imported *f, const import_result *result,
                                    trace_arrays args) {
  const trace_arrays arrays = trace_arrays_new(result->ports.len);
  for (int i = 0, slot = -1; i < arrays.count; i++) {
    const import_port *port = &result->ports.at[i];
    if ((slot = find_slot(f, port->name, slot + 1)) < 0)
      TRACE_THROW("%s needs an argument for %s, which a call cannot give\n"
                  "  hint: import a function that takes plain arrays, and calls this one",
                  f->subject.function, port->name);
    check_argument(f, port, arrays.at[i] = args.at[slot]);
  }
  for (int i = 0; i < result->overwritten.len; i++)
    if (find_slot(f, result->overwritten.at[i], 0) >= 0)
      refuse_number(f, result->overwritten.at[i]);
  return arrays;
}

/* The program takes its arrays to be apart. */
static void check_overlaps(const imported *f, const import_port *ports, trace_arrays arrays) {
  for (int i = 0; i < arrays.count; i++)
    for (int k = 0; k < i; k++)
      if ((ports[i].role | ports[k].role) & IMPORT_OUT)
        trace_check_apart(
            arrays.at[k], arrays.at[i],
            trace_format("the arguments %s and %s of %s overlap, and it writes one of "
                         "them\n  hint: pass a copy of the other, from rg_copy",
                         ports[k].name, ports[i].name, f->subject.function));
}

static trace_arrays apply(trace_fn *fn, trace_arrays args) {
  const imported *f = (imported *)fn;
  require_all_arguments(f, args.count);
  trace_import_call call = trace_describe_call(f->slots, args, false);
  specialised *s = specialise(f, call.described);
  if (trace_wants_closer_bounds(&call, &s->result)) {
    call = trace_describe_call(f->slots, args, true);
    s = specialise(f, call.described);
  }
  /* The ops' locations point into its module. */
  trace_retain_in(&trace_builder()->module->arena, s);
  const import_port *ports = s->result.ports.at;
  const trace_arrays arrays = arrays_of_ports(f, &s->result, args);
  check_overlaps(f, ports, arrays);

  ir_value **values = TRACE_SCRATCH(ir_value *, IMPORT_MOST_SIZES + arrays.count);
  memcpy(values, call.sizes, sizeof call.sizes);
  for (int i = 0, count = call.described.bounds.len; i < arrays.count; i++) {
    if (!(ports[i].role & IMPORT_IN)) continue;
    ir_value *x = trace_convert_weak(trace_read(arrays.at[i]), ports[i].type->dtype);
    values[count++] = trace_repacked(&ports[i], x, &ports[i].type->shape);
  }
  values = trace_inline_with_routines(s->result.func->body, values, f->routines);
  const trace_arrays results = trace_arrays_new(s->result.value_count);
  for (int i = 0; i < results.count; i++) results.at[i] = trace_traced(*values++);
  for (int i = 0; i < arrays.count; i++) {
    const ir_dims shape = trace_sizes_of(arrays.at[i]);
    if (ports[i].role & IMPORT_OUT)
      trace_write(arrays.at[i], trace_repacked(&ports[i], *values++, &shape), TRACE_COPY);
  }
  for (int i = 0; i < arrays.count; i++) {
    const ir_dims shape = trace_sizes_of(arrays.at[i]);
    values = trace_check_port(&ports[i], &shape, values);
  }
  /* A transform's argument that overlaps another array is refused at a use after the write. */
  for (int i = 0; i < arrays.count; i++) trace_read(arrays.at[i]);
  return results;
}

/* Importing */

/* Takes the tags of this name, which may repeat, out of the list. */
static void take_words(base_arena *arena, trace_args *tags, const char *name, io_words *words) {
  rg_arg *others = TRACE_SCRATCH(rg_arg, tags->count);
  int count = 0;
  for (const rg_arg *tag = tags->at; tag < tags->at + tags->count; tag++)
    if (tag->tag && strcmp(tag->tag, name) == 0)
      BASE_PUSH(arena, words, trace_string(*tag, name));
    else
      others[count++] = *tag;
  *tags = (trace_args){count, others};
}

static compiled_files *compile_files(io_words files, io_words flags) {
  const cache_key key = {&compiled_files_class, import_sources_key(files, flags)};
  compiled_files *compiled = trace_cache_find(&key, sizeof key);
  if (compiled && import_inputs_are_unchanged(&compiled->sources.inputs)) return compiled;
  compiled = TRACE_NEW(compiled_files);
  compiled->sources = import_sources_of(&compiled->arena, files, flags);
  trace_cache_store(&key, sizeof key, compiled);
  return compiled;
}

static void destroy(trace_fn *fn) { base_arena_free(&((imported *)fn)->arena); }

static void *make_import(const trace_call *c) {
  static const trace_fn_kind kind = {apply, true, destroy};
  imported *f = trace_fn_new(&kind, sizeof *f, NULL);
  base_arena *arena = &f->arena;
  trace_args tags = c->tags;
  io_words files = {0}, flags = {0};
  BASE_PUSH(arena, &files, trace_string(c->args.at[0], "the path"));
  take_words(arena, &tags, "RG_SOURCE", &files);
  take_words(arena, &tags, "RG_COMPILER_FLAG", &flags);
  trace_check_tags(tags,
                   "RG_SOURCE RG_COMPILER_FLAG RG_STRICT_SUMS RG_FAST_MATH RG_COMM RG_VARYING");
  f->routines = trace_routines();
  f->subject =
      (import_subject){.function = base_arena_format(
                           arena, "%s", trace_string(c->args.at[1], "the function's name")),
                       .specs = import_split_specs(arena, trace_string(c->args.at[2], "the specs")),
                       .routines = trace_routine_specs(arena, f->routines),
                       .strict_sums = trace_tag(tags, "RG_STRICT_SUMS"),
                       .fast_math = trace_tag(tags, "RG_FAST_MATH")};
  const rg_arg *comm = trace_tag(tags, "RG_COMM");
  if (comm) {
    const base_ranks ranks = trace_ranks_arg(*comm);
    BASE_PUSH(arena, &f->subject.routines, import_comm_spec(arena, &ranks));
  }
  if (ranks_has_mpich()) BASE_PUSH(arena, &flags, IMPORT_PROC_NULL_FLAG "-1");
  const compiled_files *compiled = trace_retain_in(arena, compile_files(files, flags));
  f->subject.sources = compiled->sources;
  f->slots = import_cached_slots(arena, &f->subject);
  return trace_jit_new(&f->fn, tags);
}

rg_fn(rg_import)(const char *path, const char *function, const char *specs, int count,
                 const rg_arg *tags) {
  return TRACE_MAKE(rg_fn, make_import, .args = TRACE_ARGS(path, function, specs),
                    .tags = {count, tags});
}
