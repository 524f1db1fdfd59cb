/* A loop becomes a while.
 *
 * What it must carry is not known until its body has been translated. So we guess that nothing but
 * its counters changes, translate the body, and compare the state at the end with that at the
 * start. Whatever differs joins the guess, and the body is translated again, until the guess holds.
 * What stays out of it, such as a size or a pointer in a struct, is still known inside and after
 * the loop.
 *
 * A cheap test in the header becomes the while's condition, so that later passes can count the
 * trips. Every other way out sets a carried flag, and carries out the values that leave by it. */
#include "import/swaps.h"

#include "ir/fault.h"
#include "ir/toolkit/linear.h"
#include "ir/toolkit/loop.h"

#include <string.h>

enum { LONGEST_TEST = 24 }; /* in ops; a longer one would be work done twice in each trip */

/* What the guess says of a variable that the loop writes. */
typedef struct {
  import_variable *variable;
  import_scalar shape; /* its targets and its field */
  import_congruence steps;
  bool number_varies, tag_varies;
} slot;

typedef struct {
  BASE_LIST(slot *) slots;
  BASE_LIST(import_plane *) indexed; /* these have no cells where a trip starts */
} guess;

typedef enum { HOLDS, WIDENED, SWAPS_FOUND, SWAPS_FAILED, DECLINED } verdict;

typedef struct {
  import_translator *t;
  const import_block *header;
  int phi_count;
  import_object **phis; /* each is kept as a small object, so that all the state is variables */
  bool *phi_is_bytes;
  guess guess;
  base_map slot_of;
  bool tests_first, may_swap, may_decline;
  bool first_trip_allocates; /* as `a = b` does for an allocatable that is still empty */
  import_swaps swaps;

  /* Of one try */
  ir_loop loop;
  import_mark start;
  import_edges exits;
  import_changes born;            /* the variables of objects that the body made */
  BASE_LIST(ir_value **) leaving; /* each is to receive a result of the while */
  import_objects escaping;
  ir_op *op;
  bool has_side_exit;
} looper;

/* Phis */

static void set_phis(looper *l, const import_value *values) {
  import_translator *t = l->t;
  for (int i = 0; i < l->phi_count; i++) {
    if (values[i].is_bytes) import_wipe(t, l->phis[i]);
    l->phi_is_bytes[i] |= values[i].is_bytes;
    for (int k = 0; k < values[i].parts.len; k++) {
      const import_scalar part = values[i].parts.at[k];
      import_plane *plane = import_plane_of(t, l->phis[i], import_dtype_of(part));
      import_set(t, import_cell(t, plane, part.at), part);
    }
  }
}

static import_value *get_phis(looper *l) {
  import_translator *t = l->t;
  import_value *values = BASE_NEW(t->arena, import_value, l->phi_count);
  for (int i = 0; i < l->phi_count; i++) {
    values[i].is_bytes = l->phi_is_bytes[i];
    for (int p = 0; p < l->phis[i]->planes.len; p++) {
      const import_plane *plane = l->phis[i]->planes.at[p];
      for (int k = 0; k < plane->cells.len; k++)
        if (plane->cells.at[k]->now.number)
          import_add_parts(t, &values[i], import_single(t, plane->cells.at[k]->now),
                           plane->cells.at[k]->at);
    }
  }
  return values;
}

/* The guess */

static bool is_indexed(const looper *l, const import_plane *plane) {
  for (int i = 0; i < l->guess.indexed.len; i++)
    if (l->guess.indexed.at[i] == plane) return true;
  return false;
}

static bool is_carried(const looper *l, const import_variable *v) {
  return !v->plane || v->at < 0 || !is_indexed(l, v->plane);
}

static slot *slot_of(looper *l, import_variable *variable) {
  slot *s = base_map_get(&l->slot_of, variable);
  if (s) return s;
  const import_scalar first = import_current(l->t, variable);
  s = BASE_NEW(l->t->arena, slot, 1);
  *s = (slot){.variable = variable, first, import_congruence_of(l->t, first.number)};
  base_map_set(&l->slot_of, variable, s);
  BASE_PUSH(l->t->arena, &l->guess.slots, s);
  return s;
}

static void let_vary(looper *l, import_variable *variable) {
  slot *s = slot_of(l, variable);
  s->number_varies = true;
  s->steps = (import_congruence){1, 0};
}

/* The numbers among the phis vary. So does what varied when an enclosing loop was last tried, which
 * keeps the tries from multiplying with the depth of the nest. */
static void make_first_guess(looper *l) {
  import_translator *t = l->t;
  const uint64_t key = base_hash_word(t->context, (uintptr_t)l->header);
  const guess *earlier = base_map_find(&t->guesses, key, NULL, NULL);
  l->guess = (guess){0};
  l->slot_of = (base_map){.arena = t->arena};
  for (int i = 0; i < l->phi_count; i++)
    for (int p = 0; p < l->phis[i]->planes.len; p++) {
      const import_plane *plane = l->phis[i]->planes.at[p];
      for (int k = 0; plane->dtype != IMPORT_POINTER && k < plane->cells.len; k++)
        let_vary(l, plane->cells.at[k]);
    }
  for (int i = 0; earlier && i < earlier->indexed.len; i++)
    if (!earlier->indexed.at[i]->array.object->discarded)
      BASE_PUSH(t->arena, &l->guess.indexed, earlier->indexed.at[i]);
  for (int i = 0; earlier && i < earlier->slots.len; i++) {
    const slot *s = earlier->slots.at[i];
    if (s->number_varies && !s->shape.tag && !s->variable->object->discarded)
      let_vary(l, s->variable);
  }
}

static bool is_older(const looper *l, const import_object *object) {
  return object->birth < l->start.objects;
}

/* Returns whether the guess had to change. */
static bool widen_slot(looper *l, import_variable *variable, import_scalar next) {
  import_translator *t = l->t;
  const bool is_new = !base_map_get(&l->slot_of, variable);
  slot *s = slot_of(l, variable);
  const slot old = *s;
  const import_scalar first = import_current(t, variable);
  if (l->may_swap && !l->swaps.parts.len)
    import_swaps_consider(t, &l->swaps, variable, first, next);
  const import_objects all = next.targets;
  next.targets = (import_objects){0};
  for (int i = 0; i < all.len; i++) {
    if (is_older(l, all.at[i]))
      BASE_PUSH(t->arena, &next.targets, all.at[i]);
    else if (all.at[i]->site && !import_has_target(l->escaping, all.at[i]))
      BASE_PUSH(t->arena, &l->escaping, all.at[i]);
  }
  l->first_trip_allocates |=
      next.targets.len < all.len && variable->at >= 0 && import_is(first.tag, 0);
  s->shape = import_joined(t, s->shape, next);
  s->number_varies |= next.number != first.number;
  s->tag_varies |= next.tag != first.tag;
  s->steps = next.tag ? import_either(s->steps, import_congruence_of(t, next.number))
                      : (import_congruence){1, 0};
  return is_new || s->number_varies != old.number_varies || s->tag_varies != old.tag_varies ||
         s->shape.targets.len != old.shape.targets.len || s->steps.modulus != old.steps.modulus ||
         memcmp(&s->shape.field, &old.shape.field, sizeof old.shape.field) != 0;
}

/* Building the while */

static ir_values varying_values(looper *l) {
  ir_values values = {0};
  for (int i = 0; i < l->guess.slots.len; i++) {
    const slot *s = l->guess.slots.at[i];
    if (!is_carried(l, s->variable)) continue;
    const import_scalar value = import_current(l->t, s->variable);
    if (s->number_varies) ir_push(l->t->b, &values, value.number);
    if (s->tag_varies) ir_push(l->t->b, &values, value.tag);
  }
  return values;
}

/* Makes the carried values the state. Returns the flag that follows them. */
static ir_value *enter(looper *l, ir_value *const *values) {
  import_translator *t = l->t;
  for (int i = 0; i < l->guess.slots.len; i++) {
    const slot *s = l->guess.slots.at[i];
    if (!is_carried(l, s->variable)) continue;
    import_scalar value = s->shape;
    if (s->number_varies) import_note_congruence(t, value.number = *values++, s->steps);
    if (s->tag_varies) value.tag = *values++;
    import_set(t, s->variable, value);
  }
  return *values;
}

/* The work behind a value of the test, counted up to just past `most`. */
static int cost_of(const ir_value *v, const ir_block *test, int most) {
  const ir_op *op = v->op;
  if (!op || op->block != test) return 0;
  if (op->region_count) return most + 1;
  const bool is_light = !ir_is_inexact(v) || !ir_has_trait(op, IR_ELEMENTWISE) ||
                        op->code == IR_ABS || op->code == IR_ADD || op->code == IR_SUBTRACT ||
                        op->code == IR_MULTIPLY;
  int cost = is_light ? 1 : LONGEST_TEST / 2;
  for (int i = 0; i < op->in_count && cost <= most; i++)
    cost += cost_of(op->in[i], test, most - cost);
  return cost;
}

/* Drops the test's checks, and returns whether any effect is left. */
static bool keeps_effects(ir_block *block) {
  bool found = false;
  IR_FOR_OPS (op, block) {
    for (int i = 0; i < op->region_count; i++) found |= keeps_effects(op->regions[i]);
    if (ir_is_fault(op))
      ir_op_unlink(op);
    else
      found |= !op->region_count && ir_has_effect(op);
  }
  return found;
}

/* The header runs again after its test, in the body or behind the loop, with its checks and writes.
 */
static ir_value *build_test(looper *l) {
  import_translator *t = l->t;
  t->b = &l->loop.test;
  const import_try before = import_try_begin(t);
  ir_value *goes_on = enter(l, l->loop.seen), *stays = NULL;
  if (l->tests_first) {
    import_instructions(t, l->header, get_phis(l));
    stays = import_stays(t, l->header);
    l->tests_first =
        cost_of(stays, t->b->block, LONGEST_TEST) <= LONGEST_TEST && !keeps_effects(t->b->block);
  }
  import_restore(t, before.mark);
  if (!l->tests_first) import_try_undo(t, before);
  return l->tests_first ? stays : goes_on;
}

static void carry_out(looper *l, ir_value **v) {
  ir_loop_add(&l->loop, ir_full_like(l->loop.outer, *v, 0), *v);
  BASE_PUSH(l->t->arena, &l->leaving, v);
}

static void carry_scalar_out(looper *l, import_scalar *s) {
  if (s->tag && ir_block_of(s->tag) == l->loop.body.block) carry_out(l, &s->tag);
  if (s->number && ir_block_of(s->number) == l->loop.body.block) carry_out(l, &s->number);
}

static void carry_exits_out(looper *l) {
  for (import_edge *e = l->exits.at; e < l->exits.at + l->exits.len; e++) {
    if (l->exits.len > 1) carry_out(l, &e->taken);
    e->values = base_arena_copy(l->t->arena, e->values, e->count, sizeof *e->values);
    for (import_value *v = e->values; v < e->values + e->count; v++) {
      v->parts.at = base_arena_copy(l->t->arena, v->parts.at, v->parts.len, sizeof *v->parts.at);
      for (int i = 0; i < v->parts.len; i++) carry_scalar_out(l, &v->parts.at[i]);
    }
  }
  for (int i = 0; i < l->born.len; i++) carry_scalar_out(l, &l->born.at[i].value);
}

/* A pointer to memory that the trip has freed names nothing. */
static import_scalar without_freed(looper *l, import_scalar pointer) {
  const import_objects all = pointer.targets;
  pointer.targets = (import_objects){0};
  for (int i = 0; i < all.len; i++)
    if (is_older(l, all.at[i]) || !import_is_freed(all.at[i]))
      BASE_PUSH(l->t->arena, &pointer.targets, all.at[i]);
  return pointer;
}

/* What the trip leaves in the variables that outlive it. */
static import_changes state_after_trip(looper *l, import_mark entered) {
  import_changes changes = import_changes_since(l->t, entered), older = {0};
  for (const import_change *c = changes.at; c < changes.at + changes.len; c++) {
    const import_object *o = c->variable->object;
    if (is_older(l, o) && is_carried(l, c->variable))
      BASE_PUSH(l->t->arena, &older,
                (import_change){c->variable, without_freed(l, import_current(l->t, c->variable))});
    else if (!is_older(l, o) && l->exits.len && (!c->variable->plane || !import_is_freed(o)))
      BASE_PUSH(l->t->arena, &l->born, *c);
  }
  return older;
}

static bool note_planes(looper *l, int indexed_before, int grown_before) {
  import_translator *t = l->t;
  bool is_wider = false;
  for (int i = indexed_before; i < t->indexed.len; i++) {
    import_plane *plane = t->indexed.at[i];
    if (!is_older(l, plane->array.object) || is_indexed(l, plane)) continue;
    BASE_PUSH(t->arena, &l->guess.indexed, plane);
    is_wider = true;
  }
  for (int i = grown_before; i < t->grown.len; i++)
    is_wider |= is_older(l, t->grown.at[i]->array.object);
  return is_wider;
}

static void flush_indexed(looper *l) {
  for (int i = 0; i < l->guess.indexed.len; i++) import_flush(l->t, l->guess.indexed.at[i]);
}

static verdict try_guess(looper *l) {
  import_translator *t = l->t;
  ir_builder *outer = t->b;
  flush_indexed(l);
  for (int i = 0; i < l->guess.slots.len; i++) {
    slot *s = l->guess.slots.at[i];
    const import_scalar first = import_current(t, s->variable);
    if (is_carried(l, s->variable)) import_set(t, s->variable, first);
    s->shape = import_joined(t, first, s->shape);
    s->steps = import_either(s->steps, import_congruence_of(t, first.number));
  }
  l->start = import_mark_now(t);
  l->born.len = l->leaving.len = l->escaping.len = 0;
  const int indexed_before = t->indexed.len, grown_before = t->grown.len;
  ir_values initial = varying_values(l);
  const int flag = initial.len;
  ir_push(outer, &initial, import_integer(t, BASE_BOOL, true));
  l->loop = ir_loop_begin(outer, initial);
  ir_value *predicate = build_test(l);

  t->b = &l->loop.body;
  enter(l, l->loop.state);
  const import_mark entered = import_mark_now(t);
  const import_block *inside =
      l->tests_first ? l->header->successors.at[import_staying_side(l->header)] : NULL;
  l->exits = import_trip(t, l->header, get_phis(l), inside);
  import_edge back = {.taken = import_integer(t, BASE_BOOL, false)};
  if (import_take_edge(&l->exits, l->header, &back)) set_phis(l, back.values);
  const bool swaps_hold =
      !l->swaps.parts.len || import_swaps_rotate(t, &l->swaps, entered, l->exits);
  bool is_wider = note_planes(l, indexed_before, grown_before);
  flush_indexed(l);
  is_wider |= note_planes(l, indexed_before, grown_before);
  const import_changes next = state_after_trip(l, entered);
  const ir_values stepped = is_wider ? initial : varying_values(l);
  for (int i = 0; !is_wider && i < flag; i++) l->loop.state[i] = stepped.at[i];
  l->loop.state[flag] = back.taken;
  l->has_side_exit = !import_is(back.taken, true);
  carry_exits_out(l);
  import_restore(t, l->start);

  t->b = &l->loop.test;
  if (l->tests_first && l->has_side_exit)
    predicate = import_binary(t, IR_AND, predicate, l->loop.seen[flag]);
  t->b = outer;
  l->op = ir_loop_end(&l->loop, predicate);
  for (int i = 0; i < next.len; i++)
    is_wider |= widen_slot(l, next.at[i].variable, next.at[i].value);
  if (!swaps_hold) return SWAPS_FAILED;
  return l->may_swap && l->swaps.pointers.len && !l->swaps.parts.len ? SWAPS_FOUND
         : is_wider                                                  ? WIDENED
                                                                     : HOLDS;
}

/* Allocations that outlive their trip become the pieces of one object, made before the loop. */

static void add_pools(looper *l, int64_t trips) {
  import_translator *t = l->t;
  for (int i = 0; i < l->escaping.len; i++) {
    const import_object *o = l->escaping.at[i];
    if (trips < 0 || trips >= INT32_MAX)
      IMPORT_REFUSE(t,
                    "this loop keeps %s, and its number of trips is not known\n"
                    "  hint: give it a fixed bound, or allocate before it",
                    o->name);
    import_object *pool = import_object_new(t, o->name, o->bytes, o->pieces * trips);
    pool->site = o->site;
    pool->real_bytes = o->real_bytes;
    BASE_PUSH(t->arena, &t->pools, pool);
  }
}

static verdict settle(looper *l) {
  import_translator *t = l->t;
  const base_loc loc = t->b->loc;
  make_first_guess(l);
  for (;;) {
    const import_try before = import_try_begin(t);
    const verdict found = try_guess(l);
    t->b->loc = l->op->loc = loc;
    if (l->first_trip_allocates && l->may_decline) return DECLINED;
    if (found == HOLDS && !l->escaping.len) return HOLDS;
    ir_linears known = ir_linears_in(t->arena);
    const int64_t trips = found == HOLDS ? ir_extent_of(&known, l->op)->most : -1;
    import_try_undo(t, before);
    if (found == HOLDS) add_pools(l, trips);
    if (found == SWAPS_FOUND || found == SWAPS_FAILED) return found;
  }
}

/* The while's results. A counter's is worked out, so that the end of a vector stays known. */
static ir_value **last_values(looper *l) {
  import_translator *t = l->t;
  ir_value **last = base_arena_copy(t->arena, l->op->out, l->op->out_count, sizeof(ir_value *));
  ir_linears known = ir_linears_in(t->arena);
  const int64_t trips = l->has_side_exit ? -1 : ir_extent_of(&known, l->op)->trips;
  for (int i = 0; trips >= 0 && i < l->op->out_count - l->leaving.len; i++) {
    int64_t step, all;
    if (ir_rank(last[i]) == 0 && ir_step_of(&known, l->op, i, &step) &&
        !__builtin_mul_overflow(step, trips, &all))
      last[i] = import_binary(t, IR_ADD, l->op->in[i], import_integer(t, ir_dtype(last[i]), all));
  }
  return last;
}

/* The state behind the while, and the ways out of it. */
static import_edges leave_loop(looper *l) {
  import_translator *t = l->t;
  ir_value *const *out = last_values(l);
  ir_value *by_header = enter(l, out);
  out += l->op->out_count - l->leaving.len;
  for (int i = 0; i < l->leaving.len; i++) {
    import_note_congruence(t, out[i], import_congruence_of(t, *l->leaving.at[i]));
    *l->leaving.at[i] = out[i];
  }
  for (int i = 0; i < l->born.len; i++) import_set(t, l->born.at[i].variable, l->born.at[i].value);
  import_edges edges = l->exits;
  if (!l->tests_first) return edges;
  if (!l->has_side_exit) by_header = import_integer(t, BASE_BOOL, true);
  if (edges.len == 1) edges.at[0].taken = import_unary(t, IR_NOT, by_header);
  BASE_PUSH(t->arena, &edges, (import_edge){l->header, by_header, l->phi_count, get_phis(l)});
  import_follow_trip(t, &edges, l->header,
                     l->header->successors.at[!import_staying_side(l->header)]);
  return edges;
}

bool import_loop(import_translator *t, const import_block *header, const import_value *phis,
                 bool may_decline, import_edges *exits) {
  const import_try start = import_try_begin(t);
  looper l = {t, header, import_phi_count(header), .may_swap = true, may_decline};
  l.tests_first = import_staying_side(header) >= 0;
  l.phis = BASE_NEW(t->arena, import_object *, l.phi_count);
  l.phi_is_bytes = BASE_NEW(t->arena, bool, l.phi_count);
  llvm_ref phi = import_llvm.GetFirstInstruction(header->self);
  for (int i = 0; i < l.phi_count; i++, phi = import_llvm.GetNextInstruction(phi))
    l.phis[i] = import_object_new(t, "a variable", import_bytes(t, import_llvm.TypeOf(phi)), 1);
  import_locate(t, import_llvm.GetBasicBlockTerminator(header->self));
  set_phis(&l, phis);
  import_nest(t, +1);
  const int pools = t->pools.len;
  const import_try before = import_try_begin(t);
  import_edges edges = {0};
  verdict found = WIDENED;
  while (found != HOLDS && found != DECLINED) {
    if (found == SWAPS_FOUND) import_swaps_begin(t, &l.swaps);
    if ((found = settle(&l)) == HOLDS) edges = leave_loop(&l);
    if (!import_swaps_release(&l.swaps)) found = SWAPS_FAILED;
    if (found == SWAPS_FAILED) l.swaps = (import_swaps){0}, l.may_swap = false;
    if (found != HOLDS) import_try_undo(t, before);
    t->pools.len = pools;
  }
  import_nest(t, -1);
  if (found == DECLINED) {
    import_try_undo(t, start);
    return false;
  }
  ir_linears known = ir_linears_in(t->arena);
  if (l.swaps.parts.len)
    import_swaps_end(t, &l.swaps, before.mark, ir_extent_of(&known, l.op)->trips, edges);
  t->loop_count++;
  for (int i = 0; i < l.phi_count; i++) import_free(t, l.phis[i]), import_wipe(t, l.phis[i]);
  base_map_put(&t->guesses, base_hash_word(t->context, (uintptr_t)header), NULL, NULL,
               base_arena_copy(t->arena, &l.guess, 1, sizeof l.guess));
  *exits = edges;
  return true;
}
