/* Loading the plugin, making its client, and calling it. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "pjrt/internal.h"

static struct {
  pthread_mutex_t lock;
  const pjrt_system *_Atomic ready;
  pjrt_system system;
  base_arena arena;
  const pjrt_api *api, *initialised;
  void *client;
  bool forked;
} plugin = {.lock = PTHREAD_MUTEX_INITIALIZER};

const pjrt_system *pjrt_loaded(void) { return &plugin.system; }
void *pjrt_client(void) { return plugin.client; }

static void call_without_result(pjrt_function function, pjrt_query_args *args) {
  ((void (*)(void *))(void (*)(void))plugin.api->functions[function])(args);
}

static bool report(void *failure, const char *doing, base_error *error) {
  pjrt_query_args message = PJRT_ARGS(pjrt_query_args, .object = failure), code = message;
  call_without_result(PJRT_ERROR_MESSAGE, &message);
  plugin.api->functions[PJRT_ERROR_CODE](&code);
  base_status status = code.number == PJRT_RESOURCE_EXHAUSTED ? BASE_NO_MEMORY
                       : code.number == PJRT_UNIMPLEMENTED    ? BASE_UNSUPPORTED
                                                              : BASE_DEVICE;
  base_fail(error, status, BASE_NOWHERE, "XLA cannot %s: %.*s", doing,
            (int)base_min((int64_t)message.count, INT32_MAX), (const char *)message.pointer);
  call_without_result(PJRT_ERROR_DESTROY, &code);
  return false;
}

bool pjrt_invoke(pjrt_function function, void *args, const char *doing, base_error *error) {
  if (plugin.forked)
    return base_fail(error, BASE_DEVICE, BASE_NOWHERE,
                     "XLA cannot %s in a forked child, which lacks its threads\n"
                     "  hint: fork before the first use of the pjrt back end",
                     doing);
  void *failure = plugin.api->functions[function](args);
  return !failure || report(failure, doing, error);
}

void pjrt_destroy(pjrt_function destructor, void *object) {
  if (!object || plugin.forked) return;
  void *failure = plugin.api->functions[destructor](&PJRT_ARGS(pjrt_query_args, .object = object));
  if (failure)
    call_without_result(PJRT_ERROR_DESTROY, &PJRT_ARGS(pjrt_query_args, .object = failure));
}

/* XLA would wait for a dead peer for ever, so we ask it without blocking. */
static bool poll_event(pjrt_query_args *event, const char *doing, base_error *error) {
  enum { LONGEST_NAP_US = 10000 };
  for (int64_t waited = 0;; waited += 1 + waited / 16) {
    if (!pjrt_invoke(PJRT_EVENT_IS_READY, event, doing, error)) return false;
    if (event->flag) return true;
    if (!pjrt_check_peers(error)) return false;
    waited = base_min(waited, 16 * (int64_t)LONGEST_NAP_US);
    pjrt_nap(1 + waited / 16);
  }
}

bool pjrt_await(void *event, bool shared, const char *doing, base_error *error) {
  pjrt_query_args args = PJRT_ARGS(pjrt_query_args, .object = event);
  bool done = (!shared || poll_event(&args, doing, error)) &&
              pjrt_invoke(PJRT_EVENT_AWAIT, &args, doing, error);
  pjrt_destroy(PJRT_EVENT_DESTROY, event);
  return done;
}

/* Loading */

static void insist(pjrt_function function, void *args, const char *doing) {
  base_error error = {0};
  if (!pjrt_invoke(function, args, doing, &error)) base_rethrow(&error);
}

static pjrt_query_args ask(pjrt_function function, void *object) {
  pjrt_query_args args = PJRT_ARGS(pjrt_query_args, .object = object);
  insist(function, &args, "list its devices");
  return args;
}

static const char *ask_string(pjrt_function function, void *object) {
  pjrt_query_args answer = ask(function, object);
  return base_arena_format(&plugin.arena, "%.*s", (int)answer.count, (const char *)answer.pointer);
}

static const pjrt_api *open_library(const char *path) {
  const base_loc file = {.file = path};
  const char *exact = strchr(path, '/') ? path : base_arena_format(&plugin.arena, "./%s", path);
  void *library = dlopen(exact, RTLD_NOW | RTLD_LOCAL);
  if (!library) base_throw(BASE_DEVICE, file, "cannot load the PJRT plugin: %s", dlerror());
  const pjrt_api *(*get_api)(void);
  *(void **)&get_api = dlsym(library, "GetPjrtApi");
  const pjrt_api *api = get_api ? get_api() : NULL;
  if (!api) {
    dlclose(library);
    base_throw(BASE_DEVICE, file, "this library is no PJRT plugin: it gives no GetPjrtApi");
  }
  if (api->major_version != PJRT_MAJOR_VERSION || api->minor_version < PJRT_OLDEST_MINOR_VERSION)
    base_throw(BASE_DEVICE, file,
               "this plugin has PJRT version %d.%d, which is not supported\n"
               "  hint: install one with version %d.%d or a later %d.x",
               api->major_version, api->minor_version, PJRT_MAJOR_VERSION,
               PJRT_OLDEST_MINOR_VERSION, PJRT_MAJOR_VERSION);
  return api;
}

static void create_client(pjrt_system *system) {
  pjrt_options options = pjrt_options_from_environment(&plugin.arena);
  pjrt_create_args create = PJRT_ARGS(pjrt_create_args, .options = NULL);
  pjrt_join_cluster(system, &create);
  if (system->process_count > 1) {
    base_arena *arena = &plugin.arena;
    pjrt_add_option(arena, &options, "node_id", base_arena_format(arena, "%d", system->process));
    pjrt_add_option(arena, &options, "num_nodes",
                    base_arena_format(arena, "%d", system->process_count));
  }
  create.options = options.at;
  create.option_count = (size_t)options.len;
  insist(PJRT_CLIENT_CREATE, &create, base_arena_format(&plugin.arena, "start %s", system->plugin));
  plugin.client = create.client;
}

static void list_devices(pjrt_system *system) {
  pjrt_query_args list = ask(PJRT_CLIENT_DEVICES, plugin.client);
  pjrt_device *devices = BASE_NEW(&plugin.arena, pjrt_device, list.count);
  int local_count = 0;
  for (int i = 0; i < (int)list.count; i++) {
    void *handle = ((void **)list.pointer)[i];
    void *description = ask(PJRT_DEVICE_DESCRIPTION, handle).pointer;
    devices[i] = (pjrt_device){.kind = ask_string(PJRT_DESCRIPTION_KIND, description),
                               .process = ask(PJRT_DESCRIPTION_PROCESS, description).number,
                               .is_local = ask(PJRT_DEVICE_IS_ADDRESSABLE, handle).flag,
                               .id = ask(PJRT_DESCRIPTION_ID, description).number,
                               .handle = handle};
    if (devices[i].is_local && local_count++ == 0) system->first_local = i;
  }
  system->platform = ask_string(PJRT_CLIENT_PLATFORM_NAME, plugin.client);
  system->devices = devices;
  system->device_count = (int)list.count;
  const base_loc file = {.file = system->plugin};
  if (local_count == 0) base_throw(BASE_DEVICE, file, "this plugin found no device");
  if (system->process_count > 1 && local_count == system->device_count)
    base_throw(BASE_UNSUPPORTED, file,
               "this plugin cannot span processes: it lists only the devices of this one\n"
               "  hint: unset REAGENT_STORE to let each process work alone");
}

static void note_fork(void) { plugin.forked = true; }

static void load(void *path) {
  pjrt_system *system = &plugin.system;
  *system = (pjrt_system){.process_count = 1};
  system->plugin = path ? base_arena_format(&plugin.arena, "%s", (const char *)path)
                        : pjrt_find_plugin(&plugin.arena);
  plugin.api = open_library(system->plugin);
  system->minor_version = plugin.api->minor_version;
  if (plugin.initialised != plugin.api)
    insist(PJRT_PLUGIN_INITIALIZE, &PJRT_ARGS(pjrt_query_args, .object = NULL), "initialise");
  plugin.initialised = plugin.api;
  create_client(system);
  list_devices(system);
  if (pthread_atfork(NULL, NULL, note_fork) != 0) base_throw_no_memory();
  atomic_store(&plugin.ready, system);
}

const pjrt_system *pjrt_load(const char *path, base_error *error) {
  const pjrt_system *system = atomic_load(&plugin.ready);
  if (system) return system;
  pthread_mutex_lock(&plugin.lock);
  if (!atomic_load(&plugin.ready) && !base_protect(error, load, (void *)path)) {
    pjrt_destroy(PJRT_CLIENT_DESTROY, plugin.client);
    plugin.client = NULL;
    base_arena_free(&plugin.arena);
    plugin.arena = (base_arena){0};
  }
  pthread_mutex_unlock(&plugin.lock);
  return atomic_load(&plugin.ready);
}
