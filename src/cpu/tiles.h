/* The loops of a tiled product: a dot or a convolution that is generated code, and not a routine.
 *
 * The axes of the result are put in three extents. A tile is a few rows by a few columns, at one
 * point of the outer extent, and is summed in registers. So each element that is loaded, or
 * computed from a narrow type, serves several sums. Vectors lie along the columns, or along the
 * last summed axis, in which case the lanes of each sum are added up at the end.
 *
 * A block is the tiles that one thread takes at a time. It goes through the sums in passes, each
 * short enough that what it reads again stays in the cache:
 *
 *   for each pass:
 *     for each column of tiles:
 *       perhaps stage it: compute the columns' factors into the scratch
 *       for each row of tiles:  add the pass's terms to the tile */
#ifndef CPU_TILES_H
#define CPU_TILES_H

#include "cpu/library/machine.h"
#include "fuse/schedule.h"

enum {
  CPU_MOST_SUMS = 30,    /* in a tile: the registers of any processor, less two factors */
  CPU_MOST_PASSES = 256, /* whose sums are added in f32 */
};

/* Some coordinates of the product's points, counted through as one index. */
typedef struct {
  ir_dims coordinates, sizes;
  int64_t count;
  int64_t tile;  /* its points in a tile. The last tile overlaps the one before. */
  int64_t block; /* its tiles in a block */
} cpu_extent;

static inline int64_t cpu_tile_count(const cpu_extent *extent) {
  return base_ceil_div(extent->count, extent->tile);
}
static inline int64_t cpu_block_count(const cpu_extent *extent) {
  return base_ceil_div(cpu_tile_count(extent), extent->block);
}

typedef struct {
  cpu_extent outer, rows, columns;
  /* Each axis is a loop, and a trip of the last takes `tile` terms. A pass takes one point of the
   * axes before `cut`, `block` trips of that axis, and all of the axes after it. */
  cpu_extent summed;
  int cut;
  bool sums_lanes; /* vectors lie along the last summed axis */
  int lanes;
  int group;       /* the neighbouring terms that one instruction adds into a lane */
  int across;      /* the vectors, or else the columns, in a row of a tile */
  int column_side; /* the operand whose elements the rows share */
  bool is_staged;
  bool is_crowded;  /* no register is left for what one step could share with the next */
  int64_t streamed; /* the elements of an operand that comes from main memory, or 0 */
  double cycles;    /* estimated */
} cpu_tiles;

/* The trips of the loop over one summed axis. */
static inline int64_t cpu_summed_trips(const cpu_tiles *t, int axis) {
  return t->summed.sizes.at[axis] / (axis == t->summed.sizes.len - 1 ? t->summed.tile : 1);
}
/* The passes along the axis that is cut, and all of them. */
static inline int64_t cpu_cut_count(const cpu_tiles *t) {
  return base_max(base_ceil_div(cpu_summed_trips(t, t->cut), t->summed.block), 1);
}
static inline int64_t cpu_pass_count(const cpu_tiles *t) {
  int64_t passes = cpu_cut_count(t);
  for (int axis = 0; axis < t->cut; axis++) passes *= t->summed.sizes.at[axis];
  return passes;
}
/* The terms that one multiplication of vectors takes. */
static inline int cpu_terms_in_step(const cpu_tiles *t) {
  return t->group * (t->sums_lanes ? t->lanes : 1);
}
static inline int64_t cpu_all_blocks(const cpu_tiles *t) {
  return t->outer.count * cpu_block_count(&t->rows) * cpu_block_count(&t->columns);
}

static inline int64_t cpu_tiled_points(const cpu_tiles *t) {
  return t->outer.count * t->rows.count * t->columns.count * t->summed.count;
}

/* For the part of the task's domain that has these sizes: one band of a kernel whose rows are the
 * first `row_axes`, or else all of it. Those axes come first in the outer extent. */
cpu_tiles cpu_choose_tiles(const fuse_task *task, const ir_dims *sizes, int row_axes,
                           const cpu_machine *machine);
/* How many bytes ahead of its loads from a stored value the product should prefetch, or 0. */
int64_t cpu_tiles_prefetch(const cpu_tiles *t, const ir_value *value);

#endif
