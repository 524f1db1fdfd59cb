/* Finds the lanes of a loop, and makes copies of it with fewer.
 *
 * `vmap` and batches of data leave no mark, so the lanes are read from the ops. Each op says which
 * axes of its operands and results run side by side, and those become one class. An axis that an op
 * sums, shifts or indexes is mixed. A class with no mixed axis is a set of lanes:
 *
 *   h: [16, 128]  w: [128, 128]  ys: [T, 16, 128]
 *   h = tanh(dot(h, w));  ys[t] = h          axis 0 of h and axis 1 of ys are lanes
 *
 * Only one op may look across the lanes: the test of a masked loop, which goes on while any lane
 * does. With fewer lanes it may take fewer trips, so a lane that has ended must never change, and
 * nothing may count the trips of an inner loop. */
#include "cpu/prepare/lanes.h"

#include "fuse/eval.h"
#include "opt/match.h"

enum { CONDITION, BODY };
enum { MOST_COMPARISONS = 256 }; /* of ops, to find the test's mask again in the body */

/* One axis of one value. The last two fields are those of the class, at its root. */
typedef struct {
  int parent;
  bool is_mixed;
  int64_t common; /* divisor of the sizes */
} member;

struct cpu_axes {
  base_arena *arena;
  const ir_op *loop;
  base_map first; /* of each value, the number of its first axis */
  BASE_LIST(member) members;
  BASE_LIST(const ir_value *) values;
};

/* Classes */

static int class_of(cpu_axes *a, const ir_value *v, int64_t axis) {
  const int *first = base_map_get(&a->first, v);
  if (!first) {
    first = base_arena_copy(a->arena, &a->members.len, 1, sizeof *first);
    base_map_set(&a->first, v, (void *)first);
    BASE_PUSH(a->arena, &a->values, v);
    for (int i = 0; i < ir_rank(v); i++)
      BASE_PUSH(a->arena, &a->members, (member){*first + i, false, ir_dim(v, i)});
  }
  member *all = a->members.at;
  int at = *first + (int)axis;
  for (; all[at].parent != at; at = all[at].parent) all[at].parent = all[all[at].parent].parent;
  return at;
}

static void mix(cpu_axes *a, const ir_value *v, int64_t axis) {
  const int root = class_of(a, v, axis);
  a->members.at[root].is_mixed = true;
}

static void relate(cpu_axes *a, const ir_value *x, int64_t x_axis, const ir_value *y,
                   int64_t y_axis) {
  const int root = class_of(a, x, x_axis), other = class_of(a, y, y_axis);
  member *kept = &a->members.at[root], *joined = &a->members.at[other];
  joined->parent = root;
  kept->is_mixed |= joined->is_mixed;
  kept->common = base_gcd(kept->common, joined->common);
}

static void relate_if(cpu_axes *a, bool holds, const ir_value *x, int64_t x_axis, const ir_value *y,
                      int64_t y_axis) {
  relate(a, x, x_axis, y, y_axis);
  if (!holds) mix(a, x, x_axis);
}

static void mix_all(cpu_axes *a, int count, ir_value *const *values) {
  for (int i = 0; i < count; i++)
    for (int axis = 0; axis < ir_rank(values[i]); axis++) mix(a, values[i], axis);
}

static void relate_each(cpu_axes *a, int count, ir_value *const *xs, ir_value *const *ys) {
  for (int i = 0; i < count; i++)
    for (int axis = 0; axis < ir_rank(xs[i]); axis++) relate(a, xs[i], axis, ys[i], axis);
}

/* Ops */

/* For an op whose operands and results have their axes in the same places. */
static bool passes_through(const ir_op *op, int axis) {
  const ir_window_attrs *w = op->window;
  switch (op->code) {
  case IR_IOTA:
  case IR_CONCATENATE: return axis != op->axis->axis;
  case IR_CONSTANT: return op->constant->splat;
  case IR_SORT: return axis != op->sort->axis;
  case IR_FFT: return axis < ir_rank(op->in[0]) - op->fft->length.len;
  case IR_TOP_K: return axis < ir_rank(op->in[0]) - 1;
  case IR_REVERSE: return ir_dims_find(&op->axes->axes, axis) < 0;
  case IR_PAD: return !opt_pads_axis(op->pad, axis);
  case IR_CHOLESKY:
  case IR_TRIANGULAR_SOLVE: return axis < ir_rank(op->out[0]) - 2;
  case IR_REDUCE_WINDOW:
    return w->size.at[axis] == 1 && w->stride.at[axis] == 1 && w->base_dilation.at[axis] == 1 &&
           !w->low.at[axis] && !w->high.at[axis];
  case IR_BITCAST: return axis < base_min(ir_rank(op->in[0]), ir_rank(op->out[0]));
  case IR_SLICE:
  case IR_DYNAMIC_SLICE: return ir_dim(op->in[0], axis) == ir_dim(op->out[0], axis);
  case IR_DYNAMIC_UPDATE_SLICE: return ir_dim(op->in[0], axis) == ir_dim(op->in[1], axis);
  default: return ir_has_trait(op, IR_ELEMENTWISE) || op->code == IR_MAP;
  }
}

static void relate_in_place(cpu_axes *a, const ir_op *op) {
  for (int i = 0; i < op->in_count + op->out_count; i++) {
    const ir_value *v = i < op->in_count ? op->in[i] : op->out[i - op->in_count];
    for (int axis = 0; axis < ir_rank(v); axis++)
      if (passes_through(op, axis))
        relate(a, v, axis, op->out[0], axis);
      else
        mix(a, v, axis);
  }
}

/* Two long axes run side by side if as many elements' worth of axes stand before each. */
static void relate_reshaped(cpu_axes *a, const ir_value *x, const ir_value *y) {
  for (int64_t axis = 0, before = 1; axis < ir_rank(x); before *= ir_dim(x, axis++)) {
    int other = 0;
    int64_t passed = 1;
    while (other < ir_rank(y) && (passed < before || ir_dim(y, other) == 1))
      passed *= ir_dim(y, other++);
    if (passed == before && other < ir_rank(y) && ir_dim(x, axis) > 1)
      relate(a, x, axis, y, other);
    else
      mix(a, x, axis);
  }
}

static void relate_reduced(cpu_axes *a, const ir_op *op) {
  for (int operand = 0; operand < (op->code == IR_REDUCE ? op->out_count : 2); operand++) {
    const ir_dims coordinates = fuse_operand_coordinates(op, operand);
    for (int axis = 0; axis < coordinates.len; axis++)
      if (coordinates.at[axis] < ir_rank(op->out[0]))
        relate(a, op->in[operand], axis, op->out[0], coordinates.at[axis]);
      else
        mix(a, op->in[operand], axis);
  }
  for (int i = 1; i < op->out_count; i++) relate_each(a, 1, op->out, op->out + i);
}

/* `windows` is a gather's result, or a scatter's updates. */
static void relate_indexed(cpu_axes *a, const ir_op *op, const ir_value *array,
                           const ir_value *indices, const ir_value *windows) {
  const ir_gather_attrs *g = op->gather;
  const ir_dims dropped = ir_dims_concat(&g->collapsed_axes, &g->operand_batch_axes);
  const ir_dims kept = ir_dims_others(ir_rank(array), &dropped);
  const ir_dims listed = ir_dims_others(ir_rank(windows), &g->window_axes);
  for (int i = 0; i < g->collapsed_axes.len; i++) mix(a, array, g->collapsed_axes.at[i]);
  for (int i = 0; i < g->operand_batch_axes.len; i++)
    relate(a, array, g->operand_batch_axes.at[i], indices, g->index_batch_axes.at[i]);
  for (int i = 0; i < kept.len; i++)
    relate_if(a,
              ir_dim(array, kept.at[i]) == ir_dim(windows, g->window_axes.at[i]) &&
                  ir_dims_find(&g->index_map, kept.at[i]) < 0,
              array, kept.at[i], windows, g->window_axes.at[i]);
  for (int i = 0; i < listed.len; i++) {
    const int axis = i + (i >= g->index_vector_axis);
    relate_if(a, op->code == IR_GATHER || ir_dims_find(&g->index_batch_axes, axis) >= 0, indices,
              axis, windows, listed.at[i]);
  }
  if (g->index_vector_axis < ir_rank(indices)) mix(a, indices, g->index_vector_axis);
}

static void relate_convolved(cpu_axes *a, const ir_op *op) {
  const ir_conv_attrs *conv = op->conv;
  relate_if(a, conv->batch_groups == 1, op->in[0], conv->lhs.batch, op->out[0], conv->out.batch);
  mix_all(a, 1, op->in + 1);
  for (int axis = 0; axis < ir_rank(op->in[0]); axis++) {
    if (axis != conv->lhs.batch) mix(a, op->in[0], axis);
    if (axis != conv->out.batch) mix(a, op->out[0], axis);
  }
}

static void relate_op(cpu_axes *a, const ir_op *op);

static void relate_control(cpu_axes *a, const ir_op *op) {
  const bool is_loop = op->code == IR_WHILE;
  if (is_loop && op != a->loop) relate_each(a, op->out_count, op->out, op->in);
  for (int r = 0; r < op->region_count; r++) {
    const ir_block *block = op->regions[r];
    const bool is_test = is_loop && r == CONDITION;
    relate_each(a, block->args.len, op->out, block->args.at);
    if (!is_test) relate_each(a, op->out_count, op->out, block->results.at);
    IR_FOR_OPS (inner, block)
      if (!is_test || inner != cpu_any_of(op)) relate_op(a, inner);
  }
}

static void relate_op(cpu_axes *a, const ir_op *op) {
  if (op->region_count && !ir_is_control(op)) {
    const ir_values captures = ir_captures(a->arena, op);
    mix_all(a, captures.len, captures.at);
  }
  switch (op->code) {
  case IR_WHILE:
  case IR_IF:
  case IR_CASE: relate_control(a, op); break;
  case IR_BARRIER: relate_each(a, op->out_count, op->out, op->in); break;
  case IR_TRANSPOSE:
    for (int axis = 0; axis < ir_rank(op->out[0]); axis++)
      relate(a, op->out[0], axis, op->in[0], op->axes->axes.at[axis]);
    break;
  case IR_BROADCAST_IN_DIM:
    for (int axis = 0; axis < ir_rank(op->in[0]); axis++)
      if (ir_dim(op->in[0], axis) != 1)
        relate(a, op->in[0], axis, op->out[0], op->axes->axes.at[axis]);
    break;
  case IR_RESHAPE:
    relate_reshaped(a, op->in[0], op->out[0]);
    relate_reshaped(a, op->out[0], op->in[0]);
    break;
  case IR_REDUCE:
  case IR_DOT_GENERAL: relate_reduced(a, op); break;
  case IR_CONVOLUTION: relate_convolved(a, op); break;
  case IR_GATHER: relate_indexed(a, op, op->in[0], op->in[1], op->out[0]); break;
  case IR_SCATTER:
    for (int i = 0; i < op->out_count; i++) {
      relate_indexed(a, op, op->in[i], op->in[op->out_count], op->in[op->out_count + 1 + i]);
      relate_each(a, 1, op->out + i, op->in + i);
      relate_each(a, 1, op->out + i, op->out);
    }
    break;
  default: relate_in_place(a, op);
  }
}

cpu_axes *cpu_relate_axes(base_arena *arena, const ir_op *loop) {
  cpu_axes *a = BASE_NEW(arena, cpu_axes, 1);
  *a = (cpu_axes){arena, loop, .first.arena = arena};
  relate_op(a, loop);
  return a;
}

int cpu_lane_axis(const cpu_lanes *lanes, const ir_value *v) {
  for (int axis = 0; axis < ir_rank(v); axis++)
    if (class_of(lanes->axes, v, axis) == lanes->root) return axis;
  return -1;
}

/* Lanes that have ended */

ir_op *cpu_any_of(const ir_op *loop) {
  const ir_block *test = loop->regions[CONDITION];
  const ir_op *both = ir_defined_by(test->results.at[0], IR_AND);
  for (int i = 0; i < 2; i++) {
    ir_op *any = ir_defined_by(both ? both->in[i] : test->results.at[0], IR_REDUCE);
    if (any && any->block == test && any->out[0]->uses <= 1 && opt_reduce_combine(any) == IR_OR &&
        opt_splat_is(any->in[1], 0))
      return any;
  }
  return NULL;
}

ir_value *cpu_mask_of(const ir_op *loop) {
  return cpu_any_of(loop) ? cpu_any_of(loop)->in[0] : NULL;
}

/* Whether a value of the body is computed from the lanes' state as this one of the test is. */
static bool is_alike(const cpu_lanes *lanes, const ir_op *loop, const ir_value *tested,
                     const ir_value *v, int *budget) {
  if (tested == v || opt_same_elements(tested, v)) return true;
  if (--*budget < 0 || tested->type != v->type) return false;
  const ir_op *a = tested->op, *b = v->op;
  if (!a || !b)
    return tested ==
               loop->regions[CONDITION]->args.at[base_min(tested->index, loop->in_count - 1)] &&
           v == loop->regions[BODY]->args.at[tested->index] && cpu_lane_axis(lanes, v) >= 0;
  if (!opt_same_attrs(a, b) || a->in_count != b->in_count || a->out_count != 1) return false;
  if (a->region_count && (a->code != IR_REDUCE || opt_reduce_combine(a) == IR_OPCODE_COUNT ||
                          opt_reduce_combine(a) != opt_reduce_combine(b)))
    return false;
  for (int i = 0; i < a->in_count; i++)
    if (!is_alike(lanes, loop, a->in[i], b->in[i], budget)) return false;
  return true;
}

static const ir_value *before_spreading(const ir_value *v) {
  while (ir_defined_by(v, IR_BROADCAST_IN_DIM) || ir_defined_by(v, IR_RESHAPE)) v = v->op->in[0];
  return v;
}

bool cpu_is_the_mask(const cpu_lanes *lanes, const ir_op *loop, const ir_value *v) {
  v = before_spreading(v);
  return cpu_lane_axis(lanes, v) >= 0 &&
         is_alike(lanes, loop, before_spreading(cpu_mask_of(loop)), v, &(int){MOST_COMPARISONS});
}

/* Whether a trip leaves the carried value as it is in the lanes that have ended. */
static bool stays_once_ended(const cpu_lanes *lanes, const ir_op *loop, int i) {
  const ir_value *arg = loop->regions[BODY]->args.at[i], *next = loop->regions[BODY]->results.at[i];
  const ir_op *op = next->op;
  if (next == arg) return true;
  if (op && op->code == IR_SELECT)
    return op->in[2] == arg && cpu_is_the_mask(lanes, loop, op->in[0]);
  return op && op->code == IR_AND && (op->in[0] == arg || op->in[1] == arg) &&
         cpu_is_the_mask(lanes, loop, arg);
}

/* The mask must guard some state. Only that shows that it reads nothing but the lanes' own state,
 * and not a counter, which could wake a lane that has ended. */
static bool lanes_stay_ended(const cpu_lanes *lanes, const ir_op *loop) {
  const ir_block *body = loop->regions[BODY];
  bool is_guarded = false;
  for (int i = 0; i < loop->out_count; i++) {
    const bool has_lanes = cpu_lane_axis(lanes, loop->out[i]) >= 0;
    if (has_lanes ? !stays_once_ended(lanes, loop, i) : loop != lanes->loop && loop->out[i]->uses)
      return false;
    is_guarded |= has_lanes && body->results.at[i] != body->args.at[i];
  }
  return is_guarded;
}

static bool may_end_sooner(const cpu_lanes *lanes, const ir_op *op) {
  const ir_value *mask = op->code == IR_WHILE ? cpu_mask_of(op) : NULL;
  if (mask && cpu_lane_axis(lanes, mask) >= 0 && !lanes_stay_ended(lanes, op)) return false;
  for (int r = 0; ir_is_control(op) && r < op->region_count; r++)
    IR_FOR_OPS (inner, op->regions[r])
      if (!may_end_sooner(lanes, inner)) return false;
  return true;
}

cpu_lanes cpu_lanes_along(cpu_axes *a, const ir_value *v, int axis) {
  cpu_lanes lanes = {a, a->loop, .root = class_of(a, v, axis)};
  if (a->members.at[lanes.root].is_mixed) return lanes;
  for (int i = 0; i < a->values.len; i++) { /* an outer product of the lanes has them twice */
    const ir_value *each = a->values.at[i];
    for (int later = ir_rank(each) - 1; later > 0; later--)
      if (class_of(a, each, later) == lanes.root && cpu_lane_axis(&lanes, each) != later)
        return lanes;
  }
  if (may_end_sooner(&lanes, a->loop)) lanes.count = a->members.at[lanes.root].common;
  return lanes;
}

/* The copy */

const ir_type *cpu_type_with_lanes(const cpu_lanes *lanes, ir_module *module, const ir_value *v,
                                   int64_t count) {
  const int axis = cpu_lane_axis(lanes, v);
  if (axis < 0) return v->type;
  ir_dims shape = *ir_shape(v);
  shape.at[axis] = shape.at[axis] / lanes->count * count;
  return ir_tensor_type(module, ir_dtype(v), &shape);
}

typedef struct {
  const cpu_lanes *lanes;
  ir_module *module;
  int64_t count;
  const base_map *captured;
} shrinker;

static void shrink_values(const shrinker *s, int count, ir_value *const *originals,
                          ir_value **copies) {
  for (int i = 0; i < count; i++)
    copies[i]->type = cpu_type_with_lanes(s->lanes, s->module, originals[i], s->count);
}

static void shrink_attrs(const shrinker *s, const ir_op *op, ir_op *copy) {
  if (op->code != IR_SLICE && op->code != IR_GATHER) return;
  const int axis = cpu_lane_axis(s->lanes, op->in[0]);
  if (axis < 0) return;
  if (op->code == IR_SLICE) {
    ir_slice_attrs *slice = base_arena_copy(&s->module->arena, op->slice, 1, sizeof *slice);
    slice->limit.at[axis] = ir_dim(copy->in[0], axis);
    copy->slice = slice;
  } else if (op->gather->slice_sizes.at[axis] > 1) {
    ir_gather_attrs *gather = base_arena_copy(&s->module->arena, op->gather, 1, sizeof *gather);
    gather->slice_sizes.at[axis] = ir_dim(copy->in[0], axis);
    copy->gather = gather;
  }
}

static void shrink(const shrinker *s, const ir_op *op, ir_op *copy) {
  for (int i = 0; i < op->in_count; i++) copy->in[i] = ir_mapped(s->captured, copy->in[i]);
  shrink_attrs(s, op, copy);
  shrink_values(s, op->out_count, op->out, copy->out);
  for (int r = 0; r < op->region_count; r++) {
    const ir_block *block = op->regions[r];
    ir_block *to = copy->regions[r];
    shrink_values(s, block->args.len, block->args.at, to->args.at);
    ir_op *next = to->first;
    for (const ir_op *inner = block->first; inner; inner = inner->next, next = next->next)
      shrink(s, inner, next);
    for (int i = 0; i < to->results.len; i++)
      to->results.at[i] = ir_mapped(s->captured, to->results.at[i]);
  }
}

ir_op *cpu_loop_with_lanes(const cpu_lanes *lanes, ir_builder *b, int64_t count,
                           ir_value *const *in, const base_map *captured) {
  ir_op *copy = ir_clone_with(b, lanes->loop, lanes->loop->in);
  shrink(&(shrinker){lanes, b->module, count, captured}, lanes->loop, copy);
  for (int i = 0; i < copy->in_count; i++) copy->in[i] = in[i];
  return copy;
}
