/* Unrolls counted loops of elementwise work, so that several trips fuse into one pass over the
 * arrays. */
#include "prepare/prepare.h"

#include "ir/toolkit/counter.h"
#include "ir/toolkit/unroll.h"

/* Reasoned, not timed. Halving or doubling any one changes the code of no program of the race. */
enum {
  LARGE = 1 << 17,    /* elements, below which a pass is not bound by memory */
  UNROLLED_COST = 64, /* of a trip, in instructions; longer chains are bound by their latency */
  MOST_COPIES = 8,
  MOST_OPS = 200, /* in a trip; those on smaller arrays are copied too, and gain nothing */
};

/* The instructions for one element in one trip, or 0 if trips would not fuse. */
static int64_t cost_of_trip(const fuse_machine *machine, const ir_block *body) {
  int64_t cost = 0;
  IR_FOR_OPS (op, body) {
    if (op->region_count || !fuse_can_compute(machine, op) || fuse_is_task(machine, op)) return 0;
    bool elementwise = ir_has_trait(op, IR_ELEMENTWISE);
    for (int i = 0; !elementwise && i < op->in_count; i++)
      if (ir_count(op->in[i]) > machine->tiny_elements && ir_block_of(op->in[i]) == body) return 0;
    if (elementwise && ir_count(op->out[0]) >= LARGE) cost += fuse_element_cost(op);
  }
  return cost;
}

/* Of nearly equal numbers of copies, it takes the one that leaves the fewest odd trips. */
static void unroll(const fuse_machine *machine, ir_module *module, ir_op *loop) {
  const ir_block *body = loop->regions[1];
  int64_t trips = ir_trip_count(loop), cost = cost_of_trip(machine, body);
  if (trips < 2 || !cost || 2 * cost > UNROLLED_COST || ir_count_ops(body) > MOST_OPS ||
      ir_has_effect(loop))
    return;
  int64_t most = base_min(base_min(UNROLLED_COST / cost, MOST_COPIES), trips), copies = most;
  for (int64_t fewer = most - 1; fewer > 1 && 2 * fewer >= most; fewer--)
    if (trips % fewer < trips % copies) copies = fewer;
  ir_unroll(module, loop, trips, copies);
}

void prepare_unroll_loops(const fuse_machine *machine, ir_module *module, ir_block *block) {
  IR_FOR_OPS (op, block) {
    for (int i = 0; ir_is_control(op) && i < op->region_count; i++)
      prepare_unroll_loops(machine, module, op->regions[i]);
    if (op->code == IR_WHILE) unroll(machine, module, op);
  }
}
