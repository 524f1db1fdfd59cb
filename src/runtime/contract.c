/* Plans a contraction: which axes are rows and columns, what is copied, and the size of a task. */
#include "runtime/contract.h"

#include "base/alloc.h"
#include "runtime/pool.h"

#include <stdlib.h>

/* Reasoned from usual sizes of caches and costs of threads. None records a measurement. */
enum {
  B_BLOCK_BYTES = 256 * 1024, /* stays in the second-level cache */
  A_BLOCK_BYTES = 48 * 1024,  /* about a first-level cache */
  NEAR_BYTES = 256,      /* strides up to this use all the sets of a cache, and are prefetched */
  MIN_PART_DEPTH = 1024, /* terms in each part of a sum that is cut for threads */
  MAX_PARTS = 16,
  MAX_PARTIAL_SUMS = 64 * 1024, /* elements, which bounds the scratch of such parts */
  MIN_SYMMETRIC_PANELS = 3,     /* with fewer, hardly a tile lies beyond the diagonal */
  FEW_USES = 400,               /* rows, for which waiting for b in memory costs over 2% */
  TASK_CYCLES = 2000,           /* to claim a task and fill its tables */
  FORK_CYCLES = 12000,          /* to start other threads and move data to them */
};

void rt_axes_offsets(const rt_axes *axes, int operand, int64_t first, int64_t count,
                     int64_t *offsets) {
  int last = axes->len - 1;
  int64_t index[BASE_MAX_RANK + 1], offset = 0;
  for (int i = last; i > 0; first /= axes->at[i--].size) index[i] = first % axes->at[i].size;
  index[0] = first;
  for (int i = 0; i <= last; i++) offset += index[i] * axes->at[i].stride[operand];
  while (count > 0) {
    int64_t run = base_min(count, axes->at[last].size - index[last]);
    int64_t stride = axes->at[last].stride[operand];
#pragma GCC unroll 4
    for (int64_t i = 0; i < run; i++, offset += stride) *offsets++ = offset;
    count -= run;
    index[last] += run;
    for (int i = last; i > 0 && index[i] == axes->at[i].size; i--) {
      offset += axes->at[i - 1].stride[operand] - index[i] * axes->at[i].stride[operand];
      index[i] = 0;
      index[i - 1]++;
    }
  }
}

/* Roles */

static rt_extent single(void) { return (rt_extent){.axes = {1, {{.size = 1}}}, .count = 1}; }

/* Adds an innermost axis, merged with the one before where every operand allows. */
static void extend(rt_extent *extent, rt_axis axis) {
  rt_axis *last = &extent->axes.at[extent->axes.len - 1];
  bool continues = true;
  for (int i = RT_A; i <= RT_C; i++) continues &= last->stride[i] == axis.stride[i] * axis.size;
  extent->count *= axis.size;
  if (continues || last->size == 1) {
    axis.size *= last->size;
    *last = axis;
  } else {
    extent->axes.at[extent->axes.len++] = axis;
  }
}

static rt_axes without_units(const rt_axes *axes, bool swap, int64_t scale) {
  rt_axes result = {0};
  for (int i = 0; i < axes->len; i++) {
    const rt_axis *axis = &axes->at[i];
    if (axis->size > 1)
      result.at[result.len++] =
          (rt_axis){axis->size, {scale * axis->stride[swap], scale * axis->stride[!swap]}};
  }
  return result;
}

static int64_t reach(const rt_axis *axis) {
  return llabs(axis->stride[RT_A]) + llabs(axis->stride[RT_B]);
}

static int by_falling_reach(const void *x, const void *y) {
  return (reach(x) < reach(y)) - (reach(x) > reach(y));
}

/* b is the operand that owns the innermost axes of the result, along which vectors lie. */
static void assign_roles(rt_contract_plan *plan, const rt_contraction *problem) {
  const int64_t parts = 1 + problem->is_complex;
  rt_axes kept = without_units(&problem->kept, false, 1);
  plan->is_complex = problem->is_complex;
  plan->swapped = kept.len > 0 && kept.at[kept.len - 1].stride[RT_B] == 0;
  plan->origin[RT_A] = parts * problem->origin[plan->swapped];
  plan->origin[RT_B] = parts * problem->origin[!plan->swapped];
  plan->batch = plan->rows = plan->columns = plan->depth = single();

  kept = without_units(&problem->kept, plan->swapped, parts);
  for (int64_t i = kept.len - 1, stride = parts; i >= 0; stride *= kept.at[i--].size)
    kept.at[i].stride[RT_C] = stride;
  int first_column = kept.len;
  while (first_column > 0 && kept.at[first_column - 1].stride[RT_A] == 0) first_column--;
  for (int i = 0; i < kept.len; i++) {
    rt_extent *other = kept.at[i].stride[RT_B] == 0 ? &plan->rows : &plan->batch;
    extend(i >= first_column ? &plan->columns : other, kept.at[i]);
  }

  rt_axes summed = without_units(&problem->summed, plan->swapped, parts);
  qsort(summed.at, (size_t)summed.len, sizeof *summed.at, by_falling_reach);
  for (int i = 0; i < summed.len; i++) extend(&plan->depth, summed.at[i]);
  if (!problem->is_complex) return;
  extend(&plan->columns, (rt_axis){2, {[RT_B] = 1, [RT_C] = 1}});
  extend(&plan->depth, (rt_axis){2, {[RT_A] = 1}});
}

/* Copies */

static const rt_axis *innermost(const rt_extent *extent) {
  return &extent->axes.at[extent->axes.len - 1];
}

/* The elements of a from one term of a sum to the next; 1 if complex terms lie side by side. */
static int64_t step_of_a(const rt_contract_plan *plan) {
  const rt_axis *axis = innermost(&plan->depth);
  if (!plan->is_complex || plan->depth.axes.len == 1) return llabs(axis->stride[RT_A]);
  return axis[-1].stride[RT_A] == 2 ? 1 : llabs(axis[-1].stride[RT_A]);
}

/* A vector that has only one or two columns takes as long as a full one. */
static int64_t count_odd_columns(const rt_contract_plan *plan, int64_t lanes) {
  enum { FEWEST_VECTORS = 8 };     /* in a sum, to repay adding up its lanes */
  enum { ROWS_FOR_A_COLUMN = 12 }; /* to repay its copy; with 3, a product took thrice as long */
  const int64_t odd = plan->columns.count % lanes;
  const bool pays = odd <= lanes / 2 && plan->depth.step >= FEWEST_VECTORS * lanes &&
                    plan->rows.count >= ROWS_FOR_A_COLUMN * odd;
  return pays && !plan->symmetric ? odd : 0;
}

static void choose_copies(rt_contract_plan *plan, const rt_target *target) {
  int64_t bytes = base_dtype_bytes(target->dtype), panel = rt_panel_width(target);
  int64_t a_step = step_of_a(plan) * bytes;
  int64_t b_step = llabs(innermost(&plan->depth)->stride[RT_B]) * bytes;
  if (a_step > NEAR_BYTES && plan->columns.count > 2 * panel) {
    int64_t unit = RT_TILE_ROWS * RT_NARROW_ROWS;
    int64_t units = A_BLOCK_BYTES / (unit * plan->depth.step * bytes);
    plan->packed_rows = unit * base_min(base_max(units, 1), 4);
  }
  int64_t run = 1; /* a window's weights may be adjacent though its inputs are not */
  for (int i = plan->depth.axes.len - 1; i >= 0 && plan->depth.axes.at[i].stride[RT_A] == run; i--)
    run *= plan->depth.axes.at[i].size;
  plan->a_in_runs = plan->packed_rows || run == plan->depth.count || run % RT_RUN == 0;
  if ((plan->packed_rows || run == plan->depth.count) &&
      RT_HAS_ODD_COLUMNS(rt_vector_bytes(target->isa)))
    plan->odd_columns = count_odd_columns(plan, rt_lanes(target));
  plan->b_like_panels = true;
  for (int64_t i = plan->depth.axes.len - 1, step = panel; i >= 0;
       step *= plan->depth.axes.at[i--].size)
    plan->b_like_panels &= plan->depth.axes.at[i].stride[RT_B] == step;
  bool many_uses = plan->rows.count > 8 * RT_TILE_ROWS;
  bool scattered = b_step > NEAR_BYTES && b_step * plan->depth.step > A_BLOCK_BYTES / 2;
  plan->pack_b = !plan->b_like_panels && (many_uses || scattered || plan->is_complex);
  bool b_by_columns = plan->depth.axes.len == 1 && plan->columns.axes.len == 1 && b_step == bytes;
  plan->fetches_b = plan->pack_b && b_by_columns && a_step == bytes &&
                    plan->rows.count <= FEW_USES &&
                    plan->columns.count * plan->depth.count * bytes > B_BLOCK_BYTES &&
                    !plan->symmetric && plan->batch.count == 1;
}

/* Whether every panel of b is made of whole vectors that lie side by side. */
static bool panels_are_dense(const rt_contract_plan *plan, const rt_target *target) {
  const rt_axis *inner = innermost(&plan->columns);
  int64_t unit = plan->columns.axes.len == 1 ? rt_lanes(target) : rt_panel_width(target);
  return inner->stride[RT_B] == 1 && inner->size % unit == 0;
}

/* Tasks */

/* At most `blocks` blocks of a multiple of `unit`. */
static int64_t step_for(const rt_extent *extent, int64_t blocks, int64_t unit) {
  return base_round_up(base_ceil_div(extent->count, base_max(blocks, 1)), unit);
}

static void cut(rt_extent *extent, int64_t step) {
  extent->step = base_min(step, extent->count);
  extent->blocks = base_ceil_div(extent->count, step);
}

/* A small result of a long sum has too few tiles to share out. This depends on the shape alone,
 * since it orders the sum. */
static void cut_depth(rt_contract_plan *plan) {
  int64_t results = plan->batch.count * plan->rows.count * plan->columns.count;
  int64_t most = base_min(plan->depth.count / MIN_PART_DEPTH, MAX_PARTIAL_SUMS / results);
  plan->parts = 1;
  while (2 * plan->parts <= base_min(most, MAX_PARTS)) plan->parts *= 2;
  /* Where each element of a row of a has its own cache line, fewer of them fit. */
  int64_t step = RT_MAX_BLOCK / (step_of_a(plan) > 1 ? 2 : 1);
  int64_t blocks = base_round_up(base_ceil_div(plan->depth.count, step), plan->parts);
  cut(&plan->depth, step_for(&plan->depth, blocks, 16));
}

typedef struct {
  int64_t batch, rows, columns; /* steps */
  int threads;
  double cycles;
} tiling;

/* The columns that are shared out evenly. */
static rt_extent even_columns(const rt_contract_plan *plan) {
  rt_extent columns = plan->columns;
  if (columns.count > plan->odd_columns) columns.count -= plan->odd_columns;
  return columns;
}

static tiling estimate(const rt_contract_plan *plan, const rt_target *target, int threads,
                       int64_t tasks, int64_t column_blocks) {
  tiling t = {.threads = threads};
  rt_extent columns = even_columns(plan);
  t.columns = step_for(&columns, column_blocks, rt_panel_width(target));
  int64_t made = plan->parts * base_ceil_div(columns.count, t.columns);
  t.batch = step_for(&plan->batch, tasks / made, 1);
  made *= base_ceil_div(plan->batch.count, t.batch);
  t.rows = base_min(step_for(&plan->rows, tasks / made, RT_TILE_ROWS), plan->rows.count);
  made *= base_ceil_div(plan->rows.count, t.rows);

  double lanes = rt_lanes(target), rows = (double)t.rows;
  double vectors = (double)base_ceil_div(base_min(t.columns, columns.count), (int)lanes);
  double read_a = rows / lanes * (plan->packed_rows ? 8 : 2);
  double read_b = vectors * (plan->pack_b ? 8 : 2);
  double depth = (double)plan->depth.count / (double)plan->parts;
  double task = (double)t.batch * depth * (rows * vectors / 2 + read_a + read_b) + TASK_CYCLES;
  double rounds = (double)base_ceil_div(made, threads);
  /* Threads do not finish together, and the last works alone for a part of a task. */
  t.cycles = threads == 1 ? rounds * task : (rounds + 0.1 * 2) * task + FORK_CYCLES;
  return t;
}

static void cut_tasks(rt_contract_plan *plan, const rt_target *target) {
  rt_extent columns = even_columns(plan);
  int64_t panel = rt_panel_width(target), panels = base_ceil_div(columns.count, panel);
  int64_t room = B_BLOCK_BYTES / (plan->fetches_b ? 2 : 1); /* leaves as much for the next */
  int64_t widest = room / (plan->depth.step * base_dtype_bytes(target->dtype));
  int64_t fewest =
      base_ceil_div(panels, base_min(widest, RT_MAX_BLOCK - plan->odd_columns) / panel);
  tiling best = estimate(plan, target, 1, 1, fewest);
  for (int64_t tasks = target->threads; tasks > 1 && tasks <= 16 * target->threads; tasks *= 2) {
    for (int64_t blocks = fewest; blocks <= base_min(panels, fewest + tasks);
         blocks += 1 + blocks / 8) {
      tiling candidate = estimate(plan, target, target->threads, tasks, blocks);
      if (candidate.cycles < best.cycles) best = candidate;
    }
  }
  if (plan->symmetric && best.threads > 1) { /* blocks of a triangle are unequal: make many */
    best.rows = plan->rows.count;
    best.columns = base_min(best.columns, step_for(&plan->columns, 4 * best.threads, panel));
  }
  plan->threads = best.threads;
  cut(&plan->batch, best.batch);
  cut(&plan->rows, best.rows);
  cut(&columns, best.columns);
  plan->columns.step = columns.step, plan->columns.blocks = columns.blocks;
  int64_t tasks = plan->batch.blocks * plan->parts * plan->rows.blocks * plan->columns.blocks;
  plan->threads = (int)base_min(plan->threads, tasks);
}

static void lay_out_scratch(rt_contract_plan *plan, const rt_target *target) {
  int64_t bytes = base_dtype_bytes(target->dtype), line = BASE_ALIGN / bytes;
  int64_t depth = base_round_up(plan->depth.step, line);
  if (plan->pack_b || !panels_are_dense(plan, target))
    plan->b_room =
        depth * base_round_up(plan->columns.step + plan->odd_columns, rt_panel_width(target));
  plan->odd_room = depth * plan->odd_columns;
  plan->task_room =
      plan->b_room + plan->odd_room + (depth + line) * base_min(plan->packed_rows, plan->rows.step);
  plan->task_room = rt_scratch_apart(plan->task_room * bytes, plan->threads) / bytes;
  int64_t results = plan->batch.count * plan->rows.count * plan->columns.count;
  plan->scratch_bytes =
      (size_t)((plan->threads * plan->task_room + (plan->parts - 1) * results) * bytes);
}

void rt_plan_contraction(rt_contract_plan *plan, const rt_contraction *problem,
                         const rt_target *target) {
  *plan = (rt_contract_plan){0};
  assign_roles(plan, problem);
  cut_depth(plan);
  plan->symmetric = problem->symmetric && !problem->is_complex && plan->parts == 1 &&
                    plan->columns.count >= MIN_SYMMETRIC_PANELS * rt_panel_width(target);
  choose_copies(plan, target);
  cut_tasks(plan, target);
  lay_out_scratch(plan, target);
}
