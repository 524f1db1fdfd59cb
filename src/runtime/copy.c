/* A copy that threads share. */
#include "runtime/copy.h"

#include "base/alloc.h"
#include "runtime/pool.h"

#include <string.h>

enum { CHUNK_BYTES = 256 << 10 }; /* which take ten microseconds or more */

typedef struct {
  char *to;
  const char *from;
  int64_t bytes;
} copy;

static void copy_chunk(void *context, int64_t chunk, int64_t worker) {
  (void)worker;
  const copy *c = context;
  const int64_t first = chunk * CHUNK_BYTES;
  memcpy(c->to + first, c->from + first, (size_t)base_min(c->bytes - first, CHUNK_BYTES));
}

int rt_copy(void *to, const void *from, int64_t bytes, int64_t threads) {
  rt_parallel_for(copy_chunk, &(copy){to, from, bytes}, base_ceil_div(bytes, CHUNK_BYTES), threads);
  return 0;
}
