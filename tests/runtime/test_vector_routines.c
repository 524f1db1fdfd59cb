/* The vector routines, for each instruction set that this processor runs. */
#include "runtime/reference.h"
#include "support/test.h"

#include <stdio.h>

static void check_each_version(const char *routine, base_dtype first,
                               void (*check)(rt_routine *, base_dtype, rt_isa)) {
  for (rt_isa isa = RT_ISA_SSE2; isa <= RT_ISA_NEON; isa++) {
    for (base_dtype dtype = first; dtype <= BASE_F64 && rt_host_runs(isa); dtype++) {
      char symbol[64];
      snprintf(symbol, sizeof symbol, "%s_%s_%s", routine, base_dtypes[dtype].name,
               rt_isa_name(isa));
      assert_non_null(rt_find_routine(symbol));
      check(rt_find_routine(symbol), dtype, isa);
    }
  }
}

static void contractions(void **state) {
  (void)state;
  check_each_version("rt_contract", BASE_F32, check_contractions);
}

static void fourier_transforms(void **state) {
  (void)state;
  check_each_version("rt_fft", BASE_F32, check_fourier_transforms);
}

static void sorts(void **state) {
  (void)state;
  check_each_version("rt_sort", BASE_F64, check_sorts);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(contractions),
      cmocka_unit_test(fourier_transforms),
      cmocka_unit_test(sorts),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
