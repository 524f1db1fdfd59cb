/* Lets a routine read its operand where the elements already lie.
 *
 * A matrix product of transpose(slice(x)) needs no copy of that operand if the routine takes
 * strides. A dry run follows a point of the operand back through each op that only moves elements.
 * As long as the position there is a sum of the point's coordinates, its factors are strides, and
 * the machine says whether the routine takes them. For x of 8 x 10, transpose(x[2:6, 0:5]) is x
 * with strides 1 and 10; the driver adds the offset of 20. */
#include "fuse/dry_run.h"

static void ignore_read(fuse_eval *e, const ir_value *value, const fuse_point *point) {
  (void)e, (void)value, (void)point;
}

fuse_view fuse_view_of(const fuse_plan *plan, const ir_op *op, int operand) {
  const ir_value *value = op->in[operand], *base = value;
  fuse_view whole = {value, ir_dims_strides(ir_shape(value))}, best = whole;
  if (!ir_count(value)) return whole;
  base_arena *arena = base_temp_open();
  fuse_probe probe = {.access = ignore_read};
  fuse_eval e = fuse_dry_run(arena, plan, &probe);
  fuse_point point = fuse_origin(&e);
  for (int axis = 0; axis < ir_rank(value); axis++)
    point.at[axis] = fuse_new_counter(&e, axis, ir_dim(value, axis));
  /* A view from outside a loop was put there to be made once. */
  while (base->op && base->op->block == op->block && fuse_is_view(base->op) &&
         !fuse_is_tiny(plan->machine, base) &&
         !(plan->machine->needs_fixed_views && base->op->code == IR_DYNAMIC_SLICE)) {
    point = fuse_follow_view(&e, base->op, &point);
    base = base->op->in[0];
    fuse_view view = {base, whole.strides};
    for (int axis = 0; axis < ir_rank(value); axis++)
      if (ir_dim(value, axis) > 1) view.strides.at[axis] = 0;
    uint64_t varying = 0;
    if (fuse_strides_of(fuse_position(&e, base, &point), view.strides.at, &varying)) break;
    if (ir_dims_equal(&view.strides, &whole.strides) ||
        plan->machine->reads_strided(op, operand, &view.strides))
      best = view;
  }
  base_temp_close(arena);
  return best;
}

int64_t fuse_view_offset(const fuse_plan *plan, const ir_value *view, const ir_value *base) {
  if (view == base) return 0;
  base_arena *arena = base_temp_open();
  fuse_eval e = fuse_dry_run(arena, plan, NULL);
  const fuse_point corner = fuse_view_corner(&e, view, base);
  const int64_t offset = fuse_position(&e, base, &corner)->constant;
  base_temp_close(arena);
  return offset;
}
