/* Builds the stages of a kernel whose reductions may take their terms in any order.
 *
 * A thread visits every team-th vector of its chunk, and keeps a total for each reduction. Then its
 * team combines those, so that every member has the result. In a kernel of several stages the
 * visits are written out, and each element that a map makes stays in a register until the later
 * stages are done. For a softmax, with two vectors to a member:
 *
 *   x0, x1 = load;  m = the team's maximum of x0 and x1
 *   e0, e1 = exp(x0 - m), exp(x1 - m);  s = the team's sum of e0 and e1
 *   store e0 / s, e1 / s */
#include "cuda/compiler/kernel.h"

/* 128 equal f32 terms lose about 1e-6 of their sum. A thread with more adds them up in f64. */
enum { MOST_NARROW_TERMS = 128 };

typedef struct {
  cuda_kernel_builder *b;
  const fuse_kernel *kernel;
  const fuse_stage *stage;
  /* For each task, `stride` values: a reduction's totals, or a map's element in each copy. */
  kir_value **held;
  int stride, held_count;
} builder;

static kir_value **held_by(const builder *s, const fuse_task *task) {
  int index = 0;
  while (s->kernel->tasks.at[index] != task) index++;
  return s->held + index * s->stride;
}

/* Whether the task has one point for each line of a kernel whose lines are longer. */
static bool is_narrow(const builder *s, const fuse_task *task) {
  return s->b->layout.style == CUDA_HELD && !cuda_axes_along(task, &s->b->layout);
}

/* A branch, after which a value that it has changed is the old one where it was not taken. */
typedef struct {
  kir_value *branch, **before;
} guard;

static guard open_guard(builder *s, kir_value *test) {
  kir *k = s->b->e.k;
  if (test->op == KIR_CONSTANT && test->immediate) return (guard){0};
  return (guard){kir_if(k, test, KIR_EITHER),
                 base_arena_copy(k->arena, s->held, s->held_count, sizeof *s->held)};
}

static void close_guard(builder *s, guard g) {
  kir *k = s->b->e.k;
  if (!g.branch) return;
  kir_end_if(k, g.branch);
  for (int i = 0; i < s->held_count; i++) {
    kir_value *now = s->held[i];
    if (now == g.before[i] || (!g.before[i] && kir_is_visible(now))) continue;
    kir_value *zero = kir_zero(k, now->type);
    s->held[i] = kir_merge(k, now, g.before[i] ? g.before[i] : kir_splat(k, zero, now->lanes));
  }
}

/* The body */

/* Whatever a task reads of its own kernel is the element of this copy, or that of its line. */
static void bind_held(builder *s, int copy) {
  fuse_eval *e = &s->b->e;
  e->known = e->bound = (base_map){.arena = e->k->arena};
  for (int i = 0; i < s->kernel->tasks.len; i++) {
    const fuse_task *task = s->kernel->tasks.at[i];
    kir_value *element = held_by(s, task)[task->kind == FUSE_MAP && !is_narrow(s, task) ? copy : 0];
    if (task->stage->index < s->stage->index && element)
      base_map_set(&e->bound, task->out[0], element);
  }
}

/* Does all of a task at one point, but for storing an element, which it leaves in `parts`. */
static void build_point(builder *s, const fuse_task *task, int copy, fuse_point point,
                        kir_value **parts) {
  fuse_eval *e = &s->b->e;
  if (task->kind == FUSE_REDUCE) {
    fuse_reduction_step(e, task->op, &point, held_by(s, task));
  } else if (task->kind == FUSE_SCATTER) {
    cuda_scatter_point(s->b, task, &point);
  } else {
    for (point.part = 0; point.part <= ir_is_complex(task->out[0]); point.part++)
      parts[point.part] = task->kind == FUSE_MAP ? fuse_compute(e, task->out[0], &point)
                                                 : fuse_read(e, task->op->in[1], &point);
    if (task->kind == FUSE_MAP) base_map_set(&e->bound, task->out[0], parts[0]);
    if (s->b->layout.style == CUDA_HELD) held_by(s, task)[copy] = parts[0];
  }
}

/* So many copies, from the one at this vector of the line. All read before any writes, so that
 * their loads are in flight together, and since a map may overwrite what another reads. */
static void build_copies(builder *s, const kir_index *vector, int first_copy, int copies) {
  cuda_kernel_builder *b = s->b;
  kir_indexer *x = &b->e.x;
  const cuda_layout *l = &b->layout;
  const int tasks = s->stage->tasks.len, count = tasks * copies;
  fuse_point *points = BASE_NEW(x->k->arena, fuse_point, count);
  kir_value **parts = BASE_NEW(x->k->arena, kir_value *, 2 * (size_t)count);
  vector = kir_index_assume(x, vector, 0, l->length / l->lanes_along - 1 - (copies - 1) * l->team);
  for (int i = 0; i < count; i++) {
    const fuse_task *task = s->stage->tasks.at[i % tasks];
    const kir_index *own = kir_index_affine(x, vector, 1, (int64_t)(i / tasks) * l->team);
    if (i % tasks == 0) bind_held(s, first_copy + i / tasks);
    points[i] = cuda_point_at(
        b, task, kir_index_add(x, kir_index_lane(x, l->lanes_along), own, l->lanes_along));
    build_point(s, task, first_copy + i / tasks, points[i], parts + 2 * i);
  }
  for (int i = 0; i < count; i++) {
    const fuse_task *task = s->stage->tasks.at[i % tasks];
    if (parts[2 * i] && !is_narrow(s, task)) cuda_store_results(b, task, &points[i], parts + 2 * i);
  }
}

/* Totals */

static kir_value *identity_of(builder *s, const fuse_task *task) {
  const cuda_layout *l = &s->b->layout;
  kir *k = s->b->e.k;
  return kir_splat(
      k, fuse_element_identity(k, fuse_reduction_opcode(task->op), ir_dtype(task->out[0])),
      l->lanes_along * l->lanes_across);
}

static bool sums_in_f64(const builder *s, const fuse_task *task) {
  const cuda_layout *l = &s->b->layout;
  return task->kind == FUSE_REDUCE && ir_dtype(task->out[0]) == BASE_F32 &&
         fuse_reduction_opcode(task->op) == IR_ADD && l->span / l->team > MOST_NARROW_TERMS;
}

/* A thread that must keep the order has its line to itself, and starts from the initial value. */
static void begin_totals(builder *s, const fuse_task *task) {
  kir_value **totals = held_by(s, task);
  if (task->ordered) {
    fuse_reduction_start(&s->b->e, task->op, totals);
    return;
  }
  totals[0] = identity_of(s, task);
  if (sums_in_f64(s, task)) totals[1] = kir_convert(s->b->e.k, totals[0], KIR_F64);
}

/* Moves a trip's terms to the wide total. */
static void settle(builder *s, const fuse_task *task) {
  kir *k = s->b->e.k;
  kir_value **totals = held_by(s, task);
  totals[1] = kir_add(k, totals[1], kir_convert(k, totals[0], KIR_F64));
  totals[0] = identity_of(s, task);
}

static void fold_lanes(builder *s, const fuse_task *task) {
  kir *k = s->b->e.k;
  kir_value **totals = held_by(s, task);
  if (sums_in_f64(s, task)) totals[0] = kir_convert(k, totals[1], KIR_F32);
  if (s->b->layout.lanes_along == 1) return;
  kir_value *vector = totals[0];
  totals[0] = kir_extract(k, vector, 0);
  for (int lane = 1; lane < vector->lanes; lane++)
    cuda_join(s->b, task, totals, (kir_value *[]){kir_extract(k, vector, lane)});
}

static void end_totals(builder *s) {
  cuda_kernel_builder *b = s->b;
  BASE_LIST(cuda_fold) folds = {0};
  for (int i = 0; i < s->stage->tasks.len; i++) {
    const fuse_task *task = s->stage->tasks.at[i];
    if (is_narrow(s, task)) cuda_store_totals(b, task, held_by(s, task));
    if (task->kind != FUSE_REDUCE) continue;
    fold_lanes(s, task);
    BASE_PUSH(b->e.k->arena, &folds, (cuda_fold){task, .totals = held_by(s, task)});
  }
  cuda_fold_team(b, folds.len, folds.at);
  for (const cuda_fold *f = folds.at; f < folds.at + folds.len; f++) {
    kir_value *initial;
    if (!f->task->ordered && b->layout.chunks == 1) {
      fuse_reduction_start(&b->e, f->task->op, &initial);
      cuda_join(b, f->task, f->totals, &initial);
    }
    cuda_store_totals(b, f->task, f->totals);
  }
}

/* Visiting a line */

/* Trips of so many copies, from trip `first`, while the last copy lies in the chunk. Returns the
 * number of the trip that did not. */
static kir_value *build_trips(builder *s, kir_value *first, int copies, bool is_even) {
  cuda_kernel_builder *b = s->b;
  kir_indexer *x = &b->e.x;
  const cuda_layout *l = &b->layout;
  const int64_t step = (int64_t)l->team * copies;
  cuda_loop loop = {.carried = s->held, .carried_count = s->held_count};
  const kir_index *trip = cuda_open_loop(b, &loop, first, l->span / step + !is_even);
  const kir_index *start = kir_index_add(x, b->member, b->chunk, l->span);
  const kir_index *vector = kir_index_add(x, start, trip, step);
  kir_scope *steady = b->steady;
  if (!is_even) {
    b->steady = x->k->scope; /* a thread that makes no trip must make no load */
    kir_value *in_line = kir_index_below(x, vector, l->length / l->lanes_along - step + l->team);
    kir_value *in_chunk = l->chunks > 1 ? kir_index_below(x, trip, l->span / step) : in_line;
    cuda_leave_loop_unless(b, &loop, kir_binary(x->k, KIR_AND, in_line, in_chunk));
  }
  build_copies(s, vector, 0, copies);
  for (int i = 0; i < s->stage->tasks.len; i++)
    if (sums_in_f64(s, s->stage->tasks.at[i])) settle(s, s->stage->tasks.at[i]);
  cuda_close_loop(b, &loop, NULL);
  b->steady = steady;
  return loop.counter;
}

static void stream_line(builder *s) {
  kir *k = s->b->e.k;
  const cuda_layout *l = &s->b->layout;
  const bool is_even = l->length / l->lanes_along % l->span == 0;
  if (is_even && l->span == (int64_t)l->team * l->copies) {
    build_copies(s, kir_index_add(&s->b->e.x, s->b->member, s->b->chunk, l->span), 0, l->copies);
    return;
  }
  kir_value *trips = build_trips(s, NULL, l->copies, is_even);
  if (!is_even && l->copies > 1)
    build_trips(s, kir_mul(k, trips, kir_int(k, trips->type, l->copies)), 1, false);
}

static void write_out_line(builder *s) {
  kir_indexer *x = &s->b->e.x;
  const cuda_layout *l = &s->b->layout;
  const int64_t vectors = l->length / l->lanes_along, whole = vectors / l->team;
  if (is_narrow(s, s->stage->tasks.at[0])) {
    build_copies(s, kir_index_constant(x, 0), 0, 1);
    return;
  }
  if (whole) build_copies(s, s->b->member, 0, (int)whole);
  if (whole == l->copies) return;
  const kir_index *last = kir_index_affine(x, s->b->member, 1, whole * l->team);
  const guard in_line = open_guard(s, kir_index_below(x, last, vectors));
  build_copies(s, last, (int)whole, 1);
  close_guard(s, in_line);
}

void cuda_build_stages(cuda_kernel_builder *b) {
  const fuse_kernel *kernel = b->step->kernel;
  builder s = {b, kernel,
               .stride =
                   (int)base_max(base_max(b->layout.copies, 2), kernel->tasks.at[0]->out_count)};
  s.held_count = kernel->tasks.len * s.stride;
  s.held = BASE_NEW(b->e.k->arena, kir_value *, s.held_count);
  for (int i = 0; i < kernel->stages.len; i++) {
    s.stage = kernel->stages.at[i];
    for (int j = 0; j < s.stage->tasks.len; j++)
      if (s.stage->tasks.at[j]->kind == FUSE_REDUCE) begin_totals(&s, s.stage->tasks.at[j]);
    const guard has_line = open_guard(&s, b->has_line);
    (b->layout.style == CUDA_HELD ? write_out_line : stream_line)(&s);
    close_guard(&s, has_line);
    end_totals(&s);
  }
}
