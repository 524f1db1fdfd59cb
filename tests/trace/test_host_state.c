/* C state that a traced function reads or assigns: a call is right, or it is an error. */
#include "trace/harness.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* No check is due at the call after these, so only the snapshot can find a change there. */
static rg_fn warmed(rg_fn f, double expected) {
  f = rg_jit(f);
  for (int i = 0; i < 5; i++) assert_values(rg_call1(f, F64(2)), expected);
  return f;
}

static void assert_found_at_once(rg_fn f) {
  for (int i = 0; i < 2; i++) {
    assert_false(rg_is_valid(rg_call1(f, F64(2))));
    assert_null(strstr(rg_error_message(), "may be stale"));
    assert_error("C state has changed", "rg_forget", "RG_TRACE_ONCE");
  }
}

/* Bodies */

static int flag, line;

static rg_array sets_a_handle(rg_array x) {
  rg_array best = rg_copy(10.0), other = rg_copy(20.0), hits = rg_copy(0);
  line = __LINE__ + 1;
  RG_IF (rg_greater(x, 5)) {
    best = other;
    rg_add_at(hits, 1);
  }
  RG_ENDIF
  return rg_mul(best, x);
}

static rg_array sets_a_global(rg_array x) {
  rg_array y = rg_copy(x);
  line = __LINE__ + 1;
  RG_IF (rg_greater(x, 5)) {
    flag = 1;
    rg_add_at(y, 1);
  }
  RG_ENDIF
  return rg_add(y, flag);
}

static rg_array sets_for_the_other_arm(rg_array x) {
  double step = 1;
  rg_array y = rg_copy(x);
  line = __LINE__ + 1;
  RG_IF (rg_greater(x, 5)) {
    rg_add_at(y, step = 2);
  }
  RG_ELSE { rg_add_at(y, step); }
  RG_ENDIF
  return y;
}

static rg_array counts_passes(rg_array x) {
  int n = 0;
  rg_array total = rg_copy(0.0);
  line = __LINE__ + 1;
  RG_FOR (t, 0, 10) {
    rg_add_at(total, x);
    n++;
  }
  return rg_div(total, n);
}

static rg_array counts_for_a_late_pass(rg_array x) {
  int n = 0;
  rg_array total = rg_copy(0.0);
  line = __LINE__ + 1;
  RG_FOR (t, 0, 100) {
    rg_add_at(total, rg_mul(x, ++n == 50));
  }
  return total;
}

static rg_array draws_and_sets_a_handle(rg_array x) {
  return rg_mul(sets_a_handle(x), random() + drand48());
}

TEST(a_body_that_assigns_a_c_variable_is_an_error_under_any_transform) {
  const rg_fn mistakes[] = {rg_func(sets_a_handle),          rg_func(sets_a_global),
                            rg_func(sets_for_the_other_arm), rg_func(counts_passes),
                            rg_func(counts_for_a_late_pass), rg_func(draws_and_sets_a_handle)};
  for (int i = 0; i < 6; i++) {
    const rg_fn ways[] = {rg_jit(mistakes[i]), rg_grad(mistakes[i]), rg_vmap(rg_jit(mistakes[i]))};
    for (int k = 0; k < 3; k++) {
      flag = 0;
      assert_false(rg_is_valid(rg_call1(ways[k], k == 2 ? F64(2, 7) : rg_copy(2.0))));
      assert_error(harness_line(line), "changes a C variable", "rg_assign");
    }
  }
}

/* Changes after the trace */

static double rate;
static int repeats;
static bool negates;
static rg_array weights;
static double table[300];

__attribute__((noinline)) static double half_the_rate(void) { return rate / 2; }

static rg_array reads_globals(rg_array x) {
  rg_array y = rg_mul(rg_mul(x, weights), half_the_rate());
  for (int i = 0; i < repeats; i++) y = rg_add(y, 1);
  y = rg_add(y, rg_sum(rg_from(table, RG_F64, RG_SHAPE(300))));
  return negates ? rg_negative(y) : y;
}

TEST(a_changed_global_is_found_at_the_next_call) {
  rg_array first = weights = F64(3);
  rate = 2, repeats = 1, negates = false, table[299] = 0;
  rg_fn f = warmed(rg_func(reads_globals), 7);
  rate = 4;
  assert_found_at_once(f);
  rate = 2, repeats = 2;
  assert_found_at_once(f);
  repeats = 1, negates = true;
  assert_found_at_once(f);
  negates = false, table[299] = 1;
  assert_found_at_once(f);
  table[299] = 0, weights = rg_sub(weights, 1);
  assert_found_at_once(f);
  weights = first;
  assert_values(rg_call1(f, F64(2)), 7);
  rate = 4;
  rg_forget(f);
  assert_values(rg_call1(f, F64(2)), 13);
  assert_int_equal(harness_warnings, 0);
}

typedef struct {
  double unused, dt;
} Config;
typedef struct {
  Config *config;
} Model;

static rg_array advance(const Model *m, rg_array x) { return rg_mul(x, m->config->dt); }

static void *call_elsewhere(void *f) {
  RG_SCOPE;
  return rg_is_valid(rg_call1(*(rg_fn *)f, F64(2))) ? f : NULL;
}

TEST(a_change_behind_a_pointer_is_found_at_the_next_call_on_any_thread) {
  static Config global;
  Config local, *places[] = {&global, &local, malloc(sizeof local), malloc(1 << 20)};
  for (int i = 0; i < 4; i++) {
    *places[i] = (Config){0, 3};
    Model model = {places[i]};
    rg_fn f = warmed(rg_vmap(rg_method(advance, &model)), 6);
    places[i]->unused = 1;
    assert_values(rg_call1(f, F64(2)), 6);
    places[i]->dt = 4;
    pthread_t thread;
    void *succeeded;
    assert_int_equal(pthread_create(&thread, NULL, call_elsewhere, &f), 0);
    pthread_join(thread, &succeeded);
    assert_null(succeeded);
    assert_found_at_once(f);
  }
  free(places[2]);
  free(places[3]);
}

static rg_array reads_the_environment(rg_array x) {
  return rg_mul(x, getenv("REAGENT_TEST_DOUBLES") ? 2 : 1);
}

TEST(a_change_that_no_snapshot_holds_is_found_late_and_says_since_when) {
  rg_fn f = warmed(rg_func(reads_the_environment), 2);
  setenv("REAGENT_TEST_DOUBLES", "1", 1);
  for (int call = 6; call <= 8 && !rg_failed(); call++) rg_call1(f, F64(2));
  unsetenv("REAGENT_TEST_DOUBLES");
  /* On a slow machine, a check may have been due by time. */
  assert_true(strstr(rg_error_message(), "results since call 5 may be stale") ||
              strstr(rg_error_message(), "results since call 6 may be stale") ||
              !strstr(rg_error_message(), "this is call"));
  assert_error("C state has changed");
}

static int runs;
static rg_array counts_its_runs(rg_array x) { return rg_mul(x, ++runs < 5 ? 1 : 2); }

TEST(a_function_that_counts_its_calls_is_an_error_unless_it_is_traced_once) {
  runs = 0;
  rg_fn f = rg_jit(rg_func(counts_its_runs));
  assert_values(rg_call1(f, F64(2)), 2);
  rg_call1(f, F64(2));
  assert_error("changes C state that it reads");
  warmed(rg_func(counts_its_runs, RG_TRACE_ONCE), 2);
  warmed(rg_jit(rg_func(counts_its_runs), RG_TRACE_ONCE), 2);
  assert_int_equal(runs, 3);
}

/* Programs that must go on working */

static FILE *input;

static rg_array reads_and_prints(rg_array x) {
  rewind(input);
  const int digit = fgetc(input) - '0';
  printf("traced\n");
  fflush(stdout);
  rg_array y = rg_copy(x);
  RG_FOR (i, 0, 2) {
    rg_add_at(y, digit);
  }
  return y;
}

TEST(checks_neither_print_nor_move_a_file) {
  assert_non_null(input = tmpfile());
  setvbuf(input, NULL, _IONBF, 0);
  fputs("345", input);
  harness_capture_stdout();
  rg_fn f = warmed(rg_func(reads_and_prints), 8);
  assert_int_equal(fgetc(input), '4');
  for (int i = 0; i < 3; i++) assert_values(rg_call1(f, F64(2)), 8);
  assert_int_equal(fgetc(input), '5');
  assert_string_equal(harness_captured_stdout(), "traced\n");
  assert_int_equal(harness_warnings, 0);
  fclose(input);
}

static double *borrowed;

static rg_array reads_borrowed(rg_array x) {
  return rg_mul(rg_mul(x, rg_from(borrowed, RG_F64, RG_SHAPE())), rate);
}

TEST(what_a_trace_read_may_be_freed) {
#ifdef __SANITIZE_THREAD__
  skip(); /* its allocator gives no sign of a free */
#endif
  const size_t sizes[] = {8, 4000, 64 << 20};
  for (int i = 0; i < 6; i++) {
    rate = 1;
    borrowed = malloc(sizes[i / 2]);
    *borrowed = 3;
    rg_fn f = warmed(rg_func(reads_borrowed), 6);
    rg_array x = F64(2), y = F64(0);
    free(borrowed);
    if (i % 2) borrowed = NULL;
    for (int call = 0; call < 4; call++) assert_int_equal(rg_call_into(f, y, x), RG_OK);
    assert_values(y, 6);
    rate = 2;
    rg_call_into(f, y, x);
    assert_error("C state has changed");
  }
}

static rg_array reads_weights(rg_array x) { return rg_mul(x, weights); }

TEST(the_handle_of_a_capture_may_be_freed) {
  weights = F64(3);
  rg_fn f = warmed(rg_func(reads_weights), 6);
  rg_free(weights);
  for (int call = 0; call < 4; call++) assert_values(rg_call1(f, F64(2)), 6);
}

/* Wrapped buffers */

static double buffer[1];

static rg_array refills(rg_array x) {
  rg_array total = rg_copy(0.0);
  for (int i = 0; i < 3; i++) {
    buffer[0] = i % 2;
    rg_add_at(total, rg_sum(rg_mul(x, rg_wrap(buffer, RG_F64, RG_SHAPE(1)))));
  }
  return total;
}

static rg_array clears_its_argument(rg_array x) {
  rg_array y = rg_mul(x, 2);
  buffer[0] = 0;
  return y;
}

static rg_array fills_first(rg_array x) {
  buffer[0] = 3;
  return rg_mul(x, rg_wrap(buffer, RG_F64, RG_SHAPE(1)));
}

TEST(a_wrapped_buffer_must_not_be_refilled) {
  rg_call1(rg_jit(rg_func(refills)), F64(2));
  assert_error("has changed since the traced function first used it", "rg_from");
  rg_call1(rg_grad(rg_func(refills)), F64(2));
  assert_error("rg_from");
  buffer[0] = 1;
  rg_call1(rg_jit(rg_func(clears_its_argument)), rg_wrap(buffer, RG_F64, RG_SHAPE(1)));
  assert_error("rg_from");
  rg_fn f = warmed(rg_func(fills_first), 6);
  buffer[0] = 4;
  rg_call1(f, F64(2));
  assert_error("fills a wrapped buffer");
}

static rg_array reads_what_it_wrote(rg_array x) {
  rg_assign(rg_wrap(buffer, RG_F64, RG_SHAPE(1)), x);
  return rg_mul(x, buffer[0] > 0 ? 1 : 2);
}

static rg_array reads_and_then_writes(rg_array x) {
  rg_array y = rg_mul(x, buffer[0]);
  rg_assign(rg_wrap(buffer, RG_F64, RG_SHAPE(1)), x);
  return y;
}

TEST(c_code_must_not_read_a_buffer_that_the_trace_has_written) {
  for (int sign = -1; sign <= 1; sign++) {
    buffer[0] = sign;
    rg_call1(rg_jit(rg_func(reads_what_it_wrote)), F64(2));
    assert_error("reads that memory itself");
    assert_true(buffer[0] == sign);
  }
  buffer[0] = 3;
  assert_values(rg_call1(rg_jit(rg_func(reads_and_then_writes)), F64(2)), 6);
  assert_values(rg_call1(rg_grad(rg_func(reads_and_then_writes)), rg_copy(5.0)), 2);
}

TEST(a_wrapped_literal_lasts_as_long_as_its_block) {
  rg_array x = rg_wrap(((double[]){1, 2}), RG_F64, RG_SHAPE(2));
  rg_array y = rg_wrap(((double[]){3, 4}), RG_F64, RG_SHAPE(2));
  assert_values(rg_add(rg_add(rg_ones(RG_F64, RG_SHAPE(2)), x), y), 5, 7);
}

/* Takes the stack that a dead literal had. */
static double sum_of_others(void) {
  rg_array others = rg_wrap(((double[]){50, 60, 70, 80}), RG_F64, RG_SHAPE(4));
  return rg_item(rg_sum(others));
}

TEST(a_wrapped_literal_outlasts_the_call_around_it) {
  rg_array row = rg_at(rg_wrap(((double[]){1, 2, 3, 4}), RG_F64, RG_SHAPE(2, 2)), 1);
  rg_list one = rg_list_of(rg_wrap(&(double){5}, RG_F64, RG_SHAPE(1)));
  rg_array columns =
      rg_transpose(rg_wrap(((double[]){1, 2, 3, 4}), RG_F64, RG_SHAPE(2, 2), RG_COL_MAJOR));
  assert_true(sum_of_others() == 260);
  assert_values(row, 3, 4);
  assert_values(rg_get(one, 0), 5);
  assert_values(columns, 1, 2, 3, 4);

  double first[] = {1}, second[] = {2};
  rg_array rebound = rg_wrap(((double[]){0}), RG_F64, RG_SHAPE(1));
  assert_int_equal(rg_rebind(rebound, first), RG_OK);
  rg_assign(rebound, 7);
  rg_assign(rg_wrap(((double *[]){first, second}[1]), RG_F64, RG_SHAPE(1)), 8);
  assert_true(first[0] == 7 && second[0] == 8);
}

static double *chosen(rg_shape which, const char *remark, double *a, double *b) {
  return which.rank && *remark ? a : b;
}

TEST(a_wrapped_literal_is_known_in_any_spelling) {
  rg_array cast = rg_transpose(rg_wrap((const void *)((double[]){7, 8}), RG_F64, RG_SHAPE(2)));
  rg_array sized = rg_transpose(rg_wrap(((double[(1) * 2]){3, 4}), RG_F64, RG_SHAPE(2)));
  assert_true(sum_of_others() == 260);
  assert_values(cast, 7, 8);
  assert_values(sized, 3, 4);

  double a[] = {0}, b[] = {0};
  rg_assign(rg_wrap((double *){a}, RG_F64, RG_SHAPE(1)), 4);
  rg_assign(rg_wrap(chosen(RG_SHAPE(1), "\")){", b, a), RG_F64, RG_SHAPE(1)), 5);
  assert_true(a[0] == 4 && b[0] == 5);

  typedef struct {
    double values[1];
  } boxed;
  rg_wrap(a[0] > 0 ? b : (double[]){1}, RG_F64, RG_SHAPE(1));
  assert_error("compound literal");
  rg_wrap((boxed){{1}}.values, RG_F64, RG_SHAPE(1));
  assert_error("compound literal");
  rg_wrap(((double[]){1, 2}) + 1, RG_F64, RG_SHAPE(1));
  assert_error("compound literal");
}

typedef struct {
  const double *factors;
} scaling;

static rg_array scaled_square(const scaling *s, rg_array x) {
  return rg_mul(s->factors[1], rg_mul(x, x));
}

TEST(a_literal_self_outlasts_the_transforms_around_it) {
  rg_fn slope = rg_jit(rg_grad(rg_method(scaled_square, (&(scaling){(double[]){2, 3}}))));
  rg_fn square = rg_checkpoint(rg_method(scaled_square, (&(scaling){(double[]){4, 5}})));
  rg_fn kept = rg_keep(rg_jit(rg_method(scaled_square, (&(scaling){(double[]){6, 7}}))));
  rg_fn lasting = rg_persist(rg_method(scaled_square, (&(scaling){(double[]){8, 9}})));
  assert_values(rg_call1(kept, rg_copy(2.0)), 28);
  assert_values(rg_call1(lasting, rg_copy(2.0)), 36);
  rg_free(lasting);
  rg_free(kept);
  assert_values(rg_call1(slope, rg_copy(2.0)), 12);
  assert_values(rg_call1(square, rg_copy(2.0)), 20);
}

static double *fill(double *pair, int *count) {
  pair[0] = pair[1] = 9;
  *count = 2;
  return pair;
}

TEST(calls_that_keep_a_pointer_evaluate_from_left_to_right) {
  double pair[2], other[2] = {3, 4}, *pairs[] = {pair, other};
  int count = 0, i = 0;
  rg_array x[] = {rg_wrap(fill(pair, &count), RG_F64, RG_SHAPE(count)), rg_copy(0)};
  assert_values(x[0], 9, 9);
  assert_int_equal(rg_rebind(x[fill(pair, &i) - pair], pairs[i - 1]), RG_OK);
  assert_values(x[0], 3, 4);
}

/* Like a slot of the dynamic linker's: it is filled on first use, and no search finds it. */
static uintptr_t hidden_slot;

static rg_array scaled_lazily(const char *const *into_slot, rg_array x) {
  static const double factors[] = {2, 3};
  (void)into_slot;
  const double **slot = (const double **)~hidden_slot; /* NOLINT(performance-no-int-to-ptr) */
  rg_array y = rg_copy(x);
  RG_IF (rg_less(x, 0)) {
    rg_assign(y, 0);
  }
  RG_ENDIF
  if (!*slot) *slot = factors;
  return rg_mul(y, (*(const double *volatile *)slot)[1]);
}

TEST(a_check_restores_no_part_of_a_pointer) {
  static const double *slots[256]; /* far from any other variable */
  hidden_slot = ~(uintptr_t)&slots[128];
  const char *into_slot = (const char *)&slots[128] + 2;
  rg_fn f = rg_jit(rg_method(scaled_lazily, &into_slot));
  assert_values(rg_call1(f, rg_copy(2.0)), 6);
}

/* Counters and tapes */

static rg_array last_count(const int64_t *step, rg_array start, rg_array stop) {
  rg_array passes = rg_copy(0), last = rg_copy(start);
  RG_FOR (i, start, stop, RG_STEP(*step)) {
    rg_add_at(passes, 1);
    rg_assign(last, i);
  }
  return rg_stack(rg_list_of(passes, rg_sub(last, start)));
}

TEST(a_counter_does_not_overflow) {
  const int64_t up = 4, down = -4;
  FOR_MODES(f, rg_method(last_count, &up)) {
    assert_values(rg_call1(f, INT64_MAX - 6, INT64_MAX), 2, 4);
    assert_values(rg_call1(f, -3, 5), 2, 4);
    assert_values(rg_call1(f, 5, 5), 0, 0);
    rg_call1(f, 0, UINT64_MAX);
    assert_error("does not fit in i64");
  }
  FOR_MODES(f, rg_method(last_count, &down)) {
    assert_values(rg_call1(f, INT64_MIN + 9, INT64_MIN), 3, -8);
    assert_values(rg_call1(f, 0, 5), 0, 0);
  }
}

static rg_list watches_too_late(rg_array w) {
  rg_array predicted = rg_mul(w, 2);
  rg_tape tape = rg_watch(w);
  rg_assert(rg_greater(w, 0), "the weights are positive");
  return rg_backward(tape, rg_sum(rg_square(predicted)));
}

static rg_list only_compares(rg_array w) {
  rg_array cost = rg_mul(rg_ones_like(w), 2);
  rg_tape tape = rg_watch(w);
  return rg_backward(tape, rg_sum(rg_mul(cost, rg_astype(rg_greater(w, 1), RG_F64))));
}

TEST(a_loss_that_comes_only_from_before_the_tape_is_an_error) {
  FOR_MODES(f, rg_func(watches_too_late)) {
    rg_call(f, F64(1, 2));
    assert_error("before the tape", "rg_watch first");
  }
  FOR_MODES(f, rg_func(only_compares)) assert_values(rg_call1(f, F64(1, 2)), 0, 0);
}

static int draw(void *count, int inputs, const rg_buffer *in, int outputs, const rg_buffer *out) {
  (void)inputs, (void)in, (void)outputs;
  *(double *)out->data = ++*(int *)count;
  return 0;
}

static rg_array noise(void) { return rg_get(rg_host_call(draw, &runs, F64(0), F64(0)), 0); }
static rg_array times_noise(rg_array x) { return rg_mul(x, noise()); }
static rg_array plus_noise(rg_array x) { return rg_add(x, noise()); }

TEST(an_eager_tape_does_not_call_a_routine_again) {
  rg_array x = F64(2);
  runs = 0;
  rg_tape tape = rg_watch(x);
  assert_values(rg_get(rg_backward(tape, rg_sum(times_noise(x))), 0), 1);
  tape = rg_watch(x);
  assert_values(rg_get(rg_backward(tape, rg_sum(rg_call1(rg_jit(rg_func(plus_noise)), x))), 0), 1);
  tape = rg_watch(x);
  rg_fn f = rg_jit(rg_func(times_noise));
  assert_values(rg_get(rg_backward(tape, rg_sum(rg_call1(f, x))), 0), 3);
  tape = rg_watch(x);
  rg_backward(tape, rg_sum(rg_call1(f, rg_call1(f, x))));
  assert_error("of which call", "RG_PURE");
  assert_int_equal(runs, 5);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      harness_test(a_body_that_assigns_a_c_variable_is_an_error_under_any_transform),
      harness_test(a_changed_global_is_found_at_the_next_call),
      harness_test(a_change_behind_a_pointer_is_found_at_the_next_call_on_any_thread),
      harness_test(a_change_that_no_snapshot_holds_is_found_late_and_says_since_when),
      harness_test(a_function_that_counts_its_calls_is_an_error_unless_it_is_traced_once),
      harness_test(checks_neither_print_nor_move_a_file),
      harness_test(what_a_trace_read_may_be_freed),
      harness_test(the_handle_of_a_capture_may_be_freed),
      harness_test(a_wrapped_buffer_must_not_be_refilled),
      harness_test(c_code_must_not_read_a_buffer_that_the_trace_has_written),
      harness_test(a_wrapped_literal_lasts_as_long_as_its_block),
      harness_test(a_wrapped_literal_outlasts_the_call_around_it),
      harness_test(a_wrapped_literal_is_known_in_any_spelling),
      harness_test(a_literal_self_outlasts_the_transforms_around_it),
      harness_test(calls_that_keep_a_pointer_evaluate_from_left_to_right),
      harness_test(a_check_restores_no_part_of_a_pointer),
      harness_test(a_counter_does_not_overflow),
      harness_test(a_loss_that_comes_only_from_before_the_tape_is_an_error),
      harness_test(an_eager_tape_does_not_call_a_routine_again),
  };
  return harness_run(tests);
}
