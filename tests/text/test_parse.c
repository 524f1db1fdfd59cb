/* The parser: spellings that mean the same, what it refuses, and its limits. */
#include "support/test.h"

#include <string.h>

#include "interp/interp.h"
#include "io/file.h"
#include "lower/expand/expand.h"
#include "lower/legalize/legalize.h"
#include "opt/opt.h"
#include "text/reprint.h"

static base_arena arena;

static int free_arena(void **state) {
  (void)state;
  base_arena_free(&arena);
  arena = (base_arena){0};
  return 0;
}

static const char *read_seed(const char *name) {
  io_file file;
  base_error error = {0};
  assert_true(io_file_open(&file, base_arena_format(&arena, "tests/text/seeds/%s", name), &error));
  const char *text = base_arena_format(&arena, "%.*s", (int)file.size, file.bytes);
  io_file_close(&file);
  return text;
}

static const char *accepted(const char *text) {
  base_error error = {0};
  const char *printed = reprint(&arena, text, strlen(text), &error);
  if (!printed) fail_msg("%s", base_error_text(&error));
  return printed;
}

static void assert_refused(const char *text, const char *message) {
  base_error error = {0};
  if (reprint(&arena, text, strlen(text), &error)) fail_msg("accepted: %s", text);
  if (!strstr(base_error_text(&error), message))
    fail_msg("'%s' is not in: %s", message, base_error_text(&error));
  assert_non_null(strstr(base_error_text(&error), "\n  hint: "));
  base_error_clear(&error);
}

/* The ops are on line 3. */
static const char *in_main(const char *ops) {
  return base_arena_format(&arena,
                           "!m = tensor<2x2xf32>\n"
                           "func.func @main(%%x: !m, %%s: tensor<f32>, %%i: tensor<i32>) {\n"
                           "%s\nreturn\n}",
                           ops);
}

static const char *replaced(const char *text, char old, const char *new) {
  base_text out = {.arena = &arena};
  for (; *text; text++)
    base_text_append(&out, *text == old ? new : text, *text == old ? strlen(new) : 1);
  return out.at;
}

static const char *repeated(const char *piece, int count) {
  base_text out = {.arena = &arena};
  for (int i = 0; i < count; i++) base_text_put(&out, piece);
  return out.at;
}

static void spellings_of_one_op_agree(void **state) {
  (void)state;
  static const char *const pairs[][2] = {
      {"stablehlo.add %x, %x : !m", "\"stablehlo.add\"(%x, %x) : (!m, !m) -> !m"},
      {"stablehlo.tan %x : !m", "chlo.tan %x : !m -> !m"},
      {"stablehlo.exponential %x : !m",
       "stablehlo.exponential %x {result_accuracy = #stablehlo.result_accuracy<ulps = 0, mode = "
       "#stablehlo.result_accuracy_mode<DEFAULT>>, note} : !m loc(callsite(\"f\" at \"(\":1:2))"},
      {"stablehlo.transpose %x, dims = [1, 0] : (!m) -> !m",
       "\"stablehlo.transpose\"(%x) {permutation = dense<[1, 0]> : tensor<2xi64>} : (!m) -> !m"},
      {"stablehlo.slice %x [0:2, 0:2] : (!m) -> !m",
       "\"stablehlo.slice\"(%x) <{start_indices = dense<0> : tensor<2xi64>, limit_indices = "
       "array<i64: 2, 2>, strides = array<i64: 1, 1>}> : (!m) -> !m"},
      {"stablehlo.compare  GT, %s, %s,  FLOAT : (tensor<f32>, tensor<f32>) -> tensor<i1>",
       "\"mhlo.compare\"(%s, %s) {comparison_direction = \"GT\"} : (tensor<f32>, tensor<f32>) -> "
       "tensor<i1>"},
      {"stablehlo.dot %x, %x : (!m, !m) -> !m",
       "\"stablehlo.dot_general\"(%x, %x) {dot_dimension_numbers = #stablehlo.dot<"
       "lhs_contracting_dimensions = [1], rhs_contracting_dimensions = [0]>} : (!m, !m) -> !m"},
      {"stablehlo.convolution(%x, %x) dim_numbers = [f, b]x[i, o]->[b, f], window = {} "
       "{batch_group_count = 1, feature_group_count = 1} : (!m, !m) -> !m",
       "\"stablehlo.convolution\"(%x, %x) {batch_group_count = 1, feature_group_count = 1, "
       "dimension_numbers = #stablehlo.conv<raw input_batch_dimension = 1, input_feature_dimension "
       "= 0, kernel_input_feature_dimension = 0, kernel_output_feature_dimension = 1, "
       "output_batch_dimension = 0, output_feature_dimension = 1>} : (!m, !m) -> !m"},
      {"stablehlo.custom_call @\"a b\"(%x) {k = [1,\n 2 // note\n]} : (!m) -> !m",
       "\"stablehlo.custom_call\"(%x) <{call_target_name = \"a\\20b\"}> {k = [1, 2 ]} : (!m) -> "
       "tuple<!m>"},
      {"stablehlo.constant dense<[1.0, -2.0]> : tensor<2xbf16>",
       "\"stablehlo.constant\"() <{value = dense<\"0x803F00c0\"> : tensor<2xbf16>}> : () -> "
       "tensor<2xbf16>"},
      {"stablehlo.constant dense<[1, 0, 1, 0, 0, 0, 0, 0, true]> : tensor<9xi1>",
       "stablehlo.constant dense<\"0x0501\"> : tensor<9xi1>"},
      {"stablehlo.constant dense<[-1, 7]> : tensor<2xsi4>",
       "stablehlo.constant dense<\"0x0F07\"> : tensor<2xi4>"},
      {"stablehlo.constant dense<-1> : tensor<3xi8>",
       "stablehlo.constant dense<\"0xFF\"> : tensor<3xi8>"},
      {"stablehlo.constant dense<> : tensor<2x0xf32>",
       "stablehlo.constant dense<[[], []]> : tensor<2x0xf32>"},
  };
  for (int i = 0; i < BASE_COUNT(pairs); i++)
    assert_string_equal(accepted(in_main(pairs[i][0])), accepted(in_main(pairs[i][1])));
}

static void saving_habits_change_nothing(void **state) {
  (void)state;
  const char *text = strstr(read_seed("shorthands.mlir"), "#axes"), *clean = accepted(text);
  assert_string_equal(accepted(replaced(text, '\n', "\r\n")), clean);
  assert_string_equal(accepted(replaced(text, '\n', " ")), clean);
  assert_string_equal(accepted(replaced(text, '\n', " // } \" <\n")), clean);
  assert_string_equal(accepted(replaced(text, ' ', "\t")), clean);
  assert_string_equal(accepted(base_arena_format(&arena, "\xEF\xBB\xBF%s", text)), clean);
}

enum { SHORTHAND_RESULTS = 10 };

static void run_shorthands(void *holds) {
  const char *text = read_seed("shorthands.mlir");
  ir_module *module = ir_module_in(&arena);
  ir_func *entry = text_parse(module, &(text_source){.bytes = text, .size = strlen(text)});
  lower_legalize(module, entry, NULL);
  if (lower_expand(module, entry)) opt_clean(module, entry);
  ir_executable *program = interp_compile(module, entry, &(ir_backend_options){0});
  void *results[SHORTHAND_RESULTS];
  for (int i = 0; i < SHORTHAND_RESULTS; i++) results[i] = (bool *)holds + i;
  void *work = base_arena_own_blob(&arena, base_blob_new(program->work_bytes))->data;
  assert_true(program->run(program, NULL, results, work, &(base_error){0}));
  program->free(program);
}

static void shorthands_give_the_right_values(void **state) {
  (void)state;
  bool holds[SHORTHAND_RESULTS] = {0};
  base_error error = {0};
  if (!base_protect(&error, run_shorthands, holds)) fail_msg("%s", base_error_text(&error));
  for (int i = 0; i < BASE_COUNT(holds); i++)
    if (!holds[i]) fail_msg("comparison %d does not hold", i);
}

static void faulty_ops_are_named_in_place(void **state) {
  (void)state;
  static const char *const cases[][2] = {
      {"%0 = stablehlo.frobnicate %x : !m", "in.mlir:3:6: error: unsupported op 'stablehlo.frob"},
      {"%0 = torch.aten.relu %x : !m", "output_type=\"stablehlo\""},
      {"%0 = enzymexla.jit_call @f(%x) : (!m) -> !m", "@code_hlo optimize=false"},
      {"%0 = arith.constant true %1 = arith.addi %0, %0 : i1", "addi of i1 is not supported"},
      {"%0 = arith.cmpi olt, %i, %i : i32", "use one of eq, ne, slt"},
      {"%0 = stablehlo.add %x, %y : !m", "in.mlir:3:24: error: %y is not defined"},
      {"%0 = stablehlo.add %x %x : !m", "in.mlir:3:23: error: expected ':', found '%x'"},
      {"%0 = stablehlo.add %x, %s : !m", "3:1: error: stablehlo.add: operand 1 is written with"},
      {"%0 = stablehlo.not %x : !m", "in.mlir:3:1: error: "},
      {"%x = stablehlo.abs %x : !m", "%x is defined twice"},
      {"%0:2 = stablehlo.abs %x : !m", "has 1 results, but 2 are named"},
      {"%0 = stablehlo.abs %x#1 : !m", "%x has only 1 results"},
      {"%0 = stablehlo.transpose %x : (!m) -> !m", "needs the attribute 'permutation'"},
      {"%0 = stablehlo.cholesky %x, lover = true : !m", "takes no 'lover'"},
      {"%0 = stablehlo.compare XX, %s, %s : (tensor<f32>, tensor<f32>) -> tensor<i1>", "EQ, NE"},
      {"%0 = stablehlo.compare EQ, %i, %i, UNSIGNED : (tensor<i32>, tensor<i32>) -> tensor<i1>",
       "hint: use SIGNED"},
      {"%0 = stablehlo.dynamic_slice %x, %i, %i, sizes = [1, 2] : (!m, tensor<i32>, tensor<i32>) "
       "-> !m",
       "the sizes are not those of the result"},
      {"%0 = stablehlo.constant dense<[1.0, 2.0, 3.0, 4.0]> : !m", "do not have the shape"},
      {"%0 = stablehlo.constant dense<[[1.0], [2.0]]> : !m", "do not have the shape"},
      {"%0 = stablehlo.constant dense<[1]> : tensor<1000000000000xi8>", "do not have the shape"},
      {"%0 = stablehlo.constant dense<256> : tensor<i8>", "256 does not fit in i8"},
      {"%0 = stablehlo.constant dense<-1> : tensor<ui8>", "-1 does not fit in ui8"},
      {"%0 = stablehlo.constant dense<1.5> : tensor<i8>", "expected an integer"},
      {"%0 = stablehlo.constant dense<\"0x0000\"> : !m", "has 2 bytes of data"},
      {"%0 = stablehlo.constant dense<\"0x0000000G\"> : !m", "3:41: error: expected a hexadecimal"},
      {"%0 = stablehlo.constant dense_resource<__elided__> : !m", "elided"},
      {"%0 = stablehlo.constant dense_resource<weights> : !m", "'weights' is not in the file"},
      {"%0 = stablehlo.uniform_quantize %s : (tensor<f32>) -> tensor<!quant.uniform<i8:f32, 0.0>>",
       "a scale must be positive"},
      {"%0 = stablehlo.uniform_quantize %s : (tensor<f32>) -> tensor<!quant.uniform<i8:f64, 1.0>>",
       "is for f64, and is given f32"},
      {"%0 = stablehlo.uniform_quantize %x : (!m) -> tensor<2x2x!quant.uniform<i8:f32:1, {1.0}>>",
       "no axis 1 with a slice for each of its 1 scales"},
      {"%0 = stablehlo.uniform_quantize %x : (!m) -> tensor<2x2x!quant.uniform<i3:f32, 1.0>>",
       "cannot be stored as 'i3'"},
      {"%0 = stablehlo.reshape %i : (tensor<i32>) -> tensor<1x!quant.uniform<i32:f32, 1.0>>",
       "cannot mix quantised and plain"},
      {"%0 = stablehlo.abs %x : tensor<?xf32, #stablehlo.bounds<4>>", "depend on data"},
      {"%0 = stablehlo.abs %x : tensor<*xf32>", "unranked"},
      {"%0 = stablehlo.iota dim = 0 : tensor<4294967296x4294967296xf32>", "too large"},
      {"%0 = \"stablehlo.all_gather\"(%x) {replica_groups = dense<[[0, 1]]> : tensor<1x2xi64>} : "
       "(!m) -> tensor<4x2xf32>",
       "several devices"},
      {"call @main(%x, %s, %i) : (!m, tensor<f32>, tensor<i32>) -> ()", "recursive"},
      {"call @other() : () -> ()", "@other is not defined"},
      {"\"stablehlo.case\"(%i) ({ %0 = stablehlo.abs %x : !m stablehlo.return }) : (tensor<i32>) "
       "-> () %1 = stablehlo.abs %0 : !m",
       "%0 is not defined"},
  };
  for (int i = 0; i < BASE_COUNT(cases); i++) assert_refused(in_main(cases[i][0]), cases[i][1]);
}

static void faulty_files_are_named(void **state) {
  (void)state;
  assert_refused("llvm.func @part(%m: !llvm.ptr, %a: !llvm.ptr) {\n"
                 "  llvm.call @enzymexla_lapack_sgeqrf_(%m, %m, %a, %m, %a)\n}\n"
                 "func.func @main(%x: tensor<2x2xf32>) {\n"
                 "  %one = stablehlo.constant dense<1> : tensor<i64>\n"
                 "  enzymexla.jit_call @part(%one, %x) : (tensor<i64>, tensor<2x2xf32>) -> ()\n}",
                 "in.mlir:6:3: error: unsupported op 'enzymexla.jit_call'");
  assert_refused("ML\xEFR\x0D", "in.mlir (byte 5): error: the program is truncated");
  assert_refused("\xFF\xFEm", "UTF-16");
  assert_refused("HloModule jit_f", "not StableHLO");
  assert_refused("\x93NUMPY", "found the byte 0x93");
  assert_refused("func.func @f() { return }\nfunc.func @f() { return }",
                 "2:1: error: @f is defined twice");
  assert_refused("func.func @f() -> tensor<f32> { return }", "returns 0 values");
  assert_refused("func.func @f() {}", "without a return");
  assert_refused("func.func private @g()\nfunc.func @f() { call @g() : () -> () return }",
                 "no body");
}

static void every_truncation_is_an_error(void **state) {
  (void)state;
  const char *text = strstr(read_seed("shorthands.mlir"), "#axes");
  for (size_t size = (size_t)(strstr(text, "module") - text) + 1; size < strlen(text) - 1;
       size += 3) {
    base_error error = {0};
    char *exact = base_alloc(size); /* so that a read past the end is caught */
    memcpy(exact, text, size);
    assert_null(reprint(&arena, exact, size, &error));
    assert_true(error.has_location);
    base_error_clear(&error);
    base_free(exact);
  }
}

static void input_past_a_limit_is_refused(void **state) {
  (void)state;
  enum { DEEP = 100000 };
  const char *cases = repeated("\"stablehlo.case\"(%i) ({", DEEP);
  assert_refused(in_main(base_arena_format(&arena, "%s%s", cases, repeated("})", DEEP))), "limit");
  assert_refused(base_arena_format(&arena, "!t = %s", repeated("tuple<", DEEP)), "limit");
  assert_refused(repeated("module {", DEEP), "limit");
  assert_refused(base_arena_format(&arena, "!t = tensor<%sf32>", repeated("1x", 33)), "limit");
  assert_refused(
      base_arena_format(&arena, "!t = tuple<>\n%s", repeated("!t = tuple<!t, !t>\n", 60)), "limit");
  base_text doubling = {.arena = &arena};
  for (int i = 0; i < 60; i++) base_text_format(&doubling, "#a%d = [#a%d, #a%d]\n", i + 1, i, i);
  base_text_put(&doubling, in_main("stablehlo.custom_call @f() {k = #a60} : () -> ()"));
  assert_refused(doubling.at, "limit");
}

static void a_long_chain_of_calls_is_no_limit(void **state) {
  (void)state;
  base_text chain = {.arena = &arena};
  for (int i = 0; i < 20000; i++)
    base_text_format(&chain, "func.func @f%d() { call @f%d() : () -> () return }\n", i, i + 1);
  base_text_put(&chain, "func.func @f20000() { return }");
  assert_non_null(strstr(accepted(chain.at), "func.call @f20000()"));
}

static int allocations_left;
static bool count_down(void) { return allocations_left-- > 0; }

static void any_allocation_may_fail(void **state) {
  (void)state;
  const char *text = read_seed("shorthands.mlir"), *printed = NULL;
  for (int allowed = 0; !printed; allowed++) {
    base_error error = {0};
    allocations_left = allowed;
    base_alloc_permit = count_down;
    printed = reprint(&arena, text, strlen(text), &error);
    base_alloc_permit = NULL;
    assert_int_equal(error.status, printed ? BASE_OK : BASE_NO_MEMORY);
    base_error_clear(&error);
  }
  assert_string_equal(printed, accepted(text));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(spellings_of_one_op_agree),
      cmocka_unit_test(saving_habits_change_nothing),
      cmocka_unit_test(shorthands_give_the_right_values),
      cmocka_unit_test(faulty_ops_are_named_in_place),
      cmocka_unit_test(faulty_files_are_named),
      cmocka_unit_test(every_truncation_is_an_error),
      cmocka_unit_test(input_past_a_limit_is_refused),
      cmocka_unit_test(a_long_chain_of_calls_is_no_limit),
      cmocka_unit_test(any_allocation_may_fail),
  };
  return cmocka_run_group_tests(tests, NULL, free_arena);
}
