/* The vector routines for f64 on SSE2. */
#include "runtime/routine.h"

#if defined(__x86_64__)
#include <emmintrin.h>

#define SIMD_ELEMENT double
#define SIMD_ELEMENT_BYTES 8
#define SIMD_SSE2
#define SIMD_NAME(routine) routine##_f64_sse2
#define SIMD_MIN _mm_min_pd
#define SIMD_MAX _mm_max_pd
#define SIMD_NARROW_SORTER rt_word_sorter_f32_sse2
#include "runtime/simd/contract.h"
#include "runtime/simd/fft.h"
#include "runtime/simd/sort.h"
#endif
