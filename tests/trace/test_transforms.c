/* rg_grad, tapes and rg_vmap, where they meet writes, captures and control flow. */
#include "trace/harness.h"

#include <math.h>

static rg_list loss_and_more(rg_array x, rg_array y) {
  return rg_list_of(rg_sum(rg_mul(rg_mul(x, x), y)), rg_add(x, 1));
}

TEST(other_arguments_are_constant_and_other_results_pass_through) {
  rg_array x = F64(1, 2);
  FOR_MODES(f, rg_value_and_grad(rg_func(loss_and_more), RG_WRT(1, 0))) {
    rg_list out = rg_call(f, x, F64(3, 4));
    assert_values(rg_get(out, 0), 19);
    assert_values(rg_get(out, 1), 1, 4);
    assert_values(rg_get(out, 2), 6, 16);
    assert_values(rg_get(out, 3), 2, 3);
  }
  FOR_MODES(f, rg_grad(rg_func(loss_and_more))) assert_values(rg_get(rg_call(f, x, x), 0), 2, 8);
}

static rg_array calls;

static rg_array squares_in_place(rg_array x, rg_array steps) {
  RG_FOR (t, 0, steps, RG_CHECKPOINTS(2)) {
    RG_IF (rg_less(rg_at(x, 1), 100)) {
      rg_assign(rg_at(x, 1), rg_mul(rg_at(x, 1), rg_at(x, 0)));
    }
    RG_ENDIF
    rg_add_at(calls, 1);
  }
  return rg_sum(x);
}

TEST(a_gradient_is_at_the_entry_value_and_writes_happen_once) {
  FOR_MODES(f, rg_grad(rg_func(squares_in_place))) {
    rg_array x = F64(3, 1);
    calls = F64(0);
    assert_values(rg_call1(f, x, 9), 406, 243);
    assert_values(x, 3, 243);
    assert_values(calls, 9);
  }
}

static rg_array power_past_100(rg_array x) {
  rg_array v = rg_copy(x);
  RG_WHILE (rg_less(v, 100)) {
    rg_assign(v, rg_mul(v, x));
  }
  return v;
}

TEST(transforms_compose_in_any_order) {
  rg_fn f = rg_func(power_past_100);
  const rg_fn orders[] = {rg_vmap(rg_grad(f)), rg_jit(rg_vmap(rg_jit(rg_grad(rg_jit(f)))))};
  for (int i = 0; i < 2; i++) assert_values(rg_call1(orders[i], F64(3, 11, 200)), 405, 22, 1);
  assert_values(rg_call1(rg_grad(rg_grad(f)), 3.0), 540);
}

static rg_array sum_of_lanes(rg_array x) {
  return rg_sum(rg_call1(rg_vmap(rg_func(power_past_100)), x));
}
static rg_array half_constant(rg_array x) { return rg_mul(x, rg_stop_gradient(x)); }
static rg_array safe_root(rg_array x) { return rg_where(rg_greater(x, 0), rg_sqrt(x), 0); }
static rg_array largest(rg_array x) { return rg_max(rg_abs(x)); }

TEST(the_conventions_hold) {
  FOR_MODES(f, rg_grad(rg_func(sum_of_lanes))) assert_values(rg_call1(f, F64(3, 11)), 405, 22);
  FOR_MODES(f, rg_grad(rg_func(half_constant))) assert_values(rg_call1(f, 3.0), 3);
  FOR_MODES(f, rg_grad(rg_func(safe_root))) assert_values(rg_call1(f, 0.0), 0);
  assert_values(rg_call1(rg_grad(rg_func(largest)), F64(7, 2, -7)), 0.5, 0, -0.5);
  assert_values(rg_call1(rg_grad(rg_func(largest)), F64(0)), 0);
}

static rg_array add_then_sum(rg_array x, rg_array y) {
  rg_add_at(x, y);
  return rg_sum(rg_mul(x, y));
}

TEST(bad_gradients_are_errors) {
  rg_call(rg_grad(rg_func(half_constant)), F64(1, 2));
  assert_error("real scalar", "f64[2]");
  rg_call(rg_grad(rg_func(half_constant)), 1);
  assert_error("i64[]", "no derivative");
  rg_call(rg_grad(rg_func(half_constant), RG_WRT(1)), 1.0);
  assert_error("RG_WRT names argument 1");
  FOR_MODES(f, rg_grad(rg_func(add_then_sum))) {
    rg_array x = F64(1, 2);
    rg_call(f, x, x);
    assert_error("overlaps", "rg_copy");
    assert_values(rg_call1(f, rg_at(x, 0), rg_at(x, 1)), 2);
    assert_values(x, 3, 2);
  }
}

typedef struct {
  rg_array w, w_reversed;
  rg_fn compiled;
} model;

static rg_array cube(rg_array x) { return rg_mul(x, rg_mul(x, x)); }

static rg_array descend(model *m, rg_array x) {
  rg_array before = rg_copy(m->w), scratch = rg_zeros(RG_F64, RG_SHAPE(3));
  rg_tape tape = rg_watch(m->w);
  RG_FOR (i, 0, 2) {
    rg_add_at(rg_at(scratch, i), rg_mul(rg_at(m->w_reversed, i), rg_at(x, i)));
  }
  rg_assign(x, 0);
  rg_array loss = rg_add(rg_sum(scratch), rg_sum(rg_mul(before, rg_call1(m->compiled, m->w))));
  rg_add_at(m->w, rg_negative(rg_get(rg_backward(tape, loss), 0)));
  return loss;
}

TEST(a_tape_follows_views_writes_loops_and_calls_in_both_modes) {
  model m;
  FOR_MODES(f, rg_method(descend, &m)) {
    m.w = F64(1, 2);
    m.w_reversed = rg_at(m.w, RG_RANGE(-1, RG_END, -1));
    m.compiled = rg_jit(rg_func(cube));
    assert_values(rg_call1(f, F64(10, 100)), 137);
    assert_values(m.w, 1 - 103, 2 - 34);
  }
}

static rg_list watches_parts(rg_array flat, rg_array scale) {
  rg_array w = rg_reshape(rg_at(flat, RG_RANGE(0, 2)), RG_SHAPE(2, 1)), b = rg_at(flat, 2);
  rg_tape tape = rg_watch(rg_list_of(w, b, scale));
  return rg_backward(tape, rg_sum(rg_mul(scale, rg_add(rg_square(w), b))));
}

TEST(a_tape_watches_several_views) {
  FOR_MODES(f, rg_func(watches_parts)) {
    rg_list gradients = rg_call(f, F64(1, 2, 3), F64(10));
    assert_values(rg_get(gradients, 0), 20, 40);
    assert_values(rg_get(gradients, 1), 20);
    assert_values(rg_get(gradients, 2), 11);
  }
}

static rg_array second_derivative(rg_array x) {
  rg_tape outer = rg_watch(x), inner = rg_watch(x);
  rg_array slope = rg_get(rg_backward(inner, rg_mul(cube(x), rg_sin(x))), 0);
  return rg_get(rg_backward(outer, slope), 0);
}

static rg_array prints_once(rg_array x) {
  rg_print(rg_astype(x, RG_I32));
  return cube(x);
}

static void uses_twice(rg_array x) {
  rg_tape tape = rg_watch(x);
  rg_backward(tape, cube(x));
  rg_backward(tape, cube(x));
}

static rg_list watches_too_late(rg_array x) {
  rg_array loss = rg_sum(rg_mul(x, x));
  return rg_backward(rg_watch(x), loss);
}

static rg_list sums_some_steps(rg_array x, rg_array steps) {
  rg_array total = rg_zeros(RG_F64, RG_SHAPE());
  rg_tape tape = rg_watch(x);
  RG_FOR (i, 0, steps) {
    rg_add_at(total, rg_sum(x));
  }
  return rg_backward(tape, total);
}

TEST(a_loss_from_before_the_tape_is_an_error_and_a_constant_is_not) {
  FOR_MODES(f, rg_func(watches_too_late)) {
    assert_false(rg_is_valid(rg_call(f, F64(1, 2))));
    assert_error("rg_backward", "computed before the tape", "rg_watch first");
  }
  FOR_MODES(f, rg_func(sums_some_steps)) {
    assert_values(rg_call1(f, F64(1, 2), 0), 0, 0);
    assert_values(rg_call1(f, F64(1, 2), 3), 3, 3);
  }
}

TEST(tapes_nest_and_are_used_once) {
  FOR_MODES(f, rg_func(second_derivative))
  assert_values(rg_call1(f, 2.0), 12 * sin(2) + 24 * cos(2) - 8 * sin(2));
  FOR_MODES(f, rg_func(uses_twice)) {
    rg_call(f, 2.0);
    assert_error("has been used", "rg_watch");
  }
  rg_array x = rg_copy(2.0);
  rg_tape tape = rg_watch(x);
  rg_free(rg_watch(x));
  harness_capture_stdout();
  rg_list gradients = rg_backward(tape, rg_call1(rg_jit(rg_func(prints_once)), x));
  assert_string_equal(harness_captured_stdout(), "2\n");
  assert_values(rg_get(gradients, 0), 12);
  rg_watch(I32(1));
  assert_error("no derivative");
}

static rg_array ignores(rg_array x) {
  (void)x;
  return rg_full(RG_F64, RG_SHAPE(), 7);
}

static rg_array running_sums(rg_array row) { return rg_cumsum(row); }

static rg_array add_shared(rg_array row, rg_array shared) {
  rg_add_at(row, shared);
  rg_add_at(calls, 1);
  return row;
}

TEST(vmap_stacks_results_and_writes_lanes_back) {
  FOR_MODES(f, rg_vmap(rg_func(ignores)))
  assert_values(rg_call1(f, harness_counting(RG_SHAPE(10))), 7, 7, 7, 7, 7, 7, 7, 7, 7, 7);
  FOR_MODES(f, rg_vmap(rg_func(running_sums))) {
    rg_array sums = rg_call1(f, harness_counting(RG_SHAPE(2, 3)));
    rg_assign(rg_at(sums, 0), -1);
    assert_values(sums, -1, -1, -1, 3, 7, 12);
  }
  FOR_MODES(f, rg_vmap(rg_func(add_shared), RG_IN_AXES(-1, RG_SHARED), RG_OUT_AXES(0))) {
    rg_array x = harness_counting(RG_SHAPE(2, 3));
    calls = F64(0);
    assert_values(rg_call1(f, x, F64(10, 20)), 10, 23, 11, 24, 12, 25);
    assert_values(x, 10, 11, 12, 23, 24, 25);
    assert_values(calls, 1);
  }
}

static void writes_shared(rg_array x) { rg_add_at(calls, x); }

static void adds_twice(rg_array a, rg_array b) {
  rg_add_at(a, b);
  rg_add_at(a, b);
}

static void adds_odd_to_even(rg_array x) {
  rg_call(rg_vmap(rg_func(adds_twice)), rg_at(x, RG_RANGE(0, 4, 2)), rg_at(x, RG_RANGE(1, 4, 2)));
}

TEST(arguments_that_interleave_or_are_one_array_pass_through_vmap_and_tapes) {
  FOR_MODES(f, rg_vmap(rg_func(adds_twice))) {
    rg_array x = harness_counting(RG_SHAPE(2, 2)), y = F64(1, 2);
    rg_tape tape = rg_watch(x);
    rg_call(f, rg_at(x, RG_ALL, 0), rg_at(x, RG_ALL, 1));
    assert_values(x, 2, 1, 8, 3);
    assert_values(rg_get(rg_backward(tape, rg_sum(x)), 0), 1, 3, 1, 3);
    rg_call(f, y, y);
    assert_values(y, 4, 8);
  }
  FOR_MODES(f, rg_func(adds_odd_to_even)) {
    rg_array x = F64(0, 1, 2, 3);
    rg_call(f, x);
    assert_values(x, 2, 1, 8, 3);
  }
}

TEST(bad_vmaps_are_errors) {
  calls = F64(0);
  rg_call(rg_vmap(rg_func(writes_shared)), F64(1, 2));
  assert_error("differs between the lanes", "test_transforms.c");
  rg_call(rg_vmap(rg_func(add_then_sum)), F64(1, 2), F64(1, 2, 3));
  assert_error("2 lanes", "f64[3]");
  rg_call(rg_vmap(rg_func(add_then_sum)), F64(1, 2), 1.0);
  assert_error("RG_SHARED");
}

static rg_array draw_below(const rg_rng *rng, rg_array limit) {
  rg_array x = rg_copy(1.0);
  RG_WHILE (rg_greater(x, limit)) {
    rg_assign(x, rg_uniform(*rng, RG_F64, RG_SHAPE()));
  }
  return x;
}

TEST(each_lane_has_its_own_random_stream) {
  double found[2][12];
  rg_rng rng;
  FOR_MODES(f, rg_vmap(rg_vmap(rg_method(draw_below, &rng)))) {
    rng = rg_rng_new(3);
    for (int call = 0; call < 2; call++)
      rg_read(rg_call1(f, rg_full(RG_F64, RG_SHAPE(2, 3), 0.3)), found[mode] + 6 * call,
              6 * sizeof(double));
  }
  assert_memory_equal(found[0], found[1], sizeof *found);
  for (int i = 0; i < 12; i++)
    for (int k = 0; k < i; k++) assert_true(found[0][i] <= 0.3 && found[0][i] != found[0][k]);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      harness_test(other_arguments_are_constant_and_other_results_pass_through),
      harness_test(a_gradient_is_at_the_entry_value_and_writes_happen_once),
      harness_test(transforms_compose_in_any_order),
      harness_test(the_conventions_hold),
      harness_test(bad_gradients_are_errors),
      harness_test(a_tape_follows_views_writes_loops_and_calls_in_both_modes),
      harness_test(a_tape_watches_several_views),
      harness_test(a_loss_from_before_the_tape_is_an_error_and_a_constant_is_not),
      harness_test(tapes_nest_and_are_used_once),
      harness_test(vmap_stacks_results_and_writes_lanes_back),
      harness_test(arguments_that_interleave_or_are_one_array_pass_through_vmap_and_tapes),
      harness_test(bad_vmaps_are_errors),
      harness_test(each_lane_has_its_own_random_stream),
  };
  return harness_run(tests);
}
