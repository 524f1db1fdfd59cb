/* A failed allocation gives its size, and what asked for it. */
#include "trace/harness.h"

#include <dlfcn.h>

static rg_array huge_inside(rg_array x) {
  rg_array huge = rg_full(RG_F64, RG_SHAPE(1 << 22, 1 << 23), x);
  RG_WHILE (rg_less(rg_at(huge, 9, 9), 9)) rg_assign(huge, rg_cumsum(huge, RG_AXIS(1)));
  return rg_sum(huge);
}

/* No process has so much address space. A sanitizer's allocator would end this one. */
TEST(the_error_names_the_array) {
  if (harness_on_xla || harness_on_cuda || dlsym(RTLD_DEFAULT, "__sanitizer_get_allocated_size"))
    skip();
  rg_zeros(RG_F32, RG_SHAPE(3LL << 46));
  assert_error("rg_zeros", "out of memory", "f32[211106232532992] needs 768.0 TiB");
  rg_call(rg_jit(rg_func(huge_inside)), 2.0);
  assert_error("out of memory", "TiB", "f64[4194304,8388608]");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      harness_test(the_error_names_the_array),
  };
  return harness_run(tests);
}
