/* Calls the exported function `f` on x.npy, and compares its last result with expected.npy.
 * TOLERANCE is relative to the largest element, and WITH_VALUE says that a scalar comes first. */
#include "f.h"

#include <math.h>
#include <stdio.h>

enum { COUNT = 64 * 64, DIFFERENT = 100 };

static int read_end(const char *path, float *elements) {
  FILE *file = fopen(path, "rb");
  return file && !fseek(file, -COUNT * (long)sizeof(float), SEEK_END) &&
         fread(elements, sizeof(float), COUNT, file) == COUNT && !fclose(file);
}

int main(void) {
  static float x[COUNT], y[COUNT], expected[COUNT];
  static char work[1 + F_WORK_BYTES];
  if (!read_end("x.npy", x) || !read_end("expected.npy", expected)) return DIFFERENT;
#ifdef WITH_VALUE
  int status = f(x, &(float){0}, y, work + 1);
#else
  int status = f(x, y, work + 1);
#endif
  float largest = 0;
  for (int i = 0; i < COUNT; i++) largest = fmaxf(largest, fabsf(expected[i]));
  for (int i = 0; i < COUNT && !status; i++)
    if (!(fabsf(y[i] - expected[i]) <= TOLERANCE * largest)) status = DIFFERENT;
  return largest > 0 ? status : DIFFERENT;
}
