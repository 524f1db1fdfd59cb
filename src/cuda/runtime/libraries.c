/* Finding and loading the libraries. */
#include "cuda/runtime/libraries.h"

#include "base/clock.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static pthread_mutex_t loading = PTHREAD_MUTEX_INITIALIZER;

/* An empty folder stands for the system's own search. */
static void *open_in(const char *folders, const char *file) {
  for (;; folders++) {
    const int length = (int)strcspn(folders, ":");
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%.*s%s%s", length, folders, length ? "/" : "", file);
    void *opened = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    folders += length;
    if (opened || !*folders) return opened;
  }
}

/* A library of CUDA 13 needs a driver of 13. One of 12 works with both. */
static bool load(const cuda_library *library, int driver, base_error *error) {
  const char *asked = getenv("REAGENT_CUDA_PATH"), *why = "";
  const char *folders = asked && *asked ? asked : ":/usr/local/cuda/lib64";
  void *opened = NULL;
  for (int i = driver < 13000; i < 2 && !opened; i++) opened = open_in(folders, library->files[i]);
  const char *missing =
      opened ? cuda_find_symbols(opened, library->symbols, library->functions) : NULL;
  if (opened && !missing) return true;
  *(void **)library->functions = NULL;
  if (!opened) why = dlerror();
  return base_fail(
      error, BASE_DEVICE, BASE_NOWHERE,
      "this program needs %s, %s, which cannot be loaded: %s%.*s\n"
      "  hint: install it, as with `pip install %s`, and name its folder in "
      "REAGENT_CUDA_PATH%s",
      library->name, library->files[driver < 13000], missing ? "it has no " : why,
      missing ? (int)strcspn(missing, " ") : 0, missing ? missing : "", library->package,
      library == &cuda_fft ? "" : "; or set REAGENT_CUDA_LIBRARIES=never, for slower kernels");
}

void cuda_library_check(const cuda_library_use *use, int status) {
  if (!status) return;
  const cuda_library *library = use->library;
  if (status == library->no_memory)
    base_throw(
        BASE_NO_MEMORY, BASE_NOWHERE,
        "%s is out of memory on device %d\n  hint: free the arrays that are no longer needed",
        library->name, use->device->number);
  base_throw(
      BASE_DEVICE, BASE_NOWHERE,
      "%s has failed with status %d\n  hint: check that it is for the driver's version of CUDA",
      library->name, status);
}

void cuda_library_open(cuda_library_use *use, base_arena *arena, double *load_s) {
  const cuda_routine routine = use->call->routine;
  const cuda_library *library = use->library = routine <= CUDA_TRSM       ? &cuda_blas
                                               : routine == CUDA_FFT      ? &cuda_fft
                                               : routine == CUDA_CONVOLVE ? &cuda_dnn
                                                                          : &cuda_solver;
  base_error error = {0};
  const double start = base_now();
  pthread_mutex_lock(&loading);
  const bool is_loaded =
      *(void **)library->functions || load(library, use->device->target.driver, &error);
  pthread_mutex_unlock(&loading);
  if (!is_loaded) base_rethrow(&error);
  if (library->number >= 0) {
    use->handle = use->device->library_handles[library->number];
    int (*create)(void **handle) = *(int (**)(void **))library->functions;
    if (!use->handle) cuda_free_idle(use->device); /* the library allocates as it starts */
    if (!use->handle) cuda_library_check(use, create(&use->handle));
    use->device->library_handles[library->number] = use->handle;
  }
  *load_s += base_now() - start;
  library->open(use, arena);
}
