/* Imported functions with varying axes, against the same functions on fixed shapes. */
#include "support/shell.h"
#include "trace/harness.h"

#include <math.h>
#include <string.h>

static const char c_text[] =
    "#include <math.h>\n#include <stdlib.h>\n#include <string.h>\n"
    "double heat(int n, int steps, double r, double *u) {\n"
    "  double *own = malloc(n * sizeof *own), *next = own, sum = 0;\n"
    "  memcpy(next, u, n * sizeof *u);\n"
    "  for (int t = 0; t < steps; t++) {\n"
    "    for (int i = 1; i < n - 1; i++) next[i] = u[i] + r * (u[i - 1] - 2 * u[i] + u[i + 1]);\n"
    "    double *old = u; u = next; next = old;\n"
    "  }\n"
    "  for (int i = 0; i < n; i++) sum += r * log(u[i]) / u[n - 1 - i];\n"
    "  free(own);\n"
    "  return sum / (n + 1);\n"
    "}\n"
    "double pairs(int n, double r, const double *x) {\n"
    "  double sum = 0;\n"
    "  for (int i = 0; i < n; i++) for (int j = 0; j < n; j++)\n"
    "    if (i != j) sum += r / sqrt(fabs(x[2 * i] - x[2 * j + 1]));\n"
    "  return sum;\n"
    "}\n"
    "double grid(int n, int m, double *a, const double **rows) {\n"
    "  for (int i = 0; i < n; i++) for (int j = 0; j < m; j++) a[i * m + j] *= rows[i][j] + j;\n"
    "  return a[m];\n"
    "}\n"
    "struct point { double x[2]; double mass; };\n"
    "double moment(int n, const struct point *p) {\n"
    "  double sum = 0;\n"
    "  for (int i = 0; i < n; i++) sum += p[i].mass * p[i].x[1];\n"
    "  return sum;\n"
    "}\n"
    "double peek(int n, const double *x, const int *at) {\n"
    "  double copy[n];\n"
    "  for (int i = 0; i < n; i++) copy[i] = x[i];\n"
    "  return x[at[0]] + copy[at[1]] + x[2];\n"
    "}\n"
    "double one_more(int n, const double *x) {\n"
    "  double sum = 0;\n"
    "  for (int i = 0; i <= n; i++) sum += x[i];\n"
    "  return sum;\n"
    "}\n"
    "double third(const double (*x)[3]) { return x[0][2]; }\n";

static const char cpp_text[] = "#include <vector>\n"
                               "double smooth(std::vector<double> &x) {\n"
                               "  std::vector<double> old = x;\n"
                               "  for (unsigned i = 1; i < x.size(); i++) x[i] *= old[i - 1];\n"
                               "  return x.back() / x.size();\n"
                               "}\n";

static const char fortran_text[] = "function spread_out(a)\n"
                                   "  real(8) :: a(:, :), spread_out\n"
                                   "  a(:, 1) = a(:, size(a, 2)) * size(a, 1)\n"
                                   "  spread_out = sum(a * a) / size(a) + a(2, 2)\n"
                                   "end\n";

static const char *source(const char *name, const char *text) {
  test_need_command(strstr(name, ".f") ? "flang-new-19" : "clang-19");
  test_scratch_write(name, text);
  return test_scratch_path(name);
}

static rg_array sample(rg_shape shape) {
  return rg_add(rg_sin(rg_square(rg_add(harness_counting(shape), 0.3))), 2);
}

/* A view of rows that go on with NaN, which a call takes for its padding. */
static rg_array before_nan(rg_array x) {
  rg_shape shape = rg_shape_of(x);
  shape.dims[0] = 1024;
  const rg_array view = rg_at(rg_full(RG_F64, shape, NAN), RG_RANGE(0, rg_dim(x, 0)));
  rg_assign(view, x);
  return view;
}

static rg_list copies(rg_list arrays) {
  rg_list all = rg_list_of(before_nan(rg_get(arrays, 0)));
  for (int i = 1; i < rg_count(arrays); i++) all = rg_list_of(all, before_nan(rg_get(arrays, i)));
  return all;
}

static void assert_close(rg_list found, rg_list wanted) {
  if (rg_failed()) fail_msg("%s", rg_error_message());
  assert_int_equal(rg_count(found), rg_count(wanted));
  for (int i = 0; i < rg_count(found); i++)
    assert_true(rg_item(rg_all(rg_isclose(rg_get(found, i), rg_get(wanted, i), RG_RTOL(1e-10)))));
}

/* The results, and what is written to `arrays`, which the call names `own`. */
#define COMPARE(varying, fixed, arrays, ...)                                                       \
  do {                                                                                             \
    rg_list outcomes[2];                                                                           \
    for (int side = 0; side < 2; side++) {                                                         \
      const rg_list own = copies(arrays);                                                          \
      outcomes[side] = rg_list_of(rg_call(side ? (fixed) : (varying), __VA_ARGS__), own);          \
    }                                                                                              \
    assert_close(outcomes[0], outcomes[1]);                                                        \
  } while (0)

TEST(one_program_serves_many_sizes_and_their_integer) {
  const char *path = source("all.c", c_text);
  const rg_fn f = rg_import(path, "heat", "", RG_VARYING("3[n]")), g = rg_import(path, "heat", "");
  const rg_fn slope = rg_jit(rg_value_and_grad(g, RG_WRT(2, 3)), RG_VARYING("3[n]"));
  static const int sizes[] = {40, 33, 1, 300};
  for (int i = 0; i < (harness_on_interp || harness_on_xla || harness_on_cuda ? 1 : 4); i++) {
    const rg_list u = rg_list_of(sample(RG_SHAPE(sizes[i])));
    COMPARE(f, g, u, sizes[i], 4, 0.1, own);
    if (i % 2 == 0) COMPARE(slope, rg_value_and_grad(g, RG_WRT(2, 3)), u, sizes[i], 4, 0.1, own);
    if (i < 2) assert_int_equal(rg_compile_count(f), 1);
  }
  assert_values(rg_call1(f, 0, 4, 0.1, rg_zeros(RG_F64, RG_SHAPE(0))), 0);
  COMPARE(f, g, rg_list_of(sample(RG_SHAPE(9))), 7, 4, 0.1, own);
}

TEST(a_spec_says_which_integer_varies) {
  const rg_fn g = rg_import(source("all.c", c_text), "pairs", "x: [2 * n]");
  const rg_fn both = rg_value_and_grad(g, RG_WRT(1, 2)), f = rg_jit(both, RG_VARYING("2[m]"));
  for (int n = 20; n >= 19; n--) COMPARE(f, both, rg_list_of(sample(RG_SHAPE(2 * n))), n, 0.5, own);
  assert_int_equal(rg_compile_count(f), 1);
  rg_call(f, 19, 0.5, sample(RG_SHAPE(39)));
  assert_error("x has 39 elements on axis 0");
}

TEST(two_axes_vary_and_so_do_structs) {
  const char *path = source("all.c", c_text);
  const rg_fn g = rg_import(path, "grid", ""), f = rg_jit(g, RG_VARYING("2[n,m] 3[n,m]"));
  for (int n = 9; n <= 10; n++) {
    const rg_array a = sample(RG_SHAPE(n, 23 - n));
    COMPARE(f, g, rg_list_of(a, rg_cos(a)), n, 23 - n, own);
  }
  assert_int_equal(rg_compile_count(f), 1);
  const rg_fn moment = rg_import(path, "moment", "");
  COMPARE(rg_jit(moment, RG_VARYING("1[n] 2[n]")), moment,
          rg_list_of(sample(RG_SHAPE(5, 2)), sample(RG_SHAPE(5))), 5, own);
}

TEST(a_vector_has_its_real_size) {
  const rg_fn g = rg_import(source("smooth.cpp", cpp_text), "smooth", "");
  COMPARE(rg_jit(g, RG_VARYING("0[n]")), g, rg_list_of(sample(RG_SHAPE(7))), own);
}

TEST(an_assumed_shape_is_the_real_one) {
  const rg_fn g = rg_import(source("spread.f90", fortran_text), "spread_out", "");
  COMPARE(rg_jit(g, RG_VARYING("0[n,m]")), g, rg_list_of(sample(RG_SHAPE(9, 11))), own);
  COMPARE(rg_jit(g, RG_VARYING("0[_,m]")), g, rg_list_of(sample(RG_SHAPE(3, 11))), own);
}

TEST(padding_is_out_of_range) {
  const char *path = source("all.c", c_text);
  const rg_fn f = rg_import(path, "peek", "", RG_VARYING("1[n]"));
  const rg_array x = F64(1, 2, 4, 8, 16);
  assert_values(rg_call1(f, 5, x, I32(4, 3)), 28);
  rg_call(f, 5, x, I32(5, 0));
  assert_error("all.c:", "index 5 is out of range for x, which has 5 elements");
  rg_call(f, 5, x, I32(0, 200));
  assert_error("index 200 is out of range for copy, which has 5 elements");
  rg_call(f, 5, x, I32(-3, 0));
  assert_error("index -3 is out of range for x, which has 5 elements");
  rg_call(f, 2, F64(1, 2), I32(0, 0));
  assert_error("index 2 is out of range for x, which has 2 elements");
  assert_int_equal(rg_compile_count(f), 1);
  rg_call(rg_import(path, "one_more", "", RG_VARYING("1[n]")), 5, x);
  assert_error("index 5 is out of range for x, which has 5 elements");
  rg_call(rg_import(path, "third", "", RG_VARYING("0[n,m]")), sample(RG_SHAPE(2, 3)));
  assert_error("declares the sizes of x", "RG_VARYING");
}

static rg_array heat_of_part(const rg_fn *heat, rg_array x) {
  const rg_array part = rg_copy(rg_at(x, rg_greater(x, 1.5))), tail = rg_at(x, RG_RANGE(1, RG_END));
  return rg_add(rg_call1(*heat, rg_length(part), 2, 0.1, part),
                rg_call1(*heat, rg_length(tail), 2, 0.1, tail));
}

TEST(a_trace_passes_ranges_and_masked_elements) {
  const rg_fn heat = rg_import(source("all.c", c_text), "heat", "");
  const rg_fn g = rg_method(heat_of_part, &heat);
  COMPARE(rg_jit(g, RG_VARYING("0[n]")), g, rg_list_of(sample(RG_SHAPE(20))), own);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      harness_test(one_program_serves_many_sizes_and_their_integer),
      harness_test(a_spec_says_which_integer_varies),
      harness_test(two_axes_vary_and_so_do_structs),
      harness_test(a_vector_has_its_real_size),
      harness_test(an_assumed_shape_is_the_real_one),
      harness_test(padding_is_out_of_range),
      harness_test(a_trace_passes_ranges_and_masked_elements),
  };
  return harness_run(tests);
}
