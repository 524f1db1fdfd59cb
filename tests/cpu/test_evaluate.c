/* The evaluator of the kernel IR must give the very bits of machine code. */
#include "ir/build.h"
#include "support/generate.h"
#include "support/program.h"

#include <reagent/reagent.h>
#include <string.h>

static void compare_on_seed(void *context) {
  uint64_t seed = *(uint64_t *)context;
  const test_recipe recipe = {seed, seed % 2 ? TEST_ANY_FLOATS : TEST_WHOLE_FLOATS};
  test_program programs[2];
  for (int i = 0; i < 2; i++) {
    programs[i].module = ir_module_in(test_arena());
    programs[i].entry = test_generate(programs[i].module, recipe);
  }
  const ir_values *inputs = &programs[0].entry->body->args;
  const test_arrays args = {inputs->len, BASE_NEW(test_arena(), base_tensor, inputs->len)};
  for (int i = 0; i < args.len; i++) {
    args.at[i] = test_array(ir_dtype(inputs->at[i]), *ir_shape(inputs->at[i]), NULL);
    test_fill(&seed, TEST_ANY_FLOATS, inputs->at[i]->type, args.at[i].data);
  }
  test_assert_close(test_run_program(programs[0], (compile_options){.no_machine_code = true}, args),
                    test_run_program(programs[1], TEST_CPU, args), 0);
}

static void generated_programs_agree(void **state) {
  (void)state;
  for (uint64_t seed = 1; seed <= 60; seed++) test_protect(compare_on_seed, &seed);
}

static rg_array rounds_in_many_ways(rg_array x, rg_dtype dtype) {
  rg_array normal = rg_normal(rg_rng_new(1), dtype, rg_shape_of(x));
  rg_array mixed = rg_add(rg_gelu(rg_astype(x, dtype)), rg_sort(normal));
  return rg_abs(rg_fft(rg_cumsum(rg_matmul(rg_softmax(mixed), mixed), RG_AXIS(1))));
}

static void eager_calls_keep_their_bits_when_they_get_hot(void **state) {
  (void)state;
  RG_SCOPE;
  enum { SIDE = 13 };
  rg_array x = rg_reshape(rg_linspace(RG_F64, -3, 4, SIDE * SIDE), RG_SHAPE(SIDE, SIDE));
  for (rg_dtype dtype = RG_F32; dtype <= RG_F64; dtype++) {
    double first[SIDE * SIDE], later[SIDE * SIDE];
    for (int call = 0; call < 260; call++) {
      RG_SCOPE;
      rg_array y = rg_astype(rounds_in_many_ways(x, dtype), RG_F64);
      assert_int_equal(rg_read(y, call ? later : first, sizeof first), RG_OK);
      if (call) assert_memory_equal(later, first, sizeof first);
    }
  }
}

/* Later shapes run in blocks. A compiled function has code of its own for each. */
static rg_array raised(rg_array x) { return rg_pow(x, 1.7); }

static void eager_calls_keep_their_bits_when_shapes_change(void **state) {
  (void)state;
  RG_SCOPE;
  enum { LONGEST = 400 };
  rg_array all = rg_linspace(RG_F64, 0.1, 4, LONGEST);
  double whole[LONGEST], part[LONGEST];
  assert_int_equal(rg_read(rg_call1(rg_jit(rg_func(raised)), all), whole, sizeof whole), RG_OK);
  for (int n = 10; n <= LONGEST; n += 2) {
    RG_SCOPE;
    rg_array x = rg_reshape(rg_at(all, RG_RANGE(0, n)), RG_SHAPE(2, n / 2));
    assert_int_equal(rg_read(raised(x), part, n * sizeof *part), RG_OK);
    assert_memory_equal(part, whole, n * sizeof *part);
    assert_int_equal(rg_read(rg_where(rg_less(x, 9), x, 0), part, n * sizeof *part), RG_OK);
    assert_true(part[n - 1] > part[n - 2] && part[0] == 0.1);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(generated_programs_agree),
      cmocka_unit_test(eager_calls_keep_their_bits_when_they_get_hot),
      cmocka_unit_test(eager_calls_keep_their_bits_when_shapes_change),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
