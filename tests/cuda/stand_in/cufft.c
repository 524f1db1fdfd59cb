#include "libraries.h"

#include <math.h>

enum { MOST_PLANS = 4096, WORK_BYTES = 1000 };

typedef struct {
  handle h;
  bool allocates;
  int rank, type, direction;
  int64_t lengths[3], batch;
  span in, out;
} plan;

static plan *plans[MOST_PLANS];

static plan *plan_at(int id) {
  REQUIRE(id > 0 && id < MOST_PLANS && plans[id], "there is no such plan");
  return plans[id];
}

int cufftCreate(int *id) {
  LOCKED;
  for (*id = 1; plans[*id]; ++*id) REQUIRE(*id < MOST_PLANS - 1, "too many plans");
  plans[*id] = driver_new(sizeof(plan));
  *plans[*id] = (plan){{.context = driver_context()}, .allocates = true};
  return 0;
}

int cufftDestroy(int id) {
  LOCKED;
  REQUIRE(plan_at(id)->h.context == driver_context(), "the plan is of another context");
  driver_delete(plans[id]);
  plans[id] = NULL;
  return 0;
}

int cufftSetAutoAllocation(int id, int allocates) {
  REQUIRE(!plan_at(id)->rank, "this comes before the plan is made");
  plans[id]->allocates = allocates;
  return 0;
}

int cufftMakePlanMany64(int id, int rank, int64_t *lengths, int64_t *in_shape, int64_t in_stride,
                        int64_t in_step, int64_t *out_shape, int64_t out_stride, int64_t out_step,
                        int type, int64_t batch, size_t *work_bytes) {
  (void)in_stride, (void)in_step, (void)out_stride, (void)out_step;
  plan *p = plan_at(id);
  REQUIRE(!p->rank && !p->allocates && !in_shape && !out_shape,
          "the stand-in takes one dense plan, which does not allocate");
  REQUIRE(rank >= 1 && rank <= 3 && batch >= 1, "the rank or the batch is out of range");
  for (int i = 0; i < rank; i++) REQUIRE((p->lengths[i] = lengths[i]) > 1, "a length is too short");
  p->rank = rank, p->type = type, p->batch = batch;
  *work_bytes = WORK_BYTES;
  return 0;
}

int cufftSetWorkArea(int id, cuda_pointer work) { return plan_at(id)->h.work = work, 0; }
int cufftSetStream(int id, cuda_stream stream) { return plan_at(id)->h.stream = stream, 0; }

/* A transform of n points that lie `stride` apart, by splitting off the least factor of n. */
static void transform(number *out, const number *in, int64_t n, int64_t stride, const number *roots,
                      int64_t all, number *spare) {
  int64_t radix = 2;
  while (radix < n && n % radix) radix++;
  const int64_t part = n / radix;
  for (int64_t r = 0; r < radix; r++) {
    if (part == 1) spare[r] = in[r * stride];
    if (part > 1)
      transform(spare + r * part, in + r * stride, part, stride * radix, roots, all, out);
  }
  for (int64_t k = 0; k < n; k++) {
    out[k] = spare[k % part];
    for (int64_t r = 1; r < radix; r++)
      out[k] += spare[r * part + k % part] * roots[r * k % n * (all / n)];
  }
}

static void transform_axis(base_arena *temp, number *x, int64_t count, int64_t n, int64_t stride,
                           int sign) {
  number *roots = BASE_NEW(temp, number, 3 * n), *line = roots + n;
  for (int64_t k = 0; k < n; k++) roots[k] = cexpl(sign * 2 * M_PIl * I * k / n);
  for (int64_t outer = 0; outer < count; outer += n * stride)
    for (number *at = x + outer; at < x + outer + stride; at++) {
      transform(line, at, n, stride, roots, n, line + n);
      for (int64_t k = 0; k < n; k++) at[k * stride] = line[k];
    }
}

static void execute(void *data) {
  const plan *p = data;
  base_arena *temp = base_temp_open();
  const bool to_real = base_is(p->out.dtype, BASE_KIND_FLOAT),
             from_real = base_is(p->in.dtype, BASE_KIND_FLOAT);
  const int64_t count = (to_real ? p->out : p->in).count, n = p->lengths[p->rank - 1],
                half = n / 2 + 1;
  number *x = span_read(temp, p->in);
  if (to_real) {
    number *whole = BASE_NEW(temp, number, count);
    for (int64_t i = 0; i < count; i++) {
      const number *line = x + i / n * half;
      whole[i] = i % n < half ? line[i % n] : conj(line[n - i % n]);
      if (2 * i % n == 0 && cimag(whole[i]) != 0)
        whole[i] = NAN; /* the manual leaves it undefined */
    }
    x = whole;
    span_scramble(p->in);
  }
  for (int64_t axis = p->rank - 1, stride = 1; axis >= 0; stride *= p->lengths[axis--])
    transform_axis(temp, x, count, p->lengths[axis], stride, p->direction);
  for (int64_t i = 0; from_real && i < p->out.count; i++) x[i] = x[i / half * n + i % half];
  span_write(p->out, x);
  span_scramble((span){BASE_U8, p->h.work, WORK_BYTES});
  base_temp_close(temp);
}

int cufftXtExec(int id, cuda_pointer in, cuda_pointer out, int direction) {
  LOCKED;
  plan p = *plan_at(id);
  const base_dtype paired = p.type >= CUDA_FFT_Z2Z ? BASE_C128 : BASE_C64,
                   real = base_real_dtype(paired);
  const bool from_real = p.type == CUDA_FFT_R2C || p.type == CUDA_FFT_D2Z;
  const bool to_real = p.type == CUDA_FFT_C2R || p.type == CUDA_FFT_Z2D;
  REQUIRE(p.rank && (!to_real || p.rank == 1),
          "the stand-in makes real numbers along one axis only");
  REQUIRE(direction != (from_real ? CUDA_FFT_INVERSE
                        : to_real ? CUDA_FFT_FORWARD
                                  : 0),
          "the wrong direction");
  REQUIRE((in | out) % (size_t)base_dtype_bytes(paired) == 0,
          "an array is not aligned as a complex number");
  int64_t lines = p.batch;
  for (int i = 0; i < p.rank - 1; i++) lines *= p.lengths[i];
  const int64_t n = p.lengths[p.rank - 1], half = n / 2 + 1;
  p.in = span_checked(from_real ? real : paired, in, lines * (to_real ? half : n));
  p.out = span_checked(to_real ? real : paired, out, lines * (from_real ? half : n));
  p.direction = direction;
  const span work = span_checked(BASE_U8, p.h.work, WORK_BYTES);
  require_apart(p.in, p.out);
  require_apart(p.in, work);
  require_apart(p.out, work);
  return handle_submit(&p.h, execute, &p, sizeof p);
}
