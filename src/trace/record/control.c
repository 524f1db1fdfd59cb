/* RG_IF, RG_FOR and RG_WHILE.
 *
 * In eager mode they are C's own, with a scope for each pass. A trace does not know the condition
 * or the count, so it must record an `if` or a `while`. Those ops list every value that their
 * blocks change, and a C body gives no such list: it just writes to arrays.
 *
 * So each block runs in a region (record.h), which notes the outer variables that it touches. Those
 * that it wrote become the results of the `if`, or the state of the `while`:
 *
 *   RG_FOR (i, 0, n) {               i, x = while (i = 0, x = x) (i < n) {
 *     rg_assign(x, rg_mul(x, a));      return i + 1, x * a
 *   }                                }
 *
 * `a` was only read, so the block uses the outer value. Both arms of a branch run, and each returns
 * what either wrote. A loop's body runs twice, and must record the same both times: one that does
 * not depends on a C variable that it changes.
 *
 * RG_WHILE tests its condition before the loop and at the end of the body, so that the condition
 * may write and check like any other code. The macros call the functions here at each edge of a
 * block, and the thread's stack of bodies holds the state between those calls. */
#include "ir/exchange.h"
#include "trace/object/handle.h"
#include "trace/record/program.h"

typedef enum { BRANCH, COUNTED, CONDITIONAL } body_kind;

static const char *const macro_names[] = {"RG_IF", "RG_FOR", "RG_WHILE"};

typedef struct {
  body_kind kind;
  base_loc loc;
  int scope;  /* of the block that is running, or 0 */
  int passes; /* how many blocks have begun */
  bool ended; /* by running to its end, or by failing */
  /* In eager mode */
  bool condition;
  int64_t counter, stop, step;
  /* In a trace */
  uint64_t trace;
  int outer_depth, outer_row_lengths, first_room;
  bool rechecks, on_trial;
  ir_value *first, *limit; /* the condition or the counter on entry, and the counter's bound */
  ir_value *start; /* NULL, or the counter on entry, where the state counts passes instead */
  int64_t checkpoints;
  trace_region *regions[2]; /* the arms, or the first pass and the latest */
} body;

/* NULL if there is none, or no memory was left for it. */
static body *innermost(void) {
  const trace_thread *t = &trace_here;
  return t->body_depth && t->body_depth == t->bodies.len ? (body *)t->bodies.at + t->body_depth - 1
                                                         : NULL;
}

static void close_scope(body *b) {
  if (b->scope) trace_scope_close(b->scope, TRACE_BODY_ENDED, b->loc);
  b->scope = 0;
}

static void check_keep(void) {
  const body *b = innermost();
  if (b && b->scope == trace_here.scope_depth)
    TRACE_THROW("nothing can be kept from the body of the %s at %s\n"
                "  hint: to pass a value out, write it to an array from outside: rg_assign(x, …)",
                macro_names[b->kind], trace_loc_str(b->loc));
}

/* Runs a step of the innermost body, under its macro's name and line. A failure ends the body. */
static void step(void (*act)(const trace_call *c), trace_args args, trace_args tags) {
  const body *b = innermost();
  if (!b || b->ended) return;
  const base_loc loc = trace_here.loc;
  trace_here.loc = b->loc;
  const rg_status status = trace_do(act, &(trace_call){macro_names[b->kind], args, tags, NULL});
  trace_here.loc = loc;
  if (status != RG_OK) innermost()->ended = true;
}

static void refuse_for_memory(const trace_call *c) {
  (void)c;
  base_throw_no_memory();
}

static void join_trace(const trace_call *c) {
  (void)c;
  trace_require_sound();
  body *b = innermost();
  b->outer_row_lengths = trace_here.recorder->row_lengths.len;
  b->first_room = trace_here.recorder->next_room;
  b->on_trial = !trace_here.recorder->is_trusted && trace_add_body(b->loc, false);
}

static int begin(body_kind kind, void (*act)(const trace_call *c), trace_args args,
                 trace_args tags) {
  trace_thread *t = &trace_here;
  const int depth = ++t->body_depth;
  t->hooks.check_keep = check_keep;
  if (t->bodies.len != depth - 1 || !trace_stack_reserve(&t->bodies, sizeof(body))) {
    trace_do(refuse_for_memory, &(trace_call){.name = macro_names[kind]});
    return depth;
  }
  ((body *)t->bodies.at)[t->bodies.len++] =
      (body){kind, t->loc, .trace = trace_serial(),
             .outer_depth = t->recorder ? t->recorder->region->depth : 0};
  step(act, args, tags);
  if (t->recorder) step(join_trace, (trace_args){0}, (trace_args){0});
  return depth;
}

static void refuse_early_exit(const trace_call *c) {
  TRACE_THROW(
      "the body was left by break, continue, return or goto, after %s\n"
      "  hint: a trace cannot follow that; put the rest of the body in an RG_IF, or end the "
      "loop by the condition of an RG_WHILE",
      trace_loc_str(*(const base_loc *)c->args.at[0].value.pointer));
}

void rg_body_end(int depth) {
  trace_thread *t = &trace_here;
  for (; depth > 0 && t->body_depth >= depth; t->body_depth--) {
    if (!innermost()) continue;
    const base_loc last = t->loc;
    const rg_arg after = rg_arg_pointer_(NULL, RG_KIND_NONE, &last);
    step(refuse_early_exit, TRACE_ARGS(after), (trace_args){0});
    body *b = innermost();
    close_scope(b);
    if (t->recorder && trace_serial() == b->trace) {
      trace_unwind(t->recorder, b->outer_depth);
      t->recorder->rechecking -= b->rechecks;
    }
    t->bodies.len--;
  }
}

/* Conditions */

/* In eager mode it sets the body's condition, and returns NULL. */
static ir_value *read_condition(body *b, rg_arg given) {
  /* In C, a comparison is an int. */
  if (!given.tag && given.kind == RG_KIND_INT) given.kind = RG_KIND_BOOL;
  trace_array *array = trace_operand_arg(given);
  if (array->dtype != BASE_BOOL || array->count != 1)
    TRACE_THROW("the condition is %s, and must be one bool\n"
                "  hint: compare, reduce with rg_any or rg_all, or choose by element with rg_where",
                trace_array_str(array));
  if (b->trace) return ir_reshape(trace_builder(), trace_read(array), &IR_NO_DIMS);
  trace_require_contents(array);
  b->condition = *(const uint8_t *)trace_dense(array);
  return NULL;
}

/* Branches */

static void begin_branch(const trace_call *c) {
  body *b = innermost();
  b->first = read_condition(b, c->args.at[0]);
}

int rg_if_begin(rg_arg condition) {
  return begin(BRANCH, begin_branch, TRACE_ARGS(condition), (trace_args){0});
}

static void open_arm(const trace_call *c) {
  (void)c;
  body *b = innermost();
  if (b->passes == 2) TRACE_THROW("it has more than one RG_ELSE");
  trace_unwind(trace_here.recorder, b->outer_depth);
  b->regions[b->passes] = trace_region_open(false);
}

static bool next_arm(body *b) {
  if (b->trace) step(open_arm, (trace_args){0}, (trace_args){0});
  b = innermost();
  if (b->ended) return false;
  const int arm = b->passes++;
  return b->on_trial ? trace_here.recorder->trial->runs[arm] : b->trace || arm == !b->condition;
}

typedef BASE_LIST(trace_variable *) variables;

/* The block of an arm returns each of `written`: as it left it, or else as it found it. */
static void return_from_arm(const trace_region *arm, const variables *written, base_arena *temp) {
  base_map own = {.arena = temp};
  for (int i = 0; i < arm->versions.len; i++)
    if (arm->versions.at[i]->written)
      base_map_set(&own, arm->versions.at[i]->variable, arm->versions.at[i]->value);
  for (int i = 0; i < written->len; i++) {
    ir_value *value = base_map_get(&own, written->at[i]);
    ir_block_add_result(arm->builder.module, arm->builder.block,
                        value ? value : trace_get(written->at[i]));
  }
}

/* `y = z` leaves no mark, but a block that does nothing else is left empty. That is no proof: C's
 * own `if` may have skipped its contents. */
static void warn_of_empty_arm(const body *b) {
  trace_recorder *r = trace_here.recorder;
  for (int arm = 0; arm < b->passes && !r->allow_empty_arms; arm++) {
    if (b->regions[arm]->builder.block->first || b->regions[arm]->versions.len) continue;
    r->allow_empty_arms = true;
    trace_warn(arm ? "RG_ELSE" : "RG_IF",
               "its block does nothing to any array\n  hint: a trace runs the block whatever the "
               "condition; write rg_assign(y, z), not y = z");
  }
}

static void end_branch(const trace_call *c) {
  body *b = innermost();
  trace_require_sound();
  warn_of_empty_arm(b);
  if (b->passes == 2 && !trace_here.recorder->is_trusted) trace_add_body(b->loc, true);
  for (; b->passes < 2; b->passes++) open_arm(c);
  trace_unwind(trace_here.recorder, b->outer_depth);
  if (b->on_trial && !trace_here.recorder->trial->keeps_else) return;
  if (b->on_trial) trace_region_close(b->regions[0] = trace_region_open(false));
  base_arena *temp = base_temp_open();
  base_map seen = {.arena = temp};
  variables written = {0};
  for (int arm = 0; arm < 2; arm++) {
    for (int i = 0; i < b->regions[arm]->versions.len; i++) {
      const trace_version *version = b->regions[arm]->versions.at[i];
      if (!version->written || base_map_get(&seen, version->variable)) continue;
      base_map_set(&seen, version->variable, version->variable);
      BASE_PUSH(temp, &written, version->variable);
    }
  }
  for (int arm = 0; arm < 2; arm++) return_from_arm(b->regions[arm], &written, temp);
  const ir_op *op =
      ir_if(trace_builder(), b->first, b->regions[0]->builder.block, b->regions[1]->builder.block);
  for (int i = 0; i < written.len; i++) trace_set(written.at[i], op->out[i]);
}

void rg_if_end(void) {
  body *b = innermost();
  if (!b || b->kind != BRANCH) return;
  close_scope(b);
  if (b->trace) step(end_branch, (trace_args){0}, (trace_args){0});
  innermost()->ended = true;
}

/* Loops in a trace. The first of the state is the counter or the condition. */

static ir_value *open_pass(body *b) {
  trace_recorder *r = trace_here.recorder;
  if (b->passes == 1) {
    b->rechecks = true;
    r->rechecking++;
  }
  b->passes++;
  ir_builder *builder = &(b->regions[b->passes > 1] = trace_region_open(true))->builder;
  return ir_block_add_arg(builder->module, builder->block, b->first->type);
}

static void substitute(ir_block *block, const base_map *map) {
  for (ir_op *op = block->first; op; op = op->next) {
    for (int i = 0; i < op->in_count; i++) op->in[i] = ir_mapped(map, op->in[i]);
    for (int i = 0; i < op->region_count; i++) substitute(op->regions[i], map);
  }
  for (int i = 0; i < block->results.len; i++)
    block->results.at[i] = ir_mapped(map, block->results.at[i]);
}

/* Each variable that the pass touched has a block argument. Those that it only read give theirs up.
 */
static void close_pass(const body *b, ir_value *next) {
  trace_region *region = b->regions[b->passes > 1];
  ir_block *block = region->builder.block;
  base_map outer = {.arena = base_temp_open()};
  ir_block_add_result(region->builder.module, block, next);
  block->args.len = 1;
  for (int i = 0; i < region->versions.len; i++) {
    const trace_version *version = region->versions.at[i];
    if (!version->written) {
      base_map_set(&outer, version->entry, version->outer->value);
      continue;
    }
    version->entry->index = block->args.len;
    block->args.at[block->args.len++] = version->entry;
    ir_block_add_result(region->builder.module, block, version->value);
  }
  if (outer.len) substitute(block, &outer);
  trace_region_close(region);
  trace_here.recorder->row_lengths.len = b->outer_row_lengths;
}

static bool write_the_same(const trace_region *a, const trace_region *b) {
  if (a->versions.len != b->versions.len) return false;
  for (int i = 0; i < a->versions.len; i++)
    if (a->versions.at[i]->variable != b->versions.at[i]->variable) return false;
  return true;
}

static void compare_passes(const body *b) {
  base_loc where[2];
  if (trace_same_blocks(b->regions[0]->builder.block, b->regions[1]->builder.block, where) &&
      write_the_same(b->regions[0], b->regions[1]))
    return;
  TRACE_THROW(
      "the body recorded differently the second time: first at %s, then at %s\n"
      "  hint: a body must not change C variables or swap handles; keep its state in arrays, "
      "and change them with rg_assign",
      trace_loc_str(where[0]), trace_loc_str(where[1]));
}

static ir_block *loop_condition(const body *b, ir_value *const *state, int count, int fault) {
  ir_builder test = ir_region_builder(trace_builder());
  for (int i = 0; i < count; i++) ir_block_add_arg(test.module, test.block, state[i]->type);
  ir_value **args = test.block->args.at, *goes_on = args[0];
  if (b->kind == COUNTED) {
    goes_on = ir_compare(&test, b->step > 0 || b->start ? IR_LT : IR_GT, args[0], b->limit);
  } else if (fault) {
    /* After a failed check the state means nothing, and the loop might never end. */
    ir_value *is_sound = ir_compare(&test, IR_EQ, args[fault], ir_full_like(&test, args[fault], 0));
    goes_on = ir_binary(&test, IR_AND, goes_on, is_sound);
  }
  ir_block_add_result(test.module, test.block, goes_on);
  return test.block;
}

static void build_loop(const body *b) {
  const trace_region *region = b->regions[0];
  ir_value **state = TRACE_SCRATCH(ir_value *, region->versions.len + 1);
  int count = 0, fault = 0;
  state[count++] = b->first;
  for (int i = 0; i < region->versions.len; i++) {
    const trace_version *version = region->versions.at[i];
    if (version->written && version->variable == trace_here.recorder->fault) fault = count;
    if (version->written) state[count++] = trace_get(version->variable);
  }
  ir_block *blocks[] = {loop_condition(b, state, count, fault), region->builder.block};
  const ir_op *loop = ir_build(
      trace_builder(), &(ir_spec){IR_WHILE, count, count, 2, state, blocks,
                                  .attrs = &(ir_loop_attrs){.checkpoints = b->checkpoints}});
  for (int i = 0, next = 1; i < region->versions.len; i++)
    if (region->versions.at[i]->written)
      trace_set(region->versions.at[i]->variable, loop->out[next++]);
  /* The other ranks are still in the loop, if a check has ended it here. */
  if (fault && b->kind != COUNTED && ir_holds_exchange(loop))
    ir_withdraw_if(trace_builder(), loop->out[fault]);
}

/* A loop inside another's second pass has been compared already. One on trial runs on, for a C
 * counter that shows only later: until the trace has values that take about a millisecond. */
static bool is_pass_due(const body *b) {
  enum { MOST_PASSES = 1024, MOST_VALUES = 8192 };
  const trace_recorder *r = trace_here.recorder;
  if (b->on_trial && !r->trial->runs[1]) return r->trial->runs[0] && !b->passes;
  if (r->rechecking > b->rechecks || r->is_trusted) return !b->passes;
  return b->passes < 2 || (b->on_trial && b->passes < MOST_PASSES &&
                           trace_builder()->module->value_count < MOST_VALUES);
}

/* Ends a pass, if one is open, and begins the next if one is due. Returns the block's first
 * argument, or NULL if the loop has ended. */
static ir_value *next_pass(body *b, ir_value *next) {
  trace_require_sound();
  if (b->passes) close_pass(b, next);
  if (b->passes > 1) compare_passes(b);
  if (is_pass_due(b)) {
    trace_here.recorder->next_room = b->first_room;
    return open_pass(b);
  }
  if (!b->on_trial) build_loop(b);
  b->ended = true;
  return NULL;
}

static void read_checkpoints(body *b, trace_args tags) {
  b->checkpoints = trace_tag_integer(tags, "RG_CHECKPOINTS", 0);
  if (b->checkpoints < 1 && trace_tag(tags, "RG_CHECKPOINTS"))
    TRACE_THROW("RG_CHECKPOINTS must be at least 1");
}

/* Counted loops */

/* In eager mode it sets `number`, and returns NULL. */
static ir_value *read_bound(const body *b, rg_arg given, int64_t *number) {
  trace_array *array = trace_operand_arg(given);
  if (!base_is(array->dtype, BASE_KIND_INTEGER) || array->count != 1)
    TRACE_THROW("a bound is %s, and must be one integer", trace_array_str(array));
  if (b->trace) {
    ir_value *bound = ir_reshape(trace_builder(), trace_read(array), &IR_NO_DIMS);
    return array->dtype == BASE_U64 ? trace_convert_weak(bound, BASE_I64)
                                    : ir_convert(trace_builder(), bound, BASE_I64);
  }
  trace_require_contents(array);
  *number = base_load(array->dtype, trace_dense(array), 0).i;
  if (array->dtype == BASE_U64 && *number < 0)
    TRACE_THROW("the bound %" PRIu64 " does not fit in i64", (uint64_t)*number);
  return NULL;
}

/* Whether a step from just inside the bound may pass the end of i64, and so wrap around. */
static bool may_overflow(const body *b) {
  const ir_op *widened = ir_defined_by(b->limit, IR_CONVERT);
  int64_t least, greatest, next;
  trace_integer_limits(widened ? ir_dtype(widened->in[0]) : BASE_I64, &least, &greatest);
  trace_known_range(b->limit, &least, &greatest);
  return b->step > 0 ? __builtin_add_overflow(greatest, b->step - 1, &next)
                     : __builtin_add_overflow(least, b->step + 1, &next);
}

/* Has the loop count its passes, and compute the counter from that. */
static void count_passes(body *b) {
  ir_builder *builder = trace_builder();
  ir_value *low = b->step > 0 ? b->first : b->limit, *high = b->step > 0 ? b->limit : b->first;
  ir_value *distance = ir_bitcast(builder, ir_subtract(builder, high, low), BASE_U64);
  const uint64_t stride = b->step > 0 ? (uint64_t)b->step : -(uint64_t)b->step;
  ir_value *one = ir_full_like(builder, distance, 1), *zero = ir_full_like(builder, low, 0);
  ir_value *later = ir_binary(builder, IR_DIVIDE, ir_subtract(builder, distance, one),
                              ir_splat(builder, one->type, (base_scalar){.u = stride}));
  ir_value *passes = ir_bitcast(builder, ir_add(builder, later, one), BASE_I64);
  b->start = b->first;
  b->limit = ir_select(builder, ir_compare(builder, IR_LT, low, high), passes, zero);
  b->first = zero;
}

static void begin_counted(const trace_call *c) {
  body *b = innermost();
  trace_check_tags(c->tags, "RG_STEP RG_CHECKPOINTS");
  read_checkpoints(b, c->tags);
  if (!(b->step = trace_tag_integer(c->tags, "RG_STEP", 1))) TRACE_THROW("RG_STEP is 0");
  b->first = read_bound(b, c->args.at[0], &b->counter);
  b->limit = read_bound(b, c->args.at[1], &b->stop);
  if (b->trace && may_overflow(b)) count_passes(b);
}

int rg_for_begin(rg_arg start, rg_arg stop, int count, const rg_arg *tags) {
  return begin(COUNTED, begin_counted, TRACE_ARGS(start, stop), (trace_args){count, tags});
}

static void note_counter_range(const body *b, const ir_value *counter) {
  int64_t first[2] = {INT64_MIN, INT64_MAX}, limit[2] = {INT64_MIN, INT64_MAX};
  trace_known_range(b->first, &first[0], &first[1]);
  trace_known_range(b->limit, &limit[0], &limit[1]);
  if (b->step > 0 && limit[1] > first[0]) trace_note_range(counter, first[0], limit[1] - 1);
  if (b->step < 0 && limit[0] < first[1]) trace_note_range(counter, limit[0] + 1, first[1]);
}

static trace_array *traced_counter(body *b) {
  ir_value *next = NULL;
  if (b->passes) {
    ir_builder *builder = trace_builder();
    ir_value *count = b->regions[b->passes > 1]->builder.block->args.at[0];
    const base_scalar step = {.i = b->start ? 1 : b->step};
    next = ir_add(builder, count, ir_splat(builder, count->type, step));
  }
  ir_value *count = next_pass(b, next);
  if (!count) return NULL;
  if (!b->start) {
    note_counter_range(b, count);
    return trace_traced_constant(count);
  }
  ir_builder *builder = trace_builder();
  ir_value *step = ir_splat(builder, count->type, (base_scalar){.i = b->step});
  return trace_traced_constant(ir_add(builder, b->start, ir_multiply(builder, count, step)));
}

static trace_array *eager_counter(body *b) {
  b->ended = (b->passes && __builtin_add_overflow(b->counter, b->step, &b->counter)) ||
             (b->step > 0 ? b->counter >= b->stop : b->counter <= b->stop);
  b->passes = 1;
  return b->ended ? NULL : trace_scalar_array(RG_A_(b->counter), BASE_I64);
}

static void next_count(const trace_call *c) {
  body *b = innermost();
  trace_array *counter = b->trace ? traced_counter(b) : eager_counter(b);
  if (!counter) return;
  counter->weak = counter->read_only = true;
  b->scope = rg_scope_open();
  ((rg_array *)c->args.at[0].value.pointer)->id = trace_handle_new(counter);
}

bool rg_for_next(rg_array *counter) {
  body *b = innermost();
  if (!b || b->kind != COUNTED) return false;
  close_scope(b);
  const rg_arg out = rg_arg_pointer_(NULL, RG_KIND_NONE, counter);
  step(next_count, TRACE_ARGS(out), (trace_args){0});
  return !innermost()->ended;
}

/* Loops with a condition */

static void begin_conditional(const trace_call *c) {
  trace_check_tags(c->tags, "RG_CHECKPOINTS");
  read_checkpoints(innermost(), c->tags);
}

int rg_while_begin(int count, const rg_arg *tags) {
  return begin(CONDITIONAL, begin_conditional, (trace_args){0}, (trace_args){count, tags});
}

static void test_condition(const trace_call *c) {
  body *b = innermost();
  ir_value *condition = read_condition(b, c->args.at[0]);
  if (!b->trace) {
    b->ended = !b->condition;
    return;
  }
  if (!b->passes) b->first = condition;
  next_pass(b, condition);
}

bool rg_while_test(rg_arg condition) {
  const body *b = innermost();
  if (!b || b->kind != CONDITIONAL) return false;
  step(test_condition, TRACE_ARGS(condition), (trace_args){0});
  return !innermost()->ended;
}

bool rg_body_next(void) {
  body *b = innermost();
  if (!b || b->kind == COUNTED) return false;
  close_scope(b);
  if (b->ended || (b->kind == BRANCH && !next_arm(b))) return false;
  innermost()->scope = rg_scope_open();
  return true;
}
