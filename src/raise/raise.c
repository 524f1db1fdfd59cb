/* Tries each loop, from the outside in, and keeps the array code where it pays. */
#include "raise/lanes.h"

#include "raise/edits.h"

#include <inttypes.h>
#include <string.h>

/* A loop may be there to save memory. No value grows past this many elements, or past four times
 * the largest array that the loop touches; a longer loop is cut into strips. */
enum { FREE_ELEMENTS = 1 << 22, STRIP_ELEMENTS = 1 << 19, FEWEST_LANES = 4 };

enum { NEGLIGIBLE_CYCLES = 500 }; /* for a loop that runs once */

static void explain(const raise_edits *edits, const ir_op *loop, bool is_raised, const char *text) {
  const raise_options *options = edits->c.options;
  if (options->explain) options->explain(options->context, loop->loc, is_raised, text);
}

static const char *role_word(const raise_role *role, const raise_plan *plan) {
  if (role->kind == RAISE_SCRATCH) return "a scratch array for each lane";
  if (role->kind == RAISE_SHARED) return plan->additions.len ? "sums into elements" : NULL;
  if (role->kind == RAISE_CHOSEN) return role->choice ? "a search" : NULL;
  if (role->kind != RAISE_COMBINED) return NULL;
  return role->combine == IR_ADD        ? "a sum"
         : role->combine == IR_MULTIPLY ? "a product"
         : role->combine == IR_MAXIMUM  ? "a maximum"
         : role->combine == IR_MINIMUM  ? "a minimum"
                                        : "a reduction";
}

static void explain_nest(raise_edits *edits, const raise_lanes *e, const ir_op *op) {
  const char *outcome = op->code == IR_WHILE ? base_map_get(&e->outcomes, op) : NULL;
  base_text text = {.arena = edits->c.arena};
  if (outcome && *outcome)
    base_text_format(&text, "runs for all lanes at once, trip by trip: %s", outcome);
  if (outcome && !*outcome) {
    const raise_plan *plan = raise_plan_of(&edits->c, op);
    base_text_format(&text, "became an axis of %" PRId64 " lanes%s", plan->extent->most,
                     plan->flag >= 0           ? ", masked after its exit"
                     : plan->extent->trips < 0 ? ", under a mask"
                                               : "");
    for (int i = 0; i < op->in_count; i++) {
      const char *word = role_word(&plan->roles[i], plan);
      if (word && !strstr(text.at, word)) base_text_format(&text, ", with %s", word);
    }
  }
  if (outcome) explain(edits, op, true, text.at);
  for (int i = 0; i < op->region_count; i++)
    for (const ir_op *inner = op->regions[i]->first; inner; inner = inner->next)
      explain_nest(edits, e, inner);
}

static int64_t largest_array(raise_edits *edits, const ir_op *loop) {
  ir_values used = ir_captures(edits->c.arena, loop);
  int64_t largest = 0;
  for (int i = 0; i < used.len + loop->in_count; i++)
    largest = base_max(largest, ir_count(i < used.len ? used.at[i] : loop->in[i - used.len]));
  return largest;
}

/* Returns why the loop stays, or NULL. */
static const char *try_loop(raise_edits *edits, ir_op *loop) {
  raise_context *c = &edits->c;
  const raise_plan *plan = raise_plan_of(c, loop);
  if (plan->obstacle) return plan->obstacle;
  ir_builder b = raise_aside(edits, loop);
  const base_map map = {.arena = c->arena};
  raise_lanes e = {
      c, &b, loop, .values = map, .builders = map, .trips = map, .outcomes = map, .paired = map};
  base_map_set(&e.builders, loop, &b);
  raise_loop(&e, loop);
  if (e.failure) return e.failure;
  const char *outcome = base_map_get(&e.outcomes, loop);
  if (*outcome) return outcome;
  ir_value **results = ir_new_values(&b, loop->out_count);
  for (int i = 0; i < loop->out_count; i++)
    results[i] = raise_plain(&e, loop->out[i], raise_get(&e, loop->out[i]));

  int64_t widest = 0;
  const double as_loop =
      raise_loop_cost(c, loop) * (double)base_max(c->options->scalar_slowdown, 1);
  if ((raise_block_cost(c, b.block, &widest) + e.stride_cost) * !c->options->ignores_cost >
      as_loop + (loop->block->owner ? 0 : NEGLIGIBLE_CYCLES))
    return "array code would be slower, for its gathers, masks or few lanes";
  const int64_t largest = largest_array(edits, loop), limit = c->options->most_elements;
  if (widest > (limit ? limit : base_max(FREE_ELEMENTS, 4 * largest))) {
    const int64_t width = (limit ? limit : base_max(STRIP_ELEMENTS, largest)) /
                          base_ceil_div(widest, plan->extent->most);
    if (plan->extent->trips < 0 || width < (limit ? 2 : FEWEST_LANES))
      return "its lanes would take too much memory";
    b = raise_aside(edits, loop);
    results = raise_cut_into_strips(c, &b, loop, width);
  } else {
    explain_nest(edits, &e, loop);
  }
  raise_replace(edits, loop, b.block, results);
  return NULL;
}

static bool try_wavefront(raise_edits *edits, ir_op *loop) {
  ir_builder b = raise_aside(edits, loop);
  ir_value **results = raise_wavefront(&edits->c, &b, loop);
  if (!results) return false;
  explain(edits, loop, true, "runs with the one inside it, by antidiagonals");
  raise_replace(edits, loop, b.block, results);
  return true;
}

static void visit(raise_edits *edits, ir_block *block) {
  IR_FOR_OPS (op, block) {
    if (op->code == IR_WHILE) {
      const char *obstacle = try_loop(edits, op);
      if (!obstacle || try_wavefront(edits, op)) continue;
      explain(edits, op, false, base_arena_format(edits->c.arena, "stays a loop: %s", obstacle));
    }
    for (int i = 0; ir_is_control(op) && i < op->region_count; i++) visit(edits, op->regions[i]);
  }
}

int raise_loops(ir_module *module, ir_block *body, const raise_options *options) {
  return raise_edit(module, body, options, visit);
}
