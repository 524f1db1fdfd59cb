/* Finds the arrays that updates overwrite wholly before any of them is read, and those that a
 * loop starts from a blank constant. Their first value need not be computed. */
#include "fuse/task.h"

#include "ir/toolkit/linear.h"

static bool is_blank(const fuse_machine *machine, const ir_value *v) {
  return ir_as_splat(v) && ir_as_splat(v)->is_blank && !fuse_is_tiny(machine, v);
}

/* Whether the index runs from 0 to trips - 1, or back, as the loop runs. */
static bool visits_all(const ir_value *index, const ir_op *loop, int64_t trips) {
  base_arena *arena = base_temp_open();
  ir_linears known = ir_linears_in(arena);
  const ir_linear row = *ir_linear_of(&known, index);
  base_temp_close(arena);
  const int64_t step = row.count == 1 ? ir_linear_factor(&row, loop) : 0;
  return (row.constant == 0 && step == 1) || (row.constant == trips - 1 && step == -1);
}

/* Whether the loop only writes this carried array, a row in each trip, until all are written. */
static bool fills_by_rows(const fuse_machine *machine, const ir_op *loop, int index) {
  const ir_value *array = loop->regions[1]->args.at[index];
  const ir_op *update = ir_defined_by(loop->regions[1]->results.at[index], IR_DYNAMIC_UPDATE_SLICE);
  if (!update || update->in[0] != array || array->uses > 1 || update->out[0]->uses > 1 ||
      loop->regions[0]->args.at[index]->uses || fuse_is_tiny(machine, array))
    return false;
  int64_t trips = ir_trip_count(loop);
  for (int axis = 0; axis < ir_rank(array); axis++)
    if (trips > 1 && ir_dim(array, axis) == trips && ir_dim(update->in[1], axis) == 1 &&
        ir_count(update->in[1]) * trips == ir_count(array))
      return visits_all(update->in[2 + axis], loop, trips);
  return false;
}

/* If the update writes whole slices along the axis, at a constant position, the first one; else -1.
 */
static int64_t first_slice(const ir_op *update, int axis) {
  ir_wide start;
  int64_t size = ir_dim(update->in[0], axis), written = ir_dim(update->in[1], axis);
  bool whole = size > 1 && ir_count(update->in[1]) == ir_count(update->in[0]) / size * written;
  return whole && ir_constant_integer(update->in[2 + axis], &start) && start >= 0 &&
                 start <= size - written
             ? (int64_t)start
             : -1;
}

/* The first of a chain of updates, ending with this one, that write all slices in order; or NULL.
 */
static const ir_op *start_of_filling(const fuse_machine *machine, const ir_op *last, int axis) {
  int64_t end = ir_dim(last->out[0], axis);
  for (const ir_op *op = last; op && op->block == last->block && fuse_is_task(machine, op);
       op = ir_defined_by(op->in[0], IR_DYNAMIC_UPDATE_SLICE)) {
    int64_t start = first_slice(op, axis);
    if (start < 0 || start + ir_dim(op->in[1], axis) != end) break;
    /* In x[w] += y, the update reads the first value where it is about to write. */
    bool may_be_read = op->in[0]->uses > 1 || ir_defined_by(op->in[0], IR_RESHAPE);
    if (start == 0 && (!may_be_read || fuse_is_splat(op->in[0]))) return op;
    if (may_be_read) break;
    end = start;
  }
  return NULL;
}

void fuse_find_blanks(fuse_plan *plan, const ir_block *block) {
  IR_FOR_OPS (op, block) {
    for (int i = 0; ir_is_control(op) && i < op->region_count; i++)
      fuse_find_blanks(plan, op->regions[i]);
    for (int i = 0; op->code == IR_WHILE && i < op->out_count; i++)
      fuse_about(plan, op->out[i])->starts_blank =
          is_blank(plan->machine, op->in[i]) || fills_by_rows(plan->machine, op, i);
    for (int axis = 0; op->code == IR_DYNAMIC_UPDATE_SLICE && axis < ir_rank(op->out[0]); axis++) {
      const ir_op *first = start_of_filling(plan->machine, op, axis);
      if (first) fuse_about(plan, first->out[0])->starts_blank = true;
    }
  }
}
