/* Generated programs on which a careless pass would make far too many ops, or too much code. */
#include "compile/internal.h"
#include "cpu/prepare/prepare.h"
#include "support/program.h"

static void assert_not_unrolled(void *context) {
  const test_program *program = context;
  int64_t before = ir_count_ops(program->entry->body);
  prepare_unroll_loops(&cpu_fuse_machine, program->module, program->entry->body);
  assert_int_equal(ir_count_ops(program->entry->body), before);
}

static void a_trip_with_much_else_to_do_is_not_copied(void **state) {
  (void)state;
  enum { SCALAR_OPS = 250 };
  const char *sines = "";
  for (int i = 0; i < SCALAR_OPS; i++)
    sines = test_format("%s%%k%d = stablehlo.sine %%k%d : tensor<f64>\n", sines, i + 1, i);
  test_program program = test_parse(test_format(
      "!t = tensor<131072xf64>\nfunc.func @main(%%x: !t) -> !t {\n"
      "  %%c0 = stablehlo.constant dense<0> : tensor<i32>\n"
      "  %%c1 = stablehlo.constant dense<1> : tensor<i32>\n"
      "  %%n = stablehlo.constant dense<11> : tensor<i32>\n"
      "  %%r:2 = stablehlo.while(%%i = %%c0, %%u = %%x) : tensor<i32>, !t\n"
      "  cond {\n"
      "    %%more = stablehlo.compare LT, %%i, %%n : (tensor<i32>, tensor<i32>) -> tensor<i1>\n"
      "    stablehlo.return %%more : tensor<i1>\n"
      "  } do {\n"
      "    %%k0 = stablehlo.convert %%i : (tensor<i32>) -> tensor<f64>\n%s"
      "    %%b = stablehlo.broadcast_in_dim %%k%d, dims = [] : (tensor<f64>) -> !t\n"
      "    %%next = stablehlo.subtract %%b, %%u : !t\n"
      "    %%j = stablehlo.add %%i, %%c1 : tensor<i32>\n"
      "    stablehlo.return %%j, %%next : tensor<i32>, !t\n"
      "  }\n  return %%r#1 : !t\n}",
      sines, SCALAR_OPS));
  test_protect(assert_not_unrolled, &program);
}

/* The type of a cube of side 2, or of its half along one axis. */
static const char *cube(int rank, int halved) {
  const char *sizes = "";
  for (int axis = 0; axis < rank; axis++) sizes = test_format("%s%dx", sizes, 2 - (axis == halved));
  return test_format("tensor<%sf64>", sizes);
}

static const char *half_of_cube(int rank, int axis, int half) {
  const char *ranges = "";
  for (int i = 0; i < rank; i++)
    ranges = test_format("%s%s%d:%d", ranges, i ? ", " : "", i == axis ? half : 0,
                         i == axis ? half + 1 : 2);
  return test_format("stablehlo.slice %%x%d [%s] : (!cube) -> %s", axis, ranges, cube(rank, axis));
}

static void assert_few_ops(void *context) {
  const test_program *program = context;
  int before = program->module->value_count;
  cpu_split_components(program->module, program->entry);
  assert_in_range(program->module->value_count, before, 32 * before);
}

static void stacks_along_many_axes_do_not_multiply(void **state) {
  (void)state;
  enum { RANK = 12 };
  const char *text =
      test_format("!cube = %s\nfunc.func @main(%%x0: !cube) -> !cube {\n", cube(RANK, -1));
  for (int i = 0; i < RANK; i++) {
    const char *half = cube(RANK, i);
    text = test_format("%s%%a%d = %s\n%%b%d = %s\n%%c%d = stablehlo.subtract %%a%d, %%b%d : %s\n"
                       "%%x%d = stablehlo.concatenate %%c%d, %%a%d, dim = %d : (%s, %s) -> !cube\n",
                       text, i, half_of_cube(RANK, i, 0), i, half_of_cube(RANK, i, 1), i, i, i,
                       half, i + 1, i, i, i, half, half);
  }
  test_program program = test_parse(test_format("%sreturn %%x%d : !cube\n}", text, RANK));
  test_protect(assert_few_ops, &program);
}

static void assert_short_code(void *context) {
  const test_program *program = context;
  compile_simplify(program->module, program->entry, &TEST_REFERENCE);
  base_arena *arena = test_arena();
  cpu_source source =
      compile_generate(arena, program->module, program->entry, &TEST_CPU,
                       &(cpu_machine){RT_ISA_AVX2, .threads = 1}, cpu_program_in(arena));
  for (int i = 0; i < source.functions.len; i++)
    assert_in_range(source.functions.at[i].code->size, 0, 2000);
}

static const char *chain_of(int links) {
  const char *calls = "";
  for (int i = 0; i < links; i++)
    calls = test_format("%s%%x%d = call @link(%%x%d, %%x0) : (!t, !t) -> !t\n", calls, i + 1, i);
  return calls;
}

/* Each link reads the one before at two positions. */
static void a_chain_of_double_reads_does_not_double_its_code(void **state) {
  (void)state;
  static const char *const links[] = {
      "%y = call @take(%x, %x) : (!t, !t) -> !t\n",
      "%a = call @roll(%x) : (!t) -> !t\n%y = call @take(%a, %order) : (!t, !t) -> !t\n",
      "%a = call @roll(%x) : (!t) -> !t\n%b = stablehlo.reverse %a, dims = [0] : !t\n"
      "%c = stablehlo.reverse %x, dims = [0] : !t\n%d = call @roll(%c) : (!t) -> !t\n"
      "%y = stablehlo.subtract %b, %d : !t\n",
      "%a = stablehlo.slice %x [0:480:2, 0:1] : (!t) -> !h\n"
      "%b = stablehlo.slice %x [1:480:2, 0:1] : (!t) -> !h\n"
      "%y = stablehlo.concatenate %a, %b, dim = 0 : (!h, !h) -> !t\n",
      "%a = stablehlo.reshape %x : (!t) -> !r\n%b = stablehlo.reverse %a, dims = [0] : !r\n"
      "%c = stablehlo.reshape %x : (!t) -> !s\n%d = stablehlo.reverse %c, dims = [0] : !s\n"
      "%e = stablehlo.reshape %b : (!r) -> !t\n%f = stablehlo.reshape %d : (!s) -> !t\n"
      "%y = stablehlo.subtract %e, %f : !t\n"};
  for (int i = 0; i < BASE_COUNT(links); i++) {
    test_program program = test_parse(test_format(
        "!t = tensor<480x1xi32>\n!h = tensor<240x1xi32>\n"
        "!r = tensor<30x16xi32>\n!s = tensor<10x48xi32>\n"
        "func.func @main(%%x0: !t) -> !t {\n%sreturn %%x40 : !t\n}\n"
        "func.func private @link(%%x: !t, %%order: !t) -> !t {\n%sreturn %%y : !t\n}\n"
        "func.func private @take(%%x: !t, %%i: !t) -> !t {\n"
        "%%y = \"stablehlo.gather\"(%%x, %%i) {slice_sizes = array<i64: 1, 1>,\n"
        "  dimension_numbers = #stablehlo.gather<offset_dims = [1], collapsed_slice_dims = [0],\n"
        "  start_index_map = [0], index_vector_dim = 1>} : (!t, !t) -> !t\n"
        "return %%y : !t\n}\n"
        "func.func private @roll(%%x: !t) -> !t {\n"
        "%%a = stablehlo.slice %%x [80:480, 0:1] : (!t) -> tensor<400x1xi32>\n"
        "%%b = stablehlo.slice %%x [0:80, 0:1] : (!t) -> tensor<80x1xi32>\n"
        "%%y = stablehlo.concatenate %%a, %%b, dim = 0 : (tensor<400x1xi32>, "
        "tensor<80x1xi32>) -> !t\n"
        "return %%y : !t\n}",
        chain_of(40), links[i]));
    test_protect(assert_short_code, &program);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_trip_with_much_else_to_do_is_not_copied),
      cmocka_unit_test(stacks_along_many_axes_do_not_multiply),
      cmocka_unit_test(a_chain_of_double_reads_does_not_double_its_code),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
