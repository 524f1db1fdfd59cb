/* Questions that rules ask of the IR, and pieces that they build. */
#include "opt/match.h"

#include "opt/analysis.h"

#include <math.h>
#include <string.h>

bool opt_is_free(const ir_op *op) {
  return op->code == IR_IOTA || op->code == IR_BROADCAST_IN_DIM ||
         (op->code == IR_CONSTANT && ir_as_splat(op->out[0]));
}

bool opt_dies_with(const ir_value *v, const ir_op *user) {
  if (!v->op || v->op->block != user->block) return false;
  if (v->uses == 1) return true;
  if (user->in_count > 3) return false;
  int uses = 0;
  for (int i = 0; i < user->in_count; i++) uses += user->in[i] == v;
  return v->uses == uses;
}

ir_op *opt_sole(const ir_value *v, ir_opcode code, const ir_op *user) {
  return ir_defined_by(v, code) && opt_dies_with(v, user) ? v->op : NULL;
}

ir_values opt_terms_of_chain(opt_context *c, const ir_op *op) {
  ir_value *result = op->out[0];
  ir_values pending = {0}, terms = {0};
  /* A chain of maxima shares a derivative between ties in its own way, so floats need fast-math. */
  if (!opt_commutes(op) || !opt_obeys_algebra(c, result)) return terms;
  const ir_op *user = opt_only_user(c, result);
  if (user && user->code == op->code && user->block == op->block) return terms;
  if (!opt_sole(op->in[0], op->code, op) && !opt_sole(op->in[1], op->code, op)) return terms;
  BASE_PUSH(c->arena, &pending, result);
  while (pending.len) {
    ir_value *v = pending.at[--pending.len];
    const bool is_link = v == result || (v->uses == 1 && opt_sole(v, op->code, op));
    for (int i = is_link ? 2 : 0; i > 0; i--) BASE_PUSH(c->arena, &pending, v->op->in[i - 1]);
    if (!is_link) BASE_PUSH(c->arena, &terms, v);
  }
  return terms;
}

bool opt_same_attrs(const ir_op *a, const ir_op *b) {
  return a->code == b->code && ir_attrs_equal(ir_ops[a->code].attrs, a->attrs, b->attrs);
}

ir_opcode opt_reduce_combine(const ir_op *reduce) {
  ir_opcode code = ir_region_opcode(reduce->regions[0]);
  bool simple = code != IR_OPCODE_COUNT && (ir_ops[code].traits & IR_COMMUTES) &&
                reduce->out_count == 1 && ir_dtype(reduce->in[0]) == ir_dtype(reduce->out[0]) &&
                ir_dtype(reduce->in[1]) == ir_dtype(reduce->out[0]);
  bool ordered =
      code == IR_ADD || code == IR_MULTIPLY || !base_is(ir_dtype(reduce->in[0]), BASE_KIND_COMPLEX);
  return simple && ordered ? code : IR_OPCODE_COUNT;
}

bool opt_scatter_combine(const ir_op *scatter, ir_opcode *combine) {
  const ir_block *region = scatter->regions[0];
  if (scatter->out_count != 1 || scatter->in[0]->type != scatter->out[0]->type) return false;
  *combine = ir_region_opcode(region);
  if (*combine == IR_COMPARE) return false;
  return *combine != IR_OPCODE_COUNT ||
         (!region->first && region->results.at[0] == region->args.at[1]);
}

bool opt_holds_every_value(base_dtype to, base_dtype from) {
  const base_dtype_info *wide = &base_dtypes[to], *narrow = &base_dtypes[from];
  if (!base_is(to, BASE_KIND_INEXACT))
    return !base_is(from, BASE_KIND_INEXACT) && ir_within(ir_type_range(from), ir_type_range(to));
  if (wide->specials != BASE_FLOAT_IEEE || wide->bits < 16) return false;
  if (!base_is(from, BASE_KIND_INEXACT)) return narrow->bits <= wide->mantissa_bits + 1;
  if (base_is(from, BASE_KIND_COMPLEX) && !base_is(to, BASE_KIND_COMPLEX)) return false;
  /* A format that is not IEEE's may use the top exponent for numbers. */
  int spare = narrow->specials != BASE_FLOAT_IEEE;
  return wide->mantissa_bits >= narrow->mantissa_bits &&
         wide->exponent_bits >= narrow->exponent_bits + spare;
}

/* Constants */

base_scalar opt_splat_value(const ir_value *splat) {
  return base_load(ir_dtype(splat), splat->op->constant->blob->data, 0);
}

bool opt_splat_is(const ir_value *v, double number) {
  if (!ir_as_splat(v)) return false;
  base_scalar value = opt_splat_value(v);
  if (ir_is_discrete(v)) return (double)ir_widen(ir_dtype(v), value) == number;
  return value.re == number && (!base_is(ir_dtype(v), BASE_KIND_COMPLEX) || value.im == 0);
}

bool opt_same_elements(const ir_value *a, const ir_value *b) {
  if (a == b) return true;
  const ir_constant_attrs *x = ir_as_splat(a), *y = ir_as_splat(b);
  return x && y && ir_dtype(a) == ir_dtype(b) && x->any_sign == y->any_sign &&
         x->is_blank == y->is_blank &&
         memcmp(x->blob->data, y->blob->data, base_dtype_bytes(ir_dtype(a))) == 0;
}

static bool is_zero_of_sign(const opt_context *c, const ir_value *v, bool negative) {
  if (!opt_splat_is(v, 0)) return false;
  if (opt_obeys_algebra(c, v) || ir_as_splat(v)->any_sign) return true;
  base_scalar zero = opt_splat_value(v);
  return !!signbit(zero.re) == negative &&
         (!base_is(ir_dtype(v), BASE_KIND_COMPLEX) || !!signbit(zero.im) == negative);
}

bool opt_is_neutral(const opt_context *c, ir_opcode code, const ir_value *v) {
  if (!ir_as_splat(v)) return false;
  /* A complex product by 1 still multiplies an infinite part by 0. */
  bool is_complex = base_is(ir_dtype(v), BASE_KIND_COMPLEX);
  switch (code) {
  case IR_ADD: return is_zero_of_sign(c, v, true);
  case IR_SUBTRACT: return is_zero_of_sign(c, v, false);
  case IR_MULTIPLY:
  case IR_DIVIDE:
  case IR_POWER: return opt_splat_is(v, 1) && (!is_complex || c->relaxed);
  case IR_OR:
  case IR_XOR:
  case IR_SHIFT_LEFT:
  case IR_SHIFT_RIGHT_ARITH:
  case IR_SHIFT_RIGHT_LOGICAL: return opt_splat_is(v, 0);
  case IR_AND:
  case IR_MAXIMUM:
  case IR_MINIMUM: {
    if (is_complex) return false;
    base_scalar identity = ir_identity(code, ir_dtype(v)), value = opt_splat_value(v);
    return ir_is_discrete(v) ? value.u == identity.u : value.re == identity.re;
  }
  default: return false;
  }
}

ir_value *opt_resized(ir_builder *b, const ir_value *splat, const ir_dims *shape) {
  const ir_type *type = ir_tensor_type(b->module, ir_dtype(splat), shape);
  ir_constant_attrs attrs = *splat->op->constant;
  attrs.splat = true;
  attrs.is_blank = false;
  return ir_build(b, &(ir_spec){IR_CONSTANT, .out_count = 1, .attrs = &attrs, .types = &type})
      ->out[0];
}

bool opt_constant_starts(const ir_op *op, ir_dims *starts) {
  const ir_value *window = opt_window_of(op);
  starts->len = ir_rank(window);
  for (int axis = 0; axis < starts->len; axis++) {
    int64_t room = ir_dim(op->in[0], axis) - ir_dim(window, axis);
    ir_wide start = 0;
    if (room > 0 && !ir_constant_integer(op->in[opt_first_start(op) + axis], &start)) return false;
    starts->at[axis] = start < 0 ? 0 : start > room ? room : (int64_t)start;
  }
  return true;
}

/* Shapes */

opt_box opt_whole_box(const ir_dims *shape) {
  return (opt_box){ir_dims_filled(shape->len, 0), *shape, ir_dims_filled(shape->len, 1)};
}

opt_box opt_box_of(const ir_op *slice) {
  opt_box box = {slice->slice->start, *ir_shape(slice->out[0]), slice->slice->stride};
  for (int axis = 0; axis < box.size.len; axis++)
    if (box.size.at[axis] <= 1) box.stride.at[axis] = 1;
  return box;
}

void opt_copy_box_axis(opt_box *to, int axis, const opt_box *from, int from_axis) {
  to->start.at[axis] = from->start.at[from_axis];
  to->size.at[axis] = from->size.at[from_axis];
  to->stride.at[axis] = from->stride.at[from_axis];
}

ir_value *opt_slice(ir_builder *b, ir_value *x, const opt_box *box) {
  ir_slice_attrs slice = {box->start, box->start, box->stride};
  for (int axis = 0; axis < box->size.len; axis++) {
    if (box->size.at[axis] <= 1) slice.stride.at[axis] = 1;
    if (box->size.at[axis] > 0) slice.limit.at[axis] = opt_box_last(box, axis) + 1;
  }
  return ir_slice(b, x, &slice);
}

ir_value *opt_update_at(ir_builder *b, ir_value *x, ir_value *update, const ir_dims *starts) {
  ir_value *at[BASE_MAX_RANK];
  for (int axis = 0; axis < starts->len; axis++) at[axis] = ir_index(b, starts->at[axis]);
  return ir_dynamic_update_slice(b, x, update, at);
}

int64_t opt_offset_of(const ir_dims *shape, const ir_dims *index) {
  int64_t offset = 0;
  for (int axis = 0; axis < shape->len; axis++) offset = offset * shape->at[axis] + index->at[axis];
  return offset;
}

ir_dims opt_index_at(const ir_dims *shape, int64_t offset) {
  ir_dims index = *shape;
  for (int axis = shape->len - 1; axis >= 0; offset /= shape->at[axis--])
    index.at[axis] = offset % shape->at[axis];
  return index;
}

ir_dims opt_dot_result_axes(const ir_op *dot, int side) {
  const ir_dims *batch = side ? &dot->dot->rhs_batch : &dot->dot->lhs_batch;
  const ir_dims *contract = side ? &dot->dot->rhs_contract : &dot->dot->lhs_contract;
  ir_dims to_axes = {.len = ir_rank(dot->in[side])};
  int next = side ? ir_rank(dot->in[0]) - contract->len : batch->len;
  for (int axis = 0; axis < to_axes.len; axis++) {
    to_axes.at[axis] = ir_dims_find(batch, axis);
    if (to_axes.at[axis] < 0 && ir_dims_find(contract, axis) < 0) to_axes.at[axis] = next++;
  }
  return to_axes;
}

ir_dims opt_long_axes(const ir_dims *shape) {
  ir_dims axes = {0};
  for (int axis = 0; axis < shape->len; axis++)
    if (shape->at[axis] != 1) ir_dims_push(&axes, axis);
  return axes;
}

ir_value *opt_spread(ir_builder *b, ir_value *x, const ir_dims *shape, const ir_dims *axes) {
  ir_dims kept = opt_long_axes(ir_shape(x));
  ir_dims sizes = ir_dims_pick(ir_shape(x), &kept), to_axes = ir_dims_pick(axes, &kept);
  return ir_broadcast_in_dim(b, ir_reshape(b, x, &sizes), shape, &to_axes);
}

ir_value *opt_reduce_like(ir_builder *b, const ir_op *op, ir_value *x, ir_value *init,
                          const ir_dims *axes) {
  ir_block *region = ir_binary_region(b, ir_region_opcode(op->regions[0]), ir_dtype(op->out[0]));
  const ir_changes changes = {.attrs = &(ir_axes_attrs){*axes}, .regions = &region};
  return ir_rebuild(b, op, (ir_value *[]){x, init}, changes)->out[0];
}

/* Pads */

bool opt_pads_axis(const ir_pad_attrs *pad, int axis) {
  return pad->low.at[axis] || pad->high.at[axis] || pad->interior.at[axis];
}

bool opt_crops(const ir_pad_attrs *pad) {
  for (int axis = 0; axis < pad->low.len; axis++)
    if (pad->low.at[axis] < 0 || pad->high.at[axis] < 0) return true;
  return false;
}

const ir_op *opt_sole_pad(const ir_value *v, const ir_op *user) {
  const ir_op *pad = opt_sole(v, IR_PAD, user);
  return pad && !opt_crops(pad->pad) && ir_count(pad->in[0]) > 0 ? pad : NULL;
}

opt_box opt_unpadded_box(const ir_op *pad) {
  opt_box box = {pad->pad->low, *ir_shape(pad->in[0]), pad->pad->interior};
  for (int axis = 0; axis < box.size.len; axis++) box.stride.at[axis]++;
  return box;
}

void opt_carry_padding(const ir_op *pad, const ir_dims *to_axes, ir_pad_attrs *padding,
                       ir_dims *shape) {
  for (int axis = 0; axis < to_axes->len; axis++) {
    int64_t to = to_axes->at[axis];
    if (to < 0 || !opt_pads_axis(pad->pad, axis)) continue;
    padding->low.at[to] = pad->pad->low.at[axis];
    padding->high.at[to] = pad->pad->high.at[axis];
    padding->interior.at[to] = pad->pad->interior.at[axis];
    shape->at[to] = ir_dim(pad->in[0], axis);
  }
}
