/* Devices, contexts, memory, modules and launches. */
#include "driver.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

stand_in_counters stand_in_counts;

static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static bool is_initialised;

int driver_lock(void) { return pthread_mutex_lock(&lock); }
void driver_unlock(const int *unused) { (void)unused, pthread_mutex_unlock(&lock); }

void driver_misuse(const char *function, const char *rule) {
  fprintf(stderr, "the stand-in for CUDA: %s: %s\n", function, rule);
  abort();
}

void *driver_new(size_t bytes) {
  void *object = calloc(1, bytes);
  REQUIRE(object, "the host is out of memory");
  stand_in_counts.objects++;
  return object;
}

void driver_delete(void *object) {
  stand_in_counts.objects -= object != NULL;
  free(object);
}

static int64_t setting(const char *name, int64_t otherwise) {
  const char *text = getenv(name);
  return text ? strtoll(text, NULL, 10) : otherwise;
}

/* Errors */

static _Thread_local struct {
  int status;
  char text[512];
} failure;

int driver_fail(int status, base_error *error) {
  snprintf(failure.text, sizeof failure.text, "%s", base_error_text(error));
  base_error_clear(error);
  return failure.status = status;
}

int cuGetErrorString(int status, const char **text) {
  *text = status == failure.status   ? failure.text
          : status == CUDA_NO_MEMORY ? "out of memory"
          : status == CUDA_NO_DEVICE ? "no CUDA-capable device is detected"
                                     : "the stand-in refused the call";
  return CUDA_OK;
}

/* Devices and contexts */

enum { MOST_DEVICES = 8, MOST_NESTING = 8 };

static struct CUctx_st { char unused; } contexts[MOST_DEVICES];
static _Thread_local cuda_context stack[MOST_NESTING];
static _Thread_local int depth;

static int device_count(void) { return (int)setting("STAND_IN_CUDA_DEVICES", 1); }
static bool is_device(int device) {
  return is_initialised && device >= 0 && device < device_count();
}

int cuDriverGetVersion(int *version) {
  *version = (int)setting("STAND_IN_CUDA_VERSION", 13000);
  return CUDA_OK;
}

int cuInit(unsigned flags) {
  LOCKED;
  REQUIRE(flags == 0 && device_count() <= MOST_DEVICES, "the flags must be 0");
  is_initialised = device_count() > 0;
  return is_initialised ? CUDA_OK : CUDA_NO_DEVICE;
}

int cuDeviceGetCount(int *count) {
  REQUIRE(is_initialised, "cuInit comes first");
  *count = device_count();
  return CUDA_OK;
}

int cuDeviceGet(int *device, int number) {
  REQUIRE(is_device(number), "there is no such device");
  *device = number;
  return CUDA_OK;
}

int cuDeviceGetName(char *name, int room, int device) {
  REQUIRE(is_device(device), "there is no such device");
  snprintf(name, (size_t)room, "a stand-in for a GPU");
  return CUDA_OK;
}

int cuDeviceGetAttribute(int *value, int attribute, int device) {
  REQUIRE(is_device(device), "there is no such device");
  REQUIRE(attribute == CUDA_DEVICE_MAJOR || attribute == CUDA_DEVICE_MINOR, "unknown attribute");
  *value = attribute == CUDA_DEVICE_MAJOR ? (int)setting("STAND_IN_CUDA_MAJOR", 8) : 0;
  return CUDA_OK;
}

int cuDevicePrimaryCtxRetain(cuda_context *context, int device) {
  REQUIRE(is_device(device), "there is no such device");
  *context = &contexts[device];
  return CUDA_OK;
}

int cuCtxPushCurrent_v2(cuda_context context) {
  REQUIRE(context && depth < MOST_NESTING, "each push needs a context, and a pop");
  stack[depth++] = context;
  return CUDA_OK;
}

int cuCtxPopCurrent_v2(cuda_context *context) {
  *context = driver_context();
  depth--;
  return CUDA_OK;
}

cuda_context driver_context(void) {
  REQUIRE(depth > 0, "the thread has no current context");
  return stack[depth - 1];
}

/* Memory */

bool driver_owns(cuda_pointer address, size_t bytes) {
  const allocation *a = memory_find(address);
  return a && a->context == driver_context() && bytes <= a->size - memory_offset(address);
}

int cuMemGetInfo_v2(size_t *free_bytes, size_t *total_bytes) {
  LOCKED;
  driver_context();
  const int64_t total = setting("STAND_IN_CUDA_MEMORY", (int64_t)4 << 30);
  *total_bytes = (size_t)total;
  *free_bytes =
      total > stand_in_counts.bytes_in_use ? (size_t)(total - stand_in_counts.bytes_in_use) : 0;
  return CUDA_OK;
}

int cuMemAlloc_v2(cuda_pointer *address, size_t bytes) {
  LOCKED;
  REQUIRE(bytes > 0, "the size must not be 0");
  size_t room, total;
  cuMemGetInfo_v2(&room, &total);
  if (bytes > room) return CUDA_NO_MEMORY;
  *address = memory_allocate(bytes, driver_context());
  stand_in_counts.allocations++;
  stand_in_counts.bytes_in_use += (int64_t)bytes;
  return CUDA_OK;
}

/* It does not wait for queued work, which the documentation does not promise. */
int cuMemFree_v2(cuda_pointer address) {
  LOCKED;
  REQUIRE(driver_owns(address, 1) && !memory_offset(address), "not the start of an allocation");
  stand_in_counts.bytes_in_use -= (int64_t)memory_find(address)->size;
  memory_free(address);
  return CUDA_OK;
}

int cuMemGetAddressRange_v2(cuda_pointer *start, size_t *bytes, cuda_pointer address) {
  LOCKED;
  if (!driver_owns(address, 1)) return CUDA_NOT_FOUND;
  *start = address - memory_offset(address);
  *bytes = memory_find(address)->size;
  return CUDA_OK;
}

int cuPointerGetAttribute(void *value, int attribute, cuda_pointer address) {
  LOCKED;
  REQUIRE(attribute == CUDA_POINTER_DEVICE, "unknown attribute");
  const allocation *a = memory_find(address);
  if (a) *(int *)value = (int)(a->context - contexts);
  return a ? CUDA_OK : CUDA_BAD_VALUE;
}

/* A copy reads and writes the host's memory only when it runs, as with pinned memory. */
typedef struct {
  cuda_pointer to, from;
  void *host;
  size_t bytes;
  unsigned word;
} transfer;

static void run_copy(void *data) {
  const transfer *t = data;
  memcpy(t->to ? memory_at(t->to, t->bytes) : t->host,
         t->from ? memory_at(t->from, t->bytes) : t->host, t->bytes);
}

static void run_fill(void *data) {
  const transfer *t = data;
  unsigned *words = memory_at(t->to, t->bytes);
  for (size_t i = 0; i < t->bytes / sizeof *words; i++) words[i] = t->word;
}

static int copy(transfer t, cuda_stream stream) {
  LOCKED;
  REQUIRE(!!t.to + !!t.from + !!t.host == 2, "an address is null");
  REQUIRE((!t.to || driver_owns(t.to, t.bytes)) && (!t.from || driver_owns(t.from, t.bytes)),
          "the copy is not within an allocation of this context");
  REQUIRE(t.host || t.to + t.bytes <= t.from || t.from + t.bytes <= t.to, "the two overlap");
  stand_in_counts.copies++;
  task work = task_new(run_copy, &t, sizeof t);
  work.touches_host = t.host;
  return stream_submit(stream, work);
}

int cuMemcpyHtoDAsync_v2(cuda_pointer to, const void *from, size_t bytes, cuda_stream stream) {
  return copy((transfer){.to = to, .host = (void *)from, bytes}, stream);
}

int cuMemcpyDtoHAsync_v2(void *to, cuda_pointer from, size_t bytes, cuda_stream stream) {
  return copy((transfer){.from = from, to, bytes}, stream);
}

int cuMemcpyDtoDAsync_v2(cuda_pointer to, cuda_pointer from, size_t bytes, cuda_stream stream) {
  return copy((transfer){to, from, .bytes = bytes}, stream);
}

int cuMemsetD32Async(cuda_pointer to, unsigned word, size_t count, cuda_stream stream) {
  LOCKED;
  const transfer t = {to, .bytes = count * sizeof word, word};
  REQUIRE(driver_owns(to, t.bytes) && to % sizeof word == 0, "misaligned, or out of bounds");
  return stream_submit(stream, task_new(run_fill, &t, sizeof t));
}

/* Modules. What it gives as machine code is the PTX itself, after a mark. */

static const char mark[] = "\177ELF";

typedef struct {
  cuda_module module;
  const char *text;
} parsing;

static void parse(void *data) { ptx_parse(((parsing *)data)->module, ((parsing *)data)->text); }

static int load(cuda_module *module, const char *text) {
  *module = driver_new(sizeof **module);
  (*module)->context = driver_context();
  base_error error = {0};
  if (base_protect(&error, parse, &(parsing){*module, text})) return CUDA_OK;
  cuModuleUnload(*module);
  return driver_fail(CUDA_BAD_PTX, &error);
}

/* With STAND_IN_CUDA_KEEP naming a folder, each module that is compiled is written there. */
static void compile(const char *text) {
  stand_in_counts.compilations++;
  const char *folder = getenv("STAND_IN_CUDA_KEEP");
  if (!folder) return;
  char path[4096];
  snprintf(path, sizeof path, "%s/%016llx.ptx", folder, (unsigned long long)base_hash_string(text));
  FILE *file = fopen(path, "w");
  REQUIRE(file && fputs(text, file) >= 0 && fclose(file) == 0, "cannot keep the module");
}

int cuModuleLoadData(cuda_module *module, const void *image) {
  LOCKED;
  if (strncmp(image, mark, strlen(mark)) == 0)
    return load(module, (const char *)image + strlen(mark));
  compile(image);
  return load(module, image);
}

int cuModuleUnload(cuda_module module) {
  LOCKED;
  REQUIRE(module->context == driver_context(), "the module is of another context");
  REQUIRE(!stream_needs(module), "queued work needs the module");
  base_arena_free(&module->arena);
  driver_delete(module);
  return CUDA_OK;
}

int cuModuleGetFunction(cuda_function *function, cuda_module module, const char *name) {
  REQUIRE(module->context == driver_context(), "the module is of another context");
  for (int i = 0; i < module->functions.len; i++) {
    *function = module->functions.at[i];
    if ((*function)->is_kernel && strcmp((*function)->name, name) == 0) return CUDA_OK;
  }
  return CUDA_NOT_FOUND;
}

struct CUlinkState_st {
  char *image, *log;
  size_t log_bytes;
};

int cuLinkCreate_v2(unsigned count, int *options, void **values, cuda_linker *linker) {
  LOCKED;
  driver_context();
  *linker = driver_new(sizeof **linker);
  for (unsigned i = 0; i < count; i++) {
    REQUIRE(options[i] == CUDA_JIT_LOG || options[i] == CUDA_JIT_LOG_BYTES, "unknown option");
    if (options[i] == CUDA_JIT_LOG) (*linker)->log = values[i];
    if (options[i] == CUDA_JIT_LOG_BYTES) (*linker)->log_bytes = (size_t)values[i];
  }
  return CUDA_OK;
}

int cuLinkAddData_v2(cuda_linker linker, int type, void *data, size_t bytes, const char *name,
                     unsigned count, int *options, void **values) {
  LOCKED;
  (void)name, (void)options, (void)values;
  REQUIRE(type == CUDA_JIT_PTX && !count && !linker->image, "the stand-in links one text of PTX");
  REQUIRE(bytes && !((char *)data)[bytes - 1], "PTX must end with a null");
  compile(data);
  cuda_module module;
  const int status = load(&module, data);
  if (status) {
    snprintf(linker->log, linker->log_bytes, "%s", failure.text);
    failure.status = CUDA_OK;
    return status;
  }
  linker->image = driver_new(strlen(mark) + bytes);
  sprintf(linker->image, "%s%s", mark, (char *)data);
  return cuModuleUnload(module);
}

int cuLinkComplete(cuda_linker linker, void **image, size_t *bytes) {
  REQUIRE(linker->image, "nothing was added");
  *image = linker->image;
  *bytes = strlen(linker->image) + 1;
  return CUDA_OK;
}

int cuLinkDestroy(cuda_linker linker) {
  LOCKED;
  driver_delete(linker->image);
  driver_delete(linker);
  return CUDA_OK;
}

/* Launches */

int cuFuncSetAttribute(cuda_function function, int attribute, int value) {
  LOCKED;
  REQUIRE(attribute == CUDA_FUNCTION_MOST_SHARED, "unknown attribute");
  REQUIRE(value + function->shared_bytes <= 99 << 10, "more shared memory than some cards have");
  function->most_dynamic_bytes = value;
  return CUDA_OK;
}

task task_new(void (*run)(void *data), const void *data, size_t bytes) {
  return (task){run, memcpy(driver_new(bytes), data, bytes), .bytes = bytes};
}

static void run_kernel(void *data) {
  ptx_launch launch = *(ptx_launch *)data;
  launch.parameters = (char *)data + sizeof launch;
  ptx_run(&launch);
}

task task_of_kernel(const cuda_kernel_node *k) {
  cuda_function f = k->function;
  const uint64_t threads = (uint64_t)k->block[0] * k->block[1] * k->block[2];
  REQUIRE(f && f->module->context == driver_context(), "the function is of another context");
  REQUIRE(!k->extra && !k->kernel && !k->context, "the stand-in takes only plain parameters");
  REQUIRE(k->grid[0] - 1 < INT32_MAX && k->grid[1] - 1 < 65535 && k->grid[2] - 1 < 65535,
          "the grid is empty or too large");
  REQUIRE(threads && threads <= (f->most_threads ? (uint64_t)f->most_threads : 1024) &&
              k->block[2] <= 64 && (!f->exact_threads || threads == (uint64_t)f->exact_threads),
          "the function does not allow a block of this size");
  REQUIRE(k->shared_bytes <= (unsigned)f->most_dynamic_bytes,
          "the function has not been allowed this much shared memory");
  const size_t bytes = sizeof(ptx_launch) + (size_t)f->parameter_bytes;
  ptx_launch *launch = driver_new(bytes);
  *launch = (ptx_launch){f, .shared_bytes = k->shared_bytes};
  memcpy(launch->grid, k->grid, sizeof k->grid);
  memcpy(launch->block, k->block, sizeof k->block);
  for (int i = 0; i < f->slots.len; i++)
    memcpy((char *)(launch + 1) + f->slots.at[i].at.number, k->parameters[i],
           (size_t)f->slots.at[i].bytes);
  return (task){run_kernel, launch, bytes, .module = f->module};
}

int cuLaunchKernel(cuda_function function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                   unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                   cuda_stream stream, void **parameters, void **extra) {
  LOCKED;
  stand_in_counts.launches++;
  const cuda_kernel_node kernel = {function,
                                   {grid_x, grid_y, grid_z},
                                   {block_x, block_y, block_z},
                                   shared_bytes,
                                   parameters,
                                   .extra = extra};
  return stream_submit(stream, task_of_kernel(&kernel));
}
