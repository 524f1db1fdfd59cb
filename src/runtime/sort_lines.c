/* Runs an rt_sort_plan.
 *
 * An item is a wide word that holds the leading bits of a key above the element's position. Items
 * are sorted, and each run of them that ties is sorted again: by what is left of the key, and then
 * by the next key. The positions keep ties in order, and finally fetch the results.
 *
 * There are three short cuts. Keys that are themselves the only result need no positions: those of
 * 4 bytes are sorted as narrow words, and integers of one byte are counted. Short lines are sorted
 * side by side, one in each lane. And where few elements are kept, most are never sorted. */
#include "runtime/sort.h"

#include "base/alloc.h"
#include "runtime/pool.h"

#include <string.h>

typedef uint64_t __attribute__((may_alias)) item;

enum {
  LONGEST_IN_LANES = 64,
  FEWEST_COUNTED = 512, /* bytes, which repay going through all their values */
  HEAP_SHARE = 64,      /* a heap pays while at most one in this many is kept */
  FILTER_SHARE = 8,     /* and a filter, while one in this many is */
  MOST_PARTS = 64,
};

static const item NORMAL = (item)1 << RT_SORT_WIDE_BITS;

#define INLINE static inline __attribute__((always_inline))
#define UNROLL _Pragma("GCC unroll 2")

/* Calls `function` with a constant size first, so that each size gets its own loop. */
#define WITH_SIZE(bytes, function, ...)                                                            \
  ((bytes) == 4   ? function(4, __VA_ARGS__)                                                       \
   : (bytes) == 8 ? function(8, __VA_ARGS__)                                                       \
   : (bytes) == 2 ? function(2, __VA_ARGS__)                                                       \
                  : function(1, __VA_ARGS__))

typedef struct {
  const rt_sort_plan *plan;
  const rt_word_sorter *narrow, *wide;
  void *const *buffers;
  int64_t line;
  item *items, *spare; /* each has room for a line */
  rt_sort_crew crew;
} sorter;

static char *line_of(const sorter *s, int buffer, int bytes) {
  const int64_t length = buffer < s->plan->operand_count ? s->plan->length : s->plan->kept;
  return (char *)s->buffers[buffer] + s->line * length * bytes;
}

INLINE uint64_t bits_at(int bytes, const char *line, int64_t position) {
  uint64_t bits = 0;
  memcpy(&bits, line + position * bytes, (size_t)bytes);
  return bits;
}

INLINE uint64_t rank_at(int bytes, rt_sort_key key, const char *line, int64_t position) {
  uint64_t bits = bits_at(bytes, line, position);
  if (bytes == 1 && key.nan_for_minus_zero && bits == key.sign) return key.flip & 1 ? 0 : 256;
  bool negative = bytes == 1 ? bits & key.sign : bits >> (8 * bytes - 1);
  return bits ^ key.flip ^ (-(uint64_t)negative & key.negative_flip);
}

static item position_mask(const sorter *s) { return ((item)1 << s->plan->position_bits) - 1; }

/* Making items */

/* A stretch of a line, and what its items are to hold: (rank - base) >> shift, of one key. */
typedef struct {
  const sorter *s;
  int64_t first, count;
  int key, shift;
  uint64_t base;
  bool is_new; /* it has no items yet, so each element is at its own position */
} run;

static int bits_too_many(const sorter *s, int bits) {
  return (int)base_max(bits + s->plan->position_bits - RT_SORT_WIDE_BITS, 0);
}

INLINE void measure_run(int bytes, run *r) {
  const rt_sort_key key = r->s->plan->keys[r->key];
  const char *from = line_of(r->s, r->key, bytes);
  const item positions = position_mask(r->s), *items = r->s->items;
  uint64_t least = UINT64_MAX, greatest = 0;
  for (int64_t i = r->first; i < r->first + r->count; i++) {
    const uint64_t rank =
        rank_at(bytes, key, from, r->is_new ? i : (int64_t)(items[i] & positions));
    least = rank < least ? rank : least;
    greatest = rank > greatest ? rank : greatest;
  }
  r->base = least;
  r->shift = bits_too_many(r->s, 64 - __builtin_clzll((greatest - least) | 1));
}

/* A key that does not fit an item may have a range that does. That of floats rarely does. */
static run run_of(const sorter *s, int64_t first, int64_t count, int key, bool is_new) {
  const rt_sort_key *about = &s->plan->keys[key];
  run r = {s, first, count, key, bits_too_many(s, about->bits), 0, is_new};
  if (r.shift && !(is_new && about->sign))
    about->bytes == 8 ? measure_run(8, &r) : measure_run(4, &r);
  return r;
}

/* The key that orders the ties among the run's items. */
static int next_key(const run *r) { return r->key + !r->shift; }

INLINE void fill_items(int bytes, const run *r, int64_t first, int64_t end, item *to, int step) {
  const rt_sort_key key = r->s->plan->keys[r->key];
  const char *from = line_of(r->s, r->key, bytes);
  const item positions = position_mask(r->s), *items = r->s->items, base = r->base;
  const int shift = r->shift;
  if (r->is_new && bytes < 8 && !shift && !key.sign) {
    UNROLL
    for (int64_t i = first; i < end; i++, to += step)
      *to = ((bits_at(bytes, from, i) ^ key.flip) - base) * (positions + 1) + NORMAL + i;
    return;
  }
  if (r->is_new && bytes >= 4) {
    UNROLL
    for (int64_t i = first; i < end; i++, to += step)
      *to = ((rank_at(bytes, key, from, i) - base) >> shift) * (positions + 1) + NORMAL + i;
    return;
  }
  for (int64_t i = first; i < end; i++, to += step) {
    const item position = r->is_new ? (item)i : items[i] & positions;
    *to = ((rank_at(bytes, key, from, (int64_t)position) - base) >> shift) * (positions + 1) +
          NORMAL + position;
  }
}

static void fill(const run *r, int64_t first, int64_t end, item *to, int step) {
  WITH_SIZE(r->s->plan->keys[r->key].bytes, fill_items, r, first, end, to, step);
}

static void fill_share(void *context, int64_t thread, int64_t worker) {
  const run *r = context;
  const int64_t threads = r->s->crew.threads, first = r->count * thread / threads;
  (void)worker;
  fill(r, first, r->count * (thread + 1) / threads, r->s->spare + first, 1);
}

/* Ties and results */

static int64_t end_of_tie(const sorter *s, int64_t at, int64_t end) {
  const item *items = s->items, positions = position_mask(s);
  while (at < end && (items[at] ^ items[at - 1]) <= positions) at++;
  return at;
}

/* Sorts each tie in [first, end) that reaches into what is kept, from this key on. */
static void break_ties(const sorter *s, int64_t first, int64_t end, int key) {
  const item *items = s->items, positions = position_mask(s);
  const int64_t last = base_min(end - 1, s->plan->kept);
  for (int64_t at = first; key < s->plan->key_count; at++) {
    while (at < last && (items[at] ^ items[at + 1]) > positions) at++;
    if (at >= last) break;
    const int64_t after = end_of_tie(s, at + 1, end);
    const run tie = run_of(s, at, after - at, key, false);
    fill(&tie, at, after, s->spare + at, 1);
    s->wide->sort(s->items + at, s->spare + at, tie.count, s->plan->position_bits, s->crew);
    break_ties(s, at, after, next_key(&tie));
    at = after - 1;
  }
}

/* With no source, it stores the positions themselves, which take 4 or 8 bytes. */
INLINE void fetch_elements(int bytes, char *to, const char *from, const item *items, int step,
                           item positions, int64_t count) {
  if (from) {
    UNROLL
    for (int64_t i = 0; i < count; i++, items += step)
      memcpy(to + i * bytes, from + (*items & positions) * bytes, (size_t)bytes);
  } else if (bytes >= 4) {
    UNROLL
    for (int64_t i = 0; i < count; i++, items += step)
      memcpy(to + i * bytes, &(item){*items & positions}, (size_t)bytes);
  }
}

/* The results in [first, end), whose items lie `step` apart. */
static void fetch(const sorter *s, int64_t first, int64_t end, const item *items, int step) {
  const rt_sort_plan *plan = s->plan;
  for (int i = 0; i < plan->result_count; i++) {
    const int source = plan->results[i].operand, bytes = plan->results[i].bytes;
    WITH_SIZE(bytes, fetch_elements, line_of(s, plan->operand_count + i, bytes) + first * bytes,
              source == RT_SORT_POSITIONS ? NULL : line_of(s, source, bytes), items, step,
              position_mask(s), base_min(end, plan->kept) - first);
  }
}

typedef struct {
  const sorter *s;
  int key;
  int64_t starts[MOST_PARTS + 1]; /* none splits a tie */
} finishing;

static void finish_part(void *context, int64_t part, int64_t worker) {
  const finishing *f = context;
  sorter own = *f->s;
  own.crew = (rt_sort_crew){own.crew.rooms + worker * own.crew.room_bytes, 0, 1};
  break_ties(&own, f->starts[part], f->starts[part + 1], f->key);
  fetch(&own, f->starts[part], f->starts[part + 1], own.items + f->starts[part], 1);
}

/* From `count` sorted items to the results. */
static void finish(const sorter *s, int64_t count, int key) {
  const int parts = s->crew.threads > 1 ? MOST_PARTS : 1;
  finishing f;
  f.s = s, f.key = key, f.starts[0] = 0;
  for (int i = 1; i <= parts; i++) {
    f.starts[i] = base_max(count * i / parts, base_max(f.starts[i - 1], 1));
    if (key < s->plan->key_count) f.starts[i] = end_of_tie(s, f.starts[i], count);
  }
  if (parts > 1)
    rt_parallel_for(finish_part, &f, parts, s->crew.threads);
  else
    finish_part(&f, 0, 0);
}

/* Keeping few */

typedef struct {
  uint64_t rank, position;
} entry;

static bool comes_after(entry a, entry b) {
  return (a.rank > b.rank) | ((a.rank == b.rank) & (a.position > b.position));
}

/* Replaces heap[at] with `x`. The root of the heap comes last in the order. */
static void sift(entry *heap, int64_t count, int64_t at, entry x) {
  for (int64_t child; (child = 2 * at + 1) < count; at = child) {
    if (child + 1 < count) child += comes_after(heap[child + 1], heap[child]);
    if (!comes_after(heap[child], x)) break;
    heap[at] = heap[child];
  }
  heap[at] = x;
}

INLINE void select_by_heap(int bytes, const sorter *s) {
  const rt_sort_key key = s->plan->keys[0];
  const char *from = line_of(s, 0, bytes);
  const int64_t kept = s->plan->kept, length = s->plan->length;
  entry *heap = (entry *)s->spare;
  for (int64_t i = kept - 1; i >= 0; i--)
    sift(heap, kept, i, (entry){rank_at(bytes, key, from, i), (uint64_t)i});
  for (int64_t i = kept; i < length;) {
    if (bytes == 4) i += s->narrow->skip(from + 4 * i, length - i, &key, (uint32_t)heap->rank);
    for (int64_t end = bytes == 4 ? base_min(i + RT_SORT_SCAN_BLOCK, length) : length; i < end; i++)
      if (rank_at(bytes, key, from, i) < heap->rank)
        sift(heap, kept, 0, (entry){rank_at(bytes, key, from, i), (uint64_t)i});
  }
  for (int64_t i = kept - 1; i >= 0; i--) {
    s->items[i] = heap->position;
    sift(heap, i, 0, heap[i]);
  }
}

/* Drops spare items that cannot be kept, and returns how many are left. Of the least items of some
 * groups, the k-th has at least k items up to it. With 2 k groups it has about 1.4 k. */
static int64_t drop_greatest(const sorter *s) {
  const int64_t kept = s->plan->kept, length = s->plan->length;
  int64_t groups = 16, left = 0;
  while (groups < 3 * kept / 2) groups *= 2;
  item *spare = s->spare, *least = s->items + groups;
  memcpy(least, spare, (size_t)groups * sizeof *least);
  for (int64_t first = groups; first + groups <= length; first += groups)
    for (int64_t i = 0; i < groups; i++)
      least[i] = spare[first + i] < least[i] ? spare[first + i] : least[i];
  s->wide->sort(s->items, least, groups, 0, s->crew);
  const item bound = s->items[kept - 1] | position_mask(s);
  for (int64_t i = 0; i < length; i++) {
    const item next = spare[left] = spare[i];
    left += next <= bound;
  }
  return left;
}

/* Keys alone */

/* Whether the only result is the key, in this many lines. A float that is sorted as NumPy does it
 * has another key only if it is -0 or an unusual NaN. */
static bool sorts_only_keys(const sorter *s, int bytes, int64_t lines) {
  const rt_sort_plan *plan = s->plan;
  const rt_sort_result result = plan->results[0];
  if (plan->key_count > 1 || plan->result_count > 1 || plan->keys[0].bytes != bytes ||
      result.bytes != bytes || result.operand == RT_SORT_POSITIONS || plan->kept < plan->length ||
      plan->length > INT32_MAX)
    return false;
  const char *keys = line_of(s, 0, bytes), *source = line_of(s, result.operand, bytes);
  return keys == source || !memcmp(keys, source, (size_t)(bytes * lines * plan->length));
}

static void sort_narrow_line(const sorter *s) {
  const rt_sort_plan *plan = s->plan;
  char *result = line_of(s, plan->operand_count, 4);
  s->narrow->convert(s->spare, line_of(s, 0, 4), plan->length, plan->keys, false);
  s->narrow->sort(result, s->spare, plan->length, 0, s->crew);
  s->narrow->convert(result, result, plan->length, plan->keys, true);
}

/* Neighbours go to different tables, so that equal ones do not wait for each other. */
static void sort_byte_line(const sorter *s) {
  enum { TABLES = 4 };
  const uint8_t *keys = (const uint8_t *)line_of(s, 0, 1);
  int32_t tables[256][TABLES] = {{0}};
  for (int64_t i = 0; i < s->plan->length; i++) tables[keys[i]][i & (TABLES - 1)]++;
  char *next = line_of(s, s->plan->operand_count, 1);
  for (int rank = 0; rank < 256; rank++) {
    const int byte = rank ^ (int)s->plan->keys[0].flip;
    size_t count = 0;
    for (int i = 0; i < TABLES; i++) count += (size_t)tables[byte][i];
    memset(next, byte, count);
    next += count;
  }
}

/* Lines */

static void sort_line(const sorter *s) {
  const rt_sort_plan *plan = s->plan;
  if (plan->key_count == 1 && plan->kept * HEAP_SHARE <= plan->length) {
    WITH_SIZE(plan->keys[0].bytes, select_by_heap, s);
    fetch(s, 0, plan->kept, s->items, 1);
    return;
  }
  run all = run_of(s, 0, plan->length, 0, true);
  rt_parallel_for(fill_share, &all, s->crew.threads, s->crew.threads);
  if (plan->length > LONGEST_IN_LANES && plan->kept * FILTER_SHARE <= plan->length)
    all.count = drop_greatest(s);
  s->wide->sort(s->items, s->spare, all.count, plan->position_bits, s->crew);
  finish(s, all.count, next_key(&all));
}

/* Each of these sorts as many lines as the sorter has lanes, and goes on to the next line. */

static int64_t rows_for(int64_t length) {
  int64_t rows = 8;
  while (rows < length) rows *= 2;
  return rows;
}

static void sort_narrow_lanes(sorter *s, int32_t *rows) {
  const int64_t length = s->plan->length, lanes = s->narrow->lanes, count = rows_for(length);
  int32_t *words = (int32_t *)line_of(s, s->plan->operand_count, 4);
  s->narrow->convert(words, line_of(s, 0, 4), lanes * length, s->plan->keys, false);
  for (int64_t lane = 0; lane < lanes; lane++)
    for (int64_t i = 0; i < length; i++) rows[i * lanes + lane] = words[lane * length + i];
  for (int64_t i = length * lanes; i < count * lanes; i++) rows[i] = INT32_MAX;
  s->narrow->sort_lanes(rows, count, length);
  for (int64_t lane = 0; lane < lanes; lane++)
    for (int64_t i = 0; i < length; i++) words[lane * length + i] = rows[i * lanes + lane];
  s->narrow->convert(words, words, lanes * length, s->plan->keys, true);
  s->line += lanes;
}

static void sort_wide_lanes(sorter *s, item *rows) {
  const int64_t length = s->plan->length, count = rows_for(length);
  const int lanes = s->wide->lanes;
  int keys[BASE_ALIGN / sizeof(item)];
  for (int lane = 0; lane < lanes; lane++, s->line++) {
    const run all = run_of(s, 0, length, 0, true);
    fill(&all, 0, length, rows + lane, lanes);
    keys[lane] = next_key(&all);
  }
  for (int64_t i = length * lanes; i < count * lanes; i++) rows[i] = 2 * NORMAL;
  s->wide->sort_lanes(rows, count, length);
  s->line -= lanes;
  for (int lane = 0; lane < lanes; lane++, s->line++) {
    if (keys[lane] == s->plan->key_count) {
      fetch(s, 0, length, rows + lane, lanes);
      continue;
    }
    for (int64_t i = 0; i < length; i++) s->items[i] = rows[i * lanes + lane];
    finish(s, length, keys[lane]);
  }
}

static void sort_some_lines(void *context, int64_t task, int64_t worker) {
  sorter s = *(const sorter *)context;
  const rt_sort_plan *plan = s.plan;
  s.items = (item *)((char *)s.items + worker * plan->line_bytes);
  s.spare = s.items + plan->line_bytes / 2 / sizeof(item);
  s.crew.rooms += worker * plan->room_bytes;
  _Alignas(BASE_ALIGN) item rows[LONGEST_IN_LANES * BASE_ALIGN / sizeof(item)];
  const int64_t end = plan->lines * (task + 1) / plan->tasks, narrow = s.narrow->lanes;
  s.line = plan->lines * task / plan->tasks;
  while (s.line < end) {
    const int64_t group_end =
        base_min(s.line + (plan->length > LONGEST_IN_LANES ? 1 : narrow), end);
    if (plan->length >= FEWEST_COUNTED && !plan->keys[0].sign && sorts_only_keys(&s, 1, 1)) {
      sort_byte_line(&s);
      s.line++;
    } else if (!sorts_only_keys(&s, 4, group_end - s.line)) {
      while (s.line + s.wide->lanes <= group_end) sort_wide_lanes(&s, rows);
      for (; s.line < group_end; s.line++) sort_line(&s);
    } else if (s.line + narrow == group_end && plan->length <= 4 * narrow) {
      sort_narrow_lanes(&s, (int32_t *)rows); /* longer lines cost more to move singly */
    } else {
      for (; s.line < group_end; s.line++) sort_narrow_line(&s);
    }
  }
}

void rt_sort_lines(const rt_sort_plan *plan, void *const *buffers, void *scratch,
                   const rt_word_sorter *narrow, const rt_word_sorter *wide) {
  char *lines = (char *)scratch + plan->threads * plan->room_bytes;
  sorter s = {plan,
              narrow,
              wide,
              buffers,
              .items = (item *)lines,
              .crew = {scratch, plan->room_bytes, plan->share_lines ? 1 : plan->threads}};
  rt_parallel_for(sort_some_lines, &s, plan->tasks, plan->share_lines ? plan->threads : 1);
}
