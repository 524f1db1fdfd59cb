/* Plans a sort. simd/sort.h runs it. */
#include "runtime/sort.h"

#include "base/alloc.h"

enum {
  ITEMS_PER_TASK = 2048,
  KEPT_SHARE = 64, /* a heap pays while at most one in this many is kept */
};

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
  int64_t lines = plan->kept ? plan->outer * plan->inner : 0, line = BASE_ALIGN / sizeof(uint64_t);
  plan->selects =
      plan->key_count == 1 && plan->inner == 1 && plan->kept * KEPT_SHARE <= plan->length;
  plan->tasks = base_min(base_ceil_div(lines * plan->length, ITEMS_PER_TASK),
                         base_min(lines, 16 * (int64_t)target->threads));
  plan->threads = (int)base_min(target->threads, plan->tasks);
  while (INT64_C(1) << plan->position_bits < plan->length) plan->position_bits++;
  int64_t network = base_max(INT64_C(1) << plan->position_bits, 8 * rt_lanes(target));
  plan->item_room = base_round_up(plan->selects ? plan->kept : plan->length, line);
  plan->task_room = plan->item_room + (plan->selects ? 2 * plan->item_room : network);
  plan->scratch_bytes = (size_t)(plan->threads * plan->task_room) * sizeof(uint64_t);
}
