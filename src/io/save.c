/* Saving arrays: what each format can hold, and the atomic write. */
#include "io/format.h"

#include <string.h>

enum { LONGEST_NAME = 4096 };

static const char *const suffixes[] = {
    [IO_NPY] = ".npy", [IO_NPZ] = ".npz", [IO_SAFETENSORS] = ".safetensors"};

typedef struct {
  const char *path;
  io_format format;
  int count;
  const io_array *arrays;
  io_output *out;
} save_job;

bool io_format_for(const char *path, io_format *format) {
  for (int i = 0; i < BASE_COUNT(suffixes); i++)
    if (io_has_suffix(path, suffixes[i])) {
      *format = (io_format)i;
      return true;
    }
  return false;
}

static void check_array(const io_archive *archive, const io_array *array) {
  base_dtype dtype = array->tensor.dtype;
  bool is_safetensors = archive->format == IO_SAFETENSORS;
  if (!(is_safetensors ? io_safetensors_names : io_npy_codes)[dtype])
    io_refuse(archive, array->name, BASE_UNSUPPORTED, "a %s file cannot hold %s\n  hint: %s",
              suffixes[archive->format], base_dtypes[dtype].name,
              io_safetensors_names[dtype] ? "save it as .safetensors"
              : io_npy_codes[dtype]       ? "save it as .npz"
                                          : "convert it to a wider type first");
  if (base_dtypes[dtype].bits == 4 && io_tensor_bytes(&array->tensor) % 2)
    io_refuse(archive, array->name, BASE_UNSUPPORTED,
              "an odd number of 4-bit elements fills no whole number of bytes");
  if (strlen(array->name) > LONGEST_NAME)
    io_refuse(archive, array->name, BASE_INVALID, "the name is over %d bytes long", LONGEST_NAME);
  if (is_safetensors && strcmp(array->name, "__metadata__") == 0)
    io_refuse(archive, array->name, BASE_INVALID, "the format reserves this name");
}

static void free_arena(void *arena) { base_arena_free(arena); }

static void check_arrays(void *context) {
  const save_job *job = context;
  base_arena *temp = base_temp_open();
  io_archive *planned = BASE_NEW(temp, io_archive, 1);
  *planned = (io_archive){.path = job->path, .format = job->format, .by_name.arena = temp};
  base_arena_own(temp, free_arena, &planned->arena);
  if (job->format == IO_NPY && job->count != 1)
    io_refuse(planned, NULL, BASE_INVALID,
              "a .npy file holds one array, and there are %d\n  hint: save them as .npz",
              job->count);
  for (int i = 0; i < job->count; i++) {
    check_array(planned, &job->arrays[i]);
    io_add(planned, &(io_entry){.array = job->arrays[i], .span.has_crc = true});
  }
  base_temp_close(temp);
}

bool io_can_save(const char *path, io_format format, int count, const io_array *arrays,
                 base_error *error) {
  return base_protect(error, check_arrays, &(save_job){path, format, count, arrays, NULL});
}

void io_pour(const io_array *array, io_sink *sink, void *context) {
  const base_tensor *tensor = &array->tensor;
  if (!array->source) {
    if (io_tensor_bytes(tensor)) sink(context, tensor->data, io_tensor_bytes(tensor));
    return;
  }
  base_arena *temp = base_temp_open();
  void *bytes = base_arena_alloc(temp, IO_SLAB_BYTES, 1);
  for (io_box slab = {.rank = -1}; io_next_slab(tensor, &slab);) {
    array->source->fill(array->source, &slab, bytes);
    sink(context, bytes, io_box_count(&slab) * base_dtype_bytes(tensor->dtype));
  }
  base_temp_close(temp);
}

static void write_bytes(void *out, const void *bytes, size_t count) {
  io_output_write(out, bytes, count);
}

void io_write_elements(io_output *out, const io_array *array) { io_pour(array, write_bytes, out); }

static void write_npy(io_output *out, base_arena *arena, const io_array *array) {
  base_text header = io_npy_header(arena, array);
  io_output_write(out, header.at, header.len);
  io_write_elements(out, array);
}

static void write_arrays(void *context) {
  const save_job *job = context;
  base_arena *temp = base_temp_open();
  switch (job->format) {
  case IO_NPY: write_npy(job->out, temp, job->arrays); break;
  case IO_NPZ: io_write_npz(job->out, temp, job->count, job->arrays); break;
  default: io_write_safetensors(job->out, temp, job->count, job->arrays); break;
  }
  base_temp_close(temp);
}

bool io_save(const char *path, io_format format, int count, const io_array *arrays, bool durable,
             base_error *error) {
  if (!io_can_save(path, format, count, arrays, error)) return false;
  io_output *out = io_output_open(path, error);
  if (!out) return false;
  if (base_protect(error, write_arrays, &(save_job){path, format, count, arrays, out}))
    return io_output_commit(out, durable, error);
  io_output_discard(out);
  return false;
}
