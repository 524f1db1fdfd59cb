/* Where the elements of a row's arrays lie among those of all rows. grid.c has the method. */
#ifndef TRANSFORM_RAGGED_GRID_H
#define TRANSFORM_RAGGED_GRID_H

#include "transform/mask.h"
#include "transform/ragged/ragged.h"

/* The points of some axes, in row-major order, for one row after another. */
typedef struct ad_grid {
  ir_dims sizes;
  transform_row_layout rows;
  /* The grid without the last axis, and the points that each of its own stands for here. A grid of
   * no axes has a point for each row, and no parent. */
  const struct ad_grid *parent;
  transform_row_layout lines;
  struct ad_grid *next;
} ad_grid;

/* What the rows of a block in the making have. It is the context of the block's masker. */
typedef struct {
  transform_rows rows;
  int layout_count;
  ir_builder *b;
  base_map *map;     /* from the values of one row to those of all */
  base_map *sources; /* from an index into a row to the same among all rows, if that is at hand */
  base_map *rooms;   /* from the type of a vector to that of its capacity */
  base_map *starts;  /* from a value whose rows do not lie end to end, to where each starts */
  ad_grid *grids;    /* those that have been built */
  int copies;        /* how often stragglers.c has made the rows fewer */
} ad_row_scope;

/* The axes that have a length of the row. */
ir_dims ad_row_axes(const ad_row_scope *scope, const ir_dims *shape);
static inline bool ad_has_row_axis(const ad_row_scope *scope, const ir_value *value) {
  return transform_is_row_length(&scope->rows, ir_count(value)) ||
         (!ir_count(value) && ad_row_axes(scope, ir_shape(value)).len);
}

/* Any size will do, even one that is the same for all rows. */
const ad_grid *ad_grid_of(ad_row_scope *scope, const ir_dims *sizes);
/* The grid of the axes that have a length of the row. */
const ad_grid *ad_grid_of_shape(ad_row_scope *scope, const ir_dims *shape);
/* The shape for all rows. The first of those axes has the grid's capacity, and any other has 1. */
ir_dims ad_shape_for_rows(ad_row_scope *scope, const ir_dims *shape);

/* Says what a symbol stands for from now on. */
void ad_define_length(ad_row_scope *scope, int64_t symbol, transform_row_layout layout);
/* The layout of rows of these f64 lengths, which no capacity at hand bounds. */
transform_row_layout ad_grown_layout(ad_row_scope *scope, int64_t size, ir_value *lengths);

/* For each point, its i32 coordinate on one of the grid's axes. */
ir_value *ad_grid_coordinates(ad_row_scope *scope, const ad_grid *grid, int axis);
/* For each point, the one with the same coordinates in the grid of these axes, which are in any
 * order. It is NULL where that is the point itself. */
ir_value *ad_grid_projection(ad_row_scope *scope, const ad_grid *grid, const ir_dims *axes);

#endif
