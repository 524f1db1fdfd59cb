/* Gives each place the number of its row.
 *
 * A loop over a row's places would be mispredicted at its end. So each row writes its number to a
 * whole stretch of places, and the rows after it write over what was too much. With stretches of 4:
 *
 *   ends 1 1 3     0 0 0 0 .    then    0 1 1 1 1    then    0 2 2 2 2
 *
 * A thread finds the first row of its chunk of places by bisection. */
#include "runtime/owners.h"

#include "base/alloc.h"
#include "runtime/pool.h"

/* A chunk takes some tens of microseconds. Stretches of 8 were a third faster for rows of 1 value
 * in the mean, level at 4, and half again as slow at 12. */
enum { CHUNK_PLACES = 1 << 16, STRETCH = 16 };

typedef int32_t four __attribute__((vector_size(16), aligned(4), may_alias));

typedef struct {
  const rt_owners_plan *plan;
  const int32_t *ends;
  int32_t *owners;
} search;

static int64_t owner_of(const search *s, int64_t place) {
  int64_t low = 0, high = s->plan->rows;
  while (low < high) {
    const int64_t middle = (low + high) / 2;
    if (s->ends[middle] <= place)
      low = middle + 1;
    else
      high = middle;
  }
  return low;
}

static void write_stretch(int32_t *first, int64_t row) {
  for (int i = 0; i < STRETCH; i += 4) *(four *)(first + i) = (four){0} + (int32_t)row;
}

static void fill_chunk(void *context, int64_t chunk, int64_t worker) {
  (void)worker;
  const search s = *(const search *)context;
  int64_t place = chunk * CHUNK_PLACES;
  const int64_t stop = base_min(place + CHUNK_PLACES, s.plan->size), last = owner_of(&s, stop - 1);
  for (int64_t row = owner_of(&s, place); place < stop; row++) {
    const int64_t end = row < last ? base_min(base_max(s.ends[row], place), stop) : stop;
    if (end + STRETCH <= stop) {
      do write_stretch(s.owners + place, row);
      while ((place += STRETCH) < end);
    } else {
      for (; place + STRETCH <= end; place += STRETCH) write_stretch(s.owners + place, row);
      for (; place < end; place++) s.owners[place] = (int32_t)row;
    }
    place = end;
  }
}

int rt_find_owners(const void *opaque, void *const *buffers, void *scratch) {
  (void)scratch;
  const rt_owners_plan *plan = opaque;
  rt_parallel_for(fill_chunk, &(search){plan, buffers[0], buffers[1]},
                  base_ceil_div(plan->size, CHUNK_PLACES), plan->threads);
  return 0;
}
