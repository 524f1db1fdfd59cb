/* Bad arguments: each error names the line, the function, and the shapes at fault. Also what
 * NumPy's values cannot show: which results are views, and the questions about types. */
#include "trace/harness.h"

#include <math.h>

#define Z(...) rg_zeros(RG_F32, RG_SHAPE(__VA_ARGS__))

/* Calls the function with the arguments in parentheses. */
#define REFUSES(function, arguments, ...)                                                          \
  do {                                                                                             \
    const int line = ((void)function arguments, __LINE__);                                         \
    assert_error(harness_line(line), (#function ":"), __VA_ARGS__);                                \
  } while (0)

/* clang-format off */
TEST(shapes_that_do_not_fit_are_both_named) {
  REFUSES(rg_hypot, (Z(2), Z(3)), "f32[2]", "f32[3]");
  REFUSES(rg_concat, (Z(2, 3), Z(2, 4)), "f32[2,3]", "f32[2,4]");
  REFUSES(rg_stack, (Z(2), Z(2, 1)), "f32[2]", "f32[2,1]");
  REFUSES(rg_broadcast_to, (Z(2), RG_SHAPE(3)), "f32[2]", "f32[3]");
  REFUSES(rg_broadcast_shapes, (RG_SHAPE(2), RG_SHAPE(4, 3)), "[2]", "[4,3]");
  REFUSES(rg_diff, (Z(2, 3), RG_APPEND(Z(4, 1))), "f32[4,1]", "f32[2,1]");
  REFUSES(rg_take_along_axis, (Z(2, 3), I32(0)), "f32[2,3]", "i32[1]");
  REFUSES(rg_segment_sum, (Z(3, 2), I32(0, 1), 2), "f32[3,2]", "i32[2]");
  REFUSES(rg_interp, (0.5, Z(2), Z(3)), "f32[2]", "f32[3]");
  REFUSES(rg_map_coordinates, (Z(2, 2), Z(3, 5)), "f32[2,2]", "f32[3,5]");
  REFUSES(rg_matmul, (Z(2, 3), Z(4, 3)), "f32[2,3]", "f32[4,3]", "hint");
  REFUSES(rg_matmul, (Z(2, 1, 1), Z(3, 1, 1)), "f32[2,1,1]", "f32[3,1,1]");
  REFUSES(rg_dot, (Z(2, 3), Z(4)), "f32[2,3]", "f32[4]");
  REFUSES(rg_trapezoid, (Z(2, 3), RG_POINTS(Z(2))), "f32[2,3]", "f32[2]");
  REFUSES(rg_searchsorted, (Z(3), 1, RG_SORTER(I32(0))), "f32[3]", "i32[1]");
  REFUSES(rg_vecdot, (Z(2), Z(1)), "f32[2]", "f32[1]");
  REFUSES(rg_cross, (Z(2), Z(4, 2)), "f32[2]", "f32[4,2]");
  REFUSES(rg_tensordot, (Z(2), Z(3), RG_SHAPE(0), RG_SHAPE(0)), "f32[2]", "f32[3]");
  REFUSES(rg_einsum, ("ij,jk", Z(2, 3), Z(4, 5)), "'j'", "f32[2,3]", "f32[4,5]");
  REFUSES(rg_solve, (Z(2, 2), Z(3)), "f32[2,2]", "f32[3]");
  REFUSES(rg_linear, (Z(2, 3), Z(3, 4)), "f32[2,3]", "f32[3,4]");
  REFUSES(rg_attention, (Z(2, 3), Z(4, 3), Z(5, 3)), "f32[4,3]", "f32[5,3]");
  REFUSES(rg_layer_norm, (Z(2, 3), RG_SCALE(Z(2))), "f32[2]", "f32[3]");
  REFUSES(rg_batch_norm, (Z(2, 3), Z(2), Z(3)), "f32[2]", "f32[2,3]");
  REFUSES(rg_conv, (Z(1, 2, 5), Z(4, 3, 2)), "f32[1,2,5]", "f32[4,3,2]");
  REFUSES(rg_cross_entropy, (Z(2, 3), I32(0, 1, 2)), "f32[2,3]", "i32[3]");
  REFUSES(rg_mse_loss, (Z(2), Z(2, 1)), "f32[2]", "f32[2,1]");
}

TEST(axes_and_sizes_are_checked) {
  REFUSES(rg_sort, (Z(2), RG_AXIS(1)), "axis 1 is out of range");
  REFUSES(rg_moveaxis, (Z(2), 0, -2), "axis -2 is out of range");
  REFUSES(rg_moveaxis, (Z(2, 2), RG_SHAPE(0, 1), 0), "2 and 1 axes");
  REFUSES(rg_roll, (Z(2, 2), RG_SHAPE(1), RG_AXES(0, 1)), "1 shifts for 2 axes");
  REFUSES(rg_squeeze, (Z(2), RG_AXIS(0)), "does not have size 1");
  REFUSES(rg_split, (Z(5), 2), "2 equal parts");
  REFUSES(rg_split, (Z(5), RG_SHAPE(3, 2)), "must rise");
  REFUSES(rg_pad, (Z(2, 2), RG_SHAPE(1), RG_SHAPE(1)), "for each axis");
  REFUSES(rg_pad, (Z(0), RG_SHAPE(1), RG_SHAPE(1), RG_MODE("wrap")), "no elements");
  REFUSES(rg_quantile, (Z(0), 0.5), "no elements");
  REFUSES(rg_top_k, (Z(2), 3), "k is 3");
  REFUSES(rg_tril, (Z(2)), "at least 2 axes");
  REFUSES(rg_inv, (Z(2, 3)), "must be square");
  REFUSES(rg_irfft, (Z(1)), "length of 1 or more");
  REFUSES(rg_fft2, (Z(4)), "axis -2 is out of range");
  REFUSES(rg_max_pool, (Z(1, 1, 2), RG_SHAPE(3)), "does not fit");
  REFUSES(rg_conv, (Z(1, 1, 2), Z(1, 1, 1), RG_STRIDE(0)), "RG_STRIDE cannot be 0");
  REFUSES(rg_conv_transpose, (Z(1, 1, 2), Z(1, 1, 1), RG_PADDING(1)), "leaves nothing");
  REFUSES(rg_arange, (RG_F32, 0, 1, RG_STEP(0)), "RG_STEP is 0");
  REFUSES(rg_eye, (RG_F32, -1), "must not be negative");
  REFUSES(rg_tile, (Z(1 << 20), RG_SHAPE(INT64_MAX)), "too large");
}

TEST(types_tags_and_text_are_checked) {
  REFUSES(rg_bitwise_and, (Z(2), 1), "f32[2]");
  REFUSES(rg_rfft, (rg_complex(Z(2), 0)), "c64[2]", "must be real");
  REFUSES(rg_cholesky, (rg_reshape(F64(4, 0, 1, 4), RG_SHAPE(2, 2))), "triangular", "mirror");
  REFUSES(rg_eigh, (rg_reshape(F64(4, 1, 0, 4), RG_SHAPE(2, 2))), "triangular");
  assert_values(rg_eigvalsh(rg_reshape(F64(4, 2, 0, 4), RG_SHAPE(2, 2)), RG_UNCHECKED), 3, 5);
  REFUSES(rg_cholesky, (rg_eye(RG_F16, 2)), "f16[2,2]", "rg_astype");
  REFUSES(rg_bitcast, (Z(2), RG_I64), "size of i64");
  REFUSES(rg_normal, (rg_rng_new(0), RG_I32, RG_SHAPE()), "i32");
  REFUSES(rg_pad, (I32(1), RG_SHAPE(1), RG_SHAPE(1), RG_FILL(F32(0.5))), "f32 to i32");
  REFUSES(rg_concat, (Z(2), RG_KEEPDIMS), "RG_KEEPDIMS does not apply");
  REFUSES(rg_fft, (Z(2), RG_NORM("unit")), "\"unit\"", "\"ortho\"");
  REFUSES(rg_matrix_norm, (Z(2, 2), RG_ORDER(3)), "RG_ORDER is 3");
  REFUSES(rg_einsum, ("i,j", Z(2)), "for 1 array");
  REFUSES(rg_einsum, ("i->j", Z(2)), "'j'");
  REFUSES(rg_einsum, ("i", Z(2, 2)), "f32[2,2]");
  REFUSES(rg_adam, (Z(2), 0.1, RG_BETA1(1)), "RG_BETA1 is 1");
  REFUSES(rg_sgd, (Z(2), 0.1, RG_NESTEROV), "needs RG_MOMENTUM");
  REFUSES(rg_layer_norm, (Z(2), RG_EPSILON(-1)), "RG_EPSILON is -1");
  REFUSES(rg_batch_norm, (Z(2, 1), Z(1), Z(1), RG_TRAINING, RG_MOMENTUM(9)), "RG_MOMENTUM is 9");
  REFUSES(rg_isclose, (1, 2, RG_RTOL(-1)), "RG_RTOL is -1");
  REFUSES(rg_linspace, (RG_F32, 0, rg_complex(0, 1), 2), "c128");
}

TEST(values_are_checked_when_they_are_known) {
  REFUSES(rg_cross_entropy, (Z(2, 3), I32(0, -1)), "label -1 is not from 0 to 2");
  REFUSES(rg_cross_entropy, (Z(2), F32(0, 2)), "from 0 to 1");
  REFUSES(rg_binary_cross_entropy_with_logits, (Z(2), I32(1, -1)), "from 0 to 1");
  REFUSES(rg_embedding, (Z(2, 3), I32(2)), "id 2 is not from 0 to 1");
  REFUSES(rg_repeat, (Z(2), I32(1, -3)), "-3 times");
  REFUSES(rg_pow, (I32(2), -1), "no power -1", "rg_astype");
  REFUSES(rg_floor_divide, (I32(2, 3), I32(1, 0)), "divided by 0");
  REFUSES(rg_remainder, (I32(2), 0), "divided by 0");
  REFUSES(rg_fmod, (I32(2), I32(0)), "divided by 0");
  REFUSES(rg_searchsorted, (F32(0, 2, 1), 1), "not sorted");
  REFUSES(rg_matrix_rank, (rg_log(Z(2, 2))), "has no rank");
  REFUSES(rg_bincount, (rg_full(RG_U64, RG_SHAPE(1), UINT64_MAX), 2), "or beyond is not from 0");
  REFUSES(rg_unravel_index, (I32(6), RG_SHAPE(2, 3)), "place 6 is not from 0 to 5");
  REFUSES(rg_quantile, (Z(2), 50), "from 0 to 1");
  REFUSES(rg_histogram, (Z(2), 4, 1, 1), "below `high`");
  REFUSES(rg_interp, (0.5, F32(0, 2, 1), Z(3)), "must rise", "rg_argsort");
  REFUSES(rg_huber_loss, (Z(2), Z(2), -1), "must be positive");
  REFUSES(rg_categorical, (rg_rng_new(0), F32(0, NAN, 1)), "NaN");
  REFUSES(rg_categorical, (rg_rng_new(0), rg_log(Z(2))), "all -inf");
}
/* clang-format on */

static rg_array repeated(rg_array x) { return rg_repeat(x, rg_astype(x, RG_I32)); }

static void saves(rg_array x) { rg_save("never.npy", x); }

TEST(what_needs_data_is_refused_in_a_trace) {
  rg_call(rg_jit(rg_func(repeated)), Z(2));
  assert_error("rg_repeat", "RG_SIZE");
  rg_call(rg_jit(rg_func(saves)), Z(2));
  assert_error("rg_save", "inside a trace");
}

static void write_through_views(rg_array x) {
  rg_assign(rg_at(rg_ravel(rg_flip(rg_matrix_transpose(x))), 1), 10);
  rg_assign(rg_get(rg_unstack(x, RG_AXIS(1)), 0), 20);
  rg_add_at(rg_squeeze(rg_get(rg_split(x, 2), 1)), 100);
  rg_assign(rg_positive(x), 0);
  rg_assign(rg_roll(x, 0), 0);
}

TEST(views_share_and_other_results_do_not) {
  FOR_MODES(f, rg_func(write_through_views)) {
    rg_array x = harness_counting(RG_SHAPE(2, 3));
    rg_call(f, x);
    assert_values(x, 20, 1, 10, 120, 104, 105);
  }
}

TEST(types_can_be_asked_about) {
  assert_int_equal(rg_result_type(I32(1), 0.5), RG_F64);
  assert_int_equal(rg_result_type(Z(), 0.5), RG_F32);
  assert_true(rg_can_cast(RG_U8, RG_I16) && !rg_can_cast(RG_F64, RG_C64) &&
              !rg_can_cast(RG_I8, RG_U64));
  assert_true(rg_isdtype(RG_U8, "integral") && rg_isdtype(RG_BF16, "real floating") &&
              !rg_isdtype(RG_U8, "signed integer") && !rg_isdtype(RG_BOOL, "numeric"));
  REFUSES(rg_isdtype, (RG_F32, "float"), "real floating");
  const rg_shape common = rg_broadcast_shapes(RG_SHAPE(3), RG_SHAPE(2, 1));
  assert_true(common.rank == 2 && common.dims[0] == 2 && common.dims[1] == 3);
  assert_int_equal(rg_dtype_size(RG_C64), 8);
  assert_string_equal(rg_dtype_name(RG_BF16), "bf16");
}

int main(void) {
  const struct CMUnitTest tests[] = {harness_test(shapes_that_do_not_fit_are_both_named),
                                     harness_test(axes_and_sizes_are_checked),
                                     harness_test(types_tags_and_text_are_checked),
                                     harness_test(values_are_checked_when_they_are_known),
                                     harness_test(what_needs_data_is_refused_in_a_trace),
                                     harness_test(views_share_and_other_results_do_not),
                                     harness_test(types_can_be_asked_about)};
  return harness_run(tests);
}
