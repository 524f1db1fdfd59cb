/* Small pieces of IR that the transforms build again and again. */
#include "transform/emit.h"

#include "opt/opt.h"

static ir_op *op_behind(const ir_builder *b) {
  return b->before ? b->before->prev : b->block->last;
}

ad_range ad_range_open(const ir_builder *b) {
  return (ad_range){b->block, op_behind(b), op_behind(b)};
}

ad_range ad_range_close(const ir_builder *b, ad_range range) {
  range.last = op_behind(b);
  return range;
}

ir_value **ad_list(const ir_builder *b, int count) {
  return BASE_NEW(&b->module->arena, ir_value *, count);
}

void ad_push(const ir_builder *b, ir_values *list, ir_value *value) {
  BASE_PUSH(&b->module->arena, list, value);
}

void ad_push_all(const ir_builder *b, ir_values *list, int count, ir_value *const *values) {
  for (int i = 0; i < count; i++) ad_push(b, list, values[i]);
}

const ir_type **ad_types(const ir_builder *b, int count, ir_value *const *values) {
  const ir_type **types = BASE_NEW(&b->module->arena, const ir_type *, count);
  for (int i = 0; i < count; i++) types[i] = values[i]->type;
  return types;
}

ir_values ad_captures(const ir_builder *b, ir_block *block) {
  ir_op holder = {.region_count = 1, .regions = &block};
  return ir_captures(&b->module->arena, &holder);
}

ir_value *ad_zeros(ir_builder *b, base_dtype dtype, const ir_dims *shape) {
  return opt_derivative_zeros(b, ir_tensor_type(b->module, dtype, shape));
}

ir_value *ad_or_zeros(ir_builder *b, ir_value *derivative, const ir_value *like) {
  return derivative ? derivative : opt_derivative_zeros(b, like->type);
}

ir_value *ad_sum(ir_builder *b, ir_value *x, ir_value *y) {
  if (!x || !y) return x ? x : y;
  if (ir_defined_by(y, IR_NEGATE)) return ir_subtract(b, x, y->op->in[0]);
  if (ir_defined_by(x, IR_NEGATE)) return ir_subtract(b, y, x->op->in[0]);
  return ir_add(b, x, y);
}

ir_value *ad_mask(ir_builder *b, ir_value *keep, ir_value *t) {
  return t ? ir_select(b, keep, t, ad_or_zeros(b, NULL, t)) : NULL;
}

ir_value *ad_alias(ir_builder *b, ir_value *x) {
  ir_spec same = {.code = IR_CONVERT, .in_count = 1, .in = &x, .out_count = 1, .types = &x->type};
  return ir_build(b, &same)->out[0];
}

ir_value *ad_with(ir_builder *b, ir_opcode code, ir_value *x, double number) {
  return ir_binary(b, code, x, ir_full_like(b, x, number));
}

ir_value *ad_is(ir_builder *b, ir_value *x, ir_direction direction, double number) {
  return ir_compare(b, direction, x, ir_full_like(b, x, number));
}

base_dtype ad_sum_dtype(base_dtype dtype) {
  return base_is(dtype, BASE_KIND_FLOAT) && base_dtypes[dtype].bits < 32 ? BASE_F32 : dtype;
}

ir_value *ad_sum_over(ir_builder *b, ir_value *x, const ir_dims *axes) {
  if (axes->len == 0) return x;
  ir_value *wide = ir_convert(b, x, ad_sum_dtype(ir_dtype(x)));
  return ir_convert(b, ir_reduce(b, IR_ADD, wide, axes), ir_dtype(x));
}

ir_dims ad_with_leading(int64_t size, const ir_dims *shape) {
  ir_dims longer = *shape;
  ir_dims_insert(&longer, 0, size);
  return longer;
}

const ir_type *ad_type_with_leading(const ir_builder *b, int64_t size, const ir_value *like) {
  ir_dims shape = ad_with_leading(size, ir_shape(like));
  return ir_tensor_type(b->module, ir_dtype(like), &shape);
}

ir_value *ad_flatten(ir_builder *b, ir_value *x) { return ir_reshape(b, x, &IR_DIMS(ir_count(x))); }

ir_value *ad_positions(ir_builder *b, const ir_dims *shape) {
  return ir_reshape(b, ir_iota(b, BASE_I64, &IR_DIMS(ir_dims_product(shape)), 0), shape);
}

ir_value *ad_slice_axis(ir_builder *b, ir_value *x, int axis, int64_t start, int64_t count,
                        int64_t stride) {
  ir_slice_attrs slice = {ir_dims_filled(ir_rank(x), 0), *ir_shape(x),
                          ir_dims_filled(ir_rank(x), 1)};
  slice.start.at[axis] = start;
  slice.limit.at[axis] = count ? start + (count - 1) * stride + 1 : start;
  slice.stride.at[axis] = stride;
  return ir_slice(b, x, &slice);
}

ir_pad_attrs ad_no_padding(int rank) {
  ir_dims none = ir_dims_filled(rank, 0);
  return (ir_pad_attrs){none, none, none};
}

ir_value *ad_pad_axis(ir_builder *b, ir_value *x, ir_value *fill, int axis, int64_t low,
                      int64_t high) {
  ir_pad_attrs pad = ad_no_padding(ir_rank(x));
  pad.low.at[axis] = low;
  pad.high.at[axis] = high;
  return ir_pad(b, x, fill ? fill : ad_zeros(b, ir_dtype(x), &IR_NO_DIMS), &pad);
}

ir_value *ad_is_padding(ir_builder *b, const ir_value *x, const ir_pad_attrs *pad) {
  ir_value *inside = ir_full(b, ir_with_dtype(b->module, x->type, BASE_BOOL), 0);
  return ir_pad(b, inside, ir_scalar(b, BASE_BOOL, 1), pad);
}

ir_value *ad_split_axis(ir_builder *b, ir_value *x, int axis, int64_t major) {
  ir_dims shape = *ir_shape(x);
  shape.at[axis] /= major;
  ir_dims_insert(&shape, axis, major);
  return ir_reshape(b, x, &shape);
}

ir_value *ad_join_axes(ir_builder *b, ir_value *x, int axis) {
  ir_dims shape = *ir_shape(x);
  shape.at[axis] *= shape.at[axis + 1];
  ir_dims_remove(&shape, axis + 1);
  return ir_reshape(b, x, &shape);
}

ir_value *ad_take_along(ir_builder *b, ir_value *x, ir_value *indices, int axis) {
  ir_dims along = IR_DIMS(axis), others = ir_dims_others(ir_rank(x), &along);
  ir_gather_attrs take = {.collapsed_axes = along,
                          .operand_batch_axes = others,
                          .index_batch_axes = others,
                          .index_map = along,
                          .index_vector_axis = ir_rank(indices),
                          .slice_sizes = ir_dims_filled(ir_rank(x), 1)};
  return ir_gather(b, x, indices, &take);
}

ir_value *ad_clamp_indices(ir_builder *b, ir_value *indices, const ir_value *x,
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
  return ir_clamp(b, ir_full_like(b, indices, 0), indices, high);
}

ir_value *ad_stack_new(ir_builder *b, const ir_value *like, int64_t capacity) {
  return ir_full(b, ad_type_with_leading(b, capacity, like), 0);
}

static ir_value **stack_starts(ir_builder *b, const ir_value *stack, ir_value *index) {
  ir_value **starts = ad_list(b, ir_rank(stack));
  starts[0] = index;
  for (int i = 1; i < ir_rank(stack); i++) starts[i] = ir_full_like(b, index, 0);
  return starts;
}

ir_value *ad_stack_get(ir_builder *b, ir_value *stack, ir_value *index) {
  ir_dims shape = *ir_shape(stack);
  shape.at[0] = 1;
  ir_value *item = ir_dynamic_slice(b, stack, stack_starts(b, stack, index), &shape);
  ir_dims_remove(&shape, 0);
  return ir_reshape(b, item, &shape);
}

ir_value *ad_stack_set(ir_builder *b, ir_value *stack, ir_value *index, ir_value *item) {
  ir_dims shape = ad_with_leading(1, ir_shape(item));
  ir_value *row = ir_reshape(b, item, &shape);
  return ir_dynamic_update_slice(b, stack, row, stack_starts(b, stack, index));
}

ir_op *ad_rebuild(ir_builder *b, const ir_op *op, ir_value *const *in, const void *attrs,
                  const ir_type *const *types) {
  base_arena *temp = base_temp_open();
  base_map map = {.arena = temp};
  ir_block **regions = BASE_NEW(temp, ir_block *, op->region_count);
  for (int i = 0; i < op->region_count; i++)
    regions[i] = ir_clone_block(b->module, op->regions[i], &map);
  ir_op *built = ir_build(b, &(ir_spec){op->code, op->in_count, op->out_count, op->region_count, in,
                                        regions, attrs ? attrs : op->attrs, .types = types});
  base_temp_close(temp);
  return built;
}

ir_op *ad_region_op(ir_builder *b, ir_opcode code, int in_count, ir_value *const *in,
                    int region_count, ir_block *const *regions) {
  ir_values results = regions[0]->results;
  return ir_build(b, &(ir_spec){code, in_count, results.len, region_count, in, regions,
                                .types = ad_types(b, results.len, results.at)});
}

void ad_add_operands(const ir_builder *b, ir_op *op, ir_values operands) {
  ir_values all = {0};
  ad_push_all(b, &all, op->in_count, op->in);
  ad_push_all(b, &all, operands.len, operands.at);
  op->in = all.at;
  op->in_count = all.len;
}

ir_value **ad_add_results(const ir_builder *b, ir_op *op, ir_values like) {
  int first = op->out_count;
  ir_value **all = ad_list(b, first + like.len);
  for (int i = 0; i < first; i++) all[i] = op->out[i];
  for (int i = 0; i < like.len; i++) {
    all[first + i] = BASE_NEW(&b->module->arena, ir_value, 1);
    *all[first + i] = (ir_value){
        .type = like.at[i]->type, .op = op, .index = first + i, .id = b->module->value_count++};
  }
  op->out = all;
  op->out_count += like.len;
  return all + first;
}

int ad_carry(const ir_builder *b, ir_op *loop, ir_values initial) {
  int first = loop->in_count;
  ad_add_operands(b, loop, initial);
  ad_add_results(b, loop, initial);
  ir_block *test = loop->regions[0], *body = loop->regions[1];
  for (int i = 0; i < initial.len; i++) {
    ir_block_add_arg(b->module, test, initial.at[i]->type);
    ir_block_add_result(b->module, body, ir_block_add_arg(b->module, body, initial.at[i]->type));
  }
  return first;
}

static void prune_block(ir_block *block, base_map *needed) {
  for (int i = 0; i < block->results.len; i++) base_map_set(needed, block->results.at[i], block);
  IR_FOR_OPS_BACKWARD (op, block) {
    bool keep = false;
    for (int i = 0; i < op->out_count && !keep; i++) keep = base_map_get(needed, op->out[i]);
    if (!keep && !ir_has_effect(op)) {
      ir_op_unlink(op);
      continue;
    }
    for (int i = 0; i < op->in_count; i++) base_map_set(needed, op->in[i], block);
    for (int i = 0; i < op->region_count; i++) prune_block(op->regions[i], needed);
  }
}

void ad_prune(ir_block *block) {
  base_map needed = {.arena = base_temp_open()};
  prune_block(block, &needed);
  base_temp_close(needed.arena);
}

ad_loop ad_loop_begin(ir_builder *b, ir_values initial) {
  ad_loop loop = {.outer = b, .test = ir_region_builder(b), .body = ir_region_builder(b)};
  ad_push_all(b, &loop.initial, initial.len, initial.at);
  loop.seen = ad_list(b, initial.len);
  loop.state = ad_list(b, initial.len);
  for (int i = 0; i < initial.len; i++) {
    loop.seen[i] = ir_block_add_arg(b->module, loop.test.block, initial.at[i]->type);
    loop.state[i] = ir_block_add_arg(b->module, loop.body.block, initial.at[i]->type);
  }
  return loop;
}

ir_op *ad_loop_end(ad_loop *loop, ir_value *predicate) {
  ir_module *module = loop->outer->module;
  ir_block_add_result(module, loop->test.block, predicate);
  for (int i = 0; i < loop->initial.len; i++)
    ir_block_add_result(module, loop->body.block, loop->state[i]);
  return ir_while(loop->outer, loop->initial.len, loop->initial.at, loop->test.block,
                  loop->body.block);
}

ad_loop ad_count_begin(ir_builder *b, ir_values initial) {
  ir_values counted = {0};
  ad_push_all(b, &counted, initial.len, initial.at);
  ad_push(b, &counted, ir_scalar(b, BASE_I64, 0));
  ad_loop loop = ad_loop_begin(b, counted);
  loop.counter = loop.state[initial.len];
  return loop;
}

ir_op *ad_count_end(ad_loop *loop, ir_value *trips) {
  int counter = loop->initial.len - 1;
  loop->state[counter] = ad_with(&loop->body, IR_ADD, loop->counter, 1);
  return ad_loop_end(loop, ir_compare(&loop->test, IR_LT, loop->seen[counter], trips));
}
