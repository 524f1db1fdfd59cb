/* The cache's folder: bytes on disk, by key. Any number of processes may share it. Nothing here
 * fails or throws: an entry that cannot be trusted is missing, and one that cannot be written is
 * not kept. */
#ifndef COMPILE_STORE_H
#define COMPILE_STORE_H

#include "base/alloc.h"
#include "base/digest.h"

typedef struct {
  const void *bytes;
  size_t count;
} compile_piece;

/* The size of the largest entry that would be kept. 0 means that the cache is switched off. */
uint64_t compile_store_room(void);
/* The caller's to release, or NULL. */
base_blob *compile_store_get(base_digest key);
/* The entry is the pieces, one after another. */
void compile_store_put(base_digest key, int count, const compile_piece *pieces);

#endif
