/* Sorts and selections against qsort. */
#include "base/alloc.h"
#include "runtime/pool.h"
#include "runtime/reference.h"
#include "runtime/sort.h"
#include "support/test.h"

#include <stdlib.h>

typedef struct {
  int64_t key, second;
  int32_t position;
} record;

static int by_keys_then_position(const void *left, const void *right) {
  const record *a = left, *b = right;
  if (a->key != b->key) return a->key > b->key ? 1 : -1;
  return a->second != b->second ? (int)(a->second - b->second) : a->position - b->position;
}

typedef struct {
  base_dtype dtype;
  int64_t lines, length, kept;
  int key_count;
  bool by_value; /* the result is the first key, and not the positions */
} problem;

/* Lines have keys that are all over, in a few clusters, in a small range, or mostly small. */
static uint64_t random_key(int64_t line, uint64_t *seed) {
  static const uint64_t varying[] = {UINT64_MAX, 0x8000000180000103, 0xFFF};
  const uint64_t bits = test_random(seed);
  return line % 4 < 3 ? bits & varying[line % 4] : bits >> test_random(seed) % 64;
}

static void check(rt_routine *routine, const rt_target *target, problem p, uint64_t *seed) {
  const int bytes = base_dtype_bytes(p.dtype);
  const base_dtype result_dtype = p.by_value ? p.dtype : BASE_I32;
  rt_sort_plan plan = {p.lines,
                       p.length,
                       p.kept,
                       .operand_count = 2,
                       .key_count = p.key_count,
                       .result_count = 1,
                       .keys = {rt_sort_key_for(p.dtype, false), rt_sort_key_for(BASE_I8, false)},
                       .results = {{p.by_value ? 0 : RT_SORT_POSITIONS, p.by_value ? bytes : 4}}};
  rt_plan_sort(&plan, target);
  const size_t count = (size_t)(p.lines * p.length);
  void *keys = malloc(count * bytes);
  int8_t *seconds = malloc(count);
  void *result = malloc((size_t)(p.lines * p.kept * plan.results[0].bytes));
  record *records = malloc(count * sizeof *records);
  const int64_t kind = test_random_between(seed, 0, 3);
  for (int64_t i = 0; i < (int64_t)count; i++) {
    base_store(p.dtype, keys, i, (base_scalar){.u = random_key(kind + i / p.length, seed)});
    seconds[i] = (int8_t)(p.key_count > 1 ? test_random(seed) % 7 : 0);
    records[i] = (record){base_load(p.dtype, keys, i).i, seconds[i], (int32_t)(i % p.length)};
  }
  void *scratch = base_alloc_aligned(plan.scratch_bytes);
  assert_int_equal(routine(&plan, (void *[]){keys, seconds, result}, scratch), 0);
  for (int64_t line = 0; line < p.lines; line++) {
    record *sorted = records + line * p.length;
    qsort(sorted, (size_t)p.length, sizeof *records, by_keys_then_position);
    for (int64_t i = 0; i < p.kept; i++)
      assert_int_equal(base_load(result_dtype, result, line * p.kept + i).i,
                       p.by_value ? sorted[i].key : sorted[i].position);
  }
  base_free(scratch);
  free(keys);
  free(seconds);
  free(result);
  free(records);
}

void check_sorts(rt_routine *routine, base_dtype dtype, rt_isa isa) {
  static const base_dtype key_types[] = {BASE_I32, BASE_I64, BASE_I32, BASE_I8, BASE_I64, BASE_I16};
  uint64_t seed = 3;
  rt_set_threads(3);
  for (int64_t length = 1, i = 0; length < 80000; length += 1 + length / 6, i++) {
    rt_target target = {dtype, isa, (int)test_random_between(&seed, 1, 3)};
    const int64_t lines = length < 100 ? 37 : length < 5000 ? 4 : 1;
    problem p = {
        key_types[i % BASE_COUNT(key_types)], lines, length, length, 1 + (i % 5 == 0), false};
    check(routine, &target, p, &seed);
    p.kept = test_random_between(&seed, 1, 1 + length / (i % 4 < 2 ? 50 : 7));
    check(routine, &target, p, &seed);
    check(routine, &target, (problem){BASE_I32, lines, length, length, 1, true}, &seed);
    if (i % 2) check(routine, &target, (problem){BASE_I8, lines, length, length, 1, true}, &seed);
  }
}
