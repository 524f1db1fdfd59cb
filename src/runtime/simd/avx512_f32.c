/* The vector routines for f32 on AVX-512. */
#include "runtime/routine.h"

#if defined(__x86_64__)
#include <immintrin.h>

#define SIMD_ELEMENT float
#define SIMD_ELEMENT_BYTES 4
#define SIMD_AVX512
#define SIMD_NAME(routine) routine##_f32_avx512
#define SIMD_FMA _mm512_fmadd_ps
#define SIMD_MIN(a, b) (vector) _mm512_min_epi32((__m512i)(a), (__m512i)(b))
#define SIMD_MAX(a, b) (vector) _mm512_max_epi32((__m512i)(a), (__m512i)(b))
#include "runtime/simd/contract.h"
#include "runtime/simd/fft.h"
#include "runtime/simd/sort.h"
#endif
