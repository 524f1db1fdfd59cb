/* Loop counters and trip counts. */
#include "opt/analysis.h"

enum { CONDITION, BODY };

/* The position of v among the carried values, if it is an argument of that region; or -1. */
static int carried_index(const ir_value *v, const ir_op *loop, int region) {
  return !v->op && v->block == loop->regions[region] ? v->index : -1;
}

/* Sees through a constant that the loop carries unchanged. */
static bool constant_in(const ir_op *loop, const ir_value *v, opt_wide *number) {
  const ir_block *body = loop->regions[BODY];
  bool carried = !v->op && v->block->owner == loop;
  if (carried && body->results.at[v->index] == body->args.at[v->index]) v = loop->in[v->index];
  return opt_constant_integer(v, number);
}

bool opt_find_counter(const ir_op *loop, int index, opt_counter *counter) {
  const ir_value *arg = loop->regions[BODY]->args.at[index];
  const ir_op *next = loop->regions[BODY]->results.at[index]->op;
  if (!next || (next->code != IR_ADD && next->code != IR_SUBTRACT)) return false;
  if (!base_is(ir_dtype(arg), BASE_KIND_INTEGER) || ir_rank(arg) != 0) return false;
  int side = next->code == IR_ADD && next->in[1] == arg;
  if (next->in[side] != arg || !constant_in(loop, next->in[1 - side], &counter->step)) return false;
  if (next->code == IR_SUBTRACT) counter->step = -counter->step;
  /* A step is only known modulo the type's size: take the one nearest to zero. */
  opt_wide size = (opt_wide)1 << base_dtypes[ir_dtype(arg)].bits;
  if (counter->step >= size / 2) counter->step -= size;
  if (counter->step < -size / 2) counter->step += size;
  return opt_constant_integer(loop->in[index], &counter->start);
}

/* The loop runs while `counter direction bound`. */
typedef struct {
  int index;
  opt_counter counter;
  ir_direction direction;
  const ir_value *bound;
} loop_test;

static bool find_test(const ir_op *loop, const ir_value *predicate, loop_test *test) {
  const ir_op *compare = ir_defined_by(predicate, IR_COMPARE);
  for (int side = 0; compare && side < 2; side++) {
    test->index = carried_index(compare->in[side], loop, CONDITION);
    if (test->index < 0 || !opt_find_counter(loop, test->index, &test->counter)) continue;
    test->direction =
        side ? opt_mirrored(compare->compare->direction) : compare->compare->direction;
    test->bound = compare->in[1 - side];
    return true;
  }
  return false;
}

/* The iterations of `start + step * i  direction  bound` in exact arithmetic; -1 for no end. */
static opt_wide iterations(opt_counter counter, ir_direction direction, opt_wide bound) {
  opt_wide gap = bound - counter.start, step = counter.step;
  switch (direction) {
  case IR_EQ: return gap != 0 ? 0 : step != 0 ? 1 : -1;
  case IR_NE:
    return gap == 0 ? 0 : step != 0 && gap % step == 0 && gap / step > 0 ? gap / step : -1;
  case IR_LT: return gap <= 0 ? 0 : step > 0 ? (gap + step - 1) / step : -1;
  case IR_LE: return iterations(counter, IR_LT, bound + 1);
  default: return iterations((opt_counter){-counter.start, -step}, opt_mirrored(direction), -bound);
  }
}

/* The iterations that the test allows, or -1 if the counter may wrap first. */
static int64_t allowed_trips(const loop_test *test, opt_wide bound) {
  opt_wide trips = iterations(test->counter, test->direction, bound);
  if (trips < 0 || trips > INT64_MAX) return -1;
  opt_wide end = test->counter.start + trips * test->counter.step;
  bool fits = opt_within((opt_range){end, end}, opt_type_range(ir_dtype(test->bound)));
  return fits ? (int64_t)trips : -1;
}

int64_t opt_trip_count(const ir_op *loop) {
  const ir_value *predicate = loop->regions[CONDITION]->results.at[0];
  loop_test test;
  opt_wide number;
  if (constant_in(loop, predicate, &number)) return number ? -1 : 0;
  if (!find_test(loop, predicate, &test) || !constant_in(loop, test.bound, &number)) return -1;
  return allowed_trips(&test, number);
}

/* At most how often the body runs, or -1: the bound may vary, and be one of several conditions. */
static int64_t most_trips(opt_context *c, const ir_op *loop, const ir_value *predicate, int depth) {
  const ir_op *both = ir_defined_by(predicate, IR_AND);
  if (both && depth > 0) {
    int64_t trips = most_trips(c, loop, both->in[0], depth - 1);
    return trips >= 0 ? trips : most_trips(c, loop, both->in[1], depth - 1);
  }
  loop_test test;
  if (!find_test(loop, predicate, &test)) return -1;
  opt_range bound = opt_range_of(c, test.bound);
  if (test.direction == IR_LT || test.direction == IR_LE) return allowed_trips(&test, bound.high);
  if (test.direction == IR_GT || test.direction == IR_GE) return allowed_trips(&test, bound.low);
  return bound.low == bound.high ? allowed_trips(&test, bound.low) : -1;
}

void opt_infer_counter_ranges(opt_context *c, const ir_op *loop) {
  int64_t trips = most_trips(c, loop, loop->regions[CONDITION]->results.at[0], 3);
  opt_counter counter;
  for (int i = 0; trips > 0 && i < loop->in_count; i++) {
    if (!opt_find_counter(loop, i, &counter)) continue;
    opt_wide first = counter.start, last = first + (trips - 1) * counter.step;
    opt_range range = first < last ? (opt_range){first, last} : (opt_range){last, first};
    opt_set_range(c, loop->regions[BODY]->args.at[i], range);
  }
}
