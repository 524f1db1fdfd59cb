/* The precompiled routines: what they have in common, and how each is found by name.
 *
 * A routine is a function of a plan, which is made once and holds no pointers. It allocates
 * nothing, and its result does not depend on the number of threads or on their timing. Vector
 * routines are written once, in simd/, and compiled for each element type and instruction set. */
#ifndef RUNTIME_ROUTINE_H
#define RUNTIME_ROUTINE_H

#include "base/dtype.h"
#include "runtime/isa.h"

/* `buffers` holds the operands, then the results, which overlap nothing. The plan and `scratch` are
 * aligned to BASE_ALIGN. Returns 0, or else nonzero if it could not run. */
typedef int rt_routine(const void *plan, void *const *buffers, void *scratch);

/* What a plan is made for. */
typedef struct {
  base_dtype dtype; /* a real type */
  rt_isa isa;
  int threads;
} rt_target;

static inline int rt_lanes(const rt_target *target) {
  return rt_vector_bytes(target->isa) / base_dtype_bytes(target->dtype);
}

#define RT_FLOAT_ROUTINES(X, isa)                                                                  \
  X(rt_contract_f32_##isa)                                                                         \
  X(rt_contract_f64_##isa) X(rt_fft_f32_##isa) X(rt_fft_f64_##isa) X(rt_sort_f64_##isa)
#if defined(__x86_64__)
#define RT_VECTOR_ROUTINES(X)                                                                      \
  RT_FLOAT_ROUTINES(X, sse2) RT_FLOAT_ROUTINES(X, avx2) RT_FLOAT_ROUTINES(X, avx512)
#else
#define RT_VECTOR_ROUTINES(X) RT_FLOAT_ROUTINES(X, neon)
#endif
#define RT_ROUTINES(X)                                                                             \
  RT_VECTOR_ROUTINES(X) X(rt_find_true) X(rt_find_owners) X(rt_lapack) X(rt_lapack_tiny)

#define RT_DECLARE_ROUTINE(name) rt_routine name;
RT_ROUTINES(RT_DECLARE_ROUTINE)

/* The routine with that symbol, or NULL. */
rt_routine *rt_find_routine(const char *symbol);

#endif
