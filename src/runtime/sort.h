/* Stable sorts by keys whose order follows from their bits, and the selection of the largest.
 *
 * sort.c plans a sort. sort_lines.c runs it, by turning the keys into words that can be compared
 * in vectors. simd/sort.h sorts those words, and is the only part that each instruction set has
 * for itself. */
#ifndef RUNTIME_SORT_H
#define RUNTIME_SORT_H

#include "runtime/routine.h"

/* Rank order is the unsigned order of bits ^ flip ^ (bits & sign ? negative_flip : 0). */
typedef struct {
  int bytes, bits; /* of an element, and of a rank */
  uint64_t flip, sign, negative_flip;
  bool nan_for_minus_zero; /* in some 8-bit floats; it ranks above all numbers */
} rt_sort_key;

/* Floats are in IEEE's total order. The type is not complex. */
rt_sort_key rt_sort_key_for(base_dtype dtype, bool descending);

enum { RT_SORT_POSITIONS = -1, RT_SORT_MAX_KEYS = 16, RT_SORT_MAX_RESULTS = 32 };

/* A result is an operand in sorted order, or the positions that its elements came from. */
typedef struct {
  int operand; /* or RT_SORT_POSITIONS */
  int bytes;
} rt_sort_result;

/* Operands are [lines, length], and results [lines, kept]: the first `kept` of each sorted line.
 * The first operands are the keys, most significant first. */
typedef struct {
  int64_t lines, length, kept;
  int operand_count, key_count, result_count;
  rt_sort_key keys[RT_SORT_MAX_KEYS];
  rt_sort_result results[RT_SORT_MAX_RESULTS];
  /* rt_plan_sort fills the rest. */
  bool share_lines; /* threads take whole lines; else they all work on each */
  int threads, position_bits;
  int64_t tasks;
  size_t line_bytes, room_bytes; /* of scratch: for the words of a line, and for a thread */
  size_t scratch_bytes;
} rt_sort_plan;

/* The target and the routine are those of f64 for any keys. */
void rt_plan_sort(rt_sort_plan *plan, const rt_target *target);

/* Words. A narrow one is an int32_t. A wide one is an int64_t that is also a positive double,
 * because processors have a vector minimum for those. */

enum {
  RT_SORT_WIDE_BITS = 61,     /* with the next bit set, a word is a normal number below 2 */
  RT_SORT_MOST_WORDS = 4096,  /* in one network, which fill the first-level cache */
  RT_SORT_FEWEST_WORDS = 128, /* wide ones, that take the room of the least network of any width */
  RT_SORT_MOST_BINS = 8192,
  RT_SORT_SCAN_BLOCK = 32,
};

/* The threads that work on one line. Each has a room, which holds a network or a table of bins. */
typedef struct {
  char *rooms;
  size_t room_bytes;
  int threads;
} rt_sort_crew;

typedef struct {
  int lanes;
  /* Sorts `words`, which are lost, into `sorted`. Those that differ only in their `low` bits are
   * in order already. */
  void (*sort)(void *sorted, void *words, int64_t count, int low, rt_sort_crew crew);
  /* Sorts down each lane of `count` vectors, a power of two from 8 on. Those from `used` on hold
   * the greatest word. */
  void (*sort_lanes)(void *rows, int64_t count, int64_t used);
  /* Only for narrow words. The first turns keys of 4 bytes into words of the same order, or back.
   * The second skips the whole blocks of keys that have no rank below the bound. */
  void (*convert)(void *to, const void *from, int64_t count, const rt_sort_key *key, bool back);
  int64_t (*skip)(const void *keys, int64_t count, const rt_sort_key *key, uint32_t bound);
} rt_word_sorter;

/* What rt_sort does for each instruction set. */
void rt_sort_lines(const rt_sort_plan *plan, void *const *buffers, void *scratch,
                   const rt_word_sorter *narrow, const rt_word_sorter *wide);

#endif
