/* Runs a series of kernels over the same arrays as a wave, so that each part of the arrays goes
 * through all the kernels while it is in the cache, and threads seldom wait for each other.
 *
 * Every kernel has the same number of chunks, which form a ring. A chunk may depend on what any
 * earlier kernel did in that chunk and its two neighbours, and on nothing further away. */
#ifndef RUNTIME_WAVE_H
#define RUNTIME_WAVE_H

#include "runtime/pool.h"

enum { RT_ALL_CHUNKS = -1 };

/* Its copy of the kernel's frame follows it. */
typedef struct {
  rt_task *task;
  int64_t only; /* the chunk in which a kernel of one chunk runs, or RT_ALL_CHUNKS */
} rt_wave_call;

/* Room for `depth` calls follows it. There must be 2 * depth chunks for each of `width` threads. */
typedef struct {
  int64_t chunks, depth, width;
  int64_t frame_bytes; /* a multiple of 8 */
  int64_t waiting;     /* calls; 0 at first */
} rt_wave;

/* The first notes a call, and runs the wave if it is full. The second runs what is waiting. Both
 * return 0, as all that generated code calls returns a status. */
int rt_wave_add(rt_wave *wave, rt_task *task, const void *frame, int64_t only);
int rt_wave_run(rt_wave *wave);

#endif
