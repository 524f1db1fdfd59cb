/* Measures the C interface's own costs, each as a ratio, and fails if one misses its target.
 *
 *   tracing [JAX_CALL_SECONDS JAX_TRACE_SECONDS_PER_OP]
 *
 * tracing.py measures JAX and passes its figures. Without them, those ratios are left out. */
#include <reagent/reagent.h>

#include <malloc.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { TRACED_OPS = 10000, ROWS = 1000000, MANY_ROWS = 65536, ROW_LENGTH = 256 };

static double now(void) {
  struct timespec t;
  clock_gettime(CLOCK_MONOTONIC, &t);
  return (double)t.tv_sec + 1e-9 * (double)t.tv_nsec;
}

/* The seconds that one run of the statement takes, at best. The first round warms it up. */
#define SECONDS(rounds, runs, ...)                                                                 \
  __extension__({                                                                                  \
    double best = INFINITY;                                                                        \
    for (int round = 0; round < (rounds); round++) {                                               \
      const double start = now();                                                                  \
      for (int run = 0; run < (runs); run++) {                                                     \
        RG_SCOPE;                                                                                  \
        __VA_ARGS__;                                                                               \
      }                                                                                            \
      best = fmin(best, (now() - start) / (runs));                                                 \
    }                                                                                              \
    best;                                                                                          \
  })

static int misses;

static void report(const char *what, double ours, const char *against, double theirs, double most) {
  printf("%-36s %10.3f us", what, 1e6 * ours);
  if (theirs > 0) {
    printf("  %7.4f of %s (at most %.4f)%s", ours / theirs, against, most,
           ours > most * theirs ? "  MISSED" : "");
    misses += ours > most * theirs;
  }
  printf("\n");
}

/* Calls, eager ops and tracing */

static rg_array add(rg_array x, rg_array y) { return rg_add(x, y); }

static double traced_seconds = INFINITY;

static rg_array long_chain(rg_array x) {
  const double start = now();
  rg_array y = x;
  for (int i = 0; i < TRACED_OPS / 2; i++) y = rg_add(rg_sin(y), x);
  traced_seconds = fmin(traced_seconds, (now() - start) / TRACED_OPS);
  return y;
}

static size_t memory_in_use(void) { return mallinfo2().uordblks + mallinfo2().hblkhd; }

static void measure_overheads(double jax_call, double jax_trace) {
  RG_SCOPE;
  rg_fn f = rg_jit(rg_func(add));
  rg_array x = rg_ones(RG_F32, RG_SHAPE(1000)), out = rg_copy(x),
           ten = rg_ones(RG_F32, RG_SHAPE(10));
  report("rg_call_into, 1000 floats", SECONDS(1000, 200, rg_call_into(f, out, x, x)), "JAX's call",
         jax_call, 1.0 / 30);
  report("eager rg_add, 10 floats", SECONDS(1000, 200, rg_add(ten, ten)), "JAX's call", jax_call,
         1.0 / 5);
  SECONDS(9, 1, rg_hlo(rg_func(long_chain), ten, RG_UNOPTIMIZED));
  report("tracing one op", traced_seconds, "JAX's tracing", jax_trace, 1.0 / 30);

  SECONDS(1, 10000, rg_call1(f, ten, ten));
  const size_t before = memory_in_use();
  SECONDS(1, 1000000, rg_call1(f, ten, ten));
  const long long growth = (long long)(memory_in_use() - before);
  printf("%-36s %10lld bytes more in use%s\n", "a million calls, a scope each", growth,
         growth > 0 ? "  MISSED" : "");
  misses += growth > 0;
}

/* Writing one row */

static void write_row(rg_array row, rg_array value) { rg_assign(row, value); }
static void write_indexed(rg_array x, rg_array i, rg_array value) { rg_assign(rg_at(x, i), value); }

static void write_in_loop(rg_array x, rg_array count) {
  RG_FOR (i, 1, count) {
    rg_assign(rg_at(x, i), rg_add(rg_at(x, rg_sub(i, 1)), 1));
  }
}

static void add_to_column(rg_array x, rg_array k) { rg_add_at(rg_at(x, RG_ALL, k), 1); }

static void measure_row_writes(void) {
  RG_SCOPE;
  const char *names[] = {"a row, passed as a view", "a row, by a traced index",
                         "64 rows, in a loop", "a column, in Fortran's order"};
  rg_fn view = rg_jit(rg_func(write_row)), indexed = rg_jit(rg_func(write_indexed));
  rg_fn loop = rg_jit(rg_func(write_in_loop)), column = rg_jit(rg_func(add_to_column));
  static float fortran[MANY_ROWS * ROW_LENGTH];
  double seconds[2][4];
  for (int large = 0; large < 2; large++) {
    const int rows = large ? MANY_ROWS : MANY_ROWS / 512;
    rg_array x = rg_zeros(RG_F32, RG_SHAPE(rows, ROW_LENGTH));
    rg_array turned = rg_wrap(fortran, RG_F32, RG_SHAPE(ROW_LENGTH, rows), RG_COL_MAJOR);
    seconds[large][0] = SECONDS(50, 64, rg_call(view, rg_at(x, run), 1.0));
    seconds[large][1] = SECONDS(50, 64, rg_call(indexed, x, run, 1.0));
    seconds[large][2] = SECONDS(50, 64, rg_call(loop, x, 65));
    seconds[large][3] = SECONDS(50, 64, rg_call(column, turned, run));
  }
  for (int i = 0; i < 4; i++)
    report(names[i], seconds[1][i], "an array 512 times smaller", seconds[0][i], 2);
}

/* Ragged arrays */

__attribute__((noinline)) static void argmin_in_c(const float *values, const int64_t *offsets,
                                                  int64_t *out) {
  for (int64_t row = 0; row < ROWS; row++) {
    int64_t best = -1;
    for (int64_t i = offsets[row]; i < offsets[row + 1]; i++)
      if (best < 0 || values[i] < values[offsets[row] + best]) best = i - offsets[row];
    out[row] = best;
  }
}

__attribute__((noinline)) static void cumsum_in_c(const float *values, const int64_t *offsets,
                                                  float *out) {
  for (int64_t row = 0; row < ROWS; row++) {
    float total = 0;
    for (int64_t i = offsets[row]; i < offsets[row + 1]; i++) out[i] = total += values[i];
  }
}

static rg_array row_argmin(rg_array row) { return rg_argmin(row); }
static rg_array row_cumsum(rg_array row) { return rg_cumsum(row); }
static rg_array each_row(const rg_fn *f, rg_array ragged) { return rg_map_rows1(*f, ragged); }

static void measure_ragged(void) {
  RG_SCOPE;
  static int64_t offsets[ROWS + 1], indices[ROWS];
  static float values[10 * ROWS], sums[10 * ROWS];
  for (int row = 0; row < ROWS; row++) offsets[row + 1] = offsets[row] + random() % 11;
  const rg_shape all = RG_SHAPE(offsets[ROWS]);
  for (int64_t i = 0; i < offsets[ROWS]; i++) values[i] = (float)(random() % 1000);
  rg_array ragged =
      rg_ragged(rg_wrap(values, RG_F32, all), rg_wrap(offsets, RG_I64, RG_SHAPE(ROWS + 1)));
  const rg_fn of_row[] = {rg_func(row_argmin), rg_func(row_cumsum)};
  rg_fn argmin = rg_jit(rg_method(each_row, &of_row[0])),
        cumsum = rg_jit(rg_method(each_row, &of_row[1]));
  report("argmin of a million rows", SECONDS(9, 1, rg_call1(argmin, ragged)), "a C loop",
         SECONDS(9, 1, argmin_in_c(values, offsets, indices)), 1.5);
  report("cumsum of a million rows", SECONDS(9, 1, rg_call1(cumsum, ragged)), "a C loop",
         SECONDS(9, 1, cumsum_in_c(values, offsets, sums)), 1.5);
  rg_assert(rg_equal(rg_call1(argmin, ragged), rg_wrap(indices, RG_I64, RG_SHAPE(ROWS))),
            "argmin differs");
  rg_assert(rg_equal(rg_ragged_values(rg_call1(cumsum, ragged)), rg_wrap(sums, RG_F32, all)),
            "cumsum differs");
}

int main(int argc, char **argv) {
  if (argc != 1 && argc != 3) {
    fprintf(stderr, "usage: %s [JAX_CALL_SECONDS JAX_TRACE_SECONDS_PER_OP]\n", argv[0]);
    return 2;
  }
  measure_overheads(argc == 3 ? strtod(argv[1], NULL) : 0, argc == 3 ? strtod(argv[2], NULL) : 0);
  measure_row_writes();
  measure_ragged();
  return misses || rg_failed();
}
