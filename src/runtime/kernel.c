/* The table of kernels by symbol. */
#include "runtime/kernel.h"

#include "base/alloc.h"

#include <string.h>

#define AS_ROW(name) {#name, name},

rt_kernel *rt_find_kernel(const char *symbol) {
  static const struct {
    const char *symbol;
    rt_kernel *run;
  } kernels[] = {RT_KERNELS(AS_ROW)};
  for (int i = 0; i < BASE_COUNT(kernels); i++)
    if (strcmp(kernels[i].symbol, symbol) == 0) return kernels[i].run;
  return NULL;
}
