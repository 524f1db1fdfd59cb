/* One tape for a nest of loops.
 *
 * Each loop has a shelf: a stack for each value that its backward pass needs. The stacks are
 * carried from outside the whole nest, and are written in place. A loop carries its position, the
 * slot of the current trip. In
 *
 *   for (i = 0; i < n; i++) { for (j = 0; j < 3; j++) A;  for (k = 0; k < i; k++) B; }
 *
 * A has the position 3 * i + j. The length of B's loop varies, so its trips are packed: it goes on
 * from a cursor, the position at which it last ended. The outer loop keeps that as it keeps any
 * other value. So the backward pass only reads the tape, at positions that it can compute.
 *
 * Loops are reversed from the inside out, and only the outermost knows how large the stacks are.
 * Until then the backward pass reads stand-ins, and the forward pass writes nothing. */
#include "transform/nest.h"

#include "ir/toolkit/lengths.h"

enum { CONDITION, BODY };

ir_value *ad_blank_stack(ir_builder *b, const ir_value *like, int64_t capacity) {
  ir_value *stack = ir_stack_new(b, like, capacity);
  ir_make_blank(b, stack);
  return stack;
}

ad_shelf ad_shelf_of(const ir_builder *b, ir_op *loop, int position, ir_values kept) {
  ad_shelf shelf = {loop, position, kept, .slots = 1};
  ir_builder nowhere = ir_region_builder(b);
  for (int k = 0; k < kept.len; k++)
    ir_push(b, &shelf.stand_ins, ir_stack_new(&nowhere, kept.at[k], 1));
  return shelf;
}

double ad_tape_bytes(ad_tape tape, bool is_packed) {
  double bytes = 0;
  for (const ad_shelf *shelf = tape.at; shelf < tape.at + tape.len; shelf++)
    for (int k = 0; k < shelf->kept.len && shelf->is_packed == is_packed; k++)
      bytes += shelf->slots * (double)ir_type_bytes(shelf->kept.at[k]->type);
  return bytes;
}

void ad_tape_join(const ir_builder *b, ad_nest *outer, ad_tape tape, int64_t most, bool varies) {
  ad_shelf *own = &tape.at[tape.len - 1];
  ir_builder before = ir_builder_before(b->module, own->loop);
  ir_value **first = &own->loop->in[own->position];
  if (varies) {
    *first = ir_barrier(&before, *first);
    own->cursor = (*first)->op;
  } else {
    *first = ir_multiply(&before, outer->position, ir_index(&before, most));
  }
  for (ad_shelf *shelf = tape.at; shelf <= own; shelf++) {
    shelf->slots *= (double)most;
    shelf->is_packed |= varies;
    BASE_PUSH(&b->module->arena, outer->tape, *shelf);
  }
}

/* Has the loops between b's block and `block` carry the values. Returns them as `block` begins. */
static ir_values carry_in(const ir_builder *b, const ir_block *block, ir_values values) {
  if (block == b->block) return values;
  values = carry_in(b, block->owner->block, values);
  if (block->owner->code != IR_WHILE) return values;
  ir_values inside = {0};
  const int first = ad_carry(b, block->owner, values);
  ir_push_all(b, &inside, values.len, block->args.at + first);
  return inside;
}

/* Hands `next` out from `block` to b's, in the place of `begun`, which carry_in returned. */
static void carry_out(const ir_builder *b, ir_block *block, ir_values begun, ir_value **next) {
  for (; block != b->block; block = block->owner->block) {
    ir_op *op = block->owner;
    ir_value **added = op->code == IR_WHILE ? NULL : ad_add_results(b, op, begun);
    for (int k = 0; k < begun.len; k++) {
      for (int r = 0; added && r < op->region_count; r++)
        ir_block_add_result(b->module, op->regions[r],
                            op->regions[r] == block ? next[k] : begun.at[k]);
      const int index = added ? added[k]->index : begun.at[k]->index;
      if (!added) {
        block->results.at[index] = next[k];
        begun.at[k] = op->in[index];
      }
      next[k] = op->out[index];
    }
  }
}

/* Each value goes on its stack as soon as it is there, before what it reads is overwritten. */
static void lay_stacks(ir_builder *b, const ad_shelf *shelf, int64_t capacity, base_map *map) {
  ir_block *body = shelf->loop->regions[BODY];
  ir_values stacks = {0};
  for (int k = 0; k < shelf->kept.len; k++)
    ir_push(b, &stacks, ad_blank_stack(b, shelf->kept.at[k], capacity));
  stacks = carry_in(b, body, stacks);
  ir_value **next = ir_new_values(b, stacks.len);
  for (int k = 0; k < stacks.len; k++) {
    ir_value *kept = shelf->kept.at[k];
    ir_builder at = {b->module, body, kept->op ? kept->op->next : body->first, shelf->loop->loc};
    next[k] = ir_stack_set(&at, stacks.at[k], body->args.at[shelf->position], kept);
  }
  carry_out(b, body, stacks, next);
  for (int k = 0; k < stacks.len; k++) base_map_set(map, shelf->stand_ins.at[k], next[k]);
}

/* Returns the cursor's last value, in b's block. */
static ir_value *lay_cursor(ir_builder *b, const ad_shelf *shelf) {
  ir_value *zero = ir_index(b, 0), *next = shelf->loop->out[shelf->position];
  ir_values begun = carry_in(b, shelf->loop->block, ir_values_of(1, &zero));
  shelf->cursor->code = IR_CONVERT;
  shelf->cursor->in[0] = begun.at[0];
  carry_out(b, shelf->loop->block, begun, &next);
  return next;
}

static void stop_after(ir_module *module, const ir_op *loop, int carried, int64_t last) {
  ir_block *test = loop->regions[CONDITION];
  ir_builder end = {module, test, NULL, loop->loc};
  ir_value *fits = ir_compare(&end, IR_LE, test->args.at[carried], ir_index(&end, last));
  test->results.at[0] = ir_binary(&end, IR_AND, test->results.at[0], fits);
}

void ad_tape_lay(ir_builder *b, ad_tape tape, ad_room room, const ad_shelf *stops, base_map *map) {
  if (stops) stop_after(b->module, stops->loop, stops->position, room.fixed - 1);
  for (const ad_shelf *shelf = tape.at; shelf < tape.at + tape.len; shelf++) {
    const int64_t slots = (int64_t)shelf->slots,
                  trips = shelf->is_packed ? room.packed : room.fixed;
    lay_stacks(b, shelf, slots * trips, map);
    if (!shelf->cursor) continue;
    const ir_value *cursor = lay_cursor(b, shelf);
    if (stops) stop_after(b->module, stops->loop, cursor->index, slots * (trips - 1));
  }
}
