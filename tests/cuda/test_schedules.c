/* Each way of sharing an op among threads, at the sizes where the way changes, against the
 * interpreter. Integers make every order of the terms give the same result. */
#include "cuda/cards.h"

#include "ir/toolkit/formula.h"
#include "ir/toolkit/loop.h"
#include "ir/toolkit/scan.h"
#include "support/program.h"

#include <math.h>

typedef struct {
  ir_dims shape;
  int axis, variant;
} sample;

/* Adds results to a function whose arguments x and y have the sample's shape. */
typedef void maker(ir_builder *b, const sample *s, ir_value *x, ir_value *y);

typedef struct {
  maker *make;
  sample sample;
  base_dtype dtype;
  test_program program;
} making;

static void give(ir_builder *b, ir_value *result) {
  ir_block_add_result(b->module, b->block, result);
}

static void make_program(void *context) {
  making *m = context;
  ir_module *module = ir_module_in(test_arena());
  m->program = (test_program){module, ir_func_new(module, "main")};
  ir_builder b = {module, .block = m->program.entry->body};
  const ir_type *type = ir_tensor_type(module, m->dtype, &m->sample.shape);
  ir_value *x = ir_block_add_arg(module, b.block, type);
  m->make(&b, &m->sample, x, ir_block_add_arg(module, b.block, type));
}

static test_arrays run(making m, compile_options options, test_arrays args) {
  test_protect(make_program, &m);
  return test_run_program(m.program, options, args);
}

/* `cards` has a bit for each to try. */
static void check(maker *make, base_dtype dtype, sample s, unsigned cards) {
  uint64_t seed = (uint64_t)ir_dims_product(&s.shape);
  const test_arrays args = TEST_ARRAYS(test_random_array(&seed, dtype, s.shape),
                                       test_random_array(&seed, dtype, s.shape));
  const making m = {make, s, .dtype = dtype};
  const test_arrays expected = run(m, TEST_REFERENCE, args);
  for (int card = 0; card < TEST_CARDS; card++)
    if (cards >> card & 1) test_assert_close(run(m, test_on_card(card), args), expected, 0);
}

enum { USUAL = 1, LAUNCHED = 2, NARROW = 4, RESIDENT = 8, EVERY_CARD = 31 };

/* Lines that fill no warp, some warps, and several chunks; along the fast axis and across it. */
static const sample lines[] = {
    {{1, {33}}, 0, 0},     {{1, {9001}}, 0, 1},    {{2, {37, 12}}, 1, 0},   {{2, {3, 1000}}, 1, 1},
    {{2, {300, 5}}, 0, 0}, {{2, {523, 36}}, 0, 1}, {{3, {3, 70, 8}}, 1, 0},
};

static void check_lines(maker *make, base_dtype dtype) {
  for (int i = 0; i < BASE_COUNT(lines); i++)
    check(make, dtype, lines[i], LAUNCHED | NARROW | RESIDENT);
}

/* Maps */

static void shift_and_turn(ir_builder *b, const sample *s, ir_value *x, ir_value *y) {
  const int64_t size = s->shape.at[s->axis];
  ir_value *few = ir_slice_axis(b, y, s->axis, 0, size / 3);
  give(b, SUB(x, ir_pad_axis(b, few, NULL, s->axis, size - size / 3 - 2, 2)));
  give(b, ADD(ir_move_axis(b, x, s->axis, 0), 1));
}

static void maps_stay_within_their_arrays(void **state) {
  (void)state;
  check_lines(shift_and_turn, BASE_I32);
}

/* Reductions and scans */

static void normalise(ir_builder *b, const sample *s, ir_value *x, ir_value *y) {
  const ir_dims kept = ir_dims_others(s->shape.len, &IR_DIMS(s->axis));
  ir_value *most = ir_reduce(b, IR_MAXIMUM, MUL(x, y), &IR_DIMS(s->axis));
  ir_value *shifted =
      BINARY(IR_REMAINDER, SUB(MUL(x, 77), ir_broadcast_in_dim(b, most, &s->shape, &kept)), 7);
  ir_value *sum = ir_reduce(b, IR_ADD, shifted, &IR_DIMS(s->axis));
  give(b, MUL(shifted, ir_broadcast_in_dim(b, ADD(sum, most), &s->shape, &kept)));
  give(b, ir_reduce(b, IR_OR, IS(x, EQ, 4), &IR_DIMS(s->axis)));
}

static void reductions_agree(void **state) {
  (void)state;
  check_lines(normalise, BASE_I32);
  check(normalise, BASE_I64, lines[3], EVERY_CARD);
  check(normalise, BASE_I8, lines[5], EVERY_CARD);
}

/* Composes the maps t -> a t + b, which is associative and does not commute. Odd factors keep every
 * term alive, and the initial value is no identity. */
static void compose(ir_builder *outer, const sample *s, ir_value *x, ir_value *y) {
  ir_builder body = ir_region_builder(outer), *b = &body;
  ir_value *args[4];
  for (int i = 0; i < 4; i++)
    args[i] = ir_block_add_arg(b->module, b->block, ir_scalar_type(b->module, ir_dtype(x)));
  give(b, MUL(args[0], args[2]));
  give(b, ADD(MUL(args[1], args[2]), args[3]));
  b = outer;
  ir_value *in[] = {OR(x, 1), y, ir_scalar(b, ir_dtype(x), 3), ir_scalar(b, ir_dtype(x), 5)};
  const ir_axes_attrs axes = {IR_DIMS(s->axis)};
  ir_value **scanned =
      ir_scan_associative(b, 2, in, body.block, (ir_scan_direction){s->axis, s->variant});
  give(b, scanned[1]);
  give(b, ir_build(b, &(ir_spec){IR_REDUCE, 4, 2, 1, in, &body.block, .attrs = &axes})->out[1]);
}

static void scan_sums(ir_builder *b, const sample *s, ir_value *x, ir_value *y) {
  give(b, ir_scan(b, IR_ADD, MUL(x, y), s->axis));
}

static void scans_and_ordered_reductions_agree(void **state) {
  (void)state;
  check_lines(compose, BASE_I32);
  check(scan_sums, BASE_I64, (sample){IR_DIMS(2, 9000), 1, 0}, USUAL);
}

static void sum_tenths(ir_builder *b, const sample *s, ir_value *x, ir_value *y) {
  (void)y;
  give(b,
       ir_reduce(b, IR_ADD, SELECT(IS(x, LT, 3), ir_full_like(b, x, 0.1), x), &IR_DIMS(s->axis)));
}

/* One by one, so many tenths would lose 2e-5 of their sum. */
static void a_long_sum_in_one_thread_stays_accurate(void **state) {
  (void)state;
  const making m = {sum_tenths, {IR_DIMS(3000, 16), 0, 0}, .dtype = BASE_F32};
  const base_tensor zeros = test_array(BASE_F32, m.sample.shape, NULL);
  static const cuda_card one_thread = {1, 0, 0};
  compile_options options = TEST_CUDA;
  options.card = &one_thread;
  test_assert_close(run(m, options, TEST_ARRAYS(zeros, zeros)),
                    run(m, TEST_REFERENCE, TEST_ARRAYS(zeros, zeros)), 2e-7);
}

/* Tiles. `axis` is the number of columns, or of output features. */

static void multiply_transposed(ir_builder *b, const sample *s, ir_value *x, ir_value *y) {
  const ir_dot_attrs dot = {IR_DIMS(0), IR_DIMS(0), IR_DIMS(2), .rhs_contract = IR_DIMS(1)};
  y = ir_move_axis(b, ir_slice_axis(b, y, 1, 0, s->axis), 2, 1);
  give(b, ir_dot_general(b, x, y, &dot, ir_dtype(x)));
}

static void convolve_features_first(ir_builder *b, const sample *s, ir_value *x, ir_value *y) {
  const ir_conv_layout layout = {0, 1, IR_DIMS(2)};
  const ir_conv_attrs conv = {layout,     layout,     layout,           IR_DIMS(1),
                              IR_DIMS(2), IR_DIMS(1), IR_DIMS(1),       IR_DIMS(1),
                              IR_DIMS(0), 1,          .batch_groups = 1};
  y = ir_slice_axis(b, ir_slice_axis(b, y, 0, 0, s->axis), 2, 0, s->variant);
  give(b, ir_convolution(b, x, y, &conv, ir_dtype(x)));
}

/* No size is a multiple of a tile's, and the first has few tiles, and so chunks. */
static void tiled_products_agree(void **state) {
  (void)state;
  check(multiply_transposed, BASE_I32, (sample){IR_DIMS(3, 61, 770), 30, 0}, USUAL);
  check(convolve_features_first, BASE_I64, (sample){IR_DIMS(40, 9, 102), 39, 3}, USUAL);
}

/* Sorts */

static void sort_and_pick(ir_builder *outer, const sample *s, ir_value *x, ir_value *y) {
  ir_builder body = ir_region_builder(outer), *b = &body;
  ir_value *args[4], *in[] = {x, ir_positions(outer, &s->shape)};
  for (int i = 0; i < 4; i++)
    args[i] = ir_block_add_arg(b->module, b->block, ir_scalar_type(b->module, ir_dtype(in[i / 2])));
  give(b, IS(args[0], GT, args[1]));
  b = outer;
  const ir_sort_attrs attrs = {s->axis, true};
  give(b, ir_build(b, &(ir_spec){IR_SORT, 2, 2, 1, in, &body.block, .attrs = &attrs})->out[1]);
  if (!s->variant) return;
  const ir_op *top =
      ir_build(b, &(ir_spec){IR_TOP_K, 1, 2, .in = &y, .attrs = &(ir_top_k_attrs){s->variant}});
  for (int i = 0; i < 2; i++) give(b, top->out[i]);
}

static void sorts_are_stable_at_any_length(void **state) {
  (void)state;
  check(sort_and_pick, BASE_I32, (sample){IR_DIMS(2), 0, 1}, USUAL);
  check(sort_and_pick, BASE_I8, (sample){IR_DIMS(70, 19), 0, 19}, USUAL);
  check(sort_and_pick, BASE_F64, (sample){IR_DIMS(2, 1025), 1, 3}, USUAL);
  check(sort_and_pick, BASE_I32, (sample){IR_DIMS(4100), 0, 0}, USUAL);
}

/* Scatters. `axis` is the length of the target, and `variant` the combining op. */

static void scatter_rows(ir_builder *b, const sample *s, ir_value *x, ir_value *y) {
  ir_value *column = ir_flatten(b, ir_slice_axis(b, y, 1, 0, 1));
  ir_value *rows = ir_convert(b, MUL(column, s->axis * 0.3), BASE_I32);
  ir_value *target = ir_slice_axis(b, y, 0, 0, s->axis);
  const ir_gather_attrs attrs = {IR_DIMS(1), IR_DIMS(0), .index_map = IR_DIMS(0),
                                 .index_vector_axis = 1};
  give(b, ir_scatter(b, (ir_opcode)s->variant, target, rows, x, &attrs));
}

static void scatter_integers(ir_builder *b, const sample *s, ir_value *x, ir_value *y) {
  ir_value *rows = ADD(ir_flatten(b, ir_slice_axis(b, y, 1, 0, 1)), 2);
  ir_gather_attrs attrs = {IR_DIMS(1), IR_DIMS(0), .index_map = IR_DIMS(0), .index_vector_axis = 1};
  give(b,
       ir_scatter(b, (ir_opcode)s->variant, ir_slice_axis(b, y, 0, 0, s->axis), rows, x, &attrs));
  attrs.collapsed_axes = IR_NO_DIMS; /* windows that overlap */
  give(b, ir_scatter(b, (ir_opcode)s->variant, ir_slice_axis(b, ir_flatten(b, y), 0, 0, 9), rows, x,
                     &attrs));
  attrs.window_axes = IR_DIMS(0);
  give(b, ir_scatter(b, (ir_opcode)s->variant, ir_slice_axis(b, ir_flatten(b, y), 0, 0, 9), rows,
                     ir_transpose(b, x, &IR_DIMS(1, 0)), &attrs));
}

/* Each promise, for indices that keep it and for others. */
static void scatter_on_promises(ir_builder *b, const sample *s, ir_value *x, ir_value *y) {
  ir_value *rising = ir_iota(b, BASE_I32, &IR_DIMS(s->shape.at[0]), 0);
  ir_value *rows[] = {rising, DIV(rising, 3), BINARY(IR_REMAINDER, rising, 7),
                      SUB(DIV(rising, 2), 2)};
  ir_gather_attrs attrs = {IR_DIMS(1), IR_DIMS(0), .index_map = IR_DIMS(0), .index_vector_axis = 1};
  for (int i = 0; i < 2 * BASE_COUNT(rows); i++) {
    attrs.sorted = i % 2, attrs.unique = !attrs.sorted;
    give(b, ir_scatter(b, (ir_opcode)s->variant, ir_slice_axis(b, y, 0, 0, s->axis), rows[i / 2], x,
                       &attrs));
  }
}

/* NaNs and zeros of both signs. Dividing 1 by the result tells those zeros apart. */
static void scatter_odd_numbers(ir_builder *b, const sample *s, ir_value *x, ir_value *y) {
  x = SELECT(IS(x, GT, 0), MUL(y, 0), SELECT(IS(ADD(x, y), GT, 1), NAN, x));
  y = SELECT(IS(x, LT, y), y, MUL(x, -1));
  scatter_rows(b, s, x, y);
  give(b, DIV(1, b->block->results.at[0]));
}

static void scatters_keep_the_order_of_their_updates(void **state) {
  (void)state;
  check(scatter_on_promises, BASE_F32, (sample){IR_DIMS(50, 2), 40, IR_SUBTRACT}, USUAL | NARROW);
  check(scatter_on_promises, BASE_I16, (sample){IR_DIMS(400, 2), 5, IR_ADD}, NARROW);
  check(scatter_rows, BASE_F32, (sample){IR_DIMS(2100, 1), 90, IR_SUBTRACT}, USUAL);
  check(scatter_odd_numbers, BASE_F32, (sample){IR_DIMS(90, 4), 80, IR_MINIMUM}, USUAL);
  check(scatter_odd_numbers, BASE_F64, (sample){IR_DIMS(90, 4), 80, IR_MAXIMUM}, USUAL);
  check(scatter_on_promises, BASE_I32, (sample){IR_DIMS(20, 2), 9, IR_OPCODE_COUNT}, LAUNCHED);
  const ir_opcode combiners[] = {IR_ADD, IR_SUBTRACT, IR_MAXIMUM, IR_OPCODE_COUNT};
  for (int i = 0; i < BASE_COUNT(combiners); i++) {
    check(scatter_rows, BASE_F32, (sample){IR_DIMS(20, 3), 2, combiners[i]}, LAUNCHED | RESIDENT);
    check(scatter_rows, BASE_F64, (sample){IR_DIMS(150, 5), 20, combiners[i]}, USUAL);
    check(scatter_rows, BASE_F32, (sample){IR_DIMS(50, 8), 9, combiners[i]}, NARROW);
    check(scatter_integers, i % 2 ? BASE_I64 : BASE_I32, (sample){IR_DIMS(60, 3), 5, combiners[i]},
          LAUNCHED);
    check(scatter_integers, BASE_I16, (sample){IR_DIMS(300, 2), 3, combiners[i]}, USUAL);
  }
}

/* The gradient of pooling. `axis` is the window's size, and `variant` its stride. */

static void route_to_largest(ir_builder *b, const sample *s, ir_value *x, ir_value *y) {
  const ir_window_attrs window = {IR_DIMS(s->axis, 1, 2),     IR_DIMS(s->variant, 1, 2),
                                  IR_DIMS(s->axis - 1, 0, 2), IR_DIMS(1, 0, 0),
                                  IR_DIMS(1, 1, 1),           IR_DIMS(1, 1, 1)};
  ir_builder larger = ir_region_builder(b);
  for (int i = 0; i < 2; i++)
    ir_block_add_arg(b->module, larger.block, ir_scalar_type(b->module, ir_dtype(x)));
  give(&larger, ir_compare(&larger, IR_GE, larger.block->args.at[0], larger.block->args.at[1]));
  ir_value *one = ir_scalar(b, ir_dtype(x), 1);
  ir_block *regions[] = {larger.block, ir_binary_region(b, IR_SUBTRACT, ir_dtype(x))};
  ir_block *sum = ir_binary_region(b, IR_ADD, ir_dtype(x));
  const ir_spec pool = {IR_REDUCE_WINDOW, 2, 1, 1, (ir_value *[]){y, one}, &sum, .attrs = &window};
  ir_value *in[] = {x, ir_build(b, &pool)->out[0], one};
  give(b, ir_build(b, &(ir_spec){IR_SELECT_AND_SCATTER, 3, 1, 2, in, regions, .attrs = &window})
              ->out[0]);
}

static void each_window_reaches_the_element_that_it_selects(void **state) {
  (void)state;
  static const int windows[][2] = {{2, 2}, {3, 2}, {4, 1}, {2, 5}, {12, 1}, {8, 7}};
  for (int i = 0; i < BASE_COUNT(windows); i++)
    check(route_to_largest, BASE_I32, (sample){IR_DIMS(11, 2, 7), windows[i][0], windows[i][1]},
          i % 2 ? USUAL : NARROW);
}

/* Loops. `axis` is the number of trips, which for a `variant` only the data tell. */

static void leapfrog(ir_builder *outer, const sample *s, ir_value *x, ir_value *y) {
  ir_builder *b = outer;
  ir_value *first = ir_item(b, ir_flatten(b, x), 0, ir_index(b, 0));
  ir_value *trips = ir_index(b, s->axis);
  if (s->variant) trips = ADD(trips, ir_convert(b, IS(first, GT, 100), BASE_I64));
  ir_value *initial[] = {x, y, x, y, y, first, ir_stack_new(b, first, s->axis + 1)};
  ir_loop loop = ir_counted_begin(b, ir_values_of(BASE_COUNT(initial), initial));
  b = &loop.body;
  ir_value **state = loop.state, *now = state[0], *swapped = state[2];
  state[0] =
      SUB(ADD(ir_reverse(b, now, &IR_DIMS(0)), ir_broadcast(b, state[5], &s->shape)), state[1]);
  state[1] = now;
  state[2] = state[3];
  state[3] = swapped;
  state[4] = XOR(ir_reverse(b, state[4], &IR_DIMS(0)), swapped);
  state[5] =
      ADD(ir_reduce(b, IR_ADD, state[4], &IR_DIMS(0)), ir_convert(b, loop.counter, ir_dtype(x)));
  state[6] = ir_stack_set(b, state[6], loop.counter, state[5]);
  const ir_op *done = ir_counted_end(&loop, trips);
  for (int i = 0; i < done->out_count; i++) give(outer, done->out[i]);
}

static void loops_hand_their_arrays_on(void **state) {
  (void)state;
  const int trips[] = {0, 1, 5, 24, 29};
  for (int i = 0; i < BASE_COUNT(trips); i++)
    for (int is_hidden = 0; is_hidden < 2; is_hidden++)
      check(leapfrog, BASE_I32, (sample){IR_DIMS(20), trips[i], is_hidden}, EVERY_CARD);
}

/* Arithmetic that the printer writes itself */

static void divide_by_constants(ir_builder *b, const sample *s, ir_value *x, ir_value *y) {
  static const int64_t divisors[] = {
      1, 2, 3, 7, 19, 96, 641, 1000003, INT32_MAX, INT64_MAX / 7, INT64_MAX};
  ir_value *place = ir_convert(b, ir_positions(b, &s->shape), ir_dtype(x));
  ir_value *any = ADD(MUL(MUL(ADD(place, x), INT64_C(0x7F4A7C159E3779B9)), ADD(y, 1)), x);
  ir_value *edge = ADD(SHL(x, 8 * base_dtype_bytes(ir_dtype(x)) - 1), y);
  for (int i = 0; i < BASE_COUNT(divisors); i++) {
    ir_value *divisor = ir_splat(b, x->type, (base_scalar){.i = divisors[i]});
    give(b, DIV(any, divisor));
    give(b, BINARY(IR_REMAINDER, edge, divisor));
  }
}

static void division_by_a_constant_is_exact(void **state) {
  (void)state;
  const base_dtype dtypes[] = {BASE_I32, BASE_U32, BASE_I64, BASE_U64, BASE_I8};
  for (int i = 0; i < BASE_COUNT(dtypes); i++)
    check(divide_by_constants, dtypes[i], (sample){IR_DIMS(100), 0, 0}, USUAL);
}

static void rare_arguments_need_no_libm(void **state) {
  (void)state;
  enum { COUNT = 400 };
  const char *const ops[] = {"stablehlo.sine %x : !t",        "stablehlo.cosine %x : !t",
                             "stablehlo.tan %x : !t",         "stablehlo.remainder %x, %y : !t",
                             "chlo.lgamma %y : !t -> !t",     "chlo.lgamma %x : !t -> !t",
                             "stablehlo.power %x, %half : !t"};
  for (int wide = 0; wide < 2; wide++) {
    const base_dtype dtype = wide ? BASE_F64 : BASE_F32;
    double x[COUNT] = {INFINITY, -INFINITY, NAN, 0x1.6ac5b262ca1ffp+849, 0, 5, 1e30, 0x1p-140},
           y[COUNT] = {1, -INFINITY, 2, -3, -0x1p-100, INFINITY, 0, NAN};
    uint64_t seed = 1;
    for (int i = 8; i < COUNT; i++) {
      x[i] = ldexp(test_random_uniform(&seed, -1, 1),
                   (int)test_random_between(&seed, 18, wide ? 1023 : 127));
      y[i] = test_random_uniform(&seed, -60, -8);
    }
    const test_arrays args =
        TEST_ARRAYS(test_array(dtype, IR_DIMS(COUNT), x), test_array(dtype, IR_DIMS(COUNT), y));
    for (int i = 0; i < BASE_COUNT(ops); i++) {
      const char *text = test_format(
          "!t = tensor<%dx%s>\nfunc.func @main(%%x: !t, %%y: !t) -> !t {\n"
          "  %%half = stablehlo.constant dense<-0.5> : !t\n  %%0 = %s\n  return %%0 : !t\n}",
          COUNT, base_dtypes[dtype].name, ops[i]);
      const base_tensor actual = test_run(text, test_on_card(2), args).at[0],
                        expected = test_run(text, TEST_REFERENCE, args).at[0];
      for (int at = 0; at < COUNT; at++) {
        const double got = base_load(dtype, actual.data, at).re,
                     wanted = base_load(dtype, expected.data, at).re;
        if (got != wanted && !(isnan(got) && isnan(wanted)) &&
            !(fabs(got / wanted - 1) < (wide ? 2e-15 : 3e-7)))
          fail_msg("%s of %a, %a is %a and not %a", ops[i], x[at], y[at], got, wanted);
      }
    }
  }
}

int main(void) {
  test_use_stand_in();
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(maps_stay_within_their_arrays),
      cmocka_unit_test(reductions_agree),
      cmocka_unit_test(scans_and_ordered_reductions_agree),
      cmocka_unit_test(a_long_sum_in_one_thread_stays_accurate),
      cmocka_unit_test(tiled_products_agree),
      cmocka_unit_test(sorts_are_stable_at_any_length),
      cmocka_unit_test(scatters_keep_the_order_of_their_updates),
      cmocka_unit_test(each_window_reaches_the_element_that_it_selects),
      cmocka_unit_test(loops_hand_their_arrays_on),
      cmocka_unit_test(division_by_a_constant_is_exact),
      cmocka_unit_test(rare_arguments_need_no_libm),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
