/* Reverse mode through while.
 *
 * The body is differentiated once, and a second loop runs that backwards. What it needs of each
 * step comes from a tape (tape.c), if the loop's length has a bound and the tape fits. A loop
 * inside another then shares the tape of that one.
 *
 * Any other loop needs checkpoints (long_loop.c). Inside another, it is run again on the spot when
 * the backward pass reaches it, so that the loop around it keeps only its operands. */
#include "transform/reverse_loop.h"

#include "ir/toolkit/counter.h"
#include "ir/toolkit/formula.h"

enum { BODY = 1 };

/* Whether the carried value is unchanged, or an integer that grows by a constant. */
static bool follows_from_number(const ir_block *body, int i, base_scalar *increment) {
  return body->results.at[i] == body->args.at[i] || ad_counts(body, i, increment);
}

void ad_map_given(ir_builder *b, const ad_reversal *r, ir_value *number, base_map *map) {
  const ir_block *body = r->loop->regions[1];
  for (int i = 0; i < r->carried_count; i++) {
    base_scalar increment;
    if (!r->given[i] || !follows_from_number(body, i, &increment)) continue;
    ir_value *value = r->loop->in[i];
    if (body->results.at[i] != body->args.at[i]) {
      ir_value *steps = ir_broadcast(b, ir_convert(b, number, ir_dtype(value)), ir_shape(value));
      value = ir_add(b, value, ir_multiply(b, steps, ir_splat(b, value->type, increment)));
    }
    base_map_set(map, body->args.at[i], value);
  }
}

ir_value **ad_reverse_from_tape(ir_builder *b, const ad_reversal *r, ir_values initial,
                                ir_value *trips, base_map *map) {
  const ad_shelf *shelf = ad_own_shelf(r);
  ir_value *last = SUB(trips, 1);
  ir_loop back = ir_counted_begin(b, initial);
  ad_map_given(&back.body, r, ir_subtract(&back.body, last, back.counter), map);
  ir_value *slot = ir_mapped(map, r->step.forward->args.at[shelf->position]);
  for (int k = 0; k < shelf->kept.len; k++)
    base_map_set(map, shelf->kept.at[k],
                 ir_stack_get(&back.body, ir_mapped(map, shelf->stand_ins.at[k]), slot));
  ir_value **next = ad_replay(&back.body, &r->step, back.state, map);
  for (int i = 0; i < initial.len; i++) back.state[i] = next[i];
  static const ir_loop_attrs any_order = {.reorders_sums = true};
  ir_op *loop = ir_counted_end(&back, trips);
  if (r->loop->loop->reorders_sums) loop->loop = &any_order;
  return loop->out;
}

/* The seeds, and then the last value of each undone array. */
static ir_values backward_operands(ir_builder *b, const ad_reversal *r, ir_values seeds,
                                   const ad_nest *outer) {
  ir_values initial = {0};
  ir_push_all(b, &initial, seeds.len, seeds.at);
  for (int k = 0; k < r->undone_count; k++) {
    ir_value *last = r->loop->out[r->undone[k]], *restored = ad_restored(b, outer, last);
    ir_push(b, &initial, restored ? restored : last);
  }
  return initial;
}

/* The bounds change nothing, but give the backward loop's subscripts their ranges. */
static ir_value *counted_trips(ir_builder *b, const ad_reversal *r, int64_t most) {
  const int position = ad_own_shelf(r)->position;
  ir_value *trips = ir_subtract(b, r->loop->out[position], r->loop->in[position]);
  return BINARY(IR_MINIMUM, BINARY(IR_MAXIMUM, trips, 0), most);
}

ir_value **ad_reverse_from_own_tape(ir_builder *b, const ad_reversal *r, ir_values seeds,
                                    ad_room room, bool stops, ir_value *trips) {
  base_map map = {.arena = base_temp_open()};
  ir_builder before = ir_builder_before(b->module, r->loop);
  ad_tape_lay(&before, r->tape, room, stops ? ad_own_shelf(r) : NULL, &map);
  if (!trips) trips = counted_trips(b, r, room.fixed);
  ir_value **found = ad_reverse_from_tape(b, r, backward_operands(b, r, seeds, NULL), trips, &map);
  base_temp_close(map.arena);
  return found;
}

/* Moves the loop to the backward pass, and leaves a copy that has its results and its effects. */
static void run_again_here(ir_builder *b, ir_op *loop) {
  ir_builder before = ir_builder_before(b->module, loop);
  ad_swap_results(loop, ir_clone_with(&before, loop, loop->in));
  ir_op_unlink(loop);
  ir_op_insert(loop, b->block, b->before);
  ad_silence(b->module, loop);
}

/* Returns the final cotangents, and then the first value of each undone array. */
static ir_value **run_backwards(ir_builder *b, ad_reversal *r, ad_nest *outer, ir_linears *known) {
  const int64_t tested = ad_most_trips(known, r->loop);
  const int64_t most = tested >= 0 ? tested : ad_most_checked_trips(known, r->loop);
  const double bytes = ad_tape_bytes(r->tape, false) + ad_tape_bytes(r->tape, true);
  const bool exchanges = ir_holds_exchange(r->loop);
  const bool needs_tape = r->tape.len > 1 || r->step.kept.len > 0 || exchanges;
  const bool fits =
      most > 0 && r->loop->loop->checkpoints <= 0 && bytes * (double)most <= AD_MOST_TAPE_BYTES;
  if (most == 0) return backward_operands(b, r, r->seeds, outer).at;

  if (needs_tape && (!fits || exchanges)) {
    ir_values arrays = {0}, found = {0};
    for (int k = 0; k < r->undone_count; k++)
      ir_push(b, &arrays, ad_alias(b, r->loop->in[r->undone[k]]));
    if (outer) run_again_here(b, r->loop);
    ir_push_all(b, &found, r->seeds.len, ad_reverse_long_loop(b, r, tested >= 0));
    ir_push_all(b, &found, arrays.len, arrays.at);
    return found.at;
  }
  ir_value *trips = r->trips >= 0 ? ir_index(b, r->trips) : ad_foreseen_trips(b, known, r->loop);
  if (needs_tape && !outer)
    return ad_reverse_from_own_tape(b, r, r->seeds, (ad_room){most, most}, false, trips);
  if (needs_tape) ad_tape_join(b, outer, r->tape, most, r->trips < 0);
  if (!trips) trips = counted_trips(b, r, most < 0 ? INT64_MAX : most);
  return ad_reverse_from_tape(b, r, backward_operands(b, r, r->seeds, outer), trips,
                              &(base_map){.arena = known->forms.arena});
}

/* Makes the loop count its trips, in one more carried value. */
static ad_nest open_nest(const ad_sweep *s, ir_op *loop, ad_tape *tape) {
  base_arena *arena = s->derivatives.arena;
  ir_block *body = loop->regions[BODY];
  ad_nest nest = {.tape = tape, .restored = {.arena = arena}};
  nest.arrays =
      s->nest ? s->nest->arrays : base_arena_copy(arena, &nest.restored, 1, sizeof(base_map));
  nest.known = s->nest ? s->nest->known : BASE_NEW(arena, ir_linears, 1);
  if (!s->nest) *nest.known = ir_linears_in(arena);
  ir_builder before = ir_builder_before(s->b->module, loop),
             end = {before.module, body, NULL, loop->loc};
  ir_value *zero = ir_index(&before, 0);
  const int position = ad_carry(&before, loop, ir_values_of(1, &zero));
  nest.position = body->args.at[position];
  body->results.at[position] = ir_add(&end, nest.position, ir_index(&end, 1));
  return nest;
}

/* The backward loop carries a cotangent for each active value that the loop carries, and a sum for
 * each that it uses from outside. */
typedef struct {
  ir_values wanted, seeded, owners;
} cotangents;

static cotangents list_cotangents(ad_sweep *s, ad_reversal *r, ir_value *const *ct) {
  ir_builder *b = s->b;
  const ir_op *op = r->loop;
  const ir_block *body = op->regions[BODY];
  cotangents c = {0};
  for (int i = 0; i < op->in_count; i++) {
    if (!ad_is_active(s, body->args.at[i])) continue;
    ir_push(b, &c.wanted, body->args.at[i]);
    ir_push(b, &c.seeded, body->results.at[i]);
    ir_push(b, &c.owners, op->in[i]);
    ir_push(b, &r->seeds, ir_or_zeros(b, ct[i], op->in[i]));
  }
  ir_values shared = ad_owned_captures(s, op);
  for (int i = 0; i < shared.len; i++) {
    ir_push(b, &c.wanted, shared.at[i]);
    ir_push(b, &c.seeded, shared.at[i]);
    ir_push(b, &c.owners, shared.at[i]);
    ir_push(b, &r->seeds, ir_or_zeros(b, ad_take(s, shared.at[i]), shared.at[i]));
  }
  return c;
}

static void reverse_body(ad_sweep *s, ad_reversal *r, const cotangents *c, ad_nest *nest,
                         ir_values undone) {
  ir_builder *b = s->b, backward = ir_region_builder(b);
  ir_block *body = r->loop->regions[BODY];
  base_arena *arena = s->derivatives.arena;
  ad_nest *outer = s->nest;
  s->b = &backward;
  s->nest = nest;
  for (int i = 0; i < c->seeded.len; i++)
    ad_accumulate(s, c->seeded.at[i],
                  ir_block_add_arg(b->module, backward.block, c->seeded.at[i]->type));
  s->b = b;
  ir_values arrays = {0};
  r->undone = BASE_NEW(arena, int, r->undone_count = undone.len);
  for (int k = 0; k < undone.len; k++) {
    const int i = r->undone[k] = undone.at[k]->index;
    ad_restore(nest, body->results.at[i],
               ir_block_add_arg(b->module, backward.block, undone.at[k]->type));
    ir_push(b, &arrays, body->args.at[i]);
  }
  r->step = ad_reverse_region(s, &backward, body, c->wanted, arrays);
  s->nest = outer;

  r->given = BASE_NEW(arena, bool, r->carried_count = body->args.len);
  for (int i = 0; i < r->carried_count; i++)
    r->given[i] = follows_from_number(body, i, &(base_scalar){0});
  ad_choose_residuals(b, &r->step, AD_KEEP_COSTLY, r->given, nest);
  BASE_PUSH(&b->module->arena, &r->tape,
            ad_shelf_of(b, r->loop, nest->position->index, r->step.kept));
}

void ad_reverse_loop(ad_sweep *s, ir_op *op, ir_value *const *ct) {
  ad_reversal r = {op, .trips = ir_trip_count(op)};
  const cotangents c = list_cotangents(s, &r, ct);
  ad_nest nest = open_nest(s, op, &r.tape);
  if (r.trips < 0) r.trips = ir_extent_of(nest.known, op)->trips;
  const ir_values undone = ad_choose_undone(s->b, s->nest, &nest, op);
  ir_values firsts = {0}; /* of the arrays that the region around the loop restores */
  for (int k = 0; k < undone.len; k++) {
    const bool goes_on = ad_restored(s->b, s->nest, undone.at[k]);
    ir_push(s->b, &firsts, goes_on ? op->in[undone.at[k]->index] : NULL);
  }
  reverse_body(s, &r, &c, &nest, undone);

  ir_value **found = run_backwards(s->b, &r, s->nest, nest.known);
  for (int i = 0; i < c.owners.len; i++) ad_accumulate(s, c.owners.at[i], found[i]);
  for (int k = 0; k < firsts.len; k++)
    if (firsts.at[k]) ad_restore(s->nest, firsts.at[k], found[c.owners.len + k]);
}
