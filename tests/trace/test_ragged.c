/* Ragged arrays, against loops over their rows. */
#include "trace/harness.h"

#include "pjrt/plugin.h"

#include <math.h>
#include <string.h>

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

static rg_array sum_of_cumsums(rg_array row) {
  return rg_add(rg_sum(rg_cumsum(row)), rg_mul(0, rg_take_or(row, rg_argmin(row), 0)));
}
static rg_array total_of_cumsums(rg_array ragged) {
  return rg_sum(rg_map_rows1(rg_func(sum_of_cumsums), ragged));
}

static rg_list three_scans(rg_array row) {
  return rg_list_of(rg_cumprod(row), rg_cummax(row), rg_div(1, rg_cumsum(rg_mul(row, 0))));
}

TEST(a_scan_of_short_rows_takes_nothing_from_their_neighbours) {
  rg_array values = rg_tile(F64(-2, -3), RG_SHAPE(2100));
  rg_list scans =
      rg_map_rows(rg_func(three_scans), rg_ragged(values, rg_arange(RG_I32, 0, 4201, RG_STEP(2))));
  const rg_array expected[] = {F64(-2, 6), F64(-2), F64(-INFINITY)};
  for (int i = 0; i < 3; i++) {
    rg_array rows = rg_reshape(rg_ragged_values(rg_get(scans, i)), RG_SHAPE(-1, 2));
    assert_values(rg_all(rg_equal(rows, expected[i])), 1);
  }
}

TEST(many_rows_scan_and_search_as_a_loop_does_whether_short_or_long) {
  enum { ROWS = 800, MOST = 17 * ROWS };
  static float values[MOST], expected[2][MOST], found[MOST];
  const rg_fn of_row = rg_func(cumsum), gradient = rg_jit(rg_grad(rg_func(total_of_cumsums)));
  for (int longest = 16; longest <= 17; longest++) {
    int offsets[ROWS + 1] = {0};
    int64_t least[ROWS];
    uint64_t seed = 5;
    for (int row = 0; row < ROWS; row++) {
      offsets[row + 1] = offsets[row] + (int)test_random_between(&seed, 0, longest);
      least[row] = -1;
      for (int i = offsets[row]; i < offsets[row + 1]; i++) {
        values[i] = (float)test_random_between(&seed, -9, 9) / 7;
        if (least[row] < 0 || values[i] < values[offsets[row] + least[row]])
          least[row] = i - offsets[row];
        expected[0][i] = i > offsets[row] ? expected[0][i - 1] + values[i] : values[i];
        expected[1][i] = (float)(offsets[row + 1] - i);
      }
    }
    rg_array ragged = rg_ragged(rg_wrap(values, RG_F32, RG_SHAPE(offsets[ROWS])),
                                rg_wrap(offsets, RG_I32, RG_SHAPE(ROWS + 1)));
    assert_values(rg_all(rg_equal(rg_map_rows1(rg_func(argmin), ragged),
                                  rg_from(least, RG_I64, RG_SHAPE(ROWS)))),
                  1);
    const rg_array results[] = {rg_map_rows1(of_row, ragged), rg_call1(gradient, ragged)};
    for (int i = 0; i < 2; i++) {
      assert_int_equal(rg_read(rg_ragged_values(results[i]), found, offsets[ROWS] * sizeof *found),
                       RG_OK);
      /* A GPU scans in parallel, and so adds in another order. */
      for (int k = 0; harness_on_cuda && k < offsets[ROWS]; k++)
        assert_float_equal(found[k], expected[i][k], 1e-5);
      if (!harness_on_cuda) assert_memory_equal(found, expected[i], offsets[ROWS] * sizeof *found);
    }
  }
}

TEST(the_sums_of_a_long_row_do_not_drift) {
  enum { LENGTH = 20000 };
  const rg_array tenths = rg_tile(F32(0.1), RG_SHAPE(LENGTH));
  const rg_array sums = rg_map_rows1(rg_func(cumsum), rg_ragged(tenths, I32(0, LENGTH)));
  assert_values(rg_at(rg_ragged_values(sums), -1), LENGTH * 0.1);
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

/* Functions of a row, against the same on each row by itself */

static const int starts[] = {0, 3, 3, 4, 9, 11, 11, 18};
enum { UNEVEN = sizeof starts / sizeof *starts - 1 };

static rg_array row_of(rg_array x, int row) {
  rg_array offsets = rg_ragged_offsets(x);
  return rg_at(rg_ragged_values(x),
               RG_RANGE(rg_item(rg_at(offsets, row)), rg_item(rg_at(offsets, row + 1))));
}

static rg_array uneven_rows(void) {
  return rg_ragged(rg_add(rg_sin(harness_counting(RG_SHAPE(starts[UNEVEN]))), 1.5),
                   rg_from(starts, RG_I32, RG_SHAPE(UNEVEN + 1)));
}

static void assert_same(rg_array found, rg_array expected) {
  double numbers[16];
  assert_int_equal(
      rg_read(rg_astype(expected, RG_F64), numbers, rg_size(expected) * sizeof *numbers), RG_OK);
  harness_assert_values(found, numbers, rg_size(expected), __FILE__, __LINE__);
}

/* The first `ragged` results are. */
static void assert_as_for_each_row(rg_fn f, int ragged) {
  const rg_array x = uneven_rows();
  const rg_list all = rg_call(rg_jit(rg_method(mapped, &f)), x);
  assert_string_equal(rg_error_message(), "");
  for (int row = 0; row < UNEVEN; row++) {
    const rg_list one = rg_call(f, row_of(x, row));
    for (int i = 0; i < rg_count(one); i++)
      assert_same(i < ragged ? row_of(rg_get(all, i), row) : rg_at(rg_get(all, i), row),
                  rg_get(one, i));
  }
}

static rg_list ranges(uint64_t *seed, rg_array row) {
  rg_array picked[6];
  for (int i = 0; i < 6; i++) {
    const int64_t bounds[] = {RG_END, INT64_MIN, -4, -2, -1, 0, 1, 2, 5},
                  steps[] = {1, 1, 2, -1, -3};
    uint64_t own = *seed + i;
    picked[i] = row;
    for (int times = 0; times <= i % 2; times++) {
      const int64_t start = bounds[test_random_between(&own, 1, 8)],
                    stop = bounds[test_random_between(&own, 0, 8)];
      picked[i] = rg_at(picked[i], RG_RANGE(start, stop, steps[test_random_between(&own, 0, 4)]));
    }
  }
  return rg_list_of(picked[0], picked[1], picked[2], picked[3], picked[4], picked[5]);
}

static rg_list neighbours(rg_array row) {
  rg_array later = rg_at(row, RG_RANGE(1, RG_END)), earlier = rg_at(row, RG_RANGE(0, -1));
  rg_array marked = rg_copy(row), odd = rg_at(marked, RG_RANGE(1, RG_END, 2));
  rg_assign(rg_at(marked, RG_RANGE(1, RG_END)), earlier);
  rg_add_at(odd, 10);
  return rg_list_of(rg_add(rg_mul(later, earlier), rg_diff(row)),
                    rg_add(rg_diff(row, RG_ORDER(2)), rg_at(row, RG_RANGE(1, -1))),
                    rg_sub(row, rg_flip(row)), rg_at(rg_flip(rg_sort(row)), RG_RANGE(0, 2)),
                    rg_diff(rg_at(row, rg_greater(row, 1))), marked, odd,
                    rg_take_or(rg_flip(row), 0, -1));
}

static rg_list masks(rg_array row) {
  rg_array capped = rg_copy(row), large = rg_at(capped, rg_greater(row, 2));
  rg_assign(rg_at(capped, rg_less(row, 1)), 1);
  rg_assign(large, rg_flip(large));
  return rg_list_of(
      capped, rg_sub(large, rg_at(row, rg_greater(row, 2))),
      rg_take_along_axis(row, rg_argsort(row)), rg_stack(row, capped, RG_AXIS(1)),
      rg_sum(rg_one_hot(RG_I32, rg_astype(row, RG_I32), 3, RG_SKIP_OUT_OF_RANGE), RG_AXIS(0)));
}

static rg_list middles(rg_array row) { return rg_list_of(rg_median(row), rg_quantile(row, 1)); }

TEST(rows_take_ranges_writes_differences_and_quantiles) {
  assert_as_for_each_row(rg_func(neighbours), 7);
  if (harness_on_xla) return; /* it takes long to compile */
  for (uint64_t seed = 0; seed < (harness_on_interp ? 120 : 6); seed += 6)
    assert_as_for_each_row(rg_method(ranges, &seed), 6);
  assert_as_for_each_row(rg_func(masks), 4);
  rg_list out = rg_map_rows(rg_func(middles),
                            rg_ragged(F64(3, 1, 2, 5, NAN, 1, 4, 9), I32(0, 3, 3, 4, 6, 8)));
  assert_values(rg_get(out, 0), 2, NAN, 5, NAN, 6.5);
  assert_values(rg_get(out, 1), 3, NAN, 5, NAN, 9);
}

static rg_list loops(rg_array row) {
  rg_array smooth = rg_copy(row), shrunk = rg_copy(row), total = rg_copy(0.0),
           halvings = rg_copy(0);
  RG_FOR (i, 1, rg_length(row)) {
    rg_assign(rg_at(smooth, i), rg_add(rg_mul(0.5, rg_at(smooth, rg_sub(i, 1))), rg_at(row, i)));
  }
  RG_FOR (i, 0, 3) {
    rg_add_at(total, rg_sum(rg_diff(rg_at(row, rg_greater(row, i)))));
  }
  RG_WHILE (rg_greater(rg_sum(shrunk), 1)) {
    rg_assign(shrunk, rg_mul(shrunk, 0.5));
  }
  rg_array left = rg_sum(row);
  RG_IF (rg_greater(left, 0)) {
    RG_WHILE (rg_less(left, 20)) { /* it would never end for an empty row */
      rg_assign(left, rg_mul(left, 2));
      rg_add_at(halvings, 1);
    }
  }
  RG_ENDIF
  return rg_list_of(smooth, shrunk, total, halvings);
}

static rg_array horner(rg_array row) {
  rg_array total = rg_sum(rg_mul(rg_diff(row), rg_flip(rg_diff(row))));
  RG_FOR (i, 0, rg_length(row)) {
    rg_assign(total, rg_add(rg_mul(total, 0.5), rg_log(rg_at(row, i))));
  }
  return total;
}

static rg_array total_of_horner(rg_array x) { return rg_sum(rg_map_rows1(rg_func(horner), x)); }

TEST(rows_take_loops_of_their_own_lengths) {
  assert_as_for_each_row(rg_func(loops), 2);
  if (harness_on_xla) return; /* it takes long to compile */
  const rg_array x = uneven_rows(), gradient = rg_call1(rg_grad(rg_func(total_of_horner)), x);
  for (int row = 0; row < 4; row += 3)
    assert_same(row_of(gradient, row), rg_call1(rg_grad(rg_func(horner)), row_of(x, row)));
}

static rg_array second(rg_array row) { return rg_at(row, 1); }
static rg_array asks_length(rg_array row) { return rg_div(rg_sum(row), rg_dim(row, 0)); }
static rg_array uneven(rg_array row) { return rg_add(row, rg_at(row, RG_RANGE(1, RG_END))); }
static rg_array pairs(rg_array x, rg_array y) { return rg_add(x, y); }

static void prints(rg_array row) {
  RG_FOR (i, 0, rg_length(row)) {
    rg_print(rg_at(row, i));
  }
}

TEST(misuse_is_an_error) {
  weight = rg_copy(1.0);
  rg_ragged(F64(1, 2), I32(0, 3, 2));
  assert_error("offsets must rise");
  rg_call(rg_jit(rg_func(score_of_parts)), F64(1, 2), I32(0, 1));
  assert_error("rg_ragged", "offsets must rise");
  rg_transpose(example());
  assert_error("ragged", "rg_map_rows");
  rg_map_rows(rg_func(second), example());
  assert_error("rg_at", "index 1 is out of range for its row");
  rg_map_rows(rg_func(asks_length), example());
  assert_error("rg_length");
  rg_map_rows(rg_func(uneven), example());
  assert_error("rg_add", "the one that it goes with has another number");
  rg_map_rows(rg_func(prints), example());
  assert_error("row of unknown length", "loop");
  rg_map_rows(rg_func(pairs), example(), F64(1, 2));
  assert_error("has 2 rows", "has 3");
  rg_map_rows(rg_func(pairs), example(), rg_ragged(F64(1, 2, 3), I32(0, 1, 2, 3)));
  assert_error("rg_add", "a row has 1 elements");
}

/* The unknown length as a size */

static rg_array example_points(void) {
  return rg_ragged(harness_counting(RG_SHAPE(3, 2)), I32(0, 1, 3));
}

static rg_array reshaped(const rg_shape *shape, rg_array row) {
  return rg_reshape(rg_ravel(row), *shape);
}

TEST(a_reshape_carries_the_length_through_its_minus_one) {
  rg_shape shape = RG_SHAPE(-1, 1, 2);
  const rg_array kept = rg_map_rows1(rg_method(reshaped, &shape), example_points());
  assert_int_equal(rg_ndim(rg_ragged_values(kept)), 3);
  assert_values(rg_ragged_values(kept), 0, 1, 2, 3, 4, 5);
}

static rg_list flattened(rg_array row) {
  rg_array all = rg_ravel(row), copy = rg_copy(row);
  rg_assign(rg_at(rg_ravel(copy), RG_RANGE(1, 3)), rg_length(all));
  return rg_list_of(rg_cumsum(row), copy);
}

TEST(a_flattened_row_is_a_row) {
  const rg_list out = rg_map_rows(rg_func(flattened), example_points());
  assert_values(rg_ragged_values(rg_get(out, 0)), 0, 1, 2, 5, 9, 14);
  assert_values(rg_ragged_values(rg_get(out, 1)), 0, 2, 2, 4, 4, 5);
}

static rg_array mean_square(rg_array x) { return rg_mean(rg_mul(x, x)); }
static rg_array slopes(rg_array row) { return rg_call1(rg_grad(rg_func(mean_square)), row); }
static rg_array mean_squares(rg_array points) {
  return rg_call1(rg_vmap(rg_func(mean_square), RG_IN_AXES(1)), points);
}

TEST(a_transform_inside_a_row_sees_the_length_of_each) {
  assert_values(rg_ragged_values(rg_map_rows1(rg_func(slopes), example())), 2, 2 / 3.0, 4 / 3.0, 10,
                2, 2, 0, 4.5);
  assert_values(rg_map_rows1(rg_func(mean_squares), example_points()), 0, 1, 10, 17);
}

static rg_array cuts_in_a_branch(rg_array x) {
  rg_array total = rg_sum(x);
  RG_IF (rg_greater(total, 5)) {
    rg_assign(total, rg_sum(rg_exp(rg_at(x, RG_RANGE(1, RG_END)))));
  }
  RG_ENDIF
  return rg_log(total);
}

TEST(a_gradient_inside_a_row_passes_a_cut_out_of_its_branch) {
  assert_as_for_each_row(rg_grad(rg_func(cuts_in_a_branch)), 1);
}

static rg_array held_row;
static rg_array gives_held_row(rg_array entry) { return rg_ndim(entry) ? entry : held_row; }

static rg_array written(rg_array target, rg_array view, rg_array source) {
  rg_assign(view, source);
  return target;
}

/* What a row of points, f64[?,2], must refuse, and a part of the message. */
#define SHAPE_MISTAKES(X)                                                                          \
  X(rg_add(row, three), "f64[?,2] and f64[3] do not broadcast")                                    \
  X(rg_add(rg_ravel(row), three), "f64[2*?] and f64[3] do not broadcast")                          \
  X(rg_reshape(row, RG_SHAPE(6)), "must multiply to 2*?")                                          \
  X(rg_reshape(row, RG_SHAPE(-1, 4)), "cannot view f64[?,2]")                                      \
  X(rg_mul(three, rg_dim(rg_ravel(row), 0)), "the length of a row is not known")                   \
  X(rg_matmul(three, row), "f64[?,2]")                                                             \
  X(rg_stack(row, three), "f64[?,2]")                                                              \
  X(rg_call1(rg_grad(rg_func(product)), row), "axis of unknown length")                            \
  X(rg_call1(rg_vmap(rg_func(pairs)), row, three), "f64[?,2], has ? lanes")                        \
  X(rg_map_rows1(rg_func(pairs), row, three), "and another has ?")                                 \
  X((held_row = row, rg_map_rows1(rg_func(gives_held_row), three)), "put the row's axis first")    \
  X(written(three, three, row), "cannot write f64[?,2] to f64[3]")                                 \
  X(written(three, rg_at(three, rg_greater(three, 0)), rg_at(row, RG_ALL, 0)), "the mask picks 3")

static rg_array product(rg_array x) { return rg_prod(x); }

static rg_array mistake(const int *wanted, rg_array row) {
  const rg_array three = rg_ones(RG_F64, RG_SHAPE(3));
  int number = 0;
#define MAKE(call, message)                                                                        \
  if (number++ == *wanted) return call;
  SHAPE_MISTAKES(MAKE)
  return row;
}

TEST(no_message_shows_a_number_for_the_length_of_a_row) {
#define MESSAGE(call, message) message,
  static const char *const messages[] = {SHAPE_MISTAKES(MESSAGE)};
  for (int i = 0; i < (int)(sizeof messages / sizeof *messages); i++) {
    rg_map_rows(rg_method(mistake, &i), example_points());
    for (const char *at = strstr(rg_error_message(), "error:"); at && *at; at++)
      assert_true(strspn(at, "0123456789") < 6);
    assert_error(messages[i]);
  }
}

static rg_array climbs_for_ever(rg_array row) {
  rg_array steps = rg_copy(0.0);
  RG_IF (rg_greater(rg_length(row), 100)) {
    RG_WHILE (rg_greater_equal(steps, 0)) {
      rg_add_at(steps, 1);
    }
  }
  RG_ENDIF
  return steps;
}

TEST(a_loop_that_no_row_reaches_does_not_run) {
  assert_values(rg_map_rows1(rg_func(climbs_for_ever), example()), 0, 0, 0);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      harness_test(other_lengths_do_not_recompile),
      harness_test(a_scan_of_short_rows_takes_nothing_from_their_neighbours),
      harness_test(many_rows_scan_and_search_as_a_loop_does_whether_short_or_long),
      harness_test(the_sums_of_a_long_row_do_not_drift),
      harness_test(rows_take_reductions_cuts_sorts_and_indexing),
      harness_test(the_values_may_have_more_axes),
      harness_test(gradients_pass_through_rows_and_ignore_the_padding),
      harness_test(rows_take_ranges_writes_differences_and_quantiles),
      harness_test(rows_take_loops_of_their_own_lengths),
      harness_test(misuse_is_an_error),
      harness_test(a_reshape_carries_the_length_through_its_minus_one),
      harness_test(a_flattened_row_is_a_row),
      harness_test(a_transform_inside_a_row_sees_the_length_of_each),
      harness_test(a_gradient_inside_a_row_passes_a_cut_out_of_its_branch),
      harness_test(no_message_shows_a_number_for_the_length_of_a_row),
      harness_test(a_loop_that_no_row_reaches_does_not_run),
  };
  test_hasten_xla();
  return harness_run(tests);
}
