/* Finds the instruction set that routines may use. */
#include "runtime/isa.h"

#include <stdlib.h>
#include <string.h>
#if defined(__x86_64__)
#include <cpuid.h>
#else
#include <sys/auxv.h>
#endif

const char *rt_isa_name(rt_isa isa) {
  static const char *const names[] = {
      [RT_ISA_SSE2] = "sse2",
      [RT_ISA_AVX2] = "avx2",
      [RT_ISA_AVX512] = "avx512",
      [RT_ISA_NEON] = "neon",
  };
  return names[isa];
}

bool rt_host_runs(rt_isa isa) {
#if defined(__x86_64__)
  __builtin_cpu_init();
  bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
  bool avx512 = avx2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
                __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq");
  return isa == RT_ISA_SSE2 || (isa == RT_ISA_AVX2 && avx2) || (isa == RT_ISA_AVX512 && avx512);
#else
  return isa == RT_ISA_NEON;
#endif
}

bool rt_host_multiplies_bytes(rt_isa isa) {
#if defined(__x86_64__)
  static _Atomic int has_avx_vnni = -1; /* a virtual machine takes long to answer */
  if (isa != RT_ISA_AVX2) return isa == RT_ISA_AVX512 && __builtin_cpu_supports("avx512vnni");
  unsigned words[4];
  if (has_avx_vnni < 0)
    has_avx_vnni =
        __get_cpuid_count(7, 1, words, words + 1, words + 2, words + 3) && words[0] & bit_AVXVNNI;
  return has_avx_vnni;
#else
  return isa == RT_ISA_NEON && getauxval(AT_HWCAP) & HWCAP_ASIMDDP;
#endif
}

rt_isa rt_host_isa(void) {
  const char *wanted = getenv("REAGENT_ISA");
  rt_isa widest = RT_ISA_SSE2;
  for (rt_isa isa = RT_ISA_SSE2; isa <= RT_ISA_NEON; isa++) {
    if (!rt_host_runs(isa)) continue;
    if (wanted && strcmp(wanted, rt_isa_name(isa)) == 0) return isa;
    widest = isa;
  }
  return widest;
}
