/* Loading libreagent_mpi. */
#include "ranks/ranks.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#define QUOTE(name) #name
#define NAME_OF(symbol) QUOTE(symbol)

static const base_transport *_Atomic loaded;

/* Returns NULL or the failure. Open MPI's own modules look for its symbols among the global ones.
 */
static const char *load(void) {
  if (loaded) return NULL;
  const char *named = secure_getenv("REAGENT_MPI");
  void *library = dlopen(named && *named ? named : "libreagent_mpi.so.1", RTLD_NOW | RTLD_GLOBAL);
  const base_transport *found = library ? dlsym(library, NAME_OF(BASE_TRANSPORT)) : NULL;
  if (!found) return dlerror();
  loaded = found;
  return NULL;
}

const base_transport *ranks_transport(void) {
  const char *failure = load();
  if (failure)
    base_throw(BASE_DEVICE, BASE_NOWHERE,
               "cannot load libreagent_mpi: %s\n  hint: build Reagent where mpicc is on the PATH, "
               "or name the library's file in REAGENT_MPI",
               failure);
  return loaded;
}

bool ranks_has_mpich(void) {
  return dlsym(RTLD_DEFAULT, "PMPI_Init") && !dlsym(RTLD_DEFAULT, "ompi_mpi_comm_world");
}

const char *ranks_exchange(const base_exchange *plan, void *const *buffers) {
  const char *failure = load();
  return failure ? failure : loaded->exchange(plan->channel, plan, buffers);
}

void ranks_check(const char *failure) {
  if (failure) base_throw(BASE_INVALID, BASE_NOWHERE, "%s", failure);
}

base_ranks ranks_describe(int channel) {
  base_ranks ranks;
  ranks_check(ranks_transport()->describe(channel, &ranks));
  return ranks;
}

void ranks_give_up(const char *why) {
  const base_transport *transport = loaded;
  if (transport) transport->give_up(-1, why);
}
