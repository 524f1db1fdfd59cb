/* What the build puts into the library about its own sources (cmake/embed.cmake). */
#ifndef COMPILE_EMBEDDED_H
#define COMPILE_EMBEDDED_H

#include "base/arena.h"

/* A digest of the version and of every source file, so that no build takes another's saved code. */
extern const char compile_fingerprint[];

typedef struct {
  const char *path; /* below src */
  const char *text; /* with no 0 at its end */
  size_t length;
} compile_source;

/* The files of src/base and src/runtime, from which an export takes its routines, and those of
 * src/import/support. A NULL path ends the list. */
const compile_source *compile_runtime_sources(base_arena *arena);

/* The library holds that list without its texts, and those as one gzip stream, a fifth the size. */
extern const compile_source compile_packed_sources[];
extern const unsigned char compile_packed_texts[];
extern const size_t compile_packed_bytes;

#endif
