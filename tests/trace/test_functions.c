/* Functions: compiling, calling, captures and structs. */
#include "trace/harness.h"

#include "base/alloc.h"

#include <complex.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static rg_array distance(rg_array params, rg_array expected) {
  return rg_sum(rg_abs(rg_sub(expected, params)));
}

TEST(the_gradient_of_a_complex_distance) {
  rg_rng rng = rg_rng_new(42);
  rg_array params = rg_uniform(rng, RG_C128, RG_SHAPE(10));
  rg_array expected = rg_uniform(rng, RG_C128, RG_SHAPE(10));
  double complex p[10], e[10], gradient[10];
  rg_read(params, p, sizeof p);
  rg_read(expected, e, sizeof e);
  FOR_MODES(f, rg_value_and_grad(rg_func(distance), RG_WRT(0))) {
    rg_list out = rg_call(f, params, expected);
    assert_int_equal(rg_read(rg_get(out, 1), gradient, sizeof gradient), RG_OK);
    double value = 0;
    for (int i = 0; i < 10; i++) {
      value += cabs(e[i] - p[i]);
      assert_true(cabs(gradient[i] - (p[i] - e[i]) / cabs(p[i] - e[i])) < 1e-14);
    }
    assert_values(rg_get(out, 0), value);
  }
}

static rg_array project(const bool *from_host, rg_array a, rg_array x) {
  static const float junk[50] = {1, 2, 3};
  rg_array out = *from_host ? rg_from(junk, RG_F32, RG_SHAPE(50, 1))
                            : rg_zeros(RG_F32, RG_SHAPE(rg_dim(a, 0), 1));
  rg_assign(out, rg_matmul(a, x));
  return out;
}

TEST(a_function_writes_to_an_array_that_it_made) {
  rg_array a = rg_astype(harness_counting(RG_SHAPE(50, 100)), RG_F32);
  for (int i = 0; i < 2; i++) {
    const bool from_host = i;
    FOR_MODES(f, rg_method(project, &from_host)) {
      rg_array first = rg_call1(f, a, rg_ones(RG_F32, RG_SHAPE(100, 1)));
      rg_array second = rg_call1(f, a, rg_full(RG_F32, RG_SHAPE(100, 1), 2));
      assert_values(rg_at(first, RG_RANGE(0, 50, 49)), 4950, 494950);
      assert_values(rg_at(second, RG_RANGE(0, 50, 49)), 9900, 989900);
    }
  }
}

static rg_array pick(rg_array x, rg_array indices) { return rg_take(x, indices); }

TEST(traced_flat_indices_are_one_gather) {
  rg_array x = rg_add(harness_counting(RG_SHAPE(3, 4)), 10);
  FOR_MODES(f, rg_func(pick)) {
    assert_values(rg_call1(f, x, I32(11, 0, 5)), 21, 10, 15);
    assert_values(rg_call1(f, x, I32(-1, 2, 2)), 21, 12, 12);
    if (mode) assert_int_equal(rg_compile_count(f), 1);
    const char *text = rg_hlo(f, rg_placeholder(RG_F32, RG_SHAPE(4, 4)), I32(1, 2, 3));
    assert_int_equal(harness_occurrences(text, "\"stablehlo.gather\""), 1);
    assert_int_equal(harness_occurrences(text, "while"), 0);
  }
}

static int distinct;

static int compare_strings(const void *a, const void *b) {
  return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static void count_distinct(void) {
  const char *names[] = {"pear", "fig", "pear", "apple", "fig"};
  qsort(names, 5, sizeof *names, compare_strings);
  distinct = 1;
  for (int i = 1; i < 5; i++) distinct += strcmp(names[i - 1], names[i]) != 0;
}

TEST(a_function_with_no_array_work_compiles) {
  FOR_MODES(f, rg_func(count_distinct)) {
    distinct = 0;
    assert_int_equal(rg_count(rg_call(f)), 0);
    assert_int_equal(distinct, 3);
    assert_int_equal(harness_occurrences(rg_hlo(f, RG_UNOPTIMIZED), "stablehlo."), 0);
    if (mode) assert_int_equal(rg_compile_count(f), 1);
  }
}

static rg_array eight(rg_array a, rg_array b, rg_array c, rg_array d, rg_array e, rg_array f,
                      rg_array g, rg_array h) {
  return rg_sub(rg_add(rg_add(rg_add(a, b), rg_add(c, d)), rg_add(rg_add(e, f), g)), h);
}

static rg_list reversed(rg_list in) {
  rg_array out[16];
  for (int i = 0; i < rg_count(in); i++) out[i] = rg_get(in, -1 - i);
  return rg_list_from(out, rg_count(in));
}

TEST(any_number_of_arguments) {
  FOR_MODES(f, rg_func(eight)) {
    assert_values(rg_call1(f, 1, 2, 3, rg_list_of(4, 5, 6), 7, F64(8)), 20);
    rg_call(f, 1);
    assert_error("takes 8 arrays, and was given 1");
  }
  FOR_MODES(f, rg_func(reversed)) {
    assert_values(rg_get(rg_call(f, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11), 1), 10);
    rg_call1(f, 1, 2);
    assert_error("has 2 results");
  }
}

static rg_list three_times(rg_array x) { return rg_list_of(x, x, rg_at(x, RG_ALL)); }

TEST(results_alias_nothing) {
  FOR_MODES(f, rg_func(three_times)) {
    rg_array x = F64(1, 2);
    rg_list out = rg_call(f, x);
    for (int i = 0; i < 3; i++) rg_add_at(rg_get(out, i), 10.0 * i);
    assert_values(x, 1, 2);
    for (int i = 0; i < 3; i++) assert_values(rg_get(out, i), 1 + 10.0 * i, 2 + 10.0 * i);
  }
}

static rg_array scale(rg_array x, rg_array s) { return rg_mul(x, s); }

TEST(scalars_and_offsets_do_not_recompile) {
  rg_fn f = rg_jit(rg_func(scale));
  rg_array x = harness_counting(RG_SHAPE(3, 3));
  assert_int_equal(rg_compile(f, rg_placeholder(RG_F64, RG_SHAPE(3)), 0.0), RG_OK);
  assert_int_equal(rg_compile_count(f), 1);
  assert_values(rg_call1(f, rg_at(x, 1), 2.0), 6, 8, 10);
  assert_values(rg_call1(f, rg_at(x, 2), 0.5F), 3, 3.5, 4);
  assert_values(rg_call1(f, rg_at(x, RG_ALL, 1), -1.0), -1, -4, -7);
  assert_int_equal(rg_compile_count(f), 1);
  rg_call1(f, x, 2.0);
  rg_call1(f, F32(1, 2, 3), 2.0);
  assert_int_equal(rg_compile_count(f), 3);
  rg_compile_count(rg_func(scale));
  assert_error("rg_jit");
}

static rg_array bump_then_read(rg_array written, rg_array read) {
  rg_add_at(written, 100);
  return rg_copy(read);
}

TEST(overlap_is_part_of_the_signature_and_offsets_are_not) {
  rg_fn f = rg_jit(rg_func(bump_then_read));
  rg_array x = harness_counting(RG_SHAPE(6));
  assert_values(rg_call1(f, rg_at(x, RG_SLICE(0, 3)), rg_at(x, RG_SLICE(3, 3))), 3, 4, 5);
  assert_values(rg_call1(f, rg_at(x, RG_SLICE(1, 3)), rg_at(x, RG_SLICE(3, 3))), 103, 4, 5);
  assert_values(rg_call1(f, rg_at(x, RG_SLICE(3, 3)), rg_at(x, RG_SLICE(2, 3))), 202, 203, 104);
  assert_int_equal(rg_compile_count(f), 2);
  double memory[5] = {0, 1, 2, 3, 4};
  for (int i = 1; i < 3; i++) {
    rg_array out =
        rg_call1(f, rg_wrap(memory, RG_F64, RG_SHAPE(3)), rg_wrap(memory + i, RG_F64, RG_SHAPE(3)));
    assert_values(rg_at(out, 0), 101.0 * i);
  }
  assert_int_equal(rg_compile_count(f), 3);
  assert_memory_equal(memory, ((double[]){200, 201, 202, 3, 4}), sizeof memory);
  rg_call(f, rg_wrap(memory, RG_F64, RG_SHAPE(3)), rg_wrap(memory, RG_I32, RG_SHAPE(3)));
  assert_error("overlap", "rg_copy");
}

static int allocations;
static bool count_allocation(void) { return ++allocations; }

static rg_array shifts_and_counts(rg_array to, rg_array from, rg_array count) {
  rg_assign(to, from);
  rg_add_at(count, 100);
  return rg_sum(to);
}

TEST(overlapping_views_leave_the_rest_of_their_array_to_other_arguments_and_results) {
  FOR_MODES(f, rg_func(shifts_and_counts)) {
    rg_array x = F64(1, 2, 3, 4), to = rg_at(x, RG_RANGE(0, 2)), from = rg_at(x, RG_RANGE(1, 3));
    rg_call(f, to, from, rg_at(x, 3));
    assert_values(x, 2, 3, 3, 104);
    rg_call_into(f, rg_at(x, 3), to, from, rg_copy(0.0));
    assert_values(x, 3, 3, 3, 6);
  }
}

TEST(call_into_allocates_nothing_once_warm) {
  rg_fn f = rg_jit(rg_func(scale));
  rg_array x = F64(1, 2), grid = rg_zeros(RG_F64, RG_SHAPE(2, 2)), column = rg_at(grid, RG_ALL, 1);
  for (int warm = 0; warm < 2; warm++) {
    allocations = 0;
    base_alloc_permit = count_allocation;
    assert_int_equal(rg_call_into(f, column, x, 3.0), RG_OK);
    assert_int_equal(rg_call_into(f, x, x, 2.0), RG_OK);
    base_alloc_permit = NULL;
  }
  if (!harness_on_xla && !harness_on_cuda) assert_int_equal(allocations, 0);
  assert_values(grid, 0, 6, 0, 12);
  assert_values(x, 4, 8);
  assert_int_equal(rg_call_into(rg_func(scale), column, x, 0.5), RG_OK);
  assert_values(column, 2, 4);
  assert_int_equal(rg_call_into(f, grid, x, 2.0), RG_INVALID);
  assert_error("f64[2]", "f64[2,2]");
  assert_false(rg_is_valid(grid));
}

typedef struct node {
  rg_array value;
  struct node *next;
} node;

typedef struct {
  rg_array prev, cur;
  node *list;
  double factor;
} stepper;

static rg_array global_steps;

static void step(stepper *s) {
  rg_assign(s->prev, s->cur);
  rg_assign(s->cur, rg_mul(s->cur, s->factor));
  for (node *n = s->list; n; n = n->next) rg_add_at(global_steps, n->value);
}

TEST(arrays_behind_pointers_are_read_and_written_at_every_call) {
  stepper s;
  FOR_MODES(f, rg_method(step, &s)) {
    node second = {F64(1), NULL}, first = {F64(10), &second};
    s = (stepper){F64(0, 0, 0), F64(1, 2, 3), &first, 10};
    global_steps = F64(0);
    rg_call(f);
    rg_assign(second.value, 2);
    rg_call(f);
    assert_values(s.prev, 10, 20, 30);
    assert_values(s.cur, 100, 200, 300);
    assert_values(global_steps, 23);
  }
}

static void replace_handle(stepper *s) { s->cur = rg_mul(s->cur, 2); }

TEST(a_method_whose_struct_changes_is_an_error) {
  stepper s = {F64(0), F64(1), NULL, 10};
  rg_fn f = rg_jit(rg_method(step, &s)), waived = rg_jit(rg_method(step, &s, RG_UNCHECKED));
  rg_call(f);
  rg_call(waived);
  s.factor = 2;
  rg_call(f);
  assert_error("changed since", "rg_assign", "rg_forget");
  rg_call(waived);
  assert_values(s.cur, 1000);
  rg_forget(f);
  rg_call(f);
  assert_values(s.cur, 2000);
  rg_call(rg_jit(rg_method(replace_handle, &s)));
  assert_error("changed while", "rg_assign");
}

static double gain;
static rg_array amplify(void) { return rg_mul(global_steps, gain); }

TEST(reagent_check_retraces_at_every_call) {
  setenv("REAGENT_CHECK", "1", 1);
  rg_fn f = rg_jit(rg_func(amplify));
  unsetenv("REAGENT_CHECK");
  global_steps = F64(3);
  gain = 2;
  assert_values(rg_call1(f), 6);
  assert_values(rg_call1(f), 6);
  gain = 4;
  rg_call1(f);
  assert_error("C state has changed", "records differently", "rg_forget");
  gain = 2;
  global_steps = F64(5);
  rg_call1(f);
  assert_error("C state has changed", "now uses");
  assert_int_equal(rg_compile_count(f), 1);
}

typedef struct {
  rg_array w, b;
} Layer;
typedef struct {
  Layer *layers, head, *spare;
  int depth;
  rg_array scales[2];
  rg_rng rng;
} Model;
RG_STRUCT(Layer, RG_ARRAY(w), RG_ARRAY(b));
RG_STRUCT(Model, RG_NESTED_N(layers, Layer, RG_FIELD(depth)), RG_NESTED(head, Layer),
          RG_POINTER(spare, Layer), RG_ARRAY_N(scales, 2), RG_STATE_OF(rng));

TEST(a_struct_lists_its_arrays_by_name) {
  Layer layers[2] = {{F64(0), F64(1)}, {.w = F64(2)}};
  Model model = {layers, {F64(3), F64(4)}, NULL, 2, {F64(5), F64(6)}, rg_rng_new(1)};
  const char *names[] = {"layers.0.w", "layers.0.b", "layers.1.w", "head.w",
                         "head.b",     "scales.0",   "scales.1"};
  rg_list leaves = RG_LEAVES(Model, &model);
  assert_int_equal(rg_count(leaves), 7);
  for (int i = 0; i < 7; i++) {
    assert_string_equal(rg_name(leaves, i), names[i]);
    assert_values(rg_get(leaves, i), i);
  }
  assert_string_equal(rg_name(RG_STATE(Model, &model), 7), "rng");
  rg_assign(rg_get(leaves, 2), 9);
  assert_values(layers[1].w, 9);
  rg_free(model.head.b);
  RG_LEAVES(Model, &model);
  assert_error("head.b", "stale");
}

static rg_array draw(const rg_rng *rng) { return rg_uniform(*rng, RG_F64, RG_SHAPE(5)); }

TEST(a_generator_advances_at_every_call_with_the_same_bits) {
  rg_rng eager = rg_rng_new(7), captured = rg_rng_new(7);
  rg_fn f = rg_jit(rg_method(draw, &captured));
  double expected[2][5], found[2][5];
  for (int i = 0; i < 2; i++) {
    rg_read(draw(&eager), expected[i], sizeof *expected);
    rg_read(rg_call1(f), found[i], sizeof *found);
  }
  assert_memory_equal(found, expected, sizeof found);
  assert_memory_not_equal(found[0], found[1], sizeof *found);
}

static const char doubling[] =
    "func.func @main(%x: tensor<2xf32>, %s: tensor<f32>) -> tensor<2xf32> {\n"
    "  %0 = stablehlo.broadcast_in_dim %s, dims = [] : (tensor<f32>) -> tensor<2xf32>\n"
    "  %1 = stablehlo.multiply %x, %0 : tensor<2xf32>\n"
    "  return %1 : tensor<2xf32>\n}";

static rg_array through(const rg_fn *f, rg_array x) {
  return rg_sum(rg_call1(*f, rg_mul(x, x), 3));
}

TEST(text_becomes_a_function) {
  rg_fn f = rg_parse(doubling);
  assert_values(rg_call1(f, F32(1, 2), 2), 2, 4);
  assert_values(rg_call1(rg_jit(rg_grad(rg_method(through, &f))), F32(1, 2)), 6, 12);
  rg_call(f, F64(1, 2), 2);
  assert_error("argument 0 is f64[2]", "f32[2]");
  rg_parse("func.func @main() {\n  %0 = what\n}", RG_FILE_NAME("bad.mlir"));
  assert_error("bad.mlir:2:");
  rg_fn again = rg_parse(rg_hlo(rg_func(scale), F64(1, 2), F64(1, 2)));
  assert_values(rg_call1(again, F64(1, 2), F64(3, 4)), 3, 8);
}

static const char difference[] =
    "!t = tensor<2xf32>\n"
    "func.func @main(%a: !t loc(\"w['a']\"), %x: !t loc(\"x\"), %b: !t loc(\"w['b']\")) -> !t {\n"
    "  %0 = stablehlo.multiply %a, %x : !t\n  %1 = stablehlo.subtract %0, %b : !t\n"
    "  return %1 : !t\n}";

TEST(a_parsed_function_finds_its_weights_by_name) {
  rg_array a = F32(2, 3), b = F32(1, 1), x = F32(10, 100);
  rg_fn f = rg_parse(difference, RG_WEIGHTS(rg_named("b", b, "spare", x, "a", a)));
  assert_values(rg_call1(f, x), 19, 299);
  rg_assign(b, 2);
  assert_values(rg_call1(f, x), 18, 298);
  rg_fn nameless = rg_parse(rg_hlo(rg_func(scale), a, a), RG_WEIGHTS(rg_named("1", a)));
  assert_values(rg_call1(nameless, x), 20, 300);
  rg_parse(difference, RG_WEIGHTS(rg_named("c", a, "arr_0", a)));
  assert_error("no argument of the program has the name");
  rg_parse(difference, RG_WEIGHTS(rg_named("a", F64(1, 2))));
  assert_error("the weight \"a\" is f64[2]");

  f = rg_parse(difference);
  assert_values(rg_call1(f, rg_named("a", a, "x", x), rg_named("b", b)), 18, 298);
  rg_call1(f, rg_named("b", b, "x", x, "a", a));
  assert_error("argument 0 would get \"b\"");
  rg_call1(f, a, rg_named("arr_1", b, "arr_0", x));
  assert_error("argument 1 would get \"arr_1\"");
}

static rg_list turned_and_summed(rg_array x, rg_array y) {
  return rg_list_of(rg_flip(x), rg_add(x, y));
}

/* The arrays are large enough to be donated. */
TEST(results_may_be_written_over_arguments) {
  rg_fn f = rg_jit(rg_func(turned_and_summed));
  rg_array all = rg_arange(RG_F64, 0, 40000), ends = rg_at(all, RG_RANGE(10000, 30000));
  rg_array x = rg_at(all, RG_RANGE(0, 20000)), y = rg_at(all, RG_RANGE(20000, RG_END));
  rg_array apart = rg_zeros_like(x);
  const rg_array cases[][4] = {{x, y, x, y},     {x, y, y, x},        {x, y, apart, x},
                               {x, x, x, apart}, {x, ends, x, apart}, {x, y, ends, apart}};
  for (int i = 0; i < BASE_COUNT(cases); i++) {
    const rg_array *c = cases[i];
    rg_list expected = rg_call(f, c[0], c[1]);
    assert_int_equal(rg_call_into(f, rg_list_of(c[2], c[3]), c[0], c[1]), RG_OK);
    for (int k = 0; k < 2; k++) assert_values(rg_all(rg_equal(c[2 + k], rg_get(expected, k))), 1);
  }
}

static rg_array calls_inside(const rg_fn *f, rg_array x) { return rg_call1(*f, x, rg_at(x, 0)); }

TEST(a_compiled_function_can_be_called_in_a_trace) {
  rg_fn inner = rg_jit(rg_func(bump_then_read));
  FOR_MODES(f, rg_method(calls_inside, &inner)) {
    rg_array x = F64(1, 2);
    assert_values(rg_call1(f, x), 101);
    assert_values(x, 101, 102);
  }
}

static int releases;
static void count_release(void *self) { releases += self == &releases; }
static void nothing(void *self) { (void)self; }

TEST(a_method_says_when_it_ends) {
  releases = 0;
  rg_fn method = rg_method(nothing, &releases), compiled = rg_jit(method);
  rg_on_release(method, count_release);
  rg_free(method);
  assert_int_equal(releases, 0);
  rg_free(compiled);
  assert_int_equal(releases, 1);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      harness_test(the_gradient_of_a_complex_distance),
      harness_test(a_function_writes_to_an_array_that_it_made),
      harness_test(traced_flat_indices_are_one_gather),
      harness_test(a_function_with_no_array_work_compiles),
      harness_test(any_number_of_arguments),
      harness_test(results_alias_nothing),
      harness_test(scalars_and_offsets_do_not_recompile),
      harness_test(overlap_is_part_of_the_signature_and_offsets_are_not),
      harness_test(overlapping_views_leave_the_rest_of_their_array_to_other_arguments_and_results),
      harness_test(call_into_allocates_nothing_once_warm),
      harness_test(arrays_behind_pointers_are_read_and_written_at_every_call),
      harness_test(a_method_whose_struct_changes_is_an_error),
      harness_test(reagent_check_retraces_at_every_call),
      harness_test(a_struct_lists_its_arrays_by_name),
      harness_test(a_generator_advances_at_every_call_with_the_same_bits),
      harness_test(text_becomes_a_function),
      harness_test(a_parsed_function_finds_its_weights_by_name),
      harness_test(results_may_be_written_over_arguments),
      harness_test(a_compiled_function_can_be_called_in_a_trace),
      harness_test(a_method_says_when_it_ends),
  };
  return harness_run(tests);
}
