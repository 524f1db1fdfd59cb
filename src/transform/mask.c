/* Masked branches and loops; mask.h has the method. */
#include "transform/mask.h"

#include "ir/fault.h"
#include "ir/toolkit/counter.h"
#include "ir/toolkit/formula.h"
#include "transform/nest.h"

static ad_masker masker_at(const ad_masker *m, ir_builder *b, ir_value *active) {
  ad_masker moved = *m;
  moved.b = b;
  moved.active = active;
  return moved;
}

ir_value *ad_any_lane(ir_builder *b, ir_value *mask) {
  return ir_reduce(b, IR_OR, mask, &IR_DIMS(0));
}

static ir_value *among_active(const ad_masker *m, ir_value *mask) {
  return m->active ? ir_binary(m->b, IR_AND, m->active, mask) : mask;
}

static ir_value *owners_of(const ad_masker *m, const ir_value *original, int *axis) {
  return m->owners ? m->owners(m, original, axis) : NULL;
}

/* `built`, with a value of its own for each lane. */
static ir_value *for_each_lane(const ad_masker *m, ir_value *built, const ir_value *original) {
  return owners_of(m, original, &(int){0})
             ? built
             : ir_batched(&(ir_batcher){m->b, m->lanes}, built, original);
}

static ir_value *select_lanes(const ad_masker *m, const ir_value *original, ir_value *mask,
                              ir_value *chosen, ir_value *other) {
  if (chosen == other) return chosen;
  int axis;
  ir_value *owners = owners_of(m, original, &axis);
  if (owners) mask = ir_take_at(m->b, mask, owners, 0);
  const ir_dims axes = IR_DIMS(owners ? axis : 0);
  return ir_select(m->b, ir_broadcast_in_dim(m->b, mask, ir_shape(chosen), &axes), chosen, other);
}

/* Updates in place */

/* Asks for masks on the updates that lead to the block's result. It fails at a scatter. */
static bool mask_updates_in(const ad_masker *m, const ir_block *block, int result) {
  for (const ir_value *v = ad_storage(block->results.at[result]); v->op && v->op->block == block;
       v = ad_updated_array(v)) {
    if (v->op->code == IR_SCATTER) return false;
    if (v->op->code == IR_DYNAMIC_UPDATE_SLICE) base_map_set(m->map, v->op, v->op);
    for (int r = v->op->code == IR_WHILE; r < v->op->region_count; r++)
      if (!mask_updates_in(m, v->op->regions[r], v->index)) return false;
  }
  return true;
}

/* Whether this result of a loop or a branch needs no select, since its updates will be masked. */
static bool masks_updates(const ad_masker *m, const ir_value *result) {
  const ir_op *op = result->op;
  if (!m->map || ir_count(result) <= AD_SMALL_ARRAY || !ad_updated_array(result)) return false;
  for (int r = op->code == IR_WHILE; r < op->region_count; r++)
    if (!mask_updates_in(m, op->regions[r], result->index)) return false;
  return true;
}

/* Has the branches that follow find `built` in the place of an array and its reshapes. */
static void hand_on(const ad_masker *m, ir_values captures, const ir_value *array,
                    ir_value *built) {
  for (int i = 0; i < captures.len; i++) {
    if (ad_storage(captures.at[i]) != array) continue;
    const ir_dims shape = ir_with_leading(m->lanes, ir_shape(captures.at[i]));
    base_map_set(m->map, captures.at[i], ir_reshape(m->b, built, &shape));
  }
}

/* For each result of a branch, the array that its masked updates start from, or NULL. */
static ir_value **arrays_in_turn(const ad_masker *m, const ir_op *op, ir_values captures) {
  ir_value **arrays = ir_new_values(m->b, op->out_count);
  base_map taken = {.arena = &m->b->module->arena};
  for (int i = 0; i < op->out_count; i++) {
    if (!masks_updates(m, op->out[i])) continue;
    ir_value *array = ad_updated_array(op->out[i]), *seen = NULL;
    for (int k = 0; k < captures.len; k++)
      if (ad_storage(captures.at[k]) == array) seen = captures.at[k];
    if (base_map_get(&taken, array)) continue;
    base_map_set(&taken, array, arrays[i] = array);
    hand_on(m, captures, array, for_each_lane(m, ir_mapped(m->map, seen), seen));
  }
  return arrays;
}

/* Branches */

/* The last branch takes every lane that no other does. */
ir_value **ad_mask_branch(const ad_masker *m, const ir_op *op, ir_value *choice) {
  ir_builder *b = m->b;
  ir_value **merged = ir_new_values(b, op->out_count), *taken = NULL;
  const ir_values captures = m->map ? ir_captures(&b->module->arena, op) : (ir_values){0};
  ir_value **before = ir_new_values(b, captures.len);
  for (int k = 0; k < captures.len; k++) before[k] = ir_mapped(m->map, captures.at[k]);
  ir_value **arrays = arrays_in_turn(m, op, captures);
  for (int r = 0; r < op->region_count; r++) {
    ir_value *mask;
    if (r < op->region_count - 1) {
      mask = op->code == IR_IF ? choice : IS(choice, EQ, r);
      taken = taken ? OR(taken, mask) : mask;
    } else {
      mask = taken ? CALL(NOT, taken) : IS(choice, EQ, choice);
    }
    const ad_masker branch = masker_at(m, b, among_active(m, mask));
    ir_value **results = m->build(&branch, op->regions[r], NULL);
    for (int i = 0; i < op->out_count; i++) {
      ir_value *result = for_each_lane(m, results[i], op->out[i]);
      merged[i] =
          r == 0 || arrays[i] ? result : select_lanes(m, op->out[i], mask, result, merged[i]);
      if (arrays[i]) hand_on(m, captures, arrays[i], result);
    }
  }
  for (int k = 0; k < captures.len; k++) base_map_set(m->map, captures.at[k], before[k]);
  return merged;
}

/* Loops */

static ir_value **end_like(ir_loop *loop, ir_value *goes_on, const ir_op *original) {
  ir_op *built = ir_loop_end(loop, goes_on);
  built->loop = original->loop;
  return built->out;
}

static ir_value *lanes_going_on(const ad_masker *m, const ir_block *test, ir_value *const *state) {
  return among_active(m, for_each_lane(m, m->build(m, test, state)[0], test->results.at[0]));
}

/* Such a call runs once for each lane only if an operand of it varies. */
static bool calls_for_effect(const ir_op *op) {
  for (int r = 0; r < op->region_count; r++)
    IR_FOR_OPS (inner, op->regions[r])
      if (calls_for_effect(inner)) return true;
  return !op->region_count && ir_has_effect(op) && !ir_is_fault(op);
}

/* A counter that starts alike in all lanes stays so in those that go on. The body is given it as a
 * shared value, so that what it indexes is one window, and needs no gather or scatter. Returns the
 * counter in the body, or NULL. */
static ir_value *share_counter(const ad_masker *m, const ir_op *op, int i, ir_loop *loop) {
  ir_value *first = ir_mapped(m->map, op->in[i]);
  base_scalar step;
  if (ir_is_batched(first, op->in[i]) || !ad_counts(op->regions[1], i, &step)) return NULL;
  const int position = ir_loop_add(loop, first, NULL);
  ir_value *now = loop->state[position];
  loop->state[position] = ir_add(&loop->body, now, ir_splat(&loop->body, now->type, step));
  return now;
}

/* A lane that has ended keeps its values. */
ir_value **ad_mask_trips(const ad_masker *m, const ir_op *op, ir_value *const *state,
                         ad_trip_test *test, const void *context) {
  const int n = op->in_count;
  ir_values initial = {0};
  for (int i = 0; i < n; i++) ir_push(m->b, &initial, for_each_lane(m, state[i], op->in[i]));
  ir_push(m->b, &initial, lanes_going_on(m, op->regions[0], initial.at));
  ir_loop loop = ir_loop_begin(m->b, initial);
  const ad_masker body = masker_at(m, &loop.body, loop.state[n]);
  bool *is_masked = BASE_NEW(&m->b->module->arena, bool, n);
  for (int i = 0; i < n; i++) is_masked[i] = masks_updates(m, op->out[i]);
  ir_value **args = ir_new_values(m->b, n);
  const bool shares = m->map && !calls_for_effect(op);
  for (int i = 0; i < n; i++) {
    ir_value *shared = shares ? share_counter(m, op, i, &loop) : NULL;
    args[i] = shared ? shared : loop.state[i];
  }
  ir_value **next = m->build(&body, op->regions[1], args);
  for (int i = 0; i < n; i++) {
    ir_value *made = for_each_lane(&body, next[i], op->in[i]);
    loop.state[i] =
        is_masked[i] ? made : select_lanes(&body, op->in[i], body.active, made, loop.state[i]);
  }
  loop.state[n] = lanes_going_on(&body, op->regions[0], loop.state);
  ir_value *active = loop.seen[n];
  return end_like(&loop, test ? test(context, &loop.test, active) : ad_any_lane(&loop.test, active),
                  op);
}

/* Batches the values of `state` that a trip gives batched, and returns whether there were any. */
static bool widen(const ad_masker *m, const ir_op *op, ir_value **state, ir_value *const *next) {
  bool widened = false;
  for (int i = 0; i < op->in_count; i++) {
    if (!ir_is_batched(next[i], state[i])) continue;
    state[i] = for_each_lane(m, state[i], op->in[i]);
    widened = true;
  }
  return widened;
}

/* Tries the loop with all lanes in step, which needs no select. A try that fails is dropped. */
ir_value **ad_mask_loop(const ad_masker *m, const ir_op *op, ir_value **state) {
  for (;;) {
    ir_loop loop = ir_loop_begin(m->b, ir_values_of(op->in_count, state));
    const ad_masker test = masker_at(m, &loop.test, m->active),
                    body = masker_at(m, &loop.body, m->active);
    ir_value *goes_on = m->build(&test, op->regions[0], loop.seen)[0];
    if (ir_rank(goes_on))
      return m->part_ways ? m->part_ways(m, op, state) : ad_mask_trips(m, op, state, NULL, NULL);
    ir_value **next = m->build(&body, op->regions[1], loop.state);
    if (widen(m, op, state, next)) continue;
    for (int i = 0; i < op->in_count; i++)
      loop.state[i] =
          ir_is_batched(state[i], op->in[i]) ? for_each_lane(&body, next[i], op->in[i]) : next[i];
    /* If no lane is active, the loop might never end. */
    if (m->active && ir_trip_count(op) < 0)
      goes_on = ir_binary(&loop.test, IR_AND, goes_on, ad_any_lane(m->b, m->active));
    return end_like(&loop, goes_on, op);
  }
}
