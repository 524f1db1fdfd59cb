/* Cholesky, LU and triangular solves of tiny real matrices, for which entering OpenBLAS costs more
 * than the arithmetic. They read and write row-major arrays, and compute in double.
 *
 * One matrix is mostly loop overhead and waiting for divisions. So the matrices of a batch are
 * taken several at a time, each in a lane: the innermost loops run over the lanes, and become
 * vectors. */
#include "runtime/lapack_routines.h"

#include "base/alloc.h"

#include <math.h>

enum {
  TINY = 16, /* at which a batch of solves was still 2 to 3 times as fast as by the library */
  LANES = 8,
};

/* Such a function is compiled for one lane and for LANES. */
#define BY_LANES inline __attribute__((always_inline))

typedef double square[TINY][TINY][LANES];

bool rt_lapack_is_tiny(const base_lapack_call *call) {
  base_lapack_routine routine = call->options.routine;
  return (routine == BASE_POTRF || routine == BASE_GETRF || routine == BASE_TRSM) &&
         base_is(call->dtype, BASE_KIND_FLOAT) && base_max(call->m, call->n) <= TINY;
}

/* Matrices in memory, from number `first` on. They may be transposed on their way to or from a
 * square. */
typedef struct {
  base_dtype dtype;
  int64_t first, rows, columns;
  bool transposed;
} stored;

static BY_LANES void load(int lanes, stored s, const void *data, square a) {
  const int64_t size = s.rows * s.columns;
  for (int64_t i = 0, at = s.first * size; i < s.rows; i++)
    for (int64_t j = 0; j < s.columns; j++, at++) {
      double *to = s.transposed ? a[j][i] : a[i][j];
      if (s.dtype == BASE_F32)
        for (int l = 0; l < lanes; l++) to[l] = ((const float *)data)[at + l * size];
      else
        for (int l = 0; l < lanes; l++) to[l] = ((const double *)data)[at + l * size];
    }
}

static BY_LANES void store(int lanes, stored s, void *data, square a) {
  const int64_t size = s.rows * s.columns;
  for (int64_t i = 0, at = s.first * size; i < s.rows; i++)
    for (int64_t j = 0; j < s.columns; j++, at++) {
      const double *from = s.transposed ? a[j][i] : a[i][j];
      if (s.dtype == BASE_F32)
        for (int l = 0; l < lanes; l++) ((float *)data)[at + l * size] = (float)from[l];
      else
        for (int l = 0; l < lanes; l++) ((double *)data)[at + l * size] = from[l];
    }
}

static BY_LANES void subtract_product(int lanes, double *restrict to, const double *x,
                                      const double *y) {
  for (int l = 0; l < lanes; l++) to[l] -= x[l] * y[l];
}

static BY_LANES void divide(int lanes, double *restrict to, const double *by) {
  for (int l = 0; l < lanes; l++) to[l] /= by[l];
}

static BY_LANES void cholesky(int lanes, const rt_tiny_batch *b, int64_t first) {
  const int64_t n = b->call->n;
  const stored s = {b->call->dtype, first, n, n, !b->call->options.lower};
  int32_t failed_at[LANES] = {0};
  square a;
  load(lanes, s, b->in[0], a);
  for (int j = 0; j < n; j++)
    for (int i = j; i < n; i++) {
      for (int k = 0; k < j; k++) subtract_product(lanes, a[i][j], a[i][k], a[j][k]);
      if (i > j) divide(lanes, a[i][j], a[j][j]);
      for (int l = 0; i == j && l < lanes; l++) {
        if (!(a[j][j][l] > 0) && !failed_at[l]) failed_at[l] = j + 1;
        a[j][j][l] = sqrt(a[j][j][l]);
      }
    }
  for (int l = 0; l < lanes; l++) {
    if (b->info) b->info[first + l] = failed_at[l];
    for (int i = 0; !b->info && i < n; i++)
      for (int j = failed_at[l] ? 0 : i + 1; j < n; j++) a[i][j][l] = failed_at[l] ? NAN : 0;
  }
  store(lanes, s, b->out, a);
}

/* Brings the largest element of column k, from row k down, to row k. Returns the row that it was
 * in. */
static inline int exchange_rows(stored s, square a, int k, int lane) {
  int best = k;
  for (int i = k + 1; i < s.rows; i++)
    if (fabs(a[i][k][lane]) > fabs(a[best][k][lane])) best = i;
  for (int j = 0; best != k && j < s.columns; j++) {
    const double held = a[k][j][lane];
    a[k][j][lane] = a[best][j][lane];
    a[best][j][lane] = held;
  }
  return best;
}

static BY_LANES void factor_lu(int lanes, const rt_tiny_batch *b, int64_t first) {
  const stored s = {b->call->dtype, first, b->call->m, b->call->n, false};
  const int64_t steps = base_min(s.rows, s.columns);
  int32_t *info = b->info + first;
  square a;
  load(lanes, s, b->in[0], a);
  for (int l = 0; l < lanes; l++) info[l] = 0;
  for (int k = 0; k < steps; k++) {
    double pivots[LANES];
    for (int l = 0; l < lanes; l++) {
      b->pivots[(first + l) * steps + k] = exchange_rows(s, a, k, l) + 1;
      if (a[k][k][l] == 0 && !info[l]) info[l] = k + 1;
      pivots[l] = a[k][k][l] == 0 ? 1 : a[k][k][l];
    }
    for (int i = k + 1; i < s.rows; i++) {
      divide(lanes, a[i][k], pivots);
      for (int j = k + 1; j < s.columns; j++) subtract_product(lanes, a[i][j], a[i][k], a[k][j]);
    }
  }
  store(lanes, s, b->out, a);
}

static BY_LANES void solve_triangle(int lanes, const rt_tiny_batch *b, int64_t first) {
  const base_lapack_call *call = b->call;
  const base_lapack_options *o = &call->options;
  const int64_t n = o->left ? call->m : call->n, columns = o->left ? call->n : call->m;
  const bool transposed = o->transpose == o->left, lower = o->lower != transposed;
  const stored s = {call->dtype, first, call->m, call->n, !o->left};
  square a, x;
  load(lanes, (stored){call->dtype, first, n, n, transposed}, b->in[0], a);
  load(lanes, s, b->in[1], x);
  for (int64_t step = 0; step < n; step++) {
    const int64_t i = lower ? step : n - 1 - step;
    for (int64_t j = 0; j < columns; j++) {
      for (int64_t k = lower ? 0 : i + 1; k < (lower ? i : n); k++)
        subtract_product(lanes, x[i][j], a[i][k], x[k][j]);
      if (!o->unit_diagonal) divide(lanes, x[i][j], a[i][i]);
    }
  }
  store(lanes, s, b->out, x);
}

static BY_LANES void run(int lanes, const rt_tiny_batch *b, int64_t first) {
  switch (b->call->options.routine) {
  case BASE_TRSM: solve_triangle(lanes, b, first); break;
  case BASE_GETRF: factor_lu(lanes, b, first); break;
  default: cholesky(lanes, b, first);
  }
}

void rt_run_tiny(const rt_tiny_batch *batch, int64_t first, int64_t end) {
  for (; first + LANES <= end; first += LANES) run(LANES, batch, first);
  for (; first < end; first++) run(1, batch, first);
}
