#include "io/print.h"
#include "support/test.h"

#include <math.h>
#include <stdlib.h>

static void assert_prints(base_tensor tensor, const char *expected) {
  base_arena arena = {0};
  base_text text = {.arena = &arena};
  io_print(&text, &tensor);
  assert_string_equal(text.at, expected);
  base_arena_free(&arena);
}

static void layout_is_numpys(void **state) {
  (void)state;
  assert_prints((base_tensor){BASE_F32, 2, (int64_t[]){2, 2}, (float[]){1, -2.5f, 0.1f, 30}},
                "[[ 1.  -2.5]\n [ 0.1 30. ]]");
  assert_prints((base_tensor){BASE_I8, 3, (int64_t[]){2, 1, 2}, (int8_t[]){1, 2, 3, -4}},
                "[[[ 1  2]]\n\n [[ 3 -4]]]");
  assert_prints((base_tensor){BASE_BOOL, 1, (int64_t[]){2}, (bool[]){1, 0}}, "[ True False]");
  assert_prints((base_tensor){BASE_C64, .data = (float[]){1, -0.5f}}, "1.-0.5j");
  assert_prints((base_tensor){BASE_F64, 1, (int64_t[]){4}, (double[]){NAN, -INFINITY, -0.0, 1e300}},
                "[ nan       -inf         -0.         1.e+300]");
  assert_prints((base_tensor){BASE_F32, 2, (int64_t[]){3, 0}, NULL}, "[]");
}

static void a_large_array_shows_its_edges(void **state) {
  (void)state;
  int32_t counting[1001];
  for (int i = 0; i < 1001; i++) counting[i] = i;
  assert_prints((base_tensor){BASE_I32, 1, (int64_t[]){1001}, counting},
                "[   0    1    2 ...  998  999 1000]");
}

static void every_float_reads_back(void **state) {
  (void)state;
  uint64_t seed = 1;
  for (int i = 0; i < 20000; i++) {
    base_dtype dtype = (base_dtype)test_random_between(&seed, BASE_F4E2M1FN, BASE_F64);
    uint64_t bits = test_random(&seed) >> (64 - base_dtypes[dtype].bits);
    if (isnan(base_float_decode(dtype, bits))) continue;
    base_arena arena = {0};
    base_text text = {.arena = &arena};
    io_print_element(&text, &(base_tensor){dtype, .data = &bits}, 0);
    assert_int_equal(base_float_encode(dtype, strtod(text.at, NULL)), bits);
    base_arena_free(&arena);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(layout_is_numpys),
      cmocka_unit_test(a_large_array_shows_its_edges),
      cmocka_unit_test(every_float_reads_back),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
