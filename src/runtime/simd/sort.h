/* Sorts words (runtime/sort.h): narrow ones in a file for f32, and wide ones in a file for f64.
 * That one also has the routine, and names the narrow sorter in SIMD_NARROW_SORTER.
 *
 * A network has no branch to mispredict, but takes time n log² n. So many words are first dealt
 * into bins by their leading bits, as in a radix sort. Neighbouring bins then make up buckets of a
 * few hundred words, and a network sorts each bucket:
 *
 *   words      71 15 38 12 77 95 30
 *   bins       15 12 | 38 30 | 71 77 | 95
 *   buckets    15 12 38 30 | 71 77 95
 *
 * A bin that is too full for a network is dealt out again, by its own range. If the range is so
 * small that each bin has one value, dealing is all that is needed, or even counting. */
#ifndef RUNTIME_SIMD_SORT_H
#define RUNTIME_SIMD_SORT_H

#include "base/alloc.h"
#include "runtime/pool.h"
#include "runtime/simd/network.h"
#include "runtime/sort.h"

#if SIMD_ELEMENT_BYTES == 4
#define GREATEST_WORD INT32_MAX
typedef uint32_t unsigned_vector __attribute__((vector_size(SIMD_BYTES)));
#else
#define GREATEST_WORD (INT64_C(2) << RT_SORT_WIDE_BITS)
typedef uint64_t unsigned_vector __attribute__((vector_size(SIMD_BYTES)));
#endif

enum {
  FEW_WORDS = 9,      /* are ranked by counting */
  WORDS_PER_BIN = 32, /* on average; floats crowd into a fifth of the bins or so */
  FEWEST_BINS = 256,  /* so that each dealing takes 7 bits or more off the range */
  BUCKET_WORDS = 256,
  DEALT_AT_ONCE = 256,
  GAP_SAMPLES = 64,
  MOST_SORT_TASKS = 64,
};

SIMD_INLINE vector load_words(const word *from) { return load((const element *)from); }

/* Networks */

SIMD_FUNCTION static void sort_lanes(void *rows, int64_t count, int64_t used) {
  sort_columns(rows, count, used);
}

/* `sorted` may be `words`. */
SIMD_FUNCTION static void sort_by_network(word *sorted, const word *words, int64_t count,
                                          word *room) {
  memcpy(room, words, (size_t)count * sizeof *room);
  if (count <= FEW_WORDS) {
    for (int64_t i = 0; i < count; i++) {
      int64_t rank = 0;
      for (int64_t j = 0; j < count; j++)
        rank += sizeof(word) == 4 && j < i ? room[j] <= room[i] : room[j] < room[i];
      sorted[rank] = room[i];
    }
    return;
  }
  int64_t rows = base_max(8, LANES);
  while (rows * LANES < count) rows *= 2;
  for (int64_t i = count; i < rows * LANES; i++) room[i] = GREATEST_WORD;
  element last[LANES];
  sort_network((vector *)room, rows, base_ceil_div(count, LANES));
  for (int64_t row = 0; row < rows; row += LANES) {
    vector square[LANES];
    SIMD_UNROLL
    for (int i = 0; i < LANES; i++) square[i] = ((const vector *)room)[row + i];
    transpose(square);
    SIMD_UNROLL
    for (int lane = 0; lane < LANES; lane++) {
      const int64_t at = lane * rows + row;
      if (at < count) store(at + LANES <= count ? (element *)sorted + at : last, square[lane]);
    }
  }
  copy_few((element *)sorted + count / LANES * LANES, last, count % LANES);
}

/* Dealing */

/* A word's bin comes from its key, which is the word without its low bits. */
typedef struct {
  word *sorted, *words;
  int64_t count;
  int low, shift;
  rt_sort_crew crew;
  int64_t least, greatest;  /* key */
  int64_t gap_from, gap_to; /* few keys lie here, and all of them count as the first */
  int64_t bins;
  bool is_counted;
  int64_t starts[MOST_SORT_TASKS + 1]; /* of the buckets of each task */
} dealer;

SIMD_INLINE char *room_of(const dealer *d, int64_t thread) {
  return d->crew.rooms + thread * d->crew.room_bytes;
}

SIMD_FUNCTION static void find_range(dealer *d) {
  vector least[2] = {load_words(d->words), load_words(d->words + d->count - LANES)};
  vector greatest[2] = {least[0], least[1]};
  for (int64_t i = 0; i < d->count; i += 2 * LANES) {
    SIMD_UNROLL
    for (int j = 0; j < 2; j++) {
      vector next = load_words(d->words + base_min(i + j * LANES, d->count - LANES)), same = next;
      order(&least[j], &next);
      order(&same, &greatest[j]);
    }
  }
  order(&least[0], &least[1]);
  order(&greatest[0], &greatest[1]);
  d->least = INT64_MAX, d->greatest = INT64_MIN;
  for (int lane = 0; lane < LANES; lane++) {
    d->least = base_min(d->least, ((word_vector)least[0])[lane] >> d->low);
    d->greatest = base_max(d->greatest, ((word_vector)greatest[1])[lane] >> d->low);
  }
  d->gap_from = d->gap_to = d->least;
}

/* Nearly all the range of floats of both signs is tiny numbers, which would leave most bins empty.
 */
SIMD_FUNCTION static void find_gap(dealer *d) {
  const int64_t middle = d->least + (d->greatest - d->least) / 2;
  d->gap_to = d->greatest - 1;
  for (int64_t i = 0; i < GAP_SAMPLES; i++) {
    const int64_t key = d->words[d->count / GAP_SAMPLES * i] >> d->low;
    d->gap_from = base_max(d->gap_from, key <= middle ? key : INT64_MIN);
    d->gap_to = base_min(d->gap_to, key > middle ? key - 1 : INT64_MAX);
  }
}

/* The bins of `count` words. A vector's worth of the words and bins before them may be touched. */
SIMD_INLINE void find_bins(const dealer *d, const word *words, int64_t count, word *bins) {
  const word_vector none = {0};
  const int64_t unit = INT64_C(1) << d->low;
  const word_vector from = none + (word)(d->gap_from * unit);
  const word_vector to = none + (word)(d->gap_to * unit);
  const unsigned_vector first =
      (unsigned_vector)from - (unsigned_vector)(none + (word)(d->least * unit));
  const int shift = d->shift + d->low;
  for (int64_t i = 0; i < count; i += LANES) {
    const int64_t at = base_min(i, count - LANES);
    vector next = load_words(words + at), clamped = next, low = (vector)from, high = (vector)to;
    order(&low, &clamped);
    order(&clamped, &high);
    store((element *)bins + at,
          (vector)(((unsigned_vector)next - (unsigned_vector)clamped + first) >> shift));
  }
}

/* Counts a thread's share of the words in its table, or else puts them where that says. Each step
 * has its own loop: in one, a load from the table would wait until the last store has its address,
 * which took twice as long. */
SIMD_FUNCTION static void visit_words(void *context, int64_t thread, int64_t worker) {
  const dealer *d = context;
  (void)worker;
  int64_t *table = (int64_t *)room_of(d, thread), places[DEALT_AT_ONCE];
  word padded[LANES + DEALT_AT_ONCE], *bins = padded + LANES, *sorted = d->sorted;
  const word *words = d->words + d->count * thread / d->crew.threads;
  const word *end = d->words + d->count * (thread + 1) / d->crew.threads;
  if (!d->is_counted) memset(table, 0, (size_t)d->bins * sizeof *table);
  for (int64_t count; (count = base_min(end - words, DEALT_AT_ONCE)); words += count) {
    find_bins(d, words, count, bins);
    if (!d->is_counted) {
      SIMD_UNROLL_TWICE
      for (int64_t i = 0; i < count; i++) table[bins[i]]++;
      continue;
    }
    SIMD_UNROLL_TWICE
    for (int64_t i = 0; i < count; i++) places[i] = table[bins[i]]++;
    SIMD_UNROLL_TWICE
    for (int64_t i = 0; i < count; i++) sorted[places[i]] = words[i];
  }
}

/* Writes a run of equal words for each bin, from its count. */
SIMD_FUNCTION static void write_runs(const dealer *d) {
  word *next = d->sorted, *end = next;
  for (int64_t bin = 0; bin < d->bins; bin++) {
    for (int thread = 0; thread < d->crew.threads; thread++)
      end += ((const int64_t *)room_of(d, thread))[bin];
    const word_vector same = (word_vector){0} + (word)(d->least + bin);
    for (; end - next >= LANES; next += LANES) store((element *)next, (vector)same);
    while (next < end) *next++ = same[0];
  }
}

/* Moves the words to their bins, once they are counted. */
SIMD_FUNCTION static void deal(dealer *d) {
  const int threads = d->crew.threads;
  for (int64_t bin = 0, place = 0; bin < d->bins; bin++) {
    for (int thread = 0; thread < threads; thread++) {
      int64_t *entry = (int64_t *)room_of(d, thread) + bin, count = *entry;
      *entry = place;
      place += count;
    }
  }
  d->is_counted = true;
  rt_parallel_for(visit_words, d, threads, threads);
}

/* Notes the length of each bucket where it starts in `words`, and shares them among the tasks. */
SIMD_FUNCTION static void make_buckets(dealer *d, int tasks) {
  const int64_t *ends = (const int64_t *)room_of(d, d->crew.threads - 1);
  int task = 0;
  for (int64_t bin = 0, start = 0; start < d->count; start = ends[bin++]) {
    while (ends[bin] == start) bin++;
    int64_t most = BUCKET_WORDS;
    while (most < ends[bin] - start && most < RT_SORT_MOST_WORDS) most *= 2;
    while (bin + 1 < d->bins && ends[bin + 1] - start <= most) bin++;
    d->words[start] = (word)(ends[bin] - start);
    while (task * d->count <= start * tasks) d->starts[task++] = start;
  }
  while (task <= tasks) d->starts[task++] = d->count;
}

SIMD_FUNCTION static void sort_range(dealer *d, bool is_whole);

SIMD_FUNCTION static void sort_buckets(void *context, int64_t task, int64_t worker) {
  const dealer *d = context;
  for (int64_t start = d->starts[task], count; start < d->starts[task + 1]; start += count) {
    word *bucket = d->sorted + start, *spare = d->words + start;
    count = *spare;
    if (count <= RT_SORT_MOST_WORDS) {
      sort_by_network(bucket, bucket, count, (word *)room_of(d, worker));
      continue;
    }
    memcpy(spare, bucket, (size_t)count * sizeof *spare);
    sort_range(&(dealer){bucket, spare, count, d->low, .crew = {room_of(d, worker), 0, 1}}, false);
  }
}

SIMD_FUNCTION static void sort_range(dealer *d, bool is_whole) {
  find_range(d);
  int64_t span = d->greatest - d->least;
  if (!span) {
    memcpy(d->sorted, d->words, (size_t)d->count * sizeof(word));
    return;
  }
  /* Dealing costs about as much as the stages of a network of FEWEST_BINS wide words. */
  const bool is_enough = span < base_min(d->count / 2, RT_SORT_MOST_BINS) &&
                         (sizeof(word) == 8 || d->count > RT_SORT_MOST_WORDS);
  if (!is_enough && d->count <= RT_SORT_MOST_WORDS) {
    sort_by_network(d->sorted, d->words, d->count, (word *)d->crew.rooms);
    return;
  }
  if (!is_enough) {
    if (is_whole) find_gap(d);
    span -= d->gap_to - d->gap_from;
    const int64_t bins = base_max(d->count / WORDS_PER_BIN, FEWEST_BINS);
    while (span >> d->shift >= base_min(bins, RT_SORT_MOST_BINS)) d->shift++;
  }
  d->bins = (span >> d->shift) + 1;
  rt_parallel_for(visit_words, d, d->crew.threads, d->crew.threads);
  if (is_enough && !d->low)
    write_runs(d);
  else
    deal(d);
  if (is_enough) return;
  const int tasks = d->crew.threads > 1 ? MOST_SORT_TASKS : 1;
  make_buckets(d, tasks);
  rt_parallel_for(sort_buckets, d, tasks, d->crew.threads);
}

SIMD_FUNCTION static void sort_words(void *sorted, void *words, int64_t count, int low,
                                     rt_sort_crew crew) {
  if (count < (sizeof(word) == 8 ? FEWEST_BINS : RT_SORT_MOST_WORDS + 1))
    sort_by_network(sorted, words, count, (word *)crew.rooms);
  else
    sort_range(&(dealer){sorted, words, count, low, .crew = crew}, true);
}

#if SIMD_ELEMENT_BYTES == 4

/* Keys of 4 bytes. A word is the rank less 2^31. Exchanging the order of negative floats leaves the
 * sign as it is, so it undoes itself. */

SIMD_INLINE word_vector words_of(word_vector bits, word flip, word negative_flip) {
  return bits ^ (bits >> 31 & negative_flip) ^ flip;
}

SIMD_FUNCTION static void convert_keys(void *to, const void *from, int64_t count,
                                       const rt_sort_key *key, bool back) {
  const word flip = (word)key->flip ^ INT32_MIN, negative_flip = (word)key->negative_flip;
  const word before = back ? flip : 0, after = back ? 0 : flip;
  int64_t i = 0;
  for (; i + LANES <= count; i += LANES) {
    const word_vector bits = (word_vector)load_words((const word *)from + i) ^ before;
    store((element *)to + i, (vector)words_of(bits, after, negative_flip));
  }
  for (; i < count; i++) {
    const word bits = ((const word *)from)[i] ^ before;
    ((word *)to)[i] = bits ^ (bits >> 31 & negative_flip) ^ after;
  }
}

SIMD_FUNCTION static int64_t skip_keys(const void *keys, int64_t count, const rt_sort_key *key,
                                       uint32_t bound) {
  const word flip = (word)key->flip ^ INT32_MIN, negative_flip = (word)key->negative_flip;
  int64_t first = 0;
  for (; first + RT_SORT_SCAN_BLOCK <= count; first += RT_SORT_SCAN_BLOCK) {
    word_vector below = {0};
    SIMD_UNROLL
    for (int i = 0; i < RT_SORT_SCAN_BLOCK; i += LANES)
      below |= words_of((word_vector)load_words((const word *)keys + first + i), flip,
                        negative_flip) < ((word)bound ^ INT32_MIN);
    uint64_t pairs[LANES / 2], any = 0;
    memcpy(pairs, &below, sizeof pairs);
    SIMD_UNROLL
    for (int i = 0; i < LANES / 2; i++) any |= pairs[i];
    if (any) break;
  }
  return first;
}

const rt_word_sorter SIMD_NAME(rt_word_sorter) = {LANES, sort_words, sort_lanes, convert_keys,
                                                  skip_keys};

#else

const rt_word_sorter SIMD_NAME(rt_word_sorter) = {LANES, sort_words, .sort_lanes = sort_lanes};
extern const rt_word_sorter SIMD_NARROW_SORTER;

int SIMD_NAME(rt_sort)(const void *plan, void *const *buffers, void *scratch) {
  rt_sort_lines(plan, buffers, scratch, &SIMD_NARROW_SORTER, &SIMD_NAME(rt_word_sorter));
  return 0;
}

#endif
#endif
