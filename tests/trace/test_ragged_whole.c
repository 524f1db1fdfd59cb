/* Ragged arrays as a whole: arithmetic, choosing and joining rows, nesting, and Arrow. */
#include "trace/harness.h"

#include "pjrt/plugin.h"

#include <math.h>

/* {[3 1 2] [] [5] [4 9]} */
static rg_array example(void) { return rg_ragged(F64(3, 1, 2, 5, 4, 9), I32(0, 3, 3, 4, 6)); }
/* {{[3 1 2] []} {} {[5] [4 9]}} */
static rg_array nested(void) { return rg_ragged(example(), I32(0, 2, 2, 4)); }

/* The text is that of rg_print, on one line. */
static void assert_shows(rg_array x, const char *expected) {
  assert_string_equal(rg_error_message(), "");
  harness_capture_stdout();
  rg_print(x);
  char line[512], *end = line;
  for (const char *at = harness_captured_stdout(); *at; at++)
    if (*at != '\n' && *at != '.' && (*at != ' ' || end[-1] != ' ')) *end++ = *at;
  *end = 0;
  assert_string_equal(line, expected);
}

/* Each expression of x and the nested n, and what it shows. */
#define EXPRESSIONS(X)                                                                             \
  X(rg_add(rg_mul(x, x), 1), "{[10 2 5] [] [26] [17 82]}")                                         \
  X(rg_sub(x, F64(1, 2, 3, 4)), "{[2 0 1] [] [2] [0 5]}")                                          \
  X(rg_sub(x, rg_min(x, RG_AXIS(1), RG_KEEPDIMS)), "{[2 0 1] [] [0] [0 5]}")                       \
  X(rg_where(rg_greater(x, 2), rg_astype(x, RG_I32), rg_zeros_like(x)), "{[3 0 0] [] [5] [4 9]}")  \
  X(rg_sum(x, RG_AXIS(-1)), "[ 6 0 5 13]")                                                         \
  X(rg_stack(rg_sum(x), rg_mean(x), rg_min(n)), "[24 4 1]")                                        \
  X(rg_histogram(x, 2, 0, 10, RG_WEIGHTS(F64(1, 2, 3, 4))), "[7 7]")                               \
  X(rg_argsort(x, RG_AXIS(1)), "{[1 2 0] [] [0] [0 1]}")                                           \
  X(rg_local_index(n), "{{[0 1 2] []} {} {[0] [0 1]}}")                                            \
  X(rg_take_or(x, I32(0, 2, 1, 0), 7, RG_AXIS(1)), "[[3 2 1 3] [7 7 7 7] [5 7 7 5] [4 7 9 4]]")    \
  X(rg_take_or(x, rg_argmax(x, RG_AXIS(1), RG_KEEPDIMS), 0, RG_AXIS(1)), "[[3] [0] [5] [9]]")      \
  X(rg_take(F64(6, 7, 8, 9), rg_local_index(n)), "{{[6 7 8] []} {} {[6] [6 7]}}")                  \
  X(rg_searchsorted(F64(2, 3, 4, 5), x), "{[1 0 0] [] [3] [2 4]}")                                 \
  X(rg_interp(x, F64(0, 2, 4, 6), F64(0, 4, 8, 8)), "{[6 2 4] [] [8] [8 8]}")                      \
  X(rg_astype(rg_isin(rg_stop_gradient(x), F64(1, 3, 4, 8)), RG_I32), "{[1 1 0] [] [0] [1 0]}")    \
  X(rg_astype(rg_stack(rg_allclose(x, x), rg_allclose(x, 5)), RG_I32), "[1 0]")                    \
  X(rg_at(x, I32(3, 0, 3), I32(0, 2, 1)), "[4 2 9]")                                               \
  X(rg_ragged_lengths(x), "[3 0 1 2]")                                                             \
  X(rg_ragged_values(x), "[3 1 2 5 4 9]")                                                          \
  X(rg_get(rg_cartesian(x, rg_at(x, rg_less(x, 3)), RG_AXIS(1)), 1), "{[1 2 1 2 1 2] [] [] []}")   \
  X(rg_at(x, -1), "[4 9]")                                                                         \
  X(rg_at(x, 0, RG_RANGE(1, RG_END)), "[1 2]")                                                     \
  X(rg_at(x, RG_RANGE(1, RG_END, 2)), "{[] [4 9]}")                                                \
  X(rg_at(x, I32(3, 0, 3)), "{[4 9] [3 1 2] [4 9]}")                                               \
  X(rg_at(x, rg_greater(rg_ragged_lengths(x), 1)), "{[3 1 2] [4 9]}")                              \
  X(rg_at(x, rg_greater(rg_ragged_lengths(x), 0), 0), "[3 5 4]")                                   \
  X(rg_ragged_offsets(rg_exp(rg_at(x, rg_greater(rg_ragged_lengths(x), 9)))), "[0]")               \
  X(rg_at(x, RG_ALL, RG_RANGE(0, 2)), "{[3 1] [] [5] [4 9]}")                                      \
  X(rg_at(x, rg_argsort(x, RG_AXIS(1))), "{[1 2 3] [] [5] [4 9]}")                                 \
  X(rg_concat(x, rg_astype(rg_at(x, rg_less(x, 3)), RG_I32)),                                      \
    "{[3 1 2] [] [5] [4 9] [1 2] [] [] []}")                                                       \
  X(rg_concat(x, rg_at(x, rg_less(x, 3)), RG_AXIS(1)), "{[3 1 2 1 2] [] [5] [4 9]}")               \
  X(rg_mul(n, F64(1, 2, 3)), "{{[3 1 2] []} {} {[15] [12 27]}}")                                   \
  X(rg_sum(n, RG_AXIS(2)), "{[6 0] [] [ 5 13]}")                                                   \
  X(rg_sub(n, rg_sum(n, RG_AXIS(2))), "{{[-3 -5 -4] []} {} {[0] [-9 -4]}}")                        \
  X(rg_cumsum(n, RG_AXIS(2)), "{{[3 4 6] []} {} {[5] [ 4 13]}}")                                   \
  X(rg_sort(n, RG_AXIS(2)), "{{[1 2 3] []} {} {[5] [4 9]}}")                                       \
  X(rg_at(n, rg_greater(n, 2)), "{{[3] []} {} {[5] [4 9]}}")                                       \
  X(rg_at(n, rg_greater(rg_sum(n, RG_AXIS(2)), 5)), "{{[3 1 2]} {} {[4 9]}}")                      \
  X(rg_at(n, I32(2, 0)), "{{[5] [4 9]} {[3 1 2] []}}")                                             \
  X(rg_at(n, 2), "{[5] [4 9]}")                                                                    \
  X(rg_get(rg_combinations(n, 2, RG_AXIS(2)), 1), "{{[1 2 2] []} {} {[] [9]}}")                    \
  X(rg_concat(rg_at(n, RG_RANGE(2, 3)), n), "{{[5] [4 9]} {[3 1 2] []} {} {[5] [4 9]}}")           \
  X(rg_concat(n, n, RG_AXIS(1)), "{{[3 1 2] [] [3 1 2] []} {} {[5] [4 9] [5] [4 9]}}")             \
  X(rg_ragged_values(n), "{[3 1 2] [] [5] [4 9]}")                                                 \
  X(rg_map_rows1(rg_func(flattened), n), "{[3 1 2] [] [5 4 9]}")                                   \
  X(rg_mul(rg_ragged(n, I32(0, 0, 3)), 2), "{{} {{[6 2 4] []} {} {[10] [ 8 18]}}}")                \
  X(rg_map_rows1(rg_func(above_one), rg_reshape(F64(3, 1, 2, 5, 4, 9), RG_SHAPE(2, 3))),           \
    "{[3 2] [5 4 9]}")

static rg_array flattened(rg_array row) { return rg_ragged_values(row); }
static rg_array above_one(rg_array row) { return rg_at(row, rg_greater(row, 1)); }

static rg_array expression(const int *wanted, rg_array x, rg_array n) {
  int number = 0;
#define MAKE(call, text)                                                                           \
  if (number++ == *wanted) return call;
  EXPRESSIONS(MAKE)
  return x;
}

TEST(whole_arrays_work_eagerly_compiled_and_with_any_number_of_rows) {
#define TEXT(call, text) text,
  static const char *const texts[] = {EXPRESSIONS(TEXT)};
  const int stride = harness_on_interp ? 1 : harness_on_xla || harness_on_cuda ? 12 : 2;
  for (int i = 0; i < (int)(sizeof texts / sizeof *texts); i += stride) {
    const rg_fn f = rg_method(expression, &i);
    if (harness_on_interp) assert_shows(rg_call1(f, example(), nested()), texts[i]);
    if (harness_on_interp) assert_shows(rg_call1(rg_jit(f), example(), nested()), texts[i]);
    assert_shows(rg_call1(rg_jit(f, RG_VARYING("0[rows] 1[outer]")), example(), nested()),
                 texts[i]);
  }
}

static rg_array mean_first(rg_array x, rg_array weights) {
  return rg_mean(rg_mul(rg_at(x, RG_ALL, 0), weights));
}

TEST(one_program_serves_any_number_of_rows) {
  const rg_fn f = rg_jit(rg_func(mean_first), RG_VARYING("0[rows] 1[rows]"));
  for (int rows = 0; rows < 100; rows += 33) {
    const rg_array x = rg_ragged(harness_counting(RG_SHAPE(2 * rows)),
                                 rg_arange(RG_I32, 0, 2 * rows + 1, RG_STEP(2)));
    assert_values(rg_call1(f, x, rg_ones(RG_F64, RG_SHAPE(rows))), rows ? rows - 1.0 : NAN);
  }
  assert_int_equal(rg_compile_count(f), 1);
  rg_call(f, example(), F64(1, 1, 1, 1));
  assert_error("index 0 is out of range");
  rg_call(f, example(), F64(1));
  assert_error("rows is 4");
  rg_call(rg_jit(rg_func(mean_first), RG_VARYING("0[_,n]")), example(), F64(1));
  assert_error("ragged", "only its first axis");
}

static rg_array difference(rg_array x, rg_array y) { return rg_sub(x, y); }

TEST(equal_offsets_go_together_and_others_are_checked) {
  const rg_fn f = rg_jit(rg_func(difference));
  const rg_array other = rg_ragged(F64(3, 1, 2, 5, 4, 9), I32(0, 2, 3, 4, 6));
  for (int round = 0; round < 2; round++) {
    assert_shows(rg_call1(f, example(), example()), "{[0 0 0] [] [0] [0 0]}");
    rg_call(f, example(), other);
    assert_error("rg_sub", "a row has", "rg_cartesian");
  }
}

static rg_array loss(rg_array n, rg_array weight) {
  rg_array chosen = rg_at(rg_concat(n, n), I32(2, 5, 0));
  return rg_add(rg_sum(rg_mul(weight, rg_log(chosen))),
                rg_sum(rg_histogram(n, 2, 0, 4, RG_WEIGHTS(rg_square(n)))));
}

TEST(gradients_pass_through_whole_arrays) {
  const rg_list slopes = rg_call(rg_grad(rg_func(loss), RG_WRT(0, 1)), nested(), rg_copy(3.0));
  assert_values(rg_ragged_values(rg_ragged_values(rg_get(slopes, 0))), 7, 5, 5.5, 1.2, 9.5,
                6 / 9.0);
  assert_values(rg_get(slopes, 1), log(6 * 180.0 * 180));
  rg_array weight = rg_copy(3.0);
  const rg_tape tape = rg_watch(rg_list_of(weight));
  assert_values(rg_get(rg_backward(tape, loss(nested(), weight)), 0), log(6 * 180.0 * 180));
}

TEST(a_ragged_array_has_a_rank_and_some_sizes) {
  const rg_array x = rg_ragged(harness_counting(RG_SHAPE(6, 5)), I32(0, 2, 6));
  assert_int_equal(rg_ndim(x), 3);
  assert_int_equal(rg_ndim(nested()), 3);
  assert_int_equal(rg_dim(x, 0), 2);
  assert_int_equal(rg_varying_dim(x, -1), 5);
  rg_dim(x, 1);
  assert_error("axis 1 is ragged", "rg_ragged_lengths");
}

TEST(a_ragged_result_can_be_profiled) {
  if (harness_on_xla || harness_on_interp) return;
  assert_non_null(rg_profile(rg_func(difference), example(), example(), RG_CALLS(3)));
}

TEST(misuse_of_whole_arrays_is_an_error) {
  rg_sort(example());
  assert_error("rg_sort", "RG_AXIS(1)");
  rg_sum(example(), RG_AXIS(0));
  assert_error("ragged", "rg_ragged_values");
  rg_sum(nested(), RG_AXIS(1));
  assert_error("entries are ragged", "a later axis");
  rg_take(example(), I32(0));
  assert_error("ragged", "RG_AXIS(1)");
  rg_concat(example(), F64(1, 2, 3, 4), RG_AXIS(1));
  assert_error("rg_concat");
  rg_at(nested(), I32(0), RG_ALL, I32(0));
  assert_error("only the next index");
  rg_add(example(), F64(1, 2));
  assert_error("has 2 rows", "has 4");
  rg_at(example(), 4);
  assert_error("index 4 is out of range");
  rg_at(example(), RG_NEW_AXIS);
  assert_error("first index");
  rg_assign(rg_at(example(), 0), 1);
  assert_error("read-only");
  rg_concat(example(), nested());
  assert_error("nested alike");
  rg_ragged(example(), I32(0, 3));
  assert_error("from 0 to 4");
  rg_ragged(F64(1), I32(1));
  assert_error("offsets must rise");
}

/* Arrow */

struct ArrowSchema {
  const char *format, *name, *metadata;
  int64_t flags, n_children;
  struct ArrowSchema **children, *dictionary;
  void (*release)(struct ArrowSchema *);
  void *private_data;
};

struct ArrowArray {
  int64_t length, null_count, offset, n_buffers, n_children;
  const void **buffers;
  struct ArrowArray **children, *dictionary;
  void (*release)(struct ArrowArray *);
  void *private_data;
};

static int releases;
static void release_schema(struct ArrowSchema *schema) { schema->release = NULL; }
static void release_array(struct ArrowArray *array) { array->release = NULL, releases++; }

#define SCHEMA(format, name, count, ...)                                                           \
  (&(struct ArrowSchema){format, name, .n_children = count, (struct ArrowSchema *[]){__VA_ARGS__}, \
                         .release = release_schema})
#define ARRAY(length, data, count, ...)                                                            \
  (&(struct ArrowArray){length, .n_buffers = (data) ? 2 : 1, count, (const void *[]){NULL, data},  \
                        (struct ArrowArray *[]){__VA_ARGS__}, .release = release_array})

TEST(arrow_lends_its_lists) {
  double pt[] = {3, 1, 2, 5, 4, 9}, *none = NULL;
  int32_t starts[] = {0, 2, 2, 3}, *narrow = starts;
  const int64_t *wide = (int64_t[]){0, 1, 4, 6};
  const uint8_t *bits = (uint8_t[]){5};
  const double *numbers = pt;
  struct ArrowSchema *schema =
      SCHEMA("+s", "", 2,
             SCHEMA("+l", "jets", 1,
                    SCHEMA("+s", "item", 3, SCHEMA("b", "tag", 0, NULL),
                           SCHEMA("+w:2", "xy", 1, SCHEMA("g", "", 0, NULL)),
                           SCHEMA("+L", "hits", 1, SCHEMA("g", "", 0, NULL)))),
             SCHEMA("g", "met", 0, NULL));
  struct ArrowArray *met = ARRAY(6, numbers, 0, NULL);
  struct ArrowArray *batch = ARRAY(3, none, 2,
                                   ARRAY(3, narrow, 1,
                                         ARRAY(3, none, 3, ARRAY(3, bits, 0, NULL),
                                               ARRAY(3, none, 1, ARRAY(6, numbers, 0, NULL)),
                                               ARRAY(3, wide, 1, ARRAY(6, numbers, 0, NULL)))),
                                   met);
  releases = 0;
  {
    RG_SCOPE;
    const rg_list columns = rg_from_arrow(schema, batch);
    assert_null(batch->release);
    assert_shows(rg_astype(rg_find(columns, "jets.tag"), RG_I32), "{[1 0] [] [1]}");
    assert_values(rg_sum(rg_find(columns, "jets.xy"), RG_AXIS(1)), 5, 6, 0, 0, 4, 9);
    assert_shows(rg_sum(rg_find(columns, "jets.hits"), RG_AXIS(2)), "{[3 8] [] [13]}");
    pt[0] = 7; /* it has no copy */
    assert_shows(rg_find(columns, "jets.hits"), "{{[7] [1 2 5]} {} {[4 9]}}");
    assert_values(rg_find(columns, "met"), 7, 1, 2);
    assert_int_equal(releases, 0);
  }
  assert_int_equal(releases, 1);

  batch->release = release_array, batch->offset = 1, batch->length = 2;
  met->null_count = -1, met->buffers[0] = bits;
  rg_from_arrow(schema, batch);
  assert_error("column met has nulls");
  met->null_count = 0, starts[2] = 9;
  rg_from_arrow(schema, batch);
  assert_error("offsets must rise");
  starts[2] = 2, starts[3] = 4;
  rg_from_arrow(schema, batch);
  assert_error("column jets", "beyond its values");
  starts[3] = 3, schema->children[1]->format = "u";
  rg_from_arrow(schema, batch);
  assert_error("column met", "format \"u\"");
  schema->children[1]->format = "g";
  const rg_list slice = rg_from_arrow(schema, batch);
  const rg_fn f = rg_jit(rg_func(difference), RG_VARYING("0[n] 1[n]"));
  assert_shows(rg_call1(f, rg_find(slice, "jets.hits"), rg_find(slice, "met")), "{{} {[2 7]}}");
  rg_from_arrow(schema, batch);
  assert_error("has been released");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      harness_test(whole_arrays_work_eagerly_compiled_and_with_any_number_of_rows),
      harness_test(one_program_serves_any_number_of_rows),
      harness_test(equal_offsets_go_together_and_others_are_checked),
      harness_test(gradients_pass_through_whole_arrays),
      harness_test(a_ragged_array_has_a_rank_and_some_sizes),
      harness_test(a_ragged_result_can_be_profiled),
      harness_test(misuse_of_whole_arrays_is_an_error),
      harness_test(arrow_lends_its_lists),
  };
  test_hasten_xla();
  return harness_run(tests);
}
