/* The lowering to routines keeps a program's values. Each program runs op by op, once as it was
 * written in the interpreter, and once prepared, with the routines running the ops that they take.
 * A product that is tiled is compiled instead. */
#include "cpu/any_machine.h"
#include "cpu/library/tiled.h"
#include "cpu/prepare/prepare.h"
#include "interp/interp.h"
#include "ir/toolkit/compose.h"
#include "lower/expand/expand.h"
#include "lower/legalize/legalize.h"
#include "opt/opt.h"
#include "runtime/pool.h"
#include "runtime/routine.h"
#include "support/test.h"
#include "text/text.h"

#include <math.h>
#include <string.h>

typedef struct {
  ir_module *module;
  ir_func *func;
  ir_builder b;
  uint64_t seed;
  cpu_machine machine;
  base_map data;
  bool use_routines, stays_on_host;
  int routine_calls, sorts_left, packed_operands, tiled, loops;
} trial;

static void *room(trial *t, size_t bytes) {
  return base_arena_own_blob(&t->module->arena, base_blob_new(bytes))->data;
}

static int64_t between(trial *t, int64_t low, int64_t high) {
  return test_random_between(&t->seed, low, high);
}

static void run_routine(trial *t, const ir_op *op, void *const *buffers) {
  ir_dims *strides = BASE_NEW(&t->module->arena, ir_dims, op->in_count);
  for (int i = 0; i < op->in_count; i++) {
    strides[i] = ir_dims_strides(ir_shape(op->in[i]));
    assert_true(cpu_library_reads_strided(op, i, &strides[i]));
  }
  cpu_library_call call = cpu_library_plan(&t->module->arena, op, strides, &t->machine);
  void *plan = memcpy(room(t, call.plan_bytes), call.plan, call.plan_bytes);
  assert_int_equal(rt_find_routine(call.symbol)(plan, buffers, room(t, call.scratch_bytes)), 0);
  t->routine_calls++;
  t->packed_operands += op->code == IR_DOT_GENERAL && ir_rank(op->in[1]) == 3;
}

static void **run_block(trial *t, const ir_block *block, void *const *args);

static void run_op(trial *t, const ir_op *op) {
  void **in = BASE_NEW(&t->module->arena, void *, op->in_count + op->out_count);
  void **out = in + op->in_count;
  for (int i = 0; i < op->in_count; i++) in[i] = base_map_get(&t->data, op->in[i]);
  for (int i = 0; i < op->out_count; i++) out[i] = room(t, (size_t)ir_type_bytes(op->out[i]->type));
  if (op->code == IR_WHILE) {
    for (out = in; *(bool *)run_block(t, op->regions[0], out)[0];)
      out = run_block(t, op->regions[1], out);
  } else if (t->use_routines && cpu_library_takes(op)) {
    run_routine(t, op, in);
  } else {
    base_error error = {0};
    t->tiled += t->use_routines && cpu_is_tiled(op);
    t->sorts_left += t->use_routines && op->code == IR_SORT;
    if (!interp_evaluate(op, in, out, &error)) base_rethrow(&error);
  }
  for (int i = 0; i < op->out_count; i++) base_map_set(&t->data, op->out[i], out[i]);
}

static void **run_block(trial *t, const ir_block *block, void *const *args) {
  for (int i = 0; i < block->args.len; i++) base_map_set(&t->data, block->args.at[i], args[i]);
  IR_FOR_OPS (op, block) run_op(t, op);
  void **results = BASE_NEW(&t->module->arena, void *, block->results.len);
  for (int i = 0; i < block->results.len; i++)
    results[i] = base_map_get(&t->data, block->results.at[i]);
  return results;
}

typedef enum {
  SMALL_INTEGERS, /* sums are exact */
  ROUNDED,        /* the same, for results that are compared within rounding */
  SOME_INFINITE,  /* the same, with an infinity in some arrays */
  ANY_BITS,       /* with many ties, zeros of both signs, and NaNs */
} inputs;

static void *random_array(trial *t, const ir_type *type, inputs kind) {
  static const double special[] = {0.0, -0.0, INFINITY, -INFINITY, NAN, -NAN, 1, -1};
  base_dtype dtype = type->dtype;
  void *data = room(t, (size_t)ir_type_bytes(type));
  for (int64_t i = 0; i < type->count; i++) {
    base_scalar x = {.re = (double)between(t, -3, 3), .im = (double)between(t, -3, 3)};
    if (kind == ANY_BITS && between(t, 0, 1)) x.re = special[between(t, 0, 7)];
    if (kind == ANY_BITS && between(t, 0, 1)) x.re = 1 + 1e-9 * (double)between(t, 0, 999);
    if (kind == ANY_BITS && between(t, 0, 1)) x.re = test_random_uniform(&t->seed, -200, 200);
    if (kind == SOME_INFINITE && between(t, 0, 2 * type->count) == 0) x.re = INFINITY;
    x = base_convert(BASE_C128, dtype, x);
    if (kind == ANY_BITS && base_is(dtype, BASE_KIND_INTEGER) && between(t, 0, 1))
      x.u = test_random(&t->seed);
    base_store(dtype, data, i, x);
  }
  return data;
}

static void assert_same(const ir_type *type, const void *expected, const void *got, inputs kind) {
  if (kind == ANY_BITS) {
    assert_memory_equal(expected, got, (size_t)ir_type_bytes(type));
    return;
  }
  double error = 0, norm = 0, tolerance = base_real_dtype(type->dtype) == BASE_F32 ? 2e-6 : 1e-14;
  for (int64_t i = 0; i < type->count; i++) {
    base_scalar x = base_convert(type->dtype, BASE_C128, base_load(type->dtype, expected, i));
    base_scalar y = base_convert(type->dtype, BASE_C128, base_load(type->dtype, got, i));
    if ((isinf(x.re) && x.re == y.re) || (isnan(x.re) && isnan(y.re))) continue;
    error = hypot(error, hypot(x.re - y.re, x.im - y.im));
    norm = hypot(norm, hypot(x.re, x.im));
  }
  assert_true(error <= (kind == ROUNDED ? tolerance * (norm + 1) : 0));
}

static trial *start(trial *t, uint64_t seed) {
  *t = (trial){.module = ir_module_new(), .seed = seed};
  t->func = ir_func_new(t->module, "main");
  t->b = (ir_builder){t->module, t->func->body, NULL, BASE_NOWHERE};
  t->data.arena = &t->module->arena;
  do
    t->machine = (cpu_machine){(rt_isa)between(t, RT_ISA_SSE2, RT_ISA_NEON),
                               .threads = (int)between(t, 1, 3)};
  while (!rt_host_runs(t->machine.isa));
  return t;
}

static trial *parse(trial *t, uint64_t seed, const char *text) {
  start(t, seed);
  t->func = text_parse(t->module, &(text_source){text, strlen(text), "test.mlir", 1});
  lower_legalize(t->module, t->func, NULL);
  return t;
}

static void **random_arguments(trial *t, inputs kind) {
  const ir_block *body = t->func->body;
  void **args = BASE_NEW(&t->module->arena, void *, body->args.len);
  for (int i = 0; i < body->args.len; i++) args[i] = random_array(t, body->args.at[i]->type, kind);
  return args;
}

/* Frees the module, and leaves the counts. */
static void check(trial *t, inputs kind) {
  const ir_block *body = t->func->body;
  void **args = random_arguments(t, kind), **expected = run_block(t, body, args);
  if (cpu_expand_types(t->module, t->func, &t->machine)) opt_clean(t->module, t->func);
  cpu_library_prepare(t->module, t->func, &t->machine);
  ir_verify(t->module);
  t->use_routines = true;
  body = t->func->body;
  void **got = run_block(t, body, args);
  for (int i = 0; i < body->results.len; i++)
    assert_same(body->results.at[i]->type, expected[i], got[i], kind);
  ir_module_free(t->module);
}

/* The same for a program of one result, with all of the back end, and with guard pages. */
static void check_compiled(trial *t, inputs kind) {
  const ir_value *result = t->func->body->results.at[0];
  void **args = random_arguments(t, kind), *expected = run_block(t, t->func->body, args)[0];
  void *got = room(t, (size_t)ir_type_bytes(result->type));
  base_error error = {0};
  assert_true(cpu_load(&error));
  if (ir_is_inexact(result) && cpu_is_tiled(result->op) && !t->stays_on_host)
    t->machine.isa = (rt_isa)between(t, RT_ISA_SSE2, RT_ISA_NEON);
  t->machine.multiplies_bytes =
      rt_host_runs(t->machine.isa) && rt_host_multiplies_bytes(t->machine.isa);
  base_arena *arena = base_temp_open();
  ir_executable *compiled = test_compile_for(arena, t->module, t->func, t->machine, NULL,
                                             between(t, 0, 1) ? CPU_GUARD_END : CPU_GUARD_START);
  assert_true(compiled->run(compiled, args, &got, room(t, compiled->work_bytes), &error));
  assert_same(result->type, expected, got, kind);
  IR_FOR_OPS (op, t->func->body) t->loops += op->code == IR_WHILE;
  ir_executable_free(compiled);
  base_temp_close(arena);
  ir_module_free(t->module);
}

static ir_value *argument(trial *t, base_dtype dtype, ir_dims shape) {
  return ir_block_add_arg(t->module, t->func->body, ir_tensor_type(t->module, dtype, &shape));
}

static void give(trial *t, ir_value *x) { ir_block_add_result(t->module, t->func->body, x); }

static ir_dims random_order(trial *t, int rank) {
  ir_dims order = IR_NO_DIMS;
  for (int i = 0; i < rank; i++) ir_dims_insert(&order, (int)between(t, 0, i), i);
  return order;
}

/* Products */

static void add_random_dot(trial *t, base_dtype dtype) {
  int batch = (int)between(t, 0, 1), bound = batch + (int)between(t, 1, 2);
  ir_dims order[2], shape[2];
  for (int side = 0; side < 2; side++) {
    order[side] = random_order(t, bound + (int)between(t, 1, 2));
    shape[side].len = order[side].len;
    for (int i = 0; i < order[side].len; i++)
      shape[side].at[order[side].at[i]] =
          side && i < bound ? shape[0].at[order[0].at[i]] : between(t, 1, 13);
  }
  ir_dims first = ir_dims_range(0, batch), second = ir_dims_range(batch, bound);
  ir_dot_attrs attrs = {ir_dims_pick(&order[0], &first), ir_dims_pick(&order[1], &first),
                        ir_dims_pick(&order[0], &second), ir_dims_pick(&order[1], &second), 0};
  ir_value *lhs = argument(t, dtype, shape[0]), *rhs = argument(t, dtype, shape[1]);
  give(t, ir_dot_general(&t->b, lhs, rhs, &attrs, dtype == BASE_I8 ? BASE_I32 : dtype));
}

static void dots_of_any_layout(void **state) {
  (void)state;
  int calls = 0;
  for (uint64_t seed = 1; seed <= 200; seed++) {
    trial t;
    add_random_dot(start(&t, seed), seed % 2 ? BASE_F32 : BASE_F64);
    check(&t, SMALL_INTEGERS);
    calls += t.routine_calls;
  }
  assert_in_range(calls, 20, 190);
}

/* [columns, depth] as f32: from a narrow type, or from blocks of 32 that have a scale, as bytes or
 * as two halves of a byte. */
static ir_value *narrow_weights(trial *t, int64_t columns, int64_t depth, int form) {
  static const base_dtype plain[] = {BASE_I8, BASE_BF16, BASE_F16, BASE_I4};
  ir_builder *b = &t->b;
  if (form < 4) return ir_convert(b, argument(t, plain[form], IR_DIMS(columns, depth)), BASE_F32);
  ir_dims blocks = IR_DIMS(columns, depth / 32, 32);
  ir_value *w =
      argument(t, form == 4 ? BASE_I8 : BASE_U8, IR_DIMS(columns, depth / 32, form == 4 ? 32 : 16));
  if (form == 5) {
    ir_value *halves[] = {ir_binary(b, IR_AND, w, ir_full_like(b, w, 15)),
                          ir_binary(b, IR_SHIFT_RIGHT_LOGICAL, w, ir_full_like(b, w, 4))};
    w = ir_concatenate(b, 2, halves, 2);
  }
  ir_value *scale = argument(t, BASE_F32, IR_DIMS(columns, depth / 32));
  w = ir_multiply(b, ir_convert(b, w, BASE_F32),
                  ir_broadcast_in_dim(b, scale, &blocks, &IR_DIMS(0, 1)));
  return ir_reshape(b, w, &IR_DIMS(columns, depth));
}

/* A few sizes are large enough for several passes, for staging, and for several blocks. */
static int64_t tiled_size(trial *t, int64_t usual, int64_t large) {
  return between(t, 0, 3) ? between(t, 2, usual) : between(t, large / 2, large);
}

static ir_value *matrix_product(trial *t, ir_value *x, ir_value *y, int64_t axis,
                                base_dtype dtype) {
  ir_dot_attrs attrs = {.lhs_contract = IR_DIMS(1), .rhs_contract = IR_DIMS(axis)};
  if (between(t, 0, 2)) return ir_dot_general(&t->b, x, y, &attrs, dtype);
  attrs = (ir_dot_attrs){.lhs_contract = IR_DIMS(axis), .rhs_contract = IR_DIMS(1)};
  return ir_dot_general(&t->b, y, x, &attrs, dtype);
}

static void narrow_weights_are_widened_in_registers(void **state) {
  (void)state;
  for (uint64_t seed = 1; seed <= 36; seed++) {
    trial t;
    start(&t, seed);
    int form = (int)(seed % 6), axis = between(&t, 0, 2) > 0;
    int64_t rows = tiled_size(&t, 9, 30), least = rows > 16 ? 256 : 32;
    int64_t sizes[] = {least + between(&t, 0, 38),
                       2 * least + tiled_size(&t, 60, rows > 16 ? 900 : 2400)};
    if (form >= 4) sizes[axis] = base_round_up(sizes[axis], 32);
    ir_value *w = narrow_weights(&t, sizes[!axis], sizes[axis], form);
    ir_value *x = argument(&t, BASE_F32, IR_DIMS(rows, sizes[1]));
    give(&t, matrix_product(&t, x, w, axis, BASE_F32));
    check_compiled(&t, SOME_INFINITE);
  }
}

static void integer_products_wrap_exactly(void **state) {
  (void)state;
  static const base_dtype dtypes[] = {BASE_I8,  BASE_I8, BASE_U8, BASE_I16,
                                      BASE_I32, BASE_I8, BASE_I64};
  int shifted = 0;
  for (uint64_t seed = 1; seed <= 42; seed++) {
    trial t;
    start(&t, seed);
    base_dtype dtype = dtypes[seed % BASE_COUNT(dtypes)], wide = dtype == BASE_I64 || seed % 4 == 1
                                                                     ? BASE_I64
                                                                 : seed % 8 ? BASE_I32
                                                                            : dtype;
    int64_t axis = between(&t, 0, 1),
            sizes[] = {between(&t, 30, 70), 70 + tiled_size(&t, 60, 2400)};
    ir_value *x = argument(&t, dtype, IR_DIMS(tiled_size(&t, 9, 30), sizes[1]));
    give(&t, matrix_product(&t, x, argument(&t, dtype, IR_DIMS(sizes[!axis], sizes[axis])), axis,
                            wide));
    if (seed % 3) {
      check_compiled(&t, ANY_BITS);
      continue;
    }
    t.machine = (cpu_machine){RT_ISA_AVX2, 1, .multiplies_bytes = true};
    check(&t, ANY_BITS);
    shifted += t.tiled && dtype == BASE_I8;
  }
  assert_true(shifted > 3);
}

/* Few machines that run the tests have VNNI, so its kernel IR is evaluated. */
static void tiles_for_vnni_are_exact(void **state) {
  (void)state;
#if !defined(__x86_64__)
  skip(); /* the evaluator takes bytes as the host's instruction does */
#endif
  for (uint64_t seed = 1; seed <= 12; seed++) {
    trial t;
    start(&t, seed);
    int64_t axis = seed / 2 % 2, sizes[] = {between(&t, 20, 40), between(&t, 110, 200)};
    ir_value *x = argument(&t, BASE_I8, IR_DIMS(tiled_size(&t, 9, 30), sizes[1]));
    ir_value *w = argument(&t, BASE_I8, IR_DIMS(sizes[!axis], sizes[axis]));
    ir_value *result = matrix_product(&t, x, w, axis, BASE_I32);
    give(&t, result);
    void **args = random_arguments(&t, ANY_BITS), *expected = run_block(&t, t.func->body, args)[0];
    void *got = room(&t, (size_t)ir_type_bytes(result->type));
    cpu_machine machine = {seed % 2 ? RT_ISA_AVX2 : RT_ISA_AVX512, 1, .multiplies_bytes = true};
    base_arena *arena = base_temp_open();
    cpu_program *program = cpu_program_in(arena);
    compile_options options = {.no_machine_code = true, .verify_each = true};
    cpu_source source =
        compile_generate(&program->arena, t.module, t.func, &options, &machine, program);
    ir_executable *evaluated = cpu_evaluated_executable(program, &source);
    assert_true(
        evaluated->run(evaluated, args, &got, room(&t, evaluated->work_bytes), &(base_error){0}));
    assert_same(result->type, expected, got, ANY_BITS);
    ir_executable_free(evaluated);
    base_temp_close(arena);
    ir_module_free(t.module);
  }
}

static void thin_and_small_products_in_tiles(void **state) {
  (void)state;
  int tiled = 0;
  for (uint64_t seed = 1; seed <= 60; seed++) {
    trial t;
    add_random_dot(start(&t, seed), (base_dtype[]){BASE_F32, BASE_F64, BASE_I8}[seed % 3]);
    if (!cpu_is_tiled(t.func->body->results.at[0]->op)) {
      ir_module_free(t.module);
      continue;
    }
    tiled++;
    check_compiled(&t, SOME_INFINITE);
  }
  assert_true(tiled > 10);
}

static void complex_products_of_any_layout(void **state) {
  (void)state;
  for (uint64_t seed = 1; seed <= 40; seed++) {
    trial t;
    add_random_dot(start(&t, seed), seed % 2 ? BASE_C64 : BASE_C128);
    check(&t, SMALL_INTEGERS);
  }
}

/* Thin ones read a complex matrix as a real one, and the routine takes the others whole. */
static void complex_matrices_are_read_where_they_lie(void **state) {
  (void)state;
  for (uint64_t seed = 1; seed <= 24; seed++) {
    trial t;
    start(&t, seed);
    base_dtype dtype = seed % 2 ? BASE_C64 : BASE_C128;
    int64_t axis = between(&t, 0, 1), sizes[] = {between(&t, 33, 70), 64 + tiled_size(&t, 30, 400)};
    int64_t rows = seed % 3 == 0 ? 1 : between(&t, 2, seed % 3 == 1 ? 8 : 30);
    ir_value *x = argument(&t, dtype, IR_DIMS(rows, sizes[1]));
    give(&t, matrix_product(&t, x, argument(&t, dtype, IR_DIMS(sizes[!axis], sizes[axis])), axis,
                            dtype));
    check_compiled(&t, SMALL_INTEGERS);
  }
}

static void a_row_times_a_large_matrix_is_tiled(void **state) {
  (void)state;
  trial t;
  ir_value *x = argument(start(&t, 1), BASE_F32, IR_DIMS(1, 515));
  give(&t, matrix_product(&t, x, argument(&t, BASE_F32, IR_DIMS(515, 1021)), 0, BASE_F32));
  ir_count_uses(t.func->body);
  assert_true(cpu_is_tiled(t.func->body->results.at[0]->op));
  check_compiled(&t, SOME_INFINITE);
}

/* [group, row, size]: copies of x, of which a random mask keeps few rows, in runs. */
static ir_value *masked_copies(trial *t, ir_value *mask, ir_value *x) {
  ir_dims shape = ir_with_leading(ir_dim(mask, 0), ir_shape(x));
  x = ir_broadcast_in_dim(&t->b, x, &shape, &IR_DIMS(1, 2));
  mask = ir_broadcast_in_dim(&t->b, mask, &shape, &IR_DIMS(0, 1));
  return ir_select(&t->b, mask, x, ir_full_like(&t->b, x, 0));
}

/* Rows that are masked out still make NaN of an infinite weight. */
static void masked_products_skip_only_zeros(void **state) {
  (void)state;
  for (uint64_t seed = 1; seed <= 18; seed++) {
    trial t;
    start(&t, seed);
    t.stays_on_host = true; /* its blocks may take the routine */
    base_dtype dtype = seed % 4 ? BASE_F32 : BASE_BF16;
    int64_t groups = between(&t, 2, 5), rows = between(&t, 5, 70);
    bool *kept = room(&t, (size_t)(groups * rows));
    for (int64_t i = 0; i < groups * rows; i++)
      kept[i] = i && between(&t, 0, 12) ? kept[i - 1] : !between(&t, 0, 2);
    kept[0] = !kept[1];
    ir_value *mask = ir_constant(&t.b, BASE_BOOL, &IR_DIMS(groups, rows), kept);
    ir_value *x = masked_copies(&t, mask, argument(&t, dtype, IR_DIMS(rows, 19)));
    ir_dot_attrs by_rows = {IR_DIMS(0), IR_DIMS(0), IR_DIMS(1), IR_DIMS(1), 0};
    if (seed % 3 == 0)
      give(&t, ir_dot_general(
                   &t.b, x, argument(&t, dtype, IR_DIMS(groups, 19, 21)),
                   &(ir_dot_attrs){.lhs_contract = IR_DIMS(2, 0), .rhs_contract = IR_DIMS(1, 0)},
                   dtype));
    else
      give(&t, ir_dot_general(&t.b,
                              seed % 3 == 1
                                  ? argument(&t, dtype, IR_DIMS(groups, rows, 21))
                                  : masked_copies(&t, mask, argument(&t, dtype, IR_DIMS(rows, 21))),
                              x, &by_rows, dtype));
    check_compiled(&t, SOME_INFINITE);
    assert_int_equal(t.loops, 1);
  }
}

static ir_value *product(trial *t, ir_value *x, int x_axis, ir_value *y, int y_axis) {
  ir_dot_attrs attrs = {.lhs_contract = IR_DIMS(x_axis), .rhs_contract = IR_DIMS(y_axis)};
  ir_value *result = ir_dot_general(&t->b, x, y, &attrs, BASE_F64);
  give(t, result);
  return result;
}

static void only_symmetric_products_are_mirrored(void **state) {
  (void)state;
  trial t;
  start(&t, 1);
  ir_value *x = argument(&t, BASE_F64, IR_DIMS(97, 97));
  ir_value *flipped = ir_transpose(&t.b, x, &IR_DIMS(1, 0));
  ir_value *gram = product(&t, x, 1, flipped, 0), *square = product(&t, x, 1, flipped, 1);
  product(&t, gram, 1, gram, 0);
  product(&t, square, 1, square, 0);
  check(&t, SMALL_INTEGERS);
  assert_int_equal(t.routine_calls, 4);
}

static void invariant_operands_are_packed_before_the_loop(void **state) {
  (void)state;
  trial t;
  parse(
      &t, 1,
      "!h = tensor<20x70xf64>\n!w = tensor<70x70xf64>\n"
      "func.func @main(%h0: !h, %outer: !w, %kept0: !w, %changed0: !w) -> !h {\n"
      "  %zero = stablehlo.constant dense<0> : tensor<i32>\n"
      "  %r:4 = stablehlo.while(%i = %zero, %h = %h0, %kept = %kept0, %changed = %changed0)\n"
      "      : tensor<i32>, !h, !w, !w\n"
      "  cond {\n"
      "    %two = stablehlo.constant dense<2> : tensor<i32>\n"
      "    %go = stablehlo.compare LT, %i, %two : (tensor<i32>, tensor<i32>) -> tensor<i1>\n"
      "    stablehlo.return %go : tensor<i1>\n"
      "  } do {\n"
      "    %one = stablehlo.constant dense<1> : tensor<i32>\n"
      "    %next = stablehlo.add %i, %one : tensor<i32>\n"
      "    %a = stablehlo.dot_general %h, %outer, contracting_dims = [1] x [0] : (!h, !w) -> !h\n"
      "    %b = stablehlo.dot_general %a, %kept, contracting_dims = [1] x [1] : (!h, !w) -> !h\n"
      "    %c = stablehlo.dot_general %b, %changed, contracting_dims = [1] x [0] : (!h, !w) -> !h\n"
      "    stablehlo.return %next, %c, %kept, %outer : tensor<i32>, !h, !w, !w\n"
      "  }\n"
      "  return %r#1 : !h\n"
      "}\n");
  check(&t, SMALL_INTEGERS);
  assert_int_equal(t.routine_calls, 6);
  assert_int_equal(t.packed_operands, 4);
}

static void constant_operands_are_packed_as_they_compile(void **state) {
  (void)state;
  for (uint64_t seed = 1; seed <= 8; seed++) {
    trial t;
    start(&t, seed);
    base_dtype dtype = seed % 2 ? BASE_F32 : BASE_F64;
    ir_dims shape = IR_DIMS(between(&t, 65, 90), between(&t, 65, 90));
    ir_value *w =
        ir_constant(&t.b, dtype, &shape,
                    random_array(&t, ir_tensor_type(t.module, dtype, &shape), SMALL_INTEGERS));
    ir_dot_attrs attrs = {.lhs_contract = IR_DIMS(1), .rhs_contract = IR_DIMS(seed > 4)};
    give(&t, ir_dot_general(&t.b, argument(&t, dtype, IR_DIMS(60, shape.at[seed > 4])), w, &attrs,
                            dtype));
    check(&t, SMALL_INTEGERS);
    assert_int_equal(t.packed_operands, 1);
  }
}

/* Convolutions */

static ir_conv_layout random_layout(trial *t, int spatial) {
  ir_dims order = random_order(t, spatial + 2), rest = ir_dims_range(2, spatial + 2);
  return (ir_conv_layout){order.at[0], order.at[1], ir_dims_pick(&order, &rest)};
}

static void add_random_convolution(trial *t, base_dtype dtype) {
  int spatial = (int)between(t, 0, 3);
  ir_conv_attrs conv = {.lhs = random_layout(t, spatial), .feature_groups = 1, .batch_groups = 1};
  conv.rhs = random_layout(t, spatial);
  conv.out = random_layout(t, spatial);
  int64_t groups = between(t, 1, 3), most = between(t, 0, 2) ? 5 : 1;
  *(between(t, 0, 1) ? &conv.feature_groups : &conv.batch_groups) = groups;
  ir_dims lhs = {.len = spatial + 2}, rhs = lhs;
  lhs.at[conv.lhs.batch] = conv.batch_groups * between(t, 1, most);
  rhs.at[conv.rhs.batch] = groups * (between(t, 0, 1) ? between(t, 1, most) : 17);
  rhs.at[conv.rhs.feature] = between(t, 0, 30) ? between(t, 1, 3) : 0;
  lhs.at[conv.lhs.feature] = rhs.at[conv.rhs.feature] * conv.feature_groups;
  for (int i = 0; i < spatial; i++) {
    lhs.at[conv.lhs.spatial.at[i]] = between(t, 2, spatial == 1 ? 70 : 9);
    rhs.at[conv.rhs.spatial.at[i]] = between(t, 1, 4);
    ir_dims_push(&conv.stride, base_max(between(t, 0, 2), 1));
    ir_dims_push(&conv.low, between(t, -1, 2));
    ir_dims_push(&conv.high, between(t, -1, 2));
    ir_dims_push(&conv.lhs_dilation, base_max(between(t, -1, 3), 1));
    ir_dims_push(&conv.rhs_dilation, base_max(between(t, 0, 2), 1));
    ir_dims_push(&conv.reversal, between(t, 0, 1));
  }
  ir_value *x = argument(t, dtype, lhs), *weights = argument(t, dtype, rhs);
  give(t, ir_convolution(&t->b, x, weights, &conv, dtype));
}

static void convolutions_of_any_form(void **state) {
  (void)state;
  static const base_dtype dtypes[] = {BASE_F32, BASE_F64, BASE_F32, BASE_I8, BASE_F32,
                                      BASE_F64, BASE_U32, BASE_F32, BASE_I64};
  int calls = 0, phased = 0;
  for (uint64_t seed = 1; seed <= 1500; seed++) {
    trial t;
    add_random_convolution(start(&t, seed), dtypes[seed % BASE_COUNT(dtypes)]);
    check(&t, SOME_INFINITE);
    calls += t.routine_calls > 0;
    phased += t.routine_calls > 1;
  }
  assert_in_range(calls, 300, 1100);
  assert_in_range(phased, 51, calls);
}

static void convolutions_of_few_features_in_tiles(void **state) {
  (void)state;
  static const base_dtype dtypes[] = {BASE_F32, BASE_F64, BASE_I8, BASE_F32, BASE_U16};
  int tiled = 0;
  for (uint64_t seed = 1; seed <= 80; seed++) {
    trial t;
    add_random_convolution(start(&t, seed), dtypes[seed % BASE_COUNT(dtypes)]);
    const ir_op *op = t.func->body->results.at[0]->op;
    if (ir_is_inexact(op->out[0]) &&
        (cpu_library_takes(op) || !ir_dims_all(&op->conv->lhs_dilation, 1))) {
      ir_module_free(t.module);
      continue;
    }
    tiled++;
    check_compiled(&t, SOME_INFINITE);
  }
  assert_true(tiled > 10);
}

/* The gradient of a depthwise convolution by its weights has long sums along several axes. */
static void long_windows_take_several_passes(void **state) {
  (void)state;
  for (uint64_t seed = 1; seed <= 8; seed++) {
    trial t;
    start(&t, seed);
    int64_t groups = between(&t, 3, 20), images = between(&t, 2, 3),
            length = between(&t, 2100, 2300);
    ir_conv_layout layout =
        seed % 2 ? (ir_conv_layout){2, 0, IR_DIMS(1)} : (ir_conv_layout){1, 0, IR_DIMS(2)};
    ir_conv_attrs conv = {.lhs = layout,
                          .rhs = layout,
                          .out = {0, 2, IR_DIMS(1)},
                          .stride = IR_DIMS(1),
                          .low = IR_DIMS(1),
                          .high = IR_DIMS(2),
                          .lhs_dilation = IR_DIMS(1),
                          .rhs_dilation = IR_DIMS(1),
                          .reversal = IR_DIMS(0),
                          .feature_groups = 1,
                          .batch_groups = groups};
    ir_dims shape = seed % 2 ? IR_DIMS(images, length, groups) : IR_DIMS(images, groups, length);
    ir_value *x = argument(&t, BASE_F32, shape);
    give(&t, ir_convolution(&t.b, x, argument(&t, BASE_F32, shape), &conv, BASE_F32));
    check_compiled(&t, SMALL_INTEGERS);
  }
}

/* Fourier transforms */

static void transforms_of_any_length(void **state) {
  (void)state;
  static const int64_t lengths[] = {1, 2, 3, 4, 7, 12, 131, 0, 262, 74};
  for (uint64_t seed = 1; seed <= 200; seed++) {
    trial t;
    start(&t, seed);
    ir_fft_attrs attrs = {.kind = (ir_fft_kind)(seed % 4)};
    for (int64_t rank = between(&t, 1, 3); attrs.length.len < rank;)
      ir_dims_push(&attrs.length, lengths[between(&t, 0, 10 - rank * (rank + 1) / 2)]);
    ir_dims shape = attrs.length;
    if (attrs.kind == IR_FFT_INVERSE_REAL && shape.at[shape.len - 1])
      shape.at[shape.len - 1] = shape.at[shape.len - 1] / 2 + 1;
    if (between(&t, 0, 1)) ir_dims_insert(&shape, 0, shape.len == 1 && seed % 3 ? 9 : 3);
    base_dtype dtype = between(&t, 0, 1) ? BASE_F32 : BASE_F64;
    ir_value *x =
        argument(&t, attrs.kind == IR_FFT_REAL ? dtype : base_complex_dtype(dtype), shape);
    give(&t, ir_build(&t.b, &(ir_spec){IR_FFT, .in_count = 1, .in = &x, .attrs = &attrs})->out[0]);
    check(&t, ROUNDED);
  }
}

/* Sorts */

static const base_dtype key_dtypes[] = {
    BASE_F32, BASE_F64, BASE_I32,  BASE_U64,    BASE_I64,        BASE_I8,       BASE_U16,
    BASE_I4,  BASE_F16, BASE_BF16, BASE_F8E5M2, BASE_F8E4M3FNUZ, BASE_F4E2M1FN, BASE_F8E8M0FNU,
};

static base_dtype random_key_dtype(trial *t) {
  return key_dtypes[between(t, 0, BASE_COUNT(key_dtypes) - 1)];
}

static ir_value *in_total_order(ir_builder *b, ir_direction direction, ir_value *x, ir_value *y) {
  ir_compare_attrs attrs = {direction, base_is(ir_dtype(x), BASE_KIND_FLOAT)};
  return ir_build(b, &(ir_spec){IR_COMPARE, 2, .in = (ir_value *[]){x, y}, .attrs = &attrs})
      ->out[0];
}

/* As JAX does it: one zero and one NaN. */
static ir_value *canonical(ir_builder *b, ir_value *x) {
  if (!base_is(ir_dtype(x), BASE_KIND_FLOAT)) return x;
  ir_value *zero = ir_full_like(b, x, 0), *nan = ir_full_like(b, x, NAN);
  ir_value *unsigned_zero = ir_select(b, ir_compare(b, IR_EQ, x, zero), zero, x);
  return ir_select(b, ir_compare(b, IR_NE, x, x), nan, unsigned_zero);
}

static ir_block *random_comparator(trial *t, ir_value *const *operands, int count, int keys) {
  ir_builder b = ir_region_builder(&t->b);
  for (int i = 0; i < 2 * count; i++)
    ir_block_add_arg(t->module, b.block, ir_scalar_type(t->module, ir_dtype(operands[i / 2])));
  ir_value *order = NULL;
  for (int i = keys - 1; i >= 0; i--) {
    int64_t swap = between(t, 0, 1);
    ir_value *x = b.block->args.at[2 * i + swap], *y = b.block->args.at[2 * i + 1 - swap];
    if (between(t, 0, 1)) x = canonical(&b, x), y = canonical(&b, y);
    ir_value *less = in_total_order(&b, between(t, 0, 1) ? IR_LT : IR_GT, x, y);
    ir_value *tie = in_total_order(&b, IR_EQ, x, y);
    order = order ? ir_binary(&b, IR_OR, less, ir_binary(&b, IR_AND, tie, order)) : less;
  }
  ir_block_add_result(t->module, b.block, order);
  return b.block;
}

static void usual_comparators_reach_the_routine(void **state) {
  (void)state;
  for (uint64_t seed = 1; seed <= 150; seed++) {
    trial t;
    start(&t, seed);
    ir_sort_attrs attrs = {between(&t, 0, 2), true};
    ir_dims shape = IR_DIMS(2, 1, 2);
    shape.at[attrs.axis] = seed % 25 ? between(&t, 0, 60) : between(&t, 1000, 1200);
    int keys = (int)between(&t, 1, 3), count = keys + 2;
    ir_value *operands[5];
    for (int i = 0; i <= keys; i++) operands[i] = argument(&t, random_key_dtype(&t), shape);
    operands[keys + 1] = ir_iota(&t.b, seed % 2 ? BASE_I32 : BASE_U64, &shape, between(&t, 0, 2));
    ir_block *comparator = random_comparator(&t, operands, count, keys);
    ir_op *sort = ir_build(
        &t.b, &(ir_spec){IR_SORT, count, count, 1, operands, &comparator, .attrs = &attrs});
    for (int i = 0; i < count; i++)
      if (i == count - 1 || between(&t, 0, 1)) give(&t, sort->out[i]);
    check(&t, ANY_BITS);
    assert_int_equal(t.sorts_left, 0);
  }
}

static int sorts_left_by(const char *comparison) {
  base_arena *temp = base_temp_open();
  trial t;
  parse(&t, 1,
        base_arena_format(
            temp,
            "!v = tensor<50xf32>\n!s = tensor<f32>\n"
            "func.func @main(%%x: !v, %%y: !v) -> (!v, !v) {\n"
            "  %%r:2 = \"stablehlo.sort\"(%%x, %%y) <{dimension = 0 : i64, is_stable = true}> ({\n"
            "  ^bb0(%%a: !s, %%b: !s, %%c: !s, %%d: !s):\n"
            "    %%ac = stablehlo.multiply %%a, %%c : !s\n"
            "    %%bd = stablehlo.multiply %%b, %%d : !s\n"
            "    %%ad = stablehlo.multiply %%a, %%d : !s\n"
            "    %%bc = stablehlo.multiply %%b, %%c : !s\n"
            "    %%p = stablehlo.compare %s : (!s, !s) -> tensor<i1>\n"
            "    stablehlo.return %%p : tensor<i1>\n"
            "  }) : (!v, !v) -> (!v, !v)\n"
            "  return %%r#0, %%r#1 : !v, !v\n"
            "}\n",
            comparison));
  base_temp_close(temp);
  check(&t, SMALL_INTEGERS);
  return t.sorts_left;
}

static void other_comparators_are_left(void **state) {
  (void)state;
  assert_int_equal(sorts_left_by("LT, %ac, %bd"), 0);
  assert_int_equal(sorts_left_by("GT, %d, %c"), 0);
  assert_int_equal(sorts_left_by("LT, %ad, %bc"), 1);
  assert_int_equal(sorts_left_by("LT, %a, %d"), 1);
  assert_int_equal(sorts_left_by("LT, %a, %a"), 1);
  assert_int_equal(sorts_left_by("LE, %a, %b"), 1);
}

static void top_k_of_any_type(void **state) {
  (void)state;
  for (uint64_t seed = 1; seed <= 150; seed++) {
    trial t;
    start(&t, seed);
    int64_t length = between(&t, 0, 700);
    ir_top_k_attrs attrs = {between(&t, 0, seed % 3 ? length / 64 : length)};
    ir_value *x = argument(&t, random_key_dtype(&t), IR_DIMS(3, length));
    ir_op *top = ir_build(&t.b, &(ir_spec){IR_TOP_K, 1, 2, .in = &x, .attrs = &attrs});
    give(&t, top->out[0]);
    give(&t, top->out[1]);
    check(&t, ANY_BITS);
    assert_int_equal(t.routine_calls, 1);
  }
}

int main(void) {
  rt_set_threads(3);
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(dots_of_any_layout),
      cmocka_unit_test(narrow_weights_are_widened_in_registers),
      cmocka_unit_test(integer_products_wrap_exactly),
      cmocka_unit_test(tiles_for_vnni_are_exact),
      cmocka_unit_test(thin_and_small_products_in_tiles),
      cmocka_unit_test(complex_products_of_any_layout),
      cmocka_unit_test(complex_matrices_are_read_where_they_lie),
      cmocka_unit_test(a_row_times_a_large_matrix_is_tiled),
      cmocka_unit_test(masked_products_skip_only_zeros),
      cmocka_unit_test(only_symmetric_products_are_mirrored),
      cmocka_unit_test(invariant_operands_are_packed_before_the_loop),
      cmocka_unit_test(constant_operands_are_packed_as_they_compile),
      cmocka_unit_test(convolutions_of_any_form),
      cmocka_unit_test(convolutions_of_few_features_in_tiles),
      cmocka_unit_test(long_windows_take_several_passes),
      cmocka_unit_test(transforms_of_any_length),
      cmocka_unit_test(usual_comparators_reach_the_routine),
      cmocka_unit_test(other_comparators_are_left),
      cmocka_unit_test(top_k_of_any_type),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
