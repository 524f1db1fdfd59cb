/* Ragged arrays, against loops over their rows. */
#include "trace/harness.h"

#include <math.h>

static rg_array example(void) { return rg_ragged(F64(3, 1, 2, 5, 4, 4, 0, 9), I32(0, 3, 4, 8)); }

static rg_list mapped(const rg_fn *f, rg_list columns) { return rg_map_rows(*f, columns); }

/* Loops over rg_map_rows of the C function, as it is and compiled. */
#define FOR_MAPPED(f, function)                                                                    \
  const rg_fn function##_of_row = rg_func(function);                                               \
  FOR_MODES(f, rg_method(mapped, &function##_of_row))

static rg_array argmin(rg_array row) { return rg_argmin(row); }
static rg_array cumsum(rg_array row) { return rg_cumsum(row); }

TEST(other_lengths_do_not_recompile) {
  FOR_MAPPED(f, argmin) {
    assert_values(rg_call1(f, example()), 1, 0, 2);
    assert_values(rg_call1(f, rg_ragged(F64(7, INFINITY, 6, NAN, 1), I32(0, 0, 2, 5))), -1, 0, 1);
    if (mode) assert_int_equal(rg_compile_count(f), 1);
    assert_values(
        rg_call1(f, rg_ragged(harness_counting(RG_SHAPE(1000)), I32(0, 1000, 1000, 1000))), 0, -1,
        -1);
  }
  FOR_MAPPED(g, cumsum) {
    rg_array sums = rg_call1(g, example());
    assert_values(rg_ragged_values(sums), 3, 4, 6, 5, 4, 8, 8, 17);
    assert_values(rg_ragged_offsets(sums), 0, 3, 4, 8);
    assert_values(rg_call1(g, harness_counting(RG_SHAPE(2, 3))), 0, 1, 3, 3, 7, 12);
  }
  harness_capture_stdout();
  rg_print(rg_ragged(I32(1, 2, 3), I32(0, 2, 2, 3)));
  assert_string_equal(harness_captured_stdout(), "{[1 2]\n []\n [3]}\n");
}

static rg_array sum_of_cumsums(rg_array row) { return rg_sum(rg_cumsum(row)); }
static rg_array total_of_cumsums(rg_array ragged) {
  return rg_sum(rg_map_rows1(rg_func(sum_of_cumsums), ragged));
}

TEST(many_rows_scan_as_a_loop_does_whether_short_or_long) {
  enum { ROWS = 800, MOST = 17 * ROWS };
  static float values[MOST], expected[2][MOST], found[MOST];
  const rg_fn of_row = rg_func(cumsum), gradient = rg_jit(rg_grad(rg_func(total_of_cumsums)));
  for (int longest = 16; longest <= 17; longest++) {
    int offsets[ROWS + 1] = {0};
    uint64_t seed = 5;
    for (int row = 0; row < ROWS; row++) {
      offsets[row + 1] = offsets[row] + (int)test_random_between(&seed, 0, longest);
      for (int i = offsets[row]; i < offsets[row + 1]; i++) {
        values[i] = (float)test_random_uniform(&seed, -1, 1);
        expected[0][i] = i > offsets[row] ? expected[0][i - 1] + values[i] : values[i];
        expected[1][i] = (float)(offsets[row + 1] - i);
      }
    }
    rg_array ragged = rg_ragged(rg_wrap(values, RG_F32, RG_SHAPE(offsets[ROWS])),
                                rg_wrap(offsets, RG_I32, RG_SHAPE(ROWS + 1)));
    const rg_array results[] = {rg_map_rows1(of_row, ragged), rg_call1(gradient, ragged)};
    for (int i = 0; i < 2; i++) {
      assert_int_equal(rg_read(rg_ragged_values(results[i]), found, offsets[ROWS] * sizeof *found),
                       RG_OK);
      assert_memory_equal(found, expected[i], offsets[ROWS] * sizeof *found);
    }
  }
}

static rg_list analyse(rg_array pt, rg_array eta, rg_array threshold) {
  rg_array passes = rg_greater(pt, threshold), kept = rg_at(pt, passes);
  rg_array last = rg_copy(-1.0);
  RG_IF (rg_greater(rg_length(pt), 0)) {
    rg_assign(last, rg_at(pt, -1));
  }
  RG_ENDIF
  return rg_list_of(rg_sum(pt), rg_max(pt), rg_length(kept),
                    rg_take_or(rg_at(eta, passes), rg_argmax(kept), 99), last, rg_matmul(pt, eta),
                    rg_sub(pt, rg_mean(pt)), rg_mul(kept, rg_at(eta, passes)), rg_sort(pt),
                    rg_take(eta, rg_argsort(pt)));
}

TEST(rows_take_reductions_cuts_sorts_and_indexing) {
  rg_array offsets = I32(0, 3, 3, 4, 6);
  rg_array pt = rg_ragged(F64(3, 1, 5, 2, 8, 6), offsets),
           eta = rg_ragged(F64(10, 20, 30, 40, 50, 60), offsets);
  FOR_MAPPED(f, analyse) {
    rg_list out = rg_call(f, pt, eta, F64(2, 0, 4, -1));
    assert_values(rg_get(out, 0), 9, 0, 2, 14);
    assert_values(rg_get(out, 1), 5, -INFINITY, 2, 8);
    assert_values(rg_get(out, 2), 2, 0, 0, 2);
    assert_values(rg_get(out, 3), 30, 99, 99, 50);
    assert_values(rg_get(out, 4), 5, -1, 2, 6);
    assert_values(rg_get(out, 5), 200, 0, 80, 760);
    assert_values(rg_ragged_values(rg_get(out, 6)), 0, -2, 2, 0, 1, -1);
    assert_values(rg_ragged_values(rg_get(out, 7)), 30, 150, 400, 360);
    assert_values(rg_ragged_offsets(rg_get(out, 7)), 0, 2, 2, 2, 4);
    assert_values(rg_ragged_values(rg_get(out, 8)), 1, 3, 5, 2, 6, 8);
    assert_values(rg_ragged_values(rg_get(out, 9)), 20, 10, 30, 40, 60, 50);
  }
}

static rg_list of_points(rg_array points) {
  return rg_list_of(rg_sum(points, RG_AXIS(0)), rg_sum(points), rg_at(points, RG_ALL, 1),
                    rg_at(points, 0), rg_cumsum(points, RG_AXIS(0)), rg_matmul(points, F64(1, 10)));
}

TEST(the_values_may_have_more_axes) {
  FOR_MAPPED(f, of_points) {
    rg_list out = rg_call(f, rg_ragged(harness_counting(RG_SHAPE(3, 2)), I32(0, 1, 3)));
    assert_values(rg_get(out, 0), 0, 1, 6, 8);
    assert_values(rg_get(out, 1), 1, 14);
    assert_values(rg_ragged_values(rg_get(out, 2)), 1, 3, 5);
    assert_values(rg_get(out, 3), 0, 1, 2, 3);
    assert_values(rg_ragged_values(rg_get(out, 4)), 0, 1, 2, 3, 6, 8);
    assert_values(rg_ragged_values(rg_get(out, 5)), 10, 32, 54);
  }
}

static rg_array weight;

static rg_array score(rg_array row) {
  rg_array large = rg_at(row, rg_greater(row, 3));
  return rg_add(
      rg_add(rg_sum(rg_mul(weight, rg_log(rg_add(rg_mul(row, 0), rg_cumsum(row))))), rg_max(row)),
      rg_sum(large));
}

static rg_array total_score(rg_array ragged) {
  return rg_sum(rg_map_rows1(rg_func(score), ragged));
}
static rg_array score_of_parts(rg_array values, rg_array offsets) {
  return total_score(rg_ragged(values, offsets));
}

TEST(gradients_pass_through_rows_and_ignore_the_padding) {
  weight = rg_copy(2.0);
  rg_array values = F64(1, 3, 4), offsets = I32(0, 2, 2, 3);
  FOR_MODES(f, rg_grad(rg_func(total_score)))
  assert_values(rg_ragged_values(rg_call1(f, rg_ragged(values, offsets))), 2.5, 1.5, 2.5);
  FOR_MODES(f, rg_grad(rg_func(score_of_parts)))
  assert_values(rg_call1(f, values, offsets), 2.5, 1.5, 2.5);
  rg_tape tape = rg_watch(rg_list_of(weight, values));
  rg_list gradients = rg_backward(tape, score_of_parts(values, offsets));
  assert_values(rg_get(gradients, 0), log(16));
  assert_values(rg_get(gradients, 1), 2.5, 1.5, 2.5);
}

static rg_array second(rg_array row) { return rg_at(row, 1); }
static rg_array asks_length(rg_array row) { return rg_div(rg_sum(row), rg_dim(row, 0)); }
static rg_array tail(rg_array row) { return rg_at(row, RG_RANGE(1, RG_END)); }
static rg_array pairs(rg_array x, rg_array y) { return rg_add(x, y); }
static rg_array values_of(rg_array ragged) { return rg_ragged_values(ragged); }

static rg_array loops(rg_array row) {
  rg_array total = rg_copy(0.0);
  RG_FOR (i, 0, rg_length(row)) {
    rg_add_at(total, rg_at(row, i));
  }
  return total;
}

TEST(misuse_is_an_error) {
  weight = rg_copy(1.0);
  rg_ragged(F64(1, 2), I32(0, 3, 2));
  assert_error("offsets must rise");
  rg_call(rg_jit(rg_func(score_of_parts)), F64(1, 2), I32(0, 1));
  assert_error("rg_ragged", "offsets must rise");
  rg_sum(example());
  assert_error("ragged", "rg_map_rows");
  rg_map_rows(rg_func(second), example());
  assert_error("rg_at", "index 1 is out of range for its row");
  rg_map_rows(rg_func(asks_length), example());
  assert_error("rg_length");
  rg_map_rows(rg_func(tail), example());
  assert_error("mask");
  rg_map_rows(rg_func(loops), example());
  assert_error("row of unknown length", "loop");
  rg_map_rows(rg_func(pairs), example(), F64(1, 2));
  assert_error("3 rows", "has 2");
  rg_map_rows(rg_func(pairs), example(), rg_ragged(F64(1, 2, 3), I32(0, 1, 2, 3)));
  assert_error("other offsets");
  rg_call(rg_jit(rg_func(values_of)), example());
  assert_error("not known");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      harness_test(other_lengths_do_not_recompile),
      harness_test(many_rows_scan_as_a_loop_does_whether_short_or_long),
      harness_test(rows_take_reductions_cuts_sorts_and_indexing),
      harness_test(the_values_may_have_more_axes),
      harness_test(gradients_pass_through_rows_and_ignore_the_padding),
      harness_test(misuse_is_an_error),
  };
  return harness_run(tests);
}
