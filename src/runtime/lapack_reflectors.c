/* Large factorisations by Householder reflectors, on several threads: QR, the products with its Q,
 * and the eigenvectors of a real symmetric matrix.
 *
 * The reflectors are taken in panels. With a small triangle, which larft makes, a panel is applied
 * to a block of columns by matrix products, and the blocks are independent. They depend on the
 * shape alone. Matrices lie by columns. */
#include "runtime/lapack_routines.h"

#include "base/alloc.h"
#include "runtime/pool.h"

#include <float.h>
#include <math.h>
#include <string.h>

/* LAPACK's own panels have 32 too. With fewer than three blocks, threads have little to share. */
enum { PANEL = 32, BLOCK = 64, FEWEST_BLOCKS = 3 };

typedef struct {
  base_dtype dtype;
  int32_t rows, count,
      stride; /* of the reflectors, whose columns are `stride` apart in both arrays */
  char *vectors, *scales;
  char *triangles, *work; /* PANEL elements for each reflector, and for each column of the target */
  char *target;
  int32_t columns; /* of the target */
  bool is_adjoint, starts_as_identity;
  int32_t panel; /* in a round of QR, its first column */
} reflection;

static char *at(const reflection *r, char *array, int64_t row, int64_t column, int64_t stride) {
  return array + (column * stride + row) * base_dtype_bytes(r->dtype);
}

static int32_t panel_width(const reflection *r, int32_t first) {
  return (int32_t)base_min(r->count - first, PANEL);
}

static void make_triangle(void *context, int64_t panel, int64_t worker) {
  (void)worker;
  const reflection *r = context;
  int32_t k = (int32_t)panel * PANEL, rows = r->rows - k, width = panel_width(r, k), side = PANEL;
  RT_FORTRAN(RT_LARFT, r->dtype, "F", "C", &rows, &width, at(r, r->vectors, k, k, r->stride),
             &r->stride, at(r, r->scales, k, 0, 0), at(r, r->triangles, 0, k, PANEL), &side);
}

/* Applies the panel that starts at reflector k to the target's columns [first, end). */
static void apply_panel(const reflection *r, int32_t k, int32_t first, int32_t end) {
  int32_t rows = r->rows - k, columns = end - first, width = panel_width(r, k), side = PANEL;
  const char *operation = !r->is_adjoint ? "N" : base_is(r->dtype, BASE_KIND_COMPLEX) ? "C" : "T";
  RT_FORTRAN(RT_LARFB, r->dtype, "L", operation, "F", "C", &rows, &columns, &width,
             at(r, r->vectors, k, k, r->stride), &r->stride, at(r, r->triangles, 0, k, PANEL),
             &side, at(r, r->target, k, first, r->stride), &r->stride,
             at(r, r->work, 0, first, PANEL), &columns);
}

/* A reflector leaves the columns of the identity that come before it alone. */
static void apply_to_block(void *context, int64_t block, int64_t worker) {
  (void)worker;
  const reflection *r = context;
  int32_t first = (int32_t)block * BLOCK, end = (int32_t)base_min(first + BLOCK, r->columns);
  for (int32_t j = first; r->starts_as_identity && j < end; j++) {
    char *column =
        memset(at(r, r->target, 0, j, r->stride), 0, (size_t)r->rows * base_dtype_bytes(r->dtype));
    base_store(r->dtype, column, j, (base_scalar){.re = 1, .im = 0});
  }
  for (int32_t i = 0, panels = (int32_t)base_ceil_div(r->count, PANEL); i < panels; i++) {
    int32_t k = (r->is_adjoint ? i : panels - 1 - i) * PANEL;
    int32_t from = r->starts_as_identity ? (int32_t)base_max(first, k) : first;
    if (from < end) apply_panel(r, k, from, end);
  }
}

static void apply_all(reflection *r, int64_t threads) {
  rt_parallel_for(make_triangle, r, base_ceil_div(r->count, PANEL), threads);
  rt_parallel_for(apply_to_block, r, base_ceil_div(r->columns, BLOCK), threads);
}

/* The first task of a round takes only the next panel, and then factorises it. */
static void qr_block(void *context, int64_t block, int64_t worker) {
  reflection *r = context;
  int32_t next = r->panel + PANEL,
          first = block ? next + PANEL + (int32_t)(block - 1) * BLOCK : next;
  int32_t end = (int32_t)base_min(first + (block ? BLOCK : PANEL), r->columns);
  if (r->panel >= 0) apply_panel(r, r->panel, first, end);
  if (block || next >= r->count) return;
  int32_t rows = r->rows - next, columns = end - next, room = PANEL * columns, info;
  RT_FORTRAN(BASE_GEQRF, r->dtype, &rows, &columns, at(r, r->target, next, next, r->stride),
             &r->stride, at(r, r->scales, next, 0, 0), at(r, r->work, 0, next, PANEL), &room,
             &info);
  make_triangle(r, next / PANEL, worker);
}

static void factorise(reflection *r, int64_t threads) {
  for (r->panel = -PANEL; r->panel < r->count && r->panel + PANEL < r->columns; r->panel += PANEL) {
    int64_t beyond = r->panel < 0 ? 0 : base_max(r->columns - r->panel - 2 * PANEL, 0);
    rt_parallel_for(qr_block, r, 1 + base_ceil_div(beyond, BLOCK), threads);
  }
}

/* Whether syevd would scale the matrix first, to keep squares from overflowing or underflowing. */
static bool needs_scaling(const rt_lapack_args *x) {
  double largest = 0;
  for (int64_t n = x->call->n, j = 0; j < n; j++)
    for (int64_t i = j * n + j; i < (j + 1) * n; i++) {
      double size = fabs(rt_real_at(x->call->dtype, x->out[0], i));
      if (size > largest) largest = size;
    }
  return largest < 1e-14 || largest > 1e14;
}

/* The eigenproblem of a tridiagonal matrix, with the room that stedc asks for. */
typedef struct {
  base_dtype dtype;
  int32_t n, info[2];
  char *diagonal, *beside, *vectors, *work;
  int32_t *integers;
} tridiagonal;

static void set_real(const tridiagonal *t, char *reals, int64_t i, double x) {
  base_store(t->dtype, reals, i, (base_scalar){.re = x});
}

/* The largest element, or 0 if the matrix falls into blocks, to which stedc gives each a scale. */
static double size_if_whole(const tridiagonal *t) {
  const double epsilon = t->dtype == BASE_F32 ? FLT_EPSILON : DBL_EPSILON;
  double largest = 0;
  for (int64_t i = 0; i + 1 < t->n; i++) {
    double beside = fabs(rt_real_at(t->dtype, t->beside, i));
    double around = fmax(fabs(rt_real_at(t->dtype, t->diagonal, i)),
                         fabs(rt_real_at(t->dtype, t->diagonal, i + 1)));
    if (beside <= epsilon * around) return 0;
    largest = fmax(largest, fmax(beside, around));
  }
  return largest;
}

static void solve_half(void *context, int64_t half, int64_t worker) {
  (void)worker;
  tridiagonal *t = context;
  const int64_t bytes = base_dtype_bytes(t->dtype), first = half * (t->n / 2);
  int32_t size = half ? t->n - t->n / 2 : t->n / 2, room = (t->n / 2 + 4) * (t->n / 2 + 4),
          integer_room = 4 * t->n;
  memset(t->vectors + first * t->n * bytes, 0, (size_t)size * t->n * bytes);
  RT_FORTRAN(RT_STEDC, t->dtype, "I", &size, t->diagonal + first * bytes, t->beside + first * bytes,
             t->vectors + first * (t->n + 1) * bytes, &t->n, t->work + half * room * bytes, &room,
             t->integers + half * integer_room, &integer_room, &t->info[half]);
}

/* As stedc does it, but each half on a thread: less a matrix of rank one, the matrix is two that do
 * not meet, and laed1 joins their solutions. Leaves the eigenvalues' order in `integers`, from 1.
 */
static int32_t solve_in_halves(tridiagonal *t, double size, int64_t threads) {
  const int exponent = ilogb(size); /* laed1 takes the size to be about 1 */
  int32_t cut = t->n / 2;
  const double joint = fabs(rt_real_at(t->dtype, t->beside, cut - 1));
  for (int64_t i = 0; i < t->n; i++) {
    double own = rt_real_at(t->dtype, t->diagonal, i) - (i == cut - 1 || i == cut ? joint : 0);
    set_real(t, t->diagonal, i, ldexp(own, -exponent));
    if (i) set_real(t, t->beside, i - 1, ldexp(rt_real_at(t->dtype, t->beside, i - 1), -exponent));
  }
  rt_parallel_for(solve_half, t, 2, threads);
  for (int32_t i = 0; i < t->n; i++) t->integers[i] = 1 + (i < cut ? i : i - cut);
  if (t->info[0] || t->info[1]) return 1;
  RT_FORTRAN(RT_LAED1, t->dtype, &t->n, t->diagonal, t->vectors, &t->n, t->integers,
             t->beside + (int64_t)(cut - 1) * base_dtype_bytes(t->dtype), &cut, t->work,
             t->integers + t->n, t->info);
  for (int64_t i = 0; !t->info[0] && i < t->n; i++)
    set_real(t, t->work, i, ldexp(rt_real_at(t->dtype, t->diagonal, t->integers[i] - 1), exponent));
  memcpy(t->diagonal, t->work, (size_t)t->n * base_dtype_bytes(t->dtype));
  return t->info[0];
}

/* The steps of syevd, of which the last two are shared. `spare` has the room that syevd asks for.
 */
static int32_t symmetric_eigen(rt_lapack_args *x, reflection *r, char *spare, int64_t threads) {
  if (needs_scaling(x)) return rt_lapack_invoke(x);
  int32_t n = r->columns, info;
  char *beside = spare, *scales = at(r, spare, 0, 1, n), *vectors = at(r, spare, 0, 2, n);
  char *work = at(r, spare, 0, n + 2, n);
  int32_t room = x->work_count - (int32_t)((work - (char *)x->work) / base_dtype_bytes(r->dtype));
  RT_FORTRAN(BASE_SYTRD, r->dtype, "L", &n, x->out[0], &n, x->out[1], beside, scales, work, &room,
             &info);
  tridiagonal t = {r->dtype, n, {0}, x->out[1], beside, vectors, work, x->integer_work};
  const double size = size_if_whole(&t);
  if (size > 0)
    info = solve_in_halves(&t, size, threads);
  else
    RT_FORTRAN(RT_STEDC, r->dtype, "I", &n, x->out[1], beside, vectors, &n, work, &room,
               x->integer_work, &x->integer_work_count, &info);
  r->rows = r->count = n - 1;
  r->vectors = at(r, x->out[0], 1, 0, n);
  r->scales = scales;
  r->target = at(r, vectors, 1, 0, n);
  apply_all(r, threads);
  for (int32_t j = 0; j < n; j++)
    memcpy(at(r, x->out[0], 0, j, n),
           at(r, vectors, 0, size > 0 && !info ? t.integers[j] - 1 : j, n),
           (size_t)n * base_dtype_bytes(r->dtype));
  return info;
}

bool rt_lapack_reflects(const base_lapack_call *call) {
  const base_lapack_options *o = &call->options;
  if (base_min(call->m, call->n) < (int64_t)FEWEST_BLOCKS * BLOCK) return false;
  return o->routine == BASE_GEQRF || o->routine == BASE_ORGQR ||
         (o->routine == BASE_ORMQR && o->left) ||
         (o->routine == BASE_SYEVD && o->lower && o->vectors &&
          base_is(call->dtype, BASE_KIND_FLOAT));
}

static int64_t reflector_count(const base_lapack_call *call) {
  base_lapack_routine routine = call->options.routine;
  return routine == BASE_ORGQR || routine == BASE_ORMQR ? call->p : base_min(call->m, call->n);
}

int64_t rt_lapack_reflection_work(const base_lapack_call *call) {
  int64_t count = reflector_count(call);
  return PANEL * (count + call->n) + (call->options.routine == BASE_ORGQR ? call->m * count : 0);
}

int32_t rt_lapack_reflect(rt_lapack_args *x, int64_t threads) {
  const base_lapack_call *call = x->call;
  base_lapack_routine routine = call->options.routine;
  reflection r = {call->dtype,
                  (int32_t)call->m,
                  (int32_t)reflector_count(call),
                  (int32_t)call->m,
                  x->in[0],
                  x->in[1],
                  x->work,
                  .target = x->out[0],
                  .columns = (int32_t)call->n};
  r.work = at(&r, r.triangles, 0, r.count, PANEL);
  char *spare = at(&r, r.work, 0, r.columns, PANEL);
  if (routine == BASE_SYEVD) return symmetric_eigen(x, &r, spare, threads);
  r.is_adjoint = routine == BASE_GEQRF || (routine == BASE_ORMQR && call->options.transpose);
  r.starts_as_identity = routine == BASE_ORGQR;
  if (r.starts_as_identity)
    r.vectors = memcpy(spare, r.vectors, (size_t)r.rows * r.count * base_dtype_bytes(r.dtype));
  if (routine == BASE_GEQRF) r.scales = x->out[1];
  (routine == BASE_GEQRF ? factorise : apply_all)(&r, threads);
  return 0;
}
