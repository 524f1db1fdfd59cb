/* The vector routines for f32 on AVX2. */
#include "runtime/routine.h"

#if defined(__x86_64__)
#include <immintrin.h>

#define SIMD_ELEMENT float
#define SIMD_ELEMENT_BYTES 4
#define SIMD_AVX2
#define SIMD_NAME(routine) routine##_f32_avx2
#define SIMD_FMA _mm256_fmadd_ps
#define SIMD_MIN(a, b) (vector) _mm256_min_epi32((__m256i)(a), (__m256i)(b))
#define SIMD_MAX(a, b) (vector) _mm256_max_epi32((__m256i)(a), (__m256i)(b))
#include "runtime/simd/contract.h"
#include "runtime/simd/fft.h"
#include "runtime/simd/sort.h"
#endif
