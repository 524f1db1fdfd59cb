/* The f64 routines with the vectors and tiles of AVX-512, in instructions that any processor has.
 */
#include "runtime/reference.h"
#include "support/test.h"

#define SIMD_ELEMENT double
#define SIMD_ELEMENT_BYTES 8
#define SIMD_AVX512
#define SIMD_NAME(routine) routine##_wide
#define SIMD_NARROW_SORTER USUAL_SORTER(f32)
#include "runtime/simd/contract.h"
#include "runtime/simd/fft.h"
#include "runtime/simd/sort.h"

static void wide_routines(void **state) {
  (void)state;
  check_contractions(rt_contract_wide, BASE_F64, RT_ISA_AVX512);
  check_sorts(rt_sort_wide, BASE_F64, RT_ISA_AVX512);
  check_fourier_transforms(rt_fft_wide, BASE_F64, RT_ISA_AVX512);
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(wide_routines)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
