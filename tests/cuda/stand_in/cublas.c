#include "libraries.h"

int cublasCreate_v2(void **h) { return handle_new(h); }
int cublasSetStream_v2(void *h, cuda_stream stream) { return handle_set_stream(h, stream); }

int cublasSetWorkspace_v2(void *h, cuda_pointer work, size_t bytes) {
  LOCKED;
  REQUIRE(work % 256 == 0 && driver_owns(work, bytes), "the workspace is misaligned, or too short");
  ((handle *)h)->work = work;
  return 0;
}

static int submit(const handle *h, void (*run)(void *data), const void *data, size_t bytes) {
  REQUIRE(h->work, "without a workspace cuBLAS allocates, which a child graph must not");
  return handle_submit(h, run, data, bytes);
}

/* Element (i, j) of a matrix by columns, after it has been turned. */
static number element(const number *a, int leading, int turn, int64_t i, int64_t j) {
  const number x = turn == CUDA_BLAS_PLAIN ? a[i + j * leading] : a[j + i * leading];
  return turn == CUDA_BLAS_ADJOINT ? conj(x) : x;
}

/* Products */

typedef struct {
  span a, b, c;
  int turn_a, turn_b, m, n, k, lda, ldb, ldc, batch;
  int64_t a_step, b_step, c_step;
  bool in_tf32;
} product;

static void multiply(void *data) {
  const product *p = data;
  base_arena *temp = base_temp_open();
  number *a = span_read(temp, p->a), *b = span_read(temp, p->b), *c = span_read(temp, p->c);
  for (int64_t i = 0; p->in_tf32 && i < p->a.count; i++) a[i] = as_tf32(a[i]);
  for (int64_t i = 0; p->in_tf32 && i < p->b.count; i++) b[i] = as_tf32(b[i]);
  for (int item = 0; item < p->batch; item++)
    for (int64_t j = 0; j < p->n; j++)
      for (int64_t i = 0; i < p->m; i++) {
        number sum = 0;
        for (int k = 0; k < p->k; k++)
          sum += times(p->c.dtype, element(a + item * p->a_step, p->lda, p->turn_a, i, k),
                       element(b + item * p->b_step, p->ldb, p->turn_b, k, j));
        c[item * p->c_step + i + j * p->ldc] = sum;
      }
  span_write(p->c, c);
  base_temp_close(temp);
}

static base_dtype dtype_of(int type) {
  switch (type) {
  case CUDA_TYPE_F16: return BASE_F16;
  case CUDA_TYPE_BF16: return BASE_BF16;
  case CUDA_TYPE_F32: return BASE_F32;
  case CUDA_TYPE_F64: return BASE_F64;
  case CUDA_TYPE_C64: return BASE_C64;
  default: REQUIRE(type == CUDA_TYPE_C128, "unknown type"); return BASE_C128;
  }
}

int cublasGemmStridedBatchedEx(void *h, int turn_a, int turn_b, int m, int n, int k,
                               const void *alpha, cuda_pointer a, int a_type, int lda,
                               int64_t a_step, cuda_pointer b, int b_type, int ldb, int64_t b_step,
                               const void *beta, cuda_pointer c, int c_type, int ldc,
                               int64_t c_step, int batch, int arithmetic, int method) {
  LOCKED;
  const base_dtype in = dtype_of(a_type), out = dtype_of(c_type);
  const bool is_double = base_real_dtype(out) == BASE_F64,
             in_tf32 = arithmetic == CUDA_BLAS_IN_TF32;
  REQUIRE(
      a_type == b_type && base_dtype_bytes(out) >= 4 &&
          (in == out || (base_dtype_bytes(in) == 2 && out == BASE_F32 && !in_tf32)) &&
          (is_double ? arithmetic == CUDA_BLAS_IN_F64 : in_tf32 || arithmetic == CUDA_BLAS_IN_F32),
      "these types do not go together");
  REQUIRE(is_factor(out, alpha, 1) && is_factor(out, beta, 0) && method == CUDA_BLAS_ANY_METHOD,
          "the stand-in takes only a plain product");
  REQUIRE(batch == 1 || c_step >= (int64_t)ldc * n, "the results overlap each other");
  const product p = {matrices_checked(in, a, turn_a ? k : m, turn_a ? m : k, lda, batch, a_step),
                     matrices_checked(in, b, turn_b ? n : k, turn_b ? k : n, ldb, batch, b_step),
                     matrices_checked(out, c, m, n, ldc, batch, c_step),
                     turn_a,
                     turn_b,
                     m,
                     n,
                     k,
                     lda,
                     ldb,
                     ldc,
                     batch,
                     a_step,
                     b_step,
                     c_step,
                     in_tf32};
  require_apart(p.a, p.c);
  require_apart(p.b, p.c);
  return submit(h, multiply, &p, sizeof p);
}

/* Triangular solves */

typedef struct {
  span a, b;
  int side, half, turn, diagonal, m, n, lda, ldb;
} system_of_equations;

/* On the right, each row of B is solved with the transpose of the matrix. */
static void substitute(void *data) {
  const system_of_equations *s = data;
  base_arena *temp = base_temp_open();
  number *a = span_read(temp, s->a), *b = span_read(temp, s->b);
  const bool is_left = s->side == CUDA_BLAS_LEFT;
  const bool goes_down = ((s->half == CUDA_BLAS_LOWER) == (s->turn == CUDA_BLAS_PLAIN)) == is_left;
  const int64_t size = is_left ? s->m : s->n, along = is_left ? 1 : s->ldb;
  for (int64_t line = 0; line < (is_left ? s->n : s->m); line++) {
    number *x = b + line * (is_left ? s->ldb : 1);
    for (int64_t step = 0; step < size; step++) {
      const int64_t i = goes_down ? step : size - 1 - step;
      for (int64_t j = goes_down ? 0 : i + 1; j < (goes_down ? i : size); j++)
        x[i * along] -= times(s->a.dtype, x[j * along],
                              element(a, s->lda, s->turn, is_left ? i : j, is_left ? j : i));
      const number pivot = s->diagonal == CUDA_BLAS_UNIT ? 1 : element(a, s->lda, s->turn, i, i);
      x[i * along] = base_is(s->a.dtype, BASE_KIND_COMPLEX) ? x[i * along] / pivot
                                                            : creal(x[i * along]) / creal(pivot);
    }
  }
  span_write(s->b, b);
  base_temp_close(temp);
}

static int solve(base_dtype dtype, void *h, const void *alpha, system_of_equations s) {
  LOCKED;
  const int size = s.side == CUDA_BLAS_LEFT ? s.m : s.n;
  REQUIRE(is_factor(dtype, alpha, 1), "the stand-in takes only a plain solve");
  s.a = matrices_checked(dtype, s.a.start, size, size, s.lda, 1, 0);
  s.b = matrices_checked(dtype, s.b.start, s.m, s.n, s.ldb, 1, 0);
  require_apart(s.a, s.b);
  return submit(h, substitute, &s, sizeof s);
}

FOR_EACH_TYPE(cublas, trsm_v2, trsm_v2,
              (void *h, int side, int half, int turn, int diagonal, int m, int n, const void *alpha,
               cuda_pointer a, int lda, cuda_pointer b, int ldb),
              solve, h, alpha,
              (system_of_equations){
                  {.start = a}, {.start = b}, side, half, turn, diagonal, m, n, lda, ldb})
