/* Builds a product or a convolution whose factors pass through shared memory.
 *
 * As a plain reduction, a product loads two factors for each multiplication. But any product is a
 * batch of matrix products. An axis along which only one operand varies belongs to that operand's
 * *side*, and the two sides are the rows and the columns:
 *
 *   y[n, i, o] = sum of x[n, i + w, c] * k[w, c, o]     rows (n, i), columns (o), terms (w, c)
 *
 * A block takes a *tile* of up to 64 rows and columns, and each thread a *patch* of up to 4 by 4 of
 * that. In a *step*, the block loads 16 terms of each side into shared memory, and each thread then
 * makes 16 multiplications for every two loads from there. The next step's factors are on their way
 * meanwhile. If there are too few tiles to fill the card, the terms are cut into chunks, whose
 * totals a second pass adds up.
 *
 * The numbers here are reasoned from the size of an H100, and none has been timed. */
#include "cuda/compiler/tiles.h"

#include "cuda/compiler/kernel.h"
#include "cuda/library/library.h"
#include "cuda/ptx/thread.h"

enum {
  STEP = 16,
  SMALLEST_TILE = 8,
  LARGEST_TILE = 64,
  LARGEST_PATCH = 4, /* one load from shared memory, and its padding */
  FEW_STEPS = 4,     /* of a chunk, while the card is mostly idle; fewer would not repay a pass */
  MANY_STEPS = 32,   /* of a chunk otherwise */
  MOST_CHUNKS = 1024,
  SECTOR = 8, /* neighbouring f32 that memory moves as one */
};

enum { ROWS, COLUMNS };

/* Which products are tiled */

static bool is_on_side(const ir_op *op, int operand, int64_t coordinate) {
  return !fuse_factor_varies(op, !operand, coordinate);
}

static int64_t size_of_side(const ir_op *op, int operand) {
  int64_t size = 1;
  for (int axis = 0; axis < ir_rank(op->out[0]); axis++)
    if (is_on_side(op, operand, axis)) size *= ir_dim(op->out[0], axis);
  return size;
}

bool cuda_is_tiled(const ir_op *op) {
  if (op->code != IR_DOT_GENERAL && op->code != IR_CONVOLUTION) return false;
  const ir_dims summed = fuse_reduced_sizes(op);
  const int64_t terms = ir_dims_product(&summed);
  return terms > cuda_fuse_machine.unrolled_terms &&
         ir_count(op->out[0]) >= base_ceil_div(CUDA_SMALL_PRODUCT, terms) &&
         base_min(size_of_side(op, 0), size_of_side(op, 1)) >= SMALLEST_TILE &&
         ir_rank(op->out[0]) + summed.len <= BASE_MAX_RANK && ir_dtype(op->out[0]) != BASE_BOOL;
}

/* Every tile of the other side loads a factor again, so it gets only what costs no arithmetic. */
bool cuda_computes_factor(const ir_op *op, int operand) {
  const ir_op *maker = op->in[operand]->op;
  while (maker && (fuse_is_view(maker) || maker->code == IR_CONVERT)) maker = maker->in[0]->op;
  return !maker || !fuse_can_compute(&cuda_fuse_machine, maker);
}

/* Tiles */

typedef struct {
  int operand;
  ir_dims axes; /* of the domain; neighbours along the side differ in the last */
  int64_t size, tiles;
  int tile, patch;
  bool loads_along_terms; /* neighbouring threads do; or else along the side */
} side;

typedef struct {
  side sides[2];
  ir_dims batch, summed; /* axes, as a side's */
  int64_t terms, tiles;
  int threads;
} tiling;

/* The largest that adds no more than a quarter to the size. */
static int tile_for(int64_t size) {
  int tile = LARGEST_TILE;
  while (tile > 2 * SMALLEST_TILE && 4 * base_round_up(size, tile) > 5 * size) tile /= 2;
  return size > SMALLEST_TILE ? tile : SMALLEST_TILE;
}

/* The summed axis along which the operand is contiguous for a sector at least, or -1. */
static int dense_summed_axis(const fuse_task *task, const side *s) {
  uint64_t own = 0;
  for (int i = 0; i < s->axes.len; i++) own |= fuse_axis_bit((int)s->axes.at[i]);
  for (int i = 0; i < task->crossings.len; i++) {
    const fuse_crossing *access = &task->crossings.at[i];
    if (access->strided & own && task->domain.reduced & fuse_axis_bit(access->axis) &&
        task->domain.sizes.at[access->axis] >= SECTOR)
      return access->axis;
  }
  return -1;
}

static int threads_of(const side *sides) {
  return sides[ROWS].tile / sides[ROWS].patch * (sides[COLUMNS].tile / sides[COLUMNS].patch);
}

/* The result's last axis is among the columns if it can be, so that a patch's row is one store. */
static void sort_axes(tiling *t, const fuse_task *task) {
  const fuse_domain *domain = &task->domain;
  for (int64_t coordinate = 0; coordinate < ir_rank(task->out[0]); coordinate++) {
    const int axis = ir_dims_find(&domain->coordinates, coordinate);
    if (axis < 0) continue;
    if (is_on_side(task->op, t->sides[ROWS].operand, coordinate)) {
      const side rows = t->sides[ROWS];
      t->sides[ROWS] = t->sides[COLUMNS];
      t->sides[COLUMNS] = rows;
    }
    const bool is_column = is_on_side(task->op, t->sides[COLUMNS].operand, coordinate);
    ir_dims_push(is_column ? &t->sides[COLUMNS].axes : &t->batch, axis);
  }
}

static int64_t size_along(const fuse_task *task, const ir_dims *axes) {
  const ir_dims sizes = ir_dims_pick(&task->domain.sizes, axes);
  return ir_dims_product(&sizes);
}

static tiling tiling_of(const fuse_task *task) {
  tiling t = {.sides[COLUMNS].operand = 1};
  sort_axes(&t, task);
  t.tiles = size_along(task, &t.batch);
  int dense[2];
  for (int i = 0; i < 2; i++) {
    side *s = &t.sides[i];
    s->size = size_along(task, &s->axes);
    s->tile = tile_for(s->size);
    s->patch = (int)base_min(s->tile / LARGEST_PATCH, LARGEST_PATCH);
    t.tiles *= s->tiles = base_ceil_div(s->size, s->tile);
    dense[i] = dense_summed_axis(task, s);
  }
  if (threads_of(t.sides) < CUDA_WARP) t.sides[ROWS].patch /= 2;
  t.threads = threads_of(t.sides);
  const int larger = t.sides[COLUMNS].size > t.sides[ROWS].size;
  const int last = dense[larger] >= 0 ? dense[larger] : dense[!larger];
  for (int axis = 0; axis < task->domain.sizes.len; axis++)
    if (task->domain.reduced & fuse_axis_bit(axis) && axis != last) ir_dims_push(&t.summed, axis);
  if (last >= 0) ir_dims_push(&t.summed, last);
  for (int i = 0; i < 2; i++) t.sides[i].loads_along_terms = last >= 0 && dense[i] == last;
  t.terms = size_along(task, &t.summed);
  return t;
}

static int last_of(const ir_dims *axes) { return (int)axes->at[axes->len - 1]; }

void cuda_lay_out_tiles(cuda_layout *l, const fuse_task *task, const cuda_card *card) {
  const tiling t = tiling_of(task);
  const int64_t steps = base_ceil_div(t.terms, STEP), filling = card->threads / t.threads / t.tiles;
  const int64_t chunks =
      base_max(base_min(filling / 4, steps / FEW_STEPS), base_min(filling, steps / MANY_STEPS));
  l->style = CUDA_TILED;
  l->along = task->domain.reduced;
  l->fast_axis = last_of(&t.sides[COLUMNS].axes);
  l->lines = ir_count(task->out[0]);
  l->length = t.terms;
  l->span = STEP * base_ceil_div(steps, base_max(base_min(chunks, MOST_CHUNKS), 1));
  l->chunks = base_ceil_div(t.terms, l->span);
  l->threads = t.threads;
  l->blocks = t.tiles * l->chunks;
}

/* Code. Shared memory holds a step of each side, term after term. */

typedef struct {
  cuda_kernel_builder *b;
  const fuse_task *task;
  tiling t;
  kir_type type;
  fuse_point origin;                        /* in the block's matrices */
  const kir_index *corners[2], *patches[2]; /* of the tile along a side; of the patch in that */
  kir_value *shared[2];
} builder;

static int loads_of(const builder *p, int which) {
  return p->t.sides[which].tile * STEP / p->t.threads;
}

/* Where in the step a thread's factor lies: its place along the side, and its term. */
static const kir_index *place_of_load(builder *p, int which, int load, const kir_index **term) {
  const side *s = &p->t.sides[which];
  const int width = s->loads_along_terms ? STEP : s->tile, threads = p->t.threads;
  const int across = (int)base_min(width, threads);
  const kir_index *fast = kir_index_affine(&p->b->e.x, cuda_digit_of_thread(p->b, 1, across), 1,
                                           load * threads % width);
  const kir_index *slow = kir_index_affine(
      &p->b->e.x, cuda_digit_of_thread(p->b, across, threads / across), 1, load * threads / width);
  *term = s->loads_along_terms ? fast : slow;
  return s->loads_along_terms ? slow : fast;
}

static kir_value *shared_address(builder *p, int which, const kir_index *place,
                                 const kir_index *term) {
  kir_indexer *x = &p->b->e.x;
  const int64_t stride = p->t.sides[which].tile + LARGEST_PATCH; /* apart in the banks */
  return kir_index_address(x, p->shared[which], kir_index_add(x, place, term, stride),
                           kir_bytes(p->type));
}

/* A place or a term beyond the end stands for the last. */
static void load_step(builder *p, const kir_index *first_term, kir_value **factors) {
  cuda_kernel_builder *b = p->b;
  kir_indexer *x = &b->e.x;
  for (int which = 0; which < 2; which++) {
    const side *s = &p->t.sides[which];
    for (int load = 0; load < loads_of(p, which); load++) {
      const kir_index *term, *place = place_of_load(p, which, load, &term);
      place = kir_index_clamp(x, kir_index_add(x, p->corners[which], place, 1), 0, s->size - 1);
      term = kir_index_clamp(x, kir_index_add(x, first_term, term, 1), 0, p->t.terms - 1);
      fuse_point point = p->origin;
      cuda_spread(b, &p->task->domain, &s->axes, place, &point);
      cuda_spread(b, &p->task->domain, &p->t.summed, term, &point);
      *factors++ = fuse_read_factor(&b->e, p->task->op, s->operand, &point);
    }
  }
}

/* Both factors of a term beyond the end are zero, since the last may be infinite. */
static void share_step(builder *p, const kir_index *first_term, kir_value *const *factors) {
  kir *k = p->b->e.k;
  kir_indexer *x = &p->b->e.x;
  kir_value *zero;
  fuse_reduction_start(&p->b->e, p->task->op, &zero);
  for (int which = 0; which < 2; which++) {
    const base_dtype dtype = ir_dtype(p->task->op->in[p->t.sides[which].operand]);
    for (int load = 0; load < loads_of(p, which); load++) {
      const kir_index *term, *place = place_of_load(p, which, load, &term);
      kir_value *counts = kir_index_below(x, kir_index_add(x, first_term, term, 1), p->t.terms);
      kir_value *factor = fuse_element_convert(k, *factors++, dtype, ir_dtype(p->task->out[0]));
      kir_store(k, shared_address(p, which, place, term), kir_select(k, counts, factor, zero));
    }
  }
  cuda_barrier(k);
}

/* `totals` has a vector for each row of the patch. */
static void multiply_step(builder *p, kir_value **totals) {
  kir *k = p->b->e.k;
  for (int term = 0; term < base_min(STEP, p->t.terms); term++) {
    kir_value *factors[2];
    for (int which = 0; which < 2; which++)
      factors[which] = kir_load(
          k, p->type, p->t.sides[which].patch,
          shared_address(p, which, p->patches[which], kir_index_constant(&p->b->e.x, term)), NULL);
    for (int row = 0; row < p->t.sides[ROWS].patch; row++)
      totals[row] =
          kir_add_products(k, totals[row], kir_extract(k, factors[ROWS], row), factors[COLUMNS]);
  }
}

/* `held` has the totals, and then the factors of the next step. */
static void take_steps(builder *p, kir_value **held, int held_count) {
  cuda_kernel_builder *b = p->b;
  kir_indexer *x = &b->e.x;
  kir_value **factors = held + p->t.sides[ROWS].patch;
  const int64_t steps = b->layout.span / STEP;
  const kir_index *term = kir_index_affine(x, b->chunk, b->layout.span, 0);
  load_step(p, term, factors);
  cuda_loop loop = {.carried = held, .carried_count = held_count};
  if (steps > 1) term = kir_index_add(x, term, cuda_open_loop(b, &loop, NULL, steps), STEP);
  share_step(p, term, factors);
  if (steps > 1) load_step(p, kir_index_affine(x, term, 1, STEP), factors);
  multiply_step(p, held);
  if (steps == 1) return;
  cuda_barrier(x->k);
  cuda_close_loop(b, &loop, NULL);
}

/* In vectors that straddle no end of the last axis. */
static void store_patch(builder *p, kir_value *const *totals) {
  cuda_kernel_builder *b = p->b;
  kir_indexer *x = &b->e.x;
  const fuse_domain *domain = &p->task->domain;
  const side *sides = p->t.sides;
  const int lanes = (int)base_gcd(domain->sizes.at[b->layout.fast_axis], sides[COLUMNS].patch);
  for (int first = 0; first < sides[ROWS].patch * sides[COLUMNS].patch; first += lanes) {
    const int within[] = {first / sides[COLUMNS].patch, first % sides[COLUMNS].patch};
    const kir_index *places[2];
    kir_value *exists = kir_int(x->k, KIR_BOOL, true);
    for (int i = 0; i < 2; i++) {
      places[i] =
          kir_index_affine(x, kir_index_add(x, p->corners[i], p->patches[i], 1), 1, within[i]);
      exists = kir_binary(x->k, KIR_AND, exists, kir_index_below(x, places[i], sides[i].size));
    }
    kir_value *branch = kir_if(x->k, exists, KIR_EITHER);
    places[COLUMNS] = kir_index_add(x, places[COLUMNS], kir_index_lane(x, lanes), 1);
    fuse_point point = p->origin;
    for (int i = 0; i < 2; i++)
      cuda_spread(b, domain, &sides[i].axes, kir_index_assume(x, places[i], 0, sides[i].size - 1),
                  &point);
    kir_value *part = kir_pick_lanes(x->k, totals[within[ROWS]], lanes, within[COLUMNS], 1);
    cuda_store_totals_at(b, p->task, &point, &part);
    kir_end_if(x->k, branch);
  }
}

void cuda_build_tiles(cuda_kernel_builder *b, const kir_index *block) {
  kir *k = b->e.k;
  kir_indexer *x = &b->e.x;
  const fuse_task *task = b->step->kernel->tasks.at[0];
  builder p = {b, task, tiling_of(task), fuse_element_type(ir_dtype(task->out[0])),
               .origin = fuse_origin(&b->e)};
  for (int which = COLUMNS, apart = 1; which >= ROWS; which--) {
    const side *s = &p.t.sides[which];
    block = kir_index_divide(x, block, s->tiles, &p.corners[which]);
    p.corners[which] = kir_index_affine(x, p.corners[which], s->tile, 0);
    p.patches[which] =
        kir_index_affine(x, cuda_digit_of_thread(b, apart, s->tile / s->patch), s->patch, 0);
    apart = s->tile / s->patch;
    p.shared[which] = kir_stack(k, STEP * (s->tile + LARGEST_PATCH) * kir_bytes(p.type));
  }
  b->chunk = kir_index_divide(x, block, size_along(task, &p.t.batch), &block);
  cuda_spread(b, &task->domain, &p.t.batch, block, &p.origin);

  const int held_count = p.t.sides[ROWS].patch + loads_of(&p, ROWS) + loads_of(&p, COLUMNS);
  kir_value **held = BASE_NEW(k->arena, kir_value *, held_count), *zero;
  fuse_reduction_start(&b->e, task->op, &zero);
  for (int row = 0; row < p.t.sides[ROWS].patch; row++)
    held[row] = kir_splat(k, zero, p.t.sides[COLUMNS].patch);
  take_steps(&p, held, held_count);
  store_patch(&p, held);
}
