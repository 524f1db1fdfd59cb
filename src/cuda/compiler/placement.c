/* Chooses where each step runs.
 *
 * A launch costs over a microsecond however little it does, and a barrier within a block a fiftieth
 * of that. But one block has only a hundredth of the card. So a step is *resident* if one block
 * would finish it sooner than a launch could, and resident steps in a row share one launch. A loop
 * is resident, with all that is in it, if that is so for one trip:
 *
 *   a Kalman filter    8 kernels of 36 points    resident: 0.6 us a trip, against 12
 *   a stencil          1 kernel of 768 x 768     launches: 2 us a trip, against 80
 *
 * Any other loop is written out as launches if its trips are known and few, and is otherwise a
 * conditional node of the graph. */
#include "cuda/compiler/placement.h"

#include "cuda/compiler/sort.h"
#include "ir/toolkit/counter.h"

#include <math.h>

/* Nanoseconds, and amounts in a nanosecond. A conditional node and a barrier were timed in plain
 * CUDA on an H200; the rest are estimates. */
enum {
  CONDITION_LAUNCHES = 4, /* the time of a conditional node, and of the kernel that sets it */
  RESIDENT_STEP = 30,     /* a barrier */
  WARM_TURN = 30,         /* a wait for shared memory, or for the first-level cache */
  COLD_TURN = 300,        /* for the second-level cache */
  SCALAR_STEP = 5,
  BLOCK_INSTRUCTIONS = 100,
  CARD_INSTRUCTIONS = 10000,
  INDEX_COST = 3,   /* of a point, which a dry run does not count */
  USUAL_TRIPS = 16, /* of a loop whose count is not known */
};

/* A conditional node whose count is known makes a round of trips at each run, if they are short. */
enum {
  ROUND = 12, /* buffers that take turns by twos, threes or fours are then back where they began */
  LONGEST_IN_ROUND = 64, /* steps of the graph; this also bounds what nested rounds come to */
};

/* How often one thread waits for memory. */
static double turns_of(const cuda_layout *l, bool in_one_block) {
  return (double)(in_one_block ? l->blocks : 1) *
         (double)base_ceil_div(l->span, (int64_t)l->team * l->copies);
}

static cuda_placement of_work(const cuda_plan *plan, int threads, double instructions,
                              double turns_in_block, double turns_in_launch) {
  const double busy = RESIDENT_STEP + instructions / BLOCK_INSTRUCTIONS;
  const double cold = busy + (turns_in_block - 1) * COLD_TURN;
  const double launched = plan->card->launch_time + instructions / CARD_INSTRUCTIONS +
                          (turns_in_launch - 1) * COLD_TURN;
  return (cuda_placement){cold < launched && plan->card->launch_time > 0,
                          false,
                          threads,
                          busy + turns_in_block * WARM_TURN,
                          fmin(cold + COLD_TURN, launched),
                          .graph_steps = 1};
}

/* Of a step that cannot be resident. */
static cuda_placement of_launches(const cuda_plan *plan, int64_t count) {
  return (cuda_placement){
      false, false, 1, INFINITY, (double)count * plan->card->launch_time, .graph_steps = count};
}

cuda_placement cuda_place_copy(const cuda_plan *plan, const fuse_copy *copy) {
  const int64_t units = copy->to->bytes / base_gcd(copy->to->bytes, CUDA_ALIGN);
  const int threads = cuda_threads_for(units);
  return of_work(plan, threads, (double)units * (2 + INDEX_COST),
                 (double)base_ceil_div(units, threads), 1);
}

cuda_placement cuda_place_finish(const cuda_plan *plan, const cuda_layout *first) {
  const int64_t points = first->lines * first->chunks;
  const int threads = cuda_threads_for(points / 4);
  const cuda_layout in_block = cuda_lay_out_finish(plan, first, threads),
                    alone = cuda_lay_out_finish(plan, first, 0);
  return of_work(plan, threads, (double)points * (2 + INDEX_COST), turns_of(&in_block, true),
                 turns_of(&alone, false));
}

/* Sums over steps. `is_resident` says whether the last one with any work was. */

static const cuda_placement nothing = {.threads = 1};

static void add(const cuda_plan *plan, cuda_placement *sum, cuda_placement next) {
  const bool has_work = next.threads > 1 || next.has_loop || !next.is_resident;
  const bool starts_launch = next.is_resident && has_work && !sum->is_resident;
  sum->best += next.best + (starts_launch ? plan->card->launch_time : 0);
  sum->graph_steps += next.is_resident ? starts_launch : next.graph_steps;
  sum->resident += next.resident;
  sum->threads = (int)base_max(sum->threads, next.threads);
  sum->has_loop |= next.has_loop;
  if (has_work) sum->is_resident = next.is_resident;
}

static void add_copies(const cuda_plan *plan, cuda_placement *sum, const fuse_copies *copies) {
  for (int i = 0; i < copies->len; i++) add(plan, sum, cuda_place_copy(plan, &copies->at[i]));
}

static cuda_placement place_step(cuda_plan *plan, const fuse_step *step);

static void add_sequence(cuda_plan *plan, cuda_placement *sum, const fuse_sequence *sequence) {
  for (int i = 0; i < sequence->steps.len; i++) {
    const fuse_step *step = sequence->steps.at[i];
    add_copies(plan, sum, &step->memory->before);
    add(plan, sum, plan->placements[step->id] = place_step(plan, step));
  }
  add_copies(plan, sum, sequence->last_copies);
}

/* Kinds of step */

static cuda_placement place_kernel(const cuda_plan *plan, const fuse_step *step) {
  const fuse_kernel *kernel = step->kernel;
  const cuda_layout layout = cuda_lay_out(plan, kernel, 0);
  step->memory->scratch->bytes = cuda_partials_offset(kernel, &layout, NULL);
  if (layout.style == CUDA_TILED) return of_launches(plan, 1 + (layout.chunks > 1));
  int64_t most = 0;
  double instructions = 0;
  for (int i = 0; i < kernel->tasks.len; i++) {
    const int64_t points = ir_dims_product(&kernel->tasks.at[i]->domain.sizes);
    most = base_max(most, points);
    instructions += (double)points * (kernel->tasks.at[i]->cost + INDEX_COST);
  }
  const int threads = cuda_threads_for(most);
  const cuda_layout in_block = cuda_lay_out(plan, kernel, threads);
  return of_work(plan, threads, instructions, turns_of(&in_block, true), turns_of(&layout, false));
}

static cuda_placement place_loop(cuda_plan *plan, const fuse_step *step) {
  cuda_placement trip = nothing, after = nothing;
  for (int i = 0; i < 2; i++) add_sequence(plan, &trip, &step->regions[i]);
  add_copies(plan, &after, &step->memory->after);
  const int64_t known = ir_block_has_effect(step->op->regions[0]) ? -1 : ir_trip_count(step->op);
  const int64_t each = trip.graph_steps + 1,
                round = known >= 2 * ROUND && each <= LONGEST_IN_ROUND ? ROUND : 1;
  const bool is_written_out = known >= 0 && known <= plan->card->most_graph_steps / each;
  const double trips = known < 0 ? USUAL_TRIPS : (double)known;
  const double launched =
      trip.best + (trip.graph_steps ? 0 : plan->card->launch_time) +
      (is_written_out ? 0 : CONDITION_LAUNCHES * plan->card->launch_time / (double)round);
  const bool is_resident = trip.resident < launched && plan->card->launch_time > 0;
  return (cuda_placement){is_resident,
                          true,
                          (int)base_max(trip.threads, after.threads),
                          isinf(trip.resident) ? INFINITY : trips * trip.resident,
                          trips * (is_resident ? trip.resident : launched),
                          each * (is_written_out ? known : 2 * round),
                          is_written_out,
                          is_written_out ? known : round};
}

static cuda_placement place_branch(cuda_plan *plan, const fuse_step *step) {
  cuda_placement worst = nothing;
  for (int i = 0; i < step->op->region_count; i++) {
    cuda_placement arm = nothing;
    add_sequence(plan, &arm, &step->regions[i]);
    worst.resident = fmax(worst.resident, arm.resident);
    worst.best = fmax(worst.best, arm.best + CONDITION_LAUNCHES * plan->card->launch_time);
    worst.threads = (int)base_max(worst.threads, arm.threads);
    worst.has_loop |= arm.has_loop;
    worst.graph_steps += arm.graph_steps + 2;
  }
  worst.is_resident = worst.resident < worst.best && plan->card->launch_time > 0;
  worst.best = fmin(worst.best, worst.resident);
  return worst;
}

static cuda_placement place_step(cuda_plan *plan, const fuse_step *step) {
  if (fuse_has_function(step)) return place_kernel(plan, step);
  if (step->kind == FUSE_WHILE) return place_loop(plan, step);
  if (step->kind == FUSE_BRANCH) return place_branch(plan, step);
  if (step->kind != FUSE_ROUTINE && step->kind != FUSE_HOST)
    return (cuda_placement){true, false, 1, SCALAR_STEP, SCALAR_STEP, .graph_steps = 1};
  if (step->op->code == IR_SORT) step->memory->scratch->bytes = cuda_sort_scratch_bytes(step->op);
  return of_launches(plan, step->op->code == IR_SORT ? cuda_sort_launches(step->op) : 2);
}

void cuda_place_steps(cuda_plan *plan) {
  cuda_placement all = nothing;
  plan->placements = BASE_NEW(plan->fused->arena, cuda_placement, plan->fused->all_steps.len);
  add_sequence(plan, &all, plan->fused->main);
}
