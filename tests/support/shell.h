/* A scratch folder, removed when the test program ends, and shell commands that run in it.
 * Strings that come back last as long. */
#ifndef TESTS_SUPPORT_SHELL_H
#define TESTS_SUPPORT_SHELL_H

#include "base/error.h"

#include <stddef.h>

const char *test_scratch_path(const char *name);
void test_scratch_write(const char *name, const char *text);
/* A file's contents, terminated. `size` may be NULL. */
const char *test_file_contents(const char *path, size_t *size);

typedef struct {
  int status;
  const char *command, *out, *err;
} test_outcome;

/* `reagent` is the one just built, $SOURCE and $BUILD are the two trees, and the cache is in the
 * scratch folder. A command that dies of a signal fails the test. */
test_outcome test_shell(const char *format, ...) BASE_PRINTF(1);

/* Skips the test if the command is not installed. */
void test_need_command(const char *command);

/* Requires exit status 0, and returns what the command printed. */
const char *test_succeeded(test_outcome outcome);
/* Requires this exit status, and an error that starts with `start` and holds `cause`. */
void test_failed(test_outcome outcome, int status, const char *start, const char *cause);
void test_assert_holds(const char *text, const char *part);

#endif
