/* Runs an rt_contract_plan.
 *
 * A task copies a block of b that fits the second-level cache, and then sweeps rows of a over it,
 * which stay in the first. Tasks share nothing, so no thread waits for another. */
#ifndef RUNTIME_SIMD_CONTRACT_H
#define RUNTIME_SIMD_CONTRACT_H

#include "runtime/pool.h"
#include "runtime/simd/tile.h"

enum { ROWS_AT_ONCE = 8 * RT_TILE_ROWS * RT_NARROW_ROWS, MATRICES_AT_ONCE = 64 };

typedef struct {
  const rt_contract_plan *plan;
  const element *a, *b;
  element *c, *scratch;
  element *partial_sums; /* of the second and later parts of the depth */
  int64_t results;
} contraction;

typedef struct {
  int64_t first, end;
} range;

/* A task's state. The tables describe its current block. */
typedef struct {
  const rt_contract_plan *plan;
  range rows, columns;
  element *packed_a, *packed_b;
  int64_t tabled_row; /* the first in a_rows and c_rows */
  int64_t panel_stride;
  offsets a_rows, a_steps, b_steps, b_columns;
  int64_t c_rows[ROWS_AT_ONCE], packed_a_rows[ROWS_AT_ONCE];
  int64_t packed_a_steps[RT_MAX_BLOCK], packed_b_steps[RT_MAX_BLOCK];
  bool in_place[RT_MAX_BLOCK / PANEL], all_packed;
  panel panels[RT_MAX_BLOCK / PANEL];
  block job;
} product_task;

SIMD_INLINE range block_of(const rt_extent *extent, int64_t index) {
  return (range){index * extent->step,
                 index + 1 < extent->blocks ? (index + 1) * extent->step : extent->count};
}

SIMD_INLINE void fill_multiples(int64_t *table, int64_t count, int64_t step) {
  for (int64_t i = 0; i < count; i++) table[i] = i * step;
}

/* The rows of a copy of a are a line longer than they need be, to fall in different cache sets. */
SIMD_INLINE int64_t packed_a_stride(const rt_contract_plan *plan) {
  return base_round_up(plan->depth.step, LINE) + LINE;
}

SIMD_INLINE bool panel_is_dense(const offsets *columns, int64_t first) {
  for (int64_t i = first; i < base_min(first + PANEL, columns->count); i += LANES)
    if (i + LANES > columns->count || !columns->dense[i / LANES] ||
        columns->at[i] != columns->at[first] + i - first)
      return false;
  return true;
}

/* Fills the tables that hold for the whole task. */
SIMD_FUNCTION static void start_task(product_task *task) {
  const rt_contract_plan *plan = task->plan;
  int64_t width = task->columns.end - task->columns.first;
  task->tabled_row = -1;
  task->all_packed = true;
  find_offsets(&task->b_columns, &plan->columns.axes, RT_B, task->columns.first, width);
  for (int64_t i = 0; i * PANEL < width; i++) {
    task->in_place[i] = !plan->pack_b && panel_is_dense(&task->b_columns, i * PANEL);
    task->all_packed &= !task->in_place[i];
  }
  task->job =
      (block){.a_rows = plan->packed_rows ? task->packed_a_rows : task->a_rows.at,
              .a_steps = plan->packed_rows ? task->packed_a_steps : task->a_steps.at,
              .a_in_runs = plan->a_in_runs,
              .panels = task->panels,
              .c_rows = task->c_rows,
              .odd_columns = task->columns.end == plan->columns.count ? plan->odd_columns : 0,
              .odd_stride = base_round_up(plan->depth.step, LINE),
              .odd_b = task->packed_b ? task->packed_b + plan->b_room : NULL};
  task->job.columns = width - task->job.odd_columns;
  task->panel_stride = plan->depth.step * PANEL;
  if (plan->b_room) fill_multiples(task->packed_b_steps, plan->depth.step, PANEL);
  if (plan->packed_rows) {
    fill_multiples(task->packed_a_steps, plan->depth.step, 1);
    fill_multiples(task->packed_a_rows, plan->packed_rows, packed_a_stride(plan));
  }
}

SIMD_INLINE void locate_panels(product_task *task, const element *b) {
  const offsets *columns = &task->b_columns;
  copy job = {task->packed_b, {PANEL, task->panel_stride}, b, &task->b_steps, columns};
  if (task->all_packed) pack(&job, 0, columns->count);
  for (int64_t i = 0, first = 0; first < columns->count; i++, first += PANEL) {
    if (task->in_place[i]) {
      task->panels[i] =
          (panel){b + columns->at[first], task->b_steps.at, task->plan->b_like_panels};
      continue;
    }
    task->panels[i] = (panel){task->packed_b + i * task->panel_stride, task->packed_b_steps, true};
    if (!task->all_packed) pack(&job, first, base_min(first + PANEL, columns->count));
  }
}

/* The copy of a complex b has each row twice. Multiplies the second by i. */
SIMD_INLINE void turn_odd_rows(const product_task *task) {
#define OTHER_PART(i) ((i) ^ 1)
#define SIGN_OF_PART(i) ((i) % 2 ? 1 : -1)
  const vector signs = {EACH_LANE(SIGN_OF_PART)};
  for (int64_t column = 0; column < task->b_columns.count; column += LANES) {
    element *at = task->packed_b + column / PANEL * task->panel_stride + column % PANEL;
    for (int64_t k = 1; k < task->job.depth; k += 2) {
      vector pairs = load(at + k * PANEL);
      store(at + k * PANEL, SHUFFLE(pairs, pairs, OTHER_PART) * signs);
    }
  }
}

SIMD_INLINE void copy_odd_columns(const block *job) {
  for (int64_t j = 0; j < job->odd_columns; j++) {
    const panel *from = &job->panels[job->columns / PANEL];
    const element *column = from->at + job->columns % PANEL + j;
    const int64_t *steps = from->steps;
    element *to = job->odd_b + j * job->odd_stride;
    for (int64_t k = 0, depth = job->depth; k < depth; k++) to[k] = column[steps[k]];
  }
}

/* Fills the tables of a block of the depth. */
SIMD_INLINE void start_depth(product_task *task, range depth, bool accumulate) {
  const rt_contract_plan *plan = task->plan;
  find_offsets(&task->a_steps, &plan->depth.axes, RT_A, depth.first, depth.end - depth.first);
  find_offsets(&task->b_steps, &plan->depth.axes, RT_B, depth.first, depth.end - depth.first);
  task->job.depth = depth.end - depth.first;
  task->job.accumulate = accumulate;
}

SIMD_FUNCTION static void start_rows(product_task *task, int64_t row) {
  const rt_contract_plan *plan = task->plan;
  int64_t rows =
      base_min(task->rows.end - row, plan->packed_rows ? plan->packed_rows : ROWS_AT_ONCE);
  find_offsets(&task->a_rows, &plan->rows.axes, RT_A, row, rows);
  rt_axes_offsets(&plan->rows.axes, RT_C, row, rows, task->c_rows);
  task->tabled_row = row;
  task->job.rows = rows;
  task->job.diagonal = plan->symmetric ? row - task->columns.first : -ROWS_AT_ONCE;
}

/* The task's rows and columns of one matrix of the batch, over the current block of the depth. */
SIMD_INLINE void multiply_matrix(product_task *task, const element *a, const element *b,
                                 element *c) {
  locate_panels(task, b);
  if (task->plan->is_complex) turn_odd_rows(task);
  if (RT_HAS_ODD_COLUMNS(SIMD_BYTES)) copy_odd_columns(&task->job);
  task->job.a = task->packed_a ? task->packed_a : a;
  task->job.c = c + task->columns.first;
  for (int64_t row = task->rows.first; row < task->rows.end; row += task->job.rows) {
    if (task->tabled_row != row) start_rows(task, row);
    if (task->packed_a) {
      packing layout = {packed_a_stride(task->plan), PANEL};
      pack(&(copy){task->packed_a, layout, a, &task->a_rows, &task->a_steps}, 0, task->job.depth);
    }
    multiply_block(&task->job);
  }
}

SIMD_FUNCTION static void multiply_batch(product_task *task, const contraction *whole, element *c,
                                         range batch) {
  for (int64_t first = batch.first; first < batch.end; first += MATRICES_AT_ONCE) {
    int64_t count = base_min(batch.end - first, MATRICES_AT_ONCE), at[3][MATRICES_AT_ONCE];
    for (int operand = RT_A; operand <= RT_C; operand++)
      rt_axes_offsets(&task->plan->batch.axes, operand, first, count, at[operand]);
    for (int64_t i = 0; i < count; i++) {
      multiply_matrix(task, whole->a + at[RT_A][i], whole->b + at[RT_B][i], c + at[RT_C][i]);
    }
  }
}

/* Takes the next digit, below `base`, from a task's number. */
SIMD_INLINE int64_t next_digit(int64_t *number, int64_t base) {
  int64_t digit = *number % base;
  *number /= base;
  return digit;
}

/* A thread's next block is most likely the next one down these columns, or else the first of the
 * next task's. If it is not there, prefetching it does no harm. */
SIMD_INLINE void look_ahead(product_task *task, const contraction *whole, int64_t depth,
                            int64_t next_depth) {
  const rt_contract_plan *plan = task->plan;
  int64_t stride = plan->columns.axes.at[0].stride[RT_B];
  int64_t column = next_depth > depth ? task->columns.first : task->columns.end;
  task->job.next_b = whole->b + column * stride + (next_depth - depth) * plan->depth.step;
  task->job.next_stride = stride;
  task->job.next_count =
      base_ceil_div(task->job.columns * RT_TILE_ROWS, task->rows.end - task->rows.first);
}

SIMD_FUNCTION static void run_product_task(void *context, int64_t number, int64_t worker) {
  const contraction *whole = context;
  const rt_contract_plan *plan = whole->plan;
  product_task task;
  task.plan = plan;
  int64_t across = next_digit(&number, plan->columns.blocks);
  if (plan->symmetric) /* tall and short blocks of the triangle alternate */
    across = across % 2 ? across / 2 : plan->columns.blocks - 1 - across / 2;
  task.columns = block_of(&plan->columns, across);
  task.rows = block_of(&plan->rows, next_digit(&number, plan->rows.blocks));
  if (plan->symmetric) task.rows.end = base_min(task.rows.end, task.columns.end);
  int64_t part = next_digit(&number, plan->parts);
  task.packed_b = plan->task_room ? whole->scratch + worker * plan->task_room : NULL;
  task.packed_a = plan->packed_rows ? task.packed_b + plan->b_room + plan->odd_room : NULL;
  start_task(&task);

  element *c = part ? whole->partial_sums + (part - 1) * whole->results : whole->c;
  int64_t first = plan->depth.blocks * part / plan->parts;
  for (int64_t i = first, end = plan->depth.blocks * (part + 1) / plan->parts; i < end; i++) {
    if (plan->fetches_b) look_ahead(&task, whole, i, i + 1 < end ? i + 1 : first);
    start_depth(&task, block_of(&plan->depth, i), i > first);
    multiply_batch(&task, whole, c, block_of(&plan->batch, number));
  }
}

SIMD_FUNCTION static void add_partial_sums(const contraction *whole) {
  element *c = whole->c;
  for (int64_t part = 1; part < whole->plan->parts; part++) {
    const element *sums = whole->partial_sums + (part - 1) * whole->results;
    int64_t i = 0;
    for (; i + LANES <= whole->results; i += LANES) store(c + i, load(c + i) + load(sums + i));
    for (; i < whole->results; i++) c[i] += sums[i];
  }
}

enum { MIRROR_ROWS = 16 };

/* Fills a band of rows of the lower triangle from the upper. */
SIMD_FUNCTION static void mirror_band(void *context, int64_t number, int64_t worker) {
  (void)worker;
  const contraction *whole = context;
  int64_t n = whole->plan->columns.count;
  int64_t top = next_digit(&number, base_ceil_div(n, MIRROR_ROWS)) * MIRROR_ROWS;
  element *c = whole->c + number * n * n;
  int64_t squared = top + MIRROR_ROWS <= n ? top : 0;
  for (int64_t column = 0; column < squared; column += LANES) {
    for (int64_t row = top; row < top + MIRROR_ROWS; row += LANES) {
      vector square[LANES];
      SIMD_UNROLL
      for (int i = 0; i < LANES; i++) square[i] = load(c + (column + i) * n + row);
      transpose(square);
      SIMD_UNROLL
      for (int i = 0; i < LANES; i++) store(c + (row + i) * n + column, square[i]);
    }
  }
  for (int64_t row = top; row < base_min(top + MIRROR_ROWS, n); row++)
    for (int64_t column = squared; column < row; column++)
      c[row * n + column] = c[column * n + row];
}

SIMD_FUNCTION int SIMD_NAME(rt_contract)(const void *opaque, void *const *buffers, void *scratch) {
  const rt_contract_plan *plan = opaque;
  contraction whole = {.plan = plan,
                       .a = (const element *)buffers[plan->swapped] + plan->origin[RT_A],
                       .b = (const element *)buffers[!plan->swapped] + plan->origin[RT_B],
                       .c = buffers[2],
                       .scratch = scratch,
                       .results = plan->batch.count * plan->rows.count * plan->columns.count};
  if (plan->parts > 1) whole.partial_sums = whole.scratch + plan->threads * plan->task_room;
  int64_t tasks = plan->batch.blocks * plan->parts * plan->rows.blocks * plan->columns.blocks;
  rt_parallel_for(run_product_task, &whole, tasks, plan->threads);
  add_partial_sums(&whole);
  if (plan->symmetric)
    rt_parallel_for(mirror_band, &whole,
                    plan->batch.count * base_ceil_div(plan->rows.count, MIRROR_ROWS),
                    plan->threads);
  return 0;
}

#endif
