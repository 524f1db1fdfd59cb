/* The pattern of a Jacobian.
 *
 * The program of the product J v is run once, on the host, with a set in place of each number: the
 * elements of v that it may depend on. The set of result i is then row i of the pattern.
 *
 *   v                  {0} {1} {2}
 *   v[[2, 0]]          {2} {0}
 *   v[[2, 0]] + v[1:]  {1, 2} {0, 2}
 *
 * Values that steer the elements, such as indices and loop counters, are computed too, as far as
 * the known arguments allow. Where they are not known, the sets cover all that could happen: a
 * branch takes every side, and a loop runs until its sets stop growing. follow.c has the other ops.
 *
 * It is the product that is run, and not the function, so whatever has no derivative adds nothing,
 * and a rule of the user's counts as it is written. */
#include "sparse/dependence.h"

#include "interp/interp.h"
#include "ir/toolkit/compose.h"
#include "sparse/follow.h"
#include "transform/flow.h"

#include <string.h>

/* Sets that still grow after so many trips of a loop are taken to reach their whole array. */
enum { PATIENT_TRIPS = 8 };

/* What steers */

static bool is_varied(const ad_flow *flow, const ir_op *op) {
  for (int i = 0; i < op->out_count; i++)
    if (ad_flow_facts(flow, op->out[i]) & AD_VARIED) return true;
  return false;
}

/* An unknown choice only costs both of its sides, so no argument has to be known for one. */
static void mark_steering(ad_flow *flow, const ir_block *block, bool with_choices) {
  IR_FOR_OPS (op, block) {
    if (!is_varied(flow, op)) continue;
    if (op->code == IR_WHILE) ad_flow_mark(flow, op->regions[0]->results.at[0], AD_NEEDED);
    for (int r = 0; ir_is_control(op) && r < op->region_count; r++)
      mark_steering(flow, op->regions[r], with_choices);
    const bool indexes = op->code == IR_GATHER || op->code == IR_SCATTER ||
                         op->code == IR_DYNAMIC_SLICE || op->code == IR_DYNAMIC_UPDATE_SLICE;
    if (!indexes && !(with_choices && (op->code == IR_SELECT || ir_is_branch(op)))) continue;
    for (int i = 0; i < op->in_count; i++)
      if (ir_is_discrete(op->in[i])) ad_flow_mark(flow, op->in[i], AD_NEEDED);
  }
}

static ad_flow flow_of(base_arena *arena, ir_module *module, ir_func *product, bool with_choices) {
  ir_block *body = product->body;
  ad_flow flow = ad_flow_of(arena, &(ir_builder){.module = module, body}, ad_range_of(body));
  ad_flow_mark(&flow, body->args.at[0], AD_VARIED);
  ad_flow_spread(&flow, AD_VARIED);
  mark_steering(&flow, body, with_choices);
  ad_flow_spread(&flow, AD_NEEDED);
  return flow;
}

const bool *sparse_steering_arguments(base_arena *arena, ir_module *module, ir_func *product) {
  const ad_flow flow = flow_of(arena, module, product, false);
  const ir_values args = product->body->args;
  bool *steers = BASE_NEW(arena, bool, args.len);
  for (int i = 0; i < args.len; i++) steers[i] = ad_flow_facts(&flow, args.at[i]) & AD_NEEDED;
  return steers;
}

/* Steps: the ops that matter, each with the values that are dead after it */

typedef struct step {
  struct step *next;
  const ir_op *op;
  struct step **regions;
  bool follows, computes;
  ir_values used, dying; /* the operands, and then the captures */
  sparse_facts *in;
  void **pointers;
} step;

typedef struct {
  sparse_follower follower;
  ad_flow flow;
  base_arena *arena;
  int value_count;
  sparse_facts *facts; /* by value; each holds its parts */
  int unsure;          /* how many of the branches that are running may not be taken */
} analysis;

static bool is_among(ir_values values, const ir_value *v) {
  for (int i = 0; i < values.len; i++)
    if (values.at[i] == v) return true;
  return false;
}

/* A branch's block also inherits the values that die at the branch, so that it can update them in
 * place. */
static step *plan_block(analysis *a, const ir_block *block, ir_values inherited) {
  base_map live = {.arena = a->arena};
  for (int i = 0; i < block->results.len; i++) base_map_set(&live, block->results.at[i], a);
  step *first = NULL;
  IR_FOR_OPS_BACKWARD (op, block) {
    bool computes = false;
    for (int i = 0; i < op->out_count; i++)
      computes |= ad_flow_facts(&a->flow, op->out[i]) & AD_NEEDED;
    if (!computes && !is_varied(&a->flow, op)) continue;
    step *s = BASE_NEW(a->arena, step, 1);
    *s = (step){first,
                op,
                BASE_NEW(a->arena, step *, op->region_count),
                is_varied(&a->flow, op),
                computes && interp_can_evaluate(op),
                .in = BASE_NEW(a->arena, sparse_facts, op->in_count),
                BASE_NEW(a->arena, void *, op->in_count + op->out_count)};
    const ir_values captures = ir_captures(a->arena, op);
    for (int i = 0; i < op->in_count + captures.len; i++) {
      ir_value *v = i < op->in_count ? op->in[i] : captures.at[i - op->in_count];
      BASE_PUSH(a->arena, &s->used, v);
      if (!base_map_get(&live, v) && (ir_block_of(v) == block || is_among(inherited, v)))
        BASE_PUSH(a->arena, &s->dying, v);
      base_map_set(&live, v, a);
    }
    for (int r = 0; ir_is_control(op) && r < op->region_count; r++)
      s->regions[r] = plan_block(a, op->regions[r], ir_is_branch(op) ? s->dying : (ir_values){0});
    first = s;
  }
  return first;
}

/* Facts */

static sparse_facts *facts_of(const analysis *a, const ir_value *v) { return &a->facts[v->id]; }

static void set_facts(sparse_facts *to, sparse_facts facts) {
  if (facts.data) base_blob_retain(facts.data);
  if (facts.sets) base_blob_retain(facts.sets);
  base_blob_release(to->data);
  base_blob_release(to->sets);
  *to = facts;
}

static void forget(analysis *a, const ir_value *v) { set_facts(facts_of(a, v), (sparse_facts){0}); }

static void release_made(sparse_follower *f) {
  while (f->made.len) base_blob_release(f->made.at[--f->made.len]);
}

static void release_all(void *context) {
  analysis *a = context;
  for (int i = 0; i < a->value_count; i++) set_facts(&a->facts[i], (sparse_facts){0});
  release_made(&a->follower);
}

/* Inside an unsure branch, the other sides still need what is from outside. */
static bool dies_at(const analysis *a, const step *s, const ir_value *v) {
  return is_among(s->dying, v) && (!a->unsure || ir_block_of(v) == s->op->block);
}

/* Whether the first operand is all that holds this part, and nothing needs it afterwards. */
static bool may_overwrite(const analysis *a, const step *s, const base_blob *part) {
  return part && part->references == 1 && dies_at(a, s, s->used.at[0]) &&
         !is_among(ir_values_of(s->used.len - 1, s->used.at + 1), s->used.at[0]);
}

static void compute(analysis *a, const step *s) {
  const ir_op *op = s->op;
  for (int i = 0; i < op->in_count; i++) {
    if (!s->in[i].data) return;
    s->pointers[i] = s->in[i].data->data;
  }
  const bool in_place = op->code == IR_DYNAMIC_UPDATE_SLICE && may_overwrite(a, s, s->in[0].data);
  for (int i = 0; i < op->out_count; i++) {
    base_blob *data =
        in_place ? s->in[0].data : sparse_blank(&a->follower, ir_type_bytes(op->out[i]->type));
    facts_of(a, op->out[i])->data = base_blob_retain(data);
    s->pointers[op->in_count + i] = data->data;
  }
  base_error error = {0};
  if (!interp_evaluate(op, s->pointers, s->pointers + op->in_count, &error)) base_rethrow(&error);
}

static void run_plain(analysis *a, const step *s) {
  const ir_op *op = s->op;
  sparse_follower *f = &a->follower;
  bool has_sets = false;
  for (int i = 0; i < op->in_count; i++)
    has_sets |= (s->in[i] = *facts_of(a, op->in[i])).sets != NULL;
  sparse_set captured = 0;
  for (int i = op->in_count; i < s->used.len; i++)
    captured =
        sparse_unite(f->sets, captured, sparse_unite_all(f, facts_of(a, s->used.at[i])->sets));
  for (int i = 0; i < op->out_count; i++) {
    forget(a, op->out[i]);
    if (!(has_sets || captured) || !ir_is_inexact(op->out[i]) || !s->follows) continue;
    base_blob *sets = sparse_follow(f, op, i, s->in, may_overwrite(a, s, s->in[0].sets));
    for (int64_t k = 0; captured && k < ir_count(op->out[i]); k++)
      ((sparse_set *)sets->data)[k] =
          sparse_unite(f->sets, ((sparse_set *)sets->data)[k], captured);
    set_facts(facts_of(a, op->out[i]), (sparse_facts){NULL, sets});
  }
  if (s->computes) compute(a, s);
  release_made(f);
}

/* Control flow */

static void run_steps(analysis *a, const step *s);

static int32_t size_of(analysis *a, sparse_set set) {
  const int32_t *members;
  return sparse_members(a->follower.sets, set, &members);
}

/* Makes `to` cover `more` as well, and returns whether it had to change. If it is to be `wide`, all
 * of its elements get one set. */
static bool cover(analysis *a, sparse_facts *to, sparse_facts more, bool wide) {
  sparse_follower *f = &a->follower;
  sparse_facts both = *to;
  if (to->data && (!more.data || memcmp(to->data->data, more.data->data, to->data->bytes) != 0))
    both.data = NULL;
  if (!to->sets) both.sets = more.sets;
  if (to->sets && more.sets && to->sets != more.sets) {
    base_blob *united = sparse_blank(f, (int64_t)to->sets->bytes);
    const sparse_set *old = to->sets->data, *added = more.sets->data;
    sparse_set *sets = united->data;
    const size_t count = united->bytes / sizeof *sets;
    for (size_t i = 0; i < count; i++) sets[i] = sparse_unite(f->sets, old[i], added[i]);
    bool grows = memcmp(sets, old, united->bytes) != 0;
    if (grows && wide) {
      const sparse_set all = sparse_unite_all(f, united);
      grows = size_of(a, all) > size_of(a, old[0]);
      for (size_t i = 0; i < count; i++) sets[i] = all, grows |= old[i] != old[0];
    }
    if (grows) both.sets = united;
  }
  const bool changes = both.data != to->data || both.sets != to->sets;
  set_facts(to, both);
  release_made(f);
  return changes;
}

/* Runs a region, and gives its results to the op's, or has those cover them too. Returns whether
 * any had to change for that. */
static bool run_region(analysis *a, const step *s, int region, bool covers, bool wide) {
  const ir_block *block = s->op->regions[region];
  bool changes = false;
  run_steps(a, s->regions[region]);
  for (int i = 0; i < block->results.len; i++) {
    sparse_facts *to = facts_of(a, s->op->out[i]), result = *facts_of(a, block->results.at[i]);
    if (covers) changes |= cover(a, to, result, wide);
    if (!covers) set_facts(to, result);
  }
  for (int i = 0; i < block->results.len; i++)
    if (ir_block_of(block->results.at[i]) == block) forget(a, block->results.at[i]);
  return changes;
}

static void run_branch(analysis *a, const step *s) {
  const ir_op *op = s->op;
  const base_blob *choice = facts_of(a, op->in[0])->data;
  if (choice) {
    const uint64_t index = base_load(ir_dtype(op->in[0]), choice->data, 0).u;
    const int last = op->region_count - 1;
    run_region(a, s,
               op->code == IR_IF        ? !index
               : index < (uint64_t)last ? (int)index
                                        : last,
               false, false);
    return;
  }
  a->unsure++;
  for (int r = 0; r < op->region_count; r++) run_region(a, s, r, r > 0, false);
  a->unsure--;
}

/* Between trips, the state is in the op's results. */
static void enter(analysis *a, const ir_op *loop, int region, bool takes_state) {
  for (int i = 0; i < loop->out_count; i++) {
    set_facts(facts_of(a, loop->regions[region]->args.at[i]), *facts_of(a, loop->out[i]));
    if (takes_state) forget(a, loop->out[i]);
  }
}

static void run_loop(analysis *a, const step *s) {
  const ir_op *op = s->op;
  const ir_values captures = ir_values_of(s->used.len - op->in_count, s->used.at + op->in_count);
  for (int i = 0; i < op->in_count; i++)
    set_facts(facts_of(a, op->out[i]), *facts_of(a, op->in[i]));
  for (int i = 0; i < op->in_count; i++)
    if (dies_at(a, s, op->in[i]) && !is_among(captures, op->in[i])) forget(a, op->in[i]);
  for (;;) {
    enter(a, op, 0, false);
    run_steps(a, s->regions[0]);
    const base_blob *test = facts_of(a, op->regions[0]->results.at[0])->data;
    const bool is_known = test, goes_on = test && *(const bool *)test->data;
    for (int i = 0; i < op->in_count; i++) forget(a, op->regions[0]->args.at[i]);
    if (!is_known) break;
    if (!goes_on) return;
    enter(a, op, 1, true);
    run_region(a, s, 1, false, false);
  }
  for (int trip = 0, changes = 1; changes; trip++) {
    enter(a, op, 1, false);
    changes = run_region(a, s, 1, true, trip >= PATIENT_TRIPS);
  }
}

static void run_steps(analysis *a, const step *s) {
  for (; s; s = s->next) {
    if (s->op->code == IR_WHILE) {
      run_loop(a, s);
    } else if (ir_is_branch(s->op)) {
      run_branch(a, s);
    } else {
      run_plain(a, s);
    }
    for (int i = 0; i < s->dying.len; i++)
      if (dies_at(a, s, s->dying.at[i])) forget(a, s->dying.at[i]);
  }
}

/* The whole */

static void set_arguments(analysis *a, ir_values args, const void *const *known) {
  const int64_t count = ir_count(args.at[0]);
  base_blob *own = sparse_blank(&a->follower, count * (int64_t)sizeof(sparse_set));
  for (sparse_set j = 0; j < count; j++) ((sparse_set *)own->data)[j] = j + 1;
  set_facts(facts_of(a, args.at[0]), (sparse_facts){NULL, own});
  for (int i = 1; i < args.len; i++) {
    if (!known[i]) continue;
    base_blob *data = sparse_blank(&a->follower, ir_type_bytes(args.at[i]->type));
    memcpy(data->data, known[i], data->bytes);
    set_facts(facts_of(a, args.at[i]), (sparse_facts){data, NULL});
  }
  release_made(&a->follower);
}

static bool list_rows(analysis *a, const base_blob *result, int32_t most, bool with_diagonal,
                      sparse_pairs *pairs) {
  const sparse_set *sets = result ? result->data : NULL;
  int64_t count = 0;
  for (int32_t i = 0; sets && i < pairs->row_count; i++)
    if ((count += size_of(a, sets[i])) > most) return false;
  count = sparse_checked_count(count + (with_diagonal ? pairs->row_count : 0));
  int32_t *rows = BASE_NEW(a->arena, int32_t, count), *columns = BASE_NEW(a->arena, int32_t, count);
  for (int32_t i = 0; with_diagonal && i < pairs->row_count; i++)
    rows[i] = columns[i] = pairs->count++;
  for (int32_t i = 0; sets && i < pairs->row_count; i++) {
    const int32_t *members, size = sparse_members(a->follower.sets, sets[i], &members);
    for (int32_t k = 0; k < size; k++) rows[pairs->count] = i, columns[pairs->count++] = members[k];
  }
  pairs->rows = rows, pairs->columns = columns;
  return true;
}

bool sparse_find_pattern(base_arena *arena, ir_module *module, ir_func *product,
                         const void *const *known, int32_t most, bool with_diagonal,
                         sparse_pattern *found) {
  const ir_block *body = product->body;
  sparse_pairs pairs = {.row_count = sparse_checked_count(ir_count(body->results.at[0])),
                        sparse_checked_count(ir_count(body->args.at[0]))};
  base_arena *temp = base_temp_open();
  analysis *a = BASE_NEW(temp, analysis, 1);
  *a = (analysis){{sparse_sets_new(temp, pairs.column_count),
                   {.module = module, ir_block_new(module)},
                   .twin_of = {.arena = temp}},
                  flow_of(temp, module, product, true),
                  temp,
                  module->value_count,
                  .facts = BASE_NEW(temp, sparse_facts, module->value_count)};
  base_arena_own(temp, release_all, a);
  set_arguments(a, body->args, known);
  run_steps(a, plan_block(a, body, (ir_values){0}));
  const bool fits =
      list_rows(a, facts_of(a, body->results.at[0])->sets, most, with_diagonal, &pairs);
  if (fits) *found = sparse_pattern_of(arena, pairs, NULL);
  base_temp_close(temp);
  return fits;
}
