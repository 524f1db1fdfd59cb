#include "import/swaps.h"

/* A stand-in has one piece, so its count of pieces is free to say which real object it stands for.
 */
static import_variable *standing_for(import_object *stand_in) { return &stand_in->pieces_given; }

void import_swaps_consider(import_translator *t, import_swaps *swaps, import_variable *variable,
                           import_scalar first, import_scalar next) {
  const import_object *from = import_sole_target(first), *to = import_sole_target(next);
  if (from && to && from != to && import_have_one_size(t, from, to) && !from->unwritable &&
      !to->unwritable && !from->unusable)
    BASE_PUSH(t->arena, &swaps->pointers, (import_change){variable, first});
}

static import_part *part_of(const import_swaps *swaps, const import_object *object) {
  for (import_part *p = swaps->parts.at; p < swaps->parts.at + swaps->parts.len; p++)
    if (p->real == object || p->stand_in == object) return p;
  return NULL;
}

/* The writes that give `to` the contents of `from`, once it is wiped. */
static import_changes contents(import_translator *t, import_object *to, import_object *from) {
  import_changes writes = {0};
  for (int i = 0; i < from->planes.len; i++) {
    const import_plane *source = from->planes.at[i];
    import_plane *plane = import_plane_of(t, to, source->dtype);
    BASE_PUSH(t->arena, &writes, (import_change){&plane->array, source->array.now});
    for (int k = 0; k < source->cells.len; k++) {
      const import_variable *cell = source->cells.at[k];
      if (cell->now.number)
        BASE_PUSH(t->arena, &writes, (import_change){import_cell(t, plane, cell->at), cell->now});
    }
    for (int k = 0; k < source->filled.len; k++) import_note_filled(t, plane, source->filled.at[k]);
  }
  to->written |= from->written;
  return writes;
}

static void replace_contents(import_translator *t, import_object *object, import_changes writes) {
  import_wipe(t, object);
  for (int i = 0; i < writes.len; i++) import_set(t, writes.at[i].variable, writes.at[i].value);
}

static void flush_all(import_translator *t, import_object *object) {
  for (int i = 0; i < object->planes.len; i++)
    if (object->planes.at[i]->dtype != IMPORT_POINTER) import_flush(t, object->planes.at[i]);
}

void import_swaps_begin(import_translator *t, import_swaps *swaps) {
  for (const import_change *c = swaps->pointers.at; c < swaps->pointers.at + swaps->pointers.len;
       c++) {
    import_object *real = import_sole_target(c->value);
    if (!part_of(swaps, real)) {
      import_object *stand_in = import_object_new(t, real->name, real->bytes, 1);
      stand_in->site = real->site;
      stand_in->real_bytes = real->real_bytes;
      flush_all(t, real);
      replace_contents(t, stand_in, contents(t, stand_in, real));
      import_set(t, standing_for(stand_in), import_number(import_i64(t, real->first_tag)));
      real->lent = true;
      real->used_while_lent = false;
      BASE_PUSH(t->arena, &swaps->parts, (import_part){.real = real, stand_in});
    }
    import_scalar pointer = import_address(t, part_of(swaps, real)->stand_in, 0);
    pointer.number = c->value.number;
    import_set(t, c->variable, pointer);
  }
}

/* Pointers to `from` now have this tag, and name one of `targets`. */
typedef struct {
  const import_object *from;
  ir_value *tag;
  import_objects targets;
} renaming;

typedef BASE_LIST(renaming) renamings;

/* Returns false for a table of pointers. */
static bool rename_pointer(import_translator *t, renamings names, import_scalar *pointer) {
  const import_scalar old = *pointer;
  pointer->targets = (import_objects){0};
  for (int i = 0; i < old.targets.len; i++) {
    import_object *target = old.targets.at[i];
    import_objects targets = {&target, 1, 1};
    for (const renaming *r = names.at; r < names.at + names.len; r++) {
      if (r->from != target) continue;
      if (ir_rank(old.tag)) return false;
      ir_value *is_it = import_compare(t, IR_EQ, old.tag, import_i64(t, target->first_tag));
      pointer->tag = import_select(t, is_it, r->tag, pointer->tag);
      targets = r->targets;
    }
    pointer->targets = import_all_targets(t, pointer->targets, targets);
  }
  return true;
}

static bool rename_all(import_translator *t, renamings names, import_mark start,
                       import_edges exits) {
  bool renamed = true;
  const import_changes changes = import_changes_since(t, start);
  for (import_change *c = changes.at; c < changes.at + changes.len; c++) {
    if (!c->value.tag) continue;
    renamed &= rename_pointer(t, names, &c->value);
    import_set(t, c->variable, c->value);
  }
  for (import_edge *e = exits.at; e < exits.at + exits.len; e++)
    for (import_value *v = e->values; v < e->values + e->count; v++) {
      v->parts.at = base_arena_copy(t->arena, v->parts.at, v->parts.len, sizeof *v->parts.at);
      for (int i = 0; i < v->parts.len; i++) renamed &= rename_pointer(t, names, &v->parts.at[i]);
    }
  return renamed;
}

static bool is_heir(const import_swaps *swaps, const import_object *object) {
  for (int i = 0; i < swaps->parts.len; i++)
    if (swaps->parts.at[i].heir == object) return true;
  return false;
}

static bool find_heirs(import_translator *t, import_swaps *swaps, import_mark start) {
  for (int i = 0; i < swaps->parts.len; i++) swaps->parts.at[i].heir = NULL;
  for (const import_change *c = swaps->pointers.at; c < swaps->pointers.at + swaps->pointers.len;
       c++) {
    import_part *part = part_of(swaps, import_sole_target(c->value));
    import_object *heir = import_sole_target(c->variable->now);
    if (!heir || heir->lent || heir == part->stand_in ||
        !import_have_one_size(t, heir, part->real) || import_is_freed(heir))
      return false;
    if (heir == part->heir) continue;
    const bool is_new = heir->birth >= start.objects && heir->site;
    if (part->heir || is_heir(swaps, heir) || !(is_new || part_of(swaps, heir))) return false;
    part->heir = heir;
  }
  for (const import_part *p = swaps->parts.at; p < swaps->parts.at + swaps->parts.len; p++)
    if (!is_heir(swaps, p->stand_in) && !import_is_freed(p->stand_in)) return false;
  return true;
}

static bool is_permutation(const import_swaps *swaps) {
  for (int i = 0; i < swaps->parts.len; i++)
    if (!is_heir(swaps, swaps->parts.at[i].stand_in)) return false;
  return true;
}

bool import_swaps_rotate(import_translator *t, import_swaps *swaps, import_mark start,
                         import_edges exits) {
  const int count = swaps->parts.len;
  if (!find_heirs(t, swaps, start)) return false;
  import_changes *writes = BASE_NEW(t->arena, import_changes, count);
  renamings names = {0};
  for (int i = 0; i < count; i++) {
    const import_part *p = &swaps->parts.at[i];
    if (!p->real->site && !is_permutation(swaps)) return false;
    flush_all(t, p->heir);
    writes[i] = contents(t, p->stand_in, p->heir);
    BASE_PUSH(t->arena, &writes[i],
              (import_change){standing_for(p->stand_in), import_current(t, standing_for(p->heir))});
    BASE_PUSH(t->arena, &writes[i],
              (import_change){&p->stand_in->freed, import_zero(t, BASE_BOOL)});
    const import_scalar address = import_address(t, p->stand_in, 0);
    BASE_PUSH(t->arena, &names, (renaming){p->heir, address.tag, address.targets});
    if (!is_heir(swaps, p->stand_in))
      BASE_PUSH(t->arena, &names, (renaming){.from = p->stand_in, import_i64(t, -1)});
  }
  for (int i = 0; i < count; i++) {
    const import_part *p = &swaps->parts.at[i];
    replace_contents(t, p->stand_in, writes[i]);
    if (!part_of(swaps, p->heir)) import_free(t, p->heir);
  }
  return rename_all(t, names, start, exits);
}

/* The real object whose contents a stand-in holds after so many trips. */
static import_object *real_after(const import_swaps *swaps, const import_part *part,
                                 int64_t trips) {
  int period = 1;
  for (const import_part *p = part_of(swaps, part->heir); p != part; p = part_of(swaps, p->heir))
    period++;
  for (trips %= period; trips; trips--) part = part_of(swaps, part->heir);
  return part->real;
}

static void give_back_if(import_translator *t, const import_part *part, import_object *real,
                         ir_value *is_its) {
  real->written |= part->stand_in->written;
  for (int i = 0; i < part->stand_in->planes.len; i++) {
    import_plane *source = part->stand_in->planes.at[i];
    import_plane *plane = import_plane_of(t, real, source->dtype);
    import_flush(t, source);
    import_flush(t, plane);
    import_set(t, &plane->array,
               import_choose_scalar(t, is_its, import_current(t, &source->array),
                                    import_current(t, &plane->array)));
    for (int k = 0; k < source->filled.len; k++) import_note_filled(t, plane, source->filled.at[k]);
  }
}

void import_swaps_end(import_translator *t, import_swaps *swaps, import_mark start, int64_t trips,
                      import_edges exits) {
  const import_part *first = swaps->parts.at, *end = first + swaps->parts.len;
  if (!is_permutation(swaps)) {
    for (const import_part *p = first; p < end; p++) import_free(t, p->real);
    return;
  }
  renamings names = {0};
  for (const import_part *p = first; p < end; p++) import_wipe(t, p->real);
  for (const import_part *p = first; p < end; p++) {
    renaming name = {.from = p->stand_in, standing_for(p->stand_in)->now.number};
    if (trips >= 0) {
      import_object *real = real_after(swaps, p, trips);
      replace_contents(t, real, contents(t, real, p->stand_in));
      name.tag = import_i64(t, real->first_tag);
      BASE_PUSH(t->arena, &name.targets, real);
    }
    for (const import_part *q = trips < 0 ? p : NULL; q;
         q = part_of(swaps, q->heir) == p ? NULL : part_of(swaps, q->heir)) {
      give_back_if(t, p, q->real,
                   import_compare(t, IR_EQ, name.tag, import_i64(t, q->real->first_tag)));
      BASE_PUSH(t->arena, &name.targets, q->real);
    }
    BASE_PUSH(t->arena, &names, name);
  }
  for (const import_part *p = first; p < end; p++) import_free(t, p->stand_in);
  rename_all(t, names, start, exits);
}

bool import_swaps_release(import_swaps *swaps) {
  bool was_kept = true;
  for (int i = 0; i < swaps->parts.len; i++) {
    swaps->parts.at[i].real->lent = false;
    was_kept &= !swaps->parts.at[i].real->used_while_lent;
  }
  return was_kept;
}
