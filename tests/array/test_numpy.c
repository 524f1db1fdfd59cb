/* Every row of cases.inc against NumPy's or SciPy's results, which expected.py stored; and each
 * row's batched and varying forms against those, and its gradient against finite differences. */
#include "trace/harness.h"

#include "array/cases.h"
#include "pjrt/plugin.h"

#include <complex.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

/* Where NumPy divides an integer by 0 it gives 0, and we give an error. */
static rg_array by_integer_0(rg_array y) {
  return rg_logical_and(rg_equal(y, 0), rg_isdtype(rg_dtype_of(y), "integral"));
}

#define OR_0_BY_0(divide, x, y)                                                                    \
  rg_where(by_integer_0(y), 0, divide(x, rg_where(by_integer_0(y), 1, y)))

/* The table */

enum { ARGUMENTS = 3 };

typedef struct {
  enum { ALL_CHECKS, NO_CURVATURE, NO_GRADIENT, ONLY_EAGER } checks;
  rg_list (*function)(rg_array x, rg_array y, rg_array z);
  const char *strings;
  int line;
} row;

#define CASE(...) ROW(ALL_CHECKS, __VA_ARGS__)
#define ONCE(...) ROW(NO_CURVATURE, __VA_ARGS__)
#define ROUGH(...) ROW(NO_GRADIENT, __VA_ARGS__)
#define EAGER(...) ROW(ONLY_EAGER, __VA_ARGS__)

#define ROW(checks, sets, c, python)                                                               \
  static rg_list RG_JOIN_(row_, __LINE__)(rg_array x, rg_array y, rg_array z) {                    \
    (void)x, (void)y, (void)z;                                                                     \
    return rg_list_of(c);                                                                          \
  }
#include "cases.inc"
#undef ROW

#define ROW(checks, sets, c, python) {checks, RG_JOIN_(row_, __LINE__), sets python, __LINE__},
static const row rows[] = {
#include "cases.inc"
};

/* Reading the stream */

static const double *cursor;

static int next(void) { return (int)*cursor++; }

static rg_array next_array(void) {
  const rg_dtype dtype = next();
  rg_shape shape = {.rank = next()};
  for (int i = 0; i < shape.rank; i++) shape.dims[i] = next();
  rg_array wide = rg_from(cursor, dtype >= RG_C64 ? RG_C128 : RG_F64, shape);
  cursor += rg_size(wide) * (dtype >= RG_C64 ? 2 : 1);
  return rg_astype(wide, dtype);
}

static rg_list next_list(void) {
  rg_array arrays[256];
  const int count = next();
  assert_in_range(count, 0, sizeof arrays / sizeof *arrays);
  for (int i = 0; i < count; i++) arrays[i] = next_array();
  return rg_list_from(arrays, count);
}

/* Comparing. Each returns NULL, or what differs. */

static char difference[256];

static double tolerance(rg_dtype dtype) {
  if (dtype == RG_F16) return 2e-3;
  return dtype == RG_F32 || dtype == RG_C64 ? 1e-5 : dtype >= RG_F64 ? 1e-11 : 0;
}

static double *parts_of(rg_array x) {
  const size_t bytes = rg_size(x) * sizeof(double complex);
  double *parts = malloc(bytes + 1);
  assert_int_equal(rg_read(rg_astype(x, RG_C128), parts, bytes), RG_OK);
  return parts;
}

/* Whether the number that has this part is NaN. As in NumPy, either part makes it so. */
static bool is_nan_at(const double *parts, int64_t i) {
  return isnan(parts[i]) || isnan(parts[i ^ 1]);
}

static const char *compare_arrays(rg_array got, rg_array wanted) {
  const rg_shape shape = rg_shape_of(got), other = rg_shape_of(wanted);
  if (rg_dtype_of(got) != rg_dtype_of(wanted)) return "the type";
  if (shape.rank != other.rank ||
      memcmp(shape.dims, other.dims, shape.rank * sizeof *shape.dims) != 0)
    return "the shape";
  double *x = parts_of(got), *y = parts_of(wanted);
  const char *found = NULL;
  for (int64_t i = 0; i < 2 * rg_size(got) && !found; i++) {
    const double bound = tolerance(rg_dtype_of(got)) * (fabs(y[i]) + 0.1);
    if (x[i] == y[i] || (is_nan_at(x, i) && is_nan_at(y, i)) ||
        (isfinite(y[i]) && fabs(x[i] - y[i]) <= bound))
      continue;
    snprintf(difference, sizeof difference, "element %d is %.17g, not %.17g", (int)i / 2, x[i],
             y[i]);
    found = difference;
  }
  free(x);
  free(y);
  return found;
}

static const char *compare_lists(rg_list got, rg_list wanted) {
  if (rg_failed()) return rg_error_message();
  if (rg_count(got) != rg_count(wanted)) return "the number of results";
  const char *found = NULL;
  for (int i = 0; i < rg_count(got) && !found; i++)
    found = compare_arrays(rg_get(got, i), rg_get(wanted, i));
  return found;
}

/* Batching: the second lane has the row's inputs, and the first has x reversed. */
static const char *compare_lanes(const row *r, const rg_array *in, rg_list wanted) {
  rg_list lanes = rg_call(rg_vmap(rg_func(r->function)), rg_stack(rg_flip(in[0]), in[0]),
                          rg_stack(in[1], in[1]), rg_stack(in[2], in[2]));
  rg_array second[8];
  for (int i = 0; i < rg_count(lanes); i++) second[i] = rg_at(rg_get(lanes, i), 1);
  return compare_lists(rg_list_from(second, rg_count(lanes)), wanted);
}

/* Varying sizes: so many of the first axes vary, with a name for each size. A function may refuse
 * that with a remedy, and must otherwise be right. */
static const char *compare_varying(const row *r, const rg_array *in, int axes, rg_list wanted) {
  char text[512], *end = text;
  for (int i = 0; i < ARGUMENTS; i++) {
    end += sprintf(end, "%d[", i);
    for (int k = 0; k < axes && k < rg_ndim(in[i]); k++)
      end += sprintf(end, rg_dim(in[i], k) == 1 ? "_," : "n%d,", (int)rg_dim(in[i], k));
    end += sprintf(end, "_]");
  }
  const rg_fn f = rg_jit(rg_func(r->function), RG_VARYING(text), RG_TRACE_ONCE);
  const rg_list got = rg_call(f, in[0], in[1], in[2]);
  const bool is_refused = rg_failed() && strstr(rg_error_message(), "RG_VARYING");
  return is_refused ? NULL : compare_lists(got, wanted);
}

/* Derivatives */

static bool is_double(rg_array x) { return rg_dtype_of(x) == RG_F64 || rg_dtype_of(x) == RG_C128; }

/* Fixed numbers with no pattern, like x. */
static rg_array scattered(rg_array x, int seed) {
  rg_array angles =
      rg_reshape(rg_square(rg_arange(RG_F64, seed, seed + rg_size(x))), rg_shape_of(x));
  return rg_dtype_of(x) == RG_C128 ? rg_exp(rg_mul(angles, I)) : rg_cos(angles);
}

/* A real number that depends on all the results, with all the inputs moved by t. */
static rg_array along_a_line(const row *r, rg_array t, rg_array x, rg_array y, rg_array z) {
  rg_array in[] = {x, y, z}, sum = rg_mul(t, 0.5);
  for (int i = 0; i < ARGUMENTS; i++)
    if (is_double(in[i])) in[i] = rg_add(in[i], rg_mul(t, scattered(in[i], 1 + i)));
  rg_list out = r->function(in[0], in[1], in[2]);
  for (int i = 0; i < rg_count(out); i++) {
    rg_array each = rg_get(out, i);
    if (is_double(each))
      sum = rg_add(sum, rg_sum(rg_real(
                            rg_mul(rg_where(rg_isfinite(each), each, 0), scattered(each, 5 + i)))));
  }
  return sum;
}

static const char *compare_slope(const char *what, double slope, rg_fn f, rg_list args) {
  const double h = 1e-6;
  const double secant = (rg_item(rg_call1(f, h, args)) - rg_item(rg_call1(f, -h, args))) / (2 * h);
  if (rg_failed()) return rg_error_message();
  snprintf(difference, sizeof difference, "the %s is %.17g, not %.17g", what, slope, secant);
  return fabs(slope - secant) <= 1e-6 * (1 + fabs(secant)) ? NULL : difference;
}

static const char *compare_slopes(const row *r, const rg_array *in) {
  rg_fn f = rg_method(along_a_line, r), slope = rg_jit(rg_grad(f));
  rg_list args = rg_list_from(in, ARGUMENTS);
  const char *fault = compare_slope("gradient", rg_item(rg_call1(slope, 0.0, args)), f, args);
  if (fault) return fault;
  fault = compare_slope("tangent", rg_item(rg_get(rg_call(rg_jvp(f), 0.0, args, 1.0), 1)), f, args);
  if (fault || r->checks == NO_CURVATURE) return fault;
  return compare_slope("curvature", rg_item(rg_call1(rg_grad(slope), 0.0, args)), slope, args);
}

/* Running */

static int faults;
static bool has_xla;

static void note(const row *r, int run, const char *mode, const char *fault) {
  if (fault) print_error("tests/array/cases.inc:%d: set %d, %s: %s\n", r->line, run, mode, fault);
  faults += fault != NULL;
  rg_clear_error();
}

static void check_run(const row *r, int run, rg_list inputs, const char *variant) {
  RG_SCOPE;
  rg_array in[ARGUMENTS];
  for (int i = 0; i < ARGUMENTS; i++) in[i] = rg_get(inputs, next());
  rg_list wanted = next_list();
  note(r, run, variant ? variant : "eager",
       compare_lists(r->function(in[0], in[1], in[2]), wanted));
  if (variant || r->checks == ONLY_EAGER || (run && !getenv("REAGENT_TEST_ALL"))) return;
  note(r, run, "batched", compare_lanes(r, in, wanted));
  note(r, run, "one axis varying", compare_varying(r, in, 1, wanted));
  note(r, run, "all axes varying", compare_varying(r, in, RG_MAX_RANK, wanted));
  if (r->checks < NO_GRADIENT && !run) note(r, run, "gradient", compare_slopes(r, in));
  for (int i = 0; i < 1 + has_xla; i++) {
    rg_set_backend(i ? "pjrt" : "cpu");
    note(r, run, i ? "on pjrt" : "on cpu",
         compare_lists(rg_call(rg_jit(rg_func(r->function)), in[0], in[1], in[2]), wanted));
  }
  rg_set_backend("interp");
}

TEST(every_row_agrees) {
  rg_array stored = rg_get(rg_load("tests/array/expected.npz"), 0);
  const size_t size = rg_size(stored);
  double *stream = test_malloc(size * sizeof *stream);
  assert_int_equal(rg_read(stored, stream, size * sizeof *stream), RG_OK);
  rg_set_backend("interp");
#ifndef __SANITIZE_ADDRESS__ /* which cannot see into XLA */
  has_xla = test_find_plugin() != NULL;
#endif
  test_hasten_xla();
  cursor = stream;
  rg_list inputs = next_list();
  for (const row *r = rows; r < rows + sizeof rows / sizeof *rows; r++) {
    if (cursor == stream + size ||
        *cursor++ != (double)crc32(0, (const Bytef *)r->strings, strlen(r->strings)))
      fail_msg("cases.inc:%d has changed: run tests/array/expected.py", r->line);
    static const char *const variants[] = {NULL, "with a NaN", "empty"};
    for (size_t i = 0; i < sizeof variants / sizeof *variants; i++)
      for (int run = 0, runs = next(); run < runs; run++) check_run(r, run, inputs, variants[i]);
  }
  test_free(stream);
  assert_int_equal(faults, 0);
}

int main(void) {
  const struct CMUnitTest tests[] = {harness_test(every_row_agrees)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
