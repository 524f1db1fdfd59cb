/* Plans a sort. sort_lines.c runs it. */
#include "runtime/sort.h"

#include "base/alloc.h"
#include "runtime/pool.h"

/* Each thread gets at least so many elements. With half as many, two threads were slower than one,
 * for moving the keys from one core's cache to the other's. */
enum { ITEMS_PER_THREAD = 16384 };

rt_sort_key rt_sort_key_for(base_dtype dtype, bool descending) {
  const base_dtype_info *info = &base_dtypes[dtype];
  rt_sort_key key = {.bytes = base_dtype_bytes(dtype)};
  key.bits = key.bytes == 1 ? 9 : 8 * key.bytes;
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

void rt_plan_sort(rt_sort_plan *plan, const rt_target *target) {
  const int64_t lines = plan->kept ? plan->lines : 0, length = plan->length;
  plan->threads = (int)base_min(base_max(lines * length / ITEMS_PER_THREAD, 1), target->threads);
  plan->share_lines = length < 2 * ITEMS_PER_THREAD || lines >= 4 * (int64_t)plan->threads ||
                      lines % plan->threads == 0;
  plan->tasks = base_min(lines, plan->share_lines && plan->threads > 1 ? 8 * plan->threads : 1);
  plan->threads =
      (int)base_min(plan->threads, plan->share_lines ? lines : length / ITEMS_PER_THREAD);
  while (INT64_C(1) << plan->position_bits < length) plan->position_bits++;
  /* That many words are enough for a network too. */
  const int64_t room = base_min(INT64_C(1) << plan->position_bits, RT_SORT_MOST_BINS);
  const int64_t word = sizeof(int64_t), copies = plan->share_lines ? plan->threads : 1;
  plan->room_bytes =
      (size_t)rt_scratch_apart(base_max(room, RT_SORT_FEWEST_WORDS) * word, plan->threads);
  plan->line_bytes = (size_t)rt_scratch_apart(2 * base_round_up(length * word, BASE_ALIGN), copies);
  plan->scratch_bytes = plan->threads * plan->room_bytes + (size_t)copies * plan->line_bytes;
}
