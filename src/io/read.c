/* Turning an entry's stored elements into dense, row-major, native ones. */
#include "io/format.h"

#include <string.h>

typedef struct {
  const io_entry *entry;
  unsigned char *out;
  const io_box *box; /* NULL for all of it */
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

static void make_native(const io_entry *entry, unsigned char *stored, int64_t bytes) {
  const base_dtype dtype = entry->array.tensor.dtype;
  if (entry->big_endian) swap_bytes(stored, bytes, base_dtype_bytes(base_real_dtype(dtype)));
  if (base_dtypes[dtype].bits == 4) unpack_nibbles(stored, bytes);
  if (dtype == BASE_BOOL)
    for (int64_t i = 0; i < bytes; i++) stored[i] = stored[i] != 0;
}

static void read_whole(base_arena *temp, io_stream *stream, const read_job *job) {
  const io_entry *entry = job->entry;
  const base_tensor *tensor = &entry->array.tensor;
  const int64_t bytes = io_tensor_bytes(tensor);
  const bool reorder = entry->column_major && bytes > 0;
  unsigned char *whole = job->box ? base_arena_alloc(temp, bytes, 1) : job->out;
  unsigned char *stored = reorder ? base_arena_alloc(temp, bytes, 1) : whole;
  io_stream_read(stream, stored, entry->span.size - entry->header_bytes);
  make_native(entry, stored, bytes);
  if (reorder) from_column_major(tensor, stored, whole, bytes);
  if (!job->box) return;
  io_box all = {.rank = tensor->rank};
  for (int axis = 0; axis < all.rank; axis++) all.shape[axis] = tensor->shape[axis];
  io_copy_common(base_dtype_bytes(tensor->dtype), job->out, job->box, whole, &all);
}

static void read_slabs(base_arena *temp, io_stream *stream, const read_job *job) {
  const base_tensor *tensor = &job->entry->array.tensor;
  const int size = base_dtype_bytes(tensor->dtype);
  unsigned char *stored = base_arena_alloc(temp, IO_SLAB_BYTES, 1);
  for (io_box slab = {.rank = -1}; io_next_slab(tensor, &slab);) {
    const int64_t bytes = io_box_count(&slab) * size;
    if (!io_intersect(&slab, job->box, &(io_box){0})) {
      io_stream_skip(stream, stored, bytes);
      continue;
    }
    io_stream_read(stream, stored, bytes);
    make_native(job->entry, stored, bytes);
    io_copy_common(size, job->out, job->box, stored, &slab);
  }
}

static void read_entry(void *context) {
  const read_job *job = context;
  const io_entry *entry = job->entry;
  base_arena *temp = base_temp_open();
  io_stream *stream = io_stream_open(temp, entry->home, entry->array.name, &entry->span);
  io_stream_read(stream, base_arena_alloc(temp, entry->header_bytes, 1), entry->header_bytes);
  const bool has_slabs = !entry->column_major && base_dtypes[entry->array.tensor.dtype].bits != 4;
  (job->box && has_slabs ? read_slabs : read_whole)(temp, stream, job);
  io_stream_finish(stream);
  base_temp_close(temp);
}

bool io_read_box(const io_archive *archive, const io_array *array, const io_box *box, void *out,
                 base_error *error) {
  if (array->flaw)
    return base_fail(error, BASE_UNSUPPORTED, (base_loc){.file = archive->path}, "%s", array->flaw);
  return base_protect(error, read_entry, &(read_job){(const io_entry *)array, out, box});
}

bool io_read(const io_archive *archive, const io_array *array, void *out, base_error *error) {
  return io_read_box(archive, array, NULL, out, error);
}
