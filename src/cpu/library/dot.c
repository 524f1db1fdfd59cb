/* Matrix products as contractions. */
#include "cpu/library/parts.h"
#include "cpu/library/tiled.h"

#include <string.h>

/* Reasoned, not timed. Halving or doubling any one changes the code of no program of the race. */
enum {
  TINY_PRODUCT = 2048, /* multiplications in one matrix that generated code does faster */
  SMALL_PRODUCT = 256, /* the same, in a large batch */
  LARGE_BATCH = 64,
  SHALLOW = 4,       /* terms for which writing the result is most of the work */
  FEW_ROWS = 48,     /* for which copying the other operand costs a large part of the product */
  MANY_ROWS = 1024,  /* beyond which that copy costs under a hundredth */
  MAX_SQUARINGS = 4, /* bounds the recursion of is_symmetric */
};

/* An operand's axes by their role, as axes of `value`. */
typedef struct {
  const ir_value *value;
  ir_dims batch, contracted, free;
} factor;

static factor factor_of(const ir_op *op, int side) {
  factor f = {op->in[side], side ? op->dot->rhs_batch : op->dot->lhs_batch,
              side ? op->dot->rhs_contract : op->dot->lhs_contract, IR_NO_DIMS};
  ir_dims bound = ir_dims_concat(&f.batch, &f.contracted);
  f.free = ir_dims_others(ir_rank(f.value), &bound);
  return f;
}

static int64_t size_along(const factor *f, const ir_dims *axes) {
  ir_dims sizes = ir_dims_pick(ir_shape(f->value), axes);
  return ir_dims_product(&sizes);
}

static bool is_large_product(const ir_op *op) {
  if (op->code != IR_DOT_GENERAL || !ir_count(op->in[0]) || !ir_count(op->in[1])) return false;
  factor lhs = factor_of(op, 0), rhs = factor_of(op, 1);
  int64_t m = size_along(&lhs, &lhs.free), n = size_along(&rhs, &rhs.free);
  int64_t k = size_along(&lhs, &lhs.contracted);
  int64_t tiny = size_along(&lhs, &lhs.batch) < LARGE_BATCH ? TINY_PRODUCT : SMALL_PRODUCT;
  if (k <= SHALLOW || (m <= SHALLOW && k <= cpu_fuse_machine.unrolled_terms)) return false;
  return m > 1 && n > 1 && m * n > tiny / k;
}

bool cpu_library_takes_complex(const ir_op *op) {
  enum { SMALL_SIDE = 16 }; /* tiles take the parts of smaller matrices, as they would real ones */
  if (!is_large_product(op) || !ir_is_complex(op->out[0]) ||
      ir_dtype(op->in[0]) != ir_dtype(op->out[0]) || ir_dtype(op->in[1]) != ir_dtype(op->out[0]))
    return false;
  factor lhs = factor_of(op, 0), rhs = factor_of(op, 1);
  return base_max(size_along(&lhs, &lhs.free), size_along(&rhs, &rhs.free)) > SMALL_SIDE;
}

static bool takes(const ir_op *op) {
  if (op->code == IR_DOT_GENERAL && ir_is_complex(op->out[0])) return true;
  return is_large_product(op) && base_is(ir_dtype(op->out[0]), BASE_KIND_FLOAT) &&
         !cpu_is_tiled(op);
}

/* Symmetry */

static factor before_transposes(factor f) {
  for (const ir_op *op; (op = ir_defined_by(f.value, IR_TRANSPOSE));) {
    const ir_dims *axes = &op->axes->axes;
    f = (factor){op->in[0], ir_dims_pick(axes, &f.batch), ir_dims_pick(axes, &f.contracted),
                 ir_dims_pick(axes, &f.free)};
  }
  return f;
}

/* x·xᵀ, or the square of such a product. */
static bool is_symmetric(const ir_op *op, int squarings) {
  factor lhs = before_transposes(factor_of(op, 0)), rhs = before_transposes(factor_of(op, 1));
  if (lhs.value != rhs.value || !ir_dims_equal(&lhs.batch, &rhs.batch)) return false;
  if (ir_dims_equal(&lhs.contracted, &rhs.contracted)) return ir_dims_equal(&lhs.free, &rhs.free);
  const ir_op *inner = ir_defined_by(lhs.value, IR_DOT_GENERAL);
  return inner && squarings < MAX_SQUARINGS && lhs.free.len == 1 && lhs.contracted.len == 1 &&
         inner->dot->lhs_batch.len == lhs.batch.len && ir_dims_is_identity(&lhs.batch) &&
         is_symmetric(inner, squarings + 1);
}

/* Planning */

/* `rhs_axes` or `lhs_axes` is NULL where that operand lacks the axes. */
static void add_axes(rt_axes *axes, const ir_op *op, const ir_dims *strides,
                     const ir_dims *lhs_axes, const ir_dims *rhs_axes) {
  const ir_dims *own = lhs_axes ? lhs_axes : rhs_axes;
  for (int i = 0; i < own->len; i++)
    axes->at[axes->len++] = (rt_axis){ir_dim(op->in[!lhs_axes], own->at[i]),
                                      {lhs_axes ? strides[0].at[lhs_axes->at[i]] : 0,
                                       rhs_axes ? strides[1].at[rhs_axes->at[i]] : 0}};
}

/* A broadcast operand changes which axes the routine sees as rows and columns. */
static bool is_broadcast(const ir_value *x, const ir_dims *strides) {
  for (int i = 0; i < strides->len; i++)
    if (strides->at[i] == 0 && ir_dim(x, i) > 1) return true;
  return false;
}

static cpu_library_call plan(base_arena *arena, const ir_op *op, const ir_dims *strides,
                             const cpu_machine *machine) {
  factor lhs = factor_of(op, 0), rhs = factor_of(op, 1);
  rt_contraction problem = {.symmetric = is_symmetric(op, 0) &&
                                         !is_broadcast(op->in[0], &strides[0]) &&
                                         !is_broadcast(op->in[1], &strides[1]),
                            .is_complex = ir_is_complex(op->out[0])};
  add_axes(&problem.kept, op, strides, &lhs.batch, &rhs.batch);
  add_axes(&problem.kept, op, strides, &lhs.free, NULL);
  add_axes(&problem.kept, op, strides, NULL, &rhs.free);
  add_axes(&problem.summed, op, strides, &lhs.contracted, &rhs.contracted);
  return cpu_library_contract(arena, &problem, cpu_library_target(machine, ir_dtype(op->out[0])));
}

/* Packing ahead of time */

/* [depth, columns] becomes [panels, depth, width], which the routine reads in place. */
static ir_value *pack_panels(ir_builder *b, ir_value *x, int64_t width) {
  int64_t depth = ir_dim(x, 0), panels = base_ceil_div(ir_dim(x, 1), width);
  ir_pad_attrs pad = {IR_DIMS(0, 0), IR_DIMS(0, panels * width - ir_dim(x, 1)), IR_DIMS(0, 0)};
  x = ir_pad(b, x, ir_scalar(b, ir_dtype(x), 0), &pad);
  x = ir_reshape(b, x, &IR_DIMS(depth, panels, width));
  return ir_barrier(b, ir_transpose(b, x, &IR_DIMS(1, 0, 2)));
}

/* The same for a constant, whose depth is this axis, as the program is compiled. */
static ir_value *pack_constant(ir_builder *b, const ir_value *x, int axis, int64_t width) {
  ir_dims shape = IR_DIMS(base_ceil_div(ir_dim(x, !axis), width), ir_dim(x, axis), width);
  ir_dims strides = ir_dims_strides(ir_shape(x));
  int64_t bytes = base_dtype_bytes(ir_dtype(x)), step = strides.at[!axis] * bytes;
  base_arena *arena = base_temp_open();
  char *packed = BASE_NEW(arena, char, ir_dims_product(&shape) * bytes), *to = packed;
  for (int64_t first = 0; first < ir_dim(x, !axis); first += width)
    for (int64_t k = 0; k < shape.at[1]; k++, to += width * bytes) {
      const char *from =
          (const char *)x->op->constant->blob->data + k * strides.at[axis] * bytes + first * step;
      for (int64_t j = 0, count = base_min(width, ir_dim(x, !axis) - first); j < count; j++)
        bytes == 4 ? memcpy(to + 4 * j, from + j * step, 4)
                   : memcpy(to + 8 * j, from + j * step, 8);
    }
  ir_value *panels = ir_constant(b, ir_dtype(x), &shape, packed);
  base_temp_close(arena);
  return panels;
}

/* The right operand in panels, if that can be made once and not at each product; else NULL. */
static ir_value *packed_operand(ir_builder *b, const ir_op *op, int64_t rows, int64_t width) {
  ir_value *matrix = op->in[1];
  int axis = (int)op->dot->rhs_contract.at[0];
  if (ir_defined_by(matrix, IR_CONSTANT) && !ir_as_splat(matrix) && matrix->uses == 1 &&
      rows <= MANY_ROWS)
    return pack_constant(b, matrix, axis, width);
  ir_op *loop = rows <= FEW_ROWS ? cpu_invariant_in(op->block, &matrix) : NULL;
  if (!loop) return NULL;
  ir_builder outside = {b->module, loop->block, loop, op->loc};
  return pack_panels(&outside, ir_move_axis(&outside, matrix, axis, 0), width);
}

/* The routine copies its right operand. If that is much the larger, and has its sums side by side,
 * it is better on the left, where it is read in place. Returns the same product so, or NULL. */
static ir_value *mirrored(ir_builder *b, const ir_op *op) {
  /* Timed on Zen 3: 1.25 times as fast at 32 rows, 1.08 at 64, and no faster at 100. */
  enum { MOST_ROWS = 64, LONGER = 4, SHORTEST_SUM = 256 };
  factor lhs = factor_of(op, 0), rhs = factor_of(op, 1);
  int64_t m = size_along(&lhs, &lhs.free), n = size_along(&rhs, &rhs.free);
  int64_t k = size_along(&lhs, &lhs.contracted);
  if (m > MOST_ROWS || n < LONGER * m || k < SHORTEST_SUM ||
      ir_dims_find(&rhs.contracted, cpu_factor_of(op, 1).dense_axis) < 0)
    return NULL;
  const ir_dot_attrs *dot = op->dot;
  ir_dot_attrs mirror = {dot->rhs_batch, dot->lhs_batch, dot->rhs_contract, dot->lhs_contract,
                         dot->precision};
  ir_value *product = ir_dot_general(b, op->in[1], op->in[0], &mirror, ir_dtype(op->out[0]));
  ir_dims order = ir_dims_range(0, lhs.batch.len);
  for (int i = 0, count = lhs.free.len + rhs.free.len; i < count; i++)
    ir_dims_push(&order, lhs.batch.len + (i + rhs.free.len) % count);
  return ir_transpose(b, product, &order);
}

static ir_value *with_packed_operand(ir_builder *b, const ir_op *op, const rt_target *target) {
  factor lhs = factor_of(op, 0), rhs = factor_of(op, 1);
  int64_t width = rt_panel_width(target), columns = size_along(&rhs, &rhs.free);
  if (rhs.free.len != 1 || ir_rank(rhs.value) != 2 || rhs.batch.len || columns <= width ||
      lhs.free.len + 2 > BASE_MAX_RANK)
    return NULL;
  ir_value *panels = packed_operand(b, op, size_along(&lhs, &lhs.free), width);
  if (!panels) return NULL;
  ir_dot_attrs attrs = *op->dot;
  attrs.rhs_contract = IR_DIMS(1);
  ir_value *product = ir_dot_general(b, op->in[0], panels, &attrs, target->dtype);
  ir_dims shape = *ir_shape(op->out[0]);
  shape.at[shape.len - 1] = base_round_up(columns, width);
  return ir_slice_axis(b, ir_reshape(b, product, &shape), shape.len - 1, 0, columns);
}

static bool prepare(ir_builder *b, const ir_op *op, const cpu_machine *machine,
                    ir_value **results) {
  if (op->code == IR_DOT_GENERAL && cpu_is_tiled(op))
    return (results[0] = cpu_prepare_tiled_dot(b, op, machine));
  if (!takes(op) || ir_is_complex(op->out[0])) return false;
  rt_target target = cpu_library_target(machine, ir_dtype(op->out[0]));
  return (results[0] = with_packed_operand(b, op, &target)) || (results[0] = mirrored(b, op));
}

const cpu_library_part cpu_library_dot = {prepare, takes, plan, .reads_any_strides = true};
