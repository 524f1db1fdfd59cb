/* The instruction set that routines use. */
#ifndef RUNTIME_ISA_H
#define RUNTIME_ISA_H

#include <stdbool.h>

typedef enum { RT_ISA_SSE2, RT_ISA_AVX2, RT_ISA_AVX512, RT_ISA_NEON } rt_isa;

/* The widest that this processor has, unless REAGENT_ISA (sse2, avx2, avx512, neon) names a
 * narrower one. AVX2 includes FMA; AVX-512 is F, VL, BW and DQ. */
rt_isa rt_host_isa(void);
bool rt_host_runs(rt_isa isa);
/* Whether this processor adds to the set an instruction that sums four products of bytes: VNNI, or
 * Arm's dot product. */
bool rt_host_multiplies_bytes(rt_isa isa);
const char *rt_isa_name(rt_isa isa);

static inline int rt_vector_bytes(rt_isa isa) {
  return isa == RT_ISA_AVX512 ? 64 : isa == RT_ISA_AVX2 ? 32 : 16;
}

static inline int rt_vector_registers(rt_isa isa) {
  return isa == RT_ISA_AVX512 || isa == RT_ISA_NEON ? 32 : 16;
}

#endif
