/* What the formats share. The functions here throw. */
#ifndef IO_FORMAT_H
#define IO_FORMAT_H

#include "base/map.h"
#include "io/box.h"
#include "io/file.h"
#include "io/input.h"
#include "io/io.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the formats are read as little-endian");

/* A run of the file's bytes: a zip member, or the whole file. */
typedef struct {
  uint64_t offset, stored_size;
  uint64_t size; /* once inflated */
  bool deflated, has_crc;
  uint32_t crc;
} io_span;

typedef struct {
  io_array array;         /* first, so that an array's address is its entry's */
  const io_archive *home; /* whose file holds it; io_add sets it, unless a shard has */
  io_span span;
  size_t header_bytes; /* of the span, before the elements */
  bool big_endian, column_major;
} io_entry;

struct io_archive {
  base_arena arena;
  const char *path;
  const io_input *input;
  io_format format;
  bool maps;
  BASE_LIST(io_entry *) entries;
  base_map by_name;
};

/* An array's name as messages give it, or NULL where the file has just one. */
_Noreturn void io_refuse(const io_archive *archive, const char *name, base_status status,
                         const char *format, ...) BASE_PRINTF(4);
/* The cause of a failure, which is cleared. */
const char *io_take_cause(base_arena *arena, base_error *error);
io_format io_detect_format(const io_archive *archive);
/* Opens it as the index was opened. It may not be an index itself. */
io_archive *io_open_shard(const io_archive *index, const char *path, base_error *error);
/* Adds a copy of the entry. A name that is taken is refused. */
void io_add(io_archive *archive, const io_entry *entry);
/* A copy of bytes that lie within the file. */
const char *io_fetch(base_arena *arena, const io_archive *archive, uint64_t offset, size_t count);
int64_t io_tensor_bytes(const base_tensor *tensor);
/* Hands over the bytes of an array that is being saved, in order. */
typedef void io_sink(void *context, const void *bytes, size_t count);
void io_pour(const io_array *array, io_sink *sink, void *context);
void io_write_elements(io_output *out, const io_array *array);

/* Reads a span from its start, inflating it if need be. */
typedef struct io_stream io_stream;
io_stream *io_stream_open(base_arena *arena, const io_archive *archive, const char *name,
                          const io_span *span);
void io_stream_read(io_stream *stream, void *out, size_t count);
void io_stream_skip(io_stream *stream, void *room, size_t count); /* it may read into `room` */
/* Checks that the span ends here, and its checksum. */
void io_stream_finish(io_stream *stream);

/* A cursor in a header: a Python dictionary or JSON. Each function skips white space first. */
typedef struct {
  io_archive *archive;
  const char *name;
  const char *begin, *at, *end;
  bool is_document; /* a whole file of text, in which errors give a line */
} io_scanner;

char io_peek(io_scanner *s); /* 0 at the end */
bool io_accept(io_scanner *s, const char *word);
void io_expect(io_scanner *s, const char *word);
void io_expect_end(io_scanner *s);
_Noreturn void io_expected(const io_scanner *s, const char *what);
/* Steps to a list's next item, past a comma unless it is the first; false after `close`. */
bool io_next_item(io_scanner *s, int index, const char *close);
int64_t io_scan_size(io_scanner *s);
/* Sizes between `open` and `close`, as the tensor's shape. */
void io_scan_shape(io_scanner *s, const char *open, const char *close, base_tensor *tensor);

/* JSON. Strings are in the archive's arena. */
enum { IO_LONGEST_JSON = 100 * 1000 * 1000 };
io_scanner io_json_document(base_arena *arena, io_archive *archive); /* of its whole file */
const char *io_json_string(io_scanner *s);
const char *io_json_key(io_scanner *s); /* and its colon */
void io_json_skip(io_scanner *s);       /* any value */

/* Each format lists a file's entries, and writes arrays that io_can_save allows. */

extern const char io_npy_magic[];
/* NumPy's code, as "f4", and the safetensors name, as "F32"; NULL where the format lacks a type. */
extern const char *const io_npy_codes[BASE_DTYPE_COUNT];
extern const char *const io_safetensors_names[BASE_DTYPE_COUNT];

void io_list_npy(io_archive *archive, const char *name, const io_span *span);
base_text io_npy_header(base_arena *arena, const io_array *array);

void io_list_npz(io_archive *archive);
void io_write_npz(io_output *out, base_arena *arena, int count, const io_array *arrays);

void io_list_shards(io_archive *index);

void io_list_safetensors(io_archive *archive);
void io_write_safetensors(io_output *out, base_arena *arena, int count, const io_array *arrays);

#endif
