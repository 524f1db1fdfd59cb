/* Loading a program on a device, and unloading it. */
#include "cuda/runtime/executable.h"

#include <string.h>

enum { USUAL_SHARED_BYTES = 48 << 10 }; /* that a kernel may have without asking */

static void throw_unless_on(cuda_device *device, void (*body)(void *context), void *context) {
  base_error error = {0};
  if (!cuda_on(device, body, context, &error)) base_rethrow(&error);
}

static void do_nothing(void *context) { (void)context; }

void cuda_start(const ir_placement *home) {
  throw_unless_on(cuda_device_at(home, NULL), do_nothing, NULL);
}

/* PTX to machine code */

typedef struct {
  base_arena *arena;
  const char *ptx;
  base_blob *code;
} assembly;

static void destroy_linker(void *linker) { cuda_driver.cuLinkDestroy(linker); }

static void assemble(void *context) {
  static const char doing[] = "compile the kernels";
  assembly *a = context;
  base_arena *temp = base_temp_open();
  enum { LOG_BYTES = 1024 };
  char *log = BASE_NEW(temp, char, LOG_BYTES + 1);
  int *options = base_arena_copy(temp, (int[]){CUDA_JIT_LOG, CUDA_JIT_LOG_BYTES}, 2, sizeof(int));
  /* The driver may write to these until the linker is destroyed. */
  void **values = (void **)base_arena_copy(temp, (uintptr_t[]){(uintptr_t)log, LOG_BYTES}, 2,
                                           sizeof(uintptr_t));
  cuda_linker linker;
  CUDA_CALL(doing, cuLinkCreate_v2, 2, options, values, &linker);
  base_arena_own(temp, destroy_linker, linker);
  void *image = NULL;
  size_t bytes = 0;
  int status = cuda_driver.cuLinkAddData_v2(linker, CUDA_JIT_PTX, (void *)a->ptx,
                                            strlen(a->ptx) + 1, "reagent", 0, NULL, NULL);
  if (status == CUDA_OK) status = cuda_driver.cuLinkComplete(linker, &image, &bytes);
  cuda_check(status, log[0] ? base_arena_format(temp, "%s (%s)", doing, log) : doing);
  a->code = base_arena_own_blob(a->arena, base_blob_new(bytes));
  memcpy(a->code->data, image, bytes);
  base_temp_close(temp);
}

base_blob *cuda_assemble(base_arena *arena, const ir_placement *home, const char *ptx) {
  assembly a = {arena, .ptx = ptx};
  throw_unless_on(cuda_device_at(home, NULL), assemble, &a);
  return a.code;
}

/* Cutting the steps into stretches */

static bool fits_graph(const cuda_loaded *p, const cuda_step *step) {
  if (p->profile) return false;
  if (step->kind == CUDA_HOST) return !cuda_calls_host(p, step);
  if (step->kind == CUDA_LIBRARY) return p->libraries[step->index].library->can_be_captured;
  for (int i = 0; i < step->body_count; i++)
    for (int j = 0; j < step->bodies[i].len; j++)
      if (!fits_graph(p, &step->bodies[i].at[j])) return false;
  return true;
}

static cuda_stretches cut(cuda_loaded *p, cuda_steps steps) {
  base_arena *arena = &p->program.arena;
  cuda_stretches list = {0};
  for (int first = 0, count; first < steps.len; first += count) {
    cuda_step *step = &steps.at[first];
    for (count = 0; first + count < steps.len && fits_graph(p, &step[count]);) count++;
    /* One launch or call alone is queued as it is, so it needs no changes for new addresses. */
    cuda_stretch s = {.is_graph = count > 1 || (count && step->body_count)};
    if (s.is_graph) {
      for (int i = 0; i < BASE_COUNT(s.graphs); i++)
        s.graphs[i].bases = BASE_NEW(arena, cuda_pointer, p->base_count);
    } else {
      count = 1;
      s.bodies = BASE_NEW(arena, cuda_stretches, step->body_count);
      for (int i = 0; i < step->body_count; i++) s.bodies[i] = cut(p, step->bodies[i]);
    }
    s.steps = (cuda_steps){step, count, count};
    BASE_PUSH(arena, &list, s);
  }
  return list;
}

static int most_addresses(cuda_steps steps) {
  int64_t most = 0;
  for (const cuda_step *step = steps.at; step < steps.at + steps.len; step++) {
    most = base_max(most, step->address_count);
    for (int i = 0; i < step->body_count; i++)
      most = base_max(most, most_addresses(step->bodies[i]));
  }
  return (int)most;
}

/* Unloading */

static void drop_graphs(cuda_stretches list) {
  for (cuda_stretch *s = list.at; s < list.at + list.len; s++) {
    for (int i = 0; i < BASE_COUNT(s->graphs); i++) cuda_drop_graph(&s->graphs[i]);
    for (int i = 0; s->bodies && i < s->steps.at->body_count; i++) drop_graphs(s->bodies[i]);
  }
}

static void unload(void *loaded) {
  cuda_loaded *p = loaded;
  cuda_driver.cuStreamSynchronize(p->device->stream); /* the next wait reports a fault again */
  drop_graphs(p->stretches);
  if (p->module) cuda_driver.cuModuleUnload(p->module);
  for (int i = 0; p->constants && i < p->program.constants.len; i++)
    cuda_buffer_recycle(p->constants[i]);
  base_arena_free(&p->library_objects);
}

static void free_loaded(ir_executable *executable) {
  cuda_loaded *p = (cuda_loaded *)executable;
  base_error error = {0};
  cuda_on(p->device, unload, p, &error);
  base_error_clear(&error);
  base_arena_free(&p->program.arena);
  base_free(p);
}

/* Loading */

typedef struct {
  cuda_loaded *p;
  const base_blob *code;
  const ir_func *entry;
  const ir_backend_options *options;
  double *load_s;
} loading;

static void load_kernels(cuda_loaded *p, const base_blob *code) {
  static const char doing[] = "load the kernels";
  cuda_module module;
  int status = cuda_driver.cuModuleLoadData(&module, code->data);
  if (status == CUDA_NO_MEMORY && cuda_free_idle(p->device))
    status = cuda_driver.cuModuleLoadData(&module, code->data);
  cuda_check(status, doing);
  p->module = module;
  p->kernels = BASE_NEW(&p->program.arena, cuda_function, p->program.kernels.len);
  for (int i = 0; i < p->program.kernels.len; i++) {
    const cuda_kernel *kernel = &p->program.kernels.at[i];
    CUDA_CALL(doing, cuModuleGetFunction, &p->kernels[i], module, kernel->name);
    if (kernel->shared_bytes > USUAL_SHARED_BYTES)
      CUDA_CALL(doing, cuFuncSetAttribute, p->kernels[i], CUDA_FUNCTION_MOST_SHARED,
                kernel->shared_bytes);
  }
}

static void load_constants(cuda_loaded *p) {
  p->constants = BASE_NEW(&p->program.arena, cuda_buffer *, p->program.constants.len);
  for (int i = 0; i < p->program.constants.len; i++) {
    const base_blob *blob = p->program.constants.at[i];
    p->constants[i] = cuda_buffer_new(p->device, blob->bytes);
    cuda_copy_in(p->device, p->constants[i]->pointer, blob->data, blob->bytes);
  }
}

static void load_libraries(cuda_loaded *p, bool fast_math, double *load_s) {
  p->libraries = BASE_NEW(&p->program.arena, cuda_library_use, p->program.library_calls.len);
  p->work_bytes = (size_t)p->program.work_bytes;
  p->scratch_start = (size_t)base_round_up(p->program.work_bytes, CUDA_SCRATCH_ALIGN);
  for (int i = 0; i < p->program.library_calls.len; i++) {
    cuda_library_use *use = &p->libraries[i];
    *use =
        (cuda_library_use){p->device, p->program.library_calls.at[i].plan, .fast_math = fast_math};
    cuda_library_open(use, &p->library_objects, load_s);
    if (use->scratch_bytes && p->scratch_start + use->scratch_bytes > p->work_bytes)
      p->work_bytes = p->scratch_start + use->scratch_bytes;
  }
}

static void load(void *context) {
  const loading *l = context;
  cuda_loaded *p = l->p;
  base_arena *arena = &p->program.arena;
  const ir_block *body = l->entry->body;
  ir_device_describe(&p->public, arena, body, NULL);
  p->result_types = ir_tensors_of(arena, body->results.at, body->results.len);
  p->aliases = BASE_NEW(arena, int, body->results.len);
  for (int i = 0; i < body->results.len; i++)
    p->aliases[i] = l->options->result_aliases ? l->options->result_aliases[i] : -1;
  p->base_count = 1 + body->args.len + body->results.len;
  const int most = most_addresses(p->program.steps);
  p->words = BASE_NEW(arena, uint64_t, most);
  p->parameters = BASE_NEW(arena, void *, most);
  for (int i = 0; i < most; i++) p->parameters[i] = &p->words[i];
  p->tensors = BASE_NEW(arena, base_tensor, most);
  if (l->code) load_kernels(p, l->code);
  load_constants(p);
  load_libraries(p, l->options->fast_math, l->load_s);
  p->public.temporary_bytes = p->work_bytes;
  p->stretches = cut(p, p->program.steps);
}

ir_executable *cuda_executable(cuda_program *program, const base_blob *code, const ir_func *entry,
                               const ir_placement *home, const ir_backend_options *options,
                               double *load_s) {
  cuda_loaded *p = base_alloc(sizeof *p);
  if (!p) base_throw_no_memory();
  *p = (cuda_loaded){{.executable.free = free_loaded, .call = cuda_call, .home = home},
                     *program,
                     cuda_device_at(home, NULL),
                     .profile = options->profile};
  *program = (cuda_program){0};
  base_error error = {0};
  if (cuda_on(p->device, load, &(loading){p, code, entry, options, load_s}, &error))
    return &p->public.executable;
  free_loaded(&p->public.executable);
  base_rethrow(&error);
}

static void free_program(void *program) { base_arena_free(&((cuda_program *)program)->arena); }

cuda_program *cuda_program_in(base_arena *owner) {
  cuda_program *program = BASE_NEW(owner, cuda_program, 1);
  base_arena_own(owner, free_program, program);
  return program;
}
