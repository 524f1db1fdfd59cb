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
 * so unless the indices are said to be sorted, a sample of them decides.
 *
 * If they are, each chunk takes a stretch of the updates, and owns the rows from its first index up
 * to the next chunk's. The promise may be false, so a chunk passes over a *stray*, which is an
 * update of a row that it does not own, and notes that it had one. When all chunks are done, one
 * thread makes the strays. Where runs are short, a chunk makes its updates one by one. */
#include "cpu/nest.h"

typedef struct {
  fuse_point point, target;
  kir_value *index, *is_inside;
} update;

/* A stretch of the updates. `rows` is NULL if it may write all rows. */
typedef struct {
  kir_value *start, *end, *first_row, *rows;
} share;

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

static kir_value *is_owned(kir *k, const share *s, const update *u) {
  if (!s->rows) return u->is_inside;
  return kir_binary(k, KIR_ULT, kir_sub(k, u->index, s->first_row), s->rows);
}

static void note_strays(cpu_nest_builder *n, bool has_any) {
  kir *k = n->e->k;
  kir_store(k, cpu_chunk_note(n->b, n->stage->tasks.at[0]), kir_int(k, KIR_BOOL, has_any));
}

/* A run that stops at `end`, or with NULL at another index. Returns the update after it. */
static kir_value *build_run(cpu_nest_builder *n, const share *s, kir_value *start, kir_value *end) {
  kir *k = n->e->k;
  const fuse_task *task = n->stage->tasks.at[0];
  const update first = update_at(n, start);
  kir_value *skipped = after(k, start), *branch = kir_if(k, is_owned(k, s, &first), KIR_EITHER);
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
  if (s->rows) {
    kir_else(k, branch);
    kir_value *is_stray = kir_if(k, first.is_inside, KIR_RARELY);
    note_strays(n, true);
    kir_end_if(k, is_stray);
  }
  kir_end_if(k, branch);
  return kir_merge(k, next, skipped);
}

static void build_runs(cpu_nest_builder *n, const share *s) {
  kir *k = n->e->k;
  kir_value *has_any = kir_if(k, kir_binary(k, KIR_LT, s->start, s->end), KIR_EITHER);
  kir_value *last = start_of_run(n, kir_sub(k, s->end, kir_i64(k, 1)), s->start);
  kir_loop_open(k);
  kir_value *number = kir_loop_variable(k, s->start);
  kir_loop_exit_unless(k, kir_binary(k, KIR_LT, number, last));
  kir_loop_next(k, number, build_run(n, s, number, NULL));
  kir_loop_close(k);
  build_run(n, s, last, s->end);
  kir_end_if(k, has_any);
}

/* The updates of the share one by one: those that it owns, or else its strays. */
static void build_singly(cpu_nest_builder *n, const share *s, bool makes_strays) {
  kir *k = n->e->k;
  kir_loop_open(k);
  kir_value *number = kir_loop_variable(k, s->start);
  kir_loop_exit_unless(k, kir_binary(k, KIR_LT, number, s->end));
  const update u = update_at(n, number);
  kir_value *branch = kir_if(k, is_owned(k, s, &u), KIR_EITHER);
  if (!makes_strays) cpu_scatter_point(n, n->stage->tasks.at[0], &u.point);
  if (s->rows) {
    kir_else(k, branch);
    kir_value *is_stray = kir_if(k, u.is_inside, KIR_RARELY);
    if (makes_strays) cpu_scatter_point(n, n->stage->tasks.at[0], &u.point);
    if (!makes_strays) note_strays(n, true);
    kir_end_if(k, is_stray);
  }
  kir_end_if(k, branch);
  kir_loop_next(k, number, after(k, number));
  kir_loop_close(k);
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

/* The first row of this chunk, or of a later one. It is the largest index at any border so far, so
 * that chunks own no row in common even if the indices fall. */
static kir_value *first_row(cpu_nest_builder *n, int later) {
  kir *k = n->e->k;
  const int64_t size = n->nest->loops.at[0].size;
  kir_value *chunks = kir_i64(k, n->b->loops->chunks), *last = kir_i64(k, size - 1);
  kir_value *rows = kir_i64(k, ir_count(n->stage->tasks.at[0]->out[0]));
  kir_value *first = kir_add(k, n->b->chunk, kir_i64(k, later));
  kir_loop_open(k);
  kir_value *chunk = kir_loop_variable(k, first), *row = kir_loop_variable(k, kir_i64(k, 0));
  kir_loop_exit_unless(k, kir_binary(k, KIR_NE, chunk, kir_i64(k, 0)));
  kir_value *border = kir_binary(k, KIR_UDIV, kir_mul(k, chunk, kir_i64(k, size)), chunks);
  kir_value *index = update_at(n, kir_binary(k, KIR_MIN, border, last)).index;
  kir_loop_next(k, row, kir_binary(k, KIR_MAX, row, index));
  kir_loop_next(k, chunk, kir_sub(k, chunk, kir_i64(k, 1)));
  kir_loop_close(k);
  return kir_select(k, kir_binary(k, KIR_EQ, first, chunks), rows,
                    kir_binary(k, KIR_MIN, kir_after_loop(k, row), rows));
}

static share share_of_chunk(cpu_nest_builder *n) {
  const int64_t size = n->nest->loops.at[0].size;
  share s = {cpu_chunk_start(n->b, size, 0), .end = cpu_chunk_start(n->b, size, 1)};
  if (!n->nest->shares_runs) return s;
  s.start = between_runs(n, s.start);
  s.end = between_runs(n, s.end);
  s.first_row = first_row(n, 0);
  s.rows = kir_sub(n->e->k, first_row(n, 1), s.first_row);
  return s;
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
  cpu_load_addresses(n, task);
  const share s = share_of_chunk(n);
  if (s.rows) note_strays(n, false);
  /* With rows of random lengths, runs summed twice as slowly at a mean of 3, and won from 8. */
  enum { SHORT_RUN = 4 };
  if (s.rows && n->nest->loops.at[0].size < SHORT_RUN * ir_count(task->out[0])) {
    build_singly(n, &s, false);
    return;
  }
  if (task->op->gather->sorted) {
    build_runs(n, &s);
    return;
  }
  kir_value *branch = kir_if(k, has_runs(n), KIR_EITHER);
  build_runs(n, &s);
  kir_else(k, branch);
  n->at[0] = kir_index_constant(&n->e->x, 0);
  cpu_build_level(n, 0);
  kir_end_if(k, branch);
}

void cpu_finish_runs(cpu_kernel_builder *b) {
  kir *k = b->e.k;
  b->stage = b->loops->nests->stage;
  b->band = kir_index_constant(&b->e.x, 0);
  cpu_nest_builder n = {b, &b->e, b->stage, b->loops->nests, .copies = 1};
  cpu_counted_loop chunks = {0};
  b->chunk =
      kir_index_value(&b->e.x, cpu_loop_open(b, &chunks, b->loops->chunks, 1, false), KIR_I64);
  kir_value *has_strays = kir_load(k, KIR_BOOL, 1, cpu_chunk_note(b, b->stage->tasks.at[0]), NULL);
  kir_value *branch = kir_if(k, has_strays, KIR_RARELY);
  const share s = share_of_chunk(&n);
  build_singly(&n, &s, true);
  kir_end_if(k, branch);
  cpu_loop_close(b, &chunks);
}
