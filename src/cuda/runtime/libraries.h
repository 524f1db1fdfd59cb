/* Calls of cuBLAS, cuFFT, cuSOLVER and cuDNN, each of which is loaded on first need. All of a
 * call's memory is given ahead, so that it allocates nothing, and a graph can capture it.
 *
 * The functions may throw, and must be called from inside cuda_on. */
#ifndef CUDA_RUNTIME_LIBRARIES_H
#define CUDA_RUNTIME_LIBRARIES_H

#include "cuda/library/routines.h"
#include "cuda/runtime/device.h"
#include "cuda/runtime/library_abi.h"

enum { CUDA_SCRATCH_ALIGN = 256 };

typedef struct cuda_library cuda_library;

/* One call of a loaded program. */
typedef struct {
  cuda_device *device;
  const cuda_routine_call *call;
  bool fast_math;
  /* cuda_library_open fills in the rest. */
  const cuda_library *library;
  void *handle;
  size_t scratch_bytes;
  /* The library's own */
  size_t work_bytes;
  int plan, method;
  void *descriptors[4];
} cuda_library_use;

/* Where one run of a call has its arrays, and is queued. */
typedef struct {
  const cuda_pointer *at; /* the operands, then the results */
  cuda_pointer scratch;
  cuda_stream stream;
} cuda_library_run;

struct cuda_library {
  int number;                 /* of its handle on a device; -1 if it has none */
  const char *name, *package; /* "cuBLAS"; the maker's on PyPI */
  const char *files[2];       /* of CUDA 13 and 12 */
  const char *symbols;
  void *functions; /* its struct of pointers, with one for each symbol */
  int no_memory;   /* its status for that */
  bool can_be_captured;
  /* What it makes lasts as long as the arena. */
  void (*open)(cuda_library_use *use, base_arena *arena);
  void (*enqueue)(const cuda_library_use *use, const cuda_library_run *run);
};

extern const cuda_library cuda_blas, cuda_fft, cuda_solver, cuda_dnn;

/* Free the arena from inside cuda_on too. The time that loading takes is added to `load_s`. */
void cuda_library_open(cuda_library_use *use, base_arena *arena, double *load_s);
/* Throws unless the library's status is 0. */
void cuda_library_check(const cuda_library_use *use, int status);

/* The routine for a type, given the member for f32 in a library's struct of pointers. */
#define CUDA_FOR_TYPE(member, dtype)                                                               \
  (*(__typeof__(&(member)))((char *)&(member) + cuda_type_offset(dtype)))

static inline size_t cuda_type_offset(base_dtype dtype) {
  return sizeof(void *) *
         ((base_real_dtype(dtype) == BASE_F64) + 2 * base_is(dtype, BASE_KIND_COMPLEX));
}

/* The bytes of one item of a dense array's batch. */
static inline size_t cuda_item_bytes(const cuda_routine_array *array) {
  return (size_t)base_shape_bytes(array->dtype, array->rank - 1, array->shape + 1);
}

/* A number that a library multiplies by. It takes a c128 to be aligned, even on the host. */
typedef struct {
  _Alignas(16) char bytes[16];
} cuda_factor;

static inline cuda_factor cuda_one(base_dtype dtype) {
  cuda_factor one = {0};
  base_store(dtype, &one, 0, (base_scalar){.re = 1, .im = 0});
  return one;
}

#endif
