/* The thread pool runs each chunk once, whoever calls it and however the threads are timed. */
#include "runtime/pool.h"
#include "support/test.h"

#include <dirent.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum { THREADS = 4, MOST_CHUNKS = 100 };

typedef struct {
  int64_t width;
  int runs[MOST_CHUNKS];
  atomic_bool occupied[THREADS], faulty;
} tally;

static void count_run(void *context, int64_t chunk, int64_t worker) {
  tally *t = context;
  if (worker >= t->width || atomic_exchange(&t->occupied[worker], true)) t->faulty = true;
  for (volatile int i = 0; i < 200; i++) continue;
  t->runs[chunk]++;
  t->occupied[worker] = false;
}

static bool random_jobs_are_right(uint64_t seed, int count) {
  for (int i = 0; i < count; i++) {
    tally t = {.width = test_random_between(&seed, 1, THREADS)};
    int64_t chunks = test_random_between(&seed, 0, MOST_CHUNKS);
    rt_parallel_for(count_run, &t, chunks, t.width);
    for (int chunk = 0; chunk < MOST_CHUNKS; chunk++)
      if (t.faulty || t.runs[chunk] != (chunk < chunks)) return false;
  }
  return true;
}

static int live_threads(void) {
  DIR *tasks = opendir("/proc/self/task");
  assert_non_null(tasks);
  int count = 0;
  for (struct dirent *entry; (entry = readdir(tasks));) count += entry->d_name[0] != '.';
  closedir(tasks);
  return count;
}

static void one_thread_starts_none(void **state) {
  (void)state;
  int before = live_threads();
  rt_set_threads(1);
  assert_true(random_jobs_are_right(1, 20));
  assert_int_equal(live_threads(), before);
}

static void the_environment_sets_the_default(void **state) {
  (void)state;
  setenv("REAGENT_THREADS", "3", 1);
  rt_set_threads(0);
  assert_int_equal(rt_threads(), 3);
  setenv("REAGENT_THREADS", "many", 1);
  rt_set_threads(0);
  assert_in_range(rt_threads(), 1, sysconf(_SC_NPROCESSORS_ONLN));
}

static void each_chunk_runs_once(void **state) {
  (void)state;
  rt_set_threads(THREADS);
  assert_true(random_jobs_are_right(2, 2000));
}

/* Ends only if every chunk has a thread of its own. */
static void meet(void *context, int64_t chunk, int64_t worker) {
  (void)chunk, (void)worker;
  pthread_barrier_wait(context);
}

static void gather_all_threads(void) {
  pthread_barrier_t barrier;
  pthread_barrier_init(&barrier, NULL, THREADS);
  rt_parallel_for(meet, &barrier, THREADS, THREADS);
  pthread_barrier_destroy(&barrier);
}

static void sleeping_workers_wake(void **state) {
  (void)state;
  rt_set_threads(THREADS);
  for (int i = 0; i < 5; i++) {
    usleep(3000);
    gather_all_threads();
  }
  assert_true(live_threads() >= THREADS);
}

static void run_inner_jobs(void *context, int64_t chunk, int64_t worker) {
  (void)worker;
  if (!random_jobs_are_right((uint64_t)chunk + 1, 20)) *(atomic_bool *)context = true;
}

static void *run_outer_jobs(void *faulty) {
  for (int i = 0; i < 10; i++) rt_parallel_for(run_inner_jobs, faulty, 5, THREADS);
  return NULL;
}

static void calls_nest_and_overlap(void **state) {
  (void)state;
  rt_set_threads(THREADS);
  atomic_bool faulty = false;
  pthread_t callers[3];
  for (int i = 0; i < 3; i++) pthread_create(&callers[i], NULL, run_outer_jobs, &faulty);
  for (int i = 0; i < 3; i++) pthread_join(callers[i], NULL);
  assert_false(faulty);
}

static void a_forked_child_has_its_own_workers(void **state) {
  (void)state;
#ifdef __SANITIZE_THREAD__
  skip(); /* ThreadSanitizer forbids threads after a fork */
#endif
  rt_set_threads(THREADS);
  gather_all_threads();
  pid_t child = fork();
  if (child == 0) {
    gather_all_threads();
    _exit(!random_jobs_are_right(3, 100));
  }
  int status = -1;
  waitpid(child, &status, 0);
  assert_int_equal(status, 0);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(one_thread_starts_none),
      cmocka_unit_test(the_environment_sets_the_default),
      cmocka_unit_test(each_chunk_runs_once),
      cmocka_unit_test(sleeping_workers_wake),
      cmocka_unit_test(calls_nest_and_overlap),
      cmocka_unit_test(a_forked_child_has_its_own_workers),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
