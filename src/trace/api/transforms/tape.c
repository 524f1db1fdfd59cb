/* rg_watch and rg_backward.
 *
 * A gradient needs the ops between the two calls as IR. In a trace they are recorded anyway, and a
 * tape only marks the watched values. In eager mode each op runs at once and leaves nothing.
 *
 * So an eager tape is a trace of its own, beside the ops that run. It hears of each op and each
 * write through the thread's hooks (call/tapes.h), and records those that use a root which depends
 * on the watched arrays. Any other operand is copied, since the caller may overwrite it before
 * rg_backward:
 *
 *   the caller runs          the tape records
 *   t = rg_watch(w)          w0 = a copy of w
 *   s = rg_sin(x)            nothing: x does not depend on w
 *   y = rg_mul(w, s)         y0 = w0 * (a copy of s)
 *   loss = rg_sum(y)         loss0 = sum(y0)
 *   rg_backward(t, loss)     the gradient of loss0 by w0; then the trace ends, and its program runs
 *
 * The recorder's stand-ins say which roots depend on the watched arrays, and what their values on
 * the tape are. */
#include "trace/api/ranks.h"
#include "trace/api/transforms/derivative.h"
#include "trace/call/cache.h"
#include "trace/call/run.h"
#include "trace/call/tapes.h"
#include "trace/object/handle.h"
#include "transform/transform.h"

typedef struct trace_tape {
  trace_object object;
  base_loc made;
  bool used;
  trace_list *arrays;
  ir_value **watched;      /* in the module of its trace */
  uint64_t trace, started; /* the second by trace_tape_clock, or in a trace by the ids of values */
  const trace_region *region;
  /* In eager mode. The thread's list holds a reference. */
  trace_recorder *recorder;
  trace_replay replay;
  struct trace_tape *older;
} trace_tape;

static void destroy(void *object) {
  trace_tape *tape = object;
  trace_release(tape->arrays);
  trace_release(tape->recorder);
  base_arena_free(&tape->replay.arena);
}

static const trace_class trace_tape_class = {.noun = "a tape", .destroy = destroy};

/* The thread's eager tapes */

static bool unlink_tape(trace_tape *tape) {
  trace_tape **link = &trace_here.tapes;
  while (*link && *link != tape) link = &(*link)->older;
  if (!*link) return false;
  *link = tape->older;
  trace_release(tape);
  return true;
}

static void drop_tapes(void) {
  while (trace_here.tapes) unlink_tape(trace_here.tapes);
}

/* The first tape from this one on that still has a handle. */
static trace_tape *live(trace_tape *tape) {
  while (tape && atomic_load(&tape->object.references) == 1) {
    trace_tape *older = tape->older;
    unlink_tape(tape);
    tape = older;
  }
  return tape;
}

#define FOR_TAPES(tape)                                                                            \
  for (trace_tape * (tape) = live(trace_here.tapes); (tape); (tape) = live((tape)->older))

/* A root that is its own stand-in has been overwritten with what depends on nothing. */
static bool depends(const trace_tape *tape, const trace_array *array) {
  const trace_array *stand_in = base_map_get(&tape->recorder->stand_ins, array->root);
  return stand_in && stand_in != array->root;
}

/* The same, or it comes from the watched arrays through what is not floating, as a comparison. */
static bool is_influenced(const trace_tape *tape, const trace_array *array) {
  return depends(tape, array) || array->root->storage.influenced_at >= tape->started;
}

static void influence(trace_array *array) { array->root->storage.influenced_at = trace_tape_clock; }

/* The array's value on the tape. This leaves the thread in the tape's trace. */
static ir_value *value_on(trace_tape *tape, trace_array *array) {
  trace_here.recorder = NULL;
  trace_array *copy = depends(tape, array) ? NULL : trace_copy(array);
  trace_here.recorder = tape->recorder;
  return trace_read(copy ? trace_add_whole(copy, true) : array);
}

static void write_on(trace_tape *tape, trace_array *target, ir_value *value, trace_move move) {
  if (!depends(tape, target)) {
    trace_array *root = target->root;
    const bool keeps_nothing =
        move == TRACE_COPY && target->count == root->count && !target->layout.may_repeat;
    ir_value *old =
        keeps_nothing ? ir_full(trace_builder(), trace_type_of(root), 0) : value_on(tape, root);
    trace_bind(root, trace_traced(old));
  }
  trace_write(target, value, move);
}

static void hear_assign(trace_array *target, trace_array *source, trace_move move) {
  FOR_TAPES(tape) {
    if (is_influenced(tape, source)) influence(target);
    if (!depends(tape, target) && !depends(tape, source)) continue;
    write_on(tape, target, value_on(tape, source), move);
    trace_here.recorder = NULL;
  }
}

static void hear_forget(trace_array *root) {
  FOR_TAPES(tape) {
    if (depends(tape, root)) base_map_set(&tape->recorder->stand_ins, root, root);
  }
}

/* The effects have happened, and are not to happen again for the gradient. As pure calls they are
 * dropped, and results that are needed are replayed. A custom rule has yet to run, and an exchange
 * runs again on all ranks. */
static void drop_effects(ir_module *module, ir_op *first, bool has_run) {
  for (ir_op *op = first; op; op = op->next) {
    const bool has_rule = op->code == IR_CUSTOM_JVP || op->code == IR_CUSTOM_VJP;
    for (int i = 0; i < op->region_count; i++)
      drop_effects(module, op->regions[i]->first, has_run && !(has_rule && i == 1));
    if (op->code != IR_CUSTOM_CALL || !op->custom->has_side_effect || ir_holds_exchange(op))
      continue;
    ir_custom_attrs *pure = base_arena_copy(&module->arena, op->custom, 1, sizeof *pure);
    pure->has_side_effect = false;
    if (has_run && op->out_count && !op->out[0]->type->token)
      pure->routine = trace_replayer(&module->arena, pure->routine);
    op->custom = pure;
  }
}

static void run_on(trace_tape *tape, const trace_program *program, trace_arrays operands,
                   trace_arrays results) {
  if (program->shares)
    base_throw(BASE_UNSUPPORTED, trace_here.loc,
               "the tape from %s cannot follow a compiled call whose arrays overlap\n"
               "  hint: pass copies, or move rg_watch into the compiled function",
               trace_loc_str(tape->made));
  ir_value **values = TRACE_SCRATCH(ir_value *, operands.count);
  for (int i = 0; i < operands.count; i++) {
    trace_here.recorder = tape->recorder;
    values[i] = program->operands.at[i].read
                    ? value_on(tape, operands.at[i])
                    : ir_full(trace_builder(), trace_type_of(operands.at[i]), 0);
  }
  ir_builder *b = trace_builder();
  trace_retain_in(&b->module->arena, program->code);
  const ir_op *last = b->block->last;
  values = ir_inline_block(b, program->code->func->body, values, NULL);
  drop_effects(b->module, last ? last->next : b->block->first, true);
  for (int i = 0; i < results.count; i++) {
    if (program->outputs.at[i].operand >= 0) continue;
    if (base_is(results.at[i]->dtype, BASE_KIND_INEXACT))
      trace_bind(results.at[i], trace_traced(*values));
    values++;
  }
  for (int i = 0; i < operands.count; i++) {
    if (!program->operands.at[i].written) continue;
    if (base_is(operands.at[i]->dtype, BASE_KIND_INEXACT))
      write_on(tape, operands.at[i], *values, TRACE_COPY);
    values++;
  }
  trace_here.recorder = NULL;
}

static void hear_run(const trace_program *program, trace_arrays operands, trace_arrays results) {
  FOR_TAPES(tape) {
    bool follows = program->exchanges, influences = follows;
    for (int i = 0; i < operands.count; i++) {
      follows |= depends(tape, operands.at[i]);
      influences |= is_influenced(tape, operands.at[i]);
    }
    for (int i = 0; influences && i < results.count; i++) influence(results.at[i]);
    for (int i = 0; influences && i < operands.count; i++)
      if (program->operands.at[i].written) influence(operands.at[i]);
    if (follows) run_on(tape, program, operands, results);
  }
}

static bool hear_routine(const trace_routine_run *run, base_error *error) {
  FOR_TAPES(tape) {
    if (!trace_replay_note(&tape->replay, run, error)) return false;
  }
  return true;
}

static void link_tape(trace_tape *tape) {
  static const trace_tape_hooks hooks = {hear_run, hear_assign, hear_forget, hear_routine};
  trace_here.hooks.tapes = &hooks;
  trace_here.hooks.drop_tapes = drop_tapes;
  tape->older = trace_here.tapes;
  trace_here.tapes = trace_retain(tape);
}

/* The public functions */

static void start_recording(trace_tape *tape, trace_arrays arrays) {
  tape->recorder = trace_retain(trace_begin());
  for (int i = 0; i < arrays.count; i++) {
    trace_array *root = arrays.at[i]->root;
    if (!depends(tape, root)) trace_bind(root, trace_traced(value_on(tape, root)));
  }
}

static void *watch(const trace_call *c) {
  trace_check_tags(c->tags, NULL);
  const trace_arrays arrays = trace_splice(c->args, false);
  for (int i = 0; i < arrays.count; i++)
    if (!base_is(arrays.at[i]->dtype, BASE_KIND_INEXACT))
      TRACE_THROW("array %d is %s, which has no derivative\n  hint: watch floating arrays only", i,
                  trace_array_str(arrays.at[i]));
  trace_tape *tape = TRACE_NEW(trace_tape);
  tape->made = trace_here.loc;
  tape->arrays = trace_retain(trace_list_new(arrays));
  if (!trace_here.recorder) start_recording(tape, arrays);
  tape->trace = trace_serial();
  tape->region = trace_here.recorder->region;
  tape->started =
      tape->recorder ? ++trace_tape_clock : (uint64_t)trace_builder()->module->value_count;
  tape->watched = BASE_NEW(&trace_builder()->module->arena, ir_value *, arrays.count);
  for (int i = 0; i < arrays.count; i++)
    tape->watched[i] = transform_watch(trace_builder(), trace_read(arrays.at[i]));
  /* The tape begins after the last of those, and must hold the ops that write through the views. */
  for (int i = 0; i < arrays.count; i++) trace_relabel(arrays.at[i], tape->watched[i]);
  if (!tape->recorder) return tape;
  trace_here.recorder = NULL;
  link_tape(tape);
  return tape;
}

rg_tape(rg_watch)(rg_arg arrays, int count, const rg_arg *tags) {
  return TRACE_MAKE(rg_tape, watch, .args = TRACE_ARGS(arrays), .tags = {count, tags});
}

static trace_arrays record_gradients(const trace_tape *tape, ir_value *loss) {
  trace_arrays gradients = trace_arrays_new(tape->arrays->items.count);
  const ir_op *last = ir_index(trace_builder(), 0)->op; /* no loop, so it stays where it is */
  ir_value **values = transform_backward(trace_builder(), loss, gradients.count, tape->watched);
  trace_adopt_checks(last);
  for (int i = 0; i < gradients.count; i++) gradients.at[i] = trace_traced(values[i]);
  return gradients;
}

static trace_arrays run_gradients(trace_tape *tape, trace_array *loss) {
  trace_require_contents(loss);
  trace_hold(trace_retain(tape));
  if (trace_here.recorder || !unlink_tape(tape))
    TRACE_THROW("the tape from %s was started on another thread, or outside this trace\n"
                "  hint: call rg_watch and rg_backward in one function",
                trace_loc_str(tape->made));
  tape->used = true;
  ir_value *value = value_on(tape, loss);
  trace_hold(tape->recorder);
  tape->recorder = NULL;
  trace_here.recorder->failures = trace_here.failures;
  trace_program *program = trace_end(record_gradients(tape, value));
  trace_replay_use(&tape->replay);
  return trace_run_once(program, trace_operands(program, (trace_arrays){0}), NULL);
}

/* A search from the loss back to where the tape began. */
typedef struct {
  const trace_tape *tape;
  base_map seen;
  BASE_LIST(const ir_op *) pending;
  bool finds_earlier;
} ancestry;

static void visit(ancestry *a, ir_value *value) {
  if (base_map_get(&a->seen, value)) return;
  base_map_set(&a->seen, value, value);
  base_scalar constant;
  if (!value->op || ir_splat_value(value, &constant)) return;
  if ((uint64_t)value->id >= a->tape->started) {
    BASE_PUSH(a->seen.arena, &a->pending, value->op);
  } else {
    a->finds_earlier = true;
  }
}

/* Whether the loss comes from what was computed before the tape, and not from the watched arrays,
 * so that its gradient would be 0. A constant is let through: it may be a total that a loop of no
 * passes has left as it was. */
static bool predates(const trace_tape *tape, trace_array *loss) {
  if (tape->recorder) {
    const trace_array *root = loss->root;
    return root->storage.computed_at && root->storage.computed_at < tape->started &&
           !is_influenced(tape, loss);
  }
  ancestry a = {tape, .seen = {.arena = base_temp_open()}};
  visit(&a, trace_get(trace_variable_of(loss)));
  while (a.pending.len) {
    const ir_op *op = a.pending.at[--a.pending.len];
    for (int i = 0; i < op->in_count; i++) visit(&a, op->in[i]);
    for (int i = 0; i < op->region_count; i++)
      for (int k = 0; k < op->regions[i]->results.len; k++)
        visit(&a, op->regions[i]->results.at[k]);
  }
  for (int i = 0; i < tape->arrays->items.count; i++)
    if (base_map_get(&a.seen, tape->watched[i])) return false;
  return a.finds_earlier && !trace_here.recorder->trial;
}

static void *backward(const trace_call *c) {
  trace_tape *tape = trace_lookup(c->args.at[0].value.id, &trace_tape_class);
  trace_array *loss = trace_array_arg(c->args.at[1]);
  if (tape->used)
    TRACE_THROW("the tape from %s has been used\n  hint: call rg_watch again for each gradient",
                trace_loc_str(tape->made));
  trace_require_loss(loss);
  const trace_recorder *r = trace_here.recorder;
  if (!tape->recorder && (!r || trace_serial() != tape->trace || r->region != tape->region))
    TRACE_THROW("the tape from %s was started in another trace or body\n"
                "  hint: call rg_watch and rg_backward in the same body",
                trace_loc_str(tape->made));
  if (!tape->recorder) trace_require_sound();
  if (predates(tape, loss))
    TRACE_THROW(
        "the loss made at %s comes from what was computed before the tape from %s began\n"
        "  hint: call rg_watch first; the gradient is of the code between it and rg_backward",
        trace_loc_str(loss->made), trace_loc_str(tape->made));
  const trace_arrays gradients =
      tape->recorder ? run_gradients(tape, loss) : record_gradients(tape, trace_read(loss));
  tape->used = true;
  for (int i = 0; i < gradients.count; i++) {
    const trace_array *watched = tape->arrays->items.at[i];
    trace_make_ragged(gradients.at[i], watched->partition);
  }
  return trace_list_new(gradients);
}

rg_list(rg_backward)(rg_tape tape, rg_array loss) {
  trace_expect_ranks();
  const trace_replay *outer = trace_replay_use(NULL);
  const rg_list gradients = TRACE_MAKE(rg_list, backward, .args = TRACE_ARGS(tape.id, loss));
  trace_replay_use(outer);
  return gradients;
}
