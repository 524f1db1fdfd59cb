/* Arrays print as NumPy prints them. */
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

#define VECTOR(dtype, type, ...)                                                                   \
  (base_tensor) {                                                                                  \
    dtype, 1, (int64_t[]){sizeof((type[]){__VA_ARGS__}) / base_dtype_bytes(dtype)}, (type[]) {     \
      __VA_ARGS__                                                                                  \
    }                                                                                              \
  }
#define LONE(dtype, type, ...)                                                                     \
  (base_tensor) {                                                                                  \
    dtype, .data = (type[]) { __VA_ARGS__ }                                                        \
  }

/* Every text in this file is what NumPy 2.4 prints. */
static void layout_is_numpys(void **state) {
  (void)state;
  assert_prints((base_tensor){BASE_F32, 2, (int64_t[]){2, 2}, (float[]){1, -2.5f, 0.1f, 30}},
                "[[ 1.  -2.5]\n [ 0.1 30. ]]");
  assert_prints((base_tensor){BASE_I8, 3, (int64_t[]){2, 1, 2}, (int8_t[]){1, 2, 3, -4}},
                "[[[ 1  2]]\n\n [[ 3 -4]]]");
  assert_prints(VECTOR(BASE_BOOL, bool, 1, 1), "[ True  True]");
  assert_prints(VECTOR(BASE_C64, float, 1, -0.5f, -2.25f, 10), "[ 1.   -0.5j -2.25+10.j ]");
  assert_prints(VECTOR(BASE_F64, double, 1.0 / 3, 1, 2, 3, 4, 5, 6),
                "[0.33333333 1.         2.         3.         4.         5.\n"
                " 6.        ]");
  assert_prints((base_tensor){BASE_F32, 2, (int64_t[]){3, 0}, NULL}, "[]");
}

static void all_elements_share_one_notation(void **state) {
  (void)state;
  assert_prints(VECTOR(BASE_F64, double, NAN, -INFINITY, -0.0, 1e300),
                "[     nan     -inf -0.e+000  1.e+300]");
  assert_prints(VECTOR(BASE_F64, double, NAN, 1), "[nan  1.]");
  assert_prints(VECTOR(BASE_F64, double, 1, 1000), "[   1. 1000.]");
  assert_prints(VECTOR(BASE_F64, double, 1, 1001), "[1.000e+00 1.001e+03]");
  assert_prints(VECTOR(BASE_F32, float, 1e6f, 2.5e6f), "[1.0e+06 2.5e+06]");
  assert_prints(VECTOR(BASE_F32, float, 1e-5f, 1.0f / 3), "[9.9999997e-06 3.3333334e-01]");
}

static void a_lone_number_has_all_its_digits(void **state) {
  (void)state;
  assert_prints(LONE(BASE_F64, double, 1.0 / 3), "0.3333333333333333");
  assert_prints(LONE(BASE_F32, float, 5), "5.0");
  assert_prints(LONE(BASE_F64, double, 1e16), "1e+16");
  assert_prints(LONE(BASE_F64, double, 0x1p-24), "5.960464477539063e-08");
  assert_prints(LONE(BASE_C64, float, 1, -0.5f), "(1-0.5j)");
  assert_prints(LONE(BASE_C64, float, 0, 2), "2j");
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
      cmocka_unit_test(all_elements_share_one_notation),
      cmocka_unit_test(a_lone_number_has_all_its_digits),
      cmocka_unit_test(a_large_array_shows_its_edges),
      cmocka_unit_test(every_float_reads_back),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
