/* Sorting and selecting.
 *
 * An item is 32 bits of a key above the element's position. Items are sorted by the most
 * significant such word, and each run of equal words is then sorted by the next. The positions keep
 * ties in order, and finally fetch the results. */
#include "runtime/sort.h"

#include "base/alloc.h"
#include "runtime/pool.h"

#include <string.h>

enum {
  FEW_ITEMS = 24,          /* are ranked by counting */
  WIDE_DIGIT_ITEMS = 1024, /* from here on, three digits of 11 bits beat four of 8 */
  WIDE_DIGIT_BITS = 11,
  COUNTER_WORDS = 3 * (1 << WIDE_DIGIT_BITS) / 2,
  ITEMS_PER_TASK = 2048,
  KEPT_SHARE = 24, /* a heap pays while at most one in this many is kept */
};

typedef uint64_t item;

static uint32_t position_of(item x) { return (uint32_t)x; }
static uint32_t word_of(item x) { return (uint32_t)(x >> 32); }

rt_sort_key rt_sort_key_for(base_dtype dtype, bool descending) {
  const base_dtype_info *info = &base_dtypes[dtype];
  rt_sort_key key = {.bytes = base_dtype_bytes(dtype)};
  uint64_t all = UINT64_MAX >> (64 - 8 * key.bytes);
  if (info->kind == BASE_KIND_SIGNED) key.flip = all ^ all >> 1;
  if (info->kind == BASE_KIND_FLOAT && info->exponent_bits + info->mantissa_bits < info->bits) {
    key.flip = key.sign = UINT64_C(1) << (info->bits - 1);
    key.negative_flip = key.sign - 1;
    key.nan_for_minus_zero = info->specials == BASE_FLOAT_NAN_NEG_ZERO;
  }
  if (descending) key.flip ^= all;
  return key;
}

/* Calls `function` with a constant size first, so that each size gets its own loop. */
#define WITH_SIZE(bytes, function, ...)                                                            \
  ((bytes) == 4   ? function(4, __VA_ARGS__)                                                       \
   : (bytes) == 8 ? function(8, __VA_ARGS__)                                                       \
   : (bytes) == 2 ? function(2, __VA_ARGS__)                                                       \
                  : function(1, __VA_ARGS__))
#define INLINE static inline __attribute__((always_inline))

/* One line of an array. */
typedef struct {
  char *at;
  int64_t stride; /* in bytes */
} line;

INLINE uint64_t bits_at(int bytes, line from, int64_t position) {
  uint64_t bits = 0;
  memcpy(&bits, from.at + position * from.stride, (size_t)bytes);
  return bits;
}

INLINE uint64_t rank_at(int bytes, rt_sort_key key, line from, int64_t position) {
  uint64_t bits = bits_at(bytes, from, position);
  if (bytes == 1 && key.nan_for_minus_zero && bits == key.sign) return key.flip & 1 ? 0 : 256;
  return bits ^ key.flip ^ (-(uint64_t)((bits & key.sign) != 0) & key.negative_flip);
}

/* Sorting items */

static void sort_by_counting(item *items, item *spare, int64_t count) {
  memcpy(spare, items, (size_t)count * sizeof *items);
  for (int64_t i = 0; i < count; i++) {
    int64_t rank = 0;
#pragma GCC unroll 4
    for (int64_t j = 0; j < count; j++) rank += spare[j] < spare[i];
    items[rank] = spare[i];
  }
}

/* A radix sort of the words, least significant digit first. It skips digits that do not vary. */
INLINE void sort_by_digits(int bits, item *items, item *spare, int64_t count, uint32_t *counters) {
  const int digits = (32 + bits - 1) / bits, values = 1 << bits;
  memset(counters, 0, (size_t)(digits * values) * sizeof *counters);
  for (int64_t i = 0; i < count; i++) {
#pragma GCC unroll 4
    for (int d = 0; d < digits; d++)
      counters[d * values + (word_of(items[i]) >> d * bits & (values - 1))]++;
  }
  item *from = items, *to = spare;
  for (int shift = 32; shift < 64; shift += bits, counters += values) {
    if (counters[*from >> shift & (values - 1)] == count) continue;
    for (uint32_t value = 0, start = 0; value < (uint32_t)values; value++) {
      uint32_t size = counters[value];
      counters[value] = start;
      start += size;
    }
    for (int64_t i = 0; i < count; i++) to[counters[from[i] >> shift & (values - 1)]++] = from[i];
    item *sorted = to;
    to = from;
    from = sorted;
  }
  if (from != items) memcpy(items, from, (size_t)count * sizeof *items);
}

typedef struct {
  const rt_sort_plan *plan;
  line keys[RT_SORT_MAX_KEYS];
  item *spare;
  uint32_t *counters;
} sorter;

INLINE void fill_words(int bytes, item *items, int64_t count, rt_sort_key key, line from,
                       int shift) {
  for (int64_t i = 0; i < count; i++) {
    uint32_t position = position_of(items[i]);
    items[i] = rank_at(bytes, key, from, position) >> shift << 32 | position;
  }
}

/* Sorts items that are in order of position, by the keys from `index` on. `low_half` says that the
 * upper half of that key is equal in all. */
static void sort_items(const sorter *s, item *items, int64_t count, int index, bool low_half) {
  rt_sort_key key = s->plan->keys[index];
  bool high_half = key.bytes == 8 && !low_half;
  WITH_SIZE(key.bytes, fill_words, items, count, key, s->keys[index], high_half ? 32 : 0);
  if (count <= FEW_ITEMS)
    sort_by_counting(items, s->spare, count);
  else if (count < WIDE_DIGIT_ITEMS)
    sort_by_digits(8, items, s->spare, count, s->counters);
  else
    sort_by_digits(WIDE_DIGIT_BITS, items, s->spare, count, s->counters);
  index += !high_half;
  for (int64_t first = 0, end; index < s->plan->key_count && first < count; first = end) {
    for (end = first + 1; end < count && word_of(items[end]) == word_of(items[first]);) end++;
    if (end - first > 1) sort_items(s, items + first, end - first, index, high_half);
  }
}

/* Selecting */

typedef struct {
  uint64_t rank, position;
} entry;

static bool comes_after(entry a, entry b) {
  return (a.rank > b.rank) | ((a.rank == b.rank) & (a.position > b.position));
}

/* Puts `x` in the place of heap[at]. The root of the heap comes last in the order. */
static void sift(entry *heap, int64_t count, int64_t at, entry x) {
  for (int64_t child; (child = 2 * at + 1) < count; at = child) {
    if (child + 1 < count) child += comes_after(heap[child + 1], heap[child]);
    if (!comes_after(heap[child], x)) break;
    heap[at] = heap[child];
  }
  heap[at] = x;
}

INLINE void select_items(int bytes, const sorter *s, item *items) {
  rt_sort_key key = s->plan->keys[0];
  line from = s->keys[0];
  int64_t kept = s->plan->kept, length = s->plan->length;
  entry *heap = (entry *)s->spare;
  for (int64_t i = kept - 1; i >= 0; i--)
    sift(heap, kept, i, (entry){rank_at(bytes, key, from, i), (uint64_t)i});
  uint64_t last = heap->rank;
  for (int64_t i = kept; i < length; i++) {
    uint64_t rank = rank_at(bytes, key, from, i);
    if (__builtin_expect(rank >= last, 1)) continue;
    sift(heap, kept, 0, (entry){rank, (uint64_t)i});
    last = heap->rank;
  }
  for (int64_t i = kept - 1; i >= 0; i--) {
    items[i] = heap->position;
    sift(heap, i, 0, heap[i]);
  }
}

/* Lines */

/* A NULL source stands for the positions themselves. */
INLINE void fetch(int bytes, line to, line from, const item *items, int64_t count) {
  for (int64_t i = 0; i < count; i++) {
    uint64_t bits = from.at ? bits_at(bytes, from, position_of(items[i])) : position_of(items[i]);
    memcpy(to.at + i * to.stride, &bits, (size_t)bytes);
  }
}

typedef struct {
  const rt_sort_plan *plan;
  void *const *buffers;
  item *scratch;
} sort_job;

static line line_of(const sort_job *job, int buffer, int bytes, int64_t outer, int64_t inner) {
  const rt_sort_plan *plan = job->plan;
  if (buffer == RT_SORT_POSITIONS) return (line){0};
  int64_t length = buffer < plan->operand_count ? plan->length : plan->kept;
  return (line){(char *)job->buffers[buffer] + (outer * length * plan->inner + inner) * bytes,
                plan->inner * bytes};
}

static int64_t item_count(const rt_sort_plan *plan) {
  return plan->selects ? plan->kept : plan->length;
}

static void sort_line(const sort_job *job, int64_t outer, int64_t inner, item *items) {
  const rt_sort_plan *plan = job->plan;
  sorter s;
  s.plan = plan;
  s.spare = items + item_count(plan);
  s.counters = (uint32_t *)(s.spare + item_count(plan));
  s.keys[0] = line_of(job, 0, plan->keys[0].bytes, outer, inner);
  for (int i = 1; i < plan->key_count; i++)
    s.keys[i] = line_of(job, i, plan->keys[i].bytes, outer, inner);
  if (plan->selects) {
    WITH_SIZE(plan->keys[0].bytes, select_items, &s, items);
  } else {
    for (int64_t i = 0, length = plan->length; i < length; i++) items[i] = (item)i;
    sort_items(&s, items, plan->length, 0, false);
  }
  for (int i = 0; i < plan->result_count; i++) {
    rt_sort_result result = plan->results[i];
    line from = line_of(job, result.operand, result.bytes, outer, inner);
    line to = line_of(job, plan->operand_count + i, result.bytes, outer, inner);
    WITH_SIZE(result.bytes, fetch, to, from, items, plan->kept);
  }
}

static void sort_lines(void *context, int64_t task, int64_t worker) {
  const sort_job *job = context;
  const rt_sort_plan *plan = job->plan;
  int64_t lines = plan->outer * plan->inner, step = base_ceil_div(lines, plan->tasks);
  for (int64_t i = task * step; i < base_min((task + 1) * step, lines); i++)
    sort_line(job, i / plan->inner, i % plan->inner, job->scratch + worker * plan->task_room);
}

int rt_sort(const void *opaque, void *const *buffers, void *scratch) {
  const rt_sort_plan *plan = opaque;
  rt_parallel_for(sort_lines, &(sort_job){plan, buffers, scratch}, plan->tasks, plan->threads);
  return 0;
}

void rt_plan_sort(rt_sort_plan *plan, int threads) {
  int64_t lines = plan->kept ? plan->outer * plan->inner : 0;
  plan->selects = plan->key_count == 1 && plan->kept * KEPT_SHARE <= plan->length;
  plan->tasks = base_min(base_ceil_div(lines * plan->length, ITEMS_PER_TASK),
                         base_min(lines, 16 * (int64_t)threads));
  plan->threads = (int)base_min(threads, plan->tasks);
  int64_t words = plan->selects ? 3 * plan->kept : 2 * plan->length + COUNTER_WORDS;
  plan->task_room = base_round_up(words, BASE_ALIGN / sizeof(item));
  plan->scratch_bytes = (size_t)(plan->threads * plan->task_room) * sizeof(item);
}
