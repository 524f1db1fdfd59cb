/* Functions of the rows of two collections, against plain loops and against each row by itself. */
#include "trace/harness.h"

#include "pjrt/plugin.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { ROWS = 6, JETS = 11, MUONS = 9 };
static const int jet_starts[] = {0, 3, 3, 4, 9, 11, 11}, muon_starts[] = {0, 2, 5, 5, 8, 9, 9};

static rg_array numbers(int count, double phase) {
  return rg_add(rg_sin(rg_add(rg_mul(harness_counting(RG_SHAPE(count)), 2), phase)), 1.5);
}

static rg_array in_rows(rg_array values, const int *starts) {
  return rg_ragged(values, rg_from(starts, RG_I32, RG_SHAPE(ROWS + 1)));
}

static rg_array jets(void) { return in_rows(numbers(JETS, 0), jet_starts); }
static rg_array muons(void) { return in_rows(numbers(MUONS, 1), muon_starts); }

static rg_list mapped(const rg_fn *f, rg_list columns) { return rg_map_rows(*f, columns); }

static void assert_same(rg_array found, rg_array expected) {
  double all[128];
  assert_string_equal(rg_error_message(), "");
  assert_int_equal(rg_read(rg_astype(expected, RG_F64), all, rg_size(expected) * sizeof *all),
                   RG_OK);
  harness_assert_values(found, all, rg_size(expected), __FILE__, __LINE__);
}

/* The values of a row, at any depth. */
static rg_array row_of(rg_array x, int row, int depth) {
  for (x = rg_at(x, row); depth > 1; depth--) x = rg_ragged_values(x);
  return x;
}

/* `depths` has a digit for each result: how many of its axes are ragged. */
static void assert_as_for_each_row(rg_fn f, const char *depths) {
  const rg_array x = jets(), y = muons();
  const rg_list all = rg_call(rg_jit(rg_method(mapped, &f)), x, y);
  assert_string_equal(rg_error_message(), "");
  assert_int_equal(rg_count(all), strlen(depths));
  for (int row = 0; row < ROWS; row++) {
    if (!harness_on_interp && row != 3) continue; /* each takes many compilations */
    const rg_list one = rg_call(f, rg_at(x, row), rg_at(y, row));
    for (int i = 0; depths[i]; i++)
      assert_same(row_of(rg_get(all, i), row, depths[i] - '0'), rg_get(one, i));
  }
}

/* The sum of all the results, each with a weight for every element. */
static rg_array weighted_sum(const rg_fn *f, rg_array x, rg_array y) {
  const rg_list results = rg_call(*f, x, y);
  rg_array total = rg_sum(x);
  for (int i = 0; i < rg_count(results); i++) {
    rg_array all = rg_ravel(rg_get(results, i));
    if (rg_dtype_of(all) == RG_F64)
      total = rg_add(total, rg_sum(rg_mul(all, rg_cos(rg_add(rg_local_index(all), 1.0)))));
  }
  return total;
}

static rg_array total_of_ragged(const rg_fn *f, rg_array x, rg_array y) {
  return rg_sum(rg_map_rows1(rg_method(weighted_sum, f), x, y));
}

static rg_array total_of_values(const rg_fn *f, rg_array x, rg_array y) {
  return total_of_ragged(f, in_rows(x, jet_starts), in_rows(y, muon_starts));
}

/* The ragged arguments have padding, which the differences never meet. */
static void assert_differentiates(rg_fn f) {
  const rg_fn total = rg_jit(rg_method(total_of_values, &f));
  const rg_list gradients =
      rg_call(rg_grad(rg_method(total_of_ragged, &f), RG_WRT(0, 1)), jets(), muons());
  assert_string_equal(rg_error_message(), "");
  for (int side = 0; side < 2; side++)
    for (int i = 0; i < (side ? MUONS : JETS); i++) {
      const double step = 1e-6;
      double sums[2];
      for (int k = 0; k < 2; k++) {
        rg_array values[] = {numbers(JETS, 0), numbers(MUONS, 1)};
        rg_add_at(rg_at(values[side], i), k ? step : -step);
        sums[k] = rg_item(rg_call1(total, values[0], values[1]));
      }
      const double found = rg_item(rg_at(rg_ragged_values(rg_get(gradients, side)), i));
      assert_true(fabs(found - (sums[1] - sums[0]) / (2 * step)) < 1e-5 * (1 + fabs(found)));
    }
}

static void check(rg_fn f, const char *depths) {
  assert_as_for_each_row(f, depths);
  if (!harness_on_xla && !harness_on_cuda) assert_differentiates(f);
}

/* Pairs */

static rg_list combinations(const int *k, rg_array row) {
  return *k < 0 ? rg_combinations(row, -*k, RG_WITH_REPLACEMENT) : rg_combinations(row, *k);
}

/* Adds the combinations that go on from `members` to `all`, as digits. */
static int choose(int k, bool repeats, int from, int end, double members, double *all) {
  if (!k) return *all = members, 1;
  int count = 0;
  for (int i = from; i < end; i++)
    count += choose(k - 1, repeats, i + !repeats, end, 16 * members + i, all + count);
  return count;
}

TEST(combinations_are_those_of_nested_loops) {
  const rg_array x = in_rows(harness_counting(RG_SHAPE(JETS)), jet_starts);
  for (int k = -3; k <= 6; k += harness_on_xla ? 6 : 1) {
    if (!k) continue;
    double expected[64], offsets[ROWS + 1] = {0};
    int count = 0;
    for (int row = 0; row < ROWS; row++)
      offsets[row + 1] = count +=
          choose(abs(k), k < 0, jet_starts[row], jet_starts[row + 1], 0, expected + count);
    const rg_list members = rg_map_rows(rg_method(combinations, &k), x);
    rg_array digits = rg_get(members, 0);
    for (int i = 1; i < abs(k); i++) digits = rg_add(rg_mul(digits, 16), rg_get(members, i));
    harness_assert_values(rg_ragged_values(digits), expected, count, __FILE__, __LINE__);
    harness_assert_values(rg_ragged_offsets(digits), offsets, ROWS + 1, __FILE__, __LINE__);
  }
}

static rg_array gaps(rg_array x) {
  const rg_list pairs = rg_combinations(x, 2);
  return rg_sub(rg_get(pairs, 1), rg_get(pairs, 0));
}

static rg_array gaps_of_large(rg_array x) { return gaps(rg_at(x, rg_greater(x, 1))); }

TEST(a_plain_array_has_combinations_and_products_too) {
  assert_values(gaps(F64(1, 2, 4, 8)), 1, 3, 7, 2, 6, 4);
  assert_int_equal(rg_size(gaps(F64(1))), 0);
  assert_values(rg_call1(rg_jit(rg_func(gaps), RG_VARYING("0[n]")), F64(1, 2, 4)), 1, 3, 2);
  assert_values(rg_call1(rg_jit(rg_func(gaps_of_large)), F64(2, 1, 4, 8)), 2, 6, 4);
  const rg_list product = rg_cartesian(F64(1, 2), harness_counting(RG_SHAPE(3, 2)));
  assert_values(rg_get(product, 0), 1, 1, 1, 2, 2, 2);
  assert_values(rg_get(product, 1), 0, 1, 2, 3, 4, 5, 0, 1, 2, 3, 4, 5);
  assert_values(rg_get(rg_combinations(harness_counting(RG_SHAPE(2, 3)), 2, RG_AXIS(1)), 1), 1, 2,
                2, 4, 5, 5);
  assert_values(rg_local_index(F64(7, 7, 7)), 0, 1, 2);
}

/* The padding pairs a value with itself, where the inverse distance has a pole. */
static rg_list pairs(rg_array x, rg_array y) {
  const rg_list product = rg_cartesian(x, y),
                triples = rg_combinations(rg_stack(x, rg_exp(x), RG_AXIS(1)), 3);
  rg_array inverse = rg_div(rg_sum(y), rg_sqrt(rg_square(gaps(x))));
  return rg_list_of(inverse, rg_div(rg_get(product, 0), rg_get(product, 1)),
                    rg_mul(rg_get(triples, 0), rg_get(triples, 2)), gaps_of_large(rg_concat(x, y)),
                    rg_sum(gaps(gaps(x))), rg_prod(gaps(x)));
}

TEST(pairs_of_a_row_and_of_two) { check(rg_func(pairs), "111100"); }

static rg_array outer(rg_array x, rg_array y) { return rg_sub(rg_expand_dims(x, 1), y); }

static rg_list matrices(rg_array x, rg_array y) {
  rg_array m = rg_sin(outer(x, y)), cube = rg_mul(rg_expand_dims(m, 2), x);
  return rg_list_of(m, rg_transpose(m), rg_sum(m, RG_AXIS(1)), rg_sum(m, RG_AXIS(0)), rg_sum(m),
                    rg_matmul(m, y), rg_matmul(rg_transpose(m), m), rg_sum(cube, RG_AXIS(1)),
                    rg_transpose(cube), rg_at(m, rg_greater(m, 0)));
}

static rg_list along_matrices(rg_array x, rg_array y) {
  rg_array m = rg_sin(outer(x, y)), marked = rg_copy(m), points = rg_stack(x, rg_log(x));
  rg_add_at(rg_at(marked, RG_ALL, RG_RANGE(1, RG_END)), rg_expand_dims(x, 1));
  return rg_list_of(rg_cumsum(m, RG_AXIS(0)), rg_cumsum(m, RG_AXIS(1)), rg_sort(m, RG_AXIS(0)),
                    rg_take_along_axis(m, rg_argsort(m)), rg_flip(m), marked, rg_ravel(points),
                    rg_matmul(rg_transpose(points), rg_stack(rg_sum(x), rg_sum(y))));
}

TEST(a_row_has_matrices_of_two_lengths) {
  check(rg_func(matrices), "2211012231");
  check(rg_func(along_matrices), "22222211");
}

static rg_array nearest(rg_array jet, rg_array y) {
  rg_array distances = rg_concat(rg_abs(rg_sub(y, jet)), F64(9));
  return rg_add(rg_min(distances), rg_take(distances, rg_argmin(distances)));
}

static rg_array distances_to(rg_array jet, rg_array y) { return rg_hypot(jet, y); }

static rg_array halved(rg_array jet, rg_array y) {
  rg_array left = rg_add(jet, rg_sum(y));
  RG_WHILE (rg_greater(left, 1)) {
    rg_assign(left, rg_mul(left, 0.5));
  }
  return left;
}

static rg_array sum_above(const rg_array *y, rg_array jet) {
  return rg_sum(rg_at(*y, rg_greater(*y, jet)));
}

static rg_list for_each_jet(rg_array x, rg_array y) {
  return rg_list_of(rg_call1(rg_vmap(rg_func(halved), RG_IN_AXES(0, RG_SHARED)), x, y),
                    rg_call1(rg_vmap(rg_func(distances_to), RG_IN_AXES(0, RG_SHARED)), x, y),
                    rg_call1(rg_vmap(rg_func(nearest), RG_IN_AXES(0, RG_SHARED)), x, y),
                    rg_map_rows1(rg_method(sum_above, &y), x));
}

TEST(a_row_takes_vmap_and_map_rows) { check(rg_func(for_each_jet), "1211"); }

/* The library in a row */

static rg_list searches(rg_array x, rg_array y) {
  rg_array line = rg_concat(F64(0), rg_cumsum(y)), bins = rg_astype(x, RG_I32);
  return rg_list_of(rg_searchsorted(rg_sort(y), x), rg_searchsorted(F64(1, 2), x, RG_RIGHT),
                    rg_interp(x, line, rg_sin(line)), rg_interp(x, F64(1, 2), F64(3, 5)),
                    rg_isin(bins, rg_astype(y, RG_I32)), rg_local_index(y),
                    rg_histogram(x, 3, 0, 3, RG_WEIGHTS(x)),
                    rg_take(rg_mul(F64(1, 2, 3), rg_sum(y)), bins), rg_softmax(x), rg_roll(y, 2));
}

TEST(a_row_takes_searches_tables_and_histograms) { check(rg_func(searches), "1111110111"); }

static rg_list top_two(rg_array x) { return rg_top_k(x, 2); }
static rg_array on_line(rg_array x) { return rg_interp(1.5, x, x); }

TEST(a_short_row_fills_what_it_lacks) {
  const rg_array x = rg_ragged(F64(1, 3, 3, 7), I32(0, 3, 3, 4));
  const rg_list top = rg_map_rows(rg_func(top_two), x);
  assert_values(rg_get(top, 0), 3, 3, -INFINITY, -INFINITY, 7, -INFINITY);
  assert_values(rg_get(top, 1), 1, 2, -1, -1, 0, -1);
  assert_values(rg_map_rows1(rg_func(on_line), x), 1.5, NAN, 7);
}

static rg_array noise(const rg_rng *rng, rg_array row) {
  return rg_uniform(*rng, RG_F64, RG_SHAPE(rg_varying_dim(row, 0), 2));
}

TEST(each_value_of_each_row_draws_its_own_numbers) {
  const rg_rng rng = rg_rng_new(3);
  const rg_array x =
      rg_ragged(rg_zeros(RG_F64, RG_SHAPE(2000)), rg_arange(RG_I32, 0, 2001, RG_STEP(4)));
  const rg_fn f = rg_method(noise, &rng);
  rg_map_rows1(f, rg_at(x, RG_RANGE(0, 0)));
  assert_values(rg_rng_state(rng), 3, 0);
  rg_array drawn = rg_ragged_values(rg_map_rows1(f, x));
  drawn = rg_concat(drawn, rg_ragged_values(rg_map_rows1(f, x)));
  assert_int_equal(rg_size(rg_unique_values(drawn)), 8000);
  assert_true(fabs(rg_item(rg_mean(drawn)) - 0.5) < 0.02);
}

/* Rooms */

static rg_array calls;

static rg_array count_pairs_of_large_gaps(rg_array x) {
  rg_array most = rg_copy(0);
  rg_print(rg_add(calls, 1));
  rg_add_at(calls, 1);
  RG_FOR (least, 0, 2) {
    rg_array large = rg_at(x, rg_greater_equal(x, rg_sub(1, least)));
    rg_array pairs = rg_get(rg_combinations(large, 2, RG_AXIS(1)), 0);
    pairs = rg_get(rg_combinations(pairs, 2, RG_AXIS(1)), 0);
    rg_add_at(most, rg_sum(rg_greater_equal(pairs, 0)));
  }
  return most;
}

TEST(counting_the_pairs_repeats_no_effect) {
  calls = rg_copy(0);
  const rg_fn f = rg_jit(rg_func(count_pairs_of_large_gaps));
  harness_capture_stdout();
  assert_values(rg_call1(f, rg_ragged(harness_counting(RG_SHAPE(30)), I32(0, 30, 30))),
                82215 + 94395);
  assert_values(rg_call1(f, rg_ragged(harness_counting(RG_SHAPE(6)), I32(0, 3, 6))), 3 + 6);
  assert_string_equal(harness_captured_stdout(), "1\n2\n");
  assert_values(calls, 2);
}

TEST(a_tape_follows_pairs) {
  rg_array x = F64(1, 2, 4, 8);
  const rg_tape tape = rg_watch(rg_list_of(x));
  rg_array all = rg_map_rows1(rg_func(gaps), rg_ragged(x, I32(0, 3, 4)));
  assert_values(rg_get(rg_backward(tape, rg_sum(rg_log(all))), 0), -4 / 3.0, 0.5, 5 / 6.0, 0);
}

static rg_array sum_of_gaps(rg_array x) { return rg_sum(rg_map_rows1(rg_func(gaps), x)); }

TEST(too_many_pairs_are_refused) {
  const rg_array x = rg_ragged(rg_zeros(RG_F32, RG_SHAPE(70000)), I32(0, 70000));
  rg_map_rows(rg_func(gaps), x);
  assert_error("2^31", "batches");
  rg_combinations(rg_ragged_values(x), 2);
  assert_error("rg_combinations", "2^31");
  rg_combinations(F64(1), 0);
  assert_error("k is 0");
  rg_export(rg_func(sum_of_gaps), "/nonexistent/pairs.o", jets());
  assert_error("nothing bounds the pairs");
}

/* Loops */

static rg_list long_loops(rg_array x, rg_array y) {
  rg_array total = rg_copy(0.0), horner = rg_sum(y), smooth = rg_copy(x);
  RG_FOR (i, 0, rg_length(x)) {
    rg_add_at(total, rg_sum(rg_abs(outer(x, rg_mul(y, rg_at(x, i))))));
    rg_add_at(rg_at(smooth, i), total);
  }
  RG_FOR (i, 0, rg_length(x)) {
    rg_assign(horner, rg_add(rg_mul(horner, 0.5), rg_at(x, i)));
  }
  return rg_list_of(smooth, horner);
}

static rg_array total_of_horner(rg_array x, rg_array y) {
  return rg_sum(rg_get(rg_map_rows(rg_func(long_loops), x, y), 1));
}

static rg_array halved_to_4(rg_array x) {
  rg_array left = rg_copy(x);
  RG_WHILE (rg_greater(rg_sum(left), 4)) {
    rg_assign(left, rg_mul(left, 0.5));
  }
  return left;
}

static rg_array total_of_halved(rg_array x) {
  return rg_sum(rg_map_rows1(rg_func(halved_to_4), x));
}

TEST(a_loop_has_a_gradient_for_any_number_of_rows) {
  if (harness_on_xla || harness_on_cuda) return; /* they take long to compile and to run */
  const rg_fn f = rg_jit(rg_grad(rg_func(total_of_halved)), RG_VARYING("0[rows]"));
  assert_values(rg_ragged_values(rg_call1(f, rg_ragged(F64(3, 2, 1, 4, 9), I32(0, 2, 2, 3, 5)))),
                0.5, 0.5, 1, 0.25, 0.25);
}

static void assert_near(rg_array found, const double *expected) {
  assert_true(
      rg_item(rg_max(rg_abs(rg_sub(found, rg_from(expected, RG_F64, rg_shape_of(found)))))) < 1e-9);
}

TEST(the_few_long_rows_finish_their_loops_apart) {
  enum { MANY = 9000, MOST = 3 * MANY };
  if (harness_on_xla || harness_on_cuda) return; /* they take long to compile and to run */
  static int starts[MANY + 1];
  static double x[MOST], smooth[MOST], slopes[MOST], horner[MANY], y[MANY];
  for (int row = 0; row < MANY; row++) {
    const int n = row == 4321 ? 24 : row % 499 == 0 ? 6 : row % 29 == 0 ? 4 : row % 3;
    const int first = starts[row], end = starts[row + 1] = first + n;
    for (int i = first; i < end; i++) x[i] = sin(i), slopes[i] = pow(0.5, end - 1 - i);
    double total = 0;
    horner[row] = y[row] = cos(row);
    for (int i = first; i < end; i++) {
      for (int k = first; k < end; k++) total += fabs(x[k] - y[row] * x[i]);
      smooth[i] = x[i] + total;
      horner[row] = 0.5 * horner[row] + x[i];
    }
  }
  const rg_array columns[] = {
      rg_ragged(rg_from(x, RG_F64, RG_SHAPE(starts[MANY])),
                rg_from(starts, RG_I32, RG_SHAPE(MANY + 1))),
      rg_ragged(rg_from(y, RG_F64, RG_SHAPE(MANY)), rg_arange(RG_I32, 0, MANY + 1))};
  const rg_fn f = rg_func(long_loops);
  const rg_list found =
      rg_call(rg_jit(rg_method(mapped, &f), RG_VARYING("0[n] 1[n]")), columns[0], columns[1]);
  assert_near(rg_ragged_values(rg_get(found, 0)), smooth);
  assert_near(rg_get(found, 1), horner);
  if (harness_on_interp) return;
  assert_near(rg_ragged_values(rg_call1(rg_grad(rg_func(total_of_horner)), columns[0], columns[1])),
              slopes);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      harness_test(combinations_are_those_of_nested_loops),
      harness_test(a_plain_array_has_combinations_and_products_too),
      harness_test(pairs_of_a_row_and_of_two),
      harness_test(a_row_has_matrices_of_two_lengths),
      harness_test(a_row_takes_vmap_and_map_rows),
      harness_test(a_row_takes_searches_tables_and_histograms),
      harness_test(a_short_row_fills_what_it_lacks),
      harness_test(each_value_of_each_row_draws_its_own_numbers),
      harness_test(counting_the_pairs_repeats_no_effect),
      harness_test(a_tape_follows_pairs),
      harness_test(too_many_pairs_are_refused),
      harness_test(a_loop_has_a_gradient_for_any_number_of_rows),
      harness_test(the_few_long_rows_finish_their_loops_apart),
  };
  test_hasten_xla();
  return harness_run(tests);
}
