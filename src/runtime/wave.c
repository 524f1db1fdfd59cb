/* Each thread takes a stretch of the ring. A call can run only where the one before it has run on
 * both sides, so the thread does one chunk less at each end for each later call: a trapezium. It
 * goes through that in diagonals. Once all are done, the triangles between them are filled in. With
 * 3 calls and a stretch of 8 chunks, the order is
 *
 *   call 2   .  .  9  12 15 18 .  .
 *   call 1   .  4  6  8  11 14 17 .
 *   call 0   1  2  3  5  7  10 13 16 */
#include "runtime/wave.h"

#include <string.h>

static rt_wave_call *nth_call(rt_wave *wave, int64_t n) {
  return (rt_wave_call *)((char *)(wave + 1) + n * (sizeof(rt_wave_call) + wave->frame_bytes));
}

static void run_chunk(rt_wave *wave, int64_t n, int64_t chunk, int64_t worker) {
  rt_wave_call *call = nth_call(wave, n);
  if (call->only == RT_ALL_CHUNKS || call->only == chunk) call->task(call + 1, chunk, worker);
}

static int64_t start_of(const rt_wave *wave, int64_t stretch) {
  return stretch * wave->chunks / wave->width;
}

static void run_trapezium(void *context, int64_t stretch, int64_t worker) {
  rt_wave *wave = context;
  const int64_t start = start_of(wave, stretch), end = start_of(wave, stretch + 1);
  for (int64_t front = start; front < end; front++)
    for (int64_t n = 0; n < wave->waiting && front - n >= start + n; n++)
      run_chunk(wave, n, front - n, worker);
}

/* The one at the end of a stretch. */
static void run_triangle(void *context, int64_t stretch, int64_t worker) {
  rt_wave *wave = context;
  const int64_t end = start_of(wave, stretch + 1);
  for (int64_t past = 0; past < 2 * (wave->waiting - 1); past++)
    for (int64_t n = past / 2 + 1; n < wave->waiting; n++) {
      const int64_t chunk = end + past - n;
      run_chunk(wave, n, chunk < wave->chunks ? chunk : chunk - wave->chunks, worker);
    }
}

int rt_wave_run(rt_wave *wave) {
  if (wave->waiting > 0) rt_parallel_for(run_trapezium, wave, wave->width, wave->width);
  if (wave->waiting > 1) rt_parallel_for(run_triangle, wave, wave->width, wave->width);
  wave->waiting = 0;
  return 0;
}

int rt_wave_add(rt_wave *wave, rt_task *task, const void *frame, int64_t only) {
  rt_wave_call *call = nth_call(wave, wave->waiting++);
  *call = (rt_wave_call){task, only};
  memcpy(call + 1, frame, (size_t)wave->frame_bytes);
  return wave->waiting == wave->depth ? rt_wave_run(wave) : 0;
}
