/* The thresholds of fusion on a GPU, and the kernels that layout.c can deal to threads.
 *
 * Each number comes from the reason beside it, and none from a timing. */
#include "cuda/compiler/machine.h"

#include "cuda/compiler/layout.h"
#include "cuda/compiler/tiles.h"
#include "cuda/library/library.h"

const cuda_card cuda_usual_card = {
    .threads = 1 << 17,       /* about 1024 on each of an H100's 132 multiprocessors */
    .launch_time = 1500,      /* 0.5 us to start it, and a wait for memory at each end */
    .most_graph_steps = 4096, /* each takes 4 us to instantiate */
};

static bool has_routine(const ir_op *op) { return op->code == IR_SORT || cuda_library_takes(op); }

static bool reads_strided(const ir_op *op, int operand, const ir_dims *strides) {
  return op->code != IR_SORT && cuda_library_reads_strided(op, operand, strides);
}

static int64_t points_of(const fuse_task *task) { return ir_dims_product(&task->domain.sizes); }

/* In one stage, all reductions run along the same lines. In several, the lines are the rows, a task
 * takes all of a line or one point for each, and a thread needs no element that another has made.
 * A team's members are then neighbours, so a reduction must run along its fast axis. Only real
 * elements are handed on in registers. */
static bool fits(const fuse_plan *plan, const fuse_kernel *kernel, const fuse_task *task,
                 int64_t rows, uint64_t *reduced, int64_t *length) {
  if (task->ordered || (rows && ir_is_complex(task->out[0]))) return false;
  for (const fuse_access *read = task->reads.at; read < task->reads.at + task->reads.len; read++)
    if (fuse_maker_in(plan, kernel, read->value) &&
        (ir_is_complex(read->value) || (ir_count(read->value) != rows && !read->pointwise)))
      return false;
  if (!rows) {
    if (task->kind == FUSE_REDUCE && !*reduced) *reduced = task->domain.reduced;
    return task->kind != FUSE_REDUCE || task->domain.reduced == *reduced;
  }
  const int64_t own_length = points_of(task) / rows;
  const uint64_t inner = fuse_axes_below(task->domain.sizes.len) &
                         ~fuse_axes_below(fuse_row_axes(&task->domain, rows));
  if (*length == 1) *length = own_length;
  return task->kind != FUSE_UPDATE &&
         (task->kind != FUSE_REDUCE ||
          (task->domain.reduced == inner && inner & fuse_axis_bit(cuda_fast_axis(1, &task)))) &&
         (own_length == 1 || own_length == *length) &&
         own_length <= CUDA_MOST_THREADS * CUDA_MOST_HELD;
}

static bool may_join(const fuse_plan *plan, const fuse_kernel *kernel, const fuse_task *task,
                     int64_t rows) {
  uint64_t reduced = 0;
  int64_t length = 1, totals = 0;
  for (int i = 0; i <= kernel->tasks.len; i++) {
    const fuse_task *each = i < kernel->tasks.len ? kernel->tasks.at[i] : task;
    if (!fits(plan, kernel, each, rows, &reduced, &length)) return false;
    totals += each->kind == FUSE_REDUCE;
  }
  return totals <= CUDA_MOST_TOTALS;
}

/* Another thread may still be reading the element: in an earlier stage, or past a border. */
static bool may_overwrite(const fuse_kernel *kernel) {
  for (int i = 0; i < kernel->tasks.len; i++)
    if (kernel->tasks.at[i]->cuts.len) return false;
  return !kernel->rows;
}

const fuse_machine cuda_fuse_machine = {
    .name = "cuda",
    .has_routine = has_routine,
    .reads_strided = reads_strided,
    .needs_fixed_views = true, /* a graph holds the addresses of a library's operands */
    .is_tiled = cuda_is_tiled,
    .computes_factor = cuda_computes_factor,
    .may_join = may_join,
    .may_overwrite = may_overwrite,

    .tiny_elements = 8, /* every thread of a block computes all of them */
    .unrolled_terms = 9,
    .usual_lanes = 4,
    .most_lanes = 1, /* no thread waits for a reshape to line its lanes up */

    /* A card issues about ten instructions in the time that memory moves one f32, and a stored
     * value moves twice, and may cost a launch. So exp is repeated once, but not twice. */
    .memory_cost = 26,
    .light_cost = 13,
    .most_repeated = 160,

    .most_tasks = 24,
    .most_stage_cost = 900,
    .shortest_row = 1, /* threads take several rows if they are short */
    .longest_band = 1,
    .fewest_bands = 1,
    .small_domain = 1,
    .latest_kernels = 16, /* a limit on the search, and on how much longer a result must be kept */

    .alias_bytes = BASE_ALIGN, /* the card hashes addresses, so arrays need no stagger */
};
