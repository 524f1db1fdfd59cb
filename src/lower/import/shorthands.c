/* Ops that older exporters and CHLO write, as ops of the table. */
#include "lower/import/shorthands.h"

#include "ir/toolkit/formula.h"

#include <float.h>
#include <math.h>

ir_value *lower_index_select(ir_builder *b, ir_value *x, ir_value *indices, int axis, int batch) {
  ir_gather_attrs gather = {.collapsed_axes = IR_DIMS(axis),
                            .operand_batch_axes = ir_dims_range(0, batch),
                            .index_batch_axes = ir_dims_range(0, batch),
                            .index_map = IR_DIMS(axis),
                            .index_vector_axis = ir_rank(indices)};
  for (int i = 0; i < ir_rank(x); i++) {
    bool whole = i >= batch && i != axis;
    ir_dims_push(&gather.slice_sizes, whole ? ir_dim(x, i) : base_min(ir_dim(x, i), 1));
    if (whole) ir_dims_push(&gather.window_axes, i < axis ? i : i - 1 + ir_rank(indices) - batch);
  }
  return ir_gather(b, x, indices, &gather);
}

ir_value *lower_is_infinity(ir_builder *b, ir_value *x, int sign) {
  x = ir_convert(b, x, ir_dtype(x) == BASE_F64 ? BASE_F64 : BASE_F32);
  return sign ? IS(sign < 0 ? CALL(NEGATE, x) : x, EQ, INFINITY) : ir_is_infinite(b, x);
}

/* High products */

static ir_value *shifted_down(ir_builder *b, ir_value *x, int bits) {
  return base_is(ir_dtype(x), BASE_KIND_SIGNED) ? SAR(x, bits) : SHR(x, bits);
}

/* Long multiplication of 64-bit integers, in halves. Only the high halves have a sign. */
static ir_value *multiply_by_halves(ir_builder *b, ir_value *x, ir_value *y) {
  ir_value *x0 = AND(x, UINT32_MAX), *x1 = shifted_down(b, x, 32);
  ir_value *y0 = AND(y, UINT32_MAX), *y1 = shifted_down(b, y, 32);
  ir_value *carry = AND(shifted_down(b, MUL(x0, y0), 32), UINT32_MAX);
  ir_value *first = ADD(MUL(x1, y0), carry), *cross = MUL(x0, y1);
  ir_value *second = ADD(cross, AND(first, UINT32_MAX)), *top = MUL(x1, y1);
  top = ADD(top, shifted_down(b, first, 32));
  return ADD(top, shifted_down(b, second, 32));
}

ir_value *lower_multiply_high(ir_builder *b, ir_value *x, ir_value *y) {
  const base_dtype dtype = ir_dtype(x);
  const int bits = base_dtypes[dtype].bits;
  if (bits == 64) return multiply_by_halves(b, x, y);
  const base_dtype wide = base_integer_dtype(base_dtypes[dtype].kind, 2 * bits);
  x = ir_convert(b, x, wide);
  return ir_convert(b, shifted_down(b, MUL(x, ir_convert(b, y, wide)), bits), dtype);
}

/* Random numbers */

static ir_value *random_bits(ir_builder *b, const ir_dims *shape) {
  const ir_type *word = ir_scalar_type(b->module, BASE_U64);
  ir_value *key = ir_build(b, &(ir_spec){IR_CUSTOM_CALL, 0, 1, .types = &word,
                                         .attrs = &(ir_custom_attrs){.target = IR_RANDOM_KEY}})
                      ->out[0];
  ir_value *state = ir_broadcast(b, key, &IR_DIMS(2));
  const ir_type *types[] = {state->type, ir_tensor_type(b->module, BASE_U64, shape)};
  ir_spec spec = {IR_RNG_BIT_GENERATOR, .in_count = 1,  .out_count = 2,
                  .in = &state,         .types = types, .attrs = &(ir_rng_attrs){IR_RNG_THREE_FRY}};
  return ir_build(b, &spec)->out[1];
}

/* In [0, 1), as an f64 of `bits` bits. */
static ir_value *random_fraction(ir_builder *b, const ir_dims *shape, int bits) {
  ir_value *top = SHR(random_bits(b, shape), 64 - bits);
  return MUL(ir_convert(b, top, BASE_F64), ldexp(1, -bits));
}

/* A parameter in every element, as an f64 or a u64. */
static ir_value *widened(ir_builder *b, ir_value *parameter, const ir_type *type) {
  const base_dtype wide = base_is(type->dtype, BASE_KIND_FLOAT) ? BASE_F64 : BASE_U64;
  return ir_broadcast(b, ir_convert(b, parameter, wide), &type->shape);
}

ir_value *lower_uniform(ir_builder *b, const ir_type *type, ir_value *low, ir_value *high) {
  const base_dtype dtype = type->dtype;
  low = widened(b, low, type);
  high = widened(b, high, type);
  ir_value *range = SUB(high, low);
  if (!base_is(dtype, BASE_KIND_FLOAT))
    return ir_convert(b, ADD(low, BINARY(IR_REMAINDER, random_bits(b, &type->shape), range)),
                      dtype);
  ir_value *fraction = random_fraction(b, &type->shape, base_dtypes[dtype].mantissa_bits);
  ir_value *value = ir_convert(b, ADD(low, MUL(fraction, range)), dtype);
  ir_value *inside = IS(value, LT, ir_convert(b, high, dtype)); /* rounding may reach the end */
  return SELECT(inside, value, ir_convert(b, low, dtype));
}

/* Box and Muller's method. */
ir_value *lower_normal(ir_builder *b, const ir_type *type, ir_value *mean, ir_value *deviation) {
  mean = widened(b, mean, type);
  deviation = widened(b, deviation, type);
  ir_value *u = random_fraction(b, &type->shape, DBL_MANT_DIG);
  ir_value *turn = random_fraction(b, &type->shape, DBL_MANT_DIG);
  ir_value *radius = CALL(SQRT, MUL(CALL(LOG1P, CALL(NEGATE, u)), -2));
  ir_value *standard = MUL(radius, CALL(COS, MUL(turn, 2 * M_PI)));
  return ir_convert(b, ADD(mean, MUL(standard, deviation)), type->dtype);
}

/* Ragged products */

/* x with a new last axis for the groups, and zeros where a row is not in the group. `sizes` may
 * have x's axes that come before the ragged one in `order`, ahead of its own. */
static ir_value *spread_groups(ir_builder *b, ir_value *x, ir_value *sizes, ir_dims order,
                               int64_t ragged) {
  int last = ir_rank(sizes) - 1;
  int64_t groups = ir_dim(sizes, last);
  sizes = ir_convert(b, sizes, BASE_I64);
  ir_value *so_far = ir_compare(b, IR_LE, ir_iota(b, BASE_I64, &IR_DIMS(groups, groups), 0),
                                ir_iota(b, BASE_I64, &IR_DIMS(groups, groups), 1));
  ir_dot_attrs running = {.lhs_contract = IR_DIMS(last), .rhs_contract = IR_DIMS(0)};
  ir_value *ends = ir_dot_general(b, sizes, ir_convert(b, so_far, BASE_I64), &running, BASE_I64);
  ir_value *starts = ir_subtract(b, ends, sizes);

  ir_dims shape = ir_dims_concat(ir_shape(x), &IR_DIMS(groups));
  ir_dims own = ir_dims_range(0, ir_rank(x));
  order.len = last ? ir_dims_find(&order, ragged) : 0;
  ir_dims_push(&order, ir_rank(x));
  ir_value *row = ir_iota(b, BASE_I64, &shape, ragged);
  ir_value *begun = ir_compare(b, IR_GE, row, ir_broadcast_in_dim(b, starts, &shape, &order));
  ir_value *open = ir_compare(b, IR_LT, row, ir_broadcast_in_dim(b, ends, &shape, &order));
  x = ir_broadcast_in_dim(b, x, &shape, &own);
  return ir_select(b, ir_binary(b, IR_AND, begun, open), x, ir_full_like(b, x, 0));
}

ir_value *lower_ragged_dot(ir_builder *b, ir_value *lhs, ir_value *rhs, lower_ragged how,
                           base_dtype dtype) {
  ir_dot_attrs dot = how.dot;
  const ir_dims paired = ir_dims_concat(&dot.lhs_batch, &dot.lhs_contract);
  const ir_dims partners = ir_dims_concat(&dot.rhs_batch, &dot.rhs_contract);
  const int pair = ir_dims_find(&paired, how.ragged);
  if (pair < 0) {
    ir_dims others = ir_dims_others(ir_rank(lhs), &paired);
    ir_dims_push(&dot.lhs_contract, ir_rank(lhs));
    ir_dims_push(&dot.rhs_contract, how.group);
    lhs = spread_groups(b, lhs, how.sizes, ir_dims_concat(&dot.lhs_batch, &others), how.ragged);
  } else if (pair >= dot.lhs_batch.len) {
    ir_dims_insert(&dot.lhs_batch, 0, ir_rank(lhs));
    ir_dims_insert(&dot.rhs_batch, 0, ir_rank(rhs));
    lhs = spread_groups(b, lhs, how.sizes, paired, how.ragged);
    rhs = spread_groups(b, rhs, how.sizes, partners, partners.at[pair]);
  }
  return ir_dot_general(b, lhs, rhs, &dot, dtype);
}

ir_value *lower_in_range(ir_builder *b, const ir_dims *shape, int64_t axis, int64_t start,
                         int64_t limit) {
  ir_value *index = ir_iota(b, BASE_I64, shape, axis);
  return AND(IS(index, GE, start), IS(index, LT, limit));
}
