/* A pattern is never too small: on generated programs, and on a case of every op, it holds each
 * derivative that is not 0, whether the integer arguments are known or not. */
#include "sparse/dependence.h"
#include "support/generate.h"
#include "support/program.h"
#include "support/shell.h"
#include "transform/transform.h"

#include <math.h>
#include <stdlib.h>

enum { MOST_COLUMNS = 64 };

typedef struct {
  const ir_func *f;
  int by, of;
  test_program product; /* takes a tangent of argument `by`, and then f's arguments */
} derivative;

static void build_product(void *context) {
  derivative *d = context;
  ir_module *module = ir_module_in(test_arena());
  const ir_block *f = ir_import_func(module, d->f)->body;
  ir_func *product = ir_func_new(module, "product");
  ir_builder b = {.module = module, product->body};
  ir_value **tangents = BASE_NEW(&module->arena, ir_value *, f->args.len);
  tangents[d->by] = ir_block_add_arg(module, b.block, f->args.at[d->by]->type);
  for (int i = 0; i < f->args.len; i++) ir_block_add_arg(module, b.block, f->args.at[i]->type);
  const transform_result found =
      transform_jvp(&b, f, b.block->args.at + 1, tangents, &IR_DIMS(d->of));
  ir_block_add_result(module, b.block, found.derivatives[d->of]);
  transform_lower(module, product, &(opt_options){0});
  opt_optimize(module, product, &(opt_options){0});
  d->product = (test_program){module, product};
}

static bool has_entry(const sparse_pattern *p, int64_t row, int64_t column) {
  for (int32_t k = p->starts[row]; k < p->starts[row + 1]; k++)
    if (p->columns[k] == column) return true;
  return false;
}

static int checked;

static void check_product(const char *name, test_program p, uint64_t seed) {
  const ir_values inputs = p.entry->body->args;
  test_arrays args = {inputs.len, BASE_NEW(test_arena(), base_tensor, inputs.len)};
  const void **known = BASE_NEW(test_arena(), const void *, inputs.len);
  sparse_pattern patterns[2];
  for (int i = 0; i < args.len; i++)
    args.at[i] = test_random_array(&seed, ir_dtype(inputs.at[i]), *ir_shape(inputs.at[i]));
  for (int k = 0; k < 2; k++) {
    assert_true(sparse_find_pattern(test_arena(), p.module, p.entry, known, INT32_MAX - 1, false,
                                    &patterns[k]));
    for (int i = 0; i < args.len; i++)
      known[i] = base_is(args.at[i].dtype, BASE_KIND_INEXACT) ? NULL : args.at[i].data;
  }
  ir_executable *executable = compile_executable(p.module, p.entry, &TEST_REFERENCE, NULL);
  for (int32_t j = 0; j < patterns[0].column_count; j++) {
    for (int32_t k = 0; k < patterns[0].column_count; k++)
      base_store(args.at[0].dtype, args.at[0].data, k, (base_scalar){.re = k == j});
    const base_tensor column = test_execute(executable, p.entry, args).at[0];
    for (int32_t i = 0; i < patterns[0].row_count; i++) {
      const double slope = base_load(column.dtype, column.data, i).re;
      if (slope == 0 || isnan(slope)) continue;
      checked++;
      if (!has_entry(&patterns[0], i, j) || !has_entry(&patterns[1], i, j))
        fail_msg("%s: the pattern lacks (%d, %d), which is %g", name, i, j, slope);
    }
  }
  executable->free(executable);
}

static bool is_small_float(const ir_value *v) {
  return base_is(ir_dtype(v), BASE_KIND_FLOAT) && ir_count(v) > 0 && ir_count(v) <= MOST_COLUMNS;
}

static void check(const char *name, const ir_func *f, uint64_t seed) {
  for (int by = 0; by < f->body->args.len; by++)
    for (int of = 0; of < f->body->results.len; of++) {
      derivative d = {f, by, .of = of};
      base_error no_derivative = {0};
      if (is_small_float(f->body->args.at[by]) && is_small_float(f->body->results.at[of]) &&
          base_protect(&no_derivative, build_product, &d))
        check_product(name, d.product, seed);
      base_error_clear(&no_derivative);
    }
}

static void check_all(void *unused) {
  (void)unused;
  const char *const files[] = {"control", "indexing", "moving", "products", "reducing"};
  for (int i = 0; i < BASE_COUNT(files); i++) {
    const char *text =
        test_file_contents(test_format("tests/transform/cases/%s.mlir", files[i]), NULL);
    const ir_module *module =
        test_parse(test_format("%sfunc.func @main() { return }", text)).module;
    for (int k = 0; k < module->funcs.len; k++)
      check(module->funcs.at[k]->name, module->funcs.at[k], k);
  }
  const int count = getenv("REAGENT_TEST_ALL") ? 5000 : 150;
  for (int seed = 0; seed < count; seed++)
    check(test_format("seed %d", seed),
          test_generate(ir_module_in(test_arena()), (test_recipe){seed, TEST_FINITE_FLOATS}), seed);
}

static void no_derivative_lies_outside_its_pattern(void **state) {
  (void)state;
  test_protect(check_all, NULL);
  assert_true(checked > 2000);
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(no_derivative_lies_outside_its_pattern)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
