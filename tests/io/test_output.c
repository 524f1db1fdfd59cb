/* A written file appears whole or not at all. */
#include "io/file.h"
#include "support/shell.h"
#include "support/test.h"

#include <sys/resource.h>

static void a_write_past_the_size_limit_keeps_the_old_file(void **state) {
  (void)state;
  test_succeeded(test_shell("mkdir limited && echo old >limited/file"));
  const char *path = test_scratch_path("limited/file");
  static char bytes[100000];
  struct rlimit before;
  getrlimit(RLIMIT_FSIZE, &before);
  setrlimit(RLIMIT_FSIZE, &(struct rlimit){1000, before.rlim_max});
  base_error error = {0};
  bool ok = io_write_file(path, bytes, sizeof bytes, &error);
  setrlimit(RLIMIT_FSIZE, &before);
  assert_false(ok);
  test_assert_holds(base_error_text(&error), "file: error: cannot write the file: File too large");
  base_error_clear(&error);
  assert_string_equal(test_succeeded(test_shell("ls -A limited; cat limited/file")), "file\nold\n");
}

static void nothing_shows_before_the_commit(void **state) {
  (void)state;
  test_succeeded(test_shell("mkdir pending"));
  io_output *out = io_output_open(test_scratch_path("pending/file"), &(base_error){0});
  io_output_write(out, "new", 3);
  assert_string_equal(test_succeeded(test_shell("ls pending")), "");
  io_output_discard(out);
  assert_string_equal(test_succeeded(test_shell("ls -A pending")), "");
}

static void links_and_permissions_stay(void **state) {
  (void)state;
  test_succeeded(test_shell("echo old >real && chmod 600 real && ln -s real link"));
  assert_true(io_write_file(test_scratch_path("link"), "new\n", 4, &(base_error){0}));
  assert_string_equal(test_succeeded(test_shell("readlink link; stat -c %%a real; cat real")),
                      "real\n600\nnew\n");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_write_past_the_size_limit_keeps_the_old_file),
      cmocka_unit_test(nothing_shows_before_the_commit),
      cmocka_unit_test(links_and_permissions_stay),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
