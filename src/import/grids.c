/* Moving whole arrays between the function's signature and its memory. */
#include "import/ports.h"

#include "ir/fault.h"

/* In memory, integers are signed, a bool is a byte, and a complex number is two reals. */
static base_dtype stored_dtype(base_dtype dtype) {
  if (base_is(dtype, BASE_KIND_INEXACT)) return base_real_dtype(dtype);
  return base_integer_dtype(BASE_KIND_SIGNED, 8 * base_dtype_bytes(dtype));
}

import_grid import_grid_within(import_grid grid, const ir_dims *sizes, int64_t item_bytes,
                               bool by_columns) {
  for (int axis = 0; axis < sizes->len; axis++) {
    int64_t stride = item_bytes;
    for (int other = 0; other < sizes->len; other++)
      if (by_columns ? other < axis : other > axis) stride *= sizes->at[other];
    ir_dims_push(&grid.shape, sizes->at[axis]);
    ir_dims_push(&grid.strides, stride);
  }
  return grid;
}

/* The axes, from the longest stride to the shortest. */
static ir_dims axes_by_stride(const import_grid *grid) {
  ir_dims order = {0};
  for (int axis = 0; axis < grid->shape.len; axis++) {
    int at = order.len;
    while (at && grid->strides.at[order.at[at - 1]] < grid->strides.at[axis]) at--;
    ir_dims_insert(&order, at, axis);
  }
  return order;
}

static bool is_whole(const import_grid *grid, int64_t size) {
  return ir_dims_product(&grid->shape) * size == grid->object->bytes * grid->object->pieces;
}

static ir_value *positions(import_translator *t, const import_grid *grid, int64_t size) {
  ir_builder *b = t->b;
  ir_value *sum = ir_broadcast(b, import_i64(t, grid->offset / size), &grid->shape);
  for (int axis = 0; axis < grid->shape.len; axis++) {
    if (grid->strides.at[axis] % size || grid->offset % size)
      IMPORT_REFUSE(t, "%s holds numbers that are not aligned\n  hint: do not pack the struct",
                    grid->object->name);
    ir_value *step = ir_broadcast(b, import_i64(t, grid->strides.at[axis] / size), &grid->shape);
    sum = ir_add(b, sum, ir_multiply(b, ir_iota(b, BASE_I64, &grid->shape, axis), step));
  }
  return sum;
}

static ir_value *put_lane(import_translator *t, const import_grid *grid, ir_value *array,
                          ir_value *values) {
  const int64_t size = base_dtype_bytes(ir_dtype(values));
  const ir_dims order = axes_by_stride(grid);
  if (is_whole(grid, size)) return ir_flatten(t->b, ir_transpose(t->b, values, &order));
  ir_value *at = positions(t, grid, size);
  return ir_put(t->b, IR_OPCODE_COUNT, array, &at, &grid->shape, 0, values);
}

static void put(import_translator *t, import_grid grid, import_scalar values) {
  const int64_t size = import_size_of(import_dtype_of(values)), bytes = grid.object->bytes;
  import_plane *plane = import_plane_of(t, grid.object, import_dtype_of(values));
  if (grid.shape.len == 0) import_set(t, import_cell(t, plane, grid.offset), values);
  if (grid.shape.len == 0 || ir_dims_product(&grid.shape) == 0) return;
  import_scalar array = import_joined(t, import_current(t, &plane->array), values);
  const import_congruence known = is_whole(&grid, size)
                                      ? import_congruence_of(t, values.number)
                                      : import_either(import_congruence_of(t, array.number),
                                                      import_congruence_of(t, values.number));
  array.number = put_lane(t, &grid, array.number, values.number);
  if (array.tag) array.tag = put_lane(t, &grid, array.tag, values.tag);
  if (array.tag) import_note_congruence(t, array.number, known);
  import_set(t, &plane->array, array);
  import_span span = {0, grid.offset, grid.offset + size};
  const ir_dims order = axes_by_stride(&grid);
  for (int i = order.len - 1; i >= 0; i--) {
    const int64_t stride = grid.strides.at[order.at[i]], count = grid.shape.at[order.at[i]];
    if (!span.period && stride == span.high - span.low && span.low + stride * count <= bytes)
      span.high = span.low + stride * count;
    else if (count > 1 && stride < bytes)
      span.period = base_gcd(span.period, stride);
  }
  import_note_filled(t, plane, span);
}

void import_grid_put(import_translator *t, import_grid grid, ir_value *values) {
  const base_dtype dtype = stored_dtype(ir_dtype(values));
  if (!ir_is_complex(values)) {
    put(t, grid, import_number(import_convert(t, values, dtype)));
    return;
  }
  ir_value *parts[] = {ir_unary(t->b, IR_REAL, values), ir_unary(t->b, IR_IMAG, values)};
  if (grid.shape.len == 0) {
    for (int i = 0; i < 2; i++, grid.offset += base_dtype_bytes(dtype))
      put(t, grid, import_number(parts[i]));
    return;
  }
  ir_dims column = grid.shape;
  ir_dims_push(&column, 1);
  for (int i = 0; i < 2; i++) parts[i] = ir_reshape(t->b, parts[i], &column);
  put(t, import_grid_within(grid, &IR_DIMS(2), base_dtype_bytes(dtype), false),
      import_number(ir_concatenate(t->b, 2, parts, grid.shape.len)));
}

/* The step from each item to the next, if that is even and the items fill the object. Else 0. */
static int64_t even_stride(const import_grid *grid) {
  const int64_t stride = grid->strides.at[grid->shape.len - 1];
  int64_t reach = stride;
  for (int axis = grid->shape.len - 1; axis >= 0; reach *= grid->shape.at[axis--])
    if (grid->strides.at[axis] != reach) return 0;
  return reach == grid->object->bytes * grid->object->pieces ? stride : 0;
}

/* The array keeps the rules of the one that it was made from, which are about other members. */
static void add_rule(import_translator *t, const ir_value *array, const ir_value *old,
                     import_rule rule) {
  rule.next = old ? base_map_get(&t->rules, old) : NULL;
  base_map_set(&t->rules, array, base_arena_copy(t->arena, &rule, 1, sizeof rule));
}

void import_grid_point(import_translator *t, import_grid grid, import_object *rows,
                       ir_value *offset) {
  import_scalar pointers = import_address(t, rows, 0);
  if (offset) pointers.number = offset;
  const import_congruence known = import_congruence_of(t, pointers.number);
  if (grid.shape.len) {
    pointers.number = ir_broadcast(t->b, pointers.number, &grid.shape);
    pointers.tag = ir_add(t->b, ir_positions(t->b, &grid.shape),
                          ir_broadcast(t->b, pointers.tag, &grid.shape));
    import_note_congruence(t, pointers.number, known);
  }
  const import_variable *array = &import_plane_of(t, grid.object, IMPORT_POINTER)->array;
  const import_scalar old = array->now;
  put(t, grid, pointers);
  const int64_t size = sizeof(void *), period = grid.shape.len ? even_stride(&grid) / size : 0;
  if (!period || !array->now.number) return;
  if (!known.modulus)
    add_rule(t, array->now.number, old.number,
             (import_rule){grid.offset / size, period, .base = known.residue});
  add_rule(t, array->now.tag, old.tag,
           (import_rule){grid.offset / size, period, rows->first_tag, .step = 1});
}

static ir_value *get(import_translator *t, import_grid grid, base_dtype dtype) {
  const int64_t size = base_dtype_bytes(dtype);
  if (grid.shape.len == 0)
    return import_as_scalar(t, import_load(t, import_address(t, grid.object, grid.offset), dtype),
                            dtype)
        .number;
  if (ir_dims_product(&grid.shape) == 0) return ir_any_zeros(t->b, dtype, &grid.shape);
  import_plane *plane = import_plane_of(t, grid.object, dtype);
  import_flush(t, plane);
  ir_value *array = import_current(t, &plane->array).number;
  if (!is_whole(&grid, size)) {
    ir_value *at = positions(t, &grid, size);
    return ir_take(t->b, array, &at, &grid.shape, 0);
  }
  for (int i = 0; i < grid.object->planes.len; i++)
    if (grid.object->planes.at[i] != plane &&
        import_holds(grid.object->planes.at[i], (import_span){1, 0, 1}))
      IMPORT_REFUSE(t,
                    "%s is written as another type than it is declared with\n"
                    "  hint: give each type an array of its own",
                    grid.object->name);
  const ir_dims order = axes_by_stride(&grid), shape = ir_dims_pick(&grid.shape, &order),
                back = ir_dims_invert(&order);
  return ir_transpose(t->b, ir_reshape(t->b, array, &shape), &back);
}

ir_value *import_grid_get(import_translator *t, import_grid grid, base_dtype dtype) {
  const base_dtype stored = stored_dtype(dtype);
  if (!base_is(dtype, BASE_KIND_COMPLEX)) return import_convert(t, get(t, grid, stored), dtype);
  ir_value *parts[2], *both = NULL;
  if (grid.shape.len)
    both = get(t, import_grid_within(grid, &IR_DIMS(2), base_dtype_bytes(stored), false), stored);
  for (int i = 0; i < 2; i++, grid.offset += base_dtype_bytes(stored))
    parts[i] =
        both ? ir_reshape(t->b, ir_slice_axis(t->b, both, grid.shape.len, i, i + 1), &grid.shape)
             : get(t, grid, stored);
  return ir_binary(t->b, IR_COMPLEX, parts[0], parts[1]);
}

import_object *import_rows_in_order(import_translator *t, import_grid table, import_object *rows) {
  ir_builder *b = t->b;
  import_plane *plane = import_plane_of(t, table.object, IMPORT_POINTER);
  import_flush(t, plane);
  const import_scalar all = import_current(t, &plane->array);
  if (all.targets.len != 1 || all.targets.at[0] != rows || !is_whole(&table, sizeof(void *)))
    return NULL;
  ir_value *order = ir_subtract(b, all.tag, ir_full_like(b, all.tag, (double)rows->first_tag));
  ir_value *zeros = ir_full_like(b, order, 0);
  ir_fail_if(b,
             ir_binary(b, IR_OR, ir_compare(b, IR_NE, all.number, zeros),
                       ir_compare(b, IR_LT, order, zeros)),
             zeros,
             base_arena_format(t->arena,
                               "a pointer in %s is no longer the start of a row\n"
                               "  hint: move a copy of the pointer",
                               rows->name));
  import_object *copy = import_object_new(t, rows->name, rows->bytes, rows->pieces);
  copy->real_bytes = rows->real_bytes;
  for (int i = 0; i < rows->planes.len; i++) {
    import_plane *from = rows->planes.at[i];
    if (from->dtype == IMPORT_POINTER) return NULL;
    import_flush(t, from);
    ir_value *array = import_current(t, &from->array).number;
    array =
        ir_reshape(b, array, &IR_DIMS(rows->pieces, ir_count(array) / base_max(rows->pieces, 1)));
    import_plane *to = import_plane_of(t, copy, from->dtype);
    import_set(t, &to->array, import_number(ir_flatten(b, ir_take_at(b, array, order, 0))));
    to->filled = from->filled;
  }
  return copy;
}
