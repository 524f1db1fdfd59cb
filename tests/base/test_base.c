/* The building blocks in src/base. */
#include "base/dtype.h"
#include "base/map.h"
#include "support/test.h"

#include <math.h>

static void every_narrow_float_survives_a_round_trip(void **state) {
  (void)state;
  for (base_dtype dtype = BASE_F4E2M1FN; dtype <= BASE_F16; dtype++) {
    for (uint64_t bits = 0; bits < 1u << base_dtypes[dtype].bits; bits++) {
      double value = base_float_decode(dtype, bits);
      uint64_t again = base_float_encode(dtype, value);
      assert_true(isnan(value) ? isnan(base_float_decode(dtype, again)) : again == bits);
    }
  }
}

static void encoding_rounds_as_the_processor_does(void **state) {
  (void)state;
  uint64_t seed = 1;
  for (int i = 0; i < 100000; i++) {
    double x = ldexp(test_random_uniform(&seed, -2, 2), (int)test_random_between(&seed, -160, 130));
    assert_true(base_float_decode(BASE_F32, base_float_encode(BASE_F32, x)) == (float)x);
  }
  assert_int_equal(base_float_encode(BASE_F16, 65520), 0x7C00);
  assert_int_equal(base_float_encode(BASE_F8E4M3FN, 448), 0x7E);
  assert_int_equal(base_float_encode(BASE_F8E4M3FN, 500), 0x7F);
  assert_int_equal(base_float_encode(BASE_F4E2M1FN, -100), 0xF);
}

static void conversions_saturate_and_round_once(void **state) {
  (void)state;
  assert_int_equal(base_convert(BASE_F64, BASE_I8, (base_scalar){.re = -1e9}).i, -128);
  assert_int_equal(base_convert(BASE_F64, BASE_U64, (base_scalar){.re = 1e30}).u, UINT64_MAX);
  assert_int_equal(base_convert(BASE_F64, BASE_I32, (base_scalar){.re = NAN}).i, 0);
  int64_t above_a_tie = (1ll << 60) + (1ll << 36) + 1;
  assert_true(base_convert(BASE_I64, BASE_F32, (base_scalar){.i = above_a_tie}).re ==
              (float)above_a_tie);
}

static void count_release(void *count) { ++*(int *)count; }

static void throw_with_an_arena_open(void *released) {
  base_arena_own(base_temp_open(), count_release, released);
  base_throw(BASE_INVALID, (base_loc){"a.c", 3, 0}, "size %d", 7);
}

static void a_throw_names_its_place_and_frees_arenas(void **state) {
  (void)state;
  base_error error = {0};
  int released = 0;
  assert_false(base_protect(&error, throw_with_an_arena_open, &released));
  assert_string_equal(base_error_text(&error), "a.c:3: error: size 7");
  assert_string_equal(base_error_cause(&error), "size 7");
  assert_int_equal(released, 1);
  base_error_clear(&error);
}

static void a_map_keeps_its_items_as_it_grows(void **state) {
  (void)state;
  static char keys[5000];
  base_arena arena = {0};
  base_map map = {.arena = &arena};
  for (int i = 1; i < BASE_COUNT(keys); i++) base_map_set(&map, &keys[i], &keys[i - 1]);
  for (int i = 1; i < BASE_COUNT(keys); i++)
    assert_ptr_equal(base_map_get(&map, &keys[i]), &keys[i - 1]);
  assert_null(base_map_get(&map, &keys[0]));
  base_arena_free(&arena);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(every_narrow_float_survives_a_round_trip),
      cmocka_unit_test(encoding_rounds_as_the_processor_does),
      cmocka_unit_test(conversions_saturate_and_round_once),
      cmocka_unit_test(a_throw_names_its_place_and_frees_arenas),
      cmocka_unit_test(a_map_keeps_its_items_as_it_grows),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
