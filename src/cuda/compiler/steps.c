/* Walks the plan, and makes the program's steps.
 *
 * Resident steps are gathered, and become one launch when another kind of step comes. Between
 * launches a tiny value lies in a cell of the workspace. But a launch for `mean = sum / n` alone
 * would cost as much as a large kernel, so such a value is computed again by each launch that reads
 * it, if that is cheap and nothing that it reads can change by then. */
#include "cuda/compiler/generator.h"

#include "cuda/compiler/placement.h"
#include "cuda/library/library.h"
#include "ir/toolkit/compose.h"

#include <string.h>

enum {
  MOST_RECIPE_COST = 200, /* instructions that every thread repeats; about a tenth of a launch */
  /* Instructions of one launch. The time that ptxas takes grows much faster than they do. */
  MOST_GATHERED = 3000,
  SHARED_STEP_CODE = 30, /* of a step that threads share, at a guess */
};

bool cuda_same_address(const cuda_address *a, const cuda_address *b) {
  return a->space == b->space && a->index == b->index && a->offset == b->offset;
}

/* Launches, each built once */

typedef struct {
  const cuda_item *items;
  int count;
  cuda_launch *launch;
} built_launch;

static bool has_same_items(const void *item, const void *key) {
  const built_launch *a = item, *b = key;
  return a->count == b->count && !memcmp(a->items, b->items, a->count * sizeof *a->items);
}

static built_launch *launch_of(cuda_generator *g, int count, const cuda_item *items) {
  const built_launch key = {items, count, NULL};
  const uint64_t hash = base_hash_bytes(0, items, count * sizeof *items);
  built_launch *built = base_map_find(&g->built, hash, has_same_items, &key);
  if (built) return built;
  built = BASE_NEW(g->arena, built_launch, 1);
  *built = (built_launch){base_arena_copy(g->arena, items, count, sizeof *items), count, NULL};
  base_map_put(&g->built, hash, has_same_items, built, built);
  return built;
}

void cuda_flush(cuda_generator *g) {
  if (!g->items.len) return;
  built_launch *built = launch_of(g, g->items.len, g->items.at);
  if (!built->launch) built->launch = cuda_build_resident(g);
  cuda_add_launch(g, built->launch);
  g->items.len = 0;
  g->gathered = (cuda_placement){0};
  g->gathered_code = 0;
}

static int64_t code_of(cuda_item item, cuda_placement own) {
  if (own.threads > 1) return SHARED_STEP_CODE;
  if (item.value || item.step->kind != FUSE_REGISTERS) return 0;
  const ir_op *op = item.step->op;
  return ir_count(op->out[0]) * (ir_has_trait(op, IR_ELEMENTWISE) ? fuse_element_cost(op) : 1);
}

/* A loop is slowed by threads that it has no work for, so it shares its launch with no step that
 * wants more. */
static void gather(cuda_generator *g, cuda_item item, cuda_placement own) {
  cuda_placement *all = &g->gathered;
  const int64_t code = code_of(item, own);
  if ((all->has_loop && own.threads > all->threads) ||
      (own.has_loop && all->threads > own.threads) ||
      (code && g->gathered_code + code > MOST_GATHERED))
    cuda_flush(g);
  all->threads = (int)base_max(all->threads, own.threads);
  all->has_loop |= own.has_loop;
  g->gathered_code += code;
  BASE_PUSH(g->arena, &g->items, item);
}

static void gather_scalar(cuda_generator *g, cuda_item item) {
  gather(g, item, (cuda_placement){.threads = 1});
}

static void launch_pass(cuda_generator *g, const fuse_step *step, cuda_pass pass) {
  cuda_flush(g);
  built_launch *built =
      launch_of(g, 1, &(cuda_item){step, .finish = pass == CUDA_SECOND_PASS ? step : NULL});
  if (!built->launch) built->launch = cuda_build_launch(g, step, pass);
  cuda_add_launch(g, built->launch);
}

/* Tiny values */

/* An array from outside a loop does not change while the loop runs. */
static bool is_steady(const cuda_generator *g, const ir_value *array, const ir_op *reader) {
  const fuse_buffer_kind kind = fuse_about(g->fused, array)->buffer->kind;
  const ir_op *loop = reader->block->owner;
  while (loop && loop->code != IR_WHILE) loop = loop->block->owner;
  return kind == FUSE_IN_ARGUMENT || kind == FUSE_IN_CONSTANT ||
         (loop && !ir_is_inside(array, loop));
}

/* Decides, the first time that it is asked, whether the step's readers compute its value. */
static bool is_recipe(cuda_generator *g, const fuse_step *step) {
  const ir_value *value = step->writes.at[0];
  cuda_tiny *tiny = &g->tiny[value->id];
  if (tiny->is_decided) return tiny->recipe;
  tiny->is_decided = true;
  if (g->items.len) return false; /* the launch that is being gathered computes it for nothing */
  const fuse_task *task = fuse_task_new(g->fused, step->op, step->op->out + value->index);
  int64_t cost = ir_count(value) * task->cost;
  for (int i = 0; i < step->reads.len; i++) {
    const ir_value *read = step->reads.at[i];
    if (!cuda_is_tiny(read) && !is_steady(g, read, step->op)) return false;
    cost += g->tiny[read->id].cost;
  }
  if (cost > MOST_RECIPE_COST) return false;
  tiny->recipe = step;
  tiny->cost = (int)cost;
  return true;
}

static bool needs_delivery(cuda_generator *g, const ir_value *value, const cuda_address *to) {
  value = fuse_storage(g->fused, value);
  return cuda_is_tiny(value) && ir_count(value) && to->space != CUDA_NUMBER &&
         (!fuse_about(g->fused, value)->stored || g->tiny[value->id].recipe ||
          g->tiny[value->id].ahead || g->tiny[value->id].cell != to);
}

void cuda_deliver(cuda_generator *g, const ir_value *value, const cuda_address *to) {
  if (needs_delivery(g, value, to)) gather_scalar(g, (cuda_item){.value = value, .cell = to});
}

void cuda_deliver_all(cuda_generator *g, ir_value *const *values, const ir_op *to_results_of) {
  for (int i = 0; i < to_results_of->out_count; i++)
    if (cuda_is_tiny(values[i])) cuda_deliver(g, values[i], cuda_cell_of(g, to_results_of->out[i]));
}

/* Copies */

void cuda_add_copy(cuda_generator *g, cuda_address from, cuda_address to, int64_t bytes) {
  if (!bytes || cuda_same_address(&from, &to)) return;
  cuda_flush(g);
  cuda_add_step(g, CUDA_COPY, 0, 2, (cuda_address[]){from, to})->bytes = bytes;
}

void cuda_walk_copies(cuda_generator *g, const fuse_copies *copies) {
  for (const fuse_copy *copy = copies->at; copy < copies->at + copies->len; copy++) {
    const cuda_address from = g->buffers[copy->from->id], to = g->buffers[copy->to->id];
    const cuda_placement placement = cuda_place_copy(g->plan, copy);
    if (placement.is_resident && !cuda_same_address(&from, &to))
      gather(g, (cuda_item){.copy = copy}, placement);
    else
      cuda_add_copy(g, from, to, copy->to->bytes);
  }
}

/* Kernels and calls */

static void walk_kernel(cuda_generator *g, const fuse_step *step) {
  const fuse_kernel *kernel = step->kernel;
  if (step->op->code == IR_SCATTER) cuda_deliver_all(g, step->op->in, step->op);
  launch_pass(g, step, CUDA_FIRST_PASS);
  const cuda_layout layout = cuda_lay_out(g->plan, kernel, 0);
  if (!cuda_has_partials(kernel, &layout)) return;
  const cuda_placement finish = cuda_place_finish(g->plan, &layout);
  if (finish.is_resident && kernel->tasks.at[0]->kind != FUSE_SCAN)
    gather(g, (cuda_item){.finish = step}, finish);
  else
    launch_pass(g, step, CUDA_SECOND_PASS);
}

/* A call's operand must be in memory, even if it is a counter or has a recipe. */
static cuda_address operand_address(cuda_generator *g, const ir_value *operand,
                                    const ir_value *base) {
  const cuda_address *cell = cuda_cell_of(g, base);
  cuda_tiny *counter = &g->tiny[fuse_storage(g->fused, base)->id];
  if (cell->space == CUDA_NUMBER || counter->ahead) {
    if (!counter->in_memory) counter->in_memory = cuda_new_cell(g, sizeof(int64_t));
    cell = counter->in_memory;
  }
  cuda_deliver(g, base, cell);
  cuda_address address = *cell;
  address.offset += fuse_view_offset(g->fused, operand, base) * base_dtype_bytes(ir_dtype(base));
  return address;
}

static cuda_made make_call(cuda_generator *g, const fuse_step *step) {
  cuda_program *program = g->plan->program;
  const ir_op *op = step->op;
  if (step->kind == FUSE_HOST) {
    BASE_PUSH(&program->arena, &program->host_calls, ir_host_call_of(&program->arena, op));
    return (cuda_made){true,
                       {program->host_calls.len - 1},
                       .row = cuda_add_row(g, op->custom->target, 0, 1, &step)};
  }
  const fuse_view *views = base_map_get(&g->fused->views, op);
  ir_dims *strides = BASE_NEW(g->arena, ir_dims, op->in_count);
  for (int i = 0; i < op->in_count; i++) strides[i] = views[i].strides;
  const cuda_library_call call = cuda_library_plan(&program->arena, op, strides);
  BASE_PUSH(&program->arena, &program->library_calls, call);
  return (cuda_made){true,
                     {program->library_calls.len - 1},
                     .row = cuda_add_row(g, call.name, call.flops, 1, &step)};
}

static void walk_call(cuda_generator *g, const fuse_step *step) {
  const ir_op *op = step->op;
  const fuse_view *views = base_map_get(&g->fused->views, op);
  const int count = op->in_count + op->out_count;
  cuda_address *arrays = BASE_NEW(g->arena, cuda_address, count + 1);
  for (int i = 0; i < op->in_count; i++)
    arrays[i] = operand_address(g, op->in[i], views ? views[i].base : op->in[i]);
  for (int i = 0; i < op->out_count; i++) arrays[op->in_count + i] = *cuda_cell_of(g, op->out[i]);
  cuda_flush(g);
  if (op->code == IR_SORT) {
    arrays[count] = g->buffers[step->memory->scratch->id];
    cuda_add_sort(g, step, arrays);
    return;
  }
  cuda_made *call = &g->made[step->id];
  if (!call->is_made) *call = make_call(g, step);
  const cuda_step_kind kind = step->kind == FUSE_HOST ? CUDA_HOST : CUDA_LIBRARY;
  cuda_add_step(g, kind, call->index[0], count, arrays)->row = call->row;
}

/* Control flow */

cuda_steps *cuda_add_control(cuda_generator *g, cuda_step_kind kind, const cuda_address *flag,
                             int count) {
  cuda_flush(g);
  cuda_step *step = cuda_add_step(g, kind, 0, 1, flag);
  step->body_count = count;
  return step->bodies = BASE_NEW(&g->plan->program->arena, cuda_steps, count);
}

const cuda_address *cuda_set_flag(cuda_generator *g, const fuse_step *step, const ir_value *value) {
  cuda_made *call = &g->made[step->id];
  if (!call->flag) call->flag = cuda_new_cell(g, sizeof(int32_t));
  gather_scalar(g, (cuda_item){step, .value = value, .cell = call->flag});
  return call->flag;
}

static void walk_branch(cuda_generator *g, const fuse_step *step) {
  const ir_op *op = step->op;
  cuda_steps *outer = g->steps;
  cuda_steps *bodies =
      cuda_add_control(g, CUDA_BRANCH, cuda_set_flag(g, step, op->in[0]), op->region_count);
  for (int i = 0; i < op->region_count; i++) {
    g->steps = &bodies[i];
    cuda_walk_sequence(g, &step->regions[i]);
    cuda_deliver_all(g, op->regions[i]->results.at, op);
    cuda_flush(g);
  }
  g->steps = outer;
}

/* Sequences */

static void walk_step(cuda_generator *g, const fuse_step *step) {
  const cuda_placement *placement = &g->plan->placements[step->id];
  cuda_walk_copies(g, &step->memory->before);
  if (step->kind == FUSE_REGISTERS && is_recipe(g, step)) return;
  if (placement->is_resident)
    gather(g, (cuda_item){.step = step}, *placement);
  else if (step->kind == FUSE_KERNEL)
    walk_kernel(g, step);
  else if (step->kind == FUSE_WHILE)
    cuda_walk_loop(g, step);
  else
    (step->kind == FUSE_BRANCH ? walk_branch : walk_call)(g, step);
}

void cuda_walk_sequence(cuda_generator *g, const fuse_sequence *sequence) {
  for (int i = 0; i < sequence->steps.len; i++) walk_step(g, sequence->steps.at[i]);
  cuda_walk_copies(g, sequence->last_copies);
}

/* The program */

static void place_buffers(cuda_generator *g) {
  cuda_program *program = g->plan->program;
  for (int i = 0; i < g->fused->buffers.len; i++) {
    const fuse_buffer *buffer = g->fused->buffers.at[i];
    cuda_address *cell = &g->buffers[i];
    *cell = (cuda_address){buffer->kind == FUSE_IN_ARGUMENT ? CUDA_IN_ARGUMENT
                           : buffer->kind == FUSE_IN_RESULT ? CUDA_IN_RESULT
                                                            : CUDA_IN_WORKSPACE,
                           buffer->index, buffer->offset};
    if (buffer->kind != FUSE_IN_CONSTANT || !buffer->bytes) continue;
    *cell = (cuda_address){CUDA_IN_CONSTANT, .index = program->constants.len};
    BASE_PUSH(&program->arena, &program->constants,
              base_arena_own_blob(&program->arena, base_blob_retain(buffer->constant)));
  }
}

/* Returns the cells of the results. A tiny one is made there, unless an argument is still in it. */
static cuda_address *place_tiny_values(cuda_generator *g) {
  const ir_block *body = g->fused->func->body;
  cuda_address *cells =
      BASE_NEW(g->arena, cuda_address, (size_t)body->args.len + body->results.len);
  for (int i = 0; i < body->args.len; i++, cells++) {
    *cells = (cuda_address){CUDA_IN_ARGUMENT, .index = i};
    g->tiny[body->args.at[i]->id].cell = cells;
  }
  for (int i = 0; i < body->results.len; i++) {
    const ir_value *value = fuse_storage(g->fused, body->results.at[i]);
    const bool is_aliased = g->plan->result_aliases && g->plan->result_aliases[i] >= 0;
    cells[i] = (cuda_address){CUDA_IN_RESULT, .index = i};
    if (value->op && value->op->code != IR_WHILE && !is_aliased)
      g->tiny[value->id].cell = &cells[i];
  }
  return cells;
}

void cuda_generate_steps(cuda_plan *plan) {
  const fuse_plan *fused = plan->fused;
  base_arena *arena = fused->arena;
  cuda_generator g = {plan,
                      fused,
                      arena,
                      &plan->program->steps,
                      BASE_NEW(arena, cuda_address, fused->buffers.len),
                      BASE_NEW(arena, cuda_tiny, fused->func->module->value_count),
                      BASE_NEW(arena, cuda_made, fused->all_steps.len),
                      .mentions = {.arena = arena},
                      .kernels = {.arena = arena},
                      .built = {.arena = arena}};
  plan->program->work_bytes = fused->work_bytes;
  for (int i = 0; !g.status && i < fused->all_steps.len; i++)
    if (fused->all_steps.at[i]->kind == FUSE_CHECK)
      g.status = cuda_new_cell(&g, sizeof(cuda_status));
  if (g.status) plan->program->status_offset = g.status->offset;
  cuda_count_in_sequence(fused, &g.mentions, fused->main);
  place_buffers(&g);
  const cuda_address *results = place_tiny_values(&g);
  cuda_walk_sequence(&g, fused->main);
  for (int i = 0; i < fused->func->body->results.len; i++)
    cuda_deliver(&g, fused->func->body->results.at[i], &results[i]);
  cuda_flush(&g);
}
