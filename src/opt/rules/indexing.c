/* Dynamic slices and updates, gathers and scatters become the simplest op that their indices allow.
 */
#include "ir/toolkit/repeats.h"
#include "opt/analysis.h"
#include "opt/match.h"

/* Dynamic slices and updates */

static ir_value *constant_dynamic_slice(opt_context *c, ir_op *op) {
  opt_box box = opt_whole_box(ir_shape(op->out[0]));
  return opt_constant_starts(op, &box.start) ? opt_slice(c->b, op->in[0], &box) : NULL;
}

/* Whether two dynamic slices or updates of equal arrays touch the same elements. */
static bool same_window(const ir_op *a, const ir_op *b) {
  if (opt_window_of(a)->type != opt_window_of(b)->type) return false;
  ir_dims at_a, at_b;
  if (opt_constant_starts(a, &at_a) && opt_constant_starts(b, &at_b))
    return ir_dims_equal(&at_a, &at_b);
  for (int axis = 0; axis < ir_rank(a->in[0]); axis++)
    if (ir_dim(a->in[0], axis) != ir_dim(opt_window_of(a), axis) &&
        !opt_same_elements(a->in[opt_first_start(a) + axis], b->in[opt_first_start(b) + axis]))
      return false;
  return true;
}

static ir_value *read_of_update(opt_context *c, ir_op *op) {
  (void)c;
  const ir_op *update = ir_defined_by(op->in[0], IR_DYNAMIC_UPDATE_SLICE);
  return update && same_window(update, op) ? update->in[1] : NULL;
}

/* Only the axes along which a broadcast varies need the index. */
static ir_value *dynamic_slice_of_broadcast(opt_context *c, ir_op *op) {
  const ir_op *inner = ir_defined_by(op->in[0], IR_BROADCAST_IN_DIM);
  if (!inner) return NULL;
  ir_value *x = inner->in[0], *starts[BASE_MAX_RANK];
  ir_dims sizes = *ir_shape(x);
  for (int axis = 0; axis < sizes.len; axis++) {
    starts[axis] = op->in[1 + inner->axes->axes.at[axis]];
    sizes.at[axis] = base_min(sizes.at[axis], ir_dim(op->out[0], inner->axes->axes.at[axis]));
  }
  if (!ir_dims_equal(&sizes, ir_shape(x))) x = ir_dynamic_slice(c->b, x, starts, &sizes);
  return ir_broadcast_in_dim(c->b, x, ir_shape(op->out[0]), &inner->axes->axes);
}

/* The start without a bound that clamping it to [0, room] makes idle, or NULL. */
static ir_value *without_bound(opt_context *c, const ir_value *start, int64_t room) {
  const ir_op *op = start->op;
  if (op && op->code == IR_RESHAPE) op = op->in[0]->op;
  if (!op) return NULL;
  switch (op->code) {
  case IR_MAXIMUM: return opt_range_of(c, op->in[1]).high <= 0 ? op->in[0] : NULL;
  case IR_MINIMUM: return opt_range_of(c, op->in[1]).low >= room ? op->in[0] : NULL;
  case IR_CLAMP:
    return opt_range_of(c, op->in[0]).high <= 0 && opt_range_of(c, op->in[2]).low >= room
               ? op->in[1]
               : NULL;
  default: return NULL;
  }
}

/* The op clamps its starts itself. */
static bool clamped_start(opt_context *c, ir_op *op) {
  if (op->code != IR_DYNAMIC_SLICE && op->code != IR_DYNAMIC_UPDATE_SLICE) return false;
  bool changed = false;
  for (int axis = 0; axis < ir_rank(op->in[0]); axis++) {
    int64_t room = ir_dim(op->in[0], axis) - ir_dim(opt_window_of(op), axis);
    ir_value *start = without_bound(c, op->in[opt_first_start(op) + axis], room);
    if (!start) continue;
    opt_set_operand(c, op, opt_first_start(op) + axis, ir_reshape(c->b, start, &IR_NO_DIMS));
    changed = true;
  }
  return changed;
}

/* An update of everything, of nothing, or with what is there already. */
static ir_value *idle_update(opt_context *c, ir_op *op) {
  (void)c;
  ir_value *x = op->in[0], *update = op->in[1];
  if (update->type == x->type) return update;
  if (ir_count(update) == 0 || (ir_as_splat(x) && opt_same_elements(x, update))) return x;
  const ir_op *read = update->op;
  if (!read || read->in_count == 0 || read->in[0] != x) return NULL;
  if (read->code == IR_DYNAMIC_SLICE) return same_window(read, op) ? x : NULL;
  opt_box box = opt_whole_box(ir_shape(update));
  if (read->code != IR_SLICE || !opt_constant_starts(op, &box.start)) return NULL;
  opt_box source = opt_box_of(read);
  return ir_dims_equal(&source.start, &box.start) && ir_dims_all(&source.stride, 1) ? x : NULL;
}

static ir_value *overwritten_update(opt_context *c, ir_op *op) {
  const ir_op *inner = opt_sole(op->in[0], IR_DYNAMIC_UPDATE_SLICE, op);
  if (!inner || !same_window(inner, op)) return NULL;
  return ir_dynamic_update_slice(c->b, inner->in[0], op->in[1], op->in + 2);
}

/* Whether this is the only update of a chain, at constant starts. Chains are merged first. */
static bool is_lone_update(opt_context *c, const ir_op *op, ir_dims *starts) {
  const ir_op *user = opt_only_user(c, op->out[0]);
  if (ir_defined_by(op->in[0], op->code) ||
      (user && user->code == op->code && user->in[0] == op->out[0]))
    return false;
  return ir_count(op->in[1]) > 0 && opt_constant_starts(op, starts) && !opt_waits_a_round(c);
}

static ir_value *update_to_pad(opt_context *c, ir_op *op) {
  ir_pad_attrs pad = ir_no_padding(ir_rank(op->out[0]));
  if (!ir_as_splat(op->in[0]) || !is_lone_update(c, op, &pad.low)) return NULL;
  for (int axis = 0; axis < pad.low.len; axis++)
    pad.high.at[axis] = ir_dim(op->in[0], axis) - ir_dim(op->in[1], axis) - pad.low.at[axis];
  return ir_pad(c->b, op->in[1], opt_resized(c->b, op->in[0], &IR_NO_DIMS), &pad);
}

/* Only where nothing could have run in place: the array is tiny, or a concatenation itself. */
static ir_value *update_to_concatenate(opt_context *c, ir_op *op) {
  enum { TINY = 64 }; /* elements: a few vectors, whose copy costs next to nothing */
  ir_value *x = op->in[0], *update = op->in[1];
  int axis = -1;
  for (int i = 0; i < ir_rank(x); i++) {
    if (ir_dim(update, i) == ir_dim(x, i)) continue;
    if (axis >= 0) return NULL;
    axis = i;
  }
  ir_dims starts;
  if (axis < 0 || (ir_count(x) > TINY && !opt_sole(x, IR_CONCATENATE, op)) ||
      !is_lone_update(c, op, &starts))
    return NULL;
  ir_value *parts[3];
  int count = 0;
  int64_t end = starts.at[axis] + ir_dim(update, axis);
  if (starts.at[axis] > 0) parts[count++] = ir_slice_axis(c->b, x, axis, 0, starts.at[axis]);
  parts[count++] = update;
  if (end < ir_dim(x, axis)) parts[count++] = ir_slice_axis(c->b, x, axis, end, ir_dim(x, axis));
  return ir_concatenate(c->b, count, parts, axis);
}

/* Gathers and scatters. The "batch" is a gather's result or a scatter's updates. */

static const ir_value *batch_of(const ir_op *op) {
  return op->code == IR_GATHER ? op->out[0] : op->in[2];
}

/* The value that holds one component of the index vectors, and its position there. */
static const ir_value *component_of(const ir_op *op, int component, int64_t *position) {
  const ir_value *indices = op->in[1];
  int axis = (int)op->gather->index_vector_axis;
  *position = component;
  for (int depth = 0; depth < 4 && indices->op && axis < ir_rank(indices); depth++) {
    const ir_op *maker = indices->op;
    if (maker->code == IR_CONCATENATE && maker->axis->axis == axis) {
      int part = 0;
      while (*position >= ir_dim(maker->in[part], axis))
        *position -= ir_dim(maker->in[part++], axis);
      indices = maker->in[part];
    } else if (maker->code == IR_PAD && !maker->pad->interior.at[axis]) {
      for (int other = 0; other < ir_rank(indices); other++)
        if (other != axis && opt_pads_axis(maker->pad, other)) return indices;
      *position -= maker->pad->low.at[axis];
      indices = maker->in[*position < 0 || *position >= ir_dim(maker->in[0], axis)];
    } else {
      break;
    }
  }
  return indices;
}

/* The elements that a gather or scatter touches, where those form a box. */
typedef struct {
  opt_box box;
  ir_dims to_axes; /* the batch's axis for each of the operand's, or -1 where the box has size 1 */
  ir_dims reversed;
} pattern;

/* The window at index 0. */
static pattern window_pattern(const ir_op *op) {
  const ir_gather_attrs *attrs = op->gather;
  int rank = ir_rank(op->in[0]);
  ir_dims ones = ir_dims_filled(rank, 1);
  pattern p = {opt_whole_box(&ones), ir_dims_filled(rank, -1), {0}};
  ir_dims dropped = ir_dims_concat(&attrs->collapsed_axes, &attrs->operand_batch_axes);
  ir_dims kept = ir_dims_others(rank, &dropped);
  for (int i = 0; i < kept.len; i++) {
    p.to_axes.at[kept.at[i]] = attrs->window_axes.at[i];
    p.box.size.at[kept.at[i]] = ir_dim(batch_of(op), attrs->window_axes.at[i]);
  }
  return p;
}

/* Widens the pattern along one axis of the operand, whose index is `affine`. That may follow one
 * axis of the batch, which no other index follows. */
static bool add_index(const ir_op *op, int axis, const ir_affine *affine, pattern *p) {
  ir_dims batch_axes = ir_dims_others(ir_rank(batch_of(op)), &op->gather->window_axes);
  p->box.start.at[axis] = affine->base;
  for (int i = 0; i < batch_axes.len; i++) {
    int64_t step = affine->step[i + (i >= op->gather->index_vector_axis)];
    int64_t size = ir_dim(batch_of(op), batch_axes.at[i]);
    if (step == 0 || size == 1) continue;
    if (p->box.size.at[axis] != 1 || ir_dims_find(&p->to_axes, batch_axes.at[i]) >= 0) return false;
    p->to_axes.at[axis] = batch_axes.at[i];
    p->box.size.at[axis] = size;
    p->box.stride.at[axis] = step < 0 ? -step : step;
    if (step < 0) ir_dims_push(&p->reversed, axis);
    if (step < 0) p->box.start.at[axis] += step * (size - 1);
  }
  return p->box.start.at[axis] >= 0 && opt_box_last(&p->box, axis) < ir_dim(op->in[0], axis);
}

static bool find_pattern(const ir_op *op, pattern *p) {
  const ir_gather_attrs *attrs = op->gather;
  if (ir_count(op->in[0]) == 0 || ir_count(batch_of(op)) == 0) return false;
  *p = window_pattern(op);
  ir_affine affine;
  for (int i = 0; i < attrs->index_map.len; i++) {
    int64_t position;
    const ir_value *component = component_of(op, i, &position);
    if (!ir_affine_of(component, (int)attrs->index_vector_axis, position, &affine) ||
        !add_index(op, (int)attrs->index_map.at[i], &affine, p))
      return false;
  }
  for (int i = 0; i < attrs->operand_batch_axes.len; i++) {
    affine = (ir_affine){0};
    affine.step[attrs->index_batch_axes.at[i]] = 1;
    if (!add_index(op, (int)attrs->operand_batch_axes.at[i], &affine, p)) return false;
  }
  return true;
}

static ir_value *regular_gather(opt_context *c, ir_op *op) {
  pattern p;
  if (!find_pattern(op, &p)) return NULL;
  ir_value *picked = ir_reverse(c->b, opt_slice(c->b, op->in[0], &p.box), &p.reversed);
  return opt_spread(c->b, picked, ir_shape(op->out[0]), &p.to_axes);
}

/* Combines one window of x with `values`; IR_OPCODE_COUNT overwrites it. */
static ir_value *update_window(ir_builder *b, ir_value *x, ir_opcode combine, ir_value *values,
                               ir_value *const *starts) {
  if (combine != IR_OPCODE_COUNT)
    values = ir_binary(b, combine, ir_dynamic_slice(b, x, starts, ir_shape(values)), values);
  return ir_dynamic_update_slice(b, x, values, starts);
}

static ir_value *regular_scatter(opt_context *c, ir_op *op) {
  pattern p;
  ir_opcode combine;
  if (!opt_scatter_combine(op, &combine) || !find_pattern(op, &p)) return NULL;
  ir_value *updates = op->in[2], *starts[BASE_MAX_RANK];
  if (ir_dims_product(&p.box.size) != ir_count(updates) || !ir_dims_all(&p.box.stride, 1))
    return NULL;
  ir_dims axes = *ir_shape(updates);
  for (int i = 0; i < axes.len; i++) axes.at[i] = ir_dims_find(&p.to_axes, i);
  updates = ir_reverse(c->b, opt_spread(c->b, updates, &p.box.size, &axes), &p.reversed);
  for (int axis = 0; axis < p.box.start.len; axis++)
    starts[axis] = ir_integer(c->b, ir_scalar_type(c->b->module, BASE_I64), p.box.start.at[axis]);
  return update_window(c->b, op->in[0], combine, updates, starts);
}

static bool has_one_window(const ir_op *op, const pattern *p) {
  return ir_count(op->in[0]) > 0 && ir_count(batch_of(op)) > 0 &&
         ir_count(batch_of(op)) == ir_dims_product(&p->box.size);
}

static void single_index_starts(ir_builder *b, const ir_op *op, ir_value **starts) {
  ir_value *zero = ir_scalar(b, ir_dtype(op->in[1]), 0), *vector = ir_flatten(b, op->in[1]);
  for (int axis = 0; axis < ir_rank(op->in[0]); axis++) {
    int i = ir_dims_find(&op->gather->index_map, axis);
    starts[axis] = i < 0 ? zero : ir_reshape(b, ir_slice_axis(b, vector, 0, i, i + 1), &IR_NO_DIMS);
  }
}

static ir_value *single_gather(opt_context *c, ir_op *op) {
  pattern p = window_pattern(op);
  if (!has_one_window(op, &p)) return NULL;
  ir_value *starts[BASE_MAX_RANK];
  single_index_starts(c->b, op, starts);
  return ir_reshape(c->b, ir_dynamic_slice(c->b, op->in[0], starts, &p.box.size),
                    ir_shape(op->out[0]));
}

/* An update would clamp an index that a scatter drops, so it must be known to be in range. */
static ir_value *single_scatter(opt_context *c, ir_op *op) {
  ir_opcode combine;
  if (!opt_scatter_combine(op, &combine)) return NULL;
  pattern p = window_pattern(op);
  if (!has_one_window(op, &p)) return NULL;
  for (int i = 0; i < op->gather->index_map.len; i++) {
    int64_t position, axis = op->gather->index_map.at[i];
    ir_range room = {0, ir_dim(op->in[0], axis) - p.box.size.at[axis]};
    if (!ir_within(opt_range_of(c, component_of(op, i, &position)), room)) return NULL;
  }
  ir_value *starts[BASE_MAX_RANK];
  single_index_starts(c->b, op, starts);
  return update_window(c->b, op->in[0], combine, ir_reshape(c->b, op->in[2], &p.box.size), starts);
}

/* No updates, or ones that change nothing. */
static ir_value *idle_scatter(opt_context *c, ir_op *op) {
  ir_opcode combine;
  if (!opt_scatter_combine(op, &combine)) return NULL;
  bool idle = ir_count(op->in[2]) == 0 ||
              (combine != IR_OPCODE_COUNT && opt_is_neutral(c, combine, op->in[2]));
  return idle ? op->in[0] : NULL;
}

/* x + update(zeros, u) → update(x, slice(x) + u), which is as much work as u, and runs in place. So
 * for a pad that is nearly all zeros; and x + scatter(zeros, u) → scatter(x, u). */
static ir_value *add_of_sparse(opt_context *c, ir_op *op) {
  for (int side = 1; side >= 0; side--) {
    const ir_op *sparse = op->in[side]->op;
    ir_value *x = op->in[!side];
    ir_opcode combine;
    if (!sparse || op->in[side]->uses != 1 || sparse->block != op->block) continue;
    if (sparse->code == IR_DYNAMIC_UPDATE_SLICE && opt_adds_nothing(c, sparse->in[0], x))
      return update_window(c->b, x, IR_ADD, sparse->in[1], sparse->in + 2);
    if (sparse->code == IR_SCATTER && opt_adds_nothing(c, sparse->in[0], x) &&
        opt_scatter_combine(sparse, &combine) && combine == IR_ADD &&
        (ir_has_no_repeats(sparse) || opt_obeys_algebra(c, x)))
      return ir_scatter(c->b, IR_ADD, x, sparse->in[1], sparse->in[2], sparse->gather);
    if (!opt_sole_pad(op->in[side], op) || !opt_adds_nothing(c, sparse->in[1], x) ||
        !ir_dims_all(&sparse->pad->interior, 0) || ir_count(sparse->in[0]) > ir_count(x) / 64 ||
        opt_waits_a_round(c))
      continue;
    opt_box box = opt_unpadded_box(sparse);
    return opt_update_at(c->b, x, ir_add(c->b, opt_slice(c->b, x, &box), sparse->in[0]),
                         &box.start);
  }
  return NULL;
}

/* x[i] + y[i] → (x + y)[i], where i repeats the elements */
static ir_value *pair_of_gathers(opt_context *c, ir_op *op) {
  if (op->in_count != 2) return NULL;
  const ir_op *x = opt_sole(op->in[0], IR_GATHER, op), *y = opt_sole(op->in[1], IR_GATHER, op);
  if (!x || !y || x->in[1] != y->in[1] || x->in[0]->type != y->in[0]->type ||
      !opt_same_attrs(x, y) || ir_count(x->in[0]) >= ir_count(op->out[0]))
    return NULL;
  ir_value *both = ir_elementwise_like(c->b, op, (ir_value *[]){x->in[0], y->in[0]});
  return ir_gather(c->b, both, x->in[1], x->gather);
}

static const opt_rule rules[] = {
    {"constant_dynamic_slice", IR_DYNAMIC_SLICE, OPT_EXACT, .rewrite = constant_dynamic_slice},
    {"read_of_update", IR_DYNAMIC_SLICE, OPT_EXACT, .rewrite = read_of_update},
    {"dynamic_slice_of_broadcast", IR_DYNAMIC_SLICE, OPT_EXACT,
     .rewrite = dynamic_slice_of_broadcast},
    {"clamped_start", OPT_ANY, OPT_EXACT, .edit = clamped_start},
    {"idle_update", IR_DYNAMIC_UPDATE_SLICE, OPT_EXACT, .rewrite = idle_update},
    {"overwritten_update", IR_DYNAMIC_UPDATE_SLICE, OPT_EXACT, .rewrite = overwritten_update},
    {"update_to_pad", IR_DYNAMIC_UPDATE_SLICE, OPT_EXACT, .rewrite = update_to_pad},
    {"update_to_concatenate", IR_DYNAMIC_UPDATE_SLICE, OPT_EXACT, .rewrite = update_to_concatenate},
    {"regular_gather", IR_GATHER, OPT_EXACT, .rewrite = regular_gather},
    {"single_gather", IR_GATHER, OPT_EXACT, .rewrite = single_gather},
    {"pair_of_gathers", OPT_ELEMENTWISE, OPT_EXACT, .rewrite = pair_of_gathers},
    {"idle_scatter", IR_SCATTER, OPT_EXACT, .rewrite = idle_scatter},
    {"regular_scatter", IR_SCATTER, OPT_EXACT, .rewrite = regular_scatter},
    {"single_scatter", IR_SCATTER, OPT_EXACT, .rewrite = single_scatter},
    {"add_of_sparse", IR_ADD, OPT_EXACT, .rewrite = add_of_sparse},
    {"add_of_sparse_fast", IR_ADD, OPT_FAST_MATH, .rewrite = add_of_sparse},
};
OPT_DEFINE_GROUP(indexing, rules);
