/* Reverse mode through a loop that no tape is sure to hold.
 *
 * If a step keeps about as much as the loop's state, the steps themselves get checkpoints. Else a
 * checkpoint would cost far more than a step, so the loop is cut into segments, each of which runs
 * until the tape is full:
 *
 *   while (test) step;      becomes      segment;  while (test) segment;
 *                           where a segment is     while (test && the tape has room) step;
 *
 * The first segment's tape is written in the forward pass, so a loop that ends there repeats
 * nothing. The other segments get the checkpoints. */
#include <math.h>

#include "transform/reverse_loop.h"

enum { CONDITION, BODY };
enum {
  /* With no bound on the loop, a segment's tape holds so many steps, or bytes, or states, whichever
   * is most. The last makes a checkpoint a small part of a segment's work. */
  SEGMENT_STEPS = 64,
  SEGMENT_BYTES = 4 << 10,
  SEGMENT_STATES = 8,
  MOST_STEP_BYTES = 512 << 10, /* of a step that gets the room for SEGMENT_STEPS */
};

static ir_values add_args(const ir_builder *b, int count, ir_value *const *like) {
  for (int i = 0; i < count; i++) ir_block_add_arg(b->module, b->block, like[i]->type);
  return b->block->args;
}

/* Each step gets a tape of its own for the loops inside it, and undoes from its own results. */
static ir_value **reverse_by_steps(ir_builder *b, ad_reversal r) {
  ir_block *body = r.step.forward;
  const int position = ad_own_shelf(&r)->position;
  body->results.at[position] = body->args.at[position];
  base_map map = {.arena = base_temp_open()};
  r.tape.len--;
  ad_tape_lay(&(ir_builder){b->module, body, body->first, b->loc}, r.tape, (ad_room){1, 1}, NULL,
              &map);
  ir_builder backward = ir_region_builder(b);
  ir_values args = {0};
  ir_push_all(b, &args, r.seeds.len, add_args(&backward, r.seeds.len, r.seeds.at).at);
  for (int k = 0; k < r.undone_count; k++) ir_push(b, &args, body->results.at[r.undone[k]]);
  backward.block->results =
      ir_values_of(r.seeds.len, ir_inline_block(&backward, r.step.backward, args.at, &map));
  base_temp_close(map.arena);
  ad_prune(b, r.step.backward = backward.block);
  return ad_reverse_from_checkpoints(b, &r);
}

static ir_value **reverse_by_segments(ir_builder *b, const ad_reversal *r, ad_room room) {
  ir_op *loop = r->loop;
  const int count = loop->in_count;
  ir_builder after = {b->module, loop->block, loop->next, loop->loc};
  ir_builder segment = ir_region_builder(b), backward = ir_region_builder(b);
  base_map map = {.arena = base_temp_open()}, first = map;
  ir_block *test = ir_clone_block(b->module, loop->regions[CONDITION], &map);

  /* The users of the loop's results wait for the loop over the segments. */
  ir_op *waiting = ir_clone_with(&after, loop, loop->in);
  ad_swap_results(loop, waiting);
  ir_op_unlink(waiting);
  ir_op_unlink(loop);
  ir_op_insert(loop, segment.block, NULL);
  add_args(&segment, count, loop->in);
  for (int i = 0; i < count; i++) {
    const bool restarts = i == ad_own_shelf(r)->position;
    if (!restarts) loop->in[i] = segment.block->args.at[i];
    ir_block_add_result(b->module, segment.block, restarts ? loop->in[i] : loop->out[i]);
  }
  ir_values seeds = add_args(&backward, r->seeds.len, r->seeds.at);
  backward.block->results =
      ir_values_of(seeds.len, ad_reverse_from_own_tape(&backward, r, seeds, room, true, NULL));
  ad_prune(b, backward.block);

  ir_value **begun = ir_inline_block(&after, segment.block, waiting->in, &first);
  ad_reversal rest = {ir_while(&after, count, begun, test, segment.block),
                      -1,
                      .step = {.forward = segment.block, .backward = backward.block},
                      .seeds = r->seeds,
                      .carried_count = count,
                      .given = BASE_NEW(map.arena, bool, count)};
  ad_swap_results(waiting, rest.loop);
  ir_value **found =
      ir_inline_block(b, backward.block, ad_reverse_from_checkpoints(b, &rest), &first);
  base_temp_close(map.arena);
  return found;
}

/* How many steps of so many bytes the tape holds. Packed ones need two, since a segment ends when
 * the longest step might not fit. */
static int64_t steps_in(double tape_bytes, double step_bytes) {
  return (int64_t)fmax(2, tape_bytes / fmax(step_bytes, 1));
}

ir_value **ad_reverse_long_loop(ir_builder *b, const ad_reversal *r, bool is_bounded) {
  const double fixed = ad_tape_bytes(r->tape, false), packed = ad_tape_bytes(r->tape, true);
  const double step = fixed + packed, state = ad_bytes_of(ad_loop_state(b, r));
  const bool is_heavy = fixed > MOST_STEP_BYTES && fixed * SEGMENT_STATES >= state;
  const bool is_unknown = state >= (double)IR_SYMBOLIC_BEGIN; /* no tape can be sized by it */
  if (is_heavy || is_unknown || step > AD_MOST_TAPE_BYTES / 4.0 || r->loop->loop->checkpoints > 0 ||
      ir_block_has_effect(r->loop->regions[CONDITION]) || ir_holds_exchange(r->loop))
    return reverse_by_steps(b, *r);
  /* The first segment's tape and that of a later one are there together. */
  double bytes = fmax(SEGMENT_STEPS * fmin(step, MOST_STEP_BYTES), SEGMENT_BYTES);
  bytes = fmax(is_bounded ? AD_MOST_TAPE_BYTES / 4.0 : bytes, SEGMENT_STATES * state);
  return reverse_by_segments(b, r, (ad_room){steps_in(bytes, fixed), steps_in(bytes, packed)});
}
