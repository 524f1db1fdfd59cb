/* Turning an entry's stored elements into dense, row-major, native ones. */
#include "io/format.h"

#include <string.h>

typedef struct {
  const io_entry *entry;
  unsigned char *out;
} read_job;

static void swap_bytes(unsigned char *data, int64_t bytes, int width) {
  for (unsigned char *word = data; word < data + bytes; word += width)
    for (int low = 0, high = width - 1; low < high; low++, high--) {
      unsigned char kept = word[low];
      word[low] = word[high];
      word[high] = kept;
    }
}

/* In place, so from the last element back. The low half of a byte comes first. */
static void unpack_nibbles(unsigned char *data, int64_t count) {
  for (int64_t i = count - 1; i >= 0; i--) data[i] = (data[i / 2] >> (i % 2 * 4)) & 0xF;
}

static void from_column_major(const base_tensor *tensor, const unsigned char *in,
                              unsigned char *out, int64_t bytes) {
  int size = base_dtype_bytes(tensor->dtype);
  int64_t index[BASE_MAX_RANK] = {0}, stride[BASE_MAX_RANK];
  for (int axis = 0; axis < tensor->rank; axis++)
    stride[axis] = axis ? stride[axis - 1] * tensor->shape[axis - 1] : size;
  for (int64_t to = 0, from = 0; to < bytes; to += size) {
    memcpy(out + to, in + from, size);
    for (int axis = tensor->rank - 1; axis >= 0; axis--) {
      from += stride[axis];
      if (++index[axis] < tensor->shape[axis]) break;
      from -= stride[axis] * tensor->shape[axis];
      index[axis] = 0;
    }
  }
}

static void read_entry(void *context) {
  const read_job *job = context;
  const io_entry *entry = job->entry;
  const base_tensor *tensor = &entry->array.tensor;
  int64_t bytes = io_tensor_bytes(tensor);
  bool reorder = entry->column_major && bytes > 0;
  base_arena *temp = base_temp_open();
  unsigned char *stored = reorder ? base_arena_alloc(temp, bytes, 1) : job->out;

  io_stream *stream = io_stream_open(temp, entry->home, entry->array.name, &entry->span);
  io_stream_read(stream, base_arena_alloc(temp, entry->header_bytes, 1), entry->header_bytes);
  io_stream_read(stream, stored, entry->span.size - entry->header_bytes);
  io_stream_finish(stream);

  if (entry->big_endian)
    swap_bytes(stored, bytes, base_dtype_bytes(base_real_dtype(tensor->dtype)));
  if (base_dtypes[tensor->dtype].bits == 4) unpack_nibbles(stored, bytes);
  if (tensor->dtype == BASE_BOOL)
    for (int64_t i = 0; i < bytes; i++) stored[i] = stored[i] != 0;
  if (reorder) from_column_major(tensor, stored, job->out, bytes);
  base_temp_close(temp);
}

bool io_read(const io_archive *archive, const io_array *array, void *out, base_error *error) {
  if (array->flaw)
    return base_fail(error, BASE_UNSUPPORTED, (base_loc){.file = archive->path}, "%s", array->flaw);
  return base_protect(error, read_entry, &(read_job){(const io_entry *)array, out});
}
