/* Each factorisation must multiply back to its matrix, in every type and on both back ends. */
#include "cpu/library/library.h"
#include "interp/interp.h"
#include "ir/lapack.h"
#include "runtime/pool.h"
#include "runtime/routine.h"
#include "support/program.h"
#include "support/shell.h"
#include "text/text.h"

#include <math.h>

enum { BATCH = 3, TINY = 4, BEYOND_TINY = 17 };

static int64_t n, m; /* m = n + 1 */

static uint64_t seed = 1;
static test_program program;
static ir_builder b;
static base_dtype dtype;
static base_tensor arguments[8];

static ir_value *argument(base_tensor array) {
  ir_dims shape = {0};
  for (int i = 0; i < array.rank; i++) ir_dims_push(&shape, array.shape[i]);
  arguments[b.block->args.len] = array;
  return ir_block_add_arg(b.module, b.block, ir_tensor_type(b.module, array.dtype, &shape));
}

static ir_value *matrix(int64_t rows, int64_t columns) {
  return argument(
      test_random_array(&seed, dtype, IR_DIMS(n > BEYOND_TINY ? 1 : BATCH, rows, columns)));
}

static void expect_equal(ir_value *actual, ir_value *expected) {
  ir_value *difference = ir_subtract(&b, ir_convert(&b, actual, ir_dtype(expected)), expected);
  ir_block_add_result(b.module, b.block, difference);
}

static ir_value *times(ir_value *x, ir_value *y) {
  ir_dot_attrs dot = {IR_DIMS(0), IR_DIMS(0), IR_DIMS(2), .rhs_contract = IR_DIMS(1)};
  return ir_dot_general(&b, ir_convert(&b, x, ir_dtype(y)), y, &dot, ir_dtype(y));
}

static ir_value *adjoint(ir_value *x) { return ir_conj(&b, ir_move_axis(&b, x, 1, 2)); }

/* Zeroes the elements whose row does not compare so with their column. */
static ir_value *keep(ir_value *x, ir_direction direction) {
  ir_value *row = ir_iota(&b, BASE_I32, ir_shape(x), 1),
           *column = ir_iota(&b, BASE_I32, ir_shape(x), 2);
  return ir_select(&b, ir_compare(&b, direction, row, column), x, ir_full_like(&b, x, 0));
}

static ir_value *identity_like(ir_value *x) { return keep(ir_full_like(&b, x, 1), IR_EQ); }

static ir_value *scale_columns(ir_value *x, ir_value *scales) {
  scales = ir_convert(&b, scales, ir_dtype(x));
  return ir_multiply(&b, x, ir_broadcast_in_dim(&b, scales, ir_shape(x), &IR_DIMS(0, 2)));
}

static ir_value *positive_definite(void) {
  ir_value *x = matrix(n, n);
  return ir_add(&b, times(x, adjoint(x)), identity_like(x));
}

#define LAPACK(operands, ...) ir_lapack(&b, (base_lapack_options){__VA_ARGS__}, operands)->out
#define OF(...) ((ir_value *[]){__VA_ARGS__})

static void lu(void) {
  ir_value *a = matrix(n, n); /* made dominant on the diagonal, so that no rows swap */
  a = ir_add(&b, a, keep(ir_full_like(&b, a, 40), IR_EQ));
  ir_value **out = LAPACK(&a, .routine = BASE_GETRF);
  expect_equal(times(ir_add(&b, keep(out[0], IR_GT), identity_like(a)), keep(out[0], IR_LE)), a);
  expect_equal(LAPACK(OF(ir_reverse(&b, a, &IR_DIMS(1))), .routine = BASE_GETRF)[0], out[0]);
  ir_value *rows = ir_iota(&b, BASE_I32, ir_shape(out[1]), 1);
  expect_equal(out[1], ir_add(&b, rows, ir_full_like(&b, rows, 1)));
}

/* The rows of an antidiagonal matrix swap from the outside in. One of zeros is singular at once. */
static void pivots(void) {
  ir_value *identity = identity_like(matrix(n, n));
  ir_value **out = LAPACK(OF(ir_reverse(&b, identity, &IR_DIMS(1))), .routine = BASE_GETRF);
  ir_value *row = ir_iota(&b, BASE_I32, ir_shape(out[1]), 1);
  ir_value *own = ir_add(&b, row, ir_full_like(&b, row, 1));
  expect_equal(out[0], identity);
  expect_equal(out[1], ir_binary(&b, IR_MAXIMUM, own, ir_reverse(&b, own, &IR_DIMS(1))));
  ir_value *zeros = ir_full_like(&b, identity, 0), *first = ir_full_like(&b, out[2], 1);
  expect_equal(LAPACK(&zeros, .routine = BASE_GETRF)[2], first);
  expect_equal(LAPACK(&zeros, .routine = BASE_POTRF)[1], first);
}

static void cholesky(void) {
  ir_value *a = positive_definite();
  for (int lower = 0; lower < 2; lower++) {
    ir_value *f = keep(LAPACK(&a, BASE_POTRF, .lower = lower)[0], lower ? IR_GE : IR_LE);
    expect_equal(lower ? times(f, adjoint(f)) : times(adjoint(f), f), a);
    ir_triangle_attrs attrs = {.lower = lower};
    expect_equal(ir_build(&b, &(ir_spec){IR_CHOLESKY, 1, .in = &a, .attrs = &attrs})->out[0], f);
  }
}

static void solves_for(int64_t sides) {
  ir_value *a = positive_definite(), *wide = matrix(n, sides), *tall = matrix(sides, n);
  a = ir_divide(&b, a, ir_full_like(&b, a, 2.0 * n));
  for (int flags = 0; flags < 24; flags++) {
    ir_triangle_attrs t = {flags & 1, flags & 2, flags & 4, flags / 8};
    ir_value *in[] = {a, t.left_side ? wide : tall};
    ir_value *x = ir_build(&b, &(ir_spec){IR_TRIANGULAR_SOLVE, 2, .in = in, .attrs = &t})->out[0];
    expect_equal(LAPACK(in, BASE_TRSM, t.lower, t.left_side, t.transpose_a != IR_NO_TRANSPOSE,
                        t.transpose_a == IR_ADJOINT, .unit_diagonal = t.unit_diagonal)[0],
                 x);
    ir_value *read = ir_add(&b, keep(a, t.lower ? IR_GT : IR_LT),
                            t.unit_diagonal ? identity_like(a) : keep(a, IR_EQ));
    if (t.transpose_a)
      read = t.transpose_a == IR_ADJOINT ? adjoint(read) : ir_move_axis(&b, read, 1, 2);
    expect_equal(t.left_side ? times(read, x) : times(x, read), in[1]);
  }
}

static void triangular_solves(void) { solves_for(m); }

static void solves_of_one_vector(void) { solves_for(1); }

static void qr(void) {
  ir_value *a = matrix(m, n), **out = LAPACK(&a, .routine = BASE_GEQRF), *r = keep(out[0], IR_LE);
  expect_equal(times(LAPACK(out, .routine = BASE_ORGQR)[0], ir_slice_axis(&b, r, 1, 0, n)), a);
  expect_equal(LAPACK(OF(out[0], out[1], a), BASE_ORMQR, .left = true, .transpose = true)[0], r);
  expect_equal(LAPACK(OF(out[0], out[1], adjoint(a)), .routine = BASE_ORMQR)[0], adjoint(r));
  ir_value *all_fixed =
      ir_full(&b, ir_tensor_type(b.module, BASE_I32, &IR_DIMS(ir_dim(a, 0), n)), 1);
  expect_equal(LAPACK(OF(a, all_fixed), .routine = BASE_GEQP3)[0], out[0]);
}

static void symmetric_eigenvalues(void) {
  ir_value *a = positive_definite();
  ir_value **out = LAPACK(OF(keep(a, IR_GE)), BASE_SYEVD, .lower = true, .vectors = true);
  expect_equal(times(a, out[0]), scale_columns(out[0], out[1]));
  expect_equal(LAPACK(OF(keep(a, IR_LE)), .routine = BASE_SYEVD)[1], out[1]);
  /* A similar matrix has the same trace. */
  expect_equal(ir_reduce(&b, IR_ADD, LAPACK(&a, BASE_SYTRD, .lower = true)[1], &IR_DIMS(1)),
               ir_reduce(&b, IR_ADD, out[1], &IR_DIMS(1)));
}

static void singular_values(void) {
  for (int flags = 0; flags < 8; flags++) {
    ir_value *a = flags & 1 ? matrix(m, n) : matrix(n, m);
    base_lapack_routine routine = flags & 2 ? BASE_GESDD : BASE_GESVD;
    ir_value **out = LAPACK(&a, routine, .vectors = true, .full = flags & 4);
    ir_value *u = ir_slice_axis(&b, out[2], 2, 0, n), *vt = ir_slice_axis(&b, out[3], 1, 0, n);
    expect_equal(times(scale_columns(u, out[1]), vt), a);
    expect_equal(LAPACK(&a, routine, .full = flags & 4)[1], out[1]);
  }
}

static void general_eigenvalues(void) {
  bool real = base_is(dtype, BASE_KIND_FLOAT);
  ir_value *a = matrix(m, m), **out = LAPACK(&a, BASE_GEEV, .vectors = true, .left_vectors = true);
  ir_value *w = real ? ir_binary(&b, IR_COMPLEX, out[0], out[1]) : out[0];
  ir_value *left = out[1 + real], *right = out[2 + real];
  expect_equal(times(a, right), scale_columns(right, w));
  expect_equal(times(adjoint(a), left), scale_columns(left, ir_conj(&b, w)));
  out = LAPACK(&a, BASE_GEES, .vectors = true);
  expect_equal(times(times(out[1], out[0]), adjoint(out[1])), a);
  ir_value *hessenberg = LAPACK(&a, .routine = BASE_GEHRD)[0];
  expect_equal(ir_reduce(&b, IR_ADD, keep(hessenberg, IR_EQ), &IR_DIMS(1, 2)),
               ir_reduce(&b, IR_ADD, keep(a, IR_EQ), &IR_DIMS(1, 2)));
}

/* With ones below a diagonal of ones, the solution's neighbours add up to the right-hand side. */
static void tridiagonal(void) {
  ir_value *rhs = matrix(m, n);
  ir_value *ones = ir_full(&b, ir_tensor_type(b.module, dtype, &IR_DIMS(BATCH, m)), 1);
  ir_value *x = LAPACK(OF(ones, ones, ir_full_like(&b, ones, 0), rhs), .routine = BASE_GTSV)[3];
  ir_pad_attrs down = {IR_DIMS(0, 1, 0), IR_DIMS(0, -1, 0), IR_DIMS(0, 0, 0)};
  expect_equal(ir_add(&b, x, ir_pad(&b, x, ir_scalar(&b, dtype, 0), &down)), rhs);
}

static const base_lapack_routine iterating[] = {BASE_SYEVD, BASE_GESDD, BASE_GESVD, BASE_GEEV,
                                                BASE_GEES};

static void nan_and_empty_matrices(void) {
  ir_value *a = matrix(n, n), *empty = matrix(0, 0);
  base_store(dtype, arguments[0].data, 0, (base_scalar){.re = NAN, .im = 0});
  for (int i = 0; i < BASE_COUNT(iterating); i++) {
    ir_op *op = ir_lapack(&b, (base_lapack_options){iterating[i], .vectors = true}, &a);
    ir_value *info = op->out[op->out_count - 1];
    expect_equal(info, ir_constant(&b, BASE_I32, &IR_DIMS(BATCH), (int32_t[]){-4, 0, 0}));
    op = ir_lapack(&b, (base_lapack_options){iterating[i], .vectors = true}, &empty);
    expect_equal(op->out[op->out_count - 1], ir_full_like(&b, info, 0));
  }
}

static void begin(base_dtype element_type) {
  dtype = element_type;
  program.module = ir_module_in(test_arena());
  program.entry = ir_func_new(program.module, "main");
  b = (ir_builder){.module = program.module, .block = program.entry->body};
}

static void (*const factorisations[])(void) = {lu,
                                               pivots,
                                               cholesky,
                                               triangular_solves,
                                               qr,
                                               symmetric_eigenvalues,
                                               singular_values,
                                               general_eigenvalues,
                                               tridiagonal,
                                               solves_of_one_vector,
                                               nan_and_empty_matrices};

static void assert_zeros(compile_options options, double tolerance) {
  test_arrays zeros = {b.block->results.len,
                       BASE_NEW(test_arena(), base_tensor, b.block->results.len)};
  for (int k = 0; k < zeros.len; k++)
    zeros.at[k] =
        test_array(ir_dtype(b.block->results.at[k]), *ir_shape(b.block->results.at[k]), NULL);
  test_arrays args = {b.block->args.len, arguments};
  test_assert_close(test_run_program(program, options, args), zeros, tolerance);
}

static void differences_are_zero(compile_options options) {
  for (base_dtype type = BASE_F32; type <= BASE_C128; type++)
    for (int i = 0; i < BASE_COUNT(factorisations); i++) {
      begin(type);
      factorisations[i]();
      assert_zeros(options, base_real_dtype(type) == BASE_F32 ? 2e-4 : 1e-12);
    }
}

static void in_both_sizes(compile_options options) {
  n = TINY, m = n + 1;
  differences_are_zero(options);
  n = BEYOND_TINY, m = n + 1;
  differences_are_zero(options);
}

static void on_interp(void **state) {
  (void)state;
  in_both_sizes(TEST_REFERENCE);
  test_assert_holds(test_file_contents("/proc/self/status", NULL), "Threads:\t1\n");
}

static void on_cpu(void **state) {
  (void)state;
  in_both_sizes(TEST_CPU);
}

/* LU, Cholesky and triangular solves, in sizes that end with part of a block. */
static void large_matrices_in_blocks(void **state) {
  (void)state;
  rt_set_threads(4);
  for (int i = 0; i < 8; i++) {
    n = factorisations[i / 2] == triangular_solves ? 100 : 301, m = n + 1;
    begin(i % 2 ? BASE_C128 : BASE_F64);
    factorisations[i / 2]();
    assert_zeros(TEST_CPU, 1e-10);
  }
  n = TINY;
  rt_set_threads(0);
}

/* The tridiagonal form is solved in halves, unless it falls apart as a diagonal matrix does. */
static void large_eigenvalues_are_in_order_at_any_scale(void **state) {
  (void)state;
  static const double scales[] = {1, 1e-9, 1e9, 1};
  rt_set_threads(2);
  for (int i = 0; i < BASE_COUNT(scales); i++) {
    n = 192 + i;
    begin(i % 2 ? BASE_F64 : BASE_F32);
    ir_value *a = keep(positive_definite(), i == 3 ? IR_EQ : IR_GE);
    a = ir_multiply(&b, a, ir_full_like(&b, a, scales[i]));
    ir_value *values = LAPACK(&a, BASE_SYEVD, .lower = true, .vectors = true)[1];
    ir_value *size = ir_full_like(&b, values, scales[i] * (double)(n * n));
    expect_equal(ir_divide(&b, values, size),
                 ir_divide(&b, LAPACK(&a, BASE_SYEVD, .lower = true)[1], size));
    assert_zeros(TEST_CPU, i % 2 ? 1e-14 : 1e-6);
  }
  n = TINY;
  rt_set_threads(0);
}

/* Reflectors are taken 32 at a time, and applied to blocks of 64 columns. */
static void large_reflections_in_blocks(void **state) {
  (void)state;
  rt_set_threads(3);
  for (int i = 0; i < 4; i++) {
    n = 193 + 16 * i, m = n + (i == 1 ? 40 : 1);
    begin(i == 1 ? BASE_C128 : BASE_F64);
    if (i < 2) qr();
    if (i == 2) symmetric_eigenvalues();
    if (i == 3) {
      ir_value *wide = matrix(n, n + 77), **out = LAPACK(&wide, .routine = BASE_GEQRF);
      ir_value *q =
          LAPACK(OF(ir_slice_axis(&b, out[0], 2, 0, n), out[1]), .routine = BASE_ORGQR)[0];
      expect_equal(times(q, keep(out[0], IR_LE)), wide);
    }
    assert_zeros(TEST_CPU, 1e-8);
  }
  n = TINY, m = n + 1;
  rt_set_threads(0);
}

static void long_svds_start_with_qr(void **state) {
  (void)state;
  n = 193, m = 2 * n + 1;
  for (int i = 0; i < 4; i++) {
    begin(i < 2 ? BASE_F64 : BASE_F32);
    ir_value *a = i % 2 ? matrix(m, n) : matrix(n, m), *spoilt = matrix(m, n);
    base_store(dtype, arguments[1].data, m * n - 1, (base_scalar){.re = i % 2 ? NAN : INFINITY});
    ir_value **out = LAPACK(&a, BASE_GESDD, .vectors = true);
    expect_equal(times(scale_columns(out[2], out[1]), out[3]), a);
    ir_value *squares = times(adjoint(out[2]), out[2]);
    expect_equal(squares, identity_like(squares));
    expect_equal(LAPACK(&a, .routine = BASE_GESDD)[1], out[1]);
    expect_equal(LAPACK(&spoilt, .routine = BASE_GESDD)[4], ir_full_like(&b, out[4], -4));
    assert_zeros(TEST_CPU, i < 2 ? 1e-10 : 2e-3);
  }
  n = TINY, m = n + 1;
}

static void assert_routine_matches(const ir_op *op, void **in) {
  ir_dims strides[] = {ir_dims_strides(ir_shape(op->in[0])), ir_dims_strides(ir_shape(op->in[0]))};
  cpu_library_call call =
      cpu_library_plan(test_arena(), op, strides, &(cpu_machine){rt_host_isa(), .threads = 3});
  base_tensor actual = test_array(dtype, *ir_shape(op->out[0]), NULL);
  base_tensor expected = test_array(dtype, *ir_shape(op->out[0]), NULL);
  void *buffers[3] = {in[0], in[1]}, *scratch = base_alloc_aligned(call.scratch_bytes);
  buffers[op->in_count] = actual.data;
  assert_int_equal(rt_find_routine(call.symbol)(call.plan, buffers, scratch), 0);
  base_free(scratch);
  assert_true(interp_evaluate(op, in, &expected.data, &(base_error){0}));
  test_assert_close(TEST_ARRAYS(actual), TEST_ARRAYS(expected), 1e-12);
}

/* Every seventh matrix is not positive definite. */
static void large_batches_on_threads(void **state) {
  (void)state;
  enum { COUNT = 400 };
  rt_set_threads(3);
  for (int flags = 0; flags < 8; flags++) {
    begin(flags & 1 ? BASE_C128 : BASE_F64);
    int64_t size = flags & 2 ? TINY : BEYOND_TINY;
    base_tensor a = test_random_array(&seed, dtype, IR_DIMS(COUNT, size, size));
    for (int64_t i = 0; i < COUNT * size; i++)
      base_store(dtype, a.data, i * size + i % size,
                 (base_scalar){.re = i % (7 * size) ? 30 : -30});
    ir_value *x = argument(a);
    ir_triangle_attrs attrs = {.lower = flags & 4, .transpose_a = IR_ADJOINT};
    ir_spec spec = {IR_CHOLESKY, 1, .in = OF(x, x), .attrs = &attrs};
    assert_routine_matches(ir_build(&b, &spec), (void *[]){a.data, NULL});
    spec.code = IR_TRIANGULAR_SOLVE, spec.in_count = 2;
    assert_routine_matches(ir_build(&b, &spec), (void *[]){a.data, a.data});
  }
  rt_set_threads(0);
}

#define LAYOUT "dense<[1, 2, 0]> : tensor<3xindex>"
#define MATRIX "tensor<3x4x4xf32>"

static void calls_are_written_as_jax_writes_them(void **state) {
  (void)state;
  begin(BASE_F32);
  ir_lapack(&b, (base_lapack_options){BASE_POTRF, .lower = true}, OF(matrix(4, 4)));
  test_assert_holds(
      text_print(test_arena(), program.module, program.entry).at,
      "@lapack_spotrf_ffi(%arg0) {backend_config = \"\", mhlo.backend_config = {uplo = 76 : ui8}, "
      "mhlo.frontend_attributes = {num_batch_dims = \"1\"}, operand_layouts = [" LAYOUT "], "
      "output_operand_aliases = [#stablehlo.output_operand_alias<output_tuple_indices = [0], "
      "operand_index = 0, operand_tuple_indices = []>], result_layouts = [" LAYOUT ", "
      "dense<0> : tensor<1xindex>]} : (" MATRIX ") -> (" MATRIX ", tensor<3xi32>)");
}

static void assert_refused(const char *config, const char *layout, const char *info,
                           const char *cause) {
  const char *text = test_format(
      "func.func @main(%%a: " MATRIX ") -> " MATRIX " {\n"
      "  %%r:2 = stablehlo.custom_call @lapack_spotrf_ffi(%%a) {mhlo.backend_config = {%s}, "
      "operand_layouts = [%s], result_layouts = [" LAYOUT "]} : (" MATRIX ") -> (" MATRIX ", %s)\n"
      "  return %%r#0 : " MATRIX " }",
      config, layout, info);
  test_assert_holds(test_refusal(text, TEST_REFERENCE), cause);
}

static void bad_calls_are_refused(void **state) {
  (void)state;
  assert_refused("uplo = 1 : ui8", LAYOUT, "tensor<3xi32>", "lapack_spotrf_ffi: 'uplo' in");
  assert_refused("uplo = 76 : ui8", LAYOUT, "tensor<i32>", "result 1 must be i32[3], not i32[]");
  assert_refused("uplo = 76 : ui8", "dense<[2, 1, 0]> : tensor<3xindex>", "tensor<3xi32>",
                 "operand_layouts must store each matrix by columns");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(on_interp),
      cmocka_unit_test(on_cpu),
      cmocka_unit_test(large_matrices_in_blocks),
      cmocka_unit_test(large_reflections_in_blocks),
      cmocka_unit_test(large_eigenvalues_are_in_order_at_any_scale),
      cmocka_unit_test(long_svds_start_with_qr),
      cmocka_unit_test(large_batches_on_threads),
      cmocka_unit_test(calls_are_written_as_jax_writes_them),
      cmocka_unit_test(bad_calls_are_refused),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
