/* SipHash-2-4 with its 128-bit result: for names that must not collide by accident. */
#ifndef BASE_DIGEST_H
#define BASE_DIGEST_H

#include <stddef.h>
#include <stdint.h>

typedef struct {
  uint64_t words[2];
} base_digest;

typedef struct {
  uint64_t v[4], pending, length;
} base_digester;

base_digester base_digest_begin(void);
/* How the bytes are cut into calls makes no difference. */
void base_digest_add(base_digester *state, const void *bytes, size_t count);
base_digest base_digest_end(base_digester *state);

#endif
