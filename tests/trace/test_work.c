/* Programs whose cost must grow no faster than their size. A profile counts the bytes that they
 * move, so no test depends on a clock. */
#include "trace/harness.h"

#include <stdio.h>
#include <string.h>

/* The bytes of all kinds of work in a profile's first table, or of the one that is named. */
static double bytes_in(const char *profile, const char *kind) {
  enum { NAME_WIDTH = 26 };
  assert_non_null(profile);
  double total = 0, bytes;
  for (const char *line = strchr(strstr(profile, "\nkind ") + 1, '\n') + 1; *line != '\n';
       line = strchr(line, '\n') + 1) {
    /* NOLINTNEXTLINE(cert-err34-c) */
    assert_int_equal(sscanf(line + NAME_WIDTH, "%*f%% %*f %*f %lf", &bytes), 1);
    if (!kind || !strncmp(line, kind, strlen(kind))) total += bytes;
  }
  return total;
}

static bool has_profiles(void) { return !harness_on_xla && !harness_on_interp; }

static void write_row(rg_array a, rg_array i) {
  rg_assign(rg_at(a, i), rg_tanh(rg_mul(rg_at(a, rg_sub(i, 1)), rg_at(a, i))));
}

static rg_array write_rows(rg_array x, rg_array rows) {
  rg_array a = rg_copy(x);
  RG_FOR (i, 1, rows) write_row(a, i);
  return rg_sum(a);
}

static rg_array write_some_rows(rg_array x, rg_array rows) {
  rg_array a = rg_copy(x);
  RG_FOR (i, 1, rows) {
    RG_IF (rg_greater(rg_at(a, i, 0), 0)) {
      write_row(a, i);
    }
    RG_ENDIF
  }
  return rg_sum(a);
}

TEST(gradients_of_row_writes_are_linear) {
  const rg_fn functions[] = {rg_func(write_rows), rg_func(write_some_rows)};
  for (int f = 0; f < 2 && has_profiles(); f++) {
    double bytes[2];
    for (int i = 0; i < 2; i++) {
      rg_array x = rg_full(RG_F32, RG_SHAPE(200 << 2 * i, 32), 3);
      bytes[i] = bytes_in(rg_profile(rg_grad(functions[f]), x, 200 << 2 * i), NULL);
    }
    assert_true(bytes[1] < 6 * bytes[0]);
  }
}

/* The indices are an array, so the write is a scatter, which batching does not mask by itself. */
static rg_array add_until(rg_array x, rg_array end) {
  rg_array a = rg_copy(x);
  RG_FOR (i, 1, end) {
    rg_array pair = rg_add(I32(-1, 0), rg_astype(i, RG_I32));
    RG_IF (rg_greater(rg_at(a, i), 2)) {
      rg_add_at(rg_at(a, pair), 1);
    }
    RG_ENDIF
  }
  return a;
}

TEST(masked_writes_cost_what_they_write) {
  double bytes[2];
  for (int i = 0; i < 2; i++) {
    const int n = 100 << 2 * i, half = n / 2;
    rg_array x = harness_counting(RG_SHAPE(3, n)), ends = I32(n, 0, half);
    rg_fn all = rg_jit(rg_vmap(rg_func(add_until)));
    rg_array got = rg_call1(all, x, ends);
    for (int lane = 0; lane < 3 && i == 0; lane++)
      rg_assert(rg_allclose(rg_at(got, lane), add_until(rg_at(x, lane), rg_at(ends, lane))),
                "lane");
    bytes[i] = has_profiles() ? bytes_in(rg_profile(all, x, ends), NULL) : 0;
  }
  assert_true(bytes[1] <= 5 * bytes[0]);
}

static rg_array decay(rg_array k) {
  rg_array y = rg_ones(RG_F64, RG_SHAPE(3)), t = rg_copy(0.0);
  rg_array h = rg_stop_gradient(rg_div(0.05, rg_max(k)));
  RG_WHILE (rg_less(t, 1)) {
    rg_assign(y, rg_sub(y, rg_mul(rg_mul(h, k), rg_mul(y, y))));
    rg_assign(t, rg_add(t, h));
  }
  return rg_sum(y);
}

TEST(lanes_that_end_apart_write_their_tapes_together) {
  rg_array k = rg_add(rg_mul(harness_counting(RG_SHAPE(12, 3)), 0.02), 1);
  rg_fn one = rg_jit(rg_grad(rg_func(decay))), all = rg_jit(rg_vmap(rg_grad(rg_func(decay))));
  rg_array got = rg_call1(all, k);
  for (int lane = 0; lane < 12; lane++)
    rg_assert(rg_allclose(rg_at(got, lane), rg_call1(one, rg_at(k, lane))), "lane");
  /* On a GPU the whole loop is one kernel, and so one row. */
  const char *profile = has_profiles() && !harness_on_cuda ? rg_profile(all, k) : NULL;
  if (profile) assert_true(bytes_in(profile, "scatter") < bytes_in(profile, "update") / 10);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      harness_test(gradients_of_row_writes_are_linear),
      harness_test(masked_writes_cost_what_they_write),
      harness_test(lanes_that_end_apart_write_their_tapes_together),
  };
  return harness_run(tests);
}
