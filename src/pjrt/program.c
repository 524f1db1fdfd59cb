/* Programs: choosing their devices, compiling them, and calling them. */
#include "pjrt/internal.h"

typedef struct {
  ir_device_program public;
  base_arena arena;
  const pjrt_computation *computation; /* if it never calls the host */
  pjrt_plan plan;                      /* if it does */
} program;

static const ir_placement *checked(const ir_placement *placement, base_error *error) {
  if (!placement) base_rethrow(error);
  return placement;
}

/* A mesh in the program must be of the devices that its arguments are on. */
static void find_home(base_arena *arena, const ir_block *block, const ir_placement **home) {
  for (const ir_op *op = block->first; op; op = op->next) {
    for (int i = 0; i < op->region_count; i++) find_home(arena, op->regions[i], home);
    if (op->code != IR_SHARDING) continue;
    base_error error = {0};
    const ir_placement *mesh =
        checked(ir_on_mesh(pjrt_loaded(), op->sharding, &error), &error)->whole;
    if (mesh->device_count == 1) continue;
    if (!*home) *home = mesh;
    if (*home != mesh)
      base_throw(BASE_INVALID, op->loc,
                 "this mesh is of %s, and other arrays of the call are on different devices: %s\n"
                 "  hint: move them with rg_shard before the call",
                 ir_devices_str(arena, mesh), ir_devices_str(arena, *home));
  }
}

static bool call(const ir_device_program *self, ir_device_array *const *args,
                 ir_device_array **results, base_error *error) {
  const program *p = (const program *)self;
  return p->computation ? pjrt_computation_run(p->computation, args, results, error)
                        : pjrt_plan_run(&p->plan, self->home, args, results, error);
}

static void free_program(ir_executable *executable) {
  base_arena_free(&((program *)executable)->arena);
  base_free(executable);
}

static void free_unless_finished(void *unfinished) {
  program **p = (program **)unfinished;
  if (*p) free_program(&(*p)->public.executable);
}

/* Where the program puts an argument that it uses only through a constraint; else NULL. */
static const ir_placement *placement_asked_by(const ir_op *op) {
  if (op->code != IR_SHARDING || op->in[0]->op || op->in[0]->uses > 1) return NULL;
  base_error error = {0};
  const ir_placement *asked = checked(ir_on_mesh(pjrt_loaded(), op->sharding, &error), &error);
  for (int axis = 0; axis < ir_rank(op->in[0]); axis++)
    if (ir_dim(op->in[0], axis) % ir_piece_count(asked, axis)) return NULL;
  return asked;
}

ir_device_request pjrt_choose_devices(ir_module *module, ir_func *entry,
                                      const ir_device_request *request) {
  base_error error = {0};
  const ir_platform *platform = pjrt_load(NULL, &error);
  if (!platform) base_rethrow(&error);
  ir_block *body = entry->body;
  ir_count_uses(body);
  const ir_placement *home = request->home;
  find_home(&module->arena, body, &home);
  if (!home) home = request->otherwise;
  if (!home) home = checked(ir_on_device(platform, platform->first_local, &error), &error);
  const ir_placement **args = BASE_NEW(&module->arena, const ir_placement *, body->args.len);
  for (int i = 0; i < body->args.len; i++)
    args[i] = request->args && request->args[i] ? request->args[i] : home;
  const bool follows_constraints = !request->args && home->device_count > 1;
  for (const ir_op *op = body->first; follows_constraints && op; op = op->next) {
    const ir_placement *asked = placement_asked_by(op);
    if (asked && asked->whole == home) args[op->in[0]->index] = asked;
  }
  return (ir_device_request){.home = home, .args = args};
}

ir_executable *pjrt_compile(ir_module *module, ir_func *entry, const ir_backend_options *options) {
  base_arena *scratch = base_temp_open();
  program **unfinished = BASE_NEW(scratch, program *, 1);
  base_arena_own(scratch, free_unless_finished, (void *)unfinished);
  program *p = *unfinished = base_alloc_zeroed(1, sizeof *p);
  if (!p) base_throw_no_memory();
  ir_block *body = entry->body;
  p->public = (ir_device_program){
      .executable.free = free_program, .call = call, .home = options->devices->home};
  ir_device_describe(&p->public, &p->arena, body, options->devices->args);
  if (pjrt_calls_host(body)) {
    p->plan = pjrt_plan_of(&p->arena, &p->public, module, entry);
  } else {
    p->computation = pjrt_computation_compile(&p->arena, entry, p->public.home, p->public.args,
                                              options->result_aliases);
    p->public.temporary_bytes = p->computation->temporary_bytes;
  }
  *unfinished = NULL;
  base_temp_close(scratch);
  return &p->public.executable;
}
