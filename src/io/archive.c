/* Opening a file of arrays, and finding them by name. */
#include "io/format.h"

#include <stdio.h>
#include <string.h>

enum { LONGEST_MESSAGE = 512, LONGEST_NAME_SHOWN = 200, SAFETENSORS_JSON_AT = 8 };

_Noreturn void io_refuse(const io_archive *archive, const char *name, base_status status,
                         const char *format, ...) {
  char cause[LONGEST_MESSAGE];
  va_list args;
  va_start(args, format);
  vsnprintf(cause, sizeof cause, format, args);
  va_end(args);
  base_loc loc = {.file = archive->path};
  if (!name || archive->format == IO_NPY) base_throw(status, loc, "%s", cause);
  base_throw(status, loc, "array '%.*s': %s", LONGEST_NAME_SHOWN, name, cause);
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
static void *elements_in_place(const io_entry *entry) {
  base_dtype dtype = entry->array.tensor.dtype;
  if (entry->span.has_crc || entry->big_endian || entry->column_major) return NULL;
  const char *elements = entry->span.bytes + entry->header_bytes;
  bool aligned = (uintptr_t)elements % base_dtype_bytes(base_real_dtype(dtype)) == 0;
  return aligned && base_dtypes[dtype].bits >= 8 ? (void *)elements : NULL;
}

void io_add(io_archive *archive, const io_entry *entry) {
  const char *name = entry->array.name;
  if (io_find(archive, name)) io_refuse(archive, name, BASE_INVALID, "the name appears twice");
  io_entry *copy = base_arena_copy(&archive->arena, entry, 1, sizeof *entry);
  copy->array.tensor.data = elements_in_place(entry);
  BASE_PUSH(&archive->arena, &archive->entries, copy);
  base_map_put(&archive->by_name, base_hash_string(name), has_name, name, copy);
}

static bool starts_with(const io_file *file, const char *magic) {
  return file->size >= strlen(magic) && memcmp(file->bytes, magic, strlen(magic)) == 0;
}

static io_format detect_format(const io_archive *archive) {
  const io_file *file = &archive->file;
  if (file->size == 0) io_refuse(archive, NULL, BASE_INVALID, "the file is empty");
  if (starts_with(file, io_npy_magic)) return IO_NPY;
  if (starts_with(file, "PK\3\4") || starts_with(file, "PK\5\6")) return IO_NPZ;
  if (file->size > SAFETENSORS_JSON_AT && file->bytes[SAFETENSORS_JSON_AT] == '{' &&
      file->bytes[SAFETENSORS_JSON_AT - 1] == 0)
    return IO_SAFETENSORS;
  if (file->size > 1 && file->bytes[0] == '\x80' && file->bytes[1] >= 2 && file->bytes[1] <= 5)
    io_refuse(archive, NULL, BASE_UNSUPPORTED,
              "the file holds pickled objects\n  hint: save arrays with numpy.save or numpy.savez");
  io_refuse(archive, NULL, BASE_INVALID,
            "not a .npy, .npz or .safetensors file, or truncated: its magic number is wrong\n"
            "  hint: save arrays with numpy.save or numpy.savez");
}

static void list_entries(void *context) {
  io_archive *archive = context;
  archive->path = base_arena_format(&archive->arena, "%s", archive->path);
  archive->format = detect_format(archive);
  io_span whole = {archive->file.bytes, archive->file.size, .size = archive->file.size};
  switch (archive->format) {
  case IO_NPY: io_list_npy(archive, "arr_0", &whole); break;
  case IO_NPZ: io_list_npz(archive); break;
  case IO_SAFETENSORS: io_list_safetensors(archive); break;
  }
}

static io_archive *open_file(const char *path, io_file file, bool owns_file, base_error *error) {
  io_archive *archive = base_alloc(sizeof *archive);
  if (!archive) {
    if (owns_file) io_file_close(&file);
    base_fail(error, BASE_NO_MEMORY, (base_loc){.file = path}, "out of memory");
    return NULL;
  }
  *archive = (io_archive){.path = path, .file = file, .owns_file = owns_file};
  archive->by_name.arena = &archive->arena;
  if (base_protect(error, list_entries, archive)) return archive;
  io_close(archive);
  return NULL;
}

io_archive *io_open(const char *path, base_error *error) {
  io_file file;
  return io_file_open(&file, path, error) ? open_file(path, file, true, error) : NULL;
}

io_archive *io_open_bytes(const char *path, void *bytes, size_t size, base_error *error) {
  return open_file(path, (io_file){.bytes = bytes, .size = size}, false, error);
}

void io_close(io_archive *archive) {
  if (!archive) return;
  if (archive->owns_file) io_file_close(&archive->file);
  base_arena_free(&archive->arena);
  base_free(archive);
}

io_format io_format_of(const io_archive *archive) { return archive->format; }

int io_count(const io_archive *archive) { return archive->entries.len; }

const io_array *io_at(const io_archive *archive, int index) {
  return &archive->entries.at[index]->array;
}
