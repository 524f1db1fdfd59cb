/* Splits arrays with a short axis, as that of points in space is, into an array for each component.
 *
 * The components share one domain, so that their work fuses, and vectors lie along a long axis. A
 * split array is a concatenation of its components, which its readers see through, so that it is
 * built only if something needs it whole. Splitting starts where the program stacks components or
 * broadcasts over a short last axis: other elementwise work runs through memory in order. */
#include "cpu/prepare/prepare.h"

#include "ir/toolkit/loop.h"
#include "lower/expand/expand.h"
#include "opt/match.h"

enum {
  WHOLE = -1,
  USUAL_VECTOR_BYTES = 32, /* of AVX2 */
  MOST_COMPONENTS = 32,    /* a limit on the code, which is copied for each; not measured */
};

/* A component may be split again along another axis, so the short axes' sizes multiply. */
static bool has_few_components(const ir_value *x) {
  int64_t count = 1;
  for (int axis = 0; axis < ir_rank(x) && count <= MOST_COMPONENTS; axis++)
    if (ir_dim(x, axis) <= CPU_MOST_PARTS) count *= ir_dim(x, axis);
  return count <= MOST_COMPONENTS;
}

static bool is_short(const ir_value *x, int axis) {
  int64_t size = ir_dim(x, axis);
  return size > 1 && size <= CPU_MOST_PARTS && ir_count(x) / size > CPU_TINY &&
         has_few_components(x);
}

/* The axis along which x is split, or WHOLE. */
static int split_axis(const ir_value *x) {
  const ir_op *op = ir_defined_by(x, IR_CONCATENATE);
  int axis = op ? (int)op->axis->axis : WHOLE;
  if (!op || !is_short(x, axis)) return WHOLE;
  for (int i = 0; i < op->in_count; i++)
    if (ir_dim(op->in[i], axis) != 1) return WHOLE;
  return axis;
}

/* A component keeps the axis, with size 1. */
static ir_value *component(ir_builder *b, ir_value *x, int axis, int64_t index) {
  ir_dims shape = *ir_shape(x);
  shape.at[axis] = 1;
  if (split_axis(x) == axis) return x->op->in[index];
  if (fuse_is_splat(x)) return opt_resized(b, x, &shape);
  const ir_op *spread = ir_defined_by(x, IR_BROADCAST_IN_DIM);
  if (!spread) return ir_slice_axis(b, x, axis, index, index + 1);
  ir_value *from = spread->in[0];
  int own = ir_dims_find(&spread->axes->axes, axis);
  if (own >= 0 && ir_dim(from, own) > 1) from = ir_slice_axis(b, from, own, index, index + 1);
  return ir_broadcast_in_dim(b, from, &shape, &spread->axes->axes);
}

/* Applies the op to each component of its first `arrays` operands. */
static ir_value *by_components(ir_builder *b, const ir_op *op, int arrays, int axis, int to_axis) {
  ir_value *parts[CPU_MOST_PARTS];
  ir_value **in = base_arena_copy(&b->module->arena, op->in, op->in_count, sizeof *in);
  int count = (int)ir_dim(op->in[0], axis);
  for (int index = 0; index < count; index++) {
    for (int i = 0; i < arrays; i++) in[i] = component(b, op->in[i], axis, index);
    ir_block *body = op->code == IR_REDUCE
                         ? ir_binary_region(b, fuse_reduction_opcode(op), ir_dtype(in[0]))
                         : NULL;
    parts[index] = op->code == IR_CONVERT
                       ? ir_convert(b, in[0], ir_dtype(op->out[0]))
                       : ir_rebuild(b, op, in, (ir_changes){.regions = &body})->out[0];
  }
  return ir_concatenate(b, count, parts, to_axis);
}

static int first_split_axis(const ir_op *op) {
  for (int i = 0; i < op->in_count; i++)
    if (split_axis(op->in[i]) != WHOLE) return split_axis(op->in[i]);
  return WHOLE;
}

/* Whether a vector along the last axis would be half empty, or nearly. Narrower elements, such as a
 * mask, share their loops with those of 4 bytes. */
static bool wastes_lanes(const ir_value *x) {
  const int64_t size = ir_dim(x, ir_rank(x) - 1);
  return size <= 4 && size * base_dtype_bytes(ir_dtype(x)) < USUAL_VECTOR_BYTES;
}

static ir_value *split_elementwise(ir_builder *b, const ir_op *op, int axis) {
  int last = ir_rank(op->out[0]) - 1;
  bool narrow = last > 0 && is_short(op->out[0], last) && wastes_lanes(op->in[op->in_count - 1]);
  for (int i = 0; axis == WHOLE && narrow && i < op->in_count; i++) {
    const ir_op *spread = ir_defined_by(op->in[i], IR_BROADCAST_IN_DIM);
    if (spread && ir_count(spread->in[0]) > 1) axis = last;
  }
  return axis == WHOLE ? NULL : by_components(b, op, op->in_count, axis, axis);
}

static ir_value *split_reduce(ir_builder *b, const ir_op *op, int axis) {
  const ir_op *stack = op->in[0]->op;
  ir_opcode code = fuse_reduction_opcode(op);
  if (code == IR_OPCODE_COUNT) return NULL;
  ir_dims kept = ir_dims_others(ir_rank(op->in[0]), &op->axes->axes);
  if (ir_dims_find(&kept, axis) >= 0)
    return by_components(b, op, 1, axis, ir_dims_find(&kept, axis));
  ir_value *in[] = {stack->in[0], op->in[1]};
  for (int i = 1; i < stack->in_count; i++) in[0] = ir_binary(b, code, in[0], stack->in[i]);
  ir_block *body = ir_binary_region(b, code, ir_dtype(in[0]));
  return ir_rebuild(b, op, in, (ir_changes){.regions = &body})->out[0];
}

/* A product that no routine takes, where a split axis of one operand is an axis of the result. */
static ir_value *split_dot(ir_builder *b, const ir_op *op) {
  const int side = split_axis(op->in[0]) == WHOLE, axis = split_axis(op->in[side]);
  const int to_axis = (int)opt_dot_result_axes(op, side).at[axis];
  if (to_axis < op->dot->lhs_batch.len || cpu_fuse_machine.has_routine(op)) return NULL;
  ir_value *parts[CPU_MOST_PARTS], *in[] = {op->in[0], op->in[1]};
  ir_dims shape = *ir_shape(op->out[0]);
  shape.at[to_axis] = 1;
  const ir_type *type = ir_tensor_type(b->module, ir_dtype(op->out[0]), &shape);
  const int count = (int)ir_dim(op->in[side], axis);
  for (int index = 0; index < count; index++) {
    in[side] = component(b, op->in[side], axis, index);
    parts[index] = ir_rebuild(b, op, in, (ir_changes){.types = &type})->out[0];
  }
  return ir_concatenate(b, count, parts, to_axis);
}

static ir_value *split_slice(ir_builder *b, const ir_op *op, int axis) {
  ir_value *parts[CPU_MOST_PARTS];
  int count = (int)ir_dim(op->out[0], axis);
  ir_slice_attrs within = *op->slice;
  within.start.at[axis] = 0;
  within.limit.at[axis] = within.stride.at[axis] = 1;
  for (int i = 0; i < count; i++) {
    int64_t index = op->slice->start.at[axis] + i * op->slice->stride.at[axis];
    parts[i] = ir_slice(b, component(b, op->in[0], axis, index), &within);
  }
  return ir_concatenate(b, count, parts, axis);
}

static ir_value *split(ir_builder *b, const ir_op *op) {
  int axis = first_split_axis(op);
  if (ir_has_trait(op, IR_ELEMENTWISE)) return split_elementwise(b, op, axis);
  if (axis == WHOLE || !ir_count(op->out[0])) return NULL;
  switch (op->code) {
  case IR_REDUCE: return split_reduce(b, op, axis);
  case IR_DOT_GENERAL: return split_dot(b, op);
  case IR_SLICE: return split_slice(b, op, axis);
  case IR_TRANSPOSE: return by_components(b, op, 1, axis, ir_dims_find(&op->axes->axes, axis));
  case IR_CONCATENATE:
    /* What replaces it must count as split, or it would be split again along the first axis. */
    if (op->axis->axis == axis || split_axis(op->out[0]) != WHOLE || !is_short(op->out[0], axis))
      return NULL;
    return by_components(b, op, op->in_count, axis, axis);
  case IR_PAD:
    if (op->pad->low.at[axis] || op->pad->high.at[axis] || op->pad->interior.at[axis]) return NULL;
    return by_components(b, op, 1, axis, axis);
  default: return NULL;
  }
}

static bool split_op(ir_builder *b, const ir_op *op, ir_value **out) {
  return op->out_count == 1 && (out[0] = split(b, op));
}

/* Loops. A carried value is split as the body leaves it: `like` are the body's results. */

static ir_values taken_apart(ir_builder *b, ir_value *const *values, const ir_values *like) {
  ir_values parts = {0};
  for (int i = 0; i < like->len; i++) {
    int axis = split_axis(like->at[i]);
    if (axis == WHOLE) BASE_PUSH(&b->module->arena, &parts, values[i]);
    for (int j = 0; axis != WHOLE && j < ir_dim(values[i], axis); j++)
      BASE_PUSH(&b->module->arena, &parts, component(b, values[i], axis, j));
  }
  return parts;
}

static void put_together(ir_builder *b, ir_value *const *parts, const ir_values *like,
                         ir_value **values) {
  for (int i = 0; i < like->len; i++) {
    int axis = split_axis(like->at[i]), count = axis == WHOLE ? 1 : (int)ir_dim(like->at[i], axis);
    values[i] = axis == WHOLE ? *parts : ir_concatenate(b, count, parts, axis);
    parts += count;
  }
}

static bool split_loop(ir_builder *b, const ir_op *op, ir_value **out) {
  const ir_values *like = &op->regions[1]->results;
  ir_values first = taken_apart(b, op->in, like);
  if (first.len == op->in_count) return false;
  ir_loop loop = ir_loop_begin(b, first);
  put_together(&loop.test, loop.seen, like, out);
  ir_value *goes_on = ir_inline_block(&loop.test, op->regions[0], out, NULL)[0];
  put_together(&loop.body, loop.state, like, out);
  ir_value **next = ir_inline_block(&loop.body, op->regions[1], out, NULL);
  loop.state = taken_apart(&loop.body, next, like).at;
  put_together(b, ir_loop_end(&loop, goes_on)->out, like, out);
  return true;
}

static bool split_op_or_loop(ir_builder *b, const ir_op *op, ir_value **out) {
  return op->code == IR_WHILE ? split_loop(b, op, out) : split_op(b, op, out);
}

void cpu_split_components(ir_module *module, ir_func *func) {
  if (lower_expand_all(module, func, split_op)) opt_clean(module, func);
  if (lower_expand_all(module, func, split_op_or_loop)) opt_clean(module, func);
}
