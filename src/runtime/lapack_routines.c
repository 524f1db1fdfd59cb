/* The argument lists of the Fortran routines. */
#include "runtime/lapack_routines.h"

#include "base/alloc.h"

#include <string.h>

#define CALL(x, ...) RT_FORTRAN((x)->call->options.routine, (x)->call->dtype, __VA_ARGS__)

/* The scalars that the routines take, as Fortran's integers. */
typedef struct {
  int32_t m, n, p, ld_m, ld_n, info; /* a leading dimension is at least 1 */
  const char *uplo;
  bool is_complex;
} scalars;

static const char *job(bool vectors) { return vectors ? "V" : "N"; }

/* A row-major matrix is its transpose by columns, so the side and the triangle are swapped. */
void rt_lapack_solve(const rt_lapack_args *x, int64_t first, int64_t count) {
  const base_lapack_call *call = x->call;
  const base_lapack_options *o = &call->options;
  base_scalar one;
  base_store(call->dtype, &one, 0, (base_scalar){.re = 1, .im = 0});
  int32_t order = (int32_t)(o->left ? call->m : call->n), sides = (int32_t)count,
          ld = (int32_t)call->n;
  char *b = (char *)x->out[0] + first * (o->left ? 1 : call->n) * base_dtype_bytes(call->dtype);
  bool conjugate = o->transpose && o->conjugate && base_is(call->dtype, BASE_KIND_COMPLEX);
  const char *triangle = o->lower ? "U" : "L", *diagonal = o->unit_diagonal ? "U" : "N";
  /* trsm would copy the matrix first. trsv cannot conjugate one without transposing it. */
  if (call->m * call->n == order && !(conjugate && o->left)) {
    int32_t step = 1;
    RT_FORTRAN(RT_TRSV, call->dtype, triangle,
               conjugate                 ? "C"
               : o->transpose == o->left ? "N"
                                         : "T",
               diagonal, &order, x->in[0], &order, b, &step);
    return;
  }
  CALL(x, o->left ? "R" : "L", triangle,
       !o->transpose ? "N"
       : conjugate   ? "C"
                     : "T",
       diagonal, o->left ? &sides : &order, o->left ? &order : &sides, &one, x->in[0], &order, b,
       &ld);
}

static void apply_reflectors(rt_lapack_args *x, scalars *s) {
  const base_lapack_options *o = &x->call->options;
  const char *operation = !o->transpose ? "N" : s->is_complex ? "C" : "T";
  CALL(x, o->left ? "L" : "R", operation, &s->m, &s->n, &s->p, x->in[0],
       o->left ? &s->ld_m : &s->ld_n, x->in[1], x->out[0], &s->ld_m, x->work, &x->work_count,
       &s->info);
}

static void pivoted_qr(rt_lapack_args *x, scalars *s) {
  void *const *out = x->out;
  if (s->is_complex)
    CALL(x, &s->m, &s->n, out[0], &s->ld_m, out[1], out[2], x->work, &x->work_count, x->real_work,
         &s->info);
  else
    CALL(x, &s->m, &s->n, out[0], &s->ld_m, out[1], out[2], x->work, &x->work_count, &s->info);
}

static void symmetric_eigen(rt_lapack_args *x, scalars *s) {
  const char *vectors = job(x->call->options.vectors);
  if (s->is_complex)
    CALL(x, vectors, s->uplo, &s->n, x->out[0], &s->ld_n, x->out[1], x->work, &x->work_count,
         x->real_work, &x->real_work_count, x->integer_work, &x->integer_work_count, &s->info);
  else
    CALL(x, vectors, s->uplo, &s->n, x->out[0], &s->ld_n, x->out[1], x->work, &x->work_count,
         x->integer_work, &x->integer_work_count, &s->info);
}

static void singular_values(rt_lapack_args *x, scalars *s) {
  const base_lapack_options *o = &x->call->options;
  const char *mode = !o->vectors ? "N" : o->full ? "A" : "S";
  int32_t ld_vt = o->full ? s->ld_n : (int32_t)base_min(s->ld_m, s->ld_n);
#define SVD_ARGUMENTS                                                                              \
  &s->m, &s->n, x->out[0], &s->ld_m, x->out[1], x->out[2], &s->ld_m, x->out[3], &ld_vt, x->work,   \
      &x->work_count
  if (o->routine == BASE_GESDD && s->is_complex)
    CALL(x, mode, SVD_ARGUMENTS, x->real_work, x->integer_work, &s->info);
  else if (o->routine == BASE_GESDD)
    CALL(x, mode, SVD_ARGUMENTS, x->integer_work, &s->info);
  else if (s->is_complex)
    CALL(x, mode, mode, SVD_ARGUMENTS, x->real_work, &s->info);
  else
    CALL(x, mode, mode, SVD_ARGUMENTS, &s->info);
}

/* The real geev packs a conjugate pair of vectors into two real columns. `spare` holds n² reals. */
static void unpack_vectors(base_dtype dtype, int64_t n, const void *imaginary_parts, void *vectors,
                           void *spare) {
  memcpy(spare, vectors, n * n * base_dtype_bytes(dtype));
  for (int64_t j = 0; j < n; j++) {
    bool paired = j + 1 < n && base_load(dtype, imaginary_parts, j).re > 0;
    for (int64_t i = j * n; i < (j + 1) * n; i++) {
      base_scalar z = {.re = base_load(dtype, spare, i).re,
                       .im = paired ? base_load(dtype, spare, i + n).re : 0};
      base_store(base_complex_dtype(dtype), vectors, i, z);
      z.im = -z.im;
      if (paired) base_store(base_complex_dtype(dtype), vectors, i + n, z);
    }
    j += paired;
  }
}

static void general_eigen(rt_lapack_args *x, scalars *s) {
  const base_lapack_options *o = &x->call->options;
  void *a = x->in[0], *const *out = x->out;
  if (s->is_complex) {
    CALL(x, job(o->left_vectors), job(o->vectors), &s->n, a, &s->ld_n, out[0], out[1], &s->ld_n,
         out[2], &s->ld_n, x->work, &x->work_count, x->real_work, &s->info);
    return;
  }
  CALL(x, job(o->left_vectors), job(o->vectors), &s->n, a, &s->ld_n, out[0], out[1], out[2],
       &s->ld_n, out[3], &s->ld_n, x->work, &x->work_count, &s->info);
  if (x->work_count < 0) return;
  if (o->left_vectors) unpack_vectors(x->call->dtype, s->n, out[1], out[2], a);
  if (o->vectors) unpack_vectors(x->call->dtype, s->n, out[1], out[3], a);
}

static void schur(rt_lapack_args *x, scalars *s) {
  const char *vectors = job(x->call->options.vectors);
  void *const *out = x->out;
  if (s->is_complex)
    CALL(x, vectors, "N", NULL, &s->n, out[0], &s->ld_n, out[3], out[2], out[1], &s->ld_n, x->work,
         &x->work_count, x->real_work, x->integer_work, &s->info);
  else
    CALL(x, vectors, "N", NULL, &s->n, out[0], &s->ld_n, out[4], out[2], out[3], out[1], &s->ld_n,
         x->work, &x->work_count, x->integer_work, &s->info);
}

int32_t rt_lapack_invoke(rt_lapack_args *x) {
  const base_lapack_call *call = x->call;
  const base_lapack_options *o = &call->options;
  scalars s = {.m = (int32_t)call->m,
               .n = (int32_t)call->n,
               .p = (int32_t)call->p,
               .ld_m = (int32_t)base_max(call->m, 1),
               .ld_n = (int32_t)base_max(call->n, 1),
               .uplo = o->lower ? "L" : "U",
               .is_complex = base_is(call->dtype, BASE_KIND_COMPLEX)};
  void *const *out = x->out;
#define WORKSPACE x->work, &x->work_count, &s.info
  switch (o->routine) {
  case BASE_GETRF: CALL(x, &s.m, &s.n, out[0], &s.ld_m, out[1], &s.info); break;
  case BASE_POTRF: CALL(x, "U", &s.n, out[0], &s.ld_n, &s.info); break;
  case BASE_TRSM: rt_lapack_solve(x, 0, o->left ? call->n : call->m); break;
  case BASE_GEQRF: CALL(x, &s.m, &s.n, out[0], &s.ld_m, out[1], WORKSPACE); break;
  case BASE_GEQP3: pivoted_qr(x, &s); break;
  case BASE_ORGQR: CALL(x, &s.m, &s.n, &s.p, out[0], &s.ld_m, x->in[1], WORKSPACE); break;
  case BASE_ORMQR: apply_reflectors(x, &s); break;
  case BASE_SYEVD: symmetric_eigen(x, &s); break;
  case BASE_GESDD:
  case BASE_GESVD: singular_values(x, &s); break;
  case BASE_GEEV: general_eigen(x, &s); break;
  case BASE_GEES: schur(x, &s); break;
  case BASE_GEHRD: CALL(x, &s.n, &o->low, &o->high, out[0], &s.ld_n, out[1], WORKSPACE); break;
  case BASE_SYTRD: CALL(x, s.uplo, &s.n, out[0], &s.ld_n, out[1], out[2], out[3], WORKSPACE); break;
  default: { /* gtsv, whose subdiagonal starts at its operand's second element */
    const char *below = (char *)out[0] + base_dtype_bytes(call->dtype);
    CALL(x, &s.m, &s.n, below, out[1], out[2], out[3], &s.ld_m, &s.info);
  }
  }
  return s.info;
}
