/* Computations: handing a function to XLA as text, and calling what comes back. */
#include <string.h>

#include "lower/expand/expand.h"
#include "pjrt/internal.h"
#include "text/text.h"

static void insist(pjrt_function function, void *args) {
  base_error error = {0};
  if (!pjrt_invoke(function, args, "compile the program", &error)) base_rethrow(&error);
}

/* The attributes of an argument or a result: its sharding, and the result that reuses it. */
static const char *attributes(base_arena *arena, const pjrt_computation *computation,
                              const ir_value *value, const ir_placement *placement, int reused_by) {
  base_text text = {.arena = arena};
  if (placement && placement->device_count > 1) {
    ir_sharding_attrs sharding = placement->sharding;
    if (placement == placement->whole) sharding.mesh = computation->mesh;
    while (sharding.axes.len < ir_rank(value)) ir_dims_push(&sharding.axes, IR_UNSPLIT);
    base_text_put(&text, "sdy.sharding = #sdy.sharding");
    text_put_sharding(&text, &sharding);
  }
  if (reused_by >= 0)
    base_text_format(&text, "%stf.aliasing_output = %d : i32", text.len ? ", " : "", reused_by);
  return text.at;
}

static void retype(ir_module *module, int count, ir_value *const *values) {
  for (int i = 0; i < count; i++) {
    const base_dtype dtype = lower_xla_dtype(ir_dtype(values[i]));
    if (dtype != ir_dtype(values[i]))
      values[i]->type = ir_with_dtype(module, values[i]->type, dtype);
  }
}

/* The rare types are only moved by now, so they can stand as their bytes. */
static void use_xla_types(ir_module *module, ir_block *block) {
  retype(module, block->args.len, block->args.at);
  IR_FOR_OPS (op, block) {
    retype(module, op->out_count, op->out);
    for (int i = 0; i < op->region_count; i++) use_xla_types(module, op->regions[i]);
  }
}

static base_text print_for_xla(base_arena *arena, const pjrt_computation *computation,
                               const ir_func *original) {
  ir_module *module = ir_module_in(arena);
  const ir_func *func = ir_import_func(module, original);
  use_xla_types(module, func->body);
  const char **args = BASE_NEW(arena, const char *, computation->arg_count);
  const char **results = BASE_NEW(arena, const char *, computation->result_count);
  for (int i = 0; i < computation->arg_count; i++)
    args[i] = attributes(arena, computation, func->body->args.at[i], computation->args[i],
                         computation->reused_by[i]);
  for (int i = 0; i < computation->result_count; i++)
    results[i] =
        attributes(arena, computation, func->body->results.at[i], computation->results[i], -1);
  const char *counts =
      base_arena_format(arena, "mhlo.num_partitions = %d : i32, mhlo.num_replicas = 1 : i32",
                        computation->home->device_count);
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
static void compile(pjrt_computation *computation, const ir_func *func) {
  base_arena *arena = base_temp_open();
  base_text text = print_for_xla(arena, computation, func);
  base_text options = pjrt_compile_options(arena, computation->home, computation->result_count,
                                           computation->results);
  pjrt_code code =
      PJRT_ARGS(pjrt_code, .bytes = text.at, .size = text.len, .format = "mlir", .format_size = 4);
  pjrt_compile_args args = PJRT_ARGS(pjrt_compile_args, .client = pjrt_client(), .code = &code,
                                     .options = options.at, .options_size = options.len);
  insist(PJRT_CLIENT_COMPILE, &args);
  pjrt_destroy(PJRT_LOADED_DESTROY, computation->loaded);
  computation->loaded = args.loaded;
  pjrt_query_args executable = PJRT_ARGS(pjrt_query_args, .object = computation->loaded);
  insist(PJRT_LOADED_GET_EXECUTABLE, &executable);
  base_arena_own(arena, destroy_executable, executable.pointer);
  computation->temporary_bytes = temporary_bytes(executable.pointer);
  if (computation->home->device_count > 1)
    pjrt_read_placements(arena, optimised_program(arena, executable.pointer), &computation->mesh,
                         func->body->results, computation->results);
  base_temp_close(arena);
}

static void destroy_computation(void *computation) {
  pjrt_destroy(PJRT_LOADED_DESTROY, ((pjrt_computation *)computation)->loaded);
}

/* Returns whether any result had no placement. */
static bool make_rest_whole(pjrt_computation *computation) {
  bool any = false;
  for (int i = 0; i < computation->result_count; i++) {
    any |= !computation->results[i];
    if (!computation->results[i]) computation->results[i] = computation->home;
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
static ir_dims choose_mesh(const ir_block *body, const ir_placement *home,
                           const ir_placement *const *args) {
  ir_dims mesh = home->sharding.mesh;
  for (int i = 0; i < body->args.len; i++)
    if (args[i] != home) mesh = args[i]->sharding.mesh;
  take_last_mesh(body, &mesh);
  return mesh;
}

pjrt_computation *pjrt_computation_compile(base_arena *arena, const ir_func *func,
                                           const ir_placement *home,
                                           const ir_placement *const *args,
                                           const int *result_aliases) {
  const ir_block *body = func->body;
  pjrt_computation *computation = BASE_NEW(arena, pjrt_computation, 1);
  *computation = (pjrt_computation){
      .home = home,
      .mesh = choose_mesh(body, home, args),
      .args = base_arena_copy(arena, args, body->args.len, sizeof(ir_placement *)),
      .results = BASE_NEW(arena, const ir_placement *, body->results.len),
      .arg_count = body->args.len,
      .result_count = body->results.len,
      .result_types = ir_tensors_of(arena, body->results.at, body->results.len),
      .reused_by = BASE_NEW(arena, int, body->args.len),
  };
  base_arena_own(arena, destroy_computation, computation);
  for (int i = 0; i < computation->arg_count; i++) computation->reused_by[i] = -1;
  for (int i = 0; result_aliases && i < computation->result_count; i++) {
    if (result_aliases[i] < 0) continue;
    computation->results[i] = args[result_aliases[i]];
    if (ir_count(body->results.at[i])) computation->reused_by[result_aliases[i]] = i;
  }
  if (computation->result_count == 0) return computation;
  if (home->device_count == 1) make_rest_whole(computation);
  compile(computation, func);
  if (make_rest_whole(computation)) compile(computation, func);
  return computation;
}

/* `words` has room for a list of the arguments, and for each device two lists and their starts. */
static bool execute(const pjrt_computation *computation, ir_device_array *const *args,
                    ir_device_array **results, void **words, base_error *error) {
  const int devices = computation->home->local_count;
  int64_t *undonated = (int64_t *)words;
  pjrt_execute_options options = PJRT_ARGS(pjrt_execute_options, .undonated = undonated);
  for (int i = 0; i < computation->arg_count; i++)
    if (computation->reused_by[i] >= 0 && atomic_load(&args[i]->references) > 1)
      undonated[options.undonated_count++] = i;
  void ***in = (void ***)words + computation->arg_count, ***out = in + devices,
       **rest = (void **)(out + devices);
  for (int d = 0; d < devices; d++) {
    in[d] = rest;
    out[d] = rest + computation->arg_count;
    rest = out[d] + computation->result_count;
    for (int i = 0; i < computation->arg_count; i++) in[d][i] = args[i]->buffers[d];
  }
  pjrt_execute_args call = PJRT_ARGS(
      pjrt_execute_args, .loaded = computation->loaded, .options = &options, .args = in,
      .device_count = (size_t)devices, .arg_count = (size_t)computation->arg_count, .results = out);
  if (!pjrt_invoke(PJRT_LOADED_EXECUTE, &call, "run the program", error)) return false;
  for (int d = 0; d < devices; d++)
    for (int i = 0; i < computation->result_count; i++) results[i]->buffers[d] = out[d][i];
  return true;
}

bool pjrt_computation_run(const pjrt_computation *computation, ir_device_array *const *args,
                          ir_device_array **results, base_error *error) {
  if (computation->result_count == 0) return true;
  void *few[256];
  size_t count = (size_t)computation->arg_count +
                 (size_t)computation->home->local_count *
                     (2 + (size_t)computation->arg_count + (size_t)computation->result_count);
  void **words = count <= BASE_COUNT(few) ? few : (void **)base_alloc(count * sizeof *words);
  bool done = (words || pjrt_no_memory(error)) &&
              (!pjrt_is_shared(computation->home) || pjrt_check_peers(error));
  for (int i = 0; i < computation->result_count; i++) {
    results[i] =
        done ? ir_device_array_new(&computation->result_types[i], computation->results[i], error)
             : NULL;
    done = results[i] != NULL;
  }
  done = done && execute(computation, args, results, words, error);
  if (!done) ir_device_release_all(results, computation->result_count);
  if (words != few) base_free((void *)words);
  return done;
}
