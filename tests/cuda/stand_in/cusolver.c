/* cuSOLVER's routines are LAPACK's with a workspace on the device, so the system's LAPACK, an
 * independent implementation, computes them here. */
#include "libraries.h"

#include "base/lapack.h"

#include <dlfcn.h>
#include <math.h>
#include <stdio.h>

enum { ROOM = 100 }; /* elements of workspace that each routine asks for */

typedef struct {
  base_lapack_routine routine;
  int m, n, k, lda, ldu, ldv, room;
  char job, half;
  span a, vector, u, v, work, info;
} call;

int cusolverDnCreate(void **h) { return handle_new(h); }
int cusolverDnSetStream(void *h, cuda_stream stream) { return handle_set_stream(h, stream); }

static void call_lapack(const call *c, void *const *w) {
  static void *library;
  if (!library) library = dlopen("libopenblas.so.0", RTLD_LAZY | RTLD_LOCAL);
  REQUIRE(library, "the stand-in for cuSOLVER needs OpenBLAS");
  char name[16];
  snprintf(name, sizeof name, "%s_", base_lapack_name_of(c->routine, c->a.dtype).text);
  void (*routine)(void *, ...);
  *(void **)&routine = dlsym(library, name);
  routine(w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7], w[8], w[9], w[10], w[11], w[12], w[13],
          w[14], (size_t)1, (size_t)1);
}

static void require_finite(base_arena *temp, span a) {
  const number *x = span_read(temp, a);
  for (int64_t i = 0; i < a.count; i++)
    if (!isfinite(creal(x[i])) || !isfinite(cimag(x[i])))
      base_throw(BASE_DEVICE, BASE_NOWHERE,
                 "cuSOLVER may never stop on a matrix that is not finite");
}

static void *data_if_any(span s) { return s.count ? span_data(s) : NULL; }

#define LAPACK(...) call_lapack(c, (void *[15]){__VA_ARGS__})

static void run(void *data) {
  call *c = data;
  base_arena *temp = base_temp_open();
  const bool is_complex = base_is(c->a.dtype, BASE_KIND_COMPLEX);
  int room = 2 * (c->m + 40) * (c->n + 40), *integers = BASE_NEW(temp, int, room);
  void *work = BASE_NEW(temp, number, room), *reals = BASE_NEW(temp, double, room);
  void *a = span_data(c->a), *vector = data_if_any(c->vector), *info = span_data(c->info);
  if (c->routine == BASE_SYEVD || c->routine == BASE_GESVD) require_finite(temp, c->a);
  switch (c->routine) {
  case BASE_POTRF: LAPACK(&c->half, &c->n, a, &c->lda, info); break;
  case BASE_GETRF: LAPACK(&c->m, &c->n, a, &c->lda, vector, info); break;
  case BASE_GEQRF: LAPACK(&c->m, &c->n, a, &c->lda, vector, work, &room, info); break;
  case BASE_ORGQR: LAPACK(&c->m, &c->n, &c->k, a, &c->lda, vector, work, &room, info); break;
  case BASE_SYEVD:
    if (is_complex)
      LAPACK(&c->job, &c->half, &c->n, a, &c->lda, vector, work, &room, reals, &room, integers,
             &room, info);
    else
      LAPACK(&c->job, &c->half, &c->n, a, &c->lda, vector, work, &room, integers, &room, info);
    break;
  default:
    LAPACK(&c->job, &c->job, &c->m, &c->n, a, &c->lda, vector, data_if_any(c->u), &c->ldu,
           data_if_any(c->v), &c->ldv, work, &room, is_complex ? reals : info, info);
  }
  span_scramble(c->work);
  base_temp_close(temp);
}

static int submit(base_dtype dtype, handle *h, call c) {
  LOCKED;
  REQUIRE(!stream_refuses(h->stream), "cuSOLVER does not promise that it can be captured");
  REQUIRE(c.room >= ROOM && c.work.start % 256 == 0, "the workspace is too small, or misaligned");
  const int least = c.m < c.n ? c.m : c.n;
  REQUIRE(c.routine != BASE_ORGQR || (c.m >= c.n && c.n >= c.k && c.k > 0), "it needs m ≥ n ≥ k");
  REQUIRE(c.routine != BASE_GESVD || c.m >= c.n, "it needs m ≥ n");
  c.a = matrices_checked(dtype, c.a.start, c.m, c.n, c.lda, 1, 0);
  c.work = span_checked(dtype, c.work.start, c.room);
  c.info = span_checked(BASE_I32, c.info.start, 1);
  if (c.routine != BASE_POTRF)
    c.vector = span_checked(c.routine == BASE_GETRF   ? BASE_I32
                            : c.routine >= BASE_SYEVD ? base_real_dtype(dtype)
                                                      : dtype,
                            c.vector.start, c.routine == BASE_ORGQR ? c.k : least);
  if (c.routine == BASE_GESVD && c.job != 'N') {
    c.u = matrices_checked(dtype, c.u.start, c.m, c.job == 'A' ? c.m : c.n, c.ldu, 1, 0);
    c.v = matrices_checked(dtype, c.v.start, c.n, c.n, c.ldv, 1, 0);
  }
  const span all[] = {c.a, c.vector, c.u, c.v, c.work, c.info};
  for (int i = 0; i < BASE_COUNT(all); i++)
    for (int j = 0; j < i; j++)
      if (all[i].count && all[j].count) require_apart(all[i], all[j]);
  return handle_submit(h, run, &c, sizeof c);
}

static int ask(base_dtype dtype, int *room) { return (void)dtype, *room = ROOM, 0; }
static char half_of(int half) { return half == CUDA_BLAS_LOWER ? 'L' : 'U'; }

#pragma GCC diagnostic ignored "-Wunused-parameter"
#define SOLVER(real, paired, parameters, ...)                                                      \
  FOR_EACH_TYPE(                                                                                   \
      cusolverDn, real, paired, parameters, submit, h,                                             \
      (call){__VA_ARGS__, .lda = lda, .a.start = a, .work.start = work, .info.start = info})
#define SIZE(real, paired, ...)                                                                    \
  FOR_EACH_TYPE(cusolverDn, real##_bufferSize, paired##_bufferSize,                                \
                (void *h, __VA_ARGS__, int *room), ask, room)

/* NOLINTBEGIN(misc-unused-parameters): the size is the same for all */
/* clang-format off */
SIZE(potrf, potrf, int half, int n, cuda_pointer a, int lda)
SIZE(getrf, getrf, int m, int n, cuda_pointer a, int lda)
SIZE(geqrf, geqrf, int m, int n, cuda_pointer a, int lda)
SIZE(orgqr, ungqr, int m, int n, int k, cuda_pointer a, int lda, cuda_pointer taus)
SIZE(syevd, heevd, int job, int half, int n, cuda_pointer a, int lda, cuda_pointer values)
SIZE(gesvd, gesvd, int m, int n)

SOLVER(potrf, potrf, (void *h, int half, int n, cuda_pointer a, int lda, cuda_pointer work, int room,
                      cuda_pointer info),
       BASE_POTRF, n, n, .room = room, .half = half_of(half))
SOLVER(getrf, getrf, (void *h, int m, int n, cuda_pointer a, int lda, cuda_pointer work,
                      cuda_pointer pivots, cuda_pointer info),
       BASE_GETRF, m, n, .room = ROOM, .vector.start = pivots)
SOLVER(geqrf, geqrf, (void *h, int m, int n, cuda_pointer a, int lda, cuda_pointer taus,
                      cuda_pointer work, int room, cuda_pointer info),
       BASE_GEQRF, m, n, .room = room, .vector.start = taus)
SOLVER(orgqr, ungqr, (void *h, int m, int n, int k, cuda_pointer a, int lda, cuda_pointer taus,
                      cuda_pointer work, int room, cuda_pointer info),
       BASE_ORGQR, m, n, k, .room = room, .vector.start = taus)
SOLVER(syevd, heevd, (void *h, int job, int half, int n, cuda_pointer a, int lda, cuda_pointer values,
                      cuda_pointer work, int room, cuda_pointer info),
       BASE_SYEVD, n, n, .room = room, .job = job == CUDA_SOLVER_VECTORS ? 'V' : 'N',
       .half = half_of(half), .vector.start = values)
SOLVER(gesvd, gesvd, (void *h, signed char u_job, signed char v_job, int m, int n, cuda_pointer a,
                      int lda, cuda_pointer values, cuda_pointer u, int ldu, cuda_pointer v, int ldv,
                      cuda_pointer work, int room, cuda_pointer real_work, cuda_pointer info),
       BASE_GESVD, m, n, .ldu = ldu, .ldv = ldv, .room = room, .job = (char)u_job,
       .vector.start = values, .u.start = u, .v.start = v)
/* clang-format on */
/* NOLINTEND(misc-unused-parameters) */
