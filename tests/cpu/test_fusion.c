/* The back end against the interpreter, on programs made to stress fusion and buffer planning.
 * `cpu_fusion FIRST COUNT` runs other seeds. */
#include "compile/internal.h"
#include "cpu/any_machine.h"
#include "cpu/grid_program.h"
#include "opt/opt.h"
#include "support/program.h"
#include "text/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { ARRAYS = 3 };

static uint64_t first_seed = 1, seed_count = 60;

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
  assert_true(t->executable->run(t->executable, t->args, t->results, work, &error));
}

static void check_seed(void *context) {
  static const int aliases[][ARRAYS] = {{-1, -1, -1}, {0, 1, 2}, {1, -1, 0}};
  static const rt_isa isas[] = {RT_ISA_AVX2, RT_ISA_AVX512, RT_ISA_SSE2, RT_ISA_NEON};
  /* Only an unguarded program shares memory among its temporaries. */
  static const cpu_guard_side sides[] = {CPU_UNGUARDED, CPU_GUARD_END, CPU_UNGUARDED,
                                         CPU_GUARD_START};
  uint64_t seed = *(uint64_t *)context;
  base_arena *arena = base_temp_open();
  ir_module *module = ir_module_in(arena);
  ir_func *func = test_grid_program(module, seed);
  trial expected = {arena, .bytes = ir_type_bytes(func->body->args.at[0]->type)}, actual = expected;
  expected.executable = compile_executable(module, func, &TEST_REFERENCE, NULL);
  run(&expected, seed, NULL);

  module = ir_module_in(arena);
  func = test_grid_program(module, seed);
  if (seed % 2) opt_optimize(module, func, &(opt_options){0});
  cpu_machine machine = {isas[seed / 2 % 4], .threads = seed % 5 ? 3 : 1};
  actual.executable =
      test_compile_for(arena, module, func, machine, aliases[seed % 3], sides[seed / 8 % 4]);
  run(&actual, seed, aliases[seed % 3]);
  for (int i = 0; i < ARRAYS; i++) {
    bool kept = seed % 3 || !memcmp(actual.args[i], expected.args[i], actual.bytes);
    if (kept && !memcmp(actual.results[i], expected.results[i], actual.bytes)) continue;
    fputs(text_print(arena, module, func).at, stderr);
    fail_msg("seed %llu: array %d differs", (unsigned long long)seed, i);
  }
}

static void random_programs_agree_with_the_interpreter(void **state) {
  (void)state;
  base_error error = {0};
  assert_true(cpu_load(&error));
  for (uint64_t seed = first_seed; seed < first_seed + seed_count; seed++)
    test_protect(check_seed, &seed);
}

int main(int argc, char **argv) {
  if (argc == 3) first_seed = strtoull(argv[1], NULL, 10), seed_count = strtoull(argv[2], NULL, 10);
  const struct CMUnitTest tests[] = {cmocka_unit_test(random_programs_agree_with_the_interpreter)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
