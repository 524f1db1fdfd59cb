/* Derivatives of the ops that move elements by indices known at run time.
 *
 * Gather and scatter are transposes but for one thing: a gather clamps a window that sticks out,
 * and a scatter drops it. A read adds its cotangent into the operand's in place, so that a loop
 * which reads a little of a large array costs a little at each step. */
#include "ir/toolkit/formula.h"
#include "ir/toolkit/lengths.h"
#include "ir/toolkit/repeats.h"
#include "ir/toolkit/scan.h"
#include "ir/toolkit/sort.h"
#include "transform/rules/rules.h"

static void transpose_dynamic_slice(ad_sweep *s, const ir_op *op, ir_value *const *ct) {
  ir_builder *b = s->b;
  ir_value *x = op->in[0], *sum = ad_take(s, x), *part = ct[0];
  if (sum) part = ir_add(b, ir_dynamic_slice(b, sum, op->in + 1, ir_shape(part)), part);
  ad_accumulate(s, x, ir_dynamic_update_slice(b, ir_or_zeros(b, sum, x), part, op->in + 1));
}

void ad_transpose_update(ad_sweep *s, const ir_value *x, const ir_value *update,
                         ir_value *const *starts, ir_value *ct) {
  ir_builder *b = s->b;
  ad_accumulate(s, update, ir_dynamic_slice(b, ct, starts, ir_shape(update)));
  ad_accumulate(s, x, ir_dynamic_update_slice(b, ct, ir_or_zeros(b, NULL, update), starts));
}

static void transpose_dynamic_update(ad_sweep *s, const ir_op *op, ir_value *const *ct) {
  ad_transpose_update(s, op->in[0], op->in[1], op->in + 2, ct[0]);
}

static void transpose_gather(ad_sweep *s, const ir_op *op, ir_value *const *ct) {
  ir_builder *b = s->b;
  ir_value *x = op->in[0], *indices = ir_clamp_indices(b, op->in[1], x, op->gather);
  ir_gather_attrs scatter = *op->gather;
  scatter.slice_sizes = IR_NO_DIMS;
  scatter.unique = false;
  scatter.sorted = scatter.sorted && scatter.index_map.len == 1;
  ir_value *sum = ir_or_zeros(b, ad_take(s, x), x);
  ad_accumulate(s, x, ir_scatter(b, IR_ADD, sum, indices, ct[0], &scatter));
}

/* Scatters. With n results, the operands are n arrays, the indices, and n updates. */

static ir_value *indices_of(const ir_op *scatter) { return scatter->in[scatter->out_count]; }
static ir_value *update_of(const ir_op *scatter, int i) {
  return scatter->in[scatter->out_count + 1 + i];
}

static ir_value *write_targets(ir_builder *b, const ir_op *scatter, ir_opcode combine, ir_value *x,
                               ir_value *updates) {
  return ir_scatter(b, combine, x, indices_of(scatter), updates, scatter->gather);
}

/* For each update, whether it is not dropped. */
static ir_value *lands(ir_builder *b, const ir_op *scatter) {
  ir_gather_attrs gather = ir_scatter_reader(scatter);
  ir_value *indices = indices_of(scatter), *updates = update_of(scatter, 0);
  ir_value *inside =
      ir_compare(b, IR_EQ, indices, ir_clamp_indices(b, indices, scatter->in[0], &gather));
  if (gather.index_vector_axis < ir_rank(indices))
    inside = ir_reduce(b, IR_AND, inside, &IR_DIMS(gather.index_vector_axis));
  ir_dims axes = ir_dims_others(ir_rank(updates), &gather.window_axes);
  return ir_broadcast_in_dim(b, inside, ir_shape(updates), &axes);
}

const ir_gather_attrs ad_flat_scatter = {
    .collapsed_axes = {1, {0}}, .index_map = {1, {0}}, .index_vector_axis = 1};

static ir_value *scatter_flat(ir_builder *b, ir_opcode combine, ir_value *x, ir_value *indices,
                              ir_value *updates) {
  return ir_scatter(b, combine, x, indices, updates, &ad_flat_scatter);
}

/* For each update, flat, the position that it goes to, or the operand's count if it is dropped. */
static ir_value *flat_targets(ir_builder *b, const ir_op *scatter) {
  const ir_value *x = scatter->in[0];
  ir_value *targets = ir_scatter_targets(b, scatter, ir_positions(b, ir_shape(x)));
  return ir_flatten(b, SELECT(lands(b, scatter), targets, ir_count(x)));
}

/* A stable sort of the keys, and where each came from. */
static ir_op *sort_keys(ir_builder *b, ir_value *keys) {
  return ir_sort_pairs(b, keys, ir_positions(b, ir_shape(keys)), 0, IR_LT);
}

static ir_value *ends_run(ir_builder *b, ir_value *targets) {
  ir_value *next = ADD(ir_counting(b, ir_count(targets)), 1);
  return OR(IS(next, EQ, ir_count(targets)), IS(targets, NE, ir_take_at(b, targets, next, 0)));
}

/* For each update, whether it is the last one of its target. */
static ir_value *wins_its_target(ir_builder *b, const ir_op *op) {
  enum { FEW_UPDATES = 256 }; /* sorting an update costs about as much as filling so many places */
  if (ir_has_no_repeats(op)) return lands(b, op);
  const ir_value *x = op->in[0], *updates = op->in[2];
  if (!ir_is_symbolic(ir_count(x)) && ir_count(updates) < ir_count(x) / FEW_UPDATES) {
    const ir_op *sorted = sort_keys(b, flat_targets(b, op));
    ir_value *is_last = ends_run(b, sorted->out[0]);
    is_last = scatter_flat(b, IR_OPCODE_COUNT, is_last, sorted->out[1], is_last);
    return ir_binary(b, IR_AND, ir_reshape(b, is_last, ir_shape(updates)), lands(b, op));
  }
  ir_value *names = ir_positions(b, ir_shape(updates));
  ir_value *nobody = ir_full(b, ir_with_dtype(b->module, x->type, BASE_I64), -1);
  ir_value *winners = write_targets(b, op, IR_OPCODE_COUNT, nobody, names);
  return ir_compare(b, IR_EQ, ir_scatter_targets(b, op, winners), names);
}

/* Adding or subtracting. */
static void transpose_scatter_add(ad_sweep *s, const ir_op *op, ir_value *const *ct) {
  ir_builder *b = s->b;
  ad_accumulate(s, op->in[0], ct[0]);
  if (!ad_is_active(s, op->in[2])) return;
  ir_value *read = ir_mask(b, lands(b, op), ir_scatter_targets(b, op, ct[0]));
  bool subtracts = ir_region_opcode(op->regions[0]) == IR_SUBTRACT;
  ad_accumulate(s, op->in[2], subtracts ? ir_unary(b, IR_NEGATE, read) : read);
}

/* Of repeated writes, the one that wins gets the cotangent. */
static void transpose_scatter_set(ad_sweep *s, const ir_op *op, ir_value *const *ct) {
  ir_builder *b = s->b;
  ir_value *updates = op->in[2];
  ad_accumulate(s, op->in[0],
                write_targets(b, op, IR_OPCODE_COUNT, ct[0],
                              ir_any_zeros(b, ir_dtype(ct[0]), ir_shape(updates))));
  if (!ad_is_active(s, updates)) return;
  ad_accumulate(s, updates, ir_mask(b, wins_its_target(b, op), ir_scatter_targets(b, op, ct[0])));
}

/* The mean of the tangents of all that tie for the extreme. */
static void jvp_scatter_extreme(ir_builder *b, ir_op *op, ir_value *const *din, ir_value **dout) {
  ir_value *y = op->out[0];
  base_dtype dtype = ir_dtype(y), wide = ir_sum_dtype(dtype);
  ir_value *stays = ir_compare(b, IR_EQ, ir_convert(b, op->in[0], dtype), y);
  ir_value *wins =
      ir_compare(b, IR_EQ, ir_convert(b, op->in[2], dtype), ir_scatter_targets(b, op, y));
  ir_value *ties =
      write_targets(b, op, IR_ADD, ir_convert(b, stays, wide), ir_convert(b, wins, wide));
  ir_value *own = ir_convert(b, ir_or_zeros(b, ir_mask(b, stays, din[0]), y), wide);
  if (din[2])
    own = write_targets(b, op, IR_ADD, own, ir_convert(b, ir_mask(b, wins, din[2]), wide));
  dout[0] = ir_convert(b, ir_divide(b, own, ties), dtype);
}

/* Sorts the updates by target, and multiplies up each target's run. */
static ir_value *scatter_product(ir_builder *b, const ir_op *op, ir_value *x, ir_value *updates) {
  const ir_op *sorted = sort_keys(b, flat_targets(b, op));
  ir_value *targets = sorted->out[0], *product = ir_take_along(b, updates, sorted->out[1], 0);
  product = ir_scan_segments(b, IR_MULTIPLY, product, targets);
  targets = SELECT(ends_run(b, targets), targets, ir_count(x));
  ir_value *ones = ir_full_like(b, x, 1);
  return ir_multiply(b, x, scatter_flat(b, IR_OPCODE_COUNT, ones, targets, product));
}

/* Any body: a loop applies one update in each trip. */
static void scatter_in_order(ir_builder *b, const ir_op *op, ir_value **x, ir_value **updates) {
  const int n = op->out_count;
  ir_value *targets = flat_targets(b, op), **old = ir_new_values(b, n);
  ir_value **values = ir_new_values(b, n), **terms = ir_new_values(b, n);
  ir_loop loop = ir_counted_begin(b, ir_values_of(n, x));
  ir_builder *step = &loop.body;
  ir_value *target = ir_stack_get(step, targets, loop.counter);
  ir_value *is_kept = ir_compare(step, IR_LT, target, ir_length(step, ir_count(x[0])));
  for (int i = 0; i < n; i++) {
    old[i] = values[i] = ir_stack_get(step, loop.state[i], target);
    terms[i] = ir_stack_get(step, updates[i], loop.counter);
  }
  ad_combine(step, op->regions[0], values, terms);
  for (int i = 0; i < n; i++)
    loop.state[i] =
        ir_stack_set(step, loop.state[i], target, ir_select(step, is_kept, values[i], old[i]));
  const ir_op *done = ir_counted_end(&loop, ir_length(b, ir_count(targets)));
  for (int i = 0; i < n; i++) x[i] = done->out[i];
}

void ad_expand_scatter(ir_builder *b, const ir_op *op, ir_value **out) {
  int n = op->out_count;
  ir_value **updates = ir_new_values(b, n), **values = ir_new_values(b, n);
  for (int i = 0; i < n; i++) {
    out[i] = ir_convert(b, op->in[i], ir_dtype(op->out[i]));
    updates[i] = ir_convert(b, update_of(op, i), ir_dtype(op->out[i]));
  }
  if (ir_count(updates[0]) == 0) return;
  if (ir_has_no_repeats(op)) {
    for (int i = 0; i < n; i++) values[i] = ir_scatter_targets(b, op, out[i]);
    ad_combine(b, op->regions[0], values, updates);
    for (int i = 0; i < n; i++) out[i] = write_targets(b, op, IR_OPCODE_COUNT, out[i], values[i]);
    return;
  }
  for (int i = 0; i < n; i++) {
    out[i] = ir_flatten(b, out[i]);
    updates[i] = ir_flatten(b, updates[i]);
  }
  if (ir_region_opcode(op->regions[0]) == IR_MULTIPLY) {
    out[0] = scatter_product(b, op, out[0], updates[0]);
  } else {
    scatter_in_order(b, op, out, updates);
  }
  for (int i = 0; i < n; i++) out[i] = ir_reshape(b, out[i], ir_shape(op->out[i]));
}

static const ad_rule *choose_scatter(const ir_op *op) {
  static const ad_rule add = {.jvp = ad_jvp_linear, .transpose = transpose_scatter_add};
  static const ad_rule set = {.jvp = ad_jvp_linear, .transpose = transpose_scatter_set};
  static const ad_rule extreme = {.jvp = jvp_scatter_extreme, .traits = AD_DISCARDS};
  static const ad_rule any = {.expand = ad_expand_scatter, .traits = AD_POLE};
  const ir_block *body = op->regions[0];
  if (op->out_count != 1 || ir_count(op->in[2]) == 0) return &any;
  if (body->results.at[0] == body->args.at[1]) return &set;
  switch (ir_region_opcode(body)) {
  case IR_ADD:
  case IR_SUBTRACT: return &add;
  case IR_MAXIMUM:
  case IR_MINIMUM: return &extreme;
  default: return &any;
  }
}

/* Sorting. Tangents follow their values. */

/* The sort itself learns to give the order, so that it and its derivative break ties alike. */
static void jvp_sort(ir_builder *b, ir_op *op, ir_value *const *din, ir_value **dout) {
  int count = op->in_count, axis = (int)op->sort->axis;
  base_dtype dtype = ir_dim(op->in[0], axis) <= INT32_MAX ? BASE_I32 : BASE_I64;
  ir_builder before = ir_builder_before(b->module, op);
  ir_values positions = {0};
  ir_push(b, &positions, ir_iota(&before, dtype, ir_shape(op->in[0]), axis));
  ad_add_operands(b, op, positions);
  ir_value *order = ad_add_results(b, op, positions)[0];
  for (int side = 0; side < 2; side++)
    ir_block_add_arg(b->module, op->regions[0], ir_scalar_type(b->module, dtype));
  for (int i = 0; i < count; i++)
    if (din[i]) dout[i] = ir_take_along(b, din[i], order, axis);
}

static void jvp_top_k(ir_builder *b, ir_op *op, ir_value *const *din, ir_value **dout) {
  dout[0] = ir_take_along(b, din[0], op->out[1], ir_rank(din[0]) - 1);
}

const ad_rule_table ad_index_rules = {
    [IR_DYNAMIC_SLICE] = AD_RULE(.jvp = ad_jvp_linear, .transpose = transpose_dynamic_slice),
    [IR_DYNAMIC_UPDATE_SLICE] =
        AD_RULE(.jvp = ad_jvp_linear, .transpose = transpose_dynamic_update),
    [IR_GATHER] = AD_RULE(.jvp = ad_jvp_linear, .transpose = transpose_gather),
    [IR_SCATTER] = AD_RULE(.choose = choose_scatter),
    [IR_SORT] = AD_RULE(.jvp = jvp_sort, .traits = AD_PAIRWISE),
    [IR_TOP_K] = AD_RULE(.jvp = jvp_top_k, .traits = AD_DISCARDS),
};
