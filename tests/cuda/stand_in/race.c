/* Finds races: two threads touch one byte, one of them writes, and nothing orders the two.
 *
 * Time moves on at each launch, barrier and fence. An earlier access is in order if it came before
 * the launch, or before a barrier that both threads have passed. Between blocks, the earlier one's
 * block must have released it, and the later thread must have acquired after that. It is not asked
 * whether the two used the same flag; since blocks run in a shuffled order, code that does not wait
 * is soon caught acquiring too early. Two strong accesses, atomic or volatile, never race. */
#include "threads.h"

#include <stdlib.h>

static uint32_t now = 1;

uint32_t race_tick(void) { return ++now; }

void race_release(thread *t) {
  grid *g = t->block->grid;
  release *r = BASE_NEW(g->arena, release, 1);
  *r = (release){race_tick(), t->block->barrier_time, t->number, g->releases[t->block->number]};
  g->releases[t->block->number] = r;
}

static bool is_ordered_by_barrier(const thread *t, touch earlier) {
  const block *b = t->block;
  const uint32_t size = b->grid->block_size, first = b->number * size;
  if (earlier.thread - first < size) {
    const uint32_t warp = (t->number - first) / WARP;
    return earlier.time < b->barrier_time ||
           ((earlier.thread - first) / WARP == warp && earlier.time < b->warp_times[warp]);
  }
  const uint32_t acquired = t->acquired > b->acquired ? t->acquired : b->acquired;
  if (!acquired) return false;
  for (const release *r = b->grid->releases[earlier.thread / size]; r && r->time > earlier.time;
       r = r->older)
    if (r->time < acquired && (earlier.time < r->barrier_time || earlier.thread == r->thread))
      return true;
  return false;
}

static inline bool is_ordered(const thread *t, touch earlier) {
  return earlier.time < t->block->grid->start_time || earlier.thread == t->number ||
         is_ordered_by_barrier(t, earlier);
}

static inline void check(const thread *t, touch later, touch earlier, const char *what, size_t at) {
  if ((later.is_strong && earlier.is_strong) || is_ordered(t, earlier)) return;
  const uint32_t size = t->block->grid->block_size;
  thread_fail(t, "a race: byte %zu is %s thread %u of block %u, with no barrier between", at, what,
              earlier.thread % size, earlier.thread / size);
}

static void make_histories(allocation *a, int shift) {
  history *made = calloc((a->size >> shift) + 1, sizeof *made);
  if (!made) base_throw_no_memory();
  for (size_t i = 0; a->histories && i < a->size; i++) made[i] = a->histories[i >> a->shift];
  free(a->histories);
  a->histories = made;
  a->shift = shift;
}

void race_check(thread *t, allocation *a, size_t offset, size_t bytes, int flags, bool writes) {
  if (!a->histories || (bytes < 4 && a->shift)) make_histories(a, bytes < 4 ? 0 : 2);
  const touch mine = {now, t->number, (flags & STRONG) != 0};
  for (size_t i = offset >> a->shift; i < (offset + bytes) >> a->shift; i++) {
    history *h = &a->histories[i];
    if (flags & READ_ONLY && h->write.time >= t->block->grid->start_time)
      thread_fail(t, "ld.global.nc of byte %zu, which this launch has written", offset);
    check(t, mine, h->write, writes ? "written here and by" : "read here and written by", offset);
    if (writes) {
      check(t, mine, h->reads[0], "written here and read by", offset);
      check(t, mine, h->reads[1], "written here and read by", offset);
      h->write = mine;
    } else {
      /* Two readers are enough: no third thread can be both. */
      h->reads[!is_ordered(t, h->reads[0])] = mine;
    }
  }
}
