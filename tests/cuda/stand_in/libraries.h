/* What the stand-ins for cuBLAS, cuFFT, cuSOLVER and cuDNN share. Each checks its arguments against
 * NVIDIA's documentation when it is called, and computes in double precision when its turn comes.
 */
#ifndef STAND_IN_LIBRARIES_H
#define STAND_IN_LIBRARIES_H

#include "base/dtype.h"
#include "cuda/runtime/library_abi.h"
#include "driver.h"

#include <complex.h>

CUDA_BLAS_FUNCTIONS(AS_EXPORT)
CUDA_FFT_FUNCTIONS(AS_EXPORT)
CUDA_SOLVER_FUNCTIONS(AS_EXPORT)
CUDA_DNN_FUNCTIONS(AS_EXPORT)

typedef double complex number;

static inline number number_of(double re, double im) { return __builtin_complex(re, im); }

typedef struct {
  cuda_context context;
  cuda_stream stream;
  cuda_pointer work;
} handle;

static inline int handle_new(void **made) {
  LOCKED;
  handle *h = *made = driver_new(sizeof *h);
  h->context = driver_context();
  return 0;
}

static inline int handle_set_stream(handle *h, cuda_stream stream) {
  *h = (handle){h->context, .stream = stream};
  return 0;
}

static inline int handle_submit(const handle *h, void (*run)(void *data), const void *data,
                                size_t bytes) {
  REQUIRE(h->context == driver_context(), "the handle is of another context");
  stand_in_counts.library_calls++;
  return stream_submit(h->stream, task_new(run, data, bytes));
}

/* Elements on the device. */
typedef struct {
  base_dtype dtype;
  cuda_pointer start;
  int64_t count;
} span;

static inline size_t span_bytes(span s) { return (size_t)(s.count * base_dtype_bytes(s.dtype)); }

static inline span span_checked(base_dtype dtype, cuda_pointer start, int64_t count) {
  const span s = {dtype, start, count};
  REQUIRE(start % (size_t)base_dtype_bytes(dtype) == 0, "an array is misaligned");
  REQUIRE(driver_owns(start, span_bytes(s)), "an array is not within an allocation");
  return s;
}

/* By columns, with `step` elements from each matrix of the batch to the next. */
static inline span matrices_checked(base_dtype dtype, cuda_pointer start, int rows, int columns,
                                    int leading, int batch, int64_t step) {
  REQUIRE(rows > 0 && columns > 0 && batch > 0 && step >= 0, "a size is not positive");
  REQUIRE(leading >= rows, "a leading dimension is less than the rows");
  return span_checked(dtype, start, (batch - 1) * step + (int64_t)(columns - 1) * leading + rows);
}

static inline void require_apart(span a, span b) {
  REQUIRE(a.start + span_bytes(a) <= b.start || b.start + span_bytes(b) <= a.start,
          "an array that is written overlaps another");
}

static inline void *span_data(span s) { return memory_at(s.start, span_bytes(s)); }

/* A copy of the elements, in the arena. */
static inline number *span_read(base_arena *arena, span s) {
  number *elements = BASE_NEW(arena, number, s.count);
  const void *data = span_data(s);
  for (int64_t i = 0; i < s.count; i++) {
    const base_scalar x = base_load(s.dtype, data, i);
    elements[i] = number_of(x.re, base_is(s.dtype, BASE_KIND_COMPLEX) ? x.im : 0);
  }
  return elements;
}

static inline void span_write(span s, const number *elements) {
  void *data = span_data(s);
  for (int64_t i = 0; i < s.count; i++)
    base_store(s.dtype, data, i, (base_scalar){.re = creal(elements[i]), .im = cimag(elements[i])});
}

/* For memory that a routine may leave anything in. */
static inline void span_scramble(span s) {
  if (s.count) memory_scramble(span_data(s), span_bytes(s));
}

/* Real numbers are not multiplied as complex ones, which would make NaN of an infinity. */
static inline number times(base_dtype dtype, number x, number y) {
  return base_is(dtype, BASE_KIND_COMPLEX) ? x * y : creal(x) * creal(y);
}

/* To the ten bits of TF32. */
static inline number as_tf32(number x) {
  union {
    float parts[2];
    uint32_t bits[2];
  } z = {{(float)creal(x), (float)cimag(x)}};
  for (int i = 0; i < 2; i++) z.bits[i] &= 0xffffe000;
  return number_of(z.parts[0], z.parts[1]);
}

static inline bool is_factor(base_dtype dtype, const void *given, double wanted) {
  REQUIRE((uintptr_t)given % (size_t)base_dtype_bytes(dtype) == 0, "a factor is misaligned");
  const base_scalar x = base_load(dtype, given, 0);
  return x.re == wanted && (!base_is(dtype, BASE_KIND_COMPLEX) || x.im == 0);
}

/* Defines a routine for each type, as a call of `shared` with the type first. */
#define FOR_EACH_TYPE(prefix, real, paired, parameters, shared, ...)                               \
  int prefix##S##real parameters { return shared(BASE_F32, __VA_ARGS__); }                         \
  int prefix##D##real parameters { return shared(BASE_F64, __VA_ARGS__); }                         \
  int prefix##C##paired parameters { return shared(BASE_C64, __VA_ARGS__); }                       \
  int prefix##Z##paired parameters { return shared(BASE_C128, __VA_ARGS__); }

#endif
