/* Two counters and no lock, because a child must be able to start afresh. Forks go first. */
#include "runtime/fork.h"

#include <pthread.h>
#include <stdatomic.h>
#include <time.h>

static atomic_int forks, delays;

static void wait_for_none(const atomic_int *count) {
  while (*count) nanosleep(&(struct timespec){.tv_nsec = 200000}, NULL);
}

static void before_fork(void) {
  forks++;
  wait_for_none(&delays);
}

static void in_parent(void) { forks--; }

static void in_child(void) { forks = delays = 0; }

/* At load time: a fork that is under way would miss handlers that are added during it. */
__attribute__((constructor)) static void watch_forks(void) {
  pthread_atfork(before_fork, in_parent, in_child);
}

void rt_delay_forks(void) {
  for (delays++; forks; delays++) {
    delays--;
    wait_for_none(&forks);
  }
}

void rt_allow_forks(void) { delays--; }
