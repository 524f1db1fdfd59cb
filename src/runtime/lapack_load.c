/* Finds OpenBLAS, and calls it so that each of its builds works on the calling thread alone. */
#include "runtime/lapack_routines.h"

#include "base/alloc.h"
#include "runtime/fork.h"
#include "runtime/room.h"

#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void *symbols[RT_ROUTINE_COUNT][2][2]; /* by routine, whether complex, whether double */
static char failure[512];

static void **symbol_slot(int routine, base_dtype dtype) {
  return &symbols[routine][base_is(dtype, BASE_KIND_COMPLEX)][base_real_dtype(dtype) == BASE_F64];
}

/* As it loads, OpenBLAS starts a spinning thread for each processor that the loading thread may
 * use. Narrowing that thread's affinity prevents it; setenv would race with the host's threads. */
static void *open_on_one_processor(const char *name) {
  cpu_set_t all, one;
  int current = sched_getcpu();
  CPU_ZERO(&one);
  if (current >= 0) CPU_SET(current, &one);
  bool narrowed =
      sched_getaffinity(0, sizeof all, &all) == 0 && sched_setaffinity(0, sizeof one, &one) == 0;
  void *library = dlopen(name, RTLD_LAZY | RTLD_LOCAL);
  if (narrowed) sched_setaffinity(0, sizeof all, &all);
  return library;
}

/* The serial build has no locks of its own, so its callers take turns. The OpenMP build starts as
 * many threads as OpenMP's setting for the calling thread says. */
static struct {
  bool is_serial;
  pthread_mutex_t turn;
  int (*get_threads)(void); /* NULL but for OpenMP */
  void (*set_threads)(int);
} build = {.turn = PTHREAD_MUTEX_INITIALIZER};

/* The one that the library itself is bound to: the host's, if it has one. */
static void *bound_symbol(void *library, const char *name) {
  void *hosts = dlsym(RTLD_DEFAULT, name);
  return hosts ? hosts : dlsym(library, name);
}

static void identify_build(void *library) {
  enum { SERIAL = 0, OPENMP = 2 };
  int (*get_parallel)(void);
  *(void **)&get_parallel = dlsym(library, "openblas_get_parallel");
  if (!get_parallel) return;
  build.is_serial = get_parallel() == SERIAL;
  if (get_parallel() != OPENMP) return;
  *(void **)&build.get_threads = bound_symbol(library, "omp_get_max_threads");
  *(void **)&build.set_threads = bound_symbol(library, "omp_set_num_threads");
}

/* After the arguments, Fortran takes the length of each letter among them. So one
 * prototype serves all routines: each ignores the words beyond its own. */
enum { MOST_WORDS = 20 };
typedef const void *word;
typedef void fortran_routine(word, word, word, word, word, word, word, word, word, word, word, word,
                             word, word, word, word, word, word, word, word);

void rt_call_fortran(void *address, int count, const void *const *arguments) {
  word w[MOST_WORDS];
  for (int i = 0; i < MOST_WORDS; i++)
    w[i] = i < count ? arguments[i] : (word)1; /* NOLINT(performance-no-int-to-ptr) */
  fortran_routine *routine;
  memcpy(&routine, &address, sizeof routine);
  const int threads = build.get_threads ? build.get_threads() : 1;
  if (threads > 1) build.set_threads(1);
  rt_delay_forks();
  if (build.is_serial) pthread_mutex_lock(&build.turn);
  routine(w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7], w[8], w[9], w[10], w[11], w[12], w[13],
          w[14], w[15], w[16], w[17], w[18], w[19]);
  if (build.is_serial) pthread_mutex_unlock(&build.turn);
  rt_allow_forks();
  if (threads > 1) build.set_threads(threads);
}

/* The LU factorisation of no matrix does nothing but clear `info`, which shows its width. */
static bool has_wide_integers(void) {
  int64_t zero = 0, one = 1, unused = 0, info = -1;
  RT_FORTRAN(BASE_GETRF, BASE_F64, &zero, &zero, &unused, &one, &unused, &info);
  return info == 0;
}

/* OpenBLAS maps a buffer for each of its callers at one time, and keeps it. If the mapping fails it
 * tries again for ever, so the buffers are taken here, each once there is known to be room.
 * Version 0.3.29 also takes one as it loads, beside the 40 MB of its own code. */
enum { BUFFER_BYTES = 129 << 20, LIBRARY_BYTES = 64 << 20 };

static struct {
  void *(*take)(int);
  void (*give_back)(void *);
  pthread_mutex_t lock;
  int64_t count;
} buffers = {.lock = PTHREAD_MUTEX_INITIALIZER};

static int64_t reserve_buffers(int64_t known, int64_t wanted) {
  if (pthread_mutex_trylock(&buffers.lock) != 0) return known;
  int64_t count = 0;
  void *taken[RT_LAPACK_MOST_CALLERS];
  while (count < wanted && (count < known || rt_has_room(BUFFER_BYTES, PROT_READ | PROT_WRITE)))
    taken[count++] = buffers.take(0);
  for (int64_t i = 0; i < count; i++) buffers.give_back(taken[i]);
  __atomic_store_n(&buffers.count, count, __ATOMIC_RELAXED);
  pthread_mutex_unlock(&buffers.lock);
  return count;
}

int64_t rt_lapack_callers(int64_t wanted) {
  if (build.is_serial) wanted = 1;
  const int64_t known = __atomic_load_n(&buffers.count, __ATOMIC_RELAXED);
  if (!buffers.take || !buffers.give_back || known >= wanted) return wanted;
  rt_delay_forks();
  const int64_t count = reserve_buffers(known, wanted);
  rt_allow_forks();
  return count;
}

static base_lapack_name name_of(int routine, base_dtype dtype) {
  static const char *const stems[][2] = {{"gemm", "gemm"},   {"syrk", "herk"},   {"laswp", "laswp"},
                                         {"larft", "larft"}, {"larfb", "larfb"}, {"stedc", "stedc"},
                                         {"laed1", "laed1"}, {"trsv", "trsv"}};
  if (routine < RT_GEMM) return base_lapack_name_of(routine, dtype);
  if (routine == RT_LAED1) dtype = base_real_dtype(dtype);
  base_lapack_name name = base_lapack_name_of(BASE_TRSM, dtype);
  snprintf(name.text + 1, sizeof name.text - 1, "%s",
           stems[routine - RT_GEMM][base_is(dtype, BASE_KIND_COMPLEX)]);
  return name;
}

static void fail_for_memory(const char *name) {
  snprintf(failure, sizeof failure, "out of memory for the work area of %s", name);
}

static void load(void) {
  static const base_dtype dtypes[] = {BASE_F32, BASE_F64, BASE_C64, BASE_C128};
  const char *chosen = secure_getenv("REAGENT_LAPACK");
  const char *name = chosen && *chosen ? chosen : "libopenblas.so.0";
  if (!rt_has_room(LIBRARY_BYTES + BUFFER_BYTES, PROT_READ | PROT_WRITE)) {
    fail_for_memory(name);
    return;
  }
  void *library = open_on_one_processor(name);
  if (!library) {
    snprintf(failure, sizeof failure, "%s", dlerror());
    return;
  }
  for (int r = 0; r < RT_ROUTINE_COUNT; r++)
    for (int t = 0; t < BASE_COUNT(dtypes); t++) {
      char symbol[sizeof(base_lapack_name) + 1];
      snprintf(symbol, sizeof symbol, "%s_", name_of(r, dtypes[t]).text);
      void *address = dlsym(library, symbol);
      if (!address) snprintf(failure, sizeof failure, "%s has no %s", name, symbol);
      *symbol_slot(r, dtypes[t]) = address;
    }
  if (*failure) return;
  identify_build(library);
  *(void **)&buffers.take = dlsym(library, "blas_memory_alloc");
  *(void **)&buffers.give_back = dlsym(library, "blas_memory_free");
  if (!rt_lapack_callers(1))
    fail_for_memory(name);
  else if (has_wide_integers())
    snprintf(failure, sizeof failure, "%s has 64-bit integers, and 32-bit ones are needed", name);
}

bool rt_lapack_load(base_error *error) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, load);
  return !*failure ||
         base_fail(error, BASE_DEVICE, BASE_NOWHERE,
                   "this program needs LAPACK, which cannot be loaded: %s\n"
                   "  hint: install OpenBLAS (libopenblas0), or name a library in REAGENT_LAPACK",
                   failure);
}

void *rt_lapack_symbol(int routine, base_dtype dtype) { return *symbol_slot(routine, dtype); }
