#include "cpu/grid_program.h"

#include "support/test.h"

typedef struct {
  ir_builder b;
  uint64_t *seed;
  ir_values grids; /* those in scope */
  int depth;
} maker;

static int64_t between(maker *m, int64_t low, int64_t high) {
  return test_random_between(m->seed, low, high);
}

static ir_value *any_grid(maker *m) {
  int64_t recent = between(m, 0, 1) ? base_max(m->grids.len - 3, 0) : 0;
  return m->grids.at[between(m, recent, m->grids.len - 1)];
}

static int any_axis(maker *m, const ir_value *x) { return (int)between(m, 0, ir_rank(x) - 1); }

static ir_opcode any_combiner(maker *m) {
  static const ir_opcode combiners[] = {IR_ADD, IR_ADD, IR_XOR, IR_MAXIMUM, IR_MULTIPLY};
  return combiners[between(m, 0, BASE_COUNT(combiners) - 1)];
}

static ir_value *mix(maker *m, ir_value *x, ir_value *y) {
  ir_value *scaled = ir_multiply(&m->b, x, ir_full_like(&m->b, x, 3));
  return ir_binary(&m->b, between(m, 0, 1) ? IR_SUBTRACT : IR_XOR, scaled, y);
}

/* An index from the data, now and then out of range. */
static ir_value *index_from(maker *m, ir_value *x, int64_t size) {
  x = ir_convert(&m->b, x, BASE_I32);
  return ir_binary(&m->b, IR_REMAINDER, ir_unary(&m->b, IR_ABS, x),
                   ir_full_like(&m->b, x, (double)size + 1));
}

/* The elements along one axis, at 0 on the others. */
static ir_value *line_of(maker *m, ir_value *x, int axis) {
  for (int other = 0; other < ir_rank(x); other++)
    if (other != axis) x = ir_slice_axis(&m->b, x, other, 0, 1);
  return ir_reshape(&m->b, x, &IR_DIMS(ir_count(x)));
}

static ir_value *any_scalar(maker *m) {
  return ir_reshape(&m->b, line_of(m, any_grid(m), -1), &IR_NO_DIMS);
}

static ir_value *elementwise(maker *m, ir_value *x) { return mix(m, x, any_grid(m)); }

static ir_value *long_chain(maker *m, ir_value *x) {
  for (int i = 0; i < 5; i++)
    x = mix(m, x, ir_iota(&m->b, ir_dtype(x), ir_shape(x), any_axis(m, x)));
  return x;
}

static ir_value *reduce_and_spread(maker *m, ir_value *x) {
  ir_dims axes = IR_DIMS(between(m, 0, 1) ? ir_rank(x) - 1 : any_axis(m, x));
  if (!between(m, 0, 3)) axes = ir_dims_others(ir_rank(x), between(m, 0, 1) ? &axes : &IR_NO_DIMS);
  ir_dims kept = ir_dims_others(ir_rank(x), &axes);
  ir_value *totals = ir_reduce(&m->b, any_combiner(m), x, &axes);
  return mix(m, any_grid(m), ir_broadcast_in_dim(&m->b, totals, ir_shape(x), &kept));
}

static ir_value *contract(maker *m, ir_value *x) {
  int axis = any_axis(m, x);
  ir_dims kept = ir_dims_others(ir_rank(x), &IR_DIMS(axis));
  ir_dot_attrs attrs = {.lhs_contract = IR_DIMS(axis), .rhs_contract = IR_DIMS(0)};
  ir_value *product = ir_dot_general(&m->b, x, line_of(m, any_grid(m), axis), &attrs, ir_dtype(x));
  return mix(m, x, ir_broadcast_in_dim(&m->b, product, ir_shape(x), &kept));
}

static ir_value *join_at(maker *m, ir_value *x) {
  int axis = any_axis(m, x);
  int64_t size = ir_dim(x, axis), cut = between(m, 0, between(m, 0, 1) ? base_min(2, size) : size);
  ir_value *parts[] = {ir_slice_axis(&m->b, x, axis, cut, size),
                       ir_slice_axis(&m->b, between(m, 0, 2) ? x : any_grid(m), axis, 0, cut)};
  return mix(m, ir_concatenate(&m->b, 2, parts, axis), any_grid(m));
}

/* Works on a few slices apart, and stacks them; a long axis has more parts than are fused. */
static ir_value *stack(maker *m, ir_value *x) {
  enum { MOST = 10 };
  int axis = any_axis(m, x), count = (int)base_min(ir_dim(x, axis), MOST);
  ir_value *parts[MOST], *y = any_grid(m);
  for (int i = 0; i < count; i++) {
    int64_t size = i + 1 < count ? 1 : ir_dim(x, axis) - i, from = between(m, 0, i);
    parts[i] = mix(m, ir_slice_axis(&m->b, x, axis, i, i + size),
                   ir_slice_axis(&m->b, y, axis, from, from + size));
  }
  return ir_concatenate(&m->b, count, parts, axis);
}

static ir_value *shift(maker *m, ir_value *x) {
  ir_dims zeros = ir_dims_filled(ir_rank(x), 0);
  ir_pad_attrs pad = {zeros, zeros, zeros};
  for (int axis = 0; axis < ir_rank(x); axis++) {
    pad.low.at[axis] = between(m, -1, 1);
    pad.interior.at[axis] = !between(m, 0, 9);
    pad.high.at[axis] = -pad.low.at[axis] - pad.interior.at[axis] * (ir_dim(x, axis) - 1);
  }
  return mix(m, ir_pad(&m->b, x, any_scalar(m), &pad), x);
}

static ir_value *shuffle(maker *m, ir_value *x) {
  if (between(m, 0, 1)) return mix(m, ir_reverse(&m->b, x, &IR_DIMS(any_axis(m, x))), x);
  ir_value *moved = ir_move_axis(&m->b, x, any_axis(m, x), any_axis(m, x));
  return mix(m, ir_reshape(&m->b, moved, ir_shape(x)), any_grid(m));
}

static ir_value *update_window(maker *m, ir_value *x) {
  ir_value *starts[2][BASE_MAX_RANK];
  ir_dims sizes = *ir_shape(x);
  bool fixed = !between(m, 0, 2);
  for (int axis = 0; axis < ir_rank(x); axis++) {
    sizes.at[axis] = between(m, 0, 2) ? base_max(sizes.at[axis] - between(m, 0, 2), 1) : 1;
    for (int i = 0; i < 2; i++)
      starts[i][axis] = fixed ? ir_scalar(&m->b, BASE_I32, (double)between(m, 0, 2))
                              : index_from(m, any_scalar(m), ir_dim(x, axis));
  }
  ir_value *window = ir_dynamic_slice(&m->b, between(m, 0, 1) ? x : any_grid(m), starts[0], &sizes);
  return ir_dynamic_update_slice(&m->b, x, mix(m, window, window), starts[1]);
}

static ir_value *gather_or_scatter(maker *m, ir_value *x) {
  int axis = any_axis(m, x);
  ir_value *indices = index_from(m, line_of(m, any_grid(m), axis), ir_dim(x, axis));
  ir_gather_attrs attrs = {ir_dims_others(ir_rank(x), &IR_DIMS(axis)), IR_DIMS(axis),
                           .index_map = IR_DIMS(axis), .index_vector_axis = 1};
  if (between(m, 0, 1)) return ir_scatter(&m->b, any_combiner(m), x, indices, any_grid(m), &attrs);
  attrs.slice_sizes = *ir_shape(x);
  attrs.slice_sizes.at[axis] = 1;
  return mix(m, ir_gather(&m->b, x, indices, &attrs), any_grid(m));
}

/* A cumulative window or a sliding one. Keeping the later element is associative, but shows any
 * change of order. */
static ir_value *window(maker *m, ir_value *x) {
  ir_dims ones = ir_dims_filled(ir_rank(x), 1), zeros = ir_dims_filled(ir_rank(x), 0);
  ir_window_attrs attrs = {ones, ones, zeros, zeros, ones, ones};
  int axis = any_axis(m, x);
  bool cumulative = between(m, 0, 1);
  int64_t size = attrs.size.at[axis] = cumulative ? ir_dim(x, axis) : between(m, 2, 12);
  attrs.low.at[axis] = cumulative ? between(m, 0, 1) * (size - 1) : between(m, 0, size - 1);
  attrs.high.at[axis] = size - 1 - attrs.low.at[axis];
  bool ordered = attrs.low.at[axis] && !between(m, 0, 3);
  ir_block *body = ir_binary_region(&m->b, ordered ? IR_OPCODE_COUNT : IR_ADD, ir_dtype(x));
  ir_value *in[] = {x, ir_scalar(&m->b, ir_dtype(x), 0)};
  return ir_build(&m->b, &(ir_spec){IR_REDUCE_WINDOW, 2, 1, 1, in, &body, .attrs = &attrs})->out[0];
}

/* Many updates into a few elements. */
static ir_value *histogram(maker *m, ir_value *x) {
  int axis = any_axis(m, x);
  ir_gather_attrs attrs = {
      .collapsed_axes = IR_DIMS(0), .index_map = IR_DIMS(0), .index_vector_axis = ir_rank(x)};
  ir_value *bins = ir_scatter(&m->b, any_combiner(m), line_of(m, x, axis),
                              index_from(m, any_grid(m), ir_dim(x, axis)), any_grid(m), &attrs);
  return mix(m, x, ir_broadcast_in_dim(&m->b, bins, ir_shape(x), &IR_DIMS(axis)));
}

static void add_grid(maker *m, ir_value *x) { BASE_PUSH(&m->b.module->arena, &m->grids, x); }

static void grow(maker *m, int64_t steps);

static maker inside(maker *outer) {
  maker m = {ir_region_builder(&outer->b), outer->seed, {0}, outer->depth + 1};
  for (int i = 0; i < 2; i++) add_grid(&m, any_grid(outer));
  return m;
}

static ir_value *take_results(maker *m, const ir_op *op, int count) {
  for (int i = 1; i < count; i++) add_grid(m, op->out[i]);
  return op->out[0];
}

static ir_value *loop(maker *m, ir_value *x) {
  ir_module *module = m->b.module;
  int count = (int)between(m, 1, 3);
  ir_value *state[] = {x, any_grid(m), any_grid(m), NULL};
  state[count] = between(m, 0, 2) ? ir_scalar(&m->b, BASE_I32, 0) : index_from(m, any_scalar(m), 3);
  maker test = inside(m), body = inside(m);
  for (int i = 0; i <= count; i++) {
    ir_block_add_arg(module, test.b.block, state[i]->type);
    ir_value *carried = ir_block_add_arg(module, body.b.block, state[i]->type);
    if (i < count) add_grid(&body, carried);
  }
  ir_value *trips = ir_scalar(&test.b, BASE_I32, (double)between(m, 2, 3));
  ir_block_add_result(module, test.b.block,
                      ir_compare(&test.b, IR_LT, test.b.block->args.at[count], trips));
  grow(&body, between(m, 1, 4));
  for (int i = 0; i < count; i++) ir_block_add_result(module, body.b.block, any_grid(&body));
  ir_value *counter = body.b.block->args.at[count];
  ir_block_add_result(module, body.b.block,
                      ir_add(&body.b, counter, ir_full_like(&body.b, counter, 1)));
  return take_results(m, ir_while(&m->b, count + 1, state, test.b.block, body.b.block), count);
}

static ir_value *branch(maker *m, ir_value *x) {
  int arm_count = (int)between(m, 1, 3), count = (int)between(m, 1, 2);
  ir_block *arms[3];
  for (int i = 0; i < arm_count; i++) {
    maker arm = inside(m);
    add_grid(&arm, x);
    grow(&arm, between(m, 0, 2));
    for (int j = 0; j < count; j++) ir_block_add_result(m->b.module, arm.b.block, any_grid(&arm));
    arms[i] = arm.b.block;
  }
  ir_value *choice = index_from(m, any_scalar(m), arm_count);
  return take_results(
      m, ir_build(&m->b, &(ir_spec){IR_CASE, 1, count, arm_count, &choice, .regions = arms}),
      count);
}

static void grow(maker *m, int64_t steps) {
  static ir_value *(*const kinds[])(maker *, ir_value *) = {loop,
                                                            branch,
                                                            elementwise,
                                                            elementwise,
                                                            long_chain,
                                                            reduce_and_spread,
                                                            contract,
                                                            join_at,
                                                            stack,
                                                            stack,
                                                            shift,
                                                            shuffle,
                                                            update_window,
                                                            reduce_and_spread,
                                                            window,
                                                            gather_or_scatter,
                                                            reduce_and_spread,
                                                            histogram};
  for (; steps > 0; steps--)
    add_grid(m, kinds[between(m, m->depth < 2 ? 0 : 2, BASE_COUNT(kinds) - 1)](m, any_grid(m)));
}

ir_func *test_grid_program(ir_module *module, uint64_t seed) {
  static const int64_t sizes[] = {1, 2, 3, 5, 8, 10, 16, 17, 31, 32, 48, 67, 130, 257};
  static const base_dtype dtypes[] = {BASE_I32, BASE_I32, BASE_I64, BASE_I8};
  ir_func *func = ir_func_new(module, "main");
  maker m = {{module, .block = func->body}, .seed = &seed};
  ir_dims shape = {0};
  for (int64_t rank = between(&m, 1, 3); shape.len < rank;) {
    int64_t size = sizes[between(&m, 0, BASE_COUNT(sizes) - 1)];
    if (ir_dims_product(&shape) * size <= 40000) ir_dims_push(&shape, size);
  }
  const ir_type *type = ir_tensor_type(module, dtypes[between(&m, 0, 3)], &shape);
  for (int i = 0; i < 3; i++) add_grid(&m, ir_block_add_arg(module, func->body, type));
  grow(&m, between(&m, 2, 10));
  ir_block_add_result(module, func->body, m.grids.at[m.grids.len - 1]);
  for (int i = 0; i < 2; i++) ir_block_add_result(module, func->body, any_grid(&m));
  return func;
}
