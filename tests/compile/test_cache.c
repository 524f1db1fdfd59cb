/* The cache on disk. With no LLVM to load, a run succeeds only if it is a hit. */
#include "io/store.h"
#include "support/shell.h"
#include "support/test.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define RUN "reagent run small.mlir x.npy -o got.npy"
#define ENTRIES "cache/reagent/????????????????????????????????"

static int set_up(void **state) {
  (void)state;
  test_succeeded(test_shell("cp \"$SOURCE\"/tests/ship/programs/* . && "
                            "reagent run input.mlir --no-cache -o x.npy && "
                            "reagent run small.mlir x.npy --no-cache -o expected.npy"));
  return 0;
}

static int clear(void **state) {
  (void)state;
  test_succeeded(test_shell("rm -rf cache"));
  return 0;
}

static bool hits(const char *command) {
  test_outcome outcome =
      test_shell("export REAGENT_LLVM=./absent.so REAGENT_DIRECT_CODE=0; %s", command);
  if (outcome.status != 0) test_assert_holds(outcome.err, "needs LLVM");
  return outcome.status == 0;
}

static void runs_rightly(void) {
  test_outcome outcome = test_shell("rm -f got.npy; " RUN " && cmp got.npy expected.npy");
  test_succeeded(outcome);
  assert_string_equal(outcome.err, "");
}

static void a_hit_needs_no_llvm(void **state) {
  (void)state;
  test_succeeded(test_shell(RUN " --no-cache && REAGENT_CACHE_MB=0 " RUN " && test ! -e cache"));
  runs_rightly();
  assert_true(hits("rm got.npy; " RUN " && cmp got.npy expected.npy"));
  assert_false(hits(RUN " --no-cache"));
}

static void the_key_holds_the_program_the_options_and_the_machine(void **state) {
  (void)state;
  test_succeeded(test_shell("sed s/multiply/divide/ small.mlir >other.mlir; " RUN " --threads 1"));
  assert_true(hits(RUN " --threads 1"));
  assert_false(hits("reagent run other.mlir x.npy --threads 1"));
  assert_false(hits(RUN " --threads 1 --fast-math"));
  assert_false(hits(RUN " --threads 3"));
  if (test_shell("grep -q avx2 /proc/cpuinfo").status == 0)
    assert_false(hits("REAGENT_ISA=sse2 " RUN " --threads 1"));
}

/* The two files have one key, but each check must report its own line. */
static void a_hit_takes_this_programs_routines(void **state) {
  (void)state;
  test_scratch_write("a.mlir", "func.func @main() {\n"
                               "  %0 = stablehlo.constant dense<1> : tensor<i32>\n"
                               "  %1 = stablehlo.constant dense<2> : tensor<i32>\n"
                               "  check.expect_eq %0, %0 : tensor<i32>\n"
                               "  check.expect_eq %0, %1 : tensor<i32>\n  return\n}");
  test_failed(test_shell("reagent run a.mlir"), 1, "a.mlir:5:", "is 1, expected 2");
  test_failed(test_shell("(echo; cat a.mlir) >b.mlir; "
                         "REAGENT_LLVM=./absent.so REAGENT_DIRECT_CODE=0 reagent run b.mlir"),
              1, "b.mlir:6:", "is 1, expected 2");
}

static void a_hit_says_that_lapack_is_missing(void **state) {
  (void)state;
  test_succeeded(test_shell("reagent run factor.mlir x.npy"));
  test_failed(test_shell("REAGENT_LAPACK=./absent.so reagent run factor.mlir x.npy"), 1,
              "factor.mlir:", "needs LAPACK");
}

static void damage_only_costs_a_compile(void **state) {
  (void)state;
  static const char *const damage[] = {"truncate -s -1 $f",
                                       "truncate -s 5 $f",
                                       ": >$f",
                                       "echo more >>$f",
                                       "printf damage | dd of=$f bs=1 seek=200 conv=notrunc",
                                       "rm $f; mkfifo $f",
                                       "chmod 666 $f",
                                       "cp other $f"};
  test_succeeded(test_shell("reagent run input.mlir && mv " ENTRIES " other"));
  runs_rightly();
  for (int i = 0; i < BASE_COUNT(damage); i++) {
    test_succeeded(test_shell("f=$(echo " ENTRIES "); %s", damage[i]));
    assert_false(hits(RUN));
    runs_rightly();
    assert_true(hits(RUN));
  }
}

static void a_folder_that_others_can_write_is_not_used(void **state) {
  (void)state;
  runs_rightly();
  static const char *const opened[] = {"g+w cache/reagent", "o+w cache/reagent", "o+w cache"};
  for (int i = 0; i < BASE_COUNT(opened); i++) {
    test_succeeded(test_shell("chmod %s", opened[i]));
    assert_false(hits(RUN));
    runs_rightly();
    assert_true(hits("chmod 700 cache cache/reagent; " RUN));
  }
}

static void a_cache_that_cannot_be_written_is_no_error(void **state) {
  (void)state;
  test_succeeded(test_shell(": >cache"));
  runs_rightly();
  test_succeeded(test_shell("rm cache; mkdir -p cache/reagent; chmod 500 cache/reagent"));
  runs_rightly();
  test_succeeded(test_shell("chmod 700 cache/reagent; rm -r cache; "
                            "(ulimit -f 0; reagent run small.mlir x.npy 2>&1) | grep -q arr_0"));
  assert_string_equal(test_succeeded(test_shell("ls -A cache/reagent")), "");
}

static void processes_share_it(void **state) {
  (void)state;
  test_succeeded(test_shell("for i in 1 2 3 4; do reagent run small.mlir x.npy -o $i.npy & done; "
                            "wait; for i in 1 2 3 4; do cmp $i.npy expected.npy || exit; done"));
  assert_true(hits(RUN));
}

static bool holds(uint64_t number) {
  base_blob *entry = io_store_get((base_digest){{number, 1}});
  base_blob_release(entry);
  return entry != NULL;
}

static void the_entries_used_longest_ago_go_at_the_limit(void **state) {
  (void)state;
  setenv("XDG_CACHE_HOME", test_scratch_path("cache"), 1);
  setenv("REAGENT_CACHE_MB", "1", 1);
  static char bytes[200000];
  for (uint64_t number = 0; number < 30; number++) {
    io_store_put((base_digest){{number, 1}}, 1, &(io_piece){bytes, sizeof bytes / 2});
    assert_true(holds(0));
    const char *total = test_succeeded(test_shell("sleep 0.01; cat cache/reagent/* | wc -c"));
    assert_in_range(strtol(total, NULL, 10), 1, 1 << 20);
  }
  io_store_put((base_digest){{99, 1}}, 1, &(io_piece){bytes, sizeof bytes});
  assert_true(holds(29) && !holds(1) && !holds(99));
  unsetenv("REAGENT_CACHE_MB");
}

/* The expected bytes are those of `openssl mac SIPHASH`. */
static void the_digest_is_siphash(void **state) {
  (void)state;
  unsigned char counting[63];
  for (int i = 0; i < 63; i++) counting[i] = (unsigned char)i;
  for (int cut = 0; cut <= 63; cut++) {
    base_digester digester = base_digest_begin();
    base_digest_add(&digester, counting, cut);
    base_digest_add(&digester, counting + cut, 63 - cut);
    base_digest digest = base_digest_end(&digester);
    assert_memory_equal(&digest, "\x51\x50\xD1\x77\x2F\x50\x83\x4A\x50\x3E\x06\x9A\x97\x3F\xBD\x7C",
                        16);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test_setup(a_hit_needs_no_llvm, clear),
      cmocka_unit_test_setup(a_hit_says_that_lapack_is_missing, clear),
      cmocka_unit_test_setup(the_key_holds_the_program_the_options_and_the_machine, clear),
      cmocka_unit_test_setup(a_hit_takes_this_programs_routines, clear),
      cmocka_unit_test_setup(damage_only_costs_a_compile, clear),
      cmocka_unit_test_setup(a_folder_that_others_can_write_is_not_used, clear),
      cmocka_unit_test_setup(a_cache_that_cannot_be_written_is_no_error, clear),
      cmocka_unit_test_setup(processes_share_it, clear),
      cmocka_unit_test_setup(the_entries_used_longest_ago_go_at_the_limit, clear),
      cmocka_unit_test(the_digest_is_siphash),
  };
  return cmocka_run_group_tests(tests, set_up, NULL);
}
