/* The thread pool.
 *
 * A job's chunks are dealt out in equal ranges, one to each thread's seat. A thread claims from the
 * front of its own range, and then from the back of the others'. A range is one atomic word, and a
 * job cannot end while a claimed chunk is unfinished, so whoever wins a claim may read the job. */
#include "runtime/pool.h"

#include "base/alloc.h"
#include "base/clock.h"

#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
  RANGE_BITS = 24,
  MAX_CLAIMS = (1 << RANGE_BITS) - 1,
  SPINS_PER_YIELD = 256,
  SPIN_MICROSECONDS = 300, /* before sleeping; several times what a waking costs */
};

typedef struct {
  rt_task *task;
  void *context;
  int64_t chunks, grain; /* a claim is for `grain` chunks */
} job;

/* Two cache lines, because processors fetch them in pairs. */
typedef struct {
  _Alignas(2 * BASE_ALIGN) _Atomic uint64_t range; /* the job's width, the end, and the front */
  job job;
  atomic_uint asleep;
  pthread_t thread;
} seat;

static struct {
  seat seats[RT_MAX_THREADS];                    /* the first is the caller's */
  _Alignas(2 * BASE_ALIGN) atomic_uint finished; /* claims, by workers; it wraps around */
  atomic_uint caller_asleep;
  _Alignas(2 * BASE_ALIGN) atomic_bool busy; /* its holder owns the two fields below */
  unsigned expected;                         /* what `finished` is between jobs */
  int workers;
  _Alignas(2 * BASE_ALIGN) atomic_bool stopping;
} pool;

/* Waiting */

static void sleep_while(atomic_uint *word, unsigned value) {
  syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, value, NULL, NULL, 0);
}

static void wake(atomic_uint *asleep) {
  if (atomic_load(asleep) && atomic_exchange(asleep, 0))
    syscall(SYS_futex, asleep, FUTEX_WAKE_PRIVATE, 1, NULL, NULL, 0);
}

static void relax(void) {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  __asm__ volatile("isb");
#endif
}

/* Spins, and then sleeps. Whoever makes `ready` true must then wake `asleep`. Yielding hands a
 * shared core over at a moment when this thread holds no chunk. */
static inline void wait_until(bool (*ready)(const seat *), const seat *own, atomic_uint *asleep) {
  for (double deadline = 0; !deadline || base_now() < deadline; sched_yield()) {
    for (int spin = 0; spin < SPINS_PER_YIELD; spin++) {
      if (ready(own)) return;
      relax();
    }
    if (!deadline) deadline = base_now() + SPIN_MICROSECONDS * 1e-6;
  }
  atomic_store(asleep, 1);
  if (!ready(own)) sleep_while(asleep, 1);
  atomic_store(asleep, 0);
}

/* Claiming */

static int64_t front_of(uint64_t range) { return (int64_t)(range & MAX_CLAIMS); }
static int64_t end_of(uint64_t range) { return front_of(range >> RANGE_BITS); }
static int64_t width_of(uint64_t range) { return (int64_t)(range >> 2 * RANGE_BITS); }

/* Runs what is left at one seat, and returns the number of claims won. */
static unsigned drain(int64_t owner, int64_t worker) {
  seat *from = &pool.seats[owner];
  unsigned won = 0;
  uint64_t range = atomic_load(&from->range);
  while (front_of(range) < end_of(range) && worker < width_of(range)) {
    uint64_t rest = owner == worker ? range + 1 : range - (UINT64_C(1) << RANGE_BITS);
    if (!atomic_compare_exchange_weak(&from->range, &range, rest)) continue;
    job work = from->job;
    int64_t first = (owner == worker ? front_of(range) : end_of(rest)) * work.grain;
    for (int64_t chunk = first; chunk < base_min(first + work.grain, work.chunks); chunk++)
      work.task(work.context, chunk, worker);
    won++;
    range = rest;
  }
  return won;
}

/* Workers */

static bool has_work(const seat *own) {
  uint64_t range = atomic_load(&own->range);
  return front_of(range) < end_of(range) || atomic_load(&pool.stopping);
}

static void *serve(void *argument) {
  seat *own = argument;
  int64_t worker = own - pool.seats;
  while (!atomic_load(&pool.stopping)) {
    wait_until(has_work, own, &own->asleep);
    int64_t width = width_of(atomic_load(&own->range));
    for (int64_t i = 0; i < width; i++) {
      unsigned won = drain(worker + i < width ? worker + i : worker + i - width, worker);
      if (!won) continue;
      atomic_fetch_add(&pool.finished, won);
      wake(&pool.caller_asleep);
    }
  }
  return NULL;
}

/* A forked child has none of the workers. */
static void forget_workers(void) { memset(&pool, 0, sizeof pool); }
static void watch_forks(void) { pthread_atfork(NULL, NULL, forget_workers); }

/* Returns how many threads there are, which is fewer than `width` if the system refuses one. */
static int64_t start_workers(int64_t width) {
  if (pool.workers + 1 >= width) return width;
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before); /* signals are for the program's own threads */
  while (pool.workers + 1 < width) {
    seat *next = &pool.seats[pool.workers + 1];
    if (pthread_create(&next->thread, NULL, serve, next) != 0) break;
    pool.workers++;
  }
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  return pool.workers + 1;
}

/* Workers must not outlive their code, which dlclose may unmap. The pool stays busy for good. */
__attribute__((destructor)) static void stop_workers(void) {
  if (atomic_exchange(&pool.busy, true)) return;
  atomic_store(&pool.stopping, true);
  for (int i = 1; i <= pool.workers; i++) wake(&pool.seats[i].asleep);
  for (int i = 1; i <= pool.workers; i++) pthread_join(pool.seats[i].thread, NULL);
}

/* The caller */

static bool all_finished(const seat *own) {
  (void)own;
  return atomic_load(&pool.finished) == pool.expected;
}

static void share_out(job work, int64_t width) {
  int64_t claims = work.grain == 1 ? work.chunks : base_ceil_div(work.chunks, work.grain);
  for (int64_t i = width - 1, end = claims; i >= 0; i--) {
    int64_t front = (claims * i + width - 1) / width;
    seat *to = &pool.seats[i];
    to->job = work;
    atomic_store(&to->range, (uint64_t)(((width << RANGE_BITS) + end) << RANGE_BITS | front));
    wake(&to->asleep);
    end = front;
  }
  pool.expected += (unsigned)claims;
  for (int64_t i = 0; i < width; i++) pool.expected -= drain(i, 0);
  while (!all_finished(NULL)) wait_until(all_finished, NULL, &pool.caller_asleep);
}

static bool take_pool(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, watch_forks);
  return !atomic_exchange_explicit(&pool.busy, true, memory_order_acquire);
}

void rt_parallel_for(rt_task *task, void *context, int64_t chunks, int64_t width) {
  width = base_min(width, chunks);
  if (width > 1) width = base_min(width, rt_threads());
  if (width > 1 && take_pool()) {
    share_out((job){task, context, chunks, base_ceil_div(chunks, MAX_CLAIMS)},
              start_workers(width));
    atomic_store_explicit(&pool.busy, false, memory_order_release);
    return;
  }
  for (int64_t chunk = 0; chunk < chunks; chunk++) task(context, chunk, 0);
}
