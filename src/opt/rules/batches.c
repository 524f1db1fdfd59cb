/* Work that a program repeats on evenly spaced slices of an array is done once, on all of them.
 *
 * Tracing unrolls a loop over the rows of an array into an op for each:
 *
 *   x[0] + x[1] + x[2]                   →  reduce(x[0:3])
 *   dot(x[0], w), dot(x[1], w), …        →  y = dot(x[0:n], w);  y[0], y[1], …
 *
 * A run is such a series of slices. They are alike but for their starts along one axis, and either
 * have one element along it or lie side by side. */
#include "ir/toolkit/batch.h"
#include "opt/match.h"

#include <stdlib.h>

enum {
  SHORTEST_RUN = 3, /* two slices and their op are no more than one slice, reshape and op */
  /* Elements of a batched result. A program may have cut up a larger one to keep it in the cache.
   */
  LARGEST_BATCH = 1 << 18,
};

/* Runs */

/* The slice that v is, perhaps reshaped; or NULL. */
static const ir_op *slice_behind(const ir_value *v) {
  if (ir_defined_by(v, IR_RESHAPE)) v = v->op->in[0];
  return ir_rank(v) < BASE_MAX_RANK ? ir_defined_by(v, IR_SLICE) : NULL;
}

/* Orders values by the arrays that they are slices of, or those of one array by their starts. */
static int compare_operands(const ir_value *x, const ir_value *y, bool by_start) {
  const ir_op *a = slice_behind(x), *b = slice_behind(y);
  if (!by_start) return a && b ? a->in[0]->id - b->in[0]->id : a || b ? !a - !b : x->id - y->id;
  for (int axis = 0; a && b && axis < a->slice->start.len; axis++)
    if (a->slice->start.at[axis] != b->slice->start.at[axis])
      return a->slice->start.at[axis] < b->slice->start.at[axis] ? -1 : 1;
  return 0;
}

/* From one member of a run to the next. A `step` of 0 is for a value that all share. */
typedef struct {
  int axis;
  int64_t step;
} spacing;

static bool find_spacing(const ir_value *x, const ir_value *y, spacing *found) {
  const ir_op *a = slice_behind(x), *b = slice_behind(y);
  *found = (spacing){0};
  if (x == y) return true;
  if (!a || !b || x->type != y->type || a->in[0] != b->in[0] ||
      a->out[0]->type != b->out[0]->type || !ir_dims_equal(&a->slice->stride, &b->slice->stride))
    return false;
  for (int axis = 0; axis < a->slice->start.len; axis++) {
    const int64_t step = b->slice->start.at[axis] - a->slice->start.at[axis];
    if (step && found->step) return false;
    if (step) *found = (spacing){axis, step};
  }
  if (found->step <= 0) return false;
  const int64_t thickness = ir_dim(a->out[0], found->axis);
  return thickness == 1 || (thickness == found->step && a->slice->stride.at[found->axis] == 1);
}

/* Whether y follows x, the last of a run of so many. The second member sets the spacing. */
static bool extends(const ir_value *x, const ir_value *y, int length, spacing *along) {
  spacing next;
  if (!find_spacing(x, y, &next)) return false;
  if (length == 1) *along = next;
  return next.axis == along->axis && next.step == along->step;
}

/* The slices of a run, with a new axis for its members before the one that they are spaced on. */
static ir_value *whole_run(ir_builder *b, const ir_value *first, int length, spacing along) {
  const ir_op *slice = slice_behind(first);
  opt_box box = opt_box_of(slice);
  if (box.size.at[along.axis] == 1) box.stride.at[along.axis] = along.step;
  box.size.at[along.axis] *= length;
  return ir_split_axis(b, opt_slice(b, slice->in[0], &box), along.axis, length);
}

/* Chains */

static int compare_terms(const void *left, const void *right) {
  const ir_value *x = *(ir_value *const *)left, *y = *(ir_value *const *)right;
  const int by_array = compare_operands(x, y, false);
  return by_array ? by_array : compare_operands(x, y, true);
}

/* x[0] + y + x[1] + x[2] → reduce(x[0:3]) + y, for any op that may be reordered. */
static ir_value *slices_to_reduce(opt_context *c, ir_op *op) {
  if (ir_count(op->out[0]) == 1) return NULL; /* chain_to_reduce takes single elements */
  const ir_values terms = opt_terms_of_chain(c, op);
  if (terms.len < SHORTEST_RUN) return NULL;
  qsort((void *)terms.at, terms.len, sizeof *terms.at, compare_terms);
  int count = 0;
  for (int i = 0, length; i < terms.len; i += length) {
    spacing along = {0};
    for (length = 1; i + length < terms.len; length++)
      if (!extends(terms.at[i + length - 1], terms.at[i + length], length, &along) || !along.step)
        break;
    ir_value *term = terms.at[i];
    if (length < SHORTEST_RUN) {
      length = 1;
    } else {
      ir_value *run = whole_run(c->b, term, length, along);
      term = ir_reshape(c->b, ir_reduce(c->b, op->code, run, &IR_DIMS(along.axis)), ir_shape(term));
    }
    terms.at[count++] = term;
  }
  if (count == terms.len) return NULL;
  for (int i = 1; i < count; i++) terms.at[0] = ir_binary(c->b, op->code, terms.at[0], terms.at[i]);
  return terms.at[0];
}

/* Products and reductions. Each has two operands. */

typedef struct {
  ir_op *op;
  uint64_t kind; /* a hash of its attributes and types */
  int position;  /* in its block */
} member;

static int compare_members(const void *left, const void *right) {
  const member *a = left, *b = right;
  if (a->kind != b->kind) return a->kind < b->kind ? -1 : 1;
  for (int by_start = 0; by_start < 2; by_start++)
    for (int i = 0; i < 2; i++) {
      const int order = compare_operands(a->op->in[i], b->op->in[i], by_start);
      if (order) return order;
    }
  return a->position - b->position;
}

static bool can_batch(const ir_op *op) {
  const bool is_plain = op->code == IR_DOT_GENERAL ||
                        (op->code == IR_REDUCE && opt_reduce_combine(op) != IR_OPCODE_COUNT &&
                         !slice_behind(op->in[1]));
  return is_plain && op->out[0]->uses && ir_count(op->in[0]) && ir_count(op->in[1]) &&
         (slice_behind(op->in[0]) || slice_behind(op->in[1])) &&
         base_max(ir_rank(op->out[0]), base_max(ir_rank(op->in[0]), ir_rank(op->in[1]))) <
             BASE_MAX_RANK - 1;
}

static uint64_t kind_of(const ir_op *op) {
  uint64_t hash = base_hash_word(ir_attrs_hash(ir_ops[op->code].attrs, op->attrs), op->code);
  for (int axis = 0; axis < ir_rank(op->out[0]); axis++)
    hash = base_hash_word(hash, ir_dim(op->out[0], axis));
  return op->code == IR_REDUCE ? base_hash_word(hash, opt_reduce_combine(op)) : hash;
}

static bool do_the_same(const ir_op *a, const ir_op *b) {
  return opt_same_attrs(a, b) && a->out[0]->type == b->out[0]->type &&
         (a->code != IR_REDUCE || opt_reduce_combine(a) == opt_reduce_combine(b));
}

/* The operand with its run along a new first axis. */
static ir_value *batched_operand(ir_builder *b, ir_value *first, int length, spacing along) {
  if (!along.step) return first;
  ir_value *run = whole_run(b, first, length, along);
  const ir_dims others = ir_dims_others(ir_rank(run), &IR_DIMS(along.axis));
  const ir_dims order = ir_with_leading(along.axis, &others);
  const ir_dims shape = ir_with_leading(length, ir_shape(first));
  return ir_reshape(b, ir_transpose(b, run, &order), &shape);
}

/* The arrays and the shared operands are those of each member, so they are there before the first.
 */
static void batch_run(opt_context *c, const member *run, int length, const spacing *along) {
  const member *earliest = run;
  for (const member *m = run; m < run + length; m++)
    if (m->position < earliest->position) earliest = m;
  ir_builder b = ir_builder_before(c->b->module, earliest->op);
  ir_value *in[2];
  for (int i = 0; i < 2; i++) in[i] = batched_operand(&b, run->op->in[i], length, along[i]);
  ir_value *all = ir_batch_op(&(ir_batcher){&b, length}, run->op, in)[0];
  for (int i = 0; i < length; i++) {
    ir_value *old = run[i].op->out[0];
    opt_replace(c, old, ir_reshape(&b, ir_slice_axis(&b, all, 0, i, i + 1), ir_shape(old)));
  }
}

static int batch_members(opt_context *c, member *members, int count) {
  qsort(members, count, sizeof *members, compare_members);
  int fired = 0;
  for (int i = 0, length; i < count; i += length) {
    const int64_t most =
        base_min(count - i, LARGEST_BATCH / base_max(ir_count(members[i].op->out[0]), 1));
    spacing along[2] = {{0}};
    for (length = 1; length < most; length++) {
      const ir_op *last = members[i + length - 1].op, *next = members[i + length].op;
      if (!do_the_same(last, next) || !extends(last->in[0], next->in[0], length, &along[0]) ||
          !extends(last->in[1], next->in[1], length, &along[1]) ||
          !(along[0].step || along[1].step))
        break;
    }
    if (length < SHORTEST_RUN) {
      length = 1;
      continue;
    }
    batch_run(c, members + i, length, along);
    fired++;
  }
  return fired;
}

static int batch_sliced_ops(opt_context *c, ir_block *block) {
  BASE_LIST(member) members = {0};
  int fired = 0;
  IR_FOR_OPS (op, block) {
    const bool may_enter = ir_is_control(op) && !(op->code == IR_WHILE && c->awaits_raising);
    for (int r = 0; may_enter && r < op->region_count; r++)
      fired += batch_sliced_ops(c, op->regions[r]);
    if (can_batch(op)) BASE_PUSH(c->arena, &members, (member){op, kind_of(op), members.len});
  }
  return members.len < SHORTEST_RUN ? fired : fired + batch_members(c, members.at, members.len);
}

static const opt_rule rules[] = {
    {"slices_to_reduce", OPT_ELEMENTWISE, OPT_EXACT, .rewrite = slices_to_reduce},
    {"slices_to_reduce_fast", OPT_ELEMENTWISE, OPT_FAST_MATH, .rewrite = slices_to_reduce},
    {"batch_sliced_ops", OPT_ANY, OPT_EXACT, .pass = batch_sliced_ops},
};
OPT_DEFINE_GROUP(batches, rules);
