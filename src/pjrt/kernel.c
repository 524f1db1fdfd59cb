/* Kernels: handing a function to XLA as text, and calling what comes back. */
#include <string.h>

#include "pjrt/internal.h"
#include "text/text.h"

static void insist(pjrt_function function, void *args) {
  base_error error = {0};
  if (!pjrt_invoke(function, args, "compile the program", &error)) base_rethrow(&error);
}

base_tensor *pjrt_types_of(base_arena *arena, ir_value *const *values, int count) {
  base_tensor *types = BASE_NEW(arena, base_tensor, count);
  for (int i = 0; i < count; i++) {
    const ir_dims *shape = ir_shape(values[i]);
    types[i] =
        (base_tensor){ir_dtype(values[i]), shape->len,
                      base_arena_copy(arena, shape->at, shape->len, sizeof shape->at[0]), NULL};
  }
  return types;
}

/* The attributes of an argument or a result: its sharding, and the result that reuses it. */
static const char *attributes(base_arena *arena, const pjrt_kernel *kernel, const ir_value *value,
                              const pjrt_placement *placement, int reused_by) {
  base_text text = {.arena = arena};
  if (placement && placement->device_count > 1) {
    ir_sharding_attrs sharding = placement->sharding;
    if (placement == placement->whole) sharding.mesh = kernel->mesh;
    while (sharding.axes.len < ir_rank(value)) ir_dims_push(&sharding.axes, IR_UNSPLIT);
    base_text_put(&text, "sdy.sharding = #sdy.sharding");
    text_put_sharding(&text, &sharding);
  }
  if (reused_by >= 0)
    base_text_format(&text, "%stf.aliasing_output = %d : i32", text.len ? ", " : "", reused_by);
  return text.at;
}

static base_text print_for_xla(base_arena *arena, const pjrt_kernel *kernel,
                               const ir_module *module, const ir_func *func) {
  const char **args = BASE_NEW(arena, const char *, kernel->arg_count);
  const char **results = BASE_NEW(arena, const char *, kernel->result_count);
  for (int i = 0; i < kernel->arg_count; i++)
    args[i] =
        attributes(arena, kernel, func->body->args.at[i], kernel->args[i], kernel->reused_by[i]);
  for (int i = 0; i < kernel->result_count; i++)
    results[i] = attributes(arena, kernel, func->body->results.at[i], kernel->results[i], -1);
  const char *counts =
      base_arena_format(arena, "mhlo.num_partitions = %d : i32, mhlo.num_replicas = 1 : i32",
                        kernel->home->device_count);
  return text_print_for_device(arena, module, func, &(text_annotations){counts, args, results});
}

static void destroy_executable(void *executable) {
  pjrt_destroy(PJRT_EXECUTABLE_DESTROY, executable);
}

static pjrt_bytes optimised_program(base_arena *arena, void *executable) {
  pjrt_code code = PJRT_ARGS(pjrt_code, .bytes = NULL);
  pjrt_query_args query = PJRT_ARGS(pjrt_query_args, .object = executable, .pointer = &code);
  insist(PJRT_EXECUTABLE_OPTIMIZED_PROGRAM, &query); /* the first call gives the size */
  code.bytes = BASE_NEW(arena, char, code.size);
  insist(PJRT_EXECUTABLE_OPTIMIZED_PROGRAM, &query);
  return (pjrt_bytes){code.bytes, code.size};
}

/* A plugin need not know. */
static size_t temporary_bytes(void *executable) {
  base_error error = {0};
  pjrt_memory_stats_args stats = PJRT_ARGS(pjrt_memory_stats_args, .executable = executable);
  pjrt_invoke(PJRT_EXECUTABLE_MEMORY_STATS, &stats, "", &error);
  base_error_clear(&error);
  return (size_t)stats.temporary_bytes;
}

/* XLA chooses the placements of the results that have none. */
static void compile(pjrt_kernel *kernel, const ir_module *module, const ir_func *func) {
  base_arena *arena = base_temp_open();
  base_text text = print_for_xla(arena, kernel, module, func);
  base_text options =
      pjrt_compile_options(arena, kernel->home, kernel->result_count, kernel->results);
  pjrt_code code =
      PJRT_ARGS(pjrt_code, .bytes = text.at, .size = text.len, .format = "mlir", .format_size = 4);
  pjrt_compile_args args = PJRT_ARGS(pjrt_compile_args, .client = pjrt_client(), .code = &code,
                                     .options = options.at, .options_size = options.len);
  insist(PJRT_CLIENT_COMPILE, &args);
  pjrt_destroy(PJRT_LOADED_DESTROY, kernel->loaded);
  kernel->loaded = args.loaded;
  pjrt_query_args executable = PJRT_ARGS(pjrt_query_args, .object = kernel->loaded);
  insist(PJRT_LOADED_GET_EXECUTABLE, &executable);
  base_arena_own(arena, destroy_executable, executable.pointer);
  kernel->temporary_bytes = temporary_bytes(executable.pointer);
  if (kernel->home->device_count > 1)
    pjrt_read_placements(arena, optimised_program(arena, executable.pointer), &kernel->mesh,
                         func->body->results, kernel->results);
  base_temp_close(arena);
}

static void destroy_kernel(void *kernel) {
  pjrt_destroy(PJRT_LOADED_DESTROY, ((pjrt_kernel *)kernel)->loaded);
}

/* Returns whether any result had no placement. */
static bool place_whole(pjrt_kernel *kernel) {
  bool any = false;
  for (int i = 0; i < kernel->result_count; i++) {
    any |= !kernel->results[i];
    if (!kernel->results[i]) kernel->results[i] = kernel->home;
  }
  return any;
}

static void take_last_mesh(const ir_block *block, ir_dims *mesh) {
  for (const ir_op *op = block->first; op; op = op->next) {
    for (int i = 0; i < op->region_count; i++) take_last_mesh(op->regions[i], mesh);
    if (op->code == IR_SHARDING) *mesh = op->sharding->mesh;
  }
}

/* The mesh that the results are most likely to be spread over. */
static ir_dims choose_mesh(const ir_block *body, const pjrt_placement *home,
                           const pjrt_placement *const *args) {
  ir_dims mesh = home->sharding.mesh;
  for (int i = 0; i < body->args.len; i++)
    if (args[i] != home) mesh = args[i]->sharding.mesh;
  take_last_mesh(body, &mesh);
  return mesh;
}

pjrt_kernel *pjrt_kernel_compile(base_arena *arena, ir_module *module, const ir_func *func,
                                 const pjrt_placement *home, const pjrt_placement *const *args,
                                 const int *result_aliases) {
  const ir_block *body = func->body;
  pjrt_kernel *kernel = BASE_NEW(arena, pjrt_kernel, 1);
  *kernel = (pjrt_kernel){
      .home = home,
      .mesh = choose_mesh(body, home, args),
      .args = base_arena_copy(arena, args, body->args.len, sizeof(pjrt_placement *)),
      .results = BASE_NEW(arena, const pjrt_placement *, body->results.len),
      .arg_count = body->args.len,
      .result_count = body->results.len,
      .result_types = pjrt_types_of(arena, body->results.at, body->results.len),
      .reused_by = BASE_NEW(arena, int, body->args.len),
  };
  base_arena_own(arena, destroy_kernel, kernel);
  for (int i = 0; i < kernel->arg_count; i++) kernel->reused_by[i] = -1;
  for (int i = 0; result_aliases && i < kernel->result_count; i++) {
    if (result_aliases[i] < 0) continue;
    kernel->results[i] = args[result_aliases[i]];
    if (ir_count(body->results.at[i])) kernel->reused_by[result_aliases[i]] = i;
  }
  if (kernel->result_count == 0) return kernel;
  if (home->device_count == 1) place_whole(kernel);
  compile(kernel, module, func);
  if (place_whole(kernel)) compile(kernel, module, func);
  return kernel;
}

/* `words` has room for a list of the arguments, and for each device two lists and their starts. */
static bool execute(const pjrt_kernel *kernel, pjrt_array *const *args, pjrt_array **results,
                    void **words, base_error *error) {
  const int devices = kernel->home->local_count;
  int64_t *undonated = (int64_t *)words;
  pjrt_execute_options options = PJRT_ARGS(pjrt_execute_options, .undonated = undonated);
  for (int i = 0; i < kernel->arg_count; i++)
    if (kernel->reused_by[i] >= 0 && atomic_load(&args[i]->references) > 1)
      undonated[options.undonated_count++] = i;
  void ***in = (void ***)words + kernel->arg_count, ***out = in + devices,
       **rest = (void **)(out + devices);
  for (int d = 0; d < devices; d++) {
    in[d] = rest;
    out[d] = rest + kernel->arg_count;
    rest = out[d] + kernel->result_count;
    for (int i = 0; i < kernel->arg_count; i++) in[d][i] = args[i]->buffers[d];
  }
  pjrt_execute_args call = PJRT_ARGS(
      pjrt_execute_args, .loaded = kernel->loaded, .options = &options, .args = in,
      .device_count = (size_t)devices, .arg_count = (size_t)kernel->arg_count, .results = out);
  if (!pjrt_invoke(PJRT_LOADED_EXECUTE, &call, "run the program", error)) return false;
  for (int d = 0; d < devices; d++)
    for (int i = 0; i < kernel->result_count; i++) results[i]->buffers[d] = out[d][i];
  return true;
}

bool pjrt_kernel_run(const pjrt_kernel *kernel, pjrt_array *const *args, pjrt_array **results,
                     base_error *error) {
  if (kernel->result_count == 0) return true;
  void *few[256];
  size_t count = (size_t)kernel->arg_count +
                 (size_t)kernel->home->local_count *
                     (2 + (size_t)kernel->arg_count + (size_t)kernel->result_count);
  void **words = count <= BASE_COUNT(few) ? few : (void **)base_alloc(count * sizeof *words);
  bool done = (words || pjrt_no_memory(error)) &&
              (!pjrt_is_shared(kernel->home) || pjrt_check_peers(error));
  for (int i = 0; i < kernel->result_count; i++) {
    results[i] = done ? pjrt_array_new(&kernel->result_types[i], kernel->results[i], error) : NULL;
    done = results[i] != NULL;
  }
  done = done && execute(kernel, args, results, words, error);
  if (!done) pjrt_release_all(results, kernel->result_count);
  if (words != few) base_free((void *)words);
  return done;
}
