/* One step of a reduction: of a reduce, a reduce_window, a dot_general or a convolution.
 *
 * All four have one form here, so that a back end needs one kind of loop. A point has the result's
 * coordinates, and then one for each reduced axis. A step reads the term at such a point, and
 * combines it with the totals:
 *
 *   sum(x, axis 0)         at (j, k)       total + x[k, j]
 *   dot(a, b)              at (i, j, k)    total + a[i, k] * b[k, j]
 *   a window of stride 2   at (i, w)       total + x[2 i + w], unless that is padding
 *   a convolution          at (i, o, w, c) total + x[i + w, c] * weights[w, c, o], never padded
 *
 * The caller chooses the loops and keeps the totals. Only a short reduction is written out here, as
 * a step for each term. */
#include "fuse/eval.h"

static bool is_product(const ir_op *op) {
  return op->code == IR_DOT_GENERAL || op->code == IR_CONVOLUTION;
}

bool fuse_is_reduction(const ir_op *op) {
  return op->code == IR_REDUCE || op->code == IR_REDUCE_WINDOW || is_product(op);
}

/* A reduce's axes are taken in rising order, whatever order they are listed in. */
ir_dims fuse_reduced_sizes(const ir_op *op) {
  if (op->code == IR_REDUCE_WINDOW) return op->window->size;
  if (op->code == IR_DOT_GENERAL) return ir_dims_pick(ir_shape(op->in[0]), &op->dot->lhs_contract);
  if (op->code == IR_CONVOLUTION) {
    ir_dims axes = ir_dims_concat(&op->conv->rhs.spatial, &IR_DIMS(op->conv->rhs.feature));
    return ir_dims_pick(ir_shape(op->in[1]), &axes);
  }
  ir_dims sizes = {0};
  for (int axis = 0; axis < ir_rank(op->in[0]); axis++)
    if (ir_dims_find(&op->axes->axes, axis) >= 0) ir_dims_push(&sizes, ir_dim(op->in[0], axis));
  return sizes;
}

ir_dims fuse_operand_coordinates(const ir_op *op, int operand) {
  int rank = ir_rank(op->in[operand]), next_kept = 0, reduced = ir_rank(op->out[0]);
  ir_dims coordinates = {.len = rank};
  if (op->code == IR_REDUCE) {
    for (int axis = 0; axis < rank; axis++)
      coordinates.at[axis] = ir_dims_find(&op->axes->axes, axis) < 0 ? next_kept++ : reduced++;
    return coordinates;
  }
  const ir_dims *batch = operand ? &op->dot->rhs_batch : &op->dot->lhs_batch;
  const ir_dims *contract = operand ? &op->dot->rhs_contract : &op->dot->lhs_contract;
  next_kept = operand ? ir_rank(op->in[0]) - contract->len : batch->len;
  for (int axis = 0; axis < rank; axis++) {
    int in_batch = ir_dims_find(batch, axis), in_contract = ir_dims_find(contract, axis);
    coordinates.at[axis] = in_batch >= 0      ? in_batch
                           : in_contract >= 0 ? reduced + in_contract
                                              : next_kept++;
  }
  return coordinates;
}

ir_opcode fuse_reduction_opcode(const ir_op *op) {
  if (is_product(op)) return IR_ADD;
  ir_opcode code = op->out_count == 1 ? ir_region_opcode(op->regions[0]) : IR_OPCODE_COUNT;
  return code != IR_OPCODE_COUNT && ir_ops[code].traits & IR_COMMUTES ? code : IR_OPCODE_COUNT;
}

void fuse_reduction_start(fuse_eval *e, const ir_op *op, kir_value **totals) {
  static const int64_t zero = 0;
  for (int i = 0; i < op->out_count; i++)
    totals[i] = is_product(op) ? fuse_element_at(e->k, ir_dtype(op->out[0]), &zero, 0, 0)
                               : fuse_read_scalar(e, op->in[op->out_count + i]);
}

void fuse_reduction_combine(fuse_eval *e, const ir_op *op, kir_value **totals,
                            kir_value *const *terms) {
  ir_opcode code = fuse_reduction_opcode(op);
  if (code != IR_OPCODE_COUNT) {
    if (e->probe) e->probe->cost++, e->probe->operations++;
    totals[0] = fuse_element_binary(e->k, code, ir_dtype(op->out[0]), totals[0], terms[0]);
    return;
  }
  kir_value **args = BASE_NEW(e->k->arena, kir_value *, 2 * (size_t)op->out_count);
  for (int i = 0; i < op->out_count; i++) args[i] = totals[i], args[op->out_count + i] = terms[i];
  fuse_apply(e, op->regions[0], args, totals);
}

fuse_point fuse_operand_point(const ir_op *op, int operand, const fuse_point *point) {
  ir_dims coordinates = fuse_operand_coordinates(op, operand);
  fuse_point from = *point;
  for (int axis = 0; axis < coordinates.len; axis++)
    from.at[axis] = point->at[coordinates.at[axis]];
  return from;
}

static void combine_operands(fuse_eval *e, const ir_op *op, const fuse_point *from,
                             kir_value **totals) {
  kir_value **terms = BASE_NEW(e->k->arena, kir_value *, op->out_count);
  for (int i = 0; i < op->out_count; i++) terms[i] = fuse_read(e, op->in[i], from);
  fuse_reduction_combine(e, op, totals, terms);
}

/* Padding is skipped, as in XLA, so the initial value counts once. */
static void window_step(fuse_eval *e, const ir_op *op, const fuse_point *point,
                        kir_value **totals) {
  const ir_window_attrs *window = op->window;
  int rank = window->size.len;
  ir_dims interior = window->base_dilation;
  fuse_point from = *point;
  for (int axis = 0; axis < rank; axis++) {
    const kir_index *corner = kir_index_affine(&e->x, point->at[axis], window->stride.at[axis], 0);
    from.at[axis] =
        kir_index_add(&e->x, corner, point->at[rank + axis], window->window_dilation.at[axis]);
    interior.at[axis]--;
  }
  kir_value *inside = fuse_unpad(e, op->in[0], &window->low, &interior, &from);
  if (!inside) return;
  kir_value **combined = base_arena_copy(e->k->arena, totals, op->out_count, sizeof *totals);
  combine_operands(e, op, &from, combined);
  for (int i = 0; i < op->out_count; i++)
    totals[i] = kir_select(e->k, inside, combined[i], totals[i]);
}

/* Products */

bool fuse_factor_varies(const ir_op *op, int operand, int64_t coordinate) {
  if (op->code == IR_DOT_GENERAL) {
    ir_dims coordinates = fuse_operand_coordinates(op, operand);
    return ir_dims_find(&coordinates, coordinate) >= 0;
  }
  if (coordinate == op->conv->out.feature)
    return operand || op->conv->feature_groups * op->conv->batch_groups > 1;
  return !operand || coordinate >= ir_rank(op->out[0]);
}

static fuse_point convolved_point(fuse_eval *e, const ir_op *op, int operand,
                                  const fuse_point *point) {
  const ir_conv_attrs *conv = op->conv;
  const ir_conv_layout *layout = operand ? &conv->rhs : &conv->lhs;
  const kir_index *const *summed = point->at + ir_rank(op->out[0]), *rest;
  fuse_point from = *point;
  for (int i = 0; i < layout->spatial.len; i++) {
    int64_t last = ir_dim(op->in[1], (int)conv->rhs.spatial.at[i]) - 1;
    const kir_index *corner =
        kir_index_affine(&e->x, point->at[conv->out.spatial.at[i]], conv->stride.at[i], 0);
    from.at[layout->spatial.at[i]] =
        !operand               ? kir_index_add(&e->x, corner, summed[i], conv->rhs_dilation.at[i])
        : conv->reversal.at[i] ? kir_index_affine(&e->x, summed[i], -1, last)
                               : summed[i];
  }
  from.at[layout->batch] = point->at[operand ? conv->out.feature : conv->out.batch];
  from.at[layout->feature] = summed[layout->spatial.len];
  int64_t groups = conv->feature_groups * conv->batch_groups;
  if (operand || groups == 1) return from;
  int64_t grouped = conv->batch_groups > 1 ? layout->batch : layout->feature;
  const kir_index *group = point->at[conv->out.feature];
  if (ir_dim(op->out[0], (int)conv->out.feature) > groups)
    group =
        kir_index_divide(&e->x, group, ir_dim(op->out[0], (int)conv->out.feature) / groups, &rest);
  from.at[grouped] =
      kir_index_add(&e->x, from.at[grouped], group, ir_dim(op->in[0], (int)grouped) / groups);
  return from;
}

kir_value *fuse_read_factor(fuse_eval *e, const ir_op *op, int operand, const fuse_point *point) {
  fuse_point from = op->code == IR_CONVOLUTION ? convolved_point(e, op, operand, point)
                                               : fuse_operand_point(op, operand, point);
  return fuse_read(e, op->in[operand], &from);
}

/* A back end may have left integer factors narrower than the total. */
static kir_value *add_product(fuse_eval *e, const ir_op *op, const fuse_point *point,
                              kir_value *total) {
  kir_value *factors[2];
  for (int i = 0; i < 2; i++)
    factors[i] = fuse_element_convert(e->k, fuse_read_factor(e, op, i, point), ir_dtype(op->in[i]),
                                      ir_dtype(op->out[0]));
  if (e->probe) e->probe->cost++, e->probe->operations += 2;
  return kir_add_products(e->k, total, factors[0], factors[1]);
}

void fuse_reduction_step(fuse_eval *e, const ir_op *op, const fuse_point *point,
                         kir_value **totals) {
  if (op->code == IR_REDUCE_WINDOW) {
    window_step(e, op, point, totals);
    return;
  }
  if (is_product(op)) {
    totals[0] = add_product(e, op, point, totals[0]);
    return;
  }
  fuse_point from = fuse_operand_point(op, 0, point);
  combine_operands(e, op, &from, totals);
}

kir_value *fuse_compute_reduction(fuse_eval *e, const ir_value *value, const fuse_point *point) {
  const ir_op *op = value->op;
  ir_dims sizes = fuse_reduced_sizes(op);
  kir_value **totals = BASE_NEW(e->k->arena, kir_value *, op->out_count);
  fuse_reduction_start(e, op, totals);
  fuse_point term = *point;
  for (int64_t i = 0; i < ir_dims_product(&sizes); i++) {
    kir_index_unflatten(&e->x, sizes.len, sizes.at, kir_index_constant(&e->x, i),
                        term.at + ir_rank(value));
    fuse_reduction_step(e, op, &term, totals);
  }
  return totals[value->index];
}

void fuse_scan_combine(fuse_eval *e, const ir_op *op, kir_value **totals, kir_value *const *terms) {
  if (!fuse_scans_backwards(op)) {
    fuse_reduction_combine(e, op, totals, terms);
    return;
  }
  /* The new element comes first in its window. */
  kir_value **later = base_arena_copy(e->k->arena, totals, op->out_count, sizeof *totals);
  for (int i = 0; i < op->out_count; i++) totals[i] = terms[i];
  fuse_reduction_combine(e, op, totals, later);
}

void fuse_scan_step(fuse_eval *e, const ir_op *op, const fuse_point *point, kir_value **totals) {
  kir_value **terms = BASE_NEW(e->k->arena, kir_value *, op->out_count);
  for (int i = 0; i < op->out_count; i++) terms[i] = fuse_read(e, op->in[i], point);
  fuse_scan_combine(e, op, totals, terms);
}
