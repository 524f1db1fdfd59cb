/* Small arithmetic on sizes and indices. */
#ifndef BASE_INTEGER_H
#define BASE_INTEGER_H

#include <stdint.h>

#define BASE_COUNT(array) ((int)(sizeof(array) / sizeof((array)[0])))

static inline int64_t base_min(int64_t a, int64_t b) { return a < b ? a : b; }
static inline int64_t base_max(int64_t a, int64_t b) { return a > b ? a : b; }
/* For a positive step. */
static inline int64_t base_floor_div(int64_t n, int64_t step) { return n / step - (n % step < 0); }
static inline int64_t base_ceil_div(int64_t n, int64_t step) { return (n + step - 1) / step; }
static inline int64_t base_round_up(int64_t n, int64_t step) {
  return base_ceil_div(n, step) * step;
}

/* Never negative. */
static inline int64_t base_gcd(int64_t a, int64_t b) {
  return b ? base_gcd(b, a % b) : base_max(a, -a);
}

#endif
