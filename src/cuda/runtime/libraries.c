/* Finding and loading the libraries. */
#include "cuda/runtime/libraries.h"

#include "base/clock.h"
#include "base/packages.h"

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

static void *open_library(const char *file) {
  const char *asked = secure_getenv("REAGENT_CUDA_PATH");
  if (asked && *asked) return open_in(asked, file);
  void *opened = open_in(":/usr/local/cuda/lib64", file);
  if (opened) return opened;
  base_arena *temp = base_temp_open();
  const char *pattern = base_arena_format(temp, "nvidia/*/lib/%s", file);
  const char *path = base_find_in_packages(temp, 1, &pattern);
  if (path) opened = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  base_temp_close(temp);
  return opened;
}

/* A library of CUDA 13 needs a driver of 13. One of 12 works with both. */
static void load(void *context) {
  const cuda_library_use *use = context;
  const cuda_library *library = use->library;
  const int newest = use->device->target.driver < 13000;
  void *opened = NULL;
  for (int i = newest; i < 2 && !opened; i++) opened = open_library(library->files[i]);
  const char *missing =
      opened ? cuda_find_symbols(opened, library->symbols, library->functions) : "";
  if (!missing) return;
  *(void **)library->functions = NULL;
  base_throw(BASE_DEVICE, BASE_NOWHERE,
             "this program needs %s, %s, which cannot be loaded: %s%.*s\n"
             "  hint: install it, as with `pip install %s`, or name its folder in "
             "REAGENT_CUDA_PATH%s",
             library->name, library->files[newest], opened ? "it has no " : dlerror(),
             (int)strcspn(missing, " "), missing, library->package,
             library == &cuda_fft ? ""
                                  : "; or set REAGENT_CUDA_LIBRARIES=never, for slower kernels");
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
  const bool is_loaded = *(void **)library->functions || base_protect(&error, load, use);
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
