/* The program generator's steps that compute. */
#include "support/generator.h"

static bool is(const ir_value *x, base_kind kinds) { return base_is(ir_dtype(x), kinds); }

static bool applies(const gen *g, ir_opcode code, const ir_value *x) {
  if (!is(x, ir_ops[code].kinds)) return false;
  if (!is(x, BASE_KIND_INEXACT)) return true;
  bool real = is(x, BASE_KIND_FLOAT);
  switch (code) {
  case IR_MULTIPLY: return g->floats != TEST_PORTABLE_FLOATS;
  case IR_DIVIDE:
  case IR_REMAINDER:
  case IR_SQRT: return real && g->floats <= TEST_PORTABLE_FLOATS;
  case IR_EXP:
  case IR_LOG:
  case IR_TANH:
  case IR_POWER: return real && g->floats == TEST_ANY_FLOATS;
  case IR_ABS:
  case IR_SIGN:
  case IR_MAXIMUM:
  case IR_MINIMUM: return real;
  default: return true;
  }
}

ir_value *gen_unary(gen *g, ir_value *x) {
  for (;;) {
    ir_opcode code = GEN_CHOICE(g, ir_opcode, IR_NEGATE, IR_NEGATE, IR_ABS, IR_NOT, IR_SIGN,
                                IR_FLOOR, IR_SQRT, IR_EXP, IR_LOG, IR_TANH, IR_REAL, IR_IMAG);
    if (!applies(g, code, x)) continue;
    x = ir_unary(g->b, code, x);
    return gen_one_in(g, 6) ? ir_unary(g->b, code, x) : x;
  }
}

ir_opcode gen_binary_opcode(gen *g, const ir_value *x) {
  for (;;) {
    ir_opcode code = GEN_CHOICE(g, ir_opcode, IR_ADD, IR_ADD, IR_ADD, IR_SUBTRACT, IR_SUBTRACT,
                                IR_MULTIPLY, IR_MULTIPLY, IR_MULTIPLY, IR_DIVIDE, IR_REMAINDER,
                                IR_MAXIMUM, IR_MINIMUM, IR_AND, IR_OR, IR_XOR, IR_SHIFT_LEFT,
                                IR_SHIFT_RIGHT_LOGICAL, IR_SHIFT_RIGHT_ARITH);
    if (applies(g, code, x)) return code;
  }
}

ir_value *gen_binary(gen *g, ir_value *x) {
  if (gen_one_in(g, 20) && applies(g, IR_POWER, x) && ir_dtype(x) != BASE_F64)
    return ir_binary(g->b, IR_POWER, x,
                     ir_full_like(g->b, x, GEN_CHOICE(g, double, 0, 1, 2, -1, 0.5)));
  if (gen_one_in(g, 20) && ir_dtype(x) == BASE_F32)
    return ir_binary(g->b, IR_COMPLEX, x, gen_like(g, x));
  ir_opcode code = gen_binary_opcode(g, x);
  ir_value *y = gen_one_in(g, 12) ? x : gen_like(g, x);
  return gen_one_in(g, 3) ? ir_binary(g->b, code, y, x) : ir_binary(g->b, code, x, y);
}

ir_value *gen_select(gen *g, ir_value *x) {
  ir_value *y = gen_like(g, x), *z = gen_like(g, x);
  if (gen_one_in(g, 4) && is(x, BASE_KIND_INTEGER | BASE_KIND_FLOAT))
    return ir_clamp(g->b, y, x, z);
  ir_value *p = ir_compare(g->b, gen_below(g, is(x, BASE_KIND_COMPLEX) ? 2 : 6), x, y);
  if (gen_one_in(g, 4)) p = ir_unary(g->b, IR_NOT, p);
  if (gen_one_in(g, 5)) return p;
  if (gen_one_in(g, 5)) z = ir_select(g->b, p, y, z);
  return ir_select(g->b, p, x, z);
}

ir_value *gen_convert(gen *g, ir_value *x) {
  if (ir_dtype(x) == BASE_I32 && gen_one_in(g, 4)) {
    x = ir_bitcast(g->b, x, GEN_CHOICE(g, base_dtype, BASE_U32, BASE_F32));
    return ir_bitcast(g->b, x, GEN_CHOICE(g, base_dtype, BASE_U32, BASE_I32));
  }
  do {
    base_dtype dtype =
        GEN_CHOICE(g, base_dtype, BASE_BOOL, BASE_I8, BASE_U8, BASE_I16, BASE_I32, BASE_U32,
                   BASE_I64, BASE_F16, BASE_BF16, BASE_F32, BASE_F32, BASE_F64, BASE_C64);
    /* Under fast-math, a narrow float must hold what it is given. */
    if (g->floats == TEST_FINITE_FLOATS && base_dtypes[dtype].bits == 16) dtype = BASE_I16;
    x = gen_tamed(g, ir_convert(g->b, x, gen_now_and_then_any(g, dtype)));
  } while (gen_one_in(g, 2));
  return x;
}

static ir_opcode reduction_opcode(gen *g, const ir_value *x) {
  if (is(x, BASE_KIND_COMPLEX) || (gen_may_sum(g, x) && gen_one_in(g, 2))) return IR_ADD;
  if (is(x, BASE_KIND_FLOAT)) return GEN_CHOICE(g, ir_opcode, IR_MAXIMUM, IR_MINIMUM);
  return GEN_CHOICE(g, ir_opcode, IR_MAXIMUM, IR_MINIMUM, IR_MULTIPLY, IR_AND, IR_OR, IR_XOR);
}

ir_value *gen_reduce(gen *g, ir_value *x) {
  if (is(x, BASE_KIND_COMPLEX) && !gen_may_sum(g, x)) return NULL;
  ir_opcode code = reduction_opcode(g, x);
  ir_dims axes = gen_some_axes(g, ir_rank(x));
  /* The initial value may be applied any number of times, which only these ops do not notice. */
  if ((code != IR_MAXIMUM && code != IR_MINIMUM) || gen_one_in(g, 2))
    return ir_reduce(g->b, code, x, &axes);
  ir_value *in[] = {x, gen_value(g, ir_dtype(x), &IR_NO_DIMS)};
  ir_block *region = ir_binary_region(g->b, code, ir_dtype(x));
  return ir_build(g->b, &(ir_spec){IR_REDUCE, 2, 1, 1, .in = in, .regions = &region,
                                   .attrs = &(ir_axes_attrs){axes}})
      ->out[0];
}

static ir_value *matrix_chain(gen *g, ir_value *x) {
  for (int i = 0; i < 2 && ir_rank(x) > 0; i++) {
    ir_dot_attrs dot = {.lhs_contract = IR_DIMS(gen_below(g, ir_rank(x)))};
    ir_dims shape = gen_one_in(g, 4) ? IR_NO_DIMS : IR_DIMS(2 + gen_below(g, 5));
    dot.rhs_contract = IR_DIMS(gen_below(g, shape.len + 1));
    ir_dims_insert(&shape, (int)dot.rhs_contract.at[0], ir_dim(x, dot.lhs_contract.at[0]));
    ir_value *y = gen_argument(g, ir_dtype(x), &shape);
    ir_dot_attrs swapped = {.lhs_contract = dot.rhs_contract, .rhs_contract = dot.lhs_contract};
    x = gen_one_in(g, 2) ? ir_dot_general(g->b, x, y, &dot, ir_dtype(x))
                         : ir_dot_general(g->b, y, x, &swapped, ir_dtype(x));
  }
  return x;
}

ir_value *gen_dot(gen *g, ir_value *x) {
  if (!gen_may_sum(g, x) || ir_dtype(x) == BASE_BOOL) return NULL;
  if (ir_rank(x) <= 2 && gen_one_in(g, 3)) return matrix_chain(g, x);
  ir_dims order = gen_permutation(g, ir_rank(x)), shape = {0};
  order.len = gen_below(g, order.len + 1);
  if (order.len == 0 && ir_rank(x) > 0 && !gen_one_in(g, 4)) order.len = 1;
  ir_dims places = gen_permutation(g, order.len + gen_below(g, 3));
  shape.len = places.len;
  ir_dot_attrs dot = {0};
  for (int i = 0; i < places.len; i++) {
    shape.at[places.at[i]] = i < order.len ? ir_dim(x, order.at[i]) : 1 + gen_below(g, 3);
    if (i >= order.len) continue;
    bool batch = gen_one_in(g, 4);
    ir_dims_push(batch ? &dot.lhs_batch : &dot.lhs_contract, order.at[i]);
    ir_dims_push(batch ? &dot.rhs_batch : &dot.rhs_contract, places.at[i]);
  }
  ir_value *y = gen_value(g, ir_dtype(x), &shape);
  ir_dot_attrs swapped = {dot.rhs_batch, dot.lhs_batch, dot.rhs_contract, dot.lhs_contract,
                          dot.precision};
  return gen_one_in(g, 2) ? ir_dot_general(g->b, x, y, &dot, ir_dtype(x))
                          : ir_dot_general(g->b, y, x, &swapped, ir_dtype(x));
}

/* A product of matrices, spelled with broadcasts. */
ir_value *gen_summed_product(gen *g, ir_value *x) {
  if (!gen_may_sum(g, x) || !gen_one_in(g, 5)) return NULL;
  ir_dims shape = IR_DIMS(8, 8, 8), order = gen_permutation(g, 3);
  ir_value *factors[2];
  for (int side = 0; side < 2; side++) {
    ir_dims axes = gen_one_in(g, 2) ? IR_DIMS(order.at[side], order.at[2])
                                    : IR_DIMS(order.at[2], order.at[side]);
    factors[side] =
        ir_broadcast_in_dim(g->b, gen_value(g, ir_dtype(x), &IR_DIMS(8, 8)), &shape, &axes);
  }
  return ir_reduce(g->b, IR_ADD, ir_multiply(g->b, factors[0], factors[1]),
                   &IR_DIMS(gen_one_in(g, 4) ? 0 : order.at[2]));
}
