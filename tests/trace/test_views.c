/* Views, writes and bounds. test_model.c tries their combinations. */
#include "trace/harness.h"

#include <string.h>

static void fill_column(rg_array x) {
  rg_assign(rg_at(rg_reshape(x, RG_SHAPE(3, 2)), RG_ALL, 1), F64(7, 8, 9));
}

static void fill_flat_transpose(rg_array x) {
  rg_assign(rg_at(rg_reshape(rg_transpose(x), RG_SHAPE(-1)), RG_RANGE(1, 4)), -1);
}

static void shift_right(rg_array x) {
  rg_assign(rg_at(x, RG_RANGE(1, RG_END)), rg_at(x, RG_RANGE(0, -1)));
}

TEST(a_write_through_a_view_is_seen_by_its_parent) {
  FOR_MODES(f, rg_func(fill_column)) {
    rg_array x = rg_zeros(RG_F64, RG_SHAPE(6));
    rg_call(f, x);
    assert_values(x, 0, 7, 0, 8, 0, 9);
  }
  FOR_MODES(f, rg_func(fill_flat_transpose)) {
    rg_array x = harness_counting(RG_SHAPE(2, 3));
    rg_call(f, x);
    assert_values(x, 0, -1, 2, -1, -1, 5);
  }
  FOR_MODES(f, rg_func(shift_right)) {
    rg_array x = F64(1, 2, 3, 4);
    rg_call(f, x);
    assert_values(x, 1, 1, 2, 3);
  }
}

static rg_list index_like_numpy(rg_array x, rg_array i) {
  return rg_list_of(rg_at(x, -1, RG_RANGE(-1, RG_END, -2), RG_NEW_AXIS, RG_RANGE(1, 99, 2)),
                    rg_at(x, RG_ELLIPSIS, i), rg_at(x, 1, RG_ALL, i),
                    rg_at(x, RG_ALL, rg_reshape(i, RG_SHAPE(2, 1)), i), rg_at(x, RG_RANGE(1, 1)));
}

static void assert_shape(rg_array x, rg_shape expected) {
  const rg_shape found = rg_shape_of(x);
  assert_int_equal(found.rank, expected.rank);
  assert_memory_equal(found.dims, expected.dims, found.rank * sizeof *found.dims);
}

TEST(indices_follow_numpy) {
  FOR_MODES(f, rg_func(index_like_numpy)) {
    rg_list out = rg_call(f, harness_counting(RG_SHAPE(2, 3, 4)), I32(2, -3));
    assert_values(rg_get(out, 0), 21, 23, 13, 15);
    assert_shape(rg_get(out, 0), RG_SHAPE(2, 1, 2));
    assert_values(rg_get(out, 1), 2, 1, 6, 5, 10, 9, 14, 13, 18, 17, 22, 21);
    assert_values(rg_get(out, 2), 14, 18, 22, 13, 17, 21);
    assert_shape(rg_get(out, 2), RG_SHAPE(2, 3));
    assert_values(rg_get(out, 3), 10, 9, 2, 1, 22, 21, 14, 13);
    assert_shape(rg_get(out, 4), RG_SHAPE(0, 3, 4));
  }
}

static void write_after_moving(rg_array x, rg_array i) {
  rg_array view = rg_at(x, i);
  rg_add_at(i, 1);
  rg_assign(view, 9);
}

TEST(a_view_keeps_its_indices_as_they_were) {
  FOR_MODES(f, rg_func(write_after_moving)) {
    rg_array x = F64(0, 0, 0, 0);
    rg_call(f, x, rg_copy(0));
    rg_call(f, x, I32(2));
    assert_values(x, 9, 0, 9, 0);
  }
}

static void count_and_set(rg_array counts, rg_array last, rg_array bins) {
  rg_add_at(rg_at(counts, bins), 1);
  rg_assign(rg_at(last, bins), F64(5, 6, 5, 5));
}

static void set_first(rg_array x) { rg_assign(rg_at(x, 0), 9); }

TEST(repeated_indices_accumulate_or_one_wins) {
  FOR_MODES(f, rg_func(count_and_set)) {
    rg_array counts = I32(0, 0, 0), last = F64(0, 0, 0), bins = I32(2, 0, 2, 2);
    rg_call(f, counts, last, bins);
    assert_values(counts, 1, 0, 3);
    assert_values(last, 6, 0, 5);
    const char *text = rg_hlo(f, counts, last, bins);
    assert_int_equal(harness_occurrences(text, "\"stablehlo.scatter\""), 2);
    assert_int_equal(harness_occurrences(text, "while"), 0);
  }
  FOR_MODES(f, rg_func(set_first)) {
    rg_array x = F64(1, 2);
    rg_call(f, rg_at(x, I32(0, 0, 1)));
    assert_values(x, 9, 2);
  }
}

static void write_by_masks(rg_array x, rg_array values) {
  rg_assign(rg_at(x, rg_greater(x, 3)), values);
  rg_add_at(rg_at(x, RG_ALL, rg_less(rg_at(x, 0), 1)), 100);
}

static rg_array read_by_mask(rg_array x) { return rg_sum(rg_at(x, rg_greater(x, 3))); }

TEST(a_mask_is_written_and_read_through) {
  FOR_MODES(f, rg_func(write_by_masks)) {
    rg_array x = harness_counting(RG_SHAPE(2, 3)), y = rg_copy(x), z = rg_copy(x);
    rg_call(f, x, -1);
    assert_values(x, 100, 1, 2, 103, -1, -1);
    rg_call(f, y, F64(7, 8));
    assert_values(y, 100, 1, 2, 103, 7, 8);
    rg_call(f, z, F64(7, 8, 9));
    assert_error("rg_assign");
    assert_false(rg_is_valid(z));
  }
  FOR_MODES(f, rg_func(read_by_mask)) { assert_values(rg_call1(f, F64(1, 5, 6)), 11); }
}

enum { FIRST_INDEX_LINE = __LINE__ + 3 };

static rg_array read_two(rg_array x, rg_array i, rg_array k) {
  rg_array first = rg_at(x, i);
  rg_array second = rg_at(x, RG_SLICE(k, 2));
  rg_assign(first, rg_sum(second));
  return first;
}

static rg_array read_unchecked(rg_array x, rg_array i) { return rg_at(x, i, RG_UNCHECKED); }
static rg_array read_fourth(rg_array x) { return rg_at(x, 3); }
static rg_array read_listed(rg_array x) {
  return rg_at(x, rg_from(((int[]){0, 7}), RG_I32, RG_SHAPE(2)));
}

TEST(an_index_out_of_range_is_an_error_with_its_line) {
  FOR_MODES(f, rg_func(read_two)) {
    assert_values(rg_call1(f, F64(1, 2, 3), -3, 1), 5);
    rg_call(f, F64(1, 2, 3), -4, 2);
    assert_error(harness_line(FIRST_INDEX_LINE), "rg_at",
                 "index -4 is out of range for an axis of size 3");
    rg_array x = F64(1, 2, 3);
    rg_call(f, x, 0, 2);
    assert_error(harness_line(FIRST_INDEX_LINE + 1), "a slice of 2 from 2");
    assert_false(rg_is_valid(x));
    rg_call(f, F64(1, 2, 3), I32(0, 3), 0);
    assert_error("index 3");
  }
  FOR_MODES(f, rg_func(read_unchecked)) assert_values(rg_call1(f, F64(1, 2, 3), I32(9, -9)), 3, 1);
  assert_values(rg_call1(rg_jit(rg_func(read_two), RG_UNCHECKED), F64(1, 2, 3), 9, 9), 5);
  assert_int_equal(rg_compile(rg_jit(rg_func(read_fourth)), F64(1, 2, 3)), RG_INVALID);
  assert_error("index 3");
  assert_int_equal(rg_compile(rg_jit(rg_func(read_listed)), F64(1, 2, 3)), RG_INVALID);
  assert_error("index 7");
}

static rg_array relaxes(rg_array u, rg_array steps) {
  RG_FOR (t, 0, steps) {
    RG_IF (rg_greater(t, 0)) {
      rg_add_at(rg_at(u, 1, t), rg_at(u, 0, rg_sub(t, 1), RG_RANGE(-1, RG_END, -1)));
    }
    RG_ENDIF
    rg_add_at(rg_at(u, I32(0), RG_ALL, I32(2)), t);
  }
  rg_assign(rg_at(u, RG_ALL, 0, RG_RANGE(0, RG_END, 2)), -1);
  return rg_sum(u, RG_AXIS(1));
}

TEST(one_program_serves_every_order_of_the_axes_whichever_comes_first) {
  const rg_array expected = harness_counting(RG_SHAPE(2, 3, 4));
  const rg_array sums = relaxes(expected, rg_copy(3));
  double memory[4][48] = {{0}};
  const rg_array layouts[] = {
      rg_wrap(memory[0], RG_F64, RG_SHAPE(2, 3, 4), RG_COL_MAJOR),
      rg_wrap(memory[1], RG_F64, RG_SHAPE(2, 3, 4), RG_STRIDES(4, 8, 1)),
      rg_wrap(memory[2] + 3, RG_F64, RG_SHAPE(2, 3, 4), RG_STRIDES(4, -1, 12)),
      rg_wrap(memory[3], RG_F64, RG_SHAPE(2, 3, 4))};
  for (int first = 0; first < 4; first++) {
    const rg_fn f = rg_jit(rg_func(relaxes));
    for (int i = 0; i < 4; i++) {
      const rg_array u = layouts[(first + i) % 4];
      rg_assign(u, harness_counting(RG_SHAPE(2, 3, 4)));
      assert_values(rg_all(rg_equal(rg_call1(f, u, 3), sums)), 1);
      assert_values(rg_all(rg_equal(u, expected)), 1);
    }
    assert_int_equal(rg_compile_count(f), 1);
  }
}

TEST(bad_views_are_errors) {
  rg_array x = harness_counting(RG_SHAPE(2, 3));
  rg_at(x, 0, 0, 0);
  assert_error("too many indices");
  rg_at(x, 0.5);
  assert_error("integer");
  rg_at(x, F64(0));
  assert_error("integer", "f64[1]");
  rg_at(x, RG_RANGE(0, 2, 0));
  assert_error("step");
  rg_at(x, I32(0, 1), I32(0, 1, 2));
  assert_error("do not broadcast");
  rg_at(x, rg_less(F64(1, 2, 3), 2));
  assert_error("mask bool[3]", "f64[2,3]");
  rg_reshape(x, RG_SHAPE(4, -1));
  assert_error("cannot view f64[2,3]");
  rg_transpose(x, RG_AXES(0, 0));
  assert_error("twice");
}

static rg_array sum_by_elements(const bool *quiet, rg_array x) {
  rg_array total = rg_zeros(RG_F64, RG_SHAPE());
  for (int i = 0; i < rg_dim(x, 0); i++)
    rg_add_at(total, *quiet ? rg_at(x, i, RG_ALLOW_SCALAR) : rg_at(x, i));
  return total;
}

TEST(reading_a_large_array_by_elements_warns_once) {
  rg_array x = harness_counting(RG_SHAPE(600));
  const bool loud = false, quiet = true;
  rg_call(rg_method(sum_by_elements, &loud), x);
  rg_hlo(rg_method(sum_by_elements, &quiet), x, RG_UNOPTIMIZED);
  rg_hlo(rg_jit(rg_method(sum_by_elements, &loud), RG_ALLOW_SCALAR), x, RG_UNOPTIMIZED);
  rg_hlo(rg_method(sum_by_elements, &loud), F64(1, 2, 3));
  assert_int_equal(harness_warnings, 0);
  assert_values(rg_call1(rg_jit(rg_method(sum_by_elements, &loud)), x), 300 * 599);
  assert_int_equal(harness_warnings, 1);
  assert_non_null(strstr(harness_warning, "RG_FOR"));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      harness_test(a_write_through_a_view_is_seen_by_its_parent),
      harness_test(indices_follow_numpy),
      harness_test(a_view_keeps_its_indices_as_they_were),
      harness_test(repeated_indices_accumulate_or_one_wins),
      harness_test(a_mask_is_written_and_read_through),
      harness_test(an_index_out_of_range_is_an_error_with_its_line),
      harness_test(one_program_serves_every_order_of_the_axes_whichever_comes_first),
      harness_test(bad_views_are_errors),
      harness_test(reading_a_large_array_by_elements_warns_once),
  };
  return harness_run(tests);
}
