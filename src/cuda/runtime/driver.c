/* Loading the driver, listing its devices, and getting onto one. */
#include "cuda/runtime/device.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

/* Graphs have had conditional nodes since CUDA 12.3, and their documentation says 12.4. */
enum { OLDEST_DRIVER = 12040, OLDEST_GENERATION = 8, MOST_DEVICES = 64 };

struct cuda_driver cuda_driver;

static struct {
  pthread_mutex_t lock;
  const ir_platform *_Atomic ready;
  ir_platform platform;
  char library[256], name[32];
  cuda_device *devices;
  ir_device listed[MOST_DEVICES];
  bool forked;
} loaded = {.lock = PTHREAD_MUTEX_INITIALIZER};

static const char *status_text(int status) {
  const char *text = NULL;
  cuda_driver.cuGetErrorString(status, &text);
  return text ? text : "an unknown error";
}

void cuda_check(int status, const char *doing) {
  if (status == CUDA_OK) return;
  base_throw(status == CUDA_NO_MEMORY ? BASE_NO_MEMORY : BASE_DEVICE, BASE_NOWHERE,
             "cannot %s: %s (CUDA error %d)%s", doing, status_text(status), status,
             status == CUDA_NO_MEMORY ? "\n  hint: see what else uses the GPU, with nvidia-smi"
                                      : "");
}

const char *cuda_find_symbols(void *library, const char *names, void *pointers) {
  for (void **pointer = (void **)pointers; *names; names = strchr(names, ' ') + 1) {
    char name[64];
    snprintf(name, sizeof name, "%.*s", (int)strcspn(names, " "), names);
    if (!(*pointer++ = dlsym(library, name))) return names;
  }
  return NULL;
}

/* Loading */

static int open_driver(const char *path) {
  void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  if (!library)
    base_throw(BASE_DEVICE, BASE_NOWHERE,
               "cannot load NVIDIA's driver: %s\n"
               "  hint: install it, or in a container pass the GPUs in; or choose the cpu back end",
               dlerror());
  const char *missing =
      cuda_find_symbols(library, CUDA_DRIVER_FUNCTIONS(CUDA_AS_NAME), &cuda_driver);
  int version = 0;
  if (cuda_driver.cuDriverGetVersion) cuda_driver.cuDriverGetVersion(&version);
  if (version && version < OLDEST_DRIVER)
    base_throw(BASE_DEVICE, BASE_NOWHERE,
               "NVIDIA's driver is for CUDA %d.%d, and the cuda back end needs 12.4\n"
               "  hint: install version 550 of the driver or a later one, or use the pjrt back end",
               version / 1000, version % 1000 / 10);
  if (missing)
    base_throw(BASE_DEVICE, BASE_NOWHERE, "%s is not NVIDIA's driver: it has no %.*s", path,
               (int)strcspn(missing, " "), missing);
  const int status = cuda_driver.cuInit(0);
  if (status != CUDA_OK)
    base_throw(BASE_DEVICE, BASE_NOWHERE,
               "cannot start NVIDIA's driver: %s (CUDA error %d)\n"
               "  hint: check that nvidia-smi lists a GPU, and that CUDA_VISIBLE_DEVICES allows it",
               status_text(status), status);
  return version;
}

static void describe(cuda_device *d, int number, int version) {
  static const char doing[] = "list the GPUs";
  *d = (cuda_device){number, .target.driver = version,
                     .lock = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP};
  CUDA_CALL(doing, cuDeviceGet, &d->handle, number);
  CUDA_CALL(doing, cuDeviceGetName, d->name, sizeof d->name, d->handle);
  CUDA_CALL(doing, cuDeviceGetAttribute, &d->target.major, CUDA_DEVICE_MAJOR, d->handle);
  CUDA_CALL(doing, cuDeviceGetAttribute, &d->target.minor, CUDA_DEVICE_MINOR, d->handle);
  loaded.listed[number] = (ir_device){d->name, .is_local = true};
}

static void note_fork(void) { loaded.forked = true; }

static void load(void *path) {
  snprintf(loaded.library, sizeof loaded.library, "%s", path ? (char *)path : "libcuda.so.1");
  const int version = open_driver(path ? path : loaded.library);
  snprintf(loaded.name, sizeof loaded.name, "cuda (CUDA %d.%d)", version / 1000,
           version % 1000 / 10);
  int count = 0;
  CUDA_CALL("list the GPUs", cuDeviceGetCount, &count);
  count = (int)base_min(count, MOST_DEVICES);
  base_free(loaded.devices);
  loaded.devices = base_alloc_zeroed((size_t)count, sizeof *loaded.devices);
  if (!loaded.devices) base_throw_no_memory();
  for (int i = 0; i < count; i++) describe(&loaded.devices[i], i, version);
  if (pthread_atfork(NULL, NULL, note_fork) != 0) base_throw_no_memory();
  loaded.platform = (ir_platform){.library = loaded.library,
                                  .name = loaded.name,
                                  .too_few_hint = "only the pjrt back end shards arrays",
                                  .process_count = 1,
                                  .device_count = count,
                                  .devices = loaded.listed,
                                  .upload = cuda_upload,
                                  .download = cuda_download,
                                  .wait = cuda_wait_for,
                                  .release = cuda_release,
                                  .wrap = cuda_wrap,
                                  .address = cuda_address_of,
                                  .assign = cuda_assign,
                                  .set_stream = cuda_set_stream};
  atomic_store(&loaded.ready, &loaded.platform);
}

const ir_platform *cuda_load(const char *path, base_error *error) {
  if (!atomic_load(&loaded.ready)) {
    pthread_mutex_lock(&loaded.lock);
    if (!atomic_load(&loaded.ready)) base_protect(error, load, (void *)path);
    pthread_mutex_unlock(&loaded.lock);
  }
  return atomic_load(&loaded.ready);
}

/* Devices */

cuda_device *cuda_device_at(const ir_placement *placement, base_error *error) {
  if (placement->device_count == 1) return &loaded.devices[placement->first_device];
  base_fail(
      error, BASE_UNSUPPORTED, BASE_NOWHERE,
      "the cuda back end does not shard an array over %d devices\n"
      "  hint: use the pjrt back end, or show this one a single GPU with CUDA_VISIBLE_DEVICES",
      placement->device_count);
  return NULL;
}

const ir_placement *cuda_choose_device(const ir_device_request *request) {
  base_error error = {0};
  const ir_placement *home = request->home ? request->home : request->otherwise;
  if (!home) home = ir_on_device(&loaded.platform, 0, &error);
  if (!home || !cuda_device_at(home, &error)) base_rethrow(&error);
  return home;
}

cuda_target cuda_target_of(const ir_placement *home) {
  return loaded.devices[home->first_device].target;
}

static void start(void *device) {
  cuda_device *d = device;
  if (d->target.major < OLDEST_GENERATION)
    base_throw(BASE_UNSUPPORTED, BASE_NOWHERE,
               "device %d, %s, has compute capability %d.%d, and the cuda back end needs 8.0\n"
               "  hint: use the pjrt back end, or choose another device",
               d->number, d->name, d->target.major, d->target.minor);
  cuda_context context = d->context;
  if (!context) CUDA_CALL("start the GPU", cuDevicePrimaryCtxRetain, &context, d->handle);
  d->context = context;
  CUDA_CALL("use the GPU", cuCtxPushCurrent_v2, context);
}

bool cuda_on(cuda_device *device, void (*body)(void *context), void *context, base_error *error) {
  if (loaded.forked)
    return base_fail(error, BASE_DEVICE, BASE_NOWHERE,
                     "CUDA does not work in a forked child\n"
                     "  hint: fork before the first use of the cuda back end");
  if (pthread_mutex_lock(&device->lock) != 0)
    return base_fail(error, BASE_INVALID, BASE_NOWHERE,
                     "the function that launches a kernel has used the cuda back end itself\n"
                     "  hint: let it only queue work on the stream that it is given");
  if (!base_protect(error, start, device)) {
    pthread_mutex_unlock(&device->lock);
    return false;
  }
  const bool done = base_protect(error, body, context);
  cuda_step_off(device);
  return done;
}

void cuda_step_off(cuda_device *device) {
  cuda_driver.cuCtxPopCurrent_v2(&(cuda_context){0});
  pthread_mutex_unlock(&device->lock);
}

void cuda_step_on(cuda_device *device) {
  pthread_mutex_lock(&device->lock);
  cuda_driver.cuCtxPushCurrent_v2(device->context);
}

void cuda_wait(cuda_device *device) {
  cuda_stream stream = device->stream;
  const uint64_t writes = device->writes;
  pthread_mutex_unlock(&device->lock);
  const int status = cuda_driver.cuStreamSynchronize(stream);
  pthread_mutex_lock(&device->lock);
  if (status != CUDA_OK)
    base_throw(BASE_DEVICE, BASE_NOWHERE,
               "the work on the GPU has failed: %s (CUDA error %d)\n"
               "  hint: compute-sanitizer finds a kernel's fault. After one, CUDA refuses all work "
               "until the process ends; the cpu back end still runs",
               status_text(status), status);
  if (writes > device->finished) device->finished = writes;
}
