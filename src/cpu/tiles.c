/* Chooses the tiles and blocks of a tiled product (tiles.h).
 *
 * Each axis is tried for the vectors, with each shape of tile that fits the registers, and the one
 * with the fewest estimated cycles wins. For 8 rows of f32 times the transpose of 576 x 576 in
 * int8, on AVX2:
 *
 *   tiles of 4 x 3, 8 lanes summed
 *
 * A step converts three vectors of weights, loads four of the rows, and makes twelve fused
 * multiply-adds. The tiles and the passes depend on the shapes and the processor, and not on the
 * threads, so neither do the bits of the result. */
#include "cpu/tiles.h"

#include "cpu/library/tiled.h"
#include "fuse/eval.h"

#include <math.h>

enum {
  NEAR_BYTES = 18 * 1024,    /* read again and again from a first-level cache of 32 KiB */
  FAR_BYTES = 192 * 1024,    /* the same, from a second-level cache of 512 KiB */
  LONGEST_CHAIN = 256,       /* terms that are added one by one; the routine's chains have 512 */
  LONGEST_VECTOR_CHAIN = 64, /* the same for a matrix times a vector, as in any sum */
  STREAMS = 8,               /* far-apart rows read at once; more may crowd one set of the cache */
  ENOUGH_BLOCKS = 64,        /* for the threads to finish together */
  FEW_BLOCKS = 8,
};

typedef struct {
  const fuse_task *task;
  const ir_op *op;
  const cpu_machine *machine;
  fuse_domain domain; /* of one band */
  int row_axes;
  int larger;        /* operand */
  cpu_factor source; /* of that */
} product;

static void extend(cpu_extent *extent, const fuse_domain *domain, int axis) {
  ir_dims_push(&extent->coordinates, domain->coordinates.at[axis]);
  ir_dims_push(&extent->sizes, domain->sizes.at[axis]);
  extent->count *= domain->sizes.at[axis];
}

static bool varies_with(const product *p, int side, const cpu_extent *extent) {
  for (int i = 0; i < extent->coordinates.len; i++)
    if (fuse_factor_varies(p->op, side, extent->coordinates.at[i])) return true;
  return false;
}

/* The kept axes along which only this operand varies. */
static uint64_t own_axes(const product *p, int side) {
  const fuse_domain *domain = &p->domain;
  uint64_t own = 0;
  for (int axis = 0; axis < domain->sizes.len; axis++)
    if (!fuse_factor_varies(p->op, !side, domain->coordinates.at[axis])) own |= fuse_axis_bit(axis);
  return own & ~domain->reduced & ~fuse_axes_below(p->row_axes);
}

/* Gives each axis its extent, for vectors along one of them. */
static cpu_tiles assign_axes(const product *p, int vector) {
  const fuse_domain *domain = &p->domain;
  const cpu_extent single = {.count = 1, 1, 1};
  cpu_tiles t = {single, single, single, single, .sums_lanes = domain->reduced >> vector & 1};
  uint64_t columns = fuse_axis_bit(vector);
  t.column_side = t.sums_lanes ? p->larger : !(own_axes(p, 0) & columns);
  if (t.sums_lanes) columns = own_axes(p, t.column_side);
  for (int axis = vector - 1; !t.sums_lanes && axis >= 0; axis--) {
    if (p->task->unmergeable >> axis & 1 || !(own_axes(p, t.column_side) >> axis & 1)) break;
    columns |= fuse_axis_bit(axis);
  }
  uint64_t rows = own_axes(p, !t.column_side);
  if (!rows) rows = own_axes(p, t.column_side) & ~columns;
  for (int axis = 0; axis < domain->sizes.len; axis++) {
    if (t.sums_lanes && axis == vector) continue;
    extend(domain->reduced >> axis & 1 ? &t.summed
           : columns >> axis & 1       ? &t.columns
           : rows >> axis & 1          ? &t.rows
                                       : &t.outer,
           domain, axis);
  }
  if (t.sums_lanes) extend(&t.summed, domain, vector);
  return t;
}

static int64_t last_summed(const cpu_tiles *t) {
  return t->summed.sizes.at[t->summed.sizes.len - 1];
}

/* Staging pays if it spares several tiles the same arithmetic, or the same walk across rows. */
static bool should_stage(const product *p, const cpu_tiles *t) {
  bool is_computed = t->column_side == p->larger && p->source.is_narrow;
  bool is_far = !t->sums_lanes && (t->group > 1 || t->columns.count > 4 * t->columns.tile);
  return cpu_tile_count(&t->rows) > 4 && !varies_with(p, t->column_side, &t->rows) &&
         (is_computed || is_far);
}

/* A core makes two loads and two multiply-adds in a cycle, and has room for one more instruction.
 * A multiply-add takes four cycles. Rows that repay staging do not stay in the first-level cache,
 * and on Zen 3 a vector from the second took 1.7 cycles. Of two tiles that tie, the one with fewer
 * loads wins. Pairs of integers need a multiplication and an addition, which leaves no such room.
 */
static double estimate(const product *p, const cpu_tiles *t, int vector) {
  enum { PLAIN_COST = 4, TILE_CYCLES = 16 }; /* two loads, a multiply-add and a store */
  double sums = (double)t->rows.tile * t->across, loads = 0, others = 0, staging = 0, far = 0;
  for (int side = 0; side < 2; side++) {
    double factors = (varies_with(p, side, &t->rows) ? (double)t->rows.tile : 1) *
                     (varies_with(p, side, &t->columns) ? t->across : 1);
    loads += factors;
    double work = side == p->larger ? factors * (p->task->cost - PLAIN_COST) : 0;
    if (side != t->column_side) far += factors;
    if (side != t->column_side || !t->is_staged)
      others += work;
    else
      staging = (work / 3 + 2 * factors) / (double)cpu_tile_count(&t->rows);
  }
  double scattered = p->task->scattered[vector] * t->lanes * t->across;
  far *= t->sums_lanes && t->is_staged ? 1.7 : 0;
  double step = fmax(fmax(fmax(4, far), sums / 2),
                     fmax(loads / 2, t->group == 2 ? (sums + others) / 2 : (sums + others) / 3)) +
                (loads + far) / 16 + staging + scattered;
  int64_t steps =
      t->summed.count / last_summed(t) * base_ceil_div(last_summed(t), cpu_terms_in_step(t));
  int64_t last_kept = ir_rank(p->op->out[0]) - 1;
  while (last_kept > 0 && ir_dim(p->op->out[0], (int)last_kept) == 1) last_kept--;
  bool stores_vectors = p->task->domain.coordinates.at[vector] == last_kept;
  double finish = sums * (t->sums_lanes ? 2 : stores_vectors ? 1 : t->lanes) + TILE_CYCLES;
  return (double)(t->outer.count * cpu_tile_count(&t->rows) * cpu_tile_count(&t->columns)) *
         ((double)steps * step + finish);
}

static void try_vectors(const product *p, int vector, cpu_tiles *best) {
  cpu_tiles t = assign_axes(p, vector);
  int bytes = base_dtype_bytes(ir_dtype(p->op->out[0]));
  int64_t size = t.sums_lanes ? last_summed(&t) : t.columns.count;
  t.group = bytes / base_dtype_bytes(ir_dtype(p->op->in[0]));
  t.lanes = rt_vector_bytes(p->machine->isa) / bytes;
  while (t.group == 1 && t.lanes > size) t.lanes /= 2;
  /* A group of terms fills each lane, so the other operand must be the same in all of them. */
  if (!t.sums_lanes && t.group > 1 &&
      (t.lanes > size || varies_with(p, !t.column_side, &t.columns)))
    return;
  int spare = rt_vector_registers(p->machine->isa) - 1 - (t.group == 2);
  int64_t widest = t.sums_lanes ? t.columns.count : base_ceil_div(size, t.lanes);
  for (t.across = 1; t.across <= base_min(widest, 8); t.across++) {
    t.columns.tile = base_min(t.across * (t.sums_lanes ? 1 : t.lanes), t.columns.count);
    for (t.rows.tile = 1; t.rows.tile <= base_min(t.rows.count, 12); t.rows.tile++) {
      if (t.rows.tile * t.across + base_min(t.rows.tile, t.across) > spare) break;
      t.is_crowded = t.rows.tile * t.across + 2 * t.across + 2 > spare;
      t.is_staged = should_stage(p, &t);
      /* More rows of a wide matrix than four, read side by side, crowd the sets of the cache. */
      if (t.sums_lanes && t.group == 1 && t.across > 4 && !t.is_staged) continue;
      t.cycles = estimate(p, &t, vector);
      if (t.cycles < best->cycles) *best = t;
    }
  }
}

/* A trip covers whole periods of the operand, so that the code knows where in one it is. */
static void choose_trip(const product *p, cpu_tiles *t) {
  enum { SHORT_AXIS = 8 }; /* such as a window, which needs no loop */
  int64_t once = cpu_terms_in_step(t), size = last_summed(t);
  t->summed.tile = once * (t->sums_lanes ? 2 : 4);
  if (t->sums_lanes && p->source.is_narrow) t->summed.tile = base_max(t->summed.tile, 32);
  if (t->sums_lanes && p->source.period > 1)
    t->summed.tile *= p->source.period / base_gcd(p->source.period, t->summed.tile);
  if (size <= SHORT_AXIS || size < t->summed.tile) t->summed.tile = base_max(size / once, 1) * once;
}

/* As few blocks as `most` tiles in each allow, of about one size. */
static int64_t even_block(int64_t tiles, int64_t most) {
  return base_ceil_div(tiles, base_ceil_div(tiles, base_max(most, 1)));
}

/* Whether a pass walks across a few far-apart rows of a large matrix, side by side. */
static bool has_streams(const product *p, const cpu_tiles *t) {
  return t->streamed && !t->sums_lanes && !t->is_staged && p->op->code == IR_DOT_GENERAL &&
         t->columns.count > 4 * t->columns.tile;
}

/* Returns the terms in a pass. */
static int64_t choose_passes(const product *p, cpu_tiles *t, int64_t bytes) {
  bool is_vector = t->rows.count == 1 && p->op->code == IR_DOT_GENERAL;
  int64_t chain = t->group > 1 ? t->summed.count : is_vector ? LONGEST_VECTOR_CHAIN : LONGEST_CHAIN;
  int64_t terms = chain * cpu_terms_in_step(t);
  if (t->is_staged)
    terms = base_min(terms, NEAR_BYTES / (t->columns.tile * bytes));
  else if (t->streamed && t->sums_lanes && t->rows.tile > 2 * t->across)
    terms = base_min(terms, NEAR_BYTES / (t->rows.tile * bytes));
  else if (has_streams(p, t))
    terms = base_min(terms, base_max(STREAMS, t->summed.count / CPU_MOST_PASSES));
  int64_t in_trip = t->summed.tile;
  for (t->cut = t->summed.sizes.len - 1; t->cut > 0; t->cut--) {
    int64_t whole = t->summed.sizes.at[t->cut] * (t->cut < t->summed.sizes.len - 1 ? in_trip : 1);
    if (whole > terms) break;
    in_trip = whole;
  }
  t->summed.block = even_block(base_max(cpu_summed_trips(t, t->cut), 1), terms / in_trip);
  return t->summed.block * in_trip;
}

static void split_until(cpu_tiles *t, cpu_extent *extent, int64_t blocks) {
  int64_t others = cpu_all_blocks(t) / cpu_block_count(extent);
  int64_t block = base_ceil_div(cpu_tile_count(extent), base_ceil_div(blocks, others));
  extent->block = base_min(extent->block, block);
}

static void choose_blocks(const product *p, cpu_tiles *t) {
  int64_t bytes = base_dtype_bytes(ir_dtype(p->op->in[0])), larger = ir_count(p->op->in[p->larger]);
  if (!p->row_axes && t->column_side == p->larger && larger > FAR_BYTES / bytes)
    t->streamed = larger;
  int64_t row_bytes = t->rows.tile * choose_passes(p, t, bytes) * bytes;
  t->rows.block = even_block(cpu_tile_count(&t->rows), FAR_BYTES / row_bytes);
  int64_t column_bytes = t->rows.block * t->rows.tile * t->columns.tile * bytes * t->group;
  t->columns.block = even_block(cpu_tile_count(&t->columns), FAR_BYTES / 2 / column_bytes);
  if (p->row_axes) return; /* threads share the bands */
  /* Short streams are not fetched ahead, and few rows do not repay staging. */
  split_until(t, &t->columns, has_streams(p, t) ? p->machine->threads : ENOUGH_BLOCKS);
  split_until(t, &t->rows, has_streams(p, t) ? 1 : t->is_staged ? FEW_BLOCKS : ENOUGH_BLOCKS);
}

int64_t cpu_tiles_prefetch(const cpu_tiles *t, const ir_value *value) {
  if (!t->streamed || ir_count(value) < t->streamed / 2) return 0;
  /* The best of several on Zen 3, by a few percent. */
  enum { ALONG_STREAM = 128, ALONG_MATRIX = 2048 };
  if (!t->sums_lanes) return ALONG_STREAM;
  int64_t tile_bytes =
      ir_type_bytes(value->type) / (t->outer.count * t->columns.count) * t->columns.tile;
  return base_round_up(ALONG_MATRIX, base_max(tile_bytes, 1));
}

cpu_tiles cpu_choose_tiles(const fuse_task *task, const ir_dims *sizes, int row_axes,
                           const cpu_machine *machine) {
  const ir_op *op = task->op;
  product p = {task, op, machine, task->domain, row_axes, .larger = cpu_larger_factor(op)};
  p.domain.sizes = *sizes;
  p.source = cpu_factor_of(op, p.larger);
  cpu_tiles best = {.cycles = INFINITY};
  for (int axis = task->domain.sizes.len - 1; axis >= row_axes; axis--)
    try_vectors(&p, axis, &best);
  choose_trip(&p, &best);
  choose_blocks(&p, &best);
  return best;
}
