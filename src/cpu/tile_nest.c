/* Builds the loops of a tiled product, as tiles.c has chosen them. tiles.h shows the loops.
 *
 * The factors are read like any other elements, so what makes them is fused into the product. For
 * x times weights q * s, where s has one scale for 32 weights, a trip of a tile of 2 x 1 is:
 *
 *   scale = s[n, trip]
 *   four times:  w = convert(q[n, 8 lanes]) * scale;  a += x[0, 8 lanes] * w;  b += x[1, ...] * w
 *
 * The last tile of an extent is moved back to lie within it, so all tiles have the same code. Where
 * two overlap, both write the same bits. Between passes a tile's sums wait in the scratch. */
#include "cpu/kernel.h"
#include "cpu/tiles.h"

#include <string.h>

typedef struct {
  cpu_kernel_builder *b;
  kir *k;
  kir_indexer *x;
  const cpu_tiles *t;
  const ir_op *op;
  fuse_point point;               /* has the outer and summed coordinates that the loops reached */
  const kir_index *pass, *part;   /* its number, and that along the axis that is cut */
  const kir_index *row, *column;  /* where the tile starts */
  const kir_index *slot;          /* the tile's number in its block */
  kir_value *waiting, *staged;    /* in the scratch */
  kir_value *sums[CPU_MOST_SUMS]; /* by row, then across; NULL while staging */
  int sum_count;
} tiler;

static const kir_index *number(tiler *n, int64_t value) { return kir_index_constant(n->x, value); }

static const kir_index *with_lanes(tiler *n, const kir_index *first, int64_t lanes) {
  return kir_index_add(n->x, first, kir_index_lane(n->x, (int)lanes), 1);
}

static void place(tiler *n, fuse_point *point, const cpu_extent *extent, const kir_index *index) {
  const kir_index *at[BASE_MAX_RANK];
  kir_index_unflatten(n->x, extent->sizes.len, extent->sizes.at, index, at);
  for (int i = 0; i < extent->sizes.len; i++) point->at[extent->coordinates.at[i]] = at[i];
}

/* The point of `lanes` columns from `column`, in a row of the tile. */
static fuse_point point_in_tile(tiler *n, int row, int64_t column, int lanes) {
  fuse_point point = n->point;
  place(n, &point, &n->t->rows, kir_index_affine(n->x, n->row, 1, row));
  column = base_min(column, n->t->columns.tile - lanes);
  place(n, &point, &n->t->columns,
        with_lanes(n, kir_index_affine(n->x, n->column, 1, column), lanes));
  return point;
}

/* Factors */

/* One multiplication of vectors for each sum of the tile. */
typedef struct {
  const kir_index *first; /* term along the last summed axis */
  int count;              /* of terms; fewer than usual at the end of that axis */
  const kir_index *stage; /* its number among the staged steps, or NULL */
} step;

static kir_value *read_terms(tiler *n, int side, fuse_point point, const kir_index *terms) {
  const ir_dims *summed = &n->t->summed.coordinates;
  point.at[summed->at[summed->len - 1]] = terms;
  return fuse_read_factor(&n->b->e, n->op, side, &point);
}

/* Lane i of x, repeated with a period, and zero from `count` on within each period. */
static kir_value *spread(kir *k, kir_value *x, int count, int period, int lanes) {
  if (count == lanes) return kir_splat(k, x, lanes);
  int8_t picks[KIR_MAX_LANES];
  int width = (int)base_max(count, 2);
  for (int i = 0; i < lanes; i++) picks[i] = (int8_t)(i % period < count ? i % period : width);
  return kir_shuffle(k, kir_splat(k, x, width), kir_splat(k, kir_zero(k, x->type), width), lanes,
                     picks);
}

/* The lanes of `count` vectors, which are `apart` in the list, in turn. */
static kir_value *interleave(kir *k, kir_value *const *vectors, int count, int apart) {
  if (count == 1) return vectors[0];
  kir_value *even = interleave(k, vectors, count / 2, 2 * apart);
  kir_value *odd = interleave(k, vectors + apart, count / 2, 2 * apart);
  int8_t picks[KIR_MAX_LANES];
  for (int i = 0; i < 2 * even->lanes; i++) picks[i] = (int8_t)(i / 2 + i % 2 * even->lanes);
  return kir_shuffle(k, even, odd, 2 * even->lanes, picks);
}

static kir_value *compute_factor(tiler *n, int side, int row, int across, step s) {
  const cpu_tiles *t = n->t;
  int width = t->lanes * t->group, columns = t->sums_lanes ? 1 : t->lanes;
  fuse_point point = point_in_tile(n, row, across * columns, columns);
  if (t->sums_lanes || (t->group > 1 && side != t->column_side)) {
    kir_value *terms = read_terms(n, side, point_in_tile(n, row, across * columns, 1),
                                  with_lanes(n, s.first, s.count));
    return spread(n->k, terms, s.count, t->sums_lanes ? width : t->group, width);
  }
  kir_value *terms[KIR_MOST_GROUP];
  for (int i = 0; i < t->group; i++) {
    terms[i] = i < s.count ? read_terms(n, side, point, kir_index_affine(n->x, s.first, 1, i))
                           : kir_zero(n->k, terms[0]->type);
    terms[i] = kir_splat(n->k, terms[i], t->lanes);
  }
  return interleave(n->k, terms, t->group, 1);
}

static const kir_index *staged_position(tiler *n, int across, step s) {
  int width = n->t->lanes * n->t->group;
  return with_lanes(n, kir_index_affine(n->x, s.stage, n->t->across * width, across * width),
                    width);
}

static kir_value *factor_at(tiler *n, int side, int row, int across, step s, kir_value **staged) {
  if (!s.stage || side != n->t->column_side) return compute_factor(n, side, row, across, s);
  if (!staged[across])
    staged[across] = kir_index_load(n->x, fuse_element_type(ir_dtype(n->op->in[side])), n->staged,
                                    staged_position(n, across, s), NULL);
  return staged[across];
}

/* The factors of the tile's shorter side are made first and stay in registers, while the others
 * pass by. */
static void multiply_step(tiler *n, step s) {
  const cpu_tiles *t = n->t;
  bool holds_rows = t->rows.tile < t->across;
  int held = holds_rows ? (int)t->rows.tile : t->across;
  kir_value *staged[CPU_MOST_SUMS] = {0};
  if (t->is_crowded) n->b->e.known = (base_map){.arena = n->k->arena};
  for (int i = 0; i < held; i++)
    factor_at(n, t->column_side ^ holds_rows, holds_rows ? i : 0, holds_rows ? 0 : i, s, staged);
  for (int i = 0; i < n->sum_count; i++) {
    int row = holds_rows ? i % held : i / held, across = holds_rows ? i / held : i % held;
    int first = ir_dtype(n->op->in[1]) == BASE_U8;
    if (i % held == 0) kir_fence(n->k);
    kir_value *x = factor_at(n, first, row, across, s, staged),
              **sum = &n->sums[row * t->across + across];
    *sum = kir_add_products(n->k, *sum, x, factor_at(n, !first, row, across, s, staged));
  }
  kir_fence(n->k);
}

static void take_step(tiler *n, step s) {
  if (n->sums[0]) multiply_step(n, s);
  for (int across = 0; !n->sums[0] && across < n->t->across; across++)
    kir_index_store(n->x, n->staged, staged_position(n, across, s),
                    compute_factor(n, n->t->column_side, 0, across, s));
}

/* The summed loops */

/* A loop over `count` things from `first`, which ends early at `total`. */
static const kir_index *open_part(tiler *n, cpu_counted_loop *loop, const kir_index *first,
                                  int64_t count, int64_t total, const kir_index **counter) {
  *counter = cpu_loop_open(n->b, loop, count, 1, false);
  if (loop->counter && total % count) {
    kir_value *left = kir_index_value(n->x, kir_index_affine(n->x, first, -1, total), KIR_I64);
    loop->end = kir_binary(n->k, KIR_MIN, left, loop->end);
  }
  return kir_index_assume(n->x, kir_index_add(n->x, first, *counter, 1), 0, total - 1);
}

/* The terms that fill no trip. They are never staged. */
static void add_last_terms(tiler *n, int axis) {
  const cpu_tiles *t = n->t;
  int64_t size = t->summed.sizes.at[axis], first = size - size % t->summed.tile;
  if (first == size || !n->sums[0]) return;
  kir_value *before[CPU_MOST_SUMS];
  memcpy(before, n->sums, sizeof before);
  kir_value *branch = NULL;
  if (axis == t->cut && cpu_cut_count(t) > 1)
    branch = kir_if(n->k, kir_not(n->k, kir_index_below(n->x, n->part, cpu_cut_count(t) - 1)),
                    KIR_EITHER);
  for (; first < size; first += cpu_terms_in_step(t))
    multiply_step(
        n, (step){number(n, first), (int)base_min(size - first, cpu_terms_in_step(t)), NULL});
  if (branch) kir_end_if(n->k, branch);
  for (int i = 0; branch && i < n->sum_count; i++)
    n->sums[i] = kir_merge(n->k, n->sums[i], before[i]);
}

/* `visits` counts the trips of the loops outside, within the pass. */
static void sum_along(tiler *n, int axis, const kir_index *visits) {
  const cpu_tiles *t = n->t;
  int64_t total = cpu_summed_trips(t, axis), trips = axis > t->cut ? total : t->summed.block;
  bool is_last = axis == t->summed.sizes.len - 1;
  if (total) {
    cpu_counted_loop loop = {.carried = n->sums, .carried_count = n->sum_count};
    const kir_index *counter,
        *first = kir_index_affine(n->x, n->part, axis > t->cut ? 0 : trips, 0);
    const kir_index *trip = open_part(n, &loop, first, trips, total, &counter);
    visits = kir_index_add(n->x, counter, visits, trips);
    n->point.at[t->summed.coordinates.at[axis]] = trip;
    if (!is_last) sum_along(n, axis + 1, visits);
    for (int64_t i = 0, steps = t->summed.tile / cpu_terms_in_step(t); is_last && i < steps; i++)
      take_step(n, (step){kir_index_affine(n->x, trip, t->summed.tile, i * cpu_terms_in_step(t)),
                          cpu_terms_in_step(t),
                          t->is_staged ? kir_index_affine(n->x, visits, steps, i) : NULL});
    cpu_loop_close(n->b, &loop);
  }
  if (is_last) add_last_terms(n, axis);
}

/* The end of a tile */

/* A vector of the totals of the lanes of up to 16 bytes' worth of vectors. Shuffles within 16 bytes
 * are the cheap ones, so neighbours are added first, and the halves last. */
static kir_value *add_lanes(kir *k, kir_value *const *vectors, int count) {
  int lanes = vectors[0]->lanes, span = (int)base_min(16 / kir_bytes(vectors[0]->type), lanes);
  int8_t even[KIR_MAX_LANES], odd[KIR_MAX_LANES], in_order[KIR_MAX_LANES];
  kir_value *all[4];
  for (int i = 0; i < span; i++) all[i] = vectors[base_min(i, count - 1)];
  for (int i = 0; i < lanes; i++) {
    even[i] = (int8_t)(i / span * span + 2 * i % span + (2 * (i % span) >= span) * lanes);
    odd[i] = (int8_t)(even[i] + 1);
    in_order[i] = (int8_t)i;
  }
  for (int left = span / 2; left; left /= 2)
    for (int i = 0; i < left; i++)
      all[i] = kir_add(k, kir_shuffle(k, all[2 * i], all[2 * i + 1], lanes, even),
                       kir_shuffle(k, all[2 * i], all[2 * i + 1], lanes, odd));
  kir_value *total = all[0];
  for (int half = lanes / 2; half >= span; half /= 2)
    total = kir_add(k, kir_shuffle(k, total, total, half, in_order),
                    kir_shuffle(k, total, total, half, in_order + half));
  return total;
}

static kir_value *first_lanes(kir *k, kir_value *x, int lanes) {
  static const int8_t in_order[] = {0, 1, 2, 3};
  return x->lanes == lanes ? x : kir_shuffle(k, x, x, lanes, in_order);
}

/* The passes are added one by one, so many of them are added in f64. */
static kir_type waiting_type(const cpu_tiles *t, const ir_op *op) {
  kir_type type = fuse_element_type(ir_dtype(op->out[0]));
  return type == KIR_F32 && cpu_pass_count(t) > CPU_MOST_PASSES ? KIR_F64 : type;
}

/* Some neighbouring results of a tile, which are stored as one vector. */
typedef struct {
  int row, column, lanes;
} piece;

/* A tile of one column has its pieces down the rows. */
static bool has_upright_pieces(const cpu_tiles *t) { return t->sums_lanes && t->across == 1; }

static int cut_pieces(const cpu_tiles *t, int width, piece *pieces) {
  int count = 0, rows = (int)t->rows.tile;
  bool is_upright = has_upright_pieces(t);
  for (int row = 0; row < rows; row += is_upright ? width : 1)
    for (int column = 0; column < t->columns.tile; column += width) {
      int left = is_upright ? rows - row : t->sums_lanes ? t->across - column : width;
      pieces[count++] = (piece){row, column, (int)base_min(width, left)};
    }
  return count;
}

static void finish_tile(tiler *n) {
  const cpu_tiles *t = n->t;
  kir *k = n->k;
  int width = t->sums_lanes ? (int)base_min(16 / kir_bytes(n->sums[0]->type), t->lanes) : t->lanes;
  piece pieces[CPU_MOST_SUMS];
  int count = cut_pieces(t, width, pieces);
  kir_value *totals[CPU_MOST_SUMS];
  const kir_index *waits_at[CPU_MOST_SUMS];
  for (int i = 0; i < count; i++) {
    piece p = pieces[i];
    totals[i] =
        t->sums_lanes ? add_lanes(k, &n->sums[p.row * t->across + p.column], p.lanes) : n->sums[i];
    waits_at[i] = with_lanes(n, kir_index_affine(n->x, n->slot, count * width, i * width), width);
  }
  kir_value *branch = NULL;
  if (cpu_pass_count(t) > 1) {
    kir_value *is_first = kir_index_below(n->x, n->pass, 1), *joined[CPU_MOST_SUMS];
    for (int i = 0; i < count; i++) totals[i] = kir_convert(k, totals[i], waiting_type(t, n->op));
    branch = kir_if(k, kir_not(k, is_first), KIR_EITHER);
    for (int i = 0; i < count; i++)
      joined[i] = kir_add(k, totals[i],
                          kir_index_load(n->x, totals[i]->type, n->waiting, waits_at[i], NULL));
    kir_end_if(k, branch);
    for (int i = 0; i < count; i++) totals[i] = kir_merge(k, joined[i], totals[i]);
    branch = kir_if(k, kir_index_below(n->x, n->pass, cpu_pass_count(t) - 1), KIR_EITHER);
    for (int i = 0; i < count; i++) kir_index_store(n->x, n->waiting, waits_at[i], totals[i]);
    kir_else(k, branch);
  }
  const ir_value *result = n->op->out[0];
  fuse_place to = cpu_kernel_place(n->b, result);
  for (int i = 0; i < count; i++) {
    int row = pieces[i].row, lanes = pieces[i].lanes;
    fuse_point point = point_in_tile(n, row, pieces[i].column, has_upright_pieces(t) ? 1 : lanes);
    if (has_upright_pieces(t))
      place(n, &point, &t->rows, with_lanes(n, kir_index_affine(n->x, n->row, 1, row), lanes));
    const kir_index *position = fuse_position(&n->b->e, result, &point);
    if (to.origin) position = kir_index_add(n->x, position, to.origin, -1);
    kir_index_store(n->x, to.address, position,
                    first_lanes(k, kir_convert(k, totals[i], n->sums[0]->type), lanes));
  }
  if (branch) kir_end_if(k, branch);
}

/* Blocks */

/* Opens the loop over the extent's tiles in a block, and returns where the tile starts. A start is
 * kept a known multiple, if it is one, so that a vector is known not to straddle two scales. */
static const kir_index *open_tiles(tiler *n, cpu_counted_loop *loop, const cpu_extent *extent,
                                   const kir_index *block, const kir_index **counter) {
  const kir_index *tile = open_part(n, loop, kir_index_affine(n->x, block, extent->block, 0),
                                    extent->block, cpu_tile_count(extent), counter);
  int64_t unit = base_gcd(extent->tile, extent->count);
  const kir_index *start =
      kir_index_clamp(n->x, kir_index_affine(n->x, tile, extent->tile / unit, 0), 0,
                      (extent->count - extent->tile) / unit);
  return kir_index_affine(n->x, start, unit, 0);
}

static void build_block(tiler *n, const kir_index *row_block, const kir_index *column_block) {
  const cpu_tiles *t = n->t;
  cpu_counted_loop passes = {0}, columns = {0}, rows = {0};
  const kir_index *across, *down;
  n->pass = cpu_loop_open(n->b, &passes, cpu_pass_count(t), 1, false);
  cpu_extent before_cut = t->summed;
  before_cut.sizes.len = t->cut;
  place(n, &n->point, &before_cut, kir_index_divide(n->x, n->pass, cpu_cut_count(t), &n->part));
  n->column = open_tiles(n, &columns, &t->columns, column_block, &across);
  n->row = number(n, 0);
  if (t->is_staged) sum_along(n, t->cut, number(n, 0));
  n->row = open_tiles(n, &rows, &t->rows, row_block, &down);
  n->slot = kir_index_add(n->x, down, across, t->rows.block);
  kir_value *zero = kir_zero(n->k, fuse_element_type(ir_dtype(n->op->out[0])));
  for (int i = 0; i < n->sum_count; i++) n->sums[i] = kir_splat(n->k, zero, t->lanes);
  sum_along(n, t->cut, number(n, 0));
  finish_tile(n);
  cpu_loop_close(n->b, &rows);
  cpu_loop_close(n->b, &columns);
  cpu_loop_close(n->b, &passes);
}

static int64_t waiting_bytes(const cpu_tiles *t, const ir_op *op) {
  int64_t sums = t->rows.block * t->rows.tile * t->columns.block * t->across * t->lanes;
  return cpu_pass_count(t) > 1 ? base_round_up(sums * kir_bytes(waiting_type(t, op)), BASE_ALIGN)
                               : 0;
}

int64_t cpu_tiles_scratch(const fuse_task *task, const cpu_tiles *t) {
  int64_t steps = t->summed.block * t->summed.tile / cpu_terms_in_step(t);
  for (int axis = t->cut + 1; axis < t->summed.sizes.len; axis++)
    steps *= cpu_summed_trips(t, axis);
  int64_t staged = steps * t->across * t->lanes * base_dtype_bytes(ir_dtype(task->out[0]));
  return waiting_bytes(t, task->op) + (t->is_staged ? staged : 0);
}

void cpu_build_tiles(cpu_kernel_builder *b, kir_value *scratch) {
  const fuse_task *task = b->stage->tasks.at[0];
  const cpu_nest *nest = cpu_nest_of(b->loops, task);
  const cpu_tiles *t = nest->tiles;
  tiler n = {b, b->e.k, &b->e.x, t, task->op, fuse_origin(&b->e), .waiting = scratch};
  n.staged = kir_beyond(n.k, scratch, waiting_bytes(t, task->op));
  n.sum_count = (int)t->rows.tile * t->across;
  cpu_counted_loop blocks = {0};
  const kir_index *block = cpu_loop_open(b, &blocks, cpu_all_blocks(t), 1, !nest->row_axes), *at[3];
  int64_t counts[] = {t->outer.count, cpu_block_count(&t->rows), cpu_block_count(&t->columns)};
  kir_index_unflatten(n.x, 3, counts, block, at);
  place(&n, &n.point, &t->outer, at[0]);
  const kir_index *corner[BASE_MAX_RANK];
  kir_index_unflatten(n.x, nest->row_axes, task->domain.sizes.at,
                      kir_index_affine(n.x, b->band, b->step->kernel->rows / b->loops->bands, 0),
                      corner);
  for (int axis = 0; axis < nest->row_axes; axis++) {
    const kir_index **index = &n.point.at[task->domain.coordinates.at[axis]];
    *index = kir_index_assume(n.x, kir_index_add(n.x, *index, corner[axis], 1), 0,
                              task->domain.sizes.at[axis] - 1);
  }
  build_block(&n, at[1], at[2]);
  cpu_loop_close(b, &blocks);
}
