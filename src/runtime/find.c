/* Lists the true elements of a mask, four at a time and with no test to mispredict.
 *
 * A table has the places of the true ones among any four. All four entries are written, and the
 * list's end moves on by as many as were true:
 *
 *   marks 0 1 1 0 at 8     write 9 10 8 8     move on by 2
 *
 * Threads first count their chunks, to learn where each one's part of the list starts. */
#include "runtime/find.h"

#include "base/alloc.h"
#include "runtime/pool.h"

#include <string.h>

/* A chunk takes about ten microseconds. */
enum { CHUNK_MARKS = 1 << 16, MOST_CHUNKS = 64, WORD = sizeof(uint64_t), STRETCH = 4 * WORD };

typedef int32_t four __attribute__((vector_size(16), aligned(4), may_alias));

typedef struct {
  const rt_find_plan *plan;
  const uint8_t *marks;
  int32_t *list;
  int64_t chunks, starts[MOST_CHUNKS + 1];
} search;

static const uint64_t EACH_BYTE = 0x0101010101010101;

/* Eight marks, each 0 or 1. Wrapped memory may hold any byte for true. */
static uint64_t eight_at(const uint8_t *marks) {
  uint64_t word;
  memcpy(&word, marks, WORD);
  return (((word & 0x7F * EACH_BYTE) + 0x7F * EACH_BYTE) | word) >> 7 & EACH_BYTE;
}

static void count_chunk(void *context, int64_t chunk, int64_t worker) {
  (void)worker;
  search *s = context;
  const int64_t end = s->plan->length * (chunk + 1) / s->chunks;
  int64_t i = s->plan->length * chunk / s->chunks, count = 0;
  for (; i + WORD <= end; i += WORD) count += (int64_t)(eight_at(s->marks + i) * EACH_BYTE >> 56);
  for (; i < end; i++) count += s->marks[i] != 0;
  s->starts[chunk + 1] = count;
}

/* Returns the end of what it listed, which is at most `full`. */
static int32_t *list_marks(const uint8_t *marks, int64_t i, int64_t end, int32_t *next,
                           const int32_t *full) {
  static const four places[16] = {{0},    {0},       {1},       {0, 1},      {2},    {0, 2},
                                  {1, 2}, {0, 1, 2}, {3},       {0, 3},      {1, 3}, {0, 1, 3},
                                  {2, 3}, {0, 2, 3}, {1, 2, 3}, {0, 1, 2, 3}};
  for (; i + STRETCH <= end && full - next >= STRETCH; i += STRETCH) {
    uint64_t words[STRETCH / WORD];
    memcpy(words, marks + i, STRETCH);
    if (!(words[0] | words[1] | words[2] | words[3])) continue;
    four first = (four){0} + (int32_t)i;
    for (int at = 0; at < STRETCH; at += WORD, first += WORD) {
      const uint64_t eight = eight_at(marks + i + at), counts = eight * EACH_BYTE;
      const uint64_t bits = eight * 0x0102040810204080 >> 56;
      *(four *)next = first + places[bits & 15];
      *(four *)(next + (uint8_t)(counts >> 24)) = first + 4 + places[bits >> 4];
      next += counts >> 56;
    }
  }
  for (; i < end && next < full; i++) {
    *next = (int32_t)i;
    next += marks[i] != 0;
  }
  return next;
}

static void fill(int32_t *next, const int32_t *end, int64_t value) {
  for (; end - next >= 4; next += 4) *(four *)next = (four){0} + (int32_t)value;
  while (next < end) *next++ = (int32_t)value;
}

/* Each chunk also fills its share of what is missing. */
static void list_chunk(void *context, int64_t chunk, int64_t worker) {
  (void)worker;
  const search *s = context;
  const int64_t length = s->plan->length, found = s->starts[s->chunks];
  const int64_t missing = s->plan->size - found;
  list_marks(s->marks, length * chunk / s->chunks, length * (chunk + 1) / s->chunks,
             s->list + s->starts[chunk], s->list + s->starts[chunk + 1]);
  fill(s->list + found + missing * chunk / s->chunks,
       s->list + found + missing * (chunk + 1) / s->chunks, s->plan->missing);
}

int rt_find_true(const void *opaque, void *const *buffers, void *scratch) {
  (void)scratch;
  const rt_find_plan *plan = opaque;
  search s = {plan, buffers[0], buffers[1],
              .chunks = base_min(plan->length / CHUNK_MARKS, MOST_CHUNKS)};
  if (s.chunks < 2 || plan->threads == 1) {
    const int32_t *full = s.list + plan->size;
    fill(list_marks(s.marks, 0, plan->length, s.list, full), full, plan->missing);
    return 0;
  }
  rt_parallel_for(count_chunk, &s, s.chunks, plan->threads);
  for (int64_t i = 0; i < s.chunks; i++)
    s.starts[i + 1] = base_min(s.starts[i] + s.starts[i + 1], plan->size);
  rt_parallel_for(list_chunk, &s, s.chunks, plan->threads);
  return 0;
}
