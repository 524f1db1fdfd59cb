/* Skips the parts of a product that a mask turns to zeros.
 *
 * A ragged product multiplies each row of x by the matrix of that row's group. JAX writes it for
 * the CPU with a copy of x for each group, in which the other groups' rows are zero:
 *
 *   dot(select(mask[group, row], x[row, k], 0), w[group, k, n])     over group and k
 *
 * That is as many times the work as there are groups. So the product becomes a loop over the groups
 * and over blocks of rows, which passes over a block whose mask is false throughout. Zero times
 * infinity is NaN, so it passes over nothing that would meet a number that is not finite.
 *
 * The gradient by w sums over the rows and keeps the groups, and takes the same loop. */
#include "cpu/prepare/prepare.h"

#include "ir/toolkit/formula.h"
#include "ir/toolkit/loop.h"
#include "lower/expand/expand.h"
#include "opt/opt.h"

enum { GROUP, ROW };

/* An operand of the dot. */
typedef struct {
  ir_value *value; /* without its mask */
  ir_value *mask;  /* [group, row], or NULL */
  int64_t axes[2]; /* for GROUP and ROW; -1 if it lacks one */
} factor;

/* The axes along which x may vary, as bits. `steps` bounds the search. */
static uint64_t varying_axes(const ir_value *x, int *steps) {
  const ir_op *op = --*steps > 0 ? x->op : NULL;
  uint64_t axes = 0, all = 0;
  for (int axis = 0; axis < ir_rank(x); axis++)
    all |= ir_dim(x, axis) > 1 ? fuse_axis_bit(axis) : 0;
  if (!op) return all;
  if (op->code == IR_CONSTANT) return ir_as_splat(x) ? 0 : all;
  if (op->code == IR_IOTA) return fuse_axis_bit((int)op->axis->axis) & all;
  if (op->code == IR_BROADCAST_IN_DIM) {
    uint64_t from = varying_axes(op->in[0], steps);
    for (int i = 0; i < op->axes->axes.len; i++)
      if (from >> i & 1) axes |= fuse_axis_bit((int)op->axes->axes.at[i]);
    return axes;
  }
  if (op->code != IR_PAD && op->code != IR_CONCATENATE && !ir_has_trait(op, IR_ELEMENTWISE))
    return all;
  for (int i = 0; i < op->in_count; i++) axes |= varying_axes(op->in[i], steps);
  for (int axis = 0; op->code == IR_PAD && axis < ir_rank(x); axis++)
    if (op->pad->low.at[axis] || op->pad->high.at[axis] || op->pad->interior.at[axis])
      axes |= fuse_axis_bit(axis);
  if (op->code == IR_CONCATENATE) axes |= fuse_axis_bit((int)op->axis->axis);
  return axes & all;
}

static uint64_t varies_along(const ir_value *x) { return varying_axes(x, &(int){40}); }

/* Whether x is copies of an array, masked by group and row. If so, sets those two axes. */
static bool is_masked(const ir_value *x, int64_t *axes) {
  const ir_op *select = ir_defined_by(x, IR_SELECT);
  if (!select || !ir_is_identity(select->in[2], IR_ADD)) return false;
  uint64_t masked = varies_along(select->in[0]), copied = masked & ~varies_along(select->in[1]);
  if (__builtin_popcountll(masked) != 2 || __builtin_popcountll(copied) != 1) return false;
  axes[GROUP] = __builtin_ctzll(copied);
  axes[ROW] = __builtin_ctzll(masked & ~copied);
  return true;
}

static factor unmask(ir_builder *b, ir_value *x, const int64_t *axes) {
  factor f = {x, NULL, {axes[GROUP], axes[ROW]}};
  int64_t own[2];
  if (!is_masked(x, own) || own[GROUP] != axes[GROUP] || own[ROW] != axes[ROW]) return f;
  f.value = ir_slice_axis(b, x->op->in[1], (int)axes[GROUP], 0, 1);
  f.mask = x->op->in[0];
  for (int axis = 0; axis < ir_rank(x); axis++)
    if (axis != axes[GROUP] && axis != axes[ROW]) f.mask = ir_slice_axis(b, f.mask, axis, 0, 1);
  f.mask = ir_reshape(b, ir_move_axis(b, f.mask, (int)axes[GROUP], 0),
                      &IR_DIMS(ir_dim(x, (int)axes[GROUP]), ir_dim(x, (int)axes[ROW])));
  return f;
}

/* [group, row]: where the factor makes the other's zeros count, or where its own mask holds. */
static ir_value *matters_at(ir_builder *b, const factor *f, const ir_dims *shape) {
  if (f->mask) return f->mask;
  ir_dims kept = IR_DIMS(f->axes[GROUP]);
  if (f->axes[ROW] >= 0) ir_dims_push(&kept, f->axes[ROW]);
  ir_dims others = ir_dims_others(ir_rank(f->value), &kept), order = ir_dims_concat(&kept, &others);
  ir_dims reduced = ir_dims_range(kept.len, order.len), spread = ir_dims_range(0, kept.len);
  ir_value *zeros = ir_reduce(b, IR_ADD, MUL(ir_transpose(b, f->value, &order), 0), &reduced);
  return ir_broadcast_in_dim(b, ir_is_nan(b, zeros), shape, &spread);
}

/* One group's block of rows of x, which need not have those axes. Sets where it starts. */
static ir_value *block_of(ir_builder *b, ir_value *x, const int64_t *axes, ir_value *const *at,
                          int64_t rows, ir_value **starts) {
  ir_dims sizes = *ir_shape(x);
  for (int axis = 0; axis < sizes.len; axis++) starts[axis] = ir_index(b, 0);
  for (int role = GROUP; role <= ROW; role++) {
    if (axes[role] < 0) continue;
    starts[axes[role]] = at[role];
    sizes.at[axes[role]] = role == ROW ? rows : 1;
  }
  return ir_dynamic_slice(b, x, starts, &sizes);
}

static ir_value *add_block(ir_builder *b, const ir_op *op, const factor *factors, ir_value *total,
                           const int64_t *total_axes, ir_value *const *at, int64_t rows) {
  ir_value *starts[BASE_MAX_RANK], *parts[2];
  for (int side = 0; side < 2; side++) {
    const factor *f = &factors[side];
    parts[side] = block_of(b, f->value, f->axes, at, rows, starts);
    if (!f->mask) continue;
    ir_value *mask = block_of(b, f->mask, (int64_t[]){GROUP, ROW}, at, rows, starts);
    mask =
        ir_broadcast_in_dim(b, mask, ir_shape(parts[side]), &IR_DIMS(f->axes[GROUP], f->axes[ROW]));
    parts[side] = SELECT(mask, parts[side], 0);
  }
  ir_value *before = block_of(b, total, total_axes, at, rows, starts);
  return ir_dynamic_update_slice(
      b, total, ADD(before, ir_dot_general(b, parts[0], parts[1], op->dot, ir_dtype(total))),
      starts);
}

/* A block wastes half its rows in each group, and costs about as much as 16 rows to start. */
static int64_t rows_in_block(int64_t groups, int64_t rows) {
  int64_t block = 8;
  while (2 * block * block <= 32 * rows / groups) block *= 2;
  return base_min(block, rows);
}

static ir_value *padded(ir_builder *b, ir_value *x, int64_t axis, int64_t size) {
  return !x || axis < 0 ? x : ir_pad_axis(b, x, NULL, (int)axis, 0, size - ir_dim(x, (int)axis));
}

static ir_value *sum_blocks(ir_builder *b, const ir_op *op, factor *factors,
                            const int64_t *total_axes, ir_dims grid) {
  ir_value *matters = OR(matters_at(b, &factors[0], &grid), matters_at(b, &factors[1], &grid));
  int64_t rows = rows_in_block(grid.at[GROUP], grid.at[ROW]),
          blocks = base_ceil_div(grid.at[ROW], rows);
  matters = ir_reshape(b, padded(b, matters, ROW, blocks * rows),
                       &IR_DIMS(grid.at[GROUP] * blocks, rows));
  matters = ir_reduce(b, IR_OR, matters, &IR_DIMS(1));
  for (factor *f = factors; f < factors + 2; f++) {
    f->value = padded(b, f->value, f->axes[ROW], blocks * rows);
    f->mask = padded(b, f->mask, ROW, blocks * rows);
  }
  ir_value *total =
      ir_full(b, ir_with_dtype(b->module, op->out[0]->type, ir_sum_dtype(ir_dtype(op->out[0]))), 0);
  total = padded(b, total, total_axes[ROW], blocks * rows);

  ir_loop loop = ir_counted_begin(b, ir_values_of(1, &total));
  ir_builder *body = &loop.body, arms[] = {ir_region_builder(body), ir_region_builder(body)};
  ir_value *count = ir_index(body, blocks),
           *block = ir_binary(body, IR_REMAINDER, loop.counter, count);
  ir_value *at[] = {ir_binary(body, IR_DIVIDE, loop.counter, count),
                    ir_multiply(body, block, ir_index(body, rows))};
  ir_block_add_result(b->module, arms[0].block,
                      add_block(&arms[0], op, factors, loop.state[0], total_axes, at, rows));
  ir_block_add_result(b->module, arms[1].block, loop.state[0]);
  loop.state[0] =
      ir_if(body, ir_item(body, matters, 0, loop.counter), arms[0].block, arms[1].block)->out[0];
  total = ir_counted_end(&loop, ir_index(b, ir_count(matters)))->out[0];
  if (total_axes[ROW] >= 0) total = ir_slice_axis(b, total, (int)total_axes[ROW], 0, grid.at[ROW]);
  return ir_convert(b, total, ir_dtype(op->out[0]));
}

static bool skip_masked_blocks(ir_builder *b, const ir_op *op, ir_value **out) {
  enum { LEAST_TERMS = 256 }; /* for each row of a group; fewer do not repay a trip of the loop */
  if (op->code != IR_DOT_GENERAL || !base_is(ir_dtype(op->out[0]), BASE_KIND_FLOAT)) return false;
  int64_t axes[2][2], total_axes[2];
  int side = !is_masked(op->in[0], axes[0]);
  if (side && !is_masked(op->in[1], axes[1])) return false;
  ir_dims own = fuse_operand_coordinates(op, side), others = fuse_operand_coordinates(op, !side);
  for (int role = GROUP; role <= ROW; role++) {
    int64_t coordinate = own.at[axes[side][role]];
    axes[!side][role] = ir_dims_find(&others, coordinate);
    total_axes[role] = coordinate < ir_rank(op->out[0]) ? coordinate : -1;
  }
  ir_dims grid = ir_dims_pick(ir_shape(op->in[side]), &IR_DIMS(axes[side][GROUP], axes[side][ROW]));
  ir_dims summed = fuse_reduced_sizes(op);
  if (axes[!side][GROUP] < 0 || !ir_is_inexact(op->in[!side]) ||
      (double)ir_count(op->out[0]) * (double)ir_dims_product(&summed) <
          LEAST_TERMS * (double)ir_dims_product(&grid))
    return false;
  factor factors[] = {unmask(b, op->in[0], axes[0]), unmask(b, op->in[1], axes[1])};
  return (out[0] = sum_blocks(b, op, factors, total_axes, grid));
}

void cpu_skip_masked_blocks(ir_module *module, ir_func *func) {
  if (lower_expand_all(module, func, skip_masked_blocks)) opt_clean(module, func);
}
