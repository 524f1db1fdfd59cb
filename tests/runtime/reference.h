/* Checks a vector kernel against plain loops, on seeded random problems. Every buffer has its exact
 * size, so that a sanitizer sees a stray access. */
#ifndef TESTS_RUNTIME_REFERENCE_H
#define TESTS_RUNTIME_REFERENCE_H

#include "runtime/kernel.h"

void check_contractions(rt_kernel *kernel, base_dtype dtype, rt_isa isa);
void check_fourier_transforms(rt_kernel *kernel, base_dtype dtype, rt_isa isa);
void check_sorts(rt_kernel *kernel, base_dtype dtype, rt_isa isa);

#endif
