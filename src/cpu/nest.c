/* Builds a stage's loop nest, as loops.c has chosen it.
 *
 * A loop's length is rarely a whole number of vectors, and masks are slow or missing on most CPUs.
 * So the body is built several times: once for each piece of a cut loop, for each copy in an
 * unrolled one, and for what is left over. That rest is a last vector that overlaps the one before,
 * if it does no harm to compute a point twice, and otherwise a narrower vector.
 *
 * A reduction keeps its totals in registers through the innermost loops that it reduces, and in
 * memory through any others. The sums of rows of 75, with two copies of four lanes:
 *
 *   for each row i:
 *     a = b = 0
 *     for j = 0, 8, ... 64:  a += x[i, j : j + 4];  b += x[i, j + 4 : j + 8]
 *     a += x[i, 72 : 75], widened with a zero
 *     s[i] = the sum of the lanes of a + b
 *
 * A level is a loop's depth in the nest. cpu_build_level calls itself, through build_loop, for each
 * level further in, and build_body stands at the last. */
#include "cpu/nest.h"

#include "cpu/sums.h"

fuse_point cpu_nest_point(cpu_nest_builder *n, const fuse_task *task, int copy) {
  const fuse_domain *domain = &task->domain;
  kir_indexer *x = &n->e->x;
  const kir_index *along[BASE_MAX_RANK], *band[BASE_MAX_RANK];
  int64_t bands[BASE_MAX_RANK];
  for (int axis = 0; axis < domain->sizes.len; axis++) {
    along[axis] = kir_index_constant(x, 0);
    bands[axis] = domain->sizes.at[axis] / n->nest->sizes.at[axis];
  }
  kir_index_unflatten(x, domain->sizes.len, bands, n->b->band, band);
  for (int i = 0; i < n->nest->loops.len; i++) {
    const cpu_loop *loop = &n->nest->loops.at[i];
    const kir_index *index = i == n->nest->vector_loop ? n->vector_at[copy] : n->at[i];
    if (n->rows && i == n->nest->vector_loop - 1) index = kir_index_affine(x, index, 1, copy);
    if (task->kind == FUSE_SCAN && cpu_nest_reduces(n, task, i) && fuse_scans_backwards(task->op))
      index = kir_index_affine(x, index, -1, loop->size - 1);
    kir_index_unflatten(x, loop->axis_count, n->nest->sizes.at + loop->first_axis, index,
                        along + loop->first_axis);
  }
  fuse_point point = fuse_origin(n->e);
  for (int axis = 0; axis < domain->sizes.len; axis++)
    point.at[domain->coordinates.at[axis]] =
        kir_index_add(x, along[axis], band[axis], n->nest->sizes.at[axis]);
  return point;
}

/* Memory that the kernel writes */

typedef struct {
  kir_value *array;
  const kir_index *position;
} target;

static target target_of(cpu_nest_builder *n, const ir_value *value, const fuse_point *point) {
  fuse_place place = cpu_kernel_place(n->b, value);
  const kir_index *position = fuse_position(n->e, value, point);
  return (target){place.address,
                  place.origin ? kir_index_add(&n->e->x, position, place.origin, -1) : position};
}

kir_value *cpu_nest_load(cpu_nest_builder *n, const ir_value *value, const fuse_point *point) {
  target from = target_of(n, value, point);
  return kir_index_load(&n->e->x, fuse_element_type(ir_dtype(value)), from.array, from.position,
                        NULL);
}

void cpu_nest_store(cpu_nest_builder *n, const fuse_task *task, const fuse_point *point,
                    kir_value *const *elements) {
  for (int i = 0; i < task->out_count; i++) {
    target to = target_of(n, task->out[i], point);
    if (!to.array) continue;
    if (base_is(ir_dtype(task->out[i]), BASE_KIND_COMPLEX))
      kir_index_store_parts(&n->e->x, to.array, to.position, elements[0], elements[1]);
    else
      kir_index_store(&n->e->x, to.array, to.position, elements[i]);
  }
}

/* The body */

/* Does all of a task at one point, but for storing a map's element, which it leaves in `parts`. */
static void build_point(cpu_nest_builder *n, int index, int copy, fuse_point *point,
                        kir_value **parts) {
  const fuse_task *task = n->stage->tasks.at[index];
  *point = cpu_nest_point(n, task, copy);
  switch (task->kind) {
  case FUSE_REDUCE: cpu_step_reduction(n, index, copy, point); return;
  case FUSE_SCATTER: cpu_scatter_point(n, task, point); return;
  case FUSE_SCAN: cpu_step_scan(n, index, copy, point); return;
  default: break;
  }
  for (int part = 0; part <= base_is(ir_dtype(task->out[0]), BASE_KIND_COMPLEX); part++) {
    point->part = part;
    parts[part] = task->kind == FUSE_MAP ? fuse_compute(n->e, task->out[0], point)
                                         : fuse_read(n->e, task->op->in[1], point);
  }
}

/* All maps read before any writes, since one may overwrite what another reads. */
static void build_body(cpu_nest_builder *n) {
  kir *k = n->e->k;
  int tasks = n->stage->tasks.len, count = tasks * n->copies;
  fuse_point *points = BASE_NEW(k->arena, fuse_point, count);
  kir_value **parts = BASE_NEW(k->arena, kir_value *, 2 * (size_t)count);
  kir_mark starts[CPU_MOST_UNROLL];
  for (int i = 0; i < count; i++) {
    if (i % tasks == 0) starts[i / tasks] = kir_here(k);
    build_point(n, i % tasks, i / tasks, &points[i], &parts[2 * i]);
  }
  if (n->copies > 1) kir_interleave(k, n->copies, starts);
  for (int index = 0; index < tasks; index++)
    for (int i = index; i < count && parts[2 * i]; i += tasks)
      cpu_nest_store(n, n->stage->tasks.at[index], &points[i], &parts[2 * i]);
}

/* Loops */

typedef struct {
  int64_t start, end;
} piece;

static cpu_counted_loop carrying_totals(const cpu_nest_builder *n) {
  return (cpu_counted_loop){.carried = n->totals, .carried_count = n->total_count};
}

static bool reads_alike(const cpu_nest_builder *n, int level) {
  for (int i = 0; i < n->stage->tasks.len; i++)
    if (n->stage->tasks.at[i]->tangled & cpu_loop_axes(&n->nest->loops.at[level])) return false;
  return true;
}

void cpu_build_inside(cpu_nest_builder *n, int level, const kir_index *start, int64_t width) {
  kir_indexer *x = &n->e->x;
  const kir_index *zero = kir_index_constant(x, 0);
  if (level == n->nest->vector_loop - 1 && level == cpu_block_loop(n->nest)) {
    n->at[level] = start, n->rows = (int)width;
    cpu_build_level(n, level + 1);
    n->at[level] = zero, n->rows = 0;
    return;
  }
  if (level != n->nest->vector_loop) {
    for (int trip = 0; trip < width; trip++) {
      n->at[level] =
          width == 1
              ? start
              : kir_index_add(x, start,
                              kir_index_in_block(x, trip, (int)width, reads_alike(n, level)), 1);
      cpu_build_level(n, level + 1);
    }
    n->at[level] = zero;
    return;
  }
  int lanes = n->nest->lanes;
  n->copies = n->rows ? n->rows : (int)base_ceil_div(width, lanes);
  for (int copy = 0; copy < n->copies; copy++) {
    const int first = n->rows ? 0 : copy * lanes;
    const kir_index *lane = kir_index_lane(x, (int)base_min(lanes, width - first));
    n->vector_at[copy] = kir_index_add(x, kir_index_affine(x, start, 1, first), lane, 1);
  }
  cpu_build_level(n, level + 1);
  n->copies = 1;
  n->vector_at[0] = zero;
}

/* `trips` times `width` elements from `first`, each time moved to lie within the piece. */
static void build_trips(cpu_nest_builder *n, int level, piece p, int64_t first, int64_t trips,
                        int64_t width) {
  kir_indexer *x = &n->e->x;
  cpu_counted_loop loop = carrying_totals(n);
  const cpu_loop *own = &n->nest->loops.at[level];
  if (n->b->length && !own->first_axis && !n->nest->row_axes)
    loop.needed = kir_sub(n->e->k, cpu_needed_steps(n->b, own->size), kir_i64(n->e->k, first));
  const kir_index *counter =
      cpu_loop_open(n->b, &loop, trips, width, level == n->nest->chunked_loop);
  const kir_index *start =
      kir_index_clamp(x, kir_index_affine(x, counter, 1, first), p.start, p.end - width);
  cpu_build_inside(n, level, start, width);
  for (int i = 0; i < n->stage->tasks.len; i++)
    cpu_settle_in_registers(n, i, level, counter, level == n->nest->vector_loop ? width : 1);
  cpu_loop_close(n->b, &loop);
}

/* Whether it does no harm to start a vector anywhere, and so to compute a point twice. */
static bool may_overlap(const cpu_nest_builder *n, int level) {
  const fuse_stage *stage = n->stage;
  for (int i = 0; i < stage->tasks.len; i++) {
    const fuse_task *task = stage->tasks.at[i];
    if ((task->kind != FUSE_MAP && task->kind != FUSE_UPDATE) || task->in_place ||
        task->phased & cpu_loop_axes(&n->nest->loops.at[level]))
      return false;
  }
  return true;
}

/* A small array is read soon after it is written, and a load must wait for the cache unless its
 * bytes all come from one store. Without a loop, what the rows share is also loaded only once. */
static bool is_short_and_fresh(const cpu_nest_builder *n, int64_t whole) {
  enum { MOST_POINTS = 256, MOST_COST = 100 };
  return whole == 1 && n->stage->cost <= MOST_COST &&
         ir_dims_product(&n->stage->tasks.at[0]->domain.sizes) <= MOST_POINTS;
}

/* Overlapping vectors at both ends, and between them a loop that needs no clamp. */
static void build_with_ends(cpu_nest_builder *n, int level, piece p, int64_t width) {
  const int64_t lanes = n->nest->lanes, first = base_round_up(p.start, lanes);
  const int64_t last_width = base_round_up((p.end - first) % width, lanes);
  if (first > p.start) build_trips(n, level, p, p.start, 1, lanes);
  build_trips(n, level, p, first, (p.end - first) / width, width);
  if (last_width) build_trips(n, level, p, p.end - last_width, 1, last_width);
}

static void build_piece(cpu_nest_builder *n, int level, piece p) {
  const bool is_vector = level == n->nest->vector_loop;
  int64_t width = is_vector                          ? n->nest->lanes * n->nest->unroll
                  : level == cpu_block_loop(n->nest) ? n->nest->block
                                                     : 1;
  int64_t whole = (p.end - p.start) / width, rest = (p.end - p.start) % width;
  if (whole && width > 1 && may_overlap(n, level) && !is_short_and_fresh(n, whole)) {
    /* In a long piece, an extra vector is worth it to keep the others within cache lines. */
    const bool is_long = whole >= 4 && is_vector;
    const int64_t first = is_long ? p.start - p.start % n->nest->lanes : p.start;
    if (is_long && level > 0 && level != n->nest->chunked_loop && n->stage->cost <= CPU_LIGHT_BODY)
      build_with_ends(n, level, p, width);
    else
      build_trips(n, level, p, first, base_ceil_div(p.end - first, width), width);
    return;
  }
  if (whole) build_trips(n, level, p, p.start, whole, width);
  const bool at_once = is_vector || level < n->nest->vector_loop;
  if (rest) build_trips(n, level, p, p.end - rest, at_once ? 1 : rest, at_once ? rest : 1);
}

/* One scalar loop over all the pieces, in which the tests are made at run time. */
static void build_short_pieces(cpu_nest_builder *n, int level, int count, const piece *pieces) {
  kir *k = n->e->k;
  int64_t total = 0;
  for (int i = 0; i < count; i++) total += pieces[i].end - pieces[i].start;
  cpu_counted_loop loop = carrying_totals(n);
  const kir_index *trip = cpu_loop_open(n->b, &loop, total, 1, level == n->nest->chunked_loop);
  kir_value *shift = NULL;
  for (int i = count - 1; i >= 0; total -= pieces[i].end - pieces[i].start, i--) {
    kir_value *own = kir_i64(k, pieces[i].end - total);
    shift = shift ? kir_select(k, kir_index_below(&n->e->x, trip, total), own, shift) : own;
  }
  kir_value *index = kir_add(k, kir_index_value(&n->e->x, trip, KIR_I64), shift);
  kir_atom atom = {index, pieces[0].start, .high = pieces[count - 1].end - 1};
  cpu_build_inside(n, level, kir_index_atom(&n->e->x, atom), 1);
  cpu_loop_close(n->b, &loop);
}

static void build_loop(cpu_nest_builder *n, int level) {
  enum { SMALL_BODY = 40 }; /* two copies of such a body cost less than a loop with tests */
  const cpu_loop *loop = &n->nest->loops.at[level];
  bool share_short =
      level == n->nest->vector_loop && n->stage->cost * loop->cuts.len > 2 * SMALL_BODY;
  BASE_LIST(piece) short_pieces = {0};
  for (int i = 0; i <= loop->cuts.len; i++) {
    piece p = {i ? loop->cuts.at[i - 1] : 0, i < loop->cuts.len ? loop->cuts.at[i] : loop->size};
    if (share_short && p.end - p.start <= CPU_SHORT_PIECE)
      BASE_PUSH(n->e->k->arena, &short_pieces, p);
    else
      build_piece(n, level, p);
  }
  if (short_pieces.len) build_short_pieces(n, level, short_pieces.len, short_pieces.at);
}

/* Levels */

void cpu_build_level(cpu_nest_builder *n, int level) {
  if (n->settling) {
    if (level == cpu_register_level(n->b->loops, n->settling->task))
      cpu_settle_point(n);
    else
      build_loop(n, level);
    return;
  }
  kir_value *guard = cpu_guard_window(n, level);
  cpu_begin_totals(n, level);
  if (level == n->nest->loops.len)
    build_body(n);
  else if (cpu_lists_updates(n, level))
    cpu_build_own_updates(n, level);
  else
    build_loop(n, level);
  cpu_end_totals(n, level);
  if (guard) kir_end_if(n->e->k, guard);
}

void cpu_build_nest(cpu_kernel_builder *b) {
  const fuse_stage *stage = b->stage;
  cpu_nest_builder n = {b, &b->e, stage, &b->loops->nests[stage->index], .copies = 1};
  n.vector_at[0] = kir_index_constant(&b->e.x, 0);
  for (int i = 0; i < n.nest->loops.len; i++) n.at[i] = n.vector_at[0];
  cpu_make_totals(&n);
  if (cpu_may_have_runs(n.nest))
    cpu_build_in_runs(&n);
  else
    cpu_build_level(&n, 0);
}
