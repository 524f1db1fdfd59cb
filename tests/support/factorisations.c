#include "support/factorisations.h"

#include "ir/lapack.h"
#include "runtime/lapack.h"

static ir_value *product(ir_builder *b, ir_value *x, int x_axis, ir_value *y, int y_axis) {
  ir_dot_attrs dot = {IR_DIMS(0), IR_DIMS(0), IR_DIMS(x_axis), IR_DIMS(y_axis),
                      IR_PRECISION_HIGHEST};
  return ir_dot_general(b, x, y, &dot, ir_dtype(x));
}

static ir_value *scale_columns(ir_builder *b, ir_value *x, ir_value *by) {
  x = ir_slice_axis(b, x, 2, 0, ir_dim(by, 1));
  return ir_multiply(
      b, x, ir_broadcast_in_dim(b, ir_convert(b, by, ir_dtype(x)), ir_shape(x), &IR_DIMS(0, 2)));
}

static void give(ir_builder *b, int count, ir_value *const *values) {
  for (int i = 0; i < count; i++) ir_block_add_result(b->module, b->block, values[i]);
}

static ir_value *column_of(ir_builder *b, ir_value *a, int64_t column) {
  return ir_reshape(b, ir_slice_axis(b, a, 2, column, column + 1), &IR_DIMS(1, ir_dim(a, 1)));
}

/* Starts a program of three matrices, and gives them and their square parts. */
static ir_builder open_program(test_factor_case *c, ir_value **a, ir_value **square) {
  ir_module *module = ir_module_in(test_arena());
  c->program = (test_program){module, ir_func_new(module, "main")};
  ir_builder b = {.module = module, .block = c->program.entry->body};
  *a = ir_block_add_arg(module, b.block, ir_tensor_type(module, c->dtype, &IR_DIMS(3, c->m, c->n)));
  const int64_t k = base_min(c->m, c->n);
  *square = ir_slice_axis(&b, ir_slice_axis(&b, *a, 1, 0, k), 2, 0, k);
  return b;
}

/* These become plain loops. */
void test_build_loop_factorisations(void *context) {
  ir_value *a, *square;
  ir_builder builder = open_program(context, &a, &square), *b = &builder;
  const int64_t n = ir_dim(a, 2);
  give(b, 3, ir_lapack(b, (base_lapack_options){.routine = BASE_GETRF}, &a)->out);
  const bool wide = ir_dim(a, 1) < n;
  base_lapack_options rows = {.routine = BASE_GEHRD};
  if (!wide && n > 3) rows = (base_lapack_options){BASE_GEHRD, .low = 2, .high = (int32_t)n - 1};
  give(b, 3, ir_lapack(b, rows, &square)->out);
  give(b, 5, ir_lapack(b, (base_lapack_options){BASE_SYTRD, .lower = wide}, &square)->out);
  ir_value *fixed = ir_iota(b, BASE_I32, &IR_DIMS(3, n), 1);
  fixed = ir_convert(b, ir_compare(b, IR_EQ, fixed, ir_full_like(b, fixed, 2)), BASE_I32);
  ir_value **qr =
      ir_lapack(b, (base_lapack_options){.routine = BASE_GEQP3}, (ir_value *[]){a, fixed})->out;
  give(b, 3, qr);
  ir_value *in[] = {qr[0], qr[2], wide ? a : ir_transpose(b, a, &IR_DIMS(0, 2, 1))};
  give(b, 1,
       ir_lapack(b, (base_lapack_options){BASE_ORMQR, .left = wide, .transpose = wide || n > 1}, in)
           ->out);
  a = ir_slice_axis(b, a, 0, 2, 3);
  ir_value *system[] = {column_of(b, a, 0), column_of(b, a, 1 % n), column_of(b, a, 2 % n), a};
  give(b, 2, ir_lapack(b, (base_lapack_options){.routine = BASE_GTSV}, system)->out + 3);
}

/* It returns factors where they are unique, and elsewhere their products. */
void test_build_factorisations(void *context) {
  test_factor_case *c = context;
  ir_value *a, *square;
  ir_builder builder = open_program(c, &a, &square), *b = &builder;
  const int64_t k = base_min(c->m, c->n);
  ir_value **qr = ir_lapack(b, (base_lapack_options){.routine = BASE_GEQRF}, &a)->out;
  give(b, 2, qr);
  give(b, 1,
       ir_lapack(b, (base_lapack_options){.routine = BASE_ORGQR},
                 (ir_value *[]){ir_slice_axis(b, qr[0], 2, 0, k), qr[1]})
           ->out);
  ir_value **svd =
      ir_lapack(b, (base_lapack_options){BASE_GESDD, .vectors = true, .full = true}, &a)->out;
  give(b, 5,
       (ir_value *[]){
           svd[1], svd[4],
           product(b, scale_columns(b, svd[2], svd[1]), 2, ir_slice_axis(b, svd[3], 1, 0, k), 1),
           product(b, ir_conj(b, svd[2]), 1, svd[2], 1),
           product(b, ir_conj(b, svd[3]), 1, svd[3], 1)});
  ir_value **eigh =
      ir_lapack(b, (base_lapack_options){BASE_SYEVD, .lower = c->m < c->n, .vectors = true},
                &square)
          ->out;
  give(b, 3,
       (ir_value *[]){eigh[1],
                      product(b, scale_columns(b, eigh[0], eigh[1]), 2, ir_conj(b, eigh[0]), 2),
                      product(b, ir_conj(b, eigh[0]), 1, eigh[0], 1)});
  ir_value *definite =
      ir_slice_axis(b, product(b, ir_conj(b, a), 1 + (c->m < c->n), a, 1 + (c->m < c->n)), 0, 2, 3);
  ir_value **root =
      ir_lapack(b, (base_lapack_options){BASE_POTRF, .lower = c->m < c->n}, &definite)->out;
  give(b, 2, root);
  give(b, 1,
       ir_lapack(b,
                 (base_lapack_options){BASE_TRSM, .lower = c->m < c->n, .transpose = true,
                                       .conjugate = true},
                 (ir_value *[]){root[0], definite})
           ->out);
  give(b, 1,
       ir_lapack(b, (base_lapack_options){.routine = BASE_GEES}, &square)->out); /* the host's */
}

/* The columns' squares are out of range, at both ends. It gives Q, and R without the scales. */
void test_build_scaled_qr(void *context) {
  ir_value *a, *square;
  ir_builder builder = open_program(context, &a, &square), *b = &builder;
  static const double sizes[] = {1e-30, 1e30, 1e-20, 1};
  ir_value *scales = ir_broadcast_in_dim(b, ir_constant(b, BASE_F64, &IR_DIMS(4), sizes),
                                         ir_shape(a), &IR_DIMS(2));
  scales = ir_convert(b, scales, ir_dtype(a));
  a = ir_multiply(b, a, scales);
  ir_value **qr = ir_lapack(b, (base_lapack_options){.routine = BASE_GEQRF}, &a)->out;
  ir_value *upper = ir_compare(b, IR_LE, ir_iota(b, BASE_I32, ir_shape(a), 1),
                               ir_iota(b, BASE_I32, ir_shape(a), 2));
  give(b, 2,
       (ir_value *[]){ir_lapack(b, (base_lapack_options){.routine = BASE_ORGQR}, qr)->out[0],
                      ir_select(b, upper, ir_divide(b, qr[0], scales), qr[0])});
}

void test_build_qr(void *context) {
  ir_value *a, *square;
  ir_builder b = open_program(context, &a, &square);
  give(&b, 2, ir_lapack(&b, (base_lapack_options){.routine = BASE_GEQRF}, &a)->out);
}

/* Of the three matrices, the first is zero and the second has a column of zeros. */
void test_compare_with_lapack(void (*build)(void *), test_factor_case c,
                              void (*expand)(void *program), compile_options options) {
  base_error missing = {0};
  const bool has_reference = rt_lapack_load(&missing); /* many GPU machines have no OpenBLAS */
  base_error_clear(&missing);
  if (!has_reference) skip();
  base_tensor a = test_random_array(&(uint64_t){3}, c.dtype, IR_DIMS(3, c.m, c.n));
  for (int64_t i = 0; i < 2 * c.m * c.n; i++)
    if (i < c.m * c.n || i % c.n == 1)
      base_store(c.dtype, a.data, i, (base_scalar){.re = 0, .im = 0});
  test_protect(build, &c);
  test_arrays expected = test_run_program(c.program, TEST_REFERENCE, TEST_ARRAYS(a));
  test_protect(build, &c);
  if (expand) test_protect(expand, &c.program);
  test_assert_close(test_run_program(c.program, options, TEST_ARRAYS(a)), expected,
                    base_real_dtype(c.dtype) == BASE_F32 ? 1e-5 : 1e-12);
}
