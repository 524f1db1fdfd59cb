/* Finding runs. */
#include "transform/sizes/runs.h"

#include "ir/toolkit/compose.h"
#include "transform/sizes/cuts.h"

/* Of ops behind the indices. The transpose of a range of a join has about ten. */
enum { DEEPEST = 24 };

static bool constant_of(const ir_value *v, int64_t *n) {
  base_scalar value;
  if (ir_dtype(v) != BASE_I64 || !ir_splat_value(v, &value)) return false;
  *n = value.i;
  return true;
}

static bool small_constant(const ir_value *v, int64_t *n) {
  return constant_of(v, n) && *n <= INT32_MAX && *n >= -INT32_MAX;
}

/* Only ranges and joins have the positions of such a cut, and they use none that is out of range.
 */
static bool follow(const ir_value *v, transform_run *run, int depth) {
  const ir_op *op = depth && ir_dtype(v) == BASE_I64 ? v->op : NULL;
  int64_t n;
  if (!op) return false;
  if (transform_is_cut(op)) {
    run->clamps = false;
    return op->in_count > 1;
  }
  switch (op->code) {
  case IR_IOTA: return ir_dim(v, op->axis->axis) == ir_count(v);
  case IR_RESHAPE: return follow(op->in[0], run, depth - 1);
  case IR_MULTIPLY: return ir_is_splat_of(op->in[1], 1) && follow(op->in[0], run, depth - 1);
  case IR_ADD:
  case IR_SUBTRACT: {
    const int side = op->code == IR_ADD && small_constant(op->in[0], &n);
    if (!small_constant(op->in[!side], &n) || !follow(op->in[side], run, depth - 1)) return false;
    run->start += op->code == IR_ADD ? n : -n;
    return true;
  }
  default: return false;
  }
}

/* The transpose of a gather clamps its indices to the axis, by ir_clamp_indices. */
static const ir_value *unclamped(const ir_value *indices, int64_t size) {
  const ir_op *clamp = ir_defined_by(indices, IR_CLAMP);
  int64_t high;
  if (!clamp || !ir_is_splat_of(clamp->in[0], 0) || !constant_of(clamp->in[2], &high) ||
      high < size - 1)
    return indices;
  const ir_op *lowered = ir_is_symbolic(size) ? ir_defined_by(clamp->in[1], IR_MINIMUM) : NULL;
  return lowered ? lowered->in[0] : clamp->in[1];
}

bool transform_find_run(const ir_op *op, transform_run *run) {
  if ((op->code != IR_GATHER && op->code != IR_SCATTER) || op->out_count != 1) return false;
  const ir_gather_attrs *attrs = op->gather;
  const ir_value *x = op->in[0], *part = op->code == IR_GATHER ? op->out[0] : op->in[2];
  if (attrs->index_map.len != 1 || ir_rank(part) != ir_rank(x) || attrs->index_batch_axes.len ||
      !ir_dims_equal(&attrs->index_map, &attrs->collapsed_axes) ||
      !ir_is_symbolic(ir_count(op->in[1])))
    return false;
  *run = (transform_run){(int)attrs->index_map.at[0], .combine = IR_OPCODE_COUNT};
  ir_dims shape = *ir_shape(x);
  shape.at[run->axis] = ir_count(op->in[1]);
  if (!ir_dims_equal(&shape, ir_shape(part)) || ir_dims_find(&attrs->window_axes, run->axis) >= 0)
    return false;
  if (op->code == IR_SCATTER) {
    const ir_block *body = op->regions[0];
    if (ir_dtype(x) != ir_dtype(op->out[0]) || ir_dtype(x) != ir_dtype(part)) return false;
    if (body->results.at[0] != body->args.at[1] &&
        (run->combine = ir_region_opcode(body)) != IR_ADD)
      return false;
  }
  const ir_value *indices = unclamped(op->in[1], ir_dim(x, run->axis));
  run->clamps = op->code == IR_GATHER || indices != op->in[1];
  return follow(indices, run, DEEPEST) && !(run->clamps && ir_is_symbolic(ir_dim(x, run->axis)));
}
