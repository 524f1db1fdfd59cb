/* Makes the steps of a loop that is not resident.
 *
 * A graph holds fixed addresses. So the buffers of a loop that is written out change roles here, at
 * compile time, and its counters are numbers that each launch is given. Three trips of
 * u = stencil(u, drive[i]), from an argument x:
 *
 *   stencil(x, result, drive, 0)
 *   stencil(result, work, drive, 1)
 *   stencil(work, result, drive, 2)
 *
 * A conditional node runs the same steps each time, so it ends by copying each array back to where
 * it began. If the count is known, it makes a round of trips that brings them back anyway. */
#include "cuda/compiler/generator.h"

#include "ir/toolkit/counter.h"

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
  cuda_walk_sequence(g, &step->regions[1]);
  for (int i = 0; i < step->op->out_count; i++) {
    const fuse_carry *carry = &step->memory->carries[i];
    if (!carry->current && (is_last || !g->tiny[body->args.at[i]->id].ahead))
      cuda_deliver(g, body->results.at[i], cuda_cell_of(g, step->op->out[i]));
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
    cuda_flush(g);
    set_counters(g, step, trip);
    walk_trip(g, step, all, trip == trips - 1);
  }
}

static bool is_source(const cuda_address *address, int count, const pointers *now,
                      const pointers *wanted) {
  for (int i = 0; i < count; i++)
    if (!cuda_same_address(&now[i].current, &wanted[i].current) &&
        cuda_same_address(address, &now[i].current))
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
      if (!cuda_same_address(&now[i].current, &wanted[i].current) &&
          (next < 0 || !is_source(&wanted[i].current, count, now, wanted)))
        next = i;
    if (next < 0) return has_moved;
    const int64_t bytes = step->memory->carries[next].current->bytes;
    const cuda_address to = bytes && is_source(&wanted[next].current, count, now, wanted)
                                ? *cuda_new_cell(g, bytes)
                                : wanted[next].current;
    cuda_add_copy(g, now[next].current, to, bytes);
    now[next].current = to;
  }
}

static const cuda_address *walk_test(cuda_generator *g, const fuse_step *step) {
  cuda_walk_sequence(g, &step->regions[0]);
  return cuda_set_flag(g, step, step->op->regions[0]->results.at[0]);
}

static void walk_conditional_loop(cuda_generator *g, const fuse_step *step, pointers *all) {
  const ir_op *op = step->op;
  const int64_t round = g->plan->placements[step->id].trips;
  if (round > 1) {
    write_out_trips(g, step, all, (ir_trip_count(op) - 1) % round + 1);
    cuda_flush(g);
  }
  for (int i = 0; round == 1 && i < op->out_count; i++) {
    const fuse_carry *carry = &step->memory->carries[i];
    if (!carry->second_spare) continue;
    cuda_add_copy(g, all[i].current, all[i].second_spare, carry->current->bytes);
    all[i].current = all[i].second_spare;
  }
  set_pointers(g, step, all);
  cuda_steps *outer = g->steps;
  g->steps = cuda_add_control(g, CUDA_WHILE, walk_test(g, step), 1);
  pointers *moving = base_arena_copy(g->arena, all, op->out_count, sizeof *all);
  write_out_trips(g, step, moving, round);
  if (move_arrays(g, step, moving, all) || round > 1) cuda_flush(g);
  set_pointers(g, step, all);
  walk_test(g, step);
  cuda_flush(g);
  g->steps = outer;
}

/* A tiny value has one cell before, in and after the loop. */
void cuda_walk_loop(cuda_generator *g, const fuse_step *step) {
  const ir_op *op = step->op;
  const cuda_placement *placement = &g->plan->placements[step->id];
  for (int i = 0; i < op->out_count; i++)
    for (int j = 0; cuda_is_tiny(op->out[i]) && j < 2; j++)
      g->tiny[op->regions[j]->args.at[i]->id].cell = cuda_cell_of(g, op->out[i]);
  set_counters(g, step, 0);
  cuda_deliver_all(g, op->in, op);
  pointers *all = first_pointers(g, step);
  if (placement->is_written_out) {
    write_out_trips(g, step, all, placement->trips);
    cuda_flush(g);
    set_counters(g, step, placement->trips);
  } else {
    walk_conditional_loop(g, step, all);
  }
  set_pointers(g, step, all);
  cuda_walk_copies(g, &step->memory->after);
}
