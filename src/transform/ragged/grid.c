/* Grids: the layouts of arrays that have several lengths of a row.
 *
 * All pairs of a row's n jets and m muons make an array [n,m]. For all rows, these lie end to end,
 * each in row-major order, so no place is spent on a pair that is not there. Such a grid is ragged
 * twice over: each row has n lines, and each line has m points. For rows of 2 x 2, 0 x 5 and 1 x 3:
 *
 *   point          0 1 2 3 4 5 6
 *   rows.owners    0 0 0 0 2 2 2
 *   lines.owners   0 0 1 1 2 2 2      the jet, among those of all rows
 *   its muon       0 1 0 1 7 8 9      the point plus a number that depends on its line alone
 *
 * So no point needs a division to find its jet or its muon. A part that nothing uses is built all
 * the same, and the optimiser drops it. */
#include "transform/ragged/grid.h"

#include "ir/size.h"
#include "ir/toolkit/formula.h"
#include "transform/sizes/cuts.h"

/* Sizes */

static bool is_own(const transform_rows *rows, int number) {
  return number % 2 && number >= rows->first_symbol;
}

bool transform_is_row_length(const transform_rows *rows, int64_t size) {
  const ir_size_parts parts = ir_size_parts_of(size);
  for (int i = 0; i < parts.count; i++)
    if (is_own(rows, parts.numbers[i])) return true;
  return false;
}

ir_dims ad_row_axes(const ad_row_scope *scope, const ir_dims *shape) {
  ir_dims axes = {0};
  for (int k = 0; k < shape->len; k++)
    if (transform_is_row_length(&scope->rows, shape->at[k])) ir_dims_push(&axes, k);
  return axes;
}

/* Layouts of one axis */

void ad_define_length(ad_row_scope *scope, int64_t symbol, transform_row_layout layout) {
  transform_row_layout *known = &scope->rows.layouts[ir_symbol_number(symbol)];
  if (known->owners) scope->grids = NULL;
  *known = layout;
}

/* A transform may have copied the op that asks, and the values of both copies must go together. So
 * a size keeps its room. */
transform_row_layout ad_grown_layout(ad_row_scope *scope, int64_t size, ir_value *lengths) {
  ir_builder *b = scope->b;
  const ir_type *key = ir_tensor_type(b->module, BASE_I32, &IR_DIMS(size));
  const ir_type *room = base_map_get(scope->rooms, key);
  if (!room) room = ir_tensor_type(b->module, BASE_I32, &IR_DIMS(scope->rows.new_room()));
  base_map_set(scope->rooms, key, (void *)room);
  ir_value *zeros = transform_room(b, ir_reduce(b, IR_ADD, lengths, &IR_DIMS(0)), room->count);
  return transform_rows_of_lengths(b, ir_convert(b, lengths, BASE_I32), zeros);
}

static transform_row_layout given_layout(const ad_row_scope *scope, int number) {
  if (!scope->rows.layouts[number].owners)
    base_throw(BASE_UNSUPPORTED, scope->b->loc,
               "a row that is cut in a loop is needed outside that pass, as by a gradient\n"
               "  hint: keep its shape with rg_where(mask, x, 0)");
  return scope->rows.layouts[number];
}

/* Each value becomes `factor` values. */
static transform_row_layout scaled(ir_builder *b, transform_row_layout layout, int64_t factor) {
  const ir_dims shape = IR_DIMS(ir_count(layout.owners), factor);
  const int64_t count = ir_dims_product(&shape);
  if (count > INT32_MAX && !ir_is_symbolic(count))
    base_throw(BASE_UNSUPPORTED, b->loc, TRANSFORM_TOO_MANY);
  return (transform_row_layout){
      MUL(layout.ends, factor),
      ir_flatten(b, ir_broadcast_in_dim(b, layout.owners, &shape, &IR_DIMS(0)))};
}

static transform_row_layout layout_of(ad_row_scope *scope, int64_t size) {
  ir_builder *b = scope->b;
  const ir_size_parts parts = ir_size_parts_of(size);
  int64_t own = 1;
  for (int i = 0; i < parts.count; i++)
    if (is_own(&scope->rows, parts.numbers[i]))
      own = ir_size_product(own, ir_symbol(b->module, parts.numbers[i]));
  if (own != size)
    return scaled(b, ad_grid_of(scope, &IR_DIMS(own))->rows, ir_size_quotient(size, own));
  if (own == 1) return ad_grid_of(scope, &IR_NO_DIMS)->rows;
  if (parts.count == 1) return given_layout(scope, parts.numbers[0]);
  ir_value *product = NULL;
  for (int i = 0; i < parts.count; i++) {
    ir_value *ends = given_layout(scope, parts.numbers[i]).ends;
    ir_value *lengths = ir_convert(b, transform_row_lengths(b, ends), BASE_F64);
    product = product ? MUL(product, lengths) : lengths;
  }
  return ad_grown_layout(scope, size, product);
}

/* Grids */

static ir_dims without_last(const ir_dims *dims) {
  ir_dims rest = *dims;
  rest.len--;
  return rest;
}

static void add_last_axis(ad_row_scope *scope, ad_grid *grid) {
  ir_builder *b = scope->b;
  const ir_dims rest = without_last(&grid->sizes);
  grid->parent = ad_grid_of(scope, &rest);
  if (!rest.len) {
    grid->lines = grid->rows = layout_of(scope, grid->sizes.at[0]);
    return;
  }
  grid->rows = ad_grid_of(scope, &IR_DIMS(ir_dims_product(&grid->sizes)))->rows;
  ir_value *ends = ad_grid_of(scope, &IR_DIMS(grid->sizes.at[rest.len]))->rows.ends;
  ir_value *lengths = ir_take_at(b, transform_row_lengths(b, ends), grid->parent->rows.owners, 0);
  lengths = SELECT(transform_in_rows(b, grid->parent->rows), lengths, 0);
  grid->lines = transform_rows_of_lengths(b, lengths, grid->rows.owners);
}

const ad_grid *ad_grid_of(ad_row_scope *scope, const ir_dims *sizes) {
  ir_builder *b = scope->b;
  for (const ad_grid *known = scope->grids; known; known = known->next)
    if (ir_dims_equal(&known->sizes, sizes)) return known;
  ad_grid *grid = BASE_NEW(&b->module->arena, ad_grid, 1);
  grid->sizes = *sizes;
  if (sizes->len) {
    add_last_axis(scope, grid);
  } else {
    grid->rows.owners = ir_iota(b, BASE_I32, &IR_DIMS(scope->rows.rows), 0);
    grid->rows.ends = ADD(grid->rows.owners, 1);
  }
  grid->next = scope->grids;
  return scope->grids = grid;
}

const ad_grid *ad_grid_of_shape(ad_row_scope *scope, const ir_dims *shape) {
  const ir_dims axes = ad_row_axes(scope, shape), sizes = ir_dims_pick(shape, &axes);
  return ad_grid_of(scope, &sizes);
}

ir_dims ad_shape_for_rows(ad_row_scope *scope, const ir_dims *shape) {
  const ir_dims axes = ad_row_axes(scope, shape);
  ir_dims all = *shape;
  for (int i = 0; i < axes.len; i++)
    all.at[axes.at[i]] = i ? 1 : ir_count(ad_grid_of_shape(scope, shape)->rows.owners);
  return all;
}

/* Points */

ir_value *ad_grid_coordinates(ad_row_scope *scope, const ad_grid *grid, int axis) {
  ir_builder *b = scope->b;
  if (axis == grid->sizes.len - 1)
    return transform_count_from(b, grid->lines, ir_full_like(b, grid->lines.ends, 0));
  return ir_take_at(b, ad_grid_coordinates(scope, grid->parent, axis), grid->lines.owners, 0);
}

static ir_value *at_points(ir_builder *b, ir_value *x, ir_value *points) {
  return points ? ir_take_at(b, x, points, 0) : x;
}

ir_value *ad_grid_projection(ad_row_scope *scope, const ad_grid *grid, const ir_dims *axes) {
  ir_builder *b = scope->b;
  const int last = grid->sizes.len - 1;
  if (axes->len == grid->sizes.len && ir_dims_is_identity(axes)) return NULL;
  if (!axes->len) return grid->rows.owners;
  if (ir_dims_find(axes, last) < 0) {
    ir_value *of_lines = ad_grid_projection(scope, grid->parent, axes);
    return of_lines ? at_points(b, of_lines, grid->lines.owners) : grid->lines.owners;
  }
  const ir_dims sizes = ir_dims_pick(&grid->sizes, axes), rest = without_last(axes);
  ir_value *starts = transform_row_starts(b, ad_grid_of(scope, &sizes)->lines.ends);
  if (axes->at[rest.len] == last)
    return transform_count_from(
        b, grid->lines, at_points(b, starts, ad_grid_projection(scope, grid->parent, &rest)));
  return ADD(at_points(b, starts, ad_grid_projection(scope, grid, &rest)),
             ad_grid_coordinates(scope, grid, (int)axes->at[rest.len]));
}
