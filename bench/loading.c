/* Measures the memory that loading a file takes, against the file's size, and fails above 1.2.
 *
 *   loading FILE
 *
 * It loads the file, touches every element, and then loads it again into those same arrays. */
#include <reagent/reagent.h>

#include <dlpack/dlpack.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <time.h>

enum { PAGE = 4096 };

static double now(void) {
  struct timespec t;
  clock_gettime(CLOCK_MONOTONIC, &t);
  return (double)t.tv_sec + 1e-9 * (double)t.tv_nsec;
}

static bool report(const char *what, double start, double file_bytes) {
  const double seconds = now() - start;
  struct rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  const double ratio = 1024.0 * (double)usage.ru_maxrss / file_bytes;
  printf("%-14s %8.3f s   peak memory %.3f times the file\n", what, seconds, ratio);
  return ratio <= 1.2;
}

static void touch(rg_array x) {
  DLManagedTensor *tensor = rg_to_dlpack(x);
  if (!tensor) return;
  const int64_t bytes = rg_size(x) * rg_dtype_size(rg_dtype_of(x));
  for (int64_t i = 0; i < bytes; i += PAGE) (void)((volatile char *)tensor->dl_tensor.data)[i];
  tensor->deleter(tensor);
}

int main(int argc, char **argv) {
  struct stat file;
  if (argc != 2 || stat(argv[1], &file) != 0) {
    fputs("usage: loading FILE\n", stderr);
    return 2;
  }
  RG_SCOPE;
  double start = now();
  rg_list arrays = rg_load(argv[1]);
  for (int i = 0; i < rg_count(arrays); i++) touch(rg_get(arrays, i));
  bool ok = report("rg_load", start, (double)file.st_size);
  start = now();
  rg_load_into(argv[1], arrays);
  ok &= report("rg_load_into", start, (double)file.st_size);
  return !ok || rg_failed();
}
