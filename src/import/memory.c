/* Loads, stores and allocation.
 *
 * An access goes to each object that its pointer may name, under a test of the tag, and is checked
 * against that object's bounds. Nearly always there is one object, and the tests fold away. */
#include "import/translator.h"

#include <inttypes.h>

import_scalar import_offset(import_translator *t, import_scalar pointer, ir_value *bytes) {
  pointer.number = import_binary(t, IR_ADD, pointer.number, bytes);
  return pointer;
}

import_span import_span_of(import_translator *t, import_scalar pointer, int64_t bytes) {
  const import_congruence c = import_congruence_of(t, pointer.number);
  const import_span field = pointer.field;
  if (c.modulus && field.high > field.low && (!field.period || field.period > c.modulus))
    return field;
  return (import_span){c.modulus, c.residue, c.residue + bytes};
}

void import_use_pointer(import_translator *t, import_scalar pointer) {
  for (int i = 0; i < pointer.targets.len; i++) {
    import_object *o = pointer.targets.at[i];
    if (o->unusable) IMPORT_REFUSE(t, "%s", o->unusable);
    o->used_while_lent |= o->lent;
  }
}

/* Where an access lands in one of its pointer's targets. */
typedef struct {
  import_object *object;
  ir_value *chosen; /* whether the pointer names this object */
  ir_value *index;  /* in the plane's array */
  int64_t at;       /* in bytes, if that is known; else -1 */
} landing;

typedef BASE_LIST(landing) landings;

static ir_value *is_outside(import_translator *t, ir_value *x, ir_value *count) {
  return import_binary(t, IR_OR, import_compare(t, IR_LT, x, import_i64(t, 0)),
                       import_compare(t, IR_GE, x, count));
}

static ir_value *element_number(import_translator *t, ir_value *offset, int64_t size) {
  const import_congruence c = import_congruence_of(t, offset);
  if (c.modulus && (c.modulus % size || c.residue % size)) {
    ir_value *rest = import_binary(t, IR_AND, offset, import_i64(t, size - 1));
    import_check(t, import_compare(t, IR_NE, rest, import_i64(t, 0)), offset,
                 "the offset of {} bytes is not a multiple of the element's size\n"
                 "  hint: keep each number aligned, and do not pack structs");
  }
  return import_divide(t, offset, size);
}

/* Returns false if the element is known to lie outside the object. */
static bool check_element(import_translator *t, const import_object *o, int64_t size,
                          ir_value *element, ir_value *chosen) {
  const int64_t room = o->bytes / size;
  ir_value *count = import_i64(t, room), *beyond = is_outside(t, element, count), *detail = element;
  const bool may_fit = room && !import_is(beyond, true);
  if (o->real_bytes) {
    count = import_from_sizes(t, import_divide(t, o->real_bytes, size));
    beyond = is_outside(t, element, count);
    detail = import_binary(t, IR_MULTIPLY, element, import_i64(t, room + 1));
    detail = import_binary(t, IR_ADD, detail, count);
  }
  if (import_is(beyond, false)) return may_fit;
  const char *has = o->real_bytes ? base_arena_format(t->arena, "{%" PRId64 "}", room + 1)
                                  : base_arena_format(t->arena, "%" PRId64, room);
  import_check(t, chosen ? import_binary(t, IR_AND, chosen, beyond) : beyond, detail,
               base_arena_format(t->arena,
                                 "index {} is out of range for %s, which has %s elements\n"
                                 "  hint: check the subscript, and the sizes given",
                                 o->name, has));
  return may_fit;
}

static landings find_landings(import_translator *t, import_scalar pointer, int64_t size) {
  import_use_pointer(t, pointer);
  landings found = {0};
  ir_value *element = element_number(t, pointer.number, size);
  ir_value *is_lost = import_integer(t, BASE_BOOL, true);
  for (int i = 0; i < pointer.targets.len; i++) {
    import_object *o = pointer.targets.at[i];
    ir_value *piece = import_binary(t, IR_SUBTRACT, pointer.tag, import_i64(t, o->first_tag));
    ir_value *elsewhere = is_outside(t, piece, import_i64(t, o->pieces));
    if (import_is(elsewhere, true) || import_is_freed(o)) continue;
    is_lost = import_binary(t, IR_AND, is_lost, elsewhere);
    const int64_t count = o->bytes / size;
    landing l = {o, import_unary(t, IR_NOT, elsewhere), element, -1};
    if (!check_element(t, o, size, element, pointer.targets.len > 1 ? l.chosen : NULL)) continue;
    if (o->pieces == 1) piece = import_i64(t, 0);
    l.index = import_binary(t, IR_ADD, import_binary(t, IR_MULTIPLY, piece, import_i64(t, count)),
                            element);
    int64_t row, offset;
    if (import_is_known(piece, &row) && import_is_known(pointer.number, &offset))
      l.at = row * o->bytes + offset;
    BASE_PUSH(t->arena, &found, l);
  }
  import_check(t, is_lost, NULL,
               "this pointer is null, or its memory has been freed\n"
               "  hint: give it an array before it is used");
  if (found.len == 1) found.at[0].chosen = import_integer(t, BASE_BOOL, true);
  return found;
}

static void index_plane(import_translator *t, import_plane *plane) {
  import_flush(t, plane);
  BASE_PUSH(t->arena, &t->indexed, plane);
}

static import_scalar read_at(import_translator *t, landing l, base_dtype dtype) {
  import_plane *plane = import_plane_of(t, l.object, dtype);
  if (l.at >= 0) return import_current(t, import_cell(t, plane, l.at));
  index_plane(t, plane);
  return import_element(t, plane, l.index);
}

import_scalar import_read(import_translator *t, import_scalar pointer, base_dtype dtype) {
  const landings found = find_landings(t, pointer, import_size_of(dtype));
  import_scalar value = {0};
  for (int i = 0; i < found.len; i++)
    value = import_choose_scalar(t, found.at[i].chosen, read_at(t, found.at[i], dtype), value);
  return found.len ? value : import_zero(t, dtype);
}

static bool is_zero(import_scalar s) {
  return ir_is_splat_of(s.number, 0) && (!s.tag || import_is(s.tag, 0));
}

static _Noreturn void refuse_punning(import_translator *t, const import_object *o) {
  IMPORT_REFUSE(t,
                "the same bytes of %s are used as two different types\n"
                "  hint: give each type an array or a member of its own, and convert by a cast",
                o->name);
}

static bool array_holds(const import_plane *plane, import_span span) {
  for (int i = 0; plane->array.now.number && i < plane->filled.len; i++)
    if (import_spans_meet(plane->filled.at[i], span)) return true;
  return false;
}

/* A write ends the cells of other types that it covers, and hides their elements. */
static void drop_cells(import_translator *t, const import_plane *own, int64_t at) {
  const import_object *o = own->array.object;
  const int64_t end = at + import_size_of(own->dtype);
  for (int i = 0; i < o->planes.len; i++) {
    import_plane *other = o->planes.at[i];
    const int64_t size = import_size_of(other->dtype), offset = at % o->bytes;
    if (other != own && array_holds(other, (import_span){0, offset, offset + end - at}))
      for (int64_t k = at - offset % size; k < end; k += size) {
        import_variable *cell = import_cell(t, other, k);
        import_set(t, cell, import_current(t, cell));
      }
    for (int64_t k = base_max(0, at - size + 1); other != own && k < end; k++) {
      import_variable *cell = base_map_find(&other->cell_at, k, NULL, NULL);
      if (!cell || !cell->now.number) continue;
      if ((k < at || k + size > end) && !is_zero(cell->now)) refuse_punning(t, o);
      import_set(t, cell,
                 other->array.now.number ? import_zero(t, other->dtype) : (import_scalar){0});
    }
  }
}

/* So that an error names a vector or an allocatable as the source does. */
static void lend_name(const import_object *variable, import_scalar value) {
  for (int i = 0; i < value.targets.len; i++) {
    import_object *o = value.targets.at[i];
    if (o->is_unnamed) o->name = variable->name, o->is_unnamed = false, o->is_variable = true;
  }
}

void import_write(import_translator *t, import_scalar pointer, import_scalar value,
                  const import_span *span) {
  const base_dtype dtype = import_dtype_of(value);
  const landings found = find_landings(t, pointer, import_size_of(dtype));
  for (const landing *l = found.at; l < found.at + found.len; l++) {
    if (l->object->unwritable) IMPORT_REFUSE(t, "%s", l->object->unwritable);
    import_plane *plane = import_plane_of(t, l->object, dtype);
    l->object->written = plane->written = true;
    if (l->object->is_variable) lend_name(l->object, value);
    const import_scalar stored =
        found.len == 1 ? value : import_choose_scalar(t, l->chosen, value, read_at(t, *l, dtype));
    if (l->at >= 0) {
      drop_cells(t, plane, l->at);
      import_set(t, import_cell(t, plane, l->at), stored);
      continue;
    }
    index_plane(t, plane);
    import_set_element(t, plane, l->index, stored);
    if (span) import_note_filled(t, plane, *span);
  }
}

bool import_holds(const import_plane *plane, import_span span) {
  const int64_t size = import_size_of(plane->dtype), bytes = plane->array.object->bytes;
  if (array_holds(plane, span)) return true;
  for (int i = 0; i < plane->cells.len; i++) {
    const import_variable *cell = plane->cells.at[i];
    if (cell->now.number && !is_zero(cell->now) &&
        import_spans_meet((import_span){0, cell->at % bytes, cell->at % bytes + size}, span))
      return true;
  }
  return false;
}

import_value import_load(import_translator *t, import_scalar pointer, base_dtype dtype) {
  const import_span span = import_span_of(t, pointer, import_size_of(dtype));
  for (int i = 0; i < pointer.targets.len; i++) {
    const import_object *o = pointer.targets.at[i];
    for (int k = 0; k < o->planes.len; k++) {
      if (o->planes.at[k]->dtype == dtype || !import_holds(o->planes.at[k], span)) continue;
      return import_load_bytes(t, pointer, import_size_of(dtype));
    }
  }
  return import_single(t, import_read(t, pointer, dtype));
}

void import_store(import_translator *t, import_scalar pointer, import_value value, int64_t bytes) {
  if (value.is_bytes && !value.parts.len)
    import_fill(t, pointer, import_integer(t, BASE_I8, 0), import_i64(t, bytes), BASE_I8);
  else if (value.is_bytes)
    import_clear_around(t, pointer, bytes, value);
  for (const import_scalar *p = value.parts.at; p < value.parts.at + value.parts.len; p++) {
    const import_scalar to = import_offset(t, pointer, import_i64(t, p->at));
    const import_span span = import_span_of(t, to, import_size_of(import_dtype_of(*p)));
    import_write(t, to, *p, &span);
  }
}

import_value import_load_bytes(import_translator *t, import_scalar pointer, int64_t bytes) {
  import_value value = {.is_bytes = true};
  for (int i = 0; i < pointer.targets.len; i++) {
    const import_object *o = pointer.targets.at[i];
    const import_congruence c = import_congruence_of(t, pointer.number);
    for (int k = 0; k < o->planes.len; k++) {
      const import_plane *plane = o->planes.at[k];
      const int64_t size = import_size_of(plane->dtype);
      for (int64_t at = -((c.residue % size + size) % size); at < bytes; at += size) {
        const import_scalar from = import_offset(t, pointer, import_i64(t, at));
        if (!import_holds(plane, import_span_of(t, from, size))) continue;
        bool is_new = true;
        for (const import_scalar *p = value.parts.at; p < value.parts.at + value.parts.len; p++) {
          if (p->at >= at + size || p->at + import_size_of(import_dtype_of(*p)) <= at) continue;
          if (p->at != at || import_dtype_of(*p) != plane->dtype) refuse_punning(t, o);
          is_new = false;
        }
        if (at < 0 || at + size > bytes || c.modulus % size) refuse_punning(t, o);
        if (!is_new) continue;
        BASE_PUSH(t->arena, &value.parts, import_read(t, from, plane->dtype));
        value.parts.at[value.parts.len - 1].at = at;
      }
    }
  }
  if (bytes) find_landings(t, import_offset(t, pointer, import_i64(t, bytes - 1)), 1);
  return value;
}
