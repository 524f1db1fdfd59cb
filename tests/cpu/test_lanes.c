/* Generated loops give the interpreter's bits when their lanes run in groups. Each op mixes some
 * axis or none, and the axes often have one size, so that only the ops tell them apart. */
#include "compile/compile.h"
#include "ir/fault.h"
#include "ir/toolkit/formula.h"
#include "ir/toolkit/loop.h"
#include "ir/toolkit/scan.h"
#include "runtime/pool.h"
#include "support/program.h"
#include "support/shell.h"
#include "text/text.h"

#include <string.h>

enum { PROGRAMS = 120, RANK = 3 };

static int64_t pick(uint64_t *seed, int64_t count) { return (int64_t)(test_random(seed) % count); }

static ir_value *spread(ir_builder *b, ir_value *x, const ir_value *like, int missing) {
  const ir_dims axes = ir_dims_others(RANK, &IR_DIMS(missing));
  return ir_broadcast_in_dim(b, x, ir_shape(like), &axes);
}

/* Adds 1 to x until its bits are out of a range, in each lane of the axis by itself. */
static ir_value *masked_loop(ir_builder *b, uint64_t *seed, ir_value *x, int axis) {
  const ir_dims others = ir_dims_others(RANK, &IR_DIMS(axis));
  ir_value *first[] = {AND(ir_reduce(b, IR_ADD, x, &others), 7), x, ir_scalar(b, BASE_U32, 0)};
  ir_loop loop = ir_loop_begin(b, ir_values_of(BASE_COUNT(first), first));
  b = &loop.body;
  ir_value *goes_on = IS(loop.state[0], GT, 0), *next = ADD(MUL(loop.state[1], 3), 1);
  loop.state[0] = SELECT(goes_on, SUB(loop.state[0], 1), loop.state[0]);
  goes_on = ir_broadcast_in_dim(b, goes_on, ir_shape(x), &IR_DIMS(axis));
  loop.state[1] = pick(seed, 4) ? SELECT(goes_on, next, loop.state[1]) : next;
  loop.state[2] = ADD(loop.state[2], 1);
  b = &loop.test;
  ir_value **last =
      ir_loop_end(&loop, ir_reduce(b, IR_OR, IS(loop.seen[0], GT, 0), &IR_DIMS(0)))->out;
  b = loop.outer;
  return pick(seed, 4) ? last[1] : ADD(last[1], ir_broadcast(b, last[2], ir_shape(x)));
}

static ir_value *product(ir_builder *b, ir_value *x, ir_value *y, int axis) {
  ir_value *matrix = ir_item(b, ir_move_axis(b, y, axis, RANK - 1), 0, ir_index(b, 0));
  const ir_dot_attrs gram = {.lhs_contract = IR_DIMS(0), .rhs_contract = IR_DIMS(0)};
  const ir_dot_attrs apply = {.lhs_contract = IR_DIMS(axis), .rhs_contract = IR_DIMS(0)};
  matrix = ir_dot_general(b, matrix, matrix, &gram, BASE_U32);
  return ir_move_axis(b, ir_dot_general(b, x, matrix, &apply, BASE_U32), RANK - 1, axis);
}

/* A value of x's type. `fixed` has that type too, and does not change from trip to trip. */
static ir_value *some_op(ir_builder *b, uint64_t *seed, ir_value *x, ir_value *fixed,
                         ir_value *trip) {
  const int axis = (int)pick(seed, RANK), next = (axis + 1) % RANK;
  ir_value *indices[RANK] = {0}, *places = ir_convert(b, AND(fixed, 7), BASE_I32);
  indices[axis] = ir_convert(b, ir_iota(b, BASE_U32, &IR_DIMS(2), 0), BASE_I32);
  switch (pick(seed, 15)) {
  case 0: return ir_reverse(b, x, &IR_DIMS(axis));
  case 1: return spread(b, ir_reduce(b, IR_ADD, x, &IR_DIMS(axis)), x, axis);
  case 2: return ir_pad_axis(b, x, NULL, axis, -1, 1);
  case 3: return ir_scan(b, IR_ADD, x, axis);
  case 4: return ir_iota(b, BASE_U32, ir_shape(x), axis);
  case 5: return ir_reshape(b, ir_move_axis(b, x, axis, next), ir_shape(x));
  case 6: return ir_take_along(b, x, places, axis);
  case 7: return ir_put(b, IR_ADD, x, indices, &IR_DIMS(2), axis, ir_slice_axis(b, x, axis, 1, 3));
  case 8: return ir_with_item(b, x, axis, trip, ir_item(b, fixed, axis, trip));
  case 9: return masked_loop(b, seed, x, axis);
  case 10: return product(b, x, pick(seed, 2) ? x : ir_barrier(b, ir_full_like(b, x, 3)), axis);
  case 11:
    return ir_reshape(b, ir_scan(b, IR_ADD, ir_join_axes(b, x, axis % 2), axis % 2 ? 0 : 1),
                      ir_shape(x));
  case 12:
    return ir_take_at(b, x, ir_reduce(b, IR_MINIMUM, places, &IR_DIMS(next, (next + 1) % RANK)),
                      axis);
  case 13: {
    ir_value *parts[] = {ir_slice_axis(b, x, axis, 1, ir_dim(x, axis)),
                         ir_slice_axis(b, fixed, axis, 0, 1)};
    return ir_concatenate(b, 2, parts, axis);
  }
  default: return MUL(x, fixed);
  }
}

static void write_program(void *context) {
  uint64_t seed = *(uint64_t *)context;
  base_arena *arena = test_arena();
  ir_module *module = ir_module_in(arena);
  ir_func *func = ir_func_new(module, "main");
  ir_builder *b = &(ir_builder){module, .block = func->body};
  ir_dims shape = ir_dims_filled(RANK, 4 + pick(&seed, 4));
  if (pick(&seed, 2)) shape.at[pick(&seed, RANK)] = 3 + pick(&seed, 16);
  const ir_type *type = ir_tensor_type(module, BASE_U32, &shape);
  ir_value *x = ir_block_add_arg(module, b->block, type),
           *fixed = ir_block_add_arg(module, b->block, type);
  const int64_t trips = 3 + pick(&seed, 3);
  ir_value *history = NULL;
  for (int64_t loops = 1 + pick(&seed, 2); loops--;) {
    ir_value *first[] = {x, ir_stack_new(b, x, trips)};
    ir_loop loop = ir_counted_begin(b, ir_values_of(BASE_COUNT(first), first));
    b = &loop.body;
    x = history ? XOR(loop.state[0], ir_stack_get(b, history, loop.counter)) : loop.state[0];
    for (int64_t ops = 1 + pick(&seed, 3); ops--;)
      x = ADD(MUL(x, 5), some_op(b, &seed, x, fixed, loop.counter));
    loop.state[0] = x;
    loop.state[1] = ir_stack_set(b, loop.state[1], loop.counter, x);
    b = loop.outer;
    const ir_op *done = ir_counted_end(&loop, ir_index(b, trips));
    x = done->out[0], history = done->out[1];
  }
  ir_block_add_result(module, b->block, x);
  ir_block_add_result(module, b->block, history);
  *(const char **)context = text_print(arena, module, func).at;
}

static int grouped;

static void count_groups(void *context, const char *pass, const char *listing) {
  (void)context;
  grouped += !strcmp(pass, "groups") && strstr(listing, "enzyme.batch");
}

static void groups_of_lanes_agree_with_the_interpreter(void **state) {
  (void)state;
  compile_options options = TEST_CPU;
  options.rules = &(opt_options){.raising.ignores_cost = true};
  options.print = count_groups;
  for (uint64_t seed = 1; seed <= PROGRAMS; seed++) {
    union {
      uint64_t seed;
      const char *text;
    } program = {seed};
    test_protect(write_program, &program);
    rt_set_threads(1 + (int)(seed % 3));
    options.no_opt = options.verify_each = seed % 2;
    options.no_machine_code = seed % 7 == 0;
    const test_arrays args = test_random_args(program.text, seed);
    test_assert_close(test_run(program.text, options, args),
                      test_run(program.text, TEST_REFERENCE, args), 0);
  }
  rt_set_threads(0);
  assert_in_range(grouped, PROGRAMS / 2, PROGRAMS - 1);
}

/* Trip `last` fails a check. It comes only while some lane goes on, so not in every group. */
static void write_checked_loop(void *context) {
  ir_module *module = ir_module_in(test_arena());
  ir_func *func = ir_func_new(module, "main");
  ir_builder *b = &(ir_builder){module, .block = func->body};
  ir_value *x = ir_block_add_arg(module, b->block, ir_tensor_type(module, BASE_I64, &IR_DIMS(12)));
  ir_value *last =
      ir_block_add_arg(module, b->block, ir_tensor_type(module, BASE_I64, &IR_NO_DIMS));
  ir_loop loop = ir_loop_begin(b, ir_values_of(2, (ir_value *[]){x, ir_index(b, 0)}));
  b = &loop.body;
  ir_fail_if(b, IS(loop.state[1], EQ, last), loop.state[1], "trip {} is too late");
  loop.state[0] = SELECT(IS(loop.state[0], GT, 0), SUB(loop.state[0], 3), loop.state[0]);
  loop.state[1] = ADD(loop.state[1], 1);
  b = &loop.test;
  x = ir_loop_end(&loop, ir_reduce(b, IR_OR, IS(loop.seen[0], GT, 0), &IR_DIMS(0)))->out[0];
  ir_block_add_result(module, func->body, x);
  *(const char **)context = text_print(test_arena(), module, func).at;
}

static void a_check_in_any_group_fails_the_call(void **state) {
  (void)state;
  const char *text;
  test_protect(write_checked_loop, &text);
  compile_options options = TEST_CPU;
  options.rules = &(opt_options){.raising.ignores_cost = true};
  options.print = count_groups;
  grouped = 0;
  for (int lane = 0; lane < 12; lane++) {
    base_tensor args[] = {test_array(BASE_I64, IR_DIMS(12), NULL),
                          test_array(BASE_I64, IR_NO_DIMS, NULL)};
    ((int64_t *)args[0].data)[lane] = 20;
    rt_set_threads(1 + lane % 3);
    options.no_machine_code = lane % 5 == 0;
    *(int64_t *)args[1].data = 6;
    test_assert_holds(test_failure(text, options, (test_arrays){2, args}), "trip 6 is too late");
    *(int64_t *)args[1].data = 7;
    test_assert_close(test_run(text, options, (test_arrays){2, args}),
                      test_run(text, TEST_REFERENCE, (test_arrays){2, args}), 0);
  }
  rt_set_threads(0);
  assert_int_equal(grouped, 24);
  const test_arrays zeros = {2, (base_tensor[]){test_array(BASE_I64, IR_DIMS(12), NULL),
                                                test_array(BASE_I64, IR_NO_DIMS, NULL)}};
  test_assert_close(test_run(text, TEST_CPU, zeros), test_run(text, TEST_REFERENCE, zeros), 0);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(groups_of_lanes_agree_with_the_interpreter),
      cmocka_unit_test(a_check_in_any_group_fails_the_call),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
