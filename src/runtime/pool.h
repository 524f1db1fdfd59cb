/* The thread pool. The caller works too, and never waits for a worker that has claimed nothing. */
#ifndef RUNTIME_POOL_H
#define RUNTIME_POOL_H

#include <stdint.h>

enum { RT_MAX_THREADS = 256 };

/* `worker` is below the `width` of the call, and no two tasks that run at once share it. */
typedef void rt_task(void *context, int64_t chunk, int64_t worker);

/* Runs task for each chunk in [0, chunks), on at most `width` threads, and returns when all are
 * done. It allocates nothing once warm. A call that finds the pool busy, from another thread or
 * from inside a task, runs on its caller alone. While all threads keep up, a chunk goes to the same
 * thread at each call, so its data stays in that core's cache. */
void rt_parallel_for(rt_task *task, void *context, int64_t chunks, int64_t width);

/* The distance from one worker's scratch to the next, if each needs so many bytes. A core fetches
 * ahead of its loads, and so would keep taking the first lines of its neighbour. Without the gap, a
 * batch of FFTs took half as long again on two cores of Zen 3; with 1 KiB, a sixth. */
static inline int64_t rt_scratch_apart(int64_t bytes, int64_t workers) {
  enum { GAP_BYTES = 4096 };
  return bytes && workers > 1 ? bytes + GAP_BYTES : bytes;
}

/* The pool's size, the caller included: rt_set_threads, else REAGENT_THREADS, else what the CPU
 * affinity and the cgroup allow. */
int rt_threads(void);
void rt_set_threads(int count); /* 0 restores the default */

/* How many ranks an MPI launcher has started, by the environment; 1 without a launcher. */
typedef struct {
  int ranks, on_this_host;
} rt_job;
rt_job rt_launch(void);

#endif
