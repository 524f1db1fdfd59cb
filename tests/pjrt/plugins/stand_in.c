/* A plugin for tests, in front of the real one that STAND_IN_FOR names.
 *
 * It acts as a plugin for clusters does: it exchanges addresses through the client's store, and
 * shares the real devices out among the processes. With STAND_IN_HANGS set, no work ever ends. With
 * no real plugin, it claims an old version. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "pjrt/abi.h"

enum { FUNCTIONS = PJRT_EXECUTABLE_MEMORY_STATS + 1, DEVICES = 4, PATIENCE_MS = 60000 };

static const pjrt_api *real;
static int process, process_count = 1;
static struct {
  pjrt_error_code code;
  char message[200];
} failure;

static void *make_error(pjrt_error_code code, const char *message, size_t size) {
  failure.code = code;
  (void)snprintf(failure.message, sizeof failure.message, "%.*s", (int)size, message);
  return &failure;
}

static pjrt_make_error *error_maker = make_error;

static void call_real(pjrt_function function, pjrt_query_args *args) {
  ((void (*)(void *))(void (*)(void))real->functions[function])(args);
}

static void destroy_error(pjrt_query_args *args) {
  if (args->object != &failure) call_real(PJRT_ERROR_DESTROY, args);
}

static void error_message(pjrt_query_args *args) {
  args->pointer = failure.message;
  args->count = strlen(failure.message);
  if (args->object != &failure) call_real(PJRT_ERROR_MESSAGE, args);
}

static void *error_code(pjrt_query_args *args) {
  args->number = (int)failure.code;
  return args->object == &failure ? NULL : real->functions[PJRT_ERROR_CODE](args);
}

/* An address holds a zero byte, as real ones do. */
static void *exchange_addresses(const pjrt_create_args *create) {
  char key[] = {'@', (char)process}, address[] = {0, (char)process};
  pjrt_try_get_args absent = {.key = "?", .key_size = 1, .lookup.make_error = &error_maker};
  if (!create->try_get(&absent) || failure.code != PJRT_NOT_FOUND)
    return make_error(PJRT_UNAVAILABLE, "found", 5);
  void *error = create->put(&(pjrt_put_args){{0}, key, 2, address, 2, &error_maker, NULL});
  for (int other = 0; !error && other < process_count; other++) {
    key[1] = address[1] = (char)other;
    pjrt_get_args get = {{0}, key, 2, PATIENCE_MS, {.make_error = &error_maker}};
    error = create->get(&get);
    if (error) break;
    if (get.lookup.value_size != 2 || memcmp(get.lookup.value, address, 2) != 0)
      error = make_error(PJRT_UNAVAILABLE, "wrong", 5);
    get.lookup.free_value(get.lookup.value);
  }
  return error;
}

static void *create_client(pjrt_create_args *create) {
  for (size_t i = 0; i < create->option_count; i++) {
    if (strcmp(create->options[i].name, "node_id") == 0) process = (int)create->options[i].integer;
    if (strcmp(create->options[i].name, "num_nodes") == 0)
      process_count = (int)create->options[i].integer;
  }
  void *error = process_count > 1 ? exchange_addresses(create) : NULL;
  create->option_count = 0;
  return error ? error : real->functions[PJRT_CLIENT_CREATE](create);
}

static void *description_process(pjrt_query_args *args) {
  void *error = real->functions[PJRT_DESCRIPTION_ID](args);
  args->number = args->number * process_count / DEVICES;
  return error;
}

static void *is_addressable(pjrt_query_args *args) {
  void *error = real->functions[PJRT_DEVICE_DESCRIPTION](args);
  pjrt_query_args owner = PJRT_ARGS(pjrt_query_args, .object = args->pointer);
  if (!error) error = description_process(&owner);
  args->flag = owner.number == process;
  return error;
}

static void *is_ready(pjrt_query_args *args) {
  args->flag = false;
  return getenv("STAND_IN_HANGS") ? NULL : real->functions[PJRT_EVENT_IS_READY](args);
}

#define REPLACE(function, by) (table.api.functions[function] = (pjrt_entry *)(void (*)(void))(by))

__attribute__((visibility("default"))) const pjrt_api *GetPjrtApi(void) {
  static union {
    pjrt_api api;
    char room[sizeof(pjrt_api) + FUNCTIONS * sizeof(pjrt_entry *)];
  } table = {.api.minor_version = 10};
  const char *path = getenv("STAND_IN_FOR");
  if (!path) return &table.api;
  const pjrt_api *(*get_real)(void);
  *(void **)&get_real = dlsym(dlopen(path, RTLD_NOW | RTLD_LOCAL), "GetPjrtApi");
  real = get_real();
  memcpy(&table, real, sizeof table);
  REPLACE(PJRT_ERROR_DESTROY, destroy_error);
  REPLACE(PJRT_ERROR_MESSAGE, error_message);
  REPLACE(PJRT_ERROR_CODE, error_code);
  REPLACE(PJRT_CLIENT_CREATE, create_client);
  REPLACE(PJRT_DESCRIPTION_PROCESS, description_process);
  REPLACE(PJRT_DEVICE_IS_ADDRESSABLE, is_addressable);
  REPLACE(PJRT_EVENT_IS_READY, is_ready);
  return &table.api;
}
