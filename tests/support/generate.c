/* The program generator: values of any type, and the steps that grow a program. */
#include "support/generator.h"

#include <math.h>

static bool is_whole(test_floats floats) { return floats >= TEST_WHOLE_FLOATS; }

static double random_float(uint64_t *state, test_floats floats, base_dtype dtype) {
  const base_dtype_info *type = &base_dtypes[dtype];
  double tiny = ldexp(1, 1 - type->bias), huge = ldexp(1.5, type->bias);
  double specials[] = {-0.0, -0.0, NAN, INFINITY, -INFINITY, tiny / 4, -tiny, huge, -huge};
  int64_t special = test_random_between(state, 0, 29);
  if (floats != TEST_FINITE_FLOATS && special < (is_whole(floats) ? 5 : BASE_COUNT(specials)))
    return specials[special];
  if (is_whole(floats) || special % 2) return (double)test_random_between(state, -3, 3);
  return test_random_uniform(state, -4, 4);
}

void test_fill(uint64_t *state, test_floats floats, const ir_type *type, void *data) {
  base_dtype dtype = type->dtype;
  uint64_t top = (uint64_t)1 << (base_dtypes[dtype].bits - 1) % 64;
  for (int64_t i = 0; i < type->count; i++) {
    base_scalar element = {
        .i = test_random_between(state, dtype == BASE_BOOL ? 0 : -2, dtype == BASE_BOOL ? 1 : 6)};
    if (base_is(dtype, BASE_KIND_INEXACT)) {
      element.re = random_float(state, floats, dtype);
      element.im = random_float(state, floats, dtype);
    } else if (dtype != BASE_BOOL && test_random(state) % 8 == 0) {
      element.u = top - test_random(state) % 2;
    }
    base_store(dtype, data, i, element);
  }
}

ir_dims gen_permutation(gen *g, int rank) {
  ir_dims order = {0};
  for (int i = 0; i < rank; i++) ir_dims_insert(&order, gen_below(g, i + 1), i);
  return order;
}

ir_dims gen_some_axes(gen *g, int rank) {
  ir_dims axes = {0};
  for (int axis = 0; axis < rank; axis++)
    if (gen_one_in(g, 2)) ir_dims_push(&axes, axis);
  return axes;
}

ir_value *gen_argument(gen *g, base_dtype dtype, const ir_dims *shape) {
  return ir_block_add_arg(g->b->module, g->entry, ir_tensor_type(g->b->module, dtype, shape));
}

static ir_value *random_constant(gen *g, base_dtype dtype, const ir_dims *shape) {
  const ir_type *type = ir_tensor_type(g->b->module, dtype, shape);
  void *data = base_arena_alloc(&g->b->module->arena, ir_type_bytes(type), 1);
  test_fill(&g->state, g->floats, type, data);
  return ir_constant(g->b, dtype, shape, data);
}

ir_value *gen_splat(gen *g, base_dtype dtype, const ir_dims *shape) {
  if (gen_one_in(g, 3)) return ir_broadcast(g->b, random_constant(g, dtype, &IR_NO_DIMS), shape);
  return ir_full(g->b, ir_tensor_type(g->b->module, dtype, shape),
                 GEN_CHOICE(g, double, 0, 0, -0.0, 1, 1, -1, 2));
}

static ir_value *broadcast_argument(gen *g, base_dtype dtype, const ir_dims *shape) {
  ir_dims axes = gen_some_axes(g, shape->len), sizes = ir_dims_pick(shape, &axes);
  return ir_broadcast_in_dim(g->b, gen_argument(g, dtype, &sizes), shape, &axes);
}

static ir_value *transposed_argument(gen *g, base_dtype dtype, const ir_dims *shape) {
  ir_dims order = gen_permutation(g, shape->len), sizes = ir_dims_pick(shape, &order);
  order = ir_dims_invert(&order);
  return ir_transpose(g->b, gen_argument(g, dtype, &sizes), &order);
}

static ir_value *padded_argument(gen *g, base_dtype dtype, const ir_dims *shape) {
  ir_dims sizes = *shape, zeros = ir_dims_filled(shape->len, 0);
  ir_pad_attrs pad = {zeros, zeros, zeros};
  for (int axis = 0; axis < sizes.len; axis++) {
    if (sizes.at[axis] > 1) sizes.at[axis] -= pad.low.at[axis] = gen_below(g, 2);
    if (sizes.at[axis] > 1) sizes.at[axis] -= pad.high.at[axis] = gen_below(g, 2);
  }
  ir_value *fill = gen_splat(g, dtype, &IR_NO_DIMS);
  return ir_pad(g->b, gen_argument(g, dtype, &sizes), fill, &pad);
}

ir_value *gen_value(gen *g, base_dtype dtype, const ir_dims *shape) {
  const ir_type *type = ir_tensor_type(g->b->module, dtype, shape);
  for (int i = g->pool.len - 1; i >= 0; i--)
    if (g->pool.at[i]->type == type && gen_one_in(g, 4)) return g->pool.at[i];
  int axis = shape->len ? gen_below(g, shape->len) : 0;
  switch (gen_below(g, 12)) {
  case 0:
  case 1:
  case 2: return gen_splat(g, dtype, shape);
  case 3: return random_constant(g, dtype, shape);
  case 4:
  case 5: return broadcast_argument(g, dtype, shape);
  case 6: return transposed_argument(g, dtype, shape);
  case 7: return padded_argument(g, dtype, shape);
  case 8:
    if (shape->len && dtype != BASE_BOOL && shape->at[axis] <= 16)
      return ir_iota(g->b, dtype, shape, axis);
  }
  return gen_argument(g, dtype, shape);
}

ir_value *gen_like(gen *g, ir_value *x) {
  const ir_op *op = x->op;
  if (!op || op->in_count > 2 || !ir_has_trait(op, IR_MOVES) || gen_one_in(g, 2))
    return gen_value(g, ir_dtype(x), ir_shape(x));
  ir_value *in[2] = {gen_value(g, ir_dtype(x), ir_shape(op->in[0])), op->in[op->in_count - 1]};
  return ir_clone_with(g->b, op, in)->out[0];
}

bool gen_may_sum(const gen *g, const ir_value *x) {
  return !base_is(ir_dtype(x), BASE_KIND_INEXACT) ||
         (is_whole(g->floats) && base_dtypes[ir_dtype(x)].bits >= 32);
}

/* No float that a step takes is larger, so that a dot of GEN_MAX_ELEMENTS terms is exact. */
static const double largest_operand = 40;

static double magnitude(const ir_value *v, int depth) {
  const ir_op *op = v->op;
  if (ir_dtype(v) == BASE_BOOL) return 1;
  if (!base_is(ir_dtype(v), BASE_KIND_INEXACT) || depth == 0) return INFINITY;
  if (!op) return v->block->owner ? largest_operand : 3;
  if (op->code == IR_CONSTANT) return 3;
  if (op->code == IR_IOTA) return (double)ir_dim(v, op->axis->axis);
  if (op->code == IR_CLAMP && ir_is_splat_of(op->in[2], 4)) return 4;
  if (op->region_count || op->code == IR_DOT_GENERAL)
    return op->code == IR_WHILE ? largest_operand : INFINITY;
  double sum = 0, largest = 0;
  for (int i = 0; i < op->in_count; i++) {
    if (op->code != IR_CONVERT && !base_is(ir_dtype(op->in[i]), BASE_KIND_INEXACT)) continue;
    double operand = magnitude(op->in[i], depth - 1);
    sum += operand;
    largest = fmax(largest, operand);
  }
  return op->code == IR_MULTIPLY                         ? sum * sum / 2
         : op->code == IR_ADD || op->code == IR_SUBTRACT ? sum
                                                         : largest;
}

ir_value *gen_tamed(gen *g, ir_value *x) {
  if (!is_whole(g->floats) || !base_is(ir_dtype(x), BASE_KIND_INEXACT) ||
      magnitude(x, 6) <= largest_operand)
    return x;
  if (base_is(ir_dtype(x), BASE_KIND_COMPLEX)) {
    ir_value *real = gen_tamed(g, ir_unary(g->b, IR_REAL, x));
    return ir_binary(g->b, IR_COMPLEX, real, gen_tamed(g, ir_unary(g->b, IR_IMAG, x)));
  }
  ir_value *low = ir_full_like(g->b, x, -4);
  return ir_clamp(g->b, low, x, ir_full_like(g->b, x, 4));
}

base_dtype gen_now_and_then_any(gen *g, base_dtype usual) {
  bool any = g->floats == TEST_ANY_FLOATS && gen_one_in(g, 4);
  return any ? (base_dtype)gen_below(g, BASE_DTYPE_COUNT) : usual;
}

static ir_value *fresh(gen *g, ir_value *x) {
  (void)x;
  base_dtype dtype =
      GEN_CHOICE(g, base_dtype, BASE_F32, BASE_F32, BASE_F32, BASE_F64, BASE_I32, BASE_I32, BASE_I8,
                 BASE_U8, BASE_I64, BASE_U64, BASE_BOOL, BASE_F16, BASE_C64);
  dtype = gen_now_and_then_any(g, dtype);
  ir_dims shape = {.len = GEN_CHOICE(g, int, 0, 1, 1, 2, 2, 2, 3)};
  for (int axis = 0; axis < shape.len; axis++)
    shape.at[axis] = gen_one_in(g, 40) ? 0 : 1 + gen_below(g, shape.len == 1 ? 20 : 5);
  return gen_one_in(g, 3) ? gen_value(g, dtype, &shape) : gen_argument(g, dtype, &shape);
}

static ir_value *barrier(gen *g, ir_value *x) {
  return gen_one_in(g, 3) ? ir_build(g->b, &(ir_spec){IR_BARRIER, 1, 1, .in = &x})->out[0] : NULL;
}

void gen_steps(gen *g, int count) {
  static gen_step *const steps[] = {fresh,
                                    barrier,
                                    gen_unary,
                                    gen_unary,
                                    gen_binary,
                                    gen_binary,
                                    gen_binary,
                                    gen_select,
                                    gen_convert,
                                    gen_reduce,
                                    gen_reduce,
                                    gen_dot,
                                    gen_summed_product,
                                    gen_reshape,
                                    gen_reshape,
                                    gen_transpose,
                                    gen_transpose,
                                    gen_broadcast,
                                    gen_slice,
                                    gen_slice,
                                    gen_slice,
                                    gen_pad,
                                    gen_pad,
                                    gen_pad_sum,
                                    gen_concatenate,
                                    gen_concatenate,
                                    gen_dynamic,
                                    gen_dynamic,
                                    gen_gather_scatter,
                                    gen_gather_scatter,
                                    gen_elements,
                                    gen_branch,
                                    gen_loop,
                                    gen_map};
  for (int i = 0; i < count; i++) {
    ir_value *x = g->pool.at[gen_one_in(g, 4) ? gen_below(g, g->pool.len) : g->pool.len - 1];
    ir_value *y = steps[gen_below(g, BASE_COUNT(steps))](g, gen_tamed(g, x));
    if (!y) continue;
    if (ir_count(y) <= GEN_MAX_ELEMENTS && ir_rank(y) <= GEN_MAX_RANK)
      BASE_PUSH(&g->b->module->arena, &g->pool, gen_tamed(g, y));
  }
}

ir_func *test_generate(ir_module *module, test_recipe recipe) {
  ir_func *func = ir_func_new(module, "main");
  ir_builder b = {.module = module, .block = func->body};
  gen g = {.b = &b, .entry = func->body, .state = recipe.seed, .floats = recipe.floats};
  BASE_PUSH(&module->arena, &g.pool, fresh(&g, NULL));
  gen_steps(&g, 3 + gen_below(&g, 12));
  ir_count_uses(func->body);
  IR_FOR_OPS (op, func->body)
    for (int i = 0; i < op->out_count; i++)
      if (op->out[i]->uses == 0 ? op->out_count == 1 || !gen_one_in(&g, 3) : gen_one_in(&g, 60))
        ir_block_add_result(module, func->body, op->out[i]);
  return func;
}
