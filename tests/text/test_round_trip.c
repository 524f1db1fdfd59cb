/* Properties of printing: parsing the text gives the same ops back, and printing them gives the
 * same text. */
#include "support/test.h"

#include <glob.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/decimal.h"
#include "io/file.h"
#include "ir/build.h"
#include "text/text.h"

static void assert_same_constants(const ir_op *a, const ir_op *b) {
  size_t size = (size_t)base_dtype_bytes(ir_dtype(a->out[0]));
  const char *left = a->constant->blob->data, *right = b->constant->blob->data;
  for (size_t i = 0;
       i < (size_t)ir_count(a->out[0]) && !(i && a->constant->splat && b->constant->splat); i++)
    assert_memory_equal(left + (a->constant->splat ? 0 : i * size),
                        right + (b->constant->splat ? 0 : i * size), size);
}

static void assert_same_block(const ir_block *left, const ir_block *right) {
  const ir_op *a = left->first, *b = right->first;
  for (; a && b; a = a->next, b = b->next) {
    assert_int_equal(a->code, b->code);
    if (a->code == IR_CONSTANT)
      assert_same_constants(a, b);
    else if (!ir_has_callee(a))
      assert_true(ir_attrs_equal(ir_ops[a->code].attrs, a->attrs, b->attrs));
    for (int i = 0; i < a->region_count; i++) assert_same_block(a->regions[i], b->regions[i]);
  }
  assert_true(!a && !b);
}

static void assert_round_trip(base_arena *arena, const ir_module *module) {
  base_text text = text_print(arena, module, NULL);
  ir_module *parsed = ir_module_in(arena);
  text_parse(parsed, &(text_source){.bytes = text.at, .size = text.len});
  assert_string_equal(text_print(arena, parsed, NULL).at, text.at);
  for (int i = 0; i < module->funcs.len; i++)
    assert_same_block(module->funcs.at[i]->body, parsed->funcs.at[i]->body);
}

static void protect(void (*body)(void *context), void *context) {
  base_error error = {0};
  if (!base_protect(&error, body, context)) fail_msg("%s", base_error_text(&error));
}

/* Any bits that the type can hold: NaNs with payloads, subnormals and all. */
static ir_value *random_constant(ir_builder *b, uint64_t *seed) {
  base_dtype dtype = (base_dtype)test_random_between(seed, 0, BASE_DTYPE_COUNT - 1);
  ir_dims shape = {0};
  for (int64_t rank = test_random_between(seed, 0, 3); rank > 0; rank--)
    ir_dims_push(&shape, test_random_between(seed, 0, 8));
  int64_t bytes = base_shape_bytes(dtype, shape.len, shape.at);
  uint8_t *data = BASE_NEW(&b->module->arena, uint8_t, bytes);
  int bits = base_dtypes[dtype].bits;
  for (int64_t i = 0; i < bytes; i++) {
    data[i] = (uint8_t)(test_random(seed) & ((1U << base_min(bits, 8)) - 1));
    if (bits < 8 && base_is(dtype, BASE_KIND_SIGNED))
      base_store(dtype, data, i, (base_scalar){.u = data[i]});
  }
  return ir_constant(b, dtype, &shape, data);
}

static ir_value *random_op(ir_builder *b, ir_value *x, uint64_t *seed) {
  if (ir_rank(x) == 0) return ir_broadcast(b, x, &IR_DIMS(test_random_between(seed, 1, 4), 2));
  int axis = (int)test_random_between(seed, 0, ir_rank(x) - 1);
  int64_t cut = test_random_between(seed, 0, ir_dim(x, axis));
  ir_dims ones = ir_dims_filled(ir_rank(x), 1);
  switch (test_random_between(seed, 0, 7)) {
  case 0: return ir_move_axis(b, x, axis, 0);
  case 1: return ir_reverse(b, x, &IR_DIMS(axis));
  case 2: return ir_slice_axis(b, x, axis, cut / 2, cut);
  case 3: return ir_pad(b, x, ir_scalar(b, ir_dtype(x), 1), &(ir_pad_attrs){ones, ones, ones});
  case 4: return ir_concatenate(b, 2, (ir_value *[]){x, x}, axis);
  case 5: return ir_reduce(b, IR_MAXIMUM, ir_convert(b, x, BASE_F32), &IR_DIMS(axis));
  case 6: return ir_select(b, ir_compare(b, IR_NE, x, x), x, ir_add(b, x, x));
  default: {
    ir_builder taken = ir_region_builder(b), other = ir_region_builder(b);
    ir_block_add_result(b->module, taken.block, ir_multiply(&taken, x, x));
    ir_block_add_result(b->module, other.block, x);
    return ir_if(b, ir_scalar(b, BASE_BOOL, 1), taken.block, other.block)->out[0];
  }
  }
}

static void round_trip_random_program(void *seed) {
  base_arena *arena = base_temp_open();
  ir_module *module = ir_module_in(arena);
  char name[4] = {0};
  for (int i = 0; i < 3; i++) name[i] = (char)test_random_between(seed, 1, 255);
  ir_builder b = {.module = module, .block = ir_func_new(module, name)->body};
  ir_value *x = random_constant(&b, seed);
  for (int i = 0; i < 6; i++) x = random_op(&b, x, seed);
  ir_block_add_result(module, b.block, x);
  assert_round_trip(arena, module);
  base_temp_close(arena);
}

static void random_programs_come_back(void **state) {
  (void)state;
  uint64_t seed = 1;
  for (int i = 0; i < 1500; i++) protect(round_trip_random_program, &seed);
}

static void round_trip_file(void *path) {
  base_arena *arena = base_temp_open();
  io_file file;
  assert_true(io_file_open(&file, path, &(base_error){0}));
  ir_module *module = ir_module_in(arena);
  text_parse(module, &(text_source){file.bytes, file.size, path, 1});
  io_file_close(&file);
  assert_round_trip(arena, module);
  base_temp_close(arena);
}

static bool round_trip_files(const char *pattern) {
  glob_t found;
  if (glob(pattern, 0, NULL, &found) != 0) return false;
  for (size_t i = 0; i < found.gl_pathc; i++) protect(round_trip_file, found.gl_pathv[i]);
  globfree(&found);
  return true;
}

static void every_form_comes_back(void **state) {
  (void)state;
  assert_true(round_trip_files("tests/text/seeds/*.mlir"));
}

static void the_conformance_files_come_back(void **state) {
  (void)state;
  if (!round_trip_files("../shared/conformance/testdata/*.mlir")) skip();
}

static void print_other_entry(void *context) {
  (void)context;
  static const char text[] = "func.func @main() { return }\n"
                             "func.func private @f() { call @main() : () -> () return }";
  base_arena *arena = base_temp_open();
  ir_module *module = ir_module_in(arena);
  text_parse(module, &(text_source){.bytes = text, .size = sizeof text - 1});
  assert_string_equal(text_print(arena, module, ir_func_find(module, "f")).at,
                      "module {\n"
                      "  func.func @main() {\n    func.call @main_0() : () -> ()\n    return\n  }\n"
                      "  func.func private @main_0() {\n    return\n  }\n"
                      "}\n");
  base_temp_close(arena);
}

static void the_entry_becomes_main(void **state) {
  (void)state;
  protect(print_other_entry, NULL);
}

static void decimals_round_as_strtod_does(void **state) {
  (void)state;
  uint64_t seed = 2;
  for (int i = 0; i < 20000; i++) {
    char text[1200];
    double number = ldexp(test_random_uniform(&seed, -1, 1),
                          (int)test_random_between(&seed, -1080, 1023) / (i % 2 ? 1 : 40));
    int digits = (int)test_random_between(&seed, 0, i % 100 ? 20 : 1000);
    int length = snprintf(text, sizeof text, "%.*e", digits, number);
    double read = 0, expected = strtod(text, NULL);
    assert_ptr_equal(base_read_double(text, text + length, &read), text + length);
    assert_memory_equal(&read, &expected, sizeof read);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(random_programs_come_back),       cmocka_unit_test(every_form_comes_back),
      cmocka_unit_test(the_conformance_files_come_back), cmocka_unit_test(the_entry_becomes_main),
      cmocka_unit_test(decimals_round_as_strtod_does),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
