/* rg_jit: one program for each signature.
 *
 * A program is for fixed shapes and element types, and a C function takes any. So a compiled
 * function keeps a list of programs, and a call looks for the one with its signature: the back end,
 * and each argument's type, whether it is weak or ragged, and which have the same offsets. If there
 * is none it traces the function. Each program has a list of its own, for the ways that its
 * operands have overlapped (call/overlap.c):
 *
 *   f(a, b)             of f32[3]: traces, compiles and runs
 *   f(c, d)             of f32[3]: checks that the trace still holds (recheck.c), and runs
 *   f(e, g)             of f32[5]: adds a second program
 *   f(x[1:4], x[0:3])   if f writes to one: adds a program under the first
 *
 * The size of an axis in RG_VARYING is no part of the signature (call/padded.c).
 *
 * Until rg_forget, the lists only grow. So a call finds its own program without a lock, and none is
 * held while user code runs. Threads that miss at once each trace, and the first to finish wins.
 *
 * A transform that is called without rg_jit is traced here too, at every call, and is not kept. */
#include "trace/api/fn.h"

#include "base/clock.h"
#include "trace/api/recheck.h"
#include "trace/api/varying.h"
#include "trace/call/cache.h"
#include "trace/call/code.h"
#include "trace/call/device_run.h"
#include "trace/call/order.h"
#include "trace/call/overlap.h"
#include "trace/call/padded.h"
#include "trace/call/run.h"
#include "trace/object/handle.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
  trace_fn fn;
  trace_program *_Atomic programs;
  atomic_int compile_count;
  base_arena arena;
  trace_varying varying;
  /* Each `?` of a parsed program, and the programs in which those vary. */
  trace_varying open;
  trace_program *_Atomic general;
  atomic_bool has_warned;
  bool fast_math, unchecked, allow_scalar, traces_once;
  bool rechecks; /* REAGENT_CHECK */
} jit;

static trace_arrays apply_jit(trace_fn *fn, trace_arrays args) {
  trace_here.recorder->program->traces_once |= ((jit *)fn)->traces_once;
  return trace_fn_call(fn->inner, args);
}

static void destroy_jit(trace_fn *fn) {
  trace_release_chain(((jit *)fn)->programs);
  trace_release_chain(((jit *)fn)->general);
  base_arena_free(&((jit *)fn)->arena);
  trace_drop_scratch();
}

const trace_fn_kind trace_jit_kind = {apply_jit, true, destroy_jit};

static jit *as_jit(trace_fn *fn) { return fn->kind == &trace_jit_kind ? (jit *)fn : NULL; }

trace_fn *trace_jit_new(trace_fn *inner, trace_args tags) {
  jit *j = trace_fn_new(&trace_jit_kind, sizeof *j, inner);
  const jit *wrapped = as_jit(inner);
  const char *check = getenv("REAGENT_CHECK");
  j->fast_math = trace_tag(tags, "RG_FAST_MATH") || (wrapped && wrapped->fast_math);
  j->unchecked = trace_tag(tags, "RG_UNCHECKED") || (wrapped && wrapped->unchecked);
  j->allow_scalar = trace_tag(tags, "RG_ALLOW_SCALAR") || (wrapped && wrapped->allow_scalar);
  const rg_arg *varying = trace_tag(tags, "RG_VARYING");
  if (wrapped) j->varying = wrapped->varying;
  if (wrapped && !varying) j->open = wrapped->open;
  if (varying) j->varying = trace_parse_varying(&j->arena, trace_string(*varying, "RG_VARYING"));
  j->traces_once = trace_tag(tags, "RG_TRACE_ONCE");
  j->rechecks = check && *check && strcmp(check, "0") != 0;
  return &j->fn;
}

void trace_jit_open_axis(trace_fn *fn, int argument, int axis) {
  jit *j = as_jit(fn);
  if (!j->varying.axes.len)
    BASE_PUSH(&j->arena, &j->open.axes, (trace_varying_axis){argument, axis, 0});
}

static const trace_varying *varying_of(trace_fn *fn) {
  static const trace_varying none;
  return as_jit(fn) ? &as_jit(fn)->varying : &none;
}

const char *const *trace_size_names(trace_fn *fn) { return varying_of(fn)->names.at; }

static void *make_jit(const trace_call *c) {
  trace_check_tags(c->tags, "RG_VARYING RG_FAST_MATH RG_UNCHECKED RG_ALLOW_SCALAR RG_TRACE_ONCE");
  return trace_jit_new(trace_fn_arg(c->args.at[0]), c->tags);
}

rg_fn(rg_jit)(rg_fn f, int count, const rg_arg *tags) {
  return TRACE_MAKE(rg_fn, make_jit, .args = TRACE_ARGS(f), .tags = {count, tags});
}

/* Tracing */

/* What a program is for: the flattened arguments, or else the operands of `plain` and their shares.
 */
typedef struct {
  trace_arrays arrays;
  const trace_program *plain;
  const trace_share *shares;
  const trace_varying *varying;
  const int *same_ends; /* of the arguments, from trace_find_same_ends */
} signature;

static signature signature_of(trace_arrays args, const trace_varying *varying) {
  const trace_arrays leaves = trace_flatten(trace_pad_varying(varying, args));
  return (signature){leaves, .varying = varying, .same_ends = trace_find_same_ends(leaves)};
}

/* Ragged arguments with equal offsets get the same ones, so the trace knows that they go together.
 */
static trace_program *call_and_end(trace_fn *fn, trace_arrays leaves, trace_arrays given) {
  const int *same = trace_find_same_ends((trace_arrays){leaves.count, given.at});
  for (int i = 0; same && i < leaves.count; i++) {
    trace_here.recorder->program->operands.at[i].form.same_ends = same[i];
    if (same[i] && leaves.at[i]->count == leaves.at[same[i]]->count)
      leaves.at[i] = leaves.at[same[i]];
  }
  return trace_end_with_lengths(fn->kind->apply(fn, trace_unflatten(leaves, given)));
}

static trace_recorder *begin(trace_fn *fn, trace_arrays arrays, bool quietly) {
  const jit *j = as_jit(fn);
  /* The function's code may free the handles of its arguments. */
  for (int i = 0; i < arrays.count; i++)
    if (arrays.at[i]->storage.residence != TRACE_PASSING) trace_hold(trace_retain(arrays.at[i]));
  trace_recorder *r = trace_begin();
  r->given = arrays;
  r->program->code->options.fast_math = j && j->fast_math;
  r->unchecked = j && j->unchecked;
  r->allow_scalar = quietly || (j && j->allow_scalar);
  r->allow_empty_arms = quietly;
  return r;
}

static trace_program *trace_with(trace_fn *fn, const signature *s, bool fixes_ones) {
  const double start = base_now();
  trace_recorder *r = begin(fn, s->arrays, s->plain != NULL);
  if (!s->plain)
    r->program->snapshot = trace_retain(trace_snapshot_new(__builtin_frame_address(0)));
  const trace_arrays leaves =
      s->plain
          ? (trace_arrays){s->plain->arg_count, trace_add_shared(s->plain, s->arrays, s->shares).at}
          : trace_add_varying(s->varying, s->arrays, fixes_ones);
  trace_program *program = call_and_end(fn, leaves, s->arrays);
  if (s->plain && program->operands.len != s->plain->operands.len)
    TRACE_THROW(
        "the function was traced again because its arrays overlap, and touched other arrays "
        "than before\n  hint: call rg_forget after a change to what it reads");
  program->checks.trace_seconds = base_now() - start;
  return program;
}

/* Only the trace shows whether a varying size of 1 may have to broadcast. */
static trace_program *trace(trace_fn *fn, const signature *s) {
  trace_program *program = trace_with(fn, s, false);
  return s->plain || trace_keeps_premises(program, s->arrays) ? program : trace_with(fn, s, true);
}

trace_program *trace_again(trace_fn *fn, trace_arrays args, const trace_program *known,
                           const trace_trial *trial) {
  trace_recorder *r = begin(fn, args, true);
  r->trial = trial;
  r->unchecked |= trial != NULL;
  const trace_arrays leaves =
      trace_add_varying(varying_of(fn), args, known->sizes && known->sizes->ones);
  if (trial && known->sizes) trace_adopt_sizes(known->sizes);
  /* A body that is skipped must not take its captures with it. */
  for (int i = known->arg_count; trial && i < known->operands.len; i++)
    trace_stand_in(known->operands.at[i].capture);
  return call_and_end(fn, leaves, args);
}

/* `lengths` has what the symbols stand for so far, plus 1. */
static bool has_type(const trace_array *array, const ir_type *type, int64_t *lengths) {
  if (array->dtype != type->dtype || array->rank != type->shape.len) return false;
  for (int k = 0; k < array->rank; k++) {
    if (array->shape[k] == type->shape.at[k]) continue;
    if (!ir_is_symbolic(type->shape.at[k])) return false;
    int64_t *length = &lengths[transform_given_index(type->shape.at[k])];
    if (*length && *length != array->shape[k] + 1) return false;
    *length = array->shape[k] + 1;
  }
  return true;
}

static bool fits(const trace_program *program, const signature *s, compile_backend backend) {
  if (s->plain) return !memcmp(program->shares, s->shares, s->arrays.count * sizeof *s->shares);
  if (program->arg_count != s->arrays.count || program->code->options.backend != backend)
    return false;
  int64_t lengths[TRANSFORM_MOST_NAMED] = {0};
  for (int i = 0; i < s->arrays.count; i++) {
    const trace_array *array = s->arrays.at[i];
    const trace_form *form = &program->operands.at[i].form;
    if (!has_type(array, form->type, lengths) || array->weak != form->weak ||
        trace_depth(array) != form->depth || (s->same_ends && s->same_ends[i] != form->same_ends))
      return false;
  }
  return trace_keeps_premises(program, s->arrays);
}

static trace_program *find(trace_program *first, const signature *s) {
  const compile_backend backend = trace_backend();
  while (first && !fits(first, s, backend)) first = first->next;
  return first ? trace_hold(trace_retain(first)) : NULL;
}

/* Finding programs */

/* Returns the program, or one that another thread has added for the signature. */
static trace_program *add_program(trace_program *_Atomic *list, trace_program *program,
                                  const signature *s) {
  for (trace_program *first = atomic_load(list);;) {
    trace_program *rival = find(first, s);
    if (rival) return rival;
    program->next = first;
    if (atomic_compare_exchange_strong(list, &first, program)) return trace_retain(program);
  }
}

/* Finds the program in the list, or adds it. */
static trace_program *program_for(trace_fn *fn, trace_program *_Atomic *list, const signature *s) {
  if (!as_jit(fn)) {
    trace_program *program = trace(fn, s);
    trace_check_passing(fn, s->arrays, program);
    return program;
  }
  trace_program *first = atomic_load_explicit(list, memory_order_acquire);
  trace_program *program = find(first, s);
  if (program) {
    for (int i = 0; i < program->guards.len; i++)
      trace_check_guard(&program->guards.at[i], "since");
    trace_check_call(fn, s->arrays, program, as_jit(fn)->rechecks);
    return program;
  }
  program = trace(fn, s);
  trace_check_first(fn, s->arrays, program);
  if (!s->plain) trace_adopt_orders(program, trace_operands(program, s->arrays));
  return add_program(list, program, s);
}

trace_program *trace_specialise(trace_fn *fn, trace_arrays args, trace_arrays *operands) {
  if (trace_here.recorder) TRACE_THROW("a trace cannot record this\n  hint: call it at top level");
  signature s = signature_of(args, varying_of(fn));
  trace_check_varying(s.varying, s.arrays);
  trace_program *plain = program_for(fn, as_jit(fn) ? &as_jit(fn)->programs : NULL, &s);
  *operands = trace_operands(plain, s.arrays);
  s = (signature){*operands, plain, .shares = trace_find_overlap(plain, *operands)};
  if (s.shares && plain->sizes && plain->sizes->given.named_count)
    TRACE_THROW("an array that the function writes overlaps another of its arrays, and it has "
                "varying axes\n  hint: pass a copy, from rg_copy");
  return s.shares ? program_for(fn, &plain->overlapping, &s) : plain;
}

/* A parsed program's `?` is first taken as fixed, which is fastest for a caller that has one size.
 * Which of them are one size is not written down, so those that are equal in a call are taken to
 * be. A program may need its sizes as numbers, and is then compiled for each, with a warning. */

typedef struct {
  jit *j;
  trace_arrays leaves;
  trace_program *program;
} generalisation;

static void generalise(void *context) {
  generalisation *g = context;
  base_arena *temp = base_temp_open();
  const trace_varying varying = trace_name_by_size(temp, &g->j->open, g->leaves);
  trace_check_varying(&varying, g->leaves);
  trace_program *program = trace(&g->j->fn, &(signature){g->leaves, .varying = &varying});
  trace_arrays operands = trace_operands(program, g->leaves);
  trace_pad(program, &operands);
  base_temp_close(temp);
  g->program = add_program(&g->j->general, program, &(signature){.arrays = g->leaves});
}

/* trace_specialise, for a program that is to run. */
static trace_program *runnable(trace_fn *fn, trace_arrays args, trace_arrays *operands) {
  jit *j = as_jit(fn);
  if (!j || !j->open.axes.len || !j->programs || trace_here.recorder)
    return trace_specialise(fn, args, operands);
  const signature s = {.arrays = trace_flatten(args)};
  if (find(j->programs, &s)) return trace_specialise(fn, args, operands);
  generalisation g = {j, s.arrays, find(j->general, &s)};
  base_error error = {0};
  if (g.program || base_protect(&error, generalise, &g)) {
    *operands = trace_operands(g.program, s.arrays);
    return g.program;
  }
  if (error.status == BASE_NO_MEMORY) base_rethrow(&error);
  base_error_clear(&error);
  trace_here.recorder = NULL;
  trace_program *program = trace_specialise(fn, args, operands);
  if (!atomic_exchange(&j->has_warned, true))
    trace_warn(trace_here.name, "the program needs a number for a `?`, so it is compiled for each "
                                "size\n  hint: give it RG_VARYING, and the error says where");
  return program;
}

/* Running */

static void compile(jit *j, const trace_program *program, trace_arrays operands) {
  const bool on_devices = compile_has_devices(program->code->options.backend);
  if (on_devices ? trace_compile_for_devices(program, operands) : trace_compile(program->code))
    j->compile_count++;
}

static trace_arrays compile_and_run(void *fn, trace_program *program, trace_arrays operands,
                                    const trace_arrays *outs) {
  if (!as_jit(fn)) return trace_run_once(program, operands, outs);
  compile(as_jit(fn), program, operands);
  trace_here.keeps_scratch = true;
  return trace_run(program, program->code, operands, outs);
}

trace_arrays trace_fn_run(trace_fn *fn, trace_arrays args, const trace_arrays *outs) {
  trace_arrays operands;
  trace_program *program = runnable(fn, args, &operands);
  return trace_run_padded(program, operands, outs, compile_and_run, fn);
}

/* Looking inside */

static jit *jit_of_call(const trace_call *c) {
  trace_fn *fn = trace_hold(trace_retain(trace_fn_arg(c->args.at[0])));
  if (!as_jit(fn))
    TRACE_THROW("the function made at %s is not compiled\n  hint: wrap it in rg_jit, outermost",
                trace_loc_str(fn->made));
  return as_jit(fn);
}

static void compile_ahead(const trace_call *c) {
  jit *j = jit_of_call(c);
  trace_arrays operands;
  trace_program *program = runnable(&j->fn, trace_splice(c->tags, true), &operands);
  program = trace_pad(program, &operands);
  compile(j, program, operands);
}

rg_status(rg_compile)(rg_fn f, int count, const rg_arg *args) {
  return TRACE_DO(compile_ahead, .args = TRACE_ARGS(f), .tags = {count, args});
}

static void ask_compile_count(const trace_call *c) {
  *(int *)c->data = jit_of_call(c)->compile_count;
}

int(rg_compile_count)(rg_fn f) {
  int count = -1;
  TRACE_DO(ask_compile_count, .args = TRACE_ARGS(f), .data = &count);
  return count;
}

static void forget(const trace_call *c) {
  jit *j = jit_of_call(c);
  trace_release_chain(atomic_exchange(&j->programs, NULL));
  trace_release_chain(atomic_exchange(&j->general, NULL));
}

rg_status(rg_forget)(rg_fn f) { return TRACE_DO(forget, .args = TRACE_ARGS(f)); }
