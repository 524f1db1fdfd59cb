/* Walks the plan, and makes the program's steps.
 *
 * Resident steps are gathered, and become one launch when another kind of step comes. Between
 * launches a tiny value lies in a cell of the workspace. But a launch for `mean = sum / n` alone
 * would cost as much as a large kernel, so such a value is computed again by each launch that reads
 * it, if that is cheap and nothing that it reads can change by then.
 *
 * A graph holds fixed addresses. So the buffers of a loop that is written out change roles here, at
 * compile time, and its counters are numbers that each launch is given. Three trips of
 * u = stencil(u, drive[i]), from an argument x:
 *
 *   stencil(x, result, drive, 0);  stencil(result, work, drive, 1);  stencil(work, result, drive,
 * 2)
 *
 * A conditional node runs the same steps each time, so it ends by copying each array back to where
 * it began. If the count is known, it makes a round of trips that brings them back anyway. */
#include "cuda/compiler/generator.h"

#include "cuda/compiler/placement.h"
#include "cuda/library/library.h"
#include "fuse/dry_run.h"
#include "ir/toolkit/counter.h"

#include <string.h>

enum {
  MOST_RECIPE_COST = 200, /* instructions that every thread repeats; about a tenth of a launch */
  MOST_GATHERED = 100,    /* steps with work, in one launch: the driver's time grows faster */
};

static bool same_address(const cuda_address *a, const cuda_address *b) {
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

static void flush(cuda_generator *g) {
  if (!g->items.len) return;
  built_launch *built = launch_of(g, g->items.len, g->items.at);
  if (!built->launch) built->launch = cuda_build_resident(g);
  cuda_add_launch(g, built->launch);
  g->items.len = 0;
  g->gathered = (cuda_placement){0};
}

/* A loop is slowed by threads that it has no work for, so it shares its launch with no step that
 * wants more. */
static void gather(cuda_generator *g, cuda_item item, cuda_placement own) {
  cuda_placement *all = &g->gathered;
  if ((all->has_loop && own.threads > all->threads) ||
      (own.has_loop && all->threads > own.threads) ||
      (own.threads > 1 && all->graph_steps == MOST_GATHERED))
    flush(g);
  all->threads = (int)base_max(all->threads, own.threads);
  all->has_loop |= own.has_loop;
  all->graph_steps += own.threads > 1;
  BASE_PUSH(g->arena, &g->items, item);
}

static void gather_scalar(cuda_generator *g, cuda_item item) {
  gather(g, item, (cuda_placement){.threads = 1});
}

static void launch_pass(cuda_generator *g, const fuse_step *step, cuda_pass pass) {
  flush(g);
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

static void deliver(cuda_generator *g, const ir_value *value, const cuda_address *to) {
  if (needs_delivery(g, value, to)) gather_scalar(g, (cuda_item){.value = value, .cell = to});
}

static void deliver_all(cuda_generator *g, ir_value *const *values, const ir_op *to_results_of) {
  for (int i = 0; i < to_results_of->out_count; i++)
    if (cuda_is_tiny(values[i])) deliver(g, values[i], cuda_cell_of(g, to_results_of->out[i]));
}

/* Copies */

static void add_copy(cuda_generator *g, cuda_address from, cuda_address to, int64_t bytes) {
  if (!bytes || same_address(&from, &to)) return;
  flush(g);
  cuda_add_step(g, CUDA_COPY, 0, 2, (cuda_address[]){from, to})->bytes = bytes;
}

static void walk_copies(cuda_generator *g, const fuse_copies *copies) {
  for (const fuse_copy *copy = copies->at; copy < copies->at + copies->len; copy++) {
    const cuda_address from = g->buffers[copy->from->id], to = g->buffers[copy->to->id];
    const cuda_placement placement = cuda_place_copy(g->plan, copy);
    if (placement.is_resident && !same_address(&from, &to))
      gather(g, (cuda_item){.copy = copy}, placement);
    else
      add_copy(g, from, to, copy->to->bytes);
  }
}

/* Kernels and calls */

static void walk_kernel(cuda_generator *g, const fuse_step *step) {
  const fuse_kernel *kernel = step->kernel;
  if (step->op->code == IR_SCATTER) deliver_all(g, step->op->in, step->op);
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
  deliver(g, base, cell);
  cuda_address address = *cell;
  address.offset += fuse_view_offset(g->fused, operand, base) * base_dtype_bytes(ir_dtype(base));
  return address;
}

static cuda_call make_call(cuda_generator *g, const fuse_step *step) {
  cuda_program *program = g->plan->program;
  const ir_op *op = step->op;
  if (step->kind == FUSE_HOST) {
    BASE_PUSH(&program->arena, &program->host_calls, ir_host_call_of(&program->arena, op));
    return (cuda_call){true,
                       {program->host_calls.len - 1},
                       .row = cuda_add_row(g, op->custom->target, 0, 1, &step)};
  }
  const fuse_view *views = base_map_get(&g->fused->views, op);
  ir_dims *strides = BASE_NEW(g->arena, ir_dims, op->in_count);
  for (int i = 0; i < op->in_count; i++) strides[i] = views[i].strides;
  const cuda_library_call call = cuda_library_plan(&program->arena, op, strides);
  BASE_PUSH(&program->arena, &program->library_calls, call);
  return (cuda_call){true,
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
  flush(g);
  if (op->code == IR_SORT) {
    arrays[count] = g->buffers[step->memory->scratch->id];
    cuda_add_sort(g, step, arrays);
    return;
  }
  cuda_call *call = &g->calls[step->id];
  if (!call->is_made) *call = make_call(g, step);
  const cuda_step_kind kind = step->kind == FUSE_HOST ? CUDA_HOST : CUDA_LIBRARY;
  cuda_add_step(g, kind, call->index[0], count, arrays)->row = call->row;
}

/* Control flow */

static void walk_sequence(cuda_generator *g, const fuse_sequence *sequence);

/* Adds a step that has bodies, and returns them. */
static cuda_steps *add_control(cuda_generator *g, cuda_step_kind kind, const cuda_address *flag,
                               int count) {
  flush(g);
  cuda_step *step = cuda_add_step(g, kind, 0, 1, flag);
  step->body_count = count;
  return step->bodies = BASE_NEW(&g->plan->program->arena, cuda_steps, count);
}

static const cuda_address *set_flag(cuda_generator *g, const fuse_step *step,
                                    const ir_value *value) {
  cuda_call *call = &g->calls[step->id];
  if (!call->flag) call->flag = cuda_new_cell(g, sizeof(int32_t));
  gather_scalar(g, (cuda_item){step, .value = value, .cell = call->flag});
  return call->flag;
}

static void walk_branch(cuda_generator *g, const fuse_step *step) {
  const ir_op *op = step->op;
  cuda_steps *outer = g->steps;
  cuda_steps *bodies = add_control(g, CUDA_BRANCH, set_flag(g, step, op->in[0]), op->region_count);
  for (int i = 0; i < op->region_count; i++) {
    g->steps = &bodies[i];
    walk_sequence(g, &step->regions[i]);
    deliver_all(g, op->regions[i]->results.at, op);
    flush(g);
  }
  g->steps = outer;
}

/* The pointers of one carried array (fuse_carry). */
typedef struct {
  cuda_address current, spare, second_spare;
} pointers;

static void set_pointers(cuda_generator *g, const fuse_step *step, const pointers *all) {
  for (int i = 0; i < step->op->out_count; i++) {
    const fuse_carry *carry = &step->memory->carries[i];
    if (carry->current) g->buffers[carry->current->id] = all[i].current;
    if (carry->spare) g->buffers[carry->spare->id] = all[i].spare;
  }
}

static pointers *first_pointers(cuda_generator *g, const fuse_step *step) {
  pointers *all = BASE_NEW(g->arena, pointers, step->op->out_count);
  for (int i = 0; i < step->op->out_count; i++) {
    const fuse_carry *carry = &step->memory->carries[i];
    if (carry->first) all[i].current = g->buffers[carry->first->id];
    if (carry->first_spare) all[i].spare = g->buffers[carry->first_spare->id];
    if (carry->second_spare) all[i].second_spare = g->buffers[carry->second_spare->id];
  }
  return all;
}

/* It leaves the last launch open. */
static void walk_trip(cuda_generator *g, const fuse_step *step, pointers *all, bool is_last) {
  const ir_block *body = step->op->regions[1];
  set_pointers(g, step, all);
  walk_sequence(g, &step->regions[1]);
  for (int i = 0; i < step->op->out_count; i++) {
    const fuse_carry *carry = &step->memory->carries[i];
    if (!carry->current && (is_last || !g->tiny[body->args.at[i]->id].ahead))
      deliver(g, body->results.at[i], cuda_cell_of(g, step->op->out[i]));
    if (carry->next == carry->current) continue;
    all[i] = (pointers){g->buffers[carry->next->id],
                        carry->second_spare ? all[i].second_spare
                        : carry->spare      ? g->buffers[carry->next_spare->id]
                                            : all[i].spare,
                        all[i].spare};
  }
}

/* In a loop that is written out, a counter is a number. In a round of trips, it is so far ahead of
 * its cell, which only the last trip stores. */
static void set_counters(cuda_generator *g, const fuse_step *step, int64_t trip) {
  const cuda_placement *placement = &g->plan->placements[step->id];
  ir_counter counter;
  for (int i = 0; i < step->op->out_count; i++) {
    if (!cuda_is_tiny(step->op->out[i]) || !ir_find_counter(step->op, i, &counter)) continue;
    cuda_tiny *tiny = &g->tiny[step->op->regions[1]->args.at[i]->id];
    if (placement->is_written_out) {
      *tiny->cell =
          (cuda_address){CUDA_NUMBER, .offset = (int64_t)(counter.start + counter.step * trip)};
    } else if (placement->trips > 1) {
      if (!tiny->ahead) tiny->ahead = BASE_NEW(g->arena, cuda_address, 1);
      *tiny->ahead = (cuda_address){CUDA_NUMBER, .offset = (int64_t)(counter.step * trip)};
    }
  }
}

static void write_out_trips(cuda_generator *g, const fuse_step *step, pointers *all,
                            int64_t trips) {
  for (int64_t trip = 0; trip < trips; trip++) {
    flush(g);
    set_counters(g, step, trip);
    walk_trip(g, step, all, trip == trips - 1);
  }
}

static bool is_source(const cuda_address *address, int count, const pointers *now,
                      const pointers *wanted) {
  for (int i = 0; i < count; i++)
    if (!same_address(&now[i].current, &wanted[i].current) &&
        same_address(address, &now[i].current))
      return true;
  return false;
}

/* Copies each array to where it is wanted, once no other is there. Where they wait for each other,
 * one goes aside. Returns whether any had to move. */
static bool move_arrays(cuda_generator *g, const fuse_step *step, pointers *now,
                        const pointers *wanted) {
  const int count = step->op->out_count;
  for (bool has_moved = false;; has_moved = true) {
    int next = -1;
    for (int i = 0; i < count; i++)
      if (!same_address(&now[i].current, &wanted[i].current) &&
          (next < 0 || !is_source(&wanted[i].current, count, now, wanted)))
        next = i;
    if (next < 0) return has_moved;
    const int64_t bytes = step->memory->carries[next].current->bytes;
    const cuda_address to = bytes && is_source(&wanted[next].current, count, now, wanted)
                                ? *cuda_new_cell(g, bytes)
                                : wanted[next].current;
    add_copy(g, now[next].current, to, bytes);
    now[next].current = to;
  }
}

static const cuda_address *walk_test(cuda_generator *g, const fuse_step *step) {
  walk_sequence(g, &step->regions[0]);
  return set_flag(g, step, step->op->regions[0]->results.at[0]);
}

static void walk_conditional_loop(cuda_generator *g, const fuse_step *step, pointers *all) {
  const ir_op *op = step->op;
  const int64_t round = g->plan->placements[step->id].trips;
  if (round > 1) {
    write_out_trips(g, step, all, (ir_trip_count(op) - 1) % round + 1);
    flush(g);
  }
  for (int i = 0; round == 1 && i < op->out_count; i++) {
    const fuse_carry *carry = &step->memory->carries[i];
    if (!carry->second_spare) continue;
    add_copy(g, all[i].current, all[i].second_spare, carry->current->bytes);
    all[i].current = all[i].second_spare;
  }
  set_pointers(g, step, all);
  cuda_steps *outer = g->steps;
  g->steps = add_control(g, CUDA_WHILE, walk_test(g, step), 1);
  pointers *moving = base_arena_copy(g->arena, all, op->out_count, sizeof *all);
  write_out_trips(g, step, moving, round);
  if (move_arrays(g, step, moving, all) || round > 1) flush(g);
  set_pointers(g, step, all);
  walk_test(g, step);
  flush(g);
  g->steps = outer;
}

/* A tiny value has one cell before, in and after the loop. */
static void walk_loop(cuda_generator *g, const fuse_step *step) {
  const ir_op *op = step->op;
  const cuda_placement *placement = &g->plan->placements[step->id];
  for (int i = 0; i < op->out_count; i++)
    for (int j = 0; cuda_is_tiny(op->out[i]) && j < 2; j++)
      g->tiny[op->regions[j]->args.at[i]->id].cell = cuda_cell_of(g, op->out[i]);
  set_counters(g, step, 0);
  deliver_all(g, op->in, op);
  pointers *all = first_pointers(g, step);
  if (placement->is_written_out) {
    write_out_trips(g, step, all, placement->trips);
    flush(g);
    set_counters(g, step, placement->trips);
  } else {
    walk_conditional_loop(g, step, all);
  }
  set_pointers(g, step, all);
  walk_copies(g, &step->memory->after);
}

static void walk_step(cuda_generator *g, const fuse_step *step) {
  const cuda_placement *placement = &g->plan->placements[step->id];
  walk_copies(g, &step->memory->before);
  if (step->kind == FUSE_REGISTERS && is_recipe(g, step)) return;
  if (placement->is_resident)
    gather(g, (cuda_item){.step = step}, *placement);
  else if (step->kind == FUSE_KERNEL)
    walk_kernel(g, step);
  else if (step->kind == FUSE_WHILE)
    walk_loop(g, step);
  else
    (step->kind == FUSE_BRANCH ? walk_branch : walk_call)(g, step);
}

static void walk_sequence(cuda_generator *g, const fuse_sequence *sequence) {
  for (int i = 0; i < sequence->steps.len; i++) walk_step(g, sequence->steps.at[i]);
  walk_copies(g, sequence->last_copies);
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
                      BASE_NEW(arena, cuda_call, fused->all_steps.len),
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
  walk_sequence(&g, fused->main);
  for (int i = 0; i < fused->func->body->results.len; i++)
    deliver(&g, fused->func->body->results.at[i], &results[i]);
  flush(&g);
}
