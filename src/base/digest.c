/* SipHash-2-4, fed in pieces of any size. */
#include "base/digest.h"

#include <string.h>

/* The key of the published test vectors. Nothing here is secret. */
static const uint64_t KEY0 = 0x0706050403020100u, KEY1 = 0x0F0E0D0C0B0A0908u;

static inline uint64_t rotate(uint64_t word, int bits) {
  return word << bits | word >> (64 - bits);
}

static inline void mix(uint64_t v[4], int rounds) {
  for (int i = 0; i < rounds; i++) {
    v[0] += v[1];
    v[2] += v[3];
    v[1] = rotate(v[1], 13) ^ v[0];
    v[3] = rotate(v[3], 16) ^ v[2];
    v[0] = rotate(v[0], 32) + v[3];
    v[2] += v[1];
    v[1] = rotate(v[1], 17) ^ v[2];
    v[3] = rotate(v[3], 21) ^ v[0];
    v[2] = rotate(v[2], 32);
  }
}

static inline void absorb(uint64_t v[4], uint64_t word) {
  v[3] ^= word;
  mix(v, 2);
  v[0] ^= word;
}

base_digester base_digest_begin(void) {
  return (base_digester){.v = {KEY0 ^ 0x736F6D6570736575u, KEY1 ^ 0x646F72616E646F6Du ^ 0xEE,
                               KEY0 ^ 0x6C7967656E657261u, KEY1 ^ 0x7465646279746573u}};
}

void base_digest_add(base_digester *state, const void *bytes, size_t count) {
  base_digester s = *state; /* a copy, which can stay in registers */
  for (size_t at = 0; at < count;) {
    const unsigned char *next = (const unsigned char *)bytes + at;
    size_t taken = s.length % 8 == 0 && count - at >= 8 ? 8 : 1;
    if (taken == 8)
      memcpy(&s.pending, next, 8);
    else
      s.pending |= (uint64_t)*next << s.length % 8 * 8;
    at += taken;
    s.length += taken;
    if (s.length % 8) continue;
    absorb(s.v, s.pending);
    s.pending = 0;
  }
  *state = s;
}

static uint64_t squeeze(uint64_t v[4], int lane, uint64_t mark) {
  v[lane] ^= mark;
  mix(v, 4);
  return v[0] ^ v[1] ^ v[2] ^ v[3];
}

base_digest base_digest_end(base_digester *state) {
  absorb(state->v, state->pending | state->length << 56);
  uint64_t first = squeeze(state->v, 2, 0xEE);
  return (base_digest){{first, squeeze(state->v, 1, 0xDD)}};
}
