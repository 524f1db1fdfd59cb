/* The vector routines for f32 on NEON. */
#include "runtime/routine.h"

#if defined(__aarch64__)
#include <arm_neon.h>

#define SIMD_ELEMENT float
#define SIMD_ELEMENT_BYTES 4
#define SIMD_NEON
#define SIMD_NAME(routine) routine##_f32_neon
#define SIMD_FMA(a, b, c) vfmaq_f32(c, a, b)
#define SIMD_MIN(a, b) (vector) vminq_s32((int32x4_t)(a), (int32x4_t)(b))
#define SIMD_MAX(a, b) (vector) vmaxq_s32((int32x4_t)(a), (int32x4_t)(b))
#include "runtime/simd/contract.h"
#include "runtime/simd/fft.h"
#include "runtime/simd/sort.h"
#endif
