/* A traced function is run again to check it. The program and its files must see nothing of that,
 * and memory that has been freed must neither fail the check nor hide a change. */
#include "trace/harness.h"

#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

typedef struct {
  double dt;
  char rest[200];
} Config;

static Config *config;
static void (*effect)(void);
static bool has_a_loop = true;

static rg_array has_an_effect(rg_array x) {
  effect();
  if (!has_a_loop) return rg_sum(rg_mul(x, 2 * config->dt));
  rg_array y = rg_copy(0.0);
  RG_FOR (i, 0, 2) {
    rg_add_at(y, rg_sum(rg_mul(x, config->dt)));
  }
  return y;
}

/* Calls 1, 2, 4 and 8 are checked. */
static rg_fn called_with(void (*what)(void)) {
  static Config kept;
  config = &kept;
  config->dt = 3;
  effect = what;
  rg_fn f = rg_jit(rg_func(has_an_effect));
  for (int i = 0; i < 9; i++) assert_values(rg_call1(f, F64(2)), 12);
  return f;
}

static void assert_sees_a_change(rg_fn f) {
  config->dt = 4;
  rg_call1(f, F64(2));
  assert_error("C state has changed");
}

/* Files */

static char folder[64];

static const char *path_of(const char *name) {
  static char paths[2][128];
  static int turn;
  snprintf(paths[turn ^= 1], sizeof *paths, "%s/%s", folder, name);
  return paths[turn];
}

static void put(const char *name, const char *mode, const char *text) {
  FILE *file = fopen(path_of(name), mode);
  if (!file || fputs(text, file) < 0 || fclose(file) != 0) abort();
}

static const char *text_of(const char *name) {
  static char text[64];
  FILE *file = fopen(path_of(name), "r");
  if (!file) return "(none)";
  text[fread(text, 1, sizeof text - 1, file)] = 0;
  fclose(file);
  return text;
}

static void writes_files(void) {
  put("log", "a", "traced;");
  put("report", "w", "empty");
  put("scratch", "w", "3");
  if (strcmp(text_of("scratch"), "3") != 0) abort();
  remove(path_of("scratch"));
  put("header", "r+", "1");
  rename(path_of("new"), path_of("old"));
}

TEST(checks_change_no_file) {
  assert_non_null(mkdtemp(strcpy(folder, "/tmp/reagent-rechecks-XXXXXX")));
  put("header", "w", "00");
  rg_fn f = called_with(writes_files);
  const char *names[] = {"report", "header", "new", "scratch"};
  for (int i = 0; i < 4; i++) put(names[i], "w", "later");
  for (int i = 0; i < 8; i++) assert_values(rg_call1(f, F64(2)), 12);
  for (int i = 0; i < 4; i++) assert_string_equal(text_of(names[i]), "later");
  assert_string_equal(text_of("log"), "traced;");
  assert_int_equal(harness_warnings, 0);
  assert_sees_a_change(f);
  for (int i = 0; i < 4; i++) remove(path_of(names[i]));
  remove(path_of("log"));
  assert_int_equal(rmdir(folder), 0);
}

/* Other processes */

static int sockets[2];
static volatile int *shared;
static volatile sig_atomic_t signals;

static void count_signal(int signal) { signals += signal != 0; }
static void sends(void) { send(sockets[0], "x", 1, 0); }
static void writes_shared_memory(void) { ++*shared; }
static void sends_a_signal(void) { kill(*shared, SIGUSR1); }

static void starts_a_process(void) {
  const pid_t child = fork();
  if (child == 0) _exit(write(sockets[0], "x", 1) != 1);
  waitpid(child, NULL, 0);
}

TEST(checks_reach_no_other_process_and_still_see_a_change) {
  char received[16];
  has_a_loop = false;
  assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, sockets), 0);
  assert_sees_a_change(called_with(sends));
  assert_int_equal(read(sockets[1], received, sizeof received), 1);
  if (!harness_on_xla) {
    assert_sees_a_change(called_with(starts_a_process));
    assert_int_equal(read(sockets[1], received, sizeof received), 1);
  }
  shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  assert_sees_a_change(called_with(writes_shared_memory));
  assert_int_equal(*shared, 1);

  *shared = getpid();
  signals = 0;
  struct sigaction counting = {.sa_handler = count_signal, .sa_flags = SA_RESTART}, before[2];
  sigaction(SIGUSR1, &counting, &before[0]);
  sigaction(SIGCHLD, &counting, &before[1]);
  assert_sees_a_change(called_with(sends_a_signal));
  assert_int_equal(signals, 1);
  sigaction(SIGUSR1, &before[0], NULL);
  sigaction(SIGCHLD, &before[1], NULL);
  munmap((void *)shared, sizeof *shared);
  close(sockets[0]);
  close(sockets[1]);
  has_a_loop = true;
}

static void *do_nothing(void *nothing) { return nothing; }

static void runs_a_thread(void) {
  pthread_t thread;
  if (pthread_create(&thread, NULL, do_nothing, NULL) == 0) pthread_join(thread, NULL);
}

TEST(a_body_that_cannot_be_tried_is_an_error) {
  config = &(Config){.dt = 3};
  effect = runs_a_thread;
  rg_call1(rg_jit(rg_func(has_an_effect)), F64(2));
  assert_error("this body cannot be checked", "RG_TRACE_ONCE");
  assert_values(rg_call1(rg_jit(rg_func(has_an_effect), RG_TRACE_ONCE), F64(2)), 12);
}

/* Freed memory */

static double *table;
static int length;

static rg_array reads_the_table(rg_array x) {
  return rg_mul(rg_mul(x, config->dt), rg_sum(rg_from(table, RG_F64, RG_SHAPE(length))));
}

TEST(freed_memory_is_no_change_and_hides_none) {
#ifdef __SANITIZE_THREAD__
  skip(); /* its allocator gives no sign of a free */
#endif
  if (harness_on_xla) skip(); /* its threads may allocate the block again, which is a change */
  static Config kept;
  config = &kept;
  const int sizes[] = {1, 37, 39, 5000, 5 << 20};
  for (int i = 0; i < 20; i++) {
    const bool sets_null = i & 1, changes_at_once = i & 2;
    RG_SCOPE;
    config->dt = 3;
    length = sizes[i / 4] < 10000 ? sizes[i / 4] : 10000;
    table = calloc(sizes[i / 4], sizeof *table);
    table[0] = 1;
    rg_fn f = rg_jit(rg_func(reads_the_table));
    rg_array x = F64(2), y = rg_call1(f, x);
    free(table);
    if (sets_null) table = NULL;
    /* The view's object takes a freed block of its size. */
    if (length < 100) x = rg_at(x, RG_ALL);
    for (int call = 0; call < 4 && !changes_at_once; call++)
      assert_int_equal(rg_call_into(f, y, x), RG_OK);
    config->dt = 4;
    rg_call(f, x);
    assert_error("C state has changed");
    assert_values(y, 6);
  }
}

static rg_array may_have_a_bias(rg_array x) { return table ? rg_add(x, *table) : rg_copy(x); }

TEST(a_freed_pointer_that_the_function_tests_is_a_change) {
  *(table = malloc(sizeof *table)) = 1;
  rg_fn f = rg_jit(rg_func(may_have_a_bias));
  assert_values(rg_call1(f, F64(2)), 3);
  free(table);
  table = NULL;
  rg_call1(f, F64(2));
  assert_error("C state has changed");
}

/* Harmless changes */

static int log_level, traces;

static rg_array logs(rg_array x) {
  traces++;
  if (log_level > 1) fprintf(stderr, "trace %d: %s\n", traces, config->rest);
  return rg_mul(x, config->dt);
}

TEST(a_harmless_change_is_no_error) {
  config = calloc(1, sizeof *config);
  config->dt = 3;
  traces = 0;
  rg_fn f = rg_jit(rg_func(logs));
  for (int i = 0; i < 12; i++) {
    assert_values(rg_call1(f, F64(2)), 6);
    log_level = i;
    config->rest[i] = 'a';
  }
  log_level = 0;
  assert_int_equal(traces, 1);
  assert_int_equal(harness_warnings, 0);
  assert_sees_a_change(f);
  free(config);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      harness_test(checks_change_no_file),
      harness_test(checks_reach_no_other_process_and_still_see_a_change),
      harness_test(a_body_that_cannot_be_tried_is_an_error),
      harness_test(freed_memory_is_no_change_and_hides_none),
      harness_test(a_freed_pointer_that_the_function_tests_is_a_change),
      harness_test(a_harmless_change_is_no_error),
  };
  return harness_run(tests);
}
