/* Builds scans, reductions that must keep the order of their terms, and every second pass.
 *
 * A team takes its line a tile at a time. Each member joins a few neighbouring terms, the team
 * joins those in order (team.c), and the tile's total is joined to that of the tiles before. For a
 * scan, a member then goes through its terms again, from the total of all that came before them.
 * Nothing is assumed of the body but that it is associative, and it needs no identity.
 *
 * A long line is cut into chunks, and takes two passes. The first leaves the total of each chunk.
 * In the second, a reduction joins those. A scan joins the ones before its chunk, and goes on from
 * there. */
#include "cuda/compiler/kernel.h"

#include "cuda/ptx/thread.h"

typedef struct {
  const fuse_task *task;
  bool reads_partials, writes_each;
  const kir_index *start;
  int64_t span, length; /* the most terms from `start`; of the whole line */
  const kir_index *end; /* no term from here on counts */
} stretch;

static fuse_point point_of_term(cuda_kernel_builder *b, const stretch *s, const kir_index *at) {
  const ir_op *op = s->task->op;
  if (s->task->kind == FUSE_SCAN && fuse_scans_backwards(op))
    at = kir_index_affine(&b->e.x, at, -1, s->length - 1);
  const fuse_point point = cuda_point_at(b, s->task, at);
  return s->task->kind == FUSE_SCAN ? point : fuse_operand_point(op, 0, &point);
}

static kir_value **read_term(cuda_kernel_builder *b, const stretch *s, const kir_index *at) {
  kir_indexer *x = &b->e.x;
  const fuse_task *task = s->task;
  kir_value **term = BASE_NEW(x->k->arena, kir_value *, task->out_count);
  at = kir_index_clamp(x, at, 0, s->length - 1);
  for (int i = 0; i < task->out_count; i++) {
    if (s->reads_partials) {
      term[i] = kir_index_load(x, fuse_element_type(ir_dtype(task->out[i])),
                               cuda_partials_address(b, task->out[i]),
                               kir_index_add(x, b->line, at, b->layout.lines), b->steady);
    } else {
      const fuse_point point = point_of_term(b, s, at);
      term[i] = fuse_read(&b->e, task->op->in[i], &point);
    }
  }
  return term;
}

static kir_value *is_term(cuda_kernel_builder *b, const stretch *s, const kir_index *at) {
  return kir_index_below(&b->e.x, kir_index_add(&b->e.x, at, s->end, -1), 0);
}

static void join_if(cuda_kernel_builder *b, const fuse_task *task, kir_value **totals,
                    kir_value *test, kir_value *const *later) {
  kir_value **joined = cuda_copy_totals(b, task, totals);
  cuda_join(b, task, joined, later);
  cuda_choose(b, task, totals, test, joined);
}

/* How many members have a term in the tile, or NULL if all always do. */
static kir_value *members_with_terms(cuda_kernel_builder *b, const stretch *s,
                                     const kir_index *tile) {
  kir_indexer *x = &b->e.x;
  const int copies = b->layout.copies;
  const int64_t size = (int64_t)b->layout.team * copies;
  const kir_index *left = kir_index_clamp(x, kir_index_add(x, s->end, tile, -1), 0, size), *rest;
  if (left->low == size) return NULL;
  left = kir_index_divide(x, kir_index_affine(x, left, 1, copies - 1), copies, &rest);
  return kir_index_value(x, left, KIR_I32);
}

static void write_each(cuda_kernel_builder *b, const stretch *s, const kir_index *first,
                       kir_value **running, kir_value ***terms) {
  kir *k = b->e.k;
  kir_indexer *x = &b->e.x;
  for (int copy = 0; copy < b->layout.copies; copy++) {
    const kir_index *at = kir_index_affine(x, first, 1, copy);
    cuda_join(b, s->task, running, terms[copy]);
    kir_value *branch =
        kir_if(k, kir_binary(k, KIR_AND, b->has_line, is_term(b, s, at)), KIR_EITHER);
    const fuse_point point = point_of_term(b, s, kir_index_clamp(x, at, 0, s->length - 1));
    cuda_store_results(b, s->task, &point, running);
    kir_end_if(k, branch);
  }
}

/* `is_fresh` says that the totals so far are of nothing. */
static void fold_tile(cuda_kernel_builder *b, const stretch *s, const kir_index *tile,
                      kir_value *is_fresh, kir_value **totals) {
  kir *k = b->e.k;
  kir_indexer *x = &b->e.x;
  const fuse_task *task = s->task;
  const int copies = b->layout.copies;
  const kir_index *first = kir_index_add(x, tile, b->member, copies);
  kir_value ***terms = BASE_NEW(k->arena, kir_value **, copies);
  for (int copy = 0; copy < copies; copy++)
    terms[copy] = read_term(b, s, kir_index_affine(x, first, 1, copy));
  cuda_fold fold = {task, cuda_copy_totals(b, task, terms[0]),
                    s->writes_each ? cuda_copy_totals(b, task, terms[0]) : NULL,
                    .count = members_with_terms(b, s, tile)};
  for (int copy = 1; copy < copies; copy++)
    join_if(b, task, fold.totals, is_term(b, s, kir_index_affine(x, first, 1, copy)), terms[copy]);
  cuda_fold_team(b, 1, &fold);
  if (s->writes_each) {
    kir_value **running = cuda_copy_totals(b, task, totals);
    join_if(b, task, running, kir_not(k, kir_index_below(x, b->member, 1)), fold.before);
    write_each(b, s, first, running, terms);
  }
  join_if(b, task, totals, is_term(b, s, tile), fold.totals);
  cuda_choose(b, task, totals, is_fresh, fold.totals);
}

/* Every team makes the same number of trips, since they may share a block's barriers. */
static void fold_stretch(cuda_kernel_builder *b, const stretch *s, bool has_totals,
                         kir_value **totals) {
  kir *k = b->e.k;
  kir_indexer *x = &b->e.x;
  const int64_t size = (int64_t)b->layout.team * b->layout.copies;
  const int64_t tiles = base_ceil_div(s->span, size);
  cuda_loop loop = {.carried = totals, .carried_count = s->task->out_count};
  const kir_index *trip =
      tiles > 1 ? cuda_open_loop(b, &loop, NULL, tiles) : kir_index_constant(x, 0);
  fold_tile(b, s, kir_index_add(x, s->start, trip, size),
            has_totals ? kir_int(k, KIR_BOOL, false) : kir_index_below(x, trip, 1), totals);
  if (tiles > 1 && cuda_team_spans_warps(&b->layout)) cuda_barrier(k);
  if (tiles > 1) cuda_close_loop(b, &loop, NULL);
}

static void build_task(cuda_kernel_builder *b, const fuse_task *task) {
  kir_indexer *x = &b->e.x;
  const cuda_layout *first = &b->first;
  const bool is_scan = task->kind == FUSE_SCAN, is_second = b->pass == CUDA_SECOND_PASS;
  const bool is_whole = is_second || first->chunks == 1;
  kir_value **totals = BASE_NEW(x->k->arena, kir_value *, task->out_count);
  fuse_reduction_start(&b->e, task->op, totals);
  if (is_second) {
    const stretch partials = {task,
                              .reads_partials = true,
                              .start = kir_index_constant(x, 0),
                              first->chunks,
                              first->chunks,
                              is_scan ? b->chunk : kir_index_constant(x, first->chunks)};
    fold_stretch(b, &partials, true, totals);
  }
  if (is_scan || !is_second) {
    const stretch terms = {task,
                           .writes_each = is_scan && is_whole,
                           kir_index_affine(x, b->chunk, first->span, 0),
                           first->span,
                           first->length,
                           kir_index_constant(x, first->length)};
    fold_stretch(b, &terms, is_whole, totals);
  }
  if (!is_scan || !is_whole) cuda_store_totals(b, task, totals);
}

void cuda_build_ordered(cuda_kernel_builder *b) {
  const fuse_kernel *kernel = b->step->kernel;
  for (int i = 0; i < kernel->tasks.len; i++)
    if (cuda_has_totals(kernel->tasks.at[i])) build_task(b, kernel->tasks.at[i]);
}
