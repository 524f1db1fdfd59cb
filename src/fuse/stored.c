/* Chooses the values that are stored.
 *
 * Storing a value costs a trip through memory. Not storing it means that each reader computes the
 * elements that it needs, which is free for one reader of each element, and repeats work for more:
 *
 *   e = exp(x)            x is 100 x 75 doubles
 *   s = sum(e, axis 1)    too long to write out, so it is a task, and stored
 *   y = e / broadcast(s)  a result, so it is stored
 *
 * The broadcast is only arithmetic on an index, and is computed inside y. But e would be computed
 * twice, in s and in y. That repeats about 40 instructions an element, and memory costs 12, so e is
 * stored. Had it been x + 1, it would not be.
 *
 * The pass walks forwards to estimate each value's cost. Then it walks backwards, so that it has
 * decided about all the readers of a value before the value itself. It keeps the value's contexts:
 * the ways in which it would be computed if it were not stored. A context is a task, and the moves
 * on the way from there, so a[i - 1] + a[i + 1] gives `a` two. A value that is stored starts a
 * context for its operands; one that is not hands its own contexts on to them.
 *
 * To store is not yet to write to an array. The schedule puts e, s and y in one kernel, which keeps
 * only a few rows of e at a time. */
#include "fuse/eval.h"
#include "fuse/task.h"
#include "ir/toolkit/range.h"

/* These bound the compiler's own time and stack, whatever the machine. None is tuned for speed. */
enum {
  MOST_CONTEXTS = 12, /* that are told apart for one value; enough for a 3 x 3 stencil */
  MOST_OPS = 250,     /* in one task, which bounds the recursion of fuse_read */
  MOST_PIECES = 32,   /* since each roll on the way multiplies the work of a dry run */
};

typedef struct {
  int *ops;     /* how many the task has taken in; its address names the task */
  uint64_t map; /* a hash of the moves on the way */
  double reads; /* of elements, in all */
  int copies;   /* of the code */
  int loop_depth;
  int pieces; /* that rolls on the way make, each of which a dry run visits */
  const ir_op
      *update; /* the task, if it writes each element read into a window, in the same order */
} context;

typedef struct {
  BASE_LIST(context) contexts;
  bool too_many;
  bool fused;                  /* into a multiply-add, and so never stored */
  const ir_op *overwritten_by; /* the next update in place */
  /* Of the value with all that is expected to be computed inside it: */
  int cost, large_loads;
  bool flat; /* it can be computed from the row-major position alone */
} notes;

typedef struct {
  fuse_plan *plan;
  const fuse_machine *machine;
  base_arena *arena;
  notes *notes;
} chooser;

static bool is_computed(const chooser *c, const ir_op *op) {
  return fuse_can_compute(c->machine, op) && !fuse_is_task(c->machine, op);
}

static int terms_of(const ir_op *op) {
  if (!fuse_is_reduction(op)) return 1;
  ir_dims sizes = fuse_reduced_sizes(op);
  return (int)ir_dims_product(&sizes);
}

/* A gather loads an index, clamps it twice and loads the element. */
static int own_cost(const ir_op *op) {
  if (ir_has_trait(op, IR_ELEMENTWISE)) return fuse_element_cost(op);
  if (op->code == IR_GATHER) return 4;
  if (op->code == IR_REDUCE_WINDOW && op->out_count > 1) return (int)ir_count_ops(op->regions[0]);
  return op->code == IR_CONSTANT || fuse_is_view(op) ? 0 : 1;
}

/* Forwards: what a value would cost */

static void estimate(chooser *c, const ir_op *op, const ir_value *value) {
  notes *n = &c->notes[value->id];
  const ir_value *rolled = fuse_rolled_value(op);
  int64_t cost = own_cost(op);
  n->flat = ir_has_trait(op, IR_ELEMENTWISE) || op->code == IR_RESHAPE || op->code == IR_CONSTANT ||
            (op->code == IR_BROADCAST_IN_DIM && ir_count(op->in[0]) == 1);
  for (int i = 0; i < (rolled ? 1 : op->in_count); i++) {
    const ir_value *in = rolled ? rolled : op->in[i];
    const notes *of_in = &c->notes[in->id];
    if (ir_count(in) == 1 || (i && in == op->in[i - 1])) continue;
    bool loaded =
        fuse_is_loaded(c->plan, in) || (in->uses > 1 && of_in->cost > c->machine->light_cost);
    cost += loaded ? 1 : of_in->cost;
    /* An operand that is broadcast from a fraction of the size stays in the cache. */
    if (4 * ir_count(in) >= ir_count(value)) n->large_loads += loaded ? 1 : of_in->large_loads;
    n->flat &= loaded || of_in->flat;
  }
  n->cost = (int)base_min(cost * terms_of(op), 1 << 20);
  n->large_loads = (int)base_min(n->large_loads, 1 << 20);
}

static bool is_always_stored(const chooser *c, const ir_op *op, const ir_value *value) {
  if (op->code == IR_CONSTANT)
    return !op->constant->splat && ir_count(value) > c->machine->tiny_elements;
  return !is_computed(c, op) || (fuse_is_tiny(c->machine, value) && op->code != IR_RESHAPE);
}

static void look_forwards(chooser *c, const ir_block *block) {
  for (int i = 0; i < block->args.len; i++)
    *fuse_about(c->plan, block->args.at[i]) = (fuse_value){block->args.at[i], .stored = true};
  IR_FOR_OPS (op, block) {
    for (int i = 0; ir_is_control(op) && i < op->region_count; i++)
      look_forwards(c, op->regions[i]);
    for (int i = 0; i < op->out_count; i++) {
      const ir_value *value = op->out[i];
      fuse_value *about = fuse_about(c->plan, value);
      about->storage = op->code == IR_RESHAPE ? fuse_storage(c->plan, op->in[0]) : value;
      about->stored = is_always_stored(c, op, value);
      if (!about->stored) estimate(c, op, value);
    }
    const ir_op *product = fuse_fused_product(op);
    if (!product) continue;
    fuse_about(c->plan, product->out[0])->stored = false;
    c->notes[product->out[0]->id].fused = true;
  }
}

/* Backwards: who reads it */

static void demand(chooser *c, const ir_value *value) {
  value = fuse_storage(c->plan, value);
  if (!fuse_is_tiny(c->machine, value)) fuse_about(c->plan, value)->stored = true;
}

static void add_context(chooser *c, const ir_value *value, context added) {
  notes *n = &c->notes[value->id];
  for (int i = 0; i < n->contexts.len; i++)
    if (n->contexts.at[i].ops == added.ops && n->contexts.at[i].map == added.map) return;
  if (n->contexts.len == MOST_CONTEXTS)
    n->too_many = true;
  else
    BASE_PUSH(c->arena, &n->contexts, added);
}

static uint64_t hash_of_attrs(const ir_op *op) {
  return base_hash_word(op->code, ir_attrs_hash(ir_ops[op->code].attrs, op->attrs));
}

static bool is_shift(const ir_op *op) {
  if (op->code == IR_SLICE) return ir_dims_all(&op->slice->stride, 1);
  return op->code == IR_PAD ? ir_dims_all(&op->pad->interior, 0) : op->code == IR_CONCATENATE;
}

/* Maps that read other elements must differ here. Were two taken for one, a chain of them would be
 * fused, and its code would double at each link. Only shifts may come in any order. */
static uint64_t map_through(uint64_t map, const ir_op *op, bool rolls) {
  if (ir_has_trait(op, IR_ELEMENTWISE)) return map;
  uint64_t hash = hash_of_attrs(op);
  for (int i = 0; rolls && i < op->in_count; i++)
    hash = base_hash_word(hash, hash_of_attrs(op->in[i]->op));
  for (int i = 0; op->code == IR_CONCATENATE && i < op->in_count; i++)
    hash = base_hash_word(hash, ir_dim(op->in[i], op->axis->axis));
  for (int i = 0; op->code == IR_RESHAPE && i < ir_rank(op->in[0]); i++)
    hash = base_hash_word(hash, ir_dim(op->in[0], i));
  if (!ir_has_trait(op, IR_MOVES)) hash = base_hash_word(hash, (uintptr_t)op);
  return is_shift(op) ? map + hash : base_hash_word(map, hash);
}

static void pass_on(chooser *c, const ir_op *op, context from) {
  ir_value *rolled = fuse_rolled_value(op);
  bool reads_apart =
      op->code == IR_CONCATENATE || op->code == IR_DOT_GENERAL || op->code == IR_GATHER;
  ++*from.ops;
  from.map = map_through(from.map, op, rolled);
  if (rolled) from.pieces *= op->in_count;
  if (is_computed(c, op)) {
    from.reads *= terms_of(op);
    from.copies = (int)base_min((int64_t)from.copies * terms_of(op), 1 << 20);
  }
  for (int i = 0; i < (rolled ? 1 : op->in_count); i++) {
    if (fuse_ignores(c->plan, op, i)) continue;
    context to = from;
    if (op == from.update ? i != 1 : !ir_has_trait(op, IR_ELEMENTWISE) && op->code != IR_RESHAPE)
      to.update = NULL;
    if (!rolled && (op->code == IR_CONCATENATE || op->code == IR_PAD))
      to.reads *= (double)ir_count(op->in[i]) / (double)base_max(ir_count(op->out[0]), 1);
    if (reads_apart) to.map += i;
    add_context(c, rolled ? rolled : op->in[i], to);
  }
}

static void start_task(chooser *c, const ir_op *op, double points, int loop_depth) {
  const bool is_update = op->code == IR_DYNAMIC_UPDATE_SLICE && fuse_is_task(c->machine, op) &&
                         !fuse_is_tiny(c->machine, op->in[1]) && !ir_is_complex(op->in[1]);
  pass_on(
      c, op,
      (context){BASE_NEW(c->arena, int, 1), 0, points, 1, loop_depth, 1, is_update ? op : NULL});
}

static bool reads_window_of(const ir_op *read, const ir_op *update) {
  if (read->code == IR_GATHER || read->in[0] != update->in[0] ||
      read->out[0]->type != update->in[1]->type)
    return false;
  for (int axis = 0; axis < ir_rank(read->in[0]); axis++) {
    const ir_value *start = update->in[2 + axis];
    ir_wide at;
    if (read->code == IR_DYNAMIC_SLICE
            ? read->in[1 + axis] != start
            : !ir_constant_integer(start, &at) || at != read->slice->start.at[axis] ||
                  read->slice->stride.at[axis] != 1)
      return false;
  }
  return true;
}

/* A read of part of an array must happen before the array is overwritten, or else the update would
 * need a copy of it all. In a[w] += x the update can read each element as it writes it. */
static bool precedes_update(chooser *c, const ir_op *op) {
  if (op->code != IR_SLICE && op->code != IR_DYNAMIC_SLICE && op->code != IR_GATHER) return false;
  const ir_op *update = c->notes[fuse_storage(c->plan, op->in[0])->id].overwritten_by;
  if (!update) return false;
  const notes *n = &c->notes[op->out[0]->id];
  for (int i = 0; i < n->contexts.len; i++)
    if (n->contexts.at[i].update != update) return true;
  return n->too_many || !n->contexts.len || !reads_window_of(op, update);
}

/* Besides repeated work and repeated code, that counts work that would move into a loop, and
 * several large arrays that two tasks would each load where one stored array would do. */
static bool repeats_too_much(const chooser *c, const notes *n, const ir_op *op, int loop_depth) {
  const ir_value *value = op->out[0];
  bool is_free = n->cost <= 1 && op->code != IR_TRANSPOSE, one_task = true;
  double reads = 0;
  int64_t copies = 0;
  for (const context *at = n->contexts.at; at < n->contexts.at + n->contexts.len; at++) {
    if (*at->ops > (is_free ? 2 * MOST_OPS : MOST_OPS) || at->pieces > MOST_PIECES) return true;
    if (at->loop_depth > loop_depth && !is_free) return true;
    reads += at->reads;
    copies += at->copies;
    one_task &= at->ops == n->contexts.at->ops;
  }
  if (n->cost <= 1 || fuse_is_view(op)) return false;
  double repeats = reads / (double)base_max(ir_count(value), 1) - 1;
  return n->too_many || repeats * n->cost > c->machine->memory_cost ||
         (copies - 1) * n->cost > c->machine->most_repeated ||
         (!one_task && repeats > 0 && n->large_loads > 1);
}

/* Whether the lanes of a reader's vector would straddle the rows of the reshape's operand. */
static bool scrambles_lanes(chooser *c, const ir_op *op) {
  const ir_value *in = op->in[0], *out = op->out[0];
  if (op->code != IR_RESHAPE || fuse_about(c->plan, in)->stored || c->notes[in->id].flat ||
      fuse_paired_value(out))
    return false;
  int from = ir_rank(in) - 1, to = ir_rank(out) - 1;
  while (from > 0 && ir_dim(in, from) == 1) from--;
  while (to > 0 && ir_dim(out, to) == 1) to--;
  return ir_count(in) > 1 && ir_dim(in, from) % c->machine->most_lanes &&
         ir_dim(in, from) % ir_dim(out, to);
}

/* A loop cannot be cut where the source changes if that position is known only at run time, so each
 * lane would be loaded on its own. */
static bool hides_cuts(const ir_op *op) {
  const ir_value *in = op->code == IR_DYNAMIC_SLICE ? op->in[0] : NULL;
  if (!in || !in->op || ir_count(in) > 4 * ir_count(op->out[0]) || !ir_rank(in)) return false;
  int last = ir_rank(in) - 1;
  return ir_dim(in, last) > ir_dim(op->out[0], last) &&
         (in->op->code == IR_PAD || (in->op->code == IR_CONCATENATE && in->op->axis->axis == last));
}

static void choose_computed(chooser *c, const ir_op *op, const ir_value *value, int loop_depth) {
  notes *n = &c->notes[value->id];
  if (!n->contexts.len && !fuse_about(c->plan, value)->stored) return;
  if (!n->fused && op->code != IR_CONSTANT &&
      (repeats_too_much(c, n, op, loop_depth) || precedes_update(c, op) || scrambles_lanes(c, op)))
    demand(c, value);
  if (hides_cuts(op)) demand(c, op->in[0]);
  if (fuse_about(c->plan, value)->stored) {
    start_task(c, op, (double)ir_count(value), loop_depth);
    return;
  }
  for (int i = 0; i < n->contexts.len; i++) pass_on(c, op, n->contexts.at[i]);
  for (int i = 0; n->too_many && i < op->in_count; i++) c->notes[op->in[i]->id].too_many = true;
}

/* A factor that is not computed as the product goes is stored, or is a window of what is. */
static void choose_for_tiles(chooser *c, const ir_op *op, int loop_depth) {
  int *ops = BASE_NEW(c->arena, int, 1);
  for (int i = 0; i < op->in_count; i++) {
    const ir_value *factor = op->in[i];
    while (factor->op && (factor->op->code == IR_SLICE || factor->op->code == IR_DYNAMIC_SLICE))
      factor = factor->op->in[0];
    if (!c->machine->computes_factor(op, i))
      demand(c, ir_count(factor) <= 2 * ir_count(op->in[i]) ? factor : op->in[i]);
    add_context(c, op->in[i],
                (context){ops, i, (double)ir_count(op->in[i]), 1, loop_depth, 1, NULL});
  }
}

static void choose_for_task(chooser *c, const ir_op *op, int loop_depth) {
  double points = (double)ir_count(op->in[op->code == IR_SCATTER ? op->in_count - 1 : 1]);
  if (fuse_is_reduction(op)) {
    ir_dims sizes = fuse_reduced_sizes(op);
    points = (double)ir_count(op->out[0]) * (ir_scan_axis(op) < 0 ? ir_dims_product(&sizes) : 1);
  }
  for (int i = 0; !fuse_is_reduction(op) && i < op->out_count; i++) {
    if (fuse_ignores(c->plan, op, i)) continue;
    demand(c, op->in[i]);
    c->notes[fuse_storage(c->plan, op->in[i])->id].overwritten_by = op;
  }
  /* A scan along the last axis is scalar code, so its terms are better made beforehand. */
  bool is_scalar = ir_scan_axis(op) >= 0 && ir_scan_axis(op) == ir_rank(op->out[0]) - 1;
  for (int i = 0; is_scalar && i < op->out_count; i++)
    if (c->notes[op->in[i]->id].cost > c->machine->light_cost / 2) demand(c, op->in[i]);
  /* So is a scatter of single elements. One of windows has vectors, but one loop nest must serve
   * all the parts of its updates, which a stage of their own would split. */
  enum { WINDOW_FACTOR = 4 };
  const bool scatters_many = op->code == IR_SCATTER && points > c->machine->small_domain;
  const int factor = scatters_many && ir_count(op->in[op->out_count]) < points ? WINDOW_FACTOR : 1;
  for (int i = op->out_count; scatters_many && i < op->in_count; i++)
    if (c->notes[op->in[i]->id].cost > factor * c->machine->memory_cost) demand(c, op->in[i]);
  start_task(c, op, points, loop_depth);
}

static void choose_for_routine(chooser *c, const ir_op *op) {
  fuse_view *views = BASE_NEW(c->plan->arena, fuse_view, op->in_count);
  base_map_set(&c->plan->views, op, views);
  for (int i = 0; i < op->in_count; i++) {
    views[i] = fuse_view_of(c->plan, op, i);
    demand(c, views[i].base);
  }
}

static void look_backwards(chooser *c, const ir_block *block, int loop_depth) {
  for (int i = 0; i < block->results.len; i++) demand(c, block->results.at[i]);
  IR_FOR_OPS_BACKWARD (op, block) {
    if (op->region_count && !ir_is_control(op)) {
      ir_values captures = ir_captures(c->arena, op);
      for (int i = 0; i < captures.len; i++) demand(c, captures.at[i]);
    }
    if (is_computed(c, op)) {
      for (int i = 0; i < op->out_count; i++) choose_computed(c, op, op->out[i], loop_depth);
    } else if (c->machine->is_tiled(op)) {
      choose_for_tiles(c, op, loop_depth);
    } else if (fuse_is_task(c->machine, op)) {
      choose_for_task(c, op, loop_depth);
    } else if (c->machine->has_routine(op)) {
      choose_for_routine(c, op);
    } else {
      for (int i = 0; i < op->in_count; i++)
        if (!fuse_ignores(c->plan, op, i)) demand(c, op->in[i]);
      for (int i = 0; ir_is_control(op) && i < op->region_count; i++)
        look_backwards(c, op->regions[i], loop_depth + (op->code == IR_WHILE));
    }
  }
}

void fuse_choose_stored(fuse_plan *plan) {
  int value_count = plan->func->module->value_count;
  base_arena *arena = base_temp_open();
  chooser c = {plan, plan->machine, arena, BASE_NEW(arena, notes, value_count)};
  ir_count_uses(plan->func->body);
  plan->views.arena = plan->arena;
  plan->values = BASE_NEW(plan->arena, fuse_value, value_count);
  look_forwards(&c, plan->func->body);
  fuse_find_blanks(plan, plan->func->body);
  look_backwards(&c, plan->func->body, 0);
  base_temp_close(arena);
}
