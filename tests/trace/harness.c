#include "trace/harness.h"

#include "pjrt/plugin.h"
#include "support/stand_in.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

_Atomic int harness_errors, harness_warnings;
char harness_warning[1024];

static void hear(void *context, rg_status status, const char *message) {
  (void)context;
  if (status != RG_WARNING) {
    harness_errors++;
    return;
  }
  harness_warnings++;
  snprintf(harness_warning, sizeof harness_warning, "%s", message);
}

int harness_open(void **state) {
  (void)state;
  harness_errors = harness_warnings = 0;
  rg_on_error(hear, NULL);
  rg_clear_error();
  return rg_scope_open() != 1;
}

int harness_close(void **state) {
  (void)state;
  rg_scope_close(1);
  if (rg_failed()) print_error("an error was left: %s\n", rg_error_message());
  return rg_failed();
}

bool harness_on_xla, harness_on_cuda, harness_on_interp;

/* ASan cannot see into XLA or into a kernel, and makes compiling several times slower. */
static bool includes_devices(void) {
#ifdef __SANITIZE_ADDRESS__
  return getenv("REAGENT_TEST_ALL");
#else
  return true;
#endif
}

/* These programs compute too much to be simulated at each run. */
static bool suits_stand_in(void) {
  const char *name = program_invocation_short_name;
  return getenv("REAGENT_TEST_ALL") || strcmp(name, "solvers_basics") == 0 ||
         (strncmp(name, "solvers_", strlen("solvers_")) != 0 &&
          strncmp(name, "sparse_", strlen("sparse_")) != 0);
}

int harness_run_all(const struct CMUnitTest *tests, size_t count) {
  const char *const backends[] = {"interp", "cpu", "cuda", "pjrt"},
                    *only = getenv("REAGENT_BACKEND");
  int failed = 0;
  for (size_t i = 0; i < sizeof backends / sizeof *backends; i++) {
    if (only && strcmp(only, backends[i]) != 0) continue;
    if (!only && i >= 2 && !includes_devices()) continue;
    if (!only && strcmp(backends[i], "cuda") == 0 && !suits_stand_in()) continue;
    if (!only && strcmp(backends[i], "pjrt") == 0 && !test_find_plugin()) continue;
    harness_on_cuda = strcmp(backends[i], "cuda") == 0;
    if (harness_on_cuda) test_use_stand_in();
    if (rg_set_backend(backends[i]) != RG_OK) return 1;
    harness_on_interp = i == 0;
    harness_on_xla = strcmp(backends[i], "pjrt") == 0;
    failed += _cmocka_run_group_tests(backends[i], tests, count, NULL, NULL);
  }
  return failed != 0;
}

rg_array harness_vector(rg_dtype dtype, const double *numbers, size_t count) {
  return rg_astype(rg_from(numbers, RG_F64, RG_SHAPE(count)), dtype);
}

rg_array harness_counting(rg_shape shape) {
  int64_t count = 1;
  for (int i = 0; i < shape.rank; i++) count *= shape.dims[i];
  return rg_copy(rg_reshape(rg_arange(RG_F64, 0, count), shape));
}

void harness_assert_values(rg_array x, const double *expected, size_t count, const char *file,
                           int line) {
  double found[256];
  assert_true(count <= sizeof found / sizeof *found);
  if (rg_read(rg_astype(x, RG_F64), found, count * sizeof *found) != RG_OK) {
    print_error("%s\n", rg_error_message());
    _fail(file, line);
  }
  for (size_t i = 0; i < count; i++) {
    if (found[i] == expected[i] || (isnan(found[i]) && isnan(expected[i])) ||
        (isfinite(expected[i]) && fabs(found[i] - expected[i]) <= 1e-6 * fabs(expected[i])))
      continue;
    print_error("element %zu is %.17g, not %.17g\n", i, found[i], expected[i]);
    _fail(file, line);
  }
}

void harness_assert_error(const char *const *texts, const char *file, int line) {
  for (; *texts; texts++) {
    if (strstr(rg_error_message(), *texts)) continue;
    print_error("\"%s\" is not in the error \"%s\"\n", *texts, rg_error_message());
    _fail(file, line);
  }
  rg_clear_error();
}

const char *harness_line(int line) {
  static char texts[4][16];
  static unsigned next;
  char *text = texts[next++ % 4];
  snprintf(text, sizeof *texts, ".c:%d", line);
  return text;
}

int harness_occurrences(const char *text, const char *part) {
  assert_non_null(text);
  int count = 0;
  for (; (text = strstr(text, part)); text++) count++;
  return count;
}

static FILE *capture;
static int real_stdout;

void harness_capture_stdout(void) {
  fflush(stdout);
  assert_non_null(capture = tmpfile());
  real_stdout = dup(STDOUT_FILENO);
  dup2(fileno(capture), STDOUT_FILENO);
}

const char *harness_captured_stdout(void) {
  static char text[4096];
  fflush(stdout);
  dup2(real_stdout, STDOUT_FILENO);
  close(real_stdout);
  rewind(capture);
  text[fread(text, 1, sizeof text - 1, capture)] = '\0';
  fclose(capture);
  return text;
}
