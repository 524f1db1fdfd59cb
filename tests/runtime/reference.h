/* Checks a vector routine against plain loops, on seeded random problems. Every buffer has its
 * exact size, so that a sanitizer sees a stray access. */
#ifndef TESTS_RUNTIME_REFERENCE_H
#define TESTS_RUNTIME_REFERENCE_H

#include "runtime/routine.h"

/* The rt_word_sorter of an instruction set that any processor has. */
#if defined(__x86_64__)
#define USUAL_SORTER(type) rt_word_sorter_##type##_sse2
#else
#define USUAL_SORTER(type) rt_word_sorter_##type##_neon
#endif

void check_contractions(rt_routine *routine, base_dtype dtype, rt_isa isa);
void check_fourier_transforms(rt_routine *routine, base_dtype dtype, rt_isa isa);
void check_sorts(rt_routine *routine, base_dtype dtype, rt_isa isa);

#endif
