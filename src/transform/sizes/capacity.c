/* Choosing capacities. Each is a program to compile, and padding is work on every call. */
#include "transform/sizes/pad.h"

#include "ir/size.h"

/* Cheap elements take 11 capacities from 100 to 100,000. Up to 1,024 a call costs about as much as
 * they do. Working through 32,768 takes well under a millisecond and compiling takes several, so up
 * to there the capacity doubles. It then grows by a half, and from 65,536 by a quarter at most, as
 * it does from the start for costly elements. The limits come from reasoning, not tuning. */
int64_t transform_capacity(int64_t length, bool is_costly) {
  int64_t power = 1;
  while (power < length) power *= 2;
  if (is_costly || power > 1 << 16)
    return base_round_up(base_max(length, 1), base_max(power / 8, 1));
  if (power == 1 << 16) return base_round_up(length, power / 4);
  return power <= 256 ? 256 : base_max(power, 1024);
}

int64_t transform_rule_capacity(const transform_length_rule *rule, int64_t sum) {
  return base_ceil_div(base_min(base_max(sum - rule->dropped, 0), rule->most), rule->step);
}

bool transform_has_costly_steps(int64_t count) {
  const ir_size_parts parts = ir_size_parts_of(count);
  return parts.count > 1 || (parts.count && parts.factor >= TRANSFORM_COSTLY_STEP);
}

static bool has_costly_steps(const ir_value *value, int index) {
  const ir_size_parts parts = ir_size_parts_of(ir_count(value));
  for (int i = 0; i < parts.count; i++)
    if (parts.numbers[i] == transform_given_symbol(index))
      return transform_has_costly_steps(ir_count(value));
  return false;
}

bool transform_is_costly(const ir_block *block, int index) {
  for (int i = 0; i < block->args.len; i++)
    if (has_costly_steps(block->args.at[i], index)) return true;
  for (const ir_op *op = block->first; op; op = op->next) {
    for (int i = 0; i < op->out_count; i++)
      if (has_costly_steps(op->out[i], index)) return true;
    for (int i = 0; i < op->region_count; i++)
      if (transform_is_costly(op->regions[i], index)) return true;
  }
  return false;
}
