/* Programs: choosing their devices, preparing the function for XLA, and calling them. */
#include "ir/build.h"
#include "pjrt/internal.h"

typedef struct {
  pjrt_program public;
  base_arena arena;
  base_tensor *arg_types;
  const pjrt_kernel *kernel; /* if it never calls the host */
  pjrt_plan plan;            /* if it does */
} program;

static const pjrt_placement *checked(const pjrt_placement *placement, base_error *error) {
  if (!placement) base_rethrow(error);
  return placement;
}

/* A mesh in the program must be of the devices that its arguments are on. */
static void find_home(base_arena *arena, const ir_block *block, const pjrt_placement **home) {
  for (const ir_op *op = block->first; op; op = op->next) {
    for (int i = 0; i < op->region_count; i++) find_home(arena, op->regions[i], home);
    if (op->code != IR_SHARDING) continue;
    base_error error = {0};
    const pjrt_placement *mesh = checked(pjrt_on_mesh(op->sharding, &error), &error)->whole;
    if (mesh->device_count == 1) continue;
    if (!*home) *home = mesh;
    if (*home != mesh)
      base_throw(BASE_INVALID, op->loc,
                 "this mesh is of %s, and other arrays of the call are on different devices: %s\n"
                 "  hint: move them with rg_shard before the call",
                 pjrt_devices_str(arena, mesh), pjrt_devices_str(arena, *home));
  }
}

/* A GPU would otherwise multiply f32 in a narrower type. */
static void ask_for_precision(ir_module *module, ir_op *op) {
  if (op->code == IR_DOT_GENERAL && op->dot->precision == IR_PRECISION_DEFAULT) {
    ir_dot_attrs *dot = base_arena_copy(&module->arena, op->dot, 1, sizeof *dot);
    dot->precision = IR_PRECISION_HIGHEST;
    op->dot = dot;
  } else if (op->code == IR_CONVOLUTION && op->conv->precision == IR_PRECISION_DEFAULT) {
    ir_conv_attrs *conv = base_arena_copy(&module->arena, op->conv, 1, sizeof *conv);
    conv->precision = IR_PRECISION_HIGHEST;
    op->conv = conv;
  }
}

/* To update part of a sharded array, XLA gathers all of it on each device. If the part is known,
 * padding it and selecting does the same, and only the edges of the pieces travel. */
static void update_by_selecting(ir_module *module, ir_op *op) {
  ir_value *whole = op->in[0], *part = op->in[1];
  const ir_dims none = ir_dims_filled(ir_rank(whole), 0);
  ir_pad_attrs pad = {none, none, none};
  for (int i = 0; i < none.len; i++) {
    base_scalar start;
    if (!ir_splat_value(op->in[2 + i], &start)) return;
    const int64_t room = ir_dim(whole, i) - ir_dim(part, i);
    const bool negative = base_is(ir_dtype(op->in[2 + i]), BASE_KIND_SIGNED) && start.i < 0;
    pad.low.at[i] = negative ? 0 : start.u > (uint64_t)room ? room : start.i;
    pad.high.at[i] = room - pad.low.at[i];
  }
  if (none.len == 0) return;
  ir_builder b = ir_builder_before(module, op);
  ir_value *inside = ir_full(&b, ir_with_dtype(module, part->type, BASE_BOOL), 1);
  op->code = IR_SELECT;
  op->in_count = 3;
  op->in[0] = ir_pad(&b, inside, ir_scalar(&b, BASE_BOOL, 0), &pad);
  op->in[1] = ir_pad(&b, part, ir_scalar(&b, ir_dtype(part), 0), &pad);
  op->in[2] = whole;
}

static void clamp_starts(ir_module *module, ir_op *slice) {
  ir_builder b = ir_builder_before(module, slice);
  for (int i = 0; i < ir_rank(slice->in[0]); i++) {
    ir_value *start = slice->in[1 + i];
    const base_dtype dtype = ir_dtype(start);
    const base_scalar room = {.re = (double)(ir_dim(slice->in[0], i) - ir_dim(slice->out[0], i))};
    int64_t last = 0;
    base_store(dtype, &last, 0, base_convert(BASE_F64, dtype, room)); /* which saturates */
    start =
        ir_clamp(&b, ir_scalar(&b, dtype, 0), start, ir_constant(&b, dtype, &IR_NO_DIMS, &last));
    slice->in[1 + i] = ir_convert(&b, start, BASE_I64);
  }
}

/* XLA merges a dynamic slice of another by adding their starts, which is right only if both are in
 * range and the sum fits their type. */
static void guard_nested_slices(ir_module *module, ir_op *op) {
  ir_op *inner = op->in[0]->op;
  while (inner && inner->code == IR_RESHAPE) inner = inner->in[0]->op;
  if (!inner || inner->code != IR_DYNAMIC_SLICE) return;
  clamp_starts(module, inner);
  clamp_starts(module, op);
}

static void prepare(ir_module *module, ir_block *block, const pjrt_placement *home,
                    bool fast_math) {
  IR_FOR_OPS (op, block) {
    for (int i = 0; i < op->region_count; i++) prepare(module, op->regions[i], home, fast_math);
    if (!fast_math && op->in_count && base_real_dtype(ir_dtype(op->in[0])) == BASE_F32)
      ask_for_precision(module, op);
    if (op->code == IR_DYNAMIC_SLICE) guard_nested_slices(module, op);
    if (op->code == IR_DYNAMIC_UPDATE_SLICE && home->device_count > 1)
      update_by_selecting(module, op);
    if (op->code == IR_SHARDING &&
        (home->device_count == 1 || ir_dims_product(&op->sharding->mesh) == 1)) {
      op->code = IR_RESHAPE; /* to the same shape: on one device, nothing is sharded */
      op->attrs = NULL;
    }
  }
}

bool pjrt_call(const pjrt_program *self, pjrt_array *const *args, pjrt_array **results,
               base_error *error) {
  const program *p = (const program *)self;
  return p->kernel ? pjrt_kernel_run(p->kernel, args, results, error)
                   : pjrt_plan_run(&p->plan, self->home, args, results, error);
}

bool pjrt_upload_args(const pjrt_program *self, void *const *data, pjrt_array **args,
                      base_error *error) {
  for (int i = 0; i < self->arg_count; i++) {
    base_tensor arg = ((const program *)self)->arg_types[i];
    arg.data = data[i];
    args[i] = pjrt_upload(&arg, self->args[i], error);
    if (args[i]) continue;
    pjrt_release_all(args, i);
    return false;
  }
  return true;
}

static bool run_from_host(const ir_executable *executable, void *const *args, void *const *results,
                          void *work, base_error *error) {
  const pjrt_program *self = (const pjrt_program *)executable;
  pjrt_array **in = (pjrt_array **)work, **out = in + self->arg_count;
  if (!pjrt_upload_args(self, args, in, error)) return false;
  bool done = pjrt_call(self, in, out, error);
  for (int i = 0; done && i < self->result_count; i++)
    done = pjrt_download(out[i], results[i], error);
  pjrt_release_all(in, self->arg_count + self->result_count);
  return done;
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
static const pjrt_placement *placement_asked_by(const ir_op *op) {
  if (op->code != IR_SHARDING || op->in[0]->op || op->in[0]->uses > 1) return NULL;
  base_error error = {0};
  const pjrt_placement *asked = checked(pjrt_on_mesh(op->sharding, &error), &error);
  for (int axis = 0; axis < ir_rank(op->in[0]); axis++)
    if (ir_dim(op->in[0], axis) % pjrt_piece_count(asked, axis)) return NULL;
  return asked;
}

static void place(program *p, ir_block *body, const pjrt_request *request) {
  base_error error = {0};
  const pjrt_system *system = pjrt_load(NULL, &error);
  if (!system) base_rethrow(&error);
  const pjrt_placement *home = request->home;
  find_home(&p->arena, body, &home);
  if (!home) home = request->otherwise;
  if (!home) home = checked(pjrt_on_device(system->first_local, &error), &error);
  p->public.home = home;
  p->public.args = BASE_NEW(&p->arena, const pjrt_placement *, body->args.len);
  for (int i = 0; i < body->args.len; i++)
    p->public.args[i] = request->args && request->args[i] ? request->args[i] : home;
  if (request->args || home->device_count == 1) return;
  ir_count_uses(body);
  for (const ir_op *op = body->first; op; op = op->next) {
    const pjrt_placement *asked = placement_asked_by(op);
    if (asked && asked->whole == home) p->public.args[op->in[0]->index] = asked;
  }
}

ir_executable *pjrt_compile(ir_module *module, ir_func *entry, const ir_backend_options *options) {
  base_arena *scratch = base_temp_open();
  program **unfinished = BASE_NEW(scratch, program *, 1);
  base_arena_own(scratch, free_unless_finished, (void *)unfinished);
  program *p = *unfinished = base_alloc_zeroed(1, sizeof *p);
  if (!p) base_throw_no_memory();
  ir_block *body = entry->body;
  size_t work_bytes = (size_t)(body->args.len + body->results.len) * sizeof(pjrt_array *);
  p->public = (pjrt_program){
      .executable = {.run = run_from_host, .free = free_program, .work_bytes = work_bytes},
      .arg_count = body->args.len,
      .result_count = body->results.len};
  p->arg_types = pjrt_types_of(&p->arena, body->args.at, body->args.len);
  place(p, body, options->devices ? options->devices : &(pjrt_request){0});
  prepare(module, body, p->public.home, options->fast_math);
  if (pjrt_calls_host(body)) {
    p->plan = pjrt_plan_of(&p->arena, &p->public, module, entry);
  } else {
    p->kernel = pjrt_kernel_compile(&p->arena, module, entry, p->public.home, p->public.args,
                                    options->result_aliases);
    p->public.temporary_bytes = p->kernel->temporary_bytes;
  }
  *unfinished = NULL;
  base_temp_close(scratch);
  return &p->public.executable;
}
