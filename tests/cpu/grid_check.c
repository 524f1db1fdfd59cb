#include "cpu/grid_program.h"

#include "opt/opt.h"
#include "support/program.h"
#include "text/text.h"

#include <stdio.h>
#include <string.h>

enum { ARRAYS = 3 };

typedef struct {
  base_arena *arena;
  ir_executable *executable;
  void *args[ARRAYS], *results[ARRAYS];
  size_t bytes;
} trial;

/* An exact block from the heap, so that the sanitizers' own checks see a stray copy. */
static void *garbage(base_arena *arena, size_t bytes) {
  void *block = base_alloc_aligned(bytes);
  assert_non_null(block);
  base_arena_own(arena, base_free, block);
  return memset(block, 0xA5, bytes);
}

static void run(trial *t, uint64_t seed, const int *aliases) {
  for (int i = 0; i < ARRAYS; i++) {
    t->args[i] = garbage(t->arena, t->bytes);
    for (size_t at = 0; at < t->bytes; at++) ((char *)t->args[i])[at] = (char)test_random(&seed);
  }
  for (int i = 0; i < ARRAYS; i++)
    t->results[i] = aliases && aliases[i] >= 0 ? t->args[aliases[i]] : garbage(t->arena, t->bytes);
  base_error error = {0};
  base_arena_own(t->arena, ir_executable_free, t->executable);
  void *work = garbage(t->arena, t->executable->work_bytes);
  if (!t->executable->run(t->executable, t->args, t->results, work, &error)) base_rethrow(&error);
}

void test_check_grid_program(uint64_t seed, test_grid_compiler *compile) {
  static const int aliases[][ARRAYS] = {{-1, -1, -1}, {0, 1, 2}, {1, -1, 0}};
  base_arena *arena = base_temp_open();
  ir_module *module = ir_module_in(arena);
  ir_func *func = test_grid_program(module, seed);
  trial expected = {arena, .bytes = ir_type_bytes(func->body->args.at[0]->type)}, actual = expected;
  expected.executable = compile_executable(module, func, &TEST_REFERENCE, NULL);
  run(&expected, seed, NULL);

  module = ir_module_in(arena);
  func = test_grid_program(module, seed);
  if (seed % 2) opt_optimize(module, func, &(opt_options){0});
  actual.executable = compile(arena, module, func, aliases[seed % 3], seed);
  run(&actual, seed, aliases[seed % 3]);
  for (int i = 0; i < ARRAYS; i++) {
    bool kept = seed % 3 || !memcmp(actual.args[i], expected.args[i], actual.bytes);
    if (kept && !memcmp(actual.results[i], expected.results[i], actual.bytes)) continue;
    fputs(text_print(arena, module, func).at, stderr);
    fail_msg("seed %llu: array %d differs", (unsigned long long)seed, i);
  }
  base_temp_close(arena);
}
