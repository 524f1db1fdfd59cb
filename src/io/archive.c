/* Opening a file of arrays, and finding them by name. */
#include "io/format.h"

#include <stdio.h>
#include <string.h>

enum { LONGEST_MESSAGE = 1024, LONGEST_NAME_SHOWN = 200 };

_Noreturn void io_refuse(const io_archive *archive, const char *name, base_status status,
                         const char *format, ...) {
  /* A file that is being rewritten looks damaged, and the change is the cause to name. */
  if (archive->input) io_input_require_unchanged(archive->input);
  char cause[LONGEST_MESSAGE];
  va_list args;
  va_start(args, format);
  vsnprintf(cause, sizeof cause, format, args);
  va_end(args);
  base_loc loc = {.file = archive->path};
  if (!name || archive->format == IO_NPY) base_throw(status, loc, "%s", cause);
  base_throw(status, loc, "array '%.*s': %s", LONGEST_NAME_SHOWN, name, cause);
}

const char *io_take_cause(base_arena *arena, base_error *error) {
  char cause[LONGEST_MESSAGE];
  snprintf(cause, sizeof cause, "%s", base_error_cause(error));
  base_error_clear(error);
  return base_arena_format(arena, "%s", cause);
}

const char *io_fetch(base_arena *arena, const io_archive *archive, uint64_t offset, size_t count) {
  char *bytes = base_arena_alloc(arena, count, 1);
  io_input_read(archive->input, offset, bytes, count);
  return bytes;
}

int64_t io_tensor_bytes(const base_tensor *tensor) {
  return base_shape_bytes(tensor->dtype, tensor->rank, tensor->shape);
}

static bool has_name(const void *array, const void *name) {
  return strcmp(((const io_array *)array)->name, name) == 0;
}

const io_array *io_find(const io_archive *archive, const char *name) {
  return base_map_find(&archive->by_name, base_hash_string(name), has_name, name);
}

/* Bools are left out, since a file may hold any byte for true. */
static void *elements_in_place(const io_input *input, const io_entry *entry) {
  base_dtype dtype = entry->array.tensor.dtype;
  if (entry->span.has_crc || entry->big_endian || entry->column_major || !input->bytes) return NULL;
  char *elements = input->bytes + entry->span.offset + entry->header_bytes;
  bool aligned = (uintptr_t)elements % base_dtype_bytes(base_real_dtype(dtype)) == 0;
  return aligned && base_dtypes[dtype].bits >= 8 ? elements : NULL;
}

void io_add(io_archive *archive, const io_entry *entry) {
  const char *name = entry->array.name;
  if (io_find(archive, name)) io_refuse(archive, name, BASE_INVALID, "the name appears twice");
  io_entry *copy = base_arena_copy(&archive->arena, entry, 1, sizeof *entry);
  if (!copy->home) copy->home = archive;
  if (!entry->array.flaw) copy->array.tensor.data = elements_in_place(copy->home->input, entry);
  BASE_PUSH(&archive->arena, &archive->entries, copy);
  base_map_put(&archive->by_name, base_hash_string(name), has_name, name, copy);
}

typedef struct {
  io_archive *archive;
  bool map, is_shard;
  const io_input *in_memory; /* or NULL, to open the path */
} open_job;

static void list_entries(void *context) {
  const open_job *job = context;
  io_archive *archive = job->archive;
  archive->path = base_arena_format(&archive->arena, "%s", archive->path);
  archive->input = job->in_memory
                       ? base_arena_copy(&archive->arena, job->in_memory, 1, sizeof(io_input))
                       : io_input_in(&archive->arena, archive->path, job->map);
  archive->maps = job->map;
  archive->format = io_detect_format(archive);
  if (job->is_shard && archive->format == IO_SHARDS)
    io_refuse(archive, NULL, BASE_INVALID, "it is JSON, and holds no arrays");
  io_span whole = {0, archive->input->size, .size = archive->input->size};
  switch (archive->format) {
  case IO_NPY: io_list_npy(archive, "arr_0", &whole); break;
  case IO_NPZ: io_list_npz(archive); break;
  case IO_SAFETENSORS: io_list_safetensors(archive); break;
  case IO_SHARDS: io_list_shards(archive); break;
  }
}

static io_archive *open_archive(const char *path, open_job job, base_error *error) {
  io_archive *archive = job.archive = base_alloc(sizeof *archive);
  if (!archive) {
    base_fail(error, BASE_NO_MEMORY, (base_loc){.file = path}, "out of memory");
    return NULL;
  }
  *archive = (io_archive){.path = path, .by_name.arena = &archive->arena};
  if (base_protect(error, list_entries, &job)) return archive;
  io_close(archive);
  return NULL;
}

io_archive *io_open(const char *path, base_error *error) {
  return open_archive(path, (open_job){0}, error);
}

io_archive *io_open_mapped(const char *path, base_error *error) {
  return open_archive(path, (open_job){.map = true}, error);
}

io_archive *io_open_shard(const io_archive *index, const char *path, base_error *error) {
  return open_archive(path, (open_job){.map = index->maps, .is_shard = true}, error);
}

io_archive *io_open_bytes(const char *path, void *bytes, size_t size, base_error *error) {
  return open_archive(path, (open_job){.in_memory = &(io_input){.size = size, .bytes = bytes}},
                      error);
}

void io_close(io_archive *archive) {
  if (!archive) return;
  base_arena_free(&archive->arena);
  base_free(archive);
}

io_format io_format_of(const io_archive *archive) { return archive->format; }

bool io_reads_file(const io_archive *archive, const char *path) {
  const io_archive *last = archive;
  for (int i = 0; i < archive->entries.len; i++) {
    const io_archive *home = archive->entries.at[i]->home;
    if (home != last && io_is_same_file(path, home->path)) return true;
    last = home;
  }
  return io_is_same_file(path, archive->path);
}

int io_count(const io_archive *archive) { return archive->entries.len; }

const io_array *io_at(const io_archive *archive, int index) {
  return &archive->entries.at[index]->array;
}
