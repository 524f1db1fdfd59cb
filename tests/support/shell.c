#include "support/shell.h"

#include "base/arena.h"
#include "io/file.h"
#include "support/test.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { FIRST_SIGNAL_STATUS = 129 };

static base_arena strings;
static char folder[] = "/tmp/reagent-test-XXXXXX";
static pid_t owner;

static void remove_folder(void) {
  if (getpid() == owner && system(base_arena_format(&strings, "rm -rf %s", folder)) != 0)
    fprintf(stderr, "cannot remove %s\n", folder);
}

const char *test_scratch_path(const char *name) {
  if (!owner) {
    assert_non_null(mkdtemp(folder));
    owner = getpid();
    atexit(remove_folder);
  }
  return base_arena_format(&strings, "%s/%s", folder, name);
}

void test_scratch_write(const char *name, const char *text) {
  assert_true(io_write_file(test_scratch_path(name), text, strlen(text), &(base_error){0}));
}

const char *test_file_contents(const char *path, size_t *size) {
  io_file file;
  base_error error = {0};
  if (!io_file_open(&file, path, &error)) fail_msg("%s", base_error_text(&error));
  base_text text = {.arena = &strings};
  base_text_append(&text, file.bytes, file.size);
  io_file_close(&file);
  if (size) *size = text.len;
  return text.at;
}

test_outcome test_shell(const char *format, ...) {
  char command[4096], source[PATH_MAX];
  va_list args;
  va_start(args, format);
  int length = vsnprintf(command, sizeof command, format, args);
  va_end(args);
  assert_in_range(length, 1, sizeof command - 1);
  assert_non_null(getcwd(source, sizeof source));
  int status = system(
      base_arena_format(&strings,
                        "cd %s && export SOURCE='%s' BUILD='%s' XDG_CACHE_HOME=\"$PWD/cache\" && "
                        "PATH=\"$BUILD:$PATH\" && (%s\n) </dev/null >.out 2>.err",
                        test_scratch_path(""), source, BUILD_DIR, command));
  test_outcome outcome = {WEXITSTATUS(status), base_arena_format(&strings, "%s", command),
                          test_file_contents(test_scratch_path(".out"), NULL),
                          test_file_contents(test_scratch_path(".err"), NULL)};
  if (!WIFEXITED(status) || outcome.status >= FIRST_SIGNAL_STATUS ||
      strstr(outcome.err, "Sanitizer") || strstr(outcome.err, "runtime error:"))
    fail_msg("`%s` crashed:\n%s", command, outcome.err);
  return outcome;
}

const char *test_succeeded(test_outcome outcome) {
  if (outcome.status != 0) {
    fprintf(stderr, "%s%s", outcome.out, outcome.err); /* cmocka would cut a long message short */
    fail_msg("`%s` exited with %d", outcome.command, outcome.status);
  }
  return outcome.out;
}

void test_failed(test_outcome outcome, int status, const char *start, const char *cause) {
  if (outcome.status != status || strncmp(outcome.err, start, strlen(start)) != 0 ||
      !strstr(outcome.err, cause))
    fail_msg("`%s` exited with %d and said\n%s\nExpected %d and \"%s…%s\"", outcome.command,
             outcome.status, outcome.err, status, start, cause);
}

void test_assert_holds(const char *text, const char *part) {
  if (!strstr(text, part)) fail_msg("\"%s\" is not in:\n%s", part, text);
}

void test_need_command(const char *command) {
  if (test_shell("command -v %s", command).status != 0) skip();
}
