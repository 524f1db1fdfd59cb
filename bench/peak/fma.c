/* Prints the f32 operations a second that one core reaches. report.py builds it for this machine.
 */
#include <stdio.h>
#include <time.h>

typedef float vector __attribute__((vector_size(__BIGGEST_ALIGNMENT__)));
enum { CHAINS = 12, STEPS = 1 << 20, TRIES = 200 };

int main(void) {
  static volatile vector seed;
  double least = 1e9;
  for (int attempt = 0; attempt < TRIES; attempt++) {
    vector x[CHAINS], factor = seed, term = seed;
    for (int i = 0; i < CHAINS; i++) x[i] = seed;
    clock_t start = clock();
    for (int step = 0; step < STEPS; step++)
#pragma GCC unroll 12
      for (int i = 0; i < CHAINS; i++) x[i] = x[i] * factor + term;
    for (int i = 0; i < CHAINS; i++) seed = x[i];
    double seconds = (double)(clock() - start) / CLOCKS_PER_SEC;
    if (seconds < least) least = seconds;
  }
  printf("%g\n", 2.0 * CHAINS * STEPS * (double)sizeof(vector) / sizeof(float) / least);
  return 0;
}
