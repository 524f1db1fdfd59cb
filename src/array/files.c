/* Saving and loading arrays by name. src/io knows the formats. */
#include "array/files.h"

#include "runtime/pool.h"
#include "trace/object/handle.h"
#include "trace/object/settings.h"

/* Names */

array_named array_named_arg(rg_arg arg) {
  const trace_list *list = trace_as_list(arg);
  array_named given = {trace_splice((trace_args){1, &arg}, false), list ? list->names : NULL};
  for (int i = 0; i < given.arrays.count; i++) trace_refuse_ragged(given.arrays.at[i]);
  if (given.names) return given;
  given.names = TRACE_SCRATCH(const char *, given.arrays.count);
  for (int i = 0; i < given.arrays.count; i++) given.names[i] = trace_format("arr_%d", i);
  return given;
}

static trace_list *list_of(array_named named) {
  trace_list *list = trace_list_new(named.arrays);
  trace_list_name(list, named.names);
  return list;
}

static void *name_pairs(const trace_call *c) {
  if (c->tags.count % 2)
    TRACE_THROW("it takes pairs of a name and an array, and got %d arguments", c->tags.count);
  base_arena *temp = base_temp_open();
  BASE_LIST(trace_array *) arrays = {0};
  BASE_LIST(const char *) names = {0};
  for (const rg_arg *pair = c->tags.at; pair < c->tags.at + c->tags.count; pair += 2) {
    const char *name = trace_string(pair[0], "a name");
    const trace_list *list = trace_as_list(pair[1]);
    const trace_arrays items = trace_splice((trace_args){1, &pair[1]}, false);
    for (int i = 0; i < items.count; i++) {
      BASE_PUSH(temp, &arrays, items.at[i]);
      BASE_PUSH(temp, &names,
                !list         ? name
                : list->names ? trace_format("%s.%s", name, list->names[i])
                              : trace_format("%s.%d", name, i));
    }
  }
  return list_of((array_named){{arrays.len, arrays.at}, names.at});
}

rg_list(rg_named)(int count, const rg_arg *pairs) {
  return TRACE_MAKE(rg_list, name_pairs, .tags = {count, pairs});
}

static void *find(const trace_call *c) {
  const trace_list *list = trace_lookup(c->args.at[0].value.id, &trace_list_class);
  const char *name = trace_string(c->args.at[1], "the name");
  for (int i = 0; list->names && i < list->items.count; i++)
    if (strcmp(list->names[i], name) == 0) return list->items.at[i];
  TRACE_THROW("the list has no array called \"%s\"\n  hint: rg_name gives the names that it has",
              name);
}

rg_array(rg_find)(rg_list list, const char *name) {
  return TRACE_MAKE(rg_array, find, .args = TRACE_ARGS(list, name));
}

/* Files */

static const char *path_arg(const trace_call *c, const char *tags) {
  trace_check_tags(c->tags, tags);
  return trace_string(c->args.at[0], "the path");
}

/* The error names the file, and must name the user's line too. */
void array_throw_for_file(const char *path, base_error *error) {
  base_error here = {0};
  base_fail(&here, error->status, trace_here.loc, "%s: %s", path, base_error_cause(error));
  base_error_clear(error);
  base_rethrow(&here);
}

io_format array_format_for(const char *path) {
  io_format format;
  if (!io_format_for(path, &format))
    TRACE_THROW("%s: the name must end in .npy, .npz or .safetensors", path);
  return format;
}

static void save(const trace_call *c) {
  const char *path = path_arg(c, NULL);
  array_require_eager();
  const io_format format = array_format_for(path);
  const array_named given = array_named_arg(c->args.at[1]);
  io_array *entries = TRACE_SCRATCH(io_array, given.arrays.count);
  for (int i = 0; i < given.arrays.count; i++) {
    const trace_array *x = given.arrays.at[i];
    trace_require_on_host(x);
    entries[i] =
        (io_array){given.names[i], .tensor = {x->dtype, x->rank, x->shape, (void *)trace_dense(x)}};
  }
  base_error error = {0};
  if (!io_save(path, format, given.arrays.count, entries, true, &error))
    array_throw_for_file(path, &error);
}

rg_status(rg_save)(const char *path, rg_arg arrays, int count, const rg_arg *tags) {
  return TRACE_DO(save, .args = TRACE_ARGS(path, arrays), .tags = {count, tags});
}

/* Each array that is mapped from it keeps the file open. */
typedef struct {
  trace_object object;
  io_archive *archive;
} open_file;

static void close_file(void *object) { io_close(((open_file *)object)->archive); }

static const trace_class open_file_class = {.noun = "a file", .destroy = close_file};

static open_file *open_path(const char *path, bool map) {
  array_require_eager();
  open_file *file = TRACE_NEW(open_file);
  base_error error = {0};
  file->archive = map ? io_open_mapped(path, &error) : io_open(path, &error);
  if (!file->archive) array_throw_for_file(path, &error);
  return file;
}

typedef struct {
  const io_archive *archive;
  const io_array *entry;
  void *out; /* NULL if there is nothing to read */
  base_error error;
} reading;

static void read_one(void *readings, int64_t index, int64_t worker) {
  (void)worker;
  reading *r = (reading *)readings + index;
  if (r->out) io_read(r->archive, r->entry, r->out, &r->error);
}

/* Reads on so many threads, and throws the first failure in the list's order. */
static void read_all(const char *path, reading *readings, int count, int threads) {
  rt_parallel_for(read_one, readings, count, threads);
  base_error *first = NULL;
  for (int i = count - 1; i >= 0; i--) {
    if (!readings[i].error.status) continue;
    if (first) base_error_clear(first);
    first = &readings[i].error;
  }
  if (first) array_throw_for_file(path, first);
}

/* The entry's array: the mapping itself, or else new memory that `r` is to fill. */
static trace_array *array_for(open_file *file, const io_array *entry, reading *r) {
  const base_tensor *t = &entry->tensor;
  ir_dims shape = {0};
  for (int k = 0; k < t->rank; k++) ir_dims_push(&shape, t->shape[k]);
  /* Wrapped memory would go to a device anew at each call. */
  void *mapped = compile_has_devices(trace_backend()) ? NULL : t->data;
  trace_array *array =
      mapped ? trace_wrap(mapped, t->dtype, &shape, NULL, file) : trace_array_new(t->dtype, &shape);
  *r = (reading){file->archive, entry, .out = mapped ? NULL : trace_host_data(array)};
  return array;
}

static void *load(const trace_call *c) {
  const char *path = path_arg(c, "RG_MAPPED");
  open_file *file = open_path(path, trace_tag(c->tags, "RG_MAPPED"));
  const int count = io_count(file->archive);
  array_named loaded = {trace_arrays_new(count), TRACE_SCRATCH(const char *, count)};
  reading *readings = TRACE_SCRATCH(reading, count);
  int kept = 0;
  for (int i = 0; i < count; i++) {
    const io_array *entry = io_at(file->archive, i);
    if (entry->flaw) {
      trace_warn(c->name, trace_format("%s: leaving out %s", path, entry->flaw));
      continue;
    }
    loaded.names[kept] = entry->name;
    loaded.arrays.at[kept] = array_for(file, entry, &readings[kept]);
    kept++;
  }
  loaded.arrays.count = kept;
  read_all(path, readings, kept, rt_threads());
  return list_of(loaded);
}

rg_list(rg_load)(const char *path, int count, const rg_arg *tags) {
  return TRACE_MAKE(rg_list, load, .args = TRACE_ARGS(path), .tags = {count, tags});
}

const io_archive *array_open(const char *path) { return open_path(path, false)->archive; }

const io_array *array_entry_for(const io_archive *archive, const char *path, const char *name,
                                const base_tensor *type) {
  const io_array *entry =
      io_format_of(archive) == IO_NPY ? io_at(archive, 0) : io_find(archive, name);
  if (!entry) TRACE_THROW("%s has no entry \"%s\"", path, name);
  if (entry->flaw) TRACE_THROW("%s: %s", path, entry->flaw);
  const base_tensor *t = &entry->tensor;
  if (t->dtype != type->dtype || t->rank != type->rank ||
      (t->rank && memcmp(t->shape, type->shape, t->rank * sizeof *t->shape) != 0))
    TRACE_THROW("in %s, \"%s\" is %s, and must be %s", path, name,
                trace_type_str(t->dtype, t->rank, t->shape),
                trace_type_str(type->dtype, type->rank, type->shape));
  return entry;
}

/* Whether the entry can go straight into the target's memory. One with a checksum cannot, because
 * it may turn out to be damaged; nor can one that a tape must hear of. */
static bool can_read_in_place(const open_file *file, const trace_array *target) {
  return io_format_of(file->archive) != IO_NPZ && target == target->root && target->layout.dense &&
         !trace_here.tapes;
}

/* The file is checked before the first write. Should memory run out after that, or the file change,
 * the targets that were not reached are left invalid. */
static void load_into(const trace_call *c) {
  const char *path = path_arg(c, NULL);
  if (trace_is_scalar(c->args.at[1])) TRACE_THROW("it needs an array or a list to write to");
  const array_named named = array_named_arg(c->args.at[1]);
  const trace_arrays targets = named.arrays, sources = trace_arrays_new(targets.count);
  open_file *file = open_path(path, false);
  if (io_format_of(file->archive) == IO_NPY && targets.count > 1)
    TRACE_THROW("%s holds one array, and the list has %d", path, targets.count);
  reading *readings = TRACE_SCRATCH(reading, targets.count);
  for (int i = 0; i < targets.count; i++) {
    trace_require_writable(targets.at[i]);
    const trace_array *target = targets.at[i];
    const io_array *entry =
        array_entry_for(file->archive, path, named.names[i],
                        &(base_tensor){target->dtype, target->rank, target->shape, NULL});
    readings[i] = (reading){file->archive, .entry = entry};
    sources.at[i] =
        can_read_in_place(file, targets.at[i]) ? NULL : array_for(file, entry, &readings[i]);
  }
  read_all(path, readings, targets.count, rt_threads());
  for (int i = 0; i < targets.count; i++)
    if (!sources.at[i]) trace_spoil(targets.at[i]);
  for (int i = 0; i < targets.count; i++) {
    if (sources.at[i]) {
      trace_assign(targets.at[i], sources.at[i], TRACE_COPY);
      continue;
    }
    readings[i].out = trace_host_data(targets.at[i]);
    read_all(path, &readings[i], 1, 1);
    trace_mend(targets.at[i]);
  }
}

rg_status(rg_load_into)(const char *path, rg_arg arrays, int count, const rg_arg *tags) {
  return TRACE_DO(load_into, .args = TRACE_ARGS(path, arrays), .tags = {count, tags});
}
