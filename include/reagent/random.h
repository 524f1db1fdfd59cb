/* Random numbers, from the counter-based generator Threefry-2x32 with 20 rounds. */
#ifndef REAGENT_RANDOM_H
#define REAGENT_RANDOM_H

#include "core.h"

/* A key and a counter, which every draw advances. A compiled function captures it like an array. It
 * gives the same bits in both modes and on every back end. */
typedef struct {
  uint64_t id;
} rg_rng;

/* A generator whose key is `seed` and whose counter is 0. */
RG_API rg_rng rg_rng_new(uint64_t seed, int count, const rg_arg *tags);
#define rg_rng_new(...) RG_CALL_TAGS_(rg_rng_new, (RG_P_), __VA_ARGS__)

/* Numbers drawn uniformly from [0, 1). A complex number has each part drawn so. */
RG_API rg_array rg_uniform(rg_rng rng, rg_dtype dtype, rg_shape shape, int count,
                           const rg_arg *tags);
#define rg_uniform(...) RG_CALL_TAGS_(rg_uniform, (RG_P_, RG_P_, RG_P_), __VA_ARGS__)

#endif
