/* The vector routines for f64 on AVX-512. */
#include "runtime/routine.h"

#if defined(__x86_64__)
#include <immintrin.h>

#define SIMD_ELEMENT double
#define SIMD_ELEMENT_BYTES 8
#define SIMD_AVX512
#define SIMD_NAME(routine) routine##_f64_avx512
#define SIMD_FMA _mm512_fmadd_pd
#define SIMD_MIN _mm512_min_pd
#define SIMD_MAX _mm512_max_pd
#define SIMD_NARROW_SORTER rt_word_sorter_f32_avx512
#include "runtime/simd/contract.h"
#include "runtime/simd/fft.h"
#include "runtime/simd/sort.h"
#endif
