/* Runs a while backwards in fixed memory, from a stack of checkpoints.
 *
 * A checkpoint is a step's number and the state before that step. To reverse a step, the program
 * advances to it from the top checkpoint, and pushes more on the way. They are spaced binomially,
 * which repeats the fewest steps: c slots reverse C(c + r, c) steps and run none more than r times
 * (Griewank's schedule). It is computed at run time, so the code has one size for any length.
 *
 * The forward pass lays the first checkpoints. If it knows its length, they are binomial too. If
 * not, they are evenly spaced in half of the slots; when those are full, every other one goes. */
#include "transform/reverse_loop.h"

#include "ir/toolkit/formula.h"

enum {
  MIN_DEFAULT_SLOTS = 32,
  MAX_DEFAULT_SLOTS = 1024,
  /* A small state gets more slots, up to these many bytes. A loop of unknown length may be short,
   * and some back ends clear them all every time. */
  SLOT_BYTES_IF_COUNTED = 32 << 20,
  SLOT_BYTES_IF_UNCOUNTED = 64 << 10,
};

typedef struct {
  const ad_reversal *reversal;
  ir_values state; /* arguments of the body */
  int width;       /* of a checkpoint: the number, then the state */
  int64_t slots;
  base_arena *arena;
} schedule;

ir_values ad_loop_state(const ir_builder *b, const ad_reversal *r) {
  ir_block *body = r->step.forward;
  base_arena *temp = base_temp_open();
  ad_flow flow = ad_flow_of(temp, b, ad_range_of(body));
  for (int i = 0; i < body->args.len; i++)
    ad_flow_connect(&flow, body->results.at[i], body->args.at[i]);
  ir_values residuals = ir_block_captures(b, r->step.backward), state = {0};
  for (int i = 0; i < residuals.len; i++) ad_flow_mark(&flow, residuals.at[i], AD_NEEDED);
  if (ir_holds_exchange(r->loop)) ad_need_effects(b, &flow, body);
  ad_flow_spread(&flow, AD_NEEDED);
  for (int i = 0; i < body->args.len; i++)
    if (!r->given[i] && (ad_flow_facts(&flow, body->args.at[i]) & AD_NEEDED))
      ir_push(b, &state, body->args.at[i]);
  base_temp_close(temp);
  return state;
}

double ad_bytes_of(ir_values values) {
  double bytes = 0;
  for (int i = 0; i < values.len; i++) bytes += (double)ir_type_bytes(values.at[i]->type);
  return bytes;
}

static int64_t slots_for(const ad_reversal *r, ir_values state) {
  int64_t slots = r->loop->loop->checkpoints;
  if (slots <= 0 && ir_holds_exchange(r->loop)) slots = MIN_DEFAULT_SLOTS;
  if (slots <= 0) {
    double fit = (r->trips < 0 ? SLOT_BYTES_IF_UNCOUNTED : SLOT_BYTES_IF_COUNTED) /
                 (ad_bytes_of(state) + sizeof(int64_t));
    slots = fit < MIN_DEFAULT_SLOTS   ? MIN_DEFAULT_SLOTS
            : fit > MAX_DEFAULT_SLOTS ? MAX_DEFAULT_SLOTS
                                      : (int64_t)fit;
  }
  return r->trips > 0 && r->trips < slots ? r->trips : slots;
}

static ir_value *plus(ir_builder *b, ir_value *x, int64_t n) {
  return ir_add(b, x, ir_index(b, n));
}

/* How far to advance before the next checkpoint, to reverse `steps` steps in `slots` slots, the
 * current checkpoint's among them. With B(r) = C(slots + r, slots) and the least r for which B(r)
 * covers the steps, it is min(B(r - 1), steps - B(r - 1) + B(r - 2)). */
static ir_value *binomial_advance(ir_builder *b, ir_value *steps, ir_value *slots) {
  enum { REPEATS, COVERED, PREVIOUS, BEFORE_PREVIOUS, COUNT };
  ir_value *zero = ir_index(b, 0);
  ir_loop search =
      ir_loop_begin(b, ir_values_of(COUNT, (ir_value *[]){zero, ir_index(b, 1), zero, zero}));
  ir_builder *step = &search.body;
  ir_value **x = search.state;
  x[REPEATS] = plus(step, x[REPEATS], 1);
  x[BEFORE_PREVIOUS] = x[PREVIOUS];
  x[PREVIOUS] = x[COVERED];
  ir_value *grown = ir_multiply(step, x[COVERED], ir_add(step, slots, x[REPEATS]));
  x[COVERED] = ir_divide(step, grown, x[REPEATS]);
  x = ir_loop_end(&search, ir_compare(&search.test, IR_LT, search.seen[COVERED], steps))->out;
  ir_value *rest = ir_subtract(b, steps, ir_subtract(b, x[PREVIOUS], x[BEFORE_PREVIOUS]));
  return ir_binary(b, IR_MINIMUM, x[PREVIOUS], rest);
}

static ir_value **read_checkpoint(ir_builder *b, const schedule *s, ir_value *const *stacks,
                                  ir_value *slot) {
  ir_value **checkpoint = ir_new_values(b, s->width);
  for (int i = 0; i < s->width; i++) checkpoint[i] = ir_stack_get(b, stacks[i], slot);
  return checkpoint;
}

static void write_checkpoint(ir_builder *b, const schedule *s, ir_value **stacks, ir_value *slot,
                             ir_value *const *checkpoint) {
  for (int i = 0; i < s->width; i++) stacks[i] = ir_stack_set(b, stacks[i], slot, checkpoint[i]);
}

/* The forward pass */

/* What its outer loop carries behind the user's values. The stacks come last. */
enum { GOES_ON, NUMBER, SIZE, SPACING, STACKS };

/* Runs the user's loop until step `end`, or its own. `x` is its values, GOES_ON and NUMBER. */
static void run_segment(ir_builder *b, const ir_op *user, ir_value **x, ir_value *end) {
  int n = user->in_count;
  ir_loop loop = ir_loop_begin(b, ir_values_of(n + NUMBER + 1, x));
  ir_value **next = ir_inline_block(&loop.body, user->regions[1], loop.state, NULL);
  for (int i = 0; i < n; i++) loop.state[i] = next[i];
  loop.state[n + GOES_ON] = ir_inline_block(&loop.body, user->regions[0], next, NULL)[0];
  loop.state[n + NUMBER] = plus(&loop.body, loop.state[n + NUMBER], 1);
  ir_value *early = ir_compare(&loop.test, IR_LT, loop.seen[n + NUMBER], end);
  const ir_op *done =
      ir_loop_end(&loop, ir_binary(&loop.test, IR_AND, loop.seen[n + GOES_ON], early));
  for (int i = 0; i < done->out_count; i++) x[i] = done->out[i];
}

/* If `limit` checkpoints are there, keeps the even ones and doubles the spacing. */
static void thin_out(ir_builder *b, const schedule *s, ir_value **own, int64_t limit) {
  ir_value *full = ir_compare(b, IR_EQ, own[SIZE], ir_index(b, limit));
  ir_loop move = ir_counted_begin(b, ir_values_of(s->width, own + STACKS));
  ir_value *to = plus(&move.body, move.counter, 1), *from = ir_add(&move.body, to, to);
  write_checkpoint(&move.body, s, move.state, to, read_checkpoint(&move.body, s, move.state, from));
  const ir_op *moved =
      ir_counted_end(&move, ir_select(b, full, ir_index(b, limit / 2 - 1), ir_index(b, 0)));
  for (int i = 0; i < s->width; i++) own[STACKS + i] = moved->out[i];
  own[SIZE] = ir_select(b, full, ir_index(b, limit / 2), own[SIZE]);
  own[SPACING] = ir_select(b, full, ir_add(b, own[SPACING], own[SPACING]), own[SPACING]);
}

/* Makes room for a checkpoint, and returns the number of the step that gets the next one. */
static ir_value *plan_segment(ir_builder *b, const schedule *s, ir_value **own) {
  int64_t trips = s->reversal->trips, limit = s->slots / 4 * 2;
  ir_value *never = ir_index(b, INT64_MAX);
  if (trips < 0 && limit == 0) return never;
  if (trips < 0) {
    thin_out(b, s, own, limit);
    return ir_add(b, own[NUMBER], own[SPACING]);
  }
  ir_value *slots = ir_subtract(b, ir_index(b, s->slots), own[SIZE]);
  ir_value *advance = binomial_advance(b, ir_subtract(b, ir_index(b, trips), own[NUMBER]), slots);
  ir_value *end = ir_add(b, own[NUMBER], BINARY(IR_MAXIMUM, advance, 1));
  return ir_select(b, IS(slots, GT, 1), end, never);
}

/* Replaces the user's loop, and its results. Returns those that follow them. */
static ir_value **lay_checkpoints(ir_module *module, const schedule *s) {
  ir_op *user = s->reversal->loop;
  int n = user->in_count;
  ir_builder before = ir_builder_before(module, user), *b = &before;
  ir_values initial = {0};
  ir_push_all(b, &initial, n, user->in);
  ir_value *zero = ir_index(b, 0),
           *goes_on = ir_inline_block(b, user->regions[0], user->in, NULL)[0];
  ir_push_all(b, &initial, STACKS, (ir_value *[]){goes_on, zero, zero, ir_index(b, 1)});
  for (int i = 0; i < s->width; i++) /* with one more slot, for the step being reversed */
    ir_push(b, &initial, ad_blank_stack(b, i ? s->state.at[i - 1] : zero, s->slots + 1));

  ir_loop loop = ir_loop_begin(b, initial);
  ir_value **own = loop.state + n, **checkpoint = ir_new_values(b, s->width);
  ir_value *end = plan_segment(&loop.body, s, own);
  checkpoint[0] = own[NUMBER];
  for (int i = 1; i < s->width; i++) checkpoint[i] = loop.state[s->state.at[i - 1]->index];
  write_checkpoint(&loop.body, s, own + STACKS, own[SIZE], checkpoint);
  own[SIZE] = plus(&loop.body, own[SIZE], 1);
  run_segment(&loop.body, user, loop.state, end);
  ir_op *laid = ir_loop_end(&loop, loop.seen[n + GOES_ON]);
  ad_swap_results(user, laid);
  ir_op_unlink(user);
  return laid->out + n;
}

/* The backward pass */

/* Builds the user's step again from a checkpoint. What the state does not need is left dead. */
static base_map repeat_step(ir_builder *b, const schedule *s, ir_value *const *checkpoint) {
  const ir_op *user = s->reversal->loop;
  ir_block *body = user->regions[1];
  base_map map = {.arena = s->arena};
  for (int i = 0; i < user->in_count; i++) base_map_set(&map, body->args.at[i], user->in[i]);
  ad_map_given(b, s->reversal, checkpoint[0], &map);
  for (int i = 1; i < s->width; i++) base_map_set(&map, s->state.at[i - 1], checkpoint[i]);
  IR_FOR_OPS (op, body) ad_repeat_op(b, op, &map);
  return map;
}

static void advance_once(ir_builder *b, const schedule *s, ir_value **checkpoint) {
  base_map map = repeat_step(b, s, checkpoint);
  ir_value *const *next = s->reversal->step.forward->results.at;
  checkpoint[0] = plus(b, checkpoint[0], 1);
  for (int i = 1; i < s->width; i++)
    checkpoint[i] = ir_mapped(&map, next[s->state.at[i - 1]->index]);
}

/* Pushes checkpoints until the top one is for step `last`. `x` is the top slot, then the stacks. */
static void advance_to(ir_builder *b, const schedule *s, ir_value **x, ir_value *last) {
  ir_loop push = ir_loop_begin(b, ir_values_of(1 + s->width, x));
  ir_builder *p = &push.body;
  ir_value *top = push.state[0], **checkpoint = read_checkpoint(p, s, push.state + 1, top);
  ir_value *steps = plus(p, ir_subtract(p, last, checkpoint[0]), 1);
  ir_value *advance = binomial_advance(p, steps, ir_subtract(p, ir_index(p, s->slots), top));
  ir_value *end = ir_add(p, checkpoint[0], advance);

  advance_once(p, s, checkpoint); /* straight from the stack, which spares a copy */
  ir_loop run = ir_loop_begin(p, ir_values_of(s->width, checkpoint));
  advance_once(&run.body, s, run.state);
  checkpoint = ir_loop_end(&run, ir_compare(&run.test, IR_LT, run.seen[0], end))->out;

  push.state[0] = plus(p, top, 1);
  write_checkpoint(p, s, push.state + 1, push.state[0], checkpoint);
  ir_value *reached = ir_stack_get(&push.test, push.seen[1], push.seen[0]);
  const ir_op *done = ir_loop_end(&push, ir_compare(&push.test, IR_LT, reached, last));
  for (int i = 0; i < done->out_count; i++) x[i] = done->out[i];
}

ir_value **ad_reverse_from_checkpoints(ir_builder *b, const ad_reversal *r) {
  ir_values state = ad_loop_state(b, r);
  schedule s = {r, state, 1 + state.len, slots_for(r, state), base_temp_open()};
  ir_value **laid = lay_checkpoints(b->module, &s);
  ir_value *trips = r->trips < 0 ? laid[NUMBER] : ir_index(b, r->trips),
           *final = plus(b, trips, -1);
  ir_values initial = {0};
  ir_push_all(b, &initial, r->seeds.len, r->seeds.at);
  ir_push(b, &initial, plus(b, laid[SIZE], -1));
  ir_push_all(b, &initial, s.width, laid + STACKS);

  ir_loop back = ir_counted_begin(b, initial);
  ir_value **top = back.state + r->seeds.len, **stacks = top + 1;
  advance_to(&back.body, &s, top, ir_subtract(&back.body, final, back.counter));
  base_map map = repeat_step(&back.body, &s, read_checkpoint(&back.body, &s, stacks, *top));
  ir_value **next = ir_inline_block(&back.body, r->step.backward, back.state, &map);
  for (int i = 0; i < r->seeds.len; i++) back.state[i] = next[i];
  *top = plus(&back.body, *top, -1);
  const ir_op *done = ir_counted_end(&back, trips);
  ad_prune(b, back.body.block);
  base_temp_close(s.arena);
  return done->out;
}
