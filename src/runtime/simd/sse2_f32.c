/* The vector routines for f32 on SSE2. */
#include "runtime/routine.h"

#if defined(__x86_64__)
#define SIMD_ELEMENT float
#define SIMD_ELEMENT_BYTES 4
#define SIMD_SSE2
#define SIMD_NAME(routine) routine##_f32_sse2
#include "runtime/simd/contract.h"
#include "runtime/simd/fft.h"
#include "runtime/simd/sort.h"
#endif
