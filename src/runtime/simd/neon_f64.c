/* The vector routines for f64 on NEON. */
#include "runtime/routine.h"

#if defined(__aarch64__)
#include <arm_neon.h>

#define SIMD_ELEMENT double
#define SIMD_ELEMENT_BYTES 8
#define SIMD_NEON
#define SIMD_NAME(routine) routine##_f64_neon
#define SIMD_FMA(a, b, c) vfmaq_f64(c, a, b)
#define SIMD_MIN vminq_f64
#define SIMD_MAX vmaxq_f64
#define SIMD_NARROW_SORTER rt_word_sorter_f32_neon
#include "runtime/simd/contract.h"
#include "runtime/simd/fft.h"
#include "runtime/simd/sort.h"
#endif
