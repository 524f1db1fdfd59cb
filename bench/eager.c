/* Times rows of the library's table of cases in eager mode, for eager.py.
 *
 * Each line of the input has a row's number, the seconds to spend on it, and the files of x, y and
 * z. The answer is a line with the median seconds of a call, or with an error. */
#include "../tests/array/cases.h"

#include <complex.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { MOST_SAMPLES = 101, MOST_PATH = 1000 };

static rg_rng rng;

#define F64(...) rg_from(((const double[]){__VA_ARGS__}), RG_F64, RG_SHAPE(RG_COUNT_(__VA_ARGS__)))
/* The first inputs of such a row are floats. */
#define OR_0_BY_0(divide, x, y) divide(x, y)

#define ONCE CASE
#define ROUGH CASE
#define EAGER CASE
#define NAME RG_JOIN_(TABLE, __LINE__)

#define CASE(sets, c, python)                                                                      \
  static void NAME(rg_array x, rg_array y, rg_array z, int64_t n) {                                \
    RG_SCOPE;                                                                                      \
    (void)x, (void)y, (void)z, (void)n, (void)(c);                                                 \
  }
#define TABLE case_
#include "../tests/array/cases.inc"
#undef TABLE
#define TABLE more_
#include "eager.inc"
#undef CASE

typedef void row(rg_array x, rg_array y, rg_array z, int64_t n);

#define CASE(...) NAME,
static row *const rows[] = {
#include "eager.inc"
#undef TABLE
#define TABLE case_
#include "../tests/array/cases.inc"
};

static double now(void) {
  struct timespec t;
  clock_gettime(CLOCK_MONOTONIC, &t);
  return (double)t.tv_sec + 1e-9 * (double)t.tv_nsec;
}

static double time_batch(row *run, const rg_array *in, int calls) {
  const int64_t n = rg_size(in[0]);
  const double start = now();
  for (int i = 0; i < calls; i++) run(in[0], in[1], in[2], n);
  return now() - start;
}

static int rising(const void *left, const void *right) {
  const double a = *(const double *)left, b = *(const double *)right;
  return (a > b) - (a < b);
}

/* Small work gets machine code only after up to 256 calls. */
static double time_row(row *run, const rg_array *in, double seconds) {
  const double warm_by = now() + (rg_size(in[0]) < 1000     ? 1
                                  : rg_size(in[0]) < 100000 ? 0.05
                                                            : 0.005);
  for (int i = 0; i < 300 && now() < warm_by; i++) time_batch(run, in, 1);
  int calls = 1, count = 0;
  double samples[MOST_SAMPLES];
  for (double end = now() + seconds; !count || (count < MOST_SAMPLES && now() < end);) {
    const double spent = time_batch(run, in, calls);
    if (spent < 1e-5)
      calls *= 2;
    else
      samples[count++] = spent / calls;
  }
  qsort(samples, count, sizeof *samples, rising);
  return samples[count / 2];
}

static void ignore(void *context, rg_status status, const char *message) {
  (void)context, (void)status, (void)message;
}

int main(void) {
  rg_on_error(ignore, NULL);
  rng = rg_rng_new(0);
  char line[4 * MOST_PATH];
  while (fgets(line, sizeof line, stdin)) {
    RG_SCOPE;
    char *rest;
    const long index = strtol(line, &rest, 10);
    const double seconds = strtod(rest, &rest);
    if (index < 0 || index >= (long)(sizeof rows / sizeof *rows)) return 1;
    rg_array in[3];
    for (int i = 0; i < 3; i++) in[i] = rg_get(rg_load(strtok(i ? NULL : rest, "\t\n")), 0);
    rows[index](in[0], in[1], in[2], rg_size(in[0]));
    if (rg_failed())
      printf("%.*s\n", (int)strcspn(rg_error_message(), "\n"), rg_error_message());
    else
      printf("%g\n", time_row(rows[index], in, seconds));
    rg_clear_error();
    fflush(stdout);
  }
  return 0;
}
