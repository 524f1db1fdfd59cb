/* A launch as it runs. */
#ifndef STAND_IN_THREADS_H
#define STAND_IN_THREADS_H

#include "memory.h"

typedef struct frame {
  cuda_function function;
  const ptx_instruction *next;
  uint64_t *registers;
  struct frame *caller;
} frame;

typedef struct {
  frame top;
  enum { RUNNING, AT_BARRIER, AT_WARP, EXITED } state;
  struct block *block;
  uint32_t number; /* in the grid */
  uint32_t fenced, acquired;
  char *local;
  size_t local_bytes;
} thread;

typedef struct block {
  struct grid *grid;
  uint32_t number;
  int live, waiting; /* threads; of those, at the barrier */
  thread *threads;
  allocation shared;
  uint32_t barrier_time, warp_times[1024 / WARP], acquired;
} block;

/* At `time`, a thread told the other blocks of all that it had done, and that its block had done
 * before `barrier_time`. */
typedef struct release {
  uint32_t time, barrier_time, thread;
  const struct release *older;
} release;

typedef struct grid {
  const ptx_launch *launch;
  base_arena *arena;
  uint32_t block_size, block_count, start_time;
  const release **releases; /* the newest of each block */
  int idle_rounds;          /* in which threads only waited for memory to change */
} grid;

/* Throws, with the thread and its line. */
_Noreturn void thread_fail(const thread *t, const char *format, ...) BASE_PRINTF(2);

/* race.c */

/* Moves time on, and returns the new time. */
uint32_t race_tick(void);
void race_check(thread *t, allocation *a, size_t offset, size_t bytes, int flags, bool writes);
void race_release(thread *t);

#endif
