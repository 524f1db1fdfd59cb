/* Reading a span of a file: copied or inflated, a piece at a time, with a running checksum. */
#include "io/format.h"

#include <inttypes.h>
#include <string.h>

#define ZLIB_CONST
#include <zlib.h>

/* A piece is small enough that the checksum finds it in the cache. Compressed bytes come in smaller
 * ones, since listing an archive reads only the start of each member. */
enum { PIECE_BYTES = 1 << 20, COMPRESSED_PIECE_BYTES = 32 << 10 };

struct io_stream {
  const io_archive *archive;
  const char *name;
  io_span span;
  uint64_t consumed; /* of the stored bytes */
  uint64_t produced;
  uint32_t crc;
  bool ended;
  z_stream zlib;
  Bytef *compressed; /* the piece that zlib is reading */
};

static void *zlib_alloc(void *opaque, unsigned count, unsigned size) {
  (void)opaque;
  return base_alloc((size_t)count * size);
}

static void zlib_free(void *opaque, void *block) {
  (void)opaque;
  base_free(block);
}

static void end_inflating(void *zlib) { inflateEnd(zlib); }

io_stream *io_stream_open(base_arena *arena, const io_archive *archive, const char *name,
                          const io_span *span) {
  io_stream *stream = BASE_NEW(arena, io_stream, 1);
  *stream = (io_stream){archive, name, *span, .zlib = {.zalloc = zlib_alloc, .zfree = zlib_free}};
  if (span->deflated) {
    stream->compressed =
        BASE_NEW(arena, Bytef, base_min(span->stored_size, COMPRESSED_PIECE_BYTES));
    if (inflateInit2(&stream->zlib, -MAX_WBITS) != Z_OK) base_throw_no_memory();
    base_arena_own(arena, end_inflating, &stream->zlib);
  }
  return stream;
}

static _Noreturn void refuse_corrupt(const io_stream *stream, const char *why) {
  io_refuse(stream->archive, stream->name, BASE_INVALID, "the compressed data is corrupt: %s", why);
}

static void read_stored(io_stream *stream, void *out, size_t count) {
  io_input_read(stream->archive->input, stream->span.offset + stream->consumed, out, count);
  stream->consumed += count;
}

/* Returns how many bytes came, which is fewer than `count` only at the end of the data. */
static size_t inflate_piece(io_stream *stream, void *out, size_t count) {
  z_stream *zlib = &stream->zlib;
  zlib->next_out = out;
  zlib->avail_out = (uInt)count;
  while (zlib->avail_out && !stream->ended) {
    if (!zlib->avail_in) {
      zlib->next_in = stream->compressed;
      zlib->avail_in =
          (uInt)base_min(stream->span.stored_size - stream->consumed, COMPRESSED_PIECE_BYTES);
      read_stored(stream, stream->compressed, zlib->avail_in);
    }
    int status = inflate(zlib, Z_NO_FLUSH);
    stream->ended = status == Z_STREAM_END;
    if (status == Z_MEM_ERROR) base_throw_no_memory();
    if (status != Z_OK && !stream->ended)
      refuse_corrupt(stream, zlib->msg ? zlib->msg : "it is truncated");
  }
  return count - zlib->avail_out;
}

static void read_piece(io_stream *stream, void *out, size_t count) {
  if (!stream->span.deflated)
    read_stored(stream, out, count);
  else if (inflate_piece(stream, out, count) != count)
    refuse_corrupt(stream, "it ends early");
  if (stream->span.has_crc) stream->crc = (uint32_t)crc32_z(stream->crc, out, count);
}

void io_stream_read(io_stream *stream, void *out, size_t count) {
  if (count > stream->span.size - stream->produced)
    io_refuse(stream->archive, stream->name, BASE_INVALID, "truncated after %" PRIu64 " bytes",
              stream->span.size);
  stream->produced += count;
  for (size_t done = 0; done < count; done += PIECE_BYTES)
    read_piece(stream, (char *)out + done, base_min(count - done, PIECE_BYTES));
}

void io_stream_skip(io_stream *stream, void *room, size_t count) {
  if (stream->span.deflated || stream->span.has_crc) {
    io_stream_read(stream, room, count);
    return;
  }
  stream->produced += count;
  stream->consumed += count;
}

void io_stream_finish(io_stream *stream) {
  io_input_require_unchanged(stream->archive->input);
  char extra;
  if (stream->span.deflated && inflate_piece(stream, &extra, 1) != 0)
    refuse_corrupt(stream, "it is longer than its stated size");
  if (stream->span.has_crc && stream->crc != stream->span.crc)
    io_refuse(stream->archive, stream->name, BASE_INVALID,
              "bad checksum: the CRC-32 of the data is %08" PRIx32 ", but the file says %08" PRIx32
              "\n  hint: the file is corrupt; copy or save it again",
              stream->crc, stream->span.crc);
}
