/* Files of arrays: .npy, .npz, .safetensors, and indexes of shards.
 *
 * Opening a file checks its directory, so that a caller can judge names and types
 * before any array is read or any memory is set aside for one. Nothing here throws. */
#ifndef IO_IO_H
#define IO_IO_H

#include "base/dtype.h"
#include "base/error.h"

typedef enum { IO_NPY, IO_NPZ, IO_SAFETENSORS, IO_SHARDS /* only read */ } io_format;

typedef struct io_source io_source; /* box.h */

typedef struct {
  const char *name; /* "arr_0" in a .npy file */
  base_tensor tensor;
  /* NULL, or why it cannot be read, as objects cannot. Its tensor then means nothing. */
  const char *flaw;
  bool is_string; /* in NumPy's formats, one string of bytes; the tensor is their u8 vector */
  const io_source *source; /* NULL, or for saving, what stands for its data */
} io_array;

/* Many threads may read one archive at once. */
typedef struct io_archive io_archive;

/* The contents decide the format, whatever the name. NULL on failure. */
io_archive *io_open(const char *path, base_error *error);
/* The same, by mapping the file. No one may then rewrite it in place. */
io_archive *io_open_mapped(const char *path, base_error *error);
/* The same for bytes that outlive the archive. Errors name `path`. The fuzzers come in here. */
io_archive *io_open_bytes(const char *path, void *bytes, size_t size, base_error *error);
void io_close(io_archive *archive); /* NULL is fine */

io_format io_format_of(const io_archive *archive);
/* Whether the path leads to the archive's file, or to one of its shards. */
bool io_reads_file(const io_archive *archive, const char *path);
int io_count(const io_archive *archive);
/* These live as long as the archive. Their `data` is NULL unless the whole file is in memory, as a
 * mapped one or a pipe's is, and holds the elements just as memory does: aligned, and with no
 * checksum to test. A write to them changes the process's copy alone. */
const io_array *io_at(const io_archive *archive, int index);
const io_array *io_find(const io_archive *archive, const char *name); /* NULL if there is none */

/* Fills `out` with the elements, row-major and in this machine's byte order, and checks their
 * checksum. It fails if the file has changed since it was opened. */
bool io_read(const io_archive *archive, const io_array *array, void *out, base_error *error);

/* The format that the path's suffix names; false if it names none. */
bool io_format_for(const char *path, io_format *format);
/* Whether the format can hold these arrays, whose data may be missing still. Errors name `path`. */
bool io_can_save(const char *path, io_format format, int count, const io_array *arrays,
                 base_error *error);
/* Replaces the file whole or leaves it alone. A durable save also survives a loss of power. */
bool io_save(const char *path, io_format format, int count, const io_array *arrays, bool durable,
             base_error *error);

#endif
