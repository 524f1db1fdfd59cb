/* Plans and runs a batch of LAPACK calls.
 *
 * Each matrix is transposed into the scratch of the thread that takes it, and its results are
 * transposed back. The routine's signature says what to move, so this is written once. */
#include "runtime/lapack.h"

#include "base/alloc.h"
#include "runtime/lapack_routines.h"
#include "runtime/pool.h"

#include <math.h>
#include <string.h>

enum {
  TILE = 16,                      /* of a transposition */
  ELEMENTS_FOR_THREADS = 1 << 16, /* the same */
  FLOPS_IN_A_TASK = 200000,       /* a guess at the least work that repays a thread */
  FLOPS_IN_A_TINY_CALL = 200,     /* what loading and storing its matrices costs */
  FLOPS_IN_A_CALL = 2000,         /* what entering OpenBLAS costs */
  NOT_FINITE = -4,                /* gesdd's `info` for such a matrix */
  WORK = BASE_LAPACK_MOST_ARRAYS, /* the entries of a plan's offsets */
  REAL_WORK,
  INTEGER_WORK,
  END,
};

static int64_t count_of(const base_lapack_array *array) {
  return array->shape[0] * array->shape[1];
}

static int64_t bytes_of(const base_lapack_array *array) {
  return count_of(array) * base_dtype_bytes(array->dtype);
}

/* A size that came back as a float may have been rounded down. */
static int64_t answered_size(base_dtype dtype, const base_scalar *answer) {
  return (int64_t)(base_load(dtype, answer, 0).re * (1 + 0x1p-22)) + 1;
}

/* The real workspace that the documentation asks for, where no query gives it. */
static int64_t real_work_needed(const base_lapack_call *call) {
  int64_t least = base_min(call->m, call->n), most = base_max(call->m, call->n);
  if (!base_is(call->dtype, BASE_KIND_COMPLEX)) return 0;
  if (call->options.routine != BASE_GESDD || !call->options.vectors) return 7 * least + 2 * call->n;
  return least * base_max(5 * least + 7, 2 * most + 2 * least + 1);
}

static bool size_workspace(rt_lapack_plan *plan) {
  const base_lapack_call *call = &plan->call;
  base_lapack_routine routine = call->options.routine;
  if (routine == BASE_GETRF || routine == BASE_POTRF || routine == BASE_TRSM ||
      routine == BASE_GTSV)
    return true;
  base_scalar work = {.re = 0, .im = 0}, real_work = work, unread = work;
  int32_t integer_work = 0;
  rt_lapack_args query = {call, .work = &work, &real_work, &integer_work, -1, -1, -1};
  for (int i = 0; i < BASE_LAPACK_MOST_ARRAYS; i++) query.in[i] = query.out[i] = &unread;
  rt_lapack_invoke(&query);
  int64_t counts[] = {
      base_max(answered_size(call->dtype, &work), base_max(call->m, call->n)),
      base_max(answered_size(base_real_dtype(call->dtype), &real_work), real_work_needed(call)),
      base_max(integer_work, 8 * base_min(call->m, call->n) + 1)};
  if (rt_lapack_reflects(call)) counts[0] += rt_lapack_reflection_work(call);
  plan->work_count = (int32_t)counts[0];
  plan->real_work_count = (int32_t)counts[1];
  plan->integer_work_count = (int32_t)counts[2];
  return base_max(counts[0], base_max(counts[1], counts[2])) <= INT32_MAX;
}

static void lay_out_scratch(rt_lapack_plan *plan) {
  const base_lapack_signature *s = &plan->signature;
  int64_t bytes[END] = {[WORK] = (int64_t)plan->work_count * base_dtype_bytes(plan->call.dtype),
                        [REAL_WORK] = (int64_t)plan->real_work_count *
                                      base_dtype_bytes(base_real_dtype(plan->call.dtype)),
                        [INTEGER_WORK] = plan->integer_work_count * (int64_t)sizeof(int32_t)};
  for (int i = 0; i < s->in_count + s->out_count; i++)
    if (s->arrays[i].starts_as < 0) bytes[i] = bytes_of(&s->arrays[i]);
  for (int i = 0; i < END; i++)
    plan->offsets[i + 1] = plan->offsets[i] + base_round_up(bytes[i], BASE_ALIGN);
  /* A spare column: the vector routines of OpenBLAS may read past the end of a matrix. */
  plan->offsets[END] += base_round_up(
      base_max(plan->call.m, plan->call.n) * base_dtype_bytes(plan->call.dtype) + 1, BASE_ALIGN);
}

bool rt_plan_lapack(rt_lapack_plan *plan, const base_lapack_call *call, int operand_count,
                    int threads, base_error *error) {
  bool tiny = rt_lapack_is_tiny(call);
  if (!tiny && !rt_lapack_load(error)) return false;
  memset(plan, 0, sizeof *plan);
  plan->call = *call;
  plan->signature = base_lapack_signature_of(call);
  plan->first_result = operand_count;
  if (!size_workspace(plan))
    return base_fail(error, BASE_UNSUPPORTED, BASE_NOWHERE,
                     "a %lld by %lld matrix is too large for LAPACK's 32-bit workspace",
                     (long long)call->m, (long long)call->n);
  bool is_trsm = call->options.routine == BASE_TRSM;
  if (!is_trsm && !tiny) lay_out_scratch(plan);

  int64_t depth = is_trsm ? plan->signature.arrays[0].shape[0] : base_min(call->m, call->n);
  if (call->options.routine == BASE_GTSV) depth = 8;
  double flops = (tiny ? FLOPS_IN_A_TINY_CALL : FLOPS_IN_A_CALL) +
                 (double)call->m * (double)call->n * (double)depth;
  plan->flops = (int64_t)fmin(flops * (double)call->batch, 0x1p62);
  plan->chunk = (int64_t)ceil(FLOPS_IN_A_TASK / flops);
  plan->width =
      base_min(base_max(call->batch / plan->chunk, 1), base_min(threads, RT_LAPACK_MOST_CALLERS));
  plan->block_width = plan->width > 1 ? 1 : base_min(threads, RT_LAPACK_MOST_CALLERS);
  if (__builtin_mul_overflow(plan->offsets[END], plan->width, &plan->scratch_bytes))
    return base_fail(error, BASE_NO_MEMORY, BASE_NOWHERE, "out of memory");
  return true;
}

typedef struct {
  char *to;
  const char *from;
  int64_t rows, columns;
  int size;
} transposition;

static inline void transpose_rows(int size, transposition t, int64_t top) {
  for (int64_t j = 0; j < t.columns; j++)
    for (int64_t i = top; i < base_min(top + TILE, t.rows); i++)
      memcpy(t.to + (j * t.rows + i) * size, t.from + (i * t.columns + j) * size, size);
}

/* Each case gives memcpy a constant size. */
static void transpose_band(void *context, int64_t band, int64_t worker) {
  (void)worker;
  const transposition *t = context;
  switch (t->size) {
  case 4: transpose_rows(4, *t, band * TILE); break;
  case 8: transpose_rows(8, *t, band * TILE); break;
  default: transpose_rows(16, *t, band * TILE); break;
  }
}

/* Whether the routine iterates, and the part of `a` that it reads has a NaN or an infinity. It
 * might then never stop. */
static bool would_diverge(const base_lapack_call *call, const void *a) {
  base_lapack_routine routine = call->options.routine;
  if (routine != BASE_SYEVD && routine != BASE_GESDD && routine != BASE_GESVD &&
      routine != BASE_GEEV && routine != BASE_GEES)
    return false;
  const base_dtype real = base_real_dtype(call->dtype);
  const int64_t parts = real == call->dtype ? 1 : 2;
  for (int64_t j = 0; j < call->n; j++) {
    int64_t first = routine == BASE_SYEVD && call->options.lower ? j : 0;
    int64_t end = routine == BASE_SYEVD && !call->options.lower ? j + 1 : call->m;
    for (int64_t i = parts * (j * call->m + first); i < parts * (j * call->m + end); i++)
      if (!isfinite(rt_real_at(real, a, i))) return true;
  }
  return false;
}

static void fill_with_nan(const base_lapack_array *array, void *data) {
  for (int64_t i = 0; array->dtype != BASE_I32 && i < count_of(array); i++)
    base_store(array->dtype, data, i, (base_scalar){.re = NAN, .im = NAN});
}

static void clear_lower_triangle(const base_lapack_call *call, char *a) {
  int64_t n = call->n, size = base_dtype_bytes(call->dtype);
  for (int64_t j = 0; j < n; j++) memset(a + (j * n + j + 1) * size, 0, (n - j - 1) * size);
}

static void copy_band(void *context, int64_t band, int64_t worker) {
  (void)worker;
  const transposition *t = context;
  int64_t row_bytes = t->columns * t->size, first = band * TILE * row_bytes;
  memcpy(t->to + first, t->from + first, base_min(t->rows - band * TILE, TILE) * row_bytes);
}

/* Between rows and columns. A lower triangle by rows is already the upper one that potrf takes. */
static void reorder(const rt_lapack_plan *plan, transposition t) {
  bool copies = plan->call.options.routine == BASE_POTRF && plan->call.options.lower;
  rt_parallel_for(copies ? copy_band : transpose_band, &t, base_ceil_div(t.rows, TILE),
                  t.rows * t.columns < ELEMENTS_FOR_THREADS ? 1 : plan->block_width);
}

static int32_t invoke(const rt_lapack_plan *plan, rt_lapack_args *args) {
  if (rt_lapack_reflects(&plan->call))
    return rt_lapack_reflect(args, rt_lapack_callers(plan->block_width));
  if (!rt_lapack_has_blocks(&plan->call)) return rt_lapack_invoke(args);
  return rt_lapack_in_blocks(args, rt_lapack_callers(plan->block_width));
}

typedef struct {
  const rt_lapack_plan *plan;
  void *const *buffers;
  char *scratch;
} job;

static void *operand_of(const job *j, int i, int64_t item) {
  return (char *)j->buffers[i] + item * bytes_of(&j->plan->signature.arrays[i]);
}

static void *result_of(const job *j, int i, int64_t item) {
  const base_lapack_signature *s = &j->plan->signature;
  return (char *)j->buffers[j->plan->first_result + i] +
         item * bytes_of(&s->arrays[s->in_count + i]);
}

static void solve_one(const job *j, int64_t item) {
  int64_t bytes = bytes_of(&j->plan->signature.arrays[1]);
  if (!bytes) return;
  rt_lapack_args args = {&j->plan->call, .in = {operand_of(j, 0, item)}, {result_of(j, 0, item)}};
  memcpy(args.out[0], operand_of(j, 1, item), bytes);
  invoke(j->plan, &args);
}

static void factorise_one(const job *j, int64_t item, char *scratch) {
  const rt_lapack_plan *plan = j->plan;
  const base_lapack_signature *s = &plan->signature;
  const base_lapack_array *in = s->arrays, *out = in + s->in_count;
  rt_lapack_args args = {&plan->call,
                         .work = scratch + plan->offsets[WORK],
                         .real_work = scratch + plan->offsets[REAL_WORK],
                         .integer_work = (int32_t *)(scratch + plan->offsets[INTEGER_WORK]),
                         .work_count = plan->work_count,
                         .real_work_count = plan->real_work_count,
                         .integer_work_count = plan->integer_work_count};
  for (int i = 0; i < s->in_count; i++) {
    args.in[i] = scratch + plan->offsets[i];
    if (count_of(&in[i]))
      reorder(plan, (transposition){args.in[i], operand_of(j, i, item), in[i].shape[0],
                                    in[i].shape[1], base_dtype_bytes(in[i].dtype)});
  }
  for (int i = 0; i < s->out_count; i++)
    args.out[i] = out[i].starts_as >= 0
                      ? args.in[out[i].starts_as]
                      : memset(scratch + plan->offsets[s->in_count + i], 0, bytes_of(&out[i]));

  bool diverges = would_diverge(&plan->call, args.in[0]);
  int32_t info = diverges ? NOT_FINITE : invoke(plan, &args);
  if (!out[s->out_count - 1].rank) memcpy(args.out[s->out_count - 1], &info, sizeof info);
  if (plan->is_cholesky) clear_lower_triangle(&plan->call, args.out[0]);
  for (int i = 0; i < (plan->is_cholesky ? 1 : s->out_count); i++) {
    if (diverges || (plan->is_cholesky && info)) fill_with_nan(&out[i], args.out[i]);
    if (count_of(&out[i]))
      reorder(plan, (transposition){result_of(j, i, item), args.out[i], out[i].shape[1],
                                    out[i].shape[0], base_dtype_bytes(out[i].dtype)});
  }
}

static void run_chunk(void *context, int64_t chunk, int64_t worker) {
  const job *j = context;
  const rt_lapack_plan *plan = j->plan;
  int64_t end = base_min((chunk + 1) * plan->chunk, plan->call.batch);
  for (int64_t item = chunk * plan->chunk; item < end; item++) {
    if (plan->call.options.routine == BASE_TRSM)
      solve_one(j, item);
    else
      factorise_one(j, item, j->scratch + worker * plan->offsets[END]);
  }
}

static void run_tiny_chunk(void *context, int64_t chunk, int64_t worker) {
  (void)worker;
  const job *j = context;
  const rt_lapack_plan *plan = j->plan;
  const base_lapack_routine routine = plan->call.options.routine;
  void *const *results = j->buffers + plan->first_result;
  rt_tiny_batch batch = {&plan->call, {j->buffers[0]}, .out = results[0]};
  if (routine == BASE_TRSM) batch.in[1] = j->buffers[1];
  if (routine == BASE_GETRF) batch.pivots = results[1], batch.info = results[2];
  if (routine == BASE_POTRF && !plan->is_cholesky) batch.info = results[1];
  rt_run_tiny(&batch, chunk * plan->chunk, base_min((chunk + 1) * plan->chunk, plan->call.batch));
}

/* A routine of its own, so that an export with only tiny matrices holds nothing of LAPACK. */
int rt_lapack_tiny(const void *plan, void *const *buffers, void *scratch) {
  job j = {plan, buffers, scratch};
  rt_parallel_for(run_tiny_chunk, &j, base_ceil_div(j.plan->call.batch, j.plan->chunk),
                  j.plan->width);
  return 0;
}

int rt_lapack(const void *plan, void *const *buffers, void *scratch) {
  job j = {plan, buffers, scratch};
  if (rt_lapack_is_tiny(&j.plan->call)) return rt_lapack_tiny(plan, buffers, scratch);
  base_error error = {0};
  bool loaded = rt_lapack_load(&error);
  base_error_clear(&error);
  if (loaded)
    rt_parallel_for(run_chunk, &j, base_ceil_div(j.plan->call.batch, j.plan->chunk),
                    rt_lapack_callers(j.plan->width));
  return !loaded;
}
