/* Deals a kernel's points to blocks and threads.
 *
 * Every kernel is seen as so many *lines* of one length. A line is what a reduction or a scan runs
 * along, or a row of a kernel of several stages. A *team* of threads takes each line. If there are
 * too few lines to fill the card, each is cut into *chunks*, with a team for each. A thread takes
 * a vector of up to 16 bytes at a time, and several *copies* of those in a trip, so that many loads
 * are in flight.
 *
 * Neighbouring threads must touch neighbouring memory. So if lines run along the fast axis, the
 * members of a team are neighbours, and otherwise its neighbours are of other teams:
 *
 *   softmax of 2048 x 1024    2048 lines of 1024; a team of 128, each with 2 vectors of 4
 *   sum of its columns        1024 lines of 2048; 4 lines to a vector, and a team of 8 that are 32
 *                             apart; 64 chunks, whose totals a second pass combines
 *   x + y                     a line for each point; 4 lines to a vector, and a team of 1
 *   a stencil of 768 x 768    768 lines down the columns; a team of 1, and chunks of 4 rows
 *
 * The layout depends on the shapes alone, and not on the card, so a sum has the same bits on any.
 * The numbers here are reasoned from the size of an H100, and none has been timed. */
#include "cuda/compiler/layout.h"

#include "cuda/compiler/scatter.h"
#include "cuda/compiler/tiles.h"
#include "cuda/program.h"
#include "cuda/ptx/thread.h"

enum {
  USUAL_THREADS = 256,
  MOST_LANES = 4,        /* of one load */
  USUAL_COPIES = 4,      /* with 16 bytes each, enough loads in flight to keep memory busy */
  MOST_COPIES = 8,       /* of single elements */
  MOST_BODY_COST = 400,  /* of all of a trip's points; the driver compiles slowly */
  USUAL_HELD = 8,        /* points, where a larger team can keep it to that */
  LONGEST_UNCUT = 32,    /* trips of a thread, that take less time than a second pass would */
  LONGEST_CHUNK = 256,   /* trips of an ordered fold, each of which may lose a rounding */
  MOST_CHUNKS = 1024,    /* that are made only to fill the card */
  LONGEST_SERIAL = 32,   /* of an ordered line that one thread takes */
  SHORTEST_FAST_AXIS = 8 /* other than the last: a sector of 32 bytes of f32 */
};

int64_t cuda_power_of_two_from(int64_t number) {
  int64_t power = 1;
  while (power < number) power *= 2;
  return power;
}

int cuda_threads_for(int64_t points) {
  return (int)cuda_power_of_two_from(base_max(base_min(points, CUDA_MOST_THREADS), CUDA_WARP));
}

uint64_t cuda_axes_along(const fuse_task *task, const cuda_layout *layout) {
  if (layout->style != CUDA_HELD) return layout->along;
  return fuse_axes_below(task->domain.sizes.len) &
         ~fuse_axes_below(fuse_row_axes(&task->domain, layout->lines));
}

/* What the tasks ask for */

static int cost_of_point(const fuse_kernel *kernel) {
  int cost = 0;
  for (int i = 0; i < kernel->tasks.len; i++) cost += kernel->tasks.at[i]->cost;
  return cost;
}

static int scattered_along(int count, const fuse_task *const *tasks, int axis) {
  int cost = 0;
  for (int i = 0; i < count; i++) cost += tasks[i]->scattered[axis];
  return cost;
}

/* The axis, other than `taken`, along which most accesses are contiguous; else `usual`. */
static int most_contiguous_axis(int count, const fuse_task *const *tasks, int taken, int usual) {
  const ir_dims *sizes = &tasks[0]->domain.sizes;
  uint64_t streamed = 0;
  for (int i = 0; i < count; i++) streamed |= tasks[i]->streamed;
  int best = usual;
  for (int axis = sizes->len - 1; axis >= 0; axis--)
    if (axis != taken && streamed & fuse_axis_bit(axis) && sizes->at[axis] >= SHORTEST_FAST_AXIS &&
        scattered_along(count, tasks, axis) < scattered_along(count, tasks, best))
      best = axis;
  return best;
}

int cuda_fast_axis(int count, const fuse_task *const *tasks) {
  return most_contiguous_axis(count, tasks, -1, tasks[0]->domain.sizes.len - 1);
}

static const fuse_task *const *tasks_of(const fuse_kernel *kernel) {
  return (const fuse_task *const *)kernel->tasks.at;
}

/* The lanes of a vector along the fast axis, which must not straddle a break in memory. */
static int lanes_of_task(const fuse_task *task, const cuda_layout *layout) {
  const ir_dims *sizes = &task->domain.sizes;
  const uint64_t along = cuda_axes_along(task, layout);
  int axis = layout->fast_axis < 0 ? sizes->len - 1 : layout->fast_axis;
  if (axis < 0 || task->scattered[axis] || task->phased & fuse_axis_bit(axis)) return 1;
  for (int i = 0; i < task->cuts.len; i++)
    if (task->cuts.at[i].axis == axis) return 1;
  int64_t run = sizes->at[axis];
  while (layout->fast_axis < 0 && axis-- > 0 && !(task->unmergeable & fuse_axis_bit(axis)) &&
         !((along ^ along >> 1) & fuse_axis_bit(axis)))
    run *= sizes->at[axis];
  int bytes = base_dtype_bytes(ir_dtype(task->out[0]));
  for (int i = 0; i < task->reads.len; i++)
    if (ir_count(task->reads.at[i].value) > 1)
      bytes = (int)base_max(bytes, base_dtype_bytes(ir_dtype(task->reads.at[i].value)));
  return (int)base_gcd(run, base_min(CUDA_ALIGN / bytes, MOST_LANES));
}

static int choose_lanes(const fuse_kernel *kernel, const cuda_layout *layout, int64_t most) {
  int lanes = MOST_LANES;
  for (int i = 0; i < kernel->tasks.len; i++)
    if (layout->style != CUDA_HELD || cuda_axes_along(kernel->tasks.at[i], layout))
      lanes = (int)base_min(lanes, lanes_of_task(kernel->tasks.at[i], layout));
  while (lanes > base_max(most, 1)) lanes /= 2;
  return lanes;
}

static void set_lines(cuda_layout *l, const fuse_domain *domain, uint64_t along) {
  l->along = along;
  l->lines = l->length = 1;
  for (int axis = 0; axis < domain->sizes.len; axis++)
    *(along & fuse_axis_bit(axis) ? &l->length : &l->lines) *= domain->sizes.at[axis];
}

/* Teams, chunks and blocks */

typedef struct {
  int block;     /* as for cuda_lay_out */
  int64_t width; /* how many threads run at once */
  int most_team;
} room;

static room room_for(const cuda_plan *plan, int block) {
  return (room){block, block ? block : plan->card->threads, block ? block : USUAL_THREADS};
}

static int64_t team_count(const cuda_layout *l) { return l->lines / l->lanes_across * l->chunks; }
static int64_t vectors_of_line(const cuda_layout *l) { return l->length / l->lanes_along; }

/* How many teams a block needs, if neighbouring threads take neighbouring lines. */
static int64_t lines_beside(const cuda_layout *l) {
  return cuda_power_of_two_from(base_min(l->lines / l->lanes_across, CUDA_WARP));
}

/* A team whose members are neighbours must cover whole sectors. Any grows to fill the card. */
static void choose_team(cuda_layout *l, bool are_neighbours, int64_t per_member, room r) {
  const int64_t lines = l->lines / l->lanes_across, shares = vectors_of_line(l) / per_member;
  const int64_t beside = are_neighbours ? 1 : lines_beside(l);
  const int64_t most = base_min(r.most_team / beside, cuda_power_of_two_from(shares));
  while (are_neighbours && l->team < base_min(most, CUDA_WARP) &&
         2 * USUAL_COPIES * l->team <= shares)
    l->team *= 2;
  while (l->team < most && lines * l->team < r.width) l->team *= 2;
  l->apart = are_neighbours; /* with_blocks replaces a 0 */
}

static void set_span(cuda_layout *l, int64_t wanted_chunks) {
  l->span =
      base_round_up(base_ceil_div(vectors_of_line(l), wanted_chunks), (int64_t)l->team * l->copies);
  l->chunks = base_ceil_div(vectors_of_line(l), l->span);
}

static int64_t chunks_to_fill(const cuda_layout *l, room r) {
  const int64_t trips = vectors_of_line(l) / l->team, threads = team_count(l) * l->team;
  if (r.block || trips <= LONGEST_UNCUT || 4 * threads > 3 * r.width) return 1;
  return base_max(
      base_min(base_min(base_ceil_div(r.width, threads), trips / USUAL_COPIES), MOST_CHUNKS), 1);
}

/* A small launch gets small blocks, so that it spreads over more multiprocessors. */
static cuda_layout with_blocks(cuda_layout l, room r) {
  const int64_t threads = team_count(&l) * l.team;
  const int64_t beside = l.apart ? 1 : lines_beside(&l);
  const int usual = threads < r.width / 4 ? USUAL_THREADS / 2 : USUAL_THREADS;
  l.threads = r.block ? r.block
                      : (int)base_max(base_min(cuda_threads_for(threads), usual), l.team * beside);
  if (!l.apart) l.apart = l.threads / l.team;
  l.blocks = base_ceil_div(team_count(&l), l.threads / l.team);
  return l;
}

static void choose_copies(cuda_layout *l, int64_t most) {
  most = base_min(most, l->lanes_along * l->lanes_across > 1 ? USUAL_COPIES : MOST_COPIES);
  while (2 * l->copies <= most) l->copies *= 2;
}

/* Kinds of kernel */

static bool is_one_run(const fuse_kernel *kernel) {
  for (int i = 0; i < kernel->tasks.len; i++) {
    const fuse_task *task = kernel->tasks.at[i];
    if (task->unmergeable & fuse_axes_below(task->domain.sizes.len) >> 1) return false;
  }
  return true;
}

/* A thread takes several points only once the card is full. If it has no vector, they lie along
 * another axis: one that a transposed operand streams along, or else the rows of a stencil. */
static void lay_out_map(cuda_layout *l, const fuse_kernel *kernel, room r) {
  const fuse_domain *domain = &kernel->tasks.at[0]->domain;
  const int64_t points = ir_dims_product(&domain->sizes);
  const int64_t most = base_min(points / r.width, MOST_BODY_COST / cost_of_point(kernel));
  const int lanes = choose_lanes(kernel, l, most);
  set_lines(l, domain, 0);
  l->lanes_across = lanes;
  if (lanes > 1 || most < 2) return;
  const int fast = l->fast_axis < 0 ? domain->sizes.len - 1 : l->fast_axis;
  const int other = is_one_run(kernel) ? -1
                                       : most_contiguous_axis(kernel->tasks.len, tasks_of(kernel),
                                                              fast, fast ? 0 : 1);
  set_lines(l, domain, other < 0 ? fuse_axes_below(domain->sizes.len) : fuse_axis_bit(other));
  choose_copies(l, base_min(most, l->length));
  while (other < 0 && l->team < r.most_team && 2 * l->team * l->copies <= l->length) l->team *= 2;
  set_span(l, l->length);
}

static uint64_t fast_bit(const cuda_layout *l, const fuse_domain *domain) {
  return fuse_axis_bit(l->fast_axis < 0 ? domain->sizes.len - 1 : l->fast_axis);
}

static void lay_out_reduction(cuda_layout *l, const fuse_kernel *kernel, const fuse_task *task,
                              room r) {
  set_lines(l, &task->domain, task->domain.reduced);
  const int64_t most = MOST_BODY_COST / cost_of_point(kernel);
  const bool is_along = l->along & fast_bit(l, &task->domain);
  if (!task->ordered)
    *(is_along ? &l->lanes_along : &l->lanes_across) =
        choose_lanes(kernel, l, base_min(most, l->lines * l->length / r.width));
  if (!task->ordered) choose_team(l, is_along, is_along ? 1 : USUAL_COPIES, r);
  const int64_t chunks = task->ordered ? 1 : chunks_to_fill(l, r);
  const int64_t trips = vectors_of_line(l) / l->team / chunks;
  choose_copies(l, base_min(most / (l->lanes_along * l->lanes_across), trips));
  set_span(l, chunks);
}

static void choose_ordered_team(cuda_layout *l, bool are_neighbours, room r) {
  l->style = CUDA_ORDERED;
  if (l->length <= LONGEST_SERIAL) return;
  l->copies = USUAL_COPIES;
  choose_team(l, are_neighbours, USUAL_COPIES, r);
}

static void lay_out_ordered(cuda_layout *l, const fuse_task *task, room r) {
  l->fast_axis = -1;
  set_lines(l, &task->domain, task->domain.reduced);
  if (task->out_count > CUDA_MOST_TOTALS) r.most_team = 1;
  choose_ordered_team(l, l->along & fast_bit(l, &task->domain), r);
  const int64_t needed = base_ceil_div(l->length, (int64_t)l->team * l->copies * LONGEST_CHUNK);
  set_span(l, r.block || r.most_team == 1
                  ? 1
                  : base_max(chunks_to_fill(l, r), base_min(needed, MOST_CHUNKS)));
}

static void lay_out_rows(cuda_layout *l, const fuse_kernel *kernel, room r) {
  l->style = CUDA_HELD;
  l->lines = kernel->rows;
  for (int i = 0; i < kernel->tasks.len; i++)
    l->length = base_max(l->length, ir_dims_product(&kernel->tasks.at[i]->domain.sizes) / l->lines);
  if (l->length > 1) l->lanes_along = choose_lanes(kernel, l, l->lines * l->length / r.width);
  choose_team(l, true, 1, r);
  while (l->length > (int64_t)l->team * USUAL_HELD &&
         l->team < (r.block ? r.block : CUDA_MOST_THREADS))
    l->team *= 2;
  l->copies = (int)base_ceil_div(vectors_of_line(l), l->team);
  set_span(l, 1);
}

/* Updates that must be made in order are a line, which one thread takes. Otherwise a thread takes a
 * vector of a window, except with atomics. */
static void lay_out_scatter(cuda_layout *l, const fuse_kernel *kernel, bool fast_math, room r) {
  const fuse_task *task = kernel->tasks.at[0];
  const cuda_scattering way = cuda_scatter_way(task->op, fast_math);
  const ir_dims rivals = ir_rival_axes(task->op);
  uint64_t along = 0;
  for (int axis = 0; way == CUDA_IN_TURN && axis < task->domain.sizes.len; axis++)
    if (cuda_windows_may_overlap(task->op) ||
        ir_dims_find(&rivals, task->domain.coordinates.at[axis]) >= 0)
      along |= fuse_axis_bit(axis);
  set_lines(l, &task->domain, along);
  if ((way == CUDA_AT_ONCE || way == CUDA_BY_RUNS) && l->lines > 1 &&
      !(task->domain.reduced & fast_bit(l, &task->domain)))
    l->lanes_across = choose_lanes(kernel, l, l->lines / r.width);
  set_span(l, 1);
}

static const cuda_layout plainest = {.fast_axis = -1,
                                     .length = 1,
                                     .lanes_across = 1,
                                     .lanes_along = 1,
                                     .copies = 1,
                                     .team = 1,
                                     .apart = 1,
                                     .span = 1,
                                     .chunks = 1};

cuda_layout cuda_lay_out(const cuda_plan *plan, const fuse_kernel *kernel, int block) {
  const room r = room_for(plan, block);
  cuda_layout l = plainest;
  const fuse_task *task = kernel->tasks.at[0];
  if (task->is_tiled) {
    cuda_lay_out_tiles(&l, task, plan->card);
    return l;
  }
  for (int i = 1; i < kernel->tasks.len; i++)
    if (cuda_has_totals(kernel->tasks.at[i])) task = kernel->tasks.at[i];
  const int last = task->domain.sizes.len - 1;
  const int fast =
      kernel->rows || task->ordered ? last : cuda_fast_axis(kernel->tasks.len, tasks_of(kernel));
  if (fast != last) l.fast_axis = fast;

  if (kernel->rows)
    lay_out_rows(&l, kernel, r);
  else if (task->kind == FUSE_SCATTER)
    lay_out_scatter(&l, kernel, plan->fast_math, r);
  else if (task->kind == FUSE_SCAN || (task->ordered && task->op->code == IR_REDUCE))
    lay_out_ordered(&l, task, r);
  else if (task->kind == FUSE_REDUCE)
    lay_out_reduction(&l, kernel, task, r);
  else
    lay_out_map(&l, kernel, r);
  return with_blocks(l, r);
}

/* Partial results lie chunk after chunk. */

cuda_layout cuda_lay_out_finish(const cuda_plan *plan, const cuda_layout *first, int block) {
  cuda_layout l = plainest;
  l.along = first->along;
  l.fast_axis = first->fast_axis;
  l.lines = first->lines;
  l.length = first->chunks;
  choose_ordered_team(&l, l.lines == 1, room_for(plan, block));
  l.copies = (int)base_min(USUAL_COPIES, l.length);
  set_span(&l, 1);
  return with_blocks(l, room_for(plan, block));
}

bool cuda_has_partials(const fuse_kernel *kernel, const cuda_layout *layout) {
  return cuda_partials_offset(kernel, layout, NULL) > 0;
}

int64_t cuda_partials_offset(const fuse_kernel *kernel, const cuda_layout *layout,
                             const ir_value *value) {
  int64_t offset = 0;
  for (int i = 0; layout->chunks > 1 && i < kernel->tasks.len; i++) {
    const fuse_task *task = kernel->tasks.at[i];
    for (int j = 0; cuda_has_totals(task) && j < task->out_count; j++) {
      if (task->out[j] == value) return offset;
      const int64_t bytes = base_dtype_bytes(ir_dtype(task->out[j]));
      offset += base_round_up(layout->chunks * layout->lines * bytes, CUDA_ALIGN);
    }
  }
  return offset;
}
