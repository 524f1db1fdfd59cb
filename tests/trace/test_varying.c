/* Varying axes and lengths that depend on the data, against the same functions on fixed shapes. */
#include "trace/harness.h"

#include "pjrt/plugin.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Numbers from 0.5 to 1.5, all different. */
static rg_array sample(rg_shape shape, int seed) {
  rg_array i = rg_add(harness_counting(shape), seed);
  return rg_add(rg_mul(rg_sin(rg_mul(i, rg_add(i, 0.37))), 0.5), 1);
}

static void assert_same(rg_list found, rg_list wanted, const char *what) {
  if (rg_failed()) fail_msg("%s: %s", what, rg_error_message());
  assert_int_equal(rg_count(found), rg_count(wanted));
  for (int i = 0; i < rg_count(found); i++) {
    const rg_array x = rg_get(found, i), y = rg_get(wanted, i);
    const rg_shape a = rg_shape_of(x), b = rg_shape_of(y);
    if (rg_dtype_of(x) != rg_dtype_of(y) || a.rank != b.rank ||
        memcmp(a.dims, b.dims, a.rank * sizeof *a.dims) != 0)
      fail_msg("%s: result %d has another type", what, i);
    const rg_array same = rg_logical_or(rg_isclose(x, y, RG_RTOL(1e-9), RG_ATOL(1e-9)),
                                        rg_logical_and(rg_isnan(x), rg_isnan(y)));
    if (!rg_item(rg_all(same))) fail_msg("%s: result %d differs", what, i);
  }
}

/* The functions take x: f64[n,3], y: f64[m] and z: f64[n,m]. */
#define SIZES RG_VARYING("0[n] 1[m] 2[n,m]")

static rg_list arguments(int64_t n, int64_t m) {
  return rg_list_of(sample(RG_SHAPE(n, 3), 1), sample(RG_SHAPE(m), 2), sample(RG_SHAPE(n, m), 3));
}

static rg_array written(rg_array target, rg_array view, rg_array source) {
  rg_assign(view, source);
  return target;
}

static rg_array diffused(rg_array y) {
  rg_array u = rg_copy(y);
  RG_FOR (step, 0, 3) {
    (void)step;
    rg_array flow = rg_sin(rg_diff(u));
    rg_add_at(rg_at(u, RG_RANGE(0, -1)), flow);
    RG_IF (rg_greater(rg_mean(flow), 0)) {
      rg_assign(u, rg_mul(u, rg_max(rg_at(u, RG_RANGE(2, RG_END)))));
    }
    RG_ENDIF
  }
  return u;
}

static rg_array halved(rg_array start) {
  rg_array v = rg_copy(start);
  RG_WHILE (rg_not_equal(rg_floor(rg_mul(v, 8)), 1)) rg_assign(v, rg_mul(v, 0.6));
  return v;
}

static rg_array cut_in_loop(rg_array y) {
  rg_array u = rg_copy(y);
  RG_FOR (step, 0, 3) {
    (void)step;
    rg_assign(u, rg_sub(u, rg_mul(0.02, rg_sum(rg_sin(rg_at(u, rg_greater(u, 0.8)))))));
  }
  return rg_sum(u);
}

static rg_array row_norm(rg_array row) { return rg_vector_norm(row); }

#define N rg_varying_dim(x, 0)
#define M rg_varying_dim(y, 0)
#define IMAGE(z) rg_expand_dims(z, RG_SHAPE(0, 1))
#define FIXED(...) sample_in_trace(RG_SHAPE(__VA_ARGS__))
static rg_array sample_in_trace(rg_shape shape) { return rg_uniform(rg_rng_new(5), RG_F64, shape); }

/* Each is smooth almost everywhere, so that it is differentiated too. */
#define CASES(X)                                                                                   \
  X(rg_mean(rg_log(x), RG_AXIS(0)))                                                                \
  X(rg_add(rg_var(z), rg_logsumexp(z, RG_AXIS(1))))                                                \
  X(rg_add(rg_min(z, RG_AXIS(0)), rg_take(y, rg_argmin(z, RG_AXIS(0)), RG_UNCHECKED)))             \
  X(rg_mul(rg_argmax(rg_negative(z)), rg_median(z)))                                               \
  X(rg_quantile(z, 0.3, RG_AXIS(0)))                                                               \
  X(rg_add(rg_sort(z), rg_argsort(z, RG_AXIS(0), RG_DESCENDING)))                                  \
  X(rg_get(rg_top_k(rg_negative(z), 2), 0))                                                        \
  X(rg_mul(rg_cumsum(z, RG_AXIS(0)), rg_cumsum(rg_div(1, z), RG_AXIS(1))))                         \
  X(rg_add(rg_searchsorted(rg_sort(y), x), rg_interp(x, rg_sort(y), rg_sin(y))))                   \
  X(rg_mul(rg_isin(rg_floor(rg_mul(z, 30)), rg_floor(rg_mul(y, 30))), z))                          \
  X(rg_cumulative_sum(y, RG_INCLUDE_INITIAL))                                                      \
  X(rg_cumsum(z))                                                                                  \
  X(rg_matmul(rg_transpose(rg_sqrt(z)), rg_div(1, x)))                                             \
  X(rg_einsum("nk,nm,m->k", x, rg_log(z), y))                                                      \
  X(rg_outer(y, y))                                                                                \
  X(rg_reshape(rg_transpose(x), RG_SHAPE(-1, 3)))                                                  \
  X(rg_reshape(z, RG_SHAPE(M, 1, N)))                                                              \
  X(rg_reshape(rg_tile(z, RG_SHAPE(2, 3)), RG_SHAPE(3, -1, N)))                                    \
  X(rg_flip(z))                                                                                    \
  X(rg_add(rg_roll(z, -9, RG_AXIS(1)), rg_roll(z, rg_length(y), RG_AXIS(0))))                      \
  X(rg_at(z, RG_RANGE(-1, RG_END, -2), RG_RANGE(-4, 5)))                                           \
  X(rg_add(rg_at(z, -1), rg_at(x, 1, 2)))                                                          \
  X(rg_at(z, RG_SLICE(1, 2), RG_SLICE(100, 3), RG_UNCHECKED))                                      \
  X(rg_add(rg_at(y, RG_RANGE(0, 3)), rg_at(x, 0)))                                                 \
  X(rg_add(y, rg_diff(y, RG_PREPEND(0))))                                                          \
  X(rg_concat(y, rg_ravel(x), FIXED(2), y))                                                        \
  X(rg_concat(x, z, RG_AXIS(1)))                                                                   \
  X(rg_take_or(y, rg_arange(RG_I32, 0, N), -1))                                                    \
  X(rg_segment_mean(x, rg_remainder(rg_arange(RG_I64, 0, N), 2), 2))                               \
  X(rg_histogram(z, 4, 0, 2, RG_WEIGHTS(z)))                                                       \
  X(written(z, rg_at(z, rg_greater(z, 1)), rg_sum(y)))                                             \
  X(written(y, rg_at(y, RG_SLICE(-2, 2)), rg_at(x, 0, RG_RANGE(0, 2))))                            \
  X(rg_sqrt(rg_at(rg_sub(z, 1), rg_greater(z, 1))))                                                \
  X(rg_at(x, rg_greater(rg_at(z, RG_ALL, 0), 0.8)))                                                \
  X(rg_mul(rg_at(y, rg_less(y, 1)), rg_get(rg_nonzero(rg_less(y, 1)), 0)))                         \
  X(rg_mul(rg_stack(rg_nonzero(rg_greater(z, 1))), rg_sum(x)))                                     \
  X(rg_mul(rg_stack(rg_nonzero(rg_greater(z, 1.4), RG_SIZE(9), RG_TRUNCATE)), rg_sum(x)))          \
  X(rg_mul(rg_get(rg_unique_counts(rg_floor(rg_mul(z, 9))), 1), rg_sum(x)))                        \
  X(rg_mul(rg_get(rg_unique_inverse(rg_floor(rg_mul(z, 9))), 1), z))                               \
  X(rg_attention(x, rg_matmul(rg_transpose(z), x), rg_outer(y, y), RG_CAUSAL))                     \
  X(rg_layer_norm(rg_softmax(z, RG_AXIS(0))))                                                      \
  X(rg_cross_entropy(z, rg_argmax(z, RG_AXIS(1))))                                                 \
  X(rg_max_pool(rg_conv(rg_reshape(x, RG_SHAPE(-1, 1, 3)), rg_mul(FIXED(2, 1, 2), rg_sum(y))),     \
                RG_SHAPE(2)))                                                                      \
  X(rg_add(rg_dropout(rng, z, 0.5), rg_normal(rng, RG_F64, RG_SHAPE(N, 1))))                       \
  X(rg_permutation(rng, y))                                                                        \
  X(rg_call1(rg_vmap(rg_func(row_norm)), z))                                                       \
  X(rg_call1(rg_vmap(rg_func(halved)), rg_add(rg_mul(y, 0.01), 0.4)))                              \
  X(rg_call1(rg_vmap(rg_func(row_norm)), rg_at(z, rg_less(rg_at(x, RG_ALL, 0), 1))))               \
  X(rg_add(rg_prod(z, RG_AXIS(1), RG_KEEPDIMS),                                                    \
           rg_mul(rg_cumprod(z, RG_AXIS(0)), rg_cummax(z, RG_AXIS(1)))))                           \
  X(rg_pad(rg_pad(z, RG_SHAPE(1, 0), RG_SHAPE(2, 30), RG_MODE("reflect")), RG_SHAPE(0, 2),         \
           RG_SHAPE(1, 1), RG_FILL(3)))                                                            \
  X(rg_max_pool(                                                                                   \
      rg_conv(IMAGE(z), rg_mul(FIXED(2, 1, 2, 3), rg_sum(y)), RG_PADDING(2), RG_STRIDE(2)),        \
      RG_SHAPE(2, 2)))                                                                             \
  X(rg_conv_transpose(IMAGE(z), FIXED(1, 2, 3, 2), RG_STRIDE(2)))                                  \
  X(rg_convolve(rg_at(x, 0), y))                                                                   \
  X(rg_abs(rg_rfft(x)))                                                                            \
  X(rg_solve(rg_add(rg_mul(rg_expand_dims(x, 1), FIXED(3, 3)), rg_eye(RG_F64, 3)),                 \
             rg_expand_dims(x, 2)))                                                                \
  X(rg_add(rg_trapezoid(z, RG_POINTS(rg_linspace(RG_F64, 0, 1, M))), rg_diag(rg_cov(z))))          \
  X(rg_add(rg_at(FIXED(20), RG_RANGE(0, N)), rg_at(y, RG_RANGE(0, N))))                            \
  X(rg_map_coordinates(z, rg_mul(rg_transpose(rg_at(x, RG_ALL, RG_RANGE(0, 2))), 9),               \
                       RG_MODE("reflect")))                                                        \
  X(rg_mul(rg_reshape(rg_concat(y, y), RG_SHAPE(2, -1)),                                           \
           rg_sum(rg_arange(RG_I32, 3, N, RG_STEP(2)))))                                           \
  X(rg_lstsq(x, z))                                                                                \
  X(cut_in_loop(y))                                                                                \
  X(diffused(y))

static rg_array one_case(const int *wanted, rg_array given_x, rg_array given_y, rg_array given_z) {
  const rg_array x = rg_copy(given_x), y = rg_copy(given_y), z = rg_copy(given_z);
  const rg_rng rng = rg_rng_new(7);
  int number = 0;
#define MAKE(call)                                                                                 \
  if (number++ == *wanted) return call;
  CASES(MAKE)
  return x;
}

/* The values of a function, and the gradients of a sum of them. */
static rg_array loss_of(const rg_fn *f, rg_list args) { return rg_sum(rg_sin(rg_call1(*f, args))); }

static rg_list with_gradients(const rg_fn *f, rg_list args) {
  return rg_list_of(rg_call1(*f, args),
                    rg_call(rg_grad(rg_method(loss_of, f), RG_WRT(0, 1, 2)), args));
}

static const char *current_backend(void) {
  if (harness_on_interp) return "interp";
  return harness_on_xla ? "pjrt" : harness_on_cuda ? "cuda" : "cpu";
}

/* The fixed shapes are interpreted, which is quick. Both sets of sizes take one program. */
static void compare(rg_fn f, const char *what) {
  const rg_fn whole = rg_method(with_gradients, &f, RG_TRACE_ONCE), varying = rg_jit(whole, SIZES);
  for (int64_t n = 9; n <= 10; n++) {
    const rg_list args = arguments(n, 23 - n), found = rg_call(varying, args);
    rg_set_backend("interp");
    const rg_list wanted = rg_call(rg_jit(whole), args);
    rg_set_backend(current_backend());
    assert_same(found, wanted, what);
  }
  assert_int_equal(rg_compile_count(varying), 1);
}

TEST(functions_and_their_gradients_are_those_of_fixed_shapes) {
#define TEXT(call) #call,
  static const char *const texts[] = {CASES(TEXT)};
  for (int i = 0; i < (int)(sizeof texts / sizeof *texts);
       i += harness_on_xla || harness_on_cuda ? 6 : 1) {
    RG_SCOPE;
    compare(rg_method(one_case, &i), texts[i]);
  }
}

/* Generated programs: a chain of steps on one matrix, which keep it finite and not empty. */

static rg_array generated_step(rg_array v, rg_array y, unsigned choice, rg_rng rng) {
  const int axis = (int)(choice / 20 % 2);
  switch (choice % 20) {
  case 0: return rg_transpose(v);
  case 1: return rg_sub(v, rg_mean(v, RG_AXIS(axis), RG_KEEPDIMS));
  case 2: return rg_sort(v, RG_AXIS(axis));
  case 3: return rg_sin(rg_cumsum(v, RG_AXIS(axis)));
  case 4: return rg_flip(v, RG_AXIS(axis));
  case 5: return rg_softmax(rg_mul(v, 3), RG_AXIS(axis));
  case 6: return rg_sin(rg_matmul(v, rg_transpose(rg_cos(v))));
  case 7: return rg_reshape(v, RG_SHAPE(rg_varying_dim(v, 1), -1));
  case 8: return rg_concat(v, rg_max(v, RG_AXIS(axis), RG_KEEPDIMS), RG_AXIS(axis));
  case 9: return rg_at(v, RG_RANGE(0, RG_END, 2));
  case 10: return rg_add(v, rg_uniform(rng, RG_F64, RG_SHAPE(1, rg_varying_dim(v, 1))));
  case 11: return rg_sin(rg_outer(rg_sum(v, RG_AXIS(axis)), y));
  case 12: return rg_div(v, rg_add(rg_abs(rg_at(v, -1)), 1));
  case 13: return rg_roll(v, 3, RG_AXIS(axis));
  case 14: return rg_log(rg_add(rg_mul(v, v), rg_sqrt(rg_min(y))));
  case 15: return rg_pad(v, RG_SHAPE(axis, 1), RG_SHAPE(2, 0), RG_MODE(axis ? "wrap" : "edge"));
  case 16: return rg_diff(v, RG_AXIS(axis), RG_APPEND(1));
  case 17: return written(v, rg_at(v, RG_RANGE(1, RG_END)), rg_sin(rg_at(v, RG_RANGE(0, -1))));
  case 18: return rg_add(v, rg_cos(rg_argmax(v, RG_AXIS(axis), RG_KEEPDIMS)));
  default: {
    const rg_array keys = rg_uniform(rng, RG_F64, RG_SHAPE(rg_varying_dim(v, 0)));
    return rg_copy(rg_at(v, rg_greater_equal(keys, rg_mul(rg_max(keys), 0.3))));
  }
  }
}

static rg_array generated(const unsigned *seed, rg_array x, rg_array y, rg_array z) {
  const rg_rng rng = rg_rng_new(*seed);
  rg_array v = rg_copy(*seed % 4 ? z : x);
  for (unsigned step = 0, state = *seed; step < 6; step++) {
    state = state * 2654435761u + 12345;
    v = generated_step(v, y, state >> 20, rng);
    /* No two elements tie, or a rounding error would choose which gets a gradient. */
    const rg_shape shape = RG_SHAPE(rg_varying_dim(v, 0), rg_varying_dim(v, 1));
    v = rg_add(v, rg_uniform(rng, RG_F64, shape));
  }
  return v;
}

static rg_list generated_and_gradient(const unsigned *seed, rg_list args) {
  const rg_fn f = rg_method(generated, seed);
  return with_gradients(&f, args);
}

/* The reference is eager mode, where a mask needs no symbol, and its gradient is a difference. */
TEST(generated_programs_give_the_same_with_varying_and_fixed_sizes) {
  const char *asked = getenv("REAGENT_TEST_SIZES");
  const unsigned count = asked ? (unsigned)atoi(asked) : harness_on_interp ? 40 : 2;
  for (unsigned seed = 1; seed <= count; seed++) {
    RG_SCOPE;
    char what[32];
    snprintf(what, sizeof what, "seed %u", seed);
    const rg_fn whole = rg_method(generated_and_gradient, &seed, RG_TRACE_ONCE);
    const rg_list args = arguments(9 + seed % 3 * 2, 1 + seed % 7 * 2);
    const rg_list found = rg_call(rg_jit(whole, SIZES), args);
    assert_same(found, rg_call(rg_jit(whole), args), what);
    if (harness_on_interp)
      assert_same(rg_list_of(rg_get(found, 0)), rg_call(rg_method(generated, &seed), args), what);
  }
}

/* Calls */

static rg_array centred(rg_array x) { return rg_sub(x, rg_mean(x)); }

static int traces;
static rg_array counted(rg_array x) {
  traces++;
  return rg_sum(x);
}

TEST(one_trace_and_a_few_programs_serve_all_sizes) {
  traces = 0;
  const rg_fn f = rg_jit(rg_func(counted), RG_VARYING("0[n]"), RG_TRACE_ONCE);
  for (int64_t n = 100; n <= 100000; n += n / 8)
    assert_int_equal(rg_compile(f, rg_placeholder(RG_F64, RG_SHAPE(n))), RG_OK);
  assert_in_range(rg_compile_count(f), 8, 12);
  const int compiled = rg_compile_count(f);
  assert_values(rg_call1(f, harness_counting(RG_SHAPE(0))), 0);
  assert_values(rg_call1(f, harness_counting(RG_SHAPE(256))), 255 * 128);
  assert_values(rg_call1(f, harness_counting(RG_SHAPE(1001))), 500500);
  assert_int_equal(rg_compile_count(f), compiled);
  assert_int_equal(traces, 1);
}

static rg_array scale_in_place(rg_array x, rg_array index) {
  rg_assign(x, rg_mul(x, rg_at(x, index)));
  return rg_length(x);
}

static void clear(rg_array x) { rg_assign(x, 0); }

TEST(arguments_are_written_and_results_go_where_they_are_asked_to) {
  const rg_fn f = rg_jit(rg_func(scale_in_place), RG_VARYING("-2[n]"));
  const rg_array x = F64(1, 2, 3, 4, 5);
  assert_values(rg_call1(f, rg_at(x, RG_RANGE(0, RG_END, 2)), -1), 3);
  assert_values(x, 5, 2, 15, 4, 25);
  const rg_fn g = rg_jit(rg_func(centred), RG_VARYING("0[n]"));
  assert_int_equal(rg_call_into(g, rg_at(x, RG_RANGE(0, 2)), rg_at(x, RG_RANGE(0, 2))), RG_OK);
  assert_values(x, 1.5, -1.5, 15, 4, 25);
  rg_call_into(g, F64(0, 0), x);
  assert_error("result 0 is f64[5], and the array for it is f64[2]");
  rg_call1(f, x, 5);
  assert_error("index 5 is out of range");
  assert_false(rg_is_valid(x));
  rg_call(rg_jit(rg_func(clear), RG_VARYING("0[n]")), x);
  assert_values(x, 0, 0, 0, 0, 0);
  const rg_array whole = I32(0, 1);
  rg_call1(f, whole, rg_at(whole, 1));
  assert_error("overlaps", "rg_copy");
}

TEST(what_follows_a_view_is_neither_used_nor_changed) {
  const rg_array all = rg_full(RG_F64, RG_SHAPE(300), NAN), part = rg_at(all, RG_RANGE(2, 5));
  rg_assign(part, F64(1, 2, 6));
  assert_values(rg_call1(rg_jit(rg_func(centred), RG_VARYING("0[n]")), part), -2, -1, 3);
  rg_assign(rg_at(all, 5), 7);
  rg_call1(rg_jit(rg_func(scale_in_place), RG_VARYING("0[n]")), part, 1);
  assert_values(rg_at(all, RG_RANGE(2, 6)), 2, 4, 12, 7);
}

/* Large enough to have room for its padding. */
TEST(an_array_is_padded_where_it_lies) {
  const rg_array x = harness_counting(RG_SHAPE(2100)), tail = rg_at(x, RG_RANGE(100, RG_END));
  const rg_fn f = rg_jit(rg_func(scale_in_place), RG_VARYING("0[n]"));
  assert_values(rg_call1(f, x, 2), 2100);
  assert_values(rg_call1(f, tail, 0), 2000);
  rg_call1(f, rg_at(x, RG_RANGE(0, -1)), 1);
  assert_values(rg_at(x, I32(99, 100, -1)), 99 * 4, 100 * 800, 2099 * 400);
  const rg_fn g = rg_jit(rg_func(centred), RG_VARYING("0[n]"));
  const rg_list wanted = rg_list_of(centred(x));
  assert_int_equal(rg_call_into(g, x, x), RG_OK);
  assert_same(rg_list_of(x), wanted, "in place");
  rg_call1(f, x, 2100);
  assert_error("out of range for an axis of size 2100");
  assert_false(rg_is_valid(x));
}

static rg_list long_results(rg_array x, rg_array m) {
  const rg_array e = rg_exp(rg_negative(x)), rows = rg_softmax(m);
  rg_add_at(x, rg_mul(e, rg_mean(e)));
  return rg_list_of(rg_cumsum(e), rg_sort(e), rg_histogram(e, 9, 0, 1), rg_dot(e, e), rg_diff(e),
                    rows, rg_sum(rows, RG_AXIS(0)), rg_max(rg_at(e, rg_greater(e, 0.5))),
                    rg_take(e, rg_argmax(m, RG_AXIS(1))), x);
}

/* Threads share such kernels, and stop at the length. Later calls find others' rows in memory. */
TEST(long_axes_and_wrapped_memory_give_the_same) {
  enum { MOST = 16000 };
  if (harness_on_interp || harness_on_cuda || harness_on_xla) return;
  const rg_fn f = rg_jit(rg_func(long_results), RG_VARYING("0[n] 1[n]"));
  static double elements[MOST];
  for (int n = MOST; n > 8192; n -= 3901) {
    const rg_array x = sample(RG_SHAPE(n), n), m = sample(RG_SHAPE(n, 20), n);
    const rg_array wrapped = rg_wrap(elements, RG_F64, RG_SHAPE(n));
    rg_assign(wrapped, x);
    const rg_list found = rg_call(f, wrapped, m);
    assert_same(found, rg_call(rg_jit(rg_func(long_results)), x, m), "a long axis");
  }
  assert_int_equal(rg_compile_count(f), 1);
}

static rg_array difference(rg_array x, rg_array y) { return rg_sub(x, y); }

TEST(a_size_of_1_broadcasts) {
  const rg_fn f = rg_jit(rg_func(difference), RG_VARYING("0[n] 1[m]"));
  assert_values(rg_call1(f, F64(5), F64(1, 2)), 4, 3);
  assert_values(rg_call1(f, F64(5, 7), F64(1, 2)), 4, 5);
  assert_values(rg_call1(f, F64(5, 7, 9), F64(1)), 4, 6, 8);
  assert_values(rg_call1(f, F64(5), F64(1)), 4);
  assert_values(rg_call1(f, F64(5), F64(1, 2, 3)), 4, 3, 2);
  assert_int_equal(rg_compile_count(f), 4);
}

static rg_array squeezed(rg_array x) { return rg_squeeze(x); }

TEST(a_size_of_1_is_squeezed) {
  const rg_fn f = rg_jit(rg_func(squeezed), RG_VARYING("0[n]"));
  for (int n = 2; n >= 0; n--)
    assert_int_equal(rg_ndim(rg_call1(f, harness_counting(RG_SHAPE(n, 1)))), n != 1);
}

static rg_array mean_of_logs(rg_array x) { return rg_mean(rg_sqrt(rg_log(x))); }
static rg_array positives(rg_array x) { return rg_at(x, rg_greater(x, 0)); }

TEST(a_tape_meets_no_padding) {
  const rg_array x = F64(M_E, M_E);
  const rg_tape tape = rg_watch(x);
  const rg_array loss = rg_call1(rg_jit(rg_func(mean_of_logs), RG_VARYING("0[n]")), x);
  rg_call1(rg_jit(rg_func(positives)), x);
  assert_error("a tape cannot follow", "rg_grad");
  assert_values(rg_get(rg_backward(tape, loss), 0), 0.25 / M_E, 0.25 / M_E);
}

static void show(rg_array z) {
  rg_print(z);
  rg_print(positives(rg_sub(z, 1)), RG_LABEL("large"));
}

TEST(only_real_elements_are_printed) {
  const rg_array z = harness_counting(RG_SHAPE(2, 9));
  char wanted[512];
  harness_capture_stdout();
  show(z);
  snprintf(wanted, sizeof wanted, "%s", harness_captured_stdout());
  harness_capture_stdout();
  rg_call(rg_jit(rg_func(show), RG_VARYING("0[n,m]")), z);
  assert_string_equal(harness_captured_stdout(), wanted);
}

static rg_array roots_of_positives(rg_array x) { return rg_sum(rg_sqrt(positives(x))); }

TEST(a_mask_is_read_in_a_trace_of_fixed_shapes) {
  const rg_fn f = rg_jit(rg_func(positives));
  assert_values(rg_call1(f, F64(-1, 2, 3)), 2, 3);
  assert_int_equal(rg_size(rg_call1(f, F64(-1, -2, -3))), 0);
  assert_int_equal(rg_compile_count(f), 1);
  assert_values(rg_call1(rg_grad(rg_func(roots_of_positives)), F64(-1, 4, 0)), 0, 0.25, 0);
}

static rg_array draw(const rg_rng *rng, rg_array x) {
  return rg_uniform(*rng, RG_F64, RG_SHAPE(2, rg_varying_dim(x, 0)));
}

TEST(a_generator_advances_by_the_real_elements) {
  const rg_rng own = rg_rng_new(3), other = rg_rng_new(3);
  const rg_fn f = rg_jit(rg_method(draw, &own), RG_VARYING("0[n]"));
  for (int n = 1; n < 4; n++)
    assert_same(rg_call(f, rg_zeros(RG_F32, RG_SHAPE(n))),
                rg_list_of(rg_uniform(other, RG_F64, RG_SHAPE(2, n))), "a draw");
}

static rg_array sum_of_positives(rg_array x) { return rg_sum(positives(x)); }

static rg_array orthonormal(rg_array z) { return rg_get(rg_qr(z), 0); }

static rg_array cut_in_branch(rg_array y) {
  rg_array sum = rg_sum(y);
  RG_IF (rg_greater(sum, 0)) {
    rg_assign(sum, rg_sum(rg_exp(positives(y))));
  }
  RG_ENDIF
  return sum;
}

/* With n = 4 and m = 2. */
#define MISTAKES(X)                                                                                \
  X(rg_at(y, 2), "index 2 is out of range for an axis of size 2")                                  \
  X(rg_at(rg_at(rg_ravel(z), RG_RANGE(1, RG_END)), -8),                                            \
    "-8 is out of range for an axis of size 7")                                                    \
  X(rg_at(FIXED(3), RG_RANGE(0, N)), "up to the varying size 4")                                   \
  X(rg_at(x, RG_RANGE(0, M - 1)), "goes from 0 up to it")                                          \
  X(rg_avg_pool(IMAGE(z), RG_SHAPE(3, 3)), "does not fit axis 3")                                  \
  X(rg_take(y, rg_arange(RG_I64, 0, N)), "index 3 is out of range")                                \
  X(rg_max(rg_at(y, rg_less(y, 0))), "has no elements")                                            \
  X(rg_get(rg_top_k(y, 3), 0), "k is 3")                                                           \
  X(rg_add(y, rg_at(x, RG_ALL, 0)), "an axis has 4 elements")                                      \
  X((rg_assert(rg_greater(z, 0), "padding"), rg_assert(rg_less(z, 1), "real"), z), "real")         \
  X(rg_div(x, rg_dim(x, 0)), "rg_length gives it as an array")                                     \
  X(rg_div(x, N), "is no number")                                                                  \
  X(rg_zeros(RG_F64, RG_SHAPE(N + 1)), "unknown length")                                           \
  X(rg_reshape(x, RG_SHAPE(-1, 5)), "cannot view 12 elements")                                     \
  X(rg_squeeze(rg_at(y, RG_RANGE(1, RG_END))), "name the axes")                                    \
  X(rg_matmul(y, x), "Give equal axes one name")                                                   \
  X(orthonormal(z), "leave the axis out of RG_VARYING")                                            \
  X(rg_get(rg_cg(rg_func(centred), y), 0), "leave the axis out of RG_VARYING")                     \
  X(rg_fft(y), "leave the axis out of RG_VARYING")                                                 \
  X(rg_searchsorted(rg_ravel(z), x), "not sorted")                                                 \
  X(rg_poisson(rg_rng_new(1), RG_SHAPE(N), 1), "leave the axis out of RG_VARYING")                 \
  X(rg_call1(rg_vmap(rg_func(sum_of_positives)), FIXED(2, 3)), "rg_where")                         \
  X(rg_call1(rg_grad(rg_func(cut_in_branch)), y), "rg_where")

static rg_array mistake(const int *wanted, rg_array x, rg_array y, rg_array z) {
  int number = 0;
#define MAKE_MISTAKE(call, message) MAKE(call)
  MISTAKES(MAKE_MISTAKE)
  return x;
}

TEST(mistakes_are_errors_that_show_no_padding) {
#define MESSAGE(call, message) message,
  static const char *const messages[] = {MISTAKES(MESSAGE)};
  for (int i = 0; i < (int)(sizeof messages / sizeof *messages); i++) {
    rg_call(rg_jit(rg_method(mistake, &i), SIZES), arguments(4, 2));
    assert_error(messages[i]);
  }
}

TEST(the_tag_is_checked) {
  static const char *const texts[][2] = {
      {"", "cannot read"},
      {"0[n", "at character 4"},
      {"0[3]", "at character 3"},
      {"n", "cannot read"},
      {"3[n]", "the call has 3"},
      {"-4[n]", "the call has 3"},
      {"1[_,n]", "which is f64[2]"},
      {"0[n] -3[m]", "twice"},
      {"0[n], 1[n]", "n is 4 on axis 0 of argument 0, and 2 on axis 0 of argument 1"},
      {"0[a,b,c,d,e,f,g,h,i]", "more than 8"}};
  const int any = -1;
  for (size_t i = 0; i < sizeof texts / sizeof *texts; i++) {
    rg_call(rg_jit(rg_method(mistake, &any), RG_VARYING(texts[i][0])), arguments(4, 2));
    assert_error(texts[i][1]);
  }
}

/* Parsed text */

#define SHAPE_OF(name, x, type)                                                                    \
  "  %n" name " = stablehlo.get_dimension_size " x ", dim = 0 : (" type ") -> tensor<i32>\n"       \
  "  %" name " = stablehlo.reshape %n" name " : (tensor<i32>) -> !s\n"
#define TEXT_START                                                                                 \
  "!v = tensor<?xf64>\n!s = tensor<1xi32>\n"                                                       \
  "func.func @main(%x: !v, %y: !v) -> !v {\n" SHAPE_OF(                                            \
      "s", "%x", "!v") "  %zero = stablehlo.constant dense<0> : !s\n  %one = stablehlo.constant "  \
                       "dense<1> : !s\n"

/* x + y[:len(x)], for an x that is not empty. */
static const char prefix_text[] = TEXT_START
    "  %least = stablehlo.constant dense<1> : tensor<i32>\n"
    "  %ok = stablehlo.compare GE, %ns, %least : (tensor<i32>, tensor<i32>) -> tensor<i1>\n"
    "  stablehlo.custom_call @shape_assertion(%ok) {error_message = \"n < 1\",\n"
    "      has_side_effect = true} : (tensor<i1>) -> ()\n"
    "  %0 = stablehlo.real_dynamic_slice %y, %zero, %s, %one : (!v, !s, !s, !s) -> !v\n"
    "  %1 = stablehlo.add %x, %0 : !v\n  return %1 : !v\n}";

TEST(a_question_mark_varies_from_its_second_size_on) {
  const rg_fn f = rg_parse(prefix_text);
  assert_values(rg_call1(f, F64(1), F64(10, 20)), 11);
  assert_values(rg_call1(f, F64(1, 2), F64(10, 20, 30)), 11, 22);
  assert_values(rg_call1(f, F64(1, 2, 3), F64(10, 20, 30)), 11, 22, 33);
  assert_int_equal(rg_compile_count(f), 2);
  rg_call1(f, F64(1, 2, 3), F64(10, 20));
  assert_error("does not fit");
  rg_call1(f, rg_zeros(RG_F64, RG_SHAPE(0)), F64(10, 20));
  assert_error("a shape assertion fails");
  assert_int_equal(harness_warnings, 0);

  const rg_fn g = rg_parse(prefix_text);
  rg_call1(g, F64(1), F64(10));
  assert_values(rg_call1(g, F64(1, 2), F64(10, 20)), 11, 22);
  assert_values(rg_call1(g, F64(1, 2), F64(30, 40, 50)), 31, 42);
}

/* As torch-mlir writes torch.arange(len(x)). */
TEST(a_range_is_counted_in_floats) {
  static const char text[] = TEXT_START
      "  %0 = stablehlo.subtract %s, %zero : !s\n"
      "  %1 = stablehlo.convert %0 : (!s) -> tensor<1xf64>\n"
      "  %2 = stablehlo.convert %one : (!s) -> tensor<1xf64>\n"
      "  %3 = stablehlo.divide %1, %2 : tensor<1xf64>\n  %4 = stablehlo.ceil %3 : tensor<1xf64>\n"
      "  %5 = stablehlo.convert %4 : (tensor<1xf64>) -> !s\n"
      "  %6 = stablehlo.dynamic_iota %5, dim = 0 : (!s) -> !v\n  return %6 : !v\n}";
  assert_values(rg_call1(rg_parse(text, RG_VARYING("0[n]")), F64(5, 5, 5), F64(0)), 0, 1, 2);
}

/* As JAX writes them: d = x[1:] - x[:-1], and concat(pad(cumsum(d), 1), y, x.at[1:].add(d)). The
 * result is added to an iota of 2 n + 1 + m. */
static const char sums_text[] = TEXT_START SHAPE_OF(
    "t", "%y",
    "!v") "  %less = stablehlo.subtract %s, %one : !s\n"
          "  %0 = stablehlo.real_dynamic_slice %x, %one, %s, %one : (!v, !s, !s, !s) -> !v\n"
          "  %1 = stablehlo.real_dynamic_slice %x, %zero, %less, %one : (!v, !s, !s, !s) -> !v\n"
          "  %d = stablehlo.subtract %0, %1 : !v\n  %fill = stablehlo.constant dense<0.0> : "
          "tensor<f64>\n"
          "  %low = stablehlo.subtract %less, %one : !s\n"
          "  %2 = stablehlo.concatenate %low, %zero, dim = 0 : (!s, !s) -> tensor<2xi32>\n"
          "  %3 = stablehlo.reshape %2 : (tensor<2xi32>) -> tensor<1x2xi32>\n"
          "  %4 = stablehlo.custom_call @stablehlo.dynamic_reduce_window(%d, %fill, %less, %one, "
          "%one,\n"
          "      %one, %3) {called_computations = [@add]}\n"
          "      : (!v, tensor<f64>, !s, !s, !s, !s, tensor<1x2xi32>) -> !v\n"
          "  %5 = stablehlo.pad %4, %fill, low = [1], high = [1], interior = [0]\n"
          "      : (!v, tensor<f64>) -> !v\n"
          "  %6 = \"stablehlo.scatter\"(%x, %one, %d) <{scatter_dimension_numbers = "
          "#stablehlo.scatter<\n"
          "      update_window_dims = [0], scatter_dims_to_operand_dims = [0]>}> ({\n"
          "  ^bb0(%a: tensor<f64>, %b: tensor<f64>):\n    %c = stablehlo.add %a, %b : tensor<f64>\n"
          "    stablehlo.return %c : tensor<f64>\n  }) : (!v, !s, !v) -> !v\n"
          "  %7 = stablehlo.concatenate %5, %y, %6, dim = 0 : (!v, !v, !v) -> !v\n"
          "  %8 = stablehlo.add %t, %one : !s\n  %9 = stablehlo.add %s, %s : !s\n"
          "  %10 = stablehlo.add %8, %9 : !s\n  %11 = stablehlo.dynamic_iota %10, dim = 0 : (!s) "
          "-> !v\n"
          "  %12 = stablehlo.add %7, %11 : !v\n  return %12 : !v\n}\n"
          "func.func private @add(%a: tensor<f64>, %b: tensor<f64>) -> tensor<f64> {\n"
          "  %c = stablehlo.add %a, %b : tensor<f64>\n  return %c : tensor<f64>\n}";

TEST(a_parsed_program_adds_sizes) {
  const rg_fn f = rg_parse(sums_text, RG_VARYING("0[n] 1[m]"));
  assert_values(rg_call1(f, F64(1, 4, 9), F64(50)), 0, 3 + 1, 8 + 2, 3, 54, 1 + 5, 7 + 6, 14 + 7);
  for (int n = 2; n < 9; n += 3) {
    const rg_list args = rg_list_of(sample(RG_SHAPE(n), 1), sample(RG_SHAPE(8 - n), 2));
    assert_same(rg_call(f, args), rg_call(rg_parse(sums_text), args), "sums of sizes");
  }
  assert_int_equal(rg_compile_count(f), 1);
  rg_call1(f, rg_zeros(RG_F64, RG_SHAPE(0)), F64(1));
  assert_error("a size is negative");
}

TEST(a_program_that_needs_its_sizes_is_compiled_for_each) {
  static const char text[] =
      TEXT_START "  %more = stablehlo.or %s, %one : !s\n"
                 "  %0 = stablehlo.dynamic_iota %more, dim = 0 : (!s) -> !v\n  return %0 : !v\n}";
  const rg_fn f = rg_parse(text);
  for (int n = 1; n <= 3; n++)
    assert_int_equal(rg_size(rg_call1(f, harness_counting(RG_SHAPE(n)), F64(0))), n | 1);
  assert_int_equal(harness_warnings, 1);
  rg_call1(rg_parse(text, RG_VARYING("0[n]")), F64(1), F64(0));
  assert_error("dynamic_iota needs the size", "RG_VARYING");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      harness_test(functions_and_their_gradients_are_those_of_fixed_shapes),
      harness_test(generated_programs_give_the_same_with_varying_and_fixed_sizes),
      harness_test(one_trace_and_a_few_programs_serve_all_sizes),
      harness_test(arguments_are_written_and_results_go_where_they_are_asked_to),
      harness_test(what_follows_a_view_is_neither_used_nor_changed),
      harness_test(an_array_is_padded_where_it_lies),
      harness_test(long_axes_and_wrapped_memory_give_the_same),
      harness_test(a_size_of_1_broadcasts),
      harness_test(a_size_of_1_is_squeezed),
      harness_test(only_real_elements_are_printed),
      harness_test(a_tape_meets_no_padding),
      harness_test(a_mask_is_read_in_a_trace_of_fixed_shapes),
      harness_test(a_generator_advances_by_the_real_elements),
      harness_test(mistakes_are_errors_that_show_no_padding),
      harness_test(the_tag_is_checked),
      harness_test(a_question_mark_varies_from_its_second_size_on),
      harness_test(a_range_is_counted_in_floats),
      harness_test(a_parsed_program_adds_sizes),
      harness_test(a_program_that_needs_its_sizes_is_compiled_for_each),
  };
  test_hasten_xla();
  return harness_run(tests);
}
