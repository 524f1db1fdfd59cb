/* What the tests of the C interface share. */
#ifndef TESTS_TRACE_HARNESS_H
#define TESTS_TRACE_HARNESS_H

#include "support/test.h"

#include <reagent/reagent.h>

/* Runs each test in a scope, on each back end that is installed. An error that it leaves fails it.
 */
#define harness_test(name) cmocka_unit_test_setup_teardown(name, harness_open, harness_close)
#define harness_run(tests) harness_run_all(tests, sizeof(tests) / sizeof *(tests))
int harness_run_all(const struct CMUnitTest *tests, size_t count);
/* Whether the back end is pjrt, whose differences docs/devices.md lists. */
extern bool harness_on_xla;
extern bool harness_on_cuda; /* on the stand-in for the driver */
extern bool harness_on_interp;
int harness_open(void **state);
int harness_close(void **state);
#define TEST(name) static void name(__attribute__((unused)) void **state)

/* Loops over the function as it is, and compiled. */
#define FOR_MODES(f, function)                                                                     \
  for (int mode = 0; mode < 2; mode++)                                                             \
    for (rg_fn f = mode ? rg_jit(function) : (function); (f).id; (f).id = 0)

#define NUMBERS_(...)                                                                              \
  (const double[]){__VA_ARGS__}, sizeof((const double[]){__VA_ARGS__}) / sizeof(double)

/* A vector. */
#define F64(...) harness_vector(RG_F64, NUMBERS_(__VA_ARGS__))
#define F32(...) harness_vector(RG_F32, NUMBERS_(__VA_ARGS__))
#define I32(...) harness_vector(RG_I32, NUMBERS_(__VA_ARGS__))
rg_array harness_vector(rg_dtype dtype, const double *numbers, size_t count);
/* 0, 1, 2, … as f64, in an array of its own. */
rg_array harness_counting(rg_shape shape);

/* The elements, in row-major order, to 1e-6 of their size. */
#define assert_values(x, ...) harness_assert_values(x, NUMBERS_(__VA_ARGS__), __FILE__, __LINE__)
void harness_assert_values(rg_array x, const double *expected, size_t count, const char *file,
                           int line);

/* The thread has an error that holds each of these texts. It is cleared. */
#define assert_error(...)                                                                          \
  harness_assert_error((const char *const[]){__VA_ARGS__, NULL}, __FILE__, __LINE__)
void harness_assert_error(const char *const *texts, const char *file, int line);
/* ":LINE", as it stands in a message. Each of the last few results stays valid. */
const char *harness_line(int line);

int harness_occurrences(const char *text, const char *part);
/* How many errors and warnings the handler has heard since the test began, and the last warning. */
extern _Atomic int harness_errors, harness_warnings;
extern char harness_warning[1024];

/* Between these, stdout goes to the text that the second returns. */
void harness_capture_stdout(void);
const char *harness_captured_stdout(void);

#endif
