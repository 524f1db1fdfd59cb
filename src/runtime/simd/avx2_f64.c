/* The vector routines for f64 on AVX2. */
#include "runtime/routine.h"

#if defined(__x86_64__)
#include <immintrin.h>

#define SIMD_ELEMENT double
#define SIMD_ELEMENT_BYTES 8
#define SIMD_AVX2
#define SIMD_NAME(routine) routine##_f64_avx2
#define SIMD_FMA _mm256_fmadd_pd
#define SIMD_MIN _mm256_min_pd
#define SIMD_MAX _mm256_max_pd
#define SIMD_NARROW_SORTER rt_word_sorter_f32_avx2
#include "runtime/simd/contract.h"
#include "runtime/simd/fft.h"
#include "runtime/simd/sort.h"
#endif
