/* Small pieces of IR that many passes build. */
#include "ir/toolkit/compose.h"

#include "ir/toolkit/lengths.h"

/* Lists of values */

ir_value **ir_new_values(const ir_builder *b, int count) {
  return BASE_NEW(&b->module->arena, ir_value *, count);
}

void ir_push(const ir_builder *b, ir_values *list, ir_value *value) {
  BASE_PUSH(&b->module->arena, list, value);
}

void ir_push_all(const ir_builder *b, ir_values *list, int count, ir_value *const *values) {
  for (int i = 0; i < count; i++) ir_push(b, list, values[i]);
}

const ir_type **ir_types_of(const ir_builder *b, int count, ir_value *const *values) {
  const ir_type **types = BASE_NEW(&b->module->arena, const ir_type *, count);
  for (int i = 0; i < count; i++) types[i] = values[i]->type;
  return types;
}

/* Questions */

bool ir_is_identity(const ir_value *v, ir_opcode combine) {
  const base_scalar identity = ir_identity(combine, ir_dtype(v));
  base_scalar value;
  if (!ir_splat_value(v, &value)) return false;
  if (ir_is_discrete(v)) return value.u == identity.u;
  return value.re == identity.re && (!ir_is_complex(v) || value.im == identity.im);
}

bool ir_block_has_effect(const ir_block *block) {
  for (const ir_op *op = block->first; op; op = op->next)
    if (ir_has_effect(op)) return true;
  return false;
}

bool ir_is_inside(const ir_value *v, const ir_op *op) {
  for (const ir_block *block = ir_block_of(v); block && block->owner; block = block->owner->block)
    if (block->owner == op) return true;
  return false;
}

ir_values ir_block_captures(const ir_builder *b, ir_block *block) {
  ir_op holder = {.region_count = 1, .regions = &block};
  return ir_captures(&b->module->arena, &holder);
}

int ir_reshaped_axis(const ir_dims *from, const ir_dims *to, int axis) {
  if (from->at[axis] <= 1) return -1;
  int64_t before = 1, passed = 1;
  for (int i = 0; i < axis; i++) before = ir_size_product(before, from->at[i]);
  for (int i = 0; i < to->len; passed = ir_size_product(passed, to->at[i++]))
    if (passed == before && to->at[i] == from->at[axis]) return i;
  return -1;
}

int ir_axis_after(const ir_op *op, int axis) {
  switch (op->code) {
  case IR_RESHAPE: return ir_reshaped_axis(ir_shape(op->in[0]), ir_shape(op->out[0]), axis);
  case IR_TRANSPOSE: return ir_dims_find(&op->axes->axes, axis);
  case IR_BROADCAST_IN_DIM: return (int)op->axes->axes.at[axis];
  default: return -1;
  }
}

/* Zeros and sums */

ir_value *ir_any_zeros_of(ir_builder *b, const ir_type *type) {
  ir_value *zeros = ir_full(b, type, 0);
  if (ir_is_discrete(zeros) || !ir_as_splat(zeros) || !ir_is_splat_of(zeros, 0)) return zeros;
  ir_constant_attrs attrs = *zeros->op->constant;
  attrs.any_sign = true;
  zeros->op->attrs = ir_attrs_copy(&b->module->arena, ir_ops[IR_CONSTANT].attrs, &attrs);
  return zeros;
}

ir_value *ir_any_zeros(ir_builder *b, base_dtype dtype, const ir_dims *shape) {
  return ir_any_zeros_of(b, ir_tensor_type(b->module, dtype, shape));
}

ir_value *ir_or_zeros(ir_builder *b, ir_value *x, const ir_value *like) {
  return x ? x : ir_any_zeros_of(b, like->type);
}

ir_value *ir_sum(ir_builder *b, ir_value *x, ir_value *y) {
  if (!x || !y) return x ? x : y;
  if (ir_defined_by(y, IR_NEGATE)) return ir_subtract(b, x, y->op->in[0]);
  if (ir_defined_by(x, IR_NEGATE)) return ir_subtract(b, y, x->op->in[0]);
  return ir_add(b, x, y);
}

ir_value *ir_mask(ir_builder *b, ir_value *keep, ir_value *x) {
  return x ? ir_select(b, keep, x, ir_or_zeros(b, NULL, x)) : NULL;
}

base_dtype ir_sum_dtype(base_dtype dtype) {
  return base_is(dtype, BASE_KIND_FLOAT) && base_dtypes[dtype].bits < 32 ? BASE_F32 : dtype;
}

ir_value *ir_sum_over(ir_builder *b, ir_value *x, const ir_dims *axes) {
  if (axes->len == 0) return x;
  ir_value *wide = ir_convert(b, x, ir_sum_dtype(ir_dtype(x)));
  return ir_convert(b, ir_reduce(b, IR_ADD, wide, axes), ir_dtype(x));
}

/* Shapes */

ir_dims ir_with_leading(int64_t first, const ir_dims *rest) {
  return ir_dims_concat(&IR_DIMS(first), rest);
}

const ir_type *ir_type_with_leading(const ir_builder *b, int64_t size, const ir_value *like) {
  ir_dims shape = ir_with_leading(size, ir_shape(like));
  return ir_tensor_type(b->module, ir_dtype(like), &shape);
}

ir_value *ir_flatten(ir_builder *b, ir_value *x) { return ir_reshape(b, x, &IR_DIMS(ir_count(x))); }

ir_value *ir_split_axis(ir_builder *b, ir_value *x, int axis, int64_t major) {
  ir_dims shape = *ir_shape(x);
  if (ir_is_symbolic(shape.at[axis])) ir_refuse_symbol(b->loc, "splitting an axis");
  shape.at[axis] /= major;
  ir_dims_insert(&shape, axis, major);
  return ir_reshape(b, x, &shape);
}

ir_value *ir_join_axes(ir_builder *b, ir_value *x, int axis) {
  ir_dims shape = *ir_shape(x);
  shape.at[axis] = ir_size_product(shape.at[axis], shape.at[axis + 1]);
  ir_dims_remove(&shape, axis + 1);
  return ir_reshape(b, x, &shape);
}

ir_value *ir_stack_pieces(ir_builder *b, ir_value *x, int axis, int64_t pieces) {
  return ir_move_axis(b, ir_split_axis(b, x, axis, pieces), axis, 0);
}

ir_value *ir_join_pieces(ir_builder *b, ir_value *stack, int axis) {
  return ir_join_axes(b, ir_move_axis(b, stack, 0, axis), axis);
}

ir_value *ir_slice_strided(ir_builder *b, ir_value *x, int axis, int64_t start, int64_t count,
                           int64_t stride) {
  ir_slice_attrs slice = {ir_dims_filled(ir_rank(x), 0), *ir_shape(x),
                          ir_dims_filled(ir_rank(x), 1)};
  slice.start.at[axis] = start;
  slice.limit.at[axis] = count ? start + (count - 1) * stride + 1 : start;
  slice.stride.at[axis] = stride;
  return ir_slice(b, x, &slice);
}

ir_pad_attrs ir_no_padding(int rank) {
  ir_dims none = ir_dims_filled(rank, 0);
  return (ir_pad_attrs){none, none, none};
}

ir_value *ir_pad_axis(ir_builder *b, ir_value *x, ir_value *fill, int axis, int64_t low,
                      int64_t high) {
  ir_pad_attrs pad = ir_no_padding(ir_rank(x));
  pad.low.at[axis] = low;
  pad.high.at[axis] = high;
  return ir_pad(b, x, fill ? fill : ir_any_zeros(b, ir_dtype(x), &IR_NO_DIMS), &pad);
}

ir_value *ir_is_padding(ir_builder *b, const ir_value *x, const ir_pad_attrs *pad) {
  ir_value *inside = ir_full(b, ir_with_dtype(b->module, x->type, BASE_BOOL), 0);
  return ir_pad(b, inside, ir_scalar(b, BASE_BOOL, 1), pad);
}

/* Indices */

ir_value *ir_index(ir_builder *b, int64_t number) {
  return ir_splat(b, ir_scalar_type(b->module, BASE_I64), (base_scalar){.i = number});
}

ir_value *ir_positions(ir_builder *b, const ir_dims *shape) {
  return ir_reshape(b, ir_iota(b, BASE_I64, &IR_DIMS(ir_dims_product(shape)), 0), shape);
}

static ir_value **item_starts(ir_builder *b, const ir_value *x, int axis, ir_value *index) {
  ir_value **starts = ir_new_values(b, ir_rank(x));
  for (int i = 0; i < ir_rank(x); i++) starts[i] = i == axis ? index : ir_full_like(b, index, 0);
  return starts;
}

ir_value *ir_item(ir_builder *b, ir_value *x, int axis, ir_value *index) {
  ir_dims shape = *ir_shape(x);
  shape.at[axis] = 1;
  ir_value *item = ir_dynamic_slice(b, x, item_starts(b, x, axis, index), &shape);
  ir_dims_remove(&shape, axis);
  return ir_reshape(b, item, &shape);
}

ir_value *ir_with_item(ir_builder *b, ir_value *x, int axis, ir_value *index, ir_value *item) {
  ir_dims shape = *ir_shape(item);
  ir_dims_insert(&shape, axis, 1);
  item = ir_reshape(b, item, &shape);
  return ir_dynamic_update_slice(b, x, item, item_starts(b, x, axis, index));
}

/* Returns the indices as one operand. `shape` gets that of the gathered elements. */
static ir_value *plan_gather(ir_builder *b, const ir_value *x, ir_value *const *indices,
                             const ir_dims *index_shape, int position, ir_gather_attrs *attrs,
                             ir_dims *shape) {
  *attrs = (ir_gather_attrs){.index_vector_axis = index_shape->len, .slice_sizes = *ir_shape(x)};
  ir_dims column_shape = *index_shape;
  ir_dims_push(&column_shape, 1);
  ir_value *columns[BASE_MAX_RANK];
  for (int k = 0; k < ir_rank(x); k++) {
    if (!indices[k]) continue;
    columns[attrs->index_map.len] =
        ir_reshape(b, ir_broadcast(b, indices[k], index_shape), &column_shape);
    ir_dims_push(&attrs->index_map, k);
    attrs->slice_sizes.at[k] = 1;
  }
  attrs->collapsed_axes = attrs->index_map;
  const ir_dims whole = ir_dims_others(ir_rank(x), &attrs->index_map);
  const ir_dims index_axes = ir_dims_range(position, position + index_shape->len);
  *shape = ir_dims_pick(ir_shape(x), &whole);
  for (int i = 0; i < index_shape->len; i++)
    ir_dims_insert(shape, position + i, index_shape->at[i]);
  attrs->window_axes = ir_dims_others(shape->len, &index_axes);
  return ir_concatenate(b, attrs->index_map.len, columns, index_shape->len);
}

ir_value *ir_take(ir_builder *b, ir_value *x, ir_value *const *indices, const ir_dims *index_shape,
                  int position) {
  ir_gather_attrs attrs;
  ir_dims shape;
  ir_value *starts = plan_gather(b, x, indices, index_shape, position, &attrs, &shape);
  if (!ir_count(x)) return ir_full(b, ir_tensor_type(b->module, ir_dtype(x), &shape), 0);
  return ir_gather(b, x, starts, &attrs);
}

ir_value *ir_put(ir_builder *b, ir_opcode combine, ir_value *x, ir_value *const *indices,
                 const ir_dims *index_shape, int position, ir_value *updates) {
  ir_gather_attrs attrs;
  ir_dims shape;
  ir_value *starts = plan_gather(b, x, indices, index_shape, position, &attrs, &shape);
  return ir_count(x) ? ir_scatter(b, combine, x, starts, updates, &attrs) : x;
}

ir_value *ir_take_at(ir_builder *b, ir_value *x, ir_value *indices, int axis) {
  ir_value *by_axis[BASE_MAX_RANK] = {0};
  by_axis[axis] = indices;
  return ir_take(b, x, by_axis, ir_shape(indices), axis);
}

ir_value *ir_take_along(ir_builder *b, ir_value *x, ir_value *indices, int axis) {
  ir_dims along = IR_DIMS(axis), others = ir_dims_others(ir_rank(x), &along);
  ir_gather_attrs take = {.collapsed_axes = along,
                          .operand_batch_axes = others,
                          .index_batch_axes = others,
                          .index_map = along,
                          .index_vector_axis = ir_rank(indices),
                          .slice_sizes = ir_dims_filled(ir_rank(x), 1)};
  return ir_gather(b, x, indices, &take);
}

ir_gather_attrs ir_scatter_reader(const ir_op *scatter) {
  const ir_value *updates = scatter->in[scatter->in_count - 1];
  ir_gather_attrs gather = *scatter->gather;
  ir_dims single = ir_dims_concat(&gather.collapsed_axes, &gather.operand_batch_axes);
  ir_dims windowed = ir_dims_others(ir_rank(scatter->in[0]), &single);
  gather.slice_sizes = ir_dims_filled(ir_rank(scatter->in[0]), 1);
  for (int i = 0; i < windowed.len; i++)
    gather.slice_sizes.at[windowed.at[i]] = ir_dim(updates, gather.window_axes.at[i]);
  gather.unique = false;
  return gather;
}

ir_value *ir_scatter_targets(ir_builder *b, const ir_op *scatter, ir_value *x) {
  ir_gather_attrs gather = ir_scatter_reader(scatter);
  return ir_gather(b, x, scatter->in[scatter->out_count], &gather);
}

ir_value *ir_clamp_indices(ir_builder *b, ir_value *indices, const ir_value *x,
                           const ir_gather_attrs *gather) {
  base_dtype dtype = ir_dtype(indices);
  int64_t last[BASE_MAX_RANK];
  for (int i = 0; i < gather->index_map.len; i++) {
    int64_t axis = gather->index_map.at[i];
    base_scalar room = {.re = (double)(ir_dim(x, axis) - gather->slice_sizes.at[axis])};
    base_store(dtype, last, i, base_convert(BASE_F64, dtype, room)); /* which saturates */
  }
  bool has_vector = gather->index_vector_axis < ir_rank(indices);
  ir_dims shape = has_vector ? IR_DIMS(gather->index_map.len) : IR_NO_DIMS;
  ir_dims axes = has_vector ? IR_DIMS(gather->index_vector_axis) : IR_NO_DIMS;
  ir_value *high =
      ir_broadcast_in_dim(b, ir_constant(b, dtype, &shape, last), ir_shape(indices), &axes);
  for (int i = 0; i < gather->index_map.len; i++) {
    const int axis = (int)gather->index_map.at[i];
    const int64_t size = ir_dim(x, axis), window = gather->slice_sizes.at[axis];
    if (ir_is_symbolic(size) && !ir_is_symbolic(window))
      indices = ir_indices_with(b, indices, gather, axis,
                                ir_starts_within(b, indices, window, ir_length(b, size)));
  }
  return ir_clamp(b, ir_full_like(b, indices, 0), indices, high);
}

/* Ops */

ir_op *ir_rebuild(ir_builder *b, const ir_op *op, ir_value *const *in, ir_changes changes) {
  if (op->region_count && !changes.regions) {
    ir_block **copies = BASE_NEW(&b->module->arena, ir_block *, op->region_count);
    for (int i = 0; i < op->region_count; i++)
      copies[i] = ir_clone_block(b->module, op->regions[i], NULL);
    changes.regions = copies;
  }
  return ir_build(b, &(ir_spec){op->code, op->in_count, op->out_count, op->region_count, in,
                                changes.regions, changes.attrs ? changes.attrs : op->attrs,
                                .types = changes.types});
}

ir_value *ir_elementwise_like(ir_builder *b, const ir_op *op, ir_value *const *in) {
  const ir_type *type = ir_tensor_type(b->module, ir_dtype(op->out[0]), ir_shape(in[0]));
  return ir_rebuild(b, op, in, (ir_changes){.types = &type})->out[0];
}

ir_op *ir_region_op(ir_builder *b, ir_opcode code, int in_count, ir_value *const *in,
                    int region_count, ir_block *const *regions) {
  ir_values results = regions[0]->results;
  return ir_build(b, &(ir_spec){code, in_count, results.len, region_count, in, regions,
                                .types = ir_types_of(b, results.len, results.at)});
}

ir_value *ir_barrier(ir_builder *b, ir_value *x) {
  return ir_build(b, &(ir_spec){IR_BARRIER, 1, 1, .in = &x})->out[0];
}
