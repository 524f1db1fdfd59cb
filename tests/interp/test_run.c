/* The interpreter as a back end: sharing, updates in place, aliases, routines and failures. */
#include "interp/interp.h"
#include "support/program.h"
#include "support/shell.h"

#define V "tensor<6xf64>"
#define I "tensor<i32>"

/* Writes i at place i, inside a branch, `count` times; `kept` and the argument must not change. */
static const char loop_text[] =
    "func.func @main(%x: " V ", %count: " I ") -> (" V ", " V ") {\n"
    "  %zero = stablehlo.constant dense<0> : " I "\n"
    "  %one = stablehlo.constant dense<1> : " I "\n"
    "  %kept = stablehlo.negate %x : " V "\n"
    "  %r:2 = stablehlo.while(%i = %zero, %a = %kept) : " I ", " V " cond {\n"
    "    %go = stablehlo.compare LT, %i, %count : (" I ", " I ") -> tensor<i1>\n"
    "    stablehlo.return %go : tensor<i1>\n"
    "  } do {\n"
    "    %b = \"stablehlo.case\"(%i) ({ stablehlo.return %a : " V " }, {\n"
    "      %f = stablehlo.convert %i : (" I ") -> tensor<f64>\n"
    "      %u = stablehlo.reshape %f : (tensor<f64>) -> tensor<1xf64>\n"
    "      %w = stablehlo.dynamic_update_slice %a, %u, %i : (" V ", tensor<1xf64>, " I ") -> " V
    "\n"
    "      stablehlo.return %w : " V " }) : (" I ") -> " V "\n"
    "    %next = stablehlo.add %i, %one : " I "\n"
    "    stablehlo.return %next, %b : " I ", " V "\n"
    "  }\n"
    "  return %r#1, %kept : " V ", " V " }\n";

static base_tensor six(const double *numbers) { return test_array(BASE_F64, IR_DIMS(6), numbers); }

static const double first[] = {1, 2, 3, 4, 5, 6}, negated[] = {-1, -2, -3, -4, -5, -6};

static int allocations, failing_allocation = -1;

static bool count_allocation(void) { return allocations++ != failing_allocation; }

static ir_executable *compile(const char *text, const int *aliases) {
  test_program p = test_parse(text);
  return interp_compile(p.module, p.entry, &(ir_backend_options){.result_aliases = aliases});
}

static bool run_counted(const ir_executable *e, void *const *args, void *const *results,
                        base_error *error) {
  void *work = base_arena_alloc(test_arena(), e->work_bytes, 1);
  allocations = 0;
  base_alloc_permit = count_allocation;
  bool ok = e->run(e, args, results, work, error);
  base_alloc_permit = NULL;
  return ok;
}

static void updates_are_in_place_and_unseen(void **state) {
  (void)state;
  ir_executable *e = compile(loop_text, NULL);
  base_tensor x = six(first), written = six(NULL), kept = six(NULL);
  void *args[] = {x.data, &(int32_t){1000}}, *results[] = {written.data, kept.data};
  base_error error = {0};
  assert_true(run_counted(e, args, results, &error));
  assert_int_equal(allocations, 2); /* the negation, and one copy of it */
  test_assert_close(TEST_ARRAYS(x, written, kept),
                    TEST_ARRAYS(six(first), six((double[]){-1, 1, 2, 3, 4, 999}), six(negated)), 0);

  for (failing_allocation = 0; failing_allocation < 2; failing_allocation++) {
    assert_false(run_counted(e, args, results, &error));
    assert_int_equal(error.status, BASE_NO_MEMORY);
    base_error_clear(&error);
  }
  failing_allocation = -1;
  e->free(e);
}

static void aliased_results_may_swap(void **state) {
  (void)state;
  ir_executable *e = compile("func.func @main(%x: " V ", %y: " V ") -> (" V ", " V ", " V ") {\n"
                             "  return %y, %x, %x : " V ", " V ", " V " }",
                             (int[]){0, 1, -1});
  base_tensor x = six(first), y = six(negated), z = six(NULL);
  void *buffers[] = {x.data, y.data, z.data};
  assert_true(run_counted(e, buffers, buffers, &(base_error){0}));
  test_assert_close(TEST_ARRAYS(x, y, z), TEST_ARRAYS(six(negated), six(first), six(first)), 0);
  e->free(e);
}

static bool refuse(void *calls, int in_count, const base_tensor *in, int out_count,
                   const base_tensor *out, base_error *error) {
  (void)out;
  ++*(int *)calls;
  return base_fail(error, BASE_INVALID, BASE_NOWHERE, "%d in, %d out, %g", in_count, out_count,
                   *(double *)in[0].data);
}

static const char call_text[] = "func.func @main(%x: " V ") {\n"
                                "  %y = stablehlo.negate %x : " V "\n"
                                "  stablehlo.custom_call @mine(%y) : (" V ") -> ()\n"
                                "  stablehlo.custom_call @mine(%y) : (" V ") -> ()\n"
                                "  return }";

static void compile_call(void *unused) {
  (void)unused;
  compile(call_text, NULL);
}

static void routines_run_or_are_refused(void **state) {
  (void)state;
  base_error error = {0};
  assert_false(base_protect(&error, compile_call, NULL));
  test_assert_holds(base_error_text(&error), "test.mlir:3:3: error: the custom call @mine");
  base_error_clear(&error);

  int calls = 0;
  ir_routine routine = {refuse, .context = &calls};
  ir_custom_attrs bound = {.target = "mine", .routine = &routine};
  test_program p = test_parse(call_text);
  p.entry->body->last->custom = p.entry->body->last->prev->custom = &bound;
  ir_executable *e = interp_compile(p.module, p.entry, &(ir_backend_options){0});
  assert_false(run_counted(e, (void *[]){six(first).data}, NULL, &error));
  assert_string_equal(base_error_cause(&error), "1 in, 0 out, -1");
  assert_int_equal(calls, 1);
  base_error_clear(&error);
  e->free(e);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(updates_are_in_place_and_unseen),
      cmocka_unit_test(aliased_results_may_swap),
      cmocka_unit_test(routines_run_or_are_refused),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
