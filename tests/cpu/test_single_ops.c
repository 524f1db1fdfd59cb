/* Single ops at sizes that take their fast paths, on each instruction set, against the interpreter.
 * Floats are small whole numbers, so every order of a sum gives the same result.
 * `cpu_single_ops FIRST COUNT` runs other seeds. */
#include "array/reduction.h"
#include "cpu/any_machine.h"
#include "ir/toolkit/formula.h"
#include "ir/toolkit/loop.h"
#include "ir/toolkit/masks.h"
#include "ir/toolkit/scan.h"
#include "support/program.h"
#include "text/text.h"

#include <stdlib.h>

static uint64_t first_seed = 1, seed_count = 24;

typedef struct {
  ir_builder b;
  uint64_t seed;
} maker;

#define PICK(m, ...)                                                                               \
  ((const int64_t[]){__VA_ARGS__})[test_random(&(m)->seed) % BASE_COUNT(((int64_t[]){__VA_ARGS__}))]

static int64_t between(maker *m, int64_t low, int64_t high) {
  return test_random_between(&m->seed, low, high);
}

static ir_value *input(maker *m, base_dtype dtype, ir_dims shape) {
  return ir_block_add_arg(m->b.module, m->b.block, ir_tensor_type(m->b.module, dtype, &shape));
}

static int64_t any_length(maker *m) {
  return between(m, 0, 1) ? PICK(m, 2, 3, 4, 32, 64) : between(m, 5, 75);
}

static ir_value *transposed(maker *m) {
  const base_dtype dtype =
      PICK(m, BASE_BOOL, BASE_U8, BASE_I16, BASE_F32, BASE_F64, BASE_C64, BASE_C128);
  const int64_t first = any_length(m), last = any_length(m);
  ir_value *x = input(m, dtype, IR_DIMS(first, PICK(m, 1, 1, 3), last));
  return ir_transpose(&m->b, x, between(m, 0, 1) ? &IR_DIMS(2, 1, 0) : &IR_DIMS(1, 2, 0));
}

static ir_value *copied(maker *m) {
  return input(m, BASE_C128, IR_DIMS(m->seed % 12 == 1 ? (1 << 17) + 5 : 99));
}

static ir_value *interleaved(maker *m) {
  const base_dtype dtype = PICK(m, BASE_U8, BASE_I16, BASE_F32, BASE_F64, BASE_C64);
  const int64_t length = between(m, 30, 200), count = between(m, 2, 4);
  ir_value *parts[4];
  for (int i = 0; i < count; i++) parts[i] = input(m, dtype, IR_DIMS(length, 1));
  if (between(m, 0, 2)) return ir_concatenate(&m->b, (int)count, parts, 1);
  return ir_broadcast(&m->b, parts[0], &IR_DIMS(length, count));
}

static ir_value *scanned(maker *m) {
  const base_dtype dtype = PICK(m, BASE_I8, BASE_I32, BASE_I64, BASE_F32, BASE_F64);
  const ir_opcode code = PICK(m, IR_ADD, IR_ADD, IR_MAXIMUM, IR_MINIMUM);
  const int64_t rows = PICK(m, 1, 1, 3, 37);
  ir_value *x = input(m, dtype, IR_DIMS(rows, between(m, 9, 700)));
  ir_value *start = ir_splat(&m->b, ir_scalar_type(m->b.module, dtype), ir_identity(code, dtype));
  return ir_scan_commutative(&m->b, 1, &x, &start, ir_binary_region(&m->b, code, dtype),
                             (ir_scan_direction){1, between(m, 0, 1)})[0];
}

static ir_value *summed(maker *m) {
  const base_dtype dtype = PICK(m, BASE_U8, BASE_I32, BASE_F32, BASE_F64);
  const int64_t rows = between(m, 100, 300);
  ir_value *x = input(m, dtype, IR_DIMS(rows, between(m, 10, 35)));
  return ir_reduce(&m->b, IR_ADD, x, &IR_DIMS(between(m, 0, 1)));
}

/* The first value counts once, so it is no identity. */
static ir_value *windowed(maker *m) {
  const base_dtype dtype = PICK(m, BASE_I32, BASE_F64);
  const ir_opcode code = PICK(m, IR_ADD, IR_MAXIMUM, IR_MINIMUM);
  ir_window_attrs w = {.base_dilation = IR_DIMS(1, 1)};
  for (int axis = 0; axis < 2; axis++) {
    ir_dims_push(&w.size, axis ? between(m, 25, 130) : PICK(m, 1, 1, 3));
    ir_dims_push(&w.stride, PICK(m, 1, 1, 2));
    ir_dims_push(&w.window_dilation, PICK(m, 1, 1, 2));
    ir_dims_push(&w.low, between(m, -1, w.size.at[axis]));
    ir_dims_push(&w.high, between(m, 0, w.size.at[axis]));
  }
  ir_value *in[] = {input(m, dtype, IR_DIMS(6, 400)), ir_scalar(&m->b, dtype, 1)};
  ir_block *body = ir_binary_region(&m->b, code, dtype);
  return ir_build(&m->b, &(ir_spec){IR_REDUCE_WINDOW, 2, 1, 1, in, &body, .attrs = &w})->out[0];
}

/* A wide range makes the extreme rare, so that it lies in any block. */
static ir_value *searched(maker *m) {
  ir_builder *b = &m->b;
  const int64_t rows = PICK(m, 1, 3);
  const ir_dims shape = IR_DIMS(rows, between(m, 0, 3) ? between(m, 2048, 2700) : 90);
  ir_value *mixed =
      MUL(ADD(ir_iota(b, BASE_I32, &shape, 1), input(m, BASE_I32, shape)), 1103515245);
  ir_value *x = ir_convert(b, SAR(mixed, 22), PICK(m, BASE_I32, BASE_F32, BASE_F64));
  if (ir_is_inexact(x) && between(m, 0, 1)) x = DIV(SUB(x, 7), CALL(ABS, CALL(SIGN, SUB(x, 7))));
  return array_index_of_extreme(b, PICK(m, IR_MAXIMUM, IR_MINIMUM), x, 1);
}

/* Some indices are out of range. A subtraction from the update shows any change of order. */
static ir_value *scatter(maker *m, ir_value *x, ir_value *indices, ir_dims updates,
                         const ir_gather_attrs *attrs) {
  ir_value *in[] = {x, indices, input(m, BASE_I32, updates)};
  ir_block *body = ir_binary_region(&m->b, between(m, 0, 1) ? IR_ADD : IR_SUBTRACT, BASE_I32);
  ir_value *total = body->first->in[0];
  body->first->in[0] = body->first->in[1];
  body->first->in[1] = total;
  return ir_build(&m->b, &(ir_spec){IR_SCATTER, 3, 1, 1, in, &body, .attrs = attrs})->out[0];
}

static ir_value *scattered_in_runs(maker *m) {
  ir_builder *b = &m->b;
  const ir_dims updates = IR_DIMS(PICK(m, 1500, 30001));
  const int64_t run = PICK(m, 4, 11, 700), rows = updates.at[0] / run;
  ir_gather_attrs attrs = {.collapsed_axes = IR_DIMS(0),
                           .index_map = IR_DIMS(0),
                           .index_vector_axis = 1,
                           .sorted = between(m, 0, 1)};
  ir_value *indices = SUB(DIV(ir_iota(b, BASE_I32, &updates, 0), run), 1);
  if (!attrs.sorted) indices = BINARY(IR_REMAINDER, MUL(indices, 7), rows + 3);
  return scatter(m, input(m, BASE_I32, IR_DIMS(base_max(rows - 3, 2))), indices, updates, &attrs);
}

/* The indices are said to be sorted, and some or none of them are. */
static ir_value *scattered_on_a_promise(maker *m) {
  ir_builder *b = &m->b;
  const ir_dims updates = IR_DIMS(60001);
  const int64_t run = PICK(m, 1, 4, 700), rows = PICK(m, 900, 900, 25000);
  const ir_gather_attrs attrs = {.collapsed_axes = IR_DIMS(0),
                                 .index_map = IR_DIMS(0),
                                 .index_vector_axis = 1,
                                 .sorted = true};
  ir_value *runs = DIV(ir_iota(b, BASE_I32, &updates, 0), run);
  ir_value *indices = SUB(BINARY(IR_REMAINDER, MUL(runs, PICK(m, 1, 1, 389)), rows + 6), 3);
  ir_value *x = input(m, BASE_I32, IR_DIMS(rows));
  return ir_scatter(b, PICK(m, IR_ADD, IR_ADD, IR_OPCODE_COUNT), x, indices,
                    input(m, BASE_I32, updates), &attrs);
}

static ir_value *scattered_in_rows(maker *m) {
  const int64_t rows = between(m, 2, 200), count = between(m, 20, 300);
  ir_value *x = input(m, BASE_I32, IR_DIMS(rows, 4));
  ir_gather_attrs attrs = {.collapsed_axes = IR_DIMS(1), .index_map = IR_DIMS(1)};
  if (between(m, 0, 1)) {
    attrs.window_axes = IR_DIMS(0), attrs.index_vector_axis = 1;
    return scatter(m, x, input(m, BASE_I32, IR_DIMS(count)), IR_DIMS(rows, count), &attrs);
  }
  attrs.operand_batch_axes = attrs.index_batch_axes = IR_DIMS(0), attrs.index_vector_axis = 2;
  return scatter(m, x, input(m, BASE_I32, IR_DIMS(rows, count)), IR_DIMS(rows, count), &attrs);
}

/* Multiplied, the operands reach the ends of their types. */
static ir_value *divided(maker *m) {
  ir_builder *b = &m->b;
  const base_dtype dtype = PICK(m, BASE_I8, BASE_U8, BASE_I16, BASE_U16, BASE_I32, BASE_U32);
  ir_value *x = input(m, dtype, IR_DIMS(200)), *y = input(m, dtype, IR_DIMS(200));
  ir_value *scale = SHL(ir_full_like(b, x, 1), base_dtypes[dtype].bits - 3);
  return ir_binary(b, PICK(m, IR_DIVIDE, IR_REMAINDER), SUB(MUL(x, scale), AND(x, 1)), y);
}

static ir_value *scrambled(maker *m, base_dtype dtype, int64_t length) {
  ir_builder *b = &m->b;
  ir_value *x = ADD(ir_iota(b, dtype, &IR_DIMS(length), 0), input(m, dtype, IR_DIMS(length)));
  return MUL(x, dtype == BASE_U64 ? 0x5851F42D4C957F2D : 1103515245);
}

static ir_value *divided_by_a_number(maker *m) {
  ir_builder *b = &m->b;
  ir_value *x = scrambled(m, BASE_U64, 999);
  return BINARY(IR_REMAINDER, x, PICK(m, 0, 1, 3, 1000, (1 << 20) - 1, (1 << 20) + 1));
}

static ir_value *counted(maker *m) {
  ir_value *marks = input(m, BASE_BOOL, IR_DIMS(between(m, 1, 3), PICK(m, 4096, 9001)));
  return ir_reduce(&m->b, IR_ADD, ir_convert(&m->b, marks, PICK(m, BASE_U8, BASE_I32, BASE_I64)),
                   &IR_DIMS(0, 1));
}

static ir_value *checked(maker *m) {
  ir_builder *b = &m->b;
  ir_value *x = scrambled(m, BASE_U64, 5000), *is_wrong = IS(SHR(x, 52), LT, PICK(m, 0, 1, 99));
  return ir_reduce(b, IR_MAXIMUM, SELECT(is_wrong, x, 0), &IR_DIMS(0));
}

/* From no true element to all, with room for too few and for too many. */
static ir_value *found(maker *m) {
  ir_builder *b = &m->b;
  const int64_t length = between(m, 0, 5) ? between(m, 1, 300) : 140001;
  ir_value *x = SHR(scrambled(m, BASE_I32, length), 22);
  ir_value *mask = IS(x, LT, PICK(m, 0, 9, 500, 1024));
  ir_value *positions = ir_find_true(b, mask, length * PICK(m, 1, 4, 5) / 4 + 1);
  return between(m, 0, 1) ? positions : BINARY(IR_REMAINDER, positions, length);
}

/* Rows that are mostly empty, short or long, with room for too few values and for too many. */
static ir_value *owned(maker *m) {
  ir_builder *b = &m->b;
  const int64_t longest = PICK(m, 1, 7, 63), size = between(m, 0, 2) ? between(m, 1, 300) : 140001;
  ir_value *lengths = scrambled(m, BASE_I32, size * PICK(m, 1, 2, 3) / longest + 1);
  ir_value *ends = ir_scan(b, IR_ADD, AND(SHR(lengths, 22), longest), 0);
  return ir_find_owners(b, ends,
                        ir_full(b, ir_tensor_type(b->module, BASE_I32, &IR_DIMS(size)), 0));
}

/* Each lane counts down by `step` while that is positive, but for `most` trips at most. */
static ir_value **count_down(maker *m, ir_value *start, ir_value *step, int64_t most) {
  ir_loop loop = ir_counted_begin(&m->b, ir_values_of(1, &start));
  const bool is_costly = between(m, 0, 1);
  ir_value *masks[2];
  for (int i = 0; i < 2; i++) {
    ir_builder *b = i ? &loop.body : &loop.test;
    ir_value *x = i ? loop.state[0] : loop.seen[0];
    masks[i] = IS(is_costly ? DIV(x, step) : x, GT, 0);
  }
  ir_builder *b = &loop.body;
  loop.state[0] = SELECT(masks[1], SUB(loop.state[0], step), loop.state[0]);
  b = &loop.test;
  ir_value *any = ir_reduce(b, IR_OR, masks[0], &IR_DIMS(0));
  return ir_loop_end(&loop, AND(any, ir_counted_test(&loop, ir_index(&m->b, most))))->out;
}

/* The second loop captures the result of the first. */
static ir_value *looped_in_lanes(maker *m) {
  ir_builder *b = &m->b;
  ir_value *x = SHR(scrambled(m, BASE_I32, PICK(m, 256, 700, 1031)), 24);
  ir_value *first = count_down(m, x, ADD(AND(x, 7), 4), PICK(m, 3, 40, 999))[0];
  ir_value **second = count_down(m, x, ADD(CALL(ABS, first), 5), PICK(m, 30, 999));
  ir_value *trips = ir_broadcast(b, ir_convert(b, second[1], BASE_I32), ir_shape(x));
  return between(m, 0, 1) ? second[0] : ADD(second[0], trips);
}

/* The mask follows the counter, so a lane that is false at one trip may be true at a later one. */
static ir_value *looped_while_any(maker *m) {
  ir_builder *b = &m->b;
  ir_value *x = SHR(scrambled(m, BASE_I32, PICK(m, 256, 1031)), 8);
  ir_loop loop = ir_counted_begin(&m->b, ir_values_of(0, NULL));
  b = &loop.test;
  ir_value *divisor = ir_broadcast(b, ir_convert(b, ADD(loop.seen[0], 5), BASE_I32), ir_shape(x));
  ir_value *any = ir_reduce(b, IR_OR, IS(BINARY(IR_REMAINDER, x, divisor), EQ, 1), &IR_DIMS(0));
  return ir_loop_end(&loop, AND(any, ir_counted_test(&loop, ir_index(&m->b, 9999))))->out[0];
}

typedef struct {
  ir_value *(*build)(maker *m);
  uint64_t seed;
} trial;

static test_program make(const trial *t) {
  ir_module *module = ir_module_in(test_arena());
  ir_func *func = ir_func_new(module, "main");
  maker m = {{module, func->body, NULL, BASE_NOWHERE}, t->seed};
  ir_block_add_result(module, func->body, t->build(&m));
  return (test_program){module, func};
}

static void check(void *context) {
  static const rt_isa isas[] = {RT_ISA_AVX2, RT_ISA_AVX512, RT_ISA_AVX2, RT_ISA_NEON};
  const trial *t = context;
  test_program program = make(t);
  const char *text = text_print(test_arena(), program.module, program.entry).at;
  test_arrays args = test_random_args(text, t->seed);
  for (base_tensor *x = args.at; x < args.at + args.len; x++)
    for (int64_t i = 0;
         base_is(x->dtype, BASE_KIND_FLOAT) && i < base_shape_bytes(BASE_U8, x->rank, x->shape);
         i++)
      base_store(x->dtype, x->data, i,
                 (base_scalar){.re = (int)base_load(x->dtype, x->data, i).re + 2});
  const test_arrays expected = test_run(text, TEST_REFERENCE, args);
  compile_lower(program.module, program.entry, &TEST_CPU, &(compile_report){0});
  ir_executable *executable = test_compile_for(test_arena(), program.module, program.entry,
                                               (cpu_machine){isas[t->seed % 4], .threads = 3}, NULL,
                                               t->seed % 3 ? CPU_GUARD_END : CPU_GUARD_START);
  base_arena_own(test_arena(), ir_executable_free, executable);
  test_assert_close(test_execute(executable, make(t).entry, args), expected, 0);
}

static void agrees(void **state) {
  base_error error = {0};
  assert_true(cpu_load(&error));
  trial *t = *state;
  for (t->seed = first_seed; t->seed < first_seed + seed_count; t->seed++) test_protect(check, t);
}

int main(int argc, char **argv) {
  if (argc == 3) first_seed = strtoull(argv[1], NULL, 10), seed_count = strtoull(argv[2], NULL, 10);
#define OP(build)                                                                                  \
  {                                                                                                \
#build, agrees, .initial_state = &(trial) { build, 0 }                                         \
  }
  const struct CMUnitTest tests[] = {
      OP(transposed),
      OP(copied),
      OP(interleaved),
      OP(scanned),
      OP(summed),
      OP(windowed),
      OP(searched),
      OP(scattered_in_runs),
      OP(scattered_in_rows),
      OP(divided),
      OP(divided_by_a_number),
      OP(counted),
      OP(checked),
      OP(found),
      OP(owned),
      OP(looped_in_lanes),
      OP(looped_while_any),
      OP(scattered_on_a_promise),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
