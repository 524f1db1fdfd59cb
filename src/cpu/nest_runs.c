/* The nest of a scatter into a vector whose indices come in runs, as in a sparse product by rows.
 *
 * An update must wait for the last one of its element to be stored and loaded again, which takes
 * three times as long as an addition. So a run of equal indices keeps its total in a register:
 *
 *   while i < end:
 *     row = index[i];  total = y[row]
 *     do  total += update[i++]  while index[i] == row
 *     y[row] = total
 *
 * The last run is found beforehand and gets a loop of its own, so the others need not test for the
 * end.
 *
 * That is right for any indices, and gives the same bits. But the end of a run may be mispredicted,
 * so unless the indices are known to be sorted, a sample of them decides. */
#include "cpu/nest.h"

typedef struct {
  fuse_point point, target;
  kir_value *index, *is_inside;
} update;

static update update_at(cpu_nest_builder *n, kir_value *number) {
  const fuse_task *task = n->stage->tasks.at[0];
  n->at[0] = kir_index_atom(&n->e->x, (kir_atom){number, .high = n->nest->loops.at[0].size - 1});
  update u = {.point = cpu_nest_point(n, task, 0)};
  u.target = fuse_scatter_target(n->e, task->op, &u.point, &u.is_inside);
  u.index = kir_index_value(&n->e->x, u.target.at[0], KIR_I64);
  return u;
}

static kir_value *after(kir *k, kir_value *number) { return kir_add(k, number, kir_i64(k, 1)); }

/* The first update of the run that this one is in, or `least` if that is later. */
static kir_value *start_of_run(cpu_nest_builder *n, kir_value *number, kir_value *least) {
  kir *k = n->e->k;
  kir_value *index = update_at(n, number).index;
  kir_loop_open(k);
  number = kir_loop_variable(k, number);
  kir_value *before = kir_binary(k, KIR_MAX, kir_sub(k, number, kir_i64(k, 1)), least);
  kir_value *is_same = kir_binary(k, KIR_EQ, update_at(n, before).index, index);
  kir_loop_exit_unless(k, kir_binary(k, KIR_AND, kir_binary(k, KIR_LT, least, number), is_same));
  kir_loop_next(k, number, before);
  kir_loop_close(k);
  return kir_after_loop(k, number);
}

/* A run that stops at `end`, or with NULL at another index. Returns the update after it. */
static kir_value *build_run(cpu_nest_builder *n, kir_value *start, kir_value *end) {
  kir *k = n->e->k;
  const fuse_task *task = n->stage->tasks.at[0];
  const update first = update_at(n, start);
  kir_value *skipped = after(k, start), *branch = kir_if(k, first.is_inside, KIR_EITHER);
  kir_value *total = cpu_nest_load(n, task->out[0], &first.target);
  kir_loop_open(k);
  kir_value *number = kir_loop_variable(k, start), *so_far = total = kir_loop_variable(k, total);
  const update own = update_at(n, number);
  kir_value *term = fuse_read(n->e, task->op->in[2], &own.point), *next = after(k, number);
  fuse_reduction_combine(n->e, task->op, &total, &term);
  kir_loop_next(k, so_far, total);
  kir_loop_next(k, number, next);
  kir_loop_exit_unless(k, end ? kir_binary(k, KIR_LT, next, end)
                              : kir_binary(k, KIR_EQ, update_at(n, next).index, first.index));
  kir_loop_close(k);
  total = kir_after_loop(k, total), next = kir_after_loop(k, next);
  cpu_nest_store(n, task, &first.target, &total);
  kir_end_if(k, branch);
  return kir_merge(k, next, skipped);
}

static void build_runs(cpu_nest_builder *n, kir_value *start, kir_value *end) {
  kir *k = n->e->k;
  kir_value *has_any = kir_if(k, kir_binary(k, KIR_LT, start, end), KIR_EITHER);
  kir_value *last = start_of_run(n, kir_sub(k, end, kir_i64(k, 1)), start);
  kir_loop_open(k);
  kir_value *number = kir_loop_variable(k, start);
  kir_loop_exit_unless(k, kir_binary(k, KIR_LT, number, last));
  kir_loop_next(k, number, build_run(n, number, NULL));
  kir_loop_close(k);
  build_run(n, last, end);
  kir_end_if(k, has_any);
}

/* Moves the border between two chunks back to the start of a run. */
static kir_value *between_runs(cpu_nest_builder *n, kir_value *border) {
  kir *k = n->e->k;
  kir_value *size = kir_i64(k, n->nest->loops.at[0].size);
  kir_value *branch = kir_if(k, kir_binary(k, KIR_LT, border, size), KIR_EITHER);
  kir_value *start = start_of_run(n, border, kir_i64(k, 0));
  kir_end_if(k, branch);
  return kir_merge(k, start, size);
}

/* Whether three quarters of a few updates in the middle go on with a run. */
static kir_value *has_runs(cpu_nest_builder *n) {
  enum { SAMPLE = 64 };
  kir *k = n->e->k;
  kir_value *count = kir_i64(k, 0);
  cpu_counted_loop loop = {.carried = &count, .carried_count = 1};
  const kir_index *trip = cpu_loop_open(n->b, &loop, SAMPLE, 1, false);
  kir_value *number = kir_index_value(
      &n->e->x, kir_index_affine(&n->e->x, trip, 1, n->nest->loops.at[0].size / 2), KIR_I64);
  kir_value *index = update_at(n, number).index;
  kir_value *is_same = kir_binary(k, KIR_EQ, index, update_at(n, after(k, number)).index);
  count = kir_add(k, count, kir_convert_unsigned(k, is_same, KIR_I64));
  cpu_loop_close(n->b, &loop);
  return kir_binary(k, KIR_LE, kir_i64(k, 3 * SAMPLE / 4), count);
}

void cpu_build_in_runs(cpu_nest_builder *n) {
  kir *k = n->e->k;
  const fuse_task *task = n->stage->tasks.at[0];
  const int64_t size = n->nest->loops.at[0].size;
  kir_value *start = cpu_chunk_start(n->b, size, 0), *end = cpu_chunk_start(n->b, size, 1);
  cpu_load_addresses(n, task);
  if (task->op->gather->sorted) {
    if (n->b->loops->chunks > 1) start = between_runs(n, start), end = between_runs(n, end);
    build_runs(n, start, end);
    return;
  }
  kir_value *branch = kir_if(k, has_runs(n), KIR_EITHER);
  build_runs(n, start, end);
  kir_else(k, branch);
  n->at[0] = kir_index_constant(&n->e->x, 0);
  cpu_build_level(n, 0);
  kir_end_if(k, branch);
}
