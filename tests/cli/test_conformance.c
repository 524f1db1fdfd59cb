/* StableHLO's public test files and the traps, from ../shared. Each skips without its folder. */
#include "support/program.h"
#include "support/shell.h"
#include "support/stand_in.h"
#include "support/test.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MOST_KNOWN_DIFFERENCES = 20 };

static bool is_known_difference(const char *file, const char *backend) {
  const char *list = test_file_contents("tests/cli/known_differences.txt", NULL);
  for (const char *line = list; line; line = strchr(line + 1, '\n')) {
    char listed[256], backends[64];
    if (sscanf(line, "%255s %63s", listed, backends) == 2 && strcmp(listed, file) == 0 &&
        strstr(backends, backend))
      return true;
  }
  return false;
}

static void check_folder(const char *backend, const char *folder, const char *files) {
  if (access(test_format("../shared/%s", folder), R_OK) != 0) skip();
  test_outcome outcome =
      test_shell("cd \"$SOURCE/../shared/%s\" && reagent check --no-cache --backend %s %s", folder,
                 backend, files);
  test_assert_holds(outcome.out, " passed, ");
  int known = 0, unknown = 0;
  for (const char *line = outcome.out; (line = strstr(line, "FAIL ")); line++) {
    char file[256];
    assert_int_equal(sscanf(line, "FAIL %255s", file), 1);
    const char *why = strstr(outcome.err, file);
    int length = (int)strcspn(why, "\n");
    /* This file holds no check, so it can only run. */
    if (strcmp(file, "interpret/after_all.mlir") == 0 && memmem(why, length, "no check ran", 12))
      continue;
    /* A known difference excuses a wrong digit, and no other failure. */
    if (is_known_difference(file, backend) && memmem(why, length, " differ)", 8)) {
      known++;
    } else {
      print_error("%.*s\n", length, why);
      unknown++;
    }
  }
  assert_int_equal(unknown, 0);
  assert_in_range(known, 0, MOST_KNOWN_DIFFERENCES);
}

static void conformance(void **backend) { check_folder(*backend, "conformance", "*/*.mlir"); }

static void traps(void **backend) { check_folder(*backend, "cases", "traps/*.mlir"); }

/* These files are too small for the libraries to get them otherwise. */
static void conformance_on_cudas_libraries(void **state) {
  (void)state;
  setenv("REAGENT_CUDA_LIBRARIES", "always", 1);
  check_folder("cuda", "conformance", "*/dot*.mlir */conv_*.mlir */triangular*.mlir");
  unsetenv("REAGENT_CUDA_LIBRARIES");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      {"conformance_on_interp", conformance, .initial_state = "interp"},
      {"conformance_on_cpu", conformance, .initial_state = "cpu"},
      {"conformance_on_cuda", conformance, .initial_state = "cuda"},
      cmocka_unit_test(conformance_on_cudas_libraries),
      {"traps_on_interp", traps, .initial_state = "interp"},
      {"traps_on_cpu", traps, .initial_state = "cpu"},
      {"traps_on_cuda", traps, .initial_state = "cuda"},
  };
  test_use_stand_in();
  return cmocka_run_group_tests(tests, NULL, NULL);
}
