/* The generator against its published vectors, and each distribution against its moments. */
#include "trace/harness.h"

#include <math.h>

enum { DRAWS = 4000 };

/* Within five standard errors of a mean of DRAWS numbers of this variance. */
static void assert_mean(rg_array x, double mean, double variance) {
  assert_true(fabs(rg_item(rg_mean(x)) - mean) <= 5 * sqrt(variance / DRAWS));
}

static rg_array one_word(rg_rng *rng) { return rg_random_bits(*rng, RG_SHAPE()); }

/* Random123's known answers for threefry2x32_20, with the first word of each pair in the low half.
 */
TEST(bits_match_the_published_vectors) {
  static const uint64_t vectors[][3] = {
      {0, 0, 0x99ba4efe6b200159},
      {UINT64_MAX, UINT64_MAX, 0xbb002be71cb996fc},
      {0x0370734413198a2e, 0x85a308d3243f6a88, 0x483df7a0c4923a9c}};
  rg_rng rng = rg_rng_new(0);
  FOR_MODES(f, rg_method(one_word, &rng)) {
    for (int i = 0; i < 3; i++) {
      uint64_t word, after[2];
      rg_assign(rg_rng_state(rng), rg_from(vectors[i], RG_U64, RG_SHAPE(2)));
      rg_read(rg_call1(f), &word, sizeof word);
      rg_read(rg_rng_state(rng), after, sizeof after);
      assert_int_equal(word, vectors[i][2]);
      assert_int_equal(after[1], vectors[i][1] + 1);
    }
  }
}

TEST(floats_have_their_moments) {
  rg_rng rng = rg_rng_new(1);
  const rg_shape shape = RG_SHAPE(DRAWS);
  rg_array u = rg_uniform(rng, RG_F16, shape), z = rg_normal(rng, RG_F32, shape, RG_SCALE(2));
  assert_mean(u, 0.5, 1.0 / 12);
  assert_true(rg_item(rg_max(u)) < 1);
  assert_mean(z, 0, 4);
  assert_mean(rg_square(z), 4, 32);
  assert_mean(rg_less(z, -2), 0.158655, 0.134);
  assert_mean(rg_square(rg_abs(rg_normal(rng, RG_C128, shape))), 1, 1);
  assert_mean(rg_exponential(rng, RG_F64, shape), 1, 1);
  assert_mean(rg_mul(rg_normal(rg_rng_split(rng), RG_F32, shape), rg_normal(rng, RG_F32, shape)), 0,
              1);
}

TEST(integers_fill_their_range) {
  rg_rng rng = rg_rng_new(2);
  const rg_shape shape = RG_SHAPE(DRAWS);
  assert_values(rg_unique_values(rg_integers(rng, RG_I8, shape, -2, 2)), -2, -1, 0, 1);
  assert_mean(rg_integers(rng, RG_U8, shape, 0, 256), 127.5, 256 * 256 / 12.0);
  assert_mean(rg_less(rg_integers(rng, RG_I64, shape, INT64_MIN, INT64_MAX / 2), 0), 2.0 / 3,
              2.0 / 9);
  assert_mean(rg_equal(rg_remainder(rg_integers(rng, RG_U64, shape, 0, UINT64_C(3) << 62), 3), 0),
              1.0 / 3, 2.0 / 9);
  rg_integers(rng, RG_I32, shape, 3, 3);
  assert_error("rg_integers", "`low` must be below `high`");
  rg_integers(rng, RG_U8, shape, 0, 257);
  assert_error("does not fit in u8");
}

TEST(choices_have_their_probabilities) {
  rg_rng rng = rg_rng_new(3);
  assert_mean(rg_bernoulli(rng, RG_SHAPE(DRAWS), 0.3), 0.3, 0.21);
  assert_values(rg_bernoulli(rng, RG_SHAPE(2, 2), F32(0, 1)), 0, 1, 0, 1);
  rg_array picks = rg_categorical(rng, rg_broadcast_to(rg_log(F32(1, 0, 3)), RG_SHAPE(DRAWS, 3)));
  assert_values(rg_unique_values(picks), 0, 2);
  assert_mean(rg_equal(picks, 2), 0.75, 0.1875);
  rg_array kept = rg_dropout(rng, rg_ones(RG_F32, RG_SHAPE(DRAWS)), 0.2);
  assert_values(rg_unique_values(kept), 0, 1.25);
  assert_mean(kept, 1, 0.25);
  assert_values(rg_dropout(rng, F32(1, 2), 1), 0, 0);
  rg_bernoulli(rng, RG_SHAPE(2), 1.5);
  assert_error("rg_bernoulli", "from 0 to 1");
}

TEST(a_permutation_keeps_every_element) {
  rg_rng rng = rg_rng_new(4);
  rg_array order = rg_permutation(rng, DRAWS), range = rg_arange(RG_I64, 0, DRAWS);
  assert_values(rg_all(rg_equal(rg_sort(order), range)), 1);
  assert_mean(rg_less(order, range), 0.5, 0.25);
  rg_array columns = rg_permutation(rng, harness_counting(RG_SHAPE(2, 4)), RG_AXIS(1));
  assert_values(rg_sort(columns), 0, 1, 2, 3, 4, 5, 6, 7);
  assert_values(rg_diff(columns, RG_AXIS(0)), 4, 4, 4, 4);
}

/* For a fixed seed, this is linear in x. */
static rg_array scaled_draws(rg_array x) {
  rg_rng rng = rg_rng_new(5);
  const rg_shape shape = rg_shape_of(x);
  rg_array noise = rg_add(rg_normal(rng, RG_F64, shape, RG_SCALE(x)),
                          rg_exponential(rng, RG_F64, shape, RG_SCALE(x)));
  return rg_vecdot(rg_permutation(rng, rg_add(noise, rg_dropout(rng, x, 0.5))),
                   rg_uniform(rng, RG_F64, shape));
}

static rg_list every_draw(rg_rng *rng, rg_array x) {
  const rg_shape shape = rg_shape_of(x);
  return rg_list_of(rg_uniform(*rng, RG_F32, shape), rg_normal(*rng, RG_F32, shape),
                    rg_exponential(*rng, RG_F32, shape), rg_integers(*rng, RG_I32, shape, 0, 9),
                    rg_bernoulli(*rng, shape, 0.5), rg_dropout(*rng, x, 0.5),
                    rg_categorical(*rng, rg_stack(x, x), RG_AXIS(0)), rg_permutation(*rng, x));
}

TEST(draws_differentiate_and_batch) {
  rg_array x = harness_counting(RG_SHAPE(64));
  assert_values(rg_vecdot(rg_call1(rg_grad(rg_func(scaled_draws)), x), x),
                rg_item(scaled_draws(x)));
  rg_rng rng = rg_rng_new(6);
  rg_list lanes = rg_call(rg_vmap(rg_method(every_draw, &rng)), rg_stack(x, x));
  assert_int_equal(rg_count(lanes), 8);
  for (int i = 0; i < rg_count(lanes); i++)
    assert_values(rg_any(rg_diff(rg_get(lanes, i), RG_AXIS(0))), 1);
}

int main(void) {
  const struct CMUnitTest tests[] = {harness_test(bits_match_the_published_vectors),
                                     harness_test(floats_have_their_moments),
                                     harness_test(integers_fill_their_range),
                                     harness_test(choices_have_their_probabilities),
                                     harness_test(a_permutation_keeps_every_element),
                                     harness_test(draws_differentiate_and_batch)};
  return harness_run(tests);
}
