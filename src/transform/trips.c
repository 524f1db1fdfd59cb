/* What reverse mode knows of a loop's length: a bound for its tape, and the length itself. */
#include "ir/fault.h"
#include "ir/toolkit/counter.h"
#include "transform/nest.h"

enum { CONDITION, BODY };
enum { MOST_USEFUL_BOUND = 1 << 30 }; /* a larger one says only that the counter has 32 bits */

bool ad_counts(const ir_block *body, int i, base_scalar *step) {
  const ir_value *arg = body->args.at[i];
  const ir_op *add = ir_defined_by(body->results.at[i], IR_ADD);
  if (!add || !base_is(ir_dtype(arg), BASE_KIND_INTEGER)) return false;
  return (add->in[0] == arg && ir_splat_value(add->in[1], step)) ||
         (add->in[1] == arg && ir_splat_value(add->in[0], step));
}

int64_t ad_most_trips(ir_linears *known, const ir_op *loop) {
  const int64_t trips = ir_trip_count(loop);
  if (trips >= 0) return trips;
  const ir_extent *extent = ir_extent_of(known, loop);
  return extent->most < MOST_USEFUL_BOUND ? extent->most : extent->trips;
}

/* Whether the index is a multiple of the loop's trip, plus what the loop does not change. */
static bool walks_with(const ir_linear *index, const ir_op *loop) {
  for (int i = 0; i < index->count; i++)
    if (index->terms[i].value && ir_is_inside(index->terms[i].value, loop)) return false;
  return ir_linear_factor(index, loop) != 0;
}

/* In `for (k = row[i]; k < row[i + 1]; k++) s += a[k]`, no call that passes the check of a[k] has
 * more trips than a has elements. */
int64_t ad_most_checked_trips(ir_linears *known, const ir_op *loop) {
  ir_wide most = MOST_USEFUL_BOUND;
  IR_FOR_OPS (op, loop->regions[BODY]) {
    if (!ir_is_fault(op) || ir_rank(op->in[1]) != 0 || !op->next) continue;
    const ir_linear *index = ir_linear_of(known, op->in[1]);
    if (!walks_with(index, loop)) continue;
    const ir_range range = ir_checked_range(known, index, op->next);
    const int64_t step = ir_linear_factor(index, loop);
    const ir_wide trips = (range.high - range.low) / base_max(step, -step) + 1;
    if (trips > 0 && trips < most) most = trips;
  }
  return most < MOST_USEFUL_BOUND ? (int64_t)most : -1;
}

ir_value *ad_foreseen_trips(ir_builder *b, ir_linears *known, const ir_op *loop) {
  const ir_extent *extent = ir_extent_of(known, loop);
  if (extent->most < 0 || !extent->is_exact) return NULL;
  const ir_op *test = extent->test->op;
  const int side = ir_is_inside(test->in[1], loop) && !test->in[1]->op;
  const ir_value *counter = test->in[side];
  ir_value *end = test->in[!side];
  int64_t step;
  if (counter->op || counter->block != loop->regions[CONDITION] ||
      !ir_step_of(known, loop, counter->index, &step) || (step != 1 && step != -1))
    return NULL;
  if (ir_as_splat(end)) end = ir_clone_with(b, end->op, &end)->out[0];
  if (ir_is_inside(end, loop)) return NULL;
  ir_value *start = loop->in[counter->index];
  if (test->compare->direction == IR_LE || test->compare->direction == IR_GE)
    end = ir_add(b, end, ir_integer(b, end->type, step));
  /* Where it can, the count stays linear, so that the backward loop's subscripts have ranges. */
  if (ir_linear_range(known, &extent->room, loop->block).low < INT64_MIN / 2)
    end = ir_binary(b, step > 0 ? IR_MAXIMUM : IR_MINIMUM, end, start);
  end = ir_convert(b, end, BASE_I64);
  start = ir_convert(b, start, BASE_I64);
  return step > 0 ? ir_subtract(b, end, start) : ir_subtract(b, start, end);
}
