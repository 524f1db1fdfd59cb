/* Every op against finite differences, to second order in both modes, and batched against a loop.
 *
 * Elementwise ops come from the op table. The others are the functions in cases/, and the last
 * test fails if an op is in neither. */
#include <stdio.h>

#include "ir/lapack.h"
#include "ir/toolkit/formula.h"
#include "ir/toolkit/matrix.h"
#include "transform/properties.h"

static bool tested[IR_OPCODE_COUNT];

static void note_ops(const ir_block *block) {
  IR_FOR_OPS (op, block) {
    tested[op->code] = true;
    for (int i = 0; i < op->region_count; i++) note_ops(op->regions[i]);
  }
}

static void check(const char *name, const ir_func *f) {
  note_ops(f->body);
  transform_test_derivatives(name, f, 2);
  transform_test_batching(f);
}

typedef struct {
  ir_opcode code;
  base_dtype dtype;
} elementwise;

/* Brings an argument from [-2, 2] into the op's domain. */
static ir_value *operand_for(ir_builder *b, ir_opcode code, int i, ir_value *x) {
  bool real = base_is(ir_dtype(x), BASE_KIND_FLOAT);
  switch (real ? code : IR_OPCODE_COUNT) {
  case IR_POLYGAMMA: return i == 0 ? ir_full_like(b, x, 2) : ADD(x, 3);
  case IR_ASIN:
  case IR_ACOS:
  case IR_ATANH:
  case IR_ERF_INV: return MUL(x, 0.45);
  case IR_BESSEL_I1E: return MUL(x, 6);
  case IR_SQRT:
  case IR_RSQRT:
  case IR_LOG:
  case IR_LOG1P:
  case IR_POWER:
  case IR_ACOSH:
  case IR_ZETA: return ADD(x, 3.5);
  default: return x;
  }
}

static void build_elementwise(ir_builder *b, const void *context) {
  const elementwise *e = context;
  ir_value *in[3];
  int arity = ir_ops[e->code].arity;
  for (int i = 0; i < arity; i++) {
    base_dtype dtype = e->code == IR_SELECT && i == 0 ? BASE_BOOL : e->dtype;
    in[i] = operand_for(b, e->code, i, transform_test_arg(b, dtype, IR_DIMS(7)));
  }
  ir_value *y;
  if (e->code == IR_CONVERT) {
    y = ir_convert(b, in[0], e->dtype == BASE_F64 ? BASE_C128 : BASE_F64);
  } else {
    const void *attrs = e->code == IR_REDUCE_PRECISION ? &(ir_precision_attrs){11, 50} : NULL;
    y = ir_build(b, &(ir_spec){e->code, arity, 1, .in = in, .attrs = attrs})->out[0];
  }
  ir_block_add_result(b->module, b->block, y);
}

static void elementwise_ops(void **state) {
  (void)state;
  for (ir_opcode code = 0; code < IR_OPCODE_COUNT; code++) {
    const ir_op_info *info = &ir_ops[code];
    if (!(info->traits & IR_ELEMENTWISE)) continue;
    base_dtype first = info->kinds & BASE_KIND_FLOAT ? BASE_F64 : BASE_I32;
    check(info->name, transform_test_func(build_elementwise, &(elementwise){code, first}));
    if ((info->kinds & BASE_KIND_COMPLEX) && code != IR_REMAINDER)
      check(test_format("complex %s", info->name),
            transform_test_func(build_elementwise, &(elementwise){code, BASE_C128}));
  }
}

static void cases_in_file(void **state) {
  FILE *file = fopen(test_format("tests/transform/cases/%s.mlir", (const char *)*state), "r");
  assert_non_null(file);
  enum { MOST_BYTES = 1 << 16 };
  char *text = base_arena_alloc(test_arena(), MOST_BYTES, 1);
  assert_in_range(fread(text, 1, MOST_BYTES, file), 1, MOST_BYTES - 1);
  fclose(file);
  const ir_module *module = test_parse(test_format("%sfunc.func @main() { return }", text)).module;
  for (int i = 0; i < module->funcs.len - 1; i++)
    check(module->funcs.at[i]->name, module->funcs.at[i]);
}

/* The parser drops these, so no case can hold one. */
static void build_sharding(ir_builder *b, const void *context) {
  (void)context;
  ir_value *x = transform_test_arg(b, BASE_F64, IR_DIMS(4));
  ir_sharding_attrs split = {IR_DIMS(2), IR_DIMS(0)};
  x = ir_build(b, &(ir_spec){IR_SHARDING, 1, 1, .in = &x, .attrs = &split})->out[0];
  ir_block_add_result(b->module, b->block, MUL(x, x));
}

static void sharding_constraint(void **state) {
  (void)state;
  check("sharding", transform_test_func(build_sharding, NULL));
}

/* Factorisations */

typedef struct {
  base_lapack_options options;
  int64_t m, n;
  base_dtype dtype;
} routine_case;

static ir_value *matrices(ir_builder *b, const routine_case *c, int64_t m, int64_t n) {
  return transform_test_arg(b, c->dtype, IR_DIMS(2, m, n));
}

static ir_value *dominant(ir_builder *b, ir_value *a) {
  return SELECT(ir_in_band(b, a, IR_EQ), ADD(a, 12), a);
}

static void routine_operands(ir_builder *b, const routine_case *c, ir_value **in) {
  int64_t m = c->m, n = c->n, side = c->options.left ? m : n;
  switch (c->options.routine) {
  case BASE_POTRF: in[0] = dominant(b, matrices(b, c, n, n)); break;
  case BASE_TRSM:
    in[0] = dominant(b, matrices(b, c, side, side));
    in[1] = matrices(b, c, m, n);
    break;
  case BASE_GEQP3:
    in[0] = matrices(b, c, m, n);
    in[1] = ir_full(b, ir_tensor_type(b->module, BASE_I32, &IR_DIMS(2, n)), 0);
    break;
  case BASE_ORGQR:
    in[0] = matrices(b, c, m, n);
    in[1] = transform_test_arg(b, c->dtype, IR_DIMS(2, n - 1));
    break;
  case BASE_ORMQR:
    in[0] = matrices(b, c, side, 2);
    in[1] = transform_test_arg(b, c->dtype, IR_DIMS(2, 2));
    in[2] = matrices(b, c, m, n);
    break;
  case BASE_GTSV:
    for (int i = 0; i < 3; i++)
      in[i] = ADD(transform_test_arg(b, c->dtype, IR_DIMS(2, m)), i == 1 ? 8 : 0);
    in[3] = matrices(b, c, m, n);
    break;
  default: in[0] = matrices(b, c, m, n); break;
  }
}

/* Returns what LAPACK defines: no scratch arrays, and no phases of vectors. */
static void build_routine(ir_builder *b, const void *context) {
  const routine_case *c = context;
  base_lapack_options o = c->options;
  ir_value *in[4];
  routine_operands(b, c, in);
  const ir_op *op = ir_lapack(b, o, in);
  bool svd = o.routine == BASE_GESDD || o.routine == BASE_GESVD;
  bool spectral = svd || o.routine == BASE_SYEVD || o.routine == BASE_GEEV;
  for (int i = 0; i < op->out_count; i++) {
    ir_value *y = op->out[i];
    bool are_vectors = spectral && ir_rank(y) == 3;
    if ((are_vectors && !o.vectors) || (svd && i == 0) || (o.routine == BASE_GTSV && i < 3))
      continue;
    if (are_vectors && o.routine != BASE_GEEV) y = MUL(y, ir_conj(b, y));
    ir_block_add_result(b->module, b->block, y);
  }
  if (svd && o.vectors && !o.full)
    ir_block_add_result(b->module, b->block, ir_matmul(b, op->out[2], op->out[3]));
}

static void lapack_routines(void **state) {
  (void)state;
  static const routine_case cases[] = {
      {{.routine = BASE_GETRF}, .m = 3, 3},
      {{.routine = BASE_GETRF}, .m = 4, 2},
      {{.routine = BASE_GETRF}, .m = 2, 4},
      {{BASE_POTRF, .lower = true}, .m = 3, 3},
      {{BASE_POTRF, .lower = false}, .m = 3, 3},
      {{BASE_TRSM, .lower = true, .left = true}, .m = 3, 2},
      {{BASE_TRSM, .transpose = true, .unit_diagonal = true}, .m = 2, 3},
      {{BASE_TRSM, .left = true, .transpose = true, .conjugate = true}, .m = 3, 2},
      {{.routine = BASE_GEQRF}, .m = 4, 2},
      {{.routine = BASE_GEQRF}, .m = 3, 3},
      {{.routine = BASE_GEQRF}, .m = 2, 4},
      {{.routine = BASE_GEQP3}, .m = 4, 3},
      {{.routine = BASE_ORGQR}, .m = 4, 3},
      {{BASE_ORMQR, .left = true}, .m = 3, 2},
      {{BASE_ORMQR, .transpose = true}, .m = 2, 3},
      {{BASE_SYEVD, .lower = true, .vectors = true}, .m = 3, 3},
      {{.routine = BASE_SYEVD}, .m = 3, 3},
      {{BASE_GESDD, .vectors = true}, .m = 4, 2},
      {{BASE_GESVD, .vectors = true}, .m = 2, 3},
      {{BASE_GESDD, .vectors = true, .full = true}, .m = 3, 2},
      {{.routine = BASE_GESDD}, .m = 2, 3},
      {{BASE_GEEV, .vectors = true, .left_vectors = true}, .m = 3, 3},
      {{.routine = BASE_GEEV}, .m = 3, 3},
      {{.routine = BASE_GTSV}, .m = 4, 2},
  };
  for (int i = 0; i < 2 * BASE_COUNT(cases); i++) {
    routine_case c = cases[i / 2];
    c.dtype = i % 2 ? BASE_C128 : BASE_F64;
    check(test_format("%s, case %d", base_lapack_name_of(c.options.routine, c.dtype).text, i / 2),
          transform_test_func(build_routine, &c));
  }
}

static void no_op_is_left_out(void **state) {
  (void)state;
  for (ir_opcode code = 0; code < IR_OPCODE_COUNT; code++) {
    bool removed_first = ir_ops[code].traits & (IR_SURFACE | IR_TRANSFORM);
    bool has_no_slope = code == IR_AFTER_ALL || code == IR_STOP_GRADIENT || code == IR_PAST_RULES;
    if (!tested[code] && !removed_first && !has_no_slope)
      fail_msg("no case has %s", ir_ops[code].name);
  }
}

#define CASES(name)                                                                                \
  { name, cases_in_file, .initial_state = (name) }

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(elementwise_ops),
      CASES("moving"),
      CASES("indexing"),
      CASES("reducing"),
      CASES("products"),
      CASES("control"),
      cmocka_unit_test(sharding_constraint),
      cmocka_unit_test(lapack_routines),
      cmocka_unit_test(no_op_is_left_out),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
