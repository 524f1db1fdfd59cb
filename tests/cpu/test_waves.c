/* Generated loops of stencils give the interpreter's bits when they are tiled over their trips. */
#include "compile/compile.h"
#include "ir/toolkit/formula.h"
#include "ir/toolkit/loop.h"
#include "runtime/pool.h"
#include "support/program.h"
#include "text/text.h"

#include <string.h>

enum { PROGRAMS = 40, FIELDS = 2 };

static int64_t pick(uint64_t *seed, int64_t count) { return (int64_t)(test_random(seed) % count); }

/* x moved along an axis, with zeros behind it or round the end. */
static ir_value *shifted(ir_builder *b, ir_value *x, int axis, int64_t by, bool wraps) {
  const int64_t size = ir_dim(x, axis), cut = (by + size) % size;
  if (!cut) return x;
  if (!wraps) return ir_pad_axis(b, x, NULL, axis, -by, by);
  ir_value *parts[] = {ir_slice_axis(b, x, axis, cut, size), ir_slice_axis(b, x, axis, 0, cut)};
  return ir_concatenate(b, 2, parts, axis);
}

static ir_value *next_field(ir_builder *b, uint64_t *seed, ir_value *x, ir_value *other) {
  const int64_t rows = ir_dim(x, 0), reach = 1 + pick(seed, 3);
  const bool wraps = pick(seed, 2);
  x = ADD(MUL(shifted(b, x, 0, reach, wraps), 3), shifted(b, other, 0, -pick(seed, 3), wraps));
  x = XOR(x, shifted(b, other, 1, pick(seed, 3) - 1, wraps));
  switch (pick(seed, 8)) {
  case 0: { /* a border, from a row that may be far away */
    const int64_t to = pick(seed, 2) * (rows - 1),
                  from = pick(seed, 3) ? to ? to - 1 : 1 : rows / 2;
    return ir_with_item(b, x, 0, ir_index(b, to), ir_item(b, x, 0, ir_index(b, from)));
  }
  case 1:
    return ADD(
        x, ir_broadcast_in_dim(b, ir_reduce(b, IR_ADD, x, &IR_DIMS(1)), ir_shape(x), &IR_DIMS(0)));
  case 2: return pick(seed, 2) ? ir_reverse(b, x, &IR_DIMS(0)) : x;
  default: return x;
  }
}

static void write_program(void *context) {
  uint64_t seed = *(uint64_t *)context;
  base_arena *arena = test_arena();
  ir_module *module = ir_module_in(arena);
  ir_func *func = ir_func_new(module, "main");
  ir_builder b = {module, .block = func->body};
  const ir_dims shape = IR_DIMS(200 + pick(&seed, 120), 10 + pick(&seed, 12));
  const int64_t trips = 9 + pick(&seed, 12);
  ir_values state = {0};
  for (int i = 0; i < FIELDS; i++)
    ir_push(&b, &state,
            ir_block_add_arg(module, b.block, ir_tensor_type(module, BASE_U32, &shape)));
  const bool records = pick(&seed, 4) == 0;
  if (records) ir_push(&b, &state, ir_stack_new(&b, state.at[0], trips));
  ir_loop loop = ir_counted_begin(&b, state);
  ir_value *old = loop.state[0];
  loop.state[0] = next_field(&loop.body, &seed, old, loop.state[1]);
  loop.state[1] =
      pick(&seed, 3) ? next_field(&loop.body, &seed, loop.state[1], loop.state[0]) : old;
  if (records) loop.state[FIELDS] = ir_stack_set(&loop.body, loop.state[FIELDS], loop.counter, old);
  const ir_op *done = ir_counted_end(&loop, ir_index(&b, trips));
  for (int i = 0; i < state.len; i++) ir_block_add_result(module, b.block, done->out[i]);
  *(const char **)context = text_print(arena, module, func).at;
}

static int tiled;

static void count_waves(void *context, const char *pass, const char *listing) {
  (void)context;
  tiled += !strcmp(pass, "waves") && strstr(listing, "waves of");
}

static void tiled_loops_agree_with_the_interpreter(void **state) {
  (void)state;
  compile_options options = TEST_CPU;
  options.rules = &(opt_options){.raising.ignores_cost = true};
  options.print = count_waves;
  for (uint64_t seed = 1; seed <= PROGRAMS; seed++) {
    union {
      uint64_t seed;
      const char *text;
    } program = {seed};
    test_protect(write_program, &program);
    rt_set_threads(1 + (int)(seed % 3));
    const test_arrays args = test_random_args(program.text, seed);
    test_assert_close(test_run(program.text, options, args),
                      test_run(program.text, TEST_REFERENCE, args), 0);
  }
  rt_set_threads(0);
  assert_in_range(tiled, PROGRAMS / 3, PROGRAMS - 1);
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(tiled_loops_agree_with_the_interpreter)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
