/* Rounding errors that must not add up or show: in long sums, between equal products, and
 * at the end of the range. */
#include "support/program.h"

#include <math.h>
#include <string.h>

#define ADD_F32                                                                                    \
  "({ ^bb0(%%a: tensor<f32>, %%b: tensor<f32>): %%s = stablehlo.add %%a, %%b : tensor<f32> "       \
  "stablehlo.return %%s : tensor<f32> })"

static const float TENTH = 0.1F;

static base_tensor tenths(ir_dims shape) {
  base_tensor x = test_array(BASE_F32, shape, NULL);
  for (int64_t i = 0; i < ir_dims_product(&shape); i++) ((float *)x.data)[i] = TENTH;
  return x;
}

static const char *type_of(ir_dims shape) {
  const char *sizes = "";
  for (int i = 0; i < shape.len; i++) sizes = test_format("%s%lldx", sizes, (long long)shape.at[i]);
  return test_format("tensor<%sf32>", sizes);
}

/* `body` makes %r from %x and %zero. */
static const float *run(compile_options options, base_tensor x, ir_dims result, const char *body) {
  ir_dims shape = {.len = x.rank};
  for (int i = 0; i < x.rank; i++) shape.at[i] = x.shape[i];
  const char *text = test_format("!x = %s !r = %s func.func @main(%%x: !x) -> !r {\n"
                                 "%%zero = stablehlo.constant dense<-0.0> : tensor<f32>\n"
                                 "%s\nreturn %%r : !r }",
                                 type_of(shape), type_of(result), body);
  return test_run(text, options, TEST_ARRAYS(x)).at[0].data;
}

static void assert_tenths(double got, int64_t terms) {
  double wanted = (double)TENTH * (double)terms;
  if (!(fabs(got - wanted) <= 2e-6 * wanted)) fail_msg("%.9g, expected %.9g", got, wanted);
}

static const char *sum_over(const char *operand, const char *axes) {
  return test_format("%%r = stablehlo.reduce(%s init: %%zero) applies stablehlo.add across "
                     "dimensions = [%s] : (!x, tensor<f32>) -> !r",
                     operand, axes);
}

static const char *cumulative(const char *sizes, const char *padding, int rank) {
  return test_format("%%r = \"stablehlo.reduce_window\"(%%x, %%zero) " ADD_F32
                     " {window_dimensions = array<i64: %s>, padding = dense<%s> : "
                     "tensor<%dx2xi64>} : (!x, tensor<f32>) -> !r",
                     sizes, padding, rank);
}

/* Totals in registers and in memory, with and without partial results. */
static void long_sums_do_not_drift_along_any_axes(void **state) {
  (void)state;
  const struct {
    ir_dims shape, result;
    const char *axes;
  } sums[] = {
      {IR_DIMS(100003), IR_NO_DIMS, "0"},
      {IR_DIMS(2000003), IR_NO_DIMS, "0"},
      {IR_DIMS(9, 100003), IR_DIMS(9), "1"},
      {IR_DIMS(300001, 3), IR_DIMS(3), "0"},
      {IR_DIMS(1001, 77), IR_DIMS(77), "0"},
      {IR_DIMS(30001, 77), IR_DIMS(77), "0"},
      {IR_DIMS(9, 2001, 77), IR_DIMS(9, 77), "1"},
      {IR_DIMS(20001, 3, 40), IR_DIMS(3), "0, 2"},
      {IR_DIMS(64, 3, 256, 70), IR_DIMS(3, 70), "0, 2"},
  };
  for (int i = 0; i < BASE_COUNT(sums); i++) {
    const float *r =
        run(TEST_CPU, tenths(sums[i].shape), sums[i].result, sum_over("%x", sums[i].axes));
    int64_t count = ir_dims_product(&sums[i].result);
    for (int64_t j = 0; j < count; j++)
      assert_tenths(r[j], ir_dims_product(&sums[i].shape) / count);
  }
}

static void sum_over_bands(int rows, int columns) {
  const char *body = test_format(
      "%%m = stablehlo.reduce(%%x init: %%zero) applies stablehlo.maximum across dimensions = [1] "
      ": (!x, tensor<f32>) -> tensor<%dxf32>\n"
      "%%b = stablehlo.broadcast_in_dim %%m, dims = [0] : (tensor<%dxf32>) -> !x\n"
      "%%y = stablehlo.minimum %%x, %%b : !x\n%s",
      rows, rows, sum_over("%y", "0"));
  const float *r = run(TEST_CPU, tenths(IR_DIMS(rows, columns)), IR_DIMS(columns), body);
  for (int j = 0; j < columns; j++) assert_tenths(r[j], rows);
}

static void a_sum_over_the_bands_of_a_kernel_does_not_drift(void **state) {
  (void)state;
  sum_over_bands(20011, 100); /* a prime, so that a band is one row */
  sum_over_bands(1 << 17, 16);
}

static void a_body_that_does_more_than_add_does_not_drift(void **state) {
  (void)state;
  enum { N = 20000 };
  const char *body =
      "%r, %most = stablehlo.reduce(%x init: %zero), (%x init: %zero) across dimensions = [0] "
      ": (!x, !x, !r, !r) -> (!r, !r) reducer(%a: !r, %b: !r) (%c: !r, %d: !r) {\n"
      "  %s = stablehlo.add %a, %b : !r %m = stablehlo.maximum %c, %d : !r stablehlo.return %s, %m "
      ": !r, !r }";
  assert_tenths(*run(TEST_CPU, tenths(IR_DIMS(N)), IR_NO_DIMS, body), N);
  assert_tenths(*run(TEST_REFERENCE, tenths(IR_DIMS(N)), IR_NO_DIMS, body), N);
}

/* In f64, the first result would take up the bits that the second is meant to hold. */
static void a_compensated_sum_keeps_its_type(void **state) {
  (void)state;
  enum { N = 1000 };
  const char *body =
      "%none = stablehlo.constant dense<0.0> : !x\n"
      "%high, %r = stablehlo.reduce(%x init: %zero), (%none init: %zero) across dimensions = [0] "
      ": (!x, !x, !r, !r) -> (!r, !r) reducer(%a: !r, %b: !r) (%c: !r, %d: !r) {\n"
      "  %s = stablehlo.add %a, %b : !r %taken = stablehlo.subtract %s, %a : !r\n"
      "  %lost = stablehlo.subtract %b, %taken : !r %both = stablehlo.add %c, %d : !r\n"
      "  %low = stablehlo.add %both, %lost : !r stablehlo.return %s, %low : !r, !r }";
  float high = 0;
  for (int i = 0; i < N; i++) high += TENTH;
  double low = *run(TEST_CPU, tenths(IR_DIMS(N)), IR_NO_DIMS, body);
  assert_true(fabs(high + low - (double)TENTH * N) < 1e-9);
}

static void long_dots_and_windows_do_not_drift(void **state) {
  (void)state;
  enum { N = 1000003 };
  base_tensor x = tenths(IR_DIMS(N));
  const float *r =
      run(TEST_CPU, x, IR_NO_DIMS,
          "%r = stablehlo.dot_general %x, %x, contracting_dims = [0] x [0] : (!x, !x) -> !r");
  assert_tenths(r[0] / TENTH, N);
  for (int axis = 0; axis < 2; axis++) { /* in tiles, with vectors across the sums and along them */
    ir_dims shape = axis ? IR_DIMS(16, 16381) : IR_DIMS(16381, 16);
    r = run(
        TEST_CPU, tenths(shape), IR_DIMS(16, 16),
        test_format(
            "%%r = stablehlo.dot_general %%x, %%x, contracting_dims = [%d] x [%d] : (!x, !x) -> !r",
            axis, axis));
    if (!(fabs(r[37] / (16381.0 * TENTH * TENTH) - 1) <= 5e-6)) fail_msg("%.9g", r[37]);
  }
  r = run(TEST_CPU, tenths(IR_DIMS(1, 400000, 9)),
          IR_DIMS(1, 1, 9), /* as for a depthwise gradient */
          "%r = stablehlo.convolution(%x, %x) dim_numbers = [f, 0, b]x[i, 0, o]->[b, 0, f], window "
          "= {}\n"
          "  {feature_group_count = 1 : i64, batch_group_count = 9 : i64} : (!x, !x) -> !r");
  if (!(fabs(r[4] / (400000.0 * TENTH * TENTH) - 1) <= 5e-6)) fail_msg("%.9g", r[4]);
  r = run(TEST_CPU, x, IR_DIMS(4), cumulative("1000000", "0", 1));
  for (int i = 0; i < 4; i++) assert_tenths(r[i], N - 3);
}

static void cumulative_sums_do_not_drift(void **state) {
  (void)state;
  enum { N = 1000000, ROWS = 20000, COLUMNS = 43 };
  const compile_options backends[] = {TEST_CPU, TEST_REFERENCE};
  for (int b = 0; b < BASE_COUNT(backends); b++) {
    base_tensor x = tenths(IR_DIMS(N));
    const float *r = run(backends[b], x, IR_DIMS(N), cumulative("1000000", "[[999999, 0]]", 1));
    for (int i = 0; i < N; i++) assert_tenths(r[i], i + 1);
    r = run(backends[b], x, IR_DIMS(N), cumulative("1000000", "[[0, 999999]]", 1));
    for (int i = 0; i < N; i++) assert_tenths(r[i], N - i);
    r = run(backends[b], tenths(IR_DIMS(ROWS, COLUMNS)), IR_DIMS(ROWS, COLUMNS),
            cumulative("20000, 1", "[[19999, 0], [0, 0]]", 2));
    for (int i = 0; i < ROWS * COLUMNS; i++) assert_tenths(r[i], i / COLUMNS + 1);
  }
}

static void a_cumulative_sum_never_falls_and_keeps_special_values(void **state) {
  (void)state;
  enum { N = 10000, ZEROS = 300, INFINITE = 9000, OPPOSITE = 9500 };
  base_tensor x = test_array(BASE_F32, IR_DIMS(N), NULL);
  float *terms = x.data;
  uint64_t seed = 1;
  for (int i = 0; i < N; i++)
    terms[i] =
        i < ZEROS || test_random(&seed) % 2 ? -0.0F : (float)test_random_uniform(&seed, 0, 1);
  terms[INFINITE] = INFINITY;
  terms[OPPOSITE] = -INFINITY;
  const float *r = run(TEST_CPU, x, IR_DIMS(N), cumulative("10000", "[[9999, 0]]", 1));
  for (int i = 0; i < ZEROS; i++) assert_true(r[i] == 0 && signbit(r[i]));
  for (int i = 1; i < INFINITE; i++)
    assert_true(terms[i] == 0 ? r[i] == r[i - 1] : r[i] >= r[i - 1]);
  for (int i = INFINITE; i < N; i++) assert_true(i < OPPOSITE ? r[i] == INFINITY : isnan(r[i]));
}

static void a_scatter_of_many_terms_does_not_drift(void **state) {
  (void)state;
  const struct {
    const char *type;
    int terms, bins;
    double term;
  } sums[] = {{"f32", 200000, 3, TENTH}, {"bf16", 512, 100, 1}, {"f16", 4096, 1000, 1}};
  for (int i = 0; i < 2 * BASE_COUNT(sums); i++) {
    const int terms = sums[i / 2].terms, bins = sums[i / 2].bins;
    const char *type = sums[i / 2].type;
    const char *text = test_format(
        "!s = tensor<%s> !y = tensor<%dx%s> !u = tensor<%dx%s> !i = tensor<%dx1xi32>\n"
        "func.func @main(%%i: !i) -> tensor<%dxf32> { %%y = stablehlo.constant dense<0.0> : !y\n"
        "%%u = stablehlo.constant dense<%.9f> : !u\n"
        "%%sums = \"stablehlo.scatter\"(%%y, %%i, %%u) ({ ^bb0(%%a: !s, %%b: !s):\n"
        "  %%s = stablehlo.add %%a, %%b : !s stablehlo.return %%s : !s })\n"
        "{scatter_dimension_numbers = #stablehlo.scatter<inserted_window_dims = [0], "
        "scatter_dims_to_operand_dims = [0], index_vector_dim = 1>} : (!y, !i, !u) -> !y\n"
        "%%r = stablehlo.convert %%sums : (!y) -> tensor<%dxf32> return %%r : tensor<%dxf32> }",
        type, bins, type, terms, type, terms, bins, sums[i / 2].term, bins, bins);
    base_tensor ids = test_array(BASE_I32, IR_DIMS(terms, 1), NULL);
    memset(ids.data, 0, sizeof(int32_t) * (size_t)terms);
    const float *r = test_run(text, i % 2 ? TEST_CPU : TEST_REFERENCE, TEST_ARRAYS(ids)).at[0].data;
    assert_true(r[0] == (float)(terms * sums[i / 2].term));
  }
}

static void equal_products_cancel(void **state) {
  (void)state;
  static const char *const bodies[] = {
      "%p = stablehlo.multiply %a, %a : !t %q = stablehlo.multiply %c, %c : !t "
      "%r = stablehlo.subtract %p, %q : !t",
      "%p = stablehlo.multiply %a, %b : !t %q = stablehlo.multiply %b, %c : !t "
      "%r = stablehlo.subtract %p, %q : !t",
      "%n = stablehlo.negate %c : !t %p = stablehlo.multiply %a, %b : !t "
      "%q = stablehlo.multiply %n, %b : !t %r = stablehlo.add %p, %q : !t",
      /* The sine of a difference of equal angles, which is no rotation. */
      "%s = stablehlo.sine %a : !t %t = stablehlo.cosine %c : !t %u = stablehlo.cosine %a : !t "
      "%v = stablehlo.sine %c : !t %p = stablehlo.multiply %s, %t : !t "
      "%q = stablehlo.multiply %u, %v : !t %r = stablehlo.subtract %p, %q : !t",
      /* One product is moved, or has another use. */
      "%u = stablehlo.reverse %c, dims = [0] : !t %v = stablehlo.reverse %b, dims = [0] : !t "
      "%w = stablehlo.multiply %u, %v : !t %q = stablehlo.reverse %w, dims = [0] : !t "
      "%p = stablehlo.multiply %a, %b : !t %r = stablehlo.subtract %p, %q : !t",
      "%p = stablehlo.multiply %a, %b : !t %q = stablehlo.multiply %b, %c : !t "
      "%d = stablehlo.subtract %p, %q : !t %r = stablehlo.multiply %d, %q : !t",
      /* A square is compared with one that comes from elsewhere. */
      "%p = stablehlo.multiply %a, %a : !t %w = stablehlo.multiply %c, %c : !t "
      "%q = stablehlo.maximum %w, %w : !t %r = stablehlo.subtract %q, %p : !t",
      "%n = stablehlo.negate %b : !t %z = stablehlo.complex %a, %b : !z "
      "%w = stablehlo.complex %c, %n : !z %p = stablehlo.multiply %z, %w : !z "
      "%r = stablehlo.imag %p : (!z) -> !t",
  };
  uint64_t seed = 1;
  for (int i = 0; i < 4 * BASE_COUNT(bodies); i++) {
    base_dtype dtype = i % 2 ? BASE_F64 : BASE_F32;
    int count = i / 2 % 2 ? 4 : 101;
    const char *name = base_dtypes[dtype].name;
    const char *text = test_format("!t = tensor<%dx%s> !z = tensor<%dxcomplex<%s>> func.func "
                                   "@main(%%a: !t, %%b: !t, %%c: !t) -> !t { %s return %%r : !t }",
                                   count, name, count, name, bodies[i / 4]);
    base_tensor a = test_random_array(&seed, dtype, IR_DIMS(count));
    base_tensor b = test_random_array(&seed, dtype, IR_DIMS(count));
    const void *r = test_run(text, TEST_CPU, TEST_ARRAYS(a, b, a)).at[0].data;
    for (int j = 0; j < count; j++)
      if (base_load(dtype, r, j).re != 0) fail_msg("element %d is not 0:\n%s", j, text);
  }
}

static void a_complex_quotient_does_not_overflow_early(void **state) {
  (void)state;
  const char *text = "!z = tensor<3xcomplex<f32>> func.func @main(%x: !z, %y: !z) -> !z { "
                     "%r = stablehlo.divide %x, %y : !z return %r : !z }";
  test_arrays args =
      TEST_ARRAYS(test_array(BASE_C64, IR_DIMS(3), (double[]){3e38, 3e38, 1e38, 0, 3e38, 3e38}),
                  test_array(BASE_C64, IR_DIMS(3), (double[]){3e38, 3e38, 3e38, -3e38, 1, 0.9}));
  test_assert_close(test_run(text, TEST_CPU, args), test_run(text, TEST_REFERENCE, args), 1e-5);
}

/* The first few arguments cannot be positive, which gives `exp` shorter code. The others only look
 * like those. */
static void exp_has_the_same_bits_whatever_is_known_of_its_argument(void **state) {
  (void)state;
  enum { SIDE = 96 };
  static const char *const arguments[] = {
      "stablehlo.negate %size",       "stablehlo.multiply %square, %less",
      "stablehlo.multiply %part, %x", "stablehlo.subtract %x, %of_row",
      "stablehlo.subtract %x, %both", "stablehlo.subtract %x, %of_other_row",
      "stablehlo.subtract %both, %x", "stablehlo.divide %square, %part",
      "stablehlo.negate %part",       "stablehlo.add %part, %less"};
  double numbers[SIDE * SIDE] = {-INFINITY, -0.0, 0.0, 1e-42, 1e-310, [SIDE] = NAN, INFINITY};
  for (int i = 2 * SIDE; i < SIDE * SIDE; i++) numbers[i] = (i % 2 ? 0.013 : -0.09) * (i - 900);
  for (int i = 0; i < 2 * BASE_COUNT(arguments); i++) {
    const char *head = test_format("!e = tensor<f%d> !r = tensor<96xf%d> !x = tensor<96x96xf%d>\n",
                                   32 << i % 2, 32 << i % 2, 32 << i % 2);
    const char *text = test_format(
        "%sfunc.func @main(%%x: !x) -> (!x, !x) {\n"
        "%%less = stablehlo.constant dense<-0.75> : !x\n"
        "%%size = stablehlo.abs %%x : !x  %%square = stablehlo.multiply %%x, %%x : !x\n"
        "%%part = stablehlo.multiply %%x, %%less : !x\n"
        "%%both = stablehlo.maximum %%x, %%part : !x\n"
        "%%low = stablehlo.constant dense<-1.0e30> : !e\n"
        "%%top = stablehlo.reduce(%%x init: %%low) applies stablehlo.maximum across "
        "dimensions = [1] : (!x, !e) -> !r\n"
        "%%of_row = stablehlo.broadcast_in_dim %%top, dims = [0] : (!r) -> !x\n"
        "%%of_other_row = stablehlo.broadcast_in_dim %%top, dims = [1] : (!r) -> !x\n"
        "%%y = %s : !x  %%r = stablehlo.exponential %%y : !x  return %%y, %%r : !x, !x }",
        head, arguments[i / 2]);
    const char *plain = test_format("%sfunc.func @main(%%y: !x) -> !x {\n"
                                    "%%r = stablehlo.exponential %%y : !x  return %%r : !x }",
                                    head);
    const base_tensor x = test_array(i % 2 ? BASE_F64 : BASE_F32, IR_DIMS(SIDE, SIDE), numbers);
    const test_arrays got = test_run(text, TEST_CPU, TEST_ARRAYS(x));
    test_assert_close(TEST_ARRAYS(got.at[1]), test_run(plain, TEST_CPU, TEST_ARRAYS(got.at[0])), 0);
  }
}

/* Each f16 is widened, and then narrowed again after a step that brings it near a tie. The 3 extra
 * elements make a tail. */
static void halves_convert_as_the_interpreter_does(void **state) {
  (void)state;
  enum { COUNT = 65536 + 3 };
  const char *text = "!h = tensor<65539xf16> !f = tensor<65539xf32>\n"
                     "func.func @main(%h: !h, %by: !f) -> (!f, !h) {\n"
                     "%f = stablehlo.convert %h : (!h) -> !f\n"
                     "%g = stablehlo.multiply %f, %by : !f\n"
                     "%r = stablehlo.convert %g : (!f) -> !h\n"
                     "return %f, %r : !f, !h }";
  static const float factors[] = {1, 0.5F, 1.5F, 1 + 0x1p-11F, 1 + 0x1.01p-11F, 0x1p-9F, 3};
  test_arrays args = test_random_args(text, 1);
  for (int i = 0; i < COUNT; i++) {
    ((uint16_t *)args.at[0].data)[i] = (uint16_t)i;
    ((float *)args.at[1].data)[i] = factors[i % BASE_COUNT(factors)];
  }
  test_arrays compiled = test_run(text, TEST_CPU, args);
  test_arrays evaluated = test_run(text, (compile_options){.no_machine_code = true}, args);
  test_assert_close(compiled, test_run(text, TEST_REFERENCE, args), 0);
  assert_memory_equal(compiled.at[0].data, evaluated.at[0].data, COUNT * sizeof(float));
  assert_memory_equal(compiled.at[1].data, evaluated.at[1].data, COUNT * sizeof(uint16_t));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(long_sums_do_not_drift_along_any_axes),
      cmocka_unit_test(a_sum_over_the_bands_of_a_kernel_does_not_drift),
      cmocka_unit_test(a_body_that_does_more_than_add_does_not_drift),
      cmocka_unit_test(a_compensated_sum_keeps_its_type),
      cmocka_unit_test(long_dots_and_windows_do_not_drift),
      cmocka_unit_test(cumulative_sums_do_not_drift),
      cmocka_unit_test(a_cumulative_sum_never_falls_and_keeps_special_values),
      cmocka_unit_test(a_scatter_of_many_terms_does_not_drift),
      cmocka_unit_test(exp_has_the_same_bits_whatever_is_known_of_its_argument),
      cmocka_unit_test(equal_products_cancel),
      cmocka_unit_test(halves_convert_as_the_interpreter_does),
      cmocka_unit_test(a_complex_quotient_does_not_overflow_early),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
