/* Walks the parameters as ports.c will, and gives each number or array of numbers one argument:
 *
 *   void f(int n, struct { double dt, *u; } *p)   called with 8, 0.1 and an f64[8, 3]
 *
 * has the slots n, p.dt and p.u, and gets the specs "n=(8)", "p.dt:" and "p.u: [8, 3]". */
#include "import/arguments.h"

#include "import/ports.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>
#include <strings.h>

enum { MOST_INDIRECTIONS = 4 };

typedef struct {
  base_arena *arena;
  const import_unit *unit;
  import_specs given;
  const import_argument *next; /* NULL if only the slots are wanted */
  import_slots slots;
  BASE_LIST(int) ranks; /* of each slot, as far as the source gives it; else -1 */
  io_words specs;
} walker;

/* A variable or a member, and what the structs around it give it. */
typedef struct {
  const char *name;
  int outer_rank, indirections;
  bool is_open; /* the source leaves a size open */
} place;

/* What lies behind all the arrays and pointers of a type. `sizes` gets their axes. */
static import_type contents_of(const walker *w, import_note note, ir_dims *sizes) {
  for (;;) {
    const import_type item =
        import_item_type(w->arena, w->unit, import_type_of(w->arena, w->unit, note), sizes);
    if (item.kind == IMPORT_DESCRIPTOR_OF)
      for (int i = 0; i < item.sizes.len; i++) ir_dims_push(sizes, IR_DYNAMIC);
    else if (import_leads_on(item))
      ir_dims_push(sizes, IR_DYNAMIC);
    else if (item.kind != IMPORT_REFERENCE_TO)
      return item;
    note = item.element;
  }
}

/* Says what the user's spec does, or else that the place has these axes of the next argument. */
static void describe(walker *w, const place *p, const import_spec *spec, int rank) {
  if (spec && (spec->sizes || !rank)) {
    BASE_PUSH(w->arena, &w->specs, spec->text);
    return;
  }
  base_text text = {.arena = w->arena};
  base_text_format(&text, spec ? "%s " : "%s: ", spec ? spec->text : p->name);
  for (int i = 0; i < rank; i++) {
    const int64_t size = w->next->shape.at[p->outer_rank + i];
    base_text_format(&text, "%s%s%" PRId64 "%s", i ? ", " : "[", size < 0 ? "?" : "",
                     size < 0 ? ~size : size, i + 1 < rank ? "" : "]");
  }
  BASE_PUSH(w->arena, &w->specs, text.at);
}

static void walk_number(walker *w, place p, const import_spec *spec, base_dtype dtype,
                        const ir_dims *sizes) {
  const bool is_named = strcmp(p.name, IMPORT_NAMELESS) != 0;
  const bool may_be_one = !sizes->len || (sizes->len == 1 && sizes->at[0] == IR_DYNAMIC);
  const bool is_integer = base_is(dtype, BASE_KIND_INTEGER) && may_be_one && !(spec && spec->sizes);
  BASE_PUSH(w->arena, &w->slots,
            (import_slot){p.name, is_named && is_integer, spec && spec->sizes ? spec->sizes : ""});
  BASE_PUSH(w->arena, &w->ranks, p.is_open ? -1 : p.outer_rank + sizes->len);
  if (!w->next) return;
  if (w->next->is_fixed) /* without the brackets, a 0 would make a pointer null */
    BASE_PUSH(w->arena, &w->specs,
              base_arena_format(w->arena, "%s=(%s%" PRId64 ")", p.name, w->next->varies ? "?" : "",
                                w->next->varies ? ~w->next->value : w->next->value));
  else if (is_named)
    describe(w, &p, spec, (int)base_max(w->next->shape.len - p.outer_rank, 0));
  w->next++;
}

static void walk(walker *w, place p, import_note type);

static void walk_members(walker *w, place p, import_type type) {
  const char *name = p.name;
  for (const import_member_note *m = type.members.at; m < type.members.at + type.members.len; m++) {
    p.name = m->name ? base_arena_format(w->arena, "%s.%s", name, m->name) : name;
    if (m->name)
      walk(w, p, m->type);
    else
      walk_members(w, p, import_type_of(w->arena, w->unit, m->type));
  }
}

/* An array of structs shows in the arguments for its members, which have its axes before their own.
 * A member that is a pointer has any number of its own, and shows nothing. */
static int shown_rank(const walker *w, place p, import_type type) {
  walker members = {.arena = w->arena, w->unit, w->given};
  p.is_open = false;
  walk_members(&members, p, type);
  for (int i = 0; i < members.slots.len; i++)
    if (members.ranks.at[i] >= 0 && !w->next[i].is_fixed)
      return (int)base_max(w->next[i].shape.len - members.ranks.at[i], 0);
  return 0;
}

static void walk_struct(walker *w, place p, const import_spec *spec, import_type type,
                        const ir_dims *sizes) {
  const bool is_open = ir_dims_find(sizes, IR_DYNAMIC) >= 0;
  int rank = sizes->len;
  if (spec && spec->sizes) {
    rank = 1;
    for (const char *at = spec->sizes; *at; at++) rank += *at == ',';
  } else if (is_open && w->next) {
    rank = shown_rank(w, p, type);
  }
  if (p.indirections > MOST_INDIRECTIONS)
    base_throw(BASE_UNSUPPORTED, BASE_NOWHERE,
               "the pointers to structs go on without end, as in %s\n"
               "  hint: make the one that closes the circle null, by NAME=0",
               p.name);
  const int shown = w->next && is_open && !(spec && spec->sizes) ? rank : 0;
  if (shown && w->next->shape.len < p.outer_rank + shown)
    base_throw(BASE_INVALID, BASE_NOWHERE,
               "%s is an array of structs, and its first member is given fewer axes than another\n"
               "  hint: give each member an array with those axes",
               p.name);
  if (w->next && (spec || shown)) describe(w, &p, spec, shown);
  p.outer_rank += rank;
  p.indirections += is_open;
  walk_members(w, p, type);
}

static void walk(walker *w, place p, import_note type) {
  const import_spec *spec = import_spec_of_place(&w->given, p.name);
  ir_dims sizes = {0};
  const import_type item = contents_of(w, type, &sizes);
  const bool is_typed = spec && spec->dtype != BASE_DTYPE_COUNT;
  p.is_open |= ir_dims_find(&sizes, IR_DYNAMIC) >= 0;
  if (spec && spec->value)
    BASE_PUSH(w->arena, &w->specs, spec->text);
  else if (item.kind == IMPORT_STRUCT)
    walk_struct(w, p, spec, item, &sizes);
  else if (item.kind == IMPORT_NUMBER || (item.kind == IMPORT_OPAQUE && is_typed))
    walk_number(w, p, spec, is_typed ? spec->dtype : item.dtype, &sizes);
}

/* Returns the parameters, and then the globals that the specs name. */
static import_members walk_all(walker *w, const import_subject *subject) {
  const import_signature signature = import_find_function(w->arena, w->unit, subject->function);
  w->given = import_read_specs(w->arena, subject->specs, signature.is_fortran);
  import_members variables = {0};
  for (int i = 0; i < signature.parameters.len; i++)
    BASE_PUSH(w->arena, &variables, signature.parameters.at[i]);
  const import_globals globals = import_named_globals(w->arena, w->unit, &signature, &w->given);
  for (int i = 0; i < globals.len; i++) BASE_PUSH(w->arena, &variables, globals.at[i].variable);
  for (const import_member_note *v = variables.at; v < variables.at + variables.len; v++)
    walk(w, (place){.name = v->name ? v->name : IMPORT_NAMELESS}, v->type);
  return variables;
}

static bool is_in_name(char letter) { return isalnum((unsigned char)letter) || letter == '_'; }

bool import_size_uses(const import_slot *slot, int back, const char *name) {
  if (strrchr(name, '.')) name = strrchr(name, '.') + 1;
  const size_t length = strlen(name);
  for (const char *at = slot->sizes + strlen(slot->sizes); at > slot->sizes;) {
    back -= *--at == ',';
    if (back == 1 && strncasecmp(at, name, length) == 0 && !is_in_name(at[length]) &&
        (at == slot->sizes || !is_in_name(at[-1])))
      return true;
  }
  return false;
}

import_slots import_slots_of(base_arena *arena, const import_unit *unit,
                             const import_subject *subject) {
  walker w = {.arena = arena, unit};
  walk_all(&w, subject);
  return w.slots;
}

io_words import_specs_for(base_arena *arena, const import_unit *unit, const import_subject *subject,
                          import_arguments arguments) {
  walker w = {.arena = arena, unit, .next = arguments.at};
  const import_members variables = walk_all(&w, subject);
  for (const import_spec *s = w.given.all.at; s < w.given.all.at + w.given.all.len; s++)
    if (!s->is_used) BASE_PUSH(arena, &w.specs, s->text);
  const import_specs routines = import_read_specs(arena, subject->routines, false);
  for (const import_spec *r = routines.all.at; r < routines.all.at + routines.all.len; r++) {
    bool is_taken = import_find_spec(&w.given, r->name);
    for (const import_member_note *v = variables.at; v < variables.at + variables.len; v++)
      is_taken |= v->name && import_is_same_name(&w.given, v->name, r->name);
    if (!is_taken) BASE_PUSH(arena, &w.specs, r->text);
  }
  return w.specs;
}
