/* Gives each thread a few lanes of a loop, for all its trips.
 *
 * The kernels of a batched loop are often too small to share among threads, since handing out work
 * and moving an array to another core each take microseconds. But if the loop has lanes (lanes.c),
 * its threads need never meet. The lanes fall into groups, and a function runs the loop for one:
 *
 *   h: [16, 128] = while … h = tanh(dot(h, w))
 *
 *   group(h: [8, 128], w) = while … h = tanh(dot(h, w))
 *   h = reshape(batch(group, reshape(h, [2, 8, 128]), broadcast(w)))
 *
 * That function is compiled as a program for one thread, and the `batch` op calls it once for each
 * group. If the groups do not divide the lanes, the last one repeats a few of the first.
 *
 * The number of groups depends on the shapes alone, so no result depends on that of the threads. */
#include "cpu/prepare/lanes.h"
#include "cpu/prepare/prepare.h"

#include "fuse/eval.h"
#include "ir/fault.h"
#include "ir/toolkit/counter.h"
#include "opt/match.h"

#include <math.h>

/* Work is counted in instructions on vectors of 32 bytes. */
enum {
  VECTOR_BYTES = 32,
  USUAL_TRIPS = 8,         /* of a loop whose count is not known */
  LEAST_WORK = 300000,     /* of the whole loop, for which it is worth waking threads */
  MOST_TRIP_WORK = 250000, /* of one group; threads can share out the kernels of a heavier one */
  MOST_GROUPS = 64,
  MOST_BYTES = 1 << 25, /* of the arrays with lanes, which may each be copied once */
  MOST_OPS = 20000,
  MOST_NESTING = 3, /* of the loops that are looked at, each of which is walked once for each */
};
/* How much the work may grow in all, for a second thread and for more. */
static const double FIRST_WASTE = 1.2, FURTHER_WASTE = 1.04;

typedef struct {
  ir_module *module;
  base_map replaced;
  base_map stacks; /* of such a replacement, the groups that it joins */
  bool ignores_cost;
} grouper;

/* The cost */

typedef struct {
  const cpu_lanes *lanes;
  int64_t each; /* lanes in a group */
} estimate;

static double elements_of(const estimate *e, const ir_value *v) {
  const bool shrinks = cpu_lane_axis(e->lanes, v) >= 0;
  return (double)ir_count(v) * (shrinks ? (double)e->each / (double)e->lanes->count : 1);
}

static double trips_of(const ir_op *op) {
  const int64_t trips = op->code == IR_WHILE ? ir_trip_count(op) : 1;
  return trips < 0 ? USUAL_TRIPS : (double)trips;
}

static double work_of(const estimate *e, const ir_op *op);

static double work_inside(const estimate *e, const ir_op *op) {
  double work = 0;
  for (int r = 0; r < op->region_count; r++)
    IR_FOR_OPS (inner, op->regions[r]) work += work_of(e, inner);
  return work;
}

/* A tiny value takes an instruction for each element, and a kernel's loop takes time to get going.
 * A product loads a factor that all groups share from the second-level cache, or from further away.
 */
static double work_of(const estimate *e, const ir_op *op) {
  enum { IDLE_VECTORS = 2, NEAR_BYTES = 400 << 10, FAR_COST = 8, SORT_COST = 16 };
  if (ir_is_control(op)) return trips_of(op) * work_inside(e, op);
  if (op->code == IR_CONSTANT || fuse_is_view(op) || ir_is_fault(op)) return 0;
  const bool writes_part = op->code == IR_DYNAMIC_UPDATE_SLICE || op->code == IR_SCATTER;
  const ir_value *v =
      writes_part ? op->in[op->code == IR_SCATTER ? op->in_count - 1 : 1] : op->out[0];
  const double share = (double)base_max(base_dtype_bytes(ir_dtype(v)), 4) / VECTOR_BYTES;
  const double points = elements_of(e, v);
  if (!fuse_is_reduction(op) || ir_scan_axis(op) >= 0)
    return (points <= CPU_TINY ? points : ceil(points * share) + IDLE_VECTORS) *
           (ir_has_trait(op, IR_ELEMENTWISE)            ? fuse_element_cost(op)
            : op->code == IR_SORT || op->code == IR_FFT ? SORT_COST
                                                        : 2);
  const ir_dims summed = fuse_reduced_sizes(op);
  double work = points * (1 + share * (double)ir_dims_product(&summed));
  for (int i = 0; i < op->in_count; i++)
    if (cpu_lane_axis(e->lanes, op->in[i]) < 0)
      work += (double)ir_count(op->in[i]) * share *
              (ir_type_bytes(op->in[i]->type) > NEAR_BYTES ? FAR_COST : 2.5);
  return work;
}

/* What an earlier loop has left in groups needs no copy. */
static int64_t bytes_to_copy(const grouper *g, const cpu_lanes *lanes, int count,
                             ir_value *const *values) {
  int64_t bytes = 0;
  for (int i = 0; i < count; i++)
    if (cpu_lane_axis(lanes, values[i]) >= 0 && !base_map_get(&g->replaced, values[i]))
      bytes += base_min(ir_type_bytes(values[i]->type), MOST_BYTES + 1);
  return bytes;
}

/* The most groups that waste little work; or 1. */
static int64_t count_groups(const grouper *g, const cpu_lanes *lanes, const ir_values *captures) {
  enum { BYTES_FOR_WORK = 2 }; /* so that the copies take a small part of the time */
  const ir_op *loop = lanes->loop;
  const double trip = work_inside(&(estimate){lanes, lanes->count}, loop);
  const double work = trip * trips_of(loop);
  const int64_t bytes = bytes_to_copy(g, lanes, loop->out_count, loop->out) +
                        bytes_to_copy(g, lanes, captures->len, captures->at);
  if (work < LEAST_WORK || bytes > MOST_BYTES || (double)bytes > BYTES_FOR_WORK * work) return 1;
  const bool has_stragglers = cpu_mask_of(loop) && lanes->count >= CPU_LANES_FOR_STRAGGLERS;
  const int64_t most = lanes->count / (has_stragglers ? CPU_LANES_FOR_STRAGGLERS : 1);
  int64_t groups = 1;
  for (int64_t more = 2; more <= base_min(most, MOST_GROUPS); more *= 2) {
    const double own = work_inside(&(estimate){lanes, base_ceil_div(lanes->count, more)}, loop);
    if (own * (double)more > trip * (more == 2 ? FIRST_WASTE : FURTHER_WASTE)) break;
    groups = more;
  }
  return trip / (double)groups > MOST_TRIP_WORK ? 1 : groups;
}

/* The function and its call */

typedef struct {
  grouper *g;
  const cpu_lanes *lanes;
  int64_t groups, each;
  ir_builder outside, inside;
  ir_values operands;
} outliner;

/* x with a first axis for the groups, each of which has `size` along x's `axis`. If x is a product
 * that only the loop reads, as the inputs of a recurrent layer are, a factor is stacked instead.
 * Each thread then computes what it will read. */
static ir_value *stacked(outliner *o, ir_value *x, int axis, int64_t size, int steps) {
  ir_builder *b = &o->outside;
  const ir_op *op = steps && axis && x->uses == 1 && ir_block_of(x) == b->block ? x->op : NULL;
  if (op && ir_has_trait(op, IR_ELEMENTWISE)) {
    ir_value *in[3];
    for (int i = 0; i < op->in_count; i++) in[i] = stacked(o, op->in[i], axis, size, steps - 1);
    return ir_elementwise_like(b, op, in);
  }
  if (op && op->code == IR_DOT_GENERAL && !op->dot->lhs_batch.len &&
      op->dot->lhs_contract.len == 1 && axis < op->dot->lhs_contract.at[0] &&
      ir_rank(op->in[0]) < BASE_MAX_RANK - 1) {
    ir_dot_attrs attrs = *op->dot;
    attrs.lhs_contract.at[0]++;
    return ir_dot_general(b, stacked(o, op->in[0], axis, size, 0), op->in[1], &attrs, ir_dtype(x));
  }
  ir_dims shape = ir_with_leading(o->groups, ir_shape(x));
  shape.at[1 + axis] = size;
  ir_value *earlier = base_map_get(&o->g->stacks, x);
  if (earlier && ir_dims_equal(ir_shape(earlier), &shape)) return earlier;
  if (ir_defined_by(x, IR_BROADCAST_IN_DIM) && ir_dims_find(&x->op->axes->axes, axis) < 0) {
    const ir_dims axes = ir_dims_shifted(&x->op->axes->axes);
    return ir_broadcast_in_dim(b, x->op->in[0], &shape, &axes);
  }
  const int64_t missing = o->groups * size - ir_dim(x, axis);
  if (missing)
    x = ir_concatenate(b, 2, (ir_value *[]){x, ir_slice_axis(b, x, axis, 0, missing)}, axis);
  return ir_stack_pieces(b, x, axis, o->groups);
}

/* What stands for x in the function. Constants are made there, to be known there. */
static ir_value *passed(outliner *o, ir_value *x, const ir_value *like) {
  ir_module *module = o->g->module;
  const ir_type *own = cpu_type_with_lanes(o->lanes, module, like, o->each);
  if (ir_as_splat(x) || (ir_defined_by(x, IR_CONSTANT) && own == x->type))
    return ir_rebuild(&o->inside, x->op, NULL, (ir_changes){.types = &own})->out[0];
  enum { MOST_STEPS = 3 };
  const int axis = cpu_lane_axis(o->lanes, like);
  const ir_dims shape = ir_with_leading(o->groups, &own->shape);
  ir_push(&o->outside, &o->operands,
          axis < 0 ? ir_broadcast(&o->outside, x, &shape)
                   : stacked(o, x, axis, own->shape.at[axis], MOST_STEPS));
  return ir_block_add_arg(module, o->inside.block, own);
}

static ir_value *joined(outliner *o, ir_value *stack, const ir_value *like) {
  ir_builder *b = &o->outside;
  const int axis = cpu_lane_axis(o->lanes, like);
  if (axis < 0) return ir_reshape(b, ir_slice_axis(b, stack, 0, 0, 1), ir_shape(like));
  ir_value *whole = ir_slice_axis(b, ir_join_pieces(b, stack, axis), axis, 0, ir_dim(like, axis));
  base_map_set(&o->g->stacks, whole, stack);
  return whole;
}

static void split(grouper *g, ir_op *loop, const cpu_lanes *lanes, const ir_values *captures,
                  int64_t groups) {
  ir_func *func = ir_func_new(g->module, "group");
  outliner o = {g,
                lanes,
                groups,
                base_ceil_div(lanes->count, groups),
                ir_builder_before(g->module, loop),
                .inside = {g->module, func->body, NULL, loop->loc}};
  base_map captured = {.arena = g->replaced.arena};
  for (int i = 0; i < captures->len; i++)
    base_map_set(&captured, captures->at[i],
                 passed(&o, ir_mapped(&g->replaced, captures->at[i]), captures->at[i]));
  ir_value **in = ir_new_values(&o.inside, loop->in_count);
  for (int i = 0; i < loop->in_count; i++) in[i] = passed(&o, loop->in[i], loop->out[i]);
  const ir_op *copy = cpu_loop_with_lanes(lanes, &o.inside, o.each, in, &captured);
  for (int i = 0; i < loop->out_count; i++)
    if (loop->out[i]->uses) ir_block_add_result(g->module, func->body, copy->out[i]);
  const ir_call_attrs call = {func, .batch_shape = IR_DIMS(groups)};
  ir_value **stack =
      ir_build(&o.outside, &(ir_spec){IR_BATCH, o.operands.len, func->body->results.len,
                                      .in = o.operands.at, .attrs = &call})
          ->out;
  for (int i = 0; i < loop->out_count; i++)
    if (loop->out[i]->uses)
      base_map_set(&g->replaced, loop->out[i], joined(&o, *stack++, loop->out[i]));
  ir_op_unlink(loop);
}

/* Which loops */

/* A group can report no failure but a check's, and a user's function may not expect threads. A
 * check is of one number, which the lanes cannot have reached unless they are mixed. */
static bool has_custom_call(const ir_op *op) {
  for (int r = 0; r < op->region_count; r++)
    IR_FOR_OPS (inner, op->regions[r])
      if (has_custom_call(inner)) return true;
  return (op->code == IR_CUSTOM_CALL && !ir_is_fault(op)) || op->code == IR_CHOLESKY ||
         op->code == IR_TRIANGULAR_SOLVE;
}

/* The groups of a masked loop take different numbers of trips. */
static bool counts_trips(const cpu_lanes *lanes) {
  const ir_op *loop = lanes->loop;
  const ir_value *mask = cpu_mask_of(loop);
  for (int i = 0; mask && cpu_lane_axis(lanes, mask) >= 0 && i < loop->out_count; i++)
    if (loop->out[i]->uses && cpu_lane_axis(lanes, loop->out[i]) < 0) return true;
  return false;
}

static bool has_odd_type(int count, ir_value *const *values) {
  for (int i = 0; i < count; i++)
    if (ir_rank(values[i]) >= BASE_MAX_RANK - 1 || !ir_count(values[i]) || values[i]->type->token ||
        ir_is_complex(values[i]))
      return true;
  return false;
}

/* Tries each axis of the largest array that the loop gives. */
static bool try_to_split(grouper *g, ir_op *loop) {
  const ir_value *largest = NULL;
  for (int i = 0; i < loop->out_count; i++)
    if (loop->out[i]->uses && ir_count(loop->out[i]) > (largest ? ir_count(largest) : CPU_TINY))
      largest = loop->out[i];
  if (!largest || has_custom_call(loop) || ir_count_ops(loop->regions[1]) > MOST_OPS) return false;
  const ir_values captures = ir_captures(g->replaced.arena, loop);
  if (has_odd_type(loop->out_count, loop->out) || has_odd_type(captures.len, captures.at))
    return false;
  cpu_axes *axes = cpu_relate_axes(g->replaced.arena, loop);
  for (int axis = 0; axis < ir_rank(largest); axis++) {
    const cpu_lanes lanes = cpu_lanes_along(axes, largest, axis);
    if (lanes.count < 2 || counts_trips(&lanes)) continue;
    const int64_t groups =
        g->ignores_cost ? base_min(lanes.count, 3) : count_groups(g, &lanes, &captures);
    if (groups == 1) continue;
    split(g, loop, &lanes, &captures, groups);
    return true;
  }
  return false;
}

static void split_loops(grouper *g, ir_block *block, int nesting) {
  IR_FOR_OPS (op, block) {
    for (int i = 0; i < op->in_count; i++) op->in[i] = ir_mapped(&g->replaced, op->in[i]);
    const bool is_loop = op->code == IR_WHILE;
    if (is_loop && nesting < MOST_NESTING && try_to_split(g, op)) continue;
    /* Groups inside a masked loop would hide its lanes, and its stragglers would get no copy. */
    const ir_value *mask = is_loop ? cpu_mask_of(op) : NULL;
    const bool looks_inside =
        ir_is_control(op) && !(mask && ir_count(mask) >= CPU_LANES_FOR_STRAGGLERS);
    for (int r = 0; r < op->region_count; r++)
      split_loops(g, op->regions[r], looks_inside ? nesting + is_loop : MOST_NESTING);
  }
  for (int i = 0; i < block->results.len; i++)
    block->results.at[i] = ir_mapped(&g->replaced, block->results.at[i]);
}

bool cpu_group_lanes(ir_module *module, ir_func *func, bool ignores_cost) {
  base_arena *arena = base_temp_open();
  grouper g = {module, {.arena = arena}, {.arena = arena}, ignores_cost};
  ir_count_uses(func->body);
  split_loops(&g, func->body, 0);
  if (g.replaced.len) opt_clean(module, func);
  base_temp_close(arena);
  return g.replaced.len;
}
