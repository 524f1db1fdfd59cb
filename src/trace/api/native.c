/* rg_func and rg_method: functions from C code. */
#include "trace/api/fn.h"
#include "trace/object/handle.h"

#include <string.h>

typedef struct {
  trace_fn fn;
  rg_code *code;
  int takes, returns;
  bool is_method, traces_once;
  void *self;
  size_t guarded; /* how many bytes of *self must not change */
  uint64_t trace; /* in which it was made, or 0 */
  rg_release *release;
} native;

/* clang-format off */
/* NOLINTBEGIN(bugprone-macro-parentheses): the parameters are types and lists */
#define A rg_array
#define CASE(takes, Result, use, Types, values) \
  case takes: \
    if (f->is_method) use(((Result(*)(void *, RG_OPEN_ Types))f->code)(f->self, RG_OPEN_ values)); \
    else use(((Result(*) Types)f->code) values); \
    break;
#define CALL(Result, use) \
  switch (f->takes) { \
    CASE(1, Result, use, (A), (a[0])) \
    CASE(2, Result, use, (A, A), (a[0], a[1])) \
    CASE(3, Result, use, (A, A, A), (a[0], a[1], a[2])) \
    CASE(4, Result, use, (A, A, A, A), (a[0], a[1], a[2], a[3])) \
    CASE(5, Result, use, (A, A, A, A, A), (a[0], a[1], a[2], a[3], a[4])) \
    CASE(6, Result, use, (A, A, A, A, A, A), (a[0], a[1], a[2], a[3], a[4], a[5])) \
    CASE(7, Result, use, (A, A, A, A, A, A, A), (a[0], a[1], a[2], a[3], a[4], a[5], a[6])) \
    CASE(8, Result, use, (A, A, A, A, A, A, A, A), (a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7])) \
    CASE(RG_TAKES_LIST, Result, use, (rg_list), (list)) \
  default: \
    if (f->is_method) use(((Result(*)(void *))f->code)(f->self)); \
    else use(((Result(*)(void))f->code)()); \
  }
#define KEEP(call) returned = (call).id
/* NOLINTEND(bugprone-macro-parentheses) */
/* clang-format on */

static uint64_t call_code(const native *f, const rg_array *a, rg_list list) {
  uint64_t returned = 0;
  if (f->returns == RG_RETURNS_NOTHING) CALL(void, (void))
  if (f->returns == RG_RETURNS_ARRAY) CALL(rg_array, KEEP)
  if (f->returns == RG_RETURNS_LIST) CALL(rg_list, KEEP)
  return returned;
}

static uint64_t call_with_handles(const native *f, trace_arrays args) {
  rg_array handles[RG_TAKES_LIST] = {{0}};
  rg_list list = {0};
  if (f->takes == RG_TAKES_LIST) {
    list.id = trace_handle_new(trace_list_new(args));
  } else {
    for (int i = 0; i < args.count; i++) handles[i].id = trace_handle_new(args.at[i]);
  }
  trace_thread *t = &trace_here;
  const base_loc loc = t->loc;
  const char *name = t->name;
  const int body_depth = t->body_depth;
  t->name = NULL;
  t->call_depth++;
  trace_recorder *starts = t->recorder && !t->recorder->frames ? t->recorder : NULL;
  if (starts) starts->frames = (uintptr_t)__builtin_frame_address(0);
  const uint64_t returned = call_code(f, handles, list);
  if (starts) starts->frames = 0;
  rg_body_end(body_depth + 1);
  if (--t->call_depth == 0) t->calls_too_deep = false;
  t->name = name;
  t->loc = loc;
  return returned;
}

static trace_arrays held_results(const native *f, uint64_t returned) {
  if (f->returns == RG_RETURNS_NOTHING) return (trace_arrays){0};
  const rg_arg handle = rg_arg_bits_(RG_KIND_HANDLE, returned);
  trace_arrays results = trace_splice(TRACE_ARGS(handle), false);
  for (int i = 0; i < results.count; i++) trace_hold(trace_retain(results.at[i]));
  return results;
}

/* Whether nothing but this call refers to the array or its storage. */
static bool is_private(const trace_array *array) {
  return array->storage.residence == TRACE_OWNED && !array->parent && !array->read_only &&
         !array->storage.is_shared_on_device && !array->storage.spoiled &&
         atomic_load(&array->object.references) == 1;
}

/* Once a call has failed, none is made on the way back: a function that calls itself twice would
 * take for ever. */
static void refuse_endless_calls(const trace_fn *fn) {
  /* Far beyond what a model nests. Without a limit, a recursion would overflow the stack. */
  enum { DEEPEST_CALL = 256 };
  trace_thread *t = &trace_here;
  if (t->recorder) trace_require_sound();
  t->calls_too_deep |= t->call_depth == DEEPEST_CALL;
  if (t->calls_too_deep)
    TRACE_THROW("calls nest %d deep, to the function made at %s\n"
                "  hint: only C's own `if` can end a recursion, because a trace runs both branches "
                "of an RG_IF; loop with RG_WHILE",
                DEEPEST_CALL, trace_loc_str(fn->made));
}

/* Tells the trace where the C state that it depends on can be found. */
static void note_host_code(const native *f, bool is_guarded) {
  trace_program *program = trace_here.recorder->program;
  if (!program->snapshot) return;
  program->host_code_hash = base_hash_word(program->host_code_hash, (uintptr_t)f->code) | 1;
  program->traces_once |= f->traces_once;
  trace_snapshot_add_function(program->snapshot, f->code);
  if (f->self) trace_snapshot_add_self(program->snapshot, f->self, f->guarded, is_guarded);
}

static trace_arrays apply_native(trace_fn *fn, trace_arrays args) {
  const native *f = (native *)fn;
  trace_thread *t = &trace_here;
  if (f->takes != RG_TAKES_LIST) trace_require_arg_count(fn, f->takes, args.count);
  refuse_endless_calls(fn);
  trace_guard guard = {f->self, NULL, t->recorder ? f->guarded : 0, fn->made};
  if (guard.size) guard.bytes = memcpy(trace_scratch(guard.size, 1), f->self, guard.size);
  /* A struct for a method that is made in the trace may well end with it. */
  const bool keeps_guard = guard.size && f->trace != trace_serial();
  if (t->recorder) note_host_code(f, keeps_guard);

  const uint64_t failures = t->failures;
  const int scope = rg_scope_open();
  const uint64_t returned = call_with_handles(f, args);
  if (t->failures != failures && (t->recorder || rg_failed()))
    TRACE_THROW("a call failed inside the function made at %s", trace_loc_str(fn->made));
  if (guard.size) trace_check_guard(&guard, "while");
  if (keeps_guard) trace_add_guard(guard);
  trace_arrays results = held_results(f, returned);
  trace_scope_close(scope, TRACE_CALL_ENDED, t->loc);
  for (int i = 0; i < results.count; i++)
    if (!is_private(results.at[i])) results.at[i] = trace_copy(results.at[i]);
  return results;
}

static void destroy_native(trace_fn *fn) {
  const native *f = (native *)fn;
  if (f->release) f->release(f->self);
}

static const trace_fn_kind native_kind = {apply_native, .destroy = destroy_native};

static void *make_native(const trace_call *c) {
  const native *given = c->data;
  trace_check_tags(c->tags, given->is_method ? "RG_TRACE_ONCE RG_UNCHECKED" : "RG_TRACE_ONCE");
  const int64_t signature = trace_integer(c->args.at[0], "the signature");
  const int64_t takes = signature % RG_RETURNS_NOTHING, returns = signature - takes;
  if (!given->code) TRACE_THROW("the function is NULL");
  if (returns < RG_RETURNS_NOTHING || returns > RG_RETURNS_LIST || takes > RG_TAKES_LIST)
    TRACE_THROW("%" PRId64 " is no signature", signature);
  native *f = trace_fn_new(&native_kind, sizeof *f, NULL);
  f->code = given->code;
  f->takes = (int)takes;
  f->returns = (int)returns;
  f->is_method = given->is_method;
  f->self = given->self;
  f->traces_once = trace_tag(c->tags, "RG_TRACE_ONCE") || trace_tag(c->tags, "RG_UNCHECKED");
  f->guarded = given->self && !trace_tag(c->tags, "RG_UNCHECKED") ? given->guarded : 0;
  f->trace = trace_serial();
  return f;
}

rg_fn(rg_func)(rg_code *code, int signature, int count, const rg_arg *tags) {
  return TRACE_MAKE(rg_fn, make_native, .args = TRACE_ARGS(signature), .tags = {count, tags},
                    .data = &(native){.code = code});
}

rg_fn(rg_method)(rg_code *code, int signature, const void *self, size_t size, int count,
                 const rg_arg *tags) {
  native given = {.code = code, .is_method = true, .self = (void *)self, .guarded = size};
  return TRACE_MAKE(rg_fn, make_native, .args = TRACE_ARGS(signature), .tags = {count, tags},
                    .data = &given);
}

static void on_release(const trace_call *c) {
  native *f = (native *)trace_fn_arg(c->args.at[0]);
  if (f->fn.kind != &native_kind || !f->is_method)
    TRACE_THROW("the function made at %s does not come straight from rg_method",
                trace_loc_str(f->fn.made));
  f->release = *(rg_release **)c->data;
}

rg_status(rg_on_release)(rg_fn method, rg_release *release) {
  return TRACE_DO(on_release, .args = TRACE_ARGS(method), .data = &release);
}
