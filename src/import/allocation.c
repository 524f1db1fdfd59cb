/* New objects. One whose size varies gets room for the most that it can be.
 *
 * That is known only when the loops around it are whole. So the function is translated with a
 * stand-in for the room, and then again with the bound that the loops give:
 *
 *   do k = 1, 100;  a(k:100) = a(k:100) / p      has a temporary of 101 - k numbers, so of 100 */
#include "import/translator.h"

#include "ir/toolkit/linear.h"

enum {
  FIRST_ROOM = 1 << 16,
  LARGEST_ROOM = INT32_MAX - 8, /* so that a size that is only known to be an int is refused */
};

static int64_t *room_of(const import_translator *t, uint64_t site) {
  return base_map_find(t->rooms, site, NULL, NULL);
}

static int64_t request_room(import_translator *t, uint64_t site, ir_value *bytes) {
  BASE_PUSH(t->arena, &t->requests, (import_request){site, bytes, t->b->block, t->b->loc});
  return room_of(t, site) ? *room_of(t, site) : FIRST_ROOM;
}

bool import_rooms_fit(import_translator *t) {
  ir_linears known = ir_linears_in(t->arena);
  bool fit = true;
  for (const import_request *r = t->requests.at; r < t->requests.at + t->requests.len; r++) {
    const ir_wide most = ir_scalar_range(&known, r->bytes, r->block).high;
    if (most > LARGEST_ROOM)
      base_throw(BASE_UNSUPPORTED, r->loc,
                 "the size of this allocation has no bound that is known before the call\n"
                 "  hint: fix the integers that it depends on, as in n=100, or allocate the most "
                 "that it can need");
    const int64_t room = base_round_up(most > 0 ? (int64_t)most : 1, sizeof(double));
    if (room_of(t, r->site) && *room_of(t, r->site) >= room) continue;
    base_map_put(t->rooms, r->site, NULL, NULL,
                 base_arena_copy(t->rooms->arena, &room, 1, sizeof room));
    fit = false;
  }
  return fit;
}

/* printed.c has given the instruction its variable's name, if it has one, and a space. */
static import_object *new_object(import_translator *t, llvm_ref site, int64_t bytes) {
  const char *name = import_symbol_of(site), *end = strchr(name, ' ');
  const bool is_local = import_is_instruction(site, LLVM_ALLOCA);
  name = end ? base_arena_format(t->arena, "%.*s", (int)(end - name), name)
         : is_local
             ? "a local array"
             : base_arena_format(t->arena, "the memory allocated at line %d", t->b->loc.line);
  import_object *object = import_object_new(t, name, bytes, 1);
  object->is_variable = end;
  object->is_unnamed = !end && !is_local;
  return object;
}

import_scalar import_allocate(import_translator *t, llvm_ref site, ir_value *bytes) {
  const uint64_t key = base_hash_word(t->context, (uintptr_t)site) | 1;
  int64_t size;
  const bool is_known = import_is_known(bytes, &size);
  if (!is_known) size = request_room(t, key, bytes);
  for (int i = 0; i < t->pools.len; i++) {
    import_object *pool = t->pools.at[i];
    if (pool->site != key) continue;
    import_scalar pointer = import_address(t, pool, 0);
    ir_value *given = import_current(t, &pool->pieces_given).number;
    pointer.tag = import_binary(t, IR_ADD, given, pointer.tag);
    import_set(t, &pool->pieces_given,
               import_number(import_binary(t, IR_ADD, given, import_i64(t, 1))));
    return pointer;
  }
  import_object *object = new_object(t, site, size);
  object->site = key;
  if (!is_known) object->real_bytes = import_from_sizes(t, bytes);
  return import_address(t, object, 0);
}
