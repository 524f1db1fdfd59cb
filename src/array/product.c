/* Products of vectors, matrices and tensors. */
#include "array/check.h"
#include "array/element.h"
#include "array/matrix.h"
#include "array/reduction.h"
#include "array/shape.h"

/* Of x's last axis with y's last but one, or its only one. */
static ir_dot_attrs contraction(const ir_value *x, const ir_value *y) {
  const int64_t y_inner = base_max(ir_rank(y) - 2, 0);
  const char *fault =
      !ir_rank(x) || !ir_rank(y) ? "one is a scalar\n  hint: scale with rg_mul"
      : ir_dim(x, ir_rank(x) - 1) != ir_dim(y, y_inner)
          ? "the inner sizes differ\n  hint: if y is stored as [out,in], transpose it"
          : NULL;
  if (fault)
    TRACE_THROW("cannot multiply x: %s by y: %s; %s", trace_value_str(x), trace_value_str(y),
                fault);
  return (ir_dot_attrs){.lhs_contract = IR_DIMS(ir_rank(x) - 1), .rhs_contract = IR_DIMS(y_inner)};
}

/* Two rows may have one length although the trace cannot tell. */
static ir_value *with_inner_size(ir_builder *b, ir_value *x, const ir_value *y) {
  if (!ir_rank(y) || !trace_here.recorder->maps_rows) return x;
  return trace_agreeing(b, x, &IR_DIMS(ir_dim(y, base_max(ir_rank(y) - 2, 0))));
}

ir_value *array_matmul(ir_builder *b, ir_value *x, ir_value *y) {
  x = with_inner_size(b, x, y);
  ir_dot_attrs dot = contraction(x, y);
  /* Otherwise the leading axes of the one that has them come out first by themselves. */
  if (ir_rank(x) > 1 && ir_rank(y) > 2) {
    const int batch_rank = array_share_batch(b, &x, 2, &y, 2).len;
    dot.lhs_batch = dot.rhs_batch = ir_dims_range(0, batch_rank);
    dot.lhs_contract = IR_DIMS(batch_rank + 1);
    dot.rhs_contract = IR_DIMS(batch_rank);
  }
  return ir_dot_general(b, x, y, &dot, ir_dtype(x));
}

static ir_value *matmul(trace_op_call *c) { return array_matmul(c->b, c->in[0], c->in[1]); }

static ir_value *dot_product(trace_op_call *c) {
  ir_builder *b = c->b;
  ir_value *x = c->in[0], *y = c->in[1];
  if (!ir_rank(x)) return MUL(array_spread(b, x, y), y);
  if (!ir_rank(y)) return MUL(x, array_spread(b, y, x));
  const ir_dot_attrs dot = contraction(x = with_inner_size(b, x, y), y);
  return ir_dot_general(b, x, y, &dot, ir_dtype(x));
}

TRACE_BINARY_TAGS(rg_matmul, matmul, .flags = TRACE_PROMOTE | TRACE_ANY_LENGTH)
TRACE_BINARY_TAGS(rg_dot, dot_product, .flags = TRACE_PROMOTE | TRACE_ANY_LENGTH)

/* Moves RG_AXIS of both operands to the end and broadcasts the rest. Returns where that axis was,
 * counted in the broadcast shape. */
static int align_vectors(trace_op_call *c) {
  ir_value *x = c->in[0], *y = c->in[1];
  const int rank = (int)base_max(ir_rank(x), ir_rank(y)), axis = trace_tag_axis(c->tags, rank, -1);
  const int x_axis = axis - rank + ir_rank(x), y_axis = axis - rank + ir_rank(y);
  if (x_axis < 0 || y_axis < 0 || ir_dim(x, x_axis) != ir_dim(y, y_axis))
    TRACE_THROW("%s and %s must have one size on axis %d", trace_value_str(x), trace_value_str(y),
                axis - rank);
  c->in[0] = ir_move_axis(c->b, x, x_axis, ir_rank(x) - 1);
  c->in[1] = ir_move_axis(c->b, y, y_axis, ir_rank(y) - 1);
  array_share_batch(c->b, &c->in[0], 1, &c->in[1], 1);
  return axis;
}

static ir_value *vecdot(trace_op_call *c) {
  ir_builder *b = c->b;
  align_vectors(c);
  ir_value *products = MUL(ir_conj(b, array_widen(b, c->in[0])), array_widen(b, c->in[1]));
  return array_narrow(c, ir_reduce(b, IR_ADD, products, &IR_DIMS(ir_rank(products) - 1)));
}

ir_value *array_cross(ir_builder *b, ir_value *x, ir_value *y) {
  const int axis = ir_rank(x) - 1;
  ir_value *ahead = MUL(array_roll(b, x, axis, -1), array_roll(b, y, axis, 1));
  return SUB(ahead, MUL(array_roll(b, x, axis, 1), array_roll(b, y, axis, -1)));
}

static ir_value *cross(trace_op_call *c) {
  const char *first = trace_value_str(c->in[0]), *second = trace_value_str(c->in[1]);
  const int axis = align_vectors(c), last = ir_rank(c->in[0]) - 1;
  if (ir_dim(c->in[0], last) != 3)
    TRACE_THROW("%s and %s must have size 3 on axis %d", first, second, axis - last - 1);
  return ir_move_axis(c->b, array_cross(c->b, c->in[0], c->in[1]), last, axis);
}

static ir_value *outer(trace_op_call *c) {
  ir_builder *b = c->b;
  array_require_rank(c->in[0], "x", 1, 1);
  array_require_rank(c->in[1], "y", 1, 1);
  const ir_dims shape = IR_DIMS(ir_count(c->in[0]), ir_count(c->in[1]));
  return MUL(array_along(b, c->in[0], &shape, 0), array_along(b, c->in[1], &shape, 1));
}

/* Their axes alternate in the product, and each pair is then joined. */
static ir_value *kronecker(trace_op_call *c) {
  ir_builder *b = c->b;
  const int rank = (int)base_max(ir_rank(c->in[0]), ir_rank(c->in[1]));
  ir_dims shape = {0}, axes[2] = {{0}};
  for (int axis = -rank; axis < 0; axis++) {
    for (int i = 0; i < 2; i++) {
      const int own = axis + ir_rank(c->in[i]);
      if (own >= 0) ir_dims_push(&axes[i], shape.len);
      ir_dims_push(&shape, own >= 0 ? ir_dim(c->in[i], own) : 1);
    }
  }
  ir_value *left = ir_broadcast_in_dim(b, c->in[0], &shape, &axes[0]);
  ir_value *product = MUL(left, ir_broadcast_in_dim(b, c->in[1], &shape, &axes[1]));
  for (int axis = 0; axis < rank; axis++) product = ir_join_axes(b, product, axis);
  return product;
}

TRACE_BINARY_TAGS(rg_vecdot, vecdot, .flags = TRACE_PROMOTE | TRACE_ANY_LENGTH, .tags = "RG_AXIS")
TRACE_BINARY_TAGS(rg_cross, cross, .flags = TRACE_PROMOTE | TRACE_ANY_LENGTH, .tags = "RG_AXIS",
                  .kinds = BASE_KIND_NUMBER)
TRACE_BINARY_TAGS(rg_outer, outer, .flags = TRACE_PROMOTE | TRACE_ANY_LENGTH)
TRACE_BINARY_TAGS(rg_kron, kronecker, .flags = TRACE_PROMOTE | TRACE_ANY_LENGTH)

static ir_value *tensordot(trace_op_call *c) {
  ir_dims axes[2], sizes[2];
  for (int i = 0; i < 2; i++) {
    axes[i] = trace_dims(c->params[i], "a list of axes");
    axes[i] = trace_axes(&axes[i], ir_rank(c->in[i]));
    sizes[i] = ir_dims_pick(ir_shape(c->in[i]), &axes[i]);
  }
  if (!ir_dims_equal(&sizes[0], &sizes[1]))
    TRACE_THROW("the given axes of %s and %s differ in number or in size",
                trace_value_str(c->in[0]), trace_value_str(c->in[1]));
  const ir_dot_attrs dot = {.lhs_contract = axes[0], .rhs_contract = axes[1]};
  return ir_dot_general(c->b, c->in[0], c->in[1], &dot, ir_dtype(c->in[0]));
}

rg_array(rg_tensordot)(rg_arg x, rg_arg y, rg_shape x_axes, rg_shape y_axes, int count,
                       const rg_arg *tags) {
  static const trace_op op = {tensordot, .operands = 2, .flags = TRACE_PROMOTE | TRACE_ANY_LENGTH};
  return TRACE_APPLY(&op, count, tags, x, y, x_axes, y_axes);
}

/* Diagonals */

static ir_value *diagonal(trace_op_call *c) {
  return array_diagonal(c->b, c->in[0], trace_tag_integer(c->tags, "RG_OFFSET", 0));
}

static ir_value *sum_of_diagonal(trace_op_call *c) {
  ir_value *x = diagonal(c);
  return array_asked_total(c, IR_ADD, x, &IR_DIMS(ir_rank(x) - 1));
}

TRACE_UNARY_TAGS(rg_diagonal, diagonal, .flags = TRACE_ANY_LENGTH, .tags = "RG_OFFSET")
TRACE_UNARY_TAGS(rg_trace, sum_of_diagonal, .flags = TRACE_ANY_LENGTH, .tags = "RG_OFFSET RG_DTYPE")
