/* Unpacking the sources that the library carries. */
#include "compile/embedded.h"

#include "base/error.h"

#define ZLIB_CONST
#include <zlib.h>

const compile_source *compile_runtime_sources(base_arena *arena) {
  size_t count = 0, bytes = 0;
  while (compile_packed_sources[count].path) bytes += compile_packed_sources[count++].length;
  compile_source *sources = BASE_NEW(arena, compile_source, count + 1);
  char *text = BASE_NEW(arena, char, bytes);

  enum { GZIP_HEADER = 16 };
  z_stream zlib = {.next_in = compile_packed_texts,
                   .avail_in = compile_packed_bytes,
                   .next_out = (Bytef *)text,
                   .avail_out = bytes};
  const bool is_whole = inflateInit2(&zlib, GZIP_HEADER + MAX_WBITS) == Z_OK &&
                        inflate(&zlib, Z_FINISH) == Z_STREAM_END;
  inflateEnd(&zlib);
  if (!is_whole) base_throw_no_memory();

  for (size_t i = 0; i <= count; text += sources[i++].length) {
    sources[i] = compile_packed_sources[i];
    sources[i].text = text;
  }
  return sources;
}
