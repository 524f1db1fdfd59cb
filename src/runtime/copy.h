/* A copy that threads share. */
#ifndef RUNTIME_COPY_H
#define RUNTIME_COPY_H

#include <stdint.h>

/* Less may lie in the cache of the one core that wrote it, or will read it. */
enum { RT_LARGE_COPY_BYTES = 2 << 20 };

/* The two places do not overlap. Returns 0. */
int rt_copy(void *to, const void *from, int64_t bytes, int64_t threads);

#endif
