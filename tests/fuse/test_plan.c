/* Fusion with no back end: it follows the machine's description, and its verifier finds faults. */
#include "fuse/buffers.h"
#include "support/program.h"

#include <string.h>

static const char text[] =
    "!t = tensor<64x64xf64>\n"
    "func.func @main(%x: !t, %w: !t) -> !t {\n"
    "  %e = stablehlo.exponential %x : !t\n"
    "  %a = stablehlo.dot_general %e, %w, contracting_dims = [1] x [0] : (!t, !t) -> !t\n"
    "  %b = stablehlo.dot_general %w, %a, contracting_dims = [1] x [0] : (!t, !t) -> !t\n"
    "  %y = stablehlo.dot_general %e, %b, contracting_dims = [1] x [0] : (!t, !t) -> !t\n"
    "  return %y : !t\n}";

static bool never(const ir_op *op) { return (void)op, false; }
static bool is_product(const ir_op *op) { return op->code == IR_DOT_GENERAL; }

static const fuse_machine with_products = {.name = "test",
                                           .has_routine = is_product,
                                           .is_tiled = never,
                                           .tiny_elements = 1,
                                           .unrolled_terms = 1,
                                           .usual_lanes = 32,
                                           .most_lanes = 32,
                                           .memory_cost = 12,
                                           .most_repeated = 1000,
                                           .most_tasks = 1,
                                           .alias_bytes = 4096};

static void fill(void *plan) {
  fuse_choose_stored(plan);
  fuse_schedule(plan);
  fuse_assign_buffers(plan, NULL);
  fuse_pack_workspace(plan);
  fuse_verify(plan);
}

static fuse_plan plan_for(const fuse_machine *machine) {
  fuse_plan plan = {test_arena(), machine, .func = test_parse(text).entry};
  test_protect(fill, &plan);
  return plan;
}

static const char *steps_on(const fuse_machine *machine) {
  fuse_plan plan = plan_for(machine);
  const char *steps = "";
  for (int i = 0; i < plan.main->steps.len; i++)
    steps = test_format("%s%c", steps, plan.main->steps.at[i]->kind == FUSE_ROUTINE ? 'r' : 'k');
  return steps;
}

static void the_machine_says_what_is_a_routine_and_what_is_stored(void **state) {
  (void)state;
  fuse_machine machine = with_products;
  assert_string_equal(steps_on(&machine), "krrr");
  machine.has_routine = never;
  assert_string_equal(steps_on(&machine), "kkkk");
  machine.memory_cost = 1000000;
  assert_string_equal(steps_on(&machine), "kkk");
}

static void verify(void *plan) { fuse_verify(plan); }

static void assert_refused(fuse_plan *plan, const char *fault) {
  base_error error = {0};
  assert_false(base_protect(&error, verify, plan));
  if (!strstr(base_error_text(&error), fault)) fail_msg("%s", base_error_text(&error));
  base_error_clear(&error);
}

static fuse_value *result_of(const fuse_plan *plan, int step) {
  return fuse_about(plan, plan->main->steps.at[step]->writes.at[0]);
}

static void a_spoilt_plan_is_refused(void **state) {
  (void)state;
  fuse_plan plan = plan_for(&with_products);
  result_of(&plan, 1)->stored = false;
  assert_refused(&plan, "can be neither loaded nor computed");

  plan = plan_for(&with_products);
  plan.main->steps.at[1] = plan.main->steps.at[2];
  assert_refused(&plan, "reads a value before the step that writes it");

  plan = plan_for(&with_products);
  result_of(&plan, 1)->buffer = result_of(&plan, 0)->buffer;
  assert_refused(&plan, "reads a value that has been overwritten");

  plan = plan_for(&with_products);
  result_of(&plan, 2)->buffer->offset = result_of(&plan, 0)->buffer->offset;
  assert_refused(&plan, "has no room of its own in the workspace");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(the_machine_says_what_is_a_routine_and_what_is_stored),
      cmocka_unit_test(a_spoilt_plan_is_refused),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
