/* Chains of products that run in blocks, against the same with their middle stored whole. */
#include "support/program.h"

/* Causal attention. `middle` makes %w from the weights %p. */
static const char *attention(int heads, int n, const char *middle) {
  return test_format(
      "!q = tensor<%dx%dx10xf32> !s = tensor<%dx%dx%dxf32> !r = tensor<%dx%dxf32>\n"
      "!i = tensor<%dx%dx%dxi32> !m = tensor<%dx%dx%dxi1>\n"
      "func.func @main(%%q: !q, %%k: !q, %%v: !q) -> !q {\n"
      "%%s = stablehlo.dot_general %%q, %%k, batching_dims = [0] x [0], "
      "contracting_dims = [2] x [2] : (!q, !q) -> !s\n"
      "%%row = stablehlo.iota dim = 1 : !i\n"
      "%%column = stablehlo.iota dim = 2 : !i\n"
      "%%seen = stablehlo.compare GE, %%row, %%column : (!i, !i) -> !m\n"
      "%%none = stablehlo.constant dense<0.0> : !s\n"
      "%%all = stablehlo.exponential %%s : !s\n"
      "%%e = stablehlo.select %%seen, %%all, %%none : !m, !s\n"
      "%%zero = stablehlo.constant dense<0.0> : tensor<f32>\n"
      "%%t = stablehlo.reduce(%%e init: %%zero) applies stablehlo.add across dimensions = [2] "
      ": (!s, tensor<f32>) -> !r\n"
      "%%u = stablehlo.broadcast_in_dim %%t, dims = [0, 1] : (!r) -> !s\n"
      "%%p = stablehlo.divide %%e, %%u : !s\n"
      "%%w = %s\n"
      "%%y = stablehlo.dot_general %%w, %%v, batching_dims = [0] x [0], "
      "contracting_dims = [2] x [1] : (!s, !q) -> !q\n"
      "return %%y : !q }",
      heads, n, heads, n, n, heads, n, heads, n, n, heads, n, n, middle);
}

static test_arrays run(const char *text, size_t *work_bytes) {
  test_arrays args = test_random_args(text, 1);
  test_program program = test_parse(text);
  ir_executable *executable = compile_executable(program.module, program.entry, &TEST_CPU, NULL);
  test_arrays results = test_execute(executable, program.entry, args);
  *work_bytes = executable->work_bytes;
  ir_executable_free(executable);
  return results;
}

static void compare(void *sizes) {
  const int heads = ((int *)sizes)[0], n = ((int *)sizes)[1];
  size_t whole, blocked;
  test_arrays expected = run(attention(heads, n, "stablehlo.optimization_barrier %p : !s"), &whole);
  test_assert_close(run(attention(heads, n, "stablehlo.convert %p : !s"), &blocked), expected,
                    1e-5);
  assert_true(blocked < whole / 2);
}

/* In neither case do the blocks divide their axis. */
static void attention_runs_in_blocks_of_heads_or_rows(void **state) {
  (void)state;
  test_protect(compare, (int[]){13, 580});
  test_protect(compare, (int[]){1, 2101});
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(attention_runs_in_blocks_of_heads_or_rows)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
