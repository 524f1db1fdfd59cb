/* Seeded random numbers. */
#ifndef TESTS_SUPPORT_RANDOM_H
#define TESTS_SUPPORT_RANDOM_H

#include <stdint.h>

/* Each advances `state`, which starts as the seed. */
uint64_t test_random(uint64_t *state);
int64_t test_random_between(uint64_t *state, int64_t low, int64_t high); /* both included */
double test_random_uniform(uint64_t *state, double low, double high);

#endif
