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

/* An independent generator, whose key is drawn from this one. */
RG_API rg_rng rg_rng_split(rg_rng rng, int count, const rg_arg *tags);
#define rg_rng_split(...) RG_CALL_TAGS_(rg_rng_split, (RG_P_), __VA_ARGS__)

/* The generator's own u64[2], {key, counter}. Writing to it sets the generator. */
RG_API rg_array rg_rng_state(rg_rng rng);
#define rg_rng_state(...) RG_CALL_(rg_rng_state, (RG_P_), __VA_ARGS__)

/* Random u64. The i-th is the cipher of counter + i, with the first word of each pair in the low
 * half. */
RG_API rg_array rg_random_bits(rg_rng rng, rg_shape shape, int count, const rg_arg *tags);
#define rg_random_bits(...) RG_CALL_TAGS_(rg_random_bits, (RG_P_, RG_P_), __VA_ARGS__)

/* Numbers drawn uniformly from [0, 1). A complex number has each part drawn so. */
RG_API rg_array rg_uniform(rg_rng rng, rg_dtype dtype, rg_shape shape, int count,
                           const rg_arg *tags);
#define rg_uniform(...) RG_CALL_TAGS_(rg_uniform, (RG_P_, RG_P_, RG_P_), __VA_ARGS__)

/* Numbers from the normal distribution with mean 0 and variance 1. Each part of a complex number
 * has variance 1/2. Tags: RG_SCALE is the standard deviation. */
RG_API rg_array rg_normal(rg_rng rng, rg_dtype dtype, rg_shape shape, int count,
                          const rg_arg *tags);
#define rg_normal(...) RG_CALL_TAGS_(rg_normal, (RG_P_, RG_P_, RG_P_), __VA_ARGS__)

/* Floats from the exponential distribution with mean 1. Tags: RG_SCALE is the mean. */
RG_API rg_array rg_exponential(rg_rng rng, rg_dtype dtype, rg_shape shape, int count,
                               const rg_arg *tags);
#define rg_exponential(...) RG_CALL_TAGS_(rg_exponential, (RG_P_, RG_P_, RG_P_), __VA_ARGS__)

/* Floats from the gamma distribution with the shape parameter a, which is positive and broadcasts
 * to `shape`. They have derivatives by a. Tags: RG_SCALE. */
RG_API rg_array rg_random_gamma(rg_rng rng, rg_dtype dtype, rg_shape shape, rg_arg a, int count,
                                const rg_arg *tags);
#define rg_random_gamma(...)                                                                       \
  RG_CALL_TAGS_(rg_random_gamma, (RG_P_, RG_P_, RG_P_, RG_A_), __VA_ARGS__)

/* Floats from the beta distribution. The positive a and b broadcast to the shape, and the floats
 * have derivatives by both. */
RG_API rg_array rg_random_beta(rg_rng rng, rg_dtype dtype, rg_shape shape, rg_arg a, rg_arg b,
                               int count, const rg_arg *tags);
#define rg_random_beta(...)                                                                        \
  RG_CALL_TAGS_(rg_random_beta, (RG_P_, RG_P_, RG_P_, RG_A_, RG_A_), __VA_ARGS__)

/* Counts from the Poisson distribution, as i64. The mean is from 0 to 10^12, and broadcasts to the
 * shape. */
RG_API rg_array rg_poisson(rg_rng rng, rg_shape shape, rg_arg mean, int count, const rg_arg *tags);
#define rg_poisson(...) RG_CALL_TAGS_(rg_poisson, (RG_P_, RG_P_, RG_A_), __VA_ARGS__)

/* How many of up to 10^12 `trials` succeed, each with probability p, as i64. Both broadcast to the
 * shape. */
RG_API rg_array rg_binomial(rg_rng rng, rg_shape shape, rg_arg trials, rg_arg p, int count,
                            const rg_arg *tags);
#define rg_binomial(...) RG_CALL_TAGS_(rg_binomial, (RG_P_, RG_P_, RG_A_, RG_A_), __VA_ARGS__)

/* Integers drawn uniformly from `low` up to but not including `high`. The bounds may be arrays
 * that broadcast to the shape. */
RG_API rg_array rg_integers(rg_rng rng, rg_dtype dtype, rg_shape shape, rg_arg low, rg_arg high,
                            int count, const rg_arg *tags);
#define rg_integers(...)                                                                           \
  RG_CALL_TAGS_(rg_integers, (RG_P_, RG_P_, RG_P_, RG_A_, RG_A_), __VA_ARGS__)

/* Bools that are true with probability p, which broadcasts to the shape. */
RG_API rg_array rg_bernoulli(rg_rng rng, rg_shape shape, rg_arg p, int count, const rg_arg *tags);
#define rg_bernoulli(...) RG_CALL_TAGS_(rg_bernoulli, (RG_P_, RG_P_, RG_A_), __VA_ARGS__)

/* An i64 index along an axis, by default the last, drawn with probability softmax(logits). A NaN
 * is an error, and so are logits that are all -inf. Tags: RG_AXIS, RG_UNCHECKED. */
RG_API rg_array rg_categorical(rg_rng rng, rg_arg logits, int count, const rg_arg *tags);
#define rg_categorical(...) RG_CALL_TAGS_(rg_categorical, (RG_P_, RG_A_), __VA_ARGS__)

/* x, shuffled along an axis, by default the first. A C integer n stands for the i64 from 0 to n
 * - 1. Tags: RG_AXIS. */
RG_API rg_array rg_permutation(rg_rng rng, rg_arg x, int count, const rg_arg *tags);
#define rg_permutation(...) RG_CALL_TAGS_(rg_permutation, (RG_P_, RG_A_), __VA_ARGS__)

#endif
