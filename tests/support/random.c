#include "support/random.h"

/* SplitMix64 */
uint64_t test_random(uint64_t *state) {
  uint64_t z = *state += 0x9E3779B97F4A7C15u;
  z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9u;
  z = (z ^ (z >> 27)) * 0x94D049BB133111EBu;
  return z ^ (z >> 31);
}

int64_t test_random_between(uint64_t *state, int64_t low, int64_t high) {
  return low + (int64_t)(test_random(state) % (uint64_t)(high - low + 1));
}

double test_random_uniform(uint64_t *state, double low, double high) {
  return low + (high - low) * (double)(test_random(state) >> 11) * 0x1p-53;
}
